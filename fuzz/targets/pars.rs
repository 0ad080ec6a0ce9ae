//! A PARS model, through the checker and its first instants.

#![no_main]

use vipars_fuzz::{accept, inputs};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(mission) = accept(vipars::Mission::load(&inputs(&[("mission.pars", data)]))) {
        let mut instants = 0..4;
        accept(mission.simulate(0, 0, true, |_| instants.next().is_some()));
    }
});
