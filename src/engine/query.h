#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/connection.h"
#include "engine/database.h"
#include "engine/output_format.h"

namespace forebay::engine {

struct QueryOptions {
  std::string database;
  std::string default_format = "TabSeparated";
  NamedValues settings;
  NamedValues parameters;
  bool read_only = false;
  bool whole = false;  // Finish the query before any of its result is returned.
};

// One statement, from its text to its result: Write, then Start, then Read. It belongs to one thread. Destroying it
// early cancels it, and an insert then keeps only the blocks that ClickHouse had already filled and written.
class Query final {
 public:
  // `text` is the part of the statement that came in the URL.
  Query(Database& database, QueryOptions options, std::string text);

  // Takes more of the statement, or of an insert's data.
  void Write(std::string_view bytes);
  // Says that all was written.
  void Start();
  // The next part of the result, valid until the next call. Empty at the end.
  std::string_view Read();

  // Null if the result has no known format, as for an insert.
  [[nodiscard]] const OutputFormat* format() const { return format_; }
  [[nodiscard]] const Summary& summary() const { return lease_.connection.summary(); }

 private:
  void ApplyOptions();
  bool TryStartInsert();
  std::string_view FetchWithoutRepeatedHeader();

  Database& database_;
  Database::Lease lease_;
  QueryOptions options_;
  std::string text_;
  bool inserting_ = false;
  const OutputFormat* format_ = nullptr;
  bool streaming_ = false;
  std::optional<std::string> header_;  // Known after the first fetch.
  std::string_view unread_;
};

}  // namespace forebay::engine
