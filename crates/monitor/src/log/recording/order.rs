//! Gives the messages of a recording in the order of their times, however they lie in its files. Each file is a row
//! of blocks whose earliest times are known, and a block is loaded when the time has come to that. So only the blocks
//! that overlap in time are in memory together.

use std::collections::BTreeMap;

use super::Message;
use super::parts::Parts;

/// The times of some messages.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    pub count: u64,
    pub earliest: i64,
    pub latest: i64,
    /// The most by which one of them is older than one before it.
    pub lateness: i64,
}

impl Default for Times {
    fn default() -> Self {
        Self { count: 0, earliest: i64::MAX, latest: i64::MIN, lateness: 0 }
    }
}

impl Times {
    pub(super) fn add(&mut self, time: i64) {
        self.append(&Self { count: 1, earliest: time, latest: time, lateness: 0 });
    }

    pub(super) fn append(&mut self, later: &Self) {
        *self = Self {
            count: self.count + later.count,
            earliest: self.earliest.min(later.earliest),
            latest: self.latest.max(later.latest),
            lateness: self.lateness.max(later.lateness).max(self.latest.saturating_sub(later.earliest)),
        };
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub part: usize,
    /// Its number in that part.
    pub number: usize,
    pub times: Times,
}

pub(super) struct Ordered {
    parts: Parts,
    /// The blocks that are still to be loaded, the earliest last.
    ahead: Vec<Block>,
    /// The messages that are left of each loaded block, the earliest last. The key is the time of that one and the
    /// block's place, so that messages of one time keep the order in which they were written.
    loaded: BTreeMap<(i64, usize, usize), Vec<Message>>,
}

impl Ordered {
    pub(super) fn new(parts: Parts) -> Self {
        let mut ahead: Vec<_> = parts.blocks().filter(|block| block.times.count > 0).collect();
        ahead.sort_by_key(|block| std::cmp::Reverse(block.times.earliest));
        Self { parts, ahead, loaded: BTreeMap::new() }
    }

    /// The wanted messages of the blocks that begin within so many nanoseconds, in their order. They come again later.
    pub(super) fn preview(&mut self, wanted: &[bool], span: i64) -> Result<Vec<Message>, String> {
        let (end, mut messages) =
            (self.ahead.last().map_or(0, |first| first.times.earliest.saturating_add(span)), Vec::new());
        for block in self.ahead.iter().rev().take_while(|block| block.times.earliest <= end) {
            messages
                .extend(self.parts.load(block, wanted)?.into_iter().filter(|message| message.data.is_some()));
        }
        messages.sort_by_key(|message| message.time);
        Ok(messages)
    }

    /// The next message, with its bytes if its channel is `wanted`.
    pub(super) fn next(&mut self, wanted: &[bool]) -> Result<Option<Message>, String> {
        loop {
            let soonest = self.loaded.first_key_value().map_or(i64::MAX, |(key, _)| key.0);
            let Some(block) = self.ahead.pop_if(|block| block.times.earliest <= soonest) else { break };
            let mut messages = self.parts.load(&block, wanted)?;
            messages.sort_by_key(|message| message.time);
            messages.reverse();
            self.keep(block.part, block.number, messages);
        }
        let Some(((_, part, number), mut messages)) = self.loaded.pop_first() else { return Ok(None) };
        let message = messages.pop();
        self.keep(part, number, messages);
        Ok(message)
    }

    fn keep(&mut self, part: usize, number: usize, messages: Vec<Message>) {
        if let Some(next) = messages.last() {
            self.loaded.insert((next.time, part, number), messages);
        }
    }
}
