//! A block as the kernel runs it: steps on whole tiles, then stores into the columns.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::expr::Fault;
use crate::expr::graph::{Comparison, Draw, Probe};
use crate::expr::operator::{Binary, Unary};
use crate::flow::{BlockId, Column, Topic};
use crate::space::Shape;

/// Where a step finds a number. Booleans are masks, and what all runs agree on is a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Tile(u32),
    Scalar(u32),
    Mask(u32),
}

/// The masks that every block has.
pub(super) const NEVER: Place = Place::Mask(0);
pub(super) const ALWAYS: Place = Place::Mask(1);

impl Place {
    #[inline(always)]
    pub(super) fn index(self) -> usize {
        let (Self::Tile(index) | Self::Scalar(index) | Self::Mask(index)) = self;
        index as usize
    }
}

/// Two or three operations in one pass over the lanes. Each is rounded by itself, as in the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fused {
    /// `a b + c`.
    ProductPlus,
    /// `a b - c`.
    ProductMinus,
    /// `c - a b`.
    MinusProduct,
    /// `(a + b) c`.
    SumTimes,
    /// `min(max(a, b), c)`.
    Clamp,
    /// `a b + c d`.
    Dot,
    /// `a b - c d`.
    Cross,
    /// `(a - b)² + (c - d)² < e`, which is a mask.
    Near,
    /// `(a - b)² + (c - d)² > e`, likewise.
    Far,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Unary(Unary),
    Binary(Binary),
    /// Its operands a, and c of those with four or more, are tiles. Its e is a scalar.
    Fused(Fused),
    /// It gives both.
    SineAndCosine,
    /// It gives both components.
    Unit,
    Select,
    Copy,
    Lookup(Arc<[u64]>),
    /// `NearestX` gives both coordinates.
    Probe(Probe, Arc<Shape>),
    Relate(Arc<Comparison>),
    /// `FirstNormal` gives both variates.
    Draw(Draw),
    Progress(u32),
    /// From numbers to a mask.
    Compare(Binary),
    And,
    Or,
    Not,
    /// `Select` on masks.
    Choose,
    /// So many steps are only for the lanes of a mask, and are skipped if it has none.
    Enter(u32),
    /// The runs of a mask have an error, by the check with this index or by a number too large to store.
    Fail(Option<u32>),
    Emit(Topic),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub operands: SmallVec<[Place; 4]>,
    pub results: SmallVec<[Place; 2]>,
}

/// A new value for a column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Store {
    pub column: Column,
    pub value: Place,
    /// No later store reads the value, so its tile may be given away.
    pub last: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Exit {
    To { block: BlockId, next_instant: bool },
    Retire,
    Fail(Fault),
}

/// How a scalar follows from earlier ones.
#[derive(Clone, Copy, Debug)]
pub(super) enum Uniform {
    Constant(f64),
    Tick,
    Unary(Unary, u32),
    Binary(Binary, u32, u32),
    Select(u32, u32, u32),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Code {
    /// The columns that become the first tiles. The first two tell the runs apart, if a step needs that.
    pub(super) inputs: Vec<Column>,
    pub(super) uniforms: Vec<Uniform>,
    /// Masks that are all or none, each with its scalar.
    pub(super) spreads: Vec<(u32, u32)>,
    /// The scalars through which the tick reaches the lanes.
    pub(super) clocks: Vec<u32>,
    pub(super) steps: Vec<Step>,
    /// The stores for all lanes.
    pub(super) stores: Vec<Store>,
    /// The lanes that take each exit, and their stores.
    pub(super) exits: SmallVec<[(Place, Exit, Vec<Store>); 2]>,
    pub(super) tiles: u32,
    pub(super) masks: u32,
    /// Its work for each lane, in additions.
    pub(super) cost: u32,
}

impl Code {
    /// Works out the scalars for an instant.
    pub(super) fn scalars(&self, tick: u32, scalars: &mut Vec<f64>) {
        scalars.clear();
        for &uniform in &self.uniforms {
            let at = |index: u32| scalars[index as usize];
            scalars.push(match uniform {
                Uniform::Constant(x) => x,
                Uniform::Tick => tick.into(),
                Uniform::Unary(operator, x) => operator.apply(at(x)),
                Uniform::Binary(operator, a, b) => operator.apply(at(a), at(b)),
                Uniform::Select(condition, yes, no) => at(if at(condition) != 0.0 { yes } else { no }),
            });
        }
    }

    /// Adds all that it reads of the clock.
    pub(crate) fn read_clock(&self, tick: u32, readings: &mut Vec<f64>) {
        if !self.clocks.is_empty() {
            let mut scalars = Vec::new();
            self.scalars(tick, &mut scalars);
            readings.extend(self.clocks.iter().map(|&clock| scalars[clock as usize]));
        }
    }
}

impl Action {
    /// Its work for each lane, in additions.
    pub(super) fn cost(&self) -> u32 {
        match self {
            Self::And
            | Self::Or
            | Self::Not
            | Self::Choose
            | Self::Enter(_)
            | Self::Fail(_)
            | Self::Emit(_) => 0,
            // These two work only on the lanes that need them.
            Self::Relate(_) | Self::Progress(_) => 1,
            Self::Unary(Unary::Exp | Unary::Tan | Unary::Asin | Unary::Acos)
            | Self::Binary(Binary::Power) => 80,
            Self::Probe(..) => 30,
            Self::Fused(Fused::Near | Fused::Far) => 2,
            Self::Draw(_)
            | Self::SineAndCosine
            | Self::Unary(Unary::Sin | Unary::Cos | Unary::Ln)
            | Self::Binary(Binary::Atan2) => 15,
            Self::Unit
            | Self::Unary(Unary::Sqrt)
            | Self::Binary(Binary::Divide | Binary::Ratio | Binary::Mod) => 8,
            _ => 1,
        }
    }
}
