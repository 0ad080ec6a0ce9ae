//! The RCC-8 relation under a tolerance, which turns near contact into contact.
//!
//! Each question is put exactly to a union that is grown or shrunk by the tolerance. Curves far from the
//! other union are left out of it, so that a robot against a map costs what its surroundings do.

use std::slice;

use vipars_base::RelationSet as Set;
use vipars_base::format::exact as number;

use super::plane::{Disc, Edge, Rect, dot, minus};
use super::polygon::Polygon;
use super::rcc8::{self, Inside};
use super::solid::{Solid, Union};
use super::validate::MAX_LENGTH;
use super::{Piece, Shape, boundary_filter, overlay};

/// The [`relation`](super::relation) of two unions, if lengths up to `tolerance` count as none.
///
/// `DC` becomes `EC` across a gap that narrow. A union that sticks out of the other by no more is a tangential
/// part of it, as is one that comes that near its boundary from inside, and two that are parts of each other
/// are `EQ`. Otherwise `PO` becomes `EC` if neither reaches deeper into the other.
pub fn relation_within(a: &[Piece], b: &[Piece], tolerance: f64) -> Result<Set, String> {
    if !(0.0..=MAX_LENGTH).contains(&tolerance) {
        return Err(format!("a tolerance must be from 0 to 1e50 m, not {}", number(tolerance)));
    }
    rcc8::with_unions(a, b, |a, b| {
        let exact = rcc8::exact_relation(a, b);
        if tolerance == 0.0 || a.is_empty() || b.is_empty() {
            return exact;
        }
        // A length that equals the tolerance in decimals is within it, however the two were rounded.
        let by = tolerance + 4.0 * a.bounds().join(b.bounds()).grown(tolerance).rounding();
        match exact {
            Set::DC if is_near(a, b, by) => Set::EC,
            Set::TPP | Set::NTPP => as_part(exact, a, b, by),
            Set::TPPI | Set::NTPPI => as_part(exact.converse(), b, a, by).converse(),
            Set::PO => match (is_nearly_inside(a, b, by), is_nearly_inside(b, a, by)) {
                (true, true) => Set::EQ,
                (true, false) => Set::TPP,
                (false, true) => Set::TPPI,
                _ if reaches_deep(a, b, by) || reaches_deep(b, a, by) => Set::PO,
                _ => Set::EC,
            },
            _ => exact,
        }
    })
}

/// The relation of `part`, which is exactly a proper part, to `whole`.
fn as_part(exact: Set, part: &Union, whole: &Union, by: f64) -> Set {
    if is_nearly_inside(whole, part, by) {
        Set::EQ
    } else if exact == Set::NTPP && lies_deep(part, whole, by) {
        Set::NTPP
    } else {
        Set::TPP
    }
}

fn is_near(a: &Union, b: &Union, by: f64) -> bool {
    a.bounds().grown(by).meets(&b.bounds()) && with_grown(b, &a.bounds(), by, |grown| rcc8::meet(a, grown))
}

fn is_nearly_inside(a: &Union, b: &Union, by: f64) -> bool {
    b.bounds().grown(by).covers(&a.bounds())
        && with_grown(b, &a.bounds(), by, |grown| rcc8::inside(a, grown) != Inside::No)
}

/// Whether all of `a`, which is inside `b`, is further than `by` from the boundary of `b`.
fn lies_deep(a: &Union, b: &Union, by: f64) -> bool {
    match Depths::of(b, &a.bounds(), by) {
        Depths::Core(None) => false,
        Depths::Core(Some(core)) => rcc8::inside(a, &Union::of(slice::from_ref(&core))) == Inside::Interior,
        Depths::Band(band) => !rcc8::meet(a, &Union { solids: &[], shapes: &[&band] }),
    }
}

/// Whether some point of `a` is inside `b`, and further than `by` from its boundary.
fn reaches_deep(a: &Union, b: &Union, by: f64) -> bool {
    match Depths::of(b, &a.bounds(), by) {
        Depths::Core(None) => false,
        Depths::Core(Some(core)) => rcc8::overlap(a, &Union::of(slice::from_ref(&core))),
        Depths::Band(band) => {
            let (band, area) = (Union { solids: &[], shapes: &[&band] }, b.bounds());
            let is_deep = |p| b.holds(p) && !band.holds(p);
            a.any(&area, |solid| is_deep(solid.anchor()) || solid.any_edge(&area, |edge| is_deep(edge.a)))
                || overlay::sticks_out(a, &band, &area, |p| b.holds(p))
        }
    }
}

/// How to tell whether a point lies deep in a union, which is farther inside than the tolerance.
enum Depths {
    /// The deep points are the interior of this.
    Core(Option<Solid>),
    /// They are those of the union that are not in this.
    Band(Shape),
}

impl Depths {
    /// The test for one union and tolerance. It is valid only for points in `area`.
    fn of(union: &Union, area: &Rect, by: f64) -> Self {
        let (area, mut band) = (area.grown(by), Vec::new());
        match union.single() {
            Some(&Solid::Disc(Disc { centre, radius })) => {
                return Self::Core(
                    (radius > by).then_some(Solid::Disc(Disc { centre, radius: radius - by })),
                );
            }
            Some(Solid::Rect(rect)) => {
                let core = rect.grown(-by);
                return Self::Core(
                    (core.lo[0] < core.hi[0] && core.lo[1] < core.hi[1]).then_some(Solid::Rect(core)),
                );
            }
            Some(solid) => thicken_edges(solid, &area, by, &mut band),
            None => {
                boundary_filter::chords(union, &area, |chord, slack| thicken(&chord, by + slack, &mut band));
                union.any(&area, |solid| {
                    let alone = |&p: &_| !union.any(&Rect::at(p), |other| !other.is_thin() && other.holds(p));
                    band.extend(
                        solid.as_point().filter(alone).map(|centre| Solid::Disc(Disc { centre, radius: by })),
                    );
                    false
                });
            }
        }
        Self::Band(Shape::of(band, Vec::new(), Rect::NONE))
    }
}

/// Calls `ask` with `union` grown by `by`. The grown union is correct only within `area`.
fn with_grown(union: &Union, area: &Rect, by: f64, ask: impl FnOnce(&Union) -> bool) -> bool {
    let (area, mut solids, mut band) = (area.grown(by), Vec::new(), Vec::new());
    union.any(&area, |solid| {
        thicken_edges(solid, &area, by, &mut band);
        solids.push(match *solid {
            Solid::Disc(disc) => Solid::Disc(Disc { radius: disc.radius + by, ..disc }),
            _ => solid.clone(),
        });
        false
    });
    if band.is_empty() {
        ask(&Union::of(&solids))
    } else {
        ask(&Union { solids: &solids, shapes: &[&Shape::of(band, Vec::new(), Rect::NONE)] })
    }
}

fn thicken_edges(solid: &Solid, area: &Rect, by: f64, band: &mut Vec<Solid>) {
    solid.any_edge(area, |edge| {
        thicken(edge, by, band);
        false
    });
}

/// Adds the points within `by` of an edge.
fn thicken(edge: &Edge, by: f64, band: &mut Vec<Solid>) {
    let span = minus(edge.b, edge.a);
    let scale = by / dot(span, span).sqrt();
    let beside = |p: [f64; 2], side: f64| [p[0] - side * span[1] * scale, p[1] + side * span[0] * scale];
    let corners = [beside(edge.a, -1.0), beside(edge.b, -1.0), beside(edge.b, 1.0), beside(edge.a, 1.0)];
    // The rectangle is missing only if the edge is too short to survive rounding, and then the discs at its ends cover
    // it.
    band.extend(Polygon::small_convex(&corners).map(Solid::Polygon));
    band.extend([edge.a, edge.b].map(|centre| Solid::Disc(Disc { centre, radius: by })));
}
