//! Finds how far each ray of a block has to be cast.
//!
//! A laser may see for 8 m while its controller heeds only what is within 1.3 m. Interval arithmetic then shows that all
//! ranges beyond 1.3 m lead to the same results, bit for bit, so the ray may stop there.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vipars_base::operator::{Binary, Unary};

use super::graph::{Graph, NodeId, Num, Operation, Probe};
use super::range::Range;

/// The search halves the interval in which the useful reach lies so many times.
const HALVINGS: usize = 6;
/// A range that affects more nodes than this is taken to matter.
const MOST_AFFECTED: usize = 200;
/// A ray goes on by this factor, so that no rounding at its end can matter.
const BEYOND: f64 = 1.001;

/// The rays whose exact range does not matter beyond some distance, each with that distance. Any number from there to the
/// ray's own reach may stand for such a range. `roots` are all that the block uses of the graph.
pub fn useful_reaches(graph: &Graph, roots: &[Num]) -> FxHashMap<NodeId, f64> {
    let needed = graph.needs(roots.iter().copied());
    let nodes = || (0..).map(NodeId).zip(&needed).filter_map(|(node, needed)| needed.then_some(node));
    let rays: Vec<_> = nodes().filter_map(|node| Some((node, reach_of(graph, node)?))).collect();
    if rays.is_empty() {
        return FxHashMap::default();
    }
    let mut uses =
        Uses { graph, users: vec![SmallVec::new(); graph.len()], is_root: vec![false; graph.len()] };
    for node in nodes() {
        graph[node]
            .operands
            .iter()
            .filter_map(|x| x.node())
            .for_each(|x| uses.users[x.0 as usize].push(node));
    }
    roots.iter().filter_map(|x| x.node()).for_each(|root| uses.is_root[root.0 as usize] = true);
    rays.into_iter().filter_map(|(ray, reach)| Some((ray, uses.useful_reach(ray, reach)?))).collect()
}

/// The reach of a ray, if the node is one and its reach is a constant.
fn reach_of(graph: &Graph, node: NodeId) -> Option<f64> {
    let reach = match graph[node].operation {
        Operation::Probe(Probe::Ray, _) => graph[node].operands[5],
        Operation::Sight => graph[graph[node].operands[0].node()?].operands[3],
        _ => return None,
    };
    reach.known().filter(|&reach| reach > 0.0)
}

/// What is known of a node while a ray's range is in some interval.
#[derive(Clone, Copy)]
struct Bound {
    range: Range,
    /// Whether its value may depend on where in the interval that range is.
    varies: bool,
}

impl Bound {
    fn constant(self) -> Option<f64> {
        (self.range.low == self.range.high).then_some(self.range.low)
    }
}

struct Uses<'a> {
    graph: &'a Graph,
    /// For each node, the needed nodes that read it.
    users: Vec<SmallVec<[NodeId; 2]>>,
    is_root: Vec<bool>,
}

impl Uses<'_> {
    fn useful_reach(&self, ray: NodeId, reach: f64) -> Option<f64> {
        let range = self.whole_range(ray, reach);
        let (mut low, mut high) = (0.0_f64, reach);
        for _ in 0..HALVINGS {
            let middle = low.midpoint(high);
            if self.matters(range, Range::new(middle, reach)) { low = middle } else { high = middle }
        }
        Some(high * BEYOND).filter(|&useful| useful < reach)
    }

    /// The range to a union is the least of the ranges to those of its parts that are present. This gives the node of the
    /// whole union. If a part's range changes only beyond some distance, so does that of the whole.
    fn whole_range(&self, mut node: NodeId, reach: f64) -> NodeId {
        while let (&[user], false) = (&self.users[node.0 as usize][..], self.is_root[node.0 as usize]) {
            match (&self.graph[user].operation, &self.graph[user].operands[..]) {
                (Operation::Binary(Binary::Min), _) => {}
                (Operation::Select, &[_, yes, no]) if yes == Num::Node(node) && no == reach.into() => {}
                _ => break,
            }
            node = user;
        }
        node
    }

    /// Whether a root may depend on which value of `range` a node has.
    fn matters(&self, node: NodeId, range: Range) -> bool {
        let mut bounds = FxHashMap::from_iter([(node, Bound { range, varies: true })]);
        // Operands have lesser ids than their users, so taking the least first visits each node once.
        let mut open = BTreeSet::from_iter(self.users[node.0 as usize].iter().copied());
        while let Some(next) = open.pop_first() {
            let bound_of = |x: &Num| {
                let unaffected = || Bound { range: self.graph.range(*x), varies: false };
                x.node().and_then(|x| bounds.get(&x).copied()).unwrap_or_else(unaffected)
            };
            let operands: SmallVec<[_; 3]> = self.graph[next].operands.iter().map(bound_of).collect();
            let Some(bound) = self.bound(next, &operands).filter(|_| bounds.len() < MOST_AFFECTED) else {
                return true;
            };
            if bound.varies || bound.constant().is_some() {
                bounds.insert(next, bound);
                open.extend(&self.users[next.0 as usize]);
            }
        }
        bounds.iter().any(|(node, bound)| bound.varies && self.is_root[node.0 as usize])
    }

    /// It is absent if the node varies and cannot be bounded.
    fn bound(&self, id: NodeId, operands: &[Bound]) -> Option<Bound> {
        let (node, varies) = (&self.graph[id], operands.iter().any(|operand| operand.varies));
        let range = match (&node.operation, operands) {
            (Operation::Select, &[condition, yes, no]) => match condition.constant() {
                Some(truth) => return Some(if truth != 0.0 { yes } else { no }),
                None => Some(yes.range.hull(no.range)),
            },
            (Operation::Unary(Unary::Not), &[x]) => {
                Some(Range::new(1.0, 1.0).binary(Binary::Subtract, x.range, false))
            }
            (Operation::Unary(operator), &[x]) => Some(x.range.unary(*operator)),
            (Operation::Binary(operator), &[a, b]) => {
                let is_square = node.operands[0] == node.operands[1];
                Some(decided(*operator, a, b).map_or_else(
                    || a.range.binary(*operator, b.range, is_square),
                    |truth| Range::new(truth.into(), truth.into()),
                ))
            }
            _ => None,
        };
        match range.filter(|range| range.low.is_finite() && range.high.is_finite()) {
            Some(range) => Some(Bound { range, varies: varies && range.low != range.high }),
            None => (!varies).then(|| Bound { range: self.graph.range(Num::Node(id)), varies }),
        }
    }
}

/// The value of a comparison or a connective, if the bounds of its operands settle it.
fn decided(operator: Binary, a: Bound, b: Bound) -> Option<bool> {
    let either = |truth: f64| a.constant() == Some(truth) || b.constant() == Some(truth);
    match operator {
        Binary::Less if a.range.high < b.range.low => Some(true),
        Binary::Less if a.range.low >= b.range.high => Some(false),
        Binary::Exceeds if a.range.magnitude() <= b.range.low => Some(false),
        Binary::And if either(0.0) => Some(false),
        Binary::Or if either(1.0) => Some(true),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use by_address::ByAddress;
    use vipars_space::{Piece, Shape};

    use super::super::graph::Input;
    use super::super::{Draws, Machine, Overflow};
    use super::*;

    /// The useful reach of a ray of 8 m, of whose range a block keeps a function.
    fn reach(kept: impl Fn(&Machine, Num) -> Num) -> Option<f64> {
        let m = Machine::recording(Overflow::Speculative, Draws::Sampled);
        let shape =
            ByAddress(Arc::new(Shape::new(&[Piece::Disc { centre: [3.0, 0.0], radius: 1.0 }]).unwrap()));
        let x = m.record(Operation::Input(Input::Shared(2)), &[]);
        let operands = [Num::TRUE, x, x, 1.0.into(), 0.0.into(), 8.0.into()];
        let root = kept(&m, m.record(Operation::Probe(Probe::Ray, shape), &operands));
        useful_reaches(&m.graph.borrow(), &[root]).into_values().next()
    }

    #[test]
    fn a_ray_stops_just_beyond_the_last_range_that_matters() {
        let push = |m: &Machine, range| m.multiply(m.max(m.subtract(1.3, range), 0.0), range);
        assert!((1.3..1.45).contains(&reach(push).unwrap()));
        let band = |m: &Machine, range| m.and(m.less(4.0, range), m.less(range, 5.0));
        assert!((5.0..5.15).contains(&reach(band).unwrap()));
    }

    #[test]
    fn a_ray_whose_range_or_whose_miss_is_kept_goes_all_the_way() {
        assert_eq!(reach(|_, range| range), None);
        assert_eq!(reach(|m, range| m.less(range, 8.0)), None);
        assert_eq!(reach(|m, range| m.min(range, m.tick)), None);
        assert_eq!(reach(|m, range| m.select(m.less(range, 1.0), 0.0, m.unary(Unary::Floor, range))), None);
    }
}
