//! The loops that do much for each lane. They are plain loops over the interpreter's own scalar functions, which the
//! compiler turns into vector code once for each instruction set that `pulp` may choose.

use pulp::Arch;
use vipars_base::math;
use vipars_base::operator::{Binary, Unary};
use vipars_base::simd::Interleaved;

use super::code::{Affine, Tail};
use super::tile::{Operand, Span, Tile};

/// The lanes that a loop covers, and the instruction set that it is to use.
#[derive(Clone, Copy)]
pub(super) struct LaneLoop {
    pub arch: Arch,
    pub span: Span,
}

/// Gives each of these operators a loop of its own, in which it is a constant. `$loop` is a macro that writes the loop,
/// and is given the operator's name.
macro_rules! specialise {
    ($operator:ident: [$($name:ident)*] $kind:ident, $loop:ident) => {
        match $operator {
            $($kind::$name => $loop!($name),)*
            _ => unreachable!("the compiler gives it another loop"),
        }
    };
}

/// Runs `$body` for each lane of the span, in a function that a profile shows as `$name`.
macro_rules! for_lanes {
    ($name:ident, $loops:ident, $lane:ident, $first:expr => $body:expr) => {
        vipars_base::dispatch!(
            $name,
            $loops.arch,
            #[inline(always)]
            move || {
                let mut interleaved = Interleaved::default();
                for $lane in $loops.span.lanes() {
                    interleaved.note($first.to_bits());
                    $body;
                }
                interleaved.end();
            }
        )
    };
}

#[inline(never)]
pub(super) fn unary(loops: LaneLoop, out: &mut Tile, operator: Unary, x: &Tile) {
    macro_rules! each_lane {
        ($name:ident) => {
            for_lanes!($name, loops, lane, x.0[lane] => out.0[lane] = Unary::$name.apply(x.0[lane]))
        };
    }
    specialise!(operator: [Negate Abs Sign Floor Round Sqrt Ln Sin Cos Wrap] Unary, each_lane);
}

#[inline(never)]
pub(super) fn binary(loops: LaneLoop, out: &mut Tile, operator: Binary, a: Operand, b: Operand) {
    macro_rules! each_lane {
        ($name:ident) => {
            match (a, b) {
                (Operand::Tile(a), Operand::Tile(b)) => {
                    for_lanes!($name, loops, lane, a.0[lane] => out.0[lane] = Binary::$name.apply(a.0[lane], b.0[lane]))
                }
                (Operand::Tile(a), Operand::Scalar(b)) => {
                    for_lanes!($name, loops, lane, a.0[lane] => out.0[lane] = Binary::$name.apply(a.0[lane], b))
                }
                (Operand::Scalar(a), b) => {
                    let b = b.tile();
                    for_lanes!($name, loops, lane, b.0[lane] => out.0[lane] = Binary::$name.apply(a, b.0[lane]))
                }
            }
        };
    }
    specialise!(operator: [Ratio Mod Atan2] Binary, each_lane);
}

#[inline(never)]
pub(super) fn sine_and_cosine(loops: LaneLoop, (sine, cosine): (&mut Tile, &mut Tile), x: &Tile) {
    for_lanes!(both, loops, lane, x.0[lane] => (sine.0[lane], cosine.0[lane]) = math::sin_cos(x.0[lane]));
}

#[inline(never)]
pub(super) fn unit(
    loops: LaneLoop,
    (first, second): (&mut Tile, &mut Tile),
    (x, y): (&Tile, &Tile),
    around: &[[Affine; 2]; 2],
) {
    let [heads, tails] = *around;
    // In one loop there would be too few registers to interleave it.
    let (lengths, inverses) = (&mut *first, &mut *second);
    for_lanes!(norms, loops, lane, x.0[lane] => {
        let (x, y) = (heads[0].apply(x.0[lane]), heads[1].apply(y.0[lane]));
        (lengths.0[lane], inverses.0[lane]) = math::length_and_inverse(x, y);
    });
    for_lanes!(directions, loops, lane, x.0[lane] => {
        let (length, inverse) = (first.0[lane], second.0[lane]);
        first.0[lane] = tails[0].apply(math::share(heads[0].apply(x.0[lane]), length, inverse));
        second.0[lane] = tails[1].apply(math::share(heads[1].apply(y.0[lane]), length, inverse));
    });
}

#[inline(never)]
pub(super) fn length(loops: LaneLoop, out: &mut Tile, (x, y): (&Tile, &Tile), &tail: &Tail) {
    for_lanes!(lanes, loops, lane, x.0[lane] => {
        let length = (x.0[lane] * x.0[lane] + y.0[lane] * y.0[lane]).sqrt();
        out.0[lane] = tail.last.apply(math::max(tail.floor, tail.first.apply(length)));
    });
}

#[inline(never)]
pub(super) fn quotient(loops: LaneLoop, out: &mut Tile, head: Affine, a: &Tile, b: Operand) {
    match b {
        Operand::Tile(b) => {
            for_lanes!(by_tile, loops, lane, a.0[lane] => out.0[lane] = head.apply(a.0[lane]) / b.0[lane])
        }
        Operand::Scalar(b) => {
            for_lanes!(by_scalar, loops, lane, a.0[lane] => out.0[lane] = head.apply(a.0[lane]) / b)
        }
    }
}
