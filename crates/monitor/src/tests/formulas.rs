//! Formulas over logs.

use std::sync::mpsc;

use serde_json::{Value, json};
use vipars_testing::shared;

use super::{Run, run, run_spec, series};
use crate::{Event, LogOptions, Monitor, Options, Time, Verdict};

#[track_caller]
fn verdict(formula: &str, samples: Value) -> String {
    run(formula, samples).verdicts()
}

#[test]
fn the_oracle_traces_have_their_verdicts_and_times() {
    let Some(path) = shared("oracles/mtl_traces.jsonl") else { return };
    let cases = std::fs::read_to_string(path).unwrap();
    assert_eq!(cases.lines().count(), 600);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let run = run(case["formula"].as_str().unwrap(), case["trace"].clone());
        run.result.unwrap();
        let outcome = json!(run.monitor.outcomes()[0]);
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
    run("forall u in UAV always p", series("p", json!([true]))).assert_refused(&["domain `UAV`"]);
    let empty =
        "domain UAV = {}\nformula all: forall u in UAV always p[u]\nformula some: exists u in UAV p[u]";
    assert_eq!(run_spec(empty, series("q", json!([true]))).verdicts(), "satisfied 0, violated 0");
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
fn every_violation_has_its_times_and_its_binding() {
    let samples: Value = [(5, 5), (0, 5), (0, 0), (5, 0), (0, 5)]
        .iter()
        .zip(0..)
        .map(|((a, b), step)| json!({"time": 100 * step, "z": {"a": a, "b": b}}))
        .collect();
    for formula in ["forall u in UAV always z[u] > 1", "always forall u in UAV: z(u) > 1"] {
        let output = run_spec(&format!("domain UAV = {{a, b}}\nformula it: {formula}"), samples.clone());
        let expected = json!([[{"u": "a"}, 100, 200], [{"u": "b"}, 200, 300], [{"u": "a"}, 400, 400]]);
        assert_eq!(output.events("violation", &["binding", "begin", "end"]), expected);
        assert_eq!(output.outcomes(&["decided_at", "violation_count", "margin"]), json!([[100, 3, -1.0]]));
    }
}

#[test]
fn margins_say_by_how_much() {
    let margin =
        |formula| run(formula, series("x", json!([3, 7, 4, -2, 9]))).outcomes(&["margin"])[0][0].clone();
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
            let output =
                Run::new(|monitor| monitor.add("it", formula), "log.jsonl", &log, &LogOptions::default());
            assert_eq!(output.verdicts(), "pending", "{formula}");
            output.assert_warned("at 100 ms: `x` is NaN");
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
    run("mode > 1", sample.clone())
        .assert_refused(&["log.jsonl:1", "`mode` is \"Dock\", where a number is needed"]);
    run("mode == dock", sample.clone()).assert_refused(&["no field `dock`", "write \"dock\""]);
    run("sqr(v.x + 1) > 1", sample.clone()).assert_refused(&["no function `sqr`", "`sqrt`"]);
    run("always [5, 1] on", sample).assert_refused(&["before it begins"]);
}

#[test]
fn streams_are_joined_by_their_latest_values() {
    let samples = json!([{"time": 0, "a": 1}, {"time": 30, "b": 2}, {"time": 100, "a": 3}, {"time": 100, "b": 4}, {"time": 150, "a": 5}, {"time": 180, "a": 1}, {"time": 400, "a": 1}]);
    let output = run("always a < b", samples.clone());
    assert_eq!(output.outcomes(&["started_at", "decided_at"]), json!([[30, 150]]));
    assert_eq!(output.events("warning", &["message"]), json!([]));
    run("always [0, 200] a < b", samples.clone())
        .assert_warned("starts at 30 ms, when `b` first has a value");
    let sampled = "formula it: always [0, 300] a < b\nperiod 100";
    assert_eq!(run_spec(sampled, samples.clone()).verdicts(), "satisfied 400");
    let output = run_spec(&format!("{sampled}\nstale 0.25 s"), samples);
    assert_eq!(output.verdicts(), "pending");
    output.assert_warned("at 400 ms: `b` is stale");
    assert_eq!(verdict("always p", json!([{"time": 0, "p": false}, {"time": 0, "p": true}])), "violated 0");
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
