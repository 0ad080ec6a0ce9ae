//! Describes each stage from processes to the dynamic Bayesian network in the model's own names, as data for
//! `vipars inspect` to print.

mod automata;
mod dbn;
mod equations;
mod names;
mod wiring;

pub(crate) use automata::{Automaton, Component};
pub(crate) use dbn::Dbn;
pub use dbn::Kind;
pub use equations::{Flow, Step};
pub use wiring::Wire;

use super::Program;

pub struct Inspection {
    pub ports: Vec<Wire>,
    pub signals: Vec<Wire>,
    pub automata: Vec<Automaton>,
    pub components: Vec<Component>,
    /// One for each block that has been explored.
    pub flows: Vec<Flow>,
    /// Whether every block that can be reached has been explored.
    pub complete: bool,
    pub dbn: Dbn,
}

impl Inspection {
    pub fn new(program: &Program) -> Self {
        let loaded = program.system.loaded;
        let names = names::Names::new(program);
        let (ports, signals) = wiring::wires(&loaded.model);
        Self {
            ports,
            signals,
            automata: automata::automata(loaded),
            components: automata::components(&loaded.model),
            flows: equations::flows(program, &names),
            complete: program.is_complete(),
            dbn: dbn::build(program, &names),
        }
    }
}
