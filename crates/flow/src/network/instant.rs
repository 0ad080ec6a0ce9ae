//! One group's processes, and the order in which the rules of an instant apply to them.

use pars::model::{Model, ProcessId, SchemaId};
use vipars_base::keyed::Key;

use super::Facts;
use super::act::{Halt, Progress, Runner, Scope};
use super::partition::{Skeleton, Stage};
use super::thread::{End, Owner, Thread, Visitor};
use crate::expr::{Machine, Memory, Num, Slot};

/// One branch of the system's outermost compositions, inside the calls that lead to it.
#[derive(Clone, Debug)]
pub(super) struct Component<'m> {
    /// Its place among all components, from the left.
    pub number: u32,
    pub thread: Thread<'m>,
    /// Whether it is a branch of the mission. Otherwise the mission may still be called inside it.
    pub in_mission: bool,
    /// Whether a composition around it has ended, which aborts it. It is worked out afresh whenever another component
    /// may have ended.
    doomed: Option<Num>,
}

impl<'m> Component<'m> {
    pub(super) fn new(number: u32, thread: Thread<'m>, in_mission: bool) -> Self {
        Self { number, thread, in_mission, doomed: None }
    }

    /// How it ended, unless it still runs or was aborted from outside.
    pub(super) fn own_end(&self) -> Option<End> {
        if let (Thread::Ended(end), false) = (&self.thread, self.doomed == Some(Num::TRUE)) {
            Some(*end)
        } else {
            None
        }
    }

    pub(super) fn runs(&self) -> bool {
        !matches!(self.thread, Thread::Ended(_))
    }
}

impl<'m> Scope<'_, 'm> {
    /// The scope outside the system, which has no variables. Which process it names does not matter.
    pub(super) fn outermost(model: &'m Model) -> Self {
        Self { process: &model.processes[0], variables: &mut [], path: Key(0) }
    }
}

/// The components of one group.
#[derive(Clone, Debug, Default)]
pub struct Network<'m> {
    pub(super) components: Vec<Component<'m>>,
    pub(super) mission_called: bool,
    /// Whether a message has passed whose sender and receivers have not all stopped.
    serving: bool,
}

impl<'m> Network<'m> {
    /// Prepares for a stage, since other groups may have acted. The first of an instant also resets `active`.
    pub fn begin(&mut self, memory: &mut Memory, watched: &[SchemaId]) {
        self.recheck_compositions();
        if !watched.is_empty() {
            let running = self.running();
            watched.iter().for_each(|&schema| {
                memory.set(Slot::Active(schema), Num::from(running.iter().any(|call| call.1 == schema)))
            });
        }
    }

    /// Makes the running components check again whether a composition around them has ended.
    fn recheck_compositions(&mut self) {
        self.components
            .iter_mut()
            .filter(|component| component.runs())
            .for_each(|component| component.doomed = None);
    }

    /// Applies the rules as far as the stage allows. After a halt it goes on from where it was.
    pub fn play(
        &mut self,
        runner: &mut Runner<'_, 'm>,
        stage: &Stage,
        skeleton: &Skeleton,
    ) -> Result<(), Halt> {
        (runner.mission_called, runner.serving) = (self.mission_called, self.serving);
        let result = self.apply_rules(runner, stage, skeleton);
        (self.mission_called, self.serving) = (runner.mission_called, runner.serving);
        result
    }

    fn apply_rules(
        &mut self,
        runner: &mut Runner<'_, 'm>,
        stage: &Stage,
        skeleton: &Skeleton,
    ) -> Result<(), Halt> {
        loop {
            self.cancel(runner, skeleton)?;
            if self.sweep(runner, stage)? {
                self.recheck_compositions();
            } else if runner.serving {
                runner.serving = false;
            } else if runner.send(&mut self.components, stage.senders)? {
                runner.serving = true;
            } else {
                return Ok(());
            }
        }
    }

    /// Aborts the components under a `#` or `&` that has ended.
    fn cancel(&mut self, runner: &mut Runner<'_, 'm>, skeleton: &Skeleton) -> Result<(), Halt> {
        for index in 0..self.components.len() {
            let component = &self.components[index];
            if !component.runs() {
                continue;
            }
            let ends = |number| match self.components.iter().find(|own| own.number == number) {
                Some(own) => [End::Stopped, End::Aborted].map(|end| Num::from(own.own_end() == Some(end))),
                None => [Slot::Stopped(number), Slot::Aborted(number)].map(|slot| runner.memory.num(slot)),
            };
            let doomed =
                component.doomed.unwrap_or_else(|| skeleton.dooms(runner.machine, component.number, &ends));
            self.components[index].doomed = Some(doomed);
            if doomed.known().ok_or(Halt::Fork(doomed))? != 0.0 {
                runner.abort(&mut self.components[index].thread, &mut []);
            }
        }
        Ok(())
    }

    /// Advances the components from left to right, until one ends.
    fn sweep(&mut self, runner: &mut Runner<'_, 'm>, stage: &Stage) -> Result<bool, Halt> {
        for component in
            self.components.iter_mut().filter(|component| component.runs() && component.number < stage.actors)
        {
            let mut scope = Scope::outermost(&runner.loaded.model);
            if let Progress::Ended(end) = runner.advance(&mut component.thread, &mut scope)? {
                let slot = if end == End::Stopped { Slot::Stopped } else { Slot::Aborted };
                runner.memory.update(slot(component.number), Num::TRUE);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Ends the instant and moves on one tick.
    pub(crate) fn close(&mut self, machine: &Machine) {
        self.components.iter_mut().for_each(|component| component.thread.elapse(machine));
    }

    /// Whether it has branches of the mission as components, and all of them have stopped.
    pub(crate) fn has_finished_its_part(&self) -> bool {
        let mut own = self.components.iter().filter(|component| component.in_mission).peekable();
        own.peek().is_some() && own.all(|component| component.own_end() == Some(End::Stopped))
    }

    /// The processes that are running, outermost first, each with how many calls are around it.
    pub fn running(&self) -> Vec<(usize, SchemaId)> {
        let mut calls = Vec::new();
        self.components.iter().for_each(|component| component.thread.running(0, &mut calls));
        calls
    }

    /// Those of them that are the mission or inside it.
    pub fn mission_calls(&self, model: &Model) -> Vec<(usize, SchemaId)> {
        let (mut calls, mut mission) = (self.running(), None);
        calls.retain(|&(depth, schema)| {
            let is_mission = model.mission.map_or(depth == 1, |mission| mission == schema);
            mission = mission.filter(|&outer| outer < depth).or(is_mission.then_some(depth));
            mission.is_some()
        });
        calls
    }

    /// Unbinds the variables that nothing will read.
    pub(crate) fn forget(&mut self, facts: &Facts) {
        self.components.iter_mut().for_each(|component| component.thread.forget(facts, &mut []));
    }

    pub(crate) fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.tag(u64::from(self.mission_called) << 1 | u64::from(self.serving));
        for component in &mut self.components {
            visitor.tag(component.doomed.is_some().into());
            if let Some(doomed) = &mut component.doomed {
                visitor.decision(Owner::Slot(Slot::Aborted(component.number)), doomed);
            }
            component.thread.visit(visitor, Key(0), ProcessId(0));
        }
    }

    /// Where each component stands.
    pub fn describe(&self, model: &Model) -> Vec<String> {
        self.components.iter().map(|component| component.thread.describe(model)).collect()
    }
}
