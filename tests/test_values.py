"""Values that change-capture tools are known to garble, each through the first copy and through the stream."""

from decimal import Decimal

import pytest
from psycopg import sql


def check_values(mirror, path, column_type, values, setup="", as_key=False):
    """Mirrors `values` as t.v. The first should be an ordinary one, so that in the stream the misfits come later."""
    schema = f"{setup}; CREATE TABLE t (id serial, v {column_type}, PRIMARY KEY ({'v' if as_key else 'id'}))"
    inserts = [f"INSERT INTO t (v) VALUES ({sql.quote(value)})" for value in values]
    mirror.load(path, schema, *inserts)
    mirror.check("t")
    # By now the column is as wide as it needs to be, so this time the stream itself has to decode every value.
    with mirror.without_copying():
        mirror.follow("t", ";".join(["DELETE FROM t", *inserts]))


def distinct_values(mirror):
    return len({value for _, value in mirror.sql_rows("t").values})


@pytest.mark.parametrize("column_type", ["numeric", "numeric(128)", "numeric(128, 60)"])
def test_wide_numeric_is_exact(mirror, path, column_type):
    check_values(mirror, path, column_type, ["12.3400", "1e60", "1e-50", "-" + "9" * 68, None])


def test_wide_numeric_of_ordinary_size_can_be_summed(mirror, path):
    check_values(mirror, path, "numeric", ["12.3400", "0.000001", "-7", "123456789012345678.9", None])
    assert Decimal(mirror.sql("SELECT sum(v) FROM t")) == mirror.source.value("SELECT sum(v) FROM t")


@pytest.mark.parametrize(
    ("column_type", "specials"),
    [
        ("float8", ["NaN", "Infinity", "-Infinity"]),
        ("numeric", ["NaN", "Infinity", "-Infinity"]),
        ("numeric(10,2)", ["NaN"]),
    ],
    ids=["float8", "numeric", "numeric(10,2)"],
)
def test_nan_and_infinity_are_neither_null_nor_zero(mirror, path, column_type, specials):
    values = ["1.50", "0", None, *specials]
    check_values(mirror, path, column_type, values)
    assert distinct_values(mirror) == len(values)


DAYS = ["2024-02-29", "0044-03-15", "0044-03-15 BC", "1582-10-10", "infinity", "-infinity", "12000-01-01"]


@pytest.mark.parametrize("as_key", [False, True], ids=["value", "key"])
@pytest.mark.parametrize("column_type", ["date", "timestamp", "timestamptz", "time"])
def test_extreme_times_stay_distinct(mirror, path, column_type, as_key):
    values = ["00:00:00", "23:59:59.999999", "24:00:00"] if column_type == "time" else DAYS
    zone = f"ALTER DATABASE {mirror.source.name} SET TimeZone = 'Asia/Kathmandu'"
    check_values(mirror, path, column_type, values, zone, as_key)
    assert distinct_values(mirror) == len(values)
    mirror.follow("t", f"DELETE FROM t WHERE v = '{values[2]}'")


@pytest.mark.parametrize(
    ("column_type", "values"),
    [
        ("interval", ["1 mon -2 days", "30 days", "1 mon", "720 hours", "-00:00:00.000001"]),
        ("daterange", ["empty", "(,)", "[2021-05-01,infinity]", "[2021-05-01,)"]),
    ],
    ids=["interval", "daterange"],
)
def test_intervals_and_ranges_stay_distinct_and_cast_back(mirror, path, column_type, values):
    check_values(mirror, path, column_type, values)
    assert distinct_values(mirror) == len(values)
    for key, text in mirror.sql_rows("t").values:
        same = f"SELECT v::text = %s::{column_type}::text FROM t WHERE id = %s"
        assert mirror.source.value(same, text.decode(), key)


def test_custom_types_arrive_as_their_base_type_or_as_text(mirror, path):
    schema = """
        CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION seg;
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE DOMAIN small AS positive CHECK (VALUE < 100);
        CREATE DOMAIN price AS numeric(8,3);
        CREATE DOMAIN blob AS bytea;
        CREATE DOMAIN scores AS int[];
        CREATE TYPE mood AS ENUM ('sad', 'so, "so"');
        CREATE TYPE pair AS (n int, label text, at timestamptz);
        CREATE TYPE floatrange AS RANGE (subtype = float8);
        CREATE TABLE t (id int PRIMARY KEY, small small, price price, blob blob, scores scores, smalls small[],
                        mood mood, moods mood[], pair pair, pairs pair[], cash money, host inet, boxes box[],
                        span floatrange, tags hstore, nick citext, segment seg)"""
    rows = r"""
        INSERT INTO t VALUES
            (1, 7, 1.5, '\x00ff', '{1,NULL}', '{1,2}', 'sad', ARRAY['so, "so"', NULL]::mood[],
             (1, 'a "b", c', '2020-01-01 00:00+03'), ARRAY[(2, NULL, NULL)::pair, NULL], -1234567.89, '10.0.0.1',
             '{(1,1),(0,0);(3,3),(2,2)}', '[0.1,2)', 'a=>1, "b c"=>NULL', 'MiXed', '1.50 .. 2'),
            (2, NULL, NULL, NULL, '{}', '{}', NULL, '{}', (NULL, NULL, NULL), '{}', NULL, '::1/64',
             '{}', 'empty', '', '', NULL)"""
    mirror.load(path, schema, rows)
    mirror.check("t")
    types = mirror.types("t")
    assert types["small"] == "Nullable(Int32)"
    assert types["price"] == "Nullable(Decimal(8, 3))"
    assert types["scores"] == types["smalls"] == "Array(Nullable(Int32))"
    assert types["moods"] == types["boxes"] == "Array(Nullable(String))"
    mirror.source.execute("ALTER TYPE mood ADD VALUE 'new' BEFORE 'sad'")
    mirror.follow("t", "UPDATE t SET mood = 'new', moods = '{new,sad}'")


def test_array_shapes_stay_distinct(mirror, path):
    values = ["{p,q}", '{"NULL",NULL,"","x,y"}', "{}", None, "{{p,q},{r,s}}", "[5:6]={p,q}", "{p,q,r,s}"]
    check_values(mirror, path, "text[]", values)
    assert distinct_values(mirror) == len(values)


@pytest.mark.parametrize("column_type", ["json", "jsonb"])
def test_json_untouched(mirror, path, column_type):
    values = ['{"a":9007199254740993,"b":1e400}', '{ "k": 1,\n  "k": "\\u00e9" }', "null", '"null"', None]
    check_values(mirror, path, column_type, values)
    assert distinct_values(mirror) == len(values)


def test_odd_names_give_six_columns(mirror, path):
    schema = """
        CREATE TABLE "my.tbl" ("a b" int PRIMARY KEY, a_b int, "A_B" int, "q""x" int, _version int, "имя" text)"""
    mirror.load(path, schema, """INSERT INTO "my.tbl" VALUES (1, 2, 3, 4, 5, 'шесть')""")
    mirror.check("my.tbl")
    assert list(mirror.types("my.tbl")) == ["a b", "a_b", "A_B", 'q"x', "_version", "имя"]


def test_odd_names_that_mean_something_in_sql_or_in_paths(mirror, path):
    table = "../a`b'c\\d"
    schema = f"""
        CREATE TABLE "{table}" ("select" int PRIMARY KEY, "back`tick" int, "it's" int, "back\\slash" int, "a.b" int,
                                c1 int, c2 int, _deleted int, _sign int, "{{x:Int8}}" int, "%s" int, "?" int)"""
    mirror.load(path, schema, f'INSERT INTO "{table}" VALUES (1, 2, 3, 4, 5, 6, 7, 1, -1, 10, 11, 12)')
    mirror.check(table)
