//! The range of a ray to a region.
//!
//! All parts that move go into one [`View`], which the rays from one point share. Spelled out in arithmetic, the lasers
//! of a team would take an operation for each robot, other robot, beam and edge.

use vipars_base::operator::Binary;
use vipars_space::View;

use super::graph::{Operation, Outline, Probe};
use super::region::{self, Part, Point};
use super::{Machine, Num, Value};

/// The products of lengths up to this are finite.
const LONGEST: f64 = 1e150;

/// The range from `p` along a unit direction, at most `reach`.
pub(super) fn ray(m: &Machine, p: Point, direction: Point, region: &Value, reach: Num) -> Num {
    let parts = region::parts(m, region);
    let fixed = parts.iter().filter_map(|part| {
        let Outline::Fixed(shape) = &part.outline else { return None };
        let range = region::probe(m, Probe::Ray, shape, p, &[direction[0], direction[1], reach]);
        Some(m.select(part.present, range, reach))
    });
    let moving: Vec<_> = parts.iter().filter(|part| !matches!(part.outline, Outline::Fixed(_))).collect();
    let moving = (!moving.is_empty()).then(|| to_moving(m, p, direction, &moving, reach));
    fixed.chain(moving).reduce(|a, b| m.min(a, b)).unwrap_or(reach)
}

fn to_moving(m: &Machine, p: Point, direction: Point, parts: &[&Part], reach: Num) -> Num {
    let lengths = p.iter().chain(parts.iter().flat_map(|part| &part.numbers));
    for &x in lengths.filter(|&&x| !m.graph.borrow().stays_within(x, LONGEST)) {
        let is_moderate = m.not(m.binary(Binary::Exceeds, x, LONGEST.into()));
        m.require(is_moderate, pars::arithmetic::NOT_FINITE, || format!("this squares {x}"));
    }
    let outlines: Vec<_> = parts.iter().map(|part| part.outline.clone()).collect();
    let operands = [m.guard(), p[0], p[1], reach].into_iter();
    let operands: Vec<_> = operands.chain(parts.iter().flat_map(|part| part.operands())).collect();
    let known = operands[1..].iter().map(|x| x.known()).collect::<Option<Vec<_>>>();
    if let (Some(known), [Num::Known(x), Num::Known(y)]) = (known, direction) {
        let mut view = View::default();
        fill_view(&mut view, 1, &outlines, |index| [known[index]]);
        return view.ranges([&[x], &[y]], f64::INFINITY)[0].into();
    }
    let view = m.record(Operation::View(outlines.into()), &operands);
    m.record(Operation::Sight, &[view, direction[0], direction[1]])
}

/// Does the work of [`Operation::View`] for the `wanted` ones of `N` lanes. `number` gives its operands after the guard.
#[inline(always)]
pub fn fill_view<const N: usize>(
    view: &mut View<N>,
    wanted: u64,
    outlines: &[Outline],
    number: impl Fn(usize) -> [f64; N],
) {
    view.begin(wanted, [number(0), number(1)], number(2));
    let mut first = 3;
    for outline in outlines {
        let (present, own) = (number(first), first + 1);
        let (ring_ends, count): (&[usize], _) = match outline {
            Outline::Disc => {
                view.add_disc(present, [number(own), number(own + 1)], number(own + 2));
                first = own + 3;
                continue;
            }
            Outline::Rect => (&[4], 4),
            Outline::Polygon(ring_ends) => (ring_ends, 2 * ring_ends.last().copied().unwrap_or(0)),
            Outline::Fixed(_) => unreachable!("a fixed shape is probed"),
        };
        let is_rect = matches!(outline, Outline::Rect);
        view.add_polygon(
            present,
            ring_ends,
            #[inline(always)]
            |index| {
                // A rectangle is given by two opposite corners.
                let [x, y] = if is_rect {
                    [[0, 1], [2, 1], [2, 3], [0, 3]][index]
                } else {
                    [2 * index, 2 * index + 1]
                };
                [number(own + x), number(own + y)]
            },
        );
        first = own + count;
    }
}
