"""Old changes that are delivered a second time never outrank newer ones."""

import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

from harness import Forebay
from mirror import Mirror
from relay import Relay

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
INSERT, DELETE, INSERT_AGAIN = "INSERT INTO t VALUES (1, 'old')", "DELETE FROM t", "INSERT INTO t VALUES (1, 'new')"


def test_replayed_delete_from_a_rewound_slot_keeps_the_row(lone_mirror):
    mirror = lone_mirror
    mirror.start(TABLE)
    slot = mirror.status()["slot"]
    mirror.source.rows("SELECT pg_copy_logical_replication_slot(%s, 'earlier')", slot)
    with mirror.without_copying():
        mirror.follow("t", INSERT, DELETE, INSERT_AGAIN)
        mirror.forebay.kill()
        mirror.drop_slot(slot)
        mirror.source.rows("SELECT pg_copy_logical_replication_slot('earlier', %s)", slot)
        mirror.forebay.start()
        mirror.follow("t", "INSERT INTO t VALUES (2, 'later')")


def test_replayed_delete_sent_to_clickhouse_again_keeps_the_row(forebay, database):
    """One Forebay's engine stands in for a user's own ClickHouse, so that a relay can record the other's inserts."""
    clickhouse = urlsplit(forebay.sql_url)
    with (
        Relay(clickhouse.port) as relay,
        Forebay(options=["--clickhouse", f"http://admin:{forebay.password}@127.0.0.1:{relay.port}"]) as writer,
        Mirror(writer, database, reader=forebay) as mirror,
    ):
        mirror.start(TABLE)
        relay.requests.clear()
        mirror.follow("t", INSERT, DELETE)
        inserts = [request for request in relay.requests if b"INSERT" in request]
        assert len(inserts) >= 2
        mirror.follow("t", INSERT_AGAIN)
        for request in inserts:
            with socket.create_connection((clickhouse.hostname, clickhouse.port)) as connection:
                connection.sendall(request)
                with HTTPResponse(connection) as response:
                    response.begin()
                    assert response.status == 200, response.read()
        mirror.check("t")
        assert mirror.sql("SELECT v FROM t") == "new"
        assert forebay.password not in writer.log() + str(writer.status())
