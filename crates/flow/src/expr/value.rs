//! Values: trees with numbers at their leaves. Types are known statically, so a value does not carry its own.

use std::sync::Arc;

use by_address::ByAddress;
use pars::model::{Builtin, Model, Type};
use smallvec::SmallVec;
use vipars_space::Shape;

use super::graph::{Num, Operation};
use super::machine::Machine;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A real, a Boolean, or the index of an enum value.
    Num(Num),
    Group(Tag, Arc<[Value]>),
    /// A constant region, prepared for queries.
    Fixed(ByAddress<Arc<Shape>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// A vector, a list or a record.
    Items,
    /// A region or a distribution: the arguments of the function that makes it.
    Made(Builtin),
    /// An unknown condition, and two regions or distributions of different structure between which it chooses.
    Either,
}

impl From<Num> for Value {
    fn from(x: Num) -> Self {
        Self::Num(x)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Group(Tag::Items, items.into_iter().map(Into::into).collect())
    }
}

impl Value {
    /// The value of this type whose leaves come from `leaf`. Regions and distributions have no fixed leaves.
    pub(crate) fn of_type(ty: &Type, leaf: &mut impl FnMut() -> Num) -> Option<Self> {
        match ty {
            Type::Real | Type::Bool | Type::Enum(_) | Type::Never => Some(leaf().into()),
            Type::Vector(length) => Some((0..*length).map(|_| leaf()).collect()),
            Type::List(item, length) => (0..*length).map(|_| Self::of_type(item, leaf)).collect(),
            Type::Record(fields) => fields.iter().map(|(_, ty)| Self::of_type(ty, leaf)).collect(),
            Type::Region | Type::Distribution(_) => None,
        }
    }

    /// The number, for a value that the type checker has shown to be a real, a Boolean or an enum.
    pub fn num(&self) -> Num {
        match self {
            Self::Num(x) => *x,
            _ => unreachable!("the type checker promised a number"),
        }
    }

    /// The parts of a group; other values have none.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Group(_, items) => items,
            _ => &[],
        }
    }

    /// All its numbers, from left to right.
    pub fn leaves(&self) -> SmallVec<[Num; 4]> {
        fn gather(value: &Value, leaves: &mut SmallVec<[Num; 4]>) {
            match value {
                Value::Num(x) => leaves.push(*x),
                _ => value.items().iter().for_each(|item| gather(item, leaves)),
            }
        }
        let mut leaves = SmallVec::new();
        gather(self, &mut leaves);
        leaves
    }

    /// The value of the same structure with each number changed.
    pub fn map(&self, change: &mut impl FnMut(Num) -> Num) -> Self {
        match self {
            Self::Num(x) => change(*x).into(),
            Self::Group(tag, items) => Self::Group(*tag, items.iter().map(|item| item.map(change)).collect()),
            Self::Fixed(_) => self.clone(),
        }
    }

    /// Calls `tag` with numbers that identify its structure, that is, all but the numbers at its leaves.
    pub(crate) fn describe_build(&self, tag: &mut impl FnMut(u64)) {
        tag(match self {
            Self::Num(_) => 0,
            Self::Fixed(shape) => Arc::as_ptr(shape) as u64,
            Self::Group(Tag::Items, items) => (items.len() as u64) << 8 | 1,
            Self::Group(Tag::Either, _) => 3,
            Self::Group(Tag::Made(function), items) => {
                (items.len() as u64) << 16 | (function.number() as u64) << 8 | 5
            }
        });
        self.items().iter().for_each(|item| item.describe_build(tag));
    }

    fn built_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Num(_), Self::Num(_)) => true,
            (Self::Group(a, left), Self::Group(b, right)) => {
                a == b
                    && left.len() == right.len()
                    && left.iter().zip(right.iter()).all(|(a, b)| a.built_like(b))
            }
            _ => self == other,
        }
    }

    /// `yes` where the condition holds, else `no`.
    pub fn select(machine: &Machine, condition: Num, yes: &Self, no: &Self) -> Self {
        let choose = |(yes, no)| Self::select(machine, condition, yes, no);
        match (condition, yes, no) {
            (Num::Known(known), ..) => if known != 0.0 { yes } else { no }.clone(),
            (_, Self::Num(yes), Self::Num(no)) => machine.select(condition, *yes, *no).into(),
            (_, Self::Group(tag, items), _) if *tag == Tag::Items || yes.built_like(no) => {
                Self::Group(*tag, items.iter().zip(no.items()).map(choose).collect())
            }
            _ if yes == no => yes.clone(),
            _ => Self::Group(Tag::Either, [condition.into(), yes.clone(), no.clone()].into()),
        }
    }

    /// The item at a valid index that is not known.
    pub(super) fn pick(machine: &Machine, items: &[&Self], index: Num) -> Self {
        let constant =
            |item: &&Self| if let Self::Num(Num::Known(x)) = item { Some(x.to_bits()) } else { None };
        match items[0] {
            first if items.iter().all(|item| *item == first) => first.clone(),
            Self::Group(Tag::Items, parts) => (0..parts.len())
                .map(|part| {
                    Self::pick(
                        machine,
                        &items.iter().map(|item| &item.items()[part]).collect::<Vec<_>>(),
                        index,
                    )
                })
                .collect(),
            _ => match items.iter().map(constant).collect::<Option<Arc<[u64]>>>() {
                Some(table) if table.len() > 4 => machine.record(Operation::Lookup(table), &[index]).into(),
                _ => Self::bisect(machine, items, 0, index),
            },
        }
    }

    fn bisect(machine: &Machine, items: &[&Self], first: usize, index: Num) -> Self {
        if let [only] = items {
            return (*only).clone();
        }
        let (low, high) = items.split_at(items.len() / 2);
        let middle = first + low.len();
        let (low, high) =
            (Self::bisect(machine, low, first, index), Self::bisect(machine, high, middle, index));
        Self::select(machine, machine.less(index, middle as f64), &low, &high)
    }

    /// The value as a model would write it, with `number` for its reals.
    pub fn written(&self, ty: &Type, model: &Model, number: &impl Fn(Num) -> String) -> String {
        let join = |ty: &Type| {
            self.items().iter().map(|item| item.written(ty, model, number)).collect::<Vec<_>>().join(", ")
        };
        match (ty, self) {
            (Type::Bool, Self::Num(Num::Known(x))) => (*x != 0.0).to_string(),
            (Type::Enum(id), Self::Num(Num::Known(x))) => {
                format!("{}.{}", model[*id].name, model[*id].variants[*x as usize])
            }
            (_, Self::Num(x)) => number(*x),
            (Type::Vector(_), _) => format!("({})", join(&Type::Real)),
            (Type::List(item, _), _) => format!("[{}]", join(item)),
            (Type::Record(fields), _) => {
                let fields = fields.iter().zip(self.items());
                let fields =
                    fields.map(|((name, ty), value)| format!("{name}: {}", value.written(ty, model, number)));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            (Type::Distribution(_), _) => "a distribution".into(),
            _ => "a region".into(),
        }
    }
}
