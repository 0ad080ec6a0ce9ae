//! How each criterion's probability moves when one param is lowered or raised, and when the tick is halved.
//!
//! Draws are keyed, so run k of a changed mission meets the same luck as run k of the original. A change is judged
//! by the runs whose outcome it turns, which takes far fewer runs than two estimates would.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use vipars_base::format::significant;
use vipars_engine::statistics::critical_z;
use vipars_engine::{CriterionResult, Engine, Error, Options, Verdict, Verification, pool};
use vipars_flow::Outcome;
use vipars_load::{Inputs, Mission};

use super::{Numbers, Parameter, parameters};

/// A vector is scaled only if its name has one of these words. Others are places, which have no natural size.
const SPREADS: [&str; 9] = ["noise", "error", "slip", "bias", "scatter", "leeway", "drift", "gust", "wind"];
const MOST_RUNS: u64 = 10_000_000;

/// What to vary, and how.
pub struct Variation {
    /// If there are none: every number that is not 0 and not worked out from others.
    pub names: Vec<String>,
    /// The share of its value by which a param is lowered and raised.
    pub step: f64,
    /// The runs for each changed value.
    pub runs: u64,
}

#[derive(Serialize)]
pub struct Sensitivity {
    pub step: f64,
    /// Absent if the filter gave the changes exactly.
    pub runs: Option<u64>,
    pub criteria: Vec<CriterionSensitivity>,
    /// The changed values that the model refuses.
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub setting: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct CriterionSensitivity {
    pub name: String,
    /// Those with a clear effect first, and then by its size.
    pub parameters: Vec<Influence>,
    pub half_tick: Option<HalfTick>,
}

#[derive(Serialize)]
pub struct Influence {
    pub name: String,
    pub value: Numbers,
    pub unit: Option<String>,
    pub down: Option<Effect>,
    pub up: Option<Effect>,
}

/// A change of a probability, with its interval. All of one criterion's intervals hold together.
#[derive(Clone, Serialize)]
pub struct Effect {
    /// The changed value.
    pub value: Numbers,
    pub change: f64,
    pub lower: f64,
    pub upper: f64,
}

#[derive(Serialize)]
pub struct HalfTick {
    #[serde(flatten)]
    pub effect: Effect,
    pub probability: f64,
    pub verdict: Option<Verdict>,
}

impl Effect {
    /// Whether it is more than chance or rounding.
    pub fn is_clear(&self) -> bool {
        self.lower > 1e-12 || self.upper < -1e-12
    }

    /// From two independent results, by the method of Newcombe (1998).
    fn between(value: Numbers, before: &CriterionResult, after: &CriterionResult) -> Option<Self> {
        let (old, new) = (before.probability?, after.probability?);
        let (below, above) =
            ((new - after.lower).hypot(before.upper - old), (after.upper - new).hypot(old - before.lower));
        Some(Self { value, change: new - old, lower: new - old - below, upper: new - old + above })
    }

    /// From the same runs before and after. The variance is that of each run's influence on the difference of two
    /// ratios. As in Bonett and Price (2012), one turned run each way is added, so that seeing none is no certainty.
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
    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.down.iter().chain(&self.up)
    }

    pub fn is_clear(&self) -> bool {
        self.effects().any(Effect::is_clear)
    }

    fn size(&self) -> f64 {
        self.effects().map(|effect| effect.change.abs()).fold(0.0, f64::max)
    }
}

impl Variation {
    /// The params to vary. This is quick, so that a mistake shows before the work begins.
    pub fn choose(&self, mission: &Mission) -> Result<Vec<Parameter>, Error> {
        if !(self.step > 0.0 && self.step <= 1.0) {
            return Err(Error::new(
                "the sensitivity's step must be above 0 and at most 1: for 20%, give 0.2",
            ));
        } else if !(1..=MOST_RUNS).contains(&self.runs) {
            return Err(Error::new(format!("the sensitivity's runs must be from 1 to {MOST_RUNS}")));
        }
        let mut all = parameters(&mission.loaded);
        let has_size = |own: &Parameter| own.numbers.iter().flat_map(|all| &all.0).any(|&x| x != 0.0);
        for name in &self.names {
            let Some(own) = all.iter().find(|own| own.name == *name) else {
                let near = pars::nearest(name, all.iter().map(|own| own.name.as_str()));
                let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                return Err(Error::new(format!("--sensitivity: there is no param `{name}`{hint}")));
            };
            if !has_size(own) {
                let cause =
                    if own.numbers.is_some() { "it is 0" } else { "it is no constant number or vector" };
                return Err(Error::new(format!("--sensitivity: `{name}` cannot be scaled, because {cause}")));
            }
        }
        all.retain(|own| {
            let is_real = own.numbers.as_ref().is_some_and(|numbers| numbers.0.len() == 1);
            let is_spread =
                pars::model::split_alias(&own.name).1.split('_').any(|word| SPREADS.contains(&word));
            let is_own = !own.is_derived && !["tick", "horizon"].contains(&own.name.as_str());
            self.names.contains(&own.name)
                || self.names.is_empty() && has_size(own) && is_own && (is_real || is_spread)
        });
        Ok(all)
    }

    /// The lower and the higher value. What looks like a count stays whole.
    fn values(&self, parameter: &Parameter) -> [Numbers; 2] {
        let is_count =
            parameter.unit.is_none() && parameter.written.parse::<u64>().is_ok_and(|count| count > 1);
        let moved = |x: f64, sign: f64| match is_count {
            true => x + sign * (x * self.step).round().max(1.0),
            false => significant(x * (1.0 + sign * self.step), 12).parse().unwrap_or(x),
        };
        [-1.0, 1.0].map(|sign| {
            Numbers(parameter.numbers.iter().flat_map(|all| &all.0).map(|&x| moved(x, sign)).collect())
        })
    }
}

impl Sensitivity {
    /// `result` is what the mission of these inputs gave under these options.
    pub fn new(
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
        let plain = Options { engine, distributions: false, relative_precision: None, ..options.clone() };
        let quiet = Options { threads: Some(1), progress: None, ..plain.clone() };
        let sample = |mission: &Mission| {
            mission.with_job(|job| vipars_engine::sample_outcomes(job, result.seed, variation.runs))
        };
        let before = if is_exact { Vec::new() } else { sample(mission)? };

        let changes = chosen.iter().flat_map(|own| {
            variation.values(own).map(|value| (format!("{}={}", own.name, value.text(15)), value))
        });
        let changes: Vec<_> = changes.collect();
        let z = critical_z((1.0 - options.confidence) / changes.len().max(1) as f64);
        let judge = |(setting, value): &(String, Numbers)| -> Result<Vec<_>, Error> {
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
        let judged = changes.par_iter().with_max_len(1).map(|change| {
            let told = options.report("varying", done.fetch_add(1, Ordering::Relaxed), changes.len() as u64);
            told.map(|()| judge(change))
        });
        let judged: Vec<_> = pool(options.threads)?.install(|| judged.collect::<Result<_, _>>())?;

        let tick = Numbers(vec![result.tick / 2.0]);
        let halving = format!("tick={}", tick.text(15));
        let halved =
            load(&halving).and_then(|finer| finer.with_job(|job| vipars_engine::verify(job, &plain, None)));
        let refusals = changes.iter().zip(&judged).map(|(change, judged)| (&change.0, judged.as_ref().err()));
        let skipped = refusals.chain([(&halving, halved.as_ref().err())]).filter_map(|(setting, error)| {
            Some(Skipped { setting: setting.clone(), reason: error?.messages().into_iter().next()? })
        });
        let criteria = result.criteria.iter().enumerate().map(|(index, criterion)| {
            let influences = chosen.iter().zip(judged.chunks(2)).map(|(own, pair)| {
                let [down, up] =
                    [0, 1].map(|side| pair[side].as_ref().ok().and_then(|all| all[index].clone()));
                let value = own.numbers.clone().unwrap_or_default();
                Influence { name: own.name.clone(), value, unit: own.unit.clone(), down, up }
            });
            let mut parameters: Vec<_> = influences.filter(|own| own.effects().next().is_some()).collect();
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
