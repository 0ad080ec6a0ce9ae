//! What the TUM RGB-D and EuRoC MAV data sets leave unsaid in their trajectory files, which many tools write too.

use super::{Row, heading};
use crate::TimeUnit;

const TUM: [&str; 8] = ["timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"];

/// The header of a TUM file, if these rows without one are eight numbers that end in a quaternion.
pub(super) fn implied_header<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<Vec<String>> {
    let is_pose = |row: &Row| {
        let numbers: Option<Vec<f64>> = row.cells().map(|cell| cell.parse().ok()).collect();
        numbers.filter(|numbers| row.is_spaced && numbers.len() == TUM.len()).is_some_and(|numbers| {
            (numbers[4..].iter().map(|part| part * part).sum::<f64>() - 1.0).abs() < 0.02
        })
    };
    let mut rows = rows.take(3).peekable();
    (rows.peek().is_some() && rows.all(is_pose)).then(|| TUM.map(String::from).into())
}

/// Seconds for TUM's header, and nanoseconds for EuRoC's.
pub(super) fn time_unit(header: &[String]) -> Option<TimeUnit> {
    let names: Vec<_> = header.iter().map(|cell| heading(cell.trim_start_matches(['#', ' '])).0).collect();
    match names[..] {
        ["timestamp", "tx", "ty", ..] | ["timestamp", "x", "y", "z", "qx", "qy", "qz", "qw"] => {
            Some(TimeUnit::Seconds)
        }
        ["timestamp", "p_RS_R_x" | "w_RS_S_x", ..] => Some(TimeUnit::Nanoseconds),
        _ => None,
    }
}
