//! The supervisor's rules, and the check of a knowledge base.

use serde_json::{Value, json};
use vipars_analysis::supervise::KnowledgeBase;
use vipars_engine::{Error, Options};
use vipars_testing::{Folder, assert_refused, repository};

/// Pursues the goal `g` of a knowledge base, and gives the result as JSON.
fn supervise(text: &str, max_tries: Option<usize>) -> Result<Value, Error> {
    let folder = Folder::empty();
    let base = KnowledgeBase::load(folder.write("kb.toml", text))?;
    let mut request = base.request("g")?;
    request.max_tries = max_tries.unwrap_or(request.max_tries);
    Ok(json!(base.supervise(&request, &Options::default())?))
}

/// One field of each try.
fn each(pursuit: &Value, field: &str) -> Value {
    pursuit["tries"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
}

/// A program that gives its parameter back, and wants it from 0.70 to 0.71.
const ECHO: &str = r#"
[goal.g]
outputs = ["y"]
evaluation = [{ if = "y < 0.7", assess = "low" }, { if = "y > 0.71", assess = "high" }]
[operator.echo]
goal = "g"
program = ["echo", '{{"y": {x}}}']
parameter.x = { range = [0, 1], by = "bisection" }
adjustment = [{ if = "low", increase = "x" }, { if = "high", decrease = "x" }]
"#;

#[test]
fn bisection_closes_in_and_steps_that_go_to_and_fro_end() {
    let values = |base: &str, max_tries| {
        let result = supervise(base, max_tries).unwrap();
        Value::from_iter(
            each(&result["items"][0], "outputs").as_array().unwrap().iter().map(|it| it["y"].clone()),
        )
    };
    assert_eq!(values(ECHO, None), json!([0.5, 0.75, 0.625, 0.6875, 0.71875, 0.703125]));
    assert_eq!(values(ECHO, Some(2)), json!([0.5, 0.75]));
    assert_eq!(values(&ECHO.replace("\"bisection\"", "0.15"), None), json!([0.5, 0.65, 0.8]));
    assert_eq!(values(&ECHO.replace("\"bisection\"", "0.001"), None).as_array().unwrap().len(), 20);
}

#[test]
fn a_complex_operator_adjusts_what_it_passes_to_its_steps() {
    let base = r#"
        goal.g = { outputs = ["total"], evaluation = [{ if = "total < 11", assess = "small" }] }
        goal.twice = { inputs = ["x"], outputs = ["y"] }
        operator.double = { goal = "twice", program = ["echo", '{{"y": {2 * x}}}'] }
        [operator.both]
        goal = "g"
        parameter.n = { default = 1, range = [1, 5], whole = true, by = 1 }
        outputs.total = "{first.y + second.y}"
        adjustment = [{ if = "small or step_failed", increase = "n" }]
        step = [
            { name = "first", goal = "twice", inputs.x = "{n}", require = "y > 2" },
            { name = "never", goal = "twice", inputs.x = 0, if = "n > 100" },
            { name = "second", goal = "twice", inputs.x = "{first.y}" },
        ]"#;
    let result = supervise(base, None).unwrap();
    assert_eq!(each(&result["items"][0], "assessments"), json!([["step_failed"], []]));
    assert_eq!(result["items"][0]["outputs"], json!({"total": 12}));
}

#[test]
fn a_result_that_cannot_be_judged_is_not_accepted() {
    let result = supervise(&ECHO.replace("{x}}}", "null}}"), None).unwrap();
    assert_eq!(result["succeeded"], false);
    assert_eq!(result["items"][0]["tries"][0]["assessments"], json!(["incomplete"]));
}

#[test]
fn a_faulty_knowledge_base_is_refused_with_its_line() {
    for (old, new, line, message) in [
        ("[0, 1]", "[1, 0]", 8, "the range of `x`, 1 to 0, is empty"),
        ("[0, 1]", "[0.2, 0.8], whole = true", 8, "is empty"),
        ("[0, 1]", "[0, 1], default = 2", 8, "not a number from 0 to 1"),
        ("range = [0, 1]", "default = 1", 9, "no range to bisect"),
        ("if = \"high\"", "if = \"hihg\"", 9, "did you mean `high`"),
        ("y < 0.7", "y < context.least", 4, "unknown name `context.least`"),
        ("y < 0.7", "y <", 4, "cannot read `y <`"),
        ("y < 0.7", "y + 1", 4, "not true or false"),
        ("{x}", "{z}", 7, "unknown name `z`"),
        ("increase = \"x\"", "increase = \"y\"", 9, "unknown parameter `y`"),
        ("goal = \"g\"", "goal = \"h\"", 6, "unknown goal `h`"),
        ("adjustment", "adjustmnet", 9, "unknown field `adjustmnet`"),
        ("\"bisection\"", "\"-5%\"", 8, "a percentage"),
        ("\"low\" }", "\"y\" }", 4, "the name `y` is taken"),
        ("[goal.g]", "version = 2\nnew = 1\n[goal.g]", 2, "reads version 1, not 2"),
        (
            "[operator.echo]",
            "[operator.a]\ngoal = 'g'\nstep = [{ goal = 'g' }]\n[operator.echo]",
            7,
            "cycle: g needs g",
        ),
        (
            "[operator.echo]",
            "[goal.h]\n[operator]\na = { goal = 'g', outputs.y = 1, step = [{ goal = 'h' }] }\n\
             b = { goal = 'h', step = [{ goal = 'g' }] }\n[operator.echo]",
            7,
            "cycle: g needs h, which needs g",
        ),
    ] {
        assert_refused(supervise(&ECHO.replacen(old, new, 1), None), &[&format!("kb.toml:{line}:"), message]);
    }
}

#[test]
fn a_sequence_starts_from_what_worked() {
    let base = KnowledgeBase::load(repository("examples/stereo/stereo.toml")).unwrap();
    let result = base.supervise(&base.request("drive").unwrap(), &Options::default()).unwrap();
    assert!(result.succeeded);
    let matchings = result.items.iter().map(|item| item.tries[0].steps[1].tries.len());
    assert_eq!(Vec::from_iter(matchings), [2, 1, 1]);
}
