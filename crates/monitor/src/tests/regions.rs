//! Regions in formulas.

use serde_json::{Value, json};
use vipars_testing::shared;

use super::{run, run_spec};
use crate::{Monitor, Options, Time, Verdict};

#[test]
fn the_oracle_polygons_have_their_relations() {
    let Some(path) = shared("oracles/rcc8_geometry.jsonl") else { return };
    let polygon = |wkt: &Value| {
        let rings =
            wkt.as_str().unwrap().trim_start_matches("POLYGON ((").trim_end_matches(')').split("), (");
        let ring = |ring: &str| {
            ring.split(", ")
                .map(|point| format!("({})", point.replace(' ', ", ")))
                .collect::<Vec<_>>()
                .join(", ")
        };
        format!("polygon([{}])", rings.map(ring).collect::<Vec<_>>().join("], ["))
    };
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 500);
    for case in cases {
        let mut monitor = Monitor::new(Options::default());
        let relation = case["relation"].as_str().unwrap();
        monitor
            .add("case", &format!("{relation}({}, {})", polygon(&case["a"]), polygon(&case["b"])))
            .unwrap();
        monitor.push(Time::from_millis(0), [("p", true)]).unwrap();
        assert_eq!(monitor.outcomes()[0].verdict, Verdict::Satisfied, "{}", case["id"]);
    }
}

#[test]
fn a_tolerance_closes_narrow_gaps_both_ways() {
    let spec = "region a = rect((0, 0), (1, 1))\nregion b = rect((1.05, 0), (2, 1))\nformula apart: DC(a, b) and DC(b, a)\nformula touch: EC(a, b) and EC(b, a)\n";
    assert_eq!(run_spec(spec, json!([{"time": 0}])).verdicts(), "satisfied 0, violated 0");
    assert_eq!(
        run_spec(&format!("{spec}tolerance 0.1"), json!([{"time": 0}])).verdicts(),
        "violated 0, satisfied 0"
    );
}

#[test]
fn a_region_with_a_nan_corner_is_an_error() {
    let samples = json!([{"time": 0, "x": 5}, {"time": 100, "x": null}]);
    run("always DC(rect((x, 5), (6, 6)), circle((0, 0), 1))", samples.clone()).assert_refused(&[
        "log.jsonl:2",
        "at 100 ms",
        "invalid",
    ]);
    run("DC(rect((0 / 0, 5), (6, 6)), circle((0, 0), 1))", samples).assert_refused(&["not a finite number"]);
}

#[test]
fn relations_are_inferred_from_shapes_and_observations() {
    let spec = "region zone = circle((0, 0), 2)\nregion cart = circle((x, 0), 1)\nrelation NTPP(load, cart)\nformula clear: always DC(load, zone)\nformula ever: eventually NTPP(load, zone)";
    let samples: Value =
        [9.0, 3.0, 2.0, 0.5].iter().zip(0..).map(|(x, step)| json!({"time": step, "x": x})).collect();
    let output = run_spec(spec, samples);
    assert_eq!(output.outcomes(&["decided_at", "unknown_samples"]), json!([[3, 1], [3, 1]]));
}

#[test]
fn samples_carry_only_what_has_changed() {
    let samples = json!([
        {"time": 0, "NTPP(a, b)": true, "DC(b, c)": true},
        {"time": 1},
        {"time": 2, "DC(c, b)": "", "EC(c, b)": ""},
        {"time": 3, "relation(b, c)": "TPP|NTPP"},
        {"time": 4, "relation(b, c)": null},
        {"time": 5, "relation(b, c)": ["DC"]},
    ]);
    let output = run("always DC(a, c)", samples.clone());
    assert_eq!(output.events("violation", &["begin", "end"]), json!([[3, 3]]));
    assert_eq!(output.monitor.outcomes()[0].unknown_samples, 1);
    run("always DC(a, cc)", samples).assert_refused(&["the region `cc`", "`c`"]);
}

#[test]
fn spatial_atoms_are_judged_jointly() {
    // x may lie in either room, but the rooms are apart.
    let spec = "domain Rooms = {hall, lab}\nrelation DC(hall, lab), {DC, NTPP}(x, hall), {DC, NTPP}(x, lab)\n\
        formula one: NTPP(x, hall)\nformula both: NTPP(x, hall) and NTPP(x, lab)\nformula either: DC(x, hall) or DC(x, lab)\n\
        formula each: always forall r in Rooms: NTPP(x, r)\nformula mixed: NTPP(x, hall) and always p and NTPP(x, lab)";
    assert_eq!(
        run_spec(spec, json!([{"time": 0, "p": true}])).verdicts(),
        "pending, violated 0, satisfied 0, violated 0, violated 0"
    );
}

#[test]
fn no_safety_formula_passes_on_a_contradiction() {
    let spec = "relation DC(yard, wood), DC(uav, zone)\nformula apart: always [0, 2] DC(uav, zone)\nformula not_in: always [0, 2] not PO(uav, zone)";
    let samples = json!([{"time": 0}, {"time": 1, "TPP(uav, yard)": true, "TPP(uav, wood)": true}, {"time": 2, "DC(uav, wood)": true}]);
    let output = run_spec(spec, samples);
    assert_eq!(output.verdicts(), "pending, pending");
    let expected = json!([[1, ["DC(yard, wood)", "TPPi(yard, uav)", "TPPi(wood, uav)"]]]);
    assert_eq!(output.events("contradiction", &["time", "constraints"]), expected);
    assert_eq!(output.events("consistent", &["time"]), json!([[2]]));
}

#[test]
fn two_regions_have_a_distance() {
    let spec = "region wall = rect((3, 4), (5, 5))\nregion cart = circle((x, 0), 1)\nformula wide: always distance(cart, wall) > 3.5\nformula exact: distance(wall, cart) == 4\n";
    let samples = json!([{"time": 0, "x": 0}, {"time": 100, "x": 1}]);
    assert_eq!(run_spec(spec, samples).verdicts(), "violated 100, satisfied 0");
}
