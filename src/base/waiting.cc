#include "base/waiting.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace forebay {

int64_t WallMicros() { return std::chrono::system_clock::now().time_since_epoch() / 1us; }

void ThrowIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "The work was stopped.");
}

bool SleepFor(Duration duration, const std::stop_token& stop) {
  Signal().WaitPast(0, duration, stop);
  return !stop.stop_requested();
}

Duration Backoff::Next() { return std::exchange(next_, std::min<Duration>(next_ * 2, 10s)); }

void Signal::Raise() {
  const std::scoped_lock lock(mutex_);
  ++count_;
  raised_.notify_all();
}

uint64_t Signal::count() const {
  const std::scoped_lock lock(mutex_);
  return count_;
}

void Signal::WaitPast(uint64_t seen, Duration timeout, const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  raised_.wait_for(lock, stop, timeout, [&] { return count_ > seen; });
}

}  // namespace forebay
