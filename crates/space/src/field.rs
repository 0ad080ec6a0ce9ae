//! The lookup tables of a map: a distance transform, and the free rectangles by which a ray skips ahead. All lengths
//! here are in cells.

/// A clearance is stored as a whole number of steps, of which a cell has this many.
pub(super) const STEPS: f64 = 4.0;

/// Which cells of a map are obstacles, row by row from the bottom.
pub struct Cells {
    pub width: usize,
    pub height: usize,
    pub filled: Vec<bool>,
}

impl Cells {
    /// For a free cell, its distance from the nearest filled one in whole [`STEPS`], square to square. For a
    /// filled cell, the bitwise complement of its distance from free space, which surrounds the map.
    pub fn clearances(&self) -> Vec<i16> {
        let mut table = vec![0; self.filled.len()];
        let mut envelope = Vec::new();
        for filled in [false, true] {
            let gaps = self.vertical_gaps(filled);
            let rows = gaps.chunks(self.width).zip(self.filled.chunks(self.width));
            for ((gaps, cells), table) in rows.zip(table.chunks_mut(self.width)) {
                // The distance between two squares is that between the centre of one and the centre of the nearest
                // neighbour of the other. So the transform is taken of the cells grown by one.
                let beside = if filled { 0 } else { u16::MAX };
                let gap = |x: usize| gaps.get(x).copied().unwrap_or(beside);
                let widened = (0..self.width).map(|x| gap(x.wrapping_sub(1)).min(gap(x)).min(gap(x + 1)));
                lower_envelope(widened, &mut envelope, |x, square| {
                    if cells[x] == filled {
                        let steps = (square.sqrt() * STEPS) as i16;
                        table[x] = if filled { !steps } else { steps };
                    }
                });
            }
        }
        table
    }

    /// For each cell, how many cells lie between it and the nearest of its column that is not `filled`.
    fn vertical_gaps(&self, filled: bool) -> Vec<u16> {
        let mut gaps = vec![u16::MAX; self.filled.len()];
        for upwards in [true, false] {
            let mut runs = vec![if filled { 0 } else { u16::MAX }; self.width];
            for step in 0..self.height {
                let start = self.width * if upwards { step } else { self.height - 1 - step };
                for ((gap, run), &cell) in gaps[start..].iter_mut().zip(&mut runs).zip(&self.filled[start..])
                {
                    *run = if cell == filled { run.saturating_add(1) } else { 0 };
                    *gap = (*gap).min(run.saturating_sub(1));
                }
            }
        }
        gaps
    }

    /// The strides of a ray: for each cell, the width and height of a free rectangle with that cell in its lower left
    /// corner, which the ray can cross in one step. It is the largest free square, stretched along whatever stops it.
    ///
    /// There are four tables, one for each quadrant that a ray may head into, and then one entry of zeros. Each table
    /// is mirrored so that the ray heads up and to the right.
    pub fn strides(&self) -> Vec<[u8; 2]> {
        let (width, height) = (self.width, self.height);
        let mut tables = vec![[0; 2]; 4 * self.filled.len() + 1];
        for (quadrant, table) in tables.chunks_mut(self.filled.len()).take(4).enumerate() {
            let mut above = vec![[u8::MAX; 2]; width + 1];
            for (y, row) in table.chunks_mut(width).enumerate().rev() {
                let cells =
                    &self.filled[width * if quadrant & 2 == 0 { y } else { height - 1 - y }..][..width];
                let mut right = [u8::MAX; 2];
                for x in (0..width).rev() {
                    let filled = cells[if quadrant & 1 == 0 { x } else { width - 1 - x }];
                    right = if filled { [0; 2] } else { stretched(right, above[x], above[x + 1]) };
                    row[x] = right;
                }
                above[..width].copy_from_slice(row);
            }
        }
        tables
    }

    /// Gives `emit` the ends of each longest straight run of boundary, with the filled side on its left.
    pub fn trace(&self, mut emit: impl FnMut([usize; 2], [usize; 2])) {
        let filled = |x: usize, y: usize| {
            i8::from(x < self.width && y < self.height && self.filled[y * self.width + x])
        };
        // A run is its direction along the axis (0 for no boundary) and where it started.
        let mut extend = |run: &mut (i8, [usize; 2]), direction: i8, corner: [usize; 2]| {
            if direction != run.0 {
                match run.0 {
                    1 => emit(run.1, corner),
                    -1 => emit(corner, run.1),
                    _ => {}
                }
                *run = (direction, corner);
            }
        };
        let mut columns = vec![(0, [0; 2]); self.width + 1];
        for y in 0..=self.height {
            let mut row = (0, [0; 2]);
            for (x, column) in columns.iter_mut().enumerate() {
                let here = filled(x, y);
                extend(&mut row, here - filled(x, y.wrapping_sub(1)), [x, y]);
                extend(column, filled(x.wrapping_sub(1), y) - here, [x, y]);
            }
        }
    }
}

/// A free cell's rectangle, from those of its neighbours.
fn stretched(right: [u8; 2], above: [u8; 2], diagonal: [u8; 2]) -> [u8; 2] {
    let square = |[width, height]: [u8; 2]| width.min(height);
    let side = square(right).min(square(above)).min(square(diagonal)).saturating_add(1);
    let width = if right[1] >= side { right[0].saturating_add(1).max(side) } else { side };
    let height = if above[0] >= side { above[1].saturating_add(1).max(side) } else { side };
    if width >= height { [width, side] } else { [side, height] }
}

/// Gives `emit` each x with the least `(x - i)² + gaps[i]²`, in linear time (Felzenszwalb and Huttenlocher,
/// "Distance transforms of sampled functions"). `parabolas` is working space.
fn lower_envelope(
    gaps: impl ExactSizeIterator<Item = u16>,
    parabolas: &mut Vec<[f64; 3]>,
    mut emit: impl FnMut(usize, f64),
) {
    let count = gaps.len();
    parabolas.clear();
    for (i, gap) in gaps.enumerate() {
        let (x, floor) = (i as f64, f64::from(gap) * f64::from(gap));
        let mut from = f64::NEG_INFINITY;
        while let Some(&[other_x, other_floor, other_from]) = parabolas.last() {
            from = (floor + x * x - other_floor - other_x * other_x) / (2.0 * (x - other_x));
            if from > other_from {
                break;
            }
            parabolas.pop();
        }
        parabolas.push([x, floor, from]);
    }
    let mut lowest = 0;
    for i in 0..count {
        while parabolas.get(lowest + 1).is_some_and(|next| next[2] < i as f64) {
            lowest += 1;
        }
        let [x, floor, _] = parabolas[lowest];
        emit(i, (i as f64 - x) * (i as f64 - x) + floor);
    }
}
