//! What makes `verify` withhold a verdict must withhold it in every command that gives one.

use serde_json::{Value, json};

use crate::support::{Output, Scratch};

/// At `v = 20` the robot takes steps of 2 m, and goes through a wall at 3 m between two ticks. At `v = 1` it never gets
/// there. Slow runs are sometimes late, so that a search for the least probability prefers them.
const WALL: &str = r#"use "ideal.pars"
param v = 1  param wx = 3
random u ~ uniform(0, 1)
region wall = rect((wx, -1), (wx + 0.01, 1))
process Mission = Out<command, (v, 0)>; Mission
criterion safe >= 0.8: (always [0, 0.5 s] DC(robot, wall)) and u > 0.04 / v"#;

/// The mission needs two messages. With fewer it waits for ever, which the test for deadlock cannot prove.
const STUCK: &str = "param n = 2
process Relay<k> = if k <= 0 then (Delay<tick>; Relay<k>) else (Delay<1 s>; Out<go, 1>; Relay<k - 1>)
process Env = Relay<n>
process Mission = In<go><a>; In<go><b>
set horizon = 3 s
criterion live >= 0.9: always not deadlock";

/// Runs a command on a model. The words of `flags` are split at spaces.
fn run(model: &str, command: &str, flags: &str) -> Output {
    let words =
        [command, "m.pars", "--json", "--precision", "0.05"].into_iter().chain(flags.split_whitespace());
    Scratch::new().with("m.pars", model).run(&Vec::from_iter(words))
}

#[track_caller]
fn undecided(output: &Output, warning: &str) -> Value {
    let result = output.json();
    assert!(output.code == 3 && result["warnings"].to_string().contains(warning), "{output:?}");
    result
}

#[test]
fn a_change_that_may_end_in_deadlock_does_not_pass() {
    for engine in ["auto", "sample"] {
        let output = run(STUCK, "diff", &format!("--new-set n=1 --allow 0.1 --engine {engine}"));
        undecided(
            &output,
            "in the new mission: m.pars:6:11: vipars cannot tell whether the mission is in deadlock",
        );
    }
    // If only the old mission may be stuck, the new one is no worse.
    assert_eq!(run(STUCK, "diff", "--old-set n=1").code, 0);
}

#[test]
fn steps_through_a_wall_in_both_versions_do_not_cancel_out() {
    undecided(&run(WALL, "diff", "--set v=20 --new-set wx=5 --allow 0.1"), "steps through an obstacle");
    assert_eq!(run(WALL, "diff", "--new-set wx=5 --allow 0.1").code, 0);
}

#[test]
fn a_comparison_looks_as_hard_for_a_rare_step_without_a_threshold() {
    // The wall is in the way in one run in 20, and near enough to be tested in all.
    let model = r#"use "ideal.pars"
        param v = 1  random u ~ uniform(0, 1)
        region wall = rect((3, if u < 0.05 then -1 else 0.6), (3.01, 1))
        process Mission = Out<command, (v, 0)>; Mission
        criterion safe: always [0, 0.5 s] DC(robot, wall)"#;
    for seed in 0..3 {
        undecided(&run(model, "diff", &format!("--new-set v=20 --seed {seed}")), "steps through an obstacle");
    }
}

#[test]
fn a_setting_in_doubt_is_the_worst_and_does_not_count_as_met() {
    for (model, vary, warning, worst) in [
        (WALL, "v=1,20", "steps through an obstacle", json!({"v": 20})),
        (STUCK, "n=2,1", "in deadlock", json!({"n": 1})),
        (STUCK, "n=2,1 --engine sample", "in deadlock", json!({"n": 1})),
    ] {
        let criterion =
            &undecided(&run(model, "worst", &format!("--share 0.5 --vary {vary}")), warning)["criteria"][0];
        let share = &criterion["share_met"];
        assert_eq!(criterion["worst"]["settings"], worst);
        assert_eq!(
            [&share["met"], &share["in_doubt"], &share["estimate"]],
            [&json!(1), &json!(1), &json!(0.5)]
        );
    }
    let result = undecided(
        &run(WALL, "worst", "--set v=20 --vary wx=2.7..3.3 --samples 8 --max-trials 4"),
        "steps through",
    );
    let share = &result["criteria"][0]["share_met"];
    assert_eq!([&share["met"], &share["in_doubt"], &share["lower"]], [&json!(0), &json!(8), &json!(0.0)]);
}

#[test]
fn a_tolerance_ends_before_the_values_that_are_in_doubt() {
    // The robot gets as far as 10 m.
    let own = &run(WALL, "verify", "--set v=20 --set wx=30 --tolerance=wx").json()["tolerance"][0];
    assert!((10.0..15.0).contains(&own["lower"].as_f64().unwrap()), "{own}");

    // Any `n` above 1 sends two messages.
    let own = &run(STUCK, "verify", "--tolerance").json()["tolerance"][0];
    assert!(own["lower"].as_f64().unwrap() > 1.0 && own["lower_limit"] == "undecided", "{own}");
    assert!(own["warnings"][0].as_str().unwrap().starts_with("at n = 1: "), "{own}");
}

#[test]
fn no_design_in_doubt_is_found_or_met() {
    let tuned = run(WALL, "tune", "--vary v=20,20.5").json();
    assert_eq!((&tuned["found"], &tuned["verdict"]), (&json!(false), &json!("undecided")));
    let points = &run(WALL, "sweep", "--vary v=1,20").json()["points"];
    assert_eq!([&points[0]["verdict"], &points[1]["verdict"]], ["met", "undecided"]);
}

#[test]
fn half_the_tick_gets_no_verdict_while_the_steps_are_still_too_long() {
    let result = run(WALL, "verify", "--set v=40 --sensitivity=wx --sensitivity-runs 100").json();
    assert_eq!(result["sensitivity"]["criteria"][0]["half_tick"]["verdict"], "undecided", "{result}");
}
