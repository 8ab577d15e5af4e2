#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/waiting.h"
#include "kafka/subscription.h"

namespace forebay::kafka {

struct Header {
  std::string_view name;
  std::optional<std::string_view> value;
};

// Valid during the call that is given it.
struct Message {
  std::string_view topic;
  int32_t partition = 0;
  int64_t offset = 0;
  int64_t millis = -1;  // Its timestamp, or -1 if it has none.
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  const void* handle = nullptr;

  [[nodiscard]] std::vector<Header> ReadHeaders() const;
};

struct PartitionProgress {
  std::string topic;
  int32_t partition = 0;
  int64_t next = 0;  // The first offset that has not been read.
  int64_t end = 0;   // The last stable offset, as last heard.
};

// Messages are gone that were never read, or the brokers are another cluster. Reading stops until the user accepts it.
class GapError final : public Error {
 public:
  explicit GapError(const std::string& message) : Error(ErrorKind::kInvalid, message) {}
};

// Reads the committed messages of a subscription from a position, and picks up new topics and partitions from their
// start. For one thread, but for Confirm.
class Consumer final {
 public:
  // With `accept_gaps`, it goes on from the oldest message past each gap that there is now. It holds about
  // `buffer_bytes` of fetched messages.
  Consumer(const Subscription& subscription, std::string_view position, bool accept_gaps, size_t buffer_bytes,
           std::stop_token stop);
  ~Consumer();

  // Returns when there may be something to read, or after `timeout`.
  void Wait(Duration timeout);
  // Passes on some of the messages that have arrived, in each partition's order, and returns how many. It never waits
  // for one. A message counts as read when `visit` returns; if that throws, only Position() is of further use. Throws
  // GapError, or kUnavailable if a new Consumer is needed.
  size_t Read(const std::function<void(const Message&)>& visit);

  // All that has been read, with the cluster's and the topics' ids. It carries a format version.
  [[nodiscard]] std::string Position() const;
  // Mirrors a position that is durable to the consumer group, without waiting. Thread-safe.
  void Confirm(const std::string& position);

  // Asks the brokers for their topics and ends now. The function says whether all of that has been read. Throws
  // kUnavailable if they do not answer within a few seconds.
  std::function<bool()> MarkEnd();

  [[nodiscard]] std::vector<PartitionProgress> Progress() const;
  // Why the brokers cannot be read just now, while it keeps trying. Empty if they can.
  [[nodiscard]] std::string Trouble() const;
  // What the user should hear of, such as a topic that was made again. Each is returned once.
  std::vector<std::string> TakeNotes();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace forebay::kafka
