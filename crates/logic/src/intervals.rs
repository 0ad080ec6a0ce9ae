//! Finds the samples at which a formula in negation normal form is true, each as early as the log so far allows.
//!
//! Every operator keeps the runs (intervals of consecutive samples) at which it is known to be true. These sets only
//! grow, and a step works only on the runs that the operator's operands gained in that step. So the cost of a sample
//! does not depend on the width of a window, and the order in which operands become known does not matter.

use super::clock::{Clock, Needed};
use super::mtl::{Truth, Window};
use super::nnf::Nnf;
use super::runs::{Run, Runs};

/// If more runs than this wait for one operator without a deadline, they are joined into one to bound the memory.
pub(crate) const MOST_WAITING: usize = 4096;

/// What a step works on.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    /// The atoms of the clock's newest sample.
    Sample(&'a [Truth]),
    /// There will be no more samples, and so every window is over.
    End,
}

#[derive(Clone, Debug)]
pub(super) struct IntervalMonitor {
    /// Operands come before their operator, and the whole formula last.
    nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
struct Node {
    operator: Operator,
    known_true: Runs,
    /// The range of the step's buffer that holds the runs that this node has just gained.
    gained_at: (u32, u32),
    /// Every sample before this one is settled: if the node is not known to be true there, it never will be.
    settled: u64,
    /// The last results of its two searches of the clock, from which the next ones start.
    hints: [u64; 2],
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Constant(bool),
    /// An atom and the value that it must have. The last field is how long after the first sample it can still matter.
    Literal(u32, Truth, i64),
    Both(u32, u32, Joinable),
    Either(u32, u32),
    Until(Window, Option<u32>, u32),
    Release(Window, Option<u32>, u32),
}

/// Which of the samples at which a subformula is true its parent needs to know.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interest {
    EverySample,
    /// Only the latest sample at which it holds.
    Latest,
    /// Only whether it holds somewhere in the window of the outermost operator.
    Somewhere,
}

/// Whether the gaps between the runs of a conjunction's first operand may be filled while they wait for the second.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Joinable {
    No,
    Anywhere,
    InWindow,
}

impl IntervalMonitor {
    /// A monitor that starts at the sample `first`, and whose result matters for the time `wanted` after it. It is
    /// `None` if the formula can never be confirmed.
    pub(super) fn new(formula: &Nnf, first: u64, wanted: i64, interest: Interest) -> Option<Self> {
        let mut monitor = Self { nodes: Vec::new() };
        monitor.add_nodes(formula, first, wanted, interest);
        monitor.nodes.shrink_to_fit();
        (!formula.is(false)).then_some(monitor)
    }

    /// Adds the nodes of a formula, operands first, and gives the index of the last.
    fn add_nodes(&mut self, formula: &Nnf, first: u64, wanted: i64, interest: Interest) -> u32 {
        match formula {
            Nnf::Constant(value) => self.push(Operator::Constant(*value), first),
            Nnf::Literal(atom, truth) => self.push(Operator::Literal(*atom, *truth, wanted), first),
            Nnf::Any(parts) => {
                let mut joined = self.add_nodes(&parts[0], first, wanted, interest);
                for part in &parts[1..] {
                    let next = self.add_nodes(part, first, wanted, interest);
                    joined = self.push(Operator::Either(joined, next), first);
                }
                joined
            }
            Nnf::All(parts) => {
                let mut joined = self.add_nodes(&parts[0], first, wanted, Interest::EverySample);
                for (index, part) in parts.iter().enumerate().skip(1) {
                    let next = self.add_nodes(part, first, wanted, Interest::EverySample);
                    let alone = index + 1 == parts.len() && parts[index - 1].look_ahead().is_some();
                    let joinable = if alone { joinable(part, interest) } else { Joinable::No };
                    joined = self.push(Operator::Both(joined, next, joinable), first);
                }
                joined
            }
            Nnf::Until(window, left, right) | Nnf::Release(window, left, right) => {
                let wanted = wanted.saturating_add(window.to.unwrap_or(i64::MAX));
                let is_eventually = matches!(formula, Nnf::Until(Window::OPEN, None, _));
                let interest = if is_eventually { Interest::Latest } else { Interest::EverySample };
                let left = left.as_ref().map(|left| self.add_nodes(left, first, wanted, interest));
                let right = self.add_nodes(right, first, wanted, interest);
                let operator = if let Nnf::Until(..) = formula { Operator::Until } else { Operator::Release };
                self.push(operator(*window, left, right), first)
            }
        }
    }

    /// Adds an operator. An operand keeps only its newest run if the operator will never look back at older ones,
    /// which is so when all that it is combined with is known at once.
    fn push(&mut self, operator: Operator, first: u64) -> u32 {
        let nodes = &mut self.nodes;
        let instant = |node: &Node| matches!(node.operator, Operator::Constant(_) | Operator::Literal(..));
        let mut known_true = Runs::default();
        known_true.newest_only = match operator {
            Operator::Constant(_) | Operator::Literal(..) => true,
            Operator::Either(..) => false,
            Operator::Both(a, b, _) => {
                let (a, b) = (a as usize, b as usize);
                let in_order = nodes[a].known_true.newest_only && nodes[b].known_true.newest_only;
                nodes[a].known_true.newest_only &= instant(&nodes[b]);
                nodes[b].known_true.newest_only &= instant(&nodes[a]);
                in_order
            }
            Operator::Until(_, a, b) | Operator::Release(_, a, b) => {
                let operands = || a.into_iter().chain([b]).map(|operand| operand as usize);
                let in_order = operands().all(|operand| instant(&nodes[operand]));
                operands().for_each(|operand| nodes[operand].known_true.newest_only &= in_order);
                in_order
            }
        };
        nodes.push(Node { operator, known_true, gained_at: (0, 0), settled: first, hints: [first; 2] });
        nodes.len() as u32 - 1
    }

    /// Takes a step, and gives the runs at which the whole formula has just become known to be true.
    #[inline]
    pub(super) fn step<'a>(&mut self, clock: &Clock, input: Input, buffer: &'a mut Vec<Run>) -> &'a [Run] {
        buffer.clear();
        let (count, mut from) = (clock.count(), 0);
        for at in 0..self.nodes.len() {
            let (operands, [node, ..]) = self.nodes.split_at_mut(at) else { break };
            from = buffer.len();
            match (node.operator, input) {
                (Operator::Constant(true), Input::Sample(_)) => node.add(count - 1, count, buffer),
                (Operator::Literal(atom, truth, _), Input::Sample(atoms))
                    if atoms[atom as usize] == truth =>
                {
                    node.add(count - 1, count, buffer);
                }
                (Operator::Constant(_) | Operator::Literal(..), _) => {}
                (Operator::Either(a, b), _) => {
                    for at in operands[a as usize].gained().chain(operands[b as usize].gained()) {
                        node.add(buffer[at].start, buffer[at].end, buffer);
                    }
                }
                (Operator::Both(a, b, _), _) => {
                    node.both(&operands[a as usize], &operands[b as usize], buffer)
                }
                (Operator::Until(window, hold, goal), _) => {
                    let hold = hold.map(|hold| &operands[hold as usize]);
                    node.until(clock, window, hold, &operands[goal as usize], buffer);
                }
                (Operator::Release(window, releaser, invariant), _) => {
                    let (releaser, invariant) = (
                        releaser.map(|releaser| &operands[releaser as usize]),
                        &operands[invariant as usize],
                    );
                    node.release(clock, window, releaser, invariant, buffer);
                    if let Input::End = input {
                        let start = invariant.known_true.around(count - 1).map_or(count, |run| run.start);
                        node.add_released(clock, window, start, count, buffer);
                    }
                }
            }
            node.gained_at = (from as u32, buffer.len() as u32);
        }
        &buffer[from..]
    }

    /// Brings `settled` up to date in every node, and gives that of the whole formula.
    pub(super) fn settle(&mut self, clock: &Clock) -> u64 {
        let mut settled = 0;
        for at in 0..self.nodes.len() {
            let (operands, [node, ..]) = self.nodes.split_at_mut(at) else { break };
            settled = node.settled.max(node.frontier(clock, operands));
            node.settled = settled;
        }
        settled
    }

    /// Forgets the runs that can no longer matter, and adds to `needed` the samples whose times it may still ask for.
    /// `elapsed` is the time since the first sample, and `window` holds the samples at which the result matters.
    pub(super) fn prune(&mut self, clock: &Clock, elapsed: i64, window: Run, needed: &mut Needed) {
        self.settle(clock);
        for at in 0..self.nodes.len() {
            let (operator, settled) = (self.nodes[at].operator, self.nodes[at].settled);
            let looks_back_to = if let Operator::Either(..) = operator { u64::MAX } else { settled };
            for operand in operator.operands() {
                let operand = &mut self.nodes[operand];
                operand.known_true.forget_before(operand.settled.min(looks_back_to));
            }
            match operator {
                Operator::Literal(.., wanted) if elapsed > wanted => {
                    self.nodes[at].operator = Operator::Constant(false)
                }
                Operator::Both(a, b, Joinable::Anywhere) => self.join(a, b, None),
                Operator::Both(a, b, Joinable::InWindow) => self.join(a, b, Some(window)),
                Operator::Until(window, ..) | Operator::Release(window, ..) if window != Window::OPEN => {
                    needed.from = needed.from.min(settled);
                }
                _ => {}
            }
        }
        if let Some(whole) = self.nodes.last_mut() {
            whole.known_true.forget_before(whole.settled);
        }
        for node in &self.nodes {
            for cut in node.known_true.iter().flat_map(|run| [run.start, run.end]).chain([node.settled]) {
                needed.pinned.extend([cut.saturating_sub(1), cut]);
            }
        }
    }

    /// Joins the runs of the operand `early` that wait for the operand `late`. It will be true at all of them or at
    /// none, so filling the gaps between them changes no verdict.
    fn join(&mut self, early: u32, late: u32, window: Option<Run>) {
        let late = &self.nodes[late as usize];
        let mut span = Run::new(late.settled, self.nodes[early as usize].settled);
        if window.is_none() || !matches!(late.operator, Operator::Until(_, None, _)) {
            span.end = late.operator.operands().map(|at| self.nodes[at].settled).fold(span.end, u64::min);
        }
        let span = window.map_or(span, |window| span.within(window));
        let known_true = &mut self.nodes[early as usize].known_true;
        if known_true.len() > MOST_WAITING
            && let Some(first) = known_true.first_from(span.start)
        {
            known_true.insert(
                Run::new(first.start.max(span.start), known_true.end_before(span.end)),
                &mut Vec::new(),
            );
        }
    }

    /// How many runs it holds.
    #[cfg(test)]
    pub(super) fn size(&self) -> usize {
        self.nodes.iter().map(|node| node.known_true.len()).sum()
    }
}

/// Whether the runs that wait for `late` in a conjunction may be joined. An operator without a deadline, over operands
/// that have one, gets the same value at all samples that wait for it. And an `eventually` that holds at a sample
/// holds at all earlier ones, whatever its operand.
fn joinable(late: &Nnf, interest: Interest) -> Joinable {
    let (Nnf::Until(Window::OPEN, ..) | Nnf::Release(Window::OPEN, ..)) = late else {
        return Joinable::No;
    };
    let alike = late.operands_look_ahead().is_some();
    match interest {
        Interest::Latest if alike => Joinable::Anywhere,
        Interest::Somewhere if alike || matches!(late, Nnf::Until(_, None, _)) => Joinable::InWindow,
        _ => Joinable::No,
    }
}

impl Operator {
    fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Self::Constant(_) | Self::Literal(..) => [None, None],
            Self::Both(a, b, _) | Self::Either(a, b) => [Some(a), Some(b)],
            Self::Until(_, a, b) | Self::Release(_, a, b) => [a, Some(b)],
        };
        operands.into_iter().flatten().map(|operand| operand as usize)
    }
}

impl Node {
    #[inline(always)]
    fn gained(&self) -> std::ops::Range<usize> {
        self.gained_at.0 as usize..self.gained_at.1 as usize
    }

    #[inline(always)]
    fn add(&mut self, start: u64, end: u64, buffer: &mut Vec<Run>) {
        self.known_true.insert(Run::new(start.max(self.settled), end), buffer);
    }

    /// A conjunction gains the samples at which a new run of one operand meets any run of the other.
    #[inline]
    fn both(&mut self, a: &Self, b: &Self, buffer: &mut Vec<Run>) {
        let from = buffer.len();
        if a.gained().is_empty() && b.gained().is_empty() {
            return;
        }
        for (one, other) in [(a, b), (b, a)] {
            for at in one.gained() {
                let run = buffer[at];
                buffer.extend(other.known_true.meeting(run).map(|met| met.within(run)));
            }
        }
        // A set that keeps only its newest run has to be given its runs in order.
        let met = from..buffer.len();
        buffer[met.clone()].sort_unstable_by_key(|run| run.start);
        met.clone().for_each(|at| self.add(buffer[at].start, buffer[at].end, buffer));
        buffer.drain(met);
    }

    #[inline]
    fn until(
        &mut self,
        clock: &Clock,
        window: Window,
        hold: Option<&Self>,
        goal: &Self,
        buffer: &mut Vec<Run>,
    ) {
        for at in goal.gained() {
            self.reach_goals(clock, window, hold, buffer[at], buffer);
        }
        let Some(hold) = hold else { return };
        for at in hold.gained() {
            // A new run of the hold connects earlier samples to goals that were already known. If the window has no
            // lower bound, the first goal after that run is enough.
            let bridge = buffer[at];
            let reach =
                Run::new(bridge.start + 1, hold.known_true.around(bridge.start).unwrap_or(bridge).end + 1);
            for goals in goal.known_true.meeting(reach) {
                self.reach_goals(clock, window, Some(hold), goals.within(reach), buffer);
                if window.from == 0 && goals.end > bridge.end {
                    break;
                }
            }
        }
    }

    /// Adds the samples from which one of these `goals` lies in the window, with the hold true all the way to it.
    #[inline]
    fn reach_goals(
        &mut self,
        clock: &Clock,
        window: Window,
        hold: Option<&Self>,
        goals: Run,
        buffer: &mut Vec<Run>,
    ) {
        for goal in goals.start.max(self.settled)..goals.end {
            let held = |hold: &Self| goal.checked_sub(1).and_then(|before| hold.known_true.around(before));
            let mut start = hold.map_or(0, |hold| held(hold).map_or(goal, |run| run.start));
            if let Some(to) = window.to.filter(|_| start < goal) {
                start = start.max(clock.first_from(clock.time(goal) - to, &mut self.hints[0]));
            }
            if window.from == 0 {
                return self.add(start, goals.end, buffer);
            }
            let end = clock.first_from(clock.time(goal) - window.from + 1, &mut self.hints[1]);
            self.add(start, end, buffer);
        }
    }

    /// A `release` becomes true in two ways: its window ends with the `invariant` true throughout, or the `releaser`
    /// becomes true while the invariant still is.
    #[inline]
    fn release(
        &mut self,
        clock: &Clock,
        window: Window,
        releaser: Option<&Self>,
        invariant: &Self,
        buffer: &mut Vec<Run>,
    ) {
        let newest = clock.count() - 1;
        if invariant.known_true.around(newest).is_none() {
            // The newest sample ends the windows before it, though they may hold no sample at all.
            let before = newest.checked_sub(1).and_then(|before| invariant.known_true.around(before));
            self.expire(clock, window, before.unwrap_or(Run::new(newest, newest)), buffer);
        }
        for at in invariant.gained() {
            let run = invariant.known_true.around(buffer[at].start).unwrap_or(buffer[at]);
            self.expire(clock, window, run, buffer);
            if let Some(end) = releaser
                .map(|releaser| releaser.known_true.end_before(run.end))
                .filter(|end| *end > run.start)
            {
                self.add_released(clock, window, run.start, end, buffer);
            }
        }
        for at in releaser.map_or(0..0, Self::gained) {
            let releasers = buffer[at];
            for run in invariant.known_true.meeting(releasers) {
                self.add_released(clock, window, run.start, run.end.min(releasers.end), buffer);
            }
            if window.from > 0 {
                self.add_released(clock, window, releasers.start + 1, releasers.end, buffer);
            }
        }
    }

    /// Adds the samples whose window is over, and has no sample outside this run of the invariant.
    #[inline(always)]
    fn expire(&mut self, clock: &Clock, window: Window, invariant: Run, buffer: &mut Vec<Run>) {
        let Some(to) = window.to.filter(|_| invariant.end >= self.settled) else { return };
        let limit =
            if invariant.end < clock.count() { clock.time(invariant.end) } else { clock.now() + 1 } - to;
        if invariant.start <= self.settled || clock.time(invariant.start - 1) - window.from < limit {
            let end = clock.first_from(limit, &mut self.hints[1]);
            self.add_released(clock, window, invariant.start, end, buffer);
        }
    }

    /// Adds the samples before `end` whose window has no sample before `invariant`, where a run of the invariant
    /// starts.
    #[inline]
    fn add_released(
        &mut self,
        clock: &Clock,
        window: Window,
        invariant: u64,
        end: u64,
        buffer: &mut Vec<Run>,
    ) {
        let start = match window.from {
            from if from > 0 && invariant > self.settled => {
                clock.first_from(clock.time(invariant - 1) - from + 1, &mut self.hints[0])
            }
            _ => invariant,
        };
        self.add(start, end, buffer);
    }

    /// A sample before which this node can gain nothing more, given how far its operands are settled.
    fn frontier(&self, clock: &Clock, operands: &[Self]) -> u64 {
        let count = clock.count();
        let known = self.operator.operands().map(|operand| operands[operand].settled).min().unwrap_or(count);
        let (Operator::Until(window, left, right) | Operator::Release(window, left, right)) = self.operator
        else {
            return known;
        };
        let first_from = |time| clock.first_from(time, &mut self.settled.clone());
        if let Some(to) = window.to {
            return first_from(if known < count { clock.time(known) } else { clock.now() + 1 } - to);
        }
        // Without a deadline, one operand has to last until the other ends the wait. So a sample is settled once a gap
        // in the first, or a sample of the second, has come after it.
        let (left, right) =
            (left.map(|left| &operands[left as usize].known_true), &operands[right as usize].known_true);
        let gap = |known_true: &Runs| {
            known.checked_sub(1).and_then(|last| known_true.around(last)).map_or(known, |run| run.start)
        };
        let (at_once, in_window) = match (self.operator, left) {
            (Operator::Until(..), None) if window.from == 0 => (right.end_before(count), 0),
            (Operator::Until(..), _) => (left.map_or(0, gap), right.end_before(known)),
            _ => (left.map_or(0, |left| left.end_before(known)), gap(right)),
        };
        match window.from {
            from if from > 0 && in_window > self.settled => {
                at_once.max(first_from(clock.time(in_window - 1) - from + 1))
            }
            _ => at_once.max(in_window),
        }
    }
}
