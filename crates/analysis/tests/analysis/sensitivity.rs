//! Sensitivities, held to closed forms.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};
use vipars_analysis::review::{Findings, Purpose, Variation};
use vipars_engine::Options;
use vipars_load::Mission;
use vipars_testing::models::{CART, UNSCALED};
use vipars_testing::real;

use crate::model;

/// A model's sensitivity to a change of 20% in each param, as JSON.
fn sensitivity(text: &str, runs: Option<u64>, runs_per_change: u64) -> Value {
    let (inputs, options) = (model(text), Options { runs, ..Options::default() });
    let variation = Variation { names: Vec::new(), step: 0.2, runs: runs_per_change };
    let mission = Mission::load(&inputs).unwrap();
    json!(
        Findings::new((&inputs, &mission), &options, Some(&variation), Purpose::Verdicts)
            .unwrap()
            .sensitivity
    )
}

#[test]
fn sensitivities_agree_with_closed_forms() {
    let result = sensitivity(CART, Some(20_000), 20_000);
    let [clear, arrives] = [0, 1].map(|index| &result["criteria"][index]);
    let misses = |error: f64| Normal::standard().cdf(0.3 / error) - Normal::standard().cdf(1.5);
    let in_time = |deadline: f64| 0.8 - 10.0 / deadline;
    let forms: [(_, _, &dyn Fn(f64) -> f64, _); 2] =
        [(clear, "error", &misses, [0.16, 0.24]), (arrives, "deadline", &in_time, [10.0, 15.0])];
    for (criterion, name, change, values) in forms {
        let parameters = criterion["parameters"].as_array().unwrap();
        assert_eq!((&parameters[0]["name"], parameters.len()), (&json!(name), 3));
        for (effect, value) in [&parameters[0]["down"], &parameters[0]["up"]].into_iter().zip(values) {
            let (truth, [lower, upper]) = (change(value), ["lower", "upper"].map(|end| real(&effect[end])));
            assert!(effect["value"] == value && (lower..upper).contains(&truth), "{effect} against {truth}");
            // Common runs: only those that turn add to the variance. 2.64 is z for 5% shared among six changes.
            let margin = 2.64 * (truth.abs() * (1.0 - truth.abs()) / 20_000.0).sqrt();
            assert_abs_diff_eq!((upper - lower) / 2.0, margin, epsilon = 0.1 * margin);
        }
        let idle = parameters.iter().find(|param| param["name"] == "idle").unwrap();
        assert!(
            idle["up"]["change"] == 0.0 && idle["up"]["value"] == 8.0 && real(&idle["up"]["upper"]) > 0.0
        );
        assert!(real(&criterion["half_tick"]["lower"]) < 0.0 && real(&criterion["half_tick"]["upper"]) > 0.0);
    }
}

#[test]
fn a_finite_model_has_exact_sensitivities_and_shows_a_tick_that_matters() {
    let sensitivity = sensitivity(UNSCALED, None, 2000);
    let (criterion, p) =
        (&sensitivity["criteria"][0], |chance: f64, tries| 0.9 * (1.0 - (1.0 - chance).powi(tries)));
    let chance =
        criterion["parameters"].as_array().unwrap().iter().find(|param| param["name"] == "chance").unwrap();
    assert_abs_diff_eq!(real(&chance["up"]["change"]), p(0.12, 11) - p(0.1, 11), epsilon = 1e-12);
    assert_eq!(chance["up"]["lower"], chance["up"]["upper"]);
    assert_abs_diff_eq!(real(&criterion["half_tick"]["probability"]), p(0.1, 21), epsilon = 1e-12);
    assert_eq!(criterion["half_tick"]["verdict"], "not met");
    assert_eq!(sensitivity["skipped"][0]["setting"], "sure=1.08");
}
