//! An expression has one value: in the length of a list, in a run of a model, and in a monitor.

use std::sync::mpsc;

use pars::{Compilation, Loader, Request, Source};
use rand::RngExt;
use rand::seq::IndexedRandom;
use vipars_base::keyed::Key;
use vipars_flow::expr::{LoadedModel, Maps};

use crate::{Event, Monitor, Options, Time, Verdict};

struct NoFiles;

impl Loader for NoFiles {
    fn load(&self, _: &str, path: &str) -> Result<Source, String> {
        Err(format!("there is no file `{path}`"))
    }
}

fn compile(declarations: &str) -> Compilation {
    let source = Source { name: "it.pars".into(), text: format!("{declarations}\nprocess SYS = Stop") };
    pars::compile(&Request { files: vec![source], ..Request::default() }, &NoFiles)
}

/// What the evaluator of models makes of the param `result`, or the message of its error.
fn evaluate(declarations: &str) -> Result<f64, String> {
    let Compilation { model, sources, diagnostics, .. } = compile(declarations);
    let model = model.unwrap_or_else(|| panic!("{declarations}\n{diagnostics:?}"));
    let loaded =
        LoadedModel::new(model, sources, Maps::none()).map_err(|errors| errors[0].message.clone())?;
    let result = loaded.model.definitions.iter().find(|definition| definition.name == "result").unwrap();
    Ok(loaded.real(&result.value).unwrap())
}

/// The forms of expression by their type. In each, `R` stands for a real, `B` a Boolean, `P` a point and `V` a vector
/// of three.
const FORMS: [(char, &str); 4] = [
    (
        'R',
        "-R; R + R; R - R; R * R; R / R; abs(R) ^ R; R ^ 2; R ^ 3; R ^ 4; abs(R) ^ 0.5; abs(R); sign(R); floor(R); \
         ceil(R); round(R); sqrt(abs(R)); exp(R); ln(abs(R)); sin(R); cos(R); tan(R); asin(sin(R)); acos(cos(R)); \
         atan(R); atan2(R, R); wrap(R); mod(R, R); min(R, R, R); max(R, R); clamp(R, -1, abs(R)); norm(P); norm(V); dot(P, P); \
         dot(V, V); angle(P); P.x; P.y; V.z; sum([R, R, R]); min([R, R]); max([k * R for k in range(4) if k > 0]); \
         if B then R else R",
    ),
    (
        'B',
        "R < R; R <= R; R > R; R >= R; R == R; R != R; P == P; not B; B and B; B or B; B -> B; any([B, B]); all([B, B])",
    ),
    ('P', "(R, R); -P; P + P; P - P; R * P; P / R; unit(P); polar(R, R); rotate(P, R)"),
    ('V', "(R, R, R); V - V; V * R; unit(V)"),
];

/// Fills in a form with random operands. Their leaves are the names `n0` to `n5`.
fn fill(form: &str, depth: u32, generator: &mut Key) -> String {
    let mut operand = |letter: char| {
        let Some((_, forms)) = FORMS.iter().find(|forms| forms.0 == letter) else {
            return letter.to_string();
        };
        let forms: Vec<_> = forms.split("; ").collect();
        match (letter, depth) {
            ('R', 0) => format!("n{}", generator.random_range(0..6)),
            (_, 0) => format!("({})", fill(forms[0], 0, generator)),
            _ => format!("({})", fill(forms.choose(generator).unwrap(), depth - 1, generator)),
        }
    };
    form.chars().map(&mut operand).collect()
}

#[test]
fn the_folder_the_evaluator_and_the_monitor_agree_bit_for_bit() {
    let (mut generator, names) = (Key::seed(13), ["n0", "n1", "n2", "n3", "n4", "n5"]);
    for (letter, form) in
        FORMS.iter().flat_map(|(letter, forms)| forms.split("; ").map(move |form| (letter, form)))
    {
        let mut compared = 0;
        for case in 0..24 {
            let numbers = names.map(|_| match generator.random_range(0..3) {
                0 => f64::from(generator.random_range(-20..30)) / 10.0,
                _ => generator.random_range(-7.0..7.0),
            });
            let params: String =
                names.iter().zip(numbers).map(|(name, x)| format!("param {name} = {x:e}\n")).collect();
            let expr = fill(form, case % 3, &mut generator);
            let expr = match letter {
                'R' => format!("({expr})"),
                'B' => format!("(if {expr} then 1 else 0)"),
                _ => format!("({expr}).{}", ["x", "y"][case as usize % 2]),
            };
            let Ok(value) = evaluate(&format!("{params}param result = {expr}")) else { continue };
            let agrees = format!("{expr} == {value:e}");
            let length = evaluate(&format!("{params}param result = len(range(if {agrees} then 1 else 0))"));
            assert_eq!(length, Ok(1.0), "the folder, on {agrees} with {numbers:?}");

            // The names are fields in the first monitor, and constants that are folded in the second.
            for features in [String::new(), params.replace("param", "feature")] {
                let mut monitor = Monitor::new(Options::default());
                monitor.declare("it", &format!("{features}formula agrees: {agrees}")).unwrap_or_else(
                    |error| {
                        // A monitor refuses a constant that is not finite even in an arm that is not taken.
                        assert!(
                            !features.is_empty() && error.to_string().contains("not a finite"),
                            "{error}"
                        );
                    },
                );
                monitor.push(Time::from_millis(0), names.into_iter().zip(numbers)).unwrap();
                let holds = monitor.outcomes().iter().all(|outcome| outcome.verdict == Verdict::Satisfied);
                assert!(holds, "the monitor, on {agrees} with {numbers:?}");
            }
            compared += 1;
        }
        assert!(compared >= 18, "only {compared} cases of `{form}` have a value");
    }
}

#[test]
fn a_length_may_depend_on_a_remainder() {
    // The double nearest to 0.1 is a little more than a tenth, so it goes into 1 only nine times.
    let declared = "param n = if mod(1, 0.1) < 0.05 then 2 else 3\n";
    for result in ["n", "len(range(n))"] {
        assert_eq!(evaluate(&format!("{declared}param result = {result}")), Ok(3.0));
    }
}

#[test]
fn a_length_may_use_what_only_models_have() {
    for (count, expected) in [
        ("argmin([(k - 3) ^ 2 for k in range(6) if k != 1])", 3.0),
        ("argmin([k for k in range(3) if k > 5]) + 1", 0.0),
        ("sum([(k, 1) for k in range(4)]).x", 6.0),
        ("if [1, 2] ++ [3] == [1, 2, 3] and {a: 1} != {a: 2} then 2 else 0", 2.0),
    ] {
        for result in [count.to_owned(), format!("len(range({count}))")] {
            assert_eq!(evaluate(&format!("param result = {result}")), Ok(expected), "{result}");
        }
    }
}

#[test]
fn a_length_that_a_run_would_refuse_is_accepted_with_a_warning() {
    for (count, expected, cause) in [
        ("clamp(9, 5, 2)", 2.0, "wrong way round"),
        ("min(3, 1 / 0)", 3.0, "not a finite number"),
        ("min(3, 0 / 0)", 3.0, "not a finite number"),
        ("max(0, ceil(ln(0)))", 0.0, "not a finite number"),
    ] {
        assert!(evaluate(&format!("param result = {count}")).is_err_and(|error| error.contains(cause)));
        let declaration = format!("param result = len(range({count}))");
        assert_eq!(evaluate(&declaration), Ok(expected));
        assert!(compile(&declaration).diagnostics[0].message.contains(cause), "{count}");
    }
    assert_eq!(compile("param result = len(range(if true or 1 / 0 > 0 then 1 else 0))").diagnostics, []);
}

#[test]
fn a_reversed_clamp_gives_its_upper_bound_and_one_warning() {
    for (formula, time) in
        [("clamp(9, 5, 2) == 2", 0), ("clamp(x, 5, 2) == 2", 0), ("clamp(9, x, 2) == 2", 3)]
    {
        let (mut monitor, (sender, events)) = (Monitor::new(Options::default()), mpsc::channel());
        monitor.add("it", &format!("always [0, 5] {formula}")).unwrap();
        monitor.on_event(move |event| sender.send(event.clone()).unwrap());
        (0..6).for_each(|x| monitor.push(Time::from_millis(x), [("x", x as f64)]).unwrap());
        assert_eq!(monitor.outcomes()[0].verdict, Verdict::Satisfied);
        let warning = |event| if let Event::Warning { message } = event { Some(message) } else { None };
        let warnings: Vec<_> = events.try_iter().filter_map(warning).collect();
        let start = format!("it:1:15: at {time} ms, the bounds of `clamp` are the wrong way round");
        assert!(matches!(&warnings[..], [only] if only.starts_with(&start)), "{warnings:?}");
    }
}
