//! The tree on the review page.

use serde_json::json;
use vipars_testing::html::texts;

use super::xml;
use crate::browser::{Browser, Window};
use crate::support::Scratch;

const LEAVES: &str = "process Try<chance> = Delay<1 s>; Ran<bernoulli(chance)><ok>; Cond<ok>
    process Long = Delay<9 s> fn IsSafe() = true";

fn page(scratch: &Scratch, flags: &[&str]) -> String {
    let output = scratch
        .run(&[&["verify", "tree.xml", "--nodes", "leaves.pars", "--report", "r.html"], flags].concat());
    assert_eq!(output.code, 0, "{}", output.stderr);
    std::fs::read_to_string(scratch.path("r.html")).unwrap()
}

#[test]
fn each_node_has_the_shares_of_runs_in_which_it_runs_succeeds_and_fails() {
    let root = r#"<Sequence>
        <Fallback><Try chance="0.6"/><RetryUntilSuccessful num_attempts="2"><Try chance="0.5"/></RetryUntilSuccessful></Fallback>
        <Long _skipIf="true"/>
        <Parallel success_count="1"><Long/><IsSafe/></Parallel>
        </Sequence>"#;
    // A flag that a criterion reads is kept in another way than the others.
    let flags = ["--set", "horizon=5 s", "--criterion", "not failed until (done and Long_2_ran)"];
    let page = page(&Scratch::new().with("tree.xml", xml(root)).with("leaves.pars", LEAVES), &flags);
    let expected: [[f64; 3]; 9] = [
        [1.0, 0.9, 0.1],
        [1.0, 0.9, 0.1],
        [1.0, 0.6, 0.4],
        [0.4, 0.3, 0.1],
        [0.4, 0.3, 0.2],
        [0.0, 0.0, 0.0],
        [0.9, 0.9, 0.0],
        // It is started and halted within one tick.
        [0.9, 0.0, 0.0],
        [0.9, 0.9, 0.0],
    ];
    let counts = texts(&page, "%\" title=\"", " of 10000");
    assert_eq!(counts.len(), 27);
    for (count, p) in counts.iter().zip(expected.as_flattened()) {
        let share = count.parse::<f64>().unwrap() / 1e4;
        assert!((share - p).abs() <= 4.0 * (p * (1.0 - p) / 1e4).sqrt(), "{counts:?}");
    }
    assert!(page.contains("The mission has given up.") && !page.contains("gave up, and the mission"));
}

#[test]
#[cfg(unix)]
fn in_a_browser_the_sliders_mark_the_active_path() {
    let Some(mut browser) = Browser::start() else { return };
    let root = r#"<Sequence name="&lt;/script&gt;&lt;u&gt;"><Fallback><Try name="Slip" chance="0"/><IsSafe/></Fallback>
        <Parallel success_count="1"><Long/><Try name="Grip" chance="1"/></Parallel><GoTo goal="2;0"/></Sequence>"#;
    let scratch = Scratch::new().with("tree.xml", xml(root)).with("leaves.pars", LEAVES);
    page(&scratch, &["--env", "ideal.pars", "--set", "horizon=10 s", "--runs", "100"]);
    let statuses = "[...document.querySelectorAll('.nodes tbody tr')].map(row => row.dataset.status?.[0] ?? '-').join('')";
    let path = "document.querySelector('#tree .path').textContent";
    for width in [1200, 360] {
        browser.open(&scratch.path("r.html"), width);
        assert_eq!(browser.evaluate(statuses), "rrr-----");
        browser.click("#tree .later", 0.5);
        assert_eq!(browser.evaluate(statuses), "rsfsrrr-");
        assert_eq!(browser.evaluate(path), "Running: </script><u> › Parallel › Long; … Parallel › Grip");
        assert_eq!(browser.evaluate("parseFloat(clock.value)"), 1);
        // The map's slider moves the tree too.
        browser.click("#time", 0.3);
        assert_eq!(browser.evaluate(statuses), "rsfsshsr");
        browser.click("#tree tr:nth-child(2) .node", 0.5);
        let counts = "['tr.concealed', 'u'].map(it => document.querySelectorAll(it).length)";
        assert_eq!(browser.evaluate(counts), json!([2, 0]));
        browser.assert_quiet();
    }
}
