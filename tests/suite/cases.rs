//! The engines against answers that were worked out independently.

use serde_json::Value;
use vipars::{Engine, Inputs, Mission, Options, Verdict};

use crate::support::{Scratch, shared, vipars};

/// Calls `check` with each row of `expected.json`, and the criterion that `verify` gives for it.
fn for_rows(flags: &[&str], check: impl Fn(&Value, &Value)) {
    let Some(folder) = shared("cases") else { return };
    let rows: Vec<Value> =
        serde_json::from_slice(&std::fs::read(format!("{folder}/expected.json")).unwrap()).unwrap();
    for rows in rows.chunk_by(|a, b| a["file"] == b["file"]) {
        let file = format!("{folder}/{}", rows[0]["file"].as_str().unwrap());
        let result = vipars(&[&["verify", &file, "--json"], flags].concat()).json();
        assert_eq!(result["warnings"], serde_json::json!([]), "{file}");
        for row in rows {
            check(
                row,
                result["criteria"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|own| own["name"] == row["criterion"])
                    .unwrap(),
            );
        }
    }
}

fn number(object: &Value, field: &str) -> f64 {
    object[field].as_f64().unwrap()
}

fn half_width(criterion: &Value) -> f64 {
    (number(criterion, "upper") - number(criterion, "lower")) / 2.0
}

#[test]
fn the_sampler_meets_every_case() {
    for_rows(&["--engine", "sample"], |row, found| {
        // An interval reaches at least two standard errors to each side, so this allows four.
        let tolerance = 2.0 * half_width(found) + 4.0 * number(row, "standard_error");
        assert!(
            (number(found, "probability") - number(row, "probability")).abs() <= tolerance,
            "{row} {found}"
        );
        assert!(
            half_width(found) <= 0.005 && found["exact"] == false && found["engine"] == "sample",
            "{found}"
        );
    });
}

#[test]
fn the_filter_is_exact_on_finite_cases_and_precise_on_the_others() {
    for_rows(&["--engine", "filter"], |row, found| {
        let error = (number(found, "probability") - number(row, "probability")).abs();
        assert_eq!(found["exact"], row["finite"], "{row}");
        assert!(error <= if row["finite"] == true { 1e-9 } else { 2.0 * half_width(found) }, "{row} {found}");
        assert!(half_width(found) <= 0.005, "{found}");
    });
}

#[test]
fn a_rare_event_is_bounded_or_measured_but_never_zero() {
    let Some(corridor) = shared("cases/corridor.pars") else { return };
    const TRUTH: f64 = 1.598743305128e-7;
    for engine in ["sample", "filter"] {
        let text = vipars(&["verify", &corridor, "--engine", engine, "--runs", "4000"]).stdout;
        assert!(text.lines().any(|line| line.starts_with("wide_hit") && line.contains("below ")), "{text}");
    }
    let filtered =
        vipars(&["verify", &corridor, "--engine", "filter", "--relative-precision", "0.2", "--json"]).json();
    let found = &filtered["criteria"][2];
    assert!(
        (number(found, "probability") / TRUTH - 1.0).abs() < 0.25
            && half_width(found) < 0.2 * number(found, "probability"),
        "{found}"
    );

    // Without a relative precision, `auto` gives only the sampler's bound, and its cross-check stays small.
    let auto = vipars(&["verify", &corridor, "--json"]).json();
    assert!(
        number(&auto["criteria"][2], "below") > TRUTH
            && number(&auto, "points") < number(&auto, "runs") / 40.0
    );
    assert!(auto["criteria"][0]["engine"] == "sample" && auto["criteria"][0]["filter"]["agrees"] == true);
}

#[test]
fn measures_and_deadlocks_are_exact_on_finite_cases() {
    let Some(folder) = shared("cases") else { return };
    let harvest = vipars(&["verify", &format!("{folder}/harvest.pars"), "--json"]).json();
    approx::assert_abs_diff_eq!(number(&harvest["measures"][0], "mean"), 5.736, epsilon = 1e-9);
    assert_eq!(harvest["measures"][0]["never"], 0.0);
    let link = vipars(&["verify", &format!("{folder}/lossy_link.pars"), "--json"]).json();
    approx::assert_abs_diff_eq!(number(&link, "deadlock"), 0.3745448925625, epsilon = 1e-9);
    assert_eq!(
        link["deadlocks"][0]["waits"],
        serde_json::json!(["Server waits to receive on request", "Client waits to receive on reply"])
    );
}

#[test]
fn threads_change_nothing_and_the_filter_takes_no_seed() {
    let verify = |flags: &[&str]| {
        vipars(
            &[
                &["verify", "starter.pars", "--env", "pioneer3at.pars", "--precision", "0.015", "--json"],
                flags,
            ]
            .concat(),
        )
        .json()
    };
    assert_eq!(verify(&["--seed", "5", "--threads", "1"]), verify(&["--seed", "5", "--threads", "2"]));
    assert_ne!(
        verify(&["--engine", "sample", "--seed", "5"])["measures"],
        verify(&["--engine", "sample", "--seed", "6"])["measures"]
    );
    let filter = |seed, threads| {
        verify(&["--engine", "filter", "--runs", "2000", "--seed", seed, "--threads", threads])
    };
    assert_eq!(filter("1", "1"), filter("2", "2"));
}

#[test]
fn wrong_verdicts_at_the_threshold_are_as_rare_as_the_confidence_allows() {
    const JOBS: u64 = 400;
    let model = "random u ~ uniform(0, 1)\nrandom v ~ uniform(0, 1)\nprocess SYS = Stop\ncriterion a >= 0.7: u < 0.7\ncriterion b <= 0.2: v < 0.2";
    let scratch = Scratch::new().with("m.pars", model);
    let mission = Mission::load(&Inputs::new(scratch.path("m.pars"))).unwrap();
    let mut options = Options::default();
    (options.engine, options.precision, options.confidence, options.threads) =
        (Engine::Sample, 0.04, 0.8, Some(1));
    // With the truth at the threshold, any verdict at all comes from an interval that misses it.
    let misses = (0..JOBS).filter(|&seed| {
        options.seed = seed;
        mission
            .verify(&options)
            .unwrap()
            .criteria
            .iter()
            .any(|criterion| criterion.verdict != Some(Verdict::Undecided))
    });
    let allowed = JOBS as f64 * 0.2;
    assert!((misses.count() as f64) < allowed + 2.0 * (allowed * 0.8).sqrt());
}

#[test]
fn draws_follow_their_distributions() {
    // Each probability is in closed form: Φ(1) = 0.841344746, and P(X > 0, Y > 0) = 1/4 + asin(ρ) / 2π.
    let questions = [
        ("normal(3, 2)", "x < 5", 0.841344746),
        ("normal((0, 1), (1, 2))", "x.x < 1 and x.y < 1", 0.841344746 / 2.0),
        ("mvnormal((0, 0), [(4, 1), (1, 1)])", "x.x > 0 and x.y > 0", 1.0 / 3.0),
        ("uniform((0, 0), (2, 1))", "x.x < x.y", 0.25),
        ("exponential(2)", "x > 1", (-2f64).exp()),
        ("choice([1, 0, 3])", "x == 2", 0.75),
        ("mixture([1, 3], [uniform(0, 1), normal(1, 1)])", "x < 1", 0.625),
        ("[bernoulli(0.5), bernoulli(0.2), bernoulli(0.1)]", "any(x)", 1.0 - 0.5 * 0.8 * 0.9),
        ("[normal(0, 1) for k in range(3)]", "sum(x) < sqrt(3)", 0.841344746),
    ];
    for (distribution, formula, truth) in questions {
        let scratch = Scratch::new().with(
            "m.pars",
            format!("process SYS = Ran<{distribution}><v>; Set<x, v>\ncriterion c: {formula}"),
        );
        for engine in ["sample", "filter"] {
            let found =
                scratch.run(&["verify", "m.pars", "--engine", engine, "--runs", "1e5", "--json"]).json();
            let error = number(&found["criteria"][0], "probability") - truth;
            assert!(
                error.abs() < 4.0 * (truth * (1.0 - truth) / 1e5).sqrt(),
                "{distribution} by {engine}: {error}"
            );
        }
    }
}

#[test]
fn sums_that_differ_by_rounding_are_still_solved_exactly() {
    let model = "process Walk<x = 0> = Set<sum, x>; Delay<tick>; Ran<choice([1, 1, 1])><k>; Walk<x + [0.1, -0.1, 0.3][k]>
                 process SYS = Walk
                 criterion high: eventually [20 s, 20 s] sum > 20.05";
    let result = Scratch::new().with("m.pars", model).run(&["verify", "m.pars", "--json"]).json();
    // The steps are 0.1 + 0.2 (-1, 0 or 1), so the sum is 20 with the central trinomial coefficient's share.
    let mut shares = vec![1.0];
    for _ in 0..200 {
        shares = (0..shares.len() + 2)
            .map(|k| (k.saturating_sub(2)..=k).filter_map(|j| shares.get(j)).sum::<f64>() / 3.0)
            .collect();
    }
    approx::assert_abs_diff_eq!(
        number(&result["criteria"][0], "probability"),
        (1.0 - shares[200]) / 2.0,
        epsilon = 1e-9
    );
    assert_eq!(result["criteria"][0]["exact"], true);
}

#[test]
fn the_filter_says_when_the_states_do_not_fit() {
    let model = "process Bits<x = 0> = Set<n, x>; Delay<tick>; Ran<choice([1, 1])><k>; Bits<2 * x + k>
                 process SYS = Bits
                 criterion low: eventually [3 s, 3 s] n < 2 ^ 28";
    let result = Scratch::new()
        .with("m.pars", model)
        .run(&["verify", "m.pars", "--engine", "filter", "--memory", "2", "--json"])
        .json();
    assert!(
        result["criteria"][0]["exact"] == false
            && result["warnings"][0].as_str().unwrap().contains("not exact"),
        "{result}"
    );
    assert!(
        (number(&result["criteria"][0], "probability") - 0.25).abs()
            < 2.0 * half_width(&result["criteria"][0])
    );
}

#[test]
fn distributions_over_time_are_those_of_a_binomial_walk() {
    let model = "process Step<x> = Set<position, (x, 0)>; Delay<tick>; Ran<bernoulli(0.25)><moves>; Go<x + (if moves then 1 else 0)>
                 process Go<x> = if x < 2 then Step<x> else Set<position, (x, 0)>
                 process Rest = Delay<1 s>
                 process Mission = Go<0>; Rest
                 process SYS = Mission
                 criterion there: eventually [0, 400 ms] position.x == 2";
    let scratch = Scratch::new().with("m.pars", model);
    let found = &scratch.run(&["verify", "m.pars", "--json", "--distributions", "--cell", "1"]).json()["distributions"];
    let near = |found: &Value, expected: f64| {
        approx::assert_abs_diff_eq!(found.as_f64().unwrap(), expected, epsilon = 1e-12)
    };
    let (none, one) = (|k: i32| 0.75f64.powi(k), |k: i32| f64::from(k) * 0.25 * 0.75f64.powi(k - 1));
    assert_eq!(
        (&found["exact"], &found["times"]),
        (&true.into(), &serde_json::json!([0.0, 0.1, 0.2, 0.3, 0.4]))
    );
    let x = found["signals"].as_array().unwrap().iter().find(|band| band["name"] == "position.x").unwrap();
    for k in 0..5 {
        let (two, frame) = (1.0 - none(k) - one(k), k as usize);
        near(&found["criteria"][0]["holds"][frame], two);
        near(&x["values"][frame]["mean"], one(k) + 2.0 * two);
        near(&found["places"][0]["at"][frame][0][2], none(k));
        near(&found["machines"][0]["states"][1]["probability"][frame], two);
        let modes = found["modes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|mode| mode["probability"][frame].as_f64().unwrap());
        near(&modes.sum::<f64>().into(), 1.0);
    }
    assert_eq!(
        (&x["values"][4]["p05"], &x["values"][4]["median"], &x["values"][4]["p95"]),
        (&0.0.into(), &1.0.into(), &2.0.into())
    );
    assert_eq!(found["machines"][0]["states"][1]["name"], "Rest");
    // What depends on the past comes from points, whose error is at most that of as many runs.
    let ever = found["places"][0]["ever"][1][2].as_f64().unwrap();
    assert!((ever - (1.0 - none(4))).abs() < 4.0 * (0.25 / number(found, "points")).sqrt());
}
