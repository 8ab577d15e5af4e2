"""The other suites are only as strict as the comparer, so it must notice each kind of damage."""

from datetime import date, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from columns import from_parquet
from comparer import assert_same_rows

SOURCE = r"""
    CREATE TABLE t (f float8, n numeric, d date, at time, s char(2), b bytea, a int[]);
    INSERT INTO t SELECT '-0', 1.5, 'infinity', '01:02:03.000004', 'x', '\x00', '{1,NULL}' FROM generate_series(1, 2);
    INSERT INTO t (f) VALUES ('NaN')"""
FILLED = {
    "f": -0.0,
    "n": Decimal("1.500"),
    "d": date(2299, 12, 31),
    "at": time(1, 2, 3, 4),
    "s": "x ",
    "b": b"\0",
    "a": [1, None],
}
SPARSE = dict.fromkeys(FILLED) | {"f": float("nan")}
DAMAGE = {
    "a lost duplicate": [FILLED, SPARSE],
    "an extra duplicate": [FILLED, FILLED, SPARSE, SPARSE],
    "the sign of zero": [FILLED, FILLED | {"f": 0.0}, SPARSE],
    "a last digit": [FILLED, FILLED | {"n": Decimal("1.500000000000000000000000000000001")}, SPARSE],
    "a microsecond": [FILLED, FILLED | {"at": time(1, 2, 3)}, SPARSE],
    "padding": [FILLED, FILLED | {"s": "x"}, SPARSE],
    "NaN as NULL": [FILLED, FILLED, SPARSE | {"f": None}],
    "NULL as empty text": [FILLED, FILLED, SPARSE | {"s": ""}],
    "NULL as an empty array": [FILLED, FILLED, SPARSE | {"a": []}],
    "a NULL element as zero": [FILLED, FILLED | {"a": [1, 0]}, SPARSE],
    "a column too many": [row | {"extra": 1} for row in (FILLED, FILLED, SPARSE)],
}


def test_comparer_accepts_equal_rows_and_nothing_else(database, tmp_path, subtests):
    def compare(rows):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
        assert_same_rows(database, "t", from_parquet(tmp_path / "rows.parquet"), "the file")

    database.execute(SOURCE)
    compare([SPARSE, FILLED, FILLED])
    for name, rows in DAMAGE.items():
        with subtests.test(name), pytest.raises(AssertionError, match="in the file"):
            compare(rows)
    database.execute("UPDATE t SET a = '[0:1]={1,NULL}' WHERE a IS NOT NULL")
    with pytest.raises((AssertionError, ValueError)):
        compare([SPARSE, FILLED, FILLED])
