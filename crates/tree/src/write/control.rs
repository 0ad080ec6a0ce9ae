//! The control nodes of BehaviorTree.CPP.

use super::Writer;
use super::term::{
    NOTHING, Term, beside, branch, first_of, give, is, is_not, only_if, set, steps, term, when,
};
use crate::blackboard::{Value, joined};
use crate::catalogue::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::catalogue::{CASES, Kind, Version};
use crate::tree::NodeId;

impl Writer<'_> {
    fn all_can_skip(&self, children: &[NodeId]) -> bool {
        children.iter().all(|&child| self.can(child, Skipped))
    }

    /// Takes a `step` for each child for as long as they return `on` or are skipped. `on_skip` follows a skip.
    pub(super) fn in_turn(
        &self,
        children: &[NodeId],
        on: Status,
        step: impl Fn(usize, NodeId) -> Term,
        on_skip: impl Fn(NodeId) -> Term,
    ) -> Term {
        let counts = self.all_can_skip(children);
        let turns = children.iter().enumerate().map(|(index, &child)| {
            let skipped = steps![on_skip(child), only_if(counts, term!("let skips = skips + 1")), give(on)];
            let turn =
                steps![step(index, child), only_if(self.can(child, Skipped), when(is(Skipped), skipped))];
            if index == 0 { turn } else { when(is(on), turn) }
        });
        let all_skipped = when(format!("skips == {}", children.len()), give(Skipped));
        steps![only_if(counts, term!("let skips = 0")), turns.collect(), only_if(counts, all_skipped)]
    }

    pub(super) fn yields(&self) -> bool {
        self.plan.with_yields && self.plan.tree.version == Version::Four
    }

    /// Runs a child, and does `then` if it returns `on`. After that it yields, if the child took only one tick.
    fn run_and_yield(&self, id: NodeId, child: NodeId, on: Status, then: Term) -> Term {
        let node = self.node(id);
        let is_async = matches!(node.kind, Kind::AsyncChain(_) | Kind::SequenceWithMemory);
        if !(is_async && self.yields()) || node.children.last() == Some(&child) {
            return steps![self.run(child), when(is(on), then)];
        }
        let pause = steps![term!("Yield({})<status>", self.port(id)), when(is(Running), give(on))];
        steps![self.run_watched(id, child), when(is(on), steps![then, when("not paused", pause)])]
    }

    pub(super) fn chain(&self, id: NodeId, on: Status) -> Term {
        let turns = self.in_turn(
            &self.node(id).children,
            on,
            |_, child| self.run_and_yield(id, child, on, NOTHING),
            |_| NOTHING,
        );
        steps![self.mark(id), turns, self.clear_children(id)]
    }

    pub(super) fn reactive_chain(&self, id: NodeId, on: Status) -> Term {
        let children = &self.node(id).children;
        let mut running = children.iter().filter(|&&child| self.can(child, Running));
        let only_running = running.next().filter(|_| running.next().is_none());
        let others: Term = match only_running {
            Some(only) => {
                children.iter().filter(|&child| child != only).map(|&child| self.reset(child)).collect()
            }
            None => (1..)
                .zip(children)
                .map(|(place, &child)| when(format!("current != {place}"), self.reset(child)))
                .collect(),
        };
        let counts = only_running.is_none() && !others.is_nothing();
        let step = |index: usize, child| {
            steps![only_if(counts, term!("let current = {}", index + 1)), self.tick(child)]
        };
        let pass =
            steps![self.in_turn(children, on, step, |child| self.reset(child)), when(is(Running), others)];
        steps![self.mark(id), self.each_tick(id, &[], pass, self.reset_children(id))]
    }

    /// `SequenceWithMemory`, and Nav2's `PersistentSequence`, whose place is an entry.
    pub(super) fn sequence_with_memory(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let place = self.signal(id, "place", 0);
        let entry = node.entry("current_child_idx");
        let go_to = |index: usize| {
            let write = entry.map_or(NOTHING, |entry| self.assign(id, entry, Value::real(index as f64)));
            steps![set(&place, index), write]
        };
        let is_persistent = node.kind == Kind::PersistentSequence;
        let start = if is_persistent {
            let (checks, first) = self.number(id, "current_child_idx");
            steps![checks, set(&place, first)]
        } else {
            NOTHING
        };
        let step = |index: usize, child| {
            let failed = when(is(Failure), only_if(!is_persistent, self.clear(child)));
            let turn = steps![self.run_and_yield(id, child, Success, go_to(index + 1)), failed];
            branch(format!("{place} == {index}"), turn, give(Success))
        };
        let after = |child| go_to(node.children.iter().position(|&other| other == child).unwrap_or(0) + 1);
        let rewind = steps![self.clear_children(id), go_to(0)];
        let halted =
            if self.plan.tree.version == Version::Three { rewind.clone() } else { self.clear_children(id) };
        let end =
            first_of(vec![(is(Idle), halted), (is(Failure), only_if(is_persistent, rewind.clone()))], rewind);
        steps![self.mark(id), start, self.in_turn(&node.children, Success, step, after), end]
    }

    /// A count of a parallel node, where -1 stands for all children, with what must be done before it is used.
    fn threshold(&self, id: NodeId, port: &str) -> (Term, String) {
        let node = self.node(id);
        let all = node.children.len() as f64;
        let (checks, given) = self.number(id, port);
        let (count, too_many) = match node.number(port) {
            Some(count) => (
                (if count < 0.0 { (all + count + 1.0).max(0.0) } else { count }).to_string(),
                (count > all).to_string(),
            ),
            None => (
                format!("(if {given} < 0 then max({all} + {given} + 1, 0) else {given})"),
                format!("{given} > {all}"),
            ),
        };
        if too_many == "false" {
            return (checks, count);
        }
        let cause = format!("`{port}` is greater than the number of children");
        (steps![checks, self.throw_if(id, node.ports[port].span, &too_many, &cause)], count)
    }

    pub(super) fn parallel(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let (children, all) = (&node.children, node.children.len());
        let is_old = self.plan.tree.version == Version::Three;
        let skips = children.iter().any(|&child| self.can(child, Skipped));
        let (mut pass, decision, last) = if node.kind == Kind::ParallelAll {
            let (checks, most) = self.threshold(id, "max_failures");
            let failure = steps![set("tree_blame", "blamed"), give(Failure)];
            let ended = format!("successes + failures{} == {all}", if skips { " + skips" } else { "" });
            (
                vec![checks],
                NOTHING,
                when(ended, branch(format!("failures >= {most}"), failure, give(Success))),
            )
        } else {
            let ports = if is_old {
                ["success_threshold", "failure_threshold"]
            } else {
                ["success_count", "failure_count"]
            };
            let [(first_checks, needed), (second_checks, most)] = ports.map(|port| self.threshold(id, port));
            let mut enough = vec![format!("successes {} {needed}", if is_old { "==" } else { ">=" })];
            if skips && node.number(ports[0]).is_none_or(|count| count < 0.0) {
                enough = vec![format!(
                    "successes + (if {} < 0 then skips else 0) >= {needed}",
                    self.number(id, ports[0]).1
                )];
            }
            let mut hopeless = vec![format!("(failures > {all} - {needed} or failures == {most})")];
            if is_old {
                enough.push(format!("outcome == {Success}"));
                hopeless.push(format!("outcome == {Failure}"));
            }
            let cases =
                vec![(joined(enough, "and"), give(Success)), (joined(hopeless, "and"), give(Failure))];
            (vec![first_checks, second_checks], first_of(cases, NOTHING), NOTHING)
        };

        let results: Vec<_> = children.iter().map(|&child| self.name(child, "result")).collect();
        let mut variables: Vec<_> =
            results.iter().map(|result| (result.as_str(), "Status.Running")).collect();
        // Version 3 counts again from the left in each tick, and version 4 keeps its counts.
        if is_old {
            pass.extend([term!("let successes = 0"), term!("let failures = 0")]);
        } else {
            variables.extend([("successes", "0"), ("failures", "0")]);
        }
        let itself = self.value(id);
        variables.extend((node.kind == Kind::ParallelAll).then_some(("blamed", itself.as_str())));
        pass.push(only_if(skips, term!("let skips = 0")));
        for (&child, result) in children.iter().zip(&results) {
            let outcome = |status| format!("outcome == {status}");
            let finished =
                |count| steps![term!("let {count} = {count} + 1"), term!("let {result} = outcome")];
            let blamed = only_if(node.kind == Kind::ParallelAll, term!("let blamed = tree_blame"));
            let count = first_of(
                vec![
                    (outcome(Success), finished("successes")),
                    (outcome(Failure), steps![finished("failures"), blamed]),
                    (outcome(Skipped), only_if(self.can(child, Skipped), term!("let skips = skips + 1"))),
                ],
                NOTHING,
            );
            let (is_open, tick) = (format!("{result} == {Running}"), self.tick_into(child, "outcome"));
            let turn = match is_old {
                true => steps![branch(is_open, tick, term!("let outcome = {result}")), count],
                false => when(is_open, steps![tick, count]),
            };
            pass.push(when(is(Running), steps![turn, decision.clone()]));
        }
        pass.push(only_if(
            self.all_can_skip(children),
            when(format!("{} and skips == {all}", is(Running)), give(Skipped)),
        ));
        pass.push(when(is(Running), last));
        let end = when(is_not(Skipped), self.reset_children(id));
        let ticks = self.each_tick(id, &variables, pass.into_iter().collect(), end);
        steps![self.mark(id), ticks, only_if(is_old, self.blame_unless_a_child_is(id))]
    }

    /// An exception for a first child that is skipped where its result has to choose a branch.
    fn refuse_skip(&self, id: NodeId) -> Term {
        let node = self.node(id);
        if !self.can(node.children[0], Skipped) {
            return NOTHING;
        }
        when(is(Skipped), self.throw(id, node.span, format!("the first child of `{}` is skipped", node.id)))
    }

    pub(super) fn if_then_else(&self, id: NodeId) -> Term {
        let children = &self.node(id).children;
        let run = |&child: &NodeId| steps![self.run(child), self.clear_children(id)];
        let cases =
            vec![(is(Success), run(&children[1])), (is(Failure), children.get(2).map_or(NOTHING, run))];
        steps![
            self.mark(id),
            self.run(children[0]),
            self.refuse_skip(id),
            first_of(cases, self.clear_children(id))
        ]
    }

    pub(super) fn while_do_else(&self, id: NodeId) -> Term {
        let children = &self.node(id).children;
        let on_success =
            steps![children.get(2).map_or(NOTHING, |&other| self.reset(other)), self.tick(children[1])];
        let on_failure =
            children.get(2).map_or(NOTHING, |&child| steps![self.reset(children[1]), self.tick(child)]);
        let choice = first_of(vec![(is(Success), on_success), (is(Failure), on_failure)], NOTHING);
        let pass = steps![self.tick(children[0]), self.refuse_skip(id), choice];
        steps![self.mark(id), self.each_tick(id, &[], pass, self.reset_children(id))]
    }

    pub(super) fn switch(&self, id: NodeId, cases: usize) -> Term {
        let children = &self.node(id).children;
        let choose = |place: usize| term!("let choice = {place}");
        let tests =
            (1..).zip(&CASES[..cases]).map(|(place, case)| (self.matches_case(id, case), choose(place)));
        let halts =
            (1..).zip(children).map(|(place, &child)| when(format!("choice != {place}"), self.halt(child)));
        let ticks = (1..)
            .zip(&children[..cases])
            .map(|(place, &child)| (format!("choice == {place}"), self.tick(child)));
        let pass = steps![
            first_of(tests.collect(), choose(cases + 1)),
            halts.collect(),
            first_of(ticks.collect(), self.tick(children[cases])),
        ];
        self.each_tick(id, &[], pass, when(is_not(Skipped), self.reset_children(id)))
    }

    pub(super) fn try_catch(&self, id: NodeId) -> Term {
        let Some((&catch, tried)) = self.node(id).children.split_last() else { return NOTHING };
        let turns = self.in_turn(tried, Success, |_, child| self.run(child), |_| NOTHING);
        let run =
            if self.catch_on_halt(id).is_nothing() { self.run(catch) } else { self.run_watched(id, catch) };
        let failure = steps![set("tree_blame", "blamed"), give(Failure)];
        let caught = steps![
            self.clear_children(id),
            term!("let blamed = tree_blame"),
            run,
            when(is_not(Idle), failure)
        ];
        let cases = vec![(is(Failure), caught), (is(Idle), self.catch_on_halt(id))];
        steps![self.mark(id), turns, first_of(cases, NOTHING), self.clear_children(id)]
    }

    /// What a `TryCatch` does when it is halted in its first part: it may tick its last child once.
    pub(super) fn catch_on_halt(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let Some((&catch, tried)) =
            node.children.split_last().filter(|_| node.flag("catch_on_halt") == Some(true))
        else {
            return NOTHING;
        };
        let once = steps![self.tick_into(catch, "outcome"), self.halt(catch)];
        steps![
            tried.iter().map(|&child| self.clear(child)).collect(),
            beside(self.slot(catch).into_iter().collect(), once)
        ]
    }
}
