forebay_module(lake USES catalog change LIBRARIES Parquet::parquet_shared)
