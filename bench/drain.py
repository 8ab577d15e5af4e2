"""The bare drain: how fast the source can be read when the bytes are thrown away."""

import os
import subprocess
from collections.abc import Sequence

from bench.checksum import Checksum, WrongResultError
from bench.measurement import Measurement, children_cpu, measure
from bench.source import output_of, start_client
from harness import PROGRAM, Database, Kafka, Postgres, spawn

DRAIN = "bare drain"
_CONNECTIONS = min(4, os.process_cpu_count() or 1)


def drain_tables(postgres: Postgres, source: Database, tables: Sequence[Checksum]) -> Measurement:
    """Binary COPY of every table, split by page over several connections."""
    shares: list[list[str]] = [[] for _ in range(_CONNECTIONS)]
    for table, *_ in tables:
        pages = source.value("SELECT pg_relation_size(%s) / current_setting('block_size')::int", table)
        for i, share in enumerate(shares):
            first, end = (pages * n // _CONNECTIONS for n in (i, i + 1))
            share.append(f"SELECT * FROM {table} WHERE ctid >= '({first},0)' AND ctid < '({end},0)'")
    return _drain(postgres, source, shares, sum(table.rows for table in tables))


def create_slot(source: Database) -> None:
    source.execute("CREATE PUBLICATION drain FOR ALL TABLES")
    source.execute("SELECT pg_create_logical_replication_slot('drain', 'pgoutput')")


def drain_slot(postgres: Postgres, source: Database, changes: int) -> Measurement:
    """The whole backlog in one binary COPY, which spares the server a socket write for each message."""
    options = "'proto_version', '1', 'publication_names', 'drain', 'binary', 'true'"
    query = f"SELECT data FROM pg_logical_slot_peek_binary_changes('drain', NULL, NULL, {options})"
    return _drain(postgres, source, [[query]], changes)


def drain_topic(kafka: Kafka, topic: str, messages: int) -> Measurement:
    def work() -> None:
        command = [str(PROGRAM.with_name("kafka_drain")), kafka.brokers, topic, str(kafka.topics()[topic])]
        read = int(output_of(spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)).split()[-1])
        if read != messages:
            raise WrongResultError(f"The {DRAIN} read {read:,} messages, but there are {messages:,}.")

    return measure(kafka, children_cpu, work)


def _drain(postgres: Postgres, source: Database, shares: Sequence[Sequence[str]], at_least: int) -> Measurement:
    """Runs each share of the queries on a connection of its own."""

    def work() -> None:
        clients = [
            start_client(
                "psql", source, "-X", *(rf"--command=\copy ({query}) TO /dev/null (FORMAT binary)" for query in share)
            )
            for share in shares
        ]
        rows = sum(int(line.removeprefix("COPY ")) for client in clients for line in output_of(client).splitlines())
        if rows < at_least:
            raise WrongResultError(f"The {DRAIN} read {rows:,} rows, but there are at least {at_least:,}.")

    return measure(postgres, children_cpu, work)
