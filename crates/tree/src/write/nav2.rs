//! Nav2's control nodes and decorators.

use super::Writer;
use super::decorator::ticks;
use super::term::{NOTHING, Term, branch, first_of, give, is, is_not, only_if, set, steps, term, when};
use crate::blackboard::uses::goal_copies;
use crate::catalogue::Status::{Failure, Idle, Running, Skipped, Success};
use crate::catalogue::Trigger;
use crate::names::verbatim;
use crate::stand_ins::Sensor;
use crate::tree::NodeId;

impl Writer<'_> {
    pub(super) fn pipeline(&self, id: NodeId) -> Term {
        let step = |index: usize, child| {
            // An earlier child that is still running does not hold up the furthest one.
            let running =
                branch(format!("furthest > {index}"), give(Success), term!("let furthest = {index}"));
            steps![self.tick(child), only_if(self.can(child, Running), when(is(Running), running))]
        };
        let pass = self.in_turn(&self.node(id).children, Success, step, |_| NOTHING);
        self.each_tick(id, &[("furthest", "0")], pass, self.reset_children(id))
    }

    pub(super) fn nonblocking(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let turns = node.children.iter().map(|&child| {
            let mut cases = vec![
                (format!("outcome == {Failure}"), give(Failure)),
                (format!("outcome == {Running}"), term!("let busy = true")),
            ];
            if self.can(child, Skipped) {
                cases.push((
                    format!("outcome == {Skipped}"),
                    self.throw(id, node.span, "a child of `NonblockingSequence` is skipped"),
                ));
            }
            when(is(Running), steps![self.tick_into(child, "outcome"), first_of(cases, NOTHING)])
        });
        let pass = steps![
            term!("let busy = false"),
            turns.collect(),
            when(format!("{} and not busy", is(Running)), give(Success))
        ];
        self.each_tick(id, &[], pass, self.reset_children(id))
    }

    pub(super) fn recovery(&self, id: NodeId) -> Term {
        let [main, recovery] = self.node(id).children[..] else { return NOTHING };
        let (checks, retries) = self.number(id, "number_of_retries");
        // The library reads the number as unsigned, so a negative one is as good as no limit.
        let goes_on = match self.node(id).number("number_of_retries") {
            Some(retries) if retries < 0.0 => "true".to_owned(),
            Some(_) => format!("count < {retries}"),
            None => format!("count < {retries} or {retries} < 0"),
        };
        let kept = self.kept_count(id);
        let keep = |count: &str| kept.as_ref().map_or(NOTHING, |kept| set(kept, count));
        let turns = self.repeating(id, "loop", &[("count", kept.as_deref().unwrap_or("0"))], |again| {
            let retry = steps![only_if(goes_on != "true", term!("let count = count + 1")), again];
            let skipped = only_if(kept.is_some(), when(is(Skipped), steps![keep("count"), give(Failure)]));
            let recover =
                steps![self.run(recovery), self.clear(recovery), branch(is(Success), retry, skipped)];
            steps![keep("0"), self.run(main), self.clear(main), when(is(Failure), when(goes_on, recover))]
        });
        steps![checks, turns, self.store(id, Idle)]
    }

    pub(super) fn round_robin(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let (all, place) = (node.children.len(), self.signal(id, "place", 0));
        let wraps = node.flag("wrap_around") != Some(false);
        let skips = node.children.iter().any(|&child| self.can(child, Skipped));
        let turn = |index: usize| {
            let child = node.children[index];
            // It forgets the skipped children whenever it returns RUNNING.
            let run = if skips {
                steps![self.run_watched(id, child), when("paused", term!("let skips = 0"))]
            } else {
                self.run(child)
            };
            // Without wrapping, it gives up after the last child, whatever that has returned.
            let give_up = steps![
                when(format!("{} or {}", is(Success), is(Skipped)), self.conclude(id, Failure)),
                term!("let failures = {all}")
            ];
            steps![run, set(&place, (index + 1) % all), only_if(!wraps && index + 1 == all, give_up)]
        };
        let variables = [("failures", "0"), ("skips", "0")];
        let turns = self.repeating(id, "loop", &variables[..1 + usize::from(skips)], |again| {
            let choice = first_of(
                (0..all - 1).map(|index| (format!("{place} == {index}"), turn(index))).collect(),
                turn(all - 1),
            );
            let count = |status, count| when(is(status), term!("let {count} = {count} + 1"));
            let tried = if skips { "failures + skips" } else { "failures" };
            let exhausted = only_if(skips, when(format!("skips < {all}"), give(Failure)));
            let next = branch(format!("{tried} < {all}"), again, exhausted);
            let passed_over = format!("{} or {}", is(Failure), is(Skipped));
            steps![
                choice,
                count(Failure, "failures"),
                only_if(skips, count(Skipped, "skips")),
                when(passed_over, next)
            ]
        });
        steps![turns, self.clear_children(id), when(is_not(Success), set(&place, 0)), self.store(id, Idle)]
    }

    /// A `PauseResumeController` that nobody pauses.
    pub(super) fn never_paused(&self, id: NodeId) -> Term {
        self.node(id).children[1..].iter().for_each(|&child| drop(self.run(child)));
        steps![self.mark(id), self.run_only_child(id), self.clear_children(id)]
    }

    /// What a decorator asks about the robot: the user's function, or else a signal of the library's robots.
    fn sensor(&self, id: NodeId, arguments: &[String]) -> String {
        let Some(sensor) = Sensor::of(self.node(id).kind) else { return String::new() };
        match sensor.from_robot.filter(|_| self.plan.definitions.get(sensor.name).is_none()) {
            Some((_, code)) => verbatim(code),
            None => format!("{}({})", verbatim(sensor.name), arguments.join(", ")),
        }
    }

    pub(super) fn throttle(&self, id: NodeId, trigger: Trigger) -> Term {
        let child = self.node(id).children[0];
        let mut checks = Vec::new();
        let mut number = |port| {
            let (check, code) = self.number(id, port);
            checks.push(check);
            code
        };
        // What it does when it is fresh, when the child is due, what it does before the child's tick, and after its success.
        let (start, is_due, before, on_success) = match trigger {
            Trigger::Rate => {
                let (left, period) = (self.timer(id), ticks(&format!("1 / {}", number("hz"))));
                (set(&left, &period), format!("{left} == 0"), NOTHING, set(&left, &period))
            }
            Trigger::Distance => {
                let (from, here) = (self.signal(id, "from", "(0, 0)"), self.sensor(id, &[]));
                (
                    set(&from, &here),
                    format!("norm({here} - {from}) >= {}", number("distance")),
                    NOTHING,
                    set(&from, &here),
                )
            }
            Trigger::Speed => {
                let (left, changed, speed) = (self.timer(id), self.changed(id), self.sensor(id, &[]));
                let [slowest, fastest, least, most] =
                    ["min_rate", "max_rate", "min_speed", "max_speed"].map(number);
                let rate =
                    format!("({speed} - {least}) / ({most} - {least}) * ({fastest} - {slowest}) + {slowest}");
                let start = steps![set(&left, ticks(&format!("1 / {fastest}"))), set(&changed, false)];
                let period = set(&left, ticks(&format!("1 / clamp({rate}, {slowest}, {fastest})")));
                let before = first_of(
                    vec![(changed.clone(), start.clone()), (format!("{left} == 0"), period)],
                    NOTHING,
                );
                (start, format!("{changed} or {left} == 0"), before, NOTHING)
            }
            Trigger::Goal => {
                let changed = self.changed(id);
                (set(&changed, false), changed.clone(), set(&changed, false), NOTHING)
            }
        };
        let is_stored_running =
            self.stored(child).map(|stored| format!(" or {stored} == {Running}")).unwrap_or_default();
        let tick = steps![
            before,
            self.tick(child),
            term!("let busy = {}", is(Running)),
            when(is(Success), on_success)
        ];
        let pass = when(format!("busy{is_stored_running} or {is_due}"), tick);
        let ticks = self.each_tick(id, &[("busy", "fresh")], pass, when(is(Idle), self.reset(child)));
        let fresh = term!("let fresh = {}", self.is_fresh(id));
        let starts = if self.stored(id).is_some() { when("fresh", start) } else { start };
        steps![checks.into_iter().collect(), fresh, starts, self.mark(id), ticks]
    }

    pub(super) fn single_trigger(&self, id: NodeId) -> Term {
        if self.stored(id).is_none() {
            return self.run_only_child(id);
        }
        let spent = self.signal(id, "spent", false);
        let run =
            steps![self.run_only_child(id), set(&spent, format!("({} or {})", is(Success), is(Failure)))];
        let is_spent = format!("{spent} and not {}", self.is_fresh(id));
        branch(is_spent, self.conclude(id, Failure), steps![self.mark(id), run])
    }

    pub(super) fn path_longer(&self, id: NodeId) -> Term {
        let (checks, arguments): (Vec<_>, Vec<_>) =
            ["prox_len", "length_factor"].map(|port| self.number(id, port)).into_iter().unzip();
        let run = branch(self.sensor(id, &arguments), self.run_only_child(id), give(Success));
        steps![checks.into_iter().collect(), self.mark(id), run]
    }

    /// A `GoalUpdater` to which no newer goal comes.
    pub(super) fn goal_updater(&self, id: NodeId) -> Term {
        let is_used = |entry: usize| self.plan.board.slots[entry].range.is_some();
        let copies = goal_copies(self.node(id)).filter(|copy| is_used(copy.1));
        steps![
            copies.map(|(input, output)| self.copy(id, input, output, false)).collect(),
            self.run_only_child(id)
        ]
    }

    pub(super) fn goal_updated(&self, id: NodeId) -> Term {
        let changed = self.changed(id);
        steps![self.decide(id, format!("{changed} and not {}", self.is_fresh(id))), set(&changed, false)]
    }
}
