//! A planned path. It is made of pieces, so that the paths from many starts can share their way to the goal.

use std::ops::ControlFlow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::potential::Place;
use crate::Point;
use crate::cache::Table;
use crate::geometry::{along, distance, dot, minus};
use crate::marks::{greater, lesser};

/// A pose of a path. All three numbers are in cells of the map.
#[derive(Clone, Copy)]
pub(crate) struct Station {
    pub place: Point,
    /// The length of the path up to here.
    pub travelled: f64,
}

/// Consecutive poses. There is at least one.
pub(super) struct Piece {
    /// Each pose's place, and the length of the piece up to it.
    poses: Box<[[f32; 3]]>,
    unknown_length: f64,
    low: Place,
    high: Place,
}

impl Piece {
    pub fn new(places: &[Place], is_unknown: impl Fn(Place) -> bool) -> Self {
        let (mut last, mut low, mut high) = (places[0], places[0], places[0]);
        let (mut travelled, mut unknown_length) = (0.0, 0.0);
        let measure = |&place: &Place| {
            let step = distance(place.map(f64::from), last.map(f64::from));
            travelled += step;
            unknown_length += if is_unknown(place) { step } else { 0.0 };
            low = [0, 1].map(|axis| lesser(low[axis], place[axis]));
            high = [0, 1].map(|axis| greater(high[axis], place[axis]));
            last = place;
            [place[0], place[1], travelled as f32]
        };
        let poses = places.iter().map(measure).collect();
        Self { poses, unknown_length, low, high }
    }
}

impl Table for Piece {
    fn bytes(&self) -> usize {
        size_of_val(&*self.poses)
    }
}

/// A piece, with the number of poses and the length of path that come before it.
struct Link {
    piece: Arc<Piece>,
    first: usize,
    travelled: f64,
}

impl Link {
    #[inline(always)]
    fn station(&self, [x, y, travelled]: [f32; 3]) -> Station {
        Station { place: [x.into(), y.into()], travelled: self.travelled + f64::from(travelled) }
    }
}

/// An empty path says that there is none.
#[derive(Default)]
pub(crate) struct Path {
    links: SmallVec<[Link; 2]>,
    pose_count: usize,
    /// In cells.
    pub length: f64,
    pub unknown_length: f64,
    /// The last pose's position in metres, which single precision would not give exactly.
    pub end: Point,
    /// The memory that is charged to this path.
    bytes: usize,
}

impl Table for Path {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Path {
    /// A piece that other paths share is charged at a fraction, since this path may come to be the one that keeps it.
    pub(super) fn push(&mut self, piece: Arc<Piece>, is_shared: bool) {
        let first = [piece.poses[0][0], piece.poses[0][1]].map(f64::from);
        let travelled = self.last().map_or(0.0, |last| last.travelled + distance(last.place, first));
        self.length = travelled + f64::from(piece.poses[piece.poses.len() - 1][2]);
        self.unknown_length += piece.unknown_length;
        self.bytes += size_of::<Link>() + size_of::<Piece>() + piece.bytes() / if is_shared { 8 } else { 1 };
        let first = self.pose_count;
        self.pose_count += piece.poses.len();
        self.links.push(Link { piece, first, travelled });
    }

    pub(super) fn append(&mut self, other: &Self) {
        other.links.iter().for_each(|link| self.push(link.piece.clone(), false));
        self.end = other.end;
    }

    pub fn pose_count(&self) -> usize {
        self.pose_count
    }

    pub fn is_empty(&self) -> bool {
        self.pose_count == 0
    }

    pub fn get(&self, index: usize) -> Option<Station> {
        let link = self.links.iter().rev().find(|link| link.first <= index)?;
        link.piece.poses.get(index - link.first).map(|&pose| link.station(pose))
    }

    fn last(&self) -> Option<Station> {
        self.get(self.pose_count.checked_sub(1)?)
    }

    /// Visits the poses from the one of index `from` on, each with its index, until `visit` breaks.
    #[inline(always)]
    pub fn walk(
        &self,
        from: usize,
        mut visit: impl FnMut(usize, Station) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for link in &self.links {
            let skipped = from.saturating_sub(link.first);
            for (i, &pose) in link.piece.poses.get(skipped..).unwrap_or_default().iter().enumerate() {
                visit(link.first + skipped + i, link.station(pose))?;
            }
        }
        ControlFlow::Continue(())
    }

    /// The places of the poses from the index `from` up to the length `most`, piece by piece.
    #[inline(always)]
    pub fn places(
        &self,
        from: usize,
        most: f64,
    ) -> impl Iterator<Item = impl ExactSizeIterator<Item = Point>> {
        self.links.iter().map(move |link| {
            let poses = link.piece.poses.get(from.saturating_sub(link.first)..).unwrap_or_default();
            // The poses that are wanted are mostly few, so the search for their end begins with a short stretch.
            let is_within = |pose: &[f32; 3]| link.station(*pose).travelled <= most;
            let stretch =
                if poses.get(64).is_some_and(|pose| !is_within(pose)) { &poses[..64] } else { poses };
            poses[..stretch.partition_point(is_within)].iter().map(|pose| [pose[0].into(), pose[1].into()])
        })
    }

    /// The index of the pose nearest to a place, among those from the index `from` up to the length `most`. The first
    /// pose within `near_enough` ends the search.
    #[inline]
    pub fn nearest(&self, from: usize, most: f64, place: Point, near_enough: f64) -> usize {
        const RUN: usize = 8;
        let squared = |pose: &[f32; 3]| {
            let offset = minus([pose[0].into(), pose[1].into()], place);
            dot(offset, offset)
        };
        let (mut nearest, mut least, mut gap) = (from, f64::INFINITY, f64::INFINITY);
        for link in &self.links {
            let skipped = from.saturating_sub(link.first);
            for (number, run) in link.piece.poses.get(skipped..).unwrap_or_default().chunks(RUN).enumerate() {
                if link.station(run[0]).travelled > most {
                    return nearest;
                }
                // No pose of a run is further from its first than the run is long.
                if squared(&run[0]) > (gap + f64::from(run[run.len() - 1][2] - run[0][2])).powi(2) {
                    continue;
                }
                for (i, pose) in run.iter().enumerate() {
                    if link.station(*pose).travelled > most || least < near_enough * near_enough {
                        return nearest;
                    }
                    if squared(pose) < least {
                        (nearest, least) = (link.first + skipped + number * RUN + i, squared(pose));
                    }
                }
                gap = least.sqrt();
            }
        }
        nearest
    }

    /// Whether `test` holds for a pose within `radius` of `centre`, among those from the index `from` on.
    pub fn any_near(
        &self,
        from: usize,
        centre: Point,
        radius: f64,
        mut test: impl FnMut(Point) -> bool,
    ) -> bool {
        let reaches = |link: &&Link| {
            let Piece { low, high, .. } = *link.piece;
            (0..2).all(|axis| {
                (f64::from(low[axis]) - radius..=f64::from(high[axis]) + radius).contains(&centre[axis])
            })
        };
        self.links.iter().filter(reaches).any(|link| {
            let mut index = from.saturating_sub(link.first);
            while let Some(&pose) = link.piece.poses.get(index) {
                let place = link.station(pose).place;
                let gap = distance(place, centre) - radius;
                if gap <= 0.0 && test(place) {
                    return true;
                }
                // Poses are at most a cell's diagonal apart, but for the last, so far ones can be skipped.
                index += ((gap / 1.5) as usize).clamp(1, link.piece.poses.len());
            }
            false
        })
    }

    /// Places that are evenly spaced from the first pose to the last.
    pub fn sample(&self, places: &mut [Point]) {
        let Some(mut previous) = self.get(0) else { return places.fill([0.0; 2]) };
        let spacing = self.length / (places.len().max(2) - 1) as f64;
        let mut filled = 0;
        let _ = self.walk(1, |_, station| {
            while filled < places.len() && filled as f64 * spacing < station.travelled {
                let share =
                    (filled as f64 * spacing - previous.travelled) / (station.travelled - previous.travelled);
                places[filled] = along(previous.place, minus(station.place, previous.place), share);
                filled += 1;
            }
            previous = station;
            ControlFlow::Continue(())
        });
        places[filled..].fill(previous.place);
    }
}
