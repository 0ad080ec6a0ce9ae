//! A program together with the kernel's code for its blocks.

use std::sync::Arc;

use vipars_flow::expr::Fault;
use vipars_flow::{BlockId, Column, Edge, Program, Recording, System};

use super::code::{Code, Exit};
use super::merged::{BlockMerger, MergedBlocks};
use super::plan::Plan;

/// The code of one block.
#[derive(Clone)]
pub(super) struct CompiledBlock {
    pub code: Arc<Code>,
    /// The code that it shares with the blocks that differ from it only in their constants, if there are any.
    pub merged: Option<Arc<MergedBlocks>>,
}

/// A [`Program`] whose recorded blocks are compiled. Clones share the code, and go on growing by themselves.
#[derive(Clone)]
pub struct Executable<'s, 'm> {
    program: Program<'s, 'm>,
    /// By block. It is absent for a block that has not been recorded.
    compiled: Vec<Option<CompiledBlock>>,
}

impl<'s, 'm> std::ops::Deref for Executable<'s, 'm> {
    type Target = Program<'s, 'm>;

    fn deref(&self) -> &Self::Target {
        &self.program
    }
}

impl<'s, 'm> Executable<'s, 'm> {
    /// Explores a system, and compiles the blocks that the first round of exploration records.
    pub fn new(system: &'s System<'m>) -> Result<Self, Fault> {
        let mut executable = Self { program: Program::new(system)?, compiled: Vec::new() };
        executable.compile(None);
        Ok(executable)
    }

    pub(super) fn is_compiled(&self, id: BlockId) -> bool {
        self.compiled[id.index()].is_some()
    }

    /// Records and compiles a block that no run has needed before.
    pub(super) fn extend(&mut self, id: BlockId) -> Result<(), Fault> {
        self.program.extend(id)?;
        self.compile(Some(id));
        Ok(())
    }

    /// The code of a block that has been recorded.
    pub(super) fn compiled(&self, id: BlockId) -> &CompiledBlock {
        self.compiled[id.index()].as_ref().expect("every recorded block is compiled")
    }

    /// Whether any blocks share one code.
    pub fn has_merged_blocks(&self) -> bool {
        self.compiled.iter().flatten().any(|block| block.merged.is_some())
    }

    /// Adds all that its blocks read of the clock. They do the same in two instants that agree on these readings.
    pub fn read_clock(&self, tick: u32, readings: &mut Vec<f64>) {
        self.compiled.iter().flatten().for_each(|block| block.code.read_clock(tick, readings));
    }

    /// A block's code for runs that all agree on some columns, which ascend.
    pub(super) fn compile_with_uniform_inputs(&self, id: BlockId, uniform_inputs: &[Column]) -> Code {
        Code::new(plan(&self.program, id, &mut self[id].recorded().clone(), uniform_inputs))
    }

    /// Compiles what the last round of exploration has recorded: the block that it began with, and new ones.
    fn compile(&mut self, reopened: Option<BlockId>) {
        let new = (self.compiled.len()..self.blocks.len()).map(|index| BlockId(index as u32));
        self.compiled.resize(self.blocks.len(), None);
        let mut merger = BlockMerger::default();
        for id in reopened.into_iter().chain(new) {
            let Some(mut recording) = self[id].recording.clone() else { continue };
            let (plan, (stage, group, _)) = (plan(&self.program, id, &mut recording, &[]), self[id].priority);
            merger.add(id, (stage, group), &plan);
            self.compiled[id.index()] = Some(CompiledBlock { code: Arc::new(Code::new(plan)), merged: None });
        }
        for merged in merger.compile(self.system.overflow).map(Arc::new) {
            for id in &merged.members {
                self.compiled[id.index()].iter_mut().for_each(|block| block.merged = Some(merged.clone()));
            }
        }
    }
}

/// Planning adds nodes to the graph, so `recording` is a copy of the block's.
fn plan<'a>(
    program: &'a Program,
    id: BlockId,
    recording: &'a mut Recording,
    uniform_inputs: &[Column],
) -> Plan<'a> {
    let exits = recording.edges.iter().map(|edge| match edge {
        Edge::To { block, numbers, next_instant } => {
            (Exit::To { block: *block, next_instant: *next_instant }, program[*block].arguments(numbers))
        }
        Edge::Retire => (Exit::Retire, Vec::new()),
        Edge::Fail(fault) => (Exit::Fail(fault.clone()), Vec::new()),
    });
    let exits = exits.collect();
    Plan::new(recording, &program[id].columns, exits, uniform_inputs)
}
