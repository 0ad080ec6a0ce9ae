//! The sampler's draws: the keyed generator, by the tile.

use std::ops::Range;

use vipars_base::keyed::Key;
use vipars_base::simd::Interleaved;
use vipars_base::{keyed, simd};
use vipars_flow::EmissionKind;
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{Driver, KEY, Kernel, LANES, NAME, NormalParams, Operand, Runs, Tile};

use super::interpreter::run_key;

/// Puts these runs of a seed before their first instant. Their names are their numbers.
pub(super) fn start(kernel: &mut Kernel, seed: u64, runs: Range<u64>) {
    kernel.start((runs.end - runs.start) as usize);
    kernel.batch.fill(KEY, |lane| f64::from_bits(run_key(seed, runs.start + lane as u64).0));
    kernel.batch.fill(NAME, |lane| (runs.start + lane as u64) as f64);
}

/// Room for a pair of single-precision numbers in each lane.
#[repr(align(64))]
pub(super) struct Halves(pub [[f32; LANES]; 2]);

/// The keyed generator, with its working memory.
pub(super) struct Generator {
    arch: pulp::Arch,
    halves: Halves,
}

impl Generator {
    pub(super) fn new() -> Self {
        Self { arch: simd::arch(), halves: Halves([[0.0; LANES]; 2]) }
    }

    /// Fills the first tile with uniform variates, or both with normal ones. `adjust` may change a pair of standard
    /// normal variates before they are scaled.
    pub(super) fn draw(
        &mut self,
        runs: Runs,
        draw: Draw,
        occurrence: Operand,
        normals: [NormalParams; 2],
        out: [&mut Tile; 2],
        adjust: impl FnOnce(&mut Halves),
    ) {
        let (runs, normals, halves) = (&runs, &normals, &mut self.halves);
        vipars_base::dispatch!(
            keyed_draws,
            self.arch,
            KeyedDraw { runs, draw, occurrence, normals, halves, out, adjust }
        );
    }
}

/// Draws by key, and hands the emissions to a function.
pub(super) struct Keyed<F> {
    generator: Generator,
    take: F,
}

impl<F: FnMut(Runs, EmissionKind, &[Operand])> Keyed<F> {
    pub(super) fn new(take: F) -> Self {
        Self { generator: Generator::new(), take }
    }
}

impl<F: FnMut(Runs, EmissionKind, &[Operand])> Driver for Keyed<F> {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]) {
        let standard = NormalParams { deviation: 1.0, mean: Operand::Scalar(0.0) };
        self.draw_normal(runs, draw, operands[0], [standard; 2], out);
    }

    fn draw_normal(
        &mut self,
        runs: Runs,
        draw: Draw,
        occurrence: Operand,
        normals: [NormalParams; 2],
        out: [&mut Tile; 2],
    ) {
        self.generator.draw(runs, draw, occurrence, normals, out, |_| {});
    }

    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]) {
        (self.take)(runs, kind, values);
    }
}

struct KeyedDraw<'a, A> {
    runs: &'a Runs<'a>,
    draw: Draw,
    occurrence: Operand<'a>,
    /// Only for normal variates.
    normals: &'a [NormalParams<'a>; 2],
    halves: &'a mut Halves,
    out: [&'a mut Tile; 2],
    adjust: A,
}

impl<A: FnOnce(&mut Halves)> pulp::WithSimd for KeyedDraw<'_, A> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self {
            runs,
            draw: Draw { site, variate },
            occurrence,
            normals,
            halves,
            out: [first, second],
            adjust,
        } = self;
        let (span, keys) = (runs.mask.span(), runs.keys);
        let is_normal = matches!(variate, Variate::FirstNormal | Variate::SecondNormal);
        macro_rules! fill {
            ($lane:ident => $event:expr) => {
                let mut interleaved = Interleaved::default();
                for $lane in span.clone() {
                    let bits = Key(keys.0[$lane].to_bits()).bits($event);
                    interleaved.note(bits);
                    first.0[$lane] = if is_normal { f64::from_bits(bits) } else { keyed::uniform(bits) };
                }
                interleaved.end();
            };
        }
        match occurrence {
            Operand::Scalar(occurrence) => {
                let event = site.at(runs.tick, occurrence);
                fill!(lane => event);
            }
            Operand::Tile(occurrences) => {
                fill!(lane => site.at(runs.tick, occurrences.0[lane]));
            }
        }
        if is_normal {
            halves.fill(span.clone(), first);
            adjust(halves);
            scale(first, span.clone(), &halves.0[0], normals[0]);
            scale(second, span, &halves.0[1], normals[1]);
        }
    }
}

impl Halves {
    /// Turns each lane's random bits into its pair of variates. A loop without any 64-bit number lets the compiler give
    /// single precision the whole width of a register.
    #[inline(always)]
    fn fill(&mut self, span: Range<usize>, bits: &Tile) {
        let pairs: &[[u32; 2]] = pulp::bytemuck::cast_slice(&bits.0);
        let (Self([firsts, seconds]), high) = (self, usize::from(cfg!(target_endian = "little")));
        let mut interleaved = Interleaved::default();
        for lane in span {
            interleaved.note(pairs[lane][high]);
            (firsts[lane], seconds[lane]) = keyed::normals(pairs[lane][high], pairs[lane][1 - high]);
        }
        interleaved.end();
    }
}

/// Multiplies standard normal variates by their deviation, and adds their mean.
#[inline(always)]
fn scale(
    out: &mut Tile,
    span: Range<usize>,
    variates: &[f32; LANES],
    NormalParams { deviation, mean }: NormalParams,
) {
    match mean {
        Operand::Tile(means) => {
            for lane in span {
                out.0[lane] = f64::from(variates[lane]) * deviation + means.0[lane];
            }
        }
        Operand::Scalar(mean) => {
            for lane in span {
                out.0[lane] = f64::from(variates[lane]) * deviation + mean;
            }
        }
    }
}
