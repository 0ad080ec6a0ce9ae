//! Regions as values, and the distances to them.
//!
//! A region is a union of parts. A constant one is a prepared [`Shape`], queried in one operation; a disc,
//! rectangle or polygon that moves is spelled out in arithmetic.

use std::sync::Arc;

use by_address::ByAddress;
use pars::model::Builtin;
use pars::{Diagnostic, Span};
use smallvec::SmallVec;
use vipars_base::operator::Binary;
use vipars_space::{FAR, Shape};

use super::graph::{Operation, Outline, Probe};
use super::value::Tag;
use super::{Fault, Machine, Num, Value};

/// The most parts that a region which is not constant may have.
const MOST_PARTS: usize = 10_000;

pub(super) type Point = [Num; 2];

pub(super) struct Part {
    pub present: Num,
    pub outline: Outline,
    pub numbers: SmallVec<[Num; 4]>,
}

pub(super) fn point(value: &Value) -> Point {
    [value.items()[0].num(), value.items()[1].num()]
}

pub(super) fn unit(m: &Machine, [x, y]: Point) -> Point {
    [m.binary(Binary::UnitX, x, y), m.binary(Binary::UnitY, x, y)]
}

pub(super) fn difference(m: &Machine, a: Point, b: Point) -> Point {
    [m.subtract(a[0], b[0]), m.subtract(a[1], b[1])]
}

fn cross(m: &Machine, a: Point, b: Point) -> Num {
    m.subtract(m.multiply(a[0], b[1]), m.multiply(a[1], b[0]))
}

fn along(m: &Machine, from: Point, direction: Point, length: Num) -> Point {
    [0, 1].map(|axis| m.add(from[axis], m.multiply(length, direction[axis])))
}

fn choose(m: &Machine, condition: Num, yes: Point, no: Point) -> Point {
    [0, 1].map(|axis| m.select(condition, yes[axis], no[axis]))
}

/// The region that one of the constructors makes of its arguments.
pub(super) fn make(m: &Machine, constructor: Builtin, arguments: &[Value]) -> Value {
    match constructor {
        Builtin::Circle => {
            let radius = arguments[1].num();
            m.require(m.at_most(0.0, radius), "the radius is negative", || format!("it is {radius}"));
        }
        Builtin::Union => {
            // Flattened, a union that grows from tick to tick does not grow deep.
            let mut members = Vec::new();
            let mut open: Vec<_> = arguments.iter().rev().collect();
            while let Some(member) = open.pop() {
                match member {
                    Value::Group(Tag::Items | Tag::Made(Builtin::Union), inner) => {
                        open.extend(inner.iter().rev())
                    }
                    _ => members.push(member.clone()),
                }
            }
            let moving = members.iter().filter(|member| !matches!(member, Value::Fixed(_))).count();
            m.require((moving <= MOST_PARTS).into(), "the region has too many parts", || {
                format!("it has {moving}, and the limit is {MOST_PARTS}")
            });
            return Value::Group(Tag::Made(constructor), members.into());
        }
        _ => {}
    }
    Value::Group(Tag::Made(constructor), arguments.into())
}

/// The parts of a region, without those that are known to be empty.
pub(super) fn parts(m: &Machine, region: &Value) -> SmallVec<[Part; 2]> {
    let mut parts = parts_with_absent(m, region);
    parts.retain(|part| part.present != Num::FALSE);
    parts
}

/// The parts of a region, also those that a condition is known to leave out.
pub(super) fn parts_with_absent(m: &Machine, region: &Value) -> SmallVec<[Part; 2]> {
    fn gather(m: &Machine, region: &Value, present: Num, parts: &mut SmallVec<[Part; 2]>) {
        let outline = match region {
            Value::Fixed(shape) if shape.is_empty() => return,
            Value::Fixed(shape) => Outline::Fixed(shape.clone()),
            Value::Group(Tag::Made(Builtin::Circle), _) => Outline::Disc,
            Value::Group(Tag::Made(Builtin::Rect), _) => Outline::Rect,
            Value::Group(Tag::Made(Builtin::Polygon), rings) => {
                let ends = rings
                    .iter()
                    .scan(0, |end, ring| Some(*end + ring.items().len()).inspect(|next| *end = *next));
                Outline::Polygon(ends.collect())
            }
            Value::Group(Tag::Either, arms) => {
                gather(m, &arms[1], m.and(present, arms[0].num()), parts);
                return gather(m, &arms[2], m.and(present, m.not(arms[0].num())), parts);
            }
            _ => return region.items().iter().for_each(|member| gather(m, member, present, parts)),
        };
        parts.push(Part { present, outline, numbers: region.leaves() });
    }
    let mut parts = SmallVec::new();
    gather(m, region, Num::TRUE, &mut parts);
    parts
}

/// Prepares a region whose numbers are all known.
pub(super) fn fix(m: &Machine, region: &Value, span: Span) -> Result<Value, Fault> {
    if let Value::Fixed(_) = region {
        return Ok(region.clone());
    }
    let parts = parts(m, region);
    let outlines: Vec<_> = parts.iter().map(|part| part.outline.clone()).collect();
    let numbers: Vec<_> = parts.iter().flat_map(Part::operands).filter_map(Num::known).collect();
    let shape = Shape::new(&Outline::pieces(&outlines, &mut &numbers[..]));
    Ok(Value::Fixed(ByAddress(Arc::new(shape.map_err(|cause| Diagnostic::error(cause).at(span))?))))
}

/// Queries a fixed shape at a point; a ray has its direction and reach in `rest`.
pub(super) fn probe(m: &Machine, probe: Probe, shape: &ByAddress<Arc<Shape>>, p: Point, rest: &[Num]) -> Num {
    probe_where(m, Num::TRUE, probe, shape, p, rest)
}

/// As [`probe`], with any number as the result where it is not `needed`.
pub(super) fn probe_where(
    m: &Machine,
    needed: Num,
    probe: Probe,
    shape: &ByAddress<Arc<Shape>>,
    p: Point,
    rest: &[Num],
) -> Num {
    // A margin is cheap, and without a guard all who ask for it share one.
    let guard = if probe == Probe::Margin { Num::TRUE } else { m.and(m.guard(), needed) };
    let operands: SmallVec<[Num; 6]> = [guard].iter().chain(&p).chain(rest).copied().collect();
    let known: Option<SmallVec<[f64; 6]>> = operands[1..].iter().map(|x| x.known()).collect();
    let result = match (probe, known) {
        (_, None) => m.record(Operation::Probe(probe, shape.clone()), &operands),
        (Probe::Distance, Some(n)) => shape.distance([n[0], n[1]]).into(),
        (Probe::Margin, Some(n)) => shape.margin([n[0], n[1]]).into(),
        (Probe::NearestX, Some(n)) => shape.nearest([n[0], n[1]])[0].into(),
        (Probe::NearestY, Some(n)) => shape.nearest([n[0], n[1]])[1].into(),
        (Probe::Ray, Some(n)) => shape.ray([n[0], n[1]], [n[2], n[3]], n[4]).into(),
    };
    m.finite(result, || format!("a distance from ({}, {})", p[0], p[1]))
}

impl Part {
    /// Its numbers as [`Outline`] lays them out.
    pub(super) fn operands(&self) -> impl Iterator<Item = Num> {
        std::iter::once(self.present).chain(self.numbers.iter().copied())
    }

    pub(super) fn points(&self) -> &[Point] {
        self.numbers.as_chunks().0
    }

    /// The edges of a rectangle or a polygon.
    fn edges(&self) -> Vec<[Point; 2]> {
        let ring = |points: &[Point]| {
            (0..points.len()).map(|i| [points[i], points[(i + 1) % points.len()]]).collect()
        };
        let points = self.points();
        match &self.outline {
            Outline::Polygon(ends) => {
                let starts = std::iter::once(&0).chain(ends);
                starts.zip(ends).flat_map::<Vec<_>, _>(|(&start, &end)| ring(&points[start..end])).collect()
            }
            _ => ring(&[points[0], [points[1][0], points[0][1]], points[1], [points[0][0], points[1][1]]]),
        }
    }

    /// Whether a polygon's edges pass an odd number of times to the right of `p`.
    fn encloses(&self, m: &Machine, p: Point) -> Num {
        self.edges().into_iter().fold(Num::FALSE, |inside, [a, b]| {
            let (a_above, b_above) = (m.less(p[1], a[1]), m.less(p[1], b[1]));
            let on_left = m.less(0.0, cross(m, difference(m, b, a), difference(m, p, a)));
            let crosses = m.and(m.not(m.equal(a_above, b_above)), m.equal(on_left, b_above));
            m.not(m.equal(inside, crosses))
        })
    }

    /// The distance from `p`, and the nearest point.
    pub(super) fn approach(&self, m: &Machine, p: Point) -> (Num, Point) {
        let points = self.points();
        let nearest = match &self.outline {
            Outline::Fixed(shape) => {
                let [distance, x, y] = [Probe::Distance, Probe::NearestX, Probe::NearestY]
                    .map(|query| probe(m, query, shape, p, &[]));
                return (distance, [x, y]);
            }
            Outline::Disc => {
                let (offset, radius) = (difference(m, p, points[0]), self.numbers[2]);
                let gap = m.subtract(m.norm(&offset), radius);
                return (
                    m.max(gap, 0.0),
                    choose(m, m.less(0.0, gap), along(m, points[0], unit(m, offset), radius), p),
                );
            }
            Outline::Rect => [0, 1].map(|axis| {
                let (a, b) = (points[0][axis], points[1][axis]);
                m.min(m.max(p[axis], m.min(a, b)), m.max(a, b))
            }),
            Outline::Polygon(_) => {
                let feet = self.edges().into_iter().map(|[a, b]| {
                    let edge = difference(m, b, a);
                    let share = m.ratio(m.dot(&difference(m, p, a), &edge), m.dot(&edge, &edge));
                    let foot = along(m, a, edge, m.min(m.max(share, 0.0), 1.0));
                    let offset = difference(m, p, foot);
                    (m.dot(&offset, &offset), foot)
                });
                let closest = feet.reduce(|a, b| (m.min(a.0, b.0), choose(m, m.less(b.0, a.0), b.1, a.1)));
                choose(m, self.encloses(m, p), p, closest.map_or(p, |closest| closest.1))
            }
        };
        (m.norm(&difference(m, p, nearest)), nearest)
    }
}

/// The distance to a region and its nearest point. Of parts that are equally near, the first wins.
fn approach(m: &Machine, p: Point, region: &Value) -> (Num, Point) {
    let mut best = (Num::Known(FAR), [m.add(p[0], FAR), p[1]]);
    let mut found = Num::FALSE;
    for part in parts(m, region) {
        let (distance, nearest) = part.approach(m, p);
        let improves = m.and(part.present, m.or(m.not(found), m.less(distance, best.0)));
        let least = m.select(part.present, m.select(found, m.min(distance, best.0), distance), best.0);
        best = (least, choose(m, improves, nearest, best.1));
        found = m.or(found, part.present);
    }
    best
}

pub(super) fn distance(m: &Machine, p: Point, region: &Value) -> Num {
    approach(m, p, region).0
}

pub(super) fn nearest(m: &Machine, p: Point, region: &Value) -> Point {
    approach(m, p, region).1
}
