//! The RCC-8 relation of two unions, from three questions: do they meet, is one inside the other, and do
//! they overlap? Each is first put to quick tests that are never wrong, and then to the exact overlay.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::slice;

use smallvec::SmallVec;
use vipars_base::RelationSet as Set;

use super::boundary_filter::{self, BoundaryFilter, Crossing};
use super::plane::{Disc, Rect};
use super::predicate::reach;
use super::solid::{Solid, Union};
use super::{Piece, Shape, overlay};

/// The one base relation of two unions. An empty one is `DC` from everything, itself included.
pub fn relation(a: &[Piece], b: &[Piece]) -> Result<Set, String> {
    with_unions(a, b, exact_relation)
}

/// Whether the [`relation`] of two unions is in `set`. Asks only what it takes to tell.
pub fn related(set: Set, a: &[Piece], b: &[Piece]) -> Result<bool, String> {
    with_unions(a, b, |a, b| {
        let alike = |relations: Set| !set.meets(relations) || !set.complement().meets(relations);
        let (within, around) = (Set::TPP.union(Set::NTPP), Set::TPPI.union(Set::NTPPI));
        if a.is_empty() || b.is_empty() {
            set.meets(Set::DC)
        } else if alike(Set::DC.complement()) {
            set.meets(if meet(a, b) { Set::EC } else { Set::DC })
        } else if alike(within.union(Set::EQ).complement()) {
            by_containment(set, a, b)
        } else if alike(around.union(Set::EQ).complement()) {
            by_containment(set.converse(), b, a)
        } else {
            set.meets(exact_relation(a, b))
        }
    })
}

#[inline]
pub(super) fn with_unions<T>(
    a: &[Piece],
    b: &[Piece],
    ask: impl FnOnce(&Union, &Union) -> T,
) -> Result<T, String> {
    let mut solids = SmallVec::<[Solid; 4]>::new();
    let mut shapes = SmallVec::<[&Shape; 8]>::new();
    let mut split = (0, 0);
    for pieces in [a, b] {
        split = (solids.len(), shapes.len());
        for piece in pieces {
            piece.sort(|solid| solids.push(solid), |shape| shapes.push(shape))?;
        }
    }
    let (solids, shapes) = (solids.split_at(split.0), shapes.split_at(split.1));
    Ok(ask(&Union { solids: solids.0, shapes: shapes.0 }, &Union { solids: solids.1, shapes: shapes.1 }))
}

/// Decides a set that contains either all or none of the relations in which `a` is not a subset of `b`. Then only
/// containment has to be tested.
fn by_containment(set: Set, a: &Union, b: &Union) -> bool {
    set.meets(match inside(a, b) {
        Inside::No => Set::DC,
        Inside::Interior => Set::NTPP,
        Inside::Touching if set.meets(Set::TPP) == set.meets(Set::EQ) || inside(b, a) == Inside::No => {
            Set::TPP
        }
        Inside::Touching => Set::EQ,
    })
}

pub(super) fn exact_relation(a: &Union, b: &Union) -> Set {
    if !meet(a, b) {
        return Set::DC;
    }
    let forward = inside(a, b);
    if forward == Inside::Interior {
        return Set::NTPP;
    }
    match (forward, inside(b, a)) {
        (Inside::No, Inside::No) if overlap(a, b) => Set::PO,
        (Inside::No, Inside::No) => Set::EC,
        (Inside::No, Inside::Touching) => Set::TPPI,
        (Inside::No, Inside::Interior) => Set::NTPPI,
        (_, Inside::No) => Set::TPP,
        _ => Set::EQ,
    }
}

/// Whether `test` holds of a solid of each union, whose bounds meet.
#[inline]
fn any_pair(a: &Union, b: &Union, mut test: impl FnMut(&Solid, &Solid) -> bool) -> bool {
    match (a.single(), b.single()) {
        (Some(a), _) => b.any(&a.bounds(), |b| test(a, b)),
        (_, Some(b)) => a.any(&b.bounds(), |a| test(a, b)),
        _ => a.any(&b.bounds(), |a| b.any(&a.bounds(), |b| test(a, b))),
    }
}

#[inline]
pub(super) fn meet(a: &Union, b: &Union) -> bool {
    any_pair(a, b, Solid::meets)
}

/// Whether either union has a point in the interior of the other.
pub(super) fn overlap(a: &Union, b: &Union) -> bool {
    let enters = |a: &Solid, b: &Solid| match (a, b) {
        (Solid::Disc(a), Solid::Disc(b)) => reach(a.centre, b.centre, a.radius, b.radius) == Less,
        (Solid::Map(_), _) | (_, Solid::Disc(_)) => false,
        _ => match boundary_filter::crossing(a, b) {
            Crossing::Clear => b.holds(a.anchor()),
            crossing => crossing == Crossing::Enters,
        },
    };
    any_pair(a, b, |a, b| enters(a, b) || enters(b, a)) || meet(a, b) && overlay::overlap(a, b)
}

/// Whether one set is a subset of another, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Inside {
    No,
    Touching,
    Interior,
}

/// How `a`, which is not empty, lies in `b`.
pub(super) fn inside(a: &Union, b: &Union) -> Inside {
    if !b.bounds().covers(&a.bounds()) {
        return Inside::No;
    }
    let mut least = Inside::Interior;
    a.any(&Rect::ALL, |solid| {
        least = least.min(quickly_inside(solid, b).unwrap_or_else(|| exactly_inside(solid, b)));
        least == Inside::No
    });
    least
}

#[cold]
fn exactly_inside(solid: &Solid, b: &Union) -> Inside {
    let a = Union::of(slice::from_ref(solid));
    if overlay::sticks_out(&a, b, &Rect::ALL, |_| true) {
        Inside::No
    } else if overlay::tangential(&a, b) {
        Inside::Touching
    } else {
        Inside::Interior
    }
}

fn quickly_inside(solid: &Solid, b: &Union) -> Option<Inside> {
    if !b.holds(solid.anchor()) {
        return Some(Inside::No);
    }
    if let Some(single) = b.single() {
        return inside_one(solid, single);
    }
    if b.any(&solid.bounds(), |part| {
        part.bounds().covers(&solid.bounds()) && inside_one(solid, part) == Some(Inside::Interior)
    }) {
        return Some(Inside::Interior);
    }
    if let ([], [shape]) = (b.solids, b.shapes)
        && !matches!(solid, Solid::Map(_))
        && let Some(boundary_filter) =
            shape.boundary_filter.get_or_init(|| BoundaryFilter::trace(shape).map(Box::new))
    {
        return from_crossing(boundary_filter.crossing(solid), || true);
    }
    let sticks_out = match solid {
        Solid::Disc(disc) => samples_stick_out(disc, b),
        _ => solid.any_edge(&Rect::ALL, |edge| !b.holds(edge.a)),
    };
    sticks_out.then_some(Inside::No)
}

/// Whether one of a few points just inside the circle is outside `b`.
fn samples_stick_out(disc: &Disc, b: &Union) -> bool {
    let (length, [x, y]) = (disc.radius - disc.bounds().rounding(), disc.centre);
    let spokes = [[1.0, 0.0], [0.8, 0.6], [0.6, 0.8]].map(|[u, v]| [[u, v], [-v, u], [-u, -v], [v, -u]]);
    length > 0.0 && spokes.as_flattened().iter().any(|[u, v]| !b.holds([x + length * u, y + length * v]))
}

#[inline]
fn from_crossing(crossing: Crossing, holds_anchor: impl FnOnce() -> bool) -> Option<Inside> {
    match crossing {
        Crossing::Clear if holds_anchor() => Some(Inside::Interior),
        Crossing::Clear | Crossing::Enters => Some(Inside::No),
        Crossing::Unsure => None,
    }
}

fn inside_one(solid: &Solid, outer: &Solid) -> Option<Inside> {
    let by_reach = |order: Ordering| match order {
        Less => Inside::Interior,
        Equal => Inside::Touching,
        Greater => Inside::No,
    };
    match (solid, outer) {
        (Solid::Disc(a), Solid::Disc(b)) if a.radius > b.radius => Some(Inside::No),
        (Solid::Disc(a), Solid::Disc(b)) => Some(by_reach(reach(a.centre, b.centre, b.radius, -a.radius))),
        (_, Solid::Disc(disc)) => {
            let mut farthest = Less;
            solid.any_edge(&Rect::ALL, |edge| {
                farthest = farthest.max(reach(edge.a, disc.centre, disc.radius, 0.0));
                farthest == Greater
            });
            Some(by_reach(farthest))
        }
        (Solid::Map(_), _) => None,
        _ => from_crossing(boundary_filter::crossing(solid, outer), || outer.holds(solid.anchor())),
    }
}
