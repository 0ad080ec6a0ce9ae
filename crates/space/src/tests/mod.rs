//! What the tests of regions share: owned pieces and random scenes.

mod contact;
mod queries;
mod relations;

use std::f64::consts::TAU;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use vipars_testing::shared;

use super::{Piece, Point, Shape};

fn seeded(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

fn between(rng: &mut TestRng, lo: f64, hi: f64) -> f64 {
    rng.random_range(lo..hi)
}

fn point(rng: &mut TestRng, reach: f64) -> Point {
    [between(rng, -reach, reach), between(rng, -reach, reach)]
}

fn polar(centre: Point, radius: f64, angle: f64) -> Point {
    [centre[0] + radius * angle.cos(), centre[1] + radius * angle.sin()]
}

fn apart(p: Point, q: Point) -> f64 {
    (p[0] - q[0]).hypot(p[1] - q[1])
}

/// A piece that owns its points, with the plainest formulas for it.
#[derive(Clone, Debug)]
enum Part {
    Disc(Point, f64),
    Rect(Point, Point),
    Polygon(Vec<Point>, Vec<usize>),
}

impl Part {
    fn polygon(rings: &[Vec<Point>]) -> Self {
        let ends = (1..=rings.len()).map(|count| rings[..count].iter().map(Vec::len).sum()).collect();
        Self::Polygon(rings.concat(), ends)
    }

    /// A disc, a rectangle or a concave star with a hole, of up to `corners` corners.
    fn random(rng: &mut TestRng, reach: f64, size: f64, corners: usize) -> Self {
        let centre = point(rng, reach);
        match rng.random_range(0..3) {
            0 => Self::Disc(centre, between(rng, 0.1, 1.0) * size),
            1 => Self::Rect(centre, polar(centre, size, between(rng, 0.0, TAU))),
            _ => {
                let mut star = |count: usize, lo, hi| -> Vec<Point> {
                    let angle = |i| TAU * i as f64 / count as f64;
                    (0..count).map(|i| polar(centre, size * between(rng, lo, hi), angle(i))).collect()
                };
                Self::polygon(&[star(corners, 0.5, 1.0), star(5, 0.1, 0.3)])
            }
        }
    }

    fn piece(&self) -> Piece<'_> {
        match *self {
            Self::Disc(centre, radius) => Piece::Disc { centre, radius },
            Self::Rect(corner, opposite) => Piece::Rect { corner, opposite },
            Self::Polygon(ref points, ref ring_ends) => Piece::Polygon { points, ring_ends },
        }
    }

    fn edges(&self) -> Vec<[Point; 2]> {
        let ring = |points: &[Point]| -> Vec<_> {
            (0..points.len()).map(|i| [points[i], points[(i + 1) % points.len()]]).collect()
        };
        match self {
            Self::Disc(..) => Vec::new(),
            &Self::Rect(a, b) => ring(&[a, [b[0], a[1]], b, [a[0], b[1]]]),
            Self::Polygon(points, ends) => [0]
                .iter()
                .chain(ends)
                .zip(ends)
                .flat_map(|(&start, &end)| ring(&points[start..end]))
                .collect(),
        }
    }

    /// The distance from the boundary, negative inside.
    fn signed(&self, p: Point) -> f64 {
        if let &Self::Disc(centre, radius) = self {
            return apart(p, centre) - radius;
        }
        let (mut least, mut inside) = (f64::INFINITY, false);
        for [a, b] in self.edges() {
            let span = [b[0] - a[0], b[1] - a[1]];
            let t =
                (((p[0] - a[0]) * span[0] + (p[1] - a[1]) * span[1]) / apart(a, b).powi(2)).clamp(0.0, 1.0);
            least = least.min(apart(p, [a[0] + t * span[0], a[1] + t * span[1]]));
            inside ^= (a[1] > p[1]) != (b[1] > p[1]) && p[0] < a[0] + (p[1] - a[1]) / span[1] * span[0];
        }
        if inside { -least } else { least }
    }

    fn ray(&self, p: Point, [x, y]: Point) -> f64 {
        if self.signed(p) <= 0.0 {
            return 0.0;
        }
        let ranges = if let &Self::Disc(centre, radius) = self {
            let along = (centre[0] - p[0]) * x + (centre[1] - p[1]) * y;
            vec![along - (along * along - apart(p, centre).powi(2) + radius * radius).sqrt()]
        } else {
            let crossing = |[a, b]: [Point; 2]| {
                let (span, from) = ([b[0] - a[0], b[1] - a[1]], [a[0] - p[0], a[1] - p[1]]);
                let divisor = x * span[1] - y * span[0];
                let share = (from[0] * y - from[1] * x) / divisor;
                (0.0..=1.0).contains(&share).then_some((from[0] * span[1] - from[1] * span[0]) / divisor)
            };
            self.edges().into_iter().filter_map(crossing).collect()
        };
        ranges.into_iter().filter(|&range| range >= 0.0).fold(f64::INFINITY, f64::min)
    }
}

fn pieces(parts: &[Part]) -> Vec<Piece<'_>> {
    parts.iter().map(Part::piece).collect()
}

fn shape(parts: &[Part]) -> Shape {
    Shape::new(&pieces(parts)).unwrap()
}

/// A map of random cells at a random pose, and the same cells as squares.
fn random_map(rng: &mut TestRng, turned: bool, density: f64) -> (Shape, Vec<Part>) {
    let (width, height) = (rng.random_range(5..40), rng.random_range(5..30));
    let filled: Vec<bool> = (0..width * height).map(|i| i == 7 || rng.random_bool(density)).collect();
    let yaw = if turned { between(rng, 0.0, TAU) } else { 0.0 };
    let (origin, resolution) = (if turned { point(rng, 3.0) } else { [-4.0, -3.0] }, 0.25);
    let corner = |x: usize, y: usize| {
        let (x, y) = (x as f64 * resolution, y as f64 * resolution);
        [origin[0] + (x * yaw.cos() - y * yaw.sin()), origin[1] + (x * yaw.sin() + y * yaw.cos())]
    };
    let square = |(x, y)| {
        Part::polygon(&[vec![corner(x, y), corner(x + 1, y), corner(x + 1, y + 1), corner(x, y + 1)]])
    };
    let squares =
        (0..filled.len()).filter(|&i| filled[i]).map(|i| (i % width, i / width)).map(square).collect();
    let frame = super::grid::Frame { origin, axis: [yaw.cos(), yaw.sin()], resolution };
    let grid = super::grid::Grid::new(&super::field::Cells { width, height, filled }, frame).unwrap();
    (Shape::from_grid(grid), squares)
}
