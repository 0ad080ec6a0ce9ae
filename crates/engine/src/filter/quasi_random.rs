//! The draws of the filter's equally weighted points. The few numbers on which an outcome mostly depends come from a
//! Sobol sequence, and so are spread evenly over the points. All others come from the keyed generator.
//!
//! Those few are the draws of the first instant, among them every `random`; the first draws of each site that is not
//! normal; and the coarse shape of each normal site's noise, which is its sum over each of a few *windows* of time.
//!
//! Each dimension of the sequence has a digital shift that depends on the replicate, and it is given to a draw before any
//! point has made that draw. The draws of any one point are therefore independent, and the estimate is unbiased.

use std::f64::consts::PI;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vipars_base::keyed::{self, Key};
use vipars_base::math;
use vipars_base::operator::Unary;
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{LANES, NormalParams, Operand, Runs, Tile};

use super::discrete;
use crate::draws::{Generator, Halves};

/// The most points of one replicate. More would leave the cache, which costs more than their evenness gains.
pub(super) const MOST_POINTS: usize = 8192;
const DIMENSIONS: usize = sobol_burley::NUM_DIMENSIONS as usize;
/// The instants after the first are cut into so many windows.
const WINDOWS: u32 = 4;
/// A site that is not normal gets at most so many dimensions, and only a few once the best ones are gone.
const MOST_PER_SITE: usize = 24;
const FEW_PER_SITE: usize = 4;
const BEST_DIMENSIONS: usize = 64;

/// One dimension of a scrambled Sobol sequence, as fractions of 2^32.
fn sobol(dimension: usize) -> &'static [u32] {
    static SETS: [OnceLock<[Vec<u32>; 4]>; DIMENSIONS / 4] = [const { OnceLock::new() }; DIMENSIONS / 4];
    let set = SETS[dimension / 4].get_or_init(|| {
        let points =
            (0..MOST_POINTS as u32).map(|point| sobol_burley::sample_4d(point, dimension as u32 / 4, 0));
        let points: Vec<_> = points.collect();
        [0, 1, 2, 3]
            .map(|own| points.iter().map(|point| (f64::from(point[own]) * 2f64.powi(32)) as u32).collect())
    });
    &set[dimension % 4]
}

/// A dimension of the sequence with its shift.
#[derive(Clone, Copy)]
struct Dimension(&'static [u32], u64);

impl Dimension {
    #[inline(always)]
    fn uniform(self, point: usize) -> f64 {
        keyed::uniform(u64::from(self.0[point]) << 32 ^ self.1)
    }

    /// A standard normal variate for each of the first points.
    fn normals(self, points: usize) -> Vec<f32> {
        let mut normals = vec![0.0; points];
        let pairs = normals.iter_mut().zip(self.0);
        vipars_base::dispatch!(
            sobol_normals,
            vipars_base::simd::arch(),
            #[inline(always)]
            move || {
                for (normal, &bits) in pairs {
                    *normal = math::probit(keyed::uniform(u64::from(bits) << 32 ^ self.1)) as f32;
                }
            }
        );
        normals
    }
}

/// Hands out the dimensions in order, since the first are the most even.
struct Dimensions {
    replicate: Key,
    taken: usize,
}

impl Dimensions {
    fn take(&mut self) -> Dimension {
        self.taken += 1;
        Dimension(sobol(self.taken - 1), self.replicate.child(self.taken as u64).0)
    }
}

/// The noise of one site that draws pairs of normal variates.
#[derive(Default)]
struct Noise {
    /// The window that `rest` is of. The first instant is window 0.
    window: Option<u32>,
    /// By point, each half of the pair's weights of the cosines that make up the windows' sums.
    components: Vec<[Vec<f32>; 2]>,
    /// By lane, what is left of the window's sum, scaled to a variance of 1. It is absent if the dimensions ran out.
    rest: Option<[Vec<f32>; 2]>,
}

/// The dimensions of a site that is not normal.
#[derive(Default)]
struct Stratified {
    taken: usize,
    /// The last instant in which it drew, and the dimension of each occurrence in that instant.
    tick: u32,
    occurrences: SmallVec<[(f64, Dimension); 2]>,
}

/// It takes the name of each point to be its lane at the start of the instant.
pub(super) struct QuasiRandom {
    generator: Generator,
    dimensions: Dimensions,
    count: usize,
    /// The point in each lane.
    points: Vec<u32>,
    horizon: u32,
    windows: u32,
    /// How many ticks a window has.
    window_ticks: u32,
    noises: FxHashMap<Key, Noise>,
    stratified: FxHashMap<Key, Stratified>,
}

impl QuasiRandom {
    pub(super) fn new(replicate: u32, count: usize, horizon: u32) -> Self {
        let window_ticks = horizon.div_ceil(WINDOWS).max(1);
        Self {
            generator: Generator::new(),
            dimensions: Dimensions { replicate: Key::named("filter").child(replicate.into()), taken: 0 },
            count,
            points: (0..count as u32).collect(),
            horizon,
            windows: horizon.div_ceil(window_ticks),
            window_ticks,
            noises: FxHashMap::default(),
            stratified: FxHashMap::default(),
        }
    }

    /// The key of a point's other draws.
    pub(super) fn key(&self, point: usize) -> Key {
        self.dimensions.replicate.child(0).child(point as u64)
    }

    pub(super) fn point(&self, lane: usize) -> usize {
        self.points[lane] as usize
    }

    /// Takes note that points have moved, each from one lane to another.
    pub(super) fn follow(&mut self, moves: &[(usize, usize)]) {
        fn apply<T: Copy>(by_lane: &mut [T], moves: &[(usize, usize)]) {
            let moved: Vec<_> = moves.iter().map(|&(from, _)| by_lane[from]).collect();
            moves.iter().zip(moved).for_each(|(&(_, to), item)| by_lane[to] = item);
        }
        apply(&mut self.points, moves);
        let rests = self.noises.values_mut().filter_map(|noise| noise.rest.as_mut());
        rests.flatten().for_each(|rest| apply(rest, moves));
    }

    /// As [`Driver::draw`](vipars_kernel::Driver::draw).
    pub(super) fn draw(
        &mut self,
        runs: Runs,
        draw: Draw,
        operands: &[Operand],
        [out, second]: [&mut Tile; 2],
    ) {
        let standard = [NormalParams { deviation: 1.0, mean: Operand::Scalar(0.0) }; 2];
        if matches!(draw.variate, Variate::FirstNormal | Variate::SecondNormal) {
            return self.normals(runs, draw, operands[0], standard, [out, second]);
        }
        self.generator.draw(runs, draw, operands[0], standard, [out, second], |_| {});
        self.stratify(runs, draw.site, operands[0], out);
        vipars_base::dispatch!(
            from_uniform,
            vipars_base::simd::arch(),
            #[inline(always)]
            move || match draw.variate {
                Variate::Discrete => discrete::outcomes(runs.mask, &operands[1..], out),
                Variate::Exponential => {
                    for u in &mut out.0[runs.mask.span()] {
                        *u = -Unary::Ln.apply(*u);
                    }
                }
                _ => {}
            }
        );
    }

    /// Replaces the uniform variates in `out` with the sequence's, if their draw has a dimension or can get one.
    fn stratify(&mut self, runs: Runs, site: Key, occurrence: Operand, out: &mut Tile) {
        let own = self.stratified.entry(site).or_default();
        if std::mem::replace(&mut own.tick, runs.tick) != runs.tick {
            own.occurrences.clear();
        }
        let may_take = |own: usize, all: usize| {
            all < DIMENSIONS && own < if all < BEST_DIMENSIONS { MOST_PER_SITE } else { FEW_PER_SITE }
        };
        if own.occurrences.is_empty() && !may_take(own.taken, self.dimensions.taken) {
            return;
        }
        let (mut last, mut dimension) = (f64::NAN, None);
        for lane in runs.mask.lanes() {
            if occurrence.at(lane) != last {
                last = occurrence.at(lane);
                dimension = own.occurrences.iter().find(|known| known.0 == last).map(|known| known.1);
                if dimension.is_none() && may_take(own.taken, self.dimensions.taken) {
                    own.occurrences.push((last, *dimension.insert(self.dimensions.take())));
                    own.taken += 1;
                }
            }
            if let Some(dimension) = dimension {
                out.0[lane] = dimension.uniform(self.points[runs.names.0[lane] as u32 as usize] as usize);
            }
        }
    }

    /// As [`Driver::draw_normal`](vipars_kernel::Driver::draw_normal).
    pub(super) fn normals(
        &mut self,
        runs: Runs,
        draw: Draw,
        occurrence: Operand,
        normals: [NormalParams; 2],
        out: [&mut Tile; 2],
    ) {
        let window = runs.tick.div_ceil(self.window_ticks);
        let noise = self.noises.entry(draw.site).or_default();
        if noise.window.replace(window) != Some(window) {
            let sums = noise.sums(&mut self.dimensions, (window, self.windows), self.count);
            noise.rest = sums.map(|halves| {
                halves.map(|sums| {
                    let mut by_lane: Vec<_> = self.points.iter().map(|&point| sums[point as usize]).collect();
                    by_lane.resize(self.count.next_multiple_of(LANES), 0.0);
                    by_lane
                })
            });
        }
        let ticks_left = (window * self.window_ticks).min(self.horizon) + 1 - runs.tick;
        self.generator.draw(
            runs,
            draw,
            occurrence,
            normals,
            out,
            #[inline(always)]
            |halves| {
                if let Some(rest) = &mut noise.rest {
                    take_share(&runs, ticks_left, rest, halves);
                }
            },
        );
    }
}

impl Noise {
    /// Each point's sum over one of so many windows, scaled to a variance of 1, unless the dimensions have run out.
    fn sums(
        &mut self,
        dimensions: &mut Dimensions,
        (window, windows): (u32, u32),
        points: usize,
    ) -> Option<[Vec<f32>; 2]> {
        let mut take = |pairs: u32| -> Option<Vec<_>> {
            let has_room = dimensions.taken + 2 * pairs as usize <= DIMENSIONS;
            has_room
                .then(|| (0..pairs).map(|_| [(); 2].map(|()| dimensions.take().normals(points))).collect())
        };
        if window == 0 {
            return take(1)?.pop();
        } else if self.components.is_empty() {
            self.components = take(windows)?;
        }
        // These cosines are orthonormal, and they are the principal components of a random walk's steps.
        let mut sums = [vec![0.0; points], vec![0.0; points]];
        for (rank, component) in (0u32..).zip(&self.components) {
            let angle = PI * (f64::from(rank) + 0.5) * (f64::from(window) - 0.5) / f64::from(windows);
            let weight = ((2.0 / f64::from(windows)).sqrt() * math::sin_cos(angle).1) as f32;
            for (sums, component) in sums.iter_mut().zip(component) {
                sums.iter_mut().zip(component).for_each(|(sum, x)| *sum += weight * x);
            }
        }
        Some(sums)
    }
}

/// Makes fresh normal variates the next steps of a Brownian bridge, which has so many ticks left to use up its `rest`.
///
/// The step is a rotation of the fresh variate and the rest. Both therefore stay independent standard normal variates,
/// even for a point that draws in only some ticks, or several times in one.
#[inline(always)]
fn take_share(runs: &Runs, ticks_left: u32, rest: &mut [Vec<f32>; 2], halves: &mut Halves) {
    let share = 1.0 / f64::from(ticks_left);
    let (sin, cos) = (share.sqrt() as f32, (1.0 - share).sqrt() as f32);
    let rotate = |fresh: f32, rest: f32| (sin * rest + cos * fresh, cos * rest - sin * fresh);
    let page = own_page(runs);
    for (fresh, rest) in halves.0.iter_mut().zip(rest) {
        let Some(page) = page else {
            for lane in runs.mask.lanes() {
                let rest = &mut rest[runs.names.0[lane] as u32 as usize];
                (fresh[lane], *rest) = rotate(fresh[lane], *rest);
            }
            continue;
        };
        let (fresh, rest) =
            (fresh.as_chunks_mut::<32>().0, rest[page * LANES..][..LANES].as_chunks_mut::<32>().0);
        for part in 2 * runs.mask.words().start..2 * runs.mask.words().end {
            let bits = (runs.mask.0[part / 2] >> (part % 2 * 32)) as u32;
            let (mut steps, mut rests) = (fresh[part], rest[part]);
            for lane in 0..32 {
                let (step, left) = rotate(steps[lane], rests[lane]);
                steps[lane] = step;
                // Adding 0 keeps the compiler from storing only the lanes that change, which is slow.
                rests[lane] = std::hint::select_unpredictable(bits & 1 << lane != 0, left, rests[lane]) + 0.0;
            }
            (fresh[part], rest[part]) = (steps, rests);
        }
    }
}

/// The page of the batch, if the runs are in their own lanes of it. Runs that were gathered from several pages have
/// ascending names too, so it is enough to look at the first and the last.
#[inline(always)]
fn own_page(runs: &Runs) -> Option<usize> {
    let word = runs.mask.words().last()?;
    let (first, last) = (runs.mask.lanes().next()?, 64 * word + runs.mask.0[word].ilog2() as usize);
    let [first_name, last_name] = [first, last].map(|lane| runs.names.0[lane] as usize);
    (first_name % LANES == first && last_name - first_name == last - first).then_some(first_name / LANES)
}
