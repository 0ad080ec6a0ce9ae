//! Keeps the runs of one mode together, so that they fill tiles.

use vipars_flow::Column;
use vipars_flow::expr::Slot;

use super::dispatch::MOVE_COST;
use super::{KEY, Kernel, LANES, NAME, members};

/// What it costs to find the runs that are out of place, in additions to a lane.
pub(super) const PACKING_COST: usize = 20_000;

impl Kernel<'_, '_> {
    /// The columns that go with a waiting run when it moves.
    pub fn live_columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        self.program.state_columns(&self.batch.waiting.keys().copied().collect::<Vec<_>>(), &mut columns);
        columns.extend([KEY, NAME].into_iter().chain(self.program.system.column(Slot::Steps)));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Makes a batch of the runs in these lanes, which may repeat.
    pub fn rearrange(&mut self, order: &[u32]) {
        self.batch.rearrange(order, self.live_columns().into_iter(), |block| self.program[block].state.group);
        self.waste = 0;
    }

    /// The waiting runs by mode: by their block in the first group, then in the second, and so on.
    pub fn order_by_mode(&self) -> Vec<u32> {
        let mut order: Vec<_> = members(&self.batch.alive).map(|lane| lane as u32).collect();
        let mut modes = vec![0; self.batch.end()];
        for group in (0..self.program.starts.len()).rev() {
            let blocks: Vec<_> = self
                .batch
                .waiting
                .iter()
                .filter(|(block, _)| self.program[**block].state.group == group)
                .collect();
            if blocks.len() > 1 {
                let (mut places, mut total) = (Vec::new(), 0);
                for (mode, (_, lanes)) in blocks.into_iter().enumerate() {
                    places.push(total);
                    members(lanes).for_each(|lane| (modes[lane], total) = (mode, total + 1));
                }
                for lane in order.clone() {
                    let place = &mut places[modes[lane as usize]];
                    order[*place] = lane;
                    *place += 1;
                }
            }
        }
        order
    }

    /// Sorts the batch by mode if mixed pages have by now wasted more work than sorting costs. It says whether runs may
    /// have moved.
    pub fn tidy(&mut self) -> bool {
        let sorts = self.waste > self.patience;
        if sorts {
            self.sort();
        }
        self.prune_automata();
        sorts
    }

    fn sort(&mut self) {
        let columns = self.live_columns();
        if let Some(moved) = self.pack(&columns) {
            (self.waste, self.patience) = (0, PACKING_COST + MOVE_COST * moved * (columns.len() + 2));
            return;
        }
        // Where several groups have several modes, nearly every run moves.
        self.patience =
            MOVE_COST * (self.batch.count() + LANES) * (columns.len() + 8) * self.program.starts.len();
        if self.waste > self.patience {
            self.rearrange(&self.order_by_mode());
        }
    }

    /// Sorts by moving only the runs that are out of place, and gives their number. It does nothing if several groups
    /// have several modes.
    pub fn pack(&mut self, columns: &[Column]) -> Option<usize> {
        let mut groups = vec![Vec::new(); self.program.starts.len()];
        self.batch.waiting.keys().for_each(|&block| groups[self.program[block].state.group].push(block));
        groups.sort_by_key(|blocks| std::cmp::Reverse(blocks.len()));
        groups.get(1).is_none_or(|blocks| blocks.len() <= 1).then(|| self.batch.pack(&groups[0], columns))
    }
}
