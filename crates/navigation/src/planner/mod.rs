//! NavFn, arranged so that runs share its work.
//!
//! Nav2 spreads a potential from the robot for each plan. Here it spreads once from the goal, as a *field*, and a path
//! is the field's descent. Marks only raise costs, so a path that no mark touches is still the best one. A path that
//! one does touch is repaired nearby or, if the marks shut a passage, taken from a field in which that passage is shut.

mod closure;
mod leg;
mod marked;
mod path;
mod potential;
mod repair;
mod unknown;
mod workspace;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use path::{Path, Station};

use self::leg::Field;
use self::marked::Obstacles;
use self::path::Piece;
use self::potential::{Place, WALL};
use self::unknown::Freed;
use self::workspace::Workspaces;
use crate::cache::{Key, Tables};
use crate::geometry::{distance, floor, minus, position};
use crate::global::GlobalLayers;
use crate::grid::DistanceGrid;
use crate::inflation::LETHAL;
use crate::laser::Laser;
use crate::marks::Marked;
use crate::settings::PlannerSettings;
use crate::{Mark, Plan, Point, Pose, Route, Thing};

const START_OFF_THE_MAP: u16 = 203;
const GOAL_OFF_THE_MAP: u16 = 204;
const GOAL_OCCUPIED: u16 = 206;
const NO_PATH: u16 = 208;

/// A path that one thread can hand around without touching a count that other threads share.
pub(crate) type LocalPath = Rc<Arc<Path>>;

/// How many paths each thread keeps at hand.
const RECENT_PATHS: usize = 512;

thread_local! {
    /// A controller asks for its path in every cycle. If all threads asked the shared cache, they would contend for it.
    static RECENT: RefCell<Vec<Option<(Key, LocalPath)>>> = RefCell::new(vec![None; RECENT_PATHS]);
}

pub(crate) struct Planner {
    /// Tells its routes from those of other planners.
    number: u64,
    pub global: GlobalLayers,
    pub laser: Laser,
    settings: PlannerSettings,
    /// The weight of each cell before the laser has marked anything.
    weights: OnceLock<Vec<u8>>,
    /// The offsets from a goal at which a path may end, the nearest first.
    end_offsets: Vec<Point>,
    fields: Tables<Field>,
    tails: Tables<Piece>,
    freed: Tables<Freed>,
    /// Each is a path to one goal, by the cells that are marked.
    legs: Tables<Path>,
    /// Each is a path through all goals, by the numbers that a run keeps.
    routes: Tables<Path>,
    workspaces: OnceLock<Workspaces>,
    frontier: OnceLock<Option<DistanceGrid>>,
}

impl Planner {
    const DEFAULT_MEMORY: usize = 512 << 20;

    pub fn new(global: GlobalLayers, laser: Laser, settings: PlannerSettings) -> Result<Self, String> {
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
        static PLANNERS: AtomicU64 = AtomicU64::new(0);
        let planner = Self {
            number: PLANNERS.fetch_add(1, Ordering::Relaxed),
            global,
            laser,
            settings,
            weights: OnceLock::new(),
            end_offsets,
            fields: Tables::new(1, 256, Self::DEFAULT_MEMORY),
            tails: Tables::new(8, 1 << 12, Self::DEFAULT_MEMORY),
            freed: Tables::new(8, 1 << 12, Self::DEFAULT_MEMORY),
            legs: Tables::new(16, 1 << 14, Self::DEFAULT_MEMORY),
            routes: Tables::new(16, 1 << 14, Self::DEFAULT_MEMORY),
            workspaces: OnceLock::new(),
            frontier: OnceLock::new(),
        };
        planner.limit_memory(Self::DEFAULT_MEMORY);
        Ok(planner)
    }

    pub fn limit_memory(&self, bytes: usize) {
        self.fields.limit(bytes / 2);
        self.tails.limit(bytes / 16);
        self.freed.limit(bytes / 16);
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
            route.key[1] = (included | self.with_neighbours(touching, marks, things)) as f64;
        }
    }

    /// The things of `bits`, and those that stand in a chain with them so closely that their inflations may meet.
    /// A path round one of a chain would most likely touch the next.
    fn with_neighbours(&self, mut bits: u64, marks: &[Mark], things: &[Thing]) -> u64 {
        let gap = 2.0 * f64::from(self.global.inflation.reach) * self.global.lattice.resolution;
        let mut fresh = bits;
        while fresh != 0 {
            let is_close =
                |a: &Marked, b: &Marked| distance(a.centre, b.centre) < a.shape.radius + b.shape.radius + gap;
            let joins =
                |(_, a): &(u64, Marked)| marked_things(marks, things, fresh).any(|(_, b)| is_close(a, &b));
            fresh = marked_things(marks, things, !bits).filter(joins).fold(0, |all, (bit, _)| all | bit);
            bits |= fresh;
        }
        bits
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
    pub fn path(&self, route: &Route) -> LocalPath {
        let key = Key::EMPTY.with(self.number).with(route.key[0] as u64).with(route.goals.len() as u64);
        let key = route.goals.iter().fold(key, |key, goal| key.with_reals(&goal[..2]));
        let key = marked_things(route.marks, route.things, route.key[1] as u64)
            .fold(key, |key, (_, thing)| thing.add_to(key));
        RECENT.with_borrow_mut(|recent| match &mut recent[key.slot(RECENT_PATHS)] {
            Some((recent_key, path)) if *recent_key == key => path.clone(),
            slot => slot.insert((key, Rc::new(self.routes.get(key, || self.through_goals(route))))).1.clone(),
        })
    }

    /// Each leg starts where the one before has ended.
    fn through_goals(&self, route: &Route) -> Path {
        let things = || marked_things(route.marks, route.things, route.key[1] as u64).map(|(_, thing)| thing);
        let obstacles = Obstacles::new(&self.global.lattice, things());
        let mut path = Path::default();
        let mut from = Some(route.key[0] as usize).filter(|&start| self.is_interior(start));
        for &goal in route.goals {
            let Some(start) = from else { return Path::default() };
            let mut leg = self.leg(start, path.is_empty(), position(goal), None);
            if things().any(|thing| self.touches(&thing, &leg)) {
                leg = self.leg(start, path.is_empty(), position(goal), Some(&obstacles));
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

    fn workspaces(&self) -> &Workspaces {
        self.workspaces.get_or_init(|| Workspaces::new(self))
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
