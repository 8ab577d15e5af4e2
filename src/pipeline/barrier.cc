#include "pipeline/barrier.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace forebay::pipeline {
namespace {

using catalog::Transaction;

constexpr Duration kCheckInterval = 100ms;

std::string WhyNotInLake(const MirrorStatus& status) {
  if (!status.error.empty()) return status.error;
  if (!status.attached) return "It is connecting, or its slot is waiting for the source's open transactions to end.";
  for (const TableStatus& table : status.tables) {
    if (table.state == TableState::kCopying) return std::format("{} is being copied.", table.name.ToString());
    if (table.state == TableState::kWaiting)
      return std::format("{} is waiting for a copy. {}", table.name.ToString(), table.reason);
  }
  return "It is still reading the source's log.";
}

// Empty if SQL shows each table as it is in `tables`, or later.
std::string WhyNotInSql(const clickhouse::FollowerStatus& status, uint64_t survey,
                        const std::vector<catalog::Table>& tables) {
  if (status.surveyed < survey)
    return status.error.empty() ? "The lake has it all, but ClickHouse has not answered." : status.error;
  for (const catalog::Table& table : tables) {
    const auto found = status.tables.find(table.id);
    const auto progress = found == status.tables.end() ? clickhouse::TableProgress() : found->second;
    if (progress.shown_through >= table.changed) continue;
    if (progress.error && progress.error->kind() == ErrorKind::kInvalid) throw Error(*progress.error);
    return std::format("{} is being loaded into ClickHouse. {}", table.name.ToString(),
                       progress.error ? progress.error->what() : status.error);
  }
  return "";
}

bool AnyDoubtful(lake::Lake& lake, const std::vector<catalog::Table>& tables) {
  return lake.catalog.Transact([&](Transaction& transaction) {
    return std::ranges::any_of(transaction.DoubtfulGenerations(), [&](const catalog::Generation& generation) {
      return std::ranges::contains(tables, generation.id, &catalog::Table::visible);
    });
  });
}

void ThrowIfAnyFailed(const MirrorStatus& status) {
  std::vector<std::string> failures;
  for (const TableStatus& table : status.tables) {
    if (table.state == TableState::kFailed)
      failures.push_back(std::format("{} is not up to date: {}", table.name.ToString(), table.reason));
  }
  if (!failures.empty()) throw Error(ErrorKind::kInvalid, Join(failures, "\n"));
}

std::vector<catalog::Table> StreamingTables(lake::Lake& lake, const std::string& mirror, const MirrorStatus& status) {
  auto tables = lake.catalog.Transact([&](Transaction& transaction) { return transaction.TablesOf(mirror); });
  std::set<TableName> given_up;
  for (const TableStatus& table : status.tables) {
    if (table.state >= TableState::kLeftOut) given_up.insert(table.name);
  }
  for (const TableStatus& table : status.tables) {
    if (table.state < TableState::kLeftOut) given_up.erase(table.name);  // Another table of the same name was left out.
  }
  std::erase_if(tables, [&](const catalog::Table& table) { return given_up.contains(table.name); });
  return tables;
}

}  // namespace

void WaitUntilVisible(Mirror& mirror, lake::Lake& lake, clickhouse::Follower& follower, std::optional<Duration> timeout,
                      const std::function<void()>& check) {
  const auto started = Clock::now();
  const auto wait_while = [&](const Signal& signal, const std::function<std::string()>& reason_to_wait) {
    while (true) {
      const uint64_t seen = signal.count();
      const std::string reason = reason_to_wait();
      if (reason.empty()) return;
      if (timeout && Clock::now() - started >= *timeout) {
        Fail(ErrorKind::kTimeout, "Timed out before {} caught up. {}", mirror.definition().name, reason);
      }
      check();
      signal.WaitPast(seen, kCheckInterval);
    }
  };

  const uint64_t survey = follower.RequestSurvey();
  MirrorStatus status;
  // A table that turns out to be doubtful on the way is copied again, and the wait starts over.
  for (bool doubtful = true; doubtful;) {
    const uint64_t barrier = mirror.board().RequestBarrier();
    wait_while(mirror.board().changed(), [&] {
      status = mirror.board().Status();
      return status.barriers_met >= barrier ? "" : WhyNotInLake(status);
    });
    const auto tables = StreamingTables(lake, mirror.definition().name, status);
    wait_while(follower.progressed(), [&] {
      std::string reason = WhyNotInSql(follower.Status(), survey, tables);
      doubtful = !reason.empty() && AnyDoubtful(lake, tables);
      return doubtful ? "" : reason;
    });
  }
  ThrowIfAnyFailed(status);
}

}  // namespace forebay::pipeline
