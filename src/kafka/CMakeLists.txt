find_package(re2 REQUIRED)

forebay_module(kafka USES base LIBRARIES ${LIBRDKAFKA} re2::re2)
