//! What the filter knows beyond the verdicts: how criteria, signals, modes and places are distributed over time.

use serde::Serialize;
use vipars_flow::expr::Overflow;
use vipars_flow::{Detail, Outcome};
use vipars_kernel::{Executable, Kernel};

use super::estimate::NEARLY_ONE;
use super::filter::exact::Exact;
use super::filter::points::Pass;
use super::job::Stop;
use super::tally::{self, Tally};
use super::trace::Trace;
use super::{Job, Options, Summary};

/// The points that are usually carried to the horizon, and those that are carried first to find the size of a cell.
pub(super) const POINTS: u64 = 4096;
const TRIAL_POINTS: usize = 128;
/// About so many cells span the places that runs reach.
const CELLS_ACROSS: f64 = 80.0;

/// Distributions over time. Runs go on to the horizon here, even when their criteria are decided.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Distributions {
    /// Whether they are exact. What depends on a run's whole past (`ever`, `reached` and `transitions`) never is.
    pub exact: bool,
    /// How many points stand for what is not exact. The criteria's curves are as precise as their results.
    pub points: usize,
    /// The instants of `signals`, `modes`, `machines` and `places`, in seconds: all, or some 200 evenly spaced.
    pub times: Vec<f64>,
    /// One for each criterion.
    pub criteria: Vec<Curve>,
    /// One for each number of each signal that is a real, a Boolean or a vector of up to four, and for `done` and `failed`.
    pub signals: Vec<Band>,
    /// Where the processes stand at the end of an instant. The modes of each group sum to 1.
    pub modes: Vec<Mode>,
    /// The mission's own states, and those of each signal that is an enum.
    pub machines: Vec<StateMachine>,
    /// One for each signal named `position`, or else for each that is a point.
    pub places: Vec<Occupancy>,
}

/// How a criterion comes to be decided.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The criterion's name.
    pub name: String,
    /// In seconds: every instant, or some 1,000 evenly spaced.
    pub times: Vec<f64>,
    /// The probability that it is known to hold by each time.
    pub holds: Vec<f64>,
    /// The probability that it is known to fail by each time.
    pub fails: Vec<f64>,
}

/// One number over time. A Boolean's mean is its probability.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Band {
    /// Such as `battery` or `position.x`.
    pub name: String,
    /// Whether it is a Boolean.
    pub boolean: bool,
    /// Its distribution at each time, over the runs that have published it.
    pub values: Vec<Option<Summary>>,
}

/// One mode of one group of processes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mode {
    /// The number of the group.
    pub group: usize,
    /// The running calls, and the basic processes that wait in them.
    pub name: String,
    /// At each time.
    pub probability: Vec<f64>,
}

/// The states that something goes through.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StateMachine {
    /// `mission`, with the group's number if the mission spans several; or the signal's name.
    pub name: String,
    /// In the order in which they are first reached.
    pub states: Vec<StateShare>,
    /// Each as the indices of two states, and the probability that a run ever goes from the one to the other.
    pub transitions: Vec<(usize, usize, f64)>,
    /// The processes that this part of the mission runs, each with the depth of its call. A signal has none.
    #[doc(hidden)]
    #[serde(skip)]
    pub calls: Vec<(usize, pars::model::SchemaId)>,
}

/// One state of a [`StateMachine`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StateShare {
    /// The outermost processes that tell it from the other states, `done` or `failed`; or the enum's value.
    pub name: String,
    /// The probability that a run ever ends an instant in it.
    pub reached: f64,
    /// At each time.
    pub probability: Vec<f64>,
}

/// Where a point may be. A cell (i, j, p) is the square round (i, j) times `cell`, with its probability.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// The signal's name.
    pub signal: String,
    /// The side of a cell.
    pub cell: f64,
    /// At each time.
    pub at: Vec<Vec<(i32, i32, f64)>>,
    /// At any instant up to the horizon.
    pub ever: Vec<(i32, i32, f64)>,
}

/// What may be spent on the distributions.
pub(super) struct Effort {
    pub points: usize,
    /// The exact filter is tried if it has work to spend.
    pub work: Option<u64>,
}

/// `tally` gave the result.
pub(super) fn distributions(
    job: &Job,
    options: &Options,
    overflow: Overflow,
    tally: &Tally,
    Effort { points, work }: Effort,
) -> Result<Distributions, Stop> {
    // A translation declares several signals for each node of a tree. Tracing those would make every state differ.
    let (model, sources) = (&job.loaded.model, &job.loaded.sources);
    let mut signals = crate::paths::simple_signals(job);
    signals.retain(|&id| model[id].initial.is_none() || sources.origin(model[id].span).is_none());
    let system = job.for_filter(Detail::Signals(signals), overflow);
    let program = Executable::new(&system)?;
    let carry = |points, cell| {
        let (mut trace, ticks) = (Trace::new(&system, cell, points), std::cell::Cell::new(0));
        let go_on = || options.report("tracing", ticks.replace(ticks.get() + 1), job.horizon().into());
        Pass { replicate: 0, points, splits: false }
            .run(&mut Kernel::new(&program), &mut trace, go_on)
            .map(|_| trace)
    };
    let cell = match options.cell {
        Some(cell) => cell,
        None => round_size(carry(TRIAL_POINTS.min(points), 1.0)?.extent() / CELLS_ACROSS),
    };
    let mut trace = carry(points, cell)?;
    let mut exact = Trace::new(&system, cell, 1);
    // An error after all is decided is none of the result's, but it does end the exact pass.
    let is_exact = work
        .is_some_and(|work| matches!(Exact::new(job, &program, options, work).run(&mut exact), Ok(Ok(_))));
    if is_exact {
        trace.take_frames(exact);
    } else if work.is_some() {
        options.check_stop()?;
    }
    Ok(Distributions { exact: is_exact, criteria: of_criteria(job, tally).criteria, ..trace.finish() })
}

/// Only the criteria's curves, which need no points of their own.
pub(super) fn of_criteria(job: &Job, tally: &Tally) -> Distributions {
    let (stride, horizon) = (tally::stride(job.horizon()), job.horizon());
    let bins = 0..=horizon.div_ceil(stride);
    let criteria = job.loaded.model.criteria.iter().zip(&tally.criteria).map(|(criterion, outcomes)| {
        let total = (outcomes.weights[Outcome::Holds as usize] + outcomes.weights[Outcome::Fails as usize])
            .max(f64::MIN_POSITIVE);
        let [holds, fails] = [Outcome::Holds, Outcome::Fails].map(|outcome| {
            let (timeline, mut sum) = (&outcomes.timeline[outcome as usize], 0.0);
            let is_sole = outcomes.weights[1 - outcome as usize] == 0.0;
            let share = |bin: u32| {
                sum += timeline.get(bin as usize).unwrap_or(&0.0);
                let is_certain = is_sole && sum > 0.0 && bin as usize + 1 >= timeline.len();
                if is_certain { 1.0 } else { (sum / total).min(NEARLY_ONE) }
            };
            bins.clone().map(share).collect()
        });
        let times = bins.clone().map(|bin| job.loaded.seconds(horizon.min(bin * stride))).collect();
        Curve { name: criterion.name.clone(), times, holds, fails }
    });
    let (times, signals, modes, machines, places) = Default::default();
    Distributions {
        exact: false,
        points: 0,
        times,
        criteria: criteria.collect(),
        signals,
        modes,
        machines,
        places,
    }
}

/// The nearest size that is 1, 2 or 5 times a power of ten.
fn round_size(size: f64) -> f64 {
    let size = if size > 1e-9 { size } else { 0.1 };
    let sizes =
        [1, 2, 5, 10].map(|digit| format!("{digit}e{}", size.log10().floor()).parse().unwrap_or(size));
    sizes
        .into_iter()
        .min_by(|a: &f64, b: &f64| (a / size).ln().abs().total_cmp(&(b / size).ln().abs()))
        .unwrap_or(size)
}
