//! The stages from processes to the dynamic Bayesian network, in the model's own names. It changes nothing, and
//! prints nothing.

mod automata;
mod dbn;
mod equations;
mod names;
mod wiring;

pub(crate) use automata::{Automaton, Component};
pub(crate) use dbn::{Dbn, Kind};
pub(crate) use equations::{Flow, Step};
pub(crate) use wiring::Wire;

use super::Program;

pub(crate) struct Inspection {
    pub ports: Vec<Wire>,
    pub signals: Vec<Wire>,
    pub automata: Vec<Automaton>,
    pub components: Vec<Component>,
    /// One for each block that has been explored.
    pub flows: Vec<Flow>,
    /// Whether those are all.
    pub complete: bool,
    pub dbn: Dbn,
}

impl Inspection {
    pub(crate) fn new(program: &Program) -> Self {
        let constants = program.system.constants;
        let names = names::Names::new(program);
        let (ports, signals) = wiring::wires(&constants.model);
        Self {
            ports,
            signals,
            automata: automata::automata(constants),
            components: automata::components(&constants.model),
            flows: equations::flows(program, &names),
            complete: program.is_complete(),
            dbn: dbn::build(program, &names),
        }
    }
}
