//! The laser frees the unknown cells that its beams cross, so a plan can take a short cut through those near the robot.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::Planner;
use super::potential::{WALL, weight};
use super::workspace::{Area, Workspace, area_of, grown, union};
use crate::Situation;
use crate::cache::{Key, Table};
use crate::geometry::{along, direction, floor};
use crate::grid::{DistanceGrid, Lattice};
use crate::inflation::{INSCRIBED, UNKNOWN};
use crate::laser::Scene;

/// The unknown cells that a scan frees.
pub(super) struct Freed {
    cells: Vec<u32>,
    /// The least area that holds them, unless there are none.
    area: Option<Area>,
}

impl Table for Freed {
    fn bytes(&self) -> usize {
        size_of_val(&self.cells[..])
    }
}

impl Planner {
    /// The rough distances to the unknown cells that border on cells where the robot can be, if there are any.
    fn frontier_distances(&self) -> Option<DistanceGrid> {
        const COARSENESS: i32 = 8;
        let (lattice, costs) = (&self.global.lattice, self.global.costs());
        if !(self.settings.allow_unknown && self.global.settings.obstacles.enabled) {
            return None;
        }
        let size = lattice.size.map(|cells| cells / COARSENESS + 1);
        let coarse = Lattice::new(lattice.origin, lattice.resolution * f64::from(COARSENESS), size);
        let mut is_frontier = vec![false; coarse.cell_count()];
        let width = lattice.size[0] as usize;
        for cell in (width..costs.len() - width).filter(|&cell| costs[cell] == UNKNOWN) {
            if [cell - 1, cell + 1, cell - width, cell + width].iter().any(|&next| costs[next] < INSCRIBED)
                && let Some(index) = coarse.index(lattice.cell_at(cell).map(|x| x / COARSENESS))
            {
                is_frontier[index] = true;
            }
        }
        is_frontier.contains(&true).then(|| DistanceGrid::new(coarse, |index| is_frontier[index]))
    }

    /// The unknown cells that a scan from about this cell frees, if there are any.
    pub(super) fn freed_cells(&self, start: usize) -> Option<Arc<Freed>> {
        let (lattice, reach) = (&self.global.lattice, self.global.settings.obstacles.raytrace_max_range);
        let frontier = self.frontier.get_or_init(|| self.frontier_distances()).as_ref()?;
        let squared = frontier.squared(frontier.lattice.cell(lattice.centre(lattice.cell_at(start))));
        if f64::from(squared).sqrt() * frontier.lattice.resolution > reach {
            return None;
        }
        let blocks = &self.workspaces().blocks;
        let from = blocks.cells[blocks.lattice.index(blocks.of(lattice.cell_at(start)))?];
        Some(self.freed.get(Key::EMPTY.with(from.into()), || self.scan(from as usize)))
            .filter(|freed| freed.area.is_some())
    }

    /// Only a beam that meets a wall frees any cells.
    fn scan(&self, from: usize) -> Freed {
        /// The robot has scanned these cells from several places on its way here. Dense beams stand in for that.
        const BEAMS: u32 = 720;
        let (lattice, costs) = (&self.global.lattice, self.global.costs());
        let [x, y] = lattice.centre(lattice.cell_at(from));
        let situation = Situation { truth: [x, y, 0.0], belief: [x, y, 0.0], things: &[] };
        let scene = Scene::new(&self.laser, self.global.wall_distances(), &situation, 0.0);
        let longest = self.laser.range.min(f64::from(lattice.size[0] + lattice.size[1]) * lattice.resolution);
        let reach = self.global.settings.obstacles.raytrace_max_range.min(longest);
        let (origin, mut cells) = (lattice.to_cells([x, y]), Vec::new());
        for ahead in (0..BEAMS).map(|i| direction(f64::from(i) * TAU / f64::from(BEAMS))) {
            let (stride, before) = (1.0 / ahead[0].abs().max(ahead[1].abs()), cells.len());
            for i in 0..=(scene.wall_range(ahead, reach) * lattice.cells_per_metre / stride) as u32 {
                match lattice.index(along(origin, ahead, f64::from(i) * stride).map(floor)) {
                    Some(cell) if costs[cell] == UNKNOWN && self.weights()[cell] != WALL => {
                        cells.push(cell as u32)
                    }
                    _ => {}
                }
            }
            if cells.len() > before && scene.wall_range(ahead, longest) >= longest {
                cells.truncate(before);
            }
        }
        cells.sort_unstable();
        cells.dedup();
        cells.shrink_to_fit();
        Freed { area: cells.iter().map(|&cell| area_of(lattice.cell_at(cell as usize))).reduce(union), cells }
    }
}

impl Workspace {
    /// Gives the freed cells the weights of known ones. Returns an area around them and the start.
    pub fn free(&mut self, planner: &Planner, freed: &Freed, start: usize) -> Area {
        let (global, distances) = (&planner.global, planner.global.wall_distances());
        for cell in freed.cells.iter().map(|&cell| cell as usize) {
            self.weights[cell] = weight(global.inflation.cost(distances.squared_at(cell)), true);
        }
        self.changed.extend(freed.area);
        let area = freed.area.into_iter().fold(area_of(global.lattice.cell_at(start)), union);
        grown(&global.lattice, area, 2 * planner.workspaces().blocks.side)
    }
}
