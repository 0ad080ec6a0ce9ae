//! Front ends: translators from other mission formats to PARS text.
//!
//! A front end does no I/O. It is given the mission's files, asks a [`Loader`] for any others, and returns one
//! PARS file with a [`SourceMap`] that leads from that file back to what the user wrote.

use crate::model::{Bound, Role};
use crate::syntax::{self, Declaration, Expr, ExprKind};
use crate::{Compilation, Diagnostic, FileId, Loader, Source, SourceMap, Sources};

/// A translator from one family of formats. Its own options, such as a map, are fields of the implementing type.
pub trait FrontEnd {
    /// Whether a file with this name is in one of its formats.
    fn recognises(&self, name: &str) -> bool;

    /// Translates a mission. Every file that a diagnostic or the source map points into is added to `sources`.
    fn translate(&self, input: &Input, sources: &mut Sources) -> Result<Translation, Vec<Diagnostic>>;

    /// The file that its translations `use` for their robot, if they leave the choice of robot to the user.
    fn default_robot(&self) -> Option<DefaultRobot> {
        None
    }
}

/// What every front end is given.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The mission's files. The front end recognises at least one of them.
    pub missions: &'a [Source],
    /// PARS files in which the user defines nodes of their own.
    pub nodes: &'a [Source],
    /// The robots and worlds that will be compiled together with the translation.
    pub env: &'a [Source],
    /// Reads a file that another one includes.
    pub loader: &'a dyn Loader,
    /// Which of the front end's default questions the user's own replace.
    pub omit: Omit,
}

/// The parts of a translation that give way to what the user asks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Omit {
    /// The default criteria and measures.
    pub criteria: bool,
    /// The estimated horizon.
    pub horizon: bool,
}

/// A library file that stands for "the user's robot" in a translation.
#[derive(Clone, Debug)]
pub struct DefaultRobot {
    /// A `use` of this path gets the first environment file instead, if there is one.
    pub path: &'static str,
    /// What to tell the user when there is none, and the library file itself is used.
    pub warning: Option<Diagnostic>,
}

/// A translated mission.
#[derive(Clone, Debug, Default)]
pub struct Translation {
    /// One PARS file.
    pub text: String,
    /// What was assumed or left out.
    pub warnings: Vec<Diagnostic>,
    /// The names of the criteria in `text` that describe something bad, such as a collision.
    pub mishaps: Vec<String>,
    /// What each part of `text` was made from.
    pub source_map: SourceMap,
}

impl Omit {
    /// What to leave out, given the user's criteria (as in [`Request`](crate::Request)) and environment files.
    /// The horizon stays if one of their criteria needs it and they have not set one.
    pub fn given(criteria: &[String], env: &[Source]) -> Self {
        let file = FileId::default();
        let flags = criteria.iter().filter_map(|text| syntax::parse_criterion(file, text).ok());
        let mut questions: Vec<_> = flags.map(|(_, question)| question).collect();
        let mut has_horizon = false;
        for item in env.iter().flat_map(|source| syntax::parse_file(file, &source.text).0.items) {
            match item.declaration {
                Some(Declaration::Criterion(_, question)) => questions.push(question),
                Some(Declaration::Set(name, _)) => has_horizon |= name.text == "horizon",
                _ => {}
            }
        }
        let asks = !criteria.is_empty() || !questions.is_empty();
        let mut formulas = questions.iter().flat_map(|it| it.given.iter().chain([&it.formula]));
        Self { criteria: asks, horizon: has_horizon || (asks && !formulas.any(needs_horizon)) }
    }
}

/// Whether a file is a robot: whether it declares `Env`, itself or in a file that it uses.
pub fn declares_robot(source: &Source, loader: &dyn Loader) -> bool {
    let (mut open, mut seen) = (vec![source.clone()], Vec::new());
    while let Some(source) = open.pop() {
        for declaration in syntax::parse_file(FileId::default(), &source.text).0.declarations() {
            match declaration {
                Declaration::Process(process) if Role::of(&process.name.text) == Some(Role::Env) => {
                    return true;
                }
                Declaration::Use(used, None) if !seen.contains(used) => {
                    open.extend(loader.load(&source.name, &used.text));
                    seen.push(used.clone());
                }
                _ => {}
            }
        }
    }
    false
}

fn needs_horizon(formula: &Expr) -> bool {
    formula.descendants().any(|expr| match &expr.kind {
        ExprKind::Temporal(_, None, _) | ExprKind::Until(None, ..) => true,
        ExprKind::Name(name) => name == "horizon",
        _ => false,
    })
}

impl Translation {
    /// Adds the warnings, the mishaps and the source map to the compilation whose first file is this
    /// translation. `sources` are those that the front end filled.
    pub fn apply_to(self, compilation: &mut Compilation, sources: &Sources) {
        let Self { mut warnings, mishaps, mut source_map, .. } = self;
        let labels = warnings.iter_mut().flat_map(|warning| &mut warning.labels).map(|(span, _)| span);
        compilation.sources.import(sources, labels.chain(source_map.spans_mut()));
        compilation.diagnostics.extend(warnings);
        if let Some(tree) = compilation.trees.first() {
            source_map.locate(tree);
        }
        compilation.sources.source_map = source_map;
        for criterion in compilation.model.iter_mut().flat_map(|model| &mut model.criteria) {
            if criterion.span.file == FileId::MISSION && mishaps.contains(&criterion.name) {
                criterion.leaning = Bound::AtMost;
            }
        }
    }
}
