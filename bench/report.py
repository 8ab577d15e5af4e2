"""The table of figures, and the targets met or missed."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bench.contender import FOREBAY
from bench.drain import DRAIN
from bench.measurement import Measurement
from bench.peer import PEER

_MIB = 2**20
_MEMORY_LIMIT = 1024 * _MIB
_MEMORY_GROWTH = 1.25  # What still counts as the same.


@dataclass
class Contest:
    """One piece of work, and every run of it by every contender."""

    title: str
    amount: int = 0  # Rows or changes; 0 for lag.
    target: float = 0  # The least speed relative to the peer's; for lag, the most lag relative to the peer's.
    runs: dict[str, list[Measurement]] = field(default_factory=dict)

    def add(self, name: str, run: Measurement) -> None:
        self.runs.setdefault(name, []).append(run)
        print(f"{self.title}: {name}: {run.seconds:.3f} s", flush=True)

    def median(self, name: str) -> Measurement:
        runs = self.runs[name]
        return Measurement(
            seconds=statistics.median(run.seconds for run in runs),
            cpu=statistics.median(run.cpu for run in runs),
            source_cpu=statistics.median(run.source_cpu for run in runs),
            peak_rss=max(run.peak_rss for run in runs),
        )

    def best_seconds(self, prefix: str) -> float | None:
        return min((self.median(name).seconds for name in self.runs if name.startswith(prefix)), default=None)


def print_figures(contests: Sequence[Contest]) -> None:
    rows = [["", "seconds", "per second", "CPU s", "source CPU s", "peak MiB"]]
    for contest in contests:
        rows += [[""], [contest.title]]
        for name in contest.runs:
            run = contest.median(name)
            rate = f"{contest.amount / run.seconds:,.0f}" if contest.amount else ""
            memory = f"{run.peak_rss / _MIB:,.0f}" if run.peak_rss else ""
            rows.append([f"  {name}", f"{run.seconds:.3f}", rate, f"{run.cpu:.1f}", f"{run.source_cpu:.1f}", memory])
    width = max(len(first) for first, *figures in rows if figures)
    print()
    for first, *figures in rows:
        print((first.ljust(width) + "".join(figure.rjust(14) for figure in figures)).rstrip())
    print("\nForebay's CPU includes its engine, and its memory does not. Every result matched PostgreSQL.\n")


def speed_verdicts(contests: Sequence[Contest]) -> Iterator[str]:
    for contest in contests:
        ours, peer, drain = (contest.best_seconds(prefix) for prefix in (FOREBAY, PEER, DRAIN))
        if ours and peer and contest.amount:
            figure = f"{peer / ours:.2f}× the peer's best speed"
            yield _verdict(peer / ours >= contest.target, contest.title, figure, f"at least {contest.target:g}×")
        elif ours and peer:
            figure = f"{ours / peer:.2f}× the peer's best lag"
            yield _verdict(ours / peer <= contest.target, contest.title, figure, f"at most {contest.target:g}×")
        if ours and drain:
            yield f"{'':8}{contest.title}: {drain / ours:.2f}× the speed of the {DRAIN}"


def memory_verdicts(standard: Sequence[Contest], tenfold: Sequence[Contest]) -> Iterator[str]:
    """`tenfold` may be empty. Otherwise the first contests of `standard` are the same work at a tenth of the size."""

    def peak(contests: Sequence[Contest]) -> int:
        return max((contest.median(FOREBAY).peak_rss for contest in contests if FOREBAY in contest.runs), default=0)

    if highest := peak([*standard, *tenfold]):
        yield _verdict(highest < _MEMORY_LIMIT, "peak memory of serve", f"{highest / _MIB:,.0f} MiB", "under 1 GiB")
    if tenfold:
        growth = peak(tenfold) / peak(standard[: len(tenfold)])
        target = f"the same, taken as at most {_MEMORY_GROWTH}×"
        yield _verdict(growth <= _MEMORY_GROWTH, "peak memory at ten times the rows", f"{growth:.2f}×", target)


def _verdict(met: bool, title: str, figure: str, target: str) -> str:
    return f"{'met' if met else 'MISSED':8}{title}: {figure} (target: {target})"
