//! Orders the points of one mode so that neighbours have like states, and cuts their space into cells.

use vipars_base::{math, simd};
use vipars_flow::Column;
use vipars_kernel::Batch;

/// The most numbers that the curve, and the most two-valued ones that the order before it, takes into account.
const MOST_AXES: usize = 12;
const MOST_FLAGS: u32 = 8;
const CURVE_BITS: usize = 24;
/// The depth of a cell in standard deviations.
const CELL_DEPTH: f64 = 0.25;

/// Where a point stands among those of its mode. The order of the fields is the order of the points.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Standing {
    pub cell: u32,
    pub along: u32,
}

/// The standing of the points in these lanes, which have these weights.
///
/// A cell holds the points that are furthest out in the same number, to the same side and about as
/// far. Unlike the cells of a grid, these resolve the tails however many numbers a state has.
pub(super) fn standings(batch: &Batch, lanes: &[u32], columns: &[Column], weights: &[f64]) -> Vec<Standing> {
    let mut standings = vec![Standing::default(); lanes.len()];
    let (mut axes, mut flags) = (Vec::new(), 0);
    let mut furthest = vec![(0.0f64, 0); lanes.len()];
    let weights: Vec<_> = lanes.iter().map(|&lane| weights[lane as usize]).collect();
    let total: f64 = weights.iter().sum();
    for (index, &column) in (0u32..).zip(columns) {
        let mut values = batch.numbers(lanes, column);
        let Some(&other) = values.iter().find(|&&x| x != values[0]) else { continue };
        if flags < MOST_FLAGS && values.iter().all(|&x| x == values[0] || x == other) {
            standings.iter_mut().zip(&values).for_each(|(standing, &x)| {
                standing.cell = standing.cell << 1 | u32::from(x == other.max(values[0]))
            });
            flags += 1;
            continue;
        }
        let mean = sum(values.iter().zip(&weights).map(|(x, weight)| x * weight)) / total;
        let scale = (total
            / sum(values.iter().zip(&weights).map(|(x, weight)| (x - mean) * (x - mean) * weight)))
        .sqrt()
        .min(1e300);
        values.iter_mut().for_each(|x| *x = (*x - mean) * scale);
        for (furthest, &z) in
            furthest.iter_mut().zip(&values).filter(|(furthest, z)| z.abs() > furthest.0.abs())
        {
            *furthest = (z, index);
        }
        axes.extend((axes.len() < MOST_AXES).then_some(values));
    }
    for (standing, (z, index)) in standings.iter_mut().zip(furthest) {
        // Past ten deviations the cells grow, for distributions with heavy tails.
        let depth = z.abs() / CELL_DEPTH;
        let depth = if depth < 40.0 { depth } else { 40.0 + 8.0 * (depth / 40.0).ln() };
        standing.cell =
            standing.cell << 24 | (index & 0x7fff) << 9 | u32::from(z < 0.0) << 8 | (depth as u32).min(255);
    }
    let bits = (CURVE_BITS / axes.len().max(1)).min(16);
    let places = vipars_base::dispatch!(hilbert_places, simd::arch(), Places { axes: &axes, bits });
    standings.iter_mut().zip(places).for_each(|(standing, along)| standing.along = along);
    standings
}

/// Works out each point's place along the curve, from its standard scores axis by axis.
struct Places<'a> {
    axes: &'a [Vec<f64>],
    bits: usize,
}

impl pulp::WithSimd for Places<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<u32> {
        let mut coordinates: Vec<_> = self.axes.iter().map(|axis| vec![0; axis.len()]).collect();
        for (coordinates, axis) in coordinates.iter_mut().zip(self.axes) {
            for (coordinate, &z) in coordinates.iter_mut().zip(axis) {
                *coordinate = cell_of(z, self.bits);
            }
        }
        hilbert(coordinates, self.bits)
    }
}

/// Which of 2^`bits` cells a standard score is in. A cheap likeness of the normal distribution function spreads the
/// points evenly.
#[inline(always)]
fn cell_of(z: f64, bits: usize) -> u32 {
    let cells = f64::from(1u32 << bits);
    let cell = math::min(math::max((0.5 + 0.5 * z / (1.0 + z * z).sqrt()) * cells, 0.0), cells - 1.0).floor();
    // A cast would be done lane by lane.
    (cell + math::ROUNDER).to_bits() as u32
}

/// A sum in four strands, which do not wait for each other.
fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold([0.0; 4], |[a, b, c, d], term| [b, c, d, a + term]).iter().sum()
}

/// Each point's place along the Hilbert curve, from its coordinates axis by axis (Skilling 2004). The loops run
/// over the points, without branches.
#[inline(always)]
fn hilbert(mut axes: Vec<Vec<u32>>, bits: usize) -> Vec<u32> {
    let Some((first, rest)) = axes.split_first_mut() else { return Vec::new() };
    if rest.is_empty() {
        return axes.swap_remove(0);
    }
    for bit in (1..bits).rev() {
        let (low, is_set) = ((1u32 << bit) - 1, |x: u32| (x >> bit & 1).wrapping_neg());
        for x in first.iter_mut() {
            *x ^= low & is_set(*x);
        }
        for axis in rest.iter_mut() {
            for (x, y) in first.iter_mut().zip(axis) {
                let exchanged = (*x ^ *y) & low & !is_set(*y);
                (*x, *y) = (*x ^ exchanged ^ (low & is_set(*y)), *y ^ exchanged);
            }
        }
    }
    let mut places = vec![0u32; first.len()];
    for bit in (0..bits).rev() {
        for axis in &axes {
            // Each bit of the place is the parity of all before it, which undoes the Gray code.
            for (place, x) in places.iter_mut().zip(axis) {
                *place = *place << 1 | (*place ^ x >> bit) & 1;
            }
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_visits_every_cell_by_steps_to_a_neighbour() {
        for (dimensions, bits) in [(2, 4), (3, 3), (5, 2)] {
            let cells = 0..1u32 << (dimensions * bits);
            let axes: Vec<Vec<_>> = (0..dimensions)
                .map(|axis| cells.clone().map(|cell| cell >> (axis * bits) & ((1 << bits) - 1)).collect())
                .collect();
            let mut visits: Vec<_> = hilbert(axes.clone(), bits).into_iter().zip(0..).collect();
            visits.sort_unstable();
            assert!(visits.iter().map(|visit| visit.0).eq(cells));
            for pair in visits.windows(2) {
                assert_eq!(
                    axes.iter().map(|axis: &Vec<u32>| axis[pair[0].1].abs_diff(axis[pair[1].1])).sum::<u32>(),
                    1
                );
            }
        }
    }
}
