//! A tree prints as text that parses back equal. The trees come from text with every parenthesis written.

use pars::FileId;
use pars::syntax::parse_file;
use proptest::prelude::*;
use proptest::sample::select;

use crate::mutation::seeded;

/// Fills each `$` of a form with the next part.
fn fill(form: &str, parts: &[String]) -> String {
    parts.iter().fold(form.to_owned(), |text, part| text.replacen('$', &format!("({part})"), 1))
}

/// Only a criterion may have temporal operators.
fn expr(temporal: bool) -> impl Strategy<Value = String> + Clone {
    const LEAVES: &[&str] = &[
        "a",
        "s",
        "min",
        "set",
        "when",
        "within",
        "attempts",
        "a.b",
        "1",
        "2.5 m",
        "3 m/s",
        "1e-3",
        "true",
        "[]",
        "\"t\"",
        "5%",
        "2 m/s^2",
        "r[0].f(1)",
    ];
    #[rustfmt::skip]
    const FORMS: &[&str] = &[
        "$ + $", "$ - $", "$ * $", "$ / $", "$ ^ $", "$ ++ $", "$ < $", "$ > $", "$ >= $", "$ == $", "$ and $",
        "$ or $", "$ -> $", "-$", "not $", "if $ then $ else $", "$.x", "$[$]", "f($, $)", "($, $)", "[$]",
        "{a: $, b: $}", "[$ for x in $]", "[$ for x in $ if $]", "DC($, $)", "{TPP, EQ}($, $)",
        "forall x in $: $", "exists (x, y) in $: $", "always $", "eventually [$, $] $", "$ until $", "$ until [0, $] $",
    ];
    let forms = &FORMS[..FORMS.len() - if temporal { 0 } else { 4 }];
    select(LEAVES).prop_map(str::to_owned).prop_recursive(4, 40, 3, move |inner| {
        (select(forms), prop::collection::vec(inner, 3)).prop_map(|(form, parts)| fill(form, &parts))
    })
}

fn term() -> impl Strategy<Value = String> {
    const LEAVES: &[&str] = &[
        "Stop",
        "within",
        "a.P<$, $>",
        "P<><r>",
        "P(a)()",
        "P<$>()(b, c)<r>",
        "Out<c><$>",
        "let v = $",
        "r[$].P(r[i].c)",
    ];
    #[rustfmt::skip]
    const FORMS: &[&str] = &[
        "$; $", "$ ? $ ? $", "$ # $ # $", "$ & $", "$ | $", "if @ then $ else $", "hide a, b in $",
        "$ within @", "$ within @ attempts", "(| for a in @: $)", "(; for (a, b) in @: $)",
    ];
    let leaf =
        (select(LEAVES), prop::collection::vec(expr(false), 2)).prop_map(|(form, parts)| fill(form, &parts));
    leaf.prop_recursive(3, 12, 3, |inner| {
        (select(FORMS), prop::collection::vec(inner, 3), expr(false))
            .prop_map(|(form, parts, condition)| fill(form, &parts).replace('@', &format!("({condition})")))
    })
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn printing_keeps_the_tree(formula in expr(true), a in expr(false), b in expr(false), term in term()) {
        let text = format!(
            "criterion c >= ({b}): ({formula}) given ({formula})\nprocess P<x, y = ({b})>(i)(o)<r> = {term}\n\
             measure m: ({a}) when ({b})\nmeasure n: sum ({a}) until ({b})\nmeasure o: least ({a})\nfn f(x) = ({a})\nuse \"a\" as b\nenum E {{ A, B }}\nshared p, q"
        );
        let (tree, errors) = parse_file(FileId(0), &text);
        prop_assert_eq!(errors, [], "{}", text);
        let printed = tree.to_string();
        let (again, errors) = parse_file(FileId(0), &printed);
        prop_assert_eq!(errors, [], "{}", printed);
        let differing = tree.declarations().zip(again.declarations()).find(|(a, b)| a != b);
        prop_assert!(again == tree, "{:?}", differing.map(|(a, _)| a.to_string()));
    }
}
