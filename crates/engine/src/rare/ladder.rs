//! Subset simulation (Au and Beck 2001) of one way in one stratum: a rare outcome is reached by a *ladder* of ever
//! smaller margins, each of which is fairly likely given the one before.
//!
//! At each level the runs within its margin start Markov chains, which change their draws a little and keep the change
//! if the run stays within the margin. All states of the chains make the next population. A pilot chooses the levels, the
//! step sizes and the [lines](super::line). They are then fixed, which makes the estimate of every later pass unbiased
//! (Dau and Chopin 2022).

use vipars_base::keyed::{self, Key};
use vipars_flow::Outcome;

use super::bench::Bench;
use super::line::{Line, Slopes};
use super::strata::Strata;
use super::variates::{Forced, Variates};
use crate::job::Stop;

/// The states of a chain, the share of a population that a level keeps, and the share of proposals that should be
/// accepted. These gave the least variance for the work on a linear problem at 1e-9.
const LENGTH: usize = 12;
const KEPT: f64 = 0.15;
const ACCEPTED: f32 = 0.4;
const PILOT_CHAINS: usize = 128;
/// A pass plays this many chains together, in *islands* that are independent of each other.
const CHAINS: usize = 256;
pub(super) const ISLANDS: usize = 4;
pub(super) const POPULATION: usize = CHAINS * LENGTH;
/// How often the pilot's chains go on without finding a smaller margin before it gives up.
const PATIENCE: u32 = 3;

/// What a ladder leads to.
#[derive(Clone, Copy)]
pub(super) struct Aim<'a> {
    pub strata: &'a Strata,
    pub stratum: usize,
    pub outcome: Outcome,
    pub way: usize,
}

pub(super) struct Level {
    margin: f64,
    /// The size of the chains' steps, unless they follow a line.
    step: f32,
    pub line: Option<Line>,
}

/// Where a pilot ended. Probabilities are those within the stratum.
pub(super) enum Climb {
    Reached {
        levels: Vec<Level>,
        probability: f64,
    },
    /// It stopped because the outcome is less likely than this.
    Negligible(f64),
    /// The margin leads no further. The outcome is less likely than about this.
    Stuck(f64),
}

/// Some chains with all their states. Run `k` is state `k / chains` of chain `k % chains`.
pub(super) struct Population<'a> {
    aim: Aim<'a>,
    chains: usize,
    key: Key,
    pub variates: Variates,
    pub forced: Vec<Forced>,
    weights: Vec<f64>,
    /// Each run's margin, and its share in the way.
    scores: Vec<(f64, f64)>,
}

impl<'a> Population<'a> {
    /// Independent runs of the stratum.
    fn new(bench: &mut Bench, aim: Aim<'a>, chains: usize, key: Key) -> Result<Self, Stop> {
        let faults =
            (0..chains * LENGTH).map(|run| aim.strata.draw(aim.stratum, key.child(0).child(run as u64)));
        let ((forced, weights), variates) = (faults.unzip(), Variates::new(key.child(1), chains * LENGTH));
        let mut population =
            Self { aim, chains, key: key.child(2), variates, forced, weights, scores: Vec::new() };
        for state in 0..LENGTH {
            let scores = population.play(bench, state)?;
            population.scores.extend(scores);
        }
        Ok(population)
    }

    fn next_key(&mut self) -> Key {
        self.key = self.key.child(0);
        self.key.child(1)
    }

    fn play(&mut self, bench: &mut Bench, state: usize) -> Result<Vec<(f64, f64)>, Stop> {
        let first = state * self.chains;
        let luck = (&self.forced[first..first + self.chains], &self.aim.strata.bands);
        let judged = bench.judge((&mut self.variates, first), luck, None)?;
        bench.check(&judged)?;
        Ok(judged.iter().map(|run| run.score(self.aim.outcome, self.aim.way)).collect())
    }

    /// The runs of some chains, chain by chain.
    fn runs(&self, chains: std::ops::Range<usize>) -> impl Iterator<Item = usize> + use<> {
        let stride = self.chains;
        chains.flat_map(move |chain| (0..LENGTH).map(move |state| state * stride + chain))
    }

    /// Starts each island's chains again from its runs within a margin, and gives the share of those runs.
    fn restart(&mut self, margin: f64, islands: usize) -> Vec<f64> {
        let (size, mut pairs, mut shares) = (self.chains / islands, Vec::new(), Vec::new());
        for first in (0..self.chains).step_by(size) {
            let within: Vec<_> =
                self.runs(first..first + size).filter(|&run| self.scores[run].0 <= margin).collect();
            let offset = keyed::uniform(self.next_key().0);
            let pick =
                |nth: usize| within.get(((nth as f64 + offset) * within.len() as f64 / size as f64) as usize);
            pairs.extend((0..size).filter_map(|nth| Some((*pick(nth)?, first + nth))));
            shares.push(within.len() as f64 / (size * LENGTH) as f64);
        }
        self.variates.copy(&pairs);
        let own = |&(from, to): &(usize, usize)| {
            (to, self.forced[from].clone(), self.weights[from], self.scores[from])
        };
        for (to, forced, weight, score) in pairs.iter().map(own).collect::<Vec<_>>() {
            (self.forced[to], self.weights[to], self.scores[to]) = (forced, weight, score);
        }
        shares
    }

    /// Gives each chain a new place along a line, in the run from `first` on that is proposed to it. It returns the old and
    /// the new places.
    fn propose_along(&mut self, line: &Line, first: usize, level: f64) -> Vec<[f64; 2]> {
        let (chains, key) = (self.chains, self.next_key());
        let places = self.variates.places(&line.direction, first - chains..first + chains);
        let moves = (0..chains).map(|chain| {
            let start = line.start((places[chain], self.scores[first - chains + chain].0), level);
            [places[chain], Line::place_beyond(start, keyed::uniform(key.child(chain as u64).0))]
        });
        let moves: Vec<_> = moves.collect();
        let distances =
            moves.iter().zip(&places[chains..]).map(|([_, new], proposed)| (new - proposed) as f32);
        self.variates.shift(&line.direction, first, &distances.collect::<Vec<_>>());
        moves
    }

    /// Moves every chain on to this state, and gives the share that accepted the change. The pilot learns from the moves.
    fn advance(
        &mut self,
        bench: &mut Bench,
        state: usize,
        level: &Level,
        slopes: Option<&mut Slopes>,
    ) -> Result<f32, Stop> {
        let (first, key, line) = (state * self.chains, self.next_key(), level.line.as_ref());
        self.variates.perturb(first, self.chains, line.map_or(level.step, |line| line.step), key);
        let along = line.map(|line| (line, self.propose_along(line, first, level.margin), self.next_key()));
        for run in first..first + self.chains {
            (self.forced[run], self.weights[run]) =
                (self.forced[run - self.chains].clone(), self.weights[run - self.chains]);
        }
        let scores = self.play(bench, state)?;
        let margins: Vec<_> =
            self.scores[first - self.chains..].iter().zip(&scores).map(|(old, new)| [old.0, new.0]).collect();
        slopes.into_iter().for_each(|slopes| slopes.learn(&mut self.variates, first, level.step, &margins));
        let accepts = |(chain, &[old, new]): (usize, &[f64; 2])| {
            new <= level.margin
                && along.as_ref().is_none_or(|(line, places, key)| {
                    let [from, to] = places[chain];
                    keyed::uniform(key.child(chain as u64).0)
                        < line.acceptance((from, old), (to, new), level.margin)
                })
        };
        let accepted: Vec<_> = margins.iter().enumerate().map(accepts).collect();
        for ((run, score), &is_accepted) in (first..).zip(scores).zip(&accepted) {
            self.scores[run] = if is_accepted { score } else { self.scores[run - self.chains] };
        }
        self.variates.restore(first, &accepted);
        Ok(accepted.iter().filter(|&&is_accepted| is_accepted).count() as f32 / self.chains as f32)
    }

    /// What independent runs show of the slopes, taken as steps from each to another.
    fn first_slopes(&mut self) -> Slopes {
        let (half, mut slopes) = (self.scores.len() / 2, Slopes::default());
        let margins: Vec<_> = (0..half).map(|run| [self.scores[run].0, self.scores[half + run].0]).collect();
        slopes.learn(&mut self.variates, half, std::f32::consts::SQRT_2, &margins);
        slopes.close(0.5, 1.0);
        slopes
    }

    /// What a run adds to the estimate.
    fn worth(&self, run: usize) -> f64 {
        self.scores[run].1 * self.weights[run]
    }
}

/// Chooses the levels of a ladder. It gives up once the outcome is less likely than `floor`, or when the bench has played
/// `most_runs`. Neither changes the levels of a ladder that is reached.
pub(super) fn pilot(
    bench: &mut Bench,
    aim: Aim,
    key: Key,
    floor: f64,
    most_runs: u64,
) -> Result<Climb, Stop> {
    let mut population = Population::new(bench, aim, PILOT_CHAINS, key)?;
    let (mut levels, mut probability, mut step, mut stalls) = (Vec::new(), 1.0, 0.8_f32, 0);
    let mut slopes = population.first_slopes();
    loop {
        let mut margins: Vec<_> = population.scores.iter().map(|score| score.0).collect();
        margins.sort_by(f64::total_cmp);
        let (count, quantile) = (margins.len() as f64, margins[(margins.len() as f64 * KEPT) as usize]);
        let share = |margin: f64| margins.partition_point(|&other| other <= margin) as f64 / count;
        // Where many runs tie, the level is the next margin below theirs.
        let lower = margins.iter().copied().rfind(|&other| other < quantile);
        let margin = lower.filter(|_| share(quantile) > 0.5).unwrap_or(quantile);
        let is_flat = share(margin) > 0.999;
        if margin == 0.0 || share(0.0) >= KEPT / 2.0 {
            let worth: f64 = (0..margins.len()).map(|run| population.worth(run)).sum();
            return Ok(Climb::Reached { levels, probability: probability * worth / count });
        }
        stalls = if is_flat { stalls + 1 } else { 0 };
        if stalls > PATIENCE || bench.runs >= most_runs {
            return Ok(Climb::Stuck(probability * (share(0.0) + 3.0 / PILOT_CHAINS as f64)));
        } else if probability * (share(0.0) + KEPT / 4.0) < floor {
            return Ok(Climb::Negligible(probability * (share(0.0) + KEPT / 4.0)));
        }
        probability *= population.restart(margin, 1)[0];
        for state in 1..LENGTH {
            let accepted =
                population.advance(bench, state, &Level { margin, step, line: None }, Some(&mut slopes))?;
            step = (step * (1.0 + 3.0 * (accepted - ACCEPTED) / (state + 1) as f32)).min(1.0);
        }
        let line = slopes.close(probability, step).and_then(|line| {
            let places = population.variates.places(&line.direction, 0..population.scores.len());
            line.fitted(places.into_iter().zip(population.scores.iter().map(|score| score.0)), margin)
        });
        levels.extend((!is_flat).then_some(Level { margin, step, line }));
    }
}

/// The runs that one pass over so many levels plays.
pub(super) fn cost(levels: usize) -> u64 {
    (POPULATION + levels * (POPULATION - CHAINS)) as u64
}

/// The end of one pass up a ladder.
pub(super) struct Pass<'a> {
    pub population: Population<'a>,
    /// For each island, its estimate of the probability of the last level.
    reached: [f64; ISLANDS],
}

impl<'a> Pass<'a> {
    pub(super) fn new(bench: &mut Bench, aim: Aim<'a>, levels: &[Level], key: Key) -> Result<Self, Stop> {
        let (mut population, mut reached) = (Population::new(bench, aim, CHAINS, key)?, [1.0; ISLANDS]);
        for level in levels {
            let shares = population.restart(level.margin, ISLANDS);
            reached.iter_mut().zip(shares).for_each(|(reached, share)| *reached *= share);
            for state in 1..LENGTH {
                population.advance(bench, state, level, None)?;
            }
        }
        Ok(Self { population, reached })
    }

    /// What a run adds to the estimate of its island.
    pub(super) fn worth(&self, run: usize) -> f64 {
        self.reached[run % CHAINS / (CHAINS / ISLANDS)] * self.population.worth(run)
            / (POPULATION / ISLANDS) as f64
    }

    /// Each island's estimate of the probability of the way within the stratum.
    pub(super) fn estimates(&self) -> [f64; ISLANDS] {
        let chains = |island: usize| island * CHAINS / ISLANDS..(island + 1) * CHAINS / ISLANDS;
        std::array::from_fn(|island| self.population.runs(chains(island)).map(|run| self.worth(run)).sum())
    }

    /// So many of the runs that have the outcome, each as often as its worth says, or none if no run has it.
    pub(super) fn examples(&self, count: usize) -> Vec<usize> {
        let (total, mut sum, mut examples) = (self.estimates().iter().sum::<f64>(), 0.0, Vec::new());
        for run in self.population.runs(0..CHAINS).filter(|&run| self.worth(run) > 0.0) {
            sum += self.worth(run);
            examples.resize(((sum / total * count as f64).round() as usize).min(count), run);
        }
        examples
    }
}
