//! A ROS 2 message in CDR: its definition (as msg or IDL), a zero byte, and its bytes.

#![no_main]

use std::io::Cursor;

use mcap::records::MessageHeader;
use vipars_fuzz::monitor;

/// With a chronicle, every field is decoded.
const SPEC: &str = "attribute m[?o] { ?value in {0, 1} }\nchronicle c[?o] { event(m[?o]:(0, 1), t) }";

fn record(definition: &[u8], message: &[u8]) -> mcap::McapResult<Vec<u8>> {
    let mut writer = mcap::WriteOptions::new().use_chunks(false).create(Cursor::new(Vec::new()))?;
    let encoding = if definition.windows(6).any(|word| word == b"module") { "ros2idl" } else { "ros2msg" };
    let schema = writer.add_schema("a/msg/A", encoding, definition)?;
    let channel_id = writer.add_channel(schema, "/a", "cdr", &Default::default())?;
    let header = MessageHeader { channel_id, sequence: 0, log_time: 1, publish_time: 1 };
    writer.write_to_known_channel(&header, message)?;
    writer.finish()?;
    Ok(writer.into_inner().into_inner())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(zero) = data.iter().position(|byte| *byte == 0) {
        monitor(
            "spec.crs",
            SPEC,
            &record(&data[..zero], &data[zero + 1..]).expect("any message can be recorded"),
        );
    }
});
