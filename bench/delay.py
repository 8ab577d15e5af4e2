"""The time from producing a message until it shows in SQL, under a steady load."""

import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from confluent_kafka import Consumer, Producer

from bench.contender import MIRROR
from bench.events import EVENT, Generator
from bench.measurement import Measurement, measure
from bench.streaming import Streaming
from bench.topics import PARTITIONS, Backlog, create_afresh
from harness import Kafka

RATE = 6000
_TOPIC = "steady"
_WARM_UP_MESSAGES = 2 * RATE
_BROKER_WARM_UP_SECONDS = 25
_TICK_SECONDS = 0.002
_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 120


def run(kafka: Kafka, entrants: Iterable[Streaming], seconds: int) -> Iterator[tuple[str, Measurement]]:
    """Yields each contender's name and its 99th percentile over all messages."""
    query = replace(EVENT, messages=_WARM_UP_MESSAGES + RATE * seconds).query("json")
    with closing(Generator()) as generator:
        messages = generator.query(f"{query} ORDER BY id FORMAT JSONEachRow").encode().splitlines()
        backlog = Backlog([_TOPIC], "json", generator.columns(query), [generator.checksum(query, _TOPIC)])
    _warm_up_broker(kafka, messages)
    for contender in entrants:
        with closing(contender):
            yield contender.name, _measure(kafka, contender, backlog, messages)


def _warm_up_broker(kafka: Kafka, messages: Sequence[bytes]) -> None:
    """Otherwise the first contender shares the cores with the JVM's compiler, as it learns this kind of load."""
    create_afresh(kafka, _TOPIC)
    settings = kafka.client_settings()
    producer = Producer(settings | {"enable.idempotence": True, "linger.ms": 0})
    consumer = Consumer(settings | {"group.id": "warm-up", "auto.offset.reset": "earliest"})
    with closing(consumer), ThreadPoolExecutor(1) as pool:
        consumer.subscribe([_TOPIC])
        end = time.monotonic() + _BROKER_WARM_UP_SECONDS
        while time.monotonic() < end:
            producing = pool.submit(_produce, producer, messages, range(RATE))
            while not producing.done():
                consumer.consume(RATE, _POLL_SECONDS)
            producing.result()


def _measure(kafka: Kafka, contender: Streaming, backlog: Backlog, messages: Sequence[bytes]) -> Measurement:
    create_afresh(kafka, _TOPIC)
    producer = Producer(kafka.client_settings() | {"enable.idempotence": True, "linger.ms": 2})
    contender.start()
    contender.stream(kafka.brokers, backlog)
    _produce(producer, messages, range(PARTITIONS))
    contender.await_counts([_TOPIC], PARTITIONS)
    delays: list[float] = []

    def work() -> None:
        ids = range(PARTITIONS, len(messages))
        with ThreadPoolExecutor(1) as pool:
            producing = pool.submit(_produce, producer, messages, ids)
            seen = _watch(contender, len(messages))
        delays.extend(seen[n] - sent for n, sent in zip(ids, producing.result(), strict=True) if n >= _WARM_UP_MESSAGES)

    measurement = measure(kafka, contender.cpu, work)
    return contender.finish(replace(measurement, seconds=statistics.quantiles(delays, n=100)[-1]), backlog.expected)


def _produce(producer: Producer, messages: Sequence[bytes], ids: range) -> list[float]:
    """Deals the messages out to the partitions in turn, and returns when each was handed to the producer."""
    start = time.monotonic()
    sent: list[float] = []
    for n in ids:
        while start + len(sent) / RATE > time.monotonic():
            time.sleep(_TICK_SECONDS)
        sent.append(time.monotonic())
        producer.produce(_TOPIC, messages[n], partition=n % PARTITIONS)
    producer.flush(_PATIENCE_SECONDS)
    return sent


def _watch(contender: Streaming, count: int) -> dict[int, float]:
    """When each id was first seen. A partition is loaded in order, so its highest id stands for all below."""
    seen: dict[int, float] = {}
    awaited = list(range(PARTITIONS))
    deadline = time.monotonic() + count / RATE + _PATIENCE_SECONDS
    while len(seen) < count:
        answer = contender.query(f"SELECT max(id) FROM {MIRROR}.{_TOPIC} GROUP BY id % {PARTITIONS}")
        now = time.monotonic()
        for newest in map(int, answer.split()):
            partition = newest % PARTITIONS
            seen |= dict.fromkeys(range(awaited[partition], newest + 1, PARTITIONS), now)
            awaited[partition] = max(awaited[partition], newest + PARTITIONS)
        if now > deadline:
            raise TimeoutError(f"{contender.name} is more than {_PATIENCE_SECONDS} s behind the topic.")
        time.sleep(_POLL_SECONDS)
    return seen
