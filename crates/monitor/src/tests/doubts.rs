//! A verdict stands only if no record that could change it went unread.

use super::Run;
use crate::{LogOptions, Monitor, Options, Time, TimeUnit, Verdict};

/// The verdict on a log, with `?` after it if one has been withheld.
#[track_caller]
fn verdict(formula: &str, log: &str) -> String {
    let run = Run::new(|monitor| monitor.add("it", formula), "log", log, &LogOptions::default());
    let outcome = &run.outcomes(&["verdict", "cause"])[0];
    if let Some(cause) = outcome[1].as_str() {
        run.assert_warned(cause);
    }
    format!("{}{}", outcome[0].as_str().unwrap(), if outcome[1].is_null() { "" } else { "?" })
}

#[track_caller]
fn assert_verdicts(cases: &[(&str, &str, &str)]) {
    for (formula, log, expected) in cases {
        assert_eq!(verdict(formula, log), *expected, "{formula} on\n{log}");
    }
}

#[test]
fn a_skipped_record_withholds_only_the_verdicts_that_it_could_change() {
    let log = "time,x,y\n0,1,1\n200,1,1\n100,9,\n300,2,1\n400,7,1\n";
    assert_verdicts(&[
        ("always [0, 300] x < 5", log, "pending?"),
        ("always [0, 200] x < 5", log, "pending?"),
        ("always [0, 50] x < 5", log, "satisfied"),
        ("always [0, 300] y < 5", log, "satisfied"),
        ("always x < 5", log, "violated"),
        ("eventually [0, 300] x > 8", log, "pending?"),
        ("eventually [0, 300] x == 2", log, "satisfied"),
        ("always eventually [0, 200] x > 8", "time,x\n0,1\n200,1\n100,9\n", "pending?"),
        ("eventually [0, 300] x == 2", "time,x\n1000,1\n0,1\n1200,2\n", "pending?"),
        ("eventually (x == 1 and y == 2)", "time,x,y\n0,1,1\n200,,2\n100,9,\n", "pending?"),
    ]);
    let mut monitor = Monitor::new(Options::default());
    monitor.add("it", "always [0, 200] x < 5").unwrap();
    let verdicts = [(0, 1.0), (200, 1.0), (100, 9.0)].map(|(time, x)| {
        monitor.push(Time::from_millis(time), [("x", x)]).unwrap();
        monitor.outcomes()[0].verdict
    });
    assert_eq!(verdicts, [Verdict::Pending, Verdict::Satisfied, Verdict::Pending]);
}

#[test]
fn rows_without_a_time_and_lines_that_are_cut_off_count_as_missing() {
    let json = "{\"time\":0,\"x\":1}\n{\"time\":200,\"x\":1}\n";
    assert_verdicts(&[
        ("always [0, 200] x < 5", "time,x\n0,1\n,9\n200,1\n", "pending?"),
        ("always [0, 200] x < 5", "time,x\n0,1\n200,1\n300,1\n,9\n", "satisfied"),
        ("always [0, 200] x < 5", "time,x,note\n,m,\n0,1,\n,,lunch\n200,1,\n", "satisfied"),
        ("always [0, 200] x < 5", "time,y,x\n0,1,1\n100,1,1\n200,1", "pending"),
        ("always [0, 200] x < 5", "time,y,x\n0,1,1\n100,1\n200,1", "satisfied"),
        ("always [0, 200] x < 5", "time,y,x\n0,1,1\n100,1,1\n200,1\n", "pending"),
        ("always [0, 200] x < 5", &format!("{json}{{\"time\":2"), "pending?"),
        ("always [0, 200] x < 5", &format!("{json}{{\"time\":300,\"x\":"), "satisfied"),
        ("always [0, 200] x < 5", &format!("{json}{{\"time\":100,\"x\":"), "pending?"),
    ]);
}

#[test]
fn the_records_before_a_late_start_are_not_ignored() {
    let response = "always [0, 300] (p -> eventually [0, 100] q)";
    assert_verdicts(&[
        ("always (a < 5 and b < 5)", "time,a,b\n0,9,\n100,1,1\n", "violated"),
        ("always [0, 100] (a < 5 and b < 5)", "time,a,b\n0,1,\n9000,1,1\n9100,1,1\n", "satisfied"),
        ("always [0, 100] a < b", "time,a,b\n0,9,\n100,1,2\n200,1,2\n", "pending?"),
        ("always [0, 100] a < b", "time,a,b\n0,1.5,\n100,1,2\n200,1,2\n", "satisfied"),
        ("always [0, 100] a < b", "time,a,b\n0,1,\n9000,1,2\n9100,1,2\n", "pending?"),
        ("always [0, 100] (gap < 1 -> v < 1)", "time,gap,v\n0,,5\n50,9,5\n200,9,5\n", "satisfied"),
        ("always [0, 100] (gap < 1 -> v < 1)", "time,gap,v\n0,0,\n50,9,0\n200,9,0\n", "pending?"),
        (response, "time,p,q\n0,1,\n500,0,1\n900,0,1\n", "pending?"),
        (response, "time,p,q\n0,1,\n50,0,1\n900,0,1\n", "satisfied"),
        (response, "time,p,q\n0,,0\n500,0,0\n900,0,0\n", "satisfied"),
        ("eventually [0, 100] (p and q)", "time,p,q\n0,1,\n500,1,1\n", "pending?"),
        ("eventually (p and q)", "time,p,q\n0,1,\n500,1,1\n", "satisfied"),
        ("p until [0, 900] q", "time,p,q\n0,0,\n500,1,1\n", "pending?"),
    ]);
}

#[test]
fn a_window_counts_from_the_first_record_whatever_fields_that_has() {
    let log = "time,other,p,x\n0,1,,\n400,1,,\n800,1,1,9\n900,1,1,1\n3000,1,1,1\n";
    assert_verdicts(&[
        ("eventually [0, 500] p", log, "pending?"),
        ("eventually [0, 800] p", log, "satisfied"),
        ("eventually p", log, "satisfied"),
        ("eventually [0, 500] not (x < 5)", log, "pending?"),
        ("eventually [0, 500] (other == 1 and not (x < 5))", log, "pending?"),
        ("not always [0, 500] x < 5", log, "pending?"),
        ("x > 0 until [0, 500] p", log, "pending?"),
        ("x > 0 until [0, 800] p", log, "satisfied"),
        ("always [0, 1000] eventually [0, 500] p", log, "pending?"),
        ("always [0, 1000] eventually [0, 800] p", log, "satisfied"),
        ("always [100, 850] x < 5", log, "pending?"),
        ("always [0, 1000] (x < 5 or p)", log, "satisfied"),
        ("always [0, 1000] (x > 5 -> eventually [0, 100] x < 5)", log, "satisfied"),
    ]);
    let run =
        Run::new(|monitor| monitor.add("it", "eventually [0, 500] p"), "log", log, &LogOptions::default());
    run.assert_warned("counted from 0 ms it may be violated, and it waited for `p` until 800 ms");
}

#[test]
fn a_row_that_lacks_a_cell_is_missing_unless_most_rows_lack_it() {
    let formula = "always [0, 3 s] tx < 5";
    let tum = "0 1 0 0 0 0 0 1\n1 1 0 0 0 0 0 1\n1.5 1 0 0 0 0 0 1\n2 0 0 0 0 0 1\n3 1 0 0 0 0 0 1\n";
    assert_verdicts(&[
        (formula, tum, "pending?"),
        (formula, &format!("# timestamp tx ty tz qx qy qz qw\n{tum}"), "pending?"),
        ("always [0, 1 s] tx < 5", tum, "satisfied"),
        (formula, "time_s,mode,tx\n0,a,0\n1,a,0\n2,9\n3,a,0\n", "pending?"),
        (formula, "time_s,tx,ty\n0,0,0\n1,0,0\n2,0\n3,0,0\n", "pending?"),
        (formula, "time_s,tx,note\n0,0\n1,0,bump\n2,0\n3,0\n", "satisfied"),
    ]);
}

#[test]
fn a_long_log_of_microseconds_or_seconds_is_not_taken_for_milliseconds() {
    for (heading, first, step, expected) in [
        ("timestamp", 52_000_000_i64, 4000, "pending?"),
        ("timestamp", 52_000_000, 1000, "pending?"),
        ("time", 52_000_000, 4000, "pending?"),
        ("time", 0, 1, "pending?"),
        ("time", 0, 1000, "satisfied"),
        ("timestamp", 0, 100, "satisfied"),
        ("timestamp", 1_700_000_000_000, 4000, "satisfied"),
    ] {
        let rows: String = (0..1500).map(|row| format!("{},1\n", first + row * step)).collect();
        assert_eq!(
            verdict("eventually [0, 5 s] x > 0", &format!("{heading},x\n{rows}")),
            expected,
            "{heading} {step}"
        );
    }
}

#[test]
fn a_file_that_spells_a_field_in_another_way_is_not_passed_over() {
    let verdict = |second: &str, formula: &str| {
        let (folder, mut monitor) = (tempfile::tempdir().unwrap(), Monitor::new(Options::default()));
        let paths = ["first", "second"].map(|name| folder.path().join(name));
        std::fs::write(&paths[0], "time_s,speed\n0,0\n1,0\n2,0\n").unwrap();
        std::fs::write(&paths[1], second).unwrap();
        monitor.add("it", formula).unwrap();
        monitor.read_logs(&paths, &LogOptions::default(), || std::ops::ControlFlow::Continue(())).unwrap();
        let outcome = monitor.outcomes().remove(0);
        assert_eq!(
            outcome.cause.is_some_and(|cause| cause.contains("spell them alike")),
            outcome.verdict == Verdict::Pending
        );
        outcome.verdict
    };
    let formula = "always [0, 5 s] speed < 1";
    assert_eq!(verdict("time_s,Speed\n3,5\n6,5\n", formula), Verdict::Pending);
    assert_eq!(verdict("time_s,speed (m/s)\n0.5,5\n6,0\n", formula), Verdict::Pending);
    assert_eq!(verdict("{\"time_s\":3,\"SPEED\":5}\n{\"time_s\":6}\n", formula), Verdict::Pending);
    assert_eq!(verdict("time_s,Speed\n3,5\n6,5\n", "always [0, 2 s] speed < 1"), Verdict::Satisfied);
    assert_eq!(verdict("time_s,Speed,speed\n3,5,0\n6,5,0\n", formula), Verdict::Satisfied);
    assert_eq!(verdict("time_s,Speed\n0,5\n6,5\n", "always [0, 5 s] speed < Speed"), Verdict::Satisfied);
}

#[test]
fn a_bound_with_a_unit_needs_a_likely_unit_of_time() {
    let log =
        |times: &str| times.split(' ').fold("time,x\n".to_owned(), |log, time| format!("{log}{time},1\n"));
    for (times, expected) in [
        ("0 100 200", "satisfied"),
        ("1700000000000 1700000000100", "satisfied"),
        ("1700000000 1700000001", "pending?"),
        ("1700000000000000 1700000000100000", "pending?"),
        ("0 0.1 0.2", "pending?"),
        ("0 1 2 3", "pending?"),
        ("5000000 5100000 5200000", "pending?"),
    ] {
        assert_eq!(verdict("eventually [0, 3 s] x > 0", &log(times)), expected, "{times}");
        assert_eq!(verdict("eventually [0, 3000] x > 0", &log(times)), "satisfied", "{times}");
        let options = LogOptions { time_unit: Some(TimeUnit::Milliseconds), ..LogOptions::default() };
        let run =
            Run::new(|monitor| monitor.add("it", "eventually [0, 3 s] x > 0"), "log", log(times), &options);
        assert!(run.verdicts().starts_with("satisfied"), "{times}");
    }
}

#[test]
fn one_time_of_zero_among_real_ones_passes_nothing() {
    let formula = "always [0, 1 s] x < 5";
    assert_verdicts(&[
        (formula, "time_s,x\n0,1\n1700000000,9\n1700000002,9\n", "pending?"),
        (formula, "time_s,x\n0,1\n5000,9\n5000.1,9\n5000.2,9\n", "pending?"),
        (formula, "time_s,x\n1700000000,1\n0,9\n1700000002,1\n", "pending?"),
        (formula, "time_s,x\n0,1\n120,9\n240,9\n", "satisfied"),
    ]);
}
