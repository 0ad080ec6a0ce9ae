//! Calls in expressions, and the signatures of the built-in functions.

use std::sync::Arc;

use super::expr::Typed;
use super::name::Wanted;
use super::types::{POINT, ZERO, list};
use super::{Checker, Variation, counted};
use crate::model::{Builtin, Expr, ExprKind, Reduction, SchemaId, Status, Type};
use crate::names::Entity;
use crate::syntax::{self, ExprKind as Syntax, Name};
use crate::{Diagnostic, Span};

#[derive(Clone, Copy)]
enum Form {
    Plain(Builtin),
    Reduce(Reduction),
    Len,
    Range,
    Previous,
    IsBound,
    Active,
    Map,
}

/// Each function's name, its parameters as a hint shows them, and what it is. `…` allows more.
const FUNCTIONS: [(&str, &str, Form); 56] = {
    use {Builtin::*, Form::Plain};
    [
        ("abs", "x", Plain(Abs)),
        ("sign", "x", Plain(Sign)),
        ("min", "a, b, …", Plain(Min)),
        ("max", "a, b, …", Plain(Max)),
        ("clamp", "x, lo, hi", Plain(Clamp)),
        ("floor", "x", Plain(Floor)),
        ("ceil", "x", Plain(Ceil)),
        ("round", "x", Plain(Round)),
        ("mod", "x, divisor", Plain(Mod)),
        ("sqrt", "x", Plain(Sqrt)),
        ("exp", "x", Plain(Exp)),
        ("ln", "x", Plain(Ln)),
        ("sin", "angle", Plain(Sin)),
        ("cos", "angle", Plain(Cos)),
        ("tan", "angle", Plain(Tan)),
        ("asin", "x", Plain(Asin)),
        ("acos", "x", Plain(Acos)),
        ("atan2", "y, x", Plain(Atan2)),
        ("wrap", "angle", Plain(Wrap)),
        ("norm", "vector", Plain(Norm)),
        ("dot", "vector, vector", Plain(Dot)),
        ("unit", "vector", Plain(Unit)),
        ("angle", "vector", Plain(Angle)),
        ("polar", "length, angle", Plain(Polar)),
        ("rotate", "vector, angle", Plain(Rotate)),
        ("circle", "centre, radius", Plain(Circle)),
        ("rect", "corner, opposite", Plain(Rect)),
        ("polygon", "[points], …", Plain(Polygon)),
        ("union", "region, …", Plain(Union)),
        ("distance", "point or region, region", Plain(Distance)),
        ("nearest", "point, region", Plain(Nearest)),
        ("ray", "point, heading, region, max", Plain(Ray)),
        ("within", "point or region, region", Plain(Within)),
        ("first_touch", "body, from, to, before, after, leap", Plain(FirstTouch)),
        ("normal", "mean, sd", Plain(Normal)),
        ("mvnormal", "mean, [rows of the covariance]", Plain(MvNormal)),
        ("uniform", "lo, hi", Plain(Uniform)),
        ("exponential", "rate", Plain(Exponential)),
        ("bernoulli", "p", Plain(Bernoulli)),
        ("choice", "[weights]", Plain(Choice)),
        ("mixture", "[weights], [distributions]", Plain(Mixture)),
        ("sum", "list", Form::Reduce(Reduction::Sum)),
        ("any", "list", Form::Reduce(Reduction::Any)),
        ("all", "list", Form::Reduce(Reduction::All)),
        ("argmin", "list", Form::Reduce(Reduction::Argmin)),
        ("len", "list", Form::Len),
        ("range", "count", Form::Range),
        ("prev", "signal", Form::Previous),
        ("is_bound", "variable", Form::IsBound),
        ("active", "Process", Form::Active),
        ("map", "\"file.yaml\"", Form::Map),
        ("atan", "x", Plain(Atan)),
        ("lognormal", "mu, sigma", Plain(LogNormal)),
        ("gamma", "shape, scale", Plain(Gamma)),
        ("weibull", "shape, scale", Plain(Weibull)),
        ("truncated_normal", "mean, sd, lo, hi", Plain(TruncatedNormal)),
    ]
};

/// The functions that the first release lacks. A model may have declared its own under these names, in any of its files,
/// so a declaration always takes their place. The library must not call them.
const YIELDING: [&str; 5] = ["atan", "lognormal", "gamma", "weibull", "truncated_normal"];

impl Builtin {
    /// The function that has this name in the language.
    pub fn named(name: &str) -> Option<Self> {
        let (.., form) = FUNCTIONS.iter().find(|(known, ..)| *known == name)?;
        if let Form::Plain(function) = form { Some(*function) } else { None }
    }

    /// A small number that tells the functions which make regions and distributions apart.
    pub fn number(self) -> usize {
        let is_own = |(.., form): &(_, _, Form)| matches!(form, Form::Plain(function) if *function == self);
        FUNCTIONS.iter().position(is_own).unwrap_or(FUNCTIONS.len())
    }
}

/// The parameters and the form of the function with this name.
fn find(name: &str) -> Option<(&'static str, Form)> {
    let of_navigation = super::navigation::FUNCTIONS
        .map(|(name, parameters, function)| (name, parameters, Form::Plain(Builtin::Nav2(function))));
    FUNCTIONS.iter().chain(&of_navigation).find(|(known, ..)| *known == name).map(|found| (found.1, found.2))
}

pub(super) fn names<'n>() -> impl Iterator<Item = &'n str> {
    FUNCTIONS.iter().map(|(name, ..)| *name)
}

/// Each function's name and parameters.
pub(crate) fn signatures() -> impl Iterator<Item = (&'static str, &'static str)> {
    FUNCTIONS.iter().map(|(name, parameters, _)| (*name, *parameters))
}

/// How PARS says what other languages call by this name.
pub(super) fn synonym(name: &str) -> Option<&'static str> {
    Some(match name {
        "log" => "ln(x)",
        "pow" => "x ^ y",
        "arctan" => "atan(x)",
        "log_normal" | "lognorm" => "lognormal(mu, sigma)",
        "truncnormal" | "truncnorm" | "trunc_normal" | "truncated" => "truncated_normal(mean, sd, lo, hi)",
        "pairs" => "forall (a, b) in pairs(team): …",
        "others" => "[… for b in others(a)]` or `forall b in others(a): …",
        "hypot" => "norm((x, y))",
        "length" | "size" => "len(list)` or `norm(vector)",
        "dist" => "norm(a - b)` or `distance(point, region)",
        "normalize" | "normalise" => "unit(vector)",
        "gaussian" | "gauss" => "normal(mean, sd)",
        "rectangle" | "box" => "rect(corner, opposite)",
        "inside" | "contains" => "within(point, region)",
        "argmax" => "argmin([-x for x in list])",
        _ => return None,
    })
}

fn distribution(value: Type) -> Type {
    Type::Distribution(Arc::new(value))
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn apply(&mut self, name: &Name, arguments: &'a [syntax::Expr], span: Span) -> Typed {
        let entity = self.names.lookup(self.frame.unit, &name.text);
        let builtin = find(&name.text);
        if let Some(entity @ Entity::Function(index)) = entity
            && (builtin.is_none() || YIELDING.contains(&name.text.as_str()) || self.hides_builtin(entity))
        {
            let arguments = self.exprs(arguments);
            return self.call_function(index, arguments, span);
        }
        let Some((parameters, form)) = builtin else {
            match entity {
                Some(entity) => self.report(
                    Diagnostic::error(format!("`{name}` is {}, not a function", self.names.kind(entity)))
                        .at(name.span),
                ),
                None => self.unknown(&name.text, name.span, Wanted::Function),
            }
            return self.hole();
        };
        let least = parameters.split(", ").filter(|parameter| *parameter != "…").count();
        let fits = arguments.len() == least || arguments.len() > least && parameters.ends_with('…');
        match (form, arguments) {
            (Form::Plain(Builtin::Min), [list]) => self.reduction(Reduction::Min, list),
            (Form::Plain(Builtin::Max), [list]) => self.reduction(Reduction::Max, list),
            (Form::IsBound, [variable]) => self.boundness(variable),
            (Form::Plain(function), _) if fits => {
                let arguments = self.exprs(arguments);
                self.plain(function, arguments)
            }
            (Form::Reduce(reduction), [list]) => self.reduction(reduction, list),
            (Form::Len, [list]) => self.len(list),
            (Form::Range, [count]) => self.range(count, span),
            (Form::Previous, [signal]) => self.previous(signal, span),
            (Form::Active, [process]) => self.active(process, span),
            (Form::Map, [path] | [path, _]) => self.map(path, arguments.get(1)),
            _ => {
                let more = if parameters.ends_with('…') { " or more" } else { "" };
                let message =
                    format!("`{name}` takes {}{more}, not {}", counted(least, "argument"), arguments.len());
                self.refuse(Diagnostic::error(message).at(span).hint(format!("write `{name}({parameters})`")))
            }
        }
    }

    fn boundness(&mut self, argument: &'a syntax::Expr) -> Typed {
        let variable = self.expr(argument);
        if !matches!(variable.kind, ExprKind::Variable(_)) && variable.ty != Type::Never {
            return self
                .refuse(Diagnostic::error("`is_bound` takes a variable of the process").at(argument.span));
        }
        (ExprKind::Builtin(Builtin::IsBound, vec![variable]), Type::Bool)
    }

    fn previous(&mut self, argument: &syntax::Expr, span: Span) -> Typed {
        let hint =
            "only a signal has a previous value; take a component afterwards, as in `prev(position).x`";
        let error = Diagnostic::error("`prev` takes the name of a signal").at(argument.span).hint(hint);
        let Some(name) = argument.path() else { return self.refuse(error) };
        let (names, unit) = (self.names, self.frame.unit);
        let first = name.split('.').next().unwrap_or_default();
        let outline = self.frame.process.map(|process| &self.outlines[self.processes.all[process].schema]);
        let is_local = self.frame.locals.iter().any(|local| local.name == first);
        match names.lookup(unit, &name).or_else(|| names.lookup_listed(unit, &name)) {
            Some(Entity::Signal(signal)) if !is_local => self.read_signal(signal, span, ExprKind::Previous),
            None if !is_local
                && names.lookup(unit, first).is_none()
                && outline.is_none_or(|outline| !outline.index.contains_key(first)) =>
            {
                self.unknown(&name, argument.span, Wanted::Signal);
                self.hole()
            }
            _ => self.refuse(error),
        }
    }

    fn active(&mut self, argument: &syntax::Expr, span: Span) -> Typed {
        let Some(name) = argument.path() else {
            return self.refuse(Diagnostic::error("`active` takes the name of a process").at(argument.span));
        };
        let Some(schema) = self.find_process(&name, argument.span) else { return self.hole() };
        if !self.lenient
            && !self.findings.skipped_terms
            && !self.processes.reached.contains(&schema)
            && self.processes.current.is_none()
        {
            let warning = Diagnostic::warning(format!("`{name}` is never active")).at(argument.span);
            self.report(warning.hint("nothing that the system runs calls it"));
        }
        self.status(Status::Active(SchemaId(schema as u32)), span)
    }

    fn map(&mut self, path: &syntax::Expr, unknown_is_free: Option<&'a syntax::Expr>) -> Typed {
        let Syntax::Text(text) = &path.kind else {
            return self.refuse(Diagnostic::error("`map` takes a file name in double quotes").at(path.span));
        };
        let (flag, reads) = self.apart(|this| unknown_is_free.map(|flag| this.expr_of(flag, &Type::Bool)));
        if let Some(flag) =
            flag.as_ref().filter(|_| reads.local.is_some() || reads.variation > Variation::Constant)
        {
            return self.refuse(
                Diagnostic::error("whether unknown cells are free must be a constant").at(flag.span),
            );
        }
        self.reads.add(reads);
        (ExprKind::Map(text.clone(), flag.map(Box::new)), Type::Region)
    }

    fn plain(&mut self, function: Builtin, arguments: Vec<Expr>) -> Typed {
        use Builtin::*;
        use Type::{Bool, Real, Region};
        let (wanted, ty) = match function {
            Nav2(function) => return self.navigation(function, arguments),
            Angle => (vec![POINT], Real),
            Polar => (vec![Real, Real], POINT),
            Rotate => (vec![POINT, Real], POINT),
            Circle => (vec![POINT, Real], Region),
            Rect => (vec![POINT, POINT], Region),
            Distance if arguments[0].ty == Region => (vec![Region, Region], Real),
            Distance => (vec![POINT, Region], Real),
            Nearest => (vec![POINT, Region], POINT),
            Ray => (vec![POINT, Real, Region, Real], Real),
            Within if arguments[0].ty == Region => (vec![Region, Region], Bool),
            Within => (vec![POINT, Region], Bool),
            FirstTouch => (vec![Region, Type::Vector(3), Type::Vector(3), Region, Region, Real], Real),
            Exponential | LogNormal | Gamma | Weibull | TruncatedNormal => {
                (vec![Real; arguments.len()], distribution(Real))
            }
            Bernoulli => (vec![Real], distribution(Bool)),
            Unit if arguments[0].ty == ZERO => return (arguments[0].kind.clone(), ZERO),
            Norm | Dot | Unit => {
                let vector = self.common_vector(&arguments);
                (vec![vector.clone(); arguments.len()], if function == Unit { vector } else { Real })
            }
            Polygon => {
                (arguments.iter().map(|ring| self.list_of(ring, POINT, 3, "points")).collect(), Region)
            }
            Union => {
                let part =
                    |it: &Expr| if let Type::List(_, length) = it.ty { list(Region, length) } else { Region };
                (arguments.iter().map(part).collect(), Region)
            }
            Normal | Uniform => {
                let (first, second) = (self.numeric(&arguments[0]), self.numeric(&arguments[1]));
                let value = match (first, &second) {
                    (Type::Vector(0) | Type::Never, Type::Vector(1..)) => second.clone(),
                    (Type::Never, Real) if function == Uniform => Real,
                    (Type::Vector(0), _) => Real,
                    (first, _) => first,
                };
                let spread = if function == Normal && matches!(second, Real | Type::Vector(0)) {
                    Real
                } else {
                    value.clone()
                };
                (vec![value.clone(), spread], distribution(value))
            }
            MvNormal => {
                let mean = self.common_vector(&arguments[..1]);
                let matrix = match (&mean, &arguments[1].ty) {
                    (Type::Vector(n), Type::List(row, _)) if matches!(**row, Type::List(..)) => {
                        list(list(Real, *n), *n)
                    }
                    (Type::Vector(n), _) => list(mean.clone(), *n),
                    _ => Type::Never,
                };
                (vec![mean.clone(), matrix], distribution(mean))
            }
            Choice => (vec![self.list_of(&arguments[0], Real, 1, "weights")], distribution(Real)),
            Mixture => {
                let weights = self.list_of(&arguments[0], Real, 1, "weights");
                let (part, _) = self.items(&arguments[1]);
                let value = self.drawn(&Expr { kind: ExprKind::Real(0.0), ty: part.clone(), ..arguments[1] });
                let parts = match (&weights, &arguments[1].ty) {
                    (Type::List(_, length), Type::List(..)) => list(part, *length),
                    _ => Type::Never,
                };
                (vec![weights, parts], distribution(value))
            }
            _ => (vec![Real; arguments.len()], Real),
        };
        let arguments = arguments.into_iter().zip(&wanted);
        let arguments = arguments.map(|(it, ty)| if *ty == Type::Never { it } else { self.expect(it, ty) });
        (ExprKind::Builtin(function, arguments.collect()), ty)
    }

    /// The vector type that these arguments must have.
    fn common_vector(&mut self, arguments: &[Expr]) -> Type {
        if let Some(vector) = arguments.iter().find(|it| matches!(it.ty, Type::Vector(1..))) {
            return vector.ty.clone();
        }
        if let Some(other) = arguments.iter().find(|it| !matches!(it.ty, Type::Never | Type::Vector(_))) {
            self.mismatch(other, "a vector");
        }
        if arguments.iter().all(|it| it.ty == ZERO) { POINT } else { Type::Never }
    }

    /// The type that a list of at least so many such items must have.
    fn list_of(&mut self, argument: &Expr, item: Type, least: usize, noun: &str) -> Type {
        match argument.ty {
            Type::List(_, length) if length >= least => return list(item, length),
            Type::Never => {}
            _ => self.mismatch(argument, &format!("a list of {least} or more {noun}")),
        }
        Type::Never
    }
}
