"""Where a stream starts, and what it does when topics change under it."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from harness import Kafka, wait_until
from stream import Stream


def send(stream: Stream, numbers: range | list[int], **options: object) -> None:
    stream.send(*({"n": n} for n in numbers), **options)


def numbers(stream: Stream, table: str = "events") -> list[int]:
    return [row["n"] for row in stream.rows(table, "n")]


def await_note(stream: Stream, words: str) -> str:
    return wait_until(lambda: next((n for n in stream.status()["notes"] if words in n), None), f"a note of {words!r}")


def await_gap(stream: Stream) -> str:
    wait_until(lambda: stream.status()["state"] == "stopped", "the stream to stop")
    return stream.status()["error"]


def commit_offsets(kafka: Kafka, group: str, *offsets: TopicPartition) -> None:
    kafka.group_offsets(group)  # Waits for the coordinator.
    kafka.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, list(offsets))])[group].result()


def transactional_producer(stream: Stream) -> Producer:
    producer = Producer(stream.kafka.client_settings() | {"transactional.id": stream.name})
    producer.init_transactions(60)
    return producer


def begin_with(producer: Producer, stream: Stream, values: range) -> None:
    producer.begin_transaction()
    for n in values:
        producer.produce(stream.topic, f'{{"n": {n}}}')
    assert producer.flush(60) == 0


@contextmanager
def stopped(stream: Stream) -> Iterator[None]:
    stream.forebay.stop()
    try:
        yield
    finally:
        stream.forebay.start()


@contextmanager
def frozen(stream: Stream) -> Iterator[None]:
    """The server keeps its connections, and sees only the outcome of what happens meanwhile."""
    os.kill(stream.forebay.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(stream.forebay.pid, signal.SIGCONT)


def test_transaction_gaps(stream: Stream) -> None:
    stream.add()
    producer = transactional_producer(stream)
    for values, commit in (range(4), True), (range(4, 8), False), (range(8, 9), True):
        begin_with(producer, stream, values)
        (producer.commit_transaction if commit else producer.abort_transaction)(60)
    wait_until(lambda: stream.kafka.end_offsets(stream.topic) == [12], "the last marker")
    assert numbers(stream) == [0, 1, 2, 3, 8]
    wait_until(lambda: stream.status()["partitions"][0]["next"] == 12, "the position to pass the marker")
    assert stream.status()["lag"] == 0


def test_open_transaction_is_not_waited_for(stream: Stream) -> None:
    send(stream, [0])
    producer = transactional_producer(stream)
    begin_with(producer, stream, range(1, 3))
    send(stream, [3])
    stream.add()
    assert numbers(stream) == [0]
    producer.commit_transaction(60)
    wait_until(lambda: numbers(stream) == [0, 1, 2, 3], "the transaction's rows")


def test_compacted_topic_has_no_gap(stream: Stream) -> None:
    topic, kafka = f"{stream.name}-compacted", stream.kafka
    eager = ConfigEntry("log.cleaner.backoff.ms", "100", incremental_operation=AlterConfigOpType.SET)
    broker = ConfigResource("broker", "1", incremental_configs=[eager])
    kafka.admin.incremental_alter_configs([broker])[broker].result()
    kafka.create_topic(topic, 1, {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    now = int(time.time() * 1000)
    send(stream, range(10), topic=topic, key="a", timestamp=now - 1000)
    send(stream, [10], topic=topic, key="b", timestamp=now)

    def first_offset() -> int:
        with closing(Consumer(kafka.client_settings() | {"group.id": "probe", "enable.auto.commit": False})) as probe:
            probe.assign([TopicPartition(topic, 0, 0)])
            return probe.poll(60).offset()

    wait_until(lambda: first_offset() == 9, "the cleaner", interval=0.2)
    stream.add("--topics", topic)
    assert numbers(stream) == [9, 10]
    assert stream.status()["notes"] == []


def test_partitions_added(stream: Stream) -> None:
    send(stream, [0])
    stream.add("--start", "newest")
    stream.wait()
    stream.kafka.grow_topic(stream.topic, 4)
    stream.producer.list_topics(stream.topic, timeout=60)
    for partition in range(4):
        send(stream, [10 + partition], partition=partition)
    wait_until(lambda: stream.status()["messages"] == 4, "the stream to find the partitions by itself")
    assert numbers(stream) == [10, 11, 12, 13]


def test_retention_passed(lone_stream: Stream) -> None:
    stream = lone_stream
    send(stream, range(20))
    stream.add()
    stream.wait()
    with stopped(stream):
        send(stream, range(20, 60))
        stream.kafka.delete_records(stream.topic, below=40)
    assert f"20 to 39 of the topic {stream.topic}, partition 0" in await_gap(stream)
    waited = stream.forebay.attempt("wait", stream.name)
    assert waited.returncode == 1
    assert "20 to 39" in waited.stderr
    assert stream.sql("SELECT count() FROM events") == "20"

    stream.forebay.run("stream", "resume", stream.name)
    assert numbers(stream) == [*range(20), *range(40, 60)]

    # The user's word held for that gap alone.
    with stopped(stream):
        send(stream, range(60, 70))
        stream.kafka.delete_records(stream.topic, below=65)
    assert "60 to 64" in await_gap(stream)


def test_retention_passed_while_running(stream: Stream) -> None:
    send(stream, range(20))
    stream.add()
    stream.wait()
    # An open transaction keeps the stream from reading on.
    producer = transactional_producer(stream)
    begin_with(producer, stream, range(20, 60))
    stream.kafka.delete_records(stream.topic, below=40)
    producer.commit_transaction(60)
    assert "20 to 39" in await_gap(stream)
    stream.forebay.run("stream", "resume", stream.name)
    wait_until(lambda: numbers(stream) == [*range(20), *range(40, 60)], "the rest of the transaction")


@pytest.mark.parametrize(("meanwhile", "count"), [(stopped, 80), (frozen, 80), (frozen, 5)])
def test_topic_recreated(lone_stream: Stream, meanwhile, count: int) -> None:
    stream = lone_stream
    send(stream, range(50))
    stream.add()
    stream.wait()
    with meanwhile(stream):
        stream.kafka.delete_topic(stream.topic)
        stream.kafka.create_topic(stream.topic)
        del stream.producer
        send(stream, range(100, 100 + count))
    assert stream.topic in await_note(stream, "created again")
    assert numbers(stream) == [*range(50), *range(100, 100 + count)]


def test_deleted_topic_does_not_stop_the_others(stream: Stream) -> None:
    doomed = stream.new_topic("doomed")
    send(stream, [1], topic=doomed)
    stream.add("--topics", f"{stream.topic},{doomed}")
    stream.wait()
    stream.kafka.delete_topic(doomed)
    send(stream, [2])
    assert numbers(stream) == [1, 2]
    assert doomed in await_note(stream, "deleted")
    assert stream.status()["state"] == "streaming"


def test_truncated_log_is_a_gap_though_it_has_grown_again(lone_stream: Stream) -> None:
    stream, kafka = lone_stream, lone_stream.kafka
    folder = kafka.folder / "data" / f"{stream.topic}-0"
    send(stream, range(10))
    (segment,) = folder.glob("*.log")
    flushed = segment.stat().st_size
    send(stream, range(10, 20))
    stream.add()
    stream.wait()
    with stopped(stream):
        kafka.stop()
        os.truncate(segment, flushed)
        for file in [*folder.glob("*index"), *folder.glob("*.snapshot")]:
            file.unlink()
        kafka.start()
        del stream.producer
        send(stream, range(100, 130))
    error = await_gap(stream)
    assert "truncated" in error
    assert "from offset 10" in error
    stream.forebay.run("stream", "resume", stream.name)
    assert numbers(stream) == [*range(20), *range(100, 130)]


def test_pattern_picks_up_topics_with_a_table_each(stream: Stream) -> None:
    said = stream.add("--topic-pattern", f"{stream.name}-log[.].*", "--table", f"{stream.name}.{{topic}}")
    assert "No topic matches" in said
    for suffix, n in ("log.a", 1), ("log.b", 2), ("other", 3):
        send(stream, [n], topic=stream.new_topic(suffix))
    assert numbers(stream, f"{stream.name}_log_a") == [1]
    assert numbers(stream, f"{stream.name}_log_b") == [2]
    assert len(stream.status()["partitions"]) == 2


def test_start_oldest_is_the_oldest_retained(stream: Stream) -> None:
    send(stream, range(5))
    stream.kafka.delete_records(stream.topic, below=3)
    stream.add("--start", "oldest")
    assert numbers(stream) == [3, 4]
    assert stream.status()["notes"] == []


def test_start_newest_is_settled_by_add_and_spares_later_topics(stream: Stream) -> None:
    send(stream, [1])
    stream.add("--topic-pattern", f"{stream.name}(-.*)?", "--start", "newest")
    send(stream, [2])
    send(stream, [3], topic=stream.new_topic("late"))
    assert numbers(stream) == [2, 3]


def test_start_at_a_time(stream: Stream) -> None:
    topic = stream.new_topic("timed", 2)
    noon = int(datetime(2024, 5, 1, 12, tzinfo=UTC).timestamp() * 1000)
    for n, partition, millis in (1, 0, noon - 1), (2, 0, noon), (3, 0, noon + 1), (4, 1, noon - 1):
        send(stream, [n], topic=topic, partition=partition, timestamp=millis)
    stream.add("--topics", topic, "--start", "2024-05-01T12:00:00Z")
    send(stream, [5], topic=topic, partition=1)
    assert numbers(stream) == [2, 3, 5]


def test_start_from_a_group(stream: Stream) -> None:
    topic, group = stream.new_topic("taken", 2), f"{stream.name}-old"
    send(stream, range(5), topic=topic, partition=0)
    send(stream, [10], topic=topic, partition=1)
    options = "--topics", topic, "--start", f"group:{group}"
    stream.kafka.group_offsets(group)
    assert f"{group} has no offsets" in stream.refusal(*options)
    commit_offsets(stream.kafka, group, TopicPartition(topic, 0, 99))
    assert "which ends at 5" in stream.refusal(*options)

    commit_offsets(stream.kafka, group, TopicPartition(topic, 0, 3))
    assert "no offset for 1 of 2 partitions" in stream.add(*options)
    assert numbers(stream) == [3, 4, 10]
    assert stream.kafka.group_offsets(group) == {(topic, 0): 3}


def test_offsets_are_mirrored_to_a_group_that_is_never_joined_or_obeyed(stream: Stream) -> None:
    group, kafka = f"{stream.name}-lag", stream.kafka
    send(stream, range(7))
    commit_offsets(kafka, group, TopicPartition(stream.topic, 0, 5))
    stream.add("--group", group)
    assert numbers(stream) == list(range(7))
    wait_until(lambda: kafka.group_offsets(group) == {(stream.topic, 0): 7}, "the group's offsets")
    assert kafka.admin.describe_consumer_groups([group])[group].result().members == []


def test_group_in_use_is_left_alone(stream: Stream) -> None:
    group = f"{stream.name}-busy"
    send(stream, [1])
    with closing(Consumer(stream.kafka.client_settings() | {"group.id": group, "enable.auto.commit": False})) as other:
        other.subscribe([stream.topic])
        wait_until(lambda: other.poll(0.1) or other.assignment(), "the other consumer to join")
        stream.add("--group", group)
        assert numbers(stream) == [1]
        assert group in await_note(stream, "other consumers")
        assert stream.kafka.group_offsets(group) == {}
