//! The built-in functions of navigation, which hand a run's numbers to `vipars-navigation`.
//!
//! Each is a pure function with many results. Where all its numbers are known it is computed at once. Otherwise it is
//! recorded as one [`Call`], with a further node for each result, and the kernel makes that call run by run.

mod call;
mod servers;
mod things;

use std::sync::Arc;

use by_address::ByAddress;
use pars::model::{Expr, Nav2Function, PATH_POINTS, Type};
use pars::{Diagnostic, Span};
use smallvec::SmallVec;
use vipars_navigation::MEMORY;

use super::graph::Operation;
use super::{Fault, LoadedModel, Machine, Num, Value};
pub use call::Call;
pub(super) use call::LARGEST_RESULT;
use call::Routine;
use servers::Server;
pub use servers::Servers;
use things::Things;

/// Applies a function to the `values` of its `arguments`. `expr` is the whole application.
pub(super) fn apply(
    (loaded, m): (&LoadedModel, &Machine),
    function: Nav2Function,
    values: &[Value],
    arguments: &[Expr],
    expr: &Expr,
) -> Result<Value, Fault> {
    let refuse = |cause: String| refusal(cause, expr.span);
    let settings = (&values[0], &arguments[0].ty);
    let results = match function {
        Nav2Function::Pose => values[0].leaves().into_vec(),
        Nav2Function::Walls => return loaded.maps.walls(&values[0]).map_err(refuse),
        Nav2Function::RequireLatest => {
            let cause =
                "this follows a path other than the one that was planned last, and only that one is modelled";
            m.require(values[0].num(), cause, || "plan each path just before it is followed".into());
            vec![Num::TRUE]
        }
        Nav2Function::Localise => {
            let amcl = loaded.maps.servers.amcl(loaded, settings).map_err(refuse)?;
            let numbers: Vec<_> = values[1..].iter().flat_map(Value::leaves).collect();
            call(m, Routine { function, server: amcl, things: Vec::new(), goals: 0, results: 9 }, &numbers)
        }
        _ => {
            let stack = loaded.maps.servers.stack(loaded, settings).map_err(refuse)?;
            call_stack(m, function, stack, &values[1..]).map_err(refuse)?
        }
    };
    // What a call leaves out, such as the marks of things that do not exist, is zero in every run and needs no column.
    let mut results = results.into_iter();
    Ok(shaped(m, &expr.ty, &mut || results.next().unwrap_or(Num::FALSE)))
}

fn refusal(cause: String, span: Span) -> Fault {
    Diagnostic::error(cause).at(span).into()
}

/// The value of this type whose numbers come from `next`.
fn shaped(m: &Machine, ty: &Type, next: &mut dyn FnMut() -> Num) -> Value {
    match ty {
        Type::Bool => m.less(0.0, next()).into(),
        Type::Record(fields) => fields.iter().map(|(_, ty)| shaped(m, ty, next)).collect(),
        _ => Value::of_type(ty, &mut || next()).unwrap_or(Num::FALSE.into()),
    }
}

/// Calls a function of the stack, and gives its results in the order of the function's type. The numbers are laid out
/// as [`Routine::run`] reads them: the situation first, and then the other arguments in turn.
fn call_stack(
    m: &Machine,
    function: Nav2Function,
    server: Server,
    values: &[Value],
) -> Result<Vec<Num>, String> {
    let [belief, region, truth] = values[0].items() else { unreachable!("the checker has seen a situation") };
    let Things { outlines, numbers: of_things } = Things::of(m, region)?;
    let count = outlines.len();
    let marks = |marks: &Value| match marks.items().get(..count) {
        Some(used) => Ok(used.iter().flat_map(Value::leaves).collect::<Vec<_>>()),
        None => Err(format!("`unmapped` has {count} parts; raise `nav_most_things` to at least that")),
    };
    let mut numbers: Vec<_> = belief.leaves().into_iter().chain(truth.leaves()).chain(of_things).collect();
    let mut goals = 0;
    let mut rest = &values[1..];
    if let Nav2Function::IsPathValid
    | Nav2Function::PathPoints
    | Nav2Function::PathCut
    | Nav2Function::Follow = function
    {
        let [own_goals, key, own_marks] = rest[0].items() else {
            unreachable!("the checker has seen a route")
        };
        numbers.extend(own_goals.leaves().into_iter().chain(key.leaves()).chain(marks(own_marks)?));
        (goals, rest) = (own_goals.items().len(), &rest[1..]);
    }
    if !matches!(function, Nav2Function::PathPoints | Nav2Function::PathCut | Nav2Function::Monitor) {
        numbers.extend(marks(&rest[0])?);
        rest = &rest[1..];
    }
    let Server::Stack(stack) = &server else { unreachable!("these functions are the stack's") };
    let (memory_used, is_random) = (stack.memory_used(), stack.is_random());
    let mut memory_length = 0;
    if function == Nav2Function::Follow {
        let [is_new_path, luck, memory, place, velocity] = rest[0].items() else {
            unreachable!("the checker has seen a cycle")
        };
        memory_length = memory.items().len();
        if memory_length < memory_used {
            return Err(format!("the controller needs a memory of up to {MEMORY} numbers"));
        }
        // A controller that is not random leaves its draw dead, so that its mission can still get an exact answer.
        numbers.extend([is_new_path.num(), if is_random { luck.num() } else { Num::FALSE }, place.num()]);
        numbers.extend(velocity.leaves().into_iter().chain(memory.leaves().into_iter().take(memory_used)));
    } else {
        numbers.extend(rest.iter().flat_map(Value::leaves));
    }
    let results = match function {
        Nav2Function::MarkGlobal | Nav2Function::MarkLocal => 3 * count,
        Nav2Function::Plan => {
            goals = rest[0].items().len();
            8
        }
        Nav2Function::PathPoints => 2 * PATH_POINTS,
        Nav2Function::PathCut | Nav2Function::Monitor => 3,
        Nav2Function::Follow => 6 + memory_used,
        _ => 1,
    };
    let mut results = call(m, Routine { function, server, things: outlines, goals, results }, &numbers);
    if function == Nav2Function::Follow {
        let end = 1 + memory_used;
        results.splice(end..end, std::iter::repeat_n(Num::FALSE, memory_length - memory_used));
    }
    Ok(results)
}

/// Computes a routine's results, or records them. They are zero in runs that do not reach the call.
fn call(m: &Machine, routine: Routine, numbers: &[Num]) -> Vec<Num> {
    let count = routine.results;
    let known: Vec<_> = numbers.iter().map(|x| x.known().unwrap_or_default()).collect();
    let (places, unknown): (Vec<_>, SmallVec<[_; 16]>) =
        numbers.iter().copied().enumerate().filter(|(_, x)| x.known().is_none()).unzip();
    if unknown.is_empty() || count == 0 {
        let mut results = vec![0.0; count];
        if count > 0 {
            routine.run(&known, &mut results);
        }
        return results.into_iter().map(Num::Known).collect();
    }
    let operands: Vec<_> = std::iter::once(m.guard()).chain(unknown).collect();
    let call = m.record(Operation::Call(Arc::new(Call::new(routine, &known, places))), &operands);
    (0..count as u32).map(|index| m.record(Operation::Result(index), &[call])).collect()
}

/// A prepared region, which is what the checker's constant regions evaluate to.
fn fixed(region: &Value) -> Result<&ByAddress<Arc<vipars_space::Shape>>, String> {
    if let Value::Fixed(shape) = region {
        Ok(shape)
    } else {
        Err("a map or a mask must be a constant region".into())
    }
}
