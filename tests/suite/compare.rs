//! `vipars compare` on counts, tables and logs.

use approx::assert_relative_eq;
use serde_json::Value;
use vipars::{Inputs, Mission};
use vipars_testing::real;

use crate::support::{Output, Scratch, vipars};

fn run(scratch: &Scratch, line: &str) -> Output {
    let words = shlex::split(line).unwrap();
    scratch.run(&["compare"].into_iter().chain(words.iter().map(String::as_str)).collect::<Vec<_>>())
}

/// Each row's successes and trials.
fn counts(output: &Output) -> Vec<(u64, u64)> {
    let count = |row: &Value| (row["successes"].as_u64().unwrap(), row["trials"].as_u64().unwrap());
    output.json()["criteria"].as_array().unwrap().iter().map(count).collect()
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
        assert_relative_eq!(real(&row[field]), expected, epsilon = 5e-4);
    }
    // Where SciPy's binomtest rejects 4 times in 5, by brentq.
    assert_relative_eq!(real(&row["detectable_below"]), 0.7423318303, epsilon = 1e-9);
    assert_relative_eq!(real(&row["detectable_above"]), 0.9388894999, epsilon = 1e-9);
    let text = vipars(&arguments).stdout;
    for part in ["z = -0.571", "one-sided p = 0.284", "Nor do they prove it", "0.742 or less"] {
        assert!(text.contains(part), "{text}");
    }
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
        output.json()["criteria"].as_array().unwrap().iter().map(|row| real(&row["predicted"])).collect()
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
        output.json()["criteria"].as_array().unwrap().iter().map(|row| real(&row["predicted"])).collect();
    assert_eq!(rates, [0.5, 1.0, 0.75, 0.85, 0.4]);
    run(&scratch, "--counts bad.csv").assert_refused(&["bad.csv:3", "more successes"]);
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
        let level = real(&row["level"]);
        let error = (level * (1.0 - level) * (1.0 / runs as f64 + 1.0 / 4000.0)).sqrt();
        assert!((real(&row["empirical"]) - level).abs() < 3.5 * error, "{row}");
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
        (output.code, counts(&output), real(&output.json()["criteria"][0]["undecided"])),
        (3, vec![(1, 1)], 8.0)
    );
    run(&scratch, "m.pars --field x=range --logs 0.csv").assert_refused(&["no log decides `reached`"]);
    run(&scratch, "m.pars --field x=range --logs good.csv ./good.csv").assert_refused(&["given twice"]);
}
