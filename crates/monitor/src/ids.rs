//! A map whose keys are ids that were handed out in sequence.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Neighbouring ids lie side by side in it. A log that goes through thousands of names in turn then reads the map in
/// order, where an ordinary hash would miss the processor's caches at every line.
pub(super) type IdMap<V> = HashMap<u32, V, BuildHasherDefault<InOrder>>;

#[derive(Default)]
pub(super) struct InOrder(u64);

impl Hasher for InOrder {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an id is a `u32`");
    }

    /// The table takes the place from the low bits, and a tag from the highest. Each block of 256 ids begins at a place
    /// of its own, so that ids with a large stride do not collide.
    fn write_u32(&mut self, id: u32) {
        let mixed = |x: u32| u64::from(x).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = mixed(id) & 0xff << 56 | ((mixed(id >> 8) >> 32) + u64::from(id & 0xff));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
