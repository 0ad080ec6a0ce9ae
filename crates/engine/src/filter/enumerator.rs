//! Enumerates the outcomes of the draws in one instant, for the exact filter.
//!
//! The kernel plays one lane for each state and each path through its draws. A lane that comes to a draw for which
//! it has no outcome yet takes the first possible one. Each other outcome becomes a path that waits to be played from the
//! start of the instant.

use smallvec::SmallVec;
use vipars_base::keyed;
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

/// One sequence of outcomes of a state's draws.
pub(super) struct DrawPath {
    /// The state's place among those that are being worked out.
    pub origin: u32,
    pub probability: f64,
    outcomes: SmallVec<[u32; 8]>,
    /// How many of the outcomes its lane has used.
    drawn: usize,
}

impl DrawPath {
    pub(super) fn new(origin: u32) -> Self {
        Self { origin, probability: 1.0, outcomes: SmallVec::new(), drawn: 0 }
    }
}

#[derive(Default)]
pub(super) struct Enumerator {
    /// By lane.
    pub playing: Vec<DrawPath>,
    pub waiting: Vec<DrawPath>,
    /// Each with its lane. Their probabilities are not known until the lane has made all its draws.
    pub emissions: Vec<(u32, CachedEmission)>,
    /// Set when the enumeration has given up.
    pub inexact: Option<Inexact>,
    most_waiting: usize,
}

impl Enumerator {
    /// The waiting paths may take so many bytes.
    pub(super) fn new(memory: usize) -> Self {
        Self { most_waiting: memory / size_of::<DrawPath>(), ..Self::default() }
    }
}

impl Driver for Enumerator {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], [out, _]: [&mut Tile; 2]) {
        if draw.variate != Variate::Discrete {
            self.inexact = Some(Inexact::Continuous);
        }
        let mut distribution = discrete::Distribution::new(&operands[1..]);
        for lane in runs.mask.lanes() {
            let path = &mut self.playing[runs.names.0[lane] as usize];
            if path.drawn > MOST_DRAWS {
                self.inexact.get_or_insert(Inexact::Draws);
            } else if self.waiting.len() > self.most_waiting {
                self.inexact.get_or_insert(Inexact::Memory);
            }
            if self.inexact.is_some() {
                // The kernel must still finish the instant, and a loop that ends by chance needs varying outcomes.
                let u = keyed::uniform(keyed::mix(draw.site.at(runs.tick, operands[0].at(lane)).0));
                let is_discrete = draw.variate == Variate::Discrete;
                out.0[lane] =
                    if is_discrete { discrete::outcome(distribution.at(lane), u) as f64 } else { u };
                continue;
            } else if path.drawn == path.outcomes.len() {
                let possible = (0..).zip(distribution.at(lane)).filter(|(_, p)| **p > 0.0);
                let before = path.probability;
                let mut possible = possible.map(|(outcome, p)| (outcome, (before * p).max(LEAST_POSITIVE)));
                let (first, probability) = possible.next().unwrap_or((0, before));
                self.waiting.extend(possible.map(|(outcome, probability)| {
                    let outcomes = path.outcomes.iter().copied().chain([outcome]).collect();
                    DrawPath { origin: path.origin, probability, outcomes, drawn: 0 }
                }));
                path.probability = probability;
                path.outcomes.push(first);
            }
            out.0[lane] = path.outcomes[path.drawn].into();
            path.drawn += 1;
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
