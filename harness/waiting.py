"""Polling with a deadline."""

import time
from collections.abc import Callable


def wait_until[T](probe: Callable[[], T | None], what: str, timeout: float = 60, interval: float = 0.02) -> T:
    """Returns the first true result of `probe`. `what` completes "waiting for …" in the TimeoutError."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up after {timeout:g} s of waiting for {what}.")
        time.sleep(interval)
    return result
