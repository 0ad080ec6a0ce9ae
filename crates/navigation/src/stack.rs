//! The parts of Nav2 that a run calls, put together.

use std::ops::ControlFlow::{Break, Continue};

use smallvec::SmallVec;

use crate::controller::{Controller, Pruning, View};
use crate::geometry::{Frame, direction, distance, dot, position, wrap};
use crate::global::GlobalLayers;
use crate::laser::{Laser, Scene};
use crate::local::LocalLayers;
use crate::marks::Update;
use crate::monitor::Monitor;
use crate::planner::{Path, Planner};
use crate::settings::ObstacleSettings;
use crate::shim::Shim;
use crate::{
    Command, Cycle, Following, Maps, Mark, Plan, Point, Pose, Route, Settings, Situation, Thing, Velocity,
};

/// Nav2's costmaps, planner, controller and collision monitor, on one map and with one choice of settings.
pub struct Stack {
    planner: Planner,
    local: LocalLayers,
    monitor: Monitor,
    controller: Controller,
    shim: Shim,
    period: f64,
    xy_goal_tolerance: f64,
    yaw_goal_tolerance: f64,
}

impl Stack {
    /// Checks the maps and the settings. Tables are made when they are first needed.
    pub fn new(maps: Maps, settings: Settings) -> Result<Self, String> {
        maps.map.check("map")?;
        maps.keep_out.iter().try_for_each(|mask| mask.check("keep-out mask"))?;
        maps.speed.iter().try_for_each(|mask| mask.check("speed mask"))?;
        settings.check()?;
        let local = LocalLayers::new(&maps, settings.local)?;
        Ok(Self {
            planner: Planner::new(
                GlobalLayers::new(maps, settings.global)?,
                Laser::new(&settings.scan),
                settings.planner,
            )?,
            monitor: Monitor::new(settings.monitor, &local.footprint),
            local,
            controller: settings.controller,
            shim: settings.shim,
            period: settings.period,
            xy_goal_tolerance: settings.xy_goal_tolerance,
            yaw_goal_tolerance: settings.yaw_goal_tolerance,
        })
    }

    /// Sets the most bytes that the caches may hold, beside the tables of the map's size.
    pub fn limit_memory(&self, bytes: usize) {
        self.planner.limit_memory(bytes);
    }

    /// How many numbers of [`Following::memory`] the controller uses.
    pub fn memory_used(&self) -> usize {
        usize::from(self.shim.enabled) + self.controller.memory_used()
    }

    /// Whether the controller reads [`Cycle::seed`].
    pub fn is_random(&self) -> bool {
        self.controller.is_random()
    }

    /// One update of the global costmap from a scan. Marks go where the believed pose puts them.
    pub fn mark_global(&self, situation: &Situation, marks: &mut [Mark]) {
        let global = &self.planner.global;
        let Some(scene) = self.scene_for_marks(situation, &global.settings.obstacles, marks) else { return };
        let update = Update {
            scene: &scene,
            settings: &global.settings.obstacles,
            footprint: &global.footprint,
            lattice: &global.lattice,
            robot: Frame::new(situation.belief),
            window: [[0; 2], global.lattice.size],
            // Runs whose marks differ by less than this share their plans.
            rounding: global.lattice.resolution / 2.0,
            // The believed pose jumps by about this much, which must not be taken for a move of the thing.
            stillness: 0.1,
            by_beams: true,
        };
        update.apply_to_all(situation.things, marks);
    }

    /// One update of the local costmap from a scan.
    pub fn mark_local(&self, situation: &Situation, marks: &mut [Mark]) {
        let local = &self.local;
        let Some(scene) = self.scene_for_marks(situation, &local.settings.obstacles, marks) else { return };
        let update = Update {
            scene: &scene,
            settings: &local.settings.obstacles,
            footprint: &local.footprint,
            lattice: &local.lattice,
            robot: scene.pose,
            window: local.window_at(scene.pose.origin),
            rounding: 0.0,
            stillness: 0.001,
            by_beams: false,
        };
        update.apply_to_all(situation.things, marks);
    }

    /// Nothing if a scan can change no mark.
    fn scene_for_marks(
        &self,
        situation: &Situation,
        settings: &ObstacleSettings,
        marks: &[Mark],
    ) -> Option<Scene<'_>> {
        let matters = |(thing, mark): (&Thing, &Mark)| thing.present || *mark != [0.0; 3];
        (settings.enabled && situation.things.iter().zip(marks).any(matters))
            .then(|| self.scene(situation, settings.obstacle_max_range.max(settings.raytrace_max_range)))
    }

    fn scene(&self, situation: &Situation, reach: f64) -> Scene<'_> {
        Scene::new(&self.planner.laser, self.planner.global.wall_distances(), situation, reach)
    }

    /// Plans one path through all the goals.
    pub fn plan(&self, from: Pose, goals: &[Pose], marks: &[Mark], things: &[Thing]) -> Plan {
        self.planner.plan(from, goals, marks, things)
    }

    /// Nav2's `IsPathValid`: the rest of the path, from the pose nearest to `belief`, against the marks of now.
    pub fn is_path_valid(&self, route: &Route, belief: Pose, marks: &[Mark]) -> bool {
        self.planner.is_path_valid(route, belief, marks)
    }

    /// Points that are evenly spaced along the whole path, for drawing.
    pub fn sample_path(&self, route: &Route, points: &mut [Point]) {
        self.planner.path(route).sample(points);
        points.iter_mut().for_each(|point| *point = self.planner.global.lattice.to_metres(*point));
    }

    /// One cycle of the controller, under the speed mask. The goal checker, the progress checker, the patience and the
    /// velocity smoother are the caller's.
    pub fn follow(&self, route: &Route, cycle: &Cycle, state: &mut Following) -> Command {
        let path = self.planner.path(route);
        if path.is_empty() {
            return Command::default();
        }
        let (global, belief) = (&self.planner.global, cycle.situation.belief);
        let (lattice, costmap) = (&global.lattice, self.local.costmap(&cycle.situation, cycle.local_marks));
        let pruning = self.controller.pruning(self.local.half_extent());
        let robot = Frame { origin: lattice.to_cells(position(belief)), ahead: costmap.belief.ahead };
        let first = first_pose(&path, state.place as usize, robot.origin, &pruning, lattice.cells_per_metre);
        state.place = first as f64;

        let start = path.get(first).map_or(0.0, |station| station.travelled);
        let (radius, most) =
            (pruning.radius * lattice.cells_per_metre, start + pruning.length * lattice.cells_per_metre);
        // The shim looks further along the path than the controller may.
        let sight =
            if self.shim.enabled { f64::INFINITY } else { self.controller.sight() * lattice.cells_per_metre };
        // A pose is no further from the robot than the first one is, plus the path between them. Until that sum nears the
        // limits, no pose needs a test.
        let offset = path.get(first).map_or(0.0, |station| distance(station.place, robot.origin));
        let mut near = SmallVec::<[Point; 256]>::new();
        for places in path.places(first, most.min(start + radius.min(sight) - offset - 0.1)) {
            near.extend(places.map(|place| robot.inward(place).map(|x| x * lattice.resolution)));
        }
        let mut last = first + near.len().saturating_sub(1);
        let mut end = path.get(last).map_or(start, |station| station.travelled);
        let _ = path.walk(first + near.len(), |index, station| {
            let point = robot.inward(station.place);
            let squared = dot(point, point);
            if squared > radius * radius || end > most {
                return Break(());
            }
            near.push(point.map(|x| x * lattice.resolution));
            (last, end) = (index, station.travelled);
            if squared > sight * sight { Break(()) } else { Continue(()) }
        });
        let reaches_goal = last + 1 == path.pose_count();
        let goal = self.planner.end_pose(&path, route.goals);
        let ([x, y], goal_heading) = (costmap.belief.inward(position(goal)), wrap(goal[2] - belief[2]));
        let view = View {
            path: &near,
            path_length: (end - start) * lattice.resolution,
            last_heading: if reaches_goal { goal_heading } else { wrap(-belief[2]) },
            reaches_goal,
            goal: [x, y, goal_heading],
            costmap: &costmap,
            velocity: cycle.velocity,
            speed_limit: global.speed_limit(position(belief)),
            is_new_path: cycle.is_new_path,
            seed: cycle.seed,
            period: self.period,
            xy_goal_tolerance: self.xy_goal_tolerance,
            yaw_goal_tolerance: self.yaw_goal_tolerance,
        };
        let velocity = match &mut state.memory {
            _ if near.is_empty() => None,
            [own, rest @ ..] if self.shim.enabled => {
                self.shim.command(&view, own, |view| self.controller.command(view, rest))
            }
            memory => self.controller.command(&view, memory),
        };
        let velocity = velocity.filter(|velocity| velocity.iter().all(|x| x.is_finite()));
        Command {
            is_valid: velocity.is_some(),
            velocity: velocity.unwrap_or_default(),
            remaining: (path.length - start) * lattice.resolution,
        }
    }

    /// Whether the footprint stays off the lethal cells of the local costmap while it moves at a velocity for a time.
    /// Nav2's behaviours test this now, and then at each of their cycles that starts within that time.
    pub fn is_motion_clear(
        &self,
        situation: &Situation,
        local_marks: &[Mark],
        velocity: Velocity,
        duration: f64,
    ) -> bool {
        const CYCLE: f64 = 0.1;
        const MOST_CYCLES: u32 = 1000;
        let costmap = self.local.costmap(situation, local_marks);
        let (shift, turn) = ([velocity[0] * CYCLE, velocity[1] * CYCLE], direction(velocity[2] * CYCLE));
        let mut pose = Frame::IDENTITY;
        (0..MOST_CYCLES).take_while(|&cycle| f64::from(cycle) * CYCLE < duration - 1e-9).all(|_| {
            let is_clear = !costmap.collides(&pose);
            pose.step(shift, turn);
            is_clear
        })
    }

    /// The command that the collision monitor lets through.
    pub fn monitor(&self, situation: &Situation, command: Velocity) -> Velocity {
        match self.monitor.reach(command) {
            Some(reach) => self.monitor.filter(&self.scene(situation, reach), reach, command),
            None => command,
        }
    }

    /// The global costmap's cost at a point, from the map and the keep-out mask alone. Nothing if it is off the map.
    pub fn static_cost(&self, point: Point) -> Option<u8> {
        let global = &self.planner.global;
        global.lattice.index(global.lattice.cell(point)).map(|index| global.costs()[index])
    }
}

/// The index of the first pose that a controller keeps, among those from `pruned` on. `robot` is in cells.
fn first_pose(path: &Path, pruned: usize, robot: Point, pruning: &Pruning, cells_per_metre: f64) -> usize {
    // The last two poses are never pruned, so that the path keeps a direction.
    let latest = path.pose_count().saturating_sub(2);
    let pruned = pruned.min(latest);
    let most = path.get(pruned).map_or(0.0, |station| station.travelled) + pruning.search * cells_per_metre;
    let near_enough = pruning.first_within.map_or(0.0, |radius| radius * cells_per_metre);
    let first = path.nearest(pruned, most, robot, near_enough);
    first.min(latest)
}
