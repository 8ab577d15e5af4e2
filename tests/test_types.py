"""Every built-in type, alone and in arrays, with its edge values and with random ones."""

import random
import struct
import uuid
from datetime import date, datetime, timedelta

import pytest
from psycopg import sql

TIMESTAMP = "DateTime64(6, 'UTC')"
TEXTS = ["", " ", "NULL", "\\N", "tab\tline\nreturn\r", "'\"\\{},", "é漢🙂", "\x01\x7f"]
INSTANTS = ["0001-01-01 00:00:00.000001", "1969-12-31 23:59:59.999999", "2000-01-01", "9999-12-31 23:59:59.999998"]
FLOATS = ["0", "-0", "0.1", "NaN", "Infinity", "-Infinity"]

# The source's type, how SQL's name for it begins, and its values.
TYPED = [
    ("bool", "Bool", ["t", "f"]),
    ("int2", "Int16", ["-32768", "0", "32767"]),
    ("int4", "Int32", ["-2147483648", "0", "2147483647"]),
    ("int8", "Int64", ["-9223372036854775808", "0", "9223372036854775807"]),
    ("oid", "Int64", ["0", "4294967295"]),
    ("float4", "Float32", [*FLOATS, "1e-45", "3.4028235e38", "16777217"]),
    ("float8", "Float64", [*FLOATS, "5e-324", "1.7976931348623157e308", "0.30000000000000004"]),
    ("numeric", "Decimal(38, 9)", ["0", "-0.000000001", "10000", "0.0001", "9" * 29 + "." + "9" * 9]),
    ("numeric(9,2)", "Decimal(9, 2)", ["0", "-0.01", "9999999.99", "-9999999.99"]),
    ("numeric(18,18)", "Decimal(18, 18)", ["1e-18", "-0." + "9" * 18]),
    ("numeric(38)", "Decimal(38, 0)", ["9" * 38, "-1e37"]),
    ("numeric(76,10)", "Decimal(76, 10)", ["9" * 66 + "." + "9" * 10, "-1e-10"]),
    ("numeric(3,-2)", "Decimal", ["99900", "-100", "0"]),
    ("numeric(2,5)", "Decimal", ["0.00099", "-0.00001"]),
    ("money", "Decimal", ["-92233720368547758.08", "92233720368547758.07", "0", "-0.01"]),
    ("date", "Date32", ["1900-01-02", "1969-12-31", "2000-02-29", "2299-12-30", "infinity", "-infinity"]),
    ("timestamp", TIMESTAMP, [*INSTANTS, "infinity", "-infinity"]),
    ("timestamptz", TIMESTAMP, [*INSTANTS, "infinity", "-infinity", "2021-03-28 02:30:00+05:45"]),
    ("timestamp(0)", TIMESTAMP, ["2020-01-01 00:00:00.6"]),
    ("time", "Time64(6)", ["00:00:00", "00:00:00.000001", "23:59:59.999999"]),
    ("uuid", "UUID", [str(uuid.UUID(int=0)), str(uuid.UUID(int=2**128 - 1)), "00112233-4455-6677-8899-aabbccddeeff"]),
]
AS_STRING = {
    "bytea": ["", "\\x00", "\\x" + bytes(range(256)).hex()],
    "text": TEXTS,
    "varchar(40)": TEXTS,
    "bpchar(20)": TEXTS,
    "name": TEXTS,
    "refcursor": TEXTS,
    '"char"': ["a", "", "\\", "\\377"],
    "json": ["null", ' [1.0, 1e2, "\\u0000"] '],
    "jsonb": ["null", '{"b": 1.10, "a": ["é", {}]}'],
    "jsonpath": ["$.a[*] ? (@ > 1)"],
    "xml": ["", "<a b='c'>é</a>", '<?xml version="1.0" encoding="LATIN1"?><a/>'],
    "timetz": ["00:00:00+15:59", "24:00:00-15:59", "12:00:00.5+05:45:30"],
    "interval": ["0", "178000000 years", "-1 year +2 days -00:00:00.000001", "infinity"],
    "bit(3)": ["000", "101"],
    "varbit": ["", "0", "101010101"],
    "inet": ["10.0.0.1", "10.0.0.1/8", "::ffff:1.2.3.4"],
    "cidr": ["0.0.0.0/0", "10.0.0.1/32", "2001:db8::/32"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "point": ["(0.30000000000000004,-0)", "(NaN,Infinity)"],
    "line": ["{1,-1,0}"],
    "lseg": ["[(0,0),(1,1)]"],
    "box": ["(1,1),(0,0)"],
    "path": ["[(0,0),(1,1)]", "((0,0),(1,1),(2,0))"],
    "polygon": ["((0,0),(1,1),(2,0))"],
    "circle": ["<(0,0),1e-300>"],
    "tsvector": ["", "'a b':1A,2 'it''s':3"],
    "tsquery": ["a & !(b | c:*) <2> d"],
    "int4range": ["empty", "(,)", "[1,5]"],
    "int8range": ["[-9223372036854775808,)"],
    "numrange": ["(1.10,2.200]"],
    "daterange": ["[-infinity,2020-01-01]"],
    "tsrange": ["[2020-01-01,2020-01-02 03:04:05.6)"],
    "tstzrange": ["[2020-01-01 00:00+03,infinity]"],
    "int4multirange": ["{}", "{[1,2),[5,9)}"],
    "int8multirange": ["{(,0)}"],
    "nummultirange": ["{[1.0,2.00]}"],
    "datemultirange": ["{[2020-01-01,2020-02-01)}"],
    "tsmultirange": ["{[2020-01-01,)}"],
    "tstzmultirange": ["{[2020-01-01 00:00+03,)}"],
    "pg_lsn": ["0/0", "FFFFFFFF/FFFFFFFF"],
    "pg_snapshot": ["10:20:10,14"],
    "txid_snapshot": ["10:20:10,14"],
    "tid": ["(4294967295,65535)"],
    "xid": ["4294967295"],
    "xid8": ["18446744073709551615"],
    "cid": ["4294967295"],
    "aclitem": ["postgres=r*w/postgres"],
    "int2vector": ["1 2 3"],
    "oidvector": ["1 2 3"],
    "regclass": ["pg_class"],
    "regcollation": ['"C"'],
    "regconfig": ["english"],
    "regdictionary": ["simple"],
    "regnamespace": ["public"],
    "regoper": ["||/"],
    "regoperator": ["+(integer,integer)"],
    "regproc": ["now"],
    "regprocedure": ["abs(integer)"],
    "regrole": ["postgres"],
    "regtype": ["integer"],
}
TYPES = [*TYPED, *((name, "String", values) for name, values in AS_STRING.items())]


def test_the_list_names_every_type_that_a_user_can_write(database):
    unlisted = database.rows(
        """SELECT typname FROM pg_type
           WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typarray <> 0
             AND oid <> ALL (%s::text[]::regtype[])""",
        [name for name, _, _ in TYPES],
    )
    assert unlisted == [("gtsvector",)]  # Internal to indexes: it takes no input.


def test_edge_values_of_every_type(mirror, path, subtests):
    schema, writes = [], []
    for number, (name, _, values) in enumerate(TYPES):
        schema.append(f"CREATE TABLE t{number} (id serial PRIMARY KEY, v {name}, required {name} NOT NULL, a {name}[])")
        literals = [f"{sql.quote(value)}::{name}" for value in values]
        rows = [f"({value}, {value}, array_fill({value}, '{{2}}') || '{{NULL}}')" for value in literals]
        writes.append(f"INSERT INTO t{number} (v, required, a) VALUES {', '.join(rows)}, (NULL, {literals[0]}, '{{}}')")
    mirror.load(path, ";".join(schema), *writes)
    mirror.wait()
    for number, (name, expected, _) in enumerate(TYPES):
        with subtests.test(name):
            mirror.compare(f"t{number}")
            types = mirror.types(f"t{number}")
            assert types["required"].startswith(expected)
            assert types["v"] == f"Nullable({types['required']})"
            assert types["a"] == f"Array({types['v']})"


def random_columns(rng):
    """For each type, a maker of random values that fit its narrowest column."""

    def integer(bits):
        return rng.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1)) >> rng.randrange(bits)

    def decimal(whole, fraction):
        def digits(most):
            return "".join(rng.choices("0000123456789", k=rng.randint(0, most)))

        return f"{rng.choice('+-')}0{digits(whole)}.{digits(fraction)}"

    def instant():
        return datetime(1, 1, 2) + timedelta(days=rng.randrange(3_650_000), microseconds=rng.randrange(86_400 * 10**6))

    return {
        "bool": lambda: rng.choice("tf"),
        "int2": lambda: integer(16),
        "int4": lambda: integer(32),
        "int8": lambda: integer(64),
        "float4": lambda: struct.unpack("f", rng.randbytes(4))[0],
        "float8": lambda: struct.unpack("d", rng.randbytes(8))[0],
        "numeric": lambda: decimal(29, 9),
        "numeric(12,3)": lambda: decimal(9, 3),
        "numeric(70,25)": lambda: decimal(45, 25),
        "numeric(200,90)": lambda: decimal(110, 90),
        "money": lambda: decimal(15, 2),
        "date": lambda: date(1900, 1, 2) + timedelta(days=rng.randrange(146_000)),
        "timestamp": instant,
        "timestamptz": lambda: f"{instant()}{rng.randint(-12, 12):+03}",
        "time": lambda: instant().time(),
        "interval": lambda: f"{integer(16)} months {integer(16)} days {integer(40)} microseconds",
        "uuid": lambda: uuid.UUID(int=rng.getrandbits(128)),
        "bytea": lambda: "\\x" + rng.randbytes(rng.randrange(40)).hex(),
        "text": lambda: "".join(rng.choices([*TEXTS, "a", "b"], k=rng.randrange(6))),
    }


@pytest.mark.parametrize("seed", [1, 2])
def test_random_values_by_copy_and_by_stream(mirror, seed):
    rng = random.Random(seed)
    makers = random_columns(rng)

    def maybe(make):
        return None if rng.random() < 0.1 else str(make())

    def insert(ids):
        with mirror.source.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
            for key in ids:
                pairs = [(maybe(make), [maybe(make) for _ in range(rng.randrange(4))]) for make in makers.values()]
                copy.write_row([key, *(value for pair in pairs for value in pair)])

    columns = ", ".join(f"v{number} {name}, a{number} {name}[]" for number, name in enumerate(makers))
    mirror.source.execute(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    insert(range(1000))
    mirror.start()
    mirror.check("t")
    with mirror.without_copying():
        insert(range(1000, 2000))
        mirror.follow("t", "UPDATE t SET id = -id WHERE id % 3 = 1")
