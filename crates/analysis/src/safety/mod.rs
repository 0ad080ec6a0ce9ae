//! The questions of a safety review: did a change make the mission worse, what is its worst case, and how wrong may
//! each assumption be?

mod assess;
mod counts;
mod diff;
mod tolerance;
mod worst;

pub use diff::{CriterionChange, Diff, Difference, MeasureChange};
pub use tolerance::{Limit, Tolerance, Tolerances};
use vipars_engine::{Error, Job, Verdict};
use vipars_load::Mission;
pub use worst::{Commands, CriterionWorst, ShareMet, Tried, Uncertain, Worst, WorstCase, WorstSetting};

/// Not met if any is not met, else undecided if any is, else met.
fn overall(verdicts: impl IntoIterator<Item = Option<Verdict>>) -> Option<Verdict> {
    let verdicts: Vec<_> = verdicts.into_iter().flatten().collect();
    [Verdict::NotMet, Verdict::Undecided, Verdict::Met].into_iter().find(|verdict| verdicts.contains(verdict))
}

/// A mission as the engines see it. Unlike [`Mission::with_job`] this stays on the caller's thread, which must be one of
/// a [`vipars_engine::pool`].
fn job(mission: &Mission) -> Result<Job<'_>, Error> {
    Job::new(&mission.loaded).map_err(|fault| Error::in_model(&mission.loaded.sources, *fault))
}
