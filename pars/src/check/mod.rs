//! Infers types and writes the [`Model`].
//!
//! The same walk over the syntax is made in three [passes](Pass). Functions and processes have no declared types,
//! so each is checked once for every way in which it is called. Such a copy is a *specialisation*.

mod budget;
mod builtin;
mod call;
mod channel;
mod expr;
mod findings;
mod fold;
mod formula;
mod global;
mod list;
mod name;
mod navigation;
mod process;
mod reads;
mod system;
mod term;
mod types;

use rustc_hash::FxHashSet;

use crate::load::MISSION_LEVEL;
use crate::model::{DefinitionId, Enum, Model, Schema, Type};
use crate::names::Names;
use crate::structure::Outline;
use crate::units::Literals;
use crate::{Diagnostic, Severity, Span, syntax};
use budget::Budget;
pub(crate) use builtin::signatures;
use channel::Channels;
use findings::Findings;
use global::Globals;
pub(crate) use name::VALUES;
use process::Specialisations;
use reads::{Reads, Variation};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// Finds the types of ports, signals and variables as a least fixpoint. Each starts as `Never`, and a process
    /// is walked again whenever a type that it read grows.
    Infer,
    /// Walks what the system reaches once more, and keeps the typed result and the diagnostics.
    Emit,
    /// Checks what nothing reaches, as far as is possible without the types of arguments and messages.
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

/// The declaration that the walk is in.
#[derive(Default)]
struct Frame<'a> {
    /// The file and the instance in which names are looked up.
    unit: usize,
    /// The renaming of ports and signals that is in force.
    renaming: usize,
    locals: Vec<Local<'a>>,
    /// The specialisation whose variables can be read.
    process: Option<usize>,
    /// For each variable, how many of its bindings may have run by now.
    bound: Vec<usize>,
    /// The call that gave the parameters their types.
    call: Option<Span>,
    /// A value, sent from a file nearer to the user, that gave a variable its type.
    message: Option<Span>,
}

/// The state of the walk. Each part of it has a module, with the methods that use it.
struct Checker<'c, 'a> {
    names: &'c Names<'a>,
    outlines: &'c [Outline<'a>],
    pass: Pass,
    /// Whether the model has a system to run. If it has none, it is a library.
    has_system: bool,
    /// Whether the current code may never run, so that another file might yet supply the names that it lacks.
    lenient: bool,
    model: Model,
    globals: Globals,
    channels: Channels,
    processes: Specialisations,
    frame: Frame<'a>,
    /// What the current expression has read so far.
    reads: Reads,
    budget: Budget,
    findings: Findings,
    retyped: Retyped,
}

/// Params to which a `set` gives a value of another type than their declaration has.
#[derive(Default)]
struct Retyped {
    /// Those whose values this attempt ignores, to see whether they cause the errors.
    ignored: FxHashSet<usize>,
    /// Those that this attempt has found, each with the error to report if it is the cause.
    found: Vec<(usize, Diagnostic)>,
}

/// A model, and the units of its numbers.
type Checked = (Model, Literals);

pub(crate) fn check<'a>(
    names: &Names<'a>,
    outlines: &[Outline<'a>],
    diagnostics: &mut Vec<Diagnostic>,
) -> Checked {
    let has_errors = !diagnostics.is_empty() || names.program.has_syntax_errors;
    let (checked, mut found, retyped) = attempt(names, outlines, has_errors, FxHashSet::default());
    // A `set` may change the type of a param. If errors vanish without its value, it is their one cause.
    if !retyped.is_empty() {
        let (_, mut rest, _) =
            attempt(names, outlines, has_errors, retyped.iter().map(|(index, _)| *index).collect());
        let place = |diagnostic: &Diagnostic| diagnostic.labels.first().map(|(span, _)| *span);
        let remaining: FxHashSet<_> = rest.iter().map(place).collect();
        let errors = found.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        if let Some(effect) = errors.filter_map(place).find(|span| !remaining.contains(&Some(*span))) {
            rest.extend(retyped.into_iter().map(|(_, error)| error.label(effect, "this then fails")));
            found = rest;
        }
    }
    diagnostics.append(&mut found);
    checked
}

/// The value of one expression of a unit, and the work that it took to find. A Boolean is 0 or 1. There is no value if
/// the expression is not known before the run, or has an error, which is then given.
pub(crate) fn constant<'a>(
    names: &Names<'a>,
    unit: usize,
    expr: &'a syntax::Expr,
    ty: &Type,
) -> (Result<f64, Option<Diagnostic>>, usize) {
    let mut checker = Checker::new(names, &[], Pass::Emit);
    let (typed, reads) = checker.apart(|this| this.in_unit(unit, |this| this.expr_of(expr, ty)));
    let value = if reads.hole { None } else { checker.fold(&typed).filter(|value| value.is_finite()) };
    let error = checker.findings.diagnostics.into_iter().find(|it| it.severity == Severity::Error);
    (value.filter(|_| error.is_none()).ok_or(error), checker.budget.nodes + names.signals.len() / 32)
}

/// Runs the passes. If they fail, it also gives the params whose `set` changes their type.
fn attempt<'a>(
    names: &Names<'a>,
    outlines: &[Outline<'a>],
    has_errors: bool,
    ignored: FxHashSet<usize>,
) -> (Checked, Vec<Diagnostic>, Vec<(usize, Diagnostic)>) {
    let mut checker = Checker::new(names, outlines, Pass::Infer);
    checker.retyped.ignored = ignored;
    checker.findings.skipped_terms = has_errors;
    checker.run();
    let checked = (checker.model, std::mem::take(&mut checker.findings.literals));
    match checker.budget.exceeded {
        Some(error) => (checked, vec![error], Vec::new()),
        None => (checked, checker.findings.into_diagnostics(), checker.retyped.found),
    }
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

impl<'c, 'a> Checker<'c, 'a> {
    fn new(names: &'c Names<'a>, outlines: &'c [Outline<'a>], pass: Pass) -> Self {
        Self {
            names,
            outlines,
            pass,
            has_system: false,
            lenient: false,
            model: blank(names, outlines),
            globals: Globals::default(),
            channels: Channels::new(names),
            processes: Specialisations::default(),
            frame: Frame::default(),
            reads: Reads::default(),
            budget: Budget::default(),
            findings: Findings::default(),
            retyped: Retyped::default(),
        }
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

    /// Whether the current code is the user's own: the mission, or a flag.
    fn in_mission(&self) -> bool {
        self.names.program.units[self.frame.unit].level <= MISSION_LEVEL
    }
}

/// `1 argument`, `2 arguments`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
