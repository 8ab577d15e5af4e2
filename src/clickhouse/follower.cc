#include "clickhouse/follower.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/log.h"

namespace forebay::clickhouse {
namespace {

using catalog::Transaction;

constexpr size_t kConnections = 2;
constexpr Duration kSurveyInterval = 2s;
constexpr Duration kRetryCheck = 200ms;
// A query that began just before a view was switched still needs the table behind the old one.
constexpr Duration kDropDelay = 5s;

}  // namespace

Follower::Follower(lake::Lake& lake, HttpEndpoint endpoint)
    : lake_(lake), endpoint_(std::move(endpoint)), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

uint64_t Follower::RequestSurvey() {
  const uint64_t request = ++survey_requests_;
  lake_.changed.Raise();
  return request;
}

FollowerStatus Follower::Status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void Follower::Run(const std::stop_token& stop) {
  std::vector<Client> clients;
  while (clients.size() < kConnections) clients.emplace_back(endpoint_, stop);
  Backoff backoff;
  Clock::time_point next_survey;
  uint64_t surveyed = 0;
  while (!stop.stop_requested()) {
    const uint64_t signals = lake_.changed.count();
    try {
      const uint64_t requested = survey_requests_;
      if (requested > surveyed || Clock::now() >= next_survey) {
        Survey(clients.front());
        for (auto& [id, entry] : entries_) entry.retry_at = requested > surveyed ? Clock::time_point() : entry.retry_at;
        surveyed = requested;
        next_survey = Clock::now() + kSurveyInterval;
      }
      const std::vector<Entry*> due = DueTables();
      StepAll(clients, due);
      if (std::ranges::any_of(due, [](const Entry* entry) { return entry->error.has_value(); })) next_survey = {};
      Report(surveyed, "");
      backoff.Reset();
      const bool retrying = std::ranges::any_of(entries_, [](const auto& entry) { return entry.second.behind; });
      if (due.empty()) lake_.changed.WaitPast(signals, retrying ? kRetryCheck : kSurveyInterval, stop);
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      if (Status().error != error.what())
        LogWarning("SQL is behind the lake until ClickHouse answers. {}", error.what());
      Report(surveyed, error.what());
      next_survey = {};
      SleepFor(std::min(backoff.Next(), kSurveyInterval), stop);
    }
  }
}

void Follower::Survey(Client& client) {
  inventory_.clear();
  for (auto& row : client.SelectStrings(std::format(
           "SELECT database, name, comment, toString(ifNull(total_rows, 0)) FROM system.tables "
           "WHERE database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA') AND startsWith(comment, {})",
           QuoteText(OwnerMark(lake_.catalog.lake_id()))))) {
    inventory_[{row.at(0), row.at(1)}] = {.comment = row.at(2), .rows = std::stoll(row.at(3))};
  }
  const auto tables = lake_.catalog.Transact([](Transaction& transaction) { return transaction.Tables(); });
  DropLeftovers(client, tables);
  std::map<TableId, Entry> kept;
  for (const catalog::Table& table : tables) kept.insert(entries_.extract(table.id));
  entries_ = std::move(kept);
  for (auto& [id, entry] : entries_) {
    if (!entry.follower.Confirm(inventory_)) entry.behind = true;
  }
}

void Follower::DropLeftovers(Client& client, const std::vector<catalog::Table>& tables) {
  std::set<TableName> wanted;
  for (const catalog::Table& table : tables) {
    wanted.insert(table.name);
    for (const GenerationId id : {table.visible, table.head}) {
      wanted.insert({std::string(kHiddenDatabase), HiddenName(lake_.catalog.lake_id(), id)});
    }
  }
  const auto before = std::exchange(unused_since_, {});
  std::vector<TableName> doomed;
  for (const auto& [name, entry] : inventory_) {
    if (wanted.contains(name)) continue;
    if (name.database == kHiddenDatabase) {
      if (std::ranges::any_of(inventory_, [&](const auto& view) { return ViewReads(view.second.comment, name); }))
        continue;
      const auto since = before.contains(name) ? before.at(name) : Clock::now();
      unused_since_[name] = since;
      if (Clock::now() - since < kDropDelay) continue;
    }
    doomed.push_back(name);
  }
  for (const TableName& name : doomed) {
    client.Execute(std::format("DROP TABLE IF EXISTS {} SETTINGS max_table_size_to_drop = 0", Qualified(name)));
    inventory_.erase(name);
  }
}

std::vector<Follower::Entry*> Follower::DueTables() {
  for (const catalog::Table& table :
       lake_.catalog.Transact([&](Transaction& transaction) { return transaction.TablesChangedAfter(seen_); })) {
    const auto [entry, is_new] = entries_.try_emplace(table.id, TableFollower(lake_, table.name));
    if (is_new) entry->second.follower.Confirm(inventory_);
    entry->second.behind = true;
    seen_ = std::max(seen_, table.changed);
  }
  std::vector<Entry*> due;
  const auto now = Clock::now();
  for (auto& [id, entry] : entries_) {
    if (entry.behind && entry.retry_at <= now) due.push_back(&entry);
  }
  return due;
}

void Follower::StepAll(std::span<Client> clients, const std::vector<Entry*>& due) {
  std::atomic<size_t> next = 0;
  const auto work = [&](Client& client) {
    for (size_t i = next++; i < due.size(); i = next++) Step(client, *due[i]);
  };
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < std::min(clients.size(), due.size()); ++i) helpers.emplace_back(work, std::ref(clients[i]));
  work(clients.front());
}

void Follower::Step(Client& client, Entry& entry) {
  try {
    entry.behind = entry.follower.Step(client, inventory_);
    entry.error.reset();
    entry.backoff.Reset();
  } catch (const std::exception& failure) {
    const Error error = AsError(failure);
    if (error.kind() != ErrorKind::kCancelled &&
        (!entry.error || std::string_view(entry.error->what()) != error.what())) {
      LogWarning("{} is behind in SQL, and will be tried again. {}", entry.follower.name().ToString(), error.what());
    }
    entry.error = error;
    entry.retry_at = Clock::now() + entry.backoff.Next();
  }
}

void Follower::Report(uint64_t surveyed, const std::string& error) {
  FollowerStatus status{.surveyed = surveyed, .error = error};
  for (const auto& [id, entry] : entries_)
    status.tables[id] = {.shown_through = entry.follower.shown_through(), .error = entry.error};
  const std::scoped_lock lock(mutex_);
  status_ = std::move(status);
  progressed_.Raise();
}

}  // namespace forebay::clickhouse
