//! Holds the exact filter to the sampler, and to a plain enumeration of every path.

use approx::assert_relative_eq;
use rand::RngExt;
use rand::seq::IndexedRandom;
use vipars_base::keyed::Key;
use vipars_flow::expr::{LoadedModel, Overflow};
use vipars_flow::{Detail, Policy};
use vipars_kernel::Executable;

use super::{POLICIES, Skipped, for_seeds, load, programs};
use crate::estimate::Estimate;
use crate::filter::exact::Exact;
use crate::filter::masses::Masses;
use crate::sampler::Sampler;
use crate::{Job, Options, Summary, statistics};

/// What the exact filter finds.
pub(super) struct Solution {
    pub criteria: Vec<Estimate>,
    /// The probability of deadlock, then for each measure that of never being taken.
    shares: Vec<f64>,
    measures: Vec<Option<Summary>>,
}

pub(super) fn solve(loaded: &LoadedModel, policy: Policy) -> Result<Solution, Skipped> {
    let mut job = Job::new(loaded).unwrap();
    job.policy = policy;
    let solved = job.with_overflow_retry(|overflow| {
        let (system, options) = (job.for_filter(Detail::Verdicts, overflow), Options::default());
        let mut masses = Masses::new(&system);
        let states = Exact::new(&job, &Executable::new(&system)?, &options, 30_000_000).run(&mut masses)?;
        let (criteria, shares) = (masses.criteria(), [vec![masses.deadlock()], masses.never()].concat());
        let measures = masses.into_tally().measures.iter().map(|measure| measure.summary()).collect();
        Ok(states.map(|_| Solution { criteria, shares, measures }))
    });
    let solved =
        solved.map_err(|error| serde_json::json!(error)[0]["message"].as_str().unwrap().to_owned())?;
    solved.map_err(|inexact| format!("not exact: {inexact:?}"))
}

#[test]
fn generated_finite_programs_agree_with_the_sampler() {
    const RUNS: u64 = 256;
    const ALPHA: f64 = 1e-8;
    for_seeds(100, 4, |seed| {
        let text = programs::discrete(seed);
        let loaded = load(&text)?;
        let exact = solve(&loaded, POLICIES[seed as usize % 2])?;
        let (job, options) = (Job::new(&loaded).unwrap(), Options::default());
        let system = job.split(Detail::Verdicts, Overflow::Checked);
        let program = Executable::new(&system).unwrap();
        let mut sampler = Sampler::new(&job, &program, &options, seed, Overflow::Checked);
        assert!(sampler.extend(RUNS, RUNS).is_ok(), "the filter missed an error\n{text}");
        let tally = &sampler.tally;
        for (exact, outcomes) in exact.criteria.iter().zip(&tally.criteria) {
            let sampled = Estimate::sampled(outcomes, ALPHA);
            // Neither outcome may be sampled unless the filter finds it possible.
            let is_possible = |(exact, sampled): (f64, f64)| exact > 0.0 || sampled == 0.0;
            let outcomes = [
                (exact.holds.estimate, sampled.holds.estimate),
                (exact.fails.estimate, sampled.fails.estimate),
            ];
            let agrees =
                exact.is_defined && exact.agrees_with(&sampled) && outcomes.into_iter().all(is_possible);
            assert!(agrees || !sampled.is_defined, "{exact:?} against {sampled:?}\n{text}");
        }
        let deadlocked: f64 = tally.deadlocks.values().map(|kind| kind.0).sum();
        let never = tally.measures.iter().map(|measure| tally.total - measure.weight());
        for (exact, count) in exact.shares.iter().zip([deadlocked].into_iter().chain(never)) {
            let [lower, upper] = statistics::clopper_pearson(count as u64, RUNS, ALPHA);
            assert!((lower..=upper).contains(exact), "{exact} against {count} of {RUNS}\n{text}");
        }
        Ok(())
    });
}

/// A function of the state `x`, a draw `k` and a constant `C`, in PARS and in Rust.
type Map = (&'static str, fn(f64, f64, f64) -> f64);

/// Each pair is a map that brings different numbers to within their last bits, and one that parts them again.
const MAPS: [[Map; 2]; 5] = [
    [("(x + k) / C + 1", |x, k, c| (x + k) / c + 1.0), ("(x - 1) * C", |x, _, c| (x - 1.0) * c)],
    [
        ("0.3 + (x - 0.3) / (C + k)", |x, k, c| 0.3 + (x - 0.3) / (c + k)),
        ("0.3 + (x - 0.3) * C", |x, _, c| 0.3 + (x - 0.3) * c),
    ],
    // Bayes' rule on evidence for a belief, and on evidence against it.
    [
        ("x * (C + k) / (x * (C + k) + (1 - x))", |x, k, c| x * (c + k) / (x * (c + k) + (1.0 - x))),
        ("x / (x + (1 - x) * (C + k))", |x, k, c| x / (x + (1.0 - x) * (c + k))),
    ],
    // Sums in different orders differ only by rounding.
    [
        ("x + 0.1 * k + 1 / C", |x, k, c| x + 0.1 * k + 1.0 / c),
        ("x * C - floor(x * C)", |x, _, c| x * c - (x * c).floor()),
    ],
    [
        ("sqrt(1 + (x + k) / C)", |x, k, c| (1.0 + (x + k) / c).sqrt()),
        ("(x * x - 1) * C", |x, _, c| (x * x - 1.0) * c),
    ],
];

/// A number that is drawn together for some ticks, and then apart.
struct Walk {
    start: f64,
    weights: Vec<f64>,
    /// For each tick, its map and that map's constant.
    steps: Vec<(Map, f64)>,
}

impl Walk {
    fn new(seed: u64) -> Self {
        let mut random = Key::seed(seed);
        let (maps, outcomes) = (MAPS.choose(&mut random).unwrap(), random.random_range(2..4));
        let weights =
            (0..outcomes).map(|_| *[1.0, 1.0, 0.3, 7.0, 0.01, 1e-20].choose(&mut random).unwrap()).collect();
        let constant = *[1e4, 3e4, 65_536.0, 123_456.7, 1e6].choose(&mut random).unwrap();
        let together = random.random_range(2..6 - outcomes / 3 * 2);
        let apart = together + random.random_range(0..2);
        let steps =
            (0..together + apart).map(|tick| (maps[usize::from(tick >= together)], constant)).collect();
        Self { start: f64::from(random.random_range(1..100)) / 101.0, weights, steps }
    }

    /// The last value and the probability of every path. Nothing is merged.
    fn paths(&self) -> Vec<(f64, f64)> {
        let total: f64 = self.weights.iter().sum();
        let mut paths = self.steps.iter().fold(vec![(self.start, 1.0)], |paths, &((_, map), constant)| {
            let next = |(x, p): (f64, f64)| {
                (0..).zip(&self.weights).map(move |(k, w)| (map(x, k.into(), constant), p * w / total))
            };
            paths.into_iter().flat_map(next).collect()
        });
        paths.sort_by(|a, b| a.0.total_cmp(&b.0));
        paths
    }

    /// The model, which asks whether the last value is below `limit`, and whether it is so given that it is not `other`.
    fn text(&self, limit: f64, other: f64) -> String {
        let step = |(tick, ((map, _), constant)): (usize, &(Map, f64))| {
            format!("if n == {tick} then {} else ", map.replace('C', &constant.to_string()))
        };
        let (steps, last): (String, _) =
            (self.steps.iter().enumerate().map(step).collect(), self.steps.len());
        let at_end = format!("eventually [{last} * tick, {last} * tick]");
        format!(
            "process Walk<x, n> = (At<s, x> # Delay<tick>); Ran<choice({:?})><k>; Walk<({steps}x), n + 1>
             process SYS = Walk<{:?}, 0>
             criterion below: {at_end} s < {limit:?}
             criterion otherwise: ({at_end} s < {limit:?}) given ({at_end} s != {other:?})
             measure final: s when time > {last} * tick - tick / 2",
            self.weights, self.start
        )
    }
}

#[test]
fn generated_numbers_that_contract_and_expand_agree_with_a_plain_enumeration() {
    for_seeds(300, 62, |seed| {
        let walk = Walk::new(seed);
        let paths = walk.paths();
        if paths.iter().any(|path| !path.0.is_finite()) {
            return Err("a number is not finite".into());
        }
        let [limit, other] = [1, 2].map(|turn| paths.choose(&mut Key::seed(seed).child(turn)).unwrap().0);
        let text = walk.text(limit, other);
        let exact = solve(&load(&text).unwrap(), POLICIES[seed as usize % 2]).unwrap();
        let mass = |counts: &dyn Fn(f64) -> bool| {
            paths.iter().filter(|path| counts(path.0)).map(|path| path.1).sum::<f64>()
        };
        for (found, excluded) in exact.criteria.iter().zip([f64::NAN, other]) {
            let given = mass(&|x| x != excluded);
            assert_eq!(found.is_defined, given > 0.0, "{text}");
            for (found, holds) in
                [(found.holds, true), (found.fails, false)].into_iter().filter(|_| given > 0.0)
            {
                let expected = mass(&|x| x != excluded && (x < limit) == holds) / given;
                assert!(
                    (found.estimate - expected).abs() <= 1e-12 * expected,
                    "{found:?} against {expected}\n{text}"
                );
            }
        }
        let summary = exact.measures[0].as_ref().unwrap();
        assert_eq!((summary.min, summary.max), (paths[0].0, paths[paths.len() - 1].0), "{text}");
        for (share, quantile) in [(0.05, summary.p05), (0.5, summary.median), (0.95, summary.p95)] {
            let (before, with) = (mass(&|x| x < quantile), mass(&|x| x <= quantile));
            assert!(before < share + 1e-12 && share - 1e-12 < with, "{share}: {quantile}\n{text}");
        }
        let (mean, size) =
            (paths.iter().map(|path| path.0 * path.1).sum(), summary.min.abs().max(summary.max.abs()));
        assert_relative_eq!(summary.mean, mean, epsilon = 1e-12 * size);
        Ok(())
    });
}

#[test]
fn transitions_that_never_repeat_agree_with_dynamic_programming() {
    const STEPS: usize = 40;
    let (mut shares, mut total) = (vec![[0.0; STEPS + 1]; STEPS + 1], 0.0);
    shares[0][0] = 1.0;
    for k in 0..STEPS {
        let mut next = vec![[0.0; STEPS + 1]; STEPS + 1];
        for (a, b) in (0..=k).flat_map(|a| (0..=k).map(move |b| (a, b))) {
            let (p, q) = (0.9 - 0.4 * a as f64 / (k + 1) as f64, (1 + (a + b) % 4) as f64 / (k + 6) as f64);
            for (moves, finds) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                next[a + moves][b + finds] += shares[a][b] * [1.0 - p, p][moves] * [1.0 - q, q][finds];
            }
        }
        shares = next;
    }
    shares[25..].iter().for_each(|row| total += row[5..].iter().sum::<f64>());
    // The count of ticks is a part of the state, or else it is read from the clock.
    for k in ["n", "round(time / tick) - 1"] {
        let text = format!(
            "process Survey<n = 0, a = 0, b = 0> = Set<place, (a, b)>; Delay<tick>; let k = {k};
                 Ran<bernoulli(0.9 - 0.4 * a / (k + 1))><moves>; Ran<bernoulli((1 + mod(a + b, 4)) / (k + 6))><finds>;
                 Survey<n + 1, a + (if moves then 1 else 0), b + (if finds then 1 else 0)>
             process SYS = Survey
             criterion c: eventually [{STEPS} * tick, {STEPS} * tick] (place.x >= 25 and place.y >= 5)"
        );
        let exact = solve(&load(&text).unwrap(), Policy::SHIPPED).unwrap();
        assert_relative_eq!(exact.criteria[0].holds.estimate, total, max_relative = 1e-12);
    }
}
