//! A behaviour tree by its own nodes, with the conditions on which its leaves succeed and fail.

use pars::model::ProcessId;
use vipars_flow::expr::LoadedModel;
use vipars_load::{NodeOutline, Outline};

use super::machine::Builder;
use super::wording::Wording;
use super::{Diagram, Exit, State, indented};

pub(super) fn diagram(loaded: &LoadedModel, outline: &Outline) -> Diagram {
    let (mut text, mut states, mut depths) = (format!("tree {}\n", outline.id), Vec::new(), Vec::new());
    let mut builder = Builder::default();
    for (id, node) in outline.nodes.iter().enumerate() {
        let depth = node.parent.map_or(1, |parent| depths[parent] + 1);
        depths.push(depth);
        let kind =
            [node.is_subtree.then_some("SubTree"), Some(&node.id)].into_iter().flatten().map(String::from);
        let words = kind
            .chain(node.name.iter().map(|name| format!("{name:?}")))
            .chain(node.attributes.iter().cloned());
        let label = words.collect::<Vec<_>>().join(" ").replace(char::is_control, " ");
        let conditions =
            if node.children.is_empty() { conditions(loaded, node, &mut builder) } else { Vec::new() };
        text += &(indented(std::slice::from_ref(&label), 2 * depth) + &indented(&conditions, 2 * depth + 4));
        let child = |child: &usize| Exit { condition: String::new(), to: (child + 1).to_string() };
        let label = [vec![label], conditions].concat().join("\n");
        states.push(State {
            id: (id + 1).to_string(),
            label,
            exits: node.children.iter().map(child).collect(),
        });
    }
    Diagram { name: outline.id.clone(), states, text }
}

/// When a leaf ends, in the terms of the function or the process that defines it. A built-in node has neither.
fn conditions(loaded: &LoadedModel, leaf: &NodeOutline, builder: &mut Builder) -> Vec<String> {
    let model = &loaded.model;
    // The translation has a process for each node, which may be named after the node's type.
    let is_definition = |name: &str, span: pars::Span| name == leaf.id && span.file != pars::FileId::MISSION;
    let function = model.functions.iter().find(|it| is_definition(&it.name, it.body.span));
    if let Some((function, system)) = function.zip(model.system) {
        let condition = Wording::new(loaded, system).expr(&function.body);
        return vec![format!("succeeds if {condition}, and fails if not")];
    }
    let process = model.processes.iter().position(|it| is_definition(&model[it.schema].name, it.body.span));
    let Some(process) = process else { return Vec::new() };
    let ways = builder.inside_process(&Wording::new(loaded, ProcessId(process as u32))).ways;
    let line = |(stops, condition)| format!("{} when {condition}", if stops { "succeeds" } else { "fails" });
    if ways.is_empty() {
        vec!["runs until it is halted".into()]
    } else {
        ways.into_iter().map(line).collect()
    }
}
