//! The DWB controller. It tries the same velocities as Nav2's, and chooses among them by the same scores.
//!
//! It is cheaper because it finds where a rollout ends without stepping through it, and looks at the costmap and the
//! path only for velocities that can still beat the best so far.

mod ends;
mod oscillation;
mod path;
mod rollout;
mod search;
#[cfg(test)]
mod tests;

use serde::Deserialize;

use self::oscillation::{Bans, Oscillation};
use self::search::Search;
use crate::Velocity;
use crate::controller::{Pruning, SpeedLimit, View};
use crate::geometry::{norm, position};
use crate::settings::check_range;

/// The settings. `models/nav2_dwb.pars` describes them. A critic whose scale is zero is not in use.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dwb {
    min_velocity: Velocity,
    max_velocity: Velocity,
    acceleration: Velocity,
    deceleration: Velocity,
    samples: [f64; 3],
    min_speed_xy: f64,
    max_speed_xy: f64,
    min_speed_theta: f64,
    generator: Generator,
    sim_time: f64,
    linear_granularity: f64,
    angular_granularity: f64,
    prune_distance: f64,
    forward_prune_distance: f64,
    shorten_transformed_plan: bool,
    base_obstacle: ObstacleCritic,
    obstacle_footprint: ObstacleCritic,
    path_dist_scale: f64,
    goal_dist_scale: f64,
    path_align: AlignCritic,
    goal_align: AlignCritic,
    rotate_to_goal: RotateToGoal,
    oscillation: Oscillation,
    prefer_forward: PreferForward,
    twirling_scale: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
enum Generator {
    /// Tries what the robot can reach within a rollout, which accelerates towards its velocity.
    #[serde(rename = "StandardTrajectoryGenerator")]
    Standard,
    /// Tries what the robot can reach within a cycle. A rollout has its velocity from the start.
    #[serde(rename = "LimitedAccelGenerator")]
    LimitedAcceleration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ObstacleCritic {
    scale: f64,
    sum_scores: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct AlignCritic {
    scale: f64,
    forward_point_distance: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RotateToGoal {
    scale: f64,
    slowing_factor: f64,
    lookahead_time: f64,
    xy_goal_tolerance: f64,
    trans_stopped_velocity: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PreferForward {
    scale: f64,
    penalty: f64,
    strafe_x: f64,
    strafe_theta: f64,
    theta_scale: f64,
}

/// How far the critic `RotateToGoal` has taken over. Only a new path takes it back to an earlier phase.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Travelling,
    Slowing,
    Turning,
}

impl Dwb {
    pub const MEMORY: usize = 1 + Bans::MEMORY;

    pub fn check(&self) -> Result<(), String> {
        let axes = |prefix: &str, values: Velocity, low, high| {
            let names = ["x", "y", "theta"].map(|axis| format!("{prefix}{axis}"));
            check_range("dwb", &[0, 1, 2].map(|axis| (names[axis].as_str(), values[axis])), low, high)
        };
        axes("max_vel_", self.max_velocity, -100.0, 100.0)?;
        axes("acc_lim_", self.acceleration, 0.0, 1e6)?;
        axes("decel_lim_", self.deceleration, -1e6, 0.0)?;
        check_range("dwb", &[("max_vel_theta", self.max_velocity[2])], 0.0, 100.0)?;
        check_range("dwb", &[("min_vel_x", self.min_velocity[0])], -100.0, self.max_velocity[0])?;
        check_range("dwb", &[("min_vel_y", self.min_velocity[1])], -100.0, self.max_velocity[1])?;
        let [x, y, theta] = self.samples;
        check_range("dwb", &[("vx_samples", x), ("vy_samples", y), ("vtheta_samples", theta)], 0.0, 500.0)?;
        check_range("dwb", &[("sim_time", self.sim_time)], 0.01, 100.0)?;
        let spacings = [
            ("linear_granularity", self.linear_granularity),
            ("angular_granularity", self.angular_granularity),
            ("prune_distance", self.prune_distance),
            ("forward_prune_distance", self.forward_prune_distance),
        ];
        check_range("dwb", &spacings, 1e-4, 1e6)?;
        let noses = [
            ("pathalign_forward_point_distance", self.path_align.forward_point_distance),
            ("goalalign_forward_point_distance", self.goal_align.forward_point_distance),
        ];
        check_range("dwb", &noses, -100.0, 100.0)?;
        let scales = [
            ("baseobstacle_scale", self.base_obstacle.scale),
            ("obstaclefootprint_scale", self.obstacle_footprint.scale),
            ("pathdist_scale", self.path_dist_scale),
            ("goaldist_scale", self.goal_dist_scale),
            ("pathalign_scale", self.path_align.scale),
            ("goalalign_scale", self.goal_align.scale),
            ("rotatetogoal_scale", self.rotate_to_goal.scale),
            ("preferforward_scale", self.prefer_forward.scale),
            ("twirling_scale", self.twirling_scale),
        ];
        check_range("dwb", &scales, 0.0, 1e9)?;
        if (0..2).all(|axis| self.min_velocity[axis] == 0.0 && self.max_velocity[axis] == 0.0) {
            return Err("DWB cannot move the robot, since `dwb_max_vel_x` is 0".into());
        }
        if self.max_speed_xy == 0.0 {
            return Err("DWB cannot move the robot, since `dwb_max_speed_xy` is 0".into());
        }
        if scales.iter().all(|&(_, scale)| scale == 0.0) {
            return Err(
                "DWB has no critic: list some in `critics`, or set `dwb_goaldist_enabled` and the like"
                    .into(),
            );
        }
        Ok(())
    }

    pub fn pruning(&self, half_extent: f64) -> Pruning {
        let ahead = if self.shorten_transformed_plan { self.forward_prune_distance } else { f64::INFINITY };
        let radius = half_extent.min(ahead);
        let first_within = Some(radius.min(self.prune_distance));
        Pruning { search: self.forward_prune_distance, first_within, radius, length: f64::INFINITY }
    }

    pub fn command(&self, view: &View, memory: &mut [f64]) -> Option<Velocity> {
        let memory = &mut memory[..Self::MEMORY];
        if view.is_new_path {
            memory.fill(0.0);
        }
        let phase = self.phase(view, memory[0]);
        memory[0] = f64::from(phase as u8);
        let mut bans = Bans::load(&memory[1..]);
        let command = Search::new(self, view, phase).best(&bans);
        if self.oscillation.scale != 0.0 {
            bans.update(&self.oscillation, command.unwrap_or_default(), &view.costmap.truth, view.period);
            bans.store(&mut memory[1..]);
        }
        command
    }

    /// The phase of this cycle, after the one with the number `last`.
    fn phase(&self, view: &View, last: f64) -> Phase {
        let critic = &self.rotate_to_goal;
        if critic.scale == 0.0 || (last == 0.0 && norm(position(view.goal)) > critic.xy_goal_tolerance) {
            Phase::Travelling
        } else if last <= 1.0 && norm(position(view.velocity)) > critic.trans_stopped_velocity {
            Phase::Slowing
        } else {
            Phase::Turning
        }
    }

    /// The share of its top speeds that the speed mask leaves it.
    fn speed_share(&self, limit: SpeedLimit) -> f64 {
        let top = if self.max_speed_xy > 0.0 { self.max_speed_xy } else { norm(position(self.max_velocity)) };
        if top > 0.0 { (limit.applied_to(top) / top).clamp(0.0, 1.0) } else { 1.0 }
    }
}

impl PreferForward {
    #[inline(always)]
    fn score(&self, ahead: f64, turn_rate: f64) -> f64 {
        let is_creeping = ahead < self.strafe_x && turn_rate.abs() < self.strafe_theta;
        self.scale
            * if ahead < 0.0 || is_creeping { self.penalty } else { turn_rate.abs() * self.theta_scale }
    }
}
