#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/waiting.h"
#include "kafka/client.h"
#include "kafka/consumer.h"
#include "kafka/ledger.h"

namespace forebay::kafka {

// Fetches a fixed set of partitions, and moves their cursors in a ledger. When the set changes or a cursor is in doubt,
// it is thrown away with all that it holds, and another starts from the cursors. For one thread.
class Fetcher final {
 public:
  enum class Health : uint8_t {
    kGood,
    kBehind,   // It does not know of a partition that it should read. It still reads the others.
    kStopped,  // A cursor was rejected, or a topic has another id.
  };

  // Raises `news`, which must outlive it, when messages arrive. Only Read uses the ledger later.
  Fetcher(const Subscription& subscription, Ledger& ledger, size_t buffer_bytes, size_t brokers, Signal& news);
  ~Fetcher();

  [[nodiscard]] bool HasMessages() const;
  // As Consumer::Read. Sets `moved` if a cursor may have moved.
  size_t Read(const std::function<void(const Message&)>& visit, bool& moved);
  [[nodiscard]] Health health() const { return health_; }

 private:
  struct Topic {
    std::string name;
    Cursor* cursors = nullptr;
    PartitionState* states = nullptr;
    int32_t started = 0;
    Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle;
    ~Topic();
  };

  void Start(const std::string& name, TopicPosition& position, std::vector<PartitionState>& states);
  void ReadLog(std::string_view line);
  void Refill();
  size_t ReadRun(const std::function<void(const Message&)>& visit, size_t& bytes);
  bool ReadEvent(const rd_kafka_message_t& event);

  const std::map<std::string, std::string, std::less<>> ids_;  // By topic.
  std::atomic<bool> id_changed_ = false;
  Client client_;
  const Queue queue_;
  std::vector<std::unique_ptr<Topic>> topics_;
  std::array<rd_kafka_message_t*, 1000> batch_{};  // Those from `taken_` to `filled_` are owned.
  size_t taken_ = 0;
  size_t filled_ = 0;
  Health health_ = Health::kGood;
};

}  // namespace forebay::kafka
