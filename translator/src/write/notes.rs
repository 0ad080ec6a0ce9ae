//! Says what a translation assumes or leaves out: in the file's first lines, and as warnings.

use indexmap::IndexMap;
use pars::{Diagnostic, Source, Span};

use super::Member;
use super::layout::comment;
use crate::controller::{Controller, Value};
use crate::names::remark;
use crate::overlay::Overlay;

/// The keys of the joystick, which every stock behaviour reads.
const JOYSTICK: [&str; 4] = ["joystick", "joy_buttons", "slider_", "telop_mode"];

pub(super) fn write<'s>(
    members: &[Member],
    overlay: Option<&Overlay>,
    files: impl Iterator<Item = &'s Source>,
    warnings: &mut Vec<Diagnostic>,
) -> String {
    let mut notes = IndexMap::new();
    for member in members {
        assumptions(member.controller, &mut notes);
    }
    let any_uses = |procedure| members.iter().any(|member| member.controller.uses(procedure));
    match overlay {
        None => drop(notes.insert(
            "there is no overlay: the field is empty, and the first robot starts at (0, 0)".to_owned(),
            None,
        )),
        Some(overlay) => {
            if overlay.start_place().is_none() {
                notes.insert(
                    "the overlay has no `PP StartPlace`: the first robot starts at (0, 0)".to_owned(),
                    None,
                );
            }
            for (zone, procedure, note) in [
                (
                    "NoFlyZone",
                    "SET_MOBILITY_TYPE",
                    "no-fly zones are left out: every robot senses as a ground vehicle",
                ),
                ("NoCommZone", "NOTIFY_ROBOTS", "zones without radio are left out: every message arrives"),
            ] {
                let first = overlay.zones(zone).next().filter(|_| any_uses(procedure));
                notes.extend(first.map(|zone| (note.to_owned(), Some(zone.name.span))));
            }
        }
    }

    let file = |source: &Source| remark(source.name.rsplit(['/', '\\']).next().unwrap_or_default());
    let files: Vec<_> = files.map(file).collect();
    let mut text = comment(&format!("Translated by vipars from MissionLab's {}.", files.join(", ")));
    text += &comment(
        "Choose the robot with `--env missionlab.pars` (the ideal simulator) or `--env pioneer3at.pars`.",
    );
    for controller in members.iter().map(|member| member.controller) {
        if controller.idle_keys.iter().any(|key| is_joystick(key)) {
            text += &comment(&format!("Nobody touches the joystick of {}.", controller.name));
        }
        for actuator in &controller.ignored {
            text +=
                &comment(&format!("The {actuator} of {} is left out: it changes nothing.", controller.name));
        }
    }
    for (note, place) in notes {
        text += &comment(&format!("Note: {}.", remark(&note)));
        warnings.push(place.into_iter().fold(Diagnostic::warning(note), Diagnostic::at));
    }
    text + "\n"
}

fn is_joystick(key: &str) -> bool {
    JOYSTICK.iter().any(|start| key.starts_with(start))
}

fn assumptions(controller: &Controller, notes: &mut IndexMap<String, Option<Span>>) {
    for node in controller.nodes(controller.roots()) {
        for assumption in &node.definition.assumptions {
            notes
                .entry(format!("`{}` assumes {assumption}", node.definition.name))
                .or_insert(Some(node.span));
        }
        if let (true, Some(Value::Text(key))) = (node.is("NOTIFIED_ONCE"), node.input("notifymessage"))
            && controller.unsent.contains(key)
        {
            notes
                .entry(format!("nothing sends the message \"{key}\", so this trigger never fires"))
                .or_insert(Some(node.span));
        }
    }
    let idle: Vec<_> =
        controller.idle_keys.iter().filter(|key| !is_joystick(key)).map(|key| format!("`{key}`")).collect();
    if !idle.is_empty() {
        notes.insert(
            format!(
                "with no operator and no learning, these keys keep their initial values: {}",
                idle.join(", ")
            ),
            None,
        );
    }
    for state in controller.mission.reachable().into_iter().map(|state| &controller.mission.states[state]) {
        let near = controller
            .cone([&state.behavior], false)
            .into_iter()
            .filter_map(|term| controller.node(&Value::Term(term)));
        if let Some(second) = near.filter(|node| node.is("DETECT_OBSTACLES")).nth(1) {
            let note =
                "each obstacle sensor keeps to its own range; MissionLab may hand it a longer one's readings";
            notes.entry(note.to_owned()).or_insert(Some(second.span));
        }
    }
}
