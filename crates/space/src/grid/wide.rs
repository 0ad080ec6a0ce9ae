//! The walk of rays through a map with AVX-512, sixteen to a register.
//!
//! The walk only has to find the side of the cell at which a ray ends, so it can use single precision. The range to that
//! side is then computed as the plain walk computes it, which gives the same bits. A ray that passes within rounding of a
//! cell's corner could end at another side, and is left to the plain walk.

// Several columns are indexed by one lane.
#![allow(clippy::needless_range_loop)]

use std::arch::x86_64::*;
use std::hint::select_unpredictable as select;

use pulp::cast;
use vipars_base::simd::{self, WORD};

use super::Grid;
use crate::Point;
use crate::lanes::{Columns, each};
use crate::plane::{max, min, minus, reciprocal};

const LANES: usize = 16;
const PER_WORD: usize = WORD / LANES;
/// A bound on the relative error of the place at which a ray leaves a rectangle, which is rounded seven times.
const ROUNDING: f32 = 6e-7;

/// The rays of one register, each mirrored so that it heads up and to the right. Sets of them are bit masks.
///
/// Places are counted in cells from the far corner of the cell in which a ray starts, so that is cell (-1, -1).
struct Bundle {
    /// How far that corner is ahead.
    lead: [__m512; 2],
    /// How far a ray moves along each axis while it moves one cell along the other.
    slope: [__m512; 2],
    /// The first column and row that lie off the image or beyond the ray's limit.
    end: [__m512i; 2],
    /// Where the stride of cell (0, 0) is, and that of the present cell, which is 0 for a ray that has ended.
    origin: __m512i,
    entry: [u32; LANES],
    stride: [u16; LANES],
    cell: [__m512i; 2],
    walking: u16,
    /// The rays that have come to a filled cell.
    hit: u16,
    /// Those that came into their cell through its left side.
    sideways: u16,
    /// Those that are left to the plain walk.
    doubtful: u16,
}

impl Grid {
    /// As [`Grid::shorten`] for several words of lanes, if the processor has AVX-512. It clears the bits of the lanes that
    /// it has dealt with, and leaves the others as they were.
    #[allow(unsafe_code)]
    pub fn shorten_wide(
        &self,
        wanted: &mut [u64],
        p: [&[f64]; 2],
        direction: [&[f64]; 2],
        ranges: &mut [f64],
    ) {
        if matches!(simd::arch(), pulp::Arch::V4(_)) && self.strides.len() <= i32::MAX as usize {
            // SAFETY: a `V4` can only be made on a processor that has all the features that these functions enable.
            unsafe {
                if self.frame.axis == [1.0, 0.0] {
                    self.rays_to_map::<true>(wanted, p, direction, ranges);
                } else {
                    self.rays_to_map::<false>(wanted, p, direction, ranges);
                }
            }
        }
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    fn rays_to_map<const UPRIGHT: bool>(
        &self,
        wanted: &mut [u64],
        p: [&[f64]; 2],
        direction: [&[f64]; 2],
        ranges: &mut [f64],
    ) {
        let ranges = ranges.as_chunks_mut::<WORD>().0;
        let mut bundles = Vec::with_capacity(PER_WORD * wanted.len());
        for (word, &wanted) in wanted.iter().enumerate().filter(|(_, wanted)| **wanted != 0) {
            let rays = [crate::tile(p, word), crate::tile(direction, word)];
            self.start::<UPRIGHT>(wanted, rays, &ranges[word], &mut bundles);
        }
        // A step takes a hundred cycles from end to end, so the bundles take turns.
        for bundles in bundles.chunks_mut(u32::BITS as usize) {
            let mut turns = u32::MAX >> (u32::BITS as usize - bundles.len());
            while turns != 0 {
                each(turns.into()).for_each(|index| self.look_up(&mut bundles[index]));
                for index in each(std::mem::take(&mut turns).into()) {
                    self.step_wide(&mut bundles[index]);
                    turns |= u32::from(bundles[index].walking != 0) << index;
                }
            }
        }
        let words = wanted.iter_mut().enumerate().filter(|(_, wanted)| **wanted != 0);
        for ((word, wanted), bundles) in words.zip(bundles.as_chunks().0) {
            let rays = [crate::tile(p, word), crate::tile(direction, word)];
            *wanted = self.finish::<UPRIGHT>(bundles, rays, &mut ranges[word]);
        }
    }

    /// The place and the direction of one lane's ray in the image. An upright image needs no turning.
    #[inline(always)]
    fn in_image<const UPRIGHT: bool>(&self, [p, direction]: [Columns<WORD>; 2], i: usize) -> (Point, Point) {
        let (p, direction) = ([p[0][i], p[1][i]], [direction[0][i], direction[1][i]]);
        if UPRIGHT {
            let [x, y] = minus(p, self.frame.origin);
            ([x * self.cells_per_metre, y * self.cells_per_metre], direction)
        } else {
            (self.place(p), self.frame.turn(direction))
        }
    }

    /// Adds the bundles of one word.
    #[target_feature(enable = "avx2,bmi1,bmi2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    #[inline]
    fn start<const UPRIGHT: bool>(
        &self,
        wanted: u64,
        rays: [Columns<WORD>; 2],
        limits: &[f64; WORD],
        bundles: &mut Vec<Bundle>,
    ) {
        let ([mut corners, mut leads, mut directions], mut reaches) = ([[[0f32; WORD]; 2]; 3], [0f32; WORD]);
        for i in 0..WORD {
            let (place, direction) = self.in_image::<UPRIGHT>(rays, i);
            for axis in 0..2 {
                let start = select(direction[axis] < 0.0, self.sheet.hi[axis] - place[axis], place[axis]);
                (corners[axis][i], leads[axis][i]) = (start.ceil() as f32, (start.ceil() - start) as f32);
                // The sign must survive even where single precision makes the number 0.
                directions[axis][i] = (direction[axis] + 0.0) as f32;
            }
            reaches[i] = (limits[i] * self.cells_per_metre) as f32;
        }
        let [corners, leads, directions]: [[[__m512; PER_WORD]; 2]; 3] = cast([corners, leads, directions]);
        let (reaches, wanted): ([__m512; PER_WORD], [u16; PER_WORD]) = (cast(reaches), cast(wanted));
        let (one, width) = (_mm512_set1_epi32(1), _mm512_set1_epi32(self.width as i32));
        let plain = _mm512_set1_ps(0.5 - ROUNDING - 2.0 * self.rounding_in_cells as f32);
        for v in 0..PER_WORD {
            let (mut walking, mut table) = (wanted[v], _mm512_setzero_si512());
            let (mut corner, mut end, mut pace) = ([one; 2], [one; 2], [plain; 2]);
            for (axis, size) in [self.width, self.height].into_iter().enumerate() {
                let (size, direction) = (_mm512_set1_epi32(size as i32), directions[axis][v]);
                (corner[axis], pace[axis]) =
                    (_mm512_cvttps_epi32(corners[axis][v]), _mm512_abs_ps(direction));
                let off_centre = _mm512_abs_ps(_mm512_sub_ps(leads[axis][v], _mm512_set1_ps(0.5)));
                walking = _mm512_mask_cmp_ps_mask::<_CMP_LT_OQ>(walking, off_centre, plain);
                walking = _mm512_mask_cmplt_epu32_mask(walking, _mm512_sub_epi32(corner[axis], one), size);
                // A number that is too large becomes the greatest unsigned one.
                let far = _mm512_cvttps_epu32(_mm512_fmadd_ps(reaches[v], pace[axis], _mm512_set1_ps(1.5)));
                end[axis] = _mm512_min_epu32(far, _mm512_sub_epi32(size, corner[axis]));
                let backwards = _mm512_movepi32_mask(_mm512_castps_si512(direction));
                let mirrored = _mm512_set1_epi32((self.clearances.len() * (axis + 1)) as i32);
                table = _mm512_mask_add_epi32(table, backwards, table, mirrored);
            }
            // What is no unit vector, or no length, is not for this walk.
            let excess = _mm512_abs_ps(_mm512_sub_ps(_mm512_add_ps(pace[0], pace[1]), _mm512_set1_ps(1.2)));
            walking = _mm512_mask_cmp_ps_mask::<_CMP_LT_OQ>(walking, excess, _mm512_set1_ps(0.3));
            walking = _mm512_mask_cmp_ps_mask::<_CMP_GE_OQ>(walking, reaches[v], _mm512_setzero_ps());
            let origin =
                _mm512_add_epi32(_mm512_mullo_epi32(corner[1], width), _mm512_add_epi32(table, corner[0]));
            bundles.push(Bundle {
                lead: [leads[0][v], leads[1][v]],
                slope: [_mm512_div_ps(pace[0], pace[1]), _mm512_div_ps(pace[1], pace[0])],
                end,
                origin,
                entry: cast(_mm512_maskz_sub_epi32(walking, origin, _mm512_add_epi32(width, one))),
                stride: [0; LANES],
                cell: [_mm512_set1_epi32(-1); 2],
                walking,
                hit: 0,
                sideways: 0,
                doubtful: wanted[v] & !walking,
            });
        }
    }

    /// Lets each ray that is walking cross the free rectangle ahead.
    #[target_feature(enable = "avx2,bmi1,bmi2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    #[inline]
    fn step_wide(&self, rays: &mut Bundle) {
        let (stride, byte) =
            (_mm512_maskz_cvtepu16_epi32(rays.walking, cast(rays.stride)), _mm512_set1_epi32(0xff));
        let moves = _mm512_test_epi32_mask(stride, byte);
        rays.hit |= rays.walking & !moves;

        let beyond_x = _mm512_add_epi32(rays.cell[0], _mm512_and_si512(stride, byte));
        let beyond_y = _mm512_add_epi32(rays.cell[1], _mm512_and_si512(_mm512_srli_epi32::<8>(stride), byte));
        let (right, top) = (_mm512_cvtepi32_ps(beyond_x), _mm512_cvtepi32_ps(beyond_y));
        let y_at_right = _mm512_fmsub_ps(_mm512_add_ps(right, rays.lead[0]), rays.slope[1], rays.lead[1]);
        let x_at_top = _mm512_fmsub_ps(_mm512_add_ps(top, rays.lead[1]), rays.slope[0], rays.lead[0]);
        let leaves_right = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(y_at_right, top);
        let reached = _mm512_mask_blend_ps(leaves_right, x_at_top, y_at_right);
        let cell = _mm512_cvt_roundps_epi32::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(reached);
        let x = _mm512_mask_blend_epi32(leaves_right, cell, beyond_x);
        let y = _mm512_mask_blend_epi32(leaves_right, beyond_y, cell);
        rays.cell =
            [_mm512_mask_mov_epi32(rays.cell[0], moves, x), _mm512_mask_mov_epi32(rays.cell[1], moves, y)];
        rays.sideways = rays.sideways & !moves | leaves_right & moves;
        let row = _mm512_mullo_epi32(y, _mm512_set1_epi32(self.width as i32));

        let off_line = _mm512_abs_ps(_mm512_reduce_ps::<_MM_FROUND_NO_EXC>(reached));
        let error = _mm512_fmadd_ps(reached, _mm512_set1_ps(ROUNDING), _mm512_set1_ps(2.0 * ROUNDING));
        let is_sure = _mm512_mask_cmp_ps_mask::<_CMP_GT_OQ>(moves, off_line, error);
        rays.doubtful |= moves & !is_sure;
        let is_within = _mm512_mask_cmplt_epi32_mask(is_sure, x, rays.end[0]);
        rays.walking = _mm512_mask_cmplt_epi32_mask(is_within, y, rays.end[1]);
        rays.entry = cast(_mm512_maskz_add_epi32(rays.walking, row, _mm512_add_epi32(rays.origin, x)));
    }

    /// Fetches the stride of each ray. Single loads beat a gather, which microcode has made slow on many processors.
    #[inline(always)]
    fn look_up(&self, rays: &mut Bundle) {
        let strides = &self.strides[..];
        for i in 0..LANES {
            rays.stride[i] = u16::from_le_bytes(strides[rays.entry[i] as usize]);
        }
    }

    /// Shortens the ranges of the rays that have hit, and gives the doubtful ones.
    #[inline(always)]
    fn finish<const UPRIGHT: bool>(
        &self,
        [a, b, c, d]: &[Bundle; PER_WORD],
        rays: [Columns<WORD>; 2],
        ranges: &mut [f64; WORD],
    ) -> u64 {
        let word = |set: fn(&Bundle) -> u16| -> u64 { cast([set(a), set(b), set(c), set(d)]) };
        let (hit, sideways) = (word(|bundle| bundle.hit), word(|bundle| bundle.sideways));
        let cells: [[i32; WORD]; 2] = cast([
            [a.cell[0], b.cell[0], c.cell[0], d.cell[0]],
            [a.cell[1], b.cell[1], c.cell[1], d.cell[1]],
        ]);
        for i in 0..if hit == 0 { 0 } else { WORD } {
            let (place, direction) = self.in_image::<UPRIGHT>(rays, i);
            let along = |[x, y]: Point| select(sideways & 1 << i != 0, x, y);
            let start = select(along(direction) < 0.0, along(self.sheet.hi) - along(place), along(place));
            let side = start.ceil() + f64::from(select(sideways & 1 << i != 0, cells[0][i], cells[1][i]));
            // It is negative for a ray that starts in a filled cell.
            let range = max((side - start) * reciprocal(along(direction).abs()), 0.0);
            let counts = (hit & 1 << i != 0) & (range <= ranges[i] * self.cells_per_metre);
            ranges[i] = min(select(counts, range * self.frame.resolution, f64::INFINITY), ranges[i]) + 0.0;
        }
        word(|bundle| bundle.doubtful)
    }
}
