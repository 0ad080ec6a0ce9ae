//! The draws of runs whose luck can be changed a little at a time.
//!
//! Every draw that a run can make is a function of one standard normal *variate*, which is stored under the draw's
//! event: its site, tick and occurrence. A variate that no run has needed yet is made up when one does.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use statrs::distribution::{ContinuousCDF, Normal};
use vipars_base::keyed::{self, Key};
use vipars_base::math::ROUNDER;
use vipars_flow::EmissionKind;
use vipars_flow::expr::Luck;
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{Driver, Operand, Runs, Tile};

use crate::estimate::NEARLY_ONE;

/// A range of the uniform variate behind a draw.
pub(super) type Band = [f64; 2];
/// The events at which a run's draws are held to a band.
pub(super) type Forced = SmallVec<[(Key, Band); 1]>;
/// The bands to which all runs are held, where they are not forced.
pub(super) type Bands = FxHashMap<Key, Band>;

/// A unit vector in the space of all variates, by the events of those that are not 0.
pub(super) type Direction = Vec<(Key, f32)>;

/// The probability that a standard normal variate is below `z`, which is interpolated in a table.
#[inline]
fn uniform(z: f32) -> f64 {
    const STEPS: f64 = 512.0;
    const ENTRIES: usize = 13 * STEPS as usize;
    static TAIL: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..=ENTRIES).map(|k| Normal::standard().sf(k as f64 / STEPS)).collect());
    let place = (f64::from(z.abs()) * STEPS).min(ENTRIES as f64 - 1.0);
    let (index, table) = (place as u32 as usize, &*TAIL);
    let tail = table[index] + (table[index + 1] - table[index]) * (place - index as f64);
    if z < 0.0 { tail } else { (1.0 - tail).min(NEARLY_ONE) }
}

/// The outcomes of a discrete draw from the rarest to the likeliest, each with the probability of it and all rarer ones.
/// In that order the rare outcomes lie at the lower end of the uniform variate, where a double has digits for them.
pub(super) fn ranked(weights: &[f64]) -> SmallVec<[(usize, f64); 4]> {
    let mut outcomes: SmallVec<[_; 4]> = weights.iter().copied().enumerate().collect();
    outcomes.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (total, mut sum) = (outcomes.iter().map(|outcome| outcome.1).sum::<f64>(), 0.0);
    for outcome in &mut outcomes {
        sum += outcome.1;
        outcome.1 = sum / total;
    }
    outcomes
}

/// The value of a draw whose stored variate is `z`.
#[inline]
fn value(variate: Variate, z: f32, band: Option<Band>, weights: &[f64]) -> f64 {
    let u = || {
        band.map_or_else(
            || uniform(z),
            |[low, high]| (low + uniform(z) * (high - low)).clamp(1e-300, NEARLY_ONE),
        )
    };
    match variate {
        Variate::FirstNormal | Variate::SecondNormal if band.is_none() => z.into(),
        Variate::FirstNormal | Variate::SecondNormal => Normal::standard().inverse_cdf(u()),
        Variate::Uniform => u(),
        Variate::Exponential => -u().ln(),
        Variate::Discrete => {
            let (u, outcomes) = (u(), ranked(weights));
            outcomes
                .iter()
                .find(|outcome| u < outcome.1)
                .or(outcomes.last())
                .map_or(0.0, |outcome| outcome.0 as f64)
        }
    }
}

/// The key of one of the two variates of an event or a site.
fn component(key: Key, variate: Variate) -> Key {
    if variate == Variate::SecondNormal { key.child(1) } else { key }
}

struct Normals<'a>(Key, &'a mut [f32]);

impl pulp::WithSimd for Normals<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self(key, out) = self;
        let (firsts, seconds) = out.split_at_mut(out.len() / 2);
        for (index, (first, second)) in firsts.iter_mut().zip(seconds).enumerate() {
            let bits = key.bits(Key((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
            (*first, *second) = keyed::normals((bits >> 32) as u32, bits as u32);
        }
    }
}

/// The variates of some runs, with a row for each event. The number of runs is even.
pub(super) struct Variates {
    rows: IndexMap<Key, Vec<f32>, FxBuildHasher>,
    runs: usize,
    /// New rows are made from this key and their own.
    key: Key,
    arch: pulp::Arch,
}

impl Variates {
    pub(super) fn new(key: Key, runs: usize) -> Self {
        Self { rows: IndexMap::default(), runs, key, arch: vipars_base::simd::arch() }
    }

    pub(super) fn row(&mut self, event: Key) -> &mut [f32] {
        let Self { rows, runs, key, arch } = self;
        rows.entry(event).or_insert_with(|| {
            let mut row = vec![0.0; *runs];
            vipars_base::dispatch!(fresh_variates, *arch, Normals(key.child(event.0), &mut row));
            row
        })
    }

    /// Puts into the `count` runs from `to` on a small change of those that lie `count` before them. This is the
    /// preconditioned Crank-Nicolson proposal, which leaves the normal distribution as it is, whatever the `step` from 0
    /// to 1 and however many variates there are.
    pub(super) fn perturb(&mut self, to: usize, count: usize, step: f32, key: Key) {
        let kept = (1.0 - step * step).sqrt();
        for (event, row) in &mut self.rows {
            let (old, new) = row[to - count..to + count].split_at_mut(count);
            vipars_base::dispatch!(fresh_variates, self.arch, Normals(key.child(event.0), &mut *new));
            new.iter_mut().zip(old).for_each(|(new, old)| *new = kept * *old + step * *new);
        }
    }

    /// Where each of these runs lies along a direction.
    pub(super) fn places(&mut self, direction: &Direction, runs: Range<usize>) -> Vec<f64> {
        let mut places = vec![0.0; runs.len()];
        for &(event, part) in direction {
            places
                .iter_mut()
                .zip(&self.row(event)[runs.clone()])
                .for_each(|(place, &z)| *place += f64::from(part * z));
        }
        places
    }

    /// Moves the runs from `first` on along a direction, each by its own distance.
    pub(super) fn shift(&mut self, direction: &Direction, first: usize, distances: &[f32]) {
        for &(event, part) in direction {
            self.row(event)[first..]
                .iter_mut()
                .zip(distances)
                .for_each(|(z, distance)| *z += part * distance);
        }
    }

    /// For each event, a weighted sum of how the runs from `first` on differ from as many before them. Events come in the
    /// order in which they were first needed.
    pub(super) fn weighted_changes(&self, first: usize, weights: &[f32]) -> impl Iterator<Item = (Key, f32)> {
        self.rows.iter().map(move |(&event, row)| {
            let pairs = row[first..].iter().zip(&row[first - weights.len()..]);
            (event, pairs.zip(weights).map(|((new, old), weight)| (new - old) * weight).sum())
        })
    }

    /// Of the runs from `first` on, those that are not `accepted` become again what [`Self::perturb`] made them from.
    pub(super) fn restore(&mut self, first: usize, accepted: &[bool]) {
        let masks: Vec<_> =
            accepted.iter().map(|&is_accepted| if is_accepted { u32::MAX } else { 0 }).collect();
        for row in self.rows.values_mut() {
            let (old, new) = row[first - masks.len()..].split_at_mut(masks.len());
            for ((new, old), mask) in new.iter_mut().zip(old).zip(&masks) {
                *new = f32::from_bits(new.to_bits() & mask | old.to_bits() & !mask);
            }
        }
    }

    /// Copies each pair's first run to its second, as if all were copied at once.
    pub(super) fn copy(&mut self, pairs: &[(usize, usize)]) {
        let mut values = Vec::new();
        for row in self.rows.values_mut() {
            values.clear();
            values.extend(pairs.iter().map(|pair| row[pair.0]));
            pairs.iter().zip(&values).for_each(|(pair, &value)| row[pair.1] = value);
        }
    }

    /// The variates of only these runs.
    pub(super) fn select(&self, runs: &[usize]) -> Self {
        let rows = self.rows.iter().map(|(&event, row)| (event, runs.iter().map(|&run| row[run]).collect()));
        Self { rows: rows.collect(), runs: runs.len(), ..*self }
    }

    /// One run's luck for the interpreter. That makes draws too on which the criterion does not depend, and which have
    /// no row.
    pub(super) fn luck(&self, run: usize, forced: &Forced, bands: &Bands) -> Luck {
        let known: FxHashMap<_, _> = self.rows.iter().map(|(&event, row)| (event, row[run])).collect();
        let bands: Bands = bands.iter().map(|(&event, &band)| (event, band)).chain(forced.clone()).collect();
        let key = self.key.child(run as u64);
        let variates = move |variate, event, weights: &[f64]| {
            let event = component(event, variate);
            let fresh = || keyed::normals((key.bits(event) >> 32) as u32, key.bits(event) as u32).0;
            value(
                variate,
                known.get(&event).copied().unwrap_or_else(fresh),
                bands.get(&event).copied(),
                weights,
            )
        };
        Luck { variates: Some(Arc::new(variates)), ..Luck::default() }
    }
}

/// What a survey has seen of an event.
pub(super) struct Sighting {
    pub site: Key,
    pub variate: Variate,
    /// For a discrete draw, the greatest cumulative probability that each [rank](ranked) had in any run.
    pub ranks: SmallVec<[f64; 2]>,
}

pub(super) type Sightings = IndexMap<Key, Sighting, FxBuildHasher>;

/// Gives the kernel the stored draws of consecutive runs, whose names count from 0, and hands its emissions to a function.
pub(super) struct Stored<'a, F> {
    pub variates: &'a mut Variates,
    /// The place in `variates` of the run whose name is 0.
    pub first: usize,
    pub bands: &'a Bands,
    /// For each event, the names of the runs that are forced at it.
    pub forced: FxHashMap<Key, Vec<(usize, Band)>>,
    pub sightings: Option<&'a mut Sightings>,
    pub take: F,
}

impl<F> Stored<'_, F> {
    fn fill(&mut self, runs: Runs, draw: Draw, event: Key, operands: &[Operand], out: &mut Tile) {
        let Draw { site, variate } = draw;
        let event = component(event, variate);
        let weights = |lane| operands.iter().map(|weight| weight.at(lane)).collect::<SmallVec<[f64; 4]>>();
        if let Some(sightings) = &mut self.sightings {
            let new = || Sighting { site: component(site, variate), variate, ranks: SmallVec::new() };
            let ranks = &mut sightings.entry(event).or_insert_with(new).ranks;
            ranks.resize(ranks.len().max(operands.len()), 0.0);
            for lane in runs.mask.lanes().filter(|_| variate == Variate::Discrete) {
                ranks
                    .iter_mut()
                    .zip(ranked(&weights(lane)))
                    .for_each(|(most, rank)| *most = most.max(rank.1));
            }
        }
        let (common, forced) = (self.bands.get(&event).copied(), self.forced.get(&event));
        let (row, names) = (&self.variates.row(event)[self.first..], &runs.names.0);
        if common.is_none() && forced.is_none() && variate != Variate::Discrete {
            // Lanes outside the mask may have any name.
            let stored =
                |name: &f64| row.get((name + ROUNDER).to_bits() as u32 as usize).copied().unwrap_or_default();
            let lanes = out.0[runs.mask.span()].iter_mut().zip(names[runs.mask.span()].iter().map(stored));
            return match variate {
                Variate::FirstNormal | Variate::SecondNormal => lanes.for_each(|(out, z)| *out = z.into()),
                Variate::Uniform => lanes.for_each(|(out, z)| *out = uniform(z)),
                _ => lanes.for_each(|(out, z)| *out = value(variate, z, None, &[])),
            };
        }
        for lane in runs.mask.lanes() {
            let name = names[lane] as usize;
            let own = forced.and_then(|all| Some(all[all.binary_search_by_key(&name, |own| own.0).ok()?].1));
            out.0[lane] = value(variate, row[name], own.or(common), &weights(lane));
        }
    }
}

impl<F: FnMut(Runs, EmissionKind, &[Operand])> Driver for Stored<'_, F> {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], [first, second]: [&mut Tile; 2]) {
        let is_normal = matches!(draw.variate, Variate::FirstNormal | Variate::SecondNormal);
        let mut fill = |runs: Runs, occurrence, [first, second]: [&mut Tile; 2]| {
            let event = draw.site.at(runs.tick, occurrence);
            let variate = if is_normal { Variate::FirstNormal } else { draw.variate };
            self.fill(runs, Draw { variate, ..draw }, event, &operands[1..], first);
            if is_normal {
                self.fill(runs, Draw { variate: Variate::SecondNormal, ..draw }, event, &[], second);
            }
        };
        let occurrences = match operands[0] {
            Operand::Scalar(occurrence) => return fill(runs, occurrence, [first, second]),
            Operand::Tile(occurrences) => &occurrences.0,
        };
        let (mut rest, mut spare) = (runs.mask, [Tile::new(), Tile::new()]);
        while let Some(lane) = rest.lanes().next() {
            let mask = rest.filter(|other| occurrences[other].to_bits() == occurrences[lane].to_bits());
            let [a, b] = &mut spare;
            fill(Runs { mask, ..runs }, occurrences[lane], [a, b]);
            mask.lanes().for_each(|lane| (first.0[lane], second.0[lane]) = (a.0[lane], b.0[lane]));
            rest = rest & !mask;
        }
    }

    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]) {
        (self.take)(runs, kind, values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_follows_the_normal_tail() {
        // scipy.stats.norm.sf
        for (z, tail) in
            [(0.0, 0.5), (1.3, 0.09680048458561036), (5.4, 3.332044848542857e-8), (9.0, 1.1285884e-19)]
        {
            approx::assert_relative_eq!(uniform(-z), tail, max_relative = 1e-4, epsilon = 0.0);
        }
        assert!(uniform(-40.0) > 0.0 && uniform(40.0) < 1.0);
    }

    #[test]
    fn a_band_at_the_lower_end_gives_the_rarest_possible_outcome() {
        let weights = [1.0, 0.0, 1e-20, 1e-3];
        let outcome = |band| value(Variate::Discrete, 0.0, Some(band), &weights);
        assert_eq!([[0.0, 1e-21], [1e-19, 1e-4], [1e-2, 1.0]].map(outcome), [2.0, 3.0, 0.0]);
    }
}
