#include "lake/staged_run.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/secret.h"
#include "lake/keys.h"
#include "lake/parquet_file.h"

namespace forebay::lake {
namespace {

using catalog::RunKind;

constexpr size_t kSmallRunsInABatch = 32;
constexpr size_t kFreshBatches = 3;

bool DependsOnEarlierRows(const Schema& schema, const arrow::RecordBatch& batch) {
  return batch.column(FieldIndex(schema, ChangeField::kAbsent))->null_count() < batch.num_rows() ||
         std::ranges::contains(Ops(schema, batch), Op::kDeleteMatch);
}

}  // namespace

StagedRun::StagedRun(Lake& lake, const Schema& schema, Batch batch, Placement placement) {
  Ensure(batch->num_rows() > 0);
  const Batch sorted = SortByKey(schema, std::exchange(batch, nullptr));
  const KeyEncoder key_of(schema, *sorted);
  const size_t bytes = BytesOf(*sorted);
  run_ = {.kind = RunKind::kCopied,
          .rows = sorted->num_rows(),
          .bytes = static_cast<int64_t>(bytes),
          .min_key = key_of(0),
          .max_key = key_of(sorted->num_rows() - 1)};
  if (const int position = schema.arrangement.time; position >= 0) {
    const auto [first, last] =
        std::ranges::minmax(std::span(sorted->column_data()[position]->GetValues<int64_t>(1), sorted->num_rows()));
    run_.min_key = TimeKey(first);
    run_.max_key = TimeKey(last);
  }
  if (LayoutOf(schema, *sorted) == Layout::kChanges) {
    const auto [first, last] = std::ranges::minmax(Ordinals(schema, *sorted));
    run_.first = Version{first};
    run_.last = Version{last};
    run_.kind = DependsOnEarlierRows(schema, *sorted) ? RunKind::kUnresolved : RunKind::kChanges;
  }
  if (placement == Placement::kBySize && bytes < lake.batch_bytes / kSmallRunsInABatch) {
    data_ = EncodeArrowStream(sorted);
    run_.checksum = Hash64(std::string_view(*data_));
    return;
  }
  const Bytes file = EncodeParquet(schema, sorted);
  run_.checksum = Hash64(std::string_view(*file));
  run_.file = std::format("{}/{}.parquet", lake.folder(), RandomHex(12));
  unless_offered_ = {&lake.storage, RemoveFile{run_.file}};
  lake.storage.Put(run_.file, std::string_view(*file));
  if (placement == Placement::kBySize && run_.kind != RunKind::kCopied)
    lake.fresh.Offer(run_.file, sorted, kFreshBatches * lake.batch_bytes);
}

void StagedRun::MarkMerged() {
  if (run_.kind == RunKind::kChanges) run_.kind = RunKind::kMerged;
}

void StagedRun::AddTo(catalog::Transaction& transaction, GenerationId generation, Version base) {
  std::ignore = unless_offered_.release();
  run_.generation = generation;
  run_.first = base + std::to_underlying(run_.first);
  run_.last = base + std::to_underlying(run_.last);
  run_.base = run_.kind == RunKind::kCopied ? transaction.GetGeneration(generation).base : base;
  transaction.AddRun(run_, data_ ? std::string_view(*data_) : "");
}

void StagedRun::RemoveFile::operator()(Storage* storage) const {
  try {
    storage->Remove(path);
  } catch (const std::exception& error) {
    LogWarning("The unused file {} stays until the next start: {}", path, error.what());
  }
}

}  // namespace forebay::lake
