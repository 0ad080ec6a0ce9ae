//! What the typed model holds.

use std::path::Path;
use std::sync::Arc;

use pars::Request;
use pars::model::{BinaryOp, Bound, Call, Expr, ExprKind, Model, Process, Term, TermKind, Type};

use crate::{Files, compile, messages, model};

fn value<'m>(model: &'m Model, name: &str) -> &'m Expr {
    &model.definitions.iter().find(|definition| definition.name == name).unwrap().value
}

fn real(model: &Model, name: &str) -> f64 {
    let ExprKind::Real(x) = value(model, name).kind else { panic!("`{name}` is not a literal") };
    x
}

fn copies<'m>(model: &'m Model, name: &str) -> Vec<&'m Process> {
    model.processes.iter().filter(|process| model[process.schema].name == name).collect()
}

fn last_call(term: &Term) -> &Call {
    match &term.kind {
        TermKind::Call(call) => call,
        TermKind::Sequence(terms) => last_call(terms.last().unwrap()),
        other => panic!("{other:?} does not end in a call"),
    }
}

fn sorted<'m>(names: impl Iterator<Item = &'m String>) -> Vec<&'m str> {
    let mut names: Vec<_> = names.map(String::as_str).collect();
    names.sort_unstable();
    names
}

fn reals(length: usize) -> Type {
    Type::List(Arc::new(Type::Real), length)
}

#[test]
fn the_reference_cases_compile_without_a_diagnostic() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/cases");
    let Ok(entries) = folder.read_dir() else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{} is absent", folder.display());
        return eprintln!("skipped: {} is absent", folder.display());
    };
    let rover = std::fs::read_to_string(folder.join("rover.pars")).unwrap();
    for path in
        entries.map(|entry| entry.unwrap().path()).filter(|it| it.extension() == Some("pars".as_ref()))
    {
        let model = model(&format!("{}\n== rover.pars\n{rover}", std::fs::read_to_string(&path).unwrap()));
        assert_eq!(model.system.is_none(), path.ends_with("rover.pars"), "{}", path.display());
    }
}

#[test]
fn units_become_si() {
    let model = model("param a = 1.5 min param b = 30 cm param c = 180 deg/s param d = 100 ms");
    assert_eq!(
        ["a", "b", "c", "d", "tick"].map(|name| real(&model, name)),
        [90.0, 0.3, std::f64::consts::PI, 0.1, 0.1]
    );
}

#[test]
fn the_outermost_setting_wins() {
    let files = Files::new(
        "use \"base.pars\" set a = 2 set b = 2
== env.pars\nuse \"base.pars\" set a = 1 set b = 1 set c = 1
== base.pars\nparam a = 0 param b = 0 param c = 0 param d = 0 set c = 9 set d = 9",
    );
    let flags = Request { settings: vec!["a=7".into(), "a = 3".into()], ..Request::default() };
    let model = files.compile(flags).model.unwrap();
    assert_eq!(["a", "b", "c", "d"].map(|name| real(&model, name)), [3.0, 2.0, 1.0, 9.0]);
}

#[test]
fn flags_add_criteria_and_thresholds() {
    let files = Files::new("process SYS = Stop criterion own >= 0.5: done");
    let criteria = ["eventually [0, 1 s] done", "named: failed", "low <= 0.1: done given not failed"];
    let requirements = vec!["own<=0.9".into(), "criterion_1>=0.2".into()];
    let flags = Request { criteria: criteria.map(String::from).into(), requirements, ..Request::default() };
    let model = files.compile(flags).model.unwrap();
    let found: Vec<_> =
        model.criteria.iter().map(|it| (&*it.name, it.threshold.as_ref().map(|it| it.bound))).collect();
    let (at_least, at_most) = (Some(Bound::AtLeast), Some(Bound::AtMost));
    assert_eq!(found, [("own", at_most), ("criterion_1", at_least), ("named", None), ("low", at_most)]);

    let flags =
        Request { settings: vec!["tik=1".into()], requirements: vec!["owm>=1".into()], ..Request::default() };
    let expected = [
        "--set:1:1: unknown param or region `tik`; did you mean `tick`?",
        "--require:1:1: unknown criterion `owm`; did you mean `own`?",
    ];
    assert_eq!(messages(&files.compile(flags)), expected);
}

#[test]
fn instances_prefix_all_but_what_is_shared_or_outer() {
    let model = model(
        "use \"rover.pars\" as a use \"rover.pars\" as b use \"pilot.pars\" as a
        param gravity = 9.8 set b.start = 1
        process SYS = a.Env | b.Env | a.Pilot | Out<b.vel, 2> | In<radio><m>; Cond<(m == a.Kind.Hello)>
== rover.pars
        shared radio, count enum Kind { Hello } signal count = 0 param start = 0 random bias ~ normal(0, gravity)
        process Env = In<vel><u>; Out<radio, Kind.Hello>; At<(start, u + bias)> criterion near: norm(position) < 1
== pilot.pars\nprocess Pilot = Out<vel, start>",
    );
    assert_eq!(sorted(model.ports.iter().map(|it| &it.name)), ["a.vel", "b.vel", "radio"]);
    assert_eq!(sorted(model.signals.iter().map(|it| &it.name)), ["a.position", "b.position", "count"]);
    assert_eq!(sorted(model.randoms.iter().map(|it| &it.name)), ["a.bias", "b.bias"]);
    assert_eq!(sorted(model.criteria.iter().map(|it| &it.name)), ["a.near", "b.near"]);
    assert_eq!([real(&model, "a.start"), real(&model, "b.start")], [0.0, 1.0]);
}

#[test]
fn renaming_reaches_callees_and_functions_but_not_regions() {
    let model = model(
        "signal leader = (9, 9) signal a = (1, 1)
        fn gap() = norm(leader) region zone = circle(leader, 1)
        process Inner = Delay<gap() + distance((0, 0), zone)>
        process Follow(leader) = Inner
        process SYS = Follow(a)",
    );
    let first_signal = |expr: &Expr| match &expr.kind {
        ExprKind::Builtin(_, arguments) => match arguments[0].kind {
            ExprKind::Signal(id) => model[id].name.clone(),
            _ => String::new(),
        },
        other => panic!("{other:?} reads no signal"),
    };
    assert_eq!(first_signal(&model.functions[0].body), "a");
    assert_eq!(first_signal(value(&model, "zone")), "leader");
}

#[test]
fn a_hidden_port_is_another_port() {
    let model = model("process Pair<v> = Out<c, v> | In<c><w> process SYS = Pair<1> | hide c in Pair<true>");
    let mut types: Vec<_> = model.ports.iter().map(|port| format!("{}: {:?}", port.name, port.ty)).collect();
    types.sort();
    assert_eq!(types, ["c: Bool", "c: Real"]);
}

#[test]
fn types_flow_against_the_order_of_the_text() {
    let model = model(
        "param slots = range(len(seen)) signal marks = [false for i in slots]
        process Get<><v> = In<a><v>
        process Use<v> = Set<seen, [v.x, v.y, 0]>
        process SYS = Out<b, slots> | In<b><l> | Get<><p>; Use<2 * p> | Out<a, (1, 2)>",
    );
    assert_eq!(copies(&model, "Use").len(), 1);
    assert_eq!(copies(&model, "Use")[0].variables[0].ty, Type::Vector(2));
    assert_eq!(model.ports.iter().find(|port| port.name == "b").unwrap().ty, reals(3));
    let marks = model.signals.iter().find(|signal| signal.name == "marks").unwrap();
    assert_eq!(marks.ty, Type::List(Arc::new(Type::Bool), 3));
}

#[test]
fn only_a_tail_call_hands_on_results_and_only_a_loop_is_recursive() {
    let model = model(
        "process Get<><v> = let v = 1
        process Tail<><r> = Get
        process Early<><r> = let r = 2; Get # Stop
        process Loop = Tail<><x>; Early<><y>; Loop
        process SYS = Loop",
    );
    let tail = copies(&model, "Tail")[0];
    assert_eq!((&last_call(&tail.body).results, &tail.variables[0].ty), (&tail.results, &Type::Real));
    let TermKind::Parallel(_, branches) = &copies(&model, "Early")[0].body.kind else { panic!() };
    assert!(last_call(&branches[0]).results.is_empty());
    let recursive = ["Loop", "SYS", "Tail"].map(|name| last_call(&copies(&model, name)[0].body).recursive);
    assert_eq!(recursive, [true, false, false]);
}

#[test]
fn lengths_follow_from_constants() {
    let model = model(
        "param fov = 180 deg param step = 22.5 deg
        fn fan(n) = [i / n for i in range(n + 1)] fn beams(width) = fan(round(width / step))
        param a = beams(fov) param b = beams(45 deg) ++ [] ++ range(len(a) - 2)",
    );
    assert_eq!([&value(&model, "a").ty, &value(&model, "b").ty], [&reals(9), &reals(10)]);
}

#[test]
fn a_sum_of_nothing_takes_the_shape_that_is_needed() {
    let model =
        model("param none = sum([t.at for t in []]) param real = none + 1 param vector = none + (1, 2, 3)");
    assert_eq!([&value(&model, "none").ty, &value(&model, "real").ty], [&Type::Real; 2]);
    let ExprKind::Binary(BinaryOp::Add, left, _) = &value(&model, "vector").kind else { panic!() };
    assert_eq!(left.ty, Type::Vector(3));
    let model = crate::model("process SYS = Out<c, sum([])> | let u = (0, 0); In<c><u>");
    assert_eq!(model.ports[0].ty, Type::Vector(2));
}

#[test]
fn constancy_and_order_follow_what_is_read() {
    let model = model(
        "param a = f(1) param b = [x * c for x in [1, 2]] param c = 2 param d = len([r])
        fn f(x) = x + r random r ~ normal(c, 1)",
    );
    assert_eq!(["a", "b", "d"].map(|name| value(&model, name).constant), [false, true, true]);
    let ExprKind::Comprehension(each) = &value(&model, "b").kind else { panic!() };
    assert!(!each.item.constant);
    let position = |name| model.definitions.iter().position(|definition| definition.name == name);
    assert!(position("c") < position("b"));
}

#[test]
fn a_mismatch_in_a_library_shows_the_missions_call() {
    let compilation = compile(
        "use \"lib.pars\"\nprocess SYS = Go<3>\n== lib.pars\nfn gap(g) = norm(g)\nprocess Go<g> = Delay<gap(g)>",
    );
    let [error] = &compilation.diagnostics[..] else { panic!("{:?}", messages(&compilation)) };
    let places: Vec<_> = error.labels.iter().map(|(span, _)| compilation.sources.place(*span)).collect();
    assert_eq!(places, ["lib.pars:1:18", "mission.pars:2:15"]);
}
