#include "pipeline/caretaker.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "lake/upkeep.h"

namespace forebay::pipeline {
namespace {

using catalog::Transaction;

constexpr Duration kMergeInterval = 2s;
constexpr Duration kExpiryInterval = 1min;

}  // namespace

Caretaker::Caretaker(lake::Lake& lake, const clickhouse::Follower& follower)
    : lake_(lake), follower_(follower), resolver_(lake), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

bool Caretaker::Tend(GenerationId generation, const std::function<void()>& work) {
  try {
    try {
      work();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDamaged) throw;
      lake::CastDoubt(lake_, generation, error.what());
    }
    return true;
  } catch (const std::exception& failure) {
    const ErrorKind kind = AsError(failure).kind();
    if (kind == ErrorKind::kNotFound || kind == ErrorKind::kCancelled) return true;
    if (std::exchange(last_error_, failure.what()) != failure.what())
      LogWarning("Upkeep of the lake will be tried again. {}", failure.what());
    return false;
  }
}

// SQL may keep rows for longer than the lake, so they stay until it has them.
void Caretaker::ExpireRows() {
  const clickhouse::FollowerStatus status = follower_.Status();
  for (const catalog::Table& table :
       lake_.catalog.Transact([](Transaction& transaction) { return transaction.Tables(); })) {
    if (table.visible != kNoGeneration)
      lake::ExpireRows(lake_, table.visible, status.Of(table.name).shown_through, WallMicros());
  }
}

void Caretaker::Run(const std::stop_token& stop) {
  Version seen{};
  std::set<GenerationId> to_resolve;
  std::set<GenerationId> to_merge;
  Clock::time_point next_merge;
  Clock::time_point next_expiry = Clock::now() + kMergeInterval;
  while (!stop.stop_requested()) {
    const uint64_t signals = lake_.changed.count();
    Tend(kNoGeneration, [&] {
      for (const auto& table :
           lake_.catalog.Transact([&](Transaction& transaction) { return transaction.TablesChangedAfter(seen); })) {
        seen = std::max(seen, table.changed);
        if (table.visible != kNoGeneration) to_resolve.insert(table.visible);
        to_merge.insert(table.head);
      }
    });
    std::erase_if(to_resolve, [&](GenerationId generation) {
      return Tend(generation, [&] {
        const std::scoped_lock lock(lake_.rewriting);
        resolver_.Resolve(generation, seen, stop);
      });
    });
    if (Clock::now() >= next_merge) {
      std::erase_if(to_merge, [&](GenerationId generation) {
        return Tend(generation, [&] { MergeSmallCommits(lake_, generation); });
      });
      next_merge = Clock::now() + kMergeInterval;
    }
    if (Clock::now() >= next_expiry) {
      Tend(kNoGeneration, [&] {
        ExpireRows();
        Expire(lake_, WallMicros());
      });
      next_expiry = Clock::now() + kExpiryInterval;
    }
    lake_.changed.WaitPast(signals, kMergeInterval, stop);
  }
}

}  // namespace forebay::pipeline
