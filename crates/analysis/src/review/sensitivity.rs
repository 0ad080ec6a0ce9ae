//! How each criterion's probability moves when one param is lowered or raised, and when the tick is halved.
//!
//! It uses common random numbers: draws are keyed, so run k of a changed mission has the same draws as run k of the
//! original. A change is estimated from the runs whose outcome flips, which takes far fewer runs than two
//! independent estimates would.

use std::sync::atomic::{AtomicU64, Ordering};

use pars::model::split_alias;
use rayon::prelude::*;
use serde::Serialize;
use vipars_base::format::significant;
use vipars_engine::statistics::critical_z;
use vipars_engine::{CriterionResult, Engine, Error, Options, Verdict, Verification, pool, sample_outcomes};
use vipars_flow::Outcome;
use vipars_load::{Inputs, Mission};

use super::{Numbers, Parameter, parameters};
use crate::units::WrittenUnit;

/// By default a vector is varied only if its name has one of these words. Other vectors are usually positions, for
/// which scaling has no meaning.
pub(crate) const SPREADS: [&str; 9] =
    ["noise", "error", "slip", "bias", "scatter", "leeway", "drift", "gust", "wind"];
const MOST_RUNS: u64 = 10_000_000;

/// What to vary, and how.
pub struct Variation {
    /// The params to vary. If it is empty, they are all the numbers that are neither 0 nor derived from other
    /// params.
    pub names: Vec<String>,
    /// The share of its value by which a param is lowered and raised.
    pub step: f64,
    /// How many runs are sampled for each changed value.
    pub runs: u64,
}

/// How the probabilities respond to each param. As JSON it is the field `sensitivity` of `vipars verify --json`.
#[derive(Serialize)]
pub struct Sensitivity {
    /// The share of its value by which each param was lowered and raised.
    pub step: f64,
    /// The runs for each changed value. It is absent if the filter computed the changes exactly.
    pub runs: Option<u64>,
    /// The results for each criterion, in the model's order.
    pub criteria: Vec<CriterionSensitivity>,
    /// The changed values that the model refuses.
    pub skipped: Vec<Skipped>,
}

/// A changed value at which the model has an error.
#[derive(Serialize)]
pub struct Skipped {
    /// The change, as `name=value`.
    pub setting: String,
    /// The model's error.
    pub reason: String,
}

/// How one criterion's probability responds to the changes.
#[derive(Serialize)]
pub struct CriterionSensitivity {
    /// The criterion's name.
    pub name: String,
    /// The params, with those that have a significant effect first, and then by the size of the effect.
    pub parameters: Vec<Influence>,
    /// The result with half the tick, unless the model has an error there.
    pub half_tick: Option<HalfTick>,
}

/// The effects of lowering and raising one param.
#[derive(Serialize)]
pub struct Influence {
    /// The param's name.
    pub name: String,
    /// Its value in the mission, in SI units.
    pub value: Numbers,
    /// The unit of that value, if it is known.
    pub unit: Option<String>,
    /// The unit in which the value was written, and is shown.
    pub written_unit: WrittenUnit,
    /// The effect of lowering it, unless that leaves the probability undefined or the model with an error.
    pub down: Option<Effect>,
    /// The effect of raising it, likewise.
    pub up: Option<Effect>,
}

/// A change of a probability, with its confidence interval. The intervals of one criterion's params hold
/// simultaneously, by the Bonferroni correction.
#[derive(Clone, Serialize)]
pub struct Effect {
    /// The changed value.
    pub value: Numbers,
    /// The new probability minus the original one.
    pub change: f64,
    /// The lower end of the change's interval.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
}

/// A criterion's result when the tick is halved, which shows whether the time step is fine enough.
#[derive(Serialize)]
pub struct HalfTick {
    /// The change of the probability.
    #[serde(flatten)]
    pub effect: Effect,
    /// The new probability.
    pub probability: f64,
    /// The new verdict, if the criterion has a threshold.
    pub verdict: Option<Verdict>,
}

impl Effect {
    /// Whether the change is significant: its interval excludes 0 by more than rounding.
    pub fn is_clear(&self) -> bool {
        self.lower > 1e-12 || self.upper < -1e-12
    }

    /// The difference of two independent results, with the interval of Newcombe (1998).
    fn between(value: Numbers, before: &CriterionResult, after: &CriterionResult) -> Option<Self> {
        let (old, new) = (before.probability?, after.probability?);
        let (below, above) =
            ((new - after.lower).hypot(before.upper - old), (after.upper - new).hypot(old - before.lower));
        Some(Self { value, change: new - old, lower: new - old - below, upper: new - old + above })
    }

    /// The difference between the outcomes of the same runs before and after a change. Each probability is a ratio,
    /// since a `given` can exclude runs, so the variance comes from the runs' influence functions. Following Bonett
    /// and Price (2012), one flipped run is added in each direction, so that the interval has a width even if no
    /// run flips.
    fn paired(value: Numbers, before: &[(Outcome, u32)], after: &[(Outcome, u32)], z: f64) -> Option<Self> {
        let share = |runs: &[(Outcome, u32)]| {
            let count = |outcome| runs.iter().filter(|run| run.0 == outcome).count() as f64;
            let counted = count(Outcome::Holds) + count(Outcome::Fails);
            (counted > 0.0).then(|| (count(Outcome::Holds) / counted, counted))
        };
        let (old, new) = (share(before)?, share(after)?);
        let influence = |outcome, (p, counted): (f64, f64)| match outcome {
            Outcome::Holds => (1.0 - p) / counted,
            Outcome::Fails => -p / counted,
            Outcome::Excluded => 0.0,
        };
        let squares =
            before.iter().zip(after).map(|(a, b)| (influence(b.0, new) - influence(a.0, old)).powi(2));
        let margin = z * (squares.sum::<f64>() + 2.0 / (old.1 * new.1)).sqrt();
        let change = new.0 - old.0;
        Some(Self { value, change, lower: (change - margin).max(-1.0), upper: (change + margin).min(1.0) })
    }
}

impl Influence {
    /// One of the param's values, in the unit in which it was written.
    pub fn show(&self, value: &Numbers) -> String {
        self.written_unit.text(&value.0, 4)
    }

    /// The effects of lowering and of raising, where they exist.
    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.down.iter().chain(&self.up)
    }

    /// Whether either effect is significant.
    pub fn is_clear(&self) -> bool {
        self.effects().any(Effect::is_clear)
    }

    /// The share of its value by which it was moved. For a count, which stays whole, that may not be the step.
    pub fn step(&self) -> Option<f64> {
        let pairs = self.value.0.iter().zip(&self.effects().next()?.value.0);
        pairs.filter(|(old, _)| **old != 0.0).map(|(old, new)| (new / old - 1.0).abs()).next()
    }

    fn size(&self) -> f64 {
        self.effects().map(|effect| effect.change.abs()).fold(0.0, f64::max)
    }
}

impl Variation {
    /// The params to vary. This is quick, so that a mistake shows before the work begins.
    pub(super) fn choose(&self, mission: &Mission) -> Result<Vec<Parameter>, Error> {
        if !(self.step > 0.0 && self.step <= 1.0) {
            return Err(Error::new(
                "the sensitivity's step must be above 0 and at most 1: for 20%, give 0.2",
            ));
        } else if !(1..=MOST_RUNS).contains(&self.runs) {
            return Err(Error::new(format!("the sensitivity's runs must be from 1 to {MOST_RUNS}")));
        }
        let mut all = parameters(&mission.loaded);
        let is_nonzero = |param: &Parameter| param.numbers.iter().flat_map(|all| &all.0).any(|&x| x != 0.0);
        for name in &self.names {
            let Some(param) = all.iter().find(|param| param.name == *name) else {
                let near = pars::nearest(name, all.iter().map(|param| param.name.as_str()));
                let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                return Err(Error::new(format!("--sensitivity: there is no param `{name}`{hint}")));
            };
            if !is_nonzero(param) {
                let cause =
                    if param.numbers.is_some() { "it is 0" } else { "it is no constant number or vector" };
                return Err(Error::new(format!("--sensitivity: `{name}` cannot be scaled, because {cause}")));
            }
        }
        all.retain(|param| {
            let is_real = param.numbers.as_ref().is_some_and(|numbers| numbers.0.len() == 1);
            let is_spread = split_alias(&param.name).1.split('_').any(|word| SPREADS.contains(&word));
            let is_independent = !param.is_derived && !["tick", "horizon"].contains(&param.name.as_str());
            self.names.contains(&param.name)
                || self.names.is_empty() && is_nonzero(param) && is_independent && (is_real || is_spread)
        });
        Ok(all)
    }

    /// A param's lowered and raised values. An integer above 1 without a unit is probably a count, so it stays
    /// whole.
    fn values(&self, parameter: &Parameter) -> [Numbers; 2] {
        let is_count =
            parameter.unit.is_none() && parameter.written.parse::<u64>().is_ok_and(|count| count > 1);
        let moved = |x: f64, sign: f64| match is_count {
            true => x + sign * (x * self.step).round().max(1.0),
            false => significant(x * (1.0 + sign * self.step), 12).parse().unwrap_or(x),
        };
        // To lower a negative number is to enlarge it.
        let is_negative = parameter.numbers.as_ref().is_some_and(|numbers| matches!(numbers.0[..], [..0.0]));
        (if is_negative { [1.0, -1.0] } else { [-1.0, 1.0] }).map(|sign| {
            Numbers(parameter.numbers.iter().flat_map(|all| &all.0).map(|&x| moved(x, sign)).collect())
        })
    }
}

impl Sensitivity {
    /// Varies each param and the tick. `result` must be the verification of `mission`, which was loaded from
    /// `inputs`, under these options.
    pub(super) fn new(
        (inputs, mission): (&Inputs, &Mission),
        options: &Options,
        result: &Verification,
        variation: &Variation,
    ) -> Result<Self, Error> {
        let (chosen, files) = (variation.choose(mission)?, mission.files());
        let is_exact = result.states.is_some();
        let load = |setting: &String| {
            let settings = inputs.settings.iter().chain([setting]).cloned().collect();
            Mission::load(&Inputs { settings, files: Some(files.clone()), ..inputs.clone() })
        };
        let engine = if is_exact { Engine::Auto } else { Engine::Sample };
        let basic = Options {
            engine,
            distributions: false,
            relative_precision: None,
            preview: None,
            ..options.clone()
        };
        let quiet = Options { threads: Some(1), progress: None, decide: false, ..basic.clone() };
        let sample = |mission: &Mission| {
            mission.with_job(|job| sample_outcomes(job, result.seed, variation.runs, options))
        };
        let before = if is_exact { Vec::new() } else { sample(mission)? };

        let changes = chosen.iter().flat_map(|param| {
            variation.values(param).map(|value| (format!("{}={}", param.name, value.text(15)), value))
        });
        let changes: Vec<_> = changes.collect();
        let z = critical_z((1.0 - options.confidence) / changes.len().max(1) as f64);
        let estimate = |(setting, value): &(String, Numbers)| -> Result<Vec<_>, Error> {
            let changed = load(setting)?;
            Ok(if is_exact {
                let after = changed.with_job(|job| vipars_engine::verify(job, &quiet, None))?;
                let pairs = result.criteria.iter().zip(&after.criteria);
                pairs.map(|(before, after)| Effect::between(value.clone(), before, after)).collect()
            } else {
                let pairs = before.iter().zip(sample(&changed)?);
                pairs.map(|(before, after)| Effect::paired(value.clone(), before, &after, z)).collect()
            })
        };
        let done = AtomicU64::new(0);
        let estimates = changes.par_iter().with_max_len(1).map(|change| {
            let reported =
                options.report("varying", done.fetch_add(1, Ordering::Relaxed), changes.len() as u64);
            reported.map(|()| estimate(change))
        });
        let estimates: Vec<_> = pool(options.threads)?.install(|| estimates.collect::<Result<_, _>>())?;

        let tick = Numbers(vec![result.tick / 2.0]);
        let halving = format!("tick={}", tick.text(15));
        let halved = load(&halving).and_then(|finer| finer.verify(&basic));
        // What was stopped above must not pass for a value that the model refuses.
        options.check_stop()?;
        let refusals =
            changes.iter().zip(&estimates).map(|(change, estimates)| (&change.0, estimates.as_ref().err()));
        let skipped = refusals.chain([(&halving, halved.as_ref().err())]).filter_map(|(setting, error)| {
            Some(Skipped { setting: setting.clone(), reason: error?.messages().into_iter().next()? })
        });
        let criteria = result.criteria.iter().enumerate().map(|(index, criterion)| {
            let influences = chosen.iter().zip(estimates.chunks(2)).map(|(param, pair)| {
                let [down, up] =
                    [0, 1].map(|side| pair[side].as_ref().ok().and_then(|all| all[index].clone()));
                let value = param.numbers.clone().unwrap_or_default();
                Influence {
                    name: param.name.clone(),
                    value,
                    unit: param.unit.clone(),
                    written_unit: param.written_unit,
                    down,
                    up,
                }
            });
            let mut parameters: Vec<_> =
                influences.filter(|influence| influence.effects().next().is_some()).collect();
            parameters.sort_by(|a, b| b.is_clear().cmp(&a.is_clear()).then(b.size().total_cmp(&a.size())));
            let half_tick = halved.as_ref().ok().and_then(|halved| {
                let finer = &halved.criteria[index];
                let effect = Effect::between(tick.clone(), criterion, finer)?;
                Some(HalfTick { effect, probability: finer.probability?, verdict: finer.verdict })
            });
            CriterionSensitivity { name: criterion.name.clone(), parameters, half_tick }
        });
        let runs = (!is_exact).then_some(variation.runs);
        Ok(Self { step: variation.step, runs, criteria: criteria.collect(), skipped: skipped.collect() })
    }
}
