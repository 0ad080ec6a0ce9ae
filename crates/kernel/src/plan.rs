//! What a block must compute, and for which lanes, before it is decided how.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vipars_base::operator::Unary;
use vipars_flow::expr::graph::Input;
use vipars_flow::expr::{Graph, Num};
use vipars_flow::{Column, EmissionKind, Recording};

use super::code::Exit;

/// An effect of a block. Only the nodes that a sink or an exit depends on are compiled.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Sink<T = Num> {
    /// A condition under which the run has an error, with the index of the check.
    Fail(T, u32),
    /// A number that may be too large to store.
    Limit(T),
    Emit(EmissionKind, Vec<T>),
    /// A new value for a column: in all lanes (0), or in those that take the first (1) or the second (2) exit.
    Store(usize, Column, T),
}

impl<T: Copy> Sink<T> {
    pub(super) fn numbers(&self) -> &[T] {
        match self {
            Self::Fail(x, _) | Self::Limit(x) | Self::Store(_, _, x) => std::slice::from_ref(x),
            Self::Emit(_, values) => values,
        }
    }

    pub(super) fn map<U>(&self, mut convert: impl FnMut(T) -> U) -> Sink<U> {
        match *self {
            Self::Fail(x, check) => Sink::Fail(convert(x), check),
            Self::Limit(x) => Sink::Limit(convert(x)),
            Self::Emit(kind, ref values) => Sink::Emit(kind, values.iter().copied().map(convert).collect()),
            Self::Store(list, column, x) => Sink::Store(list, column, convert(x)),
        }
    }
}

pub(crate) struct Plan<'a> {
    pub(super) graph: &'a Graph,
    /// The columns of the block's parameters.
    pub(super) columns: &'a [Option<Column>],
    /// Each sink with its guard, the condition under which it takes effect.
    pub(super) sinks: Vec<(Num, Sink)>,
    /// Each exit with the condition under which a run takes it.
    pub(super) exits: SmallVec<[(Num, Exit); 2]>,
}

impl<'a> Plan<'a> {
    /// Each exit comes with what it stores. All runs must agree on the columns of `uniform_inputs`, which ascend.
    pub fn new(
        recording: &'a mut Recording,
        columns: &'a [Option<Column>],
        mut exits: Vec<(Exit, Vec<(Column, Num)>)>,
        uniform_inputs: &[Column],
    ) -> Self {
        for (_, stores) in &mut exits {
            stores.retain(|&(column, x)| recording.input(x).and_then(|x| home(columns, x)) != Some(column));
        }
        let mut for_all = recording.stores.clone();
        if let [(_, first), (_, second)] = &mut exits[..] {
            let others: FxHashMap<_, _> = second.iter().copied().collect();
            let both: FxHashMap<_, _> = first
                .extract_if(.., |(column, x)| others.get(column) == Some(x))
                .inspect(|&store| for_all.push(store))
                .collect();
            second.retain(|(column, _)| !both.contains_key(column));
        }

        let graph = &mut recording.graph;
        if !uniform_inputs.is_empty() {
            graph.assume_uniform(|input| {
                home(columns, input).is_some_and(|column| uniform_inputs.binary_search(&column).is_ok())
            });
        }
        let guards = [recording.condition, graph.unary(Unary::Not, recording.condition)];
        let mut sinks: Vec<_> = (0..)
            .zip(&recording.checks)
            .map(|(index, check)| (check.guard, Sink::Fail(check.violated, index)))
            .collect();
        let lists = std::iter::once(&for_all).chain(exits.iter().map(|exit| &exit.1));
        for (list, (stores, guard)) in lists.zip([Num::TRUE, guards[0], guards[1]]).enumerate() {
            for &(column, x) in stores {
                if !graph.is_moderate(x) {
                    sinks.push((guard, Sink::Limit(x)));
                }
                sinks.push((guard, Sink::Store(list, column, x)));
            }
        }
        for emission in &recording.emissions {
            sinks.push((emission.guard, Sink::Emit(emission.kind, emission.values.to_vec())));
        }
        let exits = guards.into_iter().zip(exits).map(|(guard, (exit, _))| (guard, exit)).collect();
        Self { graph, columns, sinks, exits }
    }

    /// The column of an input that is needed.
    pub(super) fn column(&self, input: Input) -> Column {
        home(self.columns, input).expect("what is needed is live")
    }
}

fn home(columns: &[Option<Column>], input: Input) -> Option<Column> {
    match input {
        Input::Parameter(parameter) => columns[parameter as usize],
        Input::Shared(column) => Some(column),
    }
}
