//! Wheeled robots and their logs: reading a drive, fitting a model to drives, and predicting a drive with a model.
//!
//! `layout` and `drive` read; `kinematics`, `segments` and `mixed` are the mathematics; `calibration` and `robot`
//! make the model; `replay` and `validation` put it to the test.

mod calibration;
mod drive;
mod kinematics;
mod layout;
mod mixed;
mod replay;
mod robot;
mod segments;
mod validation;

pub use calibration::{Calibration, Chassis, Deviation, Parameter, Support, calibrate};
pub use layout::Layout;
pub use replay::replay_mission;
pub use validation::{EndErrors, Replay, Replays, Robot, compare_replays};
