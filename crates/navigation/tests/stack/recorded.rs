//! Against what Nav2's own inflation layer and NavFn gave on its sample maps.

use std::sync::Arc;

use vipars_navigation::{Maps, Occupancy};
use vipars_testing::shared;

use crate::stack;

/// Each map's name, resolution, origin and threshold for free cells.
const MAPS: [(&str, f64, [f64; 2], f64); 3] = [
    ("depot", 0.05, [0.0, 0.0], 0.25),
    ("warehouse", 0.03, [-15.1, -25.0], 0.1),
    ("tb3_sandbox", 0.05, [-10.0, -10.0], 0.196),
];

/// The rows of a table that have a field with this text. Fields that are not numbers are NaN.
fn rows(table: &str, name: &str) -> Vec<Vec<f64>> {
    let numbers = |line: &str| line.split(',').map(|field| field.parse().unwrap_or(f64::NAN)).collect();
    table.lines().filter(|line| line.split(',').any(|field| field == name)).map(numbers).collect()
}

#[test]
fn costmaps_and_plans_agree_with_nav2() {
    let Some(folder) = shared("nav2/plans") else { return };
    let [costmaps, plans] =
        ["costmaps", "navfn"].map(|name| std::fs::read_to_string(format!("{folder}/{name}.csv")).unwrap());
    for (name, resolution, origin, free) in MAPS {
        let counts = &rows(&costmaps, name)[0];
        let (width, height) = (counts[1] as usize, counts[2] as usize);
        let image = std::fs::read(shared(&format!("maps/nav2/{name}.pgm")).unwrap()).unwrap();
        let occupancy = |&grey: &u8| match 1.0 - f64::from(grey) / 255.0 {
            darkness if darkness > 0.65 => Occupancy::OCCUPIED,
            darkness if darkness < free => 0,
            _ => Occupancy::UNKNOWN,
        };
        let cells =
            image[image.len() - width * height..].chunks(width).rev().flatten().map(occupancy).collect();
        let map = Arc::new(Occupancy { width, height, resolution, origin, cells });
        // The plans were recorded without a laser.
        let stack =
            stack(Maps { map, keep_out: None, speed: None }, &[("/global/obstacles/enabled", false.into())]);

        let (mut classes, mut sum) = ([0.0; 5], 0.0);
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x as f64, y as f64))) {
            let cost = stack
                .static_cost([origin[0] + (x + 0.5) * resolution, origin[1] + (y + 0.5) * resolution])
                .unwrap();
            classes[usize::from(cost.min(1) + cost.saturating_sub(252))] += 1.0;
            sum += if cost < 253 { f64::from(cost) } else { 0.0 };
        }
        // Nav2's wavefront differs from exact distances in a few cells, and the table says how many and how much.
        let (unlike, largest) = (counts[9], counts[10]);
        assert!(
            classes.iter().zip(&counts[3..8]).all(|(ours, real)| (ours - real).abs() <= unlike),
            "{name}: {classes:?}"
        );
        assert!((sum - counts[8]).abs() <= unlike * largest, "{name}: {sum}");

        let recorded = rows(&plans, name);
        assert_eq!(recorded.len(), 24);
        for row in recorded {
            let plan = stack.plan([row[3], row[4], 0.0], &[[row[5], row[6], 0.0]], &[], &[]);
            assert_eq!(plan.error, if row[7] == 1.0 { 0 } else { 208 }, "{name}: {row:?}");
            if plan.error == 0 {
                assert!((plan.length / row[8] - 1.0).abs() < 0.03, "{name}: {plan:?} for {row:?}");
                assert!(
                    (plan.end[0] - row[10]).hypot(plan.end[1] - row[11]) < 0.001,
                    "{name}: {plan:?} for {row:?}"
                );
            }
        }
    }
}
