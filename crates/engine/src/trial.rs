//! Warnings that come from watching a few runs: mistakes that are legal, and give a wrong picture of the mission.

use indexmap::{IndexMap, IndexSet};
use pars::Diagnostic;
use pars::model::{Expr, ExprKind, RelationSet, TermKind, Type};
use rustc_hash::FxHashMap;
use vipars_base::keyed::Key;
use vipars_flow::expr::{Evaluator, Fault, Machine, Num, Slot};
use vipars_flow::network::{Event, Offer, Wait, port_of};
use vipars_flow::{Emission, EmissionKind, Harm, Outcome, System};

use super::doubts::{BetweenTicks, Doubt};
use super::interpreter::Interpreter;
use super::{Job, Options};

/// Usually this many runs are watched. A run is cut short after `STEPS` steps of the interpreter, and no run begins
/// once all have taken that many together.
const RUNS: u64 = 8;
const STEPS: u64 = 20_000;
/// Both limits are this many times as high while there is a suspicion to follow up.
const SUSPICION: u64 = 25;
/// How many ticks a run is watched for if there is no horizon.
const OPEN_TICKS: u32 = 600;
/// A sender must lose at least this often, and a wait must last at least this many ticks, to get a warning.
const PATIENCE: u32 = 3;

struct Trial<'s> {
    job: &'s Job<'s>,
    system: &'s System<'s>,
    options: &'s Options,
    warnings: IndexSet<Diagnostic>,
    /// For each sender: how often it has lost, and the last time with the winner; or nothing once it has won.
    contests: IndexMap<Key, Option<(u32, Offer<'s>, Offer<'s>)>>,
    /// Each wait that a run never ended, the tick in which it began, and whether that run was in deadlock.
    abandoned: IndexMap<Key, (Wait<'s>, u32, bool)>,
    between: BetweenTicks<'s>,
}

/// What waits in a run of the interpreter, each with the tick since which it has been blocked.
#[derive(Default)]
pub(super) struct Waits<'s>(Vec<(Wait<'s>, u32)>);

impl<'s> Waits<'s> {
    /// Moves on to the instant that the run has just played, in which these events happened.
    pub(super) fn update(&mut self, run: &mut Interpreter<'s>, system: &System<'s>, events: &[Event]) {
        let lasts = |wait: &Wait| {
            !events.iter().any(|event| match *event {
                Event::Wait { key, .. } => key == wait.key,
                Event::End(_, _, call) => call == wait.key && system.facts.polled(wait.term).is_some(),
                _ => false,
            })
        };
        let before: FxHashMap<_, _> =
            self.all().filter(|(wait, _)| lasts(wait)).map(|(wait, since)| (wait.key, since)).collect();
        let since =
            |wait: &Wait| before.get(&wait.key).copied().filter(|_| wait.blocked).unwrap_or(run.tick - 1);
        self.0 = run
            .state
            .network
            .waits(system.loaded, system.facts)
            .into_iter()
            .map(|wait| (wait, since(&wait)))
            .collect();
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (Wait<'s>, u32)> {
        self.0.iter().copied()
    }
}

/// Watches the first runs of a seed. An error counts until all of a run's criteria and measures are decided.
pub fn watch_trial_runs(job: &Job, seed: u64) -> Result<Vec<Diagnostic>, Fault> {
    let (warnings, doubts) = warnings_and_doubts(job, seed, &Options::default())?;
    Ok(warnings.into_iter().chain(doubts.into_iter().map(|doubt| doubt.warning)).collect())
}

/// As [`watch_trial_runs`], with the warnings that bear on a verdict kept apart. It watches fewer runs if the
/// options cut it short.
pub(super) fn warnings_and_doubts(
    job: &Job,
    seed: u64,
    options: &Options,
) -> Result<(Vec<Diagnostic>, Vec<Doubt>), Fault> {
    let (system, (warnings, contests, abandoned)) = (job.whole(), Default::default());
    let mut trial = Trial {
        job,
        system: &system,
        options,
        warnings,
        contests,
        abandoned,
        between: BetweenTicks::new(job),
    };
    let (mut runs, mut steps) = (0, 0);
    loop {
        let scale = if trial.between.wants_more() { SUSPICION } else { 1 };
        if runs >= scale * RUNS || steps + trial.between.tests > scale * STEPS || options.must_stop() {
            break;
        }
        let mut interpreter = Interpreter::new(job, &system, seed, runs);
        trial.watch(&mut interpreter)?;
        (runs, steps) = (runs + 1, steps + interpreter.steps + u64::from(interpreter.tick));
    }
    let doubts = trial.between.doubts(seed);
    Ok((trial.conclude(), doubts))
}

impl<'s> Trial<'s> {
    fn watch(&mut self, run: &mut Interpreter<'s>) -> Result<(), Fault> {
        let (horizon, tests) = (self.job.goals.horizon, self.between.tests);
        // Both are of the last instant in which the mission had not ended.
        let (mut waits, mut length) = (Waits::default(), 0);
        let is_long = |since: u32, length: u32| length - since >= PATIENCE.max(length / 2);
        for tick in 0..=horizon.unwrap_or(OPEN_TICKS) {
            let mut events = Vec::new();
            let emissions = match run.step(Some(&mut events)) {
                Err(_) if run.decided && horizon.is_some() => return Ok(()),
                Ok(_) if tick > 0 && self.options.must_stop() => return Ok(()),
                result => result?,
            };
            if tick == 0 {
                self.judge_start(run, &emissions);
            }
            self.between.observe(&run.state.memory, tick, &emissions);
            for event in &events {
                if let Event::Send { sender, rivals, .. } = event {
                    self.note_send(*sender, rivals);
                }
            }
            if !run.has_ended() {
                waits.update(run, self.system, &events);
                length = tick;
            }
            let mut own = waits.all().filter(|(wait, _)| wait.in_mission && !wait.optional && !wait.is_at());
            let is_held_up = !run.is(Slot::Deadlock) && own.any(|(_, since)| is_long(since, tick));
            let scale = if self.between.wants_more() && !run.decided || is_held_up { SUSPICION } else { 1 };
            if run.decided && run.has_ended()
                || run.steps + u64::from(tick) + self.between.tests - tests > scale * STEPS
            {
                break;
            }
        }
        // A wait is for the rest of the run if the run was watched to its end, or if nothing can ever end the wait.
        let (has_ended, deadlock) = (run.has_ended(), run.is(Slot::Deadlock));
        let is_whole = has_ended || run.tick > horizon.unwrap_or(OPEN_TICKS).min(OPEN_TICKS);
        let (now, m) = (Vec::from_iter(waits.all().map(|own| own.0)), Machine::computing(Key(0), length));
        let endless = self.system.deadlock.endless_waits(&run.state.network, &now, &m, &run.state.memory);
        for (wait, since) in waits.all().filter(|(wait, _)| wait.blocked && !wait.is_at()) {
            // A loop that polls is often meant to be idle, unless it holds up a mission that never ends.
            let holds_up = wait.in_mission && !has_ended;
            let is_abandoned = match port_of(wait.term) {
                // Where nothing at all goes on, the deadlock in the result says enough.
                _ if deadlock => {
                    wait.in_mission && now.iter().any(|other| matches!(other.term.kind, TermKind::Delay(_)))
                }
                _ if wait.optional => false,
                _ if holds_up && endless.contains(&wait.key) => true,
                port => is_whole && is_long(since, length) && (port.is_some() || holds_up),
            };
            if is_abandoned {
                self.abandoned.entry(wait.key).or_insert((wait, since, deadlock));
            }
        }
        Ok(())
    }

    fn note_send(&mut self, sender: Offer<'s>, rivals: &[Offer<'s>]) {
        self.contests.insert(sender.key, None);
        for &rival in rivals {
            if let Some(contest) = self.contests.entry(rival.key).or_insert(Some((0, rival, sender))) {
                *contest = (contest.0 + 1, rival, sender);
            }
        }
    }

    /// Warns of a robot that touches its `obstacles`, or what a criterion keeps it clear of, in the first instant.
    fn judge_start(&mut self, run: &Interpreter, emissions: &[Emission]) {
        const MESSAGE: &str = "the robot starts inside an obstacle";
        const HINT: &str = "move its start, as with `set start = (1, 1)`";
        let (loaded, goals) = (self.job.loaded, &self.job.goals);
        let (model, mut found) = (&loaded.model, false);
        for (robot, obstacles) in model.robots.iter().filter_map(|robot| robot.footprint.zip(robot.obstacles))
        {
            let expr = |kind, ty| Expr { kind, ty, constant: false, span: model[robot].span };
            let [a, b] = [robot, obstacles].map(|id| Box::new(expr(ExprKind::Definition(id), Type::Region)));
            let overlap = expr(
                ExprKind::Relation(RelationSet::DC.union(RelationSet::EC).complement(), a, b),
                Type::Bool,
            );
            let machine = Machine::computing(Key(0), 0);
            if Evaluator::new(loaded, &machine, &run.state.memory)
                .num(&overlap)
                .is_ok_and(|overlaps| overlaps == Num::TRUE)
            {
                let warning = Diagnostic::warning(MESSAGE).label(
                    model[obstacles].value.span,
                    format!("`{}` overlaps this at time 0", model[robot].name),
                );
                self.warnings.insert(warning.hint(HINT));
                found = true;
            }
        }
        for emission in emissions.iter().filter(|_| !found) {
            let (EmissionKind::Verdict(_), [Num::Known(outcome), Num::Known(cause @ 0.0..), ..]) =
                (emission.kind, &emission.values[..])
            else {
                continue;
            };
            let cause = &goals.causes[*cause as usize];
            if Outcome::of(*outcome) != Outcome::Excluded && cause.is_clearance && cause.harm == Harm::Broken
            {
                self.warnings.insert(
                    Diagnostic::warning(MESSAGE).label(cause.span, "this is false at time 0").hint(HINT),
                );
            }
        }
    }

    fn conclude(mut self) -> Vec<Diagnostic> {
        let model = &self.job.loaded.model;
        for (_, loser, winner) in self.contests.values().flatten().filter(|contest| contest.0 >= PATIENCE) {
            let (name, port) = (&model[loser.process].name, &model[loser.port].name);
            let warning = Diagnostic::warning(format!(
                "`{name}` is always beaten to the port `{port}`, and never sends"
            ))
            .at(loser.term.span)
            .label(winner.term.span, "this stands to its left, and wins")
            .hint("give each sender a port of its own, and combine their messages in a third process");
            self.warnings.insert(warning);
            self.abandoned.shift_remove(&loser.key);
        }
        for (wait, since, deadlock) in self.abandoned.values() {
            let (what, span) = match (port_of(wait.term), self.system.facts.polled(wait.term)) {
                (Some((port, _)), _) => (format!("the port `{}`", model[port].name), wait.term.span),
                (_, span) => (
                    format!("the condition `{}`", self.job.loaded.text(span.unwrap_or_default())),
                    span.unwrap_or_default(),
                ),
            };
            let others = if *deadlock { "and the mission is in deadlock" } else { "while others go on" };
            let name = &model[wait.process].name;
            let warning =
                Diagnostic::warning(format!("`{name}` waits on {what} for the rest of the run, {others}"))
                    .label(span, format!("in one run it begins to wait {}", self.job.when(*since)))
                    .hint("if it should go on without a message, put the wait under `#` beside a `Delay`");
            let sources = &self.job.loaded.sources;
            let warning = wait
                .call
                .into_iter()
                .fold(warning, |warning, call| warning.led_to_by(call, "it waits in this call", sources));
            self.warnings.insert(warning);
        }
        self.warnings.into_iter().collect()
    }
}
