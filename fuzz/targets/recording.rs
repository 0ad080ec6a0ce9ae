//! An MCAP file, a ROS 1 bag or an SQLite bag, by the time of the log and by its stamps.

#![no_main]

use std::io::Cursor;

use vipars::monitor::{Clock, LogOptions, Monitor, Options};
use vipars_fuzz::accept;

const SPEC: &str = "formula near: always min(/scan.ranges) > /odom.pose.pose.position.x\n\
    formula inside: always tf(map, base_link).x < 9";

libfuzzer_sys::fuzz_target!(|recording: &[u8]| {
    for clock in [Clock::Log, Clock::Stamp] {
        let mut monitor = Monitor::new(Options::default());
        monitor.declare("spec", SPEC).expect("the spec is right");
        // Under this name, text is refused, so that no control line can name a file on this machine.
        let options = LogOptions { clock, ..LogOptions::default() };
        accept(monitor.read("run.bag", Cursor::new(recording.to_vec()), &options));
    }
});
