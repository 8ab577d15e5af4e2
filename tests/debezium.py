"""A real Debezium: Kafka Connect in one JVM, with connectors that capture PostgreSQL."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import Database, Kafka
from harness.layout import java_command
from harness.loopback import HOST, free_port
from harness.process import spawn, stop_process

_QUICK_START = ("-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
_JSON = "org.apache.kafka.connect.json.JsonConverter"


def _write_properties(file: Path, settings: Mapping[str, object]) -> Path:
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return file


def _connector(database: Database, topic: str) -> dict[str, object]:
    name = topic.replace("-", "_")
    return {
        "name": name,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": HOST,
        "database.port": database.port,
        "database.user": database.user,
        "database.password": database.password,
        "database.dbname": database.name,
        "plugin.name": "pgoutput",
        "slot.name": name,
        "publication.name": name,
        "poll.interval.ms": 50,
        # Every kind of event goes to the one topic.
        "topic.prefix": name,
        "transforms": "route",
        "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.route.regex": ".*",
        "transforms.route.replacement": topic,
    }


@contextmanager
def capture(database: Database, kafka: Kafka, folder: Path, topics: Mapping[str, Mapping[str, str]]) -> Iterator[None]:
    """Starts one connector for each topic, with those settings, and does not wait for them. The topics must exist."""
    worker = {
        "bootstrap.servers": kafka.brokers,
        "listeners": f"http://{HOST}:{free_port()}",
        "key.converter": _JSON,
        "value.converter": _JSON,
        "offset.storage.file.filename": folder / "offsets",
        "plugin.discovery": "service_load",
    }
    files = [_write_properties(folder / "worker.properties", worker)]
    for topic, settings in topics.items():
        files.append(_write_properties(folder / f"{topic}.properties", _connector(database, topic) | dict(settings)))
    java = [*java_command("debezium"), *_QUICK_START, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    log_file = folder / "connect.log"
    with log_file.open("wb") as log:
        process = spawn([*java, "org.apache.kafka.connect.cli.ConnectStandalone", *files], stdout=log, stderr=log)
    try:
        yield
    finally:
        stop_process(process, signal.SIGKILL)
        print(log_file.read_text()[-8000:])  # pytest shows it if the test failed.
