#include "base/budget.h"

#include <algorithm>

#include "base/waiting.h"

namespace forebay {
namespace {

constexpr size_t kLargestBatch = size_t{128} << 20;
constexpr size_t kCopiesOfABatch = 2;

}  // namespace

MemoryBudget::MemoryBudget(size_t total_bytes)
    : batch_bytes_(std::min(total_bytes / 16, kLargestBatch)), capacity_(total_bytes / 4 * 3) {}

MemoryBudget::Lease MemoryBudget::Reserve(size_t batch_bytes, const std::stop_token& stop) {
  const size_t bytes = std::min(batch_bytes * kCopiesOfABatch, capacity_);
  std::unique_lock lock(mutex_);
  const auto place = queue_.insert(queue_.end(), bytes);
  const bool granted =
      changed_.wait(lock, stop, [&] { return queue_.begin() == place && leased_ + bytes <= capacity_; });
  queue_.erase(place);
  changed_.notify_all();
  if (!granted) ThrowIfStopped(stop);
  leased_ += bytes;
  return {this, Release{bytes}};
}

void MemoryBudget::Release::operator()(MemoryBudget* budget) const {
  const std::scoped_lock lock(budget->mutex_);
  budget->leased_ -= bytes;
  budget->changed_.notify_all();
}

}  // namespace forebay
