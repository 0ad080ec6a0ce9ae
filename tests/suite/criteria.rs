//! Progression against the meaning of formulas, written out naively.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use vipars::{Engine, Inputs, Mission, Options};

#[derive(Clone, Debug)]
enum Formula {
    Atom(usize),
    Not(Box<Formula>),
    And(Box<[Formula; 2]>),
    Implies(Box<[Formula; 2]>),
    Always(Interval, Box<Formula>),
    Eventually(Interval, Box<Formula>),
    Until(Interval, Box<[Formula; 2]>),
}

/// In half ticks, so that bounds are rounded too.
type Interval = Option<(usize, usize)>;

const HORIZON: usize = 5;

impl Formula {
    fn text(&self) -> String {
        let bounds = |interval: &Interval| {
            interval.map(|(a, b)| format!("[{} ms, {} ms]", 50 * a, 50 * b)).unwrap_or_default()
        };
        match self {
            Self::Atom(index) => ["p", "q"][*index].into(),
            Self::Not(f) => format!("(not {})", f.text()),
            Self::And(f) => format!("({} and {})", f[0].text(), f[1].text()),
            Self::Implies(f) => format!("({} -> {})", f[0].text(), f[1].text()),
            Self::Always(interval, f) => format!("(always {} {})", bounds(interval), f.text()),
            Self::Eventually(interval, f) => format!("(eventually {} {})", bounds(interval), f.text()),
            Self::Until(interval, f) => {
                format!("({} until {} {})", f[0].text(), bounds(interval), f[1].text())
            }
        }
    }

    /// The trace has the two atoms of each instant.
    fn holds(&self, trace: &[[bool; 2]], now: usize) -> bool {
        let last = trace.len() - 1;
        let instants = |interval: &Interval| {
            interval.map_or(now..=last, |(a, b)| now + a.div_ceil(2)..=last.min(now + b / 2))
        };
        match self {
            Self::Atom(index) => trace[now][*index],
            Self::Not(f) => !f.holds(trace, now),
            Self::And(f) => f[0].holds(trace, now) && f[1].holds(trace, now),
            Self::Implies(f) => !f[0].holds(trace, now) || f[1].holds(trace, now),
            Self::Always(interval, f) => instants(interval).all(|k| f.holds(trace, k)),
            Self::Eventually(interval, f) => instants(interval).any(|k| f.holds(trace, k)),
            // If the hold does not last to the first goal, it does not last to any.
            Self::Until(interval, f) => instants(interval)
                .find(|&k| f[1].holds(trace, k))
                .is_some_and(|k| (now..k).all(|j| f[0].holds(trace, j))),
        }
    }
}

/// Every trace up to the [`HORIZON`], with its probability.
static ALL_TRACES: LazyLock<Vec<(Vec<[bool; 2]>, f64)>> = LazyLock::new(|| {
    let traces = (0..1 << (2 * (HORIZON + 1))).map(|bits: usize| {
        let trace = Vec::from_iter((0..=HORIZON).map(|k| [0, 1].map(|atom| bits >> (2 * k + atom) & 1 == 1)));
        let weight =
            trace.iter().map(|&[p, q]| [0.7, 0.3][usize::from(p)] * [0.4, 0.6][usize::from(q)]).product();
        (trace, weight)
    });
    traces.collect()
});

fn load(model: String) -> Mission {
    let mut inputs = Inputs::new("m.pars");
    inputs.files = Some([("m.pars".into(), model.into_bytes())].into());
    Mission::load(&inputs).unwrap()
}

/// Formulas whose windows are `scale` times the shortest, and have an end with the probability `bounded`.
fn formulas(depth: u32, scale: usize, bounded: f64) -> impl Strategy<Value = Formula> {
    (0..2usize).prop_map(Formula::Atom).prop_recursive(depth, 16, 2, move |inner| {
        let interval = || {
            proptest::option::weighted(
                bounded,
                (prop_oneof![1 => 0..1usize, 5 => 0..6 * scale], 0..7 * scale)
                    .prop_map(|(a, length)| (a, a + length)),
            )
        };
        let pair = || [inner.clone(), inner.clone()].prop_map(Box::new);
        prop_oneof![
            inner.clone().prop_map(|f| Formula::Not(f.into())),
            pair().prop_map(Formula::And),
            pair().prop_map(Formula::Implies),
            (interval(), inner.clone()).prop_map(|(interval, f)| Formula::Always(interval, f.into())),
            (interval(), inner.clone()).prop_map(|(interval, f)| Formula::Eventually(interval, f.into())),
            (interval(), pair()).prop_map(|(interval, f)| Formula::Until(interval, f)),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn probabilities_are_sums_over_all_traces(formula in formulas(4, 1, 0.8), given in formulas(4, 1, 0.8)) {
        let model = format!(
            "set horizon = {HORIZON} * tick
             process SYS = Ran<[bernoulli(0.3), bernoulli(0.6)]><v>; Set<p, v[0]>; Set<q, v[1]>; Delay<tick>; SYS
             criterion plain: {0}
             criterion conditional: {0} given {1}",
            formula.text(),
            given.text(),
        );
        let mut options = Options::default();
        (options.engine, options.threads) = (Engine::Filter, Some(1));
        let result = load(model).verify(&options).unwrap();

        let sum = |all: &[&Formula]| ALL_TRACES.iter().filter(|(trace, _)| all.iter().all(|f| f.holds(trace, 0))).map(|own| own.1).sum::<f64>();
        let expected = [Some(sum(&[&formula])), Some(sum(&[&formula, &given]) / sum(&[&given])).filter(|p| p.is_finite())];
        for (found, expected) in result.criteria.iter().zip(expected) {
            prop_assert!(found.exact && found.probability.is_some() == expected.is_some());
            prop_assert!((found.probability.unwrap_or(0.0) - expected.unwrap_or(0.0)).abs() < 1e-11, "{:?} against {expected:?}", found.probability);
        }
    }
}

/// Two atoms that change now and then, over 150 ticks.
const SWITCHES: &str = "set horizon = 150 * tick
    process SYS<a = true, b = false> = Ran<[bernoulli(0.03), bernoulli(0.1)]><v>; Set<p, a>; Set<q, b>; Delay<tick>;
        SYS<if v[0] then not a else a, if v[1] then not b else b>\n";

/// The first runs of [`SWITCHES`].
static TRACES: LazyLock<Vec<Vec<[bool; 2]>>> = LazyLock::new(|| {
    let mission = load(SWITCHES.into());
    let trace = |run| {
        let mut trace = Vec::new();
        let take = |row: serde_json::Map<_, _>| {
            trace.push(["p", "q"].map(|name| row[name] == true));
            true
        };
        mission.simulate(0, run, false, take).map(|()| trace).unwrap()
    };
    (0..40).map(trace).collect()
});

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::default() })]

    #[test]
    fn long_windows_give_each_run_its_naive_verdict(f in formulas(2, 20, 0.99), g in formulas(1, 20, 0.99), from in 0..140usize) {
        // Each outermost operator, at instants whose windows end before the horizon and after it.
        let at = |instant: usize| Formula::Eventually(Some((2 * instant, 2 * instant)), f.clone().into());
        let roots = [
            at(0),
            at(from),
            at(147),
            Formula::Always(Some((2 * from, 2 * from + 20)), f.clone().into()),
            Formula::Until(Some((from / 4, 400)), [f.clone(), g.clone()].into()),
            Formula::Always(None, Formula::Implies([g, f.clone()].into()).into()),
        ];
        let criteria = roots.iter().enumerate().map(|(index, root)| format!("criterion c{index}: {}\n", root.text()));
        let options = Options { engine: Engine::Sample, runs: Some(TRACES.len() as u64), threads: Some(1), ..Options::default() };
        let result = load(criteria.fold(SWITCHES.into(), |model, line| model + &line)).verify(&options).unwrap();
        for (root, found) in roots.iter().zip(&result.criteria) {
            let good = Vec::from_iter((0..).zip(&*TRACES).filter(|(_, trace)| root.holds(trace, 0)).map(|own| own.0));
            prop_assert_eq!(found.probability, Some(good.len() as f64 / TRACES.len() as f64), "{}", root.text());
            prop_assert_eq!(&found.good_runs, &good[..good.len().min(5)]);
        }
    }
}

#[test]
fn a_late_window_has_its_closed_form_and_its_cause_in_every_engine() {
    // The one request that counts comes at 2 s, and each of the 31 instants of its window may answer it.
    let model = "process SYS = Ran<[bernoulli(0.5), bernoulli(0.02)]><v>; Set<p, v[0] and abs(time - 2) < 0.01>; Set<q, v[1]>;
            Delay<tick>; SYS
        criterion answered: always [0, 5 s] (p -> eventually [10 s, 13 s] q)";
    let sampled = model.replace("v[1]>;", "v[1]>; Ran<normal(0, 1)><x>; Cond<x * x < 400>;");
    for (model, engine, is_exact) in
        [(model, Engine::Auto, true), (&sampled, Engine::Sample, false), (&sampled, Engine::Filter, false)]
    {
        let options = Options { engine, precision: 0.02, confidence: 0.9999, ..Options::default() };
        let found = &load(model.into()).verify(&options).unwrap().criteria[0];
        let truth = 1.0 - 0.5 * 0.98_f64.powi(31);
        assert!(
            found.exact == is_exact && found.lower - 1e-12 < truth && truth < found.upper + 1e-12,
            "{found:?}"
        );
        let [failure] = &found.failures[..] else { panic!("{found:?}") };
        assert!(
            failure.part.contains("eventually [10 s, 13 s] q")
                && (failure.time.min, failure.time.max) == (15.0, 15.0)
        );
    }
}

#[test]
fn under_a_late_window_an_atom_has_an_error_only_where_it_is_needed() {
    let verify = |request: &str| {
        let model = format!(
            "process SYS = Set<x, time - 0.5>; Delay<tick>; SYS
             criterion c: always [0, 1 s] ({request} -> eventually [1 s, 2 s] sqrt(x) < 2)"
        );
        load(model).verify(&Options { engine: Engine::Sample, runs: Some(10), ..Options::default() })
    };
    assert_eq!(verify("x < 9").unwrap().criteria[0].probability, Some(1.0));
    assert!(verify("sqrt(x) < 9").unwrap_err().to_string().contains("sqrt"));
}
