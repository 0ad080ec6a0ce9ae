//! The analyses that are built on verifying a mission: comparing it with real trials, tuning it, and reviewing it.

pub mod evidence;
pub mod review;
pub mod safety;
pub mod supervise;
pub mod units;
