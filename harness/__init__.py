"""Real PostgreSQL servers and a real Forebay, started and stopped for the tests, the demo and the benchmark."""

from harness.forebay import CommandError, Forebay
from harness.http import HttpClient, HttpError
from harness.layout import PROGRAM, ROOT
from harness.postgres import Database, Postgres
from harness.process import spawn, stop_process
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
    "Postgres",
    "spawn",
    "stop_process",
    "wait_until",
]
