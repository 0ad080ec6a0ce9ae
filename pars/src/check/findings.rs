//! Collects the checker's diagnostics, and keeps one mistake from being reported many times.

use rustc_hash::FxHashSet;

use super::{Checker, Pass};
use crate::units::Literals;
use crate::{Diagnostic, Span, limits};

#[derive(Default)]
pub(super) struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    /// Diagnostics about ports and signals that nobody writes or reads. They are dropped if `skipped_terms` is
    /// set, since the missing writer or reader may be in one of those terms.
    pub unconnected: Vec<Diagnostic>,
    /// Whether an error kept some term from being checked.
    pub skipped_terms: bool,
    /// The names that a library has already been warned to need from another file.
    pub needed_names: FxHashSet<String>,
    /// The units that numbers are written with, which the model does not keep.
    pub literals: Literals,
    /// The places of unknown names for which a similar name has been sought.
    suggested_at: FxHashSet<Span>,
    /// The calls into another file that a type error has already been blamed on.
    blamed_calls: FxHashSet<Span>,
}

impl Findings {
    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        self.diagnostics.extend(self.unconnected.into_iter().filter(|_| !self.skipped_terms));
        self.diagnostics
    }
}

impl Checker<'_, '_> {
    /// Reports a diagnostic, except in the first pass, whose types are not final.
    pub(super) fn report(&mut self, diagnostic: Diagnostic) {
        if self.pass != Pass::Infer {
            self.findings.diagnostics.push(diagnostic);
        }
    }

    /// Reports an error about types, with the message or the call that may be its cause.
    pub(super) fn report_mismatch(&mut self, mut error: Diagnostic) {
        error
            .labels
            .extend(self.frame.message.map(|message| (message, "when this is what is received".into())));
        let Some(call) = self.frame.call.filter(|_| self.pass != Pass::Infer) else {
            return self.report(error);
        };
        // One wrong argument can cause errors all over a library, and the first of them is enough.
        let is_local = call.file == self.names.program.units[self.frame.unit].file;
        if is_local || self.findings.blamed_calls.insert(call) {
            self.report(error.label(call, "with the arguments of this call"));
        }
    }

    /// Whether a place is in a file that is fewer `use`s away from the mission than the current code.
    pub(super) fn is_nearer_user(&self, span: Span) -> bool {
        let units = &self.names.program.units;
        units.iter().any(|unit| unit.file == span.file && unit.level < units[self.frame.unit].level)
    }

    /// The call to show for a type error inside a callee. Inside a library, it is the one that led into the library.
    pub(super) fn call_to_blame(&self, call: Span, callee: Span) -> Span {
        self.frame.call.filter(|outer| outer.file != call.file && callee.file == call.file).unwrap_or(call)
    }

    /// Whether it is worth looking for a similar name, which takes a pass over all names.
    pub(super) fn may_suggest(&mut self, span: Span) -> bool {
        let sought = &mut self.findings.suggested_at;
        self.pass != Pass::Infer && sought.len() <= limits::DIAGNOSTICS && sought.insert(span)
    }
}
