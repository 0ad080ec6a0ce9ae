//! Tests of the analyses through the library, in one binary because linking is slow. The tests of the commands'
//! flags, exit codes and files are in `tests/suite` at the root of the repository.

mod calibrate;
mod compare;
mod sensitivity;
mod supervise;
mod sweep;
mod tune;

use vipars_load::Inputs;

/// The inputs of a mission `m.pars` that is held in memory.
fn model(text: impl Into<String>) -> Inputs {
    Inputs { files: Some([("m.pars".into(), text.into().into())].into()), ..Inputs::new("m.pars") }
}
