use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use vipars_base::keyed::Key;
use vipars_testing::assert_refused;

use super::critics::PATH_ANGLE_STRENGTH;
use super::noise::MODES;
use super::sequence::{Commands, Sequence};
use super::{Mppi, Optimiser, Start, sampled};
use crate::controller::SpeedLimit;
use crate::geometry::{distance, position};
use crate::testing::{Course, Draws, changed, map};
use crate::{MEMORY, Velocity};

/// The settings that Nav2 Jazzy ships, with some changes.
fn mppi(changes: &[(&str, Value)]) -> Mppi {
    changed(include_str!("shipped.json"), changes)
}

/// The commands of some cycles, from a sequence of zeros.
fn drive(mppi: &Mppi, course: &mut Course, cycles: usize) -> Vec<Option<Velocity>> {
    let mut memory = [0.0; MEMORY];
    (0..cycles).map(|_| course.drive(|view| mppi.command(view, &mut memory))).collect()
}

/// The mean of a change over each half of the sequence, along each axis, in deviations of that mean's noise.
fn halves(mppi: &Mppi, change: &Commands) -> Vec<f64> {
    let half = mppi.steps() / 2;
    let axes = change.iter().zip(&mppi.noise().axes);
    let scaled =
        |part: &[f32], deviation: f32| f64::from(part.iter().sum::<f32>() / deviation) / (half as f64).sqrt();
    axes.flat_map(|(change, axis)| [0, half].map(|from| scaled(&change[from..from + half], axis.deviation)))
        .collect()
}

#[test]
fn an_iteration_moves_the_sequence_as_rolling_out_every_copy_does() {
    let obstacles_critic = [("/obstacles/enabled", json!(true)), ("/costmap/cost/weight", json!(0))];
    let variants = [
        vec![],
        vec![("/motion_model", json!("Omni")), ("/twirling/weight", json!(10))],
        vec![("/motion_model", json!("Ackermann")), ("/min_turning_r", json!(0.5))],
        vec![("/costmap/consider_footprint", json!(true))],
        obstacles_critic.into(),
        vec![("/time_steps", json!(90)), ("/path_angle/mode", json!(1)), ("/acceleration", json!([1, 1, 2]))],
        vec![
            ("/path_follow/cost", json!({"weight": 2.5, "power": 2})),
            ("/deadband", json!({"cost": {"weight": 5, "power": 1}, "velocities": [0.1, 0, 0.1]})),
        ],
    ];
    for changes in variants {
        let (model, mut literal) = (mppi(&changes), mppi(&changes));
        literal.path_angle.cost.weight *= PATH_ANGLE_STRENGTH;
        // The robot turns to the path, passes a post, and turns at the goal.
        let mut course = Course::with_post([7.0, 2.9, 1.6], !model.costmap.consider_footprint, [9.0, 3.4]);
        let (mut memory, mut error, mut size) = ([0.0; MEMORY], 0.0, 0.0);
        for cycle in 0..260 {
            let sequence = Sequence::load(&model, &memory[1..]);
            let start = Start { pose: [0.0; 3], velocity: course.velocity };
            if cycle % 13 == 0 {
                let (update, change) = course.view(|view| {
                    let update = match model.axes() {
                        2 => Optimiser::new(&model, view).update::<{ 2 * MODES }>(&sequence, start, 1),
                        _ => Optimiser::new(&model, view).update::<{ 3 * MODES }>(&sequence, start, 1),
                    };
                    (
                        update.unwrap(),
                        sampled::change(&literal, view, &sequence, start, Key::seed(cycle)).unwrap(),
                    )
                });
                for (ours, real) in halves(&model, &update.change).into_iter().zip(halves(&model, &change)) {
                    error += (ours * f64::from(update.share) - real).powi(2);
                    size += real * real;
                }
            }
            course.drive(|view| model.command(view, &mut memory));
        }
        println!(
            "{:.2} {:.2} at {:.2?} with {changes:?}",
            (error / size).sqrt(),
            (size / 80.0f64).sqrt(),
            course.pose
        );
        assert!(error < 9.0 * size, "the error is {} of the change with {changes:?}", (error / size).sqrt());
    }
}

#[test]
fn its_speed_settles_where_effort_balances_following_the_path() {
    let others = ["/constraint/weight", "/path_align/cost/weight", "/prefer_forward/cost/weight"];
    let mut changes = others.map(|pointer| (pointer, json!(0))).to_vec();
    changes.extend([
        ("/path_follow/cost/weight", json!(2)),
        ("/acceleration", json!([99, 99, 99])),
        ("/deceleration", json!([-99, -99, -99])),
    ]);
    let commands = drive(&mppi(&changes), &mut Course::open([1.0, 3.0, 0.0]), 300);
    let speed = commands[100..].iter().map(|command| command.unwrap()[0]).sum::<f64>() / 200.0;
    // Each of the 54 cycles in which a command moves up the sequence adds deviation² × weight × step / temperature to
    // it, and takes away the share gamma / temperature.
    assert_abs_diff_eq!(speed, 0.2 * 0.2 * 2.0 * 0.05 / 0.015 * (1.0 - 0.95f64.powi(54)), epsilon = 0.02);
}

#[test]
fn it_keeps_to_the_speed_mask_and_to_its_turning_radius() {
    let mut course = Course::open([1.0, 3.0, 0.0]);
    course.speed_limit = SpeedLimit::Share(0.4);
    let speeds = drive(&mppi(&[]), &mut course, 60).into_iter().map(|command| command.unwrap()[0]);
    assert_abs_diff_eq!(speeds.fold(0.0, f64::max), 0.2, epsilon = 1e-6);

    let car = mppi(&[("/motion_model", json!("Ackermann")), ("/min_turning_r", json!(0.8))]);
    let mut course = Course::open([1.0, 2.5, 1.0]);
    for [ahead, left, turn] in drive(&car, &mut course, 240).into_iter().map(Option::unwrap) {
        assert!(left == 0.0 && turn.abs() * 0.8 <= ahead.abs() + 1e-6, "{ahead} m/s at {turn} rad/s");
    }
    assert!(course.pose[0] > 4.0 && (course.pose[1] - 3.0).abs() < 0.1, "{:?}", course.pose);
}

#[test]
fn only_an_omnidirectional_base_slides_to_a_goal_beside_it() {
    for (model, slides) in [("Omni", true), ("DiffDrive", false)] {
        let mut course = Course::open([11.0, 2.6, 0.0]);
        course.goal[2] = 0.0;
        let commands = drive(&mppi(&[("/motion_model", json!(model))]), &mut course, 100);
        assert_eq!(commands.iter().any(|command| command.unwrap()[1] > 0.1), slides);
        assert!(!slides || distance(position(course.pose), [11.0, 3.0]) < 0.1, "{:?}", course.pose);
    }
}

#[test]
fn it_stops_short_of_a_wall_or_a_keep_out_zone_across_its_path() {
    let (nothing, barrier) = (map(240, 120, |_| false), map(240, 120, |[x, _]| (3.0..3.5).contains(&x)));
    for (walls, keep_out, nearest) in [(barrier.clone(), None, 2.8), (nothing, Some(barrier), 3.0)] {
        let mut course = Course::new([1.0, 3.0, 0.0], true, walls, keep_out);
        assert!(drive(&mppi(&[]), &mut course, 300).iter().all(Option::is_some));
        assert!((nearest - 0.5..nearest).contains(&course.pose[0]), "{:?}", course.pose);
    }
}

#[test]
fn within_the_inscribed_radius_of_an_obstacle_it_has_no_command() {
    let command = |x| drive(&mppi(&[]), &mut Course::with_post([x, 3.0, 0.0], true, [3.0, 3.0]), 1)[0];
    assert_eq!([2.52, 2.66].map(|x| command(x).is_some()), [true, false]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert_eq!(mppi(&[]).check(), Ok(()));
    assert_refused(mppi(&[("/temperature", json!(0))]).check(), &["`mppi_temperature`"]);
    let aimless = mppi(&[("/goal/cost/weight", json!(0)), ("/path_follow/cost/weight", json!(0))]);
    assert_refused(aimless.check(), &["no critic that moves the robot"]);
}

#[test]
fn odd_input_gives_a_finite_command_or_none() {
    let mut draws = Draws(Key::seed(3));
    let mut course = Course::with_post([0.0; 3], false, [3.0, 3.3]);
    for _ in 0..300 {
        let mppi = mppi(&[
            ("/motion_model", json!(draws.one_of(&["DiffDrive", "Omni", "Ackermann"]))),
            ("/time_steps", json!(draws.one_of(&[8, 13, 21, 56, 57, 199, 200]))),
            ("/model_dt", json!(draws.one_of(&[0.005, 0.05, 0.07, 10.0]))),
            (
                "/deviation",
                json!([draws.one_of(&[1e-4, 0.2, 100.0]), 0.2, draws.one_of(&[1e-4, 0.4, 100.0])]),
            ),
            ("/acceleration", json!([draws.one_of(&[1e-3, 3.0]), draws.one_of(&[0, 3]), 3])),
            ("/deceleration/1", json!(draws.one_of(&[0, -3]))),
            ("/max_velocity/0", json!(draws.one_of(&[0.0, 0.5, 100.0]))),
            ("/batch_size", json!(draws.one_of(&[10.0, 1e7]))),
            ("/iteration_count", json!(draws.one_of(&[1, 3]))),
            ("/temperature", json!(draws.one_of(&[1e-4, 0.3, 1e6]))),
            ("/gamma", json!(draws.one_of(&[0.0, 0.015, 1e6]))),
            ("/goal/cost", json!({"weight": draws.one_of(&[5.0, 1e6]), "power": draws.one_of(&[0, 1, 10])})),
            ("/path_align/offset_from_furthest", json!(draws.one_of(&[-1.0, 20.0]))),
            ("/path_follow/offset_from_furthest", json!(draws.one_of(&[-1.0, 1e300]))),
            ("/path_angle/mode", json!(draws.one_of(&[0, 1, 2]))),
            ("/costmap/consider_footprint", json!(draws.one_of(&[false, true]))),
            ("/obstacles/enabled", json!(draws.one_of(&[false, true]))),
        ]);
        mppi.check().unwrap();
        assert!(mppi.memory_used() < MEMORY, "the shim needs one number");
        let mut memory = [0.0; MEMORY];
        for _ in 0..4 {
            course.pose = [draws.odd(1.0, 12.0), draws.odd(2.0, 4.0), draws.odd(-4.0, 4.0)];
            course.velocity = [(); 3].map(|()| draws.odd(-1.0, 1.0));
            let command = course.view(|view| mppi.command(view, &mut memory));
            assert!(
                command.iter().flatten().chain(&memory).all(|x| x.is_finite()),
                "{command:?} for {mppi:?}"
            );
            assert!(memory[mppi.memory_used()..].iter().all(|&x| x == 0.0));
        }
    }
}
