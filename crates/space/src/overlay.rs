//! Containment and overlap of any two unions, in exact arithmetic. This is slow, so it runs only when the quick tests
//! cannot decide.
//!
//! Every edge and quarter circle is cut wherever another one meets it. Along the span between two cuts nothing
//! changes, so one rational point tells what lies on the span and on either side of it. Every face of the overlay
//! borders on some span, so the spans tell everything.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::Point;
use super::exact::{Exact, Quadratic, Root};
use super::plane::{Disc, Edge, Rect};
use super::predicate::{disc_meets_edge, edges_meet, reach};
use super::solid::{Solid, Union};

/// The directions in which the quarters of a circle start.
const AXES: [Point; 4] = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]];

/// A curve that a parameter from 0 to 1 runs along. That of a quarter circle is the tangent of half the angle.
#[derive(Clone, Copy)]
pub(super) enum Curve {
    Edge(Edge),
    Quarter(Disc, usize),
}

impl Curve {
    /// Whether `test` holds of some curve of `union` whose bounds meet `area`.
    pub fn any(union: &Union, area: &Rect, mut test: impl FnMut(Self) -> bool) -> bool {
        union.any(area, |solid| match solid {
            Solid::Disc(disc) => {
                disc.radius > 0.0 && (0..4).any(|quarter| test(Self::Quarter(*disc, quarter)))
            }
            _ => solid.any_edge(area, |edge| test(Self::Edge(*edge))),
        })
    }

    pub fn bounds(&self) -> Rect {
        match self {
            Self::Edge(edge) => edge.bounds(),
            Self::Quarter(disc, _) => disc.bounds(),
        }
    }

    /// The point at `t`, to within the rounding of the bounds.
    pub fn at(&self, t: f64) -> Point {
        [0, 1].map(|i| match *self {
            Self::Edge(Edge { a, b }) => a[i] + (b[i] - a[i]) * t,
            Self::Quarter(disc, quarter) => {
                let unit =
                    (AXES[quarter][i] * (1.0 - t * t) + AXES[(quarter + 1) % 4][i] * 2.0 * t) / (1.0 + t * t);
                disc.centre[i] + disc.radius * unit
            }
        })
    }

    fn may_meet_edge(&self, other: &Edge) -> bool {
        match self {
            Self::Edge(edge) => edges_meet(edge, other),
            Self::Quarter(disc, _) => disc_meets_edge(disc, other),
        }
    }

    fn may_meet_disc(&self, other: &Disc) -> bool {
        match self {
            Self::Edge(edge) => disc_meets_edge(other, edge),
            Self::Quarter(disc, _) => reach(disc.centre, other.centre, disc.radius, other.radius) != Greater,
        }
    }

    /// `normal . (point(t) - from) + offset`, times the positive denominator of `point(t)`.
    fn linear(&self, normal: &[Exact; 2], from: Point, offset: Exact) -> Quadratic {
        let along = |vector: [Exact; 2]| &normal[0] * &vector[0] + &(&normal[1] * &vector[1]);
        match *self {
            Self::Edge(Edge { a, b }) => {
                Quadratic([along(difference(a, from)) + &offset, along(difference(b, a)), Exact::ZERO])
            }
            Self::Quarter(disc, quarter) => {
                let centre = along(difference(disc.centre, from)) + &offset;
                let [start, end] = [quarter, (quarter + 1) % 4]
                    .map(|i| along(AXES[i].map(|unit| (unit * disc.radius).into())));
                Quadratic([centre.clone() + &start, end.scaled(1), centre - &start])
            }
        }
    }

    /// Positive where the curve is on the left of `edge`.
    fn side_of(&self, edge: &Edge) -> Quadratic {
        let [x, y] = difference(edge.b, edge.a);
        self.linear(&[-y, x], edge.a, Exact::ZERO)
    }

    /// Two functions of the parameter. Neither is negative where the projection of the curve onto the line of `edge`
    /// falls within the edge.
    fn abreast_of(&self, edge: &Edge) -> [Quadratic; 2] {
        [(edge.a, edge.b), (edge.b, edge.a)]
            .map(|(from, to)| self.linear(&difference(to, from), from, Exact::ZERO))
    }

    /// Positive where the curve is outside `other`.
    fn power(&self, other: &Disc) -> Quadratic {
        let norm = |[x, y]: &[Exact; 2]| x.squared() + &y.squared();
        let limit = Exact::from(other.radius).squared();
        match *self {
            Self::Edge(Edge { a, b }) => {
                let (start, span) = (difference(a, other.centre), difference(b, a));
                let along = &start[0] * &span[0] + &(&start[1] * &span[1]);
                Quadratic([norm(&start) - &limit, along.scaled(1), norm(&span)])
            }
            // On one circle, the power with respect to another is linear in the point.
            Self::Quarter(disc, _) => {
                let apart = difference(disc.centre, other.centre);
                let offset = norm(&apart) + &Exact::from(disc.radius).squared() - &limit;
                self.linear(&apart.map(|part| part.scaled(1)), disc.centre, offset)
            }
        }
    }

    /// The parameters, on the curve's whole line or circle, where it starts or stops meeting a curve of `solid`.
    fn meetings(&self, solid: &Solid) -> Vec<Root> {
        let mut roots = Vec::new();
        match solid {
            Solid::Disc(disc) if self.may_meet_disc(disc) => roots = self.power(disc).roots(),
            _ => {
                solid.any_edge(&self.bounds(), |edge| {
                    if self.may_meet_edge(edge) {
                        let (side, ends) = (self.side_of(edge), self.abreast_of(edge));
                        if side.is_zero() {
                            roots.extend(ends.iter().flat_map(Quadratic::roots));
                        }
                        let abreast = |root: &Root| ends.iter().all(|end| end.sign_at(root) != Less);
                        roots.extend(side.roots().into_iter().filter(abreast));
                    }
                    false
                });
            }
        }
        roots
    }

    /// The distinct cuts in order, from 0 to 1.
    pub fn cuts(&self, own: &Union, other: &Union) -> Vec<Cut> {
        let [start, end] = [0.0, 1.0].map(|t| Root::of(Exact::from(t)));
        let mut cuts = Vec::new();
        for (union, by_other) in [(own, false), (other, true)] {
            union.any(&self.bounds(), |solid| {
                let on_curve = |at: &Root| at.compare(&start) != Less && at.compare(&end) != Greater;
                cuts.extend(self.meetings(solid).into_iter().filter(on_curve).map(|at| Cut { at, by_other }));
                false
            });
        }
        cuts.extend([start, end].map(|at| Cut { at, by_other: false }));
        cuts.sort_by(|a, b| a.at.compare(&b.at).then(b.by_other.cmp(&a.by_other)));
        cuts.dedup_by(|later, earlier| later.at.compare(&earlier.at) == Equal);
        cuts
    }
}

fn difference(a: Point, b: Point) -> [Exact; 2] {
    [0, 1].map(|i| Exact::between(a[i], b[i]))
}

/// A place on a curve.
pub(super) struct Cut {
    pub at: Root,
    /// Whether a curve or point of the other union is there.
    by_other: bool,
}

/// What a union covers of a span and its surroundings.
#[derive(Clone, Copy, Default)]
pub(super) struct Cover {
    left: bool,
    on: bool,
    right: bool,
}

impl Cover {
    fn whole(inside: bool) -> Self {
        Self { left: inside, on: inside, right: inside }
    }

    pub fn is_interior(self) -> bool {
        self.left && self.right
    }
}

/// The part of a curve between two neighbouring cuts.
pub(super) struct Span {
    curve: Curve,
    /// The parameter of a point strictly between the cuts.
    t: Exact,
    /// A box round that point.
    near: Rect,
}

impl Span {
    pub fn new(curve: Curve, ends: &[Cut]) -> Self {
        let t = ends[0].at.between(&ends[1].at);
        Self { curve, near: Rect::at(curve.at(t.fraction())).grown(curve.bounds().rounding()), t }
    }

    fn sign(&self, function: &Quadratic) -> Ordering {
        function.at(&self.t).sign()
    }

    pub fn cover(&self, union: &Union) -> Cover {
        let mut all = Cover::default();
        union.any(&self.near, |solid| {
            let one = self.cover_by(solid);
            all = Cover { left: all.left | one.left, on: all.on | one.on, right: all.right | one.right };
            all.is_interior()
        });
        all
    }

    fn cover_by(&self, solid: &Solid) -> Cover {
        if let Solid::Disc(disc) = solid {
            return match self.sign(&self.curve.power(disc)) {
                // Away from cuts, only the same circle is met, and circles run anticlockwise.
                Equal => Cover { left: true, on: true, right: false },
                order => Cover::whole(order == Less),
            };
        }
        let (mut winding, mut same_way) = (0, false);
        let on_edge = solid.any_edge(&self.near.rightwards(), |edge| {
            let rises = self.is_at_or_above(edge.a) && !self.is_at_or_above(edge.b);
            let falls = !rises && !self.is_at_or_above(edge.a) && self.is_at_or_above(edge.b);
            if !edge.bounds().meets(&self.near) {
                winding += i64::from(rises) - i64::from(falls);
                return false;
            }
            let side = self.sign(&self.curve.side_of(edge));
            winding += i64::from(rises && side == Greater) - i64::from(falls && side == Less);
            side == Equal && {
                let ends = self.curve.abreast_of(edge);
                same_way = ends[0].0[1].sign() == Greater;
                ends.iter().all(|end| self.sign(end) != Less)
            }
        });
        if on_edge {
            Cover { left: same_way && !solid.is_thin(), on: true, right: !same_way && !solid.is_thin() }
        } else {
            Cover::whole(winding != 0)
        }
    }

    fn is_at_or_above(&self, p: Point) -> bool {
        p[1] < self.near.lo[1]
            || p[1] <= self.near.hi[1]
                && self.sign(&self.curve.linear(&[Exact::ZERO, 1.0.into()], p, Exact::ZERO)) != Less
    }
}

/// Whether `test` holds of some span of `own`'s curves near `area`. It gets the span, and whether `other` has
/// a curve or a point at one of its ends.
fn any_span(own: &Union, other: &Union, area: &Rect, mut test: impl FnMut(&Span, bool) -> bool) -> bool {
    Curve::any(own, area, |curve| {
        curve
            .cuts(own, other)
            .windows(2)
            .any(|ends| test(&Span::new(curve, ends), ends[0].by_other || ends[1].by_other))
    })
}

/// Whether `a` has a part outside `b` that `counts`. That function is given a point on the boundary of the part, up to
/// rounding, and must be false outside `area`.
pub(super) fn sticks_out(a: &Union, b: &Union, area: &Rect, counts: impl Fn(Point) -> bool) -> bool {
    let test = |span: &Span, _| {
        counts(span.near.lo) && {
            let (a, b) = (span.cover(a), span.cover(b));
            a.left && !b.left || a.on && !b.on || a.right && !b.right
        }
    };
    a.any(area, |solid| !b.holds(solid.anchor()) && counts(solid.anchor()))
        || any_span(a, b, area, test)
        || any_span(b, a, &a.bounds(), test)
}

/// Whether `a`, a subset of `b`, has a point on the boundary of `b`.
pub(super) fn tangential(a: &Union, b: &Union) -> bool {
    let is_isolated = |p| !b.any(&Rect::at(p), |solid| solid.as_point().is_none() && solid.holds(p));
    a.any(&Rect::ALL, |solid| solid.as_point().is_some_and(is_isolated))
        || any_span(b, a, &a.bounds(), |span, touched| {
            !span.cover(b).is_interior() && (touched || span.cover(a).on)
        })
}

/// Whether either union has a point in the interior of the other.
pub(super) fn overlap(a: &Union, b: &Union) -> bool {
    [(a, b), (b, a)].into_iter().any(|(own, other)| {
        let area = other.bounds();
        own.any(&area, |solid| {
            solid.as_point().is_some_and(|p| other.holds(p))
                && !tangential(&Union::of(std::slice::from_ref(solid)), other)
        }) || any_span(own, other, &area, |span, _| {
            let (own, other) = (span.cover(own), span.cover(other));
            own.left && other.left || own.right && other.right || other.is_interior()
        })
    })
}
