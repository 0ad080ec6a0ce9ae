//! The decorators of BehaviorTree.CPP.

use super::Writer;
use super::term::{
    NOTHING, Term, bare, beside, branch, first_of, give, is, is_not, only_if, set, steps, term, when,
};
use crate::blackboard::{self, Value};
use crate::catalogue::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::catalogue::{Hook, PortType, Version};
use crate::tree::NodeId;

/// The whole ticks that a time in seconds takes.
pub(super) fn ticks(seconds: &str) -> String {
    format!("ceil({seconds} / tick - 1e-9)")
}

impl Writer<'_> {
    /// Replaces some results of the child by others.
    pub(super) fn mapping(&self, id: NodeId, changes: &[(Status, Status)]) -> Term {
        let cases = changes.iter().map(|&(from, to)| (is(from), self.conclude(id, to)));
        steps![self.mark(id), self.run_only_child(id), first_of(cases.collect(), NOTHING)]
    }

    /// The signal in which a loop keeps its count when a skipped child ends it.
    pub(super) fn kept_count(&self, id: NodeId) -> Option<String> {
        let node = self.node(id);
        (self.can(*node.children.last()?, Skipped) && !node.is_endless()).then(|| self.signal(id, "count", 0))
    }

    pub(super) fn repeat(&self, id: NodeId, on: Status) -> Term {
        let node = self.node(id);
        let (child, kept) = (node.children[0], self.kept_count(id));
        let (checks, limit) = self.number(id, node.limit_port());
        let goes_on = match node.number(node.limit_port()) {
            Some(_) if node.is_endless() => "true".to_owned(),
            Some(_) => format!("count < {limit}"),
            None => format!("count < {limit} or {limit} == -1"),
        };
        let keep = |count: &str| kept.as_ref().map_or(NOTHING, |kept| set(kept, count));
        let variables = [("count", kept.as_deref().unwrap_or("0"))];
        let turns = self.repeating(id, "loop", if node.is_endless() { &[] } else { &variables }, |again| {
            let (run, next) = if self.yields() {
                let pause = when("not paused", term!("Yield({})<status>", self.port(id)));
                (self.run_watched(id, child), steps![pause, branch(is(Idle), keep("0"), again)])
            } else {
                (self.run(child), again)
            };
            let count = only_if(!node.is_endless(), term!("let count = count + 1"));
            let passed = steps![count, checks.clone(), branch(&goes_on, next, keep("0"))];
            let other = keep(&format!("(if {} then count else 0)", is(Skipped)));
            steps![run, self.clear(child), branch(is(on), passed, other)]
        });
        let first = kept.as_deref().unwrap_or("0");
        let starts = match node.number(node.limit_port()) {
            Some(limit) => (limit > 0.0 || limit == -1.0).to_string(),
            None => format!("{first} < {limit} or {limit} == -1"),
        };
        steps![self.mark(id), checks, branch(starts, turns, steps![keep("0"), self.conclude(id, on)])]
    }

    pub(super) fn keep_running(&self, id: NodeId) -> Term {
        self.repeating(id, "loop", &[], |again| {
            let next = steps![self.pause(id), branch(is(Running), again, self.clear_children(id))];
            steps![self.run_only_child(id), when(format!("{} or {}", is(Success), is(Skipped)), next)]
        })
    }

    pub(super) fn run_once(&self, id: NodeId) -> Term {
        let result = self.signal(id, "first_result", Idle);
        let finished = format!("{} or {}", is(Success), is(Failure));
        let first = steps![self.mark(id), self.run_only_child(id), when(finished, set(&result, "status"))];
        let later = match self.node(id).flag("then_skip") {
            Some(false) => {
                branch(format!("{result} == {Success}"), give(Success), self.conclude(id, Failure))
            }
            _ => give(Skipped),
        };
        branch(format!("{result} == {Idle}"), first, later)
    }

    /// Runs the child of a decorator that does not mark itself, and so is stored as RUNNING only once it has been.
    fn run_unmarked(&self, id: NodeId) -> Term {
        let child = self.node(id).children[0];
        if self.can(child, Skipped) {
            steps![self.run_watched(id, child), when("paused", self.mark(id))]
        } else {
            self.run(child)
        }
    }

    /// Runs `then` if a condition holds, and otherwise gives a status. With RUNNING it tries again in the next tick.
    fn gate(&self, id: NodeId, prelude: Term, condition: String, then: Term, otherwise: Status) -> Term {
        if otherwise != Running {
            return steps![prelude, branch(condition, then, self.conclude(id, otherwise))];
        }
        self.repeating(id, "loop", &[], |again| {
            let wait =
                steps![self.mark(id), self.pause(id), branch(is(Running), again, self.clear_children(id))];
            steps![prelude, branch(condition, then, wait)]
        })
    }

    pub(super) fn precondition(&self, id: NodeId) -> Term {
        let node = self.node(id);
        // It is open from when the test holds until the child succeeds or fails, even across a halt.
        let open = self.signal(id, "open", false);
        let (prelude, holds) = self.test_script(id, &node.scripts[&Hook::Code], &self.plan.facts[id].before);
        let run = steps![
            set(&open, true),
            self.run_unmarked(id),
            set(&open, format!("({} or {})", is(Skipped), is(Idle)))
        ];
        self.gate(
            id,
            when(format!("not {open}"), prelude),
            format!("{open} or {holds}"),
            run,
            node.status("else"),
        )
    }

    /// The condition that a node's entry has been written since it last looked, and the term that notes that it has looked.
    pub(super) fn updated(&self, id: NodeId) -> (String, Term) {
        let changed = self.changed(id);
        (changed.clone(), set(&changed, false))
    }

    pub(super) fn if_updated(&self, id: NodeId, otherwise: Status) -> Term {
        let (updated, seen) = self.updated(id);
        self.gate(id, NOTHING, updated, steps![seen, self.run_unmarked(id)], otherwise)
    }

    pub(super) fn loop_over_queue(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let entry = node.entry("queue");
        let taken = entry.and_then(|entry| self.plan.board.slots[entry].taken.clone());
        let taken = taken.unwrap_or_else(|| self.signal(id, "taken", 0));
        let (checks, queue) =
            self.compile(id, node.ports["queue"].span, &self.plan.facts[id].before, |compiler| {
                let (item, queue) = blackboard::queue(compiler, node)?;
                let written = entry.and_then(|entry| compiler.is_written(entry));
                Ok((item, queue.code, written.map(|flag| format!("{flag} and ")).unwrap_or_default()))
            });
        let Some((item, queue, written)) = queue else { return NOTHING };
        let item = Value::new(item, format!("{queue}[{taken}]"));
        let pop = steps![
            node.entry("value").map_or(NOTHING, |value| self.assign(id, value, item)),
            set(&taken, format!("{taken} + 1"))
        ];
        let turns = self.repeating(id, "loop", &[], |again| {
            let next =
                steps![self.mark(id), self.pause(id), branch(is(Running), again, self.clear_children(id))];
            let run = steps![
                pop,
                self.run_only_child(id),
                when(format!("{} or {}", is(Success), is(Skipped)), next.clone())
            ];
            let empty = if node.status("if_empty") == Running {
                next
            } else {
                self.conclude(id, node.status("if_empty"))
            };
            if queue == "[]" {
                empty
            } else {
                steps![checks, branch(format!("{written}{taken} < len({queue})"), run, empty)]
            }
        });
        steps![only_if(entry.is_none(), when(self.is_fresh(id), set(&taken, 0))), turns]
    }

    pub(super) fn blackboard_check(&self, id: NodeId, ty: PortType) -> Term {
        let (node, child) = (self.node(id), self.node(id).children[0]);
        let mismatch = steps![self.reset(child), self.conclude(id, node.status("return_on_mismatch"))];
        self.each_tick(
            id,
            &[],
            branch(self.values_match(id, ty), self.tick(child), mismatch),
            self.halt(child),
        )
    }

    /// A port in milliseconds as a time, with what must be done before it is used.
    pub(super) fn duration(&self, id: NodeId, port: &str) -> (Term, String) {
        let (checks, milliseconds) = self.number(id, port);
        let literal = self.node(id).number(port).map(|x| format!("{} ms", x.max(0.0)));
        (checks, literal.unwrap_or_else(|| format!("{milliseconds} / 1000")))
    }

    pub(super) fn timeout(&self, id: NodeId) -> Term {
        let child = self.node(id).children[0];
        let ((checks, limit), milliseconds) = (self.duration(id, "msec"), self.number(id, "msec").1);
        let has_limit =
            self.node(id).number("msec").map_or(format!("{milliseconds} > 0"), |x| (x > 0.0).to_string());
        if self.plan.tree.version == Version::Three {
            return self.lasting_timeout(id, checks, &limit, Idle);
        } else if self.can(child, Skipped) {
            return self.lasting_timeout(id, checks, &limit, Skipped);
        }
        let Some(slot) = self.slot(child) else { return steps![checks, self.mark(id), self.run(child)] };
        let port = self.port(id);
        let relay = term!("Relay<status>({port}, {})<status>", self.name(child, "port"));
        // The timer halts the child at once, and the next tick learns of it.
        let expire = steps![
            self.halt(child),
            term!("Receive({port})<status>"),
            when(is(Running), self.conclude(id, Failure))
        ];
        let race =
            Term::Race(vec![term!("Delay<{limit}>"), steps![relay.clone(), term!("let expired = false")]]);
        let timed = steps![term!("let expired = true"), race, when("expired", expire)];
        let run = steps![self.tick(child), when(is(Running), branch(bare(&has_limit), timed, relay))];
        steps![checks, self.mark(id), beside(vec![slot], run)]
    }

    /// A `Timeout` whose timer outlasts the node if that ends with this status: a halt in version 3, and a skipped child
    /// in version 4. The next tick then neither stops the timer nor starts it again.
    fn lasting_timeout(&self, id: NodeId, checks: Term, limit: &str, outlasts: Status) -> Term {
        let child = self.node(id).children[0];
        let (started, left) = (self.signal(id, "started", false), self.timer(id));
        let start =
            when(format!("not {started}"), steps![checks, set(&started, true), set(&left, ticks(limit))]);
        let expire = steps![self.halt(child), self.conclude(id, Failure)];
        let pass = steps![
            branch(format!("busy and {left} == 0"), expire, self.tick(child)),
            term!("let busy = {left} > 0")
        ];
        let end = steps![self.halt(child), when(is_not(outlasts), self.stop_timer(id))];
        steps![self.mark(id), start, self.each_tick(id, &[("busy", "false")], pass, end)]
    }

    pub(super) fn stop_timer(&self, id: NodeId) -> Term {
        steps![set(&self.signal(id, "started", false), false), set(&self.timer(id), 0)]
    }

    pub(super) fn delay(&self, id: NodeId) -> Term {
        let (sleep, run) = (self.sleep(id, "delay_msec"), when(is(Success), self.run_only_child(id)));
        if !self.can(self.node(id).children[0], Skipped) {
            return steps![self.mark(id), sleep, run];
        }
        // After a skipped child it does not wait again, unless it is halted first.
        let elapsed = self.signal(id, "elapsed", false);
        let is_skipped = format!("({})", is(Skipped));
        steps![self.mark(id), branch(&elapsed, give(Success), sleep), run, set(&elapsed, is_skipped)]
    }
}
