//! A network of RCC-8 constraints that change over time. Its consequences are worked out only when they are asked for,
//! and only as far as the changes reach.
//!
//! A change may widen a relation, which invalidates what was inferred from it. So the closure among the static
//! regions, which have never moved, is permanent. Everything that the moving regions add to it is recorded on a trail,
//! so that it can be undone.

use rustc_hash::FxHashSet;
use vipars_base::RelationSet;

use super::closure::{Closure, Pair, Triangle};
use super::consistency::{self, Budget, Constraint};
use super::mtl::Truth;
use super::rcc8::{ANY, converse, is_tractable};

/// The most regions. The network takes three bytes a pair.
pub const MOST_REGIONS: usize = 5000;

/// The most atoms of one question that are assumed at a time.
const MOST_ASSUMPTIONS: usize = 1000;

/// A Boolean combination of statements about regions.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Known(Truth),
    Related(Constraint),
    Not(Box<Question>),
    All(Vec<Question>),
    Any(Vec<Question>),
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    /// The given relation of each region to those before it.
    given: Vec<Vec<u8>>,
    /// The pairs whose given relation is not tractable.
    hard: FxHashSet<Pair>,
    moves: Vec<bool>,
    closure: Closure,
    /// Whether anything has been inferred among the regions that do not move.
    has_static_inferences: bool,
    /// The pairs that have changed since the closure was worked out.
    changed: Vec<Pair>,
    /// Whether working out the closure succeeded, or `None` if it has to start afresh.
    outcome: Option<Result<(), Triangle>>,
}

impl Network {
    /// Adds a region, and gives its number.
    pub fn add_region(&mut self) -> u32 {
        self.given.push(vec![ANY.0; self.given.len()]);
        self.moves.push(false);
        self.outcome = None;
        self.given.len() as u32 - 1
    }

    pub fn given(&self, a: u32, b: u32) -> RelationSet {
        RelationSet(match a.cmp(&b) {
            std::cmp::Ordering::Greater => self.given[a as usize][b as usize],
            std::cmp::Ordering::Less => converse(self.given[b as usize][a as usize]),
            std::cmp::Ordering::Equal => RelationSet::EQ.0,
        })
    }

    /// Replaces what is given of two different regions by a set that is not empty. Says whether that is a change.
    pub fn give(&mut self, (a, b, relation): Constraint) -> bool {
        let (pair, relation) = if a > b { ((a, b), relation.0) } else { ((b, a), converse(relation.0)) };
        let before = std::mem::replace(&mut self.given[pair.0 as usize][pair.1 as usize], relation);
        if before == relation {
            return false;
        }
        if !is_tractable(relation) {
            self.hard.insert(pair);
        } else if !is_tractable(before) {
            self.hard.remove(&pair);
        }
        if self.outcome == Some(Ok(())) && self.changed.len() < self.given.len().pow(2) {
            self.changed.push(pair);
        } else {
            self.outcome = None;
        }
        true
    }

    /// Brings the algebraic closure up to date. Says whether every pair has a relation left.
    pub fn close(&mut self) -> bool {
        let mut changed = std::mem::take(&mut self.changed);
        if self.has_static_inferences && self.note_movers(&changed) {
            self.outcome = None;
        }
        let outcome = match self.outcome {
            Some(outcome) if changed.is_empty() => outcome,
            // Repairing costs about thirty times as much a pair as rebuilding, so it pays only while the trail is
            // short.
            Some(_) if self.closure.trail.len() <= self.given.len().pow(2) / 16 => self.repair(&changed),
            _ => self.rebuild(),
        };
        changed.clear();
        (self.outcome, self.changed) = (Some(outcome), changed);
        outcome.is_ok()
    }

    /// Marks regions as moving until each of these pairs has one. Says whether any was marked.
    fn note_movers(&mut self, changed: &[Pair]) -> bool {
        let is_static = |moves: &[bool], (a, b): Pair| !moves[a as usize] && !moves[b as usize];
        if !changed.iter().any(|&pair| is_static(&self.moves, pair)) {
            return false;
        }
        let mut changes = vec![0_u32; self.moves.len()];
        changed.iter().flat_map(|&(a, b)| [a, b]).for_each(|region| changes[region as usize] += 1);
        for &(a, b) in changed {
            if is_static(&self.moves, (a, b)) {
                self.moves[if changes[a as usize] >= changes[b as usize] { a } else { b } as usize] = true;
            }
        }
        true
    }

    /// Works out the closure from nothing: first among the static regions, and then with the moving ones.
    fn rebuild(&mut self) -> Result<(), Triangle> {
        self.closure = Closure::new(self.given.len());
        for moving in [false, true] {
            for (a, row) in (0..).zip(&self.given) {
                for (b, &relation) in (0..).zip(row) {
                    if moving == (self.moves[a as usize] || self.moves[b as usize]) {
                        self.closure.set((a, b), relation);
                    }
                }
            }
            self.closure.propagate()?;
            if !moving {
                self.has_static_inferences = !std::mem::take(&mut self.closure.trail).is_empty();
            }
        }
        Ok(())
    }

    /// Undoes what the moving regions had added, and derives it again from the changed relations.
    fn repair(&mut self, changed: &[Pair]) -> Result<(), Triangle> {
        let mut widened: Vec<_> =
            self.closure.trail.iter().map(|&((a, b), _)| (a.max(b), a.min(b))).collect();
        self.closure.undo(0);
        for &(a, b) in changed {
            let relation = self.given[a as usize][b as usize];
            self.closure.set((a, b), relation);
            // A single base relation needs no revising: if it does not fit a triangle, propagation empties another
            // side.
            if !relation.is_power_of_two() {
                widened.push((a, b));
            }
        }
        widened.sort_unstable();
        widened.dedup();
        widened.into_iter().try_for_each(|pair| self.closure.revise(pair))?;
        self.closure.propagate()
    }

    /// What the closure leaves of a pair, after [`close`](Self::close) has succeeded.
    pub fn closed(&self, a: u32, b: u32) -> RelationSet {
        RelationSet(self.closure.get((a, b)))
    }

    /// Whether there is a solution. It is unknown if a search of so many cells does not tell.
    pub fn consistent(&mut self, cells: u64) -> Truth {
        if !self.close() {
            return Truth::False;
        }
        let hard: Vec<_> = self.hard.iter().copied().collect();
        consistency::solvable(&mut self.closure, &hard, &mut Budget(cells))
    }

    /// Given constraints that contradict each other, once the network has been found inconsistent.
    pub fn clash(&self, cells: u64) -> Vec<Constraint> {
        let among = |regions: &[u32]| {
            let pairs =
                regions.iter().enumerate().flat_map(|(at, &b)| regions[..at].iter().map(move |&a| (a, b)));
            pairs.map(|(a, b)| (a, b, self.given(a, b))).filter(|given| given.2 != ANY).collect::<Vec<_>>()
        };
        let budget = &mut Budget(cells);
        if let Some(Err(mut triangle)) = self.outcome {
            triangle.sort_unstable();
            if triangle[0] != triangle[1]
                && triangle[1] != triangle[2]
                && consistency::refuted(&among(&triangle), budget)
            {
                return among(&triangle);
            }
        }
        consistency::clash(&among(&Vec::from_iter(0..self.given.len() as u32)), budget)
    }

    /// True if the question holds in every solution of a consistent network, and false if in none.
    pub fn judge(&mut self, question: &Question, cells: u64) -> Truth {
        let plain = self.value(question);
        if plain != Truth::Unknown {
            return plain;
        }
        let mut hard: Vec<_> = self.hard.iter().copied().collect();
        let mut may_be = |value| self.may_be(question, value, &mut hard, &mut Budget(cells));
        if !may_be(true) {
            Truth::False
        } else if !may_be(false) {
            Truth::True
        } else {
            Truth::Unknown
        }
    }

    /// The value of a question whose atoms are taken one by one.
    fn value(&self, question: &Question) -> Truth {
        match question {
            Question::Known(truth) => *truth,
            Question::Related((a, b, set)) => match self.closed(*a, *b) {
                left if !left.meets(*set) => Truth::False,
                left if left.meets(set.complement()) => Truth::Unknown,
                _ => Truth::True,
            },
            Question::Not(inner) => !self.value(inner),
            Question::All(parts) => Truth::all(parts.iter().map(|part| self.value(part))),
            Question::Any(parts) => Truth::any(parts.iter().map(|part| self.value(part))),
        }
    }

    /// An assumption that would bring an open question nearer to this value.
    fn next_assumption(&self, question: &Question, value: bool) -> Option<Constraint> {
        match question {
            _ if self.value(question) != Truth::Unknown => None,
            Question::Known(_) => None,
            Question::Related((a, b, set)) => Some((*a, *b, if value { *set } else { set.complement() })),
            Question::Not(inner) => self.next_assumption(inner, !value),
            Question::All(parts) | Question::Any(parts) => {
                parts.iter().find_map(|part| self.next_assumption(part, value))
            }
        }
    }

    /// Whether some solution may give the question this value. It splits on one open atom at a time, and says yes if
    /// the budget runs out.
    fn may_be(
        &mut self,
        question: &Question,
        value: bool,
        hard: &mut Vec<Pair>,
        budget: &mut Budget,
    ) -> bool {
        if self.value(question) == Truth::from(!value) {
            return false;
        }
        let Some((a, b, set)) = self.next_assumption(question, value) else {
            return consistency::solvable(&mut self.closure, hard, budget) != Truth::False;
        };
        if hard.len() >= self.hard.len() + MOST_ASSUMPTIONS {
            return true;
        }
        hard.push((a, b));
        let possible = [set, set.complement()].into_iter().any(|set| {
            let (length, before) = (self.closure.trail.len(), self.closure.checked);
            let closed =
                self.closure.narrow((a, b), set.0, a).and_then(|()| self.closure.propagate()).is_ok();
            let cells = (self.closure.checked - before + hard.len() as u64) * (self.given.len() as u64 + 64);
            let possible = !budget.spend(cells) || closed && self.may_be(question, value, hard, budget);
            self.closure.undo(length);
            possible
        });
        hard.pop();
        possible
    }
}
