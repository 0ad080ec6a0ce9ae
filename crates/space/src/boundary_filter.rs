//! A floating-point filter that tells whether a boundary passes through a solid. It approximates arcs by chords, and
//! leaves only cases of near contact to the slow, exact overlay.

use std::cmp::Ordering::{Greater, Less};

use super::Shape;
use super::overlay::{Curve, Span};
use super::plane::{Edge, Rect, max, min, minus};
use super::polygon::Indexed;
use super::predicate::surely;
use super::solid::{Solid, Union};

/// The chords that stand for an arc of up to a quarter circle.
const CHORDS: u32 = 32;
/// A union with more curves takes too long to trace.
const MAX_CURVES: usize = 5_000;

/// How a boundary lies to a solid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Crossing {
    /// They share no point.
    Clear,
    /// The boundary enters the solid's interior.
    Enters,
    /// They come so near each other that only exact arithmetic can tell.
    Unsure,
}

/// How the boundary of `other`, which is no disc, lies to `solid`, which is no map.
#[inline]
pub(super) fn crossing(solid: &Solid, other: &Solid) -> Crossing {
    let area = solid.bounds();
    let slack = area.join(other.bounds()).rounding();
    let mut worst = Crossing::Clear;
    other.any_edge(&area, |edge| note(&mut worst, pass(solid, edge, slack)));
    worst
}

/// Merges one more finding into `worst`, and says whether the boundary is now known to enter the solid.
#[inline]
fn note(worst: &mut Crossing, found: Crossing) -> bool {
    if found != Crossing::Clear {
        *worst = found;
    }
    found == Crossing::Enters
}

/// How a curve lies to `solid`, if it runs from end to end of `chord` and stays within `slack` of it.
#[inline]
fn pass(solid: &Solid, chord: &Edge, slack: f64) -> Crossing {
    if let Solid::Disc(disc) = solid {
        return match surely(chord.closest(disc.centre).0, disc.radius, slack) {
            Some(Greater) => Crossing::Clear,
            Some(Less) => Crossing::Enters,
            _ => Crossing::Unsure,
        };
    }
    // Whether both ends of `other` lie clearly on one side of `line`, and whether they lie clearly on opposite sides.
    let sides = |line: &Edge, other: &Edge| {
        let [x, y] = minus(line.b, line.a);
        let (a, b, doubt) = (line.side(other.a), line.side(other.b), slack * (x.abs() + y.abs()));
        ((min(a, b) > doubt) | (max(a, b) < -doubt), (min(a, b) < -doubt) & (max(a, b) > doubt))
    };
    let mut worst = Crossing::Clear;
    solid.any_edge(&chord.bounds().grown(slack), |edge| match (sides(edge, chord), sides(chord, edge)) {
        ((true, _), _) | (_, (true, _)) => false,
        ((_, true), (_, true)) if !solid.is_thin() => note(&mut worst, Crossing::Enters),
        _ => note(&mut worst, Crossing::Unsure),
    });
    if worst == Crossing::Clear && solid.holds(chord.a) { Crossing::Enters } else { worst }
}

/// Gives `emit` chords of the boundary of `union` near `area`, each with how far it may lie from its part.
pub(super) fn chords(union: &Union, area: &Rect, mut emit: impl FnMut(Edge, f64)) {
    Curve::any(union, area, |curve| {
        for ends in curve.cuts(union, &Union::of(&[])).windows(2) {
            if Span::new(curve, ends).cover(union).is_interior() {
                continue;
            }
            let (start, end) = (ends[0].at.fraction(), ends[1].at.fraction());
            let (count, radius) = match curve {
                Curve::Edge(_) => (1, 0.0),
                Curve::Quarter(disc, _) => (CHORDS, disc.radius),
            };
            let step = (end - start) / f64::from(count);
            let at = |i: u32| curve.at(start + step * f64::from(i));
            // A chord spans at most 2 * step radians, which bounds its sagitta.
            (0..count).for_each(|i| emit(Edge { a: at(i), b: at(i + 1) }, radius * step * step / 2.0));
        }
        false
    });
}

/// The boundary of a union, without the seams between its solids, as chords.
#[derive(Debug)]
pub(super) struct BoundaryFilter {
    chords: Indexed,
    /// How far each chord may lie from its part of the boundary.
    slacks: Vec<f64>,
    widest: f64,
    bounds: Rect,
}

impl BoundaryFilter {
    /// `None` for a shape with points in it, or a very large one.
    pub fn trace(shape: &Shape) -> Option<Self> {
        let union = Union { solids: &[], shapes: &[shape] };
        let mut curves = 0;
        if union.any(&Rect::ALL, |solid| {
            curves += solid.edge_count().max(4);
            curves > MAX_CURVES || solid.as_point().is_some()
        }) {
            return None;
        }
        let (mut chords, mut slacks) = (Vec::new(), Vec::new());
        self::chords(&union, &Rect::ALL, |chord, slack| {
            chords.push(chord);
            slacks.push(slack);
        });
        let widest = slacks.iter().copied().fold(0.0, max);
        Some(Self { chords: Indexed::new(chords), slacks, widest, bounds: shape.bounds })
    }

    /// How it lies to `solid`, which is no map.
    pub fn crossing(&self, solid: &Solid) -> Crossing {
        let rounding = 2.0 * solid.bounds().join(self.bounds).rounding();
        let mut worst = Crossing::Clear;
        self.chords.any_edge(&solid.bounds().grown(self.widest + rounding), |i, chord| {
            note(&mut worst, pass(solid, chord, self.slacks[i] + rounding))
        });
        worst
    }
}
