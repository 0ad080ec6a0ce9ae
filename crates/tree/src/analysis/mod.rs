//! What can be told of a tree without running it: how each node can end, what it finds on the blackboard, and mistakes.

mod outcomes;
mod warnings;

pub(crate) use outcomes::{Facts, analyse, can_observe_yields, may_tick_again};
pub(crate) use warnings::warnings;
