//! Whether a closed RCC-8 network has a solution, by backtracking over a tractable subclass, and which constraints
//! are to blame if it has none.

use rustc_hash::FxHashMap;
use vipars_base::RelationSet;

use super::closure::{Closure, Pair};
use super::mtl::Truth;
use super::rcc8::{is_tractable, split};

/// The relation of one region to another is one of these.
pub type Constraint = (u32, u32, RelationSet);

/// How many cells of the matrix a search may still visit. The problem is NP-complete, so without a budget it could
/// hang.
pub(super) struct Budget(pub u64);

impl Budget {
    /// Whether there was enough left.
    pub(super) fn spend(&mut self, cells: u64) -> bool {
        self.0 = self.0.saturating_sub(cells);
        self.0 > 0
    }
}

/// Searches for a solution of a closed network in which only the `hard` pairs were given relations outside the
/// tractable subclass. It is unknown if the budget runs out. The network is left as it was.
pub(super) fn solvable(closure: &mut Closure, hard: &[Pair], budget: &mut Budget) -> Truth {
    let start = closure.trail.len();
    // Pairs between regions that have often been in conflict are decided first.
    let mut conflicts = vec![1_u32; if hard.is_empty() { 0 } else { closure.size() }];
    let mut choices: Vec<(Pair, &[u8], usize)> = Vec::new();
    let answer = 'search: loop {
        let open = hard.iter().map(|&pair| (pair, closure.get(pair))).filter(|open| !is_tractable(open.1));
        let urgency = |&((a, b), relation): &(Pair, u8)| {
            let conflicts = u64::from(conflicts[a as usize]) * u64::from(conflicts[b as usize]);
            // 840 is divisible by every count of base relations, from 1 to 8.
            conflicts * 840 / u64::from(relation.count_ones())
        };
        let Some((pair, relation)) = open.max_by_key(urgency) else { break Truth::True };
        choices.push((pair, split(relation), closure.trail.len()));
        loop {
            let Some((pair, parts, length)) = choices.last_mut() else { break 'search Truth::False };
            closure.undo(*length);
            let Some(part) = parts.split_off_first() else {
                choices.pop();
                continue;
            };
            let before = closure.checked;
            let result = closure.narrow(*pair, *part, pair.0).and_then(|()| closure.propagate());
            if !budget
                .spend((closure.checked - before) * (closure.size() as u64 + 64) + 8 * hard.len() as u64)
            {
                break 'search Truth::Unknown;
            }
            match result {
                Ok(()) => break,
                Err(triangle) => triangle.into_iter().for_each(|region| conflicts[region as usize] += 1),
            }
        }
    };
    closure.undo(start);
    answer
}

/// Whether these constraints, each on a pair of its own, are known to have no solution.
pub(super) fn refuted(constraints: &[Constraint], budget: &mut Budget) -> bool {
    let mut numbers = FxHashMap::default();
    let mut number = |region| {
        let next = numbers.len() as u32;
        *numbers.entry(region).or_insert(next)
    };
    let renumbered: Vec<_> = constraints.iter().map(|&(a, b, set)| ((number(a), number(b)), set.0)).collect();
    let mut closure = Closure::new(numbers.len());
    renumbered.iter().for_each(|&(pair, relation)| closure.set(pair, relation));
    let hard: Vec<_> =
        renumbered.iter().filter(|given| !is_tractable(given.1)).map(|given| given.0).collect();
    let closed = closure.propagate().is_ok();
    budget.spend(closure.checked * (closure.size() as u64 + 64) + (closure.size() as u64).pow(2));
    !closed || solvable(&mut closure, &hard, budget) == Truth::False
}

/// Some of the `constraints`, which have no solution, that have none either. None of them can be left out, unless
/// the budget ran out (QuickXplain: Junker 2004).
pub(super) fn clash(constraints: &[Constraint], budget: &mut Budget) -> Vec<Constraint> {
    fn explain(
        kept: &mut Vec<Constraint>,
        grew: bool,
        rest: &[Constraint],
        budget: &mut Budget,
    ) -> Vec<Constraint> {
        if budget.0 > 0 && grew && refuted(kept, budget) {
            return Vec::new();
        }
        if rest.len() <= 1 || budget.0 == 0 {
            return rest.to_vec();
        }
        let (length, (early, late)) = (kept.len(), rest.split_at(rest.len() / 2));
        kept.extend(early);
        let of_late = explain(kept, true, late, budget);
        kept.truncate(length);
        kept.extend(&of_late);
        let of_early = explain(kept, !of_late.is_empty(), early, budget);
        kept.truncate(length);
        [of_early, of_late].concat()
    }
    explain(&mut Vec::new(), false, constraints, budget)
}
