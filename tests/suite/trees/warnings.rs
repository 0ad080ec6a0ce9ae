//! Mistakes that the library runs without a word.

use vipars::Mission;

use super::{inputs, xml};

fn warnings(root: &str) -> Vec<String> {
    let leaves = "process A = Delay<1 s>; Ran<bernoulli(0.5)><ok>; Cond<ok> process B = A process Sure = Delay<1 s>
        fn C() = time < 2 fn GoalUpdated() = time > 1 process Read<value> = A process Write<><value> = A; let value = 1
        criterion ends: eventually [0, 5 s] (done or failed)";
    let checked = Mission::load(&inputs(&xml(root), leaves)).and_then(|mission| mission.check());
    checked.unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn each_mistake_gets_its_warning_at_its_line() {
    for (root, warning) in [
        ("<Fallback><Sure/>\n<B/></Fallback>", "the node `B` never runs"),
        (
            "<Sequence><KeepRunningUntilFailure><A/></KeepRunningUntilFailure>\n<B/></Sequence>",
            "the node `B` never runs",
        ),
        ("<ReactiveFallback>\n<GoalUpdated/><A/></ReactiveFallback>", "`GoalUpdated` can never fire"),
        (
            "<Sequence><Script code=\"m := 'left'\"/>\n<A _skipIf=\"m == 'Left'\"/></Sequence>",
            "can never fire",
        ),
        ("<ReactiveSequence><A/>\n<B/></ReactiveSequence>", "`A` and `B` can restart each other for ever"),
        (
            "<ReactiveFallback><Sequence><A/><C/></Sequence>\n<B/></ReactiveFallback>",
            "can restart each other",
        ),
        (
            "\n<Parallel success_count=\"2\"><A _skipIf=\"true\"/><B/></Parallel>",
            "RUNNING with nothing active",
        ),
        (
            "<Sequence><Write value=\"{x}\"/>\n<Precondition if=\"x == 2\" else=\"RUNNING\"><A/></Precondition></Sequence>",
            "nothing active",
        ),
        (
            "<Sequence>\n<Read value=\"{x}\"/><Write value=\"{x}\"/></Sequence>",
            "`x` may be read before it is written",
        ),
        (
            "<Fallback><Write value=\"{x}\"/>\n<ScriptCondition code=\"x == 1\"/></Fallback>",
            "`x` may be read before it is written",
        ),
    ] {
        let found = warnings(root);
        assert!(
            found.iter().any(|it| it.starts_with("tree.xml:4:") && it.contains(warning)),
            "{root}: {found:?}"
        );
    }
}

#[test]
fn sound_trees_get_none() {
    for root in [
        "<ReactiveSequence><C/><Sequence><A/><B/></Sequence></ReactiveSequence>",
        "<ReactiveSequence><Fallback><C/><A/></Fallback><B/></ReactiveSequence>",
        "<WhileDoElse><GoalUpdated/><A/><B/></WhileDoElse>",
        "<Parallel><A _skipIf=\"false\"/><B/></Parallel>",
        "<Sequence><Fallback><Write value=\"{x}\"/><Script code=\"x := 0\"/></Fallback><Read value=\"{x}\"/></Sequence>",
        "<Parallel><Sequence><Script code=\"x := 0\"/><A _post=\"x = 1\"/></Sequence>\
         <Precondition if=\"x == 1\" else=\"RUNNING\"><B/></Precondition></Parallel>",
    ] {
        assert_eq!(warnings(root), [""; 0], "{root}");
    }
}
