//! Holds the checker's work to the [`limits`], so that no input makes it slow or overflows its stack.

use crate::{Diagnostic, Span, limits};

/// The work done so far. Once a limit is exceeded all work stops, and that error is the only one reported.
#[derive(Default)]
pub(super) struct Budget {
    /// How deep the walk is in expressions, counting through the definitions and functions that they read.
    pub depth: usize,
    /// The expressions and terms that this pass has made.
    pub nodes: usize,
    /// The error for the first limit that was exceeded.
    pub exceeded: Option<Diagnostic>,
}

impl Budget {
    /// Whether work may go on.
    pub fn remains(&self) -> bool {
        self.exceeded.is_none()
    }

    /// Stops all work with this error.
    pub fn exceed(&mut self, error: Diagnostic) {
        self.exceeded.get_or_insert(error);
    }

    /// Counts so many nodes of work, and says whether to go on.
    pub fn charge(&mut self, nodes: usize, span: Span) -> bool {
        self.nodes += nodes;
        if self.nodes > limits::MODEL_NODES && self.remains() {
            let message =
                format!("the model has more expressions and terms than the limit of {}", limits::MODEL_NODES);
            let hint = "a function or a process counts once for each way in which it is called";
            self.exceed(Diagnostic::error(message).at(span).hint(hint));
        }
        self.remains()
    }

    pub fn limit_depth(&mut self, depth: usize, span: Span) {
        self.limit(depth, limits::MODEL_DEPTH, "this and what it uses nest deeper", " levels", span);
    }

    pub fn limit_operations(&mut self, operations: usize, span: Span) {
        self.limit(operations, limits::OPERATIONS, "this takes more operations", "", span);
    }

    pub fn limit_specialisations(&mut self, count: usize, span: Span) {
        self.limit(
            count,
            limits::SPECIALISATIONS,
            "functions or processes are called in more ways",
            "",
            span,
        );
    }

    fn limit(&mut self, count: usize, limit: usize, what: &str, unit: &str, span: Span) {
        if count > limit && self.remains() {
            self.exceed(Diagnostic::error(format!("{what} than the limit of {limit}{unit}")).at(span));
        }
    }
}
