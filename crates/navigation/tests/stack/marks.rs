use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use serde_json::json;
use vipars_navigation::{Mark, Outline, Situation, Stack, Thing};

use crate::{disc, localised, room, stack, whole};

/// The mark of one thing after a scan from a place on the line y = 5, facing along x.
fn scanned(stack: &Stack, x: f64, thing: Thing, mark: Mark) -> Mark {
    let mut marks = [mark];
    stack.mark_global(&localised([x, 5.0, 0.0], &[thing]), &mut marks);
    marks[0]
}

fn parts(mark: Mark) -> f64 {
    (mark[2] as u64).count_ones().into()
}

#[test]
fn only_the_rim_that_faces_the_laser_is_marked() {
    // From twice its radius away, a third of a disc's rim is in sight. A disc of this size has 52 parts.
    let mark = scanned(&stack(room(|_| false), &[]), 7.0, disc([8.0, 5.0], 0.5), [0.0; 3]);
    assert_abs_diff_eq!(mark[..2], [8.0, 5.0][..], epsilon = 1e-6);
    assert_abs_diff_eq!(parts(mark), 52.0 / 3.0, epsilon = 2.0);
}

#[test]
fn marks_are_forgotten_between_the_ranges_for_marking_and_for_clearing() {
    let outline = Outline::Rect { corner: [8.0, 4.8], opposite: [8.4, 5.2] };
    let (plain, thing) = (stack(room(|_| false), &[]), Thing { present: true, outline });
    assert_eq!(scanned(&plain, 5.4, thing, [0.0; 3]), [0.0; 3]);
    let mark = scanned(&plain, 5.6, thing, [0.0; 3]);
    assert!(parts(mark) > 0.0);
    assert_eq!(scanned(&plain, 5.4, thing, mark), [0.0; 3]);
    assert_eq!(scanned(&plain, 4.9, thing, mark), mark);
    let short = stack(room(|_| false), &[("/global/obstacles/raytrace_max_range", json!(2.4))]);
    assert_eq!(scanned(&short, 5.4, thing, mark), mark);
    // Beams are 4.5 cm apart there. A quarter as many miss most cells.
    let sparse = stack(room(|_| false), &[("/scan/beams", json!(90))]);
    assert!(parts(scanned(&sparse, 5.4, thing, mark)) >= parts(mark) / 2.0);
}

#[test]
fn walls_other_things_and_the_field_of_view_hide_a_thing() {
    let thing = disc([8.0, 5.0], 0.2);
    assert_eq!(scanned(&stack(room(|[x, _]| (7.0..7.05).contains(&x)), &[]), 6.5, thing, [0.0; 3]), [0.0; 3]);
    let mut marks = [[0.0; 3]; 2];
    stack(room(|_| false), &[])
        .mark_global(&localised([6.0, 5.0, 0.0], &[thing, disc([7.0, 5.0], 0.3)]), &mut marks);
    assert_eq!(marks.map(|mark| parts(mark) > 0.0), [false, true]);
    let forwards = stack(room(|_| false), &[("/scan/field", json!(PI))]);
    assert_eq!([7.0, 9.0].map(|x| parts(scanned(&forwards, x, thing, [0.0; 3])) > 0.0), [true, false]);
}

#[test]
fn marks_follow_a_thing_that_moves_and_go_when_its_place_is_seen_empty() {
    let stack = stack(room(|_| false), &[]);
    let mark = scanned(&stack, 7.0, disc([8.0, 6.0], 0.3), whole([8.0, 5.0]));
    assert_abs_diff_eq!(mark[..2], [8.0, 6.0][..], epsilon = 1e-6);
    let gone = Thing { present: false, ..disc([8.0, 6.0], 0.3) };
    assert_eq!(scanned(&stack, 2.0, gone, mark), mark);
    assert_eq!(scanned(&stack, 7.0, gone, mark), [0.0; 3]);
}

#[test]
fn the_global_costmap_uses_the_believed_pose_and_the_local_one_the_true() {
    let (stack, things) = (stack(room(|_| false), &[]), [disc([8.0, 5.0], 0.3)]);
    let situation = Situation { truth: [7.0, 5.0, 0.0], belief: [7.5, 4.0, PI / 2.0], things: &things };
    let (mut global, mut local) = ([[0.0; 3]], [[0.0; 3]]);
    stack.mark_global(&situation, &mut global);
    stack.mark_local(&situation, &mut local);
    assert_abs_diff_eq!(global[0][..2], [7.5, 5.0][..], epsilon = 1e-6);
    assert_eq!(local[0][..2], [8.0, 5.0]);
    // The local costmap drops what leaves its window.
    stack.mark_local(&localised([6.0, 5.0, 0.0], &things), &mut local);
    assert_eq!(local, [[0.0; 3]]);
}
