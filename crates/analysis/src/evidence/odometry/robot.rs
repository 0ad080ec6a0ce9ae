//! A calibration as a robot in PARS: its numbers, each with its origin, above the fixed part in `robot.pars`.

use super::kinematics::PARTS;
use super::{Calibration, Chassis, Support};

const MECHANISM: &str = include_str!("robot.pars");

const MEANINGS: [&str; PARTS] = [
    "The left wheel, as it rolls.",
    "The right wheel, as it rolls.",
    "The effective distance between the wheels, in curves.",
    "The same on the spot, where the wheels run opposite ways.",
    "How far to the left of its heading the robot runs. A tracker's marker that is mounted askew shows here.",
    "How far `position` lies ahead of the point about which the robot turns.",
    "How far `position` lies to the left of that point.",
];

/// A number to so many significant digits, as PARS reads it.
pub(super) fn number(x: f64, digits: usize) -> String {
    let rounded = format!("{x:.*e}", digits - 1).parse().unwrap_or(x) + 0.0;
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}

fn measure(x: f64, digits: usize, unit: &str) -> String {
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
        for (own, meaning) in self.parameters.iter().zip(MEANINGS) {
            let error = measure(own.standard_error, 2, own.unit);
            let origin = match own.support {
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
                own.name,
                measure(own.value, 7, own.unit)
            ));
        }
        let [left, right] = [0, 1].map(|side| self.parameters[side].name);
        let nominal = if self.layout.wheel_diameter.is_some() { " / odometry_wheel_diameter" } else { "" };
        lines.push(format!("\n// The (left, right) wheels over their nominal size.\nparam drive_sizes = (drive_{left}, drive_{right}){nominal}"));

        // The diagonal is raised by more than rounding takes, so that the matrix stays positive definite.
        let entry = |row: usize, column: usize| {
            self.covariance[(row.min(column), column.max(row))] * if row == column { 1.001 } else { 1.0 }
        };
        let row = |row: usize| {
            (0..PARTS).map(|column: usize| number(entry(row, column), 5)).collect::<Vec<_>>().join(", ")
        };
        let rows: Vec<_> = (0..PARTS).map(|index| format!("    ({})", row(index))).collect();
        let zeros = ["0"; PARTS].join(", ");
        let noise = |range: std::ops::Range<usize>| {
            let own = &self.noise[range];
            let values: Vec<_> = own.iter().map(|own| measure(own.value, 3, own.unit)).collect();
            let assumed: Vec<_> =
                own.iter().filter(|own| own.support != Support::Measured).map(|own| own.name).collect();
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
        lines.join("\n") + "\n\n" + MECHANISM
    }
}
