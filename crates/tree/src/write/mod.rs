//! Writes the tree as PARS.
//!
//! Each node becomes a process that lasts from the tick that starts the node until the node ends, and whose result is
//! the node's status, or `Idle` if it was halted. Where the tree stands is thus where its processes stand: the engines
//! see only the running nodes, and a large tree costs no more for each tick than a small one.
//!
//! A node that returns RUNNING sends that on a port, and waits there for the next tick or a halt. A parent that only
//! passes ticks on, such as a `Sequence`, calls its child and lets it use the parent's own port. A parent that acts in
//! each tick, such as a `ReactiveSequence`, runs each child in a *slot* beside itself, with a port between them.
//!
//! The library also stores the status of a node that has ended, until a parent resets it. For the few nodes where that
//! matters, a signal holds this *stored status*.

mod control;
mod decorator;
mod file;
mod leaf;
mod nav2;
mod navigator;
mod node;
mod script;
mod term;

use std::cell::RefCell;
use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use pars::{Diagnostic, Span};

use crate::analysis::Facts;
use crate::blackboard::Blackboard;
use crate::catalogue::Status;
use crate::definitions::Definitions;
use crate::dry_run::Case;
use crate::leaves::Leaves;
use crate::names::Names;
use crate::tree::{Node, NodeId, Tree};
pub(crate) use file::{Form, Output, write};
use term::{Term, term};

/// The value of the enum `Node` that is no node.
const NO_NODE: &str = "Node._";

/// All that the writer is told about a tree.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub tree: &'a Tree,
    pub leaves: &'a Leaves,
    pub board: &'a Blackboard,
    pub facts: &'a [Facts],
    pub definitions: &'a Definitions,
    /// What the names of each node's processes and signals begin with.
    pub stems: &'a [String],
    pub with_yields: bool,
    /// Present in a dry run.
    pub case: Option<&'a Case>,
}

/// Something that would throw an exception in the library.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exception {
    /// What has gone wrong.
    pub cause: String,
    /// The node or the script that throws.
    pub span: Span,
}

struct Writer<'a> {
    plan: Plan<'a>,
    state: RefCell<State>,
}

/// What has been written so far.
struct State {
    names: Names,
    /// The names of nodes' processes, ports and signals, by node and role.
    roles: HashMap<(NodeId, String), String>,
    /// Each node's declarations by name.
    declarations: Vec<IndexMap<String, String>>,
    /// The port on which each node is ticked. A parent chooses it before the node is written.
    ports: Vec<String>,
    /// Signals that count down by one in each tick.
    timers: IndexSet<String>,
    exceptions: IndexSet<Exception>,
    diagnostics: IndexSet<Diagnostic>,
}

impl<'a> Writer<'a> {
    fn node(&self, id: NodeId) -> &'a Node {
        &self.plan.tree.nodes[id]
    }

    fn can(&self, id: NodeId, status: Status) -> bool {
        self.plan.facts[id].outcomes.can(status)
    }

    /// The name of one of a node's processes, ports, signals or variables.
    fn name(&self, id: NodeId, role: &str) -> String {
        let State { names, roles, .. } = &mut *self.state.borrow_mut();
        let claim = || names.claim(&format!("{}_{role}", self.plan.stems[id]));
        roles.entry((id, role.to_owned())).or_insert_with(claim).clone()
    }

    fn declare(&self, id: NodeId, name: &str, text: String) {
        self.state.borrow_mut().declarations[id].insert(name.to_owned(), text);
    }

    /// Declares a signal of a node, and gives its name.
    fn signal(&self, id: NodeId, role: &str, initial: impl ToString) -> String {
        let name = self.name(id, role);
        self.declare(id, &name, format!("signal {name} = {}", initial.to_string()));
        name
    }

    /// A signal that holds the ticks that are left of some time.
    fn timer(&self, id: NodeId) -> String {
        let name = self.signal(id, "ticks_left", 0);
        self.state.borrow_mut().timers.insert(name.clone());
        name
    }

    /// Declares a process of a node whose result is a status, and gives a call of it.
    fn process(&self, id: NodeId, role: &str, body: Term) -> Term {
        let name = self.name(id, role);
        self.declare(id, &name, body.declare(&format!("{name}<><status>")));
        term!("{name}<><status>")
    }

    /// Declares a loop over some variables, each with its first value, and gives a call of it. `body` is given the
    /// call that goes round again with the variables as they are then.
    fn repeating(
        &self,
        id: NodeId,
        role: &str,
        variables: &[(&str, &str)],
        body: impl FnOnce(Term) -> Term,
    ) -> Term {
        // With the result bound from the start, the first turn is in the same mode as the later ones.
        let (names, values): (Vec<_>, Vec<_>) =
            variables.iter().copied().chain([("status", "Status.Running")]).unzip();
        let name = self.name(id, role);
        let call = format!("{name}<{}>", names.join(", "));
        let body = body(Term::Basic(call.clone()));
        self.declare(id, &name, body.declare(&format!("{call}<status>")));
        term!("{name}<{}><status>", values.join(", "))
    }

    fn report(&self, diagnostic: Diagnostic) {
        self.state.borrow_mut().diagnostics.insert(diagnostic);
    }

    fn throw(&self, id: NodeId, span: Span, cause: impl Into<String>) -> Term {
        let number =
            self.state.borrow_mut().exceptions.insert_full(Exception { cause: cause.into(), span }).0 + 1;
        term::steps![self.blame(id), term!("Throw<{number}>")]
    }

    /// Makes a node the cause of the failure that follows.
    fn blame(&self, id: NodeId) -> Term {
        term::set("tree_blame", self.value(id))
    }

    /// Makes a node the cause of its failure, if no child has failed in this tick.
    fn blame_unless_a_child_is(&self, id: NodeId) -> Term {
        let blamed = format!("(if tree_blame == {NO_NODE} then {} else tree_blame)", self.value(id));
        term::when(term::is(Status::Failure), term::set("tree_blame", blamed))
    }

    /// A node as a value of the enum `Node`.
    fn value(&self, id: NodeId) -> String {
        format!("Node.{}", self.plan.stems[id])
    }

    /// Gives a node a result that is its own, and not a child's.
    fn conclude(&self, id: NodeId, status: Status) -> Term {
        term::steps![term::only_if(status == Status::Failure, self.blame(id)), term::give(status)]
    }
}
