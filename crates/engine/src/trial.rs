//! Warnings that come from watching a few runs: mistakes that are legal, and give a wrong picture of the mission.

use indexmap::{IndexMap, IndexSet};
use pars::Diagnostic;
use pars::model::{Expr, ExprKind, RelationSet, Type};
use rustc_hash::FxHashMap;
use vipars_base::keyed::Key;
use vipars_flow::expr::{Evaluator, Fault, Machine, Num, Slot};
use vipars_flow::network::{Event, Offer};
use vipars_flow::{Emission, EmissionKind, Harm, Outcome};

use super::Job;
use super::interpreter::Interpreter;

const RUNS: u64 = 8;
/// A run is cut short after so many steps, and none begins once that many have been taken in all.
const STEPS: u64 = 20_000;
/// How long a run is watched where there is no horizon.
const OPEN_TICKS: u32 = 600;
/// So few losses or ticks of waiting prove nothing.
const PATIENCE: u32 = 3;

struct Trial<'s> {
    job: &'s Job<'s>,
    warnings: IndexSet<Diagnostic>,
    /// For each sender: how often it has lost, and the last time with the winner; or nothing once it has won.
    contests: IndexMap<Key, Option<(u32, Offer<'s>, Offer<'s>)>>,
    /// Each `In` or `Out` that a run left waiting, and since when.
    abandoned: IndexMap<Key, (Offer<'s>, u32)>,
}

/// Watches the first runs of a seed. An error counts until all of a run's criteria and measures are decided.
pub fn watch_trial_runs(job: &Job, seed: u64) -> Result<Vec<Diagnostic>, Fault> {
    let system = job.whole();
    let mut trial =
        Trial { job, warnings: IndexSet::new(), contests: IndexMap::new(), abandoned: IndexMap::new() };
    let mut steps = 0;
    for run in 0..RUNS {
        let mut interpreter = Interpreter::new(job, &system, seed, run);
        trial.watch(&mut interpreter, system.facts)?;
        steps += interpreter.steps + u64::from(interpreter.tick);
        if steps > STEPS {
            break;
        }
    }
    Ok(trial.conclude())
}

impl<'s> Trial<'s> {
    fn watch(&mut self, run: &mut Interpreter<'s>, facts: &vipars_flow::network::Facts) -> Result<(), Fault> {
        let (horizon, mut since) = (self.job.goals.horizon, FxHashMap::default());
        let mut waits = Vec::new();
        let mut length = 0;
        for tick in 0..=horizon.unwrap_or(OPEN_TICKS) {
            let mut events = Vec::new();
            let emissions = match run.step(Some(&mut events)) {
                Err(_) if run.decided && horizon.is_some() => break,
                result => result?,
            };
            if tick == 0 {
                self.judge_start(run, &emissions);
            }
            for event in events {
                match event {
                    Event::Wait { key, .. } => drop(since.insert(key, tick)),
                    Event::Send { sender, rivals, .. } => self.note_send(sender, &rivals),
                    _ => {}
                }
            }
            if run.is(Slot::Deadlock) {
                // The result tells of deadlocks.
                waits.clear();
            } else if !run.has_ended() {
                let offers = run
                    .state
                    .network
                    .offers(self.job.loaded, facts)
                    .into_iter()
                    .filter(|offer| !offer.optional);
                (waits, length) = (
                    offers.map(|offer| (offer, since.get(&offer.key).copied().unwrap_or(tick))).collect(),
                    tick,
                );
            }
            if run.decided && run.has_ended() || run.steps + u64::from(tick) > STEPS {
                break;
            }
        }
        // Only the end of a run shows that a wait is for the rest of it.
        let whole = run.has_ended() || run.tick > horizon.unwrap_or(OPEN_TICKS) || run.tick > OPEN_TICKS;
        for (offer, since) in
            waits.into_iter().filter(|&(_, since)| whole && length - since >= PATIENCE.max(length / 2))
        {
            self.abandoned.entry(offer.key).or_insert((offer, since));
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
        for (offer, since) in self.abandoned.values() {
            let (name, port) = (&model[offer.process].name, &model[offer.port].name);
            let warning = Diagnostic::warning(format!(
                "`{name}` waits on the port `{port}` for the rest of the run, while others go on"
            ))
            .label(offer.term.span, format!("in one run it begins to wait {}", self.job.when(*since)))
            .hint("if it should go on without a message, put the wait under `#` beside a `Delay`");
            self.warnings.insert(warning);
        }
        self.warnings.into_iter().collect()
    }
}
