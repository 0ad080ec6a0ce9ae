//! Runs the command.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use vipars_testing::Folder;
pub use vipars_testing::{repository, shared, skip};

/// What a command did.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status)),
            stdout,
            stderr,
        }
    }
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}\n{}", self.stderr))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        assert_ne!(self.code, 2, "{}", self.stderr);
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts that the input was refused with a message that has all these parts.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        assert_eq!(self.code, 2, "{}{}", self.stdout, self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "no `{part}` in\n{}", self.stderr);
        }
    }
}

/// An empty folder in which commands run.
pub struct Scratch(pub Folder);

impl Scratch {
    pub fn new() -> Self {
        Self(Folder::empty())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    /// Adds a file.
    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.write(name, contents);
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vipars"));
        command.args(arguments).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    /// Runs a script in which `vipars` is the command under test.
    pub fn shell(&self, script: &str) -> Output {
        let folder = Path::new(env!("CARGO_BIN_EXE_vipars")).parent().unwrap();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        Output::of(
            shell.args(["-ec", script]).env("PATH", path).current_dir(self.path("")).stdin(Stdio::null()),
        )
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }
}

/// Runs the command in an empty folder.
pub fn vipars(arguments: &[&str]) -> Output {
    Scratch::new().run(arguments)
}
