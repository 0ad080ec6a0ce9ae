//! The result of comparing predictions with trials. As JSON it is what `vipars compare --json` prints.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{Agreement, Coverage, Finding, Replays};

/// What real trials say of a model's predictions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Rejected if any rate or region is, else undecided if any is, or if no log decides a criterion.
    pub finding: Finding,
    /// A row for each criterion, deadline, radius or experiment.
    pub criteria: Vec<Agreement>,
    /// How often the real pose lay in the predicted regions. Empty without logs of it.
    pub coverage: Vec<Coverage>,
    /// How far from the predicted points the replayed runs ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replays: Option<Replays>,
    /// The confidence level of the intervals. If all predicted rates are true, the probability of rejecting any is
    /// at most 1 minus this. The same holds, separately, for the predicted regions.
    pub confidence: f64,
    /// Warnings about the inputs, each on one line.
    pub warnings: Vec<String>,
}

impl Comparison {
    pub(super) fn new(
        criteria: Vec<Agreement>,
        coverage: Vec<Coverage>,
        confidence: f64,
        warnings: Vec<String>,
    ) -> Self {
        let findings = criteria.iter().map(|row| row.finding).chain(coverage.iter().map(|row| row.finding));
        let finding = findings.max().unwrap_or(Finding::NotRejected);
        Self { finding, criteria, coverage, replays: None, confidence, warnings: condensed(warnings) }
    }
}

/// Shortens a list of warnings, since many logs tend to have the same flaw. Where more than three differ only in
/// their file and numbers, the first is kept with a count of the others.
pub(super) fn condensed(warnings: Vec<String>) -> Vec<String> {
    let mut kinds = IndexMap::<String, (String, IndexSet<String>)>::new();
    for warning in warnings {
        let cause = warning.split_once(": ").map_or(&*warning, |(_, cause)| cause);
        let kind = cause.replace(|c: char| c.is_ascii_digit(), "");
        kinds.entry(kind).or_insert_with(|| (warning.clone(), Default::default())).1.insert(warning);
    }
    let kept = kinds.into_values().flat_map(|(first, all)| match all.len() {
        ..=3 => all.into_iter().collect(),
        count => vec![format!("{first} (and {} more like it)", count - 1)],
    });
    kept.collect()
}
