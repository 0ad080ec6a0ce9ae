//! What follows from an RCC-8 network, as text and as JSON.

use serde_json::{Value, json};
use vipars_logic::{Constraint, rcc8};
use vipars_monitor::regions::Analysis;

/// What `vipars regions --json` prints for one network.
pub fn json(analysis: &Analysis) -> Value {
    let region =
        |number: u32| analysis.names.as_ref().map_or(json!(number), |names| json!(names[number as usize]));
    let list = |constraints: &[Constraint]| {
        constraints.iter().map(|&(a, b, set)| json!([region(a), region(b), rcc8::spell(set)])).collect()
    };
    let closure: Value = analysis.closure.as_deref().map_or(json!("inconsistent"), list);
    let mut result = json!({"closure": closure, "consistent": analysis.consistent});
    if !analysis.clash.is_empty() {
        result["clash"] = list(&analysis.clash);
    }
    result
}

/// What `vipars regions` prints for one network: its algebraic closure, or the constraints that clash.
pub fn text(analysis: &Analysis) -> String {
    let region = |number: u32| {
        analysis.names.as_ref().map_or(number.to_string(), |names| names[number as usize].clone())
    };
    let list = |constraints: &[Constraint]| {
        constraints
            .iter()
            .map(|&(a, b, set)| format!("  {}\n", rcc8::statement(set, &region(a), &region(b))))
            .collect::<String>()
    };
    match (analysis.closure.as_deref(), analysis.consistent) {
        (None, _) => format!("inconsistent: these constraints clash\n{}", list(&analysis.clash)),
        (_, Some(false)) => format!(
            "inconsistent, though algebraically closed: these constraints clash\n{}",
            list(&analysis.clash)
        ),
        (Some([]), _) => "consistent: no pair is constrained".into(),
        (Some(closure), Some(true)) => format!("consistent, with this algebraic closure\n{}", list(closure)),
        (Some(closure), None) => {
            format!("undecided: the search ran out of --effort. The algebraic closure is\n{}", list(closure))
        }
    }
}
