//! The model's names for the numbers of blocks.

use pars::model::{ExprKind, FormulaKind, Measure, Model, ProcessId, SignalId, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::expr::graph::{Input, NodeId, Operation};
use crate::expr::{Num, Slot, Value};
use crate::goals::operands;
use crate::network::{Event, Owner, subexpressions, subterms};
use crate::{BlockId, Column, EmissionKind, Program, block};

/// What is learnt about a block by recording it again with a log of the rules' events.
#[derive(Default)]
pub(super) struct Narration {
    pub messages: Vec<String>,
    /// The first variable or port that held each value, and for a draw the variable that it went into.
    pub nodes: FxHashMap<NodeId, String>,
}

pub(super) struct Names<'a> {
    program: &'a Program<'a, 'a>,
    model: &'a Model,
    /// By block: the names of its parameters, and its narration.
    pub blocks: Vec<(Vec<String>, Narration)>,
    /// The name of the param that has a value, by the bits of that value. It is `None` if the value is ambiguous.
    params: FxHashMap<u64, Option<String>>,
}

/// What is written after a value's name to name its `component`-th number.
fn suffix(ty: &Type, component: usize) -> String {
    let size = |ty| Value::of_type(ty, &mut || Num::FALSE).map_or(1, |value| value.leaves().len().max(1));
    match ty {
        Type::Vector(2 | 3) => [".x", ".y", ".z"][component].into(),
        Type::Vector(_) | Type::Region | Type::Distribution(_) => format!("[{component}]"),
        Type::List(item, _) => {
            format!("[{}]{}", component / size(item), suffix(item, component % size(item)))
        }
        Type::Record(fields) => {
            let mut left = component;
            let field = fields
                .iter()
                .find(|field| left.checked_sub(size(&field.1)).map(|rest| left = rest).is_none());
            field.map(|(name, ty)| format!(".{name}{}", suffix(ty, left))).unwrap_or_default()
        }
        _ => String::new(),
    }
}

impl<'a> Names<'a> {
    pub(super) fn new(program: &'a Program<'a, 'a>) -> Self {
        let (loaded, model) = (program.system.loaded, &program.system.loaded.model);
        let mut names = Self { program, model, blocks: Vec::new(), params: FxHashMap::default() };
        for definition in
            model.definitions.iter().filter(|definition| definition.value.constant && !definition.is_region)
        {
            let numbers = loaded.evaluate(&definition.value).map(|value| value.leaves()).unwrap_or_default();
            for (component, x) in
                numbers.iter().enumerate().filter_map(|(component, x)| Some((component, x.known()?)))
            {
                let name = definition.name.clone() + &suffix(&definition.value.ty, component);
                names.params.entry(x.to_bits()).and_modify(|name| *name = None).or_insert(Some(name));
            }
        }
        // A constant that is also written as a literal may come from that literal, so it is not given a param's name.
        let bodies = model.processes.iter().map(|process| &process.body);
        let (mut terms, mut exprs): (Vec<_>, Vec<_>) =
            (bodies.collect(), model.functions.iter().map(|function| &function.body).collect());
        let mut formulas: Vec<_> = model.criteria.iter().map(|criterion| &criterion.formula).collect();
        while let Some(formula) = formulas.pop() {
            formulas.extend(operands(formula));
            exprs.extend(if let FormulaKind::Atom(expr) = &formula.kind { Some(expr) } else { None });
        }
        exprs.extend(model.measures.iter().flat_map(Measure::exprs));
        while let Some(term) = terms.pop() {
            let (own, inner) = subterms(term);
            exprs.extend(own);
            terms.extend(inner);
        }
        while let Some(expr) = exprs.pop() {
            exprs.extend(subexpressions(expr));
            if let ExprKind::Real(x) = expr.kind {
                names.params.remove(&x.to_bits());
            }
        }
        names.blocks = (0..program.blocks.len() as u32)
            .map(|id| (names.parameters(BlockId(id)), names.narrate(BlockId(id))))
            .collect();
        names
    }

    pub(super) fn constant(&self, x: f64) -> String {
        let named = self.params.get(&x.to_bits()).filter(|_| x != 0.0 && x != 1.0).cloned().flatten();
        named.unwrap_or_else(|| Num::Known(vipars_base::format::rounded(x, 10)).to_string())
    }

    fn parameters(&self, id: BlockId) -> Vec<String> {
        let mut taken = FxHashSet::default();
        let names =
            self.program[id].parameters().into_iter().map(|(owner, component)| self.owner(owner, component));
        let distinct = |name: String| {
            (1..)
                .map(|n| if n == 1 { name.clone() } else { format!("{name}#{n}") })
                .find(|name| taken.insert(name.clone()))
        };
        names.filter_map(distinct).collect()
    }

    fn owner(&self, owner: Owner, component: usize) -> String {
        let process = |id: ProcessId| &self.model[self.model[id].schema].name;
        match owner {
            Owner::Slot(slot) => self.slot(slot, component),
            Owner::Variable(_, id, variable) => {
                let variable = &self.model[id].variables[variable.index()];
                format!("{}.{}{}", process(id), variable.name, suffix(&variable.ty, component))
            }
            Owner::Result(_, id, index) => format!("{}.result{index}[{component}]", process(id)),
            Owner::Timer(_, id, _) => format!("{}.ticks_left", process(id)),
            Owner::Turns(_, id) => format!("{}.turns", process(id)),
            Owner::AttemptsLeft(_, id, _) => format!("{}.attempts_left", process(id)),
            Owner::AttemptsNow(_, id, _) => format!("{}.attempts_now", process(id)),
            Owner::Condition(_, span) => format!("[{}]", self.program.system.loaded.text(span)),
        }
    }

    fn slot(&self, slot: Slot, component: usize) -> String {
        let model = self.model;
        let signal = |id: SignalId| model[id].name.clone() + &suffix(&model[id].ty, component);
        match slot {
            Slot::Random(id) => model[id].name.clone() + &suffix(&model[id].ty, component),
            Slot::Signal(id) => signal(id),
            Slot::Previous(id) => format!("prev({})", signal(id)),
            Slot::Published(id) => format!("published({})", model[id].name),
            Slot::PreviouslyPublished(id) => format!("prev(published({}))", model[id].name),
            Slot::Summary(id, _) => format!("{}(){}", model[id].name, suffix(&model[id].body.ty, component)),
            Slot::Active(id) => format!("active({})", model[id].name),
            Slot::Decided(index) => format!("decided({})", model.criteria[index as usize].name),
            Slot::Measured(index) => format!("taken({})", model.measures[index as usize].name),
            Slot::Aggregate(index) => format!("so_far({})", model.measures[index as usize].name),
            Slot::Residual(index) => format!("progression({index})"),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    pub(super) fn column(&self, column: Column) -> String {
        let shared = self.program.system.shared.iter().find(|shared| shared.columns.contains(&column));
        shared
            .map(|shared| self.slot(shared.slot, (column - shared.columns.start) as usize))
            .unwrap_or_default()
    }

    pub(super) fn input(&self, block: BlockId, input: Input) -> String {
        match input {
            Input::Parameter(parameter) => self.blocks[block.index()].0[parameter as usize].clone(),
            Input::Shared(column) => self.column(column),
        }
    }

    /// The live parameters of the block that an edge leads to, each with its new value.
    pub(super) fn arguments(&self, target: BlockId, numbers: &[Num]) -> Vec<(String, Num)> {
        let live = self.blocks[target.index()]
            .0
            .iter()
            .zip(&self.program[target].columns)
            .filter(|(_, column)| column.is_some());
        live.zip(self.program[target].arguments(numbers))
            .map(|((name, _), (_, x))| (name.clone(), x))
            .collect()
    }

    /// The criterion or measure that an emission is about, if it is about one.
    pub(super) fn subject(&self, kind: EmissionKind) -> Option<String> {
        match kind {
            EmissionKind::Verdict(index) => {
                Some(format!("criterion {}", self.model.criteria[index as usize].name))
            }
            EmissionKind::Measure(index) => {
                Some(format!("measure {}", self.model.measures[index as usize].name))
            }
            _ => None,
        }
    }

    fn narrate(&self, id: BlockId) -> Narration {
        let (block, model, mut narration) = (&self.program[id], self.model, Narration::default());
        if block.recording.is_none() {
            return narration;
        }
        let mut events = Vec::new();
        let mut recording = block::record(
            self.program.system,
            block.state.clone(),
            &block.pattern,
            &self.program.settled(id),
            Some(&mut events),
            |_, flat| (id, flat.numbers),
        );
        let mut name = |name: String, ty: &Type, value: &Value, drawn: bool| {
            for (component, x) in value.leaves().into_iter().enumerate() {
                let name = name.clone() + &suffix(ty, component);
                let mut open: Vec<_> = x.node().into_iter().collect();
                while let Some(node) = open.pop().filter(|_| drawn) {
                    match &recording.graph[node].operation {
                        _ if narration.nodes.contains_key(&node) => {}
                        Operation::Draw(_) => drop(narration.nodes.insert(node, format!("~{name}"))),
                        _ => open.extend(
                            recording.graph[node]
                                .operands
                                .iter()
                                .filter_map(|x| x.node())
                                .filter(|x| x.0 + 12 > node.0),
                        ),
                    }
                }
                if let Some(node) = x.node() {
                    narration.nodes.entry(node).or_insert(name.clone());
                }
            }
        };
        let mut messages = Vec::new();
        for event in &events {
            match event {
                Event::Bind { process, variable, value, drawn } => {
                    name(format!("{}.{}", model[*process].name, variable.name), &variable.ty, value, *drawn);
                }
                Event::Random(random, value) => {
                    name(model[*random].name.clone(), &model[*random].ty, value, true)
                }
                Event::Send { value, sender, receivers, .. } => {
                    let (port, receivers) = (
                        &model[sender.port],
                        receivers.iter().map(|offer| model[offer.process].name.as_str()),
                    );
                    messages.push(format!(
                        "{}: {} -> {}",
                        port.name,
                        model[sender.process].name,
                        receivers.collect::<Vec<_>>().join(", ")
                    ));
                    name(port.name.clone(), &port.ty, value, false);
                }
                _ => {}
            }
        }
        let ids = recording.prune();
        let nodes =
            narration.nodes.into_iter().filter_map(|(node, name)| Some((ids[node.0 as usize]?, name)));
        Narration { messages, nodes: nodes.collect() }
    }
}
