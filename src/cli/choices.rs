//! The values that flags take for the library's enums, which know nothing of the command line.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use vipars_analysis::evidence::Chassis;
use vipars_report::inspection::Stage;
use vipars_report::overview::Part;

use super::inspect::Shown;
use crate::Engine;

/// Reads one of these values, each by its name or an alias.
fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(T, PossibleValue); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|choice| choice.1.clone())).map(move |text| {
        choices.iter().find(|choice| choice.1.matches(&text, true)).expect("the parser has matched it").0
    })
}

fn value(name: &'static str, help: &'static str) -> PossibleValue {
    PossibleValue::new(name).help(help)
}

pub(super) fn engine() -> impl TypedValueParser<Value = Engine> {
    one_of([
        (
            Engine::Auto,
            value(
                "auto",
                "The filter where it is exact; otherwise the sampler, with the filter as a cross-check",
            ),
        ),
        (
            Engine::Filter,
            value(
                "filter",
                "Carries the whole distribution forward. It takes no seed, and is exact on a finite model",
            ),
        ),
        (Engine::Sample, value("sample", "Monte Carlo with Clopper-Pearson intervals")),
    ])
}

pub(super) fn chassis() -> impl TypedValueParser<Value = Chassis> {
    let skid_steer =
        "Tracks or fixed wheels that slide in a turn, so that the effective track may be far wider";
    one_of([
        (
            Chassis::Differential,
            value("differential", "Two driven wheels, whose effective track is near the nominal one"),
        ),
        (Chassis::SkidSteer, value("skid-steer", skid_steer).alias("skid")),
    ])
}

pub(super) fn stage() -> impl TypedValueParser<Value = Shown> {
    one_of([
        (Shown::Part(Part::States), value("states", "The mission's own states, with their conditions")),
        (
            Shown::Part(Part::Equations),
            value("equations", "What each process computes, in the model's own terms"),
        ),
        (Shown::Stage(Stage::Wiring), value("wiring", "Who writes and reads each port and signal")),
        (Shown::Stage(Stage::Automata), value("automata", "Each process's port automaton and fixpoint")),
        (Shown::Stage(Stage::Period), value("period", "The modes, and what leads from one to the next")),
        (Shown::Stage(Stage::Flow), value("flow", "The flow functions, as the engines run them")),
        (Shown::Stage(Stage::Dbn), value("dbn", "The dynamic Bayesian network")),
    ])
}
