//! The loops that do much for each lane. They are plain loops over the interpreter's own scalar functions, which the
//! compiler turns into vector code once for each instruction set that `pulp` may choose.

use pulp::Simd;
use vipars_base::math;
use vipars_base::operator::{Binary, Unary};
use vipars_base::simd::Interleaved;

use super::arithmetic::Loops;
use super::code::{Affine, Tail};
use super::tile::{Operand, Tile};

/// Repeats `$body` for each of these operators, so that it is a constant there.
macro_rules! specialise {
    ($operator:ident: $kind:ident [$($name:ident)*] $body:expr) => {
        match $operator {
            $($kind::$name => {
                let $operator = $kind::$name;
                $body
            })*
            _ => unreachable!("the compiler gives it another loop"),
        }
    };
}

/// Runs `$body` for each lane of the span, in a function of its own.
macro_rules! for_lanes {
    ($loops:ident, $lane:ident, $first:expr => $body:expr) => {
        $loops.simd.vectorize(
            #[inline(always)]
            move || {
                let mut interleaved = Interleaved::default();
                for $lane in $loops.span.lanes() {
                    interleaved.note($first.to_bits());
                    $body;
                }
                interleaved.end();
            },
        )
    };
}

#[inline(never)]
pub(super) fn unary<S: Simd>(loops: Loops<S>, out: &mut Tile, operator: Unary, x: &Tile) {
    specialise!(operator: Unary [Negate Abs Sign Floor Round Sqrt Ln Sin Cos Wrap]
        for_lanes!(loops, lane, x.0[lane] => out.0[lane] = operator.apply(x.0[lane])));
}

#[inline(never)]
pub(super) fn binary<S: Simd>(loops: Loops<S>, out: &mut Tile, operator: Binary, a: Operand, b: Operand) {
    specialise!(operator: Binary [Ratio Mod Atan2] match (a, b) {
        (Operand::Tile(a), Operand::Tile(b)) => {
            for_lanes!(loops, lane, a.0[lane] => out.0[lane] = operator.apply(a.0[lane], b.0[lane]))
        }
        (Operand::Tile(a), Operand::Scalar(b)) => {
            for_lanes!(loops, lane, a.0[lane] => out.0[lane] = operator.apply(a.0[lane], b))
        }
        (Operand::Scalar(a), b) => {
            let b = b.tile();
            for_lanes!(loops, lane, b.0[lane] => out.0[lane] = operator.apply(a, b.0[lane]))
        }
    });
}

#[inline(never)]
pub(super) fn sine_and_cosine<S: Simd>(loops: Loops<S>, (sine, cosine): (&mut Tile, &mut Tile), x: &Tile) {
    for_lanes!(loops, lane, x.0[lane] => (sine.0[lane], cosine.0[lane]) = math::sin_cos(x.0[lane]));
}

#[inline(never)]
pub(super) fn unit<S: Simd>(
    loops: Loops<S>,
    (first, second): (&mut Tile, &mut Tile),
    (x, y): (&Tile, &Tile),
    around: &[[Affine; 2]; 2],
) {
    let [heads, tails] = *around;
    // In one loop there would be too few registers to interleave it.
    let (lengths, inverses) = (&mut *first, &mut *second);
    for_lanes!(loops, lane, x.0[lane] => {
        let (x, y) = (heads[0].apply(x.0[lane]), heads[1].apply(y.0[lane]));
        (lengths.0[lane], inverses.0[lane]) = math::length_and_inverse(x, y);
    });
    for_lanes!(loops, lane, x.0[lane] => {
        let (length, inverse) = (first.0[lane], second.0[lane]);
        first.0[lane] = tails[0].apply(math::share(heads[0].apply(x.0[lane]), length, inverse));
        second.0[lane] = tails[1].apply(math::share(heads[1].apply(y.0[lane]), length, inverse));
    });
}

#[inline(never)]
pub(super) fn length<S: Simd>(loops: Loops<S>, out: &mut Tile, (x, y): (&Tile, &Tile), &tail: &Tail) {
    for_lanes!(loops, lane, x.0[lane] => {
        let length = (x.0[lane] * x.0[lane] + y.0[lane] * y.0[lane]).sqrt();
        out.0[lane] = tail.last.apply(math::max(tail.floor, tail.first.apply(length)));
    });
}

#[inline(never)]
pub(super) fn quotient<S: Simd>(loops: Loops<S>, out: &mut Tile, head: Affine, a: &Tile, b: Operand) {
    match b {
        Operand::Tile(b) => {
            for_lanes!(loops, lane, a.0[lane] => out.0[lane] = head.apply(a.0[lane]) / b.0[lane])
        }
        Operand::Scalar(b) => for_lanes!(loops, lane, a.0[lane] => out.0[lane] = head.apply(a.0[lane]) / b),
    }
}
