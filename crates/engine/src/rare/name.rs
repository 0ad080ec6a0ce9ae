//! The numbers of the runs that subset simulation finds.
//!
//! Such a run has thousands of draws that no short key gives. Its number says instead where in the search it came
//! about, and to replay it that part of the search is done again.

use pars::Diagnostic;
use vipars_flow::Outcome;
use vipars_flow::expr::{Fault, Luck, Overflow};
use vipars_kernel::Executable;

use super::Search;
use super::ladder::{Climb, POPULATION};
use super::variates::{Bands, Forced};
use crate::job::Stop;
use crate::{Job, Options};

/// The bits of each field, in the order of [`Name::fields`]. Above them stands a 1, which leaves every number below 2⁵³,
/// so that a JSON reader that uses doubles gets it exactly.
const BITS: [u32; 7] = [10, 1, 1, 7, 5, 16, 12];
pub(super) const MOST_CRITERIA: usize = 1 << BITS[0];
/// No stratum has this number. It marks a widened run, whose pass is its batch.
pub(super) const WIDENED: usize = (1 << BITS[3]) - 1;
pub(super) const MOST_PASSES: usize = 1 << BITS[5];

#[derive(Clone, Copy)]
pub(super) struct Name {
    pub criterion: usize,
    pub outcome: Outcome,
    pub overflow: Overflow,
    pub stratum: usize,
    pub way: usize,
    pub pass: usize,
    pub run: usize,
}

impl Name {
    fn fields(self) -> [usize; 7] {
        let [holds, is_checked] =
            [self.outcome == Outcome::Holds, self.overflow == Overflow::Checked].map(usize::from);
        [self.criterion, holds, is_checked, self.stratum, self.way, self.pass, self.run]
    }

    pub(super) fn number(self) -> u64 {
        self.fields().into_iter().zip(BITS).fold(1, |number, (field, bits)| number << bits | field as u64)
    }

    fn of(number: u64) -> Option<Self> {
        let mut shift: u32 = BITS.iter().sum();
        (number >> shift == 1).then(|| {
            let [criterion, holds, is_checked, stratum, way, pass, run] = BITS.map(|bits| {
                shift -= bits;
                (number >> shift & ((1 << bits) - 1)) as usize
            });
            let overflow = if is_checked == 1 { Overflow::Checked } else { Overflow::Speculative };
            Self { criterion, outcome: Outcome::of(holds as f64), overflow, stratum, way, pass, run }
        })
    }

    /// Absent if the search does not come to such a run.
    fn luck(self, job: &Job, seed: u64) -> Result<Option<Luck>, Stop> {
        if self.criterion >= job.goals.criteria.len() || self.run >= POPULATION {
            return Ok(None);
        }
        let (system, options) =
            (super::system(job, self.criterion, self.outcome, self.overflow), Options::default());
        let program = Executable::new(&system)?;
        let Some(mut search) = Search::new(job, &program, &options, seed)? else { return Ok(None) };
        if self.stratum == WIDENED {
            let hits = search.widened_batch(self.pass)?;
            let hit = hits.runs.iter().position(|run| run.0 == self.run);
            return Ok(hit.map(|hit| hits.variates.luck(hit, &Forced::new(), &Bands::default())));
        } else if self.stratum >= search.strata.masses.len() || self.way >= search.ways().len() {
            return Ok(None);
        }
        let Climb::Reached { levels, .. } = search.pilot((self.stratum, self.way), 0.0, u64::MAX)? else {
            return Ok(None);
        };
        let pass = search.pass((self.stratum, self.way), &levels, self.pass)?;
        let (population, has_outcome) = (&pass.population, pass.worth(self.run) > 0.0);
        Ok(has_outcome
            .then(|| population.variates.luck(self.run, &population.forced[self.run], &search.strata.bands)))
    }
}

/// The luck of a run, if its number is that of a rare one.
pub(crate) fn luck_of(job: &Job, seed: u64, run: u64) -> Result<Option<Luck>, Fault> {
    let Some(name) = Name::of(run) else { return Ok(None) };
    match name.luck(job, seed) {
        Ok(Some(luck)) => Ok(Some(luck)),
        Err(Stop::Error(fault) | Stop::Alarm(fault)) => Err(fault),
        Ok(None) | Err(Stop::Interrupted) => Err(Diagnostic::error(format!("there is no rare run {run}"))
            .hint("such a number holds only for the mission, criteria, settings and seed with which `verify` found it")
            .into()),
    }
}
