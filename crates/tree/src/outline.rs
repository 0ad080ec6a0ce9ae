//! What a report needs to speak of a tree: its nodes, and the signals of the translation that say how each one fares.

use pars::Span;

use crate::names::{Namespace, identifier};
use crate::tree::Tree;
use crate::{Category, Exception};

/// A translated tree.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The ID of the main tree.
    pub id: String,
    /// In depth-first order, with each use of a subtree copied in. The root is the first.
    pub nodes: Vec<NodeOutline>,
    /// The signal with what the root returned in the last tick: `Idle`, `Running`, `Success`, `Failure` or `Skipped`.
    pub status: String,
    /// The signal with the action that was the last to return RUNNING or, once the tree has failed, the node that caused
    /// that. It is an enum whose first value is no node, and whose others are the `nodes` in order.
    pub node: String,
    /// The signal with the exception that ended the tree: its place in `exceptions` plus 1, or 0.
    pub exception: String,
    /// The exceptions that the tree may throw.
    pub exceptions: Vec<Exception>,
    /// The process that each node's process calls last, with the node's status: `Idle` for a halt, or as in `status`.
    pub ended: String,
    /// The process whose calls are the events of a dry run.
    pub(crate) note: String,
}

/// One node of an [`Outline`].
#[derive(Clone, Debug)]
pub struct NodeOutline {
    /// The ID of its type, or for a `SubTree` that of the tree.
    pub id: String,
    /// Its `name` attribute.
    pub name: Option<String>,
    /// Its other attributes, each as `name="value"`.
    pub attributes: Vec<String>,
    /// Its family. A `SubTree` is a decorator.
    pub category: Category,
    /// Whether it is a `SubTree`.
    pub is_subtree: bool,
    /// Its start tag.
    pub span: Span,
    /// The place of its parent among the nodes.
    pub parent: Option<usize>,
    /// The places of its children.
    pub children: Vec<usize>,
    /// The process that is `active` in each instant in which the node is ticked or running.
    pub process: String,
    /// The signal that is true once the node has been ticked and not skipped.
    pub ran: String,
    /// The signal that is true while the node is RUNNING.
    pub running: String,
    /// The signal that is true once the node has returned SUCCESS.
    pub succeeded: String,
    /// The signal that is true once the node has returned FAILURE.
    pub failed: String,
}

impl NodeOutline {
    /// Its name, or else its ID.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }
}

impl Outline {
    /// Every span in it, for a caller that moves them to other [`Sources`](pars::Sources).
    pub fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        let exceptions = self.exceptions.iter_mut().map(|exception| &mut exception.span);
        self.nodes.iter_mut().map(|node| &mut node.span).chain(exceptions)
    }
}

/// What the names of each node's signals begin with: its label, if that tells it from all others. Otherwise the nodes
/// with that label are numbered, so that a criterion cannot ask about one of them by accident. A node that has been given
/// the name comes before those that only have it as their ID.
pub(crate) fn stems(tree: &Tree) -> Vec<String> {
    let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
    tree.nodes
        .iter()
        .enumerate()
        .for_each(|(id, node)| groups.entry(identifier(node.label())).or_default().push(id));
    let (mut stems, mut namespace) = (vec![String::new(); tree.nodes.len()], Namespace::default());
    // This is the name of no node in the enum `Node`.
    namespace.claim("_");
    for (label, members) in &groups {
        let named: Vec<_> = members.iter().copied().filter(|&id| tree.nodes[id].name.is_some()).collect();
        if let ([only], _) | (_, [only]) = (&members[..], &named[..]) {
            stems[*only] = namespace.claim(label);
        }
    }
    for (label, members) in &groups {
        let others: Vec<_> = members.iter().copied().filter(|&id| stems[id].is_empty()).collect();
        (1..).zip(others).for_each(|(number, id)| stems[id] = namespace.claim(&format!("{label}_{number}")));
    }
    stems
}
