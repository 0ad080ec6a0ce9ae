//! The shape of processes, whatever their types: their variables, which of them form loops, that recursion is
//! tail recursion, and that they are not too deep or too wide to run.

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::Composition;
use crate::names::{Basic, Names, bindings, calls};
use crate::syntax::{Expr, ExprKind, Process, Term, TermKind};
use crate::{Diagnostic, Span, limits};

/// What is known of a declared process before it is specialised.
pub(crate) struct Outline<'a> {
    /// Its variables, each with the first place that binds it. The parameters come first.
    pub variables: Vec<(&'a str, Span)>,
    pub index: FxHashMap<&'a str, usize>,
    /// The names that the process reads or returns.
    pub used: FxHashSet<&'a str>,
    /// Its strongly connected component in the call graph: processes that can reach each other share one.
    pub group: usize,
    pub recursive: bool,
}

/// How deep a running term nests, and how many terms run in it at one time.
#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    width: usize,
}

pub(crate) fn outline<'a>(names: &Names<'a>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Outline<'a>> {
    let mut outlines: Vec<_> = names.processes.iter().map(|process| variables(process.item)).collect();
    let mut graph = DiGraph::<(), ()>::new();
    names.processes.iter().for_each(|_| _ = graph.add_node(()));
    for (caller, process) in names.processes.iter().enumerate() {
        for callee in
            calls(&process.item.body).filter_map(|call| names.process(process.unit, &call.name.text))
        {
            graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
        }
    }
    // Callees come before their callers. This algorithm does not recurse, so a long chain is safe.
    let groups = petgraph::algo::kosaraju_scc(&graph);
    let mut extents = Vec::with_capacity(groups.len());
    let mut too_large = false;
    for (group, members) in groups.iter().enumerate() {
        for member in members {
            outlines[member.index()].group = group;
            outlines[member.index()].recursive = members.len() > 1 || graph.contains_edge(*member, *member);
        }
        let mut extent = Extent::default();
        for process in members.iter().map(|member| &names.processes[member.index()]) {
            let mut walk =
                Walk { names, outlines: &outlines, extents: &extents, unit: process.unit, diagnostics };
            let own = walk.term(&process.item.body, None);
            extent = Extent { depth: extent.depth.max(own.depth + 1), width: extent.width.max(own.width) };
            if let Some(excess) = excess(extent).filter(|_| !too_large) {
                diagnostics.push(Diagnostic::error(format!("`{}` {excess}", process.name)).at(process.span));
                too_large = true;
            }
        }
        extents.push(extent);
    }
    outlines
}

fn excess(extent: Extent) -> Option<String> {
    if extent.depth > limits::MODEL_DEPTH {
        Some(format!("and what it calls nest deeper than the limit of {} levels", limits::MODEL_DEPTH))
    } else {
        (extent.width > limits::CONCURRENT_TERMS)
            .then(|| format!("runs more terms at one time than the limit of {}", limits::CONCURRENT_TERMS))
    }
}

fn variables(process: &Process) -> Outline<'_> {
    let parameters = process.parameters.iter().map(|it| (it.name.text.as_str(), it.name.span));
    let results = process.results.iter().map(|name| (name.text.as_str(), name.span));
    let mut variables: Vec<_> = parameters.collect();
    let mut index: FxHashMap<_, _> =
        variables.iter().enumerate().map(|(at, (name, _))| (*name, at)).collect();
    for (name, span) in bindings(&process.body).into_iter().chain(results.clone()) {
        index.entry(name).or_insert_with(|| {
            variables.push((name, span));
            variables.len() - 1
        });
    }
    let mut used: FxHashSet<_> = results.map(|(name, _)| name).collect();
    let (mut terms, mut exprs) = (vec![&process.body], Vec::<&Expr>::new());
    while let Some(term) = terms.pop() {
        terms.extend(term.children());
        match &term.kind {
            TermKind::Let(_, expr) | TermKind::If(expr, ..) => exprs.push(expr),
            TermKind::TimeLimit(_, expr) | TermKind::Retry(_, expr) => exprs.push(expr),
            TermKind::Call(call) => {
                let binds = matches!(Basic::named(&call.name.text), None | Some(Basic::In | Basic::Ran));
                exprs.extend(call.arguments.iter().chain(call.results.iter().flatten().filter(|_| !binds)));
            }
            _ => {}
        }
    }
    while let Some(expr) = exprs.pop() {
        exprs.extend(expr.children());
        if let ExprKind::Name(name) = &expr.kind {
            used.insert(name);
        }
    }
    Outline { variables, index, used, group: 0, recursive: false }
}

struct Walk<'w, 'a> {
    names: &'w Names<'a>,
    outlines: &'w [Outline<'a>],
    /// The extents of the components that have been measured, which include all callees outside the current one.
    extents: &'w [Extent],
    unit: usize,
    diagnostics: &'w mut Vec<Diagnostic>,
}

impl Walk<'_, '_> {
    /// `obstacle` is what keeps the term from being in tail position.
    fn term(&mut self, term: &Term, obstacle: Option<&'static str>) -> Extent {
        let children = term.children();
        let mut extent = Extent { depth: 0, width: 0 };
        for (index, child) in children.iter().enumerate() {
            let own = match term.kind {
                TermKind::Sequence(_) if index + 1 < children.len() => Some("before a `;`"),
                TermKind::Fallback(_) if index + 1 < children.len() => Some("before a `?`"),
                TermKind::TimeLimit(..) | TermKind::Retry(..) => Some("under `within`"),
                TermKind::Parallel(Composition::Disabling, _) => Some("under `#`"),
                TermKind::Parallel(Composition::Joint, _) => Some("under `&`"),
                TermKind::Hide(..) => Some("under `hide`"),
                _ => None,
            };
            let inner = self.term(child, own.or(obstacle));
            extent.depth = extent.depth.max(inner.depth);
            extent.width = match term.kind {
                TermKind::Parallel(..) => extent.width.saturating_add(inner.width),
                TermKind::TimeLimit(..) => inner.width.saturating_add(1),
                _ => extent.width.max(inner.width),
            };
        }
        if let TermKind::Call(call) = &term.kind
            && let Some(callee) = self.names.process(self.unit, &call.name.text)
        {
            match (self.extents.get(self.outlines[callee].group), obstacle) {
                (Some(callee), _) => return *callee,
                (None, Some(obstacle)) => self.diagnostics.push(
                    Diagnostic::error(format!("the recursive call of `{}` is not a tail call", call.name))
                        .label(term.span, format!("this stands {obstacle}"))
                        .hint("a process may call itself only as its last step, as in `(P # Q); Loop`; `;` binds tighter than `?`, `#`, `&` and `|`"),
                ),
                (None, None) => {}
            }
        }
        Extent { depth: extent.depth + 1, width: extent.width.max(1) }
    }
}
