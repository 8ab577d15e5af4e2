"""A throwaway Apache Kafka broker."""

import base64
import shutil
import signal
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.layout import java_command
from harness.loopback import HOST, free_port, is_listening
from harness.process import spawn, stop_process
from harness.server import Server
from harness.tls import CertificateAuthority
from harness.waiting import wait_until

_QUICK_START = ("-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
_LOGINS = "org.apache.kafka.common.security"
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # Messages with made-up timestamps must not expire.
    "log.retention.ms": "-1",
    "log.cleaner.dedupe.buffer.size": "4194304",
    "log.index.size.max.bytes": "1048576",
    # A killed broker may register again only when its old session has run out.
    "broker.heartbeat.interval.ms": "200",
    "broker.session.timeout.ms": "4000",
}


class Kafka(Server):
    """One KRaft node on loopback ports, which stay across restarts. As a context manager it starts, then closes.

    Without `folder` it lives in a temporary one. A given folder is kept, and topics found there are reused.
    `brokers` is always plain text. With `tls`, `addresses` has three more protocols: "SSL", which checks a client's
    certificate if one is shown, and "SASL_PLAINTEXT" and "SASL_SSL", which take `user` and `password` (PLAIN, SCRAM).
    """

    user = "reader"
    password = "kafka-s3cr3t"

    def __init__(
        self,
        *,
        folder: Path | None = None,
        settings: Mapping[str, str] | None = None,
        tls: CertificateAuthority | None = None,
        jvm_options: Sequence[str] = _QUICK_START,
    ) -> None:
        self._java = [*java_command("kafka"), *jvm_options, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self.folder = (folder or Path(tempfile.mkdtemp(prefix="forebay-kafka-"))).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file = self.folder / "kafka.log"
        protocols = ["CONTROLLER", "PLAINTEXT", *(["SSL", "SASL_PLAINTEXT", "SASL_SSL"] if tls else [])]
        self.addresses = {protocol: f"{HOST}:{free_port()}" for protocol in protocols}
        self.brokers = self.addresses["PLAINTEXT"]
        self.settings = _SETTINGS | self._listeners() | (self._security(tls) if tls else {}) | dict(settings or {})
        self._temporary = folder is None

    @property
    def pid(self) -> int:
        if self._process is None or not self.running:
            raise RuntimeError(f"Kafka is not running. Its log ends:\n{self.log_file.read_text()[-4000:]}")
        return self._process.pid

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self.client_settings())

    def client_settings(self) -> dict[str, Any]:
        """For a client of confluent_kafka that is quiet about outages, and quick to come back from them."""
        return {"bootstrap.servers": self.brokers, "log_level": 0, "reconnect.backoff.max.ms": 200}

    def start(self) -> None:
        """Returns once the broker takes requests."""
        data, properties = self.folder / "data", self.folder / "server.properties"
        settings = self.settings | {"log.dirs": str(data)}
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        with self.log_file.open("ab") as log:
            if not (data / "meta.properties").exists():
                subprocess.run(self._format_command(properties), stdout=log, stderr=log, check=True)
            self._process = spawn([*self._java, "kafka.Kafka", properties], stdout=log, stderr=log)
        port = int(self.brokers.rpartition(":")[2])
        wait_until(lambda: self.pid and is_listening(port), f"Kafka to listen (see {self.log_file})", 180)
        wait_until(lambda: self.admin.list_topics(timeout=60).brokers, "Kafka to announce itself")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        process, self._process = self._process, None
        if process is not None:
            stop_process(process, how, patience=60)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        try:
            self.stop(signal.SIGKILL if self._temporary else signal.SIGTERM)
        finally:
            self.__dict__.pop("admin", None)
            if self._temporary:
                shutil.rmtree(self.folder, ignore_errors=True)

    def topics(self) -> dict[str, int]:
        """Each topic's number of partitions."""
        return {name: len(topic.partitions) for name, topic in self.admin.list_topics(timeout=60).topics.items()}

    def create_topic(self, topic: str, partitions: int = 1, settings: Mapping[str, str] | None = None) -> None:
        self.admin.create_topics([NewTopic(topic, partitions, config=dict(settings or {}))])[topic].result()
        self._await_leaders(topic, partitions)

    def grow_topic(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._await_leaders(topic, partitions)

    def delete_topic(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.topics(), f"the topic {topic} to go")

    def delete_records(self, topic: str, below: int, partition: int = 0) -> None:
        """Does what retention would."""
        for future in self.admin.delete_records([TopicPartition(topic, partition, below)]).values():
            future.result()

    def end_offsets(self, topic: str) -> list[int]:
        """By partition."""
        asked = [TopicPartition(topic, partition) for partition in range(self.topics().get(topic, 0))]
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        answers = self.admin.list_offsets(dict.fromkeys(asked, latest)) if asked else {}
        return [answers[partition].result().offset for partition in asked]

    def group_offsets(self, group: str) -> dict[tuple[str, int], int]:
        """What a consumer group has committed, by topic and partition."""
        asked = [ConsumerGroupTopicPartitions(group)]
        answer = _retry(lambda: self.admin.list_consumer_group_offsets(asked)[group].result(60), "a group coordinator")
        return {(entry.topic, entry.partition): entry.offset for entry in answer.topic_partitions}

    def _await_leaders(self, topic: str, partitions: int) -> None:
        _retry(lambda: len(self.end_offsets(topic)) == partitions, f"the partitions of {topic} to have leaders")

    def _format_command(self, properties: Path) -> list[str]:
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        logins = [f"--add-scram={mechanism}=[name={self.user},password={self.password}]" for mechanism in _SCRAM]
        tool = [*self._java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", f"--config={properties}"]
        return tool + logins if "SASL_SSL" in self.addresses else tool

    def _listeners(self) -> dict[str, str]:
        return {
            "listeners": ",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.addresses
            ),
        }

    def _security(self, tls: CertificateAuthority) -> dict[str, str]:
        certificate, key, both = (self.folder / name for name in ("server.crt", "server.key", "server.pem"))
        tls.issue(certificate, key)
        both.write_text(key.read_text() + certificate.read_text())
        logins = {"PLAIN": f'{_LOGINS}.plain.PlainLoginModule required user_{self.user}="{self.password}";'}
        logins |= dict.fromkeys(_SCRAM, f"{_LOGINS}.scram.ScramLoginModule required;")
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(both),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(tls.certificate),
            "ssl.client.auth": "requested",
            "sasl.enabled.mechanisms": ",".join(logins),
        } | {
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
            for listener in ("sasl_plaintext", "sasl_ssl")
            for mechanism, login in logins.items()
        }


def _retry[T](request: Callable[[], T], what: str) -> T:
    """A broker refuses requests for what it is still setting up."""

    def attempt() -> T | None:
        try:
            return request()
        except KafkaException:
            return None

    return wait_until(attempt, what)
