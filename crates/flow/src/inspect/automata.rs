//! Each process by itself: its port automaton, its fixpoint, and its share of the shuffle product.

use indexmap::{IndexMap, IndexSet};
use pars::model::{Call, Composition, Model, Process, Term, TermKind};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::expr::LoadedModel;
use crate::network::{Usage, subterms};

/// Its states are where the process can wait: at a basic process, at a call, or at a composition of them.
#[derive(Serialize)]
pub struct Automaton {
    pub process: String,
    pub states: Vec<String>,
    /// From a state to a state, under some conditions.
    pub transitions: Vec<(usize, usize, String)>,
    /// The calls that continue its loop, each as the new values of the parameters.
    pub fixpoints: Vec<String>,
}

/// A branch of the system's outermost `|` and `&`.
#[derive(Serialize)]
pub struct Component {
    pub name: String,
    /// Its basic processes, each of which Lyons and Arkin (2004) count as a state.
    pub states: usize,
}

/// The paths that lead to a term. Each is the state that it starts from, and the conditions along it.
type Paths = Vec<(usize, Vec<String>)>;

struct Builder<'m> {
    loaded: &'m LoadedModel,
    process: &'m Process,
    states: IndexSet<(String, usize)>,
    transitions: IndexSet<(usize, usize, String)>,
    fixpoints: IndexSet<String>,
    /// Inside an alternative that another follows: the paths that have aborted, and so lead to that other.
    caught: Option<Paths>,
}

pub(super) fn automata(loaded: &LoadedModel) -> Vec<Automaton> {
    let model = &loaded.model;
    let written = model
        .processes
        .iter()
        .filter(|process| Some(process.schema) != model.system.map(|system| model[system].schema));
    let written: IndexMap<_, _> = written.map(|process| (process.schema, process)).collect();
    let automata = written.into_values().map(|process| {
        let mut builder = Builder {
            loaded,
            process,
            states: [("start".into(), 0)].into(),
            transitions: IndexSet::new(),
            fixpoints: IndexSet::new(),
            caught: None,
        };
        let ends = builder.term(&process.body, vec![(0, Vec::new())]);
        builder.enter("stop".into(), 0, ends);
        Automaton {
            process: model[process.schema].name.clone(),
            states: builder.states.into_iter().map(|state| state.0).collect(),
            transitions: builder.transitions.into_iter().collect(),
            fixpoints: builder.fixpoints.into_iter().collect(),
        }
    });
    automata.collect()
}

impl Builder<'_> {
    /// Adds a transition for each path into a state, and returns the empty path that starts there. `identity` tells apart
    /// states that have the same text.
    fn enter(&mut self, text: String, identity: usize, paths: Paths) -> Paths {
        if paths.is_empty() {
            return paths;
        }
        let state = self.states.insert_full((text, identity)).0;
        self.transitions
            .extend(paths.into_iter().map(|(from, conditions)| (from, state, conditions.join(" and "))));
        vec![(state, Vec::new())]
    }

    fn abort(&mut self, paths: Paths) {
        match &mut self.caught {
            Some(caught) => caught.extend(paths),
            None => _ = self.enter("abort".into(), 0, paths),
        }
    }

    fn term(&mut self, term: &Term, paths: Paths) -> Paths {
        let text = |span| self.loaded.text(span);
        let under = |condition: String| {
            paths
                .iter()
                .map(|(from, before)| (*from, [&before[..], std::slice::from_ref(&condition)].concat()))
                .collect()
        };
        match &term.kind {
            TermKind::Stop | TermKind::Let(..) | TermKind::Set(..) | TermKind::Ran(..) => paths,
            TermKind::Abort => {
                self.abort(paths);
                Vec::new()
            }
            TermKind::Cond(condition) => {
                let (holds, fails) =
                    (under(text(condition.span)), under(format!("not ({})", text(condition.span))));
                self.abort(fails);
                holds
            }
            TermKind::If(condition, yes, no) => {
                let (holds, fails) =
                    (under(text(condition.span)), under(format!("not ({})", text(condition.span))));
                met([self.term(yes, holds), self.term(no, fails)].concat())
            }
            TermKind::Fallback(terms) => {
                let (mut stops, mut open) = (Vec::new(), paths);
                let outer = self.caught.take();
                for term in &terms[..terms.len() - 1] {
                    self.caught = Some(Vec::new());
                    stops.extend(self.term(term, open));
                    open = met(self.caught.take().unwrap_or_default());
                }
                self.caught = outer;
                stops.extend(self.term(&terms[terms.len() - 1], open));
                met(stops)
            }
            TermKind::Sequence(terms) => terms.iter().fold(paths, |paths, term| self.term(term, paths)),
            TermKind::Hide(_, inner) => self.term(inner, paths),
            TermKind::Call(call) if call.recursive => {
                self.fixpoint(call);
                let callee = &self.loaded.model[self.loaded.model[call.process].schema].name;
                let again = self.loaded.model[call.process].schema == self.process.schema;
                self.enter(if again { "start".into() } else { format!("start of {callee}") }, 0, paths);
                Vec::new()
            }
            _ => {
                let text = text(term.span);
                let mut open = vec![term];
                while let Some(inner) = open.pop() {
                    open.extend(subterms(inner).1);
                    if let TermKind::Call(call @ Call { recursive: true, .. }) = &inner.kind {
                        self.fixpoint(call);
                    }
                }
                let on = self.enter(text, std::ptr::from_ref(term) as usize, paths);
                if self.caught.is_some() && Usage::of_term(&self.loaded.model, term).may_abort {
                    let when = |end: &str| on.iter().map(|path| (path.0, vec![end.to_owned()])).collect();
                    self.abort(when("it aborts"));
                    return when("it stops");
                }
                if let TermKind::At(..) = term.kind { Vec::new() } else { on }
            }
        }
    }

    fn fixpoint(&mut self, call: &Call) {
        let callee = &self.loaded.model[call.process];
        let arguments = callee.variables.iter().zip(&call.arguments);
        let arguments: Vec<_> = arguments
            .map(|(parameter, value)| format!("{}' = {}", parameter.name, self.loaded.text(value.span)))
            .collect();
        let name = &self.loaded.model[callee.schema].name;
        self.fixpoints.insert(if arguments.is_empty() {
            name.clone()
        } else {
            format!("{name}<{}>", arguments.join(", "))
        });
    }
}

/// Paths that meet. Where they are many, their conditions are left out.
fn met(paths: Paths) -> Paths {
    const MOST_PATHS: usize = 16;
    let origins = || paths.iter().map(|path| (path.0, Vec::new())).collect::<IndexSet<_>>();
    if paths.len() > MOST_PATHS { origins().into_iter().collect() } else { paths }
}

pub(super) fn components(model: &Model) -> Vec<Component> {
    let mut open: Vec<_> = model.system.iter().map(|&system| (&model[system].body, "system")).collect();
    let mut components = Vec::new();
    while let Some((term, name)) = open.pop() {
        match &term.kind {
            TermKind::Parallel(Composition::Concurrent | Composition::Joint, terms) => {
                open.extend(terms.iter().rev().map(|term| (term, name)))
            }
            TermKind::Hide(_, inner) => open.push((inner, name)),
            TermKind::Call(call) if !model[model[call.process].schema].recursive => {
                open.push((&model[call.process].body, &model[model[call.process].schema].name));
            }
            TermKind::Call(call) => components.push(Component {
                name: model[model[call.process].schema].name.clone(),
                states: basic_processes(model, term),
            }),
            _ => components.push(Component { name: name.into(), states: basic_processes(model, term) }),
        }
    }
    components
}

fn basic_processes(model: &Model, term: &Term) -> usize {
    let (mut open, mut called, mut count) = (vec![term], FxHashSet::default(), 0);
    while let Some(term) = open.pop() {
        match &term.kind {
            TermKind::Call(call) => {
                open.extend(called.insert(call.process).then_some(&model[call.process].body))
            }
            TermKind::Sequence(_) | TermKind::Fallback(_) | TermKind::Retry(..) => {}
            TermKind::Parallel(..) | TermKind::Hide(..) => {}
            _ => count += 1,
        }
        open.extend(subterms(term).1);
    }
    count.max(1)
}
