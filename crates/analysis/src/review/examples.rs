//! Chooses a few typical runs, both good and bad, and replays them so that a page can draw them.

use pars::model::{Expr, ExprKind, SignalId};
use vipars_engine::{Distributions, Error, Job, Options, Verification, replay, sample_outcomes};
use vipars_flow::Outcome;
use vipars_space::{DrawShape, Point};

use super::bodies::{Body, shapes};
use super::scene::point;

/// The most good runs that are chosen.
const GOOD: usize = 3;
/// The most bad runs that are chosen.
const BAD: usize = 4;
/// The good runs are chosen from this many runs at the start of the seed's sequence.
const CANDIDATES: u64 = 256;
/// The most points of a path.
const MOST_POINTS: u32 = 1000;

/// One replayed run.
#[derive(Default)]
pub struct Example {
    /// The run's number under the verification's seed.
    pub run: u64,
    /// For a bad run: the index of the criterion, and of the cause among that criterion's `failures`.
    pub failure: Option<(usize, usize)>,
    /// For a good run: the criteria that it misses nevertheless. None of them has a threshold.
    pub misses: Vec<usize>,
    /// The path of each position signal in `Distributions::places`. A bad run's paths end where it failed.
    pub paths: Vec<Vec<Point>>,
    /// How those paths go on after the failure.
    pub sequels: Vec<Vec<Point>>,
    /// A snapshot for each of `Distributions::times` that the run reaches.
    pub frames: Vec<Frame>,
    /// The last time that it reaches, in seconds, if it has an error after its criteria are decided.
    pub stops: Option<f64>,
}

/// A snapshot of a run at one time.
pub struct Frame {
    /// The values of the position signals, once they are published.
    pub places: Vec<Option<Point>>,
    /// The shapes of each of `Scene::bodies`.
    pub bodies: Vec<Vec<DrawShape>>,
    /// The latest plan of each robot that runs Nav2.
    pub plans: Vec<Vec<Point>>,
}

impl Example {
    pub(super) fn all(
        job: &Job,
        result: &Verification,
        distributions: &Distributions,
        bodies: &[(Body, Vec<&Expr>)],
    ) -> Result<Vec<Self>, Error> {
        let mut examples = Self::choose(job, result)?;
        examples.iter_mut().for_each(|example| example.play(job, result, distributions, bodies));
        Ok(examples)
    }

    /// The typical runs, without their paths and frames.
    pub(super) fn choose(job: &Job, result: &Verification) -> Result<Vec<Self>, Error> {
        let candidates = result.affordable(CANDIDATES);
        let outcomes = sample_outcomes(job, result.seed, candidates, &Options::default())?;
        let misses = |run: u64| -> Vec<_> {
            let bad = |index: usize| {
                if job.goals.criteria[index].wants_truth { Outcome::Fails } else { Outcome::Holds }
            };
            (0..outcomes.len()).filter(|&index| outcomes[index][run as usize].0 == bad(index)).collect()
        };
        let is_required = |&index: &usize| result.criteria[index].threshold.is_some();
        let mut good: Vec<_> = (0..candidates).map(|run| (run, misses(run))).collect();
        good.retain(|(_, misses)| !misses.iter().any(is_required) && misses.len() < outcomes.len().max(1));
        good.sort_by_key(|(_, misses)| misses.len());
        let blank = |run, failure, misses| Self { run, failure, misses, ..Self::default() };
        let mut examples: Vec<_> =
            good.into_iter().take(GOOD).map(|(run, misses)| blank(run, None, misses)).collect();

        // The bad runs show the commonest cause of every criterion before the second cause of any.
        let causes =
            (0..BAD).flat_map(|rank| (0..result.criteria.len()).map(move |criterion| (criterion, rank)));
        // Beside requirements, a criterion without a threshold only asks how often something happens, such as a
        // recharge. A run in which that does not happen is no bad one.
        let has_requirements = (0..result.criteria.len()).any(|index| is_required(&index));
        let is_judged =
            |index: usize| !has_requirements || is_required(&index) || result.criteria[index].is_mishap;
        let most = examples.len() + BAD;
        for (criterion, rank) in causes.filter(|cause| is_judged(cause.0)) {
            let Some(failure) = result.criteria[criterion].failures.get(rank) else { continue };
            if examples.len() < most && examples.iter().all(|known| known.run != failure.run) {
                examples.push(blank(failure.run, Some((criterion, rank)), Vec::new()));
            }
        }
        Ok(examples)
    }

    /// Replays the run, and records its paths and frames.
    fn play(
        &mut self,
        job: &Job,
        result: &Verification,
        distributions: &Distributions,
        bodies: &[(Body, Vec<&Expr>)],
    ) {
        let (loaded, horizon) = (job.loaded, job.horizon());
        let read = |id: SignalId| {
            let signal = &loaded.model[id];
            Expr { kind: ExprKind::Signal(id), ty: signal.ty.clone(), constant: false, span: signal.span }
        };
        let signals = distributions.places.iter().filter_map(|place| {
            let mut all = (0..).map(SignalId).zip(&loaded.model.signals);
            all.find(|(_, signal)| signal.name == place.signal).map(|found| read(found.0))
        });
        let plans: Vec<_> =
            loaded.model.navigations().iter().map(|navigation| read(navigation.path)).collect();
        let signals: Vec<_> = signals.collect();
        let failed =
            self.failure.map_or(horizon, |(criterion, rank)| result.criteria[criterion].failures[rank].tick);
        (self.paths, self.sequels) = (vec![Vec::new(); signals.len()], vec![Vec::new(); signals.len()]);
        let mut reached = 0;
        replay(job, result.seed, self.run, horizon, |tick, evaluator| {
            reached = tick;
            let places: Vec<_> = signals.iter().map(|signal| point(&evaluator.value(signal).ok()?)).collect();
            if tick == failed || tick.is_multiple_of(horizon.div_ceil(MOST_POINTS).max(1)) {
                for ((path, sequel), place) in self.paths.iter_mut().zip(&mut self.sequels).zip(&places) {
                    path.extend(place.filter(|_| tick <= failed));
                    sequel.extend(place.filter(|_| tick >= failed));
                }
            }
            if distributions.times.get(self.frames.len()) == Some(&loaded.seconds(tick)) {
                let bodies = bodies.iter().map(|(_, parts)| shapes(evaluator, parts)).collect();
                let plans = plans.iter().filter_map(|plan| evaluator.value(plan).ok());
                let plans = plans.map(|plan| plan.items().iter().filter_map(point).collect()).collect();
                self.frames.push(Frame { places, bodies, plans });
            }
        });
        self.stops = (reached < horizon).then(|| loaded.seconds(reached));
    }
}
