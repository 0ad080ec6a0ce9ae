//! The settings of the stack. The library files `models/nav2_*.pars` declare and describe each of them.

use serde::Deserialize;

use crate::Point;
use crate::controller::Controller;
use crate::monitor::MonitorSettings;
use crate::shim::Shim;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The time between two cycles of the controller.
    pub(crate) period: f64,
    pub(crate) xy_goal_tolerance: f64,
    pub(crate) yaw_goal_tolerance: f64,
    pub(crate) global: GlobalSettings,
    pub(crate) local: LocalSettings,
    pub(crate) planner: PlannerSettings,
    pub(crate) scan: ScanSettings,
    pub(crate) monitor: MonitorSettings,
    pub(crate) controller: Controller,
    #[serde(default)]
    pub(crate) shim: Shim,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GlobalSettings {
    pub robot_radius: f64,
    pub footprint: Vec<Point>,
    pub footprint_padding: f64,
    pub track_unknown_space: bool,
    pub keepout_filter: bool,
    pub obstacles: ObstacleSettings,
    pub inflation: InflationSettings,
    pub speed_filter: SpeedFilterSettings,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LocalSettings {
    pub width: f64,
    pub height: f64,
    pub resolution: f64,
    pub robot_radius: f64,
    pub footprint: Vec<Point>,
    pub footprint_padding: f64,
    pub static_layer: bool,
    pub keepout_filter: bool,
    pub obstacles: ObstacleSettings,
    pub inflation: InflationSettings,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObstacleSettings {
    pub enabled: bool,
    pub obstacle_max_range: f64,
    pub obstacle_min_range: f64,
    pub raytrace_max_range: f64,
    pub footprint_clearing_enabled: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InflationSettings {
    pub enabled: bool,
    pub inflation_radius: f64,
    pub cost_scaling_factor: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SpeedFilterSettings {
    pub base: f64,
    pub multiplier: f64,
    pub percentage: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlannerSettings {
    pub tolerance: f64,
    pub allow_unknown: bool,
    pub use_final_approach_orientation: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScanSettings {
    pub beams: f64,
    pub field: f64,
    pub range: f64,
}

/// Checks that each of the named values lies between `low` and `high`. A message names the param, as `prefix_name`.
pub(crate) fn check_range(prefix: &str, values: &[(&str, f64)], low: f64, high: f64) -> Result<(), String> {
    match values.iter().find(|(_, value)| !(low..=high).contains(value)) {
        Some((name, value)) => {
            Err(format!("`{prefix}_{name}` must be between {low} and {high}, but it is {value}"))
        }
        None => Ok(()),
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), String> {
        if !(self.period > 0.0 && self.period.is_finite()) {
            return Err(format!("`tick` must be positive, but it is {}", self.period));
        }
        let tolerances =
            [("xy_goal_tolerance", self.xy_goal_tolerance), ("yaw_goal_tolerance", self.yaw_goal_tolerance)];
        check_range("goal_checker", &tolerances, 0.0, 1e6)?;
        let (global, local) = (&self.global, &self.local);
        check_layers("global", &global.obstacles, &global.inflation)?;
        check_layers("local", &local.obstacles, &local.inflation)?;
        check_range("local", &[("resolution", local.resolution)], 0.001, 10.0)?;
        check_range("local", &[("width", local.width), ("height", local.height)], local.resolution, 1000.0)?;
        check_range("planner", &[("tolerance", self.planner.tolerance)], 0.0, 1000.0)?;
        check_range("scan", &[("beams", self.scan.beams)], 1.0, 10_000.0)?;
        check_range("scan", &[("field", self.scan.field), ("range", self.scan.range)], 0.0, 1e6)?;
        self.monitor.check()?;
        self.shim.check()?;
        self.controller.check()
    }
}

fn check_layers(
    prefix: &str,
    obstacles: &ObstacleSettings,
    inflation: &InflationSettings,
) -> Result<(), String> {
    let values = [
        ("obstacle_max_range", obstacles.obstacle_max_range),
        ("obstacle_min_range", obstacles.obstacle_min_range),
        ("raytrace_max_range", obstacles.raytrace_max_range),
        ("inflation_radius", inflation.inflation_radius),
        ("cost_scaling_factor", inflation.cost_scaling_factor),
    ];
    check_range(prefix, &values, 0.0, 1e6)
}
