//! A tile that stores one column of one page, with two caches that save passes over its numbers. It keeps Booleans as
//! bits too, since these seldom change and are read in every instant. And it remembers which lanes were last found or
//! set to be equal.

use std::cell::Cell;

use vipars_base::operator::truth;

use super::tile::{Mask, Tile};

pub(super) struct StoredTile {
    tile: Box<Tile>,
    /// The lanes that are known to hold 0 or 1.
    known: Cell<Mask>,
    /// Which of those hold 1.
    ones: Cell<Mask>,
    /// A number that the lanes of `equal` are known to hold, or NaN.
    common: Cell<f64>,
    equal: Cell<Mask>,
}

impl StoredTile {
    pub(super) fn new() -> Self {
        Self {
            tile: Tile::new(),
            known: Cell::default(),
            ones: Cell::default(),
            common: Cell::new(f64::NAN),
            equal: Cell::default(),
        }
    }

    #[inline(always)]
    pub(super) fn tile(&self) -> &Tile {
        &self.tile
    }

    /// Its numbers, to be changed at will.
    #[inline(always)]
    pub(super) fn edit(&mut self) -> &mut Box<Tile> {
        self.known.set(Mask::NONE);
        self.common.set(f64::NAN);
        &mut self.tile
    }

    /// Whether all these lanes are known to hold `x`.
    #[inline(always)]
    pub(super) fn is_all(&self, lanes: Mask, x: f64) -> bool {
        self.common.get() == x && (lanes & !self.equal.get()).is_empty()
    }

    /// Takes note that all these lanes hold `x`.
    #[inline(always)]
    pub(super) fn note_all(&self, lanes: Mask, x: f64) {
        self.common.set(x);
        self.equal.set(lanes);
    }

    /// Which of these lanes hold 1, if all are known to hold 0 or 1.
    #[inline(always)]
    pub(super) fn truths(&self, lanes: Mask) -> Option<Mask> {
        (lanes & !self.known.get()).is_empty().then(|| self.ones.get())
    }

    /// Takes note that these lanes hold 0 or 1, and which hold 1.
    #[inline(always)]
    pub(super) fn note(&self, lanes: Mask, ones: Mask) {
        self.known.set(self.known.get() | lanes);
        self.ones.set(self.ones.get() & !lanes | ones & lanes);
    }

    #[inline(always)]
    pub(super) fn set_truth(&mut self, lane: usize, one: bool) {
        self.tile.0[lane] = truth(one);
        self.common.set(f64::NAN);
        self.known.get_mut().insert(lane);
        self.ones.get_mut().set(lane, one);
    }

    /// Sets these lanes to 1 where `ones` has them, and else to 0.
    #[inline(always)]
    pub(super) fn set_truths(&mut self, lanes: Mask, ones: Mask) {
        let old = self.ones.get();
        let stale = lanes & (!self.known.get() | old & !ones | ones & !old);
        if !stale.is_empty() {
            stale.lanes().for_each(|lane| self.tile.0[lane] = truth(ones.has(lane)));
            self.common.set(f64::NAN);
            self.note(lanes, ones);
        }
    }
}
