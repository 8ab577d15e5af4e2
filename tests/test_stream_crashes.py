"""Each message is loaded exactly once, as a row or as a dead letter, whatever happens to Forebay's processes."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from harness import Forebay, wait_until
from relay import Relay
from stream import Stream

PARTITIONS = 3
BATCH = 200


class Load:
    """Sends numbered messages to a topic of its own. One in each batch is bad, and now and then a field is new."""

    def __init__(self, stream):
        self.stream = stream
        self.topic = stream.new_topic("load", PARTITIONS)
        self.batches = 0

    def send_batch(self):
        ids = range(self.batches * BATCH, (self.batches + 1) * BATCH)
        field = f"f{min(self.batches // 25, 10)}"
        messages = [{"id": n, field: "x" * 50} for n in ids]
        self.stream.send(*messages, b"bad %d" % self.batches, topic=self.topic, partition=self.batches % PARTITIONS)
        self.batches += 1

    @contextmanager
    def running(self):
        stop = threading.Event()

        def send():
            while not stop.wait(0.02):
                self.send_batch()

        with ThreadPoolExecutor(1) as pool:
            sender = pool.submit(send)
            try:
                yield
            finally:
                stop.set()
            sender.result()

    def check(self):
        stream, count = self.stream, self.batches * BATCH
        stream.wait()
        assert stream.sql("SELECT count(), uniqExact(id), max(id) + 1 FROM events") == f"{count}\t{count}\t{count}"
        assert sorted(row["id"] for row in stream.lake_rows()) == list(range(count))
        bad = sorted(b"bad %d" % batch for batch in range(self.batches))
        assert sorted(letter["value"] for letter in stream.dead_letters()) == bad
        assert stream.status()["dead_letters"] == self.batches


@pytest.mark.parametrize(("seed", "options"), [(1, ()), (2, ()), (3, ("--partition-by", "day", "--order-by", "id"))])
def test_kill_9_of_either_process_leaves_an_append_table_exact(lone_stream, seed, options):
    forebay, rng, load = lone_stream.forebay, random.Random(seed), Load(lone_stream)
    with load.running():
        lone_stream.add("--topics", load.topic, *options)
        for victim in rng.sample(["serve", "engine"] * 5, 10):
            time.sleep(rng.uniform(0, 0.6))
            if victim == "engine":
                forebay.kill_engine()
            else:
                forebay.kill()
                forebay.start()
    load.check()
    forebay.forget_sql()
    load.check()


def test_kill_9_while_reading_a_backlog(lone_stream):
    forebay, rng, load = lone_stream.forebay, random.Random(4), Load(lone_stream)
    for _ in range(1000):
        load.send_batch()
    lone_stream.add("--topics", load.topic)
    for _ in range(5):
        time.sleep(rng.uniform(0, 0.3))
        forebay.kill()
        forebay.start()
    load.check()


def test_an_insert_that_the_engine_finishes_after_its_sender_died_is_not_doubled(lone_stream):
    forebay, load = lone_stream.forebay, Load(lone_stream)
    lone_stream.add("--topics", load.topic)
    load.send_batch()
    lone_stream.wait()
    engine = forebay.engine_pid()
    os.kill(engine, signal.SIGSTOP)
    load.send_batch()
    wait_until(lambda: lone_stream.status()["messages"] == 2 * (BATCH + 1), "the lake to take the second batch")
    os.kill(forebay.pid, signal.SIGSTOP)
    os.kill(engine, signal.SIGCONT)
    time.sleep(0.5)
    forebay.kill()
    forebay.start()
    load.check()


def test_honest_repeat_of_a_batch_is_kept(lone_stream):
    stream = lone_stream
    stream.add()
    for sent in range(1, 5):
        stream.send([{"id": 1}, {"id": 2}], timestamp=1_700_000_000_000)
        assert stream.column("id") == [1] * sent + [2] * sent
        if sent == 2:
            stream.forebay.kill()
            stream.forebay.start()


def test_zombie_writer_keeps_its_directory_and_resumes_exactly(lone_stream):
    """A second server cannot take over from one that is only paused, so there is never more than one writer."""
    forebay, rng, load = lone_stream.forebay, random.Random(5), Load(lone_stream)
    with load.running():
        lone_stream.add("--topics", load.topic)
        for _ in range(3):
            time.sleep(rng.uniform(0.1, 0.4))
            os.kill(forebay.pid, signal.SIGSTOP)
            try:
                second = forebay.attempt("serve", "--listen", "127.0.0.1:0", "--sql-listen", "127.0.0.1:0", timeout=60)
            finally:
                os.kill(forebay.pid, signal.SIGCONT)
            assert second.returncode != 0
            assert str(forebay.data) in second.stderr
    load.check()


def test_dead_letters_keep_the_message_and_are_replayed_once_after_a_fix(lone_stream):
    stream, forebay = lone_stream, lone_stream.forebay
    stream.send({"id": 1, "n": 1}, b"\xff not JSON")
    stream.send({"id": 2, "n": 2**40}, key=b"k", headers={"trace": "abc"}, timestamp=1_700_000_000_000)
    metadata = ("--metadata", "offset,key,headers,event_time")
    stream.add("--columns", "n Int32", *metadata)
    assert stream.column("id") == [1]
    assert [
        (letter["topic"], letter["offset"], letter["key"], letter["value"]) for letter in stream.dead_letters()
    ] == [
        (stream.topic, 1, None, b"\xff not JSON"),
        (stream.topic, 2, b"k", b'{"id": 2, "n": 1099511627776}'),
    ]
    forebay.kill()
    forebay.start()
    stream.wait()
    assert stream.status()["dead_letters"] == 2

    stream.add("--replace", "--columns", "n Int64", *metadata)
    origin = {"_offset": 2, "_key": "k", "_headers": {"trace": "abc"}, "_event_time": "2023-11-14 22:13:20.000000"}
    for _ in range(2):
        forebay.run("stream", "replay", stream.name)
        assert stream.rows(order="id")[1:] == [{"id": 2, "n": 2**40} | origin]
        assert [letter["offset"] for letter in stream.dead_letters()] == [1]
        assert stream.status()["dead_letters"] == 1


def test_kill_9_during_a_replay_loads_each_dead_letter_once(lone_stream):
    stream, forebay, count = lone_stream, lone_stream.forebay, 20_000
    stream.send(*({"id": 2**40 + n} for n in range(count)))
    stream.add("--columns", "id Int32")
    stream.wait()
    stream.add("--replace", "--columns", "id Int64")
    with ThreadPoolExecutor(1) as pool:
        for pause in (0.03, 0.1):
            replay = pool.submit(forebay.attempt, "stream", "replay", stream.name)
            time.sleep(pause)
            forebay.kill()
            replay.result()
            forebay.start()
    forebay.run("stream", "replay", stream.name)
    assert stream.column("id") == [2**40 + n for n in range(count)]
    assert stream.dead_letters() == []


def test_insert_whose_reply_is_lost_is_not_sent_again(forebay, kafka):
    """One Forebay's engine stands in for a user's own ClickHouse, so that a relay can cut the other's connection."""
    with (
        Relay(urlsplit(forebay.sql_url).port) as relay,
        Forebay(options=["--clickhouse", f"http://admin:{forebay.password}@127.0.0.1:{relay.port}"]) as writer,
        Stream(writer, kafka) as stream,
    ):
        stream.send({"id": 0}, {"id": 0})
        stream.add()
        stream.wait()
        relay.hold_at('"written_rows":"1"')
        stream.send({"id": 1})
        relay.wait_until_holding()
        relay.cut()
        stream.wait()
        assert forebay.sql(f"SELECT count(), sum(id) FROM {stream.name}.events") == "3\t1"
