//! `vipars supervise`: the example of Thonnat et al. (1993), programs that misbehave, and the shipped repairs.

use serde_json::{Value, json};

use crate::support::{Output, Scratch, repository, shared, vipars};

fn stereo(scratch: &Scratch, arguments: &[&str]) -> Output {
    scratch.run(&[&["supervise", &repository("examples/stereo/stereo.toml")], arguments].concat())
}

/// One field of each try.
fn each(pursuit: &Value, field: &str) -> Value {
    pursuit["tries"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
}

fn matching(result: &Value, item: usize) -> &Value {
    &result["items"][item]["tries"][0]["steps"][1]
}

fn supervise(base: &str, arguments: &[&str]) -> Output {
    Scratch::new().with("kb.toml", base).run(&[&["supervise", "kb.toml", "g"], arguments].concat())
}

#[track_caller]
fn assert_says(output: &Output, parts: &[&str]) {
    parts.iter().for_each(|part| {
        assert!(output.stdout.contains(part), "no `{part}` in\n{}{}", output.stdout, output.stderr)
    });
}

#[test]
fn the_papers_example_is_adjusted_by_percentage_inside_a_complex_operator() {
    let scratch = Scratch::new();
    let result = stereo(&scratch, &["scene", "--json"]).json();
    let step = matching(&result, 0);
    assert_eq!(step["inputs"], json!({"primitives": 215}));
    assert_eq!(each(step, "outputs"), json!([{"matches": 71}, {"matches": 84}]));
    assert_eq!(each(step, "assessments"), json!([["too_few"], []]));
    assert_eq!(
        each(step, "parameters"),
        json!([{"thr_m": 0.15, "thr_o": 0.2}, {"thr_m": 0.195, "thr_o": 0.26}])
    );
    assert_eq!(result["items"][0]["outputs"], json!({"primitives": 215, "matches": 84}));
    let output = stereo(&scratch, &["scene"]);
    assert_eq!(output.code, 0);
    assert_says(
        &output,
        &["choice: meygret (rule C2", "too_few (rule E1", "from 0.2 to 0.26 (rule A1", "Succeeded"],
    );
}

#[test]
fn the_context_steers_choice_and_initialisation() {
    let run = |context| stereo(&Scratch::new(), &["scene", "--json", "--context", context]);
    assert_eq!(each(matching(&run("matching.quality=high").json(), 0), "operator"), json!(["ma"]));
    let dusk = run("light=dusk").json();
    assert_eq!(each(matching(&dusk, 0), "parameters"), json!([{"thr_m": 0.3, "thr_o": 0.2}]));
    assert_eq!(matching(&dusk, 0)["tries"][0]["decisions"][1]["rule"], "I1");
    run("matching.qualty=high").assert_refused(&["did you mean `matching.quality`"]);
}

#[test]
fn an_exhausted_operator_gives_way_and_a_hopeless_goal_ends_with_the_best() {
    let request = |least| {
        format!(
            "goal = 'stereo_matching'\nrequire = 'matches >= {least}'\n\
             sequence = [{{ primitives = 215 }}, {{ primitives = 220 }}]"
        )
    };
    let scratch = Scratch::new().with("more.toml", request(90)).with("all.toml", request(200));
    let result = stereo(&scratch, &["more.toml", "--json"]).json();
    assert_eq!(each(&result["items"][0], "operator"), json!(["meygret", "meygret", "ma"]));
    assert_eq!(each(&result["items"][1], "operator"), json!(["ma"]));
    assert_says(
        &stereo(&scratch, &["more.toml", "--max-tries", "2"]),
        &["the request has had all its tries"],
    );
    let output = stereo(&scratch, &["all.toml"]);
    assert_eq!(output.code, 1);
    assert_says(
        &output,
        &["meygret is exhausted", "no operator is left", "best that was found: ma, which gave matches = 97"],
    );
}

#[test]
fn arguments_pass_through_no_shell() {
    let base = "goal.g.inputs = ['text']\noperator.o = { goal = 'g', program = ['touch', '--', '{text}'] }";
    let (scratch, text) = (Scratch::new().with("kb.toml", base), "a b; touch c $(touch d) * {text}");
    assert_eq!(scratch.run(&["supervise", "kb.toml", "g", "--input", &format!("text={text}")]).code, 0);
    assert!(scratch.path(text).exists());
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 2);
}

#[test]
fn rules_act_on_a_crash_and_on_a_time_out() {
    let base = r#"
        [goal.g]
        outputs = ["y"]
        choice = [{ if = "crashed", prefer = "slow" }, { if = "incomplete", prefer = "missing" }]
        [operator]
        mute = { goal = "g", program = ["echo", "no JSON"] }
        crash = { goal = "g", program = ["sh", "-c", "echo out of memory >&2; kill -9 $$"] }
        missing = { goal = "g", program = ["./no-such-program"] }
        [operator.slow]
        goal = "g"
        program = ["sh", "-c", 'sleep $0 & echo $! >> sleepers; wait; echo "{{\"y\": 1}}"', "{seconds}"]
        time_limit = "2 s"
        parameter.seconds.default = 600
        adjustment = [{ if = "timed_out", set.seconds = 0 }]"#;
    let scratch = Scratch::new().with("kb.toml", base);
    let result = scratch.run(&["supervise", "kb.toml", "g", "--json"]).json();
    assert_eq!(each(&result["items"][0], "operator"), json!(["mute", "missing", "slow", "slow"]));
    assert_eq!(
        each(&result["items"][0], "assessments"),
        json!([["incomplete"], ["crashed"], ["timed_out"], []])
    );
    let sleepers = std::fs::read_to_string(scratch.path("sleepers")).unwrap();
    let command = std::fs::read(format!("/proc/{}/cmdline", sleepers.lines().next().unwrap()));
    assert!(command.unwrap_or_default().is_empty(), "the program's own child lives on");
    let output = supervise(&base.replace("prefer = \"slow\"", "reject = \"slow\""), &[]);
    assert_eq!(output.code, 1);
    assert_says(&output, &["signal: 9", "out of memory", "not slow (rule at line 4: crashed)"]);
}

#[test]
fn a_faulty_request_is_refused() {
    let scratch = Scratch::new().with("r.toml", "goal = 'stereovision'\n[inputs]\nscenes = 'a'");
    stereo(&scratch, &["r.toml"]).assert_refused(&["r.toml:3:", "did you mean `scene`"]);
    stereo(&scratch, &["stereovision"]).assert_refused(&["--input scene=VALUE"]);
    stereo(&scratch, &["drve"]).assert_refused(&["did you mean `drive`"]);
    vipars(&["supervise", "repair.toml", "nowhere.pars"]).assert_refused(&["cannot find nowhere.pars"]);
}

/// Repairs a mission with the shipped knowledge base, and checks the design that it writes on another seed.
fn repair(scratch: &Scratch, question: &str) -> Output {
    let question: Vec<_> = question.split(' ').chain(["--precision", "0.02", "--engine", "sample"]).collect();
    let output = scratch.run(&[&["supervise", "repair.toml", "-o", "design.pars"], &question[..]].concat());
    if output.code == 0 {
        let command = shlex::split(output.stderr.lines().last().unwrap()).unwrap();
        let command: Vec<_> =
            command[1..].iter().map(String::as_str).chain(["--seed", "9", "--runs", "1000"]).collect();
        assert_eq!((command[1], scratch.run(&command).code), ("design.pars", 0));
    }
    output
}

/// A library robot that drives along a line.
fn errand(world: &str, criterion: &str) -> Scratch {
    let mission = format!(
        "use \"behaviors.pars\"\n{world}\nprocess Mission = GoTo<(5, 0)>\ncriterion ok >= 0.9: {criterion}"
    );
    Scratch::new().with("m.pars", mission)
}

#[test]
fn a_late_mission_is_sped_up() {
    let output =
        repair(&errand("set speed = 0.3", "eventually [0, 14 s] done"), "m.pars --env pioneer3at.pars");
    assert_says(&output, &["100% late", "speed from 0.3 to 0.36 (rule go faster: it is late)", "Succeeded"]);
}

#[test]
fn a_colliding_mission_is_made_to_avoid_more() {
    let world = "set avoid_gain = 0\nset safety_margin = 0.2\nset obstacles = circle((2.5, 0.45), 0.3)";
    let output =
        repair(&errand(world, "DC(robot, obstacles) until [0, 30 s] done"), "m.pars --env pioneer3at.pars");
    assert_says(&output, &["100% collision", "avoid_gain from 0 to 0.75", "(rule avoid more", "Succeeded"]);
}

#[test]
fn a_lost_robot_is_localised_better() {
    let scratch =
        errand("set start_error = 0.6", "eventually [0, 20 s] (done and norm(position - (5, 0)) < 0.6)");
    let output = repair(&scratch, "m.pars --env pioneer3at.pars");
    assert_says(&output, &["100% lost", "gps_fitted from false to true (rule localise better", "Succeeded"]);
}

#[test]
fn a_robot_that_is_too_slow_is_replaced() {
    let output = repair(&errand("", "eventually [0, 14 s] done"), "m.pars --env turtlebot.pars");
    assert_says(&output, &["other_robot (rule too slow", "env = pioneer3at.pars", "Succeeded"]);
}

#[test]
fn a_mission_with_params_of_its_own_is_repaired_or_given_up() {
    let Some(mission) = shared("cases/first_mission.pars") else { return };
    let scratch = Scratch::new().with("m.pars", std::fs::read(mission).unwrap());
    assert_says(
        &repair(&scratch, "m.pars --require docked>=0.9 --set deadline=15"),
        &["tries: speed = 0.6."],
    );
    let output = repair(&scratch, "m.pars --require docked>=0.9 --set deadline=2");
    assert_eq!(output.code, 1);
    assert_says(&output, &["speed can go no higher", "was not reached"]);
}
