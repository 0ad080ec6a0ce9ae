//! A better move for the chains of a level at which the margin is nearly linear in the draws.
//!
//! Small steps in all directions change a run's margin only slowly. Where the pilot has found the direction in which the
//! margin falls, a chain instead takes a new place along that direction, from the normal distribution cut off at the place
//! where the margin is expected to exceed the level. The Metropolis-Hastings rule corrects for every error of that
//! expectation, so a poor direction costs precision, and never biases the estimate.

use statrs::distribution::{ContinuousCDF, Normal};
use vipars_base::keyed::Key;

use super::variates::{Direction, Variates};

/// A variate is part of the direction if its effect on the margin is so many standard errors from 0.
const SIGNIFICANT: f32 = 3.3;
/// The weight that what was learnt at one level keeps at the next.
const REMEMBERED: f32 = 0.9;
/// The steps across a line move its start by about this share of the depth of a level. Two in three are then accepted.
const ACROSS: f64 = 0.4;
/// A larger margin stands for a Boolean or an error, and has no slope.
const LARGEST_MARGIN: f64 = 1e5;

pub(super) struct Line {
    pub direction: Direction,
    /// By how much the margin falls for each deviation along it.
    slope: f64,
    /// The size of the steps across it.
    pub step: f32,
    /// The median of the starts of the pilot's runs, and one that few of them exceed.
    usual_start: f64,
    latest_start: f64,
}

impl Line {
    /// The place along the line before which a run's margin is expected to exceed the `level`.
    ///
    /// A margin stops falling at 0, and may flatten before. A run far along the line would then be offered only places that
    /// are as far, and its chain would stay there, so the start is held to what is usual.
    pub(super) fn start(&self, (place, margin): (f64, f64), level: f64) -> f64 {
        let latest = if margin > 0.0 { self.latest_start } else { self.usual_start };
        (place - (level - margin).max(0.0) / self.slope).min(latest)
    }

    /// The same line with the usual starts of these runs of the level, each a place and a margin.
    pub(super) fn fitted(self, runs: impl Iterator<Item = (f64, f64)>, level: f64) -> Option<Self> {
        let mut starts: Vec<_> = runs.filter(|run| run.1 > 0.0).map(|run| self.start(run, level)).collect();
        starts.sort_by(f64::total_cmp);
        let (&usual_start, &latest_start) =
            starts.get(starts.len() / 2).zip(starts.get(starts.len() * 19 / 20))?;
        Some(Self { usual_start, latest_start, ..self })
    }

    /// A standard normal variate that is at least `start`, made from a uniform one.
    pub(super) fn place_beyond(start: f64, uniform: f64) -> f64 {
        -Normal::standard().inverse_cdf((uniform * Normal::standard().sf(start)).clamp(1e-300, 1.0 - 1e-16))
    }

    /// The chance with which a chain moves from one run to another that is within the level. Each is a place and a margin.
    pub(super) fn acceptance(&self, from: (f64, f64), to: (f64, f64), level: f64) -> f64 {
        let (there, back) = (self.start(from, level), self.start(to, level));
        if from.0 < back { 0.0 } else { Normal::standard().sf(there) / Normal::standard().sf(back) }
    }
}

/// Learns from the pilot's small steps how the margin depends on each variate.
#[derive(Default)]
pub(super) struct Slopes {
    /// For each variate, the sum of the products of its standardised change and the standardised fall of the margin.
    effects: Vec<(Key, f32)>,
    /// The variance of such a sum for a variate that has no effect.
    variance: f32,
    /// The direction that the earlier levels have shown.
    direction: Direction,
    /// At this level, the sums of the squares and of the products of the moves along it and the margin's falls.
    moments: [f64; 3],
}

impl Slopes {
    /// Takes in the steps of this size that led from the runs before `first` to as many runs from `first` on.
    pub(super) fn learn(&mut self, variates: &mut Variates, first: usize, step: f32, margins: &[[f64; 2]]) {
        let count = margins.len();
        let is_plain = |pair: &[f64; 2]| pair.iter().all(|&margin| 0.0 < margin && margin < LARGEST_MARGIN);
        let plain = margins.iter().filter(|pair| is_plain(pair)).count() as f64;
        let mean =
            margins.iter().filter(|pair| is_plain(pair)).map(|[old, new]| old - new).sum::<f64>() / plain;
        let falls = margins.iter().map(|pair| if is_plain(pair) { pair[0] - pair[1] - mean } else { 0.0 });
        let falls: Vec<_> = falls.collect();
        let deviation = (falls.iter().map(|fall| fall * fall).sum::<f64>() / plain).sqrt();
        if !deviation.is_normal() {
            return;
        }
        let places = variates.places(&self.direction, first - count..first + count);
        let moves: Vec<_> = (0..count)
            .filter(|&run| is_plain(&margins[run]))
            .map(|run| (places[count + run] - places[run], falls[run]))
            .collect();
        let drift = moves.iter().map(|own| own.0).sum::<f64>() / plain;
        for (moved, fall) in moves.into_iter().map(|(moved, fall)| (moved - drift, fall)) {
            let [a, b, c] = self.moments;
            self.moments = [a + moved * moved, b + moved * fall, c + fall * fall];
        }
        let weights: Vec<_> = falls.iter().map(|fall| (fall / deviation) as f32 / step).collect();
        for (index, (event, effect)) in variates.weighted_changes(first, &weights).enumerate() {
            match self.effects.get_mut(index) {
                Some(known) => known.1 += effect,
                None => self.effects.push((event, effect)),
            }
        }
        self.variance += plain as f32;
    }

    /// Ends a level, which is as likely as this and at which plain steps have this size. It gives the line that the level's
    /// steps have confirmed, if chains could move across it about as fast as they move without it.
    pub(super) fn close(&mut self, probability: f64, step: f32) -> Option<Line> {
        let [moves, products, falls] = std::mem::take(&mut self.moments);
        let significant = self.effects.iter().filter(|own| own.1.abs() > SIGNIFICANT * self.variance.sqrt());
        let length = significant.clone().map(|own| own.1 * own.1).sum::<f32>().sqrt();
        let next = significant.map(|&(event, effect)| (event, effect / length)).collect();
        let direction = std::mem::replace(&mut self.direction, next);
        self.effects.iter_mut().for_each(|own| own.1 *= REMEMBERED);
        self.variance *= REMEMBERED * REMEMBERED;

        // A step across the line moves the start by `unexplained` times its size, and the runs of a level lie within about
        // `1 / depth` of that start.
        let unexplained = (moves * falls / (products * products) - 1.0).max(1e-12).sqrt();
        let depth = (-Normal::standard().inverse_cdf(probability)).max(1.0);
        let across = (ACROSS / (depth * unexplained)).min(1.0) as f32;
        (products > 0.0 && across >= step / 2.0).then(|| Line {
            direction,
            slope: products / moves,
            step: across,
            usual_start: f64::INFINITY,
            latest_start: f64::INFINITY,
        })
    }
}
