//! Predictions against reality: tests of a predicted rate on real trials, and robots fitted to real logs.

mod agreement;
mod binomial;
mod comparison;
mod coverage;
mod odometry;
mod tracker;
mod trials;

use std::path::PathBuf;

pub use agreement::{Agreement, Finding};
pub use comparison::Comparison;
pub use coverage::{Coverage, Quantity, Stage};
pub use odometry::{
    Calibration, Chassis, Deviation, EndErrors, Layout, Parameter, Replay, Replays, Robot, Support,
    calibrate, compare_replays, replay_mission,
};
pub use trials::{Study, Trials, compare};
use vipars_engine::Error;

/// Refuses an empty list of logs, and one that would count a run twice.
fn distinct(logs: &[PathBuf]) -> Result<(), Error> {
    let mut seen = std::collections::BTreeSet::new();
    match logs.iter().find(|path| !seen.insert(path.canonicalize().unwrap_or(path.into()))) {
        Some(path) => {
            Err(Error::new(format!("{} is given twice, and would count as two runs", path.display())))
        }
        None if logs.is_empty() => Err(Error::new("there are no logs")),
        None => Ok(()),
    }
}

/// Names in backquotes, or the first dozen of them.
fn listed(names: &[impl AsRef<str>]) -> String {
    let some = names.iter().take(12).map(|name| format!("`{}`", name.as_ref()));
    some.chain((names.len() > 12).then(|| "…".into())).collect::<Vec<_>>().join(", ")
}

/// A heading without its case, spaces, signs and unit.
fn plain(heading: &str) -> String {
    let name = vipars_monitor::table::heading(heading).0;
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
