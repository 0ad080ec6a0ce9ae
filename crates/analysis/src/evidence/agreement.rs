//! Tests whether the count of successes in real trials is consistent with a predicted success rate.

use serde::Serialize;
use vipars_engine::Error;
use vipars_engine::statistics::clopper_pearson;

use super::binomial;

/// The statistical power at which a difference between the true and the predicted rate counts as detectable.
const POWER: f64 = 0.8;

/// The outcome of testing a prediction against trials. Trials can reject a prediction, but never prove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Finding {
    /// The difference is small enough to be due to chance.
    #[serde(rename = "not rejected")]
    NotRejected,
    /// The outcome depends on how the logs that end before they decide the criterion would have ended.
    #[serde(rename = "undecided")]
    Undecided,
    /// The difference is too large for chance.
    #[serde(rename = "rejected")]
    Rejected,
}

/// A predicted success rate. If it was estimated by sampling, the interval says where the model's exact rate lies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prediction {
    pub rate: f64,
    pub interval: [f64; 2],
}

impl Prediction {
    /// A rate that the user gave, which is taken to be exact.
    pub(super) fn stated(rate: f64) -> Result<Self, String> {
        let fault = || format!("the predicted rate {rate} is not from 0 to 1: for 85%, give 0.85");
        (0.0..=1.0).contains(&rate).then_some(Self { rate, interval: [rate; 2] }).ok_or_else(fault)
    }

    /// A rate that was estimated from `runs` sampled runs, with its Clopper-Pearson interval at the level `alpha`.
    pub(super) fn sampled(rate: f64, runs: u64, alpha: f64) -> Self {
        let [lower, upper] = clopper_pearson((rate * runs as f64).round() as u64, runs, alpha);
        Self { rate, interval: [lower.min(rate), upper.max(rate)] }
    }

    /// The p-value of the exact binomial test, for the rate in the interval that is nearest to the observed one.
    /// Testing that rate ensures that a model is never rejected merely for the sampling error of its prediction.
    pub(super) fn p_value(self, successes: u64, trials: u64) -> f64 {
        let nearest = (successes as f64 / trials as f64).clamp(self.interval[0], self.interval[1]);
        binomial::exact_test(successes, trials, nearest)
            .max(binomial::exact_test(successes, trials, self.rate))
    }

    /// The greatest p-value of any number of successes from `least` to `most`.
    pub(super) fn best_p_value(self, [least, most]: [u64; 2], trials: u64) -> f64 {
        let expected = self.rate * trials as f64;
        let counts = [expected.floor(), expected.ceil()].map(|count| (count as u64).clamp(least, most));
        self.p_value(counts[0], trials).max(self.p_value(counts[1], trials))
    }
}

/// How many real trials succeeded, failed or were left undecided.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Count {
    pub successes: u64,
    /// The trials that are known to have succeeded or failed.
    pub trials: u64,
    /// The trials whose logs end before they decide the criterion.
    pub undecided: u64,
}

impl Count {
    pub(super) fn new(successes: u64, trials: u64) -> Result<Self, String> {
        if successes > trials {
            Err(format!("there are more successes ({successes}) than trials ({trials})"))
        } else if !(1..=binomial::MOST_TRIALS).contains(&trials) {
            Err(format!("the number of trials must be from 1 to {}, and is {trials}", binomial::MOST_TRIALS))
        } else {
            Ok(Self { successes, trials, undecided: 0 })
        }
    }

    pub(super) fn add(&mut self, success: bool, times: u64) {
        self.successes += u64::from(success) * times;
        self.trials += times;
    }
}

/// A prediction and its trials, before they are tested.
pub(super) struct Pair {
    pub name: String,
    pub prediction: Prediction,
    pub count: Count,
}

/// A predicted and an empirical rate, side by side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Agreement {
    /// The name of the criterion or experiment.
    pub name: String,
    /// The predicted rate.
    pub predicted: f64,
    /// The lower end of the interval in which the model's own rate lies.
    pub predicted_lower: f64,
    /// The upper end of that interval.
    pub predicted_upper: f64,
    /// How many trials succeeded.
    pub successes: u64,
    /// How many trials were decided.
    pub trials: u64,
    /// How many more logs end before they decide the criterion.
    pub undecided: u64,
    /// The share of the decided trials that succeeded.
    pub empirical: f64,
    /// The lower end of its Clopper-Pearson interval.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
    /// The statistic of the z test. It is absent if a prediction of 0 or 1 rules out what happened.
    pub z: Option<f64>,
    /// The z test's p, towards the side observed.
    pub p_one_sided: f64,
    /// The p of the two-sided exact binomial test.
    pub p_exact: f64,
    /// The greatest such p over the predicted interval, and over the ways in which the undecided logs could end.
    pub p_lenient: f64,
    /// The prediction is rejected if `p_lenient` is at most this.
    pub significance: f64,
    /// If the true rate were this or less, the test would reject the prediction 4 times in 5. It is absent if there
    /// are too few trials to detect even a rate of 0.
    pub detectable_below: Option<f64>,
    /// If the true rate were this or more, the test would reject the prediction 4 times in 5. It is absent if there
    /// are too few trials to detect even a rate of 1.
    pub detectable_above: Option<f64>,
    /// What the trials say.
    pub finding: Finding,
    /// The finding as a sentence.
    pub conclusion: String,
}

impl Agreement {
    /// Tests several pairs with the Bonferroni correction: if all the predictions are true, the probability of
    /// rejecting any of them is at most `alpha`.
    pub(super) fn all(pairs: Vec<Pair>, alpha: f64) -> Result<Vec<Self>, Error> {
        let significance = alpha / pairs.len() as f64;
        pairs.into_iter().map(|pair| Self::new(pair, alpha, significance)).collect()
    }

    fn new(Pair { name, prediction, count }: Pair, alpha: f64, significance: f64) -> Result<Self, Error> {
        let Count { successes, trials, undecided } = count;
        Count::new(successes, trials).map_err(|cause| Error::new(format!("`{name}`: {cause}")))?;
        // The undecided logs might all have failed or all have succeeded. The finding is `Undecided` if that
        // matters.
        let (extremes, all) = ([successes, successes + undecided], trials + undecided);
        let p_lenient = prediction.best_p_value(extremes, all);
        let finding = if p_lenient <= significance {
            Finding::Rejected
        } else if extremes.iter().any(|&count| prediction.p_value(count, all) <= significance) {
            Finding::Undecided
        } else {
            Finding::NotRejected
        };
        let (z, p_one_sided) = binomial::z_test(successes, trials, prediction.rate);
        let [lower, upper] = clopper_pearson(successes, trials, alpha);
        let [detectable_below, detectable_above] =
            binomial::detectable(prediction.interval, trials, significance, POWER);
        let conclusion = match finding {
            Finding::NotRejected => {
                "The difference can be chance, so the trials do not reject the prediction. Nor do they prove it."
            }
            Finding::Undecided => {
                "Whether the prediction is rejected hangs on the logs that do not decide it."
            }
            Finding::Rejected if (successes as f64) < prediction.rate * all as f64 => {
                "The trials reject the prediction: the real rate is lower, by more than chance explains."
            }
            Finding::Rejected => {
                "The trials reject the prediction: the real rate is higher, by more than chance explains."
            }
        };
        Ok(Self {
            name,
            predicted: prediction.rate,
            predicted_lower: prediction.interval[0],
            predicted_upper: prediction.interval[1],
            successes,
            trials,
            undecided,
            empirical: successes as f64 / trials as f64,
            lower,
            upper,
            z: Some(z).filter(|z| z.is_finite()),
            p_one_sided,
            p_exact: binomial::exact_test(successes, trials, prediction.rate),
            p_lenient,
            significance,
            detectable_below,
            detectable_above,
            finding,
            conclusion: conclusion.into(),
        })
    }
}
