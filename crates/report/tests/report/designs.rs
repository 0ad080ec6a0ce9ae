//! The pages and tables of sweeps and searches.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use vipars_analysis::supervise::{Objective, Sweep, Tune};
use vipars_engine::Options;
use vipars_load::Mission;
use vipars_report::page;
use vipars_report::sweep::csv;
use vipars_testing::html::{numbers, texts};
use vipars_testing::models::{CART, COINS};
use vipars_testing::real;

use crate::{model, origin, runs, verdict};

/// A sweep of a model along two axes, with its points as JSON.
fn sweep(text: &str, axes: [&str; 2], options: &Options) -> (Sweep, Vec<Value>) {
    let sweep = Sweep::new(model(text), &axes.map(|axis| axis.parse().unwrap()), Sweep::LEVELS).unwrap();
    let points = sweep.run(options).unwrap().points.iter().map(|point| json!(point)).collect();
    (sweep, points)
}

#[test]
fn a_sweep_has_a_page() {
    let (sweep, points) = sweep(CART, ["deadline=10,12.5,15", "error=0.1,0.2"], &runs(2000));
    let page = page::sweep::page(&origin(None), &sweep.grid(points.iter().collect()), &sweep.choices(), &[]);
    // It arrives with probability 0.5, 0.7 and 0.83, and 0.6 is required.
    assert_eq!(verdict(&page), ["4 of 6 designs can go"]);
    let ranges = texts(&page, "<small class=\"range\">", "</small>").join(" ");
    let criteria = points.iter().flat_map(|point| point["criteria"].as_array().unwrap());
    let ends: Vec<_> =
        criteria.flat_map(|criterion| ["lower", "upper"].map(|end| 100.0 * real(&criterion[end]))).collect();
    assert_abs_diff_eq!(&numbers(&ranges)[..], &ends[..], epsilon = 0.00501);
}

fn sweep_page(text: &str, axes: [&str; 2]) -> String {
    let (sweep, points) = sweep(text, axes, &Options::default());
    page::sweep::page(&origin(None), &sweep.grid(points.iter().collect()), &sweep.choices(), &[])
}

#[test]
fn a_sweep_names_its_best_design_and_puts_the_verdicts_first() {
    let why = |page: &str| texts(page, "<p class=\"why\">", "</p>").concat();
    let page = sweep_page(COINS, ["p=0.2,0.9,0.6", "q=0.75,1"]);
    assert!(why(&page).starts_with("The best is p = 0.9, q = 1:"), "{}", why(&page));
    let verdicts = texts(&page, "<tr><td class=\"title verdict\" data-column=\"verdict\">", "</td>");
    assert_eq!(verdicts, ["not met", "not met", "met", "met best", "met", "met"]);
    assert!(why(&sweep_page(COINS, ["p=0.1,0.2", "q=1"])).starts_with("The nearest miss is p = 0.2, q = 1."));

    // Under an upper bound, less is better.
    let page = sweep_page(&COINS.replace(">= 0.3", "<= 0.1"), ["p=0.5,0.02,0.05", "q=1"]);
    assert!(why(&page).starts_with("The best is p = 0.02,"), "{}", why(&page));
    assert_eq!(texts(&page, "<figure><h3>", "</h3>"), ["ok must be at most 10% (dashed)"]);

    let page = sweep_page(COINS, ["p=2,3", "q=1"]);
    assert_eq!(verdict(&page), ["No result"]);
    assert!(why(&page).contains("an error in every design") && !page.contains("Nothing says"));
}

#[test]
fn a_search_has_a_page() {
    let mut tune = Tune::new(model(CART), vec!["deadline=8..16".parse().unwrap()]);
    tune.objective = Some(Objective::Minimize("deadline".into()));
    let result = tune.run(&Options { precision: 0.03, ..Options::default() }).unwrap();
    let design = tune.inputs_with(&result.settings);
    let mission = Mission::load(&design).unwrap();
    let page = page::tuning::page(&origin(Some(&mission)), &result, (&design, &mission), Some("deadline"));
    assert_eq!(verdict(&page), ["A design is found"]);
    let shown = numbers(&texts(&page, "<span class=\"estimate\">", "</span>")[1]);
    assert_abs_diff_eq!(
        shown[0],
        100.0 * result.verification.criteria[1].probability.unwrap(),
        epsilon = 0.00501
    );
}

#[test]
fn text_in_csv_stays_text() {
    let (sweep, points) = sweep(COINS, ["place=-(1,2),(3,4)", "q=1"], &Options::default());
    let text = csv(&sweep.grid(points.iter().collect())).unwrap();
    let rows: Vec<_> = text.lines().collect();
    assert!(rows[0].starts_with("place,q,ok.probability,ok.lower,ok.upper,ok.verdict,"), "{text}");
    assert!(rows[1].starts_with("\"'-(1,2)\",1,0.5,") && rows[2].starts_with("\"(3,4)\",1,0.5,"), "{text}");
}
