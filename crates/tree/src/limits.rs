//! The limits on size and nesting. `docs/limits.md` states them.

/// Elements inside each other in one file, and nodes inside each other once subtrees are copied in.
/// BehaviorTree.CPP has the same limit.
pub const DEPTH: usize = 256;
/// Nodes in the main tree, with each use of a subtree counted by itself.
pub const NODES: usize = 10_000;
/// Children of one node.
pub const CHILDREN: usize = 1_000;
/// Files that one tree includes, directly or not.
pub const FILES: usize = 1_000;
/// Levels of one expression in a script, where each operator of a chain is one.
pub const SCRIPT_DEPTH: usize = 64;
/// The bytes of PARS that one expression in a script may become.
pub const EXPRESSION_BYTES: usize = 100_000;
/// Different texts that one entry or expression can hold.
pub const TEXTS: usize = 256;
/// The bytes of a text that a script joins together.
pub const TEXT_BYTES: usize = 10_000;
