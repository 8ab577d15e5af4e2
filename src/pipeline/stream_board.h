#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "kafka/consumer.h"
#include "pipeline/delay_meter.h"

namespace forebay::pipeline {

struct StreamStatus {
  bool attached = false;
  bool stopped = false;  // It needs the user.
  std::string error;
  int64_t messages = 0;
  int64_t dead_letters = 0;
  std::vector<kafka::PartitionProgress> partitions;  // As committed to the lake.
  std::vector<std::string> notes;
  uint64_t barriers_met = 0;  // As for a mirror.
};

// Where a stream's threads and its observers meet. It outlives each connection to the brokers. Thread-safe.
class StreamBoard final {
 public:
  template <typename Change>
  void Update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
    changed.Raise();
  }
  [[nodiscard]] StreamStatus Status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

  Signal changed;
  Signal barrier_requested;  // Its count is the number of the newest request.
  DelayMeter delays;

 private:
  mutable std::mutex mutex_;
  StreamStatus status_;
};

}  // namespace forebay::pipeline
