//! What `inspect` shows by default: a mission's states and equations, in the terms in which the model is written.
//!
//! It is read off the typed model, and needs no exploration. [`inspection`](crate::inspection) shows what the engines
//! make of that model.

mod equations;
mod machine;
mod states;
mod tree;
mod wording;

use serde::Serialize;
use serde_json::{Value, json};
use vipars_load::Mission;

use crate::inspection::Figure;

/// A part of the overview.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The states of the mission, and the conditions on which it leaves each.
    States,
    /// What each process computes.
    Equations,
}

/// The states of one process, or the nodes of a behaviour tree.
#[derive(Serialize)]
struct Diagram {
    name: String,
    states: Vec<State>,
    #[serde(skip)]
    text: String,
}

#[derive(Serialize)]
struct State {
    /// Its number, or `start`.
    id: String,
    label: String,
    exits: Vec<Exit>,
}

#[derive(Serialize)]
struct Exit {
    condition: String,
    /// The `id` of a state, or the way in which the process ends.
    to: String,
}

fn diagrams(mission: &Mission) -> Vec<Diagram> {
    match &mission.tree {
        Some(outline) => vec![tree::diagram(&mission.loaded, outline)],
        None => states::diagrams(&mission.loaded),
    }
}

/// These need a deep stack.
impl Part {
    /// Both parts, in the order in which they are shown.
    pub const ALL: [Self; 2] = [Self::States, Self::Equations];

    /// The part as text.
    pub fn text(self, mission: &Mission) -> String {
        match self {
            Self::States => Vec::from_iter(diagrams(mission).into_iter().map(|it| it.text)).join("\n"),
            Self::Equations => equations::text(&equations::listings(mission)),
        }
    }

    /// The part as JSON, with the key under which `inspect --json` prints it.
    pub fn json(self, mission: &Mission) -> (&'static str, Value) {
        match self {
            Self::States => ("states", json!(diagrams(mission))),
            Self::Equations => ("equations", json!(equations::listings(mission))),
        }
    }

    /// The part as Graphviz source. The equations have no picture.
    pub fn dot(self, mission: &Mission) -> Option<String> {
        let mut figure = Figure::default();
        for (index, diagram) in (self == Self::States).then(|| diagrams(mission))?.iter().enumerate() {
            let mut node = |id: &str, label: &str, shape| figure.node(format!("{index} {id}"), label, shape);
            let nodes = diagram.states.iter().map(|state| match state.id.as_str() {
                "start" => node(&state.id, &diagram.name, "doubleoctagon"),
                id => node(id, &state.label, "box"),
            });
            for (from, state) in nodes.collect::<Vec<_>>().into_iter().zip(&diagram.states) {
                for exit in &state.exits {
                    let to = figure.node(format!("{index} {}", exit.to), &exit.to, "ellipse");
                    figure.graph.add_edge(from, to, exit.condition.clone());
                }
            }
        }
        Some(figure.source())
    }
}

/// Lines under a head that ends in a colon. A few short ones follow it on its own line.
fn headed(head: String, lines: Vec<String>) -> Vec<String> {
    const LONGEST: usize = 100;
    let joined = lines.join("; ");
    let is_plain =
        lines.iter().all(|line| !line.starts_with(' ') && !line.contains(": ") && !line.starts_with("if "));
    if is_plain && head.len() + joined.len() <= LONGEST {
        return vec![format!("{head}: {joined}")];
    }
    nested(&head, lines)
}

fn nested(head: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    [format!("{head}:")].into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

/// An `if` with the lines of its branches. A branch that has none is left out.
fn branches(condition: &str, yes: Vec<String>, mut no: Vec<String>) -> Vec<String> {
    if yes.is_empty() {
        return if no.is_empty() { no } else { headed(format!("if {}", wording::negated(condition)), no) };
    }
    let is_chain = no.first().is_some_and(|first| first.starts_with("if "))
        && no[1..].iter().all(|line| line.starts_with(' ') || line.starts_with("else"));
    if is_chain {
        no[0].insert_str(0, "else ");
    } else if !no.is_empty() {
        no = headed("else".into(), no);
    }
    [headed(format!("if {condition}"), yes), no].concat()
}

fn indented(lines: &[String], indent: usize) -> String {
    lines.iter().map(|line| format!("{}{line}\n", " ".repeat(indent))).collect()
}
