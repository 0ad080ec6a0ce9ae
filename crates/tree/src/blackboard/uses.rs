//! Who reads and who writes each entry.

use crate::catalogue::{CASES, Kind, PortType};
use crate::leaves::Leaves;
use crate::script::{Assignment, Expr, Statement};
use crate::tree::{EntryId, Node, NodeId, Port, PortValue, Script, Tree};

/// What is written to an entry.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The literal or the entry in a port, of a `SetBlackboard` or a `GoalUpdater`.
    Port(&'a Port),
    /// A statement, with the place of this entry among its targets.
    Statement(&'a Script, &'a Statement, usize),
    /// This result of a custom node.
    Result(NodeId, usize),
    /// An item of the queue of a `Loop…` node.
    Item(&'a Node),
    /// The place of a `PersistentSequence`.
    Place,
}

#[derive(Clone, Default)]
pub(crate) struct Uses<'a> {
    pub writes: Vec<Source<'a>>,
    /// Whether anything in the tree can make it, where others need it to be there.
    pub is_created: bool,
    pub is_read: bool,
    pub is_in_script: bool,
    /// Whether a port with a type names it. The library then makes it when it loads the tree.
    pub has_typed_port: bool,
    /// Whether a node compares it as text.
    pub is_compared_as_text: bool,
    pub is_unset: bool,
    pub is_queue: bool,
    /// A text that it is given or compared with, which tells what type a stand-in for it should have.
    pub example: Option<&'a str>,
    /// The nodes that notice when it is written.
    pub watchers: Vec<NodeId>,
}

/// The pairs of an input and an output of a `GoalUpdater`.
pub(crate) fn goal_copies(node: &Node) -> impl Iterator<Item = (&Port, EntryId)> {
    let pairs = [("input_goal", "output_goal"), ("input_goals", "output_goals")];
    let pairs = pairs.into_iter().filter(|_| node.kind == Kind::GoalUpdater);
    pairs.filter_map(|(input, output)| node.ports.get(input).zip(node.entry(output)))
}

pub(crate) fn find<'a>(tree: &'a Tree, leaves: &Leaves) -> Vec<Uses<'a>> {
    let mut uses = vec![Uses::default(); tree.entries.len()];
    for (entry, uses) in tree.entries.iter().zip(&mut uses) {
        (uses.is_created, uses.example) = (entry.initial.is_some(), entry.initial.as_deref());
    }
    for (id, node) in tree.nodes.iter().enumerate() {
        node.scripts.values().for_each(|script| in_script(script, &mut uses));
        let Some(leaf) = leaves.get(&id) else {
            in_built_in(tree, id, &mut uses);
            continue;
        };
        node.ports
            .keys()
            .filter_map(|port| node.entry(port))
            .for_each(|entry| uses[entry].has_typed_port = true);
        for argument in &leaf.arguments {
            if let Some(Port { value: PortValue::Entry(entry), .. }) = argument.port {
                uses[entry].is_read = true;
            }
        }
        for (index, entry) in leaf.results.iter().enumerate() {
            entry.iter().for_each(|&entry| uses[entry].create(Source::Result(id, index)));
        }
    }
    // A goal that nothing reads need not be given.
    for (input, output) in tree.nodes.iter().rev().flat_map(goal_copies) {
        if uses[output].is_read {
            uses[output].create(Source::Port(input));
            if let PortValue::Entry(input) = input.value {
                uses[input].is_read = true;
            }
        }
    }
    uses
}

impl<'a> Uses<'a> {
    fn create(&mut self, source: Source<'a>) {
        self.writes.push(source);
        self.is_created = true;
    }
}

fn in_script<'a>(script: &'a Script, uses: &mut [Uses<'a>]) {
    let text = |expr: &'a Expr| if let Expr::Text(text) = expr { Some(text.as_str()) } else { None };
    for statement in &script.statements {
        for (index, (name, assignment)) in statement.targets.iter().enumerate() {
            let uses = &mut uses[script.entries[name]];
            uses.writes.push(Source::Statement(script, statement, index));
            uses.is_created |= *assignment == Assignment::Create;
            uses.is_read |= *assignment != Assignment::Create;
            uses.is_in_script = true;
            uses.example = uses.example.or(text(&statement.value));
        }
        for expr in statement.value.descendants() {
            let operands = if let Expr::Conditional(_) = expr { Vec::new() } else { expr.operands() };
            let example = operands.iter().find_map(|operand| text(operand));
            for name in operands.into_iter().chain([expr]) {
                let Expr::Name(name) = name else { continue };
                let uses = &mut uses[script.entries[name]];
                (uses.is_read, uses.is_in_script, uses.example) = (true, true, uses.example.or(example));
            }
        }
    }
}

fn in_built_in<'a>(tree: &'a Tree, id: NodeId, uses: &mut [Uses<'a>]) {
    let node = &tree.nodes[id];
    for (name, ty, _) in node.kind.ports(tree.version, tree.distro) {
        let Some(entry) = node.entry(name) else { continue };
        let uses = &mut uses[entry];
        match (node.kind, name) {
            (Kind::SetBlackboard, "output_key") => {
                uses.create(Source::Port(&node.ports["value"]));
                uses.example = uses.example.or(node.literal("value"));
            }
            (Kind::UnsetBlackboard, _) => uses.is_unset = true,
            (Kind::IfUpdated(_) | Kind::WasEntryUpdated, _) => {
                uses.watchers.push(id);
                uses.is_read = true;
            }
            (Kind::Loop(_), "value") => uses.create(Source::Item(node)),
            (Kind::Loop(_), _) => (uses.is_read, uses.is_queue) = (true, true),
            (_, "goal" | "goals") => uses.watchers.push(id),
            (Kind::Switch(_) | Kind::BlackboardCheck(PortType::Text), _) => {
                let mut others = CASES.iter().chain(&["value_A", "value_B"]);
                uses.example = uses.example.or(others.find_map(|port| node.literal(port)));
                (uses.is_read, uses.is_compared_as_text, uses.has_typed_port) = (true, true, true);
            }
            _ if matches!(ty, PortType::Any | PortType::Output) => {}
            _ => {
                uses.is_read = true;
                uses.has_typed_port |= ty != PortType::Text;
                uses.writes.extend((node.kind == Kind::PersistentSequence).then_some(Source::Place));
            }
        }
    }
}
