//! Computes once what all runs at a block have in common, such as a pose by dead reckoning or a scripted obstacle.
//!
//! Now and then the kernel looks which of a block's inputs are the same in every run, and compiles the block again with
//! those as scalars. Before each use of that code it makes sure that they still are.

use std::sync::Arc;

use vipars_flow::{BlockId, Column, System};

use super::arithmetic::Loops;
use super::batch::{Batch, members, size};
use super::code::{Action, Code, Place, Uniform};
use super::executable::Executable;
use super::queue::Turn;
use super::tile::{Mask, Operand, Span};

/// For fewer runs than this, a scalar is hardly cheaper than a tile.
const FEW_RUNS: usize = 128;
/// The most sets of inputs for which one block is compiled again.
const MOST_VERSIONS: usize = 8;

/// What has been found out about each block.
#[derive(Default)]
pub(super) struct UniformInputs(Vec<Versions>);

#[derive(Default)]
struct Versions {
    turns: u32,
    /// Sets of inputs, each with its code if that is clearly cheaper than the block's own.
    known: Vec<(Vec<Column>, Option<Arc<Code>>)>,
    /// The code whose inputs were uniform at the last turn.
    current: Option<Arc<Code>>,
}

impl UniformInputs {
    /// A cheaper code for this turn, if there is one, which reads the inputs on which all runs agree from a single run.
    pub(super) fn code(
        &mut self,
        arch: pulp::Arch,
        program: &Executable,
        batch: &Batch,
        turn: &Turn,
    ) -> Option<Arc<Code>> {
        if size(&turn.lanes) < FEW_RUNS {
            return None;
        }
        self.0.resize_with(program.blocks.len(), Versions::default);
        let versions = &mut self.0[turn.block.index()];
        let is_common = |&column: &Column| {
            vipars_base::dispatch!(is_uniform, arch, IsCommon { batch, lanes: &turn.lanes, column })
        };
        versions.turns = (versions.turns + 1) % program.system.policy.uniform_period;
        if versions.turns == 0 {
            let mut columns: Vec<_> =
                program.compiled(turn.block).code.numeric_inputs().filter(is_common).collect();
            columns.sort_unstable();
            versions.current = versions.find(program, turn.block, columns);
        } else {
            versions.current.take_if(|code| !code.uniform_inputs().all(|column| is_common(&column)));
        }
        versions.current.clone()
    }
}

impl Versions {
    fn find(&mut self, program: &Executable, block: BlockId, columns: Vec<Column>) -> Option<Arc<Code>> {
        if let Some(known) = self.known.iter().find(|known| known.0 == columns) {
            return known.1.clone();
        } else if columns.is_empty() || self.known.len() == MOST_VERSIONS {
            return None;
        }
        let (code, own) =
            (program.compile_with_uniform_inputs(block, &columns), &program.compiled(block).code);
        // Each uniform input may cost a pass over its column, to check that it still is uniform or to store it.
        let pays = !program.system.policy.uniform_must_pay
            || code.cost + columns.len() as u32 <= own.cost - own.cost / 8;
        self.known.push((columns, pays.then(|| Arc::new(code))));
        self.known.last()?.1.clone()
    }
}

impl Code {
    /// The columns that it reads in one lane for all.
    fn uniform_inputs(&self) -> impl Iterator<Item = Column> {
        self.uniforms
            .iter()
            .filter_map(|&uniform| if let Uniform::Input(column) = uniform { Some(column) } else { None })
    }

    /// The inputs of the model that it does not read as conditions, which are cheap as they are.
    fn numeric_inputs(&self) -> impl Iterator<Item = Column> {
        let steps = self.sections.iter().flat_map(|section| &section.steps);
        let conditions: rustc_hash::FxHashSet<_> =
            steps.filter(|step| matches!(step.action, Action::Truths)).map(|step| step.operands[0]).collect();
        let inputs = self.inputs.iter().copied();
        inputs.filter(move |&column| {
            column >= System::FIRST_SHARED && !conditions.contains(&Place::Column(column))
        })
    }
}

/// Whether a column has the same number in all these lanes.
struct IsCommon<'a> {
    batch: &'a Batch,
    lanes: &'a [Mask],
    column: Column,
}

impl pulp::WithSimd for IsCommon<'_> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> bool {
        let Some(first) = members(self.lanes).next() else { return false };
        let x = self.batch.get(first, self.column);
        for (page, &mask) in self.batch.pages.iter().zip(self.lanes) {
            let column = &page[self.column as usize];
            if !mask.is_empty() && !column.is_all(mask, x) {
                let equal = Loops { simd, span: Span::of(mask) }
                    .equal(Operand::Tile(column.tile()), Operand::Scalar(x));
                if !(mask & !equal).is_empty() {
                    return false;
                }
                column.note_all(mask, x);
            }
        }
        true
    }
}
