//! The velocities that DWB tries, and the motion that each of them leads to.

use smallvec::SmallVec;

use super::{Dwb, Generator};
use crate::geometry::{along, norm, position, rotate, rough_direction};
use crate::{Point, Velocity};

/// Velocities that differ by less than this count as equal.
pub(super) const EPSILON: f64 = 1e-5;

/// The velocities to try along one axis, in rising order: evenly spaced over what can be reached, and also zero.
pub(super) fn samples(dwb: &Dwb, axis: usize, current: f64, share: f64, period: f64) -> SmallVec<[f64; 64]> {
    let high = dwb.max_velocity[axis] * share;
    let low = if axis == 2 { -high } else { dwb.min_velocity[axis].min(high) };
    let time = if dwb.generator == Generator::Standard { dwb.sim_time } else { period };
    let current = current.max(low).min(high);
    let low = low.max(current + dwb.deceleration[axis] * time);
    let high = high.min(current + dwb.acceleration[axis] * time);
    let mut samples = SmallVec::new();
    samples.push(low);
    if high - low >= EPSILON {
        let intervals = (dwb.samples[axis] as u32).max(2) - 1;
        let mut last = low;
        for _ in 0..intervals {
            let next = last + (high - low) / f64::from(intervals);
            if last < 0.0 && next > 0.0 {
                samples.push(0.0);
            }
            samples.push(next);
            last = next;
        }
    }
    samples
}

/// One velocity of a rollout, which changes at a steady rate until it has reached the one that is tried.
#[derive(Clone, Copy)]
pub(super) struct Ramp {
    pub target: f64,
    /// The velocity at the start, less the target.
    pub excess: f64,
    /// How long the change takes.
    pub duration: f64,
}

impl Ramp {
    pub fn new(dwb: &Dwb, axis: usize, current: f64, target: f64) -> Self {
        let excess = current - target;
        let rate = if excess < 0.0 { dwb.acceleration[axis] } else { -dwb.deceleration[axis] };
        let is_instant = dwb.generator == Generator::LimitedAcceleration;
        Self { target, excess, duration: if is_instant { 0.0 } else { excess.abs() / rate.max(1e-9) } }
    }

    /// The ramp that DWB's steps amount to. Each step moves at the velocity that is reached only at its end.
    #[inline(always)]
    pub fn in_steps_of(self, step: f64) -> Self {
        Self { duration: if self.duration > step { self.duration - step } else { 0.0 }, ..self }
    }

    /// The distance or angle that it covers within a time.
    #[inline(always)]
    pub fn covered(&self, time: f64) -> f64 {
        let lag = if time >= self.duration {
            self.duration / 2.0
        } else {
            time * (1.0 - 0.5 * time / self.duration)
        };
        self.target * time + self.excess * lag
    }
}

/// How many steps DWB divides a rollout into.
pub(super) fn step_count(dwb: &Dwb, speed: f64, turn_rate: f64) -> u32 {
    let steps =
        dwb.sim_time * (speed / dwb.linear_granularity).max(turn_rate.abs() / dwb.angular_granularity);
    ((steps - 1e-9) as u32).saturating_add(1)
}

/// One rollout, for the critics that look at all of it.
pub(super) struct Rollout {
    ramps: [Ramp; 3],
    time: f64,
    /// How many steps DWB divides it into.
    pub steps: u32,
    /// An upper bound on its length.
    pub length: f64,
    /// An upper bound on the angle that it turns through.
    pub angle: f64,
}

impl Rollout {
    pub fn new(dwb: &Dwb, current: Velocity, target: Velocity) -> Self {
        let (time, steps) = (dwb.sim_time, step_count(dwb, norm(position(target)), target[2]));
        let ramps = [0, 1, 2].map(|axis| {
            Ramp::new(dwb, axis, current[axis], target[axis]).in_steps_of(time / f64::from(steps))
        });
        let [x, y, angle] =
            ramps.map(|ramp| ramp.target.abs() * time + (ramp.covered(time) - ramp.target * time).abs());
        Self { ramps, time, steps, length: norm([x, y]), angle }
    }

    /// The places and headings at the start, and at the ends of `count` equal spans of time.
    pub fn poses(&self, count: u32) -> impl Iterator<Item = (Point, f64)> {
        let (mut origin, mut before) = ([0.0; 2], [0.0; 3]);
        // A span moves along its mean heading, less the half step by which DWB's own steps lag.
        let share = 0.5 - 0.5 * f64::from(count) / f64::from(self.steps);
        let span = self.time / f64::from(count);
        (0..count + 1).map(move |i| {
            let ([x, y, turn], time) = (&self.ramps, span * f64::from(i));
            let now = [x.covered(time), y.covered(time), turn.covered(time)];
            let heading = rough_direction(before[2] + share * (now[2] - before[2]));
            origin = along(origin, rotate([now[0] - before[0], now[1] - before[1]], heading), 1.0);
            before = now;
            (origin, now[2])
        })
    }
}
