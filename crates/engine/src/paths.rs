//! The values of signals in many sampled runs.

use std::cell::Cell;
use std::ops::Range;

use pars::Diagnostic;
use pars::model::{SignalId, Type};
use rayon::prelude::*;
use vipars_flow::{Detail, EmissionKind};
use vipars_kernel::{Executable, Kernel, Operand, Runs};

use super::draws::{self, Keyed};
use super::job::{self, Stop};
use super::{Job, Options};
use crate::Error;

/// The numbers of a signal in each run, or nothing where it is not published.
pub(crate) type Snapshot = Vec<Option<smallvec::SmallVec<[f64; 3]>>>;

/// The signals whose values are a few numbers.
pub fn simple_signals(job: &Job) -> Vec<SignalId> {
    use pars::model::Type::{Bool, Enum, Real, Vector};
    let signals = (0..).map(SignalId).zip(&job.loaded.model.signals);
    signals
        .filter(|(_, signal)| matches!(signal.ty, Real | Bool | Enum(_) | Vector(2..=4)))
        .map(|signal| signal.0)
        .collect()
}

/// A signal at each of these ascending instants, which may lie past the horizon, in the first runs of a seed.
/// Of the options it heeds `seed`, `threads` and `progress`.
pub fn sample_signal(
    job: &Job,
    signal: &str,
    runs: u64,
    ticks: &[u32],
    options: &Options,
) -> Result<Vec<Snapshot>, Error> {
    let id = simple_signals(job).into_iter().find(|&id| job.loaded.model[id].name == signal);
    let id = id.ok_or_else(|| {
        job.error(Diagnostic::error(format!(
            "the model has no signal `{signal}` that is a number or a short vector"
        )))
    })?;
    let new = |count| vec![vec![None; count]; ticks.len()];
    let chunks =
        follow(job, &[id], runs, ticks, options, new, |snapshots: &mut Vec<Snapshot>, at, run, value| {
            for snapshot in snapshots[at].iter_mut().filter(|_| value(3) != Some(0.0)) {
                snapshot[run] = Some((4..).map_while(value).collect());
            }
            true
        })?;
    Ok(joined(chunks, ticks.len()))
}

/// The signal `position`, if it is a point in the plane.
pub fn position_signal(job: &Job) -> Option<SignalId> {
    let model = &job.loaded.model;
    model.robot("")?.position.filter(|&position| model[position].ty == Type::Vector(2))
}

/// As [`sample_signal`], of x, y and `heading`, with NaN for what is not published. A run stays where it was
/// when its mission ended.
pub fn sample_poses(
    job: &Job,
    position: SignalId,
    runs: u64,
    ticks: &[u32],
    options: &Options,
) -> Result<Vec<Vec<[f64; 3]>>, Error> {
    let model = &job.loaded.model;
    let heading = model.robot_of(&model[position].name).and_then(|robot| robot.heading);
    let signals: Vec<_> = [position].into_iter().chain(heading).collect();
    let new = |count| (vec![vec![[f64::NAN; 3]; count]; ticks.len()], vec![false; count]);
    let chunks = follow(job, &signals, runs, ticks, options, new, |(snapshots, ended), at, run, value| {
        let has_ended = value(1) != Some(0.0) || value(2) != Some(0.0);
        if !ended[run] && (has_ended || !at.is_empty()) {
            let part = |flag, index| value(index).filter(|_| value(flag) != Some(0.0)).unwrap_or(f64::NAN);
            let pose = [part(3, 4), part(3, 5), part(6, 7)];
            let until = if has_ended { ticks.len() } else { at.end };
            snapshots[at.start..until].iter_mut().for_each(|snapshot| snapshot[run] = pose);
            ended[run] = has_ended;
        }
        true
    })?;
    Ok(joined(chunks.into_iter().map(|chunk| chunk.0), ticks.len()))
}

/// Plays chunks of runs, each with a `new` record for so many. At every instant of every run, `see` gets that
/// record, the places in `ticks` of the instant, the run's place in its chunk, and the values of
/// [`EmissionKind::Signals`] by their index. It returns whether that run must go on, and a chunk ends once none must.
pub fn follow<T: Send>(
    job: &Job,
    signals: &[SignalId],
    runs: u64,
    ticks: &[u32],
    options: &Options,
    new: impl Fn(usize) -> T + Sync,
    see: impl Fn(&mut T, Range<usize>, usize, &dyn Fn(usize) -> Option<f64>) -> bool + Sync,
) -> Result<Vec<T>, Error> {
    let sample = |overflow| {
        let system = job.split(Detail::Signals(signals.to_vec()), overflow);
        let program = Executable::new(&system)?;
        let size = Kernel::capacity(&program).min(1024) as u64;
        let chunks = (0..runs.div_ceil(size)).into_par_iter().map(|chunk| {
            let (own, mut kernel) = (chunk * size..runs.min((chunk + 1) * size), Kernel::new(&program));
            let (mut record, goes_on) = (new(own.clone().count()), Cell::new(false));
            let mut driver = Keyed::new(|runs: Runs, kind, values: &[Operand]| {
                let at = ticks.partition_point(|&tick| tick < runs.tick)
                    ..ticks.partition_point(|&tick| tick <= runs.tick);
                for lane in runs.mask.lanes().filter(|_| kind == EmissionKind::Signals) {
                    let run = (runs.names.0[lane] as u64 - own.start) as usize;
                    if see(&mut record, at.clone(), run, &|index| values.get(index).map(|x| x.at(lane))) {
                        goes_on.set(true);
                    }
                }
            });
            draws::start(&mut kernel, options.seed, own.clone());
            for tick in 0..ticks.last().map_or(0, |last| last + 1) {
                kernel.step(tick, &mut driver)?;
                kernel.tidy();
                options.report("sampling", own.start, runs)?;
                if !goes_on.take() {
                    break;
                }
            }
            crate::interpreter::confirm_failure(job, &mut kernel, options.seed).map(|()| record)
        });
        chunks.collect::<Vec<Result<_, Stop>>>().into_iter().collect()
    };
    job::pool(options.threads)?.install(|| job.with_overflow_retry(sample))
}

/// The chunks' snapshots of so many instants, as one for each.
fn joined<T: Clone>(chunks: impl IntoIterator<Item = Vec<Vec<T>>>, instants: usize) -> Vec<Vec<T>> {
    chunks.into_iter().fold(vec![Vec::new(); instants], |mut all, chunk| {
        all.iter_mut().zip(chunk).for_each(|(all, own)| all.extend(own));
        all
    })
}
