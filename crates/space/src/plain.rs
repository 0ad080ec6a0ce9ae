//! Batched queries of a *plain* shape, which is one of a few discs and rectangles. Each point stays in a register
//! while it is tested against all of them.

// Several arrays are indexed by one vector.
#![allow(clippy::needless_range_loop)]

use pulp::Simd;
use vipars_base::simd::{Bits, Vector, WORD, Word, vectors};

use super::plane::{NUDGE, Rect, STEEPEST};
use super::solid::Solid;
use super::{Point, tile};

/// How many SIMD vectors of points are tested against a solid together.
const GROUP: usize = 2;

type Points<S> = [Vector<S>; 2];

#[inline(always)]
fn splat<S: Simd>(simd: S, p: Point) -> Points<S> {
    [Vector::splat(simd, p[0]), Vector::splat(simd, p[1])]
}

#[inline(always)]
fn load<S: Simd>(simd: S, p: [&Word; 2], index: usize) -> Points<S> {
    [Vector::load(simd, p[0], index), Vector::load(simd, p[1], index)]
}

#[inline(always)]
fn clamp<S: Simd>(simd: S, [x, y]: Points<S>, rect: &Rect) -> Points<S> {
    let (lo, hi) = (splat(simd, rect.lo), splat(simd, rect.hi));
    [x.max(lo[0]).min(hi[0]), y.max(lo[1]).min(hi[1])]
}

/// The nearest points, by the formulas of a single query and so to the same bits.
pub(super) struct Nearests<'a> {
    pub solids: &'a [Solid],
    pub wanted: &'a [u64],
    pub p: [&'a [f64]; 2],
    pub out: [&'a mut [Word]; 2],
}

impl pulp::WithSimd for Nearests<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { solids, wanted, p, out: [out_x, out_y] } = self;
        let zero = Vector::splat(simd, 0.0);
        for word in (0..out_x.len()).filter(|&word| wanted[word] != 0) {
            let p = tile(p, word);
            for first in (0..vectors::<S>()).step_by(GROUP) {
                let (mut least, mut best) = ([Vector::splat(simd, f64::INFINITY); GROUP], [[zero; 2]; GROUP]);
                for solid in solids {
                    match solid {
                        Solid::Disc(disc) => {
                            let (centre, radius) =
                                (splat(simd, disc.centre), Vector::splat(simd, disc.radius));
                            for i in 0..GROUP {
                                let [x, y] = load(simd, p, first + i);
                                let (x, y) = (x - centre[0], y - centre[1]);
                                let length = (x * x + y * y).sqrt();
                                let (gap, scale) = ((length - radius).max(zero), radius / length);
                                offer(
                                    &mut least[i],
                                    &mut best[i],
                                    gap * gap,
                                    [centre[0] + x * scale, centre[1] + y * scale],
                                );
                            }
                        }
                        Solid::Rect(rect) => {
                            for i in 0..GROUP {
                                let p = load(simd, p, first + i);
                                let nearest = clamp(simd, p, rect);
                                let (x, y) = (p[0] - nearest[0], p[1] - nearest[1]);
                                offer(&mut least[i], &mut best[i], x * x + y * y, nearest);
                            }
                        }
                        _ => {}
                    }
                }
                for i in 0..GROUP {
                    let (outside, p) = (zero.less(least[i]), load(simd, p, first + i));
                    outside.select(best[i][0], p[0]).store(&mut out_x[word], first + i);
                    outside.select(best[i][1], p[1]).store(&mut out_y[word], first + i);
                }
            }
        }
    }
}

/// Of two points that are equally close, the first stays.
#[inline(always)]
fn offer<S: Simd>(least: &mut Vector<S>, best: &mut Points<S>, squared: Vector<S>, point: Points<S>) {
    let closer = squared.less(*least);
    *best = [closer.select(point[0], best[0]), closer.select(point[1], best[1])];
    *least = squared.min(*least);
}

/// Which points are farther than `reach` from every solid. It takes no square root.
pub(super) struct Clears<'a> {
    pub solids: &'a [Solid],
    pub wanted: &'a [u64],
    pub p: [&'a [f64]; 2],
    pub reach: f64,
    pub out: &'a mut [u64],
}

impl pulp::WithSimd for Clears<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { solids, wanted, p, reach, out } = self;
        // The points of a batch often lie close together, so most solids are far from all of them and can be skipped.
        let area = bounds(simd, wanted, p).grown(reach);
        out.fill(u64::MAX);
        for solid in solids {
            let (core, reach) = match solid {
                Solid::Disc(disc) => (Rect::at(disc.centre), disc.radius + reach),
                _ => (solid.bounds(), reach),
            };
            if !solid.bounds().meets(&area) {
                continue;
            }
            let limit = Vector::splat(simd, reach * reach);
            for word in (0..out.len()).filter(|&word| wanted[word] != 0) {
                let (p, mut bits) = (tile(p, word), Bits::new(simd));
                for index in 0..vectors::<S>() {
                    let p = load(simd, p, index);
                    let nearest = clamp(simd, p, &core);
                    let (x, y) = (p[0] - nearest[0], p[1] - nearest[1]);
                    bits.set(index, limit.less(x.square_plus(y * y)));
                }
                out[word] &= bits.word();
            }
        }
    }
}

/// A rectangle round the wanted lanes.
#[inline(always)]
fn bounds<S: Simd>(simd: S, wanted: &[u64], p: [&[f64]; 2]) -> Rect {
    let (mut lo, mut hi) = ([splat(simd, Rect::NONE.lo); 2], [splat(simd, Rect::NONE.hi); 2]);
    for word in (0..p[0].len() / WORD).filter(|&word| wanted[word] != 0) {
        let p = tile(p, word);
        for pair in 0..vectors::<S>() / 2 {
            for i in 0..2 {
                let p = load(simd, p, 2 * pair + i);
                for axis in 0..2 {
                    // These skip a NaN, which a lane that is not wanted may hold.
                    lo[i][axis] = p[axis].less(lo[i][axis]).select(p[axis], lo[i][axis]);
                    hi[i][axis] = hi[i][axis].less(p[axis]).select(p[axis], hi[i][axis]);
                }
            }
        }
    }
    Rect {
        lo: [lo[0][0].min(lo[1][0]).least(), lo[0][1].min(lo[1][1]).least()],
        hi: [hi[0][0].max(hi[1][0]).greatest(), hi[0][1].max(hi[1][1]).greatest()],
    }
}

/// Shortens rays to the first contact with rectangles, by the formulas of [`Rect::ray`] and so to the same bits.
pub(super) struct RaysToRects<'a> {
    pub solids: &'a [Solid],
    pub wanted: &'a [u64],
    pub p: [&'a [f64]; 2],
    pub direction: [&'a [f64]; 2],
    pub ranges: &'a mut [Word],
}

impl pulp::WithSimd for RaysToRects<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { solids, wanted, p, direction, ranges } = self;
        let ([zero, one], [least, most]) = (splat(simd, [0.0, 1.0]), splat(simd, [-STEEPEST, STEEPEST]));
        let nudge = Vector::splat(simd, NUDGE);
        for word in (0..ranges.len()).filter(|&word| wanted[word] != 0) {
            // The divisions of one group go on while the group before it is tested.
            let (p, direction) = (tile(p, word), tile(direction, word));
            for first in (0..vectors::<S>()).step_by(GROUP) {
                let (mut inverse, mut range) = ([[zero; 2]; GROUP], [zero; GROUP]);
                for i in 0..GROUP {
                    let [x, y] = load(simd, direction, first + i);
                    inverse[i] = [(one / x).min(most).max(least), (one / y).min(most).max(least)];
                    range[i] = Vector::load(simd, &ranges[word], first + i);
                }
                for solid in solids {
                    let Solid::Rect(rect) = solid else { continue };
                    let (lo, hi) = (splat(simd, rect.lo), splat(simd, rect.hi));
                    for i in 0..GROUP {
                        let (p, inverse) = (load(simd, p, first + i), inverse[i]);
                        let x = [(lo[0] - p[0] - nudge) * inverse[0], (hi[0] - p[0] + nudge) * inverse[0]];
                        let y = [(lo[1] - p[1] - nudge) * inverse[1], (hi[1] - p[1] + nudge) * inverse[1]];
                        let enter = x[0].min(x[1]).max(y[0].min(y[1])).max(zero);
                        let leave = x[0].max(x[1]).min(y[0].max(y[1]));
                        range[i] = enter.within(leave).select(enter.min(range[i]), range[i]);
                    }
                }
                for i in 0..GROUP {
                    (range[i] + zero).store(&mut ranges[word], first + i);
                }
            }
        }
    }
}
