//! The values of fields, and how one kind is read as another.

use std::fmt;
use std::sync::Arc;

use vipars_logic::Truth;

use crate::table;

/// The value of a field in a sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// True or false.
    Bool(bool),
    /// A number. NaN says that the value is unknown.
    Number(f64),
    /// A word, such as the name of a mode. Text that spells a number or a truth serves as one.
    Text(Arc<str>),
    /// Several values, such as a point or the ranges of a scan.
    List(Arc<[Value]>),
    /// The name and the number of a value of an enum in a recording. It serves as either.
    #[doc(hidden)]
    Variant(Arc<(String, u32)>),
}

impl Value {
    /// No value is known.
    pub const UNKNOWN: Self = Self::Number(f64::NAN);

    /// As a number, which is NaN if it is unknown.
    #[inline]
    #[doc(hidden)]
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Bool(truth) => Some(f64::from(*truth)),
            Self::Text(text) if table::is_missing(text.trim()) => Some(f64::NAN),
            Self::Text(text) => text.trim().parse().ok(),
            Self::List(_) => None,
            Self::Variant(variant) => Some(variant.1.into()),
        }
    }

    /// As a truth. Of numbers, only 0 and 1 are one.
    #[inline]
    #[doc(hidden)]
    pub fn truth(&self) -> Option<Truth> {
        match self {
            Self::Bool(truth) => Some((*truth).into()),
            other => other.spelled_truth(),
        }
    }

    fn spelled_truth(&self) -> Option<Truth> {
        if let Self::Text(text) = self
            && let Some(truth) = table::boolean(text.trim())
        {
            return Some(truth.into());
        }
        match self.number()? {
            0.0 => Some(Truth::False),
            1.0 => Some(Truth::True),
            other => other.is_nan().then_some(Truth::Unknown),
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self, Self::Number(number) if number.is_nan())
    }

    /// Whether it is this word, in any letter case and with or without the name of an enum before it.
    pub(crate) fn is_word(&self, word: &str) -> bool {
        let ends_with = |long: &str, short: &str| {
            let start = long.len().checked_sub(short.len());
            let parts = start.and_then(|start| long.split_at_checked(start));
            parts.is_some_and(|(kind, last)| {
                last.eq_ignore_ascii_case(short) && (kind.is_empty() || kind.ends_with('.'))
            })
        };
        let numeric = |text: &str| text.parse::<f64>().is_ok();
        match self {
            Self::Text(text) if numeric(text) || numeric(word) => {
                text.parse::<f64>().ok() == word.parse().ok()
            }
            Self::Text(text) => ends_with(text.trim(), word.trim()) || ends_with(word.trim(), text.trim()),
            Self::Bool(truth) => table::boolean(word) == Some(*truth),
            Self::Number(number) => word.parse() == Ok(*number),
            Self::List(_) => false,
            Self::Variant(variant) => word.parse() == Ok(variant.1) || ends_with(word.trim(), &variant.0),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write!(f, "{:?}", text.chars().take(60).collect::<String>()),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Variant(variant) => variant.0.fmt(f),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
