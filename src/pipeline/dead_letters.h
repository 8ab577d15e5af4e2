#pragma once

#include <optional>

#include "formats/table_builder.h"

namespace forebay::pipeline {

// Builds the changes of a stream's table of bad messages. Not thread-safe.
class DeadLetters final {
 public:
  explicit DeadLetters(std::optional<Schema> stored);

  // Also replaces the letter with that id.
  void Put(int64_t id, const formats::Message& message, std::string_view reason, int64_t ordinal);
  void Delete(int64_t id, int64_t ordinal);

  [[nodiscard]] size_t bytes() const { return table_.bytes(); }
  std::optional<formats::TableChanges> Take() { return table_.Take(); }

 private:
  formats::TableBuilder table_;
  Arena arena_;
};

struct DeadLetter {
  int64_t id = 0;
  formats::Message message;
  std::string_view reason;

  // From a row of that table. It points into the batch and the arena.
  static DeadLetter Read(const arrow::RecordBatch& rows, int64_t row, Arena& arena);
};

}  // namespace forebay::pipeline
