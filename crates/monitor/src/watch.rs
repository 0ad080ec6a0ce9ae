//! One formula that is being watched: it waits for its fields, progresses, and reports.

use smallvec::SmallVec;
use vipars_logic::mtl::{Formula, Window};
use vipars_logic::{Clock, Margin, Needed, Progression, Truth, Workspace};

use super::compile::Compiled;
use super::criterion::Criterion;
use super::doubt::{Decision, Doubts, outer_always};
use super::early::{Early, at_once};
use super::fields::{Fields, NeedId};
use super::log::Loss;
use super::term::{Now, Test};
use super::wide::{PassedOver, Wide};
use super::{Binding, Event, Outcome, Time, Verdict};

/// From so many conjuncts on, a formula over many fields is too wide to be read a second time before its start.
const MANY_CONJUNCTS: usize = 64;

/// What all watches share during one sample.
#[derive(Default)]
pub(super) struct Scratch {
    truths: Vec<Truth>,
    margins: Vec<f64>,
    workspace: Workspace,
    pub events: Vec<Event>,
}

/// One formula. Thousands may run at once, so only what every sample touches is stored inline, and the rest is in
/// [`Details`].
pub(super) struct Watch {
    atoms: SmallVec<[Test; 1]>,
    progression: Option<Progression>,
    margin: Option<Box<Margin>>,
    pub state: State,
    decided: bool,
    is_criterion: bool,
    /// Whether [`Details`] has an `early` or a `wide` to step.
    has_more: bool,
    pub details: Box<Details>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    /// A field that it reads has not had a value yet.
    Waiting,
    Running,
    /// Nothing more can be learnt.
    Over,
    Removed,
}

pub(super) struct Details {
    pub needs: Vec<NeedId>,
    pub outcome: Outcome,
    conjuncts: Vec<Formula>,
    bindings: Vec<Binding>,
    wants_margin: bool,
    /// For a mission's criterion, the evaluator of its atoms and its horizon.
    criterion: Option<Criterion>,
    /// The first sample at which it could not start, and the field that it waited for last.
    waited: Option<(Time, NeedId)>,
    /// How many of its needs, from the first on, are known to have come.
    come: usize,
    began: i64,
    /// Its second reading, for as long as that is undecided.
    early: Option<Early>,
    /// Its conjuncts, if they are followed one by one in place of `progression` and `margin`.
    wide: Option<Wide>,
    doubts: Doubts,
    reads_more: bool,
    unit_bound: f64,
}

impl Watch {
    pub(super) fn new(
        name: &str,
        text: &str,
        compiled: Compiled,
        margins: bool,
        criterion: Option<Criterion>,
    ) -> Self {
        let Compiled { atoms, conjuncts, bindings, needs, numeric, reads_more, unit_bound } = compiled;
        let outcome = Outcome {
            name: name.to_owned(),
            verdict: Verdict::Pending,
            decided_at: None,
            started_at: None,
            formula: text.split_whitespace().collect::<Vec<_>>().join(" "),
            margin: None,
            violation_count: 0,
            unknown_samples: 0,
            removed: false,
            is_condition: false,
            cause: None,
        };
        let (wants_margin, is_criterion) = (numeric && margins, criterion.is_some());
        let doubts = Doubts::new(&conjuncts, criterion.as_ref().map(|criterion| criterion.horizon[1]));
        let (waited, come, began, early, wide) = Default::default();
        let details = Box::new(Details {
            needs,
            outcome,
            conjuncts,
            bindings,
            wants_margin,
            criterion,
            waited,
            come,
            began,
            early,
            wide,
            doubts,
            reads_more,
            unit_bound,
        });
        Self {
            atoms: atoms.into_iter().collect(),
            progression: None,
            margin: None,
            state: State::Waiting,
            decided: false,
            is_criterion,
            has_more: false,
            details,
        }
    }

    pub(super) fn is_active(&self) -> bool {
        matches!(self.state, State::Waiting | State::Running)
    }

    /// Takes the clock's newest sample. Says whether that has just violated the formula.
    #[inline]
    pub(super) fn step(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> bool {
        if self.state != State::Running && !(self.state == State::Waiting && self.start(now, clock, scratch))
        {
            return false;
        }
        if self.has_more
            && let Some(is_violated) = self.step_more(now, clock, scratch)
        {
            return is_violated;
        }
        let Scratch { truths, margins, .. } = scratch;
        truths.clear();
        margins.clear();
        let (mut is_last, mut any_unknown) = (false, false);
        if !self.is_criterion {
            for atom in &self.atoms {
                let truth = now.truth(atom);
                any_unknown |= truth == Truth::Unknown;
                truths.push(truth);
            }
            if self.margin.is_some() {
                margins.extend(self.atoms.iter().zip(&*truths).map(|(atom, truth)| now.margin(atom, *truth)));
            }
        } else if let Details { criterion: Some(criterion), began, .. } = &mut *self.details {
            let elapsed = clock.now() - *began;
            if elapsed > criterion.horizon[1] {
                return self.close(now.time, clock, Some(false), scratch);
            }
            is_last = elapsed >= criterion.horizon[0];
            criterion.evaluate(now, elapsed, truths, self.margin.is_some().then_some(margins));
            any_unknown = truths.contains(&Truth::Unknown);
        }
        if any_unknown {
            let atom = scratch.truths.iter().position(|truth| *truth == Truth::Unknown);
            let is_first = self.details.outcome.unknown_samples == 0;
            self.note_unknown(
                now,
                atom.and_then(|atom| self.atoms.get(atom).filter(|_| is_first).cloned()),
                scratch,
            );
        }
        if let Some(margin) = &mut self.margin {
            margin.step(clock.now(), &scratch.margins);
        }
        let Some(progression) = &mut self.progression else { return false };
        progression.step(clock, &scratch.truths, &mut scratch.workspace);
        if is_last {
            return self.close(now.time, clock, Some(true), scratch);
        }
        let has_events = !scratch.workspace.violations.is_empty()
            || !self.decided && progression.verdict() != Truth::Unknown;
        if progression.is_over()
            && !self.has_more
            && self.margin.as_ref().is_none_or(|margin| margin.is_over())
        {
            self.state = State::Over;
        }
        has_events && self.report_sample(now, clock, scratch)
    }

    /// Steps the second reading. If the conjuncts are followed one by one, it steps those too, and then says what
    /// [`step`](Self::step) does.
    fn step_more(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> Option<bool> {
        if let Some(early) = &mut self.details.early {
            scratch.truths.clear();
            scratch.truths.extend(self.atoms.iter().map(|atom| now.truth(atom)));
            early.step(clock.now(), &scratch.truths);
            if let Some(verdict) = early.verdict() {
                self.end_early(verdict == Truth::True);
                self.judge(now.time, scratch);
            }
        }
        let Details { wide, outcome, .. } = &mut *self.details;
        let (wide, changed) = (wide.as_mut()?, now.fields.changed().map_or(&[][..], |changed| changed.1));
        let unknown = wide.step(now, clock.now(), changed, &mut scratch.workspace);
        let unknown = unknown.map(|atom| (outcome.unknown_samples == 0).then(|| atom.clone()));
        let has_events =
            !scratch.workspace.violations.is_empty() || !self.decided && wide.verdict != Truth::Unknown;
        if let Some(atom) = unknown {
            self.note_unknown(now, atom, scratch);
        }
        Some(has_events && self.report_sample(now, clock, scratch))
    }

    /// Drops the second reading. Unless that `agrees`, the formula cannot be satisfied.
    fn end_early(&mut self, agrees: bool) {
        let Details { early, doubts, wide, waited, .. } = &mut *self.details;
        if early.take().is_some() && !agrees {
            doubts.passed_over = Some(passed_over(waited.map_or(Time::default(), |waited| waited.0)));
        }
        self.has_more = wide.is_some();
    }

    /// The earliest time at which it has to look at a sample that changes none of its fields.
    pub(super) fn next_look(&self) -> i64 {
        match (self.state, &self.details.wide) {
            (State::Over | State::Removed, _) => i64::MAX,
            _ if self.details.early.is_some() => i64::MIN,
            (State::Waiting, _) => i64::MAX,
            (State::Running, wide) => wide.as_ref().map_or(i64::MIN, Wide::next),
        }
    }

    /// Looks at a sample before the start, and says whether that violates the formula whatever the missing fields are.
    fn pass_over(&mut self, now: &Now, clock: &Clock) -> bool {
        let Details { needs, conjuncts, early, wide, doubts, waited, .. } = &mut *self.details;
        // A value of the wrong kind is an error only once the formula has started.
        let now = &Now { fault: &Default::default(), ..*now };
        if let Some(wide) = wide.as_mut().filter(|_| conjuncts.len() >= MANY_CONJUNCTS) {
            let found = wide.pass_over(now, now.fields.changed().map_or(&[], |changed| changed.1));
            if found == PassedOver::Doubtful {
                doubts
                    .passed_over
                    .get_or_insert_with(|| passed_over(waited.map_or(now.time, |waited| waited.0)));
            }
            return found == PassedOver::Violating;
        }
        if !needs.iter().any(|&need| now.fields.has_come(need) && !now.fields.is_item(need)) {
            return false;
        }
        let always = || conjuncts.iter().filter_map(outer_always);
        let is_breached = |breach| at_once(breach, &|atom| now.kleene(&self.atoms[atom])) == Truth::True;
        if always().any(|(window, breach)| window.from == 0 && is_breached(breach)) {
            return true;
        }
        // An `always` without a bound is never satisfied, and so needs no second reading.
        if !always().any(|(window, _)| matches!(window, Window { to: None, .. })) {
            early.get_or_insert_with(|| Early::new(conjuncts, self.atoms.len())).pass_over(
                now,
                clock.now(),
                &self.atoms,
            );
        }
        false
    }

    /// Starts the formula at this sample if all of its fields have had a value, or if those that have had one violate it
    /// already. It says whether it has started.
    #[cold]
    fn start(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> bool {
        let Details { needs, conjuncts, wants_margin, waited, come, wide, .. } = &mut *self.details;
        if wide.is_none() && !self.is_criterion && now.fields.are_many() {
            *wide = Some(Wide::new(conjuncts, &self.atoms, now.scene, *wants_margin));
        }
        *come += needs[*come..].iter().take_while(|need| now.fields.has_come(**need)).count();
        if let Some(&missing) = needs.get(*come).filter(|_| !self.is_criterion) {
            *waited = Some((waited.map_or(now.time, |waited| waited.0), missing));
            if !self.pass_over(now, clock) {
                return false;
            }
            (self.details.waited, self.details.early) = (None, None);
        }
        let Details { outcome, conjuncts, wants_margin, criterion, waited, began, early, wide, .. } =
            &mut *self.details;
        early.iter_mut().for_each(|early| early.catch_up(&Now { fault: &Default::default(), ..*now }));
        self.has_more = early.is_some() || wide.is_some();
        if let Some((since, last)) = waited {
            let (name, field, time) = (&outcome.name, now.fields.name(*last), now.time);
            let message =
                format!("`{name}` starts at {time}, when `{field}` first has a value, and not at {since}");
            scratch.events.push(Event::Warning { message });
        }
        (outcome.started_at, *began, self.state) = (Some(now.time), clock.now(), State::Running);
        if let Some(wide) = wide {
            wide.start(clock.now());
            return true;
        }
        self.progression = Some(Progression::new(conjuncts, clock, criterion.is_some()));
        let whole =
            if conjuncts.len() == 1 { conjuncts.remove(0) } else { Formula::All(std::mem::take(conjuncts)) };
        self.margin = wants_margin.then(|| Margin::new(&whole, criterion.is_some())).flatten().map(Box::new);
        true
    }

    /// Counts a sample at which an atom is unknown. The first time, it warns of that `atom`.
    #[cold]
    fn note_unknown(&mut self, now: &Now, atom: Option<Test>, scratch: &mut Scratch) {
        // A margin that left this sample out could be too large, so there is none from now on.
        self.margin = None;
        let Details { outcome, needs, criterion, .. } = &mut *self.details;
        outcome.unknown_samples += 1;
        if outcome.unknown_samples == 1 {
            let cause = now.why_unknown(atom.as_ref(), needs);
            let cause = cause
                .or_else(|| criterion.as_mut()?.fault.take())
                .unwrap_or("a result is not a finite number".into());
            let message = format!("`{}` has an unknown atom at {}: {cause}", outcome.name, now.time);
            scratch.events.push(Event::Warning { message });
        }
    }

    /// Ends the watch, and says whether that violates the formula. If it ends at a horizon, `horizon` says whether the
    /// newest sample still counts. Otherwise the verdict stays as it is.
    #[cold]
    pub(super) fn close(
        &mut self,
        time: Time,
        clock: &Clock,
        horizon: Option<bool>,
        scratch: &mut Scratch,
    ) -> bool {
        let is_running = std::mem::replace(&mut self.state, State::Over) == State::Running;
        self.end_early(false);
        if let Some(wide) = self.details.wide.as_mut().filter(|_| is_running) {
            wide.stop(&mut scratch.workspace);
            return self.report(time, clock, scratch);
        }
        match (&mut self.progression, horizon) {
            (Some(progression), Some(newest_counts)) => {
                progression.close(clock, newest_counts, &mut scratch.workspace)
            }
            (Some(progression), None) => progression.stop(clock, &mut scratch.workspace),
            (None, _) => return false,
        }
        self.margin.iter_mut().filter(|_| horizon.is_some()).for_each(|margin| margin.close());
        self.report(time, clock, scratch)
    }

    /// As [`report`](Self::report), at a sample whose values may be a witness.
    #[cold]
    fn report_sample(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> bool {
        let Details { needs, doubts, .. } = &mut *self.details;
        if !self.decided {
            let read = needs.iter().filter(|need| !now.fields.is_item(**need));
            let age = read.map(|&need| clock.now() - now.fields.origin(need).time).max().unwrap_or(0);
            doubts.oldest_value = Time(now.time.0 - i128::from(age));
        }
        self.report(now.time, clock, scratch)
    }

    /// Turns a new verdict and new violations into events. It says whether the formula has just been violated.
    #[cold]
    fn report(&mut self, time: Time, clock: &Clock, scratch: &mut Scratch) -> bool {
        let Details { outcome, bindings, doubts, wide, .. } = &mut *self.details;
        let truth =
            self.progression.as_ref().map(Progression::verdict).or(wide.as_ref().map(|wide| wide.verdict));
        let verdict = truth.map_or(Verdict::Pending, Verdict::from);
        if !self.decided && verdict != Verdict::Pending {
            (self.decided, doubts.decision) = (true, Some(Decision { verdict, at: time }));
        }
        let absolute = |offset: i64| Time(time.0 - i128::from(clock.now() - offset));
        let events = scratch.workspace.violations.drain(..).map(|violation| {
            let (name, binding, begin) =
                (outcome.name.clone(), bindings[violation.conjunct].clone(), absolute(violation.begin));
            outcome.violation_count += u64::from(violation.end.is_some());
            match violation.end {
                None => {
                    doubts.note_violation(begin, time);
                    Event::ViolationBegan { name, binding, begin, detected_at: time }
                }
                Some(end) => Event::Violation { name, binding, begin, end: absolute(end) },
            }
        });
        let events: SmallVec<[Event; 1]> = events.collect();
        let is_violated = self.judge(time, scratch);
        scratch.events.extend(events);
        is_violated
    }

    /// Gives the verdict that the samples have decided, or withholds it or takes it back if it does not stand. It says
    /// whether the formula has just been violated.
    fn judge(&mut self, time: Time, scratch: &mut Scratch) -> bool {
        let Details { outcome, doubts, early, .. } = &mut *self.details;
        let Some((Decision { verdict, .. }, started)) = doubts.decision.zip(outcome.started_at) else {
            return false;
        };
        match doubts.cause(started) {
            Some(cause) if outcome.cause.is_none() => {
                let message = format!("`{}` is pending, and not {verdict}: {cause}", outcome.name);
                (outcome.verdict, outcome.decided_at, outcome.cause) =
                    (Verdict::Pending, None, Some(cause.into()));
                scratch.events.push(Event::Warning { message });
                false
            }
            None if outcome.verdict == Verdict::Pending
                && (early.is_none() || verdict == Verdict::Violated) =>
            {
                (outcome.verdict, outcome.decided_at, outcome.cause) = (verdict, Some(time), None);
                scratch.events.push(Event::Verdict { name: outcome.name.clone(), verdict, decided_at: time });
                verdict == Verdict::Violated
            }
            _ => false,
        }
    }

    /// Takes note of records that were not read, if they had a field that it reads.
    pub(super) fn lose(&mut self, loss: &Loss, fields: &Fields, scratch: &mut Scratch) {
        let Details { needs, doubts, outcome, reads_more, .. } = &mut *self.details;
        let is_read = |field: &String| *reads_more || needs.iter().any(|&need| fields.is_fed_by(need, field));
        if !doubts.covers(loss) && loss.fields.as_ref().is_none_or(|lost| lost.iter().any(is_read)) {
            doubts.lose(loss, outcome.started_at);
            self.judge(loss.from, scratch);
        }
    }

    /// Withholds any verdict.
    pub(super) fn distrust(&mut self, cause: String, scratch: &mut Scratch) {
        self.details.doubts.blanket.get_or_insert(cause);
        self.judge(Time::default(), scratch);
    }

    /// If it has a duration that is written with a unit, the longest, and a mission's tick, both in milliseconds.
    pub(super) fn unit_bound(&self) -> Option<(f64, Option<f64>)> {
        let Details { unit_bound, criterion, .. } = &*self.details;
        (*unit_bound > 0.0).then(|| (*unit_bound, criterion.as_ref().map(|criterion| criterion.tick)))
    }

    pub(super) fn prune(&mut self, clock: &Clock, needed: &mut Needed) {
        self.progression.iter_mut().for_each(|progression| progression.prune(clock, needed));
    }

    pub(super) fn outcome(&self) -> Outcome {
        let verdict = self.details.outcome.verdict;
        // Later samples could still move the margin between two bounds. The one that is shown is the cautious one for
        // a verdict, and the finite one while the formula is pending.
        let bounds = self
            .margin
            .as_deref()
            .map(Margin::bounds)
            .or_else(|| self.details.wide.as_ref()?.margin_bounds());
        let is_meant = self.details.outcome.cause.is_none() && self.details.outcome.started_at.is_some();
        let margin = bounds.filter(|_| is_meant).map(|bounds| match bounds {
            [least, greatest]
                if verdict == Verdict::Satisfied
                    || verdict == Verdict::Pending && greatest == f64::INFINITY =>
            {
                least
            }
            [_, greatest] => greatest,
        });
        // Adding zero turns -0 into 0.
        let margin = margin.filter(|margin| margin.is_finite()).map(|margin| margin + 0.0);
        Outcome { margin, removed: self.state == State::Removed, ..self.details.outcome.clone() }
    }
}

fn passed_over(since: Time) -> String {
    format!(
        "the records from {since} to its start may violate it, and were passed over while it waited for a field"
    )
}
