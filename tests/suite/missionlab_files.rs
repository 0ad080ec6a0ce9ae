//! MissionLab's files as input: the whole corpus, files that differ only in form, and files that are broken.

use std::path::Path;

use crate::missionlab::{Mission, chain, corpus, mission, robots, wheels};
use crate::support::{Scratch, shared, vipars};

/// A translation without its first comment, which names the files.
#[track_caller]
fn model(scratch: &Scratch, arguments: &[&str]) -> String {
    let output = scratch.run(arguments);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout[output.stdout.find("\nuse ").unwrap()..].to_owned()
}

/// The procedures that stand for another of MissionLab's subsystems, or that only such missions use.
fn is_foreign(procedure: &str) -> bool {
    let listed = "CMDLi DATABASE_VEC FOLLOW_CSB_ADVISE COMM_SIGNAL_STRONG_ENOUGH MOVE_TO_GOAL_DSTAR IS_TARGET_UNTRACKABLE \
        CURRENT_TARGET SET_TARGET SET_CID NOTIFY_GOALS FREE_US_PATH IS_A_FROBOT IS_NOT_PROGRESSING_MEM";
    procedure.starts_with("CNP_") || listed.split_whitespace().any(|name| name == procedure)
}

fn is_covered(mission: &Mission) -> bool {
    !mission.procedures.iter().flatten().any(|procedure| is_foreign(procedure))
}

#[test]
fn every_covered_mission_verifies() {
    let Some(corpus) = corpus() else { return };
    assert_eq!(corpus.iter().map(|mission| mission.robots.len()).sum::<usize>(), 76);
    let covered: Vec<_> = corpus.iter().filter(|mission| is_covered(mission)).collect();
    assert_eq!(covered.iter().filter(|mission| mission.cdl.contains("/demos/")).count(), 34);
    // The benchmark runs each on both robots, to the full horizon and precision.
    for (index, mission) in covered.into_iter().enumerate() {
        for robot in ["missionlab.pars", "pioneer3at.pars"].into_iter().take(1 + usize::from(index % 5 == 0))
        {
            let output = vipars(&mission.arguments(
                "verify",
                &["--env", robot, "--json", "--engine", "sample", "--runs", "4", "--set", "horizon=3 s"],
            ));
            assert_eq!(output.code, 0, "{} on {robot}: {}", mission.cdl, output.stderr);
            assert_eq!(output.json()["deadlock"], 0.0, "{} on {robot}", mission.cdl);
        }
    }
}

#[test]
fn every_other_mission_is_refused_with_its_procedures_and_their_lines() {
    for mission in corpus().iter().flatten().filter(|mission| !is_covered(mission)) {
        let output = vipars(&mission.arguments("translate", &[]));
        let mut expected = Vec::new();
        for (cnl, procedures) in mission.robots.iter().zip(&mission.procedures) {
            let text = std::fs::read_to_string(cnl).unwrap();
            for procedure in procedures.iter().filter(|procedure| is_foreign(procedure)) {
                let lines =
                    text.lines().enumerate().filter(|(_, line)| line.contains(&format!(" is {procedure} ")));
                let lines: Vec<_> = lines.map(|(index, _)| (index + 1).to_string()).collect();
                let plural = if lines.len() > 1 { "s" } else { "" };
                expected.push(format!(
                    "unsupported procedure `{procedure}`, at line{plural} {}\n",
                    lines.join(", ")
                ));
            }
        }
        output.assert_refused(&expected.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(output.stderr.matches("error").count(), expected.len(), "{}", output.stderr);
    }
}

fn overlays(folder: &Path) -> Vec<String> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = |path: std::path::PathBuf| {
        if path.is_dir() { overlays(&path) } else { vec![path.display().to_string()] }
    };
    paths.flat_map(found).filter(|path| path.ends_with(".ovl")).collect()
}

#[test]
fn every_overlay_is_a_world() {
    let Some(folder) = shared("missionlab") else { return };
    let overlays = overlays(Path::new(&folder));
    assert!(overlays.len() > 70, "{}", overlays.len());
    let scratch = Scratch::new().with("m.cdl", robots(&[wheels("Stop", 0.0)]));
    for overlay in overlays {
        let output = scratch.run(&["check", "m.cdl", "--overlay", &overlay, "--env", "missionlab.pars"]);
        assert_eq!(output.code, 0, "{overlay}: {}", output.stderr);
    }
}

#[test]
fn a_cdl_file_gives_the_model_of_its_cnl_or_says_to_compile_it() {
    let Some(corpus) = corpus() else { return };
    let (scratch, mut equal) = (Scratch::new(), 0);
    for mut mission in corpus {
        mission.overlay = None;
        let output = vipars(&["translate", &mission.cdl]);
        if output.code == 0 {
            let from_cnl = model(&scratch, &mission.arguments("translate", &[]));
            assert_eq!(model(&scratch, &["translate", &mission.cdl]), from_cnl, "{}", mission.cdl);
            equal += 1;
        } else {
            output.assert_refused(&[".cdl:", "compile the mission to CNL"]);
        }
    }
    assert!(equal >= 15, "{equal}");
}

/// No mission uses `LookFor` without an agent that is not in the table, so its first state is compared alone.
#[test]
fn look_for_expands_as_the_compiler_has_it() {
    let Some(eod) = mission("2000/sample_eod/sample_eod.cdl") else { return };
    let fsa = chain(&[("%Objects = {Mines}, LookFor", "Never")]).replace("S1", "State1");
    let scratch = Scratch::new().with("m.cdl", robots(&[wheels(&fsa, 1.0)]));
    let inner = |model: String| {
        let paragraphs = model.split("\n\n").map(str::trim);
        let own = |part: &&str| {
            part.starts_with("// The automaton inside State1") || part.starts_with("param State1_")
        };
        paragraphs.filter(own).collect::<Vec<_>>().join("\n")
    };
    let expected = inner(model(&scratch, &["translate", &eod.robots[0]]));
    assert!(expected.contains("PROJECTED_GOAL"));
    assert_eq!(inner(model(&scratch, &["translate", "m.cdl"])), expected);
}

#[test]
fn generated_names_and_the_order_of_nodes_mean_nothing() {
    for mission in corpus().iter().flatten().filter(|mission| is_covered(mission)) {
        let text = std::fs::read_to_string(&mission.robots[0]).unwrap();
        let flip = |part: &str| {
            let digits = part.bytes().take_while(u8::is_ascii_digit).count();
            part[..digits].chars().rev().collect::<String>() + &part[digits..]
        };
        let renamed = text.split("$AN_").map(flip).collect::<Vec<_>>().join("$AN_7");
        let mut parts: Vec<_> = renamed.split("\nnode ").collect();
        parts[1..].sort_unstable();
        let scratch = Scratch::new().with("m.cnl", parts.join("\nnode "));
        assert_eq!(
            model(&scratch, &["translate", "m.cnl"]),
            model(&scratch, &["translate", &mission.robots[0]])
        );
    }
}

#[test]
fn the_translation_reads_as_the_mission_was_drawn() {
    let Some(waypoints) = mission("waypoints.cdl") else { return };
    let text = model(&Scratch::new(), &waypoints.arguments("translate", &[]));
    let chain = "(Leg1_behavior # Leg1_trigger);\n    (Leg2_behavior # Leg2_trigger);";
    for part in
        [chain, "enum State { Start, Leg1, Leg2, Leg3, Done }", "param Leg1_goal = (12, 4)", "fn MOVE_TO("]
    {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
    assert!(!text.contains("TELOP") && !text.contains("DETECT_OBJECTS") && !text.contains("$AN"));
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let Some(mission) = mission("biohazard_search.cdl") else { return };
    let read = |path: &str| std::fs::read_to_string(path).unwrap();
    let overlay = read(mission.overlay.as_ref().unwrap());
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text| text.replace('\n', "\r").into_bytes(),
        |text| text.replace('\n', " \t\n\n").into_bytes(),
        utf16,
    ];
    let expected = model(&Scratch::new(), &mission.arguments("translate", &[]));
    for (name, text) in [("M.CNL", read(&mission.robots[0])), ("m.cdl", read(&mission.cdl))] {
        for form in forms {
            let scratch = Scratch::new().with(name, form(&text)).with("m.ovl", form(&overlay));
            assert_eq!(model(&scratch, &["translate", name, "--overlay", "m.ovl"]), expected);
        }
    }
}

#[test]
fn a_broken_file_is_refused_with_the_line_and_the_cause() {
    let Some(waypoints) = mission("waypoints.cdl") else { return };
    let text = std::fs::read_to_string(&waypoints.robots[0]).unwrap();
    let drive = text.split("\nnode ").nth(1).unwrap().split(' ').next().unwrap();
    let coop = text.lines().find(|line| line.contains(" is COOP ")).unwrap().split(' ').nth(1).unwrap();
    let sensor =
        text.lines().find(|line| line.contains(" is GET_LOCATION ")).unwrap().split(' ').nth(1).unwrap();
    for (old, new, cause) in [
        ("global = {12.0, 4.0}", "global = $AN_1", "no such node"),
        ("global = {12.0, 4.0}", &format!("global = {coop}"), "cycle"),
        ("global = {12.0, 4.0}", &format!("global = {drive}"), "cycle"),
        ("global = {12.0, 4.0}", "global = {12.0}", "has the type `Vector`, but this literal is a number"),
        ("global = {12.0, 4.0}", "glboal = {12.0, 4.0}", "did you mean `global`"),
        ("max_vel = {0.25}", "max_vel = {\"fast\"}", "has the type `double`, but this literal is a string"),
        ("max_vel = {0.25}", "max_vel = {1, 2}", "this literal is a vector"),
        ("max_vel = {0.25}", "max_vel = {Fast}", "neither a number nor a known symbol"),
        ("max_vel = {0.25}", &format!("max_vel = {sensor}"), "`GET_LOCATION` gives `robot_position`"),
        ("if(triggers[1])", "if(triggers[1] && rand())", "outside the supported subset"),
        ("if(triggers[1])", "while(triggers[1])", "C++"),
        ("if(triggers[1])", "if(triggers[99])", "trigger 99"),
        ("state = Leg2;", "state = Leg9;", "no state `Leg9`"),
        ("state = Leg2;", "state = Leg2; output.x = 1;", "outside the supported subset"),
        ("output = society[state];", "output = society[0];", "outside the supported subset"),
    ] {
        let line = text[..text.find(old).unwrap()].matches('\n').count() + 1;
        let scratch = Scratch::new().with("m.cnl", text.replacen(old, new, 1));
        scratch.run(&["translate", "m.cnl"]).assert_refused(&["m.cnl:", &format!("{line} |"), cause]);
    }
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_refused() {
    let Some(mission) = mission("overwatch.cdl") else { return };
    for path in [&mission.robots[0], &mission.cdl] {
        let text = std::fs::read_to_string(path).unwrap();
        for end in (0..text.trim_end().len()).filter(|&end| end % 7 == 0 || text.as_bytes()[end] == b'\n') {
            let mut inputs = vipars::Inputs::new(path);
            inputs.files = Some([(path.into(), text[..end].into())].into());
            let error = vipars::translate(&inputs).expect_err(&text[..end]);
            assert!(error.messages()[0].starts_with(&format!("{path}:")) && error.to_string().contains(path));
        }
    }
    let text = std::fs::read_to_string(&mission.robots[0]).unwrap();
    for share in [4, 2] {
        let scratch = Scratch::new().with("m.cnl", &text[..text.len() - text.len() / share]);
        scratch.run(&["verify", "m.cnl", "--env", "missionlab.pars"]).assert_refused(&["m.cnl:", "cut off"]);
    }
}

#[test]
fn usage_errors_name_the_cause() {
    let scratch = Scratch::new()
        .with("m.cdl", robots(&[wheels("Stop", 0.0)]))
        .with("m.pars", "")
        .with("m.ovl", "WALL w 1");
    scratch.run(&["translate", "absent.cnl"]).assert_refused(&["absent.cnl"]);
    scratch.run(&["translate", "m.pars"]).assert_refused(&["no MissionLab mission"]);
    scratch.run(&["translate", "m.cdl", "m.cdl"]).assert_refused(&["given twice"]);
    scratch.run(&["translate", "m.cdl", "--overlay", "m.ovl"]).assert_refused(&["m.ovl:1", "cut off"]);
    scratch.run(&["translate", "m.cdl", "-o", "m.cdl"]).assert_refused(&["would replace"]);
    scratch.run(&["check", "m.pars", "--overlay", "m.ovl"]).assert_refused(&["--overlay"]);
    scratch.run(&["check", "m.pars", "m.cdl"]).assert_refused(&["no MissionLab mission"]);
}
