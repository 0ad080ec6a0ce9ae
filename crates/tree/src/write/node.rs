//! What all nodes have in common: the `_attributes`, the stored status, and the ways to tick, halt and reset a child.

use super::Writer;
use super::term::{NOTHING, Term, beside, branch, give, is, is_not, only_if, set, steps, term, when};
use crate::analysis::may_tick_again;
use crate::catalogue::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::catalogue::{Category, Hook, Kind, Trigger};
use crate::tree::NodeId;

impl Writer<'_> {
    /// Declares a node's process.
    pub(super) fn write_node(&self, id: NodeId) {
        let (node, facts) = (self.node(id), &self.plan.facts[id]);
        let signals = ["running", "succeeded", "failed"].map(|role| self.signal(id, role, false));
        let script = |hook, statuses: &[Status]| match node.scripts.get(&hook) {
            Some(script) => {
                self.run_script(id, script, &facts.ended.any(statuses).unwrap_or(facts.before.clone()))
            }
            None => NOTHING,
        };
        let stored = self.stored(id).map_or(NOTHING, |stored| {
            // A decorator makes its child idle as soon as that has finished.
            let is_reset =
                node.parent.is_none_or(|parent| self.node(parent).category == Some(Category::Decorator));
            when(is_not(Skipped), set(&stored, if is_reset { Idle.to_string() } else { "status".into() }))
        });
        let body = steps![
            only_if(self.can(id, Running), set(&signals[0], true)),
            self.guarded(id),
            when(is(Success), script(Hook::OnSuccess, &[Success])),
            when(is(Failure), script(Hook::OnFailure, &[Failure])),
            when(format!("{} or {}", is(Success), is(Failure)), script(Hook::Post, &[Success, Failure])),
            when(is(Idle), only_if(self.can(id, Running), self.on_halted(id))),
            stored,
            term!("Ended<status>({})", signals.join(", ")),
        ];
        self.process(id, "node", body);
        if let Some(stored) = self.stored(id).filter(|_| facts.own.can(Skipped)) {
            let name = self.name(id, "reset");
            let body =
                steps![when(format!("{stored} == {Running}"), self.halt_ended(id)), set(&stored, Idle)];
            self.declare(id, &name, body.declare(&name));
        }
    }

    /// The node's own work, unless an attribute decides its status first.
    fn guarded(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let ran = set(&self.signal(id, "ran", false), true);
        let mut body = steps![ran.clone(), self.body(id)];
        if !node.has_precondition() {
            return body;
        }
        let before = &self.plan.facts[id].before;
        let mut tests = NOTHING;
        for (hook, status) in Hook::BEFORE.into_iter().rev() {
            let Some(script) = node.scripts.get(&hook) else { continue };
            let (prelude, holds) = self.test_script(id, script, before);
            let forced = steps![only_if(status != Skipped, ran.clone()), self.conclude(id, status)];
            tests = steps![
                prelude,
                if hook == Hook::While { branch(holds, tests, forced) } else { branch(holds, forced, tests) }
            ];
        }
        let mut if_not_idle = NOTHING;
        if let Some(script) = node.scripts.get(&Hook::While) {
            let (prelude, holds) = self.test_script(id, script, before);
            let idle = self.store(id, Idle);
            if let Some(stored) = self.stored(id).filter(|_| self.plan.facts[id].own.can(Skipped)) {
                let skip = steps![term!("{}", self.name(id, "reset")), give(Skipped)];
                if_not_idle = when(
                    format!("{stored} == {Running}"),
                    steps![prelude.clone(), branch(&holds, NOTHING, skip)],
                );
            }
            if self.is_interruptible(id) {
                let (inner, outer) = (self.port(id), self.state.borrow().ports[id].clone());
                let slot = self.declare_slot(id, "inner_slot", &inner, self.process(id, "body", body));
                let halt = term!("Halted({inner})");
                let watch = self.repeating(id, "while", &[], |again| {
                    let stop = steps![halt.clone(), self.on_halted(id), idle, give(Skipped)];
                    let next = branch(is(Running), steps![prelude, branch(holds, again, stop)], halt);
                    steps![
                        term!("Tick({inner})<status>"),
                        when(is(Running), steps![term!("StillRunning({outer})<status>"), next])
                    ]
                });
                body = beside(vec![slot], watch);
            }
        }
        steps![give(Running), branch(self.is_fresh(id), tests, if_not_idle), when(is(Running), body)]
    }

    fn body(&self, id: NodeId) -> Term {
        let node = self.node(id);
        match node.kind {
            Kind::Chain(on) | Kind::AsyncChain(on) => self.chain(id, on),
            Kind::ReactiveChain(on) => self.reactive_chain(id, on),
            Kind::SequenceWithMemory | Kind::PersistentSequence => self.sequence_with_memory(id),
            Kind::Parallel | Kind::ParallelAll => self.parallel(id),
            Kind::IfThenElse => self.if_then_else(id),
            Kind::WhileDoElse => self.while_do_else(id),
            Kind::Switch(cases) => self.switch(id, cases),
            Kind::TryCatch => self.try_catch(id),
            Kind::SubTree => steps![when(self.is_fresh(id), self.mark(id)), self.run_only_child(id)],
            Kind::Inverter => self.mapping(id, &[(Success, Failure), (Failure, Success)]),
            Kind::Force(result) => self.mapping(id, &[(result.opposite(), result)]),
            Kind::Repeat(on) => self.repeat(id, on),
            Kind::KeepRunningUntilFailure => self.keep_running(id),
            Kind::RunOnce => self.run_once(id),
            Kind::Precondition => self.precondition(id),
            Kind::Loop(_) => self.loop_over_queue(id),
            Kind::IfUpdated(otherwise) => self.if_updated(id, otherwise),
            Kind::BlackboardCheck(ty) => self.blackboard_check(id, ty),
            Kind::Timeout => self.timeout(id),
            Kind::Delay => self.delay(id),
            Kind::Always(result) => self.conclude(id, result),
            Kind::Script => steps![
                self.run_script(id, &node.scripts[&Hook::Code], &self.plan.facts[id].before),
                give(Success)
            ],
            Kind::ScriptCondition => {
                let (prelude, holds) =
                    self.test_script(id, &node.scripts[&Hook::Code], &self.plan.facts[id].before);
                steps![prelude, self.decide(id, holds)]
            }
            Kind::SetBlackboard => self.set_blackboard(id),
            Kind::UnsetBlackboard => self.unset_blackboard(id),
            Kind::WasEntryUpdated => {
                let (updated, seen) = self.updated(id);
                steps![self.decide(id, updated), seen]
            }
            Kind::Sleep => self.unless_finished(id, self.sleep(id, "msec")),
            Kind::PipelineSequence => self.pipeline(id),
            Kind::RecoveryNode => self.recovery(id),
            Kind::RoundRobin => self.round_robin(id),
            Kind::NonblockingSequence => self.nonblocking(id),
            Kind::PauseResumeController => self.never_paused(id),
            Kind::Throttle(trigger) => self.throttle(id, trigger),
            Kind::SingleTrigger => self.single_trigger(id),
            Kind::PathLongerOnApproach => self.path_longer(id),
            Kind::GoalUpdater => self.goal_updater(id),
            Kind::GoalUpdated => self.goal_updated(id),
            Kind::Custom => self.custom(id),
        }
    }

    /// Succeeds or fails by a condition.
    pub(super) fn decide(&self, id: NodeId, condition: String) -> Term {
        branch(condition, give(Success), self.conclude(id, Failure))
    }

    fn on_halted(&self, id: NodeId) -> Term {
        let script = self.node(id).scripts.get(&Hook::OnHalted);
        script.map_or(NOTHING, |script| self.run_script(id, script, &self.plan.facts[id].before))
    }

    /// Whether `_while` may have to halt the node, which then runs in a slot inside its own process.
    fn is_interruptible(&self, id: NodeId) -> bool {
        self.node(id).scripts.contains_key(&Hook::While) && self.plan.facts[id].own.can(Running)
    }

    /// The port on which a node's own work is ticked.
    pub(super) fn port(&self, id: NodeId) -> String {
        if self.is_interruptible(id) {
            self.name(id, "inner_port")
        } else {
            self.state.borrow().ports[id].clone()
        }
    }

    // The stored status.

    /// The signal with a node's stored status, if it can be other than idle when that makes a difference.
    pub(super) fn stored(&self, id: NodeId) -> Option<String> {
        let node = self.node(id);
        let minds = node.has_precondition()
            || matches!(
                node.kind,
                Kind::Sleep | Kind::Loop(_) | Kind::Throttle(_) | Kind::SingleTrigger | Kind::GoalUpdated
            )
            || self.plan.leaves.get(&id).is_some_and(|leaf| leaf.keeps_result);
        // A node that is skipped after it has marked itself RUNNING stays so.
        let is_needed = self.plan.facts[id].own.can(Skipped) || (minds && may_tick_again(self.plan.tree, id));
        is_needed.then(|| self.signal(id, "stored", Idle))
    }

    pub(super) fn store(&self, id: NodeId, status: Status) -> Term {
        self.stored(id).map_or(NOTHING, |stored| set(&stored, status))
    }

    /// Marks a node as RUNNING, as most do before they tick a child.
    pub(super) fn mark(&self, id: NodeId) -> Term {
        only_if(self.plan.facts[id].own.can(Skipped), self.store(id, Running))
    }

    /// The condition that a node was idle when it was ticked.
    pub(super) fn is_fresh(&self, id: NodeId) -> String {
        self.stored(id).map_or("true".into(), |stored| format!("({stored} == {Idle})"))
    }

    /// An action that repeats its result until it is reset.
    pub(super) fn unless_finished(&self, id: NodeId, work: Term) -> Term {
        let Some(stored) = self.stored(id) else { return work };
        branch(
            self.is_fresh(id),
            work,
            steps![term!("let status = {stored}"), when(is(Failure), self.blame(id))],
        )
    }

    /// Halts a node that has ended and is still stored as RUNNING.
    fn halt_ended(&self, id: NodeId) -> Term {
        let own = match self.node(id).kind {
            Kind::TryCatch => self.catch_on_halt(id),
            Kind::Repeat(_) => self.kept_count(id).map_or(NOTHING, |count| set(&count, 0)),
            Kind::Delay => set(&self.signal(id, "elapsed", false), false),
            Kind::Timeout => self.stop_timer(id),
            Kind::Throttle(Trigger::Rate | Trigger::Speed) => set(&self.timer(id), 0),
            _ => NOTHING,
        };
        steps![own, self.clear_children(id), self.on_halted(id)]
    }

    // Ticking children.

    /// Returns RUNNING. After that, `status` is `Running` for the next tick or `Idle` for a halt.
    pub(super) fn pause(&self, id: NodeId) -> Term {
        term!("StillRunning({})<status>", self.port(id))
    }

    /// Runs a child to its end, on the parent's own port.
    pub(super) fn run(&self, child: NodeId) -> Term {
        let port =
            self.node(child).parent.map_or_else(|| self.name(child, "port"), |parent| self.port(parent));
        self.state.borrow_mut().ports[child] = port;
        term!("{}<><status>", self.name(child, "node"))
    }

    /// Runs a decorator's child to its end.
    pub(super) fn run_only_child(&self, id: NodeId) -> Term {
        self.run(self.node(id).children[0])
    }

    /// Runs a child to its end, and sets `paused` if it returned RUNNING on the way.
    pub(super) fn run_watched(&self, id: NodeId, child: NodeId) -> Term {
        match self.slot(child) {
            Some(slot) => beside(
                vec![slot],
                term!("Follow_child({}, {})<status, paused>", self.port(id), self.name(child, "port")),
            ),
            None => steps![self.run(child), term!("let paused = false")],
        }
    }

    fn declare_slot(&self, id: NodeId, role: &str, port: &str, run: Term) -> Term {
        let name = self.name(id, role);
        let body = steps![
            term!("Receive({port})<status>"),
            when(is(Running), run),
            term!("Out<{port}, status>"),
            term!("{name}")
        ];
        self.declare(id, &name, body.declare(&name));
        Term::Basic(name)
    }

    /// The process in which a child waits for ticks, if it can be RUNNING.
    pub(super) fn slot(&self, child: NodeId) -> Option<Term> {
        self.can(child, Running).then(|| self.slot_anyway(child))
    }

    pub(super) fn slot_anyway(&self, child: NodeId) -> Term {
        let (run, port) = (self.run(child), self.name(child, "port"));
        self.state.borrow_mut().ports[child] = port.clone();
        self.declare_slot(child, "slot", &port, run)
    }

    /// Runs a term beside the slots of all of a node's children.
    pub(super) fn with_slots(&self, id: NodeId, main: Term) -> Term {
        beside(self.node(id).children.iter().filter_map(|&child| self.slot(child)).collect(), main)
    }

    /// Ticks once a child that has its slot, and binds what it returns.
    pub(super) fn tick_into(&self, child: NodeId, variable: &str) -> Term {
        if self.can(child, Running) {
            return term!("Tick({})<{variable}>", self.name(child, "port"));
        }
        self.run(child);
        term!("{}<><{variable}>", self.name(child, "node"))
    }

    pub(super) fn tick(&self, child: NodeId) -> Term {
        self.tick_into(child, "status")
    }

    /// A node that acts in every tick. `pass` is one tick, and `end` follows the last one or a halt.
    pub(super) fn each_tick(&self, id: NodeId, variables: &[(&str, &str)], pass: Term, end: Term) -> Term {
        let ticks = self.repeating(id, "ticks", variables, |again| {
            steps![
                pass,
                when(is(Running), steps![self.mark(id), self.pause(id)]),
                branch(is(Running), again, end)
            ]
        });
        self.with_slots(id, ticks)
    }

    // Resetting children.

    /// Halts a child in its slot, if it is running.
    pub(super) fn halt(&self, child: NodeId) -> Term {
        only_if(self.can(child, Running), term!("Halted({})", self.name(child, "port")))
    }

    /// Resets a child that is not running.
    pub(super) fn clear(&self, child: NodeId) -> Term {
        if self.plan.facts[child].own.can(Skipped) {
            term!("{}", self.name(child, "reset"))
        } else {
            self.store(child, Idle)
        }
    }

    pub(super) fn clear_children(&self, id: NodeId) -> Term {
        self.node(id).children.iter().map(|&child| self.clear(child)).collect()
    }

    /// Resets a child that has its slot.
    pub(super) fn reset(&self, child: NodeId) -> Term {
        steps![self.halt(child), self.clear(child)]
    }

    pub(super) fn reset_children(&self, id: NodeId) -> Term {
        self.node(id).children.iter().map(|&child| self.reset(child)).collect()
    }
}
