//! Cuts each drive into segments between true poses. The segments show which parts of the geometry can be
//! identified, give a first guess at it, and give the linearised errors of dead reckoning that the mixed model is
//! fitted to.

use nalgebra::{DMatrix, DVector, Matrix2, Matrix3, Vector2, Vector3};

use super::drive::Drive;
use super::kinematics::{self, Geometry, IMBALANCE, PARTS, SIZE, TRACK, reckon, rotated};
use super::mixed::Block;

/// How many variance components follow the spreads of the geometry's parts. In order they are the slip ahead, aside
/// and of heading per m; the slip of position and of heading per rad; and the tracker's errors of position, heading
/// and time.
pub(super) const NOISES: usize = 8;

/// The indices of the fixes that cut a drive into at most `most` segments of equal wheel travel. Unless the drive
/// is very short, each segment is at least about one track width long.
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

/// The part of a drive between two fixes, which are its true poses.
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
            // How a unit of slip in this step moves the end pose. A slip of heading swings the rest of the path
            // round.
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

/// The most segments into which each drive is cut, given the number of drives. A few long segments capture the
/// errors that accumulate, which matter most to a prediction. With few drives, more segments are needed to tell the
/// kinds of noise apart.
fn most_segments(drives: usize) -> usize {
    (120 / drives).clamp(6, 40)
}

/// Which kinds of motion the drives have enough of to identify the parameters that depend on them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Motions {
    /// Driving forwards or backwards.
    pub drive: bool,
    /// Turning that is not merely proportional to the distance, as it is on a single circle.
    pub turn: bool,
    /// Both curves and turns on the spot, so that their tracks can be told apart.
    pub both_turns: bool,
}

impl Motions {
    /// Orthogonalises the three kinds of motion over all segments (Gram-Schmidt). A kind counts if enough of it is
    /// left after removing what the earlier kinds explain.
    pub(super) fn of(drives: &[&Drive]) -> Self {
        let all = drives.iter().flat_map(|drive| segments(drive, most_segments(drives.len())));
        let motions: Vec<_> = all.map(|segment| segment.motion()).collect();
        let mut known = Vec::<DVector<f64>>::new();
        let [drive, turn, both_turns] = [0, 1, 2].map(|kind| {
            let amounts = DVector::from_iterator(motions.len(), motions.iter().map(|motion| motion[kind]));
            let rest = known.iter().fold(amounts, |rest, unit| &rest - unit * unit.dot(&rest));
            // Small angles are ignored, so that the steering corrections of straight runs never add up to a turn.
            let is_enough =
                rest.iter().filter(|angle| angle.abs() > 0.25).map(|angle| angle * angle).sum::<f64>() > 0.5;
            known.extend(is_enough.then(|| rest.normalize()));
            is_enough
        });
        Self { drive, turn, both_turns: drive && turn && both_turns }
    }
}

/// The advice for logs that no plausible robot could have written.
const MISREAD: &str =
    "check --columns, the units, --wheel-diameter, --ticks-per-turn, --track and --cumulative";

/// A rough geometry from which the iterative fit can start. If no plausible geometry explains the logs, they were
/// probably read with the wrong columns or units, and the error says which to check.
pub(super) fn first_guess(drives: &[&Drive]) -> Result<Geometry, String> {
    let segments: Vec<_> = drives.iter().flat_map(|drive| segments(drive, 200)).collect();
    let source = if drives[0].is_commanded { "commands" } else { "wheels" };
    let motions: Vec<_> = segments.iter().map(|segment| segment.motion().xy()).collect();
    let gram: Matrix2<f64> = motions.iter().map(|motion| motion * motion.transpose()).sum();
    if gram.trace() == 0.0 {
        return Err(format!("by its {source}, the robot never moves: check --columns"));
    }
    // The error of the heading is linear in the distance and the turn, so least squares gives its two coefficients.
    // A coefficient that the motions do not determine stays 0.
    let heading_error: Vector2<f64> =
        motions.iter().zip(&segments).map(|(motion, segment)| motion * (segment.truth.z - motion.y)).sum();
    let Motions { drive, turn, .. } = Motions::of(drives);
    let is_rolling = gram.m11 > 0.01 * gram.m22;
    let heading_error = match gram.try_inverse() {
        Some(inverse) if drive && turn => inverse * heading_error,
        _ if turn || !is_rolling => Vector2::new(0.0, heading_error.y / gram.m22),
        _ => Vector2::new(heading_error.x / gram.m11, 0.0),
    };
    let (gain, curve) = (1.0 + heading_error.y, 2.0 * heading_error.x);
    // The wheel size is estimated from the lengths of the segments' chords. They do not depend on the logged
    // heading, which may be the column that was misread.
    let chords = segments.iter().map(|segment| (segment.truth.xy(), segment.reckon(&Geometry::zeros()).xy()));
    let sums: Vector3<f64> =
        chords.map(|(real, nominal)| Vector3::new(real.norm(), nominal.norm(), real.dot(&nominal))).sum();
    let size = if is_rolling { sums.x / sums.y } else { 1.0 };
    let [unexplained, turned] = [1.0, 0.0].map(|share| {
        let errors = motions
            .iter()
            .zip(&segments)
            .map(|(motion, segment)| segment.truth.z - share * (motion.y + heading_error.dot(motion)));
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

/// Linearises one drive about a geometry: the error of dead reckoning over each segment, its derivatives with
/// respect to the geometry, and its variance components. `drives` is the number of drives in the whole fit.
pub(super) fn linearise(drive: &Drive, drives: usize, geometry: &Geometry) -> Block {
    const DELTA: f64 = 1e-7;
    let segments = segments(drive, most_segments(drives));
    let size = 3 * segments.len();
    let (mut errors, mut slopes) = (DVector::zeros(size), DMatrix::zeros(size, PARTS));
    // The derivatives of the segments' errors with respect to the tracker's error at each fix, in the robot's frame
    // there. Neighbouring segments share a fix, so their errors are correlated.
    let mut readings = DMatrix::zeros(size, size + 3);
    let mut slips = vec![DMatrix::zeros(size, size); 5];
    for (row, segment) in (0..).step_by(3).zip(&segments) {
        let end = segment.reckon(geometry);
        errors.fixed_rows_mut::<3>(row).copy_from(&(segment.truth - end));
        for part in 0..PARTS {
            let perturbed = segment.reckon(&(geometry + Geometry::ith(part, DELTA)));
            slopes.fixed_view_mut::<3, 1>(row, part).copy_from(&((perturbed - end) / DELTA));
        }
        for (all, slip) in slips.iter_mut().zip(segment.slips(geometry, end)) {
            all.fixed_view_mut::<3, 3>(row, row).copy_from(&slip);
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
    let components = spreads.chain(slips).chain(tracker).collect();
    Block { errors, slopes, components }
}
