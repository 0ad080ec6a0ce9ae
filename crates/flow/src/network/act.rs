//! The first rule of an instant: the leftmost thing that can act by itself does.
//!
//! An action never enables anything to its left, so one walk from left to right applies the rule until
//! nothing can act.

use pars::Diagnostic;
use pars::model::{
    Call, Composition, Expr, PortId, Process, RandomId, SchemaId, Term, TermKind, Variable, VariableId,
};
use rustc_hash::FxHashMap;
use vipars_base::keyed::Key;
use vipars_base::operator::{Binary, Unary};

use super::thread::{End, Frame, Lap, Retry, Return, Thread};
use super::{Facts, Offer};
use crate::expr::{Evaluator, Fault, LoadedModel, Machine, Memory, Num, Slot, TICK_TOLERANCE, Value};
use crate::summaries::Summaries;

/// An instant that takes more steps than this does not end.
pub const MOST_STEPS: u32 = 100_000;
/// A recording is cut after so many turns of one loop, or so many steps, and goes on in another block.
const MOST_RECORDED_TURNS: u32 = 6;
const MOST_RECORDED_STEPS: u32 = 20_000;

/// Why the rules cannot go on for now.
pub enum Halt {
    /// They need the value of this condition.
    Fork(Num),
    /// The recording is long enough.
    Cut,
    Fault(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// Something that happened in a run.
#[derive(Clone, Debug)]
pub enum Event<'m> {
    Call(&'m Process, Vec<Value>),
    /// A call has ended. The key tells it from other calls of the same process.
    End(SchemaId, End, Key),
    /// A `Ran` or a `let` binds a variable.
    Bind {
        process: SchemaId,
        variable: &'m Variable,
        value: Value,
        drawn: bool,
    },
    /// A `random` is drawn.
    Random(RandomId, Value),
    /// An `In` or `Out` begins to wait.
    Wait {
        term: &'m Term,
        process: SchemaId,
        key: Key,
    },
    /// A message passes. The rivals are the other senders that offered on the port.
    Send {
        value: Value,
        sender: Offer<'m>,
        receivers: Vec<Offer<'m>>,
        rivals: Vec<Offer<'m>>,
    },
}

/// Applies the rules to threads, against one memory.
pub struct Runner<'r, 'm> {
    pub loaded: &'m LoadedModel,
    pub facts: &'r Facts,
    summaries: &'r Summaries,
    pub machine: &'r Machine,
    pub memory: &'r mut Memory,
    pub events: Option<&'r mut Vec<Event<'m>>>,
    pub steps: u32,
    /// Whether `Mission` has been called.
    pub(super) mission_called: bool,
    /// While true, only served `In`s and `Out`s move.
    pub(super) serving: bool,
    /// The turns of the loops around the thread at hand.
    turns: Vec<Num>,
    recorded_turns: FxHashMap<Key, u32>,
    last_loop: Option<(SchemaId, &'m Term)>,
    /// How many attempts the retry that ran last has begun in this instant, if that is known.
    attempts_now: u32,
}

/// The process that a thread belongs to.
pub(super) struct Scope<'s, 'm> {
    pub process: &'m Process,
    pub variables: &'s mut [Option<Value>],
    pub path: Key,
}

/// How far a thread got.
pub(super) enum Progress<'m> {
    Blocked,
    Ended(End),
    /// It made a call that continues the loop. The flag says that a branch beside it had stopped.
    Tail(&'m Term, &'m Call, Vec<Value>, bool),
}

impl<'r, 'm> Runner<'r, 'm> {
    pub fn new(
        loaded: &'m LoadedModel,
        facts: &'r Facts,
        summaries: &'r Summaries,
        machine: &'r Machine,
        memory: &'r mut Memory,
    ) -> Self {
        Self {
            loaded,
            facts,
            summaries,
            machine,
            memory,
            events: None,
            steps: 0,
            mission_called: false,
            serving: false,
            turns: Vec::new(),
            recorded_turns: FxHashMap::default(),
            last_loop: None,
            attempts_now: 0,
        }
    }

    pub(super) fn tell(&mut self, event: impl FnOnce() -> Event<'m>) {
        if let Some(events) = &mut self.events {
            events.push(event());
        }
    }

    pub(super) fn evaluate(&self, expr: &Expr, scope: &Scope) -> Result<Value, Fault> {
        Evaluator::new(self.loaded, self.machine, self.memory)
            .inside(&scope.process.variables, scope.variables)
            .value(expr)
    }

    pub(super) fn count_step(&mut self, term: &Term) -> Result<(), Fault> {
        self.steps += 1;
        if self.steps <= MOST_STEPS {
            return Ok(());
        }
        let error = Diagnostic::error(format!("the instant does not end within {MOST_STEPS} steps"));
        Err(Box::new(match self.last_loop {
            _ if self.attempts_now > MOST_STEPS / 100 => error.at(term.span).hint(
                "attempts follow each other without time passing: put a `Delay<tick>` in them, or allow fewer",
            ),
            Some((schema, call)) => error
                .label(
                    call.span,
                    format!("the loop `{}` goes round without time passing", self.loaded.model[schema].name),
                )
                .hint("put a `Delay<tick>` in the loop, or make it wait for a message"),
            None => error.at(term.span),
        }))
    }

    /// Runs a thread until it ends or nothing in it can act.
    pub(super) fn advance(
        &mut self,
        thread: &mut Thread<'m>,
        scope: &mut Scope<'_, 'm>,
    ) -> Result<Progress<'m>, Halt> {
        loop {
            *thread = match thread {
                Thread::Ended(end) => return Ok(Progress::Ended(*end)),
                Thread::Served => Thread::Ended(End::Stopped),
                Thread::Waiting(_) => return Ok(Progress::Blocked),
                Thread::Fresh(_) | Thread::Deciding(..) | Thread::Timer(..) if self.serving => {
                    return Ok(Progress::Blocked);
                }
                &mut Thread::Fresh(term @ Term { kind: TermKind::Call(call), .. }) if call.recursive => {
                    return Ok(Progress::Tail(term, call, self.arguments(term, call, scope)?, false));
                }
                Thread::Fresh(term) => self.begin(term, scope)?,
                Thread::Deciding(term, condition) => decided(term, *condition)?,
                Thread::Timer(_, left, due) => {
                    match *due.get_or_insert_with(|| self.machine.at_most(*left, 0.0)) {
                        Num::Known(0.0) => return Ok(Progress::Blocked),
                        Num::Known(_) => Thread::Ended(End::Stopped),
                        unknown => return Err(Halt::Fork(unknown)),
                    }
                }
                Thread::Sequence(rest, running) => match self.advance(running, scope)? {
                    Progress::Ended(End::Stopped) => sequence(rest),
                    Progress::Ended(End::Aborted) => Thread::Ended(End::Aborted),
                    other => return Ok(other),
                },
                Thread::Fallback(rest, running) => match self.advance(running, scope)? {
                    Progress::Ended(End::Stopped) => Thread::Ended(End::Stopped),
                    Progress::Ended(End::Aborted) => fallback(rest),
                    other => return Ok(other),
                },
                Thread::Retry(retry) => match self.retry(retry, scope)? {
                    Progress::Ended(end) => Thread::Ended(end),
                    other => return Ok(other),
                },
                Thread::Hide(_, inner) => match self.advance(inner, scope)? {
                    Progress::Ended(end) => Thread::Ended(end),
                    other => return Ok(other),
                },
                Thread::Parallel(term, branches) => match self.parallel(term, branches, scope)? {
                    Progress::Ended(end) => Thread::Ended(end),
                    other => return Ok(other),
                },
                Thread::Call(frame) => match self.call(frame)? {
                    Some(end) => Thread::Ended(self.finish(frame, end, scope.variables)),
                    None => return Ok(Progress::Blocked),
                },
            };
        }
    }

    /// A term's first action.
    fn begin(&mut self, term: &'m Term, scope: &mut Scope<'_, 'm>) -> Result<Thread<'m>, Halt> {
        let m = self.machine;
        let stopped = Thread::Ended(End::Stopped);
        match &term.kind {
            TermKind::Sequence(terms) => return Ok(sequence(terms)),
            TermKind::Fallback(terms) => return Ok(fallback(terms)),
            TermKind::Hide(_, inner) => return Ok(Thread::Hide(term, Box::new(Thread::Fresh(inner)))),
            TermKind::Parallel(composition, terms) => {
                return self.branch_out(term, *composition, terms, scope);
            }
            TermKind::Call(call) => return self.enter(term, call, scope),
            TermKind::In(..) | TermKind::Out(..) => {
                let key = self.facts.key(term);
                self.tell(|| Event::Wait {
                    term,
                    process: scope.process.schema,
                    key: scope.path.child(key.0),
                });
                return Ok(Thread::Waiting(term));
            }
            _ => self.count_step(term)?,
        }
        Ok(match &term.kind {
            TermKind::Abort => Thread::Ended(End::Aborted),
            TermKind::Cond(condition) | TermKind::If(condition, ..) => {
                Thread::Deciding(term, self.evaluate(condition, scope)?.num())
            }
            TermKind::Delay(seconds) => {
                let seconds = self.evaluate(seconds, scope)?.num();
                m.locate(term.span);
                let ticks = m.ceil(m.subtract(m.divide(seconds, self.loaded.tick), TICK_TOLERANCE));
                m.settle()?;
                Thread::Timer(term, ticks, None)
            }
            TermKind::Retry(count, body) => {
                let left = self.evaluate(count, scope)?.num();
                m.locate(count.span);
                let is_count = m.and(m.at_most(0.0, left), m.equal(m.unary(Unary::Round, left), left));
                let cause = "a number of attempts must be a whole number, and not negative";
                m.require(is_count, cause, || format!("this is {left}"));
                m.settle()?;
                // The first attempt begins as the later ones do, so that a count of zero needs no case of its own.
                let attempt = Thread::Ended(End::Aborted);
                Thread::Retry(Box::new(Retry { term, body, attempt, left, exhausted: None, lap: Lap::NEW }))
            }
            TermKind::Ran(distribution, variable) => {
                let distribution = self.evaluate(distribution, scope)?;
                m.locate(term.span);
                let value =
                    m.sample(&distribution, scope.path.child(self.facts.key(term).0), self.occurrence());
                m.settle()?;
                self.bind(scope, *variable, value, true);
                stopped
            }
            TermKind::Let(variable, value) => {
                let value = self.evaluate(value, scope)?;
                self.bind(scope, *variable, value, false);
                stopped
            }
            TermKind::At(signal, value) | TermKind::Set(signal, value) => {
                let value = self.evaluate(value, scope)?;
                self.summaries.publish((self.loaded, m), self.memory, *signal, value)?;
                if let TermKind::At(..) = term.kind { Thread::Waiting(term) } else { stopped }
            }
            _ => stopped,
        })
    }

    fn bind(&mut self, scope: &mut Scope<'_, 'm>, id: VariableId, value: Value, drawn: bool) {
        let (process, variable) = (scope.process.schema, &scope.process.variables[id.index()]);
        self.tell(|| Event::Bind { process, variable, value: value.clone(), drawn });
        scope.variables[id.index()] = Some(value);
    }

    /// Tells this execution of a term from the others in the instant: a term runs once in each turn of the
    /// loops around it.
    fn occurrence(&self) -> Num {
        // Both are primes, the first above any count of turns; the products stay exact.
        const RADIX: f64 = 131_071.0;
        const MODULUS: f64 = 34_359_738_337.0;
        let m = self.machine;
        self.turns.iter().enumerate().fold(Num::Known(0.0), |outer, (depth, &turns)| {
            let outer = if depth > 2 { m.binary(Binary::Mod, outer, MODULUS.into()) } else { outer };
            m.add(m.multiply(outer, RADIX), turns)
        })
    }

    /// Runs attempts until one stops or waits, or none is left.
    fn retry(&mut self, retry: &mut Retry<'m>, scope: &mut Scope<'_, 'm>) -> Result<Progress<'m>, Halt> {
        let m = self.machine;
        loop {
            self.turns.push(retry.lap.turns);
            let progress = self.advance(&mut retry.attempt, scope);
            self.turns.pop();
            match progress? {
                Progress::Ended(End::Aborted) => {}
                other => return Ok(other),
            }
            match *retry.exhausted.get_or_insert_with(|| m.at_most(retry.left, 0.0)) {
                Num::Known(0.0) => {}
                Num::Known(_) => return Ok(Progress::Ended(End::Aborted)),
                unknown => return Err(Halt::Fork(unknown)),
            }
            (retry.attempt, retry.exhausted) = (Thread::Fresh(retry.body), None);
            retry.left = m.subtract(retry.left, 1.0);
            retry.lap.turns = m.add(retry.lap.turns, 1.0);
            self.attempts_now = retry.lap.turns.known().map_or(0, |turns| turns as u32);
            self.count_step(retry.term)?;
            self.count_turn(scope.path.child(self.facts.key(retry.term).0))?;
        }
    }

    /// Cuts a recording in which the loop or retry that has this key has gone round often enough.
    fn count_turn(&mut self, key: Key) -> Result<(), Halt> {
        if self.machine.is_recording() {
            let turns = self.recorded_turns.entry(key).or_default();
            *turns += 1;
            if *turns >= MOST_RECORDED_TURNS {
                return Err(Halt::Cut);
            }
        }
        Ok(())
    }

    /// Starts a composition. The `Cond`s at the heads of a `|` all see the state as it is now.
    fn branch_out(
        &mut self,
        term: &'m Term,
        composition: Composition,
        terms: &'m [Term],
        scope: &Scope,
    ) -> Result<Thread<'m>, Halt> {
        let mut branches = Vec::with_capacity(terms.len());
        for branch in terms {
            branches.push(match head_condition(branch).filter(|_| composition == Composition::Concurrent) {
                Some((head, condition, rest)) => {
                    self.count_step(head)?;
                    let deciding = Thread::Deciding(head, self.evaluate(condition, scope)?.num());
                    if rest.is_empty() { deciding } else { Thread::Sequence(rest, Box::new(deciding)) }
                }
                None => Thread::Fresh(branch),
            });
        }
        Ok(Thread::Parallel(term, branches))
    }

    fn parallel(
        &mut self,
        term: &Term,
        branches: &mut [Thread<'m>],
        scope: &mut Scope<'_, 'm>,
    ) -> Result<Progress<'m>, Halt> {
        let TermKind::Parallel(composition, terms) = &term.kind else {
            unreachable!("only compositions branch")
        };
        if *composition == Composition::Concurrent {
            settle_heads(terms, branches)?;
        }
        for index in 0..branches.len() {
            match self.advance(&mut branches[index], scope)? {
                Progress::Ended(end) if decides(*composition, end) => {
                    branches.iter_mut().for_each(|branch| self.abort(branch, scope.variables));
                    return Ok(Progress::Ended(end));
                }
                Progress::Tail(call_term, call, arguments, stops) => {
                    let running = |(other, branch): &(usize, &Thread)| {
                        *other != index && !matches!(branch, Thread::Ended(_))
                    };
                    if let Some((other, _)) = branches.iter().enumerate().find(running) {
                        let error = Diagnostic::error(
                            "a recursive call is made while another branch of its `|` still runs",
                        )
                        .at(call_term.span)
                        .label(terms[other].span, "this has not ended")
                        .hint("make the call after the composition, as in `(P | Q); Loop`");
                        return Err(Halt::Fault(error.into()));
                    }
                    let stopped = branches.iter().any(|branch| matches!(branch, Thread::Ended(End::Stopped)));
                    return Ok(Progress::Tail(call_term, call, arguments, stops || stopped));
                }
                Progress::Blocked | Progress::Ended(_) => {}
            }
        }
        Ok(if branches.iter().any(|branch| !matches!(branch, Thread::Ended(_))) {
            Progress::Blocked
        } else if branches.iter().all(|branch| matches!(branch, Thread::Ended(End::Aborted))) {
            Progress::Ended(End::Aborted)
        } else {
            Progress::Ended(End::Stopped)
        })
    }

    fn arguments(&mut self, term: &Term, call: &Call, scope: &Scope) -> Result<Vec<Value>, Halt> {
        if self.machine.is_recording() && self.steps > MOST_RECORDED_STEPS {
            return Err(Halt::Cut);
        }
        self.count_step(term)?;
        Ok(call.arguments.iter().map(|argument| self.evaluate(argument, scope)).collect::<Result<_, _>>()?)
    }

    fn enter(&mut self, term: &'m Term, call: &Call, scope: &Scope) -> Result<Thread<'m>, Halt> {
        let arguments = self.arguments(term, call, scope)?;
        let mut frame = self.open(call, arguments, scope.path.child(self.facts.key(term).0));
        frame.call = Some(term);
        let results = call.results.iter().zip(&frame.process.results);
        frame.returns = results
            .map(|(&target, &source)| Return { target, source: Some(source), fallback: None })
            .collect();
        Ok(Thread::Call(Box::new(frame)))
    }

    fn open(&mut self, call: &Call, arguments: Vec<Value>, path: Key) -> Frame<'m> {
        let model = &self.loaded.model;
        let process = &model[call.process];
        self.tell(|| Event::Call(process, arguments.clone()));
        self.memory.update(Slot::Active(process.schema), Num::TRUE);
        let is_mission =
            model.mission == Some(process.schema) && !std::mem::replace(&mut self.mission_called, true);
        Frame { is_mission, ..Frame::new(model, call.process, arguments, path) }
    }

    /// Runs a call through all the tail calls that continue it.
    fn call(&mut self, frame: &mut Frame<'m>) -> Result<Option<End>, Halt> {
        loop {
            let depth = self.turns.len();
            self.turns.extend(frame.lap.as_ref().map(|lap| lap.turns));
            let mut scope =
                Scope { process: frame.process, variables: &mut frame.variables, path: frame.path };
            let progress = self.advance(&mut frame.body, &mut scope);
            self.turns.truncate(depth);
            let (term, call, arguments, stops) = match progress.map_err(|halt| self.locate(halt, frame))? {
                Progress::Blocked => return Ok(None),
                Progress::Ended(end) => return Ok(Some(end)),
                Progress::Tail(term, call, arguments, stops) => (term, call, arguments, stops),
            };
            let mut next = self.open(call, arguments, frame.path);
            next.returns = std::mem::take(&mut frame.returns);
            for result in &mut next.returns {
                let Some(source) = result.source else { continue };
                result.fallback = frame.variables[source.index()].clone().or(result.fallback.take());
                result.source = call
                    .results
                    .iter()
                    .position(|&target| target == source)
                    .map(|at| next.process.results[at]);
                // A source that is bound already stays bound.
                if result.source.is_some_and(|source| next.variables[source.index()].is_some()) {
                    result.fallback = None;
                }
            }
            next.lap = frame.lap.take().map(|lap| Lap { turns: self.machine.add(lap.turns, 1.0), ..lap });
            next.must_stop = frame.must_stop || stops;
            next.is_mission |= frame.is_mission;
            next.call = frame.call;
            *frame = next;
            self.last_loop = Some((frame.process.schema, term));
            self.count_turn(frame.path)?;
        }
    }

    /// Leads from an error that arose while a call ran to the user's own text: to the state or node that the process
    /// stands for, or else to the call, if the error lies in the built-in library.
    fn locate(&self, halt: Halt, frame: &Frame) -> Halt {
        let Halt::Fault(mut fault) = halt else { return halt };
        let (sources, span) = (&self.loaded.sources, self.loaded.model[frame.process.schema].span);
        if sources.origin(span).is_some()
            && fault.labels.iter().all(|label| sources.origin(label.0).is_none())
        {
            fault.labels.push((span, "while this ran".into()));
        }
        if let Some(call) = frame.call {
            *fault = fault.led_to_by(call.span, "it happens inside this call", sources);
        }
        Halt::Fault(fault)
    }

    /// Hands an ended call's results to its caller, and says how it ended.
    fn finish(&mut self, frame: &mut Frame<'m>, end: End, caller: &mut [Option<Value>]) -> End {
        self.hand_back(frame, if frame.must_stop { End::Stopped } else { end }, caller)
    }

    fn hand_back(&mut self, frame: &mut Frame<'m>, end: End, caller: &mut [Option<Value>]) -> End {
        for result in std::mem::take(&mut frame.returns) {
            let value = result.source.and_then(|source| frame.variables[source.index()].clone());
            if let Some(value) = value.or(result.fallback) {
                caller[result.target.index()] = Some(value);
            }
        }
        if frame.is_mission {
            self.memory.set(if end == End::Stopped { Slot::Done } else { Slot::Failed }, Num::TRUE);
        }
        self.tell(|| Event::End(frame.process.schema, end, frame.path));
        end
    }

    /// Aborts a thread from outside. The calls in it return what they have, innermost first.
    pub(super) fn abort(&mut self, thread: &mut Thread<'m>, variables: &mut [Option<Value>]) {
        match thread {
            Thread::Call(frame) => {
                self.abort(&mut frame.body, &mut frame.variables);
                self.hand_back(frame, End::Aborted, variables);
            }
            _ => thread.children_mut().iter_mut().for_each(|child| self.abort(child, variables)),
        }
        *thread = Thread::Ended(End::Aborted);
    }
}

/// Whether one branch's end is the end of the whole composition.
pub(super) fn decides(composition: Composition, end: End) -> bool {
    composition == Composition::Disabling || composition == Composition::Joint && end == End::Aborted
}

/// The `Cond` that a branch begins with, its condition, and what follows it.
pub(super) fn head_condition(branch: &Term) -> Option<(&Term, &Expr, &[Term])> {
    let (head, rest) = match &branch.kind {
        TermKind::Sequence(terms) => terms.split_first()?,
        _ => (branch, &[][..]),
    };
    if let TermKind::Cond(condition) = &head.kind { Some((head, condition, rest)) } else { None }
}

/// Ends the branches of a `|` whose head `Cond` says so, before anything else in it acts.
fn settle_heads<'m>(terms: &[Term], branches: &mut [Thread<'m>]) -> Result<(), Halt> {
    for (term, branch) in terms.iter().zip(branches) {
        let head = if let Thread::Sequence(_, running) = branch { running } else { &*branch };
        if let Thread::Deciding(head, condition) = *head
            && head_condition(term).is_some_and(|(first, ..)| std::ptr::eq(first, head))
        {
            *branch = match (decided(head, condition)?, &*branch) {
                (Thread::Ended(End::Stopped), Thread::Sequence(rest, _)) => sequence(rest),
                (ended, _) => ended,
            };
        }
    }
    Ok(())
}

fn decided(term: &Term, condition: Num) -> Result<Thread<'_>, Halt> {
    let holds = condition.known().ok_or(Halt::Fork(condition))? != 0.0;
    Ok(match &term.kind {
        TermKind::If(_, yes, no) => Thread::Fresh(if holds { yes } else { no }),
        _ => Thread::Ended(if holds { End::Stopped } else { End::Aborted }),
    })
}

fn sequence(terms: &[Term]) -> Thread<'_> {
    match terms {
        [] => Thread::Ended(End::Stopped),
        [last] => Thread::Fresh(last),
        [first, rest @ ..] => Thread::Sequence(rest, Box::new(Thread::Fresh(first))),
    }
}

fn fallback(terms: &[Term]) -> Thread<'_> {
    match terms {
        [] => Thread::Ended(End::Aborted),
        [last] => Thread::Fresh(last),
        [first, rest @ ..] => Thread::Fallback(rest, Box::new(Thread::Fresh(first))),
    }
}

/// The port of an `In` or an `Out`, and whether it sends.
pub fn port_of(term: &Term) -> Option<(PortId, bool)> {
    match term.kind {
        TermKind::In(port, _) => Some((port, false)),
        TermKind::Out(port, _) => Some((port, true)),
        _ => None,
    }
}
