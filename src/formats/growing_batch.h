#pragma once

#include <optional>
#include <vector>

#include "change/batch_builder.h"

namespace forebay::formats {

// Builds changes under a schema that may grow between any two rows.
class GrowingBatch final {
 public:
  // For the next row. If the schema has grown, Restart must come first.
  BatchBuilder& builder(const Schema& schema) {
    if (!builder_) builder_.emplace(schema, Layout::kChanges);
    return *builder_;
  }
  void EndRow();
  // Forgets the row that is half built. The next one may have a schema that has grown.
  void Restart();
  // Keeps the first `rows` rows.
  void Truncate(int64_t rows);

  [[nodiscard]] int64_t rows() const { return sealed_rows_ + open_rows_; }
  [[nodiscard]] size_t bytes() const { return sealed_bytes_ + (builder_ ? builder_->bytes() : 0); }
  // One batch under the schema. If that would be mostly padding, several, each as it was built. Leaves it empty.
  std::vector<Batch> Finish(const Schema& schema);

 private:
  std::optional<BatchBuilder> builder_;
  int32_t open_rows_ = 0;
  std::vector<Batch> sealed_;
  int64_t sealed_rows_ = 0;
  size_t sealed_bytes_ = 0;
  size_t expected_bytes_ = 0;
};

}  // namespace forebay::formats
