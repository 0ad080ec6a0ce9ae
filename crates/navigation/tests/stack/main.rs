//! The costmaps, the planner, Pure Pursuit and the collision monitor, against closed forms and Nav2's own results.

mod following;
mod marks;
mod monitor;
mod plans;
mod properties;
mod recorded;

use std::sync::Arc;

use serde_json::Value;
use vipars_navigation::{Maps, Mark, Occupancy, Outline, Point, Pose, Situation, Stack, Thing};

/// Nav2 Jazzy's shipped costmaps and planner, with Pure Pursuit's defaults. Each change is a JSON pointer and a value.
fn settings(changes: &[(&str, Value)]) -> vipars_navigation::Settings {
    let mut settings: Value = serde_json::from_str(include_str!("settings.json")).unwrap();
    for (pointer, value) in changes {
        *settings.pointer_mut(pointer).unwrap() = value.clone();
    }
    serde_json::from_value(settings).unwrap()
}

/// A map with its corner at the origin and cells of 5 cm, whose occupancy is a function of each cell's centre.
fn map(width: f64, height: f64, occupancy: impl Fn(Point) -> u8) -> Arc<Occupancy> {
    let [width, height] = [width, height].map(|side| (side / 0.05).round() as usize);
    let centre = |cell: usize| [cell % width, cell / width].map(|i| (i as f64 + 0.5) * 0.05);
    let cells = (0..width * height).map(|cell| occupancy(centre(cell))).collect();
    Arc::new(Occupancy { width, height, resolution: 0.05, origin: [0.0; 2], cells })
}

/// A room of 16 by 10 m with walls around it, and wherever `is_wall` says.
fn room(is_wall: impl Fn(Point) -> bool) -> Maps {
    let is_inside = |[x, y]: Point| (0.1..15.9).contains(&x) && (0.1..9.9).contains(&y);
    let map =
        map(16.0, 10.0, |point| if is_wall(point) || !is_inside(point) { Occupancy::OCCUPIED } else { 0 });
    Maps { map, keep_out: None, speed: None }
}

fn stack(maps: Maps, changes: &[(&str, Value)]) -> Stack {
    Stack::new(maps, settings(changes)).unwrap()
}

/// A wall across the room at x = 8, with doors of 1.6 m around y = 2 and y = 8.
fn two_doors([x, y]: Point) -> bool {
    (7.8..8.2).contains(&x) && (y - 2.0).abs() > 0.8 && (y - 8.0).abs() > 0.8
}

fn disc(centre: Point, radius: f64) -> Thing<'static> {
    Thing { present: true, outline: Outline::Disc { centre, radius } }
}

/// The mark of a thing that has been seen from all sides.
fn whole([x, y]: Point) -> Mark {
    [x, y, ((1u64 << 52) - 1) as f64]
}

fn localised<'a>(pose: Pose, things: &'a [Thing<'a>]) -> Situation<'a> {
    Situation { truth: pose, belief: pose, things }
}

/// Seeded numbers that are spread evenly over a range (SplitMix64).
struct Draws(u64);

impl Draws {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * (z >> 11) as f64 / (1u64 << 53) as f64
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0.0, choices.len() as f64) as usize].clone()
    }
}
