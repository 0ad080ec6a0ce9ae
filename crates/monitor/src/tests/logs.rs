//! Logs as people save them.

use std::time::Duration;

use serde_json::json;
use vipars_testing::repository;

use super::{Run, damaged};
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
        "# run 7, in time\n# time speed armed\n0  0.5\t1\n 250 1.75 0 \n# pause\n1500 1.75 1\n",
        "time [s]   speed [m s^-1]   armed\n0   0,5   1\n0,25   1,75   0\n1,5   1,75   1\n",
        "time,speed,armed\n0:00,0.5,1\n0:00.25,1.75,0\n0:01.5,1.75,1\n",
        "Date,Time,speed,armed\n1970-01-01,0:00:00,0.5,1\n1.1.1970,00:00:00.25,1.75,0\n1/1/1970,12:00:01.5 AM,1.75,1\n",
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
fn trajectories_have_the_units_of_their_formats_and_a_time_of_day_passes_midnight() {
    let verdict = |formula: &str, log: &str| {
        Run::new(|monitor| monitor.add("it", formula), "log", log, &LogOptions::default()).verdicts()
    };
    let rows = "1305031102.5 1 0 0 0 0 0 1\n1305031103.25 2 0 0 0 0 0.6 0.8\n";
    for header in ["", "# ground truth trajectory\n# file: 'a, b.bag'\n# timestamp tx ty tz qx qy qz qw\n"] {
        assert_eq!(verdict("always [0, 1 s] tx < 2", &format!("{header}{rows}")), "violated 1305031103250");
    }
    let euroc = "#timestamp, p_RS_R_x [m], q_RS_w []\n1403636580000000000,1,1\n1403636580005000000,2,1\n";
    assert_eq!(verdict("always [0, 1 s] p_RS_R_x < 2 * q_RS_w", euroc), "violated 1403636580005");
    assert_eq!(verdict("always x < 2", "time,x\n23:59:59,1\n00:00:01,2\n"), "violated 86401000");
    assert_eq!(verdict("always x < 2", "elapsed,x\n59:59,1\n60:01,2\n"), "violated 3601000");
    read("log.csv", "time,speed,armed\n12:30,1,1\n").assert_refused(&["time of day or minutes"]);
}

#[test]
fn a_time_takes_its_date_and_its_unit_from_the_rest_of_the_log() {
    let day = |day: u32, time: &str, speed: u32| {
        format!("{{\"date\":\"1970-01-{day:02}\",\"time\":\"{time}\",\"speed\":{speed},\"armed\":1}}\n")
    };
    // So many lines that a template would be made of them.
    let dated = day(1, "12:00:00", 0).repeat(40) + &day(2, "12:00:02", 5);
    for (log, milliseconds) in [
        ("elapsed (h:mm),speed,armed\n0:00,0,1\n0:02,5,1\n", 120_000_i64),
        ("time [HH:MM],speed,armed\n23:59,0,1\n00:02,5,1\n", 86_520_000),
        ("elapsed (h:mm:ss),speed,armed\n0:00,0,1\n0:02,5,1\n", 2000),
        ("{\"elapsed (h:mm)\":\"1:02\",\"speed\":5,\"armed\":1}\n", 3_720_000),
        (&dated, 129_602_000),
        (
            "date,time,speed,armed\n1/12/1970,11:59:58 PM,5,1\n1/13/1970,12:00:00 AM,0,1\n",
            12 * 86_400_000 - 2000,
        ),
        ("time,speed,armed\n31/01/1970 10:00,0,1\n01/02/1970 00:00,5,1\n", 31 * 86_400_000),
    ] {
        assert_eq!(read("log", log).verdicts(), format!("violated {milliseconds}"), "{log}");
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

#[test]
fn damaged_files_give_results_or_errors() {
    let example = |name: &str| std::fs::read(repository(&format!("monitors/{name}"))).unwrap();
    let tum = "# timestamp tx ty\n0.0 0.1 0.2\n0.1  2.0 0.2\n".into();
    let dated = "Date;Time;tx [m s^-1]\n13.3.2026;23:59:58,5;1\n14.3.2026;0:00:01;2\n;1:05 PM;3".into();
    let pairs = [
        (("it.monitor", example("two_uavs.monitor")), ("log.jsonl", example("two_uavs.jsonl"))),
        (("it.monitor", example("following.monitor")), ("log.csv", example("following.csv"))),
        (("it.crs", example("zigzag.crs")), ("log.csv", example("zigzag.csv"))),
        (("it.monitor", "formula f: always [0, 1 s] tx < 1".into()), ("log.txt", tum)),
        (
            ("it.monitor", "formula f: forall x in tx: isnan(x) or min([y for y in tx]) < x".into()),
            ("log.csv", "time,tx\n0,\"[1, 2]\"\n".into()),
        ),
        (("it.monitor", "formula f: always tx < 9".into()), ("log.csv", dated)),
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
