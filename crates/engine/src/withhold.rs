//! Gathers all the doubts about a mission. Whatever gives a verdict asks here whether it must be withheld, so that no
//! analysis says `met` where `verify` would not.

use pars::Diagnostic;
use vipars_flow::Detail;
use vipars_kernel::Executable;

use super::doubts::{self, Doubt, Tallies};
use super::sampler::Sampler;
use super::{Job, Options, Solution, Verdict, Verification};
use crate::Error;

/// The fewest runs that are sampled to see how a mission waits.
const LEAST_RUNS: u64 = 2048;

/// What may make the verdicts of a mission wrong, however many runs they rest on.
#[derive(Clone)]
pub struct Doubts {
    /// The warnings of the trial runs that bear on no verdict.
    pub noticed: Vec<Diagnostic>,
    /// The doubts about some of a criterion's runs.
    pub(super) partial: Vec<Doubt>,
    /// The reasons to give no verdict at all.
    total: Vec<Diagnostic>,
    /// Whether the options stopped the search for doubts.
    pub is_cut_short: bool,
    seed: u64,
}

/// What a verdict rests on.
#[derive(Clone, Copy)]
pub enum Basis<'a> {
    /// The exact filter.
    Exact(&'a Solution),
    /// The first so many runs.
    Runs(u64),
}

impl Doubts {
    /// Those that show before any estimate is made. It plays trial runs of this seed only if it `watches`.
    pub fn new(job: &Job, seed: u64, options: &Options, watches: bool) -> Result<Self, Error> {
        let watched = watches.then(|| crate::trial::warnings_and_doubts(job, seed, options));
        let (noticed, partial) = watched.transpose().map_err(|fault| job.error(*fault))?.unwrap_or_default();
        let total = doubts::about_stand_ins(job).into_iter().collect();
        let mut doubts = Self { noticed, partial, total, is_cut_short: false, seed };
        if watches && options.must_stop() {
            doubts.cut_short();
        }
        Ok(doubts)
    }

    fn cut_short(&mut self) {
        let warning =
            "the job was cut short in its trial runs, which may put a verdict in doubt, so none is given";
        self.total.extend((!self.is_cut_short).then(|| Diagnostic::warning(warning)));
        self.is_cut_short = true;
    }

    /// Adds the doubts about deadlock, which show only in the runs behind the estimates. `rooms` has, for each criterion
    /// that is met, the share of its runs that may be judged wrongly before it no longer is.
    pub fn add_deadlock(
        &mut self,
        job: &Job,
        options: &Options,
        basis: Basis,
        rooms: &[Option<f64>],
    ) -> Result<(), Error> {
        let (solution, runs) = match basis {
            Basis::Exact(solution) => (Some(solution), LEAST_RUNS),
            Basis::Runs(runs) => (None, runs.max(LEAST_RUNS)),
        };
        if job.goals.reading_deadlock(job.loaded).next().is_none()
            || solution.is_some_and(|solution| solution.tally.waiting.is_empty())
        {
            return Ok(());
        }
        let options = &Options { workers: None, preview: None, ..options.clone() };
        let found = job.with_overflow_retry(|overflow| {
            let system = job.split(Detail::Causes, overflow);
            let program = Executable::new(&system)?;
            let mut sampler = Sampler::new(job, &program, options, self.seed, overflow);
            sampler.extend(runs, runs)?;
            let tallies = Tallies {
                all: solution.map_or(&sampler.tally, |solution| &solution.tally),
                sampled: &sampler.tally,
                seed: self.seed,
                states: solution.map(|solution| solution.states),
            };
            Ok(doubts::about_deadlock(job, options, &tallies, rooms))
        });
        match options.unless_cut_short(found)? {
            Some(found) => self.partial.extend(found),
            None => self.cut_short(),
        }
        Ok(())
    }

    /// Whether no verdict at all may be given.
    pub fn is_total(&self) -> bool {
        !self.total.is_empty()
    }

    /// The share of a criterion's runs that may be judged wrongly, in the way that could overturn this verdict.
    pub fn share(&self, criterion: usize, verdict: Verdict) -> f64 {
        let own =
            self.partial.iter().filter(|doubt| doubt.criterion == criterion && doubt.threatens == verdict);
        own.fold(0.0, |sum, doubt| sum + doubt.share)
    }

    /// Why a criterion whose probability lies in this interval cannot be given this verdict, if there is a reason.
    pub fn against(
        &self,
        job: &Job,
        criterion: usize,
        verdict: Verdict,
        interval: [f64; 2],
    ) -> Option<&Diagnostic> {
        let threshold = Some(job.goals.criteria[criterion].threshold?.1);
        let own = self.partial.iter().filter(|doubt| doubt.criterion == criterion);
        let mut own = own.filter(|doubt| doubt.could_overturn(Some(verdict), interval, threshold));
        self.total.first().or_else(|| Some(&own.next()?.warning))
    }

    /// Whether no number of further runs would give a criterion this verdict, should its estimate be right.
    pub fn rule_out(&self, job: &Job, criterion: usize, verdict: Verdict, estimate: f64) -> bool {
        let mut lasting = self.clone();
        lasting.partial.iter_mut().for_each(|doubt| doubt.share = doubt.lasting_share);
        lasting.against(job, criterion, verdict, [estimate; 2]).is_some()
    }

    /// A warning for each doubt.
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.partial.iter().map(|doubt| &doubt.warning).chain(&self.total)
    }

    /// Adds the warnings to a result, and leaves undecided what is in doubt.
    pub(super) fn apply(self, result: &mut Verification) {
        self.partial.into_iter().for_each(|doubt| doubt.apply(result));
        if result.verdict.is_some() {
            self.total.into_iter().for_each(|warning| doubts::withhold_verdicts(result, warning));
        }
    }
}

/// How far the interval of a criterion that is met lies from its threshold.
pub fn room(verdict: Option<Verdict>, [lower, upper]: [f64; 2], threshold: Option<f64>) -> Option<f64> {
    let threshold = threshold.filter(|_| verdict == Some(Verdict::Met))?;
    Some((threshold - lower).abs().min((threshold - upper).abs()))
}
