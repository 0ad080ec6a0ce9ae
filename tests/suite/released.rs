//! The files, commands and programs of every release keep working. The Python tests run each release's `api.py`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Output, Scratch, shared};

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn released_commands_keep_their_flags_fields_and_answers() {
    let Some(check) = shared("released/check") else { return };
    let output = Output::of(Command::new("python3").args([&check, env!("CARGO_BIN_EXE_vipars")]));
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
fn released_rust_programs_compile_and_run() {
    let Some(released) = shared("released") else { return };
    // Earlier builds leave their libraries in the same folder. This test was linked with the last one before it.
    let test = std::env::current_exe().unwrap();
    let (folder, built) =
        (test.parent().unwrap(), |path: &Path| path.metadata().unwrap().modified().unwrap());
    let is_library = |name: &str| name.starts_with("libvipars-") && name.ends_with(".rlib");
    let libraries = entries(folder).filter(|path| path.file_name().unwrap().to_str().is_some_and(is_library));
    let library =
        libraries.filter(|path| built(path) <= built(&test)).max_by_key(|path| built(path)).unwrap();

    let programs: Vec<_> =
        entries(released).map(|release| release.join("api.rs")).filter(|path| path.exists()).collect();
    assert!(!programs.is_empty());
    for source in programs {
        let scratch = Scratch::new();
        let mut compile = Command::new("rustc");
        compile.args(["--edition", "2024", "--extern", &format!("vipars={}", library.display())]);
        compile.arg("-L").arg(folder).arg("-o").arg(scratch.path("api")).arg(&source);
        for command in [&mut compile, &mut Command::new(scratch.path("api"))] {
            let output = Output::of(command);
            assert_eq!(output.code, 0, "{}: {}", source.display(), output.stderr);
        }
    }
}
