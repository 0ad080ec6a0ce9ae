//! A term as a state machine, with the calls that only put steps in order written out.
//!
//! A *state* is where time passes: a basic process that waits, a composition, or a call that is *folded* because it is
//! one behaviour. The conditions on which a state is left are found from the machine of what is inside it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use pars::model::{BinaryOp, Call, Composition, Expr, ExprKind, Model, ProcessId, Term, TermKind};
use vipars_flow::network::{End, Usage, subterms, terms_in};

use super::wording::{Argument, Wording, conjunction, negated};

/// After so many terms, no more calls are looked into.
const MOST_TERMS: usize = 20_000;
/// A state that can end in more ways than this is only said to stop or to abort.
const MOST_WAYS: usize = 6;
/// The most steps in which the paths out of one state are followed.
const MOST_STEPS: usize = 200;

/// A place in [`Machine::nodes`].
pub(super) type Id = usize;
const STOP: Id = 0;
const ABORT: Id = 1;

pub(super) enum Node<'m> {
    End(End),
    /// A step that takes no time, and what follows it.
    Do(String, Id),
    /// A condition, and what follows if it holds and if it does not.
    If(String, Id, Id),
    /// The start of a process that is called again by its loop.
    Loop(&'m str, Id),
    State(State<'m>),
}

pub(super) struct State<'m> {
    pub label: String,
    /// The process that it is written in.
    pub process: &'m str,
    /// Each condition, and what follows it.
    pub exits: Vec<(String, Id)>,
    /// The branches inside it that have states of their own, by their names.
    pub parts: Vec<(String, Machine<'m>)>,
    is_basic: bool,
}

pub(super) struct Machine<'m> {
    pub nodes: Vec<Node<'m>>,
    pub start: Id,
    /// Where each loop starts.
    loops: HashMap<Entry, Id>,
}

/// A process, the arguments that are shown in it, and the nodes that follow its stop and its abort.
type Entry = (ProcessId, Vec<Option<Argument>>, [Id; 2]);

/// The ways in which a term can end: whether it stops rather than aborts, and on what condition.
pub(super) type Ways = IndexSet<(bool, String)>;

/// What the machines of one model share.
#[derive(Default)]
pub(super) struct Builder {
    terms: usize,
    is_folded: HashMap<ProcessId, bool>,
}

/// What is inside a state.
#[derive(Default)]
pub(super) struct Inside<'m> {
    pub ways: Ways,
    parts: Vec<(String, Machine<'m>)>,
}

impl<'m> Machine<'m> {
    fn add(&mut self, node: Node<'m>) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The node that an id leads to, past the starts of loops.
    pub fn resolve(&self, id: Id) -> Id {
        let next = |&id: &Id| if let Node::Loop(_, next) = self.nodes[id] { Some(next) } else { None };
        std::iter::successors(Some(id), next).take(self.nodes.len()).last().unwrap_or(id)
    }

    pub fn successors(&self, id: Id) -> Vec<Id> {
        let all = match &self.nodes[id] {
            Node::End(_) => Vec::new(),
            Node::Do(_, next) | Node::Loop(_, next) => vec![*next],
            Node::If(_, yes, no) => vec![*yes, *no],
            Node::State(state) => state.exits.iter().map(|exit| exit.1).collect(),
        };
        all.into_iter().map(|id| self.resolve(id)).collect()
    }

    /// The nodes that can be reached, in the order in which they are written as far as that is known.
    pub fn reachable(&self) -> IndexSet<Id> {
        let (mut open, mut found) = (vec![self.resolve(self.start)], IndexSet::new());
        while let Some(id) = open.pop() {
            if found.insert(id) {
                open.extend(self.successors(id).into_iter().rev());
            }
        }
        found
    }

    fn states(&self) -> impl Iterator<Item = &State<'m>> {
        let state = |id: Id| if let Node::State(state) = &self.nodes[id] { Some(state) } else { None };
        self.reachable().into_iter().filter_map(state)
    }

    /// The paths from a node to the next states, ends and nodes for which `is_target` holds, each with its conditions.
    /// There are none if they take more than `most_steps`.
    pub fn paths(
        &self,
        from: Id,
        is_target: impl Fn(Id) -> bool,
        most_steps: usize,
    ) -> Option<Vec<(String, Id)>> {
        let (mut open, mut paths) = (vec![(from, Vec::new())], Vec::new());
        for _ in 0..most_steps {
            let Some((id, conditions)) = open.pop() else { return Some(paths) };
            let id = self.resolve(id);
            match &self.nodes[id] {
                Node::Do(_, next) if !is_target(id) => open.push((*next, conditions)),
                Node::If(condition, yes, no) if !is_target(id) => {
                    let under = |condition| [conditions.clone(), vec![condition]].concat();
                    open.extend([(*no, under(negated(condition))), (*yes, under(condition.clone()))]);
                }
                _ => paths.push((conjunction(&conditions), id)),
            }
        }
        None
    }

    /// The last thing that happens on each way to an end, unless there are too many to be of use.
    fn ways(&self) -> Option<Ways> {
        // A loop that waits for each reading and tests it is summed up by its test.
        let polls = !self.loops.is_empty();
        let exits =
            self.states().flat_map(|state| state.exits.iter().map(|exit| (&*exit.0, state.is_basic, exit.1)));
        let mut ways = Ways::new();
        for (event, is_basic, from) in [("", true, self.start)].into_iter().chain(exits) {
            for (condition, end) in self.paths(from, |_| false, MOST_STEPS)? {
                let condition = match (event, condition.as_str()) {
                    ("", "") => "it begins".into(),
                    (_, "") => event.into(),
                    _ if event.is_empty() || is_basic && polls => condition,
                    _ => format!("{event}, and then {condition}"),
                };
                ways.extend((end <= ABORT).then_some((end == STOP, condition)));
            }
        }
        // A way that ends in the condition of another says nothing new.
        let all = ways.clone();
        ways.retain(|(stops, own)| {
            !own.rsplit_once(", and then ").is_some_and(|(_, last)| all.contains(&(*stops, last.to_owned())))
        });
        Some(ways).filter(|ways| ways.len() <= MOST_WAYS)
    }

    /// The ways of what is called `name`, without their conditions.
    fn ends(&self, name: &str) -> Ways {
        let reachable = self.reachable();
        let ends = [(STOP, "stops"), (ABORT, "aborts")].into_iter().filter(|end| reachable.contains(&end.0));
        ends.map(|(end, verb)| (end == STOP, format!("{name} {verb}"))).collect()
    }

    fn into_parts(self) -> Vec<(String, Self)> {
        let reachable = self.reachable();
        let nodes = self.nodes.into_iter().enumerate().filter(|(id, _)| reachable.contains(id));
        nodes
            .flat_map(|(_, node)| if let Node::State(state) = node { state.parts } else { Vec::new() })
            .collect()
    }
}

impl Builder {
    /// Whether some calls were not looked into, because the model is too large.
    pub fn is_cut_short(&self) -> bool {
        self.terms > MOST_TERMS
    }

    /// The machine of the process that `wording` is in.
    pub fn process<'m>(&mut self, wording: &Wording<'m>) -> Machine<'m> {
        self.machine(|this, machine| this.enter(machine, wording, [STOP, ABORT]))
    }

    fn machine<'m>(&mut self, start: impl FnOnce(&mut Self, &mut Machine<'m>) -> Id) -> Machine<'m> {
        let nodes = vec![Node::End(End::Stopped), Node::End(End::Aborted)];
        let mut machine = Machine { nodes, start: STOP, loops: HashMap::new() };
        machine.start = start(self, &mut machine);
        machine
    }

    /// Adds the body of a process. `ends` are the nodes that follow its stop and its abort.
    fn enter<'m>(&mut self, machine: &mut Machine<'m>, wording: &Wording<'m>, ends: [Id; 2]) -> Id {
        let process = &wording.model()[wording.process];
        if !wording.model()[process.schema].recursive {
            return self.term(machine, wording, &process.body, ends);
        }
        let key = (wording.process, wording.arguments.clone(), ends);
        if let Some(start) = machine.loops.get(&key) {
            return *start;
        }
        let start = machine.add(Node::Loop("", STOP));
        machine.loops.insert(key, start);
        let body = self.term(machine, wording, &process.body, ends);
        machine.nodes[start] = Node::Loop(wording.process_name(), body);
        start
    }

    fn term<'m>(
        &mut self,
        machine: &mut Machine<'m>,
        wording: &Wording<'m>,
        term: &'m Term,
        ends: [Id; 2],
    ) -> Id {
        self.terms += 1;
        let (model, [stop, abort]) = (wording.model(), ends);
        if let Some(equation) = wording.equation(term) {
            return machine.add(Node::Do(equation, stop));
        }
        let basic = |event: Option<String>| {
            (event.map(|event| (event, stop)).into_iter().collect(), Vec::new(), true)
        };
        let mut label = None;
        let (exits, parts, is_basic) = match &term.kind {
            TermKind::Stop => return stop,
            TermKind::Abort => return abort,
            TermKind::Hide(_, inner) => return self.term(machine, wording, inner, ends),
            TermKind::Sequence(terms) => return self.sequence(machine, wording, terms, ends),
            TermKind::Fallback(terms) => {
                return terms
                    .iter()
                    .rfold(abort, |next, term| self.term(machine, wording, term, [stop, next]));
            }
            TermKind::Cond(condition) => {
                return match wording.truth(condition) {
                    Some(holds) => ends[usize::from(!holds)],
                    None => machine.add(Node::If(wording.expr(condition), stop, abort)),
                };
            }
            TermKind::If(condition, yes, no) => {
                if let Some(holds) = wording.truth(condition) {
                    return self.term(machine, wording, if holds { yes } else { no }, ends);
                }
                let [yes, no] = [yes, no].map(|branch| self.term(machine, wording, branch, ends));
                return machine.add(Node::If(wording.expr(condition), yes, no));
            }
            TermKind::Call(call)
                if !self.is_cut_short() && (call.recursive || !self.is_folded(wording, call)) =>
            {
                return self.call(machine, wording, term, call, ends);
            }
            TermKind::Delay(time) => basic(Some(format!("{} has passed", wording.expr(time)))),
            TermKind::In(port, _) => basic(Some(format!("{} is received", model[*port].name))),
            TermKind::Out(port, _) => basic(Some(format!("{} is sent", model[*port].name))),
            TermKind::At(..) => basic(None),
            TermKind::Parallel(Composition::Concurrent, branches)
                if branches.iter().all(|it| guard(it).is_some()) =>
            {
                if let [(condition, yes), (other, no)] = Vec::from_iter(branches.iter().filter_map(guard))[..]
                    && (negates(wording, condition, other) || negates(wording, other, condition))
                {
                    let [yes, no] = [yes, no].map(|rest| self.sequence(machine, wording, rest, ends));
                    return machine.add(Node::If(wording.expr(condition), yes, no));
                }
                label = Some("a choice, in which each branch whose condition holds runs".into());
                let guarded = branches.iter().filter_map(guard);
                let exit = |(condition, rest)| {
                    (wording.expr(condition), self.sequence(machine, wording, rest, ends))
                };
                (
                    guarded.map(exit).chain([("none of its conditions holds".into(), abort)]).collect(),
                    Vec::new(),
                    false,
                )
            }
            TermKind::Parallel(_, branches) if continues_loop(term) => {
                let exit = |(number, branch): (usize, &'m Term)| {
                    let condition = format!("branch {number} begins, beside the others");
                    continues_loop(branch).then(|| (condition, self.term(machine, wording, branch, ends)))
                };
                ((1..).zip(branches).filter_map(exit).collect(), Vec::new(), false)
            }
            _ => {
                let Inside { ways, parts } = self.inside(wording, term);
                let exits = ways.into_iter().map(|(stops, condition)| (condition, ends[usize::from(!stops)]));
                (exits.collect(), parts, false)
            }
        };
        let (label, process) = (label.unwrap_or_else(|| wording.term(term)), wording.process_name());
        machine.add(Node::State(State { label, process, exits, parts, is_basic }))
    }

    fn sequence<'m>(
        &mut self,
        machine: &mut Machine<'m>,
        wording: &Wording<'m>,
        terms: &'m [Term],
        ends: [Id; 2],
    ) -> Id {
        terms.iter().rfold(ends[0], |next, term| self.term(machine, wording, term, [next, ends[1]]))
    }

    /// Writes a call out. One into the library that takes no time and cannot abort stays one step.
    fn call<'m>(
        &mut self,
        machine: &mut Machine<'m>,
        wording: &Wording<'m>,
        term: &'m Term,
        call: &Call,
        mut ends: [Id; 2],
    ) -> Id {
        let (model, callee) = (wording.model(), &wording.model()[call.process]);
        if !call.recursive
            && wording.is_built_in(callee.body.span)
            && !waits(model, term)
            && !Usage::of_term(model, term).may_abort
        {
            return machine.add(Node::Do(wording.term(term), ends[0]));
        }
        let inside = wording.inside(call);
        let names = call
            .results
            .iter()
            .zip(&callee.results)
            .map(|(to, from)| (wording.variable(*to), inside.variable(*from)));
        let results: Vec<_> =
            names.filter(|(to, from)| to != from).map(|(to, from)| format!("{to} = {from}")).collect();
        if !results.is_empty() && !call.recursive {
            ends[0] = machine.add(Node::Do(results.join(", "), ends[0]));
        }
        let (start, assignments) = (self.enter(machine, &inside, ends), wording.assignments(call, &inside));
        if assignments.is_empty() { start } else { machine.add(Node::Do(assignments.join(", "), start)) }
    }

    /// Whether a call is one behaviour, rather than several in some order.
    fn is_folded(&mut self, wording: &Wording, call: &Call) -> bool {
        if let Some(known) = self.is_folded.get(&call.process) {
            return *known;
        }
        let (model, callee) = (wording.model(), &wording.model()[call.process]);
        let (mut open, mut waiting, mut goes_elsewhere) = (vec![&callee.body], Vec::new(), false);
        while let Some(term) = open.pop() {
            match &term.kind {
                TermKind::Call(inner) if inner.recursive => {
                    goes_elsewhere |= model[inner.process].schema != callee.schema
                }
                TermKind::Sequence(_) | TermKind::Fallback(_) | TermKind::If(..) | TermKind::Hide(..) => {
                    open.extend(subterms(term).1)
                }
                _ => waiting.extend(Some(&term.kind).filter(|_| waits(model, term))),
            }
        }
        let is_basic = |kind: &&TermKind| {
            !matches!(kind, TermKind::Call(_) | TermKind::Parallel(..) | TermKind::Retry(..))
        };
        let is_folded = !goes_elsewhere
            && match waiting[..] {
                [] => false,
                [TermKind::Call(inner)] => !model[callee.schema].recursive && self.is_folded(wording, inner),
                [_] => true,
                _ => wording.is_built_in(callee.body.span) && waiting.iter().all(is_basic),
            };
        *self.is_folded.entry(call.process).or_insert(is_folded)
    }

    /// What is inside the process that `wording` is in.
    pub fn inside_process<'m>(&mut self, wording: &Wording<'m>) -> Inside<'m> {
        let machine = self.process(wording);
        Inside { ways: machine.ways().unwrap_or_else(|| machine.ends("it")), parts: machine.into_parts() }
    }

    /// What is inside a folded call, a composition or a retry.
    fn inside<'m>(&mut self, wording: &Wording<'m>, term: &'m Term) -> Inside<'m> {
        let (composition, branches) = match &term.kind {
            TermKind::Call(call) if !self.is_cut_short() => {
                return self.inside_process(&wording.inside(call));
            }
            TermKind::Parallel(composition, branches) => (*composition, branches),
            TermKind::Retry(_, body) => {
                let Inside { ways, parts } = self.branch(wording, body, 1);
                let way =
                    |(stops, it)| (stops, if stops { it } else { format!("{it}, in the last attempt") });
                return Inside { ways: ways.into_iter().map(way).collect(), parts };
            }
            _ => {
                return Inside {
                    ways: [(true, "it stops".into()), (false, "it aborts".into())].into(),
                    parts: Vec::new(),
                };
            }
        };
        let insides: Vec<_> =
            (1..).zip(branches).map(|(number, branch)| self.branch(wording, branch, number)).collect();
        let can = |inside: &Inside, stops: bool| inside.ways.iter().any(|way| way.0 == stops);
        let each = |stops: bool| {
            let own = |inside: &Inside| {
                let conditions = inside.ways.iter().filter(|way| way.0 == stops).map(|way| way.1.as_str());
                conditions.collect::<Vec<_>>().join(", or ")
            };
            let conditions: Vec<_> = insides.iter().map(own).collect();
            (stops, format!("each of these has happened [{}]", conditions.join("; ")))
        };
        let all = insides.iter().flat_map(|inside| inside.ways.iter().cloned());
        let ways = match composition {
            Composition::Disabling => all.collect(),
            Composition::Joint => {
                let stop = insides.iter().all(|it| can(it, true)).then(|| each(true));
                stop.into_iter().chain(all.filter(|way| !way.0)).collect()
            }
            Composition::Concurrent if insides.iter().all(|it| !it.ways.is_empty()) => {
                let stop = match insides.iter().any(|it| can(it, false)) {
                    true => (true, "all have ended, and not all by an abort".into()),
                    false => each(true),
                };
                let stop = insides.iter().any(|it| can(it, true)).then_some(stop);
                stop.into_iter().chain(insides.iter().all(|it| can(it, false)).then(|| each(false))).collect()
            }
            Composition::Concurrent => Ways::new(),
        };
        Inside { ways, parts: insides.into_iter().flat_map(|inside| inside.parts).collect() }
    }

    /// A branch with several states is only said to stop or to abort. If it is the user's, it becomes a part.
    fn branch<'m>(&mut self, wording: &Wording<'m>, term: &'m Term, number: usize) -> Inside<'m> {
        let machine = self.machine(|this, machine| this.term(machine, wording, term, [STOP, ABORT]));
        if let Some(ways) = machine.ways().filter(|_| machine.states().count() <= 1) {
            return Inside { ways, parts: machine.into_parts() };
        }
        let (name, span) = match &term.kind {
            TermKind::Call(call) => (wording.call(call, term.span), wording.model()[call.process].body.span),
            _ => (format!("branch {number} of {}", wording.process_name()), term.span),
        };
        let ways = machine.ends(&name);
        Inside { ways, parts: Vec::from_iter((!wording.is_built_in(span)).then_some((name, machine))) }
    }
}

/// The `Cond` that a branch begins with, and the terms after it.
fn guard(branch: &Term) -> Option<(&Expr, &[Term])> {
    let terms =
        if let TermKind::Sequence(terms) = &branch.kind { terms } else { std::slice::from_ref(branch) };
    if let TermKind::Cond(condition) = &terms[0].kind { Some((condition, &terms[1..])) } else { None }
}

/// Whether one condition is written as the opposite of another.
fn negates(wording: &Wording, one: &Expr, other: &Expr) -> bool {
    use BinaryOp::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let is_same = |a, b| wording.loaded.text(a) == wording.loaded.text(b);
    match (&one.kind, &other.kind) {
        (ExprKind::Not(inner), _) => is_same(inner.span, other.span),
        (ExprKind::Binary(first, a, b), ExprKind::Binary(second, c, d)) => {
            matches!((first, second), (Less, GreaterOrEqual) | (Greater, LessOrEqual) | (Equal, NotEqual))
                && is_same(a.span, c.span)
                && is_same(b.span, d.span)
        }
        _ => false,
    }
}

fn continues_loop(term: &Term) -> bool {
    terms_in(term).any(|term| matches!(&term.kind, TermKind::Call(call) if call.recursive))
}

/// Whether a term, or something that it calls, can wait.
fn waits(model: &Model, term: &Term) -> bool {
    let (mut open, mut seen) = (vec![term], HashSet::new());
    while let Some(term) = open.pop() {
        match &term.kind {
            TermKind::Delay(_) | TermKind::In(..) | TermKind::Out(..) | TermKind::At(..) => return true,
            TermKind::Call(call) => open.extend(seen.insert(call.process).then(|| &model[call.process].body)),
            _ => open.extend(subterms(term).1),
        }
    }
    false
}
