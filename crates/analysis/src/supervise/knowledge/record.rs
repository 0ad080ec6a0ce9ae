//! What the supervisor did, and why.

use serde::Serialize;
use serde_json::{Map, Value};
use vipars_engine::Verification;
use vipars_load::Inputs;

use crate::supervise::Settings;

/// The result of a request. As JSON it is what `vipars supervise --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Supervision {
    /// Whether the goal was reached for every item.
    pub succeeded: bool,
    /// The work on each item of the request's sequence. A request without a sequence has one item.
    pub items: Vec<Pursuit>,
}

/// The work on one goal with one set of data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pursuit {
    /// The goal's name.
    pub goal: String,
    /// The name of the step that asked for it, inside a complex operator.
    pub step: Option<String>,
    /// The inputs that were given.
    pub inputs: Map<String, Value>,
    /// Whether a try was accepted.
    pub succeeded: bool,
    /// The index of the try that was accepted, or else of the best.
    pub best: Option<usize>,
    /// The outputs of that try.
    pub outputs: Map<String, Value>,
    /// The tries, in the order in which they were made.
    pub tries: Vec<Attempt>,
    /// The decisions after the last try, which say why the supervisor gave up. It is empty after a success.
    pub decisions: Vec<Decision>,
}

/// One try of an operator.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The operator's name.
    pub operator: String,
    /// The parameters that have a value.
    pub parameters: Map<String, Value>,
    /// The decisions that led to this try, followed by those of its evaluation.
    pub decisions: Vec<Decision>,
    /// The program and its arguments, if it ran one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The sub-requests of a complex operator, as far as they were made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Pursuit>,
    /// The goal's outputs.
    pub outputs: Map<String, Value>,
    /// What is wrong with it. A try without any is accepted.
    pub assessments: Vec<String>,
    /// What it changed in the mission, if it verified one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Settings>,
    /// The verification of that design.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// The mission without those settings.
    #[serde(skip)]
    pub mission: Option<Inputs>,
}

impl Pursuit {
    /// The attempt that verified the final design: the best try itself, or else the last of its steps that verified
    /// one.
    pub fn design(&self) -> Option<&Attempt> {
        let best = &self.tries[self.best?];
        Some(best)
            .filter(|best| best.verification.is_some())
            .or_else(|| best.steps.iter().rev().find_map(Self::design))
    }

    /// How many tries it took. A try of a complex operator counts as the tries of its steps.
    pub fn count_tries(&self) -> usize {
        self.tries.iter().map(|it| it.steps.iter().map(Self::count_tries).sum::<usize>().max(1)).sum()
    }
}

/// One thing that the supervisor decided.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// The stage of the loop.
    pub kind: RuleKind,
    /// What was decided, in words.
    pub action: String,
    /// The rule's name, or else its place. Absent where the supervisor decided without a rule.
    pub rule: Option<String>,
    /// The rule's file, line and column.
    pub place: Option<String>,
    /// The rule's `because`, or else its condition; or the supervisor's own reason.
    pub because: Option<String>,
}

/// The four kinds of rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleKind {
    /// Which operator to try.
    Choice,
    /// The parameters of its first try.
    Initialisation,
    /// What is wrong with a result.
    Evaluation,
    /// The parameters of its next try.
    Adjustment,
}

impl Decision {
    /// A decision that the supervisor made itself.
    pub(super) fn built_in(kind: RuleKind, action: impl Into<String>, because: impl Into<String>) -> Self {
        Self { kind, action: action.into(), rule: None, place: None, because: Some(because.into()) }
    }
}
