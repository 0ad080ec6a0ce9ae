//! What a scan from each place of the map tells AMCL. A place is worked out when a robot first gets there.

use std::array::from_fn;
use std::f64::consts::{SQRT_2, TAU};
use std::sync::{Arc, OnceLock};

use vipars_base::keyed::{Key, normals};

use super::AmclSettings;
use super::matrix::{Matrix, Vector};
use crate::geometry::{Frame, along, cross, direction};
use crate::grid::{Cell, DistanceGrid, Lattice};
use crate::{Occupancy, Point};

/// The distance in metres between the places of the field, unless the map is very coarse.
const SPACING: f64 = 0.25;
/// The places are allocated in squares of this many a side.
const TILE: i32 = 16;
/// How many beams are cast, evenly round the full circle.
const BEAMS: u32 = 60;
/// The occupied cells within this many metres of a hit give the wall its direction.
const WALL_RADIUS: f64 = 0.5;
/// The deviations of the offsets of the pose over which the pull is taken. The particles usually spread about so far.
const PULL_DEVIATIONS: Vector = [0.4, 0.4, 0.3];
/// How many such offsets are drawn. Each is also mirrored in every axis, so that they balance.
const PULL_OFFSETS: usize = 32;

/// What a scan from one place tells.
#[derive(Clone, Copy)]
pub(super) struct Scan {
    /// The upper triangle of a matrix that says which errors of the pose move the hits off their walls.
    pub information: [f32; 6],
    /// How much more a perfect match weighs than none, relative to none.
    pub contrast: f32,
    /// The gradient of the logarithm of the weight, smoothed over the offsets. It leads towards clutter.
    pub pull: [f32; 3],
}

type Tile = Box<[OnceLock<Option<Scan>>]>;

pub(super) struct Field {
    map: Arc<Occupancy>,
    settings: AmclSettings,
    places: Lattice,
    tile_lattice: Lattice,
    tiles: Vec<OnceLock<Tile>>,
    tables: OnceLock<Tables>,
}

struct Tables {
    distances: DistanceGrid,
    /// What a beam adds to a particle's weight, for each squared distance in cells from its end to an obstacle.
    /// The last entry stands for all greater ones.
    weights: Vec<f64>,
    /// The offsets for the pull, each with the change of frame that it makes.
    offsets: Vec<(Vector, Frame)>,
}

impl Field {
    pub fn new(map: Arc<Occupancy>, settings: AmclSettings) -> Self {
        let spacing = SPACING.max(2.5 * map.resolution);
        let size =
            [map.width, map.height].map(|cells| (cells as f64 * map.resolution / spacing).ceil() as i32);
        let tile_lattice =
            Lattice::new(map.origin, spacing * f64::from(TILE), size.map(|places| places / TILE + 1));
        Self {
            places: Lattice::new(map.origin, spacing, size),
            tiles: (0..tile_lattice.cell_count()).map(|_| OnceLock::new()).collect(),
            tile_lattice,
            tables: OnceLock::new(),
            map,
            settings,
        }
    }

    /// Nothing if the point is off the map, or no beam from it hits anything.
    pub fn at(&self, point: Point) -> Option<Scan> {
        let place = self.places.cell(point);
        self.places.index(place)?;
        let tile = &self.tiles[self.tile_lattice.index(place.map(|i| i / TILE))?];
        let tile = tile.get_or_init(|| (0..TILE * TILE).map(|_| OnceLock::new()).collect());
        *tile[(place[1] % TILE * TILE + place[0] % TILE) as usize].get_or_init(|| self.scan(place))
    }

    fn scan(&self, place: Cell) -> Option<Scan> {
        let tables = self.tables.get_or_init(|| Tables::new(&self.map, &self.settings));
        let distances = &tables.distances;
        // The middle of the place may lie in a wall that the robot stands beside.
        let candidates = [[0.0, 0.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]]
            .map(|corner| along(self.places.centre(place), corner, 0.4 * self.places.resolution));
        let laser =
            candidates.into_iter().find(|&point| distances.squared(distances.lattice.cell(point)) > 0)?;

        let (mut hits, mut information) = (Vec::new(), Matrix::ZERO);
        for beam in (0..BEAMS).map(|i| direction(TAU * f64::from(i) / f64::from(BEAMS))) {
            let Some((range, cell)) = cast(distances, laser, beam, self.settings.range) else { continue };
            let (hit, normal) = (beam.map(|x| x * range), wall_normal(distances, cell).unwrap_or(beam));
            // A far hit slides off its wall with the least error of heading, and then says no more about the rest.
            let lever = cross(hit, normal);
            information =
                information.plus(&Matrix::outer([normal[0], normal[1], lever]), 1.0 / (1.0 + lever * lever));
            hits.push(hit);
        }
        if hits.is_empty() {
            return None;
        }
        let beams_per_hit = self.settings.max_beams / f64::from(BEAMS);
        let beams = hits.len() as f64 * beams_per_hit;
        let (best, worst) = (tables.weights[0], tables.weights[tables.weights.len() - 1]);
        Some(Scan {
            information: information.triangle().map(|x| (x / hits.len() as f64) as f32),
            contrast: (beams * (best - worst) / (1.0 + beams * worst)) as f32,
            pull: tables.pull(laser, &hits, beams_per_hit).map(|x| x as f32),
        })
    }
}

impl Tables {
    fn new(map: &Occupancy, settings: &AmclSettings) -> Self {
        let cells = (4.0 * settings.sigma_hit / map.resolution).ceil().min(DistanceGrid::REACH.into()) as u32;
        let weight = |nearness: f64| (settings.z_hit * nearness + settings.z_rand / settings.range).powi(3);
        let nearness =
            |squared| libm::exp(-f64::from(squared) * (map.resolution / settings.sigma_hit).powi(2) / 2.0);

        let draws: [Vector; PULL_OFFSETS] = from_fn(|i| {
            let draw = |bits: u64| normals(bits as u32, (bits >> 32) as u32).0.into();
            from_fn(|axis| draw(Key::seed(i as u64).child(axis as u64).0))
        });
        let scales: Vector = from_fn(|axis| {
            let mean_square = draws.iter().map(|draw| draw[axis].powi(2)).sum::<f64>() / PULL_OFFSETS as f64;
            PULL_DEVIATIONS[axis] / mean_square.sqrt()
        });
        let mirrored = |draw: Vector| {
            (0..8).map(move |signs| {
                from_fn(|i| draw[i] * scales[i] * if signs >> i & 1 == 0 { 1.0 } else { -1.0 })
            })
        };
        Self {
            distances: DistanceGrid::new(map.lattice(), |index| map.cells[index] == Occupancy::OCCUPIED),
            weights: (0..cells * cells).map(nearness).chain([0.0]).map(weight).collect(),
            offsets: draws
                .into_iter()
                .flat_map(mirrored)
                .map(|offset| (offset, Frame::new(offset)))
                .collect(),
        }
    }

    /// The mean of the offsets under the weights that AMCL would give them, over their variances.
    fn pull(&self, laser: Point, hits: &[Point], beams_per_hit: f64) -> Vector {
        let lattice = &self.distances.lattice;
        let (mut total, mut sum) = (0.0, [0.0; 3]);
        for (offset, frame) in &self.offsets {
            let pose = Frame { origin: along(laser, frame.origin, 1.0), ..*frame };
            let weight = |hit: &Point| {
                let index = lattice.index(lattice.cell(pose.outward(*hit)));
                let squared = index.map_or(usize::MAX, |index| self.distances.squared_at(index) as usize);
                self.weights[squared.min(self.weights.len() - 1)]
            };
            let weight = 1.0 + beams_per_hit * hits.iter().map(weight).sum::<f64>();
            (total, sum) = (total + weight, from_fn(|i| sum[i] + weight * offset[i]));
        }
        from_fn(|i| sum[i] / total / PULL_DEVIATIONS[i].powi(2))
    }
}

/// The range at which a beam meets an occupied cell, to a quarter of a cell, and that cell.
fn cast(distances: &DistanceGrid, from: Point, beam: Point, most: f64) -> Option<(f64, Cell)> {
    let (lattice, mut range) = (&distances.lattice, 0.0);
    let most = most.min(f64::from(lattice.size[0] + lattice.size[1]) * lattice.resolution);
    while range <= most {
        let cell = lattice.cell(along(from, beam, range));
        match distances.squared(cell) {
            0 => return Some((range, cell)),
            squared => range += (f64::from(squared).sqrt() - SQRT_2).max(0.25) * lattice.resolution,
        }
    }
    None
}

/// The direction in which the occupied cells near a cell spread least, if there are three or more.
fn wall_normal(distances: &DistanceGrid, cell: Cell) -> Option<Point> {
    let reach = ((WALL_RADIUS * distances.lattice.cells_per_metre + 1e-6) as i32).clamp(1, 50);
    let square = (-reach..=reach).flat_map(|y| (-reach..=reach).map(move |x| [x, y]));
    let occupied = square.filter(|[x, y]| {
        x * x + y * y <= reach * reach && distances.squared([cell[0] + x, cell[1] + y]) == 0
    });
    let moments =
        occupied.fold(Matrix::ZERO, |sum, [x, y]| sum.plus(&Matrix::outer([x.into(), y.into(), 1.0]), 1.0));
    let [xx, xy, x, yy, y, count] = moments.triangle();
    (count >= 3.0).then(|| {
        let [cos, sin] =
            direction(libm::atan2(2.0 * (xy - x * y / count), xx - yy - (x * x - y * y) / count) / 2.0);
        [-sin, cos]
    })
}
