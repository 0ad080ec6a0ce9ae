//! A CNL mission with its C++ switch.

#![no_main]

use vipars_fuzz::{accept, inputs};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    accept(vipars::translate(&inputs(&[("mission.cnl", data)])));
});
