//! What the criteria want of each region that they name: that the robot reach it, stay in it, or keep out of it.

use pars::model::{
    BinaryOp, Builtin, Expr, ExprKind, Formula, FormulaKind, Reduction, RelationSet, Status, Type,
};
use vipars_flow::expr::LoadedModel;
use vipars_flow::network::subexpressions;

use super::Kind;

/// The most conditions that are looked at. Functions that call each other can multiply them without bound.
const MOST_STEPS: usize = 100_000;

/// One place at which a criterion names a region.
pub(super) struct Use<'m> {
    /// A region or a list of them. If there is a `radius`, it is a point or a list of them.
    pub place: &'m Expr,
    /// The radius of the disc that `norm(position - place) < radius` describes.
    pub radius: Option<&'m Expr>,
    pub kind: Kind,
}

/// How a part of a criterion bears on a good run.
#[derive(Clone, Default)]
struct Context<'m> {
    /// Whether a good run has the part true.
    wanted: bool,
    /// It must be so at every instant of some interval.
    lasts: bool,
    /// That interval begins after the start.
    begins_later: bool,
    /// It is enough that it is so at some time.
    once: bool,
    /// Something else may be so in its place.
    has_alternative: bool,
    /// It only says when something else is required.
    is_premise: bool,
    /// What each parameter of a function stands for, or the list over which each bound name runs.
    locals: Vec<&'m Expr>,
}

impl<'m> Context<'m> {
    fn negated(&self) -> Self {
        Self { wanted: !self.wanted, ..self.clone() }
    }

    fn premise(&self) -> Self {
        Self { is_premise: true, ..self.clone() }
    }

    fn resolve(&self, expr: &'m Expr) -> &'m Expr {
        match expr.kind {
            ExprKind::Local(index) => self.locals.get(index).copied().unwrap_or(expr),
            _ => expr,
        }
    }

    fn binding(&self, list: &'m Expr) -> Self {
        Self { locals: [&self.locals[..], &[self.resolve(list)]].concat(), ..self.clone() }
    }

    /// The context of one side of a choice, whose `other` side is wanted true or false. `done or P` asks for P until
    /// the mission ends, and `done -> P` asks for it at the end, so neither is a real choice.
    fn or(mut self, other: Option<&Expr>, is_wanted: bool) -> Self {
        match other.and_then(says_ended).map(|has_ended| has_ended == is_wanted) {
            Some(true) => {}
            Some(false) => self.once = true,
            None => self.has_alternative = true,
        }
        self
    }

    /// The contexts of the two sides of `and`, `or` or `->`. A side is given if it has no temporal operator.
    fn sides(&self, joint: BinaryOp, [a, b]: [Option<&Expr>; 2]) -> [Self; 2] {
        let left = if joint == BinaryOp::Implies { self.negated().premise() } else { self.clone() };
        if (joint == BinaryOp::And) == self.wanted {
            return [left, self.clone()];
        }
        let right = self.clone().or(a, left.wanted);
        [left.or(b, self.wanted), right]
    }

    /// What a region is for, if the part is true when the robot is `inside` it, or else when it is outside.
    fn kind(&self, inside: bool) -> Kind {
        match inside == self.wanted {
            _ if self.is_premise => Kind::Zone,
            true if self.once || self.begins_later => Kind::Goal,
            _ if self.once || !self.lasts || self.has_alternative => Kind::Zone,
            true => Kind::Fence,
            false => Kind::KeepOut,
        }
    }
}

/// Whether a condition says that the mission has ended, or that it has not. Most say neither.
fn says_ended(condition: &Expr) -> Option<bool> {
    match &condition.kind {
        ExprKind::Status(Status::Done | Status::Failed) => Some(true),
        ExprKind::Not(inner) => says_ended(inner).map(|has_ended| !has_ended),
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, a, b) => {
            says_ended(a).filter(|&own| says_ended(b) == Some(own))
        }
        _ => None,
    }
}

struct Reader<'m> {
    loaded: &'m LoadedModel,
    uses: Vec<Use<'m>>,
    steps: usize,
}

impl<'m> Reader<'m> {
    fn formula(&mut self, formula: &'m Formula, mut context: Context<'m>) {
        let (joint, both) = match &formula.kind {
            FormulaKind::Atom(atom) => return self.condition(atom, context),
            FormulaKind::Not(inner) => return self.formula(inner, context.negated()),
            FormulaKind::Quantified(_, list, body) => return self.formula(body, context.binding(list)),
            FormulaKind::Always(interval, body) | FormulaKind::Eventually(interval, body) => {
                if matches!(formula.kind, FormulaKind::Always(..)) == context.wanted {
                    let from = interval.as_ref().map(|own| &own.lower).filter(|from| from.constant);
                    context.lasts = true;
                    context.begins_later |=
                        from.is_some_and(|from| self.loaded.real(from).is_ok_and(|t| t > 0.0));
                } else {
                    context.once = true;
                }
                return self.formula(body, context);
            }
            FormulaKind::Until(_, hold, goal) if context.wanted => {
                self.formula(hold, Context { lasts: true, ..context.clone() });
                return self.formula(goal, Context { once: true, ..context });
            }
            // What must not come about is the goal. The other side only says for how long.
            FormulaKind::Until(_, hold, goal) => {
                self.formula(hold, context.premise());
                return self.formula(goal, Context { lasts: true, ..context });
            }
            FormulaKind::And(a, b) => (BinaryOp::And, [&**a, &**b]),
            FormulaKind::Or(a, b) => (BinaryOp::Or, [&**a, &**b]),
            FormulaKind::Implies(a, b) => (BinaryOp::Implies, [&**a, &**b]),
        };
        let atoms = both.map(|side| if let FormulaKind::Atom(atom) = &side.kind { Some(atom) } else { None });
        both.into_iter().zip(context.sides(joint, atoms)).for_each(|(side, own)| self.formula(side, own));
    }

    fn add(&mut self, place: &'m Expr, radius: Option<&'m Expr>, kind: Kind, context: &Context<'m>) {
        let radius = radius.map(|radius| context.resolve(radius));
        self.uses.push(Use { place: context.resolve(place), radius, kind });
    }

    fn condition(&mut self, expr: &'m Expr, context: Context<'m>) {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return;
        }
        match &expr.kind {
            ExprKind::Not(inner) => self.condition(inner, context.negated()),
            ExprKind::Binary(joint @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Implies), a, b) => {
                let [left, right] = context.sides(*joint, [Some(&**a), Some(&**b)]);
                self.condition(a, left);
                self.condition(b, right);
            }
            ExprKind::Reduce(Reduction::All | Reduction::Any, each) => {
                let inner = context.binding(&each.list);
                each.filter.iter().for_each(|filter| self.condition(filter, inner.premise()));
                // `all([P, Q])` has its conditions in the list.
                match (&each.item.kind, &each.list.kind) {
                    (ExprKind::Local(_), ExprKind::List(items)) => {
                        items.iter().for_each(|item| self.condition(item, context.clone()));
                    }
                    _ => self.condition(&each.item, inner),
                }
            }
            ExprKind::Call(id, arguments) if expr.ty == Type::Bool => {
                let locals = arguments.iter().map(|argument| context.resolve(argument)).collect();
                self.condition(&self.loaded.model[*id].body, Context { locals, ..context });
            }
            ExprKind::Relation(relations, a, b) => {
                let kind = context.kind(!relations.meets(RelationSet::DC));
                [a, b].into_iter().for_each(|region| self.add(region, None, kind, &context));
            }
            ExprKind::Builtin(Builtin::Within, both) => {
                self.add(&both[1], None, context.kind(true), &context)
            }
            ExprKind::Binary(BinaryOp::Less | BinaryOp::LessOrEqual, small, large)
            | ExprKind::Binary(BinaryOp::Greater | BinaryOp::GreaterOrEqual, large, small) => {
                self.distance(small, large, true, &context);
                self.distance(large, small, false, &context);
            }
            // In arithmetic, or in the condition of an `if`, neither truth value is the good one. The names that a
            // comprehension binds in there are not followed.
            _ => subexpressions(expr).into_iter().for_each(|part| self.condition(part, context.premise())),
        }
    }

    /// One side of a comparison, which is true if that side is below the `limit` (`is_near`), or else above it.
    fn distance(&mut self, side: &'m Expr, limit: &'m Expr, is_near: bool, context: &Context<'m>) {
        let kind = context.kind(is_near);
        match &side.kind {
            ExprKind::Builtin(Builtin::Distance, both) => {
                // To stay near a wall is not to stay inside it.
                let kind = if kind == Kind::Fence { Kind::Zone } else { kind };
                let regions = both.iter().filter(|own| own.ty == Type::Region);
                regions.for_each(|region| self.add(region, None, kind, context));
            }
            ExprKind::Builtin(Builtin::Norm, offset) if offset[0].ty == Type::Vector(2) => {
                let ExprKind::Binary(BinaryOp::Subtract, a, b) = &offset[0].kind else { return };
                let moves =
                    |point: &'m Expr| super::bodies::moves(&self.loaded.model, context.resolve(point));
                match [moves(a), moves(b)] {
                    [true, false] => self.add(b, Some(limit), kind, context),
                    [false, true] => self.add(a, Some(limit), kind, context),
                    _ => {}
                }
            }
            _ => self.condition(side, context.premise()),
        }
    }
}

/// Every use of a region in the criteria, in their order.
pub(super) fn uses(loaded: &LoadedModel) -> Vec<Use<'_>> {
    let mut reader = Reader { loaded, uses: Vec::new(), steps: 0 };
    for criterion in &loaded.model.criteria {
        let context = Context { wanted: !criterion.is_mishap(), ..Context::default() };
        criterion.given.iter().for_each(|given| reader.formula(given, context.premise()));
        reader.formula(&criterion.formula, context);
    }
    reader.uses
}
