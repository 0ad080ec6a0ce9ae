//! The difference between two missions that have met the same luck, and its interval.

use vipars_engine::statistics::{critical_t, critical_z};
use vipars_flow::Outcome;

/// With fewer counted runs than this on one side, the normal approximation is not trusted.
const FEW_RUNS: f64 = 30.0;

/// Two values, the new one less the old, and the interval of that.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub old: Option<f64>,
    pub new: Option<f64>,
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

/// The least mean of a variable that was 1, 0 and -1 so often, at `z` standard errors.
///
/// It inverts the likelihood ratio test, after one of the highest observations has been replaced by -1. That makes up
/// for the counts being whole, and for an outcome that has not been seen. A test enumerates its coverage.
fn least_mean(mut counts: [f64; 3], z: f64) -> f64 {
    let Some(highest) = counts.iter().position(|&count| count > 0.0) else { return -1.0 };
    counts[highest] -= 1.0;
    counts[2] += 1.0;
    let (n, [up, _, down]) = (counts.iter().sum::<f64>(), counts);
    let deviance = |mean: f64| {
        // The likeliest probability of -1 under this mean is the root of a quadratic (Tango 1998).
        let b = up + down - mean * (2.0 * n - up + down);
        let falls = (b + (b * b + 8.0 * n * down * mean * (1.0 - mean)).max(0.0).sqrt()) / (4.0 * n);
        let terms =
            counts.iter().zip([falls + mean, 1.0 - 2.0 * falls - mean, falls]).filter(|term| *term.0 > 0.0);
        2.0 * terms.map(|(count, p)| count * (count / n / p.max(f64::MIN_POSITIVE)).ln()).sum::<f64>()
    };
    let (mut low, mut high) = (-1.0_f64, (up - down) / n);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        *(if deviance(middle) > z * z { &mut low } else { &mut high }) = middle;
    }
    low
}

/// How many runs had each pair of outcomes, the old one first.
#[derive(Clone, Copy, Default)]
pub(super) struct Table(pub [[u64; 3]; 3]);

impl Table {
    fn cells(&self) -> impl Iterator<Item = ([usize; 2], f64)> {
        (0..9).map(|cell| ([cell / 3, cell % 3], self.0[cell / 3][cell % 3] as f64))
    }

    /// On one side, the share of the counted runs that hold, and how many are counted.
    fn share(&self, side: usize) -> (f64, f64) {
        let count = |outcome| {
            self.cells().filter(|cell| cell.0[side] == outcome as usize).map(|cell| cell.1).sum::<f64>()
        };
        let counted = count(Outcome::Holds) + count(Outcome::Fails);
        (count(Outcome::Holds) / counted, counted)
    }

    /// Whether `given` has excluded different runs on the two sides. The interval is then only approximate.
    pub(super) fn is_lopsided(&self) -> bool {
        let excluded = Outcome::Excluded as usize;
        self.cells().any(|([old, new], count)| count > 0.0 && (old == excluded) != (new == excluded))
    }

    /// The variance of the change by the delta method, as if two more runs had flipped.
    pub(super) fn variance(&self) -> f64 {
        let (old, new) = (self.share(0), self.share(1));
        let influence = |outcome: usize, (p, counted): (f64, f64)| [-p, 1.0 - p, 0.0][outcome] / counted;
        let squares =
            self.cells().map(|([a, b], count)| count * (influence(b, new) - influence(a, old)).powi(2));
        squares.sum::<f64>() + 2.0 / (old.1 * new.1)
    }

    /// The change of the probability that the criterion holds, with an interval that misses with probability `alpha`.
    pub(super) fn change(&self, alpha: f64) -> Change {
        let ((old, old_runs), (new, new_runs), z) = (self.share(0), self.share(1), critical_z(alpha));
        let (old, new) = ((old_runs > 0.0).then_some(old), (new_runs > 0.0).then_some(new));
        let change = new.zip(old).map(|(new, old)| new - old);
        let interval = change.map(|change| match self.0.map(|row| row.map(|count| count as f64)) {
            _ if self.is_lopsided() && old_runs.min(new_runs) < FEW_RUNS => [-1.0, 1.0],
            _ if self.is_lopsided() => {
                // The second term is the exact bound on the share of flips, had none been seen.
                let reach = (z * self.variance().sqrt()).hypot((2.0 / alpha).ln() / old_runs.min(new_runs));
                [(change - reach).max(-1.0), (change + reach).min(1.0)]
            }
            [[fails, up, _], [down, holds, _], _] => {
                [least_mean([up, fails + holds, down], z), -least_mean([down, fails + holds, up], z)]
            }
        });
        Change { old, new, change, interval }
    }
}

/// The means of pairs of numbers and the sums of the products of their deviations, by Welford's update.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    means: [f64; 2],
    products: [[f64; 2]; 2],
}

impl Moments {
    fn add(&mut self, pair: [f64; 2]) {
        self.count += 1.0;
        let before = [0, 1].map(|k| pair[k] - self.means[k]);
        self.means = [0, 1].map(|k| self.means[k] + before[k] / self.count);
        self.products =
            [0, 1].map(|i| [0, 1].map(|k| self.products[i][k] + before[i] * (pair[k] - self.means[k])));
    }

    /// The sum of the squares of `a` times the first number, plus `b` times the second, plus `c`.
    fn squares(&self, a: f64, b: f64, c: f64) -> f64 {
        let [[first, mixed], [_, second]] = self.products;
        let mean = a * self.means[0] + b * self.means[1] + c;
        a * a * first + 2.0 * a * b * mixed + b * b * second + self.count * mean * mean
    }
}

/// A measure's values in the same runs of both missions.
#[derive(Clone, Copy, Default)]
pub(super) struct Values {
    /// The old value and the change, where both took the measure.
    both: Moments,
    /// Where only the old mission took it, and where only the new one did.
    only: [Moments; 2],
    runs: f64,
}

impl Values {
    pub(super) fn add(&mut self, old: Option<f64>, new: Option<f64>) {
        self.runs += 1.0;
        match (old, new) {
            (Some(old), Some(new)) => self.both.add([old, new - old]),
            (Some(old), None) => self.only[0].add([old, 0.0]),
            (None, Some(new)) => self.only[1].add([new, 0.0]),
            (None, None) => {}
        }
    }

    /// On each side, the share of the runs that never took the measure.
    pub(super) fn never(&self) -> [f64; 2] {
        self.only.map(|only| 1.0 - (self.both.count + only.count) / self.runs)
    }

    /// The change of the mean, with Student's interval from the variance of the delta method.
    pub(super) fn change(&self, alpha: f64) -> Change {
        let (both, counts) = (self.both, self.only.map(|only| self.both.count + only.count));
        let shared = [both.means[0], both.means[0] + both.means[1]];
        let means = [0, 1].map(|side| {
            shared[side] + (self.only[side].means[0] - shared[side]) * self.only[side].count / counts[side]
        });
        let [old, new] = [0, 1].map(|side| (counts[side] > 0.0).then_some(means[side]));
        let change = new.zip(old).map(|(new, old)| new - old);
        let ([a, b], fewest) = (counts.map(f64::recip), counts[0].min(counts[1]));
        let variance = both.squares(b - a, b, a * means[0] - b * means[1])
            + self.only[0].squares(a, 0.0, -a * means[0])
            + self.only[1].squares(b, 0.0, -b * means[1]);
        let interval = change.filter(|_| fewest > 1.0).map(|change| {
            let reach = critical_t(fewest.min(1e4) as usize, alpha)
                * (variance.max(0.0) * fewest / (fewest - 1.0)).sqrt();
            [change - reach, change + reach]
        });
        Change { old, new, change, interval }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use statrs::function::factorial::ln_factorial;

    use super::*;

    #[test]
    fn the_lower_end_misses_no_more_often_than_it_claims() {
        for (n, most, alpha) in
            [(10, 10, 0.05), (60, 60, 0.05), (60, 60, 0.002), (2000, 70, 0.05), (2000, 70, 0.002)]
        {
            let counts =
                (0..=most).flat_map(|up| (0..=most.min(n - up)).map(move |down| [up, n - up - down, down]));
            let bounded =
                |counts: [u64; 3]| (counts, least_mean(counts.map(|count| count as f64), critical_z(alpha)));
            let bounds: Vec<_> = counts.map(bounded).collect();
            let scale = if most < n { 0.015 } else { 0.999 } / 12.0;
            for (up, down) in (0..=12).flat_map(|up| (0..=12 - up).map(move |down| (up, down))) {
                let [up, down] = [up, down].map(|steps| f64::from(steps) * scale + 1e-9);
                let probability = |counts: &[u64; 3]| {
                    let terms = counts.iter().zip([up, 1.0 - up - down, down]);
                    terms
                        .fold(ln_factorial(n), |sum, (&count, p)| {
                            sum + count as f64 * p.ln() - ln_factorial(count)
                        })
                        .exp()
                };
                let missed: f64 =
                    bounds.iter().filter(|own| own.1 > up - down).map(|own| probability(&own.0)).sum();
                assert!(missed <= alpha / 2.0, "{missed} of {n} runs at {up} and {down}");
            }
        }
    }

    #[test]
    fn a_measure_that_both_took_gets_the_paired_t_interval() {
        let mut values = Values::default();
        [(1.0, 1.5), (2.0, 3.0), (7.0, 8.5), (4.0, 5.0)]
            .into_iter()
            .for_each(|(a, b)| values.add(Some(a), Some(b)));
        // The differences have the mean 1 and the variance 1/6, and Student's quantile for 3 degrees is 3.182446.
        let reach = 3.182446 * (1.0_f64 / 24.0).sqrt();
        assert_relative_eq!(
            &values.change(0.05).interval.unwrap()[..],
            &[1.0 - reach, 1.0 + reach][..],
            epsilon = 1e-5
        );
    }
}
