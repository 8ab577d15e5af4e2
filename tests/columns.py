"""Rows as plain Python values, read exactly from ClickHouse's RowBinary or from a Parquet file."""

import io
import re
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum, auto
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_EPOCH = datetime(1970, 1, 1)


class Kind(Enum):
    """Each has one Python form. Floats are their repr, so that NaN equals itself and -0 differs from 0."""

    BOOL = auto()
    INTEGER = auto()
    FLOAT32 = auto()
    FLOAT64 = auto()
    DECIMAL = auto()
    DATE = auto()
    TIMESTAMP = auto()  # A naive datetime in UTC.
    TIME = auto()  # A timedelta, which tells 24:00 from 00:00.
    UUID = auto()
    BYTES = auto()


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    is_array: bool  # Its values are tuples.


@dataclass(frozen=True)
class Rows:
    columns: list[Column]
    values: list[tuple]


def from_row_binary(content: bytes) -> Rows:
    """Reads the format RowBinaryWithNamesAndTypes."""
    stream = _RowBinary(content)
    count = stream.length()
    names = [stream.string().decode() for _ in range(count)]
    types = [stream.string().decode() for _ in range(count)]
    kinds, readers = zip(*map(stream.reader, types), strict=True)
    values = []
    while stream.tell() < len(content):
        values.append(tuple(read() for read in readers))
    return Rows([Column(n, k, "Array(" in t) for n, k, t in zip(names, kinds, types, strict=True)], values)


def from_parquet(file: Path) -> Rows:
    table = pq.read_table(file)
    columns, values = [], []
    for field, chunks in zip(table.schema, table.columns, strict=True):
        is_array = pa.types.is_list(field.type) or pa.types.is_large_list(field.type)
        kind, plain_type, convert = _arrow_reader(field.type.value_type if is_array else field.type)
        items = chunks.cast(pa.large_list(plain_type) if is_array else plain_type).to_pylist()
        columns.append(Column(field.name, kind, is_array))
        values.append([convert_nested(item, convert) for item in items])
    return Rows(columns, list(zip(*values, strict=True)))


def convert_nested(value: object, convert: Callable) -> object:
    """Converts a value, or each element of a list, and lets NULL through."""
    if isinstance(value, list):
        return tuple(convert_nested(element, convert) for element in value)
    return None if value is None else convert(value)


def _date(days: int) -> date:
    return _EPOCH.date() + timedelta(days=days)


def _time(microseconds: int) -> timedelta:
    return timedelta(microseconds=microseconds)


def _timestamp(microseconds: int) -> datetime:
    return _EPOCH + _time(microseconds)


def _arrow_reader(arrow_type: pa.DataType) -> tuple[Kind, pa.DataType, Callable]:
    """The kind, the type to cast to, and the conversion of a value of that type."""
    if pa.types.is_decimal(arrow_type):
        return Kind.DECIMAL, arrow_type, Decimal
    if pa.types.is_integer(arrow_type):
        return Kind.INTEGER, arrow_type, int
    timestamp = Kind.TIMESTAMP, pa.int64(), _timestamp
    return {
        pa.bool_(): (Kind.BOOL, arrow_type, bool),
        pa.float32(): (Kind.FLOAT32, arrow_type, repr),
        pa.float64(): (Kind.FLOAT64, arrow_type, repr),
        pa.date32(): (Kind.DATE, pa.int32(), _date),
        pa.timestamp("us"): timestamp,
        pa.timestamp("us", "UTC"): timestamp,
        pa.time64("us"): (Kind.TIME, pa.int64(), _time),
        pa.binary(16): (Kind.UUID, arrow_type, lambda raw: uuid.UUID(bytes=raw)),
        pa.uuid(): (Kind.UUID, pa.binary(16), lambda raw: uuid.UUID(bytes=raw)),
    }.get(arrow_type, (Kind.BYTES, pa.large_binary(), bytes))


class _RowBinary(io.BytesIO):
    def length(self) -> int:
        value = shift = 0
        while True:
            byte = self.read(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7

    def string(self) -> bytes:
        return self.read(self.length())

    def integer(self, size: int) -> int:
        return int.from_bytes(self.read(size), "little", signed=True)

    def reader(self, type_name: str) -> tuple[Kind, Callable[[], object]]:
        if wrapper := re.fullmatch(r"(Nullable|Variant|Array)\((.*)\)", type_name):
            kind, read = self.reader(wrapper[2])
            if wrapper[1] == "Array":
                return kind, lambda: tuple(read() for _ in range(self.length()))
            # A variant of one type is framed like a nullable: a zero byte comes before a value.
            return kind, lambda: None if self.integer(1) else read()
        if decimal := re.fullmatch(r"Decimal\((\d+), (\d+)\)", type_name):
            size = next(size for size, digits in {4: 9, 8: 18, 16: 38, 32: 76}.items() if int(decimal[1]) <= digits)
            return Kind.DECIMAL, lambda: Decimal(f"{self.integer(size)}e-{decimal[2]}")
        return {
            "Bool": (Kind.BOOL, lambda: bool(self.integer(1))),
            "Int16": (Kind.INTEGER, lambda: self.integer(2)),
            "Int32": (Kind.INTEGER, lambda: self.integer(4)),
            "Int64": (Kind.INTEGER, lambda: self.integer(8)),
            "Float32": (Kind.FLOAT32, lambda: repr(*struct.unpack("<f", self.read(4)))),
            "Float64": (Kind.FLOAT64, lambda: repr(*struct.unpack("<d", self.read(8)))),
            "Date32": (Kind.DATE, lambda: _date(self.integer(4))),
            "DateTime64(6, 'UTC')": (Kind.TIMESTAMP, lambda: _timestamp(self.integer(8))),
            "Time64(6)": (Kind.TIME, lambda: _time(self.integer(8))),
            "UUID": (Kind.UUID, lambda: uuid.UUID(bytes=self.read(8)[::-1] + self.read(8)[::-1])),
            "String": (Kind.BYTES, self.string),
        }[type_name]
