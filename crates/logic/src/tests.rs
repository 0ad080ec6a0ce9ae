//! The logic against naive evaluators of its definitions.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use vipars_base::RelationSet;

use super::mtl::{Formula, Truth, Window};
use super::network::{Network, Question};
use super::rcc8::{ANY, WITH_BASE, compose, converse, is_tractable};
use super::{Clock, Constraint, Margin, Needed, Progression, Workspace};

const ATOMS: usize = 3;
const CELLS: u64 = 1 << 40;

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

fn windows() -> impl Strategy<Value = Window> {
    let bounds = (prop_oneof![Just(0), 0..8_i64], proptest::option::weighted(0.75, 0..12_i64));
    bounds.prop_map(|(from, width)| Window { from, to: width.map(|width| from + width) })
}

fn formulas() -> impl Strategy<Value = Formula> {
    (0..ATOMS as u32).prop_map(Formula::Atom).prop_recursive(4, 14, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|inner| !inner),
            prop::collection::vec(inner.clone(), 2..4).prop_map(Formula::All),
            prop::collection::vec(inner.clone(), 2..4).prop_map(Formula::Any),
            (windows(), inner.clone()).prop_map(|(window, body)| Formula::always(window, body)),
            (windows(), inner.clone()).prop_map(|(window, goal)| Formula::eventually(window, goal)),
            (windows(), inner.clone(), inner)
                .prop_map(|(window, hold, goal)| Formula::until(window, hold, goal)),
        ]
    })
}

/// Samples at irregular times, whose atoms tend to keep their values.
fn traces<T: Copy + std::fmt::Debug>(
    value: impl Strategy<Value = T> + Clone,
) -> impl Strategy<Value = Vec<(i64, [T; ATOMS])>> {
    let steps = prop::collection::vec(
        (prop_oneof![3 => Just(1), 1 => 1..9_i64], prop::array::uniform3((any::<bool>(), value))),
        1..28,
    );
    steps.prop_map(|steps| {
        let (mut time, mut atoms) = (0, steps[0].1.map(|atom| atom.1));
        let samples = steps.into_iter().map(|(step, changes)| {
            (0..ATOMS).filter(|&atom| changes[atom].0).for_each(|atom| atoms[atom] = changes[atom].1);
            time += step;
            (time, atoms)
        });
        samples.collect()
    })
}

/// The least and greatest value at every sample, where `open` is that range for what has yet to come.
fn naive(formula: &Formula, trace: &[(i64, [f64; ATOMS])], open: Option<[f64; 2]>) -> Vec<[f64; 2]> {
    let of = |formula: &Formula| naive(formula, trace, open);
    let fold = |parts: &[Formula], join: fn(f64, f64) -> f64| {
        let join = |a: Vec<[f64; 2]>, b: Vec<[f64; 2]>| {
            a.iter().zip(b).map(|(a, b)| [join(a[0], b[0]), join(a[1], b[1])]).collect()
        };
        parts.iter().map(of).reduce(join).unwrap()
    };
    match formula {
        Formula::Atom(atom) => trace.iter().map(|sample| [sample.1[*atom as usize]; 2]).collect(),
        Formula::Not(inner) => of(inner).into_iter().map(|[low, high]| [-high, -low]).collect(),
        Formula::All(parts) => fold(parts, f64::min),
        Formula::Any(parts) => fold(parts, f64::max),
        Formula::Until(window, hold, goal) => {
            let (hold, goal) = (hold.as_deref().map(of), of(goal));
            let value = |now: usize, side: usize| {
                let (mut best, mut held) = (f64::NEG_INFINITY, f64::INFINITY);
                for later in now..trace.len() {
                    if (window.from..=window.to.unwrap_or(i64::MAX))
                        .contains(&(trace[later].0 - trace[now].0))
                    {
                        best = best.max(held.min(goal[later][side]));
                    }
                    held = hold.as_ref().map_or(held, |hold| held.min(hold[later][side]));
                }
                let is_over = window.to.is_some_and(|to| trace[trace.len() - 1].0 >= trace[now].0 + to);
                open.filter(|_| !is_over).map_or(best, |open| best.max(held.min(open[side])))
            };
            (0..trace.len()).map(|now| [value(now, 0), value(now, 1)]).collect()
        }
    }
}

/// The three values are -1, 0 and 1.
fn truths(formula: &Formula, trace: &[(i64, [Truth; ATOMS])], closed: bool) -> Vec<Truth> {
    let trace: Vec<_> =
        trace.iter().map(|(time, atoms)| (*time, atoms.map(|truth| truth as i32 as f64 - 1.0))).collect();
    let values = naive(formula, &trace, (!closed).then_some([0.0; 2])).into_iter();
    values.map(|[value, _]| if value == 0.0 { Truth::Unknown } else { (value > 0.0).into() }).collect()
}

fn prune(progression: &mut Progression, clock: &mut Clock) {
    let mut needed = Needed { from: clock.count(), pinned: Vec::new() };
    progression.prune(clock, &mut needed);
    clock.retain(needed);
}

fn three_valued() -> impl Strategy<Value = Truth> + Clone {
    prop_oneof![6 => Just(Truth::True), 6 => Just(Truth::False), 1 => Just(Truth::Unknown)]
}

proptest! {
    #![proptest_config(config(6000))]

    #[test]
    fn progression_decides_as_early_as_the_definition(
        formula in formulas(), trace in traces(three_valued()), closes: bool, prune_every in 1..12_u64, first in 0..3_i64,
    ) {
        let (mut clock, mut workspace, mut progression) = (Clock::default(), Workspace::default(), None);
        (0..first).for_each(|_| clock.tick(0));
        for (at, (time, atoms)) in trace.iter().enumerate() {
            clock.tick(*time);
            let progression = progression.get_or_insert_with(|| Progression::new(std::slice::from_ref(&formula), &clock, closes));
            progression.step(&clock, atoms, &mut workspace);
            prop_assert_eq!(progression.verdict(), truths(&formula, &trace[..=at], false)[0], "at {}", at);
            if clock.count() % prune_every == 0 {
                prune(progression, &mut clock);
            }
        }
        if let (true, Some(mut progression)) = (closes, progression) {
            progression.close(&clock, true, &mut workspace);
            prop_assert_eq!(progression.verdict(), truths(&formula, &trace, true)[0]);
        }
    }

    #[test]
    fn violations_are_the_runs_at_which_the_body_is_false(
        window in windows(), body in formulas(), trace in traces(three_valued()), closes: bool, prune_every in 1..12_u64,
    ) {
        let (mut clock, mut workspace, mut progression) = (Clock::default(), Workspace::default(), None);
        let inside = |time: i64| (window.from..=window.to.unwrap_or(i64::MAX)).contains(&(time - trace[0].0));
        let runs = |length: usize, closed| {
            let marked: Vec<_> = trace.iter().map(|sample| sample.0).zip(truths(&body, &trace[..length], closed)).collect();
            let runs = marked.split(|(time, truth)| *truth != Truth::False || !inside(*time));
            runs.filter_map(|run| Some((run.first()?.0, run.last()?.0))).collect::<Vec<_>>()
        };
        for (at, (time, atoms)) in trace.iter().enumerate() {
            clock.tick(*time);
            let new = || Progression::new(&[Formula::always(window, body.clone())], &clock, closes);
            let progression = progression.get_or_insert_with(new);
            progression.step(&clock, atoms, &mut workspace);
            for (begin, end) in runs(at + 1, false) {
                prop_assert!(workspace.violations.iter().any(|told| (begin..=end).contains(&told.begin)), "not told at {}", at);
            }
            if clock.count() % prune_every == 0 {
                prune(progression, &mut clock);
            }
        }
        let mut progression = progression.unwrap();
        if closes { progression.close(&clock, true, &mut workspace) } else { progression.stop(&clock, &mut workspace) }
        let ended: Vec<_> = workspace.violations.iter().filter_map(|told| Some((told.begin, told.end?))).collect();
        prop_assert_eq!(ended, runs(trace.len(), closes));
    }

    #[test]
    fn margins_are_those_of_the_definition(formula in formulas(), trace in traces((-9..9).prop_map(f64::from))) {
        let mut margin = Margin::new(&formula, true).unwrap();
        for (at, (time, atoms)) in trace.iter().enumerate() {
            margin.step(*time, atoms);
            prop_assert_eq!(margin.bounds(), naive(&formula, &trace[..=at], Some([f64::NEG_INFINITY, f64::INFINITY]))[0], "at {}", at);
        }
        margin.close();
        prop_assert_eq!(margin.bounds(), naive(&formula, &trace, None)[0]);
    }
}

#[test]
fn memory_does_not_grow_with_the_log() {
    let [p, q, r] = [0, 1, 2].map(Formula::Atom);
    let (open, short) = (Window::OPEN, Window { from: 3, to: Some(10) });
    let implies = |a: &Formula, b: Formula| Formula::Any(vec![!a.clone(), b]);
    let ever = |goal: &Formula| Formula::eventually(open, goal.clone());
    // p alternates, q always holds and r never does.
    for formula in [
        Formula::always(open, implies(&p, Formula::eventually(short, p.clone()))),
        Formula::always(open, implies(&p, Formula::until(short, q.clone(), r.clone()))),
        Formula::always(open, implies(&p, ever(&r))),
        Formula::always(open, implies(&p, Formula::always(open, q.clone()))),
        Formula::always(open, implies(&p, Formula::until(open, q.clone(), r.clone()))),
        Formula::always(
            open,
            implies(&Formula::All(vec![p.clone(), ever(&r)]), Formula::until(short, q.clone(), r.clone())),
        ),
        ever(&Formula::All(vec![p.clone(), ever(&Formula::All(vec![!p.clone(), ever(&r)]))])),
        Formula::All(vec![Formula::eventually(short, p.clone()), Formula::always(open, q.clone())]),
    ] {
        let (mut clock, mut workspace, mut progression) = (Clock::default(), Workspace::default(), None);
        for sample in 0..100_000 {
            clock.tick(2 * sample + sample % 2);
            let progression = progression
                .get_or_insert_with(|| Progression::new(std::slice::from_ref(&formula), &clock, false));
            progression.step(&clock, &[(sample % 2 == 0).into(), Truth::True, Truth::False], &mut workspace);
            if sample % 2000 == 0 {
                prune(progression, &mut clock);
                assert!(progression.size() + clock.size() < 30_000, "{formula:?} at {sample}");
            }
        }
    }
}

fn composition(first: u8, second: u8) -> u8 {
    compose(&WITH_BASE[first as usize], second)
}

#[test]
fn the_tractable_subclass_is_closed_and_has_148_relations() {
    let tractable: Vec<u8> = (0..=255).filter(|set| is_tractable(*set)).collect();
    assert_eq!(tractable.len(), 148);
    for (&a, &b) in tractable.iter().flat_map(|a| tractable.iter().map(move |b| (a, b))) {
        assert!([a & b, converse(a), composition(a, b)].into_iter().all(is_tractable));
    }
}

type Matrix = Vec<Vec<u8>>;

fn naive_closure(mut matrix: Matrix) -> Option<Matrix> {
    let size = matrix.len();
    loop {
        let before = matrix.clone();
        for (a, b, c) in (0..size.pow(3)).map(|at| (at % size, at / size % size, at / size / size)) {
            matrix[a][c] &= composition(matrix[a][b], matrix[b][c]);
        }
        if matrix == before {
            return Some(matrix).filter(|matrix| matrix.iter().flatten().all(|cell| *cell != 0));
        }
    }
}

fn matrix(size: usize, constraints: impl IntoIterator<Item = Constraint>) -> Matrix {
    let mut matrix = vec![vec![ANY.0; size]; size];
    (0..size).for_each(|region| matrix[region][region] = RelationSet::EQ.0);
    for (a, b, set) in constraints {
        (matrix[a as usize][b as usize], matrix[b as usize][a as usize]) = (set.0, converse(set.0));
    }
    matrix
}

/// Hands every closed network of base relations to `visit`, for as long as that returns true.
fn solutions(matrix: Matrix, visit: &mut dyn FnMut(&Matrix) -> bool) -> bool {
    let Some(closed) = naive_closure(matrix) else { return true };
    let mut pairs = (0..closed.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let Some((a, b)) = pairs.find(|&(a, b)| !closed[a][b].is_power_of_two()) else { return visit(&closed) };
    (0..8).map(|bit| 1 << bit).filter(|base| closed[a][b] & base != 0).all(|base| {
        let mut chosen = closed.clone();
        (chosen[a][b], chosen[b][a]) = (base, converse(base));
        solutions(chosen, visit)
    })
}

fn constraints(size: u32) -> impl Strategy<Value = Constraint> {
    let set = prop_oneof![(0..8_u32).prop_map(|bit| 1_u8 << bit), 1..=255_u8, Just(255_u8)];
    (0..size, 1..size, set).prop_map(move |(a, step, set)| (a, (a + step) % size, RelationSet(set)))
}

fn network(size: u32) -> Network {
    let mut network = Network::default();
    (0..size).for_each(|_| _ = network.add_region());
    network
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn a_changing_network_has_the_closure_of_a_fresh_one(changes in prop::collection::vec(prop::collection::vec(constraints(12), 1..4), 1..30)) {
        let (mut network, mut all) = (network(12), Vec::new());
        for change in changes {
            change.iter().for_each(|constraint| _ = network.give(*constraint));
            all.extend(change);
            let closed = network.close().then(|| (0..12).map(|a| (0..12).map(|b| network.closed(a, b).0).collect()).collect());
            prop_assert_eq!(&closed, &naive_closure(matrix(12, all.clone())));
            if network.consistent(CELLS) == Truth::False {
                let clash = network.clash(CELLS);
                let is_refuted = |constraints: Vec<Constraint>| {
                    let mut part = self::network(12);
                    constraints.into_iter().for_each(|constraint| _ = part.give(constraint));
                    part.consistent(CELLS) == Truth::False
                };
                prop_assert!(clash.iter().all(|&(a, b, set)| network.given(a, b) == set) && is_refuted(clash.clone()));
                prop_assert!((0..clash.len()).all(|at| !is_refuted([&clash[..at], &clash[at + 1..]].concat())));
            }
        }
    }

    #[test]
    fn a_question_is_judged_over_all_solutions(given in prop::collection::vec(constraints(4), 3..8), asked in prop::collection::vec(constraints(4), 3)) {
        let mut network = network(4);
        given.iter().for_each(|constraint| _ = network.give(*constraint));
        let mut seen = [false; 2];
        solutions(matrix(4, given), &mut |solution| {
            let holds = |at: usize| solution[asked[at].0 as usize][asked[at].1 as usize] & asked[at].2.0 != 0;
            seen[usize::from(holds(0) && (holds(1) || !holds(2)))] = true;
            seen != [true; 2]
        });
        prop_assert_eq!(network.consistent(CELLS), Truth::from(seen != [false; 2]));
        let [a, b, c] = [0, 1, 2].map(|at| Question::Related(asked[at]));
        let question = Question::All(vec![a, Question::Any(vec![b, Question::Not(c.into())])]);
        if seen != [false; 2] {
            prop_assert_eq!(network.judge(&question, CELLS), if seen[0] == seen[1] { Truth::Unknown } else { seen[1].into() });
        }
    }
}
