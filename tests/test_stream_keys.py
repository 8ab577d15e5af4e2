"""A keyed stream assembles each object from partial messages."""

import json
import random

import pytest

FIELDS = "* EXCEPT _first_seen"


def test_partial_messages_from_several_topics_make_one_object(stream):
    payments = stream.new_topic("payments")
    stream.send({"id": 1, "item": "lamp", "tags": ["a"]}, {"id": 2, "item": "vase"})
    stream.send({"id": 1, "paid": 9.5}, topic=payments)
    stream.add("--topics", f"{stream.topic},{payments}", "--key", "id")
    stream.wait()
    stream.send({"id": 2, "paid": 3.5}, {"id": 3, "paid": 1.5}, topic=payments)
    assert stream.rows(columns=FIELDS, order="id") == [
        {"id": 1, "item": "lamp", "tags": ["a"], "paid": 9.5},
        {"id": 2, "item": "vase", "tags": [], "paid": 3.5},
        {"id": 3, "item": None, "tags": [], "paid": 1.5},
    ]


def test_null_clears_a_value_and_absence_keeps_it(stream):
    stream.send({"id": 1, "a": 1, "b": 2}, {"id": 1, "a": None})
    stream.add("--key", "id")
    assert stream.rows(columns=FIELDS) == [{"id": 1, "a": None, "b": 2}]


def test_tombstone_deletes_and_an_empty_value_is_a_bad_message(stream):
    stream.send_keyed([(3, {"id": 3}), (4, {"id": 4, "a": "old"}), (4, None), (5, b"")])
    stream.add("--key", "id")
    assert stream.column("id") == [3]
    assert [(letter["key"], letter["value"]) for letter in stream.dead_letters()] == [(b"5", b"")]
    stream.send({"id": 4, "b": "new"})
    assert stream.rows(columns="id, a, b")[1] == {"id": 4, "a": None, "b": "new"}


@pytest.mark.parametrize(
    ("key", "fields", "message_key"),
    [
        ("id", {"id": "ann"}, b"ann"),
        ("id", {"id": "007"}, b"007"),
        ("id", {"id": "12"}, b"12"),
        ("id", {"id": 4}, {"id": 4}),
        ("shop,id", {"shop": "a", "id": 4}, {"id": 4, "shop": "a"}),
    ],
)
def test_tombstone_finds_its_row_by_the_message_key(stream, key, fields, message_key):
    stream.send(fields, key=message_key)
    stream.add("--key", key)
    assert stream.rows(columns=FIELDS) == [fields]
    stream.send(None, key=message_key)
    assert stream.rows() == []
    assert stream.dead_letters() == []


def test_messages_without_a_key_are_dead_letters(stream):
    stream.send({"id": 1}, {"a": 1}, {"id": None}, None)
    stream.add("--key", "id")
    assert stream.column("id") == [1]
    assert [letter["offset"] for letter in stream.dead_letters()] == [1, 2, 3]


def test_a_key_of_another_type_loses_no_object(stream):
    stream.send({"id": 1, "a": 1})
    stream.add("--key", "id")
    stream.wait()
    stream.send({"id": "x", "a": 2}, {"id": 1, "b": 3})
    rows = stream.rows(columns="toString(id) AS name, a, b")
    assert rows[0] == {"name": "1", "a": 1, "b": 3}
    assert len(rows) + len(stream.dead_letters()) == 2


def test_a_value_that_is_kept_widens_with_its_column(stream):
    stream.send({"id": 1, "n": 1, "user": {"a": 1}})
    stream.add("--key", "id")
    stream.wait()
    stream.send({"id": 2, "n": "x", "user": {"b": 2}}, {"id": 1, "late": True})
    assert stream.rows(columns=FIELDS, order="id")[0] == {"id": 1, "n": "1", "user": {"a": 1, "b": None}, "late": True}


def test_fields_past_the_cap_are_kept_by_a_later_partial_message(stream):
    stream.send({"id": 1, "a": 1, "x": "first"}, {"id": 1, "a": 2})
    stream.add("--key", "id", "--max-columns", "2")
    assert stream.rows(columns=FIELDS) == [{"id": 1, "a": 2, "_extra": '{"x":"first"}'}]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_sequence_decides_column_by_column(stream, one_by_one):
    messages = [
        {"id": 1, "v": 5, "state": "shipped"},
        {"id": 1, "v": 2, "state": "new", "item": "lamp"},
        {"id": 1, "v": 3, "state": "paid", "item": "vase", "note": "gift"},
        {"id": 1, "v": 1, "item": "bowl", "note": None},
    ]
    stream.add("--key", "id", "--sequence", "v")
    for batch in [[message] for message in messages] if one_by_one else [messages]:
        stream.send(*batch)
        stream.wait()
    assert stream.rows(columns=FIELDS) == [{"id": 1, "v": 5, "state": "shipped", "item": "vase", "note": "gift"}]
    assert set(stream.lake_rows()[0]) == {"id", "v", "state", "item", "note", "_first_seen"}


def test_sequence_may_be_a_time_and_must_be_there(stream):
    stream.send(
        {"id": 1, "at": "2026-01-01T10:00:00Z", "state": "later"},
        {"id": 1, "at": "2026-01-01T10:30:00+01:00", "state": "earlier"},
        {"id": 1, "state": "undated"},
    )
    stream.add("--key", "id", "--sequence", "at", "--columns", "at DateTime64")
    assert stream.column("state") == ["later"]
    assert [letter["offset"] for letter in stream.dead_letters()] == [2]


def test_tombstone_deletes_an_object_that_has_a_sequence(stream):
    stream.send_keyed([(1, {"id": 1, "v": 5, "a": "old"}), (2, {"id": 2, "v": 5}), (1, None), (2, None)])
    stream.send({"id": 1, "v": 6, "b": "new"})
    stream.add("--key", "id", "--sequence", "v")
    assert stream.rows(columns="id, a, b") == [{"id": 1, "a": None, "b": "new"}]


@pytest.mark.parametrize("options", [(), ("--sequence", "v")], ids=["plain", "sequence"])
def test_first_seen_stays_until_the_object_is_deleted(stream, options):
    stream.send({"id": 1, "v": 1}, {"id": 2, "v": 1})
    stream.add("--key", "id", *options)
    first = stream.column("_first_seen")
    stream.send_keyed([(1, {"id": 1, "v": 2, "paid": True}), (2, None), (2, {"id": 2, "v": 2})])
    second = stream.column("_first_seen")
    assert second[0] == first[0]
    assert second[1] > first[1]
    overdue = "SELECT id FROM events WHERE paid IS NULL AND _first_seen < now() + INTERVAL 1 MINUTE"
    assert stream.sql(overdue) == "2"


def random_message(rng, round_number):
    """Each round may bring a column that no earlier one had."""
    columns = rng.sample(range(round_number + 2), rng.randint(0, 2))
    return {"id": rng.randrange(25)} | {f"c{n}": rng.choice([None, *range(9)]) for n in columns}


def assert_holds(stream, objects):
    def known(rows):
        return {row["id"]: {k: v for k, v in row.items() if v is not None and k != "_first_seen"} for row in rows}

    rows, lake_rows = stream.rows(order="id"), stream.lake_rows()
    assert known(rows) == known(lake_rows) == known(objects.values())
    assert len(rows) == len(lake_rows) == len(objects)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_partial_messages_and_tombstones_match_a_dictionary(lone_stream, seed):
    stream, rng, objects = lone_stream, random.Random(seed), {}
    topic = stream.new_topic("wide", partitions=3)
    stream.add("--topics", topic, "--key", "id")
    for round_number in range(8):
        for _ in range(rng.randint(1, 120)):
            message = random_message(rng, round_number)
            key, deleted = message["id"], objects and rng.random() < 0.15
            stream.send(None if deleted else message, key=key, topic=topic)
            if deleted:
                objects.pop(key, None)
            else:
                objects.setdefault(key, {}).update(message)
        if round_number == 4:
            stream.forebay.forget_sql()
        assert_holds(stream, objects)


@pytest.mark.parametrize("seed", [1, 2])
def test_with_a_sequence_any_order_of_arrival_gives_the_same_objects(lone_stream, seed):
    stream, rng = lone_stream, random.Random(seed)
    topics = [stream.topic, stream.new_topic("wide", partitions=3)]
    stream.add("--topics", ",".join(topics), "--key", "id", "--sequence", "v")
    numbers, sent = rng.sample(range(-1000, 1000), 2000), []
    for round_number in range(8):
        for topic in topics:
            batch = [random_message(rng, round_number) | {"v": numbers.pop()} for _ in range(rng.randint(1, 60))]
            stream.send(*batch, topic=topic)
            sent += batch
        if round_number == 4:
            stream.forebay.forget_sql()
        objects = {}
        for message in sorted(sent, key=lambda message: message["v"]):
            objects.setdefault(message["id"], {}).update(message)
        assert_holds(stream, objects)


def test_overflow_is_assembled_field_by_field(stream):
    stream.add("--key", "id", "--max-columns", "2")
    stream.send({"id": 1, "a": 1, "x": [1, {"q": '",}'}], "y": 1}, {"id": 1, "z": 10**30})
    stream.wait()
    stream.send({"id": 1, "y": 2}, {"id": 1, "a": 3})
    [row] = stream.rows()
    assert (row["a"], json.loads(row["_extra"])) == (3, {"x": [1, {"q": '",}'}], "y": 2, "z": 10**30})
