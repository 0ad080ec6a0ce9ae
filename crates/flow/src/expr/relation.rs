//! RCC-8 atoms. Bounding discs settle the clear cases in a few vector operations, and only what is near
//! contact goes, run by run, to the exact predicates of `space`.

use std::sync::Arc;

use pars::model::RelationSet;
use vipars_base::operator::{Binary, Unary};
use vipars_space::MAX_LENGTH;

use super::graph::{Comparison, Operation, Outline, Probe};
use super::region::{self, Part, Point};
use super::{Machine, Num, Value};

/// More than the rounding error of a margin, anywhere within 10,000 km of the origin.
pub(super) const SLACK: f64 = 1e-7;

/// Whether `a` stands to `b` in one of the relations.
pub(super) fn holds(m: &Machine, relations: RelationSet, a: &Value, b: &Value) -> Num {
    let (a, b) = (region::parts(m, a), region::parts(m, b));
    let moves = |parts: &[Part]| parts.iter().all(|part| !matches!(part.outline, Outline::Fixed(_)));
    let (relations, a, b) = if moves(&a) { (relations, a, b) } else { (relations.converse(), b, a) };

    let numbers: Vec<_> = a.iter().chain(&b).flat_map(Part::operands).collect();
    let sides = [&a, &b].map(|parts| parts.iter().map(|part| part.outline.clone()).collect());
    let comparison = Comparison { relations, sides };
    if let Some(known) = numbers.iter().map(|x| x.known()).collect::<Option<Vec<_>>>() {
        let answer = comparison.holds(&known);
        m.require(answer.is_ok().into(), INVALID, || answer.clone().err().unwrap_or_default());
        return answer.unwrap_or_default().into();
    }

    // The exact predicates check this too, but clear cases do not get there.
    for part in a.iter().chain(&b) {
        for &x in part.numbers.iter().filter(|&&x| !m.graph.borrow().stays_within(x, MAX_LENGTH)) {
            let too_far = m.binary(Binary::Exceeds, x, MAX_LENGTH.into());
            m.require(m.not(m.and(part.present, too_far)), INVALID, || format!("it has the number {x}"));
        }
    }

    let (apart, inside) = if moves(&a) { clear_cases(m, &a, &b) } else { (Num::FALSE, Num::FALSE) };
    // For `DC` and its negation, being deep inside is rare and gives the same answer as overlapping, so it is not tested.
    let inside = if relations == RelationSet::DC || relations == RelationSet::DC.complement() {
        Num::FALSE
    } else {
        inside
    };
    let unclear = m.and(m.guard(), m.not(m.or(apart, inside)));
    let may_be_invalid = comparison.may_be_invalid();
    let exact = m.record(Operation::Relate(Arc::new(comparison)), &[&[unclear], &numbers[..]].concat());
    // The exact predicates give -1 for a polygon that crosses itself.
    if may_be_invalid {
        m.require(m.at_most(0.0, exact), INVALID, String::new);
    }
    m.any([
        m.and(apart, relations.meets(RelationSet::DC)),
        m.and(inside, relations.meets(RelationSet::NTPP)),
        exact,
    ])
}

pub(super) const INVALID: &str = "a region is invalid";

/// Whether the moving parts `a` are clearly apart from `b`, and whether they are clearly in its interior.
fn clear_cases(m: &Machine, a: &[Part], b: &[Part]) -> (Num, Num) {
    let (mut apart, mut inside) = (Num::TRUE, m.any(a.iter().map(|part| part.present)));
    for part in a {
        let (centre, radius) = bounding_disc(m, part);
        let reach = m.add(radius, SLACK);
        let (mut clear, mut deep) = (Num::TRUE, Num::FALSE);
        for other in b {
            let (beyond, within) = if let Outline::Fixed(shape) = &other.outline {
                let margin = region::probe(m, Probe::Margin, shape, centre, &[]);
                (m.less(reach, margin), m.less(margin, m.unary(Unary::Negate, reach)))
            } else {
                let (other_centre, other_radius) = bounding_disc(m, other);
                let distance = m.norm(&region::difference(m, centre, other_centre));
                let within = m.less(distance, m.subtract(other_radius, reach));
                (m.less(m.add(reach, other_radius), distance), m.and(within, other.outline == Outline::Disc))
            };
            clear = m.and(clear, m.or(beyond, m.not(other.present)));
            deep = m.or(deep, m.and(within, other.present));
        }
        apart = m.and(apart, m.or(clear, m.not(part.present)));
        inside = m.and(inside, m.or(deep, m.not(part.present)));
    }
    (apart, inside)
}

/// A disc round a moving part. It is the smallest for a disc or a rectangle, upright or not.
pub(super) fn bounding_disc(m: &Machine, part: &Part) -> (Point, Num) {
    let points = part.points();
    if part.outline == Outline::Disc {
        return (points[0], part.numbers[2]);
    }
    let opposite = points[points.len() / 2];
    let centre = [0, 1].map(|axis| m.multiply(m.add(points[0][axis], opposite[axis]), 0.5));
    let radii = points.iter().map(|&point| m.norm(&region::difference(m, point, centre)));
    (centre, radii.reduce(|a, b| m.max(a, b)).unwrap_or(Num::FALSE))
}
