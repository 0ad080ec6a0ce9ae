//! Holds shapes that move to the same shapes fixed. The two take different code: a fixed shape is prepared once and
//! indexed, and a moving one is compiled into the kernel's arithmetic, or put into the view of a ray.

use pars::model::RelationSet;
use rand::RngExt;
use rand::seq::IndexedRandom;
use vipars_base::keyed::Key;

use super::filter::solve;
use super::{POLICIES, for_seeds, load};

/// How many places each pair of shapes is tried in.
const PLACES: usize = 4;

/// A point on a grid of halves, so that sums are exact and shapes often touch.
fn grid_point(random: &mut Key, reach: i32) -> String {
    let [x, y] = [(); 2].map(|()| f64::from(random.random_range(-reach..=reach)) / 2.0);
    format!("({x}, {y})")
}

/// A shape in which `@` stands for its offset.
fn shape(random: &mut Key, may_be_union: bool) -> String {
    let at = format!("@ + {}", grid_point(random, 2));
    let [w, h] = [(); 2].map(|()| f64::from(random.random_range(1..6)) / 2.0);
    let polygon = |corners: &[(f64, f64)]| {
        let corners: Vec<_> = corners.iter().map(|(x, y)| format!("{at} + ({x}, {y})")).collect();
        format!("polygon([{}])", corners.join(", "))
    };
    match random.random_range(0..if may_be_union { 8 } else { 6 }) {
        0 | 1 => format!("circle({at}, {w})"),
        2 | 3 => format!("rect({at} - ({w}, {h}), {at} + ({h}, {w}))"),
        4 => polygon(&[(-w, -h), (w, 0.0), (0.0, h)]),
        5 => polygon(&[(-w, -h), (-w, h), (0.0, h), (0.0, 0.0), (w, 0.0), (w, -h)]),
        _ => format!("union({}, {})", shape(random, false), shape(random, false)),
    }
}

/// A model with one criterion for each question. It holds if moving shapes give the answer that fixed ones do.
fn program(seed: u64) -> String {
    let random = &mut Key::seed(seed);
    let offsets: Vec<_> = (0..PLACES).map(|_| grid_point(random, 4)).collect();
    // The second shape stays, moves with the first, or moves the other way.
    let (a, b) = (
        shape(random, true),
        shape(random, true).replace('@', ["(0, 0)", "(0, 0)", "@", "-@"].choose(random).unwrap()),
    );
    let (a, b) = if random.random() { (a, b) } else { (b, a) };
    let relations: Vec<_> = RelationSet::NAMES.sample(random, 3).copied().collect();
    // The point and the ray are off the grid, where rounding could decide whether a ray grazes a corner.
    let [x, y, direction] = [(); 3].map(|()| random.random_range(-3.0..3.0));
    let questions = [
        format!("(if DC({a}, {b}) then 1 else 0)"),
        format!("(if {{{}}}({a}, {b}) then 1 else 0)", relations.join(", ")),
        format!("(if within({a}, {b}) then 1 else 0)"),
        format!("distance({a}, {b})"),
        // Its answer is right to a fraction of a micrometre, so it is scaled to the tolerance of the others.
        format!("first_touch({a}, ({x}, {y}, {direction}), (0, 0, 0), {b}, {b}, 1) / 1000"),
        format!("distance(({x}, {y}), {a})"),
        format!("norm(nearest(({x}, {y}), {b}) - ({x}, {y}))"),
        format!("ray(({x}, {y}), {direction}, {a}, 5)"),
    ];
    let criteria = questions.sample(random, 2).enumerate().map(|(index, question)| {
        let fixed: Vec<_> = offsets.iter().map(|offset| question.replace('@', offset)).collect();
        let moving = question.replace('@', "offset");
        format!("criterion same{index}: abs({moving} - [{}][k]) < 1e-9\n", fixed.join(", "))
    });
    format!(
        "random k ~ choice({:?})\nprocess SYS = Set<offset, [{}][k]>\n{}",
        [1; PLACES],
        offsets.join(", "),
        criteria.collect::<String>()
    )
}

#[test]
fn generated_shapes_that_move_agree_with_the_same_shapes_fixed() {
    for_seeds(300, 20, |seed| {
        let text = program(seed);
        let solution = solve(&*load(&text)?, POLICIES[0]).unwrap_or_else(|cause| panic!("{cause}\n{text}"));
        for (index, criterion) in solution.criteria.iter().enumerate() {
            assert_eq!(criterion.probability(), Some(1.0), "same{index}\n{text}");
        }
        Ok(())
    });
}
