//! Recordings from other programs' writers, messages that are laid out by hand from the standard, and damaged ones of
//! both. `python/tests/test_recordings.py` has those that are generated.

use std::io::Cursor;

use serde_json::json;
use vipars_testing::repository;

use super::{Run, damaged};
use crate::log::Log;
use crate::{Clock, LogOptions, Monitor, Options};

fn recording(name: &str) -> Vec<u8> {
    let name = if name.contains('.') { name.to_owned() } else { format!("{name}.mcap") };
    std::fs::read(repository(&format!("tests/recordings/{name}"))).unwrap()
}

fn play(bytes: &[u8], formulas: &[&str]) -> Run {
    let prepare =
        |monitor: &mut Monitor| formulas.iter().try_for_each(|formula| monitor.add(formula, formula));
    Run::new(prepare, "run", bytes, &LogOptions::default())
}

const DRIVE: [&str; 3] = [
    "always /odom.pose.pose.position.x < 0.25",
    "always (min(/scan.ranges) > /odom.pose.pose.position.x)",
    "eventually (/battery.data < 12 and /odom.child_frame_id == \"robot\")",
];

#[test]
fn recordings_read_alike_however_they_are_written() {
    // x reaches 0.3 at 300 ms. The range falls to 1.25 at 1450 ms, when x is 1.4.
    for name in [
        "rosbags",
        "zstd",
        "lz4",
        "no_index",
        "shuffled",
        "drive.db3.zstd",
        "drive.bag",
        "lz4.bag",
        "bz2.bag",
    ] {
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

/// An MCAP file without chunks that has these messages on `/m`, a second apart, under one definition.
fn with_messages(definition: &[u8], messages: &[&[u8]]) -> Vec<u8> {
    let mut writer = mcap::WriteOptions::new().use_chunks(false).create(Cursor::new(Vec::new())).unwrap();
    let is_idl = definition.windows(6).any(|word| word == b"module");
    let schema =
        writer.add_schema("a/msg/M", if is_idl { "ros2idl" } else { "ros2msg" }, definition).unwrap();
    let channel_id = writer.add_channel(schema, "/m", "cdr", &Default::default()).unwrap();
    for (second, message) in (1..).zip(messages) {
        let header = mcap::records::MessageHeader {
            channel_id,
            sequence: 0,
            log_time: second * 1_000_000_000,
            publish_time: 0,
        };
        writer.write_to_known_channel(&header, message).unwrap();
    }
    writer.finish().unwrap();
    writer.into_inner().into_inner()
}

/// A header of this form of CDR, and then little-endian words.
fn words(form: u8, words: &[u32]) -> Vec<u8> {
    [0, form, 0, 0].into_iter().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect()
}

const IDL: &str = "module a { module msg {
    const long N = 2; typedef long Pair[N];
    enum Mode { IDLE, @value(5) RUN, DONE };
    @appendable struct Inner { long v; };
    @final struct M { long x, y[N]; Pair grid[2]; Mode mode; sequence<Inner> inner; sequence<string<4>, 2> names; };
}; };";

#[test]
fn xcdr2_has_lengths_before_lists_of_structs_or_strings_and_before_appendable_structs() {
    let formula = "/m.x == 1 and /m.y[1] == 3 and /m.grid[3] == 7 and /m.mode == \"DONE\" and /m.mode == 6 and /m.mode != \"RUN\" \
        and /m.inner[0].v == 8 and /m.names[0] == \"abc\"";
    let (start, abc) = ([1, 2, 3, 4, 5, 6, 7, 6], u32::from_le_bytes(*b"abc\0"));
    let plain = words(1, &[&start[..], &[1, 8, 1, 4, abc]].concat());
    let rest = [12, 1, 4, 8, 12, 1, 4, abc];
    for message in [plain, words(7, &[start, rest].concat()), words(9, &[&[64], &start[..], &rest].concat())]
    {
        assert_eq!(
            play(&with_messages(IDL.as_bytes(), &[&message]), &[formula]).verdicts(),
            "satisfied 1000"
        );
    }
    let wrong = words(7, &[start, [16, 1, 4, 8, 12, 1, 4, abc]].concat());
    play(&with_messages(IDL.as_bytes(), &[&wrong]), &[formula]).assert_refused(&["4 bytes longer"]);
}

#[test]
fn bytes_beyond_padding_are_refused() {
    let read =
        |rest: &[u8]| play(&with_messages(b"uint8 a", &[&[&[0, 1, 0, 0, 7], rest].concat()]), &["/m.a == 7"]);
    for padding in [&[][..], &[0], &[0, 0, 0], &[9, 9, 9]] {
        assert_eq!(read(padding).verdicts(), "satisfied 1000");
    }
    read(&[9]).assert_refused(&["message 1", "on /m", "longer than its schema"]);
    read(&[0; 7]).assert_refused(&["7 bytes longer"]);
}

#[test]
fn a_topic_that_is_decoded_only_in_part_passes_nothing() {
    let good = with_messages(b"int32 a", &[&words(1, &[1]), &words(1, &[1]), &words(1, &[1])]);
    let output = play(
        &[good, with_messages(b"b/Unknown a", &[&words(1, &[9])])].concat(),
        &["always [0, 2 s] /m.a < 5"],
    );
    assert_eq!(output.verdicts(), "pending");
    output.assert_warned("messages on /m cannot be decoded: the recording does not define `b/Unknown`");
}

#[test]
fn a_chunk_that_does_not_match_its_checksum_is_refused() {
    let mut bytes = recording("plain");
    let at = bytes.windows(8).position(|window| window == 0.3_f64.to_le_bytes()).unwrap();
    bytes[at..at + 8].fill(0);
    play(&bytes, &DRIVE[..1]).assert_refused(&["damaged", "checksum"]);
}

#[test]
fn a_recording_may_come_as_a_live_stream() {
    for name in ["zstd", "no_index", "lz4.bag", "drive.db3.zstd"] {
        let mut monitor = Monitor::new(Options::default());
        monitor.add("it", DRIVE[0]).unwrap();
        let log =
            Log::new("standard input".into(), Cursor::new(recording(name)), &LogOptions::default(), true)
                .unwrap();
        monitor.follow(log, true, &|| true, Err).unwrap();
        assert_eq!(json!(monitor.outcomes()[0].decided_at), 1_700_000_000_300_i64, "{name}");
    }
}

/// `VIPARS_MUTATIONS=100000` makes this a longer search.
#[test]
fn damaged_recordings_give_results_or_errors() {
    let count = std::env::var("VIPARS_MUTATIONS").map_or(60, |count| count.parse().unwrap());
    let (mut results, pose) = ([0, 0], "always tf(map, base_link).x < 9");
    let mut try_on = |bytes: Vec<u8>, formula: &str, clock| {
        let options = LogOptions { clock, ..LogOptions::default() };
        results[usize::from(
            Run::new(|monitor| monitor.add("it", formula), "log", bytes, &options).result.is_ok(),
        )] += 1;
    };
    let database = zstd::decode_all(&recording("drive.db3.zstd")[..]).unwrap();
    for bytes in ["zstd", "lz4", "no_index", "plain", "images", "drive.bag", "lz4.bag", "bz2.bag"]
        .map(recording)
        .into_iter()
        .chain([database])
    {
        damaged(&bytes, count).for_each(|bytes| try_on(bytes, DRIVE[1], Clock::Log));
    }
    for (index, bytes) in damaged(&recording("poses.bag"), 2 * count).enumerate() {
        try_on(bytes, pose, [Clock::Log, Clock::Stamp][index % 2]);
    }
    let message = words(7, &[1, 2, 3, 4, 5, 6, 7, 6, 12, 1, 4, 8, 12, 1, 4, 0]);
    for (definition, changed) in damaged(IDL.as_bytes(), 2 * count).zip(damaged(&message, 2 * count)) {
        try_on(with_messages(&definition, &[&message]), "/m.inner[0].v > /m.x", Clock::Log);
        try_on(with_messages(IDL.as_bytes(), &[&changed]), "/m.inner[0].v > /m.x", Clock::Log);
    }
    assert!(results.iter().all(|results| *results > count), "{results:?}");
}
