//! Builds the crate again when the built-in library changes.
//!
//! `models` and `missions` are links to the folders at the top of the repository, so that `cargo package` includes them.

fn main() {
    println!("cargo::rerun-if-changed=models");
    println!("cargo::rerun-if-changed=missions");
}
