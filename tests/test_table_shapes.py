"""Any table that PostgreSQL allows is mirrored correctly or left out by name."""

import pytest

from mirror import large_text

# A schema with first rows, then transactions that the stream must follow.
SHAPES = {
    "partitions with row moves and other column orders": [
        f"""CREATE TABLE t (id int, region text, v text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
            CREATE TABLE north PARTITION OF t FOR VALUES IN ('north');
            CREATE TABLE south (v text, junk int, region text NOT NULL, id int NOT NULL);
            ALTER TABLE south DROP junk;
            ALTER TABLE t ATTACH PARTITION south FOR VALUES IN ('south');
            CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY HASH (id);
            CREATE TABLE rest0 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE rest1 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            INSERT INTO t VALUES (1, 'north', {large_text("1")}), (2, 'south', {large_text("2")}), (3, 'east', 'c')""",
        "UPDATE t SET id = id + 10",
        "UPDATE t SET region = CASE region WHEN 'north' THEN 'south' WHEN 'south' THEN 'west' ELSE 'north' END",
        "INSERT INTO south (id, region, v) VALUES (4, 'south', 'direct'); DELETE FROM north",
    ],
    "identity using an index": [
        """CREATE TABLE t (code text NOT NULL, v int); CREATE UNIQUE INDEX by_code ON t (code) INCLUDE (v);
           ALTER TABLE t REPLICA IDENTITY USING INDEX by_code; INSERT INTO t VALUES ('a', 1), ('b', NULL)""",
        "UPDATE t SET v = 2",
        "UPDATE t SET code = 'c' WHERE code = 'a'; DELETE FROM t WHERE code = 'b'",
    ],
    "identity index other than the primary key": [
        """CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE);
           ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key; INSERT INTO t VALUES (1, 'a'), (2, 'b')""",
        "UPDATE t SET id = id + 10",
        "UPDATE t SET code = 'c' WHERE code = 'a'; DELETE FROM t WHERE code = 'b'",
    ],
    "full identity with a key": [
        f"""CREATE TABLE t (id int PRIMARY KEY, n int, v text); ALTER TABLE t REPLICA IDENTITY FULL;
            INSERT INTO t VALUES (1, 0, {large_text("1")}), (2, NULL, NULL)""",
        "UPDATE t SET n = 1",
        "UPDATE t SET id = id + 10",
        "DELETE FROM t WHERE id = 12",
    ],
    "deferrable key with full identity": [
        """CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
           ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')""",
        "UPDATE t SET id = id + 1",
        "INSERT INTO t VALUES (2, 'twin'); DELETE FROM t WHERE v = 'a'",
    ],
    "dropped columns": [
        """CREATE TABLE t (a int, id int PRIMARY KEY, b text, v text, c int); INSERT INTO t VALUES (0, 1, 'b', 'v', 0);
           ALTER TABLE t DROP a, DROP b, DROP c""",
        "INSERT INTO t VALUES (2, 'w'); UPDATE t SET v = 'x' WHERE id = 1",
    ],
    "only key columns": [
        "CREATE TABLE t (a int, b uuid, PRIMARY KEY (b, a)); INSERT INTO t VALUES (1, gen_random_uuid())",
        "INSERT INTO t VALUES (2, gen_random_uuid()); UPDATE t SET a = a + 10",
        "DELETE FROM t WHERE a = 11",
    ],
    "key of unusual types": [
        r"""CREATE TABLE t (a bytea, b int[], c bool, d numeric(50,5), e interval, v int, PRIMARY KEY (a, b, c, d, e));
            INSERT INTO t VALUES ('\x00', '{1,NULL}', true, -1, '1 day', 0), ('\x0000', '{}', false, 1, '1 mon', 0)""",
        "UPDATE t SET v = 1",
        "UPDATE t SET b = b || 5 WHERE c; DELETE FROM t WHERE NOT c",
    ],
    "stored generated column": [
        """CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int,
                           g int GENERATED ALWAYS AS (v * 3) STORED);
           INSERT INTO t (v) VALUES (1)""",
        "INSERT INTO t (v) VALUES (2); UPDATE t SET v = v + 10",
    ],
    "1600 columns": [
        f"""CREATE TABLE t (id int PRIMARY KEY, {", ".join(f"c{n} int2 DEFAULT {n}" for n in range(1599))});
            INSERT INTO t (id) VALUES (1), (2)""",
        "UPDATE t SET c1598 = NULL, c0 = -1 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id) VALUES (3)",
    ],
    "a 40 MB value": [
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, repeat('0123456789', 4000000))",
        "INSERT INTO t SELECT 2, v || '!' FROM t; UPDATE t SET id = 3 WHERE id = 1",
    ],
}

UNFIT = {
    "no_key": "CREATE TABLE no_key (id int)",
    "unique_only": "CREATE TABLE unique_only (id int NOT NULL UNIQUE)",
    "no_identity": "CREATE TABLE no_identity (id int PRIMARY KEY); ALTER TABLE no_identity REPLICA IDENTITY NOTHING",
    "deferred": "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)",
    "not_logged": "CREATE UNLOGGED TABLE not_logged (id int PRIMARY KEY)",
    "lost_index": """CREATE TABLE lost_index (id int NOT NULL); CREATE UNIQUE INDEX gone ON lost_index (id);
                     ALTER TABLE lost_index REPLICA IDENTITY USING INDEX gone; DROP INDEX gone""",
    "keyless_parts": """CREATE TABLE keyless_parts (id int) PARTITION BY RANGE (id);
                        CREATE TABLE keyless_leaf PARTITION OF keyless_parts DEFAULT""",
    "blind_parts": """CREATE TABLE blind_parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
                      CREATE TABLE blind_leaf PARTITION OF blind_parts DEFAULT;
                      ALTER TABLE blind_leaf REPLICA IDENTITY NOTHING""",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_is_mirrored(mirror, shape):
    schema, *transactions = SHAPES[shape]
    mirror.start(schema)
    mirror.check("t")
    assert list(mirror.tables()) == ["t"]
    with mirror.without_copying():
        mirror.follow("t", *transactions)


def test_unfit_tables_are_named_left_out_and_stay_writable(mirror):
    mirror.source.execute("CREATE TABLE t (id int PRIMARY KEY)", *UNFIT.values())
    output = mirror.add()
    writes = [f"INSERT INTO {name} VALUES (1); UPDATE {name} SET id = 2; DELETE FROM {name}" for name in UNFIT]
    mirror.follow("t", ";".join([*writes, "INSERT INTO t VALUES (1)"]))
    tables = mirror.tables()
    for name in UNFIT:
        assert name in output
        assert tables[name]["state"] == "left_out"
        assert tables[name]["reason"]
        assert not mirror.in_sql(name)


def test_table_without_columns_does_not_stop_the_others(mirror):
    mirror.start("""
        CREATE TABLE t (id int PRIMARY KEY);
        CREATE TABLE bare (); ALTER TABLE bare REPLICA IDENTITY FULL; INSERT INTO bare DEFAULT VALUES""")
    mirror.follow("t", "INSERT INTO bare DEFAULT VALUES; INSERT INTO t VALUES (1)")
    assert mirror.tables()["bare"]["state"] == "left_out"


def test_inheritance_parent_shows_only_its_own_rows(mirror, path):
    schema = """
        CREATE TABLE parent (id int PRIMARY KEY, v text);
        CREATE TABLE child (extra int, PRIMARY KEY (id)) INHERITS (parent);
        CREATE TABLE keyless_child () INHERITS (parent)"""
    rows = (
        "INSERT INTO parent VALUES (1, 'p'); INSERT INTO child VALUES (1, 'c', 0); INSERT INTO keyless_child VALUES (1)"
    )
    mirror.load(path, schema, rows)
    mirror.follow("parent child", "UPDATE parent SET v = v || '!'", "DELETE FROM child")
    assert mirror.sql("SELECT v FROM parent") == "p!"


def test_generated_column_that_is_virtual_is_left_out_with_a_note(mirror, path):
    schema = "CREATE TABLE t (id int PRIMARY KEY, tripled int GENERATED ALWAYS AS (v * 3) VIRTUAL, v int)"
    mirror.load(path, schema, "INSERT INTO t (id, v) VALUES (1, 2)")
    mirror.check("t", without=["tripled"])
    assert any("tripled" in note for note in mirror.tables()["t"]["notes"])


def test_tables_of_one_name_in_two_schemas_stay_apart(mirror, path):
    schema = "CREATE SCHEMA sales; CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE sales.t (id text PRIMARY KEY)"
    mirror.load(path, schema, "INSERT INTO t VALUES (1); INSERT INTO sales.t VALUES ('a')")
    mirror.check("t")
    mirror.check("t", schema="sales")


def test_tables_whose_mirrored_names_collide_are_never_mixed(mirror):
    mirror.start("""
        CREATE SCHEMA sales;
        CREATE TABLE sales_t (id int PRIMARY KEY); INSERT INTO sales_t VALUES (1);
        CREATE TABLE sales.t (id int PRIMARY KEY); INSERT INTO sales.t VALUES (2)""")
    tables = mirror.status()["tables"]
    running = [table for table in tables if table["state"] != "left_out"]
    assert {table["source"] for table in tables} == {"public.sales_t", "sales.t"}
    assert running
    for table in running:
        assert mirror.sql(f"SELECT id FROM {table['name']}") == str(mirror.source.value(f"TABLE {table['source']}"))
