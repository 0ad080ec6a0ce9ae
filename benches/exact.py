"""Times exact solving beside Storm, on three finite models that are written in both languages.

    pip install stormpy
    python3 benches/exact.py

vipars is timed as a whole process. Storm is timed from parsing to the result, without its start. Both use one thread.
"""

import time

import stormpy
from harness import MODELS, best, table, verify

QUESTIONS = {"progress": 'P=? [F "enough"]', "grid": 'P=? [!"hazard" U<=1000 "goal"]', "survey": 'P=? [F "enough"]'}


def storm(name: str) -> tuple[float, float, int]:
    """The CPU time, the probability and the number of states."""
    start = time.process_time()
    program = stormpy.parse_prism_program(str(MODELS / f"{name}.prism"))
    properties = stormpy.parse_properties(QUESTIONS[name], program)
    model = stormpy.build_model(program, properties)
    probability = stormpy.model_checking(model, properties[0]).get_value(model.initial_states[0])
    return time.process_time() - start, probability, model.nr_states


def main() -> None:
    rows = []
    for name in QUESTIONS:
        seconds, probability, states = min(storm(name) for _ in range(2))
        [ours] = best(verify(MODELS / f"{name}.pars", "--engine filter --threads 1"))
        found = ours.result["criteria"][0]
        assert found["exact"], found
        times = [f"{seconds:.2f} s", f"{ours.cpu:.2f} s", f"{seconds / ours.cpu:.1f}"]
        rows.append([f"`{name}`", f"{states:,}", *times, f"{abs(found['probability'] - probability):.0e}"])
    table(["model", "Storm's states", "Storm", "vipars", "Storm / vipars", "difference"], rows)


if __name__ == "__main__":
    main()
