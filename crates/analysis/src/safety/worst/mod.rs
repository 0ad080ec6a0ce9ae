//! The worst case of a mission over ranges for what is not known.
//!
//! First settings are drawn at random, each with luck of its own, which bounds the share of all settings that meet each
//! threshold (the scenario approach; Badings et al. 2022). `search` then looks for the worst setting. The worst of many
//! noisy estimates is biased, so each criterion's worst setting is verified again on fresh draws, and only that counts.

mod result;
mod search;
mod share;
mod space;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use indexmap::IndexSet;
use pars::Diagnostic;
use rayon::prelude::*;
pub use result::{Commands, CriterionWorst, ShareMet, Tried, WorstCase, WorstSetting};
use search::Search;
use share::{WRONGLY_MET, least_share, share_met};
use space::Space;
pub use space::Uncertain;
use vipars_base::keyed::{self, Key};
use vipars_engine::{Engine, Error, ErrorKind, Options, Progress, Verdict, Verification, pool, solve};
use vipars_load::{Inputs, Mission};

use super::assess::{self, Standing, Test};
use super::{job, overall};
use crate::supervise::Settings;
use crate::supervise::axis::{MOST_POINTS, tidy};
use crate::supervise::design::{self, settings_text};
use crate::units::WrittenUnits;

/// A setting near its threshold gets this many runs before it is left undecided, and a listed one this many.
const MOST_RUNS: [u64; 2] = [16_384, 65_536];
/// The runs of each setting of the search, unless a strict threshold needs more. The finalists get several times as many.
const SEARCH_RUNS: [f64; 2] = [256.0, 4096.0];
const FINAL_FACTOR: u64 = 16;

/// A search for the worst case of a mission. Begin with [`Worst::new`], and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Worst {
    /// The mission.
    pub inputs: Inputs,
    /// What is not known about it.
    pub uncertain: Vec<Uncertain>,
    /// The share of all settings that must be shown to meet a threshold, for the verdict to be met.
    pub share: f64,
    /// How many settings are drawn at random. By default they are enough to show that share if all but one meet.
    pub samples: Option<usize>,
    /// About the most settings that the search tries for each criterion: by default 100, and 100 for each range.
    pub max_trials: Option<usize>,
}

/// A setting that has been judged.
struct Point {
    /// Where it lies in the unit cube.
    place: Vec<f64>,
    settings: Settings,
    criteria: Vec<Standing>,
    is_exact: bool,
}

/// What it takes to judge settings.
struct Trials<'a> {
    inputs: &'a Inputs,
    space: Space,
    /// The names of the criteria, which must be the same at every setting.
    names: Vec<String>,
    options: Options,
    /// How many settings have been judged, and on how many runs.
    count: Arc<AtomicU64>,
    runs: AtomicU64,
}

/// Says at which settings an error of the model came about.
fn at(settings: &Settings) -> impl Fn(Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::Input => error.hint(format!("this is with {}", settings_text(settings))),
        _ => error,
    }
}

impl Trials<'_> {
    fn load(&self, settings: &Settings) -> Result<Mission, Error> {
        let mission = Mission::load(&design::apply(self.inputs, settings))?;
        match mission.loaded.model.criteria.iter().map(|criterion| &criterion.name).eq(&self.names) {
            true => Ok(mission),
            false => Err(Error::new("the mission does not have the same criteria at every setting").hint(
                "to vary a team's size, write one criterion with `forall` in place of one for each member"
                    .into(),
            )),
        }
    }

    /// Judges each place with its settings on the runs of its seed.
    fn assess(&self, test: &Test, places: Vec<(Vec<f64>, Settings, u64)>) -> Result<Vec<Arc<Point>>, Error> {
        let mut points = Vec::new();
        self.assess_into(test, places, &mut points).map(|()| points)
    }

    /// As [`Self::assess`]. If it fails, `points` has those that were judged before.
    fn assess_into(
        &self,
        test: &Test,
        places: Vec<(Vec<f64>, Settings, u64)>,
        points: &mut Vec<Arc<Point>>,
    ) -> Result<(), Error> {
        let settled =
            |criteria: &[Standing]| criteria.iter().all(|own| own.verdict != Some(Verdict::Undecided));
        // In waves, so that an error ends the work soon, and is the same error whatever the threads do.
        for wave in places.chunks(64) {
            let judged = wave.par_iter().with_max_len(1).map(|(place, settings, seed)| {
                self.options.check_stop()?;
                let own = self
                    .load(settings)
                    .and_then(|mission| test.assess(&mission, (&self.options, *seed), settled));
                let own = own.map_err(at(settings))?;
                self.count.fetch_add(1, Ordering::Relaxed);
                self.runs.fetch_add(own.runs, Ordering::Relaxed);
                self.options.report("searching", 0, 0)?;
                Ok(Arc::new(Point {
                    place: place.clone(),
                    settings: settings.clone(),
                    criteria: own.criteria,
                    is_exact: own.is_exact,
                }))
            });
            let judged: Vec<Result<_, Error>> = judged.collect();
            points.extend(judged.iter().flatten().cloned());
            judged.into_iter().try_for_each(|point| point.map(drop))?;
        }
        Ok(())
    }
}

impl Worst {
    /// A search that asks for 95% of the settings to be shown to meet each threshold.
    pub fn new(inputs: Inputs, uncertain: Vec<Uncertain>) -> Self {
        Self { inputs, uncertain, share: 0.95, samples: None, max_trials: None }
    }

    /// The mission at some settings.
    pub fn inputs_with(&self, settings: &Settings) -> Inputs {
        design::apply(&self.inputs, &self.written_units().literals(settings))
    }

    fn written_units(&self) -> WrittenUnits {
        WrittenUnits::new(self.uncertain.iter().map(|own| &own.axis))
    }

    fn validate(&self) -> Result<(), Error> {
        let refuse = |message: String| Err(Error::of_kind(ErrorKind::Options, message));
        if !(0.0..=1.0).contains(&self.share) {
            return refuse("the share must be from 0 to 1: for 95%, give 0.95".into());
        } else if [self.samples, self.max_trials]
            .iter()
            .flatten()
            .any(|count| !(1..=MOST_POINTS).contains(count))
        {
            return refuse(format!("the number of samples or trials must be from 1 to {MOST_POINTS}"));
        } else if self.uncertain.is_empty() {
            let hint = "give `--vary NAME=LOW..HIGH`, `--vary 'NAME=(0,0)..(1,2)'` or `--vary NAME=A,B,C`";
            return Err(Diagnostic::error("there is nothing to vary").hint(hint).into());
        }
        design::check(&self.inputs, &Vec::from_iter(self.uncertain.iter().map(|own| own.axis.clone())))
    }

    /// How many settings to draw.
    fn sample_count(&self, alpha: f64) -> Result<usize, Error> {
        let counts = std::iter::successors(Some(32), |count| Some(count + count / 32))
            .take_while(|&count| count <= MOST_POINTS);
        let mut enough =
            counts.filter(|&count| least_share(count - 1, count, alpha, WRONGLY_MET) >= self.share);
        self.samples.or_else(|| enough.next()).ok_or_else(|| {
            let message = format!(
                "{MOST_POINTS} settings that are drawn at random cannot show a share of {}",
                self.share
            );
            Error::of_kind(ErrorKind::Options, message)
                .hint("ask for a smaller `--share`, or list the values".into())
        })
    }

    /// Searches, and verifies each criterion's worst setting with these options, on a seed that the search did not use.
    /// If they cut the search short, the worst settings so far are verified, and no criterion is met.
    pub fn run(&self, options: &Options) -> Result<WorstCase, Error> {
        options.validate()?;
        self.validate()?;
        let space = Space::new(&self.uncertain)?;
        let middle = space.settings(&vec![0.5; space.dimensions()], 1e-3);
        let mission = Mission::load(&self.inputs_with(&middle)).map_err(at(&middle))?;
        let names: Vec<_> =
            mission.loaded.model.criteria.iter().map(|criterion| criterion.name.clone()).collect();
        if names.is_empty() {
            let error = Diagnostic::error("the mission has no criterion, so nothing can be worst");
            return Err(error.hint("declare one, or give one with `--criterion`").into());
        }
        let thresholds =
            mission.loaded.model.criteria.iter().filter(|criterion| criterion.threshold.is_some()).count();
        let (alpha, listed) = ((1.0 - options.confidence) / thresholds.max(1) as f64, space.all());
        let budget = self.max_trials.unwrap_or(100 + 100 * space.dimensions());
        let drawn = listed.as_ref().map_or_else(|| self.sample_count(alpha), |all| Ok(all.len()))?;
        let (count, expected) = (
            Arc::<AtomicU64>::default(),
            drawn + if listed.is_some() { 0 } else { budget * names.len() / 2 },
        );
        let done = count.clone();
        let quiet = assess::quiet(&options.for_search(), move || {
            let done = done.load(Ordering::Relaxed);
            Progress::new("searching", done, (expected as u64).max(done + 1))
        });
        let trials =
            Trials { inputs: &self.inputs, space, names, options: quiet, count, runs: AtomicU64::new(0) };
        let is_listed = listed.is_some();
        let (mut sampled, mut searched) = (Vec::new(), Vec::new());
        let worst = pool(options.threads)?.install(|| {
            let job = job(&mission)?;
            let is_exact = solve(&job, &trials.options).map_err(at(&middle))?.is_some();
            let looks = assess::looks(&job, options, MOST_RUNS[usize::from(is_listed)]);
            let error = if is_listed { alpha / drawn as f64 } else { 2.0 * WRONGLY_MET };
            // Of a setting that is drawn at random it matters only that it is met, which an approximate result does not
            // show unless the filter was asked for.
            let follows_rare =
                options.relative_precision.is_some() && (is_listed || options.engine == Engine::Filter);
            let test = Test { looks, error, is_exact, has_margins: true, heeds_doubts: true, follows_rare };
            trials.assess_into(&test, places(&trials.space, listed, drawn, options.seed), &mut sampled)?;

            let allowed = job.goals.criteria.iter().filter_map(assess::allowed).filter(|&share| share > 0.0);
            let runs = (8.0 / allowed.fold(1.0, f64::min)).clamp(SEARCH_RUNS[0], SEARCH_RUNS[1]) as u64;
            let mut search =
                Search::new(&trials, Test { looks: vec![runs], follows_rare: false, ..test.clone() });
            if !is_listed {
                let pursued = search.try_corners().and_then(|()| {
                    (0..trials.names.len())
                        .try_for_each(|criterion| search.pursue(criterion, &sampled, budget))
                });
                searched = search.points;
                pursued?;
            }
            let last =
                Test { looks: vec![FINAL_FACTOR * runs], heeds_doubts: false, follows_rare: false, ..test };
            final_round(&trials, &last, [&sampled, &searched])
        });
        let worst = trials.options.unless_cut_short(worst)?;
        let is_searched = worst.is_some();
        let mut worst = worst.unwrap_or_else(|| {
            let so_far = worst_settings(&[&searched[..], &sampled].concat(), trials.names.len());
            if so_far.is_empty() { vec![middle] } else { so_far }
        });
        for point in (0..trials.names.len()).flat_map(|criterion| suspects([&searched, &sampled], criterion))
        {
            worst.extend((!worst.contains(&point.settings)).then(|| point.settings.clone()));
        }
        let confirmed = confirm(&trials, worst, options, is_searched)?;
        let shares = (0..trials.names.len()).map(|criterion| {
            share_met((&sampled, drawn), &confirmed, criterion, (!is_listed).then_some(alpha))
        });
        let criteria = shares.enumerate().map(|(index, share)| {
            CriterionWorst::new(index, &confirmed, share, is_searched.then_some(self.share))
        });
        let criteria: Vec<_> = criteria.collect();
        Ok(WorstCase {
            written_units: self.written_units(),
            verdict: overall(criteria.iter().map(|criterion| criterion.verdict)),
            cut_short: !is_searched || confirmed.iter().any(|own| own.1.cut_short),
            criteria,
            share: self.share,
            exhaustive: is_listed,
            samples: drawn,
            trials: trials.count.load(Ordering::Relaxed),
            runs: trials.runs.load(Ordering::Relaxed) + confirmed.iter().map(|own| own.1.runs).sum::<u64>(),
            confidence: options.confidence,
            seed: options.seed,
            filtered: options.engine == Engine::Filter,
            warnings: warnings(&trials.names, &sampled, &confirmed),
            tried: [(sampled, false), (searched, true)]
                .iter()
                .flat_map(|(points, searched)| points.iter().map(|point| Tried::new(point, *searched)))
                .collect(),
        })
    }
}

/// The `listed` places with the same luck, or else so many that are drawn at random, each with its own.
fn places(
    space: &Space,
    listed: Option<Vec<Vec<f64>>>,
    count: usize,
    seed: u64,
) -> Vec<(Vec<f64>, Settings, u64)> {
    let own = |place: Vec<f64>, seed| (place.clone(), space.settings(&place, 1e-5), seed);
    let drawn = (0..count as u64).map(|nth| {
        let key = Key::named("settings").child(seed).child(nth);
        own(
            (0..space.dimensions() as u64).map(|side| keyed::uniform(key.child(side).0)).collect(),
            key.0 >> 12,
        )
    });
    listed.map_or_else(|| drawn.collect(), |all| all.into_iter().map(|place| own(place, seed)).collect())
}

/// Verifies these settings on fresh draws. Each criterion may take its worst from any, so they share the error. Unless
/// the search has ended by itself, each gets a little time of its own.
fn confirm(
    trials: &Trials,
    worst: Vec<Settings>,
    options: &Options,
    is_searched: bool,
) -> Result<Vec<(Settings, Verification)>, Error> {
    let shared = tidy(1.0 - (1.0 - options.confidence) / worst.len() as f64, 1.0).min(0.999_999_999);
    let confidence = if worst.len() == 1 { options.confidence } else { shared };
    let verify = |settings: Settings| {
        let own = if is_searched { options.clone() } else { options.for_confirmation() };
        let fresh =
            Options { seed: design::fresh_seed(options.seed, 1), confidence, distributions: false, ..own };
        let result =
            trials.load(&settings).and_then(|mission| mission.verify(&fresh)).map_err(at(&settings))?;
        Ok((settings, result))
    };
    worst.into_iter().map(verify).collect()
}

/// Tries the worst few points of each group again with more runs, and gives the settings that are then some criterion's worst.
fn final_round(trials: &Trials, test: &Test, groups: [&[Arc<Point>]; 2]) -> Result<Vec<Settings>, Error> {
    let mut places = Vec::<(_, Settings, _)>::new();
    for criterion in 0..trials.names.len() {
        // The search's points come first, so that one of them wins a tie. They have fewer digits.
        for point in groups.iter().rev().flat_map(|points| search::finalists(points, criterion)) {
            if places.iter().all(|known| known.1 != point.settings) {
                places.push((point.place.clone(), point.settings.clone(), trials.options.seed));
            }
        }
    }
    Ok(worst_settings(&trials.assess(test, places)?, trials.names.len()))
}

/// The settings of the points that are the worst for one of so many criteria.
fn worst_settings(points: &[Arc<Point>], criteria: usize) -> Vec<Settings> {
    let mut worst = Vec::new();
    for point in (0..criteria).filter_map(|criterion| search::worst(points, criterion)) {
        worst.extend((!worst.contains(&point.settings)).then(|| point.settings.clone()));
    }
    worst
}

/// The points that plain runs do not show to be a criterion's worst, and that may be all the same: the worst whose verdict
/// is in doubt, and the worst at which a rare event fails it.
fn suspects(groups: [&[Arc<Point>]; 2], criterion: usize) -> Vec<Arc<Point>> {
    let kinds: [fn(&Standing) -> bool; 2] =
        [|own| own.doubt.is_some(), |own| own.is_approximate && own.verdict == Some(Verdict::NotMet)];
    let worst = |is_of_kind: fn(&Standing) -> bool| {
        let points = groups.into_iter().flatten().filter(|point| is_of_kind(&point.criteria[criterion]));
        search::worst(&Vec::from_iter(points.cloned()), criterion)
    };
    kinds.into_iter().filter_map(worst).collect()
}

/// The warnings of the confirmations, and for each criterion why a sampled setting could not be judged.
fn warnings(names: &[String], sampled: &[Arc<Point>], confirmed: &[(Settings, Verification)]) -> Vec<String> {
    let at = |settings: &Settings, warning: &str| format!("at {}: {warning}", settings_text(settings));
    let mut warnings = IndexSet::new();
    for (settings, result) in confirmed {
        for warning in &result.warnings {
            let is_common = confirmed.iter().all(|other| other.1.warnings.contains(warning));
            warnings.insert(if is_common { warning.clone() } else { at(settings, warning) });
        }
    }
    for (index, name) in names.iter().enumerate() {
        let standings = || sampled.iter().map(|point| (&point.settings, &point.criteria[index]));
        if confirmed.iter().all(|own| own.1.criteria[index].verdict != Some(Verdict::Undecided)) {
            warnings.extend(standings().find_map(|(settings, own)| Some(at(settings, own.doubt.as_ref()?))));
        }
        if let Some((settings, _)) = standings().find(|(_, own)| own.probability.is_none()) {
            let warning = format!("`{name}` has no probability, because what is given never held");
            warnings.insert(at(settings, &warning));
        }
        if standings().any(|(_, own)| own.is_approximate && own.verdict == Some(Verdict::Met)) {
            warnings.insert(format!(
                "`{name}` is met at some settings only by an approximate result, which can miss a cause"
            ));
        }
    }
    warnings.into_iter().collect()
}
