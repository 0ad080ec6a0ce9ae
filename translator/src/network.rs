//! One robot's network of nodes, as CNL states it and as CDL expands to it. It knows nothing of what nodes compute.

use pars::{Diagnostic, Span};
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::parsing::Word;

/// The longest chain of nodes. The deepest in MissionLab's demos has 14.
pub(crate) const MAX_DEPTH: usize = 100;

/// A robot's controller. Its links form no cycle.
pub(crate) struct Network<'a> {
    pub robot: Word<'a>,
    /// The other robots of its mission.
    pub teammates: Vec<&'a str>,
    pub nodes: Vec<Node<'a>>,
    /// Every node, each after its inputs.
    pub order: Vec<usize>,
    /// The nodes without consumers.
    pub actuators: Vec<usize>,
}

pub(crate) struct Node<'a> {
    pub name: Word<'a>,
    pub procedure: Word<'a>,
    /// The states, if the node is an FSA. Its links are then the lists `society` and `triggers`.
    pub automaton: Option<Automaton>,
    pub links: Vec<Link<'a>>,
}

pub(crate) struct Link<'a> {
    pub name: Word<'a>,
    pub source: Source<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// Another node, and the place that names it.
    Node(usize, Span),
    /// What stands between the braces.
    Literal(Word<'a>),
}

#[derive(Clone, Debug)]
pub(crate) struct Automaton {
    /// By their numbers, which index `society`.
    pub states: Vec<State>,
    pub start: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub label: String,
    /// Where the state is declared.
    pub span: Span,
    /// In the order of their priority.
    pub exits: Vec<Exit>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    /// The index in `triggers`.
    pub trigger: usize,
    pub target: usize,
    pub span: Span,
}

impl<'a> Network<'a> {
    pub fn new(robot: Word<'a>, teammates: Vec<&'a str>, nodes: Vec<Node<'a>>) -> Result<Self, Diagnostic> {
        let mut graph = DiGraph::<(), Span>::new();
        for _ in &nodes {
            graph.add_node(());
        }
        for (consumer, node) in nodes.iter().enumerate() {
            for link in &node.links {
                if let Source::Node(input, place) = link.source {
                    graph.add_edge(NodeIndex::new(input), NodeIndex::new(consumer), place);
                }
            }
        }
        let order = toposort(&graph, None).map_err(|_| cycle(&graph, &nodes))?;
        let mut depths = vec![1; nodes.len()];
        for &input in &order {
            if depths[input.index()] > MAX_DEPTH {
                let message = format!("the network is more than {MAX_DEPTH} nodes deep");
                return Err(Diagnostic::error(message).at(nodes[input.index()].name.span));
            }
            for consumer in graph.neighbors(input) {
                depths[consumer.index()] = depths[consumer.index()].max(depths[input.index()] + 1);
            }
        }
        let actuators = graph.externals(petgraph::Outgoing).map(NodeIndex::index).collect();
        Ok(Self {
            robot,
            teammates,
            nodes,
            order: order.into_iter().map(NodeIndex::index).collect(),
            actuators,
        })
    }
}

/// Shows the links of one cycle.
fn cycle(graph: &DiGraph<(), Span>, nodes: &[Node]) -> Diagnostic {
    let components = kosaraju_scc(graph);
    let cyclic = |members: &&Vec<NodeIndex>| members.len() > 1 || graph.contains_edge(members[0], members[0]);
    let mut inside = vec![false; nodes.len()];
    for member in components.iter().find(cyclic).into_iter().flatten() {
        inside[member.index()] = true;
    }
    let mut error =
        Diagnostic::error("the network has a cycle: a node's output comes back to it as an input");
    let links = graph.raw_edges().iter().rev();
    for link in links.filter(|link| inside[link.source().index()] && inside[link.target().index()]).take(8) {
        let name = |node: NodeIndex| nodes[node.index()].name.text;
        error =
            error.label(link.weight, format!("`{}` reads `{}`", name(link.target()), name(link.source())));
    }
    error
}
