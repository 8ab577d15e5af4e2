#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <string>

#include "base/waiting.h"
#include "kafka/client.h"
#include "kafka/consumer.h"
#include "kafka/fetch_plan.h"
#include "kafka/ledger.h"
#include "kafka/rota.h"

namespace forebay::kafka {

// Fetches a fixed set of partitions, and moves their cursors in a ledger. When the set changes or a cursor is in doubt,
// it is thrown away with all that it holds, and another starts from the cursors. For one thread.
class Fetcher final {
 public:
  enum class Health : uint8_t {
    kGood,
    kMissized,  // The plan has learned a better size for fetches.
    kBehind,    // It does not know of a partition that it should read. It still reads the others.
    kStopped,   // A cursor was rejected, or a topic has another id.
  };

  // Raises `news`, which must outlive it, when messages arrive. Only Read uses the ledger and the plan later.
  Fetcher(const Subscription& subscription, Ledger& ledger, FetchPlan& plan, size_t brokers, Signal& news);
  ~Fetcher();

  // How long Read may be put off, unless there is news.
  [[nodiscard]] Duration Slack() const;
  // As Consumer::Read. Sets `moved` if a cursor may have moved.
  size_t Read(const std::function<void(const Message&)>& visit, bool& moved);
  [[nodiscard]] Health health() const { return health_; }

 private:
  struct Topic {
    std::string name;
    size_t first = 0;  // In `partitions_`.
    size_t width = 0;
    Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle;
  };

  struct Partition {
    const Topic& topic;
    int32_t number;
    Cursor& cursor;
    PartitionState& state;
    bool fetched = false;
  };

  void AddTopic(const std::string& name, TopicPosition& position, std::vector<PartitionState>& states);
  void Toggle(Partition& partition);
  Partition* PartitionOf(const rd_kafka_message_t& message);
  void ReadLog(std::string_view line);
  void Steer();
  void Refill();
  size_t ReadRun(const std::function<void(const Message&)>& visit, int64_t byte_limit);
  bool ReadEvent(const rd_kafka_message_t& event);

  FetchPlan& plan_;
  Rota rota_;
  const std::map<std::string, std::string, std::less<>> ids_;  // By topic.
  std::atomic<bool> id_changed_ = false;
  std::atomic<int64_t> answers_ = 0;
  std::atomic<int64_t> wire_bytes_ = 0;
  Client client_;
  const Queue queue_;
  std::deque<Topic> topics_;
  std::vector<Partition> partitions_;
  std::array<rd_kafka_message_t*, 1000> batch_{};  // Those from `taken_` to `filled_` are owned.
  size_t taken_ = 0;
  size_t filled_ = 0;
  int64_t messages_read_ = 0;
  int64_t bytes_read_ = 0;  // With the overhead.
  Health health_ = Health::kGood;
};

}  // namespace forebay::kafka
