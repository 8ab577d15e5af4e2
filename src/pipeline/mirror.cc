#include "pipeline/mirror.h"

#include <utility>

#include "base/log.h"
#include "pipeline/mirror_session.h"

namespace forebay::pipeline {
namespace {

// A session that lasted this long was sound, so its failure starts a new series of pauses.
constexpr Duration kSoundSession = 10s;

}  // namespace

Mirror::Mirror(MirrorDefinition definition, lake::Lake& lake, MemoryBudget& budget)
    : definition_(std::move(definition)), lake_(lake), budget_(budget) {
  const auto stored = lake.catalog.Transact([&](auto& transaction) { return transaction.TablesOf(definition_.name); });
  board_.Update([&](MirrorStatus& status) {
    for (const catalog::Table& table : stored) status.tables.push_back(MirrorTable::Resume(table).Status());
  });
  Start();
}

void Mirror::Start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Mirror::Stop() { thread_ = {}; }

void Mirror::Run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { board_.Ring(); });
  const MirrorContext context{.mirror = definition_, .lake = lake_, .budget = budget_, .board = board_, .stop = stop};
  Backoff backoff;
  while (!stop.stop_requested()) {
    const auto started = Clock::now();
    const uint64_t barriers = board_.barrier_requested().count();
    try {
      MirrorSession(context).Run();
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      board_.Update([&](MirrorStatus& status) {
        if (status.error != error.what()) LogWarning("{} will connect again. {}", definition_.name, error.what());
        status.error = error.what();
        status.attached = false;
        status.copy.reset();
      });
    }
    if (Clock::now() - started > kSoundSession) backoff.Reset();
    // A user who starts to wait has often just removed the cause.
    board_.barrier_requested().WaitPast(barriers, backoff.Next(), stop);
  }
}

}  // namespace forebay::pipeline
