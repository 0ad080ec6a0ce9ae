//! What the targets share. Each passes if its input gives a result or an error that can be shown.

use std::io::Cursor;

use vipars::monitor::{LogOptions, Monitor, Options};
use vipars::{Error, Inputs};

/// Words the error, if there is one.
pub fn accept<T>(result: Result<T, Error>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().is_empty() && !error.messages().is_empty())).ok()
}

/// A mission of the first of these files, which reads nothing else from the disk.
pub fn inputs(files: &[(&str, &[u8])]) -> Inputs {
    let mut inputs = Inputs::new(files[0].0);
    inputs.files = Some(files.iter().map(|&(name, bytes)| (name.into(), bytes.into())).collect());
    inputs
}

/// Declares a spec, and takes it through a log.
pub fn monitor(origin: &str, spec: &str, log: &[u8]) {
    // A spec could name any file on this machine.
    if spec.contains("use") || spec.contains("map") {
        return;
    }
    let mut monitor = Monitor::new(Options::default());
    if accept(monitor.declare(origin, spec)).is_some() {
        accept(monitor.read("log", Cursor::new(log.to_vec()), &LogOptions::default()));
        monitor.outcomes();
    }
}
