//! The sampler's draws: the keyed generator, by the tile.

use std::ops::Range;

use super::interpreter::run_key;
use crate::expr::graph::{Draw, Variate};
use crate::expr::keyed::{self, Key};
use crate::flow::Topic;
use crate::flow::kernel::{Host, KEY, Kernel, LANES, NAME, Operand, Runs, Tile};

/// Puts these runs of a seed before their first instant. Their names are their numbers.
pub(super) fn start(kernel: &mut Kernel, seed: u64, runs: Range<u64>) {
    kernel.start((runs.end - runs.start) as usize);
    kernel.batch.fill(KEY, |lane| f64::from_bits(run_key(seed, runs.start + lane as u64).0));
    kernel.batch.fill(NAME, |lane| (runs.start + lane as u64) as f64);
}

/// Room for a pair of single-precision numbers in each lane.
#[repr(align(64))]
struct Halves([[u32; LANES]; 2]);

/// Draws by key, and hands the news to a function.
pub(super) struct Keyed<F> {
    arch: pulp::Arch,
    halves: Halves,
    take: F,
}

impl<F: FnMut(Runs, Topic, &[Operand])> Keyed<F> {
    pub(super) fn new(take: F) -> Self {
        Self { arch: pulp::Arch::new(), halves: Halves([[0; LANES]; 2]), take }
    }
}

impl<F: FnMut(Runs, Topic, &[Operand])> Host for Keyed<F> {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]) {
        self.arch.dispatch(KeyedDraw { runs, draw, occurrence: operands[0], halves: &mut self.halves, out });
    }

    fn emit(&mut self, runs: Runs, topic: Topic, values: &[Operand]) {
        (self.take)(runs, topic, values);
    }
}

struct KeyedDraw<'a> {
    runs: Runs<'a>,
    draw: Draw,
    occurrence: Operand<'a>,
    halves: &'a mut Halves,
    out: [&'a mut Tile; 2],
}

impl pulp::WithSimd for KeyedDraw<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self { runs, draw: Draw { site, variate }, occurrence, halves, out } = self;
        let (span, key) = (runs.mask.span(), |lane: usize| Key(runs.keys.0[lane].to_bits()));
        match occurrence {
            Operand::Scalar(occurrence) => {
                let event = site.at(runs.tick, occurrence);
                fill(
                    variate,
                    span,
                    halves,
                    out,
                    #[inline(always)]
                    |lane| key(lane).bits(event),
                );
            }
            Operand::Tile(occurrences) => {
                fill(
                    variate,
                    span,
                    halves,
                    out,
                    #[inline(always)]
                    |lane| key(lane).bits(site.at(runs.tick, occurrences.0[lane])),
                );
            }
        }
    }
}

/// Turns each lane's random bits into its variates.
#[inline(always)]
fn fill(
    variate: Variate,
    span: Range<usize>,
    halves: &mut Halves,
    [first, second]: [&mut Tile; 2],
    bits: impl Fn(usize) -> u64,
) {
    if let Variate::Uniform | Variate::Discrete = variate {
        for lane in span {
            first.0[lane] = keyed::uniform(bits(lane));
        }
        return;
    }
    // Loops of their own let the compiler give single precision the whole width of a register.
    let Halves([radii, angles]) = halves;
    for lane in span.clone() {
        let bits = bits(lane);
        (radii[lane], angles[lane]) = ((bits >> 32) as u32, bits as u32);
    }
    for lane in span.clone() {
        let (a, b) = keyed::normals(radii[lane], angles[lane]);
        (radii[lane], angles[lane]) = (a.to_bits(), b.to_bits());
    }
    for lane in span {
        (first.0[lane], second.0[lane]) =
            (f32::from_bits(radii[lane]).into(), f32::from_bits(angles[lane]).into());
    }
}
