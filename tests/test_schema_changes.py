"""After a change to a table's definition, the mirror ends equal to the source with no help from the user."""

import time

import pytest

from harness import wait_until

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, v int, price numeric(10,2)); INSERT INTO t VALUES (1, 10, 1.25), (2, 20, 2.5);
    CREATE TABLE bystander (id serial PRIMARY KEY)"""

CHANGES = {
    "add_column_default": [
        "ALTER TABLE t ADD c int DEFAULT 7",
        "ALTER TABLE t ALTER c SET DEFAULT 8; INSERT INTO t (id) VALUES (3)",
        "ALTER TABLE t ADD u uuid DEFAULT gen_random_uuid()",
    ],
    "rename_and_readd": ["ALTER TABLE t RENAME v TO w", "ALTER TABLE t DROP w; ALTER TABLE t ADD w int"],
    "type_change": [
        "ALTER TABLE t ALTER v TYPE bigint; INSERT INTO t VALUES (3, 1e12)",
        "ALTER TABLE t ALTER v TYPE text",
        "ALTER TABLE t ALTER price TYPE numeric(12,4); UPDATE t SET price = price / 7 WHERE id = 1",
    ],
    "rewrite_with_the_same_type": ["ALTER TABLE t ALTER v TYPE int USING v * 2"],
    "between_writes_of_one_transaction": [
        "INSERT INTO t VALUES (3, 30); ALTER TABLE t DROP v, ADD x text; INSERT INTO t VALUES (4, 4, 'x')"
    ],
    "not_null_dropped": [
        "ALTER TABLE t ALTER v SET NOT NULL",
        "ALTER TABLE t ALTER v DROP NOT NULL; UPDATE t SET v = NULL",
    ],
    "new_primary_key": ["ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v); UPDATE t SET id = 0"],
}


@pytest.mark.parametrize("change", CHANGES)
def test_change_while_streaming(mirror, change):
    mirror.start(TABLE)
    mirror.follow("t bystander", *(f"{step}; INSERT INTO bystander DEFAULT VALUES" for step in CHANGES[change]))


@pytest.mark.parametrize("change", ["add_column_default", "rename_and_readd", "type_change"])
def test_change_while_stopped(lone_mirror, change):
    lone_mirror.start(TABLE)
    lone_mirror.forebay.stop()
    lone_mirror.source.execute(*CHANGES[change])
    lone_mirror.forebay.start()
    lone_mirror.check("t")


def test_old_rows_stay_readable_during_a_new_copy(relay, mirror):
    mirror.start(TABLE, url=relay.url(mirror.source))
    relay.hold_at("rewritten 2")
    mirror.source.execute("ALTER TABLE t ALTER v TYPE text USING 'rewritten ' || id; INSERT INTO t VALUES (3)")
    relay.wait_until_holding()
    assert mirror.sql("SELECT v FROM t ORDER BY id") == "10\n20"
    assert mirror.tables()["t"]["stale"]
    relay.release()
    mirror.check("t")
    assert not mirror.tables()["t"]["stale"]


def test_partition_moves(mirror):
    mirror.start("""
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE middle PARTITION OF t FOR VALUES FROM (10) TO (20);
        INSERT INTO t VALUES (1), (11)""")
    mirror.follow(
        "t",
        "CREATE TABLE fresh PARTITION OF t FOR VALUES FROM (30) TO (40); INSERT INTO t VALUES (31)",
        """CREATE TABLE high (id int PRIMARY KEY); INSERT INTO high VALUES (21);
           ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (20) TO (30)""",
        "ALTER TABLE t DETACH PARTITION low",
        "TRUNCATE middle",
        "DROP TABLE fresh",
        "TRUNCATE t; INSERT INTO t VALUES (12)",
    )


def test_unpublished_gap_is_noticed(mirror):
    mirror.start(TABLE)
    alter = f"ALTER PUBLICATION {mirror.status()['publication']}"
    mirror.follow("t", f"{alter} DROP TABLE t; UPDATE t SET v = 0; {alter} ADD TABLE t")


def test_table_that_loses_its_identity_is_unpublished_so_that_updates_work(mirror):
    mirror.start(TABLE)
    mirror.source.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    published = "SELECT FROM pg_publication_tables WHERE tablename = 't'"
    wait_until(lambda: not mirror.source.rows(published), "the table to leave the publication")
    mirror.source.execute("UPDATE t SET v = 0; INSERT INTO bystander DEFAULT VALUES")
    waited = mirror.forebay.attempt("wait", mirror.name)
    assert waited.returncode != 0
    assert "REPLICA IDENTITY FULL" in waited.stderr
    assert mirror.tables()["t"]["stale"]
    mirror.compare("bystander")
    mirror.follow("t", "ALTER TABLE t REPLICA IDENTITY FULL")


def test_dropped_table_keeps_its_rows_and_the_others_go_on(mirror):
    mirror.start(TABLE)
    mirror.follow("bystander", "DROP TABLE t; INSERT INTO bystander DEFAULT VALUES")
    assert mirror.tables()["t"]["state"] == "dropped"
    assert mirror.sql("SELECT count() FROM t") == "2"


def test_slow_answer_does_not_put_off_unpublishing_a_table(relay, mirror):
    mirror.start(TABLE, url=relay.url(mirror.source))
    relay.hold_at("concat")  # The column of the catalog's digest.
    relay.wait_until_holding()
    time.sleep(1)
    mirror.source.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    relay.release()
    published = "SELECT FROM pg_publication_tables WHERE tablename = 't'"
    wait_until(lambda: not mirror.source.rows(published), "the table to leave the publication")


def test_copy_from_a_snapshot_older_than_a_change_is_never_shown(relay, mirror):
    mirror.source.execute(TABLE)
    relay.hold_at("snapshot_name")
    mirror.add(url=relay.url(mirror.source))
    relay.wait_until_holding()
    mirror.source.execute("ALTER TABLE t ADD c int DEFAULT 7")
    relay.release()
    wait_until(lambda: mirror.in_sql("t"), "the table to appear")
    assert "c" in mirror.types("t")


def test_locked_new_partition_does_not_stop_the_other_tables(mirror):
    mirror.start(TABLE, "CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id)")
    with mirror.source.connect() as loader:
        loader.execute("CREATE TABLE fresh PARTITION OF parted DEFAULT; COMMIT; BEGIN; LOCK fresh")
        loader.execute("INSERT INTO fresh VALUES (1)")
        mirror.forebay.attempt("wait", mirror.name, "--timeout", "1")  # It makes Forebay read the catalog.
        mirror.source.execute("INSERT INTO bystander DEFAULT VALUES")
        wait_until(lambda: mirror.sql("SELECT count() FROM bystander") == "1", "the other table's row")
        loader.execute("COMMIT")
    mirror.check("parted")


@pytest.mark.parametrize("value", ["int", "text"])
@pytest.mark.parametrize("published_by", ["its parent", "all tables"])
def test_writes_while_unlogged_are_noticed(mirror, published_by, value):
    if published_by == "all tables":
        heap = "t"
        mirror.source.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {value}); CREATE PUBLICATION p FOR ALL TABLES")
        mirror.add("--publication", "p")
        mirror.wait()
    else:
        heap = "leaf"
        mirror.start(f"""CREATE TABLE t (id int PRIMARY KEY, v {value}) PARTITION BY RANGE (id);
                         CREATE TABLE leaf PARTITION OF t DEFAULT""")
    mirror.follow("t", f"ALTER TABLE {heap} SET UNLOGGED; INSERT INTO t VALUES (1); ALTER TABLE {heap} SET LOGGED")
    if value == "text":
        with mirror.without_copying():
            mirror.follow("t", "TRUNCATE t; INSERT INTO t VALUES (2)", "VACUUM FULL t")


def test_temporary_tables_cause_no_reading_of_definitions(mirror):
    mirror.start(TABLE)

    def calls(pattern):
        return mirror.source.value(
            """SELECT sum(calls) FROM probe.pg_stat_statements JOIN pg_database ON oid = dbid
               WHERE datname = current_database() AND query ~ %s""",
            pattern,
        )

    mirror.copies()  # It installs the extension.
    with mirror.source.connect() as application:
        application.execute("CREATE TEMPORARY TABLE scratch (id int PRIMARY KEY)")
        mirror.wait()  # The session's first temporary table made a schema.
        descriptions, digests = calls("relreplident"), calls(r"hashtext\(")
        application.execute("CREATE TEMPORARY TABLE more (id int PRIMARY KEY)")
        wait_until(lambda: calls(r"hashtext\(") >= digests + 3, "three checks of the catalog")
        assert calls("relreplident") == descriptions
