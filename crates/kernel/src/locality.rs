//! Orders the nodes of a long section so that a result is used while its tile is still in the first cache.
//!
//! A model goes through its lists one statement at a time: the errors of all beams, then all echoes, then all their
//! pushes. Here each node instead follows the last of its operands at once, so that one beam is finished before the next
//! begins. No operation changes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vipars_flow::expr::graph::NodeId;

/// A section with fewer nodes has few enough tiles as it is.
const LONG: usize = 100;

/// Reorders nodes, which come after their operands. `operands` gives the nodes that one must come after.
pub(super) fn follow_operands(nodes: &mut [NodeId], operands: impl Fn(NodeId) -> SmallVec<[NodeId; 4]>) {
    if nodes.len() < LONG {
        return;
    }
    let places: FxHashMap<_, _> = nodes.iter().copied().zip(0..).collect();
    let operands: Vec<SmallVec<[usize; 4]>> = nodes
        .iter()
        .map(|&node| operands(node).iter().filter_map(|x| places.get(x).copied()).collect())
        .collect();
    // A node without operands here, such as a draw, waits until it is needed.
    let is_source = |place: usize| operands[place].is_empty();
    let (mut users, mut missing) = (vec![SmallVec::<[usize; 2]>::new(); nodes.len()], vec![0; nodes.len()]);
    for (user, own) in operands.iter().enumerate() {
        for &operand in own.iter().filter(|&&operand| !is_source(operand)) {
            users[operand].push(user);
            missing[user] += 1;
        }
    }
    let mut ready: Vec<_> =
        (0..nodes.len()).rev().filter(|&place| !is_source(place) && missing[place] == 0).collect();
    let (mut order, mut is_placed) = (Vec::with_capacity(nodes.len()), vec![false; nodes.len()]);
    while let Some(next) = ready.pop() {
        for place in operands[next].iter().copied().chain([next]) {
            order.extend((!std::mem::replace(&mut is_placed[place], true)).then_some(nodes[place]));
        }
        for &user in users[next].iter().rev() {
            missing[user] -= 1;
            ready.extend((missing[user] == 0).then_some(user));
        }
    }
    order.extend(nodes.iter().zip(is_placed).filter(|(_, is_placed)| !is_placed).map(|(&node, _)| node));
    nodes.copy_from_slice(&order);
}
