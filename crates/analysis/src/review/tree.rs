//! How each node of a behaviour tree fares: in many sampled runs, and tick by tick in a few typical ones.

use std::collections::{BTreeMap, HashMap};

use pars::model::{SchemaId, SignalId};
use vipars_engine::{Error, ErrorKind, Job, Options, Verification, count_raised, replay_events};
use vipars_flow::network::{End, Event};
use vipars_load::{Mission, Outline};

use super::Example;

/// The most runs that are counted. They give each share to within one percentage point, at 95% confidence.
const RUNS: u64 = 10_000;
/// A run's history is cut after this many changes, which keeps the page small.
const MOST_CHANGES: usize = 10_000;

/// What a review shows of a behaviour tree. Nodes are in the order of its [`Outline`].
pub struct TreeReview {
    /// How many runs were counted.
    pub runs: u64,
    /// For each node, in how many of them it ever ran, succeeded and failed. It is empty if a run has an error.
    pub counts: Vec<[u64; 3]>,
    /// The typical runs. If the mission has a map, they are the same as on that.
    pub histories: Vec<History>,
}

/// What the nodes did in one run.
pub struct History {
    /// The run, and what is typical of it.
    pub example: Example,
    /// Each is a tick, a node, and the status that the node has from the end of that tick on. They are in order of time.
    pub changes: Vec<(u32, usize, NodeStatus)>,
    /// The tick in which the tree ended, or else the last one that is known.
    pub last_tick: u32,
    /// Whether the run went on past `last_tick`, with too many changes to keep.
    pub is_cut: bool,
}

/// How a node stands at the end of a tick. Before its first tick it has no status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeStatus {
    /// It has returned RUNNING, and has not been halted since.
    Running,
    /// It returned SUCCESS last.
    Succeeded,
    /// It returned FAILURE last.
    Failed,
    /// It returned SKIPPED last.
    Skipped,
    /// It was halted while it ran, or an exception ended the tree.
    Halted,
}

impl TreeReview {
    /// There is none if the mission is no behaviour tree.
    pub(super) fn new(
        mission: &Mission,
        result: &Verification,
        options: &Options,
    ) -> Result<Option<Self>, Error> {
        let Some(outline) = &mission.tree else { return Ok(None) };
        // A mission whose runs are slow is not sampled more often than its verification was.
        let runs = if result.states.is_none() && result.runs > 0 { result.runs.min(RUNS) } else { RUNS };
        let runs = result.affordable(runs);
        let options = Options { seed: result.seed, ..options.clone() };
        mission.with_job(|job| {
            let signals = job.loaded.model.signals.iter().map(|signal| signal.name.as_str());
            let signals: HashMap<_, _> = signals.zip((0..).map(SignalId)).collect();
            let names = outline.nodes.iter().flat_map(|node| [&node.ran, &node.succeeded, &node.failed]);
            let flags: Vec<_> = names.map(|name| signals[name.as_str()]).collect();
            let counts = match count_raised(job, &flags, runs, &options) {
                Ok(counts) => counts.chunks(3).map(|own| [own[0], own[1], own[2]]).collect(),
                // A run may have an error after all its criteria are decided, which does not affect the result.
                Err(error) if error.kind() == ErrorKind::Input => Vec::new(),
                Err(error) => return Err(error),
            };
            let histories = Example::choose(job, result)?.into_iter();
            let histories = histories.map(|example| History::new(job, outline, result.seed, example));
            Ok(Some(Self { runs, counts, histories: histories.collect() }))
        })
    }
}

impl History {
    /// Replays a run. A node runs for as long as its process does, whose last call is given the node's status.
    fn new(job: &Job, outline: &Outline, seed: u64, example: Example) -> Self {
        let model = &job.loaded.model;
        let schemas: HashMap<_, _> =
            model.schemas.iter().map(|it| it.name.as_str()).zip((0..).map(SchemaId)).collect();
        let nodes = outline.nodes.iter().enumerate();
        let nodes: HashMap<_, _> =
            nodes.map(|(index, node)| (schemas[node.process.as_str()], index)).collect();
        let ended = schemas[outline.ended.as_str()];

        let (mut statuses, mut returned) = (vec![None; outline.nodes.len()], NodeStatus::Halted);
        let (mut changes, mut last_tick, mut is_cut) = (Vec::new(), 0, false);
        replay_events(job, seed, example.run, |tick, events| {
            let (mut latest, mut has_ended) = (BTreeMap::new(), false);
            for event in events {
                match event {
                    Event::Call(process, arguments) if process.schema == ended => {
                        returned = NodeStatus::of_value(arguments[0].num().known());
                    }
                    Event::Call(process, _) => {
                        latest.extend(nodes.get(&process.schema).map(|&node| (node, NodeStatus::Running)));
                    }
                    Event::End(schema, end, _) => {
                        let status = if *end == End::Stopped { returned } else { NodeStatus::Halted };
                        latest.extend(nodes.get(schema).map(|&node| (node, status)));
                        has_ended |= model.mission == Some(*schema);
                    }
                    _ => {}
                }
            }
            for (node, status) in latest {
                if statuses[node].replace(status) != Some(status) {
                    changes.push((tick, node, status));
                }
            }
            (last_tick, is_cut) = (tick, !has_ended && changes.len() > MOST_CHANGES);
            !has_ended && !is_cut
        });
        Self { example, changes, last_tick, is_cut }
    }
}

impl NodeStatus {
    /// How a node has ended, given the place of a value in the translation's enum `Status`.
    fn of_value(value: Option<f64>) -> Self {
        match value {
            Some(2.0) => Self::Succeeded,
            Some(3.0) => Self::Failed,
            Some(4.0) => Self::Skipped,
            _ => Self::Halted,
        }
    }
}
