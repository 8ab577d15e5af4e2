"""The demo's queries. Each is valid in PostgreSQL and in ClickHouse, where the tables are shop.NAME and web.clicks."""

import json
from decimal import Decimal

from harness import Database, Forebay

BY_STATUS = "SELECT status, count(*) AS orders, sum(total) AS revenue FROM shop.orders GROUP BY status ORDER BY status"

QUERIES = {
    "Orders by status": BY_STATUS,
    "Revenue by country": (
        "SELECT country, count(DISTINCT customer_id) AS buyers, sum(total) AS revenue "
        "FROM shop.orders AS o JOIN shop.customers AS c ON c.id = o.customer_id GROUP BY country ORDER BY country"
    ),
    "Best sellers": (
        "SELECT name, sum(quantity) AS sold "
        "FROM shop.orders AS o JOIN shop.products AS p ON p.id = o.product_id "
        "GROUP BY name ORDER BY sold DESC, name LIMIT 3"
    ),
    "Clicks from Kafka, by the country of the customer in PostgreSQL": (
        "SELECT country, count(*) AS clicks, count(*) FILTER (WHERE action = 'add_to_cart') AS added_to_cart "
        "FROM web.clicks AS k JOIN shop.customers AS c ON c.id = k.customer_id GROUP BY country ORDER BY country"
    ),
    "Latest orders": "SELECT id, customer_id, total, status FROM shop.orders ORDER BY id DESC LIMIT 3",
}


def show(server: Forebay, title: str, query: str) -> None:
    print(f"\n{title}\n{server.sql(f'{query} FORMAT PrettyCompact', output_format_pretty_row_numbers=0)}")


def difference(server: Forebay, shop: Database, query: str) -> str | None:
    """Describes how the two answers differ, if they do. The source must be at rest."""
    answer = server.sql(f"{query} FORMAT JSONCompact", output_format_json_quote_64bit_integers=0)
    mirrored = [tuple(row) for row in json.loads(answer, parse_float=Decimal)["data"]]
    original = shop.rows(query.replace("shop.", "public."))
    return None if mirrored == original else f"{query}\n  Forebay:    {mirrored}\n  PostgreSQL: {original}"
