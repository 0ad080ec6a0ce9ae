"""The TextMate grammar, in an independent highlighter."""

import json
import re

import pytest
from babi.highlight import Grammars, highlight_line
from conftest import REPOSITORY


@pytest.fixture
def scopes(tmp_path):
    grammar = json.loads((REPOSITORY / "editors/pars.tmLanguage.json").read_text())
    (tmp_path / "source.pars.json").write_text(json.dumps(grammar))
    compiler = Grammars(str(tmp_path)).compiler_for_scope("source.pars")

    def of(line):
        _, regions = highlight_line(compiler, compiler.root_state, line, first_line=True)
        return {line[region.start : region.end]: region.scope[-1].removesuffix(".pars") for region in regions}

    return of


def test_a_line_is_coloured(scopes):
    found = scopes('process Go<v2> = Delay<1.5e2 ms> # Out<vel, min(v2, 2 m/s, p.time)>; Go<"if"> // and so on')
    expected = {
        "process": "storage.type",
        "Go": "entity.name.function",
        "Delay": "support.class.process",
        "1.5e2": "constant.numeric",
        "ms": "keyword.other.unit",
        "m/s": "keyword.other.unit",
        "min": "support.function",
        "time": "variable.other.member",
        "#": "keyword.operator.composition",
        '"if"': "string.quoted.double",
        "// and so on": "comment.line.double-slash",
    }
    assert expected.items() <= found.items() and found["<v2> "] == "source"


def test_every_keyword_and_function_of_the_language_is_known(scopes):
    lexer, functions = ((REPOSITORY / "pars/src" / name).read_text() for name in ("syntax/lexer.rs", "check/builtin.rs"))
    variants = re.findall(r"^ +(\w+),", lexer.split("enum Keyword {")[1].split("}")[0].lower(), re.MULTILINE)
    # These two are not named after their words.
    keywords = [word for word in variants if word not in ("aggregate", "measureduntil")]
    functions = re.findall(r'^ +\("(\w+)", "', functions, re.MULTILINE)
    assert len(keywords) > 30 and len(functions) > 40
    assert [word for word in keywords if scopes(f"{word} x").get(word, "source") == "source"] == []
    assert [name for name in functions if not scopes(f"{name}(x)").get(name, "").startswith("support.function")] == []
