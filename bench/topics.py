"""The Kafka side: filling topics once, and using them again."""

import hashlib
import json
from contextlib import closing
from typing import NamedTuple

from bench.checksum import Checksum
from bench.events import FORMATS, Events, Generator
from harness import Kafka, Registry

JVM_OPTIONS = ("-Xmx1g", "-XX:+UseParallelGC")
PARTITIONS = 4


class Backlog(NamedTuple):
    """Topics that each hold the same messages. Each is expected in a table of the topic's name."""

    topics: list[str]
    encoding: str
    columns: dict[str, str]
    expected: list[Checksum]
    json_bytes: int = 0
    avro_schema: str | None = None  # Its id is 1.

    @property
    def messages(self) -> int:
        """In each topic."""
        return self.expected[0].rows


def load(kafka: Kafka, events: Events, encoding: str, copies: int = 1) -> Backlog:
    """Topics from an earlier run are reused."""
    name, query = f"{events.name}_{encoding}_{events.messages}x{copies}", events.query(encoding)
    recipe = hashlib.sha256(query.encode()).hexdigest()
    # The receipt is written last, so topics that have one are whole.
    receipt = kafka.folder / f"{name}.json"
    if receipt.exists() and (kept := json.loads(receipt.read_text()))["recipe"] == recipe:
        backlog = Backlog(*kept["backlog"])
        return backlog._replace(expected=[Checksum(*fields) for fields in backlog.expected])

    print(f"Producing {copies * events.messages:,} messages of {events.name} as {FORMATS[encoding].title}", flush=True)
    receipt.unlink(missing_ok=True)
    topics = [f"{name}_{copy}" for copy in range(copies)]
    with closing(Generator()) as generator, Registry() as registry:
        generator.query(f"CREATE TABLE events ENGINE = MergeTree ORDER BY id AS {query}")
        for topic in topics:
            create_afresh(kafka, topic)
            generator.query(
                f"CREATE TABLE {topic} AS events "
                f"ENGINE = Kafka('{kafka.brokers}', '{topic}', 'unused', '{FORMATS[encoding].in_clickhouse}') "
                f"SETTINGS format_avro_schema_registry_url = '{registry.url}', "
                "output_format_avro_confluent_subject = 'events', output_format_avro_string_column_pattern = '.*', "
                "output_format_json_escape_forward_slashes = 0"
            )
            generator.query(f"INSERT INTO {topic} SELECT * FROM events SETTINGS max_threads = 1")
        stored = "SELECT * FROM events"
        checksum = generator.checksum(stored, "")
        expected = [checksum._replace(table=topic) for topic in topics]
        schema = registry.schema(1) if encoding == "avro" else None
        backlog = Backlog(topics, encoding, generator.columns(stored), expected, generator.json_bytes(events), schema)
    receipt.write_text(json.dumps({"recipe": recipe, "backlog": backlog}))
    return backlog


def create_afresh(kafka: Kafka, topic: str) -> None:
    if topic in kafka.topics():
        kafka.delete_topic(topic)
    kafka.create_topic(topic, PARTITIONS)
