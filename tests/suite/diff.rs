//! `vipars diff` and `--junit`, on missions whose changes are known in closed form.

use std::fs;

use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::Scratch;

/// After ten steps `x` is normal, with the mean `10 * speed` and the variance 10.
const WALK: &str = "param speed = 1
process Step<x><y> = Ran<normal(speed, 1)><n>; let y = x + n
process Walk<x = 0> = (At<s, x> # Delay<1 s>); Step<x><y>; Walk<y>
process SYS = Walk
set tick = 1 s
criterion far >= 0.8: eventually [10 s, 10 s] s > 6
measure reach: s when time == 10 s
";

fn far(speed: f64) -> f64 {
    Normal::new(10.0 * speed, 10_f64.sqrt()).unwrap().sf(6.0)
}

fn covers(result: &Value, truth: f64) -> bool {
    (result["lower"].as_f64().unwrap()..=result["upper"].as_f64().unwrap()).contains(&truth)
}

fn pair(new: &str) -> Scratch {
    Scratch::new().with("old.pars", WALK).with("new.pars", new)
}

#[test]
fn a_change_of_speed_gets_its_interval_its_verdict_and_runs_that_show_it() {
    for (speed, code) in [(0.96, 1), (0.999, 0), (1.1, 0)] {
        let scratch = pair(&WALK.replace("speed = 1", &format!("speed = {speed}")));
        let output = scratch.run(&["diff", "old.pars", "new.pars", "--json"]);
        let (result, change) = (output.json(), far(speed) - far(1.0));
        let (criterion, measure) = (&result["criteria"][0], &result["measures"][0]);
        assert!(output.code == code && covers(criterion, change), "{change} {result}");
        approx::assert_relative_eq!(
            measure["change"].as_f64().unwrap(),
            10.0 * (speed - 1.0),
            epsilon = 1e-9
        );
        assert_eq!(criterion[if speed < 1.0 { "improved" } else { "worsened" }], 0);
        for run in criterion["turned_bad"].as_array().unwrap().iter().take(2) {
            let end = |file| {
                scratch.run(&["simulate", file, "--run", &run.to_string()]).json_lines()[10]["s"]
                    .as_f64()
                    .unwrap()
            };
            assert!(end("old.pars") > 6.0 && end("new.pars") <= 6.0);
        }
    }
}

#[test]
fn luck_stays_paired_through_edits_that_change_nothing() {
    let reordered =
        WALK.lines().rev().map(|line| format!("// A remark.\n\n{}\n", line.replace("; ", ";\n    ")));
    for new in [
        reordered.collect(),
        WALK.replace("Ran<normal(speed", "Ran<uniform(0, 1)><unused>; Ran<normal(speed"),
        WALK.replace("Step<x><y>; Walk", "Noise; Step<x><y>; Walk")
            + "process Noise = Ran<normal(speed, 1)><n>; Set<other, n>",
        WALK.replace("Step<x><y>; Walk", "Wrapped<x><y>; Walk") + "process Wrapped<x><y> = Step<x><y>",
        WALK.replace("Step", "Stride").replace("<n>", "<m>").replace("+ n", "+ m"),
        WALK.replace("<n>", "<unused>; Ran<normal(speed, 1)><m>").replace("+ n", "+ m"),
    ] {
        let output = pair(&new).run(&["diff", "old.pars", "new.pars", "--json"]);
        let result = output.json();
        let (criterion, measure) = (&result["criteria"][0], &result["measures"][0]);
        assert_eq!(output.code, 0, "{new}");
        assert_eq!([&criterion["change"], &measure["lower"], &measure["upper"]], [0.0; 3], "{new}");
        assert_eq!([&criterion["worsened"], &criterion["improved"]], [0; 2], "{new}");
    }
}

#[test]
fn the_commands_that_it_prints_replay_both_sides_after_a_draw_was_added() {
    let scratch = pair(
        &WALK
            .replace("speed = 1", "speed = 0.95")
            .replace("Ran<normal(speed", "Ran<normal(0, 2)><e>; Ran<normal(speed"),
    );
    let text = scratch.run(&["diff", "old.pars", "new.pars"]).stdout;
    let [old, new] = ["  old: ", "  new: "].map(|mark| {
        let line = text.lines().find_map(|line| line.strip_prefix(mark)).unwrap();
        scratch.shell(line).json_lines()[10]["s"].as_f64().unwrap()
    });
    assert!(old > 6.0 && new <= 6.0 && (old - new - 0.5).abs() < 1e-9, "{text}");
}

#[test]
fn a_threshold_says_which_way_is_worse() {
    let model = "param p = 0.1  random x ~ uniform(0, 1)  process SYS = Stop  criterion crash: x < p";
    let scratch = Scratch::new().with("m.pars", model);
    let run = |flags: &[&str]| scratch.run(&[&["diff", "m.pars", "--new-set", "p=0.2"], flags].concat());
    let assumed = run(&[]);
    assert!(
        assumed.code == 0 && assumed.stdout.contains("assumed that lower is worse for `crash`"),
        "{assumed:?}"
    );
    assert!(assumed.stderr.contains("passes only because lower is assumed to be worse"), "{assumed:?}");
    run(&["--allow", "-0.1"]).assert_refused(&["from 0 to below 1"]);
    assert_eq!(run(&["--require", "crash<=0.5"]).code, 1);
    assert_eq!(run(&["--require", "crash<=0.5", "--allow", "0.15"]).code, 0);
    assert_eq!(run(&["--require", "crash<=0.5", "--allow", "0.1", "--max-runs", "20000"]).code, 3);
    run(&["--allow", "5"]).assert_refused(&["from 0 to below 1"]);
    scratch.run(&["diff", "m.pars"]).assert_refused(&["only one mission"]);
}

#[test]
fn finite_missions_are_compared_exactly_and_a_condition_is_heeded() {
    let model = "param p = 0.5  random a ~ bernoulli(p)  random b ~ bernoulli(0.5)  process SYS = Stop
        criterion c: a given a or b";
    let scratch = Scratch::new().with("m.pars", model);
    let run = |flags: &[&str]| {
        scratch.run(&[&["diff", "m.pars", "--new-set", "p=0.4", "--json"], flags].concat()).json()
    };
    let truth = 0.4 / 0.7 - 0.5 / 0.75;
    approx::assert_relative_eq!(run(&[])["criteria"][0]["upper"].as_f64().unwrap(), truth, epsilon = 1e-12);
    let sampled = &run(&["--engine", "sample"])["criteria"][0];
    assert!(covers(sampled, truth) && sampled["approximate"] == true, "{sampled}");
}

#[test]
fn a_criterion_that_was_dropped_cannot_pass() {
    let output = pair(&WALK.replace("criterion far", "criterion beyond"))
        .run(&["diff", "old.pars", "new.pars", "--json"]);
    let result = output.json();
    assert_eq!((output.code, &result["removed"], &result["added"]), (3, &json!(["far"]), &json!(["beyond"])));
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let scratch = pair(&WALK.replace("speed = 1", "speed = 0.97"));
    let [one, three] = ["1", "3"]
        .map(|threads| scratch.run(&["diff", "old.pars", "new.pars", "--json", "--threads", threads]).stdout);
    assert_eq!(one, three);
}

#[test]
fn junit_files_and_the_page_have_every_verdict() {
    let more = "criterion near >= 0.5: eventually [10 s, 10 s] s < 6\ncriterion sure >= 1: s < 1\ncriterion plain: s < 1";
    let scratch = pair(&(WALK.replace("speed = 1", "speed = 0.95") + more));
    assert_eq!(scratch.run(&["verify", "new.pars", "--runs", "2000", "--junit", "v.xml"]).code, 1);
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    let xml = read("v.xml");
    assert!(
        xml.contains(r#"name="verify new.pars" tests="4" failures="1" errors="1" skipped="1">"#),
        "{xml}"
    );
    assert!(
        xml.contains("`s &lt; 6` is false") && xml.contains("vipars simulate new.pars --seed 0 --run"),
        "{xml}"
    );

    assert_eq!(
        scratch.run(&["diff", "old.pars", "new.pars", "--junit", "d.xml", "--report", "d.html"]).code,
        1
    );
    assert!(read("d.xml").contains(r#"tests="1" failures="1" errors="0""#));
    let page = read("d.html");
    let row = [">speed</th>", "\"Old\">1</td>", "\"New\">0.95</td>"];
    assert!(page.contains("<p id=\"verdict\">Worse<") && row.iter().all(|cell| page.contains(cell)));
    scratch
        .run(&["diff", "old.pars", "new.pars", "--junit", "old.pars"])
        .assert_refused(&["cannot write old.pars"]);
}

#[test]
fn renamed_draws_are_paired_by_what_is_done_with_them() {
    let model = |a: &str, b: &str, rest: &str| {
        format!(
            "signal x = 0  signal y = 0  process {a}  process {b}  {rest}  criterion ok: x < 0.5 and y < 1"
        )
    };
    let (a, b) = ("A = Ran<normal(0, 1)><d>; Set<x, d>", "B = Ran<normal(0, 1)><e>; Set<y, e>");
    let (left, right) =
        ("L = Ran<normal(0, 1)><p>; let q = p; Set<x, q>", "R = Ran<normal(0, 1)><r>; Set<y, r>");
    let old = model(a, b, "process SYS = A | B");
    let randoms = |names: [&str; 2], used: &str| {
        let [first, second] = names.map(|name| format!("random {name} ~ normal(0, 1)"));
        format!("{first}  {second}  process SYS = Stop  criterion ok: {used} < 0.5")
    };
    for (old, new, worsens) in [
        (&old, model(left, right, "process SYS = R | L"), false),
        (
            &old,
            model("A = Ran<normal(0, 1)><z>; Ran<normal(0, 1)><p>; Set<x, p>", b, "process SYS = A | B"),
            false,
        ),
        (&old, model(&left.replace("(0, 1)", "(0.3, 1)"), right, "process SYS = R | L"), true),
        (&randoms(["a", "b"], "a"), randoms(["c", "d"], "d"), false),
    ] {
        let scratch = Scratch::new().with("old.pars", old).with("new.pars", &new);
        let result = scratch.run(&["diff", "old.pars", "new.pars", "--runs", "500", "--json"]).json();
        let criterion = &result["criteria"][0];
        assert!(criterion["improved"] == 0 && (criterion["worsened"] != 0) == worsens, "{new}\n{criterion}");
    }
}

#[test]
fn a_changed_threshold_gets_a_warning() {
    let output = pair(&WALK.replace(">= 0.8", ">= 0.2")).run(&["diff", "old.pars", "new.pars"]);
    assert!(
        output.code == 0 && output.stderr.contains("`far` has changed from >= 0.8 to >= 0.2"),
        "{output:?}"
    );
}

#[test]
fn a_measure_that_is_always_taken_is_never_missed() {
    let model = "param p = 0.1  process Try = Ran<choice([p, 0.2, 0.7])><k>; Delay<(k + 1) * tick>
        process SYS = Try; Try; Try  set horizon = 1 s  measure duration: time when done";
    let scratch = Scratch::new().with("m.pars", model);
    for p in ["p=0.3", "p=0.13", "p=0.07"] {
        let measure = &scratch.run(&["diff", "m.pars", "--new-set", p, "--json"]).json()["measures"][0];
        assert_eq!([&measure["old_never"], &measure["new_never"]], [0.0; 2]);
    }
}

#[test]
fn a_small_change_needs_a_fifth_of_the_runs_of_two_separate_samples() {
    let result = pair(&WALK.replace("speed = 1", "speed = 0.99"))
        .run(&["diff", "old.pars", "new.pars", "--json"])
        .json();
    let [lower, upper] = ["lower", "upper"].map(|end| result["criteria"][0][end].as_f64().unwrap());
    let variance: f64 = [1.0, 0.99].map(far).iter().map(|p| p * (1.0 - p)).sum();
    let separate = variance * (2.0 * 1.96 / (upper - lower)).powi(2);
    assert!(result["runs"].as_f64().unwrap() < separate / 5.0, "{separate} {result}");
}
