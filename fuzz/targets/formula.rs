//! Formulas, with the spec file around them.

#![no_main]

use vipars_fuzz::monitor;

const LOG: &[u8] =
    br#"{"time": 0, "p": true, "q": false, "x": 1, "v": {"x": 1, "y": 2}, "r": [1, 2, 3], "m": "a"}
{"time": 100, "p": false, "x": NaN, "DC(a, b)": true}
{"time": 100, "q": true, "x": -1e308, "r": []}
{"time": 900, "p": true, "x": 0, "v": {"x": 0, "y": 0}, "PO(a, b)": true, "m": "b"}
{"time": 70000, "q": false}
"#;

libfuzzer_sys::fuzz_target!(|spec: &str| monitor("spec", spec, LOG));
