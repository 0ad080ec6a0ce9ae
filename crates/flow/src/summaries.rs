//! Functions that boil one large signal down to a few numbers, such as the push of a laser's echoes.
//!
//! The kernel computes such a *summary* when its signal is published, and not each time that the function is called. A
//! controller that runs more often than its sensor then does that work less often. And if nothing else reads the signal,
//! only the summaries are kept in a run's state. The operations are the same, so no result changes.

use pars::model::{FunctionId, SignalId};

use crate::expr::graph::{Input, NodeId, Operation};
use crate::expr::{Draws, Evaluator, Fault, LoadedModel, Machine, Memory, Overflow, Slot, Value};
use crate::network::Usage;

/// A signal has at least so many times the numbers of its summary.
const LEAST_SHRINKAGE: usize = 4;

/// The functions that are summaries, each after its signal, in ascending order.
#[derive(Default)]
pub struct Summaries(Vec<(SignalId, FunctionId)>);

impl Summaries {
    /// Finds them among the functions that are called without arguments.
    pub(crate) fn new(loaded: &LoadedModel, usage: &Usage, overflow: Overflow) -> Self {
        let found = usage.bare_calls.iter().filter_map(|&id| Some((summarised(loaded, id, overflow)?, id)));
        let mut found: Vec<_> = found.collect();
        found.sort_unstable();
        Self(found)
    }

    /// The summaries of a signal.
    pub(crate) fn of(&self, signal: SignalId) -> impl Iterator<Item = FunctionId> {
        let first = self.0.partition_point(|own| own.0 < signal);
        self.0[first..].iter().take_while(move |own| own.0 == signal).map(|own| own.1)
    }

    /// Gives a signal a value, and brings its summaries up to date.
    pub(crate) fn publish(
        &self,
        (loaded, m): (&LoadedModel, &Machine),
        memory: &mut Memory,
        signal: SignalId,
        value: Value,
    ) -> Result<(), Fault> {
        for function in self.of(signal) {
            memory.set(
                Slot::Summary(function, signal),
                evaluate(loaded, m, function, (signal, value.clone()))?,
            );
        }
        memory.publish(signal, value);
        Ok(())
    }
}

/// The value of a function that reads nothing but a signal with this value.
fn evaluate(
    loaded: &LoadedModel,
    m: &Machine,
    function: FunctionId,
    (signal, value): (SignalId, Value),
) -> Result<Value, Fault> {
    let memory = Memory([(Slot::Signal(signal), value)].into());
    Evaluator::new(loaded, m, &memory).value(&loaded.model[function].body)
}

/// The signal of which a function is a summary. It must be plain arithmetic that cannot fail, since it is computed
/// whether or not it is called.
fn summarised(loaded: &LoadedModel, function: FunctionId, overflow: Overflow) -> Option<SignalId> {
    let (model, body, mut usage) = (&loaded.model, &loaded.model[function].body, Usage::default());
    usage.add(model, body);
    let reads_more =
        usage.reads.len() > 1 || !usage.previous.is_empty() || usage.reads_status || usage.reads_time;
    let signal = *usage.reads.first().filter(|_| !reads_more)?;

    let (m, mut count) = (Machine::recording(overflow, Draws::Sampled), 0);
    let value = Value::of_type(&model[signal].ty, &mut || {
        count += 1;
        m.record(Operation::Input(Input::Parameter(count)), &[])
    })?;
    let size = Value::of_type(&body.ty, &mut || 0.0.into())?.leaves().len();
    if size * LEAST_SHRINKAGE > count as usize {
        return None;
    }
    let result = evaluate(loaded, &m, function, (signal, value)).ok()?;
    let graph = m.graph.borrow();
    let is_arithmetic = (0..graph.len() as u32).all(|node| {
        use Operation::{Binary, Input, Select, Tick, Unary};
        matches!(graph[NodeId(node)].operation, Input(_) | Tick | Unary(_) | Binary(_) | Select)
    });
    // One that picks a few of the signal's numbers saves nothing.
    let does_much =
        graph.needs(result.leaves()).into_iter().filter(|&needed| needed).count() > count as usize;
    (is_arithmetic && does_much && m.checks.borrow().is_empty()).then_some(signal)
}
