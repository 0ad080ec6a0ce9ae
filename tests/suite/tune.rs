//! `vipars tune`: its flags, exit codes and files, on small models and on real missions.

use serde_json::{Value, json};
use vipars_testing::models::{self, Z90};
use vipars_testing::real;

use crate::support::{Output, Scratch, shared, vipars};

fn normal(condition: &str) -> Scratch {
    Scratch::new().with("m.pars", models::normal(condition))
}

fn tune(scratch: &Scratch, arguments: &str) -> Output {
    scratch.run(&["tune", "m.pars", "--json"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

#[track_caller]
fn found(output: &Output) -> Value {
    let result = output.json();
    assert_eq!((output.code, &result["found"]), (0, &json!(true)), "{}", output.stdout);
    result
}

#[test]
fn the_first_mission_is_tuned_to_a_speed_that_verify_passes() {
    let Some(mission) = shared("cases/first_mission.pars") else { return };
    let question = [mission.as_str(), "--set", "deadline=15", "--require", "docked>=0.9"];
    let run = |command: &str, more: &[&str]| vipars(&[&[command], &question[..], more].concat());
    let verify = |speed: f64| run("verify", &["--set", &format!("speed={speed}"), "--seed", "77"]).code;
    let speed = |more: &[&str]| {
        real(
            &found(&run("tune", &[&["--json", "--vary", "speed=0.3..0.9"], more].concat()))["settings"]["speed"],
        )
    };
    assert_eq!(verify(0.5), 1);
    assert_eq!(verify(speed(&[])), 0);
    let lowest = speed(&["--minimize", "speed"]);
    assert_eq!((verify(lowest), verify(lowest / 1.02)), (0, 1));
}

#[test]
fn the_least_value_is_the_quantile() {
    let result = found(&tune(&normal("x < a - 5"), "--vary a=0..20 --minimize a"));
    let a = real(&result["settings"]["a"]) - 5.0;
    assert!((Z90..Z90 + 0.13).contains(&a), "{a}");
    let result = found(&tune(&normal("x > a + 5"), "--vary a=-20..20 --maximize a"));
    assert!((Z90..Z90 + 0.13).contains(&(-5.0 - real(&result["settings"]["a"]))), "{result}");
    let result = found(&tune(&normal("x > a"), "--vary a=-3..3 --minimize a --require ok<=0.1"));
    assert!((Z90..Z90 + 0.13).contains(&real(&result["settings"]["a"])), "{result}");
}

#[test]
fn an_impossible_request_says_so() {
    let scratch = normal("x < a + b");
    let output =
        scratch.run(&["tune", "m.pars", "--vary", "a=0..0.5", "--vary", "b=0..0.3", "-o", "best.pars"]);
    assert_eq!(output.code, 1);
    assert!(output.stdout.starts_with("No design was found that meets the criteria"), "{}", output.stdout);
    assert!(!scratch.path("best.pars").exists());
    let result = tune(&scratch, "--vary a=0..0.5").json();
    assert_eq!((&result["found"], &result["settings"]["a"]), (&json!(false), &json!(0.5)));
}

#[test]
fn a_pioneer_mission_is_repaired_in_a_fraction_of_a_grids_runs() {
    let question = "waypoints.pars --set speed=0.25 --set deadline=45 --require docked>=0.6 --require safe>=0.9 \
                    --precision 0.02 --engine sample";
    let scratch = Scratch::new();
    let run = |words: String| scratch.run(&words.split_whitespace().collect::<Vec<_>>());
    let before = run(format!("verify {question} --env pioneer3at.pars --json"));
    assert_eq!(before.code, 1);
    let axes = "--choose env=turtlebot.pars,pioneer3at.pars --vary speed=0.2..0.6 --vary avoid_gain=0.5..3 \
                --vary avoid_range=0.8..2";
    let result = found(&run(format!("tune {question} {axes} --json -o tuned.pars")));
    assert_eq!(result["settings"]["env"], "pioneer3at.pars");
    // No point of a grid takes fewer runs than one that fails outright.
    assert!(4.0 * real(&result["total_runs"]) < 250.0 * real(&before.json()["runs"]));
    assert_eq!(
        run(format!("verify tuned.pars {} --seed 9", question.replace("--set speed=0.25", ""))).code,
        0
    );
}

#[test]
fn bad_requests_are_refused() {
    let scratch = normal("x < a");
    for (arguments, message) in [
        ("--seed 1", "nothing to vary"),
        ("--vary horizen=1..2", "did you mean `horizon`"),
        ("--vary a=2..1", "is empty"),
        ("--vary a=1..2 --choose a=1,2", "varied twice"),
        ("--vary a=1..2 --minimize d", "`d` is no param"),
        ("--vary a=1..2 --minimize a>1", "not a number"),
        ("--choose env=nowhere.pars", "cannot find nowhere.pars"),
        ("--vary a=1..2 -o m.pars", "is a file of the mission"),
        ("--vary a=1..2 -o no/such.pars", "cannot write"),
    ] {
        tune(&scratch, arguments).assert_refused(&[message]);
    }
    vipars(&["tune", "wander.pars", "--vary", "leg=1..2"]).assert_refused(&["no criterion has a threshold"]);
}
