//! The exact filter: discrete draws are enumerated, equal states merged, and transitions cached for as long as
//! the clock looks the same to every block.
//!
//! The kernel plays one lane for each state and each way through its draws. A lane that comes to a draw for which
//! it has no outcome yet takes the first, and leaves the others to be played again from the start of the instant.

use std::ops::Range;

use smallvec::SmallVec;

use super::Witness;
use super::states::States;
use crate::engine::job::Stop;
use crate::engine::{Job, Options};
use crate::expr::Slot;
use crate::expr::graph::{Draw, Variate};
use crate::flow::kernel::{Host, Kernel, LANES, NAME, Operand, Runs, Tile, members};
use crate::flow::{BlockId, Column, Program, Topic};

/// With more draws than this on one way through an instant, there may be no end to the ways.
const MOST_DRAWS: usize = 256;
/// Up to so many states stay known though no probability is in them.
const SPARE_STATES: usize = 50_000;
/// The work of playing a lane and of following a transition, in the kernel's additions.
const LANE_WORK: u64 = 250;
const TRANSITION_WORK: u64 = 6;

/// Why the filter is not exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine) enum Inexact {
    Continuous,
    /// The states, or the ways through an instant, exceed the budget.
    TooLarge,
}

/// What follows from one state in one instant.
#[derive(Clone, Default)]
struct Row {
    /// The row holds while this is the filter's.
    epoch: u32,
    transitions: Range<u32>,
    news: Range<u32>,
}

#[derive(Clone)]
struct News {
    topic: Topic,
    values: SmallVec<[f64; 2]>,
    probability: f64,
}

/// One way through a state's draws.
struct Way {
    /// The state's place among those that are being worked out.
    origin: u32,
    /// A variate for each draw so far.
    variates: SmallVec<[f64; 4]>,
    drawn: usize,
    probability: f64,
}

#[derive(Default)]
struct Enumerator {
    /// By lane.
    playing: Vec<Way>,
    waiting: Vec<Way>,
    /// By lane, with the probability still to come.
    news: Vec<(u32, News)>,
    most_waiting: usize,
    inexact: Option<Inexact>,
}

impl Host for Enumerator {
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], [out, _]: [&mut Tile; 2]) {
        if draw.variate != Variate::Discrete {
            self.inexact = Some(Inexact::Continuous);
        }
        for lane in runs.mask.lanes() {
            let way = &mut self.playing[runs.names.0[lane] as usize];
            if way.drawn > MOST_DRAWS || self.waiting.len() > self.most_waiting {
                self.inexact.get_or_insert(Inexact::TooLarge);
            }
            if self.inexact.is_some() {
                out.0[lane] = crate::expr::keyed::uniform(crate::expr::keyed::mix(
                    draw.site.at(runs.tick, operands[0].at(lane)).0,
                ));
                continue;
            } else if way.drawn == way.variates.len() {
                // In an `if` arm that is not taken, the thresholds may be anything.
                let (mut low, before) = (0.0, way.probability);
                for high in operands[1..].iter().map(|threshold| threshold.at(lane).min(1.0)).chain([1.0]) {
                    if high > low && low == 0.0 {
                        way.probability *= high;
                    } else if high > low {
                        let variates = way.variates.iter().copied().chain([low]).collect();
                        self.waiting.push(Way {
                            origin: way.origin,
                            variates,
                            drawn: 0,
                            probability: before * (high - low),
                        });
                    }
                    low = high.max(low);
                }
                way.variates.push(0.0);
            }
            out.0[lane] = way.variates[way.drawn];
            way.drawn += 1;
        }
    }

    fn emit(&mut self, runs: Runs, topic: Topic, values: &[Operand]) {
        for lane in runs.mask.lanes() {
            let values = values.iter().map(|value| value.at(lane)).collect();
            self.news.push((runs.names.0[lane] as u32, News { topic, values, probability: 0.0 }));
        }
    }

    fn counts_draws(&self) -> bool {
        true
    }
}

pub(in crate::engine) struct Exact<'s, 'm> {
    job: &'s Job<'m>,
    options: &'s Options,
    kernel: Kernel<'s, 'm>,
    host: Enumerator,
    /// The shared columns that are part of a state.
    lasting: Vec<Column>,
    states: States,
    rows: Vec<Row>,
    transitions: Vec<(u32, f64)>,
    news: Vec<News>,
    epoch: u32,
    /// The states that have probability, with it.
    present: Vec<(u32, f64)>,
    /// The next instant's probabilities by state, which are zero between instants.
    next: Vec<f64>,
    work: u64,
    most_work: u64,
}

impl<'s, 'm> Exact<'s, 'm> {
    /// `most_work` is in the kernel's additions, of which a core does some three in a nanosecond.
    pub(in crate::engine) fn new(
        job: &'s Job<'m>,
        program: &Program<'s, 'm>,
        options: &'s Options,
        most_work: u64,
    ) -> Self {
        let mut lasting = Vec::new();
        program.state_columns(&[], &mut lasting);
        let mut states = States::default();
        let start: Vec<_> =
            program.starts.iter().map(|block| block.0.into()).chain(lasting.iter().map(|_| 0.0)).collect();
        let present = vec![(states.intern(&start), 1.0)];
        let host =
            Enumerator { most_waiting: options.memory / (4 * size_of::<Way>()), ..Enumerator::default() };
        let (rows, transitions, news, next) = Default::default();
        Self {
            job,
            options,
            kernel: Kernel::new(program),
            host,
            lasting,
            states,
            rows,
            transitions,
            news,
            epoch: 1,
            present,
            next,
            work: 0,
            most_work,
        }
    }

    /// Filters to the horizon, and gives the most states that had probability at one time.
    pub(in crate::engine) fn run(
        mut self,
        witness: &mut impl Witness,
    ) -> Result<Result<usize, Inexact>, Stop> {
        let (horizon, mut most) = (self.job.horizon(), 1);
        let (mut clock, mut readings) = (Vec::new(), Vec::new());
        for tick in 0..=horizon {
            readings.clear();
            self.kernel.program.read_clock(tick, &mut readings);
            if readings != clock {
                std::mem::swap(&mut readings, &mut clock);
                self.forget_transitions();
            }
            self.rows.resize(self.states.len(), Row::default());
            let unknown: Vec<_> = self
                .present
                .iter()
                .map(|state| state.0)
                .filter(|&state| self.rows[state as usize].epoch != self.epoch)
                .collect();
            for states in unknown.chunks(Kernel::capacity(&self.kernel.program).min(2 * LANES)) {
                if let Err(inexact) = self.work_out(states, tick)? {
                    return Ok(Err(inexact));
                }
            }
            self.advance(tick, witness);
            most = most.max(self.present.len());
            if self.present.is_empty() {
                break;
            } else if self.is_over_budget() {
                return Ok(Err(Inexact::TooLarge));
            } else if self.states.len() > SPARE_STATES + 3 * self.present.len()
                || self.kernel.automata_are_large()
            {
                self.forget_absent_states();
            }
            self.options.report("filtering", tick.into(), horizon.into())?;
        }
        Ok(Ok(most))
    }

    /// How many numbers of a state come after that of a shared column.
    fn place_from_end(&self, column: Column) -> Option<usize> {
        self.lasting.iter().rev().position(|&lasting| lasting == column)
    }

    fn is_over_budget(&self) -> bool {
        let rows = self.states.len() * (size_of::<Row>() + 8) + self.present.capacity() * 32;
        let bytes = self.states.bytes()
            + rows
            + self.transitions.capacity() * 16
            + self.news.capacity() * size_of::<News>();
        bytes > self.options.memory || self.work + self.kernel.work > self.most_work
    }

    fn forget_transitions(&mut self) {
        self.epoch += 1;
        self.transitions.clear();
        self.news.clear();
    }

    /// Keeps memory from growing with the horizon.
    fn forget_absent_states(&mut self) {
        let mut kept: Vec<SmallVec<[f64; 8]>> =
            self.present.iter().map(|state| self.states.get(state.0).into()).collect();
        if self.kernel.automata_are_large() {
            for (number, column) in self.kernel.program.system.residual_columns().enumerate() {
                let Some(from_end) = self.place_from_end(column) else { continue };
                let mut residuals: Vec<_> =
                    kept.iter().map(|state| state[state.len() - 1 - from_end] as u32).collect();
                self.kernel.retain_states(number, &mut residuals);
                for (state, residual) in kept.iter_mut().zip(residuals) {
                    let at = state.len() - 1 - from_end;
                    state[at] = residual.into();
                }
            }
        }
        self.states.clear();
        self.present.iter_mut().zip(kept).for_each(|(present, state)| present.0 = self.states.intern(&state));
        self.forget_transitions();
    }

    /// Finds the rows of these states.
    fn work_out(&mut self, states: &[u32], tick: u32) -> Result<Result<(), Inexact>, Stop> {
        let (groups, capacity) = (self.kernel.program.starts.len(), Kernel::capacity(&self.kernel.program));
        let ways = (0..states.len() as u32).map(|origin| Way {
            origin,
            variates: SmallVec::new(),
            drawn: 0,
            probability: 1.0,
        });
        self.host.waiting.extend(ways);
        let (mut transitions, mut news) = (Vec::new(), Vec::new());
        let (mut modes, mut blocks, mut columns, mut numbers) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        while !self.host.waiting.is_empty() {
            self.host.playing = self.host.waiting.split_off(self.host.waiting.len().saturating_sub(capacity));
            self.work += LANE_WORK * (self.host.playing.len() as u64 + 16);
            let (program, batch) = (&self.kernel.program, &mut self.kernel.batch);
            batch.reset(self.host.playing.len());
            blocks.clear();
            for (lane, way) in self.host.playing.iter().enumerate() {
                let (own, values) = self.states.get(states[way.origin as usize]).split_at(groups);
                let own = own.iter().map(|&block| BlockId(block as u32));
                if !own.clone().eq(blocks.iter().copied()) {
                    blocks.clear();
                    blocks.extend(own);
                    program.state_columns(&blocks, &mut columns);
                }
                blocks.iter().for_each(|&block| batch.place(lane, block));
                columns.iter().zip(values).for_each(|(&column, &value)| batch.set(lane, column, value));
                batch.set(lane, NAME, lane as f64);
            }
            program.system.column(Slot::Steps).into_iter().for_each(|steps| batch.fill(steps, |_| 0.0));
            self.kernel.step(tick, &mut self.host)?;
            if let Some(inexact) = self.host.inexact {
                return Ok(Err(inexact));
            }
            self.job.sound_alarm(&mut self.kernel)?;

            let playing = &self.host.playing;
            for (lane, item) in self.host.news.drain(..) {
                news.push((
                    playing[lane as usize].origin,
                    News { probability: playing[lane as usize].probability, ..item },
                ));
            }
            self.kernel.modes(&mut modes);
            blocks.clear();
            for lane in members(&self.kernel.batch.alive) {
                let own = &modes[lane * groups..][..groups];
                if own != blocks {
                    own.clone_into(&mut blocks);
                    self.kernel.program.state_columns(own, &mut columns);
                }
                numbers.clear();
                numbers.extend(own.iter().map(|block| f64::from(block.0)));
                numbers.extend(columns.iter().map(|&column| self.kernel.batch.get(lane, column)));
                transitions.push((
                    playing[lane].origin,
                    self.states.intern(&numbers),
                    playing[lane].probability,
                ));
            }
            if self.is_over_budget()
                || 16 * transitions.len() + size_of::<News>() * news.len() > self.options.memory / 2
            {
                return Ok(Err(Inexact::TooLarge));
            }
        }
        transitions.sort_by_key(|transition| transition.0);
        news.sort_by_key(|news| news.0);
        let (mut transitions, mut news) = (transitions.into_iter().peekable(), news.into_iter().peekable());
        for (origin, &state) in (0..).zip(states) {
            let (first, first_news) = (self.transitions.len(), self.news.len() as u32);
            while let Some((_, target, probability)) =
                transitions.next_if(|transition| transition.0 == origin)
            {
                match self.transitions[first..].iter_mut().rev().take(8).find(|known| known.0 == target) {
                    Some(known) => known.1 += probability,
                    None => self.transitions.push((target, probability)),
                }
            }
            self.news.extend(std::iter::from_fn(|| news.next_if(|news| news.0 == origin)).map(|news| news.1));
            let (transitions, news) =
                (first as u32..self.transitions.len() as u32, first_news..self.news.len() as u32);
            self.rows[state as usize] = Row { epoch: self.epoch, transitions, news };
        }
        Ok(Ok(()))
    }

    /// Moves the probability on by one instant.
    fn advance(&mut self, tick: u32, witness: &mut impl Witness) {
        self.next.resize(self.states.len(), 0.0);
        // Where most states have probability, looking through all of them beats keeping a list, and keeps their order.
        let is_dense = self.states.len() < 4 * self.present.len();
        let mut reached = Vec::new();
        for &(state, weight) in &self.present {
            let row = &self.rows[state as usize];
            for &(target, probability) in
                &self.transitions[row.transitions.start as usize..row.transitions.end as usize]
            {
                let next = &mut self.next[target as usize];
                if !is_dense && *next == 0.0 {
                    reached.push(target);
                }
                *next += weight * probability;
            }
            for news in &self.news[row.news.start as usize..row.news.end as usize] {
                witness.news(news.topic, &news.values, tick, None, weight * news.probability);
            }
            self.work += TRANSITION_WORK * (row.transitions.len() as u64 + 1);
        }
        self.present.clear();
        let mut take = |state: u32| {
            let weight = std::mem::take(&mut self.next[state as usize]);
            if weight > 0.0 {
                self.present.push((state, weight));
            }
        };
        if is_dense {
            (0..self.states.len() as u32).for_each(take);
        } else {
            reached.into_iter().for_each(&mut take);
        }
        if let Some(from_end) = witness.ending_column().and_then(|column| self.place_from_end(column)) {
            for &(state, weight) in &self.present {
                let state = self.states.get(state);
                let blocks: SmallVec<[_; 8]> = state[..self.kernel.program.starts.len()]
                    .iter()
                    .map(|&block| BlockId(block as u32))
                    .collect();
                witness.mode(
                    &self.kernel.program,
                    (&blocks, state[state.len() - 1 - from_end]),
                    tick,
                    None,
                    weight,
                );
            }
        }
        witness.close(tick);
    }
}
