"""ClickHouse by itself, from the library that Forebay's engine uses."""

import json
import os
import shutil
import subprocess
import sys
import tempfile

from bench.contender import Contender, QueryError
from harness import ROOT, spawn
from harness.process import Process

PEER = "peer"
_LIBRARY = ROOT / ".deps" / "chdb" / "libchdb.so"


class ClickHouse(Contender):
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = tempfile.mkdtemp(prefix="forebay-peer-")
        self._process: Process | None = None

    def start(self) -> None:
        command = [sys.executable, "-m", "bench.peer_process", str(_LIBRARY), self._folder]
        environment = os.environ | {"TZ": "UTC", "PGTZ": "UTC"}
        self._process = spawn(command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.query("SELECT 1")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.communicate()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)

    def query(self, sql: str) -> str:
        if not (self._process and self._process.stdin and self._process.stdout):
            raise RuntimeError(f"The {self.name} is not running.")
        self._process.stdin.write(f"{json.dumps(sql)}\n".encode())
        self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"The {self.name} exited with {self._process.wait()}. Use --no-peer to go without it.")
        text, error = json.loads(line)
        if error:
            raise QueryError(error)
        return str(text).removesuffix("\n")

    def pid(self) -> int | None:
        return self._process.pid if self._process else None
