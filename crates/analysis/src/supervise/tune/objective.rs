//! The value of `--minimize` or `--maximize` for a design.

use pars::{Diagnostic, Source, Sources};
use serde_json::Value;
use vipars_engine::{Error, MeasureResult, Verification};
use vipars_load::Mission;

use super::search::Choice;
use super::{Objective, Tune};
use crate::supervise::design;
use crate::supervise::expression::{Expression, Facts, Undefined, lookup};

const STATISTICS: [&str; 10] = ["mean", "sd", "min", "p05", "p25", "median", "p75", "p95", "max", "never"];

pub(super) struct Measure {
    expression: Expression,
    /// 1 to minimise and -1 to maximise, so that its value times this is a cost.
    pub sign: f64,
    /// Whether it reads a measure or a criterion, and so is not known without runs.
    pub is_sampled: bool,
}

impl Measure {
    /// Checks its names and its type under every choice.
    pub(super) fn new(objective: &Objective, tune: &Tune, choices: &[Choice]) -> Result<Self, Error> {
        let (flag, text, sign) = match objective {
            Objective::Minimize(text) => ("--minimize", text, 1.0),
            Objective::Maximize(text) => ("--maximize", text, -1.0),
        };
        let mut sources = Sources::default();
        let file = sources.add(Source { name: flag.into(), text: text.clone() });
        let whole = pars::Span { file, start: 0, end: text.len() as u32 };
        let refuse = |error: Diagnostic| Error::located(&sources, [error]);
        let mut measure =
            Self { expression: Expression::parse(text).map_err(refuse)?, sign, is_sampled: false };
        for choice in choices {
            let Ok(mission) = Mission::load(&tune.inputs_with(&choice.settings)) else { continue };
            let (model, params) = (&mission.loaded.model, design::params(&mission)?);
            let statistics = model.measures.iter().flat_map(|measure| {
                STATISTICS.iter().map(|part| format!("{}.{part}", measure.name)).chain([measure.name.clone()])
            });
            let sampled: Vec<_> = statistics.chain(model.criteria.iter().map(|it| it.name.clone())).collect();
            for path in measure.expression.paths() {
                let error = match (lookup(&params, path).is_some(), sampled.iter().any(|name| name == path)) {
                    (true, true) => Diagnostic::error(format!("`{path}` is both a param and a result"))
                        .hint("rename the measure or the criterion"),
                    (false, false) => {
                        let near = pars::nearest(path, params.keys().chain(&sampled).map(String::as_str));
                        let error = Diagnostic::error(format!("`{path}` is no param, measure or criterion"));
                        near.map(|near| format!("did you mean `{near}`?"))
                            .into_iter()
                            .fold(error, Diagnostic::hint)
                    }
                    (_, is_sampled) => {
                        measure.is_sampled |= is_sampled;
                        continue;
                    }
                };
                return Err(refuse(error.at(whole)));
            }
        }
        Ok(measure)
    }

    /// Warns if it drives a criterion towards its threshold. That reads as a search for the worst case, but only
    /// designs that meet the threshold compete.
    pub(super) fn warn_of_worst_case(
        &self,
        mission: &Mission,
        result: &mut Verification,
    ) -> Result<(), Error> {
        let (params, criteria) = (design::params(mission)?, &mission.loaded.model.criteria);
        for criterion in criteria.iter().filter(|criterion| criterion.threshold.is_some()) {
            let cost = |p| {
                let probabilities = criteria
                    .iter()
                    .map(|it| (&it.name, Some(if it.name == criterion.name { p } else { 0.5 })));
                Some(self.sign * self.of(&params, probabilities, &result.measures).ok()??)
            };
            let [good, bad] = if criterion.is_mishap() { [0.25, 0.75] } else { [0.75, 0.25] }.map(cost);
            if good.zip(bad).is_some_and(|(good, bad)| bad < good) {
                let warning = Diagnostic::warning(format!(
                    "this is not the worst case of `{}`: `tune` looks only at designs that meet its threshold",
                    criterion.name
                ));
                let warning = warning
                    .at(criterion.span)
                    .hint("`vipars sweep` with the same ranges shows those that fail too");
                result.warnings.push(warning.brief(&mission.loaded.sources));
                result.diagnostics.push(warning);
            }
        }
        Ok(())
    }

    /// It has no value where it reads a measure that was never taken.
    pub(super) fn of<'a>(
        &self,
        params: &Facts,
        probabilities: impl Iterator<Item = (&'a String, Option<f64>)>,
        measures: &[MeasureResult],
    ) -> Result<Option<f64>, Error> {
        let mut facts = params.clone();
        facts.extend(probabilities.map(|(name, probability)| (name.clone(), probability.into())));
        for measure in measures {
            let parts = serde_json::to_value(measure).unwrap_or_default();
            facts.extend(STATISTICS.map(|part| (format!("{}.{part}", measure.name), parts[part].clone())));
            facts.entry(&measure.name).or_insert_with(|| Value::clone(&parts["mean"]));
        }
        match self.expression.number(&facts) {
            Ok(value) => Ok(Some(value)),
            Err(Undefined::Absent(_)) => Ok(None),
            Err(cause) => {
                Err(Error::new(format!("the objective `{}` has no value: {cause}", self.expression.text)))
            }
        }
    }

    pub(super) fn of_verification(
        &self,
        mission: &Mission,
        result: &Verification,
    ) -> Result<Option<f64>, Error> {
        let criteria = result.criteria.iter().filter(|_| self.is_sampled);
        let probabilities = criteria.map(|criterion| (&criterion.name, criterion.probability));
        self.of(&design::params(mission)?, probabilities, &result.measures)
    }
}
