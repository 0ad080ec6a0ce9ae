//! Nested temporal operators with long windows, as arithmetic on *delay lines* of bits.
//!
//! The automaton of such a formula has too many states: it must remember in which of the last hundred ticks a request
//! came. Here each part of the formula is a *stream*, which in every tick gives the part's truth at the instant that lies a
//! fixed *delay* back. That delay is how far the part looks ahead. `eventually` then needs only a counter, and the
//! operands of an `and` are brought to the same delay by a line of bits.
//!
//! The verdict is the automaton's, but it comes only when the longest window has closed.

use std::sync::Arc;

use vipars_logic::automaton::Formula;

use super::goals::Window;
use crate::expr::query::Query;
use crate::expr::{Machine, Memory, Num, Slot};

/// The bits of a line that one number holds.
const WORD_BITS: u32 = 52;
/// A formula that needs more numbers than this, or more streams, is left to its automaton.
const MOST_WORDS: u32 = 512;
const MOST_STREAMS: u32 = 2048;
/// The automaton stays small if its windows take no more than so many ticks to open, all together.
const SHORT_WAIT: u32 = 6;
/// And if the lengths in ticks of windows that lie inside each other multiply to no more than this.
const SMALL_NEST: f64 = 400.0;

/// The last `length` values of a stream. They are the bits of the words from `first` on, the newest in the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Line {
    first: u32,
    length: u32,
}

impl Line {
    /// The index of each word, and how many bits it has.
    fn words(self) -> impl DoubleEndedIterator<Item = (usize, u32)> {
        (0..self.length.div_ceil(WORD_BITS))
            .map(move |nth| ((self.first + nth) as usize, WORD_BITS.min(self.length - nth * WORD_BITS)))
    }

    /// Takes in a value, and gives the oldest.
    fn shift(self, m: &Machine, words: &mut [Num], newest: Num) -> Num {
        self.words().fold(newest, |carry, (index, bits)| {
            let (word, limit) =
                (m.add(m.multiply(words[index], 2.0), m.select(carry, 1.0, 0.0)), f64::from(bits).exp2());
            let carry = m.at_most(limit, word);
            words[index] = m.subtract(word, m.select(carry, limit, 0.0));
            carry
        })
    }

    /// Its values, the oldest first.
    fn values(self, words: &[f64]) -> impl Iterator<Item = bool> {
        self.words().rev().flat_map(|(index, bits)| {
            let word = words[index] as u64;
            (0..bits).rev().map(move |bit| word >> bit & 1 != 0)
        })
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Stream {
    Atom(u32),
    Not(Box<Self>),
    /// Its members have the same delay.
    All(Vec<Self>),
    Delayed(Line, Box<Self>),
    /// The word `counter` says for how many more ticks the goal's last truth lies in the window.
    Eventually {
        from: u32,
        to: u32,
        counter: u32,
        goal: Box<Self>,
    },
    /// `until` in a window that opens at once and is as long as the lines. Of the instants that are not given out yet,
    /// `met` has those that have met their goal, and `waiting` those that still may. The operands have the same delay.
    Until {
        met: Line,
        waiting: Line,
        operands: Box<[Self; 2]>,
    },
}

impl Stream {
    /// Moves on by a tick in which the atoms have these truths.
    fn step(&self, m: &Machine, atoms: &dyn Fn(u32) -> Num, words: &mut [Num]) -> Num {
        match self {
            Self::Atom(atom) => atoms(*atom),
            Self::Not(inner) => m.not(inner.step(m, atoms, words)),
            Self::All(members) => m.all(members.iter().map(|member| member.step(m, atoms, words))),
            Self::Delayed(line, inner) => {
                let newest = inner.step(m, atoms, words);
                line.shift(m, words, newest)
            }
            Self::Eventually { from, to, counter, goal } => {
                let (goal, left) = (goal.step(m, atoms, words), &mut words[*counter as usize]);
                *left = m.select(goal, f64::from(to - from + 1), m.max(m.subtract(*left, 1.0), 0.0));
                m.less(0.0, *left)
            }
            Self::Until { met, waiting, operands } => {
                let [hold, goal] = operands.each_ref().map(|operand| operand.step(m, atoms, words));
                let waits = m.and(hold, m.not(goal));
                let (was_met, was_waiting) = (met.shift(m, words, goal), waiting.shift(m, words, waits));
                for ((met, _), (waiting, _)) in met.words().zip(waiting.words()) {
                    words[met] = m.add(words[met], m.select(goal, words[waiting], 0.0));
                    words[waiting] = m.select(waits, words[waiting], 0.0);
                }
                m.or(was_met, m.and(was_waiting, goal))
            }
        }
    }

    /// When the run ends, the truths at the last instants, which it has not given out because of its delay.
    fn remainder(&self, words: &[f64]) -> Vec<bool> {
        match self {
            Self::Atom(_) => Vec::new(),
            Self::Not(inner) => inner.remainder(words).into_iter().map(|truth| !truth).collect(),
            Self::All(members) => {
                let both = |a: Vec<bool>, b: Vec<bool>| a.into_iter().zip(b).map(|(a, b)| a & b).collect();
                members.iter().map(|member| member.remainder(words)).reduce(both).unwrap_or_default()
            }
            Self::Delayed(line, inner) => {
                let mut truths = Vec::with_capacity(line.length as usize);
                line.values(words).for_each(|truth| truths.push(truth));
                truths.extend(inner.remainder(words));
                truths
            }
            Self::Eventually { from, to, counter, goal } => {
                let (mut truths, mut left) = (goal.remainder(words), words[*counter as usize] as u32);
                // No goal is met after the end.
                truths.resize(truths.len() + *to as usize, false);
                for truth in &mut truths {
                    left = if *truth { to - from + 1 } else { left.saturating_sub(1) };
                    *truth = left > 0;
                }
                truths
            }
            Self::Until { met, waiting, operands } => {
                let [holds, goals] = operands.each_ref().map(|operand| operand.remainder(words));
                let mut truths = Vec::from_iter(met.values(words));
                // Those that wait are always the newest.
                let mut waiting = waiting.values(words).filter(|&waits| waits).count();
                for (hold, goal) in holds.into_iter().zip(goals) {
                    let first = truths.len() - waiting.min(met.length as usize);
                    truths[first..].iter_mut().filter(|_| goal).for_each(|truth| *truth = true);
                    truths.push(goal);
                    waiting = if hold && !goal { waiting + 1 } else { 0 };
                }
                truths
            }
        }
    }
}

/// Makes streams, and gives out their words.
#[derive(Default)]
struct Builder {
    words: u32,
    streams: u32,
}

impl Builder {
    fn line(&mut self, length: u32) -> Line {
        let first = self.words;
        self.words += length.div_ceil(WORD_BITS);
        Line { first, length }
    }

    /// The stream of a formula, and its delay. There is none if a window has no end, or if it is too large.
    fn stream(&mut self, formula: &Formula) -> Option<(Stream, u32)> {
        self.streams += 1;
        if self.streams > MOST_STREAMS || self.words > MOST_WORDS {
            return None;
        }
        Some(match formula {
            Formula::Atom(atom) => (Stream::Atom(*atom), 0),
            Formula::Not(inner) => {
                self.stream(inner).map(|(inner, delay)| (Stream::Not(inner.into()), delay))?
            }
            Formula::All(members) => {
                self.aligned(members).map(|(members, delay)| (Stream::All(members), delay))?
            }
            Formula::Any(members) => {
                self.stream(&!Formula::All(members.iter().map(|member| !member.clone()).collect()))?
            }
            Formula::Until(Window { from, to }, None, goal) => {
                let ((goal, delay), to, counter) = (self.stream(goal)?, (*to)?, self.line(1).first);
                (Stream::Eventually { from: *from, to, counter, goal: goal.into() }, delay.checked_add(to)?)
            }
            Formula::Until(Window { from: 0, to }, Some(hold), goal) => {
                let ((operands, delay), to) = (self.aligned([&**hold, goal])?, (*to)?);
                let operands = operands.into_boxed_slice().try_into().ok()?;
                (
                    Stream::Until { met: self.line(to), waiting: self.line(to), operands },
                    delay.checked_add(to)?,
                )
            }
            // The hold lasts until the window opens, and from then on until the goal.
            &Formula::Until(Window { from, to }, Some(ref hold), ref goal) => {
                let window = |from, to| Window { from, to: Some(to) };
                let opened = Formula::until(window(0, to? - from), (**hold).clone(), (**goal).clone());
                let before = Formula::always(window(0, from - 1), (**hold).clone());
                self.stream(&Formula::All(vec![before, Formula::eventually(window(from, from), opened)]))?
            }
        })
    }

    /// The streams of some formulas, all brought to the longest delay among them.
    fn aligned<'f>(&mut self, formulas: impl IntoIterator<Item = &'f Formula>) -> Option<(Vec<Stream>, u32)> {
        let streams: Vec<_> =
            formulas.into_iter().map(|formula| self.stream(formula)).collect::<Option<_>>()?;
        let longest = streams.iter().map(|own| own.1).max().unwrap_or(0);
        let delayed = streams.into_iter().map(|(stream, delay)| match longest - delay {
            0 => stream,
            lead => Stream::Delayed(self.line(lead), stream.into()),
        });
        Some((delayed.collect(), longest))
    }
}

/// The ticks that all windows of a formula take to open.
fn waits(formula: &Formula) -> u32 {
    let own = if let Formula::Until(window, ..) = formula { window.from } else { 0 };
    formula.operands().into_iter().map(waits).fold(own, u32::saturating_add)
}

/// Whether a formula has windows inside windows whose lengths multiply to too much. `outer` is that product for the
/// windows around it, if there are any.
fn is_large_nest(formula: &Formula, outer: Option<f64>) -> bool {
    let mut product = outer;
    if let Formula::Until(window, ..) = formula {
        product = Some(outer.unwrap_or(1.0) * f64::from(window.to.unwrap_or(0).max(1)));
        if outer.is_some() && product > Some(SMALL_NEST) {
            return true;
        }
    }
    formula.operands().into_iter().any(|operand| is_large_nest(operand, product))
}

/// The streams of an outermost `until`. Its own window is read off the clock.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct DelayLines {
    /// The goal and, if there is one, the hold.
    operands: Vec<Stream>,
    delay: u32,
    /// The first and the last instant of the window.
    from: u32,
    to: u32,
    horizon: u32,
    words: u32,
}

impl DelayLines {
    /// There are none if the formula's automaton is small, or if a window inside the outermost has no end.
    pub(super) fn new(window: Window, hold: Option<&Formula>, goal: &Formula, horizon: u32) -> Option<Self> {
        let operands = || std::iter::once(goal).chain(hold);
        if operands().all(|operand| waits(operand) <= SHORT_WAIT && !is_large_nest(operand, None)) {
            return None;
        }
        let mut builder = Builder::default();
        let (operands, delay) = builder.aligned(operands())?;
        let (from, to, words) = (window.from, window.to.unwrap_or(horizon), builder.words);
        (words <= MOST_WORDS && to.checked_add(delay).is_some()).then_some(Self {
            operands,
            delay,
            from,
            to,
            horizon,
            words,
        })
    }

    /// The first instant in which an atom can matter.
    pub(super) fn first_instant(&self) -> u32 {
        if self.operands.len() > 1 { 0 } else { self.from }
    }

    /// Moves on by a tick, and says whether the formula comes to hold, and whether to fail, where it is `open`. Its words
    /// are kept in the slots with this `number`.
    pub(super) fn step(
        self: &Arc<Self>,
        m: &Machine,
        (memory, number): (&mut Memory, u32),
        atoms: &dyn Fn(u32) -> Num,
        open: Num,
    ) -> [Num; 2] {
        let slots = (0..self.words).map(|index| Slot::DelayLine(number * MOST_WORDS + index));
        let mut words = Vec::from_iter(slots.clone().map(|slot| memory.num(slot)));
        let truths = Vec::from_iter(self.operands.iter().map(|operand| operand.step(m, atoms, &mut words)));
        slots.zip(&words).for_each(|(slot, &word)| memory.set(slot, word));

        let has_passed = |instant: u32| m.at_most(f64::from(instant + self.delay), m.tick);
        let holds = m.all([open, has_passed(self.from), truths[0]]);
        let is_broken = truths.get(1).map_or(Num::FALSE, |&hold| m.and(has_passed(0), m.not(hold)));
        let (unmet, ends) = (m.and(open, m.not(holds)), m.or(has_passed(self.to), is_broken));
        let fails = m.and(unmet, ends);
        if self.to + self.delay <= self.horizon {
            return [holds, fails];
        }
        let is_last = m.all([unmet, m.not(ends), m.at_most(f64::from(self.horizon), m.tick)]);
        let holds_late = m.less(0.0, Query::Remainder(self.clone()).ask(m, is_last, &words));
        [m.or(holds, m.and(is_last, holds_late)), m.or(fails, m.and(is_last, m.not(holds_late)))]
    }

    /// Whether a formula holds that is still open at the horizon, with these words.
    pub(crate) fn holds_in_the_end(&self, words: &[f64]) -> bool {
        let truths = Vec::from_iter(self.operands.iter().map(|operand| operand.remainder(words)));
        // The last of the remainder is the horizon, and its first may lie before the start.
        let first = i64::from(self.horizon) + 1 - i64::from(self.delay);
        for instant in first.max(0)..=i64::from(self.to) {
            let index = (instant - first) as usize;
            if instant >= i64::from(self.from) && truths[0][index] {
                return true;
            } else if truths.get(1).is_some_and(|holds| !holds[index]) {
                break;
            }
        }
        false
    }
}
