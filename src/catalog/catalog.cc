#include "catalog/catalog.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/secret.h"

namespace forebay::catalog {
namespace {

// Covers these tables, the JSON in them, and the layout of the files that they name.
constexpr int64_t kFormatVersion = 1;

constexpr auto kDefinitions = std::to_array<std::string_view>({
    "CREATE TABLE commits (version INTEGER PRIMARY KEY, time INTEGER)",
    "CREATE TABLE sources (name TEXT PRIMARY KEY, definition TEXT, epoch INTEGER, identity TEXT, position TEXT)",
    ("CREATE TABLE tables (id INTEGER PRIMARY KEY, database_name TEXT, table_name TEXT, source TEXT, "
     "source_state TEXT, visible INTEGER, head INTEGER, changed INTEGER, UNIQUE (database_name, table_name))"),
    "CREATE INDEX tables_by_change ON tables (changed)",
    ("CREATE TABLE generations (id INTEGER PRIMARY KEY, table_id INTEGER, definition TEXT, base INTEGER, "
     "visible_from INTEGER, retired_at INTEGER, doubt TEXT)"),
    "CREATE INDEX doubtful_generations ON generations (retired_at) WHERE doubt <> ''",
    ("CREATE TABLE runs (id INTEGER PRIMARY KEY, generation INTEGER, kind INTEGER, first_version INTEGER, "
     "last_version INTEGER, base INTEGER, row_count INTEGER, bytes INTEGER, checksum INTEGER, min_key BLOB, "
     "max_key BLOB, file TEXT)"),
    "CREATE INDEX copied_runs ON runs (generation, last_version) WHERE kind = 0",
    "CREATE INDEX change_runs ON runs (generation, last_version) WHERE kind <> 0",
    "CREATE INDEX unresolved_runs ON runs (generation, last_version) WHERE kind = 2",
    "CREATE INDEX runs_in_catalog ON runs (generation, last_version) WHERE file = '' AND kind <> 0",
    "CREATE INDEX runs_by_file ON runs (file) WHERE file <> ''",
    "CREATE TABLE run_data (id INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE garbage (file TEXT PRIMARY KEY, time INTEGER)",
    "CREATE TABLE cursors (generation INTEGER, follower TEXT, state TEXT, PRIMARY KEY (generation, follower))",
});

}  // namespace

Catalog::Catalog(std::unique_ptr<Database> database) : database_(std::move(database)) {
  Run([&](Transaction&) {
    database_->Run("CREATE TABLE IF NOT EXISTS lake (format INTEGER, id TEXT, head INTEGER, last_id INTEGER)", {});
    if (database_->Run("SELECT 1 FROM lake", {}).empty()) {
      for (const std::string_view definition : kDefinitions) database_->Run(definition, {});
      database_->Run("INSERT INTO lake VALUES ($1, $2, 0, 0)", {kFormatVersion, RandomHex(6)});
    }
    const int64_t format = database_->Run("SELECT format FROM lake", {}).at(0).Number();
    if (format != kFormatVersion) {
      Fail(ErrorKind::kInvalid, "The catalog has format {}, and this Forebay reads format {}. Use a newer Forebay.",
           format, kFormatVersion);
    }
    lake_id_ = database_->Run("SELECT id FROM lake", {}).at(0).Text();
  });
}

void Catalog::Run(const std::function<void(Transaction&)>& body) {
  const std::scoped_lock lock(mutex_);
  try {
    database_->Run("BEGIN", {});
    Transaction transaction(*database_);
    body(transaction);
    database_->Run("COMMIT", {});
  } catch (...) {
    database_->Rollback();
    throw;
  }
}

}  // namespace forebay::catalog
