//! The entry point: runs every stage on a request, and collects the model and the diagnostics.

use rustc_hash::FxHashSet;

use crate::load::Program;
use crate::model::Model;
use crate::names::Names;
use crate::syntax::{Declaration, File};
use crate::{Diagnostic, Severity, Source, Sources, check, limits, structure, units};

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
    /// The syntax tree of each text that was compiled, by its [`FileId`](crate::FileId), with or without errors.
    pub trees: Vec<File>,
    /// The model, unless a diagnostic is an error.
    pub model: Option<Model>,
    /// If there are errors, as much of the model as could be checked. Its names, types and documentation can be
    /// shown, but its expressions have holes and must not be evaluated.
    pub partial_model: Option<Model>,
    /// Errors, then warnings, each in the order of their places.
    pub diagnostics: Vec<Diagnostic>,
}

/// Enough for [`limits::MODEL_DEPTH`] levels in an unoptimised build. Only what is touched takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Does work that recurses over the syntax, on a thread of its own.
pub(crate) fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Diagnostic> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|cause| Diagnostic::error(format!("cannot start the compiler: {cause}")))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Compiles a model. It takes little of the caller's stack, whatever the input.
pub fn compile(request: &Request, loader: &dyn Loader) -> Compilation {
    finish(Program::load(request, loader))
}

/// Compiles declarations that a program has built, as a file of their own. Their spans lie in `source`, which is
/// [`FileId::MISSION`](crate::FileId::MISSION). A `use` among them is not followed.
pub fn compile_declarations(source: Source, declarations: Vec<Declaration>) -> Compilation {
    let mut sources = Sources::default();
    sources.add(source);
    finish((Program::of(declarations), sources, Vec::new()))
}

fn finish((program, sources, mut diagnostics): (Program, Sources, Vec<Diagnostic>)) -> Compilation {
    let mut model = None;
    if !program.is_abandoned {
        match with_large_stack(|| analyse(&program, &sources)) {
            Ok((checked, found)) => {
                model = Some(checked);
                diagnostics.extend(found.into_iter().filter(|_| !program.is_incomplete));
            }
            Err(error) => diagnostics.push(error),
        }
    }
    // A mistake that shows in the built-in library was made in the user's file.
    let in_users_file = |diagnostic: Diagnostic| {
        let labels = diagnostic.labels.clone().into_iter();
        labels.fold(diagnostic, |diagnostic, (span, remark)| diagnostic.led_to_by(span, &remark, &sources))
    };
    let mut diagnostics = tidy(diagnostics.into_iter().map(in_users_file).collect());
    // What the mission leaves out, such as a robot's commands, has no nearer place than the mission itself.
    let schemas = model.iter().flat_map(|model: &Model| &model.schemas);
    for mission in schemas.filter(|schema| ["Mission", "SYS"].contains(&schema.name.as_str())) {
        for error in diagnostics.iter_mut().filter(|diagnostic| diagnostic.severity == Severity::Error) {
            *error = error.clone().led_to_by(mission.span, "in this mission", &sources);
        }
    }
    let sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
    let (model, partial_model) = if sound { (model, None) } else { (None, model) };
    Compilation { sources, trees: program.trees, model, partial_model, diagnostics }
}

fn analyse(program: &Program, sources: &Sources) -> (Model, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    let names = Names::collect(program, &mut diagnostics);
    let outlines = structure::outline(&names, &mut diagnostics);
    let (mut model, literals) = check::check(&names, &outlines, &mut diagnostics);
    model.robots = model.find_robots();
    if program.has_syntax_errors {
        diagnostics.retain(|diagnostic| diagnostic.severity == Severity::Error);
    } else if !program.is_incomplete && diagnostics.iter().all(|it| it.severity == Severity::Warning) {
        diagnostics.extend(units::check(&model, &names, &literals, sources));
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
