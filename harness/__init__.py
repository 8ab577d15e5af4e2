"""Real PostgreSQL, Kafka and Forebay servers, started and stopped for the tests, the demo and the benchmark."""

from harness.forebay import CommandError, Forebay
from harness.http import HttpClient, HttpError
from harness.kafka import Kafka
from harness.layout import PROGRAM, ROOT, java_command
from harness.postgres import Database, Postgres
from harness.process import spawn, stop_process
from harness.registry import Registry, frame
from harness.tls import CertificateAuthority
from harness.waiting import wait_until

__all__ = [
    "PROGRAM",
    "ROOT",
    "CertificateAuthority",
    "CommandError",
    "Database",
    "Forebay",
    "HttpClient",
    "HttpError",
    "Kafka",
    "Postgres",
    "Registry",
    "frame",
    "java_command",
    "spawn",
    "stop_process",
    "wait_until",
]
