//! Each library node, run through the translator, against values worked out from MissionLab's formulas.

use serde_json::Value;

use crate::missionlab::{assert_near, chain, cycles, entered, probability, scene, wheels, xy};
use crate::support::repository;

const HEADING: &str = "GET_HEADING(cur_pos = GET_LOCATION())";
const PLACE: &str = "GET_XY(cur_pos = GET_LOCATION())";
const AHEAD: &str = "MOVE_TO(have_a_goal = {true}, goal_rel_loc = {1, 0})";
/// What a vector is inside a safety margin.
const INF: f64 = 1e12;

/// The outputs of a vector node over some cycles, while the robot stands still.
fn outputs(node: &str, features: &str, count: usize) -> Vec<[f64; 2]> {
    cycles(&scene(&[wheels(node, 0.0)], features), count, &[])
        .iter()
        .map(|row| xy(&row["cnl_motion"]))
        .collect()
}

#[track_caller]
fn vector(node: &str, features: &str, expected: [f64; 2]) {
    assert_near(outputs(node, features, 1)[0], expected, 1e-4, node);
}

#[track_caller]
fn number(node: &str, features: &str, expected: f64) {
    vector(&format!("SCALE_VECTOR(v = {{1, 0}}, multiplier = {node})"), features, [expected, 0.0]);
}

#[track_caller]
fn truth(node: &str, features: &str, expected: bool) {
    vector(
        &format!("MOVE_TO(have_a_goal = {node}, goal_rel_loc = {{1, 0}})"),
        features,
        [f64::from(expected), 0.0],
    );
}

fn run(states: &[(&str, &str)], step: f64, features: &str, count: usize) -> Vec<Value> {
    cycles(&scene(&[wheels(&chain(states), step)], features), count, &[])
}

fn obstacles(range: f64) -> String {
    format!("DETECT_OBSTACLES(max_sensor_range = {{{range}}})")
}

fn objects(classes: &str, range: f64) -> String {
    let all = format!("DETECT_OBJECTS(max_sensor_range = {{{range}}})");
    format!("FILTER_OBJECTS_BY_CLASS(full_list = {all}, classes = {{{classes}}}, remove_these = {{false}})")
}

fn closest(classes: &str) -> String {
    format!("CLOSEST_OBJECT(object_list = {})", objects(classes, 1000.0))
}

fn sees(classes: &str) -> String {
    format!("IS_AN_OBJECT(object_list = {})", objects(classes, 1000.0))
}

fn misses(classes: &str) -> String {
    format!("NOT(a = {})", sees(classes))
}

#[test]
fn every_node_is_tested_and_documented() {
    let manual = std::fs::read_to_string(repository("docs/missionlab.md")).unwrap();
    let tests = include_str!("missionlab_nodes.rs");
    let mut count = 0;
    for file in std::fs::read_dir(repository("translator/nodes")).unwrap() {
        for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let rest = line.strip_prefix("fn ").or(line.strip_prefix("process ")).unwrap_or("-");
            let name = rest.split(['(', '<', ' ']).next().unwrap();
            if name.chars().all(|c| c.is_ascii_uppercase() || c == '_') {
                assert!(tests.contains(&format!("{name}(")), "{name} has no test");
                assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
                count += 1;
            }
        }
    }
    assert!(count >= 69, "{count}");
}

#[test]
fn the_drives_limit_speed() {
    for (drive, v, cautious, step) in [
        ("DRIVE(", "0.6, 0.8", true, 0.2),
        ("DRIVE(", "3, 4", false, 0.25),
        ("DRIVE(", "3, 4", true, 0.05),
        ("DRIVE_W_SPIN(", "0.6, 0.8", true, 0.2),
        ("DRIVE_W_SPIN(", "3, 4", true, 0.25),
        ("DRIVE_W_SPIN(", "3e11, 4e11", false, 0.25),
        ("DRIVE_W_SPIN(", "3e11, 4e11", true, 0.05),
    ] {
        let speeds = "max_vel = {0.25}, base_vel = {0.2}, cautious_vel = {0.05}";
        let node = format!("{drive}v = {{{v}}}, {speeds}, cautious_mode = {{{cautious}}})");
        let rows = cycles(&scene(std::slice::from_ref(&node), "HEADING 90"), 2, &[]);
        assert_near(xy(&rows[1]["position"]), [10.0 - 0.8 * step, 10.0 + 0.6 * step], 1e-9, &node);
    }
}

#[test]
fn the_simulator_keeps_a_robot_inside_the_borders() {
    let rows = cycles(&scene(&[wheels(AHEAD, 6.0)], "HEADING 180"), 4, &[]);
    assert_near(xy(&rows[3]["position"]), [0.5, 10.0], 1e-9, "the border");
}

#[test]
fn vector_arithmetic() {
    vector("NOOP()", "", [0.0, 0.0]);
    vector(
        "COOP(members[a] = {1, 2}, members[b] = {3, -1}, weight[a] = {2}, weight[b] = {-0.5})",
        "",
        [0.5, 4.5],
    );
    vector("SCALE_VECTOR(v = {1, -2}, multiplier = {3})", "", [3.0, -6.0]);
    vector("MOVE_TO(have_a_goal = {true}, goal_rel_loc = {3, 4})", "", [0.6, 0.8]);
    vector("MOVE_TO(have_a_goal = {false}, goal_rel_loc = {3, 4})", "", [0.0, 0.0]);
    vector("MOVE_TO(have_a_goal = {true}, goal_rel_loc = {0.003, 0})", "", [0.0, 0.0]);
    vector("MOVE_TO_GOAL(goal_rel_loc = {3, 4}, success_radius = {4.9})", "", [0.6, 0.8]);
    vector("MOVE_TO_GOAL(goal_rel_loc = {3, 4}, success_radius = {5})", "", [0.0, 0.0]);
}

#[test]
fn geometry() {
    vector(PLACE, "", [10.0, 10.0]);
    number(HEADING, "HEADING -30", 330.0);
    let frame = format!("robot_location = {PLACE}, robot_heading = {HEADING}");
    vector(&format!("GLOBAL_TO_EGOCENTRIC(global = {{13, 14}}, {frame})"), "HEADING 90", [4.0, -3.0]);

    // The goal stays 2.5 m behind the place of activation, so a robot with steps of 1 m shuttles across it.
    let goal = format!("PROJECTED_GOAL({frame}, project_angle = {{180}}, distance = {{2.5}})");
    vector(&goal, "HEADING 90", [10.0, 7.5]);
    let seek = format!(
        "MOVE_TO(have_a_goal = {{true}}, goal_rel_loc = GLOBAL_TO_EGOCENTRIC(global = {goal}, {frame}))"
    );
    for (row, x) in
        cycles(&scene(&[wheels(&seek, 1.0)], ""), 6, &[]).iter().zip([10.0, 9.0, 8.0, 7.0, 8.0, 7.0])
    {
        assert_near(xy(&row["position"]), [x, 10.0], 1e-9, "PROJECTED_GOAL");
    }
}

#[test]
fn discs_repel() {
    // Straight ahead, with its edge 1.5 m away.
    let disc = "HEADING 90 OBSTACLE 10 12 0.5 OBJECT 11 10 1 Fixed red";
    for node in ["AVOID_OBSTACLES(", "AVOID_STATIC_OBSTACLES("] {
        for (sphere, margin, range, push) in [
            (4.0, 0.5, 1.5, 0.75),
            (4.0, 0.5, 1.4, 0.0),
            (0.9, 0.5, 9.0, 0.0),
            (0.0, 0.5, 9.0, 0.0),
            (0.0, 1.6, 9.0, INF),
        ] {
            let inputs = format!(
                "sphere = {{{sphere}}}, safety_margin = {{{margin}}}, readings = {}",
                obstacles(range)
            );
            vector(&format!("{node}{inputs})"), disc, [-push, 0.0]);
        }
    }
    let avoid =
        format!("AVOID_OBSTACLES(sphere = {{1}}, safety_margin = {{0}}, readings = {})", obstacles(9.0));
    vector(&avoid, "OBSTACLE 10 10 1", [0.0, -INF]);

    let swirl = |margin: f64| {
        let rest = format!("readings = {}, goal_rel_loc = {{1, 0}}", obstacles(9.0));
        format!("SWIRL_STATIC_OBSTACLES(sphere = {{4}}, safety_margin = {{{margin}}}, {rest})")
    };
    vector(&swirl(0.5), "OBSTACLE 10 12 0.5", [0.75, 0.0]);
    vector(&swirl(0.5), "OBSTACLE 10 8 0.5", [0.75, 0.0]);
    vector(&swirl(2.0), "OBSTACLE 10 12 0.5", [0.0, -INF]);
}

#[test]
fn a_wall_repels_once_for_each_ray() {
    // At 1 m, the ray ahead pushes by 1.2 - 1, and those at 22.5 degrees by 1.2 - 1 / cos each.
    let cos = 22.5_f64.to_radians().cos();
    let push = 0.2 + 2.0 * (1.2 - 1.0 / cos) * cos;
    let avoid =
        format!("AVOID_OBSTACLES(sphere = {{1}}, safety_margin = {{0.1}}, readings = {})", obstacles(1000.0));
    vector(&avoid, "WALL w 11 0 11 20", [-push, 0.0]);
    vector(&avoid, "HEADING 45 WALL w 21.41421356 0 0 21.41421356", [-push, 0.0]);
    vector(&avoid, "BOUNDARY WeatherZone1 11 0 11 20", [-push, 0.0]);
    vector(&avoid, "BOUNDARY fence 11 0 11 20", [0.0, 0.0]);
}

#[test]
fn free_space_is_the_nearest_open_sector() {
    let node = format!("MOVE_TO_FREE_SPACE(horizon = {{2}}, readings = {})", obstacles(5.0));
    let towards = |degrees: f64, length: f64| {
        [length * degrees.to_radians().cos(), length * degrees.to_radians().sin()]
    };
    vector(&node, "", [1.0, 0.0]);
    vector(&node, "OBSTACLE 11.6 10.1 0.5", [1.0, 0.0]);
    vector(&node, "OBSTACLE 11 9.9 0.1", [1.0, 0.0]);
    vector(&node, "OBSTACLE 11 10.1 0.1", towards(30.0, 5.0 / 6.0));
    vector(&node, "OBSTACLE 11 10.1 0.1 OBSTACLE 11 10.6 0.1", towards(-30.0, 5.0 / 6.0));
    vector(&node, "OBSTACLE 11 10.1 0.1 OBSTACLE 11 10.6 0.1 OBSTACLE 11 9.4 0.1", towards(60.0, 4.0 / 6.0));
    vector(&node, "WALL box 9 9 11 9 11 11 9 11 9 9", [0.0, 0.0]);
}

#[test]
fn noise_holds_a_whole_number_of_degrees() {
    let draws =
        outputs(&format!("NOISE(persistence = {{2}}, robot_heading = {HEADING})"), "HEADING 0.5", 1200);
    let mut sum = [0.0, 0.0];
    for held in draws.chunks(3) {
        let [x, y] = held[0];
        let course = y.atan2(x).to_degrees() + 0.5;
        assert!(held.iter().all(|same| *same == held[0]) && (x.hypot(y) - 1.0).abs() < 1e-9, "{held:?}");
        assert!((course - course.round()).abs() < 1e-6, "{course}");
        sum = [sum[0] + x, sum[1] + y];
    }
    // Each component of 400 directions has the variance 1/2; and a direction repeats once in 360.
    assert!(sum[0].abs().max(sum[1].abs()) < 4.0 * 200_f64.sqrt(), "{sum:?}");
    assert!(draws.windows(2).filter(|pair| pair[0] != pair[1]).count() > 390);
}

#[test]
fn objects_are_sensed_by_their_edges() {
    // The big one's edge is nearer, at 2 m; the small one's is at 2.9 m.
    let mines = "OBJECT 13 10 0.2 Movable orange OBJECT 10 14 4 Fixed ORANGE OBSTACLE 9 10 0.5";
    let location = |classes| format!("OBJECT_LOCATION(object = {})", closest(classes));
    vector(&location("Mines"), mines, [0.0, 2.0]);
    vector(&location("Mines | Rocks"), mines, [-0.5, 0.0]);
    vector(&location("Mines"), &format!("{mines} WALL w 9 11 11 11"), [2.9, 0.0]);
    vector(&location("Mines"), "OBJECT 10.5 10 2 Fixed orange", [0.0, 0.0]);
    vector(&location("Mines"), "OBJECT 12 10 2 Fixed orange OBJECT 8 10 2 Fixed orange", [1.0, 0.0]);
    truth(&format!("IS_AN_OBJECT(object_list = {})", objects("Mines", 2.0)), mines, true);
    truth(&format!("IS_AN_OBJECT(object_list = {})", objects("Mines", 1.9)), mines, false);
    truth(&format!("IS_VALID_OBJECT(object = {})", closest("Mines")), mines, true);
    truth(&format!("IS_VALID_OBJECT(object = {})", closest("Flags")), mines, false);
    truth(&sees("Friendly_Robots"), "OBJECT 1 1 1 Fixed pink", true);
    truth(&sees("AnyObject"), "", false);

    let others = objects("Rocks", 99.0).replace("{false}", "{true}");
    vector(&format!("OBJECT_LOCATION(object = CLOSEST_OBJECT(object_list = {others}))"), mines, [0.0, 2.0]);
    let shun = |margin: f64| {
        format!(
            "AVOID_OBJECTS(sphere = {{4}}, safety_margin = {{{margin}}}, objlist = {})",
            objects("Mines", 99.0)
        )
    };
    vector(&shun(1.0), mines, [-(1.0 - 1.9 / 4.0), -0.75]);
    vector(&shun(2.0), mines, [-(1.0 - 0.9 / 4.0), -1.0]);
    vector(&shun(1.0), "OBJECT 10.5 10 2 Fixed orange", [INF, 0.0]);
}

#[test]
fn intercept_leads_its_quarry() {
    // The quarry starts 1 m east of the hunter and goes north at 0.5 m a cycle. The hunter's step is 1 m.
    let hunter = wheels(&format!("INTERCEPT(objlist = {})", objects("Friendly_Robots", 99.0)), 1.0);
    let quarry = format!(
        "GLOBAL_TO_EGOCENTRIC(global = {{0, 1}}, robot_location = {{0, 0}}, robot_heading = {HEADING})"
    );
    let rows = cycles(&scene(&[hunter, wheels(&quarry, 0.5)], ""), 10, &["--set", "robot2.start=(30, 10)"]);
    let track =
        |robot: usize| rows.iter().map(move |row| xy(&row[format!("robot{robot}.position").as_str()]));
    let (own, other): (Vec<_>, Vec<_>) = (track(1).collect(), track(2).collect());
    assert_near(own[5], [10.0, 10.0], 1e-9, "five cycles of watching");
    let bearing = |at: usize| (other[at][1] - own[at][1]).atan2(other[at][0] - own[at][0]);
    // Its own mean step is 0, then 0.2 and 0.4 (too slow for a lead), then 0.6.
    let lead = (0.5 / 0.6 * (std::f64::consts::FRAC_PI_2 + bearing(8)).sin()).asin();
    for (at, course) in [(5, bearing(5)), (6, bearing(6)), (7, bearing(7)), (8, bearing(8) + lead)] {
        assert_near(own[at + 1], [own[at][0] + course.cos(), own[at][1] + course.sin()], 1e-9, "INTERCEPT");
    }
}

#[test]
fn logic() {
    for (node, expected) in [
        ("CONSTANT(value = {Mine})", true),
        ("CONSTANT(value = {0})", false),
        ("NOT(a = {false})", true),
        ("NOT(a = {true})", false),
        ("AND(a = {true}, b = {false})", false),
        ("AND(a = {true}, b = {TRUE})", true),
        ("OR(a = {false}, b = {true})", true),
        ("OR(a = {false}, b = {false})", false),
        ("EQUAL_INT(a = {Danger}, b = {100.9})", true),
        ("EQUAL_INT(a = {Danger}, b = {Safe})", false),
        ("EQUAL_INT(a = LAST_KEY_PRESS(), b = {-1})", true),
        ("EQUAL_INT(a = STRING_TO_INT(inputString = {\"12 apples\"}), b = {12})", true),
        ("IS_AT_GOAL(have_a_goal = {true}, goal_rel_loc = {3, 4}, success_radius = {5})", true),
        ("IS_AT_GOAL(have_a_goal = {true}, goal_rel_loc = {3, 4}, success_radius = {4.99})", false),
        ("IS_AT_GOAL(have_a_goal = {false}, goal_rel_loc = {0, 0}, success_radius = {5})", false),
    ] {
        truth(node, "", expected);
    }
    let moods = ["anger", "fear", "hunger", "curiousity"];
    for (upset, class) in moods.map(|mood| (mood, "Mines")).into_iter().chain([("", "Mines"), ("", "Flags")])
    {
        let level = |mood| if mood == upset { 0.7 } else { 0.6 };
        let bounds = moods.map(|mood| {
            format!("{mood}_lower = {{0.2}}, {mood}_upper = {{0.6}}, {mood}_level = {{{}}}", level(mood))
        });
        let node =
            format!("IS_AN_OBJECT_MOTIVATED(object_list = {}, {})", objects(class, 99.0), bounds.join(", "));
        truth(&node, "OBJECT 1 1 1 Fixed orange", upset.is_empty() && class == "Mines");
    }
}

#[test]
fn wait_counts_the_strokes_of_the_wall_clock() {
    // Active from cycle 3, a delay of 1.5 needs two strokes: 11 to 20 more cycles, each as likely.
    let scene = scene(&[wheels(&chain(&[("Stop", "WAIT(delay_time = {1.5})")]), 1.0)], "");
    let ended_by =
        |cycle: usize| format!("by{cycle}: eventually [0, {} * tick] (state == State.End)", cycle - 1);
    let criteria = [14, 15, 19, 24].map(ended_by);
    let flags = criteria.iter().flat_map(|criterion| ["--criterion", criterion]);
    let fixed = ["verify", "m.cdl", "--env", "missionlab.pars", "--json", "--runs", "10000"];
    let result = scene.run(&fixed.into_iter().chain(flags).collect::<Vec<_>>()).json();
    for (name, share) in [("by14", 0.0), ("by15", 0.1), ("by19", 0.5), ("by24", 1.0)] {
        let error = f64::sqrt(share * (1.0 - share) / 1e4);
        assert!((probability(&result, name) - share).abs() <= 4.0 * error + 1e-9, "{name}: {result}");
    }
}

#[test]
fn moved_distance_counts_to_and_fro() {
    // Backwards at each step, from cycle 4: the third step shows in cycle 7.
    let trigger = "MOVED_DISTANCE(desired_distance = {2.5}, position = GET_LOCATION())";
    let rows = run(&[("MOVE_TO(have_a_goal = {true}, goal_rel_loc = {-1, 0})", trigger)], 1.0, "", 10);
    assert_eq!(entered(&rows, "state", "End"), Some(8));
    assert_near(xy(&rows[6]["position"]), [9.0, 10.0], 1e-9, "to and fro");
}

#[test]
fn a_key_gives_its_initial_value_until_it_is_set() {
    number("DATABASE_DOUBLE(key = {\"k\"}, initial = {2.5})", "", 2.5);
    number("DATABASE_INT(key = {\"k\"}, initial = {3.7})", "", 3.0);
    truth("DATABASE_BOOLEAN(key = {\"k\"}, initial = {\"FALSE\"})", "", true);

    let (set, take) = ("NOTIFY(notifymessage = {\"k\"})", "NOTIFIED_ONCE(notifymessage = {\"k\"})");
    for node in ["DATABASE_DOUBLE(", "DATABASE_INT("] {
        let read =
            format!("SCALE_VECTOR(v = {{1, 0}}, multiplier = {node}key = {{\"k\"}}, initial = {{7}}))");
        // The trigger deletes the key in the state's first cycle, and never fires: the node remembers the 1.
        let delete = format!("AND(a = {take}, b = {{false}})");
        let rows = run(&[(set, "Immediate"), (&read, &delete)], 0.0, "", 8);
        assert_eq!(xy(&rows[7]["cnl_motion"]), [1.0, 0.0]);
        let rows = run(&[(set, take), (&read, &delete)], 0.0, "", 8);
        assert_eq!(xy(&rows[7]["cnl_motion"]), [7.0, 0.0]);
    }
    let flag = "DATABASE_BOOLEAN(key = {\"k\"}, initial = {false})";
    assert_eq!(entered(&run(&[(set, "Immediate"), ("Stop", flag)], 0.0, "", 8), "state", "End"), Some(5));
}

#[test]
fn a_message_is_a_mailbox_of_one_bit() {
    let (send, take) = ("NOTIFY(notifymessage = {\"m\"})", "NOTIFIED_ONCE(notifymessage = {\"m\"})");
    let rows = run(&[(send, "Immediate"), (send, "Immediate"), ("Stop", take), ("Stop", take)], 0.0, "", 12);
    assert_eq!([entered(&rows, "state", "S4"), entered(&rows, "state", "End")], [Some(6), None]);

    // Only NOTIFY_ROBOTS reaches the teammate, a cycle later than the sender.
    for (send, heard) in [(send, None), ("NOTIFY_ROBOTS(notifymessage = {\"m\"})", Some(5))] {
        let team = [chain(&[("Stop", take)]), chain(&[(send, take)]), chain(&[("Stop", take)])];
        let rows = cycles(&scene(&team.map(|fsa| wheels(&fsa, 0.0)), ""), 8, &[]);
        let ends = ["robot1.state", "robot2.state", "robot3.state"].map(|state| entered(&rows, state, "End"));
        assert_eq!(ends, [heard, Some(4), heard]);
    }
}

#[test]
fn an_alert_is_acknowledged_once() {
    let alert = "ALERT(alertsubject = {\"s\"}, alertmessage = {\"\"}, use_email = {NO_Email}, mail_recipient = {\"\"}, attach_image = {NO_Image})";
    let alerted = "ALERTED_ONCE(value = DATABASE_BOOLEAN(key = {\"alerted\"}, initial = {\"FALSE\"}))";
    let rows = run(&[(alert, alerted), ("Stop", alerted)], 0.0, "", 10);
    assert_eq!([entered(&rows, "state", "S2"), entered(&rows, "state", "End")], [Some(4), None]);
}

#[test]
fn a_robot_reports_where_an_object_is() {
    let scout = chain(&[(&format!("NOTIFY_ROBOTS_OBJECT_LOCATION(object = {})", closest("Mines")), "Never")]);
    let mate = chain(&[("Stop", "IS_OBJECT_LOCATION_NOTIFIED()"), ("NOTIFIED_OBJECT_LOCATION()", "Never")]);
    let rows = cycles(
        &scene(&[wheels(&scout, 0.0), wheels(&mate, 0.0)], "HEADING 90 OBJECT 10 15 2 Fixed orange"),
        8,
        &[],
    );
    assert_eq!(entered(&rows, "robot2.state", "S2"), Some(5));
    // The scout's closest point is (10, 14), and its mate stands at (11, 10), facing north.
    assert_near(xy(&rows[7]["robot2_cnl_motion"]), [4.0, 1.0], 1e-9, "the report");
    vector("NOTIFIED_OBJECT_LOCATION()", "", [0.0, 0.0]);
}

#[test]
fn objects_are_carried_probed_and_marked() {
    let ends = |states: &[(&str, &str)], features: &str| {
        entered(&run(states, 0.0, features, 10), "state", "End").is_some()
    };
    let (movable, fixed) =
        ("OBJECT 12 10 1 Movable orange OBJECT 1 1 1 Container green", "OBJECT 12 10 1 Fixed orange");
    let pick = format!("PICKUP_OBJECT(object = {})", closest("Mines"));
    assert!(ends(&[(&pick, &misses("Mines"))], movable));
    assert!(!ends(&[(&pick, &misses("Mines"))], fixed));
    let drop_in = |classes| format!("DROP_IN_BASKET(basket = {})", closest(classes));
    assert!(!ends(&[(&pick, "Immediate"), (&drop_in("Baskets"), &sees("Mines"))], movable));

    // Given to a robot, the load is put down where the carrier stands; unless it is already in a basket.
    for (first, expected) in [("Flags", Some(6)), ("Baskets", None)] {
        let near = format!("IS_AN_OBJECT(object_list = {})", objects("Mines", 0.1));
        let states =
            [(&*pick, "Immediate"), (&drop_in(first), "Immediate"), (&drop_in("Friendly_Robots"), &near)];
        let rows = cycles(&scene(&[wheels(&chain(&states), 0.0), wheels("Wander", 0.0)], movable), 10, &[]);
        assert_eq!(entered(&rows, "robot1.state", "End"), expected);
    }

    let probe = format!("PROBE_OBJECT(object = {})", closest("Mines"));
    for (features, key) in [(movable, "Danger"), (fixed, "Safe"), ("OBJECT 99 99 1 Movable orange", "Safe")] {
        assert!(
            ends(&[(&probe, &format!("EQUAL_INT(a = LAST_KEY_PRESS(), b = {{{key}}})"))], features),
            "{features}"
        );
    }
    let mark = format!("MARK_OBJECT(object = {}, new_class = {{Flags | Rocks}})", closest("Mines"));
    assert!(ends(&[(&mark, &sees("Flags")), ("Stop", &misses("Mines | Rocks"))], fixed));
}

#[test]
fn robots_act_on_each_other() {
    let team =
        |first: &str, second: &str| cycles(&scene(&[wheels(first, 1.0), wheels(second, 1.0)], ""), 12, &[]);
    let rows = team(
        &chain(&[("CHANGE_ROBOT_COLOR(color = {\"Red\"})", "Immediate")]),
        &chain(&[("Stop", &sees("Enemies"))]),
    );
    assert_eq!(entered(&rows, "robot2.state", "End"), Some(4));

    // The second robot drives from cycle 1, and is stopped in cycle 3.
    for action in
        [format!("PICKUP_OBJECT(object = {})", closest("Friendly_Robots")), "TERMINATE_MISSION()".to_owned()]
    {
        let rows = team(&chain(&[(&action, "Immediate")]), AHEAD);
        assert_near(xy(&rows[11]["robot2.position"]), [14.0, 10.0], 1e-9, &action);
        assert_eq!(rows[11]["done"], true);
    }
    let rows = team(&chain(&[("HALT()", "Never")]), AHEAD);
    assert_near(xy(&rows[11]["robot2.position"]), [22.0, 10.0], 1e-9, "HALT ends one robot");
}

#[test]
fn halt_spares_the_repeated_step() {
    // The trigger holds in cycle 5, at x = 11. Another state would take two more steps.
    let trigger = "MOVED_DISTANCE(desired_distance = {1}, position = GET_LOCATION())";
    for (last, x) in [("HALT()", 12.0), ("Stop", 13.0)] {
        let rows = run(&[(AHEAD, trigger), (last, "Never")], 1.0, "", 10);
        assert_near(xy(&rows[9]["position"]), [x, 10.0], 1e-9, last);
        assert_eq!(rows[9]["done"], true);
    }
}

#[test]
fn setxytheta_places_the_robot() {
    let rows = run(
        &[("SETXYTHETA(new_robot_location = {40, 50}, new_theta = {90})", "Immediate"), (AHEAD, "Never")],
        1.0,
        "",
        6,
    );
    assert_near(xy(&rows[3]["position"]), [40.0, 50.0], 1e-9, "placed");
    assert_near(xy(&rows[5]["position"]), [40.0, 51.0], 1e-9, "turned");
}

/// A hallway along y = 10, and north of it a room whose door, 2 m wide, is 2 m from the robot.
const INDOORS: &str = "HALLWAY h CENTERLINE 0 10.5 30 10.5 WIDTH 3 EXTENTS 0 9 30 9 30 12 0 12 0 9
    ROOM r 5 12 15 12 15 20 5 20 5 12 DOOR d 11 12 9 12";

#[test]
fn rooms_and_hallways() {
    truth("IN_HALLWAY()", INDOORS, true);
    truth("IN_HALLWAY()", "", false);
    truth("IN_ROOM()", INDOORS, false);
    truth("IN_ROOM()", "ROOM r 5 5 15 5 15 15 5 15 5 5", true);
    number("GET_HALLWAY_INFO_DOUBLE(key = {\"Width\"})", INDOORS, 3.0);
    let info = |key: &str, side: &str| {
        format!("GET_HALLWAY_INFO_VECTOR(key = {{\"{key}\"}}, Direction = {{{side}}})")
    };
    let turned = format!("HEADING 80 {INDOORS}");
    vector(&info("Start", "Facing"), INDOORS, [0.0, 10.5]);
    vector(&info("End", "Facing"), INDOORS, [30.0, 10.5]);
    vector(&info("Goal", "Facing"), "", [10.0, 10.0]);
    for (side, x) in [("Facing", 1e9), ("Opposite", -1e9), ("Left", -1e9), ("Right", 1e9)] {
        vector(&info("Goal", side), &turned, [x, 10.5]);
    }
    let path = |start: &str, width: f64| {
        format!("STAY_ON_PATH(Start = {{{start}}}, End = {{5, 12}}, Path_Width = {{{width}}})")
    };
    vector(&path("0, 12", 8.0), "HEADING 90", [0.25, 0.0]);
    vector(&path("0, 12", 1.0), "", [0.0, 1.0]);
    vector(&path("5, 12", 1.0), "", [0.0, 0.0]);
}

#[test]
fn doors_are_found_and_marked() {
    let door = |side: &str, which: &str, reach: f64| {
        let rest = "robot_length = {1}, hallway_width = {1}";
        format!(
            "DOORWAY_ULTRASOUND(look_for = {{{side}}}, unmarked = {{{which}}}, max_dist = {{{reach}}}, {rest})"
        )
    };
    for (side, reach, more, expected) in [
        ("Left", 2.0, "", true),
        ("Both", 2.0, "HEADING 185.9", true),
        ("Right", 2.0, "HEADING 180", true),
        ("Right", 2.0, "", false),
        ("Left", 1.9, "", false),
        ("Left", 2.0, "HEADING 6.1", false),
        ("Left", 2.0, "WALL w 9 11 11 11", false),
    ] {
        truth(&door(side, "DETECT_ANY", reach), &format!("{more} {INDOORS}"), expected);
    }
    let (any, unmarked) = (door("Left", "DETECT_ANY", 3.0), door("Left", "DETECT_UNMARKED_ONLY", 3.0));
    for last in [&unmarked, "MARKED_DOORWAY()"] {
        let states =
            [("Stop", &*unmarked), ("MARK_DOORWAY()", "MARKED_DOORWAY()"), ("Stop", &any), ("Stop", last)];
        let rows = run(&states, 0.0, INDOORS, 10);
        assert_eq!([entered(&rows, "state", "S4"), entered(&rows, "state", "End")], [Some(6), None]);
    }
}

#[test]
fn docking_at_a_door() {
    let enter = "ENTER_ROOM(distance = {1}, unmarked = {ENTER_ANY})";
    let at = |node: &str, x: f64, y: f64, expected: [f64; 2]| {
        let rows = cycles(&scene(&[wheels(node, 0.0)], INDOORS), 1, &["--set", &format!("start=({x}, {y})")]);
        assert_near(xy(&rows[0]["cnl_motion"]), expected, 1e-6, node);
    };
    let root = 0.5_f64.sqrt();
    // To enter, the target is (10, 13), the radius sqrt 2 + 1, and the cone 90 degrees about south.
    at(enter, 7.0, 9.0, [0.6, 0.8]);
    at(enter, 10.0, 13.04, [0.0, 0.0]);
    at(enter, 11.0, 12.0, [-1.5 * root, 0.5 * root]);
    let share = 2_f64.sqrt() / (2_f64.sqrt() + 1.0);
    at(enter, 11.0, 14.0, [root - share * root, -root - share * root]);
    // To leave, the target is (10, 11), the radius sqrt 2 + 2, and the cone 90 degrees about north.
    at("LEAVE_ROOM()", 13.0, 15.0, [-0.6, -0.8]);
    at("LEAVE_ROOM()", 8.0, 13.0, [1.5 * root, -0.5 * root]);
    vector(enter, "", [0.0, 0.0]);
}

#[test]
fn the_operator_is_idle() {
    let telop = |mode: u8| {
        let rest =
            ["joystick_x", "joystick_y", "joystick2_x", "joystick2_y", "slider_1", "slider_2", "joy_buttons"];
        format!(
            "TELOP(telop_mode = {{{mode}}}, robot_heading = {HEADING}, {})",
            rest.map(|input| format!("{input} = {{0}}")).join(", ")
        )
    };
    vector(&telop(0), "HEADING 180", [-1.0, 0.0]);
    vector(&telop(1), "HEADING 180", [0.0, -1.0]);
    vector(
        &format!("SOUND(robot_heading = {HEADING}, sound_direction_x = {{0}}, sound_direction_y = {{0}})"),
        "HEADING 90",
        [0.0, -1.0],
    );
    truth("DETECT_SOUND(volume_threshold = {1})", "", false);
    truth(
        "DETECT_SOUND_MOTIVATED(volume_threshold = {1}, curiousity_threshold = {0}, curiousity_level = {1})",
        "",
        false,
    );
    for node in ["SET_MOBILITY_TYPE(mobilityType = {UAV})", "INIT_CSB()", "UPDATE_CSB_SENSOR_DATA()"] {
        vector(node, "", [0.0, 0.0]);
    }
    let rows = cycles(&scene(&[format!("{}, PANTILT(look_loc = {{0, 1}})", wheels(AHEAD, 1.0))], ""), 2, &[]);
    assert_near(xy(&rows[1]["position"]), [11.0, 10.0], 1e-9, "the camera");

    let consent = chain(&[(
        "WAIT_FOR_PROCEED()",
        "NOTIFIED_ONCE(notifymessage = {\"CONSOLE->ROBOT PROCEED MISSION\"})",
    )]);
    for (delay, cycle) in [("consent_delay=0 s", 4), ("consent_delay=1 s", 14)] {
        let rows = cycles(&scene(&[wheels(&consent, 0.0)], ""), 20, &["--set", delay]);
        assert_eq!(entered(&rows, "state", "End"), Some(cycle));
    }
}
