//! Plays the same runs of two missions, in as many stages and looks as the comparison needs.

use std::cell::RefCell;
use std::ops::Range;

use vipars_engine::statistics::critical_z;
use vipars_engine::{Error, Job, Options, Player, Verdict};
use vipars_flow::Outcome;

use super::Shared;
use super::paired::{Change, Table, Values};
use crate::safety::overall;

/// The shares of the error that the first stage and the first look of the second get. Later looks share the rest.
const FIRST_STAGE: f64 = 0.1;
const MAIN_LOOK: f64 = 0.6;
/// The share of the error for the checkpoints of a comparison that is cut short. A verdict can be wrong only on one
/// side, so it stays as sure as was asked.
const CUT_SHORT: f64 = 0.5;
/// The runs at the first checkpoint. Each later one has twice as many, up to the budget.
const FIRST_CHECKPOINT: u64 = 64;
/// The most runs that are held in memory.
const WAVE: u64 = 1 << 18;
const EXAMPLES: usize = 10;

/// The runs that have turned one way.
#[derive(Clone, Default)]
pub(super) struct Turned {
    pub count: u64,
    pub first: Vec<u64>,
}

#[derive(Clone)]
pub(super) struct Sampled {
    pub runs: u64,
    pub is_cut_short: bool,
    /// For each criterion, of the runs of the last stage.
    pub tables: Vec<Table>,
    /// The same for the runs of all stages.
    totals: Vec<Table>,
    pub changes: Vec<Change>,
    /// For each criterion, the runs of all stages that turned bad, and those that turned good.
    pub turned: Vec<[Turned; 2]>,
    pub measures: Vec<Values>,
}

/// Plays these runs of both missions, and adds them.
type Play<'a> = dyn Fn(Range<u64>, &mut Sampled) -> Result<(), Error> + 'a;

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
                self.until_stopped(&|runs, sampled| self.play(old, new, runs, sampled), is_known)
            })
        })
    }

    /// How often one criterion's intervals may miss, at all looks together.
    fn alpha(&self) -> f64 {
        (1.0 - self.options.confidence) / self.criteria.len().max(1) as f64
    }

    fn budget(&self) -> u64 {
        let enough = (critical_z(self.alpha() * MAIN_LOOK) / (2.0 * self.options.precision)).powi(2);
        self.options.runs.or(self.options.max_runs).unwrap_or((16.0 * enough).max(4096.0) as u64)
    }

    /// Samples in stages, or from one *checkpoint* to the next if only the verdict is wanted. If it is cut short, it
    /// gives the result at the last checkpoint, whose number of runs did not depend on any run.
    fn until_stopped(&self, play: &Play, is_known: bool) -> Result<Sampled, Error> {
        let (options, count, budget) = (self.options, self.criteria.len(), self.budget());
        let checkpoints = std::iter::successors(Some(FIRST_CHECKPOINT), |runs| Some(2 * runs));
        let checkpoints: Vec<_> = checkpoints.take_while(|&runs| runs < budget).chain([budget]).collect();
        let decides = options.decide && count > 0 && !is_known;
        let alpha = self.alpha() * if decides { 1.0 } else { CUT_SHORT } / checkpoints.len() as f64;
        let judged = |sampled: &Sampled| Sampled {
            tables: sampled.totals.clone(),
            changes: sampled.totals.iter().map(|table| table.change(alpha)).collect(),
            ..sampled.clone()
        };
        let mut sampled = Sampled {
            runs: 0,
            is_cut_short: false,
            tables: vec![Table::default(); count],
            totals: vec![Table::default(); count],
            changes: Vec::new(),
            turned: vec![Default::default(); count],
            measures: vec![Values::default(); self.measures.len()],
        };
        let last = RefCell::new(judged(&sampled));
        let play = |runs: Range<u64>, sampled: &mut Sampled| {
            for &checkpoint in checkpoints.iter().filter(|&&count| runs.start < count && count <= runs.end) {
                play(sampled.runs..checkpoint, sampled)?;
                last.replace(judged(sampled));
            }
            play(sampled.runs..runs.end, sampled)
        };
        let finish = || {
            if !decides {
                return self.stages(&play, sampled, is_known);
            }
            for &checkpoint in &checkpoints {
                play(sampled.runs..checkpoint, &mut sampled)?;
                let changes = &last.borrow().changes;
                let has_doubts = self.criteria.iter().any(Shared::is_in_doubt);
                if self.is_settled(changes, |_| true) || has_doubts && self.suffices(changes) {
                    break;
                }
            }
            Ok(last.borrow().clone())
        };
        let finished = options.unless_cut_short(finish())?;
        Ok(finished.unwrap_or_else(|| Sampled { is_cut_short: true, ..last.into_inner() }))
    }

    fn stages(&self, play: &Play, mut sampled: Sampled, is_known: bool) -> Result<Sampled, Error> {
        let (options, alpha, budget) = (self.options, self.alpha(), self.budget());
        let look = |sampled: &mut Sampled, runs: u64, share: f64| {
            play(sampled.runs..runs, sampled)?;
            sampled.changes = sampled.tables.iter().map(|table| table.change(alpha * share)).collect();
            Ok::<_, Error>(self.suffices(&sampled.changes))
        };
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
        changes.iter().all(is_narrow) && self.is_settled(changes, |shared| !shared.is_in_doubt())
    }

    /// Whether more runs cannot change the overall verdict of the criteria that `count`.
    fn is_settled(&self, changes: &[Change], count: impl Fn(&Shared) -> bool) -> bool {
        let counted = self.criteria.iter().zip(changes).filter(|(shared, _)| count(shared));
        let verdicts = counted.map(|(shared, change)| Some(shared.verdict(change, self.allow)));
        overall(verdicts) != Some(Verdict::Undecided)
    }

    fn play(&self, old: &Player, new: &Player, runs: Range<u64>, sampled: &mut Sampled) -> Result<(), Error> {
        for first in runs.clone().step_by(WAVE as usize) {
            let (wave, seed) = (first..runs.end.min(first + WAVE), self.options.seed);
            let (old, new) =
                (old.play(seed, wave.clone(), self.options)?, new.play(seed, wave.clone(), self.options)?);
            let tables = sampled.tables.iter_mut().zip(&mut sampled.totals);
            for ((shared, (table, total)), turned) in
                self.criteria.iter().zip(tables).zip(&mut sampled.turned)
            {
                let pairs = old.outcomes[shared.places[0]].iter().zip(&new.outcomes[shared.places[1]]);
                for (run, (&old, &new)) in wave.clone().zip(pairs) {
                    table.0[old as usize][new as usize] += 1;
                    total.0[old as usize][new as usize] += 1;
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
