#include "lake/upkeep.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "lake/keys.h"
#include "lake/run_reader.h"
#include "lake/staged_run.h"

namespace forebay::lake {
namespace {

using catalog::Run;
using catalog::Transaction;

constexpr int64_t kHistoryMicros = std::chrono::days(10) / 1us;
constexpr int64_t kReaderMicros = 1h / 1us;
constexpr int64_t kManyCommits = 128;
constexpr int64_t kMostRunsAtOnce = 4096;
constexpr size_t kSmallFilesInABatch = 4;

struct Merge {
  std::span<const Run> runs;
  Placement placement = Placement::kFile;
};

// `runs` begins with the oldest one that has no file.
Merge PlanMerge(const Schema& schema, std::span<const Run> runs, size_t file_bytes) {
  size_t bytes = 0;
  for (size_t count = 0; count < runs.size(); ++count) {
    // Nothing can join runs that a file follows: versions of different runs must not interleave.
    if (!runs[count].file.empty()) return {runs.first(count)};
    bytes += BytesUnder(schema, runs[count]);
    if (bytes >= file_bytes || std::cmp_equal(count + 1, kMostRunsAtOnce)) return {runs.first(count + 1)};
  }
  const auto unmerged =
      std::ranges::find_if(runs, [](const Run& run) { return run.kind != catalog::RunKind::kMerged; });
  if (runs.end() - unmerged < kManyCommits) return {};
  return {.runs = {unmerged, runs.end()}, .placement = Placement::kBySize};
}

bool MergeOnce(Lake& lake, GenerationId generation) {
  const std::scoped_lock lock(lake.rewriting);
  std::shared_ptr<const Schema> schema;
  std::vector<RunReader> readers;
  const Placement placement = lake.catalog.Transact([&](Transaction& transaction) {
    const auto oldest = transaction.FirstChangeRunWithoutFile(generation);
    if (!oldest) return Placement::kFile;
    const std::vector<Run> runs = transaction.ChangeRuns(generation, oldest->last + -1, kMostRunsAtOnce);
    schema = std::make_shared<Schema>(Schema::Deserialize(transaction.GetGeneration(generation).schema));
    const Merge merge = PlanMerge(*schema, runs, lake.batch_bytes / kSmallFilesInABatch);
    for (const Run& run : merge.runs) readers.emplace_back(lake, schema, run, transaction);
    return merge.placement;
  });
  if (readers.empty()) return false;

  std::vector<Batch> batches;
  batches.reserve(readers.size());
  for (RunReader& reader : readers) batches.push_back(reader.ReadAll());
  StagedRun merged(lake, *schema, Concatenate(batches), placement);
  merged.MarkMerged();
  lake.catalog.Transact([&](Transaction& transaction) {
    for (const RunReader& reader : readers) transaction.DeleteRun(reader.run(), WallMicros());
    merged.AddTo(transaction, generation, Version{});
  });
  return true;
}

}  // namespace

void MergeSmallCommits(Lake& lake, GenerationId generation) {
  while (MergeOnce(lake, generation)) {
  }
}

void Expire(Lake& lake, int64_t now) {
  const std::scoped_lock lock(lake.rewriting);
  const std::vector<std::string> files = lake.catalog.Transact([&](Transaction& transaction) {
    for (const GenerationId id : transaction.ExpiredGenerations(now - kHistoryMicros)) {
      const bool had_readers = transaction.GetGeneration(id).visible_from != Version{};
      transaction.DeleteGeneration(id, had_readers ? now : 0);
    }
    transaction.ForgetCommitsBefore(now - kHistoryMicros);
    return transaction.GarbageBefore(now - kReaderMicros);
  });
  for (const std::string& file : files) lake.storage.Remove(file);
  lake.catalog.Transact([&](Transaction& transaction) {
    for (const std::string& file : files) transaction.ForgetGarbage(file);
  });
}

void ExpireRows(Lake& lake, GenerationId generation, Version through, int64_t now) {
  const std::scoped_lock lock(lake.rewriting);
  lake.catalog.Transact([&](Transaction& transaction) {
    const int days = Schema::Deserialize(transaction.GetGeneration(generation).schema).arrangement.lake_days;
    if (days == 0) return;
    for (const Run& run :
         transaction.ChangeRunsBelow(generation, through, TimeKey(now - (std::chrono::days(days) / 1us)))) {
      transaction.DeleteRun(run, now);
    }
  });
}

void RemoveOrphans(Lake& lake) {
  std::vector<std::string> files = lake.storage.List(lake.folder());
  lake.catalog.Transact([&](Transaction& transaction) {
    std::erase_if(files, [&](const std::string& file) { return transaction.KnowsFile(file); });
  });
  for (const std::string& file : files) lake.storage.Remove(file);
}

void RemoveSource(Lake& lake, const std::string& name) {
  lake.catalog.Transact([&](Transaction& transaction) {
    for (catalog::Table& table : transaction.TablesOf(name)) {
      if (table.head != table.visible) transaction.RetireGeneration(table.head, WallMicros());
      table.head = table.visible;
      table.source.clear();
      table.source_state.clear();
      transaction.PutTable(table);
      if (table.visible == kNoGeneration) transaction.DeleteTable(table.id);
    }
    transaction.DeleteSource(name);
  });
}

void DropTable(Lake& lake, const TableName& name) {
  lake.catalog.Transact([&](Transaction& transaction) {
    const auto table = transaction.FindTable(name);
    if (!table) Fail(ErrorKind::kNotFound, "There is no table {}. See: forebay table list", name.ToString());
    if (!table->source.empty()) {
      Fail(ErrorKind::kInvalid, "{} is fed by {}. Remove that mirror or stream first.", name.ToString(), table->source);
    }
    transaction.DeleteTable(table->id);
  });
  lake.changed.Raise();
}

}  // namespace forebay::lake
