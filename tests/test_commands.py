"""The command line, in pipes and on a terminal."""

import json
import re
import subprocess

import pytest

from harness import PROGRAM
from terminal import Terminal

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'one'), (2, NULL)"
UP, END_OF_INPUT = "\x1b[A", "\x04"


def test_sql_prints_tsv_in_a_pipe_and_other_formats_when_asked(mirror):
    mirror.start(TABLE)
    query = f"SELECT * FROM {mirror.name}.t ORDER BY id"
    assert mirror.forebay.run("sql", query) == "1\tone\n2\t\\N\n"
    lines = mirror.forebay.run("sql", query, "--format", "JSONEachRow").splitlines()
    assert [json.loads(line) for line in lines] == [{"id": 1, "v": "one"}, {"id": 2, "v": None}]


@pytest.mark.parametrize(
    "command",
    [
        ["sql", "SELECT * FROM missing"],
        ["wait", "missing"],
        ["mirror", "remove", "missing"],
        ["table", "drop", "missing.t"],
    ],
    ids=lambda command: command[0],
)
def test_failure_names_the_thing_on_stderr(forebay, command):
    result = forebay.attempt(*command)
    assert result.returncode != 0
    assert "missing" in result.stderr
    assert result.stdout == ""


def test_server_is_found_through_the_environment_with_nothing_activated(forebay, tmp_path):
    def status(data):
        return subprocess.run(
            [PROGRAM, "status", "--json"], env={"FOREBAY_DATA": data}, capture_output=True, check=False
        )

    assert json.loads(status(forebay.data).stdout)["engine"]["pid"] == forebay.engine_pid()
    no_server = status(tmp_path)
    assert no_server.returncode != 0
    assert b"forebay serve" in no_server.stderr


def test_status_and_lists_describe_a_mirror(mirror):
    mirror.start(TABLE)
    before = mirror.source.value("SELECT pg_current_wal_lsn()::text")
    mirror.follow("t", "DELETE FROM t WHERE id = 2")
    run = mirror.forebay.run
    [status] = [entry for entry in json.loads(run("status", "--json"))["mirrors"] if entry["name"] == mirror.name]
    assert status["state"] == "streaming"
    assert mirror.source.name in status["source"]
    assert mirror.source.value("SELECT %s::pg_lsn > %s::pg_lsn", status["position"], before)
    [table] = status["tables"]
    assert table | {"name": f"{mirror.name}.t", "source": "public.t", "state": "streaming", "stale": False} == table
    for command in (["status"], ["mirror", "list"], ["table", "list"]):
        assert mirror.name in run(*command)
        assert mirror.name in str(json.loads(run(*command, "--json")))


def test_table_is_dropped_only_once_no_mirror_feeds_it(mirror):
    mirror.start(TABLE)
    forebay, table = mirror.forebay, f"{mirror.name}.t"
    assert forebay.attempt("table", "drop", table).returncode != 0
    mirror.check("t")
    forebay.run("mirror", "remove", mirror.name)
    forebay.run("table", "drop", table)
    assert not mirror.in_sql("t")
    assert table not in forebay.run("table", "list")


def test_sql_prints_a_table_on_a_terminal(forebay, tmp_path):
    with Terminal(forebay.command("sql", "SELECT 6 * 7 AS answer"), tmp_path) as terminal:
        code, output = terminal.finish()
    assert code == 0
    assert "answer" in output
    assert re.search(r"[│|].*42.*[│|]", output)


def test_sql_without_a_query_is_a_shell_with_history_that_outlives_errors(forebay, tmp_path):
    with Terminal(forebay.command("sql"), tmp_path) as terminal:
        terminal.type("SELECT no_such_column;\r")
        terminal.expect("UNKNOWN_IDENTIFIER")
        terminal.type("SELECT 111 * 7;\r")
        terminal.expect("777")
        terminal.type(f"{UP}\r")
        terminal.expect("777")
        terminal.type(END_OF_INPUT)
        assert terminal.finish()[0] == 0


def test_wait_draws_progress_only_on_a_terminal(relay, mirror, tmp_path):
    mirror.source.execute("""
        CREATE TABLE t (id int PRIMARY KEY, v text);
        INSERT INTO t SELECT g, 'row ' || g || '.' FROM generate_series(1, 200000) g; ANALYZE t""")
    relay.hold_at("row 190000.")
    mirror.add(url=relay.url(mirror.source))
    relay.wait_until_holding()

    piped = mirror.forebay.attempt("wait", mirror.name, "--timeout", "1")
    assert piped.returncode != 0
    assert mirror.name in piped.stderr
    assert "\x1b" not in piped.stdout + piped.stderr
    assert "rows/s" not in piped.stdout

    with Terminal(mirror.forebay.command("wait", mirror.name), tmp_path) as terminal:
        terminal.expect("rows/s")
        relay.release()
        assert terminal.finish()[0] == 0
    mirror.compare("t")


def test_semicolons_in_inserted_rows_are_data(forebay):
    script = "CREATE TABLE default.notes (v String) ENGINE = Memory; INSERT INTO default.notes FORMAT TSV\na;b\nc;\n"
    assert forebay.attempt("sql", stdin=script).returncode == 0
    assert forebay.run("sql", "SELECT v FROM default.notes ORDER BY v; DROP TABLE default.notes") == "a;b\nc;\n"
