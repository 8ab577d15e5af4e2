"""The one check that a mirrored table equals its source: every column of every row, duplicates included.

PostgreSQL prints each value, and the text is parsed as the kind that the mirror chose for the column. So a mirror
that rounds, clamps or nulls a value differs whichever kind it chose. Which kinds it must choose is tested apart.
"""

import reprlib
import struct
import uuid
from collections import Counter
from collections.abc import Collection
from datetime import date, datetime, timedelta
from decimal import Decimal

from psycopg import sql

from columns import Column, Kind, Rows, convert_nested
from harness import Database

# Follows domains down to the base type, and one array down to its element, to see which of the two is bytea.
_COLUMNS = """
    WITH RECURSIVE walk AS (
        SELECT attnum, attname, atttypid AS type, 0 AS depth
        FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT attnum, attname, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, depth + (typtype <> 'd')::int
        FROM walk JOIN pg_type ON oid = type WHERE typtype = 'd' OR typcategory = 'A')
    SELECT attname, min(depth) FILTER (WHERE type = 'bytea'::regtype) FROM walk GROUP BY attnum, attname ORDER BY attnum
"""
_BRIEF = reprlib.Repr(maxtuple=20, maxother=120, maxstring=120)


def assert_same_rows(source: Database, table: str, actual: Rows, where: str, without: Collection[str] = ()) -> None:
    """`table` is the source's name in SQL syntax, `where` names `actual`, and `without` lists unmirrored columns."""
    bytea_depths = {name: depth for name, depth in source.rows(_COLUMNS, table) if name not in without}
    names = [column.name for column in actual.columns]
    assert names == list(bytea_depths), f"{table} has the columns {names} in {where}, not {list(bytea_depths)}"
    expected = Counter(_source_rows(source, table, actual.columns, bytea_depths))
    found = Counter(actual.values)
    if expected != found:
        missing, extra = expected - found, found - expected
        raise AssertionError(
            f"{table} differs in {where}, which has {found.total()} rows for the source's {expected.total()}.\n"
            f"{_sample(missing, 'only in the source')}\n{_sample(extra, f'only in {where}')}"
        )


def _sample(rows: Counter, title: str) -> str:
    first = sorted(rows, key=lambda row: str(row[0]))[:5]
    return "\n  ".join([f"{rows.total()} {title}", *map(_BRIEF.repr, first)])


def _source_rows(source: Database, table: str, columns: list[Column], bytea_depths: dict) -> list[tuple]:
    [(is_partitioned, encoding)] = source.rows(
        "SELECT relkind = 'p', getdatabaseencoding() FROM pg_class WHERE oid = %s::regclass", table
    )
    # SQL_ASCII holds bytes of no known encoding, and they must arrive unchanged.
    target = encoding if encoding == "SQL_ASCII" else "UTF8"
    selected = [_printed(column, bytea_depths[column.name] == int(column.is_array), target) for column in columns]
    query = f"SELECT {', '.join(selected)} FROM {'' if is_partitioned else 'ONLY'} {table} AS source"
    parsers = [_PARSERS[column.kind] for column in columns]
    with source.connect() as connection:
        rows = connection.execute(query, binary=True)
        return [tuple(map(convert_nested, row, parsers, strict=True)) for row in rows]


def _printed(column: Column, is_bytea: bool, encoding: str) -> str:
    """SQL for the column as bytea or bytea[]. Unlike a cast to text, concat() uses the type's own output function."""

    def scalar(value: str) -> str:
        if is_bytea:
            return f"{value}::bytea"
        return f"CASE WHEN num_nulls({value}) = 0 THEN convert_to(concat({value}), '{encoding}') END"

    name = f"source.{sql.Identifier(column.name).as_string()}"
    if not column.is_array:
        return scalar(name)
    # A flat list cannot stand for other shapes, so those get a marker that no mirror holds.
    return f"""
        CASE WHEN {name} IS NULL THEN NULL
             WHEN array_ndims({name}) > 1 OR array_lower({name}, 1) <> 1 THEN ARRAY['not a flat array'::bytea]
             ELSE ARRAY(SELECT {scalar("element")} FROM (SELECT unnest({name}) AS element) AS elements) END"""


def _time(text: bytes) -> timedelta:
    hours, minutes, seconds = text.decode().split(":")
    return timedelta(hours=int(hours), minutes=int(minutes), microseconds=int(Decimal(seconds) * 1_000_000))


_DATE_EXTREMES = {b"-infinity": date(1900, 1, 1), b"infinity": date(2299, 12, 31)}
_TIMESTAMP_EXTREMES = {b"-infinity": datetime.min, b"infinity": datetime.max}
_PARSERS = {
    Kind.BOOL: {b"t": True, b"f": False}.__getitem__,
    Kind.INTEGER: int,
    Kind.FLOAT32: lambda text: repr(*struct.unpack("f", struct.pack("f", float(text)))),
    Kind.FLOAT64: lambda text: repr(float(text)),
    Kind.DECIMAL: lambda text: Decimal(text.translate(None, b"$,").decode()),
    Kind.DATE: lambda text: _DATE_EXTREMES.get(text) or date.fromisoformat(text.decode()),
    Kind.TIMESTAMP: lambda text: (
        _TIMESTAMP_EXTREMES.get(text) or datetime.fromisoformat(text.decode().removesuffix("+00"))
    ),
    Kind.TIME: _time,
    Kind.UUID: lambda text: uuid.UUID(text.decode()),
    Kind.BYTES: bytes,
}
