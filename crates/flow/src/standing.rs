//! How the mission stands when a criterion is decided: whether it has ended, and which state it is in.
//!
//! Each group that runs a part of the mission keeps the number of its state in [`Slot::State`]. The number is a hash
//! of the state's text, so it is the same in every thread and on every machine. It turns negative when that part is
//! aborted, and then still names the last state before.

use std::sync::{Mutex, PoisonError};

use pars::Origin;
use pars::model::{SignalId, Type};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use vipars_base::keyed::Key;

use crate::expr::{LoadedModel, Slot};
use crate::network::{Facts, Network, Partition, Wait};

/// How far the mission has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MissionStatus {
    /// It has not ended, and may go on.
    Running,
    /// It has stopped, so that `done` is true.
    Finished,
    /// It has given up, so that `failed` is true.
    Aborted,
    /// It has not ended, and can never go on.
    Deadlock,
}

impl MissionStatus {
    /// In the order of the numbers that stand for them.
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Running, Self::Finished, Self::Aborted, Self::Deadlock];
}

/// The state of a mission, in words.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StateText {
    /// The processes that run, or the states of a translated mission.
    pub calls: Vec<String>,
    /// Where the user wrote each state of a translated mission.
    pub places: Vec<String>,
    /// Who waits for what.
    pub waits: Vec<String>,
    /// The alias of each robot on which Nav2 has given an error, with the latest code.
    pub nav2_errors: Vec<(String, u16)>,
}

/// The states that a system's runs can be in.
#[derive(Default)]
pub struct States {
    /// The slots that say which. They are the groups' states, or the signals in which a translation keeps its own.
    /// After those come the signals with Nav2's error codes.
    pub(crate) slots: Vec<Slot>,
    /// The alias of the robot for each of those codes.
    navigators: Vec<String>,
    texts: Mutex<FxHashMap<u64, StateText>>,
}

fn origin(loaded: &LoadedModel, signal: SignalId, variant: usize) -> Option<&Origin> {
    let Type::Enum(id) = loaded.model[signal].ty else { return None };
    loaded
        .sources
        .source_map
        .origin_of_value(&loaded.model[signal].name, loaded.model[id].variants.get(variant)?)
}

impl States {
    /// The signals in which a translated mission keeps its states.
    pub(crate) fn signals(loaded: &LoadedModel) -> impl Iterator<Item = SignalId> {
        let signals = (0..).map(SignalId).zip(&loaded.model.signals);
        signals.filter_map(|(id, signal)| {
            let Type::Enum(ty) = signal.ty else { return None };
            (0..loaded.model[ty].variants.len())
                .any(|variant| origin(loaded, id, variant).is_some())
                .then_some(id)
        })
    }

    pub(crate) fn new(loaded: &LoadedModel, partition: &Partition) -> Self {
        let mut slots: Vec<_> = Self::signals(loaded).map(Slot::Signal).collect();
        if slots.is_empty() {
            let groups = (0..).zip(&partition.groups).filter(|(_, group)| group.has_mission);
            slots.extend(groups.map(|(index, _)| Slot::State(index)));
        }
        let navigations = loaded.model.navigations();
        slots.extend(navigations.iter().map(|navigation| Slot::Signal(navigation.error)));
        let navigators = navigations.into_iter().map(|navigation| navigation.alias).collect();
        Self { slots, navigators, texts: Mutex::default() }
    }

    /// The number of the state that a group is in, unless none of the mission runs in it.
    pub(crate) fn number(
        &self,
        loaded: &LoadedModel,
        facts: &Facts,
        network: &Network,
        waits: &[Wait],
    ) -> Option<f64> {
        let own: Vec<_> = waits.iter().filter(|wait| wait.in_mission).collect();
        own.first()?;
        let notable = own.into_iter().filter(|wait| wait.is_notable(loaded));
        let waits = notable.map(|wait| wait.describe(loaded, facts)).collect();
        let text = StateText { calls: network.mission_state(loaded), waits, ..StateText::default() };
        let number = (Key::named(&format!("{text:?}")).0 >> 16).max(1);
        self.texts.lock().unwrap_or_else(PoisonError::into_inner).insert(number, text);
        Some(number as f64)
    }

    /// The state of a run whose slots have these values. For a mission that has given up it is the last one before.
    pub fn describe(&self, loaded: &LoadedModel, status: MissionStatus, values: &[f64]) -> StateText {
        let (texts, mut all) =
            (self.texts.lock().unwrap_or_else(PoisonError::into_inner), StateText::default());
        let (values, codes) = values.split_at(values.len().saturating_sub(self.navigators.len()));
        let errors = self.navigators.iter().cloned().zip(codes.iter().map(|&code| code as u16));
        all.nav2_errors.extend(errors.filter(|error| error.1 != 0));
        for (&slot, &value) in self.slots.iter().zip(values) {
            if let Slot::Signal(signal) = slot {
                let Some(state) = origin(loaded, signal, value as usize) else { continue };
                all.calls.push(
                    state.robot.iter().fold(state.name.clone(), |name, robot| format!("{robot}.{name}")),
                );
                all.places.push(loaded.sources.place(state.span));
            } else if value > 0.0 || status == MissionStatus::Aborted {
                let own = texts.get(&(value.abs() as u64)).cloned().unwrap_or_default();
                all.calls.extend(own.calls);
                all.waits.extend(own.waits);
            }
        }
        // The branches of one call can lie in several groups, each of which names it.
        if all.places.is_empty() {
            all.calls.dedup();
        }
        all
    }
}
