//! Writes a calibration as a robot in PARS: the fitted params, each with a comment on its origin, followed by the
//! equations of `robot.pars`, which are the same for every robot.

use std::ops::Range;

use vipars_base::format;

use super::kinematics::PARTS;
use super::{Calibration, Chassis, Support};

const EQUATIONS: &str = include_str!("robot.pars");

/// The comment on each of [`Calibration::parameters`].
const MEANINGS: [&str; PARTS] = [
    "The left wheel, as it rolls.",
    "The right wheel, as it rolls.",
    "The effective distance between the wheels, in curves.",
    "The same on the spot, where the wheels run opposite ways.",
    "How far to the left of its heading the robot runs. A tracker's marker that is mounted askew shows here.",
    "How far `position` lies ahead of the point about which the robot turns.",
    "How far `position` lies to the left of that point.",
];

/// A PARS literal with this many significant digits. It has an exponent only if it is tiny or above 10¹⁵.
pub(super) fn number(x: f64, digits: usize) -> String {
    format::plain_within(format::rounded(x, digits), 1e-4..1e15)
}

fn with_unit(x: f64, digits: usize, unit: &str) -> String {
    format!("{} {unit}", number(x, digits)).trim_end().into()
}

impl Calibration {
    /// The robot as a commented PARS file, on the standard interface.
    pub fn to_pars(&self) -> String {
        let kind = if self.chassis == Chassis::SkidSteer { "skid-steer" } else { "differential-drive" };
        let (source, meaning) = if self.is_commanded {
            ("commands", "It believes that it has done just what it was told.")
        } else {
            ("wheel odometry", "Its wheels turn just as they are told: the logs say nothing of its motors.")
        };
        let (runs, distance, turn) = (self.runs, self.distance, self.turn.to_degrees());
        let mut lines = vec![
            format!("// A {kind} robot, which `vipars calibrate` fitted to its {source} and ground truth."),
            format!(
                "// Runs: {runs}, with {distance:.1} m of driving and {turn:.0} deg of turning. It holds for their floor, load and speeds."
            ),
            format!("// {meaning}"),
            "use \"controls.pars\"\nuse \"ideal_sensors.pars\"\nuse \"wheels.pars\"\n".into(),
            "// The nominal dimensions, as they were given. Commands and the believed pose go by these."
                .into(),
            format!("param odometry_track = {} m", self.parameters[2].nominal),
        ];
        lines.extend(
            self.layout.wheel_diameter.map(|size| format!("param odometry_wheel_diameter = {size} m")),
        );
        lines.extend(
            self.layout.ticks_per_turn.map(|count| format!("param odometry_ticks_per_turn = {count}")),
        );
        for (parameter, meaning) in self.parameters.iter().zip(MEANINGS) {
            let error = with_unit(parameter.standard_error, 2, parameter.unit);
            let origin = match parameter.support {
                Support::Measured => format!("Fitted, with a standard error of {error}."),
                Support::Confounded => format!(
                    "NOT IDENTIFIED by itself: it fits if what is assumed here is right. Within {error}."
                ),
                Support::Assumed => {
                    format!("NOT IDENTIFIED: the logs say nothing of it. Assumed, within {error}.")
                }
            };
            lines.push(format!(
                "\n// {meaning}\nparam drive_{} = {}    // {origin}",
                parameter.name,
                with_unit(parameter.value, 7, parameter.unit)
            ));
        }
        let [left, right] = [0, 1].map(|side| self.parameters[side].name);
        let nominal = if self.layout.wheel_diameter.is_some() { " / odometry_wheel_diameter" } else { "" };
        lines.push(format!("\n// The (left, right) wheels over their nominal size.\nparam drive_sizes = (drive_{left}, drive_{right}){nominal}"));

        // The entries are rounded to five digits. Raising the diagonal by 0.1% keeps the rounded matrix positive
        // definite.
        let entry = |row: usize, column: usize| {
            self.covariance[(row.min(column), column.max(row))] * if row == column { 1.001 } else { 1.0 }
        };
        let row = |row: usize| {
            (0..PARTS).map(|column: usize| number(entry(row, column), 5)).collect::<Vec<_>>().join(", ")
        };
        let rows: Vec<_> = (0..PARTS).map(|index| format!("    ({})", row(index))).collect();
        let zeros = ["0"; PARTS].join(", ");
        let noise = |range: Range<usize>| {
            let noise = &self.noise[range];
            let values: Vec<_> = noise.iter().map(|noise| with_unit(noise.value, 3, noise.unit)).collect();
            let assumed: Vec<_> = noise
                .iter()
                .filter(|noise| noise.support != Support::Measured)
                .map(|noise| noise.name)
                .collect();
            let origin = if assumed.is_empty() {
                "Fitted.".into()
            } else {
                format!("Fitted, but for these assumptions: {}.", assumed.join(", "))
            };
            (format!("({})", values.join(", ")), origin)
        };
        lines.push(format!(
            "\n// Each run has seven errors in the numbers above: in the wheels' mean size, in the right one's lead over the\n\
             // left, in both tracks and in the track on the spot alone (all as shares); then in the crab and the offsets.\n\
             // One part is the fit's own uncertainty, which more logs would shrink.\n\
             random drive_fit_error ~ mvnormal(({zeros}), [\n{}])",
            rows.join(",\n")
        ));
        let noises = [
            (
                "The other part is the deviation between runs, which more logs would not shrink.",
                "drive_spread",
                0..PARTS,
            ),
            (
                "The deviation that slip gives (ahead, to the left, heading) after 1 m.",
                "drive_slip_by_distance",
                PARTS..PARTS + 3,
            ),
            (
                "The deviation that slip gives (position, heading) after a turn of 1 rad.",
                "drive_slip_by_turn",
                PARTS + 3..PARTS + 5,
            ),
            (
                "The deviation of the ground truth's (position, heading, time). `vipars compare` allows for it.",
                "tracker_error",
                PARTS + 5..PARTS + 8,
            ),
        ];
        for (meaning, name, range) in noises {
            let (values, origin) = noise(range);
            lines.push(format!("\n// {meaning}\n// {origin}\nparam {name} = {values}"));
        }
        lines.join("\n") + "\n\n" + EQUATIONS
    }
}
