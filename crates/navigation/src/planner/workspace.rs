//! A thread's private copy of the planner's weights, in which one run's marks are written for the time of one search.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Planner;
use super::potential::{Potential, Queue, WALL, weight};
use crate::grid::{Cell, Lattice};

/// A box of cells, as its lowest cell and the one just beyond its highest.
pub(super) type Area = [Cell; 2];

/// The indices of the cells in each row of an area, which must lie on the lattice.
pub(super) fn rows(lattice: &Lattice, [low, beyond]: Area) -> impl Iterator<Item = Range<usize>> + use<> {
    let width = lattice.size[0] as usize;
    (low[1] as usize..beyond[1] as usize)
        .map(move |y| y * width + low[0] as usize..y * width + beyond[0] as usize)
}

/// An area, grown by some cells on each side, as far as it lies on the lattice.
pub(super) fn grown(lattice: &Lattice, [low, beyond]: Area, cells: i32) -> Area {
    [
        [0, 1].map(|i| (low[i] - cells).clamp(0, lattice.size[i])),
        [0, 1].map(|i| (beyond[i] + cells).clamp(0, lattice.size[i])),
    ]
}

pub(super) fn area_of(cell: Cell) -> Area {
    [cell, cell.map(|x| x + 1)]
}

pub(super) fn union(a: Area, b: Area) -> Area {
    [[0, 1].map(|i| a[0][i].min(b[0][i])), [0, 1].map(|i| a[1][i].max(b[1][i]))]
}

/// The map in square blocks of cells, with a border of walls around it.
pub(super) struct Blocks {
    /// The side of a block, in cells.
    pub side: i32,
    /// Only its size is used.
    pub lattice: Lattice,
    pub weights: Vec<u8>,
    /// The cell of each block that has the block's weight on the bare map.
    pub cells: Vec<u32>,
}

impl Blocks {
    /// The greatest side of a block, in metres.
    const SIDE: f64 = 0.16;

    fn new(planner: &Planner) -> Self {
        let (fine, weights) = (&planner.global.lattice, planner.weights());
        // An inflated wall is then two blocks thick, so that the blocks show no way through it.
        let side =
            ((Self::SIDE.min(planner.global.footprint.inscribed) * fine.cells_per_metre) as i32).max(1);
        let lattice = Lattice::new([0.0; 2], 1.0, fine.size.map(|cells| (cells + side - 1) / side + 2));
        let mut blocks = Self { side, lattice, weights: Vec::new(), cells: Vec::new() };
        let cell = |block| blocks.cell_for(fine, weights, lattice.cell_at(block)) as u32;
        blocks.cells = (0..lattice.cell_count()).map(cell).collect();
        blocks.weights = blocks.cells.iter().map(|&cell| weights[cell as usize]).collect();
        blocks
    }

    /// The block that holds a cell of the map.
    pub fn of(&self, cell: Cell) -> Cell {
        cell.map(|x| x / self.side + 1)
    }

    /// The blocks that hold the cells of an area.
    fn covering(&self, [low, beyond]: Area) -> Area {
        [self.of(low), self.of(beyond.map(|x| x - 1)).map(|x| x + 1)]
    }

    /// The cells of the map in a block.
    pub fn area(&self, fine: &Lattice, block: Cell) -> Area {
        grown(fine, [block.map(|x| (x - 1) * self.side), block.map(|x| x * self.side)], 0)
    }

    /// The cell that stands for a block. It is the middle one or, if that is a wall, the lightest, so that every gap
    /// between walls shows in the blocks.
    fn cell_for(&self, fine: &Lattice, weights: &[u8], block: Cell) -> usize {
        let middle = fine.index(block.map(|x| (x - 1) * self.side + self.side / 2));
        // Cell 0 is a wall, as is all of the map's border.
        let lightest =
            || rows(fine, self.area(fine, block)).flatten().min_by_key(|&cell| weights[cell]).unwrap_or(0);
        middle.filter(|&cell| weights[cell] != WALL).unwrap_or_else(lightest)
    }
}

/// What all workspaces start from, and those that no thread is using.
pub(super) struct Workspaces {
    pub blocks: Blocks,
    /// The weights in the square around a marked cell. Each row is filled up with zeros to whole chunks.
    stamp: Vec<Vec<[u8; CHUNK]>>,
    idle: Mutex<Vec<Workspace>>,
}

/// This many weights fit into a vector register.
const CHUNK: usize = 16;

impl Workspaces {
    pub fn new(planner: &Planner) -> Self {
        let inflation = &planner.global.inflation;
        let row = |y: i32| {
            let span = -inflation.reach..=inflation.reach;
            let mut row: Vec<u8> =
                span.map(|x| weight(inflation.cost((x * x + y * y) as u32), true)).collect();
            row.resize(row.len().next_multiple_of(CHUNK), 0);
            row.as_chunks().0.to_vec()
        };
        let stamp = (-inflation.reach..=inflation.reach).map(row).collect();
        Self { blocks: Blocks::new(planner), stamp, idle: Mutex::default() }
    }

    /// Calls `work` with a workspace that has the weights of the bare map, and restores them afterwards.
    pub fn with<T>(&self, planner: &Planner, work: impl FnOnce(&mut Workspace) -> T) -> T {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (lattice, blocks, bare) = (&planner.global.lattice, &self.blocks, planner.weights());
        let reused = idle().pop();
        let mut workspace = reused.unwrap_or_else(|| Workspace {
            weights: bare.to_vec(),
            changed: Vec::new(),
            block_weights: blocks.weights.clone(),
            changed_blocks: Vec::new(),
            block_potential: Potential::new(&blocks.lattice),
            corridor: vec![0; lattice.cell_count()],
            potential: Potential::new(lattice),
            queue: Queue::default(),
        });
        let result = work(&mut workspace);
        for cells in workspace.changed.drain(..).flat_map(|area| rows(lattice, area)) {
            workspace.weights[cells.clone()].copy_from_slice(&bare[cells]);
        }
        for row in workspace.changed_blocks.drain(..).flat_map(|area| rows(&blocks.lattice, area)) {
            workspace.block_weights[row.clone()].copy_from_slice(&blocks.weights[row]);
        }
        idle().push(workspace);
        result
    }
}

pub(super) struct Workspace {
    pub weights: Vec<u8>,
    /// The areas in which `weights` may differ from those of the bare map.
    pub changed: Vec<Area>,
    pub block_weights: Vec<u8>,
    pub changed_blocks: Vec<Area>,
    /// A search leaves this and the next two all zero. Only the pages of theirs that get used take memory.
    pub block_potential: Potential,
    /// The complement of the weight of each cell that a search may enter. So zero is a wall.
    pub corridor: Vec<u8>,
    pub potential: Potential,
    pub queue: Queue,
}

impl Workspace {
    /// Makes some cells lethal, and inflates them. There must be at least one, and all must lie on the map.
    pub fn inflate(&mut self, planner: &Planner, cells: &[Cell]) {
        let (lattice, reach) = (&planner.global.lattice, planner.global.inflation.reach);
        let stamp = &planner.workspaces().stamp;
        for &cell in cells {
            let area = grown(lattice, area_of(cell), reach);
            let [left, bottom] = [0, 1].map(|axis| (area[0][axis] - (cell[axis] - reach)) as usize);
            let is_whole = left == 0 && area[1][0] == cell[0] + reach + 1;
            for (row, stamp_row) in rows(lattice, area).zip(&stamp[bottom..]) {
                if is_whole
                    && let Some(weights) =
                        self.weights.get_mut(row.start..row.start + stamp_row.len() * CHUNK)
                {
                    for (weights, stamped) in weights.as_chunks_mut::<CHUNK>().0.iter_mut().zip(stamp_row) {
                        *weights = std::array::from_fn(|i| weights[i].max(stamped[i]));
                    }
                } else {
                    for (weight, &stamped) in
                        self.weights[row].iter_mut().zip(&stamp_row.as_flattened()[left..])
                    {
                        *weight = stamped.max(*weight);
                    }
                }
            }
        }
        self.changed.extend(
            cells.iter().map(|&cell| area_of(cell)).reduce(union).map(|area| grown(lattice, area, reach)),
        );
    }

    /// Makes walls of the cells of an area of whole blocks.
    pub fn shut(&mut self, planner: &Planner, area: Area) {
        let blocks = &planner.workspaces().blocks;
        rows(&planner.global.lattice, area).for_each(|row| self.weights[row].fill(WALL));
        self.changed.push(area);
        self.shut_blocks(planner, blocks.covering(area));
    }

    /// Makes walls of some blocks, but not of their cells.
    pub fn shut_blocks(&mut self, planner: &Planner, area: Area) {
        rows(&planner.workspaces().blocks.lattice, area).for_each(|row| self.block_weights[row].fill(WALL));
        self.changed_blocks.push(area);
    }

    /// Brings the weights of the blocks up to date with those of the cells.
    pub fn update_blocks(&mut self, planner: &Planner) {
        let (lattice, blocks) = (&planner.global.lattice, &planner.workspaces().blocks);
        for area in self.changed.iter().map(|&area| blocks.covering(area)) {
            for (y, row) in (area[0][1]..).zip(rows(&blocks.lattice, area)) {
                for (x, block) in (area[0][0]..).zip(row) {
                    self.block_weights[block] = self.weights[blocks.cell_for(lattice, &self.weights, [x, y])];
                }
            }
            self.changed_blocks.push(area);
        }
    }
}
