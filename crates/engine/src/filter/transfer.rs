//! Moves the exact filter's states into the kernel's batch, and their successors out of it. Neighbouring lanes mostly
//! share a mode, and are moved together, column by column.

use vipars_flow::expr::Slot;
use vipars_flow::{BlockId, Column};
use vipars_kernel::{Kernel, LANES, NAME};

/// Working memory, which is kept from one batch to the next.
#[derive(Default)]
pub(super) struct Transfer {
    /// The mode that `columns` are of.
    blocks: Vec<BlockId>,
    columns: Vec<Column>,
    modes: Vec<BlockId>,
    lanes: Vec<usize>,
    numbers: Vec<f64>,
}

impl Transfer {
    fn enter_mode(&mut self, kernel: &Kernel, blocks: impl Iterator<Item = BlockId> + Clone) {
        if !blocks.clone().eq(self.blocks.iter().copied()) {
            self.blocks.clear();
            self.blocks.extend(blocks);
            kernel.program.state_columns(&self.blocks, &mut self.columns);
        }
    }

    /// Makes a batch of these states. Each is named by its lane.
    pub(super) fn load(&mut self, kernel: &mut Kernel, states: &[&[f64]]) {
        let groups = kernel.program.starts.len();
        kernel.batch.reset(states.len());
        for (page, states) in states.chunks(LANES).enumerate() {
            let mut first = 0;
            for states in states.chunk_by(|a, b| (0..groups).all(|group| a[group] == b[group])) {
                self.enter_mode(kernel, states[0][..groups].iter().map(|&block| BlockId(block as u32)));
                let lanes = first..first + states.len();
                self.blocks.iter().for_each(|&block| kernel.batch.place(page, lanes.clone(), block));
                for (index, &column) in (groups..).zip(&self.columns) {
                    let tile = &mut kernel.batch.tile_mut(page, column).0[lanes.clone()];
                    tile.iter_mut().zip(states).for_each(|(x, state)| *x = state[index]);
                }
                first = lanes.end;
            }
        }
        kernel.batch.fill(NAME, |lane| f64::from(lane as u32));
        if let Some(steps) = kernel.program.system.column(Slot::Steps) {
            kernel.batch.fill(steps, |_| 0.0);
        }
    }

    /// Calls `take` with each lane that is still alive and its state, in which no zero is negative.
    #[inline]
    pub(super) fn unload(&mut self, kernel: &Kernel, mut take: impl FnMut(usize, &[f64])) {
        let groups = kernel.program.starts.len();
        let (mut modes, mut lanes) = (std::mem::take(&mut self.modes), std::mem::take(&mut self.lanes));
        // With one block for each group, all lanes share a mode.
        let is_mixed = kernel.batch.waiting.len() > groups;
        let first_blocks =
            |group| kernel.batch.waiting.keys().find(|&&block| kernel.program[block].state.group == group);
        modes.clear();
        if is_mixed {
            kernel.modes(&mut modes);
        } else {
            modes.extend((0..groups).filter_map(first_blocks));
        }
        for (page, alive) in kernel.batch.alive.iter().enumerate() {
            lanes.clear();
            lanes.extend(alive.lanes());
            let mode =
                |lane: usize| &modes[if is_mixed { (page * LANES + lane) * groups } else { 0 }..][..groups];
            for lanes in lanes.chunk_by(|&a, &b| !is_mixed || mode(a).iter().eq(mode(b))) {
                self.enter_mode(kernel, mode(lanes[0]).iter().copied());
                let length = groups + self.columns.len();
                self.numbers.resize(self.numbers.len().max(length * lanes.len()), 0.0);
                let numbers = &mut self.numbers[..length * lanes.len()];
                for (index, block) in self.blocks.iter().enumerate() {
                    numbers.chunks_exact_mut(length).for_each(|state| state[index] = block.0.into());
                }
                for (index, &column) in (groups..).zip(&self.columns) {
                    let tile = &kernel.batch.tile(page, column).0;
                    let states = numbers.chunks_exact_mut(length).zip(lanes);
                    states.for_each(|(state, &lane)| state[index] = tile[lane % LANES] + 0.0);
                }
                numbers
                    .chunks_exact(length)
                    .zip(lanes)
                    .for_each(|(state, lane)| take(page * LANES + lane, state));
            }
        }
        (self.modes, self.lanes) = (modes, lanes);
    }
}
