//! The local costmap. No run builds one: a look-up combines the distance to the map's walls with the distance to the
//! cells that the run has marked.
//!
//! The laser puts walls and things where they truly are, as seen from the robot. The static layer and the keep-out
//! mask come from the map, so the believed pose places them.

use std::sync::{Arc, OnceLock};

use crate::footprint::Footprint;
use crate::geometry::{Frame, floor};
use crate::grid::{Cell, DistanceGrid, Lattice, Occupancy};
use crate::inflation::{Inflation, LETHAL, Profile, with_keep_out};
use crate::marks::{CellSet, Marked};
use crate::settings::LocalSettings;
use crate::{Maps, Mark, Point, Situation};

/// What the local costmaps of all runs have in common.
pub(crate) struct LocalLayers {
    pub settings: LocalSettings,
    pub footprint: Footprint,
    /// Its cells line up with multiples of the resolution, and cover the map.
    pub lattice: Lattice,
    inflation: Inflation,
    /// The window's size in cells.
    window: [i32; 2],
    map: Arc<Occupancy>,
    keep_out: Option<Arc<Occupancy>>,
    wall_distances: OnceLock<DistanceGrid>,
    keep_out_distances: OnceLock<DistanceGrid>,
}

impl LocalLayers {
    pub fn new(maps: &Maps, settings: LocalSettings) -> Result<Self, String> {
        let LocalSettings { resolution, robot_radius, footprint_padding, .. } = settings;
        let footprint = Footprint::new("local", robot_radius, &settings.footprint, footprint_padding)?;
        let map = &maps.map;
        let origin = map.origin.map(|x| (x / resolution + 1e-6).floor() * resolution);
        let size =
            [map.width, map.height].map(|cells| (cells as f64 * map.resolution / resolution).ceil() + 1.0);
        if size[0] * size[1] > f64::from(1 << 28).max(2.0 * map.cells.len() as f64) {
            return Err(format!(
                "`local_resolution` is {resolution} m, which is too fine for a map of this size"
            ));
        }
        Ok(Self {
            inflation: Inflation::new("local", &settings.inflation, resolution, footprint.inscribed)?,
            footprint,
            lattice: Lattice::new(origin, resolution, size.map(|cells| cells as i32)),
            window: [settings.width, settings.height].map(|extent| (extent / resolution) as i32),
            map: map.clone(),
            keep_out: maps.keep_out.clone().filter(|_| settings.keepout_filter),
            wall_distances: OnceLock::new(),
            keep_out_distances: OnceLock::new(),
            settings,
        })
    }

    /// Half of the window's longer side. Nav2 measures a side up to the centre of its last cell.
    pub fn half_extent(&self) -> f64 {
        (f64::from(self.window[0].max(self.window[1])) - 0.5) * self.lattice.resolution / 2.0
    }

    /// The window's lowest cell and the one just beyond its highest, when the robot is at a point.
    pub fn window_at(&self, robot: Point) -> [Cell; 2] {
        let robot = self.lattice.to_cells(robot);
        let low = [0, 1].map(|axis| floor(robot[axis] - (f64::from(self.window[axis]) - 0.5) / 2.0));
        [low, [low[0] + self.window[0], low[1] + self.window[1]]]
    }

    /// The distances to the cells that overlap an occupied cell of the map.
    fn wall_distances(&self) -> &DistanceGrid {
        self.wall_distances.get_or_init(|| {
            // A laser return lies just inside a wall, so a wall does not mark a cell that it only borders on.
            const INSET: f64 = 0.02;
            let map = self.map.lattice();
            let mut is_wall = vec![false; self.lattice.cell_count()];
            for index in
                (0..self.map.cells.len()).filter(|&index| self.map.cells[index] == Occupancy::OCCUPIED)
            {
                let corner = |shift| {
                    self.lattice.cell(map.to_metres(map.cell_at(index).map(|i| f64::from(i) + shift)))
                };
                let (low, high) = (corner(INSET), corner(1.0 - INSET));
                let cells = (low[1]..=high[1]).flat_map(|y| (low[0]..=high[0]).map(move |x| [x, y]));
                cells.filter_map(|cell| self.lattice.index(cell)).for_each(|index| is_wall[index] = true);
            }
            DistanceGrid::new(self.lattice, |index| is_wall[index])
        })
    }

    /// The costmap of one run at one moment.
    pub fn costmap(&self, situation: &Situation, marks: &[Mark]) -> LocalCostmap<'_> {
        let truth = Frame::new(situation.truth);
        let is_localised = situation.belief == situation.truth;
        let has_laser = self.settings.obstacles.enabled;
        let window = self.window_at(truth.origin);
        let mut marked = CellSet::new(self.lattice.cell(truth.origin));
        for thing in marks.iter().zip(situation.things).filter_map(|(mark, thing)| Marked::new(mark, thing)) {
            if thing.may_overlap(&self.lattice, window) {
                thing.for_each_cell(&self.lattice, |cell| {
                    if is_within(window, cell) {
                        marked.push(cell);
                    }
                });
            }
        }
        LocalCostmap {
            layers: self,
            walls: self.wall_distances(),
            truth,
            belief: if is_localised { truth } else { Frame::new(situation.belief) },
            has_laser,
            has_map: self.settings.static_layer && !(has_laser && is_localised),
            window,
            marked,
        }
    }
}

/// Whether a cell lies in a box that is given by its lowest cell and the one just beyond its highest.
#[inline(always)]
pub(crate) fn is_within([low, beyond]: [Cell; 2], cell: Cell) -> bool {
    (low[0]..beyond[0]).contains(&cell[0]) && (low[1]..beyond[1]).contains(&cell[1])
}

/// The local costmap of one run at one moment. Points and poses are in the robot's frame.
pub(crate) struct LocalCostmap<'a> {
    layers: &'a LocalLayers,
    walls: &'a DistanceGrid,
    /// The true pose, which is the robot's pose in the frame of the costmap's cells.
    pub truth: Frame,
    pub belief: Frame,
    has_laser: bool,
    /// Whether the static layer has walls where the laser has none.
    has_map: bool,
    window: [Cell; 2],
    marked: CellSet,
}

impl LocalCostmap<'_> {
    pub fn footprint(&self) -> &Footprint {
        &self.layers.footprint
    }

    pub fn resolution(&self) -> f64 {
        self.layers.lattice.resolution
    }

    pub fn lattice(&self) -> &Lattice {
        &self.layers.lattice
    }

    /// The window's lowest cell, and the one just beyond its highest.
    pub fn window(&self) -> [Cell; 2] {
        self.window
    }

    /// All points within this distance of the robot lie in the window.
    pub fn inner_radius(&self) -> f64 {
        let [width, height] = self.layers.window;
        (f64::from(width.min(height)) / 2.0 - 1.0).max(0.0) * self.resolution()
    }

    pub fn inflation_profile(&self) -> &Profile {
        &self.layers.inflation.profile
    }

    pub fn has_keep_out(&self) -> bool {
        self.layers.keep_out.is_some()
    }

    /// The cell that holds a point.
    #[inline(always)]
    pub fn cell(&self, point: Point) -> Cell {
        self.layers.lattice.cell(self.truth.outward(point))
    }

    /// Whether a cell lies in the window.
    #[inline(always)]
    pub fn contains(&self, cell: Cell) -> bool {
        is_within(self.window, cell)
    }

    /// The cost at a point, from 0 to [`LETHAL`], if the point lies in the window.
    #[inline(always)]
    pub fn cost(&self, point: Point) -> Option<u8> {
        let cell = self.cell(point);
        self.contains(cell).then(|| self.cell_cost(cell))
    }

    #[inline(always)]
    pub fn cell_cost(&self, cell: Cell) -> u8 {
        let inflation = &self.layers.inflation;
        let cost = inflation.cost(self.squared_distance(cell, (inflation.reach.pow(2) + 1) as u32));
        match &self.layers.keep_out {
            Some(mask) => with_keep_out(cost, mask.at(self.on_map(cell))),
            None => cost,
        }
    }

    /// The distance in metres from a point's cell to the nearest lethal cell, between their centres. Along a straight
    /// line it changes by at most the distance moved plus the diagonal of a cell.
    #[inline]
    pub fn distance(&self, point: Point) -> f64 {
        let cell = self.cell(point);
        self.obstacle_distance(cell).min(self.keep_out_distance(cell))
    }

    /// The distance in metres from a cell to the nearest lethal cell that is inflated.
    #[inline(always)]
    pub fn obstacle_distance(&self, cell: Cell) -> f64 {
        f64::from(self.squared_distance(cell, u32::MAX)).sqrt() * self.resolution()
    }

    /// The distance in metres from a cell to the nearest keep-out zone.
    #[inline(always)]
    pub fn keep_out_distance(&self, cell: Cell) -> f64 {
        let Some(mask) = &self.layers.keep_out else { return f64::INFINITY };
        let lattice = self.layers.lattice;
        let is_kept_out = |index| mask.at(lattice.centre(lattice.cell_at(index))) == Occupancy::OCCUPIED;
        let distances =
            self.layers.keep_out_distances.get_or_init(|| DistanceGrid::new(lattice, is_kept_out));
        f64::from(distances.squared(lattice.cell(self.on_map(cell)))).sqrt() * self.resolution()
    }

    /// How far the robot's centre can move from a point, with any heading, before its outline may meet a lethal cell
    /// or the edge of the window. It is negative if the outline may do so already.
    #[inline]
    pub fn free_travel(&self, point: Point) -> f64 {
        let (cell, [low, beyond]) = (self.cell(point), self.window);
        let to_edge = (cell[0] + 1 - low[0])
            .min(beyond[0] - cell[0])
            .min(cell[1] + 1 - low[1])
            .min(beyond[1] - cell[1]);
        // The robot's centre and a corner can each be 0.71 cells from their cell's centre, and a line strays by half a cell.
        let margin = self.footprint().circumscribed + 2.0 * self.resolution();
        self.distance(point).min(f64::from(to_edge) * self.resolution()) - margin
    }

    /// Whether the outline at a pose meets a lethal cell or leaves the window.
    pub fn collides(&self, pose: &Frame) -> bool {
        if self.free_travel(pose.origin) > 0.0 {
            return false;
        }
        let is_laser_alone = self.has_laser && !self.has_map && self.layers.keep_out.is_none();
        let may_be_lethal =
            |cell| !is_laser_alone || self.marked.nearest_squared(cell, self.walls.squared(cell).min(1)) == 0;
        let is_hit = |cell| !self.contains(cell) || may_be_lethal(cell) && self.is_lethal(cell);
        self.footprint().any_outline_cell(&self.layers.lattice, &self.truth.compose(pose), is_hit)
    }

    fn is_lethal(&self, cell: Cell) -> bool {
        let LocalLayers { settings, footprint, lattice, keep_out, .. } = self.layers;
        let is_cleared =
            || settings.obstacles.footprint_clearing_enabled && footprint.covers(lattice, &self.truth, cell);
        (self.has_laser && self.walls.squared(cell) == 0 && !is_cleared())
            || self.marked.nearest_squared(cell, 1) == 0
            || (settings.static_layer && self.walls.squared(lattice.cell(self.on_map(cell))) == 0)
            || keep_out.as_ref().is_some_and(|mask| with_keep_out(0, mask.at(self.on_map(cell))) == LETHAL)
    }

    /// The squared distance in cells to the nearest cell that is inflated, or `limit` if that is less.
    #[inline(always)]
    fn squared_distance(&self, cell: Cell, limit: u32) -> u32 {
        let mut squared = limit.min(if self.has_laser { self.walls.squared(cell) } else { u32::MAX });
        if self.has_map {
            squared = squared.min(self.walls.squared(self.layers.lattice.cell(self.on_map(cell))));
        }
        self.marked.nearest_squared(cell, squared)
    }

    /// Where the robot believes that a cell lies on the map.
    fn on_map(&self, cell: Cell) -> Point {
        self.belief.outward(self.truth.inward(self.layers.lattice.centre(cell)))
    }
}
