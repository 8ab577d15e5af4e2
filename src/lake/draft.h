#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "catalog/records.h"
#include "change/schema.h"
#include "lake/lake.h"
#include "lake/staged_run.h"

namespace forebay::lake {

// The right to commit for a source.
struct Writer {
  std::string source;
  int64_t epoch = 0;
  std::string identity;
};

// Fences off the source's earlier writers, and returns the source as it then stands. Its position is emptied unless it
// was a position in `identity`.
catalog::Source TakeOverSource(Lake& lake, const std::string& name, const std::string& identity);

// What one commit does, to any number of tables. The steps of a table apply in the order given.
class Draft final {
 public:
  // Starts an empty generation that takes the table's changes from here on, and that readers do not see yet. The table
  // is created if need be.
  void BeginGeneration(const TableName& table, const Schema& schema);
  // An empty table that readers see. Fails the commit with kInvalid if there is one of that name.
  void CreateTable(const TableName& table, const Schema& schema);
  // The newest generation takes a schema that has grown from its own. Changes may be staged under either.
  void GrowSchema(const TableName& table, const Schema& schema);
  // Fails the commit with kCancelled if `generation` has been replaced.
  void AddCopiedRows(const TableName& table, GenerationId generation, StagedRun rows);
  // Readers switch to the newest generation.
  void Publish(const TableName& table);
  // Ordinals rise through the whole draft, and may start anywhere.
  void AddChanges(const TableName& table, StagedRun changes);
  void Truncate(const TableName& table);
  // Forgets the steps given for the table so far.
  void Discard(const TableName& table);

  void SetSourceState(const TableName& table, std::string state);
  void SetPosition(std::string position);

  // All or nothing, and durable on return. After a failure the commit may have landed, so a writer must take over the
  // source again and go on from what the catalog says. Returns the commit's number, or zero if it changed no table.
  Version Commit(Lake& lake, const Writer& writer) &&;

 private:
  struct Begin {
    std::string schema;  // Empty to keep it.
    bool is_first = false;
  };
  struct Copied {
    GenerationId generation;
    StagedRun rows;
  };
  struct Grow {
    std::string schema;
  };
  struct Switch {};
  struct Changes {
    StagedRun changes;
  };
  struct TableDraft {
    std::vector<std::variant<Begin, Grow, Copied, Switch, Changes>> steps;
    std::optional<std::string> source_state;
  };
  class TableCommit;

  std::map<TableName, TableDraft> tables_;
  std::optional<std::string> position_;
  int64_t first_ordinal_ = INT64_MAX;
  int64_t last_ordinal_ = INT64_MIN;
};

}  // namespace forebay::lake
