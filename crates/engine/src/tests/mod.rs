//! Tests on generated programs: the kernel against the interpreter, the exact filter against the sampler and against a
//! plain enumeration, and moving shapes against fixed ones.
//!
//! Each test checks a few programs. `VIPARS_PROGRAMS=100000 cargo test -p vipars-engine generated -- --nocapture` shares
//! that many out among the generators, and prints how many were checked and why the others were skipped.

mod deadlock;
mod filter;
mod kernel;
mod points;
mod programs;
mod shapes;

use std::collections::BTreeMap;

use vipars_flow::Policy;
use vipars_flow::expr::{LoadedModel, Maps};

use super::Job;

/// What users get, and settings under which small programs are explored in several rounds and compiled again for
/// uniform inputs, as otherwise only large ones are.
const POLICIES: [Policy; 2] =
    [Policy::SHIPPED, Policy { first_round: 10_000, uniform_period: 2, uniform_must_pay: false }];

/// The least share of a generator's programs that must be checked.
const LEAST_CHECKED: f64 = 0.9;

/// Why a program could not be checked.
type Skipped = String;

struct NoFiles;

impl pars::Loader for NoFiles {
    fn load(&self, _: &str, path: &str) -> Result<pars::Source, String> {
        Err(format!("there is no {path}"))
    }
}

/// A model, unless it has an error that is found before it runs.
pub(crate) fn load(text: &str) -> Result<Box<LoadedModel>, Skipped> {
    let first_error = |found: &[pars::Diagnostic]| {
        found.iter().find(|found| found.severity == pars::Severity::Error).map(|error| error.message.clone())
    };
    let files = vec![pars::Source { name: "m.pars".into(), text: text.into() }];
    let compiled = pars::compile(&pars::Request { files, ..Default::default() }, &NoFiles);
    let model = compiled.model.ok_or_else(|| first_error(&compiled.diagnostics).unwrap())?;
    let loaded = LoadedModel::new(model, compiled.sources, Maps::none())
        .map_err(|found| first_error(&found).unwrap())?;
    first_error(&super::lint(&loaded)).map_or(Ok(()), Err)?;
    Job::new(&loaded).map_err(|fault| fault.message)?;
    Ok(loaded)
}

/// Runs a check for each of so many seeds, or for `percent` of `VIPARS_PROGRAMS`, and asserts that few are skipped.
fn for_seeds(usual: u64, percent: u64, mut check: impl FnMut(u64) -> Result<(), Skipped>) {
    let asked = std::env::var("VIPARS_PROGRAMS").map(|count| count.parse::<u64>().unwrap());
    let count = asked.map_or(usual, |count| (count * percent).div_ceil(100));
    let (mut checked, mut skipped) = (0, BTreeMap::<Skipped, u64>::new());
    // Skipped programs are made up for, unless there are too many.
    for seed in 0..2 * count {
        match check(seed) {
            Ok(()) => checked += 1,
            Err(reason) => *skipped.entry(reason).or_default() += 1,
        }
        if checked == count {
            break;
        }
    }
    let (thread, all) = (std::thread::current(), checked + skipped.values().sum::<u64>());
    let report =
        format!("{}: checked {checked} of {all} programs, skipped {skipped:?}", thread.name().unwrap_or(""));
    println!("{report}");
    assert!(checked as f64 >= LEAST_CHECKED * all as f64, "{report}");
}
