"""The Python programs that were written against each release keep working."""

import runpy


def test_released_programs_run(shared, monkeypatch):
    programs = sorted(shared.glob("released/*/api.py"))
    assert programs
    for program in programs:
        monkeypatch.chdir(program.parent)
        runpy.run_path(str(program))
