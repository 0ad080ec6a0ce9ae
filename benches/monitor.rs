//! The workloads of Lazarovski's thesis: many formulas over one stream, and the closure of a dense scene.
//!
//!     cargo bench --bench monitor

use std::time::{Duration, Instant};

use vipars::monitor::{Monitor, Options, Time, Verdict};
use vipars_base::RelationSet;

const FORMULAS: usize = 5000;
const STATES: i64 = 1100;

/// The least of a few timings, since other work on the machine only adds to them.
fn best(mut work: impl FnMut() -> Duration) -> f64 {
    (0..5).map(|_| work()).min().unwrap_or_default().as_secs_f64() * 1e3
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Milliseconds a state, where the atoms are true at one state in `period`.
fn formulas(period: i64, margins: bool) -> f64 {
    let options = Options { margins, ..Options::default() };
    let mut monitor = Monitor::new(options);
    for index in 0..FORMULAS {
        let formula =
            format!("always eventually [0, {}] x > {}", 1000 + index, index as f64 / FORMULAS as f64);
        monitor.add(&index.to_string(), &formula).unwrap();
    }
    let mut states = 0..;
    let mut push = |state: i64| {
        monitor.push(Time::from_millis(100 * state), [("x", f64::from(state % period == 0))]).unwrap()
    };
    let time = best(|| timed(|| states.by_ref().take(STATES as usize).for_each(&mut push)));
    assert!(monitor.outcomes().iter().all(|outcome| outcome.verdict == Verdict::Pending));
    time / STATES as f64
}

/// Discs in a unit square, so large that about half of the pairs meet.
fn discs(count: usize) -> Vec<[f64; 3]> {
    let spread = |index: usize, step: f64| (index as f64 * step).fract();
    (1..=count)
        .map(|index| {
            [
                spread(index, 0.754_877_666),
                spread(index, 0.569_840_291),
                0.02 + 0.45 * spread(index, 0.414_213_562),
            ]
        })
        .collect()
}

fn relation([x, y, r]: [f64; 3], [u, v, s]: [f64; 3]) -> RelationSet {
    match (x - u).hypot(y - v) {
        distance if distance > r + s => RelationSet::DC,
        distance if distance < s - r => RelationSet::NTPP,
        distance if distance < r - s => RelationSet::NTPPI,
        _ => RelationSet::PO,
    }
}

/// Where the first disc is at a step. It jumps, so that most of its relations change.
fn moved(step: usize) -> [f64; 3] {
    [(step as f64 * 0.37).fract(), (step as f64 * 0.61).fract(), 0.2]
}

/// Milliseconds for the closure from scratch, and after one region has moved.
fn closure(count: usize) -> [f64; 2] {
    let (discs, mut network) = (discs(count), vipars_logic::network::Network::default());
    let scratch = best(|| {
        network = vipars_logic::network::Network::default();
        for a in 0..count {
            network.add_region();
            (0..a).for_each(|b| _ = network.give((a as u32, b as u32, relation(discs[a], discs[b]))));
        }
        timed(|| assert!(network.close()))
    });
    let mut update = |step| {
        (1..count).for_each(|b| _ = network.give((0, b as u32, relation(moved(step), discs[b]))));
        timed(|| assert!(network.close()))
    };
    [scratch, best(|| (0..50).map(&mut update).sum::<Duration>() / 50)]
}

/// The same through a monitor, which also compares the shapes, and infers where a load on the moving disc is.
fn scene(count: usize) -> [f64; 2] {
    let mut spec =
        "region r0 = circle((x, y), 0.2)\nrelation NTPP(load, r0)\nformula f: always not EQ(load, r0)\n"
            .to_owned();
    for (index, [x, y, radius]) in discs(count).into_iter().enumerate().skip(1) {
        spec += &format!("region r{index} = circle(({x}, {y}), {radius})\n");
    }
    let mut monitor = Monitor::new(Options::default());
    let push = |monitor: &mut Monitor, step: usize| {
        timed(|| {
            monitor.push(Time::from_millis(step as i64), ["x", "y"].into_iter().zip(moved(step))).unwrap()
        })
    };
    let scratch = best(|| {
        monitor = Monitor::new(Options::default());
        monitor.declare("scene", &spec).unwrap();
        push(&mut monitor, 0)
    });
    let mut steps = 1..;
    let update = best(|| steps.by_ref().take(50).map(|step| push(&mut monitor, step)).sum::<Duration>() / 50);
    assert_eq!(monitor.outcomes()[0].unknown_samples, 0);
    [scratch, update]
}

fn main() {
    println!("{FORMULAS} formulas with distinct bounds and atoms, ms a state");
    for (name, period) in [("always true", 1), ("alternating", 2), ("true every 11th", 11)] {
        println!("  {name:16} {:.3}   with margins {:.3}", formulas(period, false), formulas(period, true));
    }
    println!("a dense scene of discs, ms");
    for (name, measure) in [("closure", closure as fn(usize) -> [f64; 2]), ("whole sample", scene)] {
        for count in [100, 1000] {
            let [scratch, update] = measure(count);
            println!(
                "  {name:12} {count:4}: from scratch {scratch:.3}, one moved {update:.4}, ratio {:.0}",
                scratch / update
            );
        }
    }
}
