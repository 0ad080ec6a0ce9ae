//! Instruction selection: turns the scheduled nodes of a plan into steps on tiles, masks and scalars.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use vipars_base::operator::{Binary, Unary};
use vipars_flow::expr::graph::{Draw, NodeId, Operation, Probe, Variate};
use vipars_flow::expr::{Graph, Num};
use vipars_flow::{Column, System};
use vipars_space::Shape;

use super::code::{ALWAYS, Action, Affine, Code, Fused, NEVER, Place, Section, Step, Store, Uniform};
use super::conjunctions::Conjunctions;
use super::plan::{Plan, Sink};
use super::schedule::{self, Schedule};

impl Code {
    pub fn new(plan: Plan) -> Self {
        let conditions: SmallVec<[_; 2]> = plan.exits.iter().map(|exit| exit.0).collect();
        let (graph, schedule) = (plan.graph, Schedule::new(plan.graph, &plan.sinks, &conditions));
        let code = Self { masks: 2, ..Self::default() };
        let mut compiler = Compiler {
            graph,
            schedule: &schedule,
            code,
            places: FxHashMap::default(),
            converted: FxHashMap::default(),
            conjunctions: Conjunctions::default(),
            booleans: FxHashSet::default(),
            first_results: FxHashMap::default(),
            margins: FxHashMap::default(),
            steps: Vec::new(),
            stores: Default::default(),
        };
        compiler.inputs(&plan);
        let masks = compiler.sections(&conditions);
        for ((_, exit), (list, mask)) in plan.exits.iter().zip((1..).zip(masks)) {
            let exit = (mask, exit.clone(), std::mem::take(&mut compiler.stores[list]));
            compiler.code.exits.push(exit);
        }
        let zero = compiler.place(Num::FALSE);
        let mut code = compiler.code;
        code.stores = std::mem::take(&mut compiler.stores[0]);
        code.absorb(zero);
        code.reuse_tiles();
        code
    }
}

struct Compiler<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule<'a>,
    code: Code,
    places: FxHashMap<Num, Place>,
    /// Conversions between masks and numbers that have been made already. One that a guarded section made is forgotten
    /// when that section ends, because it holds only for that section's lanes.
    converted: FxHashMap<Num, Place>,
    conjunctions: Conjunctions,
    /// The columns that are read as conditions. A boolean stored there will change few lanes.
    booleans: FxHashSet<Column>,
    /// For each call, where its results begin among those of the block, and for each view, its index.
    first_results: FxHashMap<Num, u32>,
    /// The margins that the short rays of this section have asked for, by shape and point.
    margins: FxHashMap<(*const Shape, [Place; 2]), Place>,
    /// The steps of the section that is being compiled.
    steps: Vec<Step>,
    /// The stores for all lanes, then those for the lanes that take each exit.
    stores: [Vec<Store>; 3],
}

impl Compiler<'_> {
    fn inputs(&mut self, plan: &Plan) {
        let nodes = || self.schedule.sections.iter().flat_map(|section| &section.nodes);
        let emits = self
            .schedule
            .sections
            .iter()
            .flat_map(|section| &section.sinks)
            .any(|sink| matches!(sink, Sink::Emit(..)));
        if emits || nodes().any(|&node| matches!(self.graph[node].operation, Operation::Draw(_))) {
            self.code.inputs.extend(0..System::FIRST_SHARED);
        }
        for &node in nodes() {
            if let Operation::Input(input) = self.graph[node].operation {
                let column = plan.column(input);
                if self.graph[node].uniform {
                    self.scalar(Num::Node(node), Uniform::Input(column));
                } else {
                    self.places.insert(Num::Node(node), Place::Column(column));
                    self.code.inputs.push(column);
                }
            }
        }
    }

    /// Compiles all sections, and gives the masks of these conditions.
    fn sections(&mut self, conditions: &[Num]) -> Vec<Place> {
        let sections = &self.schedule.sections;
        self.section(&sections[0]);
        let mut guards: Vec<_> = sections
            .iter()
            .map(|section| section.guard)
            .chain(conditions.iter().copied())
            .map(|x| self.mask(x))
            .collect();
        self.close(ALWAYS);
        for (section, &guard) in sections.iter().zip(&guards).skip(1) {
            let (converted, cost) = (self.converted.clone(), self.code.cost);
            self.section(section);
            self.close(guard);
            // A guarded section is often skipped, so it counts half towards the cost.
            (self.converted, self.code.cost) = (converted, cost.midpoint(self.code.cost));
        }
        guards.split_off(sections.len())
    }

    fn section(&mut self, section: &schedule::Section) {
        self.margins.clear();
        section.nodes.iter().for_each(|&node| self.node(node));
        let mut limited = Vec::new();
        for &sink in &section.sinks {
            match *sink {
                Sink::Fail(violated, check) => {
                    let mask = self.mask(violated);
                    self.push(Action::Fail(check), vec![mask], [NEVER; 2]);
                }
                Sink::Limit(x) => limited.push(self.number(x)),
                Sink::Store(list, column, x) => self.store(list, column, x),
                Sink::Emit(..) => {}
            }
        }
        if !limited.is_empty() {
            limited.insert(0, self.place(self.graph.overflow.limit().into()));
            self.push(Action::Limit, limited, [NEVER; 2]);
        }
        for sink in &section.sinks {
            if let Sink::Emit(kind, values) = sink {
                let values = self.numbers(values);
                self.push(Action::Emit(*kind), values, [NEVER; 2]);
            }
        }
    }

    fn close(&mut self, guard: Place) {
        if !self.steps.is_empty() {
            self.code.sections.push(Section { guard, steps: std::mem::take(&mut self.steps) });
        }
    }

    fn store(&mut self, list: usize, column: Column, x: Num) {
        let value = match self.used(x) {
            // Another store may change that column first.
            column @ Place::Column(_) => self.tile_step(Action::Copy, vec![column]),
            mask @ Place::Mask(_) if self.booleans.contains(&column) => mask,
            _ => self.number(x),
        };
        self.stores[list].push(Store { column, value, last: false });
    }

    fn push(&mut self, action: Action, operands: Vec<Place>, results: [Place; 2]) {
        self.code.cost += action.cost();
        self.steps.push(Step { action, operands: operands.into(), results });
    }

    fn new_tile(&mut self) -> Place {
        self.code.tiles += 1;
        Place::Tile(self.code.tiles - 1)
    }

    fn tile_step(&mut self, action: Action, operands: Vec<Place>) -> Place {
        let result = self.new_tile();
        self.push(action, operands, [result, NEVER]);
        result
    }

    fn new_mask(&mut self) -> Place {
        self.code.masks += 2;
        Place::Mask(self.code.masks - 2)
    }

    fn mask_step(&mut self, action: Action, operands: Vec<Place>) -> Place {
        let result = self.new_mask();
        self.push(action, operands, [result, NEVER]);
        result
    }

    fn and(&mut self, a: Place, b: Place) -> Place {
        match self.conjunctions.simplified(a, b) {
            [mask, ALWAYS] => mask,
            operands => {
                let result = self.mask_step(Action::And, operands.into());
                self.conjunctions.add(result, operands);
                result
            }
        }
    }

    fn or(&mut self, a: Place, b: Place) -> Place {
        self.and(a.opposite(), b.opposite()).opposite()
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

    /// The place of a number that lanes use. If it is a computed scalar, that is noted, since it may depend on the tick.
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
                let operands = vec![mask, self.place(Num::TRUE), self.place(Num::FALSE)];
                let number = self.tile_step(Action::Select, operands);
                *self.converted.entry(x).or_insert(number)
            }
            (place, _) => place,
        }
    }

    fn numbers(&mut self, numbers: &[Num]) -> Vec<Place> {
        numbers.iter().map(|&x| self.number(x)).collect()
    }

    /// The places of operands that commute in pairs. In each pair a scalar is put last, which halves the loops needed.
    fn commuting(&mut self, numbers: &[Num]) -> Vec<Place> {
        let mut places = self.numbers(numbers);
        for pair in places.chunks_exact_mut(2) {
            if let Place::Scalar(_) = pair[0] {
                pair.swap(0, 1);
            }
        }
        places
    }

    fn tile(&mut self, x: Num) -> Place {
        match self.number(x) {
            scalar @ Place::Scalar(_) => self.tile_step(Action::Copy, vec![scalar]),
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
                self.code.broadcasts.push((self.code.masks, scalar));
                self.new_mask()
            }
            (Place::Column(column), None) => {
                self.booleans.insert(column);
                self.mask_step(Action::Truths, vec![Place::Column(column)])
            }
            (tile, None) => {
                let operands = vec![self.place(Num::FALSE), tile];
                self.mask_step(Action::Compare(Binary::Less), operands)
            }
        };
        *self.converted.entry(condition).or_insert(mask)
    }

    fn is_boolean(&self, x: Num) -> bool {
        x == Num::FALSE || x == Num::TRUE || matches!(self.places.get(&x), Some(Place::Mask(_)))
    }

    /// The mask of an operation on booleans, if it is one.
    fn logic(&mut self, operation: &Operation, operands: &[Num]) -> Option<Place> {
        let boolean = match operation {
            Operation::Unary(Unary::Not) | Operation::Binary(Binary::And | Binary::Or) => true,
            Operation::Select => operands[1..].iter().all(|&arm| self.is_boolean(arm)),
            Operation::Binary(Binary::Equal) => operands.iter().all(|&side| self.is_boolean(side)),
            _ => false,
        };
        let masks: SmallVec<[_; 3]> = boolean.then(|| operands.iter().map(|&x| self.mask(x)).collect())?;
        Some(match (operation, &masks[..]) {
            (Operation::Binary(Binary::And), &[a, b]) => self.and(a, b),
            (Operation::Binary(Binary::Equal), &[a, b]) => {
                let (both, neither) = (self.and(a, b), self.and(a.opposite(), b.opposite()));
                self.or(both, neither)
            }
            (_, &[a, b]) => self.or(a, b),
            (_, &[condition, yes, no]) => {
                let (yes, no) = (self.and(condition, yes), self.and(condition.opposite(), no));
                self.or(yes, no)
            }
            _ => masks[0].opposite(),
        })
    }

    /// The operands of a ray that is cast only to `reach`, and only in the lanes in which the shape may be that near.
    fn short_ray(&mut self, shape: &Arc<Shape>, operands: &[Num], reach: f64) -> Vec<Place> {
        let [x, y, dx, dy] = [1, 2, 3, 4].map(|index| self.tile(operands[index]));
        let key = (Arc::as_ptr(shape), [x, y]);
        let margin = self.margins.get(&key).copied().unwrap_or_else(|| {
            self.tile_step(Action::Probe(Probe::Margin, shape.clone()), vec![ALWAYS, x, y])
        });
        self.margins.insert(key, margin);
        let sides = vec![self.place(reach.into()), margin];
        let (is_far, guard) = (self.mask_step(Action::Compare(Binary::Less), sides), self.mask(operands[0]));
        vec![self.and(guard, is_far.opposite()), x, y, dx, dy, self.tile(reach.into())]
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
            if let (Fused::Clear, &[.., Num::Node(margin)]) = (form, &node.operands[..])
                && let Operation::Probe(_, shape) = &self.graph[margin].operation
            {
                let operands = vec![self.tile(operands[0]), self.tile(operands[1]), self.place(operands[2])];
                let result = self.mask_step(Action::Clear(shape.0.clone()), operands);
                self.places.insert(x, result);
                return;
            }
            let operands = self.commuting(operands);
            let result = match form {
                Fused::Near | Fused::Far => self.mask_step(Action::Fused(*form), operands),
                _ => self.tile_step(Action::Fused(*form), operands),
            };
            self.places.insert(x, result);
            return;
        }
        if let Some(mask) = self.logic(&node.operation, operands) {
            self.places.insert(x, mask);
            return;
        }
        let guarded = |this: &mut Self, convert: fn(&mut Self, Num) -> Place| {
            let guard = this.mask(operands[0]);
            std::iter::once(guard).chain(operands[1..].iter().map(|&x| convert(this, x))).collect()
        };
        let (action, operands) = match &node.operation {
            Operation::Select => (Action::Select, guarded(self, Self::number)),
            Operation::Binary(operator @ (Binary::Less | Binary::Equal | Binary::Exceeds)) => {
                (Action::Compare(*operator), self.numbers(operands))
            }
            Operation::Unary(Unary::Sin | Unary::Cos) if self.schedule.twins.contains_key(&id) => {
                (Action::SineAndCosine, self.numbers(operands))
            }
            Operation::Unary(
                operator @ (Unary::Exp | Unary::Tan | Unary::Asin | Unary::Acos | Unary::Phi | Unary::Probit),
            ) => (Action::SlowUnary(*operator), self.numbers(operands)),
            Operation::Unary(operator) => (Action::Unary(*operator), self.numbers(operands)),
            Operation::Binary(Binary::UnitX | Binary::UnitY) => (
                Action::Unit(Box::new([[Affine::SAME; 2]; 2])),
                operands.iter().map(|&x| self.tile(x)).collect(),
            ),
            Operation::Binary(Binary::Divide) => {
                (Action::Quotient(Affine::SAME), vec![self.tile(operands[0]), self.number(operands[1])])
            }
            Operation::Binary(operator @ (Binary::Power | Binary::GammaQuantile)) => {
                (Action::SlowBinary(*operator), self.numbers(operands))
            }
            Operation::Binary(operator @ (Binary::Add | Binary::Multiply | Binary::Min | Binary::Max)) => {
                (Action::Binary(*operator), self.commuting(operands))
            }
            Operation::Binary(operator) => (Action::Binary(*operator), self.numbers(operands)),
            Operation::Lookup(table) if operands.is_empty() => (Action::Choose(table.clone()), Vec::new()),
            Operation::Lookup(table) => (Action::Lookup(table.clone()), self.numbers(operands)),
            Operation::Probe(probe, shape) => {
                let operands = match self.schedule.reaches.get(&id) {
                    Some(&reach) => self.short_ray(shape, operands, reach),
                    None => guarded(self, Self::tile),
                };
                (Action::Probe(*probe, shape.0.clone()), operands)
            }
            Operation::View(outlines) => {
                let (index, operands) = (self.code.views, guarded(self, Self::number));
                self.code.views += 1;
                self.first_results.insert(x, index);
                return self.push(Action::View(outlines.clone(), index), operands, [NEVER; 2]);
            }
            Operation::Sight => {
                let view = self.first_results[&operands[0]];
                let reach = self.schedule.reaches.get(&id).copied().unwrap_or(f64::INFINITY);
                (Action::Sight(view, reach), operands[1..].iter().map(|&x| self.tile(x)).collect())
            }
            Operation::Relate(comparison) => {
                (Action::Relate(comparison.clone()), guarded(self, Self::number))
            }
            Operation::Query(query) => (Action::Query(query.clone()), guarded(self, Self::number)),
            Operation::Progress(automaton) => (Action::Progress(*automaton), guarded(self, Self::number)),
            Operation::Deadlock => (Action::Deadlock, guarded(self, Self::number)),
            Operation::Call(call) => {
                let (first, operands) = (self.code.results, guarded(self, Self::number));
                self.code.results += call.results() as u32;
                self.first_results.insert(x, first);
                return self.push(Action::Call(call.clone(), first), operands, [NEVER; 2]);
            }
            Operation::Result(index) => {
                (Action::Result(self.first_results[&operands[0]] + index), Vec::new())
            }
            Operation::Draw(draw) => (Action::Draw(*draw), self.numbers(operands)),
            Operation::Input(_) | Operation::Tick => unreachable!("these have places"),
        };
        let result = match action {
            Action::Compare(_) => self.mask_step(action, operands),
            Action::Relate(ref comparison) if !comparison.may_be_invalid() => {
                self.mask_step(action, operands)
            }
            Action::SineAndCosine
            | Action::Unit(_)
            | Action::Probe(Probe::NearestX | Probe::NearestY, _)
            | Action::Draw(Draw { variate: Variate::FirstNormal | Variate::SecondNormal, .. }) => {
                let results = [self.new_tile(), self.new_tile()];
                self.push(action, operands, results);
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
