forebay_module(catalog USES base LIBRARIES SQLite3::SQLite3)
