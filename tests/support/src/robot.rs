//! A simulated differential-drive robot that writes logs, so that a calibration can be held to known dimensions.

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;

use crate::Folder;

/// How far a nominal wheel of 100 mm rolls in one of its 4,000 ticks, in m.
pub const TICK: f64 = PI * 0.1 / 4000.0;

/// Normal variates from a linear congruential generator, by Box and Muller's method.
pub struct Noise(pub u64);

impl Noise {
    fn normal(&mut self, deviation: f64) -> f64 {
        let [a, b] = [(); 2].map(|()| {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            ((self.0 >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
        });
        deviation * (-2.0 * a.ln()).sqrt() * (TAU * b).cos()
    }
}

/// A robot by the textbook: each wheel rolls and slips, and the body moves on an arc.
#[derive(Clone, Copy)]
pub struct Truth {
    /// The diameters of the left and right wheels, in m.
    pub diameters: [f64; 2],
    /// The distance between them, in m.
    pub track: f64,
    /// How far the tracked point lies ahead of the one about which it turns.
    pub ahead: f64,
    /// The deviation of each wheel's size between runs, as a share.
    pub spread: f64,
    /// The deviation of each wheel's travel after 1 m.
    pub slip: f64,
    /// The deviation of a reading's position in m, and heading in rad.
    pub tracker: f64,
}

/// A robot that differs a little from the nominal wheels of 100 mm and track of 0.3 m.
pub const ROBOT: Truth = Truth {
    diameters: [0.1008, 0.0995],
    track: 0.312,
    ahead: 0.0,
    spread: 0.001,
    slip: 0.001,
    tracker: 0.0005,
};

/// Legs of so many steps of 0.1 s, at so many (left, right) ticks each.
pub type Route = &'static [(usize, [i32; 2])];

/// Straight ahead.
pub const STRAIGHT: Route = &[(100, [300, 300])];

/// One steady curve.
pub const CIRCLE: Route = &[(150, [200, 400])];

/// A turn on the spot.
pub const SPIN: Route = &[(60, [-200, 200])];

/// Routes that together have every kind of motion.
pub const MIXED: [Route; 4] = [
    &[(40, [300, 300]), (30, [-100, 100]), (40, [300, 300]), (50, [200, 400])],
    &[(50, [400, 200]), (40, [300, 300]), (30, [100, -100]), (40, [-300, -300])],
    &[(60, [150, 450]), (60, [450, 150]), (30, [-200, 200])],
    &[(30, [200, -200]), (90, [350, 350]), (30, [400, 100])],
];

/// Rows of time, x, y, heading, and the left and right ticks since the row before.
pub fn drive(truth: Truth, route: Route, noise: &mut Noise) -> Vec<[f64; 6]> {
    let sizes = truth.diameters.map(|diameter| diameter / 0.1 * (1.0 + noise.normal(truth.spread)));
    let (mut x, mut y, mut heading) = (2.0, -1.0, 3.0);
    let steps = std::iter::once([0, 0]).chain(route.iter().flat_map(|&(steps, ticks)| vec![ticks; steps]));
    let rows = steps.enumerate().map(|(step, ticks)| {
        let [left, right] = [0, 1].map(|side| {
            let rim = f64::from(ticks[side]) * TICK;
            rim * sizes[side] + noise.normal(truth.slip * rim.abs().sqrt())
        });
        let turn: f64 = (right - left) / truth.track;
        let chord = (left + right) / 2.0 * if turn == 0.0 { 1.0 } else { (turn / 2.0).sin() / (turn / 2.0) };
        let middle: f64 = heading + turn / 2.0;
        (x, y, heading) = (x + chord * middle.cos(), y + chord * middle.sin(), heading + turn);
        let pose = [x + truth.ahead * heading.cos(), y + truth.ahead * heading.sin(), heading];
        let [x, y, heading] = pose.map(|part| part + noise.normal(truth.tracker));
        [step as f64 / 10.0, x, y, heading, ticks[0].into(), ticks[1].into()]
    });
    rows.collect()
}

/// The rows as CSV without a header.
pub fn csv(rows: &[[f64; 6]]) -> String {
    rows.iter().map(|row| row.map(|cell| cell.to_string()).join(",") + "\n").collect()
}

/// Writes so many runs, which take the routes in turn.
pub fn logs(folder: &Folder, truth: Truth, routes: &[Route], runs: usize, seed: u64) -> Vec<PathBuf> {
    let mut noise = Noise(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let write = |(run, route): (usize, &Route)| {
        folder.write(&format!("{seed}-{run}.csv"), csv(&drive(truth, route, &mut noise)))
    };
    routes.iter().cycle().take(runs).enumerate().map(write).collect()
}
