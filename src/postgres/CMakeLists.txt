forebay_module(postgres USES change LIBRARIES PostgreSQL::PostgreSQL)
