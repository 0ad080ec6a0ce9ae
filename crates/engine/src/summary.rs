//! The distribution of a number over weighted runs, in bounded memory.

use serde::{Deserialize, Serialize};

use super::estimate::TIE;

/// With more distinct values than this, neighbours are merged unless the summary is exact, which moves a quantile by at most 1 part in 2,000
/// of the probability.
const MOST_VALUES: usize = 8192;

/// A distribution in a few numbers.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub sd: f64,
    /// The least value that was met.
    pub min: f64,
    /// The 5% quantile.
    pub p05: f64,
    /// The 25% quantile.
    pub p25: f64,
    /// The median.
    pub median: f64,
    /// The 75% quantile.
    pub p75: f64,
    /// The 95% quantile.
    pub p95: f64,
    /// The greatest value that was met.
    pub max: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SummaryBuilder {
    /// Values and their weights, that are not yet counted in the other fields.
    pending: Vec<(f64, f64)>,
    /// In ascending order.
    values: Vec<(f64, f64)>,
    weight: f64,
    mean: f64,
    /// The weighted sum of squared deviations.
    squares: f64,
    extremes: Option<(f64, f64)>,
    /// Whether every distinct value is kept.
    is_exact: bool,
}

impl SummaryBuilder {
    /// One whose quantiles are exact, and whose memory grows with the number of distinct values.
    pub(super) fn exact() -> Self {
        Self { is_exact: true, ..Self::default() }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<(f64, f64)>() * (self.pending.capacity() + self.values.capacity())
    }

    pub(super) fn add(&mut self, value: f64, weight: f64) {
        self.pending.push((value, weight));
        if self.pending.len() > self.values.len().max(8 * MOST_VALUES) {
            self.settle();
        }
    }

    /// Counts what has been added, in an order that does not depend on the order of its arrival.
    pub(super) fn settle(&mut self) {
        let mut values = std::mem::take(&mut self.pending);
        values.retain(|value| value.1 > 0.0);
        sort_and_join(&mut values);
        let Some(extremes) = values.first().zip(values.last()).map(|(first, last)| (first.0, last.0)) else {
            return;
        };
        let weight: f64 = values.iter().map(|value| value.1).sum();
        let mean = values.iter().map(|value| value.0 * (value.1 / weight)).sum();
        let squares = values.iter().map(|value| (value.0 - mean) * (value.0 - mean) * value.1).sum();
        self.merge(Self { values, weight, mean, squares, extremes: Some(extremes), ..Self::default() });
    }

    /// Takes in a settled builder, by the update of Chan, Golub and LeVeque (1979).
    pub(super) fn merge(&mut self, other: Self) {
        let Some((low, high)) = other.extremes else { return };
        let (gap, share) = (other.mean - self.mean, other.weight / (self.weight + other.weight));
        self.squares += other.squares + gap * self.weight * share * gap;
        (self.mean, self.weight) = (self.mean + gap * share, self.weight + other.weight);
        self.extremes = Some(self.extremes.map_or((low, high), |own| (own.0.min(low), own.1.max(high))));
        self.values.extend(other.values);
        sort_and_join(&mut self.values);
        if self.values.len() > MOST_VALUES && !self.is_exact {
            let most = 4.0 * self.weight / MOST_VALUES as f64;
            self.values.dedup_by(|next, kept| {
                let joins = kept.1 + next.1 <= most;
                if joins {
                    *kept = (kept.0 + (next.0 - kept.0) * (next.1 / (kept.1 + next.1)), kept.1 + next.1);
                }
                joins
            });
        }
    }

    pub(super) fn weight(&self) -> f64 {
        self.weight
    }

    /// Each value with the weight up to it, by Kahan's summation, whose error does not grow with their number.
    fn cumulative(&self) -> impl Iterator<Item = (f64, f64)> {
        self.values.iter().scan((0.0, 0.0), |(sum, excess), &(value, weight)| {
            let term = weight - *excess;
            (*sum, *excess) = (*sum + term, (*sum + term - *sum) - term);
            Some((value, *sum))
        })
    }

    /// Absent if it has no value.
    pub(super) fn summary(&self) -> Option<Summary> {
        let (min, max) = self.extremes?;
        let total = self.cumulative().last()?.1;
        let quantile = |share: f64| {
            // Rounding must not carry a quantile past a value whose cumulative weight equals the share.
            let needed = share * total * (1.0 - TIE);
            self.cumulative().find(|reached| reached.1 >= needed).map_or(max, |reached| reached.0)
        };
        let [p05, p25, median, p75, p95] = [0.05, 0.25, 0.5, 0.75, 0.95].map(quantile);
        let (mean, sd) = (self.mean.clamp(min, max), (self.squares / self.weight).sqrt());
        Some(Summary { mean, sd, min, p05, p25, median, p75, p95, max })
    }
}

fn sort_and_join(values: &mut Vec<(f64, f64)>) {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    values.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        kept.1 += if same { next.1 } else { 0.0 };
        same
    });
}
