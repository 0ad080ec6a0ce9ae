//! Runs a block's steps on one tile of runs.

use smallvec::SmallVec;

use super::arithmetic::{self, tile};
use super::code::{Action, Code, Fused, Place, Step, Store};
use super::tile::{Active, Mask, Operand, Tile};
use super::{Host, Runs};
use crate::expr::graph::Probe;
use crate::expr::math;
use crate::logic::automaton::{self, Automaton, Valuation};

/// With so few lanes to keep, moving those beats blending all the others.
const FEW_LANES: usize = 6;

/// The working memory of blocks.
pub(super) struct Registers {
    #[expect(clippy::vec_box, reason = "tiles change hands by their pointers")]
    pub tiles: Vec<Box<Tile>>,
    /// A step writes here and then swaps, so that it can never write what it reads.
    spares: [Box<Tile>; 2],
    pub masks: Vec<Mask>,
    pub scalars: Vec<f64>,
    pub automata: Vec<Automaton>,
    /// The first of the block's checks that has failed.
    pub tripped: Option<u32>,
}

impl Registers {
    pub(super) fn new(automata: Vec<Automaton>) -> Self {
        Self {
            tiles: Vec::new(),
            spares: [Tile::new(), Tile::new()],
            masks: vec![Mask::NONE, Mask::ALL],
            scalars: Vec::new(),
            automata,
            tripped: None,
        }
    }

    /// Gets ready for a block in this instant.
    pub(super) fn prepare(&mut self, code: &Code, tick: u32) {
        self.tiles.resize_with(self.tiles.len().max(code.tiles as usize), Tile::new);
        self.masks.resize(self.masks.len().max(code.masks as usize), Mask::NONE);
        self.tripped = None;
        code.scalars(tick, &mut self.scalars);
        for &(mask, scalar) in &code.spreads {
            self.masks[mask as usize] =
                if self.scalars[scalar as usize] > 0.0 { Mask::ALL } else { Mask::NONE };
        }
    }

    /// Runs the steps on the inputs, which are the first tiles. It gives the lanes that had no error.
    #[inline(always)]
    pub(super) fn run(&mut self, code: &Code, lanes: Mask, tick: u32, host: &mut dyn Host) -> Mask {
        let mut sound = Active::new(lanes);
        let (mut active, mut section_end, mut next) = (sound, usize::MAX, 0);
        while let Some(step) = code.steps.get(next) {
            if next == section_end {
                active = sound;
            }
            next += 1;
            let mask = |index: usize| self.masks[step.operands[index].index()];
            let result = match step.action {
                Action::Enter(length) => {
                    let entering = sound.mask & mask(0);
                    section_end = next + length as usize;
                    if entering.is_empty() {
                        next = section_end;
                    } else {
                        active = Active::new(entering);
                    }
                    continue;
                }
                Action::Fail(check) => {
                    let failing = active.mask & mask(0);
                    if !failing.is_empty() {
                        (sound, self.tripped) = (Active::new(sound.mask & !failing), self.tripped.or(check));
                        active = Active::new(active.mask & !failing);
                    }
                    continue;
                }
                Action::And => mask(0) & mask(1),
                Action::Or => mask(0) | mask(1),
                Action::Not => !mask(0),
                Action::Choose => mask(0) & mask(1) | !mask(0) & mask(2),
                Action::Compare(operator) => {
                    let [a, b] = [step.operands[0], step.operands[1]]
                        .map(|place| operand(&self.tiles, &self.scalars, place));
                    arithmetic::compare(active, operator, a, b)
                }
                Action::Fused(form @ (Fused::Near | Fused::Far)) => {
                    let x = |index: usize| operand(&self.tiles, &self.scalars, step.operands[index]);
                    arithmetic::separation(active, form, (tile(x(0)), x(1)), (tile(x(2)), x(3)), x(4).at(0))
                }
                _ => {
                    self.compute(step, active, tick, host);
                    for (result, spare) in step.results.iter().zip(&mut self.spares) {
                        std::mem::swap(&mut self.tiles[result.index()], spare);
                    }
                    continue;
                }
            };
            self.masks[step.results[0].index()] = result;
        }
        sound.mask
    }

    /// Does a step whose results, if it has any, go to the spare tiles.
    #[inline(always)]
    fn compute(&mut self, step: &Step, active: Active, tick: u32, host: &mut dyn Host) {
        let (tiles, scalars, places) = (&self.tiles[..], &self.scalars[..], &step.operands[..]);
        let x = |index: usize| operand(tiles, scalars, places[index]);
        let from = |first: usize| (first..places.len()).map(x).collect::<SmallVec<[_; 8]>>();
        let guard = || active.mask & self.masks[places[0].index()];
        let runs = || Runs { mask: active.mask, tick, keys: &tiles[0], names: &tiles[1] };
        let [out, second] = &mut self.spares;
        let (out, second): (&mut Tile, &mut Tile) = (out, second);
        match &step.action {
            Action::Unary(operator) => arithmetic::unary(out, active, *operator, tile(x(0))),
            Action::Binary(operator) => arithmetic::binary(out, active, *operator, x(0), x(1)),
            Action::Fused(form @ (Fused::Dot | Fused::Cross)) => {
                arithmetic::four(out, active, *form, (tile(x(0)), x(1)), (tile(x(2)), x(3)));
            }
            Action::Fused(form) => arithmetic::three(out, active, *form, tile(x(0)), x(1), x(2)),
            Action::Select => arithmetic::select(out, active, guard(), x(1), x(2)),
            Action::Copy => arithmetic::copy(out, active, x(0)),
            Action::SineAndCosine => {
                let angles = tile(x(0));
                for lane in active.span() {
                    (out.0[lane], second.0[lane]) = math::sin_cos(angles.0[lane]);
                }
            }
            Action::Unit => {
                let (a, b) = (tile(x(0)), tile(x(1)));
                for lane in active.span() {
                    (out.0[lane], second.0[lane]) = math::unit(a.0[lane], b.0[lane]);
                }
            }
            Action::Lookup(table) => {
                let index = x(0);
                for lane in active.mask.lanes() {
                    out.0[lane] =
                        table.get(index.at(lane) as usize).map_or(0.0, |&bits| f64::from_bits(bits));
                }
            }
            Action::Probe(probe, shape) => {
                let (wanted, column) = (&guard().0, |index| &tile(x(index)).0[..]);
                let p = [column(1), column(2)];
                match probe {
                    Probe::Distance => shape.distances(wanted, p, &mut out.0),
                    Probe::Margin => shape.margins(wanted, p, &mut out.0),
                    Probe::NearestX | Probe::NearestY => {
                        shape.nearests(wanted, p, [&mut out.0, &mut second.0])
                    }
                    Probe::Ray => shape.rays(wanted, p, [column(3), column(4)], column(5), &mut out.0),
                }
            }
            Action::Relate(comparison) => {
                arithmetic::copy(out, active, Operand::Scalar(0.0));
                for lane in guard().lanes() {
                    let numbers: SmallVec<[f64; 32]> =
                        (1..places.len()).map(|index| x(index).at(lane)).collect();
                    out.0[lane] = comparison.holds(&numbers).map_or(-1.0, |holds| f64::from(u8::from(holds)));
                }
            }
            Action::Progress(number) => {
                arithmetic::copy(out, active, x(1));
                progress(&mut self.automata[*number as usize], guard(), [x(2), x(3)], out);
            }
            Action::Draw(draw) => host.draw(runs(), *draw, &from(0), [out, second]),
            Action::Emit(topic) => host.emit(runs(), *topic, &from(0)),
            _ => unreachable!("the others work on masks"),
        }
    }

    /// Stores values into the lanes of `mask` of a page. Of its other lanes, only those of `kept` keep their values.
    #[inline(always)]
    pub(super) fn store(&mut self, stores: &[Store], page: &mut [Box<Tile>], mask: Mask, kept: Mask) {
        let (few, few_kept, all) =
            (mask.count() <= FEW_LANES, kept.count() <= FEW_LANES, Active::new(mask | kept));
        for store in stores {
            let column = &mut page[store.column as usize];
            match store.value {
                Place::Tile(tile) if store.last && few_kept => {
                    let new = &mut self.tiles[tile as usize];
                    kept.lanes().for_each(|lane| new.0[lane] = column.0[lane]);
                    std::mem::swap(column, new);
                }
                place if few => {
                    let value = operand(&self.tiles, &self.scalars, place);
                    mask.lanes().for_each(|lane| column.0[lane] = value.at(lane));
                }
                place => {
                    let value = operand(&self.tiles, &self.scalars, place);
                    arithmetic::select(&mut self.spares[0], all, mask, value, Operand::Tile(column));
                    std::mem::swap(column, &mut self.spares[0]);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn operand(&self, place: Place) -> Operand<'_> {
        operand(&self.tiles, &self.scalars, place)
    }
}

#[inline(always)]
fn operand<'a>(tiles: &'a [Box<Tile>], scalars: &[f64], place: Place) -> Operand<'a> {
    match place {
        Place::Tile(tile) => Operand::Tile(&tiles[tile as usize]),
        place => Operand::Scalar(scalars[place.index()]),
    }
}

/// Steps the automaton from the states in `out`, and gives -1 where it is stuck.
fn progress(automaton: &mut Automaton, lanes: Mask, [truths, faulty]: [Operand; 2], out: &mut Tile) {
    let mut last = None;
    for lane in lanes.lanes() {
        let question = (
            out.0[lane] as automaton::State,
            Valuation { truths: truths.at(lane) as u64, faulty: faulty.at(lane) as u64 },
        );
        let known = last.filter(|&(asked, _)| asked == question).map(|(_, answer)| answer);
        out.0[lane] = known.unwrap_or_else(|| automaton.step(question.0, question.1).map_or(-1.0, f64::from));
        last = Some((question, out.0[lane]));
    }
}
