//! The loops that do an instruction or a few for each vector of a tile.

use pulp::Simd;
use vipars_base::operator::Binary;
use vipars_base::simd::{Bits, Truths, Vector, vectors};

use super::code::Fused;
use super::tile::{Mask, Operand, Span, Tile};

/// With so few lanes, setting them one by one beats blending all.
pub(super) const FEW_LANES: usize = 48;

/// Gives the vectors of an operand.
trait Source<S: Simd>: Copy {
    fn at(self, simd: S, word: usize, index: usize) -> Vector<S>;
}

impl<S: Simd> Source<S> for &Tile {
    #[inline(always)]
    fn at(self, simd: S, word: usize, index: usize) -> Vector<S> {
        Vector::load(simd, self.word(word), index)
    }
}

impl<S: Simd> Source<S> for f64 {
    #[inline(always)]
    fn at(self, simd: S, _: usize, _: usize) -> Vector<S> {
        Vector::splat(simd, self)
    }
}

/// Repeats `$body` for each kind of [`Source`] that the operands can be.
macro_rules! with {
    (; $body:expr) => { $body };
    ($first:ident $($rest:ident)*; $body:expr) => {
        match $first {
            Operand::Tile($first) => with!($($rest)*; $body),
            Operand::Scalar($first) => with!($($rest)*; $body),
        }
    };
}

/// Sets each vector of the span to a formula on these sources.
macro_rules! fill {
    ($loops:ident, $out:ident, $($source:ident)* => $value:expr) => {
        for word in $loops.span.words() {
            for index in 0..vectors::<S>() {
                $(let $source = $source.at($loops.simd, word, index);)*
                $value.store($out.word_mut(word), index);
            }
        }
    };
}

/// The lanes of the span in which a condition on these sources holds.
macro_rules! lanes_where {
    ($loops:ident, $($source:ident)* => $condition:expr) => {{
        let mut result = Mask::NONE;
        for word in $loops.span.words() {
            let mut bits = Bits::new($loops.simd);
            for index in 0..vectors::<S>() {
                $(let $source = $source.at($loops.simd, word, index);)*
                bits.set(index, $condition);
            }
            result = result.with(word, bits.word());
        }
        result
    }};
}

/// The loops over some words of a tile.
#[derive(Clone, Copy)]
pub(super) struct Loops<S> {
    pub simd: S,
    pub span: Span,
}

impl<S: Simd> Loops<S> {
    #[inline(always)]
    pub(super) fn copy(self, out: &mut Tile, x: Operand) {
        with!(x; fill!(self, out, x => x));
    }

    #[inline(always)]
    pub(super) fn binary(self, out: &mut Tile, operator: Binary, a: Operand, b: Operand) {
        // Of operands that commute, a scalar comes last.
        match (operator, a) {
            (Binary::Add, Operand::Tile(a)) => with!(b; fill!(self, out, a b => a + b)),
            (Binary::Multiply, Operand::Tile(a)) => with!(b; fill!(self, out, a b => a * b)),
            (Binary::Min, Operand::Tile(a)) => with!(b; fill!(self, out, a b => a.min(b))),
            (Binary::Max, Operand::Tile(a)) => with!(b; fill!(self, out, a b => a.max(b))),
            (Binary::Subtract, _) => with!(a b; fill!(self, out, a b => a - b)),
            _ => unreachable!("the compiler gives it another loop"),
        }
    }

    #[inline(always)]
    pub(super) fn three(self, out: &mut Tile, form: Fused, a: &Tile, b: Operand, c: Operand) {
        match form {
            Fused::ProductPlus => with!(b c; fill!(self, out, a b c => a * b + c)),
            Fused::ProductMinus => with!(b c; fill!(self, out, a b c => a * b - c)),
            Fused::MinusProduct => with!(b c; fill!(self, out, a b c => c - a * b)),
            Fused::SumTimes => with!(b c; fill!(self, out, a b c => (a + b) * c)),
            _ => with!(b c; fill!(self, out, a b c => a.max(b).min(c))),
        }
    }

    #[inline(always)]
    pub(super) fn four(
        self,
        out: &mut Tile,
        form: Fused,
        (a, b): (&Tile, Operand),
        (c, d): (&Tile, Operand),
    ) {
        if form == Fused::Dot {
            with!(b d; fill!(self, out, a b c d => a * b + c * d));
        } else {
            with!(b d; fill!(self, out, a b c d => a * b - c * d));
        }
    }

    #[inline(always)]
    pub(super) fn advance(self, out: &mut Tile, (a, b): (&Tile, Operand), (c, d): (&Tile, f64), e: &Tile) {
        with!(b; fill!(self, out, a b c d e => (a * b + c) * d + e));
    }

    #[inline(always)]
    pub(super) fn less(self, a: Operand, b: Operand) -> Mask {
        with!(a b; lanes_where!(self, a b => a.less(b)))
    }

    #[inline(always)]
    pub(super) fn equal(self, a: Operand, b: Operand) -> Mask {
        with!(a b; lanes_where!(self, a b => a.equal(b)))
    }

    #[inline(always)]
    pub(super) fn exceeds(self, a: Operand, limit: f64) -> Mask {
        !with!(a; lanes_where!(self, a limit => a.within(limit)))
    }

    #[inline(always)]
    pub(super) fn separation(
        self,
        form: Fused,
        (a, b): (&Tile, Operand),
        (c, d): (&Tile, Operand),
        e: f64,
    ) -> Mask {
        if form == Fused::Near {
            with!(b d; lanes_where!(self, a b c d e => ((a - b) * (a - b) + (c - d) * (c - d)).less(e)))
        } else {
            with!(b d; lanes_where!(self, a b c d e => e.less((a - b) * (a - b) + (c - d) * (c - d))))
        }
    }

    #[inline(always)]
    pub(super) fn select(self, out: &mut Tile, condition: &Mask, yes: Operand, no: Operand) {
        with!(yes no; for word in self.span.words() {
            let bits = condition.0[word];
            for index in 0..vectors::<S>() {
                let (yes, no) = (yes.at(self.simd, word, index), no.at(self.simd, word, index));
                Truths::of(self.simd, bits, index).select(yes, no).store(out.word_mut(word), index);
            }
        });
    }

    /// Gives the lanes of each mask their entry of a table. Lanes of none get that of the first.
    #[inline(always)]
    pub(super) fn choose(self, out: &mut Tile, masks: &[(usize, Mask)], table: &[u64]) {
        for (rank, (entry, mask)) in masks.iter().enumerate() {
            let x = f64::from_bits(table[*entry]);
            if rank == 0 {
                self.copy(out, Operand::Scalar(x));
            } else if mask.count() <= FEW_LANES {
                mask.lanes().for_each(|lane| out.0[lane] = x);
            } else {
                self.blend(out, mask, Operand::Scalar(x));
            }
        }
    }

    /// Sets the lanes of a mask, and leaves the others.
    #[inline(always)]
    pub(super) fn blend(self, out: &mut Tile, mask: &Mask, value: Operand) {
        with!(value; for word in self.span.words() {
            let bits = mask.0[word];
            for index in 0..vectors::<S>() {
                let (new, old) = (value.at(self.simd, word, index), (&*out).at(self.simd, word, index));
                Truths::of(self.simd, bits, index).select(new, old).store(out.word_mut(word), index);
            }
        });
    }
}

/// A sum of squares, by which one instruction for each vector shows that no number is large or NaN.
pub(super) struct Squares<S: Simd>([Vector<S>; 4]);

impl<S: Simd> Squares<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        // Starting from 1 keeps tiny squares from making the sum subnormal, which is slow.
        Self([Vector::splat(simd, 1.0); 4])
    }

    #[inline(always)]
    pub(super) fn add(&mut self, loops: Loops<S>, x: &Tile) {
        for word in loops.span.words() {
            for first in 0..vectors::<S>() / 4 {
                for (index, sum) in self.0.iter_mut().enumerate() {
                    *sum = x.at(loops.simd, word, 4 * first + index).square_plus(*sum);
                }
            }
        }
    }

    /// Whether each number is sure to be smaller in magnitude.
    #[inline(always)]
    pub(super) fn within(self, limit: f64) -> bool {
        let [a, b, c, d] = self.0;
        ((a + b) + (c + d)).total() < 0.5 * limit * limit
    }
}
