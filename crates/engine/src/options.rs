//! How to verify.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::{Job, Workers};
use crate::{Error, ErrorKind, Interrupted};

/// The way in which probabilities are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// The filter where it is exact; otherwise the sampler, with the filter as a cross-check.
    #[default]
    Auto,
    /// Carries the whole distribution forward. It takes no seed, and is exact on a finite model.
    Filter,
    /// Monte Carlo with Clopper-Pearson intervals.
    Sample,
}

/// How far a piece of long work has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in a word or two.
    pub activity: &'static str,
    /// How much of it is done.
    pub done: u64,
    /// How much there is. This may grow while a verdict is open.
    pub total: u64,
}

impl Progress {
    #[doc(hidden)]
    pub fn new(activity: &'static str, done: u64, total: u64) -> Self {
        Self { activity, done, total }
    }
}

/// What is known of one criterion while a job goes on. It is for display: only the job's result has a verdict.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Preview<'a> {
    /// The criterion's name.
    pub name: &'a str,
    /// The estimate so far. It is absent if what is `given` has not held yet.
    pub probability: Option<f64>,
    /// The lower end of its interval.
    pub lower: f64,
    /// The upper end of its interval.
    pub upper: f64,
}

/// A function that is shown all criteria.
type Viewer = dyn Fn(&[Preview]) + Send + Sync;

/// How to verify. Begin with [`Options::default`], and change what you need.
#[derive(Clone)]
pub struct Options {
    /// The way in which probabilities are found.
    pub engine: Engine,
    /// The greatest half-width of an interval.
    pub precision: f64,
    /// The greatest half-width as a share of the probability, or of its complement if that is smaller.
    pub relative_precision: Option<f64>,
    /// How sure the intervals are. The verdicts of all criteria together are this sure.
    pub confidence: f64,
    /// Samples exactly so many runs, whatever the precision.
    pub runs: Option<u64>,
    /// The budget while a verdict is open: by default, 16 times the runs that the precision can need.
    pub max_runs: Option<u64>,
    /// Stops as soon as the overall verdict is settled, whatever the precision. The intervals stay valid.
    pub decide: bool,
    /// When to stop with the last valid result, which then says that it was [cut short](crate::Verification::cut_short).
    pub stop_at: Option<Instant>,
    /// Any thread may set this to stop the work in the same way. It must stay set until the work has returned.
    pub stop: Option<Arc<AtomicBool>>,
    /// The seed of the sampled runs.
    pub seed: u64,
    /// By default there is a thread for each core. Results do not depend on this.
    pub threads: Option<usize>,
    /// The filter's memory budget in bytes.
    pub memory: usize,
    /// Whether to find the distribution of signals, modes and places over time too.
    pub distributions: bool,
    /// The side of the cells of those places. By default some 80 cells span them.
    pub cell: Option<f64>,
    /// Is told of progress, from any thread. If it returns false, the work stops with an error.
    pub progress: Option<Arc<dyn Fn(Progress) -> bool + Send + Sync>>,
    /// Is shown the estimates so far as they change, from any thread.
    pub preview: Option<Arc<Viewer>>,
    /// Where the sampler's runs are played, if not here. Results do not depend on this. The workers must have the
    /// one mission that is verified, so this is for [`Mission::verify`](vipars_load::Mission::verify) alone.
    pub workers: Option<Arc<dyn Workers>>,
    /// Makes a literal end in `..`, so that a release can add fields. Unlike `#[non_exhaustive]`, it allows one.
    #[doc(hidden)]
    pub _more: (),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: Engine::Auto,
            precision: 0.005,
            relative_precision: None,
            confidence: 0.95,
            runs: None,
            max_runs: None,
            decide: false,
            stop_at: None,
            stop: None,
            seed: 0,
            threads: None,
            memory: 512 << 20,
            distributions: false,
            cell: None,
            progress: None,
            preview: None,
            workers: None,
            _more: (),
        }
    }
}

impl Options {
    const MOST_RUNS: u64 = 1_000_000_000_000;

    #[doc(hidden)]
    pub fn validate(&self) -> Result<(), Error> {
        let counts = |runs: Option<u64>| runs.is_none_or(|runs| (1..=Self::MOST_RUNS).contains(&runs));
        let rules = [
            ((1e-6..=0.5).contains(&self.precision), "the precision must be from 0.000001 to 0.5"),
            (
                self.relative_precision.is_none_or(|share| (1e-3..=1.0).contains(&share)),
                "the relative precision must be from 0.001 to 1",
            ),
            (
                (0.5..=0.999_999_999).contains(&self.confidence),
                "the confidence must be from 0.5 to 0.999999999: for 95%, give 0.95",
            ),
            (counts(self.runs) && counts(self.max_runs), "the number of runs must be from 1 to 1e12"),
            (
                self.cell.is_none_or(|cell| (1e-6..=1e6).contains(&cell)),
                "the side of a cell must be from 0.000001 to 1000000",
            ),
            (
                !self.decide || self.runs.is_none(),
                "a job that stops at its verdict has no fixed number of runs: give it a budget of runs instead",
            ),
            (self.threads != Some(0), "there must be at least one thread"),
            (self.memory >= 1 << 20, "the memory budget must be at least 1 MiB"),
        ];
        rules
            .into_iter()
            .find(|rule| !rule.0)
            .map_or(Ok(()), |rule| Err(Error::of_kind(ErrorKind::Options, rule.1)))
    }

    /// Tells of progress, and fails if the work is to stop.
    #[doc(hidden)]
    pub fn report(&self, activity: &'static str, done: u64, total: u64) -> Result<(), Interrupted> {
        match &self.progress {
            Some(progress) if !progress(Progress { activity, done, total }) => Err(Interrupted),
            _ => self.check_stop(),
        }
    }

    /// Shows the estimates so far, if anyone looks.
    pub(super) fn show(&self, job: &Job, estimates: impl FnOnce() -> Vec<Estimate>) {
        let Some(preview) = &self.preview else { return };
        let previews = job.loaded.model.criteria.iter().zip(estimates()).map(|(criterion, own)| Preview {
            name: &criterion.name,
            probability: own.probability(),
            lower: own.holds.lower,
            upper: own.holds.upper,
        });
        preview(&previews.collect::<Vec<_>>());
    }
}
