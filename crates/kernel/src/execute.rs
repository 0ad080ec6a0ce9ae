//! Runs a block's steps on one tile of runs.

use pulp::Simd;
use vipars_base::operator::Binary;
use vipars_flow::Column;
use vipars_logic::automaton::Automaton;

use super::arithmetic::{Loops, Squares};
use super::code::{Action, Code, Fused, Place};
use super::functions::LaneLoop;
use super::lanewise::{DeadlockTest, Lanewise};
use super::stored::StoredTile;
use super::tile::{Mask, Operand, Span, Tile};
use super::views::Views;
use super::{Driver, KEY, NAME, Runs, functions};

/// The working memory of blocks.
pub(super) struct Registers {
    pub tiles: Vec<Box<Tile>>,
    /// A step writes here and then swaps, so that it can never write what it reads.
    spares: [Box<Tile>; 2],
    /// The results of the block's calls.
    results: Vec<Box<Tile>>,
    /// The views of the block's rays.
    views: Vec<Views>,
    pub masks: Vec<Mask>,
    pub scalars: Vec<f64>,
    pub automata: Vec<Automaton>,
    /// While merged blocks run: the index of each block that has runs in this page, with their lanes.
    pub members: Vec<(usize, Mask)>,
    /// The first of the block's checks that has failed.
    pub tripped: Option<u32>,
    /// The instruction set that the kernel runs on.
    arch: pulp::Arch,
}

impl Registers {
    pub(super) fn new(automata: Vec<Automaton>) -> Self {
        Self {
            tiles: Vec::new(),
            spares: [Tile::new(), Tile::new()],
            results: Vec::new(),
            views: Vec::new(),
            masks: vec![Mask::NONE, Mask::ALL],
            scalars: Vec::new(),
            automata,
            members: Vec::new(),
            tripped: None,
            arch: vipars_base::simd::arch(),
        }
    }

    /// Gets ready for a block in this instant.
    pub(super) fn prepare(&mut self, code: &Code, tick: u32, input: impl Fn(Column) -> f64) {
        self.tiles.resize_with(self.tiles.len().max(code.tiles as usize), Tile::new);
        self.results.resize_with(self.results.len().max(code.results as usize), Tile::new);
        self.views.resize_with(self.views.len().max(code.views as usize), Views::default);
        self.masks.resize(self.masks.len().max(code.masks as usize), Mask::NONE);
        self.tripped = None;
        code.scalars(tick, input, &mut self.scalars);
        for &(mask, scalar) in &code.broadcasts {
            let all = self.scalars[scalar as usize] > 0.0;
            set(&mut self.masks, Place::Mask(mask), if all { Mask::ALL } else { Mask::NONE });
        }
    }

    /// Runs the steps on some lanes of a page. It gives those that had no error.
    #[inline(always)]
    pub(super) fn run<S: Simd>(
        &mut self,
        simd: S,
        code: &Code,
        columns: &[StoredTile],
        lanes: Mask,
        tick: u32,
        (driver, test_deadlock): (&mut dyn Driver, DeadlockTest),
    ) -> Mask {
        let Self {
            tiles,
            spares: [out, second],
            results,
            views,
            masks,
            scalars,
            automata,
            members,
            tripped,
            arch,
        } = self;
        let (tiles, masks, scalars) = (&mut tiles[..], &mut masks[..], &scalars[..]);
        let mut error_free = lanes;
        for section in &code.sections {
            let mut active = error_free & masks[section.guard.index()];
            if active.is_empty() {
                continue;
            }
            let loops = Loops { simd, span: Span::of(active) };
            let lane_loop = LaneLoop { arch: *arch, span: loops.span };
            for step in &section.steps {
                let (numbers, places) = (Numbers { columns, tiles, scalars }, &step.operands[..]);
                macro_rules! x {
                    ($index:literal) => {
                        numbers.at(places[$index])
                    };
                }
                let outcome = match step.action {
                    Action::And => Outcome::Mask(masks[places[0].index()] & masks[places[1].index()]),
                    Action::Truths => {
                        let column = &columns[places[0].index()];
                        Outcome::Mask(match column.truths(active) {
                            Some(ones) => ones,
                            None => {
                                let ones = loops.less(Operand::Scalar(0.0), Operand::Tile(column.tile()));
                                column.note(active, ones);
                                ones
                            }
                        })
                    }
                    Action::Compare(Binary::Less) => Outcome::Mask(loops.less(x!(0), x!(1))),
                    Action::Compare(Binary::Equal) => Outcome::Mask(loops.equal(x!(0), x!(1))),
                    Action::Compare(_) => Outcome::Mask(loops.exceeds(x!(0), scalars[places[1].index()])),
                    Action::Fused(form @ (Fused::Near | Fused::Far)) => {
                        let (a, c) = ((x!(0).tile(), x!(1)), (x!(2).tile(), x!(3)));
                        Outcome::Mask(loops.separation(form, a, c, scalars[places[4].index()]))
                    }
                    Action::Fail(check) => Outcome::Failing(active & masks[places[0].index()], Some(check)),
                    Action::Limit => {
                        let limit = scalars[places[0].index()];
                        Outcome::Failing(active & numbers.exceeding(loops, &places[1..], limit), None)
                    }
                    Action::Binary(operator @ (Binary::Ratio | Binary::Mod | Binary::Atan2)) => {
                        functions::binary(lane_loop, out, operator, x!(0), x!(1));
                        Outcome::Tile
                    }
                    Action::Binary(operator) => {
                        loops.binary(out, operator, x!(0), x!(1));
                        Outcome::Tile
                    }
                    Action::Fused(form @ (Fused::Dot | Fused::Cross)) => {
                        loops.four(out, form, (x!(0).tile(), x!(1)), (x!(2).tile(), x!(3)));
                        Outcome::Tile
                    }
                    Action::Fused(Fused::Advance) => {
                        let d = scalars[places[3].index()];
                        loops.advance(out, (x!(0).tile(), x!(1)), (x!(2).tile(), d), x!(4).tile());
                        Outcome::Tile
                    }
                    Action::Fused(form) => {
                        loops.three(out, form, x!(0).tile(), x!(1), x!(2));
                        Outcome::Tile
                    }
                    Action::Select => {
                        loops.select(out, &masks[places[0].index()], x!(1), x!(2));
                        Outcome::Tile
                    }
                    Action::Choose(ref table) => {
                        loops.choose(out, members, table);
                        Outcome::Tile
                    }
                    Action::Copy => {
                        loops.copy(out, x!(0));
                        Outcome::Tile
                    }
                    Action::Unary(operator) => {
                        functions::unary(lane_loop, out, operator, x!(0).tile());
                        Outcome::Tile
                    }
                    Action::SineAndCosine => {
                        functions::sine_and_cosine(lane_loop, (out, second), x!(0).tile());
                        Outcome::Tiles
                    }
                    Action::Unit(ref around) => {
                        functions::unit(lane_loop, (out, second), (x!(0).tile(), x!(1).tile()), around);
                        Outcome::Tiles
                    }
                    Action::Length(ref tail) => {
                        functions::length(lane_loop, out, (x!(0).tile(), x!(1).tile()), tail);
                        Outcome::Tile
                    }
                    Action::Quotient(head) => {
                        functions::quotient(lane_loop, out, head, x!(0).tile(), x!(1));
                        Outcome::Tile
                    }
                    Action::View(ref outlines, index) => {
                        let wanted = active & masks[places[0].index()];
                        views[index as usize].fill(lane_loop, wanted, outlines, numbers, &places[1..]);
                        Outcome::Nothing
                    }
                    Action::Sight(index, reach) => {
                        views[index as usize].ranges(lane_loop, out, [x!(0).tile(), x!(1).tile()], reach);
                        Outcome::Tile
                    }
                    Action::Relate(_)
                        if matches!(step.results[0], Place::Mask(_))
                            && (active & masks[places[0].index()]).is_empty() =>
                    {
                        Outcome::Mask(Mask::NONE)
                    }
                    _ => {
                        let runs = Runs {
                            mask: active,
                            tick,
                            keys: columns[KEY as usize].tile(),
                            names: columns[NAME as usize].tile(),
                        };
                        Lanewise { numbers, masks, results, runs, automata, driver, test_deadlock }
                            .call(step, out, second)
                    }
                };
                match outcome {
                    Outcome::Mask(mask) => set(masks, step.results[0], mask),
                    Outcome::Tile => std::mem::swap(&mut tiles[step.results[0].index()], out),
                    Outcome::Tiles => {
                        std::mem::swap(&mut tiles[step.results[0].index()], out);
                        std::mem::swap(&mut tiles[step.results[1].index()], second);
                    }
                    Outcome::Failing(failing, check) if !failing.is_empty() => {
                        (error_free, active, *tripped) =
                            (error_free & !failing, active & !failing, tripped.or(check));
                    }
                    Outcome::Failing(..) | Outcome::Nothing => {}
                }
            }
        }
        error_free
    }
}

/// The result of a step. A result that is a tile has been written to a spare tile.
pub(super) enum Outcome {
    Nothing,
    Mask(Mask),
    Tile,
    Tiles,
    /// The lanes that have an error, and the check, if it is one.
    Failing(Mask, Option<u32>),
}

#[inline(always)]
fn set(masks: &mut [Mask], place: Place, mask: Mask) {
    // As one store the two would be cut into vectors that straddle them, which stalls the next load of either.
    masks[place.index()] = mask;
    masks[place.opposite().index()] = !mask;
}

/// Where steps find their numbers.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a> {
    columns: &'a [StoredTile],
    tiles: &'a [Box<Tile>],
    scalars: &'a [f64],
}

impl<'a> Numbers<'a> {
    #[inline(always)]
    pub(super) fn at(self, place: Place) -> Operand<'a> {
        match place {
            Place::Tile(tile) => Operand::Tile(&self.tiles[tile as usize]),
            Place::Column(column) => Operand::Tile(self.columns[column as usize].tile()),
            place => Operand::Scalar(self.scalars[place.index()]),
        }
    }

    /// The lanes in which one of these numbers is NaN or above the limit in magnitude. Nearly always there is none.
    #[inline(always)]
    fn exceeding<S: Simd>(self, loops: Loops<S>, places: &[Place], limit: f64) -> Mask {
        let (mut squares, mut lanes) = (Squares::new(loops.simd), Mask::NONE);
        for &place in places {
            match self.at(place) {
                Operand::Tile(tile) => squares.add(loops, tile),
                Operand::Scalar(x) if x.abs() <= limit => {}
                Operand::Scalar(_) => return Mask::ALL,
            }
        }
        if !squares.within(limit) {
            for &place in places {
                lanes = lanes | loops.exceeds(self.at(place), limit);
            }
        }
        lanes
    }
}
