//! Translated missions as they run: against MissionLab's own traces, and against each other.

use serde_json::Value;

use crate::missionlab::{
    assert_near, chain, cycles, entered, mission, probability, robots, scene, wheels, xy,
};
use crate::support::{Scratch, vipars};

const IDEAL: [&str; 2] = ["--env", "missionlab.pars"];
const PIONEER: [&str; 2] = ["--env", "pioneer3at.pars"];

/// The place and the state in each cycle of the simulator's log beside a CNL file.
fn trace(cnl: &str) -> Vec<([f64; 2], String)> {
    let text = std::fs::read_to_string(cnl.replace(".cnl", ".trace.csv")).unwrap();
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        ([2, 3].map(|at| cells[at].parse().unwrap()), cells[7].to_owned())
    };
    text.lines().skip(1).map(row).collect()
}

#[track_caller]
fn assert_follows(rows: &[Value], robot: &str, trace: &[([f64; 2], String)]) {
    assert!(rows.len() >= trace.len() && !trace.is_empty());
    for (index, (row, (place, state))) in rows.iter().zip(trace).enumerate() {
        let what = format!("{robot} in cycle {}", index + 1);
        assert_near(xy(&row[format!("{robot}position").as_str()]), *place, 0.002, &what);
        assert_eq!(row[format!("{robot}state").as_str()], state.as_str(), "{what}");
    }
}

#[test]
fn waypoints_follows_the_real_simulator() {
    let Some(waypoints) = mission("waypoints.cdl") else { return };
    let rows = vipars(&waypoints.arguments("simulate", &IDEAL)).json_lines();
    assert_follows(&rows, "", &trace(&waypoints.robots[0]));
    assert_eq!(rows.last().unwrap()["done"], true);
}

#[test]
fn overwatch_follows_the_real_simulator() {
    let Some(overwatch) = mission("overwatch.cdl") else { return };
    let rows = vipars(&overwatch.arguments("simulate", &IDEAL)).json_lines();
    for (robot, cnl) in ["robot1.", "robot2."].into_iter().zip(&overwatch.robots) {
        let trace = trace(cnl);
        // The real robots do not run in lockstep, so each stretch is matched from the message that starts it.
        for stretch in ["Start", "Bound1", "Bound2"] {
            let from = trace.iter().position(|(_, state)| state == stretch).unwrap();
            let length = trace[from..].iter().position(|(_, state)| state.starts_with("Cover"));
            let to = length.map_or(trace.len(), |length| trace.len().min(from + length + 5));
            let own = entered(&rows, &format!("{robot}state"), stretch).unwrap() - 1;
            assert_follows(&rows[own..], robot, &trace[from..to]);
        }

        // Alone, each starts at its own place and waits for ever.
        let alone =
            vipars(&["simulate", cnl, "--overlay", overwatch.overlay.as_ref().unwrap(), IDEAL[0], IDEAL[1]]);
        let waiting = trace.iter().rposition(|(_, state)| state == "Cover1").unwrap();
        assert_follows(&alone.json_lines(), "", &trace[..=waiting]);
        assert!(
            alone.stderr.contains("is left out") && alone.stderr.contains("nothing sends"),
            "{}",
            alone.stderr
        );
    }
    assert_eq!(rows.last().unwrap()["done"], true);
}

/// The places and states of a run.
fn track(scratch: &Scratch, arguments: &[&str]) -> Vec<Vec<Value>> {
    let rows = scratch.run(&[arguments, &["--seed", "5", "--set", "horizon=40 s"]].concat()).json_lines();
    let wanted = |name: &str| name.ends_with("position") || name.ends_with("state") || name == "done";
    let values = |row: &Value| {
        row.as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| wanted(name))
            .map(|(_, value)| value.clone())
            .collect()
    };
    rows.iter().map(values).collect()
}

#[test]
fn the_linear_and_the_general_translation_give_the_same_runs() {
    for name in ["waypoints.cdl", "overwatch.cdl", "sample_hospital.cdl"] {
        let Some(mission) = mission(name) else { return };
        let linear = vipars(&mission.arguments("translate", &[])).stdout;
        let general = vipars(&mission.arguments("translate", &["--general"])).stdout;
        assert!(!linear.contains("Start_state") && general.contains("Start_state"), "{name}");
        let scratch = Scratch::new().with("linear.pars", linear).with("general.pars", general);
        for [flag, robot] in [IDEAL, PIONEER] {
            let run = track(&scratch, &["simulate", "linear.pars", flag, robot]);
            assert_ne!(run[0], run[400]);
            assert_eq!(run, track(&scratch, &["simulate", "general.pars", flag, robot]), "{name} on {robot}");
        }
    }
}

/// A draw is keyed by the calls that lead to it, which the two forms spell differently.
#[test]
fn with_noise_the_two_translations_give_the_same_distribution() {
    let Some(mission) = mission("wander.cdl") else { return };
    let [linear, general] = [&[][..], &["--general"]].map(|flags| {
        let text = vipars(&mission.arguments("translate", flags)).stdout
            + "\nmeasure east: position.x when time >= 3 s";
        let arguments = [
            "verify",
            "m.pars",
            IDEAL[0],
            IDEAL[1],
            "--set",
            "horizon=3 s",
            "--engine",
            "sample",
            "--runs",
            "4000",
            "--json",
        ];
        let result = Scratch::new().with("m.pars", text).run(&arguments).json();
        let east =
            result["measures"].as_array().unwrap().iter().find(|measure| measure["name"] == "east").unwrap();
        ["mean", "standard_error"].map(|field| east[field].as_f64().unwrap())
    });
    assert!(
        linear[1] > 0.0 && (linear[0] - general[0]).abs() < 4.0 * linear[1].hypot(general[1]),
        "{linear:?} {general:?}"
    );
}

#[test]
fn a_cdl_file_and_its_cnl_give_the_same_runs() {
    for name in ["biohazard_search.cdl", "patrol_loop.cdl", "overwatch.cdl"] {
        let Some(mission) = mission(name) else { return };
        let from_cdl = [
            "simulate",
            &mission.cdl,
            "--overlay",
            mission.overlay.as_ref().unwrap(),
            PIONEER[0],
            PIONEER[1],
        ];
        assert_eq!(
            track(&Scratch::new(), &from_cdl),
            track(&Scratch::new(), &mission.arguments("simulate", &PIONEER))
        );
    }
}

const AHEAD: &str = "MOVE_TO(have_a_goal = {true}, goal_rel_loc = {1, 0})";

fn moved(metres: f64) -> String {
    format!("MOVED_DISTANCE(desired_distance = {{{metres}}}, position = GET_LOCATION())")
}

#[test]
fn a_nested_automaton_has_the_same_delays() {
    // It is active from cycle 3, leaves its Start in 4, runs S1 from 5, and drives from 6. The trigger holds at
    // x = 12 in cycle 8. S2 notifies in cycle 9, which also repeats the step; the outer FSA repeats it in cycle 10.
    let inner = chain(&[(AHEAD, &moved(2.0)), ("%notify_message = {\"m\"}, Notify", "Never")]);
    let outer = chain(&[(&inner, "%notify_message = {\"m\"}, TaskExited")]);
    let rows = cycles(&scene(&[wheels(&outer, 1.0)], ""), 13, &[]);
    let xs: Vec<_> = rows.iter().map(|row| xy(&row["position"])[0].round() as i32).collect();
    assert_eq!(xs, [10, 10, 10, 10, 10, 10, 11, 12, 13, 14, 15, 15, 15]);
    assert_eq!(entered(&rows, "state", "End"), Some(10));
}

#[test]
fn the_first_true_trigger_wins_and_all_of_them_run() {
    let take = "%notify_message = {\"m\"}, Notified";
    let fsa = format!(
        "FSA(society[Start] = [%notify_message = {{\"m\"}}, Notify], society[A] = [Stop], society[B] = [Stop], society[C] = [Stop],
         rules[Start] = if [Immediate] goto A, rules[Start] = if [{take}] goto B, rules[A] = if [{take}] goto C)"
    );
    let rows = cycles(&scene(&[wheels(&fsa, 0.0)], ""), 8, &[]);
    assert_eq!(["A", "B", "C"].map(|state| entered(&rows, "state", state)), [Some(3), None, None]);
}

#[test]
fn a_node_is_reset_only_after_a_cycle_of_rest() {
    let ended = |definitions: &str, states: &[(&str, &str)]| {
        let cdl = robots(&[wheels(&chain(states), 1.0)]).replacen('\n', &format!("\n{definitions}\n"), 1);
        entered(&cycles(&scene(&[], "").with("m.cdl", cdl), 30, &[]), "state", "End")
    };
    let far = format!("instGroup far from [{}];", moved(5.0));
    let early = format!("OR(a = far, b = {})", moved(2.0));
    // The robot is n - 4 metres out in cycle n. Shared, the odometer counts on through the transition of cycle 7.
    assert_eq!(ended(&far, &[(AHEAD, &early), (AHEAD, "far")]), Some(10));
    assert_eq!(ended(&far, &[(AHEAD, &early), (AHEAD, &moved(5.0))]), Some(13));
    assert_eq!(ended(&far, &[(AHEAD, &early), (AHEAD, "Immediate"), (AHEAD, "far")]), Some(14));

    // A message that a behaviour and its trigger both read is taken once, and both see it.
    let heard = "instGroup heard from [NOTIFIED_ONCE(notifymessage = {\"m\"})];";
    let states = [
        ("NOTIFY(notifymessage = {\"m\"})", "Immediate"),
        ("MOVE_TO(have_a_goal = heard, goal_rel_loc = {1, 0})", "heard"),
    ];
    assert_eq!(ended(heard, &states), Some(5));
}

#[test]
fn teammates_draw_their_own_noise() {
    let rows = cycles(&scene(&[wheels("Wander", 0.0), wheels("Wander", 0.0)], ""), 50, &[]);
    assert!(rows.iter().filter(|row| row["robot1_cnl_motion"] != row["robot2_cnl_motion"]).count() > 35);
}

#[test]
fn without_a_criterion_it_reports_final_states_and_collisions() {
    let Some(waypoints) = mission("waypoints.cdl") else { return };
    let verify = |more: &[&str]| {
        vipars(&waypoints.arguments("verify", &[&IDEAL[..], &["--json", "--runs", "50"], more].concat()))
            .json()
    };
    let found = |result: &Value| ["Done", "collision", "still_running"].map(|name| probability(result, name));
    // The real trace reaches Done, and keeps more than 0.2 m from both obstacles.
    assert_eq!(found(&verify(&[])), [1.0, 0.0, 0.0]);
    // Without avoidance, the second leg passes 0.7 m from the centre of an obstacle whose radius is 1 m.
    assert_eq!(found(&verify(&["--set", "Leg2_avoid_obstacles_gain=0"])), [1.0, 1.0, 0.0]);
    assert_eq!(found(&verify(&["--set", "horizon=10 s"])), [0.0, 0.0, 1.0]);

    let explained = |result: Value| {
        let criteria = result["criteria"].as_array().unwrap().iter();
        let failing = criteria.filter(|own| own["failures"].as_array().is_some_and(|all| !all.is_empty()));
        failing.map(|own| own["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(explained(verify(&[])), [""; 0]);
    assert_eq!(explained(verify(&["--set", "Leg2_avoid_obstacles_gain=0"])), ["collision"]);
    assert_eq!(explained(verify(&["--set", "horizon=10 s"])), ["Done", "still_running"]);

    for (formula, expected) in [
        ("eventually (state == State.Leg3)", 1.0),
        ("eventually [0, 10 s] done", 0.0),
        ("eventually [900 s, 901 s] (norm(position - place_Goal3) < 1)", 1.0),
    ] {
        let result = verify(&["--criterion", formula]);
        assert_eq!(result["criteria"].as_array().unwrap().len(), 1);
        assert_eq!(result["criteria"][0]["probability"], expected, "{formula}");
    }
}

#[test]
fn on_the_pioneer_a_speed_is_in_metres_per_second() {
    let scene = scene(&[wheels(AHEAD, 0.3)], "");
    let fixed = ["simulate", "m.cdl", "--overlay", "m.ovl", "--set", "horizon=20 s"];
    let rows = scene.run(&[&fixed[..], &PIONEER].concat()).json_lines();
    let [from, to] = [100, 200].map(|row| xy(&rows[row]["position"]));
    // Slip takes a few per cent.
    assert!(((to[0] - from[0]).hypot(to[1] - from[1]) - 3.0).abs() < 0.3, "{from:?} to {to:?}");
}

#[test]
fn a_translated_team_runs_on_the_robot_that_is_named() {
    let Some(overwatch) = mission("overwatch.cdl") else { return };
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&overwatch.arguments("translate", &["-o", "team.pars"])).code, 0);
    // The first robot must cover 24 m: at 0.2 m a cycle that takes 12 s, and at 0.2 m/s 120 s.
    for ([flag, robot], expected) in [(IDEAL, 1.0), (PIONEER, 0.0)] {
        let quick = [
            "verify",
            "team.pars",
            flag,
            robot,
            "--json",
            "--runs",
            "20",
            "--criterion",
            "quick: eventually [0, 50 s] done",
        ];
        assert_eq!(probability(&scratch.run(&quick).json(), "quick"), expected);
    }
}

#[test]
fn users_add_nodes_in_pars() {
    let nodes = "
        param twice = 2
        fn DOUBLED(v) = twice * v

        // @node int every -> boolean
        process TICKS<every, memory = 0><output, memory> = let memory = memory + 1; let output = memory >= every

        fn MOVE_TO(goal_rel_loc) = goal_rel_loc";
    let fsa =
        chain(&[("DOUBLED(v = MOVE_TO(have_a_goal = {true}, goal_rel_loc = {3, 0}))", "TICKS(every = {4})")]);
    let scene = scene(&[wheels(&fsa, 0.0)], "").with("nodes.pars", nodes);
    let rows = cycles(&scene, 8, &["--nodes", "nodes.pars"]);
    assert_eq!((xy(&rows[3]["cnl_motion"]), entered(&rows, "state", "End")), ([6.0, 0.0], Some(7)));
    scene.run(&["translate", "m.cdl"]).assert_refused(&[
        "`DOUBLED`",
        "`TICKS`",
        "compile the mission to CNL",
    ]);
    let broken = scene.with("nodes.pars", "// @node double a\nfn F(a) = a");
    broken.run(&["translate", "m.cdl", "--nodes", "nodes.pars"]).assert_refused(&["nodes.pars:2", "-> TYPE"]);
}

#[test]
fn a_run_time_error_names_the_users_state_and_its_line() {
    // Both states use the one function, so only the running process can tell which of them failed.
    let nodes = "// Divides.\nfn SHARED(v, parts) = v / parts";
    let shared = |parts| {
        format!("SHARED(v = MOVE_TO(have_a_goal = {{true}}, goal_rel_loc = {{3, 0}}), parts = {{{parts}}})")
    };
    let [fine, faulty] = [1, 0].map(shared);
    let failing = wheels(&chain(&[(&fine, "Immediate"), (&faulty, "Never")]), 0.1);
    let other = wheels(&chain(&[(&fine, "Immediate")]), 0.1);
    for (team, owner) in [(vec![failing.clone()], ""), (vec![other, failing], " of `testRobot2`")] {
        let line = robots(&team).lines().position(|line| line.starts_with("society[S2]")).unwrap() + 1;
        let expected = format!("m.cdl:{line}:9");
        let scene = scene(&team, "").with("nodes.pars", nodes);
        for (command, robot) in
            [("check", IDEAL), ("simulate", IDEAL), ("verify", IDEAL), ("verify", PIONEER)]
        {
            let output = scene.run(&[command, "m.cdl", "--nodes", "nodes.pars", robot[0], robot[1]]);
            output.assert_refused(&[
                &format!("error: in the state `S2`{owner}: "),
                &expected,
                "nodes.pars:2:23",
            ]);
        }
    }
}
