//! Changed params go back into the file, and nothing else in it changes.

use serde_json::{Value, json};
use vipars_nav2::Choice;
use vipars_testing::assert_refused;

use crate::{Library, PLAIN, PURSUIT, assert_values, edited, read, with_controller};

pub fn rewrite(text: &str, name: &str, value: Value) -> Result<String, String> {
    vipars_nav2::rewrite(text, &[(name.into(), value)], &Choice::default(), &Library)
}

#[test]
fn a_value_is_replaced_in_the_type_that_nav2_declares() {
    for (name, value, old, new) in [
        ("rpp_desired_linear_vel", json!(1), "0.4  # The", "1.0  # The"),
        ("rpp_lookahead_dist", json!("35 cm"), "0.7", "0.35"),
        ("local_width", json!(6.0), "width: 4", "width: 6"),
        ("planner_allow_unknown", json!(true), "false", "true"),
        ("smoother_max_velocity", json!({"x": 1, "y": 0, "z": 2.5}), "[0.45, 0.0, 1.5]", "[1.0, 0.0, 2.5]"),
        ("smoother_max_velocity", json!("(1, 0, 2.5)"), "[0.45, 0.0, 1.5]", "[1.0, 0.0, 2.5]"),
    ] {
        assert_eq!(rewrite(PLAIN, name, value).unwrap(), edited(&[(old, new)]));
    }
}

#[test]
fn a_key_that_was_unset_is_added_to_its_group() {
    let pause =
        "1.5]\n\nwaypoint_follower:\n  ros__parameters:\n    wait_at_waypoint.waypoint_pause_duration: 300\n";
    for (name, value, old, new) in [
        ("rpp_lookahead_time", json!(2), "dist: 0.7\n", "dist: 0.7\n      lookahead_time: 2.0\n"),
        ("planner_tolerance", json!(0.1), "false}", "false, tolerance: 0.1}"),
        (
            "progress_checker_movement_time_allowance",
            json!(5),
            "dist: 0.7\n",
            "dist: 0.7\n    progress_checker.movement_time_allowance: 5.0\n",
        ),
        ("smoother_max_accel", json!([1, 0, 2]), "1.5]\n", "1.5]\n    max_accel: [1.0, 0.0, 2.0]\n"),
        ("waypoint_pause_duration", json!(0.3), "1.5]\n", pause),
        (
            "global_footprint",
            json!([[1, 0], [0, 1], [0, -1]]),
            "0.6\n",
            "0.6\n      footprint: \"[[1.0, 0.0], [0.0, 1.0], [0.0, -1.0]]\"\n",
        ),
    ] {
        let rewritten = rewrite(PLAIN, name, value.clone());
        let expected = edited(&[(old, new)]);
        assert_eq!(rewritten.unwrap(), expected);
        let for_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(rewrite(&for_windows(PLAIN), name, value).unwrap(), for_windows(&expected));
    }
}

#[test]
fn a_value_that_is_shared_changes_only_where_it_is_meant() {
    let anchored =
        edited(&[("robot_radius: 0.25", "robot_radius: &r 0.25"), ("robot_radius: 0.3", "robot_radius: *r")]);
    let for_all = edited(&[("      robot_radius: 0.25\n", ""), ("      robot_radius: 0.3\n", "")])
        + "/**:\n  ros__parameters:\n    robot_radius: 0.25\n";
    for text in [anchored, for_all] {
        for (changed, kept) in
            [("local_robot_radius", "global_robot_radius"), ("global_robot_radius", "local_robot_radius")]
        {
            assert_values(
                &read(&rewrite(&text, changed, json!(0.5)).unwrap()),
                &[(changed, "0.5 m"), (kept, "0.25 m")],
            );
        }
    }
    let two_lasers = edited(&[(
        "sources: scan",
        "sources: scan rear\n        rear: {clearing: true, raytrace_max_range: 3.5}",
    )]);
    assert_eq!(
        rewrite(&two_lasers, "global_raytrace_max_range", json!(4.5)).unwrap(),
        two_lasers.replace("3.5", "4.5")
    );
}

#[test]
fn a_change_that_the_file_cannot_hold_is_refused() {
    assert_refused(
        rewrite(PLAIN, "drive_track", json!(1)),
        &["`drive_track` has no key in the parameter file"],
    );
    assert_refused(rewrite(PLAIN, "dwb_max_vel_x", json!(1)), &["plugins and layers do not read it"]);
    assert_refused(
        rewrite(PLAIN, "local_static_layer", json!(true)),
        &["it follows from `local_costmap.plugins`"],
    );
    assert_refused(rewrite(PLAIN, "local_width", json!(3.5)), &["only whole numbers"]);
    assert_refused(rewrite(PLAIN, "rpp_lookahead_dist", json!(true)), &["another type"]);
    assert_refused(rewrite(PLAIN, "rpp_lookahead_dist", json!("2 * speed")), &["not a plain value"]);
    let shim = with_controller("a::RotationShimController", &[&format!("primary_controller: {PURSUIT}")]);
    assert_refused(
        rewrite(&shim, "rpp_max_angular_accel", json!(1)),
        &["would also change `shim_max_angular_accel`"],
    );
}
