"""ClickHouse's MaterializedPostgreSQL as a contender."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from bench.contender import MIRROR, Contender, QueryError
from harness import ROOT, Database, spawn
from harness.process import Process

PEER = "peer"
_LIBRARY = ROOT / ".deps" / "chdb" / "libchdb.so"


class Tuning(NamedTuple):
    block_rows: int
    shortest_pause_ms: int
    longest_pause_ms: int


# It is run with each of these, and its best counts. Its defaults are 65,536 rows and pauses of 200 ms to 10 s.
THROUGHPUT_TUNINGS = [Tuning(65_536, 10, 50), Tuning(262_144, 10, 50), Tuning(1_048_576, 10, 50)]
LAG_TUNINGS = [Tuning(65_536, 50, 200), Tuning(65_536, 10, 50), Tuning(65_536, 1, 10)]


class Peer(Contender):
    def __init__(self, source: Database, tuning: Tuning) -> None:
        super().__init__("{} ({:,} rows, {}-{} ms)".format(PEER, *tuning), source)
        self._tuning = tuning
        self._folder = tempfile.mkdtemp(prefix="forebay-peer-")
        self._process: Process | None = None
        # It names its slot after the source database, so a stopped one keeps its slot under another name.
        self._parked_slot = "parked_{}_{}_{}".format(*tuning)

    def start(self) -> None:
        self._rename_slot(self._parked_slot, self.source.name)
        command = [sys.executable, "-m", "bench.peer_process", str(_LIBRARY), self._folder]
        environment = os.environ | {"TZ": "UTC", "PGTZ": "UTC"}
        self._process = spawn(command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.query("SELECT 1")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.communicate()
            self._rename_slot(self.source.name, self._parked_slot)

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)

    def mirror(self, tables: Sequence[str]) -> None:
        source = self.source
        settings = {
            "tables_list": f"'{','.join(tables)}'",
            "max_block_size": self._tuning.block_rows,
            "backoff_min_ms": self._tuning.shortest_pause_ms,
            "backoff_max_ms": self._tuning.longest_pause_ms,
        }
        self.query(
            f"CREATE DATABASE {MIRROR} ENGINE = "
            f"MaterializedPostgreSQL('127.0.0.1:{source.port}', '{source.name}', '{source.user}', '{source.password}') "
            f"SETTINGS {', '.join(f'materialized_postgresql_{name} = {value}' for name, value in settings.items())}"
        )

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

    def _rename_slot(self, old: str, new: str) -> None:
        self.source.rows(
            "SELECT pg_copy_logical_replication_slot(slot_name, %s), pg_drop_replication_slot(slot_name) "
            "FROM pg_replication_slots WHERE slot_name = %s",
            new,
            old,
        )
