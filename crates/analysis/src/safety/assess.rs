//! Judges one setting of a mission with no more runs than its verdicts need.

use vipars_engine::statistics::clopper_pearson;
use vipars_engine::{
    Basis, CriterionResult, Doubts, Error, Job, Options, RARE, Verdict, room, sampled_verdict, solve,
};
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
    /// Whether a verdict is withheld where `verify` would withhold it. Only a test that merely steers may do without.
    pub heeds_doubts: bool,
    /// Whether a rare outcome that the looks leave undecided is given to subset simulation. That gets half of the error.
    pub follows_rare: bool,
}

/// How one criterion does at a setting.
#[derive(Clone)]
pub(super) struct Standing {
    pub verdict: Option<Verdict>,
    /// Absent if what was `given` never held.
    pub probability: Option<f64>,
    /// The interval of that probability.
    interval: [f64; 2],
    /// The warning that says why it has no verdict, if the reason is not the lack of runs.
    pub doubt: Option<String>,
    /// Whether the verdict rests on subset simulation or on weighted points.
    pub is_approximate: bool,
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

impl Standing {
    /// `shares` are those of the runs in which the criterion fails and holds.
    fn new(goal: &Goal, verdict: Option<Verdict>, shares: Option<[f64; 2]>, interval: [f64; 2]) -> Self {
        Self {
            verdict,
            probability: shares.map(|shares| shares[Outcome::Holds as usize]),
            interval,
            doubt: None,
            is_approximate: false,
            excess: shares.map_or(-1.0, |shares| shares[goal.bad() as usize] - allowed(goal).unwrap_or(0.0)),
            margins: Vec::new(),
        }
    }

    fn of((goal, result): (&Goal, &CriterionResult)) -> Self {
        let shares = result.complement.zip(result.probability).map(Into::into);
        let standing = Self::new(goal, result.verdict, shares, [result.lower, result.upper]);
        Self { is_approximate: result.approximate, ..standing }
    }

    fn sampled(goal: &Goal, [fails, holds, _]: [u64; 3], alpha: f64) -> Self {
        let shares = [fails, holds].map(|count| count as f64 / (fails + holds) as f64);
        let (verdict, interval) =
            (sampled_verdict(goal, [fails, holds], alpha), clopper_pearson(holds, fails + holds, alpha));
        Self::new(goal, verdict, (fails + holds > 0).then_some(shares), interval)
    }

    /// Whether it is undecided only because plain runs hardly meet one of its outcomes.
    fn is_too_rare(&self) -> bool {
        self.verdict == Some(Verdict::Undecided)
            && self.doubt.is_none()
            && self.probability.is_some_and(|p| p.min(1.0 - p) < RARE)
    }
}

/// Leaves undecided what these doubts, and those about deadlock, could overturn. It says whether more runs may bring
/// such a verdict back.
fn withhold(
    (job, options): (&Job, &Options),
    doubts: Option<&Doubts>,
    basis: Basis,
    criteria: &mut [Standing],
) -> Result<bool, Error> {
    let Some(mut doubts) = doubts.cloned() else { return Ok(false) };
    let rooms = criteria.iter().zip(&job.goals.criteria);
    let rooms = rooms.map(|(own, goal)| room(own.verdict, own.interval, goal.threshold.map(|own| own.1)));
    doubts.add_deadlock(job, options, basis, &Vec::from_iter(rooms))?;
    options.check_stop()?;
    let mut may_return = false;
    for (index, own) in criteria.iter_mut().enumerate() {
        let (Some(verdict), Some(estimate)) = (own.verdict, own.probability) else { continue };
        // One that is undecided anyway is in doubt if more runs could not make it met.
        let sought = if verdict == Verdict::Undecided { Verdict::Met } else { verdict };
        if let Some(warning) = doubts.against(job, index, sought, own.interval) {
            (own.verdict, own.doubt) = (Some(Verdict::Undecided), Some(warning.brief(&job.loaded.sources)));
            may_return |= !doubts.rule_out(job, index, sought, estimate);
        }
    }
    Ok(may_return)
}

impl Test {
    /// Judges a mission on the runs of a seed, until its verdicts are `settled`.
    pub(super) fn assess(
        &self,
        mission: &Mission,
        (options, seed): (&Options, u64),
        settled: impl Fn(&[Standing]) -> bool,
    ) -> Result<Assessment, Error> {
        let error = if self.follows_rare { self.error / 2.0 } else { self.error };
        let mut plain = self.assess_plainly(mission, (options, seed), error, &settled)?;
        let is_open = !plain.is_exact && !settled(&plain.criteria);
        if !(self.follows_rare && is_open && plain.criteria.iter().any(Standing::is_too_rare)) {
            return Ok(plain);
        }
        let thresholds = plain.criteria.iter().filter(|own| own.verdict.is_some()).count();
        let confidence = (1.0 - error * thresholds as f64).clamp(0.5, 0.999_999_999);
        let basic =
            Options { distributions: false, decide: false, preview: None, workers: None, ..options.clone() };
        let result = mission.verify(&Options { seed, confidence, threads: Some(1), ..basic })?;
        options.check_stop()?;
        let job = super::job(mission)?;
        let found = job.goals.criteria.iter().zip(&result.criteria).map(Standing::of);
        for (own, found) in plain.criteria.iter_mut().zip(found).filter(|(own, _)| own.is_too_rare()) {
            *own = Standing { margins: std::mem::take(&mut own.margins), ..found };
        }
        Ok(Assessment { runs: plain.runs + result.runs, ..plain })
    }

    /// As [`Self::assess`], by the exact filter or plain runs alone, with this error.
    fn assess_plainly(
        &self,
        mission: &Mission,
        (options, seed): (&Options, u64),
        error: f64,
        settled: &impl Fn(&[Standing]) -> bool,
    ) -> Result<Assessment, Error> {
        /// The most runs that are held in memory.
        const WAVE: u64 = 1 << 18;
        let job = super::job(mission)?;
        let (goals, mut criteria, mut runs) = (&job.goals.criteria, Vec::new(), 0);
        // Trial runs raise a doubt only about a condition on places.
        let watches =
            || job.goals.crossings(job.loaded).iter().any(|own| goals[own.criterion].threshold.is_some());
        let doubts = self.heeds_doubts.then(|| Doubts::new(&job, seed, options, watches())).transpose()?;
        let withhold = |basis: Basis, criteria: &mut [Standing]| {
            withhold((&job, options), doubts.as_ref(), basis, criteria)
        };
        if let Some(solution) = if self.is_exact { solve(&job, options)? } else { None } {
            criteria.extend(goals.iter().zip(&solution.criteria).map(Standing::of));
            withhold(Basis::Exact(&solution), &mut criteria)?;
        }
        let is_solved = !criteria.is_empty();
        if is_solved && !self.has_margins {
            return Ok(Assessment { criteria, runs, is_exact: true });
        }
        job.with_player(self.has_margins, |player| {
            let (mut counts, mut margins) = (vec![[0; 3]; goals.len()], Vec::new());
            let mut looks = self.looks.iter();
            while let Some(&look) = looks.next() {
                let look = if is_solved { look.min(FIRST_RUNS) } else { look };
                while runs < look {
                    let played = player.play(seed, runs..look.min(runs + WAVE), options)?;
                    for (counts, outcomes) in counts.iter_mut().zip(&played.outcomes) {
                        outcomes.iter().for_each(|&outcome| counts[outcome as usize] += 1);
                    }
                    if runs == 0 {
                        let ways = played.margins.into_iter();
                        margins.extend(ways.map(|ways| Vec::from_iter(ways.into_iter().map(nearest_half))));
                    }
                    runs = look.min(runs + WAVE);
                }
                if is_solved {
                    break;
                }
                let alpha = error / self.looks.len() as f64;
                criteria = Vec::from_iter(
                    goals.iter().zip(&counts).map(|(goal, &own)| Standing::sampled(goal, own, alpha)),
                );
                if looks.len() > 0 && !settled(&criteria) {
                    continue;
                } else if !withhold(Basis::Runs(runs), &mut criteria)? || settled(&criteria) {
                    break;
                }
                // Looking for doubts is slow, so it is done only once more, at the last look.
                looks = self.looks[self.looks.len() - looks.len().min(1)..].iter();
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
