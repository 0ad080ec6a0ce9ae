//! Finds where marks have shut a passage, so that all runs that meet it shut can share one field for the way round.
//!
//! The marks themselves differ from run to run. A *closure* is a straight line of blocks from wall to wall, which the
//! marks make useless: one side of it is a dead end. A wall along it changes no path, and few such lines are needed.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use super::potential::WALL;
use super::workspace::{Area, Workspace, area_of, grown, rows, union};
use super::{Path, Planner};
use crate::geometry::floor;
use crate::grid::Cell;
use crate::local::is_within;

/// Closures are sought within this many blocks of the marks' inflation.
const MARGIN: i32 = 6;

impl Workspace {
    /// The cells of a closure that a path crosses, if the marks allow one. The blocks must be up to date.
    pub fn closure(&mut self, planner: &Planner, path: &Path) -> Option<Area> {
        let (lattice, blocks) = (&planner.global.lattice, &planner.workspaces().blocks);
        let mut way: Vec<Cell> = Vec::new();
        let _ = path.walk(0, |_, station| {
            let block = blocks.of(station.place.map(|x| floor(x + 0.5)));
            if way.last() != Some(&block) {
                way.push(block);
            }
            ControlFlow::Continue(())
        });
        let ends = [*way.first()?, *way.last()?];
        let is_shut = |block: &Cell| {
            blocks.lattice.index(*block).is_some_and(|index| self.block_weights[index] == WALL)
        };
        let first_shut = way.iter().skip(1).position(is_shut)? + 1;
        let around = self.changed_blocks.iter().copied().reduce(union)?;
        let around = grown(&blocks.lattice, around, MARGIN);
        let run = way[first_shut..].iter().take_while(|&&block| is_within(around, block));
        let beyond = *run.last()?;
        if self.flood(planner, &[way[first_shut - 1]], None, |block| block == beyond, around, false) {
            return None;
        }

        let mut crossings: Vec<(Cell, usize)> = (way.windows(2).filter(|step| is_within(around, step[1])))
            .flat_map(|step| {
                (0..2).filter(|&axis| step[0][axis] != step[1][axis]).map(|axis| (step[1], axis))
            })
            .collect();
        // Lines at round numbers come first, since other runs will choose them too.
        crossings.sort_by_key(|&(block, axis)| Reverse(block[axis].trailing_zeros()));
        crossings.into_iter().find_map(|(block, axis)| {
            let line = line_through(planner, block, 1 - axis, around)
                .filter(|&line| !ends.iter().any(|&end| is_within(line, end)))?;
            let is_dead_end = |side: &i32| {
                let beside = |index| {
                    let mut block = blocks.lattice.cell_at(index);
                    block[axis] += side;
                    block
                };
                let open =
                    rows(&blocks.lattice, line).flatten().filter(|&index| self.block_weights[index] != WALL);
                let seeds: Vec<Cell> = open.map(beside).collect();
                !self.flood(planner, &seeds, Some(line), |block| ends.contains(&block), around, true)
            };
            let last = line[1].map(|x| x - 1);
            [-1, 1]
                .iter()
                .any(is_dead_end)
                .then(|| union(blocks.area(lattice, line[0]), blocks.area(lattice, last)))
        })
    }

    /// Whether open blocks lead from a seed to a block that is sought, without entering `barrier` or leaving `around`.
    /// With `may_leave`, any block outside `around` is sought too.
    fn flood(
        &mut self,
        planner: &Planner,
        seeds: &[Cell],
        barrier: Option<Area>,
        is_sought: impl Fn(Cell) -> bool,
        around: Area,
        may_leave: bool,
    ) -> bool {
        let lattice = &planner.workspaces().blocks.lattice;
        let (mut stack, mut visited, mut is_found) = (seeds.to_vec(), Vec::new(), false);
        while !is_found && let Some(block @ [x, y]) = stack.pop() {
            let Some(index) = lattice.index(block) else { continue };
            if self.block_potential.reaches(index) || barrier.is_some_and(|barrier| is_within(barrier, block))
            {
                continue;
            }
            let (is_open, is_inside) = (self.block_weights[index] != WALL, is_within(around, block));
            is_found = is_sought(block) || may_leave && is_open && !is_inside;
            if is_open && is_inside {
                self.block_potential.set_source(index);
                visited.push(index);
                stack.extend([[x - 1, y], [x + 1, y], [x, y - 1], [x, y + 1]]);
            }
        }
        visited.into_iter().for_each(|index| self.block_potential.forget(index));
        is_found
    }
}

/// The blocks from wall to wall of the bare map, through a block and along an axis, if they all lie in `around`.
fn line_through(planner: &Planner, block: Cell, axis: usize, around: Area) -> Option<Area> {
    let blocks = &planner.workspaces().blocks;
    let mut line = area_of(block);
    for step in [-1, 1] {
        let mut next = block;
        while blocks.lattice.index(next).is_some_and(|index| blocks.weights[index] != WALL) {
            if !is_within(around, next) {
                return None;
            }
            line = union(line, area_of(next));
            next[axis] += step;
        }
    }
    Some(line)
}
