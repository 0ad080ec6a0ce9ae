//! Finds which statuses each node can return, and which entries have surely been written by then.
//!
//! The result errs only on the safe side: a status that is ruled out is never returned, and an entry that is listed
//! has been written. The writer relies on both.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::blackboard::{Blackboard, Compiler};
use crate::catalogue::Status::{self, Failure, Running, Skipped, Success};
use crate::catalogue::{Hook, Kind, Version};
use crate::leaves::Leaves;
use crate::script::Assignment;
use crate::tree::{EntryId, Node, NodeId, PortValue, Script, Tree};

/// The entries that have surely been written.
pub(crate) type Written = Rc<BTreeSet<EntryId>>;

const ENDS: [Status; 3] = [Success, Failure, Skipped];

/// For each status that a tick can return, what has been written by then.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcomes([Option<Written>; 5]);

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub is_reached: bool,
    /// What has been written whenever it is ticked.
    pub before: Written,
    /// What its own tick returns, without the `_attributes`.
    pub own: Outcomes,
    /// What it returns before the scripts that follow its end.
    pub ended: Outcomes,
    pub outcomes: Outcomes,
}

fn common(a: Option<&Written>, b: Option<&Written>) -> Option<Written> {
    match (a, b) {
        (Some(a), Some(b)) if Rc::ptr_eq(a, b) || a.is_subset(b) => Some(a.clone()),
        (Some(a), Some(b)) => Some(Rc::new(&**a & &**b)),
        (a, b) => a.or(b).cloned(),
    }
}

impl Outcomes {
    pub fn can(&self, status: Status) -> bool {
        self.get(status).is_some()
    }

    pub fn get(&self, status: Status) -> Option<&Written> {
        self.0[status as usize].as_ref()
    }

    /// What has been written at any of these statuses, if one is possible.
    pub fn any(&self, statuses: &[Status]) -> Option<Written> {
        statuses.iter().fold(None, |all, &status| common(all.as_ref(), self.get(status)))
    }

    fn add(&mut self, status: Status, written: Option<&Written>) {
        self.0[status as usize] = common(self.get(status), written);
    }

    fn with(mut self, statuses: &[Status], written: Option<&Written>) -> Self {
        statuses.iter().for_each(|&status| self.add(status, written));
        self
    }

    fn include(&mut self, other: &Self, statuses: &[Status]) {
        statuses.iter().for_each(|&status| self.add(status, other.get(status)));
    }

    fn map(&self, change: impl Fn(Status) -> Status) -> Self {
        let mut mapped = Self::default();
        ENDS.into_iter().chain([Running]).for_each(|status| mapped.add(change(status), self.get(status)));
        mapped
    }
}

/// Whether a node returns RUNNING between two children that it could have ticked at once.
fn yields(node: &Node) -> bool {
    matches!(node.kind, Kind::AsyncChain(_) | Kind::SequenceWithMemory | Kind::Repeat(_))
}

/// Whether a yield can make a difference where it costs no time. That takes a node above it that does more in a tick
/// than pass the tick on.
pub(crate) fn can_observe_yields(tree: &Tree) -> bool {
    let mut is_watched = Vec::new();
    for node in &tree.nodes {
        is_watched.push(node.parent.is_some_and(|id| {
            let parent = &tree.nodes[id];
            let only_passes = yields(parent)
                || matches!(parent.kind, Kind::Chain(_) | Kind::SubTree | Kind::Inverter | Kind::Force(_))
                || matches!(
                    parent.kind,
                    Kind::IfThenElse | Kind::RecoveryNode | Kind::KeepRunningUntilFailure
                );
            is_watched[id] || !only_passes || parent.scripts.contains_key(&Hook::While)
        }));
    }
    let has_while = |node: &Node| node.scripts.contains_key(&Hook::While);
    tree.nodes
        .iter()
        .zip(is_watched)
        .any(|(node, is_watched)| yields(node) && (is_watched || has_while(node)))
}

/// The facts of each node. `with_yields` says whether the translation has yields.
pub(crate) fn analyse(tree: &Tree, leaves: &Leaves, board: &Blackboard, with_yields: bool) -> Vec<Facts> {
    let mut analysis =
        Analysis { tree, leaves, board, with_yields, facts: vec![Facts::default(); tree.nodes.len()] };
    analysis.visit(0, Some(&Written::default()));
    analysis.facts
}

/// The value of a script as a condition, if it always has the same.
pub(crate) fn constant(board: &Blackboard, script: &Script) -> Option<bool> {
    let last = script.statements.last().filter(|statement| statement.targets.is_empty())?;
    let value = Compiler::new(board, BTreeSet::new()).expr(&last.value, script).ok()?;
    value.range.constant().map(|x| x != 0.0)
}

struct Analysis<'a> {
    tree: &'a Tree,
    leaves: &'a Leaves,
    board: &'a Blackboard,
    with_yields: bool,
    facts: Vec<Facts>,
}

impl Analysis<'_> {
    fn writing(&self, before: &Written, entries: impl IntoIterator<Item = EntryId>) -> Written {
        let mut written = before.clone();
        for entry in entries {
            let slot = &self.board.slots[entry];
            if !slot.is_unset && slot.scripted.is_none() && !written.contains(&entry) {
                Rc::make_mut(&mut written).insert(entry);
            }
        }
        written
    }

    fn after(&self, before: &Written, script: Option<&Script>) -> Written {
        let Some(script) = script else { return before.clone() };
        let targets = script.statements.iter().flat_map(|statement| &statement.targets);
        let assigned = targets.filter(|target| !matches!(target.1, Assignment::Update(_)));
        self.writing(before, assigned.map(|target| script.entries[&target.0]))
    }

    /// Analyses a node that is ticked with `before` written, or never. One that is never ticked has no outcomes.
    fn visit(&mut self, id: NodeId, before: Option<&Written>) -> Outcomes {
        let node = &self.tree.nodes[id];
        let (mut forced, mut entered) = (Outcomes::default(), before);
        for (hook, status) in Hook::BEFORE {
            let Some(script) = node.scripts.get(&hook) else { continue };
            let fires = constant(self.board, script).map(|holds| holds != (hook == Hook::While));
            forced.add(status, entered.filter(|_| fires != Some(false)));
            // A node that is not idle is ticked whatever these say, and only a skip leaves it idle for sure.
            let stays_idle = status == Skipped && !forced.can(Success) && !forced.can(Failure);
            entered = entered.filter(|_| fires != Some(true) || !stays_idle && may_tick_again(self.tree, id));
        }
        let own = match entered {
            Some(before) => self.tick(id, before),
            None => {
                node.children.iter().for_each(|&child| drop(self.visit(child, None)));
                Outcomes::default()
            }
        };
        let mut ended = own.clone();
        ended.include(&forced, &ENDS);
        let mut outcomes = ended.clone();
        for (status, hook) in [(Success, Hook::OnSuccess), (Failure, Hook::OnFailure)] {
            let after = |written| {
                self.after(&self.after(written, node.scripts.get(&hook)), node.scripts.get(&Hook::Post))
            };
            outcomes.0[status as usize] = ended.get(status).map(after);
        }
        let (is_reached, before) = (before.is_some(), before.cloned().unwrap_or_default());
        self.facts[id] = Facts { is_reached, before, own, ended, outcomes: outcomes.clone() };
        outcomes
    }

    /// Children one after the other, for as long as they return `on` or are skipped.
    fn chain(&mut self, children: &[NodeId], before: &Written, on: Status) -> Outcomes {
        let (mut outcomes, mut next) = (Outcomes::default(), Some(before.clone()));
        let (mut all_skipped, mut some_passed) = (true, false);
        for &child in children {
            let child = self.visit(child, next.as_ref());
            outcomes.include(&child, &[on.opposite(), Running]);
            (all_skipped, some_passed) = (all_skipped && child.can(Skipped), some_passed || child.can(on));
            next = child.any(&[on, Skipped]);
        }
        outcomes
            .with(&[on], next.as_ref().filter(|_| some_passed))
            .with(&[Skipped], next.as_ref().filter(|_| all_skipped))
    }

    /// Children that are each ticked in the same pass, whatever those before them return.
    fn side_by_side(&mut self, children: &[NodeId], before: &Written) -> Vec<Outcomes> {
        let mut next = before.clone();
        let mut visit = |&child| {
            let outcomes = self.visit(child, Some(&next));
            next = outcomes.any(&[Success, Failure, Skipped, Running]).unwrap_or(next.clone());
            outcomes
        };
        children.iter().map(&mut visit).collect()
    }

    /// One or another of some children, each with what is written if it is chosen.
    fn either(&mut self, branches: impl IntoIterator<Item = (NodeId, Option<Written>)>) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for (child, before) in branches {
            outcomes.include(&self.visit(child, before.as_ref()), &[Success, Failure, Skipped, Running]);
        }
        outcomes
    }

    fn parallel(&mut self, node: &Node, before: &Written) -> Outcomes {
        let children = self.side_by_side(&node.children, before);
        let count = |status| children.iter().filter(|child| child.can(status)).count();
        let ports = ["success_count", "success_threshold"];
        let needs_all = node.kind == Kind::Parallel
            && ports
                .iter()
                .any(|port| [Some(-1.0), Some(children.len() as f64)].contains(&node.number(port)));
        let success = match needs_all {
            true => children.iter().try_fold(before.clone(), |all, child| {
                Some(self.writing(&all, child.any(&[Success, Skipped])?.iter().copied()))
            }),
            false => Some(before.clone()),
        };
        let may_be_zero = |port: &&str| {
            node.ports.contains_key(*port) && node.number(port).is_none_or(|x| x == 0.0 || x < -1.0)
        };
        let may_fail = count(Failure) > 0
            || ["failure_count", "failure_threshold", "max_failures"].iter().any(may_be_zero);
        let may_wait = count(Running) > 0
            || (node.kind == Kind::Parallel && (count(Skipped) > 0 || ports.iter().any(may_be_zero)));
        let mut outcomes = Outcomes::default().with(&[Success], success.as_ref());
        for (status, possible) in
            [(Failure, may_fail), (Running, may_wait), (Skipped, count(Skipped) == children.len())]
        {
            outcomes.add(status, possible.then_some(before));
        }
        outcomes
    }

    fn tick(&mut self, id: NodeId, before: &Written) -> Outcomes {
        let node = &self.tree.nodes[id];
        let (children, here, none) = (&node.children[..], Some(before), Outcomes::default());
        let yielding = here.filter(|_| self.with_yields && self.tree.version == Version::Four);
        let test = node.scripts.get(&Hook::Code).and_then(|script| constant(self.board, script));
        let each = || children.iter().map(|&child| (child, Some(before.clone())));
        match node.kind {
            Kind::Chain(on) | Kind::ReactiveChain(on) => self.chain(children, before, on),
            Kind::AsyncChain(on) => self.chain(children, before, on).with(&[Running], yielding),
            Kind::PipelineSequence => self.chain(children, before, Success),
            Kind::SequenceWithMemory => {
                // It may resume at its last child, and succeeds if that is skipped.
                let outcomes = self.chain(children, before, Success).with(&[Running], yielding);
                outcomes.clone().with(&[Success], outcomes.get(Skipped))
            }
            Kind::PersistentSequence => self.either(each()).with(&[Success], here),
            Kind::Parallel | Kind::ParallelAll => self.parallel(node, before),
            Kind::NonblockingSequence => {
                let children = self.side_by_side(children, before);
                let any = |status| here.filter(|_| children.iter().any(|child| child.can(status)));
                none.with(&[Success], any(Success))
                    .with(&[Failure], any(Failure))
                    .with(&[Running], any(Running))
            }
            Kind::IfThenElse | Kind::WhileDoElse => {
                let condition = self.visit(children[0], here);
                let branches = children[1..]
                    .iter()
                    .copied()
                    .zip([Success, Failure].map(|it| condition.get(it).cloned()));
                let outcomes = self.either(branches).with(&[Running], condition.get(Running));
                outcomes.with(&[Failure], condition.get(Failure).filter(|_| children.len() == 2))
            }
            Kind::Switch(_) => self.either(each()),
            Kind::RoundRobin => {
                let outcomes = self.either(each());
                let may_fail = outcomes.can(Skipped) || node.flag("wrap_around") == Some(false);
                outcomes.with(&[Failure], here.filter(|_| may_fail))
            }
            Kind::TryCatch => {
                let (catch, tried) = (children[children.len() - 1], &children[..children.len() - 1]);
                let mut outcomes = self.chain(tried, before, Success);
                let on_halt = here.filter(|_| node.flag("catch_on_halt") == Some(true));
                let caught = self.visit(catch, common(outcomes.get(Failure), on_halt).as_ref());
                outcomes.0[Failure as usize] = outcomes.get(Failure).and(caught.any(&ENDS));
                outcomes.with(&[Running], caught.get(Running))
            }
            Kind::RecoveryNode => {
                let first = self.visit(children[0], here);
                let may_retry = node.number("number_of_retries") != Some(0.0);
                let second = self.visit(children[1], first.get(Failure).filter(|_| may_retry));
                first.with(&[Running], second.get(Running))
            }
            Kind::PauseResumeController => self.either(
                children.iter().map(|&child| (child, here.filter(|_| child == children[0]).cloned())),
            ),
            Kind::SubTree | Kind::GoalUpdater => {
                let copies =
                    crate::blackboard::uses::goal_copies(node).filter(|(input, _)| match input.value {
                        PortValue::Entry(entry) => {
                            before.contains(&entry) || self.board.slots[entry].written.is_none()
                        }
                        PortValue::Literal(_) => true,
                    });
                let before = self.writing(before, copies.map(|copy| copy.1));
                self.visit(children[0], Some(&before))
            }
            Kind::Inverter => self.visit(children[0], here).map(Status::opposite),
            Kind::Force(result) => {
                self.visit(children[0], here).map(|it| if it == result.opposite() { result } else { it })
            }
            Kind::Repeat(on) => {
                let limit = node.number(node.limit_port());
                let mut outcomes =
                    self.visit(children[0], here.filter(|_| limit.is_none_or(|x| x > 0.0 || x == -1.0)));
                outcomes.add(Running, yielding.filter(|_| outcomes.can(on)));
                if node.is_endless() {
                    outcomes.0[on as usize] = None;
                }
                outcomes.with(&[on], here.filter(|_| !node.is_endless() && limit.is_none_or(|x| x <= 0.0)))
            }
            Kind::KeepRunningUntilFailure => {
                self.visit(children[0], here).map(|it| if it == Failure { it } else { Running })
            }
            Kind::RunOnce => {
                let outcomes = self.visit(children[0], here);
                let again =
                    outcomes.any(&[Success, Failure]).filter(|_| node.flag("then_skip") == Some(true));
                outcomes.with(&[Skipped], again.as_ref())
            }
            Kind::Precondition => {
                let outcomes = self.visit(children[0], here.filter(|_| test != Some(false)));
                outcomes.with(&[node.status("else")], here.filter(|_| test != Some(true)))
            }
            Kind::Loop(_) => {
                let child = self.visit(children[0], Some(&self.writing(before, node.entry("value"))));
                none.with(&[Running, node.status("if_empty")], here).with(&[Failure], child.get(Failure))
            }
            Kind::IfUpdated(otherwise) => {
                let outcomes = self.visit(children[0], Some(&self.writing(before, node.entry("entry"))));
                outcomes.with(&[otherwise], here)
            }
            Kind::BlackboardCheck(_) => {
                self.visit(children[0], here).with(&[node.status("return_on_mismatch")], here)
            }
            Kind::Timeout => {
                let outcomes = self.visit(children[0], here);
                let expired = outcomes.get(Running).filter(|_| node.number("msec") != Some(0.0)).cloned();
                outcomes.with(&[Failure], expired.as_ref())
            }
            Kind::Delay => self.visit(children[0], here).with(&[Running], here),
            Kind::Throttle(_) => {
                let outcomes = self.visit(children[0], here);
                let waiting =
                    outcomes.any(&ENDS).filter(|_| may_tick_again(self.tree, id) || outcomes.can(Skipped));
                outcomes.with(&[Running], waiting.as_ref())
            }
            Kind::SingleTrigger => {
                self.visit(children[0], here).with(&[Failure], here.filter(|_| may_tick_again(self.tree, id)))
            }
            Kind::PathLongerOnApproach => self.visit(children[0], here).with(&[Success], here),
            Kind::Always(result) => none.with(&[result], here),
            Kind::Script => none.with(&[Success], Some(&self.after(before, node.scripts.get(&Hook::Code)))),
            Kind::ScriptCondition => none
                .with(&[Success], here.filter(|_| test != Some(false)))
                .with(&[Failure], here.filter(|_| test != Some(true))),
            Kind::SetBlackboard => {
                none.with(&[Success], Some(&self.writing(before, node.entry("output_key"))))
            }
            Kind::UnsetBlackboard => none.with(&[Success], here),
            Kind::Sleep => none.with(&[Success, Running], here),
            Kind::WasEntryUpdated => {
                none.with(&[Success], Some(&self.writing(before, node.entry("entry")))).with(&[Failure], here)
            }
            Kind::GoalUpdated => none.with(&[Success, Failure], here),
            Kind::Custom => {
                let leaf = &self.leaves[&id];
                let may_run = self.either(each()).can(Running) || leaf.abilities.waits;
                // A result that an attribute has forced is repeated too, without the leaf having run.
                let repeats = |hook| {
                    leaf.keeps_result && node.scripts.contains_key(&hook) && may_tick_again(self.tree, id)
                };
                let results = leaf.results.iter().zip(&leaf.outputs);
                let results = results.filter_map(|(entry, output)| entry.filter(|_| output.is_certain));
                none.with(&[Success], Some(&self.writing(before, results)).filter(|_| leaf.abilities.stops))
                    .with(&[Success], here.filter(|_| repeats(Hook::SuccessIf)))
                    .with(&[Failure], here.filter(|_| leaf.abilities.aborts))
                    .with(&[Running], here.filter(|_| may_run))
            }
        }
    }
}

/// Whether a node's parent may tick it again after it has finished, without resetting it first.
pub(crate) fn may_tick_again(tree: &Tree, id: NodeId) -> bool {
    let Some(parent) = tree.nodes[id].parent.map(|parent| &tree.nodes[parent]) else { return false };
    let is_first = parent.children[0] == id;
    match parent.kind {
        Kind::PipelineSequence => parent.children.last() != Some(&id),
        Kind::NonblockingSequence => true,
        Kind::WhileDoElse => is_first,
        Kind::IfThenElse => is_first && parent.children.len() == 2,
        // Only a skipped child lets it come round to one that has failed.
        Kind::RoundRobin => parent.children.iter().any(|&child| may_be_skipped(tree, child)),
        _ => false,
    }
}

/// Whether anything at or below a node can return SKIPPED.
fn may_be_skipped(tree: &Tree, id: NodeId) -> bool {
    let node = &tree.nodes[id];
    let skips = matches!(node.kind, Kind::RunOnce | Kind::Precondition | Kind::IfUpdated(_) | Kind::Loop(_));
    skips || node.has_precondition() || node.children.iter().any(|&child| may_be_skipped(tree, child))
}
