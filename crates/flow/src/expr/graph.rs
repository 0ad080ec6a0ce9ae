//! Recorded scalar operations, with constants folded and equal subexpressions shared.
//!
//! Every rewriting here keeps the bits of the result, the sign of zero aside.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use by_address::ByAddress;
use hashbrown::HashTable;
use pars::model::RelationSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use vipars_base::keyed::Key;
use vipars_base::operator::{Binary, Unary, truth};
use vipars_space as space;
use vipars_space::{FAR, Piece, Point, Shape};

use super::navigation::{Call, LARGEST_RESULT};
use super::query::Query;
use super::range::{Overflow, Range};

/// A number: known now, or the result of a recorded operation.
#[derive(Clone, Copy, Debug)]
pub enum Num {
    Known(f64),
    Node(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl Num {
    pub const FALSE: Self = Self::Known(0.0);
    pub const TRUE: Self = Self::Known(1.0);

    pub fn known(self) -> Option<f64> {
        match self {
            Self::Known(x) => Some(x),
            Self::Node(_) => None,
        }
    }

    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Known(_) => None,
            Self::Node(node) => Some(node),
        }
    }

    /// The same number after [`Graph::retain_needed`], which has given these ids.
    pub(crate) fn renumbered(self, ids: &[Option<NodeId>]) -> Self {
        self.node().map_or(self, |node| Self::Node(ids[node.0 as usize].expect("what is read is needed")))
    }
}

impl From<f64> for Num {
    fn from(x: f64) -> Self {
        Self::Known(x)
    }
}

impl From<bool> for Num {
    fn from(condition: bool) -> Self {
        Self::Known(truth(condition))
    }
}

impl PartialEq for Num {
    fn eq(&self, other: &Self) -> bool {
        self.known() == other.known() && self.node() == other.node()
    }
}

impl Eq for Num {}

impl Hash for Num {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Known(x) => (x + 0.0).to_bits().hash(state),
            Self::Node(node) => node.hash(state),
        }
    }
}

impl fmt::Display for Num {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Known(x) => f.write_str(&vipars_base::format::plain_within(x, 1e-5..1e12)),
            Self::Node(_) => f.write_str("?"),
        }
    }
}

/// What a node computes from its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A value from before the recording began.
    Input(Input),
    /// The number of the instant.
    Tick,
    Unary(Unary),
    Binary(Binary),
    /// Condition, value if true, value if false.
    Select,
    /// The table's entry, given as bits, at the operand. Without an operand, the index is the place of the run's block
    /// among the blocks that share this code.
    Lookup(Arc<[u64]>),
    /// A guard, a point and, for a ray, its direction and reach.
    Probe(Probe, ByAddress<Arc<Shape>>),
    /// The moving parts that rays from one point can meet: a guard, the point, the rays' reach, then the numbers of the
    /// parts. Only [`Operation::Sight`] reads this node.
    View(Arc<[Outline]>),
    /// The range of a ray in a view: the view, then a unit direction.
    Sight,
    /// A guard, then the numbers of the comparison. False where the guard is.
    Relate(Arc<Comparison>),
    /// A guard, then the numbers of the query. It gives 0 where the guard is false, and -1 for an invalid region.
    Query(Arc<Query>),
    /// The occurrence, then the weights of a discrete draw.
    Draw(Draw),
    /// One step of the automaton with this number: a guard, the state, the true atoms, the faulty ones.
    Progress(u32),
    /// The test for deadlock: a guard, the standing of each group, then the values that it depends on. It gives 0
    /// where the guard is false.
    Deadlock,
    /// A call of navigation: a guard, then its operands. Only [`Operation::Result`] reads this node.
    Call(Arc<Call>),
    /// The result with this index of the call that is its operand. It is 0 where the call's guard is false.
    Result(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A parameter of the block.
    Parameter(u32),
    /// A column that all groups share.
    Shared(u32),
}

/// A query of a fixed shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Probe {
    Distance,
    Margin,
    NearestX,
    NearestY,
    Ray,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Draw {
    pub site: Key,
    pub variate: Variate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variate {
    /// A uniform variate between 0 and 1.
    Uniform,
    /// The first of the site's two standard normal variates.
    FirstNormal,
    SecondNormal,
    /// The index of an outcome, whose weights are the operands. Only [`Draws::Weighted`] records it.
    Discrete,
    /// An exponential variate with rate 1. Only [`Draws::Weighted`] records it.
    Exponential,
}

/// Which engine a graph's draws are recorded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Draws {
    /// For the sampler. A discrete outcome is a uniform variate compared with thresholds, and the simplifier may rely
    /// on the generator's variates being bounded. The error of both is far below what sampling can resolve.
    Sampled,
    /// For the filter, which may call its result exact. A discrete draw keeps the weight of each outcome, however
    /// small, and the simplifier knows that normal and exponential variates are unbounded.
    Weighted,
}

/// The question whether two unions of pieces stand in one of some relations.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub relations: RelationSet,
    pub sides: [Vec<Outline>; 2],
}

/// A piece of a region without its numbers, which are whether it is there, then its coordinates.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outline {
    Disc,
    Rect,
    /// With the index past the last point of each ring.
    Polygon(Vec<usize>),
    Fixed(ByAddress<Arc<Shape>>),
}

impl Outline {
    /// The pieces that are there, taking their numbers from the front of `numbers`.
    pub(super) fn pieces<'a>(outlines: &'a [Self], numbers: &mut &'a [f64]) -> SmallVec<[Piece<'a>; 4]> {
        let mut pieces = SmallVec::new();
        for outline in outlines {
            let n = &numbers[1..];
            let (piece, count) = match outline {
                Self::Disc => (Piece::Disc { centre: [n[0], n[1]], radius: n[2] }, 3),
                Self::Rect => (Piece::Rect { corner: [n[0], n[1]], opposite: [n[2], n[3]] }, 4),
                Self::Polygon(ring_ends) => {
                    let count = 2 * ring_ends.last().copied().unwrap_or_default();
                    let points: &[Point] = n[..count].as_chunks().0;
                    (Piece::Polygon { points, ring_ends }, count)
                }
                Self::Fixed(shape) => (Piece::Shape(shape), 0),
            };
            if numbers[0] != 0.0 {
                pieces.push(piece);
            }
            *numbers = &n[count..];
        }
        pieces
    }
}

impl Comparison {
    /// Whether it has a polygon that moves, and so may come to cross itself.
    pub fn may_be_invalid(&self) -> bool {
        self.sides.iter().flatten().any(|outline| matches!(outline, Outline::Polygon(_)))
    }

    pub fn holds<'a>(&'a self, mut numbers: &'a [f64]) -> Result<bool, String> {
        let a = Outline::pieces(&self.sides[0], &mut numbers);
        space::related(self.relations, &a, &Outline::pieces(&self.sides[1], &mut numbers))
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Operation,
    pub operands: SmallVec<[Num; 3]>,
    /// Whether it is the same in all runs, as what depends on the tick alone is.
    pub uniform: bool,
    /// Whether it may not be finite. Then every use must check it, and its ranges hold only after that check.
    pub doubtful: bool,
    /// Its range if inputs stay within [`Overflow::limit`]. It is used only to leave out checks for overflow.
    assumed: Range,
    /// Its range whatever the inputs are. Only this one may turn a node into a constant, because doing so can make an
    /// input dead, and nothing checks that a dead input stays within the limit.
    sure: Range,
}

impl Node {
    fn hash(&self) -> u64 {
        hash_of(&self.operation, &self.operands)
    }
}

fn hash_of(operation: &Operation, operands: &[Num]) -> u64 {
    FxBuildHasher.hash_one((operation, operands))
}

/// Nodes in the order of their recording, so operands come first.
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Every node, by the hash of its operation and operands.
    recorded: HashTable<NodeId>,
    pub overflow: Overflow,
    pub draws: Draws,
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl Graph {
    pub fn new(overflow: Overflow) -> Self {
        Self { nodes: Vec::new(), recorded: HashTable::new(), overflow, draws: Draws::Sampled }
    }

    #[allow(clippy::len_without_is_empty, reason = "it is only used to size tables by node")]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The node of this operation, if it has been recorded.
    pub fn find(&self, operation: Operation, operands: &[Num]) -> Option<NodeId> {
        self.find_hashed(hash_of(&operation, operands), &operation, operands)
    }

    fn find_hashed(&self, hash: u64, operation: &Operation, operands: &[Num]) -> Option<NodeId> {
        let is_same = |&id: &NodeId| self[id].operation == *operation && self[id].operands[..] == *operands;
        self.recorded.find(hash, is_same).copied()
    }

    fn push(&mut self, hash: u64, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(node);
        self.recorded.insert_unique(hash, id, |id| self.nodes[id.0 as usize].hash());
        id
    }

    /// Drops the nodes that these numbers do not depend on. It gives the new id of each node that is kept, by its old one.
    pub(crate) fn retain_needed(&mut self, roots: impl IntoIterator<Item = Num>) -> Vec<Option<NodeId>> {
        let needed = self.needs(roots);
        let count = needed.iter().filter(|&&needed| needed).count();
        let old = std::mem::replace(&mut self.nodes, Vec::with_capacity(count));
        self.recorded = HashTable::with_capacity(count);
        let mut ids = Vec::with_capacity(old.len());
        for (mut node, needed) in old.into_iter().zip(needed) {
            let id = needed.then(|| {
                node.operands.iter_mut().for_each(|x| *x = x.renumbered(&ids));
                self.push(node.hash(), node)
            });
            ids.push(id);
        }
        ids
    }

    /// Marks every node that these numbers depend on.
    pub fn needs(&self, roots: impl IntoIterator<Item = Num>) -> Vec<bool> {
        let mut needed = vec![false; self.len()];
        roots.into_iter().filter_map(Num::node).for_each(|root| needed[root.0 as usize] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.operands.iter().filter_map(|x| x.node()).for_each(|x| needed[x.0 as usize] = true);
            }
        }
        needed
    }

    /// Bounds on `x` that hold whatever the inputs are.
    pub(super) fn range(&self, x: Num) -> Range {
        self.range_under(Overflow::Checked, x)
    }

    fn range_under(&self, overflow: Overflow, x: Num) -> Range {
        match (x, overflow) {
            (Num::Known(x), _) => Range::new(x, x),
            (Num::Node(node), Overflow::Speculative) => self[node].assumed,
            (Num::Node(node), Overflow::Checked) => self[node].sure,
        }
    }

    /// Whether `x` is sure to stay within the limit that inputs are assumed to keep.
    pub fn is_moderate(&self, x: Num) -> bool {
        self.stays_within(x, self.overflow.limit())
    }

    /// Whether the magnitude of `x` is at most `bound` for as long as inputs keep their limit.
    pub(super) fn stays_within(&self, x: Num, bound: f64) -> bool {
        self.range_under(self.overflow, x).magnitude() <= bound
    }

    /// The operand of `x`, if `x` is this operation.
    pub(crate) fn operand_of(&self, operator: Unary, x: Num) -> Option<Num> {
        let node = &self[x.node()?];
        (node.operation == Operation::Unary(operator)).then(|| node.operands[0])
    }

    /// The operands of `x`, if `x` is this operation.
    pub fn operands_of(&self, operator: Binary, x: Num) -> Option<(Num, Num)> {
        let node = &self[x.node()?];
        (node.operation == Operation::Binary(operator)).then(|| (node.operands[0], node.operands[1]))
    }

    fn range_of(&self, overflow: Overflow, operation: &Operation, operands: &[Num]) -> Range {
        let of = |index: usize| self.range_under(overflow, operands[index]);
        match operation {
            Operation::Input(_) => Range::within(overflow.limit()),
            Operation::Tick | Operation::Progress(_) => Range::new(-1.0, u32::MAX.into()),
            Operation::Unary(operator) => of(0).unary(*operator),
            Operation::Binary(operator) => of(0).binary(*operator, of(1), operands[0] == operands[1]),
            Operation::Select => of(1).hull(of(2)),
            Operation::Lookup(table) => {
                let entries = table.iter().map(|&bits| self.range(f64::from_bits(bits).into()));
                entries.reduce(Range::hull).unwrap_or(Range::TRUTH)
            }
            Operation::Probe(probe, _) => {
                let size =
                    operands.iter().map(|&x| self.range_under(overflow, x).magnitude()).fold(FAR, f64::max);
                let size = if size < 1e100 { 4.0 * size.max(1e30) } else { f64::INFINITY };
                Range::new(if matches!(probe, Probe::Distance | Probe::Ray) { 0.0 } else { -size }, size)
            }
            Operation::View(_) => Range::new(0.0, of(3).high.max(0.0)),
            Operation::Sight => of(0),
            Operation::Relate(_) => Range::new(-1.0, 1.0),
            Operation::Query(_) => Range::new(-1.0, FAR),
            Operation::Deadlock => Range::within(u32::MAX.into()),
            Operation::Call(_) | Operation::Result(_) => Range::within(LARGEST_RESULT),
            Operation::Draw(draw) => {
                let is_unbounded = self.draws == Draws::Weighted && overflow == Overflow::Checked;
                let largest = |generated: f64| if is_unbounded { f64::MAX } else { generated };
                match draw.variate {
                    Variate::Uniform => Range::new(0.0, 1.0),
                    Variate::FirstNormal | Variate::SecondNormal => Range::within(largest(10.0)),
                    Variate::Discrete => Range::new(0.0, (operands.len() - 2) as f64),
                    Variate::Exponential => Range::new(0.0, largest(40.0)),
                }
            }
        }
    }

    fn is_uniform(&self, operation: &Operation, operands: &[Num]) -> bool {
        let arithmetic = matches!(operation, Operation::Unary(_) | Operation::Binary(_) | Operation::Select);
        *operation == Operation::Tick
            || arithmetic && operands.iter().all(|x| x.node().is_none_or(|node| self[node].uniform))
    }

    /// Marks some inputs, and all that is computed from them alone, as being the same in all runs.
    pub fn assume_uniform(&mut self, is_common: impl Fn(Input) -> bool) {
        for index in 0..self.len() {
            let node = &self.nodes[index];
            self.nodes[index].uniform = match node.operation {
                Operation::Input(input) => is_common(input),
                ref operation => self.is_uniform(operation, &node.operands),
            };
        }
    }

    /// Records an operation as it stands.
    pub fn record(&mut self, operation: Operation, operands: &[Num]) -> Num {
        let hash = hash_of(&operation, operands);
        if let Some(node) = self.find_hashed(hash, &operation, operands) {
            return Num::Node(node);
        }
        let [assumed, sure] =
            [self.overflow, Overflow::Checked].map(|overflow| self.range_of(overflow, &operation, operands));
        let doubtful = !assumed.magnitude().is_finite();
        let uniform = self.is_uniform(&operation, operands);
        let assumed = if doubtful { assumed.checked(self.overflow.limit()) } else { assumed };
        let sure = sure.checked(f64::MAX);
        Num::Node(
            self.push(hash, Node { operation, operands: operands.into(), uniform, doubtful, assumed, sure }),
        )
    }

    pub fn unary(&mut self, operator: Unary, x: Num) -> Num {
        if let Num::Known(x) = x {
            return operator.apply(x).into();
        }
        match (operator, self.operand_of(operator, x)) {
            (Unary::Not | Unary::Negate, Some(inner)) => inner,
            (Unary::Abs, _) if self.range(x).low >= 0.0 => x,
            _ => self.record(Operation::Unary(operator), &[x]),
        }
    }

    pub fn binary(&mut self, operator: Binary, a: Num, b: Num) -> Num {
        use Binary::{Add, And, Divide, Equal, Less, Max, Min, Multiply, Or, Power, Subtract};
        // One order of commuting operands, with a constant last, lets equal operations be found.
        let commutes = matches!(operator, Add | Multiply | Min | Max | Equal | And | Or);
        let (a, b) = match (a, b) {
            (Num::Known(a), Num::Known(b)) => return operator.apply(a, b).into(),
            _ if commutes && a.node() < b.node() => (b, a),
            _ => (a, b),
        };
        let (left, right) = (self.range(a), self.range(b));
        let opposite = self.operand_of(Unary::Not, a) == Some(b);
        match (operator, b.known()) {
            (Add | Subtract | Or, Some(0.0)) | (Multiply | Divide | And, Some(1.0)) => a,
            (Multiply | And, Some(0.0)) | (Or, Some(1.0)) => b,
            // The reciprocal of a power of two is exact.
            (Divide, Some(divisor))
                if divisor.is_normal() && divisor.to_bits() << 12 == 0 && divisor.recip().is_normal() =>
            {
                self.binary(Multiply, a, divisor.recip().into())
            }
            (Power, Some(0.5)) => self.unary(Unary::Sqrt, a),
            (Power, Some(2.0)) => self.binary(Multiply, a, a),
            // The square is not checked, so it must be sure to be finite.
            (Power, Some(exponent @ (3.0 | 4.0)))
                if self.range_under(self.overflow, a).magnitude() < 1e150 =>
            {
                let square = self.binary(Multiply, a, a);
                self.binary(Multiply, square, if exponent == 3.0 { a } else { square })
            }
            (And | Or, _) if opposite => (operator == Or).into(),
            (Min | Max | And | Or, _) if a == b => a,
            (Subtract | Less, _) if a == b => Num::FALSE,
            (Equal, _) if a == b => Num::TRUE,
            (Less, _) if left.high < right.low => Num::TRUE,
            (Less, _) if left.low >= right.high => Num::FALSE,
            (Less | Min | Max, _) => self.order(operator, a, b),
            _ => self.record(Operation::Binary(operator), &[a, b]),
        }
    }

    /// Compares square roots by comparing their squares, since a root is the slowest instruction of most blocks.
    fn order(&mut self, operator: Binary, a: Num, b: Num) -> Num {
        let square = |x: Num| self.operand_of(Unary::Sqrt, x).filter(|&s| self.range(s).low >= 0.0);
        // The least float whose root reaches c.
        let reaching = |c: f64| {
            let start = (c * c).next_down().next_down().next_down();
            std::iter::successors(Some(start), |s| Some(s.next_up())).find(|s| s.sqrt() >= c).unwrap_or(c * c)
        };
        let ordinary = |x: Num| x.known().filter(|c| (1e-100..1e100).contains(c));
        match (operator, square(a), square(b), ordinary(a), ordinary(b)) {
            (Binary::Less, Some(s), _, _, Some(c)) => self.binary(operator, s, reaching(c).into()),
            (Binary::Less, _, Some(s), Some(c), _) => {
                self.binary(operator, reaching(c.next_up()).next_down().into(), s)
            }
            (Binary::Min | Binary::Max, Some(a), Some(b), ..) => {
                let extreme = self.binary(operator, a, b);
                self.unary(Unary::Sqrt, extreme)
            }
            _ => self.record(Operation::Binary(operator), &[a, b]),
        }
    }

    pub fn select(&mut self, condition: Num, yes: Num, no: Num) -> Num {
        match condition {
            Num::Known(known) => return if known != 0.0 { yes } else { no },
            _ if yes == no => return yes,
            _ if (yes, no) == (Num::TRUE, Num::FALSE) => return condition,
            _ => {}
        }
        match self.operand_of(Unary::Not, condition) {
            Some(opposite) => self.select(opposite, no, yes),
            None => self.record(Operation::Select, &[condition, yes, no]),
        }
    }

    /// The conditions that are settled, with their values, once `condition` is known to be `value`.
    pub(crate) fn consequences(&self, condition: Num, value: bool) -> FxHashMap<NodeId, bool> {
        let mut settled = FxHashMap::default();
        let mut open = vec![(condition, value)];
        while let Some((condition, value)) = open.pop() {
            let Some(node) = condition.node().filter(|node| !settled.contains_key(node)) else { continue };
            settled.insert(node, value);
            let negation = self.find(Operation::Unary(Unary::Not), &[condition]).map(Num::Node);
            open.extend(
                negation.into_iter().chain(self.operand_of(Unary::Not, condition)).map(|x| (x, !value)),
            );
            if let Some((a, b)) = self.operands_of(if value { Binary::And } else { Binary::Or }, condition) {
                open.extend([(a, value), (b, value)]);
            }
        }
        settled
    }
}
