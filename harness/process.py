"""Child processes that cannot outlive this one, even if it is killed."""

import signal
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from harness.waiting import wait_until

type Process = subprocess.Popen[bytes]

# The kernel sends the parent-death signal when the forking *thread* ends, so one lasting thread does all forking.
_forker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="forker")


def spawn(
    command: Sequence[str | Path],
    *,
    if_orphaned: signal.Signals = signal.SIGKILL,
    account: Sequence[str] = (),
    **popen_options: Any,
) -> Process:
    """Starts `command` in a session of its own, so that Ctrl-C reaches only us and we choose the order of stopping.

    `account` holds setpriv's options for running as somebody else.
    """
    arguments = ["setpriv", *account, "--pdeathsig", if_orphaned.name, *command]
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "start_new_session": True} | popen_options
    return _forker.submit(lambda: subprocess.Popen(arguments, **options)).result()


def stop_process(process: Process, how: signal.Signals = signal.SIGTERM, patience: float = 30) -> int:
    """Signals `process` alone, and returns its exit code once it and its descendants are gone.

    Whatever is still there after `patience` seconds is killed, and that is raised as a TimeoutError.
    """
    if process.poll() is not None:
        return process.returncode
    root = psutil.Process(process.pid)
    family = [root, *root.children(recursive=True)]
    process.send_signal(how)
    try:
        wait_until(lambda: not _living(family), f"{process.args!r} and its children to end on {how.name}", patience)
    finally:
        for member in _living(family):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
    return process.returncode


def peak_rss(pid: int) -> int:
    """The most bytes that a running process has had resident."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024


def _living(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            # A zombie with threads left still holds its files and locks.
            if process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
                living.append(process)
    return living
