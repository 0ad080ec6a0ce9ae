//! Chronicles, against a search of all triples of events and against cases worked out from the definitions.

use std::sync::mpsc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::Run;
use crate::{Event, Monitor, Options, Time};

const ATTRIBUTES: &str = "domain State = {open, shut}\nattribute door[?d] { ?value in State }\nattribute alarm { ?value in {true, false} }\n";

fn recognise(chronicles: &str, samples: &Value, formulas: &[&str]) -> Run {
    Run::on(samples, |monitor| {
        monitor.declare("it.crs", &format!("{ATTRIBUTES}{chronicles}"))?;
        formulas.iter().try_for_each(|formula| monitor.add(formula, formula))
    })
}

fn doors() -> Value {
    json!([
        {"time": 0, "door": {"a": "shut", "b": "shut"}, "alarm": false},
        {"time": 100, "door": {"a": "open"}},
        {"time": 200, "door": {"b": "Open"}},
        {"time": 300, "door": {"a": "shut"}},
        {"time": 750, "alarm": true},
        {"time": 900, "door": {"b": "shut"}},
    ])
}

#[test]
fn noevent_and_hold_wait_for_their_last_point() {
    for condition in
        ["noevent(door[?d]:(?, shut), (t0, t1)) t1 - t0 = 500", "hold(door[?d]:open, (t0, t0 + 0.5 s))"]
    {
        let output = recognise(
            &format!("chronicle left_open[?d] {{ event(door[?d]:(shut, open), t0) {condition} }}"),
            &doors(),
            &[],
        );
        let found = output.events("instance", &["arguments", "begin", "end", "detected_at"]);
        assert_eq!(found, json!([[{"d": "b"}, 200, 700, 750]]), "{condition}");
    }
    let quiet = "chronicle quiet[?d] { event(door[?d]:(shut, open), t0) event(door[?d]:(open, shut), t1) hold(alarm:false, (t0, t1)) t1 - t0 in [1, 1000] }";
    assert_eq!(recognise(quiet, &doors(), &[]).events("instance", &["arguments"]), json!([[{"d": "a"}]]));
}

#[test]
fn a_chronicle_is_an_event_and_an_atom() {
    let chronicles = "chronicle used[?d] { event(door[?d]:(shut, open), t0) event(door[?d]:(open, shut), t1) t0 < t1 }\n\
        chronicle both[?x, ?y] { event(used[?x], t0) event(used[?y], t1) t1 - t0 in [1, oo) }";
    let output = recognise(chronicles, &doors(), &["eventually used[b]", "always not used"]);
    assert_eq!(output.verdicts(), "satisfied 900, violated 300");
    assert_eq!(output.events("instance", &["name", "arguments"])[2], json!(["both", {"x": "a", "y": "b"}]));
}

#[test]
fn the_object_may_be_a_field_of_its_own() {
    let samples = json!([{"time": 0, "d": "a", "door": "shut"}, {"time": 0, "d": "b", "door": "open"}, {"time": 5, "d": "a", "door": "open"}]);
    let output = recognise("chronicle opens[?d] { event(door[?d]:(shut, open), t) }", &samples, &[]);
    assert_eq!(output.events("instance", &["arguments", "end"]), json!([[{"d": "a"}, 5]]));
}

#[test]
fn what_can_never_be_recognised_is_refused() {
    let events = "event(alarm:(false, true), t0) event(alarm:(true, false), t1)";
    for (body, cause) in [
        (format!("{events} t1 - t0 > 500 t1 - t0 <= 500"), "cannot all be met"),
        (format!("{events} t0 < t1 < t0"), "cannot all be met"),
        (format!("{events} t2 > t1"), "`t2` has no event"),
        ("event(alarm:(true, true), t0)".into(), "two different values"),
        ("event(door[a]:(shut, ajar), t0)".into(), "`ajar` is outside the domain"),
        ("event(dor[a]:(shut, open), t0)".into(), "did you mean `door`?"),
        ("event(alarm:(false, true) t0)".into(), "expected `,`"),
    ] {
        recognise(&format!("chronicle c {{ {body} }}"), &doors(), &[]).assert_refused(&["it.crs:4", cause]);
    }
    let chronicle = format!("chronicle c {{ {events} }}");
    recognise(&chronicle, &json!([{"time": 0, "alarms": true}]), &[])
        .assert_refused(&["attribute `alarm`", "`alarms`"]);
    recognise(&chronicle, &json!([{"time": 0, "alarm": 7}]), &[]).assert_refused(&["outside its domain"]);
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_instance_is_found_once(steps in prop::collection::vec((1..4_i64, any::<[bool; 3]>()), 1..60), least in -4..4_i64, most in 4..14_i64) {
        let chronicle = format!(
            "attribute a attribute b attribute c chronicle it {{ event(a:(false, true), t0) event(b:(false, true), t1) event(a:(false, true), t2)
             noevent(c:(true, false), (t0, t2)) hold(b:true, (t1, t1 + 2)) t1 - t0 in [{least}, {most}] t2 - t0 < {most} }}"
        );
        let (mut monitor, (sender, events)) = (Monitor::new(Options::default()), mpsc::channel());
        monitor.declare("it.crs", &chronicle).unwrap();
        monitor.on_event(move |event| sender.send(event.clone()).unwrap());
        let samples: Vec<_> = steps.iter().scan(0, |time, (step, values)| Some((std::mem::replace(time, *time + step), *values))).collect();
        samples.iter().for_each(|(time, values)| monitor.push(Time::from_millis(*time), ["a", "b", "c"].into_iter().zip(*values)).unwrap());

        let changes = |field: usize, to: bool| -> Vec<i64> {
            samples.windows(2).filter(|pair| pair[0].1[field] != to && pair[1].1[field] == to).map(|pair| pair[1].0).collect()
        };
        let mut expected = Vec::new();
        for (t0, t1) in changes(0, true).into_iter().flat_map(|t0| changes(1, true).into_iter().map(move |t1| (t0, t1))) {
            let held = t1 + 2 <= samples[samples.len() - 1].0 && !changes(1, false).contains(&(t1 + 1));
            let fits = |t2: &i64| (t0 + 1..t0 + most).contains(t2) && !changes(2, false).iter().any(|time| (t0..*t2).contains(time));
            let ends = changes(0, true).into_iter().filter(fits).filter(|_| held && (least..=most).contains(&(t1 - t0)));
            expected.extend(ends.map(|t2| [t0, t1, t2].map(Time::from_millis)));
        }
        let times = |event| if let Event::Instance { times, .. } = event { Some(["t0", "t1", "t2"].map(|point| times[point])) } else { None };
        let mut found: Vec<_> = events.try_iter().filter_map(times).collect();
        found.sort();
        prop_assert_eq!(found, expected);
    }
}
