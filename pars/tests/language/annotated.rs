//! Tests as data. A file in `cases/` holds cases, each headed by `--- its title`. A diagnostic is expected by a
//! comment on its line: `//~ error «place» part of its message or hints`, or `warning`. No other may occur.

use std::path::Path;

use pars::{Request, Severity};

use crate::Files;

/// Every case, with its title.
pub fn cases() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language/cases");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        for case in format!("\n{}", std::fs::read_to_string(&path).unwrap()).split("\n--- ").skip(1) {
            let (title, text) = case.split_once('\n').unwrap();
            cases.push((format!("{}: {title}", path.file_name().unwrap().display()), text.to_owned()));
        }
    }
    cases
}

/// How a case differs from its annotations.
fn differences(files: &Files) -> Vec<String> {
    let compilation = files.compile(Request::default());
    let sources = &compilation.sources;
    let mut found: Vec<_> = compilation.diagnostics.iter().collect();
    assert_eq!(compilation.model.is_some(), found.iter().all(|it| it.severity == Severity::Warning));
    let mut differences = Vec::new();
    for file in &files.0 {
        for (index, line) in file.text.lines().enumerate() {
            for annotation in line.split("//~ ").skip(1) {
                let (severity, rest) = annotation.split_once(" «").unwrap();
                let (place, words) = rest.split_once("» ").unwrap();
                let position = found.iter().position(|it| {
                    let brief = it.brief(sources);
                    brief.starts_with(&format!("{}:{}:", file.name, index + 1))
                        && brief.contains(words.trim())
                        && sources.text(it.labels[0].0) == place
                        && (it.severity == Severity::Error) == (severity == "error")
                });
                match position {
                    Some(position) => _ = found.remove(position),
                    None => differences.push(format!("missing: {annotation}")),
                }
            }
        }
    }
    differences.extend(found.iter().map(|it| format!("unexpected:\n{}", it.render(sources, false))));
    differences
}

#[test]
fn every_case_gives_the_diagnostics_that_it_names() {
    let mut failures = Vec::new();
    for (title, text) in cases() {
        let plain = Files::new(&text);
        let mut windows = Files::new(&text);
        windows
            .0
            .iter_mut()
            .for_each(|file| file.text = format!("\u{feff}{}", file.text.replace('\n', "\r\n")));
        let differences = [plain, windows].iter().map(differences).find(|found| !found.is_empty());
        failures.extend(differences.map(|differences| format!("--- {title}\n{}", differences.join("\n"))));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn the_examples_of_the_manual_compile() {
    let manual = include_str!("../../../docs/language.md");
    let examples: Vec<_> =
        manual.split("```pars\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        crate::model(&example.replace("\n// File ", "\n== "));
    }
}
