#pragma once

#include <thread>

#include "pipeline/stream_writer.h"

namespace forebay::pipeline {

struct Replayed {
  int64_t loaded = 0;
  int64_t still_bad = 0;
};

// Runs one stream on a thread of its own, and connects again after every failure.
class Stream final {
 public:
  Stream(StreamDefinition definition, StreamSetting& setting);

  [[nodiscard]] const StreamDefinition& definition() const { return definition_; }
  StreamBoard& board() { return board_; }

  // These are not thread-safe. With `accept_gaps`, it goes on past the gaps that there are when it next connects.
  void Start(bool accept_gaps = false);
  void Stop() { thread_ = {}; }
  // For a stream that is stopped. Dead letters that can now be read become rows, in the order in which they came.
  Replayed Replay(const std::stop_token& stop);

 private:
  void Run(bool accept_gaps, const std::stop_token& stop);

  const StreamDefinition definition_;
  StreamSetting& setting_;
  StreamBoard board_;
  std::jthread thread_;
};

}  // namespace forebay::pipeline
