//! Whether a verdict stands although the log was not read in full, or was perhaps read wrongly. One that does not stand
//! is withheld: the formula is pending, with the cause.

use vipars_logic::mtl::{Formula, Window};

use super::log::Loss;
use super::{Time, Verdict};

/// How far after a sample a formula may look, in nanoseconds, if there is a limit.
pub(super) fn reach(formula: &Formula) -> Option<i64> {
    let inner =
        formula.operands().into_iter().try_fold(0, |most, operand| Some(reach(operand)?.max(most)))?;
    if let Formula::Until(window, ..) = formula {
        Some(inner.saturating_add(window.to?))
    } else {
        Some(inner)
    }
}

/// The window of an outer `always`, and the negation of its body.
pub(super) fn outer_always(formula: &Formula) -> Option<(Window, &Formula)> {
    let Formula::Not(inner) = formula else { return None };
    if let Formula::Until(window, None, breach) = &**inner { Some((*window, breach)) } else { None }
}

/// The verdict that the samples give.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decision {
    pub verdict: Verdict,
    pub at: Time,
}

/// What could take the verdict of one formula away.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    pub reach: Option<i64>,
    /// Whether the formula is `eventually` of an atom, which one sample satisfies by itself.
    has_witness: bool,
    pub decision: Option<Decision>,
    /// When the oldest of the values that the deciding sample read had come.
    pub oldest_value: Time,
    /// The span of all losses that may bear on it, with the cause of the earliest.
    loss: Option<(Time, Time, String)>,
    /// The first and the latest violation of an outer `always`: when each began, and when it was detected.
    violations: Option<[[Time; 2]; 2]>,
    /// A reason for which no verdict stands.
    pub blanket: Option<String>,
    /// Whether the samples before a late start may violate it, and the reason to give for that.
    pub is_passed_over: bool,
    pub late_start: Option<String>,
}

impl Doubts {
    pub(super) fn new(conjuncts: &[Formula], horizon: Option<i64>) -> Self {
        let own = conjuncts.iter().try_fold(0, |most, conjunct| Some(reach(conjunct)?.max(most)));
        let has_witness = matches!(conjuncts, [Formula::Until(Window { from: 0, .. }, None, goal)] if matches!(**goal, Formula::Atom(_)));
        Self { reach: own.into_iter().chain(horizon).min(), has_witness, ..Self::default() }
    }

    /// Whether a loss would add nothing to those that are known.
    pub(super) fn covers(&self, loss: &Loss) -> bool {
        self.loss.as_ref().is_some_and(|(from, to, _)| *from <= loss.from && loss.to <= *to)
    }

    /// Takes a loss of fields that the formula reads, unless it comes too late to matter.
    pub(super) fn lose(&mut self, loss: &Loss, started: Option<Time>) {
        if started.is_some_and(|started| loss.from > self.last_relevant(started)) && self.violations.is_none()
        {
            return;
        }
        let (from, to, cause) = self.loss.get_or_insert_with(|| (loss.from, loss.to, loss.cause.clone()));
        if loss.from < *from {
            (*from, *cause) = (loss.from, loss.cause.clone());
        }
        *to = loss.to.max(*to);
    }

    pub(super) fn note_violation(&mut self, begin: Time, detected: Time) {
        self.violations.get_or_insert([[begin, detected]; 2])[1] = [begin, detected];
    }

    fn last_relevant(&self, started: Time) -> Time {
        let end = self.reach.map_or(Time::LAST, |reach| Time(started.0 + i128::from(reach)));
        self.decision.map_or(end, |decision| decision.at.min(end))
    }

    /// Why the decision does not stand, if it does not.
    pub(super) fn cause(&self, started: Time) -> Option<&str> {
        let (Decision { verdict, at }, oldest_value) = (self.decision?, self.oldest_value);
        let is_shown = verdict == Verdict::Violated && self.violations.is_some();
        let passed_over =
            self.late_start.as_ref().filter(|_| self.is_passed_over && verdict == Verdict::Satisfied);
        let loss = self.loss.as_ref().filter(|&&(from, to, _)| match self.violations {
            // A violation stands if one sample shows it, or if nothing was lost between its beginning and its detection.
            Some(violations) if is_shown => violations
                .iter()
                .all(|&[begin, detected]| begin < detected && from <= detected && begin <= to),
            _ if from > self.last_relevant(started) => false,
            // A witness stands unless a lost record may have replaced one of its values, or have begun the window earlier.
            _ if self.has_witness && verdict == Verdict::Satisfied => {
                oldest_value < at && oldest_value <= to && from < at || from < started && self.reach.is_some()
            }
            _ => true,
        });
        let causes = [self.blanket.as_ref(), passed_over, loss.map(|loss| &loss.2)];
        causes.into_iter().flatten().next().map(String::as_str)
    }
}
