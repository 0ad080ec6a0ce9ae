//! Measures over many instants, and the distance between regions, against answers worked out by hand.

use serde_json::Value;

use crate::support::Scratch;

fn verify(model: &str, engine: &str) -> Value {
    let arguments = ["verify", "m.pars", "--json", "--seed", "1", "--engine", engine];
    Scratch::new().with("m.pars", model).run(&arguments).json()
}

/// Holds the mean of each measure, in order, to four standard errors.
#[track_caller]
fn assert_means(result: &Value, means: &[f64]) {
    let measures = result["measures"].as_array().unwrap();
    assert_eq!(measures.len(), means.len());
    for (measure, mean) in measures.iter().zip(means) {
        let allowed = 4.0 * measure["standard_error"].as_f64().unwrap() + 1e-9;
        assert!((measure["mean"].as_f64().unwrap() - mean).abs() <= allowed, "{measure}, not {mean}");
        assert!(measure["never"].as_f64().unwrap() < 1e-12, "{measure}");
    }
}

#[test]
fn a_random_walk_has_its_extremes_and_sums() {
    let model = "signal x = 0
        set horizon = 0.4 s
        process SYS = Delay<tick>; Ran<bernoulli(0.5)><up>; Set<x, x + (if up then 1 else -1)>; SYS
        measure top: greatest x
        measure bottom: least (x + 1) * 2
        measure squares: sum x ^ 2
        measure instants: sum 1 until x == 1 or x == -2
        measure last: greatest time until x == 1 or x == -2
        measure opposite: greatest -x until true";
    // By reflection, the greatest of four steps is 0, 1, 2, 3 or 4 in 6, 4, 4, 1 and 1 of the 16 walks. The mean square
    // after n steps is n. A walk is still between -2 and 1 after n steps with the chance 1 / 2^n.
    let top = 19.0 / 16.0;
    let instants = 2.0 + 0.5 + 0.25 + 0.125;
    for engine in ["sample", "filter"] {
        assert_means(
            &verify(model, engine),
            &[top, 2.0 - 2.0 * top, 10.0, instants, (instants - 1.0) / 10.0, 0.0],
        );
    }
}

#[test]
fn the_least_distance_is_that_of_the_closest_approach() {
    let scene = "random lane ~ uniform(0, 1)
        set horizon = 5 s
        process Drive = Set<position, (time, lane)>; Delay<tick>; Drive
        process SYS = Drive | Delay<1 s>
        region disc = circle(position, 0.25)
        region box = polygon([position + polar(0.5, k * 90 deg) for k in range(4)])
        region post = polygon([(3, 2), (4, 3), (2, 3)])
        measure of_disc: least distance(disc, post)
        measure of_box: least distance(post, box)
        measure indirect: least 1 * distance(box, union(post, empty))
        measure early: least distance(box, rect((3, -9), (4, 9))) until time >= 1 s
        measure oncoming: least distance(box, circle((6 - time, -1), 0.25))
        measure touching: least distance(box, rect((3, -9), (4, 9)))
        measure of_nothing: least distance(disc, empty)";
    for engine in ["sample", "filter"] {
        assert_means(&verify(scene, engine), &[1.25, 1.0, 1.0, 1.5, 0.75, 0.0, 1e9]);
    }
}

#[test]
fn the_words_of_aggregates_are_still_names() {
    let model = "param least = 5  param greatest = 7  set horizon = 1 s
        fn twice(sum) = 2 * sum
        process SYS = Stop
        measure a: least - 1 when true
        measure b: greatest when true
        measure c: sum([least, 1]) when true
        measure d: least least
        measure e: sum(twice(greatest)) until time >= 0.1 s
        measure sum: greatest if time > 0.5 s then greatest else least";
    assert_means(&verify(model, "sample"), &[4.0, 7.0, 6.0, 5.0, 28.0, 7.0]);
}

#[test]
fn a_measure_in_a_wrong_form_is_shown_the_right_ones() {
    for measure in ["least time when done", "min time until done", "sum([1, 2])", "time until done"] {
        let scratch = Scratch::new().with("m.pars", format!("process SYS = Stop\nmeasure m: {measure}\n"));
        scratch.run(&["check", "m.pars"]).assert_refused(&["measure name: least value until condition"]);
    }
}
