"""Each worker shares one PostgreSQL cluster and one Forebay. Each test has its own database and mirror."""

import itertools
from collections.abc import Iterator

import pytest

from harness import Database, Forebay, Postgres

# Nothing here cuts the power, so the source need not wait for the disk.
FAST = {"fsync": "off"}

_serial = itertools.count(1)


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres(settings=FAST) as server:
        yield server


@pytest.fixture(scope="session")
def forebay() -> Iterator[Forebay]:
    with Forebay() as server:
        yield server


@pytest.fixture
def database(postgres: Postgres) -> Iterator[Database]:
    name = f"db{next(_serial)}"
    yield postgres.create_database(name)
    postgres.drop_database(name)
