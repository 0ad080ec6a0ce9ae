//! Input past a limit is refused within a gibibyte, and a reader that leaves is no fault.

use crate::support::{Output, Scratch, repository};

const SYSTEM: &str = "process SYS = Delay<1>\ncriterion c: eventually [0, 2 s] done\n";

/// Runs a line of the shell with 1 GiB of address space.
fn capped(scratch: &Scratch, line: &str) -> Output {
    scratch.shell(&format!("ulimit -v 1048576; {line}"))
}

fn many(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

#[test]
fn models_past_a_limit_are_refused() {
    let doubling = |first: &str, next: &dyn Fn(usize) -> String| format!("{first}\n{}", many(60, next));
    for (model, limit) in [
        (format!("{SYSTEM}{}", "// padding\n".repeat(400_000)), "4 MiB"),
        (format!("{SYSTEM}param x = {}1{}", "(".repeat(500_000), ")".repeat(500_000)), "200"),
        (format!("{SYSTEM}param x = {}1", "1 + ".repeat(500_000)), "1200"),
        (format!("{SYSTEM}param x = {}true", "not ".repeat(500_000)), "1200"),
        (format!("{SYSTEM}param x = [k for k in range(1e9)]"), "100000"),
        (format!("{SYSTEM}param x = [[j for j in range(9e4)] for k in range(9e4)]"), "100000"),
        (
            SYSTEM.to_owned()
                + &doubling("fn f0(x) = x", &|k| format!("fn f{}(x) = f{k}(x) + f{k}(x + 1)\n", k + 1))
                + "param y = f60(1)",
            "10000000",
        ),
        (
            doubling("process P0 = Delay<1>", &|k| format!("process P{} = P{k} | P{k}\n", k + 1))
                + "process SYS = P60\ncriterion c: done",
            "10000",
        ),
        ("process SYS = Delay<1>\ncriterion c: eventually [0, 1e9 s] done".into(), "10000000"),
        ("process SYS<n = 0> = if n < 1e9 then SYS<n + 1> else Stop\ncriterion c: done".into(), "100000"),
        (
            format!(
                "{SYSTEM}criterion d: forall i in range(9e4): forall j in range(9e4): eventually [0, 1 s] time > i + j"
            ),
            "limit",
        ),
    ] {
        let output = capped(&Scratch::new().with("m.pars", &model), "vipars verify m.pars --threads 2");
        assert!(
            output.code == 2 && output.stderr.replace(',', "").contains(limit),
            "{limit}: {:.600}",
            output.stderr
        );
        assert!(output.stderr.len() < 20_000, "{limit}: a message of {} bytes", output.stderr.len());
    }
}

#[test]
fn other_input_past_a_limit_is_refused() {
    let map =
        "image: m.pgm\nresolution: 1\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.6\nfree_thresh: 0.2";
    let scratch = Scratch::new()
        .with("m.pars", format!("{SYSTEM}region r = map(\"m.yaml\")\nparam p = 0"))
        .with("m.yaml", map)
        .with("m.pgm", "P5 30000 30000 255\n")
        .with("plain.pars", format!("{SYSTEM}param p = 0\nparam q = 0"))
        .with("log.csv", "time,x\n0,1\n1e12,1")
        .with("deep.jsonl", format!("{{\"time\": 0, \"x\": {}", "[".repeat(1_000_000)))
        .with("net.json", r#"{"regions": 1000000, "constraints": []}"#);
    for (line, limit) in [
        ("vipars verify m.pars", "100000000"),
        ("vipars verify /dev/zero", "4 MiB"),
        ("ln -s /dev/zero z.cnl; vipars translate z.cnl", "16 MiB"),
        ("vipars monitor --spec /dev/zero log.csv", "4 MiB"),
        ("vipars monitor --formula p /dev/zero", "not text"),
        ("vipars monitor --formula p <(echo time,p; echo 0,1; tr '\\0' x </dev/zero)", "64 MiB"),
        ("vipars monitor --formula 'x > 0' deep.jsonl", "64"),
        ("vipars monitor --formula 'x > 0' --period 1 log.csv", "10000000"),
        (
            "vipars monitor --formula 'forall i in range(9e4) forall j in range(9e4) x > i + j' log.csv",
            "2000000",
        ),
        ("vipars regions net.json", "5000"),
        ("vipars regions /dev/zero", "400 MiB"),
        ("vipars regions - </dev/zero", "400 MiB"),
        ("vipars compare --predicted 0.5 --outcomes <(tr '\\0' x </dev/zero)", "64 MiB"),
        ("vipars compare --predicted 0.5 --successes 1 --trials 100000000000", "10000000"),
        ("vipars sweep plain.pars --vary p=0..1:0.001 --vary q=0..1:0.001", "100000"),
        ("vipars supervise /dev/zero goal", "MiB"),
    ] {
        let output = capped(&scratch, line);
        assert!(
            output.code == 2 && output.stderr.replace(',', "").contains(limit),
            "{line}: {:.600}",
            output.stderr
        );
    }
}

#[test]
fn states_past_the_budget_give_way_to_an_estimate() {
    // The sum tells every sequence of tosses apart, and its first bit decides.
    let model = "process SYS<x = 0, w = 0.5> = Ran<bernoulli(0.3)><b>; (At<sum, x> # Delay<tick>); SYS<x + (if b then w else 0), w / 2>
        criterion c: eventually [3.5 s, 3.5 s] sum >= 0.5";
    let output = capped(
        &Scratch::new().with("m.pars", model),
        "vipars verify m.pars --threads 2 --engine filter --json",
    );
    let criterion = &output.json()["criteria"][0];
    assert!(output.stderr.contains("do not fit") && criterion["exact"] == false, "{}", output.stderr);
    assert!((criterion["probability"].as_f64().unwrap() - 0.3).abs() < 0.01);
}

#[test]
fn a_closed_pipe_is_no_fault() {
    let scratch = Scratch::new()
        .with("m.pars", format!("{SYSTEM}param p = 0"))
        .with("net.json", r#"{"regions": 2, "constraints": []}"#);
    let monitor = format!("monitor --spec {0}.crs {0}.csv", repository("monitors/zigzag"));
    for arguments in [
        "verify m.pars",
        "verify m.pars --json",
        "check m.pars",
        "simulate m.pars --set horizon=1e6",
        "inspect m.pars",
        "sweep m.pars --vary p=1,2",
        "regions net.json",
        "compare --predicted 0.85 --successes 88 --trials 106",
        "models",
        "completions bash",
        "--help",
        &monitor,
        &format!("{monitor} --json"),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = scratch.command(&arguments.split(' ').collect::<Vec<_>>());
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{arguments}");
    }
}

#[test]
fn a_live_monitor_ends_when_its_reader_has_left() {
    let samples = r#"for ((t = 0; ; t++)); do echo "{\"time\": $t, \"x\": $((t % 2))}"; done"#;
    let line = format!(
        "{samples} | timeout 60 vipars monitor --formula 'always x > 0' - | head -n 1; exit ${{PIPESTATUS[1]}}"
    );
    assert_eq!(capped(&Scratch::new(), &line).code, 1);
}
