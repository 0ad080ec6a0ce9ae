//! The end of an instant: the criteria and measures see the signals, and what they learn is emitted.
//!
//! An atom is evaluated only while its value can still matter, so only then can it be an error.

use std::sync::Arc;

use pars::Diagnostic;
use pars::model::{Aggregate, Builtin, Expr, ExprKind, SignalId, Type};
use vipars_logic::automaton;
use vipars_logic::automaton::{Automaton, Stuck, Valuation};

use super::delay::DelayLines;
use super::goals::{Atom, Claim, GOES_ON, Goal, OPENED, Test, Window};
use super::margins::Meter;
use super::{Detail, MissionStatus, System};
use crate::expr::graph::Operation;
use crate::expr::{Draws, Evaluator, Fault, Machine, Memory, Num, Slot, Value, query};
use crate::network::{GOES_ON as MISSION_GOES_ON, blocks_mission};

/// What an emission is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EmissionKind {
    /// This criterion is decided. The values are the [`Outcome`] and, with [`Detail::Causes`], the number of the
    /// cause or -1, whether the place is known, the place, the [`MissionStatus`], and the slots of the mission's state.
    Verdict(u32),
    /// This measure is taken. It has its value, unless that is the time.
    Measure(u32),
    /// All is decided. The value is the answer of the test for deadlock, and may be left out if it is 0.
    Deadlock,
    /// This premise holds, or may yet hold when its criterion is decided.
    Premise(u32),
    /// With [`Detail::Flags`]: the signal with this number is true. It may be said more than once.
    Raised(u32),
    /// With [`Draws::Weighted`], once all is decided: whether the run is in deadlock, then whether each measure was
    /// taken. The filter cannot subtract these shares from 1 without losing a small remainder.
    Finished,
    /// With [`Detail::Signals`], every instant: [`Slot::Ending`], `done`, `failed`, and for each signal whether it is
    /// published and its numbers.
    Signals,
    /// With [`Detail::Margins`], at the end of the run: this criterion's margin for each of its ways.
    Margins(u32),
}

/// How a criterion came out in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Fails = 0,
    Holds = 1,
    /// What was `given` failed.
    Excluded = 2,
}

impl Outcome {
    pub fn of(value: f64) -> Self {
        [Self::Fails, Self::Holds, Self::Excluded][value as usize]
    }
}

/// Something that a run reports to its engine, if `guard` is true.
#[derive(Clone, Debug)]
pub struct Emission {
    pub guard: Num,
    pub kind: EmissionKind,
    pub values: Vec<Num>,
}

/// What is known of a claim: at most one of the two is true.
#[derive(Clone, Copy)]
struct Standing {
    holds: Num,
    fails: Num,
}

impl Standing {
    fn negated_if(self, negated: bool) -> Self {
        if negated { Self { holds: self.fails, fails: self.holds } } else { self }
    }
}

pub(super) struct Observer<'a, 'm> {
    pub system: &'a System<'m>,
    pub m: &'a Machine,
    pub memory: &'a mut Memory,
    /// The interpreter's. A recording has none.
    pub automata: &'a mut [Automaton],
    pub emissions: &'a mut Vec<Emission>,
}

/// The state of judging one claim in one instant.
#[derive(Default)]
struct Judging {
    /// The claim is a single part, whose verdict need not be kept.
    alone: bool,
    /// Atoms that cannot be evaluated are false.
    lenient: bool,
    /// The truth value of the whole claim that makes a run a bad one, if bad runs are to be blamed.
    harmful: Option<bool>,
    /// The causes that may decide it now, each with whether it does. The first that does is blamed.
    harms: Vec<(Num, usize)>,
}

/// Takes this instant's value of an expression into its least, greatest or sum `so_far`.
fn fold(
    m: &Machine,
    evaluator: &mut Evaluator,
    aggregate: Aggregate,
    expr: &Expr,
    so_far: Option<Num>,
) -> Result<Num, Fault> {
    if let (Aggregate::Least, ExprKind::Builtin(Builtin::Distance, both)) = (aggregate, &expr.kind)
        && both[0].ty == Type::Region
    {
        // In most instants a cheap bound shows that the distance is not the least.
        let (a, b) = (evaluator.value(&both[0])?, evaluator.value(&both[1])?);
        m.locate(expr.span);
        return Ok(query::distance(m, &a, &b, so_far));
    }
    let value = evaluator.num(expr)?;
    m.locate(expr.span);
    Ok(so_far.map_or(value, |so_far| match aggregate {
        Aggregate::Least => m.min(so_far, value),
        Aggregate::Greatest => m.max(so_far, value),
        Aggregate::Sum => m.add(so_far, value),
    }))
}

impl Observer<'_, '_> {
    /// Observes the instant, and says whether all is decided.
    pub(super) fn observe(&mut self) -> Result<Num, Fault> {
        let (m, system) = (self.m, self.system);
        self.statuses();
        let decided = match &system.detail {
            Detail::Flags(_) => {
                m.any([self.memory.num(Slot::Done), self.memory.num(Slot::Failed), self.is_last()])
            }
            Detail::Signals(traced) => {
                let [done, failed] = [Slot::Done, Slot::Failed].map(|slot| self.memory.num(slot));
                let ending =
                    m.max(self.memory.num(Slot::Ending), m.select(done, 2.0, m.select(failed, 3.0, 1.0)));
                let readings = traced.iter().flat_map(|&signal| self.reading(signal));
                self.emit(
                    Num::TRUE,
                    EmissionKind::Signals,
                    [ending, done, failed].into_iter().chain(readings).collect(),
                );
                self.memory.set(Slot::Ending, ending);
                Num::FALSE
            }
            &Detail::Only(index) => self.criterion(index, &system.goals.criteria[index as usize])?,
            Detail::Margins(_) => self.margins()?,
            Detail::Verdicts | Detail::Causes => {
                let mut decided = Num::TRUE;
                for (index, goal) in (0..).zip(&system.goals.criteria) {
                    let open = m.not(self.memory.num(Slot::Decided(index)));
                    let own = self.criterion(index, goal)?;
                    self.premises(index, open, m.and(open, own))?;
                    decided = m.and(decided, own);
                }
                decided = m.and(decided, self.measures()?);
                self.report_deadlock(decided);
                if system.draws == Draws::Weighted {
                    let measures = (0..system.loaded.model.measures.len() as u32).map(Slot::Measured);
                    let flags = [self.is_in_deadlock(decided)]
                        .into_iter()
                        .chain(measures.map(|slot| self.memory.num(slot)));
                    self.emit(decided, EmissionKind::Finished, flags.collect());
                }
                decided
            }
        };
        system.partition.remembered.iter().for_each(|&signal| self.memory.remember(signal));
        m.settle()?;
        Ok(decided)
    }

    /// Takes the measures that are due, and says whether none is left.
    fn measures(&mut self) -> Result<Num, Fault> {
        let (m, system) = (self.m, self.system);
        let mut decided = Num::TRUE;
        for (index, measure) in (0..).zip(&system.loaded.model.measures) {
            let taken = self.memory.num(Slot::Measured(index));
            let mut evaluator = Evaluator::new(system.loaded, m, self.memory);
            let open = m.not(taken);
            let holds = measure.condition.as_ref().map(|condition| evaluator.holds_if(open, condition));
            let mut now = holds.transpose()?.unwrap_or(Num::FALSE);
            let value = if let Some(aggregate) = measure.aggregate {
                now = m.or(now, m.and(open, self.is_last()));
                let so_far = self.memory.get(Slot::Aggregate(index)).map(Value::num);
                let value = m.when(open, || fold(m, &mut evaluator, aggregate, &measure.value, so_far))?;
                // Runs that differ only in a measure that is taken are in the same state.
                let kept = m.select(m.or(taken, now), 0.0, value.unwrap_or(Num::FALSE));
                self.memory.set(Slot::Aggregate(index), kept);
                value
            } else {
                let is_time = matches!(measure.value.kind, ExprKind::Time);
                m.when(m.and(now, !is_time), || evaluator.num(&measure.value))?
            };
            self.emit(now, EmissionKind::Measure(index), value.into_iter().collect());
            self.memory.set(Slot::Measured(index), m.or(taken, now));
            decided = m.and(decided, m.or(m.or(taken, now), self.is_last()));
        }
        Ok(decided)
    }

    /// Judges the criteria whose margins are asked for, and says whether the run is over.
    fn margins(&mut self) -> Result<Num, Fault> {
        let (m, system) = (self.m, self.system);
        let mut over = if system.margins.last == 0 { Num::TRUE } else { self.reached(system.margins.last) };
        let (mut readings, mut slots) = (Vec::new(), 0);
        for (index, ways) in &system.margins.criteria {
            let open = m.not(self.memory.num(Slot::Decided(*index)));
            over = m.and(over, self.criterion(*index, &system.goals.criteria[*index as usize])?);
            m.settle()?;
            let mut meter = Meter { loaded: system.loaded, m, memory: self.memory, slots };
            readings.push((*index, ways.iter().map(|way| meter.read(way, open)).collect()));
            slots = meter.slots;
        }
        readings
            .into_iter()
            .for_each(|(index, margins)| self.emit(over, EmissionKind::Margins(index), margins));
        Ok(over)
    }

    fn emit(&mut self, guard: Num, kind: EmissionKind, values: Vec<Num>) {
        if guard != Num::FALSE {
            self.emissions.push(Emission { guard, kind, values });
        }
    }

    fn reached(&self, tick: u32) -> Num {
        self.m.at_most(f64::from(tick), self.m.tick)
    }

    fn is_last(&self) -> Num {
        self.system.goals.horizon.map_or(Num::FALSE, |horizon| self.reached(horizon))
    }

    fn opened(&self, window: Window) -> Num {
        if window.from == 0 { Num::TRUE } else { self.reached(window.from) }
    }

    fn goes_on(&self, window: Window) -> Num {
        self.m.not(window.to.map_or_else(|| self.is_last(), |to| self.reached(to)))
    }

    /// Whether a signal is published, then its numbers.
    fn reading(&self, signal: SignalId) -> Vec<Num> {
        let blank = || Value::of_type(&self.system.loaded.model[signal].ty, &mut || Num::FALSE);
        let value = self.memory.get(Slot::Signal(signal)).cloned().or_else(blank);
        std::iter::once(self.memory.is_published(signal))
            .chain(value.iter().flat_map(Value::leaves))
            .collect()
    }

    fn statuses(&mut self) {
        let (m, partition) = (self.m, &self.system.partition);
        if let Some(mission) = &partition.mission {
            let [done, failed] = mission.ends(m, &|number| {
                [Slot::Stopped(number), Slot::Aborted(number)].map(|slot| self.memory.num(slot))
            });
            self.memory.set(Slot::Done, done);
            self.memory.set(Slot::Failed, failed);
        }
        if self.system.follows_deadlock {
            let before = self.memory.num(Slot::Deadlock);
            let least = self.standings().reduce(|a, b| m.min(a, b)).unwrap_or(Num::FALSE);
            let answer = self.test_deadlock(m.and(m.not(before), m.less(MISSION_GOES_ON, least)));
            self.memory.set(Slot::Deadlock, m.or(before, m.less(0.0, answer)));
        }
    }

    fn standings(&self) -> impl Iterator<Item = Num> {
        (0..self.system.partition.groups.len() as u32).map(|group| self.memory.num(Slot::Standing(group)))
    }

    /// The answer of the test for deadlock where it is `needed`. Elsewhere it may be anything that is true or 0.
    fn test_deadlock(&self, needed: Num) -> Num {
        let mut numbers: Vec<_> = self.standings().collect();
        let may_be_blocked = numbers.iter().any(|standing| standing.known().is_none_or(blocks_mission));
        if needed == Num::FALSE || !may_be_blocked || numbers.contains(&MISSION_GOES_ON.into()) {
            return Num::FALSE;
        }
        numbers.extend(self.system.deadlock.values(self.m, self.memory));
        match numbers.iter().map(|x| x.known()).collect::<Option<Vec<_>>>() {
            Some(known) => self.system.test_deadlock(&known).into(),
            None => self.m.record(Operation::Deadlock, &[&[needed], &numbers[..]].concat()),
        }
    }

    /// Whether the run is in deadlock, where that is `needed`.
    fn is_in_deadlock(&self, needed: Num) -> Num {
        match self.system.follows_deadlock {
            true => self.memory.num(Slot::Deadlock),
            false => self.m.less(0.0, self.test_deadlock(needed)),
        }
    }

    /// Reports a deadlock once all is decided. It lasts for ever, so none that came earlier is missed.
    fn report_deadlock(&mut self, decided: Num) {
        let (m, answer) = (self.m, self.test_deadlock(decided));
        // A mission that only waits matters to those who ask about deadlock.
        let answer = if self.system.goals.usage.reads_deadlock { answer } else { m.max(answer, 0.0) };
        if answer != Num::FALSE {
            self.emit(decided, EmissionKind::Deadlock, vec![answer]);
        }
    }

    /// The values that follow the outcome in a verdict that is given `now`.
    fn circumstances(&self, now: Num, harms: &[(Num, usize)]) -> Vec<Num> {
        let (m, system) = (self.m, self.system);
        let unknown = [Num::Known(-1.0), Num::FALSE, Num::FALSE, Num::FALSE];
        let blamed = harms.iter().rev().fold(unknown, |later, &(harms, cause)| {
            let place =
                system.goals.causes[cause].place.map_or(vec![Num::FALSE; 3], |signal| self.reading(signal));
            let own = [Num::Known(cause as f64), place[0], place[1], place[2]];
            [0, 1, 2, 3].map(|field| m.select(harms, own[field], later[field]))
        });
        let statuses = [
            (self.memory.num(Slot::Done), MissionStatus::Finished),
            (self.memory.num(Slot::Failed), MissionStatus::Aborted),
            (self.is_in_deadlock(now), MissionStatus::Deadlock),
        ];
        let status = statuses
            .into_iter()
            .fold(Num::FALSE, |other, (is, status)| m.select(is, f64::from(status as u8), other));
        blamed
            .into_iter()
            .chain([status])
            .chain(system.states.slots.iter().map(|&slot| self.memory.num(slot)))
            .collect()
    }

    /// Judges a criterion, and says whether it is decided.
    fn criterion(&mut self, index: u32, goal: &Goal) -> Result<Num, Fault> {
        let m = self.m;
        let before = self.memory.num(Slot::Decided(index));
        let open = m.not(before);
        let given = match &goal.given {
            Some(given) => self.judge(given, open, &mut Judging::default())?,
            None => Standing { holds: Num::TRUE, fails: Num::FALSE },
        };
        let mut judging = Judging {
            alone: goal.given.is_none() && matches!(goal.claim, Claim::Atom(_) | Claim::Not(_)),
            harmful: (self.system.detail == Detail::Causes).then_some(!goal.wants_truth),
            ..Judging::default()
        };
        let own = self.judge(&goal.claim, m.and(open, m.not(given.fails)), &mut judging)?;
        let now = m.and(open, m.or(given.fails, m.and(given.holds, m.or(own.holds, own.fails))));
        let mut values = vec![m.select(given.fails, f64::from(Outcome::Excluded as u8), own.holds)];
        if judging.harmful.is_some() && now != Num::FALSE {
            values.extend(self.circumstances(now, &judging.harms));
        }
        self.emit(now, EmissionKind::Verdict(index), values);
        self.memory.set(Slot::Decided(index), m.or(before, now));

        Ok(m.or(before, now))
    }

    fn premises(&mut self, criterion: u32, open: Num, closing: Num) -> Result<(), Fault> {
        let (m, goals) = (self.m, self.system.goals);
        for (index, premise) in
            (0..).zip(&goals.premises).filter(|(_, premise)| premise.criterion == criterion as usize)
        {
            let mut held = Num::FALSE;
            for (window, atom) in &premise.atoms {
                let within = m.and(
                    self.opened(*window),
                    m.not(window.to.map_or(Num::FALSE, |to| self.reached(to.saturating_add(1)))),
                );
                held = m.or(held, self.atom(atom, m.and(open, within), true)?);
            }
            for claim in &premise.claims {
                let standing =
                    self.judge(claim, open, &mut Judging { lenient: true, ..Judging::default() })?;
                held = m.or(held, m.and(closing, m.not(standing.fails)));
            }
            self.emit(held, EmissionKind::Premise(index), Vec::new());
        }
        Ok(())
    }

    /// Combines the standings of the members of an `All`, or of an `Any`, which is its dual.
    fn combine(&self, claim: &Claim, members: impl Iterator<Item = Standing>) -> Standing {
        let (m, dual) = (self.m, matches!(claim, Claim::Any(_)));
        let all = members.map(|member| member.negated_if(dual)).fold(
            Standing { holds: Num::TRUE, fails: Num::FALSE },
            |all, member| Standing {
                holds: m.and(all.holds, member.holds),
                fails: m.or(all.fails, member.fails),
            },
        );
        all.negated_if(dual)
    }

    /// What was known of a claim before this instant.
    fn standing(&self, claim: &Claim) -> Standing {
        match claim {
            Claim::Atom(index) => Standing {
                holds: self.memory.num(Slot::Holds(*index)),
                fails: self.memory.num(Slot::Fails(*index)),
            },
            Claim::Not(part) => self.standing(part).negated_if(true),
            Claim::Until(never, ..) => match *never {},
            Claim::All(members) | Claim::Any(members) => {
                self.combine(claim, members.iter().map(|member| self.standing(member)))
            }
        }
    }

    /// Moves a claim on by this instant where it is `needed`.
    fn judge(&mut self, claim: &Claim, needed: Num, judging: &mut Judging) -> Result<Standing, Fault> {
        let (m, before) = (self.m, self.standing(claim));
        let mut open = m.and(needed, m.not(m.or(before.holds, before.fails)));
        match claim {
            Claim::Not(part) => Ok(self.judge(part, needed, judging)?.negated_if(true)),
            Claim::Until(never, ..) => match *never {},
            Claim::Atom(index) => {
                let change = self.part(*index, open, judging)?;
                let after = Standing {
                    holds: m.or(before.holds, change.holds),
                    fails: m.or(before.fails, change.fails),
                };
                if !judging.alone {
                    self.memory.set(Slot::Holds(*index), after.holds);
                    self.memory.set(Slot::Fails(*index), after.fails);
                }
                Ok(after)
            }
            Claim::All(members) | Claim::Any(members) => {
                let (mut standings, earlier_harms) = (Vec::new(), judging.harms.len());
                for member in members {
                    let standing = self.judge(member, open, judging)?;
                    open = m.and(open, m.not(standing.negated_if(matches!(claim, Claim::Any(_))).fails));
                    standings.push(standing);
                }
                let standing = self.combine(claim, standings.into_iter());
                // In `(A or B) and C`, a false A is not to blame while B may hold.
                let counts = standing.negated_if(judging.harmful == Some(true)).fails;
                judging.harms[earlier_harms..].iter_mut().for_each(|harm| harm.0 = m.and(harm.0, counts));
                Ok(standing)
            }
        }
    }

    /// Whether a part that is `open` comes to hold or to fail in this instant.
    fn part(&mut self, index: u32, open: Num, judging: &mut Judging) -> Result<Standing, Fault> {
        let (m, part) = (self.m, &self.system.goals.parts[index as usize]);
        // Whether it is the atom that must hold meanwhile, and not the goal, that decides the part.
        let mut by_hold = Num::FALSE;
        let change = match &part.test {
            Test::Now(atom) => {
                let holds = self.atom(atom, open, judging.lenient)?;
                Standing { holds, fails: m.and(open, m.not(holds)) }
            }
            Test::Until { window, hold, goal } => {
                let holds = self.atom(goal, m.and(open, self.opened(*window)), judging.lenient)?;
                let (unmet, goes_on) = (m.and(open, m.not(holds)), self.goes_on(*window));
                let kept = match hold {
                    None => goes_on,
                    Some(hold) => {
                        by_hold = m.and(unmet, goes_on);
                        self.atom(hold, by_hold, judging.lenient)?
                    }
                };
                Standing { holds, fails: m.and(unmet, m.not(kept)) }
            }
            Test::Nested { automaton, atoms, lines: Some(lines), .. } if self.system.uses_delay_lines => {
                self.delay(lines, *automaton, atoms, open, judging.lenient)
            }
            Test::Nested { window, automaton, atoms, .. } => {
                self.progress(*window, *automaton, atoms, open, judging.lenient)?
            }
        };
        let Some(blame) = part.blame.filter(|_| judging.harmful.is_some()) else { return Ok(change) };
        let harms = change.negated_if(blame.harmful).fails;
        for (causes, harms) in
            [(blame.hold..blame.end, m.and(harms, by_hold)), (blame.goal..blame.hold, harms)]
        {
            for cause in causes.clone().filter(|_| harms != Num::FALSE) {
                // If none of the other pieces is to blame, the last is.
                let piece = &self.system.goals.causes[cause].piece;
                let is_to_blame =
                    if cause + 1 == causes.end { harms } else { self.atom(piece, harms, true)? };
                judging.harms.push((is_to_blame, cause));
            }
        }
        Ok(change)
    }

    /// An atom's truth where it is `needed`, and false elsewhere. If `lenient`, an error makes it false.
    fn atom(&self, atom: &Atom, needed: Num, lenient: bool) -> Result<Num, Fault> {
        let m = self.m;
        if needed == Num::FALSE {
            return Ok(Num::FALSE);
        } else if lenient {
            let (result, faulty) = m.tolerate(|| self.atom(atom, needed, false));
            return Ok(m.and(result.unwrap_or(Num::FALSE), m.not(faulty)));
        }
        let mut evaluator = Evaluator::new(self.system.loaded, m, self.memory);
        let bound = m.when(needed, || {
            atom.bindings.iter().try_for_each(|&(list, index)| evaluator.bind(list, index))
        })?;
        let holds = evaluator.holds_if(m.and(needed, bound.is_some()), atom.expr)?;
        Ok(if atom.negated { m.and(needed, m.not(holds)) } else { holds })
    }

    /// Steps the delay lines that stand in for an automaton. They take in every atom, and fail if any has an error.
    fn delay(
        &mut self,
        lines: &Arc<DelayLines>,
        number: u32,
        atoms: &[Atom],
        open: Num,
        lenient: bool,
    ) -> Standing {
        let m = self.m;
        let (truths, faults): (Vec<_>, Vec<_>) = atoms
            .iter()
            .map(|atom| m.tolerate(|| self.atom(atom, open, lenient)))
            .map(|(truth, faulty)| (truth.unwrap_or(Num::FALSE), faulty))
            .unzip();
        let truth = |atom: u32| truths[(atom - GOES_ON - 1) as usize];
        let [holds, fails] = lines.step(m, (self.memory, number), &truth, open);
        let is_faulty = m.all([open, self.reached(lines.first_instant()), m.any(faults)]);
        m.locate(atoms.first().map(|atom| atom.expr.span).unwrap_or_default());
        m.require(m.not(is_faulty), "a condition cannot be evaluated", String::new);
        Standing { holds, fails }
    }

    /// Steps an automaton, which decides for itself which atoms it needs.
    fn progress(
        &mut self,
        window: Window,
        number: u32,
        atoms: &[Atom],
        open: Num,
        lenient: bool,
    ) -> Result<Standing, Fault> {
        let m = self.m;
        let bit = |condition, atom: u32| m.select(condition, f64::from(atom).exp2(), 0.0);
        let clock = [(self.is_last(), 0), (self.opened(window), OPENED), (self.goes_on(window), GOES_ON)];
        let mut truths = clock
            .into_iter()
            .fold(Num::FALSE, |truths, (condition, atom)| m.add(truths, bit(condition, atom)));
        let (mut faulty, mut faults) = (Num::FALSE, Vec::new());
        for (index, atom) in (GOES_ON + 1..).zip(atoms) {
            let (result, fails) = m.tolerate(|| self.atom(atom, open, lenient));
            truths = m.add(truths, bit(*result.as_ref().unwrap_or(&Num::FALSE), index));
            faulty = m.add(faulty, bit(fails, index));
            faults.push(result.err());
        }
        let state = self.memory.num(Slot::Residual(number));
        let span = atoms.first().map(|atom| atom.expr.span).unwrap_or_default();
        let next = match [open, state, truths, faulty].map(Num::known) {
            [Some(0.0), ..] => state,
            [_, Some(state), Some(truths), Some(faulty)] if !m.is_recording() => {
                let atoms = Valuation { truths: truths as u64, faulty: faulty as u64 };
                let next = self.automata[number as usize].step(state as automaton::State, atoms).map_err(
                    |stuck| {
                        let fault = if let Stuck::Atom(atom) = stuck {
                            faults[(atom - GOES_ON - 1) as usize].take()
                        } else {
                            None
                        };
                        fault.unwrap_or_else(|| Diagnostic::error(automaton::TOO_LARGE).at(span).into())
                    },
                )?;
                f64::from(next).into()
            }
            _ => m.record(Operation::Progress(number), &[open, state, truths, faulty]),
        };
        m.locate(span);
        m.require(m.at_most(0.0, next), "a condition cannot be evaluated", String::new);
        self.memory.set(Slot::Residual(number), next);
        let is = |state: automaton::State| m.and(open, m.equal(next, f64::from(state)));
        Ok(Standing { holds: is(automaton::HOLDS), fails: is(automaton::FAILS) })
    }
}
