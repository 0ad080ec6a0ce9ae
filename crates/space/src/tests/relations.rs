//! RCC-8 against the oracle's polygon pairs, against a lattice, and by hand for discs and tolerances.

use vipars_base::RelationSet as Set;

use super::super::{related, relation, relation_within};
use super::*;

/// Checks the relation both ways round, loose and prepared, and by each kind of set that may be asked about.
#[track_caller]
fn check(a: &[Part], b: &[Part], expected: Set) {
    let (shape_a, shape_b) = (shape(a), shape(b));
    for (x, y) in [(pieces(a), pieces(b)), (vec![Piece::Shape(&shape_a)], vec![Piece::Shape(&shape_b)])] {
        assert_eq!(relation(&x, &y), Ok(expected), "{a:?} to {b:?}");
        assert_eq!(relation(&y, &x), Ok(expected.converse()), "{b:?} to {a:?}");
        let within = Set::TPP.union(Set::NTPP);
        for set in [Set::DC, Set::PO, Set::TPP, Set::NTPPI, Set::EQ, within, within.union(Set::EQ)] {
            assert_eq!(related(set, &x, &y), Ok(set.meets(expected)), "{set:?} of {a:?} to {b:?}");
        }
    }
}

fn from_wkt(text: &str) -> Part {
    let point = |pair: &str| {
        let mut numbers = pair.trim_matches([' ', '(', ')']).split(' ').map(|number| number.parse().unwrap());
        [numbers.next().unwrap(), numbers.next().unwrap()]
    };
    let rings = text.trim_start_matches("POLYGON").split("),");
    Part::polygon(&rings.map(|ring| ring.split(',').map(point).collect()).collect::<Vec<_>>())
}

fn rect(left: f64, bottom: f64, right: f64, top: f64) -> Part {
    Part::Rect([left, bottom], [right, top])
}

#[test]
fn all_pairs_of_the_oracle() {
    let Some(path) = shared("oracles/rcc8_geometry.jsonl") else { return };
    let text = std::fs::read_to_string(path).unwrap();
    assert_eq!(text.lines().count(), 500);
    for line in text.lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let [a, b] = ["a", "b"].map(|key| [from_wkt(case[key].as_str().unwrap())]);
        let expected = Set(1 << Set::NAMES.iter().position(|name| case["relation"] == *name).unwrap());
        check(&a, &b, expected);
        // Corners are whole numbers below 2e6, so what does not touch is further apart than this.
        assert_eq!(relation_within(&pieces(&a), &pieces(&b), 1e-9), Ok(expected), "{line}");
    }
}

#[test]
fn a_hole_that_touches_the_outline() {
    let whole = from_wkt("POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))");
    check(&[whole], &[from_wkt("POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (2 0, 3 1, 1 1, 2 0))")], Set::TPPI);
}

/// On a lattice, the unit squares of two unions settle their relation.
#[test]
fn unions_of_rectangles_agree_with_their_squares() {
    let rng = &mut seeded(4);
    let mut seen = Set(0);
    for _ in 0..500 {
        let side = rng.random_range(2..7);
        let [(a, in_a), (b, in_b)] = [(); 2].map(|()| {
            let (mut parts, mut squares) = (Vec::new(), Vec::new());
            for _ in 0..rng.random_range(1..6) {
                let (x, y): (i32, i32) = (rng.random_range(0..side), rng.random_range(0..side));
                let (right, top) = (rng.random_range(x..side) + 1, rng.random_range(y..side) + 1);
                let [x, y, right, top] =
                    if rng.random_bool(0.05) { [0, 0, 6, 6] } else { [x, y, right, top] };
                parts.push(rect(x.into(), y.into(), right.into(), top.into()));
                squares.extend((x..right).flat_map(|x| (y..top).map(move |y| (x, y))));
            }
            (parts, squares)
        });
        let around = |&(x, y): &(i32, i32)| (0..9).map(move |i| (x + i % 3 - 1, y + i / 3 - 1));
        let part = |a: &[_], b: &[_]| a.iter().all(|square| b.contains(square));
        let deep = |a: &[_], b: &[_]| a.iter().flat_map(around).all(|square| b.contains(&square));
        let expected = match (part(&in_a, &in_b), part(&in_b, &in_a)) {
            (true, true) => Set::EQ,
            (true, _) if deep(&in_a, &in_b) => Set::NTPP,
            (true, _) => Set::TPP,
            (_, true) if deep(&in_b, &in_a) => Set::NTPPI,
            (_, true) => Set::TPPI,
            _ if in_a.iter().any(|square| in_b.contains(square)) => Set::PO,
            _ if in_a.iter().flat_map(around).any(|square| in_b.contains(&square)) => Set::EC,
            _ => Set::DC,
        };
        check(&a, &b, expected);
        seen = seen.union(expected);
    }
    assert_eq!(seen, Set(255));
}

#[test]
fn discs_touch_exactly() {
    let disc = |x, y, radius| Part::Disc([x, y], radius);
    for (radius, expected) in [(3.0_f64.next_down(), Set::DC), (3.0, Set::EC), (3.0_f64.next_up(), Set::PO)] {
        check(&[disc(3.0, 4.0, radius)], &[disc(0.0, 0.0, 2.0)], expected);
        check(&[disc(0.0, 0.0, radius)], &[rect(3.0, -1.0, 4.0, 1.0)], expected);
        // The line 3x + 4y = 15 is 3 from the origin.
        check(&[disc(0.0, 0.0, radius)], &[from_wkt("POLYGON ((5 0, 9 9, 1 3))")], expected);
    }
    for (radius, expected) in
        [(5.0_f64.next_down(), Set::NTPP), (5.0, Set::TPP), (5.0_f64.next_up(), Set::PO)]
    {
        check(&[disc(3.0, 4.0, radius)], &[disc(0.0, 0.0, 10.0)], expected);
        check(&[disc(0.0, 0.0, radius)], &[rect(-9.0, -5.0, 0.0, 9.0), rect(0.0, -9.0, 9.0, 9.0)], expected);
        // These two circles cross at (0, 5) and (0, -5).
        check(&[disc(0.0, 0.0, radius)], &[disc(-12.0, 0.0, 13.0), disc(12.0, 0.0, 13.0)], expected);
    }
    check(&[rect(-3.0, -4.0, 3.0, 4.0)], &[disc(0.0, 0.0, 5.0)], Set::TPP);
    check(&[disc(0.0, 0.0, 5.0), disc(1.0, 0.0, 1.0)], &[disc(0.0, 0.0, 5.0)], Set::EQ);
    check(&[disc(1.0, 1.0, 0.0)], &[rect(0.0, 0.0, 2.0, 2.0)], Set::NTPP);
    check(&[disc(2.0, 1.0, 0.0)], &[rect(0.0, 0.0, 2.0, 2.0)], Set::TPP);
    check(&[], &[rect(0.0, 0.0, 2.0, 2.0)], Set::DC);
    check(&[], &[], Set::DC);
}

#[test]
fn a_map_relates_as_its_cells_do() {
    let rng = &mut seeded(5);
    let mut seen = Set(0);
    for (turned, density) in [(false, 0.05), (false, 0.9), (true, 0.05), (true, 0.9)] {
        let (map, squares) = random_map(rng, turned, density);
        let map = [Piece::Shape(&map)];
        for _ in 0..200 {
            let part = match Part::random(rng, 4.0, 0.4, 6) {
                Part::Rect(a, b) => {
                    Part::Rect(a.map(|x| (x * 4.0).floor() / 4.0), b.map(|x| (x * 4.0).ceil() / 4.0))
                }
                part => part,
            };
            let expected = relation(&[part.piece()], &pieces(&squares)).unwrap();
            assert_eq!(relation(&[part.piece()], &map), Ok(expected), "{part:?}");
            seen = seen.union(expected);
        }
    }
    assert_eq!(seen, Set(0b1_1111));
}

#[test]
fn a_tolerance_turns_near_contact_into_contact() {
    let as_polygon = |part: &Part| vec![Part::polygon(&[part.edges().iter().map(|edge| edge[0]).collect()])];
    let halves = vec![rect(0.0, 0.0, 0.5, 1.0), rect(0.5, 0.0, 1.0, 1.0)];
    let unit = rect(0.0, 0.0, 1.0, 1.0);
    let check = |a: &[Part], b: &[Part], expected: Set| {
        assert_eq!(relation_within(&pieces(a), &pieces(b), 0.1), Ok(expected), "{a:?} to {b:?}");
        assert_eq!(relation_within(&pieces(b), &pieces(a), 0.1), Ok(expected.converse()), "{b:?} to {a:?}");
    };
    for (part, expected) in [
        (rect(1.05, 0.0, 2.0, 1.0), Set::EC),
        (rect(1.1, 0.0, 2.0, 1.0), Set::EC),
        (rect(1.11, 0.0, 2.0, 1.0), Set::DC),
        (rect(1.07, 1.07, 2.0, 2.0), Set::EC),
        (rect(1.08, 1.08, 2.0, 2.0), Set::DC),
        (rect(0.95, -1.0, 2.0, 2.0), Set::EC),
        (rect(0.85, -1.0, 2.0, 2.0), Set::PO),
        (rect(0.45, -1.0, 0.55, 2.0), Set::PO),
        (rect(0.5, 0.3, 1.05, 0.7), Set::TPP),
        (rect(0.5, 0.3, 0.95, 0.7), Set::TPP),
        (rect(0.45, 0.3, 0.85, 0.7), Set::NTPP),
        (rect(0.05, 0.05, 0.95, 0.95), Set::EQ),
        (rect(0.05, 0.0, 1.05, 1.0), Set::EQ),
    ] {
        for b in [vec![unit.clone()], as_polygon(&unit), halves.clone()] {
            check(std::slice::from_ref(&part), &b, expected);
            check(&as_polygon(&part), &b, expected);
        }
    }
    let gaps = [(3.15, Set::DC), (3.05, Set::EC), (2.95, Set::EC), (2.85, Set::PO), (1.15, Set::PO)];
    for (x, expected) in gaps.into_iter().chain([(1.05, Set::TPP), (0.95, Set::TPP), (0.85, Set::NTPP)]) {
        check(&[Part::Disc([x, 0.0], 1.0)], &[Part::Disc([0.0; 2], 2.0)], expected);
        check(
            &[Part::Disc([x, 0.0], 1.0)],
            &[Part::Disc([0.0; 2], 2.0), Part::Disc([-2.0, 0.0], 1.0)],
            expected,
        );
    }
    check(&[Part::Disc([0.05, 0.0], 1.0)], &[Part::Disc([0.0; 2], 1.0)], Set::EQ);
    assert_eq!(relation_within(&[unit.piece()], &[rect(1.05, 0.0, 2.0, 1.0).piece()], 0.0), Ok(Set::DC));
    assert!(relation_within(&[unit.piece()], &[unit.piece()], -1.0).is_err());
    assert!(relation_within(&[unit.piece()], &[rect(f64::NAN, 0.0, 2.0, 1.0).piece()], 0.1).is_err());
}
