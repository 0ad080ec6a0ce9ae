//! The stages of `inspect` as text, as Graphviz source and as JSON.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use petgraph::Direction::Incoming;
use petgraph::dot::{Config, Dot, RankDir};
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::{Value, json};
use vipars_base::format::significant;
use vipars_flow::inspect::{Flow, Inspection, Kind, Step, Wire};

use super::words::{counted, headed_table, table};

/// A stage of the pipeline that can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Which processes write and read each port and signal.
    Wiring,
    /// The port automaton of each process.
    Automata,
    /// The modes of the whole system, and what leads from one to the next.
    Period,
    /// The flow functions, as equations.
    Flow,
    /// The dynamic Bayesian network.
    Dbn,
}

impl Stage {
    /// Every stage, in the order of the pipeline.
    pub const ALL: [Self; 5] = [Self::Wiring, Self::Automata, Self::Period, Self::Flow, Self::Dbn];

    /// The stage as text.
    pub fn text(self, inspection: &Inspection) -> String {
        match self {
            Self::Wiring => wires("port", &inspection.ports) + "\n" + &wires("signal", &inspection.signals),
            Self::Automata => automata(inspection),
            Self::Period => blocks(inspection, false) + "\n" + &effort(inspection),
            Self::Flow => {
                "A prime marks a new value, ~ a draw, and k is the number of the instant.\n\n".to_owned()
                    + &blocks(inspection, true)
            }
            Self::Dbn => {
                let children = parents(inspection).filter(|(_, _, parents)| !parents.is_empty());
                let rows: Vec<_> =
                    children.map(|(_, name, parents)| vec![name, "<-".into(), parents.join(", ")]).collect();
                let (nodes, edges) = (
                    counted(inspection.dbn.node_count(), "node", "nodes"),
                    counted(inspection.dbn.edge_count(), "edge", "edges"),
                );
                format!(
                    "The network has {nodes} and {edges}. A prime marks the next instant, and ~ a draw.\n{}",
                    table(&rows, "  ")
                )
            }
        }
    }

    /// The stage as JSON, with the key under which `inspect --json` prints it.
    pub fn json(self, inspection: &Inspection) -> (&'static str, Value) {
        match self {
            Self::Wiring => ("wiring", json!({"ports": inspection.ports, "signals": inspection.signals})),
            Self::Automata => ("automata", json!(inspection.automata)),
            Self::Period => {
                let modes: Vec<_> = modes(inspection)
                    .map(|flow| json!({"block": flow.block, "group": flow.group, "mode": flow.mode}))
                    .collect();
                let period = json!({
                    "modes": modes, "states_explored": inspection.flows.len(), "complete": inspection.complete,
                    "components": inspection.components, "shuffle_product": shuffle_product(inspection),
                });
                ("period", period)
            }
            Self::Flow => ("flow", json!(inspection.flows)),
            Self::Dbn => (
                "dbn",
                parents(inspection)
                    .map(|(kind, name, parents)| json!({"name": name, "kind": kind, "parents": parents}))
                    .collect(),
            ),
        }
    }

    /// The stage as Graphviz source.
    pub fn dot(self, inspection: &Inspection) -> String {
        let mut figure = Figure::default();
        match self {
            Self::Wiring => {
                let ports = inspection.ports.iter().map(|port| (port, "ellipse"));
                for (wire, shape) in ports.chain(inspection.signals.iter().map(|signal| (signal, "note"))) {
                    let middle = figure.node(format!("{shape} {}", wire.name), &wire.name, shape);
                    for writer in &wire.writers {
                        let writer = figure.node(writer.clone(), writer, "box");
                        figure.graph.add_edge(writer, middle, String::new());
                    }
                    for reader in &wire.readers {
                        let reader = figure.node(reader.clone(), reader, "box");
                        figure.graph.add_edge(middle, reader, String::new());
                    }
                }
            }
            Self::Automata => {
                for automaton in &inspection.automata {
                    for (from, to, condition) in &automaton.transitions {
                        let [from, to] = [*from, *to].map(|state| {
                            let (label, shape) = if state == 0 {
                                (&automaton.process, "doubleoctagon")
                            } else {
                                (&automaton.states[state], "box")
                            };
                            figure.node(format!("{} {state}", automaton.process), label, shape)
                        });
                        figure.graph.add_edge(from, to, condition.clone());
                    }
                }
            }
            Self::Period | Self::Flow => {
                for flow in &inspection.flows {
                    let lines = if self == Self::Flow { &flow.equations } else { &flow.messages };
                    figure.node(
                        flow.block.to_string(),
                        &[&[heading(flow)], &lines[..]].concat().join("\n"),
                        if flow.mode.is_some() { "box3d" } else { "box" },
                    );
                }
                for (flow, step) in
                    inspection.flows.iter().flat_map(|flow| flow.steps.iter().map(move |step| (flow, step)))
                {
                    let from = figure.node(flow.block.to_string(), "", "box");
                    let identity = step.block.map_or_else(|| target(step), |block| block.to_string());
                    let to = figure.node(identity, &target(step), "ellipse");
                    let assignments = step.assignments.iter().filter(|_| self == Self::Flow);
                    let lines = step.condition.iter().chain(assignments).map(String::as_str);
                    let lines: Vec<_> = lines.chain(step.next_instant.then_some("tick")).collect();
                    figure.graph.add_edge(from, to, lines.join("\n"));
                }
            }
            Self::Dbn => {
                let shape = |kind| match kind {
                    Kind::Draw => "diamond",
                    Kind::Question => "box",
                    Kind::Before | Kind::After => "ellipse",
                };
                figure.graph =
                    inspection.dbn.map(|_, node| (marked(node), shape(node.0)), |_, ()| String::new());
            }
        }
        figure.source()
    }
}

/// A graph that is being built for Graphviz.
#[derive(Default)]
pub(crate) struct Figure {
    /// Nodes have a label and a shape, and edges a label.
    pub graph: DiGraph<(String, &'static str), String>,
    /// The node of each identity, so that asking for it again does not add a second one.
    known: HashMap<String, NodeIndex>,
}

impl Figure {
    pub fn node(&mut self, identity: String, label: &str, shape: &'static str) -> NodeIndex {
        *self.known.entry(identity).or_insert_with(|| self.graph.add_node((label.into(), shape)))
    }

    pub fn source(&self) -> String {
        let labels = self.graph.map(|_, node| node.0.as_str(), |_, label| label.as_str());
        let shape = |_, (node, _): (NodeIndex, _)| format!("shape = {}", self.graph[node].1);
        Dot::with_attr_getters(&labels, &[Config::RankDir(RankDir::LR)], &|_, _| String::new(), &shape)
            .to_string()
    }
}

fn wires(kind: &str, wires: &[Wire]) -> String {
    let list = |names: &BTreeSet<String>| {
        if names.is_empty() { "-".into() } else { Vec::from_iter(names.iter().cloned()).join(", ") }
    };
    let rows = wires.iter().map(|wire| vec![wire.name.clone(), list(&wire.writers), list(&wire.readers)]);
    headed_table([kind, "written by", "read by"], rows, "")
}

fn automata(inspection: &Inspection) -> String {
    let texts = inspection.automata.iter().map(|automaton| {
        let rows = automaton.states.iter().enumerate().map(|(state, text)| {
            let transitions = automaton.transitions.iter().filter(|transition| transition.0 == state);
            let transitions: Vec<_> =
                transitions
                    .map(|(_, to, condition)| {
                        if condition.is_empty() { format!("q{to}") } else { format!("q{to} if {condition}") }
                    })
                    .collect();
            format!(
                "  q{state}  {text}{}{}\n",
                if transitions.is_empty() { "" } else { "  ->  " },
                transitions.join("; ")
            )
        });
        let fixpoints = automaton.fixpoints.iter().map(|fixpoint| format!("  fixpoint: {fixpoint}\n"));
        format!("process {}\n{}", automaton.process, rows.chain(fixpoints).collect::<String>())
    });
    texts.collect::<Vec<_>>().join("\n")
}

fn heading(flow: &Flow) -> String {
    flow.mode
        .as_ref()
        .map_or_else(|| format!("block {}", flow.block), |mode| format!("mode {}: {mode}", flow.block))
}

/// Where a step leads, in words.
fn target(step: &Step) -> String {
    match (step.block, &step.error) {
        (Some(block), _) if step.next_instant => format!("tick, then mode {block}"),
        (Some(block), _) => format!("block {block}"),
        (None, Some(error)) => format!("error: {error}"),
        (None, None) => "all is decided".into(),
    }
}

/// Every block with its steps: the flow functions if `with_equations` is set, and otherwise the period.
fn blocks(inspection: &Inspection, with_equations: bool) -> String {
    let mut flows: Vec<_> = inspection.flows.iter().collect();
    flows.sort_by_key(|flow| (flow.group, flow.block));
    let mut text = String::new();
    for flow in flows {
        let mut lines = if with_equations { flow.equations.clone() } else { flow.messages.clone() };
        for step in &flow.steps {
            let condition = match &step.condition {
                Some(condition) if with_equations => format!("if {condition}: "),
                Some(_) => "either ".into(),
                None if flow.steps.len() > 1 => if with_equations { "else: " } else { "or " }.into(),
                None => "then ".into(),
            };
            lines.push(condition + &target(step));
            let assignments = step.assignments.iter().filter(|_| with_equations);
            lines.extend(assignments.map(|assignment| format!("    {assignment}")));
        }
        writeln!(text, "{}\n  {}", heading(flow), lines.join("\n  ")).ok();
    }
    text
}

fn modes(inspection: &Inspection) -> impl Iterator<Item = &Flow> {
    inspection.flows.iter().filter(|flow| flow.mode.is_some())
}

/// How many states the interleaving of all components would have.
fn shuffle_product(inspection: &Inspection) -> f64 {
    inspection.components.iter().map(|component| component.states as f64).product()
}

/// Compares the number of states that were explored with the size of the full shuffle product, which is never
/// built.
fn effort(inspection: &Inspection) -> String {
    let factors = inspection.components.iter().map(|part| format!("{} {}", part.name, part.states));
    let groups = inspection.flows.iter().map(|flow| flow.group).max().unwrap_or(0).max(1);
    format!(
        "States explored: {}{}, of which {} begin an instant, in {}.\nShuffle product: {} states ({}, in basic processes).\n",
        inspection.flows.len(),
        if inspection.complete { "" } else { " (more are explored when runs reach them)" },
        modes(inspection).count(),
        counted(groups, "group", "groups"),
        significant(shuffle_product(inspection), 9),
        Vec::from_iter(factors).join(" x "),
    )
}

/// A node's name in the Bayesian network, with a prime for the next instant and a tilde for a draw.
fn marked((kind, name): &(Kind, String)) -> String {
    match kind {
        Kind::After => format!("{name}'"),
        Kind::Draw => format!("~{name}"),
        Kind::Before | Kind::Question => name.clone(),
    }
}

/// Each node of the Bayesian network, with its kind, its name and the names of its parents.
fn parents(inspection: &Inspection) -> impl Iterator<Item = (Kind, String, Vec<String>)> {
    let dbn = &inspection.dbn;
    dbn.node_indices().map(|node| {
        let mut parents: Vec<_> =
            dbn.neighbors_directed(node, Incoming).map(|parent| marked(&dbn[parent])).collect();
        parents.sort();
        (dbn[node].0, marked(&dbn[node]), parents)
    })
}
