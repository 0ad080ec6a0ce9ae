//! The library's models against answers worked out by hand, and the missions that ship with it.

use serde_json::Value;

use crate::support::{Scratch, repository, shared, vipars};

const RUNS: u32 = 4000;
/// The chance of lying within one deviation of a normal distribution's mean.
const ONE_SIGMA: f64 = 0.682_689;
const GROUND_ROBOTS: [&str; 4] = ["pioneer3at.pars", "turtlebot.pars", "differential.pars", "ideal.pars"];

/// What the test models have in common: `Hold<command, t>` sends one command for a time.
const PRELUDE: &str = "
process Repeat<order> = Out<command, order>; Repeat<order>
process Hold<order, period> = Repeat<order> # Delay<period>
fn near(a, b) = abs(a - b) < 1e-6
";
pub const STILL: &str = "process Mission = Hold<(0, 0), 1 min>\n";
pub const NO_SLIP: &str = "set terrain_firm_slip = (0, 0)\n";

fn verify(file: &str, runs: u32, options: &[&str]) -> Value {
    let fixed = ["verify", file, "--json", "--engine", "sample", "--seed", "1", "--runs", &runs.to_string()];
    let output = vipars(&[&fixed, options].concat());
    assert_ne!(output.code, 2, "{}", output.stderr);
    output.json()
}

fn probability(result: &Value, name: &str) -> f64 {
    let mut criteria = result["criteria"].as_array().unwrap().iter();
    criteria.find(|criterion| criterion["name"] == name).unwrap()["probability"].as_f64().unwrap()
}

/// Allows four standard errors, and so none where the answer is 0 or 1.
#[track_caller]
fn assert_chance(found: f64, expected: f64, what: &str) {
    let allowed = 4.0 * (expected * (1.0 - expected) / f64::from(RUNS)).sqrt();
    assert!((found - expected).abs() <= allowed, "{what}: {found}, not {expected}");
}

/// Holds each formula of the model to its probability, at each of the ticks.
#[track_caller]
pub fn expect_at(ticks: &[&str], model: &[&str], answers: &[(&str, f64)]) {
    let criteria = answers.iter().enumerate().map(|(i, (formula, _))| format!("criterion c{i}: {formula}\n"));
    let scratch =
        Scratch::new().with("test.pars", model.join("\n") + PRELUDE + &criteria.collect::<String>());
    for tick in ticks {
        let result =
            verify(scratch.path("test.pars").to_str().unwrap(), RUNS, &["--set", &format!("tick={tick}")]);
        for (i, (formula, expected)) in answers.iter().enumerate() {
            assert_chance(
                probability(&result, &format!("c{i}")),
                *expected,
                &format!("{formula} at a tick of {tick}"),
            );
        }
    }
}

/// The same answers at the default tick and at half of it.
#[track_caller]
pub fn expect(model: &[&str], answers: &[(&str, f64)]) {
    expect_at(&["0.1", "0.05"], model, answers);
}

#[test]
fn the_pioneer_keeps_its_limits_and_brakes_without_commands() {
    let model = [r#"use "pioneer3at.pars""#, NO_SLIP, "process Mission = Hold<(9, 0), 4 s>"];
    // 2 s and 0.6 m to reach 0.6 m/s, 1.2 m at that speed, then 1 s and 0.3 m to stop.
    expect(
        &model,
        &[
            ("eventually [2 s, 2 s] near(position.x, 0.6)", 1.0),
            ("eventually [4 s, 4 s] (near(position.x, 1.8) and near(wheels_spin.x, 0.6 / 0.11))", 1.0),
            ("always [5 s, 6 s] (near(position.x, 2.1) and near(odometer, 2.1))", 1.0),
            ("eventually [6 s, 6 s] within(position + (0.312, -0.252), robot)", 1.0),
            ("eventually [6 s, 6 s] within(position + (0, 0.253), robot)", 0.0),
        ],
    );
    // What speeding up to 0.75 rad/s loses, slowing down gives back. Skidding adds 0.01 rad a root of a rad.
    let model = [r#"use "pioneer3at.pars""#, NO_SLIP, "process Mission = Hold<(0, 9), 3 s>"];
    expect(&model, &[("eventually [4 s, 4 s] abs(heading - 2.25) < 0.015", ONE_SIGMA)]);
}

#[test]
fn odometry_has_a_bias_for_each_run_and_noise_for_each_metre() {
    let drive = [r#"use "pioneer3at.pars""#, NO_SLIP, "process Mission = Hold<(9, 0), 4 s>"].join("\n");
    expect(
        &[&drive, "set odometry_noise = (0, 0)"],
        &[
            ("eventually [5 s, 5 s] abs(believed_pose.x / 2.1 - 1) <= 0.0075", 1.0),
            ("eventually [5 s, 5 s] believed_pose.x / 2.1 - 1 > 0.0075 / 2", 0.25),
        ],
    );
    expect(
        &[&drive, "set odometry_error = 0"],
        &[
            ("eventually [5 s, 5 s] abs(believed_pose.x - 2.1) < 2 mm * sqrt(2.1)", ONE_SIGMA),
            ("eventually [5 s, 5 s] abs(believed_pose.z) < 0.1 deg * sqrt(2.1)", ONE_SIGMA),
        ],
    );
}

#[test]
fn each_wheel_slips_on_the_ground_beneath_it() {
    let drive = "use \"pioneer3at.pars\"\nprocess Mission = Hold<(9, 0), 4 s>";
    // The heading is the difference of two wheels' travel, each with a deviation of 8 mm a root of a metre.
    expect(
        &[drive, "set terrain_loose = circle((0, 0), 9)"],
        &[
            ("eventually [5 s, 5 s] odometer < 2.1 * 0.92", 0.5),
            ("eventually [5 s, 5 s] abs(heading) < 8 mm * sqrt(2 * 2.1) / 0.4", ONE_SIGMA),
        ],
    );
    // In the first second the rims move 0.15 m, of which the left wheel loses 30%.
    expect(
        &[drive, NO_SLIP, "set terrain_slick = rect((-9, 0), (9, 9))", "set terrain_slick_slip = (0.3, 0)"],
        &[("eventually [1 s, 1 s] near(heading, 0.3 * 0.15 / 0.4)", 1.0)],
    );
}

#[test]
fn the_laser_measures_a_wall_at_its_own_rate() {
    expect(
        &[
            r#"use "pioneer3at.pars""#,
            STILL,
            "set start_heading = 90 deg",
            "set obstacles = rect((-9, 2), (9, 3))",
        ],
        &[
            ("always [0, 1 s] (len(echoes) == 13 and not echoes[0].hit and not echoes[12].hit)", 1.0),
            ("always [0, 1 s] (echoes[9].hit and norm(echoes[9].at - (2, 2)) <= 5 mm)", 1.0),
            // Three scans, each of which is within 2.5 mm half of the time.
            ("always [0, 0.5 s] abs(echoes[6].at.x - 2) < 2.5 mm", 0.125),
        ],
    );
}

#[test]
fn the_camera_misses_at_a_rate_and_sees_only_what_is_in_view() {
    expect_at(
        &["0.1", "0.05", "0.25"],
        &[
            r#"use "pioneer3at.pars""#,
            STILL,
            "set camera_detection = 1",
            "set targets = [polar(3, 25 deg), polar(3, 35 deg), polar(4.1, 10 deg), (3, -1)]",
            "set obstacles = union(circle((2.85, -0.95), 0.1), circle(targets[0], 0.2))",
        ],
        &[
            ("eventually [0, 0.9 s] sightings[0].seen", 1.0 - (-1.0_f64).exp()),
            ("eventually [0, 2 s] (sightings[1].seen or sightings[2].seen or sightings[3].seen)", 0.0),
        ],
    );
    expect(
        &[r#"use "pioneer3at.pars""#, STILL, "set camera_detection = 999", "set targets = [(3, 0)]"],
        &[("abs(sightings[0].at.y) < 0.03 * 3", ONE_SIGMA)],
    );
}

#[test]
fn a_world_can_move_a_target() {
    expect(
        &[
            r#"use "ideal.pars""#,
            "set targets = [(9, 0)]",
            "process Mission = Hold<(0, 0), 1 s>; Set<target_places, [(0, 2)]>",
        ],
        &[
            ("eventually [0, 0.9 s] sightings[0].seen", 0.0),
            ("always [1.1 s, 2 s] (sightings[0].seen and near(sightings[0].at.y, 2))", 1.0),
        ],
    );
}

#[test]
fn two_pioneers_have_their_own_biases_and_see_each_other() {
    expect(
        &[r#"
            use "pioneer3at.pars" as a
            use "pioneer3at.pars" as b
            set b.start = (3, 0)
            set a.obstacles = b.robot
            set b.obstacles = a.robot
            set b.start_heading = 180 deg
            set a.odometry_noise = (0, 0)
            set b.odometry_noise = (0, 0)
            process Env = a.Env | b.Env
            process Go = Out<a.command, (1, 0)>; Out<b.command, (1, 0)>; Go
            process Mission = Go
        "#],
        &[
            ("abs(a.echoes[6].at.x - 2.687) <= 5 mm and abs(b.echoes[6].at.x - 2.687) <= 5 mm", 1.0),
            ("eventually [2 s, 2 s] (a.believed_pose.x > 0.6 and b.believed_pose.x < 2.4)", 0.25),
        ],
    );
}

#[test]
fn gps_and_landmarks_correct_the_belief() {
    // A gain g leaves g / (2 - g) of a fix's variance, and all of its bias.
    expect(
        &[r#"use "pioneer3at.pars""#, STILL, "set gps_fitted = true", "set start_error = 1 m"],
        &[
            ("abs(believed_pose.x) < 1", ONE_SIGMA),
            ("eventually [20 s, 20 s] abs(believed_pose.x) < sqrt(0.3 / 1.7 * 0.2 ^ 2 + 0.1 ^ 2)", ONE_SIGMA),
            ("eventually [20 s, 20 s] abs(believed_pose.z) < sqrt(0.3 / 1.7) * 2 deg", ONE_SIGMA),
        ],
    );
    let lost = [r#"use "turtlebot.pars""#, STILL, "set start_error = 0.1 m"].join("\n");
    expect(
        &[&lost, "set landmarks = [(9, 9), (-2, 0)]"],
        &[("eventually [1 s, 1 s] abs(believed_pose.y) < norm((0.1, 0.05)) / 2", ONE_SIGMA)],
    );
    expect(
        &[&lost, "set landmarks = [(9, 9), (-2, 0)]", "set obstacles = circle((-1, 0), 0.2)"],
        &[("eventually [3 s, 3 s] abs(believed_pose.y) < 0.1", ONE_SIGMA)],
    );
}

#[test]
fn a_battery_drains_stops_the_robot_and_charges() {
    // 0.1 Wh at 80 W lasts 4.5 s when new, and 3.6 s when most worn.
    expect(
        &[r#"use "ideal.pars""#, "set battery_capacity = 0.1", "process Mission = Hold<(1, 0), 9 s>"],
        &[("eventually [0, 3.9 s] battery == 0", 1.0 / 3.0), ("always [0, 6 s] position.x < 4.51", 1.0)],
    );
    // 5 s at 40 W, and 2.1 m at 80 J.
    expect(
        &[r#"use "pioneer3at.pars""#, "set battery_wear = 0", "process Mission = Hold<(9, 0), 4 s>"],
        &[("eventually [5 s, 5 s] near((1 - battery) * 250 * 3600, 5 * 40 + 2.1 * 80)", 1.0)],
    );
    expect(
        &[
            r#"use "turtlebot.pars""#,
            STILL,
            "set battery_wear = 0 set battery_start = 0.5 set battery_capacity = 0.01",
            "set charger = circle((0, 0), 1)",
        ],
        &[("eventually [0.9 s, 0.9 s] near(battery, 0.75)", 1.0), ("always [2 s, 3 s] battery == 1", 1.0)],
    );
}

#[test]
fn the_ideal_robot_does_as_it_is_told() {
    expect(
        &[
            r#"use "ideal.pars""#,
            "process Mission = Hold<(2, 0), 1 s>; Hold<(0, pi / 2), 1 s>; Set<sideways_speed, 3>",
        ],
        &[(
            "eventually [3 s, 3 s] (near(position.x, -1) and near(believed_pose.x, -1) and near(odometer, 5))",
            1.0,
        )],
    );
}

#[test]
fn the_turtlebot_keeps_its_limits() {
    // What speeding up loses, braking gives back, up to the part of a tick in which each ends.
    expect(
        &[
            r#"use "turtlebot.pars""#,
            NO_SLIP,
            "process Mission = Hold<(9, 0), 2 s>; Delay<1 s>; Hold<(0, 9), 2 s>",
        ],
        &[
            ("eventually [3 s, 3 s] near(position.x, 0.44)", 1.0),
            ("eventually [3 s, 3 s] abs(believed_pose.x - 0.44) < 0.0044 + 5 * 2 mm", 1.0),
            ("always [4.2 s, 5 s] near(twist.y, 2.84)", 1.0),
        ],
    );
}

#[test]
fn the_differential_drive_slips_in_whole_periods() {
    let k: f64 = 0.05;
    expect(
        &[
            r#"use "differential.pars""#,
            "set drive_slip_chance = 0.05",
            "process Mission = Hold<(0.5, 0), 1 s>",
        ],
        &[
            ("eventually [1 s, 1 s] near(position.x, 0.5)", (1.0 - k).powi(20)),
            ("eventually [0.1 s, 0.1 s] near(heading, 0.05 / 0.4)", k * (1.0 - k)),
        ],
    );
}

#[test]
fn the_quadrotor_climbs_drifts_and_looks_down() {
    let calm = "use \"quadrotor.pars\"\nset wind_spread = 0 set wind_gusts = 0";
    // A lag of 0.5 s behind 1 m/s covers t - (1 - exp(-2t)) / 2.
    expect(
        &[calm, "set wind_mean = (0, 5)", "process Mission = Hold<(9, 0), 9 s>"],
        &[
            ("eventually [2 s, 2 s] (near(altitude, 2) and near(position.y, 2 - (1 - exp(-4)) / 2))", 1.0),
            ("eventually [2 s, 2 s] near(position.x, 3 * position.y)", 1.0),
            ("always [5 s, 6 s] near(altitude, 5)", 1.0),
        ],
    );
    // The cone takes in a target 2 m aside from an altitude of 2 / tan(35 deg) = 2.86 m.
    expect(
        &[calm, STILL, "set targets = [(0, 2)]"],
        &[
            ("eventually [0, 2.9 s] sightings[0].seen", 0.0),
            ("eventually [0, 3.9 s] sightings[0].seen", 1.0 - (-2.0_f64).exp()),
        ],
    );
    // Gusts 3 s apart have a correlation of 1 / e.
    expect(
        &[r#"use "quadrotor.pars""#, STILL],
        &[
            ("eventually [3 s, 3 s] abs(wind.x) < sqrt(2)", ONE_SIGMA),
            (
                "eventually [3 s, 3 s] abs(wind.x - wind_steady.x - wind_first_gust.x) < sqrt(2 - 2 / exp(1))",
                ONE_SIGMA,
            ),
        ],
    );
}

#[test]
fn the_radio_delays_loses_and_never_makes_its_sender_wait() {
    let link = r#"
        use "radio.pars" as link
        signal heard = 0
        signal sent = false
        process Talk = link.Send<1>; link.Send<2>; Delay<0.1 s>; link.Send<3>; link.Send<4, 101 m>; Set<sent, true>
        process Listen = link.Receive<><n>; Set<heard, 10 * heard + n>; Listen
        process SYS = Talk | Listen
    "#;
    expect(
        &[link],
        &[
            ("eventually [0.1 s, 0.1 s] sent", 1.0),
            ("always [0, 0.25 s] heard == 0", 1.0),
            ("eventually [0.3 s, 0.3 s] heard == 12", 0.81),
            ("always [0.4 s, 1 s] heard == 123", 0.729),
            ("always [0.4 s, 1 s] heard == 13", 0.081),
        ],
    );
    expect(&[link, "set link.loss = 0 set link.capacity = 2"], &[("always [0.4 s, 1 s] heard == 23", 1.0)]);
    expect(&[link, "set link.loss = 0 set link.jitter = 1 s"], &[("eventually [0, 0.5 s] heard > 0", 0.2)]);
}

#[test]
fn objects_and_people_are_where_their_distributions_say() {
    let world = r#"
        use "ideal.pars"
        use "object.pars" as crate
        use "person.pars" as visitor
        set crate.place = (2, 0) set crate.presence = 0.4
        set targets = [crate.spot]
        set visitor.origin = (-1, -2.25) set visitor.destination = (-1, 5)
        set visitor.latest = 4 s set visitor.slowest = 1 set visitor.fastest = 1
        set obstacles = union(crate.body, visitor.body)
    "#;
    expect(
        &[world, STILL],
        &[
            ("sightings[0].seen", 0.4),
            ("sightings[0].seen and abs(sightings[0].at.y) < 0.3", 0.4 * ONE_SIGMA),
            // The beam that points backwards is crossed 2 s after they set off.
            ("eventually [0, 3 s] echoes[8].hit", 0.25),
            ("always [12 s, 13 s] near(visitor.place().y, 5)", 1.0),
        ],
    );
}

#[test]
fn behaviours_go_wander_and_approach() {
    let ideal = "use \"ideal.pars\"\nuse \"behaviors.pars\"";
    // 3 m at 0.5 m/s, and then the gap shrinks from 0.6 to 0.3 m in 1.2 ln 2 = 0.83 s.
    expect(
        &[ideal, "process Mission = GoTo<(3.6, 0)>"],
        &[("eventually [0, 6.7 s] done", 0.0), ("eventually [0, 6.9 s] done", 1.0)],
    );
    expect(
        &[ideal, "process Mission = Wander"],
        &[("eventually [5 s, 5 s] (heading > 0 and heading < 90 deg)", 0.25)],
    );
    expect(
        &[ideal, "set targets = [(0, 3)]", "process Mission = Approach"],
        &[("eventually [0, 9 s] (done and abs(norm(position - (0, 3)) - 0.775) < 0.026)", 1.0)],
    );
    expect(
        &[
            ideal,
            "set obstacles = rect((2.02, -9), (3, 9))",
            "process Mission = MoveAhead<0> # ObstacleWithin<1.5>",
        ],
        &[("eventually [0, 1 s] done", 0.0), ("eventually [0, 1.1 s] done", 1.0)],
    );
}

#[test]
fn a_pioneer_crosses_the_depot_by_its_laser() {
    let Some(map) = shared("maps/nav2/depot.yaml") else { return };
    // The first leg leads straight through a pillar, and the last along a stack of goods.
    let mission = format!(
        r#"use "behaviors.pars"
        set obstacles = map("{map}")
        set start = (4, 3.8)
        process Mission = Follow<[(11, 3.8), (12, 9), (16, 9)]>
        criterion safe: always [0, 60 s] DC(robot, obstacles)
        criterion arrives: eventually [0, 60 s] (done and norm(position - (16, 9)) < 1 m)"#
    );
    let scratch = Scratch::new().with("depot.pars", mission);
    let file = scratch.path("depot.pars").display().to_string();
    let result = verify(&file, 500, &["--env", "pioneer3at.pars"]);
    assert!(probability(&result, "safe") > 0.97 && probability(&result, "arrives") > 0.9, "{result}");
    let blind = verify(&file, 500, &["--env", "pioneer3at.pars", "--set", "laser_range=1 mm"]);
    assert_eq!(probability(&blind, "safe"), 0.0);
}

#[test]
fn halving_the_tick_changes_the_search_little() {
    let runs = 2000;
    let [coarse, fine] = ["tick=0.1", "tick=0.05"].map(|tick| {
        let options = ["--env", "pioneer3at.pars", "--set", tick];
        probability(&verify(&repository("missions/biohazard.pars"), runs, &options), "found")
    });
    assert!((coarse - fine).abs() < 4.0 * (0.5 / f64::from(runs)).sqrt(), "{coarse} and {fine}");
}

/// Eight Pioneers in lanes 2 m apart, each with a mission of ten states.
#[test]
fn eight_robots_keep_their_distance() {
    let member = r#"
        use "pioneer3at.pars"
        use "behaviors.pars"
        process Leg<x> = GoTo<start + (x, 0)>; Ran<uniform(0, 1 s)><pause>; (Halt # Delay<pause>)
        process Mission = Leg<1>; Leg<2>; Leg<3>; Leg<4>; Leg<5>
    "#;
    let all = |form: &str, between: &str| {
        (0..8).map(|i| form.replace('@', &i.to_string())).collect::<Vec<_>>().join(between)
    };
    let team = format!(
        "{}\nprocess Env = {}\nprocess Mission = {}\nfn places() = [{}]
        fn gap() = min([min([norm(places()[i] - places()[j]) + (if i == j then 9 else 0) for j in range(8)])
                        for i in range(8)])
        criterion apart: (gap() > 1 m) until [0, 30 s] done
        criterion all_overstate: {}",
        all("use \"member.pars\" as r@\nset r@.start = (0, 2 * @)", "\n"),
        all("r@.Env", " | "),
        all("r@.Mission", " & "),
        all("r@.position", ", "),
        all("r@.odometry_bias.x > -0.006", " and "),
    );
    let scratch = Scratch::new().with("member.pars", member).with("team.pars", team);
    let result = verify(scratch.path("team.pars").to_str().unwrap(), 500, &[]);
    assert_eq!(probability(&result, "apart"), 1.0);
    let (found, expected) = (probability(&result, "all_overstate"), 0.9_f64.powi(8));
    assert!((found - expected).abs() < 4.0 * (0.25_f64 / 500.0).sqrt(), "{found}");
}

#[test]
fn the_papers_models_have_their_worked_answers() {
    // By dynamic programming over the lattice.
    let result = verify(&repository("missions/wander.pars"), RUNS, &[]);
    assert_chance(probability(&result, "returns"), 0.420_761, "returns");
    assert_chance(probability(&result, "stays"), 0.368_935, "stays");
    // Two wheels grip for 40 ticks.
    let result = verify(&repository("missions/wheel_slip.pars"), RUNS, &["--set", "slip=0.01"]);
    assert_chance(probability(&result, "flawless"), 0.99_f64.powi(80), "flawless");
}

#[test]
fn every_mission_verifies_without_warnings() {
    for entry in std::fs::read_dir(repository("missions")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "pars") {
            continue;
        }
        let names_no_robot = std::fs::read_to_string(&path).unwrap().contains("--env pioneer3at.pars");
        let options: &[&str] = if names_no_robot { &["--env", "pioneer3at.pars"] } else { &[] };
        let result = verify(path.to_str().unwrap(), 300, options);
        assert_eq!(result["warnings"], Value::Array(Vec::new()), "{}", path.display());
        let criteria = result["criteria"].as_array().unwrap();
        assert!(
            criteria.iter().all(|criterion| criterion["verdict"] != "not met"),
            "{}: {result}",
            path.display()
        );
    }
}

#[test]
fn a_mission_runs_unchanged_on_every_ground_robot() {
    for robot in GROUND_ROBOTS {
        let result =
            verify(&repository("missions/waypoints.pars"), 200, &["--env", robot, "--set", "deadline=2 min"]);
        assert!(
            probability(&result, "safe") > 0.95 && probability(&result, "docked") > 0.5,
            "{robot}: {result}"
        );
        for mission in ["biohazard", "delivery", "patrol"] {
            let output = vipars(&["check", &repository(&format!("missions/{mission}.pars")), "--env", robot]);
            assert_eq!((output.code, output.stderr.contains("warning")), (0, false), "{}", output.stderr);
        }
    }
}
