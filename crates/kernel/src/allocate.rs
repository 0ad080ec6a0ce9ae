//! Register allocation for tiles, by a linear scan. Reusing tiles keeps the working memory of a block in the cache.

use super::code::{Code, Place};

impl Code {
    /// Maps the virtual tiles, one for each result, to real ones. A real tile is free again after its last use.
    pub(super) fn reuse_tiles(&mut self) {
        let mut last_use = vec![0; self.tiles as usize];
        for (index, step) in self.sections.iter().flat_map(|section| &section.steps).enumerate() {
            for place in
                step.operands.iter().chain(&step.results).filter(|place| matches!(place, Place::Tile(_)))
            {
                last_use[place.index()] = index;
            }
        }
        let mut stores: Vec<_> =
            self.stores.iter_mut().chain(self.exits.iter_mut().flat_map(|exit| &mut exit.2)).collect();
        for store in stores.iter_mut().rev().filter(|store| matches!(store.value, Place::Tile(_))) {
            store.last = std::mem::replace(&mut last_use[store.value.index()], usize::MAX) != usize::MAX;
        }

        let (mut real, mut free): (Vec<_>, Vec<_>) = ((0..self.tiles).collect(), Vec::new());
        self.tiles = 0;
        for (index, step) in self.sections.iter_mut().flat_map(|section| &mut section.steps).enumerate() {
            let mut unread = Vec::new();
            for (place, is_result) in step
                .operands
                .iter_mut()
                .map(|place| (place, false))
                .chain(step.results.iter_mut().map(|place| (place, true)))
            {
                let Place::Tile(tile) = place else { continue };
                let virtual_tile = *tile as usize;
                if is_result {
                    real[virtual_tile] = free.pop().unwrap_or_else(|| {
                        self.tiles += 1;
                        self.tiles - 1
                    });
                }
                *tile = real[virtual_tile];
                if last_use[virtual_tile] == index {
                    last_use[virtual_tile] = usize::MAX;
                    if is_result { &mut unread } else { &mut free }.push(*tile);
                }
            }
            free.append(&mut unread);
        }
        for store in stores {
            if let Place::Tile(tile) = &mut store.value {
                *tile = real[*tile as usize];
            }
        }
    }
}
