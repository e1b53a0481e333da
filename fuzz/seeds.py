"""Write each fuzz target's first inputs, made from the sample events and the examples.

Usage: seeds.py DIRECTORY, which gets a folder for each target.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# Syntax that no sample uses.
PATHS = [
    '.spec.ports[?(@.name=="http")].port',
    ".spec.ports[?(@.port>=1.5)]['name','port']",
    'range .spec.ports[*]}{.port}{"\\n"}{end',
    '..a[-2:3:1]\n{"a": [1, {"a": [null, "x"]}, true]}',
]
YAML = """\
apiVersion: v1
kind: ConfigMap
metadata: &metadata {name: a, labels: {on: !!str 0x1F}}
data:
  text: |
    line
---
kind: List
items:
  - {apiVersion: v1, kind: Secret, metadata: {<<: *metadata, name: 'b'}}
"""


def samples() -> list[Any]:
    """Return the sample Create events."""
    files = sorted((ROOT / "tests/events").glob("*.json"))
    return [json.loads(file.read_bytes()) for file in files]


def properties(name: str) -> list[str]:
    """Return the values that the samples give a property."""
    found = (sample["ResourceProperties"].get(name) for sample in samples())
    return [value for value in found if value is not None]


def events() -> Iterator[str]:
    """Yield each sample, its Delete, and an Update to it from the last of its type."""
    previous: dict[str, Any] = {}
    for create in samples():
        new = create["ResourceProperties"]
        old = previous.get(create["ResourceType"], new)
        previous[create["ResourceType"]] = new
        existing = create | {"PhysicalResourceId": "demo"}
        yield json.dumps(create)
        yield json.dumps(existing | {"RequestType": "Delete"})
        yield json.dumps(
            existing | {"RequestType": "Update", "OldResourceProperties": old}
        )


def templates() -> list[str]:
    """Return the examples, and the provider's own template for its conditions."""
    files = [ROOT / "template.yaml", *(ROOT / "examples").rglob("*.yaml")]
    return [file.read_text(encoding="utf-8") for file in files]


def main() -> None:
    """Write the inputs under their digests, as libFuzzer names its own."""
    corpora = {
        "event": list(events()),
        "jsonpath": properties("JsonPath") + PATHS,
        "manifest": [*properties("Manifest"), YAML],
        "template": templates(),
    }
    for target, texts in corpora.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for text in texts:
            content = text.encode()
            (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main()
