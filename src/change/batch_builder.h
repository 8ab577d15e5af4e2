#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "change/batch.h"
#include "change/column_builder.h"

namespace forebay {

struct ChangeStamp {
  int64_t ordinal = 0;
  int64_t time = 0;
  int64_t transaction = 0;
};

// Builds a Batch. A row is one value in each column, then, in a batch of changes, EndChange().
class BatchBuilder final {
 public:
  BatchBuilder(const Schema& schema, Layout layout);

  ColumnBuilder& column(size_t position) { return columns_[position]; }

  // The columns in `absent_ids` must have been given a value too, which is NULL unless it serves a kUpsert.
  void EndChange(Op op, const ChangeStamp& stamp, std::span<const int32_t> absent_ids = {});

  // Keeps the first `rows` rows, and forgets the rest, a row that is half built included.
  void Truncate(int32_t rows);

  [[nodiscard]] size_t bytes() const;
  // Makes room for `total_bytes` of rows like those that it holds.
  void Expect(size_t total_bytes);

  // Leaves the builder empty.
  Batch Finish();

 private:
  ColumnBuilder& field(ChangeField which) { return columns_[first_field_ + static_cast<size_t>(which)]; }

  std::shared_ptr<arrow::Schema> schema_;
  size_t first_field_;
  std::vector<ColumnBuilder> columns_;
};

}  // namespace forebay
