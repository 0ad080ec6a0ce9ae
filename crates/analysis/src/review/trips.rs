//! What Nav2 does in a sample of runs: the paths that it plans, where it takes another way, where it tries to recover,
//! and where it is least sure of the robot's place.

use std::collections::BTreeMap;

use pars::model::{Navigation, SignalId, Type};
use vipars_engine::{Job, Options, Verification, follow};
use vipars_space::Point;

/// How many runs are sampled.
const RUNS: u64 = 500;
/// The most plans, and the most events of each kind, that are kept of one run.
const MOST_PER_RUN: usize = 24;
/// The most plans of each kind that are kept of all runs.
const MOST_PLANS: usize = 60;
/// The most places that are singled out for each kind of event.
const MOST_HOTSPOTS: usize = 3;
/// The events up to this many metres from a hotspot count as happening there.
const HOTSPOT_RADIUS: f64 = 1.5;
/// Places that are nearer than this many metres are taken as one.
const SAME_PLACE: f64 = 0.3;
/// A cell's error of localisation is given only if so many runs pass through it.
const LEAST_RUNS: usize = 5;

/// What Nav2 does on one robot, until the mission ends.
pub struct Trips {
    /// The robot's alias.
    pub alias: String,
    /// How many runs were sampled.
    pub runs: usize,
    /// The distinct goals.
    pub goals: Vec<Point>,
    /// Distinct first plans for a goal.
    pub plans: Vec<Vec<Point>>,
    /// Distinct later plans that take another way.
    pub detours: Vec<Vec<Point>>,
    /// Where the robot is when such a plan is made.
    pub reroutes: Events,
    /// Where it is when a recovery action starts.
    pub recoveries: Events,
    /// How far the believed place is from the true one. It is absent if that is never more than a millimetre.
    pub localisation: Option<Localisation>,
}

/// Where something happens.
pub struct Events {
    /// The share of the runs in which it happens at all.
    pub share: f64,
    /// How often it happens in those runs, on average.
    pub mean: f64,
    /// Its true places.
    pub places: Vec<Point>,
    /// The places near which it happens in the most runs, the commonest first.
    pub hotspots: Vec<Hotspot>,
}

/// A place near which something happens.
pub struct Hotspot {
    /// Where it happens in `run`.
    pub place: Point,
    /// The share of all runs in which it happens near there.
    pub share: f64,
    /// One of those runs.
    pub run: u64,
}

/// The distance between the believed place and the true one, in metres.
pub struct Localisation {
    /// The side of a cell. The cell (i, j) has its centre at i and j times this.
    pub cell: f64,
    /// For each cell, the root mean square, over the runs that pass through it, of a run's largest error there.
    pub cells: Vec<([i32; 2], f64)>,
    /// The median and the 95% quantile of a run's largest error.
    pub largest: [f64; 2],
    /// The largest error of all, with its true place and its run.
    pub worst: (f64, Point, u64),
}

/// What one run has done so far.
#[derive(Clone, Default)]
struct Trip {
    has_ended: bool,
    /// The counts of plans, reroutes and recoveries in the instant before.
    counts: [f64; 3],
    goals: Vec<Point>,
    /// The goal and the end of the latest plan.
    aim: Option<[Point; 2]>,
    /// The first plans, then the detours.
    plans: [Vec<Vec<Point>>; 2],
    /// The places of reroutes and of recoveries, and how many of each there were.
    events: [(Vec<Point>, f64); 2],
    /// The largest error of localisation in each cell, with its place.
    errors: BTreeMap<[i32; 2], (f64, Point)>,
}

fn apart(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// Adds a place to a list, unless that is full or has the place already.
fn note(places: &mut Vec<Point>, place: Point) {
    if places.len() < MOST_PER_RUN && places.iter().all(|&known| apart(known, place) > SAME_PLACE) {
        places.push(place);
    }
}

/// The signals of one instant.
struct Reading<F> {
    position: Point,
    believed: Point,
    goal: Point,
    counts: [f64; 3],
    has_error: bool,
    /// Reads the latest plan.
    path: F,
}

impl Trip {
    fn see(&mut self, now: &Reading<impl Fn() -> Vec<Point>>, cell: f64) {
        let [plans, mut reroutes, recoveries] = [0, 1, 2].map(|kind| now.counts[kind] - self.counts[kind]);
        self.counts = now.counts;
        if plans > 0.0 || now.has_error {
            note(&mut self.goals, now.goal);
        }
        if plans > 0.0 {
            let path = (now.path)();
            let aim = [now.goal, path[path.len() - 1]];
            // The end of a plan may shift a little when something stands near the goal.
            let is_first = self
                .aim
                .replace(aim)
                .is_none_or(|[goal, end]| apart(goal, aim[0]) > SAME_PLACE || apart(end, aim[1]) > 1.0);
            reroutes = if is_first { 0.0 } else { reroutes };
            let kept = &mut self.plans[usize::from(!is_first)];
            if (is_first || reroutes > 0.0) && kept.len() < MOST_PER_RUN {
                kept.push(path);
            }
        }
        for ((places, count), added) in self.events.iter_mut().zip([reroutes, recoveries]) {
            if added > 0.0 {
                note(places, now.position);
                *count += added;
            }
        }
        let error = (apart(now.position, now.believed), now.position);
        let largest = self.errors.entry(now.position.map(|x| (x / cell).round() as i32)).or_insert(error);
        *largest = if error.0 > largest.0 { error } else { *largest };
    }
}

impl Trips {
    /// Samples the first runs of the options' seed. `cell` is the side of the cells for errors of localisation. There
    /// is no result if the robot has no position, or if a run has an error after all its criteria are decided.
    pub(super) fn sample(
        job: &Job,
        navigation: &Navigation,
        cell: f64,
        (result, options): (&Verification, &Options),
    ) -> Option<Self> {
        let model = &job.loaded.model;
        let position = model.robot_of(&model[navigation.pose].name)?.position?;
        let &Navigation { pose, goal, plans, reroutes, recoveries, error, path, .. } = navigation;
        let signals: [SignalId; 8] = [position, pose, goal, plans, reroutes, recoveries, error, path];
        // Three numbers say how the mission stands. Then each signal has one for whether it is published, and its own.
        let mut next = 3;
        let starts = signals.map(|signal| {
            let first = next + 1;
            next = first + if let Type::Vector(length) = model[signal].ty { length } else { 1 };
            first
        });
        let Type::List(_, length) = model[path].ty else { return None };
        let new = |count| vec![Trip::default(); count];
        let chunks = follow(
            job,
            &signals,
            result.affordable(RUNS),
            &[job.horizon()],
            options,
            new,
            |trips: &mut Vec<Trip>, _, run, value| {
                let real = |index| value(index).unwrap_or(0.0);
                let (trip, point) = (&mut trips[run], |index| [real(index), real(index + 1)]);
                if !trip.has_ended && real(starts[0] - 1) != 0.0 && real(starts[1] - 1) != 0.0 {
                    let [position, believed, goal] = [0, 1, 2].map(|signal| point(starts[signal]));
                    let counts = [3, 4, 5].map(|signal| real(starts[signal]));
                    let path = || (0..length).map(|index| point(starts[7] + 2 * index)).collect();
                    trip.see(
                        &Reading {
                            position,
                            believed,
                            goal,
                            counts,
                            has_error: real(starts[6]) != 0.0,
                            path,
                        },
                        cell,
                    );
                }
                trip.has_ended |= real(1) != 0.0 || real(2) != 0.0;
                !trip.has_ended
            },
        );
        let trips = chunks.ok()?.concat();

        let mut goals = Vec::new();
        trips.iter().flat_map(|trip| &trip.goals).for_each(|&goal| note(&mut goals, goal));
        let [plans, detours] = [0, 1].map(|kind| distinct(trips.iter().flat_map(|trip| &trip.plans[kind])));
        let [reroutes, recoveries] = [0, 1].map(|kind| Events::of(&trips, kind));
        let (alias, localisation) = (navigation.alias.clone(), Localisation::of(&trips, cell));
        Some(Self { alias, runs: trips.len(), goals, plans, detours, reroutes, recoveries, localisation })
    }
}

/// The first paths that have a length, and of which no two keep close to each other all the way.
fn distinct<'a>(paths: impl Iterator<Item = &'a Vec<Point>>) -> Vec<Vec<Point>> {
    let mut kept = Vec::<Vec<Point>>::new();
    for path in paths.filter(|path| path.iter().any(|point| *point != path[0])) {
        let is_like =
            |other: &Vec<Point>| other.iter().zip(path).all(|(&a, &b)| apart(a, b) < 2.0 * SAME_PLACE);
        if kept.len() < MOST_PLANS && !kept.iter().any(is_like) {
            kept.push(path.clone());
        }
    }
    kept
}

impl Events {
    fn of(trips: &[Trip], kind: usize) -> Self {
        let runs = trips.len() as f64;
        let counts: Vec<_> =
            trips.iter().map(|trip| trip.events[kind].1).filter(|&count| count > 0.0).collect();
        let events = (0..)
            .zip(trips)
            .flat_map(|(run, trip)| trip.events[kind].0.iter().map(move |&place| (run, place)));
        let mut left: Vec<(u64, Point)> = events.collect();
        let places = left.iter().map(|event| event.1).collect();
        let mut hotspots = Vec::new();
        for _ in 0..MOST_HOTSPOTS {
            let hotspot = |&(run, place): &(u64, Point)| {
                let near = left.iter().filter(|event| apart(event.1, place) <= HOTSPOT_RADIUS);
                let mut near: Vec<_> = near.map(|event| event.0).collect();
                near.dedup();
                Hotspot { place, share: near.len() as f64 / runs, run }
            };
            // Of places that take in equally many runs, the one in the thick of them is the best.
            let remoteness =
                |place| left.iter().map(|event| apart(event.1, place).min(HOTSPOT_RADIUS)).sum::<f64>();
            let candidates = left.iter().take(200).map(hotspot).map(|own| (remoteness(own.place), own));
            let Some((_, best)) =
                candidates.min_by(|a, b| b.1.share.total_cmp(&a.1.share).then(a.0.total_cmp(&b.0)))
            else {
                break;
            };
            left.retain(|event| apart(event.1, best.place) > HOTSPOT_RADIUS);
            hotspots.push(best);
        }
        let mean = counts.iter().sum::<f64>() / counts.len().max(1) as f64;
        Self { share: counts.len() as f64 / runs, mean, places, hotspots }
    }
}

impl Localisation {
    fn of(trips: &[Trip], cell: f64) -> Option<Self> {
        let largest = (0..).zip(trips).filter_map(|(run, trip)| {
            let &(error, place) = trip.errors.values().max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some((error, place, run))
        });
        let mut largest: Vec<_> = largest.collect();
        largest.sort_by(|a, b| a.0.total_cmp(&b.0));
        let worst = *largest.last().filter(|worst| worst.0 > 1e-3)?;
        let quantile = |share: f64| largest[(largest.len() as f64 * share).ceil() as usize - 1].0;

        let mut squares = BTreeMap::<[i32; 2], (f64, usize)>::new();
        for (&index, (error, _)) in trips.iter().flat_map(|trip| &trip.errors) {
            let (sum, count) = squares.entry(index).or_default();
            (*sum, *count) = (*sum + error * error, *count + 1);
        }
        let cells = squares.into_iter().filter(|(_, (_, count))| *count >= LEAST_RUNS);
        let cells = cells.map(|(index, (sum, count))| (index, (sum / count as f64).sqrt())).collect();
        Some(Self { cell, cells, largest: [0.5, 0.95].map(quantile), worst })
    }
}
