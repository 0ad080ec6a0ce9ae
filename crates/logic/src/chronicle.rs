//! Chronicles: events tied together by a simple temporal network (Dechter, Meiri and Pearl 1991; Ghallab 1996), and
//! the recognition of every instance.
//!
//! The recogniser keeps recent events rather than partial instances, of which there can be exponentially more. It
//! searches for an instance when the last event of that comes, and holds it back until its last time point has passed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// The most events that are remembered, instances that wait, and candidates that are tried for one event.
pub const MOST_KEPT: usize = 1_000_000;

/// The value that an attribute has before it is first given one.
pub const UNKNOWN: &str = "unknown";

/// No bound on a distance.
pub(crate) const UNBOUNDED: i128 = i128::MAX / 4;

pub type Symbol = Arc<str>;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Any,
    Variable(usize),
    Constant(Symbol),
}

/// Matches events. Its terms are the arguments, and then the value before and the value after if there are any.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: usize,
    pub terms: Vec<Term>,
}

/// A change of an attribute, or the recognition of a chronicle.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: usize,
    pub symbols: Vec<Symbol>,
}

/// The tightest bound on `t[j] - t[i]`, for all time points.
#[derive(Clone, Debug)]
pub struct Distances(Vec<Vec<i128>>);

impl Distances {
    pub fn new(points: usize) -> Self {
        Self((0..points).map(|i| (0..points).map(|j| if i == j { 0 } else { UNBOUNDED }).collect()).collect())
    }

    /// Requires `t[later] - t[earlier] <= most`, unless that cannot be met with what is required already.
    pub fn require(&mut self, earlier: usize, later: usize, most: i128) -> bool {
        if self.0[later][earlier] + most < 0 {
            return false;
        }
        let onward = self.0[later].clone();
        for row in self.0.iter_mut().filter(|row| row[earlier] < UNBOUNDED) {
            let before = row[earlier] + most;
            for (bound, after) in row.iter_mut().zip(&onward).filter(|(_, after)| **after < UNBOUNDED) {
                *bound = (*bound).min(before + after);
            }
        }
        true
    }

    /// `t[to] - t[from]`, if it can have only one value.
    pub fn fixed(&self, from: usize, to: usize) -> Option<i128> {
        (self.0[from][to] == -self.0[to][from]).then_some(self.0[from][to])
    }
}

#[derive(Clone, Debug)]
pub struct Chronicle {
    /// Every time point has an event, or lies at a fixed distance from one that has.
    pub distances: Distances,
    pub variables: usize,
    pub events: Vec<(Pattern, usize)>,
    /// An attribute has a value from one point up to, not including, another. The last term is the value.
    pub holds: Vec<(Pattern, [usize; 2])>,
    /// No event matches from one point up to, not including, another, but for the instance's own.
    pub absences: Vec<(Pattern, [usize; 2])>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub variables: Vec<Option<Symbol>>,
    pub times: Vec<i128>,
    serials: Vec<u64>,
}

/// An event with its time and its number.
type Past = (i128, u64, Vec<Symbol>);

#[derive(Debug)]
pub struct Recogniser {
    chronicle: Chronicle,
    /// The events that may still matter, by kind.
    history: FxHashMap<usize, VecDeque<Past>>,
    /// The values that forgotten events left to the attributes of `holds`.
    older: FxHashMap<(usize, Vec<Symbol>), Symbol>,
    /// The instances whose last time point is still to come, ordered by that and then by when they were found.
    waiting: BTreeMap<(i128, u64), Instance>,
    serial: u64,
    /// The greatest distance between two time points, and so the age at which an event stops mattering.
    span: i128,
}

/// Recognition would pass [`MOST_KEPT`].
#[derive(Debug)]
pub struct TooMany;

fn unify(terms: &[Term], symbols: &[Symbol], variables: &mut [Option<Symbol>]) -> bool {
    terms.iter().zip(symbols).all(|(term, symbol)| match term {
        Term::Any => true,
        Term::Constant(constant) => constant.eq_ignore_ascii_case(symbol),
        Term::Variable(variable) => {
            variables[*variable].get_or_insert_with(|| symbol.clone()).eq_ignore_ascii_case(symbol)
        }
    })
}

impl Recogniser {
    pub fn new(chronicle: Chronicle) -> Self {
        let stretches = chronicle.holds.iter().chain(&chronicle.absences).map(|(pattern, _)| pattern);
        let patterns = chronicle.events.iter().map(|(pattern, _)| pattern).chain(stretches);
        let history = patterns.map(|pattern| (pattern.kind, VecDeque::new())).collect();
        let span = chronicle.distances.0.iter().flatten().copied().max().unwrap_or(0);
        Self { chronicle, history, older: FxHashMap::default(), waiting: BTreeMap::new(), serial: 0, span }
    }

    /// Takes the events of one sample, and gives the instances that are complete with it.
    pub fn step(&mut self, now: i64, events: &[Event]) -> Result<Vec<Instance>, TooMany> {
        let now = i128::from(now);
        for event in events.iter().filter(|event| self.history.contains_key(&event.kind)).collect::<Vec<_>>()
        {
            self.serial += 1;
            let (past, mut found, mut tries) =
                ((now, self.serial, event.symbols.clone()), Vec::new(), MOST_KEPT);
            for (last, (pattern, _)) in self.chronicle.events.iter().enumerate() {
                let mut variables = vec![None; self.chronicle.variables];
                if pattern.kind == event.kind && unify(&pattern.terms, &event.symbols, &mut variables) {
                    self.extend(&mut vec![(last, &past)], variables, &mut found, &mut tries)?;
                }
            }
            self.history.entry(event.kind).or_default().push_back(past);
            for instance in found {
                self.serial += 1;
                self.waiting
                    .insert((instance.times.iter().copied().max().unwrap_or(now), self.serial), instance);
            }
            if self.waiting.len() + self.history.values().map(VecDeque::len).sum::<usize>() > MOST_KEPT {
                return Err(TooMany);
            }
        }
        let mut complete = Vec::new();
        while let Some(due) = self.waiting.first_entry().filter(|first| first.key().0 <= now) {
            let instance = due.remove();
            complete.extend(self.is_undisturbed(&instance).then_some(instance));
        }
        self.forget(now - self.span);
        Ok(complete)
    }

    /// Matches the statements that are not yet `chosen` with earlier events, in every way.
    fn extend<'a>(
        &'a self,
        chosen: &mut Vec<(usize, &'a Past)>,
        variables: Vec<Option<Symbol>>,
        found: &mut Vec<Instance>,
        tries: &mut usize,
    ) -> Result<(), TooMany> {
        let Chronicle { distances, events, .. } = &self.chronicle;
        // In a minimal network, times that agree pair by pair can always be extended.
        let earliest =
            |point: usize| chosen.iter().map(|(at, past)| past.0 - distances.0[point][events[*at].1]).max();
        let Some(next) = (0..events.len()).find(|at| chosen.iter().all(|other| other.0 != *at)) else {
            let times = (0..distances.0.len()).filter_map(earliest).collect();
            found.push(Instance {
                variables,
                times,
                serials: chosen.iter().map(|(_, past)| past.1).collect(),
            });
            return Ok(());
        };
        let (pattern, point) = &events[next];
        let latest = chosen.iter().map(|(at, past)| past.0 + distances.0[events[*at].1][*point]).min();
        for past in self.between(pattern.kind, earliest(*point).unwrap_or(0), latest.unwrap_or(0) + 1) {
            *tries = tries.checked_sub(1).ok_or(TooMany)?;
            let mut variables = variables.clone();
            if chosen.iter().all(|other| other.1.1 != past.1)
                && unify(&pattern.terms, &past.2, &mut variables)
            {
                chosen.push((next, past));
                self.extend(chosen, variables, found, tries)?;
                chosen.pop();
            }
        }
        Ok(())
    }

    /// The events from one time up to, not including, another.
    fn between(&self, kind: usize, from: i128, to: i128) -> impl DoubleEndedIterator<Item = &Past> {
        let events = &self.history[&kind];
        let start = events.partition_point(|past| past.0 < from);
        events.range(start..events.partition_point(|past| past.0 < to).max(start))
    }

    /// Whether an instance's `hold` and `noevent` statements are true. All of its time points must have passed.
    fn is_undisturbed(&self, Instance { variables, times, serials }: &Instance) -> bool {
        let matches = |terms: &[Term], symbols: &[Symbol]| unify(terms, symbols, &mut variables.clone());
        let holds = self.chronicle.holds.iter().all(|(Pattern { kind, terms }, [from, to])| {
            let (subject, value) = terms.split_at(terms.len() - 1);
            let changes = |from, to| self.between(*kind, from, to).filter(|past| matches(subject, &past.2));
            let older = || {
                self.older
                    .iter()
                    .find(|(key, _)| key.0 == *kind && matches(subject, &key.1))
                    .map(|found| found.1)
            };
            let first = changes(-UNBOUNDED, times[*from] + 1)
                .next_back()
                .and_then(|past| past.2.last())
                .or_else(older);
            matches(value, &[first.cloned().unwrap_or(UNKNOWN.into())])
                && changes(times[*from] + 1, times[*to]).next().is_none()
        });
        holds
            && self.chronicle.absences.iter().all(|(Pattern { kind, terms }, [from, to])| {
                self.between(*kind, times[*from], times[*to])
                    .all(|past| serials.contains(&past.1) || !matches(terms, &past.2))
            })
    }

    /// Drops the events before a time, but keeps the value that they left to each attribute that a `hold` reads.
    fn forget(&mut self, before: i128) {
        for (kind, events) in &mut self.history {
            while events.front().is_some_and(|past| past.0 < before)
                && let Some((.., mut symbols)) = events.pop_front()
            {
                if self.chronicle.holds.iter().any(|(pattern, _)| pattern.kind == *kind)
                    && let (Some(value), Some(_)) = (symbols.pop(), symbols.pop())
                {
                    self.older.insert((*kind, symbols), value);
                }
            }
        }
    }
}
