//! Plays the same runs of two missions, in as many stages and looks as the comparison needs.

use std::ops::Range;

use vipars_engine::statistics::critical_z;
use vipars_engine::{Error, Job, Options, Player, Verdict};
use vipars_flow::Outcome;

use super::Shared;
use super::paired::{Change, Table, Values};

/// The shares of the error that the first stage and the first look of the second get. Later looks share the rest.
const FIRST_STAGE: f64 = 0.1;
const MAIN_LOOK: f64 = 0.6;
/// The most runs that are held in memory.
const WAVE: u64 = 1 << 18;
const EXAMPLES: usize = 10;

/// The runs that have turned one way.
#[derive(Clone, Default)]
pub(super) struct Turned {
    pub count: u64,
    pub first: Vec<u64>,
}

pub(super) struct Sampled {
    pub runs: u64,
    /// For each criterion, of the runs of the last stage.
    pub tables: Vec<Table>,
    pub changes: Vec<Change>,
    /// For each criterion, the runs of all stages that turned bad, and those that turned good.
    pub turned: Vec<[Turned; 2]>,
    pub measures: Vec<Values>,
}

pub(super) struct Stages<'a> {
    pub criteria: &'a [Shared],
    pub measures: &'a [[usize; 2]],
    pub allow: f64,
    pub options: &'a Options,
}

impl Stages<'_> {
    /// If the answer `is_known`, it plays only the first stage, for its examples.
    pub(super) fn sample(&self, jobs: [&Job; 2], is_known: bool) -> Result<Sampled, Error> {
        jobs[0].with_player(false, |old| {
            jobs[1].with_player(false, |new| {
                self.stages(&|runs, sampled| self.play(old, new, runs, sampled), is_known)
            })
        })
    }

    fn stages(
        &self,
        play: &impl Fn(Range<u64>, &mut Sampled) -> Result<(), Error>,
        is_known: bool,
    ) -> Result<Sampled, Error> {
        let (options, count) = (self.options, self.criteria.len());
        let alpha = (1.0 - options.confidence) / count.max(1) as f64;
        let mut sampled = Sampled {
            runs: 0,
            tables: vec![Table::default(); count],
            changes: Vec::new(),
            turned: vec![Default::default(); count],
            measures: vec![Values::default(); self.measures.len()],
        };
        let look = |sampled: &mut Sampled, runs: u64, share: f64| {
            play(sampled.runs..runs, sampled)?;
            sampled.changes = sampled.tables.iter().map(|table| table.change(alpha * share)).collect();
            Ok::<_, Error>(self.suffices(&sampled.changes))
        };
        let enough = (critical_z(alpha * MAIN_LOOK) / (2.0 * options.precision)).powi(2);
        let budget = options.runs.or(options.max_runs).unwrap_or((16.0 * enough).max(4096.0) as u64);
        // If no run comes out differently, the first stage reaches the precision.
        let first = ((3.0 + (2.0 / (alpha * FIRST_STAGE)).ln()) / options.precision).clamp(256.0, 1e5) as u64;
        if is_known || options.runs.is_some() || budget < 4 * first {
            look(&mut sampled, if is_known { first.min(budget) } else { budget }, 1.0)?;
            return Ok(sampled);
        } else if look(&mut sampled, first, FIRST_STAGE)? {
            return Ok(sampled);
        }
        let main =
            self.needed(&sampled, alpha * MAIN_LOOK).clamp(first as f64, (budget - first) as f64) as u64;
        sampled.tables.fill(Table::default());
        let later =
            std::iter::successors(Some(main + main / 2), |runs| Some(runs * 2)).map(|runs| first + runs);
        let later: Vec<_> = later.take_while(|&runs| runs < budget).chain([budget]).collect();
        let share = (1.0 - FIRST_STAGE - MAIN_LOOK) / later.len() as f64;
        for (runs, share) in
            std::iter::once((first + main, MAIN_LOOK)).chain(later.into_iter().map(|runs| (runs, share)))
        {
            if runs > sampled.runs && look(&mut sampled, runs, share)? {
                break;
            }
        }
        Ok(sampled)
    }

    /// About how many runs give every criterion the precision, and a verdict unless that is a close call.
    fn needed(&self, sampled: &Sampled, alpha: f64) -> f64 {
        let (precision, z) = (self.options.precision, critical_z(alpha));
        let needs = self.criteria.iter().zip(&sampled.tables).zip(&sampled.changes).filter_map(
            |((shared, table), own)| {
                let worsening = if shared.is_mishap { own.change? } else { -own.change? };
                let width = ((worsening - self.allow).abs() / 1.3).clamp(precision / 2.0, precision);
                Some(1.1 * table.variance() * sampled.runs as f64 * (z / width).powi(2) + 4.0 / width)
            },
        );
        needs.fold(0.0, f64::max)
    }

    /// Whether every interval is narrow enough, and more runs cannot change the overall verdict.
    fn suffices(&self, changes: &[Change]) -> bool {
        let is_narrow = |own: &Change| {
            own.interval.is_some_and(|[lower, upper]| upper - lower <= 2.0 * self.options.precision)
        };
        let verdicts = || {
            let open = self
                .criteria
                .iter()
                .zip(changes)
                .filter(|(shared, _)| !shared.is_contradictory && shared.doubt == 0.0);
            open.map(|(shared, change)| shared.verdict(change, self.allow))
        };
        changes.iter().all(is_narrow)
            && (verdicts().any(|verdict| verdict == Verdict::NotMet)
                || verdicts().all(|verdict| verdict == Verdict::Met))
    }

    fn play(&self, old: &Player, new: &Player, runs: Range<u64>, sampled: &mut Sampled) -> Result<(), Error> {
        for first in runs.clone().step_by(WAVE as usize) {
            let (wave, seed) = (first..runs.end.min(first + WAVE), self.options.seed);
            let (old, new) =
                (old.play(seed, wave.clone(), self.options)?, new.play(seed, wave.clone(), self.options)?);
            for ((shared, table), turned) in
                self.criteria.iter().zip(&mut sampled.tables).zip(&mut sampled.turned)
            {
                let pairs = old.outcomes[shared.places[0]].iter().zip(&new.outcomes[shared.places[1]]);
                for (run, (&old, &new)) in wave.clone().zip(pairs) {
                    table.0[old as usize][new as usize] += 1;
                    if old != new && old != Outcome::Excluded && new != Outcome::Excluded {
                        let turned = &mut turned[usize::from((new == Outcome::Holds) != shared.is_mishap)];
                        turned.count += 1;
                        turned.first.extend((turned.first.len() < EXAMPLES).then_some(run));
                    }
                }
            }
            for (places, values) in self.measures.iter().zip(&mut sampled.measures) {
                old.measures[places[0]]
                    .iter()
                    .zip(&new.measures[places[1]])
                    .for_each(|(&old, &new)| values.add(old, new));
            }
        }
        sampled.runs = runs.end;
        Ok(())
    }
}
