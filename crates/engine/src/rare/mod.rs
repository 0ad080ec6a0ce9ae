//! The probability of a rare outcome, by subset simulation within strata. It works on a run's draws and margins, and so
//! does not care how many numbers the state has.
//!
//! `strata` sets the single rare draws apart, and the criterion's margins tell the ways to the outcome apart. Each way
//! in each stratum gets a `ladder`. This file shares the work among the ladders, and adds them up. `widened` checks the sum.

mod bench;
mod ladder;
mod line;
mod name;
mod strata;
mod sum;
mod variates;
mod widened;

use bench::Bench;
use ladder::{Aim, Climb, Level, POPULATION, Pass};
use name::Name;
pub(crate) use name::luck_of;
use pars::Span;
use rayon::prelude::*;
use strata::Strata;
use sum::{Ladder, Sum};
use variates::{Bands, Forced, Variates};
use vipars_base::keyed::Key;
use vipars_flow::expr::Overflow;
use vipars_flow::{Detail, EmissionKind, Outcome, System, Way};
use vipars_kernel::Executable;

use crate::estimate::{self, Estimate, Interval};
use crate::job::Stop;
use crate::tally::{Outcomes, Tally};
use crate::{Engine, Job, Options};

/// No ladder is climbed further than to this probability.
const LEAST: f64 = 1e-30;
/// The share of the wanted half-width that the ladders which are cut short may add to the upper end.
const NEGLECTED: f64 = 0.15;
/// What is `given` must have held in this many plain runs, for its probability to be known well enough.
const LEAST_GIVEN: u64 = 1000;
/// The runs that show at a glance whether a stratum is likely to have the outcome, and those that show why runs fail.
const SAMPLE: usize = 256;

/// What subset simulation has found of one criterion.
pub(crate) struct Rare {
    pub estimate: Estimate,
    pub outcome: Outcome,
    /// A way that could not be followed. The estimate's upper end does not cover it.
    pub unreached: Option<Unreached>,
    /// Whether widened runs met a cause that the margins did not lead to, so that the estimate is theirs.
    pub is_widened: bool,
    /// Runs with the outcome, in proportion to how likely their kinds are.
    pub tally: Tally,
}

/// A way to the outcome that could not be followed in some stratum.
#[derive(Clone, Copy)]
pub(crate) struct Unreached {
    /// Where it is written.
    pub span: Span,
    /// Whether it was followed in another stratum, so that the estimate has a part of it.
    pub is_partly_counted: bool,
}

/// Runs with the outcome from one pass.
struct Examples {
    variates: Variates,
    forced: Vec<Forced>,
    numbers: Vec<u64>,
}

fn system<'j>(job: &'j Job, criterion: usize, outcome: Outcome, overflow: Overflow) -> System<'j> {
    job.for_filter(Detail::Margins(vec![(criterion as u32, outcome)]), overflow)
}

/// The search for one outcome. A pilot or a pass is a function of the mission, the seed and its own place alone.
struct Search<'s, 'm> {
    job: &'s Job<'m>,
    program: &'s Executable<'s, 'm>,
    options: &'s Options,
    key: Key,
    criterion: usize,
    outcome: Outcome,
    strata: Strata,
    runs: u64,
}

impl<'s, 'm> Search<'s, 'm> {
    /// `program` is that of a [`system`]. There is no search if a run has too many draws.
    fn new(
        job: &'s Job<'m>,
        program: &'s Executable<'s, 'm>,
        options: &'s Options,
        seed: u64,
    ) -> Result<Option<Self>, Stop> {
        let Detail::Margins(sought) = &program.system.detail else { return Ok(None) };
        let (criterion, outcome) = (sought[0].0 as usize, sought[0].1);
        let (key, mut bench) = (Key::named("rare").child(seed), Bench::new(job, program, options));
        let Some(strata) = Strata::survey(&mut bench, outcome, key.child(0))? else { return Ok(None) };
        Ok(Some(Self { job, program, options, key, criterion, outcome, strata, runs: bench.runs }))
    }

    fn ways(&self) -> &'s [Way<'m>] {
        &self.program.system.margins.criteria[0].1
    }

    fn bench(&self) -> Bench<'s, 'm> {
        Bench::new(self.job, self.program, self.options)
    }

    fn aim(&self, (stratum, way): (usize, usize)) -> (Aim<'_>, Key) {
        let key = self.key.child(1).child(stratum as u64).child(way as u64);
        (Aim { strata: &self.strata, stratum, outcome: self.outcome, way }, key)
    }

    /// `floor` is a probability of all runs, and `budget` counts all runs of the search.
    fn pilot(&mut self, place: (usize, usize), floor: f64, budget: u64) -> Result<Climb, Stop> {
        let ((aim, key), mut bench) = (self.aim(place), self.bench());
        let floor = floor.max(LEAST) / self.strata.masses[place.0];
        let climb = ladder::pilot(&mut bench, aim, key.child(0), floor, budget.saturating_sub(self.runs))?;
        self.runs += bench.runs;
        Ok(climb)
    }

    fn pass(&self, place: (usize, usize), levels: &[Level], nth: usize) -> Result<Pass<'_>, Stop> {
        let (aim, key) = self.aim(place);
        Pass::new(&mut self.bench(), aim, levels, key.child(1 + nth as u64))
    }

    /// A first look at a stratum. For each way it gives the share of the runs that have the outcome, and how many of
    /// their own spreads the margins lie from 0.
    fn glance(&mut self, stratum: usize) -> Result<Vec<(f64, f64)>, Stop> {
        let (key, mut bench) = (self.key.child(2).child(stratum as u64), self.bench());
        let (forced, weights): (Vec<_>, Vec<_>) =
            (0..SAMPLE as u64).map(|run| self.strata.draw(stratum, key.child(run))).unzip();
        let judged =
            bench.judge((&mut Variates::new(key, SAMPLE), 0), (&forced, &self.strata.bands), None)?;
        self.runs += bench.runs;
        let ways = (0..self.ways().len()).map(|way| {
            let (mut margins, shares): (Vec<_>, Vec<_>) =
                judged.iter().map(|run| run.score(self.outcome, way)).unzip();
            margins.sort_by(f64::total_cmp);
            let (low, median) = (margins[SAMPLE / 16], margins[SAMPLE / 2]);
            let share = shares.iter().zip(&weights).map(|(share, weight)| share * weight).sum::<f64>()
                / SAMPLE as f64;
            (share, median / (median - low).max(f64::MIN_POSITIVE))
        });
        Ok(ways.collect())
    }

    /// Sends a pilot up each ladder that may matter, the most promising first.
    fn scout(&mut self, budget: u64) -> Result<(Sum, Option<Unreached>), Stop> {
        let (masses, ways) = (self.strata.masses.clone(), self.ways());
        let mut strata: Vec<_> = (0..masses.len()).collect();
        strata.sort_by(|&a, &b| masses[b].total_cmp(&masses[a]));
        let ladders = (masses.iter().filter(|&&mass| mass > 1e-12).count() * ways.len()) as f64;
        let negligible = NEGLECTED * self.options.relative_precision.unwrap_or(1.0) / ladders;
        let (mut sum, mut places, mut glimpsed) = (Sum::default(), Vec::new(), 0.0);
        for stratum in strata {
            if masses[stratum] < (negligible * glimpsed).max(LEAST) {
                sum.neglected += masses[stratum];
                continue;
            }
            for (way, (share, remoteness)) in self.glance(stratum)?.into_iter().enumerate() {
                glimpsed += masses[stratum] * share;
                // The logarithm of the probability, were the margin normal.
                let guess =
                    if share > 0.0 { share.ln() } else { -(1.5 * remoteness).clamp(3.0, 30.0).powi(2) / 2.0 };
                places.push(((stratum, way), masses[stratum].ln() + guess));
            }
        }
        places.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut stuck, mut skipped) = (Vec::new(), vec![false; masses.len()]);
        for (place @ (stratum, way), _) in places {
            let (mass, floor) = (masses[stratum], negligible * sum.estimate());
            if mass < floor || self.runs >= budget {
                skipped[stratum] = true;
                continue;
            }
            match self.pilot(place, floor, budget)? {
                Climb::Reached { levels, probability } => {
                    sum.ladders.push(Ladder::new(place, mass, levels, probability))
                }
                Climb::Negligible(bound) => sum.neglected += mass * bound,
                Climb::Stuck(bound) => stuck.push((way, mass * bound)),
            }
        }
        sum.neglected += masses.iter().zip(skipped).filter(|own| own.1).map(|own| own.0).sum::<f64>();
        // A way that hangs on `random`s alone, and that a fault brings about, needs no margin where there is no fault.
        let is_explained = |way: usize| {
            ways[way].is_drawn_at_start() && sum.ladders.iter().any(|ladder| ladder.place.1 == way)
        };
        stuck.retain(|&(way, _)| !is_explained(way));
        let (small, large): (Vec<_>, Vec<_>) = stuck.into_iter().partition(|own| own.1 < sum.estimate());
        sum.neglected += small.iter().map(|own| own.1).sum::<f64>();
        let whole = self.job.loaded.model.criteria[self.criterion].formula.span;
        let unreached = large.iter().map(|&(way, _)| Unreached {
            span: ways[way].span().unwrap_or(whole),
            is_partly_counted: sum.ladders.iter().any(|ladder| ladder.place.1 == way),
        });
        let unreached = unreached.min_by_key(|own| own.is_partly_counted);
        Ok((sum, unreached))
    }

    /// Makes passes until the sum is precise enough or the budget is spent, and gives each ladder's examples.
    fn refine(&mut self, sum: &mut Sum, alpha: f64, budget: u64) -> Result<Vec<Option<Examples>>, Stop> {
        let mut examples: Vec<_> = sum.ladders.iter().map(|_| None).collect();
        let precision = self.options.relative_precision.unwrap_or(1.0);
        let at_once = (self.options.memory / (4 * POPULATION * self.strata.widening.len().max(1))).max(1);
        loop {
            let plan = sum.plan(alpha, precision, budget.saturating_sub(self.runs));
            if plan.is_empty() {
                return Ok(examples);
            }
            for wave in plan.chunks(at_once) {
                let passes = wave.par_iter().with_max_len(1).map(|&(index, nth)| -> Result<_, Stop> {
                    let ladder = &sum.ladders[index];
                    let pass = self.pass(ladder.place, &ladder.levels, nth)?;
                    Ok((
                        pass.estimates(),
                        self.examples(&pass, ladder.place, nth).filter(|_| examples[index].is_none()),
                    ))
                });
                for (&(index, _), pass) in wave.iter().zip(passes.collect::<Vec<_>>()) {
                    let (estimates, own) = pass?;
                    sum.ladders[index].islands.extend(estimates);
                    self.runs += ladder::cost(sum.ladders[index].levels.len());
                    examples[index] = examples[index].take().or(own);
                }
            }
        }
    }

    /// The number by which a run of a pass is replayed.
    fn number(&self, (stratum, way): (usize, usize), pass: usize, run: usize) -> u64 {
        let (criterion, outcome, overflow) = (self.criterion, self.outcome, self.program.system.overflow);
        Name { criterion, outcome, overflow, stratum, way, pass, run }.number()
    }

    fn examples(&self, pass: &Pass, place: (usize, usize), nth: usize) -> Option<Examples> {
        let (runs, population) = (pass.examples(SAMPLE), &pass.population);
        (runs.len() == SAMPLE).then(|| Examples {
            variates: population.variates.select(&runs),
            forced: runs.iter().map(|&run| population.forced[run].clone()).collect(),
            numbers: runs.iter().map(|&run| self.number(place, nth, run)).collect(),
        })
    }

    /// Plays examples again, within the `bands` of their draws, to learn their causes. Of each set it counts a given share.
    fn explain(&mut self, examples: Vec<(Examples, f64)>, bands: &Bands) -> Result<Tally, Stop> {
        let system = self.job.for_filter(Detail::Causes, self.program.system.overflow);
        let program = Executable::new(&system)?;
        let (mut bench, mut tally) = (Bench::new(self.job, &program, self.options), Tally::new(&system, 0.0));
        for (Examples { mut variates, forced, numbers }, share) in examples {
            let counts = |run: usize| ((run + 1) as f64 * share).round() > (run as f64 * share).round();
            bench.play((&mut variates, 0), (&forced, bands), None, |run, kind, values, tick| {
                if kind == EmissionKind::Verdict(self.criterion as u32) && counts(run) {
                    tally.add(&system, kind, values, tick, numbers[run], 1.0);
                }
            })?;
        }
        self.runs += bench.runs;
        tally.settle();
        tally.criteria[self.criterion].examples.iter_mut().for_each(Vec::dedup);
        Ok(tally)
    }
}

/// Whether plain runs with these outcomes leave a criterion to subset simulation, as far as its `given` goes.
pub(crate) fn can_estimate(plain: &Outcomes) -> bool {
    let [fails, holds, excluded] = plain.counts;
    excluded == 0 || fails + holds >= LEAST_GIVEN
}

/// Estimates the outcome of a criterion that was the rarer one in some `plain` runs. It gives nothing if no way led
/// there, and always how many runs it played.
pub(crate) fn estimate(
    job: &Job,
    options: &Options,
    (seed, overflow): (u64, Overflow),
    (criterion, plain): (usize, &Outcomes),
) -> Result<(Option<Rare>, u64), Stop> {
    let [fails, holds, excluded] = plain.counts.map(|count| count as f64);
    let outcome = if holds <= fails { Outcome::Holds } else { Outcome::Fails };
    let budget = estimate::looks(&job.goals, options).last().map_or(0, |look| look.0);
    if criterion >= name::MOST_CRITERIA || !can_estimate(plain) || budget < ladder::cost(1) {
        return Ok((None, 0));
    }
    let system = system(job, criterion, outcome, overflow);
    let program = Executable::new(&system)?;
    let Some(mut search) = Search::new(job, &program, options, seed)? else { return Ok((None, 0)) };
    let (mut sum, unreached) = search.scout(budget / 3 * 2)?;
    let (alpha, given) =
        (estimate::alphas(&job.goals, options)[criterion], 1.0 - excluded / (holds + fails + excluded));
    sum.outer_variance = (1.0 - given) / (holds + fails);
    // A quarter of the budget is kept for the widened runs.
    let examples = search.refine(&mut sum, alpha, budget - (budget / 4).min(budget - ladder::cost(1)))?;
    if examples.iter().all(Option::is_none) {
        return Ok((None, search.runs));
    }
    // A search that has stayed imprecise is not given the benefit of its wide interval.
    let widened =
        search.widen(sum.interval(alpha)[2].min(1.5 * sum.estimate() + sum.neglected), alpha, budget)?;
    let is_widened = widened.is_some();
    let (interval, examples, bands) = match widened {
        Some(own) => {
            (own.interval, own.examples.into_iter().map(|set| (set, 1.0)).collect(), Bands::default())
        }
        None => {
            let shares = sum.ladders.iter().map(|ladder| ladder.estimate() / sum.estimate());
            let examples = examples.into_iter().zip(shares).filter_map(|(set, share)| Some((set?, share)));
            (sum.interval(alpha), examples.collect(), search.strata.bands.clone())
        }
    };
    let tally = search.explain(examples, &bands)?;
    let [lower, estimate, upper] = interval.map(|p| (p / given).min(1.0));
    let estimate = Estimate::of(outcome, Interval { estimate, lower, upper }, Engine::Filter);
    Ok((Some(Rare { estimate, outcome, unreached, is_widened, tally }), search.runs))
}
