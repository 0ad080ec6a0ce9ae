"""Measures `worst`, rare events and `diff` on generated cases with known answers, and on the Pioneer.

    python3 benches/safety.py [worst] [coverage] [reference] [pioneer] [diff]

`RELEASE` names the program of the last release, whose default job `pioneer` is timed against.
"""

import json
import math
import os
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

from harness import SHARED, VIPARS, run, table, verify

RANDOM = random.Random(1)
FOLDER = tempfile.TemporaryDirectory()


def saved(model: str) -> Path:
    path = Path(FOLDER.name, "case.pars")
    path.write_text(model)
    return path


def tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def deviations(probability: float) -> float:
    return -NormalDist().inv_cdf(probability)


def rarely(low: float = 1e-10, high: float = 1e-4) -> float:
    return float(f"{math.exp(RANDOM.uniform(math.log(low), math.log(high))):.3g}")


class Box(NamedTuple):
    """A mission that is safe where `room`, a function of the unit cube, is above some noise."""

    room: str
    of: Callable[[list[float]], float]
    failing: float


def ball(size: int, failing: float) -> tuple[list[float], float]:
    """The centre and radius of a ball with this volume that lies inside the cube."""
    radius = (failing * math.gamma(size / 2 + 1) / math.pi ** (size / 2)) ** (1 / size)
    return [round(RANDOM.uniform(radius, 1 - radius), 4) for _ in range(size)], radius


def distance(centre: list[float]) -> str:
    return "sqrt(" + " + ".join(f"(p{k} - {x})^2" for k, x in enumerate(centre)) + ")"


def interior(size: int) -> Box:
    failing = RANDOM.uniform(0.02, 0.08)
    centre, radius = ball(size, failing)
    return Box(f"{distance(centre)} - {radius}", lambda p: math.dist(p, centre) - radius, failing)


def corner(size: int) -> Box:
    """A simplex at a corner fails."""
    ends, reach = [RANDOM.randint(0, 1) for _ in range(size)], RANDOM.uniform(0.05, 0.3)
    room = " + ".join(f"abs(p{k} - {end})" for k, end in enumerate(ends)) + f" - {reach}"
    return Box(
        room, lambda p: sum(abs(x - end) for x, end in zip(p, ends, strict=True)) - reach, reach**size / math.factorial(size)
    )


def pocket(size: int) -> Box:
    """A ball of 0.01% to 1% of the cube fails. A hollow elsewhere comes near to failing, and draws the search away."""
    failing = rarely(1e-4, 1e-2)
    (centre, radius), decoy = ball(size, failing), [round(RANDOM.random(), 4) for _ in range(size)]
    room = f"min({distance(centre)} - {radius}, 0.05 + {distance(decoy)})"
    return Box(room, lambda p: math.dist(p, centre) - radius, failing)


def slope(size: int) -> Box:
    """The probability crosses the threshold so gently that many settings are hard to judge."""
    failing = RANDOM.uniform(0.03, 0.3)
    return Box(f"(p{size - 1} - {failing}) * 0.002", lambda p: p[size - 1] - failing, failing)


def worst() -> None:
    """The noise is such that the threshold of 0.9 is met exactly where `room` is positive."""
    rows = []
    for family in (interior, corner, pocket, slope):
        found, held, cases = 0, 0, [(size, family(size)) for size in range(1, 7) for _ in range(2)]
        for seed, (size, case) in enumerate(cases):
            params = "".join(f"param p{k} = 0.5\n" for k in range(size))
            model = f"""{params}random noise ~ normal({-0.002 * deviations(0.1)}, 0.002)
                process SYS = Stop
                criterion safe >= 0.9: {case.room} > noise"""
            ranges = [word for k in range(size) for word in ("--vary", f"p{k}=0..1")]
            result = run([VIPARS, "worst", saved(model), "--json", "--seed", str(seed), *ranges]).result["criteria"][0]
            found += result["verdict"] == "not met" and case.of(list(result["worst"]["settings"].values())) < 0
            held += result["share_met"]["lower"] <= 1 - case.failing
        shares = [case.failing for _, case in cases]
        rows.append(
            [family.__name__, f"{min(shares):.0e} to {max(shares):.0e}", f"{found} of {len(cases)}", f"{held} of {len(cases)}"]
        )
    table(["cases", "share that fails", "failing setting confirmed", "bound holds"], rows)


class Case(NamedTuple):
    model: str
    truth: float


def walk(size: int, keep: float = 1) -> tuple[str, float]:
    """A state `s` of so many independent numbers, and the deviation of each at the horizon."""
    steps = RANDOM.randint(2, 6)
    model = f"""process W<x = [0 for k in range({size})]> = (At<s, x> # Delay<tick>);
            Ran<[normal(0, 1) for k in range({size})]><n>; W<[{keep} * x[k] + n[k] for k in range({size})]>
        set horizon = {steps} * tick
        fn at_end() = time > horizon - tick / 2
        """
    return model, math.sqrt(sum(keep ** (2 * k) for k in range(steps)))


def at_end(model: str, condition: str, others: str = "") -> str:
    return f"{model}\nprocess SYS = W{others}\ncriterion c: eventually (at_end() and ({condition}))"


def weighted_sum() -> Case:
    size, truth = RANDOM.randint(1, 30), rarely()
    (model, sd), weights = walk(size, round(RANDOM.uniform(0.5, 1), 2)), [round(RANDOM.uniform(0.1, 2), 2) for _ in range(size)]
    total = " + ".join(f"{weight} * s[{k}]" for k, weight in enumerate(weights))
    return Case(at_end(model, f"{total} > {deviations(truth) * sd * math.hypot(*weights)}"), truth)


def leaving_a_ball() -> Case:
    """The tail of a chi-squared variable with an even number of degrees of freedom is a Poisson sum."""
    half = RANDOM.randint(1, 15)
    (model, sd), limit = walk(2 * half), half + RANDOM.uniform(9, 16) + 3.5 * math.sqrt(half)
    truth = sum(math.exp(-limit) * limit**k / math.factorial(k) for k in range(half))
    return Case(at_end(model, f"sum([x * x for x in s]) > {2 * limit * sd**2}"), truth)


def either(*probabilities: float) -> float:
    return -math.expm1(sum(math.log1p(-p) for p in probabilities))


def several_causes() -> Case:
    """Two to four causes of like probability, in units that differ by up to a million."""
    count, level = RANDOM.randint(2, 4), rarely(1e-8, 1e-5)
    (model, sd), causes = walk(RANDOM.randint(count, 12)), [level * RANDOM.uniform(0.2, 1) for _ in range(count)]
    scales = [10 ** RANDOM.randint(-3, 3) for _ in causes]
    conditions = [f"{scales[k]} * s[{k}] > {scales[k] * sd * deviations(p)}" for k, p in enumerate(causes)]
    return Case(at_end(model, " or ".join(conditions)), either(*causes))


def two_at_once() -> Case:
    (model, sd), both = walk(RANDOM.randint(2, 12)), [rarely(1e-5, 1e-2), rarely(1e-4, 1e-2)]
    return Case(at_end(model, " and ".join(f"s[{k}] > {sd * deviations(p)}" for k, p in enumerate(both))), math.prod(both))


def fault_or_drift() -> Case:
    """The fault is a single draw, which reaches the criterion through a signal."""
    (model, sd), drift = walk(RANDOM.randint(1, 12)), rarely(1e-9, 1e-5)
    fault = drift * RANDOM.uniform(0.2, 5)
    draw, test = RANDOM.choice(
        [
            (f"bernoulli({fault})", "u"),
            (f"choice([{0.7 - fault}, {fault}, 0.3])", "u == 1"),
            ("uniform(0, 1)", f"u < {fault}"),
            (f"exponential({-math.log1p(-fault)})", "u < 1"),
        ]
    )
    condition, others = f"s[0] + push > {sd * deviations(drift)}", f" | At<push, (if {test} then 1000 else 0)>"
    return Case(at_end(f"{model}\nrandom u ~ {draw}", condition, others), either(drift, fault))


def fault_and_drift() -> Case:
    """Each of two faults makes the drift likelier, and both together still more."""
    (model, sd), faults = walk(RANDOM.randint(1, 12)), [rarely(1e-5, 1e-2) for _ in range(2)]
    limit, push = RANDOM.uniform(5, 6.5), RANDOM.uniform(1.5, 3)
    counts = [(1 - faults[0]) * (1 - faults[1]), sum(faults) - 2 * math.prod(faults), math.prod(faults)]
    model += "".join(f"random f{k} ~ bernoulli({p})\n" for k, p in enumerate(faults))
    others = f" | At<push, {push * sd} * ((if f0 then 1 else 0) + (if f1 then 1 else 0))>"
    return Case(
        at_end(model, f"s[0] + push > {limit * sd}", others), sum(p * tail(limit - k * push) for k, p in enumerate(counts))
    )


def late() -> Case:
    """Exponential delays, which rounding up to ticks makes geometric, must end in time."""
    count, chance = RANDOM.randint(1, 4), RANDOM.uniform(0.4, 0.7)
    ticks = count + round(RANDOM.uniform(10, 18) / -math.log1p(-chance)) + 2 * (count - 1)
    model = f"""process P<n> = if n == 0 then Stop else (Ran<exponential({-10 * math.log1p(-chance)})><t>; Delay<t>; P<n - 1>)
        process SYS = P<{count}>
        criterion c: not eventually [0, {ticks} * tick] done"""
    return Case(model, sum(math.comb(ticks, k) * chance**k * (1 - chance) ** (ticks - k) for k in range(count)))


def any_instant() -> Case:
    """Fresh noise in each tick, and a limit on both sides."""
    steps, limit = RANDOM.randint(3, 20), RANDOM.uniform(4.5, 6.8)
    model = f"""process SYS = Ran<normal(0, 1)><n>; Set<s, n>; Delay<tick>; SYS
        criterion c: eventually [tick, {steps} * tick] abs(s) > {limit}"""
    return Case(model, either(*[2 * tail(limit)] * steps))


def coverage() -> None:
    families = [weighted_sum, leaving_a_ball, several_causes, two_at_once, fault_or_drift, fault_and_drift, late, any_instant]
    rows, misses, each = [], [], 25
    for family in families:
        cases, held, precise, runs = [family() for _ in range(each)], 0, 0, []
        for seed, case in enumerate(cases):
            result = run(verify(saved(case.model), f"--relative-precision 0.3 --seed {seed}")).result
            found = result["criteria"][0]
            if found["lower"] <= case.truth <= found["upper"]:
                held += 1
            else:
                misses.append(
                    [family.__name__.replace("_", " "), f"{case.truth:.3g}", f"{found['lower']:.3g} to {found['upper']:.3g}"]
                )
            precise += found["upper"] - found["lower"] <= 0.6 * found["probability"]
            runs.append(result["runs"])
        truths = [case.truth for case in cases]
        counts = [f"{held} of {each}", f"{precise} of {each}", f"{sorted(runs)[each // 2]:,}"]
        rows.append([family.__name__.replace("_", " "), f"{min(truths):.0e} to {max(truths):.0e}", *counts])
    total = each * len(families)
    head = ["cases", "probability", "intervals that hold", "precision reached", "median runs"]
    table(head, [*rows, ["all", "", f"{total - len(misses)} of {total}", "", ""]])
    table(["missed", "truth", "interval"], misses)


def reference() -> None:
    rows = []
    for case in json.loads((SHARED / "rare" / "expected.json").read_text()):
        done, truth = run(verify(SHARED / "rare" / case["file"], "--relative-precision 0.2")), case["probability"]
        found, runs = done.result["criteria"][0]["probability"], done.result["runs"]
        sampling = (1.96 / 0.2) ** 2 / truth
        rows.append(
            [case["file"], f"{truth:.3g}", f"{found:.3g}", f"{found / truth - 1:+.0%}", f"{runs:,}", f"1/{sampling / runs:,.0f}"]
        )
    table(["mission", "answer", "estimate", "off by", "runs", "of sampling's"], rows)


def pioneer() -> None:
    mission, far = SHARED / "rare" / "ledge.pars", ["--set", "gap=1.03"]
    usual = min(run([os.environ.get("RELEASE", VIPARS), "verify", mission, "--json", *far]).cpu for _ in range(3))
    rows = []
    for seed in range(10):
        done = run(verify(mission, f"--relative-precision 0.3 --seed {seed}", *far))
        found = done.result["criteria"][0]
        interval = f"{found['lower']:.2g} to {found['upper']:.2g}"
        rows.append([str(seed), interval, f"{done.result['runs']:,}", f"{done.cpu:.1f} s", f"{done.cpu / usual:.1f}"])
    table(["seed", "interval", "runs", "CPU time", "over the default job"], rows)


def diff() -> None:
    """Two separate samples are given the runs that make the normal interval of their difference as narrow."""
    rows = []
    for mission, flags, speeds in [
        ("starter.pars", [], (0.5, 0.51)),
        ("waypoints.pars", ["--env", "pioneer3at.pars"], (0.4, 0.41)),
    ]:
        sides = ["--old-set", f"speed={speeds[0]}", "--new-set", f"speed={speeds[1]}"]
        result: dict[str, Any] = run([VIPARS, "diff", mission, "--json", *flags, *sides]).result
        z = deviations(0.025 / len(result["criteria"]))
        widest = max(result["criteria"], key=lambda own: own["upper"] - own["lower"])
        variance = max(sum(own[side] * (1 - own[side]) for side in ("old", "new")) for own in result["criteria"])
        separate = variance * (2 * z / (widest["upper"] - widest["lower"])) ** 2
        change = f"{widest['name']}: {widest['lower']:+.4f} to {widest['upper']:+.4f}"
        rows.append([mission, change, f"{result['runs']:,}", f"{separate:,.0f}", f"1/{separate / result['runs']:.1f}"])
    table(["mission", "widest interval", "runs of each", "separately", "ratio"], rows)


if __name__ == "__main__":
    for part in (worst, coverage, reference, pioneer, diff):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
