//! One pass of the filter with points, which are never refitted to a smooth shape: the tails of a fitted Gaussian would
//! leak through walls.

use vipars_flow::EmissionKind;
use vipars_flow::expr::graph::Draw;
use vipars_kernel::{Driver, KEY, Kernel, LANES, NAME, NormalParams, Operand, Runs, Tile, members};

use super::discrete::Coverage;
use super::quasi_random::QuasiRandom;
use super::{FilterSink, splitting};
use crate::job::Stop;

#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub replicate: u32,
    pub points: usize,
    /// Whether points are moved from where probability is dense to the tails. Otherwise each has the weight 1.
    pub splits: bool,
}

struct PointDriver<'a, W> {
    draws: QuasiRandom,
    sink: &'a mut W,
}

impl<W: FilterSink> Driver for PointDriver<'_, W> {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]) {
        self.draws.draw(runs, draw, operands, out);
    }

    fn draw_normal(
        &mut self,
        runs: Runs,
        draw: Draw,
        occurrence: Operand,
        normals: [NormalParams; 2],
        out: [&mut Tile; 2],
    ) {
        self.draws.normals(runs, draw, occurrence, normals, out);
    }

    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]) {
        runs.each(kind, values, |lane, numbers| {
            let point = self.draws.point(runs.names.0[lane] as usize);
            self.sink.emit(kind, numbers, runs.tick, Some(point), 1.0);
        });
    }
}

impl Pass {
    /// Carries the points to the horizon, calling `go_on` after each instant. Points that have an error drop out, and
    /// the kernel keeps the first. Under splitting, it gives the weight with which rare discrete outcomes were taken.
    pub(crate) fn run(
        self,
        kernel: &mut Kernel,
        sink: &mut impl FilterSink,
        go_on: impl Fn() -> Result<(), crate::Interrupted>,
    ) -> Result<Coverage, Stop> {
        if self.splits {
            return splitting::run(self, kernel, sink, go_on);
        }
        let horizon = kernel.program.system.goals.horizon.unwrap_or(0);
        let mut driver = PointDriver { draws: QuasiRandom::new(self.replicate, self.points, horizon), sink };
        let (groups, mut modes) = (kernel.program.starts.len(), Vec::new());
        kernel.start(self.points);
        kernel.batch.fill(KEY, |point| f64::from_bits(driver.draws.key(point).0));
        kernel.batch.fill(NAME, |lane| lane as f64);
        for tick in 0..=horizon {
            kernel.step(tick, &mut driver)?;
            if let Some(ending) = driver.sink.ending_column() {
                kernel.modes(&mut modes);
                for lane in members(&kernel.batch.alive) {
                    let mode = (&modes[lane * groups..][..groups], kernel.batch.get(lane, ending));
                    driver.sink.mode(&kernel.program, mode, tick, Some(driver.draws.point(lane)), 1.0);
                }
            }
            driver.sink.close(tick);
            go_on()?;
            if kernel.batch.count() == 0 {
                break;
            } else if kernel.tidy() {
                driver.draws.follow(&rename(kernel));
            }
        }
        Ok(Coverage::default())
    }
}

/// Names each point by its lane again. It gives the old and the new lane of each that the kernel has moved.
fn rename(kernel: &mut Kernel) -> Vec<(usize, usize)> {
    let mut moves = Vec::new();
    for page in 0..kernel.batch.alive.len() {
        for (lane, &name) in (page as u32 * LANES as u32..).zip(&kernel.batch.tile(page, NAME).0) {
            if name != f64::from(lane) {
                moves.push((name as usize, lane as usize));
            }
        }
    }
    moves.iter().for_each(|&(_, lane)| kernel.batch.set(lane, NAME, lane as f64));
    moves
}
