//! `vipars compare` on counts, tables and logs.

use approx::assert_relative_eq;
use serde_json::Value;
use vipars::evidence::{Finding, Study, Trials, compare};
use vipars::{Inputs, Mission, Options};

use crate::support::{Output, Scratch, vipars};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn run(scratch: &Scratch, line: &str) -> Output {
    let words = shlex::split(line).unwrap();
    scratch.run(&["compare"].into_iter().chain(words.iter().map(String::as_str)).collect::<Vec<_>>())
}

/// Each row's successes and trials.
fn counts(output: &Output) -> Vec<(u64, u64)> {
    let count = |row: &Value| (row["successes"].as_u64().unwrap(), row["trials"].as_u64().unwrap());
    output.json()["criteria"].as_array().unwrap().iter().map(count).collect()
}

fn study(successes: u64, trials: u64, predicted: f64) -> Study {
    let mut study = Study::new(Trials::Counts { successes: vec![successes], trials: vec![trials] });
    study.predicted = vec![predicted];
    study
}

#[test]
fn the_search_of_obrien_et_al_is_not_rejected_and_not_proved() {
    let arguments = ["compare", "--predicted", "0.85", "--successes", "88", "--trials", "106"];
    let output = vipars(&[&arguments[..], &["--json"]].concat());
    let row = &output.json()["criteria"][0];
    assert_eq!(output.code, 0);
    for (field, expected) in
        [("empirical", 0.8302), ("z", -0.571), ("p_one_sided", 0.284), ("p_exact", 0.586)]
    {
        assert_relative_eq!(number(&row[field]), expected, epsilon = 5e-4);
    }
    // Where SciPy's binomtest rejects 4 times in 5, by brentq.
    assert_relative_eq!(number(&row["detectable_below"]), 0.7423318303, epsilon = 1e-9);
    assert_relative_eq!(number(&row["detectable_above"]), 0.9388894999, epsilon = 1e-9);
    let text = vipars(&arguments).stdout;
    for part in ["z = -0.571", "one-sided p = 0.284", "Nor do they prove it", "0.742 or less"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn tests_and_intervals_agree_with_scipy() {
    // binomtest(k, n, p).pvalue, the Clopper-Pearson ends by beta.ppf, and norm.sf(|z|).
    for (successes, trials, predicted, expected) in [
        (88, 106, 0.85, [5.855365305481e-01, 7.449666075589e-01, 8.961408508876e-01, 2.839217556672e-01]),
        (0, 50, 0.1, [8.373696343230e-03, 0.0, 7.112173646420e-02, 9.211062727050e-03]),
        (50, 50, 0.9, [8.373696343230e-03, 9.288782635358e-01, 1.0, 9.211062727050e-03]),
        (0, 1, 0.5, [1.0, 0.0, 0.975, 1.586552539315e-01]),
        (1, 1, 0.2, [0.2, 0.025, 1.0, 2.275013194818e-02]),
        (3, 10, 0.5, [0.34375, 6.673951117773e-02, 6.524528500600e-01, 1.029516053660e-01]),
        (5, 10, 0.5, [1.0, 1.870860284474e-01, 8.129139715526e-01, 0.5]),
        (2, 200, 0.001, [1.745751096608e-02, 1.213349013736e-03, 3.565466839724e-02, 2.825416297547e-05]),
        (40, 106, 0.85, [1.814126750242e-28, 2.850219640026e-01, 4.767341170728e-01, 1.366216521934e-42]),
        (106, 106, 0.85, [6.289808058856e-08, 9.657978327236e-01, 1.0, 7.625563872066e-06]),
        (0, 106, 0.85, [4.630985912862e-88, 0.0, 3.420216727635e-02, 5.994650467921e-133]),
        (7, 9, 0.3, [4.290894e-03, 3.999064262837e-01, 9.718550265221e-01, 8.806305810418e-04]),
        (
            400_900,
            1_000_000,
            0.4,
            [6.634329884756e-02, 3.999392474455e-01, 4.018613266013e-01, 3.309628986110e-02],
        ),
        (
            12,
            1_000_000,
            5e-6,
            [5.452968280909e-03, 6.200589988390e-06, 2.096149112368e-05, 8.725361001123e-04],
        ),
    ] {
        let row = &compare(&study(successes, trials, predicted), &Options::default()).unwrap().criteria[0];
        let found = [row.p_exact, row.lower, row.upper, row.p_one_sided];
        assert_relative_eq!(&found[..], &expected[..], epsilon = 1e-10);
        assert_relative_eq!(row.p_exact, expected[0], epsilon = 0.0, max_relative = 1e-8);
        assert_eq!(row.finding == Finding::Rejected, expected[0] <= 0.05);
    }
}

#[test]
fn a_certain_prediction_falls_to_one_trial() {
    let row = |successes, rate| {
        compare(&study(successes, 20, rate), &Options::default()).unwrap().criteria.remove(0)
    };
    for (kept, broken) in [(row(20, 1.0), row(19, 1.0)), (row(0, 0.0), row(1, 0.0))] {
        assert_eq!((kept.finding, kept.z, kept.p_exact), (Finding::NotRejected, Some(0.0), 1.0));
        assert_eq!((broken.finding, broken.z, broken.p_exact), (Finding::Rejected, None, 0.0));
    }
    // Some failure shows in 20 trials 4 times in 5 if p^20 = 0.2.
    assert_relative_eq!(row(20, 1.0).detectable_below.unwrap(), 0.2_f64.powf(0.05), epsilon = 1e-9);
    assert_eq!(row(20, 1.0).detectable_above, None);
}

#[test]
fn rows_share_the_error_and_a_rejection_is_exit_1() {
    // 82 of 106 has p = 0.04 against 0.85.
    let scratch = Scratch::new();
    let alone = run(&scratch, "--predicted 85% --successes 82 --trials 106");
    assert!(alone.code == 1 && alone.stdout.contains("the real rate is lower"), "{alone:?}");
    assert_eq!(run(&scratch, "--predicted 0.85,0.5 --successes 82,53 --trials 106").code, 0);
    assert_eq!(run(&scratch, "--predicted 0.85,0.5 --successes 82,90 --trials 106").code, 1);
}

#[test]
fn bad_counts_are_refused() {
    for (line, part) in [
        ("--predicted 0.85 --successes 107 --trials 106", "more successes (107) than trials (106)"),
        ("--predicted 0.85 --successes 0 --trials 0", "from 1 to"),
        ("--predicted 0.85 --successes 1 --trials 99999999999", "from 1 to"),
        ("--predicted 85 --successes 1 --trials 2", "85%"),
        ("--predicted nan --successes 1 --trials 2", "from 0 to 1"),
        ("--predicted 0.8,0.9 --successes 1 --trials 2", "--successes has 1 for the 2 rates"),
        ("--successes 1 --trials 2", "no prediction"),
        ("--predicted 0.5 --successes 1", "--trials"),
        ("--predicted 0.5 --successes 1 --trials 2 --track 0.2", "cannot be used with"),
        ("--predicted 0.5 --logs a.jsonl", "give the mission"),
    ] {
        run(&Scratch::new(), line).assert_refused(&[part]);
    }
}

fn outcomes(file: impl AsRef<[u8]>, flags: &str) -> Output {
    run(&Scratch::new().with("t.csv", file), &format!("--outcomes t.csv --json {flags}"))
}

#[test]
fn outcome_files_read_alike() {
    for file in [
        "trial,outcome\n1,yes\n2,no\n3,yes\n",
        "1\n0\n1\n",
        "yes\nno\nyes",
        "TRUE\r\nFALSE\r\nTRUE\r\n",
        "pass\nfail\npass\n",
        "Success\nfailure\nSUCCESS\n",
        "success\n1\n0\n1\n",
        "Pass?\nY\nN\ny\n",
        "success\npass\nfail\npass\n",
        "name,success\na,success\nb,failure\nc,success\n",
        "1,pass\n2,fail\n3,pass\n",
        "a,pass\nb,fail\nc,pass\n",
        "0,yes\n1,no\n2,yes\n",
        "\u{feff}Trial;Result;Time\n1;Pass;41,5\n;;\n\n2;FAIL;60\n3; pass ;12,25\n",
        "Field trials, day 2\n\nrun,success,notes\n1,TRUE,\n2,FALSE,\"hit a chair, twice\"\n3,TRUE,ok\n",
        "Field trials\n\nyes\nno\nyes\n",
        "Field trials\n\nDocked\nyes\nno\nyes\n",
        "Result\nrun\toutcome\n1\t1.0\n2\t0.0\nrun\toutcome\n3\t1\nTotal\t2\n",
        "run,failed\n1,no\n2,yes\n3,no\n",
        "outcome,count\npass,2\nfail,1\n",
        "run,raining,result\n1,no,pass\n2,no,fail\n3,no,pass\n",
    ] {
        assert_eq!(counts(&outcomes(file, "--predicted 0.5")), [(2, 3)], "{file}");
    }
    let wide: Vec<_> = "\u{feff}outcome\nyes\nno\nyes\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(counts(&outcomes(wide, "--predicted 0.5")), [(2, 3)]);
    assert_eq!(counts(&outcomes("a,b\nno,yes\nno,no\nno,yes\n", "--predicted 0.5 --column b")), [(2, 3)]);
    assert_eq!(counts(&outcomes("no,yes\nno,no\nno,yes\n", "--predicted 0.5 --column 2")), [(2, 3)]);
}

#[test]
fn an_ambiguous_outcome_is_refused_with_its_row() {
    for (file, parts) in [
        ("trial,outcome\n1,yes\n2,maybe\n", ["t.csv:3", "`maybe` is no outcome"]),
        ("outcome\npartial\nyes\nno\n", ["t.csv:2", "`partial`"]),
        ("trial,outcome\n1,yes\n\n2,\n3,no\n", ["t.csv:4", "no outcome"]),
        ("1\n0\n1\n2\n1\n", ["t.csv:4", "`2`"]),
        ("outcome\n1\n0.5\n", ["t.csv:3", "`0.5`"]),
        ("docked,safe\nyes,no\n", ["t.csv:1", "--column"]),
        ("run,exit code\n5,0\n6,1\n", ["t.csv:2", "either 0 or 1"]),
        ("trial,outcome\n", ["t.csv", "no trials"]),
        ("", ["t.csv", "no trials"]),
        ("successes,trials\n1,1\n", ["t.csv:1", "--counts"]),
    ] {
        outcomes(file, "--predicted 0.5").assert_refused(&parts);
    }
}

/// Ends after 1 to 4 s, each as likely.
const DICE: &str = "
    param tick_count = 4
    random wait ~ choice([1 for k in range(tick_count)])
    process SYS = Delay<wait + 1>
    criterion quick: eventually [0, 2 s] done
    criterion slow: always [0, 3 s] not done";

#[test]
fn a_mission_predicts_its_criteria_and_deadlines() {
    let trials = "run,quick,slow,duration (ms)\n1,yes,no,1000\n2,no,yes,4000\n3,yes,no,2000\n4,no,no,never\n";
    let scratch =
        Scratch::new().with("dice.pars", DICE).with("t.csv", trials).with("d.csv", "time\n1\n2.5 s\n4\n");
    let rates = |output: &Output| -> Vec<f64> {
        output.json()["criteria"].as_array().unwrap().iter().map(|row| number(&row["predicted"])).collect()
    };
    let own = run(&scratch, "dice.pars --outcomes t.csv --json");
    assert_eq!((rates(&own), counts(&own)), (vec![0.5, 0.25], vec![(2, 4), (1, 4)]));
    let deadlines = run(&scratch, "dice.pars --outcomes d.csv --deadline 1,3s,4000ms --json");
    assert_eq!(
        (rates(&deadlines), counts(&deadlines)),
        (vec![0.25, 0.75, 1.0], vec![(1, 3), (2, 3), (3, 3)])
    );
    assert_eq!(
        counts(&run(&scratch, "dice.pars --outcomes t.csv --deadline 1.5 --column quick --json")),
        [(1, 4)]
    );
    assert_eq!(rates(&run(&scratch, "dice.pars --name slow --successes 1 --trials 4 --json")), [0.25]);
    assert_eq!(
        rates(&run(&scratch, "dice.pars --criterion 'wait > 0' --successes 1 --trials 4 --json")),
        [0.75]
    );
    run(&scratch, "dice.pars --successes 1 --trials 4").assert_refused(&["`quick`, `slow`", "--name"]);
    run(&scratch, "dice.pars --name quik --successes 1 --trials 4").assert_refused(&["no criterion `quik`"]);
}

#[test]
fn several_missions_give_one_table() {
    let table = "Our trials\nMission;Set;Criterion;Predicted;Successes;Trials\ndice.pars;;quick;;5;10\n\
                 dice.pars;tick_count=2;quick;;10;10\ndice.pars;;wait > 0;;7;10\n;;search;0,85;88;106\n;;;40%;2;5\n";
    let scratch = Scratch::new()
        .with("in/dice.pars", DICE)
        .with("in/t.csv", table)
        .with("bad.csv", "successes,trials,predicted\n1,2,0.5\n3,2,0.5\n");
    let output = run(&scratch, "--counts in/t.csv --json");
    assert_eq!(counts(&output), [(5, 10), (10, 10), (7, 10), (88, 106), (2, 5)]);
    let rates: Vec<_> =
        output.json()["criteria"].as_array().unwrap().iter().map(|row| number(&row["predicted"])).collect();
    assert_eq!(rates, [0.5, 1.0, 0.75, 0.85, 0.4]);
    run(&scratch, "--counts bad.csv").assert_refused(&["bad.csv:3", "more successes"]);
}

#[test]
fn a_model_is_not_rejected_for_the_error_of_its_sampling() {
    let mission = "random x ~ normal(0, 1)\nprocess SYS = Stop\ncriterion usual: x < 4";
    let output = run(
        &Scratch::new().with("m.pars", mission),
        "m.pars --engine sample --runs 100 --successes 19 --trials 20 --json",
    );
    let row = &output.json()["criteria"][0];
    assert_eq!((number(&row["predicted"]), number(&row["p_exact"]), output.code), (1.0, 0.0, 0));
}

/// A walk along x that ends after 1 or 2 s, and then goes on drifting.
const WALK: &str = "
    param noise = 0.1
    signal position = (0, 0)
    signal heading = 3
    process Env = Delay<tick>; Ran<normal((0.1, 0, 0.02), (noise, noise / 2, noise / 4))><e>;
        Set<position, position + (e.x, e.y)>; Set<heading, wrap(heading + e.z)>; Env
    process Mission = Ran<bernoulli(0.5)><short>; Delay<if short then 1 s else 2 s>
    criterion far: eventually [0, 3 s] (done and position.x > 1)
    criterion early: eventually [0, 1 s] position.x > 1 given eventually [0, 1 s] done";

/// Writes so many runs of the walk, each for as long as `goes_on` says of its rows, and gives their names.
fn walks(
    scratch: &Scratch,
    noise: f64,
    runs: u64,
    goes_on: fn(&serde_json::Map<String, Value>) -> bool,
) -> String {
    let mut inputs = Inputs::new(scratch.path("walk.pars"));
    inputs.settings.push(format!("noise = {noise}"));
    let mission = Mission::load(&inputs).unwrap();
    let write = |run| {
        let mut log = String::new();
        let take = |row: serde_json::Map<_, _>| {
            log += &format!("{}\n", Value::from(row.clone()));
            goes_on(&row)
        };
        mission.simulate(99, run, false, take).unwrap();
        std::fs::write(scratch.path(&format!("{run}.jsonl")), log).unwrap();
        format!("{run}.jsonl ")
    };
    (0..runs).map(write).collect()
}

#[test]
fn logs_of_the_model_itself_fill_its_regions() {
    let (scratch, runs) = (Scratch::new().with("walk.pars", WALK), 300);
    // Logs that stop when the mission does must give what whole ones give.
    let cut = walks(&scratch, 0.1, runs, |row| row["done"] == false);
    let cut = run(&scratch, &format!("walk.pars --engine sample --name early --json --logs {cut}")).json();
    let whole = run(
        &scratch,
        &format!("walk.pars --engine sample --json --logs {}", walks(&scratch, 0.1, runs, |_| true)),
    );
    let result = whole.json();
    assert_eq!((whole.code, &cut["coverage"]), (0, &result["coverage"]));
    assert_eq!(result["coverage"].as_array().unwrap().len(), 12);
    for row in result["coverage"].as_array().unwrap() {
        let level = number(&row["level"]);
        let error = (level * (1.0 - level) * (1.0 / runs as f64 + 1.0 / 4000.0)).sqrt();
        assert!((number(&row["empirical"]) - level).abs() < 3.5 * error, "{row}");
    }
    // Only the half of the runs that end after 1 s meet the condition.
    let [(_, all), (_, given)] = counts(&whole)[..] else { panic!("{result}") };
    assert!(all == runs && given.abs_diff(150) < 30, "{result}");
}

#[test]
fn a_robot_with_more_noise_than_its_model_rejects_the_regions() {
    let scratch = Scratch::new().with("walk.pars", WALK);
    let output = run(
        &scratch,
        &format!("walk.pars --engine sample --name far --logs {}", walks(&scratch, 0.25, 60, |_| true)),
    );
    assert!(output.code == 1 && output.stdout.contains("too sure of itself"), "{output:?}");
}

#[test]
fn logs_that_end_too_soon_are_neither_successes_nor_failures() {
    let mission = "signal x = 0\nprocess SYS = Stop\ncriterion reached: eventually [0, 5 s] x > 1";
    let mut scratch = Scratch::new().with("m.pars", mission).with("good.csv", "t (s),range\n0,0\n1,2\n");
    for log in 0..8 {
        scratch = scratch.with(&format!("{log}.csv"), "t (s),range\n0,0\n1,0\n");
    }
    let logs = "--field x=range --json --logs good.csv 0.csv 1.csv 2.csv 3.csv 4.csv 5.csv 6.csv 7.csv";
    let output = run(&scratch, &format!("m.pars --predicted 0.9 {logs}"));
    assert_eq!(
        (output.code, counts(&output), number(&output.json()["criteria"][0]["undecided"])),
        (3, vec![(1, 1)], 8.0)
    );
    run(&scratch, "m.pars --field x=range --logs 0.csv").assert_refused(&["no log decides `reached`"]);
    run(&scratch, "m.pars --field x=range --logs good.csv ./good.csv").assert_refused(&["given twice"]);
}

#[test]
fn any_name_keeps_to_its_line_and_column() {
    let table = "name,predicted,successes,trials\n\"a\n\x1b[2J\",0.5,1,2\n倉庫,0.5,1,2\n";
    let text = run(&Scratch::new().with("t.csv", table), "--counts t.csv").stdout;
    assert!(text.contains("\na  [2J  0.5000") && text.contains("\n倉庫    0.5000"), "{text}");
}
