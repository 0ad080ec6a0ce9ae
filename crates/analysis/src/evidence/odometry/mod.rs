//! Wheeled robots and their logs: reading a drive, fitting a model to drives, and predicting a drive with a model.
//!
//! `layout` and `drive` read the logs. `kinematics`, `segments` and `mixed` hold the mathematics. `calibration`
//! fits the model and `robot` writes it as PARS. `replay` and `validation` test its predictions on logged drives.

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
