//! MPPI's settings. `models/nav2_mppi.pars` describes them.

use std::sync::OnceLock;

use serde::Deserialize;

use super::noise::Noise;
use super::sequence::MOST_STEPS;
use crate::Velocity;
use crate::settings::check_range;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mppi {
    pub(super) motion_model: MotionModel,
    pub(super) min_turning_r: f64,
    pub(super) min_velocity: Velocity,
    pub(super) max_velocity: Velocity,
    pub(super) acceleration: Velocity,
    pub(super) deceleration: Velocity,
    pub(super) deviation: Velocity,
    pub(super) time_steps: f64,
    pub(super) model_dt: f64,
    pub(super) batch_size: f64,
    pub(super) iteration_count: f64,
    pub(super) temperature: f64,
    pub(super) gamma: f64,
    pub(super) prune_distance: f64,
    pub(super) retry_attempt_limit: f64,
    pub(super) constraint: Cost,
    pub(super) costmap: CostCritic,
    pub(super) obstacles: ObstaclesCritic,
    pub(super) goal: RangedCritic,
    pub(super) goal_angle: RangedCritic,
    pub(super) path_align: PathAlignCritic,
    pub(super) path_follow: PathFollowCritic,
    pub(super) path_angle: PathAngleCritic,
    pub(super) prefer_forward: RangedCritic,
    pub(super) twirling: Cost,
    pub(super) deadband: DeadbandCritic,
    #[serde(skip)]
    noise: OnceLock<Box<Noise>>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub(super) enum MotionModel {
    DiffDrive,
    Omni,
    Ackermann,
}

/// A critic charges (weight × what it measures)^power. Its weight is zero if it is not in use.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cost {
    pub weight: f64,
    pub power: f64,
}

impl Cost {
    /// How fast the charge grows with what the critic measures. Only a power above 1 makes that depend on the measure.
    #[inline(always)]
    pub fn slope(self, measure: impl FnOnce() -> f64) -> f64 {
        if self.power < 2.0 {
            return self.weight;
        }
        let power = self.power.floor();
        (self.weight * power * libm::pow(self.weight * measure(), power - 1.0)).min(1e6)
    }
}

/// A critic that applies only within, or only beyond, some distance of the goal.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RangedCritic {
    pub cost: Cost,
    pub threshold: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CostCritic {
    pub cost: Cost,
    pub consider_footprint: bool,
    pub near_collision_cost: f64,
    pub critical_cost: f64,
    pub near_goal_distance: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ObstaclesCritic {
    pub enabled: bool,
    pub repulsion_weight: f64,
    pub critical_weight: f64,
    pub consider_footprint: bool,
    pub collision_margin_distance: f64,
    pub near_goal_distance: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PathAlignCritic {
    pub cost: Cost,
    pub threshold: f64,
    pub offset_from_furthest: f64,
    pub max_path_occupancy_ratio: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PathFollowCritic {
    pub cost: Cost,
    pub threshold: f64,
    pub offset_from_furthest: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PathAngleCritic {
    pub cost: Cost,
    pub threshold: f64,
    pub offset_from_furthest: f64,
    pub max_angle_to_furthest: f64,
    pub mode: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeadbandCritic {
    pub cost: Cost,
    pub velocities: Velocity,
}

impl Mppi {
    pub fn check(&self) -> Result<(), String> {
        let check = |values: &[(&str, f64)], low, high| check_range("mppi", values, low, high);
        let [vx_max, vy_max, wz_max] = self.max_velocity;
        check(&[("vx_max", vx_max), ("vy_max", vy_max), ("wz_max", wz_max)], 0.0, 100.0)?;
        check(&[("vx_min", self.min_velocity[0])], -100.0, vx_max)?;
        let ([ax_max, ay_max, az_max], [vx_std, vy_std, wz_std]) = (self.acceleration, self.deviation);
        check(&[("ax_max", ax_max), ("az_max", az_max)], 1e-3, 1e6)?;
        // Nav2 takes a deceleration with either sign.
        check(&[("ax_min", -self.deceleration[0].abs())], -1e6, -1e-3)?;
        check(&[("vx_std", vx_std), ("wz_std", wz_std)], 1e-4, 100.0)?;
        if self.motion_model == MotionModel::Omni {
            check(&[("ay_max", ay_max)], 0.0, 1e6)?;
            check(&[("ay_min", -self.deceleration[1].abs())], -1e6, 0.0)?;
            check(&[("vy_std", vy_std)], 1e-4, 100.0)?;
        }
        check(&[("ackermannconstraints_min_turning_r", self.min_turning_r)], 0.0, 1000.0)?;
        check(&[("time_steps", self.time_steps)], 8.0, MOST_STEPS as f64)?;
        check(&[("model_dt", self.model_dt)], 0.005, 10.0)?;
        check(&[("batch_size", self.batch_size)], 10.0, 1e7)?;
        check(&[("iteration_count", self.iteration_count)], 1.0, 100.0)?;
        check(&[("retry_attempt_limit", self.retry_attempt_limit)], 0.0, 100.0)?;
        check(&[("temperature", self.temperature), ("prune_distance", self.prune_distance)], 1e-4, 1e6)?;
        check(&[("gamma", self.gamma)], 0.0, 1e6)?;
        check(&[("pathanglecritic_mode", self.path_angle.mode)], 0.0, 2.0)?;
        let others = [
            ("costcritic_critical_cost", self.costmap.critical_cost),
            ("obstaclescritic_repulsion_weight", self.obstacles.repulsion_weight),
            ("obstaclescritic_critical_weight", self.obstacles.critical_weight),
            ("obstaclescritic_collision_margin_distance", self.obstacles.collision_margin_distance),
        ];
        check(&others, 0.0, 1e9)?;
        let costs = [
            ("constraint", self.constraint),
            ("cost", self.costmap.cost),
            ("goal", self.goal.cost),
            ("goalangle", self.goal_angle.cost),
            ("pathalign", self.path_align.cost),
            ("pathfollow", self.path_follow.cost),
            ("pathangle", self.path_angle.cost),
            ("preferforward", self.prefer_forward.cost),
            ("twirling", self.twirling),
            ("velocitydeadband", self.deadband.cost),
        ];
        for (name, cost) in costs {
            check(&[(&format!("{name}critic_cost_weight"), cost.weight)], 0.0, 1e6)?;
            check(&[(&format!("{name}critic_cost_power"), cost.power)], 0.0, 10.0)?;
        }
        if self.goal.cost.weight == 0.0 && self.path_follow.cost.weight == 0.0 {
            return Err(
                "MPPI has no critic that moves the robot: list `PathFollowCritic` and `GoalCritic` in \
                        `critics`, or set `mppi_pathfollowcritic_enabled` and `mppi_goalcritic_enabled`"
                    .into(),
            );
        }
        Ok(())
    }

    pub(super) fn steps(&self) -> usize {
        self.time_steps as usize
    }

    /// How many axes the base moves along.
    pub(super) fn axes(&self) -> usize {
        if self.motion_model == MotionModel::Omni { 3 } else { 2 }
    }

    pub(super) fn noise(&self) -> &Noise {
        self.noise.get_or_init(|| Box::new(Noise::new(self)))
    }
}
