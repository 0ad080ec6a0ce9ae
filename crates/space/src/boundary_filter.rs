//! The quick test of a solid against a boundary, which leaves only near contact to the exact overlay.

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
pub(super) enum Passage {
    /// They share no point.
    Clear,
    /// The boundary enters the solid's interior.
    Enters,
    /// Too close to call.
    Unsure,
}

/// How the boundary of `other`, which is no disc, lies to `solid`, which is no map.
#[inline]
pub(super) fn passage(solid: &Solid, other: &Solid) -> Passage {
    let area = solid.bounds();
    let slack = area.join(other.bounds()).rounding();
    let mut worst = Passage::Clear;
    other.any_edge(&area, |edge| note(&mut worst, pass(solid, edge, slack)));
    worst
}

/// Keeps the more telling of two findings, and says whether that settles the matter.
#[inline]
fn note(worst: &mut Passage, found: Passage) -> bool {
    if found != Passage::Clear {
        *worst = found;
    }
    found == Passage::Enters
}

/// How a curve lies to `solid`, if it runs from end to end of `chord` and stays within `slack` of it.
#[inline]
fn pass(solid: &Solid, chord: &Edge, slack: f64) -> Passage {
    if let Solid::Disc(disc) = solid {
        return match surely(chord.closest(disc.centre).0, disc.radius, slack) {
            Some(Greater) => Passage::Clear,
            Some(Less) => Passage::Enters,
            _ => Passage::Unsure,
        };
    }
    // Whether the ends of `other` are well on one side of `line`, and whether well on both.
    let sides = |line: &Edge, other: &Edge| {
        let [x, y] = minus(line.b, line.a);
        let (a, b, doubt) = (line.side(other.a), line.side(other.b), slack * (x.abs() + y.abs()));
        ((min(a, b) > doubt) | (max(a, b) < -doubt), (min(a, b) < -doubt) & (max(a, b) > doubt))
    };
    let mut worst = Passage::Clear;
    solid.any_edge(&chord.bounds().grown(slack), |edge| match (sides(edge, chord), sides(chord, edge)) {
        ((true, _), _) | (_, (true, _)) => false,
        ((_, true), (_, true)) if !solid.is_thin() => note(&mut worst, Passage::Enters),
        _ => note(&mut worst, Passage::Unsure),
    });
    if worst == Passage::Clear && solid.holds(chord.a) { Passage::Enters } else { worst }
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
    pub fn passage(&self, solid: &Solid) -> Passage {
        let rounding = 2.0 * solid.bounds().join(self.bounds).rounding();
        let mut worst = Passage::Clear;
        self.chords.any_edge(&solid.bounds().grown(self.widest + rounding), |i, chord| {
            note(&mut worst, pass(solid, chord, self.slacks[i] + rounding))
        });
        worst
    }
}
