"""What the options of `stream add` do to messages on their way into tables, and what peek and status show."""

import json
import re
import time

import pytest

from harness import wait_until

ORDER = {"id": 1, "secret": "x", "user": {"name": "Ann", "card": "4111", "home": {"city": "Oslo"}}, "total": 2.5}
DAY_MS = 86_400_000


def now_ms():
    return time.time_ns() // 1_000_000


def hidden_table(stream):
    """The name of the MergeTree behind the view `events`."""
    stream.wait()
    return re.search(r"_forebay`?\.`?(\w+)", stream.sql("SHOW CREATE events FORMAT TSVRaw"))[1]


def rows_by_partition(stream):
    parts = f"system.parts WHERE active AND table = '{hidden_table(stream)}'"
    return [
        int(rows) for rows in stream.sql(f"SELECT sum(rows) FROM {parts} GROUP BY partition ORDER BY partition").split()
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--select id,user.home.city", {"id": 1, "user_home_city": "Oslo"}),
        ("--drop secret,user.card,user.home,absent", {"id": 1, "user": {"name": "Ann"}, "total": 2.5}),
        ("--drop user --rename secret=total,total=sum", {"id": 1, "total": "x", "sum": 2.5}),
        (
            "--drop secret,total,user.card --flatten user",
            {"id": 1, "user_name": "Ann", "user_home_city": "Oslo"},
        ),
        ("--select user.name --flatten user --rename user_name=who", {"who": "Ann"}),
    ],
)
def test_fields_are_chosen_dropped_renamed_and_flattened(stream, options, expected):
    stream.send(ORDER)
    stream.add(*options.split())
    assert stream.rows() == stream.lake_rows() == [expected]


def test_dropped_fields_stay_out_of_extra(stream):
    stream.send({"id": 1, "secret": "hush", "late": 2})
    stream.add("--drop", "secret", "--max-columns", "1")
    assert stream.rows() == [{"id": 1, "_extra": '{"late":2}'}]


def test_two_fields_that_meet_in_one_column_lose_neither_value(stream):
    stream.send({"id": 1, "a_b": "outer", "a": {"b": "inner"}})
    stream.add("--flatten", "a")
    kept = str(stream.dead_letters() or stream.rows())
    assert "outer" in kept
    assert "inner" in kept


def test_explode_gives_a_row_for_each_element(stream):
    stream.send(
        {"id": 1, "items": [{"sku": "a", "n": 1}, {"sku": "b"}]},
        {"id": 2, "items": [{"sku": "c", "n": 3}]},
    )
    stream.add("--explode", "items")
    assert stream.rows(order="items_sku") == [
        {"id": 1, "items_sku": "a", "items_n": 1},
        {"id": 1, "items_sku": "b", "items_n": None},
        {"id": 2, "items_sku": "c", "items_n": 3},
    ]


def test_one_bad_element_keeps_the_whole_message_out(stream):
    stream.send({"id": 1, "n": [1, "x", 3]}, {"id": 2, "n": [4]})
    stream.add("--explode", "n", "--columns", "n Int32")
    assert stream.rows() == [{"id": 2, "n": 4}]
    assert [letter["offset"] for letter in stream.dead_letters()] == [0]


def test_routes_have_their_own_keys_and_columns_and_unmatched_messages_are_kept(stream):
    stream.send(
        {"meta": {"type": "user"}, "id": 1, "name": "Ann"},
        {"meta": {"type": "order"}, "id": 7, "lines": [{"sku": "a"}, {"sku": "b"}]},
        {"meta": {"type": "user"}, "id": 1, "city": "Oslo"},
        {"meta": {"type": "other"}, "id": 8},
        {"id": 9},
    )
    stream.add(
        *("--route-by", "meta.type"),
        *("--route", f"user --table {stream.name}.users --key id --drop meta"),
        *("--route", f"order --table {stream.name}.lines --explode lines --drop meta --rename id=order_id"),
    )
    assert stream.rows("users", "* EXCEPT _first_seen") == [{"id": 1, "name": "Ann", "city": "Oslo"}]
    assert stream.rows("lines") == [{"order_id": 7, "lines_sku": "a"}, {"order_id": 7, "lines_sku": "b"}]
    assert stream.rows(order="id") == [{"meta": {"type": "other"}, "id": 8}, {"meta": {"type": None}, "id": 9}]
    assert {"events", "users", "lines"} <= set(stream.tables())


def test_routes_match_numbers_and_quoted_values(stream):
    stream.send({"id": 1, "kind": 404}, {"id": 2, "kind": "not found"}, {"id": 3, "kind": 200})
    routes = [f"404 --table {stream.name}.codes", f"'not found' --table {stream.name}.words --columns 'id Int32'"]
    stream.add("--route-by", "kind", "--route", routes[0], "--route", routes[1])
    assert [stream.column("id", table) for table in ("codes", "words", "events")] == [[1], [2], [3]]


def test_a_table_for_each_topic(stream):
    topics = [stream.new_topic(suffix) for suffix in ("web.clicks", "app")]
    stream.send({"a": 1}, topic=topics[0])
    stream.send({"b": "x"}, topic=topics[1])
    stream.add("--table", f"{stream.name}.{{topic}}", "--topics", ",".join(topics))
    assert stream.rows(f"{stream.name}_web_clicks") == [{"a": 1}]
    assert stream.rows(f"{stream.name}_app") == [{"b": "x"}]


def test_metadata_columns(stream):
    topic = stream.new_topic("two", partitions=2)
    stream.send({"id": 1}, topic=topic, partition=1, timestamp=1_000)
    stream.send({"id": 2}, topic=topic, partition=1, timestamp=1_700_000_000_123, key=b"k", headers={"trace": "abc"})
    before = now_ms()
    stream.add("--topics", topic, "--metadata", "topic,partition,offset,key,headers,event_time,ingest_time")
    where = {"_topic": topic, "_partition": 1}
    assert stream.rows(columns="* EXCEPT _ingest_time", order="id") == [
        where | {"id": 1, "_offset": 0, "_key": None, "_headers": {}, "_event_time": "1970-01-01 00:00:01.000000"},
        where
        | {
            "id": 2,
            "_offset": 1,
            "_key": "k",
            "_headers": {"trace": "abc"},
            "_event_time": "2023-11-14 22:13:20.123000",
        },
    ]
    assert all(before <= ingested <= now_ms() for ingested in stream.column("toUnixTimestamp64Milli(_ingest_time)"))


@pytest.mark.parametrize(("unit", "partitions"), [("hour", [2, 1, 1, 1]), ("day", [3, 1, 1]), ("month", [4, 1])])
def test_partitions_follow_the_time_column(stream, unit, partitions):
    times = ["2026-01-30T00:00:00Z", "2026-01-30T00:59:59Z", "2026-01-30T01:00:00Z", "2026-01-31T23:59:59Z"]
    stream.send(*({"id": n, "ts": ts} for n, ts in enumerate([*times, "2026-02-01T00:00:00Z"])))
    stream.add("--partition-by", unit, "--time-column", "ts", "--columns", "ts DateTime64")
    assert stream.column("id") == [0, 1, 2, 3, 4]
    assert rows_by_partition(stream) == partitions


def test_partitions_follow_the_message_time_by_default(stream):
    for day in (1, 2, 2):
        stream.send({"id": day}, timestamp=20_000 * DAY_MS + day * DAY_MS)
    stream.add("--partition-by", "day")
    assert rows_by_partition(stream) == [1, 2]


def test_sort_order_reaches_clickhouse_and_fixes_its_columns_types(stream):
    stream.send({"service": "b", "id": 1}, {"service": "a", "id": 3}, {"service": "a", "id": 2}, {"id": 0})
    stream.add("--order-by", "service,id")
    assert stream.sql(f"SELECT sorting_key FROM system.tables WHERE name = '{hidden_table(stream)}'").count(",") == 1
    assert stream.sql("SELECT id FROM events SETTINGS max_threads = 1").split() == ["2", "3", "1", "0"]
    stream.send({"service": "c", "id": "text"})
    [letter] = stream.dead_letters()
    assert "id" in letter["reason"]
    assert stream.column("id") == [0, 1, 2, 3]


def test_retention_is_set_apart_for_sql_and_the_lake(lone_stream):
    stream = lone_stream
    printed = stream.add("--partition-by", "day", "--sql-days", "2", "--lake-days", "10")
    assert "2 days" in printed
    assert "10 days" in printed
    for age in (20, 5, 0):  # The lake lets go of whole commits.
        stream.send({"age": age}, timestamp=now_ms() - age * DAY_MS)
        stream.wait()
    assert stream.column("age", order="age") == [0]
    stream.forebay.stop()
    stream.forebay.start()  # Upkeep runs soon after a start, and then once a minute.
    wait_until(lambda: len(stream.lake_rows()) < 3, "old rows to leave the lake", timeout=150, interval=0.5)
    assert sorted(row["age"] for row in stream.lake_rows()) == [0, 5]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--metadata colour", "colour"),
        ("--rename lonely", "NAME=VALUE"),
        ("--partition-by week", "week"),
        ("--sequence n", "--key"),
        ("--key id --lake-days 3", "without a key"),
        ("--route-by kind", "--route"),
        ("--max-columns 0", "--max-columns"),
        ("--table nodatabase", "nodatabase"),
    ],
)
def test_options_that_make_no_sense_are_refused(stream, options, named):
    assert named in stream.refusal(*options.split())


def test_peek_shows_columns_and_rows_and_stores_nothing(stream):
    stream.send(*({"id": n, "user": {"name": f"name{n}"}, "secret": 1} for n in range(20)))
    shown = stream.peek("--rows", "2", "--flatten", "user", "--drop", "secret")
    assert all(word in shown for word in ("user_name", "int64", "name0", "name1"))
    assert not any(word in shown for word in ("secret", "name2"))
    assert "name0" in str(json.loads(stream.peek("--json")))
    assert not stream.exists()
    assert stream.forebay.sql(f"EXISTS DATABASE {stream.name}") == "0"


def test_status_shows_position_counts_and_delay(stream):
    stream.add()
    stream.wait()
    stream.send({"id": 1}, b"bad", {"id": 2}, timestamp=now_ms() - 60_000)
    stream.wait()
    status = wait_until(lambda: (now := stream.status())["delay_ms"]["count"] and now, "a delay to be recorded")
    assert (status["state"], status["lag"], status["messages"], status["dead_letters"]) == ("streaming", 0, 3, 1)
    assert status["partitions"] == [{"topic": stream.topic, "partition": 0, "next": 3, "end": 3}]
    delay = status["delay_ms"]
    assert 50_000 <= delay["p50"] <= delay["p90"] <= delay["p99"] <= delay["max"]
    assert stream.name in stream.forebay.run("status")
    assert stream.name in stream.forebay.run("stream", "list")


def test_explode_keeps_a_message_without_elements(stream):
    stream.send({"id": 1, "tags": ["a", "b"]}, {"id": 2, "tags": []}, {"id": 3})
    stream.add("--explode", "tags")
    assert [(row["id"], row["tags"]) for row in stream.rows()] == [(1, "a"), (1, "b"), (2, None), (3, None)]
