//! The measurement error of the tracker: the instrument, such as motion capture, that logged the true poses.
//! Predicted regions must be widened by it, since they are compared with its readings.

use pars::model::Type::{Real, Vector};
use vipars_base::keyed::{self, Key};
use vipars_engine::Error;
use vipars_load::Mission;

use super::coverage::Pose;

/// The value of a param that is a real or a vector, if the model has one of this name.
pub(super) fn param(mission: &Mission, name: &str) -> Option<Vec<f64>> {
    let definitions = &mission.loaded.model.definitions;
    let param =
        definitions.iter().find(|param| param.name == name && matches!(param.value.ty, Real | Vector(_)))?;
    mission.loaded.evaluate(&param.value).ok()?.leaves().iter().map(|leaf| leaf.known()).collect()
}

/// The standard deviations of a reading's position in m, its heading in rad and its time stamp in s.
pub(super) struct Tracker([f64; 3]);

impl Tracker {
    /// Reads the model's param `tracker_error`. If there is none, the readings are taken to be exact.
    pub(super) fn of(mission: &Mission) -> Result<Self, Error> {
        let deviations = param(mission, "tracker_error").map_or(Ok([0.0; 3]), <[f64; 3]>::try_from);
        deviations.map(Self).map_err(|_| Error::new("`tracker_error` must be (position, heading, time)"))
    }

    /// Adds the tracker's error to sampled poses. An error in the time stamp becomes an error in the pose through
    /// the robot's speed and turn rate. Each `checkpoint` has independent draws.
    pub(super) fn add_noise(
        &self,
        poses: &mut [Pose],
        [speed, turn_rate]: [f64; 2],
        seed: u64,
        checkpoint: u64,
    ) {
        let [position, heading, time] = self.0;
        let key = Key::named("tracker").child(seed).child(checkpoint);
        for (run, pose) in (0..).zip(poses) {
            let [(x, y), (turn, lag)] = [0, 1].map(|pair| {
                let bits = key.child(run).child(pair).0;
                let (first, second) = keyed::normals((bits >> 32) as u32, bits as u32);
                (f64::from(first), f64::from(second))
            });
            let (sin, cos) = if speed == 0.0 || pose[2].is_nan() { (0.0, 0.0) } else { pose[2].sin_cos() };
            pose[0] += position * x + time * lag * speed * cos;
            pose[1] += position * y + time * lag * speed * sin;
            pose[2] += heading * turn + time * lag * turn_rate;
        }
    }
}
