//! Where the binaries and the sample events are.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are inside the repository")
}

/// The folder of the built binaries: the one above the `deps` folder that holds this test.
pub fn binaries() -> PathBuf {
    let test = std::env::current_exe().expect("the test should know its own path");
    test.ancestors().nth(2).expect("the test should be in a deps folder").to_owned()
}

/// A built binary. Cargo does not build other packages' binaries for a test.
pub fn binary(name: &str) -> PathBuf {
    let path = binaries().join(name);
    assert!(path.is_file(), "{} is missing: run `cargo build --workspace` first", path.display());
    path
}

/// The Create event in `tests/events/<name>.json`, as CDK sends it.
pub fn sample(name: &str) -> Value {
    let path = repository().join(format!("tests/events/{name}.json"));
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{name}: {error}"));
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The names of the sample events that start with `prefix`, in order. There is at least one.
pub fn samples(prefix: &str) -> Vec<String> {
    let folder = fs::read_dir(repository().join("tests/events")).expect("tests/events exists");
    let mut names: Vec<String> = folder
        .filter_map(|entry| Some(entry.ok()?.path().file_stem()?.to_str()?.to_owned()))
        .filter(|name| name.starts_with(prefix))
        .collect();
    assert!(!names.is_empty(), "no sample event starts with {prefix}");
    names.sort();
    names
}
