//! What is refused, doubted or warned of.

use crate::{PLAIN, assert_said, assert_values, edited, read, remarks, try_read, values, with_controller};

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    assert_said(&try_read(text).unwrap_err(), &[cause]);
}

#[test]
fn yaml_for_something_else_is_named() {
    assert_refused("image: depot.pgm\nresolution: 0.05\n", "it describes a map; give a map with `--map`");
    assert_refused("services:\n  nav: {image: ros}\n", "Docker Compose");
    assert_refused("DWAPlannerROS:\n  max_vel_x: 0.2\n", "ROS 1");
    assert_refused(
        "ekf:\n  ros__parameters: {frequency: 30.0}\n",
        "it has settings for `ekf`, but no `controller_server`",
    );
    assert_refused(&PLAIN.replace("ros__", "ros_"), "with two underscores");
    assert_refused("# Nothing.\n", "it is empty");
    assert_refused("- 1\n- 2\n", "it has no `controller_server`");
}

#[test]
fn a_value_that_cannot_be_read_is_an_error_at_its_place() {
    for (value, cause) in [
        ("$(var speed)", "a launch file fills this in"),
        ("{{ speed }}", "a launch file fills this in"),
        ("MAX_SPEED", "a launch file fills this in"),
        ("0,4", "a decimal point, not a comma"),
        (".nan", "must be a number"),
        ("[0.4]", "must be a number"),
    ] {
        let text = edited(&[("0.4", value)]);
        let errors = try_read(&text).unwrap_err();
        assert_said(&errors, &[cause]);
        assert_eq!(&text[errors[0].labels[0].0.range()], value);
    }
    assert_refused(&edited(&[("    failure", "\tfailure")]), "tab");
    assert_refused(&edited(&[("failure_tolerance: ", "failure_tolerance:\u{a0}")]), "no-break space");
    assert_refused(&edited(&[("[0.45, 0.0, 1.5]", "[0.45, 1.5]")]), "a list of 3 numbers");
    assert_refused(&edited(&[("max_velocity", "max_decel")]), "zero or less");
    assert_refused(
        &edited(&[("[voxels,", "[voxel,")]),
        "`voxel` is listed in `plugins`, but has no `plugin`; did you mean `voxels`?",
    );
    assert_refused(
        &edited(&[("smoother:\n  ros__", "smoother:\n  ros_")]),
        "`velocity_smoother` has no `ros__parameters`",
    );
    assert_refused(
        &edited(&[(
            "      robot_radius: 0.3",
            "      width: 4\n    robot_radius: 0.3\n    ros__parameters:",
        )]),
        "`robot_radius` stands outside",
    );
    assert_refused(&with_controller("dwb_core::DWBLocalPlanner", &["max_vel_x: 0.3"]), "has no `critics`");
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut aliases = String::from("a0: &a0 [x, x]\n");
    aliases.extend((1..60).map(|i| format!("a{i}: &a{i} [*a{0}, *a{0}]\n", i - 1)));
    assert_refused(&aliases, "more than 100000 keys and values");
    assert_refused(&format!("{}{}", "[".repeat(100), "]".repeat(100)), "more than 64 deep");
    assert_refused(&"# A remark.\n".repeat(100_000), "at most 1 MiB");
    assert_refused(&edited(&[("lookahead_dist", &"k".repeat(600))]), "longer than 500 bytes");
    assert_refused("a: &a [*a]", "contains it");
}

#[test]
fn a_slip_of_type_is_read_with_a_warning_that_nav2_would_stop() {
    let parameters =
        read(&edited(&[("0.4", "'0.4'"), ("width: 4", "width: 4.0"), ("range: 2.0", "range: 2")]));
    assert_eq!(values(&parameters), values(&read(PLAIN)));
    let causes = "`desired_linear_vel` is in quotes, `width` must be an integer and `obstacle_max_range` needs a decimal point";
    assert_said(&parameters.warnings, &[causes]);
}

#[test]
fn what_matters_and_is_not_modelled_gets_one_warning() {
    for (old, new, warning) in [
        (
            "lookahead_dist",
            "lookahead_dst",
            "no setting `lookahead_dst`, so Nav2 ignores it; did you mean `lookahead_dist`?",
        ),
        ("raytrace_max_range", "raytrace_range", "did you mean `raytrace_max_range`?"),
        ("width: 4", "inflation_radius: 0.2", "leaves out `inflation_radius`"),
        (
            "lookahead_dist: 0.7",
            "lookahead_dist: 0.2\n      lookahead_dist: 0.7",
            "given twice, and the later value counts",
        ),
        (
            "lookahead_dist: 0.7",
            "use_dynamic_window: true\n      min_distance_to_obstacle: 0.5\n      transform_tolerance: 1.0",
            "takes `FollowPath.use_dynamic_window` as false and `FollowPath.min_distance_to_obstacle` as 0 or less",
        ),
        ("    goal_checker:", "    precise:", "Nav2 ignores `precise` and uses its default goal checker"),
        ("NavfnPlanner", "ThetaStarPlanner", "NavFn stands in"),
        ("front: {", "front: {data_type: PointCloud2, ", "one planar laser stands in for `front`"),
        ("front: {", "front: {marking: false, ", "the local costmap sees nothing"),
        ("sources: front", "sources: front rear", "the sources differ in `obstacle_max_range`"),
        (
            "nav2_costmap_2d::VoxelLayer",
            "stvl/SpatioTemporalVoxelLayer\n        front.data_type: LaserScan",
            "an obstacle layer stands in",
        ),
        ("      robot_radius: 0.3\n", "", "takes a radius of 0.1 m"),
        (
            "velocity_smoother:",
            "amr2/controller_server: {ros__parameters: {}}\namr3/velocity_smoother:",
            "leaves out those in `amr3`",
        ),
    ] {
        let parameters = read(&edited(&[(old, new)]));
        assert_said(&parameters.warnings, &[warning]);
        assert_said(&parameters.doubts, &[]);
    }
    let source = read(&edited(&[("sources: front", "sources: Front")]));
    assert_said(&remarks(&source), &["the source `Front` has no settings; did you mean `front`?"]);
    let fast = read(&edited(&[("0.4", "0.8"), ("max_velocity", "deadband_velocity")]));
    assert_said(&fast.warnings, &["the robot will not reach 0.8 m/s"]);
}

#[test]
fn what_makes_a_verdict_untrustworthy_is_a_doubt() {
    for (old, new, doubt) in [
        ("NavfnPlanner", "SmacPlannerLattice", "`SmacPlannerLattice` is not modelled"),
        ("SimpleGoalChecker", "AxisGoalChecker", "SimpleGoalChecker stands in"),
        ("rolling_window: true", "rolling_window: false", "does not move with the robot"),
        ("[voxels, inflation]", "[inflation, voxels]", "Nav2 does not inflate it"),
        (
            "[voxels, inflation]",
            "[voxels, mine, inflation]\n      mine: {plugin: a::SocialLayer}",
            "`mine` (SocialLayer)",
        ),
        ("max_obstacle_height: 2.0, ", "", "may see nothing"),
        (
            "max_obstacle_height: 2.0, ",
            "max_obstacle_height: 2.0, min_obstacle_height: 2.5, ",
            "drops every point",
        ),
        ("local_costmap:\n  local_costmap:", "local_costmap:", "its node is `local_costmap/local_costmap`"),
        ("velocity_smoother", "velocity_smother", "did you mean `velocity_smoother`?"),
        (
            "velocity_smoother:",
            "planner_server: {ros__parameters: {}}\nvelocity_smoother:",
            "`planner_server` is written twice",
        ),
    ] {
        let parameters = read(&edited(&[(old, new)]));
        assert_said(&parameters.doubts, &[doubt]);
        assert_eq!(parameters.warnings, parameters.doubts);
    }
    let teb = read(&with_controller(
        "teb_local_planner::TebLocalPlannerROS",
        &["max_vel_x: 0.3", "weight_obstacle: 50.0"],
    ));
    assert_said(
        &teb.doubts,
        &["`TebLocalPlannerROS` is not modelled; Regulated Pure Pursuit at 0.3 m/s stands in"],
    );
    assert_values(&teb, &[("rpp_desired_linear_vel", "0.3 m/s")]);
    let critics = read(&with_controller(
        "dwb_core::DWBLocalPlanner",
        &["critics: [PathDist, Mine]", "PathDst.scale: 2.0"],
    ));
    assert_said(&critics.doubts, &["no model of the critic `Mine`"]);
    assert_said(&remarks(&critics), &["did you mean `PathDist`?"]);
}
