//! A param that is added to the library must be reachable from the file.

use std::collections::BTreeSet;

use pars::syntax::{Declaration, ExprKind, parse_file};
use pars::{FileId, Loader};
use serde_json::{Value, json};
use vipars_nav2::Choice;

use crate::{Library, PARTS, PLAIN, PURSUIT, edited, read, values, with_controller};

/// The params that follow from lists or from classes, or that no parameter file describes. Each ends in one of these.
const WITHOUT_KEY: [&str; 12] = [
    "_layer",
    "_keepout_filter",
    "_percentage",
    "_zones",
    "_fitted",
    "_smoothed",
    "_is_omnidirectional",
    "_enabled",
    "_robot_radius",
    "scan_beams",
    "scan_field",
    "scan_range",
];

#[test]
fn every_number_and_switch_of_the_library_has_a_key() {
    let mut unreached = Vec::new();
    for part in PARTS {
        let source = Library.load("", &format!("nav2_{part}.pars")).unwrap();
        for declaration in parse_file(FileId(0), &source.text).0.declarations() {
            let Declaration::Param(name, default) = declaration else { continue };
            let value = match default.kind {
                ExprKind::Bool(_) => json!(true),
                ExprKind::Number(_) | ExprKind::Negate(_) => json!(1),
                ExprKind::Vector(_) => json!([0, 0, 0]),
                _ => continue,
            };
            if !WITHOUT_KEY.iter().any(|end| name.text.ends_with(end)) {
                unreached.push((name.text.clone(), value));
            }
        }
    }
    let dwb = "critics: [BaseObstacle, ObstacleFootprint, PathDist, GoalDist, PathAlign, GoalAlign, RotateToGoal, \
               Oscillation, PreferForward, Twirling]";
    let mppi = "critics: [ConstraintCritic, CostCritic, ObstaclesCritic, GoalCritic, GoalAngleCritic, PathAlignCritic, \
                PathFollowCritic, PathAngleCritic, PreferForwardCritic, TwirlingCritic, VelocityDeadbandCritic]";
    let others = edited(&[
        ("SimpleGoalChecker", "StoppedGoalChecker"),
        ("    FollowPath:", "    progress_checker.plugin: a::PoseProgressChecker\n    FollowPath:"),
        ("robot_radius: 0.3", "filters: [slow]\n      slow: {plugin: a::SpeedFilter, filter_info_topic: a}"),
    ]) + "info: {ros__parameters: {filter_info_topic: a, type: 1}}";
    let shim = format!("primary_controller:\n        plugin: {}", PURSUIT.replace('\n', "\n  "));
    let files: [(String, &[&str]); 5] = [
        (with_controller("a::DWBLocalPlanner", &[dwb, "max_vel_y: 1.0", "acc_lim_y: 1.0"]), &["dwb_"]),
        (with_controller("a::MPPIController", &[mppi, "motion_model: Ackermann"]), &["mppi_"]),
        (with_controller("a::RotationShimController", &[&shim]), &["shim_"]),
        (others, &["goal_checker_", "progress_checker_", "speed_filter_"]),
        (PLAIN.into(), &[""]),
    ];
    for (text, prefixes) in files {
        let is_here = |change: &(String, Value)| prefixes.iter().any(|prefix| change.0.starts_with(prefix));
        let changes;
        (changes, unreached) = unreached.into_iter().partition::<Vec<_>, _>(is_here);
        let parameters = read(&vipars_nav2::rewrite(&text, &changes, &Choice::default(), &Library).unwrap());
        let found: BTreeSet<_> = values(&parameters).into_iter().collect();
        for (name, _) in &changes {
            let value =
                found.iter().find(|found| found.0 == name).map(|found| found.1.split(' ').next().unwrap());
            assert!(matches!(value, Some("1" | "1000" | "true" | "(0,")), "{name} is {value:?}");
        }
        assert!(parameters.warnings.iter().all(|warning| !warning.message.contains("would not start")));
    }
}
