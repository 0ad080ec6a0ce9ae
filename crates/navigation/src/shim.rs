//! The rotation shim, which turns the robot on the spot towards a new path before the controller takes over.

use serde::Deserialize;

use crate::Velocity;
use crate::controller::View;
use crate::geometry::{Frame, direction, distance, norm, position};
use crate::settings::check_range;

/// The settings. `models/nav2_shim.pars` describes them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shim {
    pub enabled: bool,
    forward_sampling_distance: f64,
    angular_dist_threshold: f64,
    angular_disengage_threshold: f64,
    rotate_to_heading_angular_vel: f64,
    max_angular_accel: f64,
    simulate_ahead_time: f64,
    rotate_to_goal_heading: bool,
    rotate_to_heading_once: bool,
}

/// The bits of the one number that the shim remembers.
const HAS_STARTED: u8 = 1;
const HAS_HANDED_OVER: u8 = 2;
const IS_TURNING: u8 = 4;
const HAS_ARRIVED: u8 = 8;
/// A path came while the shim had control, and the controller has not been told.
const OWES_NEW_PATH: u8 = 16;

impl Shim {
    pub fn check(&self) -> Result<(), String> {
        if !self.enabled {
            return Ok(());
        }
        let rates = [
            ("rotate_to_heading_angular_vel", self.rotate_to_heading_angular_vel),
            ("max_angular_accel", self.max_angular_accel),
        ];
        check_range("shim", &rates, 1e-6, 1e6)?;
        let others = [
            ("forward_sampling_distance", self.forward_sampling_distance),
            ("angular_dist_threshold", self.angular_dist_threshold),
            ("angular_disengage_threshold", self.angular_disengage_threshold),
            ("simulate_ahead_time", self.simulate_ahead_time),
        ];
        check_range("shim", &others, 0.0, 1e6)
    }

    /// The shim's own command, or else that of the controller that it wraps.
    pub fn command(
        &self,
        view: &View,
        memory: &mut f64,
        controller: impl FnOnce(&View) -> Option<Velocity>,
    ) -> Option<Velocity> {
        let mut state = *memory as u8;
        if view.is_new_path {
            let stays_out = self.rotate_to_heading_once && state & HAS_STARTED != 0;
            state = state & (IS_TURNING | if stays_out { HAS_HANDED_OVER } else { 0 }) | OWES_NEW_PATH;
        }
        state |= HAS_STARTED;
        let mut turn = None;
        if self.rotate_to_goal_heading
            && (state & HAS_ARRIVED != 0 || norm(position(view.goal)) <= view.xy_goal_tolerance)
        {
            state |= HAS_ARRIVED;
            turn = self.turn_by(view, view.goal[2]);
        }
        if turn.is_none() && state & HAS_HANDED_OVER == 0 && view.path.len() > 1 {
            let is_far =
                |point: &&[f64; 2]| distance(**point, view.path[0]) >= self.forward_sampling_distance;
            let [x, y] = *view.path[1..].iter().find(is_far).unwrap_or(&view.path[view.path.len() - 1]);
            let bearing = libm::atan2(y, x);
            let is_turning = state & IS_TURNING != 0;
            if bearing.abs()
                > if is_turning { self.angular_disengage_threshold } else { self.angular_dist_threshold }
            {
                turn = self.turn_by(view, bearing);
                state |= IS_TURNING;
            }
        }
        if turn.is_some() {
            *memory = state.into();
            return turn;
        }
        *memory = (state & !(IS_TURNING | OWES_NEW_PATH) | HAS_HANDED_OVER).into();
        controller(&View { is_new_path: state & OWES_NEW_PATH != 0, ..*view })
    }

    /// The command that turns the robot towards an angle, unless the outline would meet an obstacle on the way.
    fn turn_by(&self, view: &View, angle: f64) -> Option<Velocity> {
        const CHECKS_PER_RADIAN: f64 = 10.0;
        let change = self.max_angular_accel * view.period;
        let wanted = self.rotate_to_heading_angular_vel.copysign(angle);
        let mut rate = wanted.max(view.velocity[2] - change).min(view.velocity[2] + change);
        let stoppable = (2.0 * self.max_angular_accel * angle.abs()).sqrt();
        if rate.abs() > stoppable {
            rate = stoppable.copysign(angle);
        }
        let checked = (rate.abs() * self.simulate_ahead_time).min(angle.abs() - self.angular_dist_threshold);
        let mut headings =
            (1..=(checked * CHECKS_PER_RADIAN) as u32).map(|i| f64::from(i) / CHECKS_PER_RADIAN);
        let collides = |heading: f64| {
            view.costmap.collides(&Frame { origin: [0.0; 2], ahead: direction(heading.copysign(rate)) })
        };
        (!headings.any(collides)).then_some([0.0, 0.0, rate])
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::testing::Course;

    const AHEAD: Velocity = [0.1, 0.0, 0.0];
    const SHIM: Shim = Shim {
        enabled: true,
        forward_sampling_distance: 0.5,
        angular_dist_threshold: 0.785,
        angular_disengage_threshold: 0.3925,
        rotate_to_heading_angular_vel: 1.8,
        max_angular_accel: 3.2,
        simulate_ahead_time: 1.0,
        rotate_to_goal_heading: true,
        rotate_to_heading_once: false,
    };

    #[test]
    fn it_turns_to_a_new_path_and_then_hands_over_with_the_news() {
        for once in [false, true] {
            let shim = Shim { rotate_to_heading_once: once, ..SHIM };
            let (mut course, mut memory, mut news) = (Course::open([2.0, 3.01, 2.0]), 0.0, Vec::new());
            for cycle in 1..=40 {
                let controller = |view: &View| {
                    news.push(view.is_new_path);
                    Some(AHEAD)
                };
                let command = course.drive(|view| shim.command(view, &mut memory, controller)).unwrap();
                if cycle <= 12 {
                    assert_abs_diff_eq!(
                        command[..],
                        [0.0, 0.0, (-0.16 * f64::from(cycle)).max(-1.8)][..],
                        epsilon = 1e-9
                    );
                }
            }
            assert!((0.3..=0.3925).contains(&course.pose[2]), "{:?}", course.pose);
            assert_eq!(news[..2], [true, false]);

            course.pose[2] = 2.0;
            let mut command = |is_new_path| {
                course.view(|view| shim.command(&View { is_new_path, ..*view }, &mut memory, |_| Some(AHEAD)))
            };
            assert_eq!([command(false) == Some(AHEAD), command(true) == Some(AHEAD)], [true, once]);
        }
    }

    #[test]
    fn it_turns_to_the_heading_of_the_goal() {
        let command =
            Course::open([10.8, 3.0, 0.0]).view(|view| SHIM.command(view, &mut 0.0, |_| Some(AHEAD)));
        assert_abs_diff_eq!(command.unwrap()[..], [0.0, 0.0, 3.2 * Course::PERIOD][..]);
    }

    #[test]
    fn it_hands_over_if_the_outline_would_meet_an_obstacle() {
        let hands_over = |post| {
            let mut course = Course::with_post([2.0, 3.0, 3.1], false, post);
            course.velocity[2] = -1.8;
            course.view(|view| SHIM.command(view, &mut 0.0, |_| Some(AHEAD))) == Some(AHEAD)
        };
        assert_eq!([[2.0, 3.47], [2.0, 3.7]].map(hands_over), [true, false]);
    }
}
