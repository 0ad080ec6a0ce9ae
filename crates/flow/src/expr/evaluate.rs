//! The walk over an expression.

use pars::model::{
    BinaryOp, Builtin, Comprehension, DefinitionId, Expr, ExprKind, Reduction, SignalId, Type, Variable,
};
use pars::{Diagnostic, Span, arithmetic};
use smallvec::SmallVec;
use vipars_base::operator::{Binary, Unary};

use super::value::Tag;
use super::{Fault, LoadedModel, Machine, Memory, Num, Slot, Value, builtin, navigation, region, relation};

/// Evaluates expressions against one run's memory and one process's variables.
pub struct Evaluator<'a> {
    loaded: &'a LoadedModel,
    machine: &'a Machine,
    memory: &'a Memory,
    declared: &'a [Variable],
    variables: &'a [Option<Value>],
    /// Functions' parameters and bound names, innermost last.
    locals: Vec<Value>,
    /// Where the locals of the function being evaluated begin.
    base: usize,
    /// Whether a region keeps both arms of each `if` in it, so that its parts are the same in every run and instant.
    keeps_parts: bool,
    /// Inside a comprehension, the moving region that was evaluated last, with the guard of its checks. A laser asks for
    /// the same `obstacles` in each beam.
    last_region: Option<(DefinitionId, Num, Value)>,
    /// How many comprehensions are being evaluated.
    comprehensions: u32,
}

impl<'a> Evaluator<'a> {
    pub fn new(loaded: &'a LoadedModel, machine: &'a Machine, memory: &'a Memory) -> Self {
        Self {
            loaded,
            machine,
            memory,
            declared: &[],
            variables: &[],
            locals: Vec::new(),
            base: 0,
            keeps_parts: false,
            last_region: None,
            comprehensions: 0,
        }
    }

    /// Lets it read a process's variables.
    pub fn inside(self, declared: &'a [Variable], variables: &'a [Option<Value>]) -> Self {
        Self { declared, variables, ..self }
    }

    /// Binds the next local to an item of a list, as a quantifier does.
    pub fn bind(&mut self, list: &Expr, index: usize) -> Result<(), Fault> {
        let item = self.value(list)?.items()[index].clone();
        self.locals.push(item);
        Ok(())
    }

    /// Makes these arguments the only locals, as the call of a function does.
    pub(crate) fn enter(&mut self, arguments: &[Expr]) -> Result<(), Fault> {
        let arguments = self.values(arguments)?;
        self.base = self.locals.len();
        self.locals.extend(arguments);
        Ok(())
    }

    /// Binds the next local to a value that nothing will read.
    pub fn bind_nothing(&mut self) {
        self.locals.push(Num::FALSE.into());
    }

    pub fn num(&mut self, expr: &Expr) -> Result<Num, Fault> {
        Ok(self.value(expr)?.num())
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value, Fault> {
        let costly =
            matches!(expr.ty, Type::Region | Type::List(..)) && !matches!(expr.kind, ExprKind::Definition(_));
        if expr.constant && costly {
            return self.loaded.cached(expr, || {
                let value = self.compute(expr)?;
                self.machine.settle()?;
                if expr.ty == Type::Region { region::fix(self.machine, &value, expr.span) } else { Ok(value) }
            });
        }
        let value = self.compute(expr);
        self.machine.settle().and(value)
    }

    /// A region as it is now, prepared.
    pub fn region(&mut self, expr: &Expr) -> Result<Value, Fault> {
        region::fix(self.machine, &self.value(expr)?, expr.span)
    }

    fn values(&mut self, exprs: &[Expr]) -> Result<SmallVec<[Value; 4]>, Fault> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value, Fault> {
        let (m, model) = (self.machine, &self.loaded.model);
        Ok(match &expr.kind {
            _ if self.keeps_parts && chooses_region(expr) => self.with_all_parts(expr)?,
            ExprKind::Real(x) => Num::Known(*x).into(),
            ExprKind::Bool(truth) => Num::from(*truth).into(),
            ExprKind::Variant(index) => Num::Known(*index as f64).into(),
            ExprKind::Definition(id) => match self.loaded.definition(*id) {
                Some(value) => value.clone(),
                None if expr.ty == Type::Region && self.comprehensions > 0 && !self.keeps_parts => {
                    self.moving_region(*id)?
                }
                None => self.call(&model[*id].value, SmallVec::new())?,
            },
            ExprKind::Random(id) => self.memory.get(Slot::Random(*id)).cloned().ok_or_else(|| {
                Diagnostic::error(format!("`{}` is read before it is drawn", model[*id].name)).at(expr.span)
            })?,
            ExprKind::Signal(id) => self.signal(*id, false, expr.span)?,
            ExprKind::Previous(id) => self.signal(*id, true, expr.span)?,
            ExprKind::Variable(id) => self.variables[id.index()].clone().ok_or_else(|| {
                Diagnostic::error(format!("`{}` is read before it is bound", self.declared[id.index()].name))
                    .at(expr.span)
                    .hint("what should bind it was aborted or has not run; give it a value first with `let`")
            })?,
            ExprKind::Local(index) => self.locals[self.base + index].clone(),
            ExprKind::Time => {
                let nanoseconds = m.multiply(m.multiply(m.tick, self.loaded.tick), 1e9);
                m.divide(m.unary(Unary::Round, nanoseconds), 1e9).into()
            }
            ExprKind::Status(status) => self.memory.num((*status).into()).into(),
            ExprKind::Vector(items) | ExprKind::List(items) | ExprKind::Record(items) => {
                self.values(items)?.into_iter().collect()
            }
            ExprKind::Range(length) => (0..*length).map(|index| Num::Known(index as f64)).collect(),
            ExprKind::Member(group, index) => self.value(group)?.items()[*index].clone(),
            ExprKind::Index(list, index) => self.index(list, index)?,
            ExprKind::Negate(x) => self.value(x)?.map(&mut |x| m.unary(Unary::Negate, x)),
            ExprKind::Not(condition) => m.not(self.num(condition)?).into(),
            ExprKind::Binary(operator, a, b) => self.binary(*operator, a, b, expr.span)?,
            ExprKind::If(condition, yes, no) => {
                let condition = self.num(condition)?;
                match (m.when(condition, || self.value(yes))?, m.when(m.not(condition), || self.value(no))?) {
                    (Some(yes), Some(no)) => Value::select(m, condition, &yes, &no),
                    (Some(only), None) | (None, Some(only)) => only,
                    (None, None) => return Err(Diagnostic::error("both arms fail").at(expr.span).into()),
                }
            }
            ExprKind::Call(function, arguments) => {
                if let Some((signal, summary)) = self.memory.summary(*function) {
                    // It is still an error to read a signal before it is published.
                    return self.signal(signal, false, expr.span).map(|_| summary.clone());
                }
                let arguments = self.values(arguments)?;
                self.call(&model[*function].body, arguments)?
            }
            ExprKind::Builtin(Builtin::IsBound, variable) => {
                let is_bound = matches!(variable[0].kind, ExprKind::Variable(id) if self.variables[id.index()].is_some());
                Num::from(is_bound).into()
            }
            ExprKind::Builtin(Builtin::Nav2(function), arguments) => {
                let outer = std::mem::replace(&mut self.keeps_parts, true);
                let values = self.values(arguments);
                self.keeps_parts = outer;
                m.locate(expr.span);
                navigation::apply((self.loaded, m), *function, &values?, arguments, expr)?
            }
            ExprKind::Builtin(function, arguments) => {
                let mut values = self.values(arguments)?;
                values.extend(self.precise_weights(*function, arguments, &values)?);
                m.locate(expr.span);
                builtin::apply(m, *function, &values, arguments)
            }
            ExprKind::Comprehension(each) => {
                let list = self.value(&each.list)?;
                self.comprehensions += 1;
                let items =
                    list.items().iter().map(|item| self.with_local(item, |this| this.value(&each.item)));
                let items = items.collect::<Result<_, _>>();
                self.comprehensions -= 1;
                self.last_region.take_if(|_| self.comprehensions == 0);
                items?
            }
            ExprKind::Reduce(reduction, each) => self.reduce(*reduction, each, expr)?,
            ExprKind::Relation(relations, a, b) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                m.locate(expr.span);
                relation::holds(m, *relations, &a, &b).into()
            }
            ExprKind::Map(path, unknown_is_free) => {
                let free = unknown_is_free.as_ref().map(|free| self.num(free)).transpose()?;
                self.loaded.map(path, free == Some(Num::TRUE), expr.span)?
            }
        })
    }

    fn moving_region(&mut self, id: DefinitionId) -> Result<Value, Fault> {
        let (guard, model) = (self.machine.guard(), &self.loaded.model);
        if let Some((.., region)) = self.last_region.as_ref().filter(|last| (last.0, last.1) == (id, guard)) {
            return Ok(region.clone());
        }
        let region = self.call(&model[id].value, SmallVec::new())?;
        self.last_region = Some((id, guard, region.clone()));
        Ok(region)
    }

    /// A region that is chosen during the run, with the parts that are not chosen as absent ones.
    fn with_all_parts(&mut self, expr: &Expr) -> Result<Value, Fault> {
        let (ExprKind::If(condition, yes, no), Type::Region) = (&expr.kind, &expr.ty) else {
            let error =
                Diagnostic::error("Nav2 cannot tell which things this region is made of").at(expr.span);
            return Err(error
                .hint("in `unmapped`, choose between regions with `if`, and keep none in a signal")
                .into());
        };
        let (m, condition) = (self.machine, self.num(condition)?);
        let mut arm = |is_chosen: Num, arm| {
            let value = match is_chosen == Num::FALSE {
                true => m.tolerate(|| self.value(arm)).0.ok(),
                false => m.when(is_chosen, || self.value(arm))?,
            };
            Ok::<_, Fault>(value.unwrap_or_else(|| Value::Group(Tag::Made(Builtin::Empty), [].into())))
        };
        Ok(Value::Group(
            Tag::Either,
            [condition.into(), arm(condition, yes)?, arm(m.not(condition), no)?].into(),
        ))
    }

    /// A probability and its complement, each with the digits that a subtraction from 1 would lose.
    pub fn with_complement(&mut self, probability: &Expr) -> Result<[Num; 2], Fault> {
        if let Some(pair) = self.written_pair(probability)? {
            return Ok(pair);
        }
        let p = self.num(probability)?;
        Ok([p, self.machine.complement(p)])
    }

    /// As [`Self::with_complement`], if the expression may be `1 - q`: directly, or in a definition, a function or an `if`.
    fn written_pair(&mut self, expr: &Expr) -> Result<Option<[Num; 2]>, Fault> {
        let (m, model) = (self.machine, &self.loaded.model);
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Subtract, one, q) if matches!(one.kind, ExprKind::Real(1.0)) => {
                self.with_complement(q).map(|[q, p]| Some([p, q]))
            }
            ExprKind::Definition(id) => {
                self.with_frame(SmallVec::new(), |this| this.written_pair(&model[*id].value))
            }
            ExprKind::Call(function, arguments) => {
                let arguments = self.values(arguments)?;
                self.with_frame(arguments, |this| this.written_pair(&model[*function].body))
            }
            ExprKind::If(condition, yes, no) => {
                let condition = self.num(condition)?;
                let yes = m.when(condition, || self.with_complement(yes))?.unwrap_or([Num::FALSE; 2]);
                let no = m.when(m.not(condition), || self.with_complement(no))?.unwrap_or([Num::FALSE; 2]);
                Ok(Some([0, 1].map(|side| m.select(condition, yes[side], no[side]))))
            }
            _ => Ok(None),
        }
    }

    /// The weights of a discrete distribution's outcomes, where the way in which they are written keeps more digits
    /// than their `values` do. They become a further argument of the distribution, which only the filter reads.
    fn precise_weights(
        &mut self,
        function: Builtin,
        arguments: &[Expr],
        values: &[Value],
    ) -> Result<Option<Value>, Fault> {
        Ok(match (function, arguments.first().map(|first| &first.kind)) {
            (Builtin::Bernoulli, _) => self.written_pair(&arguments[0])?.map(Value::from_iter),
            (Builtin::Choice | Builtin::Mixture, Some(ExprKind::List(items))) => {
                let precise =
                    |(item, plain): (&Expr, Num)| Ok(self.written_pair(item)?.map_or(plain, |pair| pair[0]));
                let weights =
                    items.iter().zip(values[0].leaves()).map(precise).collect::<Result<Value, Fault>>()?;
                (weights != values[0]).then_some(weights)
            }
            _ => None,
        })
    }

    fn call(&mut self, body: &Expr, arguments: SmallVec<[Value; 4]>) -> Result<Value, Fault> {
        self.with_frame(arguments, |this| this.value(body))
    }

    /// Does some work in which these arguments are the only locals.
    fn with_frame<T>(&mut self, arguments: SmallVec<[Value; 4]>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.base, self.locals.len());
        self.locals.extend(arguments);
        let result = work(self);
        self.locals.truncate(std::mem::replace(&mut self.base, outer));
        result
    }

    fn with_local<T>(&mut self, local: &Value, work: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(local.clone());
        let result = work(self);
        self.locals.pop();
        result
    }

    fn signal(&self, id: SignalId, previous: bool, span: Span) -> Result<Value, Fault> {
        let (slot, flag) = match previous {
            false => (Slot::Signal(id), Slot::Published(id)),
            true => (Slot::Previous(id), Slot::PreviouslyPublished(id)),
        };
        let published = self.memory.get(flag).map_or(Num::TRUE, Value::num);
        let name = &self.loaded.model[id].name;
        let Some(value) = self.memory.get(slot).filter(|_| published != Num::FALSE) else {
            let when = if previous {
                "was not published before this instant"
            } else {
                "is read before it is published"
            };
            let hint = format!("declare its first value, as in `signal {name} = …`");
            return Err(Diagnostic::error(format!("the signal `{name}` {when}")).at(span).hint(hint).into());
        };
        self.machine.locate(span);
        self.machine.require(published, "a signal is read before it is published", String::new);
        Ok(value.clone())
    }

    fn index(&mut self, list: &Expr, index: &Expr) -> Result<Value, Fault> {
        let m = self.machine;
        let (list, at) = (self.value(list)?, self.num(index)?);
        let items = list.items();
        m.locate(index.span);
        let inside = m.all([m.at_most(0.0, at), m.less(at, items.len() as f64), (!items.is_empty()).into()]);
        m.require(inside, "the index is out of range", || {
            format!("this is {at}, and the length is {}", items.len())
        });
        m.require(m.equal(at, m.unary(Unary::Floor, at)), "the index is fractional", || {
            format!("this is {at}")
        });
        m.settle()?;
        Ok(match at {
            Num::Known(at) => items[at as usize].clone(),
            Num::Node(_) => Value::pick(m, &items.iter().collect::<Vec<_>>(), at),
        })
    }

    /// Whether a condition holds, evaluating it only where `needed`. It is false elsewhere.
    pub(crate) fn holds_if(&mut self, needed: Num, condition: &Expr) -> Result<Num, Fault> {
        let m = self.machine;
        Ok(m.when(needed, || self.num(condition))?.map_or(Num::FALSE, |holds| m.and(needed, holds)))
    }

    fn binary(&mut self, operator: BinaryOp, a: &Expr, b: &Expr, span: Span) -> Result<Value, Fault> {
        let m = self.machine;
        let a = self.value(a)?;
        if let BinaryOp::And | BinaryOp::Or | BinaryOp::Implies = operator {
            let decides = if operator == BinaryOp::Or { a.num() } else { m.not(a.num()) };
            let b = m.when(m.not(decides), || self.num(b))?.unwrap_or(Num::FALSE);
            return Ok(if operator == BinaryOp::And { m.and(a.num(), b) } else { m.or(decides, b) }.into());
        }
        let b = self.value(b)?;
        m.locate(span);
        if let Some(operator) = arithmetic::componentwise(operator) {
            return Ok(componentwise(m, operator, &a, &b));
        }
        if operator == BinaryOp::Concatenate {
            return Ok(a.items().iter().chain(b.items()).cloned().collect());
        }
        let holds = arithmetic::compare(m, operator, &a.leaves(), &b.leaves());
        Ok(holds.expect("every other operator is a comparison").into())
    }

    fn reduce(&mut self, reduction: Reduction, each: &Comprehension, expr: &Expr) -> Result<Value, Fault> {
        let m = self.machine;
        let list = self.value(&each.list)?;
        // Whether some item has counted or, for `any` and `all`, has decided the result.
        let mut found = Num::FALSE;
        let mut result = Value::of_type(&expr.ty, &mut || Num::FALSE).unwrap_or(Num::FALSE.into());
        let mut place = Num::Known(-1.0);
        for (index, local) in list.items().iter().enumerate() {
            let needed =
                if let Reduction::Any | Reduction::All = reduction { m.not(found) } else { Num::TRUE };
            let (passes, item) = self.with_local(local, |this| {
                let passes = match &each.filter {
                    Some(filter) => m.when(needed, || this.num(filter))?.unwrap_or(Num::FALSE),
                    None => Num::TRUE,
                };
                Ok::<_, Fault>((passes, m.when(m.and(needed, passes), || this.value(&each.item))?))
            })?;
            let Some(item) = item else { continue };
            m.locate(expr.span);
            match reduction {
                Reduction::Any => found = m.or(found, m.and(passes, item.num())),
                Reduction::All => found = m.or(found, m.and(passes, m.not(item.num()))),
                Reduction::Sum => {
                    let item = item.map(&mut |x| m.select(passes, x, 0.0));
                    result = componentwise(m, Binary::Add, &result, &item);
                }
                Reduction::Min | Reduction::Max | Reduction::Argmin => {
                    let (best, x) = (result.num(), item.num());
                    let improves = m.and(passes, m.or(m.not(found), m.less(x, best)));
                    place = m.select(improves, index as f64, place);
                    let better = if reduction == Reduction::Max { m.max(best, x) } else { m.min(best, x) };
                    result = m.select(passes, m.select(found, better, x), best).into();
                    found = m.or(found, passes);
                }
            }
        }
        m.locate(expr.span);
        if let Reduction::Min | Reduction::Max = reduction {
            m.require(found, "there is no least or greatest of nothing", || {
                "no item is left in this list".into()
            });
        }
        Ok(match reduction {
            Reduction::Any => found.into(),
            Reduction::All => m.not(found).into(),
            Reduction::Argmin => place.into(),
            Reduction::Sum | Reduction::Min | Reduction::Max => result,
        })
    }
}

/// Whether an expression gives one region or another, or one list of them or another, depending on the run.
fn chooses_region(expr: &Expr) -> bool {
    let item = if let Type::List(item, _) = &expr.ty { item } else { &expr.ty };
    *item == Type::Region
        && match &expr.kind {
            ExprKind::If(choice, ..) | ExprKind::Index(_, choice) => !choice.constant,
            kind => matches!(kind, ExprKind::Signal(_) | ExprKind::Previous(_)),
        }
}

/// An operation on reals and vectors, where a real goes with every component.
fn componentwise(m: &Machine, operator: Binary, a: &Value, b: &Value) -> Value {
    match (a, b) {
        (Value::Num(a), _) => b.map(&mut |b| m.binary(operator, *a, b)),
        (_, Value::Num(b)) => a.map(&mut |a| m.binary(operator, a, *b)),
        _ => a.items().iter().zip(b.items()).map(|(a, b)| m.binary(operator, a.num(), b.num())).collect(),
    }
}
