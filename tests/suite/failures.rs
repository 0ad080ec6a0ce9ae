//! Deadlock, the account of why runs fail, and the traps that get a warning.

use serde_json::{Value, json};

use crate::support::{Output, Scratch, repository, shared, vipars};

fn verify(model: &str, flags: &[&str]) -> Output {
    Scratch::new().with("m.pars", model).run(&[&["verify", "m.pars", "--json"], flags].concat())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// A request and its answer over two radios, where half of the requests are lost.
const RADIOS: &str = "use \"radio.pars\" as up  use \"radio.pars\" as down
    set up.loss = 0.5  set down.loss = 0
    process Server = up.Receive<><m>; down.Send<1>
    criterion free >= 0.99: always [0, 3 s] not deadlock\n";

#[test]
fn a_lost_request_is_a_deadlock_in_every_engine_and_beside_robots() {
    let robot = "process Robot = up.Send<1>; down.Receive<><ack>\n";
    let systems = [
        "process Mission = Robot & Server  process SYS = Mission",
        "use \"ideal.pars\"  process Mission = Out<command, (0, 0)>; Robot  process SYS = Env | Server | Mission",
        "use \"turtlebot.pars\" as a  use \"ideal.pars\" as b  process Env = a.Env | b.Env
         process Mission = (Out<a.command, (0, 0)>; Robot) & (Out<b.command, (0, 0)>; Server)",
    ];
    for (system, engine) in
        systems.into_iter().flat_map(|system| ["sample", "filter"].map(|engine| (system, engine)))
    {
        let flags = ["--engine", engine, "--runs", "2000", "--confidence", "0.9999"];
        let output = verify(&format!("{RADIOS}{robot}{system}"), &flags);
        let (result, free) = (output.json(), &output.json()["criteria"][0]);
        assert!(
            output.code == 1 && number(&free["lower"]) <= 0.5 && 0.5 <= number(&free["upper"]),
            "{system}: {free}"
        );
        approx::assert_abs_diff_eq!(
            number(&result["deadlock"]),
            1.0 - number(&free["probability"]),
            epsilon = 1e-9
        );
        assert_eq!(free["failures"][0]["mission"], "deadlock");
        assert!(
            result["deadlocks"][0]["waits"]
                .to_string()
                .contains("down.Receive waits on the condition arrived()")
        );
    }
}

#[test]
fn deadlock_is_found_in_an_edited_copy_of_the_radio_and_without_being_asked_for() {
    let radio = std::fs::read_to_string(repository("models/radio.pars")).unwrap();
    let radio = radio.replace("Receive", "Take").replace("pending", "unread").replace("arrived", "ready");
    let model = "use \"mine.pars\" as link  set link.loss = 0.25
        process Mission = link.Send<1> & link.Take<><m>  process SYS = Mission
        criterion ends: eventually [0, 2 s] done";
    let result = Scratch::new()
        .with("mine.pars", radio)
        .with("m.pars", model)
        .run(&["verify", "m.pars", "--json"])
        .json();
    // Five standard errors of the least number of runs that `auto` takes for this precision.
    approx::assert_abs_diff_eq!(number(&result["deadlock"]), 0.25, epsilon = 0.015);
}

#[test]
fn what_can_go_on_is_no_deadlock_even_if_the_run_ends_first() {
    let missions = [
        "process Ask = up.Send<1>; Delay<1 s>; Ask  process Env = Server | Ask  process Mission = down.Receive<><ack>",
        "process Env = Server  process Mission = up.Send<1>; (down.Receive<><ack> # Delay<10 s>)",
        "set down.latency = 20 s  process Env = Server  process Mission = down.Send<1>; down.Receive<><ack>",
        "process Env = Server | (Delay<100 s>; Out<go, 1>)  process Mission = In<go>",
    ];
    for mission in missions {
        let output = verify(&format!("{RADIOS}{mission}"), &["--runs", "1000"]);
        assert!(output.code == 0 && output.json()["deadlock"] == 0.0, "{mission}: {output:?}");
    }
}

#[test]
fn a_wait_that_cannot_be_decided_is_not_met() {
    let model = "process Relay<left> = In<ask>; (if left > 0 then Out<answer, 1> else Stop); Delay<tick>; Relay<left - 1>
        process Nag = Out<ask, 1>; Nag
        process Env = Relay<1> | Nag
        process Mission = In<answer>; In<answer>
        criterion free >= 0.99: always [0, 3 s] not deadlock";
    let output = verify(model, &[]);
    assert!(
        output.code == 3 && output.stderr.contains("cannot tell whether the mission is in deadlock"),
        "{output:?}"
    );
}

/// Asserts that each failure's position is where `simulate` has its first robot when the criterion is decided.
fn assert_places_are_simulated(scratch: &Scratch, result: &Value) {
    let failures =
        result["criteria"].as_array().unwrap().iter().flat_map(|own| own["failures"].as_array().unwrap());
    for failure in failures {
        let rows = scratch.run(&["simulate", "m.pars", "--run", &failure["run"].to_string()]).json_lines();
        let signal = format!("{}.position", failure["robots"][0].as_str().unwrap());
        let times = 1e3 * number(&failure["time"]["min"]) - 1.0..1e3 * number(&failure["time"]["max"]) + 1.0;
        let is_there = |row: &Value| {
            [("x", 0), ("y", 1)]
                .iter()
                .all(|&(axis, index)| number(&row[&signal][axis]) == number(&failure["position"][index]))
        };
        assert!(rows.iter().any(|row| times.contains(&number(&row["time"])) && is_there(row)), "{failure}");
    }
}

#[test]
fn a_failure_is_placed_at_the_robots_that_its_part_reads() {
    // `b` drives at 1 m/s from the origin towards `c`, and comes within 0.35 m of it after 1.7 s. `a` is far away.
    let team = "use \"ideal.pars\" as a  use \"ideal.pars\" as b  use \"ideal.pars\" as c
        set a.start = (50, 50)  set c.start = (2, 0)  set b.obstacles = union(a.robot, c.robot)
        process Env = a.Env | b.Env | c.Env | Out<a.command, (0, 0)> | Out<c.command, (0, 0)>
        process Mission = In<b.pose>; Out<b.command, (1, 0)>; Mission
        fn places() = [a.position, b.position, c.position]
        fn clear() = DC(a.robot, c.robot) and DC(b.robot, c.robot)\n";
    let cases = [
        (
            "always [0, 3 s] forall pair in [[a.position, b.position], [b.position, c.position]]: norm(pair[0] - pair[1]) > 0.35",
            1.7,
        ),
        (
            "always [0, 3 s] forall i in range(3): forall j in range(3): (i >= j or norm(places()[i] - places()[j]) > 0.35)",
            1.7,
        ),
        ("forall i in [0, 1]: always [0, 3 s] norm(places()[i] - c.position) > 0.35", 1.7),
        (
            "always [0, 3 s] not (norm(a.position - c.position) < 1 or norm(b.position - c.position) < 0.35)",
            1.7,
        ),
        ("always [0, 3 s] clear()", 1.5),
        ("always [0, 3 s] DC(b.obstacles, b.robot)", 1.5),
    ];
    let criteria = cases.iter().enumerate().map(|(index, case)| format!("criterion k{index}: {}\n", case.0));
    let scratch = Scratch::new().with("m.pars", criteria.fold(team.to_owned(), |model, line| model + &line));
    let result = scratch.run(&["verify", "m.pars", "--json"]).json();
    for (index, (formula, x)) in cases.into_iter().enumerate() {
        let failure = &result["criteria"][index]["failures"][0];
        approx::assert_abs_diff_eq!(number(&failure["position"][0]), x, epsilon = 0.11);
        assert_eq!(
            failure["robots"],
            if formula.contains("obstacles") { json!(["b"]) } else { json!(["b", "c"]) },
            "{formula}"
        );
    }
    assert_eq!(result["criteria"][1]["failures"][0]["bindings"], json!(["i = 1", "j = 2"]));
    assert_places_are_simulated(&scratch, &result);
}

#[test]
fn a_crash_is_placed_at_the_robot_that_crashes() {
    let Some(folder) = shared("faults/verdicts") else { return };
    let scratch = Scratch::new().with("m.pars", std::fs::read(format!("{folder}/team_crash.pars")).unwrap());
    let result = scratch.run(&["verify", "m.pars", "--runs", "500", "--engine", "sample", "--json"]).json();
    assert_eq!(result["criteria"][0]["failures"][0]["robots"], json!(["wing"]));
    assert_places_are_simulated(&scratch, &result);
}

#[test]
fn giving_up_deadlock_and_running_out_of_time_are_told_apart() {
    let model = "random way ~ choice([4, 3, 2, 1])
        process Try = Delay<1 s>; Abort
        process Listen = In<news>
        process Work = Delay<100 s>
        process Env = (Out<news, 1> # Delay<tick>) | Delay<1000 s>
        process Mission = Delay<0.5 s>; (if way == 0 then Try else if way == 1 then Listen else if way == 2 then Work else Stop)
        criterion ends: eventually [0, 3 s] (done and time > 3.5)";
    let failures =
        &verify(model, &["--engine", "sample", "--runs", "10000"]).json()["criteria"][0]["failures"];
    let expected = [
        ("aborted", json!(["Try"]), json!(["Try waits in Delay<1 s>"])),
        ("deadlock", json!(["Listen"]), json!(["Listen waits to receive on news"])),
        ("running", json!(["Work"]), json!(["Work waits in Delay<100 s>"])),
        ("finished", Value::Null, Value::Null),
    ];
    for (index, (mission, state, waits)) in expected.into_iter().enumerate() {
        let (failure, first) = (&failures[index], &failures[index]["states"][0]);
        assert_eq!(
            (failure["mission"].as_str().unwrap(), &first["state"], &first["waits"]),
            (mission, &state, &waits)
        );
        // Five standard errors.
        approx::assert_abs_diff_eq!(number(&failure["share"]), (4 - index) as f64 / 10.0, epsilon = 0.025);
    }
}

#[test]
fn the_scouts_three_failures_read_as_three() {
    let text = vipars(&["verify", "scout.pars", "--engine", "sample", "--runs", "600"]).stdout;
    for words in [
        "the mission gave up",
        "Search(",
        "is in deadlock",
        "link.Receive waits",
        "time ran out",
        "ground.GoTo",
    ] {
        assert!(text.contains(words), "no `{words}` in\n{text}");
    }
    assert!(!text.contains("`air` near"), "{text}");
}

#[test]
fn a_part_that_does_not_decide_a_run_is_not_blamed() {
    let model = "signal x = 0  process SYS = Delay<1 s>; Set<x, 1>; Delay<9 s>
        criterion k: ((always [0, 2 s] x < 0.5) or (always [0, 2 s] x < 2)) and (always [0, 2 s] x < 0.7)";
    assert_eq!(verify(model, &[]).json()["criteria"][0]["failures"][0]["part"], "x < 0.7");
}

#[test]
fn a_step_through_a_wall_or_a_robot_is_not_met() {
    // The robot is 0.5 m wide, and steps 1 m in a tick.
    let fast = "use \"ideal.pars\"  use \"ideal.pars\" as other  set tick = 0.5 s  set other.start = (5.5, 0)
        region wall = rect((3.45, 0), (3.5, 5))
        process Mission = In<pose>; Out<command, (2, 0)>; Mission  process SYS = Env | other.Env | Mission | Out<other.command, (0, 0)>\n";
    let criteria = [
        "criterion k >= 0.99: always [0, 4 s] DC(robot, wall)",
        "criterion k <= 0.01: eventually [0, 4 s] distance(position, wall) < 0.25",
        "criterion k >= 0.99: (not within(position, wall)) until [0, 4 s] position.x > 7  set start = (0, 1)",
        "criterion k >= 0.99: always [0, 4 s] norm(position - other.position) > 0.4",
        "criterion k >= 0.99: always [0, 4 s] DC(robot, other.robot)  set robot_radius = 0.1",
        "criterion k >= 0.95: always [0, 4 s] DC(robot, wall)  random y ~ uniform(-2.5, 0)  set start = (0, y)",
    ];
    for criterion in criteria {
        let output = verify(&format!("{fast}{criterion}"), &["--runs", "1000"]);
        assert!(
            output.code == 3 && output.stderr.contains("set a shorter `tick`"),
            "{criterion}: {output:?}"
        );
    }
    let beside = verify(&format!("{fast}{}  set start = (0, -1)", criteria[0]), &[]);
    assert!(beside.code == 0 && beside.stderr.is_empty(), "{beside:?}");
    let slow = verify(&format!("{fast}{}", criteria[0]), &["--set", "tick=0.1"]);
    assert!(slow.code == 1 && slow.stderr.is_empty(), "{slow:?}");
}

#[test]
fn pushing_a_criterion_towards_its_threshold_is_not_called_a_worst_case() {
    let model = "param p = 0.99  random ok ~ bernoulli(p)  process SYS = Stop
        criterion works >= 0.9: ok  criterion breaks <= 0.2: not ok";
    let warns = |flag, objective| {
        let arguments = ["tune", "m.pars", "--vary", "p=0.5,0.95,0.99", flag, objective];
        Scratch::new().with("m.pars", model).run(&arguments).stderr.contains("not the worst case")
    };
    assert!(
        warns("--minimize", "works") && warns("--maximize", "1 - works") && warns("--maximize", "breaks")
    );
    assert!(!warns("--maximize", "works") && !warns("--minimize", "breaks") && !warns("--minimize", "p"));
}

#[test]
fn a_trigger_that_looks_beyond_the_camera_gets_a_warning() {
    let Some(folder) = shared("missionlab/own/biohazard_search") else { return };
    let near = std::fs::read_to_string(format!("{folder}/biohazard_search.cdl")).unwrap();
    let overlay = format!("{folder}/biohazard_search.ovl");
    let warns = |mission: &str, robot| {
        let output = Scratch::new().with("m.cdl", mission).run(&[
            "check",
            "m.cdl",
            "--overlay",
            &overlay,
            "--env",
            robot,
            "--set",
            "horizon=1",
        ]);
        assert_eq!(output.code, 0, "{output:?}");
        output.stderr.contains("looks 15 m far, but the robot's camera has a range of 4 m")
    };
    let far = near.replace("%Distance = {0.5}", "%Distance = {15}");
    assert!(
        warns(&far, "pioneer3at.pars") && !warns(&far, "missionlab.pars") && !warns(&near, "pioneer3at.pars")
    );
}

#[test]
fn a_mistake_that_shows_in_the_library_is_reported_in_the_users_file() {
    let mistakes = [
        "process Mission = Out<command, 0.5>",
        "process Mission = Out<pose, 1> | GoTo<(1, 0)>",
        "process Mission = In<pose>",
        "process Mission = GoTo<5>",
        "process Mission = Follow<(1, 0)>",
        "process Mission = Set<sideways_speed, (1, 0)>; Halt",
        "process Mission = link.Send<(1, 2)>; Halt",
        "process Mission = Detected<1>; Halt  set targets = [(1, 1)]",
        "process Mission = link.Send<1>; Halt  set link.loss = 1.5",
    ];
    for mistake in mistakes {
        let model =
            format!("use \"ideal.pars\"  use \"behaviors.pars\"  use \"radio.pars\" as link\n{mistake}");
        let result = Scratch::new().with("m.pars", model).run(&["check", "m.pars", "--json"]).json();
        let errors = result["errors"].as_array().unwrap();
        assert!(
            !errors.is_empty() && errors.iter().all(|error| error.as_str().unwrap().starts_with("m.pars:2:")),
            "{mistake}: {result}"
        );
    }
}

#[test]
fn an_error_without_a_place_names_its_file() {
    for (model, command) in
        [("", "verify"), ("", "simulate"), ("", "inspect"), ("process SYS = Stop", "verify")]
    {
        Scratch::new().with("mine.pars", model).run(&[command, "mine.pars"]).assert_refused(&["mine.pars: "]);
    }
}

#[test]
fn a_deadlock_that_cannot_be_proved_leaves_the_verdict_undecided_however_rare() {
    // With `broken` nothing ever grants. The others are still waiting at 2 s too, or have finished.
    let model = |p, delay, criteria| {
        format!(
            "random broken ~ bernoulli({p})  signal granted = false
            process Wait = if granted then Stop else (Delay<tick>; Wait)
            process Relay<n> = Delay<{delay}>; if n > 0 then Set<granted, true> else Relay<n>
            process Env = Relay<if broken then 0 else 1>  process Mission = Wait
            {criteria}"
        )
    };
    let beside = "criterion ends: eventually [0, 2 s] done
        criterion free >= 0.99: always [0, 2 s] not deadlock given broken";
    for (p, delay, criteria, code) in [
        (0.0005, "3 s", "criterion free >= 1: always [0, 2 s] not deadlock", 3),
        (0.0005, "3 s", "criterion free >= 0.9: always [0, 2 s] not deadlock given broken", 3),
        (0.005, "tick", beside, 3),
        (1e-9, "3 s", "criterion free >= 0.99: always [0, 2 s] not deadlock", 0),
    ] {
        let output = verify(&model(p, delay, criteria), &[]);
        assert_eq!(output.code, code, "{criteria}\n{}", output.stderr);
    }
}

#[test]
fn a_step_through_a_wall_counts_among_the_runs_that_are_given() {
    let model = "random fast ~ bernoulli(0.05)
        process Go<x = 0> = (At<(x, 0)> # Delay<tick>); Go<x + (if fast then 1 else 0.01)>  process SYS = Go
        region body = circle(position, 0.25)  region wall = rect((3.5, -2), (3.52, 2))";
    for criterion in [
        "safe >= 0.9: always [0, 1 s] DC(body, wall) given fast",
        "far >= 0.9: eventually [0, 1 s] position.x > 5 given (fast and always [0, 1 s] DC(body, wall))",
    ] {
        let output = verify(model, &["--criterion", criterion]);
        assert!(output.code == 3 && output.stderr.contains("between two ticks"), "{output:?}");
    }
}

#[test]
fn a_failure_is_not_placed_at_a_robot_that_may_have_no_part_in_it() {
    // Only `c` reaches the pit, at (0.75, 6).
    let model = "use \"ideal.pars\" as a  use \"ideal.pars\" as c  set c.start = (0, 6)
        region pit = rect((1, 5), (2, 7))  process Env = a.Env | c.Env
        process Mission = In<a.pose>; Out<a.command, (0.5, 0)>; Out<c.command, (0.5, 0)>; Mission
        criterion either: always [0, 3 s] DC(union(a.robot, c.robot), pit)
        criterion implied: always [0, 3 s] (a.position.x > 0.5 -> DC(c.robot, pit))";
    let result = verify(model, &["--runs", "20"]).json();
    let [either, implied] = [0, 1].map(|index| &result["criteria"][index]["failures"][0]["position"]);
    assert!(either.is_null() && number(&implied[1]) == 6.0, "{either} {implied}");
}
