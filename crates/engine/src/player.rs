//! Sampled runs one by one, for analyses that compare the same runs of two missions or are steered by margins.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use vipars_flow::expr::Overflow;
use vipars_flow::{Detail, EmissionKind, Outcome};
use vipars_kernel::{Executable, Kernel, Operand, Runs};

use super::draws::{self, Keyed};
use super::interpreter::confirm_failure;
use super::job::Stop;
use super::{Job, Options};
use crate::Error;

/// The most runs that one thread plays at a time.
const CHUNK: u64 = 1024;

/// What some consecutive runs came to. The last index of each field is the run's place among them.
#[derive(Default)]
pub struct Played {
    /// For each criterion, its outcomes.
    pub outcomes: Vec<Vec<Outcome>>,
    /// For each measure, its values where it was taken. It is empty if margins were asked for.
    pub measures: Vec<Vec<Option<f64>>>,
    /// If they were asked for: for each criterion and each way in which a run can be bad, by how much that was missed.
    pub margins: Vec<Vec<Vec<f64>>>,
}

impl Played {
    fn append(&mut self, later: Self) {
        fn extend<T>(own: &mut Vec<Vec<T>>, later: Vec<Vec<T>>) {
            own.resize_with(later.len(), Vec::new);
            own.iter_mut().zip(later).for_each(|(own, later)| own.extend(later));
        }
        extend(&mut self.outcomes, later.outcomes);
        extend(&mut self.measures, later.measures);
        self.margins.resize_with(later.margins.len(), Vec::new);
        self.margins.iter_mut().zip(later.margins).for_each(|(own, later)| extend(own, later));
    }
}

/// Plays any runs of a mission, which it compiles only once. It works on the threads of the caller's pool.
pub struct Player<'s, 'm> {
    job: &'s Job<'m>,
    program: &'s Executable<'s, 'm>,
    /// Kernels that threads borrow, so that each grows its program only once.
    idle: Mutex<Vec<Kernel<'s, 'm>>>,
}

impl Job<'_> {
    /// Lends a player, which gives either the measures or the margins beside the outcomes.
    pub fn with_player<T>(
        &self,
        margins: bool,
        work: impl FnOnce(&Player) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check_questions()?;
        let bad = (0..).zip(&self.goals.criteria).map(|(index, goal)| (index, goal.bad()));
        let detail = if margins { Detail::Margins(bad.collect()) } else { Detail::Verdicts };
        let system = self.split(detail, Overflow::Speculative);
        let program = Executable::new(&system).map_err(|fault| self.error(*fault))?;
        work(&Player { job: self, program: &program, idle: Mutex::default() })
    }
}

impl Player<'_, '_> {
    /// Plays these runs of a seed. Of the options it heeds only `progress`, `memory`, `stop` and `stop_at`.
    pub fn play(&self, seed: u64, runs: Range<u64>, options: &Options) -> Result<Played, Error> {
        self.job.limit_caches(options);
        self.job.with_overflow_retry(|overflow| {
            if overflow == Overflow::Speculative {
                return self.attempt(seed, runs.clone(), options);
            }
            let system = self.job.split(self.program.system.detail.clone(), overflow);
            let program = Executable::new(&system)?;
            Player { job: self.job, program: &program, idle: Mutex::default() }.attempt(
                seed,
                runs.clone(),
                options,
            )
        })
    }

    fn attempt(&self, seed: u64, runs: Range<u64>, options: &Options) -> Result<Played, Stop> {
        let size = CHUNK.min(Kernel::capacity(self.program) as u64);
        let firsts: Vec<_> = runs.clone().step_by(size as usize).collect();
        let chunks = firsts.into_par_iter().with_max_len(1).map(|first| {
            options.report("sampling", first, runs.end)?;
            self.chunk(seed, first..runs.end.min(first + size), options)
        });
        let mut played = Played::default();
        for chunk in chunks.collect::<Vec<_>>() {
            played.append(chunk?);
        }
        Ok(played)
    }

    fn chunk(&self, seed: u64, own: Range<u64>, options: &Options) -> Result<Played, Stop> {
        let (job, system, count) = (self.job, self.program.system, (own.end - own.start) as usize);
        let has_margins = matches!(system.detail, Detail::Margins(_));
        let ways = system.margins.criteria.iter().map(|(_, ways)| vec![vec![f64::MAX; count]; ways.len()]);
        let mut played = Played {
            outcomes: vec![vec![Outcome::Excluded; count]; job.goals.criteria.len()],
            measures: vec![vec![None; count]; if has_margins { 0 } else { job.loaded.model.measures.len() }],
            margins: ways.collect(),
        };
        let mut verdicts = 0;
        let mut driver = Keyed::new(|runs: Runs, kind, values: &[Operand]| {
            runs.each(kind, values, |lane, numbers| {
                let run = (runs.names.0[lane] as u64 - own.start) as usize;
                match kind {
                    EmissionKind::Verdict(index) => {
                        played.outcomes[index as usize][run] = Outcome::of(numbers[0]);
                        verdicts += 1;
                    }
                    EmissionKind::Measure(index) => {
                        let value = numbers.first().copied().unwrap_or_else(|| job.loaded.seconds(runs.tick));
                        played.measures[index as usize][run] = Some(value);
                    }
                    EmissionKind::Margins(index) => {
                        let ways = played.margins[index as usize].iter_mut();
                        ways.zip(numbers).for_each(|(way, &margin)| way[run] = margin);
                    }
                    _ => {}
                }
            });
        });
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut kernel = spare.unwrap_or_else(|| Kernel::new(self.program));
        draws::start(&mut kernel, seed, own.clone());
        let mut tick = 0;
        while kernel.batch.count() > 0 {
            kernel.step(tick, &mut driver)?;
            kernel.tidy();
            options.check_stop()?;
            tick += 1;
        }
        // For their margins runs go on after all is decided, and an error then is none of the model.
        if !has_margins || verdicts < count * job.goals.criteria.len() {
            confirm_failure(job, &mut kernel, seed)?;
        }
        idle().push(kernel);
        Ok(played)
    }
}
