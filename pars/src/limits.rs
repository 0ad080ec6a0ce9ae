//! What a model may not exceed. Each limit lies far above real use, and is refused with a message.

/// Bytes in one source text.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Bytes in all sources, counting a file once for each instance that holds it.
pub const MODEL_BYTES: usize = 16 << 20;
/// Brackets inside each other.
pub const BRACKETS: usize = 200;
/// Levels of one expression or term as it is written. Each operator of a chain, and each `else if`, is a level.
pub const SYNTAX_DEPTH: usize = 1200;
/// Levels of an expression or a term, counting through the functions, definitions and processes that it uses.
pub const MODEL_DEPTH: usize = 2500;
/// Lists, records and distributions inside each other.
pub const TYPE_DEPTH: usize = 32;
/// Numbers in one value.
pub const VALUE_SIZE: usize = 100_000;
/// Instances, nested ones included.
pub const INSTANCES: usize = 1000;
/// Members of one team.
pub const MEMBERS: usize = 200;
/// Expressions and terms in the declarations that speak of teams, once they are written out for each member.
pub const TEAM_NODES: usize = 2_000_000;
/// Bytes in the prefix of an instance, with those of the instances around it.
pub const PREFIX_BYTES: usize = 256;
/// Specialisations of functions and processes.
pub const SPECIALISATIONS: usize = 50_000;
/// Times that one loop may change the types of its arguments.
pub const LOOP_SPECIALISATIONS: usize = 200;
/// Expressions and terms in all specialisations together.
pub const MODEL_NODES: usize = 5_000_000;
/// Terms that run at one time.
pub const CONCURRENT_TERMS: usize = 10_000;
/// Operations to evaluate one expression.
pub const OPERATIONS: usize = 10_000_000;
/// Diagnostics that one compilation reports.
pub const DIAGNOSTICS: usize = 100;
