//! Builds the program again when its built-in library changes.

fn main() {
    println!("cargo::rerun-if-changed=models");
    println!("cargo::rerun-if-changed=missions");
}
