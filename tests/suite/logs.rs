//! Logs as robots record them, through the commands. What the monitor decides is tested in its own crate.

use std::fmt::Write;

use serde_json::Value;

use crate::support::{Output, Scratch, shared};

#[test]
fn logs_that_once_went_wrong_have_their_answers() {
    let Some(folder) = shared("faults/logs") else { return };
    let (scratch, cases) =
        (Scratch::new(), std::fs::read_to_string(format!("{folder}/cases.jsonl")).unwrap());
    assert!(cases.lines().count() >= 25);
    let wrong = cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).filter_map(|case| {
        let words = shlex::split(case["run"].as_str().unwrap()).unwrap();
        let output = Output::of(scratch.command(&[]).args(words).current_dir(&folder));
        let says = case["says"].as_str().unwrap_or("").split('|').any(|part| output.stderr.contains(part));
        let is_right = says && case["exit"].as_array().unwrap().contains(&output.code.into());
        (!is_right).then(|| format!("{}: {output:?}", case["run"]))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), Vec::<String>::new());
}

fn run(scratch: &Scratch, line: &str) -> Output {
    scratch.run(&shlex::split(line).unwrap().iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn several_files_are_one_run_unless_they_overlap() {
    let scratch = Scratch::new()
        .with("early.csv", "time,x\n0,1\n100,1\n")
        .with("late.csv", "time,x\n200,7\n300,1\n")
        .with("limit.jsonl", "{\"time\":0,\"limit\":5}\n{\"time\":250,\"limit\":9}\n")
        .with("other.csv", "time,x\n50,1\n150,1\n");
    let output = run(&scratch, "monitor late.csv limit.jsonl early.csv --json --formula 'always x < limit'");
    let violation = &output.json()["violations"][0];
    assert_eq!((output.code, &violation["begin"], &violation["end"]), (1, &200.into(), &200.into()));
    run(&scratch, "monitor early.csv other.csv --formula 'always x < 5'")
        .assert_refused(&["early.csv:3", "other.csv has `x` at the same times"]);
}

#[test]
fn a_field_that_is_spelled_alike_wins_however_late_it_comes() {
    let log = "{\"time\":0,\"Speed\":5}\n{\"time\":100,\"speed\":0}\n{\"time\":300,\"speed\":0}\n";
    let scratch = Scratch::new().with("log.jsonl", log);
    assert_eq!(run(&scratch, "monitor log.jsonl --formula 'eventually [0, 200] speed > 1'").code, 1);
    let live = scratch.shell("vipars monitor - --formula 'eventually [0, 200] speed > 1' < log.jsonl");
    assert!(live.code == 3 && live.stderr.contains("`Speed` was read as `speed`"), "{live:?}");
}

#[test]
fn a_verdict_that_is_taken_back_does_not_set_the_exit_code() {
    let spec = "formula soon: eventually [0, 1 s] p\nformula calm: always [0, 9] not p\ndependent group both: soon, calm";
    let log = "time,p\n1700000000000000000,0\n1700000000100000000,1\n";
    let output = run(
        &Scratch::new().with("it.monitor", spec).with("log.csv", log),
        "monitor log.csv --spec it.monitor",
    );
    assert!(output.code == 3 && output.stdout.contains("give --time-unit"), "{output:?}");
}

#[test]
fn compare_counts_no_log_that_was_not_read_in_full() {
    let scratch = Scratch::new()
        .with("m.pars", "signal x = 0\nprocess SYS = Stop\ncriterion low: always [0, 3 s] x < 5")
        .with("good.csv", "t (s),x\n0,1\n3,1\n")
        .with("back.csv", "t (s),x\n0,1\n2,1\n1,9\n3,1\n")
        .with("ns.csv", "t,x\n1700000000000000000,1\n1700000001000000000,9\n");
    let output = run(&scratch, "compare m.pars --predicted 0.5 --json --logs good.csv back.csv ns.csv");
    let row = &output.json()["criteria"][0];
    assert_eq!([&row["successes"], &row["trials"], &row["undecided"]], [1, 1, 2]);
    run(&scratch, "compare m.pars --logs ns.csv")
        .assert_refused(&["no log decides `low`: ns.csv: `t` was read as milli"]);
    // One criterion is decided, and the field of the other has no value before its deadline.
    let scratch = scratch
        .with("two.pars", "signal x = 0\nprocess SYS = Stop\ncriterion low: always [0, 3 s] x < 5\ncriterion quick: eventually [0, 5 s] done")
        .with("late.csv", "t (s),x,done\n0,1,\n8,1,true\n12,1,\n");
    let output = run(&scratch, "compare two.pars --logs late.csv");
    assert!(
        output.code == 3
            && output.stderr.contains("no log decides `quick`: a value that it reads is unknown"),
        "{output:?}"
    );
    assert!(output.stdout.contains("Undecided") && !output.stderr.contains("longer"), "{output:?}");
}

#[test]
fn durations_may_be_written_as_a_stopwatch_shows_them() {
    for (table, successes) in [
        ("duration\n0:41\n1:00\n1:00.5\n0:01:30\n59\n", 3),
        ("time taken\n41 s\n2 min\n", 1),
        ("duration (h:mm)\n0:01\n0:02\n0:41\n0:41\n0:41\n", 1),
    ] {
        let line = "compare --predicted 0.5 --outcomes t.csv --deadline 60 --json";
        let output = run(&Scratch::new().with("t.csv", table), line);
        assert_eq!(output.json()["criteria"][0]["successes"], successes, "{table}");
    }
}

/// The fit to a robot that drives in circles exactly as it is told, from a log whose rows `row` writes from the time in
/// tenths of a second, the position and the heading.
fn fit(header: &str, flags: &str, row: impl Fn(u64, [f64; 3]) -> String) -> Value {
    let (mut log, mut pose) = (header.to_owned(), [0.0, 0.0, 0.0_f64]);
    for tenth in 0..400 {
        let turn = if tenth < 300 { 0.5 } else { -0.25 };
        writeln!(log, "{}", row(tenth, pose).replace("TURN", &turn.to_string())).unwrap();
        let ([x, y, before], after, radius) = (pose, pose[2] + turn / 10.0, 0.3 / turn);
        pose = [x + radius * (after.sin() - before.sin()), y - radius * (after.cos() - before.cos()), after];
    }
    let output =
        run(&Scratch::new().with("log.txt", log), &format!("calibrate log.txt --track 0.3 --json {flags}"));
    output.json()["parameters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| format!("{:.4}", own["value"].as_f64().unwrap().abs()))
        .collect()
}

#[test]
fn calibrate_reads_a_run_alike_however_it_is_written() {
    let plain = fit("time,x,y,heading,speed,turn\n", "", |t, [x, y, h]| {
        format!("{},{x},{y},{h},0.3,TURN", t as f64 / 10.0)
    });
    let half = |heading: f64| (heading / 2.0).sin_cos();
    let others = [
        fit("time,x,y,heading,speed,turn\n", "", |t, [x, y, h]| {
            format!("{},{x},{y},{},0.3,TURN", t as f64 / 10.0, 2.0 * half(h).0.atan2(half(h).1))
        }),
        fit("# a run\n# timestamp tx ty tz qx qy qz qw speed turn\n", "", |t, [x, y, h]| {
            format!("{} {x}  {y} 0 0 0 {} {} 0.3 TURN ", t as f64 / 10.0, half(h).0, half(h).1)
        }),
        fit(
            "#timestamp, p_RS_R_x [m], p_RS_R_y [m], q_RS_w [], q_RS_z [], v [m s^-1], turn [rad s^-1]\n",
            "",
            |t, [x, y, h]| {
                format!(
                    "{},{x},{y},{},{},0.3,TURN",
                    1_403_636_580_000_000_000 + t * 100_000_000,
                    half(h).1,
                    half(h).0
                )
            },
        ),
        fit("Date,Time,x,y,heading,speed,turn\n", "", |t, [x, y, h]| {
            let (day, minute) = if t < 200 { (1, "23:59") } else { (2, "00:00") };
            format!("2026-03-0{day},{minute}:{:02}.{},{x},{y},{h},0.3,TURN", (t + 400) % 600 / 10, t % 10)
        }),
        fit("", "--columns x=at[0],y=at[1],heading=joints.angle[body]", |t, [x, y, h]| {
            let joints = format!(r#"{{"name":["arm","body"],"angle":[9,{h}]}}"#);
            format!(r#"{{"time":{},"at":[{x},{y}],"joints":{joints},"speed":0.3,"turn":TURN}}"#, 100 * t)
        }),
    ];
    assert!(others.iter().all(|other| *other == plain), "{plain}\n{others:?}");
}
