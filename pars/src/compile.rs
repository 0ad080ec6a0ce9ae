//! The way in: a request goes through every stage, and comes out as a model or as diagnostics.

use rustc_hash::FxHashSet;

use crate::load::Program;
use crate::model::Model;
use crate::names::Names;
use crate::{Diagnostic, Severity, Source, Sources, check, limits, structure};

/// Finds the files that `use` names.
pub trait Loader {
    /// The file that `use "path"` means in the source called `from`, or why there is none.
    fn load(&self, from: &str, path: &str) -> Result<Source, String>;
}

/// What to compile.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The mission, then its environment.
    pub files: Vec<Source>,
    /// Each `name=expr`. They override every `set`, and a later one overrides an earlier one.
    pub settings: Vec<String>,
    /// Each `F`, `name: F` or `name >= p: F`. They follow the model's own; one without a name is called
    /// `criterion_1`, `criterion_2` and so on.
    pub criteria: Vec<String>,
    /// Each `name >= p` or `name <= p`, which replaces the threshold of that criterion.
    pub requirements: Vec<String>,
}

/// What came of a [`Request`].
#[derive(Clone, Debug)]
pub struct Compilation {
    /// Every text that was read. The mission is the first.
    pub sources: Sources,
    /// The model, unless a diagnostic is an error.
    pub model: Option<Model>,
    /// Errors, then warnings, each in the order of their places.
    pub diagnostics: Vec<Diagnostic>,
}

/// Enough for [`limits::MODEL_DEPTH`] levels in an unoptimised build. Only what is touched takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Compiles a model. It takes little of the caller's stack, whatever the input.
pub fn compile(request: &Request, loader: &dyn Loader) -> Compilation {
    let (program, sources, mut diagnostics) = Program::load(request, loader);
    let mut model = None;
    if program.complete {
        let outcome = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, move || analyse(&program)).map(|thread| thread.join())
        });
        match outcome {
            Ok(Ok((checked, found))) => {
                model = Some(checked);
                diagnostics.extend(found);
            }
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            Err(cause) => diagnostics.push(Diagnostic::error(format!("cannot start the compiler: {cause}"))),
        }
    }
    let diagnostics = tidy(diagnostics);
    let sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
    Compilation { sources, model: model.filter(|_| sound), diagnostics }
}

fn analyse(program: &Program) -> (Model, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    let names = Names::collect(program, &mut diagnostics);
    let outlines = structure::outline(&names, &mut diagnostics);
    let model = check::check(&names, &outlines, &mut diagnostics);
    if program.misread {
        diagnostics.retain(|diagnostic| diagnostic.severity == Severity::Error);
    }
    (model, diagnostics)
}

/// Instances and specialisations repeat a fault, so each place is reported once.
fn tidy(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let key = |it: &Diagnostic| (it.severity == Severity::Warning, it.labels.first().map(|(span, _)| *span));
    let mut seen = FxHashSet::default();
    diagnostics.retain(|diagnostic| diagnostic.labels.is_empty() || seen.insert(key(diagnostic)));
    diagnostics.sort_by_key(key);
    if diagnostics.len() > limits::DIAGNOSTICS {
        let severity = diagnostics[limits::DIAGNOSTICS].severity;
        diagnostics.truncate(limits::DIAGNOSTICS);
        let message = format!("only the first {} messages are shown", limits::DIAGNOSTICS);
        diagnostics.push(Diagnostic { severity, ..Diagnostic::error(message) });
    }
    diagnostics
}
