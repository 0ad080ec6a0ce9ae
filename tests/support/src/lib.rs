//! What the tests of several crates share: the repository, the reference material, temporary folders and fixtures.

pub mod html;
pub mod models;
pub mod robot;

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

/// A path in the repository.
pub fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("it lies in tests/")
        .join(path)
        .display()
        .to_string()
}

/// A path under `../shared`. Where that folder is absent it says so and gives nothing, but under CI it fails.
pub fn shared(path: &str) -> Option<String> {
    let folder = repository("../shared");
    if Path::new(&folder).is_dir() {
        return Some(format!("{folder}/{path}"));
    }
    skip(&format!("../shared/{path}"));
    None
}

/// Says that a test is skipped for want of something, or under CI fails.
#[expect(clippy::explicit_write, reason = "the test harness would swallow `eprintln!`")]
pub fn skip(what: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{what} is absent under CI");
    writeln!(std::io::stderr(), "SKIPPED: {what} is absent").unwrap();
}

/// The number that a JSON value must be.
#[track_caller]
pub fn real(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Asserts that a result is an error whose message has all these parts.
#[track_caller]
pub fn assert_refused<T>(result: Result<T, impl ToString>, parts: &[&str]) {
    let message = result.err().unwrap_or_else(|| panic!("no error says {parts:?}")).to_string();
    for part in parts {
        assert!(message.contains(part), "no `{part}` in\n{message}");
    }
}

/// A temporary folder, which is removed when it is dropped.
pub struct Folder(TempDir);

impl Folder {
    /// A folder without files.
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}
