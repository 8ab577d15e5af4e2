#include "pipeline/mirror_tables.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/hash.h"
#include "base/log.h"

namespace forebay::pipeline {
namespace {

using catalog::Transaction;
using postgres::Misfit;
using postgres::SourceTable;
using postgres::TablePlan;

// A table whose copies keep failing must not keep the source busy. Its delay doubles, and a quiet hour forgives it.
constexpr Duration kFirstCopyDelay = 50ms;
constexpr Duration kLongestCopyDelay = 15min;
constexpr Duration kQuietTime = 1h;

bool NeedsCopy(const MirrorTable& table) { return table.phase == Phase::kWaiting && table.obstacle.empty(); }

bool IsDue(const MirrorTable& table) { return NeedsCopy(table) && table.copy_not_before <= Clock::now(); }

}  // namespace

MirrorTables::MirrorTables(std::string mirror, lake::Lake& lake, LakeWriter& writer, postgres::Lsn position,
                           int64_t changes_seen)
    : mirror_(std::move(mirror)), lake_(lake), writer_(writer), decoder_(*this, position, changes_seen) {
  for (const catalog::Table& stored :
       lake_.catalog.Transact([&](Transaction& transaction) { return transaction.TablesOf(mirror_); })) {
    tables_.emplace(stored.name.table, MirrorTable::Resume(stored));
  }
}

void MirrorTables::OnChanges(const std::shared_ptr<const TablePlan>& plan, Batch changes) {
  // A transaction may be any size, so nothing of an unfinished one waits in memory.
  writer_.AddChanges(TableOf(*plan).name, {plan, &plan->schema}, std::move(changes),
                     decoder_.in_transaction() ? lake::Placement::kFile : lake::Placement::kBySize);
}

void MirrorTables::OnTruncate(const TablePlan& plan) {
  MirrorTable& table = TableOf(plan);
  if (table.phase != Phase::kStreaming) {
    CopyAgain(table, {.reason = "It was truncated during its copy."});
    return;
  }
  writer_.Edit([name = table.name](lake::Draft& draft) { draft.Truncate(name); });
  edited_ = true;
}

void MirrorTables::OnLost(const TablePlan& plan, const Misfit& misfit) { CopyAgain(TableOf(plan), misfit); }

void MirrorTables::Store(const MirrorTable& table) {
  edited_ = true;
  if (!table.in_lake) return;
  writer_.Edit(
      [name = table.name, state = table.Serialize()](lake::Draft& draft) { draft.SetSourceState(name, state); });
}

void MirrorTables::Stop(MirrorTable& table, Phase phase, const std::string& reason) {
  if (table.phase == phase && table.reason == reason) return;
  if (table.plan) {
    // Its rows stay as of the last commit, which is a state that the source had.
    decoder_.Unfollow(std::exchange(table.plan, nullptr)->table.oid);
    writer_.Edit([name = table.name](lake::Draft& draft) { draft.Discard(name); });
  }
  if (table.phase == Phase::kCopying) abandoned_.push_back(table.name);
  table.phase = phase;
  table.reason = reason;
  Store(table);
}

void MirrorTables::CopyAgain(MirrorTable& table, const Misfit& misfit) {
  LogWarning("{} will be copied{}. {}", table.name.ToString(), table.in_lake ? " again" : " later", misfit.reason);
  for (const auto& [column, choice] : misfit.widenings) table.widenings[column] = choice;
  const bool quiet = Clock::now() - table.copy_not_before > kQuietTime;
  table.copy_delay = std::clamp(quiet ? Duration() : table.copy_delay * 2, kFirstCopyDelay, kLongestCopyDelay);
  table.copy_not_before = Clock::now() + table.copy_delay;
  Stop(table, Phase::kWaiting, misfit.reason);
}

void MirrorTables::Follow(MirrorTable& table, std::shared_ptr<const TablePlan> plan) {
  table.plan = std::move(plan);
  table.notes = table.plan->Notes();
  decoder_.Follow(table.plan, table.snapshot);
}

MirrorTable& MirrorTables::FindOrAdd(const std::string& target) {
  const auto [entry, is_new] = tables_.try_emplace(target, MirrorTable{.name = {mirror_, target}});
  if (is_new) {
    // An earlier mirror of the same name may have left it.
    const auto kept =
        lake_.catalog.Transact([&](Transaction& transaction) { return transaction.FindTable({mirror_, target}); });
    entry->second.has_rows = kept && kept->visible != kNoGeneration;
    edited_ = true;
  }
  return entry->second;
}

void MirrorTables::Restart(const std::string& reason) {
  for (MirrorTable& table : tables_ | std::views::values) {
    if (table.fed()) Stop(table, Phase::kWaiting, reason);
  }
}

void MirrorTables::ReconcileFed(postgres::Connection& connection, MirrorTable& table, const SourceTable& source) {
  if (std::string change = CompareShapes(connection, table.shape, source.shape); !change.empty()) {
    CopyAgain(table, {.reason = std::move(change)});
    return;
  }
  if (!table.plan) {
    auto plan = std::make_shared<const TablePlan>(source, table.widenings);
    if (Hash64(plan->schema.Serialize()) != table.schema_hash) {
      CopyAgain(table, {.reason = "Its columns now map to other types."});
      return;
    }
    Follow(table, std::move(plan));
  }
  if (table.shape == source.shape) return;
  table.shape = source.shape;
  decoder_.SetHeaps(source.oid, source.shape.heaps);
  Store(table);
}

void MirrorTables::Reconcile(postgres::Connection& connection, const postgres::Description& description) {
  std::set<std::string> present;
  name_clashes_.clear();
  reconciled_ = true;
  memberships_ = MembershipsOf(description);
  for (const SourceTable& source : description.tables) {
    if (!present.insert(source.name.Target()).second) {
      name_clashes_.push_back(
          {{mirror_, source.name.Target()}, source.name.written, TableState::kLeftOut, false, source.refusal});
      edited_ = true;
      continue;
    }
    MirrorTable& table = FindOrAdd(source.name.Target());
    table.source = source.name.written;
    edited_ = std::exchange(table.obstacle, source.obstacle) != source.obstacle || edited_;
    if (!source.refusal.empty()) {
      if (table.phase != Phase::kRefused) LogWarning("{} is not mirrored: {}", table.name.ToString(), source.refusal);
      Stop(table, Phase::kRefused, source.refusal);
    } else if (table.fed()) {
      ReconcileFed(connection, table, source);
    } else if (table.phase != Phase::kWaiting) {
      Stop(table, Phase::kWaiting, "");
    }
  }
  for (auto& [target, table] : tables_) {
    if (!present.contains(target))
      Stop(table, Phase::kDropped, "The source no longer has or publishes it. Its last rows are kept.");
  }
  std::erase_if(tables_,
                [](const auto& entry) { return entry.second.phase == Phase::kDropped && !entry.second.in_lake; });
}

void MirrorTables::RestartDoubtful() {
  std::map<std::string, std::string> doubts;
  lake_.catalog.Transact([&](Transaction& transaction) {
    for (const catalog::Generation& generation : transaction.DoubtfulGenerations()) {
      for (const catalog::Table& stored : transaction.TablesOf(mirror_)) {
        if (stored.head == generation.id) doubts[stored.name.table] = generation.doubt;
      }
    }
  });
  for (const auto& [target, doubt] : doubts) {
    if (tables_.at(target).fed()) CopyAgain(tables_.at(target), {.reason = doubt});
  }
}

void MirrorTables::SkipCopyDelays() {
  for (MirrorTable& table : tables_ | std::views::values) {
    table.copy_not_before = std::min(table.copy_not_before, Clock::now());
    table.copy_delay = {};
  }
}

void MirrorTables::BeginCopies(const postgres::Description& description, postgres::Lsn snapshot,
                               const postgres::Memberships& published_before) {
  for (const SourceTable& source : description.tables) {
    const auto found = tables_.find(source.name.Target());
    if (found == tables_.end() || !IsDue(found->second) || !source.refusal.empty()) continue;
    if (!published_before.contains(source.membership)) continue;
    // After a rename, the relation may still be followed under its old name.
    if (decoder_.follows(source.oid)) continue;
    MirrorTable& table = found->second;
    reconciled_ = false;
    table.phase = Phase::kCopying;
    table.in_lake = true;
    table.snapshot = snapshot;
    table.shape = source.shape;
    Follow(table, std::make_shared<const TablePlan>(source, table.widenings));
    table.schema_hash = Hash64(table.plan->schema.Serialize());
    writer_.Edit(
        [name = table.name, plan = table.plan](lake::Draft& draft) { draft.BeginGeneration(name, plan->schema); });
    Store(table);
  }
}

std::vector<CopyJob> MirrorTables::CopyJobs() {
  std::vector<CopyJob> jobs;
  for (const catalog::Table& stored :
       lake_.catalog.Transact([&](Transaction& transaction) { return transaction.TablesOf(mirror_); })) {
    MirrorTable& table = tables_.at(stored.name.table);
    if (table.phase == Phase::kCopying)
      jobs.push_back({.name = table.name, .generation = stored.head, .plan = table.plan});
  }
  return jobs;
}

void MirrorTables::FinishCopy(const CopyOutcome& outcome) {
  MirrorTable& table = tables_.at(outcome.job.name.table);
  if (table.plan != outcome.job.plan) return;
  if (!outcome.failure.reason.empty()) {
    CopyAgain(table, outcome.failure);
    return;
  }
  table.phase = Phase::kCopied;
  Store(table);
}

void MirrorTables::PostponeCopies(const std::string& reason) {
  for (MirrorTable& table : tables_ | std::views::values) {
    if (IsDue(table)) CopyAgain(table, {.reason = reason});
  }
}

void MirrorTables::SetCopyHoldUp(const std::string& cause) {
  edited_ = std::exchange(copy_hold_up_, cause) != cause || edited_;
}

void MirrorTables::PublishCopies() {
  for (MirrorTable& table : tables_ | std::views::values) {
    if (table.phase != Phase::kCopied || decoder_.position() < table.snapshot) continue;
    LogInfo("{} is copied, and streaming.", table.name.ToString());
    table.phase = Phase::kStreaming;
    table.reason.clear();
    table.has_rows = true;
    writer_.Edit([name = table.name](lake::Draft& draft) { draft.Publish(name); });
    Store(table);
  }
}

bool MirrorTables::AnyDueForCopy() const { return std::ranges::any_of(tables_ | std::views::values, IsDue); }

bool MirrorTables::AnyBlocked() const {
  return std::ranges::any_of(tables_ | std::views::values, [](const MirrorTable& table) {
    return table.phase == Phase::kWaiting && !NeedsCopy(table);
  });
}

bool MirrorTables::AnyIn(Phase phase) const {
  return std::ranges::contains(tables_ | std::views::values, phase, &MirrorTable::phase);
}

bool MirrorTables::settled() const {
  return !AnyIn(Phase::kCopying) && !AnyIn(Phase::kCopied) &&
         std::ranges::none_of(tables_ | std::views::values, NeedsCopy);
}

std::vector<TableStatus> MirrorTables::TakeStatuses() {
  edited_ = false;
  std::vector<TableStatus> statuses;
  statuses.reserve(tables_.size() + name_clashes_.size());
  for (const MirrorTable& table : tables_ | std::views::values) {
    std::string& reason = statuses.emplace_back(table.Status()).reason;
    if (NeedsCopy(table) && !copy_hold_up_.empty()) reason += (reason.empty() ? "" : " ") + copy_hold_up_;
  }
  statuses.insert(statuses.end(), name_clashes_.begin(), name_clashes_.end());
  return statuses;
}

}  // namespace forebay::pipeline
