//! Interval queues: growing sets of samples, kept as runs of consecutive ones.

use std::collections::BTreeMap;

/// The samples from `start` up to, not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Run {
    pub start: u64,
    pub end: u64,
}

impl Run {
    #[inline]
    pub(super) fn new(start: u64, end: u64) -> Self {
        Self { start, end }
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.start >= self.end
    }

    #[inline]
    pub(super) fn within(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }
}

/// Runs that neither overlap nor touch.
#[derive(Clone, Debug, Default)]
pub(super) struct Runs {
    /// The latest run, where nearly all the work is. It is empty only if the set is.
    newest: Run,
    /// The other runs, as a map from each end to its start.
    older: BTreeMap<u64, u64>,
    /// Whether older runs are dropped. That is safe if samples are added in order and only the newest is ever read.
    pub newest_only: bool,
}

impl Runs {
    /// Adds a run, and appends to `fresh` the parts of it that are new.
    #[inline(always)]
    pub(super) fn insert(&mut self, run: Run, fresh: &mut Vec<Run>) {
        if run.is_empty() {
            return;
        }
        if run.start > self.newest.end {
            if !self.newest_only && !self.newest.is_empty() {
                self.older.insert(self.newest.end, self.newest.start);
            }
            self.newest = run;
            fresh.push(run);
        } else if run.start < self.newest.start && !self.newest_only {
            self.insert_earlier(run, fresh);
        } else if run.end > self.newest.end {
            fresh.push(Run::new(self.newest.end, run.end));
            self.newest.end = run.end;
        }
    }

    fn insert_earlier(&mut self, run: Run, fresh: &mut Vec<Run>) {
        let (mut joined, mut from) = (run, run.start);
        let mut absorb = |other: Run| {
            if from < other.start {
                fresh.push(Run::new(from, other.start));
            }
            from = from.max(other.end);
            joined = Run::new(joined.start.min(other.start), joined.end.max(other.end));
        };
        while let Some((&end, &start)) =
            self.older.range(run.start..).next().filter(|next| *next.1 <= run.end)
        {
            self.older.remove(&end);
            absorb(Run::new(start, end));
        }
        if self.newest.start <= run.end {
            absorb(self.newest);
            self.newest = joined;
        } else {
            self.older.insert(joined.end, joined.start);
        }
        if from < run.end {
            fresh.push(Run::new(from, run.end));
        }
    }

    /// The first run that has a sample at or after this one.
    #[inline]
    pub(super) fn first_from(&self, sample: u64) -> Option<Run> {
        if sample >= self.newest.end {
            None
        } else if sample >= self.newest.start || self.older.is_empty() {
            Some(self.newest)
        } else {
            Some(
                self.older
                    .range(sample + 1..)
                    .next()
                    .map_or(self.newest, |(&end, &start)| Run::new(start, end)),
            )
        }
    }

    /// The run that holds this sample.
    #[inline]
    pub(super) fn around(&self, sample: u64) -> Option<Run> {
        self.first_from(sample).filter(|run| run.start <= sample)
    }

    /// One past the latest sample before `limit`, or 0.
    #[inline]
    pub(super) fn end_before(&self, limit: u64) -> u64 {
        if self.newest.start < limit {
            self.newest.end.min(limit)
        } else if limit > 0 && self.around(limit - 1).is_some() {
            limit
        } else {
            self.older.range(..=limit).next_back().map_or(0, |(&end, _)| end)
        }
    }

    /// The whole runs that have a sample in `span`.
    #[inline]
    pub(super) fn meeting(&self, span: Run) -> impl Iterator<Item = Run> {
        let mut from = span.start;
        std::iter::from_fn(move || {
            let run = (from < span.end).then(|| self.first_from(from))?.filter(|run| run.start < span.end)?;
            from = run.end;
            Some(run)
        })
    }

    /// Drops the runs that have no sample at or after this one.
    pub(super) fn forget_before(&mut self, sample: u64) {
        if !self.older.is_empty() {
            self.older = self.older.split_off(&(sample + 1));
        }
    }

    /// Takes out the earliest run.
    pub(super) fn pop_first(&mut self) {
        if self.older.pop_first().is_none() {
            self.newest = Run::default();
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.older.len() + usize::from(!self.newest.is_empty())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Run> {
        self.meeting(Run::new(0, u64::MAX))
    }
}
