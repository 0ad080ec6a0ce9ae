//! One formula that is being watched: it waits for its fields, progresses, and reports.

use smallvec::SmallVec;
use vipars_logic::mtl::Formula;
use vipars_logic::{Clock, Margin, Needed, Progression, Truth, Workspace};

use super::compile::Compiled;
use super::criterion::Criterion;
use super::fields::NeedId;
use super::term::{Now, Test};
use super::{Binding, Event, Outcome, Time, Verdict};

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
    began: i64,
}

impl Watch {
    pub(super) fn new(
        name: &str,
        text: &str,
        compiled: Compiled,
        margins: bool,
        criterion: Option<Criterion>,
    ) -> Self {
        let Compiled { atoms, conjuncts, bindings, needs, numeric } = compiled;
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
        };
        let (wants_margin, is_criterion) = (numeric && margins, criterion.is_some());
        let details =
            Details { needs, outcome, conjuncts, bindings, wants_margin, criterion, waited: None, began: 0 }
                .into();
        Self {
            atoms: atoms.into_iter().collect(),
            progression: None,
            margin: None,
            state: State::Waiting,
            decided: false,
            is_criterion,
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
            self.note_unknown(now, scratch);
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
        if progression.is_over() && self.margin.as_ref().is_none_or(|margin| margin.is_over()) {
            self.state = State::Over;
        }
        has_events && self.report(now.time, clock, scratch)
    }

    /// Starts the formula at this sample if all of its fields have had a value, and says whether it has started.
    #[cold]
    fn start(&mut self, now: &Now, clock: &Clock, scratch: &mut Scratch) -> bool {
        let Details { needs, outcome, conjuncts, wants_margin, criterion, waited, began, .. } =
            &mut *self.details;
        if let Some(&missing) = needs.iter().find(|need| criterion.is_none() && !now.fields.has_come(**need))
        {
            *waited = Some((waited.map_or(now.time, |waited| waited.0), missing));
            return false;
        }
        if let Some((since, last)) = waited {
            let (name, field, time) = (&outcome.name, now.fields.name(*last), now.time);
            let message =
                format!("`{name}` starts at {time}, when `{field}` first has a value, and not at {since}");
            scratch.events.push(Event::Warning { message });
        }
        (outcome.started_at, *began, self.state) = (Some(now.time), clock.now(), State::Running);
        self.progression = Some(Progression::new(conjuncts, clock, criterion.is_some()));
        let whole =
            if conjuncts.len() == 1 { conjuncts.remove(0) } else { Formula::All(std::mem::take(conjuncts)) };
        self.margin = wants_margin.then(|| Margin::new(&whole, criterion.is_some())).flatten().map(Box::new);
        true
    }

    #[cold]
    fn note_unknown(&mut self, now: &Now, scratch: &mut Scratch) {
        // A margin that left this sample out could be too large, so there is none from now on.
        self.margin = None;
        let Details { outcome, needs, criterion, .. } = &mut *self.details;
        outcome.unknown_samples += 1;
        if outcome.unknown_samples == 1 {
            let unknown = self.atoms.iter().zip(&scratch.truths).find(|(_, truth)| **truth == Truth::Unknown);
            let cause = now.why_unknown(unknown.map(|(atom, _)| atom), needs);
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
        self.state = State::Over;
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

    /// Turns a new verdict and new violations into events. It says whether the formula has just been violated.
    #[cold]
    fn report(&mut self, time: Time, clock: &Clock, scratch: &mut Scratch) -> bool {
        let Details { outcome, bindings, .. } = &mut *self.details;
        let verdict =
            self.progression.as_ref().map_or(Verdict::Pending, |progression| progression.verdict().into());
        let is_newly_decided = !self.decided && verdict != Verdict::Pending;
        if is_newly_decided {
            (self.decided, outcome.verdict, outcome.decided_at) = (true, verdict, Some(time));
            scratch.events.push(Event::Verdict { name: outcome.name.clone(), verdict, decided_at: time });
        }
        let absolute = |offset: i64| Time(time.0 - i128::from(clock.now() - offset));
        for violation in scratch.workspace.violations.drain(..) {
            let (name, binding, begin) =
                (outcome.name.clone(), bindings[violation.conjunct].clone(), absolute(violation.begin));
            outcome.violation_count += u64::from(violation.end.is_some());
            scratch.events.push(match violation.end {
                None => Event::ViolationBegan { name, binding, begin, detected_at: time },
                Some(end) => Event::Violation { name, binding, begin, end: absolute(end) },
            });
        }
        is_newly_decided && verdict == Verdict::Violated
    }

    pub(super) fn prune(&mut self, clock: &Clock, needed: &mut Needed) {
        self.progression.iter_mut().for_each(|progression| progression.prune(clock, needed));
    }

    pub(super) fn outcome(&self) -> Outcome {
        let verdict = self.details.outcome.verdict;
        // Later samples could still move the margin between two bounds. The one that is shown is the cautious one for
        // a verdict, and the finite one while the formula is pending.
        let margin = self.margin.as_ref().map(|margin| match margin.bounds() {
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
