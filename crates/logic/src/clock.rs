//! The times of the samples that some formula still needs. Samples are numbered from 0.

/// Every recent time, and the few older ones at which something began or ended.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The number of the first recent sample.
    base: u64,
    recent: Vec<i64>,
    landmarks: Vec<(u64, i64)>,
}

/// What the formulas on a clock still need of it.
pub struct Needed {
    /// Every sample from this one on.
    pub from: u64,
    pub landmarks: Vec<u64>,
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
        self.recent.len() + self.landmarks.len()
    }

    #[inline]
    pub fn now(&self) -> i64 {
        self.recent[self.recent.len() - 1]
    }

    #[inline]
    pub fn time(&self, sample: u64) -> i64 {
        match sample.checked_sub(self.base) {
            Some(offset) => self.recent[offset as usize],
            None => self.landmark(sample),
        }
    }

    #[cold]
    fn landmark(&self, sample: u64) -> i64 {
        let at = self.landmarks.binary_search_by_key(&sample, |landmark| landmark.0);
        self.landmarks[at.expect("the ends of runs are kept as landmarks")].1
    }

    /// The first recent sample at or after `time`, else the count. The search gallops from `hint`, the caller's
    /// last answer, so that a sliding window costs the same however wide it is.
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
    pub fn retain(&mut self, Needed { from, mut landmarks }: Needed) {
        let from = from.min(self.count().saturating_sub(1)).max(self.base);
        landmarks.retain(|&sample| sample < from);
        landmarks.sort_unstable();
        landmarks.dedup();
        let known = |sample: &u64| {
            *sample >= self.base || self.landmarks.binary_search_by_key(sample, |mark| mark.0).is_ok()
        };
        self.landmarks =
            landmarks.into_iter().filter(known).map(|sample| (sample, self.time(sample))).collect();
        self.recent.drain(..(from - self.base) as usize);
        self.base = from;
    }
}
