//! Criteria and the causes of failure in plain words. What has no plainer form stays code, between backticks.

use pars::model::{
    BinaryOp, Builtin, Criterion, Expr, ExprKind, Formula, FormulaKind, Interval, Quantifier, RelationSet,
    Role, Status, Type, split_alias,
};
use vipars_analysis::review::{atoms, descendants};
use vipars_base::format::significant;
use vipars_engine::Failure;
use vipars_flow::expr::LoadedModel;
use vipars_flow::{Harm, MissionStatus};

use super::frame::{listed, sentence, stated_seconds};
use crate::verification::{bindings, with_status};

pub(super) struct Plain<'m>(pub &'m LoadedModel);

impl Plain<'_> {
    pub(super) fn criterion(&self, criterion: &Criterion) -> String {
        let given = criterion.given.as_ref();
        let given = given.map(|given| format!("counting only the runs in which {}: ", self.formula(given)));
        sentence(&(given.unwrap_or_default() + &self.formula(&criterion.formula)))
    }

    /// What went wrong, without when and where.
    pub(super) fn failure(&self, criterion: &Criterion, failure: &Failure) -> String {
        let mut parts = atoms(&criterion.formula).into_iter().flat_map(descendants);
        let is_there = |part: &&Expr| part.span == failure.span && part.ty == Type::Bool;
        // The copies for a team's members all have one place, so then only the text and the bindings can be told.
        let part = parts.find(is_there).filter(|_| parts.find(is_there).is_none());
        let truth = matches!(failure.harm, Harm::Occurred | Harm::Persisted);
        // A part that itself tells how the mission stood needs no clause before it to say the same.
        let stood = match failure.mission {
            MissionStatus::Finished => Some(Status::Done),
            MissionStatus::Aborted => Some(Status::Failed),
            MissionStatus::Deadlock => Some(Status::Deadlock),
            _ => None,
        };
        let tells = |expr: &Expr| matches!(expr.kind, ExprKind::Status(status) if Some(status) == stood);
        if let Some(part) = part.filter(|part| descendants(part).any(tells)) {
            let is_late = matches!(failure.harm, Harm::Missed | Harm::Persisted);
            let when = if is_late { "at the deadline, " } else { "" };
            return sentence(&format!("{when}{}{}", self.fact(part, truth), bindings(failure)));
        }
        let says = part.map_or(format!("`{}` is {truth}", failure.part), |part| match &part.kind {
            // The sentence that frames it has told of the mission already.
            ExprKind::Status(Status::Done | Status::Failed | Status::Deadlock) if stood.is_some() => {
                format!("`{}` is {truth}", failure.part)
            }
            _ => self.fact(part, truth),
        });
        sentence(&with_status(failure, &(says + &bindings(failure))))
    }

    /// That a Boolean had this value in some run. Unlike a requirement, a fact reads badly as "if …, then …".
    fn fact(&self, expr: &Expr, truth: bool) -> String {
        match &expr.kind {
            ExprKind::Not(inner) => self.fact(inner, !truth),
            ExprKind::Binary(BinaryOp::Implies, a, b) if truth => {
                format!("{} or {}", self.operand(a, false), self.operand(b, true))
            }
            _ => self.condition(expr, truth),
        }
    }

    fn code(&self, expr: &Expr) -> String {
        format!("`{}`", self.0.text(expr.span))
    }

    /// Whether a chain of `and` or of `or` was written as a quantifier over a team.
    fn is_over_team(&self, span: pars::Span) -> bool {
        let mut words = pars::syntax::words(self.0.sources.text(span));
        matches!(words.next(), Some("forall" | "exists")) && !self.0.sources.text(span).starts_with('(')
    }

    fn real(&self, expr: &Expr) -> Option<f64> {
        (expr.constant && expr.ty == Type::Real).then(|| self.0.real(expr).ok()).flatten()
    }

    /// The bounds of an interval, but for one that leaves nothing out.
    fn bounds(&self, interval: Option<&Interval>) -> [Option<String>; 2] {
        let time = |bound: &Expr| self.real(bound).map_or_else(|| self.code(bound), stated_seconds);
        let Some(Interval { lower, upper }) = interval else { return [None, None] };
        [(self.real(lower) != Some(0.0)).then(|| time(lower)), upper.as_ref().map(time)]
    }

    /// The bounds of an inner operator count from the moment that the one around it looks at.
    fn when(&self, always: bool, interval: Option<&Interval>, is_inner: bool) -> String {
        let moment = if always { "every moment" } else { "some moment" };
        match (always, self.bounds(interval)) {
            (_, [Some(from), Some(to)]) if is_inner && from != to => {
                format!("at {moment} {from} to {to} later")
            }
            (_, [Some(from), None]) if is_inner => format!("at {moment} {from} or more later"),
            (_, [Some(from), Some(to)]) if from == to => format!("after exactly {from}"),
            (true, [None, None]) => "at every moment".into(),
            (true, [None, Some(to)]) => format!("at every moment for {to}"),
            (true, [Some(from), None]) => format!("at every moment from {from} on"),
            (true, [Some(from), Some(to)]) => format!("at every moment from {from} to {to}"),
            (false, [None, None]) => "at some moment".into(),
            (false, [None, Some(to)]) => format!("within {to}"),
            (false, [Some(from), None]) => format!("at some moment from {from} on"),
            (false, [Some(from), Some(to)]) => format!("at some moment between {from} and {to}"),
        }
    }

    fn formula(&self, formula: &Formula) -> String {
        self.part(formula, false)
    }

    /// `is_inner` says whether it stands inside a temporal operator.
    fn part(&self, formula: &Formula, is_inner: bool) -> String {
        let is_temporal = matches!(
            formula.kind,
            FormulaKind::Always(..) | FormulaKind::Eventually(..) | FormulaKind::Until(..)
        );
        let below = |part: &Formula| self.part(part, is_inner || is_temporal);
        // Brackets keep the reach of a nested "within" or "or" beyond doubt.
        let inner = |part: &Formula| match &part.kind {
            FormulaKind::Atom(atom) => self.operand(atom, true),
            _ => format!("({})", below(part)),
        };
        match &formula.kind {
            FormulaKind::Atom(atom) => self.condition(atom, true),
            FormulaKind::Not(a) => format!("it is not so that {}", inner(a)),
            FormulaKind::And(..) | FormulaKind::Or(..) if self.is_over_team(formula.span) => {
                format!("`{}` holds", self.0.text(formula.span))
            }
            FormulaKind::And(a, b) => format!("{} and {}", inner(a), inner(b)),
            FormulaKind::Or(a, b) => format!("{} or {}", inner(a), inner(b)),
            FormulaKind::Implies(a, b) => format!("if {}, then {}", inner(a), below(b)),
            FormulaKind::Always(interval, a) => {
                format!("{}, {}", self.when(true, interval.as_ref(), is_inner), below(a))
            }
            FormulaKind::Eventually(interval, a) => {
                format!("{}, {}", self.when(false, interval.as_ref(), is_inner), below(a))
            }
            FormulaKind::Until(interval, hold, goal) => {
                let goal = if matches!(goal.kind, FormulaKind::Atom(_)) { below(goal) } else { inner(goal) };
                format!(
                    "{}, {goal}; and until then, {}",
                    self.when(false, interval.as_ref(), is_inner),
                    below(hold)
                )
            }
            FormulaKind::Quantified(quantifier, list, body) => {
                let text = self.0.text(formula.span);
                let name = text.split_whitespace().nth(1).unwrap_or_default();
                let each = if *quantifier == Quantifier::All { "every" } else { "some" };
                format!("for {each} `{name}` in {}: {}", self.code(list), below(body))
            }
        }
    }

    /// A condition that stands beside others.
    fn operand(&self, expr: &Expr, truth: bool) -> String {
        match &expr.kind {
            ExprKind::Not(inner) => self.operand(inner, !truth),
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Implies, ..) => {
                format!("({})", self.condition(expr, truth))
            }
            _ => self.condition(expr, truth),
        }
    }

    /// A region or a point, as the subject or the object of a sentence.
    fn noun(&self, expr: &Expr) -> String {
        let name = match &expr.kind {
            ExprKind::Definition(id) => &self.0.model[*id].name,
            ExprKind::Signal(id) => &self.0.model[*id].name,
            _ => return self.code(expr),
        };
        match (Role::of(name), split_alias(name).0) {
            (Some(Role::Footprint), "") => "the robot".into(),
            (Some(Role::Footprint), alias) => format!("the robot `{alias}`"),
            (Some(Role::Position), "") => "the robot's centre".into(),
            (Some(Role::Position), alias) => format!("the centre of `{alias}`"),
            _ => self.code(expr),
        }
    }

    /// That a Boolean has this value.
    fn condition(&self, expr: &Expr, truth: bool) -> String {
        let not = if truth { "" } else { "not " };
        match &expr.kind {
            ExprKind::Not(inner) => self.condition(inner, !truth),
            ExprKind::Status(Status::Done) => format!("the mission has {not}finished"),
            ExprKind::Status(Status::Failed) => format!("the mission has {not}given up"),
            ExprKind::Status(Status::Deadlock) => format!("the mission is {not}in deadlock"),
            ExprKind::Status(Status::Active(id)) => format!("`{}` is {not}running", self.0.model[*id].name),
            _ if self.is_over_team(expr.span) => format!("{} is {truth}", self.code(expr)),
            ExprKind::Binary(joint @ (BinaryOp::And | BinaryOp::Or), ..) => {
                let (mut open, mut parts) = (vec![expr], Vec::new());
                while let Some(part) = open.pop() {
                    match &part.kind {
                        ExprKind::Binary(same, a, b) if same == joint && !self.is_over_team(part.span) => {
                            open.extend([&**b, a])
                        }
                        _ => parts.push(self.operand(part, truth)),
                    }
                }
                if (*joint == BinaryOp::And) == truth { listed(&parts) } else { parts.join(" or ") }
            }
            ExprKind::Binary(BinaryOp::Implies, a, b) => match truth {
                true => format!("if {}, then {}", self.operand(a, true), self.condition(b, true)),
                false => format!("{} but {}", self.operand(a, true), self.operand(b, false)),
            },
            ExprKind::Builtin(Builtin::Within, both) => {
                format!("{} is {not}inside {}", self.noun(&both[0]), self.noun(&both[1]))
            }
            ExprKind::Relation(relations, a, b) => match relation(*relations, truth) {
                Some(verb) => format!("{} {verb} {}", self.noun(a), self.noun(b)),
                None => format!("{} is {truth}", self.code(expr)),
            },
            ExprKind::Binary(operator, a, b) => self.comparison(*operator, [a, b], truth),
            _ => format!("{} is {truth}", self.code(expr)),
        }
    }

    fn comparison(&self, operator: BinaryOp, [a, b]: [&Expr; 2], truth: bool) -> String {
        let [yes, no] = match operator {
            BinaryOp::Less => ["less than ", "at least "],
            BinaryOp::LessOrEqual => ["at most ", "more than "],
            BinaryOp::Greater => ["more than ", "at most "],
            BinaryOp::GreaterOrEqual => ["at least ", "less than "],
            BinaryOp::Equal => ["equal to ", "not equal to "],
            _ => ["not equal to ", "equal to "],
        };
        let order = if truth { yes } else { no };
        let amount = match (&b.kind, self.real(b)) {
            (ExprKind::Real(_), _) => self.0.text(b.span).replace(' ', "\u{a0}"),
            (_, Some(value)) => format!("{} ({})", self.code(b), significant(value, 6)),
            _ => self.code(b),
        };
        match &a.kind {
            ExprKind::Builtin(Builtin::Distance, both) => {
                format!("{} is {order}{amount} from {}", self.noun(&both[0]), self.noun(&both[1]))
            }
            ExprKind::Builtin(Builtin::Norm, offset) => match &offset[0].kind {
                ExprKind::Binary(BinaryOp::Subtract, from, to) => {
                    format!("{} is {order}{amount} from {}", self.noun(from), self.noun(to))
                }
                _ => format!("{} is {order}{amount}", self.code(a)),
            },
            _ => format!("{} is {order}{amount}", self.code(a)),
        }
    }
}

fn relation(relations: RelationSet, truth: bool) -> Option<&'static str> {
    let [yes, no] = match relations {
        RelationSet::DC => ["is clear of", "touches"],
        RelationSet::PO => ["partly overlaps", "does not partly overlap"],
        RelationSet::EQ => ["coincides with", "does not coincide with"],
        RelationSet::NTPP => ["is wholly inside", "is not wholly inside"],
        RelationSet::NTPPI => ["wholly contains", "does not wholly contain"],
        _ => return None,
    };
    Some(if truth { yes } else { no })
}
