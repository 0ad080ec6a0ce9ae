//! Pure Pursuit and the behaviours' check, on the path from (2, 5) to (12, 5).

use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use serde_json::json;
use vipars_navigation::{Command, Cycle, Following, MEMORY, Maps, Pose, Route, Situation, Stack, Velocity};

use crate::{disc, localised, map, room, stack};

/// The command of the first cycle on a path that starts level with the robot, after one scan.
fn command(stack: &Stack, situation: Situation, velocity: Velocity) -> Command {
    let (goals, mut local_marks) = ([[12.0, 5.0, 1.0]], vec![[0.0; 3]; situation.things.len()]);
    stack.mark_local(&situation, &mut local_marks);
    let key = stack.plan([situation.belief[0], 5.0, 0.0], &goals, &[], &[]).key;
    let cycle = Cycle { situation, local_marks: &local_marks, velocity, is_new_path: true, seed: 0 };
    stack.follow(
        &Route { key, goals: &goals, marks: &[], things: &[] },
        &cycle,
        &mut Following { place: 0.0, memory: [0.0; MEMORY] },
    )
}

#[track_caller]
fn expect(stack: &Stack, pose: Pose, velocity: Velocity, [speed, turn_rate]: [f64; 2]) {
    let command = command(stack, localised(pose, &[]), velocity);
    assert!(command.is_valid);
    assert_abs_diff_eq!(command.velocity[..], [speed, 0.0, turn_rate][..], epsilon = 0.003);
}

#[test]
fn it_steers_along_the_arc_to_the_carrot() {
    let stack = stack(room(|_| false), &[]);
    expect(&stack, [2.0, 5.0, 0.0], [0.0; 3], [0.5, 0.0]);
    assert_abs_diff_eq!(
        command(&stack, localised([2.0, 5.0, 0.0], &[]), [0.0; 3]).remaining,
        10.0,
        epsilon = 0.01
    );
    // The curvature is 2 y / 0.6². Beyond 1 / 0.9, the speed falls in proportion to the radius.
    expect(&stack, [2.0, 4.9, 0.0], [0.0; 3], [0.5, 0.5 * 0.2 / 0.36]);
    expect(&stack, [2.0, 5.3, 0.0], [0.0; 3], [0.5 * 0.6 / 0.9, -0.5 / 0.9]);
}

#[test]
fn it_turns_on_the_spot_to_the_path_and_to_the_goal() {
    let stack = stack(room(|_| false), &[]);
    expect(&stack, [2.0, 5.0, 2.0], [0.0; 3], [0.0, -3.2 * 0.05]);
    expect(&stack, [2.0, 5.0, 2.0], [0.0, 0.0, -1.7], [0.0, -1.8]);
    expect(&stack, [11.8, 5.0, 0.7], [0.0, 0.0, 1.8], [0.0, (2.0 * 3.2 * 0.3_f64).sqrt()]);
}

#[test]
fn it_reverses_if_it_may() {
    let stack = stack(room(|_| false), &[("/controller/rpp/allow_reversing", json!(true))]);
    expect(&stack, [2.0, 5.0, PI], [0.0; 3], [-0.5, 0.0]);
}

#[test]
fn it_slows_down_near_the_goal_near_a_thing_and_under_a_speed_mask() {
    let open = stack(room(|_| false), &[]);
    expect(&open, [11.6, 5.0, 0.0], [0.0; 3], [0.5 * 0.4 / 0.6, 0.0]);
    // The robot's cell is 9 cells from the nearest mark. Costs are whole numbers, which adds 3 mm.
    let beside = command(&open, localised([2.02, 5.01, 0.0], &[disc([2.02, 5.78], 0.3)]), [0.0; 3]);
    assert_abs_diff_eq!(beside.velocity[0], 0.5 * 0.453 / 0.6, epsilon = 0.003);
    let speed = Some(map(16.0, 10.0, |[x, _]| if x > 6.0 { 60 } else { 0 }));
    let masked = stack(Maps { speed, ..room(|_| false) }, &[]);
    expect(&masked, [5.0, 5.0, 0.0], [0.0; 3], [0.5, 0.0]);
    expect(&masked, [7.0, 5.0, 0.0], [0.0; 3], [0.2, 0.0]);
}

#[test]
fn it_refuses_an_arc_that_meets_an_obstacle_within_a_second() {
    let stack = stack(room(|_| false), &[]);
    let is_valid = |x| command(&stack, localised([2.0, 5.0, 0.0], &[disc([x, 5.0], 0.3)]), [0.0; 3]).is_valid;
    assert_eq!([2.8, 3.1].map(is_valid), [false, true]);
    // The path is seen from the believed pose, and the wall at x = 15.9 from the true one.
    let is_valid = |x| {
        command(&stack, Situation { truth: [x, 5.0, 0.0], belief: [2.0, 5.0, 0.0], things: &[] }, [0.0; 3])
            .is_valid
    };
    assert_eq!([15.45, 15.0].map(is_valid), [false, true]);
}

#[test]
fn a_motion_is_clear_until_the_outline_meets_a_wall() {
    let round = stack(room(|_| false), &[]);
    // The outline is 0.67 m from the wall, which takes 3.35 s.
    let is_clear =
        |duration| round.is_motion_clear(&localised([1.0, 5.0, 0.0], &[]), &[], [-0.2, 0.0, 0.0], duration);
    assert_eq!([3.3, 3.6].map(is_clear), [true, false]);
    let long = stack(
        room(|_| false),
        &[("/local/footprint", json!([[0.6, 0.2], [-0.6, 0.2], [-0.6, -0.2], [0.6, -0.2]]))],
    );
    let can_spin =
        |stack: &Stack| stack.is_motion_clear(&localised([5.0, 0.55, 0.0], &[]), &[], [0.0, 0.0, 1.0], 1.5);
    assert_eq!([&round, &long].map(can_spin), [true, false]);
}
