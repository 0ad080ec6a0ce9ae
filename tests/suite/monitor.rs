//! Formulas over logs and live streams. Expected values are the oracles', or worked out from the definitions.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;

use serde_json::{Value, json};
use vipars::monitor::{Event, Monitor, Options, Time, Verdict};

use crate::support::{Output, Scratch, repository, shared, vipars};

pub fn lines(samples: &Value) -> String {
    samples.as_array().unwrap().iter().map(|sample| format!("{sample}\n")).collect()
}

pub fn run(formula: &str, samples: Value, flags: &[&str]) -> Output {
    let arguments = [&["monitor", "--json", "--formula", formula, "log.jsonl"], flags].concat();
    Scratch::new().with("log.jsonl", lines(&samples)).run(&arguments)
}

pub fn run_spec(spec: &str, samples: Value) -> Output {
    let scratch = Scratch::new().with("log.jsonl", lines(&samples)).with("it.monitor", spec);
    scratch.run(&["monitor", "--json", "--spec", "it.monitor", "log.jsonl"])
}

/// `violated 200` or `pending` for each formula.
#[track_caller]
pub fn verdicts(output: &Output) -> String {
    let result = output.json();
    let each = result["monitors"].as_array().unwrap().iter().map(|monitor| {
        format!("{} {}", monitor["verdict"].as_str().unwrap(), monitor["decided_at"]).replace(" null", "")
    });
    each.collect::<Vec<_>>().join(", ")
}

/// Some fields of each item in one of the result's lists.
#[track_caller]
pub fn listed(output: &Output, list: &str, fields: &[&str]) -> Value {
    let pick = |item: &Value| fields.iter().map(|field| item[field].clone()).collect::<Value>();
    output.json()[list].as_array().unwrap().iter().map(pick).collect()
}

#[track_caller]
fn verdict(formula: &str, samples: Value) -> String {
    verdicts(&run(formula, samples, &[]))
}

/// One field's values, 100 ms apart.
fn series(field: &str, values: Value) -> Value {
    (0..)
        .zip(values.as_array().unwrap())
        .map(|(step, value)| json!({"time": 100 * step, field: value}))
        .collect()
}

#[test]
fn the_oracle_traces_have_their_verdicts_and_times() {
    let Some(path) = shared("oracles/mtl_traces.jsonl") else { return };
    let (cases, scratch) = (std::fs::read_to_string(path).unwrap(), Scratch::new());
    assert_eq!(cases.lines().count(), 600);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        std::fs::write(scratch.path("log.jsonl"), lines(&case["trace"])).unwrap();
        let mut monitor = Monitor::new(Options::default());
        monitor.add("case", case["formula"].as_str().unwrap()).unwrap();
        monitor.read_log(scratch.path("log.jsonl"), &Default::default()).unwrap();
        let outcome = json!(monitor.outcomes()[0]);
        assert_eq!(
            [&outcome["verdict"], &outcome["decided_at"]],
            [&case["verdict"], &case["decided_at"]],
            "{}",
            case["id"]
        );
        let sign = [("satisfied", 1.0), ("violated", -1.0)]
            .into_iter()
            .find(|(verdict, _)| case["verdict"] == *verdict);
        assert!(
            sign.zip(outcome["margin"].as_f64()).is_none_or(|((_, sign), margin)| sign * margin >= 0.0),
            "{}",
            case["id"]
        );
    }
}

#[test]
fn faults_of_other_monitors_are_not_ours() {
    let late = series("p", json!([false, false, true]));
    assert_eq!(verdict("(eventually [0, 200] p) and (eventually [0, 200] p)", late), "satisfied 200");
    let jump = json!([{"time": 0, "x": 0}, {"time": 400, "x": 2}]);
    assert_eq!(verdict("(x < 1) until [0, 1000] (x >= 1)", jump), "satisfied 400");
    assert_eq!(verdict("eventually [0, 5000] p", series("p", json!([false, false]))), "pending");
    assert_eq!(verdict("eventually [0, 5000] p", series("p", json!([true]))), "satisfied 0");
    for formula in ["x - 3 + 2 > 6", "x / 4 * 2 > 3", "(((x) > (-1)))"] {
        assert_eq!(verdict(formula, series("x", json!([8]))), "satisfied 0");
    }
    run("forall u in UAV always p", series("p", json!([true])), &[]).assert_refused(&["domain `UAV`"]);
    let empty =
        "domain UAV = {}\nformula all: forall u in UAV always p[u]\nformula some: exists u in UAV p[u]";
    assert_eq!(verdicts(&run_spec(empty, series("q", json!([true])))), "satisfied 0, violated 0");
}

#[test]
fn six_hundred_thousand_obligations_end_on_time() {
    let mut monitor = Monitor::new(Options::default());
    monitor.add("wide", "always (q -> (p until [0, 600000] r))").unwrap();
    monitor.push(Time::from_millis(0), [("p", true), ("q", true), ("r", false)]).unwrap();
    (1..=600_010).for_each(|time| monitor.push(Time::from_millis(time), [("p", true)]).unwrap());
    let outcome = &monitor.outcomes()[0];
    assert_eq!((outcome.verdict, outcome.decided_at), (Verdict::Violated, Some(Time::from_millis(600_000))));
}

#[test]
fn the_exit_code_is_the_worst_verdict() {
    let code = |formula| run(formula, series("p", json!([true])), &[]).code;
    assert_eq!(["p", "not p", "always p", "p and"].map(code), [0, 1, 3, 2]);
}

#[test]
fn every_violation_has_its_times_and_its_binding() {
    let samples: Value = [(5, 5), (0, 5), (0, 0), (5, 0), (0, 5)]
        .iter()
        .zip(0..)
        .map(|((a, b), step)| json!({"time": 100 * step, "z": {"a": a, "b": b}}))
        .collect();
    for formula in ["forall u in UAV always z[u] > 1", "always forall u in UAV: z(u) > 1"] {
        let output = run(formula, samples.clone(), &["--domain", "UAV=a,b"]);
        let expected = json!([[{"u": "a"}, 100, 200], [{"u": "b"}, 200, 300], [{"u": "a"}, 400, 400]]);
        assert_eq!(listed(&output, "violations", &["binding", "begin", "end"]), expected);
        assert_eq!(
            listed(&output, "monitors", &["decided_at", "violation_count", "margin"]),
            json!([[100, 3, -1.0]])
        );
    }
}

#[test]
fn margins_say_by_how_much() {
    let margin = |formula| {
        run(formula, series("x", json!([3, 7, 4, -2, 9])), &[]).json()["monitors"][0]["margin"].clone()
    };
    assert_eq!(margin("always [0, 200] x > 1"), 2.0);
    assert_eq!(margin("always [0, 400] x > 5"), -7.0);
    assert_eq!(margin("eventually [0, 300] x >= 5"), 2.0);
    assert_eq!(margin("always eventually [0, 100] x > 1"), 3.0);
    assert_eq!(margin("x > 0 until x < 0"), 2.0);
    assert_eq!(margin("always (x > 8 -> eventually x < 0)"), Value::Null);
}

#[test]
fn what_is_not_a_number_satisfies_nothing() {
    let log = "{\"time\":0,\"x\":1}\n{\"time\":100,\"x\":NaN}\n{\"time\":200,\"x\":1}\n";
    for log in [log.to_owned(), log.replace("NaN", "null"), log.replace("NaN", "\"nan\"")] {
        for formula in [
            "always [0, 200] x > 0",
            "always [0, 200] not (x <= 0)",
            "always [0, 200] x != 5",
            "eventually [0, 200] max(x, 0) > 5",
        ] {
            let output = Scratch::new().with("log.jsonl", &log).run(&[
                "monitor",
                "--json",
                "--formula",
                formula,
                "log.jsonl",
            ]);
            assert_eq!((verdicts(&output).as_str(), output.code), ("pending", 3), "{formula}");
            assert!(output.stderr.contains("at 100 ms: `x` is NaN"), "{}", output.stderr);
        }
    }
    assert_eq!(verdict("1 / x > 0", series("x", json!([0]))), "pending");
    assert_eq!(verdict("always x > 0", series("x", json!([null, -1]))), "violated 100");
}

#[test]
fn expressions_are_those_of_models() {
    let sample = json!([{"time": 2000, "v": {"x": 3, "y": 4, "z": 12}, "p": [1, 1], "mode": "Dock", "ranges": [2, 0.5, 3], "on": 1, "odd name": "2.5", "active": ["Go"]}]);
    for formula in [
        "norm(v) == 13 and norm(v - (0, 0)) == 5 and dot(p, (2, 3)) == 5 and (2 * p).y == 2",
        "mode == \"dock\" and mode != \"idle\" and on and on == true and field(\"odd name\") > 2",
        "min(ranges) == 50 cm and ranges[2] == 3 and len(ranges) == 3 and sum(ranges) == 5.5",
        "time == 2000 and time < 2.5 s and active(Go) and not active(Stop)",
        "abs(angle(p) - 45 deg) < 1e-12 and norm(rotate(p, pi) + p) < 1e-12 and mod(-1, 3) == 2",
        "(if on then 2 else 3) ^ 2 == 4 and all([ranges[i] > 0 for i in range(3)]) and clamp(9, 0, 1) == 1",
        "within(p, rect((0, 0), (2, 2))) and distance(p, circle((4, 5), 1)) == 4",
    ] {
        assert_eq!(verdict(formula, sample.clone()), "satisfied 2000", "{formula}");
    }
    run("mode > 1", sample.clone(), &[])
        .assert_refused(&["log.jsonl:1", "`mode` is \"Dock\", where a number is needed"]);
    run("mode == dock", sample.clone(), &[]).assert_refused(&["no field `dock`", "write \"dock\""]);
    run("sqr(v.x + 1) > 1", sample.clone(), &[]).assert_refused(&["no function `sqr`", "`sqrt`"]);
    run("always [5, 1] on", sample, &[]).assert_refused(&["before it begins"]);
}

#[test]
fn streams_are_joined_by_their_latest_values() {
    let samples = json!([{"time": 0, "a": 1}, {"time": 30, "b": 2}, {"time": 100, "a": 3}, {"time": 100, "b": 4}, {"time": 150, "a": 5}, {"time": 180, "a": 1}, {"time": 400, "a": 1}]);
    let output = run("always a < b", samples.clone(), &[]);
    assert_eq!(listed(&output, "monitors", &["started_at", "decided_at"]), json!([[30, 150]]));
    assert!(output.stderr.contains("starts at 30 ms, when `b` first has a value"));
    assert_eq!(
        verdicts(&run("always [0, 300] a < b", samples.clone(), &["--period", "100"])),
        "satisfied 400"
    );
    let output = run("always [0, 300] a < b", samples, &["--period", "100", "--stale", "0.25s"]);
    assert_eq!(verdicts(&output), "pending");
    assert!(output.stderr.contains("at 400 ms: `b` is stale"), "{}", output.stderr);
    assert_eq!(verdict("always p", json!([{"time": 0, "p": false}, {"time": 0, "p": true}])), "violated 0");
}

#[test]
fn a_spec_declares_in_any_order() {
    let spec = "formula apart: always forall a in Robots: forall b in Robots:  # every pair\n    a == b or gap[a, b] > least\n\
        feature least = 2 m\nforall a in Robots: forall b in Robots: feature gap[a, b] = norm(at[a] - at[b])\n\
        forall r in Robots: field at[r] = r.pose\ndomain Robots = {lead, wing}\n";
    let sample =
        |time, x| json!({"time": time, "lead": {"pose": {"x": 0, "y": 0}}, "wing": {"pose": [x, 0]}});
    assert_eq!(verdicts(&run_spec(spec, json!([sample(0, 3), sample(50, 1)]))), "violated 50");
    for (spec, cause) in [
        ("version 2\nsurprise x", "up to version 1"),
        ("fromula a: p", "did you mean `formula`?"),
        ("formula a: p\nformula a: q", "`a` is taken"),
        ("feature a = b\nfeature b = a\nformula f: a", "defined by itself"),
        ("formula a: p\ngroup g: a, b", "no formula `b`"),
        ("formula a: p >\n", "it.monitor:1"),
        ("// nothing", "nothing to monitor"),
    ] {
        run_spec(spec, series("p", json!([true]))).assert_refused(&[cause]);
    }
}

#[test]
fn a_violation_ends_its_dependent_group() {
    let spec = "formula a: always x < 2\nformula b: always x < 3\nformula c: always x < 3\ndependent group g: a, b\ngroup h: a, c";
    let output = run_spec(spec, series("x", json!([1, 2, 3])));
    assert_eq!(
        listed(&output, "monitors", &["decided_at", "removed"]),
        json!([[100, true], [null, true], [200, false]])
    );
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
fn the_library_calls_back() {
    let (mut monitor, (sender, events)) = (Monitor::new(Options::default()), mpsc::channel());
    monitor.on_event(move |event| sender.send(event.clone()).unwrap());
    monitor.declare("spec", "formula low: always speed < 2").unwrap();
    monitor.push_json(r#"{"time": 5, "speed": 3}"#).unwrap();
    assert!(matches!(events.try_recv(), Ok(Event::Verdict { verdict: Verdict::Violated, .. })));
    monitor.add("low", "always sped < 4").unwrap();
    monitor.push(Time::from_millis(2), [("speed", 9.0)]).unwrap();
    assert_eq!((monitor.samples(), monitor.skipped()), (1, 1));
    assert!(monitor.finish().unwrap_err().to_string().contains("did you mean `speed`?"));
    assert!(monitor.remove("high").is_err());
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
