//! The global costmap, as far as all runs share it: the map, its inflation and the two masks.

use std::sync::OnceLock;

use crate::controller::SpeedLimit;
use crate::footprint::Footprint;
use crate::grid::{DistanceGrid, Lattice, Occupancy};
use crate::inflation::{INSCRIBED, Inflation, UNKNOWN, with_keep_out};
use crate::settings::GlobalSettings;
use crate::{Maps, Point};

pub(crate) struct GlobalLayers {
    pub settings: GlobalSettings,
    pub footprint: Footprint,
    pub lattice: Lattice,
    pub inflation: Inflation,
    maps: Maps,
    wall_distances: OnceLock<DistanceGrid>,
    costs: OnceLock<Vec<u8>>,
}

impl GlobalLayers {
    pub fn new(maps: Maps, settings: GlobalSettings) -> Result<Self, String> {
        let footprint =
            Footprint::new("global", settings.robot_radius, &settings.footprint, settings.footprint_padding)?;
        let map = maps.map.lattice();
        // A ROS message holds the resolution in single precision, and that decides how some radii round to cells.
        let lattice = Lattice::new(map.origin, f64::from(map.resolution as f32), map.size);
        let inflation =
            Inflation::new("global", &settings.inflation, lattice.resolution, footprint.inscribed)?;
        Ok(Self {
            settings,
            footprint,
            lattice,
            inflation,
            maps,
            wall_distances: OnceLock::new(),
            costs: OnceLock::new(),
        })
    }

    /// The distances to the map's occupied cells.
    pub fn wall_distances(&self) -> &DistanceGrid {
        let map = &self.maps.map;
        self.wall_distances
            .get_or_init(|| DistanceGrid::new(map.lattice(), |i| map.cells[i] == Occupancy::OCCUPIED))
    }

    /// The cost of each cell before the laser has marked anything.
    pub fn costs(&self) -> &[u8] {
        self.costs.get_or_init(|| {
            let distances = self.wall_distances();
            let keep_out = self.maps.keep_out.as_ref().filter(|_| self.settings.keepout_filter);
            let cost = |(index, &occupancy)| {
                let inflated = self.inflation.cost(distances.squared_at(index));
                let is_unknown = occupancy == Occupancy::UNKNOWN && self.settings.track_unknown_space;
                let cost = if is_unknown && inflated < INSCRIBED { UNKNOWN } else { inflated };
                keep_out.map_or(cost, |mask| {
                    with_keep_out(cost, mask.at(self.lattice.centre(self.lattice.cell_at(index))))
                })
            };
            self.maps.map.cells.iter().enumerate().map(cost).collect()
        })
    }

    pub fn speed_limit(&self, point: Point) -> SpeedLimit {
        let filter = &self.settings.speed_filter;
        let Some(occupancy @ 1..=Occupancy::OCCUPIED) = self.maps.speed.as_ref().map(|mask| mask.at(point))
        else {
            return SpeedLimit::None;
        };
        // Nav2 reads a limit of zero, and one that is out of range, as no limit.
        match filter.base + filter.multiplier * f64::from(occupancy) {
            limit if limit > 0.0 && !filter.percentage => SpeedLimit::Absolute(limit),
            limit if limit > 0.0 && limit <= 100.0 => SpeedLimit::Share(limit / 100.0),
            _ => SpeedLimit::None,
        }
    }
}
