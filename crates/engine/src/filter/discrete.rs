//! The filter's discrete draws: the probabilities of their outcomes, and which outcomes the weighted points missed.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use vipars_base::keyed::Key;
use vipars_base::math;
use vipars_base::operator::truth;
use vipars_base::simd::WORD;
use vipars_kernel::{LANES, Mask, Operand, Runs, Tile};

/// The least positive double. A probability that would underflow is raised to it, so that 0 always means impossible.
pub(super) const LEAST_POSITIVE: f64 = 0f64.next_up();
/// Outcomes that are at least this likely are taken by enough points, and are not tracked.
const COMMON: f64 = 0.01;
/// An outcome counts as missed if the points that took it have less than this share of the weight that should have.
/// That some point took it is not enough: under splitting, most points weigh next to nothing.
const REPRESENTED: f64 = 0.1;

/// The weights of a discrete draw, which may differ from lane to lane.
pub(super) struct Distribution<'a> {
    weights: &'a [Operand<'a>],
    /// The lane for which `probabilities` were last worked out.
    lane: Option<usize>,
    probabilities: SmallVec<[f64; 8]>,
}

impl<'a> Distribution<'a> {
    pub(super) fn new(weights: &'a [Operand<'a>]) -> Self {
        Self { weights, lane: None, probabilities: smallvec![0.0; weights.len()] }
    }

    /// Whether this lane has other weights than the one that was last asked for.
    #[inline(always)]
    fn changes_at(&self, lane: usize) -> bool {
        self.lane.is_none_or(|last| self.weights.iter().any(|weight| weight.at(lane) != weight.at(last)))
    }

    /// The probability of each outcome in a lane.
    #[inline(always)]
    pub(super) fn at(&mut self, lane: usize) -> &[f64] {
        if self.changes_at(lane) {
            let (probabilities, mut total) = (&mut self.probabilities[..], 0f64);
            for (p, weight) in probabilities.iter_mut().zip(self.weights) {
                // In an `if` arm that is not taken, the weights may be anything.
                *p = math::max(weight.at(lane), 0.0);
                total += *p;
            }
            for p in probabilities {
                *p = share(*p, total);
            }
            self.lane = Some(lane);
        }
        &self.probabilities
    }
}

/// What [`Distribution::at`] gives for each of these lanes, with a tile for each outcome.
pub(super) fn probabilities(lanes: Range<usize>, weights: &[Operand], tiles: &mut Vec<Box<Tile>>) {
    tiles.resize_with(tiles.len().max(weights.len()), Tile::new);
    let totals = &mut [0.0; LANES][lanes.clone()];
    for (tile, weight) in tiles.iter_mut().zip(weights) {
        let own = &mut tile.0[lanes.clone()];
        match *weight {
            Operand::Tile(weights) => own.copy_from_slice(&weights.0[lanes.clone()]),
            Operand::Scalar(weight) => own.fill(weight),
        }
        totals.iter_mut().zip(own).for_each(|(total, own)| *total += math::max(*own, 0.0));
    }
    for tile in &mut tiles[..weights.len()] {
        tile.0[lanes.clone()].iter_mut().zip(&*totals).for_each(|(p, &total)| *p = share(*p, total));
    }
}

#[inline(always)]
fn share(weight: f64, total: f64) -> f64 {
    let share = math::max(weight / total, LEAST_POSITIVE);
    if (weight > 0.0) & total.is_finite() { share } else { 0.0 }
}

/// The outcome that a uniform variate stands for.
pub(super) fn outcome(probabilities: &[f64], u: f64) -> usize {
    let mut sum = 0.0;
    let reached = probabilities.iter().position(|p| {
        sum += p;
        u < sum
    });
    // Rounding may leave the sum just below 1.
    reached.or_else(|| probabilities.iter().rposition(|&p| p > 0.0)).unwrap_or(0)
}

/// Turns the uniform variates in `out` into the outcomes that they stand for, in loops that vectorise.
#[inline(always)]
pub(super) fn outcomes(lanes: Mask, weights: &[Operand], out: &mut Tile) {
    for word in lanes.words() {
        let variates = &mut out.0.as_chunks_mut::<WORD>().0[word];
        let (mut totals, mut sums, mut outcomes) = ([0.0; WORD], [0.0; WORD], [0.0; WORD]);
        for &weight in weights {
            add_weight(&mut totals, weight, word);
        }
        for &weight in &weights[..weights.len() - 1] {
            add_weight(&mut sums, weight, word);
            for lane in 0..WORD {
                // The second test keeps rounding from reaching an outcome that has no weight.
                outcomes[lane] +=
                    truth((sums[lane] <= variates[lane] * totals[lane]) & (sums[lane] < totals[lane]));
            }
        }
        *variates = outcomes;
    }
}

/// In an `if` arm that is not taken, a weight may be anything.
#[inline(always)]
fn add_weight(sums: &mut [f64; WORD], weight: Operand, word: usize) {
    let weights = match weight {
        Operand::Tile(tile) => tile.0.as_chunks().0[word],
        Operand::Scalar(x) => [x; WORD],
    };
    for lane in 0..WORD {
        sums[lane] += math::max(weights[lane], 0.0);
    }
}

/// For each rare outcome of a discrete draw, the weight of points that should have taken it, and the weight that did.
///
/// An outcome is known by its site, a period of time, its index, and the order of magnitude of its probability. That
/// a fault was met early, or where it is likely, thus does not count for where it is not.
#[derive(Default)]
pub(crate) struct Coverage(BTreeMap<(Key, u32, usize, u64), [f64; 2]>);

impl Coverage {
    /// Turns the uniform variates in `out` into outcomes, and counts them. `points` has the points' weights by name.
    pub(super) fn choose(
        &mut self,
        runs: Runs,
        place: (Key, u32),
        weights: &[Operand],
        points: &[f64],
        out: &mut Tile,
    ) {
        let mut distribution = Distribution::new(weights);
        let mut taken: SmallVec<[f64; 8]> = smallvec![0.0; weights.len()];
        for lane in runs.mask.lanes() {
            if distribution.changes_at(lane) {
                self.count(place, &distribution.probabilities, &mut taken);
                distribution.at(lane);
            }
            let chosen = outcome(&distribution.probabilities, out.0[lane]);
            taken[chosen] += points[runs.names.0[lane] as usize];
            out.0[lane] = chosen as f64;
        }
        self.count(place, &distribution.probabilities, &mut taken);
    }

    /// Counts and clears the weight that took each outcome of one distribution.
    fn count(&mut self, (site, period): (Key, u32), probabilities: &[f64], taken: &mut [f64]) {
        let total: f64 = taken.iter().sum();
        for (index, &p) in probabilities.iter().enumerate().filter(|(_, p)| **p > 0.0 && **p < COMMON) {
            // The exponent without its last two bits changes with each factor of 16.
            self.add((site, period, index, p.to_bits() >> 54), [total * p, taken[index]]);
        }
        taken.fill(0.0);
    }

    fn add(&mut self, outcome: (Key, u32, usize, u64), [expected, taken]: [f64; 2]) {
        let own = self.0.entry(outcome).or_default();
        *own = [own[0] + expected, own[1] + taken];
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(outcome, weights)| self.add(outcome, weights));
    }

    /// The weight of the outcomes that the points missed. Nothing is known of what follows from them.
    pub(super) fn missed(&self) -> f64 {
        let missed = self.0.values().filter(|[expected, taken]| *taken < REPRESENTED * expected);
        missed.fold(0.0, |sum, [expected, _]| sum + expected)
    }
}
