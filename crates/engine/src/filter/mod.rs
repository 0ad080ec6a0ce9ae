//! The filter: carries the whole distribution through the dynamic Bayesian network, tick by tick. It takes no seed.
//!
//! Where every draw is discrete it enumerates them and is exact. Otherwise it carries weighted points.

mod curve;
mod discrete;
pub(super) mod enumerator;
pub(super) mod exact;
pub(super) mod masses;
pub(super) mod points;
mod quasi_random;
pub(super) mod replicates;
mod sequence;
mod splitting;
mod states;
mod transfer;

use vipars_flow::{BlockId, Column, EmissionKind, Program};

/// Takes what a pass of the filter finds.
pub(super) trait FilterSink {
    /// Runs with this total weight make an emission. `point` is the number of the point that stands for them, if
    /// points keep their identity from instant to instant.
    fn emit(&mut self, kind: EmissionKind, values: &[f64], tick: u32, point: Option<usize>, weight: f64);

    /// The column that says how the mission has ended, if [`FilterSink::mode`] is to be told.
    fn ending_column(&self) -> Option<Column> {
        None
    }

    /// Runs with this total weight end the instant at these blocks, one for each group, and with this value in the
    /// [`FilterSink::ending_column`].
    fn mode(
        &mut self,
        _program: &Program,
        _mode: (&[BlockId], f64),
        _tick: u32,
        _point: Option<usize>,
        _weight: f64,
    ) {
    }

    /// This instant has no more emissions or modes.
    fn close(&mut self, _tick: u32) {}

    /// The memory that it holds, which counts against the exact filter's budget.
    fn bytes(&self) -> usize {
        0
    }
}
