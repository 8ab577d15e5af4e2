"""Measures Forebay beside its peer and the bare drain. Exits with 1 if any result differs from PostgreSQL's."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import lag, report, throughput
from bench.checksum import WrongResultError
from bench.contender import Contender, ForebayContender
from bench.peer import LAG_TUNINGS, THROUGHPUT_TUNINGS, Peer, Tuning
from bench.report import Contest
from bench.source import SETTINGS
from bench.throughput import CATCH_UP, COPY, Entrants
from bench.workloads import ORDERS, WORKLOADS, Workload
from harness import PROGRAM, Database, Postgres

PARTS = [*WORKLOADS, "lag", "memory"]
SMALLEST_SCALE = 0.001


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__, suggest_on_error=True)
    add = parser.add_argument
    add("parts", nargs="*", choices=PARTS, help="default: all; memory is orders again, at ten times the size")
    add("--scale", type=float, default=1, help="multiplies the rows and the backlog")
    add("--repeat", type=int, default=1, help="runs of each part but memory; the median counts")
    add("--lag-seconds", type=int, default=20, help="how long each contender's lag is sampled")
    add("--copy-only", action="store_true", help="skip the backlog")
    add("--no-peer", action="store_true")
    add("--no-drain", action="store_true")
    add("--no-forebay", action="store_true")
    add("--keep", type=Path, metavar="FOLDER", help="keep PostgreSQL's files here, and reuse what is already loaded")
    options = parser.parse_args()
    options.parts = options.parts or PARTS
    if not SMALLEST_SCALE <= options.scale <= 100:
        parser.error(f"--scale must be between {SMALLEST_SCALE} and 100")
    if min(options.repeat, options.lag_seconds) < 1:
        parser.error("--repeat and --lag-seconds must be at least 1")
    if not options.no_forebay and not PROGRAM.exists():
        parser.error(f"{PROGRAM} does not exist. Run `make build`.")
    return options


def entrants(options: argparse.Namespace, tunings: Sequence[Tuning]) -> Entrants:
    def create(source: Database) -> Iterator[Contender]:
        if not options.no_forebay:
            yield ForebayContender(source)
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
        for phase, name, run in throughput.run(
            postgres, workload, field, catch_up=CATCH_UP in contests, with_drain=with_drain
        ):
            contests[phase].add(name, run)
    return list(contests.values())


def run_lag(postgres: Postgres, options: argparse.Namespace) -> Contest:
    contest = Contest(f"p90 lag at {lag.RATE} pgbench transactions/s", target=4)
    for _ in range(options.repeat):
        for name, run in lag.run(postgres, entrants(options, LAG_TUNINGS), options.lag_seconds):
            contest.add(name, run)
    return contest


def run_parts(options: argparse.Namespace) -> None:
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
    report.print_figures(contests + tenfold)
    print(*report.speed_verdicts(contests), *report.memory_verdicts(contests, tenfold), sep="\n")


def main() -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        run_parts(parse_options())
    except WrongResultError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")


if __name__ == "__main__":
    main()
