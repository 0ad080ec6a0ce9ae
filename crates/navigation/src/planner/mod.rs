//! NavFn, arranged so that runs share its work.
//!
//! Nav2 spreads a potential from the robot for each plan. Here it spreads once from the goal, as a *field*, and a path
//! is the field's descent. Marks only raise costs, so a path that no mark touches is still the best one. A path that
//! one does touch is repaired nearby or, if the way round is long, taken from a field that has the marks in it.

mod marked;
mod path;
mod potential;
mod repair;

use std::sync::{Arc, OnceLock};

pub(crate) use path::{Path, Station};

use self::marked::Obstacles;
use self::path::Piece;
use self::potential::{FREE, Place, Potential, Queue, WALL};
use self::repair::{Repair, Workspaces};
use crate::cache::{Key, Table, Tables};
use crate::geometry::{along, distance, floor, minus, position};
use crate::global::GlobalLayers;
use crate::inflation::{LETHAL, UNKNOWN};
use crate::marks::Marked;
use crate::settings::PlannerSettings;
use crate::{Mark, Plan, Point, Pose, Route, Thing};

const START_OFF_THE_MAP: u16 = 203;
const GOAL_OFF_THE_MAP: u16 = 204;
const GOAL_OCCUPIED: u16 = 206;
const NO_PATH: u16 = 208;

/// The cost to go from each cell to one cell.
struct Field {
    key: Key,
    potential: Potential,
}

impl Table for Field {
    fn bytes(&self) -> usize {
        self.potential.bytes()
    }
}

/// A point at which a path may end, and its cell.
#[derive(Clone, Copy, PartialEq)]
struct End {
    point: Point,
    cell: usize,
}

pub(crate) struct Planner {
    pub global: GlobalLayers,
    settings: PlannerSettings,
    /// The weight of each cell before the laser has marked anything.
    weights: OnceLock<Vec<u8>>,
    /// The offsets from a goal at which a path may end, the nearest first.
    end_offsets: Vec<Point>,
    fields: Tables<Field>,
    tails: Tables<Piece>,
    /// Each is a path to one goal, by the cells that are marked.
    legs: Tables<Path>,
    /// Each is a path through all goals, by the numbers that a run keeps.
    routes: Tables<Path>,
    workspaces: Workspaces,
}

impl Planner {
    const DEFAULT_MEMORY: usize = 512 << 20;

    pub fn new(global: GlobalLayers, settings: PlannerSettings) -> Result<Self, String> {
        const MOST_CELLS: f64 = 500.0;
        let (tolerance, resolution) = (settings.tolerance, global.lattice.resolution);
        if tolerance / resolution > MOST_CELLS {
            return Err(format!(
                "`planner_tolerance` is {tolerance} m, and at most {MOST_CELLS} cells are supported"
            ));
        }
        let steps =
            || (0..=(2.0 * tolerance / resolution) as u32).map(|i| f64::from(i) * resolution - tolerance);
        let mut end_offsets: Vec<Point> = steps().flat_map(|y| steps().map(move |x| [x, y])).collect();
        end_offsets.insert(0, [0.0; 2]);
        end_offsets.sort_by_key(|&[x, y]| (x * x + y * y).to_bits());
        let planner = Self {
            global,
            settings,
            weights: OnceLock::new(),
            end_offsets,
            fields: Tables::new(1, 256, Self::DEFAULT_MEMORY),
            tails: Tables::new(8, 1 << 12, Self::DEFAULT_MEMORY),
            legs: Tables::new(16, 1 << 14, Self::DEFAULT_MEMORY),
            routes: Tables::new(16, 1 << 14, Self::DEFAULT_MEMORY),
            workspaces: Workspaces::default(),
        };
        planner.limit_memory(Self::DEFAULT_MEMORY);
        Ok(planner)
    }

    pub fn limit_memory(&self, bytes: usize) {
        self.fields.limit(bytes / 2);
        self.tails.limit(bytes / 8);
        self.legs.limit(bytes / 8);
        self.routes.limit(bytes / 4);
    }

    pub fn plan(&self, from: Pose, goals: &[Pose], marks: &[Mark], things: &[Thing]) -> Plan {
        let lattice = &self.global.lattice;
        let failure = |error| Plan { error, ..Plan::default() };
        let is_on_map = |pose: &Pose| lattice.index(lattice.cell(position(*pose))).is_some();
        if !is_on_map(&from) {
            return failure(START_OFF_THE_MAP);
        }
        if !goals.iter().all(is_on_map) {
            return failure(GOAL_OFF_THE_MAP);
        }
        let Some(start) = self.start_cell(position(from)) else { return failure(NO_PATH) };
        let mut route = Route { key: [start as f64, 0.0], goals, marks, things };
        loop {
            let path = self.path(&route);
            if path.is_empty() {
                let is_occupied = |goal: &Pose| self.is_lethal(position(*goal), marks, things);
                let is_exact = self.settings.tolerance == 0.0;
                return failure(if is_exact && goals.iter().any(is_occupied) {
                    GOAL_OCCUPIED
                } else {
                    NO_PATH
                });
            }
            let included = route.key[1] as u64;
            let others = marked_things(marks, things, !included);
            let touching =
                others.filter(|(_, thing)| self.touches(thing, &path)).fold(0, |all, (bit, _)| all | bit);
            if touching == 0 {
                return Plan {
                    error: 0,
                    key: route.key,
                    length: path.length * lattice.resolution,
                    end: self.end_pose(&path, goals),
                    unknown_length: path.unknown_length * lattice.resolution,
                };
            }
            route.key[1] = (included | touching) as f64;
        }
    }

    /// The last pose of a path through `goals`. Neither may be empty.
    pub fn end_pose(&self, path: &Path, goals: &[Pose]) -> Pose {
        let mut heading = goals[goals.len() - 1][2];
        if self.settings.use_final_approach_orientation && path.pose_count() >= 2 {
            let [from, to] =
                [2, 1].map(|back| path.get(path.pose_count() - back).map_or([0.0; 2], |pose| pose.place));
            let [x, y] = minus(to, from);
            heading = libm::atan2(y, x);
        }
        [path.end[0], path.end[1], heading]
    }

    /// The path of a route, which is empty if there is none.
    pub fn path(&self, route: &Route) -> Arc<Path> {
        let (start, included) = (route.key[0] as usize, route.key[1] as u64);
        let things = || marked_things(route.marks, route.things, included).map(|(_, thing)| thing);
        let key = Key::EMPTY.with(start as u64).with(route.goals.len() as u64);
        let key = route.goals.iter().fold(key, |key, goal| key.with_reals(&goal[..2]));
        self.routes.get(things().fold(key, |key, thing| thing.add_to(key)), || {
            let obstacles = Obstacles::new(&self.global.lattice, things());
            let mut path = Path::default();
            let mut from = Some(start).filter(|&start| self.is_interior(start));
            for &goal in route.goals {
                let Some(start) = from else { return Path::default() };
                let mut leg = self.leg(start, position(goal), None);
                if things().any(|thing| self.touches(&thing, &leg)) {
                    leg = self.leg(start, position(goal), Some(&obstacles));
                }
                // NavFn gives up on a path of more steps than this.
                let [width, height] = self.global.lattice.size;
                if leg.is_empty() || leg.pose_count() > 4 * width.max(height) as usize {
                    return Path::default();
                }
                path.append(&leg);
                from = self.start_cell(leg.end);
            }
            path
        })
    }

    /// The path to one goal.
    fn leg(&self, start: usize, goal: Point, obstacles: Option<&Obstacles>) -> Arc<Path> {
        let key =
            obstacles.map_or(Key::EMPTY, |obstacles| obstacles.key).with(start as u64).with_reals(&goal);
        self.legs.get(key, || {
            let weights = self.weights();
            let Some((end, field)) = self.reachable_end(start, goal, Key::EMPTY, |cell| weights[cell]) else {
                return Path::default();
            };
            let Some(obstacles) = obstacles else { return self.descend(Vec::new(), &field, start, end) };
            self.workspaces.with(self, obstacles, |workspace| {
                match workspace.repair(self, &field, start, goal, end) {
                    Repair::Whole(mut places, end) => {
                        self.finish(&mut places, end);
                        let mut path = Path::default();
                        path.push(Arc::new(self.piece(&places)), false);
                        path.end = end.point;
                        path
                    }
                    Repair::Rejoins(places, cell) => self.descend(places, &field, cell, end),
                    Repair::NoPath => Path::default(),
                    Repair::TooFar => self
                        .reachable_end(start, goal, obstacles.key, workspace.weights(self))
                        .map_or_else(Path::default, |(end, field)| {
                            self.descend(Vec::new(), &field, start, end)
                        }),
                }
            })
        })
    }

    /// The points at which a path to a goal may end, the best first.
    fn ends(&self, goal: Point) -> impl Iterator<Item = End> {
        self.end_offsets.iter().filter_map(move |&offset| {
            let point = along(goal, offset, 1.0);
            let cell = self.global.lattice.index(self.rounded_cell(point))?;
            Some(End { point, cell })
        })
    }

    /// The best end that can be reached from the start, and its field. `key` stands for the weights.
    fn reachable_end(
        &self,
        start: usize,
        goal: Point,
        key: Key,
        weight: impl Fn(usize) -> u8 + Copy,
    ) -> Option<(End, Arc<Field>)> {
        let mut ends: Vec<End> =
            self.ends(goal).filter(|end| end.cell == start || weight(end.cell) != WALL).collect();
        while let Some(&end) = ends.first() {
            let key = key.with(end.cell as u64);
            let field = self.fields.get(key, || {
                let mut potential = self.empty_potential();
                potential.set_source(end.cell);
                potential.spread(&mut Queue::default(), &[end.cell as u32], weight, |_, _| true);
                Field { key, potential }
            });
            if field.potential.around(start) < potential::FAR {
                return Some((end, field));
            }
            ends.retain(|end| !field.potential.reaches(end.cell));
        }
        None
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
        if crossing.is_none() {
            self.finish(&mut places, end);
        }
        let mut path = Path::default();
        path.push(Arc::new(self.piece(&places)), false);
        if let Some(crossing) = crossing {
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
        }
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

    fn weights(&self) -> &[u8] {
        self.weights.get_or_init(|| {
            let by_cost: Vec<u8> =
                (0..=u8::MAX).map(|cost| potential::weight(cost, self.settings.allow_unknown)).collect();
            let mut weights: Vec<u8> =
                self.global.costs().iter().map(|&cost| by_cost[usize::from(cost)]).collect();
            let [width, height] = self.global.lattice.size.map(|side| side as usize);
            for (y, row) in weights.chunks_mut(width).enumerate() {
                (row[0], row[width - 1]) = (WALL, WALL);
                if y == 0 || y == height - 1 {
                    row.fill(WALL);
                }
            }
            weights
        })
    }

    fn empty_potential(&self) -> Potential {
        Potential::new(self.global.lattice.size[0] as usize, self.global.lattice.cell_count())
    }

    fn place(&self, cell: usize) -> Place {
        self.global.lattice.cell_at(cell).map(|x| x as f32)
    }

    /// NavFn rounds a point to a cell, where the costmap takes the floor.
    fn rounded_cell(&self, point: Point) -> [i32; 2] {
        self.global.lattice.to_cells(point).map(|x| floor(x + 0.5))
    }

    /// The cell that a path from a point starts at. It is moved off the map's border, unless the map is all border.
    fn start_cell(&self, point: Point) -> Option<usize> {
        let (lattice, cell) = (&self.global.lattice, self.rounded_cell(point));
        let index = lattice.index([0, 1].map(|axis| cell[axis].min(lattice.size[axis] - 2).max(1)))?;
        self.is_interior(index).then_some(index)
    }

    fn is_interior(&self, cell: usize) -> bool {
        let lattice = &self.global.lattice;
        cell < lattice.cell_count()
            && (0..2).all(|axis| (1..lattice.size[axis] - 1).contains(&lattice.cell_at(cell)[axis]))
    }

    fn is_lethal(&self, point: Point, marks: &[Mark], things: &[Thing]) -> bool {
        let (lattice, cell) = (&self.global.lattice, self.global.lattice.cell(point));
        let mut is_lethal = lattice.index(cell).is_some_and(|index| self.global.costs()[index] == LETHAL);
        for (_, thing) in marked_things(marks, things, u64::MAX) {
            thing.for_each_cell(lattice, |marked| is_lethal |= marked == cell);
        }
        is_lethal
    }
}

/// The marked things whose bits are among `bits`, each with its bit. A real has too few bits for any number of things,
/// so the last bit stands for all the rest.
fn marked_things(marks: &[Mark], things: &[Thing], bits: u64) -> impl Iterator<Item = (u64, Marked)> {
    const LAST_BIT: usize = 52;
    marks.iter().zip(things).enumerate().filter_map(move |(number, (mark, thing))| {
        let bit = 1 << number.min(LAST_BIT);
        if bits & bit == 0 { None } else { Some((bit, Marked::new(mark, thing)?)) }
    })
}
