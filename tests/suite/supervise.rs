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
fn a_sequence_starts_from_what_worked() {
    let result = stereo(&Scratch::new(), &["drive", "--json"]).json();
    assert_eq!(result["succeeded"], true);
    assert_eq!([0, 1, 2].map(|item| matching(&result, item)["tries"].as_array().unwrap().len()), [2, 1, 1]);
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
    let output = stereo(&scratch, &["all.toml"]);
    assert_eq!(output.code, 1);
    assert_says(
        &output,
        &["meygret is exhausted", "no operator is left", "best that was found: ma, which gave matches = 97"],
    );
}

/// A program that gives its parameter back, and wants it from 0.70 to 0.71.
const ECHO: &str = r#"
[goal.g]
outputs = ["y"]
evaluation = [{ if = "y < 0.7", assess = "low" }, { if = "y > 0.71", assess = "high" }]
[operator.echo]
goal = "g"
program = ["echo", '{{"y": {x}}}']
parameter.x = { range = [0, 1], by = "bisection" }
adjustment = [{ if = "low", increase = "x" }, { if = "high", decrease = "x" }]
"#;

#[test]
fn bisection_closes_in_and_steps_that_go_to_and_fro_end() {
    let values = |base: &str, more: &[&str]| {
        let result = supervise(base, &[&["--json"], more].concat()).json();
        Value::from_iter(
            each(&result["items"][0], "outputs").as_array().unwrap().iter().map(|it| it["y"].clone()),
        )
    };
    assert_eq!(values(ECHO, &[]), json!([0.5, 0.75, 0.625, 0.6875, 0.71875, 0.703125]));
    assert_eq!(values(ECHO, &["--max-tries", "2"]), json!([0.5, 0.75]));
    assert_eq!(values(&ECHO.replace("\"bisection\"", "0.15"), &[]), json!([0.5, 0.65, 0.8]));
    assert_eq!(values(&ECHO.replace("\"bisection\"", "0.001"), &[]).as_array().unwrap().len(), 20);
}

#[test]
fn a_complex_operator_adjusts_what_it_passes_to_its_steps() {
    let base = r#"
        goal.g = { outputs = ["total"], evaluation = [{ if = "total < 11", assess = "small" }] }
        goal.twice = { inputs = ["x"], outputs = ["y"] }
        operator.double = { goal = "twice", program = ["echo", '{{"y": {2 * x}}}'] }
        [operator.both]
        goal = "g"
        parameter.n = { default = 1, range = [1, 5], whole = true, by = 1 }
        outputs.total = "{first.y + second.y}"
        adjustment = [{ if = "small or step_failed", increase = "n" }]
        step = [
            { name = "first", goal = "twice", inputs.x = "{n}", require = "y > 2" },
            { name = "never", goal = "twice", inputs.x = 0, if = "n > 100" },
            { name = "second", goal = "twice", inputs.x = "{first.y}" },
        ]"#;
    let result = supervise(base, &["--json"]).json();
    assert_eq!(each(&result["items"][0], "assessments"), json!([["step_failed"], []]));
    assert_eq!(result["items"][0]["outputs"], json!({"total": 12}));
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
fn a_result_that_cannot_be_judged_is_not_accepted() {
    let output = supervise(&ECHO.replace("{x}}}", "null}}"), &["--json"]);
    assert_eq!(
        (output.code, &output.json()["items"][0]["tries"][0]["assessments"]),
        (1, &json!(["incomplete"]))
    );
}

#[test]
fn a_faulty_knowledge_base_is_refused_with_its_line() {
    for (old, new, line, message) in [
        ("[0, 1]", "[1, 0]", 8, "the range of `x`, 1 to 0, is empty"),
        ("[0, 1]", "[0.2, 0.8], whole = true", 8, "is empty"),
        ("[0, 1]", "[0, 1], default = 2", 8, "not a number from 0 to 1"),
        ("range = [0, 1]", "default = 1", 9, "no range to bisect"),
        ("if = \"high\"", "if = \"hihg\"", 9, "did you mean `high`"),
        ("y < 0.7", "y < context.least", 4, "unknown name `context.least`"),
        ("y < 0.7", "y <", 4, "cannot read `y <`"),
        ("y < 0.7", "y + 1", 4, "not true or false"),
        ("{x}", "{z}", 7, "unknown name `z`"),
        ("increase = \"x\"", "increase = \"y\"", 9, "unknown parameter `y`"),
        ("goal = \"g\"", "goal = \"h\"", 6, "unknown goal `h`"),
        ("adjustment", "adjustmnet", 9, "unknown field `adjustmnet`"),
        ("\"bisection\"", "\"-5%\"", 8, "a percentage"),
        ("\"low\" }", "\"y\" }", 4, "the name `y` is taken"),
        ("[goal.g]", "version = 2\nnew = 1\n[goal.g]", 2, "reads version 1, not 2"),
        (
            "[operator.echo]",
            "[operator.a]\ngoal = 'g'\nstep = [{ goal = 'g' }]\n[operator.echo]",
            7,
            "cycle: g needs g",
        ),
        (
            "[operator.echo]",
            "[goal.h]\n[operator]\na = { goal = 'g', outputs.y = 1, step = [{ goal = 'h' }] }\n\
             b = { goal = 'h', step = [{ goal = 'g' }] }\n[operator.echo]",
            7,
            "cycle: g needs h, which needs g",
        ),
    ] {
        supervise(&ECHO.replacen(old, new, 1), &[]).assert_refused(&[&format!("kb.toml:{line}:"), message]);
    }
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
