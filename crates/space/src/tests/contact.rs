//! The distance between unions against brute force, and the first contact of a step against closed forms.

use approx::assert_abs_diff_eq;

use super::super::{FAR, NO_TOUCH, Sweep, separation};
use super::*;

/// The distance between two parts, from the corners of each, unless two edges cross.
fn plain_distance(a: &Part, b: &Part) -> f64 {
    if let (&Part::Disc(centre, radius), other) | (other, &Part::Disc(centre, radius)) = (a, b) {
        return (other.signed(centre) - radius).max(0.0);
    }
    let side = |[a, b]: [Point; 2], p: Point| (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0]);
    let splits = |e: [Point; 2], f: [Point; 2]| side(e, f[0]) * side(e, f[1]) < 0.0;
    let (own, others) = (a.edges(), b.edges());
    if own.iter().any(|&e| others.iter().any(|&f| splits(e, f) && splits(f, e))) {
        return 0.0;
    }
    let corners = own.iter().map(|e| b.signed(e[0])).chain(others.iter().map(|f| a.signed(f[0])));
    corners.fold(FAR, f64::min).max(0.0)
}

#[test]
fn the_distance_between_unions_agrees_with_brute_force() {
    let rng = &mut seeded(7);
    let mut scenes = vec![random_map(rng, true, 0.02), random_map(rng, false, 0.02)];
    for (count, size, corners) in [(1, 2.0, 9), (6, 1.0, 5), (130, 0.1, 4), (1, 3.0, 100)] {
        let parts: Vec<_> = (0..count).map(|_| Part::random(rng, 6.0, size, corners)).collect();
        scenes.push((shape(&parts), parts));
    }
    let least = |a: &[Part], b: &[Part]| {
        a.iter().flat_map(|a| b.iter().map(|b| plain_distance(a, b))).fold(FAR, f64::min)
    };
    let mut touching = 0;
    for (shape, parts) in &scenes {
        for _ in 0..40 {
            let body = [Part::random(rng, 7.0, 0.6, 4)];
            let (expected, limit) = (least(&body, parts), between(rng, 0.0, 2.0));
            touching += u32::from(expected == 0.0);
            let (body, prepared) = (pieces(&body), [Piece::Shape(shape)]);
            assert_abs_diff_eq!(separation(&body, &prepared, FAR).unwrap(), expected, epsilon = 1e-12);
            assert_abs_diff_eq!(
                separation(&prepared, &body, limit).unwrap(),
                expected.min(limit),
                epsilon = 1e-12
            );
            assert_abs_diff_eq!(separation(&pieces(parts), &body, FAR).unwrap(), expected, epsilon = 1e-12);
        }
        let with_map = separation(&[Piece::Shape(shape)], &[Piece::Shape(&scenes[0].0)], FAR).unwrap();
        assert_abs_diff_eq!(with_map, least(parts, &scenes[0].1), epsilon = 1e-12);
        assert_eq!(separation(&[], &[Piece::Shape(shape)], FAR), Ok(FAR));
    }
    assert!((10..200).contains(&touching), "{touching}");
}

fn disc(x: f64, y: f64) -> Part {
    Part::Disc([x, y], 0.25)
}

/// The first touch of a disc that drives along the x axis.
fn drive([from, to]: [f64; 2], before: &[Part], after: &[Part]) -> f64 {
    let (body, poses) = ([disc(to, 0.0)], [[from, 0.0, 0.0], [to, 0.0, 0.0]]);
    Sweep { body: &pieces(&body), poses, obstacles: [&pieces(before), &pieces(after)], leap: 20.0 }
        .first_touch()
        .unwrap()
}

#[test]
fn a_step_meets_what_lies_or_crosses_between_its_ends() {
    let wall = [Part::Rect([4.0, -1.0], [4.0, 1.0])];
    assert_abs_diff_eq!(drive([0.0, 10.0], &wall, &wall), 0.375, epsilon = 1e-7);
    assert_eq!(drive([0.0, 3.7], &wall, &wall), NO_TOUCH);
    // Both are 5 m from the crossing, and they touch when each is 0.5 m / sqrt(2) from it.
    let crossing = drive([0.0, 10.0], &[disc(5.0, -5.0)], &[disc(5.0, 5.0)]);
    assert_abs_diff_eq!(crossing, 0.5 - 0.05 / 2.0_f64.sqrt(), epsilon = 1e-7);
    // This one's path crosses the body's too, but earlier.
    assert_eq!(drive([0.0, 10.0], &[disc(5.0, -1.0)], &[disc(5.0, 9.0)]), NO_TOUCH);
    // The person is still followed when another obstacle comes into the list.
    let among_others = drive([0.0, 10.0], &[disc(5.0, -5.0)], &[disc(50.0, 0.0), disc(5.0, 5.0)]);
    assert_abs_diff_eq!(among_others, crossing, epsilon = 1e-7);
}

#[test]
fn what_appears_or_leaps_counts_only_where_it_is() {
    assert_eq!(drive([0.0, 10.0], &[], &[disc(5.0, 0.0)]), NO_TOUCH);
    assert_eq!(drive([0.0, 10.0], &[], &[disc(10.0, 0.0)]), 1.0);
    assert_eq!(drive([0.0, 0.0], &[disc(0.0, -50.0)], &[disc(0.0, 50.0)]), NO_TOUCH);
    assert_abs_diff_eq!(drive([0.0, 10.0], &[disc(5.0, 0.0)], &[]), 0.45, epsilon = 1e-7);
}

#[test]
fn a_body_that_touches_may_leave_but_not_go_on() {
    let walls = [Part::Rect([0.25, -1.0], [0.25, 1.0]), Part::Rect([-2.25, -1.0], [-2.25, 1.0])];
    assert_eq!(drive([1e-7, 5.0], &walls, &walls), 0.0);
    assert_eq!(drive([1e-7, 1e-7], &walls, &walls), 0.0);
    assert_eq!(drive([1e-7, -1e-5], &walls, &walls), NO_TOUCH);
    assert_abs_diff_eq!(drive([1e-7, -4.0], &walls, &walls), 0.5, epsilon = 1e-6);
}

#[test]
fn a_turning_body_sweeps_its_corners() {
    // A square of side 2 turns by a quarter. Its corner reaches x = 1.2 when sqrt(2) · cos(45° - turn) = 1.2.
    let square = [Part::polygon(&[vec![[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]]])];
    let wall = [Part::Rect([1.2, -5.0], [2.0, 5.0])];
    let (poses, wall) = ([[0.0; 3], [0.0, 0.0, TAU / 4.0]], pieces(&wall));
    let share =
        Sweep { body: &pieces(&square), poses, obstacles: [&wall; 2], leap: 0.0 }.first_touch().unwrap();
    assert_abs_diff_eq!(share, 0.5 - (1.2 / 2.0_f64.sqrt()).acos() / (TAU / 4.0), epsilon = 1e-6);
}
