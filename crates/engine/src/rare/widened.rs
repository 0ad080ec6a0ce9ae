//! A check of subset simulation that needs no margin: importance sampling in which a few draws of each run are *widened*
//! to three times their deviation.
//!
//! A margin can lead away from the likeliest cause, if that takes two or three strokes of bad luck of which none brings the
//! outcome nearer by itself. Widened runs meet such a cause fairly often. They are weighted by how much likelier they have
//! been made, so their estimate is unbiased, and it takes the search's place if it is clearly greater.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use vipars_base::keyed::{self, Key};

use super::name::{MOST_PASSES, WIDENED};
use super::variates::{Bands, Forced, Sightings, Variates};
use super::{Examples, SAMPLE, Search};
use crate::job::Stop;
use crate::statistics;

const WIDTH: f32 = 3.0;
/// The runs that are played together.
const BATCH: usize = 512;
/// On average, so many of the draws that a run makes only once are widened, and so many of all its others.
const WIDENED_DRAWS: [f32; 2] = [3.0, 1.0];
/// The check begins with a run for so many of the search's, and with at least so many batches.
const SEARCH_RUNS_PER_RUN: u64 = 12;
const LEAST_BATCHES: usize = 8;
/// Where runs are cheap, it begins with up to so many batches, for as much of the kernel's work as takes a tenth of a second.
const MOST_CHEAP_BATCHES: u64 = 256;
const WORK: u64 = 200_000_000;
/// By so many standard errors of its logarithm the estimate must exceed the search's upper end.
const CLEARLY: f64 = 2.5;

/// Each event, with the chance that its variate is widened.
pub(super) fn chances(sightings: &Sightings) -> Vec<(Key, f32)> {
    let mut events = FxHashMap::<Key, f32>::default();
    sightings.values().for_each(|sighting| *events.entry(sighting.site).or_default() += 1.0);
    let single = events.values().filter(|&&count| count == 1.0).count() as f32;
    let chance = |count: f32| match count {
        1.0 => WIDENED_DRAWS[0] / single,
        _ => WIDENED_DRAWS[1] / (events.len() as f32 - single) / count,
    };
    sightings.iter().map(|(&event, sighting)| (event, chance(events[&sighting.site]).min(0.5))).collect()
}

/// The runs of one batch that have the outcome.
pub(super) struct Hits {
    /// Their places in the batch, and their weights.
    pub runs: Vec<(usize, f64)>,
    pub variates: Variates,
    /// The kernel's work for the whole batch.
    work: u64,
}

/// What widened runs have found.
pub(super) struct Widened {
    /// The lower end, the estimate and the upper end.
    pub interval: [f64; 3],
    pub examples: Vec<Examples>,
}

/// The estimate of some batches, the standard error of its logarithm, and how many equal hits would give that error.
fn estimate(batches: &[Hits]) -> (f64, f64, usize) {
    let weights = || batches.iter().flat_map(|batch| &batch.runs).map(|run| run.1);
    let total: f64 = weights().sum();
    let squares: f64 = weights().map(|weight| (weight / total).powi(2)).sum();
    (total / (batches.len() * BATCH) as f64, squares.sqrt(), squares.recip() as usize)
}

impl Search<'_, '_> {
    /// Plays a batch, which is a function of the mission, the seed and its number alone. Errors do not count here: at such
    /// draws they may be far rarer than the outcome.
    pub(super) fn widened_batch(&self, nth: usize) -> Result<Hits, Stop> {
        let (key, chances) = (self.key.child(3).child(nth as u64), &self.strata.widening);
        let mut variates = Variates::new(key.child(0), BATCH);
        for &(event, chance) in chances {
            let key = key.child(1).child(event.0);
            for (run, z) in (0..).zip(variates.row(event)) {
                *z *= if keyed::uniform(key.child(run).0) < chance.into() { WIDTH } else { 1.0 };
            }
        }
        let mut bench = self.bench();
        let judged =
            bench.judge((&mut variates, 0), (&vec![Forced::new(); BATCH], &Bands::default()), None)?;
        let runs: Vec<_> = (0..BATCH).filter(|&run| judged[run].outcome == Some(self.outcome)).collect();
        let (mut variates, mut weights) = (variates.select(&runs), vec![1.0; runs.len()]);
        for &(event, chance) in chances {
            let (chance, width) = (f64::from(chance), f64::from(WIDTH));
            for (weight, &mut z) in weights.iter_mut().zip(variates.row(event)) {
                *weight /=
                    1.0 - chance + chance / width * (f64::from(z * z) * (1.0 - width.powi(-2)) / 2.0).exp();
            }
        }
        Ok(Hits { runs: runs.into_iter().zip(weights).collect(), variates, work: bench.work() })
    }

    /// The estimate of widened runs, if it clearly exceeds the `upper` end of the search's. It is then made as precise as
    /// was asked, within a `budget` for all runs.
    pub(super) fn widen(&mut self, upper: f64, alpha: f64, budget: u64) -> Result<Option<Widened>, Stop> {
        let mut batches = vec![self.widened_batch(0)?];
        let affordable =
            (WORK / batches[0].work.max(1)).min(MOST_CHEAP_BATCHES).min((1.0 / upper) as u64 / BATCH as u64);
        let first = affordable.max(self.runs / SEARCH_RUNS_PER_RUN / BATCH as u64) as usize;
        let most = (budget.saturating_sub(self.runs) as usize / BATCH).clamp(LEAST_BATCHES, MOST_PASSES);
        let first = first.clamp(LEAST_BATCHES, most);
        self.runs += BATCH as u64;
        let (probability, reach) = loop {
            let wave = batches.len()..(2 * batches.len()).clamp(first, most);
            self.runs += (wave.len() * BATCH) as u64;
            let played: Vec<_> = wave.into_par_iter().map(|nth| self.widened_batch(nth)).collect();
            batches.extend(played.into_iter().collect::<Result<Vec<_>, _>>()?);
            let (probability, error, hits) = estimate(&batches);
            let is_clear = probability * (-CLEARLY * error).exp() > upper;
            if !is_clear && (probability <= upper || batches.len() >= most.min(4 * first)) {
                return Ok(None);
            }
            let reach = statistics::critical_t(hits.clamp(4, 1000), alpha) * error;
            let precision = self.options.relative_precision.unwrap_or(1.0);
            let is_precise = reach.sinh() <= precision - (upper / probability / 2.0).min(precision / 2.0);
            if is_clear && (is_precise || batches.len() >= most) {
                break (probability, reach);
            }
        };
        // Widened runs may in turn miss what the search has found.
        let interval = [probability * (-reach).exp(), probability, probability * reach.exp() + upper];
        Ok(Some(Widened { interval, examples: self.widened_examples(&batches, probability) }))
    }

    /// About [`SAMPLE`] of the hits, each as often as its weight says.
    fn widened_examples(&self, batches: &[Hits], probability: f64) -> Vec<Examples> {
        let (per_example, mut sum) = (probability * (batches.len() * BATCH) as f64 / SAMPLE as f64, 0.5);
        let examples = batches.iter().enumerate().map(|(nth, hits)| {
            let copies = hits.runs.iter().enumerate().flat_map(|(hit, run)| {
                let before = sum as usize;
                sum += run.1 / per_example;
                std::iter::repeat_n(hit, sum as usize - before)
            });
            let chosen: Vec<_> = copies.collect();
            Examples {
                variates: hits.variates.select(&chosen),
                forced: vec![Forced::new(); chosen.len()],
                numbers: chosen.iter().map(|&hit| self.number((WIDENED, 0), nth, hits.runs[hit].0)).collect(),
            }
        });
        examples.filter(|examples| !examples.numbers.is_empty()).collect()
    }
}
