//! What `vipars inspect` shows by default: states and equations in the model's own terms.

use crate::support::{Scratch, repository, vipars};

/// Each exit of each diagram, as `name: state, condition -> state`.
#[track_caller]
fn exits(model: &str) -> Vec<String> {
    let output =
        Scratch::new().with("m.pars", model).run(&["inspect", "m.pars", "--show", "states", "--json"]);
    let (json, mut all) = (output.json(), Vec::new());
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    for diagram in json["states"].as_array().unwrap() {
        let states = diagram["states"].as_array().unwrap();
        for (state, exit) in
            states.iter().flat_map(|it| it["exits"].as_array().unwrap().iter().map(move |exit| (it, exit)))
        {
            let to = states.iter().find(|it| it["id"] == exit["to"]).map_or(&exit["to"], |it| &it["label"]);
            let [name, from, condition] = [&diagram["name"], &state["label"], &exit["condition"]].map(text);
            all.push(format!("{name}: {from}, {condition} -> {}", text(to)));
        }
    }
    all
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

#[test]
fn processes_that_call_each_other_are_states() {
    let model = "signal level = 1  param careful = false
        process Work = Delay<2 s>; if level < 0.2 then Rest else if careful then Abort else Work
        process Rest = In<wake><why>; Cond<ne, why, 0>; Work
        process Mission = Work
        process Env = Set<level, 0>; Delay<5 s>; Out<wake, 1>
        criterion c: eventually [0, 9 s] failed";
    assert_eq!(
        exits(model),
        [
            "Mission: start,  -> Delay<2 s>",
            "Mission: Delay<2 s>, 2 s has passed, and then level < 0.2 -> In<wake><why>",
            "Mission: Delay<2 s>, 2 s has passed, and then not (level < 0.2) -> Delay<2 s>",
            "Mission: In<wake><why>, wake is received, and then why != 0 -> Delay<2 s>",
            "Mission: In<wake><why>, wake is received, and then not (why != 0) -> failed",
        ]
    );
}

#[test]
fn an_argument_stands_for_its_parameter_only_while_it_keeps_its_value() {
    let model = "signal x = 0  param near = 1
        process Until<limit, n = 0> = if 2 * limit < x + n then Stop else (Delay<tick>; Until<limit, n + 1>)
        process Mission = (Until<near + 1> within 3 s within 2 attempts ? Until<x>)
        process Env = Set<x, 1>
        criterion c: eventually [0, 9 s] done";
    let first = "Mission: Until<near + 1> within 3 s within 2 attempts";
    assert_eq!(
        exits(model)[1..],
        [
            format!("{first}, 2 * (near + 1) < x + n -> done"),
            format!("{first}, 3 s has passed, in the last attempt -> Until<x>"),
            "Mission: Until<x>, 2 * limit < x + n -> done".into(),
        ]
    );
}

#[test]
fn opposite_guards_are_an_if() {
    let model = "process SYS = Ran<uniform(0, 1)><u>; (Cond<lt, u, 0.1>; Delay<1 s> | Cond<ge, u, 0.1>)
        criterion c: eventually [0, 9 s] done";
    assert_eq!(exits(model)[..2], ["SYS: start, u < 0.1 -> Delay<1 s>", "SYS: start, not (u < 0.1) -> done"]);
}

#[test]
fn a_pioneer_mission_is_short_and_has_its_conditions() {
    let output = vipars(&["inspect", "biohazard.pars", "--env", "pioneer3at.pars"]).stdout;
    assert_has(
        &output,
        &["Wander # Detected", "when sightings[0].seen", "< standoff: done", "send command = steer("],
    );
    assert!(output.lines().count() < 150 && !output.contains("t1 ") && !output.contains("block"), "{output}");
    assert_has(&vipars(&["inspect", "wander.pars", "--show", "states", "--dot"]).stdout, &["digraph {"]);
    vipars(&["inspect", "wander.pars", "--show", "equations", "--dot"]).assert_refused(&["no picture"]);
    let json = vipars(&["inspect", "wander.pars", "--json"]).json();
    assert!(json.as_object().unwrap().keys().eq(["wiring", "automata", "period", "flow", "dbn"]));
}

#[test]
fn a_team_has_states_for_each_branch_and_equations_once() {
    let output = vipars(&["inspect", "scout.pars"]).stdout;
    let arrival = "norm(spot - place_of(here)) < ground.goal_tolerance";
    assert_has(
        &output,
        &["Scout (in state 1 of Mission)", "Rescue (in state 1 of Mission)", "len(sweep)", arrival],
    );
    assert_eq!(output.matches("\nRobotMove<step> (in air, ground)\n").count(), 1, "{output}");
}

#[test]
fn a_tree_is_shown_by_its_own_nodes() {
    let [tree, leaves] =
        ["tree.xml", "leaves.pars"].map(|name| repository(&format!("examples/pick_and_carry/{name}")));
    let output = vipars(&["inspect", &tree, "--nodes", &leaves, "--env", "pioneer3at.pars"]).stdout;
    let parts = [
        "Repeat \"Orders\" num_cycles=\"3\"",
        "succeeds if time < grip_ends",
        "succeeds when battery >= level",
    ];
    assert_has(&output, &parts);
    assert!(!output.contains("Status."), "{output}");
}

#[test]
fn a_mission_of_very_many_states_is_cut_short_aloud() {
    let levels: String = (0..14).map(|level| format!("process P{level} = P{0}; P{0}\n", level + 1)).collect();
    let model = levels + "process P14 = Delay<1 s>\nprocess SYS = P0\ncriterion c: eventually [0, 1 s] done";
    let output = Scratch::new().with("m.pars", model).run(&["inspect", "m.pars"]);
    assert!(output.code == 0 && output.stdout.contains("too large to show in full"), "{}", output.stderr);
}
