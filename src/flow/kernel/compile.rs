//! From a recording to code: only what is needed, only where it is needed, and in few passes over the lanes.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::code::{ALWAYS, Action, Code, Exit, Fused, NEVER, Place, Step, Store, Uniform};
use super::schedule::{Schedule, Sink};
use crate::expr::graph::{Draw, Input, NodeId, Operation, Probe, Variate};
use crate::expr::operator::{Binary, Unary};
use crate::expr::{Graph, Num};
use crate::flow::{Column, Recording, System};

impl Code {
    /// `columns` are those of the block's parameters. Each edge comes with what it stores.
    pub(crate) fn new(
        recording: &mut Recording,
        columns: &[Option<Column>],
        mut exits: Vec<(Exit, Vec<(Column, Num)>)>,
    ) -> Self {
        let home = |input| match input {
            Input::Parameter(parameter) => columns[parameter as usize],
            Input::Shared(column) => Some(column),
        };
        for (_, stores) in &mut exits {
            stores.retain(|&(column, x)| recording.input(x).and_then(home) != Some(column));
        }
        let mut common = recording.stores.clone();
        if let [(_, first), (_, second)] = &mut exits[..] {
            let others: FxHashMap<_, _> = second.iter().copied().collect();
            let both: FxHashMap<_, _> = first
                .extract_if(.., |(column, x)| others.get(column) == Some(x))
                .inspect(|&store| common.push(store))
                .collect();
            second.retain(|(column, _)| !both.contains_key(column));
        }

        let graph = &mut recording.graph;
        let guards = [recording.condition, graph.unary(Unary::Not, recording.condition)];
        let mut sinks: Vec<_> = (0..)
            .zip(&recording.checks)
            .map(|(index, check)| (check.guard, Sink::Fail(check.violated, Some(index))))
            .collect();
        let lists = std::iter::once(&common).chain(exits.iter().map(|exit| &exit.1));
        for (list, (stores, guard)) in lists.zip([Num::TRUE, guards[0], guards[1]]).enumerate() {
            for &(column, x) in stores {
                if !graph.is_moderate(x) {
                    sinks.push((
                        guard,
                        Sink::Fail(graph.binary(Binary::Exceeds, x, graph.caution.limit().into()), None),
                    ));
                }
                sinks.push((guard, Sink::Store(list, column, x)));
            }
        }
        sinks.extend(
            recording
                .emissions
                .iter()
                .map(|emission| (emission.guard, Sink::Emit(emission.topic, &emission.values))),
        );
        let schedule = Schedule::new(graph, sinks, &guards[..exits.len()]);

        let code = Self { masks: 2, ..Self::default() };
        let mut compiler = Compiler {
            graph,
            schedule: &schedule,
            code,
            places: FxHashMap::default(),
            converted: FxHashMap::default(),
            stores: Default::default(),
        };
        compiler.inputs(home);
        compiler.sections();
        for ((exit, _), (list, guard)) in exits.iter().zip((1..).zip(guards)) {
            let exit = (compiler.mask(guard), exit.clone(), std::mem::take(&mut compiler.stores[list]));
            compiler.code.exits.push(exit);
        }
        let mut code = compiler.code;
        code.stores = std::mem::take(&mut compiler.stores[0]);
        code.reuse_tiles();
        code
    }

    /// Until now each result has had a tile of its own.
    fn reuse_tiles(&mut self) {
        let mut last_use = vec![0; self.tiles as usize];
        for (index, step) in self.steps.iter().enumerate() {
            for place in
                step.operands.iter().chain(&step.results).filter(|place| matches!(place, Place::Tile(_)))
            {
                last_use[place.index()] = index;
            }
        }
        last_use[..self.inputs.len()].fill(usize::MAX);
        let mut stores: Vec<_> =
            self.stores.iter_mut().chain(self.exits.iter_mut().flat_map(|exit| &mut exit.2)).collect();
        for store in stores.iter_mut().rev().filter(|store| matches!(store.value, Place::Tile(_))) {
            store.last = std::mem::replace(&mut last_use[store.value.index()], usize::MAX) != usize::MAX;
        }

        let (mut real, mut free): (Vec<_>, Vec<_>) = ((0..self.tiles).collect(), Vec::new());
        self.tiles = self.inputs.len() as u32;
        for (index, step) in self.steps.iter_mut().enumerate() {
            let mut unread = Vec::new();
            for (place, is_result) in step
                .operands
                .iter_mut()
                .map(|place| (place, false))
                .chain(step.results.iter_mut().map(|place| (place, true)))
            {
                let Place::Tile(tile) = place else { continue };
                let virtual_tile = *tile as usize;
                if is_result {
                    real[virtual_tile] = free.pop().unwrap_or_else(|| {
                        self.tiles += 1;
                        self.tiles - 1
                    });
                }
                *tile = real[virtual_tile];
                if last_use[virtual_tile] == index {
                    last_use[virtual_tile] = usize::MAX;
                    if is_result { &mut unread } else { &mut free }.push(*tile);
                }
            }
            free.append(&mut unread);
        }
        for store in stores {
            if let Place::Tile(tile) = &mut store.value {
                *tile = real[*tile as usize];
            }
        }
    }
}

struct Compiler<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule<'a>,
    code: Code,
    places: FxHashMap<Num, Place>,
    /// Masks as numbers and numbers as masks, made for all lanes or in the section at hand.
    converted: FxHashMap<Num, Place>,
    /// For all lanes, and for each edge.
    stores: [Vec<Store>; 3],
}

impl Compiler<'_> {
    fn inputs(&mut self, home: impl Fn(Input) -> Option<Column>) {
        let nodes = || self.schedule.sections.iter().flat_map(|section| &section.nodes);
        let tells = self
            .schedule
            .sections
            .iter()
            .flat_map(|section| &section.sinks)
            .any(|sink| matches!(sink, Sink::Emit(..)));
        if tells || nodes().any(|&node| matches!(self.graph[node].operation, Operation::Draw(_))) {
            self.code.inputs.extend(0..System::FIRST_SHARED);
        }
        for &node in nodes() {
            if let Operation::Input(input) = self.graph[node].operation {
                self.places.insert(Num::Node(node), Place::Tile(self.code.inputs.len() as u32));
                self.code.inputs.push(home(input).expect("what is needed is live"));
            }
        }
        self.code.tiles = self.code.inputs.len() as u32;
    }

    fn sections(&mut self) {
        for section in &self.schedule.sections {
            let entry = (section.guard != Num::TRUE).then(|| {
                let mask = self.mask(section.guard);
                self.push(Action::Enter(0), smallvec![mask], SmallVec::new());
                (self.code.steps.len(), self.converted.clone(), self.code.cost)
            });
            section.nodes.iter().for_each(|&node| self.node(node));
            section.sinks.iter().for_each(|sink| self.sink(sink));
            if let Some((first, converted, cost)) = entry {
                self.converted = converted;
                self.code.cost = cost.midpoint(self.code.cost);
                match self.code.steps.len() - first {
                    0 => drop(self.code.steps.pop()),
                    length => self.code.steps[first - 1].action = Action::Enter(length as u32),
                }
            }
        }
    }

    fn sink(&mut self, sink: &Sink) {
        match *sink {
            Sink::Fail(violated, check) => {
                let mask = self.mask(violated);
                self.push(Action::Fail(check), smallvec![mask], SmallVec::new());
            }
            Sink::Emit(topic, values) => {
                let values = self.numbers(values);
                self.push(Action::Emit(topic), values, SmallVec::new());
            }
            Sink::Store(list, column, x) => {
                let mut value = self.number(x);
                // An input is its column, which another store may change first.
                if matches!(value, Place::Tile(tile) if (tile as usize) < self.code.inputs.len()) {
                    value = self.tile_step(Action::Copy, smallvec![value]);
                }
                self.stores[list].push(Store { column, value, last: false });
            }
        }
    }

    fn push(&mut self, action: Action, operands: SmallVec<[Place; 4]>, results: SmallVec<[Place; 2]>) {
        self.code.cost += action.cost();
        self.code.steps.push(Step { action, operands, results });
    }

    fn new_tile(&mut self) -> Place {
        self.code.tiles += 1;
        Place::Tile(self.code.tiles - 1)
    }

    fn tile_step(&mut self, action: Action, operands: SmallVec<[Place; 4]>) -> Place {
        let result = self.new_tile();
        self.push(action, operands, smallvec![result]);
        result
    }

    fn new_mask(&mut self) -> Place {
        self.code.masks += 1;
        Place::Mask(self.code.masks - 1)
    }

    fn mask_step(&mut self, action: Action, operands: SmallVec<[Place; 4]>) -> Place {
        let result = self.new_mask();
        self.push(action, operands, smallvec![result]);
        result
    }

    fn scalar(&mut self, x: Num, uniform: Uniform) -> Place {
        *self.places.entry(x).or_insert_with(|| {
            self.code.uniforms.push(uniform);
            Place::Scalar(self.code.uniforms.len() as u32 - 1)
        })
    }

    fn place(&mut self, x: Num) -> Place {
        match x {
            Num::Known(known) => self.scalar(x, Uniform::Constant(known)),
            Num::Node(_) => self.places[&x],
        }
    }

    /// The place of a number that lanes use.
    fn used(&mut self, x: Num) -> Place {
        let place = self.place(x);
        if let (Place::Scalar(scalar), Num::Node(_)) = (place, x) {
            self.code.clocks.push(scalar);
        }
        place
    }

    fn number(&mut self, x: Num) -> Place {
        match (self.used(x), self.converted.get(&x)) {
            (Place::Mask(_), Some(&converted)) => converted,
            (mask @ Place::Mask(_), None) => {
                let operands = smallvec![mask, self.place(Num::TRUE), self.place(Num::FALSE)];
                let number = self.tile_step(Action::Select, operands);
                *self.converted.entry(x).or_insert(number)
            }
            (place, _) => place,
        }
    }

    fn numbers(&mut self, numbers: &[Num]) -> SmallVec<[Place; 4]> {
        numbers.iter().map(|&x| self.number(x)).collect()
    }

    fn tile(&mut self, x: Num) -> Place {
        match self.number(x) {
            scalar @ Place::Scalar(_) => self.tile_step(Action::Copy, smallvec![scalar]),
            tile => tile,
        }
    }

    fn mask(&mut self, condition: Num) -> Place {
        if let Num::Known(known) = condition {
            return if known > 0.0 { ALWAYS } else { NEVER };
        }
        let mask = match (self.used(condition), self.converted.get(&condition)) {
            (mask @ Place::Mask(_), _) | (_, Some(&mask)) => return mask,
            (Place::Scalar(scalar), None) => {
                self.code.spreads.push((self.code.masks, scalar));
                self.new_mask()
            }
            (tile, None) => {
                let operands = smallvec![self.place(Num::FALSE), tile];
                self.mask_step(Action::Compare(Binary::Less), operands)
            }
        };
        *self.converted.entry(condition).or_insert(mask)
    }

    fn is_boolean(&self, x: Num) -> bool {
        x == Num::FALSE || x == Num::TRUE || matches!(self.places.get(&x), Some(Place::Mask(_)))
    }

    fn node(&mut self, id: NodeId) {
        let (node, x) = (&self.graph[id], Num::Node(id));
        let operands = &node.operands[..];
        if self.places.contains_key(&x) {
            return;
        } else if node.uniform {
            let of: SmallVec<[u32; 3]> = operands.iter().map(|&x| self.place(x).index() as u32).collect();
            let uniform = match node.operation {
                Operation::Unary(operator) => Uniform::Unary(operator, of[0]),
                Operation::Binary(operator) => Uniform::Binary(operator, of[0], of[1]),
                Operation::Select => Uniform::Select(of[0], of[1], of[2]),
                _ => Uniform::Tick,
            };
            self.scalar(x, uniform);
            return;
        } else if let Some((form, operands)) = self.schedule.fused.get(&id) {
            let mut operands = self.numbers(operands);
            // The order within a pair changes no result.
            for pair in operands.chunks_exact_mut(2) {
                if let Place::Scalar(_) = pair[0] {
                    pair.swap(0, 1);
                }
            }
            let result = match form {
                Fused::Near | Fused::Far => self.mask_step(Action::Fused(*form), operands),
                _ => self.tile_step(Action::Fused(*form), operands),
            };
            self.places.insert(x, result);
            return;
        }
        let guarded = |this: &mut Self, convert: fn(&mut Self, Num) -> Place| {
            let guard = this.mask(operands[0]);
            std::iter::once(guard).chain(operands[1..].iter().map(|&x| convert(this, x))).collect()
        };
        let (action, operands) = match &node.operation {
            Operation::Unary(Unary::Not) => (Action::Not, guarded(self, Self::mask)),
            Operation::Binary(Binary::And) => (Action::And, guarded(self, Self::mask)),
            Operation::Binary(Binary::Or) => (Action::Or, guarded(self, Self::mask)),
            Operation::Select if operands[1..].iter().all(|&arm| self.is_boolean(arm)) => {
                (Action::Choose, guarded(self, Self::mask))
            }
            Operation::Select => (Action::Select, guarded(self, Self::number)),
            Operation::Binary(operator @ (Binary::Less | Binary::Equal | Binary::Exceeds)) => {
                (Action::Compare(*operator), self.numbers(operands))
            }
            Operation::Unary(Unary::Sin | Unary::Cos) if self.schedule.twins.contains_key(&id) => {
                (Action::SineAndCosine, self.numbers(operands))
            }
            Operation::Unary(operator) => (Action::Unary(*operator), self.numbers(operands)),
            Operation::Binary(Binary::UnitX | Binary::UnitY) => {
                (Action::Unit, operands.iter().map(|&x| self.tile(x)).collect())
            }
            Operation::Binary(operator) => (Action::Binary(*operator), self.numbers(operands)),
            Operation::Lookup(table) => (Action::Lookup(table.clone()), self.numbers(operands)),
            Operation::Probe(probe, shape) => {
                (Action::Probe(*probe, shape.0.clone()), guarded(self, Self::tile))
            }
            Operation::Relate(comparison) => {
                (Action::Relate(comparison.clone()), guarded(self, Self::number))
            }
            Operation::Progress(automaton) => (Action::Progress(*automaton), guarded(self, Self::number)),
            Operation::Draw(draw) => (Action::Draw(*draw), self.numbers(operands)),
            Operation::Input(_) | Operation::Tick => unreachable!("these have places"),
        };
        let result = match action {
            Action::Not | Action::And | Action::Or | Action::Choose | Action::Compare(_) => {
                self.mask_step(action, operands)
            }
            Action::SineAndCosine
            | Action::Unit
            | Action::Probe(Probe::NearestX | Probe::NearestY, _)
            | Action::Draw(Draw { variate: Variate::FirstNormal | Variate::SecondNormal, .. }) => {
                let results = [self.new_tile(), self.new_tile()];
                self.push(action, operands, results.into());
                let own =
                    usize::from(Schedule::twin(&node.operation).is_some_and(|(_, is_second)| is_second));
                self.places
                    .extend(self.schedule.twins.get(&id).map(|&twin| (Num::Node(twin), results[1 - own])));
                results[own]
            }
            _ => self.tile_step(action, operands),
        };
        self.places.insert(x, result);
    }
}
