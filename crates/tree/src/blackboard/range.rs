//! What is known before a run of the values that an entry or an expression can have.

use std::cell::RefCell;
use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::literal;
use crate::names::{Namespace, identifier, verbatim};

/// Beyond so many different numbers, any number is taken to be possible.
const MOST_NUMBERS: usize = 16;

/// The type of a value in PARS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Boolean,
    Number,
    /// A value of the enum `Text`.
    Text,
    Vector(usize),
    List(Box<Type>, usize),
    /// Any other that only leaves work with, given by one of its values.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Range {
    pub ty: Type,
    /// The possible numbers in ascending order, if they are few. Booleans count as 0 and 1.
    pub numbers: Option<Vec<f64>>,
    /// Whether every possible number is whole.
    pub is_integral: bool,
    pub texts: BTreeSet<String>,
}

impl Type {
    /// The value of an entry that has not been written.
    pub fn blank(&self, texts: &Texts) -> String {
        match self {
            Self::Boolean => "false".into(),
            Self::Number => "0".into(),
            Self::Text => texts.value(""),
            Self::Vector(length) => format!("({})", vec!["0"; *length].join(", ")),
            Self::List(_, 0) => "[]".into(),
            Self::List(item, length) => format!("[{} for _ in range({length})]", item.blank(texts)),
            Self::Other(value) => value.clone(),
        }
    }

    /// What a literal looks like.
    pub fn of_literal(text: &str) -> Self {
        let boolean = literal::truth(text).map(|_| Self::Boolean);
        let number = || literal::number(text).map(|_| Self::Number);
        let vector = || literal::vector(text).map(|numbers| Self::Vector(numbers.len()));
        boolean.or_else(number).or_else(vector).unwrap_or(Self::Text)
    }

    /// The one type that all these literals look like.
    pub fn of_literals<'a>(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let mut types = texts.into_iter().map(|text| Self::of_literal(text));
        types.next().filter(|first| types.all(|other| other == *first)).unwrap_or(Self::Text)
    }

    /// A literal as a value of this type in PARS, if it is one.
    pub fn read(&self, text: &str, texts: &Texts) -> Option<String> {
        match self {
            Self::Boolean => literal::boolean(text).map(|truth| truth.to_string()),
            Self::Number => number_in(text).map(literal::write_number),
            Self::Text => Some(texts.value(text)),
            Self::Vector(length) => {
                let numbers = literal::vector(text).filter(|numbers| numbers.len() == *length)?;
                let numbers = numbers.into_iter().map(|x| literal::write_number(x).replace(['(', ')'], ""));
                Some(format!("({})", numbers.collect::<Vec<_>>().join(", ")))
            }
            Self::List(item, length) => {
                let items: Vec<_> =
                    text.split(';').map(|text| item.read(text, texts)).collect::<Option<_>>()?;
                (items.len() == *length).then(|| format!("[{}]", items.join(", ")))
            }
            Self::Other(_) => None,
        }
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Self::Boolean => "a Boolean",
            Self::Number => "a number",
            Self::Text => "text",
            Self::Vector(_) => "a vector",
            Self::List(..) => "a list",
            Self::Other(_) => "a record or an enum of a leaf",
        }
    }
}

/// The number that a text stands for where one is wanted.
pub(crate) fn number_in(text: &str) -> Option<f64> {
    literal::number(text).or(literal::truth(text).map(f64::from))
}

impl Range {
    /// Any value of a type other than text.
    pub fn any(ty: Type) -> Self {
        let is_boolean = ty == Type::Boolean;
        Self {
            ty,
            numbers: is_boolean.then(|| vec![0.0, 1.0]),
            is_integral: is_boolean,
            texts: BTreeSet::new(),
        }
    }

    pub fn of_numbers(ty: Type, numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut numbers: Vec<_> = numbers.into_iter().map(|x| x + 0.0).collect();
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        let is_integral = numbers.iter().all(|x| x.fract() == 0.0);
        let is_few = numbers.len() <= MOST_NUMBERS && numbers.iter().all(|x| x.is_finite());
        Self { ty, numbers: is_few.then_some(numbers), is_integral, texts: BTreeSet::new() }
    }

    pub fn of_texts(texts: impl IntoIterator<Item = String>) -> Self {
        Self { texts: texts.into_iter().collect(), ..Self::any(Type::Text) }
    }

    /// The only number or Boolean that it can be.
    pub fn constant(&self) -> Option<f64> {
        if let Some(&[only]) = self.numbers.as_deref() { Some(only) } else { None }
    }

    /// The values of both, if one type can hold them. Text gives way to a type that all of it converts to.
    pub fn union(&self, other: &Self) -> Option<Self> {
        match (&self.ty, &other.ty) {
            (Type::Text, Type::Text) => Some(Self::of_texts(&self.texts | &other.texts)),
            (Type::Text, _) => other.union(self),
            (Type::Boolean | Type::Number, Type::Text) => {
                let numbers: Vec<_> =
                    other.texts.iter().map(|text| number_in(text)).collect::<Option<_>>()?;
                let are_boolean = other.texts.iter().all(|text| literal::boolean(text).is_some());
                self.union(&Self::of_numbers(if are_boolean { Type::Boolean } else { Type::Number }, numbers))
            }
            (ty, Type::Text) => other
                .texts
                .iter()
                .all(|text| ty.read(text, &Texts::default()).is_some())
                .then(|| self.clone()),
            (Type::Boolean | Type::Number, Type::Boolean | Type::Number) => {
                let ty = if self.ty == other.ty { self.ty.clone() } else { Type::Number };
                let is_integral = self.is_integral && other.is_integral;
                Some(match (&self.numbers, &other.numbers) {
                    (Some(a), Some(b)) => Self::of_numbers(ty, a.iter().chain(b).copied()),
                    _ => Self { is_integral, ..Self::any(ty) },
                })
            }
            (a, b) => (a == b).then(|| self.clone()),
        }
    }
}

/// The values of the enum `Text`: one for each text that the translation mentions.
#[derive(Default)]
pub(crate) struct Texts(RefCell<(IndexMap<String, String>, Namespace)>);

impl Texts {
    /// A text as it is written in PARS.
    pub fn value(&self, text: &str) -> String {
        let (variants, namespace) = &mut *self.0.borrow_mut();
        let variant = || namespace.claim(&if text.is_empty() { "none".to_owned() } else { identifier(text) });
        format!("Text.{}", variants.entry(text.to_owned()).or_insert_with(variant))
    }

    /// Each text so far, with the name of its value.
    pub fn variants(&self) -> IndexMap<String, String> {
        self.0.borrow().0.clone()
    }

    pub fn declaration(&self) -> String {
        let variants: Vec<_> = self.0.borrow().0.values().map(|variant| verbatim(variant)).collect();
        let lines: Vec<_> = variants.chunks(5).map(|line| line.join(", ")).collect();
        format!("enum Text {{ {} }}", lines.join(",\n    "))
    }
}
