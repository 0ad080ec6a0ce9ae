//! Nav2's costs, and how they fall off with the distance from an obstacle.

use crate::grid::{DistanceGrid, Occupancy};
use crate::settings::InflationSettings;

/// The robot would touch an obstacle here, whatever its heading.
pub(crate) const INSCRIBED: u8 = 253;
pub(crate) const LETHAL: u8 = 254;
pub(crate) const UNKNOWN: u8 = 255;

pub(crate) struct Inflation {
    /// How many cells from an obstacle the cost reaches.
    pub reach: i32,
    /// The cost for each squared distance in cells. The last entry stands for all that lie beyond the reach.
    costs: Vec<u8>,
    pub profile: Profile,
}

/// The cost as a smooth function of the distance in metres from the nearest lethal cell.
pub(crate) struct Profile {
    /// Where the cost drops to zero. Cells lie only at some distances, so this is a little more than the reach.
    pub radius: f64,
    /// The share of the cost that is lost in each metre.
    pub decay: f64,
    inscribed: f64,
}

impl Profile {
    /// The cost beyond the inscribed radius.
    #[inline(always)]
    pub fn cost_at(&self, distance: f64) -> f64 {
        // The reciprocal of the series of the exponential is quicker than `exp`, and within 2 of the true cost.
        let x = self.decay * (distance - self.inscribed).max(0.0);
        if distance > self.radius { 0.0 } else { 252.0 / (1.0 + x + x * x * (0.48 + 0.235 * x)) }
    }

    /// The distance within which cells cost at least so much.
    pub fn distance_of(&self, cost: f64) -> f64 {
        let beyond = if cost < 252.0 { libm::log(252.0 / cost.max(1.0)) / self.decay } else { 0.0 };
        (self.inscribed + beyond).min(self.radius)
    }
}

impl Inflation {
    pub fn new(
        prefix: &str,
        settings: &InflationSettings,
        resolution: f64,
        inscribed: f64,
    ) -> Result<Self, String> {
        let reach = if settings.enabled { (settings.inflation_radius / resolution).ceil() } else { 0.0 };
        if reach >= f64::from(DistanceGrid::REACH) {
            let most = DistanceGrid::REACH - 1;
            return Err(format!(
                "`{prefix}_inflation_radius` spans {reach} cells, and at most {most} are supported"
            ));
        }
        let reach = reach as i32;
        let cost = |squared: i32| match f64::from(squared).sqrt() * resolution {
            0.0 => LETHAL,
            distance if distance <= inscribed => INSCRIBED,
            distance => (252.0 * libm::exp(-settings.cost_scaling_factor * (distance - inscribed))) as u8,
        };
        let radius = (f64::from(reach) + 0.25) * resolution;
        let profile = Profile { radius, decay: settings.cost_scaling_factor, inscribed };
        Ok(Self { reach, costs: (0..=reach * reach).map(cost).chain([0]).collect(), profile })
    }

    /// The cost of a cell whose squared distance from the nearest lethal cell is `squared` cells.
    #[inline(always)]
    pub fn cost(&self, squared: u32) -> u8 {
        self.costs[(squared as usize).min(self.costs.len() - 1)]
    }
}

/// A cost after the keep-out filter, which runs after inflation and so gives its zones no margin.
pub(crate) fn with_keep_out(cost: u8, occupancy: u8) -> u8 {
    if occupancy > Occupancy::OCCUPIED {
        return cost;
    }
    let masked = ((u32::from(occupancy) * u32::from(LETHAL) + 50) / 100) as u8;
    if cost == UNKNOWN { masked } else { cost.max(masked) }
}
