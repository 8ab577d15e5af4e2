forebay_module(pipeline USES postgres clickhouse lake)
