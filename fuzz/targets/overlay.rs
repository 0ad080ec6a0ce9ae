//! An overlay, under a small mission.

#![no_main]

use vipars_fuzz::{accept, inputs};

const MISSION: &[u8] = include_bytes!("../seeds/mission.cdl");

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut inputs = inputs(&[("mission.cdl", MISSION), ("map.ovl", data)]);
    inputs.overlay = Some("map.ovl".into());
    accept(vipars::translate(&inputs));
});
