//! The steps that go lane by lane, or that call on code which chooses its own instruction set.

use smallvec::SmallVec;
use vipars_base::operator::truth;
use vipars_flow::expr::graph::{Comparison, Probe};
use vipars_logic::automaton;
use vipars_logic::automaton::{Automaton, Valuation};

use super::code::{Action, Place, Step};
use super::execute::{Numbers, Outcome};
use super::tile::{Mask, Operand, Tile};
use super::{Driver, NormalParams, Runs};

/// [`System::test_deadlock`](vipars_flow::System::test_deadlock) of the program that is running.
pub(super) type DeadlockTest<'a> = &'a dyn Fn(&[f64]) -> f64;

/// All that such a step may read or change.
pub(super) struct Lanewise<'a, 'h> {
    pub numbers: Numbers<'a>,
    pub masks: &'a [Mask],
    /// The results of the block's calls.
    pub results: &'a mut [Box<Tile>],
    pub runs: Runs<'a>,
    pub automata: &'a mut [Automaton],
    pub driver: &'a mut (dyn Driver + 'h),
    pub test_deadlock: DeadlockTest<'a>,
}

impl Lanewise<'_, '_> {
    #[inline(never)]
    pub(super) fn call(&mut self, step: &Step, out: &mut Tile, second: &mut Tile) -> Outcome {
        let (numbers, places, active) = (self.numbers, &step.operands[..], self.runs.mask);
        let x = |index: usize| numbers.at(places[index]);
        let column = |index| &x(index).tile().0[..];
        let guard = || active & self.masks[places[0].index()];
        let all = || places.iter().map(|&place| numbers.at(place)).collect::<SmallVec<[_; 8]>>();
        match &step.action {
            Action::Draw(draw) if places.len() == 1 => {
                self.driver.draw(self.runs, *draw, &[x(0)], [out, second])
            }
            Action::Draw(draw) => self.driver.draw(self.runs, *draw, &all(), [out, second]),
            Action::DrawNormals(normals) => {
                let (draw, deviations) = **normals;
                let normals = [0, 1].map(|own| NormalParams { deviation: deviations[own], mean: x(1 + own) });
                self.driver.draw_normal(self.runs, draw, x(0), normals, [out, second]);
            }
            Action::Emit(kind) => self.driver.emit(self.runs, *kind, &all()),
            Action::SlowUnary(operator) => {
                let x = x(0);
                active.lanes().for_each(|lane| out.0[lane] = operator.apply(x.at(lane)));
            }
            Action::SlowBinary(operator) => {
                let (a, b) = (x(0), x(1));
                active.lanes().for_each(|lane| out.0[lane] = operator.apply(a.at(lane), b.at(lane)));
            }
            Action::Lookup(table) => {
                let index = x(0);
                for lane in active.lanes() {
                    out.0[lane] =
                        table.get(index.at(lane) as usize).map_or(0.0, |&bits| f64::from_bits(bits));
                }
            }
            Action::Clear(shape) => {
                let mut clear = Mask::NONE;
                shape.clears(&active.0, [column(0), column(1)], x(2).at(0), &mut clear.0);
                return Outcome::Mask(clear);
            }
            Action::Probe(probe, shape) => {
                let (wanted, p) = (&guard().0, [column(1), column(2)]);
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
                let holds = |lane| relate(comparison, numbers, &places[1..], lane);
                if let Place::Mask(_) = step.results[0] {
                    return Outcome::Mask(guard().filter(|lane| holds(lane) > 0.0));
                }
                out.0[active.span()].fill(0.0);
                guard().lanes().for_each(|lane| out.0[lane] = holds(lane));
            }
            Action::Query(query) => {
                out.0[active.span()].fill(0.0);
                for lane in guard().lanes() {
                    let own: SmallVec<[f64; 64]> = (1..places.len()).map(|index| x(index).at(lane)).collect();
                    out.0[lane] = query.answer(&own).unwrap_or(-1.0);
                }
            }
            Action::Progress(number) => {
                let (guard, span) = (guard(), active.span());
                match x(1) {
                    Operand::Tile(states) => out.0[span.clone()].copy_from_slice(&states.0[span]),
                    Operand::Scalar(state) => out.0[span].fill(state),
                }
                progress(&mut self.automata[*number as usize], guard, [x(2), x(3)], out);
            }
            Action::Deadlock => {
                // Neighbouring runs mostly ask the same question.
                let operands: SmallVec<[_; 16]> = (1..places.len()).map(x).collect();
                let (mut question, mut answer) = (SmallVec::<[f64; 16]>::new(), 0.0);
                out.0[active.span()].fill(0.0);
                for lane in guard().lanes() {
                    let own = operands.iter().map(|x| x.at(lane));
                    if !own.clone().eq(question.iter().copied()) {
                        question = own.collect();
                        answer = (self.test_deadlock)(&question);
                    }
                    out.0[lane] = answer;
                }
            }
            Action::Call(call, first) => {
                let tiles = &mut self.results[*first as usize..][..call.results()];
                tiles.iter_mut().for_each(|tile| tile.0[active.span()].fill(0.0));
                let operands: Vec<_> = (1..places.len()).map(x).collect();
                let (mut caller, mut results) = (call.caller(), vec![0.0; call.results()]);
                let mut before = None;
                for lane in guard().lanes() {
                    // Until chance has parted them, neighbouring runs make the same call.
                    let is_like = |other| operands.iter().all(|x| x.at(lane) == x.at(other));
                    if !before.replace(lane).is_some_and(is_like) {
                        caller(operands.iter().map(move |x| x.at(lane)), &mut results);
                    }
                    tiles.iter_mut().zip(&results).for_each(|(tile, &result)| tile.0[lane] = result);
                }
            }
            Action::Result(index) => {
                let span = active.span();
                out.0[span.clone()].copy_from_slice(&self.results[*index as usize].0[span]);
            }
            _ => unreachable!("the others are vector loops"),
        }
        match step.results {
            [_, Place::Tile(_)] => Outcome::Tiles,
            [Place::Tile(_), _] => Outcome::Tile,
            _ => Outcome::Nothing,
        }
    }
}

/// Whether the regions of a lane are so related, and -1 if one is invalid.
fn relate(comparison: &Comparison, numbers: Numbers, places: &[Place], lane: usize) -> f64 {
    let numbers: SmallVec<[f64; 32]> = places.iter().map(|&place| numbers.at(place).at(lane)).collect();
    comparison.holds(&numbers).map_or(-1.0, truth)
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
