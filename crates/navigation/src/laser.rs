//! What a planar laser at the robot's centre sees. The map's occupied cells and the things stop its beams, and unknown
//! cells do not.

use std::f64::consts::{SQRT_2, TAU};

use smallvec::SmallVec;

use crate::geometry::{Frame, along, direction, distance, dot, floor, minus};
use crate::grid::DistanceGrid;
use crate::settings::ScanSettings;
use crate::things::Shape;
use crate::{Point, Situation};

pub(crate) struct Laser {
    /// The direction of each beam in the robot's frame.
    pub beams: Vec<Point>,
    pub range: f64,
    /// The angle between two beams.
    spacing: f64,
    /// The cosine of half the field of view.
    least_cosine: f64,
}

impl Laser {
    pub fn new(settings: &ScanSettings) -> Self {
        let (count, field) = (settings.beams.round() as u32, settings.field.min(TAU));
        let spacing = field / f64::from(count);
        Self {
            beams: (0..count).map(|i| direction((f64::from(i) - f64::from(count / 2)) * spacing)).collect(),
            range: settings.range,
            spacing,
            least_cosine: if field < TAU - 1e-6 { libm::cos(field / 2.0) } else { f64::NEG_INFINITY },
        }
    }

    /// The beams on either side of a point in the robot's frame.
    pub fn beams_beside(&self, point: Point) -> impl Iterator<Item = Point> {
        let count = self.beams.len() as i32;
        let before = floor(libm::atan2(point[1], point[0]) / self.spacing) + count / 2;
        let is_all_round = self.least_cosine < -1.0;
        let number = move |i: i32| if is_all_round { i.rem_euclid(count) } else { i };
        [before, before + 1].into_iter().filter_map(move |i| self.beams.get(number(i) as usize).copied())
    }
}

/// The true surroundings of the laser at one moment, in the map's frame.
pub(crate) struct Scene<'a> {
    pub laser: &'a Laser,
    pub pose: Frame,
    walls: &'a DistanceGrid,
    /// The things within reach that can stop a beam, each as its number, its centre and its shape.
    things: SmallVec<[(usize, Point, Shape); 2]>,
}

impl<'a> Scene<'a> {
    /// Things that lie beyond `reach` are left out. So is a thing that covers the laser, which is not seen.
    #[inline]
    pub fn new(laser: &'a Laser, walls: &'a DistanceGrid, situation: &Situation, reach: f64) -> Self {
        let pose = Frame::new(situation.truth);
        let mut things = SmallVec::new();
        for (number, thing) in situation.things.iter().enumerate().filter(|(_, thing)| thing.present) {
            let (centre, shape) = thing.outline.split();
            if distance(pose.origin, centre) - shape.radius <= reach
                && !shape.contains(minus(pose.origin, centre))
            {
                things.push((number, centre, shape));
            }
        }
        Self { laser, pose, walls, things }
    }

    /// Whether the thing of this number can stop a beam.
    pub fn holds(&self, number: usize) -> bool {
        self.things.iter().any(|thing| thing.0 == number)
    }

    /// A lower bound on the distance from a point to the nearest wall.
    #[inline]
    fn wall_clearance(&self, point: Point) -> f64 {
        let lattice = &self.walls.lattice;
        (f64::from(self.walls.squared(lattice.cell(point))).sqrt() - SQRT_2) * lattice.resolution
    }

    /// A lower bound on the distance from a point to the nearest laser return.
    #[inline]
    pub fn clearance(&self, point: Point) -> f64 {
        let to_things =
            self.things.iter().map(|(_, centre, shape)| shape.distance_to_rim(minus(point, *centre)));
        to_things.fold(self.wall_clearance(point), f64::min)
    }

    /// Whether it is certain that no wall lies between the laser and any point of a circle.
    pub fn has_clear_view(&self, centre: Point, radius: f64) -> bool {
        const STATIONS: u32 = 6;
        let sight = minus(centre, self.pose.origin);
        let half_gap = dot(sight, sight).sqrt() / f64::from(2 * STATIONS);
        (0..=STATIONS).map(|i| f64::from(i) / f64::from(STATIONS)).all(|share| {
            self.wall_clearance(along(self.pose.origin, sight, share))
                > radius * share + half_gap + radius / 12.0
        })
    }

    /// The range to the first wall along the unit vector `ahead`, or `limit` if that is less.
    pub fn wall_range(&self, ahead: Point, limit: f64) -> f64 {
        let lattice = &self.walls.lattice;
        let (from, most) = (lattice.to_cells(self.pose.origin), limit * lattice.cells_per_metre);
        let mut travelled = 0.0;
        while travelled < most {
            let at = along(from, ahead, travelled);
            let cell = at.map(floor);
            travelled += match self.walls.squared(cell) {
                0 => return travelled * lattice.resolution,
                // Beside a wall it goes on to the next cell. Elsewhere it jumps as far as is surely free.
                1..=5 => {
                    let border = |axis: usize| f64::from(cell[axis] + i32::from(ahead[axis] > 0.0));
                    let to_border = |axis: usize| ((border(axis) - at[axis]) / ahead[axis]).abs();
                    to_border(0).min(to_border(1)).min(1.0) + 1e-3
                }
                squared => f64::from(squared).sqrt() - SQRT_2,
            };
        }
        limit
    }

    /// The range to the first thing along the unit vector `ahead`, which is infinite if there is none.
    #[inline]
    pub fn thing_range(&self, ahead: Point) -> f64 {
        let range =
            |(_, centre, shape): &(usize, Point, Shape)| shape.range(minus(self.pose.origin, *centre), ahead);
        self.things.iter().map(range).fold(f64::INFINITY, vipars_base::math::min)
    }

    /// Whether the unit vector `ahead` lies in the field of view.
    #[inline]
    pub fn faces(&self, ahead: Point) -> bool {
        dot(ahead, self.pose.ahead) >= self.laser.least_cosine
    }
}
