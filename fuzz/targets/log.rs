//! A log in JSON Lines or CSV.

#![no_main]

use vipars_fuzz::monitor;

const SPEC: &str = "formula f: always (p -> eventually [0, 500] x > 0)";

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    // A control line could name any file on this machine.
    if !log.windows(7).any(|word| word == b"declare" || word == b"formula") {
        monitor("spec", SPEC, log);
    }
});
