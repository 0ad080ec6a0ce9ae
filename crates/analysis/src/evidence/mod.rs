//! Compares predictions with reality: tests a predicted rate on real trials, and fits robot models to real logs.

mod agreement;
mod binomial;
mod comparison;
mod coverage;
mod odometry;
mod tracker;
mod trials;

use std::collections::BTreeSet;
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
use vipars_monitor::table;

/// Refuses a list of logs that is empty or names a file twice, since that would count one run as two.
fn require_distinct(logs: &[PathBuf]) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    match logs.iter().find(|path| !seen.insert(path.canonicalize().unwrap_or(path.into()))) {
        Some(path) => {
            Err(Error::new(format!("{} is given twice, and would count as two runs", path.display())))
        }
        None if logs.is_empty() => Err(Error::new("there are no logs")),
        None => Ok(()),
    }
}

/// A list of names for a message, each in backquotes. It is cut off after twelve.
fn quoted(names: &[impl AsRef<str>]) -> String {
    let some = names.iter().take(12).map(|name| format!("`{}`", name.as_ref()));
    some.chain((names.len() > 12).then(|| "…".into())).collect::<Vec<_>>().join(", ")
}

/// A column's heading in lower case and without spaces, punctuation or unit, so that headings can be compared.
fn normalise(heading: &str) -> String {
    let name = table::heading(heading).0;
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
