//! Compiles the syntax of a monitor's formula into an MTL formula whose atoms are tests of a log's fields.
//!
//! A log declares no types, so the type of a field follows from how the formula uses it. Features are inlined.
//! Quantifiers over domains are expanded here, on the syntax, because a bound name may be part of a field's name, as in
//! `altitude[u]`. Those over a list field become loops (`list`).

mod list;
mod number;
mod region;
mod temporal;
mod truth;

use indexmap::IndexMap;
use pars::model::BinaryOp;
use pars::syntax::{Expr, ExprKind};
use pars::{Diagnostic, Sources};
pub(super) use temporal::{Compiled, window};

use super::chronicles::Chronicles;
use super::fields::{self, Fields, NeedId};
use super::scene::Scene;
use super::term::{Real, ReversedClamps};

/// The most terms in one formula or declaration, with quantifiers and features written out.
const MOST_TERMS: usize = 2_000_000;

/// The most levels in one, counting through features.
const DEEPEST: usize = pars::limits::SYNTAX_DEPTH + 100;

pub(super) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

pub(super) fn fail<T>(expr: &Expr, message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::error(message).at(expr.span).into())
}

/// A member of a domain.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Object {
    Word(String),
    Number(f64),
    Point(Vec<f64>),
    /// The present item of a list field, which is run over inside so many others.
    Item(String, usize),
    /// The index of such an item.
    Index(usize),
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Word(word) => word.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Item(_, depth) | Self::Index(depth) => write!(f, "#{depth}"),
            Self::Point(point) => {
                write!(f, "({})", point.iter().map(f64::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// Quantified names with their objects, innermost last.
pub(super) type Bound = Vec<(String, Object)>;

/// What spec files have declared, by key.
#[derive(Debug, Default)]
pub(super) struct Declared {
    pub domains: IndexMap<String, Vec<Object>>,
    /// The words in all domains.
    pub words: rustc_hash::FxHashSet<String>,
    pub features: IndexMap<String, (Expr, Bound)>,
    /// The regions that have shapes, by key in lower case.
    pub shapes: IndexMap<String, (Expr, Bound)>,
}

/// The type of an expression, as far as it can be told without knowing how the expression is used.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    Truth,
    Number,
    Vector,
    Region,
    Word,
    Field,
}

pub(super) struct Compiler<'a> {
    pub declared: &'a Declared,
    pub sources: &'a Sources,
    pub fields: &'a mut Fields,
    pub scene: &'a mut Scene,
    pub chronicles: &'a Chronicles,
    pub reversed: &'a ReversedClamps,
    pub state: State,
}

#[derive(Default)]
pub(super) struct State {
    pub bound: Bound,
    /// The fields that have been read.
    pub needs: Vec<NeedId>,
    /// Whether a comparison of numbers has been met.
    numeric: bool,
    /// Whether a relation has been met that may have to be inferred.
    inferred: bool,
    /// Whether a chronicle has been met.
    reads_chronicle: bool,
    /// The longest duration that has been written with a unit, in milliseconds.
    unit_bound: f64,
    /// How many loops over list fields are open, and how often the present item of one has been read.
    loops: usize,
    items_read: usize,
    /// Whether a number with a unit of time stands for milliseconds.
    in_milliseconds: bool,
    /// The features and regions that are being written out.
    open: Vec<String>,
    terms: usize,
    depth: usize,
}

impl State {
    pub(super) fn under(bound: &[(String, Object)]) -> Self {
        Self { bound: bound.to_vec(), ..Self::default() }
    }
}

impl<'a> Compiler<'a> {
    /// Compiles one term by `work`, and counts it against the limits on size and depth.
    fn nested<T>(&mut self, expr: &Expr, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.state.terms += 1;
        if self.state.terms > MOST_TERMS {
            return fail(
                expr,
                format!(
                    "with its quantifiers and features written out, this has more than {MOST_TERMS} terms"
                ),
            );
        }
        if self.state.depth >= DEEPEST {
            return fail(
                expr,
                format!("with its features written out, this is nested more than {DEEPEST} deep"),
            );
        }
        self.state.depth += 1;
        let result = work(self);
        self.state.depth -= 1;
        result
    }

    fn object(&self, expr: &Expr) -> Option<&Object> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        self.state.bound.iter().rev().find(|bound| bound.0 == *name).map(|bound| &bound.1)
    }

    /// The name that an expression spells, with quantified names replaced: `altitude[uav1]`, `uav1.pose.x`.
    pub(super) fn name(&mut self, expr: &Expr) -> Result<Option<String>> {
        let (stem, indices) = match (&expr.kind, self.object(expr)) {
            (_, Some(Object::Word(word))) => return Ok(Some(word.clone())),
            (_, Some(Object::Item(list, depth))) => {
                let name = format!("{list}[#{depth}]");
                self.state.items_read += 1;
                return Ok(Some(name));
            }
            (ExprKind::Name(name), None) => return Ok(Some(name.clone())),
            (ExprKind::Field(stem, field), _) => {
                return Ok(self.name(stem)?.map(|stem| format!("{stem}.{}", field.text)));
            }
            (ExprKind::Call(name, _), _) if ["prev", "nearest", "ray", "argmin"].contains(&&*name.text) => {
                return fail(expr, format!("`{}` exists only in a mission's criteria", name.text));
            }
            (ExprKind::Call(name, arguments), _) if name.text == "field" => match arguments.as_slice() {
                [Expr { kind: ExprKind::Text(name), .. }] => return Ok(Some(name.clone())),
                _ => return fail(expr, "`field` takes a name in double quotes"),
            },
            (ExprKind::Call(name, arguments), _) if self.function_sort(&name.text).is_none() => {
                (Some(name.text.clone()), arguments)
            }
            (ExprKind::Index(stem, indices), _) => (self.name(stem)?, indices),
            _ => return Ok(None),
        };
        let Some(stem) = stem else { return Ok(None) };
        // Messages spell every pose in one way.
        if stem == "tf" && indices.len() > 1 && matches!(expr.kind, ExprKind::Call(..)) {
            let frames = indices.iter().map(|frame| Ok(format!("\"{}\"", self.member(frame)?)));
            return Ok(Some(format!("tf({})", frames.collect::<Result<Vec<_>>>()?.join(", "))));
        }
        let indices = indices.iter().map(|index| self.member(index).map(|object| object.to_string()));
        let indices = indices.collect::<Result<Vec<_>>>().map_err(|error| match &expr.kind {
            ExprKind::Call(name, _) => {
                let near = pars::nearest(&name.text, FUNCTIONS.iter().flat_map(|group| group.1.split(' ')));
                let error = Diagnostic::error(format!("there is no function `{}`", name.text)).at(name.span);
                near.into_iter()
                    .fold(error, |error, near| error.hint(format!("did you mean `{near}`?")))
                    .into()
            }
            _ => error,
        })?;
        Ok(Some(format!("{stem}[{}]", indices.join(", "))))
    }

    /// An object: a bare or quoted word, or a constant.
    pub(super) fn member(&mut self, expr: &Expr) -> Result<Object> {
        let constant = |real| {
            if let Real::Constant(number) = real {
                Ok(number)
            } else {
                fail(expr, "this must be a name or a constant")
            }
        };
        match (&expr.kind, self.object(expr)) {
            // A list of names runs parallel to those beside it, so the item that a name picks has the name's own index.
            (_, Some(Object::Item(list, _))) if !list.ends_with("name") && !list.ends_with("names") => fail(
                expr,
                "an item of a list cannot be an index, unless it is a name: run over `range(len(…))`",
            ),
            (_, Some(object)) => {
                let object = object.clone();
                self.state.items_read += usize::from(matches!(object, Object::Item(..) | Object::Index(_)));
                Ok(object)
            }
            (ExprKind::Text(word), _) => Ok(Object::Word(word.clone())),
            _ => match (self.sort(expr)?, self.name(expr)?) {
                (Sort::Field | Sort::Region | Sort::Word, Some(word)) => Ok(Object::Word(word)),
                (Sort::Vector, _) => {
                    self.vector(expr)?.into_iter().map(constant).collect::<Result<_>>().map(Object::Point)
                }
                _ => constant(self.real(expr)?).map(Object::Number),
            },
        }
    }

    /// The objects that a quantifier runs over.
    pub(super) fn domain(&mut self, expr: &Expr) -> Result<Vec<Object>> {
        match &expr.kind {
            ExprKind::List(items) => items.iter().map(|item| self.member(item)).collect(),
            ExprKind::Call(name, arguments) if name.text == "range" && arguments.len() == 1 => {
                match self.real(&arguments[0])? {
                    Real::Constant(count)
                        if count.fract() == 0.0 && (0.0..=MOST_TERMS as f64).contains(&count) =>
                    {
                        self.state.terms += count as usize;
                        Ok((0..count as u32).map(|index| Object::Number(index.into())).collect())
                    }
                    _ => fail(expr, format!("`range` takes a whole constant from 0 to {MOST_TERMS}")),
                }
            }
            _ => {
                let Some(name) = self.name(expr)? else {
                    return fail(expr, "this must be a domain, a list or a `range`");
                };
                self.declared.domains.get(&name).cloned().ok_or_else(|| {
                    let error = Diagnostic::error(format!("the domain `{name}` is not declared"));
                    let list = "a list in the log can be run over only within one sample, as in `always forall p in LIST: …`";
                    error.at(expr.span).hint(self.domain_hint(&name)).hint(list).into()
                })
            }
        }
    }

    fn domain_hint(&self, name: &str) -> String {
        match pars::nearest(name, self.declared.domains.keys().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!(
                "declare it in a spec file as `domain {name} = {{a, b}}`, or with --domain {name}=a,b"
            ),
        }
    }

    /// Does some work once for each object of a domain.
    pub(super) fn for_each<T>(
        &mut self,
        name: &str,
        domain: &Expr,
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let each = self.domain(domain)?.into_iter().map(|object| {
            self.state.bound.push((name.to_owned(), object));
            let result = self.nested(domain, &mut work);
            self.state.bound.pop();
            result
        });
        each.collect()
    }

    /// Compiles the definition of a feature or a region by `work`, with the quantified names of its own declaration.
    fn inside<T>(
        &mut self,
        key: &str,
        (expr, bound): &'a (Expr, Bound),
        work: impl FnOnce(&mut Self, &'a Expr) -> Result<T>,
    ) -> Result<T> {
        if self.state.open.iter().any(|open| open == key) {
            return fail(expr, format!("`{key}` is defined by itself"));
        }
        self.state.open.push(key.to_owned());
        let outer = std::mem::replace(&mut self.state.bound, bound.clone());
        let result = self.nested(expr, |this| work(this, expr));
        self.state.bound = outer;
        self.state.open.pop();
        result
    }

    /// Does some work on the definition of a feature, if this is one.
    fn feature<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self, &'a Expr) -> Result<T>,
    ) -> Result<Option<T>> {
        let key = fields::key(name);
        self.declared.features.get(&key).map(|definition| self.inside(&key, definition, work)).transpose()
    }

    /// What a built-in function gives. The first release had no `atan`, so a spec may have features of that name.
    fn function_sort(&self, name: &str) -> Option<Sort> {
        if name == "atan" && self.declared.features.keys().any(|key| key.starts_with("atan.")) {
            return None;
        }
        FUNCTIONS.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|group| group.0)
    }

    fn need(&mut self, name: &str, expr: &Expr) -> NeedId {
        let need = self.fields.need(name, expr.span);
        self.state.needs.push(need);
        need
    }

    fn sort(&mut self, expr: &Expr) -> Result<Sort> {
        self.nested(expr, |this| {
            let is_object = |name: &str| this.declared.words.contains(name);
            let is_shape = |name: &str| this.declared.shapes.contains_key(&fields::key(name).to_lowercase());
            Ok(match (&expr.kind, this.object(expr)) {
                (_, Some(Object::Number(_) | Object::Index(_))) | (ExprKind::Number(_), _) => Sort::Number,
                (_, Some(Object::Point(_))) | (ExprKind::Vector(_), _) => Sort::Vector,
                (_, Some(Object::Word(name))) if is_shape(name) => Sort::Region,
                (_, Some(Object::Word(name))) if !this.declared.features.contains_key(name) => Sort::Word,
                (ExprKind::Text(_), _) => Sort::Word,
                (ExprKind::Name(name), None) if is_shape(name) || name == "empty" => Sort::Region,
                (ExprKind::Name(name), None) if name == "time" || name == "pi" => Sort::Number,
                (ExprKind::Name(name), None)
                    if is_object(name) && !this.declared.features.contains_key(name) =>
                {
                    Sort::Word
                }
                (ExprKind::Call(name, _), _) if this.function_sort(&name.text).is_some() => {
                    this.function_sort(&name.text).unwrap_or(Sort::Field)
                }
                (ExprKind::Negate(inner), _) => {
                    if this.sort(inner)? == Sort::Vector {
                        Sort::Vector
                    } else {
                        Sort::Number
                    }
                }
                (ExprKind::If(_, yes, no), _) => match this.sort(yes)? {
                    Sort::Field => this.sort(no)?,
                    shown => shown,
                },
                (
                    ExprKind::Binary(
                        BinaryOp::Add
                        | BinaryOp::Subtract
                        | BinaryOp::Multiply
                        | BinaryOp::Divide
                        | BinaryOp::Power,
                        a,
                        b,
                    ),
                    _,
                ) => {
                    if [this.sort(a)?, this.sort(b)?].contains(&Sort::Vector) {
                        Sort::Vector
                    } else {
                        Sort::Number
                    }
                }
                (ExprKind::Name(_) | ExprKind::Field(..) | ExprKind::Index(..) | ExprKind::Call(..), _) => {
                    match this.name(expr)? {
                        Some(name) if this.chronicles.number(&name).is_some() => Sort::Truth,
                        Some(name)
                            if this.declared.shapes.contains_key(&fields::key(&name).to_lowercase()) =>
                        {
                            Sort::Region
                        }
                        Some(name) if this.vector_feature(&name).is_none() => {
                            this.feature(&name, Self::sort)?.unwrap_or(Sort::Field)
                        }
                        _ => Sort::Number,
                    }
                }
                _ => Sort::Truth,
            })
        })
    }

    /// The feature and the axis, if this names a component of a feature.
    fn vector_feature(&self, name: &str) -> Option<(String, usize)> {
        let key = fields::key(name);
        let (stem, axis) = key.rsplit_once('.').filter(|_| !self.declared.features.contains_key(&key))?;
        self.declared.features.contains_key(stem).then_some((stem.to_owned(), number::axis(axis)?))
    }
}

const FUNCTIONS: [(Sort, &str); 4] = [
    (
        Sort::Number,
        "abs sign min max clamp floor ceil round mod sqrt exp ln sin cos tan asin acos atan atan2 wrap norm dot angle len sum distance",
    ),
    (Sort::Vector, "unit polar rotate"),
    (Sort::Region, "circle rect polygon union map"),
    (Sort::Truth, "any all within active isnan"),
];
