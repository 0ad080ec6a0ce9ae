//! Calibration, on a simulated robot whose dimensions are known.

use approx::assert_relative_eq;
use vipars_analysis::evidence::{Calibration, Chassis, Layout, Support, calibrate};
use vipars_testing::robot::{CIRCLE, MIXED, Noise, ROBOT, Route, SPIN, STRAIGHT, Truth, csv, drive, logs};
use vipars_testing::{Folder, assert_refused};

const COLUMNS: &str = "time,x,y,heading,left,right";

/// These columns, with the simulated robot's nominal dimensions.
fn layout(columns: &str) -> Layout {
    Layout {
        columns: columns.split_terminator(',').map(String::from).collect(),
        track: Some(0.3),
        wheel_diameter: Some(0.1),
        ticks_per_turn: Some(4000.0),
        ..Layout::default()
    }
}

fn fit(truth: Truth, routes: &[Route], runs: usize, seed: u64, chassis: Chassis) -> Calibration {
    calibrate(&logs(&Folder::empty(), truth, routes, runs, seed), &layout(COLUMNS), chassis).unwrap()
}

/// Each parameter's error in units of its standard error.
fn scores(calibration: &Calibration, truth: Truth) -> Vec<f64> {
    let expected = [truth.diameters[0], truth.diameters[1], truth.track, truth.track, 0.0, truth.ahead, 0.0];
    calibration
        .parameters
        .iter()
        .zip(expected)
        .map(|(fitted, truth)| (fitted.value - truth) / fitted.standard_error)
        .collect()
}

#[test]
fn known_parameters_are_recovered_within_the_stated_uncertainty() {
    let fits: Vec<_> = (1..=20).map(|seed| fit(ROBOT, &MIXED, 20, seed, Chassis::Differential)).collect();
    for part in 0..7 {
        // The mean square of 20 standard normals is above 2.3 once in 1,000 times. Below 0.15, the error is useless.
        let square = fits.iter().map(|fit| scores(fit, ROBOT)[part].powi(2)).sum::<f64>() / 20.0;
        assert!((0.15..2.3).contains(&square), "{}: {square}", fits[0].parameters[part].name);
    }
    assert!(fits.iter().all(|fit| fit.unidentified.is_empty() && fit.parameters[0].standard_error < 1e-4));
    // Each wheel's slip gives the mean of two to the distance, and their difference over the track to the heading.
    for (name, expected) in [
        ("spread_of_size", ROBOT.spread / 2_f64.sqrt()),
        ("spread_of_imbalance", ROBOT.spread * 2_f64.sqrt()),
        ("slip_of_heading_by_distance", ROBOT.slip * 2_f64.sqrt() / ROBOT.track),
        ("tracker_position", ROBOT.tracker),
    ] {
        let values = fits.iter().map(|fit| fit.noise.iter().find(|noise| noise.name == name).unwrap().value);
        assert_relative_eq!(values.sum::<f64>() / 20.0, expected, epsilon = 0.0, max_relative = 0.25);
    }
}

#[test]
fn exact_logs_give_the_exact_robot() {
    let exact = Truth { spread: 0.0, slip: 0.0, tracker: 0.0, ..ROBOT };
    let calibration = fit(exact, &MIXED, 8, 1, Chassis::Differential);
    for (fitted, expected) in calibration.parameters.iter().zip([0.1008, 0.0995, 0.312, 0.312]) {
        assert_relative_eq!(fitted.value, expected, max_relative = 2e-4);
    }
}

#[test]
fn a_skid_steer_turns_as_if_it_were_wider() {
    let skid = Truth { track: 0.48, ahead: 0.04, slip: 0.004, ..ROBOT };
    let calibration = fit(skid, &MIXED, 16, 1, Chassis::SkidSteer);
    assert!(scores(&calibration, skid).iter().all(|score| score.abs() < 3.5), "{calibration:#?}");
    assert!(
        calibration.parameters[2].standard_error < 0.005 && calibration.warnings.is_empty(),
        "{calibration:#?}"
    );
    assert!(fit(skid, &MIXED, 16, 1, Chassis::Differential).warnings[0].contains("skid-steer"));
}

#[test]
fn what_the_logs_cannot_identify_is_named_and_left_nominal() {
    let straight = fit(ROBOT, &[STRAIGHT], 10, 1, Chassis::Differential);
    assert_eq!(straight.unidentified, ["track", "spin_track", "offset_ahead", "offset_aside"]);
    assert_eq!((straight.parameters[2].value, straight.parameters[2].support), (0.3, Support::Assumed));
    assert!(straight.warnings[0].contains("cannot identify `track`"));
    assert!(straight.to_pars().contains("param drive_track = 0.3 m    // NOT IDENTIFIED"));

    // The corrections of a controller that holds a line are no turns.
    let weaving: Route = &[(20, [290, 310]), (20, [310, 290]), (20, [295, 305]), (40, [305, 295])];
    assert!(fit(ROBOT, &[weaving, STRAIGHT], 40, 1, Chassis::Differential).unidentified.contains(&"track"));
    let [circle, spin, square] =
        [CIRCLE, SPIN, &MIXED[0][..3]].map(|route| fit(ROBOT, &[route], 10, 1, Chassis::Differential));
    for calibration in [&circle, &spin] {
        assert!(
            ["left_diameter", "right_diameter", "track"]
                .iter()
                .all(|name| calibration.unidentified.contains(name))
        );
    }
    assert_eq!(square.unidentified, ["track"]);
    for calibration in [straight, circle, spin, square] {
        assert!(scores(&calibration, ROBOT).iter().all(|score| score.abs() < 3.5), "{calibration:#?}");
    }
    let folder = Folder::empty();
    let idle = logs(&folder, ROBOT, &[&[(50, [0, 0])]], 2, 1);
    assert_refused(calibrate(&idle, &layout(COLUMNS), Chassis::Differential), &["never moves"]);
}

#[test]
fn logs_that_are_misread_are_refused_with_the_cause() {
    let rows = drive(ROBOT, MIXED[0], &mut Noise(1));
    let changed = |change: fn(&mut [f64; 6])| {
        csv(&rows
            .iter()
            .map(|row| {
                let mut row = *row;
                change(&mut row);
                row
            })
            .collect::<Vec<_>>())
    };
    let folder = Folder::empty();
    let read = |log: String, layout| calibrate(&[folder.write("a.csv", log)], &layout, Chassis::Differential);
    let with_row = |row: &str| format!("{}{row}\n", csv(&rows[..20]));
    for (log, columns, part) in [
        (csv(&rows), "", "no header"),
        (csv(&rows), "time,x,y,heading,right,left", "swapped"),
        (csv(&rows), "time,x,y,heading,-left,right", "check --columns"),
        (csv(&rows), "time,x,y,heading,left", "`right` cannot be found"),
        (csv(&rows), "time,x,y,z,heading,left,right", "`z` in --columns"),
        (csv(&rows), "time,x,y,_,heading,left,right", "no column `7`"),
        (csv(&rows), "time,x:kg,y,heading,left,right", "no unit of `x`"),
        (changed(|row| (row[1], row[2]) = (row[1] * 1e3, row[2] * 1e3)), COLUMNS, "times as far"),
        (changed(|row| row[3] = row[3].to_degrees()), COLUMNS, "--angle-unit deg"),
        (changed(|row| row[0] *= 1e3), COLUMNS, "--time-unit"),
        (with_row("1,0,0,0,0,0"), COLUMNS, "a.csv:21: the time goes back"),
        (with_row("9,0,0,north,0,0"), COLUMNS, "a.csv:21: `heading` is `north`"),
        (with_row("9,0,0,0,5"), COLUMNS, "a.csv:21: one wheel has no count"),
        (with_row("9,1e300,0,0,5,5"), COLUMNS, "a.csv:21: `x` is absurdly large"),
        (csv(&rows[..1]), COLUMNS, "two times at least"),
        (String::new(), COLUMNS, "no rows"),
    ] {
        assert_refused(read(log, layout(columns)), &[part]);
    }
    let without_wheels = Layout { wheel_diameter: None, ticks_per_turn: None, ..layout(COLUMNS) };
    assert_refused(read(csv(&rows), without_wheels), &["--ticks-per-turn"]);
}
