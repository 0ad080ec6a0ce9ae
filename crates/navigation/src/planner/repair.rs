//! Finds the way through a costmap that differs from the bare map near the robot, without a new field.
//!
//! A potential spreads from the robot, as in Nav2, in two passes. The first is over blocks of cells, and enters only
//! those through which a good path may run. The field tells which those are, since its cost to go is a lower bound.
//! The second pass is over the cells of a corridor around the way that the first one found. Both end where they have
//! passed all that has changed, for from there on the field is exact.

use super::Planner;
use super::leg::{End, Field};
use super::potential::{FAR, FREE, Place, WALL};
use super::workspace::{Area, Workspace, area_of, grown, rows};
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
    /// Only a field of its own can tell.
    Undecided,
}

/// The question that a repair answers.
pub(super) struct Search<'a> {
    pub planner: &'a Planner,
    pub start: usize,
    pub goal: Point,
    /// The field and the end that the start and the goal have without the changes.
    pub field: &'a Field,
    pub field_end: End,
    /// Where weights have been lowered, so that the field is no lower bound.
    pub lowered: Option<Area>,
    /// Changes that lie further down the field than this are left aside.
    pub horizon: f32,
}

/// Where a search stops.
#[derive(Clone, Copy)]
enum Exit {
    /// At any cell whose cost to go is below this level.
    Below(f32),
    At(End),
}

impl Search<'_> {
    /// The workspace's blocks must be up to date.
    pub fn run(&self, workspace: &mut Workspace) -> Repair {
        /// The blocks can show a gap that the cells do not have. After this many of those, the search gives up.
        const ATTEMPTS: usize = 12;
        let Some(end) = self.best_end(workspace) else { return Repair::NoPath };
        let level = self.unchanged_level(workspace);
        let near_end = 4.0 * FREE * self.planner.workspaces().blocks.side as f32;
        let exit = if end == self.field_end && level > near_end { Exit::Below(level) } else { Exit::At(end) };
        for _ in 0..ATTEMPTS {
            let way = match self.search_blocks(workspace, exit) {
                Ok(way) => way,
                Err(failure) => return failure,
            };
            match self.search_corridor(workspace, &way, exit) {
                Ok(repair) => return repair,
                Err(Some(block)) => workspace.shut_blocks(self.planner, area_of(block)),
                Err(None) => break,
            }
        }
        Repair::Undecided
    }

    /// The level below which the field's descent meets no changed cell.
    fn unchanged_level(&self, workspace: &Workspace) -> f32 {
        let (lattice, bare) = (&self.planner.global.lattice, self.planner.weights());
        let mut level = self.field.potential.around(self.start);
        let lowest = level - self.horizon;
        for row in workspace.changed.iter().flat_map(|&area| rows(lattice, area)) {
            let is_changed =
                workspace.weights[row.clone()].iter().zip(&bare[row.clone()]).map(|(new, old)| new != old);
            level = lesser(level, self.field.potential.least(row, is_changed, lowest));
        }
        level
    }

    /// The blocks along the best way to the exit, from the robot's on.
    fn search_blocks(&self, workspace: &mut Workspace, exit: Exit) -> Result<Vec<Cell>, Repair> {
        let (lattice, blocks) = (&self.planner.global.lattice, &self.planner.workspaces().blocks);
        let block_of = |cell| blocks.lattice.index(blocks.of(lattice.cell_at(cell))).unwrap_or(0);
        let (to_go, source, side) = (&self.field.potential, block_of(self.start), blocks.side as f32);
        let (level, end_block, end_level) = match exit {
            Exit::Below(level) => (level, usize::MAX, 0.0),
            Exit::At(end) => (0.0, block_of(end.cell), to_go.around(end.cell)),
        };
        let ahead = |block: usize| to_go.at(blocks.cells[block] as usize);
        let total = |block, so_far: f32| {
            so_far * side + if block == end_block { 0.0 } else { (ahead(block) - end_level).abs() }
        };
        let lowered = self.lowered.map(|area| area.map(|corner| blocks.of(corner)));
        let is_lowered = |block| lowered.is_some_and(|area| is_within(area, blocks.lattice.cell_at(block)));

        // The search takes in ways that cost this much more than the best, so that the potential is smooth around it.
        let margin = 2.0 * FREE * side;
        let least_total = (to_go.around(self.start) - end_level).abs();
        let mut bound = least_total + 3.0 * margin;
        let (mut best_total, mut best_block) = (FAR, source);
        let (mut seeds, mut deferred, mut reached) =
            (vec![source as u32], Vec::new(), Vec::with_capacity(1024));
        let Workspace { block_weights, block_potential: potential, queue, .. } = workspace;
        potential.set_source(source);
        loop {
            potential.spread(queue, &seeds, block_weights, 0, |block, so_far| {
                let total = total(block, so_far);
                if total > bound && block != source && !is_lowered(block) {
                    deferred.push(block as u32);
                    return false;
                }
                reached.push(block as u32);
                if (ahead(block) < level || block == end_block) && total < best_total {
                    (best_total, best_block) = (total, block);
                }
                block == source || ahead(block) >= level - margin
            });
            if bound >= best_total + margin || deferred.is_empty() {
                break;
            }
            bound = lesser(bound + margin + (bound - least_total) / 2.0, best_total + margin);
            seeds.clear();
            seeds.extend(
                deferred.extract_if(.., |&mut block| {
                    total(block as usize, potential.at(block as usize)) <= bound
                }),
            );
            seeds.sort_unstable_by_key(|&block| {
                u64::from(potential.at(block as usize).to_bits()) << 32 | u64::from(block)
            });
        }

        let result = if best_total < FAR {
            let mut places = Vec::with_capacity(128);
            potential.descend(blocks.lattice.cell_at(best_block).map(|x| x as f32), 0.0, &mut places);
            let mut way: Vec<Cell> =
                places.iter().rev().map(|place| place.map(|x| (x + 0.5) as i32)).collect();
            way.dedup();
            Ok(way)
        } else if self.planner.ends(self.goal).any(|end| potential.reaches(block_of(end.cell))) {
            Err(Repair::Undecided)
        } else {
            Err(Repair::NoPath)
        };
        reached.iter().chain(&deferred).for_each(|&block| potential.forget(block as usize));
        result
    }

    /// The best path in the corridor around a way. If there is none, the error is the way's first block out of reach.
    fn search_corridor(
        &self,
        workspace: &mut Workspace,
        way: &[Cell],
        exit: Exit,
    ) -> Result<Repair, Option<Cell>> {
        let (lattice, blocks) = (&self.planner.global.lattice, &self.planner.workspaces().blocks);
        let Workspace { weights, corridor, potential, queue, .. } = workspace;
        let corridor_rows = || {
            way.iter().flat_map(|&block| {
                rows(lattice, grown(lattice, blocks.area(lattice, block), blocks.side + 1))
            })
        };
        for row in corridor_rows() {
            corridor[row.clone()].iter_mut().zip(&weights[row]).for_each(|(open, weight)| *open = !weight);
        }
        let to_go = &self.field.potential;
        let level = if let Exit::Below(level) = exit { level } else { 0.0 };
        let (mut best_total, mut best_cell) = (FAR, self.start);
        let mut reached = Vec::with_capacity(4096);
        potential.set_source(self.start);
        potential.spread(queue, &[self.start as u32], corridor, u8::MAX, |cell, so_far| {
            reached.push(cell as u32);
            // Only cells just below the level count, since the corridor's end spoils the potential further on.
            let ahead = to_go.at(cell);
            if ahead < level && ahead >= level - f32::from(WALL) && so_far + ahead < best_total {
                (best_total, best_cell) = (so_far + ahead, cell);
            }
            true
        });

        let way_to = |cell| {
            let mut places = Vec::with_capacity(512);
            potential.descend(self.planner.place(cell), 0.0, &mut places);
            places.reverse();
            places
        };
        let result = match exit {
            Exit::At(end) if potential.reaches(end.cell) => Ok(Repair::Whole(way_to(end.cell), end)),
            Exit::Below(_) if best_total < FAR => {
                let mut places = way_to(best_cell);
                places.pop();
                Ok(Repair::Rejoins(places, best_cell))
            }
            _ => Err(way.iter().copied().find(|&block| {
                !rows(lattice, blocks.area(lattice, block)).flatten().any(|cell| potential.reaches(cell))
            })),
        };
        reached.iter().for_each(|&cell| potential.forget(cell as usize));
        corridor_rows().for_each(|row| corridor[row].fill(0));
        result
    }

    /// The best end that the marks have neither covered nor cut off from the robot nearby.
    fn best_end(&self, workspace: &mut Workspace) -> Option<End> {
        let (lattice, start) = (&self.planner.global.lattice, self.start);
        let Workspace { weights, changed, potential, .. } = workspace;
        // The potential serves as the record of the cells that a flood has visited.
        let mut visited = Vec::new();
        let mut escapes = |from: usize, to: Option<usize>| {
            let mut stack = vec![from];
            while let Some(cell) = stack.pop() {
                if Some(cell) == to || !changed.iter().any(|&area| is_within(area, lattice.cell_at(cell))) {
                    return true;
                }
                if !potential.reaches(cell) {
                    potential.set_source(cell);
                    visited.push(cell);
                    stack.extend(
                        potential
                            .neighbours(cell)
                            .into_iter()
                            .filter(|&next| Some(next) == to || weights[next] != WALL),
                    );
                }
            }
            false
        };
        let is_open = |cell| weights[cell] != WALL && self.field.potential.reaches(cell);
        let is_shut_in = self.field.potential.neighbours(start).iter().all(|&cell| weights[cell] == WALL);
        let best = (self.planner.ends(self.goal)).find(|end| {
            end.cell == start || !is_shut_in && is_open(end.cell) && escapes(end.cell, Some(start))
        });
        visited.into_iter().for_each(|cell| potential.forget(cell));
        best
    }
}
