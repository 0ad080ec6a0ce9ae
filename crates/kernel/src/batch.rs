//! A batch of states, stored by column, and the block at which each waits.

use std::collections::BTreeMap;
use std::ops::Range;

use vipars_flow::{BlockId, Column};

use super::stored::StoredTile;
use super::tile::{LANES, Mask, Tile};

/// Some of a batch's lanes: a mask for each page.
pub(crate) type Lanes = Vec<Mask>;

/// The lanes of a set in ascending order.
pub fn members(lanes: &[Mask]) -> impl Iterator<Item = usize> {
    lanes.iter().enumerate().flat_map(|(page, mask)| mask.lanes().map(move |lane| page * LANES + lane))
}

/// How many lanes a set has.
pub(super) fn size(lanes: &[Mask]) -> usize {
    lanes.iter().map(|mask| mask.count()).sum()
}

pub(super) fn has_any(lanes: &[Mask]) -> bool {
    lanes.iter().any(|mask| !mask.is_empty())
}

/// Adds lanes to a set, which may have no pages yet.
pub(super) fn join(lanes: &mut Lanes, more: Lanes) {
    if lanes.is_empty() {
        *lanes = more;
    } else {
        lanes.iter_mut().zip(more).for_each(|(mask, more)| *mask = *mask | more);
    }
}

fn first_lanes(count: usize) -> Lanes {
    (0..count.div_ceil(LANES)).map(|page| Mask::first(count - page * LANES)).collect()
}

/// A tile of each column.
pub(super) type Page = Vec<StoredTile>;

/// The states of many runs.
#[derive(Default)]
pub struct Batch {
    pub(super) pages: Vec<Page>,
    /// A spare page, into which runs are gathered when their own pages have too few runs at a block.
    pub(super) gathered: Page,
    /// The runs that are neither decided nor failed.
    pub alive: Lanes,
    /// Where the runs begin the next instant. Each run that is alive is at one block of each group.
    pub waiting: BTreeMap<BlockId, Lanes>,
    width: usize,
    /// A buffer for the values of runs that are being moved to other lanes.
    scratch: Vec<f64>,
}

impl Batch {
    /// Makes room for so many runs, which are alive but at no block.
    pub fn reset(&mut self, runs: usize) {
        self.alive = first_lanes(runs);
        self.waiting.clear();
        self.pages.resize_with(self.pages.len().max(self.alive.len()), Page::new);
        self.widen(self.width);
    }

    pub(super) fn widen(&mut self, width: usize) {
        self.width = width;
        self.pages
            .iter_mut()
            .chain([&mut self.gathered])
            .for_each(|page| page.resize_with(width, StoredTile::new));
    }

    pub fn count(&self) -> usize {
        size(&self.alive)
    }

    /// One past the last lane that may be alive.
    pub fn end(&self) -> usize {
        self.alive.len() * LANES
    }

    #[inline]
    pub fn get(&self, lane: usize, column: Column) -> f64 {
        self.pages[lane / LANES][column as usize].tile().0[lane % LANES]
    }

    /// One column of one page.
    pub fn tile(&self, page: usize, column: Column) -> &Tile {
        self.pages[page][column as usize].tile()
    }

    /// One column of one page, to be changed.
    pub fn tile_mut(&mut self, page: usize, column: Column) -> &mut Tile {
        self.pages[page][column as usize].edit()
    }

    /// The numbers of a column in these lanes.
    pub fn numbers(&self, lanes: &[u32], column: Column) -> Vec<f64> {
        let tiles: Vec<_> =
            self.pages[..self.alive.len()].iter().map(|page| page[column as usize].tile()).collect();
        lanes.iter().map(|&lane| tiles[lane as usize / LANES].0[lane as usize % LANES]).collect()
    }

    #[inline]
    pub fn set(&mut self, lane: usize, column: Column, value: f64) {
        self.pages[lane / LANES][column as usize].edit().0[lane % LANES] = value;
    }

    /// Sets a column in every lane.
    pub fn fill(&mut self, column: Column, mut value: impl FnMut(usize) -> f64) {
        for (index, page) in self.pages[..self.alive.len()].iter_mut().enumerate() {
            page[column as usize]
                .edit()
                .0
                .iter_mut()
                .enumerate()
                .for_each(|(lane, x)| *x = value(index * LANES + lane));
        }
    }

    /// Lets the runs in some lanes of a page wait at a block.
    pub fn place(&mut self, page: usize, lanes: Range<usize>, block: BlockId) {
        let mask = &mut self.waiting.entry(block).or_insert_with(|| vec![Mask::NONE; self.alive.len()])[page];
        if lanes.len() == 1 {
            mask.insert(lanes.start);
        } else {
            *mask = *mask | Mask::first(lanes.end) & !Mask::first(lanes.start);
        }
    }

    /// Sorts the runs by the block at which they wait, and closes the gaps between them. `blocks` are those of one group,
    /// in ascending order; in every other group all runs must wait at one block. Only the runs that are out of place are
    /// moved, and their number is returned.
    pub(super) fn pack(&mut self, blocks: &[BlockId], columns: &[Column]) -> usize {
        let count = self.count();
        let (mut sources, mut targets, mut start) = (Vec::new(), Vec::new(), 0);
        for block in blocks {
            let lanes = self.waiting.entry(*block).or_default();
            let end = start + size(lanes);
            for (page, mask) in lanes.iter_mut().enumerate() {
                let before = |lane: usize| Mask::first(lane.saturating_sub(page * LANES));
                let place = before(end) & !before(start);
                for (list, lanes) in [(&mut sources, *mask & !place), (&mut targets, place & !*mask)] {
                    list.extend(lanes.lanes().map(|lane| (page as u32, lane as u16)));
                }
                *mask = place;
            }
            start = end;
        }
        self.shift(&sources, &targets, columns);
        self.alive = first_lanes(count);
        for (block, lanes) in &mut self.waiting {
            lanes.truncate(self.alive.len());
            if blocks.binary_search(block).is_err() {
                lanes.copy_from_slice(&self.alive);
            }
        }
        sources.len()
    }

    /// Moves each source to its target, reading all before writing any. Each place is a page and a lane.
    fn shift(&mut self, sources: &[(u32, u16)], targets: &[(u32, u16)], columns: &[Column]) {
        if sources.is_empty() {
            return;
        }
        self.scratch.resize(sources.len() * columns.len(), 0.0);
        for (places, reading) in [(sources, true), (targets, false)] {
            let mut first = 0;
            for places in places.chunk_by(|a, b| a.0 == b.0) {
                let page = &mut self.pages[places[0].0 as usize];
                for (&column, numbers) in columns.iter().zip(self.scratch.chunks_mut(sources.len())) {
                    let (stored, moves) =
                        (&mut page[column as usize], numbers[first..].iter_mut().zip(places));
                    if reading {
                        let tile = stored.tile();
                        moves.for_each(|(x, place)| *x = tile.0[usize::from(place.1)]);
                    } else {
                        let tile: &mut Tile = stored.edit();
                        moves.for_each(|(x, place)| tile.0[usize::from(place.1)] = *x);
                    }
                }
                first += places.len();
            }
        }
    }

    /// Makes a batch of the runs in these lanes, which may repeat. It keeps only these columns.
    pub(super) fn rearrange(
        &mut self,
        order: &[u32],
        columns: impl Iterator<Item = Column>,
        group: impl Fn(BlockId) -> usize,
    ) {
        let (old_pages, old_end, waiting) = (self.alive.len(), self.end(), std::mem::take(&mut self.waiting));
        self.reset(order.len());
        for column in columns.map(|column| column as usize) {
            self.scratch.clear();
            self.pages[..old_pages].iter().for_each(|page| self.scratch.extend(&page[column].tile().0));
            for (page, sources) in self.pages.iter_mut().zip(order.chunks(LANES)) {
                page[column]
                    .edit()
                    .0
                    .iter_mut()
                    .zip(sources)
                    .for_each(|(x, &source)| *x = self.scratch[source as usize]);
            }
        }
        let mut groups = BTreeMap::<usize, Vec<_>>::new();
        waiting.into_iter().for_each(|entry| groups.entry(group(entry.0)).or_default().push(entry));
        let mut modes = vec![0; old_end];
        for mut blocks in groups.into_values() {
            if let [(block, _)] = blocks[..] {
                self.waiting.insert(block, self.alive.clone());
                continue;
            }
            for (mode, (_, lanes)) in blocks.iter_mut().enumerate() {
                members(lanes).for_each(|lane| modes[lane] = mode);
                *lanes = vec![Mask::NONE; self.alive.len()];
            }
            for (lane, &source) in order.iter().enumerate() {
                blocks[modes[source as usize]].1[lane / LANES].insert(lane % LANES);
            }
            self.waiting.extend(blocks.into_iter().filter(|(_, lanes)| has_any(lanes)));
        }
    }
}
