//! Which key gives which param.

use pars::FileId;
use vipars_nav2::Choice;

use crate::{
    Library, PLAIN, PURSUIT, assert_compiles, assert_said, assert_values, edited, read, values,
    with_controller,
};

#[test]
fn a_plain_file_sets_what_it_says_with_units_and_places() {
    let parameters = read(PLAIN);
    assert_values(
        &parameters,
        &[
            ("controller_failure_tolerance", "0.3 s"),
            ("goal_checker_xy_goal_tolerance", "0.15 m"),
            ("rpp_desired_linear_vel", "0.4 m/s"),
            ("rpp_lookahead_time", ""),
            ("planner_allow_unknown", "false"),
            ("smoother_max_velocity", "(0.45, 0, 1.5)"),
            ("global_robot_radius", "0.3 m"),
            ("global_raytrace_max_range", "3.5 m"),
            ("global_keepout_filter", "false"),
            ("local_obstacle_max_range", "2 m"),
            ("local_inflation_radius", "0.45 m"),
            ("local_static_layer", "false"),
        ],
    );
    assert!(parameters.uses.is_empty() && parameters.warnings.is_empty() && parameters.doubts.is_empty());
    let setting = parameters.settings.iter().find(|setting| setting.name == "rpp_lookahead_dist").unwrap();
    assert_eq!(
        (setting.key.as_str(), &PLAIN[setting.span.range()]),
        ("controller_server.FollowPath.lookahead_dist", "0.7")
    );
    assert_compiles(&parameters);
}

#[test]
fn other_ways_to_write_the_file_give_the_same_settings() {
    let under = |key: &str| format!("{key}:\n  {}", PLAIN.replace('\n', "\n  "));
    let texts = [
        format!("\u{feff}{PLAIN}"),
        format!("---\n# Größe\n{PLAIN}...\n"),
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace(": 0.", ":\t0."),
        under("robot1"),
        under("/**"),
        under("<robot_namespace>"),
        edited(&[("controller_server", "/**/controller_server"), ("planner_server", "/amr/planner_server")]),
        edited(&[("local_costmap:\n  local_costmap:", "/local_costmap/local_costmap:")]),
        edited(&[("local_costmap:\n  local_costmap:", "/**/local_costmap:")]),
        edited(&[("      lookahead_dist: 0.7", "    FollowPath.lookahead_dist: 7e-1")]),
        edited(&[("false", "False"), ("clearing: true", "clearing: yes"), ("0.15", "+.15")]),
        edited(&[("nav2_costmap_2d::VoxelLayer", "'nav2_costmap_2d/VoxelLayer'")]),
        edited(&[
            ("failure_tolerance: 0.3", "failure_tolerance: &r 0.3"),
            ("robot_radius: 0.3", "robot_radius: *r"),
        ]),
        format!("laser: &laser {{max_obstacle_height: 2.0, raytrace_max_range: 9.0}}\n{PLAIN}")
            .replace("max_obstacle_height: 2.0\n", "<<: *laser\n"),
        edited(&[("      robot_radius: 0.3\n", "")])
            + "/**:\n  ros__parameters: {robot_radius: 0.3, my_own_key: 1}\n",
        edited(&[("[0.45, 0.0, 1.5]", "[0.45, 0.0, 0.0, 0.0, 0.0, 1.5]")]),
    ];
    let plain = read(PLAIN);
    for text in texts {
        let parameters = read(&text);
        assert_eq!(values(&parameters), values(&plain), "{text}");
        assert_said(&parameters.warnings, &[]);
    }
}

#[test]
fn an_infinite_value_is_a_very_large_one() {
    let parameters = read(&edited(&[("failure_tolerance: 0.3", "failure_tolerance: .inf")]));
    assert_values(&parameters, &[("controller_failure_tolerance", "1000000 s")]);
}

#[test]
fn only_the_critics_that_are_listed_and_enabled_are_set() {
    let lines = [
        "critics: [PathDist, Near]",
        "PathDist.scale: 8.0",
        "GoalDist.scale: 9.0",
        "Near: {class: 'dwb_critics::BaseObstacleCritic', scale: 0.1}",
    ];
    let dwb = read(&with_controller("dwb_core::DWBLocalPlanner", &lines));
    assert_eq!(dwb.uses, ["nav2_dwb.pars"]);
    assert_values(
        &dwb,
        &[
            ("dwb_pathdist_enabled", "true"),
            ("dwb_pathdist_scale", "8"),
            ("dwb_goaldist_scale", ""),
            ("dwb_baseobstacle_scale", "0.1"),
        ],
    );
    let lines = [
        "critics: [GoalCritic, CostCritic, PathAngleCritic]",
        "GoalCritic: {enabled: false, cost_weight: 2.0}",
        "PathAngleCritic.forward_preference: false",
        "motion_model: car",
        "car: {plugin: 'mppi::AckermannMotionModel', min_turning_r: 0.9}",
    ];
    let mppi = read(&with_controller("nav2_mppi_controller::MPPIController", &lines));
    assert_values(
        &mppi,
        &[
            ("mppi_goalcritic_enabled", "false"),
            ("mppi_goalcritic_cost_weight", ""),
            ("mppi_costcritic_enabled", "true"),
            ("mppi_pathanglecritic_mode", "1"),
            ("mppi_motion_model", "MppiMotionModel.Ackermann"),
            ("mppi_ackermannconstraints_min_turning_r", "0.9 m"),
        ],
    );
    for parameters in [dwb, mppi] {
        assert_compiles(&parameters);
        assert_said(&parameters.warnings, &[]);
    }
}

#[test]
fn a_shims_controller_has_its_keys_beside_the_shims_or_under_them() {
    let nested = "primary_controller: {plugin: a::RegulatedPurePursuitController, max_linear_vel: 0.4, lookahead_dist: 0.7}";
    for inner in [&format!("primary_controller: {PURSUIT}"), nested] {
        let parameters =
            read(&with_controller("a::RotationShimController", &["angular_dist_threshold: 0.5", inner]));
        let expected = [
            ("shim_enabled", "true"),
            ("shim_angular_dist_threshold", "0.5 rad"),
            ("rpp_desired_linear_vel", "0.4 m/s"),
            ("rpp_lookahead_dist", "0.7 m"),
        ];
        assert_values(&parameters, &expected);
        assert_said(&parameters.warnings, &[]);
    }
}

#[test]
fn the_tree_chooses_among_the_plugins() {
    let text = edited(&[(
        "[FollowPath]",
        "[Slow, FollowPath]\n    Slow: {plugin: a::RegulatedPurePursuitController, desired_linear_vel: 0.1}",
    )]);
    let choose = |id: &str| {
        vipars_nav2::read(
            FileId(0),
            &text,
            &Choice { controller: Some(id.into()), ..Choice::default() },
            &Library,
        )
    };
    assert_eq!(read(&text).controllers, ["Slow", "FollowPath"]);
    assert_values(&read(&text), &[("rpp_desired_linear_vel", "0.4 m/s")]);
    assert_values(
        &choose("Slow").unwrap(),
        &[("rpp_desired_linear_vel", "0.1 m/s"), ("rpp_lookahead_dist", "")],
    );
    assert_said(
        &choose("Fast").unwrap_err(),
        &["asks for the controller `Fast`, but the file has only `Slow` and `FollowPath`"],
    );
}

#[test]
fn the_other_checkers_have_their_own_unset_values() {
    let progress = "    progress_checker_plugin: p\n    p: {plugin: a::PoseProgressChecker}\n    FollowPath:";
    let stopped =
        read(&edited(&[("SimpleGoalChecker", "StoppedGoalChecker"), ("    FollowPath:", progress)]));
    assert_values(
        &stopped,
        &[
            ("goal_checker_rot_stopped_velocity", "0.25 rad/s"),
            ("progress_checker_required_movement_angle", "0.5 rad"),
        ],
    );
    let position = read(&edited(&[("SimpleGoalChecker", "PositionGoalChecker")]));
    assert_values(
        &position,
        &[("goal_checker_yaw_goal_tolerance", "4 rad"), ("goal_checker_rot_stopped_velocity", "")],
    );
}

#[test]
fn a_layer_counts_only_if_it_is_listed_and_enabled() {
    let parameters = read(&edited(&[
        ("[voxels, inflation]", "[voxels]"),
        ("observation_sources: scan", "enabled: False"),
    ]));
    assert_values(
        &parameters,
        &[
            ("local_inflation_layer", "false"),
            ("local_inflation_radius", ""),
            ("global_obstacle_layer", "false"),
            ("global_raytrace_max_range", ""),
        ],
    );
    // Nav2 clears nothing unless a source asks it to.
    assert_values(
        &read(&edited(&[("          clearing: true\n", "")])),
        &[("global_raytrace_max_range", "0 m")],
    );
}

#[test]
fn a_footprint_wins_over_the_radius_unless_it_is_empty() {
    let with = |footprint: &str| {
        read(&edited(&[("robot_radius: 0.3", &format!("robot_radius: 0.3\n      footprint: {footprint}"))]))
    };
    let triangle = with("'[ [0.3,0], [-0.2, 0.2], [-0.2, -2e-1] ]'");
    assert_values(
        &triangle,
        &[
            ("global_footprint", "[(0.3 m, 0 m), (-0.2 m, 0.2 m), (-0.2 m, -0.2 m)]"),
            ("global_robot_radius", ""),
        ],
    );
    assert_compiles(&triangle);
    assert_values(&with("\"[]\""), &[("global_robot_radius", "0.3 m")]);
}

#[test]
fn masks_are_found_through_their_topics() {
    let filters = "filters: [slow, out]
      slow: {plugin: a::SpeedFilter, filter_info_topic: /b}
      out: {plugin: a::KeepoutFilter, filter_info_topic: a, enabled: KEEPOUT_ZONE_ENABLED}
      robot_radius: 0.3";
    let servers = "
one: {ros__parameters: {filter_info_topic: a, mask_topic: /m, type: 0}}
two: {ros__parameters: {filter_info_topic: b, mask_topic: n, type: 2, multiplier: 0.01}}
three: {ros__parameters: {topic_name: n, yaml_filename: speed.yaml}}
four: {ros__parameters: {topic_name: m, yaml_filename: $(find-pkg-share site)/out.yaml}}";
    let parameters = read(&(edited(&[("robot_radius: 0.3", filters)]) + servers));
    assert_values(
        &parameters,
        &[
            ("global_keepout_filter", "true"),
            ("speed_filter_percentage", "false"),
            ("speed_filter_base", "0"),
            ("speed_filter_multiplier", "0.01"),
        ],
    );
    assert!(parameters.uses_keep_out && parameters.uses_speed_mask && parameters.masks_left_to_launch);
    assert_eq!(parameters.speed_mask.unwrap().text, "speed.yaml");
    assert_eq!(parameters.keep_out_mask.unwrap().text, "$(find-pkg-share site)/out.yaml");
}

#[test]
fn each_zone_of_the_monitor_has_params_of_its_own() {
    let monitor = "
collision_monitor:
  ros__parameters:
    polygons: [Front-stop, Slow, Off]
    observation_sources: [scan]
    Front-stop: {type: polygon, action_type: stop, points: [0.4, 0.2, 0.4, -0.2, 0.0, 0.0], max_points: 3}
    Slow: {type: circle, action_type: slowdown, radius: 0.8}
    Off: {type: velocity_polygon, action_type: stop, enabled: false}";
    let parameters = read(&format!("{PLAIN}{monitor}"));
    assert_values(
        &parameters,
        &[
            ("monitor_front_stop_max_points", "3"),
            ("monitor_slow_radius", "0.8 m"),
            ("monitor_slow_slowdown_ratio", "0.5"),
            ("monitor_slow_min_points", "4"),
        ],
    );
    let zones = &parameters.settings.iter().find(|setting| setting.name == "monitor_zones").unwrap().value;
    assert!(
        zones.contains("min_points: monitor_front_stop_max_points + 1")
            && zones.contains("[(0.4 m, 0.2 m), (0.4 m, -0.2 m), (0 m, 0 m)]")
    );
    assert_compiles(&parameters);
    assert_said(&parameters.warnings, &[]);
}

#[test]
fn amcl_is_fitted_unless_the_file_plainly_uses_something_else() {
    let amcl = "amcl: {ros__parameters: {alpha1: 0.3, robot_model_type: differential, set_initial_pose: true, initial_pose: {x: 1.0, yaw: -0.5}}}\n";
    let slam = "slam_toolbox: {ros__parameters: {mode: localization}}\n";
    let both = read(&format!("{PLAIN}{slam}{amcl}"));
    assert_values(
        &both,
        &[
            ("amcl_fitted", ""),
            ("amcl_alpha1", "0.3"),
            ("amcl_robot_model_type", "AmclMotionModel.DifferentialMotionModel"),
        ],
    );
    assert_eq!(both.initial_pose, Some([1.0, 0.0, -0.5]));
    let without = read(&format!("{PLAIN}{slam}"));
    assert_values(&without, &[("amcl_fitted", "false")]);
    assert_said(&without.doubts, &["`slam_toolbox` localises the robot"]);
}

#[test]
fn a_base_is_omnidirectional_if_its_controller_can_send_it_sideways() {
    let dwb =
        |limit| with_controller("a::DWBLocalPlanner", &["critics: [PathDist]", "max_vel_y: 0.5", limit]);
    let mppi = with_controller("a::MPPIController", &["critics: [GoalCritic]", "motion_model: Omni"]);
    for (text, expected) in [(dwb("acc_lim_y: 1.0"), "true"), (dwb("acc_lim_y: 0.0"), ""), (mppi, "true")] {
        assert_values(&read(&text), &[("robot_is_omnidirectional", expected)]);
    }
}

#[test]
fn a_recoveries_server_counts_only_in_a_file_from_before_humble() {
    let later = format!("{PLAIN}recoveries_server: {{ros__parameters: {{max_rotational_vel: 0.7}}}}");
    assert_values(&read(&later), &[("behavior_max_rotational_vel", ""), ("smoother_enabled", "")]);
    assert_said(&read(&later).warnings, &["did you mean `behavior_server`?"]);
    let galactic = read(&later.replace("velocity_smoother", "base").replace("planner::", "planner/"));
    assert_values(&galactic, &[("behavior_max_rotational_vel", "0.7 rad/s"), ("smoother_enabled", "false")]);
    assert!(galactic.predates_jazzy && galactic.warnings.is_empty());
}
