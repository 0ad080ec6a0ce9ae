//! Where a process stands: the state of its port automaton, with its numbers.

use pars::Span;
use pars::model::{Composition, Model, Process, ProcessId, SchemaId, Term, TermKind, VariableId};
use vipars_base::keyed::Key;

use super::Facts;
use crate::expr::{Machine, Num, Slot, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    Stopped,
    Aborted,
}

/// A term that is running.
#[derive(Clone, Debug)]
pub(super) enum Thread<'m> {
    /// It has not begun.
    Fresh(&'m Term),
    /// An `In`, an `Out`, or an `At` that has published.
    Waiting(&'m Term),
    /// An `In` or `Out` whose message has passed, and which is about to stop.
    Served,
    /// A `Cond` or an `if` whose condition has been evaluated.
    Deciding(&'m Term, Num),
    /// A `Delay`, the ticks that it has left, and whether it is due. The last is worked out once in each instant.
    Timer(&'m Term, Num, Option<Num>),
    /// The terms after the running one, and the running one.
    Sequence(&'m [Term], Box<Thread<'m>>),
    /// The alternatives after the running one, and the running one.
    Fallback(&'m [Term], Box<Thread<'m>>),
    Retry(Box<Retry<'m>>),
    Parallel(&'m Term, Vec<Thread<'m>>),
    Hide(&'m Term, Box<Thread<'m>>),
    Call(Box<Frame<'m>>),
    Ended(End),
}

/// One call of a process, or one loop.
#[derive(Clone, Debug)]
pub(super) struct Frame<'m> {
    pub id: ProcessId,
    pub process: &'m Process,
    pub variables: Vec<Option<Value>>,
    pub body: Thread<'m>,
    /// Names the chain of calls that led here. Continuing a loop leaves it as it is.
    pub path: Key,
    /// The term that made the call, or that began the loop. The system itself has none.
    pub call: Option<&'m Term>,
    pub returns: Vec<Return>,
    /// Present if the process is recursive.
    pub lap: Option<Lap>,
    /// A tail call under `|` left a stopped branch behind, so the loop stops however it ends.
    pub must_stop: bool,
    pub is_mission: bool,
}

/// A running `P within n attempts`.
#[derive(Clone, Debug)]
pub(super) struct Retry<'m> {
    pub term: &'m Term,
    /// What each attempt runs.
    pub body: &'m Term,
    pub attempt: Thread<'m>,
    /// The attempts that have not begun.
    pub left: Num,
    /// Whether none is left. It is worked out when an attempt has aborted.
    pub exhausted: Option<Num>,
    pub lap: Lap,
}

/// What a loop or a retry has done in this instant.
#[derive(Clone, Debug)]
pub(super) struct Lap {
    /// How often it has gone round, which tells one occurrence of a draw from the next.
    pub turns: Num,
    /// The `In`s that have received, in order.
    pub received: Vec<Key>,
}

impl Lap {
    pub(super) const NEW: Self = Self { turns: Num::Known(0.0), received: Vec::new() };

    fn visit(&mut self, visitor: &mut impl Visitor, owner: Owner) {
        self.turns = visitor.number(owner, 0, self.turns);
        visitor.tag(self.received.len() as u64);
        self.received.iter().for_each(|key| visitor.tag(key.0));
    }
}

/// One result on its way to the first caller of a loop.
#[derive(Clone, Debug)]
pub(super) struct Return {
    pub target: VariableId,
    /// The variable of the running process that gives it.
    pub source: Option<VariableId>,
    /// What an earlier process of the loop would give, if the source is absent or unbound.
    pub fallback: Option<Value>,
}

/// What a number of the state belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Slot(Slot),
    Variable(Key, ProcessId, VariableId),
    Result(Key, ProcessId, usize),
    Timer(Key, ProcessId, Span),
    Turns(Key, ProcessId),
    AttemptsLeft(Key, ProcessId, Span),
    /// The attempts that a retry has begun in this instant.
    AttemptsNow(Key, ProcessId, Span),
    Condition(Key, Span),
}

/// Walks a state, which it sees as *tags* that say where control stands and as the numbers that are held there.
/// Two states that give the same tags have the same *mode*, and numbers in the same places.
pub(crate) trait Visitor {
    fn tag(&mut self, tag: u64);

    /// Sees, and may change, the `component`-th number of its owner.
    fn number(&mut self, owner: Owner, component: usize, x: Num) -> Num;

    /// A condition that control waits on. Once known it is part of the mode, not one of its numbers.
    fn decision(&mut self, owner: Owner, condition: &mut Num) {
        if condition.known().is_none() {
            *condition = self.number(owner, 0, *condition);
        }
        self.tag(condition.known().map_or(2, |known| known as u64));
    }

    fn value(&mut self, owner: Owner, value: &mut Value) {
        value.describe_build(&mut |tag| self.tag(tag));
        let mut components = 0..;
        *value = value.map(&mut |x| self.number(owner, components.next().unwrap_or_default(), x));
    }

    fn optional(&mut self, owner: Owner, value: &mut Option<Value>) {
        self.tag(value.is_some().into());
        if let Some(value) = value {
            self.value(owner, value);
        }
    }
}

impl<'m> Thread<'m> {
    pub(super) fn children(&self) -> &[Self] {
        match self {
            Self::Sequence(_, inner) | Self::Fallback(_, inner) | Self::Hide(_, inner) => {
                std::slice::from_ref(inner)
            }
            Self::Retry(retry) => std::slice::from_ref(&retry.attempt),
            Self::Parallel(_, branches) => branches,
            Self::Call(frame) => std::slice::from_ref(&frame.body),
            _ => &[],
        }
    }

    pub(super) fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Sequence(_, inner) | Self::Fallback(_, inner) | Self::Hide(_, inner) => {
                std::slice::from_mut(inner)
            }
            Self::Retry(retry) => std::slice::from_mut(&mut retry.attempt),
            Self::Parallel(_, branches) => branches,
            Self::Call(frame) => std::slice::from_mut(&mut frame.body),
            _ => &mut [],
        }
    }

    /// Whether the call of `Mission` is inside it.
    pub(super) fn has_mission(&self) -> bool {
        matches!(self, Self::Call(frame) if frame.is_mission) || self.children().iter().any(Self::has_mission)
    }

    /// Adds the processes that are running, outermost first, each with how many calls are around it.
    pub(super) fn running(&self, mut depth: usize, calls: &mut Vec<(usize, SchemaId)>) {
        if let Self::Call(frame) = self {
            calls.push((depth, frame.process.schema));
            depth += 1;
        }
        self.children().iter().for_each(|child| child.running(depth, calls));
    }

    /// Moves on one tick.
    pub(super) fn elapse(&mut self, machine: &Machine) {
        match self {
            Self::Timer(_, left, due) => (*left, *due) = (machine.subtract(*left, 1.0), None),
            Self::Call(frame) if frame.lap.is_some() => frame.lap = Some(Lap::NEW),
            Self::Retry(retry) => retry.lap = Lap::NEW,
            _ => {}
        }
        self.children_mut().iter_mut().for_each(|child| child.elapse(machine));
    }

    /// Unbinds the variables that nothing will read, so that paths which differ only in them rejoin. It marks
    /// in `live` those of the enclosing process that this thread may still read.
    pub(super) fn forget(&mut self, facts: &Facts, live: &mut [bool]) {
        let ahead = match self {
            Self::Fresh(term) | Self::Deciding(term, _) => std::slice::from_ref(*term),
            Self::Waiting(term) if matches!(term.kind, TermKind::Out(..)) => std::slice::from_ref(*term),
            Self::Sequence(rest, _) | Self::Fallback(rest, _) => rest,
            Self::Retry(retry) => std::slice::from_ref(retry.body),
            Self::Call(frame) => {
                let mut live = vec![false; frame.variables.len()];
                frame
                    .returns
                    .iter()
                    .filter_map(|result| result.source)
                    .for_each(|source| live[source.index()] = true);
                frame.body.forget(facts, &mut live);
                frame
                    .variables
                    .iter_mut()
                    .zip(live)
                    .filter(|(_, live)| !live)
                    .for_each(|(dead, _)| *dead = None);
                return;
            }
            _ => &[],
        };
        ahead.iter().flat_map(|term| facts.reads(term)).for_each(|variable| live[variable.index()] = true);
        self.children_mut().iter_mut().for_each(|child| child.forget(facts, live));
    }

    pub(super) fn visit(&mut self, visitor: &mut impl Visitor, mut path: Key, mut process: ProcessId) {
        let address = |term: &Term| std::ptr::from_ref(term) as u64;
        let (kind, detail) = match self {
            Self::Fresh(term) => (0, address(term)),
            Self::Waiting(term) => (1, address(term)),
            Self::Served => (2, 0),
            Self::Deciding(term, _) => (3, address(term)),
            Self::Timer(term, _, None) => (4, address(term)),
            Self::Timer(term, _, Some(_)) => (5, address(term)),
            Self::Sequence(rest, _) => (6, rest.first().map_or(0, address)),
            Self::Parallel(term, _) => (7, address(term)),
            Self::Hide(term, _) => (8, address(term)),
            Self::Call(frame) => (9, frame.path.0),
            Self::Ended(end) => (10, *end as u64),
            Self::Fallback(rest, _) => (11, rest.first().map_or(0, address)),
            Self::Retry(retry) => (12 + u64::from(retry.exhausted.is_some()), address(retry.term)),
        };
        visitor.tag(kind);
        visitor.tag(detail);
        match self {
            Self::Deciding(term, condition) => visitor.decision(Owner::Condition(path, term.span), condition),
            Self::Timer(term, left, due) => {
                *left = visitor.number(Owner::Timer(path, process, term.span), 0, *left);
                due.iter_mut().for_each(|due| visitor.decision(Owner::Condition(path, term.span), due));
            }
            Self::Retry(retry) => {
                let span = retry.term.span;
                retry.left = visitor.number(Owner::AttemptsLeft(path, process, span), 0, retry.left);
                retry.exhausted.iter_mut().for_each(|it| visitor.decision(Owner::Condition(path, span), it));
                retry.lap.visit(visitor, Owner::AttemptsNow(path, process, span));
            }
            Self::Call(frame) => {
                (path, process) = (frame.path, frame.id);
                frame.visit(visitor);
            }
            _ => {}
        }
        self.children_mut().iter_mut().for_each(|child| child.visit(visitor, path, process));
    }

    /// Whether a concurrent composition runs in it, outside every call.
    fn has_branches(&self) -> bool {
        match self {
            Self::Parallel(..) => true,
            Self::Call(_) => false,
            _ => self.children().iter().any(Self::has_branches),
        }
    }

    /// Where it stands, as calls and the basic processes that wait: `Env(Delay # Odo(Out<pos>) # At)`.
    pub(super) fn describe(&self, model: &Model) -> String {
        let inner = || self.children().iter().map(|child| child.describe(model)).collect::<String>();
        match self {
            Self::Waiting(Term { kind: TermKind::In(port, _), .. }) => format!("In<{}>", model[*port].name),
            Self::Waiting(Term { kind: TermKind::Out(port, _), .. }) => format!("Out<{}>", model[*port].name),
            Self::Waiting(_) => "At".into(),
            Self::Timer(..) => "Delay".into(),
            Self::Fresh(Term { kind: TermKind::Call(call), .. }) => {
                model[model[call.process].schema].name.clone()
            }
            Self::Fresh(_) | Self::Served | Self::Deciding(..) => "…".into(),
            Self::Parallel(Term { kind: TermKind::Parallel(composition, _), .. }, branches) => {
                let grouped = |branch: &Self| match branch.has_branches() {
                    true => format!("({})", branch.describe(model)),
                    false => branch.describe(model),
                };
                branches.iter().map(grouped).collect::<Vec<_>>().join(symbol(*composition))
            }
            Self::Call(frame) if Some(frame.id) != model.system => {
                format!("{}({})", model[frame.process.schema].name, inner())
            }
            Self::Ended(End::Stopped) => "stopped".into(),
            Self::Ended(End::Aborted) => "aborted".into(),
            _ => inner(),
        }
    }
}

fn symbol(composition: Composition) -> &'static str {
    match composition {
        Composition::Disabling => " # ",
        Composition::Joint => " & ",
        Composition::Concurrent => " | ",
    }
}

impl<'m> Frame<'m> {
    pub(super) fn new(model: &'m Model, id: ProcessId, arguments: Vec<Value>, path: Key) -> Self {
        let process = &model[id];
        let mut variables: Vec<_> = arguments.into_iter().map(Some).collect();
        variables.resize(process.variables.len(), None);
        let lap = model[process.schema].recursive.then_some(Lap::NEW);
        let body = Thread::Fresh(&process.body);
        Self {
            id,
            process,
            variables,
            body,
            path,
            call: None,
            returns: Vec::new(),
            lap,
            must_stop: false,
            is_mission: false,
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.tag(u64::from(self.id.0) << 2 | u64::from(self.must_stop) << 1 | u64::from(self.is_mission));
        for (variable, value) in (0..).map(VariableId).zip(&mut self.variables) {
            visitor.optional(Owner::Variable(self.path, self.id, variable), value);
        }
        for (index, result) in self.returns.iter_mut().enumerate() {
            visitor.tag(result.source.map_or(u64::MAX, |source| source.0.into()));
            visitor.optional(Owner::Result(self.path, self.id, index), &mut result.fallback);
        }
        if let Some(lap) = &mut self.lap {
            lap.visit(visitor, Owner::Turns(self.path, self.id));
        }
    }
}
