//! What a review's map makes of regions, routes, robots and targets.

use approx::assert_abs_diff_eq;
use vipars_analysis::review::{Kind, Standing};
use vipars_testing::html::texts;
use vipars_testing::models::CART;

use crate::review::review;
use crate::{model, runs};

const IDEAL: &str = "use \"ideal.pars\"\nuse \"behaviors.pars\"\nset tick = 0.25 s\nset speed = 1 m/s\n";

#[test]
fn a_region_is_drawn_as_what_the_criteria_want_of_it() {
    use Kind::{Fence, Goal, KeepOut, Zone};
    // Each is a criterion about a region of its own, which stands for the `R`.
    let cases = [
        (": always [0, 1 s] within(position, R)", Fence),
        (": always [0, 1 s] (done or NTPP(robot, R))", Fence),
        (": within(position, R) until [0, 1 s] done", Fence),
        ("<= 0.1: eventually [0, 1 s] not within(position, R)", Fence),
        (": eventually [0, 1 s] within(position, R)", Goal),
        (": eventually [0, 1 s] 1 m > distance(position, R)", Goal),
        (": always [0, 1 s] (done -> within(position, R))", Goal),
        (": always [0, 1 s] (battery < 0.2 -> eventually [0, 1 s] is_in(R))", Goal),
        (": always [0, 1 s] distance(position, R) > 1 m", KeepOut),
        (": always [0, 1 s] (not done -> DC(robot, R))", KeepOut),
        (": forall zone in [R]: always [0, 1 s] not is_in(zone)", KeepOut),
        ("<= 0.1: eventually [0, 1 s] within(position, R)", KeepOut),
        (": always [0, 1 s] (within(position, R) -> battery > 0.1)", Zone),
        (": always [0, 1 s] not (within(position, R) and battery < 0.1)", Zone),
        (": always [0, 1 s] (within(position, R) -> eventually [0, 1 s] done)", Zone),
        (": eventually [0, 1 s] not within(position, R)", Zone),
        (": always [0, 1 s] distance(position, R) < 50 m", Zone),
        (": always [0, 1 s] battery > 0 given eventually [0, 1 s] DC(robot, R)", Zone),
        (": (DC(robot, R) until [0, 1 s] battery < 1) and eventually [0, 1 s] within(position, R)", Zone),
    ];
    let lines = cases.iter().enumerate().map(|(index, (text, _))| {
        let text = text.replace('R', &format!("r{index}"));
        format!("region r{index} = circle(({index}, 0), 0.4)\ncriterion c{index} {text}\n")
    });
    let mission = format!("{CART}fn is_in(area) = within(position, area)\n{}", String::from_iter(lines));
    let (page, findings) = review(&model(mission), &runs(100), None);
    let regions = findings.scene.unwrap().regions;
    for (index, (text, kind)) in cases.into_iter().enumerate() {
        let region = regions.iter().find(|region| region.name == format!("r{index}")).unwrap();
        assert_eq!(region.kind, kind, "{text}");
    }
    assert!(page.contains("stay inside") && page.contains("a rule applies here"));
}

#[test]
fn the_route_is_in_the_order_of_driving() {
    let [start, a, b, c] = [[0.0, 0.0], [2.0, 0.0], [2.0, 2.0], [0.0, 1.0]];
    for (processes, legs) in [
        (
            "process Mission = Fetch; Drop; GoTo<(0, 1)>  process Drop = GoTo<(2, 2)>  process Fetch = GoTo<(2, 0)>",
            vec![[start, a], [a, b], [b, c]],
        ),
        (
            "process Visit<p> = GoTo<p>  process Mission = Visit<(2, 2)>; Follow<[(2, 0), (0, 1)]>; Visit<(2, 0)>",
            vec![[start, b], [b, a], [a, c], [c, a]],
        ),
        // No line is drawn across a goal that differs from run to run.
        (
            "random y ~ uniform(1, 2)  process Mission = GoTo<(2, 0)>; GoTo<(3, y)>; GoTo<(2, 2)>; GoTo<(0, 1)>",
            vec![[start, a], [b, c]],
        ),
    ] {
        let mission = format!("{IDEAL}{processes}\ncriterion home: eventually [0, 30 s] done");
        assert_eq!(review(&model(mission), &runs(20), None).1.scene.unwrap().routes[0].legs, legs);
    }
}

#[test]
fn each_robot_of_a_team_has_its_name_and_its_own_colour() {
    let names = ["a", "b", "c", "d", "e"];
    let robots = names.iter().zip(0..).map(|(name, y)| {
        format!(
            "use \"ideal.pars\" as {name}\nuse \"behaviors.pars\" as {name}\nset {name}.start = (0, {y})\n"
        )
    });
    let [bodies, tasks] = ["Env", "GoTo<(1, 2)>"].map(|call| names.map(|name| format!("{name}.{call}")));
    let mission = format!(
        "{}set tick = 0.5 s\nprocess Env = {}\nprocess Mission = {}\ncriterion c: eventually [0, 10 s] done",
        String::from_iter(robots),
        bodies.join(" | "),
        tasks.join(" & ")
    );
    let (page, _) = review(&model(mission), &runs(20), None);
    let [ends, states] = ["envelope", "states"].map(|id| {
        let section =
            page.split(&format!("<section id=\"{id}\">")).nth(1).unwrap().split("</section>").next();
        assert_eq!(texts(section.unwrap(), "<h3>", "</h3>"), names);
        texts(section.unwrap(), "r=\"6\" fill=\"", "\"")
    });
    assert_eq!(ends, states);
    assert_eq!(std::collections::BTreeSet::from_iter(&ends).len(), 5);
}

#[test]
fn a_target_is_named_and_is_no_obstacle() {
    let mission = format!(
        "{IDEAL}use \"object.pars\" as casualty\nuse \"object.pars\" as pallet\nparam bin = (1, 1)
         random key ~ uniform((0, 0), (1, 1))
         set casualty.place = (2, 0)  set pallet.place = (1, 2)
         set targets = [casualty.spot, bin, key]  set obstacles = pallet.body
         process Mission = GoTo<(2, 0)>  criterion c: eventually [0, 4 s] done"
    );
    let (page, findings) = review(&model(mission), &runs(20), None);
    let scene = findings.scene.unwrap();
    let standing = |name: &str| scene.bodies.iter().find(|body| body.name == name).map(|body| body.standing);
    assert_eq!(
        ["casualty", "key", "pallet"].map(standing),
        [Standing::Target, Standing::Target, Standing::Obstacle].map(Some)
    );
    assert_eq!(scene.bodies.len(), 4, "the fourth is the robot");
    assert!(scene.marks.iter().any(|mark| mark.label == "bin") && page.contains("casualty (target)"));
}

#[test]
fn a_run_that_fails_early_is_followed_to_the_horizon() {
    // It grazes the post at x = 4, and drives on at its pace.
    let endless = CART.replace("position.x >= 10 then", "position.x >= 100 then");
    let examples = review(&model(endless), &runs(500), None).1.scene.unwrap().examples;
    let run = examples.iter().find(|example| example.failure == Some((0, 0))).unwrap();
    let [early, late] =
        [&run.frames[10], run.frames.last().unwrap()].map(|frame| frame.places[0].unwrap()[0]);
    assert_abs_diff_eq!(late, 12.5 * early, epsilon = 1e-9);
    assert!(run.stops.is_none() && run.paths[0].last().unwrap()[0] < 5.0);
}

#[test]
fn long_names_on_the_map_stay_apart() {
    let names = ["north", "south"].map(|side| format!("loading_dock_number_three_on_the_east_side_{side}"));
    let [north, south] = &names;
    let mission =
        format!("{CART}region {north} = circle((2, 1), 0.5)\nregion {south} = circle((7, -1), 0.5)");
    let (page, _) = review(&model(mission), &runs(100), None);
    let legend = &texts(&page, "<figcaption>", "</figcaption>")[0];
    assert!(legend.contains(&format!("[1]{south}[2]{north}")), "{legend}");
}

#[test]
fn a_run_is_not_called_failed_for_a_criterion_that_only_counts() {
    let mission = format!("{CART}criterion hurries: eventually [0, 1 s] pace > 1.4");
    let examples = review(&model(mission), &runs(500), None).1.scene.unwrap().examples;
    let failed: Vec<_> = examples.iter().filter_map(|example| Some(example.failure?.0)).collect();
    assert_eq!(failed, [0, 1]);
}
