//! Missions with a Nav2 parameter file, against geometry worked out by hand and the recorded runs of Nav2's own code.

use serde_json::Value;
use vipars_testing::real;

use crate::support::{Output, Scratch, repository, shared};

/// Two rooms of 5 by 6 m, with a door of 1.4 m between them whose middle is at (5, 3).
fn rooms() -> Vec<u8> {
    let (width, height) = (200, 120);
    let is_wall = |x: usize, y: usize| {
        x < 2
            || y < 2
            || x >= width - 2
            || y >= height - 2
            || (99..101).contains(&x) && !(46..74).contains(&y)
    };
    let pixels = (0..width * height).map(|index| if is_wall(index % width, index / width) { 0 } else { 254 });
    format!("P5 {width} {height} 255\n").into_bytes().into_iter().chain(pixels).collect()
}

/// A folder with that map and the tutorial's parameters: Pure Pursuit at 0.5 m/s, and a robot of radius 0.22 m.
fn site() -> Scratch {
    let description = "image: rooms.pgm\nresolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n";
    let parameters = std::fs::read(repository("docs/tutorial/nav2_params.yaml")).unwrap();
    Scratch::new().with("rooms.pgm", rooms()).with("rooms.yaml", description).with("params.yaml", parameters)
}

fn tree(nodes: &str) -> String {
    format!(r#"<root BTCPP_format="4"><BehaviorTree ID="Main">{nodes}</BehaviorTree></root>"#)
}

const PLAN_AND_FOLLOW: &str = r#"<PipelineSequence>
    <RateController hz="1"><ComputePathToPose goal="{goal}" path="{path}"/></RateController>
    <FollowPath path="{path}"/></PipelineSequence>"#;

/// Runs a command on the ideal robot, from (2, 3). The words of `more` are split at spaces.
fn ideal(site: &Scratch, command: &str, more: &str) -> Output {
    let words = format!("{command} params.yaml --map rooms.yaml --start 2,3 --env loopback.pars {more}");
    site.run(&words.split_whitespace().collect::<Vec<_>>())
}

#[track_caller]
fn named(result: &Value, list: &str, name: &str, field: &str) -> f64 {
    real(&result[list].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()[field])
}

#[track_caller]
fn chance(result: &Value, name: &str) -> f64 {
    named(result, "criteria", name, "probability")
}

#[track_caller]
fn mean(result: &Value, name: &str) -> f64 {
    named(result, "measures", name, "mean")
}

#[track_caller]
fn assert_between(x: f64, low: f64, high: f64) {
    assert!((low..=high).contains(&x), "{x} is not from {low} to {high}");
}

/// The row in which the mission ends.
fn last_row(output: &Output) -> Value {
    output.json_lines().into_iter().find(|row| row["done"] == true || row["failed"] == true).unwrap()
}

#[test]
fn a_straight_drive_takes_its_length_at_top_speed_and_so_does_its_translation() {
    let site = site();
    let result = ideal(&site, "verify", "--goal 8,3 --json").json();
    let chances = ["succeeded", "arrived", "collision", "delivered"].map(|name| chance(&result, name));
    assert_eq!(chances, [1.0, 1.0, 0.0, 1.0]);
    // It stops 0.25 m short. Slowing from 0.6 m to there takes 1.2 ln(2.4) s in place of 0.7 s.
    assert_between(mean(&result, "distance"), 5.7, 5.8);
    assert_between(mean(&result, "duration"), 11.8, 12.3);
    // The door leaves 0.48 m on each side of a robot in its middle.
    assert_between(mean(&result, "clearance"), 0.42, 0.48);

    let slower = ideal(&site, "verify", "--goal 8,3 --set rpp_desired_linear_vel=0.25 --json").json();
    assert_between(mean(&slower, "duration"), 23.4, 24.2);

    std::fs::create_dir(site.path("saved")).unwrap();
    assert_eq!(ideal(&site, "translate", "--goal 8,3 -o saved/drive.pars").code, 0);
    let saved = site.run(&["verify", "saved/drive.pars", "--env", "loopback.pars", "--json"]).json();
    assert_eq!(saved["measures"], result["measures"]);
}

#[test]
fn a_door_that_may_be_shut_gives_its_own_chance() {
    let world = "random shut ~ bernoulli(0.3)
        set unmapped = union(if shut then rect((4.9, 2.2), (5.1, 3.8)) else empty, circle((8, 5.3), 0.2))";
    let site = site().with("world.pars", world).with("tree.xml", tree(PLAN_AND_FOLLOW));
    let result = ideal(&site, "verify tree.xml", "--goal 8,3 --env world.pars --json").json();
    approx::assert_abs_diff_eq!(chance(&result, "delivered"), 0.7, epsilon = 1e-12);
    assert_eq!(chance(&result, "collision"), 0.0);
    // A door of glass is not seen, so the robot drives through it.
    let site = site.with("world.pars", world.replace("unmapped", "unseen"));
    let result = ideal(&site, "verify tree.xml", "--goal 8,3 --env world.pars --json").json();
    approx::assert_abs_diff_eq!(chance(&result, "collision"), 0.3, epsilon = 1e-12);
    assert_eq!(chance(&result, "succeeded"), 1.0);
}

#[test]
fn the_sampler_and_the_interpreter_play_the_same_runs() {
    let world = "random there ~ bernoulli(0.5)
        random place ~ normal((3.5, 3), 0.3)
        set unmapped = union(if there then circle(place, 0.2) else empty, circle((7, 1 + 0.2 * time), 0.25))";
    let site = site().with("world.pars", world);
    let mission = "params.yaml --map rooms.yaml --start 2,3 --goal 8,3 --env world.pars";
    let run = |words: String| site.run(&words.split_whitespace().collect::<Vec<_>>());
    let sampled = run(format!("verify {mission} --engine sample --runs 3 --json")).json();
    let driven =
        (0..3).map(|number| real(&last_row(&run(format!("simulate {mission} --run {number}")))["odometer"]));
    approx::assert_abs_diff_eq!(mean(&sampled, "distance"), driven.sum::<f64>() / 3.0, epsilon = 1e-9);
}

#[test]
fn goals_are_visited_in_turn_and_a_missed_one_is_no_success() {
    let site = site().with("tree.xml", tree(PLAN_AND_FOLLOW));
    let result = ideal(&site, "verify tree.xml", "--goal 4,3 --goal 2,3,180deg --json").json();
    assert_eq!(chance(&result, "arrived"), 1.0);
    assert_between(mean(&result, "distance"), 3.2, 3.6);

    let shut = "--set unmapped=rect((4.9,2),(5.1,4)) --goal 8,3 --goal 2,1.5 --set waypoint_stop_on_failure=";
    let stops = last_row(&ideal(&site, "simulate tree.xml", &format!("{shut}true")));
    let goes_on = last_row(&ideal(&site, "simulate tree.xml", &format!("{shut}false")));
    assert!(stops["failed"] == true && goes_on["failed"] == true);
    assert_between(real(&stops["position"]["y"]), 2.5, 3.5);
    assert_between(real(&goes_on["position"]["y"]), 1.2, 1.8);
}

#[test]
fn behaviours_move_as_far_as_they_are_told_and_fail_with_their_codes() {
    let end = |nodes: &str| {
        last_row(&ideal(&site().with("tree.xml", tree(nodes)), "simulate tree.xml", "--set horizon=15"))
    };
    let row =
        end(r#"<Sequence><BackUp backup_dist="0.5" backup_speed="0.1"/><Spin spin_dist="-2"/></Sequence>"#);
    assert!(row["done"] == true && row["nav_recoveries"] == 2);
    assert_between(real(&row["position"]["x"]), 1.48, 1.5);
    assert_between(real(&row["heading"]), -2.1, -2.0);
    // The wall is 1.9 m behind, and 0.5 m at 0.025 m/s takes more than the 10 s that are allowed.
    assert_eq!(end(r#"<BackUp backup_dist="1.8" backup_speed="0.3"/>"#)["nav_error"], 714);
    assert_eq!(end(r#"<BackUp backup_dist="0.5"/>"#)["nav_error"], 711);
    assert_eq!(end("<FollowPath/>")["nav_error"], 103);

    // At 0.04 m/s the robot makes less than the 0.5 m in 10 s that the progress checker asks for.
    let site = site().with("tree.xml", tree(PLAN_AND_FOLLOW));
    let row = last_row(&ideal(&site, "simulate tree.xml", "--goal 8,3 --set rpp_desired_linear_vel=0.04"));
    assert_eq!(row["nav_error"], 105);
    assert_between(real(&row["time"]), 10_000.0, 10_200.0);
}

#[test]
fn masks_turn_the_path_aside_and_slow_the_robot_if_they_have_filters() {
    let site = site();
    let masked = |settings: &str| ideal(&site, "verify", &format!("--goal 8,3 --json --set {settings}"));
    let (slow, keep_out) = ("nav_speed_mask=rect((2.5,0),(4.5,6))", "nav_keep_out=rect((6.5,0),(6.6,4.5))");
    // The 2 m of the zone take 4 s more at half the speed.
    let result = masked(&format!("{slow} --set speed_filter_enabled=true")).json();
    assert_between(mean(&result, "duration"), 15.7, 16.6);
    // No path can be shorter than the line from the door round the zone's corner (6.5, 4.5), less the tolerance.
    let result = masked(&format!("{keep_out} --set global_keepout_filter=true")).json();
    assert_between(mean(&result, "distance"), 6.5, 8.5);
    for output in [slow, keep_out].map(masked) {
        assert!(output.stderr.contains("Nav2 ignores the mask"), "{output:?}");
        assert_between(mean(&output.json(), "duration"), 11.8, 12.3);
    }
}

#[test]
fn a_round_trip_that_nav2_cuts_short_has_not_arrived() {
    let through = PLAN_AND_FOLLOW.replace(r#"ToPose goal="{goal}""#, r#"ThroughPoses goals="{goals}""#);
    let site = site().with("tree.xml", tree(&through));
    let result = ideal(&site, "verify tree.xml", "--goal 4,3 --goal 2,3 --json").json();
    assert!(mean(&result, "distance") < 1.0);
    assert_eq!(["succeeded", "arrived"].map(|name| chance(&result, name)), [1.0, 0.0]);
}

#[test]
fn the_default_horizon_allows_for_pauses_and_says_when_it_ends_a_run() {
    let waiting = format!(r#"<Sequence><Wait wait_duration="120"/>{PLAN_AND_FOLLOW}</Sequence>"#);
    let site = site().with("tree.xml", tree(&waiting));
    let output = ideal(&site, "verify", "--goal 3,3 --goal 4,3 --set waypoint_pause_duration=100s --json");
    assert!(chance(&output.json(), "arrived") == 1.0 && output.stderr.is_empty(), "{output:?}");
    let output = ideal(&site, "verify tree.xml", "--goal 3,3");
    assert!(output.stderr.contains("still under way at the default horizon"), "{output:?}");
}

#[test]
fn a_radius_that_is_given_replaces_the_files_footprint() {
    let parameters = std::fs::read_to_string(repository("docs/tutorial/nav2_params.yaml")).unwrap();
    let square = r#"footprint: "[[0.2, 0.2], [0.2, -0.2], [-0.2, -0.2], [-0.2, 0.2]]""#;
    let site = site().with("params.yaml", parameters.replace("robot_radius: 0.22", square));
    let collides =
        |more| chance(&ideal(&site, "verify", &format!("--goal 6,3 --json {more}")).json(), "collision");
    assert_eq!(["", "--set robot_radius=0.8"].map(collides), [0.0, 1.0]);
}

#[test]
fn a_blocked_goal_succeeds_without_arriving() {
    let output = ideal(&site(), "verify", "--goal 3.5,0.05 --set nav_arrival_radius=0.3 --json");
    assert!(output.stderr.contains("does not fit at the goal"), "{output:?}");
    assert_eq!(["succeeded", "arrived"].map(|name| chance(&output.json(), name)), [1.0, 0.0]);
}

#[test]
fn a_job_that_cannot_work_is_refused_with_its_cause() {
    let two_paths = r#"<Sequence><ComputePathToPose goal="4;3" path="{first}"/><ComputePathToPose goal="3;1" path="{second}"/>
        <FollowPath path="{first}"/></Sequence>"#;
    let site = site().with("two.xml", tree(two_paths)).with("route.xml", tree("<ComputeRoute/>"));
    let site = site
        .with("start.pars", "set start = (4, 3)")
        .with("frame.xml", tree(r#"<NavigateToPose goal="0;base_link;3;0;0;0;0;0;1"/>"#))
        .with(
            "glass.pars",
            "use \"navigation.pars\"\nset unseen = circle((1, 0), 0.1)\nprocess Mission = NavigateTo<(2, 0)>",
        );
    for (words, cause) in [
        ("params.yaml --map rooms.yaml --start 5,1 --goal 8,3", "the start (5, 1) is in a wall"),
        ("params.yaml --map rooms.yaml --start -2,3 --goal 8,3", "the start (-2, 3) is off the map"),
        ("params.yaml --map rooms.yaml --start 2,3 --goal 8,-3", "the goal (8, -3) is off the map"),
        (
            "params.yaml --map rooms.yaml --start 2,3 --goal 8,3 --set global_robot_radius=0.8",
            "there is no route",
        ),
        ("params.yaml --map rooms.yaml --start 2,3", "needs a goal"),
        ("params.yaml --map rooms.yaml --goal 8,3", "needs a start"),
        ("params.yaml --start 2,3 --goal 8,3", "needs a map"),
        ("params.yaml --map params.yaml --start 2,3 --goal 8,3", "params.yaml"),
        ("rooms.yaml --start 2,3 --goal 8,3", "map"),
        ("biohazard.pars --goal 8,3", "goes with a Nav2 parameter file"),
        ("params.yaml --map rooms.yaml --start 2,3 --goal 8,3 --set obstacles=empty", "would know nothing"),
        ("two.xml params.yaml --map rooms.yaml --start 2,3", "other than the one that was planned last"),
        ("route.xml params.yaml --map rooms.yaml --start 2,3", "the route server"),
        ("frame.xml params.yaml --map rooms.yaml --start 2,3", "the frame `base_link`"),
        (
            "params.yaml --map rooms.yaml --start 2,3 --goal 8,3 --env start.pars",
            "`--start` would have no effect",
        ),
        ("params.yaml --map rooms.yaml --start 2,3 --goal 8,3 --set start=(-5,-5)", "is off the map"),
        ("glass.pars --env turtlebot.pars --criterion done", "nothing would stop the robot"),
    ] {
        site.run(&format!("verify {words}").split(' ').collect::<Vec<_>>()).assert_refused(&[cause]);
    }
}

#[test]
fn a_stand_in_for_the_controller_leaves_the_verdict_undecided() {
    let parameters = std::fs::read_to_string(repository("docs/tutorial/nav2_params.yaml")).unwrap();
    let other = "teb_local_planner::TebLocalPlannerROS";
    let site = site().with(
        "params.yaml",
        parameters.replace("nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController", other),
    );
    let output = ideal(&site, "verify", "--goal 4,3 --require delivered>=0.9");
    assert!(output.code == 3 && output.stderr.contains("TebLocalPlannerROS"), "{output:?}");
    assert_eq!(
        ideal(&site, "verify", "--goal 4,3 --require delivered>=0.9 --set nav_has_stand_in=false").code,
        0
    );
    let quick = "--goal 2.6,3 --require delivered>=0.5 --set horizon=5s --runs 32";
    for (command, flags) in
        [("diff", "params.yaml --allow 0.9"), ("worst", "--vary nav_has_stand_in=false,true --share 0.5")]
    {
        let words =
            format!("{command} params.yaml {flags} --map rooms.yaml --start 2,3 --env loopback.pars {quick}");
        let output = site.run(&Vec::from_iter(words.split_whitespace()));
        assert!(output.code == 3 && output.stderr.contains("has a stand-in"), "{output:?}");
    }
}

#[test]
fn a_pars_mission_navigates_without_waypoints() {
    let mission = r#"use "navigation.pars"
        set nav_map = map("rooms.yaml")
        set start = (2, 1)
        process Mission = NavigateTo<(8, 1)>; NavigateThrough<[(8, 5), (6.5, 5)]>
        criterion there: DC(robot, obstacles) until [0, 80 s] (done and norm(position - (6.5, 5)) < 0.3)
        measure driven: odometer when done"#;
    let site = site().with("mission.pars", mission);
    for more in [&[][..], &["params.yaml"]] {
        let result = site
            .run(&[&["verify", "mission.pars"], more, &["--env", "loopback.pars", "--json"]].concat())
            .json();
        assert_eq!(chance(&result, "there"), 1.0);
        // Through the door's lower corner, then 4 m and 1.5 m, less what tolerances and corners save.
        assert_between(mean(&result, "driven"), 10.5, 13.5);
    }
}

#[test]
fn each_controller_drives_as_nav2s_own_does() {
    let Some(folder) = shared("nav2/loop") else { return };
    let runs = std::fs::read_to_string(format!("{folder}/open.jsonl")).unwrap();
    let runs = runs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let tree = repository("benches/models/no_recoveries.xml");
    for run in runs.filter(|run| run["id"] == "A01") {
        let (controller, map) = (run["controller"].as_str().unwrap(), run["map"].as_str().unwrap());
        let (parameters, map) =
            (format!("{folder}/{controller}.yaml"), shared(&format!("maps/nav2/{map}.yaml")).unwrap());
        let [start, goal] = ["start", "goal"].map(|pose| run[pose].to_string());
        let flags = ["--env", "loopback.pars", "--engine", "sample", "--runs", "1", "--json"];
        let words = ["verify", &tree, &parameters, "--map", &map, "--start", &start, "--goal", &goal];
        let result = Scratch::new().run(&[&words[..], &flags].concat()).json();
        let allowed = if controller == "rpp" { 0.05 } else { 0.15 };
        for (measure, field) in [("duration", "seconds"), ("distance", "length")] {
            assert_between(mean(&result, measure) / real(&run[field]), 1.0 - allowed, 1.0 + allowed);
        }
    }
}

#[test]
fn nav2s_default_trees_succeed_with_their_own_parameters() {
    let Some(folder) = shared("nav2") else { return };
    let site = site();
    for (distro, branch) in [("humble", "humble"), ("jazzy", "jazzy"), ("rolling", "main")] {
        for kind in ["to_pose", "through_poses"] {
            let tree = format!("{folder}/trees/nav2/{branch}/navigate_{kind}_w_replanning_and_recovery.xml");
            let parameters = format!("{folder}/params/nav2_{branch}.yaml");
            let flags = "--map rooms.yaml --start 2,3 --goal 3.5,3 --goal 6,3 --env loopback.pars --engine sample --runs 1";
            let words = ["verify", &tree, &parameters, "--distro", distro, "--json"];
            let result = site.run(&words.into_iter().chain(flags.split(' ')).collect::<Vec<_>>()).json();
            assert_eq!(["arrived", "delivered"].map(|name| chance(&result, name)), [1.0; 2], "{tree}");
        }
    }
}

#[test]
fn tuning_writes_a_parameter_file_that_differs_only_in_the_design() {
    let site = site().with("tree.xml", tree(PLAN_AND_FOLLOW));
    let trip = "--goal 4,3 --criterion quick>=0.9:eventually[0,6s](done)";
    let tune = |more: &str| ideal(&site, "tune tree.xml", &format!("{trip} {more}"));
    // The 1.75 m take over 8 s at 0.2 m/s, and under 5 s at 0.45 m/s.
    let output = tune("--vary rpp_desired_linear_vel=0.2,0.45 --set rpp_lookahead_dist=70cm -o tuned.yaml");
    assert!(output.code == 0 && output.stderr.contains("tree.xml tuned.yaml"), "{output:?}");
    let [old, new] =
        ["params.yaml", "tuned.yaml"].map(|name| std::fs::read_to_string(site.path(name)).unwrap());
    let expected = old
        .replace("linear_vel: 0.5", "linear_vel: 0.45")
        .replace("lookahead_dist: 0.6", "lookahead_dist: 0.7");
    assert_eq!(new, expected);

    let output = tune("--vary global_robot_radius=0.3,0.35 -o tuned.yaml");
    assert!(output.stderr.contains("robot_radius=0.22"), "{output:?}");
    tune("--vary start_heading=0..1 -o other.yaml").assert_refused(&["has no key"]);
    tune("--vary rpp_lookahead_dist=0.4..1 -o params.yaml").assert_refused(&["a file of the mission"]);
}

#[test]
fn a_comparison_takes_neither_a_smaller_costmap_nor_more_collisions_for_an_improvement() {
    let parameters = std::fs::read_to_string(repository("docs/tutorial/nav2_params.yaml")).unwrap();
    let site = site().with("small.yaml", parameters.replace("robot_radius: 0.22", "robot_radius: 0.1"));
    let flags = "--env loopback.pars --set horizon=5s --runs 32";
    let diff = |words: &str| site.run(&Vec::from_iter(format!("diff {words} {flags}").split(' ')));
    let both =
        "params.yaml small.yaml --map rooms.yaml --start 2,3 --goal 3,3 --set unseen=circle((2.6,3.3),0.15)";
    let output = diff(both);
    assert!(output.code == 3 && output.stderr.contains("different outlines"), "{output:?}");
    let result = diff(&format!("{both} --set robot_radius=0.22 --json")).json();
    assert_eq!(["old", "new"].map(|side| named(&result, "criteria", "collision", side)), [1.0; 2]);

    assert_eq!(ideal(&site, "translate", "--goal 3,3 -o saved.pars").code, 0);
    let glass = "unseen=circle((2.6,3),0.1)";
    assert_eq!(["old", "new"].map(|side| diff(&format!("saved.pars --{side}-set {glass}")).code), [0, 1]);
}
