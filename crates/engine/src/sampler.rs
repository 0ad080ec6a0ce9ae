//! Plain Monte Carlo on the kernel.
//!
//! Runs are cut into chunks that depend on nothing but their numbers, and chunks are committed in order, so the
//! number of threads changes nothing.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use vipars_flow::expr::Overflow;
use vipars_kernel::{Executable, Kernel, Operand, Runs};

use super::draws::{self, Keyed};
use super::estimate::{self, Estimate};
use super::job::Stop;
use super::shares::{self, Share};
use super::tally::{Outcomes, Tally};
use super::{Job, Options};

/// A chunk has a multiple of so many runs.
const GRAIN: u64 = 256;
/// So many chunks are sampled before any is committed.
const WAVE: usize = 128;
/// A large job has at least so many shares, which is how many workers it can keep busy.
const SHARES: usize = 1024;
/// So few runs are not worth sending to workers.
const FEW_RUNS: u64 = 2048;

pub(super) struct Sampler<'s, 'm> {
    job: &'s Job<'m>,
    options: &'s Options,
    seed: u64,
    overflow: Overflow,
    program: &'s Executable<'s, 'm>,
    /// Kernels that threads borrow, so that each grows its program only once.
    idle: Mutex<Vec<Kernel<'s, 'm>>>,
    /// Of the runs from 0 to `runs`.
    pub tally: Tally,
    pub runs: u64,
    /// How long they took.
    pub elapsed: Duration,
}

impl<'s, 'm> Sampler<'s, 'm> {
    pub(super) fn new(
        job: &'s Job<'m>,
        program: &'s Executable<'s, 'm>,
        options: &'s Options,
        seed: u64,
        overflow: Overflow,
    ) -> Self {
        Self {
            job,
            options,
            seed,
            overflow,
            program,
            idle: Mutex::default(),
            tally: Tally::new(program.system, 0.0),
            runs: 0,
            elapsed: Duration::ZERO,
        }
    }

    /// Samples until the estimates suffice or the budget is spent, looking only at counts that are fixed in advance.
    pub(super) fn estimate(&mut self) -> Result<Vec<Estimate>, Stop> {
        self.estimate_except(|_, _, _| false)
    }

    /// As [`Self::estimate`], without sampling for the criteria that `is_left` to another method, given their index,
    /// estimate and outcomes. It goes on from the look at which an earlier call stopped.
    pub(super) fn estimate_except(
        &mut self,
        is_left: impl Fn(usize, &Estimate, &Outcomes) -> bool,
    ) -> Result<Vec<Estimate>, Stop> {
        let (goals, options) = (&self.job.goals, self.options);
        let (alphas, looks) = (estimate::alphas(goals, options), estimate::looks(goals, options));
        let likely = looks.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |look| look.0);
        let mut estimates = Vec::new();
        let (resumed, budget) = (self.runs, looks.last().map_or(0, |look| look.0));
        for (runs, share) in looks.into_iter().filter(|look| look.0 >= resumed.min(budget)) {
            self.extend(runs, runs.max(likely))?;
            estimates = self
                .tally
                .criteria
                .iter()
                .zip(&alphas)
                .map(|(tally, alpha)| Estimate::sampled(tally, alpha * share))
                .collect();
            // Measures and deadlock have no interval to stop by, so they get at least a quarter of the likely runs.
            let measured = self.tally.measures.is_empty() || runs >= likely / 4;
            let mut shortfalls = estimates
                .iter()
                .zip(&goals.criteria)
                .enumerate()
                .filter(|&(index, (estimate, _))| !is_left(index, estimate, &self.tally.criteria[index]))
                .map(|(_, (estimate, goal))| estimate.shortfall(options, Some(goal), true));
            if measured && shortfalls.all(|shortfall| shortfall <= 1.0) {
                break;
            }
        }
        Ok(estimates)
    }

    /// Samples until there are so many runs, of about `expected` in all.
    pub(super) fn extend(&mut self, runs: u64, expected: u64) -> Result<(), Stop> {
        let count = runs.saturating_sub(self.runs);
        let chunk =
            (count / 12).next_multiple_of(GRAIN).max(4 * GRAIN).min(Kernel::capacity(self.program) as u64);
        let chunks_per_share = (count / chunk / SHARES as u64).clamp(1, WAVE as u64);
        let size = chunk * chunks_per_share;
        let workers = self.options.workers.as_deref().filter(|_| count > FEW_RUNS);
        let began = Instant::now();
        while self.runs < runs {
            let shares = (self.runs..runs).step_by(size as usize);
            let shares = shares.map(|start| Share { runs: start..runs.min(start + size), chunk });
            let at_once = if workers.is_some() { 2 * SHARES } else { WAVE / chunks_per_share as usize };
            let shares: Vec<_> = shares.take(at_once).collect();
            let tallies = match workers {
                Some(workers) => {
                    self.options.report("sampling", self.runs, expected)?;
                    shares::delegate(workers, &shares, self.seed, self.overflow)?
                }
                None => self.play(&shares, expected)?.into_iter().map(Some).collect(),
            };
            for (share, tally) in shares.iter().zip(tallies) {
                let here = || self.play(std::slice::from_ref(share), expected).map(|mut own| own.remove(0));
                let tally = tally.map_or_else(here, Ok)?;
                self.tally.merge(tally);
                self.runs = share.runs.end;
            }
        }
        self.elapsed += began.elapsed();
        Ok(())
    }

    /// The tallies of the next shares, or the error of the first run that has one.
    pub(super) fn play(&self, shares: &[Share], expected: u64) -> Result<Vec<Tally>, Stop> {
        // A run that is played to the horizon counts as one.
        let (played, ticks) = (AtomicU64::new(0), u64::from(self.job.horizon()) + 1);
        let advance = |more: u64| {
            let done = self.runs + (played.fetch_add(more, Ordering::Relaxed) + more) / ticks;
            self.options.report("sampling", done, expected)
        };
        let chunks: Vec<_> = shares.iter().flat_map(Share::chunks).collect();
        let (next, failed) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        // Chunks are taken in order, so those after an error can be left out.
        let results = chunks.par_iter().with_max_len(1).filter_map(|_| {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let result = (index < failed.load(Ordering::Relaxed))
                .then(|| self.chunk(chunks[index as usize].clone(), &advance))?;
            failed.fetch_min(if result.is_err() { index } else { u64::MAX }, Ordering::Relaxed);
            Some((index, result))
        });
        let mut results: Vec<_> = results.collect();
        results.sort_unstable_by_key(|result| result.0);
        let mut results = results.into_iter();
        let sums = shares.iter().map(|share| {
            let mut sum = Tally::new(self.program.system, 0.0);
            for (_, result) in results.by_ref().take(share.chunks().count()) {
                sum.merge(result?);
            }
            Ok(sum)
        });
        sums.collect()
    }

    fn chunk(
        &self,
        runs: Range<u64>,
        advance: &impl Fn(u64) -> Result<(), crate::Interrupted>,
    ) -> Result<Tally, Stop> {
        const REPORT_EVERY: u32 = 64;
        let (count, system, horizon) = (runs.end - runs.start, self.program.system, self.job.horizon());
        let mut tally = Tally::new(system, count as f64);
        let mut driver = Keyed::new(|runs: Runs, kind, values: &[Operand]| {
            runs.each(kind, values, |lane, numbers| {
                tally.add(system, kind, numbers, runs.tick, runs.names.0[lane] as u64, 1.0)
            });
        });
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut kernel = spare.unwrap_or_else(|| Kernel::new(self.program));
        draws::start(&mut kernel, self.seed, runs);
        let mut tick = 0;
        while kernel.batch.count() > 0 {
            kernel.step(tick, &mut driver)?;
            kernel.tidy();
            tick += 1;
            if tick.is_multiple_of(REPORT_EVERY) {
                advance(count * u64::from(REPORT_EVERY))?;
            }
        }
        advance(count * u64::from(horizon + 1 - (tick - tick % REPORT_EVERY)))?;
        crate::interpreter::confirm_failure(self.job, &mut kernel, self.seed)?;
        idle().push(kernel);
        tally.settle();
        Ok(tally)
    }
}
