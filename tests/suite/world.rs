//! Contact, people, doors, and the car-like and the mecanum robot, against answers worked out by hand.

use crate::models::{NO_SLIP, STILL, expect, expect_at};
use crate::support::Scratch;

const CONTACT: &str = "use \"contact.pars\"\nprocess SYS = Env | Contacts | Mission";
const IDEAL: &str = "use \"ideal.pars\"";

#[test]
fn a_fast_robot_stops_at_a_thin_wall_and_can_back_away() {
    let mission = "set obstacles = rect((4.5, -1), (4.5, 1))
        process Mission = Hold<(10, 0), 2 s>; Hold<(-1, 0), 1 s>";
    expect_at(
        &["0.1", "1"],
        &[IDEAL, CONTACT, mission],
        &[
            ("always [1 s, 2 s] (contact and not DC(robot, obstacles) and near(position.x, 4.25))", 1.0),
            (
                "eventually [2 s, 2 s] (near(odometer, 4.25) and near(believed_pose.x, 4.25) and twist.x == 0)",
                1.0,
            ),
            ("always [3 s, 4 s] (not contact and near(position.x, 3.25))", 1.0),
        ],
    );
    expect(
        &[IDEAL, CONTACT, mission, "set contact_slips = true"],
        &[("eventually [2 s, 2 s] (near(position.x, 4.25) and near(believed_pose.x, 20))", 1.0)],
    );
    expect_at(
        &["0.1"],
        &[IDEAL, CONTACT, mission, "set contact_stops = false"],
        &[("always [0, 2 s] (contact == (time == 0.5 s) and near(position.x, 10 * time))", 1.0)],
    );
}

#[test]
fn no_robot_passes_a_wall() {
    // How far each footprint reaches ahead of its position.
    let robots = [
        ("pioneer3at", 0.313),
        ("turtlebot", 0.113),
        ("differential", 0.25),
        ("quadrotor", 0.35),
        ("car", 0.75),
        ("mecanum", 0.3),
    ];
    for (robot, nose) in robots {
        let world = format!(
            "use \"{robot}.pars\"
            set obstacles = rect((1, -99), (1, 99))
            process Mission = Hold<(9, 0), 9 s>"
        );
        // A wheel that slips for a whole tick would turn this one away from the wall.
        let grip = if robot == "differential" { "set drive_slip_chance = 0" } else { "" };
        let stopped = format!("eventually [0, 6 s] (contact and abs(position.x + {nose} - 1) < 1 cm)");
        let within = format!("always [0, 6 s] position.x + {nose} < 1.0001");
        expect_at(&["0.5"], &[&world, grip, CONTACT], &[(&stopped, 1.0), (&within, 1.0)]);
    }
}

#[test]
fn two_robots_that_meet_stop_each_other_and_can_part() {
    let team = r#"use "ideal.pars" as a  use "contact.pars" as a
        use "ideal.pars" as b  use "contact.pars" as b
        set b.start = (4, 0)  set a.obstacles = b.robot  set b.obstacles = a.robot
        random pace ~ uniform(0, 3)
        fn way() = if time < 3 s then 1 else -1
        process A = Out<a.command, (pace * way(), 0)>; A
        process B = Out<b.command, (-2 * way(), 0)>; B
        process SYS = a.Env | b.Env | a.Contacts | b.Contacts | A | B"#;
    expect(
        &[team],
        &[
            ("always [2 s, 3 s] (a.contact and b.contact and near(b.position.x - a.position.x, 0.5))", 1.0),
            ("always [0, 5 s] b.position.x - a.position.x > 0.4999", 1.0),
            ("always [3.5 s, 5 s] not (a.contact or b.contact)", 1.0),
        ],
    );
}

#[test]
fn a_crossing_person_is_met_as_often_whatever_the_tick() {
    // The robot is at the crossing at 2 s, and the person 4 s after setting off. If they are there d apart in time, the
    // least distance is d · 5 · 2 / sqrt(5² + 2²), and they touch if that is at most 0.5 m.
    let world = r#"use "walker.pars" as p
        set p.route = [(10, -8), (10, 40)]
        set p.earliest = -3 s  set p.latest = -1 s  set p.slowest = 2  set p.fastest = 2
        set obstacles = p.body
        process Mission = Hold<(5, 0), 9 s>"#;
    let chance = 0.5 * 29.0_f64.sqrt() / 10.0;
    expect_at(&["0.1", "0.75", "3"], &[IDEAL, CONTACT, world], &[("eventually [0, 3 s] contact", chance)]);
}

#[test]
fn a_walker_comes_back_or_goes_round() {
    let walker = r#"use "walker.pars" as p
        set p.latest = 0 s  set p.slowest = 1  set p.fastest = 1  set p.pause = 1 s  set p.walks = 3
        fn at(spot) = norm(p.place() - spot) < 1e-6"#;
    expect(
        &[IDEAL, STILL, walker, "set p.route = [(0, 0), (2, 0), (2, 1)]"],
        &[
            ("eventually [2.5 s, 2.5 s] at((2, 0.5))", 1.0),
            ("always [3 s, 4 s] at((2, 1))", 1.0),
            ("eventually [6 s, 6 s] at((1, 0))", 1.0),
            ("always [11 s, 14 s] at((2, 1))", 1.0),
        ],
    );
    expect(
        &[IDEAL, STILL, walker, "set p.route = [(0, 0), (3, 0), (3, 4), (0, 0)]"],
        &[("eventually [14 s, 14 s] at((1, 0))", 1.0)],
    );
    expect(&[IDEAL, STILL, walker, "set p.route = [(1, 2)]"], &[("always [0, 2 s] at((1, 2))", 1.0)]);
}

const PEDESTRIAN: &str = r#"use "ideal.pars"
    use "pedestrian.pars" as p
    set p.route = [(8, 0), (-8, 0)]
    set p.latest = 1 s  set p.courtesy = 0.7  set p.walks = 1
    region aisle = union(rect((-9, 1.3), (9, 2)), rect((-9, -0.5), (9, -2)))
    set p.walls = aisle
    process Mission = Hold<(0.5, 0), 1 min>
"#;

#[test]
fn a_pedestrian_makes_way_with_its_chance_on_the_side_that_has_room() {
    expect(
        &[PEDESTRIAN, "process SYS = p.Walk | Env | Mission"],
        &[
            ("always [0, 10 s] DC(robot, p.body)", 0.7),
            ("(eventually [0, 10 s] near(p.place().y, 1)) given p.makes_way", 1.0),
            ("always [0, 10 s] DC(p.body, aisle)", 1.0),
            ("eventually [0, 20 s] norm(p.place() - (-8, 0)) < 1e-6", 1.0),
        ],
    );
    let forgetful =
        PEDESTRIAN.to_owned() + "process Hold<a, b> = Stop\ncriterion c: always [0, 1 s] DC(robot, p.body)";
    Scratch::new().with("m.pars", forgetful).run(&["verify", "m.pars"]).assert_refused(&["p.walk_place"]);
}

#[test]
fn a_door_is_shut_for_a_run_or_by_turns() {
    let door = r#"use "door.pars" as door
        set door.ends = [(2, -1), (2, 1)]  set door.shut_chance = 0.3
        set obstacles = door.leaf"#;
    let shut = "near(distance(robot, door.leaf), 1.7)";
    let [always, ever] = ["always", "eventually"].map(|operator| format!("{operator} [0, 2 s] {shut}"));
    expect(&[IDEAL, STILL, door], &[(&always, 0.3), (&ever, 0.3)]);
    // It is shut for 3 s of every 10 s, so a span of 2 s lies inside that for 1 s of them, and meets it for 5 s.
    expect(&[IDEAL, STILL, door, "set door.cycle = 10 s"], &[(shut, 0.3), (&always, 0.1), (&ever, 0.5)]);
    expect(
        &[IDEAL, CONTACT, door, "process Mission = Hold<(1, 0), 3 s>"],
        &[
            ("eventually [3 s, 3 s] near(position.x, 1.7)", 0.3),
            ("eventually [3 s, 3 s] near(position.x, 3)", 0.7),
        ],
    );
}

#[test]
fn a_car_keeps_its_turning_radius_and_cannot_turn_on_the_spot() {
    let car = "use \"car.pars\"\nset drive_turning_radius = 2 m";
    // It steers while it stands, then reaches 1 m/s in 1 s and 0.5 m.
    let mission = "process Mission = Hold<(0, 9), 1 s>; Hold<(9, 9), 3 s>";
    expect(
        &[car, NO_SLIP, mission],
        &[
            ("always [0, 1 s] (heading == 0 and odometer == 0)", 1.0),
            ("always [0, 4 s] abs(norm(position - (0, 2)) - 2) < 1 mm", 1.0),
            ("eventually [4 s, 4 s] (near(odometer, 2.5) and near(heading, 1.25))", 1.0),
        ],
    );
    expect(
        &[car, NO_SLIP, "process Mission = Hold<(-0.5, 0.1), 9 s>"],
        &[("always [1 s, 3 s] (near(twist.x, -0.5) and near(twist.y, 0.1))", 1.0)],
    );
}

#[test]
fn a_mecanum_robot_slides_within_the_limits_of_its_wheels() {
    let robot = "use \"mecanum.pars\"\nset drive_acceleration = 1";
    // It reaches 1 m/s in 1 s and 0.5 m, and the rollers lose 3%.
    expect(
        &[robot, NO_SLIP, "process Mission = Set<sideways_speed, 9>; Hold<(0, 0), 9 s>"],
        &[(
            "eventually [2 s, 2 s] (near(position.y, 1.5 * 0.97) and near(position.x, 0) and near(heading, 0))",
            1.0,
        )],
    );
    // On a diagonal two wheels do all the work, at the sum of the two speeds.
    expect(
        &[robot, NO_SLIP, "process Mission = Set<sideways_speed, 1>; Hold<(1, 0), 9 s>"],
        &[("eventually [2 s, 2 s] (near(position.x, 0.75) and near(position.y, 0.75 * 0.97))", 1.0)],
    );
    expect(
        &[robot, NO_SLIP, "process Mission = Hold<(0, 9), 9 s>"],
        &[("always [1.1 s, 2 s] near(twist.y, 1 / 0.4)", 1.0)],
    );
}
