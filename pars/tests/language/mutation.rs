//! No damaged text makes the compiler panic, and what it accepts keeps the model's promises.

use pars::Severity;
use pars::model::{Model, Term, TermKind};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::annotated::cases;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Words, and all other characters singly.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric();
    let (mut rest, mut pieces) = (text, Vec::new());
    while let Some(first) = rest.chars().next() {
        let length =
            if is_word(first) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        pieces.push(&rest[..length]);
        rest = &rest[length..];
    }
    pieces
}

fn check_calls(model: &Model, term: &Term) {
    match &term.kind {
        TermKind::Sequence(terms) | TermKind::Fallback(terms) | TermKind::Parallel(_, terms) => {
            terms.iter().for_each(|it| check_calls(model, it))
        }
        TermKind::If(_, yes, no) => [yes, no].into_iter().for_each(|arm| check_calls(model, arm)),
        TermKind::Hide(_, inner) | TermKind::Retry(_, inner) => check_calls(model, inner),
        TermKind::Call(call) => {
            let callee = &model[call.process];
            assert!(
                call.arguments.len() <= callee.variables.len() && call.results.len() <= callee.results.len()
            );
            assert!(!call.recursive || model[callee.schema].recursive);
        }
        _ => {}
    }
}

#[test]
fn damaged_models_are_accepted_or_refused() {
    let manual = include_str!("../../../docs/language.md").split("```pars\n").skip(1);
    let examples = manual.map(|rest| rest.split("```").next().unwrap().replace("\n// File ", "\n== "));
    let uncommented =
        |text: String| text.lines().map(|it| it.split("//").next().unwrap().to_owned() + "\n").collect();
    let corpus: Vec<String> =
        cases().into_iter().map(|(_, text)| text).chain(examples).map(uncommented).collect();
    let edits = prop::collection::vec((0..8, any::<Index>(), any::<Index>()), 1..4);
    proptest!(seeded(6000), |(case: Index, edits in edits)| {
        let mut pieces = pieces(case.get::<String>(&corpus));
        let words: Vec<_> = pieces.iter().copied().filter(|it| it.starts_with(char::is_alphanumeric)).collect();
        for (kind, at, from) in edits {
            let (at, other) = (at.index(pieces.len()), *from.get(&pieces));
            match kind {
                0 => pieces[at] = "",
                1 => pieces.insert(at, other),
                2 => pieces.truncate(at + 1),
                3 => pieces[at] = *from.get(&["[]", "sum([])", "(1, 2)", "⟨", "\"", "\0", "é", "\r", ".", "1e308"]),
                // One word for another mostly parses, and so reaches the later stages.
                _ => {
                    let word = pieces[at..].iter_mut().find(|it| it.starts_with(char::is_alphanumeric));
                    word.into_iter().for_each(|word| *word = *from.get(&words));
                }
            }
        }
        let compilation = crate::compile(&pieces.concat());
        for diagnostic in &compilation.diagnostics {
            prop_assert!(!diagnostic.render(&compilation.sources, false).is_empty());
        }
        let refused = compilation.diagnostics.iter().any(|it| it.severity == Severity::Error);
        prop_assert_eq!(compilation.model.is_none(), refused);
        if let Some(model) = &compilation.model {
            model.processes.iter().for_each(|process| check_calls(model, &process.body));
        }
    });
}
