//! Mistakes in a tree that the library runs without a word.

use pars::Diagnostic;

use super::outcomes::{Facts, constant, may_tick_again};
use crate::blackboard::Blackboard;
use crate::catalogue::Status::{self, Failure, Running, Skipped, Success};
use crate::catalogue::{Hook, Kind};
use crate::leaves::Leaves;
use crate::nav2;
use crate::tree::{EntryId, Node, NodeId, Tree};

pub(crate) fn warnings(tree: &Tree, leaves: &Leaves, board: &Blackboard, facts: &[Facts]) -> Vec<Diagnostic> {
    let checker = Checker { tree, leaves, board, facts };
    let mut found = Vec::new();
    for id in (0..tree.nodes.len()).filter(|&id| facts[id].is_reached) {
        found.extend(checker.never_fires(id));
        found.extend(checker.never_run(id));
        found.extend(checker.restarts(id));
        found.extend(checker.stalls(id));
        found.extend(checker.spins(id));
    }
    found
}

struct Checker<'a> {
    tree: &'a Tree,
    leaves: &'a Leaves,
    board: &'a Blackboard,
    facts: &'a [Facts],
}

impl Checker<'_> {
    fn can(&self, id: NodeId, status: Status) -> bool {
        self.facts[id].outcomes.can(status)
    }

    /// A node and all below it. They have consecutive numbers.
    fn below(&self, id: NodeId) -> std::ops::RangeInclusive<NodeId> {
        let last = std::iter::successors(Some(id), |&id| self.tree.nodes[id].children.last().copied()).last();
        id..=last.unwrap_or(id)
    }

    /// Whether a node itself does something that takes time.
    fn takes_time(&self, id: NodeId) -> bool {
        let is_timer = matches!(self.tree.nodes[id].kind, Kind::Sleep | Kind::Delay);
        is_timer || self.leaves.get(&id).is_some_and(|leaf| leaf.abilities.waits)
    }

    fn never_fires(&self, id: NodeId) -> Vec<Diagnostic> {
        let node = &self.tree.nodes[id];
        let mut found = Vec::new();
        if nav2::FAIL_WHEN_FRESH.contains(&node.id.as_str()) && !may_tick_again(self.tree, id) {
            let parent =
                node.parent.map_or("the tree".into(), |parent| format!("`{}`", self.tree.nodes[parent].id));
            let remark =
                format!("it fails whenever it is ticked while idle, and {parent} resets it between ticks");
            let hint = match node.id.as_str() {
                "GoalUpdated" => "Nav2's `GlobalUpdatedGoal` does not mind being reset",
                _ => "as the first child of `WhileDoElse` it is not reset",
            };
            let warning = Diagnostic::warning(format!("the condition `{}` can never fire", node.id));
            found.push(warning.label(node.span, remark).hint(hint));
        }
        for (&hook, script) in &node.scripts {
            let is_test = Hook::BEFORE.iter().any(|it| it.0 == hook)
                || (hook == Hook::Code && node.kind != Kind::Script);
            // A script without names is constant on purpose.
            if is_test && !script.entries.is_empty() && constant(self.board, script) == Some(false) {
                let warning = Diagnostic::warning("this condition can never fire");
                found.push(
                    warning.label(script.span, "it is false for every value that its entries are ever given"),
                );
            }
        }
        found
    }

    fn never_run(&self, id: NodeId) -> Option<Diagnostic> {
        let node = &self.tree.nodes[id];
        let unreached: Vec<_> =
            node.children.iter().copied().filter(|&child| !self.facts[child].is_reached).collect();
        let first = &self.tree.nodes[*unreached.first()?];
        let names: Vec<_> =
            unreached.iter().take(5).map(|&it| format!("`{}`", self.tree.nodes[it].label())).collect();
        let message = match unreached.len() {
            1 => format!("the node {} never runs", names[0]),
            2..=5 => format!("each of the nodes {} never runs", names.join(", ")),
            count => format!("each of the nodes {} and {} more never runs", names.join(", "), count - 5),
        };
        let place = node.children.iter().position(|&child| child == unreached[0])?;
        let is_branch = matches!(node.kind, Kind::IfThenElse | Kind::WhileDoElse);
        let cause = match place.checked_sub(1).map(|before| node.children[if is_branch { 0 } else { before }])
        {
            _ if node.kind == Kind::PauseResumeController => (node.span, "vipars never pauses this"),
            Some(before) if !self.can(before, Success) && !self.can(before, Failure) => {
                (self.tree.nodes[before].span, "this never ends")
            }
            Some(before) if !self.can(before, Failure) => (self.tree.nodes[before].span, "this never fails"),
            Some(before) if !self.can(before, Success) => {
                (self.tree.nodes[before].span, "this never succeeds")
            }
            _ => (node.span, "this never ticks it"),
        };
        Some(Diagnostic::warning(message).at(first.span).label(cause.0, cause.1))
    }

    /// An action that has to take time before a fresh node can return this status.
    fn slow_action(&self, id: NodeId, status: Status) -> Option<NodeId> {
        let node = &self.tree.nodes[id];
        let slow = |&child: &NodeId| self.slow_action(child, status);
        match node.kind {
            _ if node.has_precondition() || !self.can(id, status) => None,
            _ if self.takes_time(id) => Some(id),
            Kind::Chain(on) | Kind::AsyncChain(on) | Kind::ReactiveChain(on) if on != status => {
                let mut found = None;
                for child in &node.children {
                    // The later children come only after a slow action has taken its time.
                    if self.takes_time(*child) && !self.tree.nodes[*child].has_precondition() {
                        return found.or(Some(*child));
                    } else if self.can(*child, status) {
                        found = found.or(Some(slow(child)?));
                    }
                }
                found
            }
            Kind::Chain(_) | Kind::AsyncChain(_) | Kind::ReactiveChain(_) => {
                node.children.iter().find_map(slow)
            }
            Kind::SubTree | Kind::Timeout | Kind::Repeat(_) | Kind::Force(_) | Kind::RecoveryNode => {
                slow(&node.children[0])
            }
            Kind::Inverter => self.slow_action(node.children[0], status.opposite()),
            _ => None,
        }
    }

    fn restarts(&self, id: NodeId) -> Option<Diagnostic> {
        let node = &self.tree.nodes[id];
        let Kind::ReactiveChain(on) = node.kind else { return None };
        let (place, earlier) =
            node.children.iter().enumerate().find_map(|(at, &it)| Some((at, self.slow_action(it, on)?)))?;
        let mut later = node.children[place + 1..].iter().flat_map(|&child| self.below(child));
        let later = later.find(|&it| self.facts[it].is_reached && self.takes_time(it))?;
        let [earlier, later] = [earlier, later].map(|id| &self.tree.nodes[id]);
        let message =
            format!("`{}` and `{}` can restart each other for ever", earlier.label(), later.label());
        let remark = format!("while this runs, `{}` starts the earlier one again in the next tick", node.id);
        let plain = if on == Success { "Sequence" } else { "Fallback" };
        let warning = Diagnostic::warning(message)
            .label(later.span, remark)
            .label(earlier.span, "which halts the later one");
        Some(warning.hint(format!("put both under a `{plain}`, and only conditions before that")))
    }

    /// Whether these entries stay as they are for as long as a node waits.
    fn nothing_writes(&self, id: NodeId, mut entries: impl Iterator<Item = EntryId>) -> bool {
        let mut ancestors =
            std::iter::successors(self.tree.nodes[id].parent, |&id| self.tree.nodes[id].parent);
        let is_alone = !ancestors.any(|id| {
            use Kind::*;
            let kind = self.tree.nodes[id].kind;
            matches!(kind, Parallel | ParallelAll | ReactiveChain(_) | WhileDoElse | Timeout | Custom)
                || matches!(kind, PipelineSequence | NonblockingSequence)
        });
        is_alone && entries.all(|entry| self.board.slots[entry].value == self.board.slots[entry].name)
    }

    fn stalls(&self, id: NodeId) -> Option<Diagnostic> {
        let node = &self.tree.nodes[id];
        let skipped = || node.children.iter().any(|&child| self.can(child, Skipped));
        let is_idle = || !self.below(id).any(|id| self.takes_time(id));
        let entries = |node: &Node| node.scripts[&Hook::Code].entries.values().copied().collect::<Vec<_>>();
        let cause = match node.kind {
            Kind::Parallel if node.number("success_count").is_some_and(|count| count > 0.0) && skipped() => {
                let sure = node
                    .children
                    .iter()
                    .filter(|&&child| !self.can(child, Skipped) && !self.can(child, Failure));
                let is_safe = node.children.iter().filter(|&&child| !self.can(child, Skipped)).count() as f64;
                let needed = node.number("success_count")?;
                let fails_at_once = node.number("failure_count") == Some(1.0);
                if sure.count() as f64 >= needed || (fails_at_once && is_safe >= needed) {
                    return None;
                }
                "a skipped child counts neither as a success nor as a failure when `success_count` is positive"
            }
            Kind::Precondition if node.status("else") == Running => {
                let may_be_false = constant(self.board, &node.scripts[&Hook::Code]) != Some(true);
                (may_be_false && self.nothing_writes(id, entries(node).into_iter()))
                    .then_some("while it waits, nothing can change its condition")?
            }
            Kind::IfUpdated(Running) if self.nothing_writes(id, node.entry("entry").into_iter()) => {
                "while it waits, nothing can write its entry"
            }
            Kind::KeepRunningUntilFailure
                if !self.can(id, Failure) && is_idle() && self.nothing_writes(id, [].into_iter()) =>
            {
                "its child never fails, and has no action that takes time"
            }
            _ => return None,
        };
        Some(Diagnostic::warning("the tree can stay RUNNING with nothing active").label(node.span, cause))
    }

    /// An endless loop over a child that finishes at once.
    fn spins(&self, id: NodeId) -> Option<Diagnostic> {
        let node = &self.tree.nodes[id];
        let Kind::Repeat(on) = node.kind else { return None };
        let waits = |id: NodeId| {
            let is_yield = matches!(
                self.tree.nodes[id].kind,
                Kind::Repeat(_) | Kind::AsyncChain(_) | Kind::SequenceWithMemory
            );
            let is_own = self.tree.nodes[id].children.iter().all(|&child| !self.can(child, Running));
            self.facts[id].own.can(Running) && is_own && !is_yield
        };
        (node.is_endless() && self.can(node.children[0], on) && !self.below(id).any(waits)).then(|| {
            let remark = "its child takes no time, so the tick lasts until the child's result changes";
            let warning =
                Diagnostic::warning("this loop can keep a tick from ever returning").label(node.span, remark);
            warning.hint("put a `Sleep` or another action that takes time in the loop")
        })
    }
}
