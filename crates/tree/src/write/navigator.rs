//! The mission of a tree that runs under the library's model of Nav2: the tree between Nav2's servers, once for each goal.

use super::Writer;
use super::term::{Term, set, steps};
use crate::catalogue::Kind;
use crate::names::verbatim;
use crate::nav2_library::{self, root_entry};

/// The library file that checks for contact along each step, and its process.
const CONTACT: (&str, &str) = ("contact.pars", "Contacts");

/// Nav2's waypoint follower. It cannot be in the library, because it calls the tree.
const VISIT: &str = "
// Runs the tree once for each goal from this one on. Nav2's follower reports success even if it has missed a goal, but this
// aborts then, once it has tried the others.
process Nav2Visit<index, has_missed = false> =
    Set<entry_goal, nav_goal_pose(index)>;
    let has_succeeded = false;
    ((Nav2Tree; let has_succeeded = true) ? Stop);
    Nav2EndVisit<index, has_succeeded>;
    if index >= len(nav_goals) - 1 or not has_succeeded and waypoint_stop_on_failure
    then Cond<(has_succeeded and not has_missed)>
    else (
        Delay<round(waypoint_pause_duration / tick) * tick>;
        Nav2Visit<index + 1, has_missed or not has_succeeded>)

";

impl Writer<'_> {
    pub(super) fn has_nav2(&self) -> bool {
        nav2_library::is_present(self.plan.definitions)
    }

    /// Whether Nav2's navigator gives the tree a goal.
    pub(super) fn has_goal(&self) -> bool {
        self.has_nav2()
            && self.plan.definitions.get("entry_goal").is_some()
            && self.plan.definitions.get("entry_goals").is_some()
    }

    /// The declarations of `Mission` and of the tree that it runs. `run` is one run of the tree.
    pub(super) fn navigator(&self, run: Term) -> String {
        // A robot that does not check for contact itself has it done here.
        let (used, contacts) = match self.plan.definitions.get(CONTACT.1) {
            Some(_) => Default::default(),
            None => (format!("use \"{}\"\n", CONTACT.0), format!("{} # ", CONTACT.1)),
        };
        // A tree that takes all goals at once runs once, and ends at the last.
        let takes_all = root_entry(self.plan.tree, "goals").is_some();
        let is_once = takes_all || !self.has_goal();
        let passing = if takes_all && self.has_goal() { "Nav2CountPassed # " } else { "" };
        let first = if is_once { "max(len(nav_goals) - 1, 0)" } else { "0" };
        let mission = format!(
            "{used}process Mission = {contacts}{passing}NavSense # Nav2Visit<{first}> # NavDrive\n{VISIT}"
        );
        verbatim(&mission) + &steps![self.forget_last_goal(), run].declare("Nav2Tree")
    }

    /// What Nav2 does between two goals: it halts every node, which rewinds a `RoundRobin`, and clears the error codes.
    fn forget_last_goal(&self) -> Term {
        let (tree, board) = (self.plan.tree, self.plan.board);
        let rewound = (0..tree.nodes.len()).filter(|&id| tree.nodes[id].kind == Kind::RoundRobin);
        let entries = tree.nodes.iter().filter_map(|node| node.entry("error_code_id"));
        let codes = entries.map(|entry| &board.slots[entry]).filter(|slot| {
            slot.value == slot.name
                && slot.range.as_ref().is_some_and(|range| range.ty == crate::blackboard::Type::Number)
        });
        let signals: indexmap::IndexSet<_> = rewound
            .map(|id| self.signal(id, "place", 0))
            .chain(codes.map(|slot| slot.name.clone()))
            .collect();
        signals.iter().map(|signal| set(signal, 0)).collect()
    }
}
