//! `vipars._native`, the compiled part of the Python package. Arguments come as dictionaries and results go as JSON.
//! Defaults, types and documentation are the Python side's.

mod analyses;
mod arguments;
mod background;
mod missions;
mod monitor;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `vipars` command, and gives its exit code.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| vipars::cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::analyses::{calibrate, diff, tolerances, tune, worst};
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::missions::{Sweep, compare, files, sample, simulate, translate, verify};
    #[pymodule_export]
    use super::monitor::Monitor;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
