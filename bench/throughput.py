"""The first copy, and catching up a backlog."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from bench import checksum, drain
from bench.checksum import Checksum
from bench.contender import Mirroring
from bench.measurement import Measurement, measure
from bench.source import churn, fresh_database, load
from bench.workloads import Workload
from harness import Database, Postgres

COPY = "first copy"
CATCH_UP = "catch-up"

type Entrants = Callable[[Database], Iterator[Mirroring]]


def run(
    postgres: Postgres, workload: Workload, entrants: Entrants, *, catch_up: bool, with_drain: bool
) -> Iterator[tuple[str, str, Measurement]]:
    """Yields a phase, a contender's name and its figures.

    Each contender copies the same database in turn and is stopped. Then one backlog is written, and each is started
    again in turn.
    """
    template, loaded = load(postgres, workload)
    with fresh_database(postgres, template) as source, ExitStack() as stack:
        contenders: Sequence[Mirroring] = [stack.enter_context(closing(each)) for each in entrants(source)]
        if with_drain:
            yield COPY, drain.DRAIN, drain.drain_tables(postgres, source, loaded)
        for contender in contenders:
            yield COPY, contender.name, _copy(postgres, contender, workload, loaded)
        if not catch_up:
            return

        drain.create_slot(source)
        churn(source, workload)
        churned = checksum.compute(source, workload.tables)
        if with_drain:
            yield CATCH_UP, drain.DRAIN, drain.drain_slot(postgres, source, workload.changes)
        for contender in contenders:
            yield CATCH_UP, contender.name, _catch_up(postgres, contender, workload, churned)


def _copy(postgres: Postgres, contender: Mirroring, workload: Workload, expected: list[Checksum]) -> Measurement:
    """The clock starts with the process already up."""

    def work() -> None:
        contender.mirror(workload.tables)
        contender.await_rows(workload.loaded)

    contender.start()
    return contender.finish(measure(postgres, contender.cpu, work), expected)


def _catch_up(postgres: Postgres, contender: Mirroring, workload: Workload, expected: list[Checksum]) -> Measurement:
    """The clock includes starting the process, because a contender may begin to read before it answers."""

    def work() -> None:
        contender.start()
        contender.await_rows(workload.churned)

    return contender.finish(measure(postgres, contender.cpu, work), expected)
