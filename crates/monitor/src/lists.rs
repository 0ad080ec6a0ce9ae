//! Evaluates what runs over the items of a list field, whose length changes from sample to sample.

use vipars_base::operator::{Binary, Unary};
use vipars_logic::Truth;

use super::fields::NeedId;
use super::term::{Now, Real, Test, binary};

/// A list field that is run over.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loop {
    pub list: NeedId,
    /// How many such loops it stands in.
    pub depth: usize,
}

/// The `min`, `max` or `sum` of a comprehension over a list field.
#[derive(Debug)]
pub(super) struct Reduction {
    pub over: Loop,
    pub operator: Binary,
    pub of_nothing: f64,
    /// Whether an item counts, and its number.
    pub filter: Test,
    pub item: Real,
}

/// The least and the greatest value that a number may have.
type Bounds = [f64; 2];

const ANY: Bounds = [f64::NEG_INFINITY, f64::INFINITY];

fn extreme(operator: Binary, a: Bounds, b: Bounds) -> Bounds {
    [0, 1].map(|end| binary(operator, a[end], b[end]))
}

impl Now<'_> {
    /// Makes each item the present one in turn, unless the list is unknown.
    pub(super) fn each(&self, Loop { list, depth }: Loop) -> Option<impl Iterator<Item = ()>> {
        Some((0..self.items(list)?.len() as u32).map(move |index| self.fields.move_cursor(depth, index)))
    }

    pub(super) fn for_all(&self, over: Loop, test: &Test) -> Truth {
        self.each(over).map_or(Truth::Unknown, |items| Truth::all(items.map(|()| self.kleene(test))))
    }

    pub(super) fn reduce(&self, Reduction { over, operator, of_nothing, filter, item }: &Reduction) -> f64 {
        let step = |result, ()| match self.kleene(filter) {
            Truth::True => binary(*operator, result, self.real(item)),
            Truth::False => result,
            Truth::Unknown => f64::NAN,
        };
        self.each(*over).map_or(f64::NAN, |items| items.fold(*of_nothing, step))
    }

    /// Decides a comparison although a side is unknown, if the known items of a `min` or `max` do. So one beam that is
    /// NaN does not hide another that is near.
    #[cold]
    pub(super) fn compare_bounds(
        &self,
        sides: &[Real; 2],
        holds: &dyn Fn(std::cmp::Ordering) -> bool,
    ) -> Truth {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let [Some(a), Some(b)] = sides.each_ref().map(|side| self.bounds(side)) else {
            return Truth::Unknown;
        };
        let orders = [(Less, a[0] < b[1]), (Equal, a[0] <= b[1] && b[0] <= a[1]), (Greater, a[1] > b[0])];
        let possible = || orders.iter().filter(|order| order.1).map(|order| holds(order.0));
        match (possible().any(|holds| holds), possible().any(|holds| !holds)) {
            (true, false) => Truth::True,
            (false, true) => Truth::False,
            _ => Truth::Unknown,
        }
    }

    /// The bounds of a number, unless no value that it is made of is known.
    fn bounds(&self, real: &Real) -> Option<Bounds> {
        let known = |number: f64| (!number.is_nan()).then_some([number; 2]);
        let bounds = match real {
            Real::Fold(operator @ (Binary::Min | Binary::Max), first, list) => {
                let each = self.items(*list)?.iter().map(|item| item.number().and_then(known).unwrap_or(ANY));
                each.fold([*first; 2], |result, item| extreme(*operator, result, item))
            }
            Real::Reduce(reduction) if reduction.operator != Binary::Add => {
                let Reduction { over, operator, of_nothing, filter, item } = &**reduction;
                let each = self.each(*over)?.map(|()| match self.kleene(filter) {
                    Truth::True => self.bounds(item).unwrap_or(ANY),
                    Truth::False => [*of_nothing; 2],
                    Truth::Unknown => ANY,
                });
                each.fold([*of_nothing; 2], |result, item| extreme(*operator, result, item))
            }
            Real::Unary(Unary::Negate, x) => self.bounds(x).map(|[low, high]| [-high, -low])?,
            Real::Binary(operator @ (Binary::Min | Binary::Max), operands) => {
                // A constant says nothing about the sample, so it does not bound a number that is unknown.
                let [a, b] = operands.each_ref().map(|operand| self.bounds(operand));
                let is_constant = operands.iter().any(|operand| matches!(operand, Real::Constant(_)));
                (!is_constant || a.and(b).is_some())
                    .then(|| extreme(*operator, a.unwrap_or(ANY), b.unwrap_or(ANY)))?
            }
            Real::Binary(
                operator @ (Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide),
                operands,
            ) => {
                let [a, b] = [self.bounds(&operands[0])?, self.bounds(&operands[1])?];
                let is_monotone = *operator != Binary::Divide || b[0] == b[1] && b[0] != 0.0;
                let corners = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| operator.apply(a[i], b[j]));
                (is_monotone && !corners.iter().any(|corner| corner.is_nan())).then_some(())?;
                let bounds = [f64::min, f64::max].map(|pick| corners.into_iter().fold(corners[0], pick));
                // Arithmetic whose result is certainly infinite is unknown.
                (bounds[0] < f64::INFINITY && bounds[1] > f64::NEG_INFINITY).then_some(bounds)?
            }
            _ => known(self.real(real))?,
        };
        (bounds != ANY).then_some(bounds)
    }
}
