//! The search for a design, held to closed forms.

use serde_json::{Value, json};
use vipars_analysis::supervise::{Objective, Tune};
use vipars_engine::{Engine, Options};
use vipars_load::Mission;
use vipars_testing::models::{Z90, normal};
use vipars_testing::{assert_refused, real};

/// A search of a model along some axes, which are separated by spaces.
fn search(text: impl Into<String>, axes: &str) -> Tune {
    Tune::new(crate::model(text), axes.split(' ').map(|axis| axis.parse().unwrap()).collect())
}

fn minimize(text: &str) -> Option<Objective> {
    Some(Objective::Minimize(text.into()))
}

fn maximize(text: &str) -> Option<Objective> {
    Some(Objective::Maximize(text.into()))
}

/// The result, as JSON, of a search that must find a design.
#[track_caller]
fn found_with(tune: &Tune, options: &Options) -> Value {
    let result = json!(tune.run(options).unwrap());
    assert_eq!(result["found"], true, "{result}");
    result
}

#[track_caller]
fn found(mut tune: Tune, objective: Option<Objective>) -> Value {
    tune.objective = objective;
    found_with(&tune, &Options::default())
}

#[test]
fn a_narrow_window_between_two_causes_is_found() {
    // It holds with probability 0.9 only from 701.3 to 703.7.
    let a = real(&found(search(normal("x < a - 700 and y < 705 - a"), "a=0..1000"), None)["settings"]["a"]);
    assert!((700.0 + Z90..705.0 - Z90).contains(&a), "{a}");
}

#[test]
fn several_params_reach_a_constrained_optimum() {
    // With a + b = z, the least of a² + 4b² is 0.8 z².
    let result = found(search(normal("x < a + b"), "a=-2..3 b=-2..3"), minimize("a^2+4*b^2"));
    let excess = real(&result["objective"]) / (0.8 * Z90 * Z90);
    assert!((1.0..1.25).contains(&excess), "{excess}");
}

#[test]
fn a_small_region_of_three_params_is_climbed_to() {
    // The ball in which it passes is a 600th of the cube.
    let text = normal("x < 2 - norm((a - 7, b - 2, c - 8))");
    let settings = &found(search(text, "a=0..10 b=0..10 c=0..10"), None)["settings"];
    let squares: f64 = [("a", 7.0), ("b", 2.0), ("c", 8.0)]
        .map(|(name, x)| (real(&settings[name]) - x).powi(2))
        .iter()
        .sum();
    assert!(squares.sqrt() < 2.0 - Z90, "{settings}");
}

#[test]
fn a_design_changes_no_more_than_it_must() {
    let result = found(search(normal("x < a"), "c=4,0 a=0..8 b=-1..5"), None);
    assert_eq!((&result["settings"]["b"], &result["settings"]["c"]), (&json!(0), &json!(0)));
    assert!((Z90..2.2).contains(&real(&result["settings"]["a"])), "{result}");
    let mut tune = search(normal("x < a"), "a=0..8");
    tune.inputs.settings.push("a=3.21".into());
    let result = found(tune, None);
    assert_eq!((&result["settings"]["a"], result["trials"].as_array().unwrap().len()), (&json!(3.21), 1));
    assert_eq!(found(search(normal("x < a"), "a=-10..10:1"), minimize("a"))["settings"]["a"], 2);
}

#[test]
fn candidates_share_draws_poor_ones_stop_early_and_the_winner_gets_fresh_ones() {
    let mut tune = search(normal("x < a"), "a=0,1.5 b=0,1,2");
    let result = found_with(&tune, &Options { seed: 5, ..Options::default() });
    let trials = result["trials"].as_array().unwrap();
    let poor: Vec<_> = trials.iter().filter(|trial| trial["settings"]["a"] == 0).collect();
    assert!(poor.len() >= 2);
    for trial in &poor {
        assert_eq!((&trial["probabilities"], &trial["runs"]), (&poor[0]["probabilities"], &json!(128)));
    }
    assert_ne!(result["seed"], 5);
    tune.inputs.settings.push("a=1.5".into());
    let options = Options { seed: result["seed"].as_u64().unwrap(), ..Options::default() };
    let again = Mission::load(&tune.inputs).unwrap().verify(&options).unwrap();
    assert_eq!(json!(again.criteria), result["criteria"]);
}

#[test]
fn the_reported_probability_is_not_flattered() {
    // All forty designs hold with probability 0.5, on all but independent draws. Over ten searches, 1,000 runs give
    // the mean a standard error of 0.016; the best of forty is 0.1 too high.
    let choices = (0..40).map(|a| a.to_string()).collect::<Vec<_>>().join(",");
    let mut tune = search(normal("sin(1000 * (a + 1) * x) > 0"), &format!("a={choices}"));
    tune.inputs.requirements.push("ok>=0.01".into());
    tune.objective = maximize("ok");
    let estimates = (0..10).map(|seed| {
        let options = Options { engine: Engine::Sample, runs: Some(100), seed, ..Options::default() };
        real(&found_with(&tune, &options)["criteria"][0]["probability"])
    });
    assert!((estimates.sum::<f64>() / 10.0 - 0.5).abs() < 3.0 * 0.016);
}

#[test]
fn a_finite_model_is_tuned_exactly_where_sampling_cannot_see() {
    let model = "param p = 0.5\nprocess SYS = Ran<[bernoulli(p), bernoulli(p)]><lost>; Cond<not (lost[0] and lost[1])>\n\
                 criterion gets_through >= 0.99999999: eventually [0, 1 s] done";
    let result = found(search(model, "p=0..0.5"), maximize("p"));
    assert_eq!(result["criteria"][0]["exact"], true);
    assert!((0.94e-4..=1e-4).contains(&real(&result["settings"]["p"])), "{result}");
}

#[test]
fn a_measure_can_be_the_objective() {
    let text = normal("x < 9") + "measure miss: (x - a + 2) ^ 2 when true";
    let result = found(search(text, "a=-5..5"), minimize("miss"));
    assert!((real(&result["settings"]["a"]) - 2.0).abs() < 0.15, "{result}");
}

#[test]
fn an_error_at_some_settings_is_reported_and_passed_by() {
    let mut tune = search(normal("x < sqrt(a)"), "a=-4..9");
    tune.inputs.settings.push("a=1".into());
    let result = found(tune, None);
    assert!(result["trials"][1]["error"].as_str().unwrap().contains("m.pars:7"), "{result}");
    assert_refused(search(normal("x < sqrt(a)"), "a=-4..-1").run(&Options::default()), &["m.pars:7"]);
}
