//! Chooses the engines, and puts their findings together.

use pars::Diagnostic;

use super::estimate::Estimate;
use super::job::{self, Stop};
use super::sampler::Sampler;
use super::tally::Tally;
use super::{Job, Options, Verdict, Verification, verification};
use crate::Error;
use crate::expr::Caution;
use crate::flow::{Detail, Program};

impl Job<'_> {
    /// `warnings` are those that are known without running.
    pub(crate) fn verify(&self, options: &Options, warnings: &[Diagnostic]) -> Result<Verification, Error> {
        options.validate()?;
        let model = &self.constants.model;
        if model.criteria.is_empty() && model.measures.is_empty() {
            let hint = "declare one, as in `criterion arrives: eventually [0, 60 s] done`, or give one with `--criterion`";
            return Err(Diagnostic::error("the model has no criterion").hint(hint).into());
        } else if self.goals.horizon.is_none() {
            let error = Diagnostic::error("`horizon` must be set, because no criterion says how far to look")
                .at(model.measures[0].span);
            return Err(self.error(error.hint("write `set horizon = 60 s`")));
        }
        let result = job::pool(options.threads)?.install(|| {
            let noticed = self.trial(options.seed)?;
            let mut result = job::cautiously(|caution| self.attempt(options, caution))?;
            result.diagnostics.splice(0..0, warnings.iter().cloned().chain(noticed));
            Ok::<_, crate::expr::Fault>(result)
        });
        let mut result = result.map_err(|fault| self.error(*fault))?;
        result.warnings =
            result.diagnostics.iter().map(|warning| warning.brief(&self.constants.sources)).collect();
        Ok(result)
    }

    fn attempt(&self, options: &Options, caution: Caution) -> Result<Verification, Stop> {
        let system = self.split(Detail::Causes, caution);
        let program = Program::new(&system)?;
        let mut sampler = Sampler::new(self, &program, options, options.seed);
        let estimates = sampler.estimate()?;
        Ok(self.assemble(options, &estimates, &sampler.tally, &sampler))
    }

    fn assemble(
        &self,
        options: &Options,
        estimates: &[Estimate],
        tally: &Tally,
        sampler: &Sampler,
    ) -> Verification {
        let (model, goals) = (&self.constants.model, &self.goals);
        let criteria = model.criteria.iter().zip(&goals.criteria).zip(estimates).zip(&sampler.tally.criteria);
        let criteria: Vec<_> = criteria
            .map(|(((criterion, goal), estimate), sampled)| {
                self.criterion_result(criterion, goal, *estimate, sampled)
            })
            .collect();
        let verdicts = [Verdict::NotMet, Verdict::Undecided, Verdict::Met];
        let deadlocks = verification::deadlocks(tally, &sampler.tally);
        Verification {
            verdict: verdicts
                .into_iter()
                .find(|&verdict| criteria.iter().any(|criterion| criterion.verdict == Some(verdict))),
            criteria,
            measures: self.measure_results(tally, Some(sampler.runs)),
            deadlock: deadlocks.iter().fold(0.0, |sum, kind| sum + kind.probability).min(1.0),
            deadlocks,
            warnings: Vec::new(),
            confidence: options.confidence,
            seed: options.seed,
            runs: sampler.runs,
            points: None,
            states: None,
            tick: self.constants.tick,
            horizon: self.constants.seconds(self.horizon()),
            diagnostics: self.doubts(options, estimates, tally),
        }
    }

    /// Warnings about the estimates themselves.
    fn doubts(&self, options: &Options, estimates: &[Estimate], tally: &Tally) -> Vec<Diagnostic> {
        let criteria = &self.constants.model.criteria;
        let mut doubts = Vec::new();
        for (premise, _) in self.goals.premises.iter().zip(&tally.premises).filter(|(_, held)| !**held) {
            let message =
                format!("the premise of an implication in `{}` never held", criteria[premise.criterion].name);
            doubts.push(
                Diagnostic::warning(message)
                    .label(premise.span, "so what it implies was never put to the test"),
            );
        }
        for (criterion, estimate) in criteria.iter().zip(estimates) {
            let name = &criterion.name;
            if let (None, Some(given)) = (estimate.probability, &criterion.given) {
                doubts.push(
                    Diagnostic::warning(format!(
                        "`{name}` has no probability, because what is given never held"
                    ))
                    .at(given.span),
                );
            } else if options.runs.is_none() && !estimate.exact && !estimate.is_precise(options) {
                let message = format!(
                    "`{name}` did not reach the precision within the budget: its half-width is {:.2e}",
                    estimate.half_width()
                );
                doubts.push(Diagnostic::warning(message).at(criterion.span).hint("raise `--max-runs`"));
            }
        }
        doubts
    }
}
