forebay_module(clickhouse USES lake)
