#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "engine/connection.h"
#include "engine/output_format.h"

namespace forebay::engine {

// The ClickHouse instance of this process. Thread-safe.
class Database final {
 public:
  // A connection that keeps the database from shutting down. It must be destroyed by the thread that opened it.
  struct Lease {
    std::shared_lock<std::shared_timed_mutex> lock;
    Connection connection;
  };

  // Boots ClickHouse, and changes the working directory. Throws kDamaged if it will not load what `directory` holds.
  explicit Database(const std::filesystem::path& directory);

  // Every connection is new, which is cheap, so that nothing one request sets can reach another.
  [[nodiscard]] Lease Connect();

  // Ignores case, as ClickHouse does. Null if there is no such format.
  [[nodiscard]] const OutputFormat* FindFormat(std::string_view name) const;

  // The bytes that one query may use, unless it says otherwise.
  [[nodiscard]] uint64_t query_memory() const { return query_memory_; }

  // Shuts ClickHouse down in order, unless running queries take too long. The process must exit afterwards.
  void Close();

 private:
  std::vector<std::string> arguments_;
  std::vector<OutputFormat> formats_;
  uint64_t query_memory_ = 0;
  std::shared_timed_mutex open_;
  std::unique_ptr<Connection> keeper_;
};

}  // namespace forebay::engine
