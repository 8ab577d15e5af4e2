#pragma once

#include <condition_variable>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

namespace forebay {

// The memory that rows on their way through the process may take. Thread-safe.
//
// Three quarters are leased to sources. The rest is left for followers and upkeep, which hold a few batches each and
// take no lease: a stalled follower must never stall a source.
class MemoryBudget final {
 public:
  struct Release {
    size_t bytes;
    void operator()(MemoryBudget* budget) const;
  };
  using Lease = std::unique_ptr<MemoryBudget, Release>;

  explicit MemoryBudget(size_t total_bytes);

  // The size at which a batch of rows is full.
  [[nodiscard]] size_t batch_bytes() const { return batch_bytes_; }

  // Waits, first come first served, for room to build, sort and encode a batch. One that is larger than the budget
  // gets all of it. Never call this while holding a lease that only this thread can release.
  [[nodiscard]] Lease Reserve(size_t batch_bytes, const std::stop_token& stop);

 private:
  const size_t batch_bytes_;
  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<size_t> queue_;
  size_t leased_ = 0;
};

}  // namespace forebay
