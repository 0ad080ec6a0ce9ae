//! Finds the way round marked things without a new field.
//!
//! A potential spreads from the robot, as in Nav2, but only into cells through which a good path may run. The field
//! of the bare map tells which those are, since its cost to go is a lower bound. The search ends where it has passed
//! all that is marked, and from there on the field is exact.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::marked::Obstacles;
use super::potential::{FAR, FREE, Place, Potential, Queue, WALL, weight};
use super::{End, Field, Planner};
use crate::Point;
use crate::grid::Cell;
use crate::local::is_within;
use crate::marks::lesser;

pub(super) enum Repair {
    /// The poses up to the cell of an end.
    Whole(Vec<Place>, End),
    /// The poses up to just before a cell from which the field leads on.
    Rejoins(Vec<Place>, usize),
    NoPath,
    /// The way round is too long, if there is one.
    TooFar,
}

/// The workspaces that no thread is using.
#[derive(Default)]
pub(super) struct Workspaces {
    idle: Mutex<Vec<Workspace>>,
    /// The weights in the square around a marked cell, row by row.
    stamp: OnceLock<Vec<u8>>,
}

/// Arrays of the map's size, which are all zero between two uses. Only the pages that get used take memory.
pub(super) struct Workspace {
    /// The weights that marks give to cells.
    raised: Vec<u8>,
    /// For each thing, the lowest cell of the box that it raises and the one just beyond its highest.
    boxes: Vec<[Cell; 2]>,
    potential: Potential,
    queue: Queue,
    /// The cells that have a potential.
    reached: Vec<u32>,
}

impl Workspaces {
    /// Calls `work` with a workspace in which the obstacles are inflated.
    pub fn with<T>(
        &self,
        planner: &Planner,
        obstacles: &Obstacles,
        work: impl FnOnce(&mut Workspace) -> T,
    ) -> T {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (lattice, inflation) = (&planner.global.lattice, &planner.global.inflation);
        let reused = idle().pop();
        let mut workspace = reused.unwrap_or_else(|| Workspace {
            raised: vec![0; lattice.cell_count()],
            boxes: Vec::new(),
            potential: planner.empty_potential(),
            queue: Queue::default(),
            reached: Vec::new(),
        });
        let stamp = self.stamp.get_or_init(|| {
            let span = || -inflation.reach..=inflation.reach;
            span()
                .flat_map(|y| span().map(move |x| weight(inflation.cost((x * x + y * y) as u32), true)))
                .collect()
        });
        for cells in &obstacles.cells {
            workspace.inflate(planner, stamp, cells);
        }
        let result = work(&mut workspace);
        for cells in workspace.boxes.drain(..).flat_map(|area| rows(planner, area)) {
            workspace.raised[cells].fill(0);
        }
        for cell in workspace.reached.drain(..) {
            workspace.potential.forget(cell as usize);
        }
        idle().push(workspace);
        result
    }
}

/// The indices of the cells in each row of a box.
fn rows(planner: &Planner, [low, beyond]: [Cell; 2]) -> impl Iterator<Item = Range<usize>> + use<> {
    let width = planner.global.lattice.size[0] as usize;
    (low[1] as usize..beyond[1] as usize)
        .map(move |y| y * width + low[0] as usize..y * width + beyond[0] as usize)
}

impl Workspace {
    fn inflate(&mut self, planner: &Planner, stamp: &[u8], cells: &[Cell]) {
        let (size, reach) = (planner.global.lattice.size, planner.global.inflation.reach);
        let side = 2 * reach as usize + 1;
        let mut whole = [size, [0; 2]];
        for &cell in cells {
            let low = cell.map(|x| (x - reach).max(0));
            let beyond = [0, 1].map(|axis| (cell[axis] + reach + 1).min(size[axis]));
            whole = [[0, 1].map(|i| whole[0][i].min(low[i])), [0, 1].map(|i| whole[1][i].max(beyond[i]))];
            let [left, bottom] = [0, 1].map(|axis| (low[axis] - (cell[axis] - reach)) as usize);
            for (row, stamp_row) in rows(planner, [low, beyond]).zip(stamp.chunks_exact(side).skip(bottom)) {
                for (raised, &stamped) in self.raised[row].iter_mut().zip(&stamp_row[left..]) {
                    *raised = stamped.max(*raised);
                }
            }
        }
        self.boxes.push(whole);
    }

    /// The weight of each cell, with the marks.
    pub fn weights<'a>(&'a self, planner: &'a Planner) -> impl Fn(usize) -> u8 + Copy + 'a {
        let (weights, raised) = (planner.weights(), &self.raised[..]);
        move |cell| weights[cell].max(raised[cell])
    }

    /// The way from `start` towards `goal`, given the field and the end that the bare map has for them.
    pub fn repair(
        &mut self,
        planner: &Planner,
        field: &Field,
        start: usize,
        goal: Point,
        bare_end: End,
    ) -> Repair {
        /// The search gives up after this many square metres.
        const MOST_AREA: f64 = 40.0;
        /// The search takes in paths that cost this much more than the best, so that the potential is smooth around it.
        const MARGIN: f32 = 4.0 * FREE;
        /// It goes on for this much potential beyond the marks, for the same reason.
        const OVERSHOOT: f32 = 6.0 * FREE;

        let Some(end) = self.best_end(planner, field, start, goal) else { return Repair::NoPath };
        let (to_go, weights) = (&field.potential, planner.weights());
        // The field's descent from below this level meets no mark.
        let mut level = FAR;
        for cell in self.boxes.iter().flat_map(|&area| rows(planner, area)).flatten() {
            level = lesser(level, if self.raised[cell] > weights[cell] { to_go.at(cell) } else { FAR });
        }
        let rejoins = end == bare_end && level > 2.0 * OVERSHOOT;
        let (level, end_level) = (if rejoins { level } else { 0.0 }, to_go.around(end.cell));
        let end_level = if rejoins { 0.0 } else { end_level };

        let cells_per_metre = planner.global.lattice.cells_per_metre;
        let most_cells = ((MOST_AREA * cells_per_metre * cells_per_metre) as usize).clamp(2_000, 100_000);
        let least_total = (to_go.around(start) - end_level).abs();
        let mut bound = least_total + 2.0 * MARGIN;
        let (mut best_total, mut best_cell) = (FAR, start);
        let (mut seeds, mut deferred) = (vec![start as u32], Vec::new());
        let Self { raised, potential, queue, reached, .. } = self;
        potential.set_source(start);
        loop {
            potential.spread(
                queue,
                &seeds,
                |cell| weights[cell].max(raised[cell]),
                |cell, so_far| {
                    let ahead = to_go.at(cell);
                    let total = so_far + (ahead - end_level).abs();
                    if total > bound && cell != start {
                        deferred.push(cell as u32);
                        return false;
                    }
                    reached.push(cell as u32);
                    if (ahead < level || cell == end.cell) && total < best_total {
                        (best_total, best_cell) = (total, cell);
                    }
                    ahead >= level - OVERSHOOT && reached.len() <= most_cells
                },
            );
            if bound >= best_total + MARGIN || deferred.is_empty() || reached.len() > most_cells {
                break;
            }
            bound = lesser(bound + MARGIN + (bound - least_total) / 4.0, best_total + MARGIN);
            seeds.clear();
            seeds.extend(deferred.extract_if(.., |&mut cell| {
                potential.at(cell as usize) + (to_go.at(cell as usize) - end_level).abs() <= bound
            }));
            seeds.sort_unstable_by_key(|&cell| (potential.at(cell as usize).to_bits(), cell));
        }
        let is_cut_short = reached.len() > most_cells;
        reached.append(&mut deferred);

        let way_to = |cell| {
            let mut places = Vec::with_capacity(256);
            potential.descend(planner.place(cell), 0.0, &mut places);
            places.reverse();
            places
        };
        if is_cut_short {
            Repair::TooFar
        } else if best_total == FAR {
            // The robot is shut in, and the search has reached all that it can.
            let end = planner.ends(goal).find(|end| potential.reaches(end.cell));
            end.map_or(Repair::NoPath, |end| Repair::Whole(way_to(end.cell), end))
        } else if rejoins {
            let mut places = way_to(best_cell);
            places.pop();
            Repair::Rejoins(places, best_cell)
        } else {
            Repair::Whole(way_to(end.cell), end)
        }
    }

    /// The best end that the marks have neither covered nor enclosed.
    fn best_end(&mut self, planner: &Planner, field: &Field, start: usize, goal: Point) -> Option<End> {
        let (lattice, weights) = (&planner.global.lattice, planner.weights());
        let Self { raised, boxes, potential, reached, .. } = self;
        let is_open = |cell: usize| weights[cell].max(raised[cell]) != WALL;
        // A flood from an end that gets neither to the start nor out of the boxes has filled an enclosure. The potential
        // serves as its record of visited cells.
        let mut stack = Vec::new();
        let best = planner.ends(goal).find(|end| {
            if end.cell == start {
                return true;
            }
            if !is_open(end.cell) || !field.potential.reaches(end.cell) || potential.reaches(end.cell) {
                return false;
            }
            stack.push(end.cell);
            while let Some(cell) = stack.pop() {
                if cell == start || !boxes.iter().any(|&area| is_within(area, lattice.cell_at(cell))) {
                    return true;
                }
                if !potential.reaches(cell) {
                    potential.set_source(cell);
                    reached.push(cell as u32);
                    stack.extend(
                        potential.neighbours(cell).into_iter().filter(|&next| next == start || is_open(next)),
                    );
                }
            }
            false
        });
        reached.drain(..).for_each(|cell| potential.forget(cell as usize));
        best
    }
}
