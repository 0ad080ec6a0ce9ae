//! The result of comparing. As JSON it is what `vipars compare --json` prints.

use serde::Serialize;

use super::{Agreement, Coverage, Finding, Replays};

/// What real trials say of a model's predictions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Rejected if any rate or region is, else undecided if any is.
    pub finding: Finding,
    /// A row for each criterion, deadline, radius or experiment.
    pub criteria: Vec<Agreement>,
    /// How often the real pose lay in the predicted regions. Empty without logs of it.
    pub coverage: Vec<Coverage>,
    /// How far from the predicted points the replayed runs ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replays: Option<Replays>,
    /// How sure the intervals are. Chance rejects a true rate, in all rows together, with the rest of the
    /// probability at most, and likewise a true region.
    pub confidence: f64,
    /// Each on one line.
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

/// Many logs tend to share a flaw. Of warnings that differ only in their file and numbers, the first stands for all.
pub(super) fn condensed(warnings: Vec<String>) -> Vec<String> {
    let mut kinds = indexmap::IndexMap::<String, (String, indexmap::IndexSet<String>)>::new();
    for warning in warnings {
        let cause = warning.split_once(": ").map_or(&*warning, |(_, cause)| cause);
        let kind = cause.replace(|c: char| c.is_ascii_digit(), "");
        kinds.entry(kind).or_insert_with(|| (warning.clone(), Default::default())).1.insert(warning);
    }
    let told = kinds.into_values().flat_map(|(first, all)| match all.len() {
        ..=3 => all.into_iter().collect(),
        count => vec![format!("{first} (and {} more like it)", count - 1)],
    });
    told.collect()
}
