//! Jobs that end early: at their verdict, at a time limit, or on a signal.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use vipars::safety::{Diff, Limit, Tolerances, Worst};
use vipars::{Engine, ErrorKind, Inputs, Mission, Options, Sweep, Tune, Verdict};
use vipars_analysis::review::{Findings, Purpose};
use vipars_testing::models::CART;
use vipars_testing::real;

use crate::support::Scratch;

/// The criterion `ok` has the probability p. The exact filter cannot solve it.
const SHARE: &str =
    "param p = 0.8\nrandom u ~ uniform(0, 1)\nprocess SYS = Stop\ncriterion ok >= 0.7: sqrt(u) < sqrt(p)\n";
/// Its runs last for the time t, and each takes a second or more if that is long.
const LONG: &str = "param t = 1\nprocess SYS = Ran<normal(0, 1)><x>; Set<s, x>; Delay<tick>; SYS\n\
                    criterion ok >= 0.5: always [0, t] s < 9\nmeasure last: s when time >= t";

fn inputs(model: &str) -> Inputs {
    let mut inputs = Inputs::new("m.pars");
    inputs.files = Some([("m.pars".into(), model.into())].into());
    inputs
}

fn deciding() -> Options {
    Options { decide: true, threads: Some(1), ..Options::default() }
}

/// Options that cut a job short when it reports this activity for the nth time.
fn stopping_at(activity: &'static str, nth: u64) -> Options {
    let (stop, reports) = (Arc::new(AtomicBool::new(false)), AtomicU64::new(0));
    let flag = stop.clone();
    let progress = Arc::new(move |progress: vipars::Progress| {
        if progress.activity == activity && reports.fetch_add(1, Ordering::Relaxed) + 1 >= nth {
            flag.store(true, Ordering::Relaxed);
        }
        true
    });
    Options { stop: Some(stop), progress: Some(progress), threads: Some(1), ..Options::default() }
}

fn run(scratch: &Scratch, line: &str) -> crate::support::Output {
    scratch.run(&line.split(' ').collect::<Vec<_>>())
}

fn read(scratch: &Scratch, name: &str) -> String {
    std::fs::read_to_string(scratch.path(name)).unwrap_or_default()
}

#[test]
fn a_clear_verdict_takes_few_runs_and_a_close_one_more() {
    let scratch = Scratch::new().with("m.pars", SHARE);
    for (p, code, most) in [(0.99, 0, 128.0), (0.3, 1, 128.0), (0.8, 0, 1500.0), (0.68, 1, 40_000.0)] {
        let output = run(&scratch, &format!("verify m.pars --decide --json --set p={p}"));
        let (result, own) = (output.json(), &output.json()["criteria"][0]);
        assert!(output.code == code && real(&result["runs"]) <= most, "{output:?}");
        assert!((real(&own["lower"])..real(&own["upper"])).contains(&p));
        assert_eq!(
            [&result["decided_early"], &result["cut_short"], &result["warnings"]],
            [&json!(true), &json!(false), &json!([])]
        );
    }
    // One criterion that is not met settles the job, though another never will be.
    let output = run(&scratch, "verify m.pars --decide --json --set p=0.7 --criterion no>=0.9:u<0.5");
    assert!(output.code == 1 && output.json()["runs"] == 128 && output.stderr.is_empty(), "{output:?}");
    let on =
        |threads| run(&scratch, &format!("verify m.pars --decide --set p=0.71 --threads {threads}")).stdout;
    assert!(on(1) == on(2) && on(1).contains("stopped at its verdict"));
    run(&scratch, "verify m.pars --decide --runs 100").assert_refused(&["--decide", "--runs"]);
}

#[test]
fn at_the_threshold_a_job_that_stops_at_its_verdict_is_as_sure_as_was_asked() {
    const JOBS: u64 = 1000;
    let mission = Mission::load(&inputs(&SHARE.replace("0.8", "0.7"))).unwrap();
    let options = Options { engine: Engine::Sample, precision: 0.02, confidence: 0.8, ..deciding() };
    // Any verdict at all comes from an interval that misses the truth.
    let verdicts =
        (0..JOBS).map(|seed| mission.verify(&Options { seed, ..options.clone() }).unwrap().verdict);
    let misses = verdicts.filter(|&verdict| verdict != Some(Verdict::Undecided)).count() as f64;
    assert!(misses > 0.0 && misses < 0.2 * JOBS as f64, "{misses}");
}

#[test]
fn deciding_keeps_exact_results_and_needs_a_threshold() {
    let coin = "random a ~ bernoulli(0.9)  process SYS = Stop  criterion c >= 0.9: a";
    let result = Mission::load(&inputs(coin)).unwrap().verify(&deciding()).unwrap();
    assert!(result.criteria[0].exact && result.verdict == Some(Verdict::Met) && !result.decided_early);
    let result = Mission::load(&inputs(&SHARE.replace(" >= 0.7", ""))).unwrap().verify(&deciding()).unwrap();
    assert!(result.criteria[0].upper - result.criteria[0].lower <= 0.01 && !result.decided_early);
    assert!(result.warnings[0].contains("no criterion has a threshold"));
}

#[test]
fn deciding_goes_past_a_verdict_that_a_doubt_would_take_back() {
    // One run in 50 hops over the wall between two ticks, which only the trial runs see.
    let model = "random u ~ uniform(0, 1)\nrandom v ~ uniform(0, 1)
        region wall = rect((2.4, -1), (2.45, 1))\nregion robot = circle(position, 0.1)
        process SYS = Set<position, (10 * time, if u < 0.02 then 0 else 5)>; Delay<tick>; SYS
        criterion clear >= 0.8: always [0, 1 s] (DC(robot, wall) and sqrt(v) < 0.95)";
    let result = Mission::load(&inputs(model)).unwrap().verify(&deciding()).unwrap();
    assert!(result.warnings[0].contains("between two ticks"), "{:?}", result.warnings);
    assert_eq!(result.verdict, Some(Verdict::Met));
}

#[test]
fn a_rare_outcome_is_searched_for_only_while_its_verdict_is_open() {
    let verify = |threshold: &str| {
        let model = format!(
            "random x ~ normal(0, 1)  process SYS = Stop  criterion hit <= {threshold}: x * x * x > 125"
        );
        let options = Options { relative_precision: Some(0.3), ..deciding() };
        Mission::load(&inputs(&model)).unwrap().verify(&options).unwrap()
    };
    let (loose, strict) = (verify("0.1"), verify("1e-9"));
    assert!(loose.verdict == Some(Verdict::Met) && loose.runs == 128 && loose.criteria[0].rare.is_none());
    assert!(strict.verdict == Some(Verdict::NotMet) && strict.criteria[0].rare.is_some());
}

#[test]
fn a_job_that_is_cut_short_counts_just_its_first_runs() {
    let mission = Mission::load(&inputs(SHARE)).unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let shown = seen.clone();
    let mut options = Options { runs: Some(1_000_000_000), ..stopping_at("sampling", 5) };
    options.preview = Some(Arc::new(move |previews| shown.lock().unwrap().push(previews[0].probability)));
    let cut = mission.verify(&options).unwrap();
    assert!(cut.cut_short && (128..100_000).contains(&cut.runs) && cut.verdict == Some(Verdict::Met));
    let whole = mission.verify(&Options { runs: Some(cut.runs), ..Options::default() }).unwrap();
    let (own, fixed) = (&cut.criteria[0], &whole.criteria[0]);
    assert!(own.probability == fixed.probability && own.lower < fixed.lower && own.upper > fixed.upper);
    assert!(seen.lock().unwrap().contains(&own.probability) && cut.warnings.is_empty());

    // A callback that says no is still an error.
    let refusing = Options { progress: Some(Arc::new(|_| false)), ..Options::default() };
    assert_eq!(mission.verify(&refusing).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn every_engine_and_stage_leaves_a_valid_result() {
    let mission = Mission::load(&inputs(CART)).unwrap();
    let stages = [
        (Engine::Filter, "filtering", 1),
        (Engine::Filter, "filtering", 5000),
        (Engine::Auto, "filtering", 1),
        (Engine::Auto, "tracing", 1),
    ];
    for (engine, activity, nth) in stages {
        let precision = if engine == Engine::Filter { 1e-5 } else { 0.005 };
        let options = Options { engine, precision, distributions: true, ..stopping_at(activity, nth) };
        let result = mission.verify(&Options { confidence: 0.999, ..options }).unwrap();
        let arrives = &result.criteria[1];
        assert!(result.cut_short && (arrives.lower..arrives.upper).contains(&0.7), "{activity} {nth}");
        assert!(arrives.upper - arrives.lower < 0.5 && !result.distributions.unwrap().places.is_empty());
        assert_eq!(arrives.approximate, nth > 1);
    }
}

#[test]
fn a_page_that_is_cut_short_keeps_its_map() {
    let (inputs, options) =
        (inputs(CART), Options { runs: Some(1_000_000_000), ..stopping_at("sampling", 5) });
    let findings =
        Findings::new((&inputs, &Mission::load(&inputs).unwrap()), &options, None, Purpose::Page).unwrap();
    assert!(findings.result.cut_short && findings.scene.is_some() && findings.deadlines.len() == 1);
}

#[test]
fn a_time_limit_leaves_all_the_files_and_they_say_so() {
    let scratch = Scratch::new().with("m.pars", CART);
    let flags = "--runs 1e11 --time-limit 0.5s --report r.html --junit j.xml --tolerance=error --sensitivity";
    let output = run(&scratch, &format!("verify m.pars --json {flags}"));
    let result = output.json();
    assert!(result["cut_short"] == true && result.get("sensitivity").is_none(), "{output:?}");
    // How far it comes depends on the machine.
    match result["verdict"].as_str() {
        Some("met") => assert!(output.code == 0 && result["tolerance"][0]["cut_short"] == true),
        verdict => assert_eq!((verdict, output.code), (Some("undecided"), 3)),
    }
    assert!(["r.html", "j.xml"].iter().all(|name| read(&scratch, name).contains("was cut short")));

    // A limit that is not reached changes nothing.
    let with = |more: &str| run(&scratch, &format!("verify m.pars --precision 0.02{more}")).stdout;
    assert_eq!(with(" --time-limit 1h"), with(""));
    run(&scratch, "verify m.pars --time-limit soon").assert_refused(&["--time-limit", "min"]);
}

#[test]
fn without_a_finished_run_nothing_is_claimed() {
    let scratch = Scratch::new().with("m.pars", LONG.replace(" >= 0.5", ""));
    let output = run(&scratch, "verify m.pars --set t=900000 --time-limit 0 --report r.html --json");
    let (result, own) = (output.json(), &output.json()["criteria"][0]);
    assert!(output.code == 3 && result["runs"] == 0 && result["measures"] == json!([]), "{output:?}");
    assert_eq!([&own["probability"], &own["lower"], &own["upper"]], [&Value::Null, &json!(0.0), &json!(1.0)]);
    let page = read(&scratch, "r.html");
    assert!(page.contains("before any run had finished") && !page.contains("NaN"));
}

#[test]
fn searches_that_are_cut_short_verify_their_best_and_claim_no_more() {
    let tune = Tune::new(inputs(&SHARE.replace("0.8", "0.1")), vec!["p=0..0.95".parse().unwrap()]);
    // The mission's own value fails, and so does the low end. The high end passes, and is then to be moved back.
    let [first, fourth] = [1, 4].map(|nth| tune.run(&stopping_at("searching", nth)).unwrap());
    assert!(first.verification.cut_short && !first.found && first.settings["p"] == 0.1);
    assert!(fourth.verification.cut_short && fourth.found && fourth.settings["p"] == 0.95);

    let worst = |values: &str, nth| {
        let search = Worst::new(inputs(SHARE), vec![format!("p={values}").parse().unwrap()]);
        search.run(&stopping_at("searching", nth)).unwrap()
    };
    for (values, nth, verdict) in [
        ("0.9..1", 1, Verdict::Undecided),
        ("0.9..1", 300, Verdict::Undecided),
        ("0..1", 40, Verdict::NotMet),
    ] {
        let result = worst(values, nth);
        assert!(result.cut_short && result.verdict == Some(verdict), "{values} {nth}");
    }
    let listed = worst("0.9,0.95,0.99,1,0.1", 5).criteria[0].share_met.unwrap();
    assert!(listed.undecided > 0 && listed.lower <= 0.8 && listed.upper >= 0.8);

    let result = Mission::load(&inputs(SHARE)).unwrap().verify(&deciding()).unwrap();
    let ranges =
        Tolerances::new(Vec::new()).run(&inputs(SHARE), &result, &stopping_at("tolerances", 1)).unwrap();
    assert!(ranges[0].cut_short && ranges[0].lower == 0.8 && ranges[0].lower_limit == Limit::Untried);

    let sweep = Sweep::new(inputs(SHARE), &["p=0.1..0.9".parse().unwrap()], 9).unwrap();
    let grid = sweep.run(&Options { runs: Some(100), ..stopping_at("sweeping", 12) }).unwrap();
    assert!(grid.cut_short && !grid.complete && (1..9).contains(&grid.points.len()));
}

#[test]
fn a_comparison_stops_at_its_verdict_or_its_last_checkpoint() {
    let compare = |p: f64, options: &Options| {
        let mut new = inputs(SHARE);
        new.settings.push(format!("p = {p}"));
        let result = Diff::new(inputs(SHARE), new).run(options).unwrap();
        assert!((result.criteria[0].lower..=result.criteria[0].upper).contains(&(p - 0.8)));
        (result.verdict.unwrap(), result.runs, result.cut_short)
    };
    assert!(matches!(compare(0.5, &deciding()), (Verdict::NotMet, ..=128, false)));
    assert!(matches!(compare(0.9, &deciding()), (Verdict::Met, ..=256, false)));
    // Each mission reports once on the way to each of the first checkpoints.
    assert_eq!(compare(0.5, &stopping_at("sampling", 7)), (Verdict::NotMet, 256, true));
    assert_eq!(compare(0.5, &stopping_at("sampling", 1)), (Verdict::Undecided, 0, true));
}

#[test]
fn every_command_says_on_its_page_that_it_was_cut_short() {
    let scratch = Scratch::new().with("m.pars", SHARE);
    for command in
        ["tune --vary p=0..1", "sweep --vary p=0..1", "worst --vary p=0.9..1", "diff --new-set p=0.5"]
    {
        let output = run(&scratch, &format!("{command} m.pars --set p=0.1 --time-limit 0 --report r.html"));
        assert!(output.code == 3 && output.stdout.contains("was cut short"), "{output:?}");
        assert!(read(&scratch, "r.html").contains("was cut short"), "{command}");
    }
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("bash")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_signal_ends_a_sweep_with_its_points_and_it_resumes() {
    for name in ["INT", "TERM"] {
        let scratch = Scratch::new().with("m.pars", LONG);
        let line = "sweep m.pars --runs 2000 --threads 1 -o grid.json --json --vary t=1,2,";
        let mut command = scratch.command(&format!("{line}900000").split(' ').collect::<Vec<_>>());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        while read(&scratch, "grid.json").matches("digest").count() < 2 {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(20));
        }
        signal(&child, name);
        let output = child.wait_with_output().unwrap();
        let grid: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(output.status.code() == Some(3) && grid["cut_short"] == true && grid["points"][2].is_null());
        assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 2);
        assert!(run(&scratch, &format!("{line}3")).stderr.contains("2 of 3 points kept"));
        run(&scratch, "sweep m.pars --decide -o grid.json --vary t=1,2,3").assert_refused(&["other files"]);
    }
}

#[test]
fn a_second_signal_ends_the_process_at_once() {
    // The command waits for ever to read this mission. That it has opened it shows that it listens for signals.
    let scratch = Scratch::new();
    assert_eq!(scratch.shell("mkfifo m.pars").code, 0);
    let mut child = scratch.command(&["verify", "m.pars"]).stderr(Stdio::piped()).spawn().unwrap();
    let _open = std::fs::File::create(scratch.path("m.pars")).unwrap();
    signal(&child, "INT");
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("Stopping")));
    std::thread::sleep(Duration::from_millis(200));
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}
