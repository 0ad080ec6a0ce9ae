//! The sequence of commands that MPPI carries from one cycle to the next.

use std::array::from_fn;

use vipars_base::keyed::{Key, mix};

use super::noise::Noise;
use super::settings::MotionModel;
use super::{AHEAD, AXES, Mppi, TURN, Update};
use crate::Velocity;
use crate::marks::{greater, lesser};

pub(super) const MOST_STEPS: usize = 200;

/// A value for each axis, in the order of [`AXES`], and each step.
pub(super) type Commands = [[f32; MOST_STEPS]; 3];

/// How many of the commands that were sent the smoothing filter looks back on. It looks as many ahead.
const HISTORY: usize = 4;
/// How many commands a run remembers along each axis. Of a longer sequence it keeps the start, and samples of the rest.
const STORED: usize = 56;
const STORED_EXACTLY: usize = 16;
/// A run keeps its memory in reals. Each of them holds four values of this many bits, as one whole number.
const BITS: usize = 13;
const PER_NUMBER: usize = 4;

pub(super) struct Sequence {
    commands: Commands,
    /// The commands that were sent last, the latest last.
    history: [[f32; HISTORY]; 3],
    steps: usize,
    axes: usize,
}

impl Sequence {
    pub fn zeros(mppi: &Mppi) -> Self {
        Self {
            commands: [[0.0; MOST_STEPS]; 3],
            history: Default::default(),
            steps: mppi.steps(),
            axes: mppi.axes(),
        }
    }

    pub fn along(&self, axis: usize) -> &[f32] {
        &self.commands[axis][..self.steps]
    }

    pub fn last_command(&self) -> Velocity {
        AXES.map(|axis| self.history[axis][HISTORY - 1].into())
    }

    pub fn add(&mut self, noise: &Noise, update: &Update, key: Key) {
        let Update { change, share, error } = update;
        // Each byte of the random bits makes one uniform variate. They soon add up to something normal.
        const BYTE_DEVIATION: f32 = 73.9;
        let mut counter = key.0;
        for ((commands, change), axis) in self.commands.iter_mut().zip(change).zip(&noise.axes) {
            let scale = error * axis.deviation / BYTE_DEVIATION;
            let blocks = commands.as_chunks_mut::<8>().0.iter_mut().zip(change.as_chunks::<8>().0);
            for (commands, change) in blocks.take(self.steps.div_ceil(8)) {
                counter = counter.wrapping_add(0x9e37_79b9_7f4a_7c15);
                let bytes = mix(counter).to_le_bytes();
                *commands =
                    from_fn(|i| commands[i] + share * change[i] + scale * (f32::from(bytes[i]) - 127.5));
            }
        }
    }

    /// Brings the commands within a share of the top speeds, and within the limits on acceleration and turning.
    pub fn constrain(&mut self, mppi: &Mppi, share: f64) {
        for (commands, axis) in self.commands[..self.axes].iter_mut().zip(AXES) {
            let commands = &mut commands[..self.steps];
            let [low, high] = bounds(mppi, axis, share);
            commands.iter_mut().for_each(|command| *command = lesser(greater(*command, low), high));
            let limits = StepLimits::new(mppi, axis);
            let least = lesser(limits.faster, limits.slower);
            // The limits seldom bind, and testing that takes a fraction of the time that applying them does.
            if commands
                .iter()
                .zip(&commands[1..])
                .fold(false, |binds, (a, b)| binds | ((a - b).abs() > least))
            {
                for step in 1..commands.len() {
                    commands[step] = limits.apply(commands[step - 1], commands[step] - commands[step - 1]);
                }
            }
        }
        if mppi.motion_model == MotionModel::Ackermann && mppi.min_turning_r > 0.0 {
            for step in 0..self.steps {
                let most = self.commands[AHEAD][step].abs() / mppi.min_turning_r as f32;
                self.commands[TURN][step] = lesser(greater(self.commands[TURN][step], -most), most);
            }
        }
    }

    /// Smooths the sequence, moves it on by one step, and returns the command to send.
    pub fn advance(&mut self, mppi: &Mppi, share: f64) -> Velocity {
        /// The quadratic Savitzky-Golay filter over nine points, from its middle outwards.
        const WEIGHTS: [f32; 5] = [59.0 / 231.0, 54.0 / 231.0, 39.0 / 231.0, 14.0 / 231.0, -21.0 / 231.0];
        /// Nav2 leaves a sequence unsmoothed if it is no longer than this.
        const TOO_SHORT: usize = 20;
        let steps = self.steps;
        let mut padded = [0.0; MOST_STEPS + 2 * HISTORY];
        for (commands, history) in self.commands[..self.axes].iter_mut().zip(&mut self.history) {
            padded[..HISTORY].copy_from_slice(history);
            padded[HISTORY..][..steps].copy_from_slice(&commands[..steps]);
            padded[HISTORY + steps..][..HISTORY].fill(commands[steps - 1]);
            commands.copy_within(1..steps, 0);
            if steps > TOO_SHORT {
                for (command, around) in commands[..steps - 2].iter_mut().zip(padded[1..].windows(9)) {
                    let pair = |i: usize| WEIGHTS[i] * (around[HISTORY - i] + around[HISTORY + i]);
                    *command = WEIGHTS[0] * around[HISTORY] + (pair(1) + pair(2)) + (pair(3) + pair(4));
                }
            }
            *history = [history[1], history[2], history[3], commands[0]];
        }
        // The filter overshoots a little, and the model's base must not be asked for what it cannot do.
        let mut command = self.last_command();
        for &axis in &AXES[..self.axes] {
            let [low, high] = bounds(mppi, axis, share);
            command[axis] = command[axis].max(low.into()).min(high.into());
        }
        if mppi.motion_model == MotionModel::Ackermann
            && command[2].abs() * mppi.min_turning_r > command[0].abs()
        {
            command[2] = (command[0] / mppi.min_turning_r).copysign(command[2]);
        }
        command
    }

    pub fn memory_used(mppi: &Mppi) -> usize {
        mppi.axes() * Self::numbers_per_axis(mppi)
    }

    fn numbers_per_axis(mppi: &Mppi) -> usize {
        (HISTORY + mppi.steps().min(STORED)).div_ceil(PER_NUMBER)
    }

    pub fn load(mppi: &Mppi, memory: &[f64]) -> Self {
        let mut sequence = Self::zeros(mppi);
        for (axis, numbers) in memory.chunks(Self::numbers_per_axis(mppi)).take(mppi.axes()).enumerate() {
            let (unit, mut values) = (storage_unit(mppi, axis), [0.0; HISTORY + STORED]);
            for (values, &number) in values.as_chunks_mut::<PER_NUMBER>().0.iter_mut().zip(numbers) {
                let bits = number as i64;
                *values = from_fn(|i| (bits << (64 - BITS * (i + 1)) >> (64 - BITS)) as f32 * unit);
            }
            let (history, stored) = values.split_at(HISTORY);
            sequence.history[axis].copy_from_slice(history);
            resample(&stored[..sequence.steps.min(STORED)], &mut sequence.commands[axis][..sequence.steps]);
        }
        sequence
    }

    pub fn store(&self, mppi: &Mppi, memory: &mut [f64]) {
        /// Adding this rounds to a whole number, which is left in the low bits in two's complement.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        const MOST: f32 = ((1 << (BITS - 1)) - 1) as f32;
        for (axis, numbers) in memory.chunks_mut(Self::numbers_per_axis(mppi)).take(self.axes).enumerate() {
            let (per_unit, mut values) = (1.0 / storage_unit(mppi, axis), [0.0; HISTORY + STORED]);
            values[..HISTORY].copy_from_slice(&self.history[axis]);
            resample(self.along(axis), &mut values[HISTORY..][..self.steps.min(STORED)]);
            let field = |value: f32| {
                (lesser(greater(value * per_unit, -MOST), MOST) + ROUNDER).to_bits() % (1 << BITS)
            };
            for (number, values) in numbers.iter_mut().zip(values.map(field).as_chunks::<PER_NUMBER>().0) {
                *number = values.iter().rev().fold(0, |bits, &field| bits << BITS | i64::from(field)) as f64;
            }
        }
    }
}

/// The velocity that the lowest stored bit stands for. The range leaves room for the overshoot of the filter.
fn storage_unit(mppi: &Mppi, axis: usize) -> f32 {
    let greatest = mppi.max_velocity[AXES[axis]].max(-mppi.min_velocity[AXES[axis]]).max(1e-3);
    (1.25 * greatest) as f32 / (1 << (BITS - 1)) as f32
}

/// Copies the first values, and stretches the rest to fit.
fn resample(from: &[f32], to: &mut [f32]) {
    if from.len() == to.len() {
        return to.copy_from_slice(from);
    }
    let ((start, from), (copy, to)) = (from.split_at(STORED_EXACTLY), to.split_at_mut(STORED_EXACTLY));
    copy.copy_from_slice(start);
    let stride = (from.len() - 1) as f32 / (to.len() - 1) as f32;
    for (i, value) in to.iter_mut().enumerate() {
        let place = i as f32 * stride;
        let index = (place as usize).min(from.len() - 2);
        *value = from[index] + (from[index + 1] - from[index]) * (place - index as f32);
    }
}

fn bounds(mppi: &Mppi, axis: usize, share: f64) -> [f32; 2] {
    [mppi.min_velocity[axis], mppi.max_velocity[axis]].map(|bound| (bound * share) as f32)
}

/// How much a velocity may change in one step, away from zero and towards it.
#[derive(Clone, Copy)]
pub(super) struct StepLimits {
    faster: f32,
    slower: f32,
}

impl StepLimits {
    pub fn new(mppi: &Mppi, axis: usize) -> Self {
        let per_step = |rate: f64| (rate.abs() * mppi.model_dt) as f32;
        Self { faster: per_step(mppi.acceleration[axis]), slower: per_step(mppi.deceleration[axis]) }
    }

    /// The velocity after as much of a change as is allowed.
    #[inline(always)]
    pub fn apply(self, velocity: f32, change: f32) -> f32 {
        let (down, up) = if velocity > 0.0 { (self.slower, self.faster) } else { (self.faster, self.slower) };
        velocity + lesser(greater(change, -down), up)
    }
}
