//! The result of a search for the worst case. As JSON it is what `vipars worst --json` prints.

use serde::Serialize;
use vipars_engine::{CriterionResult, Failure, Verdict, Verification};

use super::Point;
use crate::supervise::Settings;
use crate::units::WrittenUnits;

/// What is known of a mission over all the settings that it may have.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorstCase {
    /// Not met if any criterion is not met, else undecided if any is, else met. Absent without thresholds.
    pub verdict: Option<Verdict>,
    /// Whether the options stopped the search, or the verification of a worst setting.
    pub cut_short: bool,
    /// In the order of their declaration.
    pub criteria: Vec<CriterionWorst>,
    /// The share of the settings that had to be shown to meet each threshold.
    pub share: f64,
    /// Whether the values were all listed, so that every setting was tried unless the search was cut short.
    pub exhaustive: bool,
    /// How many settings were drawn at random, or listed.
    pub samples: usize,
    /// How many times a setting was judged, those of the search included.
    pub trials: u64,
    /// All the runs that were played.
    pub runs: u64,
    /// How sure the verdicts and the bounds on the shares are.
    pub confidence: f64,
    /// The seed of the search. Each worst setting has the one on which it was confirmed.
    pub seed: u64,
    /// Whether the worst settings were verified by the filter, which takes no seed.
    #[serde(skip)]
    #[doc(hidden)]
    pub filtered: bool,
    /// Those of verifying the worst settings, and why others could not be judged, each on one line.
    pub warnings: Vec<String>,
    /// The unit in which each axis was written, for showing its settings.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "WrittenUnits::is_empty")]
    pub written_units: WrittenUnits,
    /// The settings that were judged.
    #[serde(skip)]
    pub tried: Vec<Tried>,
}

/// The worst case of one criterion.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CriterionWorst {
    /// Its name.
    pub name: String,
    /// What the probability must reach.
    pub threshold: Option<f64>,
    /// `>=` or `<=`.
    pub bound: Option<&'static str>,
    /// Not met if a failing setting is confirmed. Met if the worst that was found meets the threshold, enough of all
    /// settings are shown to, and none is in doubt. Absent without a threshold.
    pub verdict: Option<Verdict>,
    /// Which way is worse: `lower` or `higher`.
    pub worse: &'static str,
    /// Whether that was assumed, because nothing says.
    pub assumed: bool,
    /// The worst setting that was found. A worse one may exist.
    pub worst: WorstSetting,
    /// Absent without a threshold.
    pub share_met: Option<ShareMet>,
}

/// A setting, and how a criterion does there on draws that the search did not see.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorstSetting {
    /// Numbers are in SI units. A vector is given as its text, such as `(0.5, 2)`, and any other value as it was written.
    pub settings: Settings,
    /// The estimate. It is absent if what was `given` never held.
    pub probability: Option<f64>,
    /// The lower end of the interval.
    pub lower: f64,
    /// The upper end of the interval.
    pub upper: f64,
    /// Whether the probability is exact.
    pub exact: bool,
    /// Whether the estimate is approximate.
    pub approximate: bool,
    /// The verdict at this setting.
    pub verdict: Option<Verdict>,
    /// The seed with which it was verified.
    pub seed: u64,
    /// The confidence with which it was verified. It is higher than was asked if several settings were.
    pub confidence: f64,
    /// The number of a bad run, if there was one.
    pub run: Option<u64>,
    /// Why bad runs are bad, the commonest cause first.
    pub failures: Vec<Failure>,
    /// The command lines that show it, if they have been added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<Commands>,
    #[serde(skip)]
    #[doc(hidden)]
    pub result: CriterionResult,
}

/// The command lines that show a worst setting.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Commands {
    /// Verifies it again, with the same result.
    pub verify: String,
    /// Replays a bad run, if there was one.
    pub simulate: Option<String>,
}

impl Commands {
    #[doc(hidden)]
    pub fn new(verify: String, simulate: Option<String>) -> Self {
        Self { verify, simulate }
    }
}

/// The share of all settings that meet a threshold, where ranges are weighed evenly.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ShareMet {
    /// The share of the sampled settings whose estimate meets it.
    pub estimate: f64,
    /// A lower confidence bound.
    pub lower: f64,
    /// An upper confidence bound.
    pub upper: f64,
    /// How many of the sampled settings were found to meet it.
    pub met: usize,
    /// How many were found not to.
    pub not_met: usize,
    /// How many have no verdict, or were left out by a search that was cut short. They count against both bounds.
    pub undecided: usize,
    /// How many of those have none because of a doubt, such as a step through a wall. One is enough to withhold `met`.
    pub in_doubt: usize,
    /// How many of them have no probability, because what is `given` never held.
    pub never_given: usize,
}

/// A setting that was judged on the way, with few runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tried {
    /// The setting.
    pub settings: Settings,
    /// A rough estimate for each criterion.
    pub probabilities: Vec<Option<f64>>,
    /// Whether the search chose it. Otherwise it was drawn at random, or listed.
    pub searched: bool,
}

impl Tried {
    pub(super) fn new(point: &Point, searched: bool) -> Self {
        let probabilities = point.criteria.iter().map(|criterion| criterion.probability).collect();
        Self { settings: point.settings.clone(), probabilities, searched }
    }
}

impl CriterionWorst {
    /// Takes the worst of the `confirmed` settings for the criterion with this index. `share` must be shown to meet its
    /// threshold. It is absent if the search did not end, so that no share is enough.
    pub(super) fn new(
        index: usize,
        confirmed: &[(Settings, Verification)],
        share_met: Option<ShareMet>,
        share: Option<f64>,
    ) -> Self {
        let badness = |result: &Verification| {
            let own = &result.criteria[index];
            let rank = [Verdict::Undecided, Verdict::NotMet]
                .iter()
                .position(|&verdict| own.verdict == Some(verdict));
            (rank, if own.is_mishap { own.probability } else { own.complement })
        };
        let (settings, verification) = confirmed
            .iter()
            .fold(&confirmed[0], |worst, own| if badness(&own.1) > badness(&worst.1) { own } else { worst });
        let result = verification.criteria[index].clone();
        let is_shown =
            share_met.zip(share).is_some_and(|(met, share)| met.lower >= share && met.in_doubt == 0);
        Self {
            name: result.name.clone(),
            threshold: result.threshold,
            bound: result.bound,
            verdict: result.verdict.map(|verdict| {
                if verdict == Verdict::Met && !is_shown { Verdict::Undecided } else { verdict }
            }),
            worse: if result.is_mishap { "higher" } else { "lower" },
            assumed: result.threshold.is_none() && !result.is_mishap,
            worst: WorstSetting {
                settings: settings.clone(),
                probability: result.probability,
                lower: result.lower,
                upper: result.upper,
                exact: result.exact,
                approximate: result.approximate,
                verdict: result.verdict,
                seed: verification.seed,
                confidence: verification.confidence,
                run: result.failures.first().map(|failure| failure.run),
                failures: result.failures.clone(),
                commands: None,
                result,
            },
            share_met,
        }
    }
}
