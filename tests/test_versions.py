"""One pass over the whole path on each supported major version of PostgreSQL."""

import pytest

import bank
from harness import Postgres
from mirror import SOURCE_SETTINGS, Mirror

SCHEMA = """
    CREATE TABLE events (id int, day date, amount numeric, tags text[], doc jsonb, span interval, PRIMARY KEY (id, day))
        PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
    CREATE TABLE late PARTITION OF events DEFAULT;
    INSERT INTO events
        SELECT g, date '2023-12-01' + g, g / 8.0, '{a,NULL}', '{"k": 1}', '1 day' FROM generate_series(1, 60) g;
    CREATE TABLE computed (id int PRIMARY KEY, tripled int GENERATED ALWAYS AS (id * 3) STORED);
    INSERT INTO computed VALUES (1)"""


@pytest.mark.parametrize("version", [14, 15, 16, 17, 18])
def test_copy_stream_crash_and_remove(forebay, version):
    settings = SOURCE_SETTINGS | {"logical_decoding_work_mem": "64kB"}
    with Postgres(version, settings=settings) as server, Mirror(forebay, server.create_database("app")) as mirror:
        source = mirror.source
        assert int(source.value("SHOW server_version_num")) // 10000 == version
        source.execute(bank.schema(), SCHEMA)
        with bank.Load(source, version) as load:
            mirror.start()
            load.advance(50)
        with mirror.without_copying():
            source.execute(
                "UPDATE events SET day = day + 20; INSERT INTO computed VALUES (2)",
                "TRUNCATE cards; INSERT INTO cards (account) SELECT generate_series(1, 20000)",
            )
            mirror.check("events", *bank.TABLES)

        left_out = [] if version >= 18 else ["tripled"]
        mirror.check("computed", without=left_out)
        assert any("tripled" in note for note in mirror.tables()["computed"]["notes"]) == bool(left_out)

        server.crash()
        server.start()
        source.execute("ALTER TABLE events ADD c int DEFAULT 7; INSERT INTO entries VALUES (0, 0)")
        mirror.check("events", *bank.TABLES)

        forebay.run("mirror", "remove", mirror.name)
        assert source.rows("SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication") == []
