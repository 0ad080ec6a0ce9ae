//! What is known of Nav2's leaves without a model of them: enough to write their stand-ins in the right form.

/// Conditions that store something when they are ticked while idle, and then fail. A parent that resets them between
/// ticks keeps them from ever succeeding.
pub(crate) const FAIL_WHEN_FRESH: [&str; 3] = ["GoalUpdated", "TimeExpired", "DistanceTraveled"];

/// Conditions that report an event which does not happen in an undisturbed run.
const EVENTS: [&str; 5] =
    ["GlobalUpdatedGoal", "PathExpiringTimer", "IsStuck", "IsBatteryLow", "GoalReached"];

/// Whether a leaf is a condition, going by the names that Nav2 and most teams give to them.
pub(crate) fn sounds_like_condition(id: &str) -> bool {
    let asks = |verb| id.strip_prefix(verb).is_some_and(|rest: &str| rest.starts_with(char::is_uppercase));
    is_usually_false(id) || ["Is", "Are", "Has", "Would"].into_iter().any(asks)
}

pub(crate) fn is_usually_false(id: &str) -> bool {
    FAIL_WHEN_FRESH.contains(&id) || EVENTS.contains(&id)
}

/// Whether a leaf calls a service. Unlike an action, it sends again if it is ticked after it has finished.
pub(crate) fn is_service(id: &str) -> bool {
    (id.starts_with("Clear") && id.contains("Costmap")) || id == "ValidatePath"
}

/// Whether an action of Nav2 finishes in the tick that starts it.
pub(crate) fn is_instant(id: &str) -> bool {
    const PREFIXES: [&str; 5] =
        ["TruncatePath", "RemovePassedGoals", "ConcatenatePaths", "GetPoseFromPath", "Cancel"];
    const OTHERS: [&str; 4] =
        ["GetCurrentPose", "GetNextFewGoals", "AppendGoalPoseToGoals", "ExtractRouteNodesAsGoals"];
    id.ends_with("Selector") || PREFIXES.iter().any(|prefix| id.starts_with(prefix)) || OTHERS.contains(&id)
}

/// Whether a leaf writes this port.
pub(crate) fn is_output(id: &str, port: &str) -> bool {
    match port {
        "error_code_id" | "error_msg" | "smoothed_path" => true,
        "path" | "route" => id.starts_with("Compute"),
        "pose" | "current_pose" => id.starts_with("Get"),
        "goals" => id == "ExtractRouteNodesAsGoals",
        "tracking_feedback" => id == "FollowPath",
        _ => port.starts_with("output_") || (port.starts_with("selected_") && id.ends_with("Selector")),
    }
}

/// What a leaf takes for a port whose entry has not been written: no error has the code 0.
pub(crate) fn unwritten_value(id: &str, port: &str) -> Option<&'static str> {
    (port == "error_code" && (id.starts_with("WouldA") || id == "AreErrorCodesPresent")).then_some("0")
}
