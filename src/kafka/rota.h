#pragma once

#include <cstdint>
#include <vector>

#include "base/waiting.h"
#include "kafka/ledger.h"

namespace forebay::kafka {

// Has partitions with a backlog take turns. Whenever its queue has been full, librdkafka fills it from the first
// partitions again, so the last would wait until those are drained, while retention eats them. Here those that have had
// a turn rest until the others have had theirs.
class Rota final {
 public:
  // A turn lasts for at least `turn_bytes`, since resting a partition throws away what was fetched of it.
  Rota(int64_t turn_bytes, Clock::time_point now) : turn_bytes_(turn_bytes), turn_began_(now) {}

  // Partitions are numbered in the order of these calls. Both arguments must outlive it.
  void Add(const Cursor& cursor, const PartitionState& state);
  // Returns the partitions that are now to rest if they were fetched, and to be fetched if they rested.
  std::vector<size_t> Turn(Clock::time_point now, int64_t bytes_read, bool queued);
  // If so, Turn must be called even though nothing arrives.
  [[nodiscard]] bool has_resting() const { return has_resting_; }

 private:
  struct Seat {
    const Cursor* cursor;
    const PartitionState* state;
    int64_t round_began_at;
    bool resting = false;

    [[nodiscard]] bool Hungry() const { return !resting && cursor->next < state->end; }
    [[nodiscard]] bool Starved() const { return Hungry() && cursor->next == round_began_at; }
  };

  std::vector<size_t> RestTheServed();
  std::vector<size_t> BeginRound();

  const int64_t turn_bytes_;
  std::vector<Seat> seats_;
  Clock::time_point turn_began_;
  int64_t bytes_before_turn_ = 0;
  Clock::time_point last_queued_;
  bool has_resting_ = false;
};

}  // namespace forebay::kafka
