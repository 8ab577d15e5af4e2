#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "change/batch.h"

namespace forebay {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using Bytes = std::shared_ptr<arrow::Buffer>;
using RowIndexes = std::vector<int32_t>;

Batch TakeRows(const Batch& batch, std::span<const int32_t> rows);
ArrayPtr TakeRows(const ArrayPtr& array, std::span<const int32_t> rows);
Batch Concatenate(const std::vector<Batch>& batches);
Batch ReplaceColumn(const Batch& batch, int position, const ArrayPtr& values);
ArrayPtr Int64Array(std::vector<int64_t> values);
ArrayPtr OpArray(std::vector<Op> ops);

// The memory that the rows refer to. For a slice, only its part.
size_t BytesOf(const arrow::RecordBatch& batch);
size_t BytesOf(const arrow::Array& array, int64_t begin, int64_t end);

// Arrow's IPC stream format, uncompressed, with one batch.
Bytes EncodeArrowStream(const Batch& batch);
Batch DecodeArrowStream(const Bytes& bytes);

}  // namespace forebay
