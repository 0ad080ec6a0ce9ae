//! `vipars sweep`: its flags, and the files that it keeps and resumes from.

use serde_json::{Value, json};
use vipars_testing::models::COINS;

use crate::support::{Output, Scratch};

fn sweep(scratch: &Scratch, arguments: &str) -> Output {
    scratch.run(&["sweep", "m.pars"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

fn read(scratch: &Scratch, name: &str) -> String {
    std::fs::read_to_string(scratch.path(name)).unwrap_or_default()
}

#[test]
fn a_grid_has_every_combination_in_order() {
    let scratch = Scratch::new().with("m.pars", COINS);
    let output = sweep(&scratch, "--vary p=0.2..0.6:0.2 --vary q=0.5,1 --json");
    assert_eq!(output.code, 0);
    let expected = [(0.2, 0.5), (0.2, 1.0), (0.4, 0.5), (0.4, 1.0), (0.6, 0.5), (0.6, 1.0)];
    let points = output.json()["points"].as_array().unwrap().clone();
    assert_eq!(points.len(), expected.len());
    for (point, (p, q)) in points.iter().zip(expected) {
        assert_eq!([&point["settings"]["p"], &point["settings"]["q"]].map(Value::as_f64), [Some(p), Some(q)]);
        approx::assert_relative_eq!(
            point["criteria"][0]["probability"].as_f64().unwrap(),
            p * q,
            epsilon = 1e-12
        );
    }
    let table = "p    ok      verdict\n0.2  0.2000  not met\n0.6  0.6000  met\n";
    assert_eq!(sweep(&scratch, "--vary p=0.2..0.6 --levels 2").stdout, table);
}

#[test]
fn an_interrupted_sweep_keeps_its_points_and_resumes() {
    // The third point has so long a horizon that the sweep is killed in it.
    let model = "param t = 1\nprocess SYS = Ran<normal(0, 1)><x>; Set<s, x>; Delay<tick>; SYS\n\
                 criterion ok: always [0, t] s < 9";
    let scratch = Scratch::new().with("m.pars", model);
    let flags = "--engine sample --runs 20000 --threads 1 -o grid.csv --vary";
    let words: Vec<_> =
        ["sweep", "m.pars"].into_iter().chain(flags.split(' ')).chain(["t=1,2,900000"]).collect();
    let mut child = scratch.command(&words).spawn().unwrap();
    while read(&scratch, "grid.csv").lines().count() < 3 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let kept: Value = serde_json::from_str(&read(&scratch, "grid.csv.json")).unwrap();
    assert_eq!((&kept["complete"], kept["points"].as_array().unwrap().len()), (&json!(false), 2));

    // A mark in a kept point shows that it is not computed again.
    let marked = read(&scratch, "grid.csv.json").replacen("\"runs\": 20000", "\"runs\": 12345", 1);
    let scratch = scratch.with("grid.csv.json", marked);
    assert!(sweep(&scratch, &format!("{flags} t=1,2,3")).stderr.contains("2 of 3 points kept"));
    let whole = sweep(&scratch, "--engine sample --runs 20000 --csv --vary t=1,2,3").stdout;
    assert_eq!(read(&scratch, "grid.csv"), whole.replacen(",20000,", ",12345,", 1));
}

#[test]
fn results_of_another_sweep_are_neither_mixed_in_nor_lost() {
    let scratch = Scratch::new().with("m.pars", COINS).with("notes.json", "{}").with("notes.csv", "a,b");
    assert_eq!(sweep(&scratch, "--vary p=0.2,0.4 -o grid.json").code, 0);
    let before = read(&scratch, "grid.json");
    for change in ["--vary p=0.2", "--vary p=0.2,0.4 --seed 1", "--vary p=0.2,0.4 --set q=0.5"] {
        sweep(&scratch, &format!("{change} -o grid.json"))
            .assert_refused(&["grid.json holds points", "--overwrite"]);
    }
    let scratch = scratch.with("m.pars", COINS.replace("q = 1", "q = 0.5"));
    sweep(&scratch, "--vary p=0.2,0.4 -o grid.json").assert_refused(&["grid.json holds points"]);
    assert_eq!(read(&scratch, "grid.json"), before);
    let output = sweep(&scratch, "--vary p=0.2,0.4 -o grid.json --overwrite --json");
    assert_eq!(output.stdout, read(&scratch, "grid.json"));
    assert_ne!(output.stdout, before);
    sweep(&scratch, "--vary p=0.2 -o notes.json").assert_refused(&["not the result of a sweep"]);
    sweep(&scratch, "--vary p=0.2 -o notes.csv").assert_refused(&["notes.csv exists"]);
    let scratch = scratch.with("later.json", r#"{"version": 2, "points": []}"#);
    sweep(&scratch, "--vary p=0.2 -o later.json").assert_refused(&["a later release"]);
}

#[test]
fn a_file_of_version_1_resumes() {
    // The digest is FNV-1a, worked out in Python, of the options and of each text with its length.
    let stored = json!({"version": 1, "points": [{"settings": {"p": 0.2}, "digest": "97c21ad627808c47", "new_field": 1,
                                                  "criteria": [{"name": "ok", "probability": 0.123}]}]});
    let scratch = Scratch::new().with("m.pars", COINS).with("grid.json", stored.to_string());
    let flags = "--engine auto --precision 0.005 --confidence 0.95 --memory 512";
    let output = sweep(&scratch, &format!("--vary p=0.2,0.4 -o grid.json {flags}"));
    assert!(output.stdout.contains("0.1230") && output.stdout.contains("0.4000"), "{output:?}");
}

#[test]
fn a_point_with_an_error_does_not_stop_the_others() {
    let scratch = Scratch::new().with("m.pars", COINS);
    let output = sweep(&scratch, "--vary p=1.5,0.5 --json");
    output.assert_refused(&["an error at 1 point", "p = 1.5", "m.pars:4"]);
    assert_eq!(output.json()["points"][1]["criteria"][0]["probability"], 0.5);
    sweep(&scratch, "--vary p=0..1:0.001 --vary q=0..1:0.001").assert_refused(&["limit of 100000"]);
    sweep(&scratch, "--vary plaice=1,2").assert_refused(&["did you mean `place`"]);
}
