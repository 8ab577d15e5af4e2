#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace forebay::server {

struct ServeOptions {
  std::filesystem::path data;
  std::string listen = "127.0.0.1:8124";
  std::string sql_listen = "127.0.0.1:8123";
  // Each is empty for the one in the data directory.
  std::string lake;
  std::string catalog;
  std::string clickhouse;
  size_t memory = size_t{512} << 20;
};

// Runs until SIGINT or SIGTERM. Call it before any thread has started.
void Serve(const ServeOptions& options);

}  // namespace forebay::server
