//! Damaged files give an error or settings that parse, and never a panic.

use pars::FileId;
use pars::syntax::{Dialect, parse_expr};
use serde_json::json;

use crate::rewriting::rewrite;
use crate::{PLAIN, assert_values, read, try_read};

const PIECES: [&str; 24] = [
    "&a ", "*a", "<<: ", "\n", "\r", "\t", "  ", ": ", "- ", "? ", "[", "]", "{", "}", ", ", "\"", "'",
    "|\n", "# ", "é", ".", "/**", "1e999", "---\n",
];

#[test]
fn seeded_mutations_are_read_or_refused() {
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let (mut readable, mut rewritten) = (0, 0);
    for _ in 0..250 {
        let mut characters: Vec<char> = PLAIN.chars().collect();
        for _ in 0..=below(3) {
            let start = below(characters.len());
            let end = (start + below(2) * below(12)).min(characters.len());
            characters.splice(start..end, PIECES[below(PIECES.len())].chars());
        }
        let text: String = characters.into_iter().collect();
        let diagnostics = match try_read(&text) {
            Err(errors) => errors,
            Ok(parameters) => {
                readable += 1;
                for setting in &parameters.settings {
                    assert!(parse_expr(FileId(0), &setting.value, Dialect::Model).is_ok(), "{text}");
                }
                let name =
                    ["rpp_lookahead_dist", "planner_tolerance", "local_inflation_radius", "amcl_sigma_hit"]
                        [below(4)];
                if let Ok(changed) = rewrite(&text, name, json!(0.125)) {
                    rewritten += 1;
                    assert_values(&read(&changed), &[(name, "0.125 m")]);
                }
                parameters.warnings
            }
        };
        for diagnostic in diagnostics {
            let is_placed = diagnostic.labels.iter().all(|(span, _)| text.get(span.range()).is_some());
            assert!(is_placed && !diagnostic.labels.is_empty(), "{diagnostic:?} in\n{text}");
        }
    }
    assert!(readable > 25 && rewritten > 20, "{readable}, {rewritten}");
}
