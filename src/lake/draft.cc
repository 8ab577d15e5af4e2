#include "lake/draft.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace forebay::lake {
namespace {

using catalog::Transaction;

catalog::Source GetSource(Transaction& transaction, const std::string& name) {
  auto source = transaction.FindSource(name);
  if (!source) Fail(ErrorKind::kNotFound, "{} has been removed.", name);
  return *std::move(source);
}

// The places that one commit takes on the version line.
struct Places {
  Version start;  // Below all of its changes.
  Version base;   // What is added to their ordinals.
  Version end;    // Above them: the commit's own number.
};

}  // namespace

// Applies the steps of one table.
class Draft::TableCommit final {
 public:
  TableCommit(Transaction& transaction, catalog::Table& table, const Places& places)
      : transaction_(transaction), table_(table), places_(places) {}

  void operator()(Begin& begin) {
    if (begin.is_first && table_.head != kNoGeneration)
      Fail(ErrorKind::kInvalid, "{} already exists.", table_.name.ToString());
    catalog::Generation generation{
        .table = table_.id,
        .schema = begin.schema.empty() ? transaction_.GetGeneration(table_.head).schema : std::move(begin.schema),
        .base = places_.start};
    transaction_.PutGeneration(generation);
    if (table_.head != table_.visible) transaction_.RetireGeneration(table_.head, WallMicros());
    table_.head = generation.id;
  }

  void operator()(Grow& grow) {
    catalog::Generation generation = transaction_.GetGeneration(table_.head);
    generation.schema = std::move(grow.schema);
    transaction_.PutGeneration(generation);
  }

  void operator()(Copied& copied) {
    if (copied.generation != table_.head || table_.head == table_.visible) {
      Fail(ErrorKind::kCancelled, "A newer copy of {} has begun.", table_.name.ToString());
    }
    copied.rows.AddTo(transaction_, table_.head, places_.end);
  }

  void operator()(Switch& /*step*/) {
    Ensure(table_.head != table_.visible);
    catalog::Generation generation = transaction_.GetGeneration(table_.head);
    generation.visible_from = places_.end;
    transaction_.PutGeneration(generation);
    if (table_.visible != kNoGeneration) transaction_.RetireGeneration(table_.visible, WallMicros());
    table_.visible = table_.head;
  }

  void operator()(Changes& step) {
    Ensure(table_.head != kNoGeneration);
    step.changes.AddTo(transaction_, table_.head, places_.base);
  }

 private:
  Transaction& transaction_;
  catalog::Table& table_;
  const Places& places_;
};

catalog::Source TakeOverSource(Lake& lake, const std::string& name, const std::string& identity) {
  return lake.catalog.Transact([&](Transaction& transaction) {
    catalog::Source source = GetSource(transaction, name);
    ++source.epoch;
    if (std::exchange(source.identity, identity) != identity) source.position.clear();
    transaction.PutSource(source);
    return source;
  });
}

void Draft::BeginGeneration(const TableName& table, const Schema& schema) {
  tables_[table].steps.emplace_back(Begin{schema.Serialize()});
}

void Draft::CreateTable(const TableName& table, const Schema& schema) {
  tables_[table].steps.emplace_back(Begin{.schema = schema.Serialize(), .is_first = true});
  Publish(table);
}

void Draft::GrowSchema(const TableName& table, const Schema& schema) {
  tables_[table].steps.emplace_back(Grow{schema.Serialize()});
}

void Draft::AddCopiedRows(const TableName& table, GenerationId generation, StagedRun rows) {
  // Each copied run of a table needs a commit number of its own.
  Ensure(rows.run().kind == catalog::RunKind::kCopied && tables_[table].steps.empty());
  tables_[table].steps.emplace_back(Copied{.generation = generation, .rows = std::move(rows)});
}

void Draft::Publish(const TableName& table) { tables_[table].steps.emplace_back(Switch{}); }

void Draft::AddChanges(const TableName& table, StagedRun changes) {
  Ensure(changes.run().kind != catalog::RunKind::kCopied);
  first_ordinal_ = std::min(first_ordinal_, std::to_underlying(changes.run().first));
  last_ordinal_ = std::max(last_ordinal_, std::to_underlying(changes.run().last));
  tables_[table].steps.emplace_back(Changes{std::move(changes)});
}

void Draft::Truncate(const TableName& table) {
  tables_[table].steps.emplace_back(Begin{});
  Publish(table);
}

void Draft::Discard(const TableName& table) { tables_.erase(table); }

void Draft::SetSourceState(const TableName& table, std::string state) {
  tables_[table].source_state = std::move(state);
}

void Draft::SetPosition(std::string position) { position_ = std::move(position); }

Version Draft::Commit(Lake& lake, const Writer& writer) && {
  const Version number = lake.catalog.Transact([&](Transaction& transaction) {
    catalog::Source source = GetSource(transaction, writer.source);
    if (source.epoch != writer.epoch || source.identity != writer.identity) {
      Fail(ErrorKind::kUnavailable, "Another writer has taken over {}.", writer.source);
    }
    if (position_) {
      source.position = *std::move(position_);
      transaction.PutSource(source);
    }
    if (tables_.empty()) return Version{};

    const bool has_changes = first_ordinal_ <= last_ordinal_;
    const int64_t span = has_changes ? last_ordinal_ - first_ordinal_ + 1 : 0;
    const Version start = transaction.TakeVersions(span + 2) + 1;
    const Places places{
        .start = start, .base = start + (has_changes ? 1 - first_ordinal_ : 0), .end = start + span + 1};
    for (auto& [name, draft] : tables_) {
      catalog::Table table = transaction.FindTable(name).value_or(catalog::Table{.name = name});
      if (!table.source.empty() && table.source != writer.source) {
        Fail(ErrorKind::kInvalid, "{} is fed by {}, so {} cannot write to it. Remove one of the two.", name.ToString(),
             table.source, writer.source);
      }
      if (table.id == TableId{}) transaction.PutTable(table);
      for (auto& step : draft.steps) std::visit(TableCommit(transaction, table, places), step);
      if (draft.source_state) table.source_state = *std::move(draft.source_state);
      table.source = writer.source;
      table.changed = places.end;
      transaction.PutTable(table);
    }
    transaction.RecordCommit(places.end, WallMicros());
    return places.end;
  });
  if (!tables_.empty()) lake.changed.Raise();
  return number;
}

}  // namespace forebay::lake
