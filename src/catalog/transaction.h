#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/records.h"

namespace forebay::catalog {

class Database;

// All that can be read from and written to the catalog, inside one of its transactions. The rules that keep records
// consistent with each other are the lake's.
class Transaction final {
 public:
  explicit Transaction(Database& database) : database_(database) {}

  Version HeadVersion();
  // Moves the head on by `count`, and returns where it was.
  Version TakeVersions(int64_t count);
  void RecordCommit(Version version, int64_t time);
  void ForgetCommitsBefore(int64_t time);

  std::vector<Source> Sources();
  std::optional<Source> FindSource(const std::string& name);
  void PutSource(const Source& source);
  void DeleteSource(const std::string& name);

  std::vector<Table> Tables();
  std::vector<Table> TablesChangedAfter(Version version);
  std::vector<Table> TablesOf(const std::string& source);
  std::optional<Table> FindTable(const TableName& name);
  // Gives a new table its id.
  void PutTable(Table& table);
  void DeleteTable(TableId id);
  void MarkChanged(TableId id);

  // Throws kNotFound if it has expired.
  Generation GetGeneration(GenerationId id);
  std::vector<Generation> DoubtfulGenerations();
  // Those that were retired before `time`, or without ever being visible, or whose table is gone.
  std::vector<GenerationId> ExpiredGenerations(int64_t time);
  void PutGeneration(Generation& generation);
  void RetireGeneration(GenerationId id, int64_t time);
  // With its runs and cursors.
  void DeleteGeneration(GenerationId id, int64_t time);

  // In version order.
  std::vector<Run> CopiedRuns(GenerationId generation, Version after = {}, int64_t limit = INT64_MAX);
  std::vector<Run> ChangeRuns(GenerationId generation, Version after = {}, int64_t limit = INT64_MAX);
  // The copied runs, and then the others.
  std::vector<Run> AllRuns(GenerationId generation);
  std::optional<Run> FirstChangeRunWithoutFile(GenerationId generation);
  std::optional<Run> FirstUnresolvedRun(GenerationId generation);
  // The changes up to `through` whose highest key is below `key`.
  std::vector<Run> ChangeRunsBelow(GenerationId generation, Version through, const std::string& key);
  std::string RunData(RunId id);
  // `data` is for a run with no file.
  void AddRun(const Run& run, std::string_view data);
  // Its file becomes garbage, dated `time`.
  void DeleteRun(const Run& run, int64_t time);

  std::vector<std::string> GarbageBefore(int64_t time);
  void ForgetGarbage(const std::string& file);
  // Whether a run, or a reader that began before the run was deleted, may need the file.
  bool KnowsFile(const std::string& file);

  // Empty if there is none.
  std::string GetCursor(const std::string& follower, GenerationId generation);
  void PutCursor(const std::string& follower, GenerationId generation, const std::string& cursor);

 private:
  int64_t NewId();

  Database& database_;
};

}  // namespace forebay::catalog
