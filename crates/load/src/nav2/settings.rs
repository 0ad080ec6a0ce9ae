//! Which of the library's params for Nav2 are settings of a given mission.

use pars::Diagnostic;
use pars::model::{Definition, Type, split_alias};
use vipars_flow::expr::{LoadedModel, Num};

use super::prelude::{OUTLINE_PARAMS, PRELUDE_SUFFIX};

/// Params that only gather others or size the model, and say nothing of the robot.
const INTERNAL: [&str; 7] = [
    "nav_stack",
    "nav_amcl",
    "nav_controller",
    "nav_controller_speed",
    "nav_first_plans",
    "nav_most_things",
    "nav_most_goals",
];

/// The param of this name in the same instance as another.
fn beside<'m>(loaded: &'m LoadedModel, other: &Definition, name: &str) -> Option<&'m Definition> {
    let wanted = (split_alias(&other.name).0, name);
    loaded.model.definitions.iter().find(|definition| split_alias(&definition.name) == wanted)
}

/// Whether a switch in the same instance as another param is false.
fn is_off(loaded: &LoadedModel, param: &Definition, switch: &str) -> bool {
    beside(loaded, param, switch).is_some_and(|switch| {
        switch.name != param.name
            && switch.value.constant
            && loaded.evaluate(&switch.value).is_ok_and(|value| value == Num::FALSE.into())
    })
}

/// Whether a param belongs to a part of Nav2 that the mission does not run.
fn is_idle(loaded: &LoadedModel, param: &Definition) -> bool {
    match loaded.sources.get(param.span.file).name.strip_prefix(crate::BUILT_IN) {
        Some("nav2_amcl.pars") => is_off(loaded, param, "amcl_fitted"),
        Some("nav2_shim.pars") => is_off(loaded, param, "shim_enabled"),
        Some("nav2_rpp.pars") => beside(loaded, param, "nav_controller").is_some_and(
            |controller| matches!(&controller.value.ty, Type::Record(fields) if fields[0].0 != "rpp"),
        ),
        _ => false,
    }
}

/// Whether a param is of no interest to a reader: it is one of the model of Nav2's own, or belongs to a part of Nav2 that
/// the mission does not run.
pub fn is_beside_the_point(loaded: &LoadedModel, param: &Definition) -> bool {
    let is_internal = INTERNAL.contains(&split_alias(&param.name).1);
    is_internal
        && beside(loaded, param, "nav_stack").is_some_and(|it| loaded.sources.get(it.span.file).is_built_in())
        || is_idle(loaded, param)
}

/// Each mask, with the switches of the filters that read it.
const MASKS: [(&str, &[&str]); 2] = [
    ("nav_keep_out", &["global_keepout_filter", "local_keepout_filter"]),
    ("nav_speed_mask", &["speed_filter_enabled"]),
];

/// Warns of what the user has given in vain.
pub(super) fn warnings(loaded: &LoadedModel) -> impl Iterator<Item = Diagnostic> {
    idle_settings(loaded).chain(idle_masks(loaded))
}

/// The masks that no filter reads.
fn idle_masks(loaded: &LoadedModel) -> impl Iterator<Item = Diagnostic> {
    loaded.model.definitions.iter().filter(|mask| mask.set.is_some()).filter_map(|mask| {
        let name = split_alias(&mask.name).1;
        let (_, switches) = MASKS.iter().find(|known| known.0 == name)?;
        let switch = beside(loaded, mask, switches[0])?;
        switches.iter().all(|switch| is_off(loaded, mask, switch)).then(|| {
            Diagnostic::warning(format!(
                "Nav2 ignores the mask `{}`, since no costmap has a filter for it",
                mask.name
            ))
            .hint(format!(
                "add the filter to the parameter file; to try it, add `--set {}=true`",
                switch.name
            ))
        })
    })
}

/// The settings of Pure Pursuit that have been changed although another controller drives.
fn idle_settings(loaded: &LoadedModel) -> impl Iterator<Item = Diagnostic> {
    let is_changed =
        |param: &&Definition| param.set.is_some() && split_alias(&param.name).1.starts_with("rpp_");
    loaded.model.definitions.iter().filter(is_changed).filter(|param| is_idle(loaded, param)).map(|param| {
        Diagnostic::warning(format!(
            "`{}` changes nothing, since the controller is not Pure Pursuit",
            param.name
        ))
        .at(param.value.span)
    })
}

/// The true outline of the robot as text, if it was taken from the costmap's in a parameter file.
pub fn outline_from_parameters(loaded: &LoadedModel) -> Option<Vec<String>> {
    let outline =
        loaded.model.definitions.iter().filter(|param| {
            param.set.is_some() && OUTLINE_PARAMS.iter().any(|(name, _)| *name == param.name)
        });
    let texts = outline.map(|param| {
        let is_files = loaded.sources.get(param.value.span.file).name.ends_with(PRELUDE_SUFFIX);
        is_files.then(|| loaded.text(param.value.span))
    });
    texts.collect::<Option<Vec<_>>>().filter(|texts| !texts.is_empty())
}
