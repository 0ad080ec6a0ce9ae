//! Arithmetic with its validity checks. A check on known numbers fails at once; one on unknown numbers is
//! kept, under the guard of the `if` arms around it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use pars::arithmetic::{self, NOT_FINITE};
use pars::{Diagnostic, Span};
use rustc_hash::FxHashMap;
use vipars_base::keyed;
use vipars_base::keyed::Key;
use vipars_base::operator::{Binary, Unary};

use super::graph::{Draw, Draws, Graph, Num, Operation, Variate};
use super::range::Overflow;

/// An error of the model, found while running it.
pub type Fault = Box<Diagnostic>;

/// A run fails if `guard` and `violated` are both true.
#[derive(Clone, Debug)]
pub struct Check {
    pub guard: Num,
    pub violated: Num,
    pub span: Span,
    pub cause: std::borrow::Cow<'static, str>,
}

/// Gives the value of a variate at an event made by [`Key::at`]. The last argument has a discrete draw's weights.
pub type Variates = dyn Fn(Variate, Key, &[f64]) -> f64 + Send + Sync;

/// Where draws come from, as far as that differs from the keyed generator at their own sites.
#[derive(Clone, Default)]
pub struct Luck {
    /// The keys that some sites take in place of their own, to meet the luck of another mission.
    pub keys: Option<Arc<FxHashMap<Key, Key>>>,
    /// Takes the generator's place in a machine that computes. It gets the draws of [`Draws::Weighted`].
    pub variates: Option<Arc<Variates>>,
}

/// Computes or records the operations of one instant, or of a part of one.
pub struct Machine {
    pub graph: RefCell<Graph>,
    pub checks: RefCell<Vec<Check>>,
    pub tick: Num,
    /// The run, if draws are to be made and not recorded.
    run: Option<Key>,
    pub(super) luck: Luck,
    guard: Cell<Num>,
    span: Cell<Span>,
    /// The first failed check since [`Machine::settle`]. Arithmetic goes on with zeros until then.
    failure: RefCell<Option<Fault>>,
}

macro_rules! binary_methods {
    ($($name:ident: $operator:ident),*) => {$(
        pub(crate) fn $name(&self, a: impl Into<Num>, b: impl Into<Num>) -> Num {
            self.binary(Binary::$operator, a.into(), b.into())
        }
    )*};
}

impl Machine {
    /// A machine that computes one instant of one run.
    pub fn computing(run: Key, tick: u32) -> Self {
        Self::new(Graph::new(Overflow::Checked), f64::from(tick).into(), Some(run))
    }

    /// A machine that records any instant of any run.
    pub fn recording(overflow: Overflow, draws: Draws) -> Self {
        let mut graph = Graph::new(overflow);
        graph.draws = draws;
        let tick = graph.record(Operation::Tick, &[]);
        Self::new(graph, tick, None)
    }

    fn new(graph: Graph, tick: Num, run: Option<Key>) -> Self {
        Self {
            graph: RefCell::new(graph),
            checks: RefCell::default(),
            tick,
            run,
            luck: Luck::default(),
            guard: Cell::new(Num::TRUE),
            span: Cell::default(),
            failure: RefCell::default(),
        }
    }

    pub fn with_luck(mut self, luck: &Luck) -> Self {
        if luck.variates.is_some() {
            self.graph.get_mut().draws = Draws::Weighted;
        }
        self.luck = luck.clone();
        self
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.run.is_none()
    }

    /// The condition under which the expression at hand is reached: that of the `if` arms around it.
    pub fn guard(&self) -> Num {
        self.guard.get()
    }

    /// Sets the place in the source at which the following checks report their errors.
    pub(crate) fn locate(&self, span: Span) {
        self.span.set(span);
    }

    /// Fails the run unless `valid`. `detail` describes the values for the message.
    pub fn require(&self, valid: Num, cause: &'static str, detail: impl FnOnce() -> String) {
        if valid == Num::FALSE {
            let fault = || Box::new(Diagnostic::error(cause).label(self.span.get(), detail()));
            self.failure.borrow_mut().get_or_insert_with(fault);
        } else if valid != Num::TRUE {
            self.keep_check(self.not(valid), cause);
        }
    }

    fn keep_check(&self, violated: Num, cause: &'static str) {
        let check = Check { guard: self.guard(), violated, span: self.span.get(), cause: cause.into() };
        self.checks.borrow_mut().push(check);
    }

    /// Reports the first check that has failed.
    pub fn settle(&self) -> Result<(), Fault> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Evaluates work whose checks apply only if `condition` holds. It gives nothing if the condition is known to be
    /// false, or if the work is sure to fail where the condition is true.
    pub fn when<T>(
        &self,
        condition: Num,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        self.settle()?;
        if condition == Num::FALSE {
            return Ok(None);
        }
        let outer = self.guard.replace(self.and(self.guard(), condition));
        let result = work();
        let result = self.settle().and(result);
        let guard = self.guard.replace(outer);
        match result {
            Err(fault) if condition != Num::TRUE => {
                let span = fault.labels.first().map_or(self.span.get(), |label| label.0);
                self.checks.borrow_mut().push(Check {
                    guard,
                    violated: Num::TRUE,
                    span,
                    cause: fault.message.into(),
                });
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// Evaluates without failing the run. It gives the result, and the condition under which it is faulty.
    pub(crate) fn tolerate<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> (Result<T, Fault>, Num) {
        let outer = self.checks.take();
        let result = work();
        let result = self.settle().and(result);
        let checks = self.checks.replace(outer);
        let faulty = self.any(checks.iter().map(|check| self.and(check.guard, check.violated)));
        let faulty = self.or(faulty, result.is_err());
        (result, faulty)
    }

    /// Checks that a result is finite. `written` describes the operation for the message.
    pub(super) fn finite(&self, x: Num, written: impl FnOnce() -> String) -> Num {
        match x {
            Num::Known(known) if !known.is_finite() => {
                self.require(Num::FALSE, NOT_FINITE, || format!("this computes {}", written()));
                return Num::FALSE;
            }
            Num::Node(node) if self.graph.borrow()[node].doubtful => self.require_moderate(x),
            _ => {}
        }
        x
    }

    /// Checks that `x` is no larger than the graph assumes.
    pub(crate) fn require_moderate(&self, x: Num) {
        let limit = self.graph.borrow().overflow.limit();
        self.keep_check(self.binary(Binary::Exceeds, x, limit.into()), NOT_FINITE);
    }

    pub fn record(&self, operation: Operation, operands: &[Num]) -> Num {
        self.graph.borrow_mut().record(operation, operands)
    }

    pub fn unary(&self, operator: Unary, x: Num) -> Num {
        let result = self.graph.borrow_mut().unary(operator, x);
        self.finite(result, || operator.written(x))
    }

    pub fn binary(&self, operator: Binary, a: Num, b: Num) -> Num {
        let result = match (a, b) {
            (Num::Known(a), Num::Known(b)) => operator.apply(a, b).into(),
            _ => self.graph.borrow_mut().binary(operator, a, b),
        };
        self.finite(result, || operator.written(a, b))
    }

    binary_methods!(add: Add, subtract: Subtract, multiply: Multiply, divide: Divide, ratio: Ratio);
    binary_methods!(min: Min, max: Max, less: Less, equal: Equal, and: And, or: Or);

    pub fn not(&self, condition: Num) -> Num {
        self.unary(Unary::Not, condition)
    }

    pub(crate) fn at_most(&self, a: impl Into<Num>, b: impl Into<Num>) -> Num {
        self.not(self.less(b, a))
    }

    pub fn any(&self, conditions: impl IntoIterator<Item = Num>) -> Num {
        conditions.into_iter().fold(Num::FALSE, |any, condition| self.or(any, condition))
    }

    pub fn all(&self, conditions: impl IntoIterator<Item = Num>) -> Num {
        conditions.into_iter().fold(Num::TRUE, |all, condition| self.and(all, condition))
    }

    pub fn select(&self, condition: Num, yes: impl Into<Num>, no: impl Into<Num>) -> Num {
        self.graph.borrow_mut().select(condition, yes.into(), no.into())
    }

    pub fn ceil(&self, x: Num) -> Num {
        arithmetic::ceil(self, x)
    }

    pub(super) fn dot(&self, a: &[Num], b: &[Num]) -> Num {
        arithmetic::dot(self, a, b)
    }

    pub(super) fn norm(&self, v: &[Num]) -> Num {
        arithmetic::norm(self, v)
    }

    /// One minus a probability. Near 1, a double keeps few digits of the difference, so a probability that is a
    /// decimal of at most 15 places gives the complement of that decimal: 0.999999999999 gives exactly 1e-12.
    pub(super) fn complement(&self, p: Num) -> Num {
        let rest = self.subtract(1.0, p);
        let places = self.multiply(self.min(self.max(rest, 0.0), 0.5), 1e15);
        let decimal = self.divide(self.unary(Unary::Round, places), 1e15);
        self.select(self.equal(self.subtract(1.0, decimal), p), decimal, rest)
    }

    pub(super) fn draw(&self, site: Key, variate: Variate, occurrence: Num, weights: &[Num]) -> Num {
        let (Some(run), Num::Known(tick), Num::Known(occurrence)) = (self.run, self.tick, occurrence) else {
            return self.record(Operation::Draw(Draw { site, variate }), &[&[occurrence], weights].concat());
        };
        let event = site.at(tick as u32, occurrence);
        if let Some(variates) = &self.luck.variates {
            let weights: Vec<_> = weights.iter().filter_map(|weight| weight.known()).collect();
            return Num::Known(variates(variate, event, &weights));
        }
        let bits = run.bits(event);
        Num::Known(match variate {
            Variate::Discrete | Variate::Exponential => unreachable!("these are only recorded"),
            Variate::Uniform => keyed::uniform(bits),
            Variate::FirstNormal => keyed::normals((bits >> 32) as u32, bits as u32).0.into(),
            Variate::SecondNormal => keyed::normals((bits >> 32) as u32, bits as u32).1.into(),
        })
    }
}
