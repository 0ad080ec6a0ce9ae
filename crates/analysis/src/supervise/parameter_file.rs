//! A design as a changed copy of a mission's Nav2 parameter file.

use std::path::Path;

use serde_json::Value;
use vipars_engine::Error;
use vipars_load::{Inputs, Mission, OUTLINE_PARAMS, ParameterRewriter};

use super::axis::{Axis, Domain, is_file};
use super::design::{Settings, apply, params, written};

/// Refuses axes whose values the mission's parameter file cannot hold.
pub fn check(inputs: &Inputs, axes: &[Axis]) -> Result<(), Error> {
    let file = ParameterRewriter::open(inputs)?;
    for axis in axes {
        let values = match &axis.domain {
            Domain::Values(values) => values.clone(),
            // Without a step, a value that is far from round shows whether the key takes fractions.
            Domain::Range(range) => {
                let step = range.step.unwrap_or(range.width() / std::f64::consts::PI);
                vec![range.low.into(), range.stepped(1.0, step).into()]
            }
        };
        for value in values.into_iter().filter(|value| !is_file(&axis.name, value)) {
            file.with(&[(axis.name.clone(), value)])?;
        }
    }
    Ok(())
}

/// The text of the changed file, which is to be saved at `path`, and the inputs that verify the design with that file.
///
/// The file also takes each `--set` that it has a key for, since the design was verified with those values.
pub fn write(path: &Path, base: &Inputs, settings: &Settings) -> Result<(String, Inputs), Error> {
    let (file, mut inputs) = (ParameterRewriter::open(base)?, apply(base, settings));
    let design = params(&Mission::load(&inputs)?)?;
    let name_of = |setting: &str| setting.split('=').next().unwrap_or_default().trim().to_owned();
    let mut changes = Settings::new();
    for name in base.settings.iter().map(|setting| name_of(setting)) {
        let change = design.get(&name).map(|value| (name, value.clone()));
        changes.extend(change.filter(|change| file.with(std::slice::from_ref(change)).is_ok()));
    }
    changes.extend(settings.clone().into_iter().filter(|(name, value)| !is_file(name, value)));

    inputs.mission.iter_mut().filter(|it| **it == file.path).for_each(|it| *it = path.into());
    inputs.settings.retain(|setting| !changes.contains_key(&name_of(setting)));
    // The robot itself has not changed with its costmap.
    if OUTLINE_PARAMS.iter().any(|(_, costmap)| changes.contains_key(*costmap)) {
        let is_in_use = |value: &&Value| value.as_array().is_none_or(|corners| !corners.is_empty());
        let mut outlines = OUTLINE_PARAMS.iter().rev().filter_map(|(name, _)| {
            design.get(*name).filter(is_in_use).map(|value| format!("{name}={}", written(value)))
        });
        inputs.settings.extend(outlines.next());
    }
    Ok((file.with(&changes.into_iter().collect::<Vec<(String, Value)>>())?, inputs))
}
