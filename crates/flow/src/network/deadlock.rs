//! Decides whether the mission can ever go on.
//!
//! At the end of an instant each group gives a *standing*: a number that names where its processes are. If every
//! branch of the mission is blocked, a [search](super::futures) follows all that the processes may still do. Its answers
//! are remembered, since many runs ask the same question.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::{IndexMap, IndexSet};
use pars::model::SignalId;
use rustc_hash::{FxHashMap, FxHashSet};
use vipars_base::keyed::Key;

use super::futures::{Futures, Position, Snapshot};
use super::partition::Skeleton;
use super::{Facts, Network, Wait};
use crate::expr::{LoadedModel, Machine, Memory, Num};

/// The standing of a group in which a branch of the mission needs only time to go on.
pub(crate) const GOES_ON: f64 = -1.0;
/// The answers that are remembered are forgotten once there are this many.
const MOST_ANSWERS: usize = 1 << 16;

/// Whether a branch of the mission is blocked in the group that has this standing.
pub(crate) fn blocks_mission(standing: f64) -> bool {
    standing % 2.0 == 1.0
}

#[derive(Default)]
struct Tables {
    snapshots: IndexMap<Vec<(u32, Position)>, Snapshot>,
    answers: FxHashMap<Vec<u64>, f64>,
    /// Who waits for what, a line each.
    descriptions: IndexSet<Arc<str>>,
}

/// The test for deadlock in one system. All engines and threads share its answers.
pub struct DeadlockTest<'m> {
    loaded: &'m LoadedModel,
    facts: &'m Facts,
    futures: Futures<'m>,
    tables: Mutex<Tables>,
}

impl<'m> DeadlockTest<'m> {
    pub(crate) fn new(loaded: &'m LoadedModel, facts: &'m Facts) -> Self {
        Self { loaded, facts, futures: Futures::new(loaded, facts), tables: Mutex::default() }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The signals on which the answer depends.
    pub(crate) fn signals(&self) -> impl Iterator<Item = SignalId> {
        self.futures.gates.signals()
    }

    /// The values on which the answer depends, besides the standings.
    pub(crate) fn values(&self, m: &Machine, memory: &Memory) -> impl Iterator<Item = Num> {
        self.futures.gates.values(m, memory)
    }

    /// The standing of a group with these waits. `calls_mission` says that `Mission` is called in this group.
    pub(crate) fn standing(&self, network: &Network, waits: &[Wait], calls_mission: bool) -> f64 {
        let mut own = waits.iter().filter(|wait| wait.in_mission);
        if own.clone().any(|wait| !wait.blocked) {
            return GOES_ON;
        }
        // A system without `Mission` that rests in `At` has only come to its final values.
        let has_mission = self.loaded.model.mission.is_some();
        let is_blocked =
            own.any(|wait| has_mission || !wait.is_at()) || calls_mission && !network.mission_called;
        let mut tables = self.tables();
        let entry = tables.snapshots.entry(Position::of_components(network));
        let standing = 2 * entry.index() + usize::from(is_blocked);
        entry.or_insert_with(|| Snapshot::new(self.loaded, self.facts, network, waits));
        standing as f64
    }

    /// Given each group's standing and then the [values](Self::values): 0 unless every branch of the mission is
    /// blocked, else a number for [`describe`](Self::describe) that is positive in a deadlock and negative otherwise.
    pub(crate) fn answer(&self, skeleton: &Skeleton, standings: &[f64], values: &[f64]) -> f64 {
        if standings.contains(&GOES_ON) || !standings.iter().copied().any(blocks_mission) {
            return 0.0;
        }
        let question: Vec<_> = standings.iter().chain(values).map(|&x| x as u64).collect();
        let tables = &mut *self.tables();
        if let Some(&answer) = tables.answers.get(&question) {
            return answer;
        }
        let groups: Vec<_> =
            standings.iter().map(|&standing| &tables.snapshots[standing as usize / 2]).collect();
        let (goes_on, endless) = self.futures.search(skeleton, &groups, values);
        let waits = groups.iter().flat_map(|group| &group.waits);
        let rests = waits.clone().all(|wait| !wait.in_mission || wait.is_at);
        let told = waits.filter(|wait| match wait.in_mission {
            true => rests || !wait.is_at,
            false => !wait.optional && endless.contains(&wait.key),
        });
        let mut lines: Vec<_> = told.map(|wait| wait.text.clone()).collect();
        lines.extend(lines.is_empty().then(|| "Mission has not begun".into()));
        let number = 1.0 + tables.descriptions.insert_full(lines.join("\n").into()).0 as f64;
        let answer = if goes_on { -number } else { number };
        if tables.answers.len() == MOST_ANSWERS {
            tables.answers.clear();
        }
        tables.answers.insert(question, answer);
        answer
    }

    /// Who waits for what, a line each, for an answer other than 0.
    pub fn describe(&self, answer: f64) -> Arc<str> {
        self.tables().descriptions[answer.abs() as usize - 1].clone()
    }

    /// The keys of the waits on ports and of the polling loops that can never end by themselves, in a run of the
    /// interpreter.
    pub fn endless_waits(
        &self,
        network: &Network,
        waits: &[Wait],
        m: &Machine,
        memory: &Memory,
    ) -> FxHashSet<Key> {
        let values: Vec<_> = self.values(m, memory).filter_map(Num::known).collect();
        let whole = Snapshot::new(self.loaded, self.facts, network, waits);
        self.futures.search(&Skeleton::Component(0, true), &[&whole], &values).1
    }
}
