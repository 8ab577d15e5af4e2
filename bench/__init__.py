"""Forebay beside ClickHouse's MaterializedPostgreSQL, and beside the bare drain of the source."""
