//! `vipars worst` and `verify --tolerance`, on missions whose probability is known at every setting.

use std::fs;

use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::{Output, Scratch};

/// `arrived` has the probability Φ((1 - slip - bias) / 0.1).
const SLIP: &str = "param slip = 0.5  param bias = 0  param idle = 3  param lucky = false
random error ~ normal(0, 0.1)
process SYS = Stop
criterion arrived >= 0.9: slip + bias + error < 1 or lucky";

fn worst(model: &str, flags: &[&str]) -> Output {
    Scratch::new()
        .with("m.pars", model)
        .run(&[&["worst", "m.pars", "--json", "--precision", "0.02"], flags].concat())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The greatest `slip + bias` at which `arrived` is met.
fn limit() -> f64 {
    1.0 - 0.1 * Normal::standard().inverse_cdf(0.9)
}

#[test]
fn a_failing_corner_is_found_confirmed_and_shown_by_its_commands() {
    let scratch = Scratch::new().with("m.pars", SLIP);
    let vary = ["--vary", "slip=0..0.8", "--vary", "bias=-0.1..0.2", "--vary", "lucky=true,false"];
    let outputs = ["--json", "--junit", "w.xml", "--report", "w.html"];
    let output = scratch.run(&[&["worst", "m.pars", "--precision", "0.02"][..], &vary, &outputs].concat());
    let result = output.json();
    let (worst, share) = (&result["criteria"][0]["worst"], &result["criteria"][0]["share_met"]);
    assert_eq!((output.code, &worst["settings"]), (1, &json!({"slip": 0.8, "bias": 0.2, "lucky": false})));
    assert!(
        number(&worst["lower"]) < 0.5 && 0.5 < number(&worst["upper"]) && worst["seed"] != result["seed"]
    );
    // A triangle of the rectangle fails, and only without luck.
    let truth = 1.0 - (1.0 - limit()).powi(2) / 2.0 / (0.8 * 0.3) / 2.0;
    assert!(number(&share["lower"]) < truth && truth <= number(&share["upper"]), "{share}");

    let again = scratch.shell(&format!("{} --json", worst["commands"]["verify"].as_str().unwrap()));
    assert_eq!((again.code, &again.json()["criteria"][0]["probability"]), (1, &worst["probability"]));
    assert!(
        number(&scratch.shell(worst["commands"]["simulate"].as_str().unwrap()).json_lines()[0]["error"])
            >= 0.0
    );
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    assert!(
        read("w.xml").contains("<failure type=\"not met\"") && read("w.html").contains(">A setting fails<")
    );
}

#[test]
fn a_margin_leads_to_a_pocket_where_the_probability_is_flat() {
    // One setting in 50,000 is within 5 cm of the pit. The second cause is in other units, and would hide it.
    let model = "param start = (0, 0)  param lift = 0
        process SYS = At<start>
        random error ~ normal(0, 0.001)
        criterion safe >= 0.99: always [0, 0.2 s] (DC(circle(position, 0.03), circle((3.3, -7.1), 0.02)) and lift + error < 0.02)";
    let result = worst(model, &["--vary", "start=(-10,-10)..(10,10)", "--vary", "lift=0..0.01"]).json();
    let found = &result["criteria"][0]["worst"];
    let start = found["settings"]["start"].as_str().unwrap().trim_matches(['(', ')']).split(", ");
    let start: Vec<f64> = start.map(|x| x.parse().unwrap()).collect();
    assert!(result["verdict"] == "not met" && (start[0] - 3.3).hypot(start[1] + 7.1) <= 0.05, "{found}");
}

#[test]
fn a_late_arrival_is_found_by_its_margin_in_time() {
    let model = "param a = 0  process SYS = Delay<(5.3 s - 40 * min(abs(a - 0.637), 0.1))>
        criterion on_time >= 0.9: eventually [0, 5.2 s] done";
    assert_eq!(worst(model, &["--vary", "a=0..1"]).code, 1);
}

#[test]
fn where_nothing_fails_it_says_only_what_is_known() {
    let output = worst(SLIP, &["--vary", "slip=0..0.7"]);
    let result = output.json();
    let (count, share) = (number(&result["samples"]), &result["criteria"][0]["share_met"]);
    assert_eq!((output.code, &result["criteria"][0]["worst"]["settings"]["slip"]), (0, &json!(0.7)));
    // All met it, and each may have done so wrongly with a probability of 0.02.
    approx::assert_relative_eq!(
        number(&share["lower"]),
        (0.025_f64.powf(1.0 / count) - 0.02) / 0.98,
        epsilon = 1e-9
    );
    assert_eq!(worst(SLIP, &["--vary", "slip=0..0.7", "--samples", "20"]).code, 3);
}

#[test]
fn listed_values_are_all_tried_and_a_finite_mission_is_solved() {
    let model =
        "param n = 1  param p = 0.1  random faults ~ [bernoulli(p) for k in range(n)]  process SYS = Stop
        criterion broken <= 0.3: any(faults)  criterion first: faults[0]";
    let result = worst(model, &["--vary", "n=1..3:1", "--vary", "p=0.05,0.15"]).json();
    let (broken, first) = (&result["criteria"][0], &result["criteria"][1]);
    assert_eq!([&result["exhaustive"], &broken["worst"]["exact"], &first["assumed"]], [true; 3]);
    assert_eq!(
        (&broken["worst"]["settings"], &first["worst"]["settings"]["p"]),
        (&json!({"n": 3, "p": 0.15}), &json!(0.05))
    );
    approx::assert_relative_eq!(
        number(&broken["worst"]["probability"]),
        1.0 - 0.85_f64.powi(3),
        epsilon = 1e-12
    );
    assert_eq!(
        [&broken["share_met"]["lower"], &broken["share_met"]["upper"]]
            .map(|share| (6.0 * number(share)).round()),
        [5.0; 2]
    );
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    worst(SLIP, &[]).assert_refused(&["nothing to vary"]);
    worst(SLIP, &["--vary", "slp=0..1"]).assert_refused(&["no param `slp`", "`slip`"]);
    worst(SLIP, &["--vary", "slip=0..1", "--share", "95"]).assert_refused(&["give 0.95"]);
    worst(SLIP, &["--vary", "slip=0..1", "--share", "-0.5"]).assert_refused(&["give 0.95"]);
    worst(SLIP, &["--vary", "slip=-1e308..1e308"]).assert_refused(&["-1e308..1e308, is too wide"]);
    worst(SLIP, &["--vary", "slip=0..1", "--share", "1"]).assert_refused(&["cannot show a share of 1"]);
    worst(&SLIP.replace("0.1)", "slip)"), &["--vary", "slip=-1..2"])
        .assert_refused(&["negative", "this is with slip = -"]);
}

#[test]
fn tolerances_lie_just_inside_the_true_limits_and_the_tightest_comes_first() {
    let scratch = Scratch::new().with("m.pars", SLIP.replace("0.5", "0.7"));
    let result = scratch.run(&["verify", "m.pars", "--tolerance", "--json", "--report", "r.html"]).json();
    let all = result["tolerance"].as_array().unwrap();
    assert_eq!(Vec::from_iter(all.iter().map(|own| &own["name"])), ["bias", "slip", "idle"]);
    for (own, truth) in all.iter().zip([limit() - 0.7, limit()]) {
        let (upper, turns) = (number(&own["upper"]), number(&own["turns_above"]));
        assert!(truth - 0.01 < upper && upper < truth && truth < turns, "{own}");
        assert_eq!([&own["lower_limit"], &own["upper_limit"]], ["untried", "turns"]);
    }
    assert_eq!(
        [&all[2]["lower"], &all[2]["upper"], &all[2]["slack"]],
        [&json!(0.0), &json!(30.0), &Value::Null]
    );
    assert!(fs::read_to_string(scratch.path("r.html")).unwrap().contains("id=\"tolerance\""));
    scratch.run(&["verify", "m.pars", "--tolerance=slp"]).assert_refused(&["no param `slp`"]);
}

#[test]
fn a_count_stays_whole_and_a_no_go_has_tolerances_too() {
    let model = "param n = 8  random faults ~ [bernoulli(0.1) for k in range(n)]  process SYS = Stop
        criterion broken <= 0.3: any(faults)";
    let output = Scratch::new().with("m.pars", model).run(&["verify", "m.pars", "--tolerance=n", "--json"]);
    // 1 - 0.9³ is 0.271, and 1 - 0.9⁴ is 0.344.
    let own = &output.json()["tolerance"][0];
    assert_eq!((output.code, number(&own["lower"]), number(&own["turns_below"])), (1, 4.0, 3.0));
}

#[test]
fn a_range_in_steps_has_its_upper_end_but_not_in_a_sweep() {
    let model = "param p = 0.1  random b ~ bernoulli(p)  process SYS = Stop  criterion crash <= 0.3: b";
    let output = worst(model, &["--vary", "p=0..0.32:0.1"]);
    let result = output.json();
    assert_eq!((output.code, &result["samples"]), (1, &json!(5)));
    assert_eq!(result["criteria"][0]["worst"]["settings"]["p"], 0.32);
    assert_eq!(worst(model, &["--vary", "p=0..0.3:0.1"]).json()["samples"], 4);
    let swept =
        Scratch::new().with("m.pars", model).run(&["sweep", "m.pars", "--vary", "p=0..0.32:0.1", "--json"]);
    assert_eq!(swept.json()["axes"]["p"], json!([0, 0.1, 0.2, 0.3]));
}

#[test]
fn a_listed_vector_comes_back_in_si_units() {
    let model = "param at = (0, 0)  process SYS = Stop  criterion near >= 0.5: norm(at) < 1";
    let result = worst(model, &["--vary", "at=(0,0),(3 m,50 cm),(3,0.5)"]).json();
    assert_eq!(
        (&result["samples"], &result["criteria"][0]["worst"]["settings"]["at"]),
        (&json!(2), &json!("(3, 0.5)"))
    );
}

#[test]
fn a_setting_at_which_nothing_is_given_is_named() {
    let model = "param g = 0.5  random b ~ bernoulli(0.1)  random c ~ bernoulli(g)  process SYS = Stop
        criterion crash <= 0.2: b given c";
    let output = Scratch::new().with("m.pars", model).run(&["worst", "m.pars", "--vary", "g=0,1"]);
    assert!(
        output.code == 3 && output.stdout.contains("1 met it, 0 did not, and 1 never had what is given"),
        "{output:?}"
    );
    assert!(output.stderr.contains("at g = 0: `crash` has no probability"), "{output:?}");
}

/// `far` has the probability 1 - Φ(lim): 3.4e-6 at 4.5, 1e-7 at 5.2, and 1e-19 at 9.
const RARE: &str =
    "param lim = 4.5  random z ~ normal(0, 1)  process SYS = Stop  criterion far <= 1e-7: z > lim";
const RARELY: [&str; 4] = ["--relative-precision", "0.3", "--max-runs", "100000"];

#[test]
fn rare_events_are_followed_at_every_listed_setting() {
    let shares = |output: &Output| {
        let share = &output.json()["criteria"][0]["share_met"];
        ["met", "not_met", "undecided"].map(|field| number(&share[field]))
    };
    let output = worst(RARE, &[&["--vary", "lim=4.6,4.8,9"][..], &RARELY].concat());
    assert_eq!((output.code, shares(&output)), (1, [0.0, 2.0, 1.0]));

    let flags = ["worst", "m.pars", "--vary", "lim=6,7", "--engine", "filter"];
    let output = Scratch::new().with("m.pars", RARE).run(&[&flags[..], &RARELY].concat());
    assert!(output.code == 0 && output.stdout.contains("2 met it, 0 did not."), "{output:?}");
    assert!(output.stderr.contains("only by an approximate result"), "{output:?}");
    assert!(
        output.stdout.contains("with the filter") && !output.stdout.contains("fresh draws"),
        "{output:?}"
    );
}

#[test]
fn a_tolerance_follows_a_rare_event() {
    let flags = ["verify", "m.pars", "--set", "lim=4.8", "--tolerance", "--json"];
    let result = Scratch::new().with("m.pars", RARE).run(&[&flags[..], &RARELY].concat()).json();
    let own = &result["tolerance"][0];
    let truth = -Normal::standard().inverse_cdf(1e-7);
    assert!((4.9..truth).contains(&number(&own["upper"])) && own["approximate"] == true, "{own}");
}

#[test]
fn a_trees_count_stays_whole_and_a_chance_reaches_1() {
    let tree = r#"<root BTCPP_format="4"><BehaviorTree ID="M"><Sequence><Script code="k := tries"/>
        <RetryUntilSuccessful num_attempts="{k}"><Pick/></RetryUntilSuccessful></Sequence></BehaviorTree></root>"#;
    let leaves = r#"use "stand_ins.pars"  param pick = 0.9  param tries = 2
        process Pick = Takes<0.1 s, 0.1 s, pick>  set horizon = 1 s"#;
    let scratch = Scratch::new().with("t.xml", tree).with("leaves.pars", leaves);
    let flags = ["--nodes", "leaves.pars", "--require", "succeeded>=0.95", "--tolerance", "--json"];
    let result = scratch.run(&[&["verify", "t.xml"][..], &flags].concat()).json();
    let named =
        |name| result["tolerance"].as_array().unwrap().iter().find(|own| own["name"] == name).unwrap();
    // Two tries succeed with 0.99, and one with 0.9.
    assert_eq!([&named("tries")["lower"], &named("tries")["turns_below"]], [2.0, 1.0]);
    assert_eq!((number(&named("pick")["upper"]), &named("pick")["upper_limit"]), (1.0, &json!("refused")));
}

#[test]
fn the_hint_for_a_missing_threshold_has_both_directions() {
    let scratch = Scratch::new().with("m.pars", "param p = 1  process SYS = Stop  criterion crash: p > 2");
    for flags in [&["verify", "m.pars", "--tolerance"][..], &["tune", "m.pars", "--vary", "p=0..1"]] {
        scratch.run(flags).assert_refused(&["'crash>=0.9'` if it should hold", "'crash<=0.01'"]);
    }
}
