//! Progression against the meaning of formulas, written out naively.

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

    /// Bit `2 k + i` of the trace is atom i in instant k.
    fn holds(&self, trace: usize, now: usize) -> bool {
        let instants = |interval: &Interval| {
            interval.map_or(now..=HORIZON, |(a, b)| now + a.div_ceil(2)..=HORIZON.min(now + b / 2))
        };
        match self {
            Self::Atom(index) => trace >> (2 * now + index) & 1 == 1,
            Self::Not(f) => !f.holds(trace, now),
            Self::And(f) => f[0].holds(trace, now) && f[1].holds(trace, now),
            Self::Implies(f) => !f[0].holds(trace, now) || f[1].holds(trace, now),
            Self::Always(interval, f) => instants(interval).all(|k| f.holds(trace, k)),
            Self::Eventually(interval, f) => instants(interval).any(|k| f.holds(trace, k)),
            Self::Until(interval, f) => {
                instants(interval).any(|k| f[1].holds(trace, k) && (now..k).all(|j| f[0].holds(trace, j)))
            }
        }
    }
}

fn formulas() -> impl Strategy<Value = Formula> {
    (0..2usize).prop_map(Formula::Atom).prop_recursive(4, 16, 2, |inner| {
        let interval = || {
            proptest::option::weighted(0.8, (0..6usize, 0..7usize).prop_map(|(a, length)| (a, a + length)))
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
    fn probabilities_are_sums_over_all_traces(formula in formulas(), given in formulas()) {
        let model = format!(
            "set horizon = {HORIZON} * tick
             process SYS = Ran<[bernoulli(0.3), bernoulli(0.6)]><v>; Set<p, v[0]>; Set<q, v[1]>; Delay<tick>; SYS
             criterion plain: {0}
             criterion conditional: {0} given {1}",
            formula.text(),
            given.text(),
        );
        let mut inputs = Inputs::new("m.pars");
        inputs.files = Some([("m.pars".into(), model.into_bytes())].into());
        let mut options = Options::default();
        (options.engine, options.threads) = (Engine::Filter, Some(1));
        let result = Mission::load(&inputs).unwrap().verify(&options).unwrap();

        let bits = 2 * (HORIZON + 1);
        let weight = |trace: usize| (0..bits).map(|bit| [[0.7, 0.3], [0.4, 0.6]][bit % 2][trace >> bit & 1]).product::<f64>();
        let sum = |all: &[&Formula]| (0..1 << bits).filter(|&trace| all.iter().all(|f| f.holds(trace, 0))).map(weight).sum::<f64>();
        let expected = [Some(sum(&[&formula])), Some(sum(&[&formula, &given]) / sum(&[&given])).filter(|p| p.is_finite())];
        for (found, expected) in result.criteria.iter().zip(expected) {
            prop_assert!(found.exact && found.probability.is_some() == expected.is_some());
            prop_assert!((found.probability.unwrap_or(0.0) - expected.unwrap_or(0.0)).abs() < 1e-11, "{:?} against {expected:?}", found.probability);
        }
    }
}
