//! Runs one block over a batch, and finds which runs take which of its exits.
//!
//! Where a page has many runs at the block, all its lanes are computed and the results are masked. Where it has few,
//! these *stragglers* are gathered with those of other pages into a spare page. The choice never changes a result.

use vipars_base::simd::WORD;

use super::Driver;
use super::batch::{Batch, Lanes};
use super::code::Code;
use super::execute::Registers;
use super::lanewise::DeadlockTest;
use super::queue::Pooled;
use super::tile::{LANES, Mask};

/// The costs of choosing a step, and of moving one number by itself, in additions to a lane.
const STEP_COST: usize = 64;
pub(super) const MOVE_COST: usize = 8;

pub(super) struct Dispatch<'a> {
    pub code: &'a Code,
    pub lanes: &'a [Mask],
    /// If the code is that of merged blocks: the runs of each of those blocks.
    pub members: &'a [Pooled],
    pub tick: u32,
    pub batch: &'a mut Batch,
    pub registers: &'a mut Registers,
    pub driver: &'a mut dyn Driver,
    pub test_deadlock: DeadlockTest<'a>,
}

/// What became of the runs that executed a block. An empty set of runs is an empty vector.
#[derive(Default)]
pub(super) struct ExitMasks {
    /// The runs that took each exit.
    pub exits: [Lanes; 2],
    pub failed: Lanes,
    /// The work that would have been saved if the batch were sorted by mode.
    pub waste: usize,
}

impl ExitMasks {
    /// The same, restricted to the runs in `own`.
    pub(super) fn among(&self, own: &[Mask]) -> Self {
        let among = |lanes: &Lanes| {
            let masks = lanes.iter().zip(own).map(|(&mask, &own)| mask & own);
            if masks.clone().all(Mask::is_empty) { Lanes::new() } else { masks.collect() }
        };
        Self { exits: self.exits.each_ref().map(among), failed: among(&self.failed), waste: 0 }
    }
}

impl pulp::WithSimd for Dispatch<'_> {
    type Output = ExitMasks;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(mut self, simd: S) -> ExitMasks {
        let code = self.code;
        let (mut exit_masks, page_count) = (ExitMasks::default(), self.lanes.len());
        let stores = code.stores.len() + code.exits.iter().map(|exit| exit.2.len()).max().unwrap_or(0);
        let (moves, steps) =
            (MOVE_COST * (code.inputs.len() + stores + 1), STEP_COST * (code.step_count() + stores));
        let cost = code.cost as usize + stores;

        // The runs that wait for a gathered tile: the page and the lane of each.
        let mut stragglers = Vec::<(u32, u16)>::new();
        let mut pages = self.lanes.iter().enumerate();
        loop {
            let page = if stragglers.len() >= LANES { None } else { pages.next() };
            let mask = match page {
                Some((page, &mask)) => {
                    let mask = mask & self.batch.alive[page];
                    if mask.is_empty() {
                        continue;
                    } else if mask != Mask::ALL {
                        let count = mask.count();
                        let dense =
                            (mask.words().len() * WORD - count) * cost + steps * (LANES - count) / LANES;
                        exit_masks.waste += dense.min(count * moves);
                        if count * moves <= dense {
                            stragglers.extend(mask.lanes().map(|lane| (page as u32, lane as u16)));
                            continue;
                        }
                    }
                    mask
                }
                None if stragglers.is_empty() => return exit_masks,
                None => self.gather(&stragglers[..stragglers.len().min(LANES)]),
            };
            self.assign_members(page.map(|page| page.0), &stragglers);
            // This is the only call, since all that it inlines is compiled for each instruction set.
            let columns = page.map_or(&self.batch.gathered, |(page, _)| &self.batch.pages[page]);
            let error_free =
                self.registers.run(simd, code, columns, mask, self.tick, (self.driver, self.test_deadlock));
            let mut taken = [Mask::NONE; 2];
            taken
                .iter_mut()
                .zip(&code.exits)
                .for_each(|(taken, exit)| *taken = error_free & self.registers.masks[exit.0.index()]);
            let [first, second] = &mut exit_masks.exits;
            let parts = [(first, taken[0]), (second, taken[1]), (&mut exit_masks.failed, mask & !error_free)];
            for (lanes, mask) in parts.into_iter().filter(|part| !part.1.is_empty()) {
                lanes.resize(page_count, Mask::NONE);
                match page {
                    Some((page, _)) => lanes[page] = mask,
                    None => mask.lanes().for_each(|lane| {
                        lanes[stragglers[lane].0 as usize].insert(stragglers[lane].1.into())
                    }),
                }
            }
            if let Some((page, _)) = page {
                self.store(simd, page, error_free, taken);
            } else {
                self.scatter(&stragglers, error_free, taken);
                stragglers.drain(..stragglers.len().min(LANES));
            }
        }
    }
}

impl Dispatch<'_> {
    /// Tells the registers which lanes belong to each merged block, in a page or else among the gathered runs.
    #[inline(always)]
    fn assign_members(&mut self, page: Option<usize>, runs: &[(u32, u16)]) {
        self.registers.members.clear();
        for (member, turn) in self.members {
            let has = |lane: usize| turn.lanes[runs[lane].0 as usize].has(runs[lane].1.into());
            let mask = page.map_or_else(|| Mask::first(runs.len()).filter(has), |page| turn.lanes[page]);
            if !mask.is_empty() {
                self.registers.members.push((*member, mask));
            }
        }
    }

    #[inline(always)]
    fn store<S: pulp::Simd>(&mut self, simd: S, page: usize, error_free: Mask, taken: [Mask; 2]) {
        let mut lasting = self.batch.alive[page];
        for (exit, taken) in self.code.exits.iter().zip(taken) {
            lasting = if exit.1.goes_on() { lasting } else { lasting & !taken };
        }
        let lists = std::iter::once(&self.code.stores).chain(self.code.exits.iter().map(|exit| &exit.2));
        for (stores, mask) in lists.zip([error_free, taken[0], taken[1]]) {
            if !mask.is_empty() && !stores.is_empty() {
                self.registers.store(simd, stores, &mut self.batch.pages[page], mask, lasting & !mask);
            }
        }
    }

    fn gather(&mut self, runs: &[(u32, u16)]) -> Mask {
        let mut first = 0;
        for runs in runs.chunk_by(|a, b| a.0 == b.0) {
            let page = &self.batch.pages[runs[0].0 as usize];
            for &column in &self.code.inputs {
                let (tile, column) =
                    (self.batch.gathered[column as usize].edit(), &page[column as usize].tile().0);
                tile.0[first..]
                    .iter_mut()
                    .zip(runs)
                    .for_each(|(x, run)| *x = column[usize::from(run.1) % LANES]);
            }
            first += runs.len();
        }
        Mask::first(first)
    }

    fn scatter(&mut self, runs: &[(u32, u16)], error_free: Mask, taken: [Mask; 2]) {
        let lists = std::iter::once(&self.code.stores).chain(self.code.exits.iter().map(|exit| &exit.2));
        let mut moves = Vec::with_capacity(LANES);
        for (stores, mask) in
            lists.zip([error_free, taken[0], taken[1]]).filter(|(stores, _)| !stores.is_empty())
        {
            moves.clear();
            moves.extend(mask.lanes().map(|lane| (runs[lane].0, runs[lane].1, lane as u16)));
            for moves in moves.chunk_by(|a, b| a.0 == b.0) {
                let page = &mut self.batch.pages[moves[0].0 as usize];
                for store in stores {
                    let moves = moves.iter().map(|&(_, to, from)| (to, from));
                    self.registers.store_lanes(store, &mut page[store.column as usize], moves);
                }
            }
        }
    }
}
