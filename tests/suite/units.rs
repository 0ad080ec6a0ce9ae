//! Warnings about units on the command line, and results that show values as they were written.

use vipars_testing::real;

use crate::missionlab::corpus;
use crate::support::{Output, Scratch, repository, shared, vipars};

/// It succeeds with the probability 1 - tilt / 10 deg.
const TILT: &str = "param tilt = 1 deg
process SYS = Ran<bernoulli(clamp(1 - tilt / 10 deg, 0, 1))><ok>; Cond<ok>
criterion upright >= 0.65: eventually [0, 1 s] done";

fn run(line: &str) -> (Output, Scratch) {
    let scratch = Scratch::new().with("m.pars", TILT);
    (scratch.run(&line.split(' ').collect::<Vec<_>>()), scratch)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
}

#[test]
fn a_wrong_unit_gets_a_warning_wherever_it_is_given() {
    for line in
        ["verify m.pars --set tilt=1s", "sweep m.pars --vary tilt=1s,2s", "tune m.pars --vary tilt=1ms..2ms"]
    {
        let (output, _) = run(line);
        assert_has(&output.stderr, &["warning", "`tilt` is an angle, not a time"]);
        assert_ne!(output.code, 2, "{line}");
    }
    let Some(model) = shared("faults/verdicts/units.pars") else { return };
    assert_has(&vipars(&["check", &model]).stderr, &["`speed` is a speed, not a time", "write `90 deg`"]);
}

#[test]
fn results_show_the_written_unit_and_json_stays_in_si() {
    for (line, parts) in [
        ("sweep m.pars --vary tilt=1deg..4deg:1deg", &["1 deg", "2 deg", "3 deg"][..]),
        ("worst m.pars --vary tilt=0..5deg", &["`tilt = 5 deg`", "tilt=5 deg"]),
        ("tune m.pars --vary tilt=0..9deg:1deg --maximize tilt", &["Found tilt = 3 deg", "tilt=3 deg"]),
        ("verify m.pars --sensitivity --tolerance", &["0.8 deg", "1.2 deg", "deg to 3."]),
    ] {
        let (output, scratch) = run(&format!("{line} --report page.html"));
        assert_has(&output.stdout, parts);
        assert!(!output.stdout.contains("0.017") && !output.stdout.contains("0.05235"), "{}", output.stdout);
        assert_has(
            &std::fs::read_to_string(scratch.path("page.html")).unwrap(),
            &[parts[0].trim_matches('`').trim_start_matches("Found ")],
        );
    }
    let grid = run("sweep m.pars --vary tilt=1deg,2deg --json").0.json();
    assert_eq!(grid["written_units"]["tilt"], "deg");
    approx::assert_relative_eq!(real(&grid["points"][1]["settings"]["tilt"]), 2_f64.to_radians());
}

/// The library itself is checked in the tests of the language.
#[test]
fn translated_missions_have_no_warning_about_units() {
    let [tree, leaves, parameters, map] = [
        "examples/pick_and_carry/tree.xml",
        "examples/pick_and_carry/leaves.pars",
        "docs/tutorial/nav2_params.yaml",
        "docs/tutorial/office.yaml",
    ]
    .map(repository);
    let missions = corpus().unwrap_or_default();
    let own = missions.iter().filter(|mission| mission.cdl.contains("/own/"));
    let jobs = [
        vec!["check", &tree, "--nodes", &leaves, "--env", "pioneer3at.pars"],
        vec!["check", &parameters, "--map", &map, "--start", "0,0", "--goal", "0.5,0"],
    ];
    for job in jobs.into_iter().chain(own.map(|mission| mission.arguments("check", &[]))) {
        let output = vipars(&job);
        let has_warning = output.stderr.contains("bare number") || output.stderr.contains("SI units");
        assert!(output.code == 0 && !has_warning, "{job:?}: {}", output.stderr);
    }
}
