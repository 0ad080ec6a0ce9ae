//! Decides which operations of a block are done for which lanes, and which are done together.
//!
//! What only a rare event needs, such as the place of a collision or the start of the next behaviour, goes into a
//! *section* that is skipped unless some lane has that event.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use vipars_base::operator::{Binary, Unary};
use vipars_flow::expr::graph::{Draw, NodeId, Operation, Probe, Variate};
use vipars_flow::expr::{Graph, Num, useful_reaches};

use super::code::Fused;
use super::locality;
use super::plan::Sink;

pub(super) struct Section<'a> {
    pub guard: Num,
    pub nodes: Vec<NodeId>,
    pub sinks: Vec<&'a Sink>,
}

pub(super) struct Schedule<'a> {
    /// The first is for all lanes.
    pub sections: Vec<Section<'a>>,
    /// Nodes that one fused step computes together with their operands. Those operands appear in no section.
    pub fused: FxHashMap<NodeId, (Fused, SmallVec<[Num; 5]>)>,
    /// The earlier of two nodes that one step computes, with the later.
    pub twins: FxHashMap<NodeId, NodeId>,
    /// The rays that need not be cast to their own reach, with the reach that is enough.
    pub reaches: FxHashMap<NodeId, f64>,
}

impl<'a> Schedule<'a> {
    /// `sinks` come with their guards. `conditions` are needed in all lanes.
    pub(super) fn new(graph: &Graph, sinks: &'a [(Num, Sink)], conditions: &[Num]) -> Self {
        let mut guarded = IndexMap::<_, Vec<_>>::from([(Num::TRUE, Vec::new())]);
        let mut checked = rustc_hash::FxHashSet::default();
        for &(guard, ref sink) in sinks {
            let mut known = |key| checked.contains(&(Num::TRUE, key)) || !checked.insert((guard, key));
            let needless = match *sink {
                Sink::Fail(x, _) => x == Num::FALSE || known((x, false)),
                Sink::Limit(x) => known((x, true)),
                _ => false,
            };
            if guard != Num::FALSE && !needless {
                guarded.entry(guard).or_default().push(sink);
            }
        }
        let sections = guarded.into_iter().map(|(guard, sinks)| Section { guard, nodes: Vec::new(), sinks });
        let (fused, twins, reaches) = Default::default();
        let mut schedule = Self { sections: sections.collect(), fused, twins, reaches };

        let mut roots: Vec<_> = conditions.iter().map(|&condition| (condition, 0)).collect();
        for (index, section) in schedule.sections.iter().enumerate() {
            roots.push((section.guard, 0));
            roots.extend(section.sinks.iter().flat_map(|sink| sink.numbers()).map(|&x| (x, index)));
        }
        schedule.reaches = useful_reaches(graph, &Vec::from_iter(roots.iter().map(|root| root.0)));
        let needed = graph.needs(roots.iter().map(|root| root.0));
        let nodes: Vec<_> =
            (0..).map(NodeId).zip(&needed).filter_map(|(node, needed)| needed.then_some(node)).collect();
        let mut uses = vec![0u32; graph.len()];
        let operands = nodes.iter().flat_map(|&node| graph[node].operands.iter().copied());
        operands
            .chain(roots.iter().map(|root| root.0))
            .filter_map(Num::node)
            .for_each(|node| uses[node.0 as usize] += 1);

        // A node belongs to the section that uses it, or to the first section if several do.
        let mut homes: Vec<Option<usize>> = vec![None; graph.len()];
        let claim = |homes: &mut [Option<usize>], x: Num, section: usize| {
            if let Some(node) = x.node() {
                let home = &mut homes[node.0 as usize];
                *home = Some(if graph[node].uniform || home.is_some_and(|home| home != section) {
                    0
                } else {
                    section
                });
            }
        };
        roots.into_iter().for_each(|(x, section)| claim(&mut homes, x, section));
        for &id in nodes.iter().rev() {
            let (Some(section), node) = (homes[id.0 as usize], &graph[id]) else { continue };
            let twin = Self::twin(&node.operation).and_then(|(twin, _)| graph.find(twin, &node.operands));
            if let Some(twin) = twin.filter(|&twin| twin < id && needed[twin.0 as usize] && !node.uniform) {
                schedule.twins.insert(twin, id);
                claim(&mut homes, Num::Node(twin), section);
                continue;
            }
            let fused = fuse(graph, id, &uses);
            fused
                .as_ref()
                .map_or(&node.operands[..], |fused| &fused.1)
                .iter()
                .for_each(|&x| claim(&mut homes, x, section));
            schedule.fused.extend(fused.map(|fused| (id, fused)));
            schedule.sections[section].nodes.push(id);
        }
        let earlier_twins: FxHashMap<_, _> =
            schedule.twins.iter().map(|(&earlier, &later)| (later, earlier)).collect();
        for section in &mut schedule.sections {
            section.nodes.reverse();
            locality::follow_operands(&mut section.nodes, |id| {
                let operands = schedule.fused.get(&id).map_or(&graph[id].operands[..], |fused| &fused.1);
                let operands = operands.iter().filter_map(|x| x.node());
                operands.map(|x| earlier_twins.get(&x).copied().unwrap_or(x)).collect()
            });
        }
        schedule
    }

    /// The operation that the same step computes as well, such as the cosine with the sine, and whether this operation
    /// is the second result of that step.
    pub(super) fn twin(operation: &Operation) -> Option<(Operation, bool)> {
        let normal = |site, variate| Operation::Draw(Draw { site, variate });
        Some(match operation {
            Operation::Unary(Unary::Sin) => (Operation::Unary(Unary::Cos), false),
            Operation::Unary(Unary::Cos) => (Operation::Unary(Unary::Sin), true),
            Operation::Binary(Binary::UnitX) => (Operation::Binary(Binary::UnitY), false),
            Operation::Binary(Binary::UnitY) => (Operation::Binary(Binary::UnitX), true),
            Operation::Probe(Probe::NearestX, shape) => {
                (Operation::Probe(Probe::NearestY, shape.clone()), false)
            }
            Operation::Probe(Probe::NearestY, shape) => {
                (Operation::Probe(Probe::NearestX, shape.clone()), true)
            }
            Operation::Draw(Draw { site, variate: Variate::FirstNormal }) => {
                (normal(*site, Variate::SecondNormal), false)
            }
            Operation::Draw(Draw { site, variate: Variate::SecondNormal }) => {
                (normal(*site, Variate::FirstNormal), true)
            }
            _ => return None,
        })
    }
}

/// The node together with operands that nothing else uses, if one step can do all.
fn fuse(graph: &Graph, id: NodeId, uses: &[u32]) -> Option<(Fused, SmallVec<[Num; 5]>)> {
    let (Operation::Binary(outer), &[left, right]) = (&graph[id].operation, &graph[id].operands[..]) else {
        return None;
    };
    if *outer == Binary::Less {
        let near = separation(graph, left, right, uses).map(|operands| (Fused::Near, operands));
        let far = || Some((Fused::Far, separation(graph, right, left, uses)?));
        return near.or_else(far).or_else(|| Some((Fused::Clear, clearance(graph, right, left, uses)?)));
    }
    let inner = match outer {
        Binary::Add | Binary::Subtract => Binary::Multiply,
        Binary::Multiply => Binary::Add,
        Binary::Min => Binary::Max,
        _ => return None,
    };
    let single_use = |x: Num| x.node().is_some_and(|node| uses[node.0 as usize] == 1) && varies(graph, x);
    let [first, second] = [left, right].map(|x| graph.operands_of(inner, x).filter(|_| single_use(x)));
    let advance = |product: Option<(Num, Num)>, e: Num| {
        let (sum, d) =
            product.filter(|&(sum, d)| single_use(sum) && d.known().is_some() && varies(graph, e))?;
        let (left, right) = graph.operands_of(Binary::Add, sum)?;
        let [first, second] = [left, right].map(|x| graph.operands_of(inner, x).filter(|_| single_use(x)));
        let ((a, b), c) = first.map(|pair| (pair, right)).or(second.map(|pair| (pair, left)))?;
        varies(graph, c).then(|| (Fused::Advance, smallvec![a, b, c, d, e]))
    };
    if let (Binary::Add, Some(fused)) = (outer, advance(first, right).or(advance(second, left))) {
        return Some(fused);
    }
    Some(match (outer, first, second) {
        (Binary::Add, Some((a, b)), Some((c, d))) => (Fused::Dot, smallvec![a, b, c, d]),
        (Binary::Subtract, Some((a, b)), Some((c, d))) => (Fused::Cross, smallvec![a, b, c, d]),
        (Binary::Subtract, Some((a, b)), None) => (Fused::ProductMinus, smallvec![a, b, right]),
        (Binary::Subtract, None, Some((a, b))) => (Fused::MinusProduct, smallvec![a, b, left]),
        _ => {
            let ((a, b), c) = first.map(|pair| (pair, right)).or(second.map(|pair| (pair, left)))?;
            let form = match outer {
                Binary::Add => Fused::ProductPlus,
                Binary::Multiply => Fused::SumTimes,
                _ => Fused::Clamp,
            };
            (form, smallvec![a, b, c])
        }
    })
}

/// Whether it differs from lane to lane.
fn varies(graph: &Graph, x: Num) -> bool {
    x.node().is_some_and(|node| !graph[node].uniform)
}

/// The operands of [`Fused::Clear`], if `margin` is the margin from a plain shape and only compared with `reach`.
fn clearance(graph: &Graph, margin: Num, reach: Num, uses: &[u32]) -> Option<SmallVec<[Num; 5]>> {
    let node = &graph[margin.node().filter(|node| uses[node.0 as usize] == 1)?];
    let plain = matches!(&node.operation, Operation::Probe(Probe::Margin, shape) if shape.is_plain());
    (plain && reach.known()? > 0.0).then(|| smallvec![node.operands[1], node.operands[2], reach])
}

/// The operands of [`Fused::Near`], if `square` is the squared distance of two points and only compared with `limit`.
fn separation(graph: &Graph, square: Num, limit: Num, uses: &[u32]) -> Option<SmallVec<[Num; 5]>> {
    let single_use = |operator, x: Num, count| {
        let node = x.node().filter(|&node| uses[node.0 as usize] == count && !graph[node].uniform);
        node.and_then(|_| graph.operands_of(operator, x))
    };
    let difference = |square| {
        let (gap, _) = single_use(Binary::Multiply, square, 1).filter(|(a, b)| a == b)?;
        // Taking 0 away changes no square.
        let whole = varies(graph, gap).then_some((gap, Num::Known(0.0)));
        single_use(Binary::Subtract, gap, 2).or(whole)
    };
    let (x, y) = single_use(Binary::Add, square, 1).filter(|_| limit.known().is_some())?;
    let ((a, b), (c, d)) = (difference(x)?, difference(y)?);
    Some(smallvec![a, b, c, d, limit])
}
