//! `vipars calibrate`, `replay` and `compare --replay`, on a robot that is simulated here and on a real one.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;
use std::path::PathBuf;

use approx::assert_relative_eq;
use serde_json::Value;
use vipars::evidence::{Calibration, Chassis, Layout, Support, calibrate};

use crate::support::{Output, Scratch, shared};

const NOMINAL: &str = "--track 0.3 --wheel-diameter 100mm --ticks-per-turn 4000";
const COLUMNS: &str = "--columns time,x,y,heading,left,right";
const TICK: f64 = PI * 0.1 / 4000.0;

/// Normal variates from a linear congruential generator, by Box and Muller's method.
struct Noise(u64);

impl Noise {
    fn normal(&mut self, deviation: f64) -> f64 {
        let [a, b] = [(); 2].map(|()| {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            ((self.0 >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
        });
        deviation * (-2.0 * a.ln()).sqrt() * (TAU * b).cos()
    }
}

/// A robot by the textbook: each wheel rolls and slips, and the body moves on an arc.
#[derive(Clone, Copy)]
struct Truth {
    diameters: [f64; 2],
    track: f64,
    /// How far the tracked point lies ahead of the one about which it turns.
    ahead: f64,
    /// Of each wheel's size between runs, as a share.
    spread: f64,
    /// Of each wheel's travel after 1 m.
    slip: f64,
    /// Of a reading's position in m, and heading in rad.
    tracker: f64,
}

const ROBOT: Truth = Truth {
    diameters: [0.1008, 0.0995],
    track: 0.312,
    ahead: 0.0,
    spread: 0.001,
    slip: 0.001,
    tracker: 0.0005,
};

/// Legs of so many steps of 0.1 s, at so many (left, right) ticks each.
type Route = &'static [(usize, [i32; 2])];

const STRAIGHT: Route = &[(100, [300, 300])];
const CIRCLE: Route = &[(150, [200, 400])];
const SPIN: Route = &[(60, [-200, 200])];
const MIXED: [Route; 4] = [
    &[(40, [300, 300]), (30, [-100, 100]), (40, [300, 300]), (50, [200, 400])],
    &[(50, [400, 200]), (40, [300, 300]), (30, [100, -100]), (40, [-300, -300])],
    &[(60, [150, 450]), (60, [450, 150]), (30, [-200, 200])],
    &[(30, [200, -200]), (90, [350, 350]), (30, [400, 100])],
];

/// Rows of time, x, y, heading, and the left and right ticks since the row before.
fn drive(truth: Truth, route: Route, noise: &mut Noise) -> Vec<[f64; 6]> {
    let sizes = truth.diameters.map(|diameter| diameter / 0.1 * (1.0 + noise.normal(truth.spread)));
    let (mut x, mut y, mut heading) = (2.0, -1.0, 3.0);
    let steps = std::iter::once([0, 0]).chain(route.iter().flat_map(|&(steps, ticks)| vec![ticks; steps]));
    let rows = steps.enumerate().map(|(step, ticks)| {
        let [left, right] = [0, 1].map(|side| {
            let rim = f64::from(ticks[side]) * TICK;
            rim * sizes[side] + noise.normal(truth.slip * rim.abs().sqrt())
        });
        let turn: f64 = (right - left) / truth.track;
        let chord = (left + right) / 2.0 * if turn == 0.0 { 1.0 } else { (turn / 2.0).sin() / (turn / 2.0) };
        let middle: f64 = heading + turn / 2.0;
        (x, y, heading) = (x + chord * middle.cos(), y + chord * middle.sin(), heading + turn);
        let pose = [x + truth.ahead * heading.cos(), y + truth.ahead * heading.sin(), heading];
        let [x, y, heading] = pose.map(|part| part + noise.normal(truth.tracker));
        [step as f64 / 10.0, x, y, heading, ticks[0].into(), ticks[1].into()]
    });
    rows.collect()
}

fn csv(rows: &[[f64; 6]]) -> String {
    rows.iter().map(|row| row.map(|cell| cell.to_string()).join(",") + "\n").collect()
}

/// Writes so many runs, which take the routes in turn.
fn logs(scratch: &Scratch, truth: Truth, routes: &[Route], runs: usize, seed: u64) -> Vec<PathBuf> {
    let mut noise = Noise(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let write = |(run, route): (usize, &Route)| {
        let path = scratch.path(&format!("{seed}-{run}.csv"));
        std::fs::write(&path, csv(&drive(truth, route, &mut noise))).unwrap();
        path
    };
    routes.iter().cycle().take(runs).enumerate().map(write).collect()
}

fn fit(truth: Truth, routes: &[Route], runs: usize, seed: u64, chassis: Chassis) -> Calibration {
    let mut layout = Layout::default();
    layout.columns = ["time", "x", "y", "heading", "left", "right"].map(String::from).into();
    (layout.track, layout.wheel_diameter, layout.ticks_per_turn) = (Some(0.3), Some(0.1), Some(4000.0));
    calibrate(&logs(&Scratch::new(), truth, routes, runs, seed), &layout, chassis).unwrap()
}

/// Each parameter's error in units of its standard error.
fn scores(calibration: &Calibration, truth: Truth) -> Vec<f64> {
    let expected = [truth.diameters[0], truth.diameters[1], truth.track, truth.track, 0.0, truth.ahead, 0.0];
    calibration
        .parameters
        .iter()
        .zip(expected)
        .map(|(own, truth)| (own.value - truth) / own.standard_error)
        .collect()
}

fn run(scratch: &Scratch, line: &str, logs: &[PathBuf]) -> Output {
    let logs = logs.iter().map(|path| path.to_str().unwrap());
    scratch.run(&line.split_whitespace().chain(logs).collect::<Vec<_>>())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn known_parameters_are_recovered_within_the_stated_uncertainty() {
    let fits: Vec<_> = (1..=20).map(|seed| fit(ROBOT, &MIXED, 20, seed, Chassis::Differential)).collect();
    for part in 0..7 {
        // The mean square of 20 standard normals is above 2.3 once in 1,000 times. Below 0.15, the error is useless.
        let square = fits.iter().map(|fit| scores(fit, ROBOT)[part].powi(2)).sum::<f64>() / 20.0;
        assert!((0.15..2.3).contains(&square), "{}: {square}", fits[0].parameters[part].name);
    }
    assert!(fits.iter().all(|fit| fit.unidentified.is_empty() && fit.parameters[0].standard_error < 1e-4));
    // Each wheel's slip gives the mean of two to the distance, and their difference over the track to the heading.
    for (name, expected) in [
        ("spread_of_size", ROBOT.spread / 2_f64.sqrt()),
        ("spread_of_imbalance", ROBOT.spread * 2_f64.sqrt()),
        ("slip_of_heading_by_distance", ROBOT.slip * 2_f64.sqrt() / ROBOT.track),
        ("tracker_position", ROBOT.tracker),
    ] {
        let values = fits.iter().map(|fit| fit.noise.iter().find(|own| own.name == name).unwrap().value);
        assert_relative_eq!(values.sum::<f64>() / 20.0, expected, epsilon = 0.0, max_relative = 0.25);
    }
}

#[test]
fn exact_logs_give_the_exact_robot() {
    let exact = Truth { spread: 0.0, slip: 0.0, tracker: 0.0, ..ROBOT };
    let calibration = fit(exact, &MIXED, 8, 1, Chassis::Differential);
    for (own, expected) in calibration.parameters.iter().zip([0.1008, 0.0995, 0.312, 0.312]) {
        assert_relative_eq!(own.value, expected, max_relative = 2e-4);
    }
}

#[test]
fn a_skid_steer_turns_as_if_it_were_wider() {
    let skid = Truth { track: 0.48, ahead: 0.04, slip: 0.004, ..ROBOT };
    let calibration = fit(skid, &MIXED, 16, 1, Chassis::SkidSteer);
    assert!(scores(&calibration, skid).iter().all(|score| score.abs() < 3.5), "{calibration:#?}");
    assert!(
        calibration.parameters[2].standard_error < 0.005 && calibration.warnings.is_empty(),
        "{calibration:#?}"
    );
    assert!(fit(skid, &MIXED, 16, 1, Chassis::Differential).warnings[0].contains("skid-steer"));
}

#[test]
fn what_the_logs_cannot_identify_is_named_and_left_nominal() {
    let straight = fit(ROBOT, &[STRAIGHT], 10, 1, Chassis::Differential);
    assert_eq!(straight.unidentified, ["track", "spin_track", "offset_ahead", "offset_aside"]);
    assert_eq!((straight.parameters[2].value, straight.parameters[2].support), (0.3, Support::Assumed));
    assert!(straight.warnings[0].contains("cannot identify `track`"));
    assert!(straight.to_pars().contains("param drive_track = 0.3 m    // NOT IDENTIFIED"));

    // The corrections of a controller that holds a line are no turns.
    let weaving: Route = &[(20, [290, 310]), (20, [310, 290]), (20, [295, 305]), (40, [305, 295])];
    assert!(fit(ROBOT, &[weaving, STRAIGHT], 40, 1, Chassis::Differential).unidentified.contains(&"track"));
    let [circle, spin, square] =
        [CIRCLE, SPIN, &MIXED[0][..3]].map(|route| fit(ROBOT, &[route], 10, 1, Chassis::Differential));
    for calibration in [&circle, &spin] {
        assert!(
            ["left_diameter", "right_diameter", "track"]
                .iter()
                .all(|name| calibration.unidentified.contains(name))
        );
    }
    assert_eq!(square.unidentified, ["track"]);
    for calibration in [straight, circle, spin, square] {
        assert!(scores(&calibration, ROBOT).iter().all(|score| score.abs() < 3.5), "{calibration:#?}");
    }
    let scratch = Scratch::new();
    let idle = logs(&scratch, ROBOT, &[&[(50, [0, 0])]], 2, 1);
    run(&scratch, &format!("calibrate {COLUMNS} {NOMINAL}"), &idle).assert_refused(&["never moves"]);
}

#[test]
fn the_written_robot_predicts_new_runs_as_often_as_it_says() {
    let (scratch, truth) = (Scratch::new(), Truth { ahead: 0.02, ..ROBOT });
    let written = run(
        &scratch,
        &format!("calibrate -o robot.pars {COLUMNS} {NOMINAL}"),
        &logs(&scratch, truth, &MIXED, 60, 1),
    );
    assert_eq!(written.code, 0, "{written:?}");
    // The nominal dimensions now come from the robot.
    let new = logs(&scratch, truth, &MIXED, 120, 2);
    let result =
        run(&scratch, &format!("compare --env robot.pars --runs 500 --json {COLUMNS} --replay"), &new).json();
    for row in result["coverage"].as_array().unwrap() {
        // The variances rest on 60 runs and the check on 120.
        let level = number(&row["level"]);
        let error = (level * (1.0 - level) * (1.0 / 60.0 + 1.0 / 120.0)).sqrt();
        assert!((number(&row["empirical"]) - level).abs() < 3.0 * error, "{row}");
    }
    let nominal = run(
        &scratch,
        &format!("compare --env ideal.pars --runs 500 --json {COLUMNS} {NOMINAL} --replay"),
        &new[..8],
    );
    let pooled = &nominal.json()["replays"]["pooled"];
    assert_eq!((nominal.code, &pooled["inside"]), (1, &serde_json::json!([0, 0, 0])));
    assert_relative_eq!(number(&pooled["mean_error"]), number(&pooled["nominal_error"]), epsilon = 1e-5);
    run(&scratch, &format!("compare --env robot.pars {COLUMNS} --track 0.31 --replay"), &new)
        .assert_refused(&["--track 0.3"]);

    let mission = "use \"behaviors.pars\"\nprocess Mission = GoTo<(1, 1)>\ncriterion there >= 0.9: eventually [0, 30 s] (done and norm(position - (1, 1)) < 0.6)";
    let scratch = scratch.with("m.pars", mission);
    let verified = run(&scratch, "verify m.pars --env robot.pars --engine sample --runs 200", &[]);
    assert_eq!((verified.code, &*verified.stderr), (0, ""), "{verified:?}");
}

#[test]
fn a_replay_repeats_the_commands() {
    // 2 s ahead at 0.5 m/s, a quarter turn to the left in 1 s, and 0.45 s ahead at 1 m/s.
    let log = "time,speed,turn (deg/s)\n10,0.5,0\n12,0,90\n13,1,0\n13.45,0,0\n";
    let scratch = Scratch::new().with("log.csv", log);
    assert_eq!(run(&scratch, "replay log.csv -o again.pars", &[]).code, 0);
    for flags in ["", "--set tick=0.05"] {
        let result = run(
            &scratch,
            &format!("verify again.pars --env ideal.pars --json --runs 10 --engine sample {flags}"),
            &[],
        )
        .json();
        assert_relative_eq!(number(&result["measures"][0]["mean"]), 1.0, epsilon = 1e-5);
        assert_relative_eq!(number(&result["measures"][1]["mean"]), 0.45, epsilon = 1e-5);
    }
    run(&scratch, "replay log.csv -o log.csv", &[]).assert_refused(&["left as it is"]);
}

#[test]
fn logs_in_other_forms_give_the_same_robot() {
    let rows = drive(Truth { slip: 0.0002, ..ROBOT }, MIXED[0], &mut Noise(5));
    let dimensions = |name: &str, log: String, flags: &str| {
        let result =
            run(&Scratch::new().with(name, log), &format!("calibrate {name} --json {NOMINAL} {flags}"), &[])
                .json();
        [0, 1, 2, 3].map(|part| number(&result["parameters"][part]["value"]))
    };
    let clean = dimensions("a.csv", csv(&rows), COLUMNS);
    let form = |head: &str, line: &dyn Fn([f64; 6], [f64; 2], [f64; 2]) -> String| {
        let (mut text, mut totals) = (head.to_owned(), [65_000.0; 2]);
        for (index, &row) in rows.iter().enumerate() {
            totals = [totals[0] + row[4], totals[1] + row[5]];
            let next =
                rows.get(index + 1).map_or([0.0; 2], |next| [next[4] * TICK * 10.0, next[5] * TICK * 10.0]);
            writeln!(text, "{}", line(row, totals, next)).unwrap();
        }
        text
    };
    let wrapped = |heading: f64| (heading + PI).rem_euclid(TAU) - PI;
    for (name, log, flags) in [
        (
            "a.csv",
            format!(
                "Tuesday\n\nTime;X;Y;Theta;Left;Right\r\n{}",
                csv(&rows).replace(',', ";").replace('.', ",")
            ),
            "",
        ),
        ("a.csv", format!("time,x,y,heading,left,right\ns,m,m,rad,ticks,ticks\n{}", csv(&rows)), ""),
        (
            "a.csv",
            form("t_ms,x (mm),y (mm),yaw [deg],a,b\n", &|[t, x, y, heading, ..], [left, right], _| {
                let (left, right) = ((-left).rem_euclid(65536.0), right % 65536.0);
                format!(
                    "{:.0},{},{},{},{left},{right}",
                    t * 1e3,
                    x * 1e3,
                    y * 1e3,
                    wrapped(heading).to_degrees()
                )
            }),
            "--columns -left=a,right=6 --rollover 65536",
        ),
        (
            "a.csv",
            form("", &|[t, x, y, heading, ..], _, [left, right]| {
                format!("{},idle,{left},{right},{},{},{heading}", t + 1.7e9, x * 100.0, y * 100.0)
            }),
            "--columns time,_,left,right,x,y,heading --wheel-unit m/s --length-unit cm",
        ),
        (
            "a.jsonl",
            form("", &|[t, x, y, heading, ..], _, [left, right]| {
                let (z, w) = (heading / 2.0).sin_cos();
                let command = serde_json::json!({"time": t * 1e3, "speed": (left + right) / 2.0, "turn": (right - left) / 0.3});
                format!(
                    "{}\n{command}",
                    serde_json::json!({"time": t * 1e3, "position": {"x": x, "y": y}, "orientation": {"z": z, "w": w}})
                )
            }),
            "",
        ),
    ] {
        assert_relative_eq!(&dimensions(name, log, flags)[..], &clean[..], max_relative = 1e-4);
    }
}

#[test]
fn logs_that_are_misread_are_refused_with_the_cause() {
    let rows = drive(ROBOT, MIXED[0], &mut Noise(1));
    let changed = |change: fn(&mut [f64; 6])| {
        csv(&rows
            .iter()
            .map(|row| {
                let mut row = *row;
                change(&mut row);
                row
            })
            .collect::<Vec<_>>())
    };
    let with_row = |row: &str| format!("{}{row}\n", csv(&rows[..20]));
    for (log, flags, part) in [
        (csv(&rows), "", "no header"),
        (csv(&rows), "--columns time,x,y,heading,right,left", "swapped"),
        (csv(&rows), "--columns time,x,y,heading,-left,right", "check --columns"),
        (csv(&rows), "--columns time,x,y,heading,left", "`right` cannot be found"),
        (csv(&rows), "--columns time,x,y,z,heading,left,right", "`z` in --columns"),
        (csv(&rows), "--columns time,x,y,_,heading,left,right", "no column `7`"),
        (csv(&rows), "--columns time,x:kg,y,heading,left,right", "no unit of `x`"),
        (changed(|row| (row[1], row[2]) = (row[1] * 1e3, row[2] * 1e3)), COLUMNS, "times as far"),
        (changed(|row| row[3] = row[3].to_degrees()), COLUMNS, "--angle-unit deg"),
        (changed(|row| row[0] *= 1e3), COLUMNS, "--time-unit"),
        (with_row("1,0,0,0,0,0"), COLUMNS, "a.csv:21: the time goes back"),
        (with_row("9,0,0,north,0,0"), COLUMNS, "a.csv:21: `heading` is `north`"),
        (with_row("9,0,0,0,5"), COLUMNS, "a.csv:21: one wheel has no count"),
        (with_row("9,1e300,0,0,5,5"), COLUMNS, "a.csv:21: `x` is absurdly large"),
        (csv(&rows[..1]), COLUMNS, "two times at least"),
        (String::new(), COLUMNS, "no rows"),
    ] {
        run(&Scratch::new().with("a.csv", log), &format!("calibrate a.csv {NOMINAL} {flags}"), &[])
            .assert_refused(&[part]);
    }
    run(&Scratch::new().with("a.csv", csv(&rows)), &format!("calibrate a.csv --track 0.3 {COLUMNS}"), &[])
        .assert_refused(&["--ticks-per-turn"]);
}

#[test]
fn a_real_robot_is_predicted_on_sets_that_were_left_out() {
    let Some(folder) = shared("realdata/optiodom") else { return };
    let children =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = children(folder.into()).flat_map(children).flat_map(children);
    let mut logs: Vec<_> = files.filter(|path| path.to_string_lossy().contains("_run-")).collect();
    logs.sort();
    let line = "compare --cross-validate --columns time,x,y,heading,right,left --track 0.2 --wheel-diameter 0.084 \
                --ticks-per-turn 2796.8 --within 5mm,10mm,20mm,40mm --runs 500 --json --replay";
    let result = run(&Scratch::new(), line, &logs).json();
    let (pooled, sets) = (&result["replays"]["pooled"], result["replays"]["sets"].as_array().unwrap());
    assert_eq!((number(&pooled["runs"]), sets.len()), (83.0, 14));
    assert!((0.8..=0.97).contains(&(number(&pooled["inside"][1]) / 83.0)), "{pooled}");
    // Dead reckoning in NumPy, with the nominal dimensions, misses by 33.0 mm.
    assert_relative_eq!(number(&pooled["nominal_error"]), 0.0329967, epsilon = 1e-6);
    assert!(number(&pooled["mean_error"]) <= 0.4 * 0.0329967, "{pooled}");
    assert!(number(&pooled["radii"][1]) < 0.02, "a region that is large enough covers anything: {pooled}");
    assert_eq!(result["criteria"].as_array().unwrap().len(), 4);
}
