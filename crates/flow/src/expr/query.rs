//! Numbers that depend on two regions: the distance between them, and the first contact during a step. Bounding discs
//! settle what is far apart in a few vector operations, and only the rest goes, run by run, to `space`.

use std::sync::Arc;

use vipars_base::operator::Unary;
use vipars_space::{self as space, FAR, NO_TOUCH, Sweep};

use super::graph::{Operation, Outline, Probe};
use super::region::{self, Part, Point};
use super::relation::{INVALID, SLACK, bounding_disc};
use super::{Machine, Num, Value};
use crate::delay::DelayLines;

/// A question that is answered run by run, with a number that is not negative. Its numbers are its own, then those of
/// each region.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// The distance between two regions, up to a limit, which is its own number.
    Distance([Vec<Outline>; 2]),
    /// `first_touch` of a body, the obstacles before and the obstacles after. Its own numbers are the two
    /// poses and the longest leap.
    FirstTouch([Vec<Outline>; 3]),
    /// Whether a formula holds that is still open at the horizon. Its numbers are the words of its lines.
    Remainder(Arc<DelayLines>),
}

impl Query {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Distance(_) => "distance",
            Self::FirstTouch(_) => "first_touch",
            Self::Remainder(_) => "holds_in_the_end",
        }
    }

    pub fn answer<'a>(&'a self, n: &'a [f64]) -> Result<f64, String> {
        match self {
            Self::Distance(regions) => {
                let mut rest = &n[1..];
                let [a, b] = regions.each_ref().map(|outlines| Outline::pieces(outlines, &mut rest));
                space::separation(&a, &b, n[0].max(0.0))
            }
            Self::FirstTouch(regions) => {
                let mut rest = &n[7..];
                let [body, before, after] =
                    regions.each_ref().map(|outlines| Outline::pieces(outlines, &mut rest));
                let poses = [[n[0], n[1], n[2]], [n[3], n[4], n[5]]];
                Sweep { body: &body, poses, obstacles: [&before, &after], leap: n[6] }.first_touch()
            }
            Self::Remainder(lines) => Ok(f64::from(u8::from(lines.holds_in_the_end(n)))),
        }
    }

    /// The answer where it is `needed`, and 0 elsewhere.
    pub(crate) fn ask(self, m: &Machine, needed: Num, numbers: &[Num]) -> Num {
        let needed = m.and(m.guard(), needed);
        let known = numbers.iter().map(|x| x.known()).collect::<Option<Vec<_>>>();
        match known {
            _ if needed == Num::FALSE => Num::FALSE,
            Some(known) if needed == Num::TRUE => {
                let answer = self.answer(&known);
                m.require(answer.is_ok().into(), INVALID, || answer.clone().err().unwrap_or_default());
                answer.unwrap_or_default().into()
            }
            _ => {
                let answer = m.record(Operation::Query(Arc::new(self)), &[&[needed], numbers].concat());
                m.require(m.at_most(0.0, answer), INVALID, String::new);
                answer
            }
        }
    }
}

/// A lower bound on the distance from a point to a part, up to rounding.
fn margin(m: &Machine, p: Point, part: &Part) -> Num {
    if let Outline::Fixed(shape) = &part.outline {
        return region::probe(m, Probe::Margin, shape, p, &[]);
    }
    let (centre, radius) = bounding_disc(m, part);
    m.subtract(m.norm(&region::difference(m, p, centre)), radius)
}

/// Whether two parts may be less than `limit` apart. The first is fixed only if both are.
fn may_be_within(m: &Machine, own: &Part, other: &Part, limit: Num) -> Num {
    if matches!(own.outline, Outline::Fixed(_)) {
        return Num::TRUE;
    }
    let (centre, radius) = bounding_disc(m, own);
    m.less(margin(m, centre, other), m.add(m.add(radius, SLACK), limit))
}

/// The distance between two regions. With a `limit` it is at most that, and what is clearly farther is not measured.
pub(crate) fn distance(m: &Machine, a: &Value, b: &Value, limit: Option<Num>) -> Num {
    let (a, b) = (region::parts(m, a), region::parts(m, b));
    let mut least = limit.unwrap_or(FAR.into());
    let rank = |part: &Part| match part.outline {
        Outline::Disc => 0,
        Outline::Rect | Outline::Polygon(_) => 1,
        Outline::Fixed(_) => 2,
    };
    for (a, b) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
        let (own, other) = if rank(a) <= rank(b) { (a, b) } else { (b, a) };
        let present = m.and(own.present, other.present);
        let may_be_less = || {
            if least == FAR.into() { present } else { m.and(present, may_be_within(m, own, other, least)) }
        };
        let (counts, distance) = match (&own.outline, &other.outline) {
            (Outline::Disc, outline) => {
                let (centre, radius) = bounding_disc(m, own);
                let (counts, from_centre) = match outline {
                    Outline::Fixed(shape) if !shape.is_plain() => {
                        let counts = may_be_less();
                        (counts, region::probe_where(m, counts, Probe::Distance, shape, centre, &[]))
                    }
                    _ => (present, other.approach(m, centre).0),
                };
                (counts, m.max(m.subtract(from_centre, radius), 0.0))
            }
            _ => {
                let numbers: Vec<_> =
                    [least].into_iter().chain(own.operands()).chain(other.operands()).collect();
                let counts = may_be_less();
                (
                    counts,
                    Query::Distance([own, other].map(|part| vec![part.outline.clone()]))
                        .ask(m, counts, &numbers),
                )
            }
        };
        least = m.select(counts, m.min(distance, least), least);
    }
    least
}

/// `first_touch(body, from, to, before, after, leap)`.
pub(super) fn first_touch(m: &Machine, arguments: &[Value]) -> Num {
    let regions = [0, 3, 4].map(|index| region::parts(m, &arguments[index]));
    let (from, to, leap) = (arguments[1].leaves(), arguments[2].leaves(), arguments[5].num());
    m.require(m.at_most(0.0, leap), "the longest leap is negative", || format!("it is {leap}"));
    let length = |a: Point, b: Point| m.norm(&region::difference(m, a, b));
    let shift = length([from[0], from[1]], [to[0], to[1]]);
    let turn = m.unary(Unary::Abs, m.subtract(to[2], from[2]));

    let [body, before, after] = &regions;
    let mut near = Num::FALSE;
    for (other, travel) in
        travels(m, before, after, leap).into_iter().chain(after.iter().map(|it| (it, Num::FALSE)))
    {
        for own in body {
            // All of the part stays in its bounding disc, whose centre goes round the pose. A rectangle does not turn.
            let swing = match own.outline {
                Outline::Disc | Outline::Polygon(_) => {
                    m.multiply(turn, length(bounding_disc(m, own).0, [to[0], to[1]]))
                }
                _ => Num::FALSE,
            };
            let within = match (&own.outline, &other.outline) {
                (Outline::Fixed(_), _) => Num::TRUE,
                _ => may_be_within(m, own, other, m.add(m.add(shift, swing), travel)),
            };
            near = m.or(near, m.all([own.present, other.present, within]));
        }
    }
    let own = from.iter().chain(&to).copied().chain([leap]);
    let numbers: Vec<_> = own.chain(regions.iter().flatten().flat_map(Part::operands)).collect();
    let outlines = regions.each_ref().map(|parts| parts.iter().map(|part| part.outline.clone()).collect());
    m.select(near, Query::FirstTouch(outlines).ask(m, near, &numbers), NO_TOUCH)
}

/// Each obstacle where it was before a step, with an upper bound on how far any point of it moves.
fn travels<'a>(m: &Machine, before: &'a [Part], after: &[Part], leap: Num) -> Vec<(&'a Part, Num)> {
    let pairs = || before.iter().zip(after);
    let is_alike = before.len() == after.len() && pairs().all(|(a, b)| a.outline == b.outline);
    let is_in_order =
        if is_alike { m.all(pairs().map(|(a, b)| m.equal(a.present, b.present))) } else { Num::FALSE };
    let travel = |index: usize, part: &Part| match part.outline {
        Outline::Fixed(_) => Num::FALSE,
        _ if !is_alike => leap,
        _ => {
            let changes = part.numbers.iter().zip(&after[index].numbers);
            let sum =
                changes.fold(Num::FALSE, |sum, (&a, &b)| m.add(sum, m.unary(Unary::Abs, m.subtract(a, b))));
            m.select(is_in_order, sum, leap)
        }
    };
    before.iter().enumerate().map(|(index, part)| (part, travel(index, part))).collect()
}
