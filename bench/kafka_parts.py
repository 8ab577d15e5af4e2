"""The parts that stream from Kafka."""

import argparse
import os
from collections.abc import Iterator, Sequence

from bench import delay, report, streams, topics
from bench.contender import FOREBAY
from bench.events import EVENT, EVENTS, FORMATS, Events
from bench.report import Contest, Results
from bench.streaming import BACKLOG_TUNINGS, DELAY_TUNINGS, ForebayStreaming, KafkaEngine, KafkaTuning, Streaming
from harness import Kafka

PARTS = [*EVENTS, "delay", "topics"]
MANY_TOPICS = 50


def entrants(options: argparse.Namespace, tunings: Sequence[KafkaTuning]) -> Iterator[Streaming]:
    if not options.no_forebay:
        yield ForebayStreaming()
    if not options.no_peer:
        yield from map(KafkaEngine, tunings)


def run_backlog(kafka: Kafka, events: Events, encoding: str, options: argparse.Namespace) -> Contest:
    backlog = topics.load(kafka, events, encoding)
    title = f"{events.name}, {events.messages:,} {FORMATS[encoding].title} messages"
    contest = Contest(title, events.messages, target=4, json_bytes=backlog.json_bytes)
    for _ in range(options.repeat):
        field = entrants(options, BACKLOG_TUNINGS)
        for name, figures in streams.run(kafka, backlog, field, with_drain=not options.no_drain):
            contest.add(name, figures)
    return contest


def run_delay(kafka: Kafka, options: argparse.Namespace) -> Contest:
    contest = Contest(f"p99 delay at {delay.RATE:,} messages/s", target=0.5)
    for _ in range(options.repeat):
        for name, figures in delay.run(kafka, entrants(options, DELAY_TUNINGS), options.lag_seconds):
            contest.add(name, figures)
    return contest


def run_many_topics(kafka: Kafka, options: argparse.Namespace) -> Iterator[Contest]:
    events = EVENT.scaled(options.scale * 1.5 / MANY_TOPICS)
    backlog = topics.load(kafka, events, "json", copies=MANY_TOPICS)
    for shape, apart in ((f"{MANY_TOPICS} streams", True), ("one stream", False)):
        title = f"{MANY_TOPICS} topics of {events.messages:,} messages as {shape}"
        contest = Contest(title, MANY_TOPICS * events.messages)
        contest.add(FOREBAY, streams.run_many(kafka, backlog, apart=apart))
        yield contest


def run(options: argparse.Namespace) -> Results:
    contests: list[Contest] = []
    many: list[Contest] = []
    with Kafka(folder=options.keep and options.keep / "kafka", jvm_options=topics.JVM_OPTIONS) as kafka:
        print(f"One Kafka broker, no compression, and {os.process_cpu_count()} cores for everything")
        for events in EVENTS.values():
            if events.name in options.parts:
                contests += [run_backlog(kafka, events.scaled(options.scale), each, options) for each in FORMATS]
        if "delay" in options.parts:
            contests.append(run_delay(kafka, options))
        if "topics" in options.parts and not options.no_forebay:
            many += run_many_topics(kafka, options)
    memory = [report.memory_verdict(f"peak memory of serve, {c.title}", c.median(FOREBAY).peak_rss) for c in many]
    return contests + many, [*report.speed_verdicts(contests), *report.storage_verdicts(contests), *memory]
