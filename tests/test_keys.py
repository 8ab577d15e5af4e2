"""Updates and deletes find the right row, whatever identifies it and whatever PostgreSQL leaves unsent."""

from mirror import large_text, printed_fixes


def test_unchanged_toast_survives_in_the_same_transaction_and_later(lone_mirror):
    mirror = lone_mirror
    mirror.start(
        "CREATE TABLE t (id int PRIMARY KEY, n int, v text, w text)",
        f"INSERT INTO t VALUES (1, 0, {large_text('1')}, {large_text('2')})",
    )
    with mirror.without_copying():
        mirror.follow(
            "t",
            f"INSERT INTO t VALUES (2, 0, {large_text('3')}, NULL); UPDATE t SET n = 1; UPDATE t SET n = 2",
            f"UPDATE t SET w = {large_text('4')}",
        )
        mirror.forebay.stop()
        mirror.forebay.start()
        mirror.follow("t", "UPDATE t SET n = 3", "UPDATE t SET v = NULL WHERE id = 1; UPDATE t SET n = 4")
    assert mirror.source.value("SELECT relreplident FROM pg_class WHERE oid = 't'::regclass") == "d"


def test_unchanged_toast_is_not_taken_from_a_deleted_row(mirror):
    mirror.start(
        "CREATE TABLE t (id int PRIMARY KEY, n int, v text)", f"INSERT INTO t VALUES (1, 0, {large_text('1')})"
    )
    with mirror.without_copying():
        mirror.follow("t", f"DELETE FROM t; INSERT INTO t VALUES (1, 0, {large_text('2')}); UPDATE t SET n = 1")


def test_unchanged_toast_follows_a_key_change(mirror):
    mirror.start(
        "CREATE TABLE t (id int PRIMARY KEY, n int, v text)",
        f"INSERT INTO t SELECT g, 0, {large_text('g')} FROM generate_series(1, 200) g",
    )
    swap = "UPDATE t SET id = 0 WHERE id = -1; UPDATE t SET id = -1 WHERE id = -2; UPDATE t SET id = -2 WHERE id = 0"
    with mirror.without_copying():
        mirror.follow("t", "UPDATE t SET id = -id", swap, "UPDATE t SET n = 1; UPDATE t SET id = id - 1000")


def test_toasted_key(mirror):
    mirror.start(
        "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL",
        "INSERT INTO t SELECT repeat(md5(g::text), 70), g FROM generate_series(1, 3) g",
    )
    with mirror.without_copying():
        mirror.follow(
            "t", "UPDATE t SET n = n + 10", "UPDATE t SET id = id || 'x' WHERE n = 11", "DELETE FROM t WHERE n = 12"
        )


def test_key_update_leaves_one_row_at_each_step(mirror):
    mirror.start("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')")
    with mirror.without_copying():
        mirror.follow("t", "UPDATE t SET id = 2", "UPDATE t SET id = 1", "UPDATE t SET id = 2; UPDATE t SET id = 1")


def test_key_update_of_a_compound_key(mirror):
    mirror.start(
        "CREATE TABLE t (v int, b text, a text, PRIMARY KEY (a, b))",
        "INSERT INTO t VALUES (1, 'bc', 'a'), (2, 'c', 'ab'), (3, '', 'abc')",
    )
    with mirror.without_copying():
        mirror.follow(
            "t",
            "DELETE FROM t WHERE a = 'a'; INSERT INTO t VALUES (4, 'bc', 'a')",
            "UPDATE t SET a = b, b = a",
            "INSERT INTO t VALUES (5, 'x', 'y'); DELETE FROM t WHERE v IN (2, 5)",
        )


def test_keys_that_are_equal_but_spelled_differently(mirror):
    mirror.start("""
        CREATE EXTENSION citext;
        CREATE TABLE words (id citext PRIMARY KEY); INSERT INTO words VALUES ('a');
        CREATE TABLE numbers (id numeric PRIMARY KEY); INSERT INTO numbers VALUES (1.0);
        CREATE TABLE floats (id float8 PRIMARY KEY, n int); INSERT INTO floats VALUES (0, 0), ('NaN', 0)""")
    mirror.follow(
        "words numbers floats",
        "UPDATE words SET id = 'A'; UPDATE numbers SET id = 1.00; UPDATE floats SET id = -id, n = 1",
        "DELETE FROM words; DELETE FROM numbers; DELETE FROM floats",
    )


def test_keyless_table_with_full_identity_keeps_duplicates(mirror, path):
    schema = "CREATE TABLE t (n int, v text); ALTER TABLE t REPLICA IDENTITY FULL"
    mirror.load(path, schema, "INSERT INTO t VALUES (1, 'a'), (1, 'a'), (1, 'a'), (NULL, NULL), (NULL, NULL), (0, '')")
    mirror.check("t")
    with mirror.without_copying():
        mirror.follow("t", "DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE n = 1)")
        assert mirror.sql("SELECT count() FROM t WHERE n = 1") == "2"
        mirror.follow(
            "t",
            "UPDATE t SET n = 1, v = 'a' WHERE ctid = (SELECT min(ctid) FROM t WHERE n IS NULL)",
            "UPDATE t SET n = n",
            "DELETE FROM t WHERE n = 1; INSERT INTO t VALUES (1, 'a')",
        )


def test_keyless_table_with_unchanged_toast(mirror):
    mirror.start(
        "CREATE TABLE t (n int, v text, doc json); ALTER TABLE t REPLICA IDENTITY FULL",
        f"INSERT INTO t SELECT 0, {large_text('1')}, '{{}}' FROM generate_series(1, 2)",
    )
    with mirror.without_copying():
        mirror.follow("t", "UPDATE t SET n = 1", "DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t)")


def test_keyless_table_without_identity_is_left_out_and_stays_writable(mirror):
    mirror.source.execute("""
        CREATE TABLE audit (n int); INSERT INTO audit VALUES (1);
        CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)""")
    output = mirror.add()
    assert "audit" in output
    mirror.follow("t", "UPDATE audit SET n = 2; UPDATE t SET id = 2")
    assert mirror.tables()["audit"]["state"] == "left_out"
    assert not mirror.in_sql("audit")

    mirror.source.execute(*printed_fixes(output))
    mirror.forebay.run("mirror", "remove", mirror.name)
    mirror.add()
    mirror.check("t", "audit")
