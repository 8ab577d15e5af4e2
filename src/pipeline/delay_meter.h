#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "base/waiting.h"
#include "catalog/records.h"

namespace forebay::pipeline {

// An even sample of the event times of one commit's messages.
class EventTimes final {
 public:
  void Add(int64_t micros) {
    if ((count_++ & (stride_ - 1)) == 0) Keep(micros);
  }
  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] const std::vector<int64_t>& sample() const { return sample_; }

 private:
  void Keep(int64_t micros);

  int64_t count_ = 0;
  int64_t stride_ = 1;
  std::vector<int64_t> sample_;
};

// In milliseconds.
struct Delays {
  int64_t count = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
};

// The time from a message's timestamp until SQL shows it, over the last few minutes. Thread-safe.
class DelayMeter final {
 public:
  void Committed(Version commit, std::vector<TableName> tables, EventTimes times);
  // Counts the commits that SQL now shows.
  void Observe(const std::function<Version(const TableName&)>& shown_through);
  [[nodiscard]] bool waiting() const;
  [[nodiscard]] Delays Read() const;

 private:
  static constexpr size_t kBuckets = 600;
  struct Unseen {
    Version commit;
    std::vector<TableName> tables;
    EventTimes times;
  };
  struct Minute {
    int64_t number = 0;
    std::vector<double> messages = std::vector<double>(kBuckets);
  };

  mutable std::mutex mutex_;
  std::deque<Unseen> unseen_;
  std::deque<Minute> minutes_;
};

}  // namespace forebay::pipeline
