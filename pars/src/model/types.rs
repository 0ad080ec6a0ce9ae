//! The types of values.

use std::sync::Arc;

use super::EnumId;

/// The type of a value. Lengths are part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A finite number.
    Real,
    /// `true` or `false`.
    Bool,
    /// So many reals, two or more.
    Vector(usize),
    /// So many items of one type.
    List(Arc<Type>, usize),
    /// Named fields, sorted by name.
    Record(Arc<[(String, Type)]>),
    /// A value of this enum.
    Enum(EnumId),
    /// A closed region of the plane.
    Region,
    /// A distribution over values of this type.
    Distribution(Arc<Type>),
    /// The type without values: the items of `[]`, and whatever is computed from one.
    Never,
}
