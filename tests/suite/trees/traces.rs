//! The translation against what the real library did, and against an independent calculation for Nav2's default tree.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use vipars::{Inputs, Mission};

use super::{exactly, inputs};
use crate::support::{Scratch, shared};

fn cases(file: &str) -> Vec<Value> {
    let text = shared(&format!("nav2/traces/{file}")).map(|path| std::fs::read_to_string(path).unwrap());
    text.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Asserts that a dry run has the ticks, the final halt and the error of a case.
fn follow(case: &Value) {
    let mut inputs = Inputs::new("tree.xml");
    inputs.script = Some("case.json".into());
    let files = [("tree.xml", case["xml"].as_str().unwrap().to_owned()), ("case.json", case.to_string())];
    inputs.files = Some(files.map(|(name, text)| (name.into(), text.into())).into());
    let (mut ticks, mut final_halt) = (Vec::new(), json!([]));
    let loaded = Mission::load(&inputs);
    assert!(loaded.is_err() || case["error"] != "load", "{} is loaded", case["id"]);
    let played = loaded.and_then(|mission| {
        mission.simulate(0, 0, false, |mut row| {
            ticks.extend(row.remove("tree"));
            final_halt = row.remove("final_halt").unwrap_or(json!([]));
            true
        })
    });
    assert_eq!(
        played.is_err(),
        case["error"].is_string(),
        "{}: {:?}",
        case["id"],
        played.map_err(|it| it.to_string())
    );
    assert_eq!(ticks, case["ticks"].as_array().cloned().unwrap_or_default(), "{}", case["id"]);
    assert!(case["error"].is_string() || final_halt == case["final_halt"], "{}: {final_halt}", case["id"]);
}

/// Follows the traces of the families that pass a test, under each call that they were recorded with.
fn follow_families(is_wanted: fn(&str) -> bool) {
    for mut case in
        cases("traces.jsonl").into_iter().filter(|case| is_wanted(case["family"].as_str().unwrap()))
    {
        follow(&case);
        if let Some(other) = case.get("exactly_once").cloned() {
            (case["ticks"], case["final_halt"]) = (other["ticks"].clone(), other["final_halt"].clone());
            case["call"] = "tickExactlyOnce".into();
            follow(&case);
        }
    }
}

#[test]
fn every_trace_of_version_4_is_followed() {
    follow_families(|family| family.starts_with("v4"));
}

#[test]
fn every_trace_of_version_3_and_of_nav2s_trees_is_followed() {
    follow_families(|family| !family.starts_with("v4"));
}

#[test]
fn the_named_cases_agree_or_are_refused() {
    cases("named.jsonl").iter().for_each(follow);
}

#[test]
fn the_command_prints_a_row_for_each_root_tick() {
    let case = json!({"leaves": {"Go": {"kind": "action", "script": [[1, "FAILURE"], [5, "SUCCESS"]]}}, "max_ticks": 3});
    let tree = super::xml(r#"<RetryUntilSuccessful num_attempts="2"><Go/></RetryUntilSuccessful>"#);
    let scratch = Scratch::new().with("tree.xml", tree).with("case.json", case.to_string());
    let rows = scratch.run(&["simulate", "tree.xml", "--script", "case.json"]).json_lines();
    let events = [json!([["start", "Go"]]), json!([["finish", "Go", "FAILURE"], ["start", "Go"]]), json!([])];
    let expected = events.map(|events| json!({"status": "RUNNING", "events": events}));
    assert_eq!(rows.iter().map(|row| row["tree"].clone()).collect::<Vec<_>>(), expected);
    assert_eq!(rows[2]["final_halt"], json!([["halt", "Go"]]));
}

#[test]
fn nav2s_default_tree_has_the_probability_that_a_recursion_gives() {
    let Some(path) = shared("nav2/trees/nav2/jazzy/navigate_to_pose_w_replanning_and_recovery.xml") else {
        return;
    };
    let (plan, follow, clear, spin, back_up) = (0.9, 0.4, 0.95, 0.7, 0.6);
    let leaves = format!(
        "use \"stand_ins.pars\"
        process ControllerSelector = Stop
        process PlannerSelector = Stop
        process ComputePathToPose = Ran<bernoulli({plan})><ok>; Cond<ok>
        process FollowPath = Ran<choice([1, 1])><k>; Takes<2.5 s + k * 2 s, 2.5 s + k * 2 s, {follow}>
        process ClearEntireCostmap = Ran<bernoulli({clear})><ok>; Cond<ok>
        process Spin = Takes<1 s, 2 s, {spin}>
        process Wait<wait_duration> = Delay<wait_duration>
        process BackUp = Takes<2 s, 2 s, {back_up}>
        fn GoalUpdated() = false
        fn WouldAPlannerRecoveryHelp() = true
        fn WouldAControllerRecoveryHelp() = true"
    );
    // A plan is made at the start and after each whole second, and gets a second try after a clearing.
    let planned: f64 = plan + (1.0 - plan) * clear * plan;
    let plans_for = |seconds: f64| planned.powi(1 + seconds as i32);
    let after =
        |first: f64| [2.5, 4.5].map(|second| 0.5 * follow * plans_for(first + second)).iter().sum::<f64>();
    let attempt =
        after(0.0) + [2.5, 4.5].map(|first| 0.5 * (1.0 - follow) * clear * after(first)).iter().sum::<f64>();
    // The round robin goes on from where it was until a recovery succeeds, and waiting always does.
    let recoveries = [clear * clear, spin, 1.0, back_up];
    let mut succeeds = [attempt; 4];
    for _retry in 0..6 {
        succeeds = std::array::from_fn(|place| {
            let recover = |otherwise, at: usize| {
                recoveries[at % 4] * succeeds[(at + 1) % 4] + (1.0 - recoveries[at % 4]) * otherwise
            };
            attempt + (1.0 - attempt) * (place..place + 4).rev().fold(0.0, recover)
        });
    }
    // Whichever recovery helps, each attempt is like the first. So the chance of a spin tells the order too.
    let spins = (1.0 - attempt) * (1.0 - clear * clear + clear * clear * (1.0 - attempt));
    let criteria = ["eventually [0, 3 min] done", "eventually [0, 3 min] Spin_running"];
    let found = exactly(inputs(&std::fs::read_to_string(path).unwrap(), &leaves), &criteria);
    assert_abs_diff_eq!(found[..], [succeeds[0], spins][..], epsilon = 1e-10);
}

/// A dry run uses the interpreter. This holds the engines' compiled blocks to the same traces.
#[test]
fn the_engines_end_each_tree_as_the_library_did() {
    for case in cases("traces.jsonl").iter().step_by(10) {
        let mut inputs = inputs(case["xml"].as_str().unwrap(), "");
        inputs.script = Some("case.json".into());
        inputs.files.as_mut().unwrap().insert("case.json".into(), case.to_string().into());
        let ticks = case["ticks"].as_array().unwrap();
        let status = ticks[ticks.len() - 1]["status"].as_str().unwrap();
        let (last, status) = (ticks.len() - 1, format!("{}{}", &status[..1], status[1..].to_lowercase()));
        let formula = format!(
            "tree_status == Status.Running until [{last} * tick, {last} * tick] tree_status == Status.{status}"
        );
        assert_eq!(exactly(inputs, &[&formula]), [1.0], "{}", case["id"]);
    }
}
