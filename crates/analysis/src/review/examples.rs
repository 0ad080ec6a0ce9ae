//! A few typical runs, good and bad, played again so that they can be drawn.

use pars::model::Role;
use pars::model::{Expr, ExprKind, SignalId};
use vipars_engine::{Distributions, Error, Job, Verification};
use vipars_flow::Outcome;
use vipars_space::{DrawShape, Point};

use super::scene::{drawings, moving, point};

const GOOD: usize = 3;
const BAD: usize = 4;
/// Good runs are sought among so many.
const CANDIDATES: u64 = 256;
/// The most points of a path, and the most parts of a region that moves.
const MOST_POINTS: u32 = 1000;
const MOST_PARTS: usize = 32;

pub struct Example {
    pub run: u64,
    /// For a bad run: its criterion, and which of that one's failures it stands for.
    pub failure: Option<(usize, usize)>,
    /// For a good run: the criteria that it misses all the same.
    pub misses: Vec<usize>,
    /// For each place. That of a bad run ends where it failed.
    pub paths: Vec<Vec<Point>>,
    /// At each of the distributions' times, until a bad run fails.
    pub frames: Vec<Frame>,
}

#[derive(Default)]
pub struct Frame {
    pub places: Vec<Point>,
    /// The regions that move or are drawn by lot: robots, and all else.
    pub bodies: [Vec<DrawShape>; 2],
}

impl Example {
    pub(super) fn all(
        job: &Job,
        result: &Verification,
        distributions: &Distributions,
    ) -> Result<Vec<Self>, Error> {
        let outcomes = vipars_engine::sample_outcomes(job, result.seed, CANDIDATES)?;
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

        // Each criterion's commonest cause comes before any second one.
        let causes =
            (0..BAD).flat_map(|rank| (0..result.criteria.len()).map(move |criterion| (criterion, rank)));
        let most = examples.len() + BAD;
        for (criterion, rank) in causes {
            let Some(failure) = result.criteria[criterion].failures.get(rank) else { continue };
            if examples.len() < most && examples.iter().all(|known| known.run != failure.run) {
                examples.push(blank(failure.run, Some((criterion, rank)), Vec::new()));
            }
        }
        examples.iter_mut().for_each(|example| example.play(job, result, distributions));
        Ok(examples)
    }

    fn play(&mut self, job: &Job, result: &Verification, distributions: &Distributions) {
        let (loaded, horizon) = (job.loaded, job.horizon());
        let signals = distributions.places.iter().filter_map(|place| {
            let (id, own) =
                (0..).map(SignalId).zip(&loaded.model.signals).find(|own| own.1.name == place.signal)?;
            Some(Expr { kind: ExprKind::Signal(id), ty: own.ty.clone(), constant: false, span: own.span })
        });
        let (signals, moving): (Vec<_>, _) = (signals.collect(), moving(loaded));
        let last =
            self.failure.map_or(horizon, |(criterion, rank)| result.criteria[criterion].failures[rank].tick);
        self.paths = vec![Vec::new(); signals.len()];
        vipars_engine::replay(job, result.seed, self.run, last, |tick, evaluator| {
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
                self.frames.push(frame);
            }
        });
    }
}
