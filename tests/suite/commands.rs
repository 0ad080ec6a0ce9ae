//! `verify`, `check`, `simulate`, `inspect`, `models` and `new` as users meet them.

use std::process::Stdio;

use crate::support::{Scratch, repository, vipars};

const ENGINES: [&str; 3] = ["sample", "filter", "auto"];

const CORRIDOR: &str = "
param gain = 1.5
process Env<y = 0> = (At<position, (time, y)> # Out<pos, y>; Delay<tick>); In<vel><u>; Ran<normal(0, 0.3)><z>; Env<y + (u + z) * tick>
process Mission = In<pos><y>; Out<vel, -gain * y>; Mission
criterion narrow: always [0, 5 s] (position.y < 0.1 and position.y > -1)
";

fn files_in(folder: &str) -> impl Iterator<Item = (String, String)> {
    let paths = std::fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap()))
}

/// Every criterion in `tests/rules` follows from the language's rules with certainty.
#[test]
fn the_rules_of_the_language_hold() {
    for ((path, _), engine) in
        files_in("tests/rules").flat_map(|file| ENGINES.map(|engine| (file.clone(), engine)))
    {
        for criterion in
            vipars(&["verify", &path, "--engine", engine, "--runs", "300", "--json"]).json()["criteria"]
                .as_array()
                .unwrap()
        {
            assert_eq!(criterion["probability"], 1.0, "{path}: {} by {engine}", criterion["name"]);
        }
    }
}

/// Attempts are independent, whether or not time passes between them.
#[test]
fn retries_and_time_limits_have_their_closed_forms() {
    let model = "process Toss = Ran<bernoulli(0.3)><ok>; Cond<ok>
        process Grasp = Ran<choice([1, 1, 2])><k>; Delay<(1 + k) * 1 s>; Toss
        signal first = false signal second = false
        process SYS = Toss within 2 attempts within 4 attempts; Set<first, true>
            | (Grasp within 2 s within 3 attempts ? Toss); Set<second, true>
        criterion at_once: first
        criterion in_time: eventually [0, 6 s] second";
    let scratch = Scratch::new().with("m.pars", model);
    let expected = [1.0 - 0.7_f64.powi(8), 1.0 - 0.85_f64.powi(3) * 0.7];
    for engine in ENGINES {
        let result =
            scratch.run(&["verify", "m.pars", "--engine", engine, "--runs", "20000", "--json"]).json();
        for (criterion, p) in result["criteria"].as_array().unwrap().iter().zip(expected) {
            let tolerance = if engine == "sample" { 4.0 * (p * (1.0 - p) / 2e4).sqrt() } else { 1e-12 };
            assert!(
                (criterion["probability"].as_f64().unwrap() - p).abs() < tolerance,
                "{engine}: {criterion}"
            );
        }
    }
}

/// The first line of each file in `tests/mistakes` has the parts of its message.
#[test]
fn mistakes_get_their_errors_and_warnings() {
    for (path, text) in files_in("tests/mistakes") {
        let (kind, parts) = text.lines().next().unwrap().split_once(": ").unwrap();
        for engine in ENGINES {
            let output = vipars(&["verify", &path, "--engine", engine, "--runs", "8000"]);
            assert_eq!(
                (output.code == 2, output.stdout.is_empty()),
                (kind == "// error", kind == "// error"),
                "{path} by {engine}: {output:?}"
            );
            assert!(
                parts.split(" | ").all(|part| output.stderr.contains(part)),
                "{path} by {engine}: {}",
                output.stderr
            );
        }
    }
}

#[test]
fn an_error_too_rare_to_sample_is_still_found_by_the_filter() {
    let model = "process SYS = Ran<bernoulli(1e-12)><b>; Delay<tick>; Set<x, sqrt(if b then -1 else 1)>\ncriterion c: eventually [0, 1 s] done";
    Scratch::new().with("m.pars", model).run(&["verify", "m.pars"]).assert_refused(&[
        "not a finite number",
        "m.pars:1:",
        "at 0.1 s",
    ]);
}

#[test]
fn exit_codes_tell_the_verdict() {
    let scratch = Scratch::new()
        .with("m.pars", "random u ~ uniform(0, 1)\nprocess SYS = Stop\ncriterion half: u < 0.5");
    for (requirement, code, verdict) in
        [("half>=0.4", 0, "met"), ("half<=0.4", 1, "not met"), ("half >= 0.5", 3, "undecided")]
    {
        let output = scratch.run(&[
            "verify",
            "m.pars",
            "--require",
            requirement,
            "--precision",
            "0.02",
            "--confidence",
            "0.9999",
            "--json",
        ]);
        assert_eq!((output.code, &output.json()["criteria"][0]["verdict"]), (code, &verdict.into()));
    }
    // An open verdict is worked on past the precision.
    assert_eq!(scratch.run(&["verify", "m.pars", "--require", "half>=0.485", "--precision", "0.02"]).code, 0);
    for flags in [
        ["--confidence", "95"],
        ["--precision", "0"],
        ["--runs", "0"],
        ["--threads", "0"],
        ["--set", "nothing=1"],
        ["--precision", "nan"],
    ] {
        scratch.run(&[&["verify", "m.pars"], &flags[..]].concat()).assert_refused(&["error"]);
    }
    scratch
        .run(&["verify", "m.pars", "--env", "pioneer3a.pars"])
        .assert_refused(&["did you mean `pioneer3at.pars`"]);
}

#[test]
fn the_run_that_verify_names_fails_as_it_says() {
    let scratch = Scratch::new().with("my lane.pars", CORRIDOR);
    let arguments = ["verify", "my lane.pars", "--set", "gain = 2", "--seed", "3", "--runs", "2000"];
    let failure = &scratch.run(&[&arguments[..], &["--json"]].concat()).json()["criteria"][0]["failures"][0];
    assert_eq!(
        (&failure["part"], &failure["harm"], &failure["share"]),
        (&"position.y < 0.1".into(), &"broken".into(), &1.0.into())
    );

    let text = scratch.run(&arguments).stdout;
    let replay =
        shlex::split(text.split_once("To replay one: vipars").unwrap().1.lines().next().unwrap()).unwrap();
    let rows = scratch.run(&replay.iter().map(String::as_str).collect::<Vec<_>>()).json_lines();
    let first = rows.iter().find(|row| row["position"]["y"].as_f64().unwrap() >= 0.1).unwrap();
    assert_eq!((rows.len(), &rows[50]["time"]), (51, &5000.into()));
    assert_eq!(
        [first["position"]["x"].as_f64(), first["position"]["y"].as_f64()],
        [0, 1].map(|axis| failure["position"][axis].as_f64())
    );
}

#[test]
fn files_as_editors_save_them_give_the_same_result() {
    let clean = Scratch::new().with("m.pars", CORRIDOR).run(&["verify", "m.pars", "--runs", "500"]).stdout;
    let windows = format!("\u{feff}// Größe ±5 µm\n{CORRIDOR}").replace('\n', "\r\n");
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16, [b"// Gr\xf6\xdfe\n", CORRIDOR.as_bytes()].concat()] {
        assert_eq!(
            Scratch::new().with("m.pars", bytes).run(&["verify", "m.pars", "--runs", "500"]).stdout,
            clean
        );
    }
}

#[test]
fn simulate_tells_events_and_survives_a_closed_pipe() {
    let scratch = Scratch::new().with("m.pars", CORRIDOR);
    let rows = scratch.run(&["simulate", "m.pars", "--events"]).json_lines();
    let events = rows[1]["events"].as_array().unwrap().iter().filter(|event| event["event"] == "send");
    assert_eq!(events.map(|event| event["port"].as_str().unwrap()).collect::<Vec<_>>(), ["vel", "pos"]);

    let mut child = scratch
        .command(&["simulate", "m.pars", "--set", "horizon = 1e5 s"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_new_mission_verifies_and_is_never_overwritten() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["new", "first"]).code, 0);
    let output =
        scratch.run(&["verify", "first/mission.pars", "--env", "pioneer3at.pars", "--precision", "0.02"]);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    scratch.run(&["new", "first"]).assert_refused(&["exists already"]);
}

#[test]
fn the_library_is_listed_and_each_model_checks() {
    let catalogue = vipars(&["models", "--json"]).json();
    let models = catalogue["models"].as_array().unwrap();
    let pioneer = models.iter().find(|model| model["name"] == "pioneer3at.pars").unwrap();
    let track = pioneer["parameters"]
        .as_array()
        .unwrap()
        .iter()
        .find(|parameter| parameter["name"] == "drive_track")
        .unwrap();
    assert!(
        track["default"].as_str().unwrap().starts_with("0.4")
            && track["description"].as_str().unwrap().contains("maker")
    );
    for model in models {
        let output = vipars(&["check", model["name"].as_str().unwrap(), "--json"]);
        assert_eq!((output.code, &output.json()["library"]), (0, &true.into()), "{}", output.stderr);
    }
}

#[test]
fn an_edited_copy_of_a_model_works_with_the_library() {
    let source = vipars(&["models", "pioneer3at.pars"])
        .stdout
        .replace("param drive_max_speed = 0.6", "param drive_max_speed = 0.001");
    let output = Scratch::new().with("slow.pars", source).run(&[
        "verify",
        "biohazard.pars",
        "--env",
        "slow.pars",
        "--require",
        "found>=0.1",
        "--runs",
        "200",
    ]);
    assert_eq!(output.code, 1, "{}", output.stderr);
}

#[test]
fn inspect_shows_every_stage() {
    let scratch = Scratch::new().with("m.pars", CORRIDOR);
    insta::assert_snapshot!(scratch.run(&["inspect", "m.pars", "--detail"]).stdout);
    for stage in ["wiring", "automata", "period", "flow", "dbn"] {
        assert!(
            scratch.run(&["inspect", "m.pars", "--show", stage, "--dot"]).stdout.starts_with("digraph {")
        );
    }
    for mission in ["wander.pars", "wheel_slip.pars"] {
        let period = &vipars(&["inspect", mission, "--show", "period", "--json"]).json()["period"];
        assert!(period["states_explored"].as_f64() < period["shuffle_product"].as_f64(), "{period}");
    }
}
