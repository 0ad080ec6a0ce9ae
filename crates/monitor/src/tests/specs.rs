//! The syntax of spec files, and what their declarations do.

use serde_json::json;

use super::{run_spec, series};

#[test]
fn a_spec_declares_in_any_order() {
    let spec = "formula apart: always forall a in Robots: forall b in Robots:  # every pair\n    a == b or gap[a, b] > least\n\
        feature least = 2 m\nforall a in Robots: forall b in Robots: feature gap[a, b] = norm(at[a] - at[b])\n\
        forall r in Robots: field at[r] = r.pose\ndomain Robots = {lead, wing}\n";
    let sample =
        |time, x| json!({"time": time, "lead": {"pose": {"x": 0, "y": 0}}, "wing": {"pose": [x, 0]}});
    assert_eq!(run_spec(spec, json!([sample(0, 3), sample(50, 1)])).verdicts(), "violated 50");
    for (spec, cause) in [
        ("version 2\nsurprise x", "up to version 1"),
        ("fromula a: p", "did you mean `formula`?"),
        ("formula a: p\nformula a: q", "`a` is taken"),
        ("feature a = b\nfeature b = a\nformula f: a", "defined by itself"),
        ("formula a: p\ngroup g: a, b", "no formula `b`"),
        ("formula a: p >\n", "it.monitor:1"),
    ] {
        run_spec(spec, series("p", json!([true]))).assert_refused(&[cause]);
    }
}

#[test]
fn a_violation_ends_its_dependent_group() {
    let spec = "formula a: always x < 2\nformula b: always x < 3\nformula c: always x < 3\ndependent group g: a, b\ngroup h: a, c";
    let output = run_spec(spec, series("x", json!([1, 2, 3])));
    assert_eq!(output.outcomes(&["decided_at", "removed"]), json!([[100, true], [null, true], [200, false]]));
}

#[test]
fn a_spec_reads_alike_however_it_is_written() {
    for spec in [
        "domain D = {a, b}\nformula low: forall u in D: x[u] < 2",
        "domain D: [a, b,]\r\nformula \"low\" = forall u in D: x[u] < 2\r\n",
        "domain D = a, b\rversion 1\rformula low:\r\tforall u in D:\r\r\tx[u] < 2",
        "  domain D = {  # it's 5\" wide\n    a,  // {\n    b\n}\n  formula low: forall u in D: # :\n# ((\n   x[u] < 2 #",
        "\u{feff}domain D = {\"a\", \"b\"}\nformula low: forall u in D: x[u] < 2\nperiod: 5 ms\nstale = 1 s",
        "domain D = a, b\ndomain None = {}\nforall u in None: feature unread = (\nformula low: forall u in D: x[u] < 2",
    ] {
        let outcomes = run_spec(spec, json!([{"time": 0, "x": {"a": 1, "b": 2}}]))
            .outcomes(&["name", "formula", "verdict"]);
        assert_eq!(outcomes, json!([["low", "forall u in D: x[u] < 2", "violated"]]), "{spec}");
    }
}

#[test]
fn a_name_is_taken_as_it_is_written() {
    let names = ["keep-out  zone", "2 m/s (at most: é!)", "if", "formula", "a.b/c'd", "\"x: #1, // y\""];
    let spec = names.map(|name| format!("formula {name}: always p\n")).concat();
    let run = run_spec(
        &format!("{spec}dependent group all of them = {{{}}}", names.join(", ")),
        series("p", json!([false])),
    );
    let expected: Vec<_> = names.iter().map(|name| json!([name.trim_matches('"'), true])).collect();
    assert_eq!(run.outcomes(&["name", "removed"]), json!(expected));
}

#[test]
fn a_faulty_declaration_is_refused_at_its_place() {
    for (spec, place, cause) in [
        ("version", "1:8", "up to version 1"),
        ("formula a: p\nformula p and q", "2:9", "expected `formula NAME: FORMULA`"),
        ("formula a:", "1:11", "expected a value"),
        ("forall u D: feature a = 1", "1:1", "expected `forall NAME in DOMAIN:`"),
        ("forall u in [1]: formula a: p", "1:18", "only a field, a feature"),
        ("forall u in [1 2]: feature a = 1", "1:16", "found `2`"),
        ("dependent g: a", "1:1", "expected `dependent group"),
        ("domain D = a\ndomain D = b", "2:8", "declared twice"),
        ("field 1 + 2 = x", "1:7", "a name is needed"),
        ("relation DC(a, b), p", "1:20", "expected a relation"),
        ("period 0", "1:8", "must be positive"),
        ("formula a: p\nand q", "2:1", "indent the lines"),
    ] {
        run_spec(spec, series("p", json!([true]))).assert_refused(&[&format!("it.monitor:{place}"), cause]);
    }
}

#[test]
fn a_feature_named_atan_wins_over_the_function() {
    let verdicts = |spec| run_spec(spec, series("x", json!([1]))).verdicts();
    assert_eq!(verdicts("formula a: abs(atan(x) - 45 deg) < 1e-12"), "satisfied 0");
    assert_eq!(
        verdicts("forall k in range(2): feature atan[k] = x + k\nformula a: atan(1) == 2"),
        "satisfied 0"
    );
}
