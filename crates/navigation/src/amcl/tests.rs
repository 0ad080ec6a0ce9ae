use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::Arc;

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use vipars_base::keyed::Key;
use vipars_testing::{assert_refused, real, shared};

use super::{Amcl, AmclSettings, LAG};
use crate::geometry::{Frame, along, direction, distance, minus, position, wrap};
use crate::testing::{Draws, changed, map};
use crate::{Occupancy, Point, Pose};

/// The settings that Nav2 ships, with some changes.
fn settings(changes: &[(&str, Value)]) -> AmclSettings {
    let shipped = r#"{"motion_model": "DifferentialMotionModel", "alphas": [0.2, 0.2, 0.2, 0.2, 0.2], "max_beams": 60,
        "range": 12, "sigma_hit": 0.2, "z_hit": 0.5, "z_rand": 0.5}"#;
    changed(shipped, changes)
}

#[test]
fn with_nothing_in_view_the_particles_spread_as_the_motion_model_says() {
    let update = |model: &str, moved: Pose| {
        let settings =
            settings(&[("/motion_model", json!(model)), ("/alphas", json!([0.1, 0.2, 0.3, 0.4, 0.5]))]);
        let (mut belief, mut covariance) = ([1.0, 1.0, 0.0], [0.0; 6]);
        Amcl::new(map(40, 40, |_| false), settings).unwrap().update(
            &mut belief,
            &mut covariance,
            moved,
            [1.0; 3],
            [0.0; 3],
        );
        [&belief[..], &covariance[..]].concat()
    };
    // Reversing is no turn. Half of the doubt about the heading arises before the step, and so spreads it sideways.
    let (turn, step) = (0.2 * 0.09, 0.3 * (-LAG * 0.2 * 0.09 / 2.0).exp());
    for sign in [1.0, -1.0] {
        let expected = [
            1.0 + sign * step,
            1.0,
            0.0,
            0.3 * 0.09,
            0.0,
            0.0,
            turn * step * step,
            sign * turn * step,
            2.0 * turn,
        ];
        assert_abs_diff_eq!(
            update("DifferentialMotionModel", [sign * 0.3, 0.0, 0.0])[..],
            expected[..],
            epsilon = 1e-12
        );
    }
    let expected =
        [1.0, 1.3, 0.5, 0.4 * 0.25 + 0.5 * 0.09, 0.0, 0.0, 0.3 * 0.09 + 0.4 * 0.25, 0.0, 0.1 * 0.25 + turn];
    assert_abs_diff_eq!(update("OmniMotionModel", [0.0, 0.3, 0.5])[..], expected[..], epsilon = 1e-12);
}

#[test]
fn a_bare_corridor_corrects_an_error_across_it_but_not_along_it() {
    let amcl =
        Amcl::new(map(1200, 44, |[_, y]| !(0.1..2.1).contains(&y)), settings(&[("/range", json!(3.5))]))
            .unwrap();
    let (mut belief, mut covariance) = ([9.5, 1.4, 0.0], [0.0; 6]);
    for step in 1..=100 {
        amcl.update(
            &mut belief,
            &mut covariance,
            [0.3, 0.0, 0.0],
            [10.0 + 0.3 * f64::from(step), 1.125, 0.0],
            [0.0; 3],
        );
    }
    assert_abs_diff_eq!(belief[1], 1.125 - 0.025, epsilon = 0.03);
    // AMCL falls behind by about 3% of the distance.
    assert!((0.015..0.06).contains(&((39.5 - belief[0]) / 30.0)), "{belief:?}");
}

#[test]
fn odd_input_is_refused_or_gives_finite_results() {
    assert_refused(
        Amcl::new(map(1, 1, |_| true), settings(&[("/alphas/2", json!(-1))])),
        &["`amcl_alpha3`", "-1"],
    );
    let mut draws = Draws(Key::seed(4));
    for _ in 0..40 {
        let [width, height] = [(); 2].map(|()| draws.one_of(&[1, 3, 80, 80]));
        let changes = [
            ("/alphas", json!([(); 5].map(|()| draws.one_of(&[0.0, 0.2, 1000.0])))),
            ("/range", json!(draws.one_of(&[0.01, 3.0, 1e6]))),
            ("/sigma_hit", json!(draws.one_of(&[0.001, 0.2, 100.0]))),
            ("/z_hit", json!(draws.one_of(&[0.0, 0.5, 1000.0]))),
            ("/z_rand", json!(draws.one_of(&[0.0, 0.5]))),
        ];
        let amcl = Amcl::new(map(width, height, |[x, y]| x < 0.1 || y > 3.0), settings(&changes)).unwrap();
        let (mut belief, mut covariance) = ([1.0; 3], [0.0; 6]);
        for _ in 0..10 {
            let [moved, truth] = [0.5, 4.0].map(|most| [(); 3].map(|()| draws.odd(0.0, most)));
            amcl.update(&mut belief, &mut covariance, moved, truth, [1.0, -1.0, 3.0]);
            assert!(belief.iter().chain(&covariance).all(|x| x.is_finite()));
        }
    }
}

/// The occupied cells of one of the maps that AMCL was run on.
fn recorded_map(name: &str) -> Arc<Occupancy> {
    let find = |places: [String; 3]| {
        places.iter().filter_map(|place| shared(place)).find_map(|path| std::fs::read(path).ok())
    };
    let read = |file: &str| {
        find(["nav2/amcl/maps", "maps/nav2", "maps/willow"].map(|folder| format!("{folder}/{file}"))).unwrap()
    };
    let yaml = String::from_utf8(read(&format!("{name}.yaml"))).unwrap();
    let text =
        |key: &str| yaml.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap().trim();
    let value = |key: &str| serde_json::from_str::<Value>(text(key)).unwrap();
    let image = read(text("image"));
    let header = String::from_utf8_lossy(&image[..300]);
    let mut numbers =
        header.lines().skip(1).filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let [width, height] = [(); 2].map(|()| numbers.next().unwrap().parse::<usize>().unwrap());
    let threshold = real(&value("occupied_thresh"));
    let occupancy = |&grey: &u8| Occupancy::OCCUPIED * u8::from(1.0 - f64::from(grey) / 255.0 > threshold);
    let cells = image[image.len() - width * height..].chunks(width).rev().flatten().map(occupancy).collect();
    let origin = [0, 1].map(|axis| real(&value("origin")[axis]));
    Arc::new(Occupancy { width, height, resolution: real(&value("resolution")), origin, cells })
}

/// The squared errors of position every 2 m of one drive along a polyline. The odometry's errors are `grade` times those
/// of good odometry.
fn squared_errors(amcl: &Amcl, corners: &[Point], grade: f64, draws: &mut Draws) -> Vec<f64> {
    let mut normal = || (-2.0 * draws.between(0.0, 1.0).ln()).sqrt() * draws.between(0.0, TAU).cos();
    let bearing = |side: &[Point]| (side[1][1] - side[0][1]).atan2(side[1][0] - side[0][0]);
    let scales = [(); 2].map(|()| 1.0 + 0.01 * grade * normal());
    let mut truth = [corners[0][0], corners[0][1], bearing(corners)];
    let (mut odometry, mut at_update, mut belief, mut covariance) = (truth, truth, truth, [0.0; 6]);
    let (mut driven, mut errors) = (0.0, Vec::new());
    let advance = |pose: Pose, length: f64, turn: f64| {
        let [x, y] = along(position(pose), direction(pose[2] + turn), length);
        [x, y, pose[2] + turn]
    };
    for side in corners.windows(2) {
        // Between two scans the robot turns on the spot by 0.1 rad, or drives 5 cm.
        let split = |whole: f64, most: f64| {
            std::iter::repeat_n(whole / (whole.abs() / most).ceil(), (whole.abs() / most).ceil() as usize)
        };
        let turns = split(wrap(bearing(side) - truth[2]), 0.1).map(|turn| (0.0, turn));
        for (length, turn) in turns.chain(split(distance(side[0], side[1]), 0.05).map(|length| (length, 0.0)))
        {
            let noise = grade * f64::sqrt(length);
            truth = advance(truth, length, turn);
            odometry = advance(
                odometry,
                length * scales[0] + 0.01 * noise * normal(),
                turn * scales[1] + 0.005 * noise * normal(),
            );
            let ([dx, dy], turned) =
                (minus(position(odometry), position(at_update)), odometry[2] - at_update[2]);
            let mut moved = Frame::new(at_update).inward(position(odometry));
            if dx.abs() > 0.25 || dy.abs() > 0.25 || turned.abs() > 0.2 {
                amcl.update(
                    &mut belief,
                    &mut covariance,
                    [moved[0], moved[1], turned],
                    truth,
                    [(); 3].map(|()| normal()),
                );
                (at_update, moved) = (odometry, [0.0; 2]);
            }
            driven += length;
            if driven >= 2.0 * (errors.len() + 1) as f64 {
                errors.push(distance(Frame::new(belief).outward(moved), position(truth)).powi(2));
            }
        }
    }
    errors
}

#[test]
fn the_error_is_within_a_factor_of_two_of_the_real_one_in_most_recorded_cases() {
    const RUNS: u64 = 40;
    let Some(folder) = shared("nav2/amcl") else { return };
    let read = |file| std::fs::read_to_string(format!("{folder}/{file}")).unwrap();
    let routes: Vec<Value> =
        read("routes.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (mut filters, mut ratios) = (HashMap::new(), Vec::new());
    for line in read("cases.csv").lines().skip(1) {
        let [case, route, laser, odometry, stress, _, _, rms, ..] = line.split(',').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        if stress == "0" {
            let route = routes.iter().find(|other| other["route"] == route).unwrap();
            let (name, range) = (route["map"].as_str().unwrap(), if laser == "short" { 3.5 } else { 12.0 });
            let new = || Amcl::new(recorded_map(name), settings(&[("/range", json!(range))])).unwrap();
            let amcl = filters.entry((name, laser == "short")).or_insert_with(new);
            let corners: Vec<Point> = serde_json::from_value(route["points"].clone()).unwrap();
            let grade = if odometry == "good" { 1.0 } else { 5.0 };
            let errors: Vec<f64> = (0..RUNS)
                .flat_map(|run| {
                    squared_errors(amcl, &corners, grade, &mut Draws(Key::named(case).child(run)))
                })
                .collect();
            let ratio =
                (errors.iter().sum::<f64>() / errors.len() as f64).sqrt() / rms.parse::<f64>().unwrap();
            println!("{case}: {ratio:.2} times the real error");
            ratios.push(ratio);
        }
    }
    let within = |factor: f64| ratios.iter().filter(|ratio| (1.0 / factor..=factor).contains(ratio)).count();
    println!("{} of {} within a factor of 2, and {} within 1.5", within(2.0), ratios.len(), within(1.5));
    assert!(ratios.len() == 59 && within(2.0) >= 48);
}
