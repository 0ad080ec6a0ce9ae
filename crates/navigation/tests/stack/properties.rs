use std::sync::Arc;

use serde_json::json;
use vipars_navigation::{
    Cycle, Following, MEMORY, Maps, Occupancy, Outline, Pose, Route, Situation, Stack, Thing,
};

use crate::monitor::zone;
use crate::{Draws, disc, room, stack, two_doors, whole};

/// Every number that the stack gives in one cycle of a run.
fn cycle(
    stack: &Stack,
    situation: Situation,
    goals: &[Pose],
    marks: &mut [[f64; 3]],
    stale: Option<[f64; 2]>,
) -> Vec<f64> {
    let (things, mut local_marks) = (situation.things, marks.to_vec());
    stack.mark_global(&situation, marks);
    stack.mark_local(&situation, &mut local_marks);
    let plan = stack.plan(situation.belief, goals, marks, things);
    let route = Route { key: stale.unwrap_or(plan.key), goals, marks, things };
    let mut state = Following { place: stale.map_or(0.0, |key| key[1]), memory: [0.0; MEMORY] };
    let velocity = [0.3, 0.0, 0.2];
    let command = stack.follow(
        &route,
        &Cycle { situation, local_marks: &local_marks, velocity, is_new_path: true, seed: 0 },
        &mut state,
    );
    let mut points = [[0.0; 2]; 16];
    stack.sample_path(&route, &mut points);
    let checks = [
        stack.is_path_valid(&route, situation.belief, marks),
        stack.is_motion_clear(&situation, &local_marks, situation.belief, 2.0),
    ];
    let parts: [&[f64]; 9] = [
        &[plan.error.into(), plan.length, plan.unknown_length, command.remaining, state.place],
        &plan.key,
        &plan.end,
        &command.velocity,
        &stack.monitor(&situation, velocity),
        &checks.map(|holds| u8::from(holds).into()),
        points.as_flattened(),
        marks.as_flattened(),
        local_marks.as_flattened(),
    ];
    parts.concat()
}

/// A robot comes up to a door in which a disc may stand.
fn approach(stack: &Stack, seed: u64) -> Vec<f64> {
    let mut draws = Draws(seed);
    let things = [disc([draws.between(7.4, 8.0), draws.between(1.7, 2.3)], draws.one_of(&[0.15, 0.7]))];
    let mut marks = [[0.0; 3]];
    let at = |x| {
        let truth = [x, draws.one_of(&[1.9, 2.0]), 0.1];
        cycle(
            stack,
            Situation { truth, belief: truth, things: &things },
            &[[13.0, 2.0, 0.0]],
            &mut marks,
            None,
        )
    };
    [4.0, 5.5, 6.3].map(at).concat()
}

#[test]
fn neither_eviction_nor_order_nor_threads_change_a_bit() {
    const RUNS: u64 = 8;
    let new = || stack(room(two_doors), &[]);
    let (roomy, shared) = (new(), new());
    let expected: Vec<_> = (0..RUNS).map(|seed| approach(&roomy, seed)).collect();
    let check =
        |stack: &Stack, seed: u64| assert_eq!(approach(stack, seed), expected[seed as usize], "run {seed}");
    for bytes in [0, 1 << 20] {
        let cramped = new();
        cramped.limit_memory(bytes);
        (0..RUNS).rev().for_each(|seed| check(&cramped, seed));
    }
    shared.limit_memory(2 << 20);
    std::thread::scope(|scope| {
        for first in 0..4 {
            let (shared, check) = (&shared, &check);
            scope.spawn(move || (0..RUNS).for_each(|i| check(shared, (first + i) % RUNS)));
        }
    });
}

#[test]
fn odd_input_gives_finite_results() {
    let mut draws = Draws(2);
    for _ in 0..150 {
        let [width, height] = [(); 2].map(|()| draws.one_of(&[1, 2, 3, 7, 40, 130, 130, 130]));
        let (resolution, share) =
            (draws.one_of(&[0.02, 0.05, 0.05, 0.5]), draws.one_of(&[0.0, 0.001, 0.01, 0.3]));
        let mut grid = || {
            let cell =
                |_| if draws.between(0.0, 1.0) < share { draws.one_of(&[100, 100, 255, 50]) } else { 0 };
            Arc::new(Occupancy {
                width,
                height,
                resolution,
                origin: [0.0; 2],
                cells: (0..width * height).map(cell).collect(),
            })
        };
        let maps = Maps { map: grid(), keep_out: Some(grid()), speed: Some(grid()) };
        let (radius, inflation) =
            (json!(draws.one_of(&[0.0, 0.1, 0.22])), json!(draws.one_of(&[0.0, 0.1, 0.7])));
        let changes = [
            ("/global/robot_radius", radius.clone()),
            (
                "/global/footprint",
                draws.one_of(&[json!([]), json!([]), json!([[0.1, 0], [0.3, 0], [0.2, 0]])]),
            ),
            ("/local/robot_radius", radius),
            ("/local/footprint_padding", json!(draws.one_of(&[0.0, 0.01]))),
            ("/global/inflation/inflation_radius", inflation.clone()),
            ("/local/inflation/inflation_radius", inflation),
            ("/local/static_layer", json!(draws.one_of(&[false, true]))),
            ("/local/keepout_filter", json!(draws.one_of(&[false, true]))),
            ("/planner/tolerance", json!(draws.one_of(&[0.0, 0.5]))),
            ("/planner/allow_unknown", json!(draws.one_of(&[false, true]))),
            ("/controller/rpp/lookahead_dist", json!(draws.one_of(&[0.0, 0.6, 50.0]))),
            ("/scan/beams", json!(draws.one_of(&[1, 360]))),
            ("/scan/field", json!(draws.one_of(&[0.0, 3.0, 7.0, 7.0]))),
            ("/monitor/zones", json!([zone("approach", "footprint"), zone("slowdown", "polygon")])),
        ];
        let stack = stack(maps, &changes);
        let mut number = |most: f64| match draws.between(0.0, 1.0) {
            ..0.95 => draws.between(0.0, most),
            _ => draws.one_of(&[0.0, most, -1.0, 1e6, -1e18, 1e300]),
        };
        let [width, height] = [width, height].map(|cells| cells as f64 * resolution);
        let goals = [(); 2].map(|()| [number(width), number(height), number(7.0)]);
        for i in 0..12 {
            let [a, b, c, d] = [(); 4].map(|()| [number(width), number(height)]);
            let (corners, truth) = ([a, b, c], [d[0], d[1], number(7.0)]);
            let outlines = [
                Outline::Polygon(&corners[..i % 4]),
                Outline::Rect { corner: a, opposite: [a[0] + number(1.0), a[1] + number(1.0)] },
            ];
            let things =
                [disc(c, number(1.0)), disc(b, 0.0), Thing { present: true, outline: outlines[i % 2] }];
            let belief = if i % 3 == 0 { [number(width), number(height), number(7.0)] } else { truth };
            let mut marks = [whole(c), whole(b), [a[0], a[1], number(1e15)]];
            let stale = (i % 4 == 3).then(|| [number(1e4), number(8.0)]);
            let results = cycle(
                &stack,
                Situation { truth, belief, things: &things },
                &goals[..(i + 1) % 3],
                &mut marks,
                stale,
            );
            assert!(results.iter().all(|x| x.is_finite()), "{results:?} at {truth:?} among {things:?}");
        }
    }
}
