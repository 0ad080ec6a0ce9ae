//! Parameter files to settings and back, against the library that ships.

mod coverage;
mod mistakes;
mod mutations;
mod real;
mod rewriting;
mod settings;

use pars::{Diagnostic, FileId, Loader, Request, Source};
use vipars_nav2::{Choice, Parameters};

/// The repository's `models`.
struct Library;

impl Loader for Library {
    fn load(&self, _: &str, path: &str) -> Result<Source, String> {
        let text = std::fs::read_to_string(vipars_testing::repository(&format!("models/{path}")));
        Ok(Source {
            name: format!("{}{path}", Source::BUILT_IN),
            text: text.map_err(|cause| format!("{path}: {cause}"))?,
        })
    }
}

/// The library has a file `nav2_….pars` for each of these.
const PARTS: [&str; 8] = ["servers", "costmaps", "monitor", "rpp", "dwb", "mppi", "shim", "amcl"];

/// A small file that deserves no warning.
const PLAIN: &str = include_str!("plain.yaml");

/// The controller in [`PLAIN`], from its class to its last key.
const PURSUIT: &str = "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.4  # The top speed.
      lookahead_dist: 0.7";

/// [`PLAIN`] with the first of each of these texts replaced.
#[track_caller]
fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(PLAIN.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "no `{old}` in\n{text}");
        text.replacen(old, new, 1)
    })
}

/// [`PLAIN`] with another controller, which has these lines.
fn with_controller(class: &str, lines: &[&str]) -> String {
    edited(&[(PURSUIT, &[&[class], lines].concat().join("\n      "))])
}

fn try_read(text: &str) -> Result<Parameters, Vec<Diagnostic>> {
    vipars_nav2::read(FileId(0), text, &Choice::default(), &Library)
}

#[track_caller]
fn read(text: &str) -> Parameters {
    try_read(text).unwrap()
}

/// The warnings that are no doubts.
fn remarks(parameters: &Parameters) -> Vec<Diagnostic> {
    parameters.warnings.iter().filter(|warning| !parameters.doubts.contains(warning)).cloned().collect()
}

fn values(parameters: &Parameters) -> Vec<(&str, &str)> {
    let all = parameters.params.iter().chain(&parameters.settings);
    all.map(|setting| (setting.name.as_str(), setting.value.as_str())).collect()
}

/// Asserts each param's value. An empty value means that it is not set.
#[track_caller]
fn assert_values(parameters: &Parameters, expected: &[(&str, &str)]) {
    let values = values(parameters);
    for (name, value) in expected {
        assert_eq!(
            values.iter().find(|found| found.0 == *name).map_or("", |found| found.1),
            *value,
            "{name}"
        );
    }
}

/// Asserts that there is one diagnostic for each text, which has that text in its message or its hints.
#[track_caller]
fn assert_said(diagnostics: &[Diagnostic], expected: &[&str]) {
    let said: Vec<_> =
        diagnostics.iter().map(|it| format!("{}; {}", it.message, it.hints.join("; "))).collect();
    let is_met =
        said.len() == expected.len() && said.iter().zip(expected).all(|(said, part)| said.contains(part));
    assert!(is_met, "expected {expected:#?}, found {said:#?}");
}

/// Asserts that the settings compile, with the library's functions that read them.
#[track_caller]
fn assert_compiles(parameters: &Parameters) {
    let mut text = String::new();
    for part in PARTS {
        let source = Library.load("", &format!("nav2_{part}.pars")).unwrap().text;
        for (item, declaration) in pars::syntax::parse_file(FileId(0), &source).0.parsed() {
            use pars::syntax::Declaration::{Enum, Function, Param};
            if matches!(declaration, Param(..) | Enum(..) | Function(..)) {
                text += &format!("{}\n", &source[item.span.range()]);
            }
        }
    }
    for part in ["global", "local", "planner", "monitor", "rpp", "dwb", "mppi", "shim", "amcl"] {
        text += &format!("param all_of_{part} = {part}_settings()\n");
    }
    for (word, settings) in [("param", &parameters.params), ("set", &parameters.settings)] {
        text.extend(settings.iter().map(|setting| format!("{word} {} = {}\n", setting.name, setting.value)));
    }
    let request =
        Request { files: vec![Source { name: "settings.pars".into(), text }], ..Request::default() };
    let compilation = pars::compile(&request, &Library);
    let said: Vec<_> =
        compilation.diagnostics.iter().map(|it| it.render(&compilation.sources, false)).collect();
    assert!(compilation.model.is_some(), "{}", said.join("\n"));
}
