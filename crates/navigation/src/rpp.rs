//! Regulated Pure Pursuit (Macenski, Singh, Martín and Ginés, 2023), by the rules of Nav2's controller.

use std::f64::consts::PI;

use serde::Deserialize;

use crate::controller::{Pruning, View};
use crate::geometry::{Frame, along, direction, dot, minus, norm, wrap};
use crate::inflation::INSCRIBED;
use crate::settings::check_range;
use crate::{Point, Velocity};

/// `models/nav2_rpp.pars` describes each setting.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rpp {
    desired_linear_vel: f64,
    lookahead_dist: f64,
    use_velocity_scaled_lookahead_dist: bool,
    lookahead_time: f64,
    min_lookahead_dist: f64,
    max_lookahead_dist: f64,
    use_fixed_curvature_lookahead: bool,
    curvature_lookahead_dist: f64,
    interpolate_curvature_after_goal: bool,
    max_robot_pose_search_dist: f64,
    allow_reversing: bool,
    use_rotate_to_heading: bool,
    rotate_to_heading_min_angle: f64,
    rotate_to_heading_angular_vel: f64,
    max_angular_accel: f64,
    stateful: bool,
    use_regulated_linear_velocity_scaling: bool,
    regulated_linear_scaling_min_radius: f64,
    use_cost_regulated_linear_velocity_scaling: bool,
    cost_scaling_dist: f64,
    cost_scaling_gain: f64,
    inflation_cost_scaling_factor: f64,
    regulated_linear_scaling_min_speed: f64,
    approach_velocity_scaling_dist: f64,
    min_approach_linear_velocity: f64,
    use_collision_detection: bool,
    max_allowed_time_to_collision_up_to_carrot: f64,
}

impl Rpp {
    pub fn check(&self) -> Result<(), String> {
        let values = [
            ("desired_linear_vel", self.desired_linear_vel),
            ("lookahead_dist", self.lookahead_dist),
            ("lookahead_time", self.lookahead_time),
            ("min_lookahead_dist", self.min_lookahead_dist),
            ("max_lookahead_dist", self.max_lookahead_dist),
            ("curvature_lookahead_dist", self.curvature_lookahead_dist),
            ("rotate_to_heading_min_angle", self.rotate_to_heading_min_angle),
            ("rotate_to_heading_angular_vel", self.rotate_to_heading_angular_vel),
            ("max_angular_accel", self.max_angular_accel),
            ("regulated_linear_scaling_min_radius", self.regulated_linear_scaling_min_radius),
            ("cost_scaling_dist", self.cost_scaling_dist),
            ("cost_scaling_gain", self.cost_scaling_gain),
            ("regulated_linear_scaling_min_speed", self.regulated_linear_scaling_min_speed),
            ("approach_velocity_scaling_dist", self.approach_velocity_scaling_dist),
            ("min_approach_linear_velocity", self.min_approach_linear_velocity),
            ("max_allowed_time_to_collision_up_to_carrot", self.max_allowed_time_to_collision_up_to_carrot),
        ];
        check_range("rpp", &values, 0.0, 1e6)
    }

    pub fn pruning(&self, half_extent: f64) -> Pruning {
        let search = match self.max_robot_pose_search_dist {
            0.0 => half_extent,
            ..0.0 => f64::INFINITY,
            given => given,
        };
        Pruning { search, first_within: None, radius: half_extent, length: f64::INFINITY }
    }

    /// The distance from the robot beyond which the path has no effect on a command.
    pub fn sight(&self) -> f64 {
        let scaled = self.max_lookahead_dist.max(self.min_lookahead_dist);
        let lookahead = if self.use_velocity_scaled_lookahead_dist { scaled } else { self.lookahead_dist };
        let second = if self.use_fixed_curvature_lookahead { self.curvature_lookahead_dist } else { 0.0 };
        lookahead.max(second).max(self.approach_velocity_scaling_dist)
    }

    /// `has_arrived` is 1 from when the goal's position is reached until the next path, and otherwise 0.
    pub fn command(&self, view: &View, has_arrived: &mut f64) -> Option<Velocity> {
        let carrot = carrot(view.path, self.lookahead(view), false);
        let steering_carrot = if self.use_fixed_curvature_lookahead {
            self::carrot(view.path, self.curvature_lookahead_dist, self.interpolate_curvature_after_goal)
        } else {
            carrot
        };
        let is_reversing = self.allow_reversing && carrot[0] < 0.0;
        let was_there = self.stateful && !view.is_new_path && *has_arrived != 0.0;
        let is_there = was_there || norm(carrot) < view.xy_goal_tolerance;
        *has_arrived = f64::from(u8::from(is_there));

        let bearing =
            wrap(libm::atan2(steering_carrot[1], steering_carrot[0]) + if is_reversing { PI } else { 0.0 });
        let (speed, turn_rate) = if self.use_rotate_to_heading && is_there {
            (0.0, self.turn_on_the_spot(view, view.last_heading))
        } else if self.use_rotate_to_heading && bearing.abs() > self.rotate_to_heading_min_angle {
            (0.0, self.turn_on_the_spot(view, bearing))
        } else {
            let squared = dot(steering_carrot, steering_carrot);
            let curvature = if squared > 0.001 { 2.0 * steering_carrot[1] / squared } else { 0.0 };
            let speed = self.speed(view, curvature) * if is_reversing { -1.0 } else { 1.0 };
            (speed, speed * curvature)
        };
        let is_refused =
            self.use_collision_detection && self.is_collision_ahead(view, speed, turn_rate, norm(carrot));
        (!is_refused).then_some([speed, 0.0, turn_rate])
    }

    fn lookahead(&self, view: &View) -> f64 {
        let lookahead = if self.use_velocity_scaled_lookahead_dist {
            (view.velocity[0].abs() * self.lookahead_time)
                .min(self.max_lookahead_dist)
                .max(self.min_lookahead_dist)
        } else {
            self.lookahead_dist
        };
        if !self.allow_reversing {
            return lookahead;
        }
        let is_cusp = |poses: &&[Point]| dot(minus(poses[1], poses[0]), minus(poses[2], poses[1])) < 0.0;
        view.path.windows(3).find(is_cusp).map_or(lookahead, |poses| lookahead.min(norm(poses[1])))
    }

    fn turn_on_the_spot(&self, view: &View, angle: f64) -> f64 {
        let sign = if angle > 0.0 { 1.0 } else { -1.0 };
        let change = self.max_angular_accel * view.period;
        let rate = (sign * self.rotate_to_heading_angular_vel)
            .min(view.velocity[2] + change)
            .max(view.velocity[2] - change);
        let stoppable = (2.0 * self.max_angular_accel * angle.abs()).sqrt();
        if rate.abs() > stoppable { sign * stoppable } else { rate }
    }

    /// The top speed, lowered in a curve, near an obstacle and on the approach to the goal.
    fn speed(&self, view: &View, curvature: f64) -> f64 {
        let top = view.speed_limit.applied_to(self.desired_linear_vel);
        let mut speed = top;
        let tightness = curvature.abs() * self.regulated_linear_scaling_min_radius;
        if self.use_regulated_linear_velocity_scaling && tightness > 1.0 {
            speed = top / tightness;
        }
        if self.use_cost_regulated_linear_velocity_scaling
            && self.inflation_cost_scaling_factor > 0.0
            && let Some(cost @ 1..) = view.costmap.cost([0.0; 2])
        {
            let beyond_inscribed =
                libm::log(f64::from(INSCRIBED) / f64::from(cost)) / self.inflation_cost_scaling_factor;
            let to_obstacle = view.costmap.footprint().inscribed + beyond_inscribed;
            if to_obstacle < self.cost_scaling_dist {
                speed = speed.min(top * self.cost_scaling_gain * to_obstacle / self.cost_scaling_dist);
            }
        }
        speed = speed.max(self.regulated_linear_scaling_min_speed);
        if view.path_length < self.approach_velocity_scaling_dist {
            let share = norm(view.path[view.path.len() - 1]) / self.approach_velocity_scaling_dist;
            speed = speed.min((speed * share).max(self.min_approach_linear_velocity));
        }
        speed.min(top)
    }

    /// Checks the footprint now, and along the arc of the command, a cell at a time and no further than the carrot.
    fn is_collision_ahead(&self, view: &View, speed: f64, turn_rate: f64, carrot_distance: f64) -> bool {
        const MOST_STEPS: u32 = 10_000;
        let (costmap, horizon) = (view.costmap, self.max_allowed_time_to_collision_up_to_carrot);
        let mut pose = Frame::IDENTITY;
        let mut free_travel = costmap.free_travel(pose.origin);
        if free_travel > speed.abs() * horizon {
            return false;
        }
        if free_travel <= 0.0 && costmap.collides(&pose) {
            return true;
        }
        let step = if speed.abs() < 0.01 && turn_rate.abs() > 0.01 {
            2.0 * libm::sin(costmap.resolution() / 2.0 / costmap.footprint().circumscribed) / turn_rate.abs()
        } else {
            costmap.resolution() / speed.abs()
        };
        let (shift, turn) = ([speed * step, 0.0], direction(turn_rate * step));
        for _ in (1..MOST_STEPS).take_while(|&i| step > 0.0 && f64::from(i) * step < horizon) {
            pose.step(shift, turn);
            if dot(pose.origin, pose.origin) > carrot_distance * carrot_distance {
                break;
            }
            free_travel -= shift[0].abs();
            if free_travel <= 0.0 {
                free_travel = costmap.free_travel(pose.origin);
                if free_travel <= 0.0
                    && costmap.contains(costmap.cell(pose.origin))
                    && costmap.collides(&pose)
                {
                    return true;
                }
            }
        }
        false
    }
}

/// Where the path first leaves the circle of a radius around the robot. If it never does, this is its end or, with
/// `extend`, the point where its last step would leave the circle if it went on.
fn carrot(path: &[Point], radius: f64, extend: bool) -> Point {
    let (inside, outside) = match path.iter().position(|&point| dot(point, point) >= radius * radius) {
        Some(0) => return path[0],
        Some(first_outside) => (path[first_outside - 1], path[first_outside]),
        None if extend && path.len() >= 2 => (path[path.len() - 2], path[path.len() - 1]),
        None => return path[path.len() - 1],
    };
    let step = minus(outside, inside);
    let (a, b, c) = (dot(step, step), dot(inside, step), dot(inside, inside) - radius * radius);
    if a > 0.0 { along(inside, step, ((b * b - a * c).sqrt() - b) / a) } else { outside }
}
