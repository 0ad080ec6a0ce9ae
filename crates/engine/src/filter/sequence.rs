//! The draws under splitting: the point of each rank gets that point of a scrambled Sobol sequence (array-RQMC:
//! L'Ecuyer, Lécot and Tuffin 2008). Neighbours in the order thus get draws that lie far apart.
//!
//! Each draw of an instant has a dimension of its own, and a digital shift that is fixed by the replicate's number.
//! The shifts alone make every point's draws uniform and independent.

use rustc_hash::FxHashMap;
use vipars_base::keyed::Key;
use vipars_base::operator::Unary;
use vipars_base::{keyed, math};
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{Operand, Runs, Tile};

pub(super) struct Sequence {
    replicate: u32,
    points: usize,
    /// Each dimension's points, as fractions of 2^32.
    tables: Vec<Vec<u32>>,
    /// The dimensions that this instant's draws have taken.
    dimensions: FxHashMap<Key, usize>,
    arch: pulp::Arch,
}

impl Sequence {
    pub(super) fn new(replicate: u32, points: usize) -> Self {
        Self {
            replicate,
            points,
            tables: Vec::new(),
            dimensions: FxHashMap::default(),
            arch: vipars_base::simd::arch(),
        }
    }

    pub(super) fn begin_instant(&mut self) {
        self.dimensions.clear();
    }

    /// Bits that are fixed by the replicate and an event.
    pub(super) fn shift(&self, event: Key) -> u64 {
        Key::named("filter").child(self.replicate.into()).bits(event)
    }

    /// The table of an event's dimension, unless the sequence has none left.
    fn table(&mut self, event: Key) -> Option<&[u32]> {
        let next = self.dimensions.len();
        let dimension = *self.dimensions.entry(event).or_insert(next);
        if dimension == self.tables.len() && dimension < sobol_burley::NUM_DIMENSIONS as usize {
            let set = |rank| sobol_burley::sample_4d(rank, dimension as u32 / 4, self.replicate);
            let sets: Vec<_> = (0..self.points as u32).map(set).collect();
            self.tables
                .extend((0..4).map(|own| {
                    sets.iter().map(|set| (f64::from(set[own]) * 2f64.powi(32)) as u32).collect()
                }));
        }
        self.tables.get(dimension).map(Vec::as_slice)
    }

    /// The runs' names are their ranks. A discrete draw gets a uniform variate, for the caller to turn into an outcome.
    pub(super) fn draw(&mut self, runs: Runs, draw: Draw, occurrence: Operand, out: [&mut Tile; 2]) {
        let is_normal = matches!(draw.variate, Variate::FirstNormal | Variate::SecondNormal);
        for (half, out) in (0..).zip(out).take(if is_normal { 2 } else { 1 }) {
            let mut left = runs.mask;
            while let Some(first) = left.lanes().next() {
                let event = draw.site.child(half).at(runs.tick, occurrence.at(first));
                let (shift, table) = (self.shift(event), self.table(event));
                let own = match occurrence {
                    Operand::Scalar(_) => left,
                    Operand::Tile(tile) => {
                        left.filter(|lane| tile.0[lane].to_bits() == tile.0[first].to_bits())
                    }
                };
                for lane in own.lanes() {
                    let rank = runs.names.0[lane] as u32;
                    let bits = table.map_or_else(
                        || Key(shift).child(rank.into()).0,
                        |table| u64::from(table[rank as usize]) << 32 ^ shift,
                    );
                    out.0[lane] = keyed::uniform(bits);
                }
                left = left & !own;
            }
            if is_normal {
                vipars_base::dispatch!(probits, self.arch, Probits(&mut out.0[runs.mask.span()]));
            } else if draw.variate == Variate::Exponential {
                runs.mask.lanes().for_each(|lane| out.0[lane] = -Unary::Ln.apply(out.0[lane]));
            }
        }
    }
}

struct Probits<'a>(&'a mut [f64]);

impl pulp::WithSimd for Probits<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        for u in self.0 {
            *u = math::probit(*u);
        }
    }
}
