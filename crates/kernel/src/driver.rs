//! The interface between the kernel and an engine.

use vipars_flow::EmissionKind;
use vipars_flow::expr::graph::Draw;

use super::tile::{LANES, Mask, Operand, Tile};

/// Some runs of a tile, in one instant.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    pub mask: Mask,
    pub tick: u32,
    pub keys: &'a Tile,
    pub names: &'a Tile,
}

impl Runs<'_> {
    /// Calls `take` with each lane and its values. For a premise one lane is enough, since all that matters is whether it
    /// ever held.
    pub fn each(self, kind: EmissionKind, values: &[Operand], mut take: impl FnMut(usize, &[f64])) {
        let mut numbers = smallvec::SmallVec::<[f64; 8]>::from_elem(0.0, values.len());
        for lane in self.mask.lanes().take(if let EmissionKind::Premise(_) = kind { 1 } else { LANES }) {
            numbers.iter_mut().zip(values).for_each(|(number, value)| *number = value.at(lane));
            take(lane, &numbers);
        }
    }
}

/// The deviation and the mean of a normal distribution.
#[derive(Clone, Copy)]
pub struct NormalParams<'a> {
    pub deviation: f64,
    pub mean: Operand<'a>,
}

/// What an engine provides to the kernel: it supplies the random draws, and receives verdicts and other emissions.
pub trait Driver {
    /// Fills the first tile, or both with a pair of normal variates. The operands are the occurrence and the thresholds.
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]);

    /// Draws a pair of normal variates, and gives each times its deviation plus its mean.
    fn draw_normal(
        &mut self,
        runs: Runs,
        draw: Draw,
        occurrence: Operand,
        normals: [NormalParams; 2],
        out: [&mut Tile; 2],
    ) {
        let [first, second] = out;
        self.draw(runs, draw, &[occurrence], [first, second]);
        for (out, NormalParams { deviation, mean }) in [first, second].into_iter().zip(normals) {
            runs.mask.span().for_each(|lane| out.0[lane] = out.0[lane] * deviation + mean.at(lane));
        }
    }

    /// Receives an emission, such as a verdict, from each of these runs.
    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]);

    /// Whether it identifies a run's draws by their order, as the exact filter does. The kernel then runs each block's
    /// own code, never a merged or specialised one, in which the order could differ.
    fn counts_draws(&self) -> bool {
        false
    }
}
