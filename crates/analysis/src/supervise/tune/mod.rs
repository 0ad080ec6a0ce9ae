//! The search for a design that meets a mission's thresholds.
//!
//! `race` evaluates candidates with common random numbers. `line` and `space` choose the candidates, for one range
//! and for several. The best of many noisy estimates is biased upwards, so this file verifies the winner again on
//! fresh draws.

mod line;
mod objective;
mod race;
mod search;
mod space;

use objective::Measure;
use pars::Diagnostic;
use race::Race;
use serde::Serialize;
use vipars_engine::{Engine, Error, Options, Verdict, Verification};
use vipars_load::{Inputs, Mission};

use super::axis::{Axis, tidy};
use super::design::{self, Settings};
use crate::units::WrittenUnits;

/// The search gives up when this many winners have failed on fresh draws.
const MOST_WINNERS: u64 = 3;

/// What to make as small or as large as the thresholds allow: a PARS expression over params, measures (their
/// means, or `duration.p95` and the like) and criteria (their probabilities).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objective {
    /// Less is better.
    Minimize(String),
    /// More is better.
    Maximize(String),
}

/// A search for a design. Begin with [`Tune::new`], and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tune {
    /// The mission as it stands.
    pub inputs: Inputs,
    /// What may change.
    pub axes: Vec<Axis>,
    /// What to optimise. Without an objective, the search looks for a design near the mission's own.
    pub objective: Option<Objective>,
    /// The most candidates that are sampled. By default this grows with the axes.
    pub max_trials: Option<usize>,
}

/// The result of a search. As JSON it is what `vipars tune --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// Whether the design met every threshold on fresh draws.
    pub found: bool,
    /// The design, or else the best that was tried.
    pub settings: Settings,
    /// The unit in which each axis was written, for showing its settings.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "WrittenUnits::is_empty")]
    pub written_units: WrittenUnits,
    /// The objective's value on the fresh draws.
    pub objective: Option<f64>,
    /// The verification of the design, on draws that the search did not use. It is `cut_short` if the search was, too.
    #[serde(flatten)]
    pub verification: Verification,
    /// How many runs were sampled in all, confirmations included.
    pub total_runs: u64,
    /// The candidates, in the order in which they were tried.
    pub trials: Vec<Trial>,
}

/// One candidate of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// Its value on each axis.
    pub settings: Settings,
    /// What became of it.
    pub outcome: TrialOutcome,
    /// How many runs it was given.
    pub runs: u64,
    /// The estimate for each criterion, by name. Those of the best candidates are biased in their favour, since the
    /// search selected them for these estimates.
    pub probabilities: Settings,
    /// The objective's value.
    pub objective: Option<f64>,
    /// The model's error at these settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What became of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TrialOutcome {
    /// It was clearly on the right side of every threshold.
    Passed,
    /// It was clearly on the wrong side of one.
    Failed,
    /// It was too near to a threshold to tell.
    Close,
    /// Its objective was worse than that of one that had passed.
    Beaten,
    /// It won, and did not meet the thresholds on fresh draws.
    Unconfirmed,
    /// The model has an error at these settings.
    Error,
}

impl TrialOutcome {
    /// The outcome in a few words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Close => "too close to tell",
            Self::Beaten => "beaten",
            Self::Unconfirmed => "not borne out by fresh draws",
            Self::Error => "error",
        }
    }
}

impl Tune {
    /// A search for any design that meets the thresholds.
    pub fn new(inputs: Inputs, axes: Vec<Axis>) -> Self {
        Self { inputs, axes, objective: None, max_trials: None }
    }

    /// The mission with these settings.
    pub fn inputs_with(&self, settings: &Settings) -> Inputs {
        design::apply(&self.inputs, &WrittenUnits::new(&self.axes).literals(settings))
    }

    /// Searches, and verifies the winner with these options on a seed that follows from theirs. If they cut the search
    /// short, the best candidate so far is verified, for which a fifth of the time is kept.
    pub fn run(&self, options: &Options) -> Result<Tuning, Error> {
        options.validate()?;
        if self.max_trials == Some(0) {
            return Err(Error::new("there must be at least one trial"));
        }
        design::check(&self.inputs, &self.axes)?;
        let choices = search::choices(self)?;
        let measure = self.objective.as_ref().map(|objective| Measure::new(objective, self, &choices));
        let measure = measure.transpose()?;
        let model = Mission::load(&self.inputs_with(&choices[0].settings))?;
        if measure.is_none() && model.loaded.model.criteria.iter().all(|it| it.threshold.is_none()) {
            let name = model.loaded.model.criteria.first().map_or("NAME", |criterion| &criterion.name);
            let error = Diagnostic::error("no criterion has a threshold, so there is nothing to meet");
            let error = error.hint(design::how_to_require(&model.loaded.model));
            return Err(error.hint(format!("or give `--maximize {name}` or `--minimize {name}`")).into());
        }
        // Candidates are ranked by their intervals, so each gets its precision.
        let searching = Options { decide: false, ..options.for_search() };
        let mut race = Race::new(self, measure.as_ref(), &searching, &choices);
        let (mut winners, mut confirming_runs) = (0, 0);
        // What a search falls back on if it is cut short before it has a candidate of its own.
        let mut fallback = choices[0].settings.clone();
        loop {
            let searched = searching.unless_cut_short(search::search(&mut race, &choices))?;
            let winner = searched.or_else(|| race.leading_trial());
            let settings = winner.map_or(fallback, |winner| race.trials[winner].settings.clone());
            let mission = Mission::load(&self.inputs_with(&settings))?;
            // A one-sided test accepts a bad design with half the error probability of its interval. Halving the
            // error for each further winner keeps the total within what the confidence allows.
            let confidence = (1.0 - (1.0 - options.confidence) / f64::from(1 << winners)).min(0.999_999_999);
            let confidence = if winners == 0 { options.confidence } else { tidy(confidence, 1.0) };
            let seed = design::fresh_seed(options.seed, winners + 1);
            let confirming = if searched.is_some() { options.clone() } else { options.for_confirmation() };
            let mut verification = confirm(&mission, &Options { seed, confidence, ..confirming })?;
            verification.cut_short |= searched.is_none();
            confirming_runs += verification.runs;
            let has_result = verification.runs > 0 || verification.states.is_some();
            let found = has_result && verification.verdict.is_none_or(|verdict| verdict == Verdict::Met);
            if let Some(winner) = searched.filter(|_| !verification.cut_short) {
                fallback = settings.clone();
                // The confirmation has shown that the filter is exact on this model, so search again without
                // sampling error.
                if options.engine == Engine::Auto && verification.states.is_some() && race.switch_to_filter()
                {
                    continue;
                }
                winners += 1;
                if !found && race.trials[winner].outcome == TrialOutcome::Passed {
                    race.reject_winner(winner);
                    if winners < MOST_WINNERS {
                        continue;
                    }
                }
            }
            let mut objective = None;
            if let Some(measure) = measure.as_ref().filter(|_| verification.runs > 0) {
                objective = measure.of_verification(&mission, &verification)?;
                measure.warn_of_worst_case(&mission, &mut verification)?;
            }
            let total_runs = confirming_runs + race.trials.iter().map(|trial| trial.runs).sum::<u64>();
            return Ok(Tuning {
                found,
                settings,
                written_units: WrittenUnits::new(&self.axes),
                objective,
                verification,
                total_runs,
                trials: race.trials,
            });
        }
    }
}

/// Verifies a winner independently of the search. The filter takes no seed, and would repeat the same
/// approximation, so the sampler is used instead unless the filter is exact.
pub(super) fn confirm(mission: &Mission, options: &Options) -> Result<Verification, Error> {
    let result = mission.verify(options)?;
    match options.engine == Engine::Filter && result.points.is_some() {
        true => mission.verify(&Options { engine: Engine::Sample, ..options.clone() }),
        false => Ok(result),
    }
}
