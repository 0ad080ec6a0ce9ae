//! `vipars calibrate`, `replay` and `compare --replay`, on a simulated robot and on a real one.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;
use std::path::PathBuf;

use approx::assert_relative_eq;
use vipars_testing::real;
use vipars_testing::robot::{MIXED, Noise, ROBOT, TICK, Truth, csv, drive, logs};

use crate::support::{Output, Scratch, shared};

const NOMINAL: &str = "--track 0.3 --wheel-diameter 100mm --ticks-per-turn 4000";
const COLUMNS: &str = "--columns time,x,y,heading,left,right";
fn run(scratch: &Scratch, line: &str, logs: &[PathBuf]) -> Output {
    let logs = logs.iter().map(|path| path.to_str().unwrap());
    scratch.run(&line.split_whitespace().chain(logs).collect::<Vec<_>>())
}

#[test]
fn the_written_robot_predicts_new_runs_as_often_as_it_says() {
    let (scratch, truth) = (Scratch::new(), Truth { ahead: 0.02, ..ROBOT });
    let written = run(
        &scratch,
        &format!("calibrate -o robot.pars --report fit.html {COLUMNS} {NOMINAL}"),
        &logs(&scratch.0, truth, &MIXED, 60, 1),
    );
    assert_eq!(written.code, 0, "{written:?}");
    let page = std::fs::read_to_string(scratch.path("fit.html")).unwrap();
    let (name, fitted) =
        written.stdout.lines().find(|line| line.contains('±')).unwrap().trim().split_once("  ").unwrap();
    let fitted = fitted.split("  ").find(|cell| cell.contains('±')).unwrap().trim();
    assert!(
        page.contains("Fitted to 60 runs")
            && page.contains(&format!(">{name}</th>"))
            && page.contains(fitted)
    );
    // The nominal dimensions now come from the robot.
    let new = logs(&scratch.0, truth, &MIXED, 120, 2);
    let result =
        run(&scratch, &format!("compare --env robot.pars --runs 500 --json {COLUMNS} --replay"), &new).json();
    for row in result["coverage"].as_array().unwrap() {
        // The variances rest on 60 runs and the check on 120.
        let level = real(&row["level"]);
        let error = (level * (1.0 - level) * (1.0 / 60.0 + 1.0 / 120.0)).sqrt();
        assert!((real(&row["empirical"]) - level).abs() < 3.0 * error, "{row}");
    }
    let nominal = run(
        &scratch,
        &format!("compare --env ideal.pars --runs 500 --json {COLUMNS} {NOMINAL} --replay"),
        &new[..8],
    );
    let pooled = &nominal.json()["replays"]["pooled"];
    assert_eq!((nominal.code, &pooled["inside"]), (1, &serde_json::json!([0, 0, 0])));
    assert_relative_eq!(real(&pooled["mean_error"]), real(&pooled["nominal_error"]), epsilon = 1e-5);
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
        assert_relative_eq!(real(&result["measures"][0]["mean"]), 1.0, epsilon = 1e-5);
        assert_relative_eq!(real(&result["measures"][1]["mean"]), 0.45, epsilon = 1e-5);
    }
    run(&scratch, "replay log.csv -o log.csv", &[]).assert_refused(&["left as it is"]);
    run(&scratch, "calibrate log.csv --track 0.3", &[]).assert_refused(&["cannot be found"]);
}

#[test]
fn logs_in_other_forms_give_the_same_robot() {
    let rows = drive(Truth { slip: 0.0002, ..ROBOT }, MIXED[0], &mut Noise(5));
    let dimensions = |name: &str, log: String, flags: &str| {
        let result =
            run(&Scratch::new().with(name, log), &format!("calibrate {name} --json {NOMINAL} {flags}"), &[])
                .json();
        [0, 1, 2, 3].map(|part| real(&result["parameters"][part]["value"]))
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
    assert_eq!((real(&pooled["runs"]), sets.len()), (83.0, 14));
    assert!((0.8..=0.97).contains(&(real(&pooled["inside"][1]) / 83.0)), "{pooled}");
    // Dead reckoning in NumPy, with the nominal dimensions, misses by 33.0 mm.
    assert_relative_eq!(real(&pooled["nominal_error"]), 0.0329967, epsilon = 1e-6);
    assert!(real(&pooled["mean_error"]) <= 0.4 * 0.0329967, "{pooled}");
    assert!(real(&pooled["radii"][1]) < 0.02, "a region that is large enough covers anything: {pooled}");
    assert_eq!(result["criteria"].as_array().unwrap().len(), 4);
}
