//! Finds designs that meet a mission's criteria: by sweeping a grid of them, by a search, or by the supervisor,
//! which pursues a goal by the rules of a knowledge base.

pub(crate) mod axis;
pub mod design;
pub(crate) mod expression;
mod knowledge;
pub mod parameter_file;
pub mod resume;
mod sweep;
mod tune;

pub use axis::Axis;
pub use design::Settings;
pub use knowledge::{Attempt, Decision, KnowledgeBase, Pursuit, Request, RuleKind, Supervision};
pub use sweep::{Grid, Sweep, SweepPoint};
pub use tune::{Objective, Trial, TrialOutcome, Tune, Tuning};
