//! When a criterion is left to subset simulation, and how far its approximate result is trusted.

use pars::Diagnostic;
use vipars_base::format::rounded;

use super::{Attempt, Findings};
use crate::estimate::{self, Estimate, Interval};
use crate::job::Stop;
use crate::rare::{self, Rare, Unreached};
use crate::sampler::Sampler;
use crate::tally::Outcomes;
use crate::verification::criterion_result;
use crate::{CriterionResult, Engine, RareEvent, Verdict};

/// Below this probability, plain runs are the dearer way to a relative precision.
pub const RARE: f64 = 2e-3;

/// An estimate by subset simulation that has been adopted.
pub(super) struct Subset {
    found: Rare,
    runs: u64,
    /// What plain runs gave.
    plain: Estimate,
    verdict: Option<Verdict>,
}

impl Subset {
    /// Whether some way to the outcome could not be followed.
    pub(super) fn is_partial(&self) -> bool {
        self.found.unreached.is_some()
    }

    /// Adds its verdict and its runs to the result of the criterion with this index.
    pub(super) fn describe(&self, attempt: &Attempt, index: usize, result: &mut CriterionResult) {
        let job = attempt.job;
        let (criterion, goal) = (&job.loaded.model.criteria[index], &job.goals.criteria[index]);
        let own = criterion_result(job, criterion, goal, self.found.estimate, (index, &self.found.tally));
        // Plain runs explain the outcome better if they met a way to it that the search could not follow.
        if self.found.outcome != goal.bad() {
            result.good_runs = own.good_runs;
        } else if !self.is_partial() || result.failures.is_empty() {
            (result.failures, result.bad_runs) = (own.failures, own.bad_runs);
        }
        let Interval { lower, upper, .. } = self.plain.holds;
        result.rare = Some(RareEvent { runs: self.runs, lower, upper, runs_needed: None });
        (result.verdict, result.engine) = (self.verdict, self.plain.engine);
    }
}

impl Attempt<'_> {
    /// Whether a relative precision is asked of an outcome that plain runs hardly meet.
    pub(super) fn is_rare(&self, estimate: &Estimate) -> bool {
        self.options.relative_precision.is_some() && estimate.is_defined && estimate.rarer().estimate < RARE
    }

    pub(super) fn simulate_subsets(
        &self,
        index: usize,
        plain: &Outcomes,
    ) -> Result<(Option<Rare>, u64), Stop> {
        rare::estimate(self.job, self.options, (self.seed, self.overflow), (index, plain))
    }

    /// About how many plain runs decide a criterion, if its estimate is right.
    pub(super) fn runs_needed(&self, index: usize, estimate: &Estimate, plain: &Outcomes) -> Option<f64> {
        let (goals, [fails, holds, excluded]) = (&self.job.goals, plain.counts);
        let counted =
            estimate.runs_needed(&goals.criteria[index], estimate::alphas(goals, self.options)[index])?;
        let runs = counted * (1.0 + excluded as f64 / (holds + fails).max(1) as f64);
        Some(rounded(1.05 * runs, 2).ceil())
    }

    /// The sampler's estimates, and those of subset simulation for rare outcomes. The sampler goes on for a rare outcome
    /// only if the search has failed, or if its budget is enough for a guaranteed verdict.
    pub(super) fn sample(&self, sampler: &mut Sampler) -> Result<Findings, Stop> {
        let is_left =
            |_, estimate: &Estimate, plain: &Outcomes| self.is_rare(estimate) && rare::can_estimate(plain);
        let (estimates, mut searches) = (sampler.estimate_except(is_left)?, Vec::new());
        if sampler.settles(&estimates) {
            return Ok(Findings::new(estimates));
        }
        for (index, (estimate, plain)) in estimates.iter().zip(&sampler.tally.criteria).enumerate() {
            let is_undecided = estimate.verdict(&self.job.goals.criteria[index]) == Some(Verdict::Undecided);
            let is_open = is_left(index, estimate, plain)
                && !estimate.is_relatively_precise(self.options)
                && (is_undecided || !self.options.decide);
            let search = if is_open { self.simulate_subsets(index, plain) } else { Ok((None, 0)) };
            searches.push(self.unless_cut_short(search)?.unwrap_or_default());
        }
        let budget = estimate::looks(&self.job.goals, self.options).last().map_or(0, |look| look.0) as f64;
        let estimates = sampler.estimate_except(|index, estimate, plain| {
            let Some(found) = searches[index].0.as_ref().filter(|found| found.unreached.is_none()) else {
                return false;
            };
            let (goal, combined) = (&self.job.goals.criteria[index], trusted(found, estimate, false));
            let can_decide =
                self.runs_needed(index, &found.estimate, plain).is_some_and(|runs| runs <= budget);
            agree(found, estimate) && (combined.verdict(goal) != Some(Verdict::Undecided) || !can_decide)
        });
        let mut findings =
            Findings::new(self.unless_cut_short(estimates)?.unwrap_or_else(|| sampler.so_far()));
        for (index, (found, runs)) in searches.into_iter().enumerate() {
            findings.subset_runs += runs;
            if let Some(found) =
                found.filter(|_| !findings.estimates[index].is_relatively_precise(self.options))
            {
                self.adopt(index, (found, runs), &mut findings);
            }
        }
        Ok(findings)
    }

    /// Puts what a search has found in the place of a criterion's estimate from plain runs, unless those contradict it.
    pub(super) fn adopt(&self, index: usize, (found, runs): (Rare, u64), findings: &mut Findings) -> bool {
        let (plain, goal) = (findings.estimates[index], &self.job.goals.criteria[index]);
        let criterion = &self.job.loaded.model.criteria[index];
        let mut warn = |text: &str, span, hint: &str| {
            findings
                .warnings
                .push(Diagnostic::warning(format!("`{}` {text}", criterion.name)).at(span).hint(hint));
        };
        if !agree(&found, &plain) {
            let hint = "no margin leads to one of its causes, so the result of the search was dropped";
            warn(
                "has its rarer outcome in more plain runs than subset simulation explains",
                criterion.span,
                hint,
            );
            return false;
        } else if let Some(Unreached { span, is_partly_counted: true }) = found.unreached {
            let hint = "the estimate counts this cause where rare draws bring it about; in the other runs no margin led to it, \
                        so it may be impossible there, but only plain runs bound it";
            warn("has a cause that subset simulation could not follow in all runs", span, hint);
        } else if let Some(Unreached { span, .. }) = found.unreached {
            let hint = "the estimate leaves this cause out, and only plain runs bound it; no margin led to it: a status, or a \
                        Boolean that a process computes from its variables, has none, and that of a number that moves in jumps may be flat";
            warn("has a cause that subset simulation could not follow", span, hint);
        }
        if found.is_widened {
            let hint = "its estimate is from runs in which a few draws were made wider, which met the outcome far more often \
                        than the margins explain; a cause that takes many strokes of bad luck at once may still be missed";
            warn("has a cause from which its margin leads away", criterion.span, hint);
        }
        let (estimate, mut verdict) =
            (trusted(&found, &plain, true), trusted(&found, &plain, false).verdict(goal));
        if self.options.engine == Engine::Filter && estimate.verdict(goal) != verdict {
            verdict = estimate.verdict(goal);
            let hint = format!(
                "plain points show only that the rarer outcome is below {:.2e}; `--engine sample` with a larger `--max-runs` gives a guaranteed bound",
                plain.rarer().upper
            );
            let word = verdict.map_or("", Verdict::as_str);
            warn(
                &format!("is {word} only by subset simulation, which can miss a cause"),
                criterion.span,
                &hint,
            );
        }
        findings.estimates[index] = estimate;
        findings.subsets[index] = Some(Subset { found, runs, plain, verdict });
        true
    }
}

/// Whether plain runs have met the outcome no more often than a search that followed every way explains.
fn agree(found: &Rare, plain: &Estimate) -> bool {
    let (own, plain) = (found.estimate.side(found.outcome), plain.side(found.outcome));
    plain.lower <= if found.unreached.is_some() { own.estimate } else { own.upper }
}

/// A search's estimate, within the interval of plain runs. A cause that it missed can only make the outcome likelier, so
/// its lower end can always be trusted, and its upper end counts only `with_upper`.
fn trusted(found: &Rare, plain: &Estimate, with_upper: bool) -> Estimate {
    let (own, plain) = (found.estimate.side(found.outcome), plain.side(found.outcome));
    let upper =
        if with_upper && found.unreached.is_none() { own.upper.min(plain.upper) } else { plain.upper };
    let (lower, upper) = (own.lower.max(plain.lower).min(own.estimate), upper.max(own.estimate));
    Estimate::of(found.outcome, Interval { lower, upper, ..own }, Engine::Filter)
}
