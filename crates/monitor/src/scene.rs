//! Regions and what is known of their relations: computed from shapes, observed, or inferred from both.
//!
//! Two shapes are compared directly while nothing has been observed. Otherwise everything goes into one network,
//! which is closed only when a formula asks after a change. While it contradicts itself, nothing is known.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use pars::Span;
use pars::model::RelationSet;
use rustc_hash::FxHashMap;
use vipars_logic::network::{MOST_REGIONS, Network, Question};
use vipars_logic::rcc8::ANY;
use vipars_logic::{Constraint, Truth, rcc8};
use vipars_space as space;
use vipars_space::{Piece, Shape};

use super::Value;
use super::fields::{self, NeedId};
use super::term::Real;

/// The cells that one search for a solution may visit: about a tenth of a second.
const SEARCH: u64 = 200_000_000;

pub(super) type RegionId = u32;

/// A piece of a shape without its numbers.
#[derive(Clone, Debug)]
pub(super) enum Outline {
    Disc,
    Rect,
    /// With the index past the last point of each ring.
    Polygon(Vec<usize>),
    Map(Arc<Shape>),
}

/// A union of pieces, with the numbers of all of them in a row.
#[derive(Clone, Debug, Default)]
pub(super) struct Figure {
    pub outlines: Vec<Outline>,
    pub numbers: Vec<Real>,
    /// The fields that it reads, directly or not.
    pub needs: Vec<NeedId>,
}

impl Figure {
    pub(super) fn shape(&self, mut numbers: &[f64]) -> Result<Shape, String> {
        let mut take = |count| numbers.split_off(..count).unwrap_or_default();
        let pieces = self.outlines.iter().map(|outline| match outline {
            Outline::Disc => {
                let n = take(3);
                Piece::Disc { centre: [n[0], n[1]], radius: n[2] }
            }
            Outline::Rect => {
                let n = take(4);
                Piece::Rect { corner: [n[0], n[1]], opposite: [n[2], n[3]] }
            }
            Outline::Polygon(ring_ends) => {
                Piece::Polygon { points: take(2 * ring_ends.last().unwrap_or(&0)).as_chunks().0, ring_ends }
            }
            Outline::Map(shape) => Piece::Shape(shape),
        });
        Shape::new(&pieces.collect::<smallvec::SmallVec<[_; 2]>>())
    }
}

#[derive(Debug, Default)]
pub(super) struct Region {
    pub name: String,
    pub figure: Option<Figure>,
    /// Its shape at this sample, if that is known, and the numbers that it was made of.
    pub shape: Option<Shape>,
    pub numbers: Vec<f64>,
    /// Where a formula names it, for as long as no declaration and no sample has. That is an error at the end of the
    /// log.
    pub undeclared_at: Option<Span>,
}

/// A field whose name states a relation: `TPP(uav1, road)`, or `relation(uav1, road)` with the relation as its value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement(RegionId, RegionId, Option<RelationSet>);

#[derive(Debug, Default)]
pub(super) struct Scene {
    pub regions: IndexMap<String, Region>,
    /// The regions whose shapes read fields, each after those that it reads.
    pub moving: Vec<RegionId>,
    pub tolerance: f64,
    /// The warnings about maps that have not been reported yet.
    pub map_warnings: BTreeSet<String>,
    observed: FxHashMap<(RegionId, RegionId), RelationSet>,
    /// For each pair, the relations that the present sample affirms and those that it denies.
    noted: FxHashMap<(RegionId, RegionId), [u8; 2]>,
    reasoner: RefCell<Reasoner>,
}

#[derive(Debug, Default)]
struct Reasoner {
    network: Network,
    size: usize,
    /// What has changed since the network was brought up to date.
    moved: BTreeSet<RegionId>,
    restated: BTreeSet<(RegionId, RegionId)>,
    /// The pairs whose shapes contradict what was observed of them.
    conflicting: BTreeSet<(RegionId, RegionId)>,
    contradicts: bool,
    /// What has not been reported yet: the constraints of each contradiction that has begun, and `None` for each that
    /// has ended.
    consistency_changes: Vec<Option<Vec<String>>>,
    answers: FxHashMap<usize, (Question, Truth)>,
}

/// The relations and the two regions in a name such as `DC(a, b)`, `{DC, EC}[a, b]` or `relation(a, b)`.
pub(super) fn stated(name: &str) -> Option<(Option<RelationSet>, &str, &str)> {
    let (relation, regions) = name.trim().strip_suffix([')', ']'])?.split_once(['(', '['])?;
    let set = if relation.trim().eq_ignore_ascii_case("relation") {
        None
    } else {
        Some(rcc8::read(relation).ok()?)
    };
    let (a, b) = regions.split_once(',')?;
    Some((set, a.trim(), b.trim()))
}

impl Scene {
    /// The region of this name, in any letter case. It is added if it is new.
    pub(super) fn region(&mut self, name: &str) -> RegionId {
        let entry = self.regions.entry(fields::key(name).to_lowercase());
        let id = entry.index() as RegionId;
        entry.or_insert_with(|| Region { name: name.to_owned(), ..Region::default() });
        id
    }

    pub(super) fn statement(&mut self, name: &str) -> Option<Statement> {
        let (set, a, b) = stated(name)?;
        Some(Statement(self.declare(a), self.declare(b), set))
    }

    /// As [`region`](Self::region), for a name from a declaration or a sample, which cannot be a misspelling in a
    /// formula.
    pub(super) fn declare(&mut self, name: &str) -> RegionId {
        let region = self.region(name);
        self.regions[region as usize].undeclared_at = None;
        region
    }

    /// Adds an initial relation to what is known of its pair.
    pub(super) fn restrict(&mut self, (a, b, set): Constraint) -> Result<(), String> {
        let before = if a < b {
            self.observed.get(&(a, b)).copied()
        } else {
            self.observed.get(&(b, a)).map(|set| set.converse())
        };
        if let Some(before) = before.filter(|before| !before.meets(set)) {
            let [a, b] = [a, b].map(|region| &self.regions[region as usize].name);
            return Err(format!("this contradicts {}", rcc8::statement(before, a, b)));
        }
        self.note((a, b, RelationSet(set.0 & before.unwrap_or(ANY).0)), true).map(|()| self.commit())
    }

    /// Notes the value of a field that states a relation.
    pub(super) fn observe(&mut self, Statement(a, b, set): Statement, value: &Value) -> Result<(), String> {
        let (set, holds) = match (set, value) {
            (_, Value::Number(number)) if number.is_nan() => (ANY, true),
            (Some(set), Value::Text(text)) if text.is_empty() => (set, true),
            (Some(set), _) => {
                match value.truth().ok_or_else(|| format!("a relation is true or false, not {value}"))? {
                    Truth::Unknown => (ANY, true),
                    known => (set, known == Truth::True),
                }
            }
            (None, Value::Text(text)) if crate::table::is_missing(text) => (ANY, true),
            (None, Value::Text(text)) => (rcc8::read(text)?, true),
            (None, Value::List(items)) => (
                rcc8::read(
                    &items.iter().map(|item| format!("{item}|")).collect::<String>().replace('"', ""),
                )?,
                true,
            ),
            (None, _) => return Err(format!("{value} is no RCC-8 relation")),
        };
        self.note((a, b, set), holds)
    }

    /// Notes that a relation holds, or does not. Several that hold of one pair are alternatives.
    fn note(&mut self, (a, b, set): Constraint, holds: bool) -> Result<(), String> {
        if a == b {
            let name = &self.regions[a as usize].name;
            return if set.meets(RelationSet::EQ) == holds {
                Ok(())
            } else {
                Err(format!("`{name}` is EQ to itself, and nothing else"))
            };
        }
        let (pair, set) = if a < b { ((a, b), set) } else { ((b, a), set.converse()) };
        self.noted.entry(pair).or_default()[usize::from(!holds)] |= set.0;
        Ok(())
    }

    /// Lets what has been noted replace what was observed of those pairs.
    #[inline]
    pub(super) fn commit(&mut self) {
        if !self.noted.is_empty() {
            self.commit_noted();
        }
    }

    fn commit_noted(&mut self) {
        for (pair, [affirmed, denied]) in self.noted.drain() {
            let set = RelationSet(if affirmed == 0 { ANY.0 } else { affirmed } & !denied);
            if self.observed.insert(pair, set) != Some(set) {
                self.reasoner.get_mut().restated.insert(pair);
            }
        }
    }

    pub(super) fn set_shape(&mut self, region: RegionId, shape: Option<Shape>) {
        self.regions[region as usize].shape = shape;
        self.reasoner.get_mut().moved.insert(region);
    }

    pub(super) fn distance(&self, point: [f64; 2], region: RegionId) -> f64 {
        let shape =
            self.regions[region as usize].shape.as_ref().filter(|_| point.iter().all(|x| x.abs() < 1e50));
        shape.map_or(f64::NAN, |shape| shape.distance(point))
    }

    /// The distance between two regions, which is NaN unless both shapes are known.
    pub(super) fn separation(&self, a: RegionId, b: RegionId) -> f64 {
        let [a, b] = [a, b].map(|region| self.regions[region as usize].shape.as_ref().map(Piece::Shape));
        a.zip(b).and_then(|(a, b)| space::separation(&[a], &[b], space::FAR).ok()).unwrap_or(f64::NAN)
    }

    /// The relation of two regions by their shapes alone.
    fn computed(&self, a: RegionId, b: RegionId) -> Result<RelationSet, String> {
        match [a, b].map(|region| self.regions[region as usize].shape.as_ref().map(Piece::Shape)) {
            [Some(a), Some(b)] if self.tolerance > 0.0 => space::relation_within(&[a], &[b], self.tolerance),
            [Some(a), Some(b)] => space::relation(&[a], &[b]),
            _ => Ok(if a == b { RelationSet::EQ } else { ANY }),
        }
    }

    /// Whether anything has been observed, so that there is more to know than the shapes say.
    #[inline]
    pub(super) fn is_reasoning(&self) -> bool {
        !self.observed.is_empty()
    }

    /// The relations that two regions may be in. The error is `None` for a contradiction.
    pub(super) fn relation(&self, a: RegionId, b: RegionId) -> Result<RelationSet, Option<String>> {
        if !self.is_reasoning() {
            return self.computed(a, b).map_err(Some);
        }
        let reasoner = &mut *self.reasoner.borrow_mut();
        self.update(reasoner).map_err(Some)?;
        if reasoner.contradicts { Err(None) } else { Ok(reasoner.network.closed(a, b)) }
    }

    /// Whether a question holds in every possible arrangement of the regions, or in none. `asker` identifies the test
    /// that asks, so that its last answer can be reused.
    pub(super) fn judge(&self, question: Question, asker: usize) -> Truth {
        let reasoner = &mut *self.reasoner.borrow_mut();
        if self.update(reasoner).is_err() || reasoner.contradicts {
            return Truth::Unknown;
        }
        if let Some((_, answer)) = reasoner.answers.get(&asker).filter(|last| last.0 == question) {
            return *answer;
        }
        let answer = reasoner.network.judge(&question, SEARCH);
        reasoner.answers.insert(asker, (question, answer));
        answer
    }

    /// Whether the network contradicted itself when it was last needed.
    pub(super) fn contradicts(&self) -> bool {
        self.reasoner.borrow().contradicts
    }

    #[inline]
    pub(super) fn take_consistency_changes(&mut self) -> Vec<Option<Vec<String>>> {
        std::mem::take(&mut self.reasoner.get_mut().consistency_changes)
    }

    /// Passes every change of a shape or an observation on to the network, and checks whether that is still
    /// consistent.
    fn update(&self, reasoner: &mut Reasoner) -> Result<(), String> {
        let size = self.regions.len();
        if size == reasoner.size && reasoner.moved.is_empty() && reasoner.restated.is_empty() {
            return Ok(());
        }
        if size > MOST_REGIONS {
            return Err(format!("there are {size} regions, and reasoning takes at most {MOST_REGIONS}"));
        }
        let mut changed = size > reasoner.size;
        (std::mem::replace(&mut reasoner.size, size)..size).for_each(|_| _ = reasoner.network.add_region());
        let (moved, restated) = (std::mem::take(&mut reasoner.moved), std::mem::take(&mut reasoner.restated));
        let others = |a| {
            (0..size as RegionId)
                .filter(|b| *b < a || !moved.contains(b))
                .map(|b| (b.min(a), b.max(a)))
                .collect::<Vec<_>>()
        };
        for (a, b) in moved.iter().copied().flat_map(others).chain(restated) {
            let set = self.computed(a, b)?.0 & self.observed.get(&(a, b)).unwrap_or(&ANY).0;
            changed |= if set == 0 {
                reasoner.conflicting.insert((a, b))
            } else {
                reasoner.conflicting.remove(&(a, b))
            };
            changed |= set != 0 && reasoner.network.give((a, b, RelationSet(set)));
        }
        if changed {
            reasoner.answers.clear();
            let contradicts =
                !reasoner.conflicting.is_empty() || reasoner.network.consistent(SEARCH) == Truth::False;
            if std::mem::replace(&mut reasoner.contradicts, contradicts) != contradicts {
                let clash = contradicts.then(|| self.clash(reasoner)).transpose()?;
                reasoner.consistency_changes.push(clash);
            }
        }
        Ok(())
    }

    fn clash(&self, reasoner: &Reasoner) -> Result<Vec<String>, String> {
        let spell = |(a, b, set): Constraint, observed: bool| {
            let [a, b] = [a, b].map(|region| self.regions[region as usize].name.as_str());
            rcc8::statement(set, a, b) + if observed { "" } else { " by their shapes" }
        };
        Ok(match reasoner.conflicting.first() {
            Some(&(a, b)) if self.observed[&(a, b)].0 == 0 => vec![spell((a, b, ANY), true) + " is denied"],
            Some(&(a, b)) => {
                vec![spell((a, b, self.observed[&(a, b)]), true), spell((a, b, self.computed(a, b)?), false)]
            }
            None => {
                let clash = reasoner.network.clash(10 * SEARCH).into_iter();
                clash
                    .map(|given| spell(given, self.observed.get(&(given.0, given.1)) == Some(&given.2)))
                    .collect()
            }
        })
    }
}
