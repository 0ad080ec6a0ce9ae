//! The review page of a mission.

use approx::assert_abs_diff_eq;
use serde_json::json;
use vipars_analysis::review::{Findings, Purpose, Variation};
use vipars_engine::{Engine, Options};
use vipars_load::{Inputs, Mission};
use vipars_report::{page, sensitivity};
use vipars_testing::html::{numbers, texts};
use vipars_testing::models::{CART, UNSCALED};
use vipars_testing::{Folder, real, shared};

use crate::{model, origin, runs, verdict};

/// A mission's page, and the findings that it shows.
pub fn review(inputs: &Inputs, options: &Options, variation: Option<&Variation>) -> (String, Findings) {
    let mission = Mission::load(inputs).unwrap();
    let findings = Findings::new((inputs, &mission), options, variation, Purpose::Page).unwrap();
    (page::review(origin(Some(&mission)), &["m.pars".into()], &findings, None).unwrap(), findings)
}

#[test]
fn the_pages_numbers_are_those_of_the_json() {
    let (page, findings) = review(&model(CART), &runs(5000), None);
    let result = json!(findings.result);
    let [estimates, ranges, required] = ["estimate", "range", "required"]
        .map(|class| texts(&page, &format!("<span class=\"{class}\">"), "</span>"));
    let criteria = result["criteria"].as_array().unwrap();
    for (index, criterion) in criteria.iter().enumerate() {
        let shown = numbers(&format!("{} {} {}", estimates[index], required[index], ranges[index]));
        let fields =
            ["probability", "threshold", "lower", "upper"].map(|field| 100.0 * real(&criterion[field]));
        assert_abs_diff_eq!(&shown[..], &[&fields[..], &[95.0]].concat()[..], epsilon = 0.00501);
    }
    let failures = criteria.iter().flat_map(|criterion| criterion["failures"].as_array().unwrap());
    let shares: Vec<_> = failures.map(|failure| format!("{:.0}%", 100.0 * real(&failure["share"]))).collect();
    assert_eq!(texts(&page, "<p class=\"share\">", "</p>"), shares);
    let row = numbers(&texts(&page, "when done</code></th>", "</tr>")[0].replace('s', " "));
    let fields = ["mean", "median", "p05", "p95"].map(|field| real(&result["measures"][0][field]));
    assert_abs_diff_eq!(&row[..4], &fields[..], epsilon = 0.00501);
}

#[test]
fn the_verdict_and_the_criteria_are_in_plain_words() {
    let open = CART.replace(">= 0.9:", ":").replace(">= 0.6:", ":");
    for (text, requirement, word) in [
        (CART, None, "Go"),
        (CART, Some("arrives>=0.9"), "No-go"),
        (CART, Some("arrives>=0.7"), "Undecided"),
        (open.as_str(), None, "No verdict"),
    ] {
        let inputs =
            Inputs { requirements: requirement.into_iter().map(String::from).collect(), ..model(text) };
        assert_eq!(verdict(&review(&inputs, &runs(2000), None).0), [word]);
    }
    let criteria = [
        (
            "not DC(robot, post) until [1 s, 2 s] (done or failed)",
            "At some moment between 1 s and 2 s, the mission has finished or the mission has given up; and until then, the robot touches post.",
        ),
        (
            "always [0, 2 s] (battery < 0.5 -> eventually [0, 1 s] done)",
            "At every moment for 2 s, if battery is less than 0.5, then within 1 s, the mission has finished.",
        ),
        (
            "always [0, 2 s] not (done and battery <= 0.1) given lane > 0",
            "Counting only the runs in which lane is more than 0: at every moment for 2 s, the mission has not finished or battery is more than 0.1.",
        ),
        (
            "eventually [3 s, 3 s] norm(position - (3, 0)) < 1 m",
            "After exactly 3 s, the robot's centre is less than 1 m from (3, 0).",
        ),
    ];
    let inputs = Inputs { criteria: criteria.map(|(formula, _)| formula.into()).into(), ..model(CART) };
    let (page, _) = review(&inputs, &runs(500), None);
    let shown = texts(&page, "<p class=\"words\">", "</p>");
    assert_eq!(shown[0], "At every moment for 12.5 s, the robot is clear of post.");
    assert_eq!(shown[2..], criteria.map(|(_, words)| words));
    assert!(page.contains("The robot touches <code>post</code>."));
}

#[test]
fn the_time_to_allow_can_be_read_off_past_the_deadline() {
    let (page, _) = review(&model(CART), &Options { engine: Engine::Sample, ..runs(20_000) }, None);
    let table = texts(&page, "<th>allow</th>", "</table>");
    let rows = numbers(&table[0]);
    assert_eq!((table.len(), rows.len()), (1, 10));
    for row in rows.chunks(2) {
        // Four standard errors of a quantile from 4,096 runs, and two ticks.
        let (p, time) = (row[0] / 100.0, 10.0 / (1.5 - row[0] / 100.0));
        assert_abs_diff_eq!(
            row[1],
            time,
            epsilon = 0.2 + 4.0 * (p * (1.0 - p) / 4096.0).sqrt() * time * time / 10.0
        );
    }
}

#[test]
fn no_time_is_allowed_for_a_mishap() {
    let mishap = "criterion grazes <= 0.1: eventually [0, deadline] not DC(robot, post)";
    let (page, _) = review(&model(format!("{CART}{mishap}")), &runs(2000), None);
    assert_eq!(texts(&page, "<figure><h3>", "</h3>").iter().filter(|name| *name == "arrives").count(), 1);
    assert_eq!(texts(&page, "<th>allow</th>", "</table>").len(), 1);
}

#[test]
fn it_lists_parameters_with_units_and_files_with_hashes() {
    let mut inputs =
        Inputs { env: vec!["abc.pars".into()], settings: vec!["error=0.25".into()], ..model(CART) };
    inputs.files.get_or_insert_default().insert("abc.pars".into(), Vec::new());
    let (page, _) = review(&inputs, &runs(100), None);
    let mut values = texts(&page, "<td class=\"value\">", "</td>");
    values.sort();
    assert_eq!(values, ["0.1 s", "0.25 m", "12.5 s", "7"]);
    // The SHA-256 of nothing.
    assert_eq!(
        texts(&page, "<th>abc.pars</th>", "</tr>"),
        ["e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"]
    );
}

#[test]
fn it_stays_under_five_megabytes_on_the_warehouse_map() {
    let Some(map) = shared("maps/nav2/warehouse.yaml") else { return };
    // Four walkers who spread over the whole map are the worst case for the heat.
    let walker =
        "process Walk<p> = Set<position, p>; Delay<tick>; Ran<normal((0, 0), 0.7)><step>; Walk<p + step>";
    let mission = format!(
        "use \"w.pars\" as a  use \"w.pars\" as b  use \"w.pars\" as c  use \"w.pars\" as d
         region walls = map(\"{map}\")
         process SYS = a.Walk<(0, 0)> | b.Walk<(0, 9)> | c.Walk<(5, -9)> | d.Walk<(-5, 0)>
         criterion safe: always [0, 20 s] distance(a.position, walls) > 0"
    );
    let folder = Folder::empty();
    folder.write("w.pars", walker);
    let inputs = Inputs::new(folder.write("m.pars", mission));
    let (page, _) = review(&inputs, &Options { engine: Engine::Sample, ..runs(500) }, None);
    assert!(
        page.contains("<title>walls</title><path stroke=\"none\"") && page.len() < 5_000_000,
        "{}",
        page.len()
    );
}

#[test]
fn a_model_without_places_has_a_page_and_no_figure() {
    let coin = "random heads ~ bernoulli(0.3)  process SYS = Stop  criterion c <= 0.5: heads";
    let (page, findings) = review(&model(coin), &Options::default(), None);
    assert_eq!(page::figure(&findings), None);
    assert_eq!(texts(&page, "<p class=\"figure\">", "</p>"), ["30.00%must be at most 50%"]);
    assert!(!page.contains("id=\"map\"") && !page.contains("NaN"));
}

#[test]
fn a_tick_that_matters_is_pointed_out() {
    let variation = Variation { names: vec!["chance".into()], step: 0.2, runs: 2000 };
    let (page, findings) = review(&model(UNSCALED), &Options::default(), Some(&variation));
    assert!(page.contains("The time step matters."));
    assert!(sensitivity::text(&findings.sensitivity.unwrap()).contains("the tick matters"));
}

#[test]
fn the_time_to_allow_is_enough() {
    for (needed, tick) in [(1230.2_f64, 0.2), (10.004, 0.004)] {
        let job = format!(
            "set tick = {tick}  process SYS = Delay<{needed} s>  criterion finished: eventually [0, {} s] done",
            (1.2 * needed).round()
        );
        let (page, _) = review(&model(job), &Options::default(), None);
        for row in numbers(&texts(&page, "<th>allow</th>", "</table>")[0]).chunks(2) {
            // The curve has a thousand steps.
            assert!((needed..1.003 * needed).contains(&row[1]), "{row:?}");
        }
    }
}

#[test]
fn a_value_that_was_set_has_the_comment_of_that_line() {
    let mut inputs = model(format!("{CART}// Measured.\nset error = 0.1 m\nset idle = 8"));
    inputs.settings = vec!["deadline=12".into()];
    let (page, _) = review(&inputs, &runs(100), None);
    let row = |name: &str| texts(&page, &format!("<th><code>{name}</code></th>"), "</tr>").concat();
    assert_eq!(row("error"), "0.1 mMeasured.");
    assert_eq!(row("idle"), "8Set without a comment. The default has: Nothing reads this.");
}

#[test]
fn a_backtick_in_a_comment_swallows_nothing() {
    let (page, _) =
        review(&model(CART.replace("A cart on", "It`s a `cart`, isn`t it, ` on")), &runs(100), None);
    assert!(page.contains("It`s a <code>cart</code>, isn`t it, ` on a yard."));
}

#[test]
fn the_sensitivity_says_by_how_much_each_param_was_moved() {
    let job = "param speed = 2  param offset = -1 s  random grip ~ uniform(0.7, 1)
        process SYS = Delay<20 / (speed * grip) + offset>  criterion ok: eventually [0, 11 s] done";
    let variation = Variation { names: Vec::new(), step: 0.2, runs: 500 };
    let (page, findings) = review(&model(job), &runs(500), Some(&variation));
    let found = findings.sensitivity.unwrap();
    for text in [texts(&page, "<section id=\"sensitivity\">", "</p>").concat(), sensitivity::text(&found)] {
        assert!(text.replace('`', "").contains("which moves speed by 50%."), "{text}");
    }
    let offset = &json!(found)["criteria"][0]["parameters"][1];
    assert_eq!([&offset["down"]["value"], &offset["up"]["value"]], [-1.2, -0.8]);
}

#[test]
fn criteria_that_fail_alike_share_one_explanation() {
    let text = "random u ~ uniform(0, 1)  process SYS = Stop
        criterion first: u < 0.5  criterion other: u > 0.2  criterion again >= 0.9: u < 0.5";
    let (page, _) = review(&model(text), &runs(500), None);
    let headings = texts(&page, "<h3>Of the runs in which ", "</h3>");
    assert!(
        headings.len() == 2 && headings[0].contains("and likewise") && headings[0].contains("again"),
        "{headings:?}"
    );
}
