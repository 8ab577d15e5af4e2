"""One mirror of one database, with the steps and checks that tests share."""

import itertools
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from psycopg import sql

from columns import Rows, from_parquet, from_row_binary
from comparer import assert_same_rows
from harness import Database, Forebay, wait_until

# Nothing here cuts the power, so a source need not wait for the disk. The library lets us count its COPY statements,
# as long as it has room for all statements of a run.
SOURCE_SETTINGS = {"fsync": "off", "shared_preload_libraries": "pg_stat_statements", "pg_stat_statements.max": "50000"}

_serial = itertools.count(1)


def large_text(seed: str) -> str:
    """SQL for 20 kB of text that does not compress, and so is stored out of line."""
    return f"(SELECT string_agg(md5({seed} || '-' || piece), '') FROM generate_series(1, 640) piece)"


def printed_fixes(output: str) -> list[str]:
    """The SQL statements that a message tells the user to run."""
    return re.findall(r"^[ \t]+(\S.*;)$", output, re.MULTILINE)


class Mirror:
    """As a context manager it removes the mirror and its tables at the end. Tables are named without their schema.

    `source` is the superuser's login. `reader` is the Forebay whose SQL port shows the tables, if that is another.
    """

    def __init__(self, forebay: Forebay, source: Database, reader: Forebay | None = None) -> None:
        self.forebay = forebay
        self.source = source
        self.name = f"m{next(_serial)}"
        self._reader = reader or forebay

    def __enter__(self) -> Self:
        self._log_start = len(self.forebay.log())
        return self

    def __exit__(self, *_: object) -> None:
        print(self.forebay.log()[self._log_start :][-8000:])  # pytest shows it if the test failed.
        assert self.forebay.running, "`forebay serve` has ended"
        if self.exists():
            tables = self.tables()
            self.forebay.run("mirror", "remove", self.name, "--force")
            for table in tables:
                self.forebay.attempt("table", "drop", f"{self.name}.{table}")  # One that was left out does not exist.

    def add(self, *options: str, url: str | None = None) -> str:
        """Returns all that `mirror add` printed."""
        result = self.forebay.attempt("mirror", "add", self.name, url or self.source.url(), *options)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def refusal(self, *options: str, url: str | None = None) -> str:
        """Returns the message of a `mirror add` that must fail and store nothing."""
        result = self.forebay.attempt("mirror", "add", self.name, url or self.source.url(), *options)
        assert result.returncode != 0, f"`mirror add` succeeded: {result.stdout}"
        assert not self.exists()
        return result.stderr

    def start(self, *scripts: str, url: str | None = None) -> None:
        """Prepares the source, and mirrors it up to the end of the first copy."""
        self.source.execute(*scripts)
        self.add(url=url)
        self.wait()

    def load(self, path: str, schema: str, *writes: str) -> None:
        """Makes the rows of `writes` arrive by `path`: in the first "copy", or in the "stream" after it."""
        if path == "copy":
            self.start(schema, *writes)
        else:
            self.start(schema)
            self.source.execute(*writes)

    def wait(self) -> None:
        self.forebay.wait(self.name)

    def check(self, *tables: str, schema: str = "public", without: Collection[str] = ()) -> None:
        """Waits, then asserts that both SQL and the lake hold exactly the source's rows."""
        self.wait()
        for table in tables:
            self.compare(table, schema, without)

    def compare(self, table: str, schema: str = "public", without: Collection[str] = ()) -> None:
        original = sql.Identifier(schema, table).as_string()
        mirrored = table if schema == "public" else f"{schema}_{table}"
        assert_same_rows(self.source, original, self.lake_rows(mirrored), "the lake", without)
        assert_same_rows(self.source, original, self.sql_rows(mirrored), "SQL", without)

    def follow(self, tables: str, *scripts: str) -> None:
        """Runs each script as a transaction, and checks the space-separated `tables` after each."""
        for script in scripts:
            self.source.execute(script)
            self.check(*tables.split())

    @contextmanager
    def without_copying(self) -> Iterator[None]:
        """Asserts that the stream alone did the work. A new copy would otherwise hide the stream's faults."""
        before = self.copies()
        yield
        assert self.copies() == before, "a table was copied again"

    def copies(self) -> int:
        """How many COPY statements have read this database's tables."""
        self.source.execute(
            "CREATE SCHEMA IF NOT EXISTS probe; CREATE EXTENSION IF NOT EXISTS pg_stat_statements SCHEMA probe"
        )
        return self.source.value(r"""
            SELECT coalesce(sum(calls), 0)::int FROM probe.pg_stat_statements JOIN pg_database ON oid = dbid
            WHERE datname = current_database() AND query ~* '^\s*COPY\M.*\mTO STDOUT' AND query !~ 'pg_logical_slot'""")

    def sql(self, query: str) -> str:
        """Unqualified names are this mirror's tables."""
        return self._reader.sql(query, database=self.name)

    def sql_rows(self, table: str) -> Rows:
        quoted = table.replace("\\", "\\\\").replace("`", "\\`")
        query = f"SELECT * FROM {self.name}.`{quoted}` FORMAT RowBinaryWithNamesAndTypes"
        return from_row_binary(self._reader.sql_bytes(query))

    def lake_rows(self, table: str) -> Rows:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "export.parquet"
            self.forebay.run("table", "export", f"{self.name}.{table}", file)
            return from_parquet(file)

    def in_sql(self, table: str) -> bool:
        count = f"SELECT count() FROM system.tables WHERE database = '{self.name}' AND name = '{table}'"
        return self._reader.sql(count) == "1"

    def types(self, table: str) -> dict[str, str]:
        return dict(line.split("\t")[:2] for line in self.sql(f"DESCRIBE `{table}` FORMAT TSVRaw").splitlines())

    def exists(self) -> bool:
        return any(mirror["name"] == self.name for mirror in self.forebay.status()["mirrors"])

    def status(self) -> dict:
        return self.forebay.mirror_status(self.name)

    def tables(self) -> dict[str, dict]:
        return {table["name"].removeprefix(f"{self.name}."): table for table in self.status()["tables"]}

    def slot_reached(self, lsn: str, column: str = "confirmed_flush_lsn") -> bool:
        query = f"SELECT {column} >= %s::pg_lsn FROM pg_replication_slots WHERE slot_name = %s"
        return self.source.value(query, lsn, self.status()["slot"])

    def drop_slot(self, slot: str) -> None:
        """For a stopped Forebay, whose last session may take a moment to let go."""
        drop = (
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = %s AND NOT active"
        )
        wait_until(lambda: self.source.rows(drop, slot), "the slot to be free")

    def end_sessions(self, condition: str = "true") -> int:
        """Ends Forebay's sessions on the source, and returns how many there were."""
        return self.source.value(f"""
            SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'forebay' AND {condition}""")

    def create_role(self, attributes: str = "") -> Database:
        """A login that owns nothing."""
        login = self.source.login(f"{self.name}_reader", f"{self.name} s3cr3t/p@ss")
        self.source.execute(f"CREATE ROLE {login.user} LOGIN {attributes} PASSWORD '{login.password}'")
        return login
