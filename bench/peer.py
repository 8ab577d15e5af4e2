"""ClickHouse's MaterializedPostgreSQL as a contender."""

from collections.abc import Sequence
from typing import NamedTuple

from bench.clickhouse import PEER, ClickHouse
from bench.contender import MIRROR, Mirroring
from harness import Database


class Tuning(NamedTuple):
    block_rows: int
    shortest_pause_ms: int
    longest_pause_ms: int


# It is run with each of these, and its best counts. Its defaults are 65,536 rows and pauses of 200 ms to 10 s.
THROUGHPUT_TUNINGS = [Tuning(65_536, 10, 50), Tuning(262_144, 10, 50), Tuning(1_048_576, 10, 50)]
LAG_TUNINGS = [Tuning(65_536, 50, 200), Tuning(65_536, 10, 50), Tuning(65_536, 1, 10)]


class Peer(ClickHouse, Mirroring):
    def __init__(self, source: Database, tuning: Tuning) -> None:
        super().__init__("{} ({:,} rows, {}-{} ms)".format(PEER, *tuning))
        self.source = source
        self._tuning = tuning
        # It names its slot after the source database, so a stopped one keeps its slot under another name.
        self._parked_slot = "parked_{}_{}_{}".format(*tuning)

    def start(self) -> None:
        self._rename_slot(self._parked_slot, self.source.name)
        super().start()

    def stop(self) -> None:
        super().stop()
        self._rename_slot(self.source.name, self._parked_slot)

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

    def _rename_slot(self, old: str, new: str) -> None:
        self.source.rows(
            "SELECT pg_copy_logical_replication_slot(slot_name, %s), pg_drop_replication_slot(slot_name) "
            "FROM pg_replication_slots WHERE slot_name = %s",
            new,
            old,
        )
