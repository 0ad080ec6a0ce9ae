//! Tests of predicted rates on counts and on tables of outcomes.

use approx::assert_relative_eq;
use vipars_analysis::evidence::{Finding, Study, Trials, compare};
use vipars_engine::{Engine, Error, Options};
use vipars_testing::{Folder, assert_refused};

use crate::model;

fn study(successes: u64, trials: u64, predicted: f64) -> Study {
    let mut study = Study::new(Trials::Counts { successes: vec![successes], trials: vec![trials] });
    study.predicted = vec![predicted];
    study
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

/// The successes and the trials that are read from a table, with or without a chosen column.
fn outcomes(file: impl AsRef<[u8]>, column: Option<&str>) -> Result<Vec<(u64, u64)>, Error> {
    let folder = Folder::empty();
    let mut study = Study::new(Trials::Outcomes(folder.write("t.csv", file)));
    (study.predicted, study.columns) = (vec![0.5], column.into_iter().map(String::from).collect());
    Ok(compare(&study, &Options::default())?.criteria.iter().map(|row| (row.successes, row.trials)).collect())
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
        assert_eq!(outcomes(file, None).unwrap(), [(2, 3)], "{file}");
    }
    let wide: Vec<_> = "\u{feff}outcome\nyes\nno\nyes\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(outcomes(wide, None).unwrap(), [(2, 3)]);
    assert_eq!(outcomes("a,b\nno,yes\nno,no\nno,yes\n", Some("b")).unwrap(), [(2, 3)]);
    assert_eq!(outcomes("no,yes\nno,no\nno,yes\n", Some("2")).unwrap(), [(2, 3)]);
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
        assert_refused(outcomes(file, None), &parts);
    }
}

#[test]
fn a_model_is_not_rejected_for_the_error_of_its_sampling() {
    let mission = "random x ~ normal(0, 1)\nprocess SYS = Stop\ncriterion usual: x < 4";
    let study = Study { mission: Some(model(mission)), predicted: Vec::new(), ..study(19, 20, 0.0) };
    let options = Options { engine: Engine::Sample, runs: Some(100), ..Options::default() };
    let row = &compare(&study, &options).unwrap().criteria[0];
    assert_eq!((row.predicted, row.p_exact, row.finding), (1.0, 0.0, Finding::NotRejected));
}
