//! Decides a formula on irregular samples. It gives the verdict at the first sample as early as three-valued logic
//! can, and finds every violation of an outer `always`.
//!
//! The formula is a Boolean combination of parts, each a temporal operator or an atom. A part has one
//! [`IntervalMonitor`] for itself and one for its negation, and whichever becomes true first decides it. An unknown
//! atom makes neither true.

use smallvec::SmallVec;

use super::clock::{Clock, Needed};
use super::intervals::{Input, Interest, IntervalMonitor};
use super::mtl::{Formula, Truth, Window};
use super::nnf::Nnf;
use super::runs::{Run, Runs};

/// Consecutive samples at which the body of an outer `always` is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which of the formula's conjuncts.
    pub conjunct: usize,
    pub begin: i64,
    /// The time of its last sample, or `None` while it may still go on.
    pub end: Option<i64>,
}

/// What the steps of all formulas share.
#[derive(Default)]
pub struct Workspace {
    runs: Vec<Run>,
    /// What steps have found since the caller emptied it.
    pub violations: Vec<Violation>,
}

#[derive(Clone, Debug)]
pub struct Progression {
    /// The parts that still have work to do. Most formulas have one, and a pointer to it would cost a cache miss.
    parts: SmallVec<[Part; 1]>,
    verdict: Truth,
    /// The formula with each part replaced by an atom, and the values of those atoms so far.
    skeleton: Box<(Formula, Vec<Truth>)>,
    first: u64,
    began: i64,
}

/// The monitor of one part, or of its negation.
#[derive(Clone, Debug)]
struct Part {
    monitor: IntervalMonitor,
    /// The samples at which success counts, as far as they are known.
    samples: Run,
    /// The same as times after the first sample. `None` means the first sample alone.
    window: Option<Window>,
    number: u32,
    /// The part's value if the monitor succeeds.
    value_on_success: bool,
    /// For an outer `always`, which conjunct it is, and the violations that may still grow.
    violations_of: Option<Box<(usize, Runs)>>,
}

impl Progression {
    /// The conjunction of `conjuncts`, at the clock's newest sample, which [`step`](Self::step) takes next. If the log
    /// `closes`, then [`close`](Self::close) may end it.
    pub fn new(conjuncts: &[Formula], clock: &Clock, closes: bool) -> Self {
        let skeleton = Box::new((Formula::All(Vec::new()), Vec::new()));
        let (first, began) = (clock.count() - 1, clock.now());
        let mut this = Self { parts: SmallVec::new(), verdict: Truth::Unknown, skeleton, first, began };
        let skeletons = conjuncts.iter().enumerate().map(|(index, conjunct)| match conjunct {
            Formula::Not(inner) if matches!(**inner, Formula::Until(_, None, _)) => {
                !this.divide(inner, Some(index), closes)
            }
            _ => this.divide(conjunct, None, closes),
        });
        this.skeleton.0 = Formula::All(skeletons.collect());
        this.parts.shrink_to_fit();
        this.update_verdict();
        this
    }

    /// Starts the monitors of the parts of a formula, and gives the formula with an atom in place of each part.
    fn divide(&mut self, formula: &Formula, violations_of: Option<usize>, closes: bool) -> Formula {
        let mut each = |parts: &[Formula]| parts.iter().map(|part| self.divide(part, None, closes)).collect();
        match formula {
            Formula::All(parts) => return Formula::All(each(parts)),
            Formula::Any(parts) => return Formula::Any(each(parts)),
            Formula::Not(inner) => return !self.divide(inner, None, closes),
            Formula::Atom(_) | Formula::Until(..) => {}
        }
        let (number, first) = (self.skeleton.1.len() as u32, self.first);
        self.skeleton.1.push(Truth::Unknown);
        for value_on_success in [true, false] {
            let part = if let (Formula::Until(window, None, goal), true) = (formula, value_on_success) {
                let wanted = window.to.unwrap_or(i64::MAX);
                let violations_of = violations_of.map(|conjunct| Box::new((conjunct, Runs::default())));
                let (samples, window) = (Run::new(first, u64::MAX), Some(*window));
                IntervalMonitor::new(&Nnf::new(goal, true, closes), first, wanted, Interest::Somewhere)
                    .map(|monitor| Part { monitor, samples, window, number, value_on_success, violations_of })
            } else {
                let samples = Run::new(first, first + 1);
                IntervalMonitor::new(
                    &Nnf::new(formula, value_on_success, closes),
                    first,
                    0,
                    Interest::EverySample,
                )
                .map(|monitor| Part {
                    monitor,
                    samples,
                    window: None,
                    number,
                    value_on_success,
                    violations_of: None,
                })
            };
            self.parts.extend(part);
        }
        Formula::Atom(number)
    }

    #[inline]
    pub fn verdict(&self) -> Truth {
        self.verdict
    }

    /// Whether further samples can change neither the verdict nor the violations.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.parts.is_empty()
    }

    /// Takes the clock's newest sample, whose atoms have these values.
    #[inline]
    pub fn step(&mut self, clock: &Clock, atoms: &[Truth], workspace: &mut Workspace) {
        self.advance(clock, Input::Sample(atoms), workspace);
    }

    /// Ends the log at a horizon: an open `always` holds there, and an open `eventually` or `until` fails.
    /// The clock's newest sample lies past the horizon unless it has been `taken`.
    pub fn close(&mut self, clock: &Clock, taken: bool, workspace: &mut Workspace) {
        let clock = &clock.without_newest(usize::from(!taken));
        self.advance(clock, Input::End, workspace);
        self.stop(clock, workspace);
    }

    /// Stops with the verdict as it stands, and ends the violations that were going on.
    pub fn stop(&mut self, clock: &Clock, workspace: &mut Workspace) {
        for mut part in std::mem::take(&mut self.parts) {
            part.end_violations(clock, u64::MAX, &mut workspace.violations);
        }
    }

    #[inline(always)]
    fn advance(&mut self, clock: &Clock, input: Input, Workspace { runs, violations }: &mut Workspace) {
        let (elapsed, mut is_newly_decided) = (clock.now() - self.began, false);
        for part in &mut self.parts {
            if let Some(window) = part.window {
                if elapsed < window.from {
                    part.samples.start = clock.count();
                } else if window.to.is_some_and(|to| elapsed > to) {
                    part.samples.end = part.samples.end.min(clock.count() - 1);
                }
            }
            let known_true = part.monitor.step(clock, input, runs);
            if known_true.iter().any(|run| !run.within(part.samples).is_empty()) {
                let value = &mut self.skeleton.1[part.number as usize];
                if *value == Truth::Unknown {
                    (*value, is_newly_decided) = (part.value_on_success.into(), true);
                }
                part.begin_violations(clock, known_true, violations);
            }
            if part.violations_of.as_ref().is_some_and(|violations_of| violations_of.1.len() > 0) {
                let settled = part.monitor.settle(clock);
                part.end_violations(clock, settled, violations);
            }
        }
        if is_newly_decided {
            self.update_verdict();
        }
    }

    /// Works out the verdict from the values of the parts, and drops the monitors that can add nothing to it.
    #[cold]
    fn update_verdict(&mut self) {
        fn value(formula: &Formula, parts: &[Truth]) -> Truth {
            match formula {
                Formula::Atom(part) => parts[*part as usize],
                Formula::Not(inner) => !value(inner, parts),
                Formula::All(all) => Truth::all(all.iter().map(|inner| value(inner, parts))),
                Formula::Any(any) => Truth::any(any.iter().map(|inner| value(inner, parts))),
                Formula::Until(..) => unreachable!("every temporal operator lies inside a part"),
            }
        }
        let (skeleton, values) = &*self.skeleton;
        let verdict = value(skeleton, values);
        self.verdict = verdict;
        self.parts.retain(|part| match values[part.number as usize] {
            Truth::Unknown => verdict == Truth::Unknown || part.violations_of.is_some(),
            value => value == Truth::True && part.violations_of.is_some(),
        });
    }

    /// Forgets what can no longer matter, and adds to `needed` the samples whose times it may still ask for.
    pub fn prune(&mut self, clock: &Clock, needed: &mut Needed) {
        self.parts.retain_mut(|part| {
            let open = part
                .violations_of
                .iter()
                .flat_map(|violations_of| violations_of.1.iter())
                .chain([part.samples]);
            for cut in open.flat_map(|run| [run.start, run.end]) {
                needed.pinned.extend([cut.saturating_sub(1), cut]);
            }
            part.monitor.prune(clock, clock.now() - self.began, part.samples, needed);
            part.monitor.settle(clock) < part.samples.end
                || part.violations_of.as_ref().is_some_and(|violations_of| violations_of.1.len() > 0)
        });
    }

    /// How many runs it holds.
    #[cfg(test)]
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.monitor.size()).sum()
    }
}

impl Part {
    fn begin_violations(&mut self, clock: &Clock, known_true: &[Run], violations: &mut Vec<Violation>) {
        let Some((conjunct, open)) = self.violations_of.as_deref_mut() else { return };
        let mut runs: smallvec::SmallVec<[Run; 4]> =
            known_true.iter().map(|run| run.within(self.samples)).collect();
        runs.sort_unstable_by_key(|run| run.start);
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            if open.meeting(Run::new(run.start.saturating_sub(1), run.end + 1)).next().is_none() {
                violations.push(Violation { conjunct: *conjunct, begin: clock.time(run.start), end: None });
            }
            let mut ignored = Vec::new();
            open.insert(run, &mut ignored);
        }
    }

    /// Ends the violations that cannot grow, now that everything before `settled` is known.
    fn end_violations(&mut self, clock: &Clock, settled: u64, violations: &mut Vec<Violation>) {
        let Some((conjunct, open)) = self.violations_of.as_deref_mut() else { return };
        while let Some(run) =
            open.first_from(0).filter(|run| run.end < settled || self.samples.end <= settled)
        {
            let (begin, end) = (clock.time(run.start), Some(clock.time(run.end - 1)));
            violations.push(Violation { conjunct: *conjunct, begin, end });
            open.pop_first();
        }
    }
}
