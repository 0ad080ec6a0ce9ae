//! The system period: what one group does from one instant to the next. The interpreter computes it, and blocks
//! record it.

use pars::model::{RandomId, SignalId};
use vipars_base::keyed::Key;
use vipars_base::operator::Unary;
use vipars_logic::automaton;
use vipars_logic::automaton::Automaton;

use super::observer::Observer;
use super::{Detail, Emission, EmissionKind, System};
use crate::expr::{Evaluator, Fault, Machine, Memory, Num, Slot};
use crate::network::{Event, Group, Halt, MOST_STEPS, Network, Owner, Runner, Visitor};

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// Before the first instant.
    Start,
    /// Before this stage.
    Before(usize),
    During(usize),
    Observe,
    /// After the observation, with whether all is decided.
    Judged(Num),
}

/// Where a group stands, with its numbers.
#[derive(Clone, Debug)]
pub struct State<'m> {
    pub group: usize,
    pub network: Network<'m>,
    pub memory: Memory,
    phase: Phase,
}

/// Why a group stops for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Other groups act before it goes on in this instant.
    Turn,
    /// Its instant is over.
    Instant,
    /// The instant is over, and all criteria and measures are decided.
    Decided,
}

/// What a state needs in order to move on, and the emissions and the count of steps that come of it.
pub struct Context<'a, 'm> {
    pub system: &'a System<'m>,
    pub machine: &'a Machine,
    /// The interpreter's. A recording has none, since the kernel steps its own.
    pub automata: &'a mut [Automaton],
    pub events: Option<&'a mut Vec<Event<'m>>>,
    pub emissions: Vec<Emission>,
    pub steps: u32,
}

impl<'a, 'm> Context<'a, 'm> {
    pub fn new(system: &'a System<'m>, machine: &'a Machine) -> Self {
        Self { system, machine, automata: &mut [], events: None, emissions: Vec::new(), steps: 0 }
    }
}

impl<'m> State<'m> {
    pub fn start(system: &System<'m>, group: usize) -> Self {
        let network =
            system.partition.groups.get(group).map(|group| group.network.clone()).unwrap_or_default();
        Self { group, network, memory: Memory::default(), phase: Phase::Start }
    }

    fn observes(&self, system: &System) -> bool {
        self.group + 1 == system.group_count()
    }

    /// When in an instant its next action falls, among those of all groups.
    pub(super) fn order(&self, system: &System) -> u32 {
        match (system.partition.groups.get(self.group), self.phase) {
            (None, Phase::Start) => 0,
            (Some(group), Phase::Start) => 1 + group.stages[0].order,
            (Some(group), Phase::Before(stage) | Phase::During(stage)) => 1 + group.stages[stage].order,
            _ => u32::MAX,
        }
    }

    /// Goes on until the group has to pause. After a halt it goes on from where it was.
    pub fn proceed(&mut self, context: &mut Context<'_, 'm>) -> Result<Pause, Halt> {
        let system = context.system;
        let group = system.partition.groups.get(self.group);
        loop {
            self.phase = match (self.phase, group) {
                (Phase::Start, _) => {
                    self.initialise(context)?;
                    if group.is_none() {
                        self.phase = Phase::Observe;
                        return Ok(Pause::Turn);
                    }
                    Phase::Before(0)
                }
                (Phase::Before(stage), Some(group)) => {
                    self.network.begin(&mut self.memory, if stage == 0 { &group.watched } else { &[] });
                    Phase::During(stage)
                }
                (Phase::During(stage), Some(group)) => {
                    self.play(context, group, stage)?;
                    if stage + 1 < group.stages.len() {
                        self.phase = Phase::Before(stage + 1);
                        return Ok(Pause::Turn);
                    } else if !self.observes(system) {
                        self.phase = Phase::Before(0);
                        return Ok(Pause::Instant);
                    }
                    Phase::Observe
                }
                (Phase::Judged(decided), _) => return self.conclude(system).ok_or(Halt::Fork(decided)),
                _ => {
                    self.memory.update(Slot::Steps, Num::FALSE);
                    let (m, memory) = (context.machine, &mut self.memory);
                    let (automata, emissions) = (&mut *context.automata, &mut context.emissions);
                    Phase::Judged(Observer { system, m, memory, automata, emissions }.observe()?)
                }
            };
        }
    }

    /// Ends the instant, if that is all that is left and it is known whether the run goes on.
    pub(super) fn conclude(&mut self, system: &System) -> Option<Pause> {
        let Phase::Judged(Num::Known(decided)) = self.phase else { return None };
        self.phase =
            if self.group < system.partition.groups.len() { Phase::Before(0) } else { Phase::Observe };
        Some(if decided == 0.0 { Pause::Instant } else { Pause::Decided })
    }

    /// Draws the `random`s, and gives signals their declared values.
    fn initialise(&mut self, context: &mut Context) -> Result<(), Fault> {
        let (system, m) = (context.system, context.machine);
        let (loaded, partition) = (system.loaded, &system.partition);
        let mut signals =
            partition.groups.get(self.group).map(|group| group.signals.clone()).unwrap_or_default();
        if self.observes(system) {
            for (id, random) in (0..).map(RandomId).zip(&loaded.model.randoms) {
                let distribution = Evaluator::new(loaded, m, &self.memory).value(&random.distribution)?;
                m.locate(random.distribution.span);
                let value = m.sample(&distribution, Key::named(&random.name), Num::FALSE);
                context.events.iter_mut().for_each(|events| events.push(Event::Random(id, value.clone())));
                self.memory.set(Slot::Random(id), value);
                m.settle()?;
            }
            let all = (0..loaded.model.signals.len() as u32).map(SignalId);
            signals.extend(all.filter(|&signal| partition.shared.contains(&Slot::Signal(signal))));
            for automaton in 0..system.goals.automata.len() as u32 {
                self.memory.set(Slot::Residual(automaton), Num::Known(automaton::START.into()));
            }
            // Which slots exist is part of a mode, so these exist from the start, or equal modes would differ.
            for slot in [Slot::Done, Slot::Failed, Slot::Deadlock] {
                self.memory.set(slot, Num::FALSE);
            }
        }
        if system.states.slots.contains(&Slot::State(self.group as u32)) {
            self.memory.set(Slot::State(self.group as u32), Num::FALSE);
            self.memory.set(Slot::StoredState, Num::FALSE);
        }
        for signal in signals {
            let Some(initial) = &loaded.model[signal].initial else { continue };
            let value = Evaluator::new(loaded, m, &self.memory).value(initial)?;
            system.summaries.publish((loaded, m), &mut self.memory, signal, value)?;
            if partition.remembered.contains(&signal) {
                self.memory.remember(signal);
            }
        }
        Ok(())
    }

    fn play(&mut self, context: &mut Context<'_, 'm>, group: &Group, stage: usize) -> Result<(), Halt> {
        let (system, m) = (context.system, context.machine);
        let mut runner = Runner::new(system.loaded, system.facts, &system.summaries, m, &mut self.memory);
        runner.events = context.events.as_deref_mut();
        let played = self.network.play(&mut runner, &group.stages[stage], &system.partition.skeleton);
        let steps = runner.steps;
        if played.is_ok() && stage + 1 == group.stages.len() {
            self.close(context, group);
        }
        if let Detail::Flags(flags) = &system.detail {
            // A flag that nothing reads is in the memory only until the end of the block that has set it.
            let raised = self.memory.0.iter().filter_map(|(slot, value)| match slot {
                Slot::Signal(signal) if flags.contains(signal) && value.num() == Num::TRUE => Some(signal.0),
                _ => None,
            });
            let emission = |signal| Emission {
                guard: Num::TRUE,
                kind: EmissionKind::Raised(signal),
                values: Vec::new(),
            };
            context.emissions.extend(raised.map(emission));
        }
        context.steps += steps;
        if let Some(before) = self.memory.get(Slot::Steps) {
            let total = m.add(before.num(), f64::from(steps));
            m.require(m.at_most(total, f64::from(MOST_STEPS)), "the instant does not end", String::new);
            self.memory.set(Slot::Steps, total);
        }
        played
    }

    /// Ends the group's instant, and leaves for the observer where its processes are.
    fn close(&mut self, context: &Context<'_, 'm>, group: &Group) {
        let (system, m, index) = (context.system, context.machine, self.group as u32);
        self.network.close(m);
        let waits = self.network.waits(system.loaded, system.facts);
        let standing = system.deadlock.standing(&self.network, &waits, group.calls_mission);
        self.memory.set(Slot::Standing(index), Num::Known(standing));
        if !system.states.slots.contains(&Slot::State(index)) {
            return;
        }
        let state = system.states.number(system.loaded, system.facts, &self.network, &waits);
        let state =
            Num::Known(state.unwrap_or(if self.network.has_finished_its_part() { 0.0 } else { -1.0 }));
        if self.memory.num(Slot::StoredState) != state {
            let last = self.memory.num(Slot::State(index));
            let ended = || m.unary(Unary::Negate, m.unary(Unary::Abs, last));
            self.memory.set(Slot::State(index), if state == Num::Known(-1.0) { ended() } else { state });
        }
        self.memory.set(Slot::StoredState, state);
    }

    /// Drops what nothing will read, so that states which differ only in that are one.
    pub(super) fn tidy(&mut self, system: &System) {
        self.network.forget(system.facts);
        // Carried along, signals that only some other question might read would make every block as large as the model.
        let read = &system.partition.read;
        self.memory.0.retain(|slot, _| !matches!(slot, Slot::Signal(signal) if !read.contains(signal)));
        let between_instants = matches!(self.phase, Phase::Before(0) | Phase::Judged(_));
        self.memory
            .0
            .retain(|slot, _| !(between_instants && matches!(slot, Slot::Active(_) | Slot::Standing(_))));
    }

    pub(super) fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.tag(self.group as u64);
        match &mut self.phase {
            Phase::Start => visitor.tag(0),
            Phase::Observe => visitor.tag(1),
            Phase::Judged(decided) => {
                visitor.tag(2);
                visitor.decision(Owner::Slot(Slot::Steps), decided);
            }
            Phase::Before(stage) => visitor.tag(3 + 2 * *stage as u64),
            Phase::During(stage) => visitor.tag(4 + 2 * *stage as u64),
        }
        self.network.visit(visitor);
        for (&slot, value) in &mut self.memory.0 {
            visitor.tag(slot.code());
            visitor.value(Owner::Slot(slot), value);
        }
    }
}
