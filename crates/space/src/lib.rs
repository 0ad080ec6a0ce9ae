//! Regions of the plane, which are unions of discs, rectangles, polygons and ROS maps. This crate gives the distance,
//! the nearest point and the range of a ray to a region, one at a time or by the batch, and of two regions their exact
//! RCC-8 relation, their distance, and their first contact while they move.
//!
//! A caller describes a region by [`Piece`]s. Each is validated into a *solid*, a closed set that is not empty, and a
//! [`Shape`] is a union of solids that is prepared for queries. In a batch, each query is one *lane*, and 64 lanes are
//! a *tile*.
//!
//! The crate knows nothing of PARS, robots or time. Its errors are messages, to which callers attach a place. A batch
//! gives the same bits as single queries do, on every processor.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

mod boundary_filter;
mod drawing;
mod exact;
mod field;
mod grid;
mod lanes;
mod overlay;
mod plain;
mod plane;
mod polygon;
mod predicate;
mod rcc8;
mod separation;
mod solid;
mod sweep;
#[cfg(test)]
mod tests;
mod tolerance;
mod tree;
mod validate;
mod view;

use std::sync::{Arc, OnceLock};

use boundary_filter::BoundaryFilter;
pub use drawing::{DrawShape, rectangles};
pub use field::Cells;
pub use grid::Frame;
use lanes::{Columns, alone, each};
use plane::Rect;
pub use rcc8::{related, relation};
pub use separation::separation;
use smallvec::SmallVec;
use solid::{Group, Solid};
pub use sweep::{NO_TOUCH, Sweep};
pub use tolerance::relation_within;
pub use validate::MAX_LENGTH;
pub use view::View;
use vipars_base::simd;
use vipars_base::simd::WORD;

/// x and y, in metres.
pub type Point = [f64; 2];

/// The distance to an empty shape.
pub const FAR: f64 = 1e9;

/// With more solids than this, searching a tree lane by lane beats trying each on all lanes at once.
const FEW_SOLIDS: usize = 128;

/// The rays of so many words are gathered together if few of them are wanted.
const GATHERED: usize = 8;

/// One closed set of a union, not yet checked.
#[derive(Clone, Copy, Debug)]
pub enum Piece<'a> {
    /// A point if the radius is 0.
    Disc { centre: Point, radius: f64 },
    /// Any two opposite corners. A thin wall or a point if it has no area.
    Rect { corner: Point, opposite: Point },
    /// The outline and then the holes, each ending before its entry in `ring_ends`. A ring runs in either
    /// direction, and may repeat its first point.
    Polygon { points: &'a [Point], ring_ends: &'a [usize] },
    /// A union that is already prepared.
    Shape(&'a Shape),
}

impl<'a> Piece<'a> {
    /// Validates the piece. A prepared union is passed to `shape`, and anything else to `solid`.
    #[inline]
    fn sort(&self, solid: impl FnOnce(Solid), shape: impl FnOnce(&'a Shape)) -> Result<(), String> {
        match *self {
            Self::Disc { centre, radius } => solid(validate::disc(centre, radius)?),
            Self::Rect { corner, opposite } => solid(validate::rect(corner, opposite)?),
            Self::Polygon { points, ring_ends } => solid(validate::polygon(points, ring_ends)?),
            Self::Shape(prepared) => shape(prepared),
        }
        Ok(())
    }
}

/// A union, prepared for queries. Its large parts are shared with the shapes that it was made from.
#[derive(Debug)]
pub struct Shape {
    /// Every map, and the other solids if they are few.
    solids: Vec<Solid>,
    groups: Vec<Arc<Group>>,
    bounds: Rect,
    /// It is built only when needed, which is when something may lie inside several solids together.
    boundary_filter: OnceLock<Option<Box<BoundaryFilter>>>,
}

impl Shape {
    /// The union of `pieces`, or what is wrong with one of them.
    pub fn new(pieces: &[Piece]) -> Result<Self, String> {
        let (mut solids, mut groups, mut bounds) = (Vec::with_capacity(pieces.len()), Vec::new(), Rect::NONE);
        for piece in pieces {
            let mut prepared = None;
            piece.sort(|solid| solids.push(solid), |shape| prepared = Some(shape))?;
            if let Some(shape) = prepared {
                solids.extend_from_slice(&shape.solids);
                groups.extend_from_slice(&shape.groups);
                bounds = bounds.join(shape.bounds);
            }
        }
        Ok(Self::of(solids, groups, bounds))
    }

    /// The union of `solids` and of `groups`, which lie in `bounds`.
    fn of(mut solids: Vec<Solid>, mut groups: Vec<Arc<Group>>, bounds: Rect) -> Self {
        let bounds = solids.iter().map(Solid::bounds).fold(bounds, Rect::join);
        if solids.len() > FEW_SOLIDS {
            let others: Vec<_> = solids.extract_if(.., |solid| !matches!(solid, Solid::Map(_))).collect();
            groups.push(Arc::new(Group::new(others)));
        }
        Self { solids, groups, bounds, boundary_filter: OnceLock::new() }
    }

    /// The filled cells of an occupancy grid.
    pub fn from_cells(cells: &Cells, frame: Frame) -> Result<Self, String> {
        Ok(Self::from_grid(grid::Grid::new(cells, frame)?))
    }

    fn from_grid(grid: Option<grid::Grid>) -> Self {
        Self::of(grid.into_iter().map(|grid| Solid::Map(Arc::new(grid))).collect(), Vec::new(), Rect::NONE)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.solids.is_empty() && self.groups.is_empty()
    }

    /// The lower left and upper right corners of the least rectangle round it.
    pub fn bounds(&self) -> Option<[Point; 2]> {
        (!self.is_empty()).then_some([self.bounds.lo, self.bounds.hi])
    }

    /// 0 inside and on the boundary, and [`FAR`] if it is empty.
    pub fn distance(&self, p: Point) -> f64 {
        lanes::gaps::<1, true>(self, 1, alone(&p))[0]
    }

    /// `p` itself inside, and [`FAR`] to the right of `p` if it is empty.
    pub fn nearest(&self, p: Point) -> Point {
        lanes::nearests(self, 1, alone(&p)).map(|[coordinate]| coordinate)
    }

    /// The range to the first contact along a unit `direction`: 0 inside, and at most `max`.
    pub fn ray(&self, p: Point, direction: Point, max: f64) -> f64 {
        let mut range = [max];
        self.maps().for_each(|grid| grid.shorten(1, alone(&p), alone(&direction), &mut range));
        lanes::rays(self, 1, alone(&p), alone(&direction), range)[0]
    }

    fn maps(&self) -> impl Iterator<Item = &grid::Grid> {
        self.solids.iter().filter_map(|solid| if let Solid::Map(grid) = solid { Some(&**grid) } else { None })
    }

    /// A cheap lower bound on the signed distance, up to rounding. If it is positive, the distance is at least this.
    /// If it is negative, the open disc of that radius round `p` lies inside. A result of 0 says nothing.
    pub fn margin(&self, p: Point) -> f64 {
        lanes::gaps::<1, false>(self, 1, alone(&p))[0]
    }

    /// [`distance`](Self::distance) by the batch. In every batch the slices have one length, a multiple of 64.
    /// Lane `i` is wanted if bit `i % 64` of `wanted[i / 64]` is set; others may hold and get anything.
    pub fn distances(&self, wanted: &[u64], p: [&[f64]; 2], out: &mut [f64]) {
        self.gaps::<true>(wanted, p, out);
    }

    /// [`margin`](Self::margin) by the batch.
    pub fn margins(&self, wanted: &[u64], p: [&[f64]; 2], out: &mut [f64]) {
        self.gaps::<false>(wanted, p, out);
    }

    fn gaps<const EXACT: bool>(&self, wanted: &[u64], p: [&[f64]; 2], out: &mut [f64]) {
        let out = out.as_chunks_mut().0;
        for_tiles(
            wanted,
            out.len(),
            #[inline(always)]
            |i, wanted| out[i] = lanes::gaps::<WORD, EXACT>(self, wanted, tile(p, i)),
        );
    }

    /// [`nearest`](Self::nearest) by the batch.
    pub fn nearests(&self, wanted: &[u64], p: [&[f64]; 2], out: [&mut [f64]; 2]) {
        let [x, y] = out.map(|column| column.as_chunks_mut().0);
        if self.is_plain() {
            return vipars_base::dispatch!(
                nearest_points,
                simd::arch(),
                plain::Nearests { solids: &self.solids, wanted, p, out: [x, y] }
            );
        }
        for_tiles(
            wanted,
            x.len(),
            #[inline(always)]
            |i, wanted| [x[i], y[i]] = lanes::nearests(self, wanted, tile(p, i)),
        );
    }

    /// Whether it is a few discs and rectangles, and not empty.
    pub fn is_plain(&self) -> bool {
        let plain = |solid| matches!(solid, &Solid::Disc(_) | &Solid::Rect(_));
        !self.is_empty() && self.groups.is_empty() && self.solids.iter().all(plain)
    }

    /// Sets the bits of the lanes whose [`margin`](Self::margin) from a plain shape is above a positive `reach`, up
    /// to rounding.
    pub fn clears(&self, wanted: &[u64], p: [&[f64]; 2], reach: f64, out: &mut [u64]) {
        vipars_base::dispatch!(
            clearances,
            simd::arch(),
            plain::Clears { solids: &self.solids, wanted, p, reach, out }
        );
    }

    /// [`ray`](Self::ray) by the batch. A lane that is not wanted gets either its range or its `max`.
    pub fn rays(&self, wanted: &[u64], p: [&[f64]; 2], direction: [&[f64]; 2], max: &[f64], out: &mut [f64]) {
        out.copy_from_slice(max);
        for (index, out) in out.chunks_mut(GATHERED * WORD).enumerate() {
            let (first, wanted) = (index * GATHERED * WORD, &wanted[index * GATHERED..][..out.len() / WORD]);
            let [x, y, dx, dy] =
                [p[0], p[1], direction[0], direction[1]].map(|all| &all[first..][..out.len()]);
            let count: usize = wanted.iter().map(|bits| bits.count_ones() as usize).sum();
            let words = count.div_ceil(WORD);
            if 2 * words > wanted.iter().filter(|&&bits| bits != 0).count() {
                self.shorten_rays(wanted, [x, y], [dx, dy], out);
            } else if count > 0 {
                // Few lanes of each word are wanted, so they are gathered into fewer words.
                let (mut lanes, mut dense) = ([0; GATHERED / 2 * WORD], [[0.0; GATHERED / 2 * WORD]; 5]);
                let all = wanted
                    .iter()
                    .enumerate()
                    .flat_map(|(word, &bits)| each(bits).map(move |bit| word * WORD + bit));
                all.enumerate().for_each(|(place, lane)| lanes[place] = lane as u16);
                for (column, source) in dense.iter_mut().zip([x, y, dx, dy, out]) {
                    column
                        .iter_mut()
                        .zip(&lanes[..count])
                        .for_each(|(to, &lane)| *to = source[usize::from(lane)]);
                }
                let full: [u64; GATHERED / 2] = std::array::from_fn(|word| {
                    u64::MAX.unbounded_shr((WORD * (word + 1)).saturating_sub(count) as u32)
                });
                let [x, y, dx, dy, ranges] = &mut dense;
                self.shorten_rays(&full[..words], [x, y], [dx, dy], &mut ranges[..words * WORD]);
                lanes[..count].iter().zip(ranges).for_each(|(&lane, range)| out[usize::from(lane)] = *range);
            }
        }
    }

    fn shorten_rays(&self, wanted: &[u64], p: [&[f64]; 2], direction: [&[f64]; 2], out: &mut [f64]) {
        let count = out.len() / WORD;
        if self.is_plain() && self.solids.iter().all(|solid| matches!(solid, Solid::Rect(_))) {
            let ranges = out.as_chunks_mut().0;
            let rays = plain::RaysToRects { solids: &self.solids, wanted, p, direction, ranges };
            return vipars_base::dispatch!(rays_to_rectangles, simd::arch(), rays);
        }
        for grid in self.maps() {
            let mut left = SmallVec::<[u64; 8]>::from_slice(&wanted[..count]);
            #[cfg(target_arch = "x86_64")]
            grid.shorten_wide(&mut left, p, direction, out);
            let out = out.as_chunks_mut().0;
            for_tiles(
                &left,
                count,
                #[inline(always)]
                |i, wanted| grid.shorten(wanted, tile(p, i), tile(direction, i), &mut out[i]),
            );
        }
        if self.maps().count() < self.solids.len() + self.groups.len() {
            let out = out.as_chunks_mut().0;
            for_tiles(
                wanted,
                count,
                #[inline(always)]
                |i, wanted| out[i] = lanes::rays(self, wanted, tile(p, i), tile(direction, i), out[i]),
            );
        }
    }
}

#[inline(always)]
fn tile(columns: [&[f64]; 2], index: usize) -> Columns<'_, WORD> {
    [&columns[0].as_chunks().0[index], &columns[1].as_chunks().0[index]]
}

/// Runs `work`, compiled for the widest vectors of this processor, on each tile that has a wanted lane.
#[inline(always)]
fn for_tiles(wanted: &[u64], count: usize, work: impl FnMut(usize, u64)) {
    struct Tiles<'a, F>(&'a [u64], F);
    impl<F: FnMut(usize, u64)> pulp::WithSimd for Tiles<'_, F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) {
            for (index, &bits) in self.0.iter().enumerate() {
                if bits != 0 {
                    (self.1)(index, bits);
                }
            }
        }
    }
    vipars_base::dispatch!(shape_queries, simd::arch(), Tiles(&wanted[..count], work));
}
