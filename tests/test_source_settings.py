"""Values arrive the same whatever the source database's defaults and encoding."""

import pytest

from harness import wait_until

SCHEMA = """
    CREATE TYPE stamped AS (at timestamptz, day date, span interval, ratio float8, raw bytea);
    CREATE TABLE t (id int PRIMARY KEY, day date, at timestamptz, local timestamp, span interval, ratio float8,
                    small float4, raw bytea, during tstzrange, spot point, nested stamped, days date[], label text,
                    relation regclass)"""
ROWS = r"""
    INSERT INTO t
    SELECT g, day, at, at, span, ratio, ratio, raw, tstzrange(at, NULL), point(ratio, 1),
           (at, day, span, ratio, raw)::stamped, ARRAY[day, NULL], 'é\ж', 'pg_class'
    FROM generate_series(1, 3000) g,
         LATERAL (VALUES (date '2001-02-03' + g, timestamptz '1890-04-05 06:07:08.9+00' + g * interval '20 days',
                          g * interval '1 mon -2 days 3.5 seconds', g / 7::float8, int4send(g)))
             AS made (day, at, span, ratio, raw)"""

DEFAULTS = {
    "formats": [
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "TimeZone = 'America/St_Johns'",
        "bytea_output = escape",
        "extra_float_digits = -10",
        "client_encoding = LATIN1",
        "standard_conforming_strings = off",
        "quote_all_identifiers = on",
    ],
    "transactions": [
        "default_transaction_read_only = on",
        "default_transaction_isolation = serializable",
        "synchronous_commit = off",
    ],
    "search_path": ["search_path = decoy, pg_catalog"],
}
# What an unqualified name would find first under that search path.
DECOYS = """
    CREATE SCHEMA decoy;
    CREATE VIEW decoy.t AS SELECT 0 AS id;
    CREATE VIEW decoy.pg_class AS SELECT * FROM pg_catalog.pg_class WHERE false;
    CREATE VIEW decoy.pg_replication_slots AS SELECT 0 AS nothing;
    CREATE DOMAIN decoy.text AS int"""


@pytest.mark.parametrize("group", DEFAULTS)
def test_database_defaults_change_nothing(mirror, path, group):
    settings = [f"ALTER DATABASE {mirror.source.name} SET {setting}" for setting in DEFAULTS[group]]
    mirror.load(path, ";".join([SCHEMA, DECOYS, *settings]), ROWS)
    mirror.check("t")


def test_short_timeouts_do_not_end_a_stalled_copy(postgres, relay, mirror):
    login = mirror.create_role("SUPERUSER")
    timeouts = ("statement", "lock", "transaction", "idle_in_transaction_session", "idle_session")
    mirror.source.execute(
        *(f"ALTER ROLE {login.user} SET {name}_timeout = '300ms'" for name in timeouts),
        "CREATE TABLE t (id int PRIMARY KEY, v text)",
        "INSERT INTO t SELECT g, 'row ' || g || repeat('.', 500) FROM generate_series(1, 50000) g",
    )
    log_start = len(postgres.log_file.read_text(errors="replace"))
    relay.hold_at("row 100.")
    mirror.add(url=relay.url(login))
    relay.wait_until_holding()
    mirror.source.execute("SELECT pg_sleep(1)")
    relay.release()
    mirror.check("t")
    mirror.follow("t", "DELETE FROM t WHERE id > 10")
    assert "due to" not in postgres.log_file.read_text(errors="replace")[log_start:]


@pytest.mark.parametrize(
    ("database", "word"),
    [("LATIN1", "Größeÿ"), ("WIN1252", "€œŠ…"), ("EUC_JP", "表ｶﾅ日本"), ("SQL_ASCII", "naïve")],
    indirect=["database"],
)
def test_encoding_is_converted_in_names_and_values(mirror, path, word):
    schema = f"""
        CREATE TYPE label AS ENUM ('{word}');
        CREATE TABLE "{word}" ("{word}" text PRIMARY KEY, padded char(12), words text[], doc jsonb, label label)"""
    row = f"""INSERT INTO "{word}" VALUES ('{word}', '{word}', ARRAY['{word}'], '["{word}"]', '{word}')"""
    mirror.load(path, schema, row)
    mirror.check(word)
    assert mirror.sql(f"SELECT `{word}` FROM `{word}`") == word


@pytest.mark.parametrize("database", ["SQL_ASCII"], indirect=True)
def test_sql_ascii_bytes_that_are_not_utf8_pass_unchanged(mirror, path):
    schema = "CREATE TABLE t (id int PRIMARY KEY, v text, a text[])"
    mirror.load(path, schema, r"INSERT INTO t VALUES (1, E'caf\xe9', ARRAY[E'\xff\xfe'])")
    mirror.check("t")
    assert mirror.sql("SELECT hex(v) FROM t") == "636166E9"


@pytest.mark.parametrize("database", ["WIN1252"], indirect=True)
def test_bytes_that_the_code_page_lacks_keep_their_code_point(mirror, path):
    schema = "CREATE TABLE t (id int PRIMARY KEY, v text, a text[])"
    mirror.load(path, schema, r"INSERT INTO t VALUES (1, E'\x80\x9d', ARRAY[E'\x81'])")
    mirror.wait()
    assert mirror.sql("SELECT hex(v), hex(a[1]) FROM t") == "E282ACC29D\tC281"


@pytest.mark.parametrize("database", ["EUC_JP"], indirect=True)
def test_character_that_unicode_lacks_is_named_with_the_way_out(mirror, path):
    mirror.source.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    if path == "stream":
        mirror.start()
    mirror.source.execute(r"INSERT INTO t VALUES (1, E'\xa9\xa1')")
    if path == "copy":
        mirror.add()
    wait_until(lambda: "Correct that value" in (status := str(mirror.status())) and "0xa9" in status, "the advice")
    mirror.source.execute("UPDATE t SET v = 'corrected'")
    if path == "stream":
        mirror.forebay.run("mirror", "remove", mirror.name)
        mirror.add()
    mirror.check("t")
