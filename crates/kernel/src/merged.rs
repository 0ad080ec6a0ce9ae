//! Blocks that differ only in their constants and in where they lead, such as the legs of a route.
//!
//! One code serves them all, with each constant that differs chosen lane by lane. The runs of a team cannot be sorted by
//! the mode of every robot at once, so without this each page would be computed once for each leg that it has.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use vipars_base::operator::Binary;
use vipars_flow::BlockId;
use vipars_flow::expr::graph::{Input, NodeId, Operation};
use vipars_flow::expr::{Graph, Num, Overflow};

use super::code::{Code, Exit};
use super::plan::{Plan, Sink};

/// At most so many blocks share one code, so that looking for those that have runs stays cheap.
const MOST_MEMBERS: usize = 32;

/// Blocks that share one code.
pub(crate) struct MergedBlocks {
    /// In ascending order.
    pub members: Vec<BlockId>,
    /// Its exits only say which way each run goes. Where that leads is looked up in the run's own block.
    pub(super) code: Code,
}

/// A number of a [`Form`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Term {
    Node(u32),
    /// A constant, as bits, which all members must share.
    Fixed(u64),
    /// The index of a constant that each member has for itself.
    Hole(u32),
}

/// A plan with a hole in the place of each constant. Blocks of equal form can be merged.
#[derive(PartialEq, Eq, Hash)]
struct Form {
    /// The stage and the group.
    turn: (u32, u32),
    nodes: Vec<(Operation, SmallVec<[Term; 3]>)>,
    sinks: Vec<(Term, Sink<Term>)>,
    /// The condition of each exit, and whether runs go on from it.
    exits: SmallVec<[(Term, bool); 2]>,
}

/// A block, and the bits of its constant for each hole.
type Member = (BlockId, Vec<u64>);

/// Collects blocks by their [`Form`].
#[derive(Default)]
pub(crate) struct BlockMerger(IndexMap<Form, Vec<Member>, FxBuildHasher>);

impl BlockMerger {
    /// Only blocks of the same `turn` can run together.
    pub fn add(&mut self, id: BlockId, turn: (u32, u32), plan: &Plan) {
        let (form, constants) = Form::new(turn, plan);
        self.0.entry(form).or_default().push((id, constants));
    }

    /// Compiles one code for each form that two or more blocks have.
    pub fn compile(&self, overflow: Overflow) -> impl Iterator<Item = MergedBlocks> {
        self.0.iter().flat_map(move |(form, members)| {
            members.chunks(MOST_MEMBERS).filter(|members| members.len() > 1).map(move |members| {
                MergedBlocks {
                    members: members.iter().map(|member| member.0).collect(),
                    code: form.code(members, overflow),
                }
            })
        })
    }
}

impl Form {
    fn new(turn: (u32, u32), plan: &Plan) -> (Self, Vec<u64>) {
        let sinks = plan.sinks.iter().flat_map(|(guard, sink)| sink.numbers().iter().chain([guard]));
        let needed = plan.graph.needs(sinks.chain(plan.exits.iter().map(|exit| &exit.0)).copied());
        let ranks: Vec<_> = needed
            .iter()
            .scan(0, |rank, &own| Some(std::mem::replace(rank, *rank + u32::from(own))))
            .collect();
        let mut constants = Vec::new();
        let mut term = |x: Num, fixed: bool| match x {
            Num::Node(node) => Term::Node(ranks[node.0 as usize]),
            Num::Known(x) if fixed => Term::Fixed(x.to_bits()),
            Num::Known(x) => {
                constants.push(x.to_bits());
                Term::Hole(constants.len() as u32 - 1)
            }
        };
        let nodes = (0..).zip(&needed).filter(|node| *node.1).map(|(id, _)| {
            let node = &plan.graph[NodeId(id)];
            let operation = match node.operation {
                Operation::Input(input) => Operation::Input(Input::Shared(plan.column(input))),
                ref operation => operation.clone(),
            };
            // The kernel has this only for a limit that all lanes share.
            let fixed = operation == Operation::Binary(Binary::Exceeds);
            (operation, node.operands.iter().map(|&x| term(x, fixed)).collect())
        });
        let nodes = nodes.collect();
        let sinks = plan.sinks.iter().map(|(guard, sink)| {
            let fixed = matches!(sink, Sink::Fail(..));
            (term(*guard, true), sink.map(|x| term(x, fixed)))
        });
        let sinks = sinks.collect();
        let exits = plan.exits.iter().map(|(condition, exit)| (term(*condition, true), exit.goes_on()));
        (Self { turn, nodes, sinks, exits: exits.collect() }, constants)
    }

    fn code(&self, members: &[Member], overflow: Overflow) -> Code {
        let (mut graph, mut nodes) = (Graph::new(overflow), Vec::<Num>::new());
        let number = |graph: &mut Graph, nodes: &[Num], term| match term {
            Term::Node(rank) => nodes[rank as usize],
            Term::Fixed(bits) => f64::from_bits(bits).into(),
            Term::Hole(hole) => {
                let table: Vec<_> = members.iter().map(|member| member.1[hole as usize]).collect();
                if table.iter().all(|&bits| bits == table[0]) {
                    f64::from_bits(table[0]).into()
                } else {
                    graph.record(Operation::Lookup(table.into()), &[])
                }
            }
        };
        for (operation, terms) in &self.nodes {
            let operands: SmallVec<[_; 3]> = terms.iter().map(|&x| number(&mut graph, &nodes, x)).collect();
            nodes.push(graph.record(operation.clone(), &operands));
        }
        let mut number = |term| number(&mut graph, &nodes, term);
        let sinks = self.sinks.iter().map(|(guard, sink)| (number(*guard), sink.map(&mut number))).collect();
        let exits = self.exits.iter().map(|&(condition, goes_on)| {
            let onward = Exit::To { block: members[0].0, next_instant: false };
            (number(condition), if goes_on { onward } else { Exit::Retire })
        });
        let exits = exits.collect();
        Code::new(Plan { graph: &graph, columns: &[], sinks, exits })
    }
}
