//! Enumerates the outcomes of the draws in one instant, for the exact filter.
//!
//! The kernel plays one lane for each state and each path through its draws. A lane that comes to a draw for which
//! it has no outcome yet takes the first possible one. Each other outcome becomes a path that waits to be played from the
//! start of the instant.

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
    /// How many outcomes it has, and how many of them its lane has used.
    length: u16,
    drawn: u16,
    pub probability: f64,
}

#[derive(Default)]
pub(super) struct Enumerator {
    /// By lane.
    pub playing: Vec<DrawPath>,
    /// The outcomes of the paths that are playing: the first of each, then the second of each, and so on.
    outcomes: Vec<u32>,
    waiting: Vec<DrawPath>,
    /// The outcomes of the paths that wait, path by path.
    waiting_outcomes: Vec<u32>,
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
        let path = |origin| DrawPath { origin, length: 0, drawn: 0, probability: 1.0 };
        self.waiting.extend((0..states as u32).map(path));
    }

    /// Makes up to so many of the waiting paths the ones that play, and says whether there were any.
    pub(super) fn take_paths(&mut self, most: usize) -> bool {
        self.playing.clear();
        self.playing.extend(self.waiting.drain(self.waiting.len().saturating_sub(most)..));
        let (count, lengths) = (self.playing.len(), self.playing.iter().map(|path| usize::from(path.length)));
        self.outcomes.resize(self.outcomes.len().max(count * lengths.clone().max().unwrap_or(0)), 0);
        let first = self.waiting_outcomes.len() - lengths.clone().sum::<usize>();
        let mut next = first;
        for (lane, length) in lengths.enumerate() {
            for (draw, &outcome) in self.waiting_outcomes[next..next + length].iter().enumerate() {
                self.outcomes[draw * count + lane] = outcome;
            }
            next += length;
        }
        self.waiting_outcomes.truncate(first);
        count > 0
    }

    /// Gives the path of a lane its next outcome, and lets a copy of it wait with each of the other possible ones.
    #[inline(always)]
    fn branch(&mut self, lane: usize, probabilities: &[f64]) {
        let (count, before) = (self.playing.len(), self.playing[lane]);
        let (draws, length) = (usize::from(before.length), before.length + 1);
        let mut possible = (0..).zip(probabilities).filter(|(_, p)| **p > 0.0);
        let given = |p: f64| math::max(before.probability * p, LEAST_POSITIVE);
        let (first, &p) = possible.next().unwrap_or((0, &1.0));
        for (outcome, &p) in possible {
            self.waiting.push(DrawPath { length, drawn: 0, probability: given(p), ..before });
            (0..draws).for_each(|draw| self.waiting_outcomes.push(self.outcomes[draw * count + lane]));
            self.waiting_outcomes.push(outcome);
        }
        if self.outcomes.len() < (draws + 1) * count {
            self.outcomes.resize((draws + 1) * count, 0);
        }
        self.outcomes[draws * count + lane] = first;
        self.playing[lane] = DrawPath { length, probability: given(p), ..before };
    }

    /// Sets each lane's outcome, unless the paths outgrow their limits.
    fn follow_paths(&mut self, runs: Runs, weights: &[Operand], out: &mut Tile) -> Result<(), Inexact> {
        let (mut distribution, count) = (discrete::Distribution::new(weights), self.playing.len());
        for lane in runs.mask.lanes() {
            let name = runs.names.0[lane] as u32 as usize;
            let DrawPath { length, drawn, .. } = self.playing[name];
            if drawn == length {
                if usize::from(drawn) > MOST_DRAWS {
                    return Err(Inexact::Draws);
                } else if size_of_val(&self.waiting[..]) + size_of_val(&self.waiting_outcomes[..])
                    > self.memory
                {
                    return Err(Inexact::Memory);
                }
                self.branch(name, distribution.at(lane));
            }
            out.0[lane] = self.outcomes[usize::from(drawn) * count + name].into();
            self.playing[name].drawn = drawn + 1;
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
