"""The first copy, and its handover to the stream."""

from contextlib import suppress

import psycopg
import pytest

import bank
from harness import HttpError, wait_until
from mirror import printed_fixes

ROWS = """
    CREATE TABLE t (id int PRIMARY KEY, v text) WITH (autovacuum_enabled = false);
    INSERT INTO t SELECT g, 'row ' || g || repeat('.', 300) FROM generate_series(1, 100000) g"""


def stall_copy(relay, mirror, marker, *options):
    relay.hold_at(marker)
    mirror.add(*options, url=relay.url(mirror.source))
    relay.wait_until_holding()


def test_quiet_handover_reaches_streaming_without_any_write(mirror):
    mirror.source.execute(
        "CREATE TABLE empty (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"
    )
    mirror.add()

    # `forebay wait` is not called first, since it may write to the source's WAL.
    def streaming():
        status = mirror.status()
        return [status["state"], *(table["state"] for table in status["tables"])] == ["streaming"] * 3

    wait_until(streaming, "the mirror and both tables to stream")
    mirror.check("empty", "t")


def test_copy_under_write_load_has_no_gap_or_overlap(mirror):
    mirror.source.execute(bank.schema(accounts=150_000))
    with bank.Load(mirror.source) as load:
        load.advance(50)
        mirror.start()
        load.advance(50)
    mirror.check(*bank.TABLES)


def test_half_copied_table_is_not_visible(relay, mirror):
    mirror.source.execute(ROWS)
    stall_copy(relay, mirror, "row 90000.")
    mirror.source.execute("UPDATE t SET v = 'changed' WHERE id IN (1, 99999); DELETE FROM t WHERE id IN (2, 99998)")
    assert mirror.forebay.attempt("wait", mirror.name, "--timeout", "1").returncode != 0
    assert mirror.tables()["t"]["state"] == "copying"
    assert not mirror.in_sql("t")
    relay.release()

    def first_count():
        with suppress(HttpError):
            return mirror.sql("SELECT count() FROM t")

    assert wait_until(first_count, "the table to appear", interval=0) in ("100000", "99998")
    mirror.check("t")


def test_copy_interrupted_by_kill_starts_again_and_doubles_nothing(relay, lone_mirror):
    mirror = lone_mirror
    mirror.source.execute(ROWS, "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
    stall_copy(relay, mirror, "row 90000.")
    mirror.forebay.kill()
    relay.cut()
    mirror.source.execute("DELETE FROM t WHERE id <= 10")
    mirror.forebay.start()
    mirror.check("t")


def test_copy_connections_limits_the_sessions_that_read_tables(relay, mirror):
    mirror.source.execute(ROWS, "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u SELECT id, '' FROM t")
    stall_copy(relay, mirror, "row 50000.", "--copy-connections", "1")
    readers = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND query ~ '^COPY' AND query !~ 'pg_logical_slot'"""
    assert mirror.source.value(readers) == 1
    relay.release()
    mirror.check("t", "u")


@pytest.mark.parametrize("trouble", ["vacuum_full", "idle_timeout", "exporter_killed", "all_killed"])
def test_sparse_heap_is_copied_exactly(relay, mirror, trouble):
    mirror.source.execute(
        ROWS,
        "DELETE FROM t WHERE id BETWEEN 10000 AND 90000",
        "VACUUM ANALYZE t",
        "INSERT INTO t SELECT g, repeat('past the known end', 100) FROM generate_series(100001, 120000) g",
        f"ALTER DATABASE {mirror.source.name} SET idle_in_transaction_session_timeout = '2s'",
    )
    stall_copy(relay, mirror, "row 5000.", "--copy-connections", "2")
    match trouble:
        case "vacuum_full":
            with suppress(psycopg.errors.LockNotAvailable):
                mirror.source.execute("SET lock_timeout = '1s'", "VACUUM FULL t")
        case "idle_timeout":
            mirror.source.execute("SELECT pg_sleep(3)")
        case "exporter_killed":
            assert mirror.end_sessions("(backend_type = 'walsender' OR state = 'idle in transaction')") > 0
        case "all_killed":
            assert mirror.end_sessions() > 0
    mirror.source.execute("UPDATE t SET v = 'changed' WHERE id % 1000 = 0")
    relay.release()
    mirror.check("t")


ROW_SECURITY = "ALTER TABLE t ENABLE ROW LEVEL SECURITY"


def reader_of_one_table(mirror):
    login = mirror.create_role("REPLICATION")
    mirror.source.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
        GRANT SELECT ON t TO {login.user}; CREATE PUBLICATION given FOR TABLE t""")
    return login


def test_row_security_is_an_error_whose_fix_works(mirror):
    login = reader_of_one_table(mirror)
    mirror.source.execute(ROW_SECURITY)
    message = mirror.refusal("--publication", "given", url=login.url())
    assert "public.t" in message
    mirror.source.execute(*printed_fixes(message))
    mirror.add("--publication", "given", url=login.url())
    mirror.check("t")


def test_row_security_turned_on_later_never_empties_the_table(mirror):
    login = reader_of_one_table(mirror)
    mirror.add("--publication", "given", url=login.url())
    mirror.wait()
    mirror.source.execute(ROW_SECURITY, "ALTER TABLE t ADD noise float8 DEFAULT random(); INSERT INTO t VALUES (3)")
    wait_until(lambda: "security" in str(mirror.status()), "status to name row security")
    assert mirror.sql("SELECT count() FROM t WHERE id < 3") == "2"
    mirror.source.execute(f"ALTER ROLE {login.user} BYPASSRLS")
    wait_until(lambda: mirror.tables()["t"]["state"] == "streaming", "the table to recover")
    mirror.check("t")


def partitioned(mirror, count, rows_in_each):
    mirror.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
        *(
            f"CREATE TABLE p{n} PARTITION OF t FOR VALUES FROM ({n * rows_in_each}) TO ({(n + 1) * rows_in_each})"
            for n in range(count)
        ),
        f"INSERT INTO t SELECT g, 'row ' || g || '.' FROM generate_series(0, {count * rows_in_each - 1}) g",
    )


def reader_of_the_parent_alone(mirror):
    login = mirror.create_role("REPLICATION")
    mirror.source.execute(f"GRANT SELECT ON t TO {login.user}; CREATE PUBLICATION given FOR TABLE t")
    return login


def test_copy_locks_one_partition_at_a_time(relay, mirror):
    partitioned(mirror, 50, 10)
    stall_copy(relay, mirror, "row 255.")
    locked = "SELECT relname FROM pg_locks JOIN pg_class ON oid = relation WHERE relname ~ '^p[0-9]+$'"
    assert mirror.source.rows(locked) == [("p25",)]
    relay.release()
    mirror.check("t")


def test_partition_truncated_before_its_turn_is_noticed(relay, mirror):
    partitioned(mirror, 3, 10)
    stall_copy(relay, mirror, "row 5.")
    mirror.source.execute("SET lock_timeout = '10s'", "TRUNCATE p2; INSERT INTO t VALUES (25, 'new')")
    relay.release()
    mirror.check("t")


def test_partitions_are_read_through_a_parent_that_alone_is_granted(mirror):
    partitioned(mirror, 3, 1000)
    mirror.add("--publication", "given", url=reader_of_the_parent_alone(mirror).url())
    mirror.check("t")


def test_too_many_partitions_to_lock_at_once_is_an_error_whose_fix_works(mirror):
    partitioned(mirror, 501, 1)
    url = reader_of_the_parent_alone(mirror).url()
    message = mirror.refusal("--publication", "given", url=url)
    assert "lock table" in message
    mirror.source.execute(*printed_fixes(message))
    mirror.add("--publication", "given", url=url)
    mirror.check("t")


def wait_until_a_snapshot_waits_for(mirror, session):
    blocked = "SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND %s = ANY (pg_blocking_pids(pid))"
    wait_until(lambda: mirror.source.rows(blocked, session.info.backend_pid), "a snapshot to wait")


def test_copy_that_waits_for_a_transaction_names_its_process(mirror):
    mirror.start("CREATE TABLE t (id int PRIMARY KEY)")
    with mirror.source.connect() as writer:
        writer.execute("BEGIN; INSERT INTO t VALUES (1)")
        mirror.source.execute("CREATE TABLE u (id int PRIMARY KEY)")
        culprit = f"process {writer.info.backend_pid}."
        wait_until(lambda: culprit in mirror.tables().get("u", {}).get("reason", ""), "status to name the process")
        assert culprit in mirror.forebay.attempt("wait", mirror.name, "--timeout", "0.1").stderr
        writer.execute("COMMIT")
    mirror.check("t", "u")


@pytest.mark.parametrize("snapshot", ["first", "later"])
def test_table_published_while_a_snapshot_is_made_keeps_its_open_transactions(mirror, snapshot):
    source = mirror.source
    source.execute(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in ("t", "early", "late")))
    source.execute("CREATE PUBLICATION given FOR TABLE t")
    # PostgreSQL waits for two sets of transactions in turn, and not for one that begins during the second wait.
    with source.connect() as first, source.connect() as second, source.connect() as writer:
        if snapshot == "later":
            mirror.add("--publication", "given")
            mirror.wait()
        first.execute("BEGIN; SELECT pg_current_xact_id()")
        source.execute("ALTER PUBLICATION given ADD TABLE early")
        if snapshot == "first":
            mirror.add("--publication", "given")
        wait_until_a_snapshot_waits_for(mirror, first)
        second.execute("BEGIN; SELECT pg_current_xact_id()")
        first.execute("COMMIT")
        wait_until_a_snapshot_waits_for(mirror, second)

        writer.execute("BEGIN; INSERT INTO late VALUES (1)")
        source.execute("ALTER PUBLICATION given ADD TABLE late")
        if snapshot == "later":
            wait_until(lambda: "late" in mirror.tables(), "the table to be noticed")
        second.execute("COMMIT")
        wait_until(lambda: mirror.in_sql("early"), "the copy from that snapshot")
        writer.execute("COMMIT")
    mirror.check("late")
