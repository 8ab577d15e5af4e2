"""A seeded write load in which a lost, doubled or reordered change shows."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

import psycopg

from harness import Database, wait_until
from mirror import large_text

TABLES = ("accounts", "entries", "cards")


def schema(accounts: int = 2000) -> str:
    """Balances always sum to 0. `entries` has no key, so that a change applied twice leaves two rows."""
    return f"""
        CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL, terms text);
        INSERT INTO accounts
            SELECT id, 0, CASE WHEN id <= 10 THEN {large_text("id")} ELSE md5(id::text) END
            FROM generate_series(1, {accounts}) id;
        CREATE TABLE entries (account int, amount int);
        ALTER TABLE entries REPLICA IDENTITY FULL;
        CREATE TABLE cards (id bigserial PRIMARY KEY, account int)"""


class Load:
    """Writes from a thread for the length of a `with` block, and carries on through outages of the source."""

    def __init__(self, source: Database, seed: int = 0) -> None:
        self._source = source
        self._random = random.Random(seed)
        self._accounts = source.value("SELECT count(*) FROM accounts")
        self._transactions = 0
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1)
        self._writer = self._thread.submit(self._write)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self._writer.result()

    def advance(self, transactions: int) -> None:
        """Returns once this many more transactions have ended."""
        goal = self._transactions + transactions
        wait_until(lambda: self._transactions >= goal or self._writer.done(), "the load to advance", interval=0.002)

    def _write(self) -> None:
        while not self._stopping.wait(0.02):
            with suppress(psycopg.OperationalError), self._source.connect() as connection:
                while not self._stopping.wait(0.002):
                    connection.execute(self._transaction())
                    self._transactions += 1

    def _transaction(self) -> str:
        draw = self._random.randint
        payer, payee, amount = draw(1, 20), draw(1, self._accounts), draw(1, 3)
        extra = self._random.choice(
            [
                f"INSERT INTO cards (account) SELECT {payer} FROM generate_series(1, {draw(1, 20)})",
                f"UPDATE cards SET id = DEFAULT WHERE id = (SELECT min(id) FROM cards WHERE account = {payer})",
                f"DELETE FROM cards WHERE account = {payer} AND id % 3 = 0",
                f"DELETE FROM entries WHERE ctid = (SELECT ctid FROM entries WHERE account = {payer} LIMIT 1)",
                "SAVEPOINT s; DELETE FROM cards WHERE id % 50 = 0; ROLLBACK TO s",
            ]
        )
        return f"""
            BEGIN;
            UPDATE accounts SET balance = balance - {amount} WHERE id = {payer};
            INSERT INTO entries VALUES ({payer}, {amount});
            {extra};
            UPDATE accounts SET balance = balance + {amount} WHERE id = {payee};
            {"ROLLBACK" if draw(1, 20) == 1 else "COMMIT"}"""
