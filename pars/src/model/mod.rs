//! The typed model: what [`compile`](crate::compile) makes of the sources.
//!
//! Every name is resolved, every instance copied, every `set` applied and every renaming carried out.
//! Functions and processes are specialised: one copy for each way in which they are called, so that every
//! expression has one type. The model holds no values; evaluating it is the caller's job.

mod expr;
mod formula;
mod nav2_functions;
mod navigation;
mod robot;
mod term;
mod types;

pub use expr::{BinaryOp, Builtin, Comprehension, Expr, ExprKind, Reduction, Status};
pub use formula::{
    Aggregate, Bound, Criterion, Formula, FormulaKind, Interval, Measure, Quantifier, Threshold,
};
pub use nav2_functions::{Nav2Function, PATH_POINTS};
pub use navigation::Navigation;
pub use robot::{Robot, Role, split_alias};
pub use term::{Call, Composition, Process, Term, TermKind, Variable};
pub use types::Type;
pub use vipars_base::RelationSet;

use std::sync::Arc;

use crate::Span;
use crate::syntax::Unit;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $(=> $field:ident: $item:ty)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in its list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        $(impl std::ops::Index<$name> for Model {
            type Output = $item;

            fn index(&self, id: $name) -> &$item {
                &self.$field[id.index()]
            }
        })?
    )*};
}

ids! {
    /// Identifies a param or a region.
    DefinitionId => definitions: Definition;
    /// Identifies a `random`.
    RandomId => randoms: Random;
    /// Identifies a signal.
    SignalId => signals: Signal;
    /// Identifies a port.
    PortId => ports: Port;
    /// Identifies an enum.
    EnumId => enums: Enum;
    /// Identifies one specialisation of a function.
    FunctionId => functions: Function;
    /// Identifies one specialisation of a process.
    ProcessId => processes: Process;
    /// Identifies a process as it was declared. Its specialisations share this; instances do not.
    SchemaId => schemas: Schema;
    /// Identifies a variable within its process.
    VariableId;
}

/// A whole checked model.
#[derive(Clone, Debug)]
pub struct Model {
    /// Params and regions, `tick` and `horizon` among them. Each comes after those that it reads.
    pub definitions: Vec<Definition>,
    /// Each comes after those that it reads, directly or through definitions and functions.
    pub randoms: Vec<Random>,
    /// Signals, by their names after prefixing and renaming.
    pub signals: Vec<Signal>,
    /// Ports, by their names after prefixing and renaming.
    pub ports: Vec<Port>,
    /// Enums.
    pub enums: Vec<Enum>,
    /// Functions. Each comes after those that it calls.
    pub functions: Vec<Function>,
    /// The processes that the system can reach.
    pub processes: Vec<Process>,
    /// Declared processes, reached or not.
    pub schemas: Vec<Schema>,
    /// A process without parameters whose body calls `SYS`, or is `Env | Mission`. A library has none.
    pub system: Option<ProcessId>,
    /// The process `Mission`, if the system can reach a call of it.
    pub mission: Option<SchemaId>,
    /// The param `tick`, a constant real.
    pub tick: DefinitionId,
    /// The param `horizon`, a constant real, if it was set. Only then may expressions read it, except that a
    /// bare `horizon` as an upper bound is always allowed.
    pub horizon: Option<DefinitionId>,
    /// Criteria in the order of their declaration.
    pub criteria: Vec<Criterion>,
    /// Measures in the order of their declaration.
    pub measures: Vec<Measure>,
    /// The robots, by the order of their aliases.
    pub robots: Vec<Robot>,
}

/// A `param` or a `region`, with the value that won among its declaration, `set` and `--set`.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its name, with the instance's prefix.
    pub name: String,
    /// Whether it was declared with `region`. Only then may the value vary from instant to instant.
    pub is_region: bool,
    /// Its value.
    pub value: Expr,
    /// The name in the declaration.
    pub span: Span,
    /// What its declaration says about it.
    pub declared: Written,
    /// What the `set` that won says about it.
    pub set: Option<Written>,
}

/// What one line that gives a value says besides the value.
#[derive(Clone, Debug, Default)]
pub struct Written {
    /// Its documentation comment.
    pub doc: Arc<str>,
    /// The unit in which the value is written.
    pub unit: Option<Unit>,
    /// Whether any number in the value has a unit. One in a product does not give the value its unit.
    pub has_units: bool,
}

impl Definition {
    /// The unit in which to show its value: that of its `set`, of its declaration, or of the robot interface.
    pub fn unit(&self) -> Option<Unit> {
        let written = self.set.as_ref().and_then(|set| set.unit).or(self.declared.unit);
        written.or_else(|| Role::of(&self.name)?.unit())
    }

    /// The SI unit of its value, if that is known.
    pub fn si_unit(&self) -> Option<Unit> {
        self.unit()?.si()
    }
}

/// A value that is drawn once per run.
#[derive(Clone, Debug)]
pub struct Random {
    /// Its name, with the instance's prefix.
    pub name: String,
    /// The type of the drawn value.
    pub ty: Type,
    /// A distribution, or a list (of lists) of them. It varies at most from run to run.
    pub distribution: Expr,
    /// What its declaration says about it.
    pub declared: Written,
    /// The name in the declaration.
    pub span: Span,
}

/// A value that processes publish and expressions read.
#[derive(Clone, Debug)]
pub struct Signal {
    /// Its name.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
    /// Its declared value, which varies at most from run to run.
    pub initial: Option<Expr>,
    /// What its declaration says about it, if it has one.
    pub declared: Written,
    /// Its declaration, or else its first publication.
    pub span: Span,
}

/// A synchronous channel.
#[derive(Clone, Debug)]
pub struct Port {
    /// Its name. A hidden port keeps the name that it was written with.
    pub name: String,
    /// The type of its messages.
    pub ty: Type,
    /// Its first use.
    pub span: Span,
}

/// A set of named values.
#[derive(Clone, Debug)]
pub struct Enum {
    /// Its name.
    pub name: String,
    /// Its values' names.
    pub variants: Vec<String>,
    /// Its documentation comment.
    pub doc: Arc<str>,
}

/// One specialisation of a function.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Its body, in which the parameters are the first [`ExprKind::Local`]s.
    pub body: Expr,
    /// Its documentation comment.
    pub doc: Arc<str>,
}

/// A declared process.
#[derive(Clone, Debug)]
pub struct Schema {
    /// Its name, with the instance's prefix.
    pub name: String,
    /// Whether it can reach a call of itself.
    pub recursive: bool,
    /// Its documentation comment.
    pub doc: Arc<str>,
    /// The name in the declaration.
    pub span: Span,
}
