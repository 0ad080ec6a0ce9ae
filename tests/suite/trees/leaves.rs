//! Leaves in PARS, their ports, and their stand-ins.

use vipars::{Inputs, Mission, Options};

use super::{assert_holds, exactly, inputs, refusal, xml};
use crate::support::{Scratch, repository, shared, vipars};

#[test]
fn ports_are_parameters_and_results() {
    let root = r#"<Sequence>
        <Look where="2;3" how="closely" spot="{spot}" found="{found}" kind="{kind}"/>
        <Switch2 variable="{kind}" case_1="box" case_2="can">
          <AlwaysFailure/><IsAt place="{spot}" _failureIf="!found"/><AlwaysFailure/>
        </Switch2>
        <Fallback><Stumble code="{code}" other="{other}"/><ScriptCondition code="code == 105"/></Fallback>
        </Sequence>"#;
    let leaves = "process Look<where, how, gain = 2><found, kind, spot> =
            Delay<1 s>; let spot = gain * where; let found = how == Text.closely; let kind = Text.can
        fn IsAt(place) = place == (4, 6)
        process Stumble<><code, other> = let code = 105; Delay<1 s>; Abort; let other = 1";
    assert_holds(root, leaves, &["eventually [2 s, 2 s] (done and bb_spot.y == 6 and not bb_other_written)"]);
}

#[test]
fn a_halt_aborts_the_leafs_process() {
    let root = "<ReactiveSequence><IsEarly/><Count/></ReactiveSequence>";
    let leaves = "signal beats = 0 process Count = Delay<tick>; Set<beats, beats + 1>; Count fn IsEarly() = time < 0.45";
    assert_holds(root, leaves, &["eventually [1 s, 1 s] (failed and beats == 5)"]);
}

#[test]
fn a_team_writes_its_own_decorators_and_control_nodes() {
    let leaves = "process Work<seconds> = Delay<seconds>
        process Within<limit>(child) = Child(child) # (Delay<limit>; Abort)
        process Backwards(first, second) = Child(second); Delay<0.5 s>; Child(first)
        process Both(first, second, third) = Child(first) & Child(second) & Child(third)";
    let (one, two) =
        (r#"<Work name="One" seconds="1"/>"#, r#"<Work name="Two" seconds="2" _onHalted="halted := true"/>"#);
    for (root, formula) in [
        (format!(r#"<Within limit="1.5">{one}</Within>"#), "not done until [1 s, 1 s] done"),
        (
            format!(r#"<Within limit="1.5">{two}</Within>"#),
            "Two_running until [1.5 s, 1.5 s] (failed and bb_halted)",
        ),
        (
            format!("<Backwards>{one}{two}</Backwards>"),
            "not (done or One_succeeded) until [3.5 s, 3.5 s] done",
        ),
        (format!("<Both>{one}{two}</Both>"), "Two_running until [2 s, 2 s] (done and One_succeeded)"),
    ] {
        assert_holds(&root, leaves, &[formula]);
    }
}

#[test]
fn the_host_program_is_params_and_signals() {
    let root = r#"<Work _while="level < HIGH" seconds="{patience}"/>"#;
    let leaves = "param HIGH = 2 param patience = 5 s signal level = 0
        process Work<seconds> = Delay<seconds> process Env = Delay<1 s>; Set<level, 2>";
    // The root is skipped, which is no success.
    assert_holds(root, leaves, &["Work_running until [1 s, 1 s] failed"]);
    let root = r#"<Repeat num_cycles="2"><WaitValueUpdate entry="level"><AlwaysSuccess/></WaitValueUpdate></Repeat>"#;
    assert_holds(root, leaves, &["not done until [1 s, 1 s] done"]);
}

#[test]
fn a_librarys_behaviour_is_a_leaf_on_a_librarys_robot() {
    let scratch =
        Scratch::new().with("tree.xml", xml(r#"<Sequence><GoTo goal="2;0"/><GoTo goal="2;0"/></Sequence>"#));
    scratch.run(&["verify", "tree.xml"]).assert_refused(&["`GoTo`", "needs a robot"]);
    let wall = "obstacles=rect((-1, 0.1), (0, 1))";
    let result = scratch
        .run(&["verify", "tree.xml", "--env", "ideal.pars", "--set", wall, "--runs", "10", "--json"])
        .json();
    let named = |list: &str, name: &str| {
        result[list].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    };
    let probabilities =
        ["succeeded", "collision", "delivered"].map(|name| named("criteria", name)["probability"].as_f64());
    assert_eq!(probabilities, [Some(1.0), Some(1.0), Some(0.0)]);
    // It stops 0.3 m short of a goal that is 2 m away.
    assert!(named("measures", "distance")["mean"].as_f64().unwrap() >= 1.7);

    let model = vipars(&["models", "--groot"]).stdout;
    assert!(model.contains("<Action ID=\"GoTo\">\n      <input_port name=\"goal\"/>"), "{model}");
    let scratch = scratch.with("palette.xml", model);
    assert_eq!(scratch.run(&["check", "tree.xml", "palette.xml", "--env", "ideal.pars"]).code, 0);
}

#[test]
fn all_that_is_unknown_is_listed_and_gets_a_stand_in() {
    let root = "<Sequence _skipIf=\"mode == 'off' || RED == GREEN\">\n<IsReady/>\n<Guard time=\"2\"><Stop/></Guard>\n\
        <my-pick item=\"{item}\"/>\n<Race><Stop/><Takes speed=\"{speed}\"/></Race></Sequence>";
    let scratch = Scratch::new().with("tree.xml", xml(root));
    let listed = [
        "`IsReady`, `Guard`, `Stop`, `my-pick`, `Race`, `Takes`",
        "`mode`, `RED`, `GREEN`",
        "tree.xml:4:",
        "--leaves",
    ];
    scratch.run(&["verify", "tree.xml"]).assert_refused(&listed);
    assert_eq!(scratch.run(&["translate", "tree.xml", "--leaves", "-o", "leaves.pars"]).code, 0);
    let flags = ["--set", "mode=Text.none", "--json"];
    let result =
        scratch.run(&[&["verify", "tree.xml", "--nodes", "leaves.pars"], &flags[..]].concat()).json();
    assert!(
        (result["criteria"][0]["probability"].as_f64().unwrap() - 0.9_f64.powi(4)).abs() < 1e-9,
        "{result}"
    );

    // The translation holds the leaves, and means the same.
    assert_eq!(scratch.run(&["translate", "tree.xml", "--nodes", "leaves.pars", "-o", "all.pars"]).code, 0);
    let again = scratch.run(&[&["verify", "all.pars"], &flags[..]].concat()).json();
    assert_eq!(again["criteria"][0]["probability"], result["criteria"][0]["probability"]);
}

#[test]
fn a_leaf_that_does_not_suit_its_node_is_refused() {
    for (root, leaves, cause) in [
        ("<Go/>", "process Go<goal> = Stop", "needs the port `goal`"),
        ("<Condition ID=\"Go\"/>", "process Go = Delay<1 s>", "must not take time"),
        ("<Go><AlwaysSuccess/></Go>", "process Go = Stop", "a port for each"),
        ("<Go/>", "process Go = Delay<1 s>; ;", "leaves.pars:1:"),
        ("<Go/>", "process Go = Cond<1>", "leaves.pars:1:"),
    ] {
        let error = refusal(&inputs(&xml(root), leaves)).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_name_of_the_users_collides_with_the_translation_or_breaks_out_of_it() {
    let root = r#"<ReactiveSequence name="x&#10;process Mission = Abort //"><Script code="word := 'if'; n := 0.5 + port"/>
        <Own name="Status"><Repeat name="if" num_cycles="2"><Tick name="Running" mode="{word}" count="{n}" other="Text // )"/></Repeat></Own>
        </ReactiveSequence>"#;
    let mut leaves =
        "process Tick<mode, count, other> = Delay<tick>; Cond<(count == 1.5 and mode != other)>\n".to_owned();
    leaves += "process Own(below) = Child(below)\n";
    let mut first = inputs(&xml(root), &format!("{leaves}param port = 1\n"));
    first.criteria = vec!["done".into()];
    // Declare every other word of the translation too.
    let text = vipars::translate(&first).unwrap().text;
    let kept = "if then else and or not true false let hide in process signal enum fn param set criterion measure when \
        eventually always Delay In Out Cond Set Stop Abort Mission Env tick horizon time done failed Tick Own Child abs min s";
    let words =
        pars::syntax::words(&text).filter(|word| !kept.split_whitespace().any(|other| other == *word));
    words
        .collect::<std::collections::BTreeSet<_>>()
        .iter()
        .for_each(|word| leaves += &format!("param {word} = 1\n"));
    assert_eq!(exactly(inputs(&xml(root), &leaves), &["not done until [0.2 s, 0.2 s] done"]), [1.0]);
}

#[test]
fn every_real_tree_runs_with_its_stand_ins() {
    let Some(folder) = shared("nav2/trees") else { return };
    let index = std::fs::read_to_string(format!("{folder}/INDEX.csv")).unwrap();
    let scratch = Scratch::new();
    for file in index.lines().skip(1).filter_map(|line| line.split(',').next()) {
        let mut inputs = Inputs::new(format!("{folder}/{file}"));
        // These have several trees, and name none.
        inputs.tree = match file {
            "sentry/Project.btproj" => Some("rmul_2025".into()),
            "sentry/dev_rm.xml" => Some("test_attacked_feedback".into()),
            _ => None,
        };
        if file == "as2fm/quick_start_battery_monitor.xml" {
            assert!(refusal(&inputs).to_string().contains("directly under a `ReactiveSequence`"));
            continue;
        }
        inputs.leaves = true;
        let stand_ins = vipars::translate(&inputs).unwrap_or_else(|error| panic!("{file}: {error}")).text;
        std::fs::write(scratch.path("leaves.pars"), stand_ins).unwrap();
        (inputs.leaves, inputs.nodes) = (false, vec![scratch.path("leaves.pars")]);
        inputs.settings = vec!["horizon = 5 s".into()];
        let played = Mission::load(&inputs).and_then(|mission| {
            mission.simulate(0, 0, false, |row| {
                assert_eq!(row["tree_exception"], 0, "{file}");
                true
            })
        });
        played.unwrap_or_else(|error| panic!("{file}: {error}"));
    }
}

#[test]
fn the_example_delivers_and_recharges() {
    let mut inputs = Inputs::new(repository("examples/pick_and_carry/tree.xml"));
    (inputs.nodes, inputs.env) =
        (vec![repository("examples/pick_and_carry/leaves.pars").into()], vec!["pioneer3at.pars".into()]);
    // With a gripper that never lets go, an order fails only if all four of its grasps do.
    inputs.settings = vec!["grip_time = 1e9 s".into(), "grasp_chance = 0.5".into()];
    let mut options = Options::default();
    (options.engine, options.runs) = (vipars::Engine::Sample, Some(400));
    let result = Mission::load(&inputs).unwrap().verify(&options).unwrap();
    let expected = (1.0 - 0.5_f64.powi(4)).powi(3);
    let standard_error = (expected * (1.0 - expected) / 400.0).sqrt();
    assert!((result.criteria[0].probability.unwrap() - expected).abs() < 4.0 * standard_error);
    assert!(result.measures[0].never < 0.5 && result.warnings.is_empty(), "{:?}", result.warnings);
}

#[test]
fn a_leaf_writes_the_outputs_that_it_has_bound_and_no_others() {
    let leaves =
        "process Look<><spot> = Delay<1 s>; Ran<bernoulli(0.25)><seen>; if seen then let spot = 2 else Stop
        process Lose<><spot> = Delay<1 s>; let spot = 0; Abort
        process Keep<spot><spot> = Delay<1 s>; Abort
        process Find<><spot> = Lose ? (Delay<1 s>; Ran<choice([1, 1])><spot>) within 2 s";
    let look = r#"<Sequence><Look spot="{s}"/><ScriptCondition code="s == 2"/></Sequence>"#;
    let formulas = ["eventually [0, 2 s] done", "eventually [0, 2 s] tree_exception != 0"];
    assert_eq!(exactly(inputs(&xml(look), leaves), &formulas), [0.25, 0.75]);
    let warns = |root: &str| Mission::load(&inputs(&xml(root), leaves)).unwrap().check().unwrap().concat();
    assert!(warns(look).contains("may be read before it is written"));
    assert!(!warns(&look.replace("Look", "Find")).contains("may be read before it is written"));

    let lose = r#"<Fallback><Lose spot="{s}"/><ScriptCondition code="s == 0"/></Fallback>"#;
    assert_holds(lose, leaves, &["eventually [0, 2 s] done"]);
    // A write by another branch meanwhile is not undone.
    for (leaf, kept) in [("Look", 0.75), ("Keep", 1.0), ("Lose", 0.0)] {
        let root = format!(
            r#"<Parallel><Sequence><Script code="s := 5"/><ForceSuccess><{leaf} spot="{{s}}"/></ForceSuccess></Sequence>
            <Sleep msec="500" _post="s := 7"/></Parallel>"#
        );
        assert_eq!(
            exactly(inputs(&xml(&root), leaves), &["eventually [0, 2 s] (done and bb_s == 7)"]),
            [kept],
            "{leaf}"
        );
    }
}

#[test]
fn a_subtree_sees_enum_names_but_only_the_entries_that_are_remapped() {
    for (name, leaves, remapping, succeeds) in [
        ("level", "param level = 1", "", 0.0),
        ("level", "fn level() = 1", "", 0.0),
        ("level", "param level = 1", r#"level="{level}""#, 1.0),
        ("_level", "param _level = 1", r#"_autoremap="true""#, 0.0),
        ("LEVEL", "signal LEVEL = 1", "", 0.0),
        ("LEVEL", "param LEVEL = 1", "", 1.0),
        ("level", "param enum_level = 1", "", 1.0),
    ] {
        let test = format!(r#"<ScriptCondition code="{name} == 1"/>"#);
        let file = format!(
            r#"<root BTCPP_format="4" main_tree_to_execute="Main"><BehaviorTree ID="Inner">{test}</BehaviorTree>
            <BehaviorTree ID="Main"><Sequence>{test}<SubTree ID="Inner" {remapping}/></Sequence></BehaviorTree></root>"#
        );
        let warnings = Mission::load(&inputs(&file, leaves)).unwrap().check().unwrap().concat();
        assert_eq!(warnings.contains("may be read before it is written"), succeeds == 0.0, "{leaves}");
        assert_eq!(exactly(inputs(&file, leaves), &["done"]), [succeeds], "{leaves}");
    }
}

#[test]
fn a_function_that_is_not_the_entry_of_its_name_gets_a_warning() {
    let root = r#"<Sequence><Script code="halt := false"/><ScriptCondition code="!halt"/></Sequence>"#;
    let warnings = Mission::load(&inputs(&xml(root), "fn halt() = time > 1")).unwrap().check().unwrap();
    assert!(warnings.concat().contains("your `halt` is not the entry"), "{warnings:?}");
}

#[test]
fn ports_convert_as_the_librarys_do() {
    let root = r#"<RetryUntilSuccessful num_attempts="{tries}"><Toss fair="1"/></RetryUntilSuccessful>"#;
    for (tries, outcomes) in
        [("0.3 / 0.1", [0.875, 0.0]), ("3.0000000001", [0.875, 0.0]), ("2.5", [0.0, 1.0])]
    {
        let leaves = format!(
            "param tries = {tries} process Toss<fair = false> = Ran<bernoulli(0.5)><ok>; Cond<(ok and fair)>"
        );
        assert_eq!(
            exactly(inputs(&xml(root), &leaves), &["done", "tree_exception != 0"]),
            outcomes,
            "{tries}"
        );
    }
}

#[test]
fn the_files_that_the_leaves_use_count_as_the_leaves_do() {
    let scratch = Scratch::new()
        .with("tree.xml", xml("<Work/>"))
        .with("leaves.pars", "use \"work.pars\"")
        .with("work.pars", "process Work = Delay<1 s> set horizon = 0.5 s");
    // A robot that no leaf drives stands still.
    let flags = ["verify", "tree.xml", "--nodes", "leaves.pars", "--env", "ideal.pars", "--json"];
    assert_eq!(scratch.run(&flags).json()["horizon"], 0.5);

    std::fs::create_dir(scratch.path("out")).unwrap();
    for (output, warns) in [("all.pars", false), ("out/all.pars", true)] {
        let output = scratch.run(&["translate", "tree.xml", "--nodes", "leaves.pars", "-o", output]);
        assert_eq!(output.stderr.contains("names the file `work.pars`"), warns, "{output:?}");
    }
}

#[test]
fn a_design_for_a_tree_comes_with_a_command_that_verifies_it() {
    let trees = r#"<root BTCPP_format="4"><BehaviorTree ID="A"><Work/></BehaviorTree><BehaviorTree ID="B"><Work/></BehaviorTree></root>"#;
    let leaves = "param speed = 1 set speed = 0.1 process Work = Delay<ceil(1 / speed)>
        criterion soon >= 0.9: eventually [0, 2 s] done";
    let scratch = Scratch::new().with("tree.xml", trees).with("leaves.pars", leaves);
    let mission = ["tree.xml", "--nodes", "leaves.pars", "--tree", "B", "--distro", "kilted"];
    let tuned = scratch.run(&[&["tune"], &mission[..], &["--vary", "speed=0.1,1", "-o", "d.pars"]].concat());
    let command = shlex::split(tuned.stderr.lines().last().unwrap()).unwrap();
    let verified = scratch.run(&Vec::from_iter(command[1..].iter().map(String::as_str)));
    assert_eq!(verified.code, 0, "{tuned:?} {verified:?}");

    let supervised =
        scratch.run(&[&["supervise", "repair.toml"], &mission[..], &["--set", "speed=1"]].concat());
    assert_eq!(supervised.code, 0, "{supervised:?}");
}
