//! AMCL, or whatever the file plainly uses instead.

use pars::{Diagnostic, Span};

use crate::file::File;
use crate::nodes::Scope;
use crate::reader::{Reader, quoted};
use crate::{keys, review};

/// Parts of the names of nodes that localise a robot without AMCL.
const OTHER_LOCALISERS: [&str; 6] =
    ["slam", "cartographer", "rtabmap", "emcl", "navsat_transform", "lidar_localization"];

/// The ranges in which the model of AMCL has been compared with the real one.
const COMPARED: [(&str, f64, f64); 5] = [
    ("alpha1", 0.1, 0.4),
    ("alpha2", 0.1, 0.4),
    ("alpha3", 0.1, 0.4),
    ("alpha4", 0.1, 0.4),
    ("sigma_hit", 0.1, 0.3),
];

pub(crate) fn read(reader: &mut Reader, file: &File) {
    let amcl = file.node("amcl").scope();
    if let Some((cause, span)) = without_amcl(reader, file, &amcl) {
        reader.derive("amcl_fitted", false, &amcl, "tf_broadcast");
        if let Some(setting) = reader.parameters.settings.last_mut() {
            setting.span = span;
        }
        let message = format!("{cause}; vipars models only AMCL, so the robot's own belief stands in for it");
        return reader.doubt(Diagnostic::warning(message).at(span));
    }
    review::take(reader, &amcl, "AMCL", "amcl", &keys::AMCL);
    let is_omnidirectional =
        reader.value_of("amcl_robot_model_type").is_some_and(|model| model.contains(".Omni"));
    if is_omnidirectional && reader.value_of("robot_is_omnidirectional").is_none() {
        reader.derive("robot_is_omnidirectional", true, &amcl, "robot_model_type");
    }
    let is_beyond =
        |(key, low, high): &(&str, f64, f64)| amcl.number(key).is_some_and(|it| it < *low || it > *high);
    let mut untried: Vec<_> = COMPARED.into_iter().filter(is_beyond).map(|(key, ..)| key).collect();
    untried.extend(is_omnidirectional.then_some("robot_model_type"));
    if let Some(first) = untried.first() {
        let message = format!(
            "the model of AMCL has not been compared with the real one at such a value of {}",
            quoted(&untried, "or")
        );
        reader.warn(Diagnostic::warning(message).at(reader.span(&amcl, first)));
    }
    if reader.boolean(&amcl, "set_initial_pose") == Some(true) {
        reader.parameters.initial_pose = Some(initial_pose(reader, &amcl));
    }
}

/// Why the robot does not go by AMCL's pose, if it does not.
fn without_amcl(reader: &mut Reader, file: &File, amcl: &Scope) -> Option<(String, Span)> {
    if reader.boolean(amcl, "tf_broadcast") == Some(false) {
        return Some((
            "AMCL does not broadcast its pose, so something else localises the robot".into(),
            reader.span(amcl, "tf_broadcast"),
        ));
    }
    if file.has("amcl") {
        return None;
    }
    file.sections.iter().find_map(|section| {
        let name = section.name().filter(|name| OTHER_LOCALISERS.iter().any(|part| name.contains(part)))?;
        Some((format!("`{name}` localises the robot"), section.span))
    })
}

/// Nav2 reads the pose only from keys, and ignores the list that many files give.
fn initial_pose(reader: &mut Reader, amcl: &Scope) -> [f64; 3] {
    let list = amcl.get("initial_pose").and_then(|entry| entry.value().items()).unwrap_or_default();
    if list.iter().any(|item| item.value.number() != Some(0.0)) {
        let message = "Nav2 ignores a list in `initial_pose`, and starts AMCL at (0, 0)";
        let warning = Diagnostic::warning(message).at(reader.span(amcl, "initial_pose"));
        reader.warn(warning.hint("write `initial_pose: {x: 1.0, y: 2.0, yaw: 0.0}`"));
    }
    let pose = amcl.child("initial_pose");
    ["x", "y", "yaw"].map(|key| reader.number(&pose, key).filter(|part| part.is_finite()).unwrap_or(0.0))
}
