//! Among very many fields, conjuncts rest while theirs do not change. That must change no result.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use vipars_base::keyed::Key;

use super::{Run, run, run_spec};

/// Declares so many more fields that conjuncts begin to rest, in a formula that is removed again.
fn with_many_fields(spec: &str, samples: &Value) -> Run {
    Run::on(samples, |monitor| {
        monitor.declare("it.monitor", spec)?;
        monitor.add("many", "forall i in range(300): other[i]")?;
        monitor.remove("many")
    })
}

#[test]
fn resting_changes_no_verdict_violation_or_margin() {
    let bodies = [
        "x[i] < 9",
        "x[i] < 10",
        "x[i] > 8",
        "p[i] -> eventually [0, 30] q[i]",
        "p[i] -> always [10, 40] not q[i]",
        "p[i] -> (not q[i] until [5, 25] not p[i])",
        "x[i] > 7 -> eventually [0, 50] x[i] < 3",
        "p[i] -> eventually q[i]",
        "time < 900 or not p[i]",
    ];
    let operators = [
        "always",
        "always [0, 400]",
        "always [200, 700]",
        "eventually",
        "eventually [100, 300]",
        "not always [0, 90]",
    ];
    let (mut generator, mut verdicts) = (Key::seed(3), std::collections::BTreeSet::new());
    for round in 0..60 {
        let mut spec = ["", "", "stale 300\n", "period 7\n"][round % 4].to_owned();
        for number in 0..6 {
            let (operator, body) =
                (operators.choose(&mut generator).unwrap(), bodies.choose(&mut generator).unwrap());
            spec += &format!("formula f{number}: forall i in range(3): {operator} ({body})\n");
        }
        let mut samples = vec![
            json!({"time": 0, "x[0]": 5, "x[1]": 5, "p[0]": 0, "p[1]": 0, "p[2]": 0, "q[0]": 0, "q[1]": 0, "q[2]": 0}),
        ];
        let mut time = 0;
        for step in 0..120 {
            time += generator.random_range(0..20);
            let (name, index) = if step == round % 3 {
                ("x", 2)
            } else {
                (["x", "p", "q", "unread"][generator.random_range(0..4)], generator.random_range(0..3))
            };
            let value = if name == "x" {
                json!(generator.random_range(0..10))
            } else {
                json!(generator.random_ratio(1, 4))
            };
            samples.push(json!({"time": time, format!("{name}[{index}]"): value}));
        }
        let results =
            [run_spec(&spec, json!(samples)), with_many_fields(&spec, &json!(samples))].map(|run| {
                let outcomes = run.outcomes(&[
                    "verdict",
                    "decided_at",
                    "started_at",
                    "violation_count",
                    "cause",
                    "margin",
                    "unknown_samples",
                ]);
                let mut outcomes = outcomes.as_array().unwrap()[..6].to_vec();
                // Whether an atom counts as unknown after its own conjunct is decided does not matter.
                if spec.starts_with("stale") {
                    outcomes.iter_mut().for_each(|outcome| outcome.as_array_mut().unwrap().truncate(5));
                }
                let violations = run.events("violation", &["name", "binding", "begin", "end"]);
                let mut violations: Vec<_> =
                    violations.as_array().unwrap().iter().map(Value::to_string).collect();
                violations.sort();
                (outcomes, violations)
            });
        assert_eq!(results[0], results[1], "{spec}");
        verdicts.extend(results[0].0.iter().map(|outcome| outcome[0].to_string()));
    }
    assert_eq!(verdicts.len(), 3);
}

#[test]
fn a_formula_over_many_names_sees_those_that_come_before_its_start() {
    let log = |bad: usize| {
        (0..900)
            .map(|line| json!({"time": line, format!("x[{}]", line % 300): if line == bad { 9 } else { 1 }}))
            .collect()
    };
    let formula = "always [0, 500] forall i in range(300): x[i] < 5";
    assert_eq!(run(formula, log(900)).verdicts(), "satisfied 799");
    assert_eq!(run(formula, log(7)).verdicts(), "violated 7");
    assert_eq!(
        run(formula, log(450)).events("violation", &["binding", "begin", "end"]),
        json!([[{"i": "150"}, 450, 749]])
    );
    assert_eq!(run("forall i in range(300): eventually [0, 9] x[i] < 5", log(900)).verdicts(), "pending");
}
