#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kafka/properties.h"
#include "kafka/subscription.h"

namespace forebay::kafka {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};

template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

// What went wrong with connections since the last look.
struct Complaints {
  std::vector<std::string> causes;  // Without secrets.
  bool all_down = false;
};

// A librdkafka handle with a subscription's brokers and login. It is in no group, and prints nothing. All that was
// made from it must be destroyed first.
class Client final {
 public:
  // Called on librdkafka's threads.
  struct Hooks {
    std::function<void(std::string_view line)> logged;
    std::function<void(size_t bytes)> fetched;  // For each answer to a fetch, before it is unpacked.
  };

  // Does not wait for the brokers. Throws kInvalid for a bad property. The user's properties win over `tuning`.
  Client(const Subscription& subscription, const Properties& tuning, Hooks hooks = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  [[nodiscard]] rd_kafka_t* get() const { return handle_.get(); }
  [[nodiscard]] std::string Redacted(std::string text) const { return Redact(std::move(text), given_); }
  // Must be called now and then, because they queue up.
  Complaints TakeComplaints();

 private:
  void Listen(rd_kafka_conf_t* config);

  const Properties given_;
  const Hooks hooks_;
  Complaints complaints_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
};

}  // namespace forebay::kafka
