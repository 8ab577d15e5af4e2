"""What the benchmark asks of a program that streams from Kafka, and the two that do."""

import secrets
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench.clickhouse import PEER, ClickHouse
from bench.contender import MIRROR, Contender, ForebayContender
from bench.events import FORMATS
from bench.topics import Backlog


class KafkaTuning(NamedTuple):
    consumers: int
    block_rows: int
    flush_ms: int


# The peer is run with each of these, and its best counts. Its defaults are 1 consumer, a million rows and 7.5 s.
BACKLOG_TUNINGS = [KafkaTuning(2, 65_536, 500), KafkaTuning(2, 1_048_576, 1000), KafkaTuning(4, 262_144, 500)]
DELAY_TUNINGS = [KafkaTuning(1, 65_536, 500), KafkaTuning(1, 65_536, 100), KafkaTuning(1, 65_536, 20)]


class Streaming(Contender):
    @abstractmethod
    def stream(self, brokers: str, backlog: Backlog, registry: str | None = None) -> None:
        """Starts to read each topic from its oldest message, as a stream of its own, and does not wait for it."""

    def lake_bytes(self) -> int:
        return 0

    def sql_bytes(self) -> int:
        return int(self.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database != 'system'"))


class ForebayStreaming(ForebayContender, Streaming):
    """It is told no columns."""

    def stream(self, brokers: str, backlog: Backlog, registry: str | None = None) -> None:
        options = ["--brokers", brokers, "--format", backlog.encoding, *(["--registry", registry] if registry else [])]

        def add(topic: str) -> None:
            self._server.run("stream", "add", topic, "--table", f"{MIRROR}.{topic}", "--topics", topic, *options)

        # All at once, so that none has caught up before the last begins.
        with ThreadPoolExecutor(len(backlog.topics)) as pool:
            list(pool.map(add, backlog.topics))

    def stream_together(self, brokers: str, backlog: Backlog) -> None:
        options = ["--brokers", brokers, "--format", backlog.encoding, "--topics", ",".join(backlog.topics)]
        self._server.run("stream", "add", "together", "--table", f"{MIRROR}.{{topic}}", *options)

    def lake_bytes(self) -> int:
        """With the catalog, where small commits live."""
        files = [*(self._server.data / "lake").rglob("*"), *self._server.data.glob("catalog*")]
        return sum(file.stat().st_size for file in files if file.is_file())


class KafkaEngine(ClickHouse, Streaming):
    """A Kafka table and a materialized view into a MergeTree. It is told the columns, and has no sorting to do."""

    def __init__(self, tuning: KafkaTuning) -> None:
        super().__init__("{} ({} × {:,} rows, {} ms)".format(PEER, *tuning))
        self._tuning = tuning

    def stream(self, brokers: str, backlog: Backlog, registry: str | None = None) -> None:
        consumers, block_rows, flush_ms = self._tuning
        columns = ", ".join(f"{name} {kind}" for name, kind in backlog.columns.items())
        settings = {
            "kafka_num_consumers": consumers,
            "kafka_thread_per_consumer": 1,
            "kafka_max_block_size": block_rows,
            "kafka_flush_interval_ms": flush_ms,
            "kafka_poll_timeout_ms": min(flush_ms // 2, 100),
            "kafka_consumer_reschedule_ms": 10,
            "format_avro_schema_registry_url": f"'{registry or ''}'",
        }
        self.query("SET kafka_disable_num_consumers_limit = 1")
        self.query(f"CREATE DATABASE {MIRROR}")
        for topic in backlog.topics:
            source = f"'{brokers}', '{topic}', '{secrets.token_hex(8)}', '{FORMATS[backlog.encoding].in_clickhouse}'"
            self.query(f"CREATE TABLE {MIRROR}.{topic} ({columns}) ENGINE = MergeTree ORDER BY ()")
            self.query(
                f"CREATE TABLE {topic}_queue ({columns}) ENGINE = Kafka({source}) "
                f"SETTINGS {', '.join(f'{name} = {value}' for name, value in settings.items())}"
            )
            self.query(f"CREATE MATERIALIZED VIEW {topic}_view TO {MIRROR}.{topic} AS SELECT * FROM {topic}_queue")
