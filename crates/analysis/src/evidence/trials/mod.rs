//! Compares predicted success rates with real trials. This file chooses the rates and gets their predictions, and
//! each submodule reads one form of trials.

mod experiments;
mod logs;
mod outcomes;

use std::path::PathBuf;

use vipars_engine::{Error, Options, Verification};
use vipars_load::{Inputs, Mission};
use vipars_monitor::LogOptions;

use super::agreement::{Count, Pair, Prediction};
use super::{Agreement, Comparison, Finding, quoted};

/// What really happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Trials {
    /// How many trials succeeded.
    Counts {
        /// The number of successes for each rate that is compared.
        successes: Vec<u64>,
        /// The number of trials for each rate, or a single number for all rates.
        trials: Vec<u64>,
    },
    /// A table with a row for each trial.
    Outcomes(PathBuf),
    /// A table with a row for each experiment: its counts, and its prediction or mission.
    Experiments(PathBuf),
    /// A log of each trial, on which the mission's criteria are monitored.
    Logs(Vec<PathBuf>),
}

/// What to compare. Begin with [`Study::new`], and give a `mission` or the `predicted` rates.
#[derive(Clone, Debug)]
pub struct Study {
    /// What really happened.
    pub trials: Trials,
    /// The mission, which is verified unless the rates are given.
    pub mission: Option<Inputs>,
    /// The predicted rates, one for each rate that is compared. They take the place of a verification.
    pub predicted: Vec<f64>,
    /// The criteria to compare. By default: the deadlines, else those that the inputs add, else all.
    pub names: Vec<String>,
    /// In seconds. Each adds the criterion that the `goal` is reached by then.
    pub deadlines: Vec<f64>,
    /// The formula that must hold by each of the `deadlines`. The default is `done`.
    pub goal: Option<String>,
    /// For [`Trials::Outcomes`]: the heading or number (from 1) of each rate's column. By default the columns are
    /// found by their headings and contents.
    pub columns: Vec<String>,
    /// For [`Trials::Outcomes`] with deadlines: the heading or number of the column of durations.
    pub duration_column: Option<String>,
    /// For [`Trials::Logs`]: how to read their times.
    pub log: LogOptions,
    /// For [`Trials::Logs`]: names in the mission, each with the field that feeds it.
    pub fields: Vec<(String, String)>,
    /// Obliges a struct literal to end in `..`, so that a release can add fields. `#[non_exhaustive]` would forbid
    /// literals altogether.
    #[doc(hidden)]
    pub _more: (),
}

impl Study {
    /// A study of these trials.
    pub fn new(trials: Trials) -> Self {
        let (mission, predicted, names, deadlines, goal, columns, duration_column, log, fields) =
            Default::default();
        Self {
            trials,
            mission,
            predicted,
            names,
            deadlines,
            goal,
            columns,
            duration_column,
            log,
            fields,
            _more: (),
        }
    }

    fn deadline_names(&self) -> impl Iterator<Item = String> {
        self.deadlines.iter().map(|seconds| format!("by_{seconds}_s").replace('.', "_"))
    }

    /// Loads the mission with one more criterion for each deadline.
    fn load(&self, inputs: &Inputs) -> Result<Mission, Error> {
        let (mut inputs, goal) = (inputs.clone(), self.goal.as_deref().unwrap_or("done"));
        let criteria = self.deadline_names().zip(&self.deadlines);
        inputs
            .criteria
            .extend(criteria.map(|(name, limit)| format!("{name}: eventually [0, {limit} s] ({goal})")));
        Mission::load(&inputs)
    }

    /// The names of the rates that are compared.
    fn choose(&self, mission: Option<&Mission>) -> Result<Vec<String>, Error> {
        let asked: Vec<_> = self.names.iter().cloned().chain(self.deadline_names()).collect();
        let (Some(mission), Some(inputs)) = (mission, &self.mission) else {
            let numbered =
                |index| if self.predicted.len() == 1 { "success".into() } else { format!("rate_{index}") };
            let numbered = (1..=self.predicted.len()).map(numbered);
            return Ok(if asked.is_empty() { numbered.collect() } else { asked });
        };
        let all: Vec<_> =
            mission.loaded.model.criteria.iter().map(|criterion| criterion.name.clone()).collect();
        if all.is_empty() {
            return Err(Error::new(
                "the mission has no criterion: declare one, or give --criterion or --deadline",
            ));
        } else if let Some(unknown) = asked.iter().find(|name| !all.contains(name)) {
            return Err(Error::new(format!(
                "the mission has no criterion `{unknown}`: it has {}",
                quoted(&all)
            )));
        }
        // The criteria that the inputs add come last. If there are any, only they are compared by default.
        let first =
            if inputs.criteria.is_empty() { 0 } else { all.len().saturating_sub(inputs.criteria.len()) };
        Ok(if asked.is_empty() { all[first..].to_vec() } else { asked })
    }
}

/// The verified probability of a criterion, as a prediction.
fn prediction(verification: &Verification, name: &str) -> Result<Prediction, String> {
    let result = verification.criteria.iter().find(|result| result.name == name);
    let prediction = result.and_then(|result| {
        let rate = result.probability?.clamp(0.0, 1.0);
        Some(Prediction { rate, interval: [result.lower.clamp(0.0, rate), result.upper.clamp(rate, 1.0)] })
    });
    prediction.ok_or_else(|| format!("`{name}` has no predicted rate, because what is given never held"))
}

fn counts(successes: &[u64], trials: &[u64], names: &[String]) -> Result<Vec<Count>, String> {
    if successes.len() != names.len() {
        let (given, remedy) = (successes.len(), "give one for each, or choose with --name");
        return Err(format!(
            "--successes has {given} for the {} rates {}: {remedy}",
            names.len(),
            quoted(names)
        ));
    } else if ![1, successes.len()].contains(&trials.len()) {
        return Err("give one number of trials for all rates, or one for each".into());
    }
    let pairs = successes.iter().zip(trials.iter().cycle());
    pairs.map(|(&successes, &trials)| Count::new(successes, trials)).collect()
}

/// Compares predicted success rates with those of real trials. With logs it checks the predicted poses too.
pub fn compare(study: &Study, options: &Options) -> Result<Comparison, Error> {
    let options = &options.without_early_stop();
    options.validate()?;
    let (alpha, mut warnings, mut coverage) = (1.0 - options.confidence, Vec::new(), Vec::new());
    if let Some(deadline) = study.deadlines.iter().find(|deadline| !(0.0..1e9).contains(*deadline)) {
        return Err(Error::new(format!("the deadline {deadline} s is not from 0 to 1e9 s")));
    } else if let Trials::Experiments(path) = &study.trials {
        let pairs = experiments::read(path, study, options, &mut warnings)?;
        return Ok(Comparison::new(Agreement::all(pairs, alpha)?, coverage, options.confidence, warnings));
    } else if study.mission.is_none() && study.predicted.is_empty() {
        return Err(Error::new("there is no prediction: give a mission, or a rate with --predicted"));
    }
    let mission = study.mission.as_ref().map(|inputs| study.load(inputs)).transpose()?;
    let mut names = study.choose(mission.as_ref())?;
    let mut stated = study.predicted.iter().map(|&rate| Prediction::stated(rate).map_err(Error::new));
    if ![0, names.len()].contains(&stated.len()) {
        let (given, count) = (stated.len(), names.len());
        return Err(Error::new(format!("--predicted has {given} for the {count} rates {}", quoted(&names))));
    }
    let mut is_undecided = false;
    // The trials are read before the mission is verified, so that a mistake in them is reported without delay.
    let counts = match (&study.trials, &mission) {
        (Trials::Counts { successes, trials }, _) => counts(successes, trials, &names).map_err(Error::new)?,
        (Trials::Outcomes(path), _) => outcomes::read(path, study, &mut names, &mut warnings)?,
        (Trials::Logs(paths), Some(mission)) => {
            let counts;
            (counts, is_undecided) = logs::count(paths, mission, study, &names, &mut warnings)?;
            coverage = logs::cover(paths, mission, study, options, &mut warnings)?;
            counts
        }
        _ => return Err(Error::new("logs are judged by a mission's criteria: give the mission")),
    };
    let has_row = |count: &Count| count.trials > 0 || !matches!(study.trials, Trials::Logs(_));
    let verification = mission
        .filter(|_| stated.len() == 0 && counts.iter().any(has_row))
        .map(|mission| mission.verify(options))
        .transpose()?;
    warnings.extend(verification.iter().flat_map(|verification| verification.warnings.clone()));
    let pairs = names.into_iter().zip(counts).filter_map(|(name, count)| {
        let verified = || Some(prediction(verification.as_ref()?, &name).map_err(Error::new));
        let prediction = stated.next().or_else(verified).filter(|_| has_row(&count))?;
        Some(prediction.map(|prediction| Pair { name, prediction, count }))
    });
    let criteria = Agreement::all(pairs.collect::<Result<_, _>>()?, alpha)?;
    let mut comparison = Comparison::new(criteria, coverage, options.confidence, warnings);
    if is_undecided {
        comparison.finding = comparison.finding.max(Finding::Undecided);
    }
    Ok(comparison)
}
