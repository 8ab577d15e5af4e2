forebay_module(formats USES change LIBRARIES simdjson::simdjson)
