//! Ties each custom node to the process or function that the user has written for it.

use std::collections::HashMap;

use pars::Diagnostic;
use pars::syntax::{Declaration, Expr, ExprKind};

use crate::catalogue::{Category, Kind};
use crate::definitions::{Abilities, Definitions};
use crate::names::{Namespace, identifier, is_predeclared};
use crate::nav2;
use crate::tree::{EntryId, Node, NodeId, Port, PortValue, Tree};

/// How a custom node is called. A team's own decorators and control nodes count as leaves here.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    /// The name of the process or function.
    pub name: String,
    pub is_function: bool,
    pub abilities: Abilities,
    /// Whether it repeats its result if it is ticked after it has finished, where others run again.
    pub keeps_result: bool,
    pub arguments: Vec<Argument>,
    /// The entry that each result goes to.
    pub results: Vec<Option<EntryId>>,
    /// What the definition shows of each result. It is empty for a node that has none.
    pub outputs: Vec<Output>,
    /// How many ports its header has, one for each child.
    pub child_ports: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub name: String,
    pub port: Option<Port>,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    /// The place of the parameter that has the same name.
    pub parameter: Option<usize>,
    /// Whether it is sure to be bound when the process stops.
    pub is_certain: bool,
}

pub(crate) type Leaves = HashMap<NodeId, Leaf>;

impl Leaf {
    /// A leaf without ports.
    pub fn plain(name: String, is_function: bool, abilities: Abilities) -> Self {
        let (arguments, results, outputs) = Default::default();
        Self {
            name,
            is_function,
            abilities,
            keeps_result: abilities.waits,
            arguments,
            results,
            outputs,
            child_ports: 0,
        }
    }
}

/// The name in PARS of each custom node's ID. It is the ID itself wherever that can be.
pub(crate) fn pars_names(tree: &Tree) -> HashMap<&str, String> {
    let mut ids: Vec<_> =
        tree.nodes.iter().filter(|node| node.kind == Kind::Custom).map(|node| &node.id).collect();
    ids.sort_by_key(|id| (identifier(id) != **id, *id));
    ids.dedup();
    let mut namespace = Namespace::default();
    let mut name = |id| {
        let name = identifier(id);
        namespace.claim(&if is_predeclared(&name) { name + "_" } else { name })
    };
    ids.into_iter().map(|id| (id.as_str(), name(id))).collect()
}

/// The process or function for a leaf with this name. `Name_` comes first, so that a leaf can be defined even where
/// its name means something else already.
pub(crate) fn definition<'a>(name: &str, definitions: &'a Definitions) -> Option<&'a Declaration> {
    let found = [definitions.get(&format!("{name}_")), definitions.get(name)];
    found.into_iter().flatten().find(|it| matches!(it, Declaration::Process(_) | Declaration::Function(..)))
}

/// The port of a node that a parameter or result stands for.
fn port<'a>(node: &'a Node, variable: &str) -> Option<&'a Port> {
    node.ports
        .get(variable)
        .or_else(|| node.ports.iter().find(|it| identifier(it.0) == variable).map(|it| it.1))
}

/// Whether a definition has a parameter or a result for each port of the node.
pub(crate) fn takes_all_ports(node: &Node, declaration: &Declaration) -> bool {
    matches!(declaration, Declaration::Process(_))
        && node.ports.keys().all(|port| header_names(declaration).any(|name| name == port))
}

pub(crate) fn bind(
    node: &Node,
    declaration: &Declaration,
    definitions: &Definitions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Leaf, Diagnostic> {
    let name = declaration.name();
    let error =
        |message: String| Diagnostic::error(message).at(node.span).label(name.span, "it is defined here");
    let (mut leaf, parameters): (_, Vec<_>) = match declaration {
        Declaration::Process(process) => {
            let mut leaf = Leaf::plain(name.text.clone(), false, definitions.abilities(&name.text));
            leaf.keeps_result &= node.children.is_empty() && !nav2::is_service(&node.id);
            leaf.child_ports = if node.children.is_empty() { 0 } else { process.ports[0].len() };
            for (index, result) in process.results.iter().enumerate() {
                leaf.outputs.push(Output {
                    parameter: process.parameters.iter().position(|parameter| parameter.name == *result),
                    is_certain: definitions.surely_binds(&name.text, index),
                });
                leaf.results.push(match port(node, &result.text) {
                    Some(Port { value: PortValue::Entry(entry), .. }) => Some(*entry),
                    _ => None,
                });
            }
            (leaf, process.parameters.iter().map(|it| (&it.name, it.default.as_ref())).collect())
        }
        Declaration::Function(_, parameters, body) => {
            let is = |truth| body.kind == ExprKind::Bool(truth);
            let abilities = Abilities { stops: !is(false), aborts: !is(true), waits: false };
            (
                Leaf::plain(name.text.clone(), true, abilities),
                parameters.iter().map(|name| (name, None)).collect(),
            )
        }
        _ => unreachable!("only processes and functions define leaves"),
    };
    if leaf.child_ports < node.children.len() {
        let message =
            format!("`{}` must be a process with a port for each of this node's children", name.text);
        return Err(
            error(message).hint(format!("write `process {}(child) = Child(child)`, or the like", name.text))
        );
    } else if leaf.abilities.waits && node.category == Some(Category::Condition) {
        let message = format!("`{}` is a condition, which must not take time, and its process may", node.id);
        return Err(
            error(message).hint("define it with `fn`, or with a process that has no `Delay`, `In` or `Out`")
        );
    }
    for (parameter, default) in parameters {
        let mut port = port(node, &parameter.text).cloned();
        // Groot writes an empty attribute for a port that is left blank.
        let is_blank = |port: &mut Port| matches!(&port.value, PortValue::Literal(text) if text.is_empty());
        port.take_if(|port| default.is_some() && is_blank(port));
        if port.is_none() && parameter.text == "children" && !node.children.is_empty() {
            port = Some(Port { value: PortValue::Literal(node.children.len().to_string()), span: node.span });
        }
        let similar = pars::nearest(&parameter.text, node.ports.keys().map(String::as_str));
        let is_free = |port: &&str| !header_names(declaration).any(|name| name == *port);
        match (&port, default, similar.filter(is_free)) {
            (None, None, _) => {
                let message =
                    format!("`{}` needs the port `{}`, which this node lacks", name.text, parameter.text);
                return Err(
                    error(message).hint("add the attribute, or give the process's parameter a default")
                );
            }
            (None, _, Some(similar)) => {
                let message =
                    format!("`{}` has no parameter `{similar}`, so this port is not used", name.text);
                let warning = Diagnostic::warning(message).at(node.ports[similar].span);
                warnings.push(warning.hint(format!("did you mean `{}`?", parameter.text)));
            }
            _ => {}
        }
        leaf.arguments.push(Argument { name: parameter.text.clone(), port, default: default.cloned() });
    }
    Ok(leaf)
}

/// The names of a process's parameters and results.
pub(crate) fn header_names(declaration: &Declaration) -> impl Iterator<Item = &str> {
    let process = if let Declaration::Process(process) = declaration { Some(process) } else { None };
    let names = process.into_iter().flat_map(|it| it.parameters.iter().map(|it| &it.name).chain(&it.results));
    names.map(|name| name.text.as_str())
}
