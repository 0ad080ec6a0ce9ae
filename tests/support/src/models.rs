//! Small models whose probabilities have closed forms.

/// A cart runs along the x axis at a pace between 0.5 and 1.5 m/s, so it has come 10 m by the time t with
/// probability 1.5 - 10 / t. Its lane is off by a normal error, and it grazes the post if that is above 0.3 m.
pub const CART: &str = "// A cart on a yard.
param error = 0.2 m   // How far off its lane it is.
param idle = 7        // Nothing reads this.
param deadline = 12.5 s
random pace ~ uniform(0.5, 1.5)
random lane ~ normal(0, error)
region post = rect((4, 0.5), (5, 3))
region robot = circle(position, 0.2 m)
signal battery = 1
process Drive = Set<position, (pace * time, lane)>; Set<battery, 1 - pace * time / 40>;
    if position.x >= 10 then Stop else (Delay<tick>; Drive)
process Unload = Delay<1 s>
process SYS = Drive; Unload
criterion clear >= 0.9: always [0, deadline] DC(robot, post)
criterion arrives >= 0.6: eventually [0, deadline] position.x >= 10
measure duration: time when done
";

/// Two coins are tossed. The criterion `ok` has the probability p · q.
pub const COINS: &str = "param p = 0.5\nparam q = 1\nparam place = (0, 0)\n\
                     process SYS = Ran<[bernoulli(p), bernoulli(q)]><c>; Cond<c[0] and c[1]>\n\
                     criterion ok >= 0.3: eventually [0, 1 s] done\n";

/// It succeeds with a chance for each tick, which the modeller has forgotten to scale by the tick. So it has 11 tries,
/// or 21 with half the tick.
pub const UNSCALED: &str = "param chance = 0.1  param sure = 0.9  random ready ~ bernoulli(sure)
process SYS = Ran<bernoulli(chance)><hit>; if hit then Stop else (Delay<tick>; SYS)
criterion c <= 0.7: eventually [0, 1 s] (done and ready)";

/// The 90% quantile of the standard normal distribution.
pub const Z90: f64 = 1.281_551_6;

/// A model whose criterion `ok` is a condition on two standard normal variates.
pub fn normal(condition: &str) -> String {
    format!(
        "param a = 0\nparam b = 0\nparam c = 0\nrandom x ~ normal(0, 1)\nrandom y ~ normal(0, 1)\n\
         process SYS = Delay<tick>\ncriterion ok >= 0.9: eventually [0, 0.1 s] ({condition})\n"
    )
}
