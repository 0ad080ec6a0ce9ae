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
mod sequence;
mod settings;

use vipars_base::keyed::{Key, uniform};

use self::critics::Guide;
use self::gaussian::{Gaussian, normal_cdf};
use self::noise::{MODES, Noise};
use self::obstacles::Surroundings;
use self::rollout::Rollout;
use self::sequence::Sequence;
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
        let mut optimiser = Optimiser {
            mppi: self,
            noise: self.noise(),
            guide: Guide::new(view),
            surroundings: Surroundings::new(self, view.costmap),
            key: Key(view.seed),
        };
        let top_speed = self.max_velocity[0];
        let share = if top_speed > 0.0 { view.speed_limit.applied_to(top_speed) / top_speed } else { 1.0 };
        let mut start = Start { pose: [0.0; 3], velocity: view.velocity };
        let mean = (0..cycles).try_fold([0.0; 3], |mean, _| {
            let command = optimiser.cycle(&mut sequence, start, share)?;
            start = start.after(command, self.model_dt);
            Some([0, 1, 2].map(|axis| mean[axis] + command[axis] / f64::from(cycles)))
        });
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

impl Optimiser<'_> {
    /// One cycle of the controller, at a share of its top speeds. If every copy collides, it starts again from zeros.
    fn cycle(&mut self, sequence: &mut Sequence, start: Start, share: f64) -> Option<Velocity> {
        let mppi = self.mppi;
        for _ in 0..=mppi.retry_attempt_limit as u32 {
            let is_clear = (0..mppi.iteration_count as u32).all(|_| {
                let is_clear = match mppi.motion_model {
                    MotionModel::Omni => self.improve::<{ 3 * MODES }>(sequence, start),
                    _ => self.improve::<{ 2 * MODES }>(sequence, start),
                };
                sequence.constrain(mppi, share);
                is_clear
            });
            if is_clear {
                return Some(sequence.advance(mppi, share));
            }
            *sequence = Sequence::zeros(mppi);
        }
        None
    }

    /// Moves the sequence to the weighted mean of its noisy copies, unless they all collide.
    fn improve<const N: usize>(&mut self, sequence: &mut Sequence, start: Start) -> bool {
        let (mppi, noise) = (self.mppi, self.noise);
        let mut rollout = Rollout::<N>::new();
        rollout.fill(mppi, noise, sequence, start);
        let mut limits = Default::default();
        let Some(margin) = self.surroundings.inspect(noise, &rollout, start, &mut limits) else {
            return false;
        };
        self.key = self.key.child(0);
        // Each copy stays clear with the chance that its noise covers the margin, which is in standard deviations.
        if margin < -1.0 && uniform(self.key.0) < libm::exp(-mppi.batch_size * normal_cdf(margin)) {
            return false;
        }

        let to_goal = self.guide.distance_to_goal(start);
        let mut change = effort::change(mppi, noise, sequence, to_goal, self.guide.is_at_goal(to_goal));
        let from_effort = noise.project::<N>(&change);
        let mut belief = Gaussian::standard_at(from_effort);
        self.guide.weigh(mppi, noise, &rollout, start, &mut belief);
        self.surroundings.weigh(&rollout, to_goal, &limits, &mut belief);

        noise.add_modes(&mut change, gaussian::difference(belief.mean(), &from_effort));
        let (reached, error) = noise.limits_of_sampling(&belief);
        self.key = self.key.child(1);
        sequence.add(noise, &change, reached, error, self.key);
        true
    }
}
