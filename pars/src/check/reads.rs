//! What an expression depends on and what it costs, summed up as the walk goes.

use super::Checker;
use crate::{Diagnostic, Span};

/// How often a value can change.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variation {
    #[default]
    Constant,
    ByRun,
    ByInstant,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Reads {
    pub variation: Variation,
    /// The place of a read that causes this `variation`.
    pub cause: Option<Span>,
    pub signal: bool,
    /// A read of `done`, `failed`, `deadlock` or `active`.
    pub status: Option<Span>,
    /// The outermost local that it reads.
    pub local: Option<usize>,
    /// Whether some part is a placeholder: it had an error, or reads a name that another file must supply.
    pub hole: bool,
    /// How deep it nests, counting through definitions and functions.
    pub height: usize,
    pub operations: usize,
}

impl Reads {
    pub fn add(&mut self, other: Self) {
        if other.variation > self.variation {
            (self.variation, self.cause) = (other.variation, other.cause);
        }
        self.signal |= other.signal;
        self.status = self.status.or(other.status);
        self.local = self.local.into_iter().chain(other.local).min();
        self.hole |= other.hole;
        self.height = self.height.max(other.height);
        self.operations = self.operations.saturating_add(other.operations);
    }

    pub fn vary(&mut self, variation: Variation, cause: Span) {
        self.add(Self { variation, cause: Some(cause), ..Self::default() });
    }

    /// What a use of a definition or a function at `span` reads, given what its body does.
    pub fn through(self, span: Span) -> Self {
        Self { cause: Some(span), local: None, ..self }
    }
}

impl Checker<'_, '_> {
    /// Does some work, and gives what it read without counting that for the current expression.
    pub(super) fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Reads) {
        let outer = std::mem::take(&mut self.reads);
        let result = work(self);
        (result, std::mem::replace(&mut self.reads, outer))
    }

    /// Reports `what` if it varies more than it may.
    pub(super) fn limit_variation(&mut self, reads: Reads, most: Variation, what: &str, hint: &str) {
        let Some(cause) = reads.cause.filter(|_| reads.variation > most) else { return };
        let rule =
            if most == Variation::Constant { "must be a constant" } else { "cannot change during a run" };
        let remark = match reads.variation {
            Variation::ByRun => "this differs from run to run",
            _ => "this changes during a run",
        };
        let mut error = Diagnostic::error(format!("{what} {rule}")).label(cause, remark);
        error.hints.extend((!hint.is_empty()).then(|| hint.to_owned()));
        self.report(error);
    }
}
