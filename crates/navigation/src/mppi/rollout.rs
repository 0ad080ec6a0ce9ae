//! The mean rollout of MPPI's copies, and how a copy's poses depend on the modes of its noise.

use std::array::from_fn;

use super::gaussian::{Vector, add_scaled};
use super::noise::{MODES, Noise, STAGES};
use super::sequence::{Sequence, StepLimits};
use super::{AHEAD, AXES, Mppi, SIDEWAYS, Start, TURN};
use crate::Point;
use crate::geometry::{plus, position, rotate, rough_direction};

/// A pose of the rollout, with its derivatives by the modes.
#[derive(Clone, Copy)]
pub(super) struct Stage<const N: usize> {
    pub place: Point,
    pub heading: f64,
    /// The move from the pose before.
    pub step: Point,
    pub place_rows: [Vector<N>; 2],
    pub heading_row: Vector<N>,
}

impl<const N: usize> Stage<N> {
    /// The derivatives of the inner product of the place with a vector.
    #[inline(always)]
    pub fn row_along(&self, vector: Point) -> Vector<N> {
        let [x, y] = vector.map(|x| x as f32);
        from_fn(|i| self.place_rows[0][i] * x + self.place_rows[1][i] * y)
    }
}

pub(super) struct Rollout<const N: usize> {
    pub stages: [Stage<N>; STAGES],
}

impl<const N: usize> Rollout<N> {
    pub fn new() -> Self {
        let zeros = [0.0; N];
        let stage = Stage {
            place: [0.0; 2],
            heading: 0.0,
            step: [0.0; 2],
            place_rows: [zeros; 2],
            heading_row: zeros,
        };
        Self { stages: [stage; STAGES] }
    }

    pub fn end(&self) -> &Stage<N> {
        &self.stages[STAGES - 1]
    }

    pub fn fill(&mut self, mppi: &Mppi, noise: &Noise, sequence: &Sequence, start: Start) {
        let covered = distances_covered::<N>(mppi, noise, sequence, start);
        let response = |axis: usize, stage: usize| -> Vector<N> {
            let mut row = [0.0; N];
            row[axis * MODES..][..MODES].copy_from_slice(&noise.axes[axis].responses[stage]);
            row
        };
        // Each of Nav2's steps moves along the heading that it starts with, which lags by half a step.
        let share = 0.5 - 0.5 * STAGES as f64 / mppi.time_steps.max(STAGES as f64);
        let mut last = Stage { place: position(start.pose), heading: start.pose[2], ..self.stages[0] };
        for (number, (stage, covered)) in self.stages.iter_mut().zip(covered).enumerate() {
            let ahead = rough_direction(last.heading + share * covered[TURN]);
            let step = rotate([covered[AHEAD], covered[SIDEWAYS]], ahead);
            let swing = add_scaled(&last.heading_row, &response(TURN, number), share);
            let moved = |row: &Vector<N>, by_ahead: f64, by_swing: f64, by_sideways: f64| {
                let row = add_scaled(&add_scaled(row, &response(AHEAD, number), by_ahead), &swing, by_swing);
                if N > 2 * MODES { add_scaled(&row, &response(SIDEWAYS, number), by_sideways) } else { row }
            };
            let [x, y] = &last.place_rows;
            let place_rows = [moved(x, ahead[0], -step[1], -ahead[1]), moved(y, ahead[1], step[0], ahead[0])];
            last = Stage {
                place: plus(last.place, step),
                heading: last.heading + covered[TURN],
                step,
                place_rows,
                heading_row: add_scaled(&last.heading_row, &response(TURN, number), 1.0),
            };
            *stage = last;
        }
    }
}

/// The mean distance or angle that the copies cover along each axis in each stage.
fn distances_covered<const N: usize>(
    mppi: &Mppi,
    noise: &Noise,
    sequence: &Sequence,
    start: Start,
) -> [[f64; 3]; STAGES] {
    let axes = N / MODES;
    let limits = AXES.map(|axis| StepLimits::new(mppi, axis));
    let gains: [f32; 3] = from_fn(|axis| noise.axes.get(axis).map_or(0.0, |axis| axis.gain));
    let commands = [0, 1, 2].map(|axis| sequence.along(axis));
    // The first step is taken at the measured velocity, and each later one on the way to the command before it.
    let mut velocities = AXES.map(|axis| start.velocity[axis] as f32);
    let mut first = 0;
    let mut covered = [[0.0; 3]; STAGES];
    for (covered, &end) in covered.iter_mut().zip(&noise.stage_ends) {
        let mut sums = [0.0; 3];
        for command in (first..end).map(|step| commands.each_ref().map(|along| along[step])) {
            for axis in 0..axes {
                sums[axis] += velocities[axis];
                let change = gains[axis] * (command[axis] - velocities[axis]);
                velocities[axis] = limits[axis].apply(velocities[axis], change);
            }
        }
        first = end;
        *covered = sums.map(|sum| f64::from(sum) * mppi.model_dt);
    }
    covered
}
