//! Behaviour trees as missions.

mod files;
mod leaves;
mod page;
mod semantics;
mod traces;
mod warnings;

use vipars::{Engine, Error, Inputs, Mission, Options};

/// A file of format 4 whose main tree is this node.
fn xml(root: &str) -> String {
    format!("<root BTCPP_format=\"4\">\n<BehaviorTree ID=\"Main\">\n{root}\n</BehaviorTree>\n</root>")
}

/// A mission of a tree's file and its leaves, which reads nothing from the disk.
fn inputs(file: &str, leaves: &str) -> Inputs {
    let mut inputs = Inputs::new("tree.xml");
    inputs.nodes = vec!["leaves.pars".into()];
    inputs.files = Some([("tree.xml".into(), file.into()), ("leaves.pars".into(), leaves.into())].into());
    inputs
}

/// The exact probability of each of the criteria.
#[track_caller]
fn exactly(mut inputs: Inputs, criteria: &[&str]) -> Vec<f64> {
    inputs.criteria = criteria.iter().map(|&formula| formula.to_owned()).collect();
    let mut options = Options::default();
    (options.engine, options.threads) = (Engine::Filter, Some(1));
    let result = Mission::load(&inputs).and_then(|mission| mission.verify(&options));
    let result = result.unwrap_or_else(|error| panic!("{error}"));
    assert!(result.criteria.iter().all(|criterion| criterion.exact));
    result.criteria.iter().map(|criterion| criterion.probability.unwrap()).collect()
}

/// Asserts that all these formulas surely hold of a tree with this root.
#[track_caller]
fn assert_holds(root: &str, leaves: &str, formulas: &[&str]) {
    for (formula, probability) in formulas.iter().zip(exactly(inputs(&xml(root), leaves), formulas)) {
        assert!((probability - 1.0).abs() < 1e-12, "`{formula}` has the probability {probability} in {root}");
    }
}

#[track_caller]
fn refusal(inputs: &Inputs) -> Error {
    Mission::load(inputs).err().expect("the mission is refused")
}
