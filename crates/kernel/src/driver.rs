//! What an engine must do for the kernel, and what it is told.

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
    /// Hands over each lane with its values. That a premise holds is news only once.
    pub fn each(self, kind: EmissionKind, values: &[Operand], mut take: impl FnMut(usize, &[f64])) {
        let mut numbers = smallvec::SmallVec::<[f64; 8]>::from_elem(0.0, values.len());
        for lane in self.mask.lanes().take(if let EmissionKind::Premise(_) = kind { 1 } else { LANES }) {
            numbers.iter_mut().zip(values).for_each(|(number, value)| *number = value.at(lane));
            take(lane, &numbers);
        }
    }
}

/// What becomes of a standard normal variate.
#[derive(Clone, Copy)]
pub struct NormalParams<'a> {
    pub deviation: f64,
    pub mean: Operand<'a>,
}

/// Gives the kernel its random numbers, and takes its news.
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

    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]);

    /// Whether it knows a run's draws by their order. A block then always runs its own code, whatever the other runs are.
    fn counts_draws(&self) -> bool {
        false
    }
}
