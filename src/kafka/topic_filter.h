#pragma once

#include <memory>
#include <set>
#include <string>

#include "kafka/subscription.h"

namespace re2 {
class RE2;
}

namespace forebay::kafka {

// Says which topics a subscription covers. Matching takes time linear in the name. Thread-safe.
class TopicFilter final {
 public:
  // Throws kInvalid for a name that no topic can have, or a bad pattern.
  explicit TopicFilter(const Subscription& subscription);
  ~TopicFilter();

  [[nodiscard]] const std::set<std::string>& named() const { return named_; }
  [[nodiscard]] bool has_pattern() const { return pattern_ != nullptr; }
  [[nodiscard]] bool Covers(const std::string& topic) const;

 private:
  std::set<std::string> named_;
  std::unique_ptr<const re2::RE2> pattern_;
};

// Kafka's own topics, and those of Confluent's and Redpanda's services.
bool IsInternalTopic(const std::string& topic);

}  // namespace forebay::kafka
