"""The messages that are streamed. ClickHouse makes them up and encodes them, so no code of Forebay's has a part."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from bench.checksum import Checksum
from bench.clickhouse import ClickHouse


class Format(NamedTuple):
    title: str
    in_clickhouse: str
    columns: str


# JSON has no type for times, so there they are milliseconds.
FORMATS = {
    "avro": Format("Avro", "AvroConfluent", "*"),
    "json": Format("JSON", "JSONEachRow", "* REPLACE (toUnixTimestamp64Milli(ts) AS ts)"),
}


@dataclass(frozen=True)
class Events:
    """Its script selects one event, with an `id` and a time `ts`, for each number `n` in `serials`.

    It may call dice(n, salt), which is uniform in [0, 1), and skewed(n, salt, size), which is below size and often
    small. Both always give the same result for the same arguments.
    """

    name: str
    messages: int

    def scaled(self, factor: float) -> Self:
        return replace(self, messages=round(self.messages * factor))

    def query(self, encoding: str) -> str:
        script = (Path(__file__).parent / "sql" / f"{self.name}.sql").read_text()
        serials = f"FROM (SELECT number AS n FROM numbers({self.messages}))"
        return f"SELECT {FORMATS[encoding].columns} FROM ({script.replace('FROM serials', serials)})"


EVENT = Events("event", 3_000_000)
EVENTS = {events.name: events for events in (EVENT, Events("visit", 600_000))}


class Generator(ClickHouse):
    """Runs the queries of Events."""

    def __init__(self) -> None:
        super().__init__("generator of events")
        self.start()
        self.query(
            "CREATE FUNCTION dice AS (n, salt) -> cityHash64(toUInt64(n), toUInt64(salt)) % 1000000007 / 1000000007"
        )
        self.query("CREATE FUNCTION skewed AS (n, salt, size) -> toUInt64(dice(n, salt) * dice(n, salt) * size)")
        self.query("SET output_format_json_escape_forward_slashes = 0, print_pretty_type_names = 0")

    def columns(self, events: str) -> dict[str, str]:
        lines = self.query(f"DESCRIBE ({events}) FORMAT TSVRaw").splitlines()
        return {name: kind for name, kind, *_ in (line.split("\t") for line in lines)}

    def checksum(self, events: str, table: str) -> Checksum:
        """Over every value. The casts make up for a contender that has inferred wider types, or another field order."""
        row = ", ".join(f"CAST({name} AS {kind})" for name, kind in self.columns(events).items())
        expression = f"sum(bitShiftRight(cityHash64(formatRow('RowBinary', {row})), 32))"
        rows, total = map(int, self.query(f"SELECT count(), {expression} FROM ({events})").split())
        return Checksum(table, rows, total, expression)

    def json_bytes(self, events: Events) -> int:
        return int(
            self.query(f"SELECT sum(length(formatRowNoNewline('JSONEachRow', *))) FROM ({events.query('json')})")
        )
