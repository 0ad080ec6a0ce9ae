//! What an engine must do for the kernel, and what it is told.

use super::tile::{LANES, Mask, Operand, Tile};
use crate::expr::graph::Draw;
use crate::flow::Topic;

/// Some runs of a tile, in one instant.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a> {
    pub mask: Mask,
    pub tick: u32,
    pub keys: &'a Tile,
    pub names: &'a Tile,
}

impl Runs<'_> {
    /// Hands over each lane with its values. That a premise holds is news only once.
    pub(crate) fn each(self, topic: Topic, values: &[Operand], mut take: impl FnMut(usize, &[f64])) {
        let mut numbers = smallvec::SmallVec::<[f64; 8]>::from_elem(0.0, values.len());
        for lane in self.mask.lanes().take(if let Topic::Premise(_) = topic { 1 } else { LANES }) {
            numbers.iter_mut().zip(values).for_each(|(number, value)| *number = value.at(lane));
            take(lane, &numbers);
        }
    }
}

/// What becomes of a standard normal variate.
#[derive(Clone, Copy)]
pub(crate) struct Spread<'a> {
    pub deviation: f64,
    pub mean: Operand<'a>,
}

/// Gives the kernel its random numbers, and takes its news.
pub(crate) trait Host {
    /// Fills the first tile, or both with a pair of normal variates. The operands are the occurrence and the thresholds.
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]);

    /// Draws a pair of normal variates, and gives each times its deviation plus its mean.
    fn draw_spread(
        &mut self,
        runs: Runs,
        draw: Draw,
        occurrence: Operand,
        spreads: [Spread; 2],
        out: [&mut Tile; 2],
    ) {
        let [first, second] = out;
        self.draw(runs, draw, &[occurrence], [first, second]);
        for (out, Spread { deviation, mean }) in [first, second].into_iter().zip(spreads) {
            runs.mask.span().for_each(|lane| out.0[lane] = out.0[lane] * deviation + mean.at(lane));
        }
    }

    fn emit(&mut self, runs: Runs, topic: Topic, values: &[Operand]);

    /// Whether it knows a run's draws by their order. A block then always runs its own code, whatever the other runs are.
    fn counts_draws(&self) -> bool {
        false
    }
}
