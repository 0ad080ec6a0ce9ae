//! Expressions of scripts, and the values of ports, as expressions of PARS.
//!
//! A script's types are dynamic, and a wrong one is an exception. Here each value has a static type and a [`Range`], and
//! what would throw becomes a [`Check`] that the generated process makes first.

use std::collections::BTreeSet;

use super::Blackboard;
use super::range::{Range, Type, number_in};
use crate::script::{Comparison, Expr, Operator};
use crate::tree::{EntryId, Port, PortValue, Script};
use crate::{limits, literal};

/// Numbers that differ by no more than this are equal to a script.
const TOLERANCE: f64 = f32::EPSILON as f64;

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub range: Range,
    /// An operand in PARS: anything with an operator is in parentheses.
    pub code: String,
    /// The condition under which the library has it as an integer. An entry that is created from one stays one.
    pub is_integer: String,
}

/// A condition under which the library throws an exception.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub condition: String,
    pub cause: String,
    /// The entry, if the cause is that it has not been written.
    pub unwritten: Option<EntryId>,
}

/// Why vipars cannot translate an expression.
pub(crate) type Refusal = String;

pub(crate) struct Compiler<'a> {
    pub board: &'a Blackboard,
    /// The entries that have surely been written.
    pub written: BTreeSet<EntryId>,
    pub checks: Vec<Check>,
    /// The conditions of the `? :` arms around the expression at hand.
    guards: Vec<String>,
}

impl Value {
    pub fn new(range: Range, code: impl Into<String>) -> Self {
        Self { range, code: code.into(), is_integer: "false".into() }
    }

    fn constant(ty: Type, x: f64) -> Self {
        let code = if ty == Type::Boolean { (x != 0.0).to_string() } else { literal::write_number(x) };
        Self::new(Range::of_numbers(ty, [x]), code)
    }

    pub fn integer(x: f64) -> Self {
        Self { is_integer: "true".into(), ..Self::constant(Type::Number, x) }
    }

    pub fn real(x: f64) -> Self {
        Self::constant(Type::Number, x)
    }

    fn boolean(code: String, outcomes: Option<Vec<bool>>) -> Self {
        let outcomes = outcomes.unwrap_or(vec![false, true]);
        Self::new(Range::of_numbers(Type::Boolean, outcomes.into_iter().map(f64::from)), code)
    }

    fn is_text(&self) -> bool {
        self.range.ty == Type::Text
    }

    /// What a function gives for each pair of their numbers, if those are known.
    fn pairs<T>(&self, other: &Self, apply: impl Fn(f64, f64) -> T) -> Option<Vec<T>> {
        let (a, b) = (self.range.numbers.as_ref()?, other.range.numbers.as_ref()?);
        Some(a.iter().flat_map(|&a| b.iter().map(move |&b| (a, b))).map(|(a, b)| apply(a, b)).collect())
    }
}

/// The conjunction or disjunction of some conditions, as an operand.
pub(crate) fn joined(conditions: Vec<String>, operator: &str) -> String {
    match &conditions[..] {
        [] => (operator == "and").to_string(),
        [only] => only.clone(),
        _ => format!("({})", conditions.join(&format!(" {operator} "))),
    }
}

impl<'a> Compiler<'a> {
    pub fn new(board: &'a Blackboard, written: BTreeSet<EntryId>) -> Self {
        Self { board, written, checks: Vec::new(), guards: Vec::new() }
    }

    pub fn throw_if(&mut self, condition: impl Into<String>, cause: impl Into<String>) {
        let (condition, cause) = (condition.into(), cause.into());
        if condition != "false" {
            let conditions =
                self.guards.iter().cloned().chain([condition]).filter(|it| it != "true").collect();
            self.checks.push(Check { condition: joined(conditions, "and"), cause, unwritten: None });
        }
    }

    /// The condition that an entry has been written, unless that is sure.
    pub fn is_written(&self, entry: EntryId) -> Option<&'a str> {
        self.board.slots[entry].written.as_deref().filter(|_| !self.written.contains(&entry))
    }

    pub fn require_written(&mut self, entry: EntryId) {
        let Some(flag) = self.is_written(entry) else { return };
        let cause = format!("the entry `{}` is used before it is written", self.board.slots[entry].key);
        self.throw_if(format!("(not {flag})"), cause);
        self.checks.last_mut().into_iter().for_each(|check| check.unwritten = Some(entry));
        if self.guards.is_empty() {
            self.written.insert(entry);
        }
    }

    /// An entry's value, which is blank until it is written.
    pub fn entry(&self, entry: EntryId) -> Result<Value, Refusal> {
        let slot = &self.board.slots[entry];
        let range = slot.range.clone().ok_or_else(|| format!("the type of `{}` is not known", slot.key))?;
        Ok(Value { range, code: slot.value.clone(), is_integer: slot.is_integer.clone() })
    }

    pub fn text(&self, text: &str) -> Value {
        Value::new(Range::of_texts([text.to_owned()]), self.board.texts.value(text))
    }

    /// A port's value in a type. It is for the caller to ask whether its entry has been written.
    pub fn port(&mut self, port: &Port, ty: Option<&Type>) -> Result<Value, Refusal> {
        match &port.value {
            PortValue::Literal(text) => self.literal(text, ty.unwrap_or(&Type::of_literal(text))),
            PortValue::Entry(entry) => {
                let value = self.entry(*entry)?;
                let natural = if value.is_text() {
                    Type::of_literals(&value.range.texts)
                } else {
                    value.range.ty.clone()
                };
                self.convert(value, ty.unwrap_or(&natural))
            }
        }
    }

    pub fn literal(&mut self, text: &str, ty: &Type) -> Result<Value, Refusal> {
        self.convert(Value::new(Range::of_texts([text.to_owned()]), ""), ty)
    }

    pub fn convert(&mut self, value: Value, ty: &Type) -> Result<Value, Refusal> {
        let Value { range, code, .. } = &value;
        let converted = match (&range.ty, ty) {
            (Type::Text, Type::Text) if code.is_empty() => {
                range.texts.first().map_or(value.clone(), |text| self.text(text))
            }
            (from, to) if from == to => return Ok(value),
            (Type::Boolean | Type::Number, Type::Boolean | Type::Number)
                if code == "true" || code == "false" =>
            {
                Value::constant(ty.clone(), f64::from(code == "true"))
            }
            (Type::Boolean, Type::Number) => {
                Value::new(Range { ty: Type::Number, ..range.clone() }, format!("(if {code} then 1 else 0)"))
            }
            (Type::Number, Type::Boolean) => {
                if range.numbers.as_ref().is_none_or(|numbers| numbers.iter().any(|&x| x != 0.0 && x != 1.0))
                {
                    self.throw_if(
                        format!("({code} != 0 and {code} != 1)"),
                        "a number other than 0 and 1 is used as a Boolean",
                    );
                }
                self.truth(&value)?
            }
            (Type::Text, _) => {
                let texts = &self.board.texts;
                let code = self.table(&value, |text| ty.read(text, texts), ty)?;
                let numbers = range.texts.iter().filter_map(|text| number_in(text));
                let is_scalar = matches!(ty, Type::Boolean | Type::Number);
                Value::new(
                    if is_scalar { Range::of_numbers(ty.clone(), numbers) } else { Range::any(ty.clone()) },
                    code,
                )
            }
            (from, to) => {
                return Err(format!("this has {} where {} is needed", from.describe(), to.describe()));
            }
        };
        Ok(Value { is_integer: value.is_integer, ..converted })
    }

    /// The condition that a text value is this text.
    fn is(&self, value: &Value, text: &str) -> String {
        let is_only = value.range.texts.len() == 1;
        if is_only { "true".into() } else { format!("({} == {})", value.code, self.board.texts.value(text)) }
    }

    /// An expression that gives `row` of whichever text the value is. A text without a row is an exception.
    fn table(
        &mut self,
        value: &Value,
        row: impl Fn(&str) -> Option<String>,
        ty: &Type,
    ) -> Result<String, Refusal> {
        bounded(&value.range.texts)?;
        let (mut rows, mut others) = (Vec::new(), Vec::new());
        for text in &value.range.texts {
            match row(text) {
                Some(code) => rows.push((self.is(value, text), code)),
                None => others.push(self.is(value, text)),
            }
        }
        self.throw_if(joined(others, "or"), format!("a text cannot be converted to {}", ty.describe()));
        Ok(choice(rows).unwrap_or_else(|| ty.blank(&self.board.texts)))
    }

    /// Whether a value is not zero, or not the empty text.
    fn truth(&mut self, value: &Value) -> Result<Value, Refusal> {
        let outcomes =
            value.range.numbers.as_ref().map(|numbers| numbers.iter().map(|&x| x != 0.0).collect());
        Ok(match &value.range.ty {
            Type::Boolean => value.clone(),
            Type::Number => Value::boolean(format!("({} != 0)", value.code), outcomes),
            Type::Text => {
                let code =
                    self.table(value, |text| (!text.is_empty()).then(|| "true".into()), &Type::Number)?;
                Value::boolean(if code == "0" { "false".into() } else { code }, None)
            }
            other => return Err(format!("a script cannot test {}", other.describe())),
        })
    }

    /// An operand of arithmetic or logic, for which text is an exception.
    fn operand(&mut self, value: Value, ty: &Type) -> Result<Value, Refusal> {
        if value.is_text() {
            self.throw_if("true", "text is used in arithmetic or logic");
            return Ok(Value::constant(ty.clone(), 0.0));
        }
        self.convert(value, ty)
    }

    fn whole_operand(&mut self, value: Value) -> Result<String, Refusal> {
        let Value { range, code, .. } = self.operand(value, &Type::Number)?;
        if !range.is_integral {
            self.throw_if(format!("({code} != floor({code}))"), "an operator on bits gets a fraction");
        }
        Ok(code)
    }

    pub fn expr(&mut self, expr: &Expr, script: &Script) -> Result<Value, Refusal> {
        let value = match expr {
            Expr::Integer(x) => Value::integer(*x),
            Expr::Real(x) => Value::real(*x),
            Expr::Boolean(truth) => {
                Value { is_integer: "true".into(), ..Value::constant(Type::Boolean, f64::from(*truth)) }
            }
            Expr::Text(text) => self.text(text),
            Expr::Name(name) => {
                self.require_written(script.entries[name]);
                self.entry(script.entries[name])?
            }
            Expr::Negate(operand) => {
                let operand = self.expr(operand, script)?;
                let Value { range, code, .. } = self.operand(operand, &Type::Number)?;
                let numbers =
                    range.numbers.as_ref().map(|numbers| numbers.iter().rev().map(|x| 0.0 - x).collect());
                Value::new(Range { numbers, ..range }, format!("(-{code})"))
            }
            Expr::Not(operand) => {
                let operand = self.expr(operand, script)?;
                let ty = if operand.is_text() { Type::Boolean } else { operand.range.ty.clone() };
                let operand = self.operand(operand, &ty)?;
                let Value { range, code, .. } = self.truth(&operand)?;
                Value::boolean(
                    format!("(not {code})"),
                    range.numbers.map(|all| all.iter().map(|&x| x == 0.0).collect()),
                )
            }
            Expr::Complement(operand) => {
                let operand = self.expr(operand, script)?;
                let range = Range { is_integral: true, ..Range::any(Type::Number) };
                Value::new(range, format!("(-1 - {})", self.whole_operand(operand)?))
            }
            Expr::Binary(operator, a, b) => {
                let (a, b) = (self.expr(a, script)?, self.expr(b, script)?);
                self.binary(*operator, a, b)?
            }
            Expr::Compare(first, links) => {
                let (mut left, mut holds) = (self.expr(first, script)?, Vec::<Value>::new());
                for (comparison, right) in links {
                    let right = self.expr(right, script)?;
                    let link = self.compare(*comparison, left, right.clone())?;
                    self.guards.push(link.code.clone());
                    holds.push(link);
                    left = right;
                }
                self.guards.truncate(self.guards.len() - links.len());
                let may_be =
                    |truth: bool| move |link: &Value| link.range.constant() != Some(f64::from(!truth));
                let outcomes =
                    [(true, holds.iter().all(may_be(true))), (false, holds.iter().any(may_be(false)))];
                let outcomes =
                    outcomes.into_iter().filter_map(|(outcome, possible)| possible.then_some(outcome));
                Value::boolean(
                    joined(holds.into_iter().map(|link| link.code).collect(), "and"),
                    Some(outcomes.collect()),
                )
            }
            Expr::Conditional(parts) => self.conditional(parts, script)?,
        };
        if value.code.len() > limits::EXPRESSION_BYTES {
            return Err(format!("an expression takes more than {} bytes in PARS", limits::EXPRESSION_BYTES));
        }
        Ok(value)
    }

    fn conditional(&mut self, [condition, yes, no]: &[Expr; 3], script: &Script) -> Result<Value, Refusal> {
        let condition = self.expr(condition, script)?;
        let condition = self.truth(&condition)?.code;
        let mut arm = |guard, expr| {
            self.guards.push(guard);
            let value = self.expr(expr, script);
            self.guards.pop();
            value
        };
        let (yes, no) = (arm(condition.clone(), yes)?, arm(format!("(not {condition})"), no)?);
        let range = yes.range.union(&no.range).ok_or("the two arms of `? :` have different types")?;
        let (yes, no) = (self.convert(yes, &range.ty)?, self.convert(no, &range.ty)?);
        let pick = |yes: &str, no: &str| {
            if yes == no { yes.to_owned() } else { format!("(if {condition} then {yes} else {no})") }
        };
        Ok(Value {
            range,
            code: pick(&yes.code, &no.code),
            is_integer: pick(&yes.is_integer, &no.is_integer),
        })
    }

    pub fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Result<Value, Refusal> {
        let (symbol, apply): (_, fn(f64, f64) -> f64) = match operator {
            Operator::Add | Operator::Join if a.is_text() && b.is_text() => return self.join(&a, &b),
            Operator::Join if a.is_text() || b.is_text() => {
                let (a, b) = (self.as_text(a)?, self.as_text(b)?);
                return self.join(&a, &b);
            }
            Operator::Join => {
                self.throw_if("true", "`..` is used on two numbers");
                return Ok(self.text(""));
            }
            Operator::And | Operator::Or => {
                let (a, b) = (self.operand(a, &Type::Boolean)?, self.operand(b, &Type::Boolean)?);
                let (word, apply): (_, fn(f64, f64) -> f64) =
                    if operator == Operator::And { ("and", f64::min) } else { ("or", f64::max) };
                return Ok(Value::boolean(
                    format!("({} {word} {})", a.code, b.code),
                    a.pairs(&b, |a, b| apply(a, b) != 0.0),
                ));
            }
            Operator::BitAnd | Operator::BitOr | Operator::BitXor => {
                let function = match operator {
                    Operator::BitAnd => "bit_and",
                    Operator::BitOr => "bit_or",
                    _ => "bit_xor",
                };
                let code = format!("{function}({}, {})", self.whole_operand(a)?, self.whole_operand(b)?);
                return Ok(Value::new(Range { is_integral: true, ..Range::any(Type::Number) }, code));
            }
            Operator::Add => ("+", |a, b| a + b),
            Operator::Subtract => ("-", |a, b| a - b),
            Operator::Multiply => ("*", |a, b| a * b),
            Operator::Divide => ("/", |a, b| a / b),
        };
        let (a, b) = (self.operand(a, &Type::Number)?, self.operand(b, &Type::Number)?);
        let is_integral = operator != Operator::Divide && a.range.is_integral && b.range.is_integral;
        let unknown = Range { is_integral, ..Range::any(Type::Number) };
        let range = a.pairs(&b, apply).map_or(unknown, |numbers| Range::of_numbers(Type::Number, numbers));
        Ok(Value::new(range, format!("({} {symbol} {})", a.code, b.code)))
    }

    /// A number as the library prints it. That needs the few numbers that it can be.
    fn as_text(&mut self, value: Value) -> Result<Value, Refusal> {
        if value.is_text() {
            return Ok(value);
        }
        let value = self.convert(value, &Type::Number)?;
        let numbers = value
            .range
            .numbers
            .as_ref()
            .ok_or("the texts that this makes from a number cannot be bounded")?;
        let mut rows = Vec::new();
        for (is_integer, digits) in
            [(value.is_integer.clone(), 0), (format!("(not {})", value.is_integer), 6)]
        {
            if is_integer != "false" && is_integer != "(not true)" {
                let is = |x| format!("({is_integer} and {} == {})", value.code, literal::write_number(x));
                rows.extend(numbers.iter().map(|&x| (is(x), format!("{x:.digits$}"))));
            }
        }
        Ok(self.choose_text(rows))
    }

    fn choose_text(&self, rows: Vec<(String, String)>) -> Value {
        let range = Range::of_texts(rows.iter().map(|row| row.1.clone()));
        let rows = rows.into_iter().map(|(condition, text)| (condition, self.board.texts.value(&text)));
        Value::new(range, choice(rows.collect()).unwrap_or_else(|| self.board.texts.value("")))
    }

    /// Each pair of their texts, with the condition that they are these.
    fn text_pairs<'v>(&self, a: &'v Value, b: &'v Value) -> Result<Vec<(String, &'v str, &'v str)>, Refusal> {
        if a.range.texts.len() * b.range.texts.len() > limits::TEXTS {
            return Err(unbounded());
        }
        let pairs =
            a.range.texts.iter().flat_map(|x| b.range.texts.iter().map(move |y| (x.as_str(), y.as_str())));
        let are = |x, y| {
            joined([self.is(a, x), self.is(b, y)].into_iter().filter(|it| it != "true").collect(), "and")
        };
        Ok(pairs.map(|(x, y)| (are(x, y), x, y)).collect())
    }

    fn join(&mut self, a: &Value, b: &Value) -> Result<Value, Refusal> {
        let rows: Vec<_> =
            self.text_pairs(a, b)?.into_iter().map(|(are, x, y)| (are, format!("{x}{y}"))).collect();
        if rows.iter().any(|row| row.1.len() > limits::TEXT_BYTES) {
            return Err(unbounded());
        }
        Ok(self.choose_text(rows))
    }

    /// The condition that two texts pass a test.
    pub fn compare_texts(
        &self,
        a: &Value,
        b: &Value,
        test: impl Fn(&str, &str) -> bool,
    ) -> Result<Value, Refusal> {
        let pairs = self.text_pairs(a, b)?;
        let outcomes = pairs.iter().map(|pair| test(pair.1, pair.2)).collect();
        let passing = pairs.into_iter().filter(|pair| test(pair.1, pair.2)).map(|pair| pair.0);
        Ok(Value::boolean(joined(passing.collect(), "or"), Some(outcomes)))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Result<Value, Refusal> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let (symbol, orders): (_, &[_]) = match comparison {
            Comparison::Equal => ("==", &[Equal]),
            Comparison::NotEqual => ("!=", &[Less, Greater]),
            Comparison::Less => ("<", &[Less]),
            Comparison::AtMost => ("<=", &[Less, Equal]),
            Comparison::Greater => (">", &[Greater]),
            Comparison::AtLeast => (">=", &[Greater, Equal]),
        };
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if a.is_text() && b.is_text() {
            if !is_equality {
                return self.compare_texts(&a, &b, |x, y| orders.contains(&x.cmp(y)));
            }
            let (x, y) = (&a.range.texts, &b.range.texts);
            let possible = [(Equal, !x.is_disjoint(y)), (Less, x.len() != 1 || x != y)];
            let outcomes = possible.into_iter().filter(|it| it.1).map(|it| orders.contains(&it.0));
            return Ok(Value::boolean(format!("({} {symbol} {})", a.code, b.code), Some(outcomes.collect())));
        }
        let are_boolean = is_equality && a.range.ty == Type::Boolean && b.range.ty == Type::Boolean;
        let ty = if are_boolean { Type::Boolean } else { Type::Number };
        let (a, b) = (self.convert(a, &ty)?, self.convert(b, &ty)?);
        let order =
            |x: f64, y: f64| if is_equality && (x - y).abs() <= TOLERANCE { Equal } else { x.total_cmp(&y) };
        let code = match comparison {
            _ if !is_equality || (a.range.is_integral && b.range.is_integral) => {
                format!("({} {symbol} {})", a.code, b.code)
            }
            Comparison::Equal => format!("is_same({}, {})", a.code, b.code),
            _ => format!("(not is_same({}, {}))", a.code, b.code),
        };
        Ok(Value::boolean(code, a.pairs(&b, |x, y| orders.contains(&order(x, y)))))
    }
}

/// `if … then … else …` over rows of a condition and a value. The last row needs no test.
fn choice(mut rows: Vec<(String, String)>) -> Option<String> {
    let last = rows.pop()?.1;
    let tests: String =
        rows.iter().map(|(condition, value)| format!("if {condition} then {value} else ")).collect();
    Some(if tests.is_empty() { last } else { format!("({tests}{last})") })
}

fn unbounded() -> Refusal {
    format!("the texts that this can make cannot be bounded: vipars allows {}", limits::TEXTS)
}

fn bounded(texts: &BTreeSet<String>) -> Result<(), Refusal> {
    if texts.len() > limits::TEXTS { Err(unbounded()) } else { Ok(()) }
}
