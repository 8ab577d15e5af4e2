"""Topics of changes become tables of current rows: Debezium, Canal, and rows with an operation field."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import debezium
from columns import from_parquet
from comparer import assert_same_rows
from harness import wait_until
from mirror import large_text

PLACEHOLDER = "__debezium_unavailable_value"
ID = {"field": "id", "type": "int32"}


def event(op, after=None, before=None):
    return {"before": before, "after": after, "source": {"connector": "postgresql"}, "op": op, "ts_ms": 1}


def with_schema(fields, payload):
    return {"schema": {"type": "struct", "fields": fields}, "payload": payload}


def event_with_schema(columns, op, after=None, before=None):
    rows = [{"field": name, "type": "struct", "optional": True, "fields": columns} for name in ("before", "after")]
    return with_schema(rows, event(op, after, before))


def in_base64(data):
    return base64.b64encode(data).decode()


def canal(kind, rows, old=None, types=None):
    types = types or {"id": "int(11)", "v": "varchar(9)"}
    return {"type": kind, "isDdl": False, "pkNames": ["id"], "mysqlType": types, "data": rows, "old": old}


@pytest.mark.parametrize("schema", [True, False])
def test_debezium_placeholder(stream, schema):
    columns = [
        ID,
        {"field": "n", "type": "int32"},
        {"field": "text", "type": "string"},
        {"field": "bytes", "type": "bytes"},
        {"field": "words", "type": "array", "items": {"type": "string"}},
        {"field": "numbers", "type": "array", "items": {"type": "int32"}},
    ]
    row = {"id": 1, "n": 1, "text": "long", "bytes": in_base64(b"raw"), "words": ["a", "b"], "numbers": [7]}
    unsent = {
        "text": PLACEHOLDER,
        "bytes": in_base64(PLACEHOLDER.encode()),
        "words": [PLACEHOLDER],
        "numbers": list(PLACEHOLDER.encode()),
    }

    def send(op, after):
        stream.send(event_with_schema(columns, op, after) if schema else event(op, after), key={"id": 1})

    kept = row | ({"bytes": "raw"} if schema else {})
    send("c", row)
    send("u", row | unsent | {"n": 2})
    stream.add("--format", "debezium")
    assert stream.rows() == [kept | {"n": 2}]

    send("u", row | unsent | {"n": 3, "text": None})
    assert stream.rows() == [kept | {"n": 3, "text": None}]
    assert stream.dead_letters() == []


def test_envelope_edges_debezium_update_without_before(stream):
    stream.send_keyed(
        [
            ({"id": 1}, event("c", {"id": 1, "v": "old", "gone": 5})),
            ({"id": 1}, event("u", {"id": 1, "v": "new"})),
            ({"id": 2}, event("u", {"v": "unseen"})),
        ]
    )
    stream.add("--format", "debezium")
    assert stream.rows() == [{"id": 1, "v": "new", "gone": None}, {"id": 2, "v": "unseen", "gone": None}]


def test_envelope_edges_canal_update_of_two_rows(stream):
    stream.send(canal("INSERT", [{"id": "1", "v": "moved"}, {"id": "3", "v": None}]))
    stream.add("--format", "canal")
    assert stream.rows() == [{"id": 1, "v": "moved"}, {"id": 3, "v": None}]

    stream.send(canal("UPDATE", [{"id": "3", "v": "set"}, {"id": "2", "v": "moved"}], [{"v": None}, {"id": "1"}]))
    assert stream.rows() == [{"id": 2, "v": "moved"}, {"id": 3, "v": "set"}]


def test_tombstone_in_debezium(stream):
    stream.send_keyed(
        [
            ({"id": 3}, None),  # Compaction can leave one as the first message.
            ({"id": 4}, event("c", {"id": 4})),
            ({"id": 5}, event("c", {"id": 5})),
            ({"id": 4}, None),
            ({"id": 5}, b""),
        ]
    )
    stream.add("--format", "debezium")
    assert stream.rows() == [{"id": 5}]
    assert [letter["offset"] for letter in stream.dead_letters()] == [4]


def test_a_key_without_a_schema_deletes_a_row_that_has_one(stream):
    columns = [
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "id", "type": "string", "name": "io.debezium.data.Uuid"},
    ]
    keys = [{"day": day, "id": "123e4567-e89b-12d3-a456-426614174000"} for day in (1, 2)]
    stream.send_keyed([*((key, event_with_schema(columns, "c", key)) for key in keys), (keys[0], None)])
    stream.add("--format", "debezium")
    assert stream.rows() == [keys[1] | {"day": "1970-01-03"}]
    assert stream.dead_letters() == []


def test_a_source_table_without_a_key_takes_the_users(stream):
    stream.send(
        event("c", {"code": "a", "v": 1}),
        event("c", {"code": "b", "v": 2}),
        event("u", {"code": "c", "v": 1}, {"code": "a", "v": 1}),
        event("d", before={"code": "b", "v": 2}),
    )
    stream.add("--format", "debezium", "--key", "code")
    assert stream.rows(columns="code, v") == [{"code": "c", "v": 1}]


def test_the_sources_key_never_stands_in_for_the_users(stream):
    stream.send_keyed(
        [
            ({"id": 1}, event("c", {"id": 1, "code": 2})),
            ({"id": 2}, event("c", {"id": 2, "code": 0})),
            ({"id": 3}, event("c", {"id": 3, "code": 1})),
            ({"id": 1}, event("d", before={"id": 1, "code": 2})),
            ({"id": 1}, None),
            ({"id": 3}, event("d", before={"id": 3, "code": 0})),
        ]
    )
    stream.add("--format", "debezium", "--key", "code")
    assert stream.rows(columns="id") == [{"id": 2}, {"id": 3}]
    assert [letter["offset"] for letter in stream.dead_letters()] == [5]


def test_a_decimal_key_has_its_declared_scale(stream):
    types = {"id": "decimal(6,2)"}
    stream.send(canal("INSERT", [{"id": "1.00"}, {"id": "1.25"}], types=types))
    stream.add("--format", "canal")
    assert stream.rows() == [{"id": 1}, {"id": 1.25}]


def test_canal_may_start_with_an_update_and_leave_out_columns(stream):
    stream.send(canal("UPDATE", [{"id": "1", "v": "a"}], [{"v": "b"}]), canal("UPDATE", [{"id": "1"}], [{}]))
    stream.add("--format", "canal")
    assert stream.rows(columns="id, v") == [{"id": 1, "v": "a"}]


def test_mongodb_documents_become_rows(stream):
    def change(name, op, after=None, **update):
        key = {"id": json.dumps({"$oid": name})}
        document = after and json.dumps({"_id": {"$oid": name}} | after)
        source = {"connector": "mongodb"}
        return key, {"op": op, "source": source, "after": document, "updateDescription": update or None}

    stream.send_keyed(
        [
            (change("gone", "d")[0], None),
            change("a", "r", {"n": {"$numberLong": "9007199254740993"}, "at": {"$date": 1500}, "tag": "x"}),
            change("a", "u", updatedFields='{"address": {"city": "Oslo"}}', removedFields=["tag"]),
            change("a", "u", updatedFields='{"address.city": "Rome"}'),
            change("b", "c", {"n": 1}),
            change("c", "c", {"n": 2}),
            change("b", "d"),
            (change("c", "d")[0], None),
        ]
    )
    stream.add("--format", "debezium")
    assert stream.rows() == [
        {"_id": "a", "n": 2**53 + 1, "at": "1970-01-01 00:00:01.500000", "tag": None, "address": {"city": "Oslo"}}
    ]
    [letter] = stream.dead_letters()
    assert "change_streams_update_full" in letter["reason"]


def test_debezium_in_avro(stream):
    def record(name, **fields):
        return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}

    money = {
        "type": "bytes",
        "logicalType": "decimal",
        "precision": 6,
        "scale": 2,
        "connect.name": "org.apache.kafka.connect.data.Decimal",
        "connect.parameters": {"scale": "2", "connect.decimal.precision": "6"},
    }
    ratio = record("Ratio", scale="int", value="bytes") | {"connect.name": "io.debezium.data.VariableScaleDecimal"}
    key = {"id": "int", "day": {"type": "int", "connect.name": "io.debezium.time.Date"}}
    columns = key | {
        "small": {"type": "int", "connect.type": "int16"},
        "price": ["null", money],
        "ratio": ["null", ratio],
        "at": {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"},
        "note": ["null", "string"],
        "blob": ["null", "bytes"],
    }
    envelope = record("Envelope", before=["null", record("Value", **columns)], after=["null", "Value"], op="string")
    row = {
        "day": 1,
        "small": 7,
        "price": Decimal("-12.50"),
        "ratio": {"scale": 3, "value": (125).to_bytes()},
        "at": "2024-05-01T12:00:00.5+02:00",
        "note": "long",
        "blob": b"\xff",
    }

    def change(number, op, **altered):
        whole = row | {"id": number} | altered
        sides = {"before": whole, "after": None} if op == "d" else {"before": None, "after": whole}
        message_key = stream.avro(record("Key", **key), {"id": number, "day": 1}, f"{stream.topic}-key")
        return message_key, op and stream.avro(envelope, sides | {"op": op})

    stream.send_keyed([change(number, "c") for number in (1, 2, 3)])
    stream.send_keyed([change(1, "u", small=8, note=PLACEHOLDER, blob=PLACEHOLDER.encode())])
    stream.send_keyed([change(2, "d"), change(3, None)])
    stream.add("--format", "debezium", "--registry", stream.registry.url)
    converted = {"day": date(1970, 1, 2), "ratio": Decimal("0.125"), "at": datetime(2024, 5, 1, 10, 0, 0, 500000, UTC)}
    assert stream.lake_rows() == [row | converted | {"id": 1, "small": 8}]
    assert stream.types()["small"] == "Nullable(Int16)"
    assert stream.dead_letters() == []


def test_canal_types_ddl_and_truncate(stream):
    types = {"id": "bigint(20) unsigned", "price": "decimal(6,2)", "at": "datetime(3)", "day": "date", "b": "blob"}
    row = {"id": str(2**64 - 1), "price": "-1.50", "at": "2024-01-02 03:04:05.678", "day": "2024-01-02", "b": "ÿ"}
    stream.send(canal("INSERT", [row | {"id": "1"}], types=types))
    stream.add("--format", "canal")
    assert stream.rows(columns="id") == [{"id": 1}]

    stream.send(
        canal("INSERT", [row | {"id": "2"}], types=types),
        {"type": "TRUNCATE", "isDdl": True, "data": None, "sql": "TRUNCATE t"},
        canal("INSERT", [row, row | {"id": "3"}, row | {"id": "4"}], types=types),
        {"type": "ALTER", "isDdl": True, "data": None, "sql": "ALTER TABLE t COMMENT 'x'"},
        canal("DELETE", [row | {"id": "3"}, row | {"id": "4"}], types=types),
    )
    typed = {"price": Decimal("-1.5"), "at": datetime(2024, 1, 2, 3, 4, 5, 678000), "day": date(2024, 1, 2)}
    assert stream.lake_rows() == [{"id": 2**64 - 1, **typed, "b": b"\xff"}]

    stream.send(canal("INSERT", [row | {"id": "5", "day": "0000-00-00"}], types=types))
    assert stream.rows(columns="day") == [{"day": "0000-00-00"}, {"day": "2024-01-02"}]
    assert stream.dead_letters() == []


def test_an_operation_field_says_what_happened_to_whole_rows(stream):
    stream.send(
        *({"op": "I", "id": number, "a": "x", "b": "y"} for number in (1, 2, 3, 4)),
        {"op": "update", "id": 1, "a": "z"},
        {"op": "-D", "id": 2},
        {"op": "explode", "id": 1},
    )
    stream.send_keyed([({"id": 3}, None), (4, None)])
    stream.add("--key", "id", "--operation", "op")
    assert stream.rows() == [{"id": 1, "a": "z", "b": None}]
    [letter] = stream.dead_letters()
    assert '"explode"' in letter["reason"]


COLUMNS = {
    "flag boolean": "n % 2 = 0",
    "small smallint NOT NULL": "-n",
    "big bigint": "9223372036854775807 - n",
    "single real": "n / 7.0",
    "wide double precision": "CASE n WHEN 1 THEN 'NaN' ELSE n / 7.0 END",
    "price numeric(12, 2) NOT NULL": "n * -1.25",
    "ratio numeric": "n / 3.0",
    "word text NOT NULL": "repeat('é\"', n)",
    "bytes bytea": "sha256(n::text::bytea)",
    "token uuid NOT NULL": "md5(n::text)::uuid",
    "born date": "CASE n WHEN 1 THEN 'infinity' WHEN 2 THEN '-infinity' ELSE date '1969-12-28' + n END",
    "clock time": "time '23:59:59.999999' - n * interval '1 s'",
    "coarse_clock time(3)": "time '01:02:03.456'",
    "wall timestamp": "CASE n WHEN 1 THEN 'infinity' ELSE timestamp '1500-01-02 03:04:05.678901' END",
    "coarse_wall timestamp(3)": "CASE n WHEN 1 THEN '-infinity' ELSE timestamp '1969-12-31 23:59:59.999' END",
    "moment timestamptz": "CASE n WHEN 1 THEN 'infinity' ELSE timestamptz '2024-05-01 12:00:00.000001+05:30' END",
    "document jsonb": "jsonb_build_object('n', n)",
    "body text": "NULL",
    "words text[]": "ARRAY['a', NULL, n::text]",
    "numbers integer[]": "ARRAY[n, 0]",
    "tokens uuid[]": "ARRAY[md5(n::text)::uuid]",
    "days date[]": "ARRAY[date '2000-01-01' + n]",
}


def insert(first, last):
    values = ", ".join(COLUMNS.values())
    return f"INSERT INTO t SELECT n, date '2024-01-01' + n, {values} FROM generate_series({first}, {last}) n"


def test_a_real_debezium_gives_the_rows_of_postgresql(stream, database, tmp_path):
    database.execute(f"CREATE TABLE t (id int, day date, {', '.join(COLUMNS)}, PRIMARY KEY (day, id))", insert(1, 9))
    chatty = {"heartbeat.interval.ms": "500", "provide.transaction.metadata": "true", "skipped.operations": "none"}
    other_encodings = {"time.precision.mode": "isostring", "skipped.operations": "none"}
    topics = {stream.new_topic("chatty"): chatty, stream.new_topic("iso"): other_encodings}
    tables = [topic.replace("-", "_") for topic in topics]

    def expect_the_sources_rows():
        ids = [{"id": number} for (number,) in database.rows("SELECT id FROM t ORDER BY id")]
        for table in tables:
            wait_until(
                lambda t=table: t in stream.tables() and stream.rows(t, "id") == ids, f"Debezium to fill {table}", 180
            )
            file = tmp_path / f"{table}.parquet"
            file.unlink(missing_ok=True)
            stream.forebay.run("table", "export", f"{stream.name}.{table}", file)
            assert_same_rows(database, "t", from_parquet(file), table)

    stream.add("--format", "debezium", "--topics", ",".join(topics), "--table", f"{stream.name}.{{topic}}")
    with debezium.capture(database, stream.kafka, tmp_path, topics):
        expect_the_sources_rows()
        many = "FROM generate_series(1, 4000) piece"
        database.execute(
            f"""UPDATE t SET body = {large_text("id")}, bytes = {large_text("id")}::bytea,
                    document = to_jsonb({large_text("id")}), words = ARRAY[{large_text("id")}],
                    numbers = ARRAY(SELECT hashint4(piece) {many}), tokens = ARRAY(SELECT gen_random_uuid() {many})
                WHERE id IN (3, 4)""",
            "UPDATE t SET small = 100 WHERE id = 3",
            "UPDATE t SET id = 50 WHERE id = 5",
            "UPDATE t SET day = day + 1, flag = NULL, ratio = NULL, words = NULL WHERE id = 6",
            "DELETE FROM t WHERE id IN (7, 8)",
            "SELECT pg_logical_emit_message(true, 'note', 'hello')",
            insert(10, 11),
        )
        expect_the_sources_rows()
        database.execute(
            "UPDATE t SET small = 200, body = NULL WHERE id = 4",
            "ALTER TABLE t ADD added text",
            "UPDATE t SET added = 'new' WHERE id = 3",
            insert(12, 12),
        )
        expect_the_sources_rows()
        database.execute(insert(13, 13), "TRUNCATE t", insert(1, 2))
        expect_the_sources_rows()
    assert stream.dead_letters() == []
