//! A pass of the filter that reaches rare events. In each instant the points are put in order, by mode, by cell and along
//! a Hilbert curve. They are then resampled in favour of the light cells, and take their draws by their rank.

use vipars_base::keyed::Key;
use vipars_flow::EmissionKind;
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{Driver, Kernel, NAME, Operand, Runs, Tile};

use super::FilterSink;
use super::curve::{self, Standing};
use super::discrete::Coverage;
use super::points::Pass;
use super::sequence::Sequence;
use crate::job::Stop;

/// To reach rare events, a cell's share of the points grows like its probability to this power.
const POWER: f64 = 0.2;
/// A mode with fewer points than this is not worth ordering.
const FEW_POINTS: usize = 8;
/// Splitting seldom makes more copies of a point than this.
const USUAL_COPIES: usize = 4;
/// Missed outcomes are counted apart in about so many periods of the horizon.
const PERIODS: u32 = 128;

struct PointDriver<'a, W> {
    sequence: Sequence,
    /// By rank.
    weights: Vec<f64>,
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
            self.sink.emit(kind, numbers, runs.tick, None, self.weights[runs.names.0[lane] as usize]);
        });
    }
}

/// As [`Pass::run`].
pub(super) fn run(
    pass: Pass,
    kernel: &mut Kernel,
    sink: &mut impl FilterSink,
    go_on: impl Fn() -> Result<(), crate::Interrupted>,
) -> Result<Coverage, Stop> {
    let (sequence, weights) = (Sequence::new(pass.replicate, pass.points), vec![1.0; pass.points]);
    let horizon = kernel.program.system.goals.horizon.unwrap_or(0);
    let period = horizon / PERIODS + 1;
    let mut driver = PointDriver { sequence, weights, coverage: Coverage::default(), period, sink };
    let (groups, mut modes, mut columns) = (kernel.program.starts.len(), Vec::new(), Vec::new());
    kernel.start(pass.points);
    for tick in 0..=horizon {
        kernel.batch.fill(NAME, |lane| lane as f64);
        driver.sequence.begin_instant();
        kernel.step(tick, &mut driver)?;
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
            let standings = curve::standings(&kernel.batch, lanes, &columns, &driver.weights);
            cells.extend(sort(lanes, &standings));
        }
        let offset = vipars_base::keyed::uniform(driver.sequence.shift(Key::named("split").at(tick, 0.0)));
        (order, driver.weights) = split(&order, &cells, &driver.weights, pass.points, offset);
        kernel.rearrange(&order);
    }
    Ok(driver.coverage)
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
