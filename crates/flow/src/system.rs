//! A model made ready to run: its groups, its goals, and the columns that the groups share.

use std::collections::BTreeSet;

use pars::model::{Model, ProcessId, SchemaId, SignalId, Type};
use vipars_logic::automaton::Automaton;

use super::{Column, Goals, Margins, Outcome, Policy};
use crate::expr::{Draws, LoadedModel, Luck, Num, Overflow, Slot, Value};
use crate::network::{DeadlockTest, Facts, Partition, Usage};
use crate::standing::States;
use crate::summaries::Summaries;

/// What runs report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Verdicts, measures and deadlocks.
    Verdicts,
    /// Those, and why and where each bad run went wrong.
    Causes,
    /// Only when these Boolean signals are set to true, until the mission ends.
    Flags(BTreeSet<SignalId>),
    /// Only the verdict of this criterion.
    Only(u32),
    /// Only the verdicts of these criteria, and the margins by which each run missed the outcome beside each.
    Margins(Vec<(u32, Outcome)>),
    /// Only these signals, in every instant up to the horizon.
    Signals(Vec<SignalId>),
}

/// A slot that lives in columns of its own, whatever the mode.
#[derive(Clone, Debug)]
pub struct Shared {
    pub slot: Slot,
    /// A value of the slot's type, with zeros for its numbers.
    pub blank: Value,
    pub columns: std::ops::Range<Column>,
}

pub struct System<'m> {
    pub loaded: &'m LoadedModel,
    pub goals: &'m Goals<'m>,
    pub facts: &'m Facts,
    pub partition: Partition<'m>,
    pub detail: Detail,
    pub overflow: Overflow,
    pub draws: Draws,
    /// Whether the formulas that have delay lines are followed by those, and not by their automata. Lines cannot tell
    /// whether an atom that has an error is needed, so like an unchecked overflow that is left to a second attempt.
    pub uses_delay_lines: bool,
    pub policy: Policy,
    pub luck: Luck,
    /// It has any only with [`Detail::Margins`].
    pub margins: Margins<'m>,

    pub(crate) summaries: Summaries,
    pub shared: Vec<Shared>,
    pub deadlock: DeadlockTest<'m>,
    /// Whether `deadlock` is worked out in every instant. Otherwise runs are tested only when something is decided.
    pub(crate) follows_deadlock: bool,
    /// It has slots only for the kernel, with [`Detail::Causes`].
    pub states: States,
}

impl<'m> System<'m> {
    /// The columns below this hold each run's key and number.
    pub const FIRST_SHARED: Column = 2;

    /// The system for the kernel, in as many groups as it allows.
    pub fn split(
        loaded: &'m LoadedModel,
        goals: &'m Goals<'m>,
        facts: &'m Facts,
        root: ProcessId,
        detail: Detail,
        overflow: Overflow,
    ) -> Self {
        let model = &loaded.model;
        let traced = if let Detail::Signals(traced) = &detail { Some(traced) } else { None };
        let mut observed = goals.usage.clone();
        observed.reads.extend(traced.into_iter().flatten());
        let outcomes = if let Detail::Margins(outcomes) = &detail { &outcomes[..] } else { &[] };
        let margins = Margins::new(loaded, goals, outcomes);
        margins.add_usage(loaded, &mut observed);
        let deadlock = DeadlockTest::new(loaded, facts);
        observed.reads.extend(deadlock.signals());
        if detail == Detail::Causes {
            observed
                .reads
                .extend(goals.causes.iter().filter_map(|cause| cause.place).chain(States::signals(loaded)));
            observed.reads.extend(model.navigations().iter().map(|navigation| navigation.error));
        }
        let partition = Partition::split(loaded, facts, root, &observed);
        let states =
            if detail == Detail::Causes { States::new(loaded, &partition) } else { States::default() };

        let group_states =
            states.slots.iter().filter(|slot| matches!(slot, Slot::State(_)) && partition.groups.len() > 1);
        let summaries = Summaries::new(loaded, &Usage::of_term(model, &model[root].body), overflow);
        let shared_signals = partition
            .shared
            .iter()
            .filter_map(|&slot| if let Slot::Signal(id) = slot { Some(id) } else { None });
        let shared_summaries =
            shared_signals.flat_map(|id| summaries.of(id).map(move |own| Slot::Summary(own, id)));
        let residuals = (0..goals.automata.len() as u32).map(Slot::Residual);
        let steps = (overflow == Overflow::Checked).then_some(Slot::Steps);
        let mut next = Self::FIRST_SHARED;
        let shared = partition
            .shared
            .iter()
            .chain(group_states)
            .copied()
            .chain(shared_summaries)
            .chain(residuals)
            .chain(steps)
            .chain(traced.map(|_| Slot::Ending))
            .filter_map(|slot| {
                let blank = Value::of_type(type_of(model, slot), &mut || Num::FALSE)?;
                let first = next;
                next += blank.leaves().len() as Column;
                Some(Shared { slot, blank, columns: first..next })
            });
        let shared = shared.collect();
        let (draws, policy) = (Draws::Sampled, Policy::SHIPPED);
        let follows_deadlock = goals.usage.reads_deadlock;
        Self {
            loaded,
            goals,
            facts,
            partition,
            detail,
            overflow,
            draws,
            uses_delay_lines: overflow == Overflow::Speculative,
            policy,
            luck: Luck::default(),
            margins,
            summaries,
            shared,
            deadlock,
            follows_deadlock,
            states,
        }
    }

    /// The system for the interpreter: one group, which knows of every process whether it is active.
    pub fn whole(loaded: &'m LoadedModel, goals: &'m Goals<'m>, facts: &'m Facts, root: ProcessId) -> Self {
        let mut observed = goals.usage.clone();
        observed.watches.extend((0..loaded.model.schemas.len() as u32).map(SchemaId));
        let partition = Partition::whole(&loaded.model, root, &observed);
        Self {
            loaded,
            goals,
            facts,
            partition,
            detail: Detail::Causes,
            overflow: Overflow::Checked,
            draws: Draws::Sampled,
            uses_delay_lines: false,
            policy: Policy::SHIPPED,
            luck: Luck::default(),
            margins: Margins::default(),
            summaries: Summaries::default(),
            shared: Vec::new(),
            deadlock: DeadlockTest::new(loaded, facts),
            follows_deadlock: true,
            states: States::default(),
        }
    }

    pub fn traced(&self) -> &[SignalId] {
        if let Detail::Signals(traced) = &self.detail { traced } else { &[] }
    }

    /// The first column of a shared slot.
    pub fn column(&self, slot: Slot) -> Option<Column> {
        self.shared.iter().find(|shared| shared.slot == slot).map(|shared| shared.columns.start)
    }

    /// The groups that have modes. If there are several with processes, the last is the observer alone.
    pub(crate) fn group_count(&self) -> usize {
        match self.partition.groups.len() {
            1 => 1,
            several => several + 1,
        }
    }

    /// The first column past the shared ones.
    pub fn shared_end(&self) -> Column {
        self.shared.last().map_or(Self::FIRST_SHARED, |shared| shared.columns.end)
    }

    /// The shared columns whose values matter from one instant to the next.
    pub(crate) fn lasting_columns(&self) -> impl Iterator<Item = Column> {
        let lasts =
            |shared: &&Shared| !matches!(shared.slot, Slot::Standing(_) | Slot::Active(_) | Slot::Steps);
        self.shared.iter().filter(lasts).flat_map(|shared| shared.columns.clone())
    }

    /// The column of each automaton's state.
    pub fn residual_columns(&self) -> impl Iterator<Item = Column> {
        self.shared
            .iter()
            .filter(|shared| matches!(shared.slot, Slot::Residual(_)))
            .map(|shared| shared.columns.start)
    }

    /// Fresh automata for the nested parts of the criteria. They build their states as runs reach them.
    pub fn automata(&self) -> Vec<Automaton> {
        self.goals.automata.iter().map(Automaton::new).collect()
    }

    /// The answer of the test for deadlock to each group's standing, followed by the values that it depends on.
    pub fn test_deadlock(&self, numbers: &[f64]) -> f64 {
        let (standings, values) = numbers.split_at(self.partition.groups.len());
        self.deadlock.answer(&self.partition.skeleton, standings, values)
    }
}

fn type_of(model: &Model, slot: Slot) -> &Type {
    match slot {
        Slot::Random(random) => &model[random].ty,
        Slot::Signal(signal) | Slot::Previous(signal) => &model[signal].ty,
        Slot::Summary(function, _) => &model[function].body.ty,
        _ => &Type::Real,
    }
}
