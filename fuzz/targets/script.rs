//! A script of a behaviour tree: its parser alone, and then its translation.

#![no_main]

use vipars_fuzz::{accept, inputs};

libfuzzer_sys::fuzz_target!(|script: &str| {
    if vipars_tree::parses_as_script(script) {
        let script = script.replace('&', "&amp;").replace('"', "&quot;");
        let first = r#"<Script code="n := 1; x := 0.5; b := true; s := 'a'"/>"#;
        let nodes = format!(r#"<Sequence>{first}<ScriptCondition code="{script}"/></Sequence>"#);
        let tree = format!(r#"<root BTCPP_format="4"><BehaviorTree>{nodes}</BehaviorTree></root>"#);
        accept(vipars::translate(&inputs(&[("tree.xml", tree.as_bytes())])));
    }
});
