//! Simplifies the logic on masks, which is all conjunctions and negations. Guards repeat at every level of a criterion,
//! so many conjunctions come down to one of their operands.

use rustc_hash::FxHashMap;

use super::code::{ALWAYS, NEVER, Place};

/// How many conjunctions deep an implication is looked for.
const DEPTH: u32 = 4;

/// The two operands of each mask that is a conjunction.
#[derive(Default)]
pub(super) struct Conjunctions(FxHashMap<Place, [Place; 2]>);

impl Conjunctions {
    pub(super) fn add(&mut self, result: Place, operands: [Place; 2]) {
        self.0.insert(result, operands);
    }

    /// Two masks whose conjunction is the same. The second is [`ALWAYS`] if the first is enough.
    pub(super) fn simplified(&self, a: Place, b: Place) -> [Place; 2] {
        for (a, b) in [(a, b), (b, a)] {
            if self.implies(a, b, DEPTH) {
                return [a, ALWAYS];
            } else if self.implies(a, b.opposite(), DEPTH) {
                return [NEVER, ALWAYS];
            }
        }
        for (a, b) in [(a, b), (b, a)] {
            // Where a gives x, `not (x and y)` is `not y`.
            let Some(&[x, y]) = self.0.get(&b.opposite()) else { continue };
            if let Some((_, rest)) = [(x, y), (y, x)].into_iter().find(|&(x, _)| self.implies(a, x, 1)) {
                return [a, rest.opposite()];
            }
        }
        [a, b]
    }

    /// Whether `b` is seen to hold wherever `a` does.
    fn implies(&self, a: Place, b: Place, depth: u32) -> bool {
        let parts = |mask| self.0.get(&mask).filter(|_| depth > 0);
        a == b
            || a == NEVER
            || b == ALWAYS
            || parts(a).is_some_and(|parts| parts.iter().any(|&part| self.implies(part, b, depth - 1)))
            || parts(a.opposite())
                .is_some_and(|parts| parts.iter().all(|part| self.implies(part.opposite(), b, depth - 1)))
    }
}
