//! Verdicts as JUnit XML, which CI servers show as tests.

use quick_xml::escape::escape;
use vipars_engine::{Verdict, Verification};

use super::verification::{cause, early_end, interval, replay, requirement};

/// One verdict.
pub struct Case {
    /// The criterion's name.
    pub name: String,
    /// A criterion without a verdict is skipped, and one that is undecided is an error, so that neither passes.
    pub verdict: Option<Verdict>,
    /// What was found, on one line.
    pub message: String,
    /// What helps to follow that up, a line each.
    pub details: Vec<String>,
}

/// XML cannot hold most control characters, even escaped.
fn text(text: &str) -> String {
    escape(text.replace(|c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}'), " "))
        .into()
}

/// A file with one suite.
pub fn xml(suite: &str, cases: &[Case], warnings: &[String]) -> String {
    let count = |verdict| cases.iter().filter(|case| case.verdict == verdict).count();
    let [failures, errors, skipped] = [Some(Verdict::NotMet), Some(Verdict::Undecided), None].map(count);
    let (suite, totals) =
        (text(suite), format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, cases.len()));
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_string(),
        format!(r#"<testsuites name="vipars" {totals}>"#),
        format!(r#"  <testsuite name="{suite}" {totals} skipped="{skipped}">"#),
    ];
    for case in cases {
        let (message, details) = (text(&case.message), text(&case.details.join("\n")));
        lines.push(format!(r#"    <testcase classname="{suite}" name="{}">"#, text(&case.name)));
        lines.extend(match case.verdict {
            Some(Verdict::Met) => None,
            Some(Verdict::NotMet) => {
                Some(format!(r#"      <failure type="not met" message="{message}">{details}</failure>"#))
            }
            Some(Verdict::Undecided) => {
                Some(format!(r#"      <error type="undecided" message="{message}">{details}</error>"#))
            }
            None => Some(r#"      <skipped message="it has no threshold"/>"#.into()),
        });
        lines.push(format!("      <system-out>{message}</system-out>\n    </testcase>"));
    }
    lines.extend(
        (!warnings.is_empty())
            .then(|| format!("    <system-err>{}</system-err>", text(&warnings.join("\n")))),
    );
    lines.join("\n") + "\n  </testsuite>\n</testsuites>\n"
}

/// The file of `vipars verify --junit`. `mission` has the words of a command line that name the mission.
pub fn verification(result: &Verification, mission: &[String]) -> String {
    let cases = result.criteria.iter().map(|criterion| {
        let required = requirement(criterion).map(|required| format!(", and must be {required}"));
        let replayed = criterion.failures.first().map(|failure| replay(mission, result.seed, failure.run));
        Case {
            name: criterion.name.clone(),
            verdict: criterion.verdict,
            message: format!("the probability is {}{}", interval(criterion), required.unwrap_or_default()),
            details: criterion.failures.iter().map(cause).chain(replayed).collect(),
        }
    });
    xml(
        &format!("verify {}", mission.first().map_or("", String::as_str)),
        &cases.collect::<Vec<_>>(),
        &[&Vec::from_iter(early_end(result).map(String::from))[..], &result.warnings].concat(),
    )
}
