//! The error of the instrument that gave the ground truth, which predicted regions must allow for.

use vipars_base::keyed;
use vipars_base::keyed::Key;
use vipars_engine::Error;
use vipars_load::Mission;

use super::coverage::Pose;

/// The numbers of a param, if the model has it.
pub(super) fn param(mission: &Mission, name: &str) -> Option<Vec<f64>> {
    use pars::model::Type::{Real, Vector};
    let definitions = &mission.loaded.model.definitions;
    let own = definitions.iter().find(|own| own.name == name && matches!(own.value.ty, Real | Vector(_)))?;
    mission.loaded.evaluate(&own.value).ok()?.leaves().iter().map(|leaf| leaf.known()).collect()
}

/// The deviations of a reading's position in m, its heading in rad and its time in s.
pub(super) struct Tracker([f64; 3]);

impl Tracker {
    /// What the model's param `tracker_error` says. Without one, the truth is exact.
    pub(super) fn of(mission: &Mission) -> Result<Self, Error> {
        let deviations = param(mission, "tracker_error").map_or(Ok([0.0; 3]), <[f64; 3]>::try_from);
        deviations.map(Self).map_err(|_| Error::new("`tracker_error` must be (position, heading, time)"))
    }

    /// Turns sampled poses into readings of them, taken at a speed and a turn rate. Each `look` has its own draws.
    pub(super) fn blur(&self, poses: &mut [Pose], [speed, turn_rate]: [f64; 2], seed: u64, look: u64) {
        let [position, heading, time] = self.0;
        let key = Key::named("tracker").child(seed).child(look);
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
