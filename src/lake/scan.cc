#include "lake/scan.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"
#include "lake/keys.h"
#include "lake/resolver.h"

namespace forebay::lake {
namespace {

// A copy, so that the rest of the batch can be freed.
Batch CopyRange(const Batch& batch, int32_t begin, int32_t end) {
  if (end - begin == batch->num_rows()) return batch;
  RowIndexes rows(end - begin);
  std::ranges::iota(rows, begin);
  return TakeRows(batch, rows);
}

Batch WithoutDeletes(const Schema& schema, const Batch& batch) {
  const auto ops = Ops(schema, *batch);
  RowIndexes rows;
  for (int32_t row = 0; row < std::ssize(ops); ++row) {
    if (ops[row] != Op::kDelete) rows.push_back(row);
  }
  return rows.size() == ops.size() ? batch : TakeRows(batch, rows);
}

}  // namespace

Scan::Scan(Lake& lake, const TableName& table, const std::stop_token& stop) : window_bytes_(lake.batch_bytes) {
  std::unique_lock lock(lake.rewriting);
  const auto record = lake.catalog.Transact([&](auto& transaction) { return transaction.FindTable(table); });
  if (!record || record->visible == kNoGeneration) {
    Fail(ErrorKind::kNotFound, "{} is not in the lake, or its first copy is not whole yet. See: forebay table list",
         table.ToString());
  }
  Resolver(lake).Resolve(record->visible, record->changed, stop);
  lake.catalog.Transact([&](catalog::Transaction& transaction) {
    schema_ = std::make_shared<Schema>(Schema::Deserialize(transaction.GetGeneration(record->visible).schema));
    for (const catalog::Run& run : transaction.AllRuns(record->visible)) {
      if (run.last <= record->changed) runs_.emplace_back(lake, schema_, run, transaction);
    }
  });
  lock.unlock();

  for (size_t run = 0; run < runs_.size(); ++run) {
    const std::vector<std::string>& firsts = runs_[run].FirstKeys();
    for (size_t group = 0; group < firsts.size(); ++group) {
      groups_.push_back({.low = firsts[group],
                         .high = group + 1 < firsts.size() ? firsts[group + 1] : runs_[run].run().max_key,
                         .run = run,
                         .number = static_cast<int>(group)});
    }
    runs_[run].Close();
  }
  if (schema_->keyed()) {
    std::ranges::sort(groups_, {}, &Group::low);
  } else {
    std::ranges::reverse(groups_);
  }
}

Batch Scan::NewestOfEachKey(const std::vector<Batch>& batches) const {
  const Batch sorted = SortByKey(*schema_, Concatenate(batches));
  const KeyEncoder key_of(*schema_, *sorted);
  RowIndexes newest;
  std::string previous;
  for (int32_t row = 0; row < sorted->num_rows(); ++row) {
    std::string key = key_of(row);
    if (key == previous) newest.pop_back();
    newest.push_back(row);
    previous = std::move(key);
  }
  return std::ssize(newest) == sorted->num_rows() ? sorted : TakeRows(sorted, newest);
}

// Gathers the keys from `from_` up to a limit, which is lowered whenever they outgrow the window.
Batch Scan::Next() {
  if (groups_.empty()) return nullptr;
  if (!schema_->keyed()) {
    const Group group = groups_.back();
    groups_.pop_back();
    Batch rows = runs_[group.run].ReadGroup(group.number);
    runs_[group.run].Close();
    return rows;
  }
  std::optional<std::string> limit;
  std::vector<Batch> gathered;
  size_t bytes = 0;
  for (const Group& group : groups_) {
    if (!limit && bytes > window_bytes_ / 2 && group.low > from_) limit = group.low;
    if (limit && group.low >= *limit) break;
    const Batch rows = runs_[group.run].ReadGroup(group.number);
    runs_[group.run].Close();
    const KeyEncoder key_of(*schema_, *rows);
    gathered.push_back(CopyRange(rows, key_of.LowerBound(from_),
                                 limit ? key_of.LowerBound(*limit) : static_cast<int32_t>(rows->num_rows())));
    bytes += BytesOf(*gathered.back());
    if (bytes <= window_bytes_) continue;

    Batch merged = NewestOfEachKey(gathered);
    if (const auto half = static_cast<int32_t>(merged->num_rows() / 2);
        half > 0 && BytesOf(*merged) > window_bytes_ / 2) {
      std::string middle = KeyEncoder(*schema_, *merged)(half);
      if (!limit || middle < *limit) limit = std::move(middle);
      merged = CopyRange(merged, 0, half);
    }
    bytes = BytesOf(*merged);
    gathered = {merged};
  }

  Batch merged = NewestOfEachKey(gathered);
  if (limit) {
    merged = merged->Slice(0, KeyEncoder(*schema_, *merged).LowerBound(*limit));
    from_ = *limit;
  }
  std::erase_if(groups_, [&](const Group& group) { return !limit || group.high < from_; });
  return WithoutDeletes(*schema_, merged);
}

}  // namespace forebay::lake
