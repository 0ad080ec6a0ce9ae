//! Rays among shapes that move, for the lanes of a tile.

use vipars_base::simd::{WORD, once};
use vipars_flow::expr::fill_view;
use vipars_flow::expr::graph::Outline;
use vipars_space::View;

use super::code::Place;
use super::execute::Numbers;
use super::functions::LaneLoop;
use super::tile::{Mask, Operand, Tile, WORDS};

/// A view for each word of a tile.
#[derive(Default)]
pub(super) struct Views([View<WORD>; WORDS]);

impl Views {
    /// `places` are those of the view's operands after its guard.
    #[inline(never)]
    pub(super) fn fill(
        &mut self,
        loops: LaneLoop,
        wanted: Mask,
        outlines: &[Outline],
        numbers: Numbers,
        places: &[Place],
    ) {
        vipars_base::dispatch!(
            moving_parts,
            loops.arch,
            once(
                #[inline(always)]
                move || {
                    for word in loops.span.words() {
                        fill_view(
                            &mut self.0[word],
                            wanted.0[word],
                            if wanted.0[word] == 0 { &[] } else { outlines },
                            #[inline(always)]
                            |index| match numbers.at(places[index]) {
                                Operand::Tile(tile) => *tile.word(word),
                                Operand::Scalar(x) => [x; WORD],
                            },
                        );
                    }
                }
            )
        );
    }

    #[inline(never)]
    pub(super) fn ranges(&self, loops: LaneLoop, out: &mut Tile, [x, y]: [&Tile; 2], reach: f64) {
        vipars_base::dispatch!(
            rays_to_moving_parts,
            loops.arch,
            once(
                #[inline(always)]
                move || {
                    for word in loops.span.words() {
                        *out.word_mut(word) = self.0[word].ranges([x.word(word), y.word(word)], reach);
                    }
                }
            )
        );
    }
}
