//! The unit of the kernel's work: one number for each of a few hundred lanes, and sets of those lanes.

use std::ops::{BitAnd, BitOr, Not, Range};

use vipars_base::simd::{WORD, Word};

pub(super) const WORDS: usize = 8;
/// The lanes of a tile: enough to hide the cost of choosing an operation, few enough that a step mostly finds
/// its operands in the first cache.
pub const LANES: usize = WORD * WORDS;

#[derive(Clone)]
#[repr(align(64))]
pub struct Tile(pub [f64; LANES]);

impl Tile {
    pub fn new() -> Box<Self> {
        Box::new(Self([0.0; LANES]))
    }

    #[inline(always)]
    pub(super) fn word(&self, word: usize) -> &Word {
        &self.0.as_chunks().0[word]
    }

    #[inline(always)]
    pub(super) fn word_mut(&mut self, word: usize) -> &mut Word {
        &mut self.0.as_chunks_mut().0[word]
    }
}

/// A set of a tile's lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub [u64; WORDS]);

impl Mask {
    pub(crate) const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    /// The first `count` lanes.
    pub fn first(count: usize) -> Self {
        Self(std::array::from_fn(|word| {
            u64::MAX.unbounded_shr((WORD * (word + 1)).saturating_sub(count) as u32)
        }))
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn insert(&mut self, lane: usize) {
        self.0[lane / WORD] |= 1 << (lane % WORD);
    }

    #[inline(always)]
    pub(super) fn set(&mut self, lane: usize, member: bool) {
        let (word, bit) = (&mut self.0[lane / WORD], lane % WORD);
        *word = *word & !(1 << bit) | u64::from(member) << bit;
    }

    #[inline(always)]
    pub(super) fn has(&self, lane: usize) -> bool {
        self.0[lane / WORD] >> (lane % WORD) & 1 != 0
    }

    #[inline]
    pub fn filter(mut self, mut test: impl FnMut(usize) -> bool) -> Self {
        for (word, bits) in self.0.iter_mut().enumerate() {
            let mut left = std::mem::take(bits);
            while left != 0 {
                let bit = left.trailing_zeros();
                *bits |= u64::from(test(word * WORD + bit as usize)) << bit;
                left &= left - 1;
            }
        }
        self
    }

    /// This set and some lanes of one word. Storing the word by itself would stall the next load of the whole.
    #[inline(always)]
    pub(super) fn with(self, word: usize, bits: u64) -> Self {
        static ONLY: [Mask; WORDS] = {
            let (mut masks, mut word) = ([Mask::NONE; WORDS], 0);
            while word < WORDS {
                masks[word].0[word] = u64::MAX;
                word += 1;
            }
            masks
        };
        self | ONLY[word] & Self([bits; WORDS])
    }

    /// The words from the first to the last that has a lane.
    #[inline(always)]
    pub fn words(self) -> Range<usize> {
        let used = (0..WORDS).fold(0u32, |used, word| used | u32::from(self.0[word] != 0) << word);
        (used.trailing_zeros() as usize).min(WORDS)..(32 - used.leading_zeros() as usize).min(WORDS)
    }

    /// The lanes of those words.
    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        Span::of(self).lanes()
    }

    /// Its longest runs of consecutive lanes, in ascending order.
    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let before = |word: usize| word.checked_sub(1).map_or(0, |earlier| self.0[earlier] >> (WORD - 1));
        let mut edges = Self(std::array::from_fn(|word| self.0[word] ^ (self.0[word] << 1 | before(word))))
            .lanes()
            .fuse();
        std::iter::from_fn(move || Some(edges.next()?..edges.next().unwrap_or(LANES)))
    }

    /// Its lanes in ascending order.
    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        let (mut word, mut bits) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.0.get(word)?;
            }
            let lane = word * WORD + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(lane % LANES)
        })
    }
}

/// The words that a set of lanes spans, which are worked out once for many steps.
#[derive(Clone, Copy)]
pub(super) struct Span {
    first: u8,
    end: u8,
}

impl Span {
    #[inline(always)]
    pub(super) fn of(mask: Mask) -> Self {
        let words = mask.words();
        Self { first: words.start.min(words.end) as u8, end: words.end as u8 }
    }

    #[inline(always)]
    pub(super) fn words(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.end).min(WORDS)
    }

    #[inline(always)]
    pub(super) fn lanes(self) -> Range<usize> {
        self.words().start * WORD..self.words().end * WORD
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitand(mut self, other: Self) -> Self {
        (0..WORDS).for_each(|word| self.0[word] &= other.0[word]);
        self
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitor(mut self, other: Self) -> Self {
        (0..WORDS).for_each(|word| self.0[word] |= other.0[word]);
        self
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(mut self) -> Self {
        (0..WORDS).for_each(|word| self.0[word] = !self.0[word]);
        self
    }
}

/// A number in each lane.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Tile(&'a Tile),
    Scalar(f64),
}

impl<'a> Operand<'a> {
    #[inline(always)]
    pub(super) fn tile(self) -> &'a Tile {
        match self {
            Self::Tile(tile) => tile,
            Self::Scalar(_) => unreachable!("the compiler put a tile here"),
        }
    }

    #[inline(always)]
    pub fn at(self, lane: usize) -> f64 {
        match self {
            Self::Tile(tile) => tile.0[lane],
            Self::Scalar(x) => x,
        }
    }
}
