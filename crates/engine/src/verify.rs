//! Chooses the engines, and puts their findings together.

mod cross_check;
mod rare;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use pars::Diagnostic;
pub use rare::RARE;
use rare::Subset;
use vipars_flow::Detail;
use vipars_flow::expr::Overflow;
use vipars_kernel::Executable;

use super::distributions::{self, Effort};
use super::doubts::{self, Doubt, Tallies};
use super::estimate::{Estimate, NEARLY_ONE};
use super::filter::enumerator::MOST_DRAWS;
use super::filter::exact::{Exact, Inexact};
use super::filter::masses::Masses;
use super::filter::replicates::Replicates;
use super::job::{self, Stop};
use super::sampler::Sampler;
use super::stopping::is_settled;
use super::tally::Tally;
use super::withhold::{Doubts, room};
use super::{CrossCheck, Distributions, Engine, Job, Options, Verdict, Verification};
use crate::Error;

/// What the exact filter may spend before it gives way, in the kernel's additions: some seconds under `auto`, and
/// about a minute when it was asked for.
const AUTO_WORK: u64 = 10_000_000_000;
const FILTER_WORK: u64 = 200_000_000_000;
/// What it may spend before a job that stops at its verdict tries the sampler.
const HASTY_WORK: u64 = AUTO_WORK / 50;
/// How long a job that is cut short may go on: to sample, if it has no runs yet, and to find its distributions.
const SAMPLING_GRACE: Duration = Duration::from_millis(500);
const TRACING_GRACE: Duration = Duration::from_secs(3);
/// How often the exact filter's check of one criterion against a few sampled runs may fail by chance.
const SELF_CHECK_LEVEL: f64 = 1e-7;

/// What the engines have found.
struct Findings {
    estimates: Vec<Estimate>,
    /// The filter's second opinion on each sampled estimate, and whether it agrees.
    checks: Vec<Option<(Estimate, bool)>>,
    /// For each criterion, what subset simulation has found, if that is its estimate.
    subsets: Vec<Option<Subset>>,
    /// The runs of subset simulation, whether or not they led anywhere.
    subset_runs: u64,
    /// The source of measures and deadlocks, unless that is the sampler.
    tally: Option<Tally>,
    points: Option<u64>,
    exact: Option<ExactFindings>,
    warnings: Vec<Diagnostic>,
}

/// What only the exact filter finds.
struct ExactFindings {
    /// The most that it held at one time.
    states: u64,
    deadlock: f64,
    /// For each measure, the probability that it is never taken.
    never: Vec<f64>,
}

impl Findings {
    fn new(estimates: Vec<Estimate>) -> Self {
        Self {
            checks: vec![None; estimates.len()],
            subsets: estimates.iter().map(|_| None).collect(),
            subset_runs: 0,
            estimates,
            tally: None,
            points: None,
            exact: None,
            warnings: Vec::new(),
        }
    }
}

/// `warnings` are those that are known without running. Without them, no runs are watched for more.
pub fn verify(job: &Job, options: &Options, warnings: Option<&[Diagnostic]>) -> Result<Verification, Error> {
    options.validate()?;
    job.check_questions()?;
    job.limit_caches(options);
    let seed = if options.engine == Engine::Filter { 0 } else { options.seed };
    let is_pointless = options.decide && job.goals.criteria.iter().all(|goal| goal.threshold.is_none());
    let options = &Options { decide: options.decide && !is_pointless, ..options.clone() };
    let result = job::pool(options.threads)?.install(|| {
        let doubts = Doubts::new(job, seed, options, warnings.is_some())?;
        let mut result = job.with_overflow_retry(|overflow| {
            let is_cut_short = doubts.is_cut_short.into();
            Attempt { job, options, overflow, seed, doubts: &doubts.partial, is_cut_short }.verify()
        })?;
        result.diagnostics.splice(0..0, warnings.into_iter().flatten().chain(&doubts.noticed).cloned());
        result.diagnostics.extend(crate::nav2_errors::horizon_warning(job, &result));
        doubts.apply(&mut result);
        if is_pointless {
            let warning =
                Diagnostic::warning("no criterion has a threshold, so there was no verdict to stop at");
            result.diagnostics.push(warning.hint("`--require 'NAME>=0.9'` gives one"));
        }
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
    /// Those that the trial runs have raised.
    doubts: &'a [Doubt],
    is_cut_short: Cell<bool>,
}

impl Attempt<'_> {
    /// Gives nothing in place of the error of work that was cut short, and notes that it was.
    fn unless_cut_short<T>(&self, result: Result<T, Stop>) -> Result<Option<T>, Stop> {
        match result {
            Err(Stop::Interrupted) if self.options.must_stop() => {
                self.is_cut_short.set(true);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// What the engines find, or had found when the job was cut short.
    fn find(&self, sampler: &mut Sampler) -> Result<Findings, Stop> {
        let findings = match self.options.engine {
            Engine::Sample => sampler.estimate().map(Findings::new),
            Engine::Auto | Engine::Filter => match self.filter(sampler) {
                // The error is easier to understand if the sampler finds a run with it, which the user can replay.
                Err(Stop::Alarm(fault)) => {
                    self.unless_cut_short(sampler.extend(50_000, 50_000))?;
                    return Err(Stop::Alarm(fault));
                }
                findings => findings,
            },
        };
        let findings = self.unless_cut_short(findings)?;
        if self.is_cut_short.get() && sampler.runs == 0 {
            let budget = self.options.runs.or(self.options.max_runs).unwrap_or(u64::MAX);
            sampler.sample_briefly(budget.min(2048), SAMPLING_GRACE)?;
        }
        Ok(findings.unwrap_or_else(|| Findings::new(sampler.so_far())))
    }

    fn verify(&self) -> Result<Verification, Stop> {
        let (job, options) = (self.job, self.options);
        let system = job.split(Detail::Causes, self.overflow);
        let program = Executable::new(&system)?;
        let mut sampler = Sampler::new(job, &program, options, self.seed, self.overflow);
        sampler.doubts = self.doubts;
        let findings = self.find(&mut sampler)?;
        let (tally, is_exact) = (findings.tally.as_ref().unwrap_or(&sampler.tally), findings.exact.is_some());
        let criteria = job.loaded.model.criteria.iter().zip(&job.goals.criteria).enumerate().map(
            |(index, (criterion, goal))| {
                let result = crate::verification::criterion_result(
                    job,
                    criterion,
                    goal,
                    findings.estimates[index],
                    (index, &sampler.tally),
                );
                let filter = findings.checks[index].map(|(Estimate { holds, .. }, agrees)| CrossCheck {
                    probability: holds.estimate,
                    lower: holds.lower,
                    upper: holds.upper,
                    agrees,
                });
                let mut result = super::CriterionResult { filter, ..result };
                if let Some(subset) = &findings.subsets[index] {
                    subset.describe(self, index, &mut result);
                }
                if result.verdict == Some(Verdict::Undecided) && !is_exact {
                    let needed =
                        self.runs_needed(index, &findings.estimates[index], &sampler.tally.criteria[index]);
                    result.rare.iter_mut().for_each(|rare| rare.runs_needed = needed);
                    result.runs_needed = needed;
                }
                result
            },
        );
        let mut criteria: Vec<_> = criteria.collect();
        let verdict = [Verdict::NotMet, Verdict::Undecided, Verdict::Met]
            .into_iter()
            .find(|&verdict| criteria.iter().any(|criterion| criterion.verdict == Some(verdict)));
        let decided_early = options.decide && !is_exact && verdict != Some(Verdict::Undecided);
        criteria.iter_mut().filter(|_| decided_early).for_each(|criterion| criterion.runs_needed = None);
        let mut deadlocks = crate::failures::deadlocks(tally, &sampler.tally);
        let mut deadlock = deadlocks.iter().fold(0.0, |sum, kind| sum + kind.probability).min(1.0);
        let mut measures =
            crate::verification::measure_results(job, tally, (!is_exact).then_some(tally.total as u64));
        if tally.total == 0.0 {
            measures.clear();
        } else if let Some(exact) = &findings.exact {
            // The tally's sums cannot tell 1 from nearly 1.
            measures.iter_mut().zip(&exact.never).for_each(|(measure, &never)| measure.never = never);
            deadlock = exact.deadlock;
            match &mut deadlocks[..] {
                [only] => only.probability = deadlock,
                kinds => {
                    kinds.iter_mut().for_each(|kind| kind.probability = kind.probability.min(NEARLY_ONE))
                }
            }
        }
        let mut result = Verification {
            verdict,
            cut_short: self.is_cut_short.get(),
            decided_early,
            criteria,
            measures,
            deadlock,
            deadlocks,
            warnings: Vec::new(),
            confidence: options.confidence,
            seed: self.seed,
            runs: sampler.runs + findings.subset_runs,
            seconds_per_run: sampler.elapsed.as_secs_f64() / sampler.runs.max(1) as f64,
            points: findings.points,
            states: findings.exact.as_ref().map(|exact| exact.states),
            tick: job.loaded.tick,
            horizon: job.loaded.seconds(job.horizon()),
            distributions: None,
            diagnostics: [self.warnings(&findings, tally), findings.warnings.clone()].concat(),
        };
        let tallies = Tallies { all: tally, sampled: &sampler.tally, seed: self.seed, states: result.states };
        let rooms =
            result.criteria.iter().map(|own| room(own.verdict, [own.lower, own.upper], own.threshold));
        let doubts = doubts::about_deadlock(job, options, &tallies, &Vec::from_iter(rooms));
        result.cut_short |= !doubts.is_empty() && options.must_stop();
        doubts.into_iter().for_each(|doubt| doubt.apply(&mut result));
        if options.distributions {
            result.distributions = Some(self.distributions(&mut result, tally)?);
        }
        Ok(result)
    }

    /// The distributions over time. They rest on fewer points if the job has ended early, or is cut short now.
    fn distributions(&self, result: &mut Verification, tally: &Tally) -> Result<Distributions, Stop> {
        let find = |options: &Options, result: &Verification| {
            let work = (result.states.is_some() && !result.cut_short).then_some(FILTER_WORK);
            let effort = Effort { points: 1 << result.affordable(distributions::POINTS).ilog2(), work };
            distributions::distributions(self.job, options, self.overflow, tally, effort)
        };
        if !result.cut_short
            && let Some(found) = self.unless_cut_short(find(self.options, result))?
        {
            return Ok(found);
        }
        result.cut_short = true;
        match (result.runs > 0).then(|| find(&self.options.with_grace(TRACING_GRACE), result)) {
            None | Some(Err(Stop::Interrupted)) => Ok(distributions::of_criteria(self.job, tally)),
            Some(found) => found,
        }
    }

    fn filter(&self, sampler: &mut Sampler) -> Result<Findings, Stop> {
        let (job, options) = (self.job, self.options);
        let system = job.for_exact_filter(self.overflow);
        let program = Executable::new(&system)?;
        let work = match options.engine {
            Engine::Auto if options.decide => HASTY_WORK,
            Engine::Auto => AUTO_WORK,
            _ => FILTER_WORK,
        };
        let inexact = match self.filter_exactly(&program, work)? {
            Ok(findings) => return self.self_check(findings, sampler),
            Err(inexact) => inexact,
        };
        let delayed = job.goals.has_delay_lines().then(|| job.for_filter(Detail::Verdicts, self.overflow));
        let delayed = delayed.as_ref().map(Executable::new).transpose()?;
        let for_points = delayed.as_ref().unwrap_or(&program);
        if options.engine == Engine::Filter {
            let mut findings = self.carry_points(for_points)?;
            findings.warnings.extend(self.why_inexact(inexact));
            return self.self_check(findings, sampler);
        }
        let mut findings = self.sample(sampler)?;
        findings.warnings.extend(self.why_inexact(inexact).filter(|_| inexact == Inexact::Underflow));
        if !options.decide {
            self.unless_cut_short(self.cross_check(sampler, for_points, &mut findings))?;
        } else if inexact == Inexact::Work && !sampler.settles(&findings.estimates) {
            // What no number of runs settles, such as a threshold of 1, an exact result still may.
            if let Some(Ok(exact)) = self.unless_cut_short(self.filter_exactly(&program, AUTO_WORK))? {
                return self.self_check(exact, sampler);
            }
        }
        Ok(findings)
    }

    /// The exact result, or why there is none within so much `work`.
    fn filter_exactly(&self, program: &Executable, work: u64) -> Result<Result<Findings, Inexact>, Stop> {
        let (mut masses, options) = (Masses::new(program.system), self.job.exact_options(self.options));
        Ok(match Exact::new(self.job, program, &options, work).run(&mut masses)? {
            Ok(_) if masses.underflows() => Err(Inexact::Underflow),
            Ok(states) => {
                let exact = ExactFindings {
                    states: states as u64,
                    deadlock: masses.deadlock(),
                    never: masses.never(),
                };
                let findings = Findings::new(masses.criteria());
                Ok(Findings { tally: Some(masses.into_tally()), exact: Some(exact), ..findings })
            }
            Err(inexact) => Err(inexact),
        })
    }

    /// Samples a few runs, which show why runs fail. If they contradict an exact result, that is given up for the sampler's.
    fn self_check(&self, findings: Findings, sampler: &mut Sampler) -> Result<Findings, Stop> {
        let runs = (2_000_000 / (u64::from(self.job.horizon()) + 1)).clamp(16, 2048);
        if self.unless_cut_short(sampler.extend(runs, runs))?.is_none() {
            return Ok(findings);
        }
        let pairs = findings.estimates.iter().zip(&sampler.tally.criteria).enumerate();
        let contradictions =
            pairs.filter(|_| findings.exact.is_some()).filter_map(|(index, (exact, outcomes))| {
                let sampled = Estimate::sampled(outcomes, SELF_CHECK_LEVEL);
                let hint =
                    "this is a fault of vipars; the filter's result was dropped, and the sampler's is given";
                let agrees = exact.agrees_with(&sampled) && (exact.is_defined || !sampled.is_defined);
                (!agrees).then(|| self.disagreement(index, exact, &sampled).hint(hint))
            });
        let warnings: Vec<_> = contradictions.collect();
        Ok(if warnings.is_empty() {
            findings
        } else {
            Findings { warnings, ..Findings::new(sampler.estimate()?) }
        })
    }

    /// The warning for a finite model that the filter could not solve exactly.
    fn why_inexact(&self, inexact: Inexact) -> Option<Diagnostic> {
        let warning = |cause: &str| Diagnostic::warning(format!("{cause}, so the result is not exact"));
        let fewer = "numbers that differ in their last bit are different states; counting in whole numbers gives fewer";
        Some(match inexact {
            Inexact::Continuous => return None,
            Inexact::Memory => warning("the states do not fit the filter's budget")
                .hint(format!("the memory budget is {} MiB; `--memory` raises it", self.options.memory >> 20))
                .hint(fewer),
            Inexact::Work => warning("the filter would take too long over all the states").hint(fewer),
            Inexact::Draws => warning(&format!("one instant can have more than {MOST_DRAWS} draws in a row")),
            Inexact::Underflow => {
                warning("a `given` or a measure's condition is too unlikely to compute with")
            }
        })
    }

    /// The filter on a model that it cannot solve exactly.
    fn carry_points(&self, program: &Executable) -> Result<Findings, Stop> {
        let (goals, options) = (&self.job.goals, self.options);
        let is_rare = |estimate: &Estimate| self.is_rare(estimate);
        let mut replicates = Replicates::new(self.job, program, options, false);
        let (last_look, no_runs) = (RefCell::new(None), Tally::new(program.system, 0.0));
        let settles =
            |estimates: &[Estimate]| options.decide && is_settled(self.job, estimates, self.doubts, &no_runs);
        let refined = replicates.refine(|estimates| {
            options.show(self.job, || estimates.to_vec());
            last_look.replace(Some(estimates.to_vec()));
            let shortfalls = estimates.iter().zip(&goals.criteria).map(|(estimate, goal)| {
                estimate.shortfall(options, Some(goal).filter(|_| !is_rare(estimate)), !is_rare(estimate))
            });
            if settles(estimates) { 0.0 } else { shortfalls.fold(0.0, f64::max) }
        });
        let estimates = self.unless_cut_short(refined)?.or(last_look.into_inner());
        let mut findings = Findings::new(estimates.ok_or(Stop::Interrupted)?);
        if !settles(&findings.estimates) {
            self.unless_cut_short(self.refine_rare(&mut replicates, &mut findings))?;
        }
        *findings.points.get_or_insert(0) += replicates.points();
        Ok(Findings { tally: Some(replicates.tally), ..findings })
    }

    /// Gives the criteria whose outcomes are too rare for plain points their relative precision.
    fn refine_rare(&self, replicates: &mut Replicates, findings: &mut Findings) -> Result<(), Stop> {
        let (goals, options) = (&self.job.goals, self.options);
        // The rare criteria that are left to plain points.
        let mut unreached = Vec::new();
        for (index, goal) in goals.criteria.iter().enumerate() {
            let plain = findings.estimates[index];
            if !self.is_rare(&plain) {
                continue;
            } else if plain.is_relatively_precise(options) {
                unreached.push(index);
                continue;
            }
            let (found, runs) = self.simulate_subsets(index, &replicates.tally.criteria[index])?;
            findings.subset_runs += runs;
            if found.is_some_and(|found| self.adopt(index, (found, runs), findings)) {
                continue;
            }
            let split = self.split(index, findings)?;
            // Splitting can overlook a way to the outcome. It does not overrule points that have met the outcome more often.
            if split.half_width() >= plain.half_width() || split.rarer().upper < plain.rarer().lower {
                unreached.push(index);
                continue;
            }
            findings.estimates[index] = split;
            if split.verdict(goal) == Some(Verdict::Met) && plain.verdict(goal) != Some(Verdict::Met) {
                let criterion = &self.job.loaded.model.criteria[index];
                let warning = Diagnostic::warning(format!(
                    "`{}` is met only by splitting, which can miss a cause that hangs on one rare value of a continuous draw",
                    criterion.name
                ));
                findings.warnings.push(warning.at(criterion.span).hint(format!(
                    "without splitting, the rarer outcome is only known to be below {:.2e}; `--engine sample` with a larger `--max-runs` gives a guaranteed bound",
                    plain.rarer().upper
                )));
            }
        }
        if !unreached.is_empty() {
            let estimates = replicates.refine(|estimates| {
                let shortfall =
                    |&index: &usize| estimates[index].shortfall(options, Some(&goals.criteria[index]), true);
                unreached.iter().map(shortfall).fold(0.0, f64::max)
            })?;
            unreached.into_iter().for_each(|index| findings.estimates[index] = estimates[index]);
        }
        Ok(())
    }

    /// Refines one criterion's rarer outcome by splitting, until it is precise enough or the budget is spent.
    fn split(&self, index: usize, findings: &mut Findings) -> Result<Estimate, Stop> {
        let system = self.job.for_filter(Detail::Only(index as u32), self.overflow);
        let program = Executable::new(&system)?;
        let mut replicates = Replicates::new(self.job, &program, self.options, true);
        // Under `auto` the verdict is the sampler's, so more splitting cannot settle it.
        let goal = (self.options.engine == Engine::Filter).then(|| &self.job.goals.criteria[index]);
        let estimate =
            replicates.refine(|estimates| estimates[index].shortfall(self.options, goal, true))?[index];
        *findings.points.get_or_insert(0) += replicates.points();
        Ok(estimate)
    }

    fn disagreement(&self, index: usize, filtered: &Estimate, sampled: &Estimate) -> Diagnostic {
        let criterion = &self.job.loaded.model.criteria[index];
        let [filtered, sampled] =
            [filtered, sampled].map(|estimate| estimate.probability().unwrap_or(f64::NAN));
        Diagnostic::warning(format!(
            "the engines disagree on `{}`: the filter gives {filtered:.4e} and the sampler {sampled:.4e}",
            criterion.name
        ))
        .at(criterion.span)
    }

    /// Warnings about the estimates themselves.
    fn warnings(&self, findings: &Findings, tally: &Tally) -> Vec<Diagnostic> {
        if tally.total == 0.0 {
            return Vec::new();
        }
        let owes_precision = self.options.runs.is_none() && !self.options.decide && !self.is_cut_short.get();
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
        for (index, (criterion, estimate)) in criteria.iter().zip(&findings.estimates).enumerate() {
            // Where the estimate is the filter's, so is the interval that counts for its precision.
            let own = findings.checks[index]
                .filter(|_| estimate.engine == Engine::Filter)
                .map_or(*estimate, |check| check.0);
            let warning = |text: &str| Diagnostic::warning(format!("`{}` {text}", criterion.name));
            if let (false, Some(given)) = (estimate.is_defined, &criterion.given) {
                doubts.push(warning("has no probability, because what is given never held").at(given.span));
            } else if own.is_exact() {
                if own.verdict(&self.job.goals.criteria[index]) == Some(Verdict::Undecided) {
                    doubts.push(
                        warning(
                            "is too near to its threshold for the filter's arithmetic to tell them apart",
                        )
                        .at(criterion.span),
                    );
                }
            } else if findings.subsets[index].as_ref().is_some_and(Subset::is_partial) {
                // It has a warning of its own, which says why the interval is wide.
            } else if owes_precision && own.shortfall(options, None, true) > 1.0 {
                let text = format!(
                    "did not reach the precision within the budget: its half-width is {:.2e}",
                    own.half_width()
                );
                let hint = match own.is_one_sided() && options.relative_precision.is_some() {
                    true => {
                        "its rarer outcome was not measured, and may be impossible; `--max-runs` raises the budget, which lowers the bound"
                    }
                    false => "`--max-runs` raises the budget",
                };
                doubts.push(warning(&text).at(criterion.span).hint(hint));
            }
        }
        doubts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_result_that_sampled_runs_contradict_is_given_up() {
        let text = "random heads ~ bernoulli(0.3)  process SYS = Stop  criterion often >= 0.4: heads";
        let (loaded, options) = (crate::tests::load(text).unwrap(), Options::default());
        let job = Job::new(&loaded).unwrap();
        let system = job.split(Detail::Causes, Overflow::Speculative);
        let program = Executable::new(&system).unwrap();
        let attempt = Attempt {
            job: &job,
            options: &options,
            overflow: system.overflow,
            seed: 0,
            doubts: &[],
            is_cut_short: false.into(),
        };
        for (claimed, is_kept) in [(0.3, true), (0.5, false)] {
            let exact = Some(ExactFindings { states: 1, deadlock: 0.0, never: Vec::new() });
            let findings =
                Findings { exact, ..Findings::new(vec![Estimate::exact(claimed, 1.0 - claimed, 0)]) };
            let mut sampler = Sampler::new(&job, &program, &options, 0, system.overflow);
            let Ok(checked) = attempt.self_check(findings, &mut sampler) else {
                panic!("the model has no error")
            };
            let estimate = checked.estimates[0];
            assert_eq!(
                [checked.exact.is_some(), estimate.is_exact(), checked.warnings.is_empty()],
                [is_kept; 3]
            );
            assert_eq!(estimate.verdict(&job.goals.criteria[0]), Some(Verdict::NotMet));
        }
    }
}
