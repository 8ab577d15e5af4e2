"""Streams under random messages, awkward names, and commands that come while rows do."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from harness import wait_until

SCALARS = [
    *("1", "-7", "1000000000000000", "9007199254740993", "18446744073709551615", "1" + "0" * 50),
    *("1.5", "0.1", "1e21", "1.2345678901234567e-7", "12345678901234567890.50"),
    *("true", '"x"', '""', r'"a/b\n\"é"'),
]
SHAPES = ["scalar", "list", "object"]


def random_json(chance, shape, depth):
    """Mostly of that shape, so that a column widens in several steps before it becomes text."""
    if chance.random() < 0.1:
        return "null"
    if chance.random() < 0.07:
        shape = chance.choice(SHAPES)
    if shape == "scalar" or depth == 0:
        return chance.choice(SCALARS) if chance.random() < 0.5 else "2"
    if shape == "list":
        inner = chance.choice(SHAPES)
        return "[" + ",".join(random_json(chance, inner, depth - 1) for _ in range(chance.randrange(3))) + "]"
    names = chance.sample(["a", "b", "1", "2", chance.choice(["c", "c", "x.y"])], chance.randrange(4))
    return "{" + ",".join(f'"{name}":{random_json(chance, chance.choice(SHAPES), depth - 1)}' for name in names) + "}"


def content(value):
    """What stays the same when a column widens. Text is read as the JSON it spells, and empty counts as missing."""
    if isinstance(value, str):
        try:
            return content(json.loads(value, parse_float=Decimal))
        except json.JSONDecodeError:
            return value
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # A map, as pyarrow gives it.
        value = dict(value)
    if isinstance(value, dict):
        return {name: kept for name, field in value.items() if (kept := content(field)) is not None} or None
    if isinstance(value, list):
        return [content(element) for element in value] or None
    if isinstance(value, bool):
        return str(value)
    return None if value is None else Decimal(str(value))


@pytest.mark.parametrize(("seed", "options"), [(1, []), (2, []), (3, ["--key", "id"])])
def test_random_json_keeps_its_content_in_sql_and_in_the_lake(stream, seed, options):
    chance = random.Random(seed)
    shapes = {f"f{number}": chance.choice(SHAPES) for number in range(30)}
    stream.add("--max-columns", "3000", *options)
    sent = []
    for number in range(6):
        fields = ",".join(f'"{name}":{random_json(chance, shape, 3)}' for name, shape in shapes.items())
        sent.append(f'{{"id":{number},{fields}}}')
        stream.send(sent[-1].encode())
        stream.wait()

    in_sql = stream.sql(f"SELECT id, {', '.join(shapes)} FROM events ORDER BY id FORMAT JSONEachRow").split("\n")
    in_lake = [row | {"_first_seen": None} for row in sorted(stream.lake_rows(), key=lambda row: row["id"])]
    assert content(in_sql) == content(sent)
    assert content(in_lake) == content(sent)


def test_shuffled_partial_messages_follow_their_sequence_while_columns_appear(stream):
    chance = random.Random(1)
    numbers = chance.sample(range(400), 400)
    newest = {}
    stream.add("--key", "id", "--sequence", "n")
    for step in range(4):
        messages = []
        for number in numbers[step::4]:
            key = chance.randrange(20)
            if chance.random() < 0.05:
                messages.append(({"id": key}, None))
                newest.pop(key, None)
                continue
            fields = {"n": number, f"c{chance.randrange(2 + 2 * step)}": chance.choice([None, number, number])}
            messages.append(({"id": key}, fields))
            row = newest.setdefault(key, {})
            for name, value in fields.items():
                if name not in row or row[name][0] < number:
                    row[name] = (number, value)
        stream.send_keyed(messages)
        stream.wait()

    expected = [{"id": key} | {name: value for name, (_, value) in row.items()} for key, row in sorted(newest.items())]
    assert content(stream.rows(columns="* EXCEPT _first_seen", order="id")) == content(expected)


def test_names_that_clickhouse_gives_to_its_own_subcolumns_are_fields_like_any_other(stream):
    message = {
        "stored": {"c1": 5},
        "stored.c1": 7,
        "_version": 4,
        "list": [{"size0": 1, "size1": [2]}],
        "map": {"a.b": {"keys": 1, "values": 2}},
        "digits": {"2": "two", "1": "one"},
        "cases": {"x": 1, "X": 2, "NULL": 3},
    }
    stream.send(message)
    stream.add()
    assert stream.rows() == [message]


def test_commands_while_rows_arrive_and_an_object_grows_lose_and_double_nothing(stream):
    rounds, rows = 8, 200

    def send(number):
        stream.send(*({"id": number * rows + i, "o": {f"k{number}": 1}} for i in range(rows)), b"not JSON")

    stream.add()
    with ThreadPoolExecutor(1) as sender:
        for number in range(rounds):
            sending = sender.submit(send, number)
            if number % 2:
                stream.add("--replace")
            else:
                stream.forebay.run("stream", "replay", stream.name)
            sending.result()

    assert stream.column("id") == list(range(rounds * rows))
    assert [content(o) for o in stream.column("o")] == [{f"k{i // rows}": 1} for i in range(rounds * rows)]
    assert len(stream.dead_letters()) == stream.status()["dead_letters"] == rounds


@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ('{"a.b":', "}"), ("[", "]")])
def test_the_deepest_message_is_loaded(stream, opening, closing):
    message = '{"v":' + opening * 62 + "1" + closing * 62 + "}"
    stream.send(message.encode())
    stream.add()
    assert content(stream.rows()) == content([message])


def test_half_a_surrogate_pair_stops_nothing_and_leaves_the_lake_readable(stream):
    stream.send(rb'{"a\ud800":1}', rb'{"o":{"a\ud800":1}}', rb'{"text":"x\ud800"}')
    stream.add()
    assert len(stream.lake_rows()) + len(stream.dead_letters()) == 3


def test_a_retention_in_sql_can_be_lifted(stream):
    stream.send({"id": 1})
    stream.add("--partition-by", "day", "--sql-days", "10")
    stream.wait()
    stream.add("--partition-by", "day", "--replace")
    stream.wait()
    stream.send({"id": 2}, timestamp=1000)
    assert stream.column("id") == [1, 2]


@pytest.mark.parametrize(
    ("before", "after"),
    [([], ["--format", "debezium"]), (["--key", "id"], []), ([], ["--columns", "ts DateTime64"])],
)
def test_replace_refuses_what_the_table_cannot_become(stream, before, after):
    stream.send({"id": 1, "ts": "2026-01-01T00:00:00Z"})
    stream.add(*before)
    stream.wait()
    result = stream.forebay.attempt("stream", "add", stream.name, *stream.options("--replace", *after))
    assert result.returncode != 0
    assert "new table" in result.stderr


def test_a_tombstone_deletes_only_from_the_routes_whose_key_it_names(stream):
    stream.send({"type": "orders", "order_id": 7}, {"type": "users", "user_id": 7})
    stream.send(None, key={"order_id": 7})
    stream.add(
        *("--route-by", "type"),
        *("--route", f"orders --table {stream.name}.orders --key order_id"),
        *("--route", f"users --table {stream.name}.users --key user_id"),
    )
    assert stream.rows("orders") == []
    assert stream.rows("users", "user_id") == [{"user_id": 7}]
    assert stream.dead_letters() == []


def test_two_streams_cannot_name_one_table(stream):
    stream.add("--key", "id")
    second = stream.forebay.attempt("stream", "add", "second", *stream.options("--key", "id"))
    assert second.returncode == 1
    assert f"is fed by {stream.name}" in second.stderr


def test_replay_asks_before_it_overwrites_newer_rows(stream):
    stream.send({"id": 1, "v": "old", "n": "x"}, {"id": 1, "v": "new"})
    stream.add("--key", "id", "--columns", "n Int32")
    assert stream.column("v") == ["new"]
    stream.add("--key", "id", "--drop", "n", "--replace")
    assert "--overwrite" in stream.forebay.attempt("stream", "replay", stream.name).stderr
    assert stream.column("v") == ["new"]
    stream.forebay.run("stream", "replay", stream.name, "--overwrite")
    assert stream.column("v") == ["old"]


def test_timestamps_of_messages_can_be_the_sequence(stream):
    stream.add("--key", "id", "--sequence", "_event_time")
    now = int(time.time() * 1000)
    stream.send({"id": 1, "v": "new"}, timestamp=now)
    stream.send({"id": 1, "v": "old", "w": 1}, timestamp=now - 1)
    assert stream.rows(columns="v, w") == [{"v": "new", "w": 1}]


@pytest.mark.parametrize("options", [(), ("--key", "id")])
def test_many_narrow_rows_and_then_a_wide_one(stream, options):
    stream.send(*({"id": n} for n in range(30_000)), {"id": -1} | {f"f{n}": n for n in range(490)})
    stream.add(*options)
    assert stream.rows(columns="count() AS n, sum(id) AS ids, sum(f489) AS last") == [
        {"n": 30_001, "ids": sum(range(30_000)) - 1, "last": 489}
    ]


def test_array_that_is_mostly_padding_is_a_dead_letter(stream):
    stream.send({"id": 1, "a": [{f"f{n}": n for n in range(200)}] + [{}] * 100_000}, {"id": 2})
    stream.add()
    assert stream.column("id") == [2]
    assert "Declare them as String" in stream.dead_letters()[0]["reason"]


def test_longest_topic_name_gets_a_table(stream):
    topic = stream.new_topic("x" * 240)
    stream.send({"id": 1}, topic=topic)
    stream.add("--topics", topic, "--table", f"{stream.name}.{{topic}}")
    stream.wait()
    [table] = set(stream.tables()) - {stream.dead_letter_table}
    assert stream.column("id", table) == [1]


def test_widened_column_is_filled_and_the_old_one_dropped(stream):
    stream.add()
    for number, value in enumerate([{"a": 1}, {"b": 2}, {"a": 2.5, "c": [3]}]):
        stream.send({"id": number, "o": value})
        stream.wait()

    def stored_tuples():
        stream.send({"id": 9})
        stream.wait()
        return stream.sql(
            f"""SELECT count(), countIf(default_kind != '') FROM system.columns WHERE type LIKE 'Tuple%' AND table IN
                (SELECT name FROM system.tables WHERE comment LIKE '% rows of {stream.name}.events,%')"""
        )

    wait_until(lambda: stored_tuples() == "1\t0", "the old columns to go")
    assert stream.column("(o.a, o.b, o.c)")[:3] == [[1, None, []], [None, 2, []], [2.5, None, [3]]]
