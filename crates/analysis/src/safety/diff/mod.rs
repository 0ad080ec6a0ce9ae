//! Compares two versions of a mission on the same luck.
//!
//! A change is estimated from the runs that come out differently, which takes far fewer runs than two separate estimates
//! do. A first stage shows how many those are, and so how many runs the precision needs. The second stage plays that
//! many new ones, so its size is fixed before any of its own runs is seen.

mod paired;
mod stages;

use indexmap::IndexSet;
use paired::Change;
use pars::Diagnostic;
use pars::model::{Bound, FormulaKind};
use serde::Serialize;
use serde_json::{Map, Value};
use stages::{Sampled, Stages};
use vipars_base::format::significant;
use vipars_engine::{Basis, Doubts, Error, ErrorKind, Job, Options, Verdict, pool, solve};
use vipars_load::{Inputs, Mission, outline_from_parameters};

use super::{job, overall};

/// A comparison of two versions of a mission. Begin with [`Diff::new`], and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// The mission before the change.
    pub old: Inputs,
    /// The mission after it.
    pub new: Inputs,
    /// By how much a probability may get worse.
    pub allow: f64,
}

/// What a change does to a mission. As JSON it is what `vipars diff --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Not met if a criterion surely got worse by more than `allow`, and met if surely none did. It is absent if the
    /// missions have only measures.
    pub verdict: Option<Verdict>,
    /// Whether the options stopped the comparison. Its intervals and verdicts are valid all the same.
    pub cut_short: bool,
    /// The criteria that both missions have, in the order of the new one.
    pub criteria: Vec<CriterionChange>,
    /// The measures that both have.
    pub measures: Vec<MeasureChange>,
    /// The criteria that only the old mission has. They leave the verdict undecided at best.
    pub removed: Vec<String>,
    /// The criteria that only the new mission has.
    pub added: Vec<String>,
    /// By how much a probability may get worse.
    pub allow: f64,
    /// How sure the intervals of all criteria together are.
    pub confidence: f64,
    /// The seed of every run that the result names.
    pub seed: u64,
    /// How many runs of each mission were played.
    pub runs: u64,
    /// Whether the old mission's draws were moved to meet those of the new one. Its runs are then replayed by
    /// [`Diff::simulate_old`], and not by [`Mission::simulate`].
    pub realigned: bool,
    /// Each on one line.
    pub warnings: Vec<String>,
}

/// The change of one criterion's probability.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CriterionChange {
    /// Its name.
    pub name: String,
    /// The old probability. It is absent if what was `given` never held.
    pub old: Option<f64>,
    /// The new probability, likewise.
    pub new: Option<f64>,
    /// The new probability less the old one.
    pub change: Option<f64>,
    /// The lower end of the change's interval.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
    /// Met if it surely got no worse than is allowed, and not met if it surely did.
    pub verdict: Verdict,
    /// Which way is worse: `lower` or `higher`.
    pub worse: &'static str,
    /// Whether that was assumed, because nothing says.
    pub assumed: bool,
    /// Whether both probabilities are exact.
    pub exact: bool,
    /// Whether the interval rests on the normal approximation, because `given` excludes different runs of the two.
    pub approximate: bool,
    /// The numbers of the first runs that were good and have become bad.
    pub turned_bad: Vec<u64>,
    /// The numbers of the first runs that were bad and have become good.
    pub turned_good: Vec<u64>,
    /// How many of all the runs have become bad.
    pub worsened: u64,
    /// How many have become good.
    pub improved: u64,
}

/// The change of one measure's mean, over the runs in which it is taken.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MeasureChange {
    /// Its name.
    pub name: String,
    /// The old mean, if any run took it.
    pub old: Option<f64>,
    /// The new mean, likewise.
    pub new: Option<f64>,
    /// The new mean less the old one.
    pub change: Option<f64>,
    /// The lower end of the change's interval, which is approximate unless the result is exact.
    pub lower: Option<f64>,
    /// The upper end of that interval.
    pub upper: Option<f64>,
    /// The probability that the old mission never takes it.
    pub old_never: f64,
    /// The probability that the new mission never takes it.
    pub new_never: f64,
}

/// A criterion that both missions have.
struct Shared {
    /// Its indices in the old and in the new mission.
    places: [usize; 2],
    is_mishap: bool,
    is_assumed: bool,
    /// Whether the two thresholds point opposite ways.
    is_contradictory: bool,
    /// Whether one of the missions may be given no verdict at all.
    is_withheld: bool,
    /// By how much less, and by how much more, it may have got worse than it seems, because runs are judged wrongly.
    doubt: [f64; 2],
}

impl Shared {
    /// Whether it may stay undecided however many runs there are.
    fn is_in_doubt(&self) -> bool {
        self.is_contradictory || self.is_withheld || self.doubt != [0.0; 2]
    }

    /// Takes in the doubts about the old and the new mission. One that would withhold a verdict on the new mission counts
    /// in full. One about the old mission counts as far as the new one does not share it.
    fn heed(&mut self, doubts: &[Doubts; 2]) {
        let shares = |verdict| [0, 1].map(|side| doubts[side].share(self.places[side], verdict));
        let ([old_too_good, new_too_good], [old_too_bad, new_too_bad]) =
            (shares(Verdict::Met), shares(Verdict::NotMet));
        self.doubt = [
            new_too_bad + (old_too_good - new_too_good).max(0.0),
            new_too_good + (old_too_bad - new_too_bad).max(0.0),
        ];
        self.is_withheld |= doubts.iter().any(Doubts::is_total);
    }

    /// The least and the most by which it seems to have got worse.
    fn worsening(&self, change: &Change) -> Option<[f64; 2]> {
        let [lower, upper] = change.interval.filter(|_| !self.is_contradictory && !self.is_withheld)?;
        Some(if self.is_mishap { [lower, upper] } else { [-upper, -lower] })
    }

    fn verdict(&self, change: &Change, allow: f64) -> Verdict {
        /// Exact probabilities are rounded too.
        const ROUNDING: f64 = 1e-12;
        let Some([least, most]) = self.worsening(change) else { return Verdict::Undecided };
        let size = change.old.into_iter().chain(change.new).fold(0.0, f64::max);
        if most + self.doubt[1] <= allow + ROUNDING * size {
            Verdict::Met
        } else if least - self.doubt[0] > allow + ROUNDING * size {
            Verdict::NotMet
        } else {
            Verdict::Undecided
        }
    }
}

fn exactly(old: Option<f64>, new: Option<f64>) -> Change {
    let change = new.zip(old).map(|(new, old)| new - old);
    Change { old, new, change, interval: change.map(|change| [change; 2]) }
}

/// The indices in `old` and in `new` of the names that both have.
fn matched(old: &[&String], new: &[&String]) -> Vec<[usize; 2]> {
    let place = |(new, name): (usize, &&String)| Some([old.iter().position(|other| other == name)?, new]);
    new.iter().enumerate().filter_map(place).collect()
}

impl Diff {
    /// A comparison that allows a probability to get worse by 0.01.
    pub fn new(old: Inputs, new: Inputs) -> Self {
        Self { old, new, allow: 0.01 }
    }

    /// Plays the run of the old mission that was compared with the new mission's run of this seed and number. The rows
    /// are those of [`Mission::simulate`].
    pub fn simulate_old(
        &self,
        seed: u64,
        run: u64,
        take: impl FnMut(Map<String, Value>) -> bool + Send,
    ) -> Result<(), Error> {
        let (old, new) = (Mission::load(&self.old)?, Mission::load(&self.new)?);
        vipars_engine::with_large_stack(|| {
            let mut job = job(&old)?;
            job.share_luck(&new.loaded);
            vipars_engine::simulate(&job, seed, run, false, take).map_err(|fault| job.error(*fault))
        })
    }

    /// Compares the two. It samples until every interval has the options' precision and the verdict is settled, or
    /// with [`Options::decide`] only until the latter.
    pub fn run(&self, options: &Options) -> Result<Difference, Error> {
        options.validate()?;
        if !(0.0..1.0).contains(&self.allow) {
            return Err(Error::of_kind(
                ErrorKind::Options,
                "what is allowed must be from 0 to below 1: for one point in 100, give 0.01",
            ));
        } else if options.relative_precision.is_some() {
            let error = Error::of_kind(ErrorKind::Options, "a comparison has no relative precision");
            return Err(
                error.hint("for a rare event, verify each mission with `--relative-precision`".into())
            );
        }
        let missions = [Mission::load(&self.old)?, Mission::load(&self.new)?];
        pool(options.threads)?.install(|| {
            let (mut old, mut new) = (job(&missions[0])?, job(&missions[1])?);
            (old.judges_all, new.judges_all) = (true, true);
            let realigned = old.share_luck(new.loaded);
            let mut result = self.compare([&old, &new], &missions, options).map_err(|error| {
                let hint =
                    "the old mission's runs have the new one's luck here: `--replay-old RUN` shows one";
                if realigned && error.kind() == ErrorKind::Input { error.hint(hint.into()) } else { error }
            })?;
            result.realigned = realigned;
            Ok(result)
        })
    }

    fn compare(
        &self,
        jobs: [&Job; 2],
        missions: &[Mission; 2],
        options: &Options,
    ) -> Result<Difference, Error> {
        let models = jobs.map(|job| &job.loaded.model);
        let criteria = models.map(|model| Vec::from_iter(model.criteria.iter().map(|own| &own.name)));
        let measures = models.map(|model| Vec::from_iter(model.measures.iter().map(|own| &own.name)));
        let (places, measure_places) =
            (matched(&criteria[0], &criteria[1]), matched(&measures[0], &measures[1]));
        if places.is_empty() && measure_places.is_empty() {
            let error = Diagnostic::error("the two missions have no criterion or measure of the same name");
            return Err(error.hint("`--criterion` gives one to both").into());
        }
        let only = |names: &[Vec<&String>; 2], side: usize| -> Vec<String> {
            names[side]
                .iter()
                .filter(|name| !names[1 - side].contains(name))
                .map(|&name| name.clone())
                .collect()
        };
        let (removed, added) = (only(&criteria, 0), only(&criteria, 1));
        // A new member of a team brings its own copy of a criterion, which may fail where the old ones hold.
        let is_incomplete = !removed.is_empty() || added.iter().any(|name| name.contains('['));
        let mut warnings = Vec::new();
        warnings.extend(removed.iter().map(|name| {
            format!("the new mission has no criterion `{name}`, so it is not known whether that got worse")
        }));
        warnings.extend(
            added
                .iter()
                .map(|name| format!("the old mission has no criterion `{name}`, so it is not compared")),
        );
        for (side, word) in ["old", "new"].into_iter().enumerate() {
            warnings.extend(
                only(&measures, side)
                    .iter()
                    .map(|name| format!("only the {word} mission has the measure `{name}`")),
            );
        }
        let watch = |job| Doubts::new(job, options.seed, options, true);
        let mut doubts = [watch(jobs[0])?, watch(jobs[1])?];
        let mut shared = Vec::from_iter(places.into_iter().map(|places| share(jobs, places, &mut warnings)));
        let outlines = missions.each_ref().map(|mission| outline_from_parameters(&mission.loaded));
        if let [Some(old), Some(new)] = &outlines
            && old != new
        {
            warnings.push(
                "the two parameter files give the robot different outlines, so no verdict is given; say what its true \
                 outline is, with `--set robot_radius=…` or `--set robot_footprint=…`, or with `--old-set` and `--new-set`"
                    .into(),
            );
            shared.iter_mut().for_each(|own| own.is_withheld = true);
        }
        shared.iter_mut().for_each(|own| own.heed(&doubts));

        let solve = |job| Ok::<_, Error>(options.unless_cut_short(solve(job, options))?.flatten());
        let solutions = match solve(jobs[1])? {
            Some(new) => solve(jobs[0])?.map(|old| [old, new]),
            None => None,
        };
        let stages = Stages { criteria: &shared, measures: &measure_places, allow: self.allow, options };
        let sampled = stages.sample(jobs, solutions.is_some())?;
        let changes = shared.iter().zip(&sampled.changes).map(|(own, &change)| {
            solutions.as_ref().map_or(change, |solutions| {
                let [old, new] = [0, 1].map(|side| solutions[side].criteria[own.places[side]].probability);
                exactly(old, new)
            })
        });
        let changes: Vec<_> = changes.collect();
        for side in 0..2 {
            let mut rooms = vec![None; criteria[side].len()];
            for (own, change) in shared.iter().zip(&changes) {
                let is_met = side == 1 && own.verdict(change, self.allow) == Verdict::Met;
                let room = own.worsening(change).map(|[_, most]| self.allow - most - own.doubt[1]);
                rooms[own.places[side]] = room.filter(|_| is_met);
            }
            let basis =
                solutions.as_ref().map_or(Basis::Runs(sampled.runs), |both| Basis::Exact(&both[side]));
            doubts[side].add_deadlock(jobs[side], options, basis, &rooms)?;
        }
        shared.iter_mut().for_each(|own| own.heed(&doubts));
        warnings.extend(warnings_of(missions, &doubts));
        let criteria = shared.iter().zip(changes).enumerate().map(|(index, (own, change))| {
            self.criterion(criteria[1][own.places[1]], own, (&sampled, index), (change, solutions.is_some()))
        });
        let criteria: Vec<_> = criteria.collect();
        for (result, own) in criteria.iter().zip(&shared).filter(|_| !sampled.is_cut_short) {
            let thresholds =
                [0, 1].map(|side| Some(jobs[side].goals.criteria[own.places[side]].threshold?.1));
            warnings.extend(remark(result, own, thresholds, self.allow, options));
        }
        let measures = measure_places.iter().zip(&sampled.measures).map(|(places, values)| {
            let (Change { old, new, change, interval }, [old_never, new_never]) = match &solutions {
                Some(solutions) => {
                    let sides = [0, 1].map(|side| &solutions[side].measures[places[side]]);
                    let [old, new] = sides.map(|own| own.summary.as_ref().map(|summary| summary.mean));
                    (exactly(old, new), sides.map(|own| own.never))
                }
                None => (values.change(1.0 - options.confidence), values.never()),
            };
            let (name, [lower, upper]) =
                (measures[1][places[1]].clone(), [0, 1].map(|end| Some(interval?[end])));
            MeasureChange { name, old, new, change, lower, upper, old_never, new_never }
        });
        let verdicts = criteria.iter().map(|criterion| Some(criterion.verdict));
        Ok(Difference {
            verdict: overall(verdicts.chain(is_incomplete.then_some(Some(Verdict::Undecided)))),
            cut_short: sampled.is_cut_short || doubts.iter().any(|own| own.is_cut_short),
            measures: measures.filter(|_| sampled.runs > 0 || solutions.is_some()).collect(),
            criteria,
            removed,
            added,
            allow: self.allow,
            confidence: options.confidence,
            seed: options.seed,
            runs: sampled.runs,
            realigned: false,
            warnings,
        })
    }

    fn criterion(
        &self,
        name: &str,
        shared: &Shared,
        (sampled, index): (&Sampled, usize),
        (change, exact): (Change, bool),
    ) -> CriterionChange {
        let turned = &sampled.turned[index];
        let [lower, upper] = change.interval.unwrap_or([-1.0, 1.0]);
        CriterionChange {
            name: name.into(),
            old: change.old,
            new: change.new,
            change: change.change,
            lower,
            upper,
            verdict: shared.verdict(&change, self.allow),
            worse: if shared.is_mishap { "higher" } else { "lower" },
            assumed: shared.is_assumed,
            exact,
            approximate: !exact && sampled.tables[index].is_lopsided(),
            turned_bad: turned[0].first.clone(),
            turned_good: turned[1].first.clone(),
            worsened: turned[0].count,
            improved: turned[1].count,
        }
    }
}

/// Finds which way is worse for a criterion, and warns if the two missions do not mean the same by it.
fn share(jobs: [&Job; 2], places: [usize; 2], warnings: &mut Vec<String>) -> Shared {
    let [old, new] = [0, 1].map(|side| &jobs[side].loaded.model.criteria[places[side]]);
    let texts = [(old, jobs[0]), (new, jobs[1])].map(|(criterion, job)| {
        let formulas = std::iter::once(&criterion.formula).chain(&criterion.given);
        formulas
            .map(|formula| {
                job.loaded.text(formula.span).replace(|c: char| c.is_whitespace() || "()".contains(c), "")
            })
            .collect::<Vec<_>>()
    });
    if texts[0] != texts[1] {
        warnings.push(format!(
            "`{}` is written differently in the two missions, and each is judged by its own formula",
            new.name
        ));
    }
    let is_contradictory =
        old.threshold.is_some() && new.threshold.is_some() && old.is_mishap() != new.is_mishap();
    if is_contradictory {
        warnings.push(format!(
            "the thresholds of `{}` point opposite ways, so it is not known which way is worse",
            new.name
        ));
    }
    let [before, after] = [0, 1].map(|side| match jobs[side].goals.criteria[places[side]].threshold {
        Some((bound, p)) => {
            format!("{} {}", if bound == Bound::AtMost { "<=" } else { ">=" }, significant(p, 15))
        }
        None => "none".into(),
    });
    if before != after && !is_contradictory {
        warnings.push(format!(
            "the threshold of `{}` has changed from {before} to {after}, which a comparison does not judge",
            new.name
        ));
    }
    let telling = [new, old].into_iter().find(|own| own.threshold.is_some());
    let is_known_mishap = telling.map_or(old.is_mishap() || new.is_mishap(), |own| own.is_mishap());
    // A saved translation has the default criteria too, but PARS can give a direction only with a threshold.
    let looks_like_default = match &new.formula.kind {
        FormulaKind::Eventually(..) | FormulaKind::Until(..) => {
            new.name == "collision" || new.name == "exception"
        }
        _ => new.name == "still_running",
    };
    let is_mishap = is_known_mishap || telling.is_none() && looks_like_default;
    Shared {
        places,
        is_mishap,
        is_assumed: telling.is_none() && !is_mishap,
        is_contradictory,
        is_withheld: false,
        doubt: [0.0; 2],
    }
}

/// The warnings of the old and the new mission, each once. A doubt that only one of them has says which.
fn warnings_of(missions: &[Mission; 2], doubts: &[Doubts; 2]) -> IndexSet<String> {
    let (mut warnings, brief) =
        (IndexSet::new(), |side: usize, own: &Diagnostic| own.brief(&missions[side].loaded.sources));
    let raised = [0, 1].map(|side| Vec::from_iter(doubts[side].warnings().map(|own| brief(side, own))));
    for (side, word) in ["old", "new"].into_iter().enumerate() {
        warnings
            .extend(missions[side].warnings.iter().chain(&doubts[side].noticed).map(|own| brief(side, own)));
        warnings.extend(raised[side].iter().map(|own| match raised[1 - side].contains(own) {
            true => own.clone(),
            false => format!("in the {word} mission: {own}"),
        }));
    }
    warnings
}

/// Warns of what a criterion's verdict does not show.
fn remark(
    result: &CriterionChange,
    shared: &Shared,
    thresholds: [Option<f64>; 2],
    allow: f64,
    options: &Options,
) -> Option<String> {
    let (name, sign) = (&result.name, if result.worse == "higher" { 1.0 } else { -1.0 });
    let Some((old, new)) = result.old.zip(result.new) else {
        return Some(format!(
            "`{name}` has no probability in one of the missions, because what is given never held"
        ));
    };
    let crosses = thresholds
        .into_iter()
        .flatten()
        .any(|threshold| sign * (old - threshold) <= 0.0 && sign * (new - threshold) > 0.0);
    if crosses && result.verdict == Verdict::Met {
        Some(format!(
            "`{name}` changed by no more than is allowed, but its estimate has crossed its threshold; `verify` judges that"
        ))
    } else if result.assumed && result.verdict == Verdict::Met && new - old > allow {
        Some(format!(
            "`{name}` has become likelier, and passes only because lower is assumed to be worse; if it should not hold, give `--require '{name}<=0.01'`"
        ))
    } else if result.verdict == Verdict::Undecided
        && !result.exact
        && !shared.is_in_doubt()
        && options.runs.is_none()
    {
        Some(format!(
            "`{name}` is undecided; if its change lies near what is allowed, a larger `--max-runs` may settle it"
        ))
    } else {
        None
    }
}
