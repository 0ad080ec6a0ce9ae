//! What a mission translated from MissionLab costs, beside the same mission written by hand.
//!
//! `cargo bench --bench translated` compares the two on the Pioneer. With `-- demos` it instead times `verify`, at
//! its defaults, on each of MissionLab's missions in `../shared/missionlab`.

use std::process::Command;
use std::time::Instant;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RUNS: &str = "8192";

/// The seconds that `verify` takes, and its criteria; or nothing, if it refuses the mission.
fn verify(arguments: &[&str]) -> Option<(f64, String)> {
    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_vipars"));
    let output = command.args(["verify", "--json"]).args(arguments).current_dir(ROOT).output().ok()?;
    let seconds = started.elapsed().as_secs_f64();
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).ok()?;
    let show = |criterion: &serde_json::Value| {
        Some(format!("{} {:.3}", criterion["name"].as_str()?, criterion["probability"].as_f64()?))
    };
    let criteria: Option<Vec<_>> = result["criteria"].as_array()?.iter().map(show).collect();
    let duration = result["measures"][0]["mean"].as_f64().map(|mean| format!("; lasts {mean:.0} s"));
    Some((seconds, criteria?.join(", ") + &duration.unwrap_or_default()))
}

fn against_hand(corpus: &str) {
    let fixed = [
        "--env",
        "pioneer3at.pars",
        "--engine",
        "sample",
        "--threads",
        "1",
        "--runs",
        RUNS,
        "--set",
        "horizon=400 s",
    ];
    for name in ["waypoints", "biohazard_search"] {
        let (cnl, overlay) =
            (format!("{corpus}/own/{name}/{name}Robot1.cnl"), format!("{corpus}/own/{name}/{name}.ovl"));
        let by_hand = format!("benches/by_hand/{name}.pars");
        let files = [vec![&*cnl, "--overlay", &overlay], vec![&*by_hand]];
        let mut best = [(f64::INFINITY, String::new()), (f64::INFINITY, String::new())];
        for round in 0..6 {
            let found = verify(&[&files[round % 2][..], &fixed].concat()).expect("the mission verifies");
            if found.0 < best[round % 2].0 {
                best[round % 2] = found;
            }
        }
        println!("{name}, {RUNS} runs on one thread: {:.2} times the cost by hand", best[0].0 / best[1].0);
        for (label, (seconds, criteria)) in ["translated", "by hand"].iter().zip(best) {
            println!("  {label:10} {seconds:6.2} s  {criteria}");
        }
        let (seconds, _) = verify(&[&files[0][..], &fixed[..2]].concat()).expect("the mission verifies");
        println!("  translated, at the defaults: {seconds:.1} s");
    }
}

fn demos(corpus: &str) {
    let index = std::fs::read_to_string(format!("{corpus}/INDEX.csv")).expect("the corpus has an index");
    let rows: Vec<Vec<_>> = index.lines().skip(1).map(|row| row.split(',').collect()).collect();
    for robots in rows.chunk_by(|a, b| a[1] == b[1]) {
        let mut files: Vec<_> = robots.iter().map(|row| format!("{corpus}/{}", row[0])).collect();
        files.extend(
            robots[0][2].split_whitespace().next().map(|overlay| format!("--overlay={corpus}/{overlay}")),
        );
        println!("{}", robots[0][1]);
        for robot in ["missionlab.pars", "pioneer3at.pars"] {
            match verify(&files.iter().map(String::as_str).chain(["--env", robot]).collect::<Vec<_>>()) {
                Some((seconds, criteria)) => println!("  {robot} {seconds:6.1} s  {criteria}"),
                None => println!("  {robot} refused"),
            }
        }
    }
}

fn main() {
    let corpus = format!("{ROOT}/../shared/missionlab");
    if !std::path::Path::new(&corpus).is_dir() {
        println!("SKIPPED: ../shared/missionlab is absent");
    } else if std::env::args().any(|argument| argument == "demos") {
        demos(&corpus);
    } else {
        against_hand(&corpus);
    }
}
