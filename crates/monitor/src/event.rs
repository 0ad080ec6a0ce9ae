//! What a monitor reports: events as they fall, and how each formula stands. Their JSON is that of `vipars monitor`.

use std::collections::BTreeMap;

use serde::Serialize;
use vipars_logic::Truth;

use super::Time;

/// Quantified names or parameters, each with the object that it stands for.
pub type Binding = BTreeMap<String, String>;

/// What the samples so far say of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It holds, whatever comes.
    Satisfied,
    /// It fails, whatever comes.
    Violated,
    /// The samples do not decide it, or the log was not read in full.
    Pending,
}

impl From<Truth> for Verdict {
    fn from(truth: Truth) -> Self {
        match truth {
            Truth::True => Self::Satisfied,
            Truth::False => Self::Violated,
            Truth::Unknown => Self::Pending,
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["satisfied", "violated", "pending"][*self as usize])
    }
}

/// Something that a sample has shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A formula is decided. Should it turn out later that the log was not read in full, a warning takes the verdict back,
    /// and the formula's [`Outcome`] has the cause.
    #[non_exhaustive]
    Verdict {
        /// The formula's name.
        name: String,
        /// Satisfied or violated.
        verdict: Verdict,
        /// The earliest sample that decides it.
        decided_at: Time,
    },
    /// The body of an outer `always` is false at a sample, and was not at the one before.
    #[non_exhaustive]
    ViolationBegan {
        /// The formula's name.
        name: String,
        /// The objects at fault.
        binding: Binding,
        /// That sample.
        begin: Time,
        /// The sample that shows it.
        detected_at: Time,
    },
    /// Such a violation is over, or the log or the monitor is.
    #[non_exhaustive]
    Violation {
        /// The formula's name.
        name: String,
        /// The objects at fault.
        binding: Binding,
        /// Its first sample.
        begin: Time,
        /// Its last sample.
        end: Time,
    },
    /// A chronicle is recognised.
    #[non_exhaustive]
    Instance {
        /// The chronicle's name.
        name: String,
        /// Its parameters' values.
        arguments: Binding,
        /// Its earliest time point.
        begin: Time,
        /// Its latest time point.
        end: Time,
        /// All its time points.
        times: BTreeMap<String, Time>,
        /// The sample that completes it.
        detected_at: Time,
    },
    /// The relations between regions cannot all hold. Spatial atoms are unknown until they can again.
    #[non_exhaustive]
    Contradiction {
        /// The sample at which a formula first needed them.
        time: Time,
        /// The relations that clash.
        constraints: Vec<String>,
    },
    /// A contradiction is over.
    #[non_exhaustive]
    Consistent {
        /// The sample that ends it.
        time: Time,
    },
    /// A formula is no longer watched.
    #[non_exhaustive]
    Removed {
        /// The formula's name.
        name: String,
        /// The formula or group whose removal or violation took it along, or its own name.
        because_of: String,
    },
    /// Something that makes the verdicts mean less than they seem to.
    #[non_exhaustive]
    Warning {
        /// What it is.
        message: String,
    },
}

/// How one formula stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its name.
    pub name: String,
    /// Its verdict.
    pub verdict: Verdict,
    /// The earliest sample that decides it.
    pub decided_at: Option<Time>,
    /// The sample at which it is evaluated: the first at which all its fields have had a value.
    pub started_at: Option<Time>,
    /// Its text.
    pub formula: String,
    /// By how much every compared number could be off without changing its value: negative if it is violated.
    /// While it is pending, this is the margin so far.
    pub margin: Option<f64>,
    /// How many violations its outer `always` has had.
    pub violation_count: u64,
    /// At how many samples one of its atoms was unknown.
    pub unknown_samples: u64,
    /// Whether it has been removed.
    pub removed: bool,
    /// Whether it is what a mission's criterion is `given`. If that is violated, the criterion does not apply.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_condition: bool,
    /// Why it is pending although the samples decide it: records that could change its verdict were not read, or
    /// their times are in doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}
