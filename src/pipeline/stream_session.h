#pragma once

#include <deque>

#include "pipeline/stream_writer.h"

namespace forebay::pipeline {

// One connection of a stream to its brokers. It ends by throwing.
class StreamSession final {
 public:
  StreamSession(const StreamDefinition& stream, StreamSetting& setting, StreamBoard& board, bool accept_gaps,
                const std::stop_token& stop);
  // The writer's thread confirms to the consumer, so it ends first.
  ~StreamSession() { writer_.reset(); }

  [[noreturn]] void Run();

 private:
  struct Barrier {
    uint64_t number;
    std::function<bool()> reached;
  };

  // Returns true if more is waiting.
  bool Fill();
  [[nodiscard]] bool Behind() const;
  void PassBarriers();
  void Commit();

  const StreamDefinition& stream_;
  StreamSetting& setting_;
  StreamBoard& board_;
  const std::stop_token stop_;
  std::optional<StreamWriter> writer_;
  kafka::Consumer consumer_;
  std::deque<Barrier> barriers_;
  uint64_t barriers_taken_ = 0;
  uint64_t barriers_passed_ = 0;
  // These belong to the writer's thread.
  std::string confirmed_;
  Clock::time_point confirmed_at_;
};

}  // namespace forebay::pipeline
