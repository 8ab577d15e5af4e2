"""Reading a backlog of messages until all are visible in SQL."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from bench import drain
from bench.measurement import Measurement, measure
from bench.streaming import ForebayStreaming, Streaming
from bench.topics import Backlog
from harness import Kafka, Registry


def run(
    kafka: Kafka, backlog: Backlog, entrants: Iterable[Streaming], *, with_drain: bool
) -> Iterator[tuple[str, Measurement]]:
    """Yields each contender's name and its figures. The backlog has one topic."""
    [topic] = backlog.topics
    drain.drain_topic(kafka, topic, backlog.messages)  # So that the first contender too finds the broker warm.
    if with_drain:
        yield drain.DRAIN, drain.drain_topic(kafka, topic, backlog.messages)
    with Registry() as registry:
        if backlog.avro_schema:
            registry.register("events", backlog.avro_schema)
        for contender in entrants:
            begin = partial(contender.stream, kafka.brokers, backlog, registry.url if backlog.avro_schema else None)
            yield contender.name, _catch_up(kafka, contender, backlog, begin)


def run_many(kafka: Kafka, backlog: Backlog, *, apart: bool) -> Measurement:
    """Forebay with a stream for each topic, or with one for all."""
    forebay = ForebayStreaming()
    begin = partial(forebay.stream if apart else forebay.stream_together, kafka.brokers, backlog)
    return _catch_up(kafka, forebay, backlog, begin)


def _catch_up(kafka: Kafka, contender: Streaming, backlog: Backlog, begin: Callable[[], None]) -> Measurement:
    """The clock starts with the process already up. Sizes are taken at once, with no wait for merges."""

    def work() -> None:
        begin()
        contender.await_counts(backlog.topics, backlog.messages)

    with closing(contender):
        contender.start()
        measurement = measure(kafka, contender.cpu, work)
        measurement = replace(measurement, lake_bytes=contender.lake_bytes(), sql_bytes=contender.sql_bytes())
        return contender.finish(measurement, backlog.expected)
