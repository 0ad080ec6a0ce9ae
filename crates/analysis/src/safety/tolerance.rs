//! How far each assumed number can be wrong before the verdict turns.
//!
//! One number at a time is moved outwards in a few large steps until the verdict no longer holds, and the last step is
//! then halved a few times. Each value is judged on draws of its own, so that no value is chosen by the luck on which it
//! is judged, and all the tests of one side share the error.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use pars::model::split_alias;
use rayon::prelude::*;
use serde::Serialize;
use vipars_base::format::{exact, rounded};
use vipars_base::keyed::Key;
use vipars_engine::{Error, Options, Progress, Verdict, Verification, pool};
use vipars_load::{Inputs, Mission};

use super::assess::{self, Standing, Test};
use super::counts::counts;
use super::{job, overall};
use crate::review::{Numbers, Parameter, SPREADS, parameters};
use crate::supervise::design::{how_to_require, unless_interrupted};
use crate::units::WrittenUnit;

/// The steps away from 0 and towards it, as multiples of the value, and the steps from a value of 0. A number that was
/// not named takes only the first few of each.
const STEPS: [(&[f64], usize); 3] =
    [(&[0.5, 2.0, 9.0, 99.0], 3), (&[0.5, 1.0, 2.0, 11.0], 2), (&[0.01, 0.1, 1.0, 10.0, 100.0], 3)];
const HALVINGS: usize = 11;
/// The halving ends once the limit is known to this share of its distance, or after so many values without a verdict.
const RESOLUTION: f64 = 0.01;
const MOST_UNCLEAR: usize = 3;

/// Which numbers to find tolerances for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tolerances {
    /// The params. If there are none, they are all reals that are not derived from other params, and the vectors that
    /// are named like a spread.
    pub names: Vec<String>,
}

/// Why a tolerance ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Limit {
    /// Further out the verdict turns.
    Turns,
    /// Further out there is no verdict, for lack of runs or because of a doubt, and none that was tried is the opposite.
    Undecided,
    /// Further out the model has an error.
    Refused,
    /// Nothing further out was tried.
    Untried,
}

/// The range of one number in which the verdict stays, while all others keep their values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tolerance {
    /// The param's name and, for a vector, its component, as in `start.x`.
    pub name: String,
    /// Its value in the mission, in SI units.
    pub value: f64,
    /// The unit of that value, if it is known.
    pub unit: Option<String>,
    /// The unit in which the value was written, and is shown.
    #[doc(hidden)]
    pub written_unit: WrittenUnit,
    /// The least value at which the verdict was shown to stay.
    pub lower: f64,
    /// The greatest such value.
    pub upper: f64,
    /// Why the range ends at `lower`.
    pub lower_limit: Limit,
    /// Why it ends at `upper`.
    pub upper_limit: Limit,
    /// The nearest lower value at which the verdict was shown to turn.
    pub turns_below: Option<f64>,
    /// The nearest higher one.
    pub turns_above: Option<f64>,
    /// The distance to the nearer end at which the verdict is lost, as a share of the value, or plain if that is 0. It is
    /// absent if the verdict stays at both ends.
    pub slack: Option<f64>,
    /// Whether the options stopped its search. The range is then only what had been shown so far.
    pub cut_short: bool,
    /// Whether the verdict at some value that was tried is approximate, as that of a rare event is.
    pub approximate: bool,
    /// For each end beyond which a doubt withholds the verdict, as it would in `verify`: the value and the warning.
    pub warnings: Vec<String>,
}

impl Tolerance {
    /// Whether the verdict stayed at all the values that were to be tried.
    #[doc(hidden)]
    pub fn is_loose(&self) -> bool {
        self.slack.is_none() && !self.cut_short
    }
}

/// One number of a param.
struct Number<'a> {
    param: &'a Parameter,
    all: &'a [f64],
    component: usize,
}

impl Number<'_> {
    fn setting(&self, value: f64) -> String {
        let mut all = self.all.to_vec();
        all[self.component] = value;
        format!("{}={}", self.param.name, Numbers(all).text(15))
    }

    fn name(&self) -> String {
        match (self.all.len(), &self.param.name) {
            (1, name) => name.clone(),
            (2 | 3, name) => format!("{name}.{}", ["x", "y", "z"][self.component]),
            (_, name) => format!("{name}[{}]", self.component),
        }
    }
}

/// One end of a range.
struct End {
    stays: f64,
    limit: Limit,
    turns: Option<f64>,
    is_cut_short: bool,
}

/// What judging one value came to.
#[derive(Default)]
struct Judgement {
    /// Why the verdict does not stay, unless it does.
    limit: Option<Limit>,
    /// The warning that says why the verdict is withheld.
    doubt: Option<String>,
    is_approximate: bool,
}

/// The number with the fewest digits, and near the middle, between two others.
fn roundest(a: f64, b: f64) -> f64 {
    let middles = (1..=15).map(|digits| rounded(a.midpoint(b), digits));
    std::iter::once(0.0).chain(middles).find(|&x| a.min(b) < x && x < a.max(b)).unwrap_or(a)
}

/// Walks from `value` through `steps`. `judge` gives nothing where the verdict stays, and otherwise why it does not. It
/// gives [`Limit::Untried`] once the work must stop.
fn end(
    value: f64,
    steps: &[f64],
    (is_whole, unit): (bool, WrittenUnit),
    mut judge: impl FnMut(f64) -> Result<Option<Limit>, Error>,
) -> Result<End, Error> {
    let tidy =
        |x: f64, digits| if is_whole { x.round() } else { unit.value(rounded(unit.amount(x), digits)) } + 0.0;
    let (mut end, mut lost) =
        (End { stays: value, limit: Limit::Untried, turns: None, is_cut_short: false }, None);
    for x in steps.iter().map(|step| tidy(value + step, 12)) {
        let Some(limit) = judge(x)? else {
            // Beyond a value without a verdict, only a turn is of interest.
            end.stays = if lost.is_none() { x } else { end.stays };
            continue;
        };
        if limit == Limit::Untried {
            return Ok(End { is_cut_short: true, ..end });
        }
        end.limit = if lost.is_none() || limit == Limit::Turns { limit } else { end.limit };
        (lost, end.turns) = (lost.or(Some(x)), (limit == Limit::Turns).then_some(x));
        if limit != Limit::Undecided {
            break;
        }
    }
    let Some(mut lost) = lost else { return Ok(end) };
    let mut unclear = 0;
    for _ in 0..HALVINGS {
        let gap = (lost - end.stays).abs();
        let digits = (2.0 + (lost.abs().max(end.stays.abs()) / gap).log10()).clamp(2.0, 15.0);
        // What a model accepts mostly ends at a round number, such as 1 for a probability.
        let is_refused = end.limit == Limit::Refused;
        let middle = match is_refused && !is_whole {
            true => roundest(lost, end.stays),
            false => tidy(lost.midpoint(end.stays), digits.ceil() as usize),
        };
        if middle == lost
            || middle == end.stays
            || unclear == MOST_UNCLEAR
            || gap < RESOLUTION * (end.stays - value).abs()
        {
            break;
        }
        let judged = judge(middle)?;
        if judged == Some(Limit::Untried) {
            return Ok(End { is_cut_short: true, ..end });
        }
        *(if judged.is_none() { &mut end.stays } else { &mut lost }) = middle;
        match judged {
            Some(Limit::Turns) => (end.limit, end.turns) = (Limit::Turns, Some(middle)),
            Some(limit) if end.turns.is_none() => end.limit = limit,
            _ => {}
        }
        // Where a model refuses a value, the exact place is not worth many runs.
        unclear += usize::from(judged.map_or(is_refused, |limit| limit == Limit::Undecided));
    }
    Ok(end)
}

impl Tolerances {
    /// For these params, or for all assumed numbers if none is named.
    pub fn new(names: Vec<String>) -> Self {
        Self { names }
    }

    /// The params to move. This is quick, so that a mistake shows before the work begins.
    #[doc(hidden)]
    pub fn choose(&self, mission: &Mission) -> Result<Vec<Parameter>, Error> {
        let (model, mut all) = (&mission.loaded.model, parameters(&mission.loaded));
        if model.criteria.iter().all(|criterion| criterion.threshold.is_none()) {
            let error = Error::new(
                "--tolerance: no criterion has a threshold, so there is no verdict that could turn",
            );
            return Err(error.hint(how_to_require(model)));
        }
        for name in &self.names {
            match all.iter().find(|param| param.name == *name) {
                Some(param) if param.numbers.is_some() => {}
                Some(_) => {
                    return Err(Error::new(format!("--tolerance: `{name}` is no constant number or vector")));
                }
                None => {
                    let near = pars::nearest(name, all.iter().map(|param| param.name.as_str()));
                    let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                    return Err(Error::new(format!("--tolerance: there is no param `{name}`{hint}")));
                }
            }
        }
        all.retain(|param| {
            let is_spread = split_alias(&param.name).1.split('_').any(|word| SPREADS.contains(&word));
            let is_chosen = param.numbers.as_ref().is_some_and(|numbers| numbers.0.len() == 1 || is_spread);
            let is_assumed = !param.is_derived && !["tick", "horizon"].contains(&param.name.as_str());
            self.names.contains(&param.name) || self.names.is_empty() && is_chosen && is_assumed
        });
        Ok(all)
    }

    /// Finds the tolerances, the tightest first. `result` must be the verification of `inputs` under these options. There
    /// are none if its verdict is undecided.
    pub fn run(
        &self,
        inputs: &Inputs,
        result: &Verification,
        options: &Options,
    ) -> Result<Vec<Tolerance>, Error> {
        let mission = Mission::load(inputs)?;
        let (chosen, files) = (self.choose(&mission)?, mission.files());
        let Some(verdict @ (Verdict::Met | Verdict::NotMet)) = result.verdict else { return Ok(Vec::new()) };
        let numbers = chosen.iter().filter_map(|param| Some((param, &param.numbers.as_ref()?.0[..])));
        let numbers = numbers
            .flat_map(|(param, all)| (0..all.len()).map(move |component| Number { param, all, component }));
        let (numbers, counts) = (Vec::from_iter(numbers), counts(&mission.loaded.model));
        let (done, total) = (Arc::new(AtomicU64::new(0)), numbers.len() as u64);
        let shown = done.clone();
        let quiet =
            assess::quiet(options, move || Progress::new("tolerances", shown.load(Ordering::Relaxed), total));
        let load = |setting: String| {
            let settings = inputs.settings.iter().cloned().chain([setting]).collect();
            Mission::load(&Inputs { settings, files: Some(files.clone()), ..inputs.clone() })
        };
        let mut tolerances = pool(options.threads)?.install(|| {
            let thresholds = result.criteria.iter().filter(|criterion| criterion.verdict.is_some()).count();
            let test = Test {
                looks: assess::looks(&job(&mission)?, options, result.runs.clamp(32_768, 262_144)),
                error: (1.0 - options.confidence) / (thresholds * (HALVINGS + STEPS[2].0.len())) as f64,
                is_exact: result.states.is_some(),
                has_margins: false,
                heeds_doubts: true,
                follows_rare: options.relative_precision.is_some(),
            };
            let of = |criteria: &[Standing]| overall(criteria.iter().map(|own| own.verdict));
            let judge = |setting: String| {
                let seed = Key::named(&setting).child(options.seed).0 >> 12;
                let settled = |criteria: &[Standing]| of(criteria) != Some(Verdict::Undecided);
                let assess = || {
                    quiet.report("tolerances", 0, 0)?;
                    unless_interrupted(
                        load(setting).and_then(|moved| test.assess(&moved, (&quiet, seed), settled)),
                    )
                };
                let ended = |limit| Judgement { limit: Some(limit), ..Judgement::default() };
                let criteria = match options.unless_cut_short(assess())? {
                    None => return Ok(ended(Limit::Untried)),
                    Some(Err(_)) => return Ok(ended(Limit::Refused)),
                    Some(Ok(own)) => own.criteria,
                };
                let is_approximate = criteria.iter().any(|own| own.is_approximate);
                Ok(match of(&criteria) {
                    Some(Verdict::Undecided) | None => Judgement {
                        doubt: criteria.into_iter().find_map(|own| own.doubt),
                        ..ended(Limit::Undecided)
                    },
                    Some(own) => Judgement {
                        limit: (own != verdict).then_some(Limit::Turns),
                        doubt: None,
                        is_approximate,
                    },
                })
            };
            let tolerances = numbers.par_iter().with_max_len(1).map(|number| {
                let value = number.all[number.component];
                // A count is known by the model's testing it for a fraction, or refusing its neighbours that have one.
                let is_refused =
                    |off: &f64| !options.must_stop() && load(number.setting(value + off)).is_err();
                let is_whole = value.fract() == 0.0
                    && (counts.contains(&number.param.name.as_str()) || [-0.25, 0.25].iter().all(is_refused));
                let tolerance = self.tolerance(number, is_whole, |x| judge(number.setting(x)));
                done.fetch_add(1, Ordering::Relaxed);
                tolerance
            });
            tolerances.collect::<Result<Vec<_>, Error>>()
        })?;
        let slack =
            |own: &Tolerance| own.slack.unwrap_or(if own.cut_short { f64::MAX } else { f64::INFINITY });
        tolerances.sort_by(|a, b| slack(a).total_cmp(&slack(b)));
        Ok(tolerances)
    }

    fn tolerance(
        &self,
        number: &Number,
        is_whole: bool,
        judge: impl Fn(f64) -> Result<Judgement, Error>,
    ) -> Result<Tolerance, Error> {
        let value = number.all[number.component];
        let scale = if value == 0.0 { 1.0 } else { value.abs() };
        let (mut approximate, mut warnings) = (false, Vec::new());
        let mut side = |sign: f64| {
            let (steps, few) = STEPS[if value == 0.0 { 2 } else { usize::from(sign * value < 0.0) }];
            let steps = &steps[..if self.names.is_empty() { few } else { steps.len() }];
            let (steps, mut doubts) =
                (Vec::from_iter(steps.iter().map(|step| sign * scale * step)), Vec::new());
            let end = end(value, &steps, (is_whole, number.param.written_unit), |x| {
                let judgement = judge(x)?;
                approximate |= judgement.is_approximate;
                doubts.extend(judgement.doubt.map(|doubt| (x, doubt)));
                Ok(judgement.limit)
            })?;
            let nearest = doubts.into_iter().min_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)));
            let nearest = nearest.filter(|(x, _)| end.turns.is_none_or(|turns| sign * x < sign * turns));
            warnings
                .extend(nearest.map(|(x, doubt)| format!("at {} = {}: {doubt}", number.name(), exact(x))));
            Ok::<_, Error>(end)
        };
        let (below, above) = (side(-1.0)?, side(1.0)?);
        let lost =
            [&below, &above].into_iter().filter(|end| matches!(end.limit, Limit::Turns | Limit::Undecided));
        Ok(Tolerance {
            name: number.name(),
            value,
            unit: number.param.unit.clone(),
            written_unit: number.param.written_unit,
            slack: lost.map(|end| rounded((end.stays - value).abs() / scale, 12)).reduce(f64::min),
            lower: below.stays,
            upper: above.stays,
            lower_limit: below.limit,
            upper_limit: above.limit,
            turns_below: below.turns,
            turns_above: above.turns,
            cut_short: below.is_cut_short || above.is_cut_short,
            approximate,
            warnings,
        })
    }
}
