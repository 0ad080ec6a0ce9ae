//! What a run remembers outside its processes.

use std::collections::BTreeMap;

use pars::model::{FunctionId, RandomId, SchemaId, SignalId, Status};

use super::{Num, Value};

/// A place in a run's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Slot {
    Random(RandomId),
    /// Absent until the signal is published.
    Signal(SignalId),
    /// Present where a signal's slot is filled in advance, and says whether that value counts.
    Published(SignalId),
    Previous(SignalId),
    PreviouslyPublished(SignalId),
    /// The value of a function that reads only this signal. Only the kernel's runs have these.
    Summary(FunctionId, SignalId),
    Done,
    Failed,
    Deadlock,
    Active(SchemaId),
    /// The component with this number has stopped.
    Stopped(u32),
    /// The component with this number has aborted by itself.
    Aborted(u32),
    /// Where this group's processes are at the end of the instant, for the test for deadlock.
    Standing(u32),
    /// The state of the mission's part in this group, for the account of failures.
    State(u32),
    /// What a group last stored as its state. It is constant in most blocks, which then need not store it again.
    StoredState,
    /// This part of a criterion is known to hold.
    Holds(u32),
    /// This part of a criterion is known not to hold.
    Fails(u32),
    /// The state of this progression automaton.
    Residual(u32),
    /// One number of the delay lines that stand in for an automaton.
    DelayLine(u32),
    /// This measure has been taken.
    Measured(u32),
    /// The least, the greatest or the sum so far of this measure's value. It is absent before the first instant.
    Aggregate(u32),
    /// This criterion's verdict has been given.
    Decided(u32),
    /// 1 while the mission runs, 2 once it is done, and 3 once it has failed.
    Ending,
    /// Steps taken in this instant.
    Steps,
    /// One number of the robustness margins.
    Margin(u32),
}

impl Slot {
    /// A number that no other slot has.
    pub fn code(self) -> u64 {
        let (kind, index): (u64, u32) = match self {
            Self::Random(random) => (0, random.0),
            Self::Signal(signal) => (1, signal.0),
            Self::Published(signal) => (2, signal.0),
            Self::Previous(signal) => (3, signal.0),
            Self::PreviouslyPublished(signal) => (4, signal.0),
            Self::Active(schema) => (5, schema.0),
            Self::Stopped(index) => (6, index),
            Self::Aborted(index) => (7, index),
            Self::Standing(index) => (8, index),
            Self::State(index) => (15, index),
            Self::StoredState => (14, 5),
            Self::Holds(index) => (9, index),
            Self::Fails(index) => (10, index),
            Self::Residual(index) => (11, index),
            Self::DelayLine(index) => (33, index),
            Self::Measured(index) => (12, index),
            Self::Aggregate(index) => (16, index),
            Self::Decided(index) => (13, index),
            Self::Done => (14, 0),
            Self::Failed => (14, 1),
            Self::Deadlock => (14, 2),
            Self::Steps => (14, 3),
            Self::Ending => (14, 4),
            Self::Summary(function, _) => (48, function.0),
            Self::Margin(index) => (32, index),
        };
        kind << 32 | u64::from(index)
    }
}

impl From<Status> for Slot {
    fn from(status: Status) -> Self {
        match status {
            Status::Done => Self::Done,
            Status::Failed => Self::Failed,
            Status::Deadlock => Self::Deadlock,
            Status::Active(schema) => Self::Active(schema),
        }
    }
}

/// Slots and their values.
#[derive(Clone, Debug, Default)]
pub struct Memory(pub BTreeMap<Slot, Value>);

impl Memory {
    pub fn get(&self, slot: Slot) -> Option<&Value> {
        self.0.get(&slot)
    }

    /// The number in a slot, which is 0, or false, until it is set.
    pub fn num(&self, slot: Slot) -> Num {
        self.get(slot).map_or(Num::FALSE, Value::num)
    }

    pub fn set(&mut self, slot: Slot, value: impl Into<Value>) {
        self.0.insert(slot, value.into());
    }

    /// Changes a slot only if it is there, which says that something reads it.
    pub fn update(&mut self, slot: Slot, x: Num) {
        if let Some(value) = self.0.get_mut(&slot) {
            *value = x.into();
        }
    }

    pub(crate) fn publish(&mut self, signal: SignalId, value: Value) {
        self.set(Slot::Signal(signal), value);
        self.update(Slot::Published(signal), Num::TRUE);
    }

    /// The signal and the value of a function that is kept as a summary.
    pub(super) fn summary(&self, function: FunctionId) -> Option<(SignalId, &Value)> {
        match self.0.range(Slot::Summary(function, SignalId(0))..).next()? {
            (&Slot::Summary(own, signal), value) if own == function => Some((signal, value)),
            _ => None,
        }
    }

    /// Whether the signal has a value.
    pub(crate) fn is_published(&self, signal: SignalId) -> Num {
        self.get(Slot::Published(signal)).map_or(self.get(Slot::Signal(signal)).is_some().into(), Value::num)
    }

    /// Keeps the signal's present value for `prev`.
    pub(crate) fn remember(&mut self, signal: SignalId) {
        if let Some(value) = self.get(Slot::Signal(signal)).cloned() {
            self.set(Slot::Previous(signal), value);
            self.update(Slot::PreviouslyPublished(signal), self.is_published(signal));
        }
    }
}
