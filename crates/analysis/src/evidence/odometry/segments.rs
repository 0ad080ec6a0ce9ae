//! A drive cut into a few segments, as evidence on the geometry: what the motions can tell, a first guess, and the
//! errors of dead reckoning over each segment, linearised.

use nalgebra::{DMatrix, DVector, Matrix2, Matrix3, Vector2, Vector3};

use super::drive::Drive;
use super::kinematics::{self, Geometry, IMBALANCE, PARTS, SIZE, TRACK, reckon, rotated};
use super::mixed::Block;

/// The variances after the spreads of the geometry's parts, in their order: slip ahead, aside and of heading for
/// each m; slip of position and heading for each rad; the tracker's error of position, heading and time.
pub(super) const NOISES: usize = 8;

/// The indices of the fixes that cut a drive into at most so many parts of equal travel, each of about a track or more.
fn cuts(drive: &Drive, most: usize) -> Vec<usize> {
    let rolled = drive.steps(0, drive.times.len() - 1).scan(0.0, |total, step| {
        *total += kinematics::rolled(step, drive.track);
        Some(*total)
    });
    let rolled: Vec<_> = std::iter::once(0.0).chain(rolled).collect();
    let (total, last) = (rolled[rolled.len() - 1], drive.fixes.len() - 1);
    let parts = ((total / drive.track) as usize).clamp(2, most);
    let inner = (1..parts)
        .map(|part| drive.fixes.partition_point(|fix| rolled[fix.0] < total * part as f64 / parts as f64));
    let mut cuts: Vec<_> = [0].into_iter().chain(inner.map(|cut| cut.min(last))).chain([last]).collect();
    cuts.dedup();
    cuts
}

/// A stretch between two fixes.
struct Segment<'d> {
    drive: &'d Drive,
    from: usize,
    to: usize,
    /// The true change of pose, in the frame of the first.
    truth: Vector3<f64>,
}

fn segments(drive: &Drive, most: usize) -> Vec<Segment<'_>> {
    let segment = |pair: &[usize]| {
        let ((from, before), (to, after)) = (drive.fixes[pair[0]], drive.fixes[pair[1]]);
        Segment { drive, from, to, truth: rotated(Vector3::from(after) - Vector3::from(before), -before[2]) }
    };
    cuts(drive, most).windows(2).map(segment).collect()
}

impl Segment<'_> {
    fn steps(&self) -> impl Iterator<Item = [f64; 2]> {
        self.drive.steps(self.from, self.to)
    }

    fn reckon(&self, geometry: &Geometry) -> Vector3<f64> {
        reckon(Vector3::zeros(), self.steps(), geometry, self.drive.track)
    }

    /// The net distance in half tracks, the net turn, and the part of that on the spot.
    fn motion(&self) -> Vector3<f64> {
        let track = self.drive.track;
        self.steps()
            .map(|step| Vector3::new(2.0 * step[0] / track, step[1], kinematics::spin(step, track)))
            .sum()
    }

    /// The covariance of the end pose that each kind of slip gives, at a variance of 1.
    fn slips(&self, geometry: &Geometry, end: Vector3<f64>) -> [Matrix3<f64>; 5] {
        let (stepper, mut pose) = (kinematics::stepper(geometry, self.drive.track), Vector3::zeros());
        let mut slips = [Matrix3::zeros(); 5];
        for step @ [distance, turn] in self.steps() {
            let next = kinematics::stepped(pose, stepper(step));
            let middle = (pose + next) / 2.0;
            let ahead = rotated(Vector3::x(), middle.z);
            let effects = [
                ahead,
                Vector3::new(-ahead.y, ahead.x, 0.0),
                Vector3::new(middle.y - end.y, end.x - middle.x, 1.0),
            ];
            let [ahead, aside, heading] = effects.map(|effect| effect * effect.transpose());
            let (distance, turn) = (distance.abs(), turn.abs());
            let more = [
                ahead * distance,
                aside * distance,
                heading * distance,
                (ahead + aside) * turn,
                heading * turn,
            ];
            slips.iter_mut().zip(more).for_each(|(slip, more)| *slip += more);
            pose = next;
        }
        slips
    }
}

/// How many segments each of so many drives is cut into. Few and long ones fit the errors that last, which are those
/// that a prediction needs; with few drives it takes more to tell the kinds of noise apart.
fn most_segments(drives: usize) -> usize {
    (120 / drives).clamp(6, 40)
}

/// What the drives did enough of to measure it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Motions {
    pub drive: bool,
    /// Turns that are not just in proportion to the distance, as those of one circle are.
    pub turn: bool,
    /// Both curves and turns on the spot, so that their tracks can be told apart.
    pub both_turns: bool,
}

impl Motions {
    /// Takes from each kind of motion what the kinds before it explain, and looks at what is left.
    pub(super) fn of(drives: &[&Drive]) -> Self {
        let all = drives.iter().flat_map(|drive| segments(drive, most_segments(drives.len())));
        let motions: Vec<_> = all.map(|segment| segment.motion()).collect();
        let mut known = Vec::<DVector<f64>>::new();
        let [drive, turn, both_turns] = [0, 1, 2].map(|kind| {
            let own = DVector::from_iterator(motions.len(), motions.iter().map(|motion| motion[kind]));
            let rest = known.iter().fold(own, |rest, unit| &rest - unit * unit.dot(&rest));
            // The small corrections of a straight run add up to no turn, however many there are.
            let is_enough =
                rest.iter().filter(|angle| angle.abs() > 0.25).map(|angle| angle * angle).sum::<f64>() > 0.5;
            known.extend(is_enough.then(|| rest.normalize()));
            is_enough
        });
        Self { drive, turn, both_turns: drive && turn && both_turns }
    }
}

const MISREAD: &str =
    "check --columns, the units, --wheel-diameter, --ticks-per-turn, --track and --cumulative";

/// A geometry near enough to linearise about, or why the logs must have been misread.
pub(super) fn first_guess(drives: &[&Drive]) -> Result<Geometry, String> {
    let segments: Vec<_> = drives.iter().flat_map(|drive| segments(drive, 200)).collect();
    let source = if drives[0].is_commanded { "commands" } else { "wheels" };
    let motions: Vec<_> = segments.iter().map(|segment| segment.motion().xy()).collect();
    let gram: Matrix2<f64> = motions.iter().map(|motion| motion * motion.transpose()).sum();
    if gram.trace() == 0.0 {
        return Err(format!("by its {source}, the robot never moves: check --columns"));
    }
    // The heading is linear in the motions. What they leave open stays nominal.
    let veer: Vector2<f64> =
        motions.iter().zip(&segments).map(|(motion, own)| motion * (own.truth.z - motion.y)).sum();
    let Motions { drive, turn, .. } = Motions::of(drives);
    let is_rolling = gram.m11 > 0.01 * gram.m22;
    let veer = match gram.try_inverse() {
        Some(inverse) if drive && turn => inverse * veer,
        _ if turn || !is_rolling => Vector2::new(0.0, veer.y / gram.m22),
        _ => Vector2::new(veer.x / gram.m11, 0.0),
    };
    let (gain, curve) = (1.0 + veer.y, 2.0 * veer.x);
    // Lengths of chords do not depend on the heading, which may be the thing that was misread.
    let chords = segments.iter().map(|segment| (segment.truth.xy(), segment.reckon(&Geometry::zeros()).xy()));
    let sums: Vector3<f64> =
        chords.map(|(real, own)| Vector3::new(real.norm(), own.norm(), real.dot(&own))).sum();
    let size = if is_rolling { sums.x / sums.y } else { 1.0 };
    let [unexplained, turned] = [1.0, 0.0].map(|share| {
        let errors = motions
            .iter()
            .zip(&segments)
            .map(|(motion, own)| own.truth.z - share * (motion.y + veer.dot(motion)));
        (errors.map(|error| error * error).sum::<f64>() / segments.len() as f64).sqrt()
    });
    let times = |factor: f64| if factor < 0.01 { format!("{factor:.1e}") } else { format!("{factor:.2}") };
    if !(0.3..1.8).contains(&size) {
        Err(format!("the robot really goes {} times as far as its {source} say: {MISREAD}", times(size)))
    } else if (-3.0..-0.15).contains(&gain) {
        let remedy = if drives[0].is_commanded {
            "write -turn in --columns"
        } else {
            "are `left` and `right` swapped in --columns?"
        };
        Err(format!("the robot really turns the other way from what its {source} say: {remedy}"))
    } else if gain.abs() > 20.0 {
        Err(format!(
            "the robot really turns {:.0} times as much as its {source} say: is `heading` in degrees? Give --angle-unit deg",
            gain.abs()
        ))
    } else if !(0.15..1.9).contains(&gain) {
        let signs = "a wheel that counts backwards takes a minus, as in -left";
        Err(format!(
            "the robot really turns {} times as much as its {source} say: {MISREAD}; {signs}",
            times(gain)
        ))
    } else if curve.abs() > 0.3 || unexplained > 0.15 && unexplained > 0.7 * turned {
        Err(format!("the true heading does not follow the {source}: {MISREAD}"))
    } else if is_rolling && sums.z <= 0.0 {
        Err(format!(
            "the robot really goes backwards when its {source} say forwards: put a minus before them in --columns"
        ))
    } else {
        let mut geometry = Geometry::zeros();
        geometry[SIZE] = if drive { size.ln() } else { 0.0 };
        geometry[TRACK] = if turn { geometry[SIZE] - gain.ln() } else { 0.0 };
        geometry[IMBALANCE] = if drive { curve / gain } else { 0.0 };
        Ok(geometry)
    }
}

/// The errors of one of so many drives under a geometry, with how they depend on it and on each variance.
pub(super) fn linearise(drive: &Drive, drives: usize, geometry: &Geometry) -> Block {
    const NUDGE: f64 = 1e-7;
    let segments = segments(drive, most_segments(drives));
    let size = 3 * segments.len();
    let (mut errors, mut slopes) = (DVector::zeros(size), DMatrix::zeros(size, PARTS));
    // How the errors depend on those of the readings, each in its own frame.
    let mut readings = DMatrix::zeros(size, size + 3);
    let mut slips = vec![DMatrix::zeros(size, size); 5];
    for (row, segment) in (0..).step_by(3).zip(&segments) {
        let end = segment.reckon(geometry);
        errors.fixed_rows_mut::<3>(row).copy_from(&(segment.truth - end));
        for part in 0..PARTS {
            let nudged = segment.reckon(&(geometry + Geometry::ith(part, NUDGE)));
            slopes.fixed_view_mut::<3, 1>(row, part).copy_from(&((nudged - end) / NUDGE));
        }
        for (all, own) in slips.iter_mut().zip(segment.slips(geometry, end)) {
            all.fixed_view_mut::<3, 3>(row, row).copy_from(&own);
        }
        let first = Matrix3::new(-1.0, 0.0, end.y, 0.0, -1.0, -end.x, 0.0, 0.0, -1.0);
        readings.fixed_view_mut::<3, 3>(row, row).copy_from(&first);
        readings.fixed_view_mut::<3, 3>(row, row + 3).copy_from(&Matrix3::new_rotation(end.z));
    }
    let mut tracker = vec![DMatrix::zeros(size, size); 3];
    let indices = segments.iter().map(|segment| segment.from).chain(segments.last().map(|last| last.to));
    for (column, index) in (0..).step_by(3).zip(indices) {
        let [speed, turn_rate] = drive.rates_at(drive.times[index]);
        let lag = Vector3::new(speed, 0.0, turn_rate);
        for (kind, error) in [(0, Vector3::x()), (0, Vector3::y()), (1, Vector3::z()), (2, lag)] {
            let effect = readings.fixed_columns::<3>(column) * error;
            tracker[kind].ger(1.0, &effect, &effect, 1.0);
        }
    }
    let spreads = slopes.column_iter().map(|slope| slope * slope.transpose());
    let shapes = spreads.chain(slips).chain(tracker).collect();
    Block { errors, slopes, shapes }
}
