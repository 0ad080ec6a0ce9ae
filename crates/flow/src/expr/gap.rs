//! How far a comparison or a spatial relation is from having the other truth value.
//!
//! These numbers only steer a search. For regions they are measured at corners and centres, so they may be off by a
//! fraction of a body's size.

use pars::model::{BinaryOp, Builtin, Expr, ExprKind, RelationSet, Type};
use vipars_base::operator::Unary;

use super::graph::{Outline, Probe};
use super::region::{self, Part, Point};
use super::{Evaluator, Fault, Machine, Num, Value};

const INSIDE: RelationSet = RelationSet::TPP.union(RelationSet::NTPP).union(RelationSet::EQ);

/// How far a condition that is not `wanted` is from being so. A Boolean that compares nothing has no such distance.
pub(crate) fn gap(
    evaluator: &mut Evaluator,
    m: &Machine,
    condition: &Expr,
    wanted: bool,
) -> Result<Option<Num>, Fault> {
    use BinaryOp::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let (relations, a, b) = match &condition.kind {
        ExprKind::Binary(operator, a, b) if matches!(a.ty, Type::Real | Type::Vector(_)) => {
            let is_ordering = matches!(operator, Less | LessOrEqual | Greater | GreaterOrEqual);
            if !is_ordering && *operator != (if wanted { Equal } else { NotEqual }) {
                return Ok(None);
            }
            let pairs = evaluator.value(a)?.leaves().into_iter().zip(evaluator.value(b)?.leaves());
            let differences = pairs.map(|(a, b)| m.unary(Unary::Abs, m.subtract(a, b)));
            return Ok(differences.reduce(|a, b| m.add(a, b)));
        }
        ExprKind::Builtin(Builtin::Within, sides) if sides[0].ty != Type::Region => {
            let (p, area) = (region::point(&evaluator.value(&sides[0])?), evaluator.value(&sides[1])?);
            return Ok(Some(if wanted { region::distance(m, p, &area) } else { depth(m, p, &area) }));
        }
        ExprKind::Builtin(Builtin::Within, sides) => (INSIDE, &sides[0], &sides[1]),
        ExprKind::Relation(relations, a, b) => (*relations, &**a, &**b),
        _ => return Ok(None),
    };
    let relations = if wanted { relations } else { relations.complement() };
    Ok(relation_gap(m, relations, &evaluator.value(a)?, &evaluator.value(b)?))
}

/// How far two regions are from standing in one of these relations.
fn relation_gap(m: &Machine, relations: RelationSet, a: &Value, b: &Value) -> Option<Num> {
    let may_overlap = relations.meets(RelationSet::PO);
    let (inner, outer) = if relations.meets(RelationSet::NTPP) { (a, b) } else { (b, a) };
    let greatest = |discs: Vec<Disc>, of: &dyn Fn(&Disc) -> Num| {
        discs.iter().map(|disc| m.select(disc.present, of(disc), -FAR)).reduce(|a, b| m.max(a, b))
    };
    let least = |discs, of: &dyn Fn(&Disc) -> Num| {
        let negated = greatest(discs, &|disc| m.unary(Unary::Negate, of(disc)));
        negated.map(|x| m.unary(Unary::Negate, x))
    };
    let clearance = |disc: &Disc, area| m.subtract(region::distance(m, disc.centre, area), disc.radius);
    // A disc's centre gives its distance exactly. Polygons may meet at a corner of either.
    let is_round = |area| region::parts(m, area).iter().all(|part| part.outline == Outline::Disc);
    let sides = if is_round(a) {
        vec![(a, b)]
    } else if is_round(b) {
        vec![(b, a)]
    } else {
        vec![(a, b), (b, a)]
    };
    match (relations.meets(RelationSet::DC), may_overlap) {
        (true, true) => {
            // All but the relations in which one lies in the other will do, so the inner one must reach the edge.
            let (inner, outer) = (outer, inner);
            least(discs(m, inner, outer), &|disc| m.subtract(depth(m, disc.centre, outer), disc.radius))
        }
        (true, false) => {
            let overlaps = sides.into_iter().filter_map(|(a, b)| {
                greatest(discs(m, a, b), &|disc| m.subtract(depth(m, disc.centre, b), clearance(disc, b)))
            });
            overlaps.reduce(|a, b| m.max(a, b))
        }
        _ if may_overlap || relations.meets(RelationSet::EC) => {
            let gaps =
                sides.into_iter().filter_map(|(a, b)| least(discs(m, a, b), &|disc| clearance(disc, b)));
            gaps.reduce(|a, b| m.min(a, b))
        }
        _ => greatest(discs(m, inner, outer), &|disc| {
            let reach = m.add(region::distance(m, disc.centre, outer), disc.radius);
            m.subtract(reach, depth(m, disc.centre, outer))
        }),
    }
}

const FAR: f64 = vipars_space::FAR;

/// A disc of a region, or one of its points.
struct Disc {
    present: Num,
    centre: Point,
    radius: Num,
}

fn corners(part: &Part) -> Vec<Point> {
    match (&part.outline, part.points()) {
        (Outline::Rect, &[a, b]) => vec![a, [b[0], a[1]], b, [a[0], b[1]]],
        (_, points) => points.to_vec(),
    }
}

/// The discs and corners of a region. Of a fixed shape there is only the point nearest to the middle of `other`.
fn discs(m: &Machine, area: &Value, other: &Value) -> Vec<Disc> {
    let mut discs = Vec::new();
    for part in region::parts(m, area) {
        let centres = match &part.outline {
            Outline::Fixed(shape) => {
                let nearest =
                    |p| [Probe::NearestX, Probe::NearestY].map(|axis| region::probe(m, axis, shape, p, &[]));
                region::parts(m, other).iter().filter_map(|other| middle(m, other)).map(nearest).collect()
            }
            _ => corners(&part),
        };
        let radius = if part.outline == Outline::Disc { part.numbers[2] } else { Num::FALSE };
        discs.extend(centres.into_iter().map(|centre| Disc { present: part.present, centre, radius }));
    }
    discs
}

fn middle(m: &Machine, part: &Part) -> Option<Point> {
    let [a, b] = match (&part.outline, part.points()) {
        (Outline::Fixed(shape), _) => shape.bounds()?.map(|corner| corner.map(Num::Known)),
        (_, points) => [points[0], points[points.len() / 2]],
    };
    Some([0, 1].map(|axis| m.multiply(m.add(a[axis], b[axis]), 0.5)))
}

/// How deep a point lies in a region, or 0. In a polygon that moves it is always 0.
fn depth(m: &Machine, p: Point, area: &Value) -> Num {
    region::parts(m, area).iter().fold(Num::FALSE, |deepest, part| {
        let own = match (&part.outline, part.points()) {
            (Outline::Fixed(shape), _) => {
                m.unary(Unary::Negate, region::probe(m, Probe::Margin, shape, p, &[]))
            }
            (Outline::Disc, &[centre]) => {
                m.subtract(part.numbers[2], m.norm(&region::difference(m, p, centre)))
            }
            (Outline::Rect, &[a, b]) => {
                let [x, y] = [0, 1].map(|axis| {
                    let (low, high) = (m.min(a[axis], b[axis]), m.max(a[axis], b[axis]));
                    m.min(m.subtract(p[axis], low), m.subtract(high, p[axis]))
                });
                m.min(x, y)
            }
            _ => Num::FALSE,
        };
        m.max(deepest, m.select(part.present, own, 0.0))
    })
}
