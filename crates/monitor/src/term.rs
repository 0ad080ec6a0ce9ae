//! Expressions over a log's fields, and their value at a sample. What is unknown stays unknown: a number as NaN,
//! and a truth as Kleene's third value. The arithmetic is that of models.

use std::cell::RefCell;
use std::sync::Arc;

use indexmap::IndexMap;
use pars::Span;
use pars::arithmetic::{self, Arithmetic};
use pars::model::RelationSet;
use vipars_base::operator::{Binary, Unary};
use vipars_logic::Truth;
use vipars_logic::network::Question;

use super::chronicles::Chronicles;
use super::fields::{Fields, NeedId};
use super::lists::{Loop, Reduction};
use super::scene::{RegionId, Scene};
use super::{Time, Value};

/// A number. Operands are shared, because a function of a vector repeats them in each component.
#[derive(Clone, Debug)]
pub(super) enum Real {
    Constant(f64),
    Field(NeedId),
    /// The third component of a vector, which is 0 if the log has none.
    Height(NeedId),
    /// The sample's time in milliseconds.
    Time,
    Unary(Unary, Arc<Real>),
    Binary(Binary, Arc<[Real; 2]>),
    /// A length, with 1 in place of 0.
    OneIfZero(Arc<Real>),
    /// A number and its two bounds, with the place of the call.
    Clamp(Arc<[Real; 3]>, Span),
    If(Arc<Test>, Arc<[Real; 2]>),
    /// The index of the present item of the list that is run over at this depth.
    Index(usize),
    Reduce(Arc<Reduction>),
    /// The items of a list field, folded from a first value.
    Fold(Binary, f64, NeedId),
    Length(NeedId),
    Distance(Box<[Real; 2]>, RegionId),
    /// The distance between two regions.
    Separation(RegionId, RegionId),
}

/// A condition on one sample.
#[derive(Clone, Debug)]
pub(super) enum Test {
    Constant(bool),
    Field(NeedId),
    Less([Real; 2]),
    AtMost([Real; 2]),
    Equal([Real; 2]),
    Same(Box<[Datum; 2]>),
    IsUnknown(Real),
    /// It holds for each item of a list field.
    ForAll(Loop, Box<Test>),
    /// A list field has this word.
    Has(NeedId, Box<str>),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    Related(RelationSet, RegionId, RegionId),
    /// False if these tests cannot all hold at once, although none of them is false by itself.
    Compatible(Vec<Test>),
    /// The chronicle with this number is recognised at this sample, with these first arguments.
    Recognised(usize, Box<[String]>),
}

/// An expression of any kind.
#[derive(Clone, Debug)]
pub(super) enum Datum {
    Field(NeedId),
    Word(Value),
    Real(Real),
    Test(Test),
    If(Test, Box<[Datum; 2]>),
}

/// What expressions read of one sample.
pub(super) struct Now<'a> {
    pub time: Time,
    pub fields: &'a Fields,
    pub scene: &'a Scene,
    pub chronicles: &'a Chronicles,
    /// The first thing that was wrong with the sample.
    pub fault: &'a RefCell<Option<String>>,
    pub reversed: &'a ReversedClamps,
}

/// Each call of `clamp` whose bounds have been the wrong way round, with the first such bounds. A model fails there,
/// but a monitor must not stop watching a robot, so it takes the upper bound and warns.
pub(super) type ReversedClamps = RefCell<IndexMap<Span, [f64; 2]>>;

/// The arithmetic on known numbers of the expression at `span`.
pub(super) struct Numbers<'a> {
    pub span: Span,
    pub reversed: &'a ReversedClamps,
}

impl Arithmetic for Numbers<'_> {
    type Num = f64;

    fn constant(&self, x: f64) -> f64 {
        x
    }

    fn unary(&self, operator: Unary, x: f64) -> f64 {
        unary(operator, x)
    }

    #[inline]
    fn binary(&self, operator: Binary, a: f64, b: f64) -> f64 {
        binary(operator, a, b)
    }

    fn one_if_zero(&self, length: f64) -> f64 {
        if length == 0.0 { 1.0 } else { length }
    }

    #[inline]
    fn checked_clamp(&self, x: f64, low: f64, high: f64) -> f64 {
        if low > high {
            self.reversed.borrow_mut().entry(self.span).or_insert([low, high]);
        }
        arithmetic::clamp(self, x, low, high)
    }
}

/// An operation on two numbers, which is NaN (unknown) unless its operands and its result are finite. Only `min` and
/// `max` take an infinity, which a range sensor may report.
#[inline]
pub(super) fn binary(operator: Binary, a: f64, b: f64) -> f64 {
    let result = operator.apply(a, b);
    let selects = matches!(operator, Binary::Min | Binary::Max) && !a.is_nan() && !b.is_nan();
    if selects || a.is_finite() && b.is_finite() && result.is_finite() { result } else { f64::NAN }
}

#[inline]
pub(super) fn unary(operator: Unary, x: f64) -> f64 {
    let result = operator.apply(x);
    if matches!(operator, Unary::Negate | Unary::Abs) || x.is_finite() && result.is_finite() {
        result
    } else {
        f64::NAN
    }
}

impl Now<'_> {
    #[cold]
    pub(super) fn report_fault(&self, cause: impl FnOnce() -> String) {
        self.fault.borrow_mut().get_or_insert_with(cause);
    }

    #[cold]
    fn mistyped<T>(&self, need: NeedId, wanted: &str, unknown: T) -> T {
        self.report_fault(|| {
            format!("`{}` is {}, where {wanted} is needed", self.fields.shown(need), self.fields.value(need))
        });
        unknown
    }

    #[inline(always)]
    pub(super) fn real(&self, real: &Real) -> f64 {
        match real {
            Real::Constant(constant) => *constant,
            Real::Field(need) => self.number(*need),
            _ => self.compute(real),
        }
    }

    #[inline(always)]
    fn number(&self, need: NeedId) -> f64 {
        self.fields.value(need).number().unwrap_or_else(|| self.mistyped(need, "a number", f64::NAN))
    }

    pub(super) fn items(&self, need: NeedId) -> Option<&[Value]> {
        match self.fields.value(need) {
            Value::List(items) => Some(items),
            value if value.number().is_some_and(f64::is_nan) => None,
            _ => self.mistyped(need, "a list", None),
        }
    }

    fn numbers(&self, span: Span) -> Numbers<'_> {
        Numbers { span, reversed: self.reversed }
    }

    fn compute(&self, real: &Real) -> f64 {
        match real {
            Real::Constant(constant) => *constant,
            Real::Height(need) if self.fields.is_absent(*need) => 0.0,
            Real::Field(need) | Real::Height(need) => self.number(*need),
            Real::Time => self.time.as_millis(),
            Real::Index(depth) => self.fields.cursor(*depth).into(),
            Real::Reduce(reduction) => self.reduce(reduction),
            Real::Unary(operator, x) => unary(*operator, self.real(x)),
            Real::Binary(operator, operands) => {
                binary(*operator, self.real(&operands[0]), self.real(&operands[1]))
            }
            Real::OneIfZero(length) => self.numbers(Span::default()).one_if_zero(self.real(length)),
            Real::Clamp(operands, span) => {
                let [x, low, high] = operands.each_ref().map(|operand| self.real(operand));
                self.numbers(*span).checked_clamp(x, low, high)
            }
            Real::If(condition, arms) => match self.truth(condition) {
                Truth::Unknown => f64::NAN,
                known => self.real(&arms[usize::from(known == Truth::False)]),
            },
            Real::Fold(operator, first, need) => self.items(*need).map_or(f64::NAN, |items| {
                let number = |item: &Value| {
                    item.number().unwrap_or_else(|| self.mistyped(*need, "a list of numbers", f64::NAN))
                };
                items.iter().fold(*first, |result, item| match (operator, item) {
                    // Most beams of a scan change nothing, and a test for that is quicker than the operation.
                    (Binary::Min, Value::Number(x)) if *x >= result => result,
                    (Binary::Max, Value::Number(x)) if *x <= result => result,
                    _ => binary(*operator, result, number(item)),
                })
            }),
            Real::Length(need) => self.items(*need).map_or(f64::NAN, |items| items.len() as f64),
            Real::Separation(a, b) => self.scene.separation(*a, *b),
            Real::Distance(point, region) => {
                self.scene.distance([self.real(&point[0]), self.real(&point[1])], *region)
            }
        }
    }

    /// The truth of a test. If its relations between regions are unknown one by one, they are judged together, which
    /// may decide it.
    #[inline(always)]
    pub(super) fn truth(&self, test: &Test) -> Truth {
        match self.kleene(test) {
            Truth::Unknown => self.jointly(test),
            known => known,
        }
    }

    #[cold]
    fn jointly(&self, test: &Test) -> Truth {
        if self.scene.is_reasoning() {
            self.scene.judge(self.question(test), std::ptr::from_ref(test) as usize)
        } else {
            Truth::Unknown
        }
    }

    fn question(&self, test: &Test) -> Question {
        let each = |tests: &[Test]| tests.iter().map(|test| self.question(test)).collect();
        match test {
            Test::Related(set, a, b) => Question::Related((*a, *b, *set)),
            Test::Not(inner) => Question::Not(self.question(inner).into()),
            Test::All(tests) => Question::All(each(tests)),
            Test::Any(tests) => Question::Any(each(tests)),
            _ => Question::Known(self.kleene(test)),
        }
    }

    /// The truth of a test in Kleene's logic, with each relation judged by itself.
    #[inline(always)]
    pub(super) fn kleene(&self, test: &Test) -> Truth {
        match test {
            Test::Field(need) => self.flag(*need),
            _ => self.decide(test),
        }
    }

    #[inline(always)]
    fn flag(&self, need: NeedId) -> Truth {
        self.fields
            .value(need)
            .truth()
            .unwrap_or_else(|| self.mistyped(need, "true or false", Truth::Unknown))
    }

    #[inline(always)]
    fn compare(&self, sides: &[Real; 2], holds: impl Fn(std::cmp::Ordering) -> bool) -> Truth {
        match self.real(&sides[0]).partial_cmp(&self.real(&sides[1])) {
            Some(order) => holds(order).into(),
            None => self.compare_bounds(sides, &holds),
        }
    }

    fn decide(&self, test: &Test) -> Truth {
        match test {
            Test::Constant(truth) => (*truth).into(),
            Test::Field(need) => self.flag(*need),
            Test::Less(sides) => self.compare(sides, std::cmp::Ordering::is_lt),
            Test::AtMost(sides) => self.compare(sides, std::cmp::Ordering::is_le),
            Test::Equal(sides) => self.compare(sides, std::cmp::Ordering::is_eq),
            Test::Same(sides) => same(&self.datum(&sides[0]), &self.datum(&sides[1])),
            Test::IsUnknown(real) => self.real(real).is_nan().into(),
            Test::ForAll(over, test) => self.for_all(*over, test),
            Test::Has(need, word) => self.items(*need).map_or(Truth::Unknown, |items| {
                items.iter().any(|item| matches!(item, Value::Text(text) if **text == **word)).into()
            }),
            Test::Not(inner) => !self.kleene(inner),
            Test::All(tests) => Truth::all(tests.iter().map(|test| self.kleene(test))),
            Test::Any(tests) => Truth::any(tests.iter().map(|test| self.kleene(test))),
            Test::Related(set, a, b) => match self.scene.relation(*a, *b) {
                Ok(left) if !left.meets(*set) => Truth::False,
                Ok(left) if !left.meets(set.complement()) => Truth::True,
                Ok(_) | Err(None) => Truth::Unknown,
                Err(Some(cause)) => {
                    self.report_fault(|| cause);
                    Truth::Unknown
                }
            },
            Test::Compatible(tests) => {
                let open = Truth::all(tests.iter().map(|test| self.truth(test))) == Truth::Unknown
                    && self.scene.is_reasoning();
                let all = || Question::All(tests.iter().map(|test| self.question(test)).collect());
                (!open || self.scene.judge(all(), tests.as_ptr() as usize + 1) != Truth::False).into()
            }
            Test::Recognised(chronicle, arguments) => {
                self.chronicles.is_recognised(*chronicle, arguments).into()
            }
        }
    }

    /// Why a test that reads these fields is unknown. It gives nothing if the only possible cause is a result that is
    /// not finite.
    pub(super) fn why_unknown(&self, test: Option<&Test>, needs: &[NeedId]) -> Option<String> {
        fn is_open(now: &Now, test: &Test) -> bool {
            match test {
                Test::Related(..) => now.kleene(test) == Truth::Unknown,
                Test::Not(inner) => is_open(now, inner),
                Test::All(tests) | Test::Any(tests) => tests.iter().any(|test| is_open(now, test)),
                _ => false,
            }
        }
        let is_open = test.is_some_and(|test| is_open(self, test));
        if self.scene.contradicts() && is_open {
            return Some("the relations between regions contradict each other".into());
        }
        let spatial =
            || is_open.then(|| "what is known of the regions does not settle their relation".into());
        needs.iter().find_map(|&need| self.fields.why_unknown(need)).or_else(spatial)
    }

    pub(super) fn datum(&self, datum: &Datum) -> Value {
        match datum {
            Datum::Field(need) => self.fields.value(*need).clone(),
            Datum::Word(word) => word.clone(),
            Datum::Real(real) => Value::Number(self.real(real)),
            Datum::Test(test) | Datum::If(test, _) => match (self.truth(test), datum) {
                (Truth::Unknown, _) => Value::UNKNOWN,
                (known, Datum::If(_, arms)) => self.datum(&arms[usize::from(known == Truth::False)]),
                (known, _) => Value::Bool(known == Truth::True),
            },
        }
    }

    /// How far the numbers in a test are from changing it: positive if it holds, and infinite if it has none.
    /// It is NaN if the test is unknown, and `truth` is its value.
    #[inline]
    pub(super) fn margin(&self, test: &Test, truth: Truth) -> f64 {
        let margin = self.gap(test);
        if margin.is_nan() { certain(truth) } else { margin }
    }

    /// The margin of a test, which is NaN if it depends on something unknown.
    fn gap(&self, test: &Test) -> f64 {
        fn least(gaps: impl Iterator<Item = f64>) -> f64 {
            let (least, unknown) = gaps
                .fold((f64::INFINITY, false), |so_far, gap| (so_far.0.min(gap), so_far.1 || gap.is_nan()));
            if unknown && least >= 0.0 { f64::NAN } else { least }
        }
        match test {
            Test::Less(sides) | Test::AtMost(sides) => self.real(&sides[1]) - self.real(&sides[0]),
            Test::Equal(sides) => -(self.real(&sides[1]) - self.real(&sides[0])).abs(),
            Test::Not(inner) => -self.gap(inner),
            Test::All(tests) => least(tests.iter().map(|test| self.gap(test))),
            Test::Any(tests) => -least(tests.iter().map(|test| -self.gap(test))),
            Test::ForAll(over, test) => {
                self.each(*over).map_or(f64::NAN, |items| least(items.map(|()| self.gap(test))))
            }
            _ => certain(self.kleene(test)),
        }
    }
}

/// The margin of a truth value that no number could change.
pub(super) fn certain(truth: Truth) -> f64 {
    [f64::NEG_INFINITY, f64::NAN, f64::INFINITY][truth as usize]
}

fn same(a: &Value, b: &Value) -> Truth {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) if a == b => Truth::True,
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            Truth::all(a.iter().zip(b.iter()).map(|(a, b)| same(a, b)))
        }
        _ if a.is_unknown() || b.is_unknown() => Truth::Unknown,
        (Value::Text(word), other) | (other, Value::Text(word)) => other.is_word(word).into(),
        _ => a.number().is_some_and(|a| Some(a) == b.number()).into(),
    }
}
