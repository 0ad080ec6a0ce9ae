//! Plain Monte Carlo on the kernel.
//!
//! Runs are cut into chunks that depend on nothing but their numbers, and chunks are committed in order, so the
//! number of threads changes nothing.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use smallvec::SmallVec;

use super::estimate::{self, Estimate};
use super::interpreter::run_key;
use super::job::Stop;
use super::tally::Tally;
use super::{Job, Options, statistics};
use crate::expr::graph::{Draw, Variate};
use crate::expr::keyed::{self, Key};
use crate::flow::kernel::{Host, KEY, Kernel, LANES, NAME, Operand, Runs, Tile};
use crate::flow::{Program, System, Topic};

/// So many chunks are sampled before any is committed.
const WAVE: usize = 128;

/// Kernels that threads borrow, so that each grows its program only once.
pub(super) struct Kernels<'s, 'm> {
    pub program: &'s Program<'s, 'm>,
    idle: Mutex<Vec<Kernel<'s, 'm>>>,
}

impl<'s, 'm> Kernels<'s, 'm> {
    pub(super) fn new(program: &'s Program<'s, 'm>) -> Self {
        Self { program, idle: Mutex::default() }
    }

    fn lend<T>(&self, work: impl FnOnce(&mut Kernel<'s, 'm>) -> T) -> T {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut kernel = idle().pop().unwrap_or_else(|| Kernel::new(self.program));
        let result = work(&mut kernel);
        idle().push(kernel);
        result
    }
}

pub(super) struct Sampler<'s, 'm> {
    job: &'s Job<'m>,
    options: &'s Options,
    seed: u64,
    kernels: Kernels<'s, 'm>,
    /// Of the runs from 0 to `runs`.
    pub tally: Tally,
    pub runs: u64,
}

impl<'s, 'm> Sampler<'s, 'm> {
    pub(super) fn new(
        job: &'s Job<'m>,
        program: &'s Program<'s, 'm>,
        options: &'s Options,
        seed: u64,
    ) -> Self {
        Self {
            job,
            options,
            seed,
            kernels: Kernels::new(program),
            tally: Tally::new(program.system, 0.0),
            runs: 0,
        }
    }

    /// Samples until the estimates suffice or the budget is spent, looking only at counts that are fixed in advance.
    pub(super) fn estimate(&mut self) -> Result<Vec<Estimate>, Stop> {
        let (goals, options) = (&self.job.goals, self.options);
        let alphas = estimate::alphas(goals, options);
        let least = alphas.iter().copied().fold(1.0 - options.confidence, f64::min);
        let looks = options.runs.map_or_else(
            || statistics::looks(options.precision, least, options.max_runs),
            |runs| vec![(runs, 1.0)],
        );
        let likely = looks.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |look| look.0);
        let mut estimates = Vec::new();
        for (runs, share) in looks {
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
            if measured && estimate::suffice(&estimates, goals, options) {
                break;
            }
        }
        Ok(estimates)
    }

    /// Samples until there are so many runs, of about `expected` in all.
    pub(super) fn extend(&mut self, runs: u64, expected: u64) -> Result<(), Stop> {
        let capacity = Kernel::capacity(self.kernels.program) as u64;
        let size = (runs.saturating_sub(self.runs) / 12)
            .next_multiple_of(LANES as u64)
            .max(4 * LANES as u64)
            .min(capacity);
        // A run that is played to the horizon counts as one.
        let (played, ticks) = (AtomicU64::new(0), u64::from(self.job.horizon()) + 1);
        let first = self.runs;
        let advance = |more: u64| {
            self.options.report(
                "sampling",
                first + (played.fetch_add(more, Ordering::Relaxed) + more) / ticks,
                expected,
            )
        };
        while self.runs < runs {
            let starts = (self.runs..runs).step_by(size as usize).take(WAVE);
            let chunks: Vec<_> = starts.map(|start| start..runs.min(start + size)).collect();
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
            for (index, result) in results {
                self.tally.merge(result?);
                self.runs = chunks[index as usize].end;
            }
        }
        Ok(())
    }

    fn chunk(
        &self,
        runs: Range<u64>,
        advance: &impl Fn(u64) -> Result<(), crate::expr::Fault>,
    ) -> Result<Tally, Stop> {
        const REPORT_EVERY: u32 = 64;
        let (count, system, horizon) =
            (runs.end - runs.start, self.kernels.program.system, self.job.horizon());
        let mut host = Counter { system, tally: Tally::new(system, count as f64), arch: pulp::Arch::new() };
        let failure = self.kernels.lend(|kernel| {
            kernel.start(count as usize);
            kernel.batch.fill(KEY, |lane| f64::from_bits(run_key(self.seed, runs.start + lane as u64).0));
            kernel.batch.fill(NAME, |lane| (runs.start + lane as u64) as f64);
            let mut tick = 0;
            while kernel.batch.count() > 0 {
                kernel.step(tick, &mut host)?;
                kernel.tidy();
                tick += 1;
                if tick.is_multiple_of(REPORT_EVERY) {
                    advance(count * u64::from(REPORT_EVERY))?;
                }
            }
            advance(count * u64::from(horizon + 1 - (tick - tick % REPORT_EVERY)))
                .map(|()| kernel.failure.take())
        })?;
        if let Some(failure) = failure {
            self.job.replay(self.seed, failure.name as u64)?;
            return Err(Stop::Alarm(
                failure.fault.hint(format!("this happens {}", self.job.when(failure.tick))).into(),
            ));
        }
        host.tally.settle();
        Ok(host.tally)
    }
}

/// Draws by key, and counts every run once.
struct Counter<'s, 'm> {
    system: &'s System<'m>,
    tally: Tally,
    arch: pulp::Arch,
}

impl Host for Counter<'_, '_> {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]) {
        self.arch.dispatch(KeyedDraw { runs, draw, occurrence: operands[0], out });
    }

    fn emit(&mut self, runs: Runs, topic: Topic, values: &[Operand]) {
        let mut numbers = SmallVec::<[f64; 8]>::from_elem(0.0, values.len());
        for lane in runs.mask.lanes().take(if let Topic::Premise(_) = topic { 1 } else { LANES }) {
            numbers.iter_mut().zip(values).for_each(|(number, value)| *number = value.at(lane));
            self.tally.add(self.system, topic, &numbers, runs.tick, runs.names.0[lane] as u64, 1.0);
        }
    }
}

struct KeyedDraw<'a> {
    runs: Runs<'a>,
    draw: Draw,
    occurrence: Operand<'a>,
    out: [&'a mut Tile; 2],
}

impl pulp::WithSimd for KeyedDraw<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self { runs, draw: Draw { site, variate }, occurrence, out: [first, second] } = self;
        let (span, key) = (runs.mask.span(), |lane: usize| Key(runs.keys.0[lane].to_bits()));
        match occurrence {
            Operand::Scalar(occurrence) => {
                let event = site.at(runs.tick, occurrence);
                for lane in span.clone() {
                    second.0[lane] = f64::from_bits(key(lane).bits(event));
                }
            }
            Operand::Tile(occurrences) => {
                for lane in span.clone() {
                    second.0[lane] = f64::from_bits(key(lane).bits(site.at(runs.tick, occurrences.0[lane])));
                }
            }
        }
        if let Variate::Uniform | Variate::Discrete = variate {
            for lane in span {
                first.0[lane] = keyed::uniform(second.0[lane].to_bits());
            }
            return;
        }
        // Loops of their own let the compiler give single precision the whole width of a register.
        let (mut radii, mut angles) = ([0u32; LANES], [0u32; LANES]);
        for lane in span.clone() {
            (radii[lane], angles[lane]) =
                ((second.0[lane].to_bits() >> 32) as u32, second.0[lane].to_bits() as u32);
        }
        for lane in span.clone() {
            let (a, b) = keyed::normals(radii[lane], angles[lane]);
            (radii[lane], angles[lane]) = (a.to_bits(), b.to_bits());
        }
        for lane in span {
            (first.0[lane], second.0[lane]) =
                (f32::from_bits(radii[lane]).into(), f32::from_bits(angles[lane]).into());
        }
    }
}
