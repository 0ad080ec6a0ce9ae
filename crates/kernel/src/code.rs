//! A block as the kernel runs it: steps on whole tiles, then stores into the columns.

use std::sync::Arc;

use smallvec::SmallVec;
use vipars_base::operator::{Binary, Unary};
use vipars_flow::expr::graph::{Comparison, Draw, Outline, Probe};
use vipars_flow::expr::query::Query;
use vipars_flow::expr::{Call, Fault};
use vipars_flow::{BlockId, Column, EmissionKind};
use vipars_space::Shape;

/// Where a step finds a number. Booleans are masks, and what all runs agree on is a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// A column of the batch, which steps only read.
    Column(Column),
    Tile(u32),
    Scalar(u32),
    /// Masks come in pairs, so that negation costs nothing: each stands beside its opposite.
    Mask(u32),
}

/// The masks that every block has.
pub(super) const NEVER: Place = Place::Mask(0);
pub(super) const ALWAYS: Place = Place::Mask(1);

impl Place {
    #[inline(always)]
    pub(super) fn index(self) -> usize {
        let (Self::Column(index) | Self::Tile(index) | Self::Scalar(index) | Self::Mask(index)) = self;
        index as usize
    }

    /// The negation of a mask.
    pub(super) fn opposite(self) -> Self {
        Self::Mask(self.index() as u32 ^ 1)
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
    /// `(a b + c) d + e`, as when a noisy velocity moves a position.
    Advance,
    /// `a b + c d`.
    Dot,
    /// `a b - c d`.
    Cross,
    /// `(a - b)² + (c - d)² < e`, which is a mask.
    Near,
    /// `(a - b)² + (c - d)² > e`, likewise.
    Far,
    /// The point (a, b) has a margin above c from a plain shape, which is a mask.
    Clear,
}

/// One addition, subtraction or multiplication with a constant. Either the product is exact or the offset is zero, so
/// that it rounds as that operation does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Affine {
    pub scale: f64,
    pub offset: f64,
}

impl Affine {
    pub(super) const SAME: Self = Self { scale: 1.0, offset: 0.0 };

    #[inline(always)]
    pub(super) fn apply(self, x: f64) -> f64 {
        x.mul_add(self.scale, self.offset)
    }
}

/// `last(max(floor, first(x)))`, applied to a length. It costs nothing while the processor waits for the square root.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tail {
    pub first: Affine,
    pub floor: f64,
    pub last: Affine,
}

/// What a step does.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Action {
    Unary(Unary),
    Binary(Binary),
    /// An operation that has no vector form, and is done lane by lane.
    SlowUnary(Unary),
    SlowBinary(Binary),
    /// Operand `a` is always a tile, and so is `c` in the forms with four or more operands. The factor `d` of `Advance`
    /// and the limit `e` of `Near` and `Far` are scalars.
    Fused(Fused),
    /// The sine and the cosine of one angle, as two results.
    SineAndCosine,
    /// Both components of a unit vector. The first pair of functions is applied to the operands, and the second to the
    /// results.
    Unit(Box<[[Affine; 2]; 2]>),
    /// The length of a vector of two components, with the operations that follow it.
    Length(Box<Tail>),
    /// A division, with a function that is first applied to its numerator.
    Quotient(Affine),
    Select,
    Copy,
    Lookup(Arc<[u64]>),
    /// A constant that differs between merged blocks, given as bits for each of them.
    Choose(Arc<[u64]>),
    /// `NearestX` gives both coordinates.
    Probe(Probe, Arc<Shape>),
    /// Fills the view that has this index among those of the block. The operands are those of `Operation::View`.
    View(Arc<[Outline]>, u32),
    /// The range along a direction in the view with this index. Shapes beyond the given distance may be overlooked.
    Sight(u32, f64),
    /// See [`Fused::Clear`].
    Clear(Arc<Shape>),
    /// Whether two regions are in one of some RCC-8 relations. The result is a mask, unless a region may be invalid: then
    /// it is a number, which is -1 for such a lane.
    Relate(Arc<Comparison>),
    /// A number that depends on two regions. It is -1 for a lane in which one is invalid.
    Query(Arc<Query>),
    /// `FirstNormal` gives both variates.
    Draw(Draw),
    /// A pair of normal variates with these deviations. The operands are the occurrence and the two means.
    DrawNormals(Box<(Draw, [f64; 2])>),
    /// Steps the automaton with this index, which follows a nested temporal formula.
    Progress(u32),
    /// A guard, then the numbers that the test for deadlock takes.
    Deadlock,
    /// A guard, then the operands of a call of navigation. Its results go to those of the block from this index on.
    Call(Arc<Call>, u32),
    /// Takes the result of a call that has this index among those of the block.
    Result(u32),
    /// From a column of booleans to a mask.
    Truths,
    /// From numbers to a mask.
    Compare(Binary),
    And,
    /// The runs of a mask have an error, by the check with this index.
    Fail(u32),
    /// The runs in which an operand is too large to store have an error. The first operand is the limit.
    Limit,
    Emit(EmissionKind),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub operands: Box<[Place]>,
    /// [`NEVER`] stands for none.
    pub results: [Place; 2],
}

/// Steps that are only for the lanes of a mask, and are skipped if it has none.
#[derive(Clone, Debug)]
pub(super) struct Section {
    pub guard: Place,
    pub steps: Vec<Step>,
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

impl Exit {
    pub(super) fn goes_on(&self) -> bool {
        matches!(self, Self::To { .. })
    }
}

/// How a value that is the same in all lanes is computed. The numbers are the indices of earlier scalars.
#[derive(Clone, Copy, Debug)]
pub(super) enum Uniform {
    Constant(f64),
    Tick,
    /// A column on which all runs agree.
    Input(Column),
    Unary(Unary, u32),
    Binary(Binary, u32, u32),
    Select(u32, u32, u32),
}

/// A compiled block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Code {
    /// The columns that it reads lane by lane.
    pub(super) inputs: Vec<Column>,
    pub(super) uniforms: Vec<Uniform>,
    /// Conditions that are the same in all lanes: the index of a mask, and of the scalar that decides it.
    pub(super) broadcasts: Vec<(u32, u32)>,
    /// The computed scalars that lanes use. They are the only way in which the tick can affect a run.
    pub(super) clocks: Vec<u32>,
    pub(super) sections: Vec<Section>,
    /// The stores for all lanes.
    pub(super) stores: Vec<Store>,
    /// The lanes that take each exit, and their stores.
    pub(super) exits: SmallVec<[(Place, Exit, Vec<Store>); 2]>,
    pub(super) tiles: u32,
    pub(super) masks: u32,
    /// How many results all its calls have.
    pub(super) results: u32,
    /// How many views its rays have.
    pub(super) views: u32,
    /// Its work for each lane, in additions.
    pub(super) cost: u32,
}

impl Code {
    pub(super) fn step_count(&self) -> usize {
        self.sections.iter().map(|section| section.steps.len()).sum()
    }

    /// Works out the scalars for an instant.
    pub(super) fn scalars(&self, tick: u32, input: impl Fn(Column) -> f64, scalars: &mut Vec<f64>) {
        scalars.clear();
        for &uniform in &self.uniforms {
            let at = |index: u32| scalars[index as usize];
            scalars.push(match uniform {
                Uniform::Constant(x) => x,
                Uniform::Input(column) => input(column),
                Uniform::Tick => tick.into(),
                Uniform::Unary(operator, x) => operator.apply(at(x)),
                Uniform::Binary(operator, a, b) => operator.apply(at(a), at(b)),
                Uniform::Select(condition, yes, no) => at(if at(condition) != 0.0 { yes } else { no }),
            });
        }
    }

    /// Adds all that it reads of the clock.
    pub fn read_clock(&self, tick: u32, readings: &mut Vec<f64>) {
        if !self.clocks.is_empty() {
            let mut scalars = Vec::new();
            self.scalars(tick, |_| unreachable!("a block's own code has no uniform inputs"), &mut scalars);
            readings.extend(self.clocks.iter().map(|&clock| scalars[clock as usize]));
        }
    }
}

impl Action {
    /// Its work for each lane, in additions.
    pub(super) fn cost(&self) -> u32 {
        match self {
            Self::And | Self::Fail(_) | Self::Emit(_) => 0,
            // These work only on the lanes that need them.
            Self::Relate(_) | Self::Query(_) | Self::Progress(_) | Self::Deadlock => 1,
            Self::Call(..) => 2000,
            Self::SlowUnary(_) | Self::SlowBinary(_) => 80,
            Self::Probe(..) => 30,
            Self::View(outlines, _) => 10 * outlines.len() as u32,
            Self::Clear(_) | Self::Sight(..) => 10,
            Self::Fused(Fused::Near | Fused::Far | Fused::Advance) | Self::Choose(_) => 2,
            Self::Draw(_)
            | Self::SineAndCosine
            | Self::Unary(Unary::Sin | Unary::Cos | Unary::Ln)
            | Self::Binary(Binary::Atan2) => 15,
            Self::Unit(_)
            | Self::Quotient(_)
            | Self::Unary(Unary::Sqrt)
            | Self::Binary(Binary::Ratio | Binary::Mod) => 8,
            _ => 1,
        }
    }
}
