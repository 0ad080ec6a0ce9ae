//! Writes out what a model says of its teams, once for each member, so that later stages know only instances.
//!
//! A *team* is an array of instances, such as `r[0]`, `r[1]` and so on. The expansion goes from syntax to syntax, and every
//! copy keeps the place of the text that it was made from. Sizes and indices may read params, whose values depend on
//! `set`s that are themselves expanded here. So the expansion is repeated until it no longer changes.

mod declaration;
mod expr;
mod member;
mod term;

use std::collections::BTreeMap;

use crate::load::Program;
use crate::model::Type;
use crate::names::Names;
use crate::syntax::{Declaration, Expr, ExprKind, File, Name, Term, TermKind};
use crate::{Diagnostic, Sources, Span, check, limits};
use member::Instance;

/// How often the sizes of teams, or their expansion, may change before it is taken for a cycle.
pub(crate) const ROUNDS: usize = 12;

/// The number of members of each team, by its full name.
pub(crate) type Sizes = BTreeMap<String, usize>;

/// The name of the team that the alias of a `use` makes, unless it makes a single instance.
pub(crate) fn named_by(alias: &Name) -> Option<&str> {
    alias.text.split_once('[').map(|(team, _)| team)
}

/// Whether a file has syntax that only the expansion understands.
pub(crate) fn are_in(file: &File) -> bool {
    fn replicates(term: &Term) -> bool {
        let mut open = vec![term];
        std::iter::from_fn(|| open.pop().inspect(|term| open.extend(term.children())))
            .any(|term| matches!(term.kind, TermKind::Replicated(_)))
    }
    file.declarations().any(|declaration| match declaration {
        Declaration::Use(_, alias) => alias.as_ref().and_then(named_by).is_some(),
        Declaration::Process(process) if replicates(&process.body) => true,
        other => other.name().text.contains('['),
    })
}

/// The error for teams that change with every round.
pub(crate) fn unsettled(program: &Program) -> Diagnostic {
    let mut aliases =
        program.trees.iter().flat_map(File::declarations).filter_map(|declaration| match declaration {
            Declaration::Use(_, alias) => alias.as_ref().filter(|alias| named_by(alias).is_some()),
            _ => None,
        });
    let error = Diagnostic::error("the size of a team, or the number of a member, depends on itself");
    aliases.next().into_iter().fold(error, |error, alias| error.at(alias.span))
}

/// Expands the units of a program as it is laid out. It gives the sizes that its teams should have, and its errors. Those
/// count only if the teams do have these sizes.
pub(crate) fn expand(
    program: &mut Program,
    sources: &Sources,
) -> Result<(Sizes, Vec<Diagnostic>), Diagnostic> {
    // The library's robots and behaviours know nothing of the teams that they are in.
    let is_concerned = |file| !sources.get(file).is_built_in() || are_in(&program.trees[file.0 as usize]);
    let files: Vec<bool> = (0..program.trees.len() as u32).map(crate::FileId).map(is_concerned).collect();
    for _ in 0..ROUNDS {
        let names = Names::collect(program, &mut Vec::new());
        let mut expander = Expander::new(&names, sources);
        let units = program.units.iter().enumerate();
        let expanded: Vec<_> =
            units.map(|(at, unit)| files[unit.file.0 as usize].then(|| expander.unit(at))).collect();
        let Expander { sizes, errors, excess, .. } = expander;
        if let Some(span) = excess {
            let message = format!(
                "written out, the teams have more expressions and terms than the limit of {}",
                limits::TEAM_NODES
            );
            return Err(Diagnostic::error(message)
                .at(span)
                .hint("each quantifier multiplies by the number of members"));
        }
        if program.units.iter().map(|unit| &unit.expanded).eq(&expanded) {
            return Ok((sizes.into_iter().map(|(team, (size, _))| (team, size)).collect(), errors));
        }
        program.units.iter_mut().zip(expanded).for_each(|(unit, expanded)| unit.expanded = expanded);
    }
    Err(unsettled(program))
}

/// What a name that a declaration binds stands for.
#[derive(Clone)]
enum Binding {
    /// A member of a team.
    Member(Instance),
    /// A number from a `range`, in a replicated composition.
    Number(usize),
    /// A variable or a local, whose value the expansion does not know, with its name in the copy.
    Variable(String),
}

/// The state of one round. Each part of it has a module, with the methods that use it.
struct Expander<'e> {
    /// The names as the round before left them.
    names: &'e Names<'e>,
    sources: &'e Sources,
    unit: usize,
    /// The innermost comes last.
    bindings: Vec<(String, Binding)>,
    /// The size of each team, and where it is first given.
    sizes: BTreeMap<String, (usize, Span)>,
    errors: Vec<Diagnostic>,
    /// The work done so far, in expressions and terms.
    nodes: usize,
    /// Where the work passed its limit.
    excess: Option<Span>,
}

impl<'e> Expander<'e> {
    fn new(names: &'e Names<'e>, sources: &'e Sources) -> Self {
        let (bindings, sizes, errors) = Default::default();
        Self { names, sources, unit: 0, bindings, sizes, errors, nodes: 0, excess: None }
    }

    /// Counts work, and says whether to go on.
    fn charge(&mut self, nodes: usize, span: Span) -> bool {
        self.nodes += nodes;
        if self.nodes > limits::TEAM_NODES {
            self.excess.get_or_insert(span);
        }
        self.excess.is_none()
    }

    fn report(&mut self, error: Diagnostic) {
        let is_new =
            |errors: &[Diagnostic]| errors.iter().all(|other| other.labels.first() != error.labels.first());
        if self.errors.len() <= limits::DIAGNOSTICS && is_new(&self.errors) {
            self.errors.push(error);
        }
    }

    fn binding(&self, name: &str) -> Option<&Binding> {
        self.bindings.iter().rfind(|(bound, _)| bound == name).map(|(_, binding)| binding)
    }

    /// Works with some more names bound.
    fn with<T>(
        &mut self,
        bindings: impl IntoIterator<Item = (String, Binding)>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bindings.len();
        self.bindings.extend(bindings);
        let result = work(self);
        self.bindings.truncate(outer);
        result
    }

    /// The value of an expanded expression, if it is known before the run. Otherwise it gives its error, if it has one.
    fn constant(&mut self, expr: &Expr, ty: &Type) -> Result<f64, Option<Diagnostic>> {
        let is_variable = |part: &Expr| match &part.kind {
            ExprKind::Name(name) => matches!(self.binding(name), Some(Binding::Variable(_))),
            _ => false,
        };
        match (&expr.kind, ty) {
            (ExprKind::Number(number), Type::Real) => Ok(number.value),
            _ if self.excess.is_some() || expr.descendants().any(is_variable) => Err(None),
            _ => {
                let (value, work) = check::constant(self.names, self.unit, expr, ty);
                self.charge(work, expr.span);
                value
            }
        }
    }
}

/// A variable or a local that keeps its name.
fn variable(name: &str) -> (String, Binding) {
    (name.to_owned(), Binding::Variable(name.to_owned()))
}
