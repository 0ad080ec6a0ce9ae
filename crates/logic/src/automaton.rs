//! MTL progression on a regular clock, as an automaton whose states are built when first reached.
//!
//! What remains of a formula after some ticks is a Boolean function of *obligations*: an `until` together with
//! the ticks since it began. It is kept as a reduced decision diagram, so equal remainders are one state and
//! the states are finite. Once its interval has opened, an older obligation implies a younger one of the same
//! operator, and the reduction uses that. Before then none implies another, and all are kept.

use rustc_hash::FxHashMap;

use super::mtl::{self, Window};

/// A formula with windows in ticks, over atoms that are numbered from 1. Atom 0 says that this is the last instant.
pub type Formula = mtl::Formula<u32, Window<u32>>;

/// The atoms of one instant, a bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Valuation {
    pub truths: u64,
    /// Atoms that could not be evaluated.
    pub faulty: u64,
}

/// A remainder of the formula.
pub type State = u32;

pub const FAILS: State = 0;
pub const HOLDS: State = 1;
pub const START: State = 2;

/// Why a step could not be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stuck {
    /// It needed this faulty atom.
    Atom(u32),
    /// The remainders outgrew [`MOST_NODES`].
    TooLarge,
}

const MOST_NODES: usize = 1 << 23;

/// What to tell users of [`Stuck::TooLarge`].
pub const TOO_LARGE: &str = "too many obligations of this formula are open at one time";

/// The order of the fields is the order of the diagram's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Obligation {
    /// One more than the age while the interval has not opened, and 0 after. As the first key of the order, it keeps
    /// obligations that began together next to each other, which keeps the diagram small.
    waiting: u32,
    operator: u32,
    age: std::cmp::Reverse<u32>,
}

/// A node of the decision diagram: what remains if an obligation turns out to be unmet, and if it is met.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    obligation: Obligation,
    unmet: State,
    met: State,
}

#[derive(Clone)]
pub struct Automaton {
    /// The distinct `until`s, the root first, and the position of each among them.
    operators: std::sync::Arc<[Formula]>,
    numbers: FxHashMap<Formula, u32>,
    nodes: Vec<Node>,
    unique: FxHashMap<Node, State>,
    choices: FxHashMap<[State; 3], State>,
    steps: FxHashMap<(State, Valuation), Result<State, Stuck>>,
}

impl Automaton {
    /// The automaton of a formula whose outermost operator is an `until`.
    pub fn new(root: &Formula) -> Self {
        let (mut operators, mut open) = (indexmap::IndexSet::new(), vec![root]);
        while let Some(formula) = open.pop() {
            if let Formula::Until(..) = formula {
                operators.insert(formula.clone());
            }
            open.extend(formula.operands().into_iter().rev());
        }
        let numbers = operators.iter().cloned().zip(0..).collect();
        let (unique, choices, steps) = Default::default();
        let operators = operators.into_iter().collect();
        let mut automaton = Self { operators, numbers, nodes: Vec::new(), unique, choices, steps };
        automaton.restart();
        automaton
    }

    /// Forgets every state but the first three, and gives back the old nodes.
    fn restart(&mut self) -> Vec<Node> {
        let last = Obligation { waiting: u32::MAX, operator: u32::MAX, age: std::cmp::Reverse(0) };
        let leaves = [FAILS, HOLDS].map(|leaf| Node { obligation: last, unmet: leaf, met: leaf });
        let old = std::mem::replace(&mut self.nodes, leaves.to_vec());
        (self.unique, self.choices, self.steps) = Default::default();
        self.node(self.obligation(0, 0), FAILS, HOLDS);
        old
    }

    /// A measure of its memory.
    pub fn size(&self) -> usize {
        self.nodes.len() + self.choices.len() + self.steps.len()
    }

    /// Forgets all states but these, and renumbers them.
    pub fn retain(&mut self, states: &mut [State]) {
        let old = self.restart();
        let mut needed = vec![false; old.len()];
        states.iter().for_each(|&state| needed[state as usize] = true);
        for (index, node) in old.iter().enumerate().rev() {
            if needed[index] {
                (needed[node.met as usize], needed[node.unmet as usize]) = (true, true);
            }
        }
        let mut renumbered = vec![FAILS, HOLDS];
        for (node, needed) in old.iter().zip(needed).skip(2) {
            let (unmet, met) = (renumbered[node.unmet as usize], renumbered[node.met as usize]);
            renumbered.push(if needed { self.node(node.obligation, unmet, met) } else { FAILS });
        }
        states.iter_mut().for_each(|state| *state = renumbered[*state as usize]);
    }

    /// What remains of `state` after an instant with these atoms.
    pub fn step(&mut self, state: State, atoms: Valuation) -> Result<State, Stuck> {
        if state <= HOLDS {
            return Ok(state);
        }
        if let Some(&next) = self.steps.get(&(state, atoms)) {
            return next;
        }
        let Node { obligation, unmet, met } = self.nodes[state as usize];
        let next = self.discharge(obligation.operator, obligation.age.0, atoms).and_then(|rest| {
            let met = if rest == FAILS { FAILS } else { self.step(met, atoms)? };
            let unmet = if rest == HOLDS { FAILS } else { self.step(unmet, atoms)? };
            self.choose(rest, met, unmet)
        });
        self.steps.insert((state, atoms), next);
        next
    }

    /// What remains of one obligation after this instant: either its goal holds now, or its hold does and it is met
    /// later.
    fn discharge(&mut self, operator: u32, age: u32, atoms: Valuation) -> Result<State, Stuck> {
        let operators = self.operators.clone();
        let (until, hold, goal) = parts(&operators[operator as usize]);
        let now = if age >= until.from { self.begin(goal, atoms)? } else { FAILS };
        if now == HOLDS || atoms.truths & 1 != 0 || until.to.is_some_and(|to| age >= to) {
            return Ok(now);
        }
        let older = if until.to.is_some() { age + 1 } else { until.from.min(age + 1) };
        let holding = hold.map_or(Ok(HOLDS), |hold| self.begin(hold, atoms))?;
        let later = self.node(self.obligation(operator, older), FAILS, HOLDS);
        let later = self.choose(holding, later, FAILS)?;
        self.choose(now, HOLDS, later)
    }

    /// What remains of a formula that begins in this instant. It reads only the atoms that it needs.
    fn begin(&mut self, formula: &Formula, atoms: Valuation) -> Result<State, Stuck> {
        match formula {
            Formula::Atom(atom) if atoms.faulty >> atom & 1 != 0 => Err(Stuck::Atom(*atom)),
            Formula::Atom(atom) => Ok((atoms.truths >> atom & 1) as State),
            Formula::Not(inner) => {
                let inner = self.begin(inner, atoms)?;
                self.choose(inner, FAILS, HOLDS)
            }
            Formula::All(parts) => parts.iter().try_fold(HOLDS, |all, part| {
                let part = if all == FAILS { FAILS } else { self.begin(part, atoms)? };
                self.choose(all, part, FAILS)
            }),
            Formula::Any(parts) => parts.iter().try_fold(FAILS, |any, part| {
                let part = if any == HOLDS { HOLDS } else { self.begin(part, atoms)? };
                self.choose(any, HOLDS, part)
            }),
            Formula::Until(..) => self.discharge(self.numbers[formula], 0, atoms),
        }
    }

    fn obligation(&self, operator: u32, age: u32) -> Obligation {
        let waiting = if age < parts(&self.operators[operator as usize]).0.from { age + 1 } else { 0 };
        Obligation { waiting, operator, age: std::cmp::Reverse(age) }
    }

    /// If-then-else on diagrams.
    fn choose(&mut self, condition: State, yes: State, no: State) -> Result<State, Stuck> {
        match (condition, yes, no) {
            (HOLDS, ..) => return Ok(yes),
            (FAILS, ..) => return Ok(no),
            (_, HOLDS, FAILS) => return Ok(condition),
            _ if yes == no => return Ok(yes),
            _ if self.nodes.len() > MOST_NODES => return Err(Stuck::TooLarge),
            _ => {}
        }
        let states = [condition, yes, no];
        if let Some(&chosen) = self.choices.get(&states) {
            return Ok(chosen);
        }
        let tops = states.map(|state| self.nodes[state as usize]);
        let first = tops[0].obligation.min(tops[1].obligation).min(tops[2].obligation);
        let [unmet, met] = [false, true].map(|met| {
            [0, 1, 2].map(|i| match tops[i].obligation == first {
                true if met => tops[i].met,
                true => tops[i].unmet,
                false => states[i],
            })
        });
        let (unmet, met) = (self.choose(unmet[0], unmet[1], unmet[2])?, self.choose(met[0], met[1], met[2])?);
        let chosen = self.node(first, unmet, met);
        self.choices.insert(states, chosen);
        Ok(chosen)
    }

    /// The reduced node of an obligation. If it is met, so are the younger open obligations of its operator, and their
    /// tests are skipped on that branch.
    fn node(&mut self, obligation: Obligation, unmet: State, met: State) -> State {
        let implied = |next: Obligation| {
            obligation.waiting + next.waiting.min(1) == 0 && next.operator == obligation.operator
        };
        let granted = |mut state: State| {
            while implied(self.nodes[state as usize].obligation) {
                state = self.nodes[state as usize].met;
            }
            state
        };
        let node = Node { obligation, unmet, met: granted(met) };
        if granted(unmet) == node.met {
            return unmet;
        }
        *self.unique.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as State - 1
        })
    }
}

/// The window, the hold and the goal of an `until`.
fn parts(operator: &Formula) -> (Window<u32>, Option<&Formula>, &Formula) {
    let Formula::Until(window, hold, goal) = operator else { unreachable!("only an `until` is numbered") };
    (*window, hold.as_deref(), goal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn eventually(from: u32, to: Option<u32>, goal: Formula) -> Formula {
        Formula::eventually(Window { from, to }, goal)
    }

    /// The number of open states that atoms 1 and 2 can reach.
    fn reachable(root: &Formula) -> usize {
        let mut automaton = Automaton::new(root);
        let mut states = indexmap::IndexSet::from([FAILS, HOLDS, START]);
        let mut done = 0;
        while let Some(&state) = states.get_index(done) {
            states.extend(
                [0, 2, 4, 6].map(|truths| automaton.step(state, Valuation { truths, faulty: 0 }).unwrap()),
            );
            done += 1;
        }
        states.len() - 2
    }

    fn unanswered(from: u32, to: u32) -> Formula {
        let silence = !eventually(from, Some(to), Formula::Atom(2));
        eventually(0, None, Formula::All(vec![Formula::Atom(1), silence]))
    }

    #[test]
    fn an_open_interval_needs_only_its_oldest_deadline() {
        // Nothing pending, or the oldest request at one of the ages 1 to 50.
        assert_eq!(reachable(&unanswered(0, 50)), 51);
    }

    #[test]
    fn requests_whose_interval_has_not_opened_are_all_kept() {
        // Any subset of the ages 1 and 2, and nothing or the oldest among the ages 3 to 7.
        assert_eq!(reachable(&unanswered(3, 7)), 4 * 6);
    }

    #[test]
    fn unbounded_nesting_has_finitely_many_states() {
        let [hold, goal] = [1, 2].map(|atom| eventually(0, None, Formula::Atom(atom)));
        let root = Formula::until(Window { from: 0, to: None }, hold, goal);
        assert!(reachable(&root) <= 4);
    }

    #[test]
    fn retained_states_behave_as_before() {
        let (mut pruned, mut whole) = (Automaton::new(&unanswered(4, 9)), Automaton::new(&unanswered(4, 9)));
        let (mut a, mut b) = ([START], START);
        for tick in 0..40 {
            let truths = u64::from(tick % 3 == 0) << 1 | u64::from(tick % 5 == 0 && tick < 25) << 2;
            a[0] = pruned.step(a[0], Valuation { truths, faulty: 0 }).unwrap();
            b = whole.step(b, Valuation { truths, faulty: 0 }).unwrap();
            pruned.retain(&mut a);
            // The request at tick 18 is the first that the last answer, at 20, comes too early for.
            assert_eq!((a[0] == HOLDS, b == HOLDS), (tick >= 27, tick >= 27));
        }
    }
}
