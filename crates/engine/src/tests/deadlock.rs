//! Holds the test for deadlock to what runs go on to do, on generated programs that poll signals and wait on ports.

use rand::RngExt;
use vipars_base::keyed::Key;
use vipars_flow::expr::Slot;

use super::kernel::check_generated;
use super::{for_seeds, load};
use crate::Job;
use crate::interpreter::Interpreter;
use crate::trial::Waits;

/// A mission of two branches beside three other processes, any of which may cut others short.
fn program(seed: u64) -> String {
    let mut random = Key::seed(seed);
    let mut pick = |options: &[&'static str]| options[random.random_range(0..options.len())];
    let mut text = "signal a = 0  signal b = 0
        process AwaitA<k> = if a == k then Stop else (Delay<tick>; AwaitA<k>)
        process AwaitB = Cond<(b > 0 and time > 0.25)>; Set<b, b - 1> | Cond<(b <= 0 or time <= 0.25)>; Delay<tick>; AwaitB
        process Mission = M0 JOIN M1
        criterion free: always [0, 1.5 s] not deadlock
        criterion ends: eventually [0, 1 s] done\n"
        .replace("JOIN", pick(&["&", "&", "|", "#", ";"]));
    let steps = [
        "AwaitA<1>",
        "AwaitA<2>",
        "AwaitB",
        "Set<a, 1>",
        "Set<a, 2>",
        "Set<b, b + 1>",
        "In<p>",
        "Out<p, 1>",
        "In<q>",
        "Out<q, 1>",
        "Delay<2 * tick>",
        "(AwaitB # Delay<tick>)",
        "(In<p> # AwaitA<1>)",
        "Cond<(a != 2)>",
        "Ran<bernoulli(0.5)><c>; (if c then Set<b, 1> else Stop)",
        "(if a == 1 then Out<q, 1> else Stop)",
    ];
    for name in ["M0", "M1", "W0", "W1", "W2"] {
        let end =
            if name < "W" { pick(&["", "", "", "; At<b, 0>"]) } else { pick(&["", "; Delay<tick>; SELF"]) };
        text +=
            &format!("process {name} = {}; {}{}\n", pick(&steps), pick(&steps), end.replace("SELF", name));
    }
    let [first, second, third] = [(); 3].map(|()| pick(&["|", "|", "|", "|", "&", "#"]));
    // No port may be left without a writer.
    text + &format!(
        "process SYS = ((W0 {first} Mission) {second} (W1 {third} W2)) | (Out<p, 1> # Out<q, 1> # Delay<tick>)"
    )
}

#[test]
fn generated_missions_in_deadlock_never_go_on_and_the_kernel_agrees() {
    let mut deadlocks = 0;
    for_seeds(150, 4, |seed| {
        let text = program(seed);
        check_generated(&text, seed)?;
        let loaded = load(&text)?;
        let job = Job::new(&loaded).unwrap();
        let system = job.whole();
        for run in 0..2 {
            let (mut run, mut waits, mut stuck) =
                (Interpreter::new(&job, &system, 7, run), Waits::default(), None);
            for _ in 0..40 {
                let mut events = Vec::new();
                run.step(Some(&mut events)).unwrap();
                waits.update(&mut run, &system, &events);
                let now: Vec<_> =
                    waits.all().filter(|own| own.0.in_mission).map(|own| (own.0.key, own.1)).collect();
                assert!(stuck.as_ref().is_none_or(|stuck| *stuck == now && !run.has_ended()), "{text}");
                stuck = run.is(Slot::Deadlock).then_some(now);
            }
            deadlocks += u32::from(stuck.is_some());
        }
        Ok(())
    });
    assert!(deadlocks > 0, "no run came into deadlock");
}
