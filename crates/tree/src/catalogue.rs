//! The nodes that BehaviorTree.CPP and Nav2 provide: their names, their ports, and the versions that have them.

use crate::Distro;
use crate::xml::Element;

/// The major version of BehaviorTree.CPP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Three,
    Four,
}

/// The four families of nodes, as Groot2 draws them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    /// A leaf that does something.
    Action,
    /// A leaf that tests something, and never takes time.
    Condition,
    /// A node with one child.
    Decorator,
    /// A node with any number of children.
    Control,
}

impl Category {
    pub(crate) fn of_tag(tag: &str) -> Option<Self> {
        Some(match tag {
            "Action" => Self::Action,
            "Condition" => Self::Condition,
            "Decorator" => Self::Decorator,
            "Control" => Self::Control,
            _ => return None,
        })
    }
}

/// What a tick returns. `Idle` is also what a halted node ends with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Idle,
    Running,
    Success,
    Failure,
    Skipped,
}

impl Status {
    pub fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "RUNNING" => Self::Running,
            "SUCCESS" => Self::Success,
            "FAILURE" => Self::Failure,
            "SKIPPED" => Self::Skipped,
            _ => return None,
        })
    }

    /// Exchanges success and failure.
    pub fn opposite(self) -> Self {
        match self {
            Self::Success => Self::Failure,
            Self::Failure => Self::Success,
            other => other,
        }
    }
}

impl std::fmt::Display for Status {
    /// As it is written in PARS.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Status.{self:?}")
    }
}

/// What a node does. Where one has a status, it is the result of a child on which the node goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `Sequence` and `Fallback`.
    Chain(Status),
    AsyncChain(Status),
    ReactiveChain(Status),
    SequenceWithMemory,
    Parallel,
    ParallelAll,
    IfThenElse,
    WhileDoElse,
    /// With its number of cases.
    Switch(usize),
    TryCatch,
    SubTree,
    Inverter,
    /// `ForceSuccess` and `ForceFailure`, with the result.
    Force(Status),
    /// `Repeat` and `RetryUntilSuccessful`.
    Repeat(Status),
    KeepRunningUntilFailure,
    RunOnce,
    Precondition,
    /// `LoopInt` and the like, with the type of the items.
    Loop(PortType),
    /// `SkipUnlessUpdated` and `WaitValueUpdate`, with the result if the entry has not been written.
    IfUpdated(Status),
    /// `BlackboardCheckString` and the like, with the type of what is compared.
    BlackboardCheck(PortType),
    Timeout,
    Delay,
    /// `AlwaysSuccess` and `AlwaysFailure`, with the result.
    Always(Status),
    Script,
    ScriptCondition,
    SetBlackboard,
    UnsetBlackboard,
    WasEntryUpdated,
    Sleep,
    PipelineSequence,
    RecoveryNode,
    RoundRobin,
    NonblockingSequence,
    PersistentSequence,
    PauseResumeController,
    /// Nav2's decorators that tick their child again only when something has changed enough.
    Throttle(Trigger),
    SingleTrigger,
    PathLongerOnApproach,
    GoalUpdater,
    GoalUpdated,
    /// A node that the user defines in PARS.
    Custom,
}

/// What makes a [`Kind::Throttle`] tick its child again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    Rate,
    Distance,
    Speed,
    Goal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortType {
    Integer,
    Real,
    Boolean,
    Text,
    /// A status, which must be a literal.
    Status,
    /// A Boolean that must be a literal.
    Flag,
    Script,
    /// The name of an entry, with or without braces.
    Key,
    /// An entry that the node writes.
    Output,
    /// A literal or an entry that the node treats in a way of its own, or does not need here.
    Any,
}

/// A port of a built-in node, with its default.
pub(crate) type PortSpec = (&'static str, PortType, Option<&'static str>);

pub(crate) const CASES: [&str; 6] = ["case_1", "case_2", "case_3", "case_4", "case_5", "case_6"];

impl Kind {
    /// The node of BehaviorTree.CPP with this ID.
    pub fn of_library(id: &str, version: Version) -> Option<Self> {
        use Status::{Failure, Running, Skipped, Success};
        let item_type = |name: &str| match name {
            "Int" => Some(PortType::Integer),
            "Double" => Some(PortType::Real),
            "Bool" => Some(PortType::Boolean),
            "String" => Some(PortType::Text),
            _ => None,
        };
        Some(match (id, version) {
            ("Sequence", _) => Self::Chain(Success),
            ("Fallback", _) => Self::Chain(Failure),
            ("ReactiveSequence", _) => Self::ReactiveChain(Success),
            ("ReactiveFallback", _) => Self::ReactiveChain(Failure),
            ("SequenceStar", Version::Three) | ("SequenceWithMemory", Version::Four) => {
                Self::SequenceWithMemory
            }
            ("Parallel", _) => Self::Parallel,
            ("IfThenElse", _) => Self::IfThenElse,
            ("WhileDoElse", _) => Self::WhileDoElse,
            ("Switch2" | "Switch3" | "Switch4" | "Switch5" | "Switch6", _) => {
                Self::Switch(id[6..].parse().ok()?)
            }
            ("SubTree", _) | ("SubTreePlus", Version::Three) => Self::SubTree,
            ("Inverter", _) => Self::Inverter,
            ("ForceSuccess", _) => Self::Force(Success),
            ("ForceFailure", _) => Self::Force(Failure),
            ("Repeat", _) => Self::Repeat(Success),
            ("RetryUntilSuccessful", _) | ("RetryUntilSuccesful", Version::Three) => Self::Repeat(Failure),
            ("KeepRunningUntilFailure", _) => Self::KeepRunningUntilFailure,
            ("Timeout", _) => Self::Timeout,
            ("Delay", _) => Self::Delay,
            ("AlwaysSuccess", _) => Self::Always(Success),
            ("AlwaysFailure", _) => Self::Always(Failure),
            ("SetBlackboard", _) => Self::SetBlackboard,
            (_, Version::Three) => Self::BlackboardCheck(item_type(id.strip_prefix("BlackboardCheck")?)?),
            ("AsyncSequence", _) => Self::AsyncChain(Success),
            ("AsyncFallback", _) => Self::AsyncChain(Failure),
            ("ParallelAll", _) => Self::ParallelAll,
            ("TryCatch", _) => Self::TryCatch,
            ("RunOnce", _) => Self::RunOnce,
            ("Precondition", _) => Self::Precondition,
            ("SkipUnlessUpdated", _) => Self::IfUpdated(Skipped),
            ("WaitValueUpdate", _) => Self::IfUpdated(Running),
            ("Script", _) => Self::Script,
            ("ScriptCondition", _) => Self::ScriptCondition,
            ("UnsetBlackboard", _) => Self::UnsetBlackboard,
            ("WasEntryUpdated", _) => Self::WasEntryUpdated,
            ("Sleep", _) => Self::Sleep,
            _ => Self::Loop(item_type(id.strip_prefix("Loop")?)?),
        })
    }

    /// Nav2's control node or decorator with this ID.
    pub fn of_nav2(id: &str, distro: Distro) -> Option<Self> {
        Some(match (id, distro) {
            ("PipelineSequence", _) => Self::PipelineSequence,
            ("RecoveryNode", _) => Self::RecoveryNode,
            ("RoundRobin", _) => Self::RoundRobin,
            ("RateController", _) => Self::Throttle(Trigger::Rate),
            ("DistanceController", _) => Self::Throttle(Trigger::Distance),
            ("SpeedController", _) => Self::Throttle(Trigger::Speed),
            ("GoalUpdatedController", _) => Self::Throttle(Trigger::Goal),
            ("SingleTrigger", _) => Self::SingleTrigger,
            ("PathLongerOnApproach", _) => Self::PathLongerOnApproach,
            ("GoalUpdater", _) => Self::GoalUpdater,
            ("NonblockingSequence", Distro::Rolling) => Self::NonblockingSequence,
            ("PersistentSequence", Distro::Rolling) => Self::PersistentSequence,
            ("PauseResumeController", Distro::Rolling) => Self::PauseResumeController,
            _ => return None,
        })
    }

    /// The least and the greatest number of children.
    pub fn children(self, version: Version) -> (usize, usize) {
        use Kind::*;
        match self {
            Always(_) | Script | ScriptCondition | SetBlackboard | UnsetBlackboard | WasEntryUpdated
            | Sleep | GoalUpdated | SubTree => (0, 0),
            Inverter
            | Force(_)
            | Repeat(_)
            | KeepRunningUntilFailure
            | RunOnce
            | Precondition
            | Loop(_)
            | IfUpdated(_)
            | BlackboardCheck(_)
            | Timeout
            | Delay
            | Throttle(_)
            | SingleTrigger
            | PathLongerOnApproach
            | GoalUpdater => (1, 1),
            WhileDoElse if version == Version::Three => (3, 3),
            IfThenElse | WhileDoElse => (2, 3),
            Switch(cases) => (cases + 1, cases + 1),
            RecoveryNode => (2, 2),
            PauseResumeController => (1, 4),
            TryCatch => (2, usize::MAX),
            Custom => (0, usize::MAX),
            Chain(_) | AsyncChain(_) | ReactiveChain(_) | SequenceWithMemory | Parallel | ParallelAll
            | PipelineSequence | RoundRobin | NonblockingSequence | PersistentSequence => (1, usize::MAX),
        }
    }

    /// Its ports. One without a default must be given, unless its type is `Any` or `Output`.
    pub fn ports(self, version: Version, distro: Distro) -> Vec<PortSpec> {
        use PortType::{Any, Flag, Integer, Key, Output, Real};
        let unused = |names: &[&'static str]| names.iter().map(|&name| (name, Any, None)).collect::<Vec<_>>();
        match self {
            Self::Parallel if version == Version::Three => {
                vec![("success_threshold", Integer, None), ("failure_threshold", Integer, Some("1"))]
            }
            Self::Parallel => {
                vec![("success_count", Integer, Some("-1")), ("failure_count", Integer, Some("1"))]
            }
            Self::ParallelAll => vec![("max_failures", Integer, Some("1"))],
            Self::Switch(cases) => unused(&[&["variable"], &CASES[..cases]].concat()),
            Self::TryCatch => vec![("catch_on_halt", Flag, Some("false"))],
            Self::Repeat(Status::Success) => vec![("num_cycles", Integer, None)],
            Self::Repeat(_) => vec![("num_attempts", Integer, None)],
            Self::RunOnce => vec![("then_skip", Flag, Some("true"))],
            Self::Precondition => {
                vec![("if", PortType::Script, None), ("else", PortType::Status, Some("FAILURE"))]
            }
            Self::Loop(_) => vec![
                ("queue", PortType::Text, None),
                ("value", Output, None),
                ("if_empty", PortType::Status, Some("SUCCESS")),
            ],
            Self::IfUpdated(_) | Self::WasEntryUpdated => vec![("entry", Key, None)],
            Self::BlackboardCheck(ty) => vec![
                ("value_A", ty, None),
                ("value_B", ty, None),
                ("return_on_mismatch", PortType::Status, Some("FAILURE")),
            ],
            Self::Timeout | Self::Sleep => vec![("msec", Integer, None)],
            Self::Delay => vec![("delay_msec", Integer, None)],
            Self::Script | Self::ScriptCondition => vec![("code", PortType::Script, None)],
            Self::SetBlackboard => vec![("output_key", Key, None), ("value", PortType::Text, None)],
            Self::UnsetBlackboard => vec![("key", Key, None)],
            Self::RecoveryNode => vec![("number_of_retries", Integer, Some("1"))],
            Self::RoundRobin if distro == Distro::Rolling => vec![("wrap_around", Flag, Some("false"))],
            Self::PersistentSequence => vec![("current_child_idx", Integer, None)],
            Self::PauseResumeController => unused(&["pause_service_name", "resume_service_name"]),
            Self::Throttle(Trigger::Rate) => vec![("hz", Real, Some("10"))],
            Self::Throttle(Trigger::Distance) => {
                [vec![("distance", Real, Some("1"))], unused(&["global_frame", "robot_base_frame"])].concat()
            }
            Self::Throttle(Trigger::Speed) => {
                let limits =
                    [("min_rate", "0.1"), ("max_rate", "1"), ("min_speed", "0"), ("max_speed", "0.5")];
                let limits = limits.map(|(name, default)| (name, Real, Some(default)));
                [limits.into(), unused(&["filter_duration", "goal", "goals"])].concat()
            }
            Self::Throttle(Trigger::Goal) | Self::GoalUpdated => unused(&["goal", "goals"]),
            Self::PathLongerOnApproach => {
                vec![("path", Any, None), ("prox_len", Real, Some("3")), ("length_factor", Real, Some("2"))]
            }
            Self::GoalUpdater => vec![
                ("input_goal", Any, None),
                ("input_goals", Any, None),
                ("output_goal", Output, None),
                ("output_goals", Output, None),
            ],
            _ => Vec::new(),
        }
    }

    pub fn category(self) -> Category {
        match (self, self.children(Version::Four)) {
            (Self::ScriptCondition | Self::WasEntryUpdated | Self::GoalUpdated, _) => Category::Condition,
            (Self::SubTree, _) | (_, (1, 1)) => Category::Decorator,
            (_, (0, 0)) => Category::Action,
            _ => Category::Control,
        }
    }
}

/// The attributes that hold a script on any node of version 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hook {
    FailureIf,
    SuccessIf,
    SkipIf,
    While,
    OnSuccess,
    OnFailure,
    Post,
    OnHalted,
    /// Not an attribute of any node, but the port that holds a built-in node's own script.
    Code,
}

impl Hook {
    /// Those that are tested before a node is ticked, in order, each with the status that it forces.
    pub const BEFORE: [(Self, Status); 4] = [
        (Self::FailureIf, Status::Failure),
        (Self::SuccessIf, Status::Success),
        (Self::SkipIf, Status::Skipped),
        (Self::While, Status::Skipped),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "_failureIf" => Self::FailureIf,
            "_successIf" => Self::SuccessIf,
            "_skipIf" => Self::SkipIf,
            "_while" => Self::While,
            "_onSuccess" => Self::OnSuccess,
            "_onFailure" => Self::OnFailure,
            "_post" => Self::Post,
            "_onHalted" => Self::OnHalted,
            _ => return None,
        })
    }
}

/// Whether an element uses something that only version 4 has. Names that a team may well have given to a node of
/// its own in version 3, such as `Sleep`, do not count.
pub(crate) fn needs_version_4(element: &Element) -> bool {
    let has = |name| element.attribute(name).is_some();
    let has_hook = element.attributes.iter().any(|attribute| Hook::named(&attribute.name).is_some());
    has_hook
        || has("_autoremap")
        || match element.tag.as_str() {
            "Script" | "ScriptCondition" => has("code"),
            "Precondition" => has("if"),
            "Parallel" => has("success_count") || has("failure_count"),
            "SequenceWithMemory" | "ParallelAll" | "AsyncSequence" | "AsyncFallback" => true,
            _ => false,
        }
}
