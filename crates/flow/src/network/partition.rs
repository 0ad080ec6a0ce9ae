//! Splits the system into groups that share no port, so that the product of their modes is never built.
//!
//! The branches of the outermost compositions are the *components*. Groups of them may still share signals, or
//! abort each other, and then the order within an instant matters. That order can be known in advance. The
//! first rule runs the components from left to right. After that the leftmost sender goes first, so a group
//! sends until its next sender stands to the right of another group's component, and then gives way. An
//! instant is thus a fixed list of *stages*, each of which belongs to one group.

use std::collections::{BTreeMap, BTreeSet};

use pars::model::{Composition, Model, ProcessId, SchemaId, SignalId, Term, TermKind};
use petgraph::unionfind::UnionFind;
use vipars_base::keyed::Key;

use super::act::{decides, head_condition};
use super::instant::{Component, Network};
use super::thread::{End, Frame, Thread};
use super::{Facts, Usage};
use crate::expr::{LoadedModel, Machine, Num, Slot, Value};

/// A system with more components than this stays whole.
const MOST_COMPONENTS: usize = 1024;

/// The compositions around the components.
#[derive(Clone, Debug)]
pub enum Skeleton {
    /// Its number, and whether it may abort.
    Component(u32, bool),
    Composed(Composition, Vec<Skeleton>),
}

impl Skeleton {
    fn numbers(&self) -> Vec<u32> {
        match self {
            Self::Component(number, _) => vec![*number],
            Self::Composed(_, branches) => branches.iter().flat_map(Self::numbers).collect(),
        }
    }

    /// Whether it has stopped and whether it has aborted, given that of each component. A component that was
    /// aborted from outside has done neither.
    pub fn ends(&self, m: &Machine, of: &impl Fn(u32) -> [Num; 2]) -> [Num; 2] {
        let (composition, branches) = match self {
            Self::Component(number, may_abort) => return [of(*number)[0], m.and(of(*number)[1], *may_abort)],
            Self::Composed(composition, branches) => (composition, branches),
        };
        let ends: Vec<_> = branches.iter().map(|branch| branch.ends(m, of)).collect();
        let [stops, aborts] = [0, 1].map(|how| ends.iter().map(move |end| end[how]));
        match composition {
            Composition::Disabling => [m.any(stops), m.any(aborts)],
            Composition::Joint => [m.all(stops), m.any(aborts)],
            Composition::Concurrent => {
                let aborted = m.all(aborts);
                [m.and(m.all(ends.iter().map(|end| m.or(end[0], end[1]))), m.not(aborted)), aborted]
            }
        }
    }

    /// Whether a composition around this component has ended it.
    pub(super) fn dooms(&self, m: &Machine, number: u32, of: &impl Fn(u32) -> [Num; 2]) -> Num {
        let Self::Composed(composition, branches) = self else { return Num::FALSE };
        m.any(branches.iter().map(|branch| {
            if branch.numbers().contains(&number) {
                return branch.dooms(m, number, of);
            }
            let deciding = [End::Stopped, End::Aborted].into_iter().filter(|&end| decides(*composition, end));
            m.any(deciding.map(|end| branch.ends(m, of)[end as usize]))
        }))
    }

    fn may_abort(&self) -> bool {
        match self {
            Self::Component(_, may_abort) => *may_abort,
            Self::Composed(_, branches) => branches.iter().any(Self::may_abort),
        }
    }

    /// The components that may abort another through a `#` or `&`, or be aborted by one.
    fn entangled(&self) -> Vec<u32> {
        match self {
            Self::Component(..) => Vec::new(),
            Self::Composed(Composition::Disabling, _) => self.numbers(),
            Self::Composed(Composition::Joint, _) if self.may_abort() => self.numbers(),
            Self::Composed(_, branches) => branches.iter().flat_map(Self::entangled).collect(),
        }
    }
}

/// A part of an instant in which one group acts.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Its place among the stages of all groups.
    pub order: u32,
    /// Components below this number may act by themselves.
    pub(super) actors: u32,
    /// Components below this number may send.
    pub(super) senders: u32,
}

impl Stage {
    const WHOLE: Self = Self { order: 0, actors: u32::MAX, senders: u32::MAX };
}

/// Components that are joined by ports.
#[derive(Clone, Debug)]
pub struct Group<'m> {
    pub network: Network<'m>,
    pub stages: Vec<Stage>,
    /// The signals that it alone uses.
    pub signals: Vec<SignalId>,
    /// The processes of its own that `active` asks about.
    pub watched: Vec<SchemaId>,
    /// Whether `Mission` is called inside one of its components.
    pub calls_mission: bool,
    /// Whether any of the mission runs in it.
    pub has_mission: bool,
}

#[derive(Clone, Debug)]
pub struct Partition<'m> {
    pub groups: Vec<Group<'m>>,
    pub skeleton: Skeleton,
    /// The mission, if it is made of components and not inside one.
    pub mission: Option<Skeleton>,
    /// The slots that several groups, or a group and the criteria, have in common.
    pub shared: BTreeSet<Slot>,
    /// The signals that `prev` reads.
    pub remembered: BTreeSet<SignalId>,
    /// The signals that some process or criterion reads, now or with `prev`.
    pub read: BTreeSet<SignalId>,
}

impl<'m> Partition<'m> {
    /// The system as one group. `observed` is what the criteria use.
    pub fn whole(model: &'m Model, system: ProcessId, observed: &Usage) -> Self {
        let frame =
            Frame { is_mission: model.mission.is_none(), ..Frame::new(model, system, Vec::new(), Key(0)) };
        let mut network = Network::default();
        network.components.push(Component::new(0, Thread::Call(Box::new(frame)), false));
        let signals = (0..model.signals.len() as u32).map(SignalId).collect();
        let watched = observed.watches.iter().copied().collect();
        let usage = Usage::of_term(model, &model[system].body);
        Self {
            groups: vec![Group {
                network,
                stages: vec![Stage::WHOLE],
                signals,
                watched,
                calls_mission: model.mission.is_some(),
                has_mission: true,
            }],
            skeleton: Skeleton::Component(0, true),
            mission: None,
            shared: BTreeSet::new(),
            remembered: &usage.previous | &observed.previous,
            read: [&usage, observed]
                .iter()
                .flat_map(|it| it.reads.iter().chain(&it.previous))
                .copied()
                .collect(),
        }
    }

    /// The system in as many groups as it allows.
    pub fn split(loaded: &'m LoadedModel, facts: &Facts, system: ProcessId, observed: &Usage) -> Self {
        let model = &loaded.model;
        let whole = Self::whole(model, system, observed);
        let mut splitter =
            Splitter { loaded, facts, observed, leaves: Vec::new(), spine: Vec::new(), mission: None };
        splitter.spine.push(Thread::Call(Box::new(Frame::new(model, system, Vec::new(), Key(0)))));
        let skeleton = splitter.descend(&model[system].body, Key(0), false);
        let Splitter { leaves, mission, .. } = splitter;
        let calls_mission =
            |usage: &Usage| model.mission.is_some_and(|mission| usage.calls.contains(&mission));
        if leaves.len() > MOST_COMPONENTS
            || mission.is_some() && leaves.iter().any(|(_, usage)| calls_mission(usage))
        {
            return whole;
        }
        let members = members(&leaves, |usage| {
            let ports =
                (&usage.sends | &usage.receives).into_iter().filter(|port| !usage.hides.contains(port));
            let special = usage
                .calls
                .iter()
                .filter(|&&schema| observed.watches.contains(&schema) || Some(schema) == model.mission);
            ports.map(|port| (0, port.0)).chain(special.map(|schema| (1, schema.0))).collect()
        });
        if members.len() < 2 {
            return whole;
        }
        let mission = if model.mission.is_none() { Some(skeleton.clone()) } else { mission };
        let mut partition = Self { groups: Vec::new(), skeleton, mission, ..whole.clone() };
        partition.form_groups(model, &leaves, &members, observed);
        let has_columns = |slot: &Slot| match slot {
            Slot::Signal(signal) => Value::of_type(&model[*signal].ty, &mut || Num::FALSE).is_some(),
            _ => true,
        };
        if partition.shared.iter().all(has_columns) { partition } else { whole }
    }

    fn form_groups(
        &mut self,
        model: &Model,
        leaves: &[(Thread<'m>, Usage)],
        members: &[Vec<u32>],
        observed: &Usage,
    ) {
        let gather = |pick: &dyn Fn(&Usage) -> BTreeSet<SignalId>| -> Vec<BTreeSet<SignalId>> {
            members
                .iter()
                .map(|own| own.iter().flat_map(|&number| pick(&leaves[number as usize].1)).collect())
                .collect()
        };
        let (uses, writes) =
            (gather(&|usage| &usage.reads | &usage.publishes), gather(&|usage| usage.publishes.clone()));
        let common = |signal: &SignalId| uses.iter().filter(|used| used.contains(signal)).count() > 1;
        let contested =
            |signal: &SignalId| common(signal) && writes.iter().any(|written| written.contains(signal));
        let signals = (0..model.signals.len() as u32).map(SignalId);
        let shared: BTreeSet<_> = signals
            .filter(|signal| {
                common(signal) || observed.reads.contains(signal) || self.remembered.contains(signal)
            })
            .collect();

        let entangled = self.skeleton.entangled();
        let reported = self.mission.iter().flat_map(Skeleton::numbers).chain(entangled.iter().copied());
        self.shared.extend(reported.flat_map(|number| [Slot::Stopped(number), Slot::Aborted(number)]));
        self.shared.extend([Slot::Done, Slot::Failed].into_iter().filter(|_| self.mission.is_none()));
        self.shared.extend((0..members.len() as u32).map(Slot::Standing));
        self.shared.extend(observed.watches.iter().map(|&schema| Slot::Active(schema)));
        self.shared.extend(
            (0..model.randoms.len() as u32).map(|random| Slot::Random(pars::model::RandomId(random))),
        );
        for &signal in &shared {
            let (remembered, declared) = (self.remembered.contains(&signal), model[signal].initial.is_some());
            let slots = [
                (Slot::Signal(signal), true),
                (Slot::Published(signal), !declared),
                (Slot::Previous(signal), remembered),
                (Slot::PreviouslyPublished(signal), remembered && !declared),
            ];
            self.shared.extend(slots.into_iter().filter_map(|(slot, needed)| needed.then_some(slot)));
        }

        let mission: BTreeSet<_> = self.mission.iter().flat_map(Skeleton::numbers).collect();
        let mut coupled = Vec::new();
        for (index, own) in members.iter().enumerate() {
            let mut network = Network::default();
            network.components.extend(own.iter().map(|&number| {
                Component::new(number, leaves[number as usize].0.clone(), mission.contains(&number))
            }));
            let runs = |schema: &&SchemaId| {
                own.iter().any(|&number| leaves[number as usize].1.calls.contains(schema))
            };
            let watched = observed.watches.iter().filter(runs).copied().collect();
            let calls_mission = model.mission.iter().any(|schema| runs(&schema));
            let mut group = Group {
                network,
                stages: Vec::new(),
                signals: (&uses[index] - &shared).into_iter().collect(),
                watched,
                calls_mission,
                has_mission: calls_mission || own.iter().any(|number| mission.contains(number)),
            };
            if uses[index].iter().any(contested) || own.iter().any(|number| entangled.contains(number)) {
                coupled.extend(own.iter().map(|&number| (number, index)));
            } else {
                group.stages.push(Stage::WHOLE);
            }
            self.groups.push(group);
        }
        coupled.sort_unstable();
        self.schedule(&coupled, leaves, &entangled);
    }

    /// Gives stages to the groups whose order matters. `coupled` has their components, each with its group.
    fn schedule(&mut self, coupled: &[(u32, usize)], leaves: &[(Thread<'m>, Usage)], entangled: &[u32]) {
        let acts = coupled.iter().map(|&(number, group)| (group, number + 1, 0));
        let senders = coupled.iter().filter(|(number, _)| !leaves[*number as usize].1.sends.is_empty());
        let sends = senders.map(|&(number, group)| (group, u32::MAX, number + 1));
        // A group that may be aborted late in the instant must learn of it before the criteria look.
        let abortable = coupled.iter().filter(|(number, _)| entangled.contains(number));
        let abortable: indexmap::IndexSet<_> = abortable.map(|&(_, group)| group).collect();
        let closes = abortable.into_iter().map(|group| (group, u32::MAX, u32::MAX));
        let mut last = None;
        for (order, (group, actors, senders)) in (0..).zip(acts.chain(sends).chain(closes)) {
            let stages = &mut self.groups[group].stages;
            if last.replace(group) == Some(group) {
                stages.pop();
            }
            stages.push(Stage { order, actors, senders });
        }
    }
}

/// The numbers of each group's components: those that have some tie in common, directly or through others.
fn members(leaves: &[(Thread, Usage)], ties: impl Fn(&Usage) -> Vec<(u8, u32)>) -> Vec<Vec<u32>> {
    let mut sets = UnionFind::<u32>::new(leaves.len());
    let mut holders = BTreeMap::new();
    for (number, (_, usage)) in (0..).zip(leaves) {
        for tie in ties(usage) {
            sets.union(number, *holders.entry(tie).or_insert(number));
        }
    }
    let mut groups = indexmap::IndexMap::<u32, Vec<u32>>::new();
    (0..leaves.len() as u32).for_each(|number| groups.entry(sets.find(number)).or_default().push(number));
    groups.into_values().collect()
}

/// Finds the components.
struct Splitter<'s, 'm> {
    loaded: &'m LoadedModel,
    facts: &'s Facts,
    observed: &'s Usage,
    leaves: Vec<(Thread<'m>, Usage)>,
    /// The calls and `hide`s around the term at hand, outermost first. Each component gets a copy of them.
    spine: Vec<Thread<'m>>,
    mission: Option<Skeleton>,
}

impl<'m> Splitter<'_, 'm> {
    /// `exposed` says that a composition around the term may abort it.
    fn descend(&mut self, term: &'m Term, path: Key, exposed: bool) -> Skeleton {
        let model = &self.loaded.model;
        match &term.kind {
            _ if self.leaves.len() > MOST_COMPONENTS => Skeleton::Component(0, true),
            TermKind::Parallel(composition, branches) if self.separable(*composition, branches) => {
                let exposed = exposed || *composition != Composition::Concurrent;
                Skeleton::Composed(
                    *composition,
                    branches.iter().map(|branch| self.descend(branch, path, exposed)).collect(),
                )
            }
            TermKind::Hide(_, inner) => {
                self.inside(Thread::Hide(term, Box::new(Thread::Served)), inner, path, exposed)
            }
            TermKind::Call(call) => {
                let callee = &model[call.process];
                let is_mission = model.mission == Some(callee.schema);
                let plain = !model[callee.schema].recursive
                    && call.results.is_empty()
                    && !self.observed.watches.contains(&callee.schema)
                    && !(is_mission && (exposed || self.mission.is_some()));
                let constant = |argument: &pars::model::Expr| {
                    argument.constant.then(|| self.loaded.evaluate(argument).ok()).flatten()
                };
                let Some(arguments) =
                    call.arguments.iter().map(constant).collect::<Option<_>>().filter(|_| plain)
                else {
                    return self.leaf(term);
                };
                let path = path.child(self.facts.key(term).0);
                let frame = Frame { call: Some(term), ..Frame::new(model, call.process, arguments, path) };
                let frame = Thread::Call(Box::new(frame));
                let skeleton = self.inside(frame, &callee.body, path, exposed);
                if is_mission {
                    self.mission = Some(skeleton.clone());
                }
                skeleton
            }
            _ => self.leaf(term),
        }
    }

    fn inside(&mut self, wrapper: Thread<'m>, term: &'m Term, path: Key, exposed: bool) -> Skeleton {
        self.spine.push(wrapper);
        let skeleton = self.descend(term, path, exposed);
        self.spine.pop();
        skeleton
    }

    /// Whether the branches share no variable, and no `Cond` has to be decided ahead of them.
    fn separable(&self, composition: Composition, branches: &[Term]) -> bool {
        let mut users = BTreeMap::<_, usize>::new();
        for branch in branches {
            (self.facts.reads(branch) | self.facts.binds(branch))
                .into_iter()
                .for_each(|used| *users.entry(used).or_default() += 1);
        }
        branches.iter().all(|branch| {
            let guarded = composition == Composition::Concurrent && head_condition(branch).is_some();
            !guarded && self.facts.binds(branch).iter().all(|bound| users[bound] == 1)
        })
    }

    fn leaf(&mut self, term: &'m Term) -> Skeleton {
        let thread = self.spine.iter().rev().fold(Thread::Fresh(term), |inner, wrapper| {
            let mut wrapper = wrapper.clone();
            wrapper.children_mut()[0] = inner;
            wrapper
        });
        let usage = Usage::of_term(&self.loaded.model, term);
        let skeleton = Skeleton::Component(self.leaves.len() as u32, usage.may_abort);
        self.leaves.push((thread, usage));
        skeleton
    }
}
