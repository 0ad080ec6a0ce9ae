//! The distributions that are made from a normal or an exponential variate, in every engine, against statrs.

use statrs::distribution::{ContinuousCDF, Gamma, LogNormal, Normal, Weibull};
use vipars_testing::real;

use crate::support::Scratch;

/// The probabilities below and above a value.
type Tails = Box<dyn Fn(f64) -> [f64; 2]>;

fn tails(distribution: impl ContinuousCDF<f64, f64> + 'static) -> Tails {
    Box::new(move |x| [distribution.cdf(x), distribution.sf(x)])
}

fn truncated(mean: f64, sd: f64, low: f64, high: f64) -> Tails {
    let above = move |x| Normal::new(mean, sd).unwrap().sf(x);
    Box::new(move |x| {
        [above(low) - above(x), above(x) - above(high)].map(|part| part / (above(low) - above(high)))
    })
}

/// Each distribution, with a value in its middle and one far out in each tail. `one` is 1, but only a run knows that.
fn cases() -> Vec<(&'static str, Tails, [f64; 3])> {
    vec![
        ("lognormal(1, 0.5 * one)", tails(LogNormal::new(1.0, 0.5).unwrap()), [3.5, 0.2, 40.0]),
        ("gamma(2.5 * one, 2)", tails(Gamma::new(2.5, 0.5).unwrap()), [4.0, 0.004, 42.0]),
        ("gamma(0.3, one)", tails(Gamma::new(0.3, 1.0).unwrap()), [0.05, 1e-14, 13.0]),
        ("weibull(1.5 * one, 3)", tails(Weibull::new(1.5, 3.0).unwrap()), [2.0, 1e-4, 20.0]),
        ("truncated_normal(one, 2, 0, 30)", truncated(1.0, 2.0, 0.0, 30.0), [1.5, 1e-6, 12.0]),
        ("truncated_normal(0, one, 9, 12)", truncated(0.0, 1.0, 9.0, 12.0), [9.1, 9.000_000_1, 10.5]),
    ]
}

/// A model that draws `x0`, `x1`, … in a process, with these criteria.
fn model(criteria: impl Iterator<Item = String>) -> Scratch {
    let draws = cases().into_iter().enumerate().map(|(k, case)| format!("Ran<{}><v>; Set<x{k}, v>", case.0));
    let head = format!(
        "random u ~ uniform(1, 2)  param one = floor(u)\nprocess SYS = {}\n",
        draws.collect::<Vec<_>>().join(";\n")
    );
    Scratch::new().with("m.pars", head + &criteria.collect::<String>())
}

#[test]
fn the_sampler_and_the_filter_follow_them_and_the_interpreter_replays_the_runs() {
    const RUNS: f64 = 20_000.0;
    let scratch = model(
        cases().into_iter().enumerate().map(|(k, case)| format!("criterion c{k}: x{k} < {}\n", case.2[0])),
    );
    for engine in ["sample", "filter"] {
        let flags: &[&str] =
            if engine == "sample" { &["--runs", "20000"] } else { &["--precision", "0.005"] };
        let result =
            scratch.run(&[&["verify", "m.pars", "--json", "--engine", engine], flags].concat()).json();
        for (k, (name, tails, [middle, ..])) in cases().into_iter().enumerate() {
            let (criterion, p) = (&result["criteria"][k], tails(middle)[0]);
            let error = (real(&criterion["probability"]) - p).abs();
            assert!(error < 4.0 * (p * (1.0 - p) / RUNS).sqrt(), "{name} by {engine}: {criterion}, not {p}");
            if engine == "sample" {
                let run = criterion["failures"][0]["run"].to_string();
                let row = &scratch.run(&["simulate", "m.pars", "--run", &run]).json_lines()[0];
                assert!(real(&row[format!("x{k}")]) >= middle, "{name}: {row}");
            }
        }
    }
}

#[test]
fn subset_simulation_finds_both_tails() {
    for (k, (name, tails, [_, low, high])) in cases().into_iter().enumerate() {
        let scratch =
            model([format!("criterion low: x{k} < {low:e}\ncriterion high: x{k} > {high}")].into_iter());
        let result = scratch.run(&["verify", "m.pars", "--json", "--relative-precision", "0.4"]).json();
        for (side, truth) in [tails(low)[0], tails(high)[1]].into_iter().enumerate() {
            // The half-width of 40% is two standard errors, so this allows four.
            let criterion = &result["criteria"][side];
            assert!(
                (real(&criterion["probability"]) / truth).ln().abs() < 0.8,
                "{name}: {criterion}, not {truth:e}"
            );
        }
    }
}

#[test]
fn edges_are_exact_and_bad_arguments_are_refused() {
    let verify = |distribution: &str, condition: &str| {
        let text = format!("random x ~ {distribution}  process SYS = Stop  criterion c: {condition}");
        Scratch::new()
            .with("m.pars", text)
            .run(&["verify", "m.pars", "--json", "--engine", "sample", "--runs", "500"])
    };
    for (distribution, condition) in [
        ("truncated_normal(2, 0, 2, 3)", "x == 2"),
        ("truncated_normal(0, 1, 1, 1)", "x == 1"),
        ("truncated_normal(0, 1, -31, -30)", "x > -30.9 and x <= -30"),
        ("lognormal(0, 0)", "x == 1"),
        ("[gamma(1e-9, 1), weibull(1, 0)]", "x[0] < 1e-9 and x[1] == 0"),
        ("uniform(-9, 9)", "abs(tan(atan(x)) - x) < 1e-12 and abs(atan(1) - 45 deg) < 1e-15"),
    ] {
        assert_eq!(
            verify(distribution, condition).json()["criteria"][0]["probability"],
            1.0,
            "{distribution}"
        );
    }
    for (distribution, cause) in [
        ("lognormal(0, -1)", "deviation is negative"),
        ("gamma(0, 1)", "shape is not positive"),
        ("weibull(1, -1)", "scale is negative"),
        ("truncated_normal(0, 1, 2, 1)", "wrong way round"),
        ("truncated_normal(0, 0.01, 1, 2)", "35 deviations"),
    ] {
        verify(distribution, "x > 0").assert_refused(&[cause]);
    }
}
