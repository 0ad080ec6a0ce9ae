//! The result of verifying a mission. As JSON it is what `vipars verify --json` prints.

use pars::Diagnostic;
use pars::model::{Bound, Criterion};
use serde::Serialize;
use vipars_flow::{Goal, Outcome};

use super::estimate::Estimate;
use super::failures::failures;
use super::tally::Tally;
use super::{Deadlock, Distributions, Engine, Failure, Job, Summary};

/// How a probability stands to its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    /// The whole interval is on the right side.
    #[serde(rename = "met")]
    Met,
    /// The whole interval is on the wrong side.
    #[serde(rename = "not met")]
    NotMet,
    /// The threshold lies in the interval.
    #[serde(rename = "undecided")]
    Undecided,
}

impl Verdict {
    /// `met`, `not met` or `undecided`, as JSON has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::NotMet => "not met",
            Self::Undecided => "undecided",
        }
    }
}

/// The answers to all of a mission's criteria and measures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Not met if any criterion is not met, else undecided if any is, else met. Absent without thresholds.
    pub verdict: Option<Verdict>,
    /// Whether [`Options::stop_at`](crate::Options::stop_at) or [`Options::stop`](crate::Options::stop) ended the job.
    /// The intervals and verdicts are valid all the same. If no run had finished, there are no estimates and no measures.
    pub cut_short: bool,
    /// Whether [`Options::decide`](crate::Options::decide) ended the job, whatever the precision.
    pub decided_early: bool,
    /// In the order of their declaration.
    pub criteria: Vec<CriterionResult>,
    /// In the order of their declaration.
    pub measures: Vec<MeasureResult>,
    /// The probability of a deadlock before all is decided.
    pub deadlock: f64,
    /// Its kinds, the likeliest first.
    pub deadlocks: Vec<Deadlock>,
    /// Each on one line.
    pub warnings: Vec<String>,
    /// How sure the intervals are.
    pub confidence: f64,
    /// The seed of every run that the result names.
    pub seed: u64,
    /// How many runs were sampled, for the estimates or to see why runs fail. Those of subset simulation count too.
    pub runs: u64,
    /// How long one sampled run took, on all threads together.
    #[serde(skip)]
    #[doc(hidden)]
    pub seconds_per_run: f64,
    /// How many weighted points the filter carried, if it was not exact.
    pub points: Option<u64>,
    /// The most states that the filter held at one time, if it was exact.
    pub states: Option<u64>,
    /// The time step in seconds.
    pub tick: f64,
    /// The last instant in seconds.
    pub horizon: f64,
    /// Present if the options asked for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distributions: Option<Distributions>,
    #[serde(skip)]
    #[doc(hidden)]
    pub diagnostics: Vec<Diagnostic>,
}

impl Verification {
    /// How many runs a further look at the mission, such as a map, may take if it would like the `usual` number. A job that
    /// ended early is not kept waiting for it.
    #[doc(hidden)]
    pub fn affordable(&self, usual: u64) -> u64 {
        /// After a job was cut short, one thread may take about so long.
        const SECONDS: f64 = 0.25;
        if self.cut_short {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            usual.min(((SECONDS / cores as f64 / self.seconds_per_run) as u64).max(16))
        } else if self.decided_early {
            usual.min(self.runs.max(512))
        } else {
            usual
        }
    }
}

/// The answer to one criterion.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CriterionResult {
    /// Its name.
    pub name: String,
    /// Its formula as it is written.
    pub formula: String,
    /// The estimate. It is absent if what was `given` never held. A 0 or 1 that is not `exact` only says that the
    /// other outcome never came about: see `below` and `above`. What is too near to 1 for a double is given as the
    /// greatest double below 1.
    pub probability: Option<f64>,
    /// One minus the estimate, with all its digits where `probability` is near 1.
    pub complement: Option<f64>,
    /// The lower end of the interval.
    pub lower: f64,
    /// The upper end of the interval.
    pub upper: f64,
    /// The lower and upper end of the complement's interval.
    #[serde(skip)]
    #[doc(hidden)]
    pub complement_interval: [f64; 2],
    /// If the formula never held, or its exact probability underflows: all that is known is that its probability is below this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<f64>,
    /// If the formula never failed, or its exact complement underflows: all that is known is that its probability is above this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<f64>,
    /// Whether every outcome of every draw was followed, so that the only error is that of rounding.
    pub exact: bool,
    /// Whether the estimate is that of the filter's weighted points, or of subset simulation.
    pub approximate: bool,
    /// The engine that gave the estimate.
    pub engine: Engine,
    /// What the probability must reach.
    pub threshold: Option<f64>,
    /// One minus the threshold.
    #[serde(skip)]
    #[doc(hidden)]
    pub threshold_complement: f64,
    /// `>=` or `<=`.
    pub bound: Option<&'static str>,
    /// Whether its failures are the runs in which it holds.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_mishap: bool,
    /// Absent without a threshold.
    pub verdict: Option<Verdict>,
    /// The filter's estimate, where the interval is the sampler's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<CrossCheck>,
    /// Present if the estimate and its interval are those of subset simulation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rare: Option<RareEvent>,
    /// If too few runs have left the verdict undecided: about how many the sampler needs, should the estimate be right.
    #[serde(skip)]
    pub runs_needed: Option<f64>,
    /// Why bad runs are bad, the commonest cause first. Under a threshold `<=`, a bad run is one in which the
    /// formula holds.
    pub failures: Vec<Failure>,
    /// The numbers of the first bad runs, which `simulate` replays.
    pub bad_runs: Vec<u64>,
    /// The numbers of the first good runs.
    pub good_runs: Vec<u64>,
}

/// What stands behind an estimate by subset simulation.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct RareEvent {
    /// The runs that it played.
    pub runs: u64,
    /// The lower end of the interval that plain runs alone give. That of the sampler is guaranteed.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
    /// If the verdict is undecided: about how many plain runs would decide it.
    pub runs_needed: Option<f64>,
}

/// A second opinion on a probability.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct CrossCheck {
    /// The estimate.
    pub probability: f64,
    /// The lower end of its approximate interval.
    pub lower: f64,
    /// The upper end of its approximate interval.
    pub upper: f64,
    /// Whether the difference from the sampler's estimate can be chance.
    pub agrees: bool,
}

/// The answer to one measure.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MeasureResult {
    /// Its name.
    pub name: String,
    /// Its distribution over the runs in which it was taken, if there are any.
    #[serde(flatten, serialize_with = "or_null_mean")]
    pub summary: Option<Summary>,
    /// The standard error of the mean.
    pub standard_error: Option<f64>,
    /// The probability that its condition never holds up to the horizon.
    pub never: f64,
}

fn or_null_mean<S: serde::Serializer>(summary: &Option<Summary>, serializer: S) -> Result<S::Ok, S::Error> {
    match summary {
        Some(summary) => summary.serialize(serializer),
        None => serializer.collect_map([("mean", ())]),
    }
}

/// `sampled` explains the failures.
pub(super) fn criterion_result(
    job: &Job,
    criterion: &Criterion,
    goal: &Goal,
    estimate: Estimate,
    (index, tally): (usize, &Tally),
) -> CriterionResult {
    let sampled = &tally.criteria[index];
    let formulas: Vec<_> = std::iter::once(&criterion.formula)
        .chain(&criterion.given)
        .map(|formula| job.loaded.text(formula.span))
        .collect();
    let [bad, good] =
        if goal.wants_truth { [Outcome::Fails, Outcome::Holds] } else { [Outcome::Holds, Outcome::Fails] };
    let (holds, fails) = (estimate.holds, estimate.fails);
    let bounded = |is_rarer| estimate.is_only_bounded() && is_rarer;
    CriterionResult {
        name: criterion.name.clone(),
        formula: formulas.join(" given "),
        probability: estimate.probability(),
        complement: estimate.is_defined.then_some(fails.estimate),
        lower: holds.lower,
        upper: holds.upper,
        complement_interval: [fails.lower, fails.upper],
        below: bounded(holds.estimate < 0.5).then_some(holds.upper),
        above: bounded(fails.estimate < 0.5).then_some(holds.lower),
        exact: estimate.is_exact(),
        approximate: estimate.engine == Engine::Filter && !estimate.is_exact(),
        engine: estimate.engine,
        threshold: goal.threshold.map(|threshold| threshold.1),
        threshold_complement: goal.threshold_complement,
        bound: goal.threshold.map(|threshold| if threshold.0 == Bound::AtLeast { ">=" } else { "<=" }),
        is_mishap: !goal.wants_truth,
        verdict: estimate.verdict(goal),
        filter: None,
        rare: None,
        runs_needed: None,
        failures: failures(job, criterion, goal, index, tally),
        bad_runs: sampled.examples[bad as usize].clone(),
        good_runs: sampled.examples[good as usize].clone(),
    }
}

/// `runs` is how many independent runs the tally is worth, unless it is exact.
pub(super) fn measure_results(job: &Job, tally: &Tally, runs: Option<u64>) -> Vec<MeasureResult> {
    let measures = job.loaded.model.measures.iter().zip(&tally.measures);
    let results = measures.map(|(measure, values)| {
        let (summary, taken) = (values.summary(), values.weight() / tally.total);
        let standard_error = summary
            .as_ref()
            .map(|summary| runs.map_or(0.0, |runs| summary.sd / (taken * runs as f64).sqrt()));
        MeasureResult { name: measure.name.clone(), summary, standard_error, never: (1.0 - taken).max(0.0) }
    });
    results.collect()
}
