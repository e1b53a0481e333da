"""Serve a Python handler over the Lambda Runtime API.

Usage: runtime.py DIRECTORY, where DIRECTORY holds an index.py that defines `handler`.
"""

import importlib
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable
from http.client import HTTPConnection

Handler = Callable[[object, None], object]


def call(method: str, path: str, body: str | None = None) -> tuple[str, bytes]:
    """Return the request id and the body of the Runtime API's reply.

    Each call connects afresh: a kept connection could lapse during a long invocation.
    """
    connection = HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    try:
        connection.request(
            method,
            f"/2018-06-01/runtime/{path}",
            body,
            {"Content-Type": "application/json"},
        )
        reply = connection.getresponse()
        if reply.status >= 300:
            raise RuntimeError(f"the Runtime API answered {reply.status} to {path}")
        return reply.getheader("Lambda-Runtime-Aws-Request-Id", ""), reply.read()
    finally:
        connection.close()


def report(path: str, error: Exception) -> None:
    """Log an error and post it as Lambda's own runtime words it."""
    traceback.print_exception(error)
    failure = {"errorMessage": str(error), "errorType": type(error).__name__}
    call("POST", path, json.dumps(failure))


def serve(handler: Handler) -> None:
    """Answer invocations until the host goes away."""
    while True:
        request_id, event = call("GET", "invocation/next")
        try:
            # The stock handlers never read their context argument.
            result = json.dumps(handler(json.loads(event), None))
        except Exception as error:  # noqa: BLE001 - any failure is a function error
            report(f"invocation/{request_id}/error", error)
        else:
            call("POST", f"invocation/{request_id}/response", result)


def main() -> None:
    """Load the handler and serve it."""
    # Lambda gives the root logger a destination; the handlers only set its level.
    logging.basicConfig(stream=sys.stdout, format="[%(levelname)s] %(message)s")
    sys.path[0] = sys.argv[1]
    try:
        handler: Handler = importlib.import_module("index").handler
    except Exception as error:  # noqa: BLE001 - any failure is a start-up error
        report("init/error", error)
        sys.exit(1)
    serve(handler)


if __name__ == "__main__":
    main()
