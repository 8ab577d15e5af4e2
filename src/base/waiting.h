#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

namespace forebay {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using namespace std::chrono_literals;

// Microseconds since 1970. For people and for retention, never for ordering.
int64_t WallMicros();

// Throws kCancelled once a stop is requested.
void ThrowIfStopped(const std::stop_token& stop);

// Returns false if a stop was requested.
bool SleepFor(Duration duration, const std::stop_token& stop);

// Pauses between attempts, doubling from 100 ms to 10 s.
class Backoff final {
 public:
  Duration Next();
  void Reset() { next_ = kFirst; }

 private:
  static constexpr Duration kFirst = 100ms;
  Duration next_ = kFirst;
};

// Counts events, so that a waiter cannot miss one between looking and sleeping. Thread-safe.
class Signal final {
 public:
  void Raise();
  [[nodiscard]] uint64_t count() const;
  // Returns when the count is past `seen`, on timeout, or on a stop request.
  void WaitPast(uint64_t seen, Duration timeout, const std::stop_token& stop = {}) const;
  // Asks `done` after each event, and gives up on timeout.
  template <typename Done>
  void WaitUntil(Done done, Duration timeout) const {
    const auto deadline = Clock::now() + timeout;
    for (uint64_t seen = count(); !done() && Clock::now() < deadline; seen = count())
      WaitPast(seen, deadline - Clock::now());
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable_any raised_;
  uint64_t count_ = 0;
};

}  // namespace forebay
