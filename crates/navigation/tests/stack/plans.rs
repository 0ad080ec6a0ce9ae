use approx::assert_abs_diff_eq;
use serde_json::json;
use vipars_navigation::{Maps, Mark, Occupancy, Outline, Point, Pose, Route, Stack, Thing};

use crate::{Draws, disc, map, room, settings, stack, two_doors, whole};

const START: Pose = [3.0, 2.0, 0.0];
const GOAL: Pose = [13.0, 2.0, 1.0];

fn points(stack: &Stack, from: Pose, goals: &[Pose], marks: &[Mark], things: &[Thing]) -> [Point; 400] {
    let (key, mut points) = (stack.plan(from, goals, marks, things).key, [[0.0; 2]; 400]);
    stack.sample_path(&Route { key, goals, marks, things }, &mut points);
    points
}

#[test]
fn inflation_follows_its_formula() {
    let stack = stack(room(|[x, y]| (x - 5.025).hypot(y - 5.025) < 0.01), &[]);
    for (x, y) in (0..20).flat_map(|x| (0..20).map(move |y| (f64::from(x) * 0.05, f64::from(y) * 0.05))) {
        let expected = match x.hypot(y) {
            0.0 => 254,
            ..0.225498 => 253,
            distance if distance < 0.7001 => (252.0 * (-3.0 * (distance - 0.225498)).exp()) as u8,
            _ => 0,
        };
        assert_eq!(stack.static_cost([5.025 - x, 5.025 + y]), Some(expected), "{x} {y}");
    }
    assert_eq!(stack.static_cost([-0.01, 5.0]), None);
}

#[test]
fn a_path_over_open_floor_is_straight_at_any_angle() {
    let stack = stack(room(|_| false), &[]);
    for step in 0..24 {
        let (sin, cos) = (f64::from(step) * 0.27).sin_cos();
        let plan = stack.plan([8.0 + 4.0 * cos, 5.0 + 4.0 * sin, 0.0], &[[8.0, 5.0, 2.0]], &[], &[]);
        assert_abs_diff_eq!(plan.length, 4.0, epsilon = 0.06);
        assert_eq!((plan.error, plan.end, plan.unknown_length), (0, [8.0, 5.0, 2.0], 0.0));
    }
}

#[test]
fn a_path_runs_through_all_its_goals() {
    let (stack, goals) = (stack(room(|_| false), &[]), [[7.0, 2.0, 0.0], [7.0, 5.0, 0.0], [12.0, 5.0, 0.5]]);
    let plan = stack.plan(START, &goals, &[], &[]);
    assert_abs_diff_eq!(plan.length, 12.0, epsilon = 0.05);
    assert_eq!(plan.end, goals[2]);
    let points = points(&stack, START, &goals, &[], &[]);
    for (index, expected) in [(0, [3.0, 2.0]), (133, [7.0, 2.0]), (266, [8.0, 5.0]), (399, [12.0, 5.0])] {
        assert_abs_diff_eq!(points[index][..], expected[..], epsilon = 0.05);
    }
}

#[test]
fn failures_have_the_codes_of_nav2() {
    let shut = || room(|[x, _]| (7.0..9.0).contains(&x));
    let error = |stack: &Stack, from, goal| stack.plan(from, &[goal], &[], &[]).error;
    let tolerant = stack(shut(), &[]);
    assert_eq!(error(&tolerant, [-1.0, 2.0, 0.0], GOAL), 203);
    assert_eq!(error(&tolerant, START, [16.5, 2.0, 0.0]), 204);
    assert_eq!(error(&tolerant, START, GOAL), 208);
    assert_eq!(error(&tolerant, START, [8.0, 2.0, 0.0]), 208);
    assert_eq!(error(&tolerant, [6.95, 2.0, 0.0], START), 208);
    assert_eq!(error(&stack(shut(), &[("/planner/tolerance", json!(0))]), START, [8.0, 2.0, 0.0]), 206);
}

#[test]
fn a_blocked_goal_moves_to_the_nearest_point_in_reach() {
    // The wall's first cell is number 140, and the four before it are inscribed. NavFn puts cell 135 at 6.75 m.
    let plan = stack(room(|[x, _]| x > 7.0), &[]).plan(START, &[[7.1, 2.0, 1.0]], &[], &[]);
    assert_abs_diff_eq!(plan.end[..], [6.75, 2.0, 1.0][..], epsilon = 1e-5);
    // A ring of marks encloses the goal.
    let (things, marks) = ([disc([13.0, 2.0], 0.35)], [whole([13.0, 2.0])]);
    let plan =
        stack(room(|_| false), &[("/planner/tolerance", json!(1))]).plan(START, &[GOAL], &marks, &things);
    assert_abs_diff_eq!((plan.end[0] - 13.0).hypot(plan.end[1] - 2.0), 0.35 + 0.2255, epsilon = 0.06);
}

#[test]
fn a_keep_out_zone_is_lethal_and_has_no_margin() {
    let keep_out = Some(map(16.0, 10.0, |[x, y]| if (7.0..9.0).contains(&x) && y < 5.0 { 100 } else { 0 }));
    let masked = stack(Maps { keep_out, ..room(|_| false) }, &[]);
    assert_eq!([7.01, 6.99].map(|x| masked.static_cost([x, 2.0])), [Some(254), Some(0)]);
    assert_abs_diff_eq!(masked.plan(START, &[GOAL], &[], &[]).length, 5.0 + 2.0 + 5.0, epsilon = 0.2);
}

#[test]
fn unknown_cells_are_crossed_only_if_that_is_allowed() {
    let maps = || Maps {
        map: map(16.0, 4.0, |[x, _]| if (7.0..8.0).contains(&x) { Occupancy::UNKNOWN } else { 0 }),
        ..room(|_| false)
    };
    let plan = |changes| stack(maps(), changes).plan(START, &[GOAL], &[], &[]);
    assert_abs_diff_eq!(plan(&[]).unknown_length, 1.0, epsilon = 0.05);
    let (forbidden, untracked) =
        ([("/planner/allow_unknown", json!(false))], [("/global/track_unknown_space", json!(false))]);
    assert_eq!(plan(&forbidden).error, 208);
    assert_eq!(plan(&untracked).unknown_length, 0.0);
}

#[test]
fn the_laser_frees_unknown_cells_near_the_robot() {
    let mut maps = room(|_| false);
    let walls = maps.map.clone();
    let is_unknown = |[x, y]: Point| (4.0..5.0).contains(&x) && (1.0..3.5).contains(&y);
    maps.map = map(16.0, 10.0, |[x, y]| {
        if is_unknown([x, y]) { 255 } else { walls.cells[(y * 20.0) as usize * 320 + (x * 20.0) as usize] }
    });
    assert_abs_diff_eq!(stack(maps.clone(), &[]).plan(START, &[GOAL], &[], &[]).length, 10.0, epsilon = 0.05);
    assert!(
        stack(maps, &[("/global/obstacles/enabled", json!(false))]).plan(START, &[GOAL], &[], &[]).length
            > 10.4
    );
}

/// The costs that NavFn adds up along a path, in metres of free floor.
fn cost(stack: &Stack, points: &[Point]) -> f64 {
    let weight = |[x, y]: Point| 1.0 + 0.016 * f64::from(stack.static_cost([x + 0.025, y + 0.025]).unwrap());
    points
        .windows(2)
        .map(|step| weight(step[1]) * (step[1][0] - step[0][0]).hypot(step[1][1] - step[0][1]))
        .sum()
}

#[test]
fn a_path_round_marks_is_about_as_good_as_one_on_a_map_that_has_them() {
    let (bare, mut draws) = (stack(room(two_doors), &[]), Draws(1));
    let (mut through_the_far_door, mut mean_ratio) = (0, 0.0);
    for _ in 0..30 {
        // The sides lie on borders between cells, so that the map and the marks have the same cells.
        let mut grid = |low: f64, high: f64| (draws.between(low, high) * 20.0).round() / 20.0;
        let (centre, half) = ([grid(6.8, 9.0), grid(1.6, 2.4)], [grid(0.1, 0.6), grid(0.1, 0.9)]);
        let [corner, opposite] = [-1.0, 1.0].map(|side| [0, 1].map(|axis| centre[axis] + side * half[axis]));
        let things = [Thing { present: true, outline: Outline::Rect { corner, opposite } }];
        let drawn = stack(
            room(|point| {
                two_doors(point) || (0..2).all(|axis| (point[axis] - centre[axis]).abs() < half[axis])
            }),
            &[],
        );
        let from = [grid(2.0, 5.5), grid(1.0, 3.0), 0.0];
        let (ours, best) = (
            points(&bare, from, &[GOAL], &[whole(centre)], &things),
            points(&drawn, from, &[GOAL], &[], &[]),
        );
        let ratio = cost(&drawn, &ours) / cost(&drawn, &best);
        // The search over blocks can take the slightly dearer of two narrow gaps.
        assert!((0.95..1.05).contains(&ratio), "{ratio} from {from:?} round {things:?}");
        assert!(ours.iter().all(|&point| drawn.static_cost(point) != Some(254)));
        mean_ratio += ratio / 30.0;
        through_the_far_door += u32::from(best.iter().any(|point| point[1] > 7.0));
    }
    assert_abs_diff_eq!(mean_ratio, 1.0, epsilon = 0.01);
    assert!((5..25).contains(&through_the_far_door), "{through_the_far_door}");
}

#[test]
fn there_is_no_path_once_marks_shut_every_door() {
    let (stack, centres) = (stack(room(two_doors), &[]), [[8.0, 2.0], [8.0, 8.0]]);
    let things = centres.map(|centre| disc(centre, 0.7));
    assert_eq!(stack.plan(START, &[GOAL], &centres.map(whole), &things).error, 208);
    assert_eq!(stack.plan(START, &[GOAL], &[whole(centres[0]), [0.0; 3]], &things).error, 0);
}

#[test]
fn a_path_is_invalid_once_a_mark_blocks_what_is_left_of_it() {
    let polygon = [("/global/footprint", json!([[0.3, 0.21], [-0.3, 0.21], [-0.3, -0.21], [0.3, -0.21]]))];
    for changes in [&[][..], &polygon] {
        let (stack, things) = (stack(room(|_| false), changes), [disc([8.0, 2.0], 0.3)]);
        let route = Route {
            key: stack.plan(START, &[GOAL], &[[0.0; 3]], &things).key,
            goals: &[GOAL],
            marks: &[[0.0; 3]],
            things: &things,
        };
        assert!(stack.is_path_valid(&route, START, &[[0.0; 3]]));
        assert!(!stack.is_path_valid(&route, START, &[whole([8.0, 2.45])]));
        assert!(stack.is_path_valid(&route, START, &[whole([8.0, 2.65])]));
        assert!(stack.is_path_valid(&route, [9.0, 2.0, 0.0], &[whole([8.0, 2.0])]));
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (pointer, value, name) in [
        ("/global/inflation/inflation_radius", json!(-1), "`global_inflation_radius`"),
        ("/local/inflation/inflation_radius", json!(100), "`local_inflation_radius`"),
        ("/local/resolution", json!(0), "`local_resolution`"),
        ("/local/footprint", json!([[0, 1], [1, 0]]), "`local_footprint`"),
        ("/planner/tolerance", json!(100), "`planner_tolerance`"),
        ("/controller/rpp/lookahead_dist", json!(-1), "`rpp_lookahead_dist`"),
    ] {
        let message = Stack::new(room(|_| false), settings(&[(pointer, value)])).err().unwrap();
        assert!(message.starts_with(name), "{message}");
    }
}
