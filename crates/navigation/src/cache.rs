//! Tables that all runs share. A table is a pure function of its key, so it can be evicted and made again.

use std::convert::Infallible;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use rustc_hash::FxBuildHasher;

/// A hash of 128 bits that stands for everything that a table depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key([u64; 2]);

impl Key {
    /// Digits of pi.
    pub const EMPTY: Self = Self([0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344]);

    #[inline]
    pub fn with(self, word: u64) -> Self {
        let mix = |state: u64, factor: u64| {
            let product = u128::from(state ^ word) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        Self([mix(self.0[0], 0x9e37_79b9_7f4a_7c15), mix(self.0[1], 0xd1b5_4a32_d192_ed03)])
    }

    #[inline]
    pub fn with_reals(self, reals: &[f64]) -> Self {
        reals.iter().fold(self, |key, real| key.with(real.to_bits()))
    }

    /// A number below `count`, for the place of this key in an array.
    pub fn slot(self, count: usize) -> usize {
        self.0[0] as usize % count
    }

    pub fn with_key(self, other: Self) -> Self {
        self.with(other.0[0]).with(other.0[1])
    }
}

pub(crate) trait Table {
    /// The memory that it owns, apart from its own size.
    fn bytes(&self) -> usize;
}

#[derive(Clone)]
struct ByBytes;

impl<T: Table> Weighter<Key, Arc<T>> for ByBytes {
    fn weight(&self, _: &Key, table: &Arc<T>) -> u64 {
        const BOOKKEEPING: usize = 160;
        (table.bytes() + size_of::<T>() + BOOKKEEPING) as u64
    }
}

pub(crate) struct Tables<T>(Cache<Key, Arc<T>, ByBytes, FxBuildHasher>);

impl<T: Table> Tables<T> {
    /// More shards let more threads work at once, but a table must fit into one shard's share of the memory.
    /// `count` is about how many tables fit.
    pub fn new(shards: usize, count: usize, bytes: usize) -> Self {
        let mut options = OptionsBuilder::new();
        options.shards(shards).estimated_items_capacity(count).weight_capacity(bytes as u64);
        let options = options.build().expect("both capacities are set");
        Self(Cache::with_options(options, ByBytes, FxBuildHasher, DefaultLifecycle::default()))
    }

    pub fn limit(&self, bytes: usize) {
        self.0.set_capacity(bytes as u64);
    }

    /// The table of a key. If another thread is making it, this waits for that.
    #[inline]
    pub fn get(&self, key: Key, make: impl FnOnce() -> T) -> Arc<T> {
        let Ok(table) = self.0.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::new(make())));
        table
    }
}
