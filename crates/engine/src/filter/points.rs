//! One pass of the filter with weighted points, which are never refitted to a smooth shape: the tails of a fitted
//! Gaussian would leak through walls.
//!
//! In each instant the points are put in order, by mode and along a Hilbert curve, and driven by their rank.

use vipars_base::keyed::Key;
use vipars_flow::EmissionKind;
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{Driver, KEY, Kernel, NAME, Operand, Runs, Tile, members};

use super::FilterSink;
use super::curve::{self, Standing};
use super::discrete::Coverage;
use super::sequence::Sequence;
use crate::job::Stop;

/// To reach rare events, a cell's share of the points grows like its probability to this power.
const POWER: f64 = 0.2;
/// A mode with fewer points than this is not worth ordering.
const FEW_POINTS: usize = 8;
/// Splitting seldom makes more copies of a point than this.
const USUAL_COPIES: usize = 4;
/// Under splitting, missed outcomes are counted apart in about so many periods of the horizon.
const PERIODS: u32 = 128;

#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub replicate: u32,
    pub points: usize,
    /// Whether points are moved from where probability is dense to the tails. Otherwise each has the weight 1.
    pub splits: bool,
}

struct PointDriver<'a, W> {
    sequence: Sequence,
    /// By rank.
    weights: Vec<f64>,
    splits: bool,
    coverage: Coverage,
    /// The ticks in a period of `coverage`.
    period: u32,
    sink: &'a mut W,
}

impl<W: FilterSink> Driver for PointDriver<'_, W> {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], [first, second]: [&mut Tile; 2]) {
        self.sequence.draw(runs, draw, operands[0], [first, second]);
        if draw.variate == Variate::Discrete {
            self.coverage.choose(
                runs,
                (draw.site, runs.tick / self.period),
                &operands[1..],
                &self.weights,
                first,
            );
        }
    }

    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]) {
        runs.each(kind, values, |lane, numbers| {
            let point = (!self.splits).then_some(runs.keys.0[lane] as usize);
            self.sink.emit(kind, numbers, runs.tick, point, self.weights[runs.names.0[lane] as usize]);
        });
    }
}

impl Pass {
    /// Carries the points to the horizon, calling `go_on` after each instant. Points that have an error drop out,
    /// and the kernel keeps the first. It gives the weight with which rare discrete outcomes were taken.
    pub(crate) fn run(
        self,
        kernel: &mut Kernel,
        sink: &mut impl FilterSink,
        go_on: impl Fn() -> Result<(), crate::Interrupted>,
    ) -> Result<Coverage, Stop> {
        let (sequence, weights) = (Sequence::new(self.replicate, self.points), vec![1.0; self.points]);
        let horizon = kernel.program.system.goals.horizon.unwrap_or(0);
        // The interval of equally weighted points already allows for what they miss by chance in single instants.
        let period = if self.splits { horizon / PERIODS + 1 } else { u32::MAX };
        let mut driver = PointDriver {
            sequence,
            weights,
            splits: self.splits,
            coverage: Coverage::default(),
            period,
            sink,
        };
        let (groups, mut modes, mut columns) = (kernel.program.starts.len(), Vec::new(), Vec::new());
        kernel.start(self.points);
        kernel.batch.fill(KEY, |lane| lane as f64);
        for tick in 0..=horizon {
            kernel.batch.fill(NAME, |lane| lane as f64);
            driver.sequence.begin_instant();
            kernel.step(tick, &mut driver)?;
            if let Some(ending) = driver.sink.ending_column() {
                kernel.modes(&mut modes);
                for lane in members(&kernel.batch.alive) {
                    let point = Some(kernel.batch.get(lane, KEY) as usize);
                    driver.sink.mode(
                        &kernel.program,
                        (&modes[lane * groups..][..groups], kernel.batch.get(lane, ending)),
                        tick,
                        point,
                        driver.weights[lane],
                    );
                }
            }
            driver.sink.close(tick);
            go_on()?;
            if kernel.batch.count() == 0 {
                break;
            }
            kernel.prune_automata();
            kernel.modes(&mut modes);
            let mut order = kernel.order_by_mode();
            let mode = |lane: u32| &modes[lane as usize * groups..][..groups];
            let mut cells = Vec::new();
            for lanes in order.chunk_by_mut(|&a, &b| mode(a).iter().eq(mode(b))) {
                if lanes.len() < FEW_POINTS {
                    cells.push(lanes.len());
                    continue;
                }
                kernel.program.state_columns(mode(lanes[0]), &mut columns);
                let standings =
                    curve::standings(&kernel.batch, lanes, &columns, &driver.weights, self.splits);
                cells.extend(sort(lanes, &standings));
            }
            if self.splits {
                let offset =
                    vipars_base::keyed::uniform(driver.sequence.shift(Key::named("split").at(tick, 0.0)));
                (order, driver.weights) = split(&order, &cells, &driver.weights, self.points, offset);
            }
            kernel.rearrange(&order);
        }
        Ok(driver.coverage)
    }
}

/// Sorts lanes by their standings, a byte at a time, and gives the sizes of the cells.
fn sort(lanes: &mut [u32], standings: &[Standing]) -> Vec<usize> {
    let mut keyed: Vec<_> = standings
        .iter()
        .zip(&*lanes)
        .map(|(standing, &lane)| (u64::from(standing.cell) << 32 | u64::from(standing.along), lane))
        .collect();
    let varying = keyed.iter().fold(0, |varying, item| varying | item.0 ^ keyed[0].0);
    let mut spare = keyed.clone();
    for shift in (0..64).step_by(8).filter(|shift| varying >> shift & 0xff != 0) {
        let mut places = [0u32; 256];
        keyed.iter().for_each(|item| places[usize::from((item.0 >> shift) as u8)] += 1);
        places.iter_mut().fold(0, |total, place| total + std::mem::replace(place, total));
        for &item in &keyed {
            let place = &mut places[usize::from((item.0 >> shift) as u8)];
            spare[*place as usize] = item;
            *place += 1;
        }
        std::mem::swap(&mut keyed, &mut spare);
    }
    lanes.iter_mut().zip(&keyed).for_each(|(lane, item)| *lane = item.1);
    keyed.chunk_by(|a, b| a.0 >> 32 == b.0 >> 32).map(<[_]>::len).collect()
}

/// Systematic resampling (Kitagawa 1996) that favours light cells. Each lane's expected weight stays as it is.
/// It gives the new points' lanes and weights.
fn split(
    order: &[u32],
    cells: &[usize],
    weights: &[f64],
    points: usize,
    offset: f64,
) -> (Vec<u32>, Vec<f64>) {
    let mut rest = order;
    let cells = cells.iter().filter_map(|&size| rest.split_off(..size));
    let cells: Vec<_> = cells
        .map(|lanes| (lanes, lanes.iter().map(|&lane| weights[lane as usize]).sum::<f64>()))
        .filter(|cell| cell.1 > 1e-250)
        .collect();
    let spacing = cells.iter().map(|cell| cell.1.powf(POWER)).sum::<f64>() / points as f64;
    let (mut lanes, mut new_weights) = (vec![0; points + USUAL_COPIES], Vec::with_capacity(points));
    let (mut reach, mut count) = (offset, 0);
    for (members, mass) in cells {
        let weight = spacing * mass.powf(1.0 - POWER);
        for &lane in members {
            reach += weights[lane as usize] / weight;
            let end = (reach as usize).min(points);
            // Copies that are not wanted are overwritten, which is quicker than a branch on their random number.
            lanes[count..count + USUAL_COPIES].fill(lane);
            if end > count + USUAL_COPIES {
                lanes[count..end].fill(lane);
            }
            count = end;
        }
        new_weights.resize(count, weight);
    }
    lanes.truncate(count);
    (lanes, new_weights)
}
