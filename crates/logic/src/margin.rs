//! The robustness margin of a formula at the first sample: by how much its atoms could all be off without changing its
//! value (Fainekos and Pappas 2009). Sliding windows are aggregated by the two-stacks method, which takes constant
//! time a sample on average.

use std::collections::VecDeque;

use super::mtl::{Formula, Window};

/// A margin at the sample of this time.
type Timed = (i64, f64);

#[derive(Clone, Debug)]
pub struct Margin {
    /// Operands come before their operator, and the whole formula last.
    nodes: Vec<Node>,
    now: i64,
}

#[derive(Clone, Debug)]
struct Node {
    operator: Operator,
    /// Its values in the order of the samples, until its own operator takes them.
    values: VecDeque<Timed>,
    /// The factor that is applied to each value as it is made: -1 under an odd number of negations, and else 1.
    sign: f64,
    /// Only its value at the first sample is wanted.
    once: bool,
    done: bool,
}

#[derive(Clone, Debug)]
enum Operator {
    Atom(u32),
    /// The least of its operands, which is the greatest if they and it are negated.
    Least(Vec<usize>),
    Until(Box<Until>),
}

#[derive(Clone, Debug)]
struct Until {
    window: Window,
    hold: Option<usize>,
    goal: usize,
    /// Whether a greater value makes the whole formula's greater.
    rising: bool,
    /// The samples from the earliest without a value up to its window, and those in the window.
    lead: Queue,
    inside: Queue,
    /// If only the first value is wanted: the time of that sample, and the summary of all since.
    first: Option<(i64, Summary)>,
}

/// What `until` needs to know of some consecutive samples: the least margin of the hold among them, and the margin of
/// reaching a goal among them when starting from the first.
#[derive(Clone, Copy, Debug)]
struct Summary {
    hold: f64,
    reach: f64,
}

impl Summary {
    const EMPTY: Self = Self { hold: f64::INFINITY, reach: f64::NEG_INFINITY };

    #[inline]
    fn then(self, later: Self) -> Self {
        Self { hold: self.hold.min(later.hold), reach: self.reach.max(self.hold.min(later.reach)) }
    }
}

/// A queue that knows the summary of its samples.
#[derive(Clone, Debug, Default)]
struct Queue {
    /// Each sample with its own summary and, in the front part, that of it and the rest of that part.
    samples: VecDeque<(i64, Summary, Summary)>,
    front: usize,
    back: Option<Summary>,
}

impl Queue {
    fn push(&mut self, time: i64, own: Summary) {
        self.samples.push_back((time, own, own));
        self.back = Some(self.back.map_or(own, |back| back.then(own)));
    }

    fn pop(&mut self) -> Option<(i64, Summary)> {
        if self.front == 0 {
            let mut rest = Summary::EMPTY;
            for (_, own, summary) in self.samples.iter_mut().rev() {
                rest = own.then(rest);
                *summary = rest;
            }
            (self.front, self.back) = (self.samples.len(), None);
        }
        let (time, own, _) = self.samples.pop_front()?;
        self.front -= 1;
        Some((time, own))
    }

    fn earliest(&self) -> Option<i64> {
        self.samples.front().map(|sample| sample.0)
    }

    fn summary(&self) -> Summary {
        let front = if self.front > 0 { self.samples[0].2 } else { Summary::EMPTY };
        self.back.map_or(front, |back| front.then(back))
    }
}

/// How windows that are still open are valued.
#[derive(Clone, Copy)]
enum Ending {
    /// They get no value yet.
    None,
    /// They get the value that the best future would give the whole formula, or with `false` the worst.
    Extreme(bool),
    /// The log has ended, so no goal is reached later.
    Closed,
}

impl Margin {
    /// `None` if one operator without a deadline lies inside another operator and the log does not close at a
    /// horizon: that margin would take memory for every sample.
    pub fn new(formula: &Formula, closes: bool) -> Option<Self> {
        let mut margin = Self { nodes: Vec::new(), now: 0 };
        margin.add_nodes(formula, 1.0, true, true, closes)?;
        Some(margin)
    }

    fn add_nodes(
        &mut self,
        formula: &Formula,
        sign: f64,
        rising: bool,
        once: bool,
        closes: bool,
    ) -> Option<usize> {
        let mut least = |parts: &[Formula], inner: f64, rising| {
            let operands = parts.iter().map(|part| self.add_nodes(part, inner, rising, once, closes));
            Some((Operator::Least(operands.collect::<Option<_>>()?), sign * inner))
        };
        let (operator, sign) = match formula {
            Formula::Atom(atom) => (Operator::Atom(*atom), sign),
            Formula::Not(inner) => return self.add_nodes(inner, -sign, !rising, once, closes),
            // Values are stamped with the times of their operands, and here there are none.
            Formula::All(parts) | Formula::Any(parts) if parts.is_empty() => return None,
            Formula::All(parts) => least(parts, 1.0, rising)?,
            Formula::Any(parts) => least(parts, -1.0, rising)?,
            Formula::Until(window, ..) if window.to.is_none() && !once && !closes => return None,
            Formula::Until(window, hold, goal) => {
                let mut operand = |formula| self.add_nodes(formula, 1.0, rising, false, closes);
                let hold = if let Some(hold) = hold { Some(operand(hold)?) } else { None };
                let (goal, lead, inside) = (operand(goal)?, Queue::default(), Queue::default());
                let until = Until { window: *window, hold, goal, rising, lead, inside, first: None };
                (Operator::Until(until.into()), sign)
            }
        };
        self.nodes.push(Node { operator, values: VecDeque::new(), sign, once, done: false });
        Some(self.nodes.len() - 1)
    }

    /// Takes a sample, whose atoms have these margins. None is NaN.
    #[inline]
    pub fn step(&mut self, time: i64, atoms: &[f64]) {
        self.now = time;
        self.advance(Some(atoms), Ending::None);
    }

    /// Ends the log at a horizon.
    pub fn close(&mut self) {
        self.advance(None, Ending::Closed);
    }

    /// Whether further samples cannot change it.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.nodes.last().is_some_and(|whole| whole.done)
    }

    /// The least and the greatest value that further samples could give it.
    pub fn bounds(&self) -> [f64; 2] {
        [false, true].map(|best| {
            let mut ended = self.clone();
            ended.advance(None, Ending::Extreme(best));
            let value = ended.nodes.last().and_then(|whole| whole.values.front());
            value.map_or(if best { f64::INFINITY } else { f64::NEG_INFINITY }, |value| value.1)
        })
    }

    fn advance(&mut self, atoms: Option<&[f64]>, ending: Ending) {
        for at in 0..self.nodes.len() {
            let (operands, [node, ..]) = self.nodes.split_at_mut(at) else { break };
            let Node { operator, values, sign, once, done } = node;
            let mut emit = |time, value: f64| {
                if !*done {
                    values.push_back((time, *sign * value));
                    *done = *once;
                }
            };
            match operator {
                Operator::Atom(atom) => {
                    atoms.into_iter().for_each(|atoms| emit(self.now, atoms[*atom as usize]))
                }
                Operator::Least(parts) => {
                    while parts.iter().all(|&part| !operands[part].values.is_empty()) {
                        let next = parts.iter().filter_map(|&part| operands[part].values.pop_front());
                        let (time, least) =
                            next.fold((0, f64::INFINITY), |least, next| (next.0, next.1.min(least.1)));
                        emit(time, least);
                    }
                }
                Operator::Until(until) => {
                    while let Some((time, own)) = until.next(operands) {
                        if *once {
                            until.take_first(time, own, &mut emit)
                        } else {
                            until.take(time, own, &mut emit)
                        }
                    }
                    until.end(self.now, ending, &mut emit);
                }
            }
        }
    }
}

impl Until {
    /// The next sample at which both operands have a value.
    #[inline]
    fn next(&self, operands: &mut [Node]) -> Option<(i64, Summary)> {
        operands[self.goal].values.front()?;
        let hold = self.hold.map_or(Some((0, f64::INFINITY)), |hold| operands[hold].values.pop_front())?.1;
        operands[self.goal].values.pop_front().map(|(time, reach)| (time, Summary { hold, reach }))
    }

    fn take_first(&mut self, time: i64, own: Summary, emit: &mut impl FnMut(i64, f64)) {
        let (began, summary) = self.first.get_or_insert((time, Summary::EMPTY));
        let (elapsed, to) = (time - *began, self.window.to.unwrap_or(i64::MAX));
        let counts = (self.window.from..=to).contains(&elapsed);
        *summary = summary.then(if counts { own } else { Summary { reach: f64::NEG_INFINITY, ..own } });
        if elapsed >= to {
            emit(*began, summary.reach);
        }
    }

    fn take(&mut self, time: i64, own: Summary, emit: &mut impl FnMut(i64, f64)) {
        let to = self.window.to.unwrap_or(i64::MAX);
        while let Some(earliest) = self.earliest().filter(|earliest| time - earliest > to) {
            emit(earliest, self.retire(earliest).reach);
        }
        self.inside.push(time, own);
        while let Some(earliest) = self.earliest().filter(|earliest| time - earliest == to) {
            emit(earliest, self.retire(earliest).reach);
        }
    }

    fn earliest(&self) -> Option<i64> {
        self.lead.earliest().or(self.inside.earliest())
    }

    /// Drops the earliest sample, and gives the summary of its window. The `reach` of that is the value at this
    /// sample.
    fn retire(&mut self, earliest: i64) -> Summary {
        while self.inside.earliest().is_some_and(|time| time - earliest < self.window.from)
            && let Some((time, own)) = self.inside.pop()
        {
            self.lead.push(time, Summary { reach: f64::NEG_INFINITY, ..own });
        }
        let summary = self.lead.summary().then(self.inside.summary());
        self.lead.pop().or_else(|| self.inside.pop());
        summary
    }

    #[inline]
    fn end(&mut self, now: i64, ending: Ending, emit: &mut impl FnMut(i64, f64)) {
        let may_reach_goal = match ending {
            Ending::None => return,
            Ending::Extreme(best) => best == self.rising,
            Ending::Closed => false,
        };
        let window = self.window;
        let mut finish = |time: i64, Summary { hold, reach }| {
            let open = window.to.is_none_or(|to| now - time < to);
            emit(time, if may_reach_goal && open { reach.max(hold) } else { reach });
        };
        self.first.into_iter().for_each(|(time, summary)| finish(time, summary));
        while let Some(earliest) = self.earliest() {
            finish(earliest, self.retire(earliest));
        }
    }
}
