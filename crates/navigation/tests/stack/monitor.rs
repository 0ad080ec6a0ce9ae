use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use vipars_navigation::{Thing, Velocity};

use crate::{disc, localised, room, stack};

pub fn zone(action: &str, shape: &str) -> Value {
    json!({
        "action_type": action, "shape": shape, "points": [[0.8, 0.3], [0.0, 0.3], [0.0, -0.3], [0.8, -0.3]], "radius": 0.5,
        "min_points": 6, "slowdown_ratio": 0.3, "linear_limit": 0.1, "angular_limit": 0.5,
        "time_before_collision": 1.2, "simulation_time_step": 0.1,
    })
}

/// What some zones let through when the robot faces a wall from a distance.
fn filtered(zones: &[Value], distance: f64, things: &[Thing], command: Velocity) -> Velocity {
    let stack = stack(room(|_| false), &[("/monitor/zones", zones.into())]);
    stack.monitor(&localised([15.9 - distance, 5.0, 0.0], things), command)
}

#[test]
fn the_slowest_full_zone_decides() {
    let (zones, command) = ([zone("slowdown", "polygon"), zone("stop", "circle")], [0.5, 0.0, 1.0]);
    assert_eq!(filtered(&zones, 0.85, &[], command), command);
    assert_eq!(filtered(&zones, 0.75, &[], command), [0.15, 0.0, 0.3]);
    assert_eq!(filtered(&zones, 0.45, &[], command), [0.0; 3]);
    assert_eq!(filtered(&[zone("limit", "polygon")], 0.75, &[], command), [0.1, 0.0, 0.2]);
}

#[test]
fn a_zone_needs_enough_points() {
    // From 0.7 m, these discs span 3.3 and 8.2 degrees.
    let speed =
        |radius| filtered(&[zone("stop", "polygon")], 5.0, &[disc([11.6, 5.0], radius)], [0.5, 0.0, 0.0])[0];
    assert_eq!([0.02, 0.05].map(speed), [0.5, 0.0]);
}

#[test]
fn an_approach_zone_scales_the_command_by_the_time_to_collision() {
    let speed =
        |distance, speed| filtered(&[zone("approach", "footprint")], distance, &[], [speed, 0.0, 0.0])[0];
    // The outline reaches 0.23 m ahead, and a step is 5 cm. The seventh step, which starts at 0.6 s, fills the zone.
    assert_abs_diff_eq!(speed(0.555, 0.5), 0.5 * 0.6 / 1.2, epsilon = 1e-9);
    assert_eq!([speed(1.0, 0.5), speed(0.555, -0.5), speed(0.2, -0.5)], [0.5, -0.5, 0.0]);
}
