//! One formula that is being watched: it waits for its fields, progresses, and reports.

use smallvec::SmallVec;
use vipars_logic::mtl::{Formula, Window};
use vipars_logic::{Clock, Margin, Needed, Progression, Truth, Workspace};

use super::compile::Compiled;
use super::criterion::Criterion;
use super::doubt::{Decision, Doubts, outer_always};
use super::early::{Early, PATIENCE, at_once, counts_from_first_sample};
use super::fields::{Fields, NeedId};
use super::log::{Loss, frames};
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
    /// The times of the first sample that it saw, and of its start.
    first: i64,
    began: i64,
    /// Whether any of its fields had come before its start.
    has_values: bool,
    /// Its readings from before its start, for as long as they are undecided.
    early: Vec<Early>,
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
        let (waited, come, first, began, has_values, early, wide) = Default::default();
        let details = Box::new(Details {
            needs,
            outcome,
            conjuncts,
            bindings,
            wants_margin,
            criterion,
            waited,
            come,
            first,
            began,
            has_values,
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
    #[inline(always)]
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
        } else if let Details { criterion: Some(criterion), first, began, .. } = &mut *self.details {
            let elapsed = clock.now() - *began;
            if elapsed > criterion.horizon[1] {
                return self.close(now.time, clock, Some(false), scratch);
            }
            is_last = elapsed >= criterion.horizon[0];
            criterion.evaluate(now, clock.now() - *first, truths, self.margin.is_some().then_some(margins));
            any_unknown = truths.contains(&Truth::Unknown);
            if self.has_more {
                self.step_early(now.time, clock, scratch);
            }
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

    /// Steps the early readings of a formula. If the conjuncts are followed one by one, it steps those too, and then says
    /// what [`step`](Self::step) does.
    #[inline(never)]
    fn step_more(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> Option<bool> {
        if !self.details.early.is_empty() && !self.is_criterion {
            scratch.truths.clear();
            scratch.truths.extend(self.atoms.iter().map(|atom| now.truth(atom)));
            self.step_early(now.time, clock, scratch);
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

    /// Gives the truths in `scratch` to the early readings.
    fn step_early(&mut self, time: Time, clock: &Clock, scratch: &mut Scratch) {
        self.details.early.iter_mut().for_each(|early| early.step(clock.now(), &scratch.truths));
        self.settle_early(false);
        if self.details.early.is_empty() {
            self.judge(time, scratch);
        }
    }

    /// Drops the early readings that are decided, or `all`. Unless each of those holds, the formula cannot be satisfied.
    fn settle_early(&mut self, all: bool) {
        let Details { early, doubts, wide, .. } = &mut *self.details;
        for early in early.extract_if(.., |early| all || early.verdict().is_some()) {
            doubts.is_passed_over |= early.verdict() != Some(Truth::True);
        }
        self.has_more = !early.is_empty() || wide.is_some();
    }

    /// The earliest time at which it has to look at a sample that changes none of its fields.
    pub(super) fn next_look(&self) -> i64 {
        match (self.state, &self.details.wide) {
            (State::Over | State::Removed, _) => i64::MAX,
            _ if !self.details.early.is_empty() => i64::MIN,
            (State::Waiting, _) => i64::MAX,
            (State::Running, wide) => wide.as_ref().map_or(i64::MIN, Wide::next),
        }
    }

    /// Looks at a sample before the start, and says whether that violates the formula whatever the missing fields are.
    fn pass_over(&mut self, now: &Now, clock: &Clock, is_first: bool) -> bool {
        let Details { needs, conjuncts, criterion, early, wide, doubts, has_values, .. } = &mut *self.details;
        // A value of the wrong kind is an error only once the formula has started.
        let now = &Now { fault: &Default::default(), ..*now };
        if let Some(wide) = wide.as_mut().filter(|_| conjuncts.len() >= MANY_CONJUNCTS) {
            let found = wide.pass_over(now, now.fields.changed().map_or(&[], |changed| changed.1));
            doubts.is_passed_over |= found == PassedOver::Doubtful
                || is_first && !has_any(needs, now.fields) && counts_from_first_sample(conjuncts);
            return found == PassedOver::Violating;
        }
        let always = || conjuncts.iter().filter_map(outer_always);
        // In a monitor, an `always` without a bound is never satisfied, and so needs no early reading.
        let may_hold =
            || criterion.is_some() || !always().any(|(window, _)| matches!(window, Window { to: None, .. }));
        if has_any(needs, now.fields) {
            let is_breached = |breach| at_once(breach, &|atom| now.kleene(&self.atoms[atom])) == Truth::True;
            if always().any(|(window, breach)| window.from == 0 && is_breached(breach)) {
                return true;
            }
            if !std::mem::replace(has_values, true) && may_hold() {
                early.push(Early::new(conjuncts, None));
            }
            early.iter_mut().for_each(|early| early.pass_over(now, clock.now(), &self.atoms));
        } else {
            if is_first && may_hold() && counts_from_first_sample(conjuncts) {
                let end =
                    criterion.as_ref().map(|criterion| clock.now().saturating_add(criterion.horizon[1]));
                early.push(Early::new(conjuncts, end));
            }
            early.iter_mut().for_each(|early| early.wait(clock.now()));
        }
        self.settle_early(false);
        false
    }

    /// The field that keeps it from starting at this sample, if one does. A criterion has its signals' initial values, and
    /// waits only for a pose from `/tf`, until that or another of its fields has come.
    fn awaited(&mut self, fields: &Fields) -> Option<NeedId> {
        let Details { needs, come, .. } = &mut *self.details;
        if self.is_criterion {
            let pose = needs.iter().copied().find(|&need| frames(fields.name(need)).is_some());
            return pose.filter(|_| !has_any(needs, fields));
        }
        *come += needs[*come..].iter().take_while(|need| fields.has_come(**need)).count();
        needs.get(*come).copied()
    }

    /// Starts the formula at this sample if all of its fields have had a value, or if those that have had one violate it
    /// already. It says whether it has started.
    #[cold]
    fn start(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> bool {
        let Details { conjuncts, wants_margin, waited, first, wide, .. } = &mut *self.details;
        if wide.is_none() && !self.is_criterion && now.fields.are_many() {
            *wide = Some(Wide::new(conjuncts, &self.atoms, now.scene, *wants_margin));
        }
        let (is_first, since) = (waited.is_none(), waited.map_or(now.time, |waited| waited.0));
        if is_first {
            *first = clock.now();
        }
        if let Some(missing) = self.awaited(now.fields) {
            self.details.waited = Some((since, missing));
            if !self.pass_over(now, clock, is_first) {
                return false;
            }
            (self.details.waited, self.details.early) = (None, Vec::new());
        }
        self.details
            .early
            .iter_mut()
            .for_each(|early| early.catch_up(&Now { fault: &Default::default(), ..*now }, clock.now()));
        self.settle_early(false);
        let Details {
            outcome, conjuncts, wants_margin, criterion, waited, first, began, wide, doubts, ..
        } = &mut *self.details;
        if let Some((since, last)) = waited {
            let (name, field, time) = (&outcome.name, now.fields.name(*last), now.time);
            doubts.late_start = Some(format!(
                "counted from {since} it may be violated, and it waited for `{field}` until {time}"
            ));
            // Topics never begin at quite the same time, and a warning of that on every recording would hide the others.
            if clock.now() - *first > doubts.reach.map_or(PATIENCE, |reach| PATIENCE.min(reach / 10))
                && now.fields.has_come(*last)
            {
                let message = format!(
                    "`{name}` starts at {time}, when `{field}` first has a value, and not at {since}"
                );
                scratch.events.push(Event::Warning { message });
            }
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
        if horizon.is_some() {
            self.details.early.iter_mut().for_each(Early::close);
        }
        self.settle_early(true);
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
                && (early.is_empty() || verdict == Verdict::Violated) =>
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

/// Whether any of these fields has had a value.
fn has_any(needs: &[NeedId], fields: &Fields) -> bool {
    needs.iter().any(|&need| fields.has_come(need) && !fields.is_item(need))
}
