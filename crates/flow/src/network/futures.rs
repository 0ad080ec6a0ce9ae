//! Follows all that the processes may still do, from where they stand between two instants.
//!
//! The search passes a port only if something may offer the other end, and a [gate](super::gates) only in the
//! directions that the signals allow, or that a publication within reach may open. It errs towards more behaviour, so
//! what it does not find cannot happen.

use std::collections::BTreeSet;

use pars::model::{Composition, Model, PortId, ProcessId, SignalId, Term, TermKind};
use rustc_hash::{FxHashMap, FxHashSet};
use vipars_base::keyed::Key;

use super::act::decides;
use super::facts::address;
use super::gates::Gates;
use super::partition::Skeleton;
use super::thread::{End, Thread};
use super::{Facts, Network, Wait, port_of, terms_in};
use crate::expr::LoadedModel;

/// A thread without its numbers. It has terms by their addresses, so that a table of positions borrows nothing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Position {
    /// How it ended, unless a composition around it aborted it.
    Ended(Option<End>),
    Waiting(usize),
    Running(usize),
    /// What runs, and the terms that follow.
    Sequence(Box<Self>, Vec<usize>),
    /// What runs, and the alternatives that follow.
    Fallback(Box<Self>, Vec<usize>),
    /// The attempt that runs, and the term that each attempt runs.
    Retry(Box<Self>, usize),
    Parallel(Composition, Vec<Self>),
    Call {
        call: Option<usize>,
        path: Key,
        must_stop: bool,
        is_mission: bool,
        body: Box<Self>,
    },
}

impl Position {
    fn of(thread: &Thread, is_mission: bool) -> Self {
        let inner = |thread| Self::of(thread, false);
        match thread {
            Thread::Ended(end) => Self::Ended(Some(*end)),
            Thread::Served => Self::Ended(Some(End::Stopped)),
            Thread::Waiting(term) => Self::Waiting(address(*term)),
            Thread::Fresh(term) | Thread::Deciding(term, _) | Thread::Timer(term, ..) => {
                Self::Running(address(*term))
            }
            Thread::Sequence(rest, running) => {
                Self::Sequence(inner(running).into(), rest.iter().map(address).collect())
            }
            Thread::Fallback(rest, running) => {
                Self::Fallback(inner(running).into(), rest.iter().map(address).collect())
            }
            Thread::Retry(retry) => Self::Retry(inner(&retry.attempt).into(), address(retry.body)),
            Thread::Hide(_, hidden) => inner(hidden),
            Thread::Parallel(term, branches) => {
                let TermKind::Parallel(composition, _) = term.kind else {
                    unreachable!("only compositions branch")
                };
                Self::Parallel(composition, branches.iter().map(inner).collect())
            }
            Thread::Call(frame) => Self::Call {
                call: frame.call.map(address),
                path: frame.path,
                must_stop: frame.must_stop,
                is_mission: is_mission || frame.is_mission,
                body: inner(&frame.body).into(),
            },
        }
    }

    /// The position of each component of a group, with its number.
    pub(super) fn of_components(network: &Network) -> Vec<(u32, Self)> {
        let positions = network.components.iter().map(|component| match component.runs() {
            true => (component.number, Self::of(&component.thread, component.in_mission)),
            false => (component.number, Self::Ended(component.own_end())),
        });
        positions.collect()
    }
}

/// A group between two instants.
pub(super) struct Snapshot {
    components: Vec<(u32, Position)>,
    pub waits: Vec<StoredWait>,
}

/// A [`Wait`] that borrows nothing.
pub(super) struct StoredWait {
    /// Its port, and whether it sends.
    offer: Option<(PortId, bool)>,
    blocked: bool,
    pub key: Key,
    pub in_mission: bool,
    pub optional: bool,
    pub is_at: bool,
    pub text: String,
}

impl Snapshot {
    pub(super) fn new(loaded: &LoadedModel, facts: &Facts, network: &Network, waits: &[Wait]) -> Self {
        let waits = waits.iter().map(|wait @ &Wait { term, key, in_mission, optional, blocked, .. }| {
            let (offer, is_at, text) = (port_of(term), wait.is_at(), wait.describe(loaded, facts));
            StoredWait { offer, blocked, key, in_mission, optional, is_at, text }
        });
        Self { components: Position::of_components(network), waits: waits.collect() }
    }
}

/// What the search needs to know of a model.
pub(super) struct Futures<'m> {
    model: &'m Model,
    facts: &'m Facts,
    terms: FxHashMap<usize, &'m Term>,
    pub gates: Gates<'m>,
}

impl<'m> Futures<'m> {
    pub(super) fn new(loaded: &'m LoadedModel, facts: &'m Facts) -> Self {
        let terms = loaded.model.processes.iter().flat_map(|process| terms_in(&process.body));
        let terms = terms.map(|term| (address(term), term)).collect();
        Self { model: &loaded.model, facts, terms, gates: Gates::new(loaded, facts) }
    }

    /// Whether the mission may go on, and the keys of the waits that cannot.
    pub(super) fn search(
        &self,
        skeleton: &Skeleton,
        groups: &[&Snapshot],
        values: &[f64],
    ) -> (bool, FxHashSet<Key>) {
        let waits = || groups.iter().flat_map(|group| &group.waits);
        let components = groups.iter().flat_map(|group| &group.components);
        let mut search = Search {
            of: self,
            values,
            components: components.map(|(number, position)| (*number, position)).collect(),
            waiting: waits().filter_map(|wait| wait.offer).collect(),
            has_begun: waits().any(|wait| wait.in_mission),
            found: Found {
                offers: waits().filter(|wait| !wait.blocked).filter_map(|wait| wait.offer).collect(),
                ..Found::default()
            },
            visited: FxHashSet::default(),
            endless: FxHashSet::default(),
        };
        loop {
            let before = search.found.clone();
            (search.visited, search.endless) = Default::default();
            search.skeleton(skeleton);
            if search.found == before {
                break;
            }
        }
        let is_unserved = |wait: &&StoredWait| {
            wait.offer.is_some_and(|(port, sends)| !search.found.offers.contains(&(port, !sends)))
        };
        let unserved: Vec<_> = waits().filter(is_unserved).map(|wait| wait.key).collect();
        search.endless.extend(unserved);
        (search.found.goes_on, search.endless)
    }
}

/// What a thread or a term may yet do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Future {
    stops: bool,
    aborts: bool,
    /// It does more than go round a polling loop.
    acts: bool,
    /// A branch of the mission runs in it now.
    has_mission: bool,
}

impl Future {
    const NOTHING: Self = Self { stops: false, aborts: false, acts: false, has_mission: false };
    const STOPS: Self = Self { stops: true, ..Self::NOTHING };

    fn or(self, other: Self) -> Self {
        Self {
            stops: self.stops || other.stops,
            aborts: self.aborts || other.aborts,
            acts: self.acts || other.acts,
            has_mission: self.has_mission || other.has_mission,
        }
    }
}

/// What the search has found possible. It only grows, and the search repeats until it stays as it is.
#[derive(Clone, Default, PartialEq, Eq)]
struct Found {
    /// The ports on which something may yet offer, each with whether that is to send.
    offers: BTreeSet<(PortId, bool)>,
    published: BTreeSet<SignalId>,
    /// By the process and the address of the call that began it.
    calls: FxHashMap<(ProcessId, usize), Future>,
    goes_on: bool,
}

struct Search<'s, 'm> {
    of: &'s Futures<'m>,
    values: &'s [f64],
    components: FxHashMap<u32, &'s Position>,
    /// The offers that wait now.
    waiting: BTreeSet<(PortId, bool)>,
    has_begun: bool,
    found: Found,
    /// The calls that this pass has followed.
    visited: FxHashSet<(ProcessId, usize)>,
    /// The running calls that this pass has found to do nothing.
    endless: FxHashSet<Key>,
}

impl Search<'_, '_> {
    fn skeleton(&mut self, skeleton: &Skeleton) -> Future {
        match skeleton {
            Skeleton::Composed(composition, branches) => {
                let branches: Vec<_> = branches.iter().map(|branch| self.skeleton(branch)).collect();
                self.compose(*composition, &branches)
            }
            Skeleton::Component(number, _) => self.position(self.components[number], None),
        }
    }

    /// `call` began the process that the position is in.
    fn position(&mut self, position: &Position, call: Option<&Term>) -> Future {
        let terms = &self.of.terms;
        match position {
            Position::Ended(end) => end.map_or(Future::NOTHING, ended),
            Position::Waiting(term) => {
                let offer = port_of(terms[term]);
                let served = offer.is_some_and(|(port, sends)| self.found.offers.contains(&(port, !sends)));
                Future { stops: served, acts: served, ..Future::NOTHING }
            }
            Position::Running(term) => self.term(terms[term], call),
            Position::Sequence(running, rest) => {
                let first = self.position(running, call);
                self.then(first, rest.iter().map(|term| terms[term]), call)
            }
            Position::Fallback(running, rest) => {
                let first = self.position(running, call);
                self.otherwise(first, rest.iter().map(|term| terms[term]), call)
            }
            Position::Retry(attempt, body) => {
                let attempt = self.position(attempt, call);
                if attempt.aborts { attempt.or(self.term(terms[body], call)) } else { attempt }
            }
            Position::Parallel(composition, branches) => {
                let branches: Vec<_> = branches.iter().map(|branch| self.position(branch, call)).collect();
                self.compose(*composition, &branches)
            }
            &Position::Call { call, path, must_stop, is_mission, ref body } => {
                let body = self.position(body, call.map(|call| terms[&call]));
                let (ends, has_mission) = (body.stops || body.aborts, body.has_mission || is_mission);
                let acts = body.acts || ends;
                self.endless.extend((!acts).then_some(path));
                self.found.goes_on |= is_mission && acts;
                Future {
                    stops: body.stops || ends && must_stop,
                    aborts: body.aborts && !must_stop,
                    acts,
                    has_mission,
                }
            }
        }
    }

    fn then<'t>(
        &mut self,
        mut future: Future,
        rest: impl Iterator<Item = &'t Term>,
        call: Option<&Term>,
    ) -> Future {
        for term in rest {
            if future.stops {
                future = Future { stops: false, ..future }.or(self.term(term, call));
            }
        }
        future
    }

    fn otherwise<'t>(
        &mut self,
        mut future: Future,
        alternatives: impl Iterator<Item = &'t Term>,
        call: Option<&Term>,
    ) -> Future {
        for term in alternatives {
            if future.aborts {
                future = Future { aborts: false, ..future }.or(self.term(term, call));
            }
        }
        future
    }

    fn term(&mut self, term: &Term, call: Option<&Term>) -> Future {
        const ACTS: Future = Future { acts: true, ..Future::NOTHING };
        let (model, gates) = (self.of.model, &self.of.gates);
        match &term.kind {
            TermKind::Stop | TermKind::Let(..) | TermKind::Ran(..) => Future::STOPS,
            TermKind::Abort => ended(End::Aborted),
            TermKind::Delay(_) => Future { acts: self.of.facts.polled(term).is_none(), ..Future::STOPS },
            &TermKind::In(port, _) | &TermKind::Out(port, _) => {
                let sends = matches!(term.kind, TermKind::Out(..));
                self.found.offers.insert((port, sends));
                let offers = [&self.found.offers, &self.waiting];
                Future { stops: offers.iter().any(|offers| offers.contains(&(port, !sends))), ..ACTS }
            }
            TermKind::Set(signal, _) | TermKind::At(signal, _) => {
                self.found.published.insert(*signal);
                Future { stops: matches!(term.kind, TermKind::Set(..)), ..ACTS }
            }
            TermKind::Cond(condition) => {
                let [aborts, stops] = gates.outcomes((condition, call), self.values, &self.found.published);
                Future { stops, aborts, ..Future::NOTHING }
            }
            TermKind::If(condition, yes, no) => {
                let outcomes = gates.outcomes((condition, call), self.values, &self.found.published);
                let arms = [no, yes].into_iter().zip(outcomes).filter(|(_, possible)| *possible);
                arms.fold(Future::NOTHING, |future, (arm, _)| future.or(self.term(arm, call)))
            }
            TermKind::Sequence(terms) => self.then(Future::STOPS, terms.iter(), call),
            TermKind::Fallback(terms) => self.otherwise(ended(End::Aborted), terms.iter(), call),
            // The number of attempts may be zero.
            TermKind::Retry(_, body) => self.term(body, call).or(ended(End::Aborted)),
            TermKind::Hide(_, inner) => self.term(inner, call),
            TermKind::Parallel(composition, branches) => {
                let branches: Vec<_> = branches.iter().map(|branch| self.term(branch, call)).collect();
                self.compose(*composition, &branches)
            }
            TermKind::Call(next) => {
                let callee = &model[next.process];
                self.found.goes_on |= !self.has_begun && model.mission == Some(callee.schema);
                let first = if next.recursive { call } else { Some(term) };
                // Only a loop's gates depend on its call, so all calls of another process share one entry.
                let key = (next.process, first.filter(|_| model[callee.schema].recursive).map_or(0, address));
                if self.visited.insert(key) {
                    let future = self.term(&callee.body, first);
                    let known = self.found.calls.entry(key).or_default();
                    *known = known.or(future);
                }
                let future = self.found.calls.get(&key).copied().unwrap_or_default();
                let body = callee.body.span;
                let calls_itself =
                    body.file == term.span.file && body.range().contains(&(term.span.start as usize));
                if calls_itself { future } else { future.or(ACTS) }
            }
        }
    }

    fn compose(&mut self, composition: Composition, branches: &[Future]) -> Future {
        let any = branches.iter().copied().fold(Future::NOTHING, Future::or);
        let all = |test: fn(&Future) -> bool| branches.iter().all(test);
        // A mission that something else can cut short is not stuck.
        let cuts = any.stops && decides(composition, End::Stopped)
            || any.aborts && decides(composition, End::Aborted);
        self.found.goes_on |= any.has_mission && cuts;
        match composition {
            Composition::Disabling => any,
            Composition::Joint => Future { stops: all(|branch| branch.stops), ..any },
            Composition::Concurrent => Future {
                stops: any.stops && all(|branch| branch.stops || branch.aborts),
                aborts: all(|branch| branch.aborts),
                ..any
            },
        }
    }
}

fn ended(end: End) -> Future {
    Future { stops: end == End::Stopped, aborts: end == End::Aborted, ..Future::NOTHING }
}
