"""Counts how often the filter's 95% intervals hold the truth, on generated cases with known answers.

    pip install numpy scipy
    python3 benches/intervals.py
"""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import run, table, verify
from scipy import stats

CASES_EACH = 30
RANDOM = random.Random(1)


class Case(NamedTuple):
    model: str
    truth: float
    flags: str = ""


def uniform(low: float, high: float) -> float:
    return round(RANDOM.uniform(low, high), 4)


def escape(keep: float, drift: float, sd: float, low: float, high: float, steps: int, open_below: bool = False) -> float:
    """The probability that x' = keep x + drift + N(0, sd) leaves (low, high) from 0, by Gauss-Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(400)
    nodes, weights = low + (nodes + 1) * (high - low) / 2, weights * (high - low) / 2
    means = np.append(keep * nodes, 0) + drift
    moves = stats.norm.pdf(nodes, means[:, None], sd) * weights
    leaves = stats.norm.sf(high, means, sd) + (0 if open_below else stats.norm.cdf(low, means, sd))
    chance = np.zeros(len(means))
    for _ in range(steps):
        chance = leaves + moves @ chance[:-1]
    return float(chance[-1])


def corridor(depth: float) -> Case:
    keep, sd, steps = uniform(0.6, 0.97), uniform(0.01, 0.1), RANDOM.randint(20, 100)
    wall = round(depth * sd / (1 - keep**2) ** 0.5, 4)
    model = f"""process P<y> = Set<offset, y>; Delay<tick>; Ran<normal(0, {sd})><z>; P<{keep} * y + z>
        process SYS = P<0>
        criterion c: eventually [0, {steps} * tick] abs(offset) >= {wall}"""
    return Case(model, escape(keep, 0, sd, -wall, wall, steps))


def lane_keeping() -> Case:
    return corridor(uniform(1.8, 3.2))


def seldom() -> Case:
    """From some tens of hits down to none."""
    return corridor(uniform(3.6, 5))


def rare() -> Case:
    return corridor(uniform(4.8, 6.5))._replace(flags="--relative-precision 0.3")


def beside_wall(deviations: float) -> Case:
    sd, drift, steps = uniform(0.005, 0.03), uniform(-0.001, 0.001), RANDOM.randint(20, 80)
    spread = sd * steps**0.5
    gap = round(max(deviations * spread + drift * steps, sd), 4)
    model = f"""process P<r> = Set<position, r>; Delay<tick>; Ran<normal((0.05, {drift}), {sd})><step>; P<r + step>
        process SYS = P<(0, 0)>
        criterion c: always [0, {steps} * tick] DC(circle(position, 0.3), rect((-50, {gap} + 0.3), (50, 9)))"""
    return Case(model, 1 - escape(1, drift, sd, -7 * spread, gap, steps, open_below=True))


def near_wall() -> Case:
    return beside_wall(uniform(0.2, 2.5))


def rare_collision() -> Case:
    return beside_wall(uniform(3.8, 5.5))._replace(flags="--relative-precision 0.3")


def docking() -> Case:
    """A bias for the whole run and noise in each tick: the end is normal, and its distance noncentral chi."""
    bias, sd, steps, miss = uniform(0.001, 0.005), uniform(0.01, 0.04), RANDOM.randint(10, 80), uniform(0, 0.3)
    variance = (steps * bias) ** 2 + steps * sd**2
    radius = round(uniform(0.7, 3) * variance**0.5, 4)
    model = f"""random bias ~ normal((0, 0), {bias})
        process P<r> = Set<position, r>; Delay<tick>; Ran<normal(bias, {sd})><step>; P<r + step>
        process SYS = P<(0, 0)>
        criterion c: eventually [{steps} * tick, {steps} * tick] norm(position - ({miss}, 0)) < {radius}"""
    return Case(model, float(stats.ncx2.cdf(radius**2 / variance, 2, miss**2 / variance)))


def errands() -> Case:
    """Exponential delays, which rounding up to ticks makes geometric."""
    rate, count = uniform(0.5, 3), RANDOM.randint(2, 8)
    ticks = count + round(uniform(0.5, 2) * 10 * count / rate)
    model = f"""process P<n> = if n == 0 then Stop else (Ran<exponential({rate})><t>; Delay<t>; P<n - 1>)
        process SYS = P<{count}>
        criterion c: eventually [0, {ticks} * tick] done"""
    return Case(model, float(stats.nbinom.cdf(ticks - count, count, 1 - np.exp(-rate / 10))))


def slipping() -> Case:
    slip, steps = uniform(0.05, 0.5), RANDOM.randint(5, 60)
    needed = int(stats.binom.ppf(uniform(0.02, 0.98), steps, 1 - slip))
    model = f"""process P<x> = Set<moved, x>; Delay<tick>; Ran<uniform(0, 1)><u>; if u < {slip} then P<x> else P<x + 1>
        process SYS = P<0>
        criterion c: eventually [0, {steps} * tick] moved >= {needed}"""
    return Case(model, float(stats.binom.sf(needed - 1, steps, 1 - slip)))


FAMILIES: list[Callable[[], Case]] = [lane_keeping, near_wall, docking, errands, slipping, seldom, rare, rare_collision]


def main() -> None:
    rows, held = [], 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.pars")
        for family in FAMILIES:
            cases, holds = [family() for _ in range(CASES_EACH)], 0
            for case in cases:
                path.write_text(case.model)
                found = run(verify(path, f"--engine filter {case.flags}")).result["criteria"][0]
                holds += found["lower"] <= case.truth <= found["upper"]
            smaller = [min(case.truth, 1 - case.truth) for case in cases]
            span = f"{min(smaller):.0e} to {max(smaller):.0e}"
            rows.append([family.__name__.replace("_", " "), span, f"{holds} of {CASES_EACH}"])
            held += holds
    total = CASES_EACH * len(FAMILIES)
    table(["cases", "the rarer outcome", "intervals that hold"], [*rows, ["all", "", f"{held} of {total} ({held / total:.1%})"]])


if __name__ == "__main__":
    main()
