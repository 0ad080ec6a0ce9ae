//! The end of an instant: the criteria and measures see the signals, and what they learn is emitted.
//!
//! An atom is evaluated only while its value can still matter, so only then can it be an error.

use pars::Diagnostic;
use pars::model::{ExprKind, SignalId};
use vipars_logic::automaton;
use vipars_logic::automaton::{Automaton, Stuck, Valuation};

use super::causes::Blame;
use super::goals::{Atom, Claim, GOES_ON, Goal, OPENED, Test, Window};
use super::{Detail, System};
use crate::expr::graph::Operation;
use crate::expr::{Draws, Evaluator, Fault, Machine, Memory, Num, Slot, Value};

/// What an emission is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EmissionKind {
    /// This criterion is decided. The values are the [`Outcome`] and, with [`Detail::Causes`], the number of the
    /// cause or -1, whether the place is known, and the place.
    Verdict(u32),
    /// This measure is taken. It has its value, unless that is the time.
    Measure(u32),
    /// The run has come into deadlock. It has each group's [`Slot::Waits`].
    Deadlock,
    /// This premise holds, or may yet hold when its criterion is decided.
    Premise(u32),
    /// With [`Draws::Weighted`], once all is decided: whether the run is in deadlock, then whether each measure was
    /// taken. The filter cannot subtract these shares from 1 without losing a small remainder.
    Finished,
    /// With [`Detail::Signals`], every instant: [`Slot::Ending`], `done`, `failed`, and for each signal whether it is
    /// published and its numbers.
    Signals,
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

/// News of a run, if `guard` is true.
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
    /// Used only when computing.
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
    /// For each part that may do harm now: whether it does, by which cause, and where.
    harms: Vec<(Num, Num, Option<SignalId>)>,
}

impl Observer<'_, '_> {
    /// Observes the instant, and says whether all is decided.
    pub(super) fn observe(&mut self) -> Result<Num, Fault> {
        let (m, system) = (self.m, self.system);
        self.statuses();
        let decided = match &system.detail {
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
            Detail::Verdicts | Detail::Causes => {
                let mut decided = Num::TRUE;
                for (index, goal) in (0..).zip(&system.goals.criteria) {
                    let open = m.not(self.memory.num(Slot::Decided(index)));
                    let own = self.criterion(index, goal)?;
                    self.premises(index, open, m.and(open, own))?;
                    decided = m.and(decided, own);
                }
                decided = m.and(decided, self.measures()?);
                if system.draws == Draws::Weighted {
                    let measures = (0..system.loaded.model.measures.len() as u32).map(Slot::Measured);
                    let flags =
                        [Slot::Deadlock].into_iter().chain(measures).map(|slot| self.memory.num(slot));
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
            let now = evaluator.holds_if(m.not(taken), &measure.condition)?;
            let is_time = matches!(measure.value.kind, ExprKind::Time);
            let value = m.when(m.and(now, !is_time), || evaluator.num(&measure.value))?;
            self.emit(now, EmissionKind::Measure(index), value.into_iter().collect());
            self.memory.set(Slot::Measured(index), m.or(taken, now));
            decided = m.and(decided, m.or(m.or(taken, now), self.is_last()));
        }
        Ok(decided)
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
        let waits: Vec<_> =
            (0..partition.groups.len() as u32).map(|group| self.memory.num(Slot::Waits(group))).collect();
        let least = waits.iter().fold(waits[0], |least, &waits| m.min(least, waits));
        let most = waits.iter().fold(waits[0], |most, &waits| m.max(most, waits));
        let ended = m.or(self.memory.num(Slot::Done), self.memory.num(Slot::Failed));
        let deadlock = m.all([m.at_most(0.0, least), m.less(0.0, most), m.not(ended)]);
        self.emit(m.and(deadlock, m.not(self.memory.num(Slot::Deadlock))), EmissionKind::Deadlock, waits);
        self.memory.set(Slot::Deadlock, deadlock);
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
            ..Judging::default()
        };
        let own = self.judge(&goal.claim, m.and(open, m.not(given.fails)), &mut judging)?;
        let now = m.and(open, m.or(given.fails, m.and(given.holds, m.or(own.holds, own.fails))));
        let mut values = vec![m.select(given.fails, f64::from(Outcome::Excluded as u8), own.holds)];
        if self.system.detail == Detail::Causes {
            let unknown = [Num::Known(-1.0), Num::FALSE, Num::FALSE, Num::FALSE];
            values.extend(judging.harms.iter().rev().fold(unknown, |later, &(harms, cause, place)| {
                let place = place.map_or(vec![Num::FALSE; 3], |signal| self.reading(signal));
                let own = [cause, place[0], place[1], place[2]];
                [0, 1, 2, 3].map(|field| m.select(harms, own[field], later[field]))
            }));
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
                held = m.or(held, self.atom(atom, m.and(open, within), true)?.0);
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
                let mut standings = Vec::new();
                for member in members {
                    let standing = self.judge(member, open, judging)?;
                    open = m.and(open, m.not(standing.negated_if(matches!(claim, Claim::Any(_))).fails));
                    standings.push(standing);
                }
                Ok(self.combine(claim, standings.into_iter()))
            }
        }
    }

    /// Whether a part that is `open` comes to hold or to fail in this instant.
    fn part(&mut self, index: u32, open: Num, judging: &mut Judging) -> Result<Standing, Fault> {
        let (m, part) = (self.m, &self.system.goals.parts[index as usize]);
        let blame = part.blame.filter(|_| self.system.detail == Detail::Causes);
        let Blame { harmful, goal: goal_causes, hold: hold_causes, place } =
            blame.unwrap_or(Blame { harmful: false, goal: 0, hold: 0, place: None });
        let culprit = |first: u32, atom: &Atom, value, passed| {
            m.add(f64::from(first), if atom.has_culprit(value) { passed } else { Num::FALSE })
        };
        let (change, cause) = match &part.test {
            Test::Now(atom) => {
                let (holds, passed) = self.atom(atom, open, judging.lenient)?;
                (
                    Standing { holds, fails: m.and(open, m.not(holds)) },
                    culprit(goal_causes, atom, harmful, passed),
                )
            }
            Test::Until { window, hold, goal } => {
                let (holds, passed) = self.atom(goal, m.and(open, self.opened(*window)), judging.lenient)?;
                let (unmet, goes_on) = (m.and(open, m.not(holds)), self.goes_on(*window));
                let cause = culprit(goal_causes, goal, harmful, passed);
                match hold {
                    None => (Standing { holds, fails: m.and(unmet, m.not(goes_on)) }, cause),
                    Some(hold) => {
                        let (kept, passed) = self.atom(hold, m.and(unmet, goes_on), judging.lenient)?;
                        let cause = m.select(
                            m.and(goes_on, !harmful),
                            culprit(hold_causes, hold, false, passed),
                            cause,
                        );
                        (Standing { holds, fails: m.and(unmet, m.not(kept)) }, cause)
                    }
                }
            }
            Test::Nested { window, automaton, atoms } => (
                self.progress(*window, *automaton, atoms, open, judging.lenient)?,
                f64::from(goal_causes).into(),
            ),
        };
        judging
            .harms
            .extend(blame.map(|_| (if harmful { change.holds } else { change.fails }, cause, place)));
        Ok(change)
    }

    /// An atom's truth where it is `needed`, and how many of its conjuncts hold before one does not.
    fn atom(&self, atom: &Atom, needed: Num, lenient: bool) -> Result<(Num, Num), Fault> {
        let m = self.m;
        if lenient {
            let (result, faulty) = m.tolerate(|| self.atom(atom, needed, false));
            return Ok((m.and(result.map_or(Num::FALSE, |result| result.0), m.not(faulty)), Num::FALSE));
        }
        if needed == Num::FALSE {
            return Ok((Num::FALSE, Num::FALSE));
        }
        let mut evaluator = Evaluator::new(self.system.loaded, m, self.memory);
        let bound = m.when(needed, || {
            atom.bindings.iter().try_for_each(|&(list, index)| evaluator.bind(list, index))
        })?;
        let (mut all, mut passed) = (m.and(needed, bound.is_some()), Num::FALSE);
        let mut conjuncts = atom.conjuncts().into_iter().peekable();
        while let Some(conjunct) = conjuncts.next() {
            all = evaluator.holds_if(all, conjunct)?;
            if conjuncts.peek().is_some() {
                passed = m.add(passed, all);
            }
        }
        Ok((if atom.negated { m.and(needed, m.not(all)) } else { all }, passed))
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
            truths = m.add(truths, bit(result.as_ref().map_or(Num::FALSE, |result| result.0), index));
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
