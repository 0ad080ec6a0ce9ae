//! Chronicles, on a log that has instances of the example.

#![no_main]

use vipars_fuzz::monitor;

const LOG: &[u8] = include_bytes!("../../monitors/zigzag.csv");

libfuzzer_sys::fuzz_target!(|text: &str| monitor("spec.crs", text, LOG));
