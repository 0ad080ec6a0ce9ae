//! Distributions: their valid arguments, and draws from them.

use nalgebra::DMatrix;
use pars::model::Builtin;
use smallvec::smallvec;
use vipars_base::keyed::Key;
use vipars_base::operator::{Binary, Unary};

use super::graph::{Draws, Variate};
use super::value::Tag;
use super::{Machine, Num, Value};

/// How far, relative to its diagonal, a covariance may be from symmetric and semidefinite.
const ROUNDING: f64 = 1e-9;
/// How many deviations from its mean the nearer bound of a truncated normal may lie. Much farther out, the probability of
/// the tail is too small for a double.
const FARTHEST_BOUND: f64 = 35.0;
const NO_COVARIANCE: &str = "this is no covariance matrix";

/// Checks the arguments of any distribution but `mvnormal`.
pub(super) fn validate(m: &Machine, distribution: Builtin, arguments: &[Value]) {
    let first = arguments[0].leaves();
    match distribution {
        Builtin::TruncatedNormal => {
            validate(m, Builtin::Normal, arguments);
            let [mean, sd, low, high] = [0, 1, 2, 3].map(|index| arguments[index].num());
            let detail =
                || format!("the mean is {mean}, the deviation {sd}, and the bounds are {low} and {high}");
            m.require(
                m.at_most(low, high),
                "the bounds of `truncated_normal` are the wrong way round",
                detail,
            );
            let gap = m.max(m.subtract(low, mean), m.subtract(mean, high));
            let is_near = m.at_most(gap, m.multiply(sd, FARTHEST_BOUND));
            m.require(
                is_near,
                "the bounds of `truncated_normal` lie more than 35 deviations from its mean",
                detail,
            );
        }
        Builtin::Gamma | Builtin::Weibull => {
            let (shape, scale) = (first[0], arguments[1].num());
            m.require(m.less(0.0, shape), "the shape is not positive", || format!("it is {shape}"));
            m.require(m.at_most(0.0, scale), "the scale is negative", || format!("it is {scale}"));
        }
        Builtin::Normal | Builtin::LogNormal => {
            for sd in arguments[1].leaves() {
                m.require(m.at_most(0.0, sd), "the standard deviation is negative", || format!("it is {sd}"));
            }
        }
        Builtin::Uniform => {
            for (low, high) in first.into_iter().zip(arguments[1].leaves()) {
                m.require(m.at_most(low, high), "the bounds of `uniform` are the wrong way round", || {
                    format!("the lower is {low} and the upper {high}")
                });
            }
        }
        Builtin::Exponential => {
            m.require(m.less(0.0, first[0]), "the rate is not positive", || format!("it is {}", first[0]));
        }
        Builtin::Bernoulli => {
            let detail = || format!("it is {}", first[0]);
            m.require(m.at_most(0.0, first[0]), "the probability is negative", detail);
            m.require(m.at_most(first[0], 1.0), "the probability is above 1", detail);
        }
        _ => {
            for (index, &weight) in first.iter().enumerate() {
                m.require(m.at_most(0.0, weight), "a weight is negative", || {
                    format!("weight {index} is {weight}")
                });
            }
            let positive = m.any(first.iter().map(|&weight| m.less(0.0, weight)));
            m.require(positive, "all weights are zero", || "one must be positive".into());
        }
    }
}

/// `mvnormal`, as its mean and the rows of the covariance's Cholesky factor.
///
/// The factorisation is spelled out because the entries may be unknown, and the matrix singular.
pub(super) fn multivariate_normal(m: &Machine, mean: &Value, rows: &Value) -> Value {
    let size = mean.items().len();
    let covariance = DMatrix::from_row_slice(size, size, &rows.leaves());
    let mut factor: Vec<Vec<Num>> = Vec::new();
    for i in 0..size {
        let mut row = Vec::new();
        for (j, above) in factor.iter().enumerate() {
            let (entry, mirror) = (covariance[(i, j)], covariance[(j, i)]);
            let slack = m.multiply(m.add(covariance[(i, i)], covariance[(j, j)]), ROUNDING);
            let negligible = |x| m.at_most(m.unary(Unary::Abs, x), slack);
            m.require(negligible(m.subtract(entry, mirror)), NO_COVARIANCE, || {
                format!("it is not symmetric: {entry} stands opposite {mirror}")
            });
            let rest = m.subtract(entry, m.dot(&row, above));
            let regular = m.less(0.0, above[j]);
            m.require(m.or(regular, negligible(rest)), NO_COVARIANCE, || {
                "it is not positive semidefinite".into()
            });
            row.push(m.select(regular, m.divide(rest, m.select(regular, above[j], 1.0)), 0.0));
        }
        let rest = m.subtract(covariance[(i, i)], m.dot(&row, &row));
        let slack = m.multiply(covariance[(i, i)], ROUNDING);
        m.require(m.at_most(0.0, m.add(rest, slack)), NO_COVARIANCE, || {
            "it is not positive semidefinite".into()
        });
        row.push(m.unary(Unary::Sqrt, m.max(rest, 0.0)));
        factor.push(row);
    }
    let factor = factor.into_iter().map(Value::from_iter).collect();
    Value::Group(Tag::Made(Builtin::MvNormal), [mean.clone(), factor].into())
}

/// The quantile of a truncated normal at the probability `Phi(z)`. It works with the lesser of the probabilities below
/// and above the result, since a double keeps few digits of the greater.
fn truncated_normal(m: &Machine, [mean, sd, low, high]: [Num; 4], z: Num) -> Num {
    let below = |x| m.unary(Unary::Phi, x);
    let above = |x| below(m.unary(Unary::Negate, x));
    let [from, to] = [low, high].map(|bound| m.ratio(m.subtract(bound, mean), sd));
    let weights = [above(z), below(z)];
    let (lower, upper) =
        (m.dot(&[below(from), below(to)], &weights), m.dot(&[above(from), above(to)], &weights));
    let offset = m.multiply(sd, m.unary(Unary::Probit, m.min(lower, upper)));
    let x = m.select(m.less(lower, upper), m.add(mean, offset), m.subtract(mean, offset));
    pars::arithmetic::clamp(m, x, low, high)
}

impl Machine {
    /// Draws from a distribution, or from each of a list of them.
    pub fn sample(&self, distribution: &Value, site: Key, occurrence: Num) -> Value {
        let is_weighted = self.graph.borrow().draws == Draws::Weighted;
        let site = self.luck.keys.as_ref().and_then(|keys| keys.get(&site)).map_or(site, |&paired| paired);
        Sampler { m: self, occurrence, is_weighted }.sample(distribution, site, 0)
    }
}

struct Sampler<'a> {
    m: &'a Machine,
    occurrence: Num,
    /// Whether draws are recorded for the filter: see [`Draws`].
    is_weighted: bool,
}

impl Sampler<'_> {
    /// Draws item `index` of the group named by `site`. Keys follow the structure alone, so that what one item
    /// is cannot shift the draws of the next.
    fn sample(&self, distribution: &Value, site: Key, index: usize) -> Value {
        let m = self.m;
        let Value::Group(tag, arguments) = distribution else {
            unreachable!("the type checker promised a distribution")
        };
        let inner = site.child(3 * index as u64);
        let components = |draw: &dyn Fn(Key, usize, Num, Num) -> Num| match (&arguments[0], &arguments[1]) {
            (Value::Num(a), b) => draw(site, index, *a, b.num()).into(),
            (a, b) => (a.items().iter().enumerate())
                .map(|(index, a)| draw(inner, index, a.num(), b.items().get(index).unwrap_or(b).num()))
                .collect(),
        };
        match tag {
            Tag::Items => {
                arguments.iter().enumerate().map(|(index, item)| self.sample(item, inner, index)).collect()
            }
            Tag::Either => self.either(arguments[0].num(), [&arguments[1], &arguments[2]], site, index),
            Tag::Made(Builtin::Normal) => {
                components(&|site, index, mean, sd| m.add(mean, m.multiply(sd, self.normal(site, index))))
            }
            Tag::Made(Builtin::Uniform) => components(&|site, index, low, high| {
                m.add(low, m.multiply(m.subtract(high, low), self.uniform(site, index)))
            }),
            Tag::Made(Builtin::MvNormal) => {
                let normals: Vec<_> =
                    (0..arguments[0].items().len()).map(|index| self.normal(inner, index)).collect();
                let rows = arguments[0].items().iter().zip(arguments[1].items());
                rows.map(|(mean, row)| m.add(mean.num(), m.dot(&row.leaves(), &normals))).collect()
            }
            Tag::Made(Builtin::Exponential) => {
                m.divide(self.exponential(site, index), arguments[0].num()).into()
            }
            // Each of these is a monotone function of one variate, so every engine handles it as it does that variate.
            Tag::Made(Builtin::LogNormal) => components(&|site, index, mu, sigma| {
                m.unary(Unary::Exp, m.add(mu, m.multiply(sigma, self.normal(site, index))))
            }),
            Tag::Made(Builtin::Gamma) => components(&|site, index, shape, scale| {
                m.multiply(scale, m.binary(Binary::GammaQuantile, shape, self.normal(site, index)))
            }),
            Tag::Made(Builtin::Weibull) => components(&|site, index, shape, scale| {
                m.multiply(scale, m.binary(Binary::Power, self.exponential(site, index), m.ratio(1.0, shape)))
            }),
            Tag::Made(Builtin::TruncatedNormal) => {
                truncated_normal(m, [0, 1, 2, 3].map(|at| arguments[at].num()), self.normal(site, index))
                    .into()
            }
            Tag::Made(Builtin::Bernoulli) => self.bernoulli(arguments, site, index).into(),
            Tag::Made(Builtin::Choice) => self.choice(&arguments[0], arguments.get(1), site, index).into(),
            Tag::Made(_) => {
                let chosen = self.choice(&arguments[0], arguments.get(2), site, index);
                let parts = arguments[1].items().iter().enumerate();
                let parts: Vec<_> = parts.map(|(index, part)| self.sample(part, inner, index)).collect();
                match chosen {
                    Num::Known(chosen) => parts[chosen as usize].clone(),
                    Num::Node(_) => Value::pick(m, &parts.iter().collect::<Vec<_>>(), chosen),
                }
            }
        }
    }

    fn either(&self, condition: Num, arms: [&Value; 2], site: Key, index: usize) -> Value {
        let [yes, no] = arms.map(|arm| self.sample(arm, site, index));
        Value::select(self.m, condition, &yes, &no)
    }

    /// Neighbours share one pair of normal variates.
    fn normal(&self, site: Key, index: usize) -> Num {
        let variate = if index.is_multiple_of(2) { Variate::FirstNormal } else { Variate::SecondNormal };
        self.m.draw(site.child(3 * (index / 2) as u64 + 1), variate, self.occurrence, &[])
    }

    fn draw(&self, site: Key, index: usize, variate: Variate, weights: &[Num]) -> Num {
        self.m.draw(site.child(3 * index as u64 + 2), variate, self.occurrence, weights)
    }

    fn uniform(&self, site: Key, index: usize) -> Num {
        self.draw(site, index, Variate::Uniform, &[])
    }

    fn exponential(&self, site: Key, index: usize) -> Num {
        let m = self.m;
        if self.is_weighted {
            return self.draw(site, index, Variate::Exponential, &[]);
        }
        m.unary(Unary::Negate, m.unary(Unary::Ln, m.max(self.uniform(site, index), f64::MIN_POSITIVE)))
    }

    /// The arguments are the probability and, if the evaluator has found them, more precise weights.
    fn bernoulli(&self, arguments: &[Value], site: Key, index: usize) -> Num {
        let (m, p) = (self.m, arguments[0].num());
        if self.is_weighted {
            let weights = arguments.get(1).map_or_else(|| smallvec![p, m.complement(p)], Value::leaves);
            return m.less(self.outcome(&weights, site, index), 0.5);
        }
        if let Num::Known(0.0 | 1.0) = p { p } else { m.less(self.uniform(site, index), p) }
    }

    /// A discrete draw for the filter, unless only one outcome is possible.
    fn outcome(&self, weights: &[Num], site: Key, index: usize) -> Num {
        let mut possible = weights.iter().enumerate().filter(|(_, weight)| **weight != Num::Known(0.0));
        match (possible.next(), possible.next()) {
            (Some((only, _)), None) => Num::Known(only as f64),
            _ => self.draw(site, index, Variate::Discrete, weights),
        }
    }

    fn choice(&self, weights: &Value, precise: Option<&Value>, site: Key, index: usize) -> Num {
        let (m, weights) = (self.m, weights.leaves());
        let (mut total, mut sums) = (Num::Known(0.0), Vec::new());
        // The filter has no use for the sums, but adding them checks that they are finite.
        for &weight in &weights {
            total = m.add(total, weight);
            sums.push(total);
        }
        if self.is_weighted {
            return self.outcome(&precise.map_or(weights, Value::leaves), site, index);
        }
        let thresholds: Vec<_> = sums[..sums.len() - 1].iter().map(|&sum| m.ratio(sum, total)).collect();
        let u = self.uniform(site, index);
        thresholds.iter().fold(Num::Known(0.0), |reached, &threshold| m.add(reached, m.at_most(threshold, u)))
    }
}
