//! What is known of the dimension of a value, and how that combines.

use std::rc::Rc;

use crate::syntax::Unit;

/// The dimension of one real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Dimension {
    /// The powers of the metre, the second and the watt. An angle has none.
    powers: [i8; 3],
    /// Whether it comes from a unit of angle, which only decides what messages call it.
    is_angular: bool,
    /// Whether a written unit has a part in it. `time`, `tick`, `position` and the results of `sin` and `distance` have none,
    /// and a model may well use them as another quantity with a factor of 1 left out, as in `At<(time, 0)>`.
    pub is_written: bool,
}

impl Dimension {
    pub const RATIO: Self = Self { powers: [0; 3], is_angular: false, is_written: false };
    pub const DISTANCE: Self = Self { powers: [1, 0, 0], ..Self::RATIO };
    pub const CLOCK: Self = Self { powers: [0, 1, 0], ..Self::RATIO };

    pub fn of(unit: Unit) -> Self {
        let (powers, is_angular) = match unit.si() {
            Some(Unit::Metre) => ([1, 0, 0], false),
            Some(Unit::Second) => ([0, 1, 0], false),
            Some(Unit::Radian) => ([0, 0, 0], true),
            Some(Unit::MetrePerSecond) => ([1, -1, 0], false),
            Some(Unit::RadianPerSecond) => ([0, -1, 0], true),
            Some(Unit::MetrePerSecondSquared) => ([1, -2, 0], false),
            Some(Unit::RadianPerSecondSquared) => ([0, -2, 0], true),
            Some(Unit::Hertz) => ([0, -1, 0], false),
            Some(Unit::Watt) => ([0, 0, 1], false),
            _ => ([0, 0, 0], false),
        };
        Self { powers, is_angular, is_written: true }
    }

    pub fn agrees(self, other: Self) -> bool {
        self.powers == other.powers
    }

    /// The product with a power of another, unless that has a fractional or an absurd power of some unit.
    pub fn times(self, other: Self, exponent: f64) -> Option<Self> {
        let mut powers = self.powers;
        for (own, other) in powers.iter_mut().zip(other.powers) {
            let power = f64::from(*own) + exponent * f64::from(other);
            *own = (power.fract() == 0.0 && power.abs() <= 20.0).then_some(power as i8)?;
        }
        let is_angular = self.is_angular != other.is_angular;
        Some(Self { powers, is_angular, is_written: self.is_written || other.is_written })
    }

    /// Its name, with the article.
    pub fn describe(self) -> String {
        let known = match (self.powers, self.is_angular) {
            ([0, 0, 0], false) => "a ratio",
            ([0, 0, 0], true) => "an angle",
            ([1, 0, 0], _) => "a length",
            ([2, 0, 0], _) => "an area",
            ([0, 1, 0], _) => "a time",
            ([1, -1, 0], _) => "a speed",
            ([1, -2, 0], _) => "an acceleration",
            ([0, -1, 0], false) => "a frequency",
            ([0, -1, 0], true) => "a turn rate",
            ([0, -2, 0], true) => "an angular acceleration",
            ([0, 0, 1], _) => "a power",
            ([0, 1, 1], _) => "an energy",
            _ => {
                let factors = ["m", "s", "W"].into_iter().zip(self.powers).filter(|(_, power)| *power != 0);
                let factors =
                    factors.map(
                        |(unit, power)| if power == 1 { unit.to_owned() } else { format!("{unit}^{power}") },
                    );
                return format!("a quantity in {}", factors.collect::<Vec<_>>().join(" "));
            }
        };
        known.to_owned()
    }
}

/// The dimensions in a value. Those of a list are those of its items, and those of a distribution those of its draws.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Dimensions {
    /// Nothing is known, as of a bare number. It fits everything.
    Any,
    /// All its numbers have this one.
    All(Dimension),
    /// Those of each component of a vector, or of each field of a record.
    Parts(Rc<[Dimensions]>),
}

impl From<Option<Dimension>> for Dimensions {
    fn from(dimension: Option<Dimension>) -> Self {
        dimension.map_or(Self::Any, Self::All)
    }
}

impl From<Unit> for Dimensions {
    fn from(unit: Unit) -> Self {
        Self::All(Dimension::of(unit))
    }
}

impl Dimensions {
    pub fn part(&self, index: usize) -> Self {
        if let Self::Parts(parts) = self {
            parts.get(index).cloned().unwrap_or(Self::Any)
        } else {
            self.clone()
        }
    }

    /// Combines two values number by number. A real goes with every component of a vector.
    pub fn zip(
        &self,
        other: &Self,
        each: &mut dyn FnMut(Option<Dimension>, Option<Dimension>) -> Option<Dimension>,
    ) -> Self {
        let known = |it: &Self| if let Self::All(dimension) = it { Some(*dimension) } else { None };
        match (self, other) {
            (Self::Parts(parts), _) | (_, Self::Parts(parts)) => Self::Parts(
                (0..parts.len()).map(|index| self.part(index).zip(&other.part(index), each)).collect(),
            ),
            _ => each(known(self), known(other)).into(),
        }
    }

    pub fn times(&self, other: &Self, exponent: f64) -> Self {
        self.zip(other, &mut |a, b| a?.times(b?, exponent))
    }

    pub fn power(&self, exponent: f64) -> Self {
        Self::All(Dimension::RATIO).times(self, exponent)
    }

    /// What is known of a value that may be either of two.
    pub fn or(&self, other: &Self) -> Self {
        self.zip(other, &mut |a, b| {
            let (a, b) = (a?, b?);
            a.agrees(b).then_some(if a.is_written { b } else { a })
        })
    }

    /// What is known of a value that may be any of these.
    pub fn one_of(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().reduce(|a, b| a.or(&b)).unwrap_or(Self::Any)
    }

    /// What is known of any one component of a vector.
    pub fn component(&self) -> Self {
        if let Self::Parts(parts) = self { Self::one_of(parts.iter().cloned()) } else { self.clone() }
    }

    /// What is still known once the value is stored or passed on: only what written units say.
    pub fn written(&self) -> Self {
        self.zip(&Self::Any, &mut |own, _| own.filter(|own| own.is_written))
    }
}
