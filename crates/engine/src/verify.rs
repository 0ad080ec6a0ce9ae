//! Chooses the engines, and puts their findings together.

use pars::Diagnostic;
use vipars_flow::Detail;
use vipars_flow::expr::Overflow;
use vipars_kernel::Executable;

use super::estimate::{self, Estimate};
use super::filter::exact::{Exact, Inexact};
use super::filter::replicates::Replicates;
use super::job::{self, Stop};
use super::sampler::Sampler;
use super::tally::{Counting, Tally};
use super::{CrossCheck, Engine, Job, Options, Verdict, Verification};
use crate::Error;

/// What the exact filter may spend before it gives way, in the kernel's additions: some seconds under `auto`, and
/// about a minute when it was asked for.
const AUTO_WORK: u64 = 10_000_000_000;
const FILTER_WORK: u64 = 200_000_000_000;
/// A cross-check has a point for so many of the sampler's runs, which keeps it the smaller part of the work.
const RUNS_PER_POINT: u64 = 6;
const CHECK_REPLICATES: usize = 16;
/// How often a cross-check of all criteria may fail by chance.
const CHECK_LEVEL: f64 = 0.001;
/// Below this probability, splitting is the cheaper way to a relative precision.
const RARE: f64 = 2e-3;

/// What the engines have found.
struct Findings {
    estimates: Vec<Estimate>,
    checks: Vec<Option<CrossCheck>>,
    /// The source of measures and deadlocks, unless that is the sampler.
    tally: Option<Tally>,
    points: Option<u64>,
    states: Option<u64>,
    warnings: Vec<Diagnostic>,
}

impl Findings {
    fn new(estimates: Vec<Estimate>) -> Self {
        Self {
            checks: vec![None; estimates.len()],
            estimates,
            tally: None,
            points: None,
            states: None,
            warnings: Vec::new(),
        }
    }
}

/// `warnings` are those that are known without running. Without them, no runs are watched for more.
pub fn verify(job: &Job, options: &Options, warnings: Option<&[Diagnostic]>) -> Result<Verification, Error> {
    options.validate()?;
    let model = &job.loaded.model;
    if model.criteria.is_empty() && model.measures.is_empty() {
        let hint = "declare one, as in `criterion arrives: eventually [0, 60 s] done`, or give one with `--criterion`";
        return Err(Diagnostic::error("the model has no criterion").hint(hint).into());
    } else if job.goals.horizon.is_none() {
        let error = Diagnostic::error("`horizon` must be set, because no criterion says how far to look")
            .at(model.measures[0].span);
        return Err(job.error(error.hint("write `set horizon = 60 s`")));
    }
    let seed = if options.engine == Engine::Filter { 0 } else { options.seed };
    let result = job::pool(options.threads)?.install(|| {
        let noticed = if warnings.is_some() {
            crate::trial::watch_trial_runs(job, seed).map_err(|fault| job.error(*fault))?
        } else {
            Vec::new()
        };
        let mut result =
            job.with_overflow_retry(|overflow| Attempt { job, options, overflow, seed }.verify())?;
        result.diagnostics.splice(0..0, warnings.into_iter().flatten().cloned().chain(noticed));
        Ok::<_, Error>(result)
    });
    let mut result = result?;
    result.warnings = result.diagnostics.iter().map(|warning| warning.brief(&job.loaded.sources)).collect();
    Ok(result)
}

struct Attempt<'a> {
    job: &'a Job<'a>,
    options: &'a Options,
    overflow: Overflow,
    seed: u64,
}

impl Attempt<'_> {
    fn verify(&self) -> Result<Verification, Stop> {
        let (job, options) = (self.job, self.options);
        let system = job.split(Detail::Causes, self.overflow);
        let program = Executable::new(&system)?;
        let mut sampler = Sampler::new(job, &program, options, self.seed, self.overflow);
        let findings = match options.engine {
            Engine::Sample => Findings::new(sampler.estimate()?),
            Engine::Auto | Engine::Filter => match self.filter(&mut sampler) {
                // An error is best told by a run that the user can replay.
                Err(Stop::Alarm(fault)) => {
                    return sampler.extend(50_000, 50_000).and(Err(Stop::Alarm(fault)));
                }
                findings => findings?,
            },
        };
        let (tally, is_exact) =
            (findings.tally.as_ref().unwrap_or(&sampler.tally), findings.states.is_some());
        let criteria = job.loaded.model.criteria.iter().zip(&job.goals.criteria).enumerate().map(
            |(index, (criterion, goal))| {
                let result = crate::verification::criterion_result(
                    job,
                    criterion,
                    goal,
                    findings.estimates[index],
                    &sampler.tally.criteria[index],
                );
                super::CriterionResult { filter: findings.checks[index], ..result }
            },
        );
        let criteria: Vec<_> = criteria.collect();
        let verdicts = [Verdict::NotMet, Verdict::Undecided, Verdict::Met];
        let deadlocks = crate::failures::deadlocks(tally, &sampler.tally);
        let distributions = options.distributions.then(|| {
            crate::distributions::distributions(
                job,
                options,
                self.overflow,
                tally,
                is_exact.then_some(FILTER_WORK),
            )
        });
        Ok(Verification {
            verdict: verdicts
                .into_iter()
                .find(|&verdict| criteria.iter().any(|criterion| criterion.verdict == Some(verdict))),
            criteria,
            measures: crate::verification::measure_results(
                job,
                tally,
                (!is_exact).then_some(tally.total as u64),
            ),
            deadlock: deadlocks.iter().fold(0.0, |sum, kind| sum + kind.probability).min(1.0),
            deadlocks,
            warnings: Vec::new(),
            confidence: options.confidence,
            seed: self.seed,
            runs: sampler.runs,
            points: findings.points,
            states: findings.states,
            tick: job.loaded.tick,
            horizon: job.loaded.seconds(job.horizon()),
            distributions: distributions.transpose()?,
            diagnostics: [self.doubts(&findings, tally), findings.warnings.clone()].concat(),
        })
    }

    fn filter(&self, sampler: &mut Sampler) -> Result<Findings, Stop> {
        let (job, options) = (self.job, self.options);
        let system = job.split(Detail::Verdicts, self.overflow);
        let program = Executable::new(&system)?;
        let mut counting = Counting { system: &system, tally: Tally::new(&system, 1.0) };
        let work = if options.engine == Engine::Auto { AUTO_WORK } else { FILTER_WORK };
        let mut findings = match Exact::new(job, &program, options, work).run(&mut counting)? {
            Ok(states) => {
                counting.tally.settle();
                let findings = Findings::new(counting.tally.criteria.iter().map(Estimate::exact).collect());
                Findings { tally: Some(counting.tally), states: Some(states as u64), ..findings }
            }
            Err(_) if options.engine == Engine::Auto => return self.sample_and_check(sampler, &program),
            Err(inexact) => self.carry_points(&program, inexact)?,
        };
        // A few runs show why runs fail.
        let runs = (2_000_000 / (u64::from(job.horizon()) + 1)).clamp(16, 2048);
        sampler.extend(runs, runs)?;
        for (index, estimate) in findings.estimates.iter().enumerate().filter(|(_, estimate)| estimate.exact)
        {
            let sampled = Estimate::sampled(&sampler.tally.criteria[index], 1e-7);
            if !estimate.agrees_with(&sampled) {
                let hint = "the filter merges numbers that agree to 12 digits; give each comparison a margin wider than rounding";
                findings.warnings.push(self.disagreement(index, estimate, &sampled).hint(hint));
            }
        }
        Ok(findings)
    }

    fn carry_points(&self, program: &Executable, inexact: Inexact) -> Result<Findings, Stop> {
        let (goals, options) = (&self.job.goals, self.options);
        let is_rare = |estimate: &Estimate| options.relative_precision.is_some() && estimate.smaller() < RARE;
        let mut replicates = Replicates::new(self.job, program, options, false);
        let estimates = replicates.refine(|estimates| {
            let shortfalls = estimates
                .iter()
                .zip(&goals.criteria)
                .map(|(estimate, goal)| estimate.shortfall(options, goal.threshold, !is_rare(estimate)));
            shortfalls.fold(0.0, f64::max)
        })?;
        let mut findings = Findings {
            points: Some(replicates.points()),
            tally: Some(replicates.tally),
            ..Findings::new(estimates)
        };
        for index in 0..goals.criteria.len() {
            let estimate = findings.estimates[index];
            if is_rare(&estimate) && !estimate.is_relatively_precise(options) {
                let split = self.split(index, &mut findings)?;
                findings.estimates[index] =
                    if split.half_width() < estimate.half_width() { split } else { estimate };
            }
        }
        if inexact == Inexact::TooLarge {
            let warning =
                Diagnostic::warning("the states do not fit the filter's budget, so the result is not exact");
            findings.warnings.push(
                warning
                    .hint(format!("the memory budget is {} MiB; `--memory` raises it", options.memory >> 20)),
            );
        }
        Ok(findings)
    }

    /// Refines one criterion's rarer outcome by splitting.
    fn split(&self, index: usize, findings: &mut Findings) -> Result<Estimate, Stop> {
        let system = self.job.split(Detail::Only(index as u32), self.overflow);
        let program = Executable::new(&system)?;
        let mut replicates = Replicates::new(self.job, &program, self.options, true);
        let shortfall = |estimate: &Estimate| match estimate.is_one_sided() {
            // What splitting has not reached at all, more of it will hardly measure.
            true => 0.0,
            false => estimate.shortfall(self.options, self.job.goals.criteria[index].threshold, true),
        };
        let estimate = replicates.refine(|estimates| shortfall(&estimates[index]))?[index];
        *findings.points.get_or_insert(0) += replicates.points();
        Ok(estimate)
    }

    fn sample_and_check(&self, sampler: &mut Sampler, program: &Executable) -> Result<Findings, Stop> {
        let (job, options) = (self.job, self.options);
        let mut findings = Findings::new(sampler.estimate()?);
        let points = (sampler.runs / RUNS_PER_POINT).clamp(512, 8192);
        let mut passes = [false, true].map(|splits| Replicates::new(job, program, options, splits));
        let (alphas, level) =
            (estimate::alphas(&job.goals, options), CHECK_LEVEL / job.goals.criteria.len() as f64);
        for (index, alpha) in alphas.into_iter().enumerate() {
            let sampled = findings.estimates[index];
            let is_rare = sampled.is_one_sided() || !sampled.is_relatively_precise(options);
            let (second, wide) = if is_rare && options.relative_precision.is_some() {
                let split = self.split(index, &mut findings)?;
                (
                    split,
                    Estimate {
                        lower: split.lower - split.half_width(),
                        upper: split.upper + split.half_width(),
                        ..split
                    },
                )
            } else {
                let replicates = &mut passes[usize::from(is_rare)];
                if replicates.points() == 0 {
                    replicates.add(if is_rare { points * 3 / 2 } else { points }, CHECK_REPLICATES)?;
                    *findings.points.get_or_insert(0) += replicates.points();
                }
                (replicates.estimate(index, alpha), replicates.estimate(index, level))
            };
            // Splitting that reached nothing, or next to nothing, has no opinion.
            let Some(probability) =
                second.probability.filter(|_| !is_rare || second.half_width() < 2.0 * second.smaller())
            else {
                continue;
            };
            let agrees = wide.agrees_with(&Estimate::sampled(&sampler.tally.criteria[index], level));
            findings.checks[index] =
                Some(CrossCheck { probability, lower: second.lower, upper: second.upper, agrees });
            if !agrees {
                findings.warnings.push(
                    self.disagreement(index, &second, &sampled)
                        .hint("the sampler's interval stands; try another `--seed`"),
                );
            } else if is_rare && (sampled.lower..=sampled.upper).contains(&probability) {
                findings.estimates[index] =
                    Estimate { probability: Some(probability), engine: Engine::Filter, ..sampled };
            }
        }
        Ok(findings)
    }

    fn disagreement(&self, index: usize, filtered: &Estimate, sampled: &Estimate) -> Diagnostic {
        let criterion = &self.job.loaded.model.criteria[index];
        let [filtered, sampled] =
            [filtered, sampled].map(|estimate| estimate.probability.unwrap_or(f64::NAN));
        Diagnostic::warning(format!(
            "the engines disagree on `{}`: the filter gives {filtered:.4e} and the sampler {sampled:.4e}",
            criterion.name
        ))
        .at(criterion.span)
    }

    /// Warnings about the estimates themselves.
    fn doubts(&self, findings: &Findings, tally: &Tally) -> Vec<Diagnostic> {
        let (criteria, options) = (&self.job.loaded.model.criteria, self.options);
        let mut doubts = Vec::new();
        for (premise, _) in self.job.goals.premises.iter().zip(&tally.premises).filter(|(_, held)| !**held) {
            let message =
                format!("the premise of an implication in `{}` never held", criteria[premise.criterion].name);
            doubts.push(
                Diagnostic::warning(message)
                    .label(premise.span, "so what it implies was never put to the test"),
            );
        }
        for ((criterion, estimate), check) in criteria.iter().zip(&findings.estimates).zip(&findings.checks) {
            // Where the estimate is the filter's, so is the interval that counts for its precision.
            let own = check
                .filter(|_| estimate.engine == Engine::Filter)
                .map_or(*estimate, |check| Estimate { lower: check.lower, upper: check.upper, ..*estimate });
            let name = &criterion.name;
            if let (None, Some(given)) = (estimate.probability, &criterion.given) {
                doubts.push(
                    Diagnostic::warning(format!(
                        "`{name}` has no probability, because what is given never held"
                    ))
                    .at(given.span),
                );
            } else if options.runs.is_none() && !own.exact && own.shortfall(options, None, true) > 1.0 {
                let message = format!(
                    "`{name}` did not reach the precision within the budget: its half-width is {:.2e}",
                    own.half_width()
                );
                doubts.push(
                    Diagnostic::warning(message).at(criterion.span).hint("`--max-runs` raises the budget"),
                );
            }
        }
        doubts
    }
}
