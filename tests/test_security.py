"""Logins on both ports, and secrets kept out of everything that Forebay shows."""

import json
import stat
from dataclasses import replace
from urllib.parse import quote

import psutil
import pytest

from harness import HttpClient, HttpError, wait_until


@pytest.mark.parametrize("port", ["api", "sql"])
def test_port_answers_only_the_right_login(forebay, port):
    url, target = (forebay.url, "/api/v1/status") if port == "api" else (forebay.sql_url, "/?query=SELECT+1")
    password = forebay.password
    for login in (None, ("admin", ""), ("admin", password[:-1]), ("admin", password + "x"), ("default", password)):
        with pytest.raises(HttpError) as refusal:
            HttpClient(url, login).request("GET", target)
        assert refusal.value.status in (401, 403)
    assert HttpClient(url, ("admin", password)).request("GET", target)


def test_files_with_secrets_are_private(forebay):
    assert stat.S_IMODE((forebay.data / "admin.password").stat().st_mode) == 0o600
    closed_folder = forebay.data.stat().st_mode & 0o077 == 0
    assert closed_folder or (forebay.data / "catalog.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("form", ["user part", "parameter"])
def test_passwords_are_never_shown(mirror, form):
    forebay = mirror.forebay
    login = mirror.create_role("SUPERUSER")
    url = login.url() if form == "user part" else replace(login, password="").url(password=login.password)
    mirror.source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    shown = [mirror.refusal("--tables", "typo", url=url), mirror.refusal(url=f"{url}{'&' if '?' in url else '?'}%zz")]
    shown.append(mirror.add(url=url))
    mirror.wait()

    mirror.source.execute(f"ALTER ROLE {login.user} NOLOGIN")
    mirror.end_sessions()
    wait_until(lambda: login.user in (mirror.status()["error"] or ""), "the failed login to show in status")
    for command in (["status"], ["mirror", "list"], ["table", "list"]):
        shown += [forebay.run(*command), forebay.run(*command, "--json")]
    shown += [json.dumps(forebay.status()), forebay.log(), (forebay.data / "server.json").read_text()]
    shown += [forebay.sql("SELECT create_table_query FROM system.tables WHERE database != 'system'")]
    shown += psutil.Process(forebay.engine_pid()).cmdline()
    mirror.source.execute(f"ALTER ROLE {login.user} LOGIN")

    for secret in (login.password, quote(login.password, safe=""), forebay.password):
        assert [text for text in shown if secret in text] == []


@pytest.mark.parametrize("password", ["a@127.0.0.1:{port}/hidden", "a@hidden", "{port}/hidden"])
def test_password_with_unescaped_characters_is_refused_and_not_shown(mirror, password):
    port = mirror.source.port
    message = mirror.refusal(url=f"postgres://127.0.0.1:{password.format(port=port)}@127.0.0.1:{port}/postgres")
    assert "%40" in message
    assert "hidden" not in message
