//! A mission's own criteria on logs: `monitor` on a simulated run must say what `verify` says of that run.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use vipars_engine::{Engine, Options};
use vipars_load::{Inputs, Mission};

use super::Run;
use crate::{Monitor, Verdict};

const WALK: &str = "
enum Mode { Slow, Fast }
random bias ~ uniform(-0.2, 0.2)
signal mode = Mode.Slow
signal position = (bias, 0)
signal seen = {near: false, marks: [(0, 0), (1, 1)]}
region robot = circle(position, 0.3)
region pen = rect((-1, -1), (1, 1))
process Walk<r = (0, 0)> =
    Set<position, r>; Set<seen, {near: norm(r) < 0.5, marks: [r, 2 * r]}>; Delay<tick>;
    Ran<normal((bias, 0), 0.3)><z>; Ran<bernoulli(0.3)><fast>;
    Set<mode, if fast then Mode.Fast else Mode.Slow>; Walk<r + z>
process Rest = Delay<2 * tick>
process Mission = Ran<uniform(0, 1)><t>; Delay<t>; Rest; Cond<(t < 0.7)>
process Env = Walk
";

/// The walk with some more declarations.
fn walk(declarations: &str) -> Mission {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("walk.pars");
    std::fs::write(&path, format!("{WALK}{declarations}")).unwrap();
    Mission::load(&Inputs::new(path)).unwrap()
}

fn formulas() -> impl Strategy<Value = String> {
    let atoms = prop::sample::select(vec![
        "done",
        "failed",
        "active(Rest)",
        "position.x > bias",
        "prev(position).y < position.y",
        "mode == Mode.Fast",
        "seen.near",
        "NTPP(robot, pen)",
        "seen.marks[1].x < 0.4",
        "time <= 3 * tick",
        "sin(7 * position.x) > 0.1",
    ]);
    let bounds =
        (0..8, 0..14).prop_map(|(from, width)| format!("[{from} * tick / 2, {} * tick / 2]", from + width));
    let interval = prop_oneof![4 => bounds, 1 => Just(String::new())];
    atoms.prop_map(String::from).prop_recursive(4, 10, 2, move |inner| {
        prop_oneof![
            inner.clone().prop_map(|a| format!("not ({a})")),
            (inner.clone(), prop::sample::select(vec!["and", "or", "->"]), inner.clone())
                .prop_map(|(a, join, b)| format!("({a}) {join} ({b})")),
            (prop::sample::select(vec!["always", "eventually"]), interval.clone(), inner.clone())
                .prop_map(|(when, i, a)| format!("{when} {i} ({a})")),
            (inner.clone(), interval.clone(), inner.clone())
                .prop_map(|(a, i, b)| format!("({a}) until {i} ({b})")),
            inner.prop_map(|a| format!(
                "forall k in [1, 2]: eventually [0, k * tick] (position.x < k / 4 or ({a}))"
            )),
        ]
    })
}

/// Checks the first run of a seed, and gives how many criteria held in it.
fn assert_agreement(mission: &Mission, seed: u64) -> usize {
    let mut options = Options::default();
    (options.engine, options.runs, options.seed, options.threads) = (Engine::Sample, Some(1), seed, Some(1));
    let verified = json!(mission.verify(&options).unwrap());
    let mut monitor = Monitor::new(crate::Options::default());
    monitor.add_mission(mission).unwrap();
    mission
        .simulate(seed, 0, false, |row| {
            monitor.push_json(&Value::Object(row).to_string()).map(|()| true).unwrap()
        })
        .unwrap();
    monitor.finish().unwrap();
    let outcomes = monitor.outcomes();
    assert_eq!(outcomes.len(), verified["criteria"].as_array().unwrap().len());
    for (outcome, criterion) in outcomes.iter().zip(verified["criteria"].as_array().unwrap()) {
        let (expected, sign) = if criterion["probability"] == 1.0 {
            (Verdict::Satisfied, 1.0)
        } else {
            (Verdict::Violated, -1.0)
        };
        assert_eq!(outcome.verdict, expected, "{} with seed {seed}", outcome.formula);
        assert!(outcome.margin.is_none_or(|margin| sign * margin >= 0.0), "{outcome:?}");
    }
    outcomes.iter().filter(|outcome| outcome.verdict == Verdict::Satisfied).count()
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn a_run_has_the_verdict_that_verify_gives_it(
        criteria in prop::collection::vec(formulas(), 6),
        tick in prop::sample::select(vec!["0.1 s", "1 / 30", "70 ms"]),
        horizon in 1..40,
        seed in 0..1000_u64,
    ) {
        let criteria: String = (0..).zip(criteria).map(|(index, formula)| format!("criterion c{index}: {formula}\n")).collect();
        let mission = walk(&format!("set tick = {tick}\nset horizon = {horizon} * tick / 2\n{criteria}"));
        (seed..seed + 3).for_each(|seed| _ = assert_agreement(&mission, seed));
    }
}

#[test]
fn a_real_log_is_judged_at_its_own_samples_up_to_the_horizon() {
    let criteria = "set horizon = 1 s\ncriterion home: always position.x < 5\ncriterion ends: eventually done\n\
        criterion calm: always [0, 0.5 s] position.x < 1 given eventually failed\n";
    let sample = |time, x| json!({"time": time, "pose": {"x": x, "y": 0}, "done": false, "failed": false});
    let run = |samples: Value| {
        Run::on(&samples, |monitor| {
            monitor.declare("it.monitor", "field position = pose")?;
            monitor.add_mission(&walk(criteria))
        })
    };
    assert_eq!(
        run(json!([sample(5000, 0), sample(5013, 2), sample(5990, 0)])).verdicts(),
        "pending, pending, violated 5013, pending"
    );
    assert_eq!(
        run(json!([sample(5000, 0), sample(6001, 9)])).verdicts(),
        "satisfied 6001, violated 6001, satisfied 6001, violated 6001"
    );
    run(json!([{"time": 0, "pose": [0, 0], "failed": false}])).assert_refused(&["no field `done`"]);
}

#[test]
fn a_violation_names_the_items_of_the_quantifiers_around_it() {
    let mission = walk(
        "criterion far: forall p in [(0, 0), (3, 0)]: forall r in [1, p.x + 2]: always [0, 1 s] norm(position - p) > r",
    );
    let run = Run::on(&json!([{"time": 0, "position": [1.5, 0]}]), |monitor| monitor.add_mission(&mission));
    assert_eq!(
        run.events("violation", &["binding"]),
        json!([[{"p": "(0, 0)", "r": "2"}], [{"p": "(3, 0)", "r": "5"}]])
    );
}
