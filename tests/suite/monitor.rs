//! The flags, exit codes and output of `vipars monitor`. What the monitor decides is tested in its own crate.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::{Output, Scratch, repository, vipars};

fn run(table: &str, flags: &[&str]) -> Output {
    Scratch::new().with("log.csv", table).run(&[&["monitor", "--json", "log.csv"], flags].concat())
}

/// `violated 200` or `pending` for each formula.
#[track_caller]
fn verdicts(output: &Output) -> String {
    let result = output.json();
    let each = result["monitors"].as_array().unwrap().iter().map(|monitor| {
        format!("{} {}", monitor["verdict"].as_str().unwrap(), monitor["decided_at"]).replace(" null", "")
    });
    each.collect::<Vec<_>>().join(", ")
}

/// Some fields of each item in one of the result's lists.
#[track_caller]
fn listed(output: &Output, list: &str, fields: &[&str]) -> Value {
    let pick = |item: &Value| fields.iter().map(|field| item[field].clone()).collect::<Value>();
    output.json()[list].as_array().unwrap().iter().map(pick).collect()
}

#[test]
fn each_flag_reaches_the_monitor() {
    let late = "time,a,b\n0,1,\n30,,2\n100,3,4\n150,5,\n180,1,\n400,1,\n";
    let bounded = "always [0, 300] a < b";
    for (table, formula, flags, expected) in [
        (late, bounded, "", "violated 150"),
        (late, bounded, "--period 100", "satisfied 400"),
        (late, bounded, "--period 100 --stale 0.25s", "pending"),
        ("time,x\n0,0\n100,0\n50,9\n", "always x < 1", "--reorder 60", "violated 50"),
        ("clock,x\n7,2\n", "always x < 1", "--time-field clock --time-unit s", "violated 7000"),
        ("time,z.a,z.b\n5,2,0\n", "forall u in UAV: z[u] > 1", "--domain UAV=a,b", "violated 5"),
        ("time,a-1\n5,2\n", "height > 1", "--field height=a-1", "satisfied 5"),
        ("time,x\n5,2.05\n", "EC(circle((0, 0), 1), circle((x, 0), 1))", "--tolerance 0.1", "satisfied 5"),
    ] {
        let flags: Vec<_> = ["--formula", formula].into_iter().chain(flags.split_whitespace()).collect();
        assert_eq!(verdicts(&run(table, &flags)), expected, "{flags:?}");
    }
    let margin = |flags: &[&str]| listed(&run("time,x\n0,3\n", flags), "monitors", &["margin"]);
    assert_eq!(margin(&["--formula", "x > 1"]), json!([[2.0]]));
    assert_eq!(margin(&["--formula", "x > 1", "--no-margins"]), json!([[null]]));
}

#[test]
fn warnings_go_to_standard_error_and_into_the_document() {
    let output = run("time,x\n0,1\n100,NaN\n50,1\n", &["--formula", "always x > 0"]);
    let warning = output.json()["warnings"][0].as_str().unwrap().to_owned();
    assert!(warning.contains("at 100 ms: `x` is NaN") && output.stderr.contains(&warning), "{output:?}");
    assert_eq!(
        (&output.json()["samples"], &output.json()["skipped"], output.code),
        (&json!(2), &json!(1), 3)
    );
}

#[test]
fn times_are_printed_to_the_nanosecond() {
    let scratch = Scratch::new().with("log.csv", "time,x\n1700000000.1,0\n1700000000.300000001,2\n");
    let output = scratch.run(&["monitor", "--time-unit", "s", "--formula", "always x < 1", "log.csv"]);
    assert!(
        output.stdout.contains("violated at 1700000000300.000001 ms") && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[test]
fn a_spec_without_formulas_is_refused() {
    let scratch = Scratch::new().with("it.monitor", "// nothing").with("log.csv", "time,p\n0,true\n");
    scratch.run(&["monitor", "--spec", "it.monitor", "log.csv"]).assert_refused(&["nothing to monitor"]);
}

#[test]
fn the_exit_code_is_the_worst_verdict() {
    let code = |formula| run("time,p\n0,true\n", &["--formula", formula]).code;
    assert_eq!(["p", "not p", "always p", "p and"].map(code), [0, 1, 3, 2]);
}

#[test]
fn a_live_stream_is_answered_line_by_line() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["monitor", "--json", "--formula", "always x < 9", "-"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, output, (sender, answers)) =
        (child.stdin.take().unwrap(), child.stdout.take().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap()))
    });
    let next = || {
        serde_json::from_str::<Value>(&answers.recv_timeout(std::time::Duration::from_secs(60)).unwrap())
            .unwrap()
    };
    let mut send = |line: Value| writeln!(input, "{line}").unwrap();

    send(json!({"time": 0, "x": 1, "y": 5}));
    send(json!({"add": "soon", "formula": "eventually [0, 100] x > y"}));
    send(json!({"add": "one", "formula": "always x < 8", "group": "pair", "dependent": true}));
    send(json!({"add": "two", "formula": "always x < 8", "group": "pair"}));
    send(json!({"time": 100, "x": 6}));
    assert_eq!(
        next(),
        json!({"event": "verdict", "name": "soon", "verdict": "satisfied", "decided_at": 100})
    );
    send(json!({"remove": "one"}));
    assert_eq!([next()["name"].clone(), next()["name"].clone()], ["one", "two"]);
    send(json!({"add": "typo", "formula": "always ("}));
    send(json!({"time": 200, "x": 9}));
    assert_eq!([next()["verdict"].clone(), next()["begin"].clone()], [json!("violated"), json!(200)]);
    send(json!({"time": 300, "x": 0}));
    assert_eq!(next()["end"], 200);
    drop(input);
    assert_eq!(next()["monitors"][3]["verdict"], "pending");
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn the_shipped_examples_tell_their_stories() {
    let example = |spec: &str, log: &str| {
        let [spec, log] = [spec, log].map(|name| repository(&format!("monitors/{name}")));
        vipars(&["monitor", "--json", "--spec", &spec, &log])
    };
    let uavs = example("two_uavs.monitor", "two_uavs.jsonl");
    let expected = json!([[{"u": "uav1"}, 500, 600], [{"u": "uav2"}, 900, 900]]);
    assert_eq!(listed(&uavs, "violations", &["binding", "begin", "end"]), expected);
    assert_eq!(
        listed(&uavs, "contradictions", &["event", "time"]),
        json!([["contradiction", 800], ["consistent", 900]])
    );
    let following = example("following.monitor", "following.csv");
    assert_eq!(verdicts(&following), "violated 3500, violated 4500, violated 5900");
    let zigzags = listed(&example("zigzag.crs", "zigzag.csv"), "instances", &["times"]);
    let expected = [[100, 200, 300], [100, 200, 500], [100, 400, 500], [300, 400, 500]];
    assert_eq!(
        zigzags,
        expected.map(|[t0, t1, t2]| json!([{"t0": t0, "t1": t1, "t2": t2}])).into_iter().collect::<Value>()
    );
}

#[test]
fn the_starter_mission_is_checked_on_its_own_trace() {
    let mission = [&repository("missions/starter.pars"), "--env", "pioneer3at.pars"];
    let trace = vipars(&[&["simulate"], &mission[..]].concat()).stdout;
    let verified =
        vipars(&[&["verify", "--json", "--engine", "sample", "--runs", "1"], &mission[..]].concat());
    let monitored = Scratch::new()
        .with("run.jsonl", trace)
        .run(&[&["monitor", "--json", "run.jsonl", "--spec"], &mission[..]].concat());
    let verdict = |criterion: &Value| {
        json!([criterion["name"], if criterion["probability"] == 1.0 { "satisfied" } else { "violated" }])
    };
    let expected: Value = verified.json()["criteria"].as_array().unwrap().iter().map(verdict).collect();
    assert_eq!(listed(&monitored, "monitors", &["name", "verdict"]), expected);
}
