//! Holds the filter's equally weighted points to closed forms.

use statrs::distribution::{ContinuousCDF, Normal};
use vipars_flow::Detail;
use vipars_flow::expr::Overflow;
use vipars_kernel::Executable;

use super::load;
use crate::filter::replicates::Replicates;
use crate::{Job, Options, statistics};

const POINTS: u64 = 65_536;
const ALPHA: f64 = 1e-4;

/// Asserts that each criterion's interval holds its truth. It gives the first one's variance as a share of the sampler's.
fn assert_holds(text: &str, truths: &[f64]) -> f64 {
    let (loaded, options) = (load(text).unwrap(), Options::default());
    let job = Job::new(&loaded).unwrap();
    let system = job.for_filter(Detail::Verdicts, Overflow::Speculative);
    let program = Executable::new(&system).unwrap();
    let mut replicates = Replicates::new(&job, &program, &options, false);
    assert!(replicates.add(POINTS, 32).is_ok());
    for (index, truth) in truths.iter().enumerate() {
        let found = replicates.estimate(index, ALPHA).holds;
        assert!((found.lower..=found.upper).contains(truth), "criterion {index}: {found:?} against {truth}");
    }
    let error = replicates.estimate(0, ALPHA).half_width() / statistics::critical_t(32, ALPHA);
    error * error * POINTS as f64 / (truths[0] * (1.0 - truths[0]))
}

#[test]
fn the_end_of_a_random_walk_is_found_with_far_less_variance_than_by_sampling() {
    let text = "random bias ~ normal(0, 0.1)
        process Walk<x> = Set<sum, x>; Delay<tick>; Ran<normal(bias, 1)><step>; Walk<x + step>
        process SYS = Walk<0>
        criterion c: eventually [5 s, 5 s] sum < 4";
    let share = assert_holds(text, &[Normal::new(0.0, f64::sqrt(25.0 + 50.0)).unwrap().cdf(4.0)]);
    assert!(share < 0.25, "{share}");
}

#[test]
fn noise_stays_independent_when_points_skip_ticks_draw_twice_and_change_lanes() {
    // Each point takes 12 steps at moments of its own, so the kernel gathers and sorts them.
    let text = "signal sum = (0, 0)  signal squares = 0
        process Walk<n> = if n == 12 then Stop else (
            Ran<normal((0, 0), 1)><step>; Set<sum, sum + step>; Set<squares, squares + dot(step, step)>;
            Ran<choice([1, 2, 0, 1])><wait>; Delay<wait * tick>; Walk<n + 1>)
        process Mission = Walk<0>
        process SYS = Mission
        criterion sideways: eventually [0, 4 s] (done and sum.x + sum.y < 3)
        criterion near: eventually [0, 4 s] (done and dot(sum, sum) < 24)
        criterion calm: eventually [0, 4 s] (done and squares < 24)";
    let chi_squared = statrs::distribution::ChiSquared::new(24.0).unwrap();
    assert_holds(
        text,
        &[Normal::new(0.0, f64::sqrt(24.0)).unwrap().cdf(3.0), 1.0 - (-1f64).exp(), chi_squared.cdf(24.0)],
    );
}
