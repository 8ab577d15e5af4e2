"""A value that does not fit widens its column by the documented steps, while the mirror is streaming."""

import pytest
from psycopg import sql

DATE = "Nullable(Date32)"
TIMESTAMP = "Nullable(DateTime64(6, 'UTC'))"
NARROW = "Nullable(Decimal(38, 9))"
WIDE = "Nullable(Decimal(76, 30))"
TEXT = "Nullable(String)"
ARRAY = "Array(Nullable(Int32))"

# A source type, then values in the order of their arrival, each with the column's type once it has arrived.
LADDERS = {
    "numeric by size": ("numeric", [("9" * 29, NARROW), ("1e29", WIDE), ("9" * 46, WIDE), ("1e46", TEXT)]),
    "numeric by scale": ("numeric", [("1.2500", NARROW), ("1e-9", NARROW), ("1e-10", WIDE), ("1e-31", TEXT)]),
    "NaN": ("numeric(10,2)", [("1.50", "Nullable(Decimal(10, 2))"), ("NaN", TEXT)]),
    "date": ("date", [("infinity", DATE), ("1900-01-02", DATE), ("1899-12-31", TIMESTAMP), ("0001-12-31 BC", TEXT)]),
    "extreme date after infinity": ("date", [("infinity", DATE), ("2299-12-31", TIMESTAMP)]),
    "infinity after extreme date": ("date", [("2000-01-01", DATE), ("1900-01-01", None), ("-infinity", TIMESTAMP)]),
    "timestamp": ("timestamptz", [("0001-01-02", TIMESTAMP), ("infinity", TIMESTAMP), ("10000-01-01", TEXT)]),
    "extreme timestamp after infinity": ("timestamp", [("-infinity", TIMESTAMP), ("0001-01-01", TEXT)]),
    "time": ("time", [("23:59:59.999999", "Nullable(Time64(6))"), ("24:00:00", TEXT)]),
    "array": ("int[]", [("{1,NULL}", ARRAY), ("{}", ARRAY), (None, f"Variant({ARRAY})"), ("{{1},{2}}", TEXT)]),
    "array bounds": ("int[]", [("{1}", ARRAY), ("[0:0]={1}", TEXT)]),
    "array element": (
        "numeric[]",
        [("{1.5}", f"Array({NARROW})"), ("{1e-20,NULL}", f"Array({WIDE})"), ("{NaN}", None)],
    ),
}


@pytest.mark.parametrize("ladder", LADDERS)
def test_column_widens_and_keeps_earlier_values(mirror, ladder):
    column_type, steps = LADDERS[ladder]
    mirror.start(f"CREATE TABLE t (id serial PRIMARY KEY, v {column_type})")
    for value, expected_type in steps:
        mirror.follow("t", f"INSERT INTO t (v) VALUES ({sql.quote(value)})")
        if expected_type:
            assert mirror.types("t")["v"] == expected_type, f"after {value}"
    assert mirror.tables()["t"]["notes"]


def test_misfit_inside_a_transaction_leaves_its_neighbours_whole(mirror):
    mirror.start("CREATE TABLE t (id int PRIMARY KEY, v numeric); CREATE TABLE other (id int PRIMARY KEY)")
    mirror.follow(
        "t other",
        """INSERT INTO other VALUES (1);
           INSERT INTO t SELECT g, CASE g WHEN 5000 THEN 'NaN' ELSE g / 100.0 END FROM generate_series(1, 10000) g;
           INSERT INTO other VALUES (2)""",
    )


def test_misfit_at_the_end_of_a_parallel_copy(mirror):
    mirror.start("""
        CREATE TABLE t (id int PRIMARY KEY, v date);
        INSERT INTO t SELECT g, date '2000-01-01' + g % 1000 FROM generate_series(1, 100000) g;
        INSERT INTO t VALUES (0, '0044-03-15 BC')""")
    mirror.check("t")


def test_widening_survives_a_restart(lone_mirror):
    lone_mirror.start("CREATE TABLE t (id int PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 1e60)")
    lone_mirror.forebay.kill()
    lone_mirror.forebay.start()
    with lone_mirror.without_copying():
        lone_mirror.follow("t", "INSERT INTO t VALUES (2, 1e61), (3, 1.50)")
