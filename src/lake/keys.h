#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "change/batch.h"
#include "change/batch_ops.h"

namespace forebay::lake {

// Writes a row's key as bytes that compare as the key does. No key is a prefix of another, and the bytes of the
// leading columns are a prefix of the whole key's. The catalog stores these bytes, so the encoding never changes.
class KeyEncoder final {
 public:
  // Takes the key columns, in the key's order.
  KeyEncoder(const Schema& schema, const arrow::ArrayVector& key_columns);
  KeyEncoder(const Schema& schema, const arrow::RecordBatch& batch);

  void Append(int64_t row, std::string& out) const;
  [[nodiscard]] std::string operator()(int64_t row) const;

  // In sorted rows, the first whose key is not below `key`.
  [[nodiscard]] int32_t LowerBound(std::string_view key) const;

 private:
  struct Part {
    Kind kind;
    int width;
    std::shared_ptr<arrow::ArrayData> data;
  };
  std::vector<Part> parts_;
};

// Bytes that compare as the times do.
std::string TimeKey(int64_t micros);

// Sorts by key, and changes of one key by ordinal. Returns the same batch if it is in order, or has no key.
Batch SortByKey(const Schema& schema, const Batch& batch);

}  // namespace forebay::lake
