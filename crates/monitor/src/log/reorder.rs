//! Puts records that come a little late in their place, within a bounded window.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Record;
use crate::{Time, Value};

/// The most that is held back, in values. A record counts as eight more, so that is at most 131,072 records.
const MOST_HELD: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Reorder {
    held: BTreeMap<(Time, u64), Record>,
    weight: usize,
    /// In nanoseconds.
    window: i128,
    draining: bool,
}

fn weight(record: &Record) -> usize {
    let each = record.values.iter().map(|(_, value)| match value {
        Value::List(items) => 1 + items.len(),
        Value::Text(text) => 1 + text.len() / 32,
        _ => 1,
    });
    8 + each.sum::<usize>()
}

impl Reorder {
    pub(super) fn by_time(window: Duration) -> Self {
        Self { window: window.as_nanos() as i128, ..Self::default() }
    }

    pub(super) fn hold(&mut self, record: Record) {
        self.weight += weight(&record);
        self.held.insert((record.time, record.place), record);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Ends the waiting, so that every record that is held can be released.
    pub(super) fn drain(&mut self) {
        self.draining = true;
    }

    /// Gives the earliest record if it has waited long enough.
    pub(super) fn release(&mut self, record: &mut Record) -> bool {
        let latest = self.held.last_key_value().map_or(0, |(key, _)| key.0.0);
        let Some(earliest) = self.held.first_entry() else { return false };
        let due = self.draining || self.weight > MOST_HELD;
        let due = due || latest - earliest.key().0.0 >= self.window;
        if due {
            *record = earliest.remove();
            self.weight -= weight(record);
        }
        due
    }
}
