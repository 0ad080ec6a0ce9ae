//! What can be read off a model without running it: what each term uses, and a stable key for each.

use std::collections::BTreeSet;

use pars::Span;
use pars::model::{
    Composition, Expr, ExprKind, FunctionId, Model, PortId, ProcessId, SchemaId, SignalId, Status, Term,
    TermKind, VariableId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use vipars_base::keyed::Key;

/// The expressions directly inside an expression.
pub fn subexpressions(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Vector(parts)
        | ExprKind::List(parts)
        | ExprKind::Record(parts)
        | ExprKind::Call(_, parts)
        | ExprKind::Builtin(_, parts) => parts.iter().collect(),
        ExprKind::Member(a, _) | ExprKind::Negate(a) | ExprKind::Not(a) => vec![a],
        ExprKind::Index(a, b) | ExprKind::Binary(_, a, b) | ExprKind::Relation(_, a, b) => vec![a, b],
        ExprKind::If(a, b, c) => vec![a, b, c],
        ExprKind::Comprehension(each) | ExprKind::Reduce(_, each) => {
            [&each.list].into_iter().chain(&each.filter).chain([&each.item]).collect()
        }
        _ => Vec::new(),
    }
}

/// The expressions and the terms directly inside a term.
pub fn subterms(term: &Term) -> (&[Expr], Vec<&Term>) {
    match &term.kind {
        TermKind::Stop | TermKind::Abort | TermKind::In(..) => (&[], Vec::new()),
        TermKind::Delay(expr)
        | TermKind::Ran(expr, _)
        | TermKind::Out(_, expr)
        | TermKind::Cond(expr)
        | TermKind::At(_, expr)
        | TermKind::Set(_, expr)
        | TermKind::Let(_, expr) => (std::slice::from_ref(expr), Vec::new()),
        TermKind::Sequence(terms) | TermKind::Fallback(terms) | TermKind::Parallel(_, terms) => {
            (&[], terms.iter().collect())
        }
        TermKind::Retry(count, body) => (std::slice::from_ref(count), vec![body]),
        TermKind::If(condition, yes, no) => (std::slice::from_ref(condition), vec![yes, no]),
        TermKind::Hide(_, inner) => (&[], vec![inner]),
        TermKind::Call(call) => (&call.arguments, Vec::new()),
    }
}

/// A term and all terms inside it, without those of the processes that it calls.
pub fn terms_in(term: &Term) -> impl Iterator<Item = &Term> {
    let mut open = vec![term];
    std::iter::from_fn(move || open.pop().inspect(|term| open.extend(subterms(term).1.into_iter().rev())))
}

/// The condition of an `if` or a `Cond`.
pub(super) fn condition(term: &Term) -> Option<&Expr> {
    if let TermKind::If(condition, ..) | TermKind::Cond(condition) = &term.kind {
        Some(condition)
    } else {
        None
    }
}

/// What some terms and expressions use, with all that they call.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub reads: BTreeSet<SignalId>,
    pub previous: BTreeSet<SignalId>,
    pub publishes: BTreeSet<SignalId>,
    pub receives: BTreeSet<PortId>,
    pub sends: BTreeSet<PortId>,
    /// The ports that are hidden inside.
    pub hides: BTreeSet<PortId>,
    pub calls: BTreeSet<SchemaId>,
    /// The processes that `active` asks about.
    pub watches: BTreeSet<SchemaId>,
    pub may_abort: bool,
    pub reads_time: bool,
    pub reads_deadlock: bool,
    /// Whether it asks anything about the processes, such as `done`.
    pub(crate) reads_status: bool,
    /// The functions that are called without arguments.
    pub(crate) bare_calls: BTreeSet<FunctionId>,
    pub(super) variables: BTreeSet<VariableId>,
    /// Bodies that have been counted, by address.
    seen: FxHashSet<usize>,
}

impl Usage {
    pub fn of_term(model: &Model, term: &Term) -> Self {
        let mut usage = Self::default();
        let mut open = vec![term];
        while let Some(term) = open.pop() {
            let (exprs, terms) = subterms(term);
            exprs.iter().for_each(|expr| usage.add(model, expr));
            open.extend(terms);
            match &term.kind {
                TermKind::In(port, _) => usage.receives.extend([port]),
                TermKind::Out(port, _) => usage.sends.extend([port]),
                TermKind::At(signal, _) | TermKind::Set(signal, _) => usage.publishes.extend([signal]),
                TermKind::Hide(ports, _) => usage.hides.extend(ports),
                TermKind::Abort | TermKind::Cond(_) | TermKind::Retry(..) => usage.may_abort = true,
                TermKind::Call(call) => {
                    let callee = &model[call.process];
                    usage.calls.insert(callee.schema);
                    open.extend(Some(&callee.body).filter(|body| usage.seen.insert(address(*body))));
                }
                _ => {}
            }
        }
        usage
    }

    /// Adds what an expression reads.
    pub fn add(&mut self, model: &Model, expr: &Expr) {
        let mut open = vec![expr];
        while let Some(expr) = open.pop() {
            let body = match &expr.kind {
                _ if expr.constant => continue,
                ExprKind::Definition(id) => Some(&model[*id].value),
                ExprKind::Call(id, _) => Some(&model[*id].body),
                _ => None,
            };
            open.extend(body.filter(|body| self.seen.insert(address(*body))));
            open.extend(subexpressions(expr));
            self.reads_status |= matches!(expr.kind, ExprKind::Status(_));
            match expr.kind {
                ExprKind::Call(function, ref arguments) if arguments.is_empty() => {
                    self.bare_calls.extend([function])
                }
                ExprKind::Signal(signal) => self.reads.extend([signal]),
                ExprKind::Previous(signal) => self.previous.extend([signal]),
                ExprKind::Status(Status::Active(schema)) => self.watches.extend([schema]),
                ExprKind::Status(Status::Deadlock) => self.reads_deadlock = true,
                ExprKind::Time => self.reads_time = true,
                ExprKind::Variable(variable) => self.variables.extend([variable]),
                _ => {}
            }
        }
    }
}

pub(super) fn address<T>(item: &T) -> usize {
    std::ptr::from_ref(item) as usize
}

#[derive(Clone, Debug)]
struct TermFacts {
    key: Key,
    reads: BTreeSet<VariableId>,
    binds: BTreeSet<VariableId>,
    polled: Option<Span>,
}

/// Facts about every term of a model's processes, by the term's address.
pub struct Facts(FxHashMap<usize, TermFacts>);

impl Facts {
    pub fn new(model: &Model) -> Self {
        let mut facts = Self(FxHashMap::default());
        for id in (0..model.processes.len() as u32).map(ProcessId) {
            let process = Key::named(&model[model[id].schema].name);
            facts.add(&model[id].body, process, &mut [0; 3]);
            let looping = idle_paths(&model[id].body, id).loops;
            let reads_signal = |condition: &&Expr| {
                let mut usage = Usage::default();
                usage.add(model, condition);
                !usage.reads.is_empty()
            };
            for delay in looping.into_iter().flatten() {
                let polled = terms_in(&model[id].body).filter_map(condition).find(reads_signal);
                facts.0.entry(delay).and_modify(|delay| delay.polled = polled.map(|polled| polled.span));
            }
        }
        facts
    }

    /// Draws, calls and the rest are counted apart, so that editing a process changes as few draws as can be.
    fn add(&mut self, term: &Term, process: Key, counts: &mut [u64; 3]) {
        let kind = match term.kind {
            TermKind::Ran(..) => 0,
            TermKind::Call(_) => 1,
            _ => 2,
        };
        counts[kind] += 1;
        let key = process.child(kind as u64).child(counts[kind]);
        let mut facts = TermFacts { key, reads: BTreeSet::new(), binds: BTreeSet::new(), polled: None };
        let (exprs, terms) = subterms(term);
        let mut open: Vec<_> = exprs.iter().collect();
        while let Some(expr) = open.pop() {
            match expr.kind {
                ExprKind::Variable(variable) => facts.reads.extend([variable]),
                _ if expr.constant => {}
                _ => open.extend(subexpressions(expr)),
            }
        }
        match &term.kind {
            TermKind::Ran(_, variable) | TermKind::Let(variable, _) => facts.binds.extend([variable]),
            TermKind::In(_, variable) => facts.binds.extend(variable),
            TermKind::Call(call) => facts.binds.extend(&call.results),
            _ => {}
        }
        for inner in terms {
            self.add(inner, process, counts);
            facts.reads.extend(self.reads(inner));
            facts.binds.extend(self.binds(inner));
        }
        self.0.insert(address(term), facts);
    }

    /// Names the term by its process and its place in it, whatever the file's layout.
    pub(super) fn key(&self, term: &Term) -> Key {
        self.0[&address(term)].key
    }

    /// If the term is a `Delay` of a polling loop, the condition that the loop waits on. A *polling loop* tests a signal,
    /// and can go round without doing anything but let time pass.
    pub fn polled(&self, term: &Term) -> Option<Span> {
        self.0[&address(term)].polled
    }

    pub(super) fn reads(&self, term: &Term) -> &BTreeSet<VariableId> {
        &self.0[&address(term)].reads
    }

    pub(super) fn binds(&self, term: &Term) -> &BTreeSet<VariableId> {
        &self.0[&address(term)].binds
    }
}

/// The addresses of the `Delay`s on some paths. It is absent if there is no such path.
type Delays = Option<BTreeSet<usize>>;

/// The paths through a term that touch no port or signal and call no other process, by how they end.
#[derive(Default)]
struct IdlePaths {
    stops: Delays,
    aborts: Delays,
    /// Those that call the process again.
    loops: Delays,
}

impl IdlePaths {
    fn or(self, other: Self) -> Self {
        let either = |a: Delays, b: Delays| a.into_iter().chain(b).reduce(|a, b| &a | &b);
        Self {
            stops: either(self.stops, other.stops),
            aborts: either(self.aborts, other.aborts),
            loops: either(self.loops, other.loops),
        }
    }

    /// These paths as continuations of those `before`.
    fn after(self, before: &Delays) -> Self {
        let joined = |path: Delays| Some(before.as_ref()? | &path?);
        Self { stops: joined(self.stops), aborts: joined(self.aborts), loops: joined(self.loops) }
    }
}

fn idle_paths(term: &Term, process: ProcessId) -> IdlePaths {
    let (none, at_once) = (IdlePaths::default, || Some(BTreeSet::new()));
    let choice =
        |arms: Vec<&Term>| arms.into_iter().map(|arm| idle_paths(arm, process)).fold(none(), IdlePaths::or);
    match &term.kind {
        TermKind::Delay(_) => IdlePaths { stops: Some([address(term)].into()), ..none() },
        TermKind::Stop | TermKind::Let(..) | TermKind::Ran(..) => IdlePaths { stops: at_once(), ..none() },
        TermKind::Abort => IdlePaths { aborts: at_once(), ..none() },
        TermKind::Cond(_) => IdlePaths { stops: at_once(), aborts: at_once(), loops: None },
        TermKind::Call(call) if call.recursive && call.process == process => {
            IdlePaths { loops: at_once(), ..none() }
        }
        TermKind::If(..) => choice(subterms(term).1),
        // `Cond<c>; P | Cond<not c>; Q` is a choice as well.
        TermKind::Parallel(Composition::Concurrent, branches)
            if branches.iter().all(|branch| super::act::head_condition(branch).is_some()) =>
        {
            IdlePaths { loops: choice(branches.iter().collect()).loops, ..none() }
        }
        TermKind::Sequence(terms) => {
            terms.iter().fold(IdlePaths { stops: at_once(), ..none() }, |mut paths, term| {
                let next = idle_paths(term, process).after(&paths.stops.take());
                paths.or(next)
            })
        }
        TermKind::Fallback(terms) => {
            terms.iter().fold(IdlePaths { aborts: at_once(), ..none() }, |mut paths, term| {
                let next = idle_paths(term, process).after(&paths.aborts.take());
                paths.or(next)
            })
        }
        _ => none(),
    }
}
