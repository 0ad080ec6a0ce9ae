//! Reasons to doubt a verdict that lie in the model's semantics and not in the statistics: what happens between two
//! ticks, and a wait that may be a deadlock which the test for it cannot prove.

use pars::Diagnostic;
use vipars_flow::expr::{Memory, Num, Slot};
use vipars_flow::{Crossing, Emission, EmissionKind, Outcome, System};

use super::interpreter::Interpreter;
use super::tally::{Outcomes, Tally};
use super::trial::Waits;
use super::{Job, Options, Verdict, Verification, statistics};

/// A step of more than this many metres that may pass something by is reason to watch more runs.
const LONG_STEP: f64 = 0.1;
/// Once this many runs have missed something, the search for more ends.
const ENOUGH_RUNS: u64 = 8;
/// The steps of the interpreter that one waiting run gets to show that it goes on, and that all together get.
const STEPS_TO_GO_ON: u64 = 400_000;
const STEPS_IN_ALL: u64 = 4 * STEPS_TO_GO_ON;
/// How many runs of each way of waiting are played on at first.
const FIRST_RUNS: usize = 32;
/// The steps that may be spent on further waiting runs, to show that too few are stuck to overturn a verdict.
const STEPS_TO_CLEAR: u64 = 30_000_000;

/// A share of a criterion's runs that may have been judged wrongly.
#[derive(Clone)]
pub(super) struct Doubt {
    pub criterion: usize,
    pub share: f64,
    /// What would be left of that share if more runs were sampled.
    pub lasting_share: f64,
    /// The verdict that those runs could overturn.
    pub threatens: Verdict,
    pub warning: Diagnostic,
}

impl Doubt {
    /// Whether its runs could overturn the verdict that this interval has under this threshold.
    pub(super) fn could_overturn(
        &self,
        verdict: Option<Verdict>,
        [lower, upper]: [f64; 2],
        threshold: Option<f64>,
    ) -> bool {
        let within_reach = |threshold| (lower - self.share..=upper + self.share).contains(&threshold);
        verdict == Some(self.threatens) && threshold.is_some_and(within_reach)
    }

    /// Adds its warning to a result, and leaves a verdict undecided that the doubtful runs could overturn.
    pub(super) fn apply(mut self, result: &mut Verification) {
        let criterion = &mut result.criteria[self.criterion];
        if self.could_overturn(criterion.verdict, [criterion.lower, criterion.upper], criterion.threshold) {
            criterion.verdict = Some(Verdict::Undecided);
            self.warning.message += &format!("; `{}` is left undecided", criterion.name);
            let any_not_met =
                result.criteria.iter().any(|criterion| criterion.verdict == Some(Verdict::NotMet));
            result.verdict = Some(if any_not_met { Verdict::NotMet } else { Verdict::Undecided });
        }
        result.diagnostics.push(self.warning);
    }
}

/// The reason to give no verdict, if the library's model of Nav2 stands in for a plugin of which it has no model.
pub(super) fn about_stand_ins(job: &Job) -> Option<Diagnostic> {
    let loaded = job.loaded;
    let is_raised = |param: &&pars::model::Definition| {
        pars::model::split_alias(&param.name).1 == "nav_has_stand_in"
            && loaded.sources.get(param.span.file).is_built_in()
            && !(param.value.constant
                && loaded.evaluate(&param.value).is_ok_and(|value| value == Num::FALSE.into()))
    };
    let param = loaded.model.definitions.iter().find(is_raised)?;
    let warning =
        Diagnostic::warning("a part of Nav2 that is not modelled has a stand-in, so no verdict is given");
    Some(warning.hint(format!("to accept the stand-in, add `--set {}=false`", param.name)))
}

/// Leaves every verdict undecided, with a warning that says why.
pub(super) fn withhold_verdicts(result: &mut Verification, warning: Diagnostic) {
    let verdicts = result.criteria.iter_mut().filter_map(|criterion| criterion.verdict.as_mut());
    verdicts.chain(&mut result.verdict).for_each(|verdict| *verdict = Verdict::Undecided);
    result.diagnostics.push(warning);
}

/// Where a run passed a condition by.
#[derive(Clone, Copy)]
struct Miss {
    run: u64,
    tick: u32,
    length: f64,
}

/// Watches runs of the interpreter for conditions that come true only between two ticks.
pub(super) struct BetweenTicks<'s> {
    job: &'s Job<'s>,
    /// Each with the runs that missed it, leaving out those whose outcome it would not have changed.
    crossings: Vec<(Crossing<'s>, Vec<Miss>)>,
    /// The memory of the instant before, and the criteria that were decided by then.
    before: Option<Memory>,
    decided: Vec<bool>,
    runs: u64,
    /// For each criterion, how many of the runs do not count because what is `given` failed.
    excluded: Vec<u64>,
    /// Whether a step has been long enough to put a verdict in doubt.
    is_suspicious: bool,
    /// How many points between ticks have been tested.
    pub tests: u64,
}

impl<'s> BetweenTicks<'s> {
    pub(super) fn new(job: &'s Job<'s>) -> Self {
        let crossings =
            job.goals.crossings(job.loaded).into_iter().map(|crossing| (crossing, Vec::new())).collect();
        let excluded = vec![0; job.goals.criteria.len()];
        Self {
            job,
            crossings,
            before: None,
            decided: Vec::new(),
            runs: 0,
            excluded,
            is_suspicious: false,
            tests: 0,
        }
    }

    /// Whether more runs than usual should be watched, and to their ends.
    pub(super) fn wants_more(&self) -> bool {
        let most = self.crossings.iter().map(|(_, misses)| misses.len() as u64).max().unwrap_or(0);
        // A criterion whose `given` has excluded most of the runs has hardly been watched yet.
        let is_unseen = |(crossing, _): &(Crossing, _)| {
            let excluded = self.excluded[crossing.criterion];
            let has_verdict = self.job.judges(crossing.criterion);
            has_verdict && excluded > 0 && self.runs - excluded < ENOUGH_RUNS
        };
        (self.is_suspicious || self.crossings.iter().any(is_unseen)) && most < ENOUGH_RUNS
    }

    /// Sees the end of an instant. The runs come in the order of their numbers, from 0.
    pub(super) fn observe(&mut self, memory: &Memory, tick: u32, emissions: &[Emission]) {
        if tick == 0 {
            (self.runs, self.before, self.decided) =
                (self.runs + 1, None, vec![false; self.job.goals.criteria.len()]);
        }
        let run = self.runs - 1;
        for (crossing, misses) in &mut self.crossings {
            let is_open =
                !self.decided[crossing.criterion] && misses.last().is_none_or(|miss| miss.run != run);
            let Some(before) = self.before.as_ref().filter(|_| is_open) else { continue };
            let step = crossing.step(self.job.loaded, [before, memory], tick);
            self.tests += step.tests;
            let has_verdict = self.job.judges(crossing.criterion);
            self.is_suspicious |= has_verdict && (step.missed || step.length > LONG_STEP && crossing.harms);
            misses.extend(step.missed.then_some(Miss { run, tick, length: step.length }));
        }
        for emission in emissions {
            let EmissionKind::Verdict(index) = emission.kind else { continue };
            let (index, outcome) =
                (index as usize, Outcome::of(emission.values[0].known().unwrap_or_default()));
            let is_bad = (outcome == Outcome::Holds) != self.job.goals.criteria[index].wants_truth;
            self.decided[index] = true;
            self.excluded[index] += u64::from(outcome == Outcome::Excluded);
            for (crossing, misses) in self.crossings.iter_mut().filter(|own| own.0.criterion == index) {
                misses.pop_if(|miss| {
                    miss.run == run && (outcome == Outcome::Excluded || is_bad == crossing.harms)
                });
            }
        }
        self.before = self.crossings.iter().any(|own| !self.decided[own.0.criterion]).then(|| memory.clone());
    }

    /// One doubt for each criterion and direction in which a run missed something.
    pub(super) fn doubts(&self, seed: u64) -> Vec<Doubt> {
        let mut groups = indexmap::IndexMap::<_, (_, _, std::collections::BTreeSet<_>)>::new();
        for (crossing, misses) in self.crossings.iter().filter(|(_, misses)| !misses.is_empty()) {
            let group = groups.entry((crossing.criterion, crossing.harms));
            group
                .or_insert((crossing.span(), misses[0], [].into()))
                .2
                .extend(misses.iter().map(|miss| miss.run));
        }
        let doubts = groups.into_iter().map(|((criterion, harms), (span, Miss { run, tick, length }, runs))| {
            let (name, count) = (&self.job.loaded.model.criteria[criterion].name, runs.len() as u64);
            let counted = self.runs - self.excluded[criterion];
            let what = if harms { "an obstacle or another robot" } else { "its goal" };
            let warning = Diagnostic::warning(format!(
                "in {count} of {counted} trial runs a robot steps through {what} between two ticks, which `{name}` does not see"
            ));
            let (when, length) = (self.job.when(tick), vipars_base::format::significant(length, 2));
            let warning = warning
                .label(span, format!("this changes and changes back within the step of {length} m that ends {when}"))
                .hint(format!("set a shorter `tick`; `simulate --seed {seed} --run {run}` shows such a run"));
            let share = statistics::clopper_pearson(count, counted, 0.05)[1];
            let threatens = if harms { Verdict::Met } else { Verdict::NotMet };
            Doubt { criterion, share, lasting_share: share, threatens, warning }
        });
        doubts.collect()
    }
}

/// Plays a run on past its end. It returns whether the waiting mission then goes on, and the steps that this took.
fn goes_on<'s>(job: &'s Job<'s>, system: &'s System<'s>, seed: u64, run: u64) -> (bool, u64) {
    let (mut run, mut waits, mut last) = (Interpreter::new(job, system, seed, run), Waits::default(), None);
    let mut limit = u64::MAX;
    while run.steps + u64::from(run.tick) < limit {
        let mut events = Vec::new();
        if run.step(Some(&mut events)).is_err() {
            break;
        }
        waits.update(&mut run, system, &events);
        let now: Vec<_> =
            waits.all().filter(|(wait, _)| wait.in_mission).map(|(wait, since)| (wait.key, since)).collect();
        // If a deadlock is proved later, a message was still under way and the test has followed it.
        if last.as_ref().is_some_and(|last| *last != now) || last.is_some() && run.is(Slot::Deadlock) {
            return (true, run.steps);
        } else if run.decided && last.is_none() {
            (last, limit) = (Some(now), run.steps + u64::from(run.tick) + STEPS_TO_GO_ON);
        }
    }
    (false, run.steps)
}

/// The runs behind some estimates.
pub(super) struct Tallies<'a> {
    pub all: &'a Tally,
    /// Runs of `seed`, which can be played again. They are `all` unless that is the filter's.
    pub sampled: &'a Tally,
    pub seed: u64,
    /// The most states that the filter held, if it was exact.
    pub states: Option<u64>,
}

/// Doubts about the criteria that read `deadlock`, if runs end with the whole mission waiting and no deadlock proved.
/// Such runs are played on past their ends: one in which the mission goes on after all was rightly not called a deadlock.
/// `rooms` has the [room](super::withhold::room) of each criterion.
pub(super) fn about_deadlock(
    job: &Job,
    options: &Options,
    &Tallies { all: tally, sampled, seed, states }: &Tallies,
    rooms: &[Option<f64>],
) -> Vec<Doubt> {
    let (system, mut steps) = (job.whole(), 0);
    let goes_on = |run| goes_on(job, &system, seed, run);
    let mut kinds: Vec<_> = tally.waiting.iter().map(|(waits, kind)| (kind.0 / tally.total, waits)).collect();
    kinds.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (stuck, moving): (Vec<_>, Vec<_>) = kinds.into_iter().partition(|(_, waits)| {
        let runs = sampled.waiting.get(*waits).map_or(&[][..], |kind| &kind.1);
        let mut results = runs.iter().take(FIRST_RUNS).enumerate().map_while(|(index, &run)| {
            let (goes_on, spent) =
                (steps < STEPS_IN_ALL || index == 0 && steps < 2 * STEPS_IN_ALL).then(|| goes_on(run))?;
            steps += spent;
            Some(goes_on)
        });
        !(results.next() == Some(true) && results.all(|goes_on| goes_on))
    });
    let Some(&(_, commonest)) = stuck.first().or(moving.first()) else { return Vec::new() };
    let [stuck_share, moving_share] =
        [&stuck, &moving].map(|kinds| kinds.iter().fold(0.0, |sum, kind| sum + kind.0));

    // That a few runs went on does not show that all would, unless the model has no other run than these.
    let is_single = |outcomes: &Outcomes| outcomes.counts.iter().sum::<u64>() == 1;
    let is_deterministic = states == Some(1) && tally.criteria.iter().all(is_single);
    let mut unplayed: Vec<_> = moving.iter().flat_map(|kind| &sampled.waiting[kind.1].1).copied().collect();
    unplayed.sort_unstable_by(|a, b| b.cmp(a));
    let (mut played, mut stayed) = (0, 0);
    let mut doubts = Vec::new();
    for criterion in job.goals.reading_deadlock(job.loaded) {
        // The runs that a `given` lets count may be just those that are stuck.
        let weights = tally.criteria[criterion].weights;
        let counted = (weights[Outcome::Holds as usize] + weights[Outcome::Fails as usize]) / tally.total;
        let lasting_share = (stuck_share / counted).min(1.0);
        let mut share = lasting_share;
        if let Some(room) = rooms[criterion].filter(|_| !is_deterministic) {
            let bound = |stayed, played| {
                let rate = statistics::clopper_pearson(stayed, played, 1.0 - options.confidence)[1];
                ((stuck_share + moving_share * rate) / counted).min(1.0)
            };
            let can_clear = bound(stayed, played + unplayed.len() as u64) < room;
            while can_clear && stayed == 0 && steps < STEPS_TO_CLEAR && bound(stayed, played) >= room {
                let Some((goes_on, spent)) = unplayed.pop_if(|_| !options.must_stop()).map(goes_on) else {
                    break;
                };
                (played, stayed, steps) = (played + 1, stayed + u64::from(!goes_on), steps + spent);
            }
            share = Some(bound(stayed, played)).filter(|&bound| bound >= room).unwrap_or(share);
        }
        if share > 0.0 && counted > 0.0 {
            let warning = Diagnostic::warning(format!(
                "vipars cannot tell whether the mission is in deadlock in up to {}% of the runs, which end while it waits",
                vipars_base::format::significant(100.0 * share, 2)
            ));
            let warning = warning
                .label(job.loaded.model.criteria[criterion].span, "this counts them as not in deadlock")
                .hint(format!("in the commonest of them, {}", commonest.replace('\n', "; ")))
                .hint("`eventually [0, T] done` asks whether the mission ends, whatever holds it up");
            doubts.push(Doubt { criterion, share, lasting_share, threatens: Verdict::Met, warning });
        }
    }
    doubts
}
