"""The parts that mirror PostgreSQL."""

import argparse
import os
from collections.abc import Iterator, Sequence

from bench import lag, report, throughput
from bench.contender import ForebayMirroring, Mirroring
from bench.peer import LAG_TUNINGS, THROUGHPUT_TUNINGS, Peer, Tuning
from bench.report import Contest, Results
from bench.source import SETTINGS
from bench.throughput import CATCH_UP, COPY, Entrants
from bench.workloads import ORDERS, WORKLOADS, Workload
from harness import Database, Postgres

PARTS = [*WORKLOADS, "lag", "memory"]


def entrants(options: argparse.Namespace, tunings: Sequence[Tuning]) -> Entrants:
    def create(source: Database) -> Iterator[Mirroring]:
        if not options.no_forebay:
            yield ForebayMirroring(source)
        if not options.no_peer:
            yield from (Peer(source, tuning) for tuning in tunings)

    return create


def run_throughput(
    postgres: Postgres, workload: Workload, options: argparse.Namespace, *, forebay_once: bool = False
) -> list[Contest]:
    contests = {COPY: Contest(f"{workload.name}, {COPY} of {workload.rows:,} rows", workload.rows, target=1.5)}
    if not options.copy_only:
        title = f"{workload.name}, {CATCH_UP} of {workload.changes:,} changes"
        contests[CATCH_UP] = Contest(title, workload.changes, target=2)
    field = entrants(options, [] if forebay_once else THROUGHPUT_TUNINGS)
    with_drain = not (forebay_once or options.no_drain)
    for _ in range(1 if forebay_once else options.repeat):
        for phase, name, figures in throughput.run(
            postgres, workload, field, catch_up=CATCH_UP in contests, with_drain=with_drain
        ):
            contests[phase].add(name, figures)
    return list(contests.values())


def run_lag(postgres: Postgres, options: argparse.Namespace) -> Contest:
    contest = Contest(f"p90 lag at {lag.RATE} pgbench transactions/s", target=4)
    for _ in range(options.repeat):
        for name, figures in lag.run(postgres, entrants(options, LAG_TUNINGS), options.lag_seconds):
            contest.add(name, figures)
    return contest


def run(options: argparse.Namespace) -> Results:
    with_memory = "memory" in options.parts and not options.no_forebay
    contests: list[Contest] = []
    tenfold: list[Contest] = []
    with Postgres(folder=options.keep, settings=SETTINGS) as postgres:
        print(f"PostgreSQL {postgres.version} with fsync on, and {os.process_cpu_count()} cores for everything")
        for workload in WORKLOADS.values():
            selected = workload.name in options.parts
            if selected or (with_memory and workload is ORDERS):
                contests += run_throughput(postgres, workload.scaled(options.scale), options, forebay_once=not selected)
        if "lag" in options.parts:
            contests.append(run_lag(postgres, options))
        if with_memory:
            tenfold = run_throughput(postgres, ORDERS.scaled(options.scale * 10), options, forebay_once=True)
    return contests + tenfold, [*report.speed_verdicts(contests), *report.memory_verdicts(contests, tenfold)]
