"""The shop's write load."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from demo.clicks import Clicks
from harness import Database

_PAUSE_SECONDS = 0.01


@contextmanager
def trading(shop: Database, clicks: Clicks) -> Iterator[None]:
    """Changes orders and sends clicks in the background. Leaving it raises whatever ended the load early."""
    stop = threading.Event()

    def trade() -> None:
        with shop.connect() as connection:
            while not stop.wait(_PAUSE_SECONDS):
                connection.execute("CALL trade()")
                clicks.send(20)

    with ThreadPoolExecutor(1) as pool:
        trader = pool.submit(trade)
        try:
            yield
        finally:
            stop.set()
        trader.result()
