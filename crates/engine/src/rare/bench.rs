//! Plays runs with stored draws, and scores them by their margins.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vipars_flow::{EmissionKind, Outcome};
use vipars_kernel::{Executable, KEY, Kernel, NAME, Operand, Runs};

use super::variates::{Bands, Forced, Sightings, Stored, Variates};
use crate::job::Stop;
use crate::{Job, Options};

/// How one run came out.
#[derive(Clone, Default)]
pub(super) struct Judged {
    /// Absent if the run had an error first.
    pub outcome: Option<Outcome>,
    /// By way. It is empty if the run had an error, even after its verdict.
    pub margins: SmallVec<[f64; 2]>,
}

impl Judged {
    /// The run's margin for a way, and the share of it that counts for that way. A run with the `sought` outcome is
    /// shared among the ways with the least margin, so that the ways' probabilities add up to that of the outcome,
    /// however poor the margins are. Only a run with a share has a margin of 0.
    pub(super) fn score(&self, sought: Outcome, way: usize) -> (f64, f64) {
        let margin = self.margins.get(way).copied().unwrap_or(f64::MAX);
        let least = self.margins.iter().copied().fold(f64::MAX, f64::min);
        let sharers = self.margins.iter().filter(|&&other| other == least).count();
        if self.outcome == Some(sought) && margin == least && (sharers > 0 || way == 0) {
            (0.0, 1.0 / sharers.max(1) as f64)
        } else {
            (margin.max(f64::MIN_POSITIVE), 0.0)
        }
    }
}

/// A kernel that plays up to 512 runs with stored draws at a time.
///
/// Which draws a kernel skips depends on what it has played before. Each piece of work that must be repeatable
/// therefore has a bench of its own.
pub(super) struct Bench<'s, 'm> {
    job: &'s Job<'m>,
    kernel: Kernel<'s, 'm>,
    options: &'s Options,
    /// How many runs it has played.
    pub runs: u64,
}

impl<'s, 'm> Bench<'s, 'm> {
    pub(super) fn new(job: &'s Job<'m>, program: &Executable<'s, 'm>, options: &'s Options) -> Self {
        Self { job, kernel: Kernel::new(program), options, runs: 0 }
    }

    /// An estimate of all the work that it has done, in the kernel's additions.
    pub(super) fn work(&self) -> u64 {
        self.kernel.work
    }

    /// Plays a run for each item of `forced`, with the variates from `first` on, and hands `take` each emission with
    /// the place of its run and its tick.
    pub(super) fn play(
        &mut self,
        (variates, first): (&mut Variates, usize),
        (forced, bands): (&[Forced], &Bands),
        sightings: Option<&mut Sightings>,
        mut take: impl FnMut(usize, EmissionKind, &[f64], u32),
    ) -> Result<(), Stop> {
        let mut by_event = FxHashMap::<_, Vec<_>>::default();
        for (run, own) in forced.iter().enumerate() {
            own.iter().for_each(|&(event, band)| by_event.entry(event).or_default().push((run, band)));
        }
        let take = |runs: Runs, kind, values: &[Operand]| {
            runs.each(kind, values, |lane, numbers| {
                take(runs.names.0[lane] as usize, kind, numbers, runs.tick)
            });
        };
        let mut driver = Stored { variates, first, bands, forced: by_event, sightings, take };
        self.kernel.start(forced.len());
        [KEY, NAME].into_iter().for_each(|column| self.kernel.batch.fill(column, |lane| lane as f64));
        let mut tick = 0;
        while self.kernel.batch.count() > 0 {
            self.kernel.step(tick, &mut driver)?;
            self.kernel.tidy();
            self.options.check_stop()?;
            tick += 1;
        }
        self.runs += forced.len() as u64;
        Ok(self.options.report("rare events", 0, 1)?)
    }

    /// As [`Self::play`], for the outcome and the margins of each run.
    pub(super) fn judge(
        &mut self,
        variates: (&mut Variates, usize),
        luck: (&[Forced], &Bands),
        sightings: Option<&mut Sightings>,
    ) -> Result<Vec<Judged>, Stop> {
        let mut judged = vec![Judged::default(); luck.0.len()];
        self.play(variates, luck, sightings, |run, kind, numbers, _| match kind {
            EmissionKind::Verdict(_) => judged[run].outcome = Some(Outcome::of(numbers[0])),
            EmissionKind::Margins(_) => judged[run].margins = numbers.into(),
            _ => {}
        })?;
        Ok(judged)
    }

    /// Stops if one of the runs that were just judged had an error before its verdict.
    pub(super) fn check(&mut self, judged: &[Judged]) -> Result<(), Stop> {
        if judged.iter().all(|run| run.outcome.is_some()) {
            return Ok(());
        }
        self.job.check_kernel(&mut self.kernel).map_err(|stop| match stop {
            Stop::Alarm(fault) => Stop::Alarm(
                fault.hint("it was met in the search for a rare event, so it may be very unlikely").into(),
            ),
            other => other,
        })
    }
}
