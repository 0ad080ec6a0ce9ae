//! Holds the kernel and the exact filter to the plain interpreter, on generated programs.

mod programs;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use vipars_base::simd::on_each_instruction_set;
use vipars_flow::expr::{LoadedModel, Maps, Num, Overflow};
use vipars_flow::{Detail, EmissionKind};
use vipars_kernel::{Executable, Kernel, LANES, Operand, Runs};

use super::draws::{self, Keyed};
use super::interpreter::Interpreter;
use super::{Engine, Job, Options, statistics};

/// What a run tells, by tick and topic. Signs of zero aside, the numbers must be the same bit for bit.
type Emissions = BTreeMap<(u32, EmissionKind), Vec<f64>>;

struct NoFiles;

impl pars::Loader for NoFiles {
    fn load(&self, _: &str, path: &str) -> Result<pars::Source, String> {
        Err(format!("there is no {path}"))
    }
}

/// A model, unless it has an error that is found before it runs.
fn load(text: &str) -> Option<Box<LoadedModel>> {
    let files = vec![pars::Source { name: "m.pars".into(), text: text.into() }];
    let compiled = pars::compile(&pars::Request { files, ..Default::default() }, &NoFiles);
    let loaded = LoadedModel::new(compiled.model?, compiled.sources, Maps::none()).ok()?;
    let is_sound = super::lint(&loaded).iter().all(|found| found.severity != pars::Severity::Error);
    (is_sound && Job::new(&loaded).is_ok()).then_some(loaded)
}

/// Runs a check on so many programs, and gives the share on which it could be made.
fn for_programs(
    cases: u32,
    generate: impl Fn(u64) -> String,
    check: impl Fn(&LoadedModel, &str) -> bool,
) -> f64 {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    };
    let checked = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&any::<u64>(), |seed| {
        let text = generate(seed);
        checked.set(checked.get() + u32::from(load(&text).is_some_and(|loaded| check(&loaded, &text))));
        Ok(())
    });
    result.unwrap();
    f64::from(checked.get()) / f64::from(cases)
}

/// Groups name their deadlocks in their own ways, and how soon a premise is seen does not matter.
fn comparable(kind: EmissionKind, values: &[f64]) -> Option<Vec<f64>> {
    match kind {
        EmissionKind::Premise(_) => None,
        EmissionKind::Deadlock => Some(Vec::new()),
        _ => Some(values.to_vec()),
    }
}

/// A run's news, or the instant of its error.
fn interpret(job: &Job, run: u64) -> Result<Emissions, u32> {
    let system = job.whole();
    let (mut interpreter, mut emissions) = (Interpreter::new(job, &system, 7, run), Emissions::new());
    while !interpreter.decided {
        let tick = interpreter.tick;
        for emission in interpreter.step(None).map_err(|_| tick)? {
            let values: Vec<_> = emission.values.iter().copied().filter_map(Num::known).collect();
            emissions
                .extend(comparable(emission.kind, &values).map(|values| ((tick, emission.kind), values)));
        }
    }
    Ok(emissions)
}

/// Holds the kernel to the interpreter on every so many runs.
fn assert_agreement(loaded: &LoadedModel, text: &str, stride: usize) {
    // More than a tile, so that there are pages to gather from and to sort.
    const RUNS: u64 = LANES as u64 + 150;
    let job = Job::new(loaded).unwrap();
    let expected: Vec<_> = (0..RUNS).step_by(stride).map(|run| (run, interpret(&job, run))).collect();
    for overflow in [Overflow::Speculative, Overflow::Checked] {
        let system = job.split(Detail::Causes, overflow);
        let program = Executable::new(&system).unwrap();
        on_each_instruction_set(|| {
            let mut kernel = Kernel::new(&program);
            let mut emissions = vec![Emissions::new(); RUNS as usize];
            let mut driver = Keyed::new(|runs: Runs, kind, values: &[Operand]| {
                runs.each(kind, values, |lane, values| {
                    emissions[runs.names.0[lane] as usize]
                        .extend(comparable(kind, values).map(|values| ((runs.tick, kind), values)));
                });
            });
            draws::start(&mut kernel, 7, 0..RUNS);
            for tick in 0..=job.horizon() {
                kernel.step(tick, &mut driver).unwrap();
                match tick % 6 {
                    2 => drop(kernel.pack(&kernel.live_columns())),
                    5 => kernel.rearrange(&kernel.order_by_mode()),
                    _ => {}
                }
            }
            assert_eq!(kernel.batch.count(), 0, "{text}");
            let first = kernel.failure.map_or(RUNS, |failure| {
                let run = failure.name as u64;
                assert!(
                    overflow == Overflow::Speculative || interpret(&job, run) == Err(failure.tick),
                    "run {run}: {}\n{text}",
                    failure.fault.message
                );
                run
            });
            for (run, expected) in &expected {
                match expected {
                    Ok(expected) if overflow == Overflow::Checked || *run < first => {
                        assert_eq!(&emissions[*run as usize], expected, "run {run}\n{text}")
                    }
                    Ok(_) => {}
                    Err(_) => assert!(first <= *run, "the error of run {run} was missed\n{text}"),
                }
            }
        });
    }
}

#[test]
fn the_kernel_agrees_with_the_interpreter() {
    let share = for_programs(100, programs::continuous, |loaded, text| {
        assert_agreement(loaded, text, 37);
        true
    });
    assert!(share > 0.6, "only {share} of the programs are valid");
}

#[test]
fn groups_that_take_turns_agree_with_the_whole_system() {
    let share = for_programs(300, programs::compositions, |loaded, text| {
        assert_agreement(loaded, text, 37);
        true
    });
    assert!(share > 0.6, "only {share} of the programs are valid");
}

#[test]
fn like_blocks_that_run_as_one_agree_with_the_interpreter() {
    let share = for_programs(30, programs::route, |loaded, text| {
        assert_agreement(loaded, text, 37);
        let job = Job::new(loaded).unwrap();
        let system = job.split(Detail::Causes, Overflow::Speculative);
        Executable::new(&system).unwrap().has_merged_blocks()
    });
    assert!(share > 0.5, "only {share} of the programs have a family");
}

#[test]
fn steps_that_do_several_operations_round_as_the_interpreter_does() {
    let text = include_str!("idioms.pars");
    assert_agreement(&load(text).unwrap(), text, 3);
}

#[test]
fn what_all_runs_share_is_computed_once_only_while_they_do() {
    let text = include_str!("reckoning.pars");
    assert_agreement(&load(text).unwrap(), text, 1);
}

#[test]
fn a_number_that_grows_too_large_is_found_in_any_lane() {
    let text = "signal x = 1  signal y = 1  process SYS = Ran<uniform(0, 1)><u>; Grow<1, 1, u>
        process Grow<a, b, u> = Set<x, a>; Set<y, b>; Delay<tick>; Grow<a + 1, b * (if u < 0.01 then -1e45 else 1), u>
        criterion finite: always [0, 1.5 s] x != y - 1";
    for text in [text, &text.replace("u < 0.01", "a > 4")] {
        assert_agreement(&load(text).unwrap(), text, 1);
    }
}

#[test]
fn the_exact_filter_agrees_with_the_sampler() {
    const RUNS: u64 = 4000;
    let share = for_programs(40, programs::discrete, |loaded, text| {
        let verify = |engine| {
            crate::verify::verify(
                &Job::new(loaded).unwrap(),
                &Options {
                    engine,
                    runs: Some(RUNS),
                    threads: Some(1),
                    memory: 4 << 20,
                    ..Options::default()
                },
                None,
            )
        };
        let Some(exact) = verify(Engine::Filter).ok().filter(|result| result.states.is_some()) else {
            return false;
        };
        let sampled = verify(Engine::Sample).unwrap();
        let pairs =
            exact.criteria.iter().zip(&sampled.criteria).filter(|pair| !pair.0.formula.contains("given"));
        let pairs = pairs.map(|(exact, sampled)| (exact.probability.unwrap(), sampled.probability.unwrap()));
        for (exact, sampled) in pairs
            .chain([(exact.deadlock, sampled.deadlock), (exact.measures[0].never, sampled.measures[0].never)])
        {
            let [lower, upper] =
                statistics::clopper_pearson((sampled * RUNS as f64).round() as u64, RUNS, 1e-7);
            assert!((lower - 1e-12..=upper + 1e-12).contains(&exact), "{exact} against {sampled}\n{text}");
        }
        true
    });
    assert!(share > 0.3, "only {share} of the programs were filtered exactly");
}
