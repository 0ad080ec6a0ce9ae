//! The relations between two regions that RCC-8 tells apart.

/// A set of RCC-8 base relations, one bit each, in the order of [`RelationSet::NAMES`] from the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RelationSet(pub u8);

impl RelationSet {
    /// The base relations' names.
    pub const NAMES: [&str; 8] = ["DC", "EC", "PO", "TPP", "NTPP", "TPPi", "NTPPi", "EQ"];
    /// Disconnected.
    pub const DC: Self = Self(1);
    /// Externally connected.
    pub const EC: Self = Self(2);
    /// Partially overlapping.
    pub const PO: Self = Self(4);
    /// A tangential proper part.
    pub const TPP: Self = Self(8);
    /// A non-tangential proper part.
    pub const NTPP: Self = Self(16);
    /// The converse of `TPP`.
    pub const TPPI: Self = Self(32);
    /// The converse of `NTPP`.
    pub const NTPPI: Self = Self(64);
    /// Equal.
    pub const EQ: Self = Self(128);

    /// The relations of (b, a), given these of (a, b).
    #[must_use]
    pub const fn converse(self) -> Self {
        Self(self.0 & 0b1000_0111 | (self.0 & 0b0001_1000) << 2 | (self.0 & 0b0110_0000) >> 2)
    }

    /// The relations that are in either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The relations that are not in this set.
    #[must_use]
    pub const fn complement(self) -> Self {
        Self(!self.0)
    }

    /// Whether the sets share a relation.
    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
