#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "base/waiting.h"
#include "kafka/client.h"
#include "kafka/survey.h"
#include "kafka/topic_filter.h"

namespace forebay::kafka {

// By topic and partition.
using Offsets = std::map<std::pair<std::string, int32_t>, int64_t>;

// The same partitions, each with `value`.
Offsets WithValue(Offsets offsets, int64_t value);
PartitionList ToPartitionList(const Offsets& offsets);

// Asks the brokers about topics and offsets. It has connections of its own, so no question waits behind a fetch. Each
// call blocks, and throws kUnavailable with the likely fix, or kCancelled. For one thread.
class Cluster final {
 public:
  // `patience` is how long one answer may take.
  Cluster(const Subscription& subscription, Duration patience, std::stop_token stop);

  [[nodiscard]] const Client& client() const { return client_; }

  Survey TakeSurvey(const TopicFilter& filter);
  std::vector<std::string> ListTopics();
  // For each partition, the first offset at or after its time, or what its rd_kafka_OffsetSpec_t names. It is -1 if no
  // message is that late, and left out if the leader did not answer.
  Offsets FindOffsets(const Offsets& times,
                      rd_kafka_IsolationLevel_t isolation = RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED);
  // Leaves out the partitions for which the group has none.
  Offsets ReadGroup(const std::string& group, const Offsets& partitions);

 private:
  using Send = std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

  Event Ask(const Send& send);
  Event AskInformant(const Send& send);
  void Listen(Clock::time_point& deadline);
  void DescribeTopics(const std::set<std::string>& names, Survey& survey, Offsets& led);
  [[noreturn]] void FailAsOutage();

  const std::string brokers_;
  const Duration patience_;
  const std::stop_token stop_;
  Client client_;
  std::string cause_;       // Of the present outage.
  int32_t informant_ = -1;  // The broker that is asked about topics. Keeping to one keeps the answers in order.
  size_t failures_ = 0;
};

}  // namespace forebay::kafka
