#include "catalog/transaction.h"

#include "base/error.h"
#include "catalog/database.h"

#define FOREBAY_SELECT_SOURCES "SELECT name, definition, epoch, identity, position FROM sources "
#define FOREBAY_SELECT_TABLES \
  "SELECT id, database_name, table_name, source, source_state, visible, head, changed FROM tables "
#define FOREBAY_SELECT_GENERATIONS \
  "SELECT id, table_id, definition, base, visible_from, retired_at, doubt FROM generations "
#define FOREBAY_SELECT_RUNS                                                                                        \
  "SELECT id, generation, kind, first_version, last_version, base, row_count, bytes, checksum, min_key, max_key, " \
  "file FROM runs "

namespace forebay::catalog {
namespace {

Source ReadSource(Row& row) { return {row.Text(), row.Text(), row.Number(), row.Text(), row.Text()}; }

Table ReadTable(Row& row) {
  return {row.Number<TableId>(),      {row.Text(), row.Text()},   row.Text(),           row.Text(),
          row.Number<GenerationId>(), row.Number<GenerationId>(), row.Number<Version>()};
}

Generation ReadGeneration(Row& row) {
  return {row.Number<GenerationId>(), row.Number<TableId>(), row.Text(), row.Number<Version>(),
          row.Number<Version>(),      row.Number(),          row.Text()};
}

Run ReadRun(Row& row) {
  return {row.Number<RunId>(),
          row.Number<GenerationId>(),
          row.Number<RunKind>(),
          row.Number<Version>(),
          row.Number<Version>(),
          row.Number<Version>(),
          row.Number(),
          row.Number(),
          row.Number<uint64_t>(),
          row.Text(),
          row.Text(),
          row.Text()};
}

std::string ReadText(Row& row) { return row.Text(); }

template <typename Read>
auto All(std::vector<Row>&& rows, Read read) {
  std::vector<std::invoke_result_t<Read, Row&>> records;
  records.reserve(rows.size());
  for (Row& row : rows) records.push_back(read(row));
  return records;
}

template <typename Read>
auto First(std::vector<Row> rows, Read read) {
  return rows.empty() ? std::nullopt : std::optional(read(rows.front()));
}

}  // namespace

int64_t Transaction::NewId() {
  return database_.Run("UPDATE lake SET last_id = last_id + 1 RETURNING last_id", {}).at(0).Number();
}

Version Transaction::HeadVersion() { return database_.Run("SELECT head FROM lake", {}).at(0).Number<Version>(); }

Version Transaction::TakeVersions(int64_t count) {
  return database_.Run("UPDATE lake SET head = head + $1 RETURNING head - $1", {count}).at(0).Number<Version>();
}

void Transaction::RecordCommit(Version version, int64_t time) {
  database_.Run("INSERT INTO commits VALUES ($1, $2)", {version, time});
}

void Transaction::ForgetCommitsBefore(int64_t time) {
  database_.Run(
      "DELETE FROM commits WHERE version < (SELECT version FROM commits WHERE time >= $1 ORDER BY version LIMIT 1)",
      {time});
}

std::vector<Source> Transaction::Sources() {
  return All(database_.Run(FOREBAY_SELECT_SOURCES "ORDER BY name", {}), ReadSource);
}

std::optional<Source> Transaction::FindSource(const std::string& name) {
  return First(database_.Run(FOREBAY_SELECT_SOURCES "WHERE name = $1", {name}), ReadSource);
}

void Transaction::PutSource(const Source& source) {
  database_.Run(
      "INSERT INTO sources VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (name) DO UPDATE SET definition = $2, epoch = $3, identity = $4, position = $5",
      {source.name, source.definition, source.epoch, source.identity, source.position});
}

void Transaction::DeleteSource(const std::string& name) {
  database_.Run("DELETE FROM sources WHERE name = $1", {name});
}

std::vector<Table> Transaction::Tables() {
  return All(database_.Run(FOREBAY_SELECT_TABLES "ORDER BY database_name, table_name", {}), ReadTable);
}

std::vector<Table> Transaction::TablesChangedAfter(Version version) {
  return All(database_.Run(FOREBAY_SELECT_TABLES "WHERE changed > $1", {version}), ReadTable);
}

std::vector<Table> Transaction::TablesOf(const std::string& source) {
  return All(database_.Run(FOREBAY_SELECT_TABLES "WHERE source = $1", {source}), ReadTable);
}

std::optional<Table> Transaction::FindTable(const TableName& name) {
  return First(
      database_.Run(FOREBAY_SELECT_TABLES "WHERE database_name = $1 AND table_name = $2", {name.database, name.table}),
      ReadTable);
}

void Transaction::PutTable(Table& table) {
  if (table.id == TableId{}) table.id = TableId{NewId()};
  database_.Run(
      "INSERT INTO tables VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
      "ON CONFLICT (id) DO UPDATE SET source = $4, source_state = $5, visible = $6, head = $7, changed = $8",
      {table.id, table.name.database, table.name.table, table.source, table.source_state, table.visible, table.head,
       table.changed});
}

void Transaction::DeleteTable(TableId id) { database_.Run("DELETE FROM tables WHERE id = $1", {id}); }

void Transaction::MarkChanged(TableId id) {
  database_.Run("UPDATE tables SET changed = $1 WHERE id = $2", {TakeVersions(1) + 1, id});
}

Generation Transaction::GetGeneration(GenerationId id) {
  auto found = First(database_.Run(FOREBAY_SELECT_GENERATIONS "WHERE id = $1", {id}), ReadGeneration);
  if (!found) Fail(ErrorKind::kNotFound, "Generation {} of a table is no longer kept.", std::to_underlying(id));
  return *std::move(found);
}

std::vector<Generation> Transaction::DoubtfulGenerations() {
  return All(database_.Run(FOREBAY_SELECT_GENERATIONS "WHERE doubt <> '' AND retired_at = 0", {}), ReadGeneration);
}

std::vector<GenerationId> Transaction::ExpiredGenerations(int64_t time) {
  return All(database_.Run("SELECT id FROM generations WHERE retired_at > 0 AND (retired_at < $1 OR visible_from = 0) "
                           "OR table_id NOT IN (SELECT id FROM tables)",
                           {time}),
             [](Row& row) { return row.Number<GenerationId>(); });
}

void Transaction::PutGeneration(Generation& generation) {
  if (generation.id == kNoGeneration) generation.id = GenerationId{NewId()};
  database_.Run(
      "INSERT INTO generations VALUES ($1, $2, $3, $4, $5, $6, $7) "
      "ON CONFLICT (id) DO UPDATE SET definition = $3, visible_from = $5, retired_at = $6, doubt = $7",
      {generation.id, generation.table, generation.schema, generation.base, generation.visible_from,
       generation.retired_at, generation.doubt});
}

void Transaction::RetireGeneration(GenerationId id, int64_t time) {
  database_.Run("UPDATE generations SET retired_at = $1 WHERE id = $2", {time, id});
}

void Transaction::DeleteGeneration(GenerationId id, int64_t time) {
  for (const Run& run : AllRuns(id)) DeleteRun(run, time);
  database_.Run("DELETE FROM cursors WHERE generation = $1", {id});
  database_.Run("DELETE FROM generations WHERE id = $1", {id});
}

std::vector<Run> Transaction::CopiedRuns(GenerationId generation, Version after, int64_t limit) {
  return All(database_.Run(FOREBAY_SELECT_RUNS
                           "WHERE generation = $1 AND kind = 0 AND last_version > $2 ORDER BY last_version LIMIT $3",
                           {generation, after, limit}),
             ReadRun);
}

std::vector<Run> Transaction::ChangeRuns(GenerationId generation, Version after, int64_t limit) {
  return All(database_.Run(FOREBAY_SELECT_RUNS
                           "WHERE generation = $1 AND kind <> 0 AND last_version > $2 ORDER BY last_version LIMIT $3",
                           {generation, after, limit}),
             ReadRun);
}

std::vector<Run> Transaction::AllRuns(GenerationId generation) {
  std::vector<Run> runs = CopiedRuns(generation);
  for (Run& run : ChangeRuns(generation)) runs.push_back(std::move(run));
  return runs;
}

std::optional<Run> Transaction::FirstChangeRunWithoutFile(GenerationId generation) {
  return First(database_.Run(FOREBAY_SELECT_RUNS
                             "WHERE generation = $1 AND file = '' AND kind <> 0 ORDER BY last_version LIMIT 1",
                             {generation}),
               ReadRun);
}

std::optional<Run> Transaction::FirstUnresolvedRun(GenerationId generation) {
  return First(database_.Run(FOREBAY_SELECT_RUNS "WHERE generation = $1 AND kind = 2 ORDER BY last_version LIMIT 1",
                             {generation}),
               ReadRun);
}

std::vector<Run> Transaction::ChangeRunsBelow(GenerationId generation, Version through, const std::string& key) {
  return All(
      database_.Run(FOREBAY_SELECT_RUNS "WHERE generation = $1 AND kind <> 0 AND last_version <= $2 AND max_key < $3",
                    {generation, through, Blob{key}}),
      ReadRun);
}

std::string Transaction::RunData(RunId id) {
  return database_.Run("SELECT data FROM run_data WHERE id = $1", {id}).at(0).Text();
}

void Transaction::AddRun(const Run& run, std::string_view data) {
  const int64_t id = NewId();
  database_.Run("INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                {id, run.generation, run.kind, run.first, run.last, run.base, run.rows, run.bytes, run.checksum,
                 Blob{run.min_key}, Blob{run.max_key}, run.file});
  if (run.file.empty()) database_.Run("INSERT INTO run_data VALUES ($1, $2)", {id, Blob{data}});
}

void Transaction::DeleteRun(const Run& run, int64_t time) {
  Ensure(!database_.Run("DELETE FROM runs WHERE id = $1 RETURNING id", {run.id}).empty());
  if (run.file.empty()) {
    database_.Run("DELETE FROM run_data WHERE id = $1", {run.id});
  } else {
    database_.Run("INSERT INTO garbage VALUES ($1, $2)", {run.file, time});
  }
}

std::vector<std::string> Transaction::GarbageBefore(int64_t time) {
  return All(database_.Run("SELECT file FROM garbage WHERE time < $1", {time}), ReadText);
}

void Transaction::ForgetGarbage(const std::string& file) {
  database_.Run("DELETE FROM garbage WHERE file = $1", {file});
}

bool Transaction::KnowsFile(const std::string& file) {
  return !database_
              .Run("SELECT 1 FROM runs WHERE file = $1 AND file <> '' UNION ALL SELECT 1 FROM garbage WHERE file = $1",
                   {file})
              .empty();
}

std::string Transaction::GetCursor(const std::string& follower, GenerationId generation) {
  return First(
             database_.Run("SELECT state FROM cursors WHERE generation = $1 AND follower = $2", {generation, follower}),
             ReadText)
      .value_or("");
}

void Transaction::PutCursor(const std::string& follower, GenerationId generation, const std::string& cursor) {
  database_.Run("INSERT INTO cursors VALUES ($1, $2, $3) ON CONFLICT (generation, follower) DO UPDATE SET state = $3",
                {generation, follower, cursor});
}

}  // namespace forebay::catalog
