"""The language server, through an independent client that checks every message against the protocol."""

import asyncio
import sys
from pathlib import Path

import pytest
import pytest_lsp
from conftest import REPOSITORY
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

pytestmark = pytest.mark.asyncio

MISSION = """\
use "pioneer3at.pars"
use "behaviors.pars"

param berth = 30 cm    // How far *from* the `dock`.
param turn = 2 * 45 deg
param goal = (4 m, berth)
set speed = 0.4 m/s    // Measured.
set start_heading = pi / 2
enum Phase { Out, Back }
fn twice(x) = 2 * x
process Look<tries> = In<pose><here>; let far = twice(here.x); Cond<(far > tries)>
process Mission = GoTo<goal>; Look<1>; Set<phase, Phase.Back>
criterion arrived: eventually [0, 30 s] (done and all([norm(p - position) < 1 m for p in [goal]]))
"""


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(server_command=[sys.executable, "-m", "vipars", "lsp", "--env", "ideal.pars"])
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=pytest_lsp.client_capabilities("visual-studio-code")))
    yield
    await lsp_client.shutdown_session()


class Buffer:
    """A document that is open in the editor, and need not be on the disk."""

    def __init__(self, client, path, text):
        self.client, self.text, self.version = client, text, 1
        self.uri = path if isinstance(path, str) else path.as_uri()
        self.id = lsp.TextDocumentIdentifier(self.uri)
        client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(self.uri, "pars", 1, text)))

    def edit(self, text):
        self.text, self.version = text, self.version + 1
        document = lsp.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))

    def close(self):
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(self.id))

    def at(self, mark):
        """The position of the `|` in a piece of the text."""
        before = self.text[: self.text.index(mark.replace("|", "")) + mark.index("|")].split("\n")
        return lsp.Position(len(before) - 1, len(before[-1].encode("utf-16-le")) // 2)

    async def diagnostics(self, uri=None):
        # The server has checked every document before it answers a hover, and publishes before the next answer.
        for _ in range(2):
            await self.client.text_document_hover_async(lsp.HoverParams(self.id, lsp.Position(999, 0)))
        return list(self.client.diagnostics[uri or self.uri])

    async def hover(self, mark):
        found = await self.client.text_document_hover_async(lsp.HoverParams(self.id, self.at(mark)))
        return found and found.contents.value

    async def definition(self, mark):
        """The name of the file, and the text from the definition to the end of its line."""
        found = await self.client.text_document_definition_async(lsp.DefinitionParams(self.id, self.at(mark)))
        if found is None:
            return None
        path = Path(to_fs_path(found.uri))
        line = (self.text if found.uri == self.uri else path.read_text()).split("\n")[found.range.start.line]
        return path.name, line.encode("utf-16-le")[2 * found.range.start.character :].decode("utf-16-le")

    async def completions(self, mark):
        items = await self.client.text_document_completion_async(lsp.CompletionParams(self.id, self.at(mark)))
        return {item.label: item for item in items}

    async def outline(self):
        symbols = await self.client.text_document_document_symbol_async(lsp.DocumentSymbolParams(self.id))
        return [f"{symbol.detail} {symbol.name}" for symbol in symbols]

    async def formatted(self):
        options = lsp.FormattingOptions(tab_size=4, insert_spaces=True)
        edits = await self.client.text_document_formatting_async(lsp.DocumentFormattingParams(self.id, options))
        lines = self.text.splitlines(keepends=True)
        for edit in edits or []:
            start, end = (len("".join(lines[: at.line])) + at.character for at in (edit.range.start, edit.range.end))
            return self.text[:start] + edit.new_text + self.text[end:]
        return self.text


async def test_errors_come_and_go_as_one_types(client, tmp_path):
    mission = Buffer(client, tmp_path / "a mission é.pars", MISSION)
    await asyncio.wait_for(client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 60)
    assert await mission.diagnostics() == []

    # 𝑥 is one character, two UTF-16 units and four bytes.
    mission.edit(MISSION.replace("fn twice(x) = 2 * x", "fn twice(𝑥) = 𝑥 * brth"))
    [error] = await mission.diagnostics()
    assert error.range == lsp.Range(lsp.Position(9, 20), lsp.Position(9, 24))
    assert error.severity == lsp.DiagnosticSeverity.Error and "did you mean `berth`?" in error.message
    assert await mission.definition("= |𝑥 *") == ("a mission é.pars", "𝑥) = 𝑥 * brth")

    mission.edit(MISSION + "process Wait = Delay<0.25 s>\nparam bad = 1 / 0\n")
    assert [error.range.start.line for error in await mission.diagnostics()] == [14]
    mission.edit(MISSION.replace("Look<1>", "Delay<0.25 s>"))
    [warning] = await mission.diagnostics()
    assert warning.severity == lsp.DiagnosticSeverity.Warning and "whole number of ticks" in warning.message
    mission.close()
    assert await mission.diagnostics() == []


async def test_hover_and_definitions(client, tmp_path):
    mission = Buffer(client, tmp_path / "m.pars", MISSION)
    assert await mission.hover("4 m, ber|th") == "```pars\nparam berth = 30 cm\n```\n\nHow far \\*from\\* the `dock`."
    speed = await mission.hover("set |speed")
    for part in ["param speed = 0.4 m/s", "The cruising speed.", "m.pars:7. Measured.", "`0.5 m/s` in behaviors.pars"]:
        assert part in speed
    assert "param start_heading = 90 deg" in await mission.hover("set start_|heading")
    assert "param goal = (4 m, 0.3 m)" in await mission.hover("GoTo<goal|>")
    assert "process GoTo<goal>\n" in await mission.hover("Go|To<")
    assert "norm(vector)" in await mission.hover("no|rm(")
    assert "skid-steer" in await mission.hover("pion|eer")
    assert await mission.hover("here.|x") is None and await mission.hover("Meas|ured") is None

    for mark, file, start in [
        ("GoTo<|goal>", "m.pars", "goal = (4 m"),
        ("|GoTo<", "behaviors.pars", "GoTo<goal> ="),
        ("- |position", "interface.pars", "position = start"),
        ("In<|pose>", "controls.pars", "pose, believed_pose>"),
        ("twice(|here", "m.pars", "here>; let"),
        ("(|far >", "m.pars", "far = twice"),
        ("> |tries", "m.pars", "tries> = In"),
        ("norm(|p -", "m.pars", "p in [goal]"),
        ("Phase.|Back", "m.pars", "Back }"),
        ("= |twice(here", "m.pars", "twice(x)"),
        ('"|behaviors', "behaviors.pars", "// Behaviours"),
    ]:
        found = await mission.definition(mark)
        assert found and found[0] == file and found[1].startswith(start), mark

    # A file of the library is a document like any other.
    place = await client.text_document_definition_async(lsp.DefinitionParams(mission.id, mission.at("|GoTo<")))
    library = Buffer(client, place.uri, Path(to_fs_path(place.uri)).read_text())
    assert library.text == (REPOSITORY / "models/behaviors.pars").read_text()
    assert (await library.definition("# |AtGoal<goal>"))[1].startswith("AtGoal<goal> =")
    assert "param speed" in await library.hover("clamp(|speed")


async def test_completion_and_outline_of_a_broken_file(client, tmp_path):
    (tmp_path / "yard.pars").write_text("")
    team = 'use "pioneer3at.pars" as lead\nenum Phase { Out, Back }\nparam gap = 1 m // Between them.\n'
    broken = Buffer(client, tmp_path / "m.pars", team + "process Go<far> = let near = 1; Delay<ne\nparam late = \n")
    assert len(await broken.diagnostics()) == 2
    assert await broken.outline() == ["use lead", "enum Phase", "param gap", "process Go", "param late"]
    found = await broken.completions("Delay<ne|")
    assert {"near", "far", "gap", "late", "lead", "Phase", "norm", "Delay", "then"} <= found.keys()
    assert found["gap"].documentation == "Between them." and "laser_range" not in found
    assert "Between them." in await broken.hover("param |gap")
    assert await broken.formatted() == broken.text

    for line, present, absent in [
        ("set lead.|", {"laser_range", "obstacles"}, {"Env", "position", "gap"}),
        ("process Env = lead.E|", {"Env", "position"}, {"gap", "norm"}),
        ("param first = Phase.|", {"Out", "Back"}, {"gap"}),
        ("process P = In<lead.|", {"pose"}, set()),
        ('use "|', {"yard.pars", "turtlebot.pars"}, {"gap", "m.pars"}),
        ("// ga|", set(), {"gap"}),
        ("param wide = 2 m|", set(), {"map"}),
    ]:
        broken.edit(team + line.replace("|", ""))
        found = (await broken.completions("them.\n" + line)).keys()
        assert present <= found and not absent & found, line


async def test_unsaved_and_missing_files_that_are_used(client, tmp_path):
    world = tmp_path / "world.pars"
    world.write_text("param wide = 1 m\n")
    text = 'use "world.pars"\nparam half = wide / 2\nprocess Mission = Out<command, (half, position.x)>\n'
    mission = Buffer(client, tmp_path / "m.pars", text)
    # `position` comes from the server's --env.
    assert await mission.diagnostics() == [] and "= 0.5\n" in await mission.hover("param |half")

    used = Buffer(client, world, "param wide = 3 m\n")
    assert "= 1.5\n" in await mission.hover("param |half")
    used.edit("\nparam wide = (3 m\n")
    [own], [announced] = await used.diagnostics(), await mission.diagnostics()
    assert own.range.start.line == 1 and announced.message.startswith("world.pars:2: ")
    assert announced.range == lsp.Range(lsp.Position(0, 4), lsp.Position(0, 16))
    used.close()
    assert await mission.diagnostics() == [] and await mission.diagnostics(used.uri) == []

    mission.edit(text.replace("world", "new"))
    assert "cannot find" in (await mission.diagnostics())[0].message
    Buffer(client, tmp_path / "new.pars", "param wide = 5 m\n")
    assert await mission.diagnostics() == []


async def test_formatting_specs_and_buffers_without_files(client, tmp_path):
    unnamed = Buffer(client, "untitled:Untitled-1", "param a = 1\nparam  b=a+1 // B.\nparam c = b\n")
    assert await unnamed.diagnostics() == [] and "param c = 2" in await unnamed.hover("param |c")
    assert await unnamed.formatted() == "param a = 1\nparam b = a + 1 // B.\nparam c = b\n"

    spec = Buffer(client, tmp_path / "s.monitor", "feature high=z>2 # Up.\nformula stays low: always not high\n")
    assert await spec.diagnostics() == [] and await spec.outline() == ["feature high", "formula stays low"]
    assert await spec.formatted() == "feature high = z > 2 # Up.\nformula stays low: always not high\n"
    assert await spec.definition("not |high") == ("s.monitor", "high=z>2 # Up.")
    spec.edit("\nformula f: always (x <\n")
    assert [error.range.start.line for error in await spec.diagnostics()] == [1]

    with pytest.raises(JsonRpcException):
        await client.text_document_references_async(lsp.ReferenceParams(lsp.ReferenceContext(True), spec.id, spec.at("|x")))


async def test_every_stage_of_typing_gets_answers(client, tmp_path):
    text = MISSION.split("\n", 3)[3].replace("<here>", "⟨here⟩") + "process r[i].Go = (| for a in r: a.Env) ] ) } forall x :"
    buffer = Buffer(client, tmp_path / "m.pars", "")
    for length in range(0, len(text), 7):
        buffer.edit(text[:length])
        end = lsp.Position(text.count("\n", 0, length), 999)
        await client.text_document_completion_async(lsp.CompletionParams(buffer.id, end))
        await client.text_document_hover_async(lsp.HoverParams(buffer.id, end))
        await buffer.outline()
        assert not any("fault in vipars" in found.message for found in await buffer.diagnostics())


async def test_a_team(client, tmp_path):
    text = """\
use "ideal.pars" as r[3]
use "behaviors.pars" as r[3]
set r.speed = 1.8 km/h
set r[i].start = (i * 2 m, 0 m)
param loss = 20%
process r[i].Work = i.GoTo<(i * 2 m, 1 m)>
process Env = (| for a in r: a.Env)
process Mission = (& for a in r: a.Work)
criterion apart: always [0, 9 s] forall (a, b) in pairs(r): norm(a.position - b.position) > 1 m
fn second() = r[1].start
"""
    team = Buffer(client, tmp_path / "m.pars", text)
    assert await team.diagnostics() == []
    assert "speed = 1.8 km/h" in await team.hover("r.|speed") and "loss = 20%" in await team.hover("param |loss")
    assert "param r[1].start = (2 m, 0 m)" in await team.hover("r[1].|start")
    for mark, file, start in [
        ("i.|GoTo", "behaviors.pars", "GoTo<goal>"),
        ("a.|Work", "m.pars", "r[i].Work"),
        ("b.|position", "interface.pars", "position"),
        ("- |b.position", "m.pars", "b) in pairs"),
        ("pairs(|r)", "m.pars", "r[3]"),
    ]:
        found = await team.definition(mark)
        assert found and found[0] == file and found[1].startswith(start), mark
    assert {"Env", "Work", "position"} <= (await team.completions("a.|Env")).keys()
    assert "process r[i].Work" in await team.outline()
    team.edit(text.replace("(| for", "( |for").replace("20%", "20 %").replace("r[i].", "r [ i ] . ").replace(" km", "km"))
    assert await team.formatted() == text
