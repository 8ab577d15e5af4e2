forebay_module(cli USES server LIBRARIES CLI11::CLI11 indicators::indicators ${LIBEDIT})

add_executable(forebay main.cc)
target_link_libraries(forebay PRIVATE forebay_cli)
target_compile_definitions(forebay PRIVATE FOREBAY_VERSION="${PROJECT_VERSION}")
