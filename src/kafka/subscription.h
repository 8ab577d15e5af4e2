#pragma once

#include <cstdint>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

namespace forebay::kafka {

struct Subscription {
  std::string brokers;
  std::map<std::string, std::string> properties;  // librdkafka's. Any may be a secret.
  std::vector<std::string> topics;
  std::string pattern;  // If not empty, also every topic whose whole name it matches, internal ones aside.
  std::string group;    // Where offsets are mirrored. It is never joined.
};

struct Start {
  enum class At : uint8_t { kOldest, kNewest, kTime, kGroup };

  At at = At::kOldest;
  int64_t millis = 0;  // Since 1970.
  std::string group;
};

struct Preflight {
  std::string position;  // For a Consumer.
  std::vector<std::string> topics;
  int64_t partitions = 0;
  int64_t messages = 0;  // From the position to the end.
  std::vector<std::string> warnings;
};

// Checks the properties, the brokers, the login and the topics, and settles where reading starts. Throws kInvalid with
// the fix.
Preflight CheckSubscription(const Subscription& subscription, const Start& start, const std::stop_token& stop);

}  // namespace forebay::kafka
