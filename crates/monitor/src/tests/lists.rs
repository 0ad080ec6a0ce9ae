//! Formulas over lists whose lengths change.

use serde_json::{Value, json};

use super::{run, series};

#[test]
fn quantifiers_and_filters_run_over_the_items_that_a_list_has() {
    let sample = json!([{
        "time": 0,
        "r": [2, 0.5, 3],
        "none": [],
        "ps": [{"x": 1, "y": 0, "tags": ["a"]}, {"x": 3, "y": 4, "tags": ["b", "c"]}],
        "js": {"name": ["y", "elbow"], "v": [7, 8]},
    }]);
    for formula in [
        "(forall x in r: x > 0.4) and not (forall x in r: x > 0.5) and (exists x in r: x == 3)",
        "(forall x in none: x > 9) and not (exists x in none: x.y > 9) and len([x for x in none]) == 0",
        "min([x for x in r if x > 1]) == 2 and sum([2 * x for x in r]) == 11 and len([x for x in r if x < 3]) == 2",
        "any([p.x == 3 for p in ps]) and all([p.y > 0 for p in ps if p.x > 1]) and max([norm(p) for p in ps]) == 5",
        "exists p in ps: exists t in p.tags: t == \"c\" and p.x == 3",
        "forall p in ps: forall q in ps: p.x == q.x or norm(p - q) > 4",
        "forall i in range(len(ps)): ps[i].x == 2 * i + 1",
        "exists p in ps: within(p, circle((3, 4), 0.1))",
        "len(ps) > 5 -> ps[5].x > 0 and ps[5].tags[1] == \"a\"",
        "js.v[elbow] == 8 and js.v[\"y\"] == 7 and (forall j in js.name: js.v[j] == (if j == \"y\" then 7 else 8))",
    ] {
        assert_eq!(run(formula, sample.clone()).verdicts(), "satisfied 0", "{formula}");
        assert_eq!(run(&format!("not ({formula})"), sample.clone()).verdicts(), "violated 0", "{formula}");
    }
    for (formula, cause) in [
        ("forall p in ps: p.xx > 0", "no field `ps[…].xx`"),
        ("forall p in pz: p.x > 0", "no field `pz`"),
        ("forall p in ps: eventually p.x > 0", "only within one sample"),
        ("forall p in ps: DC(circle(p, 1), circle((9, 9), 1))", "cannot be made of an item"),
        ("forall x in r: r[x] > 0", "cannot be an index"),
        ("js.v[elbov] > 0", "the names \"y\", \"elbow\""),
        ("len(ps) > 5 -> ps[5].xx > 0", "no field `ps[5].xx`"),
    ] {
        run(formula, sample.clone()).assert_refused(&[cause]);
    }
}

fn points(lists: &[&[f64]]) -> Value {
    series("ps", lists.iter().map(|xs| xs.iter().map(|x| json!({"x": x})).collect::<Value>()).collect())
}

#[test]
fn a_list_may_grow_and_shrink() {
    let samples = points(&[&[0.25], &[2.0, 3.0, 0.0], &[2.0], &[]]);
    for formula in
        ["always forall p in ps: p.x > 0.5", "always forall i in range(5) (len(ps) > i -> ps[i].x > 0.5)"]
    {
        let output = run(formula, samples.clone());
        assert_eq!(
            output.outcomes(&["started_at", "decided_at", "unknown_samples"]),
            json!([[0, 0, 0]]),
            "{formula}"
        );
        assert!(
            output
                .events("violation", &["end"])
                .as_array()
                .unwrap()
                .iter()
                .all(|end| end[0].as_u64() <= Some(100))
        );
    }
    assert_eq!(run("always forall p in ps: p.x > -1", samples).outcomes(&["margin"]), json!([[1.0]]));
}

#[test]
fn a_joint_keeps_its_value_while_messages_list_others() {
    let joints = json!([{"name": ["a", "b"], "p": [1, 2]}, {"name": ["c"], "p": [9]}, {"name": ["b", "a"], "p": [1, 9]}]);
    assert_eq!(run("always j.p[a] < 5", series("j", joints.clone())).verdicts(), "violated 200");
    assert_eq!(run("always [0, 200] j.p[b] < 5", series("j", joints)).verdicts(), "satisfied 200");
}

#[test]
fn one_nan_hides_no_other_item() {
    let sample = json!([{"time": 0, "r": [2, null, 0.1], "a": null, "b": 0.1}]);
    for (formula, expected) in [
        ("min(r) > 0.3", "violated 0"),
        ("min(r) < 0.3", "satisfied 0"),
        ("min(r) > 0.05", "pending"),
        ("min(r) == 0.1", "pending"),
        ("max(r) < 1", "violated 0"),
        ("max(r) < 5", "pending"),
        ("2 * min(r) - 0.1 > b + 0.1", "violated 0"),
        ("-min(r) / 2 > -1", "satisfied 0"),
        ("abs(min(r)) < 1", "pending"),
        ("sum(r) > 0", "pending"),
        ("min(a, b) > 0.3", "violated 0"),
        ("max(a, 0) >= 0", "pending"),
        ("forall x in r: x > 0.3", "violated 0"),
        ("min([x for x in r if x < 1]) > 0.3", "violated 0"),
        ("min([x for x in r if not isnan(x)]) > 0.05", "satisfied 0"),
    ] {
        assert_eq!(run(formula, sample.clone()).verdicts(), expected, "{formula}");
    }
}
