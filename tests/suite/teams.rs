//! Teams with the library's robots, its radio and its navigation, and under `sweep`.

use serde_json::Value;
use vipars_testing::real;

use crate::support::{Scratch, repository, shared, vipars};

/// Each member is up with its own probability.
fn coins() -> Scratch {
    let team = "param n = 2  use \"coin.pars\" as r[n]  set r[0].p = 0.9
        process SYS = (& for a in r: Ran<bernoulli(a.p)><up>; Delay<tick>; Cond<up>)
        criterion all_up: eventually [0, 1 s] done";
    Scratch::new().with("m.pars", team).with("coin.pars", "param p = 0.5")
}

#[test]
fn a_sweep_varies_the_size_one_member_or_all() {
    for (axis, expected) in [
        ("n=1,3,5", [0.9, 0.225, 0.05625]),
        ("r[1].p=0.1,0.2,1", [0.09, 0.18, 0.9]),
        ("r.p=0.1,0.2,1", [0.01, 0.04, 1.0]),
    ] {
        let grid = coins().run(&["sweep", "m.pars", "--vary", axis, "--json"]).json();
        for (index, p) in expected.into_iter().enumerate() {
            approx::assert_relative_eq!(
                real(&grid["points"][index]["criteria"][0]["probability"]),
                p,
                epsilon = 1e-12
            );
        }
    }
}

#[test]
fn each_station_loses_a_broadcast_by_itself_and_a_lost_request_is_a_deadlock() {
    let model = "use \"team_radio.pars\" as radio  set radio.stations = 4  set radio.loss = 20%  set radio.reach = 5 m
        process Mission = (& for k in range(2): radio.Receive<k + 1><message, sender>; Cond<(message == 7 and sender == 0)>)
        process Env = radio.Broadcast<0, 7, [(0, 0), (1, 0), (0, 5), (6, 0)]>
        criterion both: eventually [0, 1 s] done
        criterion stuck: eventually [0, 1 s] deadlock
        criterion too_far: eventually [0, 1 s] (radio.arrived(3) or radio.arrived(0))";
    let result = Scratch::new().with("m.pars", model).run(&["verify", "m.pars", "--json"]).json();
    for (index, p) in [0.64, 0.36, 0.0].into_iter().enumerate() {
        approx::assert_relative_eq!(real(&result["criteria"][index]["probability"]), p, epsilon = 1e-12);
    }
}

#[test]
fn members_navigate_by_themselves() {
    let model = "use \"ideal.pars\" as r[2]  use \"navigation.pars\" as r[2]
        set r[i].start = (0, i * 3 m)
        set r.nav_map = rect((1.8, 1), (2.2, 2))
        process Env = (| for a in r: a.Env)
        process Mission = (& for a in r: a.NavigateTo<a.start + (2 m, 0)>)
        criterion there: eventually [0, 20 s] (done and forall a in r: norm(a.position - (2, 3 * a)) < 0.4 m)";
    let output = Scratch::new()
        .with("m.pars", model)
        .run(&["verify", "m.pars", "--json", "--engine", "sample", "--runs", "4"]);
    assert_eq!(output.json()["criteria"][0]["probability"], 1.0, "{output:?}");
}

#[test]
fn the_doorway_takes_thirty_lines_and_agrees_with_the_mission_that_is_written_out() {
    const RUNS: f64 = 100.0;
    let short = repository("missions/doorway.pars");
    let text = std::fs::read_to_string(&short).unwrap();
    assert!(text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).count() <= 30);
    let Some(long) = shared("missions/door.pars") else { return };
    let [short, long]: [Value; 2] = [short, long]
        .map(|file| vipars(&["verify", &file, "--json", "--engine", "sample", "--runs", "100"]).json());
    for index in 0..4 {
        let [a, b] = [&short, &long].map(|result| real(&result["criteria"][index]["probability"]));
        let p = a.midpoint(b);
        assert!((a - b).abs() <= 4.0 * (2.0 * p * (1.0 - p) / RUNS).sqrt(), "criterion {index}: {a} and {b}");
    }
    let [a, b] = [&short, &long]
        .map(|result| ["mean", "standard_error"].map(|field| real(&result["measures"][0][field])));
    assert!((a[0] - b[0]).abs() < 4.0 * a[1].hypot(b[1]), "durations: {a:?} and {b:?}");
}

#[test]
fn a_failure_names_its_pair_in_the_text_and_on_the_page() {
    let model = "use \"ideal.pars\" as r[3]  use \"behaviors.pars\" as r[3]  set r[i].start = (0, [0, 5, 5.5][i])
        process Env = (| for a in r: a.Env)  process Mission = (& for a in r: a.Halt)
        criterion apart >= 0.9: always [0, 1 s] forall (a, b) in pairs(r): norm(a.position - b.position) > 1 m";
    let scratch = Scratch::new().with("m.pars", model);
    let output = scratch.run(&["verify", "m.pars", "--runs", "10", "--report", "page.html"]);
    assert!(output.stdout.contains("for `a = r[1]` and `b = r[2]`"), "{output:?}");
    let page = std::fs::read_to_string(scratch.path("page.html")).unwrap();
    assert!(page.contains("a = r[1]") && !page.contains("he centre of <code>r[0]"));
}

#[test]
fn what_could_pass_a_member_by_is_refused_or_left_undecided() {
    let teams = "use \"coin.pars\" as r[2]  use \"coin.pars\" as q[2]  process SYS = Stop\n";
    for (more, cause) in [
        ("criterion c: forall a in r ++ q: forall b in r ++ q: a != b -> a.p != b.p", "different teams"),
        ("criterion c: forall a in r ++ q: forall b in others(a): a.p != b.p", "several teams"),
        ("param i = 0  criterion r[i].c: r[i].p < 1", "may stand for each member"),
        ("param leader = 0  set r[leadr].p = 1  criterion c: r[0].p < 1", "`leadr` is no param"),
    ] {
        coins().with("m.pars", format!("{teams}{more}")).run(&["check", "m.pars"]).assert_refused(&[cause]);
    }
    let growing = "param n = 1  use \"coin.pars\" as r[n]  process SYS = Stop  criterion r[i].c: i == 0";
    assert_eq!(coins().with("m.pars", growing).run(&["diff", "m.pars", "--new-set", "n=2"]).code, 3);
}
