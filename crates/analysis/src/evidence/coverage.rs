//! Builds prediction regions from sampled poses, and measures their coverage: how often real poses lie in them.
//!
//! A region of positions is an ellipse with the samples' mean and shape, grown until it holds the wanted share of
//! them. So it has that probability under the model whatever the distribution, though it may not be the smallest.

use nalgebra::{Matrix2, Vector2};
use serde::Serialize;
use vipars_base::math::wrap;
use vipars_engine::Options;
use vipars_engine::statistics::clopper_pearson;

use super::Finding;
use super::agreement::Prediction;

/// The probabilities of the regions.
pub(super) const LEVELS: [f64; 3] = [0.5, 0.9, 0.99];

/// At how many evenly spaced times of a run the real pose is checked against the regions.
pub(super) const CHECKPOINTS: usize = 20;

/// The least size of a region, in m or rad. Without it, a model that has no noise would predict a single point,
/// which the real pose would miss by rounding alone.
const TOLERANCE: f64 = 1e-7;

/// x and y in m, and the heading in rad, which is NaN where it is not known.
pub(super) type Pose = [f64; 3];

/// How many runs of the model are sampled to build its regions: `options.runs`, or else the `usual` number.
pub(super) fn samples(options: &Options, usual: u64) -> u64 {
    // Fewer runs are too few to estimate a 99% quantile, and more would only take memory.
    options.runs.unwrap_or(usual).clamp(500, 200_000)
}

/// What a region bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Quantity {
    /// The position, by an ellipse.
    Position,
    /// The heading, by an arc.
    Heading,
}

/// When real poses are checked against the regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// At the end of each run.
    End,
    /// At evenly spaced times of each run.
    Along,
}

/// How often the truth lay in one kind of predicted region.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// What the region bounds.
    pub quantity: Quantity,
    /// When it was checked.
    pub stage: Stage,
    /// The probability that was asked of the region: 0.5, 0.9 or 0.99.
    pub level: f64,
    /// The share of the sampled runs in it. That is more than the level where many of them coincide.
    pub predicted: f64,
    /// How many real runs were checked.
    pub runs: u64,
    /// The share of the real poses in it, with equal weight for each run.
    pub empirical: f64,
    /// The lower end of its interval, for which a whole run counts as one trial.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
    /// The mean radius of a circle with the ellipse's area, in m, or half the arc, in rad.
    pub size: f64,
    /// What the runs say of the region.
    pub finding: Finding,
}

/// The prediction regions of position or of heading at one time, one for each of the [`LEVELS`].
pub(super) struct Regions {
    pub centre: Vector2<f64>,
    /// For positions, the inverse of their covariance, which defines the Mahalanobis distance from the centre. For
    /// headings it is absent, and `centre.x` is the mean heading.
    precision: Option<Matrix2<f64>>,
    /// For each level, the region's radius in that distance, and the share of the samples that lie within it.
    radii: [(f64, f64); 3],
}

/// The result of checking a real pose against the region of one level.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RegionCheck {
    /// 1 if the pose lies inside and 0 if not. A mean of several checks lies in between.
    pub inside: f64,
    /// As [`Coverage::predicted`].
    pub predicted: f64,
    /// As [`Coverage::size`].
    pub size: f64,
}

impl Regions {
    pub(super) fn new(quantity: Quantity, samples: &[Pose]) -> Self {
        let count = samples.len() as f64;
        let (centre, precision) = if quantity == Quantity::Position {
            let points = || samples.iter().map(|pose| Vector2::new(pose[0], pose[1]));
            let centre = points().sum::<Vector2<f64>>() / count;
            let scatter: Matrix2<f64> = points().map(|at| (at - centre) * (at - centre).transpose()).sum();
            // The ridge keeps the covariance invertible when all the samples lie on a line or at one point.
            let ridge = TOLERANCE * TOLERANCE + 1e-12 * scatter.trace() / count;
            (centre, (scatter / count + Matrix2::from_diagonal_element(ridge)).try_inverse())
        } else {
            let sum: Vector2<f64> =
                samples.iter().map(|pose| Vector2::new(pose[2].cos(), pose[2].sin())).sum();
            (Vector2::new(sum.y.atan2(sum.x), 0.0), None)
        };
        let mut regions = Self { centre, precision, radii: Default::default() };
        let mut distances: Vec<_> = samples.iter().map(|pose| regions.distance(pose)).collect();
        distances.sort_unstable_by(f64::total_cmp);
        let slack = precision.map_or(TOLERANCE, |precision| TOLERANCE * precision.diagonal().min().sqrt());
        regions.radii = LEVELS.map(|level| {
            let radius = distances[(level * count - 1e-9) as usize] + slack;
            (radius, distances.partition_point(|distance| *distance <= radius) as f64 / count)
        });
        regions
    }

    fn distance(&self, pose: &Pose) -> f64 {
        let offset = Vector2::new(pose[0], pose[1]) - self.centre;
        match &self.precision {
            Some(precision) => offset.dot(&(precision * offset)).max(0.0).sqrt(),
            None => wrap(pose[2] - self.centre.x).abs(),
        }
    }

    /// Checks a real pose against the region of each level. It gives `None` if the log lacks this quantity.
    pub(super) fn check(&self, real: &Pose) -> Option<[RegionCheck; 3]> {
        let distance = Some(self.distance(real)).filter(|distance| !distance.is_nan())?;
        // The radius of the circle that has the same area as the ellipse of radius 1.
        let unit = self.precision.map_or(1.0, |precision| precision.determinant().powf(-0.25));
        let check = |(radius, predicted)| RegionCheck {
            inside: f64::from(distance <= radius),
            predicted,
            size: radius * unit,
        };
        Some(self.radii.map(check))
    }
}

fn mean(checks: &[[RegionCheck; 3]]) -> [RegionCheck; 3] {
    std::array::from_fn(|level| {
        let of = |part: fn(&RegionCheck) -> f64| {
            checks.iter().map(|check| part(&check[level])).sum::<f64>() / checks.len() as f64
        };
        RegionCheck {
            inside: of(|check| check.inside),
            predicted: of(|check| check.predicted),
            size: of(|check| check.size),
        }
    })
}

/// The regions of position and heading at one time.
pub(super) struct Forecast(pub [Regions; 2]);

impl Forecast {
    const QUANTITIES: [Quantity; 2] = [Quantity::Position, Quantity::Heading];

    pub(super) fn new(samples: &[Pose]) -> Self {
        Self(Self::QUANTITIES.map(|quantity| Regions::new(quantity, samples)))
    }
}

/// Collects the checks of all real runs. It is indexed by quantity and then by stage, and holds each run's mean.
#[derive(Default)]
pub(super) struct CoverageTally([[Vec<[RegionCheck; 3]>; 2]; 2]);

impl CoverageTally {
    /// Adds one run's poses at a stage, each with the forecast for its time.
    pub(super) fn add(&mut self, stage: Stage, poses: &[(&Forecast, Pose)]) {
        for (quantity, stages) in self.0.iter_mut().enumerate() {
            let checks: Vec<_> =
                poses.iter().filter_map(|(forecast, real)| forecast.0[quantity].check(real)).collect();
            stages[stage as usize].extend((!checks.is_empty()).then(|| mean(&checks)));
        }
    }

    /// Tests the coverage of every region. `samples` is the number of runs from which the regions were built. If
    /// all the regions are right, the probability of rejecting any is at most `alpha`.
    pub(super) fn coverage(&self, samples: u64, alpha: f64) -> Vec<Coverage> {
        let kinds = Forecast::QUANTITIES.into_iter().zip(&self.0).flat_map(|(quantity, stages)| {
            [Stage::End, Stage::Along]
                .into_iter()
                .zip(stages)
                .map(move |(stage, runs)| (quantity, stage, runs))
        });
        let kinds: Vec<_> = kinds.filter(|kind| !kind.2.is_empty()).collect();
        let significance = alpha / (kinds.len() * LEVELS.len()) as f64;
        let rows = kinds.into_iter().flat_map(|(quantity, stage, checks)| {
            let runs = checks.len() as u64;
            LEVELS.into_iter().zip(mean(checks)).map(
                move |(level, RegionCheck { inside, predicted, size })| {
                    // The checks along one run are correlated. Their mean has no more variance than a single trial, so
                    // counting each run as one trial is conservative.
                    let count = inside * runs as f64;
                    let counts = [(count + 1e-9).floor(), (count - 1e-9).ceil()].map(|count| count as u64);
                    let p = Prediction::sampled(predicted, samples, alpha).best_p_value(counts, runs);
                    Coverage {
                        quantity,
                        stage,
                        level,
                        predicted,
                        runs,
                        empirical: inside,
                        lower: clopper_pearson(counts[0], runs, alpha)[0],
                        upper: clopper_pearson(counts[1], runs, alpha)[1],
                        size,
                        finding: if p <= significance { Finding::Rejected } else { Finding::NotRejected },
                    }
                },
            )
        });
        rows.collect()
    }
}
