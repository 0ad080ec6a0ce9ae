//! Trees to text, with the fewest parentheses that keep their shape.

use std::fmt::{Display, Formatter, Result};

use super::{
    Connective, Declaration, Expr, ExprKind, File, Interval, Name, Number, Parameter, Replicated, Temporal,
    Term, TermKind,
};
use crate::model::{BinaryOp, Bound, Composition, Quantifier, RelationSet};

/// How tightly a form binds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Open,
    Implies,
    Or,
    And,
    Until,
    Prefix,
    Comparison,
    Sum,
    Product,
    Unary,
    Postfix,
}

impl BinaryOp {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Power => "^",
            Self::Concatenate => "++",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::And => "and",
            Self::Or => "or",
            Self::Implies => "->",
        }
    }
}

impl Connective {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Parallel(Composition::Concurrent) => "|",
            Self::Parallel(Composition::Joint) => "&",
            Self::Parallel(Composition::Disabling) => "#",
            Self::Fallback => "?",
            Self::Sequence => ";",
        }
    }
}

/// The level of an operator, and those that its left and right operands must have.
fn levels(op: BinaryOp) -> [Level; 3] {
    match op {
        BinaryOp::Implies => [Level::Implies, Level::Or, Level::Implies],
        BinaryOp::Or => [Level::Or, Level::Or, Level::And],
        BinaryOp::And => [Level::And, Level::And, Level::Until],
        BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Concatenate => {
            [Level::Sum, Level::Sum, Level::Product]
        }
        BinaryOp::Multiply | BinaryOp::Divide => [Level::Product, Level::Product, Level::Unary],
        BinaryOp::Power => [Level::Unary, Level::Postfix, Level::Unary],
        _ => [Level::Comparison, Level::Sum, Level::Sum],
    }
}

fn level(expr: &Expr) -> Level {
    match &expr.kind {
        ExprKind::If(..) | ExprKind::Quantified(..) => Level::Open,
        ExprKind::Binary(op, ..) => levels(*op)[0],
        ExprKind::Until(..) => Level::Until,
        ExprKind::Not(_) | ExprKind::Temporal(..) => Level::Prefix,
        ExprKind::Negate(_) => Level::Unary,
        _ => Level::Postfix,
    }
}

/// Something in parentheses, if they are needed.
struct Grouped<'a, T>(&'a T, bool);

impl<T: Display> Display for Grouped<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

fn at_least(expr: &Expr, least: Level) -> Grouped<'_, Expr> {
    Grouped(expr, level(expr) < least)
}

/// What stands before a `.` or a `[`, where a numeral would take the dot.
fn base(expr: &Expr) -> Grouped<'_, Expr> {
    Grouped(expr, level(expr) < Level::Postfix || matches!(expr.kind, ExprKind::Number(_)))
}

/// An operand directly inside angle brackets.
fn angled(expr: &Expr) -> Grouped<'_, Expr> {
    Grouped(expr, level(expr) < Level::Sum)
}

/// An operand of a temporal keyword, where a leading `[` would open an interval.
fn after_keyword(expr: &Expr, least: Level) -> Grouped<'_, Expr> {
    let mut first = expr;
    while let ExprKind::Binary(_, left, _)
    | ExprKind::Until(_, left, _)
    | ExprKind::Field(left, _)
    | ExprKind::Index(left, _) = &first.kind
    {
        first = left;
    }
    Grouped(
        expr,
        level(expr) < least || matches!(first.kind, ExprKind::List(_) | ExprKind::Comprehension { .. }),
    )
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    joined(items, ", ")
}

fn interval(interval: &Option<Box<Interval>>) -> String {
    interval.as_ref().map(|interval| format!(" [{}, {}]", interval.lower, interval.upper)).unwrap_or_default()
}

/// What follows the name of a process.
fn parts(first: &str, ports: &[Vec<Name>; 2], last: Option<String>) -> String {
    let ports = match ports {
        [ins, outs] if !outs.is_empty() => format!("({})({})", commas(ins), commas(outs)),
        [ins, _] if !ins.is_empty() => format!("({})", commas(ins)),
        _ => String::new(),
    };
    let needs_first = !first.is_empty() || (ports.is_empty() && last.is_some());
    let first = if needs_first { format!("<{first}>") } else { String::new() };
    first + &ports + &last.map(|last| format!("<{last}>")).unwrap_or_default()
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(&self.text)
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.unit {
            Some(unit) => f.write_str(&unit.after(&self.numeral)),
            None => f.write_str(&self.numeral),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.kind {
            ExprKind::Number(number) => number.fmt(f),
            ExprKind::Bool(value) => value.fmt(f),
            ExprKind::Text(text) => write!(f, "\"{text}\""),
            ExprKind::Name(name) => f.write_str(name),
            ExprKind::Field(record, field) => write!(f, "{}.{field}", base(record)),
            ExprKind::Index(list, indices) => write!(f, "{}[{}]", base(list), commas(indices)),
            ExprKind::Call(name, arguments) => write!(f, "{name}({})", commas(arguments)),
            ExprKind::Relation(set, a, b) => {
                let names = (0..8).filter(|bit| set.0 >> bit & 1 == 1).map(|bit| RelationSet::NAMES[bit]);
                match set.0.count_ones() {
                    1 => write!(f, "{}({a}, {b})", commas(names)),
                    _ => write!(f, "{{{}}}({a}, {b})", commas(names)),
                }
            }
            ExprKind::Vector(items) => write!(f, "({})", commas(items)),
            ExprKind::List(items) => write!(f, "[{}]", commas(items)),
            ExprKind::Record(fields) => {
                write!(f, "{{{}}}", commas(fields.iter().map(|(name, value)| format!("{name}: {value}"))))
            }
            ExprKind::Comprehension { item, name, list, filter: None } => {
                write!(f, "[{item} for {name} in {list}]")
            }
            ExprKind::Comprehension { item, name, list, filter: Some(filter) } => {
                write!(f, "[{item} for {name} in {list} if {filter}]")
            }
            ExprKind::Negate(a) => write!(f, "-{}", at_least(a, Level::Unary)),
            ExprKind::Not(a) => write!(f, "not {}", at_least(a, Level::Prefix)),
            ExprKind::Binary(op, a, b) => {
                let [_, left, right] = levels(*op);
                write!(f, "{} {} {}", at_least(a, left), op.symbol(), at_least(b, right))
            }
            ExprKind::If(condition, yes, no) => write!(f, "if {condition} then {yes} else {no}"),
            ExprKind::Temporal(op, bounds, a) => {
                let word = if *op == Temporal::Always { "always" } else { "eventually" };
                write!(f, "{word}{} {}", interval(bounds), after_keyword(a, Level::Prefix))
            }
            ExprKind::Until(bounds, a, b) => {
                let (a, b) = (at_least(a, Level::Prefix), after_keyword(b, Level::Until));
                write!(f, "{a} until{} {b}", interval(bounds))
            }
            ExprKind::Quantified(quantifier, name, domain, body) => {
                let word = if *quantifier == Quantifier::All { "forall" } else { "exists" };
                write!(f, "{word} {name} in {}: {body}", at_least(domain, Level::Sum))
            }
        }
    }
}

/// How tightly a term binds, and what stands between its parts.
fn joint(term: &Term) -> (u8, &'static str) {
    match term.kind {
        TermKind::Parallel(Composition::Concurrent, _) => (0, " | "),
        TermKind::Parallel(Composition::Joint, _) => (1, " & "),
        TermKind::Parallel(Composition::Disabling, _) => (2, " # "),
        TermKind::Fallback(_) => (3, " ? "),
        TermKind::Sequence(_) => (4, "; "),
        _ => (5, ""),
    }
}

fn single(term: &Term) -> Grouped<'_, Term> {
    Grouped(term, matches!(term.kind, TermKind::Parallel(..) | TermKind::Fallback(_) | TermKind::Sequence(_)))
}

/// What stands before `within`.
fn limited(term: &Term) -> Grouped<'_, Term> {
    use TermKind::{Call, Replicated, Retry, TimeLimit};
    Grouped(term, !matches!(term.kind, Call(_) | TimeLimit(..) | Retry(..) | Replicated(_)))
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.kind {
            TermKind::Call(call) => {
                let results = call.results.as_ref().map(|results| commas(results.iter().map(angled)));
                let arguments = commas(call.arguments.iter().map(angled));
                write!(f, "{}{}", call.name, parts(&arguments, &call.ports, results))
            }
            TermKind::Let(name, value) => write!(f, "let {name} = {value}"),
            TermKind::TimeLimit(body, time) => write!(f, "{} within {time}", limited(body)),
            TermKind::Retry(body, count) => write!(f, "{} within {count} attempts", limited(body)),
            TermKind::Sequence(terms) | TermKind::Fallback(terms) | TermKind::Parallel(_, terms) => {
                let (own, separator) = joint(self);
                f.write_str(&joined(terms.iter().map(|term| Grouped(term, joint(term).0 <= own)), separator))
            }
            TermKind::If(condition, yes, no) => {
                write!(f, "if {condition} then {} else {}", single(yes), single(no))
            }
            TermKind::Hide(ports, body) => write!(f, "hide {} in {}", commas(ports), single(body)),
            TermKind::Replicated(each) => {
                let Replicated { connective, name, list, body } = &**each;
                write!(f, "({} for {name} in {}: {body})", connective.symbol(), at_least(list, Level::Sum))
            }
        }
    }
}

impl Display for Parameter {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.name.fmt(f)?;
        self.default.as_ref().map_or(Ok(()), |default| write!(f, " = {}", angled(default)))
    }
}

impl Display for Declaration {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Use(path, None) => write!(f, "use \"{path}\""),
            Self::Use(path, Some(alias)) => write!(f, "use \"{path}\" as {alias}"),
            Self::Shared(names) => write!(f, "shared {}", commas(names)),
            Self::Param(name, value) => write!(f, "param {name} = {value}"),
            Self::Region(name, value) => write!(f, "region {name} = {value}"),
            Self::Set(name, value) => write!(f, "set {name} = {value}"),
            Self::Random(name, value) => write!(f, "random {name} ~ {value}"),
            Self::Signal(name, value) => write!(f, "signal {name} = {value}"),
            Self::Enum(name, variants) => write!(f, "enum {name} {{ {} }}", commas(variants)),
            Self::Function(name, parameters, body) => write!(f, "fn {name}({}) = {body}", commas(parameters)),
            Self::Process(process) => {
                let results = (!process.results.is_empty()).then(|| commas(&process.results));
                let parts = parts(&commas(&process.parameters), &process.ports, results);
                write!(f, "process {}{parts} = {}", process.name, process.body)
            }
            Self::Criterion(name, question) => {
                write!(f, "criterion {name}")?;
                if let Some((bound, probability)) = &question.threshold {
                    let symbol = if *bound == Bound::AtLeast { ">=" } else { "<=" };
                    write!(f, " {symbol} {}", at_least(probability, Level::Sum))?;
                }
                write!(f, ": {}", question.formula)?;
                question.given.as_ref().map_or(Ok(()), |given| write!(f, " given {given}"))
            }
            Self::Measure(name, measure) => {
                let (word, joint) = match measure.aggregate {
                    Some(aggregate) => (format!("{} ", aggregate.word()), "until"),
                    None => (String::new(), "when"),
                };
                // Straight after `least`, a name `when` would be read as the keyword.
                let is_grouped = measure.aggregate.is_some() && measure.value.to_string().starts_with("when");
                write!(f, "measure {name}: {word}{}", Grouped(&measure.value, is_grouped))?;
                measure.condition.as_ref().map_or(Ok(()), |condition| write!(f, " {joint} {condition}"))
            }
        }
    }
}

impl Display for File {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.declarations().try_for_each(|declaration| writeln!(f, "{declaration}"))
    }
}
