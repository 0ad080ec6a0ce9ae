use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use vipars_base::keyed::Key;
use vipars_testing::assert_refused;

use super::rollout::samples;
use super::{Dwb, Generator, ObstacleCritic};
use crate::controller::{SpeedLimit, View};
use crate::geometry::{Frame, along, direction, norm, position, unit_or};
use crate::grid::Cell;
use crate::inflation::{INSCRIBED, LETHAL};
use crate::testing::{Course, Draws, changed};
use crate::{Point, Velocity};

/// The settings that Nav2 Humble ships, with some changes.
fn dwb(changes: &[(&str, Value)]) -> Dwb {
    changed(include_str!("shipped.json"), changes)
}

fn first_command(dwb: &Dwb, course: &Course) -> Option<Velocity> {
    course.view(|view| dwb.command(view, &mut [0.0; Dwb::MEMORY]))
}

/// The poses of a rollout, step by step as Nav2 makes them.
fn stepped_poses(dwb: &Dwb, mut velocity: Velocity, target: Velocity) -> Vec<Frame> {
    let rate =
        (norm(position(target)) / dwb.linear_granularity).max(target[2].abs() / dwb.angular_granularity);
    let steps = (dwb.sim_time * rate).ceil().max(1.0);
    let (time, mut poses) = (dwb.sim_time / steps, vec![Frame::IDENTITY]);
    for _ in 0..steps as usize {
        let reachable = |axis: usize| {
            let [low, high] =
                [dwb.deceleration, dwb.acceleration].map(|rate| velocity[axis] + rate[axis] * time);
            target[axis].clamp(low, high)
        };
        velocity = if dwb.generator == Generator::Standard { [0, 1, 2].map(reachable) } else { target };
        let mut pose = poses[poses.len() - 1];
        pose.step([velocity[0] * time, velocity[1] * time], direction(velocity[2] * time));
        poses.push(pose);
    }
    poses.push(poses[poses.len() - 1]);
    poses
}

/// The score of a velocity far from the goal, by Nav2's rules and with no short cut. Nothing if it is illegal.
fn stepped_score(dwb: &Dwb, view: &View, target: Velocity) -> Option<f64> {
    let (costmap, poses) = (view.costmap, stepped_poses(dwb, view.velocity, target));
    let (end, last) = (poses[poses.len() - 1], view.path[view.path.len() - 1]);
    let offset = |point: Point, cell: Cell| [0, 1].map(|axis| (costmap.cell(point)[axis] - cell[axis]).abs());
    let to_point = |from: Point, to: Point| f64::from(offset(from, costmap.cell(to)).iter().sum::<i32>());
    let to_path = |point: Point| {
        let offsets = view.path.iter().map(|&pose| offset(point, costmap.cell(pose)));
        f64::from(offsets.map(|[x, y]| (x * x + y * y, x + y)).min().unwrap().1)
    };
    let [goal_nose, path_nose] =
        [&dwb.goal_align, &dwb.path_align].map(|critic| critic.forward_point_distance);
    let shifted = along(last, unit_or(position(view.goal), [0.0; 2]), goal_nose);
    let shifted = if costmap.cost(shifted).is_some() { shifted } else { view.path[view.path.len() - 2] };
    let cells = dwb.path_dist_scale * to_path(end.origin)
        + dwb.goal_dist_scale * to_point(end.origin, last)
        + dwb.path_align.scale * to_path(end.outward([path_nose, 0.0]))
        + dwb.goal_align.scale * to_point(end.outward([goal_nose, 0.0]), shifted);

    let obstacles = |critic: &ObstacleCritic, cost: &dyn Fn(&Frame) -> Option<u8>| {
        let costs = poses.iter().filter(|_| critic.scale > 0.0).map(|pose| cost(pose).map(f64::from));
        let costs: Vec<f64> = costs.collect::<Option<_>>()?;
        Some(
            critic.scale
                * if critic.sum_scores { costs.iter().sum() } else { costs.last().copied().unwrap_or(0.0) },
        )
    };
    let under_outline = |pose: &Frame| {
        let mut greatest = 0;
        costmap.footprint().any_outline_cell(costmap.lattice(), &costmap.truth.compose(pose), |cell| {
            greatest = greatest.max(costmap.cell_cost(cell));
            false
        });
        (greatest < LETHAL).then_some(greatest)
    };
    let centre =
        obstacles(&dwb.base_obstacle, &|pose| costmap.cost(pose.origin).filter(|&cost| cost < INSCRIBED))?;
    let turning = dwb.twirling_scale * target[2].abs();
    Some(
        cells * costmap.resolution() / 2.0
            + centre
            + obstacles(&dwb.obstacle_footprint, &under_outline)?
            + turning,
    )
}

#[test]
fn it_chooses_as_well_as_stepping_through_every_rollout() {
    const SCENES: usize = 40;
    let sideways = [
        ("/min_velocity/1", -0.2),
        ("/max_velocity/1", 0.2),
        ("/acceleration/1", 2.0),
        ("/deceleration/1", -2.0),
    ];
    let variants = [
        vec![],
        sideways
            .map(|(pointer, value)| (pointer, json!(value)))
            .into_iter()
            .chain([("/samples", json!([7, 5, 8]))])
            .collect(),
        vec![
            ("/min_velocity/0", json!(-0.2)),
            ("/acceleration", json!([0.4, 0, 0.8])),
            ("/twirling_scale", json!(2)),
        ],
        vec![("/generator", json!("LimitedAccelGenerator")), ("/samples", json!([6, 0, 9]))],
        vec![("/base_obstacle", json!({"scale": 0.001, "sum_scores": true}))],
        vec![
            ("/base_obstacle/scale", json!(0)),
            ("/obstacle_footprint/scale", json!(0.02)),
            ("/samples", json!([8, 0, 9])),
        ],
    ];
    let mut draws = Draws(Key::seed(1));
    for changes in variants {
        let (dwb, mut as_good) = (dwb(&changes), 0);
        let is_round = dwb.obstacle_footprint.scale == 0.0;
        let mut course = Course::with_post([0.0; 3], is_round, [3.0, 3.3]);
        for _ in 0..SCENES {
            course.pose = [draws.between(2.0, 2.6), draws.between(2.7, 3.3), draws.between(-1.5, 1.5)];
            course.velocity = [draws.between(0.0, 0.26), 0.0, draws.between(-1.0, 1.0)];
            let chosen = first_command(&dwb, &course);
            as_good += usize::from(course.view(|view| {
                let [xs, ys, turns] =
                    [0, 1, 2].map(|axis| samples(&dwb, axis, view.velocity[axis], 1.0, view.period));
                let speeds = xs
                    .iter()
                    .flat_map(|&x| ys.iter().map(move |&y| [x, y]))
                    .filter(|&speed| norm(speed) < 0.26002);
                let all = speeds.flat_map(|[x, y]| turns.iter().map(move |&turn| [x, y, turn]));
                let scores = all
                    .filter(|&target| target != [0.0; 3])
                    .filter_map(|target| stepped_score(&dwb, view, target));
                match (chosen, scores.reduce(f64::min)) {
                    (Some(chosen), Some(best)) => {
                        stepped_score(&dwb, view, chosen).is_some_and(|score| score < best + 0.1)
                    }
                    (chosen, best) => chosen.is_none() && best.is_none(),
                }
            }));
        }
        // An end that is off by a millimetre sometimes lies in the next cell. One cell scores 0.6 or more.
        println!("{as_good} of {SCENES} with {changes:?}");
        assert!(as_good >= SCENES * 8 / 10, "only {as_good} of {SCENES} with {changes:?}");
    }
}

#[test]
fn it_drives_as_fast_as_the_speed_mask_allows() {
    let (dwb, mut course) = (dwb(&[]), Course::open([2.0, 3.02, 0.0]));
    for (limit, top) in
        [(SpeedLimit::None, 0.26), (SpeedLimit::Share(0.5), 0.13), (SpeedLimit::Absolute(0.1), 0.1)]
    {
        course.speed_limit = limit;
        // Of the rollouts that end in the same cell, DWB takes the slowest.
        assert!(
            (top - 0.05 / 1.7..=top + 1e-9).contains(&first_command(&dwb, &course).unwrap()[0]),
            "{limit:?}"
        );
    }
}

#[test]
fn at_the_goal_it_slows_down_and_then_only_turns() {
    let (dwb, mut course) = (dwb(&[]), Course::open([10.8, 3.0, 0.0]));
    course.velocity = [0.26, 0.0, 0.0];
    let mut memory = [0.0; Dwb::MEMORY];
    assert!(course.drive(|view| dwb.command(view, &mut memory)).unwrap()[0] < 0.25);
    let [ahead, _, turn] = course.drive(|view| dwb.command(view, &mut memory)).unwrap();
    assert_eq!(ahead, 0.0);
    // It would face the goal's heading at the end of the rollout. The turn rates lie 2 / 19 apart.
    assert_abs_diff_eq!(turn, (1.0 - course.pose[2]) / 1.7, epsilon = 2.0 / 19.0);
}

#[test]
fn once_it_has_changed_its_way_of_turning_it_keeps_to_it() {
    for (scale, last_sign) in [(1, -1.0), (0, 1.0)] {
        let (dwb, mut memory) = (dwb(&[("/oscillation/scale", json!(scale))]), [0.0; Dwb::MEMORY]);
        let mut course = Course::open([10.9, 3.0, 0.0]);
        let signs = [1.0, -1.0, 1.0].map(|heading| {
            course.goal[2] = heading;
            course.drive(|view| dwb.command(view, &mut memory)).unwrap()[2].signum()
        });
        assert_eq!(signs, [1.0, -1.0, last_sign]);
    }
}

#[test]
fn within_the_inscribed_radius_of_an_obstacle_it_has_no_command() {
    let command = |x| first_command(&dwb(&[]), &Course::with_post([x, 3.0, 0.0], true, [3.0, 3.0]));
    assert_eq!([2.52, 2.66].map(|x| command(x).is_some()), [true, false]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert_eq!(dwb(&[]).check(), Ok(()));
    assert_refused(dwb(&[("/max_velocity/0", json!(0))]).check(), &["`dwb_max_vel_x` is 0"]);
    assert_refused(dwb(&[("/deceleration/2", json!(3.2))]).check(), &["`dwb_decel_lim_theta`", "3.2"]);
}

#[test]
fn odd_input_gives_a_finite_command_or_none() {
    let mut draws = Draws(Key::seed(2));
    let mut course = Course::with_post([0.0; 3], false, [3.0, 3.3]);
    for _ in 0..300 {
        let dwb = dwb(&[
            (
                "/max_velocity",
                json!([draws.one_of(&[1e-6, 0.3, 100.0]), 0, draws.one_of(&[0.0, 1.0, 100.0])]),
            ),
            ("/acceleration", json!([draws.one_of(&[0.0, 2.0, 1e6]), 0, draws.one_of(&[0.0, 3.0])])),
            ("/samples", json!([draws.one_of(&[0, 1, 7]), 0, draws.one_of(&[0, 1, 7])])),
            ("/max_speed_xy", json!(-1)),
            ("/sim_time", json!(draws.one_of(&[0.01, 1.7, 100.0]))),
            ("/angular_granularity", json!(draws.one_of(&[1e-4, 1e6]))),
            ("/goal_align/forward_point_distance", json!(draws.one_of(&[-100.0, 0.0, 0.3]))),
            (
                "/obstacle_footprint",
                json!({"scale": draws.one_of(&[0.0, 1e9]), "sum_scores": draws.one_of(&[false, true])}),
            ),
        ]);
        dwb.check().unwrap();
        course.pose = [draws.odd(1.0, 12.0), draws.odd(2.0, 4.0), draws.odd(-4.0, 4.0)];
        course.velocity = [(); 3].map(|()| draws.odd(-1.0, 1.0));
        let mut memory = [(); Dwb::MEMORY].map(|()| draws.odd(-3.0, 3.0));
        let command = course.view(|view| dwb.command(&View { is_new_path: false, ..*view }, &mut memory));
        assert!(
            command.iter().flatten().chain(&memory).all(|x| x.is_finite()),
            "{command:?} at {:?}",
            course.pose
        );
    }
}
