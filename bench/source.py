"""The PostgreSQL side: loading a workload once, and handing out fresh copies of it."""

import hashlib
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import checksum
from bench.checksum import Checksum
from bench.workloads import Workload
from harness import Database, Postgres, spawn
from harness.layout import TOOLS
from harness.process import Process

# Durability is PostgreSQL's default. Upkeep is put off, so that it cannot fall into one contender's time.
SETTINGS = {"autovacuum": "off", "checkpoint_timeout": "1d", "max_wal_size": "16GB", "maintenance_work_mem": "512MB"}
_RUN = "run"


def start_client(program: str, source: Database, *arguments: str | Path) -> Process:
    """Starts psql or pgbench."""
    environment = {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(source.port),
        "PGDATABASE": source.name,
        "PGUSER": source.user,
        "PGPASSWORD": source.password,
        "PGCLIENTENCODING": "UTF8",
        "PATH": "/usr/bin:/bin",
    }
    return spawn([TOOLS / program, *arguments], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def output_of(client: Process) -> str:
    output = client.communicate()[0].decode(errors="replace")
    if client.returncode != 0:
        raise RuntimeError(f"A client of the source exited with {client.returncode}:\n{output}")
    return output


@contextmanager
def fresh_database(postgres: Postgres, template: str = "template0") -> Iterator[Database]:
    _drop_if_present(postgres, _RUN)
    postgres.database().execute(f"CREATE DATABASE {_RUN} TEMPLATE {template} STRATEGY file_copy")
    yield postgres.database(_RUN)
    postgres.drop_database(_RUN)


def load(postgres: Postgres, workload: Workload) -> tuple[str, list[Checksum]]:
    """Returns a template database that holds the workload, and its checksums. One from an earlier run is reused."""
    name = f"{workload.name}_{workload.rows}"
    recipe = hashlib.sha256(workload.script.read_bytes() + Path(checksum.__file__).read_bytes()).hexdigest()
    admin = postgres.database()
    # The comment is written last, so a database that has it is whole.
    for (comment,) in admin.rows(
        "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s", name
    ):
        if comment and (kept := json.loads(comment))["recipe"] == recipe:
            return name, [Checksum(*fields) for fields in kept["checksums"]]

    print(f"Loading {workload.rows:,} rows of {workload.name}", flush=True)
    _drop_if_present(postgres, name)
    source = postgres.create_database(name)
    variables = ("-v", "ON_ERROR_STOP=1", "-v", f"rows={workload.rows}")
    output_of(start_client("psql", source, "-X", *variables, "-f", workload.script))
    source.execute("VACUUM (FREEZE, ANALYZE)")
    checksums = checksum.compute(source, workload.tables)
    admin.execute(f"COMMENT ON DATABASE {name} IS $json${json.dumps({'recipe': recipe, 'checksums': checksums})}$json$")
    return name, checksums


def churn(source: Database, workload: Workload) -> None:
    source.execute("SET synchronous_commit = off", f"CALL churn({workload.rows}, {workload.changes})", "CHECKPOINT")


def _drop_if_present(postgres: Postgres, name: str) -> None:
    if postgres.database().rows("SELECT FROM pg_database WHERE datname = %s", name):
        postgres.drop_database(name)
