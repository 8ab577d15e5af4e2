#include "lake/resolver.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "change/conform.h"
#include "change/typing.h"
#include "lake/completion.h"
#include "lake/keys.h"
#include "lake/partials.h"
#include "lake/sequences.h"
#include "lake/staged_run.h"

namespace forebay::lake {
namespace {

using catalog::RunKind;
using catalog::Transaction;

constexpr size_t kOpenGenerations = 256;

// Completed rows can be thousands of times larger than the changes, so they are made in parts that each fit a batch.
// A part is a range of versions, and later parts look rows up in earlier ones.
std::deque<StagedRun> ResolveChanges(Lake& lake, const std::shared_ptr<const Schema>& schema, const Batch& changes,
                                     std::vector<RunReader*> earlier, const std::stop_token& stop) {
  const auto ops = Ops(*schema, *changes);

  const RowIndexes order = InVersionOrder(*schema, *changes);

  std::deque<StagedRun> parts;
  std::deque<RunReader> part_readers;
  const size_t most_rows = (2 * lake.batch_bytes / LeastRowBytes(*schema)) + 1;
  size_t size = order.size();
  for (size_t begin = 0; begin < order.size();) {
    ThrowIfStopped(stop);
    size = std::min(size, most_rows);
    size_t end = std::min(begin + size, order.size());
    if (end < order.size() && ops[order[end]] == Op::kMove) ++end;
    const Batch part =
        SortByKey(*schema, Conform(TakeRows(changes, std::span(order).subspan(begin, end - begin)), *schema));
    const Batch whole = CompleteRows(*schema, ApplySequences(*schema, part, earlier), earlier,
                                     size > 1 ? lake.batch_bytes : std::numeric_limits<size_t>::max());
    if (!whole) {
      size = std::max<size_t>(size / 4, 1);
      continue;
    }
    const Placement placement = end < order.size() ? Placement::kFile : Placement::kBySize;
    const StagedRun& staged = parts.emplace_back(lake, *schema, PickDeletedRows(*schema, whole, earlier), placement);
    earlier.push_back(&part_readers.emplace_back(lake, schema, staged.run(), staged.data()));
    if (std::cmp_less(staged.run().bytes, lake.batch_bytes / 3)) size *= 2;
    begin = end;
  }
  return parts;
}

}  // namespace

// The runs up to and including the next stretch to resolve, which begins with an unresolved run.
std::vector<RunReader*> Resolver::Open(Transaction& transaction, GenerationId generation, Version through) {
  const auto next = transaction.FirstUnresolvedRun(generation);
  if (!next || next->first > through) return {};
  size_t held = 0;
  for (const auto& [id, runs] : open_) held += runs.bytes;
  if (held > lake_.batch_bytes || open_.size() > kOpenGenerations) open_.clear();

  OpenRuns& open = open_[generation];
  if (std::string text = transaction.GetGeneration(generation).schema; text != open.schema_text) {
    open = {.schema = std::make_shared<Schema>(Schema::Deserialize(text)), .schema_text = std::move(text)};
  }
  auto kept = std::exchange(open.readers, {});
  open.bytes = 0;
  std::vector<RunReader*> readers;
  size_t stretch_bytes = 0;
  for (const catalog::Run& run : transaction.AllRuns(generation)) {
    if (run.kind != RunKind::kCopied && run.first >= next->first) {
      stretch_bytes += BytesUnder(*open.schema, run);
      // Small commits are resolved together, to share their look-ups.
      const bool joins = run.file.empty() && run.first <= through && stretch_bytes < lake_.batch_bytes;
      if (run.id != next->id && !joins) break;
    }
    open.readers.insert(kept.extract(run.id));
    readers.push_back(&open.readers.try_emplace(run.id, lake_, open.schema, run, transaction).first->second);
    if (run.file.empty()) open.bytes += run.bytes;
  }
  return readers;
}

void Resolver::ResolveRuns(GenerationId generation, const std::vector<RunReader*>& runs, const std::stop_token& stop) {
  const auto first =
      std::ranges::find(runs, RunKind::kUnresolved, [](RunReader* reader) { return reader->run().kind; });
  const std::span stretch(first, runs.end());
  std::vector<Batch> changes;
  for (RunReader* reader : stretch)
    changes.push_back(stretch.size() == 1 ? reader->ReadAllAsWritten() : reader->ReadAll());
  auto parts = ResolveChanges(lake_, open_.at(generation).schema, Concatenate(changes), {runs.begin(), first}, stop);
  lake_.catalog.Transact([&](Transaction& transaction) {
    for (const RunReader* reader : stretch) transaction.DeleteRun(reader->run(), WallMicros());
    for (StagedRun& part : parts) part.AddTo(transaction, generation, Version{});
    transaction.MarkChanged(transaction.GetGeneration(generation).table);
  });
  lake_.changed.Raise();
}

void Resolver::Resolve(GenerationId generation, Version through, const std::stop_token& stop) {
  while (true) {
    const auto runs =
        lake_.catalog.Transact([&](Transaction& transaction) { return Open(transaction, generation, through); });
    if (runs.empty()) return;
    ResolveRuns(generation, runs, stop);
  }
}

void CastDoubt(Lake& lake, GenerationId generation, const std::string& reason) {
  lake.catalog.Transact([&](Transaction& transaction) {
    catalog::Generation record = transaction.GetGeneration(generation);
    record.doubt = reason;
    transaction.PutGeneration(record);
  });
}

}  // namespace forebay::lake
