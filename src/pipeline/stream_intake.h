#pragma once

#include <map>
#include <string>

#include "kafka/consumer.h"
#include "pipeline/dead_letters.h"
#include "pipeline/delay_meter.h"
#include "pipeline/stream_definition.h"

namespace forebay::pipeline {

// What a stream commits with its rows.
struct StreamPosition {
  std::string kafka;
  int64_t messages = 0;
  int64_t dead_letters = 0;
  int64_t last_dead_id = 0;

  [[nodiscard]] std::string Serialize() const;
  static StreamPosition Deserialize(std::string_view text);
};

// Turns a stream's messages into rows, and the bad ones into dead letters. It stores nothing. Not thread-safe.
class StreamIntake final {
 public:
  // The definition must outlive it.
  StreamIntake(const StreamDefinition& stream, StreamPosition position, const formats::Loader::FindSchema& find_schema,
               const std::stop_token& stop);

  // If it throws, which an outage makes it do, the message has left no trace.
  void Add(const kafka::Message& message);
  // Tries a dead letter again. Returns whether it has become rows.
  bool Retry(DeadLetter letter);

  [[nodiscard]] size_t bytes() const { return loader_.bytes() + dead_letters_.bytes(); }
  StreamPosition& position() { return position_; }
  // These two give what is new since they were last called.
  std::map<std::string, formats::TableChanges> TakeChanges();
  EventTimes TakeEventTimes() { return std::exchange(event_times_, {}); }

 private:
  Value ReadHeaders(const kafka::Message& message);

  const StreamDefinition& stream_;
  StreamPosition position_;
  formats::Loader loader_;
  DeadLetters dead_letters_;
  EventTimes event_times_;
  int64_t now_ = 0;
  Arena arena_;
};

}  // namespace forebay::pipeline
