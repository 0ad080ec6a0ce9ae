//! Predicted regions from sampled poses, and how often real poses lie in them.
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

/// Into how many equal times a run is cut, to look at it along the way.
pub(super) const LOOKS: usize = 20;

/// In m or rad. It gives a prediction without scatter a region that rounding does not miss.
const BLUR: f64 = 1e-7;

/// x and y in m, and the heading in rad, which is NaN where it is not known.
pub(super) type Pose = [f64; 3];

/// How many runs of the model make its regions: those of the options, or else the `usual` number.
pub(super) fn samples(options: &Options, usual: u64) -> u64 {
    // Fewer cannot place a 99% region, and more would only take memory.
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

/// When real poses are held to the regions.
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
    /// When it was looked at.
    pub stage: Stage,
    /// The probability that was asked of the region: 0.5, 0.9 or 0.99.
    pub level: f64,
    /// The share of the sampled runs in it. That is more than the level where many of them coincide.
    pub predicted: f64,
    /// How many real runs were looked at.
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

/// The regions of one quantity at one time.
pub(super) struct Regions {
    pub centre: Vector2<f64>,
    /// The inverse covariance of positions. Without it, the centre's x is a heading.
    metric: Option<Matrix2<f64>>,
    /// For each level, how far it reaches by the metric, and the share of the samples within that.
    reaches: [(f64, f64); 3],
}

/// A real pose against the region of one level.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Look {
    /// 1 or 0, or a mean of those.
    pub inside: f64,
    pub predicted: f64,
    pub size: f64,
}

impl Regions {
    pub(super) fn new(quantity: Quantity, samples: &[Pose]) -> Self {
        let count = samples.len() as f64;
        let (centre, metric) = if quantity == Quantity::Position {
            let points = || samples.iter().map(|pose| Vector2::new(pose[0], pose[1]));
            let centre = points().sum::<Vector2<f64>>() / count;
            let scatter: Matrix2<f64> = points().map(|at| (at - centre) * (at - centre).transpose()).sum();
            let blur = BLUR * BLUR + 1e-12 * scatter.trace() / count;
            (centre, (scatter / count + Matrix2::from_diagonal_element(blur)).try_inverse())
        } else {
            let sum: Vector2<f64> =
                samples.iter().map(|pose| Vector2::new(pose[2].cos(), pose[2].sin())).sum();
            (Vector2::new(sum.y.atan2(sum.x), 0.0), None)
        };
        let mut regions = Self { centre, metric, reaches: Default::default() };
        let mut distances: Vec<_> = samples.iter().map(|pose| regions.distance(pose)).collect();
        distances.sort_unstable_by(f64::total_cmp);
        let slack = metric.map_or(BLUR, |metric| BLUR * metric.diagonal().min().sqrt());
        regions.reaches = LEVELS.map(|level| {
            let reach = distances[(level * count - 1e-9) as usize] + slack;
            (reach, distances.partition_point(|distance| *distance <= reach) as f64 / count)
        });
        regions
    }

    fn distance(&self, pose: &Pose) -> f64 {
        let offset = Vector2::new(pose[0], pose[1]) - self.centre;
        match &self.metric {
            Some(metric) => offset.dot(&(metric * offset)).max(0.0).sqrt(),
            None => wrap(pose[2] - self.centre.x).abs(),
        }
    }

    /// Nothing, if the pose lacks the quantity.
    pub(super) fn look(&self, real: &Pose) -> Option<[Look; 3]> {
        let distance = Some(self.distance(real)).filter(|distance| !distance.is_nan())?;
        let unit = self.metric.map_or(1.0, |metric| metric.determinant().powf(-0.25));
        let look =
            |(reach, predicted)| Look { inside: f64::from(distance <= reach), predicted, size: reach * unit };
        Some(self.reaches.map(look))
    }
}

fn mean(looks: &[[Look; 3]]) -> [Look; 3] {
    std::array::from_fn(|level| {
        let of = |part: fn(&Look) -> f64| {
            looks.iter().map(|look| part(&look[level])).sum::<f64>() / looks.len() as f64
        };
        Look {
            inside: of(|look| look.inside),
            predicted: of(|look| look.predicted),
            size: of(|look| look.size),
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

/// Each real run's mean look, by quantity and stage.
#[derive(Default)]
pub(super) struct Score([[Vec<[Look; 3]>; 2]; 2]);

impl Score {
    /// Adds one run's poses at a stage, each with the forecast for its time.
    pub(super) fn add(&mut self, stage: Stage, poses: &[(&Forecast, Pose)]) {
        for (quantity, stages) in self.0.iter_mut().enumerate() {
            let looks: Vec<_> =
                poses.iter().filter_map(|(forecast, real)| forecast.0[quantity].look(real)).collect();
            stages[stage as usize].extend((!looks.is_empty()).then(|| mean(&looks)));
        }
    }

    /// The regions came from so many `samples`. Chance rejects any true one with probability at most `alpha`.
    pub(super) fn coverage(&self, samples: u64, alpha: f64) -> Vec<Coverage> {
        let kinds = Forecast::QUANTITIES.into_iter().zip(&self.0).flat_map(|(quantity, stages)| {
            [Stage::End, Stage::Along]
                .into_iter()
                .zip(stages)
                .map(move |(stage, runs)| (quantity, stage, runs))
        });
        let kinds: Vec<_> = kinds.filter(|kind| !kind.2.is_empty()).collect();
        let significance = alpha / (kinds.len() * LEVELS.len()) as f64;
        let rows = kinds.into_iter().flat_map(|(quantity, stage, looks)| {
            let runs = looks.len() as u64;
            LEVELS.into_iter().zip(mean(looks)).map(move |(level, Look { inside, predicted, size })| {
                // Looks at one run are not independent, but their mean varies no more than one trial does.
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
            })
        });
        rows.collect()
    }
}
