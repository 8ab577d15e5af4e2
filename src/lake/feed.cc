#include "lake/feed.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "change/conform.h"
#include "change/typing.h"

namespace forebay::lake {
namespace {

constexpr int64_t kMostRuns = 256;

Batch ChangesAfter(const Schema& schema, const Batch& batch, Version version) {
  const auto versions = Ordinals(schema, *batch);
  RowIndexes rows;
  for (int32_t row = 0; row < std::ssize(versions); ++row) {
    if (Version{versions[row]} > version) rows.push_back(row);
  }
  return TakeRows(batch, rows);
}

}  // namespace

FeedPage::FeedPage(Lake& lake, catalog::Transaction& transaction, GenerationId generation,
                   const std::shared_ptr<const Schema>& schema, FeedCursor from)
    : batch_bytes_(lake.batch_bytes), schema_(schema), from_(from), next_(from) {
  const std::vector<catalog::Run> copied = transaction.CopiedRuns(generation, from.copied, 2);
  if (!copied.empty()) {
    runs_.emplace_back(lake, schema, copied.front(), transaction);
    next_.copied = copied.front().last;
    if (copied.size() > 1) {
      remaining_ = copied.back().base;
      return;
    }
  }
  size_t bytes = 0;
  for (const catalog::Run& run : transaction.ChangeRuns(generation, from.changes, kMostRuns + 1)) {
    bytes += BytesUnder(*schema, run);
    const bool full = !copied.empty() || std::ssize(runs_) == kMostRuns || (!runs_.empty() && bytes > lake.batch_bytes);
    if (full || run.kind == catalog::RunKind::kUnresolved) {
      remaining_ = std::max(run.first, from.changes + 1);
      return;
    }
    runs_.emplace_back(lake, schema, run, transaction);
    next_.changes = run.last;
  }
}

Bytes FeedPage::ReadCopiedFile() {
  return copied_rows() > 0 && !runs_.front().run().file.empty() ? runs_.front().ReadStoredBytes() : nullptr;
}

void FeedPage::ReadChanges(const std::function<void(const Batch&)>& take) {
  std::vector<Batch> batches;
  for (RunReader& reader : runs_) {
    const Batch all = reader.ReadAllAsWritten();
    // A run that was merged after the follower last looked may begin before its cursor.
    const bool overlaps = reader.run().kind != catalog::RunKind::kCopied && reader.run().first <= from_.changes;
    batches.push_back(overlaps ? ChangesAfter(*schema_, all, from_.changes) : all);
  }
  // Only a run that is alone can have outgrown a batch.
  const auto slice_rows = static_cast<int64_t>((2 * batch_bytes_ / LeastRowBytes(*schema_)) + 1);
  for (Batch& first = batches.front(); first->num_rows() > slice_rows; first = first->Slice(slice_rows))
    take(Conform(first->Slice(0, slice_rows), *schema_));
  for (Batch& batch : batches) batch = Conform(batch, *schema_);
  take(Concatenate(std::exchange(batches, {})));
}

}  // namespace forebay::lake
