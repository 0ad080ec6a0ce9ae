//! Files as people save them, and files with mistakes.

use super::{exactly, inputs, refusal, xml};
use crate::support::Scratch;

#[test]
fn a_mistake_is_refused_with_its_file_and_line() {
    let subtree = |id| format!("<BehaviorTree ID=\"{id}\"><SubTree ID=\"A\"/></BehaviorTree>");
    let laughs: String =
        (1..10).map(|n| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(10))).collect();
    for (file, line, cause) in [
        (xml("<Sequence>\n<AlwaysSuccess/>\n</Fallback>"), 5, "malformed"),
        (xml("<Sequence name=oops><AlwaysSuccess/></Sequence>"), 3, "malformed"),
        ("<root>\n<BehaviorTree>".into(), 2, "never closed"),
        (String::new(), 1, "no element"),
        ("<launch/>".into(), 1, "no behaviour tree"),
        (xml("<Sequense><AlwaysSuccess/></Sequense>"), 3, "did you mean `Sequence`"),
        (xml("<Inverter/>"), 3, "takes one child"),
        (xml("<Repeat cycles=\"2\"><AlwaysSuccess/></Repeat>"), 3, "no port `cycles`"),
        (xml("<Repeat num_cycles=\"many\"><AlwaysSuccess/></Repeat>"), 3, "a whole number"),
        (xml("<AlwaysSuccess _skipif=\"true\"/>"), 3, "did you mean `_skipIf`"),
        (xml("<Script code=\"x := (1\"/>"), 3, "script cannot be read"),
        (xml("<SubTree ID=\"Other\"/>"), 3, "no tree called `Other`"),
        ("<root>\n<include path=\"gone.xml\"/></root>".into(), 2, "cannot include `gone.xml`"),
        ("<root>\n<include path=\"tree.xml\"/></root>".into(), 2, "includes itself"),
        (
            format!("<root main_tree_to_execute=\"B\">{}\n{}</root>", subtree("B"), subtree("A")),
            2,
            "recursive: B > A > A",
        ),
        (
            format!("<!DOCTYPE root [<!ENTITY e0 \"x\">{laughs}]>{}", xml("<AlwaysSuccess name=\"&e9;\"/>")),
            1,
            "entities",
        ),
        (xml(&"<Inverter>".repeat(100_000)), 3, "nested more than 256"),
    ] {
        let error = refusal(&inputs(&file, "")).to_string();
        assert!(
            error.contains(cause) && error.contains(&format!("tree.xml:{line}:")),
            "{cause}: {error:.2000}"
        );
    }
}

#[test]
fn subtrees_that_multiply_are_refused() {
    let level = |n: u32| {
        format!(
            "<BehaviorTree ID=\"T{n}\"><Sequence>{}</Sequence></BehaviorTree>",
            format!("<SubTree ID=\"T{}\"/>", n + 1).repeat(10)
        )
    };
    let levels: String = (0..20).map(level).collect();
    let file = format!("<root>{levels}<BehaviorTree ID=\"T20\"><AlwaysSuccess/></BehaviorTree></root>");
    assert!(refusal(&inputs(&file, "")).to_string().contains("more than 10000 nodes"));
}

#[test]
fn what_the_librarys_lenient_parser_takes_is_read() {
    let root = "<!-- a -- b --><Sequence>\r\n<Script code = 'x := \"a&b\"; y := 2' _description=\"\" _post=\"\"/>\r\n\
        <ScriptCondition code=\"y < 3 && y &gt; 1 &amp;&amp;&#10;x == 'a&amp;b'\"/></Sequence>";
    let file = format!("\u{feff}\n<?xml version=\"1.0\"?><!DOCTYPE root>{}", xml(root));
    assert_eq!(exactly(inputs(&file, ""), &["done"]), [1.0]);
}

#[test]
fn a_project_includes_its_trees_and_the_user_chooses_one() {
    let tree =
        |id, node| format!("<root BTCPP_format=\"4\"><BehaviorTree ID=\"{id}\">{node}</BehaviorTree></root>");
    let includes = r#"<include path="trees/good.xml"/><include ros_pkg="other" path="bad.xml"/>"#;
    let scratch = Scratch::new()
        .with("src/own/all.btproj", format!("<root BTCPP_format=\"4\">{includes}</root>"))
        .with("src/own/trees/good.xml", tree("Good", "<AlwaysSuccess/>"))
        .with("src/other/bad.xml", tree("Bad", "<AlwaysFailure/>"));
    scratch.run(&["verify", "src/own/all.btproj"]).assert_refused(&["several trees", "--tree", "Good, Bad"]);
    for (id, code) in [("Good", 0), ("Bad", 1)] {
        assert_eq!(
            scratch.run(&["verify", "src/own/all.btproj", "--tree", id, "--require", "succeeded>=0.5"]).code,
            code
        );
    }
    scratch
        .run(&["verify", "wander.pars", "--tree", "Good"])
        .assert_refused(&["`--tree` goes with a behaviour tree"]);
}

#[test]
fn the_distribution_decides_what_nav2s_nodes_do() {
    let scratch =
        Scratch::new().with("tree.xml", xml("<RoundRobin><AlwaysFailure/><AlwaysSuccess/></RoundRobin>"));
    for (distro, code) in [("jazzy", 0), ("kilted", 0), ("rolling", 1), ("noetic", 2)] {
        assert_eq!(
            scratch.run(&["verify", "tree.xml", "--distro", distro, "--require", "succeeded>=0.5"]).code,
            code
        );
    }
}
