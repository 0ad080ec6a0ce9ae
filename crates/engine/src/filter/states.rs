//! The distinct states that the exact filter has met, each with a number.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::FxHasher;

/// States are the same only if their numbers are, bit for bit: later arithmetic can magnify any difference.
#[inline(always)]
fn are_same(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits())
}

/// A state is its block in each group, then the live numbers of those blocks, then the shared ones.
#[derive(Default)]
pub(super) struct States {
    numbers: Vec<f64>,
    /// Where each state ends in `numbers`.
    ends: Vec<usize>,
    /// The upper half of each state's hash, and its number.
    table: HashTable<(u32, u32)>,
    /// The state that was asked for last.
    last: u32,
}

impl States {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Its memory. A part that is nearly full counts as it will be once it has grown, so that a budget is seen to be
    /// exceeded before that happens.
    pub(super) fn bytes(&self) -> usize {
        let soon = |length: usize, room: usize| if length > room - room / 32 { 2 * room } else { room };
        8 * (soon(self.numbers.len(), self.numbers.capacity()) + soon(self.ends.len(), self.ends.capacity()))
            + 10 * soon(self.table.len(), self.table.capacity())
    }

    #[inline(always)]
    pub(super) fn get(&self, state: u32) -> &[f64] {
        slice(&self.numbers, &self.ends, state)
    }

    /// The number of a state, which is added if it is new. No operation tells the two zeros apart, so the state must have
    /// no negative one.
    #[inline(always)]
    pub(super) fn intern(&mut self, state: &[f64]) -> u32 {
        // Neighbouring states mostly lead to neighbouring states, and a look at the next needs no hash.
        let guess = self.last + 1;
        let is_next = (guess as usize) < self.len() && are_same(self.get(guess), state);
        self.last = if is_next { guess } else { self.look_up(state) };
        self.last
    }

    fn look_up(&mut self, state: &[f64]) -> u32 {
        let mut hasher = FxHasher::default();
        // Floats differ mostly in their high bits, which a multiplying hash would lose.
        state.iter().for_each(|x| hasher.write_u64(x.to_bits().swap_bytes()));
        let hash = (vipars_base::keyed::mix(hasher.finish()) >> 32) as u32;
        let widened = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let same = |&(other, id): &(u32, u32)| {
            other == hash && are_same(slice(&self.numbers, &self.ends, id), state)
        };
        let next = self.ends.len() as u32;
        let id =
            self.table.entry(widened(hash), same, |entry| widened(entry.0)).or_insert((hash, next)).get().1;
        if id == next {
            self.numbers.extend(state);
            self.ends.push(self.numbers.len());
        }
        id
    }

    pub(super) fn clear(&mut self) {
        self.numbers.clear();
        self.ends.clear();
        self.table.clear();
    }
}

#[inline(always)]
fn slice<'a>(numbers: &'a [f64], ends: &[usize], state: u32) -> &'a [f64] {
    &numbers[state.checked_sub(1).map_or(0, |before| ends[before as usize])..ends[state as usize]]
}
