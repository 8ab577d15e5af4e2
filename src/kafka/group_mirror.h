#pragma once

#include <string>

#include "base/waiting.h"
#include "kafka/cluster.h"

namespace forebay::kafka {

// Copies offsets to a consumer group that has no members, so that lag tools see them. Nothing depends on the copy. For
// one thread.
class GroupMirror final {
 public:
  // `client` must outlive it.
  GroupMirror(const Client& client, std::string group);

  // Sends `offsets` without waiting, unless the group has them or an answer is still due. Returns whether it has them.
  bool Offer(const Offsets& offsets);
  // Takes the answer that is due, if it comes within `timeout`.
  void Collect(Duration timeout);
  // Why the brokers refuse the offsets, once for each spell of refusals. Otherwise empty.
  std::string TakeNote();

 private:
  const Client& client_;
  const std::string group_;
  const Queue answers_;
  Offsets sent_;
  Clock::time_point fresh_until_;  // Until when the group is taken to have `sent_`.
  bool due_ = false;
  bool refused_ = false;
  std::string note_;
};

}  // namespace forebay::kafka
