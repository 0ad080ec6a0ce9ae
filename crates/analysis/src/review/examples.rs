//! Chooses a few typical runs, both good and bad, and replays them so that a page can draw them.

use pars::model::Role;
use pars::model::{Expr, ExprKind, SignalId};
use vipars_engine::{Distributions, Error, Job, Verification, replay, sample_outcomes};
use vipars_flow::Outcome;
use vipars_space::{DrawShape, Point};

use super::scene::{drawings, moving, point};

/// The most good runs that are chosen.
const GOOD: usize = 3;
/// The most bad runs that are chosen.
const BAD: usize = 4;
/// The good runs are chosen from this many runs at the start of the seed's sequence.
const CANDIDATES: u64 = 256;
/// The most points of a path.
const MOST_POINTS: u32 = 1000;
/// The most parts of a moving region that are drawn.
const MOST_PARTS: usize = 32;

/// One replayed run.
pub struct Example {
    /// The run's number under the verification's seed.
    pub run: u64,
    /// For a bad run: the index of the criterion, and of the cause among that criterion's `failures`.
    pub failure: Option<(usize, usize)>,
    /// For a good run: the criteria that it misses nevertheless. None of them has a threshold.
    pub misses: Vec<usize>,
    /// The path of each position signal in `Distributions::places`. A bad run's paths end where it failed.
    pub paths: Vec<Vec<Point>>,
    /// A snapshot for each of `Distributions::times`, up to the time at which a bad run fails.
    pub frames: Vec<Frame>,
}

/// A snapshot of a run at one time.
#[derive(Default)]
pub struct Frame {
    /// The values of the position signals.
    pub places: Vec<Point>,
    /// The regions that move or are random: first those of the robots, and then all others.
    pub bodies: [Vec<DrawShape>; 2],
    /// The latest plan of each robot that runs Nav2.
    pub plans: Vec<Vec<Point>>,
}

impl Example {
    pub(super) fn all(
        job: &Job,
        result: &Verification,
        distributions: &Distributions,
    ) -> Result<Vec<Self>, Error> {
        let mut examples = Self::choose(job, result)?;
        examples.iter_mut().for_each(|example| example.play(job, result, distributions));
        Ok(examples)
    }

    /// The typical runs, without their paths and frames.
    pub(super) fn choose(job: &Job, result: &Verification) -> Result<Vec<Self>, Error> {
        let outcomes = sample_outcomes(job, result.seed, CANDIDATES)?;
        let misses = |run: u64| -> Vec<_> {
            let bad = |index: usize| {
                if job.goals.criteria[index].wants_truth { Outcome::Fails } else { Outcome::Holds }
            };
            (0..outcomes.len()).filter(|&index| outcomes[index][run as usize].0 == bad(index)).collect()
        };
        let is_required = |&index: &usize| result.criteria[index].threshold.is_some();
        let mut good: Vec<_> = (0..CANDIDATES).map(|run| (run, misses(run))).collect();
        good.retain(|(_, misses)| !misses.iter().any(is_required) && misses.len() < outcomes.len().max(1));
        good.sort_by_key(|(_, misses)| misses.len());
        let blank =
            |run, failure, misses| Self { run, failure, misses, paths: Vec::new(), frames: Vec::new() };
        let mut examples: Vec<_> =
            good.into_iter().take(GOOD).map(|(run, misses)| blank(run, None, misses)).collect();

        // The bad runs show the commonest cause of every criterion before the second cause of any.
        let causes =
            (0..BAD).flat_map(|rank| (0..result.criteria.len()).map(move |criterion| (criterion, rank)));
        let most = examples.len() + BAD;
        for (criterion, rank) in causes {
            let Some(failure) = result.criteria[criterion].failures.get(rank) else { continue };
            if examples.len() < most && examples.iter().all(|known| known.run != failure.run) {
                examples.push(blank(failure.run, Some((criterion, rank)), Vec::new()));
            }
        }
        Ok(examples)
    }

    /// Replays the run, and records its paths and frames.
    fn play(&mut self, job: &Job, result: &Verification, distributions: &Distributions) {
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
        let (signals, moving): (Vec<_>, _) = (signals.collect(), moving(loaded));
        let last =
            self.failure.map_or(horizon, |(criterion, rank)| result.criteria[criterion].failures[rank].tick);
        self.paths = vec![Vec::new(); signals.len()];
        replay(job, result.seed, self.run, last, |tick, evaluator| {
            let places: Vec<_> = signals.iter().map(|signal| point(&evaluator.value(signal).ok()?)).collect();
            if tick == last || tick.is_multiple_of(horizon.div_ceil(MOST_POINTS).max(1)) {
                self.paths.iter_mut().zip(&places).for_each(|(path, place)| path.extend(place));
            }
            if tick == last || distributions.times.get(self.frames.len()) == Some(&loaded.seconds(tick)) {
                let mut frame = Frame { places: places.into_iter().flatten().collect(), ..Frame::default() };
                for (name, region) in &moving {
                    let parts = evaluator.region(region).iter().flat_map(drawings).collect::<Vec<_>>();
                    let parts = parts.into_iter().filter(|part| !matches!(part, DrawShape::Map(_)));
                    frame.bodies[usize::from(Role::of(name) != Some(Role::Footprint))]
                        .extend(parts.take(MOST_PARTS));
                }
                let plans = plans.iter().filter_map(|plan| evaluator.value(plan).ok());
                frame.plans.extend(plans.map(|plan| plan.items().iter().filter_map(point).collect()));
                self.frames.push(frame);
            }
        });
    }
}
