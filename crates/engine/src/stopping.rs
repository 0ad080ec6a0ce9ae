//! The two ways in which a job ends before it has its precision: its verdict is settled, or it is cut short.
//!
//! Work that must stop fails with [`Interrupted`]. Whoever holds a valid result from before then catches that, and
//! gives the result.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::doubts::Doubt;
use super::estimate::Estimate;
use super::tally::Tally;
use super::{Job, Options, Verdict};
use crate::{Error, ErrorKind, Interrupted};

/// The share of a time limit that a search may use. The rest is kept for verifying what it has found.
const SEARCH_SHARE: f64 = 0.8;
/// The least time for that verification, if the search was cut short.
const CONFIRMATION: Duration = Duration::from_secs(1);

#[doc(hidden)]
impl Options {
    /// Whether the time is up, or the caller has asked for a stop. Once true, it stays so.
    pub fn must_stop(&self) -> bool {
        self.is_asked_to_stop() || self.stop_at.is_some_and(|end| Instant::now() >= end)
    }

    fn is_asked_to_stop(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed))
    }

    /// Fails if the work [must stop](Self::must_stop). It is cheap enough to call in every tick.
    pub fn check_stop(&self) -> Result<(), Interrupted> {
        if self.must_stop() { Err(Interrupted) } else { Ok(()) }
    }

    /// Gives nothing in place of the error of work that these options have cut short.
    pub fn unless_cut_short<T>(&self, result: Result<T, Error>) -> Result<Option<T>, Error> {
        match result {
            Err(error) if error.kind() == ErrorKind::Interrupted && self.must_stop() => Ok(None),
            result => result.map(Some),
        }
    }

    /// The options for work that has no use for a rough result.
    pub fn without_early_stop(&self) -> Self {
        Self { decide: false, stop_at: None, stop: None, ..self.clone() }
    }

    /// The options for finishing a job that was cut short, which may take so much longer.
    pub fn with_grace(&self, grace: Duration) -> Self {
        Self { stop_at: Some(Instant::now() + grace), stop: None, ..self.clone() }
    }

    /// The options for a search that begins now, and whose finding must still be verified.
    pub fn for_search(&self) -> Self {
        let now = Instant::now();
        let stop_at = self.stop_at.map(|end| now + end.saturating_duration_since(now).mul_f64(SEARCH_SHARE));
        Self { stop_at, ..self.clone() }
    }

    /// The options for verifying what a search had found when it was cut short.
    pub fn for_confirmation(&self) -> Self {
        let least = self.with_grace(CONFIRMATION);
        match self.is_asked_to_stop() {
            true => least,
            false => Self { stop_at: self.stop_at.max(least.stop_at), ..self.clone() },
        }
    }
}

/// Whether more runs cannot change the overall verdict: one criterion is not met, or all are met. A verdict that one
/// of the `doubts` would take back does not count, and nor does one that runs in the `tally` which may be in deadlock
/// would.
pub(super) fn is_settled(job: &Job, estimates: &[Estimate], doubts: &[Doubt], tally: &Tally) -> bool {
    let mut verdicts =
        Vec::from_iter(estimates.iter().zip(&job.goals.criteria).map(|(own, goal)| own.verdict(goal)));
    for doubt in doubts {
        let (own, verdict) = (estimates[doubt.criterion].holds, &mut verdicts[doubt.criterion]);
        let threshold = job.goals.criteria[doubt.criterion].threshold.map(|threshold| threshold.1);
        if doubt.could_overturn(*verdict, [own.lower, own.upper], threshold) {
            *verdict = Some(Verdict::Undecided);
        }
    }
    let may_be_stuck = || {
        !tally.waiting.is_empty()
            && job.goals.reading_deadlock(job.loaded).any(|index| verdicts[index].is_some())
    };
    verdicts.contains(&Some(Verdict::NotMet))
        || !verdicts.contains(&Some(Verdict::Undecided)) && !may_be_stuck()
}
