//! `vipars tune`, held to closed forms and to `verify`.

use serde_json::{Value, json};

use crate::support::{Output, Scratch, shared, vipars};

/// The 90% quantile of the standard normal distribution.
const Z90: f64 = 1.281_551_6;

/// A model whose criterion `ok` is a condition on two standard normal variates.
fn normal(condition: &str) -> Scratch {
    let model = format!(
        "param a = 0\nparam b = 0\nparam c = 0\nrandom x ~ normal(0, 1)\nrandom y ~ normal(0, 1)\n\
         process SYS = Delay<tick>\ncriterion ok >= 0.9: eventually [0, 0.1 s] ({condition})\n"
    );
    Scratch::new().with("m.pars", model)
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

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap()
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
fn a_narrow_window_between_two_causes_is_found() {
    // It holds with probability 0.9 only from 701.3 to 703.7.
    let a = real(&found(&tune(&normal("x < a - 700 and y < 705 - a"), "--vary a=0..1000"))["settings"]["a"]);
    assert!((700.0 + Z90..705.0 - Z90).contains(&a), "{a}");
}

#[test]
fn several_params_reach_a_constrained_optimum() {
    // With a + b = z, the least of a² + 4b² is 0.8 z².
    let result = found(&tune(&normal("x < a + b"), "--vary a=-2..3 --vary b=-2..3 --minimize a^2+4*b^2"));
    let excess = real(&result["objective"]) / (0.8 * Z90 * Z90);
    assert!((1.0..1.25).contains(&excess), "{excess}");
}

#[test]
fn a_small_region_of_three_params_is_climbed_to() {
    // The ball in which it passes is a 600th of the cube.
    let scratch = normal("x < 2 - norm((a - 7, b - 2, c - 8))");
    let settings = &found(&tune(&scratch, "--vary a=0..10 --vary b=0..10 --vary c=0..10"))["settings"];
    let squares: f64 = [("a", 7.0), ("b", 2.0), ("c", 8.0)]
        .map(|(name, x)| (real(&settings[name]) - x).powi(2))
        .iter()
        .sum();
    assert!(squares.sqrt() < 2.0 - Z90, "{settings}");
}

#[test]
fn a_design_changes_no_more_than_it_must() {
    let scratch = normal("x < a");
    let result = found(&tune(&scratch, "--vary a=0..8 --vary b=-1..5 --choose c=4,0"));
    assert_eq!((&result["settings"]["b"], &result["settings"]["c"]), (&json!(0), &json!(0)));
    assert!((Z90..2.2).contains(&real(&result["settings"]["a"])), "{result}");
    let result = found(&tune(&scratch, "--set a=3.21 --vary a=0..8"));
    assert_eq!((&result["settings"]["a"], result["trials"].as_array().unwrap().len()), (&json!(3.21), 1));
    assert_eq!(found(&tune(&scratch, "--vary a=-10..10:1 --minimize a"))["settings"]["a"], 2);
}

#[test]
fn candidates_share_draws_poor_ones_stop_early_and_the_winner_gets_fresh_ones() {
    let scratch = normal("x < a");
    let result = found(&tune(&scratch, "--choose a=0,1.5 --choose b=0,1,2 --seed 5"));
    let trials = result["trials"].as_array().unwrap();
    let poor: Vec<_> = trials.iter().filter(|trial| trial["settings"]["a"] == 0).collect();
    assert!(poor.len() >= 2);
    for trial in &poor {
        assert_eq!((&trial["probabilities"], &trial["runs"]), (&poor[0]["probabilities"], &json!(128)));
    }
    assert_ne!(result["seed"], 5);
    let again =
        scratch.run(&["verify", "m.pars", "--json", "--set", "a=1.5", "--seed", &result["seed"].to_string()]);
    assert_eq!(again.json()["criteria"], result["criteria"]);
}

#[test]
fn the_reported_probability_is_not_flattered() {
    // All forty designs hold with probability 0.5, on all but independent draws. Over ten searches, 1,000 runs give
    // the mean a standard error of 0.016; the best of forty is 0.1 too high.
    let scratch = normal("sin(1000 * (a + 1) * x) > 0");
    let choices = (0..40).map(|a| a.to_string()).collect::<Vec<_>>().join(",");
    let estimates = (0..10).map(|seed| {
        let flags = format!(
            "--choose a={choices} --require ok>=0.01 --maximize ok --runs 100 --engine sample --seed {seed}"
        );
        real(&found(&tune(&scratch, &flags))["criteria"][0]["probability"])
    });
    assert!((estimates.sum::<f64>() / 10.0 - 0.5).abs() < 3.0 * 0.016);
}

#[test]
fn a_finite_model_is_tuned_exactly_where_sampling_cannot_see() {
    let model = "param p = 0.5\nprocess SYS = Ran<[bernoulli(p), bernoulli(p)]><lost>; Cond<not (lost[0] and lost[1])>\n\
                 criterion gets_through >= 0.99999999: eventually [0, 1 s] done";
    let result = found(&tune(&Scratch::new().with("m.pars", model), "--vary p=0..0.5 --maximize p"));
    assert_eq!(result["criteria"][0]["exact"], true);
    assert!((0.94e-4..=1e-4).contains(&real(&result["settings"]["p"])), "{result}");
}

#[test]
fn a_measure_can_be_the_objective() {
    let scratch = normal("x < 9").with("w.pars", "measure miss: (x - a + 2) ^ 2 when true");
    let result = found(&tune(&scratch, "--env w.pars --vary a=-5..5 --minimize miss"));
    assert!((real(&result["settings"]["a"]) - 2.0).abs() < 0.15, "{result}");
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
fn an_error_at_some_settings_is_reported_and_passed_by() {
    let result = found(&tune(&normal("x < sqrt(a)"), "--set a=1 --vary a=-4..9"));
    assert!(result["trials"][1]["error"].as_str().unwrap().contains("m.pars:7"), "{result}");
    tune(&normal("x < sqrt(a)"), "--vary a=-4..-1").assert_refused(&["m.pars:7"]);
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
