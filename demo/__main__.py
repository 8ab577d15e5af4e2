"""Mirrors the shop and streams its clicks while it trades, shows live answers, and checks them against PostgreSQL."""

import shlex
import signal
import sys
import time
from pathlib import Path

from demo.clicks import TOPIC, Clicks
from demo.load import trading
from demo.queries import BY_STATUS, QUERIES, difference, show
from harness import PROGRAM, CommandError, Database, Forebay, Postgres, spawn

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interrupt(*_: object) -> None:
    """Starts the clean-up, which a second signal must not cut short."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def mirror(server: Forebay, shop: Database) -> None:
    print(f"\n$ forebay mirror add shop postgres://{shop.user}@127.0.0.1:{shop.port}/{shop.name}")
    print(server.run("mirror", "add", "shop", shop.url()), end="")
    print("\n$ forebay wait shop", flush=True)
    # It writes to our terminal, for the progress bar.
    if spawn(server.command("wait", "shop", "--timeout", "120")).wait() != 0:
        raise CommandError(f"The first copy did not finish. The server's log ends:\n{server.log()[-4000:]}")


def stream(server: Forebay, clicks: Clicks) -> None:
    command = f"stream add clicks --table web.clicks --brokers {clicks.brokers} --topics {TOPIC} --format json"
    print(f"\n$ forebay {command}")
    print(server.run(*command.split()), end="")
    server.wait("clicks")


def show_live_answers(server: Forebay) -> None:
    for title, query in QUERIES.items():
        show(server, title, query)
    time.sleep(1)
    show(server, "Orders by status, a second later", BY_STATUS)


def check(server: Forebay, shop: Database, clicks: Clicks) -> None:
    clicks.record_in(shop)
    server.wait("shop")
    server.wait("clicks")
    if differences := [found for query in QUERIES.values() if (found := difference(server, shop, query))]:
        sys.exit("\n".join(["\nForebay and PostgreSQL disagree:", *differences]))
    print(f"\nWith the shop paused, all {len(QUERIES)} queries give the same answers in PostgreSQL,")
    print("which was handed the clicks separately.")


def stay_up(server: Forebay, shop: Database, clicks: Clicks) -> None:
    password_file = shlex.quote(str(server.data / "admin.password"))
    print(f"""
The shop is trading again. In another terminal, try:

  export FOREBAY_DATA={shlex.quote(str(server.data))} PATH={shlex.quote(str(PROGRAM.parent))}:"$PATH"
  forebay sql "SELECT count() FROM shop.orders"
  forebay sql "SELECT page.product_id, avg(page.seconds) FROM web.clicks GROUP BY ALL"
  forebay sql
  forebay status
  curl -u "admin:$(cat {password_file})" {server.sql_url} -d "SHOW TABLES FROM shop"

Press Ctrl-C to stop, and to delete all that the demo made.""")
    try:
        with trading(shop, clicks):
            while server.running:
                time.sleep(0.5)
    except KeyboardInterrupt:
        return
    sys.exit(f"`forebay serve` has stopped. Its log ends:\n{server.log()[-4000:]}")


def run() -> None:
    print("Starting PostgreSQL with a small shop, a Kafka broker with its clicks, and Forebay.")
    with Postgres() as postgres, Forebay() as server:
        shop = postgres.create_database("shop")
        shop.execute((Path(__file__).parent / "shop.sql").read_text())
        clicks = Clicks()
        clicks.send(20_000)
        with trading(shop, clicks):
            stream(server, clicks)
            mirror(server, shop)
            show_live_answers(server)
        check(server, shop, clicks)
        if sys.stdin.isatty() and sys.stdout.isatty():
            stay_up(server, shop, clicks)


def main() -> None:
    for ending in ENDINGS:
        signal.signal(ending, interrupt)
    try:
        run()
    except (CommandError, FileNotFoundError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")


if __name__ == "__main__":
    main()
