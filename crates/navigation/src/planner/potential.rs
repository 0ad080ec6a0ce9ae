//! NavFn's potential: how it spreads from a source over the cells, and how a path descends it.
//!
//! Cells are named by their index in an array of rows. The map's border is a wall, so every cell that the potential
//! reaches has all eight neighbours.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use crate::grid::Lattice;
use crate::inflation::{INSCRIBED, UNKNOWN};
use crate::marks::{greater, lesser};

/// The weight of a free cell.
pub(super) const FREE: f32 = 50.0;
/// The weight of a cell that cannot be entered.
pub(super) const WALL: u8 = u8::MAX;
/// The potential of a cell that has not been reached.
pub(super) const FAR: f32 = f32::from_bits(0x7000_0000);

/// A place in units of cells. NavFn puts cell i at i, which is the cell's lower left corner.
pub(super) type Place = [f32; 2];

/// What it costs to cross a cell of the costmap.
pub(super) fn weight(cost: u8, allow_unknown: bool) -> u8 {
    match cost {
        UNKNOWN if allow_unknown => INSCRIBED,
        INSCRIBED.. => WALL,
        _ => (f64::from(FREE) + 0.8 * f64::from(cost)) as u8,
    }
}

pub(super) struct Potential {
    width: usize,
    /// The bits of each value, XORed with those of [`FAR`]. So an unreached cell is zero, and the system commits no
    /// memory to pages that hold only those. The lowest bit says that the cell waits in a queue.
    cells: Vec<u32>,
}

impl Potential {
    const QUEUED: u32 = 1;

    pub fn new(lattice: &Lattice) -> Self {
        Self { width: lattice.size[0] as usize, cells: vec![0; lattice.cell_count()] }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.cells[..])
    }

    #[inline(always)]
    pub fn at(&self, cell: usize) -> f32 {
        decode(self.cells[cell])
    }

    #[inline(always)]
    pub fn reaches(&self, cell: usize) -> bool {
        self.cells[cell] != 0
    }

    #[inline(always)]
    pub fn neighbours(&self, cell: usize) -> [usize; 4] {
        [cell - 1, cell + 1, cell - self.width, cell + self.width]
    }

    /// The least potential of a cell and its four neighbours. NavFn frees the robot's own cell, so a path can start in
    /// a wall if a neighbour is free.
    pub fn around(&self, cell: usize) -> f32 {
        self.neighbours(cell).into_iter().map(|neighbour| self.at(neighbour)).fold(self.at(cell), lesser)
    }

    /// The least potential above `floor` among the chosen cells of a row.
    #[inline]
    pub fn least(&self, row: Range<usize>, chosen: impl Iterator<Item = bool>, floor: f32) -> f32 {
        // The bits of positive reals are in the same order as the reals, and integers are reduced in vector registers.
        let counts = |cell, is_chosen: bool| is_chosen & (decode(cell) > floor);
        let bits =
            |(&cell, is_chosen)| (if counts(cell, is_chosen) { cell } else { 0 } ^ FAR.to_bits()) as i32;
        f32::from_bits(
            self.cells[row].iter().zip(chosen).map(bits).fold(FAR.to_bits() as i32, i32::min) as u32
        )
    }

    pub fn set_source(&mut self, cell: usize) {
        self.cells[cell] = FAR.to_bits() | Self::QUEUED;
    }

    pub fn forget(&mut self, cell: usize) {
        self.cells[cell] = 0;
    }

    /// Spreads the potential from `seeds`, which are queued cells in the order of their potentials.
    ///
    /// A cell's weight is its entry in `weights`, XORed with `flip`.
    ///
    /// Cells are taken from buckets in nearly increasing order, and a cell whose value improves later is taken again.
    /// A cell for which `admit` says no is not expanded. It stays queued, and can be a seed of a later call.
    #[inline]
    pub fn spread(
        &mut self,
        queue: &mut Queue,
        seeds: &[u32],
        weights: &[u8],
        flip: u8,
        mut admit: impl FnMut(usize, f32) -> bool,
    ) {
        /// A smaller improvement of a cell that has been expanded is not passed on.
        const NEGLIGIBLE: f32 = 0.25;
        let (width, cells) = (self.width, &mut self.cells[..]);
        let (mut seeds, mut level, mut waiting) = (seeds, 0, 0);
        let mut current = std::mem::take(&mut queue.spare);
        while waiting > 0 || !seeds.is_empty() {
            if waiting == 0 {
                level = Queue::level(decode(cells[seeds[0] as usize]));
            }
            while let Some((&seed, rest)) = seeds.split_first()
                && Queue::level(decode(cells[seed as usize])) <= level
            {
                queue.buckets[level % Queue::BUCKETS].push(seed);
                (seeds, waiting) = (rest, waiting + 1);
            }
            std::mem::swap(&mut current, &mut queue.buckets[level % Queue::BUCKETS]);
            waiting -= current.len();
            level += 1;
            for cell in current.drain(..).map(|cell| cell as usize) {
                let here = decode(cells[cell]);
                if !admit(cell, here) {
                    continue;
                }
                cells[cell] &= !Self::QUEUED;
                // All four neighbours are updated at once, without a branch that the processor could mispredict.
                let next = [cell - 1, cell + 1, cell - width, cell + width];
                let at = |cell: usize| decode(cells.get(cell).copied().unwrap_or(0));
                let beyond =
                    [cell.wrapping_sub(2), cell + 2, cell.wrapping_sub(2 * width), cell + 2 * width].map(at);
                let [a, b, c, d] = [next[2] - 1, next[2] + 1, next[3] - 1, next[3] + 1].map(at);
                let (one_side, other_side) = ([a, b, a, c], [c, d, b, d]);
                let (old, weight) = (next.map(at), next.map(|next| f32::from(weights[next] ^ flip)));
                let value: [f32; 4] = std::array::from_fn(|i| {
                    update(lesser(here, beyond[i]), lesser(one_side[i], other_side[i]), weight[i])
                });
                let is_better: [bool; 4] =
                    std::array::from_fn(|i| (value[i] < old[i] - NEGLIGIBLE) & (weight[i] < f32::from(WALL)));
                let mut improved = (0..4).fold(0u32, |bits, i| bits | u32::from(is_better[i]) << i);
                while improved != 0 {
                    let i = improved.trailing_zeros() as usize & 3;
                    improved &= improved - 1;
                    let was_queued = cells[next[i]] & Self::QUEUED != 0;
                    cells[next[i]] = (value[i].to_bits() ^ FAR.to_bits()) | Self::QUEUED;
                    let bucket = Queue::level(value[i]).max(level).min(level + Queue::BUCKETS - 2);
                    let bucket = &mut queue.buckets[bucket % Queue::BUCKETS];
                    bucket.push(next[i] as u32);
                    bucket.truncate(bucket.len() - usize::from(was_queued));
                    waiting += usize::from(!was_queued);
                }
            }
        }
        queue.spare = current;
    }

    /// Spreads the potential from a source in NavFn's own order, until the goal has one. Returns the cells it reached.
    ///
    /// NavFn takes cells in bands of potential, but each band advances the front by at least one cell. So where cells
    /// are heavy, the front runs ahead of its band, and a short way can reach the goal before a cheaper one does.
    pub fn spread_in_bands(&mut self, source: usize, goal: Option<usize>, weights: &[u8]) -> Vec<u32> {
        const FIRST_BAND: f32 = 254.0;
        const BAND: f32 = 2.0 * FREE;
        let (width, cells) = (self.width, &mut self.cells[..]);
        let mut reached = Vec::with_capacity(4096);
        let [mut current, mut this_band, mut next_band] = [(); 3].map(|()| Vec::<u32>::with_capacity(512));
        let push = |cells: &mut [u32], list: &mut Vec<u32>, cell: usize, is_wanted: bool| {
            let is_new = is_wanted & (weights[cell] != WALL) & (cells[cell] & Self::QUEUED == 0);
            list.push(cell as u32);
            list.truncate(list.len() - usize::from(!is_new));
            cells[cell] |= u32::from(is_new);
        };
        cells[source] = FAR.to_bits();
        reached.push(source as u32);
        for next in [source + 1, source - 1, source - width, source + width] {
            push(cells, &mut current, next, true);
        }
        let mut top = FIRST_BAND;
        while !current.is_empty() && goal.is_none_or(|goal| cells[goal] <= Self::QUEUED) {
            current.iter().for_each(|&cell| cells[cell as usize] &= !Self::QUEUED);
            for cell in current.drain(..).map(|cell| cell as usize) {
                let next = [cell - 1, cell + 1, cell - width, cell + width];
                let around = next.map(|next| decode(cells[next]));
                let value =
                    update(lesser(around[0], around[1]), lesser(around[2], around[3]), weights[cell].into());
                let bits = (value.to_bits() ^ FAR.to_bits()) & !Self::QUEUED;
                if decode(bits) < decode(cells[cell] & !Self::QUEUED) {
                    if cells[cell] <= Self::QUEUED {
                        reached.push(cell as u32);
                    }
                    cells[cell] = bits | cells[cell] & Self::QUEUED;
                    let list = if value < top { &mut this_band } else { &mut next_band };
                    for (next, old) in next.into_iter().zip(around) {
                        push(cells, list, next, old > value + FRAC_1_SQRT_2 * f32::from(weights[next]));
                    }
                }
            }
            if this_band.is_empty() {
                top += BAND;
                std::mem::swap(&mut current, &mut next_band);
            } else {
                std::mem::swap(&mut current, &mut this_band);
            }
        }
        [current, this_band, next_band]
            .iter()
            .flatten()
            .for_each(|&cell| cells[cell as usize] &= !Self::QUEUED);
        reached
    }

    /// Appends the path that descends from a place, in steps of half a cell, or from cell to cell beside walls.
    ///
    /// It stops before the first place whose potential is below `level`, and returns that place. Otherwise it goes on
    /// to the source, and returns nothing.
    pub fn descend(&self, from: Place, level: f32, path: &mut Vec<Place>) -> Option<Place> {
        /// After this many steps without a new lowest cell, the path is taken to be oscillating.
        const PATIENCE: u32 = 8;
        let width = self.width;
        let mut corner = from.map(|x| (x as usize).max(1));
        let mut offset = [0, 1].map(|axis| from[axis] - corner[axis] as f32);
        let mut slopes = None;
        let (mut lowest, mut idle_steps) = ((FAR, corner), 0);
        loop {
            let place = [0, 1].map(|axis| corner[axis] as f32 + offset[axis]);
            let nearest = [0, 1].map(|axis| (place[axis] + 0.5) as usize);
            let value = self.at(nearest[1] * width + nearest[0]);
            if value < FREE / 2.0 {
                path.push(nearest.map(|x| x as f32));
                return None;
            }
            if value < level {
                return Some(place);
            }
            path.push(place);
            (lowest, idle_steps) =
                if value < lowest.0 { ((value, nearest), 0) } else { (lowest, idle_steps + 1) };

            slopes = slopes.or_else(|| self.slopes(corner[1] * width + corner[0]));
            let step = slopes.filter(|_| idle_steps < PATIENCE).and_then(|slopes| half_step(&slopes, offset));
            let Some(step) = step else {
                let from = if idle_steps < PATIENCE { corner } else { lowest.1 };
                let next = self.lowest_neighbour(from);
                if next == from || idle_steps > 2 * PATIENCE {
                    return None;
                }
                (corner, offset, slopes) = (next, [0.0; 2], None);
                continue;
            };
            for axis in 0..2 {
                offset[axis] += step[axis];
                if offset[axis] > 1.0 {
                    (corner[axis], offset[axis], slopes) = (corner[axis] + 1, offset[axis] - 1.0, None);
                } else if offset[axis] < -1.0 {
                    (corner[axis], offset[axis], slopes) = (corner[axis] - 1, offset[axis] + 1.0, None);
                }
            }
        }
    }

    /// The downhill directions at a cell and at those to its right and above, unless a cell next to it is unreached.
    #[inline]
    fn slopes(&self, cell: usize) -> Option<[Place; 4]> {
        let width = self.width;
        if [cell - width, cell, cell + width]
            .iter()
            .any(|&middle| self.cells[middle - 1..=middle + 1].contains(&0))
        {
            return None;
        }
        Some([cell, cell + 1, cell + width, cell + width + 1].map(|cell| {
            let known = |neighbour| self.at(if self.reaches(neighbour) { neighbour } else { cell });
            let slope = [known(cell - 1) - known(cell + 1), known(cell - width) - known(cell + width)];
            let scale = 1.0 / greater((slope[0] * slope[0] + slope[1] * slope[1]).sqrt(), 1e-6);
            slope.map(|x| x * scale)
        }))
    }

    fn lowest_neighbour(&self, [x, y]: [usize; 2]) -> [usize; 2] {
        let value = |[x, y]: [usize; 2]| self.at(y * self.width + x);
        let block = (y - 1..=y + 1).flat_map(|y| (x - 1..=x + 1).map(move |x| [x, y]));
        block.fold([x, y], |lowest, cell| if value(cell) < value(lowest) { cell } else { lowest })
    }
}

#[inline(always)]
fn decode(bits: u32) -> f32 {
    f32::from_bits(bits ^ FAR.to_bits())
}

/// NavFn's approximation of the eikonal equation, from the best neighbour along each axis.
#[inline(always)]
fn update(a: f32, b: f32, weight: f32) -> f32 {
    let least = lesser(a, b);
    let q = lesser((greater(a, b) - least) / weight, 1.0);
    least + weight * lesser(0.7040 + q * (0.5307 - 0.2301 * q), 1.0)
}

/// Half a cell along the interpolated slope, unless that is level.
#[inline(always)]
fn half_step(slopes: &[Place; 4], [x, y]: Place) -> Option<Place> {
    let slope = [0, 1].map(|axis| {
        let [below, above] =
            [0, 2].map(|row| slopes[row][axis] + x * (slopes[row + 1][axis] - slopes[row][axis]));
        below + y * (above - below)
    });
    let length = (slope[0] * slope[0] + slope[1] * slope[1]).sqrt();
    (length > 1e-6).then(|| slope.map(|x| x * (0.5 / length)))
}

/// A ring of buckets of cells, by potential. It is empty between two calls of [`Potential::spread`].
#[derive(Default)]
pub(super) struct Queue {
    buckets: [Vec<u32>; Self::BUCKETS],
    spare: Vec<u32>,
}

impl Queue {
    /// The ring must span more than the greatest weight.
    const BUCKETS: usize = 32;
    const BUCKET_WIDTH: f32 = 16.0;

    #[inline(always)]
    fn level(potential: f32) -> usize {
        (potential * (1.0 / Self::BUCKET_WIDTH)) as u32 as usize
    }
}
