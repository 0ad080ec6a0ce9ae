//! Where DWB's rollouts end, for several turn rates at a time, so that the compiler can use vector instructions.
//!
//! Places are in cells, along the axes of the costmap, and counted from the corner of the robot's cell.

use std::f32::consts::TAU;

use super::Dwb;
use super::rollout::{Ramp, step_count};
use crate::marks::{greater, lesser};

pub(super) const LANES: usize = 4;
pub(super) type Lanes = [f32; LANES];

#[inline(always)]
pub(super) fn lanes(value: impl Fn(usize) -> f32) -> Lanes {
    [value(0), value(1), value(2), value(3)]
}

/// The nearest whole number, for numbers below four million.
#[inline(always)]
fn round(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    (x + ROUNDER) - ROUNDER
}

/// A vector in the plane for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Vectors {
    pub x: Lanes,
    pub y: Lanes,
}

impl Vectors {
    #[inline(always)]
    pub fn all([x, y]: [f32; 2]) -> Self {
        Self { x: [x; LANES], y: [y; LANES] }
    }

    /// The unit vectors at some angles, to within 1e-4.
    #[inline(always)]
    fn at_angles(angles: Lanes) -> Self {
        // The Taylor series of half the angle converge quickly.
        let half = lanes(|i| lesser(greater(0.5 * (angles[i] - TAU * round(angles[i] / TAU)), -1.6), 1.6));
        let z = lanes(|i| half[i] * half[i]);
        let series =
            |[a, b, c, d]: [f32; 4]| lanes(|i| 1.0 - z[i] * (a - z[i] * (b - z[i] * (c - z[i] * d))));
        let sinc = series([1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362_880.0]);
        let cos = series([0.5, 1.0 / 24.0, 1.0 / 720.0, 1.0 / 40_320.0]);
        let half = Self { x: cos, y: lanes(|i| sinc[i] * half[i]) };
        half.times(half)
    }

    /// The product as complex numbers, which turns and scales these by the others.
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self {
            x: lanes(|i| self.x[i] * other.x[i] - self.y[i] * other.y[i]),
            y: lanes(|i| self.x[i] * other.y[i] + self.y[i] * other.x[i]),
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self, times: Lanes) -> Self {
        Self {
            x: lanes(|i| self.x[i] + other.x[i] * times[i]),
            y: lanes(|i| self.y[i] + other.y[i] * times[i]),
        }
    }

    #[inline(always)]
    pub fn turned_left(self) -> Self {
        Self { x: lanes(|i| -self.y[i]), y: self.x }
    }

    /// The cells that hold these places.
    #[inline(always)]
    pub fn cells(self) -> Self {
        Self { x: lanes(|i| round(self.x[i] - 0.5)), y: lanes(|i| round(self.y[i] - 0.5)) }
    }

    #[inline(always)]
    pub fn manhattan(self, [x, y]: [f32; 2]) -> Lanes {
        lanes(|i| (self.x[i] - x).abs() + (self.y[i] - y).abs())
    }
}

/// What all rollouts with the same turn rate have in common.
pub(super) struct Turns {
    pub ramps: [Ramp; LANES],
    /// The time between two of DWB's poses, at the top speed.
    step: Lanes,
    /// One metre along the first heading.
    first: Vectors,
    /// How that changes per second of a change of speed. The excess of speed has its centre a third of the way through.
    swing: Vectors,
    /// One metre along the last heading.
    pub ahead: Vectors,
    /// Where a steady speed of 1 m/s takes the robot.
    travel: Vectors,
    time: f32,
}

impl Turns {
    /// `first` is one metre along the robot's heading. If there are too few rates, the last is repeated.
    #[inline(always)]
    pub fn new(dwb: &Dwb, current: f64, rates: &[f64], top_speed: f64, first: [f32; 2]) -> Self {
        /// Simpson's rule for seven evenly spaced times, after the first.
        const WEIGHTS: [f32; 6] = [4.0, 2.0, 4.0, 2.0, 4.0, 1.0];
        let (mut ramps, mut step) = ([Ramp { target: 0.0, excess: 0.0, duration: 0.0 }; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            let rate = rates[lane.min(rates.len() - 1)];
            let time = dwb.sim_time / f64::from(step_count(dwb, top_speed, rate));
            (ramps[lane], step[lane]) = (Ramp::new(dwb, 2, current, rate).in_steps_of(time), time as f32);
        }
        let (rate, excess) = (lanes(|i| ramps[i].target as f32), lanes(|i| ramps[i].excess as f32));
        let duration = lanes(|i| greater(ramps[i].duration as f32, 1e-9));
        let (time, first) = (dwb.sim_time as f32, Vectors::all(first));
        let (mut sum, mut ahead, mut swing) = (first, first, first);
        for (number, weight) in (1u8..).zip(WEIGHTS) {
            let now = time * f32::from(number) / 6.0;
            let ramping = lanes(|i| lesser(now, duration[i]));
            let angles =
                lanes(|i| rate[i] * now + excess[i] * ramping[i] * (1.0 - 0.5 * ramping[i] / duration[i]));
            ahead = first.times(Vectors::at_angles(angles));
            sum = sum.plus(ahead, [weight; LANES]);
            if number == 2 {
                swing = Vectors::default().plus(ahead.plus(first, [-1.0; LANES]), [1.0 / time; LANES]);
            }
        }
        // Each of DWB's steps moves along the heading that it starts with, which lags by half a step.
        let lag = first.plus(ahead, [-1.0; LANES]);
        let travel = Vectors::default().plus(sum, [time / 18.0; LANES]).plus(lag, lanes(|i| 0.5 * step[i]));
        Self { ramps, step, first, swing, ahead, travel, time }
    }

    /// Where a speed along one of the robot's axes takes it, as if that axis were the one ahead.
    #[inline(always)]
    pub fn displacement(&self, speed: Ramp) -> Vectors {
        let duration = lanes(|i| lesser(greater(speed.duration as f32 - self.step[i], 0.0), self.time));
        let extra = lanes(|i| 0.5 * speed.excess as f32 * duration[i]);
        let steady = Vectors::default().plus(self.travel, [speed.target as f32; LANES]);
        steady.plus(self.first.plus(self.swing, duration), extra)
    }
}
