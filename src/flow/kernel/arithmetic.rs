//! The loops over a tile's lanes. They are plain loops over the interpreter's own scalar functions, which the
//! compiler turns into vector code once for each instruction set that `pulp` may choose.

use super::code::Fused;
use super::tile::{Active, Mask, Operand, Tile, WORD, WORDS};
use crate::expr::operator::{Binary, Unary};

/// Repeats `$body` for each kind that the operands can be, with each bound to a function of the lane.
macro_rules! with {
    (; $body:expr) => { $body };
    ($first:ident $($rest:ident)*; $body:expr) => {
        match $first {
            Operand::Tile(tile) => {
                let $first = Read(&tile.0);
                with!($($rest)*; $body)
            }
            Operand::Scalar(x) => {
                let $first = Same(x);
                with!($($rest)*; $body)
            }
        }
    };
}

/// Each lane's bit in its word. A table spares the vector loops their shifts.
static BITS: [u64; WORD] = {
    let (mut bits, mut bit) = ([0; WORD], 0);
    while bit < WORD {
        bits[bit] = 1 << bit;
        bit += 1;
    }
    bits
};

/// For each word, the mask that has all of its lanes and no others.
static ONLY: [[u64; WORDS]; WORDS] = {
    let (mut masks, mut word) = ([[0; WORDS]; WORDS], 0);
    while word < WORDS {
        masks[word][word] = u64::MAX;
        word += 1;
    }
    masks
};

struct Read<'a, const N: usize>(&'a [f64; N]);
struct Same(f64);

impl<const N: usize> Read<'_, N> {
    #[inline(always)]
    fn at(&self, lane: usize) -> f64 {
        self.0[lane]
    }

    /// The lanes of one word. A loop over them has no check of bounds, which would leave part of it scalar.
    #[inline(always)]
    fn word(&self, word: usize) -> Read<'_, WORD> {
        Read(&self.0.as_chunks().0[word])
    }
}

impl Same {
    #[inline(always)]
    fn at(&self, _: usize) -> f64 {
        self.0
    }

    #[inline(always)]
    fn word(&self, _: usize) -> &Self {
        self
    }
}

/// Sets each lane of the span.
macro_rules! fill {
    ($out:ident, $active:ident, $lane:ident => $value:expr) => {
        for $lane in $active.span() {
            $out.0[$lane] = $value;
        }
    };
}

/// The lanes of the span in which a condition on these operands holds.
macro_rules! lanes_where {
    ($active:ident, $($operand:ident)* => $condition:expr) => {{
        let mut result = Mask::NONE;
        for word in $active.words() {
            let mut bits = 0;
            $(let $operand = $operand.word(word);)*
            for (lane, &own) in BITS.iter().enumerate() {
                $(let $operand = $operand.at(lane);)*
                bits |= if $condition { own } else { 0 };
            }
            // This keeps the mask in a register. Loading it whole after storing one word would stall.
            result = result | Mask(ONLY[word]) & Mask([bits; WORDS]);
        }
        result
    }};
}

/// Repeats `$body` for each of these operators, so that it is a constant there.
macro_rules! specialise {
    ($operator:ident: $kind:ident [$($name:ident)*] $body:expr, else $rest:expr) => {
        match $operator {
            $($kind::$name => {
                let $operator = $kind::$name;
                $body
            })*
            _ => $rest,
        }
    };
}

#[inline(always)]
pub(super) fn tile(operand: Operand<'_>) -> &Tile {
    match operand {
        Operand::Tile(tile) => tile,
        Operand::Scalar(_) => unreachable!("the compiler put a tile here"),
    }
}

#[inline(always)]
pub(super) fn copy(out: &mut Tile, active: Active, x: Operand) {
    with!(x; fill!(out, active, lane => x.at(lane)));
}

#[inline(always)]
pub(super) fn unary(out: &mut Tile, active: Active, operator: Unary, x: &Tile) {
    specialise!(operator: Unary [Negate Abs Sign Floor Round Sqrt Ln Sin Cos Wrap]
        fill!(out, active, lane => operator.apply(x.0[lane])),
        else active.mask.lanes().for_each(|lane| out.0[lane] = operator.apply(x.0[lane])));
}

#[inline(always)]
pub(super) fn binary(out: &mut Tile, active: Active, operator: Binary, a: Operand, b: Operand) {
    specialise!(operator: Binary [Add Subtract Multiply Divide Ratio Min Max Mod Atan2]
        with!(a b; fill!(out, active, lane => operator.apply(a.at(lane), b.at(lane)))),
        else active.mask.lanes().for_each(|lane| out.0[lane] = operator.apply(a.at(lane), b.at(lane))));
}

#[inline(always)]
pub(super) fn three(out: &mut Tile, active: Active, form: Fused, a: &Tile, b: Operand, c: Operand) {
    specialise!(form: Fused [ProductPlus ProductMinus MinusProduct SumTimes Clamp]
        with!(b c; fill!(out, active, lane => {
            let (a, b, c) = (a.0[lane], b.at(lane), c.at(lane));
            match form {
                Fused::ProductPlus => a * b + c,
                Fused::ProductMinus => a * b - c,
                Fused::MinusProduct => c - a * b,
                Fused::SumTimes => (a + b) * c,
                _ => Binary::Min.apply(Binary::Max.apply(a, b), c),
            }
        })),
        else unreachable!("these have four operands"));
}

#[inline(always)]
pub(super) fn four(
    out: &mut Tile,
    active: Active,
    form: Fused,
    (a, b): (&Tile, Operand),
    (c, d): (&Tile, Operand),
) {
    if form == Fused::Dot {
        with!(b d; fill!(out, active, lane => a.0[lane] * b.at(lane) + c.0[lane] * d.at(lane)));
    } else {
        with!(b d; fill!(out, active, lane => a.0[lane] * b.at(lane) - c.0[lane] * d.at(lane)));
    }
}

#[inline(always)]
pub(super) fn compare(active: Active, operator: Binary, a: Operand, b: Operand) -> Mask {
    if let (Binary::Exceeds, Operand::Tile(tile), Operand::Scalar(limit @ 0.0..)) = (operator, a, b) {
        // Nearly always no lane does. Without their signs, the bits of numbers are ordered by size, with NaN last.
        let mut greatest = 0;
        for lane in active.span() {
            greatest = greatest.max(tile.0[lane].to_bits() << 1);
        }
        if greatest < limit.to_bits() << 1 {
            return Mask::NONE;
        }
    }
    specialise!(operator: Binary [Less Equal Exceeds]
        with!(a b; lanes_where!(active, a b => operator.apply(a, b) != 0.0)),
        else unreachable!("no comparison"))
}

#[inline(always)]
pub(super) fn separation(
    active: Active,
    form: Fused,
    (a, b): (&Tile, Operand),
    (c, d): (&Tile, Operand),
    limit: f64,
) -> Mask {
    let (a, c) = (Read(&a.0), Read(&c.0));
    specialise!(form: Fused [Near Far]
        with!(b d; lanes_where!(active, a b c d => {
            let (x, y) = (a - b, c - d);
            if form == Fused::Near { x * x + y * y < limit } else { x * x + y * y > limit }
        })),
        else unreachable!("these give numbers"))
}

#[inline(always)]
pub(super) fn select(out: &mut Tile, active: Active, condition: Mask, yes: Operand, no: Operand) {
    if (active.mask & condition).is_empty() {
        return copy(out, active, no);
    } else if (active.mask & !condition).is_empty() {
        return copy(out, active, yes);
    }
    with!(yes no; for word in active.words() {
        let (bits, yes, no) = (condition.0[word], yes.word(word), no.word(word));
        let out: &mut [f64; WORD] = &mut out.0.as_chunks_mut().0[word];
        for (lane, &own) in BITS.iter().enumerate() {
            // The addition keeps the compiler from choosing between addresses, lane by lane.
            let (yes, no) = (yes.at(lane) + 0.0, no.at(lane));
            out[lane] = if bits & own != 0 { yes } else { no };
        }
    });
}
