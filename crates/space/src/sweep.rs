//! The first contact of a body with obstacles during a step in which both move.
//!
//! The search is by conservative advancement: two things that are d apart cannot touch before they have moved by d.

use smallvec::SmallVec;
use vipars_base::math::sin_cos;

use super::plane::{max, min, minus, square};
use super::separation::separation;
use super::solid::Solid;
use super::{DrawShape, Piece, Point};

/// What [`Sweep::first_touch`] gives if nothing is touched.
pub const NO_TOUCH: f64 = 2.0;

/// The search moves on by at least this many metres, so it may miss a graze that is less than half as deep.
const LEAST_ADVANCE: f64 = 1e-3;
/// It also moves on by at least this share of the step, so that it ends however long the step is.
const LEAST_SHARE: f64 = 1e-5;
/// The answer lies between one and two times this many metres past the first contact. So a body that is put there
/// touches, whatever the rounding of its pose.
const OVERSHOOT: f64 = 1e-7;

/// One step of a body among obstacles.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    /// The body at the end of the step. Its discs and polygons turn with it, while its rectangles only shift.
    pub body: &'a [Piece<'a>],
    /// Its (x, y, heading) before and after the step. All three change at a steady rate.
    pub poses: [[f64; 3]; 2],
    /// The obstacles before and after the step. The corners and centres of those that move do so in straight lines.
    pub obstacles: [&'a [Piece<'a>]; 2],
    /// An obstacle that would have to move farther than this has vanished from one place and appeared in another.
    pub leap: f64,
}

/// An obstacle where it is before and after the step, and how far any point of it moves.
struct Track<'a> {
    ends: [Piece<'a>; 2],
    length: f64,
}

type Points = SmallVec<[Point; 16]>;

impl Sweep<'_> {
    /// The share of the step, from 0 to 1, after which the body first touches an obstacle, or else [`NO_TOUCH`].
    /// A body that touches at the start, and is free after the first millimetre, is leaving, and that does not count.
    pub fn first_touch(&self) -> Result<f64, String> {
        // A prepared shape cannot move, so one in the body is taken apart.
        let (mut body, mut polygons) =
            (SmallVec::<[Piece; 2]>::new(), Vec::<(Vec<Point>, Vec<usize>)>::new());
        for piece in self.body {
            let Piece::Shape(shape) = piece else {
                body.push(*piece);
                continue;
            };
            for (solid, drawing) in shape.all_solids().zip(shape.drawings()) {
                match (solid, drawing) {
                    (Solid::Rect(rect), _) => body.push(Piece::Rect { corner: rect.lo, opposite: rect.hi }),
                    (_, DrawShape::Disc { centre, radius }) => body.push(Piece::Disc { centre, radius }),
                    (_, DrawShape::Rings(rings)) => {
                        let ends = (1..=rings.len()).map(|count| rings[..count].iter().map(Vec::len).sum());
                        polygons.push((rings.concat(), ends.collect()));
                    }
                    (_, DrawShape::Map(_)) => return Err("a body that moves cannot be a map".into()),
                }
            }
        }
        let polygons = polygons.iter().map(|(points, ring_ends)| Piece::Polygon { points, ring_ends });
        let body: SmallVec<[Piece; 2]> = body.iter().copied().chain(polygons).collect();
        Sweep { body: &body, ..*self }.search()
    }

    fn search(&self) -> Result<f64, String> {
        let [from, to] = self.poses;
        let reach =
            self.body.iter().flat_map(points).map(|p| square(p, [to[0], to[1]])).fold(0.0, max).sqrt();
        let own = square([from[0], from[1]], [to[0], to[1]]).sqrt() + reach * (to[2] - from[2]).abs();
        let tracks = self.tracks();
        let length = own + tracks.iter().map(|track| track.length).fold(0.0, max);
        let gap = |share: f64| self.gap(&tracks, share, length * (1.0 - share) + LEAST_ADVANCE);
        let least_advance = max(LEAST_ADVANCE / length, LEAST_SHARE);

        let (mut free, mut share) = (None, 0.0);
        loop {
            let gap_here = gap(share)?;
            if gap_here <= 0.0 && share > 0.0 {
                break;
            } else if gap_here > length * (1.0 - share) {
                // What has appeared is there only at the end.
                let touches_at_end = separation(self.body, self.obstacles[1], LEAST_ADVANCE)? <= 0.0;
                return Ok(if touches_at_end { 1.0 } else { NO_TOUCH });
            }
            free = (gap_here > 0.0).then_some(share);
            share = min(share + max(gap_here / max(length, OVERSHOOT), least_advance), 1.0);
        }
        let Some(mut free) = free else { return Ok(0.0) };
        while (share - free) * length > OVERSHOOT && share - free > 1e-15 {
            let middle = 0.5 * (free + share);
            *if self.gap(&tracks, middle, OVERSHOOT)? > 0.0 { &mut free } else { &mut share } = middle;
        }
        Ok(min(share + OVERSHOOT / length, 1.0))
    }

    /// Follows each obstacle from where it was. If the two lists are alike, they are matched in order. Otherwise each
    /// piece goes to the nearest one of its kind. One that goes nowhere stays where it was until the step ends.
    fn tracks(&self) -> SmallVec<[Track<'_>; 4]> {
        let moves = |piece: &&Piece| !matches!(piece, Piece::Shape(_));
        let [before, after] = self.obstacles.map(|pieces| pieces.iter().filter(moves));
        let is_alike = before.clone().count() == after.clone().count()
            && before.clone().zip(after.clone()).all(|(a, b)| travel(a, b).is_some());
        let mut in_order = after.clone();
        let tracks = self.obstacles[0].iter().map(|piece| {
            let to = |next| Some(Track { length: travel(piece, next)?, ends: [*piece, *next] });
            let track = match is_alike {
                _ if !moves(&piece) => None,
                true => in_order.next().and_then(to),
                false => after.clone().filter_map(to).min_by(|a, b| a.length.total_cmp(&b.length)),
            };
            track
                .filter(|track| track.length <= self.leap)
                .unwrap_or(Track { ends: [*piece; 2], length: 0.0 })
        });
        tracks.collect()
    }

    /// The distance between the body and the obstacles after a share of the step, up to `limit`.
    fn gap(&self, tracks: &[Track], share: f64, limit: f64) -> Result<f64, String> {
        let ([from, to], rest) = (self.poses, 1.0 - share);
        let back: [f64; 3] = std::array::from_fn(|axis| (from[axis] - to[axis]) * rest);
        let (sin, cos) = sin_cos(back[2]);
        let mut moved = Points::new();
        for piece in self.body {
            let turns = back[2] != 0.0 && !matches!(piece, Piece::Rect { .. });
            moved.extend(points(piece).into_iter().map(|p| {
                let [x, y] = minus(p, [to[0], to[1]]);
                let turned =
                    if turns { [to[0] + (x * cos - y * sin), to[1] + (x * sin + y * cos)] } else { p };
                [turned[0] + back[0], turned[1] + back[1]]
            }));
        }
        let between = |a: f64, b: f64| b + (a - b) * rest;
        for Track { ends, .. } in tracks {
            let pairs = points(&ends[0]).into_iter().zip(points(&ends[1]));
            moved.extend(pairs.map(|(a, b)| [between(a[0], b[0]), between(a[1], b[1])]));
        }

        let mut unused = &moved[..];
        let body: SmallVec<[Piece; 2]> = self.body.iter().map(|piece| placed(*piece, &mut unused)).collect();
        let obstacles =
            tracks.iter().map(|track| match (track.ends[0], placed(track.ends[1], &mut unused)) {
                (Piece::Disc { radius: first, .. }, Piece::Disc { centre, radius }) => {
                    Piece::Disc { centre, radius: between(first, radius) }
                }
                (_, piece) => piece,
            });
        separation(&body, &obstacles.collect::<SmallVec<[Piece; 4]>>(), limit)
    }
}

/// The centre or the corners of a piece. A prepared shape has none, since it does not move.
fn points(piece: &Piece) -> SmallVec<[Point; 4]> {
    match *piece {
        Piece::Disc { centre, .. } => SmallVec::from_slice(&[centre]),
        Piece::Rect { corner, opposite } => SmallVec::from_slice(&[corner, opposite]),
        Piece::Polygon { points, .. } => SmallVec::from_slice(points),
        Piece::Shape(_) => SmallVec::new(),
    }
}

/// The piece with other [`points`], which are taken from the front of `unused`.
fn placed<'a>(piece: Piece<'a>, unused: &mut &'a [Point]) -> Piece<'a> {
    let mut take = |count: usize| unused.split_off(..count).unwrap_or_default();
    match piece {
        Piece::Disc { radius, .. } => Piece::Disc { centre: take(1)[0], radius },
        Piece::Rect { .. } => Piece::Rect { corner: take(1)[0], opposite: take(1)[0] },
        Piece::Polygon { points, ring_ends } => Piece::Polygon { points: take(points.len()), ring_ends },
        Piece::Shape(_) => piece,
    }
}

/// An upper bound on how far any point of one piece moves if it becomes the other, unless they differ in kind.
fn travel(a: &Piece, b: &Piece) -> Option<f64> {
    let squares = points(a).into_iter().zip(points(b)).map(|(p, q)| square(p, q));
    match (a, b) {
        (Piece::Disc { radius: r, .. }, Piece::Disc { radius: s, .. }) => {
            Some(squares.sum::<f64>().sqrt() + (r - s).abs())
        }
        // Each of the other two corners takes one coordinate from each of these.
        (Piece::Rect { .. }, Piece::Rect { .. }) => Some(squares.sum::<f64>().sqrt()),
        (Piece::Polygon { ring_ends: own, .. }, Piece::Polygon { ring_ends, .. }) if own == ring_ends => {
            Some(squares.fold(0.0, max).sqrt())
        }
        _ => None,
    }
}
