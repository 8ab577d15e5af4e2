"""JSON messages find their own columns, which grow with them and lose no value."""

import json

import pytest

from harness import frame

INT, FLOAT, TEXT, BOOL = (f"Nullable({name})" for name in ("Int64", "Float64", "String", "Bool"))

# For each column: its values in three messages, its last type, and what it then shows.
GROWTH = {
    "to_float": ([1, 2.5, 3], FLOAT, [1, 2.5, 3]),
    "to_text": ([1, "two", 3], TEXT, ["1", "two", "3"]),
    "twice": ([1, 2.5, "x"], TEXT, ["1", "2.5", "x"]),
    "flag": ([True, 7, False], TEXT, ["true", "7", "false"]),
    "too_long_for_a_float": ([2**53 + 1, 0.5, None], TEXT, [str(2**53 + 1), "0.5", None]),
    "null_at_first": ([None, 5, None], INT, [None, 5, None]),
    "empty_at_first": ([[], [1], [None, 2]], f"Array({INT})", [[], [1], [None, 2]]),
    "elements": ([[1], [2.5], ["x"]], f"Array({TEXT})", [["1"], ["2.5"], ["x"]]),
    "gains_fields": (
        [{"a": 1}, {"b": "x"}, {"b": "y", "a": 1.5}],
        f"Tuple(a {FLOAT}, b {TEXT})",
        [{"a": 1, "b": None}, {"a": None, "b": "x"}, {"a": 1.5, "b": "y"}],
    ),
    "deep": (
        [[{"p": {"q": 1}}], [{"p": {"r": [True]}}], []],
        f"Array(Tuple(p Tuple(q {INT}, r Array({BOOL}))))",
        [[{"p": {"q": 1, "r": []}}], [{"p": {"q": None, "r": [True]}}], []],
    ),
    "object_to_text": ([{"a": 1}, "plain", [1, "x"]], TEXT, ['{"a":1}', "plain", '[1,"x"]']),
    "text_takes_objects": (["plain", {"a": [1]}, None], TEXT, ["plain", '{"a":[1]}', None]),
    "to_map": ([{"a": 1}, {"b.c": 2}, {}], f"Map(String, {INT})", [{"a": 1}, {"b.c": 2}, {}]),
}


def growing_message(n):
    return {"id": n} | {name: values[n] for name, (values, _, _) in GROWTH.items()}


def assert_grown(stream):
    assert {name: kind for name, kind in stream.types().items() if name in GROWTH} == {
        name: kind for name, (_, kind, _) in GROWTH.items()
    }
    expected = [{"id": n} | {name: shown[n] for name, (_, _, shown) in GROWTH.items()} for n in range(3)]
    assert stream.rows(columns=", ".join(expected[0]), order="id") == expected


def test_types_are_inferred(stream):
    message = {
        "id": -(2**63),
        "ratio": 0.1,
        "ok": True,
        "when": "2026-01-02T03:04:05Z",
        "text": 'é "😀"\n\\\0',
        "tags": ["a", None],
        "user": {"name": "Ann", "home": {"lat": 1.5}},
        "items": [{"sku": "x", "n": 2}],
    }
    stream.send(message)
    stream.add()
    assert stream.types() == {
        "id": INT,
        "ratio": FLOAT,
        "ok": BOOL,
        "when": TEXT,
        "text": TEXT,
        "tags": f"Array({TEXT})",
        "user": f"Tuple(name {TEXT}, home Tuple(lat {FLOAT}))",
        "items": f"Array(Tuple(sku {TEXT}, n {INT}))",
    }
    assert stream.rows(order="id") == stream.lake_rows() == [message]
    assert stream.sql("SELECT user.home.lat, items[1].sku FROM events") == "1.5\tx"


def test_long_numbers_keep_every_digit(stream):
    numbers = {"whole": "18446744073709551616", "fine": "0.12345678901234567890123", "huge": "9" * 90}
    stream.send(("{" + ",".join(f'"{name}":{digits}' for name, digits in numbers.items()) + "}").encode())
    stream.add()
    assert ["Decimal" in kind for kind in stream.types().values()] == [True, True, False]
    assert stream.sql("SELECT * FROM events").split("\t") == list(numbers.values())


def test_new_fields_become_columns_that_older_rows_lack(stream):
    stream.add()
    stream.send({"id": 1})
    assert stream.rows() == [{"id": 1}]
    stream.send({"note": "x", "id": 2, "tags": [1], "user": {"age": 3}}, {"id": 3})
    missing = {"note": None, "tags": [], "user": {"age": None}}
    assert stream.rows(order="id") == [
        {"id": 1} | missing,
        {"id": 2, "note": "x", "tags": [1], "user": {"age": 3}},
        {"id": 3} | missing,
    ]
    assert {"id": 1, "note": None, "tags": None, "user": None} in stream.lake_rows()


def test_columns_widen_within_one_batch(stream):
    stream.send(*map(growing_message, range(3)))
    stream.add()
    assert_grown(stream)


@pytest.mark.parametrize("options", [(), ("--key", "id")], ids=["append", "keyed"])
def test_columns_widen_under_rows_that_are_in_sql_and_a_rebuild_shows_the_same(lone_stream, options):
    stream, forebay = lone_stream, lone_stream.forebay
    stream.add(*options)
    for n in range(3):
        stream.send(growing_message(n))
        stream.wait()
        if n == 1:
            forebay.stop()
            forebay.start()
    assert_grown(stream)
    forebay.forget_sql()
    assert_grown(stream)


def test_an_object_with_ever_new_fields_becomes_a_map(stream):
    stream.add()
    stream.send({"id": 0, "seen": {"k0": 0}})
    stream.wait()
    stream.send(*({"id": n, "seen": {f"k{n}": n}} for n in range(1, 300)))
    assert stream.types()["seen"] == f"Map(String, {INT})"
    assert stream.column("seen") == [{f"k{n}": n} for n in range(300)]


def test_fields_past_the_cap_are_kept_in_extra(stream):
    messages = [{"id": 1, "a": 1, "b": 2}, {"id": 2, "c": {"x": [1]}, "a": 3, "d": "é"}, {"id": 3, "e": 1.5}]
    stream.add("--max-columns", "3")
    for message in messages:
        stream.send(message)
        stream.wait()
    assert list(stream.types()) == ["id", "a", "b", "_extra"]
    assert stream.column("a") == [1, 3, None]
    assert [extra and json.loads(extra) for extra in stream.column("_extra")] == [
        None,
        {"c": {"x": [1]}, "d": "é"},
        {"e": 1.5},
    ]


def test_the_default_cap_holds_against_a_field_for_each_message(stream):
    stream.send(*({f"f{n}": n} for n in range(600)))
    stream.add()
    assert len(stream.types()) == 501
    assert stream.sql("SELECT count(), count(_extra) FROM events") == "600\t100"


def test_declared_columns_convert_values_and_refuse_what_they_would_change(stream):
    stream.send(
        {"id": 1, "ts": "2026-01-02T03:04:05.678+01:00", "n": "12", "price": 1.25, "other": True},
        {"id": 2, "n": 2**31},
        {"id": 3, "n": 1.5},
        {"id": 4, "ts": "yesterday"},
        {"id": 5, "price": 1.255},
        {"id": 6},
    )
    stream.add("--columns", "ts DateTime64, n Int32, price Decimal(9, 2), unused String")
    assert stream.types() == {
        "ts": "Nullable(DateTime64(6, 'UTC'))",
        "n": "Nullable(Int32)",
        "price": "Nullable(Decimal(9, 2))",
        "unused": TEXT,
        "id": INT,
        "other": BOOL,
    }
    assert stream.rows(columns="id, ts, n, price") == [
        {"id": 1, "ts": "2026-01-02 02:04:05.678000", "n": 12, "price": 1.25},
        {"id": 6, "ts": None, "n": None, "price": None},
    ]
    letters = stream.dead_letters()
    assert [letter["offset"] for letter in letters] == [1, 2, 3, 4]
    assert "ts" in letters[2]["reason"]
    assert "price" in letters[3]["reason"]


def test_an_unknown_declared_type_is_refused(stream):
    assert "Whole" in stream.refusal("--columns", "n Whole")


def test_odd_field_names_stay_as_they_are(stream):
    names = ["a b", "a.b", "A", "a", "é😀", "select", "x`y", "x'y", 'x"y', "x\\y", "1st", "); DROP TABLE events; --"]
    names += ["_version", "_sign", "_part", "_deleted", "_op", "c1", "{x}", "a\nb"]
    first = {"id": 0} | {name: n for n, name in enumerate(names)} | {"inner": {n: 1 for n in names if "." not in n}}
    stream.send(first)
    stream.add()
    assert stream.rows(order="id") == stream.lake_rows() == [first]


def test_an_empty_field_name_and_a_repeated_one_do_not_stop_the_stream(stream):
    stream.send({"id": 1, "": "nameless"}, b'{"id": 2, "a": 1, "a": 2}', {"id": 3})
    stream.add()
    assert stream.column("a") == [None, 2, None]
    assert "nameless" in stream.sql("SELECT * FROM events WHERE id = 1")


def test_registry_framing_is_skipped(stream):
    stream.send(frame(7, b'{"id": 1}'), {"id": 2})
    stream.add()
    assert stream.column("id") == [1, 2]


def test_an_array_of_objects_gives_a_row_each_and_other_documents_are_dead_letters(stream):
    bad = [b"7", b'"text"', b'[{"id": 8}, 9]', b'{"id": 8', b'{"id": 8} x', b'{"id": "\xff"}', b"", b"[" * 5000]
    stream.send([{"id": 1}, {"id": 2}], *bad, {"id": 3})
    stream.add()
    assert stream.column("id") == [1, 2, 3]
    assert [letter["value"] for letter in stream.dead_letters()] == bad


def test_raw_format_keeps_the_payload(stream):
    payloads = [b"plain", b'{"a": 1}', b"", "é\0\n".encode()]
    stream.send(*payloads)
    stream.add("--format", "raw", "--metadata", "offset")
    assert stream.column("value", order="_offset") == [payload.decode() for payload in payloads]


def test_raw_format_keeps_bytes_that_are_not_text(stream):
    stream.send(b"a", b"\xff\xfe")
    stream.add("--format", "raw")
    assert stream.column("hex(value)", order="value") == ["61", "FFFE"]
    assert len(stream.lake_rows()) == 2


def test_empty_and_missing_arrays_stay_apart_as_text(stream):
    stream.add()
    stream.send({"id": 1, "v": [1]}, {"id": 2, "v": []}, {"id": 3})
    stream.wait()
    stream.send({"id": 4, "v": "x"})
    assert stream.column("v") == ["[1]", "[]", None, "x"]
