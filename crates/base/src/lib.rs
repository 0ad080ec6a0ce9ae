//! The arithmetic that every stage of vipars shares, so that all stages agree bit for bit: scalar operators and
//! elementary functions, vector registers, the keyed random generator, sets of RCC-8 relations, and numbers as text.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

pub mod format;
pub mod keyed;
pub mod math;
pub mod operator;
mod relations;
pub mod simd;
mod special;

pub use relations::RelationSet;
