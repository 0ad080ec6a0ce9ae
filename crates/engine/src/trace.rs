//! Gathers [`Distributions`] from a pass of the filter.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};
use pars::model::{Model, SchemaId, SignalId, Type};
use rustc_hash::{FxBuildHasher, FxHashMap};
use vipars_flow::expr::Slot;
use vipars_flow::{BlockId, Column, EmissionKind, Program, System};

use super::distributions::{Band, Distributions, Mode, Occupancy, StateMachine, StateShare};
use super::filter::FilterSink;
use super::summary::SummaryBuilder;

const MOST_FRAMES: u32 = 200;
/// Beyond so many cells, modes or transitions, new ones are left out.
const MOST_KEYS: usize = 100_000;
const MOST_PLACES: usize = 16;

/// A set of points, a bit each.
type Points = Vec<u64>;

/// The weight of each key in each frame, and the points that have ever had it.
#[derive(Clone)]
struct Visits<K> {
    frames: Vec<FxHashMap<K, f64>>,
    ever: IndexMap<K, Points, FxBuildHasher>,
    moves: IndexMap<(K, K), Points, FxBuildHasher>,
    /// Each point's last key.
    last: Vec<Option<K>>,
}

impl<K: Copy + Hash + Eq> Visits<K> {
    fn new(frames: usize, points: usize) -> Self {
        Self {
            frames: vec![FxHashMap::default(); frames],
            ever: IndexMap::default(),
            moves: IndexMap::default(),
            last: vec![None; points],
        }
    }

    fn add(&mut self, key: K, frame: Option<usize>, point: Option<usize>, weight: f64, with_moves: bool) {
        fn mark<K: Hash + Eq>(
            sets: &mut IndexMap<K, Points, FxBuildHasher>,
            key: K,
            point: usize,
            points: usize,
        ) {
            if sets.len() < MOST_KEYS || sets.contains_key(&key) {
                sets.entry(key).or_insert_with(|| vec![0; points.div_ceil(64)])[point / 64] |=
                    1 << (point % 64);
            }
        }
        if let Some(frame) = frame {
            *self.frames[frame].entry(key).or_default() += weight;
        }
        let Some(point) = point.filter(|&point| self.last[point] != Some(key)) else { return };
        mark(&mut self.ever, key, point, self.last.len());
        if let Some(last) = self.last[point].replace(key).filter(|_| with_moves) {
            mark(&mut self.moves, (last, key), point, self.last.len());
        }
    }

    /// The share of the points that are in any of these sets.
    fn share<'a>(&self, sets: impl IntoIterator<Item = &'a Points>) -> f64 {
        let mut all = vec![0u64; self.last.len().div_ceil(64)];
        sets.into_iter().for_each(|set| all.iter_mut().zip(set).for_each(|(all, word)| *all |= word));
        all.iter().map(|word| f64::from(word.count_ones())).sum::<f64>() / self.last.len() as f64
    }

    /// The machine whose states are the keys that have one name.
    fn machine(&self, name: String, label: impl Fn(K) -> String) -> StateMachine {
        let mut states = IndexMap::<String, (Vec<&Points>, Vec<f64>)>::new();
        let blank = || (Vec::new(), vec![0.0; self.frames.len()]);
        self.ever.iter().for_each(|(&key, set)| states.entry(label(key)).or_insert_with(blank).0.push(set));
        for (frame, weights) in self.frames.iter().enumerate() {
            weights
                .iter()
                .for_each(|(&key, weight)| states.entry(label(key)).or_insert_with(blank).1[frame] += weight);
        }
        let mut transitions = BTreeMap::<_, Vec<_>>::new();
        for (&(from, to), set) in &self.moves {
            let pair = states.get_index_of(&label(from)).zip(states.get_index_of(&label(to)));
            pair.filter(|(from, to)| from != to)
                .into_iter()
                .for_each(|pair| transitions.entry(pair).or_default().push(set));
        }
        let transitions =
            transitions.into_iter().map(|((from, to), sets)| (from, to, self.share(sets))).collect();
        let states = states.into_iter().map(|(name, (sets, probability))| StateShare {
            name,
            reached: probability.iter().copied().fold(self.share(sets), f64::max),
            probability,
        });
        StateMachine { name, states: states.collect(), transitions, calls: Vec::new() }
    }
}

/// A mode as it is written, and the calls in its mission with their depths.
type Described = (String, Vec<(usize, SchemaId)>);

type CellVisits = Visits<(i32, i32)>;
type ModeVisits = Visits<(u32, u8)>;

pub(super) struct Trace<'s, 'm> {
    system: &'s System<'m>,
    points: usize,
    ticks: Vec<u32>,
    /// The frame that comes next.
    frame: usize,
    /// Each with the places in an emission of whether it is published and of its value, and this frame's values.
    bands: Vec<(Band, [usize; 2], SummaryBuilder)>,
    /// Each signal with its place in an emission.
    enums: Vec<(SignalId, usize, Visits<u32>)>,
    places: Vec<(SignalId, usize, CellVisits)>,
    cell: f64,
    bounds: [[f64; 2]; 2],
    /// For each group, its modes and who has been in them.
    groups: Vec<(IndexSet<Described>, ModeVisits)>,
    modes: FxHashMap<BlockId, u32>,
}

impl<'s, 'm> Trace<'s, 'm> {
    /// The weights of a pass sum to `points`.
    pub(super) fn new(system: &'s System<'m>, cell: f64, points: usize) -> Self {
        let (model, horizon) = (&system.loaded.model, system.goals.horizon.unwrap_or(0));
        let ticks: Vec<_> =
            (0..horizon).step_by(horizon.div_ceil(MOST_FRAMES).max(1) as usize).chain([horizon]).collect();
        let has_positions = system.traced().iter().any(|&signal| model.is_position(signal));
        let band = |name: String, boolean, at| {
            (Band { name, boolean, values: Vec::new() }, at, SummaryBuilder::exact())
        };
        let mut bands = vec![band("done".into(), true, [0, 1]), band("failed".into(), true, [0, 2])];
        let (mut enums, mut places, mut at) = (Vec::new(), Vec::new(), 3);
        for &id in system.traced() {
            let signal = &model[id];
            match signal.ty {
                Type::Enum(_) => enums.push((id, at, Visits::new(ticks.len(), points))),
                Type::Vector(length) => {
                    let suffixes =
                        if length < 4 { [".x", ".y", ".z", ""] } else { ["[0]", "[1]", "[2]", "[3]"] };
                    bands.extend(
                        (0..length).map(|axis| {
                            band(signal.name.clone() + suffixes[axis], false, [at, at + 1 + axis])
                        }),
                    );
                    if places.len() < MOST_PLACES && (model.is_position(id) || !has_positions && length == 2)
                    {
                        places.push((id, at, Visits::new(ticks.len(), points)));
                    }
                    at += length - 1;
                }
                _ => bands.push(band(signal.name.clone(), signal.ty == Type::Bool, [at, at + 1])),
            }
            at += 2;
        }
        let groups = vec![(IndexSet::new(), Visits::new(ticks.len(), points)); system.partition.groups.len()];
        let bounds = [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]];
        Self {
            system,
            points,
            ticks,
            frame: 0,
            bands,
            enums,
            places,
            cell,
            bounds,
            groups,
            modes: FxHashMap::default(),
        }
    }

    fn frame_at(&self, tick: u32) -> Option<usize> {
        (self.ticks.get(self.frame) == Some(&tick)).then_some(self.frame)
    }

    /// The longer side of the rectangle round all places.
    pub(super) fn extent(&self) -> f64 {
        (self.bounds[1][0] - self.bounds[0][0]).max(self.bounds[1][1] - self.bounds[0][1])
    }

    /// Replaces what it knows of each frame by what an exact pass found.
    pub(super) fn take_frames(&mut self, exact: Self) {
        self.bands = exact.bands;
        self.enums.iter_mut().zip(exact.enums).for_each(|(own, exact)| own.2.frames = exact.2.frames);
        self.places.iter_mut().zip(exact.places).for_each(|(own, exact)| own.2.frames = exact.2.frames);
        for (own, (described, visits)) in self.groups.iter_mut().zip(exact.groups) {
            let numbers: Vec<_> =
                described.into_iter().map(|mode| own.0.insert_full(mode).0 as u32).collect();
            let renumber = |frame: FxHashMap<(u32, u8), f64>| {
                frame.into_iter().map(|((mode, end), p)| ((numbers[mode as usize], end), p)).collect()
            };
            own.1.frames = visits.frames.into_iter().map(renumber).collect();
        }
    }

    pub(super) fn finish(self) -> Distributions {
        let (loaded, model) = (self.system.loaded, &self.system.loaded.model);
        let (mut modes, mut machines) = (Vec::new(), Vec::new());
        let with_mission = |group: &&(IndexSet<Described>, _)| group.0.iter().any(|mode| !mode.1.is_empty());
        let several = self.groups.iter().filter(with_mission).count() > 1;
        for (group, own @ (described, visits)) in self.groups.iter().enumerate() {
            let states = visits.machine(String::new(), |(mode, _)| described[mode as usize].0.clone()).states;
            modes.extend(states.into_iter().map(|state| Mode {
                group,
                name: state.name,
                probability: state.probability,
            }));
            if with_mission(&own) {
                let labels = labels(model, described);
                let name = if several { format!("mission {group}") } else { "mission".into() };
                let machine = visits.machine(name, |(mode, end)| {
                    [labels[mode as usize].as_str(), "done", "failed"][usize::from(end)].into()
                });
                let calls: IndexSet<_> = described.iter().flat_map(|mode| &mode.1).copied().collect();
                machines.push(StateMachine { calls: calls.into_iter().collect(), ..machine });
            }
        }
        for (signal, _, visits) in &self.enums {
            let Type::Enum(kind) = model[*signal].ty else { continue };
            machines.push(
                visits.machine(model[*signal].name.clone(), |value| {
                    model[kind].variants[value as usize].clone()
                }),
            );
        }
        let cells = |mut cells: Vec<(i32, i32, f64)>| {
            cells.sort_unstable_by_key(|cell| (cell.0, cell.1));
            cells
        };
        let places = self.places.iter().map(|(signal, _, visits)| Occupancy {
            signal: model[*signal].name.clone(),
            cell: self.cell,
            at: visits
                .frames
                .iter()
                .map(|frame| cells(frame.iter().map(|(&(i, j), &p)| (i, j, p)).collect()))
                .collect(),
            ever: cells(visits.ever.iter().map(|(&(i, j), set)| (i, j, visits.share([set]))).collect()),
        });
        let (places, times) =
            (places.collect(), self.ticks.iter().map(|&tick| loaded.seconds(tick)).collect());
        let mut signals: Vec<_> = self.bands.into_iter().map(|band| band.0).collect();
        signals.iter_mut().for_each(|band| band.values.resize(self.ticks.len(), None));
        Distributions {
            exact: false,
            points: self.points,
            times,
            criteria: Vec::new(),
            signals,
            modes,
            machines,
            places,
        }
    }
}

/// Names each mode by its outermost calls that are not running in all modes.
fn labels(model: &Model, modes: &IndexSet<Described>) -> Vec<String> {
    let running = modes
        .iter()
        .filter(|mode| !mode.1.is_empty())
        .map(|mode| mode.1.iter().map(|call| call.1).collect::<BTreeSet<_>>());
    let common = running.reduce(|a, b| &a & &b).unwrap_or_default();
    let label = |(_, calls): &Described| {
        let (mut names, mut inside) = (IndexSet::new(), usize::MAX);
        for &(depth, schema) in calls {
            if depth <= inside {
                inside = if common.contains(&schema) { usize::MAX } else { depth };
                names.extend((inside == depth).then_some(model[schema].name.as_str()));
            }
        }
        let whole = calls.first().map_or("idle", |call| &model[call.1].name);
        if names.is_empty() { whole.into() } else { names.into_iter().collect::<Vec<_>>().join(", ") }
    };
    modes.iter().map(label).collect()
}

impl FilterSink for Trace<'_, '_> {
    fn emit(&mut self, kind: EmissionKind, values: &[f64], tick: u32, point: Option<usize>, weight: f64) {
        if kind != EmissionKind::Signals {
            return;
        }
        let (frame, weight) = (self.frame_at(tick), weight / self.points as f64);
        for (_, [_, at], builder) in
            self.bands.iter_mut().filter(|band| frame.is_some() && values[band.1[0]] != 0.0)
        {
            builder.add(values[*at], weight);
        }
        for (_, at, visits) in self.enums.iter_mut().filter(|own| values[own.1] != 0.0) {
            visits.add(values[*at + 1] as u32, frame, point, weight, true);
        }
        for (_, at, visits) in self.places.iter_mut().filter(|own| values[own.1] != 0.0) {
            let [x, y] = [values[*at + 1], values[*at + 2]];
            self.bounds = [
                [self.bounds[0][0].min(x), self.bounds[0][1].min(y)],
                [self.bounds[1][0].max(x), self.bounds[1][1].max(y)],
            ];
            visits.add(
                ((x / self.cell).round() as i32, (y / self.cell).round() as i32),
                frame,
                point,
                weight,
                false,
            );
        }
    }

    fn ending_column(&self) -> Option<Column> {
        self.system.column(Slot::Ending)
    }

    fn mode(
        &mut self,
        program: &Program,
        (blocks, ending): (&[BlockId], f64),
        tick: u32,
        point: Option<usize>,
        weight: f64,
    ) {
        let (model, frame) = (&self.system.loaded.model, self.frame_at(tick));
        for (&block, (described, visits)) in blocks.iter().zip(&mut self.groups) {
            let state = &program[block].state;
            let describe = || {
                described
                    .insert_full((
                        state.network.describe(model).join(" ‖ "),
                        state.network.mission_calls(model),
                    ))
                    .0 as u32
            };
            let mode = *self.modes.entry(block).or_insert_with(describe);
            visits.add((mode, ending as u8 - 1), frame, point, weight / self.points as f64, true);
        }
    }

    fn bytes(&self) -> usize {
        self.bands.iter().map(|band| band.2.bytes()).sum()
    }

    fn close(&mut self, tick: u32) {
        if self.frame_at(tick).is_some() {
            self.frame += 1;
            for (band, _, builder) in &mut self.bands {
                builder.settle();
                band.values.push(std::mem::replace(builder, SummaryBuilder::exact()).summary());
            }
        }
    }
}
