"""Streams under random messages, awkward names, and commands that come while rows do."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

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
