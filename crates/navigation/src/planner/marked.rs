//! How marked things bear on a path.

use std::ops::ControlFlow;

use super::potential::weight;
use super::{Path, Planner, marked_things};
use crate::cache::Key;
use crate::geometry::{Frame, direction, floor, position};
use crate::grid::{Cell, Lattice};
use crate::inflation::{INSCRIBED, LETHAL};
use crate::marks::{CellSet, Marked};
use crate::{Mark, Point, Pose, Route};

/// The marked cells of some things.
pub(super) struct Obstacles {
    pub key: Key,
    /// The cells of each thing that lie on the map. No list is empty.
    pub cells: Vec<Vec<Cell>>,
}

impl Obstacles {
    pub fn new(lattice: &Lattice, things: impl Iterator<Item = Marked>) -> Self {
        let mut key = Key::EMPTY;
        let cells_of = |thing: Marked| {
            let mut cells = Vec::new();
            thing.for_each_cell(lattice, |cell| {
                if let Some(index) = lattice.index(cell) {
                    key = key.with(index as u64);
                    cells.push(cell);
                }
            });
            key = key.with(u64::MAX);
            cells
        };
        let cells = things.map(cells_of).filter(|cells| !cells.is_empty()).collect();
        Self { key, cells }
    }
}

impl Planner {
    /// Whether a thing raises the weight of a cell on a path.
    pub(super) fn touches(&self, thing: &Marked, path: &Path) -> bool {
        let (global, weights) = (&self.global, self.weights());
        // A path may pass between two cells, so one that has no margin around it counts from a cell away.
        let reach = global.inflation.reach.max(1);
        self.any_near(thing, path, 0, f64::from(reach), |cells, place| {
            let cell = place.map(|x| floor(x + 0.5));
            let squared = cells.nearest_squared(cell, (reach * reach + 1) as u32);
            let raises = |index| weight(global.inflation.cost(squared), true) > weights[index];
            squared <= 1 || global.lattice.index(cell).is_some_and(raises)
        })
    }

    /// Whether `test` holds for the marked cells of a thing and a pose of a path that may be within `reach` cells of them.
    fn any_near(
        &self,
        thing: &Marked,
        path: &Path,
        from: usize,
        reach: f64,
        test: impl Fn(&CellSet, Point) -> bool,
    ) -> bool {
        let lattice = &self.global.lattice;
        let radius = thing.shape.radius * lattice.cells_per_metre + reach + 3.0;
        let mut cells = None;
        path.any_near(from, lattice.to_cells(thing.centre), radius, |place| {
            let cells = cells.get_or_insert_with(|| {
                let mut cells = CellSet::new(place.map(floor));
                thing.for_each_cell(lattice, |cell| cells.push(cell));
                cells
            });
            test(cells, place)
        })
    }

    /// Nav2's `IsPathValid`. A round robot's centre must stay out of inscribed cells, and any other robot's outline
    /// must stay off lethal ones.
    pub fn is_path_valid(&self, route: &Route, belief: Pose, marks: &[Mark]) -> bool {
        let (global, path) = (&self.global, self.path(route));
        if path.is_empty() {
            return false;
        }
        let (lattice, footprint, costs) = (&global.lattice, &global.footprint, global.costs());
        let nearest = path.nearest(0, f64::INFINITY, lattice.to_cells(position(belief)), 0.0);

        // All poses but the last have the heading 0.
        let (end, end_heading) =
            (path.get(path.pose_count() - 1), direction(self.end_pose(&path, route.goals)[2]));
        let any_on_outline = |place: Point, test: &dyn Fn(Cell) -> bool| {
            let ahead = if end.is_some_and(|end| end.place == place) { end_heading } else { [1.0, 0.0] };
            footprint.any_outline_cell(lattice, &Frame { origin: lattice.to_metres(place), ahead }, test)
        };
        let reach = footprint.circumscribed * lattice.cells_per_metre + 2.0;
        let limit = (reach * reach) as u32 + 1;
        let cost = |cell| lattice.index(cell).map_or(LETHAL, |index| costs[index]);
        let is_blocked_by_map = |place: Point| match cost(place.map(floor)) {
            cost if footprint.is_round => matches!(cost, INSCRIBED | LETHAL),
            _ => {
                global.wall_distances().squared(place.map(floor)) < limit
                    && any_on_outline(place, &|on| cost(on) == LETHAL)
            }
        };
        let is_blocked_by =
            |cells: &CellSet, place: Point| match cells.nearest_squared(place.map(floor), limit) {
                squared if squared == limit => false,
                squared if footprint.is_round => global.inflation.cost(squared) >= INSCRIBED,
                _ => any_on_outline(place, &|on| cells.nearest_squared(on, 1) == 0),
            };
        let stop_if_blocked = |_, station: super::Station| {
            if is_blocked_by_map(station.place) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        path.walk(nearest, stop_if_blocked).is_continue()
            && !marked_things(marks, route.things, u64::MAX)
                .any(|(_, thing)| self.any_near(&thing, &path, nearest, reach, is_blocked_by))
    }
}
