//! Nav2's collision monitor. It counts the laser points in each of its zones, and slows the command accordingly.

use serde::Deserialize;

use crate::footprint::Footprint;
use crate::geometry::{Frame, along, cross, direction, distance, dot, norm, polygon_contains, rotate};
use crate::laser::Scene;
use crate::settings::check_range;
use crate::{Point, Velocity};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MonitorSettings {
    zones: Vec<ZoneSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ZoneSettings {
    action_type: Action,
    shape: ZoneShape,
    points: Vec<Point>,
    radius: f64,
    min_points: f64,
    slowdown_ratio: f64,
    linear_limit: f64,
    angular_limit: f64,
    time_before_collision: f64,
    simulation_time_step: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Stop,
    Slowdown,
    Limit,
    Approach,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ZoneShape {
    Polygon,
    Circle,
    /// The footprint of the local costmap.
    Footprint,
}

impl MonitorSettings {
    pub fn check(&self) -> Result<(), String> {
        for (number, zone) in self.zones.iter().enumerate() {
            let check = |name: &str, value, low, high| {
                check_range("monitor", &[(&format!("zones[{number}].{name}"), value)], low, high)
            };
            check("radius", zone.radius, 0.0, 100.0)?;
            check("min_points", zone.min_points, 0.0, 1e6)?;
            check("slowdown_ratio", zone.slowdown_ratio, 0.0, 1e6)?;
            check("linear_limit", zone.linear_limit, 0.0, 1e6)?;
            check("angular_limit", zone.angular_limit, 0.0, 1e6)?;
            if zone.action_type == Action::Approach {
                check("time_before_collision", zone.time_before_collision, 0.001, 100.0)?;
                check("simulation_time_step", zone.simulation_time_step, 0.001, 100.0)?;
            }
            let is_polygon = zone.points.len() >= 3 && zone.points.iter().all(|&point| norm(point) <= 100.0);
            if zone.shape == ZoneShape::Polygon && !is_polygon {
                return Err(format!(
                    "`monitor_zones[{number}].points` needs three or more corners within 100 m of the robot"
                ));
            }
        }
        Ok(())
    }
}

struct Zone {
    settings: ZoneSettings,
    /// A circle has none.
    corners: Vec<Point>,
    /// The centre of its bounding box, and half of that box's sides.
    centre: Point,
    half_sides: Point,
    /// The radius of the least circle around `centre` that holds it.
    radius: f64,
}

impl Zone {
    fn new(settings: ZoneSettings, footprint: &Footprint) -> Self {
        let corners = match settings.shape {
            ZoneShape::Polygon => settings.points.clone(),
            ZoneShape::Footprint => footprint.corners.clone(),
            ZoneShape::Circle => {
                let radius = settings.radius;
                return Self {
                    settings,
                    corners: Vec::new(),
                    centre: [0.0; 2],
                    half_sides: [radius; 2],
                    radius,
                };
            }
        };
        let low = [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).fold(f64::INFINITY, f64::min));
        let high =
            [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).fold(f64::NEG_INFINITY, f64::max));
        let centre = [0, 1].map(|axis| (low[axis] + high[axis]) / 2.0);
        let radius = corners.iter().map(|&corner| distance(corner, centre)).fold(0.0, f64::max);
        Self { settings, corners, centre, half_sides: [high[0] - centre[0], high[1] - centre[1]], radius }
    }

    fn contains(&self, point: Point) -> bool {
        let offset = along(point, self.centre, -1.0);
        dot(offset, offset) < self.radius * self.radius
            && (self.corners.is_empty() || polygon_contains(&self.corners, point))
    }

    /// How far from the robot it can get under a command.
    fn reach(&self, speed: f64) -> f64 {
        let ZoneSettings { action_type, time_before_collision, simulation_time_step, .. } = self.settings;
        let time =
            if action_type == Action::Approach { time_before_collision + simulation_time_step } else { 0.0 };
        norm(self.centre) + self.radius + speed * time
    }

    /// The factor by which it scales a command.
    fn factor(&self, scan: &mut Scan, command: Velocity) -> f64 {
        let settings = &self.settings;
        let if_full = match settings.action_type {
            Action::Approach => {
                return self.time_to_fill(scan, command).map_or(1.0, |t| t / settings.time_before_collision);
            }
            Action::Stop => 0.0,
            Action::Slowdown => settings.slowdown_ratio,
            Action::Limit => {
                let share = |limit: f64, value: f64| if value > limit { limit / value } else { 1.0 };
                let speed = norm([command[0], command[1]]);
                share(settings.linear_limit, speed).min(share(settings.angular_limit, command[2].abs()))
            }
        };
        if if_full < 1.0 && scan.fills(self, &Frame::IDENTITY) { if_full } else { 1.0 }
    }

    /// When the zone fills as it moves along with the command. Like Nav2, it names the start of the step that fills it.
    fn time_to_fill(&self, scan: &mut Scan, command: Velocity) -> Option<f64> {
        let ZoneSettings { time_before_collision: horizon, simulation_time_step: step, .. } = self.settings;
        let mut pose = Frame::IDENTITY;
        if scan.fills(self, &pose) {
            return Some(0.0);
        }
        let (shift, turn) = ([command[0] * step, command[1] * step], direction(command[2] * step));
        let (stride, zone_reach) = (norm(shift), self.reach(0.0));
        let (mut time, mut free_travel) = (0.0, 0.0);
        while time <= horizon {
            pose.step(shift, turn);
            free_travel -= stride;
            if free_travel <= 0.0 {
                free_travel = scan.clearance(pose.origin) - zone_reach;
                if free_travel <= 0.0 && scan.fills(self, &pose) {
                    return Some(time);
                }
            }
            time += step;
        }
        None
    }
}

/// A scan whose beams are cast only when they are needed. Points and poses are in the robot's frame.
struct Scan<'a> {
    scene: &'a Scene<'a>,
    reach: f64,
    /// The range of each beam, or NaN if it has not been cast. It is empty until the first one is.
    ranges: Vec<f64>,
}

impl Scan<'_> {
    fn clearance(&self, point: Point) -> f64 {
        self.scene.clearance(self.scene.pose.outward(point))
    }

    /// Whether a zone at a pose holds enough points to count.
    fn fills(&mut self, zone: &Zone, pose: &Frame) -> bool {
        const HALVINGS: u32 = 5;
        let (mut missing, centre) = (zone.settings.min_points, pose.outward(zone.centre));
        if missing <= 0.0 {
            return true;
        }
        if self.clearance(centre) > zone.radius
            || self.is_box_empty(pose, zone.centre, zone.half_sides, HALVINGS)
        {
            return false;
        }
        let (scene, reach) = (self.scene, self.reach);
        self.ranges.resize(scene.laser.beams.len(), f64::NAN);
        for (&beam, range) in scene.laser.beams.iter().zip(&mut self.ranges) {
            if cross(beam, centre).abs() > zone.radius || dot(beam, centre) < -zone.radius {
                continue;
            }
            if range.is_nan() {
                let ahead = rotate(beam, scene.pose.ahead);
                *range = scene.wall_range(ahead, scene.thing_range(ahead).min(reach));
            }
            if *range < reach && zone.contains(pose.inward(along([0.0; 2], beam, *range))) {
                missing -= 1.0;
                if missing <= 0.0 {
                    return true;
                }
            }
        }
        false
    }

    /// Whether it is certain that a box in the frame `pose` holds no point. This is much cheaper than casting beams.
    fn is_box_empty(&self, pose: &Frame, centre: Point, mut half_sides: Point, halvings: u32) -> bool {
        if self.clearance(pose.outward(centre)) > norm(half_sides) {
            return true;
        }
        let longer = usize::from(half_sides[1] > half_sides[0]);
        half_sides[longer] /= 2.0;
        halvings > 0
            && [-1.0, 1.0].into_iter().all(|side| {
                let mut centre = centre;
                centre[longer] += side * half_sides[longer];
                self.is_box_empty(pose, centre, half_sides, halvings - 1)
            })
    }
}

pub(crate) struct Monitor {
    zones: Vec<Zone>,
}

impl Monitor {
    pub fn new(settings: MonitorSettings, footprint: &Footprint) -> Self {
        Self { zones: settings.zones.into_iter().map(|zone| Zone::new(zone, footprint)).collect() }
    }

    /// How far from the robot a laser point can affect a command. Nothing if no point can.
    pub fn reach(&self, command: Velocity) -> Option<f64> {
        let speed = norm([command[0], command[1]]);
        self.zones.iter().map(|zone| zone.reach(speed)).reduce(f64::max).filter(|_| command != [0.0; 3])
    }

    /// The command that the slowest zone lets through.
    pub fn filter(&self, scene: &Scene, reach: f64, command: Velocity) -> Velocity {
        let mut scan = Scan { scene, reach: reach.min(scene.laser.range), ranges: Vec::new() };
        let factor = self.zones.iter().map(|zone| zone.factor(&mut scan, command)).fold(1.0, f64::min);
        command.map(|x| x * factor)
    }
}
