//! The review page, the figure, sensitivities and the tutorial.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::browser::Browser;
use crate::support::{Scratch, shared};

/// A cart runs along the x axis at a pace between 0.5 and 1.5 m/s, so it has come 10 m by the time t with
/// probability 1.5 - 10 / t. Its lane is off by a normal error, and it grazes the post if that is above 0.3 m.
const CART: &str = "// A cart on a yard.
param error = 0.2 m   // How far off its lane it is.
param idle = 7        // Nothing reads this.
param deadline = 12.5 s
random pace ~ uniform(0.5, 1.5)
random lane ~ normal(0, error)
region post = rect((4, 0.5), (5, 3))
region robot = circle(position, 0.2 m)
signal battery = 1
process Drive = Set<position, (pace * time, lane)>; Set<battery, 1 - pace * time / 40>;
    if position.x >= 10 then Stop else (Delay<tick>; Drive)
process Unload = Delay<1 s>
process SYS = Drive; Unload
criterion clear >= 0.9: always [0, deadline] DC(robot, post)
criterion arrives >= 0.6: eventually [0, deadline] position.x >= 10
measure duration: time when done
";

fn cart() -> Scratch {
    Scratch::new().with("cart.pars", CART)
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn read(scratch: &Scratch, name: &str) -> String {
    std::fs::read_to_string(scratch.path(name)).unwrap()
}

/// What a reader sees between two marks of a page, for each time that the first occurs.
fn texts(page: &str, from: &str, to: &str) -> Vec<String> {
    let visible = |html: &str| {
        let pieces = html.split('<').enumerate().map(|(index, piece)| match piece.split_once('>') {
            Some((_, text)) if index > 0 => text,
            _ => piece,
        });
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&"), ("\u{a0}", " ")];
        entities.iter().fold(pieces.collect::<String>(), |text, (entity, sign)| text.replace(entity, sign))
    };
    page.split(from).skip(1).map(|rest| visible(rest.split(to).next().unwrap())).collect()
}

fn numbers(text: &str) -> Vec<f64> {
    let pieces = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    pieces.filter_map(|piece| piece.trim_end_matches('.').parse().ok()).collect()
}

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn the_pages_numbers_are_those_of_the_json() {
    let scratch = cart();
    let result = scratch.run(&words("verify cart.pars --runs 5000 --json --report r.html")).json();
    assert_eq!(result, scratch.run(&words("verify cart.pars --runs 5000 --json")).json());
    let page = read(&scratch, "r.html");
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
    let scratch = cart().with("open.pars", CART.replace(">= 0.9:", ":").replace(">= 0.6:", ":"));
    for (arguments, code, word) in [
        ("cart.pars", 0, "Go"),
        ("cart.pars --require arrives>=0.9", 1, "No-go"),
        ("cart.pars --require arrives>=0.7", 3, "Undecided"),
        ("open.pars", 0, "No verdict"),
    ] {
        assert_eq!(
            scratch.run(&words(&format!("verify {arguments} --runs 2000 --report r.html"))).code,
            code
        );
        assert_eq!(texts(&read(&scratch, "r.html"), "<p id=\"verdict\">", "</p>"), [word]);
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
    let flags = criteria.iter().flat_map(|(formula, _)| ["--criterion", formula]);
    scratch.run(&[words("verify cart.pars --runs 500 --report r.html"), flags.collect()].concat());
    let page = read(&scratch, "r.html");
    let shown = texts(&page, "<p class=\"words\">", "</p>");
    assert_eq!(shown[0], "At every moment for 12.5 s, the robot is clear of post.");
    assert_eq!(shown[2..], criteria.map(|(_, words)| words));
    assert!(page.contains("The robot touches <code>post</code>."));
}

#[test]
fn the_time_to_allow_can_be_read_off_past_the_deadline() {
    let scratch = cart();
    scratch.run(&words("verify cart.pars --runs 20000 --engine sample --report r.html"));
    let table = texts(&read(&scratch, "r.html"), "<th>allow</th>", "</table>");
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
    let scratch = Scratch::new().with("cart.pars", format!("{CART}{mishap}"));
    scratch.run(&words("verify cart.pars --runs 2000 --report r.html"));
    let page = read(&scratch, "r.html");
    assert_eq!(texts(&page, "<figure><h3>", "</h3>").iter().filter(|name| *name == "arrives").count(), 1);
    assert_eq!(texts(&page, "<th>allow</th>", "</table>").len(), 1);
}

#[test]
fn its_commands_replay_its_runs_and_make_it_again() {
    let scratch = cart();
    scratch.run(
        &[words("verify cart.pars --runs 2000 --seed 5 --report r.html --set"), vec!["error = 25 cm"]]
            .concat(),
    );
    let page = read(&scratch, "r.html");
    let run = |line: &str| {
        scratch.run(&Vec::from_iter(shlex::split(line).unwrap()[1..].iter().map(String::as_str)))
    };
    let stories = texts(&page, "<div class=\"run\">", "</div>");
    assert_eq!(stories.len(), 5);
    for story in stories {
        let rows = run(&story[story.find("vipars simulate").unwrap()..]).json_lines();
        let (grazes, is_late) = (real(&rows[0]["lane"]) >= 0.3, real(&rows[0]["pace"]) < 0.8);
        let is_told = (story.contains("Succeeds") && !grazes && !is_late)
            || (story.contains("Fails clear") && grazes)
            || (story.contains("Fails arrives") && is_late);
        assert!(is_told, "{story}");
    }
    std::fs::remove_file(scratch.path("r.html")).unwrap();
    run(&texts(&page, "<p id=\"reproduce\">", "</p>")[0]);
    assert!(read(&scratch, "r.html") == page);
}

#[test]
fn it_lists_parameters_with_units_and_files_with_hashes() {
    let scratch = cart().with("abc.pars", "");
    scratch.run(&words("verify cart.pars --env abc.pars --runs 100 --set error=0.25 --report r.html"));
    let page = read(&scratch, "r.html");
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
    let scratch = Scratch::new().with("w.pars", walker).with("m.pars", mission);
    let output = scratch.run(&words("verify m.pars --runs 500 --engine sample --report r.html"));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let page = read(&scratch, "r.html");
    assert!(
        page.contains("<title>walls</title><path stroke=\"none\"") && page.len() < 5_000_000,
        "{}",
        page.len()
    );
}

#[test]
fn a_write_that_fails_leaves_what_was_there() {
    let scratch = cart().with("r.html", "old").with("f.svg", "old");
    for (arguments, cause) in [
        ("--report none/r.html", "its folder does not exist"),
        ("--report .", "it is a folder"),
        ("--report ./cart.pars", "reads or writes it already"),
        ("--report r.html --plot r.html", "reads or writes it already"),
        ("--report r.html --set error=-1", "negative"),
    ] {
        scratch.run(&words(&format!("verify cart.pars {arguments}"))).assert_refused(&[cause]);
    }
    #[cfg(unix)]
    for flag in ["--report r.html", "--plot f.svg"] {
        // As when the disk fills up halfway.
        let output =
            scratch.shell(&format!("trap '' XFSZ; ulimit -f 1; vipars verify cart.pars --runs 100 {flag}"));
        output.assert_refused(&["cannot write"]);
    }
    assert_eq!(["r.html", "f.svg", "cart.pars"].map(|name| read(&scratch, name)), ["old", "old", CART]);
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 3);
}

#[test]
fn a_model_without_places_has_a_page_and_no_figure() {
    let model = "random heads ~ bernoulli(0.3)  process SYS = Stop  criterion c <= 0.5: heads";
    let scratch = Scratch::new().with("coin.pars", model);
    scratch.run(&words("verify coin.pars --report r.html --plot f.svg")).assert_refused(&["no map to plot"]);
    let page = read(&scratch, "r.html");
    assert_eq!(texts(&page, "<p class=\"figure\">", "</p>"), ["30.00%must be at most 50%"]);
    assert!(!page.contains("id=\"map\"") && !page.contains("NaN"));
}

#[test]
fn sensitivities_agree_with_closed_forms() {
    let result = cart()
        .run(&words("verify cart.pars --runs 20000 --json --sensitivity --sensitivity-runs 20000"))
        .json();
    let [clear, arrives] = [0, 1].map(|index| &result["sensitivity"]["criteria"][index]);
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
        let idle = parameters.iter().find(|own| own["name"] == "idle").unwrap();
        assert!(
            idle["up"]["change"] == 0.0 && idle["up"]["value"] == 8.0 && real(&idle["up"]["upper"]) > 0.0
        );
        assert!(real(&criterion["half_tick"]["lower"]) < 0.0 && real(&criterion["half_tick"]["upper"]) > 0.0);
    }
}

#[test]
fn a_finite_model_has_exact_sensitivities_and_shows_a_tick_that_matters() {
    // A chance for each tick, which the modeller has forgotten to scale: 11 tries, or 21 with half the tick.
    let model = "param chance = 0.1  param sure = 0.9  random ready ~ bernoulli(sure)
        process SYS = Ran<bernoulli(chance)><hit>; if hit then Stop else (Delay<tick>; SYS)
        criterion c <= 0.7: eventually [0, 1 s] (done and ready)";
    let scratch = Scratch::new().with("m.pars", model);
    let sensitivity = &scratch.run(&words("verify m.pars --json --sensitivity")).json()["sensitivity"];
    let (criterion, p) =
        (&sensitivity["criteria"][0], |chance: f64, tries| 0.9 * (1.0 - (1.0 - chance).powi(tries)));
    let chance =
        criterion["parameters"].as_array().unwrap().iter().find(|own| own["name"] == "chance").unwrap();
    assert_abs_diff_eq!(real(&chance["up"]["change"]), p(0.12, 11) - p(0.1, 11), epsilon = 1e-12);
    assert_eq!(chance["up"]["lower"], chance["up"]["upper"]);
    assert_abs_diff_eq!(real(&criterion["half_tick"]["probability"]), p(0.1, 21), epsilon = 1e-12);
    assert_eq!(criterion["half_tick"]["verdict"], "not met");
    assert_eq!(sensitivity["skipped"][0]["setting"], "sure=1.08");

    let text = scratch.run(&words("verify m.pars --sensitivity=chance --report r.html")).stdout;
    assert!(text.contains("the tick matters") && !text.contains("sure"), "{text}");
    assert!(read(&scratch, "r.html").contains("The time step matters."));
    scratch.run(&words("verify m.pars --sensitivity=chanse")).assert_refused(&["did you mean `chance`"]);
    scratch.run(&words("verify m.pars --sensitivity=sure --set sure=0")).assert_refused(&["it is 0"]);
    scratch.run(&words("verify m.pars --sensitivity --sensitivity-step 20")).assert_refused(&["give 0.2"]);
}

#[test]
#[cfg(unix)]
fn in_a_browser_the_slider_moves_and_names_stay_text() {
    let Some(mut browser) = Browser::start() else { return };
    let name = "</script><b>\"x'.pars";
    let scratch = Scratch::new().with(name, CART.replace("A cart on", "</script><b>A</b> `<b>` on"));
    let flags = words("--runs 2000 --sensitivity --report r.html --plot f.svg --set");
    let output = scratch.run(&[vec!["verify", name], flags, vec!["idle=3 // </script><b>"]].concat());
    assert_eq!(output.code, 0, "{}", output.stderr);
    for width in [1200, 360] {
        browser.open(&scratch.path("r.html"), width);
        assert_eq!(
            browser.evaluate("[document.querySelectorAll('b').length, document.scripts.length]"),
            json!([0, 1])
        );
        assert!(
            browser.evaluate("document.querySelector('.files').innerText").as_str().unwrap().contains(name)
        );

        // The heat's ends in metres, by the post, which stands from 4 to 5.
        let heat = "{ const post = document.querySelector('#film .world g[stroke] path').getBoundingClientRect();
            const heat = document.querySelector('[data-shade]').getBoundingClientRect();
            [parseFloat(clock.value), ...[heat.left, heat.right].map(x => 4 + (x - post.left) / post.width)] }";
        for share in [0.25, 0.45] {
            browser.click("#time", share);
            let seen = browser.evaluate(heat);
            let [time, slowest, fastest] = [0, 1, 2].map(|index| real(&seen[index]));
            assert_abs_diff_eq!(time, 12.5 * share, epsilon = 0.8);
            assert_abs_diff_eq!(&[slowest, fastest][..], &[0.5 * time, 1.5 * time][..], epsilon = 0.3);
        }
        browser.click("#play", 0.5);
        let advance = "new Promise(done => new MutationObserver(() => done(parseFloat(clock.value))).observe(clock, {childList: true}))";
        assert!(real(&browser.evaluate(advance)) > 5.0);
        browser.click("#whole", 0.5);
        assert_eq!(browser.evaluate("[clock.value, play.textContent]"), json!(["", "Play"]));
        browser.click("#deadline .chart > svg", 0.5);
        assert!(
            browser
                .evaluate("document.querySelector('text.reading').textContent")
                .as_str()
                .unwrap()
                .contains("% by")
        );
        browser.assert_quiet();
    }
    browser.open(&scratch.path("f.svg"), 1200);
    assert_eq!(
        browser.evaluate("[document.documentElement.localName, !!document.querySelector('parsererror')]"),
        json!(["svg", false])
    );
}

#[test]
fn a_comparison_has_a_page() {
    let scratch = cart().with("trials.csv", format!("outcome\n{}{}", "yes\n".repeat(88), "no\n".repeat(18)));
    for (arguments, word) in
        [("--predicted 0.85", "Not rejected"), ("cart.pars --name arrives --runs 2000", "Rejected")]
    {
        scratch.run(&words(&format!("compare {arguments} --outcomes trials.csv --report r.html")));
        let page = read(&scratch, "r.html");
        assert_eq!(texts(&page, "<p id=\"verdict\">", "</p>"), [word]);
        assert_eq!(texts(&page, "<span class=\"estimate\">", "</span>"), ["83.02% seen"]);
        assert_eq!(texts(&page, "<th>trials.csv</th>", "</tr>")[0].len(), 64);
    }
    let clobber = "compare --predicted 0.85 --outcomes trials.csv --report trials.csv";
    scratch.run(&words(clobber)).assert_refused(&["reads or writes it already"]);
}

#[test]
fn a_sweep_and_a_search_have_pages() {
    let scratch = cart();
    let sweep =
        "sweep cart.pars --vary deadline=10,12.5,15 --vary error=0.1,0.2 --runs 2000 --json --report s.html";
    let grid = scratch.run(&words(sweep)).json();
    let page = read(&scratch, "s.html");
    // It arrives with probability 0.5, 0.7 and 0.83, and 0.6 is required.
    assert_eq!(texts(&page, "<p id=\"verdict\">", "</p>"), ["4 of 6 designs can go"]);
    let ranges = texts(&page, "<small class=\"range\">", "</small>").join(" ");
    let criteria =
        grid["points"].as_array().unwrap().iter().flat_map(|point| point["criteria"].as_array().unwrap());
    let ends: Vec<_> =
        criteria.flat_map(|own| ["lower", "upper"].map(|end| 100.0 * real(&own[end]))).collect();
    assert_abs_diff_eq!(&numbers(&ranges)[..], &ends[..], epsilon = 0.00501);

    let tune =
        "tune cart.pars --vary deadline=8..16 --minimize deadline --precision 0.03 --json --report t.html";
    let result = scratch.run(&words(tune)).json();
    let page = read(&scratch, "t.html");
    assert_eq!(texts(&page, "<p id=\"verdict\">", "</p>"), ["A design is found"]);
    let shown = numbers(&texts(&page, "<span class=\"estimate\">", "</span>")[1]);
    assert_abs_diff_eq!(shown[0], 100.0 * real(&result["criteria"][1]["probability"]), epsilon = 0.00501);
    #[cfg(unix)]
    if let Some(mut browser) = Browser::start() {
        for name in ["s.html", "t.html"] {
            browser.open(&scratch.path(name), 360);
            browser.assert_quiet();
        }
    }
}
