"""`mirror add` names each problem of a source, and the fix that it prints really works."""

import socket
from dataclasses import replace

import pytest

from harness import CertificateAuthority, Postgres
from mirror import SOURCE_SETTINGS, Mirror, large_text, printed_fixes

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"


def apply_fixes(mirror, message):
    fixes = printed_fixes(message)
    assert fixes, message
    mirror.source.execute(*fixes)


def assert_mirrors(mirror, *options, url=None):
    mirror.add(*options, url=url)
    mirror.check("t")
    mirror.follow("t", "UPDATE t SET id = id + 1")


def replication_objects(source):
    return source.rows("""
        SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
        UNION ALL SELECT pubname FROM pg_publication ORDER BY 1""")


def test_unreachable_server_is_named(mirror):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        port = unlistening.getsockname()[1]
        assert str(port) in mirror.refusal(url=replace(mirror.source, port=port).url())


def test_wrong_password_database_or_url_is_named(mirror):
    assert "password" in mirror.refusal(url=replace(mirror.source, password="wrong").url())
    assert "no_such_database" in mirror.refusal(url=replace(mirror.source, name="no_such_database").url())
    assert "no_such_option" in mirror.refusal(url=mirror.source.url(no_such_option="1"))


def test_tls_demanded_of_a_server_without_it(mirror):
    assert "sslmode" in mirror.refusal(url=mirror.source.url(sslmode="require"))


def test_private_ca_with_verify_full(forebay, tmp_path):
    authority, stranger = CertificateAuthority(tmp_path / "ours"), CertificateAuthority(tmp_path / "theirs")
    with Postgres(settings=SOURCE_SETTINGS, tls=authority) as server, Mirror(forebay, server.database()) as mirror:
        source = mirror.source
        source.execute(TABLE)
        assert "sslrootcert" in mirror.refusal(url=source.url(sslmode="verify-full", sslrootcert=stranger.certificate))
        assert "encryption" in mirror.refusal(url=source.url(sslmode="disable"))
        assert_mirrors(mirror, url=source.url(sslmode="verify-full", sslrootcert=authority.certificate))
        rows_longer_than_a_tls_record = f"INSERT INTO big SELECT g, {large_text('g')} FROM generate_series(1, 300) g"
        mirror.follow("big", "CREATE TABLE big (id int PRIMARY KEY, v text)", rows_longer_than_a_tls_record)


def test_wal_level_with_advice_for_managed_services(forebay):
    settings = SOURCE_SETTINGS | {"wal_level": "replica"}
    with Postgres(settings=settings) as server, Mirror(forebay, server.database()) as mirror:
        mirror.source.execute(TABLE)
        message = mirror.refusal()
        assert "wal_level" in message
        assert "rds.logical_replication" in message
        apply_fixes(mirror, message)
        server.restart()
        assert_mirrors(mirror)


def test_no_free_slot(forebay):
    settings = SOURCE_SETTINGS | {"max_replication_slots": "1"}
    with Postgres(settings=settings) as server, Mirror(forebay, server.database()) as mirror:
        mirror.source.execute(TABLE, "SELECT pg_create_physical_replication_slot('taken')")
        message = mirror.refusal()
        assert "max_replication_slots" in message
        assert replication_objects(mirror.source) == []
        apply_fixes(mirror, message)
        server.restart()
        assert_mirrors(mirror)


@pytest.mark.parametrize(
    ("withdrawal", "named"),
    [
        ("ALTER ROLE {} NOREPLICATION", "REPLICATION"),
        ("REVOKE SELECT ON t FROM {}", "SELECT"),
        ("REVOKE USAGE ON SCHEMA public FROM PUBLIC", "USAGE"),
    ],
    ids=["replication", "select", "usage"],
)
def test_missing_right(mirror, withdrawal, named):
    login = mirror.create_role("REPLICATION")
    mirror.source.execute(
        TABLE, f"GRANT SELECT ON t TO {login.user}; CREATE PUBLICATION given FOR TABLE t", withdrawal.format(login.user)
    )
    message = mirror.refusal("--publication", "given", url=login.url())
    assert named in message
    apply_fixes(mirror, message)
    assert_mirrors(mirror, "--publication", "given", url=login.url())


def test_role_that_owns_nothing_gets_every_fix_at_once(mirror):
    login = mirror.create_role()
    mirror.source.execute(TABLE, "CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1)")
    message = mirror.refusal(url=login.url())
    publication = f"forebay_{mirror.name}"
    assert f"CREATE PUBLICATION {publication}" in message
    assert replication_objects(mirror.source) == []
    mirror.source.execute(*(fix for fix in printed_fixes(message) if "REPLICA IDENTITY" not in fix))
    assert_mirrors(mirror, url=login.url())
    mirror.source.execute("UPDATE keyless SET n = 2")
    assert not mirror.source.value("SELECT rolsuper FROM pg_roles WHERE rolname = %s", login.user)
    mirror.forebay.run("mirror", "remove", mirror.name)
    assert replication_objects(mirror.source) == [(publication,)]


def test_unknown_tables_are_all_named(mirror):
    mirror.source.execute(TABLE)
    message = mirror.refusal("--tables", "t,public.typo,nowhere.t")
    assert "public.typo" in message
    assert "nowhere.t" in message
    assert replication_objects(mirror.source) == []


def test_tables_option_limits_the_mirror_and_the_publication(mirror):
    mirror.source.execute(
        TABLE, 'CREATE TABLE "my.tbl" (LIKE t INCLUDING ALL); CREATE TABLE other (LIKE t INCLUDING ALL)'
    )
    assert_mirrors(mirror, "--tables", 't,public."my.tbl"')
    mirror.check("my.tbl")
    assert not mirror.in_sql("other")
    assert mirror.source.rows("SELECT tablename FROM pg_publication_tables ORDER BY 1") == [("my.tbl",), ("t",)]


def test_name_in_use_is_refused_and_the_first_mirror_goes_on(mirror):
    mirror.start(TABLE)
    before = replication_objects(mirror.source)
    second = mirror.forebay.attempt("mirror", "add", mirror.name, mirror.source.url())
    assert second.returncode != 0
    assert mirror.name in second.stderr
    assert replication_objects(mirror.source) == before
    mirror.follow("t", "INSERT INTO t VALUES (2)")


def test_remove_drops_what_add_made_and_keeps_the_rows(mirror):
    mirror.start(TABLE)
    status = mirror.status()
    assert set(replication_objects(mirror.source)) == {(status["slot"],), (status["publication"],)}
    assert status["slot"].startswith(f"forebay_{mirror.name}_")
    mirror.forebay.run("mirror", "remove", mirror.name)
    assert replication_objects(mirror.source) == []
    assert not mirror.exists()
    mirror.compare("t")

    mirror.source.execute("DELETE FROM t; INSERT INTO t VALUES (5)")
    assert_mirrors(mirror)


def test_administrators_slot_and_publication_are_used_and_kept(mirror):
    slot = f"given_{mirror.name}"
    mirror.source.execute(
        "CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION given FOR TABLE t",
        f"SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')",
        "INSERT INTO t VALUES (1)",  # Both in the slot and in the copy.
    )
    assert_mirrors(mirror, "--publication", "given", "--slot", slot)
    assert mirror.status()["slot"] == slot
    mirror.forebay.run("mirror", "remove", mirror.name)
    assert replication_objects(mirror.source) == [("given",), (slot,)]


def test_remove_needs_force_while_the_source_is_down(forebay):
    with Postgres(settings=SOURCE_SETTINGS) as server, Mirror(forebay, server.database()) as mirror:
        mirror.start(TABLE)
        server.stop()
        refused = forebay.attempt("mirror", "remove", mirror.name)
        assert refused.returncode != 0
        assert "--force" in refused.stderr
        assert mirror.exists()
        forebay.run("mirror", "remove", mirror.name, "--force")
        assert not mirror.exists()
