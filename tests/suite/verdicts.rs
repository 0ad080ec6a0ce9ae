//! Models on which a verdict or the word `exact` could be wrong, each with its answer in closed form.

use approx::assert_relative_eq;
use serde_json::{Value, json};

use crate::support::{Output, Scratch};

/// Tosses a coin in each tick until it shows heads, so it is still running after n ticks with probability 2^-(n + 1).
const TOSSES: &str = "process SYS = Ran<bernoulli(0.5)><heads>; if heads then Stop else (Delay<tick>; SYS)\n";
/// A random walk `s` with standard normal steps.
const DRIFT: &str =
    "process W<x = 0> = Ran<normal(0, 1)><n>; (At<s, x> # Delay<tick>); W<x + n>\nprocess SYS = W\n";
const SPLITTING: [&str; 4] = ["--engine", "filter", "--relative-precision", "0.2"];

fn run(model: &str, flags: &[&str]) -> Output {
    Scratch::new().with("m.pars", model).run(&[&["verify", "m.pars"], flags].concat())
}

fn verify(model: &str, flags: &[&str]) -> Value {
    run(model, &[flags, &["--json"]].concat()).json()
}

fn number(object: &Value, field: &str) -> f64 {
    object[field].as_f64().unwrap_or_else(|| panic!("no {field} in {object}"))
}

fn verdicts(result: &Value) -> Vec<&str> {
    result["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|criterion| criterion["verdict"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn assert_close(object: &Value, field: &str, truth: f64) {
    assert_relative_eq!(number(object, field), truth, epsilon = 0.0, max_relative = 1e-12);
}

#[track_caller]
fn assert_covers(criterion: &Value, truth: f64) {
    assert!(
        (number(criterion, "lower")..=number(criterion, "upper")).contains(&truth),
        "{truth} {criterion}"
    );
}

#[test]
fn the_length_of_a_list_is_the_count_that_a_run_computes() {
    let model = "param n = if mod(1, 0.1) < 0.05 then 2 else 3
        signal value = n
        signal length = len(range(n))
        signal m = mod(1, 0.1)
        process SYS = Stop
        criterion same: len(range(n)) == n";
    assert_close(&verify(model, &[])["criteria"][0], "probability", 1.0);
}

#[test]
fn beliefs_near_one_stay_apart() {
    let model = "process Door<b = 0.5> =
            Ran<bernoulli(0.9)><right>;
            let l = if right == (time < 1.55) then 0.9 else 1 - 0.9;
            (At<belief, b> # Delay<tick>);
            Door<b * l / (b * l + (1 - b) * (1 - l))>
        process SYS = Door
        criterion knows >= 0.4: eventually [3.2 s, 3.2 s] belief < 0.4";
    // The belief ends below one half if more of the last 16 readings are right than of the first 16.
    let binomial =
        |k: i32| (0..k).fold(0.1f64.powi(16), |p, j| p * 9.0 * f64::from(16 - j) / f64::from(j + 1));
    let truth: f64 = (0..=16).map(|late| binomial(late) * (0..late).map(binomial).sum::<f64>()).sum();
    let result = verify(model, &[]);
    assert_close(&result["criteria"][0], "probability", truth);
    assert_eq!((&result["verdict"], &result["criteria"][0]["exact"]), (&json!("not met"), &json!(true)));
    // Where the states do not fit, they are not merged to make them fit. A counter beside the door multiplies them.
    let model = model.replace("SYS = Door", "SYS = Door | Count<0>")
        + "\nprocess Count<n> = Ran<choice([1, 1, 1, 1, 1, 1])><k>; (At<count, n> # Delay<tick>); Count<n + k>
        measure total: count when time > 3.15";
    let result = verify(&model, &["--confidence", "0.999", "--memory", "1", "--runs", "20000"]);
    assert_covers(&result["criteria"][0], truth);
    assert_eq!((&result["verdict"], &result["criteria"][0]["exact"]), (&json!("not met"), &json!(false)));
}

#[test]
fn a_difference_in_the_last_bit_is_kept() {
    let model = "process SYS = Ran<bernoulli(0.25)><up>; Hold<1 + (if up then 2 ^ -52 else 0)>
        process Hold<x> = Delay<2 * tick>; Set<gap, (x - 1) * 2 ^ 52>
        criterion parts: eventually [2 * tick, 2 * tick] gap > 0.5";
    let found = &verify(model, &[])["criteria"][0];
    assert_eq!((&found["probability"], &found["exact"]), (&json!(0.25), &json!(true)));
}

#[test]
fn a_tiny_chance_of_failure_is_not_certainty() {
    let model = format!(
        "{TOSSES}criterion sure >= 1: eventually [0, 6 s] done
         criterion never_late <= 0: not eventually [0, 6 s] done
         criterion nearly >= 1 - 1e-18: eventually [0, 6 s] done
         criterion too_nearly >= 1 - 1e-19: eventually [0, 6 s] done
         criterion possible <= 1 - 1e-19: eventually [0, 6 s] done
         criterion certain >= 1: always [0, 6 s] not failed
         measure ends: time when done
         measure last: time when time > 5.95 s and not done"
    );
    let (result, late) = (verify(&model, &["--distributions"]), 0.5f64.powi(61));
    assert_eq!(verdicts(&result), ["not met", "not met", "met", "not met", "met", "met"]);
    let sure = &result["criteria"][0];
    assert!(sure["exact"] == true && number(sure, "probability") < 1.0, "{sure}");
    assert_close(sure, "complement", late);
    assert_close(&result["criteria"][1], "probability", late);
    assert_eq!(result["criteria"][5]["probability"], 1.0);
    assert_close(&result["measures"][0], "never", late);
    assert_ne!(result["measures"][1]["never"], 1.0);
    assert_ne!(result["distributions"]["criteria"][0]["holds"][60], 1.0);
    let text = run(&model, &[]);
    assert!(
        text.code == 1 && text.stdout.contains("1 - 4.34e-19") && text.stdout.contains(">= 1 - 1e-18"),
        "{text:?}"
    );
}

#[test]
fn a_probability_that_underflows_is_bounded_but_not_zero() {
    let model = format!(
        "{TOSSES}criterion sure >= 1: eventually [0, 150 s] done
         criterion never_late <= 0: not eventually [0, 150 s] done
         criterion seldom_late <= 1e-300: not eventually [0, 150 s] done
         criterion held: not eventually [0, 100 s] done"
    );
    let result = verify(&model, &["--require", "held<=1"]);
    assert_eq!(verdicts(&result), ["not met", "not met", "met", "met"]);
    let late = &result["criteria"][1];
    assert!(number(late, "probability") > 0.0 && number(late, "below") < 1e-300, "{late}");
    assert_close(&result["criteria"][3], "probability", 0.5f64.powi(1001));
    assert!(run(&model, &[]).stdout.contains("above 1 - 1e-305"));

    // Two draws of one instant multiply to 1e-400.
    let both = "random a ~ bernoulli(1e-200)  random b ~ bernoulli(1e-200)  process SYS = Stop  criterion c <= 0: a and b";
    assert_eq!(verdicts(&verify(both, &[])), ["not met"]);
}

#[test]
fn a_rare_condition_is_exact_until_it_underflows() {
    let model = |rate: &str| {
        format!(
            "random a ~ bernoulli({rate})  random b ~ bernoulli({rate})  random c ~ bernoulli(0.3)
             process SYS = Stop  criterion given_both >= 0.4: c given a and b"
        )
    };
    let result = verify(&model("1e-100"), &[]);
    assert_close(&result["criteria"][0], "probability", 0.3);
    assert_eq!(verdicts(&result), ["not met"]);
    let result = verify(&model("1e-200"), &["--runs", "1000"]);
    assert!(result["criteria"][0]["exact"] == false && result["verdict"] == "undecided", "{result}");
}

#[test]
fn every_outcome_of_a_discrete_draw_keeps_its_digits() {
    let draws = [
        ("choice([1, 1e-20])", "x == 1", 1e-20),
        ("choice([1, 1e-20, 1])", "x == 1", 5e-21),
        ("choice([1e20, 1, 3])", "x == 2", 3e-20),
        ("choice([reliability, 1 - reliability])", "x == 1", 1e-20),
        ("mixture([1, 1e-20, 1], [choice([1]), choice([0, 1]), choice([1])])", "x == 1", 5e-21),
        ("bernoulli(1 - 1e-20)", "not x", 1e-20),
        ("bernoulli(reliability)", "not x", 1e-20),
        ("bernoulli(1 - reliability)", "x", 1e-20),
        ("bernoulli(survives(3e-18))", "not x", 3e-18),
        ("bernoulli(if coin then reliability else 1)", "not x", 5e-21),
        ("bernoulli(0.999999999999)", "not x", 1e-12),
    ];
    for (distribution, rare, truth) in draws {
        let model = format!(
            "param reliability = 1 - 1e-20  fn survives(q) = 1 - q  random coin ~ bernoulli(0.5)
             process SYS = Ran<{distribution}><v>; Set<x, v>
             criterion never <= 0: {rare}"
        );
        let result = verify(&model, &[]);
        assert!(
            result["criteria"][0]["exact"] == true && result["verdict"] == "not met",
            "{distribution}: {result}"
        );
        assert_close(&result["criteria"][0], "probability", truth);
    }
}

#[test]
fn a_threshold_is_reached_by_an_equal_probability_and_by_no_smaller_one() {
    let model = "random a ~ bernoulli(0.9)  random b ~ bernoulli(0.9)  random c ~ bernoulli(1e-12)
        random d ~ bernoulli(0.5 - 1e-13)
        process SYS = Stop
        criterion product >= 0.81: a and b
        criterion ceiling <= 0.81: a and b
        criterion nines >= 0.999999999999: not c
        criterion more_nines >= 1 - 0.99999e-12: not c
        criterion half >= 0.5: d";
    assert_eq!(verdicts(&verify(model, &[])), ["met", "met", "met", "not met", "not met"]);
}

#[test]
fn the_far_tail_of_a_continuous_draw_is_not_called_impossible() {
    let tails = [
        ("normal(0, 1)", "x < 11"),
        ("normal(5, 0.01)", "x > 0"),
        ("mvnormal((0, 0), [(1, 0), (0, 1)])", "abs(x.y) < 50"),
        ("exponential(1)", "x < 1000"),
        ("mixture([1, 1e-30], [uniform(0, 1), normal(0, 1)])", "x < 20"),
    ];
    for (distribution, usual) in tails {
        let model =
            format!("process SYS = Ran<{distribution}><x>; Set<fine, ({usual})>\ncriterion sure >= 1: fine");
        let result = verify(&model, &["--runs", "1000"]);
        assert!(
            result["criteria"][0]["exact"] == false && result["verdict"] == "undecided",
            "{distribution}: {result}"
        );
    }
    // A bound that truly holds, and a draw on which nothing depends, cost no exactness.
    let model = "process SYS = Ran<uniform(0, 1)><u>; Ran<exponential(1)><e>; Ran<normal(0, 1)><n>; Set<fine, (u <= 1 and e >= 0)>
        criterion sure >= 1: fine";
    assert_eq!(verify(model, &[])["verdict"], "met");
}

#[test]
fn deadlock_is_neither_certain_nor_impossible_by_rounding() {
    let model = |weights: &str| {
        format!(
            "process SYS = Ran<choice({weights})><k>; if k == 0 then Stop else (In<c><x>; Out<c, 1>)
             criterion ends: eventually [0, 1 s] done"
        )
    };
    assert_close(&verify(&model("[1, 1e-20]"), &[]), "deadlock", 1e-20);
    assert!(number(&verify(&model("[1e-20, 1]"), &[]), "deadlock") < 1.0);
    assert!(run(&model("[1e-20, 1]"), &[]).stdout.contains("Deadlock has probability above 1 - 1e-15"));
    assert_eq!(verify(&model("[0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"), &[])["deadlock"], 1.0);
}

#[test]
fn quantiles_of_an_exact_result_are_exact() {
    // After 14 ticks, s is uniform on the whole numbers below 16,384.
    let model = "process W<x = 0, k = 0> =
            if k < 14 then (Ran<bernoulli(0.5)><h>; Delay<tick>; W<2 * x + (if h then 1 else 0), k + 1>) else At<s, x>
        process SYS = W
        set horizon = 1.5 s
        measure m: s when time > 1.45 s";
    let result = verify(model, &["--distributions"]);
    let band = result["distributions"]["signals"]
        .as_array()
        .unwrap()
        .iter()
        .find(|band| band["name"] == "s")
        .unwrap();
    for summary in [&result["measures"][0], &band["values"][15]] {
        let quantiles = ["p05", "p25", "median", "p75", "p95"].map(|field| number(summary, field));
        assert_eq!(quantiles, [819.0, 4095.0, 8191.0, 12_287.0, 15_564.0]);
    }
}

#[test]
fn a_fault_that_splitting_never_drew_is_in_its_interval() {
    // The drift alone crashes with Q(5.4) = 3.332e-8.
    let faults = [
        ("random broken ~ bernoulli(1e-6)", "broken"),
        ("random k ~ choice([1, 2e-6, 1])", "k == 1"),
        (
            "signal broken = false
             process Wear = Ran<bernoulli(1e-8)><breaks>; Set<broken, broken or breaks>; Delay<tick>; Wear",
            "broken",
        ),
    ];
    for (fault, broken) in faults {
        let drift =
            if fault.contains("Wear") { DRIFT.replace("SYS = W", "SYS = W | Wear") } else { DRIFT.into() };
        let model =
            format!("{fault}\n{drift}criterion crash <= 2e-7: eventually [10 s, 10 s] (s > 54 or {broken})");
        let result = verify(&model, &[&SPLITTING[..], &["--max-runs", "32768"]].concat());
        assert_covers(&result["criteria"][0], 1.04e-6);
        assert_ne!(result["verdict"], "met");
    }
}

#[test]
fn splitting_alone_gives_a_warned_verdict_under_filter_and_none_under_auto() {
    let model = format!("{DRIFT}criterion crash <= 1e-6: eventually [10 s, 10 s] s > 54");
    let filtered = verify(&model, &[&SPLITTING[..], &["--max-runs", "32768"]].concat());
    assert_eq!(filtered["verdict"], "met");
    assert!(filtered["warnings"].to_string().contains("met only by splitting"), "{filtered}");
    assert_eq!(
        verify(&model, &["--relative-precision", "0.2", "--max-runs", "32768"])["verdict"],
        "undecided"
    );
}

#[test]
fn splitting_spends_its_budget_before_it_gives_up() {
    // The state is stationary with variance 4/3, so the truth is Q(5). The Boolean has no margin.
    let model = "process W<x = 0> = Ran<normal(0, 1)><n>; (At<out, (x > 5 * sqrt(4 / 3))> # Delay<tick>); W<0.5 * x + n>
        process SYS = W
        criterion c: eventually [3 s, 3 s] out";
    for budget in [50_000.0, 100_000.0] {
        let result = verify(model, &[&SPLITTING[..], &["--max-runs", &budget.to_string()]].concat());
        assert_covers(&result["criteria"][0], 2.8665e-7);
        // No hit among n points bounds a probability by 3.7 / n, and one hit by 5.6 / n.
        assert!(number(&result["criteria"][0], "upper") < 8.0 / budget, "{result}");
        assert!(
            number(&result, "points") >= budget && result["warnings"].to_string().contains("--max-runs"),
            "{result}"
        );
    }
}
