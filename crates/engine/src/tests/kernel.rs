//! Holds the kernel to the plain interpreter.

use std::collections::BTreeMap;

use vipars_base::simd::on_each_instruction_set;
use vipars_flow::expr::{Num, Overflow};
use vipars_flow::{Detail, EmissionKind, Policy};
use vipars_kernel::{Executable, Kernel, LANES, Operand, Runs};

use super::{POLICIES, Skipped, for_seeds, load, programs};
use crate::Job;
use crate::draws::{self, Keyed};
use crate::interpreter::Interpreter;

/// More than a tile, so that runs are gathered from several and sorted.
const MANY_RUNS: u64 = LANES as u64 + 150;
/// Enough for the kernel to look for uniform inputs.
const FEW_RUNS: u64 = 150;
const OVERFLOWS: [Overflow; 2] = [Overflow::Speculative, Overflow::Checked];

/// What a run emits, by tick and kind. Signs of zero aside, the numbers must be the same bit for bit.
type Emissions = BTreeMap<(u32, EmissionKind), Vec<f64>>;

/// Groups number deadlocks and states in their own ways, and how soon a premise is seen does not matter.
fn comparable(kind: EmissionKind, values: &[f64]) -> Option<Vec<f64>> {
    match kind {
        EmissionKind::Premise(_) => None,
        EmissionKind::Deadlock => (values[0] != 0.0).then(|| vec![values[0].signum()]),
        EmissionKind::Verdict(_) => Some(values.iter().copied().take(6).collect()),
        _ => Some(values.to_vec()),
    }
}

/// A run's emissions, or the instant of its error.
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

/// A program, with what the interpreter makes of every so many runs.
struct Reference<'m> {
    text: &'m str,
    job: Job<'m>,
    runs: u64,
    stride: usize,
    expected: Vec<Result<Emissions, u32>>,
}

impl<'m> Reference<'m> {
    fn new(job: Job<'m>, text: &'m str, runs: u64, stride: usize) -> Self {
        let expected = (0..runs).step_by(stride).map(|run| interpret(&job, run)).collect();
        Self { text, job, runs, stride, expected }
    }

    /// Holds the kernel to it on the instruction sets whose numbers are `wanted`. It says whether blocks were merged.
    fn check(&mut self, policy: Policy, overflow: Overflow, wanted: impl Fn(u64) -> bool) -> bool {
        self.job.policy = policy;
        let system = self.job.split(Detail::Causes, overflow);
        let (program, mut sets) = (Executable::new(&system).unwrap(), 0);
        on_each_instruction_set(|| sets += 1);
        let mut set = 0;
        on_each_instruction_set(|| {
            // There are at most three sets. A processor with two takes the third's turn on its first.
            if wanted(set) || set + sets < 3 && wanted(set + sets) {
                self.assert_agreement(
                    &program,
                    &format!("{policy:?}, {overflow:?}, instruction set {set}\n{}", self.text),
                );
            }
            set += 1;
        });
        program.has_merged_blocks()
    }

    fn assert_agreement(&self, program: &Executable, context: &str) {
        let (mut kernel, overflow) = (Kernel::new(program), program.system.overflow);
        let mut emissions = vec![Emissions::new(); self.expected.len()];
        let mut driver = Keyed::new(|runs: Runs, kind, values: &[Operand]| {
            runs.each(kind, values, |lane, values| {
                let run = runs.names.0[lane] as usize;
                if run.is_multiple_of(self.stride) {
                    emissions[run / self.stride]
                        .extend(comparable(kind, values).map(|values| ((runs.tick, kind), values)));
                }
            });
        });
        draws::start(&mut kernel, 7, 0..self.runs);
        for tick in 0..=self.job.horizon() {
            kernel.step(tick, &mut driver).unwrap();
            match tick % 6 {
                2 => drop(kernel.pack(&kernel.live_columns())),
                5 => kernel.rearrange(&kernel.order_by_mode()),
                _ => {}
            }
        }
        assert_eq!(kernel.batch.count(), 0, "{context}");
        let first_failed = kernel.failure.map_or(self.runs, |failure| {
            let run = failure.name as u64;
            let is_confirmed = || interpret(&self.job, run) == Err(failure.tick);
            assert!(
                overflow == Overflow::Speculative || is_confirmed(),
                "run {run}: {}\n{context}",
                failure.fault.message
            );
            run
        });
        for ((run, expected), found) in (0..).step_by(self.stride).zip(&self.expected).zip(&emissions) {
            match expected {
                Ok(expected) if overflow == Overflow::Checked || run < first_failed => {
                    assert_eq!(found, expected, "run {run}\n{context}")
                }
                Ok(_) => {}
                Err(_) => assert!(first_failed <= run, "the error of run {run} was missed\n{context}"),
            }
        }
    }
}

/// Checks a written program under every setting, on every so many runs.
fn assert_agreement(text: &str, stride: usize) {
    let loaded = load(text).unwrap();
    let mut reference = Reference::new(Job::new(&loaded).unwrap(), text, MANY_RUNS, stride);
    for (policy, overflow) in
        POLICIES.into_iter().flat_map(|policy| OVERFLOWS.map(|overflow| (policy, overflow)))
    {
        reference.check(policy, overflow, |_| true);
    }
}

/// Checks a generated program under both policies. The seed says which gets which treatment of overflow, and which
/// instruction set. It says whether blocks were merged.
pub(super) fn check_generated(text: &str, seed: u64) -> Result<bool, Skipped> {
    let loaded = load(text)?;
    let runs = if seed.is_multiple_of(5) { MANY_RUNS } else { FEW_RUNS };
    let mut reference = Reference::new(Job::new(&loaded).unwrap(), text, runs, runs as usize / 7);
    let merged = (seed..)
        .zip(POLICIES)
        .map(|(turn, policy)| reference.check(policy, OVERFLOWS[turn as usize % 2], |set| set == turn % 3));
    Ok(merged.fold(false, |any, merged| any | merged))
}

#[test]
fn generated_programs_agree_with_the_interpreter() {
    for_seeds(150, 5, |seed| check_generated(&programs::continuous(seed), seed).map(drop));
}

#[test]
fn generated_groups_that_take_turns_agree_with_the_whole_system() {
    for_seeds(300, 8, |seed| check_generated(&programs::compositions(seed), seed).map(drop));
}

#[test]
fn generated_blocks_that_share_their_code_agree_with_the_interpreter() {
    for_seeds(30, 1, |seed| match check_generated(&programs::route(seed), seed)? {
        true => Ok(()),
        false => Err("no blocks were merged".into()),
    });
}

#[test]
fn steps_that_do_several_operations_round_as_the_interpreter_does() {
    let text = include_str!("idioms.pars");
    assert_agreement(text, 3);
}

#[test]
fn what_all_runs_share_is_computed_once_only_while_they_do() {
    let text = include_str!("reckoning.pars");
    assert_agreement(text, 1);
}

#[test]
fn a_number_that_grows_too_large_is_found_in_any_lane() {
    let text = "signal x = 1  signal y = 1  process SYS = Ran<uniform(0, 1)><u>; Grow<1, 1, u>
        process Grow<a, b, u> = Set<x, a>; Set<y, b>; Delay<tick>; Grow<a + 1, b * (if u < 0.01 then -1e45 else 1), u>
        criterion finite: always [0, 1.5 s] x != y - 1";
    for text in [text, &text.replace("u < 0.01", "a > 4")] {
        assert_agreement(text, 1);
    }
}

#[test]
fn rays_among_moving_shapes_and_their_summaries_agree_with_the_interpreter() {
    let text = include_str!("lasers.pars");
    assert_agreement(text, 9);
    // With a constant reach, the second cart's rays are cast only as far as its push can tell, to a fixed shape too.
    let short = text.replace("from_b, 1 + luck", "union(from_b, wall, circle((3, -1), 0.5)), 6");
    assert_agreement(&short, 9);
    assert_agreement(&short.replace(", circle((3, -1), 0.5)", ""), 9);
    // No block keeps the eight echoes of either cart.
    let loaded = load(text).unwrap();
    let job = Job::new(&loaded).unwrap();
    let system = job.split(Detail::Verdicts, Overflow::Speculative);
    let mut kernel = Kernel::new(&Executable::new(&system).unwrap());
    draws::start(&mut kernel, 7, 0..1);
    kernel.step(0, &mut Keyed::new(|_: Runs, _, _: &[Operand]| {})).unwrap();
    assert!(kernel.live_columns().len() < 16, "{:?}", kernel.live_columns());
}

#[test]
fn a_summary_of_a_signal_that_is_not_published_is_an_error() {
    let text = "fn total() = sum([x * x for x in list])
        process Late = Ran<uniform(0, 1)><u>; Delay<u * 0.2 s>; Set<list, [u + k for k in range(8)]>
        process SYS = Late | (Delay<tick>; Set<result, total()>)
        criterion c: eventually [2 * tick, 3 * tick] result > 150";
    assert_agreement(text, 9);
}

#[test]
fn a_laser_takes_operations_for_each_beam_and_each_shape_but_not_for_each_pair() {
    let operations = |beams: usize, shapes: usize| {
        let text = format!(
            "random p ~ normal((0, 0), 1)
             region all = union([polygon([p + (k, 1), p + (k, 2), p + (k + 0.5, 1)]) for k in range({shapes})])
             process SYS = Set<least, min([ray((0, 0), k, all, 5) for k in range({beams})])>
             criterion c: least > 1"
        );
        let loaded = load(&text).unwrap();
        let job = Job::new(&loaded).unwrap();
        let system = job.split(Detail::Verdicts, Overflow::Speculative);
        let program = Executable::new(&system).unwrap();
        program.blocks.iter().map(|block| block.recorded().graph.len()).sum::<usize>()
    };
    assert_eq!(operations(20, 30) - operations(10, 30), operations(20, 3) - operations(10, 3));
}
