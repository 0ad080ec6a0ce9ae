//! Logs as people save them, and recordings from other programs' writers.

use std::time::Duration;

use serde_json::json;
use vipars_testing::repository;

use super::Run;
use crate::{LogOptions, Monitor, Options, TimeUnit};

const FORMULA: &str = "always (speed < 1.5 or not armed)";

fn read(name: &str, log: impl AsRef<[u8]>) -> Run {
    read_with(name, log, LogOptions::default())
}

fn read_with(name: &str, log: impl AsRef<[u8]>, options: LogOptions) -> Run {
    Run::new(|monitor| monitor.add("it", FORMULA), name, log, &options)
}

#[test]
fn tables_read_alike_however_they_are_saved() {
    let clean = "time,speed,armed\n0,0.5,true\n250,1.75,false\n1500,1.75,true\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean,
        "time;speed;armed\r\n0;0,5;TRUE\r\n250;1,75;FALSE\r\n1500;1,75;TRUE",
        "Run 7, second try\nRobot,pioneer\n\ntime,speed,armed\n0,0.5,yes\n,,\n\n250,1.75,no\n1500,,yes\n",
        "\u{feff}Armed, TIME, Speed (m/s)\n1, 0, 0.5\n0, 250, 1.75\n1, 1500, 1.75\n",
        "Time (s);speed;armed\n0;0,5;1\n0,25;1,75;0\n1,5;1,75;1\n",
        "time,speed,armed\ns,m/s,\n0,0.5,1\n0.25,1.75,0\n1.5,1.75,1\n",
        "# run 7\n# time,speed,armed\n0.0e+00,5.0e-01,1.0\n2.5e+02,1.75,0.0\n1.5e+03,1.75,1.0\n",
        "time_ns,speed,armed\n0,0.5,1\n250000000,1.75,0\n1.5e9,1.75,1\n",
        "time,speed,armed\n1970-01-01T00:00:00Z,0.5,1\n1970-01-01 00:00:00.25,1.75,0\n1970-01-01T01:00:01.5+01:00,1.75,1\n",
        "time,speed,armed\r0,\"0,5\",1\r250,\"1,75\",0\r1500,\"1,75\",1\r",
    ];
    for log in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let output = read("log.CSV", log);
        assert_eq!(output.verdicts(), "violated 1500", "{}", String::from_utf8_lossy(log));
        assert_eq!(output.monitor.samples(), 3);
    }
}

#[test]
fn dates_read_alike_however_they_are_spelled() {
    for time in [
        "2026/03/13 13:05:00",
        "13.3.2026 13:05",
        "13.03.2026 13:05:00,0",
        "13/03/2026 13:05:00",
        "3/13/2026 1:05:00 PM",
        "13 Mar 2026 13:05:00",
        "13-Mar-2026 13:05:00.000",
        "March 13, 2026 1:05 pm",
    ] {
        // 20,525 days and 47,100 seconds.
        let log = format!("time,speed,armed\n\"{time}\",2,1\n");
        assert_eq!(read("log.csv", &log).verdicts(), "violated 1773407100000", "{time}");
    }
}

#[test]
fn json_lines_read_alike_however_they_are_saved() {
    for log in [
        "\u{feff}{\"Time\": 0, \"SPEED\": 0.5, \"Armed\": true}\r\n\r\n{\"SPEED\": \"1.75\", \"Time\": 1500}",
        "[\n{\"time_s\": 0, \"speed\": 0.5, \"armed\": 1},\n{\"time_s\": 1.5, \"sp\\u0065ed\": 2e0, \"x\": [{\"y\": \"}\\\"\"}]}\n]\n",
        "{\"time\": \"1970-01-01T00:00:01.5Z\", \"speed\": Infinity, \"armed\": true}\n{\"time\": \"1970-01-01T00:0",
    ] {
        assert_eq!(read("log.jsonl", log).verdicts(), "violated 1500", "{log}");
    }
}

#[test]
fn the_unit_of_time_is_never_guessed_in_silence() {
    let log = "time,speed,armed\n1700000000.1,0,1\n1700000000.300000001,2,1\n";
    read("log.csv", log).assert_warned("look like seconds since 1970; give --time-unit");
    let unit = |unit| LogOptions { time_unit: Some(unit), ..LogOptions::default() };
    let output = read_with("log.csv", log, unit(TimeUnit::Seconds));
    assert_eq!(output.monitor.outcomes()[0].decided_at.unwrap().as_nanos(), 1_700_000_000_300_000_001);
    assert_eq!(output.events("warning", &["message"]), json!([]));
    read("log.csv", "time,speed,armed\n0,0,1\n0.1,0,1\n").assert_warned("less than 1 ms apart");
    read_with("log.csv", "time (s),speed,armed\n0,0,1\n", unit(TimeUnit::Nanoseconds))
        .assert_refused(&["--time-unit says otherwise"]);
    let options = LogOptions { time_field: Some("clock".into()), ..LogOptions::default() };
    assert_eq!(read_with("log.csv", "clock,speed,armed\n7,2,1\n", options).verdicts(), "violated 7");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (name, log, causes) in [
        ("log.csv", "time,sped,armed\n0,1,1\n", ["no field `speed`", "did you mean `sped`?"]),
        (
            "log.jsonl",
            "{\"time\":0,\"base\":{\"speed\":1},\"armed\":1}\n",
            ["no field `speed`", "`base.speed`"],
        ),
        ("log.csv", "time,speed,armed\n0,1,1\n5,1,5,1\n", ["log.csv:3", "decimal comma"]),
        ("log.csv", "time;speed;armed\n0;0,5;1\n5;1.250;1\n", ["log.csv:3", "may mean 1250"]),
        ("log.csv", "time,speed,armed\n01/02/2026 10:00,1,1\n", ["log.csv:2", "2026-02-01 or 2026-01-02"]),
        ("log.csv", "time,speed,armed\n0,1,1\n5,fast,1\n9,1,1\n", ["log.csv:3", "\"fast\", where a number"]),
        ("log.csv", "0,1,1\n5,1,1\n", ["log.csv", "no header"]),
        ("log.csv", "when,speed,armed\n0,1,1\n", ["`when`", "--time-field"]),
        ("log.csv", "time,speed,armed\n", ["log.csv", "no samples"]),
        ("log.jsonl", "{\"time\":0,\"speed\":1}\n{\"speed\":1}\n", ["log.jsonl:2", "no `time`"]),
        ("log.jsonl", "{\"time\":0}\n{\"time\":1,\"speed\":oops}\n", ["log.jsonl:2", "column 19"]),
        ("log.jsonl", &format!("{{\"time\":0,\"a\":{}\n", "[".repeat(100_000)), ["log.jsonl:1", "64 deep"]),
        ("log.mcap", "not a recording", ["log.mcap", "MCAP"]),
    ] {
        read(name, log).assert_refused(&causes);
    }
}

#[test]
fn a_sample_from_the_past_is_skipped_and_counted() {
    let log = "time,speed,armed\n0,0,1\n100,0,1\n50,9,1\n200,0,1\n";
    let output = read("log.csv", log);
    assert_eq!((output.verdicts().as_str(), output.monitor.skipped()), ("pending", 1));
    output.assert_warned("the first at 50 ms after one at 100 ms");
    let options = LogOptions { reorder: Some(Duration::from_millis(60)), ..LogOptions::default() };
    assert_eq!(read_with("log.csv", log, options).verdicts(), "violated 50");
}

fn recording(name: &str) -> Vec<u8> {
    std::fs::read(repository(&format!("tests/recordings/{name}.mcap"))).unwrap()
}

fn play(bytes: &[u8], formulas: &[&str]) -> Run {
    let prepare =
        |monitor: &mut Monitor| formulas.iter().try_for_each(|formula| monitor.add(formula, formula));
    Run::new(prepare, "run.mcap", bytes, &LogOptions::default())
}

const DRIVE: [&str; 3] = [
    "always /odom.pose.pose.position.x < 0.25",
    "always (min(/scan.ranges) > /odom.pose.pose.position.x)",
    "eventually (/battery.data < 12 and /odom.child_frame_id == \"robot\")",
];

#[test]
fn recordings_read_alike_however_they_are_written() {
    // x reaches 0.3 at 300 ms. The range falls to 1.25 at 1450 ms, when x is 1.4.
    for name in ["rosbags", "zstd", "lz4", "no_index", "shuffled"] {
        let output = play(&recording(name), &DRIVE);
        assert_eq!(
            output.verdicts(),
            "violated 1700000000300, violated 1700000001450, satisfied 1700000001000",
            "{name}"
        );
        assert_eq!([output.monitor.samples(), output.monitor.skipped()], [31, 0], "{name}");
    }
}

#[test]
fn a_cut_recording_gives_what_is_whole() {
    for name in ["zstd", "no_index", "rosbags"] {
        let bytes = recording(name);
        let output = play(&bytes[..bytes.len() * if name == "zstd" { 2 } else { 3 } / 5], &DRIVE[..1]);
        assert_eq!(output.verdicts(), "violated 1700000000300", "{name}");
        output.assert_warned("cut off");
        assert!(output.monitor.samples() < 31, "{name}");
    }
}

#[test]
fn an_empty_topic_and_a_wrong_field_are_named() {
    play(&recording("zstd"), &["always not /bumper.data"])
        .assert_refused(&["/bumper gives none: it has no messages"]);
    play(&recording("zstd"), &["always /odom.pose.position.x < 1"])
        .assert_refused(&["did you mean `/odom.pose.pose.position.x`"]);
    play(&recording("zstd"), &["always /batery.data > 1"]).assert_refused(&["did you mean `/battery.data`"]);
}

#[test]
fn every_kind_of_field_is_decoded_in_both_byte_orders() {
    let formula = "T.flag and T.tiny == -5 and T.small == 60000 and T.large == -(2 ^ 40) and T.mode == \"dock\" and T.single == 0.5 \
        and T.bytes[2] == 9 and len(T.none) == 0 and len(T.points) == 2 and T.points[1].y == 5 and T.words[1] == \"bc\"";
    for name in ["everything", "everything_idl"] {
        let [little, big] = ["/little", "/big"].map(|topic| formula.replace('T', topic));
        let output = play(&recording(name), &[&little, &big]);
        assert_eq!(output.outcomes(&["verdict"]), json!([["satisfied"], ["satisfied"]]), "{name}");
        let output = play(&recording(name), &["/little.last + /big.last == 4.5"]);
        assert_eq!(output.outcomes(&["verdict"]), json!([["satisfied"]]), "{name}");
    }
}

/// Copies of some bytes, each with a few of them changed, dropped or repeated.
fn damaged(bytes: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut state = 1_u64;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    (0..count).map(move |_| {
        let mut copy = bytes.to_vec();
        for _ in 0..=below(3) {
            let (at, other) = (below(copy.len()), below(bytes.len()));
            match below(4) {
                0 => copy[at] = below(256) as u8,
                1 => copy[at] = bytes[other],
                2 => _ = copy.drain(at..(at + below(12)).min(copy.len())),
                _ => _ = copy.splice(at..at, bytes[other..(other + below(12)).min(bytes.len())].to_vec()),
            }
        }
        copy
    })
}

#[test]
fn damaged_files_give_results_or_errors() {
    let example = |name: &str| std::fs::read(repository(&format!("monitors/{name}"))).unwrap();
    let drive = DRIVE
        .iter()
        .enumerate()
        .map(|(index, formula)| format!("formula f{index}: {formula}\n"))
        .collect::<String>();
    let pairs = [
        (("it.monitor", example("two_uavs.monitor")), ("log.jsonl", example("two_uavs.jsonl"))),
        (("it.monitor", example("following.monitor")), ("log.csv", example("following.csv"))),
        (("it.crs", example("zigzag.crs")), ("log.csv", example("zigzag.csv"))),
        (("it.monitor", drive.into_bytes()), ("log.mcap", recording("no_index"))),
    ];
    let (folder, mut outcomes) = (tempfile::tempdir().unwrap(), [0, 0]);
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("zigzag.crs"), example("zigzag.crs")).unwrap();
    for ((spec_name, spec), (log_name, log)) in pairs {
        let cases = damaged(&spec, 300)
            .map(|spec| (spec, log.clone()))
            .chain(damaged(&log, 300).map(|log| (spec.clone(), log)));
        for (spec, log) in cases {
            std::fs::write(path(spec_name), spec).unwrap();
            std::fs::write(path(log_name), log).unwrap();
            let mut monitor = Monitor::new(Options::default());
            let result = monitor
                .load(path(spec_name))
                .and_then(|()| monitor.read_log(path(log_name), &Default::default()));
            outcomes[usize::from(result.is_err_and(|error| error.to_string().starts_with("error: ")))] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 200), "{outcomes:?}");
}
