"""Each worker shares one PostgreSQL cluster and one Forebay. Each test has its own database and mirror."""

import itertools
import sqlite3  # noqa: F401 (it needs the environment's libstdc++, so it must come before pyarrow loads the system's)
from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("mirror")

from harness import Database, Forebay, Postgres  # noqa: E402
from mirror import SOURCE_SETTINGS, Mirror  # noqa: E402
from relay import Relay  # noqa: E402

_serial = itertools.count(1)


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres(settings=SOURCE_SETTINGS) as server:
        yield server


@pytest.fixture(scope="session")
def shared_forebay() -> Iterator[Forebay]:
    with Forebay() as server:
        yield server


@pytest.fixture
def forebay(shared_forebay: Forebay) -> Forebay:
    """Started again if an earlier test brought it down, so that one fault fails one test."""
    if not shared_forebay.running:
        shared_forebay.start()
    return shared_forebay


@pytest.fixture
def database(postgres: Postgres, request: pytest.FixtureRequest) -> Iterator[Database]:
    """An indirect parameter chooses its encoding."""
    name = f"db{next(_serial)}"
    yield postgres.create_database(name, getattr(request, "param", None))
    postgres.drop_database(name)


@pytest.fixture
def relay(postgres: Postgres) -> Iterator[Relay]:
    """In front of the shared cluster. Name it before the mirror, so that it outlasts it."""
    with Relay(postgres.port) as running:
        yield running


@pytest.fixture
def mirror(forebay: Forebay, database: Database) -> Iterator[Mirror]:
    """Not added yet."""
    with Mirror(forebay, database) as made:
        yield made


@pytest.fixture
def lone_mirror(database: Database) -> Iterator[Mirror]:
    """On a Forebay of its own, which the test may stop and damage."""
    with Forebay() as server, Mirror(server, database) as made:
        yield made


@pytest.fixture(params=["copy", "stream"])
def path(request: pytest.FixtureRequest) -> str:
    """The way by which rows arrive, for Mirror.load."""
    return request.param
