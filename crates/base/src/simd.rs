//! A vector register of numbers with the usual operators, on whichever instruction set `pulp` has chosen.
//!
//! Each operation rounds as the scalar one does. `min` and `max` are the scalar ones unless they meet a NaN.

use std::cell::Cell;
use std::ops::{Add, BitOrAssign, Div, Mul, Sub};

use pulp::{Arch, Simd, bytemuck};

/// The lanes of one word of a mask. Operations cover whole words.
pub const WORD: usize = 64;

pub type Word = [f64; WORD];

/// Each lane's bit in its word. A table spares the vector loops their shifts.
static BITS: [u64; WORD] = {
    let (mut bits, mut bit) = ([0; WORD], 0);
    while bit < WORD {
        bits[bit] = 1 << bit;
        bit += 1;
    }
    bits
};

/// How many vectors make a word.
#[inline(always)]
pub const fn vectors<S: Simd>() -> usize {
    WORD / S::F64_LANES
}

#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(S, S::f64s);

/// A condition in each lane of a vector.
#[derive(Clone, Copy)]
pub struct Truths<S: Simd>(S, S::m64s);

macro_rules! operators {
    ($($operator:ident $name:ident $instruction:ident),*) => {$(
        impl<S: Simd> $operator for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    )*};
}

operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, x: f64) -> Self {
        Self(simd, simd.splat_f64s(x))
    }

    /// One of the [`vectors`] of a word.
    #[inline(always)]
    pub fn load(simd: S, word: &Word, index: usize) -> Self {
        Self(simd, S::as_simd_f64s(word).0[index])
    }

    #[inline(always)]
    pub fn store(self, word: &mut Word, index: usize) {
        S::as_mut_simd_f64s(word).0[index] = self.1;
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f64s(self.1))
    }

    /// Its square plus `sum`. This alone rounds differently from one processor to the next, so it is only for bounds.
    #[inline(always)]
    pub fn square_plus(self, sum: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f64s(self.1, self.1, sum.1))
    }

    #[inline(always)]
    pub fn total(self) -> f64 {
        self.0.reduce_sum_f64s(self.1)
    }

    #[inline(always)]
    pub fn least(self) -> f64 {
        self.0.reduce_min_f64s(self.1)
    }

    #[inline(always)]
    pub fn greatest(self) -> f64 {
        self.0.reduce_max_f64s(self.1)
    }

    #[inline(always)]
    pub fn less(self, other: Self) -> Truths<S> {
        Truths(self.0, self.0.less_than_f64s(self.1, other.1))
    }

    /// Whether its magnitude is at most `limit`, which that of a NaN is not.
    #[inline(always)]
    pub fn within(self, limit: Self) -> Truths<S> {
        Truths(self.0, self.0.less_than_or_equal_f64s(self.0.abs_f64s(self.1), limit.1))
    }

    #[inline(always)]
    pub fn equal(self, other: Self) -> Truths<S> {
        Truths(self.0, self.0.equal_f64s(self.1, other.1))
    }
}

impl<S: Simd> Truths<S> {
    /// The bits of a word that belong to one of its [`vectors`].
    #[inline(always)]
    pub fn of(simd: S, bits: u64, index: usize) -> Self {
        let own = S::as_simd_u64s(&BITS).0[index];
        Self(simd, simd.equal_u64s(simd.and_u64s(simd.splat_u64s(bits), own), own))
    }

    #[inline(always)]
    pub fn select(self, yes: Vector<S>, no: Vector<S>) -> Vector<S> {
        Vector(self.0, self.0.select_f64s(self.1, yes.1, no.1))
    }
}

/// Collects the truths of a word's vectors into its bits.
pub struct Bits<S: Simd> {
    bytes: [u8; WORD / 8],
    spread: S::u64s,
}

impl<S: Simd> Bits<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { bytes: [0; WORD / 8], spread: simd.splat_u64s(0) }
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, Truths(simd, truths): Truths<S>) {
        // With AVX-512, and without vectors, truths are bits already.
        let bytes = bytemuck::bytes_of(&truths);
        if let &[byte] = bytes {
            self.bytes[index * S::F64_LANES / 8] |= byte << (index * S::F64_LANES % 8);
        } else {
            let own = simd.and_u64s(bytemuck::pod_read_unaligned(bytes), S::as_simd_u64s(&BITS).0[index]);
            self.spread = simd.or_u64s(self.spread, own);
        }
    }

    #[inline(always)]
    pub fn word(self) -> u64 {
        let mut word = u64::from_le_bytes(self.bytes);
        for bits in bytemuck::cast_slice::<_, u64>(&[self.spread]) {
            word |= bits;
        }
        word
    }
}

/// Makes the compiler work on several vectors at once in a loop over lanes.
///
/// A long chain of dependent instructions leaves the processor idle unless another fills the gaps. LLVM interleaves
/// a long loop only if it has a reduction, so this is one, of a single instruction.
#[derive(Default)]
pub struct Interleaved<T>(T);

impl<T: BitOrAssign> Interleaved<T> {
    #[inline(always)]
    pub fn note(&mut self, bits: T) {
        self.0 |= bits;
    }

    #[inline(always)]
    pub fn end(self) {
        std::hint::black_box(self.0);
    }
}

/// Runs `$work`, a [`pulp::WithSimd`] or a closure, compiled for the instruction set `$arch`.
///
/// It does what [`Arch::dispatch`] does, but in a function called `$name`. A profile then shows each loop by that name,
/// where it would otherwise show all of them as one function of `pulp`.
#[macro_export]
macro_rules! dispatch {
    ($name:ident, $arch:expr, $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code, non_snake_case)]
        #[inline(always)]
        fn $name<W: pulp::WithSimd>(arch: pulp::Arch, work: W) -> W::Output {
            #[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
            fn avx2<W: pulp::WithSimd>(simd: pulp::x86::V3, work: W) -> W::Output {
                work.with_simd(simd)
            }
            #[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
            fn avx512<W: pulp::WithSimd>(simd: pulp::x86::V4, work: W) -> W::Output {
                work.with_simd(simd)
            }
            match arch {
                // SAFETY: a `V3` can only be made on a processor that has all the features that `avx2` enables.
                pulp::Arch::V3(simd) => unsafe { avx2(simd, work) },
                // SAFETY: likewise for `V4` and `avx512`.
                pulp::Arch::V4(simd) => unsafe { avx512(simd, work) },
                _ => work.with_simd(pulp::Scalar::new()),
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        #[allow(non_snake_case)]
        #[inline(never)]
        fn $name<W: pulp::WithSimd>(arch: pulp::Arch, work: W) -> W::Output {
            arch.dispatch(work)
        }
        $name($arch, $work)
    }};
}

/// Makes a long closure fit for [`dispatch!`]. One that could be called twice is reached through a shim, which the compiler
/// may not inline, and which is then compiled without the instruction set.
#[inline(always)]
pub fn once<F: FnOnce()>(work: F) -> F {
    work
}

thread_local!(static CHOSEN: Cell<Option<Arch>> = const { Cell::new(None) });

/// The widest instruction set of this processor, unless [`on_each_instruction_set`] has chosen another.
#[inline]
pub fn arch() -> Arch {
    CHOSEN.get().unwrap_or_default()
}

/// Does some work once on each instruction set that this processor has, so that tests can show that they agree.
pub fn on_each_instruction_set(mut work: impl FnMut()) {
    #[cfg(target_arch = "x86_64")]
    let narrower = pulp::x86::V4::try_new().and(pulp::x86::V3::try_new()).map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let narrower = None;
    for arch in narrower.into_iter().chain([Arch::Scalar, Arch::new()]) {
        CHOSEN.set(Some(arch));
        work();
    }
    CHOSEN.set(None);
}
