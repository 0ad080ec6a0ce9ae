//! Typed processes.

use super::{Expr, PortId, ProcessId, SchemaId, SignalId, Type, VariableId};
use crate::Span;

/// One specialisation of a process: to the types of its arguments, and to the renamings in force.
#[derive(Clone, Debug)]
pub struct Process {
    /// The declaration.
    pub schema: SchemaId,
    /// Its variables. The parameters come first, in order.
    pub variables: Vec<Variable>,
    /// The variables that it returns, in order.
    pub results: Vec<VariableId>,
    /// What it does.
    pub body: Term,
}

/// A variable of a process.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// The type of all its values.
    pub ty: Type,
}

/// A process expression.
#[derive(Clone, Debug)]
pub struct Term {
    /// What it does.
    pub kind: TermKind,
    /// Where it is written.
    pub span: Span,
}

/// The forms of process expression.
#[derive(Clone, Debug)]
pub enum TermKind {
    /// `Stop`.
    Stop,
    /// `Abort`.
    Abort,
    /// `Delay<t>`.
    Delay(Expr),
    /// `Ran<d><v>`, from a distribution or a list (of lists) of them.
    Ran(Expr, VariableId),
    /// `In<port><v>`; `In<port>` drops the value.
    In(PortId, Option<VariableId>),
    /// `Out<port, e>`.
    Out(PortId, Expr),
    /// `Cond<c>`, and `Cond<op, a, b>` as a comparison.
    Cond(Expr),
    /// `At<signal, e>`.
    At(SignalId, Expr),
    /// `Set<signal, e>`.
    Set(SignalId, Expr),
    /// `let v = e`.
    Let(VariableId, Expr),
    /// `P ; Q ; …`: two or more terms, none of them a sequence itself.
    Sequence(Vec<Term>),
    /// `P ? Q ? …`: two or more terms, each of which runs if the one before has aborted.
    Fallback(Vec<Term>),
    /// `P within n attempts`.
    Retry(Expr, Box<Term>),
    /// `#`, `&` or `|` over two or more terms, grouped as they were written. `P within t` is here as
    /// `P # (Delay<t>; Abort)`.
    Parallel(Composition, Vec<Term>),
    /// `if c then P else Q`.
    If(Expr, Box<Term>, Box<Term>),
    /// `hide a, b in P`. These ports occur only inside the term and in what it calls.
    Hide(Vec<PortId>, Box<Term>),
    /// A call.
    Call(Call),
}

/// The concurrent compositions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Composition {
    /// `#`: the first to end aborts the others.
    Disabling,
    /// `&`: all must stop, and the first to abort aborts the others.
    Joint,
    /// `|`: all run to their own ends.
    Concurrent,
}

/// A call of a process.
#[derive(Clone, Debug)]
pub struct Call {
    /// The callee.
    pub process: ProcessId,
    /// One for each parameter; defaults are filled in, and read none of the callee's variables.
    pub arguments: Vec<Expr>,
    /// The caller's variables that get the callee's first results, all different. A call that can be the last
    /// step and was written without a result list has the caller's own results here, as far as both have any.
    pub results: Vec<VariableId>,
    /// Whether the callee can reach a call of the caller. Such a call is in tail position, and continues the loop.
    pub recursive: bool,
}
