//! The times of the samples that some formula still needs. Samples are numbered from 0.

/// The time of every recent sample, and of the few older ones that are pinned because a run begins or ends there.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The number of the first recent sample.
    base: u64,
    recent: Vec<i64>,
    pinned: Vec<(u64, i64)>,
}

/// What the formulas on a clock still need of it.
pub struct Needed {
    /// Every sample from this one on.
    pub from: u64,
    /// Single samples, which may be older.
    pub pinned: Vec<u64>,
}

impl Clock {
    /// Adds a sample that is not earlier than the last.
    #[inline]
    pub fn tick(&mut self, time: i64) {
        self.recent.push(time);
    }

    /// How many samples there have been.
    #[inline]
    pub fn count(&self) -> u64 {
        self.base + self.recent.len() as u64
    }

    /// How many times it holds.
    pub fn size(&self) -> usize {
        self.recent.len() + self.pinned.len()
    }

    #[inline]
    pub fn now(&self) -> i64 {
        self.recent[self.recent.len() - 1]
    }

    #[inline]
    pub fn time(&self, sample: u64) -> i64 {
        match sample.checked_sub(self.base) {
            Some(offset) => self.recent[offset as usize],
            None => self.pinned_time(sample),
        }
    }

    #[cold]
    fn pinned_time(&self, sample: u64) -> i64 {
        let at = self.pinned.binary_search_by_key(&sample, |pinned| pinned.0);
        self.pinned[at.expect("the ends of runs are kept as pinned")].1
    }

    /// The first recent sample at or after `time`, or the count if there is none. The search takes doubling steps from
    /// `hint`, the caller's last answer, so that a sliding window costs the same however wide it is.
    #[inline]
    pub(crate) fn first_from(&self, time: i64, hint: &mut u64) -> u64 {
        let times = self.recent.as_slice();
        let mut low = (hint.saturating_sub(self.base) as usize).min(times.len());
        let (mut high, mut stride) = (low, 1);
        while high < times.len() && times[high] < time {
            (low, high, stride) = (high + 1, (high + stride).min(times.len()), stride * 2);
        }
        while low > 0 && times[low - 1] >= time {
            (high, low, stride) = (low - 1, low.saturating_sub(stride), stride * 2);
        }
        *hint = self.base + (low + times[low..high].partition_point(|&other| other < time)) as u64;
        *hint
    }

    /// The clock as it was so many samples ago.
    pub(super) fn without_newest(&self, samples: usize) -> Self {
        let mut earlier = self.clone();
        earlier.recent.truncate(self.recent.len() - samples);
        earlier
    }

    /// Forgets all times but the last and the needed ones.
    pub fn retain(&mut self, Needed { from, mut pinned }: Needed) {
        let from = from.min(self.count().saturating_sub(1)).max(self.base);
        pinned.retain(|&sample| sample < from);
        pinned.sort_unstable();
        pinned.dedup();
        let known = |sample: &u64| {
            *sample >= self.base || self.pinned.binary_search_by_key(sample, |mark| mark.0).is_ok()
        };
        self.pinned = pinned.into_iter().filter(known).map(|sample| (sample, self.time(sample))).collect();
        self.recent.drain(..(from - self.base) as usize);
        self.base = from;
    }
}
