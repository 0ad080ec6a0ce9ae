//! Distance, nearest point, range and margin against brute force, and batches against single queries.

use approx::assert_abs_diff_eq;
use vipars_base::simd::on_each_instruction_set;

use super::super::FAR;
use super::*;

/// One scene for each way of storing solids: few, under a tree, large polygons, and maps.
fn scenes(rng: &mut TestRng) -> Vec<(Shape, Vec<Part>)> {
    let mut scenes = Vec::new();
    for (count, size, corners) in [(1, 4.0, 9), (12, 2.0, 9), (200, 0.4, 6), (5, 3.0, 150)] {
        let parts: Vec<_> = (0..count).map(|_| Part::random(rng, 6.0, size, corners)).collect();
        scenes.push((shape(&parts), parts));
    }
    scenes.extend(
        [(false, 0.02), (true, 0.02), (true, 0.6)].map(|(turned, density)| random_map(rng, turned, density)),
    );
    let nested = [1, 2, 5].map(|i| &scenes[i]);
    let all = Shape::new(&nested.map(|scene| Piece::Shape(&scene.0))).unwrap();
    scenes.push((all, nested.iter().flat_map(|scene| scene.1.clone()).collect()));
    scenes
}

#[test]
fn queries_agree_with_brute_force() {
    let rng = &mut seeded(1);
    for (shape, parts) in (0..3).flat_map(|_| scenes(rng)).collect::<Vec<_>>() {
        let distance = |p| parts.iter().map(|part| part.signed(p)).fold(f64::INFINITY, f64::min).max(0.0);
        for _ in 0..150 {
            let (p, direction) = (point(rng, 8.0), polar([0.0; 2], 1.0, between(rng, 0.0, TAU)));
            let expected = distance(p);
            assert_abs_diff_eq!(shape.distance(p), expected, epsilon = 1e-12);
            let nearest = shape.nearest(p);
            assert_abs_diff_eq!(apart(p, nearest), expected, epsilon = 1e-12);
            assert!(distance(nearest) < 1e-12);
            let limit = between(rng, 0.0, 20.0);
            let range = parts.iter().map(|part| part.ray(p, direction)).fold(limit, f64::min);
            assert_abs_diff_eq!(shape.ray(p, direction, limit), range, epsilon = 1e-9);
            let margin = shape.margin(p);
            assert!(margin <= expected + 1e-12);
            // A map's is loose by a cell's diagonal and a step, and off the image by a right angle's short cut.
            assert!(expected == 0.0 || margin >= (expected - 0.42).max(0.0) / 2.0_f64.sqrt(), "{p:?}");
            if margin < 0.0 {
                assert!((0..12).all(|i| distance(polar(p, -margin, f64::from(i))) < 1e-12));
            }
        }
    }
}

#[test]
fn batches_equal_single_queries_whatever_other_lanes_hold() {
    const LANES: usize = 256;
    const GARBAGE: [f64; 8] =
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, -1e300, 5e-324, 0.0, -0.0];
    let rng = &mut seeded(2);
    let mut shapes: Vec<_> = scenes(rng).into_iter().map(|(shape, _)| shape).collect();
    shapes.push(shape(&[]));
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    for (shape, garbage) in shapes.iter().flat_map(|shape| [0.0, 0.1, 0.1, 0.7].map(|share| (shape, share))) {
        let angles: Vec<f64> = (0..LANES).map(|_| between(rng, 0.0, TAU)).collect();
        let [x, y, u, v, max] = [0, 1, 2, 3, 4].map(|column| -> Vec<f64> {
            let value = |angle: &f64| match column {
                _ if rng.random_bool(garbage) => GARBAGE[rng.random_range(0..GARBAGE.len())],
                2 => angle.cos(),
                3 => angle.sin(),
                _ => between(rng, -8.0, 8.0),
            };
            angles.iter().map(value).collect()
        });
        let wanted = [u64::MAX, 0, rng.random(), 1 << 63];
        let [mut distances, mut margins, mut near_x, mut near_y, mut ranges] = [[0.0; LANES]; 5];
        shape.distances(&wanted, [&x, &y], &mut distances);
        shape.margins(&wanted, [&x, &y], &mut margins);
        shape.nearests(&wanted, [&x, &y], [&mut near_x, &mut near_y]);
        shape.rays(&wanted, [&x, &y], [&u, &v], &max, &mut ranges);
        for i in (0..LANES).filter(|i| wanted[i / 64] >> (i % 64) & 1 == 1) {
            let p = [x[i], y[i]];
            assert!(same(distances[i], shape.distance(p)) && same(margins[i], shape.margin(p)), "{p:?}");
            assert!(same(near_x[i], shape.nearest(p)[0]) && same(near_y[i], shape.nearest(p)[1]), "{p:?}");
            assert!(same(ranges[i], shape.ray(p, [u[i], v[i]], max[i])), "{p:?}");
        }
    }
}

#[test]
fn batches_on_discs_and_rectangles_agree_with_brute_force() {
    const LANES: usize = 256;
    let rng = &mut seeded(4);
    // The points lie all over the scene, or so close together that most solids are passed over.
    for (count, spread) in
        [1, 2, 5, 20].into_iter().flat_map(|count| [8.0, 1.0, 0.2, 0.2].map(|spread| (count, spread)))
    {
        let parts = std::iter::repeat_with(|| Part::random(rng, 4.0, 2.0, 3));
        let parts: Vec<_> = parts.filter(|part| !matches!(part, Part::Polygon(..))).take(count).collect();
        let (shape, reach, middle) = (shape(&parts), between(rng, 0.1, 1.5), point(rng, 4.0));
        assert!(shape.is_plain());
        let wanted = [u64::MAX, 0, rng.random(), 1 << 63];
        let is_wanted = |lane: &usize| wanted[lane / 64] >> (lane % 64) & 1 == 1;
        let [x, y] = middle.map(|middle| -> Vec<_> {
            let value = |lane| {
                if is_wanted(&lane) || lane % 2 == 0 {
                    middle + between(rng, -spread, spread)
                } else {
                    f64::NAN
                }
            };
            (0..LANES).map(value).collect()
        });
        on_each_instruction_set(|| {
            let (mut clear, [mut near_x, mut near_y]) = ([0; 4], [[0.0; LANES]; 2]);
            shape.clears(&wanted, [&x, &y], reach, &mut clear);
            shape.nearests(&wanted, [&x, &y], [&mut near_x, &mut near_y]);
            for lane in (0..LANES).filter(is_wanted) {
                let p = [x[lane], y[lane]];
                let gap = parts.iter().map(|part| part.signed(p)).fold(f64::INFINITY, f64::min);
                assert_eq!(clear[lane / 64] >> (lane % 64) & 1 == 1, gap > reach, "{p:?}");
                assert_abs_diff_eq!(apart(p, [near_x[lane], near_y[lane]]), gap.max(0.0), epsilon = 1e-12);
                assert_eq!([near_x[lane], near_y[lane]], shape.nearest(p));
            }
        });
    }
}

#[test]
fn rays_along_the_lines_of_a_map_touch_the_cells_on_both_sides() {
    let rng = &mut seeded(3);
    let (map, squares) = random_map(rng, false, 0.05);
    let squares = shape(&squares);
    for _ in 0..2000 {
        let p = point(rng, 5.0).map(|coordinate| (coordinate * 8.0).round() / 8.0);
        for direction in [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]] {
            assert_abs_diff_eq!(
                map.ray(p, direction, 30.0),
                squares.ray(p, direction, 30.0),
                epsilon = 1e-12
            );
        }
        assert_abs_diff_eq!(map.distance(p), squares.distance(p), epsilon = 1e-12);
    }
}

#[test]
fn batches_of_rays_that_graze_the_corners_of_cells_equal_single_queries() {
    const LANES: usize = 2560;
    let rng = &mut seeded(5);
    for turned in [false, false, true] {
        let (map, squares) = random_map(rng, turned, 0.05);
        let corners: Vec<_> = squares.iter().flat_map(Part::edges).map(|edge| edge[0]).collect();
        let rays = (0..LANES).map(|_| {
            let (p, corner) = (point(rng, 4.0), corners[rng.random_range(0..corners.len())]);
            let miss = between(rng, -1.0, 1.0) * 10f64.powi(rng.random_range(-12..0));
            let [u, v] = polar([0.0; 2], 1.0, (corner[1] - p[1]).atan2(corner[0] - p[0]) + miss);
            [p[0], p[1], u, v, apart(p, corner) * [1.0, 0.9, 3.0][rng.random_range(0..3)]]
        });
        let rays: Vec<_> = rays.collect();
        let [x, y, u, v, max] =
            [0, 1, 2, 3, 4].map(|column| Vec::from_iter(rays.iter().map(|ray| ray[column])));
        let expected = Vec::from_iter(rays.iter().map(|&[x, y, u, v, max]| map.ray([x, y], [u, v], max)));
        on_each_instruction_set(|| {
            let mut ranges = vec![0.0; LANES];
            map.rays(&[u64::MAX; LANES / 64], [&x, &y], [&u, &v], &max, &mut ranges);
            (0..LANES).for_each(|lane| assert_eq!(ranges[lane], expected[lane], "{:?}", rays[lane]));
        });
    }
}

#[test]
fn a_thin_wall_stops_rays_across_it_and_along_it() {
    let wall = shape(&[Part::Rect([2.0, -1.0], [2.0, 1.0])]);
    assert_eq!(wall.ray([0.0, 0.0], [1.0, 0.0], 9.0), 2.0);
    assert_eq!(wall.ray([2.0, -4.0], [0.0, 1.0], 9.0), 3.0);
    assert_eq!(wall.ray([0.0, 0.0], [-1.0, 0.0], 9.0), 9.0);
    assert_eq!(wall.distance([5.0, 5.0]), 5.0);
}

#[test]
fn everything_is_far_from_nothing() {
    let empty = shape(&[]);
    assert_eq!((empty.bounds(), empty.distance([1.0, 2.0])), (None, FAR));
    assert_eq!(empty.nearest([1.0, 2.0]), [1.0 + FAR, 2.0]);
    assert_eq!(empty.ray([1.0, 2.0], [1.0, 0.0], 7.0), 7.0);
}

#[test]
fn bad_pieces_are_refused_with_their_cause() {
    let square = |lo: f64, hi: f64| vec![[lo, lo], [hi, lo], [hi, hi], [lo, hi]];
    for (part, cause) in [
        (Part::Disc([0.0, 0.0], -1.0), "negative radius, -1"),
        (Part::Disc([0.0, 0.0], f64::NAN), "must be finite"),
        (Part::Rect([0.0, f64::NAN], [1.0, 1.0]), "not (0, NaN)"),
        (Part::polygon(&[vec![[0.0, 0.0], [1.0, 1.0]]]), "needs 3 distinct points"),
        (Part::polygon(&[vec![]]), "needs 3 distinct points"),
        (Part::polygon(&[vec![[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]]]), "has no area"),
        (Part::polygon(&[vec![[0.0, 0.0], [1.0, 1.0], [1.0, 0.0], [0.0, 1.0]]]), "crosses or touches itself"),
        (Part::polygon(&[square(0.0, 4.0), square(3.0, 5.0)]), "is not inside the outline"),
        (Part::polygon(&[square(0.0, 9.0), square(1.0, 3.0), square(2.0, 4.0)]), "overlaps hole 1"),
        (Part::polygon(&[square(0.0, 4.0), square(0.0, 1.0)]), "only at points"),
    ] {
        let error = Shape::new(&[part.piece()]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
