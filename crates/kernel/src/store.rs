//! Puts a block's results into the columns.

use pulp::Simd;

use super::arithmetic::{FEW_LANES, Loops};
use super::code::{Place, Store};
use super::execute::Registers;
use super::stored::StoredTile;
use super::tile::{LANES, Mask, Operand, Span};

impl Registers {
    /// Stores values into the lanes of `mask` of a page. Of its other lanes, only those of `kept` keep their values.
    #[inline(always)]
    pub(super) fn store<S: Simd>(
        &mut self,
        simd: S,
        stores: &[Store],
        page: &mut [StoredTile],
        mask: Mask,
        kept: Mask,
    ) {
        let (mut room, few_kept) = ([0; FEW_LANES], kept.is_empty() || kept.count() <= FEW_LANES);
        let few = !few_kept && mask.count() <= FEW_LANES;
        let listed = if few_kept {
            list(kept, &mut room)
        } else if few {
            list(mask, &mut room)
        } else {
            &[]
        };
        for store in stores {
            let column = &mut page[store.column as usize];
            match store.value {
                Place::Mask(ones) => column.set_truths(mask, self.masks[ones as usize]),
                // Swapping the tile in is cheaper than copying it, once the few kept lanes have been copied into it.
                Place::Tile(tile) if store.last && few_kept => {
                    let (new, column) = (&mut self.tiles[tile as usize], column.edit());
                    listed.iter().for_each(|&lane| new.0[usize::from(lane)] = column.0[usize::from(lane)]);
                    std::mem::swap(column, new);
                }
                _ if few => self.store_lanes(store, column, listed.iter().map(|&lane| (lane, lane))),
                Place::Scalar(scalar) => {
                    let x = self.scalars[scalar as usize];
                    if !column.is_all(mask, x) {
                        Loops { simd, span: Span::of(mask) }.blend(column.edit(), &mask, Operand::Scalar(x));
                        column.note_all(mask, x);
                    }
                }
                value => Loops { simd, span: Span::of(mask) }.blend(column.edit(), &mask, self.value(value)),
            }
        }
    }

    /// Stores single lanes. Each move is the lane of the column, then that of the value.
    #[inline(always)]
    pub(super) fn store_lanes(
        &self,
        store: &Store,
        column: &mut StoredTile,
        moves: impl Iterator<Item = (u16, u16)>,
    ) {
        let moves = moves.map(|(to, from)| (usize::from(to) % LANES, usize::from(from) % LANES));
        if let Place::Mask(mask) = store.value {
            let ones = &self.masks[mask as usize];
            return moves.for_each(|(to, from)| column.set_truth(to, ones.has(from)));
        }
        let column = &mut **column.edit();
        match self.value(store.value) {
            Operand::Tile(tile) => moves.for_each(|(to, from)| column.0[to] = tile.0[from]),
            Operand::Scalar(x) => moves.for_each(|(to, _)| column.0[to] = x),
        }
    }

    #[inline(always)]
    fn value(&self, place: Place) -> Operand<'_> {
        match place {
            Place::Tile(tile) => Operand::Tile(&self.tiles[tile as usize]),
            place => Operand::Scalar(self.scalars[place.index()]),
        }
    }
}

#[inline(always)]
fn list(mask: Mask, room: &mut [u16; FEW_LANES]) -> &[u16] {
    if mask.is_empty() {
        return &[];
    }
    let count = room.iter_mut().zip(mask.lanes()).map(|(place, lane)| *place = lane as u16).count();
    &room[..count]
}
