//! A peephole pass that merges cheap steps into the slow step (a square root, a division or a draw) that comes before or
//! after them. The processor has time for them while it waits for the slow one, and they need no pass over memory.

use rustc_hash::FxHashMap;
use vipars_base::operator::{Binary, Unary};

use super::code::{Action, Affine, Code, Fused, Place, Step, Tail, Uniform};

/// Steps that lie farther apart are not joined, so that the search stays linear.
const NEARBY: usize = 16;

impl Code {
    /// This must run before tiles are reused, while each result has a tile of its own. `zero` is the scalar 0.
    pub(super) fn absorb(&mut self, zero: Place) {
        let mut uses = vec![0u32; self.tiles as usize];
        let operands =
            self.sections.iter().flat_map(|section| &section.steps).flat_map(|step| &step.operands);
        let stores = self.stores.iter().chain(self.exits.iter().flat_map(|exit| &exit.2));
        for place in operands.chain(stores.map(|store| &store.value)) {
            if let &Place::Tile(tile) = place {
                uses[tile as usize] += 1;
            }
        }
        for section in &mut self.sections {
            let mut links = FxHashMap::<Place, Link>::default();
            let single_use =
                |place: &&Place| matches!(**place, Place::Tile(tile) if uses[tile as usize] == 1);
            for (index, step) in section.steps.iter().enumerate() {
                step.results
                    .iter()
                    .filter(single_use)
                    .for_each(|&place| links.entry(place).or_default().writer = Some(index));
                step.operands
                    .iter()
                    .filter(single_use)
                    .for_each(|&place| links.entry(place).or_default().reader = Some(index));
            }
            let steps = section.steps.drain(..).map(Some).collect();
            let mut absorber = Absorber { uniforms: &self.uniforms, links, steps };
            for index in 0..absorber.steps.len() {
                absorber.steps[index] =
                    absorber.steps[index].take().map(|step| absorber.with_neighbours(step));
            }
            (0..absorber.steps.len()).for_each(|index| absorber.merge_normals(index, zero));
            section.steps.extend(absorber.steps.into_iter().flatten());
        }
    }
}

/// The steps of a section that write and read a tile which is read only once.
#[derive(Clone, Copy, Default)]
struct Link {
    writer: Option<usize>,
    reader: Option<usize>,
}

struct Absorber<'a> {
    uniforms: &'a [Uniform],
    links: FxHashMap<Place, Link>,
    /// The steps of the section, with `None` for each that has been merged into another.
    steps: Vec<Option<Step>>,
}

impl Absorber<'_> {
    /// A slow step, with the neighbours that it can absorb merged into it.
    fn with_neighbours(&mut self, mut step: Step) -> Step {
        let (operands, results) = (&mut step.operands, &mut step.results);
        step.action = match step.action {
            Action::Unit(_) => {
                let heads = [self.head(&mut operands[0]), self.head(&mut operands[1])];
                let tails =
                    results.each_mut().map(|result| self.after(result, Self::affine).unwrap_or(Affine::SAME));
                Action::Unit(Box::new([heads, tails]))
            }
            Action::Quotient(_) => Action::Quotient(self.head(&mut operands[0])),
            Action::Unary(Unary::Sqrt) => {
                let Some(sides) = self.before(operands[0], |_, step| match (&step.action, &*step.operands) {
                    (Action::Fused(Fused::Dot), &[a, b, c, d]) if a == b && c == d => Some([a, c]),
                    _ => None,
                }) else {
                    return step;
                };
                *operands = sides.into();
                Action::Length(Box::new(Tail {
                    first: self.after(&mut results[0], Self::affine).unwrap_or(Affine::SAME),
                    floor: self.after(&mut results[0], Self::floor).unwrap_or(f64::NEG_INFINITY),
                    last: self.after(&mut results[0], Self::affine).unwrap_or(Affine::SAME),
                }))
            }
            action => action,
        };
        step
    }

    /// Merges a draw of two normal variates with the two steps that scale and shift them. The merged step takes the place
    /// of the later one, because only there are both means known.
    fn merge_normals(&mut self, index: usize, zero: Place) {
        let Some(Step { action: Action::Draw(draw), operands, results: results @ [_, Place::Tile(_)] }) =
            &self.steps[index]
        else {
            return;
        };
        let reader = |result: Place| {
            let index = self.links.get(&result)?.reader?;
            let step = self.steps[index].as_ref()?;
            let (deviation, mean) = match (&step.action, &*step.operands) {
                (Action::Binary(Binary::Multiply), &[_, deviation]) => (deviation, zero),
                (Action::Fused(Fused::ProductPlus), &[x, deviation, mean]) if x == result => {
                    (deviation, mean)
                }
                _ => return None,
            };
            Some((index, self.constant(deviation)?, mean, step.results[0]))
        };
        let [Some(first), Some(second)] = results.map(reader) else { return };
        let (earlier, later) = if first.0 < second.0 { (first, second) } else { (second, first) };
        let mut between = self.steps[earlier.0 + 1..=later.0].iter().flatten();
        if later.0 - earlier.0 > NEARBY || between.any(|step| step.operands.contains(&earlier.3)) {
            return;
        }
        self.steps[later.0] = Some(Step {
            action: Action::DrawNormals(Box::new((*draw, [first.1, second.1]))),
            operands: [operands[0], first.2, second.2].into(),
            results: [first.3, second.3],
        });
        (self.steps[index], self.steps[earlier.0]) = (None, None);
    }

    /// Removes the step that writes an operand if it is affine, and returns it for the caller to apply.
    fn head(&mut self, operand: &mut Place) -> Affine {
        let source =
            |step: &Step| step.operands.iter().copied().find(|place| !matches!(place, Place::Scalar(_)));
        let head = self.before(*operand, |this, step| this.affine(step).zip(source(step)));
        let (affine, source) = head.unwrap_or((Affine::SAME, *operand));
        *operand = source;
        affine
    }

    /// Removes the step that writes a tile if `read` recognises it, and returns what `read` found.
    fn before<T>(&mut self, tile: Place, read: impl Fn(&Self, &Step) -> Option<T>) -> Option<T> {
        let index = self.links.get(&tile)?.writer?;
        let found = read(self, self.steps[index].as_ref()?)?;
        self.steps[index] = None;
        Some(found)
    }

    /// Removes the step that reads a result if `read` recognises it. `result` is redirected to where that step wrote.
    fn after<T>(&mut self, result: &mut Place, read: impl Fn(&Self, &Step) -> Option<T>) -> Option<T> {
        let index = self.links.get(result)?.reader?;
        let found = read(self, self.steps[index].as_ref()?)?;
        *result = self.steps[index].take()?.results[0];
        Some(found)
    }

    fn constant(&self, place: Place) -> Option<f64> {
        let Place::Scalar(scalar) = place else { return None };
        if let Uniform::Constant(x) = self.uniforms[scalar as usize] { Some(x) } else { None }
    }

    fn affine(&self, step: &Step) -> Option<Affine> {
        let (&Action::Binary(operator), &[a, b]) = (&step.action, &*step.operands) else { return None };
        let (scale, offset) = match (operator, self.constant(a), self.constant(b)) {
            (Binary::Multiply, _, Some(b)) => (b, 0.0),
            (Binary::Add, _, Some(b)) => (1.0, b),
            (Binary::Subtract, _, Some(b)) => (1.0, -b),
            (Binary::Subtract, Some(a), _) => (-1.0, a),
            _ => return None,
        };
        Some(Affine { scale, offset })
    }

    fn floor(&self, step: &Step) -> Option<f64> {
        matches!(step.action, Action::Binary(Binary::Max)).then(|| self.constant(step.operands[1]))?
    }
}
