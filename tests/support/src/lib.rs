//! Finds the repository and the reference material, for the tests of every crate.

use std::io::Write;
use std::path::Path;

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
