"""Transactions arrive whole, once and in commit order, and what was rolled back never does."""

import sqlite3
import time
from contextlib import closing

import bank
from harness import Forebay, wait_until
from mirror import Mirror

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
# Without a key, a change that is applied twice leaves two rows.
KEYLESS = "CREATE TABLE t (id int, v text); ALTER TABLE t REPLICA IDENTITY FULL"


def test_truncate_in_transaction_keeps_only_later_rows_after_a_crash(relay, lone_mirror):
    mirror = lone_mirror
    mirror.start(TABLE, "INSERT INTO t VALUES (0, 'copied')", url=relay.url(mirror.source))
    with mirror.without_copying():
        relay.hold_at("after the truncate")
        mirror.source.execute(
            "INSERT INTO t VALUES (1, 'before'); TRUNCATE t; INSERT INTO t VALUES (2, 'after the truncate')"
        )
        relay.wait_until_holding()
        for _ in ("in the middle of the transaction", "after it has landed"):
            mirror.forebay.kill()
            relay.cut()
            mirror.forebay.start()
            mirror.check("t")
    assert mirror.sql("SELECT id FROM t") == "2"


def test_truncate_of_several_tables_and_one_that_is_rolled_back(mirror):
    mirror.start(f"""
        {TABLE}; CREATE TABLE child (id int PRIMARY KEY REFERENCES t);
        INSERT INTO t VALUES (1), (2); INSERT INTO child VALUES (1)""")
    mirror.follow(
        "t child",
        "BEGIN; SAVEPOINT s; TRUNCATE t CASCADE; ROLLBACK TO s; INSERT INTO t VALUES (3); COMMIT",
        "TRUNCATE t CASCADE",
        "INSERT INTO t VALUES (1); TRUNCATE t, child; INSERT INTO t VALUES (4); TRUNCATE child",
    )


def test_shared_lsn_rows_of_one_copy_arrive_once(relay, lone_mirror):
    mirror = lone_mirror
    mirror.start(KEYLESS, url=relay.url(mirror.source))
    with mirror.without_copying():
        relay.hold_at("row 2500.")
        with mirror.source.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
            for number in range(5000):
                copy.write_row((number, f"row {number}."))
        relay.wait_until_holding()
        mirror.forebay.kill()
        relay.cut()
        mirror.forebay.start()
        mirror.check("t")


def test_shared_lsn_earlier_write_that_commits_after_a_restart_arrives(lone_mirror):
    mirror = lone_mirror
    mirror.start(KEYLESS)
    with mirror.without_copying(), mirror.source.connect() as first:
        first.execute("BEGIN; INSERT INTO t VALUES (1, 'written first')")
        mirror.follow("t", "INSERT INTO t VALUES (2, 'committed first')")
        mirror.forebay.kill()
        mirror.forebay.start()
        mirror.check("t")
        first.execute("COMMIT")
        mirror.check("t")


def test_huge_transaction_lands_whole_and_an_aborted_one_leaves_nothing(database):
    budget = 32 << 20
    rows = 10 * budget // 1920

    def insert(first):
        return f"INSERT INTO t SELECT g, repeat(md5(g::text), 60) FROM generate_series({first}, {first + rows}) g"

    with Forebay(options=["--memory", "32MB"]) as forebay, Mirror(forebay, database) as mirror:
        mirror.start(TABLE, f"ALTER DATABASE {database.name} SET wal_sender_timeout = '5s'")
        with mirror.without_copying():
            database.execute(f"BEGIN; {insert(rows + 1)}; ROLLBACK", insert(0))
            # Storage that stalls for longer than the source waits for a sign of life.
            with closing(sqlite3.connect(forebay.data / "catalog.db", timeout=60)) as catalog:
                catalog.execute("BEGIN IMMEDIATE")
                time.sleep(7)
            mirror.wait()
            assert forebay.peak_rss() < 10 * budget
            mirror.check("t")


def test_savepoints_rolled_back_inside_large_interleaved_transactions(mirror):
    def insert(first):
        return f"INSERT INTO t SELECT g, md5(g::text) FROM generate_series({first}, {first + 9999}) g"

    # So little memory that PostgreSQL streams or spills each transaction long before it ends.
    mirror.start(TABLE, f"ALTER DATABASE {mirror.source.name} SET logical_decoding_work_mem = '64kB'")
    with mirror.without_copying(), mirror.source.connect() as kept, mirror.source.connect() as aborted:
        kept.execute(f"BEGIN; {insert(0)}; SAVEPOINT a; {insert(10000)}; SAVEPOINT b; DELETE FROM t; RELEASE b")
        aborted.execute(f"BEGIN; SAVEPOINT a; {insert(100000)}; RELEASE a")
        mirror.follow("t", "INSERT INTO t VALUES (-1, 'between')")
        kept.execute(f"ROLLBACK TO a; {insert(15000)}; SAVEPOINT c; UPDATE t SET v = 'undone'; ROLLBACK TO c")
        kept.execute("""
            DO $$ BEGIN FOR n IN 1..300 LOOP
                BEGIN
                    UPDATE t SET v = 'loop' WHERE id = n;
                    IF n % 2 = 0 THEN RAISE EXCEPTION 'undo'; END IF;
                EXCEPTION WHEN raise_exception THEN NULL; END;
            END LOOP; END $$""")
        aborted.execute("ROLLBACK")
        kept.execute("COMMIT")
        mirror.check("t")


def test_lake_shows_only_states_that_the_source_had(mirror):
    mirror.start(bank.schema())
    with bank.Load(mirror.source) as load:
        for _ in range(15):
            load.advance(20)
            assert sum(balance for _, balance, _ in mirror.lake_rows("accounts").values) == 0
    mirror.check(*bank.TABLES)


def test_idle_slot_advances_but_never_past_an_unstored_row(postgres, lone_mirror):
    mirror = lone_mirror
    mirror.start(KEYLESS)
    elsewhere = postgres.database()
    with mirror.without_copying(), mirror.source.connect() as pending:
        pending.execute("BEGIN; INSERT INTO t VALUES (1, 'committed after the noise')")
        elsewhere.execute(
            "SELECT pg_logical_emit_message(false, 'noise', repeat('x', 1 << 20)) FROM generate_series(1, 1024)"
        )
        end = elsewhere.value("SELECT pg_current_wal_flush_lsn()::text")
        wait_until(lambda: mirror.slot_reached(end), "the slot to pass the other database's WAL", 120, 0.2)
        mirror.forebay.kill()
        pending.execute("COMMIT")
        mirror.forebay.start()
        mirror.check("t")

    def wal_is_released():
        elsewhere.execute("CHECKPOINT")  # Logs a point from which decoding can start again.
        return mirror.slot_reached(end, "restart_lsn")

    wait_until(wal_is_released, "the slot to let go of that WAL", 120, 0.5)
