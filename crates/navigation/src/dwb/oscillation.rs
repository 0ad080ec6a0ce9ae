//! The critic `Oscillation`. Once a velocity has changed sign, it may not change back until the robot has moved on.

use serde::Deserialize;

use crate::geometry::{Frame, cross, distance, dot};
use crate::{Point, Velocity};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Oscillation {
    pub scale: f64,
    reset_dist: f64,
    reset_angle: f64,
    reset_time: f64,
    x_only_threshold: f64,
}

/// What the critic remembers.
#[derive(Default)]
pub(super) struct Bans {
    /// For each axis, the sign of the last command that was not zero. It is doubled if the other sign is banned.
    trends: [f64; 3],
    /// Where the robot was at the last change of sign.
    place: Point,
    ahead: Point,
    /// The time since then.
    age: f64,
}

impl Bans {
    pub const MEMORY: usize = 8;

    pub fn load(memory: &[f64]) -> Self {
        let &[x, y, turn, place_x, place_y, ahead_x, ahead_y, age, ..] = memory else {
            return Self::default();
        };
        Self { trends: [x, y, turn], place: [place_x, place_y], ahead: [ahead_x, ahead_y], age }
    }

    pub fn store(&self, memory: &mut [f64]) {
        let Self { trends: [x, y, turn], place, ahead, age } = *self;
        memory.copy_from_slice(&[x, y, turn, place[0], place[1], ahead[0], ahead[1], age]);
    }

    pub fn forbids(&self, axis: usize, velocity: f64) -> bool {
        self.trends[axis].abs() == 2.0 && self.trends[axis] * velocity < 0.0
    }

    /// Takes note of the command that was chosen at a pose.
    pub fn update(&mut self, critic: &Oscillation, command: Velocity, pose: &Frame, period: f64) {
        let is_slow = critic.x_only_threshold < 0.0 || command[0].abs() <= critic.x_only_threshold;
        self.age += period;
        for (trend, velocity) in self.trends.iter_mut().zip(command).take(if is_slow { 3 } else { 1 }) {
            if *trend * velocity < 0.0 {
                *trend = 2f64.copysign(velocity);
                (self.place, self.ahead, self.age) = (pose.origin, pose.ahead, 0.0);
            } else if *trend == 0.0 && velocity != 0.0 {
                *trend = velocity.signum();
            }
        }
        if self.trends.iter().any(|trend| trend.abs() == 2.0) {
            let turned = libm::atan2(cross(self.ahead, pose.ahead), dot(self.ahead, pose.ahead)).abs();
            let changes = [
                (distance(self.place, pose.origin), critic.reset_dist),
                (turned, critic.reset_angle),
                (self.age, critic.reset_time),
            ];
            if changes.iter().any(|&(change, limit)| limit >= 0.0 && change > limit) {
                *self = Self::default();
            }
        }
    }
}
