//! The nodes and the scripts that the traces do not cover, and probabilities with closed forms.

use approx::assert_abs_diff_eq;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{assert_holds, exactly, inputs, refusal, xml};

const LEAVES: &str = "process Work<seconds = 1> = Delay<seconds>
    process Fail<seconds = 1> = Delay<seconds>; Abort
    process Toss<chance> = Delay<0.2 s>; Ran<bernoulli(chance)><ok>; Cond<ok>";

/// The formula that something first holds at this time.
fn first_at(seconds: f64, condition: &str) -> String {
    format!("not ({condition}) until [{seconds} s, {seconds} s] ({condition})")
}

#[test]
fn timers_take_their_time() {
    for (root, seconds, end) in [
        (r#"<Sleep msec="700"/>"#, 0.7, "done"),
        (r#"<Delay delay_msec="500"><Fail/></Delay>"#, 1.5, "failed"),
        (r#"<Timeout msec="400"><Work/></Timeout>"#, 0.4, "failed"),
        (r#"<Timeout msec="1500"><Work/></Timeout>"#, 1.0, "done"),
        (r#"<Timeout msec="0"><Work/></Timeout>"#, 1.0, "done"),
        (r#"<Timeout msec="400"><Timeout msec="400"><Work/></Timeout></Timeout>"#, 0.4, "failed"),
        (
            r#"<RetryUntilSuccessful num_attempts="3"><Timeout msec="400"><Work/></Timeout></RetryUntilSuccessful>"#,
            1.2,
            "failed",
        ),
        (
            r#"<Sequence><Script code="t := 300"/><Sleep msec="{t}"/><Timeout msec="{t}"><Work/></Timeout></Sequence>"#,
            0.6,
            "failed",
        ),
    ] {
        assert_holds(root, LEAVES, &[&first_at(seconds, end)]);
    }
}

#[test]
fn a_halt_does_not_cancel_the_timer_of_version_3() {
    // The branch is left at 0.3 s and entered again at 0.6 s, and the timer runs out at 1 s all the same.
    let root =
        r#"<WhileDoElse><IsOpen/><Timeout msec="1000"><Work seconds="5"/></Timeout><Work/></WhileDoElse>"#;
    let leaves = format!("{LEAVES} fn IsOpen() = time < 0.25 or time > 0.55");
    assert_holds(root, &leaves, &[&first_at(1.6, "failed")]);
    let old = xml(root).replace(" BTCPP_format=\"4\"", "");
    assert_eq!(exactly(inputs(&old, &leaves), &[&first_at(1.0, "failed")]), [1.0]);
}

#[test]
fn nav2s_decorators_replan_by_distance_speed_and_goal() {
    let leaves = format!(
        "{LEAVES} signal plans = 0 process Plan = Set<plans, plans + 1> param goal = 1
        fn believed_place() = (0.5 m/s * time, 0) fn smoothed_speed() = 0.25 m/s"
    );
    for (decorator, ports, plans) in [
        // At 0, 2 and 4 s.
        ("DistanceController", r#"distance="0.99""#, 3),
        // The first period is 0.5 s and the later ones 1 s, at half of the greatest speed.
        ("SpeedController", r#"min_rate="0" max_rate="2""#, 7),
        // At the start, and when the goal becomes another, but not when it is written with the same value.
        ("GoalUpdatedController", "", 2),
    ] {
        let follow =
            r#"<Sequence><Work _post="goal = 1"/><Work _post="goal = 2"/><Work seconds="3.2"/></Sequence>"#;
        let root = format!(
            "<PipelineSequence><{decorator} {ports}><Plan/></{decorator}>{follow}</PipelineSequence>"
        );
        assert_holds(&root, &leaves, &[&format!("eventually [0, 6 s] (done and plans == {plans})")]);
    }
}

#[test]
fn scripts_compute_as_the_library_does() {
    for (script, test) in [
        ("x := 12; y := -3", "(x | 3) == 15 && (x ^ 5) == 9 && (y & 6) == 4 && ~x == -13"),
        ("a := b := 0x10; a /= 4", "a == 4 && b == 16"),
        ("s := 'go'; t := s + '_' .. 3", "t == 'go_3' && s < t && s != t"),
        ("f := true; n := f ? 2.5 : 0.5; f = 1 > 2", "!f && n * 2 == 5"),
        ("s := 'a'; s = s == 'a' ? 'b' : 'c'", "s == 'b'"),
    ] {
        let root =
            format!(r#"<Sequence><Script code="{script}"/><ScriptCondition code="{test}"/></Sequence>"#);
        assert_holds(&root, "", &["done"]);
    }
}

#[test]
fn loops_take_their_items_and_entries_can_be_unset() {
    let root = r#"<Sequence><Script code="total := 0.0; names := 0"/>
        <LoopDouble queue="{stops}" value="{stop}"><Script code="total += stop"/></LoopDouble>
        <LoopDouble queue="{stops}" value="{stop}"><Script code="total += 100"/></LoopDouble>
        <LoopString queue="a;b;a" value="{name}"><Script code="names += name == 'a'"/></LoopString>
        <UnsetBlackboard key="name"/>
        <Switch2 variable="{name}" case_1="a" case_2="b"><AlwaysFailure/><AlwaysFailure/><AlwaysSuccess/></Switch2>
        </Sequence>"#;
    assert_holds(
        root,
        "param stops = [1.5, 2]",
        &["eventually [0.5 s, 0.5 s] (done and bb_total == 3.5 and bb_names == 2)"],
    );
}

#[test]
fn text_that_cannot_be_bounded_is_refused_with_its_line() {
    let root = "<Sequence><Script code=\"s := 'a'\"/>\n<Script code=\"s = s .. 'b'\"/></Sequence>";
    let error = refusal(&inputs(&xml(root), "")).to_string();
    assert!(error.contains("cannot be bounded") && error.contains("tree.xml:4:"), "{error}");
}

#[test]
fn an_exception_fails_the_mission_whatever_is_around_it() {
    let root = r#"<ForceSuccess><Sequence>
        <ForceSuccess><Toss chance="0.75" _onSuccess="x := 1"/></ForceSuccess><ScriptCondition code="x == 1"/>
        </Sequence></ForceSuccess>"#;
    let criteria = ["eventually [0, 1 s] done", "eventually [0, 1 s] (failed and tree_exception != 0)"];
    assert_eq!(exactly(inputs(&xml(root), LEAVES), &criteria), [0.75, 0.25]);
}

#[test]
fn criteria_ask_about_named_nodes() {
    let root = r#"<Fallback><RetryUntilSuccessful name="Try twice" num_attempts="2"><Toss chance="0.6"/></RetryUntilSuccessful>
        <Parallel success_count="1"><Work name="Quick"/><Work name="Slow" seconds="2"/></Parallel></Fallback>"#;
    let criteria = [
        "eventually [0, 3 s] Toss_failed",
        "eventually [0, 3 s] Try_twice_succeeded",
        "eventually [0, 3 s] (Quick_running and Slow_running)",
        "eventually [0, 3 s] (Slow_succeeded or Slow_failed or (done and Slow_running) or (Toss_running and Quick_running))",
    ];
    assert_abs_diff_eq!(
        exactly(inputs(&xml(root), LEAVES), &criteria)[..],
        [0.4, 0.84, 0.16, 0.0][..],
        epsilon = 1e-12
    );
}

#[test]
fn the_blame_for_a_failure_goes_to_the_node_that_caused_it() {
    for (root, node) in [
        ("<Sequence><Fallback><Fail/><Work/></Fallback><Fail/></Sequence>", "Fail_2"),
        ("<ParallelAll><Fail/><ForceSuccess><Fail seconds=\"2\"/></ForceSuccess></ParallelAll>", "Fail_1"),
        ("<TryCatch><Work/><Fail/><Fail/></TryCatch>", "Fail_1"),
        ("<Fallback><Fail/><Timeout msec=\"100\"><Work/></Timeout></Fallback>", "Timeout"),
    ] {
        assert_holds(root, LEAVES, &[&format!("eventually [0, 5 s] (failed and tree_node == Node.{node})")]);
    }
}

#[test]
fn a_tree_of_500_nodes_gets_its_exact_answer() {
    let unit = r#"<Fallback><RetryUntilSuccessful num_attempts="2"><Toss chance="0.7"/></RetryUntilSuccessful>
        <Toss chance="0.9"/></Fallback>"#;
    let root =
        format!("<Sequence>{}</Sequence>", format!("<Sequence>{}</Sequence>", unit.repeat(12)).repeat(11));
    let found = exactly(inputs(&xml(&root), LEAVES), &["eventually [0, 2 min] done"]);
    assert_abs_diff_eq!(found[0], (1.0 - 0.3 * 0.3 * 0.1_f64).powi(12 * 11), epsilon = 1e-10);
}

fn script() -> impl Strategy<Value = String> {
    let word = |words: &'static str| prop::sample::select(words.split(' ').collect::<Vec<_>>());
    let atom = word("n x b s 0 1 2.5 true 'a' '3' '' later").prop_map(str::to_owned);
    let expr = atom.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            (inner.clone(), word("+ - * .. & | ^ && || == != < >="), inner.clone())
                .prop_map(|(a, operator, b)| format!("({a} {operator} {b})")),
            (word("- ! ~"), inner.clone()).prop_map(|(operator, a)| format!("{operator}{a}")),
            (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("({a} ? {b} : {c})")),
        ]
    });
    let statement = (word("n x b s new"), word(":= = += *="), expr.clone());
    (statement, expr).prop_map(|((name, how, value), test)| format!("{name} {how} {value}; {test}"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    /// Whatever its types, a script is refused at its own line or becomes PARS that runs without an error.
    #[test]
    fn any_script_is_refused_or_runs(script in script()) {
        let root = format!(
            "<Sequence><Script code=\"n := 1; x := 0.5; b := true; s := 'a'\"/><ScriptCondition code=\"{script}\"/>\
             <Script code=\"later := 1; new := later\"/></Sequence>"
        );
        let inputs = inputs(&xml(&root), "");
        match vipars::translate(&inputs) {
            Ok(_) => {
                let played = vipars::Mission::load(&inputs).and_then(|it| it.simulate(0, 0, false, |_| false));
                prop_assert!(played.is_ok(), "{}", played.unwrap_err());
            }
            Err(error) => prop_assert!(error.to_string().contains("tree.xml:3:"), "{error}"),
        }
    }
}

#[test]
fn a_skipped_child_does_not_restart_a_timer() {
    let kept = |node: &str| format!("<KeepRunningUntilFailure>{node}</KeepRunningUntilFailure>");
    let delay = r#"<Delay delay_msec="1000"><AlwaysFailure _skipIf="busy"/></Delay>"#;
    assert_holds(&kept(delay), "fn busy() = time < 1.25", &["not failed until [1.3 s, 1.3 s] failed"]);
    // A sequence that ends halts the node, which then waits again: from 0 to 1 s, and from 1.1 s to 2.1 s.
    let reset = kept(&format!("<Sequence>{delay}<AlwaysSuccess/></Sequence>"));
    assert_holds(&reset, "fn busy() = time < 1.25", &["not failed until [2.1 s, 2.1 s] failed"]);

    let timeout = kept(r#"<Timeout msec="1000"><Work _skipIf="busy"/></Timeout>"#);
    let leaves = |until| format!("fn busy() = time < {until} process Work = Delay<5 s>; Abort");
    assert_holds(&timeout, &leaves(0.75), &["not failed until [1 s, 1 s] failed"]);
    // The timer has run out while no child ran, so it halts none.
    assert_holds(&timeout, &leaves(1.25), &["not failed until [6.3 s, 6.3 s] failed"]);
}

#[test]
fn a_subtree_cannot_unset_its_parents_entry() {
    let file = r#"<root BTCPP_format="4" main_tree_to_execute="Main">
        <BehaviorTree ID="Main"><Sequence><Script code="t := 5"/><SubTree ID="Inner" t="{t}"/></Sequence></BehaviorTree>
        <BehaviorTree ID="Inner"><UnsetBlackboard key="t"/></BehaviorTree></root>"#;
    assert_eq!(super::exactly(super::inputs(file, ""), &["done and bb_t_written"]), [1.0]);
}
