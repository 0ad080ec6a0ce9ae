//! What the tests of the controllers share.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use vipars_base::keyed::{Key, uniform};

use crate::controller::{SpeedLimit, View};
use crate::geometry::{Frame, direction, distance, position, wrap};
use crate::local::LocalLayers;
use crate::{Maps, Occupancy, Point, Pose, Situation, Velocity};

/// Settings from JSON. Each change is a JSON pointer and a value.
pub(crate) fn changed<T: DeserializeOwned>(json: &str, changes: &[(&str, Value)]) -> T {
    let mut settings: Value = serde_json::from_str(json).unwrap();
    for (pointer, value) in changes {
        *settings.pointer_mut(pointer).unwrap() = value.clone();
    }
    serde_json::from_value(settings).unwrap()
}

/// A map with its corner at the origin and cells of 5 cm, which are occupied where `is_wall` says.
pub(crate) fn map(width: usize, height: usize, is_wall: impl Fn(Point) -> bool) -> Arc<Occupancy> {
    let centre = |cell: usize| [cell % width, cell / width].map(|i| (i as f64 + 0.5) * 0.05);
    let cells =
        (0..width * height).map(|cell| Occupancy::OCCUPIED * u8::from(is_wall(centre(cell)))).collect();
    Arc::new(Occupancy { width, height, resolution: 0.05, origin: [0.0; 2], cells })
}

/// Seeded random numbers.
pub(crate) struct Draws(pub Key);

impl Draws {
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.child(0);
        low + (high - low) * uniform(self.0.0)
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0.0, choices.len() as f64) as usize].clone()
    }

    /// Mostly a number within the range, but sometimes an absurd one.
    pub fn odd(&mut self, low: f64, high: f64) -> f64 {
        if self.between(0.0, 1.0) < 0.9 {
            self.between(low, high)
        } else {
            self.one_of(&[0.0, 1e6, -1e18, 1e300])
        }
    }
}

/// A robot on a floor of 12 by 6 m, whose path runs along y = 3 to the goal.
pub(crate) struct Course {
    layers: LocalLayers,
    pub pose: Pose,
    pub velocity: Velocity,
    pub goal: Pose,
    pub speed_limit: SpeedLimit,
    cycles: u64,
}

impl Course {
    pub const PERIOD: f64 = 0.05;
    /// Half the length and half the width of the robot that is not round.
    pub const BOX: Point = [0.3, 0.17];

    /// The robot is round, and nothing is in its way.
    pub fn open(pose: Pose) -> Self {
        Self::new(pose, true, map(240, 120, |_| false), None)
    }

    /// A post of 0.2 m radius stands on the floor.
    pub fn with_post(pose: Pose, is_round: bool, post: Point) -> Self {
        Self::new(pose, is_round, map(240, 120, |point| distance(point, post) < 0.2), None)
    }

    pub fn new(pose: Pose, is_round: bool, map: Arc<Occupancy>, keep_out: Option<Arc<Occupancy>>) -> Self {
        let [x, y] = Self::BOX;
        let settings = json!({
            "width": 3, "height": 3, "resolution": 0.05, "static_layer": false, "keepout_filter": true,
            "robot_radius": 0.22, "footprint_padding": 0.01,
            "footprint": if is_round { json!([]) } else { json!([[x, y], [-x, y], [-x, -y], [x, -y]]) },
            "inflation": {"enabled": true, "inflation_radius": 0.7, "cost_scaling_factor": 3},
            "obstacles": {
                "enabled": true, "obstacle_max_range": 2.5, "obstacle_min_range": 0, "raytrace_max_range": 3,
                "footprint_clearing_enabled": true
            }
        });
        let maps = Maps { map, keep_out, speed: None };
        let layers = LocalLayers::new(&maps, serde_json::from_value(settings).unwrap()).unwrap();
        Self {
            layers,
            pose,
            velocity: [0.0; 3],
            goal: [11.0, 3.0, 1.0],
            speed_limit: SpeedLimit::None,
            cycles: 0,
        }
    }

    /// Shows the robot's surroundings, with the path up to 1.45 m ahead. The path is new in the first cycle alone.
    pub fn view<T>(&self, look: impl FnOnce(&View) -> T) -> T {
        let (pose, goal) = (self.pose, self.goal);
        let costmap = self.layers.costmap(&Situation { truth: pose, belief: pose, things: &[] }, &[]);
        let left = (((goal[0] - pose[0]) / 0.025).round() as u32).min(1000);
        let place = |before_goal| costmap.truth.inward([goal[0] - 0.025 * f64::from(before_goal), 3.01]);
        let path: Vec<Point> = (0..=left).rev().take(59).map(place).collect();
        let ([x, y], heading) = (costmap.truth.inward(position(goal)), wrap(goal[2] - pose[2]));
        look(&View {
            path: &path,
            path_length: 0.025 * (path.len() - 1) as f64,
            last_heading: if left < 59 { heading } else { wrap(-pose[2]) },
            reaches_goal: left < 59,
            goal: [x, y, heading],
            costmap: &costmap,
            velocity: self.velocity,
            speed_limit: self.speed_limit,
            is_new_path: self.cycles == 0,
            seed: Key::seed(self.cycles).0,
            period: Self::PERIOD,
            xy_goal_tolerance: 0.25,
            yaw_goal_tolerance: 0.25,
        })
    }

    /// One cycle, in which the robot does just what the controller asks.
    pub fn drive(&mut self, controller: impl FnOnce(&View) -> Option<Velocity>) -> Option<Velocity> {
        let command = self.view(controller);
        self.velocity = command.unwrap_or_default();
        let [ahead, left, turn] = self.velocity.map(|velocity| velocity * Self::PERIOD);
        let frame = Frame { origin: position(self.pose), ahead: direction(self.pose[2] + turn / 2.0) };
        let [x, y] = frame.outward([ahead, left]);
        (self.pose, self.cycles) = ([x, y, self.pose[2] + turn], self.cycles + 1);
        command
    }
}
