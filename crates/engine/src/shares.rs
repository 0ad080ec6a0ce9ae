//! Sampling on other machines. It cuts runs into shares and leaves it to [`Workers`] to take them there.
//!
//! The sampler sums a share's chunks first and the shares after, wherever they were played, so the result is the
//! same to the last bit.

use std::ops::Range;

use pars::Diagnostic;
use serde::{Deserialize, Serialize};
use vipars_flow::Detail;
use vipars_flow::expr::{Fault, Overflow};
use vipars_kernel::Executable;

use super::sampler::Sampler;
use super::tally::Tally;
use super::{Job, Options, job};
use crate::Error;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Has other machines play the sampler's runs.
pub trait Workers: Send + Sync {
    /// Takes these shares, in any grouping, to [`Mission::sample`](vipars_load::Mission::sample) of the same mission, and
    /// gives back the answers in the shares' order. An error ends the job.
    fn sample(&self, shares: Vec<String>) -> Result<Vec<String>, String>;
}

/// Consecutive runs that are summed before they join the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Share {
    pub runs: Range<u64>,
    /// The runs in each of its chunks.
    pub chunk: u64,
}

impl Share {
    pub(super) fn chunks(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs
            .clone()
            .step_by(self.chunk as usize)
            .map(|start| start..self.runs.end.min(start + self.chunk))
    }
}

/// A share as it travels.
#[derive(Serialize, Deserialize)]
struct Order {
    version: String,
    seed: u64,
    careful: bool,
    share: Share,
}

/// The shares' tallies. One is absent if its runs have an error, which the caller finds by playing them itself.
pub(super) fn delegate(
    workers: &dyn Workers,
    shares: &[Share],
    seed: u64,
    overflow: Overflow,
) -> Result<Vec<Option<Tally>>, Fault> {
    let orders = shares.iter().cloned().map(|share| {
        let order = Order { version: VERSION.into(), seed, careful: overflow == Overflow::Checked, share };
        serde_json::json!(order).to_string()
    });
    let answers = workers.sample(orders.collect()).map_err(Diagnostic::error)?;
    let tallies: Vec<Option<Tally>> =
        answers.iter().map(|answer| serde_json::from_str(answer).ok()).collect();
    let fits = |(tally, share): (&Option<Tally>, &Share)| {
        tally.as_ref().is_none_or(|tally| tally.total == (share.runs.end - share.runs.start) as f64)
    };
    if tallies.len() != shares.len() || !tallies.iter().zip(shares).all(fits) {
        return Err(Diagnostic::error("the workers' answers do not match their shares").into());
    }
    Ok(tallies)
}

/// Answers shares that [`delegate`] has sent out.
pub fn answer_shares(job: &Job, orders: &[String], options: &Options) -> Result<Vec<String>, Error> {
    let read = |order: &String| {
        let order = serde_json::from_str::<Order>(order).ok();
        order.filter(|order| order.version == VERSION && order.share.chunk > 0).ok_or_else(|| {
            Error::new(format!(
                "a share does not come from vipars {VERSION}: use one version on all machines"
            ))
        })
    };
    let orders = orders.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    job::pool(options.threads)?.install(|| {
        let mut answers = Vec::new();
        for alike in orders.chunk_by(|a, b| (a.seed, a.careful) == (b.seed, b.careful)) {
            let overflow = if alike[0].careful { Overflow::Checked } else { Overflow::Speculative };
            let system = job.split(Detail::Causes, overflow);
            let program = Executable::new(&system).map_err(|fault| job.error(*fault))?;
            let sampler = Sampler::new(job, &program, options, alike[0].seed, overflow);
            for order in alike {
                let tally = sampler.play(std::slice::from_ref(&order.share), 0).remove(0).ok();
                options.report("sampling", 0, 0)?;
                answers.push(serde_json::json!(tally).to_string());
            }
        }
        Ok(answers)
    })
}
