//! What teams expand to, and the limits on them. What they then do is in `tests/rules/teams.pars`.

use pars::Request;
use pars::model::{ExprKind, Model};

use crate::{Files, compile, messages};

fn values(model: &Model, suffix: &str) -> Vec<(String, f64)> {
    let named = model.definitions.iter().filter(|it| it.name.ends_with(suffix));
    named
        .map(|it| (it.name.clone(), if let ExprKind::Real(x) = it.value.kind { x } else { f64::NAN }))
        .collect()
}

fn with_settings(text: &str, settings: &[&str]) -> Model {
    let settings = settings.iter().map(|&setting| setting.to_owned()).collect();
    let compilation = Files::new(text).compile(Request { settings, ..Request::default() });
    assert_eq!(messages(&compilation), [""; 0]);
    compilation.model.unwrap()
}

#[test]
fn flags_set_the_size_and_the_members_and_one_member_wins_over_all() {
    let text = "param n = 2\nuse \"one\" as r[n]\nset r[1].x = 7\nset r[i].x = i\n== one\nparam x = -1";
    let x = |settings: &[&str]| {
        Vec::from_iter(values(&with_settings(text, settings), ".x").into_iter().map(|it| it.1))
    };
    assert_eq!(x(&[]), [0.0, 7.0]);
    assert_eq!(x(&["n=4"]), [0.0, 7.0, 2.0, 3.0]);
    assert_eq!(x(&["n=3", "r.x=5", "r[n - 1].x=6"]), [5.0, 5.0, 6.0]);
}

#[test]
fn the_size_of_a_team_inside_a_member_may_be_set_for_each_member() {
    let text = "use \"squad\" as s[2]\nset s[i].n = i + 2\nset s[i].r[j].x = j\nset s[1].r[0].x = 9\n\
                == squad\nparam n = 1\nuse \"one\" as r[n]\n== one\nparam x = -1";
    let expected = [
        ("s[0].r[0].x", 0.0),
        ("s[0].r[1].x", 1.0),
        ("s[1].r[0].x", 9.0),
        ("s[1].r[1].x", 1.0),
        ("s[1].r[2].x", 2.0),
    ];
    assert_eq!(values(&with_settings(text, &[]), ".x"), expected.map(|(name, x)| (name.to_owned(), x)));
}

#[test]
fn what_is_too_large_is_refused() {
    let nested = "forall a in r: forall b in r: forall c in r: forall d in r: a.x + b.x < c.x + d.x";
    for (text, cause) in [
        ("use \"one\" as r[201]".to_owned(), "from 1 to 200"),
        (format!("use \"one\" as r[200]\nparam p = {nested}"), "than the limit of 2000000"),
        ("process SYS = (; for k in range(1e15): Stop)".to_owned(), "than the limit of 2000000"),
    ] {
        let found = messages(&compile(&format!("{text}\n== one\nparam x = 0")));
        assert!(found.len() == 1 && found[0].contains(cause), "{text}: {found:?}");
    }
}
