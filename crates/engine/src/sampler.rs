//! Plain Monte Carlo on the kernel.
//!
//! Runs are cut into chunks that depend on nothing but their numbers, and chunks are committed in order, so the
//! number of threads changes nothing.
//!
//! Estimates are taken at *planned looks*, whose run counts are fixed in advance. Between those, a confidence sequence
//! gives valid intervals to a job that stops at its verdict or is cut short.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use vipars_flow::expr::Overflow;
use vipars_kernel::{Executable, Kernel, Operand, Runs};

use super::doubts::Doubt;
use super::draws::{self, Keyed};
use super::estimate::{self, Estimate};
use super::job::Stop;
use super::shares::{self, Share};
use super::stopping::is_settled;
use super::tally::{Outcomes, Tally};
use super::{Job, Options, Workers};

/// How runs are cut into chunks.
struct Chunking {
    /// The runs of the first chunk. The next few grow quickly, so that a job that is stopped soon has a result.
    first: u64,
    /// The later chunks have a multiple of this.
    grain: u64,
    least: u64,
    most: u64,
}

/// Vector arithmetic needs large chunks. Nav2's servers work run by run, and take far longer.
const VECTORISED: Chunking = Chunking { first: 128, grain: 256, least: 1024, most: u64::MAX };
const NAVIGATING: Chunking = Chunking { first: 32, grain: 32, least: 128, most: 512 };
/// The share of the error that the confidence sequence gets in a job that stops at its verdict. The planned looks get
/// the rest.
const SEQUENCE_SHARE: f64 = 0.5;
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
    chunking: &'static Chunking,
    /// The estimates at the latest planned look.
    last_look: Vec<Estimate>,
    /// What may take a verdict back, so that a job must not stop at it.
    pub doubts: &'s [Doubt],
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
            chunking: if job.loaded.model.navigations().is_empty() { &VECTORISED } else { &NAVIGATING },
            last_look: Vec::new(),
            doubts: &[],
            tally: Tally::new(program.system, 0.0),
            runs: 0,
            elapsed: Duration::ZERO,
        }
    }

    /// Samples until the estimates suffice or the budget is spent.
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
            if options.decide && self.settles_within(runs)? {
                return Ok(self.so_far());
            }
            self.extend(runs, runs.max(likely))?;
            let share = if options.decide { share * (1.0 - SEQUENCE_SHARE) } else { share };
            let criteria = self.tally.criteria.iter().zip(&alphas);
            self.last_look = criteria.map(|(tally, alpha)| Estimate::sampled(tally, alpha * share)).collect();
            estimates = if options.decide { self.so_far() } else { self.last_look.clone() };
            // Measures and deadlock have no interval to stop by, so they get at least a quarter of the likely runs.
            let measured = self.tally.measures.is_empty() || runs >= likely / 4;
            let mut shortfalls = estimates
                .iter()
                .zip(&goals.criteria)
                .enumerate()
                .filter(|&(index, (estimate, _))| !is_left(index, estimate, &self.tally.criteria[index]))
                .map(|(_, (estimate, goal))| estimate.shortfall(options, Some(goal), true));
            if self.settles(&estimates) || measured && shortfalls.all(|shortfall| shortfall <= 1.0) {
                break;
            }
        }
        Ok(estimates)
    }

    /// Whether the job is to stop at its verdict, and these estimates settle that.
    pub(super) fn settles(&self, estimates: &[Estimate]) -> bool {
        self.options.decide && is_settled(self.job, estimates, self.doubts, &self.tally)
    }

    /// Samples in steps up to so many runs, and says whether the verdict was settled on the way.
    fn settles_within(&mut self, runs: u64) -> Result<bool, Stop> {
        while self.runs == 0 || !self.settles(&self.so_far()) {
            if self.runs >= runs {
                return Ok(false);
            }
            // Small steps are slow, so it goes straight to where the verdict is settled if the rates stay as they are.
            let is_promising = |factor: &f64| {
                let counts = self.counts().map(|counts| counts.map(|count| (count as f64 * factor) as u64));
                self.settles(&self.sequential(counts))
            };
            let factor = [1.25, 1.5, 2.0, 2.5, 3.0].into_iter().find(is_promising).unwrap_or(4.0);
            let next = ((self.runs as f64 * factor) as u64).max(1).next_multiple_of(self.chunking.first);
            self.extend(next.min(runs), next.min(runs))?;
        }
        Ok(true)
    }

    fn counts(&self) -> impl Iterator<Item = [u64; 3]> {
        self.tally.criteria.iter().map(|outcomes| outcomes.counts)
    }

    /// The estimates from the runs so far, which are valid however their number came about.
    pub(super) fn so_far(&self) -> Vec<Estimate> {
        let mut estimates = self.sequential(self.counts());
        estimates.iter_mut().zip(&self.last_look).for_each(|(own, earlier)| *own = own.within(earlier));
        estimates
    }

    /// The confidence sequence at these counts of each criterion's outcomes.
    fn sequential(&self, counts: impl Iterator<Item = [u64; 3]>) -> Vec<Estimate> {
        let (goals, options) = (&self.job.goals, self.options);
        // A job that is cut short never takes its last planned look, so that look's share is free.
        let unused = || estimate::looks(goals, options).last().map_or(0.0, |look| look.1);
        let share = if options.decide { SEQUENCE_SHARE } else { unused().min(SEQUENCE_SHARE) };
        let alphas = estimate::alphas(goals, options);
        counts.zip(alphas).map(|(counts, alpha)| Estimate::sequential(counts, alpha * share)).collect()
    }

    /// For a job that was cut short before its first run had finished: samples the runs that take no longer than this.
    pub(super) fn sample_briefly(&mut self, runs: u64, time: Duration) -> Result<(), Stop> {
        let options = Options { workers: None, ..self.options.with_grace(time) };
        let mut brief = Sampler::new(self.job, self.program, &options, self.seed, self.overflow);
        let sampled = brief.extend(runs, runs);
        (self.tally, self.runs, self.elapsed) = (brief.tally, brief.runs, brief.elapsed);
        match sampled {
            Err(Stop::Interrupted) => Ok(()),
            sampled => sampled,
        }
    }

    /// Samples until there are so many runs, of about `expected` in all. If it is stopped, it keeps the runs up to the
    /// first that had not finished.
    pub(super) fn extend(&mut self, runs: u64, expected: u64) -> Result<(), Stop> {
        let (count, &Chunking { first, grain, least, most }) =
            (runs.saturating_sub(self.runs), self.chunking);
        let most = most.min(Kernel::capacity(self.program) as u64);
        let chunk = (count / 12).next_multiple_of(grain).max(least).min(most);
        let chunks_per_share = (count / chunk / SHARES as u64).clamp(1, WAVE as u64);
        let share_at = |start: u64| {
            let size = (chunk * chunks_per_share).min(first.max(3 * start));
            (start < runs).then(|| Share { runs: start..runs.min(start + size), chunk })
        };
        let workers = self.options.workers.as_deref().filter(|_| count > FEW_RUNS);
        while self.runs < runs {
            let shares = std::iter::successors(share_at(self.runs), |share| share_at(share.runs.end));
            let shares: Vec<_> = match workers {
                Some(_) => {
                    let end = self.runs.saturating_add(self.runs_to_delegate());
                    shares.take(2 * SHARES).take_while(|share| share.runs.start < end).collect()
                }
                None => shares.take(WAVE / chunks_per_share as usize).collect(),
            };
            let began = Instant::now();
            let committed = self.commit(&shares, workers, expected);
            self.elapsed += began.elapsed();
            committed?;
        }
        Ok(())
    }

    /// How many runs workers may get at once. They cannot be stopped, so under a time limit it is what they are likely to finish.
    fn runs_to_delegate(&self) -> u64 {
        self.options.stop_at.map_or(u64::MAX, |end| {
            let left = end.saturating_duration_since(Instant::now()).div_duration_f64(self.elapsed);
            ((self.runs as f64 * left.min(3.0)) as u64).max(FEW_RUNS)
        })
    }

    /// Has the next shares played, and adds them to the tally.
    fn commit(&mut self, shares: &[Share], workers: Option<&dyn Workers>, expected: u64) -> Result<(), Stop> {
        let tallies: Vec<_> = match workers {
            Some(workers) => {
                self.options.report("sampling", self.runs, expected)?;
                let answers = shares::delegate(workers, shares, self.seed, self.overflow)?;
                answers.into_iter().map(|answer| answer.map(Ok)).collect()
            }
            None => self.play(shares, expected).into_iter().map(Some).collect(),
        };
        for (share, tally) in shares.iter().zip(tallies) {
            let tally =
                tally.unwrap_or_else(|| self.play(std::slice::from_ref(share), expected).remove(0))?;
            self.tally.merge(tally);
            self.runs = share.runs.end;
        }
        self.options.show(self.job, || self.so_far());
        Ok(())
    }

    /// The tally of each of the next shares, or the error of its first run that has one. Those after an error are
    /// incomplete.
    pub(super) fn play(&self, shares: &[Share], expected: u64) -> Vec<Result<Tally, Stop>> {
        // A run that is played to the horizon counts as one.
        let (played, ticks) = (AtomicU64::new(0), u64::from(self.job.horizon()) + 1);
        let advance = |more: u64| {
            let done = self.runs + (played.fetch_add(more, Ordering::Relaxed) + more) / ticks;
            self.options.report("sampling", done, expected)
        };
        let counts = Mutex::new(Vec::from_iter(self.counts()));
        let preview = |tally: &Tally| {
            let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
            let added = tally.criteria.iter().flat_map(|outcomes| outcomes.counts);
            counts.iter_mut().flatten().zip(added).for_each(|(count, added)| *count += added);
            self.sequential(counts.iter().copied())
        };
        let chunks: Vec<_> = shares.iter().flat_map(Share::chunks).collect();
        let (next, failed) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        // Chunks are taken in order, so those after an error can be left out.
        let results = chunks.par_iter().with_max_len(1).filter_map(|_| {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let result = (index < failed.load(Ordering::Relaxed))
                .then(|| self.chunk(chunks[index as usize].clone(), &advance))?;
            match &result {
                Ok(tally) => self.options.show(self.job, || preview(tally)),
                Err(_) => _ = failed.fetch_min(index, Ordering::Relaxed),
            }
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
            self.options.check_stop()?;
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
