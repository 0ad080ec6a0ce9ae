//! The path to one goal, by the cheapest method that gives it.

use std::borrow::Cow;
use std::f32::consts::PI;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::marked::Obstacles;
use super::path::Piece;
use super::potential::{FAR, FREE, Place, Potential, Queue, WALL};
use super::repair::{Repair, Search};
use super::workspace::{Area, Workspace, rows};
use super::{Path, Planner};
use crate::Point;
use crate::cache::{Key, Table};
use crate::geometry::{along, distance, floor};
use crate::inflation::UNKNOWN;

/// NavFn itself is run where it visits no more cells than this.
const FEW_CELLS: usize = 10_000;

/// The cost to go from each cell to one cell.
pub(super) struct Field {
    key: Key,
    pub potential: Potential,
    /// How many cells it reaches.
    size: usize,
}

impl Table for Field {
    fn bytes(&self) -> usize {
        self.potential.bytes()
    }
}

/// A point at which a path may end, and its cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct End {
    pub point: Point,
    pub cell: usize,
}

impl Planner {
    /// The path from a cell to a goal. The robot stands at the start of the first leg.
    pub(super) fn leg(
        &self,
        start: usize,
        is_first: bool,
        goal: Point,
        obstacles: Option<&Obstacles>,
    ) -> Arc<Path> {
        let key =
            obstacles.map_or(Key::EMPTY, |obstacles| obstacles.key).with(start as u64).with(is_first.into());
        let key = key.with_reals(&goal);
        self.legs.get(key, || {
            let Some((end, field)) = self.reachable_end(start, goal, Key::EMPTY, self.weights(), &[]) else {
                return Path::default();
            };
            let freed = if is_first { self.freed_cells(start) } else { None };
            let is_bare = obstacles.is_none() && freed.is_none();
            let is_near = PI * (field.potential.around(start) / FREE).powi(2) <= FEW_CELLS as f32;
            let is_small = field.size <= FEW_CELLS || is_bare && is_near && end.point == goal;
            if is_bare && !is_small {
                return self.descend(Vec::new(), &field, start, end);
            }
            self.workspaces().with(self, |workspace| {
                let lowered = freed.map(|freed| workspace.free(self, &freed, start));
                obstacles
                    .iter()
                    .flat_map(|obstacles| &obstacles.cells)
                    .for_each(|cells| workspace.inflate(self, cells));
                if is_small {
                    return self.by_navfn(workspace, start, goal);
                }
                workspace.update_blocks(self);
                let search = Search {
                    planner: self,
                    start,
                    goal,
                    field: &field,
                    field_end: end,
                    lowered,
                    horizon: FAR,
                };
                let by_field = |workspace: &Workspace| {
                    // Freed cells and closures depend on the start, so other starts share a field only without them.
                    let is_all = |obstacles: &&Obstacles| obstacles.cells.len() == workspace.changed.len();
                    let key = obstacles.filter(is_all).map_or(key, |obstacles| obstacles.key);
                    let reached = self.reachable_end(start, goal, key, &workspace.weights, &[]);
                    reached.map_or_else(Path::default, |(end, field)| {
                        self.descend(Vec::new(), &field, start, end)
                    })
                };
                (obstacles.and_then(|_| self.by_closures(workspace, &search)))
                    .or_else(|| self.by_repair(workspace, &search))
                    .unwrap_or_else(|| by_field(workspace))
            })
        })
    }

    /// NavFn's own search, which does not always find the cheapest path.
    fn by_navfn(&self, workspace: &mut Workspace, start: usize, goal: Point) -> Path {
        let Workspace { weights, potential, .. } = workspace;
        let goal_cell = self.ends(goal).next().filter(|end| end.point == goal).map(|end| end.cell);
        let reached = potential.spread_in_bands(start, goal_cell, weights);
        let path =
            self.ends(goal).find(|end| potential.reaches(end.cell)).map_or_else(Path::default, |end| {
                let mut places = Vec::with_capacity(256);
                potential.descend(self.place(end.cell), 0.0, &mut places);
                places.reverse();
                self.whole_path(places, end)
            });
        reached.into_iter().for_each(|cell| potential.forget(cell as usize));
        path
    }

    fn by_repair(&self, workspace: &mut Workspace, search: &Search) -> Option<Path> {
        match search.run(workspace) {
            Repair::Whole(places, end) => Some(self.whole_path(places, end)),
            Repair::Rejoins(places, cell) => Some(self.descend(places, search.field, cell, search.field_end)),
            Repair::NoPath => Some(Path::default()),
            Repair::Undecided => None,
        }
    }

    /// The way round the passages that marks have shut, if they have shut any.
    fn by_closures(&self, workspace: &mut Workspace, search: &Search) -> Option<Path> {
        const MOST_CLOSURES: usize = 4;
        /// The path gives way to the costs of marks within this many metres of free floor. It need only be clear of
        /// those further on, since the far side of a shut passage would otherwise call for a search of the whole way.
        const HORIZON: f64 = 8.0;
        let Search { start, goal, field_end: end, .. } = *search;
        let (mut closures, mut key, mut field) = (Vec::new(), Key::EMPTY, None);
        let mut path = self.descend(Vec::new(), search.field, start, end);
        while closures.len() < MOST_CLOSURES
            && let Some(closure) = workspace.closure(self, &path)
        {
            key = closure.as_flattened().iter().fold(key, |key, &x| key.with(x as u64));
            closures.push(closure);
            let Some((new_end, new_field)) = self.reachable_end(start, goal, key, self.weights(), &closures)
            else {
                return Some(Path::default());
            };
            if new_end != end {
                return None;
            }
            path = self.descend(Vec::new(), &new_field, start, end);
            field = Some(new_field);
        }
        let (field, horizon) = (field?, (HORIZON * self.global.lattice.cells_per_metre) as f32 * FREE);
        let (bare, near) = (self.weights(), field.potential.around(start) - horizon);
        if search.lowered.is_some()
            || self.any_cell(&path, |cell| {
                workspace.weights[cell] != bare[cell] && field.potential.at(cell) > near
            })
        {
            closures.iter().for_each(|&closure| workspace.shut(self, closure));
            path = self.by_repair(workspace, &Search { field: &field, horizon, ..*search })?;
        }
        let is_blocked = self
            .any_cell(&path, |cell| workspace.weights[cell] == WALL && bare[cell] != WALL && cell != start);
        (!is_blocked).then_some(path)
    }

    fn any_cell(&self, path: &Path, test: impl Fn(usize) -> bool) -> bool {
        let holds =
            |place: Point| self.global.lattice.index(place.map(|x| floor(x + 0.5))).is_some_and(&test);
        path.walk(
            0,
            |_, station| {
                if holds(station.place) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        )
        .is_break()
    }

    /// The points at which a path to a goal may end, the best first.
    pub(super) fn ends(&self, goal: Point) -> impl Iterator<Item = End> {
        self.end_offsets.iter().filter_map(move |&offset| {
            let point = along(goal, offset, 1.0);
            let cell = self.global.lattice.index(self.rounded_cell(point))?;
            Some(End { point, cell })
        })
    }

    /// The best end that can be reached from the start, and its field. `key` stands for the weights and the closures.
    fn reachable_end(
        &self,
        start: usize,
        goal: Point,
        key: Key,
        weights: &[u8],
        closures: &[Area],
    ) -> Option<(End, Arc<Field>)> {
        let open = || self.ends(goal).filter(|end| end.cell == start || weights[end.cell] != WALL);
        let (mut best, mut others) = (open().next(), None);
        while let Some(end) = best {
            let key = key.with(end.cell as u64);
            let field = self.fields.get(key, || self.field(key, end.cell, weights, closures));
            if field.potential.around(start) < FAR {
                return Some((end, field));
            }
            let others: &mut Vec<End> = others.get_or_insert_with(|| open().collect());
            others.retain(|end| !field.potential.reaches(end.cell));
            best = others.first().copied();
        }
        None
    }

    fn field(&self, key: Key, source: usize, weights: &[u8], closures: &[Area]) -> Field {
        let lattice = &self.global.lattice;
        let mut weights = Cow::Borrowed(weights);
        closures
            .iter()
            .flat_map(|&closure| rows(lattice, closure))
            .for_each(|row| weights.to_mut()[row].fill(WALL));
        let (mut potential, mut size) = (Potential::new(lattice), 0);
        potential.set_source(source);
        potential.spread(&mut Queue::default(), &[source as u32], &weights, 0, |_, _| {
            size += 1;
            true
        });
        Field { key, potential, size }
    }

    /// The path that has the poses `places`, up to the cell of its end.
    fn whole_path(&self, mut places: Vec<Place>, end: End) -> Path {
        self.finish(&mut places, end);
        let mut path = Path::default();
        path.push(Arc::new(self.piece(&places)), false);
        path.end = end.point;
        path
    }

    /// The path that has the poses `places`, and then descends a field from a cell.
    ///
    /// Only its head is its own. Where that crosses one of a few levels of potential, it joins a tail that it shares
    /// with all paths that cross there.
    fn descend(&self, mut places: Vec<Place>, field: &Field, cell: usize, end: End) -> Path {
        /// The levels are as far apart as this many metres of free floor.
        const LEVEL_SPACING: f64 = 3.0;
        /// Tails start at this many places to a cell, along each axis.
        const SUBDIVISION: f32 = 4.0;
        let spacing = (LEVEL_SPACING * self.global.lattice.cells_per_metre).max(20.0) as f32 * FREE;
        let level = (field.potential.around(cell) / spacing - 0.25).floor() * spacing;
        let crossing = field.potential.descend(self.place(cell), level, &mut places);
        let Some(crossing) = crossing else { return self.whole_path(places, end) };
        let mut path = Path::default();
        path.push(Arc::new(self.piece(&places)), false);
        let from = crossing.map(|x| (x * SUBDIVISION).round() / SUBDIVISION);
        let key = Key::EMPTY.with_key(field.key).with_reals(&from.map(f64::from)).with_reals(&end.point);
        let mut is_shared = true;
        let tail = self.tails.get(key, || {
            is_shared = false;
            places.clear();
            field.potential.descend(from, 0.0, &mut places);
            self.finish(&mut places, end);
            self.piece(&places)
        });
        path.push(tail, is_shared);
        path.end = end.point;
        path
    }

    /// Makes the exact end the last pose. It replaces the pose at the end's cell if the path would turn back from that.
    fn finish(&self, places: &mut Vec<Place>, end: End) {
        let exact = self.global.lattice.to_cells(end.point);
        if let [.., before, last] = places[..] {
            let [before, last] = [before, last].map(|place| place.map(f64::from));
            if distance(before, last) > distance(before, exact) {
                places.pop();
            }
        }
        places.push(exact.map(|x| x as f32));
    }

    fn piece(&self, places: &[Place]) -> Piece {
        let (lattice, costs) = (&self.global.lattice, self.global.costs());
        Piece::new(places, |place| {
            lattice.index(place.map(|x| (x + 0.5) as i32)).is_some_and(|i| costs[i] == UNKNOWN)
        })
    }
}
