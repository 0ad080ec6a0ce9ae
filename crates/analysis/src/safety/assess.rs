//! Judges one setting of a mission with no more runs than its verdicts need.

use vipars_engine::{Error, Job, Options, Verdict, sampled_verdict, solve};
use vipars_flow::{Goal, Outcome};
use vipars_load::Mission;

/// The runs at the first look, and the factor from one look to the next.
const FIRST_RUNS: u64 = 128;
const GROWTH: u64 = 3;

/// How settings are judged.
#[derive(Clone)]
pub(super) struct Test {
    /// The run counts at which it may stop.
    pub looks: Vec<u64>,
    /// How often a criterion's intervals may miss, at all looks together. Half of that falls on each verdict.
    pub error: f64,
    /// Whether the exact filter is tried first.
    pub is_exact: bool,
    pub has_margins: bool,
}

/// How one criterion does at a setting.
#[derive(Clone)]
pub(super) struct Standing {
    pub verdict: Option<Verdict>,
    /// Absent if what was `given` never held.
    pub probability: Option<f64>,
    /// The share of bad runs, less the share that the threshold allows.
    pub excess: f64,
    /// For each way in which a run can be bad, the mean margin of the half of the first look's runs that came nearest.
    pub margins: Vec<f64>,
}

pub(super) struct Assessment {
    pub criteria: Vec<Standing>,
    pub runs: u64,
    pub is_exact: bool,
}

/// The share of bad runs that a threshold allows.
pub(super) fn allowed(goal: &Goal) -> Option<f64> {
    goal.threshold.map(|(_, p)| if goal.wants_truth { goal.threshold_complement } else { p })
}

/// Looks up to the options' budget. Without one, they go up to `least` runs, or as far as a strict threshold needs.
pub(super) fn looks(job: &Job, options: &Options, least: u64) -> Vec<u64> {
    /// A threshold that needs more runs than this at every setting is left undecided.
    const MOST_RUNS: f64 = 1e6;
    if let Some(runs) = options.runs {
        return vec![runs];
    }
    let needed = job.goals.criteria.iter().filter_map(allowed).map(|share| 30.0 / share.min(1.0 - share));
    let needed = needed.filter(|&runs| runs <= MOST_RUNS).fold(least as f64, f64::max);
    let budget = options.max_runs.unwrap_or(needed as u64);
    let earlier = std::iter::successors(Some(FIRST_RUNS), |runs| Some(runs * GROWTH));
    earlier.take_while(|runs| runs + runs / 2 < budget).chain([budget]).collect()
}

fn nearest_half(mut margins: Vec<f64>) -> f64 {
    margins.sort_by(f64::total_cmp);
    let half = &margins[..margins.len().div_ceil(2)];
    half.iter().map(|margin| margin / half.len() as f64).sum()
}

impl Test {
    /// Judges a mission on the runs of a seed, until its verdicts are `settled`.
    pub(super) fn assess(
        &self,
        mission: &Mission,
        (options, seed): (&Options, u64),
        settled: impl Fn(&[Standing]) -> bool,
    ) -> Result<Assessment, Error> {
        /// The most runs that are held in memory.
        const WAVE: u64 = 1 << 18;
        let job = super::job(mission)?;
        let standing = |goal: &Goal, verdict, shares: Option<[f64; 2]>| Standing {
            verdict,
            probability: shares.map(|shares| shares[Outcome::Holds as usize]),
            excess: shares.map_or(-1.0, |shares| shares[goal.bad() as usize] - allowed(goal).unwrap_or(0.0)),
            margins: Vec::new(),
        };
        let (goals, mut criteria, mut runs) = (&job.goals.criteria, Vec::new(), 0);
        if let Some(solution) = if self.is_exact { solve(&job, options)? } else { None } {
            let shares = |own: &vipars_engine::CriterionResult| Some([own.complement?, own.probability?]);
            criteria.extend(
                goals
                    .iter()
                    .zip(&solution.criteria)
                    .map(|(goal, own)| standing(goal, own.verdict, shares(own))),
            );
        }
        let is_solved = !criteria.is_empty();
        if is_solved && !self.has_margins {
            return Ok(Assessment { criteria, runs, is_exact: true });
        }
        job.with_player(self.has_margins, |player| {
            let (mut counts, mut margins) = (vec![[0; 3]; goals.len()], Vec::new());
            for &look in &self.looks {
                let look = if is_solved { look.min(FIRST_RUNS) } else { look };
                while runs < look {
                    let played = player.play(seed, runs..look.min(runs + WAVE), options)?;
                    for (counts, outcomes) in counts.iter_mut().zip(&played.outcomes) {
                        outcomes.iter().for_each(|&outcome| counts[outcome as usize] += 1);
                    }
                    if runs == 0 {
                        margins.extend(
                            played
                                .margins
                                .into_iter()
                                .map(|ways| Vec::from_iter(ways.into_iter().map(nearest_half))),
                        );
                    }
                    runs = look.min(runs + WAVE);
                }
                if !is_solved {
                    criteria = Vec::from_iter(goals.iter().zip(&counts).map(|(goal, &[fails, holds, _])| {
                        let verdict =
                            sampled_verdict(goal, [fails, holds], self.error / self.looks.len() as f64);
                        let shares = [fails, holds].map(|count| count as f64 / (fails + holds) as f64);
                        standing(goal, verdict, (fails + holds > 0).then_some(shares))
                    }));
                }
                if is_solved || settled(&criteria) {
                    break;
                }
            }
            criteria.iter_mut().zip(margins).for_each(|(criterion, margins)| criterion.margins = margins);
            Ok(Assessment { criteria, runs, is_exact: is_solved })
        })
    }
}

/// Options for one of many settings, which tell of the progress of the whole work in place of their own.
pub(super) fn quiet(
    options: &Options,
    progress: impl Fn() -> vipars_engine::Progress + Send + Sync + 'static,
) -> Options {
    crate::supervise::design::with_progress_as(options, move |_| progress())
}
