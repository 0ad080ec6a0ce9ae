//! Infers types and writes the [`Model`].
//!
//! One walk over the syntax serves three passes. The first finds the types of ports, signals and variables as a
//! least fixpoint, starting from `Never`, and walks a process again whenever a type that it read grows. The
//! second walks what the system reaches once more, and keeps the result and the diagnostics. The third checks
//! what nothing reaches, as far as can be without the types of arguments and messages.

mod builtin;
mod call;
mod channel;
mod expr;
mod fold;
mod formula;
mod global;
mod list;
mod name;
mod process;
mod reads;
mod system;
mod term;
mod types;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::load::MISSION_LEVEL;
use crate::model::{DefinitionId, Enum, Model, Schema, Type};
use crate::names::Names;
use crate::structure::Outline;
use crate::{Diagnostic, Severity, Span, limits};
use channel::Channels;
use global::Globals;
use process::Specialisations;
use reads::{Reads, Variation};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Infer,
    Emit,
    Unreached,
}

/// A function's parameter, or a name that a comprehension or a quantifier binds.
struct Local<'a> {
    name: &'a str,
    ty: Type,
    variation: Variation,
    /// The value of a parameter, where the length of a list may depend on it.
    known: Option<f64>,
}

/// Where the walk is.
#[derive(Default)]
struct Frame<'a> {
    unit: usize,
    renaming: usize,
    locals: Vec<Local<'a>>,
    /// The specialisation whose variables are in sight.
    process: Option<usize>,
    /// For each variable, how many of its bindings may have run by now.
    bound: Vec<usize>,
    /// The call that gave the parameters their types.
    call: Option<Span>,
}

struct Checker<'c, 'a> {
    names: &'c Names<'a>,
    outlines: &'c [Outline<'a>],
    pass: Pass,
    /// Whether the model has a system.
    closed: bool,
    /// Whether the code at hand may never run, so that another file might yet supply what it lacks.
    lenient: bool,
    model: Model,
    globals: Globals,
    channels: Channels,
    processes: Specialisations,
    /// The specialisations that are still to be walked.
    queue: VecDeque<usize>,
    /// The specialisation that is being walked, even from inside a function.
    running: Option<usize>,
    frame: Frame<'a>,
    /// What the expression at hand has read so far.
    reads: Reads,
    depth: usize,
    nodes: usize,
    /// Whether a declaration in one unit hides a built-in name from another.
    shadows: FxHashMap<(usize, usize), bool>,
    /// The places for which a similar name has been sought.
    misspelt: FxHashSet<Span>,
    /// The names that a library has been found to need from another file.
    needed: FxHashSet<String>,
    diagnostics: Vec<Diagnostic>,
    /// Errors about what nobody writes, which count only if every term could be read.
    unfed: Vec<Diagnostic>,
    skipped_terms: bool,
    /// The params whose values this attempt leaves out.
    suspects: FxHashSet<usize>,
    retyped: Vec<(usize, Diagnostic)>,
    /// The calls into another file that have been shown with a mismatch.
    blamed: FxHashSet<Span>,
    /// The limit that stopped the work.
    excess: Option<Diagnostic>,
}

pub(crate) fn check<'a>(
    names: &Names<'a>,
    outlines: &[Outline<'a>],
    diagnostics: &mut Vec<Diagnostic>,
) -> Model {
    let damaged = !diagnostics.is_empty() || names.program.has_syntax_errors;
    let (model, mut found, retyped) = attempt(names, outlines, damaged, FxHashSet::default());
    // A `set` may change the type of a param. If errors vanish without its value, it is their one cause.
    if !retyped.is_empty() {
        let (_, mut rest, _) =
            attempt(names, outlines, damaged, retyped.iter().map(|(index, _)| *index).collect());
        let place = |diagnostic: &Diagnostic| diagnostic.labels.first().map(|(span, _)| *span);
        let remaining: FxHashSet<_> = rest.iter().map(place).collect();
        let errors = found.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        if let Some(effect) = errors.filter_map(place).find(|span| !remaining.contains(&Some(*span))) {
            rest.extend(retyped.into_iter().map(|(_, error)| error.label(effect, "this then fails")));
            found = rest;
        }
    }
    diagnostics.append(&mut found);
    model
}

/// Runs the passes. If they fail, it also gives the params whose `set` changes their type.
fn attempt<'a>(
    names: &Names<'a>,
    outlines: &[Outline<'a>],
    damaged: bool,
    suspects: FxHashSet<usize>,
) -> (Model, Vec<Diagnostic>, Vec<(usize, Diagnostic)>) {
    let mut checker = Checker {
        names,
        outlines,
        pass: Pass::Infer,
        closed: false,
        lenient: false,
        model: blank(names, outlines),
        globals: Globals::default(),
        channels: Channels::new(names),
        processes: Specialisations::default(),
        queue: VecDeque::new(),
        running: None,
        frame: Frame::default(),
        reads: Reads::default(),
        depth: 0,
        nodes: 0,
        shadows: FxHashMap::default(),
        misspelt: FxHashSet::default(),
        needed: FxHashSet::default(),
        diagnostics: Vec::new(),
        unfed: Vec::new(),
        skipped_terms: damaged,
        suspects,
        retyped: Vec::new(),
        blamed: FxHashSet::default(),
        excess: None,
    };
    checker.run();
    if let Some(excess) = checker.excess {
        return (checker.model, vec![excess], Vec::new());
    }
    checker.diagnostics.extend(checker.unfed.into_iter().filter(|_| !checker.skipped_terms));
    (checker.model, checker.diagnostics, checker.retyped)
}

/// The model before anything is walked.
fn blank(names: &Names, outlines: &[Outline]) -> Model {
    let enums = names.enums.iter().map(|declared| Enum {
        name: declared.name.clone(),
        variants: declared.item.iter().map(|variant| variant.text.clone()).collect(),
doc: names.program.doc(declared.span),
    });
    let schemas = names.processes.iter().zip(outlines).map(|(declared, outline)| Schema {
        name: declared.name.clone(),
        recursive: outline.recursive,
doc: names.program.doc(declared.span),
        span: declared.span,
    });
    Model {
        definitions: Vec::new(),
        randoms: Vec::new(),
        signals: Vec::new(),
        ports: Vec::new(),
        enums: enums.collect(),
        functions: Vec::new(),
        processes: Vec::new(),
        schemas: schemas.collect(),
        system: None,
        mission: None,
        tick: DefinitionId(0),
        horizon: None,
        criteria: Vec::new(),
        measures: Vec::new(),
robots: Vec::new(),
    }
}

impl<'a> Checker<'_, 'a> {
    fn report(&mut self, diagnostic: Diagnostic) {
        if self.pass != Pass::Infer {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Reports an error about types, with the call that may be its cause.
    fn report_mismatch(&mut self, error: Diagnostic) {
        let Some(call) = self.frame.call.filter(|_| self.pass != Pass::Infer) else {
            return self.report(error);
        };
        // One wrong argument can upset a library in many places, and the first is enough.
        if call.file == self.names.program.units[self.frame.unit].file || self.blamed.insert(call) {
            self.report(error.label(call, "with the arguments of this call"));
        }
    }

    /// Stops all work.
    fn exceed(&mut self, error: Diagnostic) {
        self.excess.get_or_insert(error);
    }

    /// Counts work against the limit, and says whether to go on.
    fn charge(&mut self, nodes: usize, span: Span) -> bool {
        self.nodes += nodes;
        if self.nodes > limits::MODEL_NODES && self.excess.is_none() {
            let message =
                format!("the model has more expressions and terms than the limit of {}", limits::MODEL_NODES);
            let hint = "a function or a process counts once for each way in which it is called";
            self.exceed(Diagnostic::error(message).at(span).hint(hint));
        }
        self.excess.is_none()
    }

    fn within<T>(&mut self, frame: Frame<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = work(self);
        self.frame = outer;
        result
    }

    /// Works at the top level of a unit.
    fn in_unit<T>(&mut self, unit: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Frame { unit, ..Frame::default() }, work)
    }

    /// Whether the code at hand is the user's own: the mission, or a flag.
    fn in_mission(&self) -> bool {
        self.names.program.units[self.frame.unit].level <= MISSION_LEVEL
    }

    /// The call to show for a mismatch inside a callee. Inside a library, it is the one that led into it.
    fn call_to_blame(&self, call: Span, callee: Span) -> Span {
        self.frame.call.filter(|outer| outer.file != call.file && callee.file == call.file).unwrap_or(call)
    }
}

/// `1 argument`, `2 arguments`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
