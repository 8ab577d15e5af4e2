#include "kafka/rota.h"

#include <algorithm>

namespace forebay::kafka {
namespace {

constexpr Duration kShortestTurn = 1s;
// The partitions whose turn it is may have no leader.
constexpr Duration kLongestSilence = 300ms;

}  // namespace

void Rota::Add(const Cursor& cursor, const PartitionState& state) { seats_.push_back({&cursor, &state, cursor.next}); }

std::vector<size_t> Rota::Turn(Clock::time_point now, int64_t bytes_read, bool queued) {
  if (queued) {
    last_queued_ = now;
    if (now - turn_began_ < kShortestTurn || bytes_read - bytes_before_turn_ < turn_bytes_) return {};
  } else if (!has_resting_ || (now - last_queued_ < kLongestSilence && std::ranges::any_of(seats_, &Seat::Hungry))) {
    return {};
  }
  turn_began_ = now;
  bytes_before_turn_ = bytes_read;
  return queued && std::ranges::any_of(seats_, &Seat::Starved) ? RestTheServed() : BeginRound();
}

std::vector<size_t> Rota::RestTheServed() {
  std::vector<size_t> changed;
  for (size_t i = 0; i < seats_.size(); ++i) {
    if (!seats_[i].Hungry() || seats_[i].Starved()) continue;
    seats_[i].resting = has_resting_ = true;
    changed.push_back(i);
  }
  return changed;
}

std::vector<size_t> Rota::BeginRound() {
  std::vector<size_t> changed;
  for (size_t i = 0; i < seats_.size(); ++i) {
    if (seats_[i].resting) changed.push_back(i);
    seats_[i].resting = false;
    seats_[i].round_began_at = seats_[i].cursor->next;
  }
  has_resting_ = false;
  return changed;
}

}  // namespace forebay::kafka
