"""One stream and its topics, with the steps and checks that tests share."""

import io
import itertools
import json
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import fastavro
import pyarrow.parquet
from confluent_kafka import Producer

from harness import Forebay, Kafka, Registry, frame

_serial = itertools.count(1)


def avro_body(schema: object, datum: object, named: dict | None = None) -> bytes:
    """`named` holds the types that `schema` refers to, as fastavro.parse_schema collects them."""
    body = io.BytesIO()
    fastavro.schemaless_writer(body, fastavro.parse_schema(schema, dict(named or {})), datum)
    return body.getvalue()


def _encoded(value: object) -> bytes | None:
    return value if value is None or isinstance(value, bytes) else json.dumps(value, ensure_ascii=False).encode()


class Stream:
    """As a context manager it removes the stream, its tables and its topics at the end.

    `name` is also the name of its database, and of its first topic, `topic`, which has one partition.
    Tables are named without the database, and the main one is `events`.
    """

    def __init__(self, forebay: Forebay, kafka: Kafka, registry: Registry | None = None) -> None:
        self.forebay = forebay
        self.kafka = kafka
        self.registry = registry
        self.name = self.topic = f"s{next(_serial)}"
        self.dead_letter_table = f"{self.name}__dead_letters"

    def __enter__(self) -> Self:
        self._log_start = len(self.forebay.log())
        self.kafka.create_topic(self.topic)
        return self

    def __exit__(self, *_: object) -> None:
        print(self.forebay.log()[self._log_start :][-8000:])  # pytest shows it if the test failed.
        assert self.forebay.running, "`forebay serve` has ended"
        if self.exists():
            tables = {*self.tables(), self.dead_letter_table}
            self.forebay.run("stream", "remove", self.name)
            for table in tables:
                self.forebay.attempt("table", "drop", f"{self.name}.{table}")  # One without rows may not exist.
        if self.kafka.running:
            for topic in self.kafka.topics():
                if topic.partition("-")[0] == self.name:
                    self.kafka.delete_topic(topic)

    def new_topic(self, suffix: str, partitions: int = 1) -> str:
        """Creates NAME-SUFFIX, and returns that name."""
        topic = f"{self.name}-{suffix}"
        self.kafka.create_topic(topic, partitions)
        return topic

    @cached_property
    def producer(self) -> Producer:
        return Producer(self.kafka.client_settings() | {"enable.idempotence": True, "linger.ms": 1})

    def send(self, *values: object, key: object = None, topic: str | None = None, **options: object) -> None:
        """Returns once the broker has them. Bytes go as they are, None is a tombstone, and all else goes as JSON.

        The same holds for `key`. `options` are partition, timestamp (in milliseconds) and headers.
        """
        self.send_keyed(((key, value) for value in values), topic=topic, **options)

    def send_keyed(self, pairs: Iterable[tuple[object, object]], topic: str | None = None, **options: object) -> None:
        errors = []
        for key, value in pairs:
            self.producer.produce(
                topic or self.topic,
                _encoded(value),
                _encoded(key),
                on_delivery=lambda e, _: errors.append(e),
                **options,
            )
        assert self.producer.flush(60) == 0
        assert not any(errors), errors

    def avro(self, schema: object, datum: object, subject: str | None = None) -> bytes:
        """Registers `schema`, and returns `datum` as a framed message."""
        return frame(self.registry.register(subject or f"{self.topic}-value", schema), avro_body(schema, datum))

    def send_avro(self, schema: object, *records: object, **options: object) -> None:
        self.send(*(self.avro(schema, record) for record in records), **options)

    def options(self, *given: str | Path) -> list[str | Path]:
        """`given`, with this stream's table, brokers, topic and JSON where it names none, and for Avro the registry."""
        defaults = {"--table": f"{self.name}.events", "--brokers": self.kafka.brokers, "--format": "json"}
        if "--topic-pattern" not in given:
            defaults["--topics"] = self.topic
        if "avro" in given and "--schema" not in given:
            defaults["--registry"] = self.registry.url
        return [*(word for pair in defaults.items() if pair[0] not in given for word in pair), *given]

    def add(self, *options: str | Path) -> str:
        """Returns all that `stream add` printed."""
        result = self.forebay.attempt("stream", "add", self.name, *self.options(*options))
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def refusal(self, *options: str | Path) -> str:
        """Returns the message of a `stream add` that must fail and store nothing."""
        result = self.forebay.attempt("stream", "add", self.name, *self.options(*options))
        assert result.returncode != 0, f"`stream add` succeeded: {result.stdout}"
        assert not self.exists()
        return result.stderr

    def peek(self, *options: str | Path) -> str:
        return self.forebay.run("stream", "peek", *self.options(*options))

    def wait(self) -> None:
        self.forebay.wait(self.name)

    def sql(self, query: str) -> str:
        """Unqualified names are this stream's tables. It does not wait."""
        return self.forebay.sql(query, database=self.name)

    def rows(self, table: str = "events", columns: str = "*", order: str = "ALL") -> list[dict]:
        """Waits, then returns what SQL shows, as ClickHouse writes it in JSON."""
        self.wait()
        answer = self.forebay.sql(
            f"SELECT {columns} FROM {self.name}.`{table}` ORDER BY {order} FORMAT JSONEachRow",
            output_format_json_quote_64bit_integers=0,
        )
        return [json.loads(line) for line in answer.split("\n") if line]

    def column(self, expression: str, table: str = "events", order: str = "id") -> list:
        """Waits, then returns one expression's values."""
        return [row["found"] for row in self.rows(table, f"{expression} AS found", order)]

    def lake_rows(self, table: str = "events") -> list[dict]:
        """Waits, then returns what the lake holds, as pyarrow reads it, in no order."""
        self.wait()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "export.parquet"
            self.forebay.run("table", "export", f"{self.name}.{table}", file)
            return pyarrow.parquet.read_table(file).to_pylist()

    def types(self, table: str = "events") -> dict[str, str]:
        """Waits, then returns the columns in SQL."""
        self.wait()
        columns = self.sql(f"DESCRIBE `{table}` SETTINGS print_pretty_type_names = 0 FORMAT JSONCompact")
        return {name: kind for name, kind, *_ in json.loads(columns)["data"]}

    def dead_letters(self) -> list[dict]:
        """Waits, then returns their topic, partition, offset, reason, key and value. The last two are bytes or None."""
        self.wait()
        if self.sql(f"EXISTS {self.dead_letter_table}") == "0":
            return []
        columns = "topic, partition, offset, reason, hex(key) AS key, hex(value) AS value"
        return [
            letter | {part: bytes.fromhex(letter[part]) for part in ("key", "value") if letter[part] is not None}
            for letter in self.rows(self.dead_letter_table, columns)
        ]

    def exists(self) -> bool:
        return any(stream["name"] == self.name for stream in self.forebay.status()["streams"])

    def status(self) -> dict:
        return self.forebay.stream_status(self.name)

    def tables(self) -> dict[str, dict]:
        return {table["name"].removeprefix(f"{self.name}."): table for table in self.status()["tables"]}
