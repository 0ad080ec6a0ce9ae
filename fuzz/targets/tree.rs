//! A behaviour tree's XML, with the stand-ins that are written for it.

#![no_main]

use vipars_fuzz::{accept, inputs};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut alone = inputs(&[("tree.xml", data)]);
    alone.leaves = true;
    if let Some(stand_ins) = accept(vipars::translate(&alone)) {
        let mut both = inputs(&[("tree.xml", data), ("leaves.pars", stand_ins.text.as_bytes())]);
        both.nodes = vec!["leaves.pars".into()];
        accept(vipars::translate(&both));
    }
});
