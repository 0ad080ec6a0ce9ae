//! Evaluates candidates by racing. All get the same random draws, and each is sampled only until it clearly passes
//! or fails, or is beaten. A look is an interim analysis: a count of runs at which that is tested.

use pars::model::Bound;
use rustc_hash::FxHashMap;
use serde_json::Value;
use vipars_engine::statistics::{clopper_pearson, critical_z};
use vipars_engine::{Engine, Error, Interrupted, Job, Look, MeasureResult, Options, Progress, Verdict};
use vipars_load::Mission;

use super::objective::Measure;
use super::search::Choice;
use super::{Trial, TrialOutcome, Tune};
use crate::supervise::design::{self, Settings, unless_interrupted, with_progress_as};
use crate::supervise::expression::Facts;

/// The runs of the first look. Each later look doubles them.
const FIRST_RUNS: u64 = 128;
/// The error probability of the interval that must clear every threshold for a candidate to pass. It is about 3
/// standard errors wide on each side.
const PASSING_ERROR: f64 = 0.003;
/// The error probability of the interval that must miss a threshold for a candidate to fail: about 2.5 standard
/// errors.
const FAILING_ERROR: f64 = 0.012;
/// Once a candidate has this many runs, it is dropped if its objective is worse than the leader's on the same runs.
const COMPARABLE_RUNS: u64 = 1024;
/// The margin of a candidate that has no estimates, in probits. It is lower than any real margin.
pub(super) const WORST_MARGIN: f64 = -20.0;

/// What the search knows about a candidate.
#[derive(Clone, Debug)]
pub(super) struct Score {
    pub passes: bool,
    /// For each threshold, how far the estimate is above what it needs to pass; negative if it falls short. Margins
    /// are in probits, because on that scale a probability is nearly linear in most params.
    pub margins: Vec<f64>,
    /// For each threshold, an identifier of the commonest cause of bad runs.
    pub causes: Vec<Option<i32>>,
    /// The objective, with less being better.
    pub cost: Option<f64>,
    /// The cost at each look, so that a rival can be compared with it on the same runs.
    costs: Vec<Option<f64>>,
    /// Its index in [`Race::trials`]. It has none if it was skipped for its cost, or because the budget was spent.
    pub trial: Option<usize>,
}

impl Score {
    /// The lowest of its margins.
    pub(super) fn worst(&self) -> f64 {
        self.margins.iter().copied().reduce(f64::min).unwrap_or(if self.passes { 0.0 } else { WORST_MARGIN })
    }

    /// How far it is from passing: the sum of its negative margins, as a positive number.
    pub(super) fn shortfall(&self) -> f64 {
        match self.margins.is_empty() {
            true => f64::MAX,
            false => self.margins.iter().map(|margin| (-margin).max(0.0)).sum(),
        }
    }

    /// A sort key by which less is better. Passing candidates come first, by cost, and then the others, by
    /// shortfall.
    pub(super) fn rank(&self) -> (bool, f64) {
        (!self.passes, if self.passes { self.cost.unwrap_or(0.0) } else { self.shortfall() })
    }

    fn unsampled(cost: Option<f64>, trial: Option<usize>) -> Self {
        Self { passes: false, margins: Vec::new(), causes: Vec::new(), cost, costs: Vec::new(), trial }
    }
}

/// A criterion's threshold, restated as the least share of good runs, whether it is an upper or a lower bound.
#[derive(Clone, Copy)]
struct Threshold {
    criterion: usize,
    /// Whether a good run is one in which the criterion holds.
    wants_truth: bool,
    least: f64,
}

impl Threshold {
    /// The number of good runs, and of all runs that a `given` does not exclude.
    fn counts(&self, look: &Look) -> (u64, u64) {
        let count = look.criteria[self.criterion];
        (if self.wants_truth { count.holds } else { count.fails }, count.holds + count.fails)
    }
}

/// The standard normal quantile of `p`, kept finite at 0 and 1.
fn probit(p: f64) -> f64 {
    let tail = p.min(1.0 - p).max(1e-15);
    critical_z(2.0 * tail).copysign(p - 0.5)
}

/// The result of sampling one candidate, or of filtering it.
struct Evaluation {
    outcome: TrialOutcome,
    runs: u64,
    probabilities: Vec<Option<f64>>,
    score: Score,
}

/// The state of a search: the candidates so far, the best of them, and the budget that is left.
pub(super) struct Race<'a> {
    tune: &'a Tune,
    /// The objective, if there is one.
    pub measure: Option<&'a Measure>,
    options: &'a Options,
    pub trials: Vec<Trial>,
    /// The scores of the candidates that have been evaluated, by their settings as JSON.
    known: FxHashMap<String, Score>,
    /// The best candidate so far.
    pub leader: Option<Score>,
    /// The first error that the model had for any candidate. It is reported if no candidate can be evaluated.
    pub error: Option<Error>,
    /// How many candidates one search may sample. Each restart gets as many again.
    budget: usize,
    /// The number of trials at which the present search ends.
    pub limit: usize,
    /// Whether candidates are evaluated by the filter, and not sampled.
    exact: bool,
    /// How many winners have failed on fresh draws. Each raises the share of good runs that later candidates must
    /// show by half a [`clearance`](Self::clearance).
    rejected_winners: f64,
}

impl<'a> Race<'a> {
    pub(super) fn new(
        tune: &'a Tune,
        measure: Option<&'a Measure>,
        options: &'a Options,
        choices: &[Choice],
    ) -> Self {
        let each = match choices[0].ranges.len() {
            0 => 1,
            1 => 60,
            dimensions => 40 * dimensions * if measure.is_some() { 2 } else { 1 },
        };
        let budget = tune.max_trials.unwrap_or(each * choices.len());
        let (trials, known, leader, error) = Default::default();
        let exact = options.engine == Engine::Filter;
        Self {
            tune,
            measure,
            options,
            trials,
            known,
            leader,
            error,
            budget,
            limit: budget,
            exact,
            rejected_winners: 0.0,
        }
    }

    /// How many more candidates may be sampled.
    pub(super) fn left(&self) -> usize {
        self.limit.saturating_sub(self.trials.len())
    }

    pub(super) fn has_winner(&self) -> bool {
        self.leader.as_ref().is_some_and(|leader| leader.passes)
    }

    /// The index of the best trial so far, unless the model had an error in all.
    pub(super) fn leading_trial(&self) -> Option<usize> {
        self.leader.as_ref()?.trial.filter(|&trial| self.trials[trial].error.is_none())
    }

    fn restart(&mut self) {
        (self.leader, self.limit) = (None, self.trials.len() + self.budget);
    }

    /// Restarts the search with the filter in place of the sampler. It gives false, and does nothing, if the filter
    /// is in use already.
    pub(super) fn switch_to_filter(&mut self) -> bool {
        let was_exact = std::mem::replace(&mut self.exact, true);
        if !was_exact {
            self.known.clear();
            self.restart();
        }
        !was_exact
    }

    /// Rejects a winner that failed on fresh draws, and restarts the search with stricter thresholds. The other
    /// candidates that had passed are forgotten, so that they are evaluated against those.
    pub(super) fn reject_winner(&mut self, winner: usize) {
        self.trials[winner].outcome = TrialOutcome::Unconfirmed;
        self.known.retain(|_, score| !score.passes || score.trial == Some(winner));
        self.known.values_mut().for_each(|score| score.passes = false);
        self.rejected_winners += 1.0;
        self.restart();
    }

    /// Evaluates a candidate, or recalls its score. With `prune`, a candidate is not sampled if its cost is known
    /// without runs and is no better than that of a passing leader.
    pub(super) fn evaluate(&mut self, settings: Settings, prune: bool) -> Result<Score, Error> {
        let key = Value::from(settings.clone()).to_string();
        let score = match self.known.get(&key) {
            Some(score) => score.clone(),
            None if self.left() == 0 => return Ok(Score::unsampled(None, None)),
            None => self.evaluate_new(settings, prune)?,
        };
        if score.trial.is_some() {
            self.known.insert(key, score.clone());
            // Without an objective, the search moves towards the mission's own design, so the later is the better.
            let leads =
                |leader: &Score| score.rank() < leader.rank() || (score.passes && self.measure.is_none());
            if self.leader.as_ref().is_none_or(leads) {
                self.leader = Some(score.clone());
            }
        }
        Ok(score)
    }

    /// A candidate's cost, if that is known without runs.
    pub(super) fn known_cost(&self, settings: &Settings) -> Option<f64> {
        let measure = self.measure.filter(|measure| !measure.is_sampled)?;
        let params = design::params(&Mission::load(&self.tune.inputs_with(settings)).ok()?).ok()?;
        Some(measure.sign * measure.of(&params, std::iter::empty(), &[]).ok()??)
    }

    /// Evaluates a new candidate, and records it as a trial.
    fn evaluate_new(&mut self, settings: Settings, prune: bool) -> Result<Score, Error> {
        self.options.check_stop()?;
        let to_beat = self.leader.as_ref().filter(|leader| leader.passes && prune).and_then(|it| it.cost);
        if let Some(best) = to_beat
            && let Some(cost) = self.known_cost(&settings).filter(|cost| *cost >= best)
        {
            return Ok(Score::unsampled(Some(cost), None));
        }
        let (done, total) = (self.trials.len() as u64, self.limit as u64);
        let options = with_progress_as(self.options, move |_| Progress::new("searching", done, total));
        let evaluated = Mission::load(&self.tune.inputs_with(&settings)).and_then(|mission| {
            let evaluation = match self.exact {
                true => self.filter(&mission, &options)?,
                false => self.sample(&mission, &options)?,
            };
            let names = mission.loaded.model.criteria.iter().map(|criterion| criterion.name.clone());
            Ok((names.zip(evaluation.probabilities.iter().map(|&p| p.into())).collect(), evaluation))
        });
        let (probabilities, objective, error) = Default::default();
        let mut trial =
            Trial { settings, outcome: TrialOutcome::Error, runs: 0, probabilities, objective, error };
        let mut score = Score::unsampled(None, Some(self.trials.len()));
        match unless_interrupted(evaluated)? {
            Ok((probabilities, evaluation)) => {
                (trial.probabilities, trial.outcome, trial.runs) =
                    (probabilities, evaluation.outcome, evaluation.runs);
                score = Score { trial: score.trial, ..evaluation.score };
                trial.objective = score.cost.zip(self.measure).map(|(cost, measure)| cost * measure.sign);
            }
            Err(error) => {
                trial.error = Some(error.messages().join("; "));
                self.error.get_or_insert(error);
            }
        }
        self.trials.push(trial);
        Ok(score)
    }

    /// The objective at these estimates, with its sign chosen so that less is better.
    fn cost(
        &self,
        mission: &Mission,
        params: &Facts,
        probabilities: &[Option<f64>],
        measures: &[MeasureResult],
    ) -> Result<Option<f64>, Error> {
        let Some(measure) = self.measure else { return Ok(None) };
        let names = mission.loaded.model.criteria.iter().map(|criterion| &criterion.name);
        let named = names.zip(probabilities.iter().copied()).filter(|_| measure.is_sampled);
        Ok(measure.of(params, named, measures)?.map(|value| measure.sign * value))
    }

    /// Evaluates a candidate with the filter.
    fn filter(&self, mission: &Mission, options: &Options) -> Result<Evaluation, Error> {
        let result = mission.with_job(|job| vipars_engine::verify(job, options, None))?;
        if result.cut_short {
            return Err(Interrupted.into());
        }
        let probabilities: Vec<_> = result.criteria.iter().map(|criterion| criterion.probability).collect();
        let cost = self.cost(mission, &design::params(mission)?, &probabilities, &result.measures)?;
        let margins = result.criteria.iter().filter_map(|criterion| {
            let (threshold, wants_truth) = (probit(criterion.threshold?), criterion.bound == Some(">="));
            Some(if wants_truth {
                probit(criterion.lower) - threshold
            } else {
                threshold - probit(criterion.upper)
            })
        });
        let margins: Vec<_> = margins.collect();
        let outcome = match result.verdict {
            _ if self.measure.is_some() && cost.is_none() => TrialOutcome::Failed,
            None | Some(Verdict::Met) => TrialOutcome::Passed,
            Some(Verdict::NotMet) => TrialOutcome::Failed,
            Some(Verdict::Undecided) => TrialOutcome::Close,
        };
        let (passes, causes) = (outcome == TrialOutcome::Passed, vec![None; margins.len()]);
        let score = Score { passes, margins, causes, cost, costs: Vec::new(), trial: None };
        Ok(Evaluation { outcome, runs: result.runs, probabilities, score })
    }

    /// How far above the threshold `least` a candidate's rate must be for the last look to show that it passes. It
    /// is twice as wide without an objective, since nothing is then gained by going near the threshold, and fewer
    /// runs are needed.
    fn clearance(&self, least: f64) -> f64 {
        let halves = if self.measure.is_some() { 2.0 } else { 4.0 };
        (halves * self.options.precision).min((1.0 - least) / 2.0)
    }

    /// The counts of runs at which to look. They double, up to a last one that is enough to resolve the clearance
    /// of every threshold.
    fn looks(&self, thresholds: &[Threshold]) -> Vec<u64> {
        let (options, z) = (self.options, critical_z(PASSING_ERROR));
        let needs = thresholds.iter().filter(|it| it.least < 1.0).map(|&Threshold { least, .. }| {
            let clearance = self.clearance(least);
            z * z * (least + clearance) * (1.0 - least) / clearance.powi(2)
        });
        let usual = (0.5 / options.precision).powi(2);
        let floor = if self.measure.is_some_and(|measure| measure.is_sampled) { usual } else { usual / 4.0 };
        let most = options.max_runs.unwrap_or(64 * usual as u64).max(1);
        let last = options.runs.unwrap_or((needs.fold(floor, f64::max).ceil() as u64).min(most));
        let earlier = std::iter::successors(Some(FIRST_RUNS), |runs| Some(2 * runs));
        earlier.take_while(|runs| 4 * runs < 3 * last).chain([last]).collect()
    }

    /// Evaluates a candidate by sampling, and stops at the first look that settles it.
    fn sample(&self, mission: &Mission, options: &Options) -> Result<Evaluation, Error> {
        let params = if self.measure.is_some() { design::params(mission)? } else { Facts::new() };
        let estimates = |look: &Look| -> Vec<_> {
            let counts = look.criteria.iter().map(|count| (count.holds, count.holds + count.fails));
            counts.map(|(holds, all)| (all > 0).then(|| holds as f64 / all as f64)).collect()
        };
        let cost = |look: &Look| self.cost(mission, &params, &estimates(look), &look.measures);
        let is_sampled = self.measure.is_some_and(|measure| measure.is_sampled);
        mission.with_job(|job| {
            let thresholds = thresholds(job);
            let counts = self.looks(&thresholds);
            let last = counts[counts.len() - 1];
            let outcome = |looks: &[Look]| {
                let look = &looks[looks.len() - 1];
                let standing = self.standing(&thresholds, look, last);
                let rival =
                    self.leader.as_ref().filter(|it| it.passes && is_sampled && look.runs >= COMPARABLE_RUNS);
                let rival = rival.and_then(|leader| *leader.costs.get(looks.len() - 1)?);
                let beaten = |rival| cost(look).is_ok_and(|cost| cost.is_none_or(|cost| cost > rival));
                match standing {
                    TrialOutcome::Failed => standing,
                    _ if look.runs < last && rival.is_some_and(beaten) => TrialOutcome::Beaten,
                    // An objective that is itself estimated needs all the runs, even if the thresholds are met
                    // sooner.
                    _ if look.runs < last && is_sampled => TrialOutcome::Close,
                    _ => standing,
                }
            };
            let looks =
                vipars_engine::race(job, options, &counts, |looks| outcome(looks) == TrialOutcome::Close)?;
            let look = &looks[looks.len() - 1];
            let earlier = looks.iter().filter(|_| is_sampled).map(|look| cost(look).unwrap_or_default());
            let (costs, cost) = (earlier.collect(), cost(look)?);
            let outcome =
                if self.measure.is_some() && cost.is_none() { TrialOutcome::Failed } else { outcome(&looks) };
            let margins = thresholds.iter().map(|threshold| self.margin(threshold, look, last)).collect();
            let causes =
                thresholds.iter().map(|threshold| look.criteria[threshold.criterion].cause).collect();
            let score =
                Score { passes: outcome == TrialOutcome::Passed, margins, causes, cost, costs, trial: None };
            Ok(Evaluation { outcome, runs: look.runs, probabilities: estimates(look), score })
        })
    }

    /// The share of good runs that the lower end of a candidate's interval must reach. If `last` runs cannot show
    /// that much, as with a threshold of 1, it is enough that none of them is bad.
    fn required_share(&self, threshold: &Threshold, last: u64) -> f64 {
        let raised = threshold.least + self.rejected_winners / 2.0 * self.clearance(threshold.least);
        raised.min(clopper_pearson(last, last, PASSING_ERROR)[0])
    }

    /// Whether a look shows that a candidate passes or fails, or is still too close to tell.
    fn standing(&self, thresholds: &[Threshold], look: &Look, last: u64) -> TrialOutcome {
        let interval = |threshold: &Threshold, error| {
            let (good, all) = threshold.counts(look);
            clopper_pearson(good, all, error)
        };
        if thresholds.iter().any(|it| interval(it, FAILING_ERROR)[1] < it.least) {
            TrialOutcome::Failed
        } else if thresholds.iter().all(|it| interval(it, PASSING_ERROR)[0] >= self.required_share(it, last))
        {
            TrialOutcome::Passed
        } else {
            TrialOutcome::Close
        }
    }

    /// One of [`Score::margins`]: the observed share of good runs against the share that would pass at the last
    /// look.
    fn margin(&self, threshold: &Threshold, look: &Look, last: u64) -> f64 {
        let ((good, all), required_share) = (threshold.counts(look), self.required_share(threshold, last));
        // With no bad run, the probit would be infinite, so half a bad run is assumed. That half is out of the runs
        // of the last look. Out of the few runs so far, it would make a threshold near 1 seem to be missed.
        let bad = if good == all && all > 0 { 0.5 * all as f64 / last as f64 } else { (all - good) as f64 };
        let share = if all == 0 { 0.0 } else { (1.0 - bad / all as f64).max(0.5 / FIRST_RUNS as f64) };
        let needed = required_share
            + critical_z(PASSING_ERROR) * (required_share * (1.0 - required_share) / last as f64).sqrt();
        probit(share) - probit(needed.min(1.0 - 0.75 / last as f64))
    }
}

fn thresholds(job: &Job) -> Vec<Threshold> {
    let goals = job.goals.criteria.iter().enumerate();
    let thresholds = goals.filter_map(|(criterion, goal)| {
        let (bound, p) = goal.threshold?;
        let wants_truth = bound == Bound::AtLeast;
        Some(Threshold { criterion, wants_truth, least: if wants_truth { p } else { 1.0 - p } })
    });
    thresholds.collect()
}
