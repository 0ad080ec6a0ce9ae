//! Holds the kernel and the exact filter to the plain interpreter, on generated programs.

mod programs;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::draws::{self, Keyed};
use super::interpreter::Interpreter;
use super::{Engine, Job, Options, statistics};
use crate::expr::{Caution, Num};
use crate::flow::kernel::{Kernel, LANES, Operand, Runs};
use crate::flow::{Detail, Program, Topic};
use crate::simd::tests::on_each_instruction_set;
use crate::{Error, Inputs, Mission};

/// What a run tells, by tick and topic. Signs of zero aside, the numbers must be the same bit for bit.
type News = BTreeMap<(u32, Topic), Vec<f64>>;

fn load(text: &str) -> Result<Mission, Error> {
    Mission::load(&Inputs { files: Some([("m.pars".into(), text.into())].into()), ..Inputs::new("m.pars") })
}

/// Runs a check on so many programs, and gives the share on which it could be made.
fn for_programs(cases: u32, generate: impl Fn(u64) -> String, check: impl Fn(&Mission, &str) -> bool) -> f64 {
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
        checked.set(checked.get() + u32::from(load(&text).is_ok_and(|mission| check(&mission, &text))));
        Ok(())
    });
    result.unwrap();
    f64::from(checked.get()) / f64::from(cases)
}

/// Groups name their deadlocks in their own ways, and how soon a premise is seen does not matter.
fn comparable(topic: Topic, values: &[f64]) -> Option<Vec<f64>> {
    match topic {
        Topic::Premise(_) => None,
        Topic::Deadlock => Some(Vec::new()),
        _ => Some(values.to_vec()),
    }
}

/// A run's news, or the instant of its error.
fn interpret(job: &Job, run: u64) -> Result<News, u32> {
    let system = job.whole();
    let (mut interpreter, mut news) = (Interpreter::new(job, &system, 7, run), News::new());
    while !interpreter.decided {
        let tick = interpreter.tick;
        for emission in interpreter.step(None).map_err(|_| tick)? {
            let values: Vec<_> = emission.values.iter().copied().filter_map(Num::known).collect();
            news.extend(comparable(emission.topic, &values).map(|values| ((tick, emission.topic), values)));
        }
    }
    Ok(news)
}

/// Holds the kernel to the interpreter on every so many runs.
fn assert_agreement(mission: &Mission, text: &str, stride: usize) {
    // More than a tile, so that there are pages to gather from and to sort.
    const RUNS: u64 = LANES as u64 + 150;
    let job = Job::new(&mission.constants).unwrap();
    let expected: Vec<_> = (0..RUNS).step_by(stride).map(|run| (run, interpret(&job, run))).collect();
    for caution in [Caution::Hopeful, Caution::Careful] {
        let system = job.split(Detail::Causes, caution);
        let program = Program::new(&system).unwrap();
        on_each_instruction_set(|| {
            let mut kernel = Kernel::new(&program);
            let mut news = vec![News::new(); RUNS as usize];
            let mut host = Keyed::new(|runs: Runs, topic, values: &[Operand]| {
                runs.each(topic, values, |lane, values| {
                    news[runs.names.0[lane] as usize]
                        .extend(comparable(topic, values).map(|values| ((runs.tick, topic), values)));
                });
            });
            draws::start(&mut kernel, 7, 0..RUNS);
            for tick in 0..=job.horizon() {
                kernel.step(tick, &mut host).unwrap();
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
                    caution == Caution::Hopeful || interpret(&job, run) == Err(failure.tick),
                    "run {run}: {}\n{text}",
                    failure.fault.message
                );
                run
            });
            for (run, expected) in &expected {
                match expected {
                    Ok(expected) if caution == Caution::Careful || *run < first => {
                        assert_eq!(&news[*run as usize], expected, "run {run}\n{text}")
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
    let share = for_programs(100, programs::continuous, |mission, text| {
        assert_agreement(mission, text, 37);
        true
    });
    assert!(share > 0.6, "only {share} of the programs are valid");
}

#[test]
fn groups_that_take_turns_agree_with_the_whole_system() {
    let share = for_programs(300, programs::compositions, |mission, text| {
        assert_agreement(mission, text, 37);
        true
    });
    assert!(share > 0.6, "only {share} of the programs are valid");
}

#[test]
fn like_blocks_that_run_as_one_agree_with_the_interpreter() {
    let share = for_programs(30, programs::route, |mission, text| {
        assert_agreement(mission, text, 37);
        let job = Job::new(&mission.constants).unwrap();
        let system = job.split(Detail::Causes, Caution::Hopeful);
        Program::new(&system).unwrap().blocks.iter().any(|block| block.family.is_some())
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
    let share = for_programs(40, programs::discrete, |mission, text| {
        let verify = |engine| {
            mission.verify(&Options {
                engine,
                runs: Some(RUNS),
                threads: Some(1),
                memory: 4 << 20,
                ..Options::default()
            })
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
