//! Remembers values of cells during one cycle of a controller, whose rollouts visit the same few cells many times.

use crate::grid::Cell;

/// A direct-mapped cache. Cells that are less than `SIDE` apart along both axes never evict each other.
pub(crate) struct CellMemo<T> {
    entries: [(Cell, T); SIDE * SIDE],
}

const SIDE: usize = 16;

impl<T: Copy + Default> CellMemo<T> {
    pub fn new() -> Self {
        // `geometry::floor` never returns this coordinate.
        Self { entries: [([i32::MIN; 2], T::default()); SIDE * SIDE] }
    }

    #[inline(always)]
    pub fn get(&mut self, cell: Cell, compute: impl FnOnce(Cell) -> T) -> T {
        let entry = &mut self.entries[cell[0] as usize % SIDE + cell[1] as usize % SIDE * SIDE];
        if entry.0 != cell {
            *entry = (cell, compute(cell));
        }
        entry.1
    }
}
