//! What a review says of Nav2, on a stand-in whose behaviour is known exactly.

use approx::assert_abs_diff_eq;
use serde_json::json;
use vipars_analysis::review::Kind;
use vipars_load::{Inputs, Mission};
use vipars_report::{page, verification};
use vipars_testing::html::texts;

use crate::review::review;
use crate::{model, origin, runs};

const MOCK: &str = include_str!("nav2_mock.pars");

/// Allows four standard errors of a share of 500 runs.
#[track_caller]
fn assert_share(found: f64, expected: f64) {
    assert_abs_diff_eq!(found, expected, epsilon = 4.0 * (expected * (1.0 - expected) / 500.0).sqrt());
}

#[test]
fn the_page_shows_plans_reroutes_recoveries_and_localisation() {
    let (page, findings) = review(&model(MOCK), &runs(4000), None);
    let scene = findings.scene.unwrap();
    let [trips] = &scene.trips[..] else { panic!("there is one robot") };
    assert_eq!(trips.goals, [[10.0, 0.0]]);
    assert_eq!(trips.plans, [[[0.0, 0.0], [5.0, 0.0], [10.0, 0.0]]]);
    assert_eq!(trips.detours, [[[4.0, 0.0], [6.0, 3.0], [10.0, 0.0]]]);
    for (events, place, share, mean) in
        [(&trips.reroutes, [4.0, 0.0], 0.4, 1.0), (&trips.recoveries, [6.0, 3.0], 0.2, 2.0)]
    {
        let [hotspot] = &events.hotspots[..] else { panic!("it happens in one place") };
        assert_eq!((hotspot.place, hotspot.share, events.mean), (place, events.share, mean));
        assert_share(events.share, share);
    }
    let (error, place, _) = trips.localisation.as_ref().unwrap().worst;
    assert_abs_diff_eq!(&[error, place[0], place[1]][..], &[0.32, 8.0, 0.0][..], epsilon = 1e-9);

    let kind = |name: &str| scene.regions.iter().find(|region| region.name == name).unwrap().kind;
    assert_eq!(
        ["nav_map", "nav_keep_out", "pallet"].map(kind),
        [Kind::Obstacle, Kind::KeepOut, Kind::Unmapped]
    );
    assert_eq!(Vec::from_iter(scene.things.iter().map(|thing| &thing.name)), ["door", "picker"]);
    let section = &texts(&page, "<section id=\"navigation\">", "</section>")[0];
    for words in [
        "Plans another way near (4.0, 0.0)",
        "Tries to recover near (6.0, 3.0)",
        "The largest of all is 32 cm",
    ] {
        assert!(section.contains(words), "{section}");
    }
}

#[test]
fn failures_are_told_by_error_code() {
    let (page, findings) = review(&model(MOCK), &runs(4000), None);
    let errors = &json!(findings.result)["criteria"][0]["failures"][0]["nav2_errors"];
    for (index, (code, name, share)) in
        [(105, "FAILED_TO_MAKE_PROGRESS", 0.75), (208, "NO_VALID_PATH", 0.25)].into_iter().enumerate()
    {
        assert_eq!((&errors[index]["code"], &errors[index]["name"]), (&json!(code), &json!(name)));
        assert_share(errors[index]["share"].as_f64().unwrap(), share);
    }
    assert_eq!(findings.result.criteria[0].failures[0].states.len(), 1, "a code does not split a state");
    let section = &texts(&page, "<section id=\"failures\">", "</section>")[0];
    for text in [section, &verification::text(&findings.result, &[])] {
        assert!(
            text.contains("NO_VALID_PATH") && text.contains("the planner found no way to the goal"),
            "{text}"
        );
    }
}

#[test]
fn a_keep_out_mask_is_not_drawn_as_an_obstacle() {
    let mission = MOCK.replace("rect((0, 2), (2, 4))", "mask\nregion mask = map(\"mask.yaml\")");
    let yaml = "image: mask.pgm\nresolution: 1\norigin: [0, 2, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2\n";
    let files = [("m.pars", &*mission), ("mask.yaml", yaml), ("mask.pgm", "P2\n2 1\n255\n0 255\n")];
    let files = files.map(|(name, text)| (name.into(), text.to_owned().into()));
    let inputs = Inputs { files: Some(files.into()), ..Inputs::new("m.pars") };
    let scene = review(&inputs, &runs(100), None).1.scene.unwrap();
    assert_eq!(scene.regions.iter().filter(|region| region.kind == Kind::KeepOut).count(), 1);
}

#[test]
fn a_mission_with_one_such_name_of_its_own_is_not_taken_for_nav2() {
    let mission = "signal nav_error = 105\nprocess SYS = Set<position, (1, 2)>; Abort\ncriterion c: eventually [0, 1 s] done";
    let (page, findings) = review(&model(mission), &runs(100), None);
    assert!(!page.contains("Nav2") && findings.result.criteria[0].failures[0].nav2_errors.is_empty());
}

#[test]
fn a_stand_in_is_named_beside_what_nav2_does() {
    let (plain, mut findings) = review(&model(MOCK), &runs(100), None);
    let stand_in = "the planner SmacPlannerHybrid is not modelled; NavFn stands in for it";
    findings.result.warnings.extend([stand_in.into(), "the start is near a wall".into()]);
    let mission = Mission::load(&model(MOCK)).unwrap();
    let page = page::review(origin(Some(&mission)), &[], &findings, None).unwrap();
    let notice = texts(&page, "id=\"stand-ins\">", "</div>").concat();
    assert!(notice.ends_with(stand_in) && !plain.contains("id=\"stand-ins\""), "{notice}");
}
