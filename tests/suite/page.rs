//! The flags that write pages and figures, and those pages in a browser. What a page says is tested in `crates/report`.

use approx::assert_abs_diff_eq;
use serde_json::json;
use vipars_testing::html::{numbers, texts};
use vipars_testing::models::{CART, UNSCALED};
use vipars_testing::real;

use crate::browser::{Browser, Window};
use crate::support::Scratch;

fn cart() -> Scratch {
    Scratch::new().with("cart.pars", CART)
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn read(scratch: &Scratch, name: &str) -> String {
    std::fs::read_to_string(scratch.path(name)).unwrap()
}

#[test]
fn a_page_changes_neither_the_result_nor_the_exit_code() {
    let scratch = cart();
    for (flags, code) in [("", 0), ("--require arrives>=0.9", 1), ("--require arrives>=0.7", 3)] {
        let [plain, with_page] = ["", "--report r.html"]
            .map(|page| scratch.run(&words(&format!("verify cart.pars --runs 2000 --json {flags} {page}"))));
        assert_eq!((with_page.code, with_page.json()), (code, plain.json()));
    }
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
fn an_error_leaves_no_earlier_verdict_at_the_pages_path() {
    let scratch = cart().with("broken.pars", "process SYS = <b>");
    scratch.run(&words("verify cart.pars --runs 2000 --report r.html --junit j.xml"));
    let (go, verdict) =
        (read(&scratch, "r.html"), || texts(&read(&scratch, "r.html"), "<p id=\"verdict\">", "</p>"));
    assert_eq!(verdict(), ["Go"]);
    for (line, cause) in [
        ("verify broken.pars --report r.html --junit j.xml", "j.xml still holds what it held before"),
        ("verify cart.pars --set error=-1 --report=r.html", "negative"),
        ("verify cart.pars --sed 3 --report r.html", "--sed"),
        ("diff cart.pars none.pars --report r.html", "none.pars"),
    ] {
        std::fs::write(scratch.path("r.html"), &go).unwrap();
        scratch.run(&words(line)).assert_refused(&[cause, "r.html now says that there is no result"]);
        assert_eq!(verdict(), ["No result"]);
        assert!(!read(&scratch, "r.html").contains("<b>"));
    }
    // This command ends in an error after it has written its own page.
    scratch
        .run(&words("sweep cart.pars --vary error=-1,0.1 --runs 2000 --report r.html"))
        .assert_refused(&[]);
    assert_eq!(verdict(), ["1 of 2 designs can go"]);
}

#[test]
fn a_sweep_over_robots_lists_the_params_and_the_files_of_each() {
    let mission = "use \"behaviors.pars\"\nprocess Mission = GoTo<(1, 0)>\ncriterion c >= 0.5: eventually [0, 1 s] done";
    let scratch = Scratch::new().with("m.pars", mission);
    scratch.run(&words("sweep m.pars --choose env=ideal.pars,turtlebot.pars --runs 20 --report r.html"));
    let page = read(&scratch, "r.html");
    let files = texts(&page, "<table class=\"files\">", "</table>").concat();
    let choices = texts(&page, "<h3>With ", "<h3>");
    for (robot, tables) in ["ideal.pars", "turtlebot.pars"].into_iter().zip(&choices) {
        assert!(files.contains(robot) && tables.contains("robot_radius"), "{files} {tables}");
    }
    assert_eq!(choices.len(), 2);
}

#[test]
fn a_figure_is_refused_without_places_but_the_page_is_written() {
    let model = "random heads ~ bernoulli(0.3)  process SYS = Stop  criterion c <= 0.5: heads";
    let scratch = Scratch::new().with("coin.pars", model);
    scratch.run(&words("verify coin.pars --report r.html --plot f.svg")).assert_refused(&["no map to plot"]);
    assert!(read(&scratch, "r.html").contains("30.00%"));
}

#[test]
fn the_params_to_vary_can_be_named() {
    let scratch = Scratch::new().with("m.pars", UNSCALED);
    let result = scratch.run(&words("verify m.pars --json --sensitivity --sensitivity-runs 100")).json();
    assert_eq!(result["sensitivity"]["skipped"][0]["setting"], "sure=1.08");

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
fn a_comparisons_page_lists_its_files_and_replaces_none() {
    let scratch = cart().with("trials.csv", format!("outcome\n{}{}", "yes\n".repeat(88), "no\n".repeat(18)));
    scratch.run(&words("compare cart.pars --name arrives --runs 100 --outcomes trials.csv --report r.html"));
    for file in ["cart.pars", "trials.csv"] {
        assert_eq!(texts(&read(&scratch, "r.html"), &format!("<th>{file}</th>"), "</tr>")[0].len(), 64);
    }
    let clobber = "compare --predicted 0.85 --outcomes trials.csv --report trials.csv";
    scratch.run(&words(clobber)).assert_refused(&["reads or writes it already"]);
}

#[test]
fn a_sweep_and_a_search_write_pages_that_a_browser_opens() {
    let scratch = cart();
    for (line, name, verdict) in [
        ("sweep cart.pars --vary deadline=10,15 --runs 2000", "s.html", "1 of 2 designs can go"),
        ("tune cart.pars --vary deadline=8..16 --precision 0.03", "t.html", "A design is found"),
    ] {
        scratch.run(&words(&format!("{line} --report {name}")));
        assert_eq!(texts(&read(&scratch, name), "<p id=\"verdict\">", "</p>"), [verdict]);
    }
    #[cfg(unix)]
    if let Some(mut browser) = Browser::start() {
        for name in ["s.html", "t.html"] {
            browser.open(&scratch.path(name), 360);
            browser.assert_quiet();
        }
    }
}

/// What a reader does with the map on a phone, in the dark scheme. `r.html` is the page of the cart.
#[cfg(unix)]
fn read_the_map(window: &mut impl Window, scratch: &Scratch) {
    window.open(&scratch.path("r.html"), 390);
    assert_eq!(window.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    let colours = "[[document.body, 'backgroundColor'], [document.body, 'color'], [document.querySelector('#film .track'), 'stroke']]
        .map(([own, name]) => Number(getComputedStyle(own)[name].match(/\\d+/)[0]) > 128)";
    assert_eq!(window.evaluate(colours), json!([false, true, true]), "light ink is on dark paper");

    // The post stands from x = 4 to 5, and from y = 0.5 to 3.
    window.click("#film .world g[stroke] path", 0.5);
    let reading = window.evaluate("document.querySelector('.pointer').textContent");
    assert_abs_diff_eq!(&numbers(reading.as_str().unwrap())[..], &[4.5, 1.75][..], epsilon = 0.1);

    // No name lies on a cross, or on another name.
    let overlaps = "(boxes => boxes('.tight text[stroke]').flatMap(a => boxes('.tight text[stroke], g.track path').filter(b =>
        a.own !== b.own && a.left + 3 < b.right && b.left + 3 < a.right && a.top + 5 < b.bottom && b.top + 5 < a.bottom)).length)
        (them => [...document.getElementById('film').querySelectorAll(them)].map(own => ({own, ...own.getBoundingClientRect().toJSON()})))";
    assert_eq!(window.evaluate(overlaps), 0);

    window.click("input[data-fails]", 0.5);
    let state = "[document.querySelector('#film .map').getBoundingClientRect().top >= 0, document.getElementById('commentary').textContent]";
    let seen = window.evaluate(state);
    assert!(seen[0] == true && seen[1].as_str().unwrap().contains("has gone wrong at"), "{seen}");
    let centre = "document.querySelector('.centre').getBoundingClientRect().left";
    let at_failure = real(&window.evaluate(centre));
    window.click("#time", 0.97);
    assert!(real(&window.evaluate(centre)) > at_failure + 20.0, "the run goes on");
}

#[test]
#[cfg(unix)]
fn the_map_can_be_read_in_chromium_and_in_firefox() {
    let scratch = cart();
    scratch.run(&words("verify cart.pars --runs 2000 --report r.html"));
    if let Some(mut chromium) = Browser::start() {
        let dark = json!([{"name": "prefers-color-scheme", "value": "dark"}]);
        chromium.call("Emulation.setEmulatedMedia", json!({"features": dark}));
        read_the_map(&mut chromium, &scratch);
        chromium.assert_quiet();
        chromium.call("Emulation.setEmulatedMedia", json!({"features": dark, "media": "print"}));
        assert_eq!(
            chromium.evaluate("getComputedStyle(document.body).backgroundColor"),
            "rgb(255, 255, 255)"
        );
    }
    if let Some(mut firefox) = crate::firefox::Firefox::start() {
        read_the_map(&mut firefox, &scratch);
    }
}
