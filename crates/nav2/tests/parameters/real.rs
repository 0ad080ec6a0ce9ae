//! The parameter files of real projects. The expected values are read off those files.

use serde_json::json;
use vipars_nav2::Choice;

use crate::{Library, assert_compiles, assert_said, assert_values, read, remarks, values};

/// Reads a shared file, and holds it to these values, warnings and doubts.
#[track_caller]
fn check(path: &str, expected: &[(&str, &str)], warnings: &[&str], doubts: &[&str]) {
    let Some(path) = vipars_testing::shared(&format!("nav2/{path}.yaml")) else { return };
    let text = std::fs::read_to_string(path).unwrap();
    let parameters = read(&text);
    assert_values(&parameters, expected);
    assert_said(&remarks(&parameters), warnings);
    assert_said(&parameters.doubts, doubts);
    assert_compiles(&parameters);

    let changes =
        [("global_inflation_radius".into(), json!(0.875)), ("local_obstacle_max_range".into(), json!(2))];
    let changed = read(&vipars_nav2::rewrite(&text, &changes, &Choice::default(), &Library).unwrap());
    let new: Vec<_> =
        values(&changed).into_iter().filter(|value| !values(&parameters).contains(value)).collect();
    assert_eq!(new, [("global_inflation_radius", "0.875 m"), ("local_obstacle_max_range", "2 m")]);
}

#[test]
fn humbles_own_file() {
    let expected = [
        ("dwb_max_vel_x", "0.26 m/s"),
        ("dwb_pathalign_forward_point_distance", "0.1 m"),
        ("dwb_baseobstacle_enabled", "true"),
        ("dwb_obstaclefootprint_enabled", ""),
        ("local_static_layer", "false"),
        ("smoother_max_velocity", "(0.26, 0, 1)"),
        ("behavior_smoothed", "false"),
        ("waypoint_pause_duration", "200 ms"),
        ("monitor_zones", ""),
    ];
    check("params/nav2_humble", &expected, &[], &[]);
}

#[test]
fn the_own_files_of_jazzy_kilted_and_rolling() {
    for (name, prune_distance) in [("jazzy", "1.7 m"), ("kilted", "1.7 m"), ("main", "2 m")] {
        let expected = [
            ("mppi_prune_distance", prune_distance),
            ("mppi_motion_model", "MppiMotionModel.DiffDrive"),
            ("mppi_pathaligncritic_cost_weight", "14"),
            ("mppi_twirlingcritic_enabled", ""),
            ("global_inflation_radius", "0.7 m"),
            ("monitor_footprintapproach_time_before_collision", "1.2 s"),
            ("behavior_smoothed", ""),
            ("rpp_desired_linear_vel", ""),
        ];
        check(&format!("params/nav2_{name}"), &expected, &[], &[]);
    }
}

#[test]
fn the_turtlebots() {
    let expected = [("monitor_polygonstop_radius", "0.1 m"), ("monitor_polygonlimit_linear_limit", "")];
    check("params/turtlebot3_burger", &expected, &[], &[]);
    check("params/turtlebot4", &[("local_static_layer", "true"), ("local_resolution", "0.06 m")], &[], &[]);
}

#[test]
fn a_robot_with_smac_2d() {
    let footprint = "[(0.1 m, 0.12 m), (0.1 m, -0.12 m), (-0.1 m, -0.12 m), (-0.1 m, 0.12 m)]";
    let expected = [("global_footprint", footprint), ("planner_tolerance", "0.125 m"), ("amcl_fitted", "")];
    check("params/rosbot_rpp", &expected, &["`SmacPlanner2D` is not modelled"], &[]);
}

#[test]
fn a_robot_with_smac_hybrid_and_a_depth_camera() {
    let expected = [
        ("global_robot_radius", ""),
        ("global_obstacle_max_range", "10 m"),
        ("local_obstacle_max_range", "4 m"),
    ];
    let warnings = [
        "`FollowPath.PathAlignCritic.use_path_orientations` as false",
        "once in each `model_dt` of 0.05 s",
        "`default_nav_to_pose_bt_xml` names no file",
        "one planar laser stands in for `depth_cam`",
        "`laser_model_type` as likelihood_field and `resample_interval` as 1",
    ];
    check("params/honeybee_indoor", &expected, &warnings, &["`SmacPlannerHybrid` is not modelled"]);
}

#[test]
fn the_files_of_the_recorded_runs() {
    check("loop/rpp", &[("rpp_max_robot_pose_search_dist", "1.4875 m")], &[], &[]);
    check(
        "loop/dwb",
        &[("dwb_trajectory_generator_name", "DwbGenerator.StandardTrajectoryGenerator")],
        &[],
        &[],
    );
    check("loop/mppi", &[("mppi_batch_size", "2000")], &[], &[]);
}
