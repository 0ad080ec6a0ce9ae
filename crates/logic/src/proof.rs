//! Shows one [`Claim`] at every sample, each as early as the samples so far allow.
//!
//! Every operator keeps the runs of samples at which it is known to hold. These only grow, and a step works on
//! nothing but the runs that its operands gained in that step. So the cost of a sample does not depend on the width of
//! a window, and the order in which operands become known does not matter.

use super::claim::Claim;
use super::clock::{Clock, Needed};
use super::mtl::{Truth, Window};
use super::runs::{Run, Runs};

/// With more runs than this waiting for one operator without a deadline, they are joined into one.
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
pub(super) struct Proof {
    /// Operands come before their operator, and the whole claim last.
    nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
struct Node {
    operator: Operator,
    shown: Runs,
    /// Where in the step's buffer the runs lie that it has just gained.
    fresh: (u32, u32),
    /// Nothing more will be shown before this sample.
    settled: u64,
    hints: [u64; 2],
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Constant(bool),
    /// With the longest time after the first sample at which anything depends on it.
    Literal(u32, Truth, i64),
    Both(u32, u32, Joinable),
    Either(u32, u32),
    Until(Window, Option<u32>, u32),
    Release(Window, Option<u32>, u32),
}

/// What is asked of a claim.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interest {
    EverySample,
    /// Only the latest sample at which it holds.
    Latest,
    /// Only whether it holds somewhere in the window of the whole.
    Somewhere,
}

/// Whether the gaps between the runs of a conjunction's first operand may be filled while they wait for the second.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Joinable {
    No,
    Anywhere,
    InWindow,
}

impl Proof {
    /// A proof from the sample `first` on, which is wanted for so long, or `None` if it can never succeed.
    pub(super) fn new(claim: &Claim, first: u64, wanted: i64, interest: Interest) -> Option<Self> {
        let mut proof = Self { nodes: Vec::new() };
        proof.lay_out(claim, first, wanted, interest);
        proof.nodes.shrink_to_fit();
        (!claim.is(false)).then_some(proof)
    }

    fn lay_out(&mut self, claim: &Claim, first: u64, wanted: i64, interest: Interest) -> u32 {
        match claim {
            Claim::Constant(value) => self.push(Operator::Constant(*value), first),
            Claim::Literal(atom, truth) => self.push(Operator::Literal(*atom, *truth, wanted), first),
            Claim::Any(parts) => {
                let mut joined = self.lay_out(&parts[0], first, wanted, interest);
                for part in &parts[1..] {
                    let next = self.lay_out(part, first, wanted, interest);
                    joined = self.push(Operator::Either(joined, next), first);
                }
                joined
            }
            Claim::All(parts) => {
                let mut joined = self.lay_out(&parts[0], first, wanted, Interest::EverySample);
                for (index, part) in parts.iter().enumerate().skip(1) {
                    let next = self.lay_out(part, first, wanted, Interest::EverySample);
                    let alone = index + 1 == parts.len() && parts[index - 1].look_ahead().is_some();
                    let joinable = if alone { joinable(part, interest) } else { Joinable::No };
                    joined = self.push(Operator::Both(joined, next, joinable), first);
                }
                joined
            }
            Claim::Until(window, left, right) | Claim::Release(window, left, right) => {
                let wanted = wanted.saturating_add(window.to.unwrap_or(i64::MAX));
                let is_eventually = matches!(claim, Claim::Until(Window::OPEN, None, _));
                let interest = if is_eventually { Interest::Latest } else { Interest::EverySample };
                let left = left.as_ref().map(|left| self.lay_out(left, first, wanted, interest));
                let right = self.lay_out(right, first, wanted, interest);
                let operator = if let Claim::Until(..) = claim { Operator::Until } else { Operator::Release };
                self.push(operator(*window, left, right), first)
            }
        }
    }

    /// Adds an operator, and tells its operands whether it will look back at them.
    fn push(&mut self, operator: Operator, first: u64) -> u32 {
        let nodes = &mut self.nodes;
        let instant = |node: &Node| matches!(node.operator, Operator::Constant(_) | Operator::Literal(..));
        let mut shown = Runs::default();
        shown.forgetful = match operator {
            Operator::Constant(_) | Operator::Literal(..) => true,
            Operator::Either(..) => false,
            Operator::Both(a, b, _) => {
                let (a, b) = (a as usize, b as usize);
                let in_order = nodes[a].shown.forgetful && nodes[b].shown.forgetful;
                nodes[a].shown.forgetful &= instant(&nodes[b]);
                nodes[b].shown.forgetful &= instant(&nodes[a]);
                in_order
            }
            Operator::Until(_, a, b) | Operator::Release(_, a, b) => {
                let operands = || a.into_iter().chain([b]).map(|operand| operand as usize);
                let in_order = operands().all(|operand| instant(&nodes[operand]));
                operands().for_each(|operand| nodes[operand].shown.forgetful &= in_order);
                in_order
            }
        };
        nodes.push(Node { operator, shown, fresh: (0, 0), settled: first, hints: [first; 2] });
        nodes.len() as u32 - 1
    }

    /// Takes a step, and gives the runs at which the whole claim is newly shown.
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
                (Operator::Release(window, relief, calm), _) => {
                    let (relief, calm) =
                        (relief.map(|relief| &operands[relief as usize]), &operands[calm as usize]);
                    node.release(clock, window, relief, calm, buffer);
                    if let Input::End = input {
                        let start = calm.shown.around(count - 1).map_or(count, |run| run.start);
                        node.add_calm(clock, window, start, count, buffer);
                    }
                }
            }
            node.fresh = (from as u32, buffer.len() as u32);
        }
        &buffer[from..]
    }

    /// The sample before which nothing more will be shown of the whole claim.
    pub(super) fn settle(&mut self, clock: &Clock) -> u64 {
        let mut settled = 0;
        for at in 0..self.nodes.len() {
            let (operands, [node, ..]) = self.nodes.split_at_mut(at) else { break };
            settled = node.settled.max(node.frontier(clock, operands));
            node.settled = settled;
        }
        settled
    }

    /// Forgets what can no longer matter, so long after the first sample, and says which times it still needs.
    /// The whole claim is wanted in `window`.
    pub(super) fn tidy(&mut self, clock: &Clock, elapsed: i64, window: Run, needed: &mut Needed) {
        self.settle(clock);
        for at in 0..self.nodes.len() {
            let (operator, settled) = (self.nodes[at].operator, self.nodes[at].settled);
            let looks_back_to = if let Operator::Either(..) = operator { u64::MAX } else { settled };
            for operand in operator.operands() {
                let operand = &mut self.nodes[operand];
                operand.shown.forget_before(operand.settled.min(looks_back_to));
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
            whole.shown.forget_before(whole.settled);
        }
        for node in &self.nodes {
            for cut in node.shown.iter().flat_map(|run| [run.start, run.end]).chain([node.settled]) {
                needed.landmarks.extend([cut.saturating_sub(1), cut]);
            }
        }
    }

    /// Joins the runs of `early` that share one fate, which the operator `late` has yet to decide.
    fn join(&mut self, early: u32, late: u32, window: Option<Run>) {
        let late = &self.nodes[late as usize];
        let mut span = Run::new(late.settled, self.nodes[early as usize].settled);
        if window.is_none() || !matches!(late.operator, Operator::Until(_, None, _)) {
            span.end = late.operator.operands().map(|at| self.nodes[at].settled).fold(span.end, u64::min);
        }
        let span = window.map_or(span, |window| span.within(window));
        let shown = &mut self.nodes[early as usize].shown;
        if shown.len() > MOST_WAITING
            && let Some(first) = shown.first_from(span.start)
        {
            shown.insert(Run::new(first.start.max(span.start), shown.end_before(span.end)), &mut Vec::new());
        }
    }

    /// How many runs it holds.
    #[cfg(test)]
    pub(super) fn size(&self) -> usize {
        self.nodes.iter().map(|node| node.shown.len()).sum()
    }
}

/// An operator without a deadline, over operands that have one, treats all the samples that wait for it alike.
/// An `eventually` that holds at a sample holds at all earlier ones, whatever its operand.
fn joinable(late: &Claim, interest: Interest) -> Joinable {
    let (Claim::Until(Window::OPEN, ..) | Claim::Release(Window::OPEN, ..)) = late else {
        return Joinable::No;
    };
    let alike = late.operands_look_ahead().is_some();
    match interest {
        Interest::Latest if alike => Joinable::Anywhere,
        Interest::Somewhere if alike || matches!(late, Claim::Until(_, None, _)) => Joinable::InWindow,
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
        self.fresh.0 as usize..self.fresh.1 as usize
    }

    #[inline(always)]
    fn add(&mut self, start: u64, end: u64, buffer: &mut Vec<Run>) {
        self.shown.insert(Run::new(start.max(self.settled), end), buffer);
    }

    #[inline]
    fn both(&mut self, a: &Self, b: &Self, buffer: &mut Vec<Run>) {
        let from = buffer.len();
        if a.gained().is_empty() && b.gained().is_empty() {
            return;
        }
        for (one, other) in [(a, b), (b, a)] {
            for at in one.gained() {
                let run = buffer[at];
                buffer.extend(other.shown.meeting(run).map(|met| met.within(run)));
            }
        }
        // A forgetful set has to be given its runs in order.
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
            self.witness(clock, window, hold, buffer[at], buffer);
        }
        let Some(hold) = hold else { return };
        for at in hold.gained() {
            // The hold now bridges to goals that were known before it. With no lower bound, the nearest is enough.
            let bridge = buffer[at];
            let reach = Run::new(bridge.start + 1, hold.shown.around(bridge.start).unwrap_or(bridge).end + 1);
            for goals in goal.shown.meeting(reach) {
                self.witness(clock, window, Some(hold), goals.within(reach), buffer);
                if window.from == 0 && goals.end > bridge.end {
                    break;
                }
            }
        }
    }

    /// Shows an `until` wherever one of these goals is its witness.
    #[inline]
    fn witness(
        &mut self,
        clock: &Clock,
        window: Window,
        hold: Option<&Self>,
        goals: Run,
        buffer: &mut Vec<Run>,
    ) {
        for goal in goals.start.max(self.settled)..goals.end {
            let held = |hold: &Self| goal.checked_sub(1).and_then(|before| hold.shown.around(before));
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

    #[inline]
    fn release(
        &mut self,
        clock: &Clock,
        window: Window,
        relief: Option<&Self>,
        calm: &Self,
        buffer: &mut Vec<Run>,
    ) {
        let newest = clock.count() - 1;
        if calm.shown.around(newest).is_none() {
            // The newest sample ends the windows before it, though they may hold no sample at all.
            let before = newest.checked_sub(1).and_then(|before| calm.shown.around(before));
            self.outlast(clock, window, before.unwrap_or(Run::new(newest, newest)), buffer);
        }
        for at in calm.gained() {
            let run = calm.shown.around(buffer[at].start).unwrap_or(buffer[at]);
            self.outlast(clock, window, run, buffer);
            if let Some(end) =
                relief.map(|relief| relief.shown.end_before(run.end)).filter(|end| *end > run.start)
            {
                self.add_calm(clock, window, run.start, end, buffer);
            }
        }
        for at in relief.map_or(0..0, Self::gained) {
            let reliefs = buffer[at];
            for run in calm.shown.meeting(reliefs) {
                self.add_calm(clock, window, run.start, run.end.min(reliefs.end), buffer);
            }
            if window.from > 0 {
                self.add_calm(clock, window, reliefs.start + 1, reliefs.end, buffer);
            }
        }
    }

    /// Shows a release wherever its window is over, and has no sample outside the run `calm`.
    #[inline(always)]
    fn outlast(&mut self, clock: &Clock, window: Window, calm: Run, buffer: &mut Vec<Run>) {
        let Some(to) = window.to.filter(|_| calm.end >= self.settled) else { return };
        let limit = if calm.end < clock.count() { clock.time(calm.end) } else { clock.now() + 1 } - to;
        if calm.start <= self.settled || clock.time(calm.start - 1) - window.from < limit {
            let end = clock.first_from(limit, &mut self.hints[1]);
            self.add_calm(clock, window, calm.start, end, buffer);
        }
    }

    /// Adds the samples before `end` whose window holds nothing before the sample `calm`.
    #[inline]
    fn add_calm(&mut self, clock: &Clock, window: Window, calm: u64, end: u64, buffer: &mut Vec<Run>) {
        let start = match window.from {
            from if from > 0 && calm > self.settled => {
                clock.first_from(clock.time(calm - 1) - from + 1, &mut self.hints[0])
            }
            _ => calm,
        };
        self.add(start, end, buffer);
    }

    /// A sample before which nothing more can be shown, given the same of its operands.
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
        // One operand must last and the other ends the wait: past a gap in the one, or a sample of the other.
        let (left, right) =
            (left.map(|left| &operands[left as usize].shown), &operands[right as usize].shown);
        let gap = |shown: &Runs| {
            known.checked_sub(1).and_then(|last| shown.around(last)).map_or(known, |run| run.start)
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
