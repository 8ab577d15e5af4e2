#include "formats/growing_batch.h"

#include <arrow/record_batch.h>

#include "change/conform.h"
#include "change/typing.h"

namespace forebay::formats {
namespace {

constexpr int32_t kSampleRows = 2048;
constexpr size_t kMostPadding = size_t{32} << 20;

}  // namespace

void GrowingBatch::EndRow() {
  // In a backlog, each batch is much like the one before.
  if (++open_rows_ == kSampleRows) builder_->Expect(expected_bytes_ / 8 * 9);
}

void GrowingBatch::Restart() {
  if (open_rows_ > 0) {
    builder_->Truncate(open_rows_);
    sealed_bytes_ += builder_->bytes();
    sealed_rows_ += std::exchange(open_rows_, 0);
    sealed_.push_back(builder_->Finish());
  }
  builder_.reset();
}

void GrowingBatch::Truncate(int64_t rows) {
  open_rows_ = static_cast<int32_t>(std::max<int64_t>(rows - sealed_rows_, 0));
  if (builder_) builder_->Truncate(open_rows_);
  while (sealed_rows_ > rows) {
    const int64_t held = sealed_.back()->num_rows();
    const int64_t surplus = std::min(sealed_rows_ - rows, held);
    sealed_.back() = sealed_.back()->Slice(0, held - surplus);
    if (surplus == held) sealed_.pop_back();
    sealed_rows_ -= surplus;
  }
}

std::vector<Batch> GrowingBatch::Finish(const Schema& schema) {
  Restart();
  std::vector<Batch> parts = std::exchange(sealed_, {});
  expected_bytes_ = std::exchange(sealed_bytes_, 0);
  if (parts.empty() || std::exchange(sealed_rows_, 0) * LeastRowBytes(schema) > expected_bytes_ + kMostPadding)
    return parts;
  for (Batch& part : parts) part = Conform(part, schema);
  return {Concatenate(parts)};
}

}  // namespace forebay::formats
