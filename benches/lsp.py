"""Times how long `vipars lsp` takes to answer an edit with its diagnostics, and to answer a hover and a completion.

    cargo build --release
    python benches/lsp.py [MODEL.pars ...]

The model is ../shared/missions/door.pars unless others are named. The edits alternately add a sound declaration and one
with an unknown name. CPU times are those of the server, and are read from Linux's /proc. The peer is `vipars check`.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import SHARED, VIPARS, table

EDITS = 40


class Server:
    """The server with one model open."""

    def __init__(self, model: Path) -> None:
        self.process = subprocess.Popen([VIPARS, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.uri, self.text, self.version = model.resolve().as_uri(), model.read_text(), 0
        self.ask("initialize", {"capabilities": {}})
        self.send("initialized", {})
        self.send("textDocument/didOpen", {"textDocument": {"uri": self.uri, "version": 0, "text": self.text}})
        self.receive(lambda message: "method" in message)

    def send(self, method: str, parameters: Any, **more: int) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, is_wanted: Callable[[Any], bool]) -> Any:
        assert self.process.stdout
        while True:
            length = int(self.process.stdout.readline().split(b":")[1])
            self.process.stdout.readline()
            if is_wanted(message := json.loads(self.process.stdout.read(length))):
                return message

    def ask(self, method: str, parameters: Any) -> Any:
        self.send(method, parameters, id=1)
        return self.receive(lambda message: "id" in message)["result"]

    def edit(self) -> None:
        self.version += 1
        is_broken = self.version % 2 == 1
        text = f"{self.text}\nparam edited = {self.version} * {'unknown_name' if is_broken else 'tick'}\n"
        document = {"uri": self.uri, "version": self.version}
        self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        answer = self.receive(lambda message: message["params"].get("version") == self.version)
        assert any("unknown_name" in found["message"] for found in answer["params"]["diagnostics"]) == is_broken

    def at_last_name(self, method: str) -> None:
        position = {"line": self.text.count("\n") + 1, "character": 999}
        assert self.ask(method, {"textDocument": {"uri": self.uri}, "position": position})

    def cpu(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def timed(self, work: Callable[[], None]) -> list[str]:
        walls, cpu = [], self.cpu()
        for _ in range(EDITS):
            start = time.perf_counter()
            work()
            walls.append(time.perf_counter() - start)
        return [f"{1000 * seconds:.0f}" for seconds in ((self.cpu() - cpu) / EDITS, statistics.median(walls), max(walls))]

    def end(self) -> None:
        self.ask("shutdown", None)
        self.send("exit", None)
        assert self.process.wait() == 0


def check(model: Path) -> list[str]:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([VIPARS, "check", model], capture_output=True, check=True)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    return [f"{1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime):.0f}", f"{1000 * wall:.0f}", "-"]


def measure(model: Path) -> None:
    server = Server(model)
    rows = [
        ["an edit", *server.timed(server.edit)],
        ["a hover", *server.timed(lambda: server.at_last_name("textDocument/hover"))],
        ["a completion", *server.timed(lambda: server.at_last_name("textDocument/completion"))],
    ]
    server.end()
    rows.append(["`vipars check`, which also plays runs", *check(model)])
    table([model.name, "mean CPU, ms", "median wait, ms", "longest wait, ms"], rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or [str(SHARED / "missions" / "door.pars")]:
        measure(Path(name))
