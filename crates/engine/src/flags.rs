//! Counts the runs in which each of many flags is raised. A *flag* is a Boolean signal that is false at first.
//!
//! To follow thousands of signals through every instant would make each block as large as the model. Here a block
//! reports only the flags that it raises itself.

use pars::model::SignalId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use vipars_flow::{Detail, EmissionKind};
use vipars_kernel::{Executable, Kernel, Operand, Runs};

use super::draws::{self, Keyed};
use super::job::{self, Stop};
use super::{Job, Options};
use crate::Error;

/// For each flag, in how many of the first runs of a seed it is set to true before the mission ends or the horizon
/// comes. Of the options it heeds `seed`, `threads` and `progress`.
pub fn count_raised(job: &Job, flags: &[SignalId], runs: u64, options: &Options) -> Result<Vec<u64>, Error> {
    let places: FxHashMap<_, usize> = flags.iter().map(|flag| flag.0).zip(0..).collect();
    let sample = |overflow| {
        let system = job.split(Detail::Flags(flags.iter().copied().collect()), overflow);
        let program = Executable::new(&system)?;
        let size = Kernel::capacity(&program) as u64;
        let chunks = (0..runs.div_ceil(size)).into_par_iter().map(|chunk| {
            let (own, mut kernel) = (chunk * size..runs.min((chunk + 1) * size), Kernel::new(&program));
            // For each flag, a bit for each run.
            let mut raised = vec![vec![0_u64; size.div_ceil(64) as usize]; flags.len()];
            let mut driver = Keyed::new(|runs: Runs, kind, _: &[Operand]| {
                let EmissionKind::Raised(flag) = kind else { return };
                let bits = &mut raised[places[&flag]];
                for run in runs.mask.lanes().map(|lane| runs.names.0[lane] as u64 - own.start) {
                    bits[run as usize / 64] |= 1 << (run % 64);
                }
            });
            draws::start(&mut kernel, options.seed, own.clone());
            let mut tick = 0;
            while kernel.batch.count() > 0 {
                kernel.step(tick, &mut driver)?;
                kernel.tidy();
                options.report("sampling", own.start, runs)?;
                tick += 1;
            }
            crate::interpreter::confirm_failure(job, &mut kernel, options.seed)?;
            let count = |bits: &Vec<u64>| bits.iter().map(|word| u64::from(word.count_ones())).sum();
            Ok(raised.iter().map(count).collect())
        });
        chunks.collect::<Vec<Result<Vec<u64>, Stop>>>().into_iter().collect::<Result<Vec<_>, _>>()
    };
    let chunks = job::pool(options.threads)?.install(|| job.with_overflow_retry(sample))?;
    Ok((0..flags.len()).map(|place| chunks.iter().map(|counts| counts[place]).sum()).collect())
}
