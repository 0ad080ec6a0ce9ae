//! A model made ready to run: its groups, its goals, and the columns that the groups share.

use std::sync::{Mutex, PoisonError};

use pars::model::{Model, ProcessId, SchemaId, SignalId, Type};
use rustc_hash::FxHashMap;
use vipars_base::keyed::Key;
use vipars_logic::automaton::Automaton;

use super::{Column, Goals, Policy};
use crate::expr::{Draws, LoadedModel, Num, Overflow, Slot, Value};
use crate::network::{Facts, Offer, Partition};

/// What runs tell beyond their verdicts, measures and deadlocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    Verdicts,
    /// Why and where each bad run went wrong.
    Causes,
    /// Less: the verdict of this criterion alone.
    Only(u32),
    /// In place of all that, these signals in every instant. Runs never retire.
    Signals(Vec<SignalId>),
}

/// A slot that lives in columns of its own, whatever the mode.
#[derive(Clone, Debug)]
pub struct Shared {
    pub slot: Slot,
    /// A value of its build.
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
    pub policy: Policy,

    pub shared: Vec<Shared>,
    /// Who waits on which port, by the number that names it.
    waits: Mutex<FxHashMap<u64, Vec<String>>>,
}

impl<'m> System<'m> {
    /// The columns below this tell the runs apart.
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
        observed.reads.extend(
            goals.parts.iter().filter_map(|part| part.blame?.place).filter(|_| detail == Detail::Causes),
        );
        let partition = Partition::split(loaded, facts, root, &observed);

        let residuals = (0..goals.automata.len() as u32).map(Slot::Residual);
        let steps = (overflow == Overflow::Checked).then_some(Slot::Steps);
        let mut next = Self::FIRST_SHARED;
        let shared = partition
            .shared
            .iter()
            .copied()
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
        Self {
            loaded,
            goals,
            facts,
            partition,
            detail,
            overflow,
            draws,
            policy,
            shared,
            waits: Mutex::default(),
        }
    }

    /// The system for the interpreter: one group, which knows of every process whether it is active.
    pub fn whole(loaded: &'m LoadedModel, goals: &'m Goals<'m>, facts: &'m Facts, root: ProcessId) -> Self {
        let mut observed = goals.usage.clone();
        observed.watches.extend((0..loaded.model.schemas.len() as u32).map(SchemaId));
        let partition = Partition::whole(&loaded.model, root, &observed);
        let (shared, waits) = Default::default();
        Self {
            loaded,
            goals,
            facts,
            partition,
            detail: Detail::Causes,
            overflow: Overflow::Checked,
            draws: Draws::Sampled,
            policy: Policy::SHIPPED,
            shared,
            waits,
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
        let lasts = |shared: &&Shared| !matches!(shared.slot, Slot::Waits(_) | Slot::Active(_) | Slot::Steps);
        self.shared.iter().filter(lasts).flat_map(|shared| shared.columns.clone())
    }

    /// The column of each automaton's state.
    pub fn residual_columns(&self) -> impl Iterator<Item = Column> {
        self.shared
            .iter()
            .filter(|shared| matches!(shared.slot, Slot::Residual(_)))
            .map(|shared| shared.columns.start)
    }

    /// The goals' automata, knowing no state but their first.
    pub fn automata(&self) -> Vec<Automaton> {
        self.goals.automata.iter().map(Automaton::new).collect()
    }

    /// The value of [`Slot::Waits`] for a group that is stuck with these offers.
    pub(super) fn name_waits(&self, offers: &[Offer]) -> f64 {
        if offers.is_empty() {
            return 0.0;
        }
        let texts: Vec<_> = offers.iter().map(|offer| offer.describe(&self.loaded.model)).collect();
        let name = (Key::named(&texts.concat()).0 >> 12).max(1);
        self.waits.lock().unwrap_or_else(PoisonError::into_inner).insert(name, texts);
        name as f64
    }

    /// Who waits on which port, given each group's [`Slot::Waits`].
    pub fn waits_named(&self, names: impl IntoIterator<Item = f64>) -> Vec<String> {
        let waits = self.waits.lock().unwrap_or_else(PoisonError::into_inner);
        names.into_iter().filter_map(|name| waits.get(&(name as u64))).flatten().cloned().collect()
    }
}

fn type_of(model: &Model, slot: Slot) -> &Type {
    match slot {
        Slot::Random(random) => &model[random].ty,
        Slot::Signal(signal) | Slot::Previous(signal) => &model[signal].ty,
        _ => &Type::Real,
    }
}
