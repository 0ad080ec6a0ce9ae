//! The exact filter: discrete draws are enumerated, equal states merged, and transitions cached for as long as
//! the clock looks the same to every block.
//!
//! Where cached transitions are seldom used again, the filter *streams* for a while: it adds the probability of each path
//! straight to its successor, and keeps only the states of two instants.

use std::ops::Range;

use smallvec::SmallVec;
use vipars_flow::{BlockId, Column};
use vipars_kernel::{Executable, Kernel, LANES};

use super::FilterSink;
use super::discrete::LEAST_POSITIVE;
use super::enumerator::{CachedEmission, Enumerator};
use super::states::States;
use super::transfer::Transfer;
use crate::job::Stop;
use crate::{Job, Options};

/// Up to so many states stay known though no probability is in them.
const SPARE_STATES: usize = 50_000;
/// Many states emit the same, such as a verdict. So many emissions are shared among the rows, and reach the sink once
/// in an instant with the sum of their weights.
const SHARED_EMISSIONS: usize = 16;
/// The most instants for which the filter streams before it tries the cache again.
const LONGEST_STREAM: u32 = 128;
/// The work of playing a lane and of following a transition, in the kernel's additions.
const LANE_WORK: u64 = 130;
const TRANSITION_WORK: u64 = 6;
/// The states' weights sum to this, 2^128, and each transition adds `FLOOR` to its target. A state that can be reached
/// thus never underflows to 0, or into the slow subnormal numbers. As a probability, all that the budget of work can
/// add in this way is less than the least double.
const TOTAL: f64 = (1u128 << 127) as f64 * 2.0;
const FLOOR: f64 = 1e-302;

/// Why the filter is not exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Inexact {
    /// Something depends on a continuous draw.
    Continuous,
    /// The states exceed the memory budget.
    Memory,
    /// The states take too long.
    Work,
    /// One instant has too many draws in a row.
    Draws,
    /// A result is conditional on an event whose probability underflows.
    Underflow,
}

/// What follows from one state in one instant.
#[derive(Clone, Default)]
struct Row {
    /// The row is valid while this equals the filter's epoch, which changes when the cached transitions are dropped.
    epoch: u32,
    transitions: Range<u32>,
    emissions: Range<u32>,
}

pub(crate) struct Exact<'s, 'm> {
    job: &'s Job<'m>,
    options: &'s Options,
    kernel: Kernel<'s, 'm>,
    driver: Enumerator,
    transfer: Transfer,
    /// The shared columns that are part of a state.
    lasting: Vec<Column>,
    states: States,
    /// While it streams, the states of the next instant.
    following: States,
    rows: Vec<Row>,
    transitions: Vec<(u32, f64)>,
    /// Each emission of a row, as its place in `emitted` and its probability.
    emissions: Vec<(u32, f64)>,
    emitted: Vec<CachedEmission>,
    epoch: u32,
    /// How many rows are of this epoch.
    valid_rows: usize,
    /// How often they have been used.
    uses: usize,
    /// For how many more instants it streams, and for how many it will when the cache next fails to pay.
    stream_left: u32,
    stream_length: u32,
    /// The states that runs can be in now, with their weights.
    present: Vec<(u32, f64)>,
    /// The next instant's weights by state, which are zero between instants.
    next: Vec<f64>,
    work: u64,
    most_work: u64,
}

impl<'s, 'm> Exact<'s, 'm> {
    /// `most_work` is in the kernel's additions, of which a core does some three in a nanosecond.
    pub(crate) fn new(
        job: &'s Job<'m>,
        program: &Executable<'s, 'm>,
        options: &'s Options,
        most_work: u64,
    ) -> Self {
        let mut lasting = Vec::new();
        program.state_columns(&[], &mut lasting);
        let mut states = States::default();
        let start: Vec<_> =
            program.starts.iter().map(|block| block.0.into()).chain(lasting.iter().map(|_| 0.0)).collect();
        let present = vec![(states.intern(&start), TOTAL)];
        let driver = Enumerator::new(options.memory / 4);
        let (rows, transitions, emissions, emitted, next) = Default::default();
        Self {
            job,
            options,
            kernel: Kernel::new(program),
            driver,
            transfer: Transfer::default(),
            lasting,
            states,
            following: States::default(),
            rows,
            transitions,
            emissions,
            emitted,
            epoch: 1,
            valid_rows: 0,
            uses: 0,
            stream_left: 0,
            stream_length: 1,
            present,
            next,
            work: 0,
            most_work,
        }
    }

    /// Filters to the horizon, and gives the most states that had probability at one time.
    pub(crate) fn run(mut self, sink: &mut impl FilterSink) -> Result<Result<usize, Inexact>, Stop> {
        let (horizon, mut most) = (self.job.horizon(), 1);
        let (mut clock, mut readings) = (Vec::new(), Vec::new());
        for tick in 0..=horizon {
            readings.clear();
            self.kernel.program.read_clock(tick, &mut readings);
            if readings != clock {
                std::mem::swap(&mut readings, &mut clock);
                self.forget_transitions();
            }
            let played =
                if self.stream_left > 0 { self.stream(tick, sink)? } else { self.follow_rows(tick, sink)? };
            if let Err(inexact) = played {
                return Ok(Err(inexact));
            }
            self.close(tick, sink);
            most = most.max(self.present.len());
            if self.present.is_empty() {
                break;
            } else if let Some(exceeded) = self.exceeded_budget(sink.bytes()) {
                return Ok(Err(exceeded));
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

    /// `elsewhere` is memory that is held on the filter's behalf.
    fn exceeded_budget(&self, elsewhere: usize) -> Option<Inexact> {
        let rows = self.states.len() * (size_of::<Row>() + 8) + self.present.capacity() * 32;
        let bytes = self.states.bytes()
            + self.following.bytes()
            + 8 * self.following.len()
            + rows
            + (self.transitions.capacity() + self.emissions.capacity()) * 16
            + self.emitted.capacity() * size_of::<CachedEmission>();
        if bytes + elsewhere > self.options.memory {
            Some(Inexact::Memory)
        } else {
            (self.work + self.kernel.work > self.most_work).then_some(Inexact::Work)
        }
    }

    fn forget_transitions(&mut self) {
        // A row costs about half as much again as streaming its state does.
        if 2 * self.uses < 3 * self.valid_rows {
            (self.stream_left, self.stream_length) =
                (self.stream_length, LONGEST_STREAM.min(12 * self.stream_length));
        } else if self.uses > 0 {
            self.stream_length = 1;
        }
        self.epoch += 1;
        (self.valid_rows, self.uses) = (0, 0);
        self.transitions.clear();
        self.emissions.clear();
        self.emitted.clear();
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

    /// How many states are worked out together.
    fn states_at_once(&self) -> usize {
        Kernel::capacity(&self.kernel.program).min(2 * LANES)
    }

    /// Plays the paths that the enumerator has taken. `state` gives the state of each origin.
    fn play(&mut self, tick: u32, state: impl Fn(usize) -> u32) -> Result<Result<(), Inexact>, Stop> {
        let paths = self.driver.playing.iter();
        let states: Vec<_> = paths.map(|path| self.states.get(state(path.origin as usize))).collect();
        self.work += LANE_WORK * (states.len() as u64 + 32);
        self.transfer.load(&mut self.kernel, &states);
        self.kernel.step(tick, &mut self.driver)?;
        if let Some(inexact) = self.driver.inexact {
            return Ok(Err(inexact));
        }
        self.job.check_kernel(&mut self.kernel).map(Ok)
    }

    /// Moves the probability on by one instant without the cache, which must be empty.
    fn stream(&mut self, tick: u32, sink: &mut impl FilterSink) -> Result<Result<(), Inexact>, Stop> {
        let (mut present, capacity) =
            (std::mem::take(&mut self.present), Kernel::capacity(&self.kernel.program));
        // The emissions that are shared, each with the sum of its weights.
        let mut shared = Vec::<(CachedEmission, f64)>::new();
        self.next.clear();
        for origins in present.chunks(self.states_at_once()) {
            self.driver.begin(origins.len());
            while self.driver.take_paths(capacity) {
                if let Err(inexact) = self.play(tick, |origin| origins[origin].0)? {
                    return Ok(Err(inexact));
                }
                let playing = &self.driver.playing;
                let weight =
                    |lane: usize| origins[playing[lane].origin as usize].1 * playing[lane].probability;
                for (lane, emission) in self.driver.emissions.drain(..) {
                    let (weight, has_room) = (weight(lane as usize), shared.len() < SHARED_EMISSIONS);
                    match shared.iter_mut().find(|known| known.0.says_the_same_as(&emission)) {
                        Some(known) => known.1 += weight,
                        None if has_room => shared.push((emission, weight)),
                        None => {
                            sink.emit(emission.kind, &emission.values, tick, None, as_probability(weight))
                        }
                    }
                }
                self.transfer.unload(&self.kernel, |lane, state| {
                    let (target, weight) = (self.following.intern(state), weight(lane) + FLOOR);
                    match self.next.get_mut(target as usize) {
                        Some(sum) => *sum += weight,
                        None => self.next.push(weight),
                    }
                });
                if let Some(exceeded) = self.exceeded_budget(sink.bytes() + 32 * present.capacity()) {
                    return Ok(Err(exceeded));
                }
            }
        }
        for (emission, weight) in shared {
            sink.emit(emission.kind, &emission.values, tick, None, as_probability(weight));
        }
        std::mem::swap(&mut self.states, &mut self.following);
        self.following.clear();
        present.clear();
        present.extend((0..).zip(self.next.drain(..)));
        (self.present, self.stream_left) = (present, self.stream_left - 1);
        if self.stream_left == 0 {
            self.following = States::default();
        }
        Ok(Ok(()))
    }

    /// Moves the probability on by one instant, and first finds the rows that are not cached.
    fn follow_rows(&mut self, tick: u32, sink: &mut impl FilterSink) -> Result<Result<(), Inexact>, Stop> {
        self.rows.resize(self.states.len(), Row::default());
        // Once every state has its row, there is nothing to look for.
        let candidates = if self.valid_rows == self.states.len() { &[] } else { &self.present[..] };
        let unknown: Vec<_> = candidates
            .iter()
            .map(|state| state.0)
            .filter(|&state| self.rows[state as usize].epoch != self.epoch)
            .collect();
        self.valid_rows += unknown.len();
        for states in unknown.chunks(self.states_at_once()) {
            if let Err(inexact) = self.work_out(states, tick)? {
                return Ok(Err(inexact));
            }
        }
        self.advance(tick, sink);
        Ok(Ok(()))
    }

    /// Finds the rows of these states.
    fn work_out(&mut self, states: &[u32], tick: u32) -> Result<Result<(), Inexact>, Stop> {
        let (mut transitions, mut emissions) = (Vec::new(), Vec::new());
        self.driver.begin(states.len());
        while self.driver.take_paths(Kernel::capacity(&self.kernel.program)) {
            if let Err(inexact) = self.play(tick, |origin| states[origin])? {
                return Ok(Err(inexact));
            }
            let playing = &self.driver.playing;
            for (lane, item) in self.driver.emissions.drain(..) {
                let path = playing[lane as usize];
                emissions.push((path.origin, CachedEmission { probability: path.probability, ..item }));
            }
            self.transfer.unload(&self.kernel, |lane, state| {
                transitions.push((
                    playing[lane].origin,
                    self.states.intern(state),
                    playing[lane].probability,
                ));
            });
            // These lists are yet to be copied into the rows, so they count twice.
            let listed = 16 * transitions.len() + size_of::<CachedEmission>() * emissions.len();
            if let Some(exceeded) = self.exceeded_budget(2 * listed) {
                return Ok(Err(exceeded));
            }
        }
        transitions.sort_by_key(|transition| transition.0);
        emissions.sort_by_key(|emissions| emissions.0);
        let (mut transitions, mut emissions) =
            (transitions.into_iter().peekable(), emissions.into_iter().peekable());
        for (origin, &state) in (0..).zip(states) {
            let (first, first_emission) = (self.transitions.len(), self.emissions.len() as u32);
            while let Some((_, target, probability)) =
                transitions.next_if(|transition| transition.0 == origin)
            {
                match self.transitions[first..].iter_mut().rev().take(8).find(|known| known.0 == target) {
                    Some(known) => known.1 += probability,
                    None => self.transitions.push((target, probability)),
                }
            }
            while let Some((_, emission)) = emissions.next_if(|emission| emission.0 == origin) {
                let place = self
                    .emitted
                    .iter()
                    .take(SHARED_EMISSIONS)
                    .position(|known| known.says_the_same_as(&emission));
                self.emissions.push((place.unwrap_or(self.emitted.len()) as u32, emission.probability));
                self.emitted.extend(place.is_none().then_some(emission));
            }
            let (transitions, emissions) =
                (first as u32..self.transitions.len() as u32, first_emission..self.emissions.len() as u32);
            self.rows[state as usize] = Row { epoch: self.epoch, transitions, emissions };
        }
        Ok(Ok(()))
    }

    /// Moves the probability along the rows.
    fn advance(&mut self, tick: u32, sink: &mut impl FilterSink) {
        self.next.resize(self.states.len(), 0.0);
        self.uses += self.present.len();
        // Where most states have probability, looking through all of them beats keeping a list, and keeps their order.
        let is_dense = self.states.len() < 4 * self.present.len();
        let (mut reached, mut emitting) = (Vec::new(), Vec::new());
        let push = if is_dense { push_forward::<true> } else { push_forward::<false> };
        let followed =
            push(&self.present, &self.rows, &self.transitions, &mut self.next, &mut reached, &mut emitting);
        self.work += TRANSITION_WORK * (followed + self.present.len()) as u64;
        let mut emit = |place: usize, weight| {
            let emission = &self.emitted[place];
            sink.emit(emission.kind, &emission.values, tick, None, as_probability(weight));
        };
        let mut shared = [None; SHARED_EMISSIONS];
        for (state, weight) in emitting {
            let row = &self.rows[state as usize];
            for &(place, probability) in
                &self.emissions[row.emissions.start as usize..row.emissions.end as usize]
            {
                match shared.get_mut(place as usize) {
                    Some(sum) => *sum.get_or_insert(0.0) += weight * probability,
                    None => emit(place as usize, weight * probability),
                }
            }
        }
        for (place, sum) in shared.into_iter().enumerate() {
            sum.into_iter().for_each(|weight| emit(place, weight));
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
    }

    /// Ends an instant for the sink.
    fn close(&self, tick: u32, sink: &mut impl FilterSink) {
        if let Some(from_end) = sink.ending_column().and_then(|column| self.place_from_end(column)) {
            for &(state, weight) in &self.present {
                let state = self.states.get(state);
                let blocks: SmallVec<[_; 8]> = state[..self.kernel.program.starts.len()]
                    .iter()
                    .map(|&block| BlockId(block as u32))
                    .collect();
                sink.mode(
                    &self.kernel.program,
                    (&blocks, state[state.len() - 1 - from_end]),
                    tick,
                    None,
                    as_probability(weight),
                );
            }
        }
        sink.close(tick);
    }
}

/// A weight as a probability, which is never 0.
fn as_probability(weight: f64) -> f64 {
    (weight / TOTAL).max(LEAST_POSITIVE)
}

/// Adds to `next` the probability that leaves the `present` states, and returns how many transitions it followed. It
/// lists the states that have emissions in `emitting`, and unless `DENSE` the targets in `reached`.
///
/// This is the filter's innermost loop. As a function of plain slices it keeps all of them in registers.
#[inline(never)]
fn push_forward<const DENSE: bool>(
    present: &[(u32, f64)],
    rows: &[Row],
    transitions: &[(u32, f64)],
    next: &mut [f64],
    reached: &mut Vec<u32>,
    emitting: &mut Vec<(u32, f64)>,
) -> usize {
    let mut followed = 0;
    for &(state, weight) in present {
        let row = &rows[state as usize];
        let transitions = &transitions[row.transitions.start as usize..row.transitions.end as usize];
        for &(target, probability) in transitions {
            let next = &mut next[target as usize];
            if !DENSE && *next == 0.0 {
                reached.push(target);
            }
            *next += weight * probability + FLOOR;
        }
        followed += transitions.len();
        if !row.emissions.is_empty() {
            emitting.push((state, weight));
        }
    }
    followed
}
