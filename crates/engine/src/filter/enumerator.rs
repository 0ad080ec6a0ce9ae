//! Enumerates the outcomes of the draws in one instant, for the exact filter.
//!
//! The kernel plays one lane for each state and each path through its draws. A lane that comes to a draw for which
//! it has no outcome yet takes the first possible one. Each other outcome becomes a path that waits to be played from the
//! start of the instant. Neighbouring lanes mostly have the same outcomes so far, and are then dealt with together.

use std::ops::Range;

use smallvec::SmallVec;
use vipars_base::{keyed, math};
use vipars_flow::EmissionKind;
use vipars_flow::expr::graph::{Draw, Variate};
use vipars_kernel::{Driver, Operand, Runs, Tile};

use super::discrete::{self, LEAST_POSITIVE};
use super::exact::Inexact;

/// With more draws than this on one path through an instant, there may be no end to the paths.
pub(crate) const MOST_DRAWS: usize = 256;

#[derive(Clone)]
pub(super) struct CachedEmission {
    pub kind: EmissionKind,
    pub values: SmallVec<[f64; 2]>,
    /// Given the state.
    pub probability: f64,
}

impl CachedEmission {
    pub(super) fn says_the_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.values == other.values
    }
}

/// One sequence of outcomes of a state's draws.
#[derive(Clone, Copy)]
pub(super) struct DrawPath {
    /// The state's place among those that are being worked out.
    pub origin: u32,
    pub probability: f64,
}

/// Consecutive paths that wait, and that all have the same outcomes so far.
#[derive(Clone, Copy)]
struct Bundle {
    paths: usize,
    outcomes: usize,
}

/// In a script, this plus the number of some outcomes follows them.
const END: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Enumerator {
    /// By lane.
    pub playing: Vec<DrawPath>,
    /// The sequences of outcomes that the playing paths follow, and for each lane the place of its next outcome.
    script: Vec<u32>,
    cursors: Vec<u32>,
    waiting: Vec<DrawPath>,
    bundles: Vec<Bundle>,
    /// The outcomes of the bundles, one after the other.
    waiting_outcomes: Vec<u32>,
    /// For the draw at hand, the probability of each outcome by lane of the tile.
    probabilities: Vec<Box<Tile>>,
    /// Each with its lane. Their probabilities are not known until the lane has made all its draws.
    pub emissions: Vec<(u32, CachedEmission)>,
    /// Set when the enumeration has given up.
    pub inexact: Option<Inexact>,
    /// The bytes that the waiting paths may take.
    memory: usize,
}

impl Enumerator {
    pub(super) fn new(memory: usize) -> Self {
        Self { memory, ..Self::default() }
    }

    /// Lets the first path of each of so many states wait.
    pub(super) fn begin(&mut self, states: usize) {
        self.waiting.extend((0..states as u32).map(|origin| DrawPath { origin, probability: 1.0 }));
        self.bundles.push(Bundle { paths: states, outcomes: 0 });
    }

    /// Makes up to so many of the waiting paths the ones that play, and says whether there were any.
    pub(super) fn take_paths(&mut self, most: usize) -> bool {
        self.playing.clear();
        self.playing.extend(self.waiting.drain(self.waiting.len().saturating_sub(most)..));
        self.script.clear();
        self.cursors.resize(self.playing.len(), 0);
        let mut left = self.playing.len();
        while let Some(bundle) = self.bundles.last_mut().filter(|_| left > 0) {
            let (taken, first) = (bundle.paths.min(left), self.waiting_outcomes.len() - bundle.outcomes);
            self.cursors[left - taken..left].fill(self.script.len() as u32);
            self.script.extend(&self.waiting_outcomes[first..]);
            self.script.push(END + bundle.outcomes as u32);
            (left, bundle.paths) = (left - taken, bundle.paths - taken);
            if bundle.paths == 0 {
                self.bundles.pop();
                self.waiting_outcomes.truncate(first);
            }
        }
        !self.playing.is_empty()
    }

    /// Gives the paths in these `lanes` of a tile the outcome `first`, and lets a copy of each wait with every later outcome
    /// that it can have. The paths are those from `name` on, and have used up the outcomes before the same `end`.
    fn branch(
        &mut self,
        lanes: Range<usize>,
        name: usize,
        end: usize,
        [first, count]: [usize; 2],
    ) -> Result<(), Inexact> {
        let (known, names) = (end - (self.script[end] - END) as usize..end, name..name + lanes.len());
        if known.len() > MOST_DRAWS {
            return Err(Inexact::Draws);
        }
        let given = |path: &DrawPath, p: f64| DrawPath {
            probability: math::max(path.probability * p, LEAST_POSITIVE),
            ..*path
        };
        for outcome in first + 1..count {
            let (before, probabilities) = (self.waiting.len(), &self.probabilities[outcome].0[lanes.clone()]);
            let paths = self.playing[names.clone()].iter().zip(probabilities);
            if probabilities.iter().fold(true, |all, &p| all & (p > 0.0)) {
                self.waiting.extend(paths.map(|(path, &p)| given(path, p)));
            } else {
                self.waiting.extend(paths.filter(|(_, p)| **p > 0.0).map(|(path, &p)| given(path, p)));
            }
            if self.waiting.len() > before {
                self.bundles.push(Bundle { paths: self.waiting.len() - before, outcomes: known.len() + 1 });
                self.waiting_outcomes.extend(self.script[known.clone()].iter().chain([&(outcome as u32)]));
            }
        }
        for (path, &p) in self.playing[names.clone()].iter_mut().zip(&self.probabilities[first].0[lanes]) {
            // In an `if` arm that is not taken, no outcome may be possible.
            *path = given(path, if p > 0.0 { p } else { 1.0 });
        }
        self.script.extend_from_within(known.clone());
        self.script.extend([first as u32, END + known.len() as u32 + 1]);
        self.cursors[names].fill(self.script.len() as u32 - 1);
        let bytes = size_of_val(&self.waiting[..])
            + size_of_val(&self.bundles[..])
            + 4 * (self.waiting_outcomes.len() + self.script.len());
        if bytes > self.memory { Err(Inexact::Memory) } else { Ok(()) }
    }

    /// How many lanes from this one on hold consecutive paths that are at the same place of the script.
    fn alike(&self, names: &[f64], name: usize) -> usize {
        let cursors = self.cursors[name..].iter().zip(names).zip(0_u32..);
        cursors
            .take_while(|&((&cursor, &own), nth)| {
                cursor == self.cursors[name] && own == names[0] + f64::from(nth)
            })
            .count()
    }

    /// Sets each lane's outcome, unless the paths outgrow their limits.
    fn follow_paths(&mut self, runs: Runs, weights: &[Operand], out: &mut Tile) -> Result<(), Inexact> {
        let mut has_probabilities = false;
        for mut lanes in runs.mask.ranges() {
            while !lanes.is_empty() {
                let (name, start) = (runs.names.0[lanes.start] as usize, lanes.start);
                let (cursor, count) = (self.cursors[name], self.alike(&runs.names.0[lanes.clone()], name));
                lanes.start += count;
                if let outcome @ ..END = self.script[cursor as usize] {
                    self.cursors[name..name + count].fill(cursor + 1);
                    out.0[start..start + count].fill(outcome.into());
                    continue;
                } else if !std::mem::replace(&mut has_probabilities, true) {
                    discrete::probabilities(runs.mask.span(), weights, &mut self.probabilities);
                }
                let mut from = start;
                while from < lanes.start {
                    let possible = &self.probabilities[..weights.len()];
                    let first = |lane: usize| possible.iter().position(|p| p.0[lane] > 0.0).unwrap_or(0);
                    let outcome = first(from);
                    let to = (from..lanes.start).find(|&lane| first(lane) != outcome).unwrap_or(lanes.start);
                    self.branch(from..to, name + from - start, cursor as usize, [outcome, weights.len()])?;
                    out.0[from..to].fill(outcome as f64);
                    from = to;
                }
            }
        }
        Ok(())
    }
}

impl Driver for Enumerator {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], [out, _]: [&mut Tile; 2]) {
        let is_discrete = draw.variate == Variate::Discrete;
        if !is_discrete {
            self.inexact = Some(Inexact::Continuous);
        }
        self.inexact = self.inexact.or_else(|| self.follow_paths(runs, &operands[1..], out).err());
        if self.inexact.is_some() {
            // The kernel must still finish the instant, and a loop that ends by chance needs varying outcomes.
            let mut distribution = discrete::Distribution::new(&operands[1..]);
            for lane in runs.mask.lanes() {
                let u = keyed::uniform(keyed::mix(draw.site.at(runs.tick, operands[0].at(lane)).0));
                out.0[lane] =
                    if is_discrete { discrete::outcome(distribution.at(lane), u) as f64 } else { u };
            }
        }
    }

    fn emit(&mut self, runs: Runs, kind: EmissionKind, values: &[Operand]) {
        for lane in runs.mask.lanes() {
            let values = values.iter().map(|value| value.at(lane)).collect();
            self.emissions
                .push((runs.names.0[lane] as u32, CachedEmission { kind, values, probability: 0.0 }));
        }
    }

    fn counts_draws(&self) -> bool {
        true
    }
}
