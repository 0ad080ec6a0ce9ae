//! Generates small programs that use all of the language, in ways that nobody would.

use rand::RngExt;
use vipars_base::keyed::Key;

/// One program in so many is large. Its modes multiply, so it costs as much to check as many small ones.
const LARGE_EVERY: u64 = 32;

struct Generator {
    random: Key,
    is_large: bool,
    /// Whether all draws are discrete, and all numbers whole.
    discrete: bool,
    /// The ports of the component at hand. Components with different ports fall into different groups.
    ports: &'static str,
    /// The processes that it may call.
    callable: Vec<String>,
    in_process: bool,
}

impl Generator {
    fn pick(&mut self, options: &[&str]) -> String {
        options[self.random.random_range(0..options.len())].into()
    }

    /// One of the templates, with each `$R` a real, `$B` a Boolean, `$V` a vector, `$G` a region, `$D` a
    /// distribution, `$T` a term, `$F` a formula, `$I` an interval, `$P` a port and `$C` a process.
    fn fill(&mut self, templates: &[&str], depth: u32) -> String {
        let template = self.pick(templates);
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            text += &self.of_kind(piece.as_bytes()[0], depth.saturating_sub(1));
            text += &piece[1..];
        }
        text
    }

    fn of_kind(&mut self, kind: u8, depth: u32) -> String {
        let leaf = depth == 0 || self.random.random_bool(0.2);
        let continuous = !self.discrete && self.random.random_bool(0.5);
        let templates: &[&str] = match kind {
            b'R' if leaf && self.in_process => &["0", "1", "2", "x", "u", "u", "a", "b", "bias", "prev(a)"],
            b'R' if leaf => &["0", "1", "a", "a", "b", "b", "bias", "prev(b)", "position.x"],
            b'R' if continuous => &[
                "($R * $R + $R)",
                "($R * 0.3 - $R * $R)",
                "sin($R)",
                "cos($R)",
                "wrap($R)",
                "norm($V)",
                "angle($V)",
                "$V.y",
                "time",
                "($R / (1 + abs($R)))",
                "sqrt(abs($R))",
                "ln(2.5 + $R)",
                "exp(min($R, 2))",
                "distance($V, $G)",
                "min(distance($G, $G), 9)",
                "first_touch($G, (0, 0, 0), (0.5, -0.25, 0.5), $G, $G, 2)",
                "ray($V, $R, $G, 5)",
                "dot($V, $V)",
                "(abs($R) ^ 1.5)",
                "round($R * 2)",
                "(2 * max(1 - norm($V), 0))",
                "(($R * $R + $R) * 0.1 + $R)",
            ],
            b'R' => &[
                "mod($R + $R, 3)",
                "clamp($R - $R, -2, 2)",
                "min($R, $R)",
                "max($R, $R)",
                "(if $B then $R else $R)",
                "sign($R)",
                "[2, 0, 1, 1, 0, 2][mod(floor($R), 6)]",
                "[$R, $R][mod(floor($R), 2)]",
                "argmin([k * $R for k in [1, -1] if $B])",
                "sum([k for k in range(3) if k < $R])",
            ],
            b'V' if leaf => &["position", "($R, $R)", "(1, $R)"],
            b'V' => &[
                "unit($V)",
                "rotate($V, $R)",
                "($V + $V * $R)",
                "nearest($V, $G)",
                "polar($R, $R)",
                "(0.5 * unit((2, 1) - $V))",
            ],
            b'G' => &[
                "walls",
                "walls",
                "posts",
                "circle($V, 0.7)",
                "rect($V, (1.5, 1.25))",
                "union(walls, circle($V, 0.4))",
                "(if $B then walls else empty)",
                "polygon([position + rotate(c, a) for c in [(0.5, 0), (0, 0.4), (-0.3, -0.3)]])",
            ],
            b'B' if !self.in_process && self.random.random_bool(0.2) => {
                &["done", "failed", "deadlock", "active(P0)", "(time > 0.65 s)"]
            }
            b'B' if leaf => &["($R < $R)", "($R >= $R)", "($R == 1)", "flag"],
            b'B' if continuous => &[
                "DC(circle(position, 0.3), $G)",
                "{PO, NTPP}(circle($V, 0.11), $G)",
                "within($V, $G)",
                "(norm($V) < 1.2)",
            ],
            b'B' => &[
                "($B and $B)",
                "($B or $B)",
                "(not $B)",
                "($B == $B)",
                "($R < $R)",
                "any([k > $R for k in [0, 1]])",
            ],
            b'D' if continuous => &[
                "normal($R, 0.5)",
                "uniform(-1, 2)",
                "exponential(1 + abs($R))",
                "gamma(0.5 + abs($R), 0.5)",
                "truncated_normal(clamp($R, -3, 3), 1, -1, 2)",
                "mixture([1, 1], [lognormal(0, 0.5), weibull(1 + abs($R), 1)])",
                "mixture([1, 2], [normal(0, 1), uniform(0, 1)])",
            ],
            b'D' => &[
                "choice([1, 1])",
                "choice([1, 2, abs($R)])",
                "(if $B then choice([3, 1]) else choice([0, 1, 1]))",
            ],
            b'P' => return self.ports.to_owned() + &self.pick(&["1", "1", "2"]),
            b'C' => return self.callable[self.random.random_range(0..self.callable.len())].clone(),
            b'T' if leaf => {
                let simple = [
                    "Delay<tick>",
                    "Delay<2 * tick>",
                    "Delay<$R * tick>",
                    "Ran<$D><u>",
                    "Ran<$D><u>",
                    "In<$P><u>",
                    "Out<$P, $R>",
                    "Set<a, $R>",
                    "Set<b, $R>",
                    "Set<a, u>",
                    "Set<flag, $B>",
                    "Set<position, ($R, $R)>",
                    "let u = $R",
                    "(At<b, $R> # Delay<tick>)",
                    "(In<$P><u> # Delay<tick>)",
                    "(Out<$P, u> # Delay<tick>)",
                    "(Cond<$B> | Stop)",
                ];
                return self.fill(&simple, 2);
            }
            b'T' if !self.callable.is_empty() && self.random.random_bool(0.2) => {
                &["($C<$R><u> # Delay<3 * tick>)", "($C<u><u> # $T)", "$C<1><u>"]
            }
            b'T' => &[
                "($T; $T)",
                "($T; $T; $T)",
                "($T # $T)",
                "(($T; Cond<$B>) ? $T)",
                "(($T; Cond<$B>) within (1 + mod(floor($R), 3)) attempts ? Stop)",
                "($T | $T)",
                "($T & $T)",
                "(if $B then $T else $T)",
                "(Cond<$B>; $T | Cond<$B>; $T | $T)",
                "(hide own in (Out<own, $R> | In<own><u>; $T))",
            ],
            b'I' => &["[0, 0.3 s]", "[0.2 s, 0.5 s]", "[0.1 s, 0.1 s]", "[0, 1.2 s]", "[0.4 s, 2 s]", ""],
            b'F' if leaf => &["$B"],
            _ => &[
                "(always $I $F)",
                "(eventually $I $F)",
                "($F until $I $F)",
                "($F and $F)",
                "($F or $F)",
                "($F -> $F)",
                "(not $F)",
            ],
        };
        self.fill(templates, depth)
    }

    fn new(seed: u64, discrete: bool) -> Self {
        let is_large = Key::seed(seed).child(0).0.is_multiple_of(LARGE_EVERY);
        Self {
            random: Key::seed(seed),
            is_large,
            discrete,
            ports: "p",
            callable: Vec::new(),
            in_process: true,
        }
    }

    /// A depth or a count, which is one more in a large program.
    fn size(&self, small: u32) -> u32 {
        small + u32::from(self.is_large)
    }

    /// The lines with which each program begins.
    fn world(&self) -> Vec<String> {
        vec![
            "set horizon = 1.5 s\nsignal a = 0\nsignal b = 1\nsignal flag = false\nsignal position = (0, 0)".to_owned(),
            "region walls = union(rect((1, -2), (1.5, 2)), circle((-1, 1), 0.5), polygon([(-2, -2), (0, -1), (-1, -1.2), (-2, 0)]))".into(),
            "region posts = union(circle((1, 1), 0.5), rect((-1, -1), (0.5, -0.25)))".into(),
            format!("random bias ~ {}", if self.discrete { "choice([1, 2])" } else { "normal(0, 1)" }),
        ]
    }

    /// Ends a program with criteria and a measure.
    fn finish(mut self, mut lines: Vec<String>) -> String {
        self.in_process = false;
        lines.push(self.fill(
            &["criterion one: $F\ncriterion two: eventually $I $B\ncriterion three: $F given $F"],
            self.size(3),
        ));
        lines.push(self.fill(&["measure m: a + 3 * b + position.x when time > 1.25 s or $B"], 2));
        let aggregates = [
            "measure n: least distance($G, $G) until $B",
            "measure n: greatest a",
            "measure n: sum b until $B",
        ];
        lines.push(self.fill(&aggregates, 1));
        lines.join("\n") + "\n"
    }
}

/// A route whose legs differ only in a constant, and each take a random time.
pub(super) fn route(seed: u64) -> String {
    let mut g = Generator::new(seed, false);
    let (mut lines, body) =
        (g.world(), "Ran<$D><u>; Set<a, $R * x>; Set<b, $R>; Set<flag, $B>; Set<position, unit($V) * x>; $T");
    lines.push(format!(
        "process P0<x> = let u = x; {}; Delay<tick>; Ran<uniform(0, 9)><c>; if c < abs(x) then Stop else P0<x>",
        g.fill(&[body], g.size(2)).replace("prev(a)", "x").replace("bias", "(x * bias)")
    ));
    lines.push("process Mission = P0<2>; P0<-3>; P0<0.75>; P0<5>; P0<-1.5>; P0<4>".into());
    lines.push("process SYS = (Out<p1, 1> # Out<p2, 2> # Delay<tick>) | Mission".into());
    g.finish(lines)
}

/// Short processes in nested compositions, whose groups take turns, share signals and abort each other.
pub(super) fn compositions(seed: u64) -> String {
    let mut g = Generator::new(seed, true);
    let (mut lines, mut terms) = (g.world(), Vec::new());
    let count = g.random.random_range(if g.is_large { 4..8 } else { 2..4 });
    let mission = g.random.random_range(1..count + 1);
    for index in 0..count {
        let name = if index == mission { "Mission".into() } else { format!("P{index}") };
        let port = g.pick(&["p1", "p1", "q1", "q1", "r1"]);
        let steps = [
            "Out<PORT, a>",
            "In<PORT><u>; Set<a, mod(2 * a + u, 7)>",
            "In<PORT><u>",
            "Set<b, mod(3 * b + a, 11)>",
            "Set<a, mod(a + prev(b), 7)>",
            "(At<flag, a < 3> # Delay<tick>)",
            "Ran<choice([1, 1])><u>; Delay<u * tick>",
            "Delay<3 * tick>",
            "Cond<(a != 2)>",
        ];
        let body: Vec<_> = (0..g.random.random_range(1..5)).map(|_| g.pick(&steps)).collect();
        let end = g.pick(&["", "", "; Delay<tick>; SELF", "; At<b, 5>", "; Abort"]);
        lines.push(
            format!("process {name} = {}{end}", body.join("; "))
                .replace("PORT", &port)
                .replace("SELF", &name),
        );
        terms.push(name);
    }
    // No port may be left without a writer.
    for port in ["p1", "q1", "r1"] {
        terms.insert(g.random.random_range(0..=terms.len()), format!("Out<{port}, 1>"));
    }
    while terms.len() > 1 {
        let left = g.random.random_range(0..terms.len() - 1);
        let right = terms.remove(left + 1);
        terms[left] = format!("({} {} {right})", terms[left], g.pick(&["|", "|", "|", "&", "#"]));
    }
    lines.push(format!("process SYS = {}", terms[0]));
    lines.push("measure first: a + 7 * b when true\nmeasure ended: a + 7 * b when done or failed".into());
    g.finish(lines)
}

pub(super) fn continuous(seed: u64) -> String {
    generate(seed, false)
}

pub(super) fn discrete(seed: u64) -> String {
    generate(seed, true)
}

fn generate(seed: u64, discrete: bool) -> String {
    let mut g = Generator::new(seed, discrete);
    let mut lines = g.world();
    let mut components = Vec::new();
    for ports in ["p", "q", "r"].into_iter().take(g.random.random_range(1..=g.size(2)) as usize) {
        (g.ports, g.callable) = (ports, Vec::new());
        for _ in 0..g.random.random_range(1..=g.size(2)) {
            let name = format!("P{}", lines.len() - 4);
            let bodies = [
                "$T; Delay<tick>; SELF<$R>",
                "$T; $T; Delay<tick>; if $B then SELF<u> else Stop",
                "$T; $T",
                "Ran<$D><u>; Out<$P, u>; SELF<x>",
                "In<$P><u>; $T; SELF<u>",
                "Ran<$D><u>; if u > 0.5 and x < 9 then SELF<x + 1> else $T",
                "$T; Delay<tick>; if $B then Abort else SELF<x>",
            ];
            lines.push(format!(
                "process {name}<x><u> = let u = x; {}",
                g.fill(&bodies, g.size(2)).replace("SELF", &name)
            ));
            g.callable.push(name);
        }
        // No port may be left without a writer.
        components.push(format!("(Out<{ports}1, 1> # Out<{ports}2, 2> # Delay<tick>)"));
        components.extend(g.callable.iter().map(|name| format!("{name}<1>")));
    }
    let mission = components.pop().unwrap();
    components.insert(g.random.random_range(0..=components.len()), g.pick(&["Mission", "Mission", &mission]));
    lines.push(format!("process Mission = {mission}{}", g.pick(&["", "; Delay<tick>", " # Delay<1 s>"])));
    let system = components
        .into_iter()
        .reduce(|left, right| format!("({left} {} {right})", g.pick(&["|", "|", "|", "|", "|", "&"])));
    lines.push(format!("process SYS = {}{}", system.unwrap(), g.pick(&["", "", "", " # Delay<1.1 s>"])));
    g.finish(lines)
}
