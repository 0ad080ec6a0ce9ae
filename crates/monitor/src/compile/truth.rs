//! What is true or false at one sample.

use pars::model::{BinaryOp, Quantifier, RelationSet};
use pars::syntax::{Expr, ExprKind};

use super::{Compiler, Object, Result, Sort, fail};
use crate::fields;
use crate::term::{Datum, Real, Test};

pub(super) fn not(test: Test) -> Test {
    match test {
        Test::Not(inner) => *inner,
        Test::Constant(truth) => Test::Constant(!truth),
        other => Test::Not(other.into()),
    }
}

/// The conjunction if `all`, else the disjunction.
pub(super) fn junction(all: bool, tests: impl IntoIterator<Item = Test>) -> Test {
    let mut parts = Vec::new();
    for test in tests {
        match test {
            Test::Constant(truth) if truth == all => {}
            Test::Constant(truth) => return Test::Constant(truth),
            Test::All(inner) if all => parts.extend(inner),
            Test::Any(inner) if !all => parts.extend(inner),
            other => parts.push(other),
        }
    }
    match parts.len() {
        0 => Test::Constant(all),
        1 => parts.remove(0),
        _ if all => Test::All(parts),
        _ => Test::Any(parts),
    }
}

fn reads_time(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Name(name) if name == "time")
        || expr.children().into_iter().any(reads_time)
}

impl Compiler<'_> {
    pub(super) fn test(&mut self, expr: &Expr) -> Result<Test> {
        self.nested(expr, |this| this.truth(expr))
    }

    fn truth(&mut self, expr: &Expr) -> Result<Test> {
        Ok(match &expr.kind {
            ExprKind::Bool(truth) => Test::Constant(*truth),
            ExprKind::Not(inner) => not(self.test(inner)?),
            ExprKind::Binary(BinaryOp::And, a, b) => junction(true, [self.test(a)?, self.test(b)?]),
            ExprKind::Binary(BinaryOp::Or, a, b) => junction(false, [self.test(a)?, self.test(b)?]),
            ExprKind::Binary(BinaryOp::Implies, a, b) => junction(false, [not(self.test(a)?), self.test(b)?]),
            ExprKind::Binary(BinaryOp::Less, a, b) => Test::Less(self.sides(a, b)?),
            ExprKind::Binary(BinaryOp::Greater, a, b) => Test::Less(self.sides(b, a)?),
            ExprKind::Binary(BinaryOp::LessOrEqual, a, b) => Test::AtMost(self.sides(a, b)?),
            ExprKind::Binary(BinaryOp::GreaterOrEqual, a, b) => Test::AtMost(self.sides(b, a)?),
            ExprKind::Binary(BinaryOp::Equal, a, b) => self.equality(expr, a, b)?,
            ExprKind::Binary(BinaryOp::NotEqual, a, b) => not(self.equality(expr, a, b)?),
            ExprKind::If(condition, yes, no) => {
                let yes = junction(true, [self.test(condition)?, self.test(yes)?]);
                junction(false, [yes, junction(true, [not(self.test(condition)?), self.test(no)?])])
            }
            ExprKind::Quantified(quantifier, name, domain, body) => {
                self.quantified(*quantifier == Quantifier::All, &name.text, domain, None, body)?
            }
            ExprKind::Relation(set, a, b) => self.related(*set, a, b)?,
            ExprKind::Call(name, arguments) if self.function_sort(&name.text) == Some(Sort::Truth) => {
                self.predicate(expr, &name.text, arguments)?
            }
            ExprKind::Temporal(..) | ExprKind::Until(..) => {
                return fail(
                    expr,
                    "a temporal operator can stand only under `not`, `and`, `or`, `->`, a quantifier or another one",
                );
            }
            _ => {
                let Some(name) = self.name(expr)? else {
                    return fail(expr, "true or false is needed here: compare this with something");
                };
                if let Some(chronicle) = self.chronicles.number(&name) {
                    let arguments: Box<[_]> = fields::parts(&name).skip(1).map(String::from).collect();
                    if arguments.len() > self.chronicles.arity(chronicle) {
                        return fail(
                            expr,
                            format!("the chronicle has {} parameters", self.chronicles.arity(chronicle)),
                        );
                    }
                    self.state.reads_chronicle = true;
                    return Ok(Test::Recognised(chronicle, arguments));
                }
                self.feature(&name, Self::test)?.unwrap_or_else(|| Test::Field(self.need(&name, expr)))
            }
        })
    }

    /// The two sides of a comparison. `time` is in milliseconds, so if either side reads it, durations are converted
    /// to milliseconds.
    fn sides(&mut self, a: &Expr, b: &Expr) -> Result<[Real; 2]> {
        self.state.numeric = true;
        let outer = std::mem::replace(&mut self.state.in_milliseconds, reads_time(a) || reads_time(b));
        let sides = self.real(a).and_then(|a| Ok([a, self.real(b)?]));
        self.state.in_milliseconds = outer;
        sides
    }

    fn equality(&mut self, expr: &Expr, a: &Expr, b: &Expr) -> Result<Test> {
        let sorts = [self.sort(a)?, self.sort(b)?];
        let fixed =
            |expr| self.object(expr).filter(|object| !matches!(object, Object::Item(..) | Object::Index(_)));
        if let (Some(a), Some(b)) = (fixed(a), fixed(b)) {
            return Ok(Test::Constant(a == b));
        }
        Ok(if sorts.contains(&Sort::Vector) {
            let [a, b] = self.alike(expr, a, b)?;
            junction(true, a.into_iter().zip(b).map(|(a, b)| Test::Equal([a, b])))
        } else if sorts.contains(&Sort::Number) {
            Test::Equal(self.sides(a, b)?)
        } else if sorts.contains(&Sort::Truth) {
            Test::Same([Datum::Test(self.test(a)?), Datum::Test(self.test(b)?)].into())
        } else {
            match [self.datum(a)?, self.datum(b)?] {
                [Datum::Word(a), Datum::Word(b)] => Test::Constant(a == b),
                sides => {
                    if let [Datum::Field(_), Datum::Field(word)] = sides {
                        let hint = format!("if this is a word, write \"{}\"", self.fields.name(word));
                        self.fields.hints.insert(word, hint);
                    }
                    Test::Same(sides.into())
                }
            }
        })
    }

    pub(crate) fn datum(&mut self, expr: &Expr) -> Result<Datum> {
        Ok(match (self.sort(expr)?, &expr.kind, self.name(expr)?) {
            (Sort::Truth, ..) => Datum::Test(self.test(expr)?),
            (Sort::Number, ..) => Datum::Real(self.real(expr)?),
            (_, ExprKind::Text(word), _) => Datum::Word(word.as_str().into()),
            (_, ExprKind::If(condition, yes, no), _) => {
                Datum::If(self.test(condition)?, [self.datum(yes)?, self.datum(no)?].into())
            }
            (sort, _, Some(name)) => self.feature(&name, Self::datum)?.unwrap_or_else(|| match sort {
                Sort::Field => Datum::Field(self.need(&name, expr)),
                _ => Datum::Word(name.as_str().into()),
            }),
            _ => return fail(expr, "a number, a truth or a word is needed here"),
        })
    }

    fn related(&mut self, set: RelationSet, a: &Expr, b: &Expr) -> Result<Test> {
        let regions = [self.region(a)?, self.region(b)?];
        self.state.inferred |=
            regions.iter().any(|&region| self.scene.regions[region as usize].figure.is_none());
        Ok(Test::Related(set, regions[0], regions[1]))
    }

    fn predicate(&mut self, expr: &Expr, name: &str, arguments: &[Expr]) -> Result<Test> {
        Ok(match (name, arguments) {
            (
                "any" | "all",
                [Expr { kind: ExprKind::Comprehension { item, name: own, list, filter }, .. }],
            ) => self.quantified(name == "all", &own.text, list, filter.as_deref(), item)?,
            ("isnan", [number]) => Test::IsUnknown(self.real(number)?),
            ("any", [list]) => junction(
                false,
                self.items(list, Self::test)?
                    .into_iter()
                    .map(|(counts, item)| junction(true, [counts, item])),
            ),
            ("all", [list]) => junction(
                true,
                self.items(list, Self::test)?
                    .into_iter()
                    .map(|(counts, item)| junction(false, [not(counts), item])),
            ),
            ("within", [a, b])
                if matches!(self.sort(a)?, Sort::Region | Sort::Word)
                    || self.is_region(a)?
                    || !self.has_shape(b)? =>
            {
                self.related(RelationSet::TPP.union(RelationSet::NTPP).union(RelationSet::EQ), a, b)?
            }
            ("within", [point, region]) => {
                let distance = Real::Distance(self.point(point)?.into(), self.shaped(region)?);
                Test::Same([Datum::Real(distance), Datum::Real(Real::Constant(0.0))].into())
            }
            ("active", [process]) => match self.member(process)? {
                Object::Word(process) => Test::Has(self.need("active", expr), process.into()),
                _ => return fail(process, "the name of a process is needed here"),
            },
            _ => return fail(expr, format!("`{name}` does not take {} arguments", arguments.len())),
        })
    }
}
