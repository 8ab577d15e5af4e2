"""Avro topics, encoded by fastavro: types, evolution, framing, bad messages and the registry."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import quote
from uuid import UUID

import fastavro
import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form

from harness import CertificateAuthority, Registry, frame, wait_until
from stream import avro_body

AVRO = ("--format", "avro")


def record(name="event", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


def logical(base, name, /, **attributes):
    return {"type": base, "logicalType": name, **attributes}


def array(items):
    return {"type": "array", "items": items}


def without_nullable(kind):
    return kind.removeprefix("Nullable(").removesuffix(")") if kind.startswith("Nullable(") else kind


EVENT = record(id="long", note="string")
ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
MOMENT = datetime(1969, 7, 20, 20, 17, 40, 123000, UTC)
PAIR = record("pair", a="int", b=["null", "string"])

# Column: its Avro type, the value that is sent, its type in SQL, and its text there.
TYPES = {
    "boolean": ("boolean", True, "Bool", "true"),
    "int": ("int", -(2**31), "Int32", "-2147483648"),
    "long": ("long", 2**63 - 1, "Int64", "9223372036854775807"),
    "float": ("float", 0.1, "Float32", "0.1"),
    "double": ("double", float("-inf"), "Float64", "-inf"),
    "string": ("string", "żółw 🐢", "String", "żółw 🐢"),
    "bytes": ("bytes", b"a\0b", "String", "a\0b"),
    "fixed": ({"type": "fixed", "name": "three", "size": 3}, b"abc", "String", "abc"),
    "enum": ({"type": "enum", "name": "suit", "symbols": ["HEART", "SPADE"]}, "SPADE", "String", "SPADE"),
    "nothing": ("null", None, "String", None),
    "unset": (["null", "int"], None, "Int32", None),
    "array": (array("int"), [1, 2], "Array(Nullable(Int32))", "[1,2]"),
    "empty": (array("float"), [], "Array(Nullable(Float32))", "[]"),
    "map": ({"type": "map", "values": "long"}, {"k": 1}, "Map(String, Nullable(Int64))", "{'k':1}"),
    "record": (PAIR, {"a": 1, "b": None}, "Tuple(a Nullable(Int32), b Nullable(String))", "(1,NULL)"),
    "records": (
        array("pair"),
        [{"a": 1, "b": "x"}],
        "Array(Tuple(a Nullable(Int32), b Nullable(String)))",
        "[(1,'x')]",
    ),
    "decimal": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-0.05"), "Decimal(9, 2)", "-0.05"),
    "fixed_decimal": (
        logical("fixed", "decimal", name="wide", size=32, precision=76, scale=1),
        Decimal("-" + "9" * 75 + ".9"),
        "Decimal(76, 1)",
        "-" + "9" * 75 + ".9",
    ),
    "vast_decimal": (logical("bytes", "decimal", precision=90), Decimal("7" * 90), "String", "7" * 90),
    "big_decimal": (
        logical("bytes", "big-decimal"),
        avro_body(record(unscaled="bytes", scale="int"), {"unscaled": (12345).to_bytes(2), "scale": 3}),
        "Decimal(38, 9)",
        "12.345",
    ),
    "uuid": (logical("string", "uuid"), ID, "UUID", str(ID)),
    "fixed_uuid": (logical("fixed", "uuid", name="id", size=16), ID.bytes, "UUID", str(ID)),
    "date": (logical("int", "date"), date(1969, 7, 20), "Date32", "1969-07-20"),
    "time_ms": (logical("int", "time-millis"), time(23, 59, 59, 999000), "Time64(6)", "23:59:59.999000"),
    "time_us": (logical("long", "time-micros"), time(0, 0, 0, 1), "Time64(6)", "00:00:00.000001"),
    **{
        f"{prefix}{unit}".replace("-", "_"): (logical("long", f"{prefix}{unit}"), value, kind, text)
        for prefix, moment in (("timestamp-", MOMENT), ("local-timestamp-", MOMENT.replace(tzinfo=None)))
        for unit, value, kind, text in (
            ("millis", moment, "DateTime64(6, 'UTC')", "1969-07-20 20:17:40.123000"),
            ("micros", moment.replace(microsecond=123456), "DateTime64(6, 'UTC')", "1969-07-20 20:17:40.123456"),
            ("nanos", -1, "DateTime64(9, 'UTC')", "1969-12-31 23:59:59.999999999"),
        )
    },
    "duration": (
        logical("fixed", "duration", name="span", size=12),
        b"".join(count.to_bytes(4, "little") for count in (1, 2, 2**32 - 1)),
        "Tuple(months Nullable(Int64), days Nullable(Int64), milliseconds Nullable(Int64))",
        "(1,2,4294967295)",
    ),
    "unknown_logical": (logical("int", "colour"), 7, "Int32", "7"),
    "connect_int16": ({"type": "int", "connect.type": "int16"}, -7, "Int16", "-7"),
    "connect_date": ({"type": "int", "connect.name": "io.debezium.time.Date"}, 1, "Date32", "1970-01-02"),
}


def test_every_type_arrives_exactly(stream):
    schema = record(**{name: case[0] for name, case in TYPES.items()})
    stream.send_avro(schema, {name: case[1] for name, case in TYPES.items()})
    stream.add(*AVRO)

    assert stream.dead_letters() == []
    types = {name: without_nullable(kind) for name, kind in stream.types().items()}
    assert types == {name: case[2] for name, case in TYPES.items()}
    [row] = stream.rows(columns="* APPLY toString", order="1")
    assert dict(zip(TYPES, row.values(), strict=True)) == {name: case[3] for name, case in TYPES.items()}


def test_a_value_outside_its_logical_type_widens_its_column(stream):
    schema = record(
        id="int",
        day=logical("int", "date"),
        at=logical("long", "timestamp-millis"),
        took=logical("int", "time-millis"),
        ref=logical("string", "uuid"),
        price=logical("bytes", "decimal", precision=3, scale=1),
    )
    plain = record(id="int", day="int", at="long", took="int", ref="string", price="bytes")
    schema_id = stream.registry.register("value", schema)
    stream.send_avro(schema, {"id": 1, "day": 0, "at": 0, "took": 0, "ref": ID, "price": Decimal("1.5")})
    stream.add(*AVRO)
    stream.wait()
    odd = {"id": 2, "day": -719162, "at": 2**63 - 1, "took": 90_000_000, "ref": "n/a", "price": (123456).to_bytes(3)}
    stream.send(frame(schema_id, avro_body(plain, odd)))

    assert [list(row.values()) for row in stream.rows(columns="id, toString(day), at, took, ref, toString(price)")] == [
        [1, "1970-01-01 00:00:00.000000", "1970-01-01 00:00:00.000000", "00:00:00.000000", str(ID), "1.5"],
        [2, "0001-01-01 00:00:00.000000", str(2**63 - 1), "25:00:00.000000", "n/a", "12345.6"],
    ]


def test_a_string_that_is_not_utf8_keeps_its_bytes(stream):
    schema_id = stream.registry.register("value", EVENT)
    stream.send(frame(schema_id, avro_body(record(id="long", note="bytes"), {"id": 1, "note": b"caf\xe9"})))
    stream.add(*AVRO)

    assert stream.rows(columns="hex(note) AS note") == [{"note": "636166E9"}]
    assert stream.lake_rows() == [{"id": 1, "note": b"caf\xe9"}]


def test_poison_message(stream):
    first, last = (stream.avro(EVENT, {"id": number, "note": "good"}) for number in (1, 2))
    bad = {first[:3]: "too short", b"\x07" + first[1:]: "magic byte", first[:-2]: "cut off"}
    stream.send(first, *bad, last)
    stream.add(*AVRO)

    assert stream.rows() == [{"id": 1, "note": "good"}, {"id": 2, "note": "good"}]
    letters = stream.dead_letters()
    assert [(letter["offset"], letter["value"]) for letter in letters] == list(enumerate(bad, 1))
    assert all(bad[letter["value"]] in letter["reason"] for letter in letters), letters
    assert stream.status()["dead_letters"] == 3


def test_a_schema_that_cannot_be_used_makes_dead_letters_and_is_fetched_once(stream):
    ids = {
        stream.registry.register("proto", 'syntax = "proto3"; message M {}', "PROTOBUF"): "PROTOBUF",
        stream.registry.register("broken", record(a="lung")): "lung is not defined",
    }
    stream.send(*(frame(schema_id, b"\0") for schema_id in ids for _ in range(20)))
    stream.send_avro(EVENT, {"id": 1, "note": "after"})
    stream.add(*AVRO)

    assert stream.rows() == [{"id": 1, "note": "after"}]
    letters = stream.dead_letters()
    assert len(letters) == 40
    assert all(ids[int.from_bytes(letter["value"][1:5])] in letter["reason"] for letter in letters), letters
    assert [stream.registry.requests.count(f"/schemas/ids/{schema_id}") for schema_id in ids] == [1, 1]


def test_an_unknown_id_spares_the_registry_and_replays_once_it_is_registered(stream):
    stream.send(*(frame(1, avro_body(EVENT, {"id": number, "note": ""})) for number in range(500)))
    stream.add(*AVRO)

    letters = stream.dead_letters()
    assert len(letters) == 500
    assert "schema id 1" in letters[0]["reason"]
    assert stream.registry.requests.count("/schemas/ids/1") < 100

    assert stream.registry.register("value", EVENT) == 1
    stream.forebay.run("stream", "replay", stream.name)
    assert [row["id"] for row in stream.rows()] == list(range(500))


def test_avro_unions_references(stream):
    currency = {"type": "enum", "name": "Currency", "namespace": "common", "symbols": ["EUR", "USD"]}
    money = record("common.Money", cents="long", currency="Currency")
    order = record(
        "shop.Order",
        id="int",
        either=["null", "long", "string"],
        late_null=["int", "null"],
        price="common.Money",
        paid_in="common.Currency",
        parent=["null", "Order"],
    )
    named = {}
    for schema in (currency, money):
        fastavro.parse_schema(schema, named)
    registry = stream.registry
    registry.register("common/currency", currency)
    registry.register("money", money, references={"common.Currency": "common/currency"})
    references = {"common.Money": "money", "common.Currency": "common/currency"}
    schema_id = registry.register("order", order, references=references)
    registry.register("money", record("common.Money", later="string"))

    rest = {"price": {"cents": 5, "currency": "USD"}, "paid_in": "EUR"}
    first = {"id": 1, "either": None, "late_null": 4, **rest, "parent": None}
    second = {"id": 2, "either": 7, "late_null": None, **rest, "parent": first}
    third = {"id": 3, "either": "7", "late_null": 0, **rest, "parent": second}
    stream.send(*(frame(schema_id, avro_body(order, datum, named)) for datum in (first, second, third)))
    stream.add(*AVRO)

    rows = stream.rows(order="id")
    parents = [json.loads(row.pop("parent") or "null") for row in rows]
    assert rows == [
        {"id": 1, "either": {"long": None, "string": None}, "late_null": 4, **rest},
        {"id": 2, "either": {"long": 7, "string": None}, "late_null": None, **rest},
        {"id": 3, "either": {"long": None, "string": "7"}, "late_null": 0, **rest},
    ]
    assert parents == [None, first, second | {"either": {"long": 7, "string": None}}]


def test_avro_evolution(stream):
    v1, v2 = record(a="int", b="string"), record(c="double", b="string", a="int")
    other = record("refund", a="int", why="string")
    stream.send(
        stream.avro(v1, {"a": 1, "b": "x"}),
        stream.avro(v2, {"a": 2, "b": "y", "c": 0.5}),
        stream.avro(v1, {"a": 3, "b": "z"}),
        stream.avro(other, {"a": 4, "why": "late"}, "refund"),
    )
    stream.add(*AVRO)

    assert stream.rows() == [
        {"a": 1, "b": "x", "c": None, "why": None},
        {"a": 2, "b": "y", "c": 0.5, "why": None},
        {"a": 3, "b": "z", "c": None, "why": None},
        {"a": 4, "b": None, "c": None, "why": "late"},
    ]


@pytest.mark.parametrize("options", [(), ("--key", "id")], ids=["append", "keyed"])
def test_promotions_keep_the_rows_that_are_in_sql(stream, options):
    price = logical("bytes", "decimal", precision=4, scale=1)
    # Column: the old type and value, the new type and value, and the type in SQL afterwards.
    steps = {
        "id": ("long", 1, "long", 2, "Int64"),
        "int_long": ("int", -5, "long", 2**62, "Int64"),
        "int_float": ("int", 2**24 + 1, "float", 0.5, "Float64"),
        "long_double": ("long", 2**40, "double", 0.25, "Float64"),
        "float_double": ("float", 1.5, "double", 0.1, "Float64"),
        "string_bytes": ("string", "a", "bytes", b"b", "String"),
        "optional": ("int", 1, ["null", "int"], None, "Int32"),
        "decimal": (price, Decimal("999.5"), price | {"precision": 4, "scale": 2}, Decimal("0.25"), "Decimal(5, 2)"),
        "items": (array("int"), [1], array("long"), [2**40], "Array(Nullable(Int64))"),
        "nested": (
            record("n", a="int"),
            {"a": 1},
            record("n", b="string", a="long"),
            {"a": 2**40, "b": "x"},
            "Tuple(a Nullable(Int64), b Nullable(String))",
        ),
    }
    old_schema, old, new_schema, new, types = ({name: step[i] for name, step in steps.items()} for i in range(5))
    stream.send_avro(record(**old_schema), old)
    stream.add(*AVRO, *options)
    assert len(stream.rows()) == 1
    stream.send_avro(record(**new_schema), new)
    stream.send_avro(record(**old_schema), old | {"id": 3})

    old["nested"]["b"] = None
    assert stream.rows(columns=", ".join(steps), order="id") == [old, new | {"string_bytes": "b"}, old | {"id": 3}]
    assert {name: without_nullable(kind) for name, kind in stream.types().items() if name in steps} == types


def test_a_renamed_field_shares_its_column_by_rename(stream):
    renamed = record(id="long", remark="string")
    renamed["fields"][1]["aliases"] = ["note"]
    stream.send(stream.avro(EVENT, {"id": 1, "note": "old"}), stream.avro(renamed, {"id": 2, "remark": "new"}))
    stream.add(*AVRO, "--rename", "note=remark")

    assert stream.rows() == [{"id": 1, "remark": "old"}, {"id": 2, "remark": "new"}]


def test_a_union_of_records_at_the_top_gives_a_column_each(stream):
    schema = [record("shop.Paid", cents="int"), record("shop.Sent", by="string")]
    stream.send_avro(schema, {"cents": 5}, {"by": "air"})
    stream.add(*AVRO)

    assert stream.rows(columns="Paid.cents AS cents, Sent.by AS sent") == [
        {"cents": 5, "sent": None},
        {"cents": None, "sent": "air"},
    ]


def test_a_schema_that_is_no_record_gives_one_column(stream):
    stream.send_avro({"type": "long"}, 7, -7)
    stream.add(*AVRO)

    assert stream.rows() == [{"value": -7}, {"value": 7}]


def test_a_json_schema_among_avro_ones_is_read_as_json(stream):
    schema_id = stream.registry.register("json", {"type": "object"}, "JSON")
    stream.send(stream.avro(EVENT, {"id": 1, "note": "avro"}), frame(schema_id, b'{"id": 2, "note": "json"}'))
    stream.add(*AVRO)

    assert stream.rows() == [{"id": 1, "note": "avro"}, {"id": 2, "note": "json"}]


@pytest.mark.parametrize("form", ["record", "primitive"])
def test_a_tombstone_deletes_by_its_avro_key(stream, form):
    def key(number):
        schema, datum = (record("key", id="long"), {"id": number}) if form == "record" else ({"type": "long"}, number)
        return stream.avro(schema, datum, "key")

    stream.send_keyed((key(number), stream.avro(EVENT, {"id": number, "note": "x"})) for number in (4, 5))
    stream.send(None, key=key(4))
    stream.add(*AVRO, "--key", "id")

    assert stream.rows(columns="id, note") == [{"id": 5, "note": "x"}]
    assert stream.dead_letters() == []


def test_a_schema_file_reads_bare_framed_and_single_object_messages(stream, tmp_path):
    suit = {"type": "enum", "name": "suit", "symbols": ["HEART", "SPADE"], "doc": "Not in a fingerprint."}
    schema = record(
        "cards.hand",
        id="long",
        suit=suit,
        more=["null", {"type": "map", "values": array("suit")}, {"type": "fixed", "name": "other.tag", "size": 2}],
        at=logical("long", "timestamp-millis"),
    )
    file = tmp_path / "hand.avsc"
    file.write_text(json.dumps(schema))
    header = b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
    body = [avro_body(schema, {"id": number, "suit": "HEART", "more": None, "at": MOMENT}) for number in range(4)]
    stream.send(body[0], frame(99, body[1]), header + body[2], body[3], b"\xc3\x01" + b"\x7f" * 8 + body[2])
    stream.add(*AVRO, "--schema", file)
    file.unlink()

    assert stream.rows(columns="id, suit") == [{"id": number, "suit": "HEART"} for number in range(4)]
    [letter] = stream.dead_letters()
    assert "fingerprint" in letter["reason"]


def test_add_refuses_a_schema_file_that_is_not_valid(stream, tmp_path):
    file = tmp_path / "event.avsc"
    file.write_text(json.dumps(record(id="lung")))

    assert "lung is not defined" in stream.refusal(*AVRO, "--schema", file)


def test_registry_outage(stream):
    stream.send_avro(EVENT, {"id": 1, "note": "before"})
    stream.add(*AVRO)
    stream.wait()

    stream.registry.unavailable = True
    stream.send(stream.avro(record(id="long"), {"id": 2}), stream.avro(EVENT, {"id": 3, "note": "behind it"}))
    wait_until(lambda: "503" in (stream.status()["error"] or ""), "the outage to show in status")
    wait_until(lambda: stream.registry.requests.count("/schemas/ids/2") >= 3, "further attempts")
    assert stream.sql("SELECT id FROM events") == "1"
    stream.registry.unavailable = False

    assert [row["id"] for row in stream.rows()] == [1, 2, 3]
    assert stream.dead_letters() == []
    assert not stream.status()["error"]


@pytest.mark.parametrize(
    "reply",
    [
        (401, {"error_code": 401}),
        (403, {"error_code": 40301}),
        (404, "A proxy has no such page."),
        (404, {"error_code": 404}),
        (200, "A proxy asks for a login."),
    ],
    ids=str,
)
def test_only_the_registrys_own_word_makes_an_id_unknown(stream, monkeypatch, reply):
    stream.add(*AVRO)
    with monkeypatch.context() as patch:
        patch.setattr(stream.registry, "answer", lambda *_: reply)
        stream.send_avro(EVENT, {"id": 1, "note": "kept"})
        wait_until(lambda: f"HTTP {reply[0]}" in (stream.status()["error"] or ""), "the reply to show in status")

    assert stream.rows() == [{"id": 1, "note": "kept"}]
    assert stream.dead_letters() == []


@pytest.mark.parametrize("form", ["password", "token"])
def test_registry_login_is_checked_and_never_shown(stream, form):
    secret = "12/s3cret+Key"
    with Registry(login=("reader", secret)) if form == "password" else Registry(token=secret) as registry:
        stream.registry = registry
        address = registry.url.rpartition("@")[2].removeprefix("http://")

        def login(given):
            if form == "token":
                return "--registry-token", given
            return "--registry", f"http://reader:{quote(given, safe='')}@{address}"

        shown = [stream.refusal(*AVRO, "--registry", f"http://{address}"), stream.refusal(*AVRO, *login(secret + "x"))]
        assert all("refuses the login" in text for text in shown), shown
        if form == "password":
            shown.append(stream.refusal(*AVRO, "--registry", f"http://127.0.0.1:{secret}@{address}"))
            assert "%2F" in shown[-1]
        else:
            shown.append(stream.refusal(*AVRO, *login(f"{secret}\r\nX-Extra: 1")))
            assert "token" in shown[-1]

        stream.send_avro(EVENT, {"id": 1, "note": "x"})
        shown.append(stream.add(*AVRO, *login(secret)))
        assert stream.rows() == [{"id": 1, "note": "x"}]

        registry.unavailable = True
        stream.send_avro(record(id="long"), {"id": 2})
        wait_until(lambda: stream.status()["error"], "the outage to show in status")
        forebay = stream.forebay
        for command in (["status"], ["stream", "list"]):
            shown += [forebay.run(*command), forebay.run(*command, "--json")]
        assert [text for text in (*shown, forebay.log()) if "s3cret" in text] == []


def test_registry_tls_checks_both_ends(stream, authority, tmp_path):
    certificate, key = tmp_path / "client.crt", tmp_path / "client.key"
    authority.issue(certificate, key)
    trust = ("--registry-ca", authority.certificate)
    identity = ("--registry-cert", certificate, "--registry-key", key)
    stranger = CertificateAuthority(tmp_path / "stranger")
    with Registry(tls=authority, client_certificates=True) as stream.registry:
        assert "--registry-ca" in stream.refusal(*AVRO, *identity)
        assert "--registry-ca" in stream.refusal(*AVRO, "--registry-ca", stranger.certificate, *identity)
        assert "--registry-cert" in stream.refusal(*AVRO, *trust)
        assert stream.registry.requests == []

        stream.send_avro(EVENT, {"id": 1, "note": "x"})
        stream.add(*AVRO, *trust, *identity)
        assert stream.rows() == [{"id": 1, "note": "x"}]


def test_add_refuses_a_registry_that_it_cannot_use(stream):
    assert "Check the URL" in stream.refusal(*AVRO, "--registry", f"{stream.registry.url}/wrong/path")
    assert "https://" in stream.refusal(*AVRO, "--registry-ca", __file__)
    stream.registry.unavailable = True
    assert "503" in stream.refusal(*AVRO)
