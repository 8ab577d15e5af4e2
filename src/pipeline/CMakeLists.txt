forebay_module(pipeline USES postgres kafka formats clickhouse lake)
