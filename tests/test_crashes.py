"""Killing or damaging either of Forebay's processes loses nothing and doubles nothing."""

import os
import random
import shutil
import signal

import pytest

import bank
from harness import wait_until


def kill_engine(forebay):
    pid = forebay.engine_pid()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: forebay.engine_pid() != pid, "a new engine")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_kill_9_of_either_process_under_load(lone_mirror, seed):
    mirror, forebay, rng = lone_mirror, lone_mirror.forebay, random.Random(seed)
    mirror.start(bank.schema())
    with mirror.without_copying():
        with bank.Load(mirror.source, seed) as load:
            for victim in rng.sample(["serve", "engine"] * 4, 8):
                load.advance(rng.randint(1, 150))
                if victim == "engine":
                    kill_engine(forebay)
                else:
                    forebay.kill()
                    forebay.start()
        mirror.check(*bank.TABLES)


@pytest.mark.parametrize("seed", [1, 2])
def test_kill_9_from_the_moment_of_adding(lone_mirror, seed):
    mirror, rng = lone_mirror, random.Random(seed)
    mirror.source.execute(bank.schema(accounts=100_000))
    with bank.Load(mirror.source, seed) as load:
        mirror.add()
        for _ in range(5):
            load.advance(rng.randint(0, 40))
            mirror.forebay.kill()
            mirror.forebay.start()
    mirror.check(*bank.TABLES)
    lasting_slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND NOT temporary"
    assert mirror.source.value(lasting_slots) == 1


def test_slot_and_lake_advance_while_the_engine_is_frozen(lone_mirror):
    mirror = lone_mirror
    mirror.start(bank.schema())
    engine = mirror.forebay.engine_pid()
    os.kill(engine, signal.SIGSTOP)
    try:
        for _ in range(2):
            with bank.Load(mirror.source) as load:
                load.advance(100)
            mirror.source.execute("INSERT INTO cards (id) SELECT least(min(id), 0) - 1 FROM cards")
            end = mirror.source.value("SELECT pg_current_wal_flush_lsn()::text")
            wait_until(lambda end=end: mirror.slot_reached(end), "the slot to advance")
        assert len(mirror.lake_rows("cards").values) == mirror.source.value("SELECT count(*) FROM cards")
        assert mirror.forebay.attempt("wait", mirror.name, "--timeout", "1").returncode != 0
    finally:
        os.kill(engine, signal.SIGCONT)
    mirror.check(*bank.TABLES)


@pytest.mark.parametrize("when", ["stopped", "running", "running, then killed"])
def test_deleted_engine_directory_is_rebuilt_from_the_lake(lone_mirror, when):
    mirror, forebay = lone_mirror, lone_mirror.forebay
    mirror.start(bank.schema(), "CREATE TABLE quiet (id int PRIMARY KEY); INSERT INTO quiet VALUES (1)")
    assert mirror.copies() > 0, "the count of copies must be able to see one"
    with bank.Load(mirror.source) as load:
        load.advance(200)
    mirror.wait()
    with mirror.without_copying():
        if when == "stopped":
            forebay.stop()
        shutil.rmtree(
            forebay.data / "engine", ignore_errors=when != "stopped"
        )  # A running engine adds files meanwhile.
        if when == "stopped":
            forebay.start()
        elif when == "running, then killed":
            kill_engine(forebay)
        mirror.source.execute("UPDATE accounts SET balance = -balance WHERE id < 100")
        mirror.check("quiet", *bank.TABLES)


def test_sigterm_exits_cleanly_and_the_next_start_resumes(lone_mirror):
    mirror = lone_mirror
    mirror.start(bank.schema())
    password = mirror.forebay.password
    with mirror.without_copying():
        with bank.Load(mirror.source) as load:
            load.advance(50)
            assert mirror.forebay.stop() == 0
            load.advance(50)
            mirror.forebay.start()
        mirror.check(*bank.TABLES)
    assert mirror.forebay.password == password


def test_second_server_on_one_directory_is_refused(forebay):
    second = forebay.attempt("serve", "--listen", "127.0.0.1:0", "--sql-listen", "127.0.0.1:0", timeout=60)
    assert second.returncode != 0
    assert str(forebay.data) in second.stderr
    assert forebay.run("sql", "SELECT 1") == "1\n"
