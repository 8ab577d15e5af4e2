"""Reaching the brokers: TLS, logins, properties, compression and outages."""

import json
import random
import signal
import socket
from pathlib import Path

import pytest
from confluent_kafka import Producer

from harness import CertificateAuthority, Kafka, wait_until
from stream import Stream


def connection(kafka: Kafka, listener: str, properties: dict[str, object]) -> list[str]:
    words = ["--brokers", kafka.addresses[listener]]
    for name, value in properties.items():
        words += ["--property", f"{name}={value}"]
    return words


def login(protocol: str, mechanism: str, password: str = Kafka.password) -> dict[str, object]:
    return {
        "security.protocol": protocol,
        "sasl.mechanism": mechanism,
        "sasl.username": Kafka.user,
        "sasl.password": password,
    }


def all_that_is_shown(stream: Stream) -> str:
    forebay = stream.forebay
    return forebay.log() + "".join(
        forebay.run(*command, *form) for command in (["status"], ["stream", "list"]) for form in ([], ["--json"])
    )


def test_tls_with_a_private_authority_and_a_client_certificate(
    stream: Stream, authority: CertificateAuthority, tmp_path: Path
) -> None:
    certificate, key = tmp_path / "client.crt", tmp_path / "client.key"
    authority.issue(certificate, key)
    properties = {"security.protocol": "SSL", "ssl.ca.location": authority.certificate}
    properties |= {"ssl.certificate.location": certificate, "ssl.key.location": key}
    stream.send({"n": 1})
    stream.add(*connection(stream.kafka, "SSL", properties))
    assert stream.rows() == [{"n": 1}]


def test_certificate_must_be_from_the_authority_and_for_the_name(
    stream: Stream, authority: CertificateAuthority, tmp_path: Path
) -> None:
    tls = {"security.protocol": "SSL"}
    stranger = connection(stream.kafka, "SSL", tls | {"ssl.ca.location": CertificateAuthority(tmp_path).certificate})
    assert "not signed by a known CA" in stream.refusal(*stranger)
    trusting = connection(stream.kafka, "SSL", tls | {"ssl.ca.location": authority.certificate})
    trusting[1] = trusting[1].replace("127.0.0.1", "localhost")
    assert "for another name" in stream.refusal(*trusting)
    absent = stream.refusal(*connection(stream.kafka, "SSL", tls | {"ssl.ca.location": tmp_path / "absent.pem"}))
    assert "ssl.ca.location" in absent
    assert "absent.pem" not in absent


@pytest.mark.parametrize(
    ("listener", "properties"),
    [
        ("SSL", {}),
        ("SASL_PLAINTEXT", {}),
        ("PLAINTEXT", {"security.protocol": "SSL"}),
        ("PLAINTEXT", login("SASL_PLAINTEXT", "PLAIN")),
    ],
)
def test_wrong_protocol_is_explained(stream: Stream, listener: str, properties: dict[str, object]) -> None:
    assert "security.protocol is what this port speaks" in stream.refusal(
        *connection(stream.kafka, listener, properties)
    )


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [("SASL_PLAINTEXT", "SCRAM-SHA-256"), ("SASL_SSL", "SCRAM-SHA-512"), ("SASL_SSL", "PLAIN")],
)
def test_login_works_and_stays_secret(
    stream: Stream, authority: CertificateAuthority, tmp_path: Path, protocol: str, mechanism: str
) -> None:
    properties = login(protocol, mechanism) | {"ssl.ca.location": authority.certificate}
    file = tmp_path / "kafka.properties"
    file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    stream.send({"n": 1})
    said = stream.add("--brokers", stream.kafka.addresses[protocol], "--properties-file", file)
    assert stream.rows() == [{"n": 1}]
    assert Kafka.password not in said + all_that_is_shown(stream)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_wrong_password_is_explained_and_stays_secret(stream: Stream, mechanism: str) -> None:
    said = stream.refusal(*connection(stream.kafka, "SASL_PLAINTEXT", login("SASL_PLAINTEXT", mechanism, "wr0ng-w0rd")))
    assert "Check the user and the password" in said
    assert "wr0ng-w0rd" not in said + all_that_is_shown(stream)


def test_bad_properties_are_refused_by_name_alone(stream: Stream) -> None:
    for name in (
        "plugin.library.paths",
        "sasl.kerberos.kinit.cmd",
        "auto.offset.reset",
        "socket.timeout.ms",
        "no.such.property",
    ):
        said = stream.refusal("--property", f"{name}=t0p-s3cret")
        assert name in said
        assert "t0p-s3cret" not in said
    assert "security.protocol" in stream.refusal("--property", "sasl.password=t0p-s3cret")
    assert "t0p-s3cret" not in all_that_is_shown(stream)


def test_unreachable_brokers_are_named(stream: Stream) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        said = stream.refusal("--brokers", address)
    assert f"Cannot connect to Kafka at {address}" in said
    assert "refused" in said


def test_missing_topic_and_bad_pattern(stream: Stream) -> None:
    topic, typo = stream.new_topic("orders"), f"{stream.name}-ordres"
    assert f"There is no topic {typo}. Did you mean {topic}" in stream.refusal("--topics", typo)
    assert "not a valid regular expression" in stream.refusal("--topic-pattern", "orders(")


def test_every_compression_codec(stream: Stream) -> None:
    codecs = ["gzip", "lz4", "none", "snappy", "zstd"]
    for codec in codecs:
        producer = Producer(stream.kafka.client_settings() | {"compression.type": codec, "linger.ms": 100})
        for n in range(1000):
            producer.produce(stream.topic, json.dumps({"codec": codec, "n": n, "padding": "x" * 200}))
        assert producer.flush(60) == 0
    stream.add()
    stream.wait()
    counts = stream.sql("SELECT codec, count(), uniqExact(n) FROM events GROUP BY codec ORDER BY codec")
    assert counts.split("\n") == [f"{codec}\t1000\t1000" for codec in codecs]


def test_message_larger_than_any_fetch(stream: Stream) -> None:
    topic, limit = f"{stream.name}-large", 20 << 20
    stream.kafka.create_topic(topic, 2, {"max.message.bytes": str(limit)})
    large = random.Random(1).randbytes(5 << 20).hex()
    producer = Producer(stream.kafka.client_settings() | {"message.max.bytes": limit})
    for partition, value in (0, "a"), (1, "b"), (1, large), (1, "c"):
        producer.produce(topic, value, partition=partition)
    assert producer.flush(60) == 0
    stream.add("--topics", topic, "--format", "raw")
    assert sorted(row["value"] for row in stream.lake_rows()) == sorted(["a", "b", "c", large])


def test_broker_restart_is_waited_out(stream: Stream) -> None:
    kafka = stream.kafka
    stream.send(*({"n": n} for n in range(10)))
    stream.add(*connection(kafka, "SASL_PLAINTEXT", login("SASL_PLAINTEXT", "PLAIN")))
    stream.wait()
    kafka.stop(signal.SIGKILL)
    try:
        wait_until(lambda: stream.status()["state"] == "retrying", "the outage to show")
        assert "Cannot connect to Kafka" in stream.status()["error"]
        assert stream.forebay.attempt("wait", stream.name, "--timeout", "1").returncode != 0
    finally:
        kafka.start()
    stream.send(*({"n": n} for n in range(10, 20)))
    assert stream.rows() == [{"n": n} for n in range(20)]
    wait_until(lambda: stream.status()["state"] == "streaming", "the outage to end")
    assert stream.status()["notes"] == []
    assert Kafka.password not in all_that_is_shown(stream)
    assert "rdkafka#" not in stream.forebay.log()
