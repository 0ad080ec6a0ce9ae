//! The MPPI controller.
//!
//! In each cycle Nav2 adds noise to its sequence of commands thousands of times, and takes the mean of the copies,
//! weighted by exp(-cost / temperature). That is the mean of a posterior distribution, whose prior is the noise and
//! whose likelihood is the critics' weight. This module keeps the same sequence, but computes that mean from one
//! rollout: it linearises the motion about that rollout, and updates a Gaussian over the noise with each critic in turn.

mod critics;
mod effort;
mod gaussian;
mod noise;
mod obstacles;
mod rollout;
#[cfg(test)]
mod sampled;
mod sequence;
mod settings;
#[cfg(test)]
mod tests;

use vipars_base::keyed::{Key, uniform};

use self::critics::Guide;
use self::gaussian::{Gaussian, add_scaled, inner, normal_cdf};
use self::noise::{MODES, Noise};
use self::obstacles::Surroundings;
use self::rollout::Rollout;
use self::sequence::{Commands, Sequence};
use self::settings::MotionModel;
pub(crate) use self::settings::Mppi;
use crate::controller::{Pruning, View};
use crate::geometry::{Frame, rough_direction};
use crate::{Pose, Velocity};

/// The axes of a velocity in the order in which this module keeps them. Only an omnidirectional base has the last.
const AXES: [usize; 3] = [0, 2, 1];
const AHEAD: usize = 0;
const TURN: usize = 1;
const SIDEWAYS: usize = 2;

/// The most of the controller's cycles that one tick of the model may hold.
const MOST_CYCLES: u32 = 200;
/// How many iterations in a row are worked out from one rollout.
const ITERATIONS_PER_ROLLOUT: u32 = 2;

/// Where the robot is in one of the cycles of a tick, as seen from where it was in the first, and how it moves.
#[derive(Clone, Copy)]
struct Start {
    pose: Pose,
    velocity: Velocity,
}

impl Mppi {
    pub fn memory_used(&self) -> usize {
        1 + Sequence::memory_used(self)
    }

    pub fn pruning(&self, half_extent: f64) -> Pruning {
        // The path is cut at the edge of the costmap, which is square, by `Guide`.
        Pruning {
            search: half_extent,
            first_within: None,
            radius: 1.5 * half_extent,
            length: self.prune_distance,
        }
    }

    /// Runs the cycles that fall within one tick, and returns the mean of their commands.
    pub fn command(&self, view: &View, memory: &mut [f64]) -> Option<Velocity> {
        let (time_owed, memory) = memory.split_first_mut()?;
        let cycles = (((*time_owed + view.period) / self.model_dt + 0.5) as u32).min(MOST_CYCLES);
        *time_owed = (*time_owed + view.period - f64::from(cycles) * self.model_dt).min(self.model_dt);

        let mut sequence = Sequence::load(self, memory);
        if cycles == 0 {
            return Some(sequence.last_command());
        }
        let top_speed = self.max_velocity[0];
        let share = if top_speed > 0.0 { view.speed_limit.applied_to(top_speed) / top_speed } else { 1.0 };
        let start = Start { pose: [0.0; 3], velocity: view.velocity };
        let mean = Optimiser::new(self, view).run(&mut sequence, start, cycles, share);
        sequence.store(self, memory);
        mean
    }
}

impl Start {
    fn frame(&self) -> Frame {
        Frame { origin: [self.pose[0], self.pose[1]], ahead: rough_direction(self.pose[2]) }
    }

    fn after(self, command: Velocity, time: f64) -> Self {
        let [x, y] = self.frame().outward([command[0] * time, command[1] * time]);
        Self { pose: [x, y, self.pose[2] + command[2] * time], velocity: command }
    }
}

/// What the cycles of one tick share.
struct Optimiser<'a> {
    mppi: &'a Mppi,
    noise: &'a Noise,
    guide: Guide<'a>,
    surroundings: Surroundings<'a>,
    key: Key,
}

/// What one iteration does to the sequence.
struct Update {
    change: Commands,
    /// The share of the change that comes about.
    share: f32,
    /// The deviation of the random error in each command, as a share of that of the noise.
    error: f32,
}

impl<'a> Optimiser<'a> {
    #[inline(always)]
    fn new(mppi: &'a Mppi, view: &'a View<'a>) -> Self {
        let surroundings = Surroundings::new(mppi, view.costmap);
        Self { mppi, noise: mppi.noise(), guide: Guide::new(view), surroundings, key: Key(view.seed) }
    }

    /// Runs some cycles at a share of the top speeds, and returns the mean of their commands.
    fn run(
        &mut self,
        sequence: &mut Sequence,
        mut start: Start,
        cycles: u32,
        share: f64,
    ) -> Option<Velocity> {
        let (mppi, per_cycle) = (self.mppi, self.mppi.iteration_count as u32);
        let (mut sum, mut done, mut retries) = ([0.0; 3], 0, 0.0);
        while done < cycles * per_cycle {
            let repeats = (cycles * per_cycle - done).min(ITERATIONS_PER_ROLLOUT);
            self.key = self.key.child(0);
            let update = match mppi.motion_model {
                MotionModel::Omni => self.update::<{ 3 * MODES }>(sequence, start, repeats),
                _ => self.update::<{ 2 * MODES }>(sequence, start, repeats),
            };
            let Some(update) = &update else {
                // When every copy collides, MPPI starts again from zeros.
                (*sequence, retries) = (Sequence::zeros(mppi), retries + 1.0);
                if retries > mppi.retry_attempt_limit {
                    return None;
                }
                continue;
            };
            retries = 0.0;
            for _ in 0..repeats {
                done += 1;
                sequence.add(self.noise, update, self.key.child(done.into()));
                sequence.constrain(mppi, share);
                if done % per_cycle == 0 {
                    let command = sequence.advance(mppi, share);
                    start = start.after(command, mppi.model_dt);
                    sum = [sum[0] + command[0], sum[1] + command[1], sum[2] + command[2]];
                }
            }
        }
        Some(sum.map(|sum| sum / f64::from(cycles)))
    }

    /// How each of the next few iterations moves the sequence to the weighted mean of its noisy copies, unless those
    /// all collide.
    fn update<const N: usize>(&mut self, sequence: &Sequence, start: Start, repeats: u32) -> Option<Update> {
        let (mppi, noise, repeats) = (self.mppi, self.noise, f64::from(repeats));
        let mut rollout = Rollout::<N>::new();
        rollout.fill(mppi, noise, sequence, start);
        let mut limits = Default::default();
        let margin = self.surroundings.inspect(noise, &rollout, start, &mut limits)?;
        // Each copy stays clear with the chance that its noise covers the margin, which is in standard deviations.
        if margin < -1.0 && uniform(self.key.0) < libm::exp(-mppi.batch_size * normal_cdf(margin)) {
            return None;
        }

        let to_goal = self.guide.distance_to_goal(start);
        let mut change = effort::change(mppi, noise, sequence, to_goal, self.guide.is_at_goal(to_goal));
        let from_effort = noise.project::<N>(&change);
        let mut belief = Gaussian::new(&from_effort, repeats);
        self.guide.weigh(mppi, noise, &rollout, start, &mut belief);
        self.surroundings.weigh(&rollout, to_goal, &limits, &mut belief);

        let shift = belief.step();
        noise.add_modes(&mut change, add_scaled(&shift, &from_effort, -1.0));
        let (share, error) = noise.limits_of_sampling(inner(&shift, &shift), belief.efficiency());
        Some(Update { change, share, error })
    }
}
