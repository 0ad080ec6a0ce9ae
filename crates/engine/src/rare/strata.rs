//! Divides all runs into strata by their *faults*: single draws that come out in a way that is rare, and to which no
//! margin leads in good time.
//!
//! A fault is a band of the uniform variate behind a draw, so its probability is known exactly, whether or not a run
//! makes that draw. The strata are the runs without any fault, those with just one at a given site, and those with two,
//! three and so on. What the survey overlooks is no fault, and is drawn as usual in every stratum.

use indexmap::IndexMap;
use statrs::distribution::{ContinuousCDF, Normal};
use vipars_base::keyed::{self, Key};
use vipars_flow::Outcome;
use vipars_flow::expr::graph::Variate;

use super::bench::{Bench, Judged};
use super::variates::{Band, Bands, Forced, Sightings, Variates};
use crate::job::Stop;

/// The runs of each round of the survey.
const SURVEY_RUNS: usize = 256;
/// The most variates of one run. A population of them takes half a gigabyte.
const MOST_EVENTS: usize = 40_000;
/// A draw that is made only after a fault is found in the next round.
const SURVEY_ROUNDS: usize = 4;
/// The faults of one site, and all faults together, are at most this likely in a run.
const MOST_ODDS: [f64; 2] = [0.02, 0.1];
const MOST_FAULTS: usize = 100;
/// The most faults that are forced into one run.
const MOST_AT_ONCE: usize = 12;
/// The runs in which each end of each continuous site is tried.
const PROBES: usize = 4;
const MOST_PROBED: usize = 512;
/// The deviations at which an end that matters is then tried are 3, 3.25 and so on to 7.5.
const RUNGS: usize = 19;
/// The rungs at which each end is first tried. An end may do harm only part of the way, as when an obstacle that lies still
/// further back is behind the robot.
const FIRST_RUNGS: [usize; 2 * PROBES] = [18, 18, 18, 18, 6, 8, 10, 14];
/// An end that brings the outcome about by this rung is a fault also if the margin leads there only late. That is so if at
/// the first rung the margin is still one that is so many times as likely as the end is.
const LIKELY_RUNG: usize = 8;
const LATE: f64 = 15.0;

/// The faults of one site that lead to one outcome, at all its events.
struct Fault {
    /// Each event with its band, and the sum of the odds of it and those before it.
    events: Vec<(Key, Band, f64)>,
}

impl Fault {
    fn odds(&self) -> f64 {
        self.events.last().map_or(0.0, |last| last.2)
    }
}

pub(super) struct Strata {
    /// What is left of each event's variate without its faults.
    pub bands: Bands,
    faults: Vec<Fault>,
    /// The probability of each stratum.
    pub masses: Vec<f64>,
    /// Every event that a run can have, with the chance of its variate to be [widened](super::widened).
    pub widening: Vec<(Key, f32)>,
}

/// The lower or the upper end of a variate, with this probability.
fn end(is_upper: bool, probability: f64) -> Band {
    if is_upper { [1.0 - probability, 1.0] } else { [0.0, probability] }
}

fn tail(rung: usize) -> f64 {
    Normal::standard().sf(3.0 + rung as f64 / 4.0)
}

/// The bands of the rare outcomes of discrete draws, by site and outcome.
fn rare_outcomes(sightings: &Sightings) -> Vec<Vec<(Key, Band)>> {
    let mut faults = IndexMap::<_, Vec<_>>::new();
    for (&event, sighting) in sightings {
        let mut low = 0.0;
        for (rank, &high) in sighting.ranks.iter().enumerate().filter(|rank| *rank.1 < MOST_ODDS[0]) {
            if high > low {
                faults.entry((sighting.site, rank)).or_default().push((event, [low, high]));
                low = high;
            }
        }
    }
    faults.into_values().collect()
}

impl Strata {
    /// Finds the faults that may bear on an outcome, unless a run has too many draws.
    pub(super) fn survey(bench: &mut Bench, sought: Outcome, key: Key) -> Result<Option<Self>, Stop> {
        let (mut sightings, mut strata) = (Sightings::default(), Self::new(Vec::new()));
        // Two runs show most missions that have too many, before a larger survey takes much memory.
        let pair = (&[Forced::new(), Forced::new()][..], &strata.bands);
        bench.judge((&mut Variates::new(key, 2), 0), pair, Some(&mut sightings))?;
        for round in 0..SURVEY_ROUNDS {
            if sightings.len() > MOST_EVENTS {
                return Ok(None);
            }
            let (key, known) = (key.child(round as u64), strata.faults.len());
            let forced =
                (0..SURVEY_RUNS).map(|run| strata.several(1 + run % round.max(1), key.child(run as u64)).0);
            let forced: Vec<_> = forced.collect();
            let variates = &mut Variates::new(key, SURVEY_RUNS);
            bench.judge((variates, 0), (&forced, &strata.bands), Some(&mut sightings))?;
            strata = Self::new(rare_outcomes(&sightings));
            if strata.faults.len() == known {
                break;
            }
        }
        let ends = fatal_ends(bench, &sightings, sought, key.child(SURVEY_ROUNDS as u64))?;
        let strata = Self::new([rare_outcomes(&sightings), ends].concat());
        Ok(Some(Self { widening: super::widened::chances(&sightings), ..strata }))
    }

    /// Takes the rarest of these faults.
    fn new(mut candidates: Vec<Vec<(Key, Band)>>) -> Self {
        let mass = |bands: &[(Key, Band)]| bands.iter().map(|(_, [low, high])| high - low).sum::<f64>();
        candidates.sort_by(|a, b| mass(a).total_cmp(&mass(b)));
        let (mut bands, mut taken, mut total) = (Bands::default(), Vec::new(), 0.0);
        for mut own in candidates {
            // What is left of a variate must be one band, so a fault can only be cut off one of its ends.
            own.retain(|(event, band)| {
                let [low, high] = bands.get(event).copied().unwrap_or([0.0, 1.0]);
                band[0] == low || band[1] == high
            });
            total += mass(&own);
            if mass(&own) > MOST_ODDS[0] || total > MOST_ODDS[1] || taken.len() == MOST_FAULTS {
                break;
            }
            for &(event, band) in &own {
                let rest = bands.entry(event).or_insert([0.0, 1.0]);
                *rest = if band[0] == rest[0] { [band[1], rest[1]] } else { [rest[0], band[0]] };
            }
            taken.extend((!own.is_empty()).then_some(own));
        }
        let mut odds = IndexMap::<Key, f64>::new();
        let faults = taken.into_iter().map(|own| {
            let events = own.into_iter().scan(0.0, |sum, (event, band)| {
                let own = (band[1] - band[0]) / (bands[&event][1] - bands[&event][0]);
                *odds.entry(event).or_default() += own;
                *sum += own;
                Some((event, band, *sum))
            });
            Fault { events: events.collect() }
        });
        let faults: Vec<_> = faults.collect();
        // The odds of faults at exactly so many events are the elementary symmetric polynomials of the events' odds.
        let mut counts = [0.0; MOST_AT_ONCE + 1];
        counts[0] = 1.0;
        for own in odds.values() {
            (1..counts.len()).rev().for_each(|count| counts[count] += own * counts[count - 1]);
        }
        let none: f64 = odds.values().map(|own| 1.0 / (1.0 + own)).product();
        let masses =
            [1.0].into_iter().chain(faults.iter().map(Fault::odds)).chain(counts[2..].iter().copied());
        let masses = masses.take_while(|&odds| odds > 0.0).map(|odds| none * odds).collect();
        Self { bands, faults, masses, widening: Vec::new() }
    }

    /// Draws the faults of one run of a stratum, and gives the run's weight, which is 1 on average.
    pub(super) fn draw(&self, stratum: usize, key: Key) -> (Forced, f64) {
        match stratum.checked_sub(1) {
            None => (Forced::new(), 1.0),
            Some(index) if index < self.faults.len() => ([self.event(index, key)].into(), 1.0),
            Some(index) => {
                let (forced, odds) = self.several(index - self.faults.len() + 2, key);
                (forced, odds * self.masses[0] / self.masses[stratum])
            }
        }
    }

    /// One of a fault's events, each as often as its odds say.
    fn event(&self, fault: usize, key: Key) -> (Key, Band) {
        let (events, at) = (&self.faults[fault].events, keyed::uniform(key.0) * self.faults[fault].odds());
        let (event, band, _) = events[events.partition_point(|event| event.2 < at).min(events.len() - 1)];
        (event, band)
    }

    /// So many faults, with a weight whose mean is the odds of having that many. Half of the time a site is chosen
    /// without regard to its odds, so that the rarest sites are tried too.
    fn several(&self, count: usize, key: Key) -> (Forced, f64) {
        let total: f64 = self.faults.iter().map(Fault::odds).sum();
        let chance = |fault: &Fault| (fault.odds() / total + 1.0 / self.faults.len() as f64) / 2.0;
        let (mut forced, mut weight) = (Forced::new(), 1.0);
        for nth in (1..=count).filter(|_| total > 0.0) {
            let (key, mut sum) = (key.child(nth as u64), 0.0);
            let reaches = |fault: &Fault| {
                sum += chance(fault);
                keyed::uniform(key.child(0).0) < sum
            };
            let fault = self.faults.iter().position(reaches).unwrap_or(0);
            let (event, band) = self.event(fault, key.child(1));
            if forced.iter().any(|other| other.0 == event) {
                return (forced, 0.0);
            }
            forced.push((event, band));
            weight *= self.faults[fault].odds() / chance(&self.faults[fault]) / nth as f64;
        }
        (forced, weight)
    }
}

/// The far ends of continuous draws that bring the outcome about by themselves, without a margin that leads there in
/// good time.
fn fatal_ends(
    bench: &mut Bench,
    sightings: &Sightings,
    sought: Outcome,
    key: Key,
) -> Result<Vec<Vec<(Key, Band)>>, Stop> {
    let mut sites = IndexMap::<Key, Vec<Key>>::new();
    for (&event, sighting) in sightings.iter().filter(|own| own.1.variate != Variate::Discrete) {
        sites.entry(sighting.site).or_default().push(event);
    }
    sites.sort_by(|_, a, _, b| a.len().cmp(&b.len()));
    let ends = sites.values().take(MOST_PROBED).flat_map(|events| [(events, false), (events, true)]);
    let ends: Vec<_> = ends.collect();
    // Holds one event of a site, which depends on the probe, at the edge of a tail.
    let at = |&(events, is_upper): &(&Vec<Key>, bool), probe: usize, rung: usize| {
        let edge = end(is_upper, tail(rung))[usize::from(!is_upper)];
        Forced::from([(events[(2 * probe + 1) * events.len() / (2 * PROBES)], [edge; 2])])
    };
    // Errors do not count here: at such draws they may be far rarer than the outcome.
    let mut play = |forced: &[Forced]| -> Result<Vec<Judged>, Stop> {
        bench.judge((&mut Variates::new(key, forced.len()), 0), (forced, &Bands::default()), None)
    };
    let mut fatal = Vec::new();
    let usual = play(&vec![Forced::new(); SURVEY_RUNS])?;
    for ends in ends.chunks(SURVEY_RUNS / FIRST_RUNGS.len()) {
        let forced = ends
            .iter()
            .flat_map(|end| (0..).zip(FIRST_RUNGS).map(move |(run, rung)| at(end, run % PROBES, rung)));
        let judged = play(&forced.collect::<Vec<_>>())?;
        for (own, runs) in ends.iter().zip(judged.chunks(FIRST_RUNGS.len())) {
            if runs.iter().all(|run| run.outcome != Some(sought)) {
                continue;
            }
            let ladder =
                (0..RUNGS).flat_map(|rung| (0..2 * PROBES).map(move |run| at(own, run % PROBES, rung)));
            let judged = play(&ladder.collect::<Vec<_>>())?;
            let rungs: Vec<_> = judged.chunks(2 * PROBES).collect();
            let first = rungs.iter().position(|runs| runs.iter().any(|run| run.outcome == Some(sought)));
            let Some(first @ 1..) = first else { continue };
            let median = |runs: &[Judged], way| {
                let mut margins: Vec<_> = runs.iter().map(|run| run.score(sought, way).0).collect();
                margins.sort_by(f64::total_cmp);
                margins[margins.len() / 2]
            };
            let ways = rungs[first]
                .iter()
                .flat_map(|run| (0..run.margins.len()).filter(|&way| run.score(sought, way).1 > 0.0));
            let mut leading =
                ways.filter(|&way| median(rungs[first - 1], way) < 0.6 * median(&usual, way)).peekable();
            let is_late = |way| {
                let margin = median(rungs[0], way);
                let nearer = usual.iter().filter(|run| run.score(sought, way).0 <= margin).count();
                nearer as f64 / SURVEY_RUNS as f64 > LATE * tail(0) * own.0.len() as f64
            };
            let rung = match leading.peek().is_some() {
                false => first - 1,
                true if first <= LIKELY_RUNG && leading.all(is_late) => 0,
                true => continue,
            };
            fatal.push(own.0.iter().map(|&event| (event, end(own.1, tail(rung)))).collect());
        }
    }
    Ok(fatal)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn strata_have_the_binomial_probabilities_and_weights_average_1() {
        let site = |first: u64, p: f64| (first..first + 3).map(|event| (Key(event), [0.0, p])).collect();
        let (a, b) = (1e-3_f64, 5e-3_f64);
        let strata = Strata::new(vec![site(0, b), site(3, a)]);
        let none = ((1.0 - a) * (1.0 - b)).powi(3);
        let (a, b) = (a / (1.0 - a), b / (1.0 - b));
        let expected =
            [1.0, 3.0 * a, 3.0 * b, 3.0 * a * a + 3.0 * b * b + 9.0 * a * b].map(|odds| none * odds);
        assert_relative_eq!(&strata.masses[..4], &expected[..], max_relative = 1e-12);
        assert_relative_eq!(strata.masses.iter().sum::<f64>(), 1.0, max_relative = 1e-12);

        let weights: Vec<_> = (0..20_000).map(|run| strata.draw(3, Key::seed(run)).1).collect();
        let mean =
            |power| weights.iter().map(|weight| weight.powi(power)).sum::<f64>() / weights.len() as f64;
        assert!((mean(1) - 1.0).abs() < 4.0 * ((mean(2) - 1.0) / weights.len() as f64).sqrt());
    }
}
