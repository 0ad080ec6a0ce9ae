//! The values of one signal in many sampled runs.

use pars::Diagnostic;
use pars::model::SignalId;
use rayon::prelude::*;

use super::draws::{self, Keyed};
use super::job::{self, Stop};
use super::{Job, Options};
use crate::Error;
use crate::flow::kernel::{Kernel, Operand, Runs};
use crate::flow::{Detail, Program, Topic};

/// The numbers of a signal in each run, or nothing where it is not published.
pub(crate) type Snapshot = Vec<Option<smallvec::SmallVec<[f64; 3]>>>;

impl Job<'_> {
    /// The signals whose values are a few numbers.
    pub(super) fn simple_signals(&self) -> Vec<SignalId> {
        use pars::model::Type::{Bool, Enum, Real, Vector};
        let signals = (0..).map(SignalId).zip(&self.constants.model.signals);
        signals
            .filter(|(_, signal)| matches!(signal.ty, Real | Bool | Enum(_) | Vector(2..=4)))
            .map(|signal| signal.0)
            .collect()
    }

    /// A signal at each of these ascending instants, which may lie past the horizon, in the first runs of a seed.
    /// Of the options it heeds `seed`, `threads` and `progress`.
    pub(crate) fn paths(
        &self,
        signal: &str,
        runs: u64,
        ticks: &[u32],
        options: &Options,
    ) -> Result<Vec<Snapshot>, Error> {
        let id = self.simple_signals().into_iter().find(|&id| self.constants.model[id].name == signal);
        let id = id.ok_or_else(|| {
            Diagnostic::error(format!(
                "the model has no signal `{signal}` that is a number or a short vector"
            ))
        })?;
        let sample = |caution| {
            let system = self.split(Detail::Signals(vec![id]), caution);
            let program = Program::new(&system)?;
            let size = Kernel::capacity(&program).min(1024) as u64;
            let chunks = (0..runs.div_ceil(size)).into_par_iter().map(|chunk| {
                let (own, mut kernel) = (chunk * size..runs.min((chunk + 1) * size), Kernel::new(&program));
                let mut snapshots: Vec<Snapshot> = vec![vec![None; own.clone().count()]; ticks.len()];
                let mut host = Keyed::new(|runs: Runs, topic, values: &[Operand]| {
                    let wanted = ticks.partition_point(|&tick| tick < runs.tick)
                        ..ticks.partition_point(|&tick| tick <= runs.tick);
                    for snapshot in snapshots[wanted].iter_mut().filter(|_| topic == Topic::Signals) {
                        for lane in runs.mask.lanes().filter(|&lane| values[3].at(lane) != 0.0) {
                            snapshot[(runs.names.0[lane] as u64 - own.start) as usize] =
                                Some(values[4..].iter().map(|x| x.at(lane)).collect());
                        }
                    }
                });
                draws::start(&mut kernel, options.seed, own.clone());
                for tick in 0..ticks.last().map_or(0, |last| last + 1) {
                    kernel.step(tick, &mut host)?;
                    kernel.tidy();
                    options.report("sampling", own.start, runs)?;
                }
                self.confirm(&mut kernel, options.seed).map(|()| snapshots)
            });
            chunks.collect::<Vec<Result<_, Stop>>>().into_iter().try_fold(
                vec![Snapshot::new(); ticks.len()],
                |mut all, chunk| {
                    all.iter_mut().zip(chunk?).for_each(|(all, own)| all.extend(own));
                    Ok(all)
                },
            )
        };
        job::pool(options.threads)?.install(|| job::cautiously(sample)).map_err(|fault| self.error(*fault))
    }
}
