//! Subset simulation, on rare events whose probabilities are known.

use serde_json::Value;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::{Output, Scratch, shared, vipars};

/// After 1 s, `s` is normal with the variance 1.
const DRIFT: &str = "process W<x = 0> = Ran<normal(0, sqrt(0.1))><n>; (At<s, x> # Delay<tick>); W<x + n>\n";

fn tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

fn verify(scratch: &Scratch, flags: &[&str]) -> Output {
    scratch.run(&[&["verify", "m.pars", "--relative-precision", "0.3", "--json"], flags].concat())
}

/// The half-width of 30% is two standard errors, so this allows four.
#[track_caller]
fn assert_near(criterion: &Value, field: &str, truth: f64) {
    let ratio = criterion[field].as_f64().unwrap() / truth;
    assert!(ratio.ln().abs() < 0.6 && criterion["approximate"] == true, "{truth:e}: {criterion}");
    assert!(criterion["rare"]["runs"].is_u64(), "{criterion}");
}

#[test]
fn it_reaches_past_the_end_of_the_samplers_variates_and_names_a_run_that_replays() {
    let scratch = Scratch::new()
        .with("m.pars", "random z ~ normal(0, 1)  process SYS = Stop  criterion far <= 1e-17: z > 8");
    let output = verify(&scratch, &["--seed", "3"]);
    let criterion = &output.json()["criteria"][0];
    assert_near(criterion, "probability", tail(8.0));
    assert_eq!(output.code, 1);
    for run in [&criterion["failures"][0]["run"], &criterion["bad_runs"][1]] {
        let rows =
            scratch.run(&["simulate", "m.pars", "--seed", "3", "--run", &run.to_string()]).json_lines();
        assert!(rows[0]["z"].as_f64().unwrap() > 8.0 && run.as_u64().unwrap() < 1 << 53);
    }
    scratch
        .run(&["simulate", "m.pars", "--run", &((1_u64 << 53) - 1).to_string()])
        .assert_refused(&["no rare run"]);
}

#[test]
fn causes_in_different_units_and_rare_draws_all_count_and_are_told_apart() {
    let model = format!(
        "{DRIFT}process SYS = W  random tilt ~ normal(0, 0.001)  random dead ~ bernoulli(6e-7)
         criterion safe >= 0.9999999: always [1 s, 1 s] (s < 5 and tilt < 0.005 and not dead)"
    );
    let scratch = Scratch::new().with("m.pars", model);
    let criterion = &verify(&scratch, &[]).json()["criteria"][0];
    assert_near(criterion, "complement", 2.0 * tail(5.0) + 6e-7);
    let failures = criterion["failures"].as_array().unwrap();
    assert_eq!(failures.len(), 3, "{criterion}");
    for failure in failures {
        let row =
            &scratch.run(&["simulate", "m.pars", "--run", &failure["run"].to_string()]).json_lines()[10];
        let (is_shown, share) = match failure["part"].as_str().unwrap() {
            "s < 5" => (row["s"].as_f64().unwrap() >= 5.0, 0.244),
            "tilt < 0.005" => (row["tilt"].as_f64().unwrap() >= 0.005, 0.244),
            _ => (row["dead"] == true, 0.511),
        };
        assert!(is_shown && (failure["share"].as_f64().unwrap() / share).ln().abs() < 0.9, "{failure} {row}");
    }
}

#[test]
fn faults_that_no_margin_leads_to_are_found() {
    for (declarations, push, truth) in [
        // A rare end of a continuous draw.
        ("random u ~ uniform(0, 1)", "if u < 2e-7 then 100 else 0", 2e-7),
        ("random life ~ exponential(1e-7)", "if life < 3 then 100 else 0", 3e-7),
        // Two faults at once, and a fault that needs bad luck too.
        ("random a ~ bernoulli(1e-3)  random b ~ choice([1, 1e-4])", "if a and b == 1 then 100 else 0", 1e-7),
        ("random a ~ bernoulli(1e-4)", "if a then 4 else 0", 1e-4 * tail(3.0)),
    ] {
        let model = format!(
            "{DRIFT}{declarations}  process SYS = W | At<push, ({push})>  criterion c: eventually [1 s, 1 s] s + push > 7"
        );
        assert_near(
            &verify(&Scratch::new().with("m.pars", model), &[]).json()["criteria"][0],
            "probability",
            truth,
        );
    }
}

#[test]
fn near_misses_of_another_kind_do_not_hide_a_draw_that_does_harm_alone() {
    // `wobble` gives most of the small margins, but none below 0.1. Only `place` ever does harm.
    let model = "random place ~ normal(0, 1)  random wobble ~ normal(0, 1)  process SYS = Stop
        criterion hit: min(abs(place - 4.6) - 0.3, 0.1 + abs(wobble)) < 0";
    let result = verify(&Scratch::new().with("m.pars", model), &[]).json();
    assert_near(&result["criteria"][0], "probability", tail(4.3) - tail(4.9));
    assert!(result["runs"].as_u64().unwrap() < 300_000, "{result}");
}

#[test]
fn a_cause_from_which_the_margin_leads_away_is_met_by_widened_runs() {
    for (declarations, distance, truth) in [
        (
            "random worn ~ bernoulli(0.03)  random wet ~ bernoulli(0.03)  random slide ~ normal(0, 2)",
            "if worn and wet then slide else a",
            9e-4 * tail(2.75) + tail(5.5),
        ),
        (
            "random u ~ uniform(0, 1)  random b ~ normal(0, 2)",
            "if u < 1e-3 then b else a",
            1e-3 * tail(2.75) + tail(5.5),
        ),
        (
            "random b ~ mixture([0.95, 0.05], [normal(0, 1), normal(-7, 3)])",
            "b",
            0.95 * tail(5.5) + 0.05 * tail(12.5 / 3.0),
        ),
    ] {
        let model = format!(
            "{declarations}  random a ~ normal(0, 1)  process SYS = At<stop, ({distance})>
             criterion far <= 1e-7: stop > 5.5"
        );
        let scratch = Scratch::new().with("m.pars", model);
        for seed in ["0", "1", "2"] {
            let output = verify(&scratch, &["--seed", seed]);
            let criterion = &output.json()["criteria"][0];
            // The margin alone gives about 2e-8. An interval that is half as wide again misses once in 300 times.
            let [lower, upper] = ["lower", "upper"].map(|end| criterion[end].as_f64().unwrap());
            let slack = (upper / lower).powf(0.25);
            assert!((lower / slack..upper * slack).contains(&truth), "{truth:e}: {criterion}");
            let run = criterion["failures"][0]["run"].to_string();
            let rows = scratch.run(&["simulate", "m.pars", "--seed", seed, "--run", &run]).json_lines();
            assert!(output.code == 1 && rows[0]["stop"].as_f64().unwrap() > 5.5, "{output:?}");
        }
    }
}

#[test]
fn chains_that_follow_a_line_leave_the_estimate_unbiased() {
    let model = format!("{DRIFT}process SYS = W  criterion far: eventually [1 s, 1 s] s > 5");
    let flags = ["verify", "m.pars", "--relative-precision", "0.04", "--max-runs", "3e6", "--json"];
    let result = Scratch::new().with("m.pars", model).run(&flags).json();
    // The half-width is two standard errors, so this allows four.
    let ratio = result["criteria"][0]["probability"].as_f64().unwrap() / tail(5.0);
    assert!((ratio - 1.0).abs() < 0.08 && result["runs"].as_u64().unwrap() < 2_000_000, "{result}");
}

#[test]
fn a_missed_deadline_and_a_condition_are_measured() {
    let late =
        "random wait ~ normal(1 s, 0.2 s)  process SYS = Delay<wait>  criterion c: eventually [0, 2 s] done";
    assert_near(
        &verify(&Scratch::new().with("m.pars", late), &[]).json()["criteria"][0],
        "complement",
        tail(5.0),
    );
    let given = "random z ~ normal(0, 1)  process SYS = Stop  criterion c: z > 5 given z > 0";
    assert_near(
        &verify(&Scratch::new().with("m.pars", given), &[]).json()["criteria"][0],
        "probability",
        2.0 * tail(5.0),
    );
}

#[test]
fn an_approximate_bound_meets_no_threshold_and_the_cost_of_a_guarantee_is_told() {
    let scratch = Scratch::new()
        .with("m.pars", "random z ~ normal(0, 1)  process SYS = Stop  criterion c <= 1e-7: z > 7");
    let output = verify(&scratch, &[]);
    verify(&scratch, &["--report", "r.html"]);
    assert!(
        std::fs::read_to_string(scratch.path("r.html"))
            .unwrap()
            .contains("is approximate, and may miss a cause")
    );
    let criterion = &output.json()["criteria"][0];
    assert!(output.code == 3 && criterion["upper"].as_f64().unwrap() < 1e-11, "{criterion}");
    // Without a bad run, n runs bound the probability by 3.69 / n.
    assert!((3.69e7..1e8).contains(&criterion["rare"]["runs_needed"].as_f64().unwrap()), "{criterion}");
    assert!(
        output.stderr.contains("a guaranteed verdict needs about") && output.stderr.contains("would take"),
        "{output:?}"
    );
    assert_eq!(output.stdout, verify(&scratch, &["--threads", "1"]).stdout);
}

#[test]
fn a_boolean_signal_has_the_margin_of_the_condition_that_is_published_to_it() {
    let model = format!(
        "{DRIFT}signal lost = false  process Watch = Set<lost, (lost or time == 1 s and s < -5)>; Delay<tick>; Watch
         process SYS = W | Watch  criterion c: always [0, 2 s] not lost"
    );
    assert_near(
        &verify(&Scratch::new().with("m.pars", model), &[]).json()["criteria"][0],
        "complement",
        tail(5.0),
    );
}

#[test]
fn a_cause_without_a_margin_leaves_the_upper_end_to_plain_runs() {
    let model = format!(
        "{DRIFT}process Watch = let seen = s; Set<lost, (seen < -5.5)>; Delay<tick>; Watch  process SYS = W | Watch
         criterion c: eventually [1 s, 1 s] (s > 6 or lost)"
    );
    let result = verify(&Scratch::new().with("m.pars", model), &["--max-runs", "100000"]).json();
    assert!(result["criteria"][0]["upper"].as_f64().unwrap() > 1e-5, "{result}");
    assert!(result["warnings"].to_string().contains("leaves this cause out"), "{result}");
}

#[test]
fn a_cause_that_only_faults_bring_about_is_not_said_to_be_left_out() {
    let model =
        "process W<k = 0> = (At<n, k> # Delay<tick>); Ran<bernoulli(1e-3)><f>; W<k + (if f then 1 else 0)>
        random z ~ normal(0, 1)  process SYS = W  criterion c: eventually [0, 1 s] (n >= 3 and z < 99)";
    let result = verify(&Scratch::new().with("m.pars", model), &["--max-runs", "200000"]).json();
    // Three of ten draws, to within a hundredth.
    assert_near(&result["criteria"][0], "probability", 120.0 * 1e-9);
    assert!(result["warnings"].to_string().contains("the estimate counts this cause"), "{result}");
}

#[test]
fn the_reference_answers_are_met_in_a_twentieth_of_the_runs() {
    let Some(folder) = shared("rare") else { return };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(format!("{folder}/expected.json")).unwrap()).unwrap();
    for case in expected.as_array().unwrap() {
        let (file, truth) =
            (format!("{folder}/{}", case["file"].as_str().unwrap()), case["probability"].as_f64().unwrap());
        let result = vipars(&["verify", &file, "--relative-precision", "0.2", "--json"]).json();
        assert!(
            (result["criteria"][0]["probability"].as_f64().unwrap() / truth - 1.0).abs() < 0.3,
            "{result}"
        );
        assert!(result["runs"].as_f64().unwrap() < (1.96_f64 / 0.2).powi(2) / truth / 20.0, "{result}");
    }
}
